//! Replaces a loop of a few iterations by copies of its body, which frees the loop around it.

use alloc::vec::Vec;

use looplift_ir::types::I32;

use super::{Plan, Step};
use crate::nest::model::*;
use crate::nest::rewrite::Rewriter;

/// Unrolls a loop of `trip` iterations.
pub fn fully(plan: &mut Plan, id: LoopId, trip: u32) {
    plan.record(id, Step::Unrolled(trip));
    inline_iterations(&mut plan.nest, id, trip);
}

/// Puts a loop's first `trip` iterations in its place.
pub(super) fn inline_iterations(nest: &mut Nest, id: LoopId, trip: u32) {
    let Loop { counter, carried, body, .. } = nest[id].clone();
    let (mut values, mut copies): (Vec<Node>, _) = (carried.iter().map(|carried| carried.init).collect(), Vec::new());
    for iteration in 0..trip {
        let mut rewriter = Rewriter::of(carried.iter().map(|carried| carried.current).zip(values));
        rewriter.set(counter, nest.constant(I32, iteration.into()));
        copies.extend(rewriter.copy(nest, &body));
        values = carried.iter().map(|carried| rewriter.node(nest, carried.next)).collect();
    }
    nest.replace_loop(id, copies);
    nest.substitute(carried.iter().map(|carried| carried.result).zip(values));
}
