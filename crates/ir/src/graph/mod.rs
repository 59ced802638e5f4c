//! Control-flow analyses, over any graph of [`Block`]s, so that machine code shares them.

mod dominators;
mod loops;

use alloc::vec::Vec;

use cranelift_entity::EntityRef;
pub use dominators::Dominators;
pub use loops::{Loop, LoopData, Loops};
use smallvec::SmallVec;

use crate::{Block, Function};

/// A control-flow graph.
pub trait Graph {
    /// The block where control starts.
    fn entry(&self) -> Block;
    /// One more than the highest block number.
    fn block_count(&self) -> usize;
    /// The target of a block's edge number `index`, if it has that many.
    fn successor(&self, block: Block, index: usize) -> Option<Block>;
}

impl Graph for Function {
    fn entry(&self) -> Block {
        self.layout[0]
    }

    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    fn successor(&self, block: Block, index: usize) -> Option<Block> {
        self.blocks[block].edges.get(index).map(|edge| edge.block)
    }
}

impl Function {
    /// Takes the blocks that control cannot get to out of the layout.
    pub fn drop_unreachable(&mut self) {
        // Mostly each block comes after one that leads to it, which takes no graph to see.
        let mut is_entered = alloc::vec![false; self.blocks.len()];
        is_entered[self.entry().index()] = true;
        let is_reached = |&block: &Block| {
            let was_entered = is_entered[block.index()];
            self.blocks[block].edges.iter().for_each(|edge| is_entered[edge.block.index()] = true);
            was_entered
        };
        if !self.layout.iter().all(is_reached) {
            Cfg::new(self).drop_unreachable(&mut self.layout);
        }
    }
}

/// An edge, seen from its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predecessor {
    /// The block that the edge leaves.
    pub block: Block,
    /// Which of that block's edges it is.
    pub edge: u32,
}

/// The reachable blocks in reverse postorder, and the edges into each.
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    order: Vec<Block>,
    nodes: Vec<Node>,
}

#[derive(Clone, Debug)]
struct Node {
    position: u32,
    /// How many blocks the walk had found before this one.
    preorder: u32,
    /// In the order of the walk, so the first is the edge that found the block.
    predecessors: SmallVec<[Predecessor; 4]>,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    /// Walks a graph from its entry.
    pub fn new(graph: &impl Graph) -> Cfg {
        let (count, entry) = (graph.block_count(), graph.entry());
        let (mut order, mut nodes) = (Vec::with_capacity(count), Vec::with_capacity(count));
        nodes.resize_with(count, || Node { position: UNREACHED, preorder: UNREACHED, predecessors: SmallVec::new() });
        nodes[entry.index()].preorder = 0;
        let (mut here, mut found) = (Predecessor { block: entry, edge: 0 }, 1);
        loop {
            if let Some(next) = graph.successor(here.block, here.edge as usize) {
                let node = &mut nodes[next.index()];
                node.predecessors.push(here);
                if node.preorder == UNREACHED {
                    (node.preorder, found, here) = (found, found + 1, Predecessor { block: next, edge: 0 });
                    continue;
                }
            } else {
                order.push(here.block);
                if here.block == entry {
                    break;
                }
                here = nodes[here.block.index()].predecessors[0];
            }
            here.edge += 1;
        }
        order.reverse();
        for (index, block) in order.iter().enumerate() {
            nodes[block.index()].position = index as u32;
        }
        Cfg { order, nodes }
    }

    /// The reachable blocks in reverse postorder: each comes after all that dominate it.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// Where a reachable block stands in [`order`](Self::order).
    #[inline]
    pub fn position(&self, block: Block) -> usize {
        self.nodes[block.index()].position as usize
    }

    /// Whether control can get to a block. One made since the walk counts as unreachable.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.nodes.get(block.index()).is_some_and(|node| node.position != UNREACHED)
    }

    /// Whether a walk of the function would give this graph again.
    pub fn describes(&self, func: &Function) -> bool {
        let mut unmatched_edges = 0_usize;
        let is_unchanged = |&block: &Block| {
            let entries = self.predecessors(block);
            unmatched_edges = unmatched_edges.wrapping_add(func.blocks[block].edges.len()).wrapping_sub(entries.len());
            entries.iter().all(|from| func.successor(from.block, from.edge as usize) == Some(block))
        };
        self.order.first() == func.layout.first()
            && self.nodes.len() == func.blocks.len()
            && self.order.iter().all(is_unchanged)
            && unmatched_edges == 0
    }

    /// Takes the blocks that control cannot get to out of a function's layout.
    pub fn drop_unreachable(&self, layout: &mut Vec<Block>) {
        if layout.len() != self.order.len() {
            layout.retain(|&block| self.is_reachable(block));
        }
    }

    /// The edges into a block from reachable blocks.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Predecessor] {
        self.nodes.get(block.index()).map_or(&[], |node| &node.predecessors)
    }
}
