//! Which nodes depend on which: what a body defines, what it uses, and what differs between iterations.

use alloc::vec::Vec;

use cranelift_entity::EntityRef;
use looplift_ir::{Collect, Collection};

use super::{AccessId, Expr, LoopId, Nest, Node, Poly, Stmt};

/// A set of the nodes that existed when it was made.
#[derive(Clone, Debug, Default)]
pub struct NodeSet {
    /// A bit for each of the first nodes, which in most nests are all.
    first: [u32; FIRST_WORDS],
    rest: Vec<u32>,
}

const FIRST_WORDS: usize = 8;

impl NodeSet {
    fn word(&self, index: usize) -> u32 {
        *self.first.get(index).or_else(|| self.rest.get(index - FIRST_WORDS)).unwrap_or(&0)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn contains(&self, node: Node) -> bool {
        self.word(node.index() / 32) >> (node.index() % 32) & 1 != 0
    }

    /// Adds a node, and says whether it was new.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn insert(&mut self, node: Node) -> bool {
        let (index, bit) = (node.index() / 32, 1 << (node.index() % 32));
        let word = if index < FIRST_WORDS { &mut self.first[index] } else { self.later_word(index - FIRST_WORDS) };
        let is_new = *word & bit == 0;
        *word |= bit;
        is_new
    }

    #[inline(never)]
    fn later_word(&mut self, index: usize) -> &mut u32 {
        self.rest.resize(self.rest.len().max(index + 1), 0);
        &mut self.rest[index]
    }

    /// Whether some factor of a polynomial is in the set.
    pub fn meets(&self, poly: &Poly) -> bool {
        poly.atoms().any(|node| self.contains(node))
    }

    /// The nodes, operands first.
    pub fn iter(&self) -> impl Iterator<Item = Node> {
        let (mut index, mut bits) = (0, self.first[0]);
        core::iter::from_fn(move || {
            while bits == 0 {
                index += 1;
                bits = (index < FIRST_WORDS + self.rest.len()).then(|| self.word(index))?;
            }
            let node = Node::new(32 * index + bits.trailing_zeros() as usize);
            bits &= bits - 1;
            Some(node)
        })
    }
}

impl Collection<Node> for NodeSet {
    fn with_room(_: usize) -> NodeSet {
        NodeSet::default()
    }

    fn take(&mut self, node: Node) -> bool {
        self.insert(node);
        true
    }
}

impl Nest {
    /// Adds to a set every operation that has an operand in it.
    pub fn with_users(&self, mut set: NodeSet) -> NodeSet {
        let first = set.iter().next().map_or(self.node_count(), Node::index);
        for (node, data) in (first..).map(Node::new).zip(&self.nodes.as_values_slice()[first..]) {
            if matches!(&data.expr, Expr::Op(op) if op.args.iter().any(|&arg| set.contains(arg))) {
                set.insert(node);
            }
        }
        set
    }

    /// Adds to a set the operands of every operation in it.
    pub fn with_operands(&self, mut set: NodeSet) -> NodeSet {
        for index in (0..self.node_count().div_ceil(32)).rev() {
            let mut unseen = u32::MAX;
            while let Some(bit) = (set.word(index) & unseen).checked_ilog2() {
                unseen = (1 << bit) - 1;
                self.args(Node::new(32 * index + bit as usize)).iter().for_each(|&arg| _ = set.insert(arg));
            }
        }
        set
    }

    /// The nodes that have no value until some statement of `body` has started.
    pub fn defined_in(&self, body: &[Stmt]) -> NodeSet {
        let mut set = NodeSet::default();
        self.walk(body, &mut |stmt| self.defines(stmt, &mut |node| _ = set.insert(node)));
        self.with_users(set)
    }

    /// The nodes that the statements of `body` need, with their operands.
    pub fn used_in(&self, body: &[Stmt]) -> NodeSet {
        let mut set = NodeSet::default();
        self.walk(body, &mut |stmt| self.uses(stmt, &mut |node| _ = set.insert(node)));
        self.with_operands(set)
    }

    /// The nodes that may differ between iterations of a loop that run in lock step. A load from an
    /// address that does not differ is not among them, nor is the counter of an inner loop.
    pub fn varying(&self, id: LoopId) -> NodeSet {
        let mut set: NodeSet =
            self[id].carried.iter().map(|carried| carried.current).chain([self[id].counter]).collected();
        let mut is_closed = false;
        loop {
            let mut grew = false;
            self.walk(&self[id].body, &mut |stmt| match stmt {
                Stmt::Loop(inner) => {
                    let trip_varies = set.meets(&self[inner].trip);
                    for carried in &self[inner].carried {
                        if trip_varies || set.contains(carried.init) || set.contains(carried.next) {
                            grew |= set.insert(carried.current) | set.insert(carried.result);
                        }
                    }
                }
                Stmt::Access(access) if self[access].is_store || set.contains(self[access].value) => {}
                _ => {
                    let mut varies = false;
                    self.uses(stmt, &mut |node| varies |= set.contains(node));
                    self.defines(stmt, &mut |node| grew |= varies && set.insert(node));
                }
            });
            if is_closed && !grew {
                return set;
            }
            (set, is_closed) = (self.with_users(set), true);
        }
    }

    /// Whether every access in a loop moves by a constant, or not at all, from one iteration to the next.
    pub(super) fn has_constant_strides(&self, id: LoopId) -> bool {
        let (accesses, counter) = (self.accesses_in(&self[id].body), self[id].counter);
        let terms = || accesses.iter().flat_map(|&access| self[access].address.terms());
        // Mostly an address has only counters and values from before the region, and then this is all there is to it.
        let is_plain = |node: Node| self.known.contains(node) || self.is_counter(node);
        terms().all(|term| term.factors.len() == 1 || !term.factors.contains(&counter))
            && (terms().all(|term| term.factors.iter().all(|&node| is_plain(node))) || {
                let varying = self.varying(id);
                terms().all(|term| term.factors.iter().all(|&node| node == counter || !varying.contains(node)))
            })
    }

    /// The bytes from an access in one iteration of a loop to the same access in the next, or `None`
    /// if that changes along the loop. `varying` is [`Nest::varying`] of the loop.
    pub fn stride(&self, access: AccessId, id: LoopId, varying: &NodeSet) -> Option<Poly> {
        let (address, counter) = (&self[access].address, self[id].counter);
        address.atoms().all(|node| node == counter || !varying.contains(node)).then(|| address.coefficient(counter))?
    }
}
