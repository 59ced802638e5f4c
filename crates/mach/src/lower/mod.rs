//! Lowering: from legal IR to machine SSA. Shared code walks the blocks and handles calls, edges
//! and loop counters; the back end selects instructions for the rest.

mod blocks;
mod calls;
mod memory;
mod snippet;

use alloc::vec::Vec;
use core::ops::{Deref, DerefMut};

pub(crate) use blocks::lower;
use cranelift_entity::SecondaryMap;
use looplift_ir::{Block, Function, HashMap, InstData, Opcode, StackSlot, Type, Value};
use smallvec::SmallVec;
pub use snippet::lower_snippet;

use crate::{Area, Error, Isa, MFunction, MInst, Operand, Reg, Regs};

/// What is known of a value so far.
#[derive(Clone, Copy, Default)]
struct Lowered {
    regs: [Option<Reg>; 2],
    /// The last epoch in which `regs` serve.
    serves_until: u32,
    /// Its uses by earlier instructions of the block that defines it.
    uses_passed: u32,
    is_boolean: bool,
}

/// What a back end sees while it selects instructions. It emits through the [`MFunction`] inside.
pub struct Lowering<'a> {
    /// The function being lowered.
    pub ir: &'a Function,
    /// The block being lowered.
    pub block: Block,
    /// The back end's own notes, such as the comparison that the flags hold. Emptied for each block
    /// and after each call.
    pub memo: HashMap<(Value, u32), Reg>,
    isa: &'a dyn Isa,
    func: MFunction,
    values: SecondaryMap<Value, Lowered>,
    /// Counts blocks and calls; a constant's registers serve only within one such stretch.
    epoch: u32,
    use_counts: SecondaryMap<Value, u32>,
    slot_offsets: Vec<u32>,
    failure: Option<Error>,
    /// Where the function's own arguments and results go.
    own_layout: crate::CallLayout,
}

impl Deref for Lowering<'_> {
    type Target = MFunction;

    fn deref(&self) -> &MFunction {
        &self.func
    }
}

impl DerefMut for Lowering<'_> {
    fn deref_mut(&mut self) -> &mut MFunction {
        &mut self.func
    }
}

/// Whether an opcode's value is made again in each block that needs it.
fn is_rematerialized(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, Iconst | F32const | F64const | StackAddr | SymbolValue | FuncAddr)
}

impl<'a> Lowering<'a> {
    fn new(ir: &'a Function, use_counts: SecondaryMap<Value, u32>, isa: &'a dyn Isa, func: MFunction) -> Lowering<'a> {
        Lowering {
            ir,
            block: ir.entry(),
            memo: HashMap::default(),
            isa,
            func,
            values: ir.value_map(),
            epoch: 1,
            use_counts,
            slot_offsets: Vec::new(),
            failure: None,
            own_layout: crate::CallLayout::default(),
        }
    }

    #[inline]
    fn current_regs(&mut self, value: Value) -> [Option<Reg>; 2] {
        if self.values[value].serves_until < self.epoch {
            self.rematerialize(value);
        }
        self.values[value].regs
    }

    fn rematerialize(&mut self, value: Value) {
        use Opcode::{Iadd, Icmp, Ishl};
        let may_wait = |opcode| is_rematerialized(opcode) || matches!(opcode, Iadd | Ishl | Icmp);
        let Some(inst) = self.ir.def_inst(value).filter(|&inst| may_wait(self.ir[inst].opcode)) else { return };
        if let Err(error) = self.isa.lower(self, inst) {
            self.failure = Some(error);
            self.values[value].regs = [Some(self.func.new_reg(crate::Class::Int)); 2];
        }
        self.values[value].serves_until = self.epoch;
    }

    /// The registers of a value. For a constant this may emit instructions.
    pub fn regs(&mut self, value: Value) -> Regs {
        match self.current_regs(value) {
            [Some(low), high] => {
                SmallVec::from_buf_and_len([low, high.unwrap_or(low)], 1 + usize::from(high.is_some()))
            }
            [None, _] => SmallVec::new(),
        }
    }

    /// The register of a value; the low one, if it has two.
    pub fn reg(&mut self, value: Value) -> Reg {
        self.current_regs(value)[0].expect("a value is lowered before its uses")
    }

    /// Says which registers, at most two, hold a value. They may be parts, and may hold other values too.
    pub fn define(&mut self, value: Value, regs: &[Reg]) {
        debug_assert!(regs.len() <= 2);
        let lowered = &mut self.values[value];
        (lowered.regs, lowered.serves_until) = ([regs.first().copied(), regs.get(1).copied()], u32::MAX);
    }

    /// The type of a value.
    pub fn type_of(&self, value: Value) -> Type {
        self.ir.value_type(value)
    }

    /// Emits an instruction that leaves a word in the first general register, and gives that word.
    pub fn push_with_fixed_result(&mut self, inst: MInst) -> Reg {
        let result = self.new_reg(crate::Class::Int);
        self.push(inst).operands.push(Operand::Def(result.at(0)));
        result
    }

    /// How many times a value is used.
    pub fn use_count(&self, value: Value) -> u32 {
        self.use_counts[value]
    }

    /// How many of those may come after the start of this instruction.
    pub fn uses_left(&self, value: Value) -> u32 {
        self.use_counts[value] - self.values[value].uses_passed
    }

    /// The instruction that defines `value`, if folding it into its user repeats no work: it is in
    /// this block, and nothing else uses it.
    pub fn foldable_def(&self, value: Value) -> Option<&'a InstData> {
        self.ir.def(value).filter(|_| self.use_counts[value] == 1 && self.ir.def_block(value) == self.block)
    }

    /// The operands of the [`foldable_def`](Self::foldable_def), if it has this opcode.
    pub fn foldable<const N: usize>(&self, value: Value, opcode: Opcode) -> Option<[Value; N]> {
        self.ir.operands_of(value, opcode).filter(|_| self.foldable_def(value).is_some())
    }

    /// The scalar that a `splat` repeats.
    pub fn splatted(&self, value: Value) -> Option<Value> {
        self.ir.operands_of(value, Opcode::Splat).map(|[scalar]| scalar)
    }

    /// Whether the whole register of a value is 0 or 1, given that scalar comparisons and tests
    /// define theirs so.
    pub fn is_boolean(&self, value: Value) -> bool {
        self.values[value].is_boolean
    }

    /// Whether the definition of an `i64` shows it to be the signed or unsigned extension of its low word.
    pub fn is_extended_word(&self, value: Value, is_signed: bool) -> bool {
        let Some(def) = self.ir.def(value) else { return false };
        match def.opcode {
            Opcode::Iconst if is_signed => def.int().is_some_and(|number| i32::try_from(number).is_ok()),
            Opcode::Iconst => def.int().is_some_and(|number| u32::try_from(number).is_ok()),
            Opcode::Sextend | Opcode::Sload8 | Opcode::Sload16 | Opcode::Sload32 => is_signed,
            Opcode::Uextend => !is_signed || self.type_of(def.args[0]).bits() < 32,
            Opcode::Uload32 => !is_signed,
            Opcode::Uload8 | Opcode::Uload16 => true,
            Opcode::Ushr | Opcode::Sshr => {
                is_signed == (def.opcode == Opcode::Sshr)
                    && self.ir.int_constant(def.args[1]).is_some_and(|by| by & 63 >= 32)
            }
            _ => false,
        }
    }

    /// The operand for a place in a stack slot.
    pub fn slot(&self, slot: StackSlot, offset: i32) -> Operand {
        Operand::Frame(Area::Slots, offset.wrapping_add_unsigned(self.slot_offsets[slot.as_u32() as usize]))
    }
}
