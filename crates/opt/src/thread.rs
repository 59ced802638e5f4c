//! `thread-jumps`: leads an edge past a branch whose outcome it decides, through a copy of that block.
//!
//! An edge decides a branch by its arguments, or by the conditions under which it is taken. A loop's
//! header is never copied, since that could give the loop a second entry.

use alloc::vec::Vec;

use cranelift_entity::EntitySet;
use looplift_ir::graph::{Cfg, Predecessor};
use looplift_ir::{Block, Function, Opcode, Value};

use crate::Context;
use crate::analysis::condition::{as_icmp, of_edge};
use crate::analysis::edge;
use crate::edit::{Renaming, close_blocks, code_size, replace_jump_by_copy, set_jump};
use crate::simplify::{Numbering, tidy};

/// The size of a block that holds only a comparison and a branch, so that copying it is free.
/// With this limit only arguments decide, which keeps chains of conditions whole for `if-convert`.
pub const BARE_TEST: usize = 2;
/// The size of a block that is worth copying to save a branch.
pub const SMALL_BLOCK: usize = 6;

/// Threads edges through blocks of at most `limit` instructions, and tells whether there were any.
pub fn run(func: &mut Function, cx: &mut Context, limit: usize) -> bool {
    const ROUNDS: usize = 3;
    (0..ROUNDS).take_while(|_| func.layout.len() > 3 && thread_once(func, cx, limit)).count() != 0
}

fn thread_once(func: &mut Function, cx: &mut Context, limit: usize) -> bool {
    let flow = cx.flow(func);
    let cfg = &flow.cfg;
    let mut numbering = Numbering::default();
    let mut chosen = EntitySet::new();
    let mut threads = Vec::new();
    for &block in cfg.order() {
        for &from in candidates(func, cfg, block, limit) {
            // The edges of a block that is copied in this round change under it.
            if let Some(way) =
                (!chosen.contains(from.block)).then(|| outcome(func, cfg, &mut numbering, from, block, limit)).flatten()
            {
                chosen.insert(block);
                threads.push((from, way));
            }
        }
    }
    if threads.is_empty() {
        return false;
    }
    close_blocks(func, &flow, &|block| chosen.contains(block));
    let mut renaming = Renaming::default();
    for (from, way) in threads {
        let copy = func.split_edge(from.block, from.edge as usize);
        replace_jump_by_copy(func, copy, &mut renaming);
        set_jump(func, copy, func.blocks[copy].edges[way].clone());
    }
    tidy(func);
    true
}

/// The edges into a block, if it is a join that may be copied.
fn candidates<'c>(func: &Function, cfg: &'c Cfg, block: Block, limit: usize) -> &'c [Predecessor] {
    let entries = cfg.predecessors(block);
    let may_copy = entries.len() > 1
        && func.blocks[block].edges.len() > 1
        && func.blocks[block].insts.len() <= 2 * limit
        && code_size(func, block) <= limit
        && entries.iter().all(|from| cfg.position(from.block) < cfg.position(block));
    if may_copy { entries } else { &[] }
}

/// Whether the pass would lead some edge past a block's branch.
pub(crate) fn would_thread(func: &Function, cfg: &Cfg, numbering: &mut Numbering, block: Block) -> bool {
    let entries = candidates(func, cfg, block, SMALL_BLOCK);
    entries.iter().any(|&from| outcome(func, cfg, numbering, from, block, SMALL_BLOCK).is_some())
}

/// The number of the edge by which control leaves `block` after entering by `from`, if that is known.
fn outcome(
    func: &Function,
    cfg: &Cfg,
    numbering: &mut Numbering,
    from: Predecessor,
    block: Block,
    limit: usize,
) -> Option<usize> {
    const REACH: usize = 3;
    let incoming = |value: Value| match func.blocks[block].params.iter().position(|&param| param == value) {
        Some(index) => edge(func, from).args[index],
        None => value,
    };
    let branch = &func[func.terminator(block)];
    if branch.opcode == Opcode::BrTable {
        let case = func.int_constant(incoming(branch.args[0]))? as u32 as usize;
        return Some(if case < func.blocks[block].edges.len() - 1 { case + 1 } else { 0 });
    }
    let before = |from: &Predecessor| if let &[only] = cfg.predecessors(from.block) { Some(only) } else { None };
    let mut step = Some(from).filter(|_| limit != BARE_TEST);
    let path = [(); REACH].map(|()| {
        let here = step?;
        step = before(&here);
        of_edge(func, here)
    });
    for &(condition, truth) in path.iter().rev().flatten() {
        numbering.assume(func, condition, truth);
    }
    let truth = match as_icmp(func, branch.args[0]).filter(|_| func.def_block(branch.args[0]) == block) {
        Some((cc, x, y)) => numbering.compare(func, cc, incoming(x), incoming(y)),
        None => numbering.truth(func, incoming(branch.args[0])),
    };
    numbering.rewind(0);
    truth.map(|truth| usize::from(!truth))
}
