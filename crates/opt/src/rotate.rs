//! `rotate`: moves a loop's test from its top to its bottom.
//!
//! A copy of the header goes in the preheader, as the guard. The header itself is then reached only
//! from the latch, and its successor heads the loop.

use alloc::vec::Vec;

use cranelift_entity::EntitySet;
use looplift_ir::graph::Loop;
use looplift_ir::{Function, Opcode};
use looplift_mach::OptLevel;

use crate::Context;
use crate::analysis::condition::as_icmp;
use crate::analysis::{Flow, alias};
use crate::edit::{Renaming, close_blocks, code_size, replace_jump_by_copy};
use crate::simplify::tidy;
use crate::thread::BARE_TEST;

/// Rotates each loop whose header is a small test. A guard that only compares a variable leaves nothing urgent to fold.
pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    let flow = cx.canonical_flow(func);
    let limit = if cx.options.level == OptLevel::Os { 3 } else { 16 };
    let chosen: Vec<Loop> = flow.loops.inner_first().filter(|&id| is_top_tested(func, &flow, id, limit)).collect();
    if chosen.is_empty() {
        return false;
    }
    let mut headers = EntitySet::new();
    headers.extend(chosen.iter().map(|&id| flow.loops[id].header));
    close_blocks(func, &flow, &|block| headers.contains(block));
    let (mut renaming, mut may_fold) = (Renaming::default(), false);
    for id in chosen {
        let (header, guard) = (flow.loops[id].header, flow.preheader(id));
        replace_jump_by_copy(func, guard, &mut renaming);
        let is_open = |(_, x, y)| func.int_constant(x).and(func.int_constant(y)).is_none();
        may_fold |= code_size(func, header) > BARE_TEST
            || !as_icmp(func, func[func.terminator(guard)].args[0]).is_some_and(is_open);
        let edges = &func.blocks[header].edges;
        let body = edges[usize::from(flow.loops.contains(id, edges[1].block))].block;
        let mut hints = func.blocks[header].hints.take();
        // What the header stores now belongs to the iteration before.
        let stores = func.blocks[header].insts.iter().any(|&inst| alias::writes(&func[inst]));
        hints.iter_mut().for_each(|hints| hints.loads_ahead &= !stores);
        func.blocks[body].hints = hints;
    }
    tidy(func);
    may_fold
}

fn is_top_tested(func: &Function, flow: &Flow, id: Loop, limit: usize) -> bool {
    let header = flow.loops[id].header;
    let exits = |block| func.blocks[block].edges.iter().any(|edge| !flow.loops.contains(id, edge.block));
    func[func.terminator(header)].opcode == Opcode::Brif
        && exits(header)
        && !exits(flow.latch(id))
        && code_size(func, header) <= limit
}
