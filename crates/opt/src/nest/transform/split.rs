//! Splits the borders off a loop, so that its affine conditions are constant in between.
//!
//! Clamped indices and tests for padding matter only in the first and last few iterations. Those
//! stay as they are, and the rest get plain addresses and no guards. A check that the values in the
//! conditions are small makes all the arithmetic here exact.

use alloc::vec::Vec;

use looplift_ir::types::{I8, I32};
use looplift_ir::{Collect, IntCC, LoopHint, Opcode};

use super::{Plan, Step, guarded};
use crate::nest::checks::Check;
use crate::nest::extract::Refusal;
use crate::nest::model::*;
use crate::nest::rewrite::Rewriter;

/// No value, trip count or constant in a condition is above this.
const SMALL: i32 = 1 << 22;
const MAX_COEFFICIENT: u32 = 8;
const MAX_DECISIONS: usize = 64;
/// The iterations that costs assume of a border.
const BORDER: u32 = 2;

/// A comparison, minimum or maximum, and how it goes away from the borders.
pub struct Decision {
    node: Node,
    /// The operand that it equals there, or else its truth.
    outcome: Result<Node, bool>,
    /// It goes that way where none of these is negative.
    margins: Vec<Poly>,
    /// The values that must be small.
    inputs: Vec<Poly>,
}

/// The decisions in a loop that follow from its counter.
pub fn decisions(nest: &Nest, id: LoopId) -> Vec<Decision> {
    let used = nest.used_in(&[Stmt::Loop(id)]);
    used.iter()
        .filter(|&node| !nest.known.contains(node))
        .filter_map(|node| decide(nest, id, node))
        .take(MAX_DECISIONS)
        .collected()
}

fn decide(nest: &Nest, id: LoopId, node: Node) -> Option<Decision> {
    let (cc, x, y) = match nest.op(node)? {
        Op { opcode: Opcode::Smax, args, .. } => (IntCC::SignedGreaterThanOrEqual, args[0], args[1]),
        Op { opcode: Opcode::Smin, args, .. } => (IntCC::SignedLessThanOrEqual, args[0], args[1]),
        _ => nest.as_comparison(node)?,
    };
    let sides = (nest[x].ty == I32).then(|| [nest.poly(x), nest.poly(y)])?;
    let mut inputs = Vec::new();
    for term in sides.iter().flat_map(Poly::terms) {
        match term.factors[..] {
            [] if term.coefficient.unsigned_abs() < SMALL as u32 => {}
            [atom] if term.coefficient.unsigned_abs() <= MAX_COEFFICIENT => {
                inputs.push(nest.loop_of(atom).map_or(Poly::atom(atom), |id| nest[id].trip.clone()));
            }
            _ => return None,
        }
    }
    let difference = &sides[0] - &sides[1];
    let step = |poly: &Poly| {
        poly.split(nest[id].counter)?.0.as_constant().filter(|step| step.unsigned_abs().is_power_of_two())
    };
    step(&difference).filter(|_| inputs.iter().all(|input| nest.is_known(input)))?;

    let is_above = typical(nest, id, &sides[0]) > typical(nest, id, &sides[1]);
    let truth = looplift_ir::eval::compare(cc, I32, is_above.into(), (!is_above).into());
    let holds_at_tie = looplift_ir::eval::compare(cc, I32, 0, 0) == truth;
    let mut margins =
        alloc::vec![difference.scaled(if is_above { 1 } else { -1 }).plus(if holds_at_tie { 0 } else { -1 })];
    if !cc.is_signed() && !matches!(cc, IntCC::Equal | IntCC::NotEqual) {
        let lower = &sides[usize::from(is_above)];
        if lower.terms().iter().any(|term| term.coefficient < 0) {
            margins.push(step(lower).map(|_| lower.clone())?);
        }
    }
    let outcome = if nest[node].ty == I8 { Err(truth) } else { Ok(if truth { x } else { y }) };
    Some(Decision { node, outcome, margins, inputs })
}

/// A guess at one side of a comparison in the middle of a loop. Bounds are large, and offsets small.
fn typical(nest: &Nest, id: LoopId, side: &Poly) -> i32 {
    let (trip, is_bound) = (nest[id].expected.min(1 << 16) as i32, !side.atoms().any(|atom| nest.is_counter(atom)));
    let value = |atom: &Node| match nest.loop_of(*atom) {
        Some(other) if other == id => trip / 2,
        Some(other) if nest.loops_in(&nest[id].body).contains(&other) => 1,
        Some(_) => trip,
        None if is_bound && side.terms().iter().any(|term| term.factors[..] == [*atom] && term.coefficient > 0) => trip,
        None if nest[id].trip.atoms().any(|other| other == *atom) => trip,
        None => 1,
    };
    side.terms().iter().map(|term| term.coefficient * term.factors.first().map_or(1, value)).sum()
}

/// Splits a loop into its first border, its middle and its last border. Gives the middle.
pub fn split(plan: &mut Plan, id: LoopId, decisions: &[Decision]) -> Result<LoopId, Refusal> {
    plan.settle();
    plan.record(id, Step::Split);
    let nest = &mut plan.nest;
    let mut bits = nest.constant(I32, 0);
    let mut inputs: Vec<&Poly> = Vec::new();
    for input in decisions.iter().flat_map(|decision| &decision.inputs) {
        if !inputs.contains(&input) {
            inputs.push(input);
            let input = nest.node_of(input);
            bits = nest.binary(Opcode::Bor, input, bits);
        }
    }
    plan.checks.add(Check::Compare(IntCC::UnsignedLessThan, nest.poly(bits), Poly::constant(SMALL)));

    let (trip, start) = (nest.node_of(&nest[id].trip.clone()), nest.constant(I32, 0));
    let [firsts, ends] = limits(nest, id, decisions);
    let first = firsts.into_iter().fold(start, |first, other| nest.binary(Opcode::Smax, other, first));
    let first = if first == start { start } else { nest.binary(Opcode::Smin, first, trip) };
    let end = ends.into_iter().fold(trip, |end, other| nest.binary(Opcode::Smin, other, end));
    let end = if end == trip { trip } else { nest.binary(Opcode::Smax, end, first) };

    let Loop { counter, carried, expected, .. } = nest[id].clone();
    let (mut values, mut replacement, mut middle): (Vec<_>, Vec<_>, _) =
        (carried.iter().map(|it| it.init).collected(), Vec::new(), id);
    for (from, to, is_border) in [(start, first, true), (first, end, false), (end, trip, true)] {
        let count = nest.binary(Opcode::Isub, to, from);
        if from == to {
            continue;
        }
        let part = nest.add_loop_like(id, nest.poly(count));
        let mut rewriter = Rewriter::of([(counter, nest.binary(Opcode::Iadd, nest[part].counter, from))]);
        for decision in decisions.iter().filter(|_| !is_border) {
            let outcome = decision.outcome.unwrap_or_else(|truth| nest.constant(I8, truth.into()));
            rewriter.alias(decision.node, outcome);
        }
        rewriter.copy_contents(nest, id, part);
        nest[part].carried.iter_mut().zip(&values).for_each(|(carried, &init)| carried.init = init);
        if is_border {
            nest[part].expected = BORDER;
            nest.keep_small(part);
        } else {
            (nest[part].expected, middle) = (expected.saturating_sub(2 * BORDER).max(1), part);
        }
        let branch;
        (branch, values) = guarded(nest, count, part, values);
        replacement.push(branch);
    }
    if middle == id {
        return Err("its conditions leave no middle");
    }
    nest.replace_loop(id, &replacement);
    nest.substitute(carried.iter().map(|carried| carried.result).zip(values));
    nest.prune();
    nest.find_reductions();
    Ok(middle)
}

/// The counts that the middle starts at or after, and those that it ends at or before.
fn limits(nest: &mut Nest, id: LoopId, decisions: &[Decision]) -> [Vec<Node>; 2] {
    let mut tightest: Vec<(i32, Poly)> = Vec::new();
    for margin in decisions.iter().flat_map(|decision| &decision.margins) {
        // It must hold in the worst iteration of each inner loop.
        let worst = nest.loops_in(&nest[id].body).into_iter().fold(margin.clone(), |margin, inner| {
            let falls = margin.split(nest[inner].counter).is_some_and(|(step, _)| step.constant_part() < 0);
            margin.substitute(
                nest[inner].counter,
                &if falls { nest[inner].trip.clone().plus(-1) } else { Poly::default() },
            )
        });
        let (step, rest) = worst.split(nest[id].counter).expect("a margin is linear");
        let step = step.constant_part();
        match tightest.iter_mut().find_map(|old| Some((rest.offset_from(&old.1).filter(|_| old.0 == step)?, old))) {
            Some((looser, old)) => old.1 = old.1.clone().plus(looser.min(0)),
            None => tightest.push((step, rest)),
        }
    }
    let mut limits = [Vec::new(), Vec::new()];
    for (step, rest) in tightest {
        let scaled = nest.node_of(&if step > 0 { rest.scaled(-1).plus(step - 1) } else { rest.plus(-step) });
        limits[usize::from(step < 0)].push(nest.binary_imm(Opcode::Sshr, scaled, step.unsigned_abs().ilog2().into()));
    }
    limits
}

impl Nest {
    /// Keeps a loop that runs few iterations, and those inside it, from growing.
    fn keep_small(&mut self, id: LoopId) {
        for id in self.loops_in(&[Stmt::Loop(id)]) {
            let hints = &mut self[id].hints;
            [hints.vectorize, hints.distribute, hints.unroll, hints.pipeline] = [LoopHint::Forbid; 4];
        }
    }
}
