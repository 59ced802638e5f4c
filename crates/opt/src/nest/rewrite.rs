//! Substituting nodes in a nest, copying its statements, and dropping what nothing needs.

use alloc::vec::Vec;
use core::mem::take;

use cranelift_entity::SecondaryMap;
use looplift_ir::Collect;
use smallvec::SmallVec;

use super::NodeSet;
use super::model::*;
use crate::edit::insert_all;

/// A substitution of nodes for nodes. Give it a leaf's replacement before it meets a user of the leaf.
#[derive(Clone, Default)]
pub(super) struct Rewriter {
    replacements: SecondaryMap<Node, Option<Node>>,
    /// Nodes that are rewritten as other nodes are.
    aliases: Vec<(Node, Node)>,
}

impl Rewriter {
    pub(super) fn of(pairs: impl IntoIterator<Item = (Node, Node)>) -> Rewriter {
        let mut rewriter = Rewriter::default();
        pairs.into_iter().for_each(|(old, new)| rewriter.set(old, new));
        rewriter
    }

    pub(super) fn set(&mut self, old: Node, new: Node) {
        self.replacements[old] = Some(new);
    }

    /// Makes `old` become whatever `equal` does.
    pub(super) fn alias(&mut self, old: Node, equal: Node) {
        self.aliases.push((old, equal));
    }

    pub(super) fn node(&mut self, nest: &mut Nest, root: Node) -> Node {
        if let Some(new) = self.replacements[root] {
            return new;
        }
        if self.replacements.capacity() < nest.node_count() {
            self.replacements.resize(2 * nest.node_count());
        }
        let mut pending: SmallVec<[Node; 16]> = SmallVec::new();
        let mut node = root;
        loop {
            if let Some(new) = self.replacements[node] {
                let Some(user) = pending.pop() else { return new };
                node = user;
            } else if let Some(&(_, equal)) = self.aliases.iter().find(|alias| alias.0 == node) {
                match self.replacements[equal] {
                    Some(new) => self.set(node, new),
                    None => pending.push(core::mem::replace(&mut node, equal)),
                }
            } else if let Some(&arg) = nest.args(node).iter().find(|&&arg| self.replacements[arg].is_none()) {
                pending.push(core::mem::replace(&mut node, arg));
            } else {
                let args: SmallVec<_> = nest.args(node).iter().filter_map(|&arg| self.replacements[arg]).collected();
                let changed = nest.op(node).filter(|op| op.args != args).map(|op| Op { args, ..*op });
                let new = changed.map_or(node, |op| nest.make(op, nest[node].ty));
                nest.note_source(new, nest.sources[node]);
                self.set(node, new);
            }
        }
    }

    pub(super) fn poly(&mut self, nest: &mut Nest, poly: &Poly) -> Poly {
        self.changed_poly(nest, poly).unwrap_or_else(|| poly.clone())
    }

    fn changed_poly(&mut self, nest: &mut Nest, poly: &Poly) -> Option<Poly> {
        let mut changes: SmallVec<[(Node, Poly); 2]> = SmallVec::new();
        for atom in poly.atoms() {
            let new = self.node(nest, atom);
            if new != atom {
                changes.push((atom, nest.poly(new)));
            }
        }
        if changes.is_empty() {
            return None;
        }
        let expanded =
            poly.substitute_all(&|atom| changes.iter().find(|change| change.0 == atom).map(|change| &change.1));
        if expanded.is_small() {
            return Some(expanded);
        }
        let whole = nest.node_of(poly);
        Some(Poly::atom(self.node(nest, whole)))
    }

    pub(super) fn access(&mut self, nest: &mut Nest, id: AccessId) -> Access {
        let address = nest[id].address.clone();
        let mut access = Access { address: self.changed_poly(nest, &address).unwrap_or(address), ..nest[id] };
        access.guard = access.guard.map(|guard| self.node(nest, guard));
        access.guard.take_if(|guard| nest.constant_of(*guard).is_some_and(|bits| bits != 0));
        if access.is_store {
            access.value = self.node(nest, access.value);
        }
        access
    }

    /// Rewrites what the statements of a body use, at any depth.
    pub(super) fn in_place(&mut self, nest: &mut Nest, body: &[Stmt]) {
        let mut all = Vec::with_capacity(nest.accesses.len() + nest.loops.len());
        nest.walk(body, &mut |stmt| all.push(stmt));
        for stmt in all {
            match stmt {
                Stmt::Access(id) => nest[id] = self.access(nest, id),
                Stmt::Loop(id) => {
                    let (trip, mut carried) = (take(&mut nest[id].trip), take(&mut nest[id].carried));
                    nest[id].trip = self.poly(nest, &trip);
                    for carried in &mut carried {
                        carried.init = self.node(nest, carried.init);
                        (carried.next, carried.evolution) = self.next(nest, carried);
                    }
                    nest[id].carried = carried;
                }
                Stmt::Branch(id) => {
                    nest[id].condition = self.node(nest, nest[id].condition);
                    for side in 0..2 {
                        let results = take(&mut nest[id].arms[side].results);
                        nest[id].arms[side].results = self.nodes(nest, &results);
                    }
                }
            }
        }
    }

    /// The next value of a carried one, and its evolution. A reduction whose term becomes a constant may fold away.
    fn next(&mut self, nest: &mut Nest, carried: &Carried) -> (Node, Evolution) {
        let next = self.node(nest, carried.next);
        let has_folded = matches!(carried.evolution, Evolution::Reduction(_)) && nest.op(next).is_none();
        (next, if has_folded { Evolution::Recurrence } else { carried.evolution })
    }

    pub(super) fn nodes(&mut self, nest: &mut Nest, nodes: &[Node]) -> Vec<Node> {
        nodes.iter().map(|&node| self.node(nest, node)).collected()
    }

    /// Copies a body with the substitution made, and adds the copy's leaves to the substitution.
    pub(super) fn copy(&mut self, nest: &mut Nest, body: &[Stmt]) -> Vec<Stmt> {
        body.iter().map(|&stmt| self.copy_one(nest, stmt)).collected()
    }

    pub(super) fn copy_one(&mut self, nest: &mut Nest, stmt: Stmt) -> Stmt {
        match stmt {
            Stmt::Access(id) => {
                let access = self.access(nest, id);
                let copy = nest.add_access(access);
                nest.note_source(nest[copy].value, nest.sources[nest[id].value]);
                self.set(nest[id].value, nest[copy].value);
                Stmt::Access(copy)
            }
            Stmt::Loop(id) => {
                let trip = self.poly(nest, &nest[id].trip.clone());
                let copy = nest.add_loop_like(id, trip);
                self.set(nest[id].counter, nest[copy].counter);
                self.copy_contents(nest, id, copy);
                Stmt::Loop(copy)
            }
            Stmt::Branch(id) => {
                let Branch { condition, arms, merged } = nest[id].clone();
                let condition = self.node(nest, condition);
                let arms =
                    arms.map(|arm| Arm { body: self.copy(nest, &arm.body), results: self.nodes(nest, &arm.results) });
                let copy = nest.add_branch(condition, arms);
                merged.iter().zip(&nest[copy].merged).for_each(|(&old, &new)| self.set(old, new));
                Stmt::Branch(copy)
            }
        }
    }

    /// Appends a copy of one loop's body and carried values to another's. The caller replaces the counter.
    pub(super) fn copy_contents(&mut self, nest: &mut Nest, from: LoopId, to: LoopId) {
        let first = self.open_carried(nest, from, to);
        let body = self.copy(nest, &nest[from].body.clone());
        nest[to].body.extend(body);
        self.close_carried(nest, from, to, first);
    }

    /// Gives `to` a carried value for each of `from`'s, and returns the number of the first.
    pub(super) fn open_carried(&mut self, nest: &mut Nest, from: LoopId, to: LoopId) -> usize {
        let first = nest[to].carried.len();
        for old in nest[from].carried.clone() {
            let init = self.node(nest, old.init);
            let index = nest.add_carried(to, init);
            self.set(old.current, nest[to].carried[index].current);
            self.set(old.result, nest[to].carried[index].result);
        }
        first
    }

    /// Completes what [`open_carried`](Self::open_carried) began, once the body has been copied.
    pub(super) fn close_carried(&mut self, nest: &mut Nest, from: LoopId, to: LoopId, first: usize) {
        for (index, old) in (first..).zip(nest[from].carried.clone()) {
            (nest[to].carried[index].next, nest[to].carried[index].evolution) = self.next(nest, &old);
        }
    }
}

impl Nest {
    /// Replaces leaves throughout the region.
    pub(super) fn substitute(&mut self, pairs: impl IntoIterator<Item = (Node, Node)>) {
        let mut pairs = pairs.into_iter().peekable();
        if pairs.peek().is_some() {
            self.rewrite_all(&mut Rewriter::of(pairs));
        }
    }

    fn rewrite_all(&mut self, rewriter: &mut Rewriter) {
        let top = take(&mut self.top);
        rewriter.in_place(self, &top.body);
        self.top = Arm { results: rewriter.nodes(self, &top.results), ..top };
    }

    /// The body that holds a statement of the region, and its place there.
    pub(super) fn place_of(&mut self, wanted: Stmt) -> (&mut Vec<Stmt>, usize) {
        let mut parent = None;
        self.walk(&self.top.body, &mut |stmt| match stmt {
            Stmt::Loop(id) if self[id].body.contains(&wanted) => parent = Some(stmt),
            Stmt::Branch(id) if self[id].arms.iter().any(|arm| arm.body.contains(&wanted)) => parent = Some(stmt),
            _ => {}
        });
        let body = match parent {
            Some(Stmt::Loop(id)) => &mut self[id].body,
            Some(Stmt::Branch(id)) => {
                let side = usize::from(!self[id].arms[0].body.contains(&wanted));
                &mut self[id].arms[side].body
            }
            _ => &mut self.top.body,
        };
        let index = body.iter().position(|&stmt| stmt == wanted).expect("the statement is in the region");
        (body, index)
    }

    /// Puts statements in place of a loop.
    pub(super) fn replace_loop(&mut self, id: LoopId, by: &[Stmt]) {
        let (body, index) = self.place_of(Stmt::Loop(id));
        body.remove(index);
        insert_all(body, index, by);
    }

    /// Drops the loads, carried values, loops and branches that no store or result needs.
    pub(super) fn prune(&mut self) {
        let mut live = Live::default();
        self.top.results.iter().for_each(|&node| live.need(self, node));
        live.grew = true;
        while take(&mut live.grew) {
            live.mark(self, &self.top.body);
        }
        let body = take(&mut self.top.body);
        self.top.body = self.sweep(body, &live.nodes);
    }

    fn sweep(&mut self, mut body: Vec<Stmt>, live: &NodeSet) -> Vec<Stmt> {
        body.retain(|&stmt| match stmt {
            Stmt::Access(id) => self[id].is_store || live.contains(self[id].value),
            Stmt::Loop(id) => {
                let inner = take(&mut self[id].body);
                self[id].body = self.sweep(inner, live);
                self.retain_carried(id, |carried| live.contains(carried.current) || live.contains(carried.result));
                for index in 0..self[id].carried.len() {
                    if !live.contains(self[id].carried[index].current) {
                        let unused = self.constant(self[self[id].carried[index].init].ty, 0);
                        let carried = &mut self[id].carried[index];
                        (carried.init, carried.evolution) = (unused, Evolution::Last);
                    }
                }
                !(self[id].body.is_empty() && self[id].carried.is_empty())
            }
            Stmt::Branch(id) => {
                let (mut arms, mut merged) = (take(&mut self[id].arms), take(&mut self[id].merged));
                for arm in &mut arms {
                    arm.body = self.sweep(take(&mut arm.body), live);
                    let mut fates = merged.iter();
                    arm.results.retain(|_| fates.next().is_some_and(|&node| live.contains(node)));
                }
                merged.retain(|&node| live.contains(node));
                merged.iter().enumerate().for_each(|(index, &node)| self[node].expr = Expr::Merged(id, index));
                let is_needed = !merged.is_empty() || arms.iter().any(|arm| !arm.body.is_empty());
                (self[id].arms, self[id].merged) = (arms, merged);
                is_needed
            }
        });
        body
    }
}

#[derive(Default)]
struct Live {
    nodes: NodeSet,
    /// Whether a carried value was found to be needed after its loop had been marked.
    grew: bool,
}

impl Live {
    fn need(&mut self, nest: &Nest, root: Node) {
        let (mut pending, mut next) = (SmallVec::<[Node; 16]>::new(), self.nodes.insert(root).then_some(root));
        while let Some(node) = next {
            self.grew |= matches!(nest[node].expr, Expr::Carried(..));
            nest.args(node).iter().filter(|&&arg| self.nodes.insert(arg)).for_each(|&arg| pending.push(arg));
            next = pending.pop();
        }
    }

    /// Marks what the needed statements of a body use, and says whether there are any.
    fn mark(&mut self, nest: &Nest, body: &[Stmt]) -> bool {
        let mut any = false;
        for &stmt in body.iter().rev() {
            let mut is_needed = false;
            match stmt {
                Stmt::Access(id) => {
                    is_needed = nest[id].is_store || self.nodes.contains(nest[id].value);
                    if is_needed {
                        nest.uses(stmt, &mut |node| self.need(nest, node));
                    }
                }
                Stmt::Loop(id) => {
                    for carried in &nest[id].carried {
                        if self.nodes.contains(carried.current) || self.nodes.contains(carried.result) {
                            is_needed = true;
                            self.need(nest, carried.next);
                        }
                        if self.nodes.contains(carried.current) {
                            self.need(nest, carried.init);
                        }
                    }
                    is_needed |= self.mark(nest, &nest[id].body);
                    nest[id].trip.atoms().filter(|_| is_needed).for_each(|node| self.need(nest, node));
                }
                Stmt::Branch(id) => {
                    for arm in &nest[id].arms {
                        for (&merged, &result) in nest[id].merged.iter().zip(&arm.results) {
                            if self.nodes.contains(merged) {
                                is_needed = true;
                                self.need(nest, result);
                            }
                        }
                        is_needed |= self.mark(nest, &arm.body);
                    }
                    if is_needed {
                        self.need(nest, nest[id].condition);
                    }
                }
            }
            any |= is_needed;
        }
        any
    }
}
