//! The dominator tree, by iterating over reverse postorder (Cooper, Harvey and Kennedy).

use alloc::vec;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::Cfg;
use crate::Block;

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    parent: PackedOption<Block>,
    /// The subtree is `size` consecutive preorder numbers, from `first`.
    first: u32,
    size: u32,
}

/// Which reachable blocks lie on every path to which others.
#[derive(Clone, Debug, Default)]
pub struct Dominators {
    nodes: SecondaryMap<Block, Node>,
}

impl Dominators {
    /// Builds the tree.
    pub fn new(cfg: &Cfg) -> Dominators {
        let order = cfg.order();
        let parents = immediate_dominators(cfg);
        let mut sizes = vec![1; order.len()];
        for index in (1..order.len()).rev() {
            sizes[parents[index]] += sizes[index];
        }
        let mut nodes = SecondaryMap::new();
        let mut next_child = vec![1; order.len()];
        nodes[order[0]] = Node { parent: None.into(), first: 0, size: sizes[0] };
        for index in 1..order.len() {
            let first = next_child[parents[index]];
            next_child[parents[index]] += sizes[index];
            next_child[index] = first + 1;
            nodes[order[index]] = Node { parent: order[parents[index]].into(), first, size: sizes[index] };
        }
        Dominators { nodes }
    }

    /// The nearest other block that dominates `block`.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent.expand()
    }

    /// Whether every path to `b` goes through `a`. A reachable block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (a, b) = (self.nodes[a], self.nodes[b]);
        b.size != 0 && b.first.wrapping_sub(a.first) < a.size
    }

    /// The block's number in a preorder walk of the tree.
    pub fn preorder(&self, block: Block) -> u32 {
        self.nodes[block].first
    }

    /// The first preorder number after those of the blocks that `block` dominates.
    pub fn preorder_end(&self, block: Block) -> u32 {
        self.nodes[block].first + self.nodes[block].size
    }

    /// The nearest block that dominates both.
    pub fn common(&self, mut a: Block, b: Block) -> Block {
        while let Some(parent) = self.parent(a).filter(|_| !self.dominates(a, b)) {
            a = parent;
        }
        a
    }
}

/// Each block's immediate dominator, with blocks numbered by their position in the order.
fn immediate_dominators(cfg: &Cfg) -> alloc::vec::Vec<usize> {
    const UNKNOWN: usize = usize::MAX;
    let mut parents = vec![UNKNOWN; cfg.order().len()];
    // A walk up the tree stops at a block that an earlier walk for the same join passed, which
    // keeps a join with very many predecessors linear.
    let mut passed = vec![0_usize; parents.len()];
    let mut walk = 0;
    parents[0] = 0;
    let mut changed = true;
    while core::mem::take(&mut changed) {
        for (index, &block) in cfg.order().iter().enumerate().skip(1) {
            walk += 1;
            let mut common = UNKNOWN;
            for predecessor in cfg.predecessors(block) {
                let mut other = cfg.position(predecessor.block);
                if parents[other] == UNKNOWN {
                    continue;
                }
                if common == UNKNOWN {
                    common = other;
                }
                while other != common && passed[other] != walk {
                    let deeper = if other > common { &mut other } else { &mut common };
                    passed[*deeper] = walk;
                    *deeper = parents[*deeper];
                }
            }
            changed |= core::mem::replace(&mut parents[index], common) != common;
        }
    }
    parents
}
