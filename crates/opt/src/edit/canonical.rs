//! The canonical form of loops.

use alloc::vec::Vec;

use looplift_ir::graph::Predecessor;
use looplift_ir::{Block, Function, OpcodeBuilder};

use super::copy_params;
use crate::analysis::{Flow, edge_mut};

/// Gives each loop a preheader, which only jumps to the header, and one latch; and gives the edges
/// that leave it blocks which nothing else enters. Tells whether that took any new block.
pub fn add_loop_blocks(func: &mut Function, flow: &Flow) -> bool {
    if !flow.has_loops() {
        return false;
    }
    let blocks_before = func.layout.len();
    let (mut entries, mut latches) = (Vec::new(), Vec::new());
    for &block in flow.cfg.order().iter().filter(|&&block| flow.cfg.predecessors(block).len() > 1) {
        let headed = flow.headed_by(block);
        let source =
            |from: &Predecessor| flow.loops.innermost(from.block).filter(|&id| !flow.loops.contains(id, block));
        if headed.is_none() && flow.cfg.predecessors(block).iter().all(|from| source(from).is_none()) {
            continue;
        }
        for &from in flow.cfg.predecessors(block) {
            let is_latch = headed.is_some_and(|id| flow.loops.contains(id, from.block));
            if is_latch { &mut latches } else { &mut entries }.push((source(&from), from));
        }
        for edges in [&mut entries, &mut latches] {
            let leaves = edges.iter().any(|(left, _)| left.is_some());
            if leaves && (headed.is_some() || edges.iter().any(|(left, _)| *left != edges[0].0)) {
                edges.sort_by_key(|&(left, _)| left);
                let staying = edges.iter().take_while(|(left, _)| left.is_none()).count();
                for group in edges.split_off(staying).chunk_by(|a, b| a.0 == b.0) {
                    edges.push(funnel(func, block, group));
                }
            }
        }
        if headed.is_some() {
            if entries.len() > 1 || func.blocks[entries[0].1.block].edges.len() > 1 {
                funnel(func, block, &entries);
            }
            if latches.len() > 1 {
                funnel(func, block, &latches);
            }
        }
        entries.clear();
        latches.clear();
    }
    func.layout.len() != blocks_before
}

/// An edge, with the innermost loop that it leaves.
type Source = (Option<looplift_ir::graph::Loop>, Predecessor);

/// Leads edges into `target` through one new block, and returns that block's edge.
fn funnel(func: &mut Function, target: Block, edges: &[Source]) -> Source {
    let block = if let [(_, only)] = edges {
        func.split_edge(only.block, only.edge as usize)
    } else {
        let block = func.add_block();
        let params = copy_params(func, block, target);
        func.at_end(block).jump(target, &params);
        func.blocks[block].cold = func.blocks[target].cold;
        edges.iter().for_each(|&(_, from)| edge_mut(func, from).block = block);
        block
    };
    (None, Predecessor { block, edge: 0 })
}
