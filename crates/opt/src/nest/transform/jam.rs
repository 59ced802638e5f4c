//! Unroll-and-jam: several independent iterations of a loop share one run of its inner loops, and
//! the loads that they have in common.

use alloc::vec::Vec;

use looplift_ir::{Collect, IntCC, LoopHint, Opcode};

use super::{Plan, Step, guarded};
use crate::nest::NodeSet;
use crate::nest::bounds::Bounds;
use crate::nest::checks::Check;
use crate::nest::dependence::{self, Leeway};
use crate::nest::extract::Refusal;
use crate::nest::model::*;
use crate::nest::rewrite::Rewriter;

/// What happens to the iterations that do not fill a group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leftover {
    /// The last group repeats the last iteration. In lock step the repeats load, compute and store
    /// just what it does, so this takes no more code.
    Repeated,
    /// A copy of the loop runs them.
    Looped,
    /// The last group moves back to overlap the one before, so the copies stay side by side in
    /// memory. This needs a check that there is a whole group, and iterations that may run twice.
    Overlapped,
}

/// Jams `factor` iterations of a loop, a power of two. Of `leftovers`, the first that is legal is used.
pub fn jam(plan: &mut Plan, id: LoopId, factor: u32, leftovers: &[Leftover]) -> Result<(), Refusal> {
    let varying = plan.nest.varying(id);
    let mut diverges = false;
    plan.nest.walk(&plan.nest[id].body, &mut |stmt| {
        diverges |= match stmt {
            Stmt::Access(_) => false,
            Stmt::Loop(inner) => varying.meets(&plan.nest[inner].trip),
            Stmt::Branch(branch) => varying.contains(plan.nest[branch].condition),
        }
    });
    if diverges || !plan.nest.has_no_recurrence(id) {
        return Err("its iterations do not run alike");
    }
    let freedom = dependence::freedom(&plan.nest, plan.arrays, id, Leeway::default())?;
    if !freedom.is_parallel {
        return Err("its iterations are not independent");
    }
    plan.checks.extend(&freedom.strict_checks);
    let (quotients, mut bounds) = (quotients(&plan.nest, id), Bounds::new(&plan.nest));
    if !quotients.is_empty() {
        bounds.limit(&Poly::constant(1), id).ok_or("its counter may be negative")?;
        plan.checks.extend(&bounds.checks);
    }
    plan.settle();
    plan.record(id, Step::Jammed(factor));

    let nest = &mut plan.nest;
    let Loop { trip, carried, counter, expected, .. } = nest[id].clone();
    let is_exact = trip.as_constant().is_some_and(|trip| (trip as u32).is_multiple_of(factor));
    let may_repeat = carried.iter().all(|carried| carried.evolution == Evolution::Last);
    let is_legal = |leftover: &Leftover| match leftover {
        Leftover::Repeated => may_repeat,
        Leftover::Looped => true,
        Leftover::Overlapped => may_repeat && freedom.lock_step.repeatable && nest.is_known(&trip),
    };
    let leftover = leftovers.iter().copied().find(is_legal).filter(|_| !is_exact).unwrap_or(Leftover::Looped);
    let repeats = leftover != Leftover::Looped;
    let (count, last) = (nest.node_of(&trip), nest.node_of(&trip.clone().plus(-1)));
    let groups = nest.quotient(if repeats { last } else { count }, factor);
    let main = nest.add_loop_like(id, nest.poly(groups).plus(repeats.into()));
    if trip.as_constant().is_none() {
        nest[main].expected = expected / factor + u32::from(repeats);
    }
    let mut first = nest.binary_imm(Opcode::Imul, nest[main].counter, factor.into());
    if leftover == Leftover::Overlapped {
        plan.checks.add(Check::Compare(IntCC::UnsignedGreaterThanOrEqual, trip.clone(), Poly::constant(factor as i32)));
        let latest = nest.node_of(&trip.clone().plus(-(factor as i32)));
        first = nest.binary(Opcode::Umin, first, latest);
    }
    let position = |copy: u32| {
        let position = nest.binary_imm(Opcode::Iadd, first, copy.into());
        let is_clamped = leftover == Leftover::Repeated && copy > 0;
        let mut rewriter =
            Rewriter::of([(counter, if is_clamped { nest.binary(Opcode::Umin, position, last) } else { position })]);
        for &(quotient, divisor) in quotients.iter().filter(|quotient| !repeats && quotient.1 <= factor) {
            let groups = Poly::atom(nest[main].counter).scaled((factor / divisor) as i32);
            rewriter.set(quotient, nest.node_of(&groups.plus((copy / divisor) as i32)));
        }
        rewriter
    };
    let mut copies: Vec<Rewriter> = (0..factor).map(position).collected();
    nest[main].body = jam_body(nest, &nest[id].body.clone(), &mut copies, &varying);
    carried.iter().for_each(|carried| combine(nest, main, carried, &mut copies));
    let mut results: Vec<Node> = nest[main].carried.iter().map(|carried| carried.result).collected();
    let mut replacement = alloc::vec![Stmt::Loop(main)];
    if !is_exact && !repeats {
        let inits: Vec<Node> = carried.iter().map(|carried| carried.init).collected();
        let (guarded_main, after_groups) = guarded(nest, groups, main, inits);
        let (rest, done) = (
            nest.binary_imm(Opcode::Band, count, (factor - 1).into()),
            nest.binary_imm(Opcode::Imul, groups, factor.into()),
        );
        let remainder = nest.add_loop_like(id, nest.poly(rest));
        (nest[remainder].expected, nest[remainder].hints.unroll) = (factor * 3 / 4, LoopHint::Forbid);
        let position = nest.binary(Opcode::Iadd, nest[remainder].counter, done);
        Rewriter::of([(counter, position)]).copy_contents(nest, id, remainder);
        nest[remainder].carried.iter_mut().zip(&after_groups).for_each(|(carried, &init)| carried.init = init);
        let (guarded_remainder, after_all) = guarded(nest, rest, remainder, after_groups);
        (replacement, results) = ([guarded_main, guarded_remainder].into(), after_all);
    }
    nest.replace_loop(id, &replacement);
    nest.substitute(carried.iter().map(|carried| carried.result).zip(results));
    nest.prune();
    Ok(())
}

/// The atoms of a loop's addresses that are its counter over 2 or 4, each with that divisor.
pub fn quotients(nest: &Nest, id: LoopId) -> Vec<(Node, u32)> {
    let mut found = Vec::new();
    for access in nest[id].body.iter().filter_map(|stmt| stmt.as_access()) {
        for atom in nest[access].address.atoms() {
            let &[dividend, by] = nest.args(atom) else { continue };
            let divisor = match (nest.op(atom).map(|op| op.opcode), nest.constant_of(by)) {
                (Some(Opcode::Ushr | Opcode::Sshr), Some(amount @ (1 | 2))) => 1 << amount,
                (Some(Opcode::Udiv | Opcode::Sdiv), Some(divisor @ (2 | 4))) => divisor as u32,
                _ => continue,
            };
            found.extend((dividend == nest[id].counter).then_some((atom, divisor)));
        }
    }
    found
}

/// Makes the jammed loop carry what its copies of a reduction or a last value come to.
fn combine(nest: &mut Nest, main: LoopId, carried: &Carried, copies: &mut [Rewriter]) {
    let index = nest.add_carried(main, carried.init);
    let next = match (carried.evolution, nest.op(carried.next).cloned()) {
        (Evolution::Reduction(opcode), Some(op)) => {
            let terms: Vec<Node> = copies.iter_mut().map(|copy| copy.node(nest, op.args[1])).collected();
            let term = terms[1..].iter().fold(terms[0], |sum, &term| nest.apply(opcode, op.facts, &[sum, term]));
            nest.apply(opcode, op.facts, &[nest[main].carried[index].current, term])
        }
        _ => copies[copies.len() - 1].node(nest, carried.next),
    };
    (nest[main].carried[index].next, nest[main].carried[index].evolution) = (next, carried.evolution);
}

/// Copies each statement for all of `copies` in turn. What is not `varying` is copied once.
fn jam_body(nest: &mut Nest, body: &[Stmt], copies: &mut [Rewriter], varying: &NodeSet) -> Vec<Stmt> {
    let mut jammed = Vec::new();
    for &stmt in body {
        match stmt {
            Stmt::Access(id) if nest[id].is_store || varying.contains(nest[id].value) => {
                jammed.extend(copies.iter_mut().map(|copy| copy.copy_one(nest, stmt)));
            }
            Stmt::Access(id) => {
                jammed.push(copies[0].copy_one(nest, stmt));
                let shared = copies[0].node(nest, nest[id].value);
                copies.iter_mut().for_each(|copy| copy.set(nest[id].value, shared));
            }
            Stmt::Loop(id) => {
                let trip = copies[0].poly(nest, &nest[id].trip.clone());
                let inner = nest.add_loop_like(id, trip);
                copies.iter_mut().for_each(|copy| copy.set(nest[id].counter, nest[inner].counter));
                let firsts: Vec<usize> = copies.iter_mut().map(|copy| copy.open_carried(nest, id, inner)).collected();
                nest[inner].body = jam_body(nest, &nest[id].body.clone(), copies, varying);
                copies.iter_mut().zip(firsts).for_each(|(copy, first)| copy.close_carried(nest, id, inner, first));
                jammed.push(Stmt::Loop(inner));
            }
            Stmt::Branch(id) => {
                let Branch { condition, arms, merged } = nest[id].clone();
                let condition = copies[0].node(nest, condition);
                let arms = arms.map(|arm| Arm {
                    body: jam_body(nest, &arm.body, copies, varying),
                    results: copies.iter_mut().flat_map(|copy| copy.nodes(nest, &arm.results)).collected(),
                });
                let branch = nest.add_branch(condition, arms);
                let mut new = nest[branch].merged.iter();
                for copy in copies.iter_mut() {
                    merged.iter().zip(&mut new).for_each(|(&old, &new)| copy.set(old, new));
                }
                jammed.push(Stmt::Branch(branch));
            }
        }
    }
    jammed
}
