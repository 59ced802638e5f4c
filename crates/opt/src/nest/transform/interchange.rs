//! Reorders the iterations of perfectly nested loops: interchange, tiling and collapsing.

use alloc::vec::Vec;

use looplift_ir::{Collect, Opcode};

use super::{Plan, Step, unroll};
use crate::nest::bounds::Bounds;
use crate::nest::dependence;
use crate::nest::extract::Refusal;
use crate::nest::model::*;
use crate::nest::rewrite::Rewriter;

const IMPERFECT: Refusal = "its loops are not perfectly nested";
/// The bytes that an access takes of a cache when its neighbours are far away.
const CACHE_LINE: u32 = 32;

/// The loop that ends the body of `outer`, if only loads precede it, its bounds are fixed, and what
/// the two carry is indifferent to the order of their iterations.
pub fn only_child(nest: &Nest, outer: LoopId) -> Option<LoopId> {
    let (last, before) = nest[outer].body.split_last()?;
    let inner = last.as_loop()?;
    let relays = |carried: &Carried| {
        let term =
            if carried.evolution == Evolution::Last { Some(&carried.next) } else { nest.args(carried.next).get(1) };
        let relayed = nest[inner].carried.iter().find(|inner| Some(&inner.result) == term);
        relayed.is_some_and(|relayed| {
            let starts_afresh =
                |opcode| nest.constant_of(relayed.init) == Some(Nest::identity_bits(opcode, nest[relayed.init].ty));
            relayed.evolution == carried.evolution
                && match carried.evolution {
                    Evolution::Reduction(opcode) => starts_afresh(opcode),
                    evolution => evolution == Evolution::Last,
                }
        })
    };
    let is_perfect = before.iter().all(|stmt| stmt.as_access().is_some_and(|id| !nest[id].is_store))
        && nest[outer].carried.iter().all(relays)
        && nest[inner].carried.len() == nest[outer].carried.len()
        && nest.has_no_recurrence(inner)
        && !nest.defined_in(&[Stmt::Loop(outer)]).meets(&nest[inner].trip);
    is_perfect.then_some(inner)
}

/// Moves the loads before the only child of `outer` into it, and gives the child.
fn make_perfect(plan: &mut Plan, outer: LoopId) -> Result<LoopId, Refusal> {
    let inner = only_child(&plan.nest, outer).ok_or(IMPERFECT)?;
    let mut loads = core::mem::replace(&mut plan.nest[outer].body, [Stmt::Loop(inner)].into());
    loads.pop();
    let (moved, others) = (plan.nest.accesses_in(&loads), plan.nest.accesses_in(&[Stmt::Loop(inner)]));
    crate::edit::insert_all(&mut plan.nest[inner].body, 0, &loads);
    plan.nest[inner].is_bulk = false;
    let is_unchanged = plan.proves(&[Stmt::Loop(inner)], |dependences| !dependences.any_meet(&moved, &others, &[]));
    if is_unchanged { Ok(inner) } else { Err(IMPERFECT) }
}

/// Moves the iterations of a loop inside those of the loops that are perfectly nested in it. The
/// loops keep their places and trade ranges; gives the one that now has the range of `outer`.
pub fn sink(plan: &mut Plan, outer: LoopId) -> Result<LoopId, Refusal> {
    let mut chain = alloc::vec![outer, make_perfect(plan, outer)?];
    while let Some(last) = chain.last().copied().filter(|&last| only_child(&plan.nest, last).is_some()) {
        chain.push(make_perfect(plan, last)?);
    }
    let inside = plan.nest.defined_in(&[Stmt::Loop(outer)]);
    if chain.iter().any(|&id| inside.meets(&plan.nest[id].trip)) {
        return Err("the bounds of an inner loop depend on the outer one");
    }
    plan.checks.extend(&dependence::interchange(&plan.nest, plan.arrays, outer)?);
    plan.record(outer, Step::Interchanged);
    let nest = &mut plan.nest;
    let ranges: Vec<Loop> = chain.iter().cycle().skip(1).take(chain.len()).map(|&id| nest[id].clone()).collected();
    let mut rewriter = Rewriter::default();
    for (&id, Loop { counter, trip, expected, hints, header, .. }) in chain.iter().zip(ranges) {
        rewriter.set(counter, nest[id].counter);
        let place = &mut nest[id];
        (place.trip, place.expected, place.hints, place.header) = (trip, expected, hints, header);
        place.settled = None;
    }
    rewriter.in_place(nest, &[Stmt::Loop(outer)]);
    Ok(chain[chain.len() - 1])
}

/// Makes one loop of two whose inner one leaves off just where its next run starts.
pub fn collapse(plan: &mut Plan, outer: LoopId) -> Result<(), Refusal> {
    const GAPS: Refusal = "its rows do not follow each other in memory";
    let inner = make_perfect(plan, outer)?;
    let nest = &plan.nest;
    let (counters, trip) = ([nest[outer].counter, nest[inner].counter], &nest[inner].trip);
    let (mut bounds, mut is_bounded) = (Bounds::new(nest), false);
    // The counters may only appear as factors of addresses.
    let mut operands = crate::nest::NodeSet::default();
    nest.walk(&[Stmt::Loop(inner)], &mut |stmt| match stmt.as_access().map(|id| &nest[id]) {
        Some(access) => {
            let atoms = access.address.atoms().filter(|atom| !counters.contains(atom));
            atoms.chain(access.guard).chain([access.value]).for_each(|node| _ = operands.insert(node));
        }
        None => nest.uses(stmt, &mut |node| _ = operands.insert(node)),
    });
    let operands = nest.with_operands(operands);
    if counters.iter().any(|&counter| operands.contains(counter)) {
        return Err("it computes with its counters");
    }
    for access in nest.accesses_in(&nest[inner].body).into_iter().map(|id| &nest[id]) {
        let ((row, _), (step, _)) =
            access.address.split(counters[0]).zip(access.address.split(counters[1])).ok_or(GAPS)?;
        if row != step.times(trip) {
            return Err(GAPS);
        }
        let is_direct =
            nest[inner].body.iter().any(|stmt| stmt.as_access().is_some_and(|id| nest[id].value == access.value));
        is_bounded |=
            is_direct && access.in_bounds && access.guard.is_none() && step.as_constant().is_some_and(|step| step != 0);
    }
    if !is_bounded {
        bounds.limit(trip, outer).ok_or("the product of its trip counts may wrap")?;
    }
    plan.checks.extend(&bounds.checks);
    let total = Some(trip.times(&nest[outer].trip)).filter(Poly::is_small).ok_or(GAPS)?;
    plan.record(outer, Step::Collapsed);
    let nest = &mut plan.nest;
    (nest[inner].trip, nest[inner].expected) = (total, nest[inner].expected.saturating_mul(nest[outer].expected));
    nest[inner].settled = None;
    unroll::inline_iterations(nest, outer, 1);
    Ok(())
}

/// Cuts the only child of `outer` into tiles whose data fits in `cache_bytes`, and runs all of
/// `outer` on one tile before the next.
pub fn tile(plan: &mut Plan, outer: LoopId, cache_bytes: u32) -> Result<(), Refusal> {
    let inner = make_perfect(plan, outer)?;
    if !plan.nest[outer].carried.is_empty() {
        return Err("it carries a value from row to row");
    }
    plan.checks.extend(&dependence::interchange(&plan.nest, plan.arrays, outer)?);
    plan.settle();
    let size = 1 << (cache_bytes / bytes_touched(&plan.nest, &plan.nest[inner].body, inner).max(1)).max(8).ilog2();
    plan.record(outer, Step::Tiled(size));
    let nest = &mut plan.nest;
    let (whole, counter) = (nest[inner].trip.clone(), nest[inner].counter);
    let last = nest.node_of(&whole.clone().plus(-1));
    let last_tile = nest.quotient(last, size);
    let tiles = nest.add_loop(nest.poly(last_tile).plus(1), Default::default(), nest[outer].header);
    (nest[tiles].expected, nest[inner].expected) =
        (nest[inner].expected.div_ceil(size), nest[inner].expected.min(size));
    let first = Poly::atom(nest[tiles].counter).scaled(size as i32);
    let (left, position) = (nest.node_of(&(&whole - &first)), nest.node_of(&(&first + &Poly::atom(counter))));
    Rewriter::of([(counter, position)]).in_place(nest, &[Stmt::Loop(inner)]);
    nest[inner].trip = Poly::atom(nest.binary_imm(Opcode::Umin, left, size.into()));
    nest.replace_loop(outer, &[Stmt::Loop(tiles)]);
    nest[tiles].body.push(Stmt::Loop(outer));
    Ok(())
}

/// About how many new bytes a body touches in each iteration of the loop `along`.
fn bytes_touched(nest: &Nest, body: &[Stmt], along: LoopId) -> u32 {
    let of = |&stmt: &Stmt| match stmt {
        Stmt::Access(id) => {
            let stride = nest[id].address.split(nest[along].counter).and_then(|(stride, _)| stride.as_constant());
            stride.map_or(CACHE_LINE, |stride| stride.unsigned_abs().min(CACHE_LINE))
        }
        Stmt::Loop(id) => bytes_touched(nest, &nest[id].body, along).saturating_mul(nest[id].expected),
        Stmt::Branch(id) => bytes_touched(nest, &nest[id].arms[0].body, along),
    };
    body.iter().map(of).fold(0, u32::saturating_add)
}
