//! The canonical form of loops.

use alloc::vec::Vec;

use looplift_ir::graph::Predecessor;
use looplift_ir::{Block, Function, OpcodeBuilder};

use super::copy_params;
use crate::analysis::{Flow, edge_mut};

/// Gives each loop a preheader, which only jumps to the header, and one latch; and gives the edges
/// that leave it blocks which nothing else enters. Drops unreachable blocks.
pub fn canonicalize(func: &mut Function) -> Flow {
    let flow = Flow::new(func);
    flow.cfg.drop_unreachable(&mut func.layout);
    if !flow.has_loops() {
        return flow;
    }
    let blocks_before = func.layout.len();
    let (mut entries, mut latches) = (Vec::new(), Vec::new());
    for &block in flow.cfg.order() {
        let headed = flow.loops.innermost(block).filter(|&id| flow.loops[id].header == block);
        let source =
            |from: &Predecessor| flow.loops.innermost(from.block).filter(|&id| !flow.loops.contains(id, block));
        for &from in flow.cfg.predecessors(block) {
            let is_latch = headed.is_some_and(|id| flow.loops.contains(id, from.block));
            if is_latch { &mut latches } else { &mut entries }.push((source(&from), from));
        }
        for edges in [&mut entries, &mut latches] {
            if headed.is_some() || edges.iter().any(|(left, _)| *left != edges[0].0) {
                edges.sort_by_key(|&(left, _)| left);
                let groups = edges.chunk_by(|a, b| a.0 == b.0).flat_map(|group| {
                    let exit = group[0].0.map(|_| funnel(func, block, group));
                    exit.into_iter().chain(group.iter().filter(move |_| exit.is_none()).copied())
                });
                *edges = groups.collect();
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
    if func.layout.len() == blocks_before { flow } else { Flow::new(func) }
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
