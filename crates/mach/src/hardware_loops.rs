//! Finds the loops that the optimizer marked with `loop_start` and `loop_dec` and that the
//! processor can really run as hardware loops. The marks are only a request: legalization may have
//! put a call in the loop since, and text IR can hold them in any shape.

use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::{Cfg, Loop, Loops};
use looplift_ir::{Block, Function, Inst, Opcode, Value};

use crate::Machine;

/// A loop whose marks will be honoured.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HardwareLoop {
    pub header: Block,
    pub start: Inst,
    pub decrement: Inst,
    pub level: u8,
}

pub(crate) fn find(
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
