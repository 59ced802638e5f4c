//! Which accesses may touch the same bytes, and in which iterations.
//!
//! An answer of "never" may rest on run-time checks, which the analysis collects for its caller.
//! Addresses that are not affine may meet at any time.

mod solver;
mod subscripts;

use alloc::vec::Vec;
use core::cmp::Ordering::{self, Equal, Greater, Less};

pub(super) use solver::gcd;
use subscripts::Meetings;

use looplift_ir::Collect;

use super::arrays::Arrays;
use super::bounds::Bounds;
use super::checks::{Check, Checks};
use super::extract::Refusal;
use super::model::*;
use super::{LockStep, NodeSet};

/// Stands for no limit on lock step, where a load may still read what an earlier iteration stored.
const MANY_ITERATIONS: u32 = 1 << 16;

/// Arrays may overlap, and their extents are not known before the region. A smaller region may know them.
pub(super) const UNCHECKABLE: Refusal = "its arrays may overlap, and their bounds are not known before it";

const CARRIED: Refusal = "an iteration depends on an earlier one through memory";

/// What a loop's dependences through memory allow.
#[derive(Clone, Debug)]
pub(super) struct Freedom {
    pub lock_step: LockStep,
    /// Whether no iteration touches what another one stores.
    pub is_parallel: bool,
    pub checks: Checks,
    /// The checks for a plan that runs some iterations twice, or that relies on `is_parallel`.
    pub strict_checks: Checks,
}

/// Where an innermost loop may test the distance between two accesses, rather than that their arrays are apart.
#[derive(Clone, Copy, Default)]
pub(super) struct Leeway {
    /// For a store that must not run ahead of an earlier load in the body.
    pub in_place: bool,
    /// For a delay line, which must be at least this many iterations long.
    pub window: Option<u32>,
}

/// When two accesses touch a byte in common.
enum Overlap {
    Never,
    Sometimes(Meetings),
    Unknown(Refusal),
}

impl Overlap {
    fn happens(&self, order: &[(LoopId, Ordering)]) -> bool {
        match self {
            Overlap::Never => false,
            Overlap::Sometimes(meetings) => meetings.exist(order),
            Overlap::Unknown(_) => true,
        }
    }

    fn refusal(&self) -> Refusal {
        if let Overlap::Unknown(refusal) = self { refusal } else { CARRIED }
    }
}

/// Answers questions about the accesses within one run of some statements.
pub(super) struct Dependences<'a> {
    nest: &'a Nest,
    arrays: &'a Arrays,
    inside: NodeSet,
    /// What the answers so far rest on.
    pub checks: Checks,
}

impl<'a> Dependences<'a> {
    pub fn new(nest: &'a Nest, arrays: &'a Arrays, scope: &[Stmt]) -> Dependences<'a> {
        Dependences { nest, arrays, inside: nest.defined_in(scope), checks: Checks::default() }
    }

    fn overlap(&mut self, a: AccessId, b: AccessId) -> Overlap {
        let (first, second) = (&self.nest[a], &self.nest[b]);
        if !(first.is_store || second.is_store) || !self.arrays.may_conflict(first.array, second.array) {
            Overlap::Never
        } else if first.array == second.array {
            Meetings::new(self.nest, [a, b], &self.inside, &mut self.checks).map_or(
                Overlap::Unknown("an array that it writes has a subscript that is not affine"),
                Overlap::Sometimes,
            )
        } else if self.arrays.keep_apart(first.array, second.array, &mut self.checks) {
            Overlap::Never
        } else {
            Overlap::Unknown(UNCHECKABLE)
        }
    }

    /// Whether one of two accesses may store to a byte that the other touches, with the counters of
    /// the first ordered so against those of the second.
    pub fn may_meet(&mut self, a: AccessId, b: AccessId, order: &[(LoopId, Ordering)]) -> bool {
        self.overlap(a, b).happens(order)
    }

    /// Whether any of the accesses `first` may meet any of `second`.
    pub fn any_meet(&mut self, first: &[AccessId], second: &[AccessId], order: &[(LoopId, Ordering)]) -> bool {
        first.iter().any(|&a| second.iter().any(|&b| self.may_meet(a, b, order)))
    }

    /// The stride that two accesses share in a loop, if it is a constant, and the bytes from the
    /// first to the second, if that is the same in every iteration.
    fn side_by_side(&self, a: AccessId, b: AccessId, id: LoopId) -> Option<(i32, Poly)> {
        let (stride, start) = self.nest[a].address.split(self.nest[id].counter)?;
        let distance = &self.nest[b].address - &self.nest[a].address;
        let stride = stride.as_constant().filter(|stride| (1..1 << 12).contains(&stride.unsigned_abs()))?;
        (!self.inside.meets(&start) && !self.inside.meets(&distance)).then_some((stride, distance))
    }

    /// The fewest iterations, above zero, after which `b` touches what `a` touched, for accesses at a
    /// constant distance. Gives `Some(None)` if it never does.
    fn constant_delay(&self, a: AccessId, b: AccessId, id: LoopId) -> Option<Option<u32>> {
        let (stride, distance) = self.side_by_side(a, b, id)?;
        let (distance, sizes) = (i64::from(distance.as_constant()?), [a, b].map(|id| i64::from(self.nest.bytes(id))));
        // Seen in the direction of travel, `b` must come within `-behind..ahead` of `a`, both excluded.
        let (distance, behind, ahead) =
            if stride > 0 { (distance, sizes[1], sizes[0]) } else { (-distance, sizes[0], sizes[1]) };
        let stride = i64::from(stride.abs());
        let delay = ((-behind - distance).div_euclid(stride) + 1).max(1);
        let is_reached = self.nest[id].trip.as_constant().is_none_or(|trip| delay < i64::from(trip as u32));
        Some((is_reached && distance + delay * stride < ahead).then_some(delay as u32))
    }

    /// Whether two accesses look like one array at a distance that is a parameter, as in a delay
    /// line. Their whole ranges then probably overlap.
    fn is_delay(&self, a: AccessId, b: AccessId, id: LoopId) -> bool {
        let nest = self.nest;
        let Some((_, distance)) = self.side_by_side(a, b, id) else { return false };
        let has = |coefficient| {
            distance.terms().iter().any(|term| !term.factors.is_empty() && term.coefficient == coefficient)
        };
        let are_two_pointers = has(1) && has(-1);
        !are_two_pointers && !distance.atoms().any(|atom| nest[id].trip.atoms().any(|other| other == atom))
    }

    /// The check that an access never touches what one later in the body did in an earlier iteration,
    /// or in the last `window` of them. Unlike keeping their arrays apart, it lets a loop work in place.
    fn trailing(&self, first: AccessId, second: AccessId, id: LoopId, window: Option<u32>) -> Option<Checks> {
        let nest = self.nest;
        let (stride, distance) = self.side_by_side(first, second, id)?;
        let [near, far] = if stride > 0 { [second, first] } else { [first, second] }.map(|id| nest.bytes(id) as i32);
        let lead = distance.scaled(stride.signum());
        let offset = Some(lead.constant_part()).filter(|offset| offset.unsigned_abs() < 1 << 20)?;
        let mut bounds = Bounds::new(nest);
        if window.is_none() && [first, second].iter().all(|&id| !nest[id].in_bounds || nest[id].guard.is_some()) {
            bounds.limit(&Poly::constant(stride), id)?;
        }
        let trip = match window {
            Some(window) => Poly::constant(window as i32),
            None => bounds.extremes(&nest[id].trip, true)?.1,
        };
        let arrays = (nest[first].array.min(nest[second].array), nest[first].array.max(nest[second].array));
        let (from, to) = (stride.abs() - near + 1, trip.scaled(stride.abs()).plus((far - stride.abs()).max(0)));
        bounds.require(Check::Trails {
            arrays,
            lead: lead.plus(-offset),
            from: from - offset,
            to: to.plus(-offset),
        })?;
        Some(bounds.checks)
    }
}

type PairVisitor<'a> = dyn FnMut(AccessId, AccessId, &[LoopId]) -> Result<(), Refusal> + 'a;

/// Visits each two accesses in a loop of which one stores, in program order, with the loops inside
/// it that are around both.
fn each_pair(nest: &Nest, id: LoopId, visit: &mut PairVisitor) -> Result<(), Refusal> {
    let accesses = nest.accesses_in(&nest[id].body);
    let inner: Vec<_> =
        nest.loops_in(&nest[id].body).into_iter().map(|id| (id, nest.accesses_in(&nest[id].body))).collected();
    for (position, &a) in accesses.iter().enumerate() {
        for &b in accesses[position..].iter().filter(|&&b| nest[a].is_store || nest[b].is_store) {
            let common = inner.iter().filter(|(_, within)| within.contains(&a) && within.contains(&b));
            visit(a, b, &common.map(|entry| entry.0).collected::<Vec<_>>())?;
        }
    }
    Ok(())
}

/// Finds what a loop's dependences allow, or why its iterations cannot run in lock step.
pub(super) fn freedom(nest: &Nest, arrays: &Arrays, id: LoopId, leeway: Leeway) -> Result<Freedom, Refusal> {
    if let Some(settled) = &nest[id].settled {
        return Ok(Freedom::clone(settled));
    }
    let lock_step = LockStep { max_iterations: u32::MAX, repeatable: true, separable: !nest[id].is_bulk };
    let mut found =
        Freedom { lock_step, is_parallel: true, checks: Checks::default(), strict_checks: Checks::default() };
    let mut dependences = Dependences::new(nest, arrays, &[Stmt::Loop(id)]);
    let is_straight = nest.is_straight(id);
    each_pair(nest, id, &mut |a, b, common| {
        if nest[id].is_bulk || !arrays.may_conflict(nest[a].array, nest[b].array) {
            return Ok(());
        }
        if is_straight
            && let Some(delays) = dependences.constant_delay(a, b, id).zip(dependences.constant_delay(b, a, id))
        {
            let distance = nest[b].address.offset_from(&nest[a].address).unwrap_or(0);
            let meet_at_once = -(nest.bytes(b) as i32) < distance && distance < nest.bytes(a) as i32;
            found.note(nest, [a, b], [delays.0.is_some(), delays.1.is_some()], meet_at_once);
            found.lock_step.max_iterations = found.lock_step.max_iterations.min(delays.1.unwrap_or(u32::MAX));
            return Ok(());
        }
        if let Some(window) = leeway.window.filter(|_| is_straight && nest[a].array != nest[b].array)
            && dependences.is_delay(a, b, id)
            && let Some(checks) = dependences.trailing(a, b, id, Some(window))
        {
            found.checks.extend(&checks);
            [found.is_parallel, found.lock_step.repeatable, found.lock_step.separable] = [false; 3];
            found.lock_step.max_iterations = found.lock_step.max_iterations.min(window);
            return Ok(());
        }
        let may_trail = leeway.in_place && is_straight && !nest[a].is_store && nest[a].array != nest[b].array;
        if may_trail && let Some(checks) = dependences.trailing(a, b, id, None) {
            found.checks.extend(&checks);
            if !arrays.keep_apart(nest[a].array, nest[b].array, &mut found.strict_checks) {
                [found.is_parallel, found.lock_step.repeatable, found.lock_step.separable] = [false; 3];
            }
            return Ok(());
        }
        let overlap = dependences.overlap(a, b);
        let carried = [Less, Greater].map(|ordering| overlap.happens(&[(id, ordering)]));
        if carried[0] && is_reversed(&overlap, id, common, Less, false)
            || carried[1] && is_reversed(&overlap, id, common, Greater, true)
        {
            return Err(overlap.refusal());
        }
        found.note(nest, [a, b], carried, a == b || overlap.happens(&[]));
        Ok(())
    })?;
    if found.lock_step.max_iterations < 2 {
        return Err(CARRIED);
    }
    found.checks.extend(&dependences.checks);
    found.strict_checks.extend(&found.checks);
    // Several distances between two arrays cost more to test than that the arrays are apart.
    let pairs = || {
        found
            .checks
            .iter()
            .filter_map(|check| if let Check::Trails { arrays, .. } = check { Some(*arrays) } else { None })
    };
    if pairs().any(|pair| pairs().filter(|&other| other == pair).count() > 1) {
        found.checks = found.strict_checks.clone();
    }
    Ok(found)
}

/// The checks under which a loop may move inside the loops that it holds, or why it may not.
pub(super) fn interchange(nest: &Nest, arrays: &Arrays, id: LoopId) -> Result<Checks, Refusal> {
    let mut dependences = Dependences::new(nest, arrays, &[Stmt::Loop(id)]);
    each_pair(nest, id, &mut |a, b, common| {
        let overlap = dependences.overlap(a, b);
        let is_legal = [Less, Greater].iter().all(|&ordering| !is_reversed(&overlap, id, common, ordering, false));
        if is_legal { Ok(()) } else { Err(overlap.refusal()) }
    })?;
    Ok(dependences.checks)
}

/// Whether two accesses meet with their iterations of `id` ordered one way, and those of the `common`
/// loops inside it the other way or, with `or_equal`, the same.
fn is_reversed(overlap: &Overlap, id: LoopId, common: &[LoopId], ordering: Ordering, or_equal: bool) -> bool {
    let mut order = alloc::vec![(id, ordering)];
    for &inner in common {
        order.push((inner, ordering.reverse()));
        if overlap.happens(&order) {
            return true;
        }
        order.last_mut().expect("it was just pushed").1 = Equal;
    }
    or_equal && overlap.happens(&order)
}

impl Freedom {
    /// Notes a dependence that lock step keeps. `carried` says for each access whether it is ever
    /// in the earlier iteration; `meet` whether they may meet in the same one.
    fn note(&mut self, nest: &Nest, pair: [AccessId; 2], carried: [bool; 2], meet: bool) {
        let stores = pair.map(|id| nest[id].is_store);
        self.is_parallel &= carried == [false; 2];
        let are_apart = !meet && carried == [false; 2];
        self.lock_step.repeatable &= stores == [true; 2] || are_apart;
        // An edit can bring two arrays to a known distance, at which no check keeps them apart.
        self.lock_step.separable &= are_apart || nest[pair[0]].array == nest[pair[1]].array;
        if (0..2).any(|first| carried[first] && stores[first] && !stores[1 - first]) {
            self.lock_step.max_iterations = self.lock_step.max_iterations.min(MANY_ITERATIONS);
        }
    }
}
