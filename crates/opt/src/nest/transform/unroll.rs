//! Replaces a loop of a few iterations by copies of its body, which frees the loop around it.

use alloc::vec::Vec;

use looplift_ir::types::I32;
use looplift_ir::{Collect, LoopHint};

use super::{Plan, Step};
use crate::nest::model::*;
use crate::nest::rewrite::Rewriter;

const MAX_TRIP: i32 = 16;
/// No vector has so few lanes, so such a loop only stands in the way of the one around it.
const TINY_TRIP: u32 = 3;
const TINY_SIZE: usize = 32;

/// The accesses that a body has once all its loops are unrolled, if each has at most `MAX_TRIP` iterations.
pub fn size(nest: &Nest, body: &[Stmt]) -> Option<usize> {
    let size_of = |&stmt: &Stmt| match stmt {
        Stmt::Access(_) => Some(1),
        Stmt::Loop(id) if nest[id].hints.unroll != LoopHint::Forbid => {
            let trip = nest[id].trip.as_constant().filter(|trip| (1..=MAX_TRIP).contains(trip))?;
            size(nest, &nest[id].body)?.max(1).checked_mul(trip as usize)
        }
        _ => None,
    };
    body.iter().try_fold(0usize, |total, stmt| total.checked_add(size_of(stmt)?))
}

/// Unrolls the inner loops that are too short to be worth pricing as loops.
pub fn tiny_loops(plan: &mut Plan) {
    let inner = |nest: &Nest| {
        nest.loops_in(&nest.top.body).into_iter().rev().find(|&id| {
            let is_tiny =
                nest[id].expected <= TINY_TRIP && size(nest, &[Stmt::Loop(id)]).is_some_and(|size| size <= TINY_SIZE);
            is_tiny && !nest.top.body.contains(&Stmt::Loop(id)) && nest[id].hints == Default::default()
        })
    };
    while let Some(id) = inner(&plan.nest) {
        fully(plan, id);
        plan.nest.find_reductions();
    }
}

/// Unrolls a loop that has a [`size`], and those inside it.
pub fn fully(plan: &mut Plan, id: LoopId) {
    for id in plan.nest.loops_in(&[Stmt::Loop(id)]).into_iter().rev() {
        let trip = plan.nest[id].trip.constant_part() as u32;
        plan.record(id, Step::Unrolled(trip));
        inline_iterations(&mut plan.nest, id, trip);
    }
}

/// Puts a loop's first `trip` iterations in its place.
pub(super) fn inline_iterations(nest: &mut Nest, id: LoopId, trip: u32) {
    let Loop { counter, carried, body, .. } = nest[id].clone();
    let (mut values, mut copies): (Vec<Node>, _) = (carried.iter().map(|carried| carried.init).collected(), Vec::new());
    for iteration in 0..trip {
        let mut rewriter = Rewriter::of(carried.iter().map(|carried| carried.current).zip(values));
        rewriter.set(counter, nest.constant(I32, iteration.into()));
        copies.extend(rewriter.copy(nest, &body));
        values = carried.iter().map(|carried| rewriter.node(nest, carried.next)).collected();
    }
    nest.replace_loop(id, &copies);
    nest.substitute(carried.iter().map(|carried| carried.result).zip(values));
}
