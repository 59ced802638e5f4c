//! `rotate`: moves a loop's test from its top to its bottom.
//!
//! A copy of the header goes in the preheader, as the guard. The header itself is then reached only
//! from the latch, and its successor heads the loop.

use alloc::vec::Vec;

use cranelift_entity::{EntitySet, SecondaryMap};
use looplift_ir::graph::Loop;
use looplift_ir::{Block, Function, Opcode, OpcodeBuilder, Value, ValueDef};
use looplift_mach::OptLevel;

use crate::Context;
use crate::analysis::condition::as_icmp;
use crate::analysis::{Flow, alias};
use crate::edit::{Renaming, close_blocks, code_size, for_each_use, rename_uses, replace_jump_by_copy};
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
    let mut uses = None;
    chosen.iter().for_each(|&id| repeat_steps(func, &flow, id, &mut uses));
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
        let body = body_start(func, &flow, id);
        let mut hints = func.blocks[header].hints.take();
        // What the header stores now belongs to the iteration before.
        let stores = func.blocks[header].insts.iter().any(|&inst| alias::writes(&func[inst]));
        hints.iter_mut().for_each(|hints| hints.loads_ahead &= !stores);
        func.blocks[body].hints = hints;
    }
    tidy(func);
    may_fold
}

fn body_start(func: &Function, flow: &Flow, id: Loop) -> Block {
    let edges = &func.blocks[flow.loops[id].header].edges;
    edges[usize::from(flow.loops.contains(id, edges[1].block))].block
}

/// Where the header tests `i + 4` and the body reads both that and `i`, gives the body a sum of its own.
/// Otherwise both become parameters, and `i` follows the other instead of counting.
fn repeat_steps(func: &mut Function, flow: &Flow, id: Loop, uses: &mut Option<SecondaryMap<Value, u32>>) {
    let header = flow.loops[id].header;
    for position in 0..func.blocks[header].insts.len() {
        let inst = func.blocks[header].insts[position];
        let (Opcode::Iadd, &[variable, step]) = (func[inst].opcode, &func[inst].args[..]) else { continue };
        let (sum, constant) = (func.result(inst), func.int_constant(step));
        let mut is_used_later = |value: Value| {
            let mut own = 0;
            for_each_use(func, header, |used| own += u32::from(used == value));
            uses.get_or_insert_with(|| func.use_counts())[value] > own
        };
        if func.value_def(variable) != ValueDef::Param(header)
            || (constant.is_none() && !flow.is_invariant(func, id, step))
            || !(is_used_later(variable) && is_used_later(sum))
        {
            continue;
        }
        let (ty, body) = (func[inst].ty, body_start(func, flow, id));
        let mut cursor = func.at(body, 0);
        let own_step = constant.map_or(step, |n| cursor.iconst(ty, n));
        let copy = cursor.copy(inst, |arg| if arg == step { own_step } else { arg });
        for block in flow.own_blocks(id).filter(|&block| block != header) {
            rename_uses(func, block, &mut |func, value| if value == sum { func.result(copy) } else { value });
        }
    }
}

fn is_top_tested(func: &Function, flow: &Flow, id: Loop, limit: usize) -> bool {
    let header = flow.loops[id].header;
    let exits = |block| func.blocks[block].edges.iter().any(|edge| !flow.loops.contains(id, edge.block));
    func[func.terminator(header)].opcode == Opcode::Brif
        && exits(header)
        && !exits(flow.latch(id))
        && code_size(func, header) <= limit
}
