//! `unswitch`: tests an invariant condition once, before two copies of a small innermost loop.

use alloc::vec::Vec;

use looplift_ir::graph::Loop;
use looplift_ir::{Block, Collect, Function, Opcode, OpcodeBuilder, Value};
use looplift_mach::{OptLevel, RemarkKind};

use crate::Context;
use crate::analysis::Flow;
use crate::edit::{Renaming, clone_region, close_loops, code_size, set_jump};

/// The size of the largest loop that is copied.
const MAX_SIZE: usize = 48;

/// Unswitches each loop on one condition, and tells whether there were any.
pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    if cx.options.level != OptLevel::O2 {
        return false;
    }
    let flow = cx.canonical_flow(func);
    let chosen: Vec<(Loop, Block)> =
        flow.loops.inner_first().filter_map(|id| Some((id, invariant_branch(func, &flow, id)?))).collected();
    if chosen.is_empty() {
        return false;
    }
    close_loops(func, &flow);
    let mut renaming = Renaming::default();
    for (id, block) in chosen {
        let (header, preheader) = (flow.loops[id].header, flow.preheader(id));
        cx.remarks.add(
            RemarkKind::Applied,
            "unswitch",
            header,
            format_args!("moved an invariant branch out of a loop"),
        );
        renaming.clear();
        clone_region(func, flow.loops.blocks(id), &mut renaming);
        let (condition, args) = (func[func.terminator(block)].args[0], func.blocks[preheader].edges[0].args.clone());
        func.blocks[preheader].insts.pop();
        func.at_end(preheader).brif(condition, header, &args, renaming.block(header), &args);
        for (way, block) in [block, renaming.block(block)].into_iter().enumerate() {
            set_jump(func, block, func.blocks[block].edges[way].clone());
        }
    }
    true
}

fn invariant_branch(func: &Function, flow: &Flow, id: Loop) -> Option<Block> {
    let blocks = flow.loops.blocks(id);
    let is_small = || blocks.iter().map(|&block| code_size(func, block)).sum::<usize>() <= MAX_SIZE;
    if !flow.loops[id].children.is_empty() || func.blocks[blocks[0]].cold || !is_small() {
        return None;
    }
    blocks.iter().copied().find(|&block| {
        let branch = &func[func.terminator(block)];
        branch.opcode == Opcode::Brif
            && flow.is_invariant(func, id, branch.args[0])
            && flow.dominators.dominates(block, flow.latch(id))
            && (block == blocks[0] || is_never_poisoned(func, branch.args[0], 3))
    })
}

/// Whether it is safe to branch on a value where the program might not have.
fn is_never_poisoned(func: &Function, value: Value, depth: u32) -> bool {
    let Some(data) = func.def(value) else { return func.def_block(value) == func.entry() };
    data.address().is_some()
        || (depth > 0 && data.facts.is_empty() && data.args.iter().all(|&arg| is_never_poisoned(func, arg, depth - 1)))
}
