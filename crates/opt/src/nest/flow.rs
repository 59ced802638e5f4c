//! Which nodes depend on which: what a body defines, what it uses, and what differs between iterations.

use cranelift_entity::{EntityRef, EntitySet};
use looplift_ir::{Collect, Collection};

use super::{AccessId, LoopId, Nest, Node, Poly, Stmt};

/// A set of the nodes that existed when it was made.
#[derive(Clone, Debug, Default)]
pub struct NodeSet(EntitySet<Node>);

impl NodeSet {
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn contains(&self, node: Node) -> bool {
        self.0.contains(node)
    }

    /// Adds a node, and says whether it was new.
    pub fn insert(&mut self, node: Node) -> bool {
        self.0.insert(node)
    }

    /// Whether some factor of a polynomial is in the set.
    pub fn meets(&self, poly: &Poly) -> bool {
        poly.atoms().any(|node| self.contains(node))
    }

    /// The nodes, operands first.
    pub fn iter(&self) -> impl Iterator<Item = Node> {
        self.0.iter()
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
        for node in (first..self.node_count()).map(Node::new) {
            if self.args(node).iter().any(|&arg| set.contains(arg)) {
                set.insert(node);
            }
        }
        set
    }

    /// Adds to a set the operands of every operation in it.
    pub fn with_operands(&self, mut set: NodeSet) -> NodeSet {
        for node in self.nodes.keys().rev() {
            if set.contains(node) {
                self.args(node).iter().for_each(|&arg| _ = set.insert(arg));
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
        loop {
            set = self.with_users(set);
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
                _ => {
                    let mut varies = false;
                    self.uses(stmt, &mut |node| varies |= set.contains(node));
                    self.defines(stmt, &mut |node| grew |= varies && set.insert(node));
                }
            });
            if !grew {
                return set;
            }
        }
    }

    /// Whether every access in a loop moves by a constant, or not at all, from one iteration to the next.
    pub(super) fn has_constant_strides(&self, id: LoopId) -> bool {
        let varying = self.varying(id);
        let is_constant =
            |access| self.stride(access, id, &varying).is_some_and(|stride| stride.as_constant().is_some());
        self.accesses_in(&self[id].body).into_iter().all(is_constant)
    }

    /// The bytes from an access in one iteration of a loop to the same access in the next, or `None`
    /// if that changes along the loop. `varying` is [`Nest::varying`] of the loop.
    pub fn stride(&self, access: AccessId, id: LoopId, varying: &NodeSet) -> Option<Poly> {
        let (stride, rest) = self[access].address.split(self[id].counter)?;
        (!varying.meets(&stride) && !varying.meets(&rest)).then_some(stride)
    }
}
