//! The forest of natural loops. A cycle with more than one entry is not a loop here.

use alloc::vec::Vec;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

use super::{Cfg, Dominators, Predecessor};
use crate::Block;

type Stack = SmallVec<[Block; 8]>;

/// A natural loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

/// A loop's place in the forest.
#[derive(Clone, Debug)]
pub struct LoopData {
    /// The block that dominates the loop.
    pub header: Block,
    /// The edges back to the header.
    pub latches: SmallVec<[Predecessor; 2]>,
    /// The loop around this one.
    pub parent: Option<Loop>,
    /// The loops directly inside this one.
    pub children: SmallVec<[Loop; 4]>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// The loop is `size` consecutive blocks of the nested order, from `first`.
    first: u32,
    size: u32,
    /// While loops are found, one that was found around it, or itself: a union-find forest.
    around: Loop,
    /// While blocks are ordered, the place of its next one.
    next: u32,
}

/// All the loops of a graph. Index it with a [`Loop`].
#[derive(Clone, Debug, Default)]
pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, PackedOption<Loop>>,
    order: Vec<Block>,
}

impl core::ops::Index<Loop> for Loops {
    type Output = LoopData;

    fn index(&self, id: Loop) -> &LoopData {
        &self.loops[id]
    }
}

impl Loops {
    /// Finds the loops.
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Loops {
        let mut forest = Loops::default();
        let mut stack = Stack::new();
        for &header in cfg.order().iter().rev() {
            let is_latch = |edge: &Predecessor| dominators.dominates(header, edge.block);
            if cfg.predecessors(header).iter().any(is_latch) {
                if forest.loops.is_empty() {
                    forest.innermost.resize(cfg.nodes.len());
                    forest.loops.reserve(8);
                }
                let mut latches = SmallVec::new();
                cfg.predecessors(header).iter().copied().filter(is_latch).for_each(|edge| latches.push(edge));
                let (around, children) = (forest.loops.next_key(), SmallVec::new());
                let data =
                    LoopData { header, latches, parent: None, children, depth: 1, first: 0, size: 1, around, next: 0 };
                forest.loops.push(data);
                forest.claim_body(around, cfg, &mut stack);
            }
        }
        forest.nest(cfg);
        forest
    }

    /// Walks back from the latches to the header, stepping over the inner loops already found.
    fn claim_body(&mut self, id: Loop, cfg: &Cfg, stack: &mut Stack) {
        self.innermost[self.loops[id].header] = id.into();
        let follow = |stack: &mut Stack, edges: &[Predecessor]| edges.iter().for_each(|edge| stack.push(edge.block));
        follow(stack, &self.loops[id].latches);
        while let Some(block) = stack.pop() {
            let Some(mut inner) = self.innermost(block) else {
                self.innermost[block] = id.into();
                self.loops[id].size += 1;
                follow(stack, cfg.predecessors(block));
                continue;
            };
            while self.loops[inner].around != inner {
                inner = core::mem::replace(&mut self.loops[inner].around, id);
            }
            if inner != id {
                (self.loops[inner].around, self.loops[inner].parent) = (id, Some(id));
                self.loops[id].size += self.loops[inner].size;
                follow(stack, cfg.predecessors(self.loops[inner].header));
            }
        }
    }

    /// Reorders the blocks so that each loop's are consecutive.
    fn nest(&mut self, cfg: &Cfg) {
        self.order = cfg.order().to_vec();
        if self.loops.is_empty() {
            return;
        }
        let mut next_outside = 0;
        for &block in cfg.order() {
            let headed = self.innermost(block).filter(|&id| self.loops[id].header == block);
            let within = headed.map_or(self.innermost(block), |id| self.loops[id].parent);
            let size = headed.map_or(1, |id| self.loops[id].size);
            let next = within.map_or(&mut next_outside, |id| &mut self.loops[id].next);
            let position = *next;
            *next += size;
            self.order[position as usize] = block;
            if let Some(id) = headed {
                (self.loops[id].first, self.loops[id].next) = (position, position + 1);
                if let Some(parent) = within {
                    self.loops[id].depth = self.loops[parent].depth + 1;
                    self.loops[parent].children.push(id);
                }
            }
        }
    }

    /// Every loop, each before the one around it.
    pub fn inner_first(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        self.loops.keys()
    }

    /// The reachable blocks in a reverse postorder that keeps each loop's blocks together.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The blocks of a loop and of those inside it, header first, in [`order`](Self::order).
    pub fn blocks(&self, id: Loop) -> &[Block] {
        &self.order[self.loops[id].first as usize..][..self.loops[id].size as usize]
    }

    /// The innermost loop that a block is in.
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block].expand()
    }

    /// The number of loops that a block is in.
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |id| self.loops[id].depth)
    }

    /// Whether a block is in a loop, at any depth.
    pub fn contains(&self, id: Loop, block: Block) -> bool {
        let outer = &self.loops[id];
        self.innermost(block).is_some_and(|inner| self.loops[inner].first.wrapping_sub(outer.first) < outer.size)
    }

    /// The one edge that enters a loop, if there is only one.
    pub fn entry_edge(&self, id: Loop, cfg: &Cfg) -> Option<Predecessor> {
        let mut entries = cfg.predecessors(self.loops[id].header).iter().filter(|edge| !self.contains(id, edge.block));
        entries.next().copied().filter(|_| entries.next().is_none())
    }
}
