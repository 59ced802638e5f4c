//! Finds the loops that the optimizer marked with `loop_start` and `loop_dec` and that the
//! processor can really run as hardware loops. The marks are only a request: legalization may have
//! put a call in the loop since, and text IR can hold them in any shape. The others become plain loops.

use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::{Cfg, Loop, Loops};
use looplift_ir::{Block, Collect, Function, HashSet, Inst, InstBuilder, IntCC, Opcode, OpcodeBuilder, Value};

use crate::Machine;
use crate::features::LOOP_PASSES;

/// A loop whose marks will be honoured.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HardwareLoop {
    pub header: Block,
    pub start: Inst,
    pub decrement: Inst,
    pub level: u8,
}

fn is_mark(func: &Function, inst: Inst) -> bool {
    matches!(func[inst].opcode, Opcode::LoopStart | Opcode::LoopDec)
}

/// Gives those of `loops` whose marks stay, and keeps `uses` right. No edge changes.
pub(crate) fn settle(
    func: &mut Function,
    (cfg, loops): (&Cfg, &Loops),
    uses: &mut SecondaryMap<Value, u32>,
    machine: &Machine,
) -> Vec<HardwareLoop> {
    let marks = func.all_insts().filter(|&inst| is_mark(func, inst)).count();
    let found = if LOOP_PASSES && marks > 0 { find(func, (cfg, loops), uses, machine) } else { Vec::new() };
    if marks > 2 * found.len() {
        revert_others(func, &found.iter().flat_map(|found| [found.start, found.decrement]).collected(), uses);
        *uses = func.use_counts();
    }
    found
}

fn revert_others(func: &mut Function, kept: &HashSet<Inst>, uses: &SecondaryMap<Value, u32>) {
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let branch = func.terminator(block);
        let insts = func.take_insts(block);
        let mut b = func.at_end(block);
        for inst in insts {
            if !is_mark(b.func, inst) || kept.contains(&inst) {
                b.place(inst);
                continue;
            }
            let (old, counter) = (b.func.result(inst), b.func[inst].args[0]);
            let mut new = counter;
            if let Some(step) = b.func[inst].int() {
                let goes_on = b.icmp_imm(IntCC::UnsignedGreaterThan, counter, step);
                new = b.iadd_imm(counter, -step);
                let is_tested = b.func[branch].opcode == Opcode::Brif && b.func[branch].args[0] == old;
                if is_tested && uses[old] == 2 && b.func.blocks[block].edges[0].args.contains(&old) {
                    b.func[branch].args[0] = goes_on;
                } else {
                    let zero = b.constant(b.func[inst].ty, 0);
                    new = b.select(goes_on, new, zero);
                }
            }
            b.func.replace_value(old, new);
        }
    }
    func.resolve_aliases();
}

fn find(
    func: &Function,
    (cfg, loops): (&Cfg, &Loops),
    uses: &SecondaryMap<Value, u32>,
    machine: &Machine,
) -> Vec<HardwareLoop> {
    const CALLS: u8 = u8::MAX;
    // How many levels are in use inside each loop. A call may use them all.
    let mut levels_inside = SecondaryMap::<Loop, u8>::new();
    for &block in cfg.order() {
        if let Some(id) = loops.innermost(block)
            && func.blocks[block].insts.iter().any(|&inst| func[inst].opcode.is_call())
        {
            levels_inside[id] = CALLS;
        }
    }
    let mut found = Vec::new();
    for id in loops.inner_first() {
        let mut levels = levels_inside[id];
        if levels < machine.hardware_loop_levels
            && let Some((start, decrement)) = marks(func, cfg, loops, id, uses, machine)
        {
            found.push(HardwareLoop { header: loops[id].header, start, decrement, level: levels });
            levels += 1;
        }
        if let Some(parent) = loops[id].parent {
            levels_inside[parent] = levels_inside[parent].max(levels);
        }
    }
    found
}

/// A loop's `loop_start` and `loop_dec`, if they stand as the opcodes demand.
fn marks(
    func: &Function,
    cfg: &Cfg,
    loops: &Loops,
    id: Loop,
    uses: &SecondaryMap<Value, u32>,
    machine: &Machine,
) -> Option<(Inst, Inst)> {
    let header = loops[id].header;
    let [latch] = loops[id].latches[..] else { return None };
    let branch = &func[func.terminator(latch.block)];
    let edges = &func.blocks[latch.block].edges;
    if branch.opcode != Opcode::Brif || latch.edge != 0 || loops.contains(id, edges[1].block) {
        return None;
    }
    let next = branch.args[0];
    let [counter] = func.operands_of(next, Opcode::LoopDec)?;
    let position = func.blocks[header].params.iter().position(|&param| param == counter)?;
    let entry = loops.entry_edge(id, cfg)?;
    let [entry_edge] = &func.blocks[entry.block].edges[..] else { return None };
    let first = entry_edge.args[position];
    func.operands_of::<1>(first, Opcode::LoopStart)?;
    let (start, decrement) = (func.def_inst(first)?, func.def_inst(next)?);
    let step = func[decrement].int()?;
    let counter_is_free =
        if machine.tail_predication { (1..=16).contains(&step) } else { step == 1 && uses[counter] == 1 };
    let is_in_shape = edges[0].args[position] == next
        && (uses[first], uses[next]) == (1, 2)
        && (func.inst_block(start), func.inst_block(decrement)) == (entry.block, latch.block)
        && loops.innermost(latch.block) == Some(id);
    (counter_is_free && is_in_shape).then_some((start, decrement))
}
