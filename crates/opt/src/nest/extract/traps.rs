//! Turns a test that each iteration makes, such as a bounds check, into checks before the region.

use looplift_ir::{IntCC, Opcode};

use super::Refusal;
use crate::analysis::condition::implies;
use crate::nest::bounds::Bounds;
use crate::nest::checks::{Check, Checks};
use crate::nest::model::*;

/// Adds the checks that make a comparison hold in every iteration.
pub(super) fn rule_out(nest: &mut Nest, condition: Node, checks: &mut Checks) -> Result<(), Refusal> {
    let mut pending = alloc::vec![condition];
    for _ in 0..8 {
        let Some(condition) = pending.pop() else { return Ok(()) };
        match parts(nest, condition) {
            Some(parts) => pending.extend(parts),
            None => checks.extend(&throughout(nest, condition).ok_or("a test that traps cannot be made before it")?),
        }
    }
    Err("a test that traps has too many parts")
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

fn throughout(nest: &Nest, condition: Node) -> Option<Checks> {
    let (cc, x, y) = nest.as_comparison(condition).filter(|&(_, x, _)| nest[x].ty == looplift_ir::types::I32)?;
    let (cc, moving, limit) = if nest.known.contains(y) { (cc, x, y) } else { (cc.swap_args(), y, x) };
    let mut bounds = Bounds::new(nest);
    let (least, greatest) = bounds.extremes(&nest.poly(moving), false)?;
    let worst = match cc.unsigned() {
        IntCC::Equal | IntCC::NotEqual => return None,
        unsigned if implies(IntCC::UnsignedLessThan, unsigned) => greatest.clone(),
        _ => least.clone(),
    };
    // The span is small, so the values wrap on the way exactly if they end below their start.
    let in_order = if cc.is_signed() { IntCC::SignedLessThanOrEqual } else { IntCC::UnsignedLessThanOrEqual };
    if least.as_constant().is_none_or(|least| least as u32 >= Check::SMALL) {
        bounds.require(Check::Compare(in_order, least, greatest))?;
    }
    bounds.require(Check::Compare(cc, worst, nest.poly(limit)))?;
    Some(bounds.checks)
}
