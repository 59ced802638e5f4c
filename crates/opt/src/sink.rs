//! `sink`: moves an instruction down to the block that needs it, so that other paths skip it.
//!
//! Where instructions issue in packets, an early one usually rides for free, so there it moves only
//! out of a loop or into cold code.

use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use looplift_ir::{Block, Function, Inst, Opcode, Value};

use crate::Context;

/// How many steps up the dominator tree a search takes before it gives up.
const REACH: usize = 24;

/// Sinks throughout a function.
pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    if func.layout.len() == 1 {
        return false;
    }
    let flow = cx.flow(func);
    let (dominators, loops) = (&flow.dominators, &flow.loops);
    let ancestors = |block: Block| core::iter::successors(Some(block), |&block| dominators.parent(block)).take(REACH);
    // The nearest block that dominates all the uses seen so far.
    let mut needed = func.value_map();
    let note_use =
        |needed: &mut SecondaryMap<Value, PackedOption<Block>>, func: &Function, value: Value, block: Block| {
            let common = |other| ancestors(block).find(|&above| dominators.dominates(above, other));
            needed[value] =
                needed[value].map(common).map_or(block, |common| common.unwrap_or(func.def_block(value))).into();
        };
    let mut sunk: Vec<(Block, Inst)> = Vec::new();
    for &block in flow.cfg.order().iter().rev() {
        func.blocks[block]
            .edges
            .iter()
            .flat_map(|edge| &edge.args)
            .for_each(|&arg| note_use(&mut needed, func, arg, block));
        let moved_before = sunk.len();
        for &inst in func.blocks[block].insts.iter().rev() {
            let data = &func[inst];
            let is_no_hotter = |&to: &Block| loops.innermost(to).is_none_or(|id| loops.contains(id, block));
            // Moving what reads a loop's variable past its step would keep the old value alive beside the new.
            let reads_variable = |to: Block| {
                data.args.iter().any(|&arg| {
                    let home = func.def_block(arg);
                    let is_variable = func.def_inst(arg).is_none() && flow.headed_by(home).is_some();
                    is_variable
                        && (loops.depth(to) < loops.depth(home)
                            || (data.opcode == Opcode::Iadd && func.int_constant(data.args[1]).is_some()))
                })
            };
            let gains = |&to: &Block| {
                let leaves_loop = loops.depth(to) < loops.depth(block);
                let is_skipped = || {
                    dominators.parent(to).is_some()
                        && flow.cfg.predecessors(to).len() == 1
                        && !cx.isa.machine().has_packets()
                };
                (leaves_loop || func.blocks[to].cold || is_skipped()) && !reads_variable(to)
            };
            let target = match func.results(inst) {
                &[result] if data.is_pure() && !data.args.is_empty() => needed[result].expand(),
                _ => None,
            };
            let target = target
                .and_then(|target| ancestors(target).take_while(|&to| to != block).filter(is_no_hotter).find(gains));
            sunk.extend(target.map(|target| (target, inst)));
            data.args.iter().for_each(|&arg| note_use(&mut needed, func, arg, target.unwrap_or(block)));
        }
        let mut moved = sunk[moved_before..].iter().rev().map(|&(_, inst)| inst).peekable();
        func.blocks[block].insts.retain(|inst| moved.next_if_eq(inst).is_none());
    }
    sunk.reverse();
    sunk.sort_by_key(|&(block, _)| block);
    for group in sunk.chunk_by(|a, b| a.0 == b.0) {
        group.iter().for_each(|&(block, inst)| func.set_inst_block(inst, block));
        func.blocks[group[0].0].insts.splice(..0, group.iter().map(|&(_, inst)| inst));
    }
    false
}
