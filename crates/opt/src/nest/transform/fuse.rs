//! Makes one loop of two neighbours that have the same trip count.

use core::cmp::Ordering;

use looplift_ir::Collect;

use super::{Plan, Step};
use crate::nest::extract::Refusal;
use crate::nest::model::*;
use crate::nest::rewrite::Rewriter;

/// The loop that follows `id` in its body, if it has the same trip count and walks one of its arrays alike.
pub fn partner(nest: &Nest, id: LoopId) -> Option<LoopId> {
    let follows = |body: &[Stmt]| body.windows(2).find(|pair| pair[0] == Stmt::Loop(id))?[1].as_loop();
    let mut bodies = nest.loops_in(&nest.top.body).into_iter().map(|parent| &nest[parent].body).chain([&nest.top.body]);
    let next = bodies.find_map(|body| follows(body))?;
    let (first, second) = (nest.accesses_in(&nest[id].body), nest.accesses_in(&nest[next].body));
    let stride = |access: AccessId, id: LoopId| nest[access].address.split(nest[id].counter).map(|(stride, _)| stride);
    let is_shared = |a: AccessId, b: AccessId| nest[a].array == nest[b].array && stride(a, id) == stride(b, next);
    let shares = first.iter().any(|&a| second.iter().any(|&b| is_shared(a, b)));
    (shares && nest[id].trip == nest[next].trip && nest[id].hints == nest[next].hints).then_some(next)
}

/// Fuses with a loop as many of those that follow it as can be, and at least one.
pub fn with_followers(plan: &mut Plan, id: LoopId) -> Result<(), Refusal> {
    let mut outcome = Err("no loop like it follows it");
    while let Some(next) = partner(&plan.nest, id) {
        let mut fused = plan.clone();
        if let Err(refusal) = fuse(&mut fused, id, next) {
            return outcome.or(Err(refusal));
        }
        (*plan, outcome) = (fused, Ok(()));
    }
    outcome
}

/// Moves the body of `second` to the end of that of `first`, and goes on with the loops that then meet.
fn fuse(plan: &mut Plan, first: LoopId, second: LoopId) -> Result<(), Refusal> {
    let nest = &mut plan.nest;
    let used = nest.used_in(&[Stmt::Loop(second)]);
    if nest[first].carried.iter().any(|carried| used.contains(carried.result)) {
        return Err("the next loop needs its result");
    }
    let (seam, earlier) = (nest[first].body.last().copied(), nest.accesses_in(&nest[first].body));
    let mut rewriter = Rewriter::of([(nest[second].counter, nest[first].counter)]);
    rewriter.copy_contents(nest, second, first);
    nest[first].is_bulk = false;
    let later = nest.accesses_in(&nest[first].body)[earlier.len()..].to_vec();
    nest.replace_loop(second, &[]);
    let results = nest[second].carried.clone().into_iter().map(|old| (old.result, rewriter.node(nest, old.result)));
    let results: alloc::vec::Vec<_> = results.collected();
    nest.substitute(results);
    let order = [(first, Ordering::Greater)];
    if !plan.proves(&[Stmt::Loop(first)], |dependences| !dependences.any_meet(&earlier, &later, &order)) {
        return Err("the next loop needs what a later iteration of it does");
    }
    plan.record(second, Step::Fused);
    if let Some(Stmt::Loop(inner)) = seam {
        _ = with_followers(plan, inner);
    }
    Ok(())
}
