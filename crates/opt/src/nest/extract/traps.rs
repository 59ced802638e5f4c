//! Turns a test that each iteration makes, such as a bounds check, into checks before the region.

use alloc::vec::Vec;
use core::mem::take;

use looplift_ir::types::I32;
use looplift_ir::{Collect, IntCC, Opcode};

use super::Refusal;
use crate::analysis::condition::implies;
use crate::nest::bounds::Bounds;
use crate::nest::checks::{Check, Checks};
use crate::nest::model::*;

/// The most comparisons in one test.
const MAX_PARTS: usize = 4;
/// Two sweeps are joined if their ends are closer than this.
const NEAR: u32 = 1 << 16;

/// Every value from `least` up to `greatest`, modulo 2^32, must compare so with `limit`.
struct Sweep {
    cc: IntCC,
    least: Poly,
    greatest: Poly,
    limit: Node,
}

/// Adds the checks that make some comparisons hold in every iteration.
pub(super) fn rule_out(nest: &mut Nest, conditions: &[Node], checks: &mut Checks) -> Result<(), Refusal> {
    let (mut pending, mut sweeps): (Vec<Node>, Vec<Sweep>) = (conditions.iter().rev().copied().collected(), Vec::new());
    let mut splits = MAX_PARTS * conditions.len();
    while let Some(condition) = pending.pop() {
        if let Some(parts) = parts(nest, condition) {
            splits = splits.checked_sub(1).ok_or("a test that traps has too many parts")?;
            pending.extend(parts);
            continue;
        }
        let sweep = Sweep::of(nest, condition, checks).ok_or("a test that traps cannot be made before it")?;
        if !sweeps.iter_mut().any(|old| old.absorb(&sweep)) {
            sweeps.push(sweep);
        }
    }
    sweeps.into_iter().for_each(|sweep| sweep.check(nest, checks));
    Ok(())
}

/// The two comparisons that both hold exactly when this one does.
fn parts(nest: &mut Nest, condition: Node) -> Option<[Node; 2]> {
    let (cc, both, zero) = nest.as_comparison(condition)?;
    let truth = cc == IntCC::NotEqual;
    let parts: [Node; 2] = nest.operands_of(both, if truth { Opcode::Band } else { Opcode::Bor })?;
    let is_boolean = parts.iter().all(|&part| nest.as_comparison(part).is_some());
    let splits = nest.constant_of(zero) == Some(0) && (cc == IntCC::Equal || truth && is_boolean);
    splits.then(|| parts.map(|part| nest.test(part, truth)))
}

impl Sweep {
    /// The sweep of a comparison. Adds the checks that keep it shorter than 2^31.
    fn of(nest: &Nest, condition: Node, checks: &mut Checks) -> Option<Sweep> {
        let (cc, x, y) = nest.as_comparison(condition).filter(|&(_, x, _)| nest[x].ty == I32)?;
        let (cc, moving, limit) = if nest.known.contains(y) { (cc, x, y) } else { (cc.swap_args(), y, x) };
        let mut bounds = Bounds::new(nest);
        bounds.replaces_traps = true;
        let (least, greatest) = bounds.extremes(&nest.poly(moving), false)?;
        checks.extend(&bounds.checks);
        let is_known = nest.is_known(&least) && nest.is_known(&greatest) && nest.known.contains(limit);
        (is_known && !matches!(cc, IntCC::Equal | IntCC::NotEqual)).then_some(Sweep { cc, least, greatest, limit })
    }

    /// Grows to cover a sweep that is much the same, and says whether the other is.
    fn absorb(&mut self, other: &Sweep) -> bool {
        let beyond = |x: &Poly, y: &Poly| x.offset_from(y).filter(|by| by.unsigned_abs() < NEAR);
        let ends = beyond(&other.least, &self.least).zip(beyond(&other.greatest, &self.greatest));
        let Some((low, high)) = ends.filter(|_| (self.cc, self.limit) == (other.cc, other.limit)) else { return false };
        (self.least, self.greatest) =
            (take(&mut self.least).plus(low.min(0)), take(&mut self.greatest).plus(high.max(0)));
        true
    }

    fn check(self, nest: &Nest, checks: &mut Checks) {
        let Sweep { cc, least, greatest, limit } = self;
        let (limit, is_upper_limit) = (nest.poly(limit), implies(IntCC::UnsignedLessThan, cc.unsigned()));
        let cannot_wrap = least.as_constant().is_some_and(|least| (least as u32) < Check::SMALL);
        if is_upper_limit && !cc.is_signed() && !cannot_wrap {
            // Sweeps of one length share the first check, and the limit of the second.
            let span = &greatest - &least;
            let room = &limit - &span;
            checks.add(Check::Compare(IntCC::UnsignedLessThanOrEqual, span, limit));
            return checks.add(Check::Compare(cc, least, room));
        }
        // The span is small, so the values wrap on the way exactly if they end below their start.
        if !cannot_wrap {
            let in_order = if cc.is_signed() { IntCC::SignedLessThanOrEqual } else { IntCC::UnsignedLessThanOrEqual };
            checks.add(Check::Compare(in_order, least.clone(), greatest.clone()));
        }
        checks.add(Check::Compare(cc, if is_upper_limit { greatest } else { least }, limit));
    }
}
