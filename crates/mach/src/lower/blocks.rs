//! The walk over a function's blocks, and the lowering of their edges.

use alloc::format;
use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::{Cfg, Dominators, Loops};
use looplift_ir::types::I8;
use looplift_ir::{Block, Collect, Edge, Function, HashMap, Inst, Opcode, Payload, Typing, Value};

use super::memory::MemoryRoots;
use super::{Lowering, is_rematerialized};
use crate::features::LOOP_PASSES;
use crate::hardware_loops::{self, HardwareLoop};
use crate::{CountedLoop, Error, Isa, MBlock, MEdge, MFunction, Operand, OptLevel, Options, Regs, pseudo, ssa};

/// The most stack that a function's slots may take.
const MAX_SLOT_BYTES: u32 = 1 << 30;

/// Selects instructions for `ir`, into the empty `func`.
pub(crate) fn lower(
    ir: &mut Function,
    isa: &dyn Isa,
    options: Options,
    mut func: MFunction,
) -> Result<MFunction, Error> {
    let cfg = Cfg::new(ir);
    let optimizes = options.level != OptLevel::O0;
    let loops = if optimizes { Loops::new(&cfg, &Dominators::new(&cfg)) } else { Loops::default() };
    let mut use_counts = ir.use_counts();
    let counts_uses = optimizes && isa.machine().has_packets();
    let mut walk = Walk { loops: &loops, counted: SecondaryMap::new(), roots: MemoryRoots::default(), counts_uses };
    for found in hardware_loops::settle(ir, (&cfg, &loops), &mut use_counts, isa.machine()) {
        walk.counted[found.header] = Some(found);
    }
    func.options = options;
    // Split edges add about a block for every two.
    func.blocks.reserve(ir.blocks.len() + ir.layout.len() / 2);
    ir.blocks.keys().for_each(|_| _ = func.new_label());
    func.layout.reserve(2 * ir.layout.len());
    func.emitted.reserve(16);
    let (slot_offsets, own_layout) = (place_slots(ir, &mut func)?, super::calls::layout_of(isa, &ir.signature)?);
    let mut cx = Lowering { slot_offsets, own_layout, ..Lowering::new(ir, use_counts, isa, func) };
    cx.receive_arguments();
    for &block in if optimizes { loops.order() } else { cfg.order() } {
        cx.note_boolean_params(block, &cfg);
        walk.block(&mut cx, block)?;
    }
    let mut func = cx.failure.map_or(Ok(cx.func), Err)?;
    ssa::improve(&mut func, isa);
    Ok(func)
}

/// Gives each slot that is still in use an offset, small slots first so that most are in easy reach.
fn place_slots(ir: &Function, func: &mut MFunction) -> Result<Vec<u32>, Error> {
    let mut offsets = alloc::vec![0; ir.stack_slots.len()];
    if offsets.is_empty() {
        return Ok(offsets);
    }
    let slot_of = |inst: Inst| if let Payload::Slot(slot, _) = ir[inst].payload { Some(slot) } else { None };
    let mut slots: Vec<_> =
        ir.all_insts().filter_map(slot_of).map(|slot| (ir.stack_slots[slot].size, slot)).collected();
    slots.sort_unstable();
    slots.dedup();
    for (size, slot) in slots {
        let align = 1_u32.unbounded_shl(ir.stack_slots[slot].log2_align.into()).max(1 << size.clamp(1, 8).ilog2());
        let offset = func.frame.slot_bytes.next_multiple_of(align);
        if offset.saturating_add(size) > MAX_SLOT_BYTES {
            return Err(Error::Unsupported(format!("the stack slots need more than {MAX_SLOT_BYTES} bytes")));
        }
        offsets[slot.as_u32() as usize] = offset;
        func.frame.slot_bytes = offset + size;
        func.frame.align = func.frame.align.max(align);
    }
    Ok(offsets)
}

struct Walk<'a> {
    loops: &'a Loops,
    /// The hardware loop that each block heads.
    counted: SecondaryMap<Block, Option<HardwareLoop>>,
    roots: MemoryRoots,
    /// Whether to keep [`Lowering::uses_left`] exact, which only selection for packets gains by.
    counts_uses: bool,
}

impl Walk<'_> {
    fn block(&mut self, cx: &mut Lowering, block: Block) -> Result<(), Error> {
        let ir = cx.ir;
        cx.start_block(block);
        (cx.blocks[block].cold, cx.blocks[block].depth) = (ir.blocks[block].cold, self.loops.depth(block));
        let mut rest = &ir.blocks[block].insts[..];
        while let Some(&inst) = rest.split_off_first() {
            let (data, first) = (&ir[inst], cx.emitted.len());
            cx.note_boolean_results(inst);
            match data.opcode {
                Opcode::Jump | Opcode::Brif | Opcode::BrTable => return self.branch(cx, inst),
                Opcode::Return => cx.lower_return(&data.args),
                Opcode::Call | Opcode::CallIndirect | Opcode::ReturnCall | Opcode::ReturnCallIndirect => {
                    cx.lower_call(inst)?;
                }
                Opcode::GetPinnedReg | Opcode::SetPinnedReg if !cx.options.pinned_register => {
                    return Err(Error::Unsupported(format!(
                        "`{}` needs the setting `context_register`",
                        data.opcode.name()
                    )));
                }
                Opcode::Unreachable => _ = cx.emit(&pseudo::CONTINUE, ()),
                Opcode::AliasDomain => _ = cx.emit(&pseudo::BARRIER, ()),
                // The counter is set up and stepped with the branch at the end of its block.
                Opcode::Nop | Opcode::LoopStart | Opcode::LoopDec => {}
                opcode if is_rematerialized(opcode) => {}
                Opcode::Iadd | Opcode::Ishl | Opcode::Icmp if cx.is_likely_folded(inst, rest) => {}
                _ if ir.results(inst).iter().all(|&value| cx.use_counts[value] == 0) && !data.has_side_effects() => {}
                opcode => {
                    if opcode == Opcode::VarargsAddr {
                        cx.func.varargs = Some(cx.own_layout.clone());
                    }
                    cx.isa.lower(cx, inst)?;
                    self.roots.describe(cx, inst, first);
                    if opcode.is_call() {
                        cx.memo.clear();
                    }
                }
            }
            cx.note_origin(inst, first);
            if self.counts_uses {
                let local_args = data.args.iter().filter(|&&arg| ir.def_block(arg) == block);
                local_args.for_each(|&arg| cx.values[arg].uses_passed += 1);
            }
        }
        cx.finish_block();
        Ok(())
    }

    fn branch(&mut self, cx: &mut Lowering, inst: Inst) -> Result<(), Error> {
        let (ir, block) = (cx.ir, cx.block);
        let (data, edges) = (&ir[inst], &ir.blocks[block].edges);
        let counted = self.counted[edges[0].block].filter(|_| LOOP_PASSES);
        let ends_loop = counted.filter(|found| ir.inst_block(found.decrement) == block);
        let edges = cx.distinct_edges(inst, edges);
        // A constant for a rarely taken edge is made on that edge, not before the branch.
        let is_rare = |edge: &Edge| {
            let leaves_loop = self.loops.depth(edge.block) < self.loops.depth(block);
            data.opcode == Opcode::BrTable || data.opcode == Opcode::Brif && (leaves_loop || ir.blocks[edge.block].cold)
        };
        let is_constant = |&arg: &Value| ir.def(arg).is_some_and(|def| is_rematerialized(def.opcode));
        let is_deferred = |edge: &Edge| is_rare(edge) && edge.args.iter().any(is_constant);
        for edge in edges.iter().filter(|edge| !is_deferred(edge)) {
            edge.args.iter().filter(|arg| is_constant(arg)).for_each(|&arg| _ = cx.regs(arg));
        }
        if let Some(found) = ends_loop {
            let counter = cx.regs(ir[found.decrement].args[0]).first().copied();
            let step = ir[found.decrement].int().unwrap_or(1) as u32;
            let next = cx.isa.end_loop(&mut cx.func, counter, step, found.level);
            cx.define(ir.result(found.decrement), next.as_slice());
        } else if data.opcode == Opcode::Jump {
            counted.inspect(|found| cx.start_hardware_loop(found));
            cx.emit(&pseudo::CONTINUE, ());
        } else {
            let first = cx.emitted.len();
            cx.isa.lower(cx, inst)?;
            cx.note_origin(inst, first);
        }
        let mut deferred = Vec::new();
        for edge in edges {
            let lowered = if is_deferred(edge) {
                let middle = cx.new_label();
                deferred.push((middle, edge));
                MEdge { block: middle, args: Regs::new() }
            } else {
                cx.lower_edge(edge)
            };
            cx.blocks[block].edges.push(lowered);
        }
        cx.blocks[block].taken_percent = if let Payload::Percent(percent) = data.payload { percent.max(1) } else { 0 };
        cx.finish_block();
        for (middle, edge) in deferred {
            cx.start_block(middle);
            let lowered = cx.lower_edge(edge);
            cx.emit(&pseudo::CONTINUE, ());
            let depth = self.loops.depth(edge.block).min(self.loops.depth(block));
            let cold = ir.blocks[edge.block].cold;
            cx.blocks[middle] = MBlock { edges: smallvec::smallvec![lowered], depth, cold, ..MBlock::default() };
            cx.finish_block();
        }
        Ok(())
    }
}

impl<'a> Lowering<'a> {
    fn start_block(&mut self, block: Block) {
        self.block = block;
        self.epoch += 1;
        self.memo.clear();
        self.func.layout.push(block);
    }

    /// Whether only the next instruction reads this one, as its condition or as a part of its address. It is then
    /// selected only if that asks for its register.
    fn is_likely_folded(&self, inst: Inst, later: &[Inst]) -> bool {
        let (ir, result) = (self.ir, self.ir.result(inst));
        let next = &ir[later[0]];
        self.use_counts[result] == 1
            && match ir[inst].opcode {
                Opcode::Icmp => next.opcode == Opcode::Brif && next.args[0] == result,
                // A guard is in implicit state by then, which selecting the sum may overwrite.
                Opcode::Iadd => next.address() == Some(result) && next.guard().is_none(),
                _ => {
                    next.opcode == Opcode::Iadd
                        && next.args[1] == result
                        && self.is_likely_folded(later[0], &later[1..])
                }
            }
    }

    /// Marks what has been emitted from number `first` on as coming from `inst`.
    fn note_origin(&mut self, inst: Inst, first: usize) {
        if self.func.options.assembly.is_some() {
            let origin = crate::Origin(self.ir.source(inst));
            self.func.emitted[first..].iter_mut().for_each(|emitted| emitted.origin = origin);
        }
    }

    fn finish_block(&mut self) {
        self.func.blocks[self.block].insts = self.func.take_emitted();
    }

    /// The edges of a branch. A jump table's cases that go the same way share one, and its default,
    /// which legalization has ruled out, is dropped.
    fn distinct_edges(&mut self, inst: Inst, edges: &'a [Edge]) -> smallvec::SmallVec<[&'a Edge; 2]> {
        if self.ir[inst].opcode != Opcode::BrTable {
            return edges.iter().collected();
        }
        let mut distinct = smallvec::SmallVec::new();
        let mut numbers = HashMap::with_capacity_and_hasher(edges.len(), Default::default());
        let number = |edge: &'a Edge| {
            *numbers.entry(edge).or_insert_with(|| {
                distinct.push(edge);
                distinct.len() as u32 - 1
            })
        };
        self.func.blocks[self.block].table = edges[1..].iter().map(number).collected();
        distinct
    }

    /// The first edge into a block also makes its parameters, with the classes of the arguments.
    fn lower_edge(&mut self, edge: &Edge) -> MEdge {
        let is_first = self.blocks[edge.block].params.is_empty();
        let mut args = Regs::with_capacity(edge.args.len());
        for (&arg, &param) in edge.args.iter().zip(&self.ir.blocks[edge.block].params) {
            let regs = self.regs(arg);
            if is_first {
                let classes = self.isa.classes(self.ir.value_type(param)).unwrap_or_default();
                let params: Regs = classes.iter().take(regs.len()).map(|&class| self.func.new_reg(class)).collected();
                self.func.blocks[edge.block].params.extend_from_slice(&params);
                self.define(param, &params);
            }
            regs.iter().for_each(|&reg| args.push(reg));
        }
        MEdge { block: edge.block, args }
    }

    fn start_hardware_loop(&mut self, found: &HardwareLoop) {
        let ir = self.ir;
        let count = ir[found.start].args[0];
        let count = ir.int_constant(count).map_or_else(|| self.reg(count).into(), |count| Operand::Imm(count as i32));
        let counter = self.isa.start_loop(&mut self.func, count, found.level, Operand::Label(found.header));
        self.define(ir.result(found.start), counter.as_slice());
        let hints = ir.blocks[found.header].hints.as_deref();
        self.blocks[found.header].counted = Some(CountedLoop {
            count: count.imm().map(|count| count as u32),
            step: ir[found.decrement].int().unwrap_or(1) as u32,
            level: found.level,
            pipeline: hints.map(|hints| hints.pipeline).unwrap_or_default(),
            stages: hints.map_or(0, |hints| hints.stages),
            loads_ahead: hints.is_some_and(|hints| hints.loads_ahead),
        });
    }

    fn is_known_boolean(&self, value: Value) -> bool {
        self.is_boolean(value) || matches!(self.ir.int_constant(value), Some(0 | 1))
    }

    fn note_boolean_params(&mut self, block: Block, cfg: &Cfg) {
        let ir = self.ir;
        let is_comparison = |value| ir.def(value).is_some_and(|def| matches!(def.opcode, Opcode::Icmp | Opcode::Fcmp));
        for (position, &param) in ir.blocks[block].params.iter().enumerate() {
            let args = cfg
                .predecessors(block)
                .iter()
                .map(|from| ir.blocks[from.block].edges[from.edge as usize].args[position]);
            if ir.value_type(param) == I8 && block != ir.entry() {
                self.values[param].is_boolean =
                    args.into_iter().all(|arg| self.is_known_boolean(arg) || is_comparison(arg));
            }
        }
    }

    pub(super) fn note_boolean_results(&mut self, inst: Inst) {
        let data = &self.ir[inst];
        let Some(&result) = self.ir.results(inst).last().filter(|_| !data.ty.is_vector()) else { return };
        let known = |index: usize| self.is_known_boolean(data.args[index]);
        let is_boolean = match data.opcode {
            Opcode::Iconst => self.is_known_boolean(result),
            Opcode::Band => known(0) || known(1),
            Opcode::Bor | Opcode::Bxor => known(0) && known(1),
            Opcode::Select => known(1) && known(2),
            Opcode::Ireduce => known(0),
            Opcode::Uextend => known(0) && data.ty.bits() <= 32,
            opcode => matches!(opcode.typing(), Typing::Compare | Typing::Test | Typing::Overflow),
        };
        if is_boolean && data.ty.bits() <= 32 {
            self.values[result].is_boolean = true;
        }
    }
}
