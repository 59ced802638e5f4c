//! Reuse across iterations: what one iteration loads, stores or computes, the next takes from a register.
//!
//! A *chain* is a set of accesses that pass over the same elements, each some iterations behind the
//! newest. That lag is its *age*. Only the newest stays in the loop. An expression of one age is
//! computed when its loads are new, and delayed. A sum of several ages becomes a line of partial
//! sums, as in the transposed form of a filter, so it carries one value for each age.

use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::types::I32;
use looplift_ir::{Collect, Facts, Opcode};

use super::{Plan, Step};
use crate::analysis::sort_few;
use crate::nest::build::POISONING;
use crate::nest::carried::is_associative;
use crate::nest::dependence::gcd;
use crate::nest::extract::Refusal;
use crate::nest::model::*;
use crate::nest::rewrite::Rewriter;

const MAX_AGE: i32 = 7;
const MAX_NODES: usize = 400;

/// A load that is `age` iterations behind the newest access of its chain.
#[derive(Clone, Copy)]
struct Link {
    load: AccessId,
    newest: AccessId,
    age: u32,
}

/// The iterations by which `old` is behind `new`, if it follows in its tracks.
fn lag(nest: &Nest, id: LoopId, old: AccessId, new: AccessId) -> Option<u32> {
    let (first, second) = (&nest[old], &nest[new]);
    let is_plain = |access: &Access| access.guard.is_none() && access.array == first.array;
    (is_plain(first) && is_plain(second) && nest[first.value].ty == nest[second.value].ty).then_some(())?;
    let stride = first.address.coefficient(nest[id].counter).filter(|_| old != new)?;
    let distance = &second.address - &first.address;
    let (step, ahead) = (stride.terms().last()?.coefficient, distance.terms().last()?.coefficient);
    let lag = ahead.checked_div(step).filter(|lag| (1..=MAX_AGE).contains(lag))?;
    (stride.scaled(lag) == distance).then_some(lag as u32)
}

/// The links among the accesses of the loop `id`, were it to count like the loop `along`.
fn links(nest: &Nest, id: LoopId, along: LoopId) -> Vec<Link> {
    let accesses = || nest[id].body.iter().filter_map(|stmt| stmt.as_access());
    let link = |load| {
        let links = accesses().filter_map(|newest| Some(Link { load, newest, age: lag(nest, along, load, newest)? }));
        links.max_by_key(|link| (link.age, nest[link.newest].is_store))
    };
    let mut links: Vec<Link> = accesses().filter(|&load| !nest[load].is_store).filter_map(link).collected();
    let aged: Vec<AccessId> = links.iter().map(|link| link.load).collected();
    links.retain(|link| !aged.contains(&link.newest));
    links
}

/// Whether the innermost loop `id` loads something that it had in an earlier iteration of `along`.
pub fn is_possible(nest: &Nest, id: LoopId, along: LoopId) -> bool {
    nest.is_straight(id) && !links(nest, id, along).is_empty()
}

/// Whether a loop loads what an earlier iteration stored.
pub fn follows_a_store(nest: &Nest, id: LoopId) -> bool {
    links(nest, id, id).iter().any(|link| nest[link.newest].is_store)
}

/// Makes an innermost loop carry what its iterations have in common.
pub fn carry_over(plan: &mut Plan, id: LoopId) -> Result<(), Refusal> {
    let (varying, all) = (plan.nest.varying(id), plan.nest.accesses_in(&plan.nest[id].body));
    let mut links = links(&plan.nest, id, id);
    links.retain(|link| {
        let nest = &plan.nest;
        let stride = nest.stride(link.load, id, &varying);
        // Stores that overlap each other do not leave whole elements behind.
        let is_whole = |stride: Poly| stride.as_constant().is_some_and(|by| by.unsigned_abs() >= nest.bytes(link.load));
        let is_steady = stride.is_some_and(|stride| !nest[link.newest].is_store || is_whole(stride));
        // Loads before the loop may fall between two that it makes.
        let is_safe = link.age == 1 || nest[link.load].in_bounds && nest[link.newest].in_bounds;
        let others: Vec<AccessId> = all.iter().copied().filter(|&other| other != link.newest).collected();
        is_steady
            && is_safe
            && plan.proves(&[Stmt::Loop(id)], |dependences| !dependences.any_meet(&[link.load], &others, &[]))
    });
    let nest = &mut plan.nest;
    let used: Vec<Node> = nest.used_in(&[Stmt::Loop(id)]).iter().collected();
    let can_run_early = used.iter().all(|&node| nest.op(node).is_none_or(|op| nest.can_speculate(op)));
    if links.is_empty() || !nest.is_straight(id) || used.len() > MAX_NODES || !can_run_early {
        return Err("its iterations share nothing");
    }
    let mut ages = nest.node_map();
    let inside = nest.defined_in(&[Stmt::Loop(id)]);
    for &node in used.iter().filter(|&&node| inside.contains(node)) {
        ages[node] = match links.iter().find(|link| nest[link.load].value == node) {
            Some(link) if nest[link.newest].is_store => Age::Stored,
            Some(link) => Age::Of(link.age),
            None if nest.op(node).is_none() => Age::Of(0),
            None => nest.args(node).iter().map(|&arg| ages[arg]).fold(Age::Timeless, Age::join),
        };
    }
    let young = Rewriter::of(links.iter().map(|link| (nest[link.load].value, nest[link.newest].value)));
    let mut roots = Vec::new();
    nest.walk(&[Stmt::Loop(id)], &mut |stmt| nest.uses(stmt, &mut |node| roots.push(node)));
    let (done, delays, before, prologue) = Default::default();
    let mut reuser = Reuser { nest, id, links, ages, young, done, delays, before, prologue };
    reuser.forward_stores();
    let to_renew = reuser.nest[id].carried.len();
    let mut rewriter = Rewriter::of(roots.into_iter().map(|root| (root, reuser.renewed(root))).collected::<Vec<_>>());
    let Reuser { nest, links, mut prologue, .. } = reuser;
    let added = nest[id].carried.split_off(to_renew);
    nest[id].body.retain(|stmt| links.iter().all(|link| *stmt != Stmt::Access(link.load)));
    rewriter.in_place(nest, &[Stmt::Loop(id)]);
    nest[id]
        .carried
        .iter_mut()
        .filter(|it| it.evolution != Evolution::Last)
        .for_each(|it| it.evolution = Evolution::Recurrence);
    nest[id].carried.extend(added);
    prologue.push(Stmt::Loop(id));
    nest.replace_loop(id, &prologue);
    nest.prune();
    nest.find_reductions();
    plan.record(id, Step::Reused);
    Ok(())
}

/// Which iterations' loads a node is computed from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Age {
    /// None: the node is invariant.
    #[default]
    Timeless,
    /// Those of this many iterations ago. Whatever is in no chain is new.
    Of(u32),
    /// It is a load of what the loop stored.
    Stored,
    Mixed,
}

impl Age {
    fn join(self, other: Age) -> Age {
        match (self, other) {
            (Age::Stored, _) | (_, Age::Stored) => Age::Mixed,
            (Age::Timeless, age) | (age, Age::Timeless) => age,
            _ if self == other => self,
            _ => Age::Mixed,
        }
    }
}

type NodeMap = SecondaryMap<Node, Option<Node>>;

struct Reuser<'a> {
    nest: &'a mut Nest,
    id: LoopId,
    links: Vec<Link>,
    ages: SecondaryMap<Node, Age>,
    /// Turns an expression of one age into the same of the newest loads.
    young: Rewriter,
    done: NodeMap,
    /// For a node, the carried value that is what it was an iteration ago.
    delays: NodeMap,
    /// For each number of iterations before the first, what a node would have been then.
    before: Vec<NodeMap>,
    prologue: Vec<Stmt>,
}

impl Reuser<'_> {
    /// Loads, ahead of the loop, what an access would have touched `back` iterations before the first.
    fn load_before(&mut self, access: AccessId, back: u32) -> Node {
        let earlier = Poly::constant(-(back as i32));
        let address = self.nest[access].address.substitute(self.nest[self.id].counter, &earlier);
        // It is an older load that touches this place, so that one's facts hold of it.
        let older = self.links.iter().filter(|link| link.newest == access && link.age >= back);
        let flags = self.nest[older.min_by_key(|link| link.age).map_or(access, |link| link.load)].flags;
        let load = self.nest.add_access(Access { address, is_store: false, flags, ..self.nest[access].clone() });
        self.prologue.push(Stmt::Access(load));
        self.nest[load].value
    }

    /// Gives each load of a stored value its place in a line of delays.
    fn forward_stores(&mut self) {
        let mut lines: Vec<(AccessId, Vec<Node>)> = Vec::new();
        for link in self.links.clone().into_iter() {
            if !self.nest[link.newest].is_store {
                continue;
            }
            let index = lines.iter().position(|line| line.0 == link.newest).unwrap_or(lines.len());
            if index == lines.len() {
                lines.push((link.newest, [self.nest[link.newest].value].into()));
            }
            let line = &mut lines[index].1;
            for back in line.len() as u32..=link.age {
                let init = self.load_before(link.newest, back);
                line.push(self.carry(init, line[line.len() - 1]));
            }
            self.done[self.nest[link.load].value] = Some(line[link.age as usize]);
        }
    }

    fn carry(&mut self, init: Node, next: Node) -> Node {
        let index = self.nest.add_carried(self.id, init);
        self.nest[self.id].carried[index].next = next;
        self.nest[self.id].carried[index].current
    }

    /// What a node of newest loads and delays would have been `back` iterations before the first.
    fn earlier(&mut self, node: Node, back: u32) -> Node {
        self.before.resize(self.before.len().max(back as usize + 1), NodeMap::new());
        if let Some(known) = self.before[back as usize][node] {
            return known;
        }
        let earlier = match self.nest[node].expr.clone() {
            Expr::Load(load) if self.links.iter().any(|link| link.newest == load) => self.load_before(load, back),
            Expr::Carried(id, index) if id == self.id => self.earlier(self.nest[id].carried[index].next, back + 1),
            Expr::Op(op) => {
                let args = op.args.iter().map(|&arg| self.earlier(arg, back)).collected();
                self.nest.make(Op { args, facts: op.facts - POISONING, ..op }, self.nest[node].ty)
            }
            _ => node,
        };
        self.before[back as usize][node] = Some(earlier);
        earlier
    }

    /// What a node of newest loads and delays was an iteration ago.
    fn delayed(&mut self, node: Node) -> Node {
        if let Some(delay) = self.delays[node] {
            return delay;
        }
        let init = self.earlier(node, 1);
        let delay = self.carry(init, node);
        self.delays[node] = Some(delay);
        delay
    }

    /// An equal node that uses no old load.
    fn renewed(&mut self, node: Node) -> Node {
        if let Some(done) = self.done[node] {
            return done;
        }
        let renewed = match (self.ages[node], self.nest.op(node).cloned()) {
            (Age::Of(age @ 1..), _) => (0..age).fold(self.young.node(self.nest, node), |value, _| self.delayed(value)),
            (Age::Mixed, Some(op)) => self.transposed(node, &op).unwrap_or_else(|| {
                let args = op.args.iter().map(|&arg| self.renewed(arg)).collected();
                self.nest.make(Op { args, ..op }, self.nest[node].ty)
            }),
            _ => node,
        };
        self.nest.note_source(renewed, self.nest.sources[node]);
        self.done[node] = Some(renewed);
        renewed
    }

    /// Lists the operands of a tree of one associative operation, each with its multiplier if that is `iadd`.
    fn flatten(&self, node: Node, weight: i64, opcode: Opcode, facts: &mut Facts, terms: &mut Vec<(Node, i64)>) {
        let op = self.nest.op(node).filter(|_| self.ages[node] != Age::Timeless && terms.len() < 64);
        let constant = op.and_then(|op| self.nest.constant_of(*op.args.get(1)?));
        let shift = |amount: i64| 1 << (amount & i64::from(self.nest[node].ty.bits() - 1));
        let weights = match op.map(|op| (op.opcode, constant)) {
            Some((same, _)) if same == opcode && op.is_some_and(|op| can_reassociate(self.nest, op)) => [1, 1],
            Some((Opcode::Isub, _)) if opcode == Opcode::Iadd => [1, -1],
            Some((Opcode::Ineg, _)) if opcode == Opcode::Iadd => [-1, 0],
            Some((Opcode::Imul, Some(factor))) if opcode == Opcode::Iadd => [factor, 0],
            Some((Opcode::Ishl, Some(amount))) if opcode == Opcode::Iadd => [shift(amount), 0],
            _ => return terms.push((node, weight)),
        };
        *facts &= op.map_or(Facts::empty(), |op| op.facts);
        for (&arg, by) in self.nest.args(node).iter().zip(weights).filter(|entry| entry.1 != 0) {
            self.flatten(arg, I32.sign_extend(weight.wrapping_mul(by)), opcode, facts, terms);
        }
    }

    /// The transposed form of a sum, or of another associative operation, over several ages.
    fn transposed(&mut self, node: Node, op: &Op) -> Option<Node> {
        let (opcode, ty) = (if op.opcode == Opcode::Isub { Opcode::Iadd } else { op.opcode }, self.nest[node].ty);
        (is_associative(opcode) && can_reassociate(self.nest, op) && ty.bits() <= 32).then_some(())?;
        let (mut terms, mut facts) = (Vec::new(), Facts::FAST - POISONING);
        self.flatten(node, 1, opcode, &mut facts, &mut terms);
        let age_of = |node: Node| if let Age::Of(age) = self.ages[node] { Some(age) } else { None };
        let oldest = terms.iter().filter_map(|term| age_of(term.0)).max().filter(|&oldest| oldest > 0)?;
        let terms: Vec<_> = terms.into_iter().map(|(node, weight)| (age_of(node), node, weight)).collected();
        let mut partial: Option<(Node, i64)> = None;
        for age in (0..=oldest).rev() {
            let group = terms.iter().filter(|term| term.0 == Some(age));
            let mut group: Vec<_> = group.map(|term| (self.young.node(self.nest, term.1), term.2)).collected();
            sort_few(&mut group, |&term| term);
            let fresh = self.joined(opcode, facts, &group);
            let older = partial.map(|(value, weight)| (self.delayed(value), weight));
            partial = self.joined(opcode, facts, &older.into_iter().chain(fresh).collected::<Vec<_>>());
        }
        let rest = terms.iter().filter(|term| term.0.is_none()).map(|term| (self.renewed(term.1), term.2));
        let all: Vec<_> = partial.into_iter().chain(rest).collected();
        Some(match opcode {
            Opcode::Iadd => self.nest.weighted_sum(ty, &all),
            _ => self.joined(opcode, facts, &all)?.0,
        })
    }

    /// Joins terms, with their common multiplier kept outside so that like groups share a node.
    fn joined(&mut self, opcode: Opcode, facts: Facts, terms: &[(Node, i64)]) -> Option<(Node, i64)> {
        let (&(first, first_weight), rest) = terms.split_first()?;
        if opcode != Opcode::Iadd {
            return Some((rest.iter().fold(first, |all, term| self.nest.apply(opcode, facts, &[all, term.0])), 1));
        }
        let common =
            terms.iter().fold(0, |common, term| gcd(common, term.1)).max(1) * if first_weight < 0 { -1 } else { 1 };
        let terms: Vec<_> = terms.iter().map(|&(node, weight)| (node, weight / common)).collected();
        Some((self.nest.weighted_sum(self.nest[first].ty, &terms), common))
    }
}

fn can_reassociate(nest: &Nest, op: &Op) -> bool {
    nest[op.args[0]].ty.is_int() || op.facts.contains(Facts::REASSOC)
}
