//! The least and greatest values of a polynomial over the iterations of its loops.
//!
//! Polynomials are exact only modulo 2^32. Two things make a span between their extremes a true
//! one: the source's promise that an access stays in its object, or a run-time check that every
//! `stride * trip` is small.

use alloc::vec::Vec;

use looplift_ir::types::{I8, I32};
use looplift_ir::{Collect, IntCC, Opcode};

use super::checks::{Check, Checks};
use super::model::*;

/// The largest entry, and the last index, of a table whose range is taken as a whole.
const MAX_ENTRY_BYTES: u32 = 64;
const MAX_INDEX: i64 = 1 << 14;

const FUEL: u32 = 4096;

/// Reasons about the signs and extremes of polynomials, and collects what must be tested for it.
pub(super) struct Bounds<'a> {
    nest: &'a Nest,
    /// Polynomials that are known not to be negative.
    facts: Vec<Poly>,
    /// Whether the extremes stand in for tests that trap. Nothing then bounds a trip count but those
    /// tests, and a loop of leftovers, which may be skipped, is taken to run as often as it can.
    pub replaces_traps: bool,
    /// How many more loops may be limited. Triangular ones limit those around them in turn.
    fuel: u32,
    pub checks: Checks,
}

impl<'a> Bounds<'a> {
    pub fn new(nest: &'a Nest) -> Bounds<'a> {
        Bounds { nest, facts: Vec::new(), replaces_traps: false, fuel: FUEL, checks: Checks::default() }
    }

    /// The loop of the innermost counter in a polynomial.
    fn innermost(&self, poly: &Poly) -> Option<LoopId> {
        poly.atoms().filter_map(|node| self.nest.loop_of(node)).max()
    }

    /// Learns that the loops which an address moves with run between 1 and 2^31 times. The caller
    /// knows that the access happens, and that its span is a true one.
    pub fn learn(&mut self, address: &Poly) {
        let mut moves: Vec<_> = address.atoms().filter_map(|node| self.nest.loop_of(node)).collected();
        while let Some(index) = moves.iter().position(|&id| {
            let is_positive = |stride: Poly| self.is_natural(&stride.plus(-1));
            address.split(self.nest[id].counter).is_some_and(|(by, _)| is_positive(by.scaled(-1)) || is_positive(by))
        }) {
            let last = self.nest[moves.swap_remove(index)].trip.clone().plus(-1);
            if last.as_constant().is_none() && !self.facts.contains(&last) {
                self.facts.push(last);
            }
        }
    }

    /// Whether a polynomial is provably not negative.
    pub fn is_natural(&self, poly: &Poly) -> bool {
        if let Some(constant) = poly.as_constant() {
            return constant >= 0;
        }
        let exceeds_multiple = |fact: &Poly| {
            let (lead, fact_lead) = (leading(poly), leading(fact));
            let times = lead.checked_div(fact_lead).filter(|times| (1..=1 << 10).contains(times));
            times.and_then(|times| poly.offset_from(&fact.scaled(times))).is_some_and(|rest| rest >= 0)
        };
        if self.facts.iter().any(exceeds_multiple) {
            return true;
        }
        // Counted from their lower bounds, the atoms are natural numbers.
        let from_least = |atom| {
            let least = self.facts.iter().filter_map(|fact| Poly::atom(atom).offset_from(fact)).max();
            least.filter(|least| least.unsigned_abs() < 1 << 10).map(|least| (atom, Poly::atom(atom).plus(least)))
        };
        let Some(shifted) = poly.atoms().map(from_least).collected::<Option<Vec<_>>>() else { return false };
        let shifted = poly.substitute_all(&|atom| shifted.iter().find(|entry| entry.0 == atom).map(|entry| &entry.1));
        shifted.terms().iter().all(|term| term.coefficient >= 0)
    }

    /// Whether a stride goes up, by proof or by a guess that is then tested.
    fn ascends(&mut self, stride: &Poly) -> Option<bool> {
        for ascends in [true, false] {
            if self.is_natural(&stride.scaled(if ascends { 1 } else { -1 })) {
                return Some(ascends);
            }
        }
        let ascends = leading(stride) > 0;
        let size = stride.scaled(if ascends { 1 } else { -1 });
        self.require(Check::Compare(IntCC::SignedGreaterThanOrEqual, size, Poly::default()))?;
        Some(ascends)
    }

    /// Adds a check, if it can be made before the region.
    pub fn require(&mut self, check: Check) -> Option<()> {
        check.can_be_made(self.nest).then(|| self.checks.add(check))
    }

    /// Makes sure that `stride` times the trip count of a loop is small.
    pub fn limit(&mut self, stride: &Poly, id: LoopId) -> Option<()> {
        self.fuel = self.fuel.checked_sub(1)?;
        let (fewest, most) = self.extremes(&self.nest[id].trip, !self.replaces_traps)?;
        let stride = stride.scaled(if self.ascends(stride)? { 1 } else { -1 });
        // A triangular loop's count may be just below zero where a guard skips it. Where a test
        // that traps is to end the loop, that may as well be a count of nearly 2^32.
        if self.replaces_traps && fewest.as_constant().is_some_and(|fewest| fewest < 0) {
            return None;
        }
        if fewest != most && fewest.as_constant().is_none() {
            self.require(Check::SmallProduct(Poly::constant(1), fewest))?;
        }
        match stride.as_constant().zip(most.as_constant()) {
            Some((stride, trip)) => {
                (u64::from(stride as u32) * u64::from(trip as u32) < Check::SMALL.into()).then_some(())
            }
            None => self.require(Check::SmallProduct(stride, most)),
        }
    }

    /// The least and the greatest value over all counters. `is_exact` says that the span cannot wrap.
    pub fn extremes(&mut self, poly: &Poly, is_exact: bool) -> Option<(Poly, Poly)> {
        Some((self.extreme(poly.clone(), false, is_exact)?, self.extreme(poly.clone(), true, is_exact)?))
    }

    fn extreme(&mut self, mut poly: Poly, is_greatest: bool, is_exact: bool) -> Option<Poly> {
        while let Some(id) = self.innermost(&poly) {
            let (stride, start) = poly.split(self.nest[id].counter)?;
            if !is_exact {
                self.limit(&stride, id)?;
            }
            let trip = &self.nest[id].trip;
            let most = trip.atoms().next().filter(|&count| self.replaces_traps && *trip == Poly::atom(count));
            let trip = most.and_then(|count| self.nest.most_leftovers(count)).map_or(trip.clone(), Poly::constant);
            poly = match self.ascends(&stride)? == is_greatest {
                true => start.plus_scaled(&stride.times(&trip.plus(-1)), 1),
                false => start,
            };
            poly.is_small().then_some(())?;
        }
        // An index into a table goes from one end of its range to the other.
        let mut extreme = poly.clone();
        for term in poly.terms().iter().filter(|term| term.coefficient.unsigned_abs() <= MAX_ENTRY_BYTES) {
            if let [index] = term.factors[..]
                && !self.nest.known.contains(index)
                && let Some(ends) = index_range(self.nest, index)
            {
                let end = ends[usize::from(is_greatest == (term.coefficient > 0))];
                extreme = extreme.plus_scaled(&Poly::atom(index).plus(-end), -term.coefficient);
            }
        }
        Some(extreme)
    }
}

/// The least and greatest value of an `i32` that is plainly meant to index a whole table.
fn index_range(nest: &Nest, node: Node) -> Option<[i32; 2]> {
    let op = nest.op(node)?;
    let constant = op.args.get(1).and_then(|&arg| nest.constant_of(arg));
    let last = match op.opcode {
        Opcode::Sextend if nest[op.args[0]].ty == I8 => return Some([-128, 127]),
        Opcode::Uextend if nest[op.args[0]].ty == I8 => 255,
        Opcode::Band | Opcode::Umin => constant?,
        Opcode::Ushr => {
            let whole = nest.operands_of(op.args[0], Opcode::Uextend).map_or(I32, |[narrow]| nest[narrow].ty);
            (whole.zero_extend(-1) >> (constant? & 31)) as i64
        }
        _ => return None,
    };
    (0..=MAX_INDEX).contains(&last).then_some([0, last as i32])
}

/// The coefficient of a term of the highest degree.
fn leading(poly: &Poly) -> i32 {
    poly.terms().iter().max_by_key(|term| term.factors.len()).map_or(0, |term| term.coefficient)
}
