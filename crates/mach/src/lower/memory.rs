//! Tells the schedulers what each machine load and store touches.

use alloc::vec::Vec;

use looplift_ir::{Block, Effects, Facts, Function, HashMap, Inst, Opcode, Payload, StackSlot, Value, ValueDef};

use super::Lowering;
use crate::{MemoryRef, OptLevel, Traits};

/// How many varying addresses of a block are remembered.
const RECENT_ROOTS: usize = 48;

/// Gives every address of one stack slot the same root, and a value that may change another root in each block.
/// Blocks can be joined later, even across the back edge that gives such a value its next meaning.
#[derive(Default)]
pub(super) struct MemoryRoots {
    slots: HashMap<StackSlot, Value>,
    varying: Vec<(Value, Block, u32)>,
}

impl MemoryRoots {
    fn number(&mut self, cx: &Lowering, root: Value) -> u32 {
        if cx.ir.def_block(root) == cx.ir.entry() {
            return root.as_u32();
        }
        let mut recent = self.varying.iter().rev().take(RECENT_ROOTS).take_while(|known| known.1 == cx.block);
        recent
            .find(|known| known.0 == root)
            .map(|known| known.2)
            .unwrap_or_else(|| self.varying.push_mut((root, cx.block, MemoryRef::fresh_root(&cx.func.memory))).2)
    }

    /// Describes the accesses that were emitted for `inst`, from number `first` on.
    pub(super) fn describe(&mut self, cx: &mut Lowering, inst: Inst, first: usize) {
        let data = &cx.ir[inst];
        if !data.opcode.effects().intersects(Effects::READS | Effects::WRITES) {
            return;
        }
        let mut reference = MemoryRef {
            root: u32::MAX - inst.as_u32(),
            offset: 0,
            bytes: u32::MAX,
            stride: None,
            scope: data.mem_flags().scope,
            ordered: true,
            required: true,
            readonly: false,
        };
        let required = data.can_trap() || data.facts.contains(Facts::VOLATILE);
        if cx.options.level == OptLevel::O0 {
            // Nothing is scheduled.
            reference.required = required || data.address().is_none();
        } else if let (Some(address), Some(access)) = (data.address(), data.access()) {
            let (mut root, mut offset) = strip_offsets(cx.ir, address);
            if let Some(Payload::Slot(slot, within)) = cx.ir.def(root).map(|def| def.payload) {
                (root, offset) = (*self.slots.entry(slot).or_insert(root), offset.wrapping_add(within));
            }
            // A line reaches from its address in both directions.
            let before = if data.opcode == Opcode::LoadLine && access.align() < data.ty.bytes() {
                data.ty.bytes() - 1
            } else {
                0
            };
            reference = MemoryRef {
                root: self.number(cx, root),
                offset: offset.wrapping_add(access.offset).wrapping_sub_unsigned(before),
                bytes: data.memory_bytes() + before,
                stride: stride(cx, root),
                ordered: required,
                required,
                readonly: data.facts.contains(Facts::READONLY),
                ..reference
            };
        }
        let index = cx.func.memory.len() as u32;
        cx.func.memory.push(reference);
        for emitted in cx.func.emitted[first..].iter_mut().filter(|emitted| emitted.is(Traits::LOAD | Traits::STORE)) {
            if !emitted.reads_constant() {
                emitted.memory.get_or_insert(index);
            }
        }
    }
}

/// An address as a value plus a constant.
fn strip_offsets(ir: &Function, mut address: Value) -> (Value, i32) {
    const MAX_STEPS: usize = 16;
    let mut offset = 0_i32;
    for _ in 0..MAX_STEPS {
        let Some([base, step]) = ir.operands_of(address, Opcode::Iadd) else { break };
        let Some(step) = ir.int_constant(step) else { break };
        (address, offset) = (base, offset.wrapping_add(step as i32));
    }
    (address, offset)
}

/// How far `root` moves each time that the current block branches back to itself.
fn stride(cx: &Lowering, root: Value) -> Option<i32> {
    let block = &cx.ir.blocks[cx.block];
    let back = block.edges.iter().find(|edge| edge.block == cx.block)?;
    if cx.ir.def_block(root) != cx.block {
        return Some(0);
    }
    let ValueDef::Param(_) = cx.ir.value_def(root) else { return None };
    let (base, step) = strip_offsets(cx.ir, back.args[block.params.iter().position(|&param| param == root)?]);
    (base == root).then_some(step)
}
