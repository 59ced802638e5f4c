//! The dominator tree. One pass finds it for most graphs; semidominators (Lengauer and Tarjan) keep
//! the time nearly linear on the others.

use alloc::vec::Vec;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};

use super::Cfg;
use crate::{Block, Collect};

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
        let mut tree = Dominators::default();
        tree.nodes.resize(cfg.nodes.len());
        if tree.link_by_forward_edges(cfg).is_some() {
            tree.number(cfg);
            let is_natural = |&block: &Block| {
                let mut entries = cfg.predecessors(block).iter();
                entries.all(|from| cfg.position(from.block) < cfg.position(block) || tree.dominates(block, from.block))
            };
            if cfg.order().iter().all(is_natural) {
                return tree;
            }
        }
        tree.link_by_semidominators(cfg);
        tree.number(cfg);
        tree
    }

    /// Finds the parents as if no edge led backward, which is right if every such edge closes a
    /// natural loop. Gives up where long climbs would make it slow.
    fn link_by_forward_edges(&mut self, cfg: &Cfg) -> Option<()> {
        let mut budget = 8 * cfg.order().len();
        for &block in &cfg.order()[1..] {
            let (first, others) = cfg.predecessors(block).split_first()?;
            let mut common = first.block;
            for mut other in others.iter().map(|from| from.block) {
                while other != common && cfg.position(other) < cfg.position(block) {
                    let later = if cfg.position(other) > cfg.position(common) { &mut other } else { &mut common };
                    (*later, budget) = (self.parent(*later)?, budget.checked_sub(1)?);
                }
            }
            self.nodes[block] = Node { parent: common.into(), first: 0, size: 1 };
        }
        Some(())
    }

    /// Numbers the tree, in which each block but the entry has its parent and a size of 1.
    fn number(&mut self, cfg: &Cfg) {
        let (entry, others) = (cfg.order()[0], &cfg.order()[1..]);
        self.nodes[entry].size = 1;
        // At first, `first` counts back from the end of the parent's subtree.
        for &block in others.iter().rev() {
            let Node { parent, size, .. } = self.nodes[block];
            let parent = &mut self.nodes[parent.unwrap()];
            parent.size += size;
            self.nodes[block].first = parent.size - 1;
        }
        for &block in others {
            let Node { parent, first, .. } = self.nodes[block];
            self.nodes[block].first = self.preorder_end(parent.unwrap()) - first;
        }
    }

    /// The nearest other block that dominates `block`.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent.expand()
    }

    /// Whether every path to `b` goes through `a`. A reachable block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (a, b) = (self.nodes[a], self.nodes[b]);
        b.size != 0 && b.first.wrapping_sub(a.first) < a.size
    }

    /// The block's number in a preorder walk of the tree.
    pub fn preorder(&self, block: Block) -> u32 {
        self.nodes[block].first
    }

    /// The first preorder number after those of the blocks that `block` dominates.
    pub(crate) fn preorder_end(&self, block: Block) -> u32 {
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

impl Dominators {
    #[cold]
    fn link_by_semidominators(&mut self, cfg: &Cfg) {
        let number = |block: Block| cfg.nodes[block.index()].preorder;
        let mut preorder = cfg.order().to_vec();
        cfg.order().iter().for_each(|&block| preorder[number(block) as usize] = block);
        let visit = |(own, &block): (u32, &Block)| {
            // The first edge that the walk took to a block is the one that found it.
            let ancestor = cfg.predecessors(block).first().filter(|_| own > 0).map_or(0, |from| number(from.block));
            Visit { ancestor, semidominator: own, least: own, bucket: 0, next_in_bucket: 0, dominator: 0 }
        };
        let (mut visits, mut path): (Vec<Visit>, _) = ((0..).zip(&preorder).map(visit).collected(), Vec::new());
        for own in (0..visits.len() as u32).rev() {
            let mut waiting = visits[own as usize].bucket;
            while waiting != 0 {
                let least = least_above(&mut visits, waiting, own, &mut path);
                visits[waiting as usize].dominator =
                    if visits[least as usize].semidominator < own { least } else { own };
                waiting = visits[waiting as usize].next_in_bucket;
            }
            let mut semidominator = own;
            for from in cfg.predecessors(preorder[own as usize]).iter().map(|from| number(from.block)) {
                let least = if from > own { least_above(&mut visits, from, own, &mut path) } else { from };
                semidominator = semidominator.min(visits[least as usize].semidominator);
            }
            let next_in_bucket = core::mem::replace(&mut visits[semidominator as usize].bucket, own);
            visits[own as usize] = Visit { semidominator, next_in_bucket, ..visits[own as usize] };
        }
        for own in 1..visits.len() {
            if visits[own].dominator != visits[own].semidominator {
                visits[own].dominator = visits[visits[own].dominator as usize].dominator;
            }
            self.nodes[preorder[own]] =
                Node { parent: preorder[visits[own].dominator as usize].into(), first: 0, size: 1 };
        }
    }
}
