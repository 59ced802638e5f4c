//! Splits a loop into several, each with a part of its body.
//!
//! The *pieces* of a body are its statements and its carried values. Pieces that share a value stay
//! together, since nothing is stored or computed twice. The parts keep their program order, so
//! whatever lies within the span of a backward dependence joins its cycle.

use alloc::vec::Vec;
use core::cmp::Ordering::{Equal, Greater, Less};

use looplift_ir::{Collect, LoopHint};

use super::{Plan, Step};
use crate::analysis::sort_few;
use crate::nest::NodeSet;
use crate::nest::dependence::Dependences;
use crate::nest::extract::Refusal;
use crate::nest::model::*;
use crate::nest::rewrite::Rewriter;

const MAX_PIECES: usize = 64;
/// The most run-time checks between the parts of a loop, without and with a hint that forces it.
const MAX_CHECKS: [usize; 2] = [12, 64];

/// Some pieces that will be one loop.
#[derive(Clone, Copy)]
struct Part {
    /// A bit for each statement, then for each carried value.
    pieces: u64,
    /// Whether it cannot be vectorized.
    is_cyclic: bool,
}

/// Parts an innermost loop's dependence cycles from the rest of it. Gives the new loops.
pub fn isolate_cycles(plan: &mut Plan, id: LoopId) -> Result<Vec<LoopId>, Refusal> {
    let mut parts = partition(plan, id)?;
    if parts.iter().all(|part| !part.is_cyclic) {
        return Err("it has no dependence cycle");
    }
    parts.dedup_by(|next, part| {
        let is_alike = next.is_cyclic == part.is_cyclic;
        part.pieces |= if is_alike { next.pieces } else { 0 };
        is_alike
    });
    if parts.len() == 1 {
        return Err("all of it is tied to a dependence cycle");
    }
    plan.record(id, Step::Distributed(parts.len()));
    split(plan, id, &parts)
}

/// Gives each part of an outer loop's body a loop of its own, so that they nest perfectly.
pub fn separate(plan: &mut Plan, id: LoopId) -> Result<Vec<LoopId>, Refusal> {
    let parts = partition(plan, id)?;
    if parts.len() == 1 {
        return Err("its statements all depend on each other");
    }
    plan.record(id, Step::Separated(parts.len()));
    split(plan, id, &parts)
}

/// Merges the parts that have any of these pieces into the last of them.
fn merge(parts: &mut Vec<Part>, pieces: u64) {
    let Some(last) = parts.iter().rposition(|part| part.pieces & pieces != 0) else { return };
    for index in (0..last).filter(|&index| parts[index].pieces & pieces != 0).collected::<Vec<_>>() {
        parts[last].pieces |= core::mem::take(&mut parts[index].pieces);
        parts[last].is_cyclic |= parts[index].is_cyclic;
    }
    parts.retain(|part| part.pieces != 0);
}

/// The finest parts that a loop can be split into, in order.
fn partition(plan: &Plan, id: LoopId) -> Result<Vec<Part>, Refusal> {
    let (nest, Loop { body, carried, .. }) = (&plan.nest, &plan.nest[id]);
    if body.len() + carried.len() > MAX_PIECES {
        return Err("it has too many accesses");
    }
    let varying = nest.varying(id);
    let has_stride = |access| nest.stride(access, id, &varying).is_some_and(|stride| stride.as_constant().is_some());
    let hinders = body.iter().map(|stmt| stmt.as_access().is_some_and(|access| !has_stride(access)));
    let hinders = hinders.chain(carried.iter().map(|carried| carried.evolution == Evolution::Recurrence));
    let mut parts: Vec<Part> =
        hinders.enumerate().map(|(piece, is_cyclic)| Part { pieces: 1 << piece, is_cyclic }).collected();
    let uses = body.iter().map(|&stmt| nest.used_in(&[stmt]));
    let uses: Vec<NodeSet> =
        uses.chain(carried.iter().map(|it| nest.with_operands([it.next].into_iter().collected()))).collected();
    let mut share = |piece: usize, leaf: Node| {
        let users = uses.iter().rev().fold(0, |bits, used| bits << 1 | u64::from(used.contains(leaf)));
        merge(&mut parts, users | 1 << piece);
    };
    body.iter().enumerate().for_each(|(piece, &stmt)| nest.defines(stmt, &mut |leaf| share(piece, leaf)));
    (body.len()..).zip(carried).for_each(|(piece, carried)| share(piece, carried.current));
    if matches!(parts[..], [Part { is_cyclic: true, .. }]) {
        return Ok(parts);
    }
    // A part stands where its last statement does.
    sort_few(&mut parts, |part| (part.pieces & !(u64::MAX.unbounded_shl(body.len() as u32))).checked_ilog2());

    let mut dependences = Dependences::new(nest, plan.arrays, &[Stmt::Loop(id)]);
    let accesses: Vec<_> = body.iter().map(|&stmt| nest.accesses_in(&[stmt])).collected();
    let mut edges = Vec::new();
    for (a, b) in (0..body.len()).flat_map(|a| (a..body.len()).map(move |b| (a, b))) {
        let mut meets = |ordering| dependences.any_meet(&accesses[a], &accesses[b], &[(id, ordering)]);
        edges.extend((a != b && (meets(Less) || meets(Equal))).then_some((a, b)));
        edges.extend(meets(Greater).then_some((b, a)));
    }
    let place = |parts: &[Part], piece: usize| parts.iter().take_while(|part| part.pieces >> piece & 1 == 0).count();
    while let Some((from, to)) =
        edges.iter().map(|&(a, b)| (place(&parts, a), place(&parts, b))).find(|(from, to)| from > to)
    {
        let span = parts[to..=from].iter().fold(0, |pieces, part| pieces | part.pieces);
        merge(&mut parts, span);
    }
    for (from, to) in edges.into_iter().filter(|(from, to)| from >= to) {
        let holder = place(&parts, from);
        parts[holder].is_cyclic |= parts[holder].pieces >> to & 1 != 0;
    }
    Ok(parts)
}

/// Puts a loop for each part in place of `id`, and adds the checks between different parts.
fn split(plan: &mut Plan, id: LoopId, parts: &[Part]) -> Result<Vec<LoopId>, Refusal> {
    let whole = plan.nest[id].clone();
    let statements = |part: &Part| -> Vec<Stmt> {
        whole
            .body
            .iter()
            .enumerate()
            .filter(|(piece, _)| part.pieces >> piece & 1 != 0)
            .map(|entry| *entry.1)
            .collected()
    };
    let accesses: Vec<_> = parts.iter().map(|part| plan.nest.accesses_in(&statements(part))).collected();
    let mut dependences = Dependences::new(&plan.nest, plan.arrays, &[Stmt::Loop(id)]);
    for (index, first) in accesses.iter().enumerate() {
        // The order of the parts already respects the answers; only their checks are wanted.
        for (&a, &b) in first.iter().flat_map(|a| accesses[index + 1..].iter().flatten().map(move |b| (a, b))) {
            dependences.may_meet(a, b, &[]);
        }
    }
    if dependences.checks.len() > MAX_CHECKS[usize::from(whole.hints.distribute == LoopHint::Force)] {
        return Err("it needs too many run-time checks");
    }
    plan.checks.extend(&dependences.checks);

    let nest = &mut plan.nest;
    let (mut loops, mut results) = (Vec::new(), Vec::new());
    for part in parts {
        let mut pieces = whole.body.len()..;
        nest[id].carried = whole.carried.clone();
        nest[id].carried.retain(|_| pieces.next().is_some_and(|piece| part.pieces >> piece & 1 != 0));
        nest[id].body = statements(part);
        let mut rewriter = Rewriter::default();
        let copy = rewriter.copy_one(nest, Stmt::Loop(id)).as_loop().expect("the copy of a loop is a loop");
        results.extend(nest[id].carried.iter().zip(&nest[copy].carried).map(|(old, new)| (old.result, new.result)));
        let follow_up = if part.is_cyclic { &whole.hints.cyclic } else { &whole.hints.acyclic };
        nest[copy].hints = follow_up.as_deref().unwrap_or(&whole.hints).clone();
        nest[copy].hints.distribute = LoopHint::Forbid;
        loops.push(copy);
    }
    nest.replace_loop(id, &loops.iter().copied().map(Stmt::Loop).collected::<Vec<_>>());
    nest.substitute(results);
    Ok(loops)
}
