//! What the passes can find out about a function. Nothing here changes it.

pub mod alias;
pub mod condition;
mod induction;
mod poly;
pub mod range;
mod trip_count;

pub use condition::Comparison;
pub use induction::Induction;
use looplift_ir::graph::{Cfg, Dominators, Loop, Loops, Predecessor};
use looplift_ir::{Block, Edge, Function, Inst, Opcode, Value};
#[cfg(feature = "nests")]
pub use poly::Polynomial;
pub use poly::{Atom, Poly, Term};
pub use trip_count::TripCount;

/// The shape of a function's control flow. It holds until a block or an edge changes.
pub struct Flow {
    /// The blocks in order, and the edges into each.
    pub cfg: Cfg,
    /// The dominator tree.
    pub dominators: Dominators,
    /// The loop forest.
    pub loops: Loops,
}

impl Flow {
    /// Analyses a function.
    pub fn new(func: &Function) -> Flow {
        let cfg = Cfg::new(func);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        Flow { cfg, dominators, loops }
    }

    /// Whether the function has a loop.
    pub fn has_loops(&self) -> bool {
        self.loops.inner_first().next().is_some()
    }

    /// The loop that a block heads.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.loops.innermost(block).filter(|&id| self.loops[id].header == block)
    }

    /// The block that enters a loop in [canonical form](crate::edit::add_loop_blocks).
    pub fn preheader(&self, id: Loop) -> Block {
        self.dominators.parent(self.loops[id].header).expect("the entry block heads no loop")
    }

    /// The block that goes back to the header of a loop in canonical form.
    pub fn latch(&self, id: Loop) -> Block {
        self.loops[id].latches[0].block
    }

    /// The edge back to the header of a loop in canonical form.
    pub fn back_edge<'f>(&self, func: &'f Function, id: Loop) -> &'f Edge {
        edge(func, self.loops[id].latches[0])
    }

    /// The edges that leave a loop.
    pub fn exits(&self, func: &Function, id: Loop) -> impl Iterator<Item = Predecessor> {
        self.loops.blocks(id).iter().flat_map(move |&block| {
            let leaving =
                (0..).zip(&func.blocks[block].edges).filter(move |(_, to)| !self.loops.contains(id, to.block));
            leaving.map(move |(edge, _)| Predecessor { block, edge })
        })
    }

    /// The blocks of a loop that are in no loop inside it, header first.
    pub fn own_blocks(&self, id: Loop) -> impl Iterator<Item = Block> {
        let mut rest = self.loops.blocks(id);
        core::iter::from_fn(move || {
            while let Some(inner) = self.loops.innermost(*rest.first()?).filter(|&inner| inner != id) {
                rest = &rest[self.loops.blocks(inner).len()..];
            }
            rest.split_off_first().copied()
        })
    }

    /// The instructions of a loop and of those inside it.
    pub fn insts(&self, func: &Function, id: Loop) -> impl Iterator<Item = Inst> {
        self.loops.blocks(id).iter().flat_map(|&block| func.blocks[block].insts.iter().copied())
    }

    /// Whether a value is defined outside a loop.
    pub fn is_invariant(&self, func: &Function, id: Loop, value: Value) -> bool {
        !self.loops.contains(id, func.def_block(value))
    }
}

/// The edge that a predecessor names.
pub fn edge(func: &Function, from: Predecessor) -> &Edge {
    &func.blocks[from.block].edges[from.edge as usize]
}

/// The edge that a predecessor names, to be changed.
pub fn edge_mut(func: &mut Function, from: Predecessor) -> &mut Edge {
    &mut func.blocks[from.block].edges[from.edge as usize]
}

/// Whether some edge leads against the layout, as one of any cycle does.
pub fn goes_back_in_layout(func: &Function) -> bool {
    let mut is_passed = func.block_map::<bool>();
    func.layout.iter().any(|&block| {
        is_passed[block] = true;
        func.blocks[block].edges.iter().any(|edge| is_passed[edge.block])
    })
}

/// Whether some edge leads against the order of a graph's blocks.
pub fn goes_back(cfg: &Cfg) -> bool {
    let is_reentered =
        |&block: &Block| cfg.predecessors(block).iter().any(|from| cfg.position(from.block) >= cfg.position(block));
    cfg.order().iter().any(is_reentered)
}

/// The `n` if `next` is `variable + n`.
pub fn constant_step(func: &Function, variable: Value, next: Value) -> Option<i64> {
    let [base, step] = func.operands_of(next, Opcode::Iadd)?;
    func.int_constant(step).filter(|_| func.resolve(base) == variable)
}

/// The hash of an item, for a table that holds only its number.
#[cfg(feature = "nests")]
pub fn hash(item: &impl core::hash::Hash) -> u64 {
    core::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, item)
}

/// Sorts a few items, keeping the order of equal ones, in far less code than the library's sorts take.
pub fn sort_few<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    for end in 1..items.len() {
        let mut at = end;
        while at > 0 && key(&items[at - 1]) > key(&items[at]) {
            items.swap(at - 1, at);
            at -= 1;
        }
    }
}
