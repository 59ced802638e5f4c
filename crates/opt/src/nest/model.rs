//! The model of a loop nest: a tree of statements, over a graph of pure nodes.
//!
//! Only statements have a place. A node stands for a value wherever its leaves have one, and equal
//! nodes are shared. Every type is a scalar. Nothing in a nest traps or calls.
//!
//! Tables only grow, so they hold entries that the tree no longer uses: walk from the statements.
//! A node's operands have lower numbers than it has.

use alloc::rc::Rc;
use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use hashbrown::HashTable;
use looplift_ir::{Block, Facts, LoopHints, MemFlags, Opcode, Payload, SourceLoc, Type, Value};
use looplift_mach::features::DIAGNOSTICS;
use smallvec::SmallVec;

use super::NodeSet;
use super::dependence::Freedom;
use crate::analysis::Polynomial;
use crate::analysis::range::Range;

/// A polynomial in `i32` nodes, modulo 2^32.
pub type Poly = Polynomial<Node>;

/// A few loops.
pub type LoopIds = SmallVec<[LoopId; 8]>;

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

entities! {
    /// A value in a nest.
    Node "n";
    /// A loop of a nest. It prints as its counter.
    LoopId "i";
    /// A load or store of a nest.
    AccessId "a";
    /// A two-way branch of a nest.
    BranchId "b";
}

/// A pure instruction with one result.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Op {
    pub opcode: Opcode,
    pub facts: Facts,
    pub payload: Payload,
    pub args: SmallVec<[Node; 3]>,
}

// The derived one goes through `SmallVec`'s iterators, which take several times as long.
impl Clone for Op {
    fn clone(&self) -> Op {
        Op { args: SmallVec::from_slice(&self.args), ..*self }
    }
}

/// What a node stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// A value that is defined before the nest.
    Outer(Value),
    /// The sign-extended bits of an integer or floating-point constant.
    Constant(i64),
    /// The number of a loop's current iteration, from 0: an `i32`.
    Counter(LoopId),
    /// A loop's carried value of this number, at the start of the current iteration.
    Carried(LoopId, usize),
    /// A loop's carried value of this number, after the last iteration.
    Result(LoopId, usize),
    /// The result of this number of the arm that a branch took.
    Merged(BranchId, usize),
    /// What a load gave.
    Load(AccessId),
    Op(Op),
}

/// A node's meaning and type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeData {
    pub expr: Expr,
    pub ty: Type,
}

/// A step of a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stmt {
    Access(AccessId),
    Loop(LoopId),
    /// What if-conversion left, such as the guard of a triangular loop.
    Branch(BranchId),
}

/// A load or store. Extension and truncation are nodes of their own.
#[derive(Clone, Debug)]
pub struct Access {
    /// The first byte. See [`Nest::stride`].
    pub address: Poly,
    /// The node that a store stores, or the [`Expr::Load`] of a load. It has the type in memory.
    pub value: Node,
    pub is_store: bool,
    /// If this is zero, no memory is touched, and a load gives zero.
    pub guard: Option<Node>,
    pub flags: MemFlags,
    /// Whether every address that is touched lies in one object, so within 2^31 bytes.
    pub in_bounds: bool,
    /// The number of the access as extracted that this is a copy of.
    pub(super) origin: usize,
    /// Which of the region's [`Arrays`](super::arrays::Arrays) it touches.
    pub array: usize,
}

/// How a carried value evolves. Inductions are not carried: they are expressions of the counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evolution {
    /// `next` is this associative and commutative operation on `[current, term]`, and nothing else in
    /// the loop uses `current` or `next`. Conditions and subtractions are folded into `term`.
    Reduction(Opcode),
    /// Nothing uses `current`: the loop only passes out its last `next`.
    Last,
    /// Anything else, such as a delayed value, a filter's state, or a maximum and its position.
    Recurrence,
}

/// A value that one iteration passes to the next, and the last one passes out.
#[derive(Clone, Copy, Debug)]
pub struct Carried {
    /// What `current` is in the first iteration.
    pub init: Node,
    /// Its [`Expr::Carried`].
    pub current: Node,
    /// What `current` is in the next iteration.
    pub next: Node,
    /// Its [`Expr::Result`].
    pub result: Node,
    pub evolution: Evolution,
}

/// A loop that counts from 0 by 1. Values leave it only as the results of `carried`.
#[derive(Clone, Debug)]
pub struct Loop {
    /// Its [`Expr::Counter`].
    pub counter: Node,
    /// The number of iterations, unsigned. It is never 0, and is known when the loop starts.
    pub trip: Poly,
    /// The number of iterations that costs assume.
    pub expected: u32,
    pub carried: Vec<Carried>,
    pub body: Vec<Stmt>,
    pub hints: LoopHints,
    /// The block that headed it in the function, for remarks.
    pub header: Block,
    /// Whether it stands for a `memset` or a `memcpy`, whose iterations are independent.
    pub is_bulk: bool,
    /// What its dependences allow, once a transformation has made its addresses too hard to analyse.
    pub(super) settled: Option<Rc<Freedom>>,
}

/// One side of a branch. Values leave it only as its results.
#[derive(Clone, Debug, Default)]
pub struct Arm {
    pub body: Vec<Stmt>,
    pub results: Vec<Node>,
}

/// Runs the first arm if `condition` is not zero, else the second.
#[derive(Clone, Debug)]
pub struct Branch {
    pub condition: Node,
    pub arms: [Arm; 2],
    /// The [`Expr::Merged`] of each result.
    pub merged: Vec<Node>,
}

/// A region of a function. Index it with a [`Node`], a [`LoopId`], an [`AccessId`] or a [`BranchId`].
#[derive(Clone, Debug, Default)]
pub struct Nest {
    /// The statements of the region, and the values that leave it.
    pub top: Arm,
    /// The nodes that can be computed before the region.
    pub(super) known: NodeSet,
    pub(super) ranges: Vec<(Node, Range)>,
    pub(super) nodes: PrimaryMap<Node, NodeData>,
    pub(super) loops: PrimaryMap<LoopId, Loop>,
    pub(super) accesses: PrimaryMap<AccessId, Access>,
    pub(super) branches: PrimaryMap<BranchId, Branch>,
    pub(super) shared: HashTable<Node>,
    /// Where in the input each node came from, for reports.
    pub sources: SecondaryMap<Node, SourceLoc>,
}

macro_rules! tables {
    ($($table:ident[$key:ty] = $entry:ty;)*) => {$(
        impl Index<$key> for Nest {
            type Output = $entry;

            #[cfg_attr(target_os = "none", inline(never))]
            fn index(&self, key: $key) -> &$entry {
                &self.$table[key]
            }
        }

        impl IndexMut<$key> for Nest {
            #[cfg_attr(target_os = "none", inline(never))]
            fn index_mut(&mut self, key: $key) -> &mut $entry {
                &mut self.$table[key]
            }
        }
    )*};
}

tables! {
    nodes[Node] = NodeData;
    loops[LoopId] = Loop;
    accesses[AccessId] = Access;
    branches[BranchId] = Branch;
}

/// Most nests have no more nodes than this.
const TYPICAL_NODES: usize = 56;

impl Nest {
    pub(super) fn new() -> Nest {
        let (nodes, shared) = (PrimaryMap::with_capacity(TYPICAL_NODES), HashTable::with_capacity(TYPICAL_NODES));
        Nest { nodes, shared, ..Nest::default() }
    }

    /// Says where a node came from, unless that is known.
    pub(super) fn note_source(&mut self, node: Node, source: SourceLoc) {
        if DIAGNOSTICS && source != SourceLoc::default() && self.sources[node] == SourceLoc::default() {
            if self.sources.is_empty() {
                self.sources.resize(self.nodes.len() + TYPICAL_NODES);
            }
            self.sources[node] = source;
        }
    }

    /// One more than the highest node number.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// A map with room for every node.
    pub fn node_map<T: Clone + Default>(&self) -> SecondaryMap<Node, T> {
        looplift_ir::sized_map(self.node_count())
    }

    /// The operation that a node is, if it is one.
    pub fn op(&self, node: Node) -> Option<&Op> {
        if let Expr::Op(op) = &self[node].expr { Some(op) } else { None }
    }

    /// The operands of a node; none for a leaf.
    pub fn args(&self, node: Node) -> &[Node] {
        self.op(node).map_or(&[], |op| &op.args)
    }

    /// The `N` operands of a node, if it has this opcode.
    pub fn operands_of<const N: usize>(&self, node: Node, opcode: Opcode) -> Option<[Node; N]> {
        self.op(node).filter(|op| op.opcode == opcode)?.args.as_slice().try_into().ok()
    }

    /// The sign-extended bits of a constant.
    pub fn constant_of(&self, node: Node) -> Option<i64> {
        if let Expr::Constant(bits) = self[node].expr { Some(bits) } else { None }
    }

    /// The loop whose counter a node is.
    pub fn loop_of(&self, node: Node) -> Option<LoopId> {
        if let Expr::Counter(id) = self[node].expr { Some(id) } else { None }
    }

    /// The iterations that costs assume of a loop.
    pub fn expected_trip(&self, id: LoopId) -> u32 {
        self[id].expected
    }

    /// The values that an integer [`Expr::Outer`] can have.
    pub fn range(&self, node: Node) -> Range {
        self.ranges.iter().find(|entry| entry.0 == node).map_or(Range::full(self[node].ty), |entry| entry.1)
    }

    /// The number of bytes that an access touches.
    pub fn bytes(&self, access: AccessId) -> u32 {
        self[self[access].value].ty.bytes()
    }

    /// Whether two accesses touch the same bytes in each iteration, as one type.
    pub fn is_same_place(&self, a: AccessId, b: AccessId) -> bool {
        self[a].address == self[b].address && self[self[a].value].ty == self[self[b].value].ty
    }

    /// Calls `visit` on every statement of a body, at any depth, in program order and outer first.
    pub fn walk(&self, body: &[Stmt], visit: &mut dyn FnMut(Stmt)) {
        for &stmt in body {
            visit(stmt);
            match stmt {
                Stmt::Access(_) => {}
                Stmt::Loop(id) => self.walk(&self[id].body, visit),
                Stmt::Branch(id) => self[id].arms.iter().for_each(|arm| self.walk(&arm.body, visit)),
            }
        }
    }

    /// The accesses of a body, at any depth, in program order.
    pub fn accesses_in(&self, body: &[Stmt]) -> SmallVec<[AccessId; 16]> {
        let mut found = SmallVec::new();
        self.walk(body, &mut |stmt| _ = stmt.as_access().map(|id| found.push(id)));
        found
    }

    /// The loops of a body, at any depth, outer first.
    pub fn loops_in(&self, body: &[Stmt]) -> LoopIds {
        let mut found = LoopIds::new();
        self.walk(body, &mut |stmt| _ = stmt.as_loop().map(|id| found.push(id)));
        found
    }

    /// Whether a loop's body has only loads and stores.
    pub fn is_straight(&self, id: LoopId) -> bool {
        self[id].body.iter().all(|stmt| matches!(stmt, Stmt::Access(_)))
    }

    /// Calls `visit` on each node that a statement uses itself, leaving out those of statements inside it.
    pub fn uses(&self, stmt: Stmt, visit: &mut dyn FnMut(Node)) {
        match stmt {
            Stmt::Access(id) => {
                let access = &self[id];
                access.address.terms().iter().for_each(|term| term.factors.iter().for_each(|&node| visit(node)));
                access.guard.into_iter().chain(access.is_store.then_some(access.value)).for_each(visit);
            }
            Stmt::Loop(id) => {
                let carried = self[id].carried.iter().flat_map(|carried| [carried.init, carried.next]);
                self[id].trip.atoms().chain(carried).for_each(visit);
            }
            Stmt::Branch(id) => {
                let results = self[id].arms.iter().flat_map(|arm| &arm.results).copied();
                results.chain([self[id].condition]).for_each(visit);
            }
        }
    }

    /// Calls `visit` on each leaf that a statement gives a value, leaving out those of statements inside it.
    pub fn defines(&self, stmt: Stmt, visit: &mut dyn FnMut(Node)) {
        match stmt {
            Stmt::Access(id) if self[id].is_store => {}
            Stmt::Access(id) => visit(self[id].value),
            Stmt::Loop(id) => {
                let carried = self[id].carried.iter().flat_map(|carried| [carried.current, carried.result]);
                carried.chain([self[id].counter]).for_each(visit);
            }
            Stmt::Branch(id) => self[id].merged.iter().copied().for_each(visit),
        }
    }
}

impl Stmt {
    pub fn as_loop(self) -> Option<LoopId> {
        if let Stmt::Loop(id) = self { Some(id) } else { None }
    }

    pub fn as_access(self) -> Option<AccessId> {
        if let Stmt::Access(id) = self { Some(id) } else { None }
    }
}
