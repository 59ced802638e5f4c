//! The dominator tree, from semidominators (Lengauer and Tarjan), in nearly linear time on any graph.

use alloc::vec;
use alloc::vec::Vec;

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

/// A block, known by its number in the depth-first walk that made the graph.
#[derive(Clone, Copy)]
struct Visit {
    /// Its parent in the walk; once it is done, an ancestor that is further and further up.
    ancestor: u32,
    semidominator: u32,
    /// The block with the least semidominator from here up to `ancestor`, which is left out.
    least: u32,
    /// The first block that has this one as its semidominator, and the next that shares this one's; or 0.
    bucket: u32,
    next_in_bucket: u32,
    dominator: u32,
}

/// The block with the least semidominator among `start` and its ancestors with numbers above `done`.
fn least_above(visits: &mut [Visit], start: u32, done: u32, path: &mut Vec<u32>) -> u32 {
    let mut top = start;
    while visits[top as usize].ancestor > done {
        path.push(top);
        top = visits[top as usize].ancestor;
    }
    while let Some(below) = path.pop() {
        let (upper, lower) = (visits[top as usize], visits[below as usize]);
        if visits[upper.least as usize].semidominator < visits[lower.least as usize].semidominator {
            visits[below as usize].least = upper.least;
        }
        (visits[below as usize].ancestor, top) = (upper.ancestor, below);
    }
    visits[start as usize].least
}

/// Each block's immediate dominator, with blocks numbered by their position in the order.
fn immediate_dominators(cfg: &Cfg) -> Vec<usize> {
    let mut numbers = vec![0; cfg.preorder.len()];
    (0..).zip(&cfg.preorder).for_each(|(number, &block)| numbers[cfg.position(block)] = number);
    let number = |block| numbers[cfg.position(block)];
    let visit = |(own, &block): (u32, &Block)| {
        // The first edge that the walk took to a block is the one that found it.
        let ancestor = cfg.predecessors(block).first().filter(|_| own > 0).map_or(0, |from| number(from.block));
        Visit { ancestor, semidominator: own, least: own, bucket: 0, next_in_bucket: 0, dominator: 0 }
    };
    let (mut visits, mut path): (Vec<Visit>, _) = ((0..).zip(&cfg.preorder).map(visit).collect(), Vec::new());
    for own in (0..visits.len() as u32).rev() {
        let mut waiting = visits[own as usize].bucket;
        while waiting != 0 {
            let least = least_above(&mut visits, waiting, own, &mut path);
            visits[waiting as usize].dominator = if visits[least as usize].semidominator < own { least } else { own };
            waiting = visits[waiting as usize].next_in_bucket;
        }
        let mut semidominator = own;
        for from in cfg.predecessors(cfg.preorder[own as usize]).iter().map(|from| number(from.block)) {
            let least = if from > own { least_above(&mut visits, from, own, &mut path) } else { from };
            semidominator = semidominator.min(visits[least as usize].semidominator);
        }
        let next_in_bucket = core::mem::replace(&mut visits[semidominator as usize].bucket, own);
        visits[own as usize] = Visit { semidominator, next_in_bucket, ..visits[own as usize] };
    }
    let mut parents = vec![0; visits.len()];
    for own in 1..visits.len() {
        if visits[own].dominator != visits[own].semidominator {
            visits[own].dominator = visits[visits[own].dominator as usize].dominator;
        }
        parents[cfg.position(cfg.preorder[own])] = cfg.position(cfg.preorder[visits[own].dominator as usize]);
    }
    parents
}
