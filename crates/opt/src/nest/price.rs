//! Decides which loops of a plan run as vector code, and adds up what the plan then costs.

use alloc::vec::Vec;
use core::fmt;

use looplift_ir::{IntCC, LoopHint};
use looplift_mach::Isa;

use super::checks::{Check, Checks};
use super::dependence::Freedom;
use super::extract::Refusal;
use super::model::*;
use super::transform::Plan;
use super::{Enabled, cost, dependence};
use crate::vector;

/// The instructions of a typical check.
const CHECK_INSTRUCTIONS: f32 = 5.0;
/// The most checks that a plan may add to those that its region needs anyway.
const MAX_CHECKS: usize = 24;
/// The share of its cycles that a scalar loop must come down to, to be worth a second copy.
const VERSIONING_GAIN: f32 = 0.8;

/// Jamming a loop, which moves the lanes inside it, cannot bring those down to this share of their cycles.
const UNRIVALLED: f32 = 0.5;

pub(super) const AS_FAST: Refusal = "scalar code is as fast";

/// Why a loop is not vectorized.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Obstacle {
    Nest(Refusal),
    Target(vector::Refusal),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Obstacle::Nest(refusal) => refusal.fmt(f),
            Obstacle::Target(refusal) => refusal.fmt(f),
        }
    }
}

/// The best way found to run some statements.
#[derive(Clone, Default)]
pub(super) struct Price {
    pub cycles: f32,
    pub checks: Checks,
    pub vectors: Vec<(LoopId, vector::Plan)>,
    /// The scalar loops whose checks let their loads pass their stores.
    pub versioned: Vec<LoopId>,
    /// The outer loops whose lanes are far faster than any in the loops inside them.
    pub unrivalled: Vec<LoopId>,
    /// The innermost loops that stay scalar.
    pub obstacles: Vec<(LoopId, Obstacle)>,
}

impl Price {
    fn add(&mut self, other: Price, times: f32) {
        self.cycles += other.cycles * times;
        self.checks.extend(&other.checks);
        self.vectors.extend(other.vectors);
        self.versioned.extend(other.versioned);
        self.unrivalled.extend(other.unrivalled);
        self.obstacles.extend(other.obstacles);
    }
}

#[derive(Clone, Copy)]
struct Pricer<'a> {
    plan: &'a Plan<'a>,
    isa: &'a dyn Isa,
    enabled: Enabled,
    /// Whether a loop around the statements has lanes that walk memory in order.
    has_rival: bool,
    /// The cycles of one run of the statements from which the plan is of no use.
    limit: f32,
}

/// Prices a plan, with its checks. A price of `limit` cycles or more may not be the least.
pub(super) fn price(plan: &Plan, isa: &dyn Isa, enabled: Enabled, limit: f32) -> Price {
    let mut price = Pricer { plan, isa, enabled, has_rival: false, limit }.body(&plan.nest.top.body);
    price.checks.extend(&plan.checks);
    price.cycles += price.checks.len() as f32 * CHECK_INSTRUCTIONS / f32::from(isa.machine().issue_width.min(3));
    price
}

impl Pricer<'_> {
    fn body(&self, body: &[Stmt]) -> Price {
        let mut price = Price::default();
        for &stmt in body {
            match stmt {
                Stmt::Access(_) => {}
                Stmt::Loop(id) => price.add(self.best(id), 1.0),
                Stmt::Branch(id) => self.plan.nest[id].arms.iter().for_each(|arm| price.add(self.body(&arm.body), 1.0)),
            }
        }
        price
    }

    fn best(&self, id: LoopId) -> Price {
        let nest = &self.plan.nest;
        if !self.enabled.vectorize {
            return self.scalar(id);
        }
        let is_forced = |id: LoopId| nest[id].hints.vectorize == LoopHint::Force;
        let freedom = match self.has_rival && !is_forced(id) && !nest.has_constant_strides(id) {
            true => Err(Obstacle::Target(vector::Refusal::Stride)),
            false => self.freedom(id),
        };
        // Scalar code is priced first, as the limit for vector code, which is taken to be possible.
        let is_rival = !self.has_rival && freedom.is_ok() && !nest.is_straight(id) && nest.has_constant_strides(id);
        let mut scalar = Pricer { has_rival: self.has_rival || is_rival, ..*self }.scalar(id);
        let limit = if is_forced(id) { f32::INFINITY } else { scalar.cycles.min(self.limit) };
        let vector = freedom.and_then(|freedom| self.vector(id, freedom, limit));
        let was_passed_over = |&inner: &LoopId| !nest.has_constant_strides(inner);
        if is_rival && vector.is_err() && nest.loops_in(&nest[id].body).iter().any(was_passed_over) {
            scalar = self.scalar(id);
        }
        let yields = scalar.vectors.iter().any(|vector| is_forced(vector.0));
        let obstacle = match vector {
            Ok(mut vector) if is_forced(id) || !yields && vector.cycles < scalar.cycles => {
                vector.unrivalled.extend((vector.cycles < UNRIVALLED * scalar.cycles).then_some(id));
                return vector;
            }
            Ok(_) => Obstacle::Nest(AS_FAST),
            Err(obstacle) => obstacle,
        };
        if is_forced(id) || nest.loops_in(&nest[id].body).is_empty() {
            scalar.obstacles.push((id, obstacle));
        }
        scalar
    }

    /// What a loop's dependences allow, unless it is plain that it cannot be vectorized.
    fn freedom(&self, id: LoopId) -> Result<Freedom, Obstacle> {
        let Plan { nest, arrays, .. } = self.plan;
        if nest.loops_in(&[Stmt::Loop(id)]).iter().any(|&id| nest[id].hints.vectorize == LoopHint::Forbid) {
            return Err(Obstacle::Nest("a hint forbids it"));
        }
        if !self.enabled.polyhedral && !nest.loops_in(&nest[id].body).is_empty() {
            return Err(Obstacle::Nest("it is an outer loop, and `polyhedral` is disabled"));
        }
        if self.isa.machine().vector_bytes.is_empty() {
            return Err(Obstacle::Target(vector::Refusal::NoVectorUnit));
        }
        // Wide vectors can also take a row in each lane.
        let takes_rows = self.isa.machine().vector_bytes[0] >= 64;
        if !nest.is_straight(id) && !takes_rows && !nest.has_constant_strides(id) {
            return Err(Obstacle::Target(vector::Refusal::Stride));
        }
        // A machine with packets is pipelined deeply, for which its arrays must be wholly apart.
        let leeway =
            dependence::Leeway { in_place: !self.isa.machine().has_packets(), window: Some(self.most_lanes(id)) };
        dependence::freedom(nest, arrays, id, leeway).map_err(Obstacle::Nest)
    }

    fn vector(&self, id: LoopId, freedom: Freedom, limit: f32) -> Result<Price, Obstacle> {
        let plan = vector::plan(&self.plan.nest, id, freedom.lock_step, self.isa, limit).map_err(Obstacle::Target)?;
        let mut checks = if plan.repeats { freedom.strict_checks } else { freedom.checks };
        for assumption in &plan.assumptions {
            let (raised, span) = (Poly::atom(assumption.word).plus(assumption.most), assumption.most.wrapping_mul(2));
            checks.add(Check::Compare(IntCC::UnsignedLessThanOrEqual, raised, Poly::constant(span)));
        }
        if checks.len() > MAX_CHECKS {
            return Err(Obstacle::Nest("it needs too many run-time checks"));
        }
        Ok(Price { cycles: plan.cycles, checks, vectors: [(id, plan)].into(), ..Price::default() })
    }

    /// The most iterations of a loop that one vector holds.
    fn most_lanes(&self, id: LoopId) -> u32 {
        let nest = &self.plan.nest;
        let narrowest = nest.accesses_in(&nest[id].body).into_iter().map(|access| nest.bytes(access)).fold(4, u32::min);
        self.isa.machine().vector_bytes[0] / narrowest
    }

    /// Whether vector code for a loop needs no loop.
    fn fits_one_vector(&self, id: LoopId) -> bool {
        let nest = &self.plan.nest;
        nest.is_straight(id) && nest[id].trip.as_constant().is_some_and(|trip| trip as u32 <= self.most_lanes(id))
    }

    fn scalar(&self, id: LoopId) -> Price {
        let Plan { nest, arrays, checks, .. } = self.plan;
        let may_conflict =
            |a: usize, b: usize| arrays.may_conflict(a, b) && !checks.contains(&Check::Apart(a.min(b), a.max(b)));
        let trip = nest[id].expected as f32;
        let (inner, mut price) = (Pricer { limit: self.limit / trip, ..*self }.body(&nest[id].body), Price::default());
        let is_one_block = nest[id].body.iter().all(|&stmt| match stmt {
            Stmt::Loop(id) => inner.vectors.iter().any(|vector| vector.0 == id) && self.fits_one_vector(id),
            stmt => stmt.as_access().is_some(),
        });
        let mut own = cost::own(nest, id, self.isa, is_one_block, &may_conflict);
        if own.waits_for_memory && self.enabled.polyhedral {
            let (accesses, mut apart) = (nest.accesses_in(&nest[id].body), Checks::default());
            let mut pairs = accesses.iter().flat_map(|&a| accesses.iter().map(move |&b| (&nest[a], &nest[b])));
            let can_check = pairs
                .all(|(a, b)| !a.is_store || a.array == b.array || arrays.keep_apart(a.array, b.array, &mut apart));
            let unhindered = cost::own(nest, id, self.isa, is_one_block, &|a, b| a == b);
            if can_check && apart.len() <= MAX_CHECKS / 2 && unhindered.iteration < VERSIONING_GAIN * own.iteration {
                (own, price.checks, price.versioned) = (unhindered, apart, [id].into());
            }
        }
        price.cycles = own.start + own.iteration * trip;
        price.add(inner, trip);
        price
    }
}

/// The cycles of a body as the function has it now.
pub(super) fn original(plan: &Plan, body: &[Stmt], isa: &dyn Isa) -> f32 {
    let nest = &plan.nest;
    let cycles = |&stmt: &Stmt| match stmt {
        Stmt::Access(_) => 0.0,
        Stmt::Loop(id) if nest[id].is_bulk => cost::library_call(nest, id),
        Stmt::Loop(id) => {
            let own = cost::own(nest, id, isa, nest.is_straight(id), &|a, b| plan.arrays.may_conflict(a, b));
            own.start + (own.iteration + original(plan, &nest[id].body, isa)) * nest[id].expected as f32
        }
        Stmt::Branch(id) => nest[id].arms.iter().map(|arm| original(plan, &arm.body, isa)).sum(),
    };
    body.iter().map(cycles).sum()
}
