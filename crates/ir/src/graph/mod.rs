//! Control-flow analyses, over any graph of [`Block`]s, so that machine code shares them.

mod dominators;
mod loops;

use alloc::vec::Vec;

use cranelift_entity::{EntityRef, SecondaryMap};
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

    fn successor(&self, block: Block, index: usize) -> Option<Block> {
        self.blocks[block].edges.get(index).map(|edge| edge.block)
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
    preorder: Vec<Block>,
    position: Vec<u32>,
    predecessors: SecondaryMap<Block, SmallVec<[Predecessor; 2]>>,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    /// Walks a graph from its entry.
    pub fn new(graph: &impl Graph) -> Cfg {
        let count = graph.block_count();
        let mut position = alloc::vec![UNREACHED; count];
        let mut predecessors = SecondaryMap::<_, SmallVec<_>>::with_capacity(count);
        let mut order = Vec::with_capacity(count);
        let mut preorder = Vec::with_capacity(count);
        preorder.push(graph.entry());
        let mut stack = alloc::vec![Predecessor { block: graph.entry(), edge: 0 }];
        position[graph.entry().index()] = 0;
        while let Some(top) = stack.last_mut() {
            let Some(next) = graph.successor(top.block, top.edge as usize) else {
                order.push(top.block);
                stack.pop();
                continue;
            };
            predecessors[next].push(*top);
            top.edge += 1;
            if core::mem::replace(&mut position[next.index()], 0) == UNREACHED {
                preorder.push(next);
                stack.push(Predecessor { block: next, edge: 0 });
            }
        }
        order.reverse();
        for (index, block) in order.iter().enumerate() {
            position[block.index()] = index as u32;
        }
        Cfg { order, preorder, position, predecessors }
    }

    /// The reachable blocks in reverse postorder: each comes after all that dominate it.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// Where a reachable block stands in [`order`](Self::order).
    pub fn position(&self, block: Block) -> usize {
        self.position[block.index()] as usize
    }

    /// Whether control can get to a block. One made since the walk counts as unreachable.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.position.get(block.index()).is_some_and(|&position| position != UNREACHED)
    }

    /// The edges into a block from reachable blocks.
    pub fn predecessors(&self, block: Block) -> &[Predecessor] {
        &self.predecessors[block]
    }
}
