//! Rolls up a loop that was unrolled before it came here, with the code for its leftover iterations.
//!
//! The rolled body is a guess: the part of the unrolled one that looks like its first copy. The guess
//! is kept only if running it once for each copy makes the same stores and carried values.

use alloc::vec::Vec;

use looplift_ir::types::I32;
use looplift_ir::{Collect, IntCC};

use super::{Plan, Step};
use crate::nest::NodeSet;
use crate::nest::bounds::Bounds;
use crate::nest::build::POISONING;
use crate::nest::carried::is_associative;
use crate::nest::checks::Check;
use crate::nest::model::*;
use crate::nest::rewrite::Rewriter;

/// The most pairs of nodes that one comparison may visit.
const FUEL: u32 = 200;
const FACTORS: [i32; 4] = [8, 4, 3, 2];

/// Whether some loop looks unrolled.
pub fn may_apply(nest: &Nest) -> bool {
    let is_unrolled = |id| FACTORS.iter().any(|&factor| later_copies(nest, id, factor).is_some());
    nest.loops_in(&nest.top.body).into_iter().any(is_unrolled)
}

/// Rolls up every innermost loop that can be. Reductions must not have been found yet, and the
/// plan's arrays no longer describe the nest afterwards.
pub fn run(plan: &mut Plan) {
    for id in plan.nest.loops_in(&plan.nest.top.body) {
        if !plan.nest.loops_in(&plan.nest.top.body).contains(&id) {
            continue;
        }
        for factor in FACTORS {
            let Some(late) = later_copies(&plan.nest, id, factor) else { continue };
            let mut rolled = plan.clone();
            if let Some(id) = roll(&mut rolled, id, factor, &late) {
                *plan = rolled.clone();
                if absorb_leftovers(&mut rolled, id).is_some() {
                    *plan = rolled;
                }
                plan.nest.prune();
                break;
            }
        }
    }
}

/// The accesses of a loop that are not in its first copy, if it looks like `factor` copies.
fn later_copies(nest: &Nest, id: LoopId, factor: i32) -> Option<Vec<AccessId>> {
    (nest[id].body.len() >= factor as usize && nest.is_straight(id)).then_some(())?;
    let (accesses, mut late) = (nest.accesses_in(&nest[id].body), Vec::new());
    for &access in &accesses {
        let Access { address, is_store, .. } = &nest[access];
        let step = address.split(nest[id].counter)?.0.divided(factor)?;
        let has_copy = |copy| {
            let address = address.clone().plus_scaled(&step, copy);
            accesses.iter().any(|&other| nest[other].is_store == *is_store && nest[other].address == address)
        };
        if !has_copy(factor - 1) {
            has_copy(-1).then_some(())?;
            late.push(access);
        }
    }
    (!late.is_empty()).then_some(late)
}

/// Puts a loop of the first copy in place of `id`.
fn roll(plan: &mut Plan, id: LoopId, factor: i32, late: &[AccessId]) -> Option<LoopId> {
    let mut bounds = Bounds::new(&plan.nest);
    bounds.limit(&Poly::constant(factor), id)?;
    plan.checks.extend(&bounds.checks);
    let nest = &mut plan.nest;
    let Loop { counter, trip, carried, body, .. } = nest[id].clone();
    let loads = late.iter().filter(|&&access| !nest[access].is_store);
    let late_nodes = nest.with_users(loads.map(|&load| nest[load].value).collected());
    let rolled = nest.add_loop_like(id, trip.scaled(factor));
    let new_counter = nest[rolled].counter;
    let per_copy = |poly: &Poly, counter| {
        let (stride, start) = poly.split(counter).filter(|(stride, _)| *stride != Poly::default())?;
        Some(start.plus_scaled(&stride.divided(factor)?.times(&Poly::atom(new_counter)), 1))
    };
    let mut rewriter = Rewriter::of([(counter, new_counter)]);
    for node in nest.used_in(&[Stmt::Loop(id)]).iter() {
        if let Some(index) = affine(nest, node).and_then(|index| per_copy(&index, counter)) {
            rewriter.set(node, nest.node_of(&index));
        }
    }
    rewriter.open_carried(nest, id, rolled);
    for &stmt in &body {
        let mut is_late = late.contains(&stmt.as_access()?);
        nest.uses(stmt, &mut |node| is_late |= late_nodes.contains(node));
        if !is_late {
            let copy = rewriter.copy_one(nest, stmt).as_access()?;
            if let Some(address) = per_copy(&nest[copy].address, new_counter) {
                nest[copy].address = address;
            }
            nest[rolled].body.push(Stmt::Access(copy));
        }
    }
    for (index, old) in carried.iter().enumerate() {
        let chain = nest.with_users([old.current].into_iter().collected());
        let is_early =
            |&node: &Node| chain.contains(node) && !late_nodes.contains(node) && nest[node].ty == nest[old.next].ty;
        let next = nest.with_operands([old.next].into_iter().collected()).iter().filter(is_early).last()?;
        nest[rolled].carried[index].next = rewriter.node(nest, next);
    }

    let first = Poly::atom(counter).scaled(factor);
    let currents = carried.iter().map(|carried| carried.current).collected();
    let nexts = replay(plan, rolled, first, factor, currents, &body)?;
    let nest = &mut plan.nest;
    nexts.iter().zip(&carried).all(|(&next, old)| is_same(nest, next, old.next, &mut { FUEL })).then_some(())?;
    nest.replace_loop(id, &[Stmt::Loop(rolled)]);
    let results: Vec<_> =
        carried.iter().zip(&nest[rolled].carried).map(|(old, new)| (old.result, new.result)).collected();
    nest.substitute(results);
    plan.record(rolled, Step::Rolled(factor as u32));
    Some(rolled)
}

/// Lengthens a loop by the branch that follows it, if that does no more than run further iterations.
fn absorb_leftovers(plan: &mut Plan, id: LoopId) -> Option<()> {
    let (body, index) = plan.nest.place_of(Stmt::Loop(id));
    let Stmt::Branch(branch) = *body.get(index + 1)? else { return None };
    body.remove(index + 1);
    let nest = &mut plan.nest;
    let (Branch { condition, arms, merged }, Loop { trip, carried, .. }) = (nest[branch].clone(), nest[id].clone());
    let side = usize::from(arms[0].body.is_empty());
    let (taken, skipped, runs) = (&arms[side], &arms[1 - side], nest.test(condition, side == 0));
    let (IntCC::NotEqual, count, zero) = nest.as_comparison(runs)? else { return None };
    let most = nest.most_leftovers(count)?;
    (nest.constant_of(zero) == Some(0) && skipped.body.is_empty()).then_some(())?;

    // Nothing else may use the values that the loop has before its leftovers.
    let mut used = nest.used_in(&nest.top.body);
    nest.top.results.iter().chain([&count]).for_each(|&node| _ = used.insert(node));
    let used = nest.with_operands(used);
    (!carried.iter().any(|carried| used.contains(carried.result))).then_some(())?;

    let results = carried.iter().map(|carried| carried.result);
    let finals = match taken.body[..] {
        [Stmt::Loop(rest)] if nest.is_straight(rest) && nest[rest].trip == nest.poly(count) => {
            let Loop { counter, carried, body, .. } = nest[rest].clone();
            let heirs = results.map(|result| carried.iter().find(|heir| heir.init == result));
            let heirs: Vec<&Carried> = heirs.collected::<Option<_>>()?;
            let currents = heirs.iter().map(|heir| heir.current).collected();
            let nexts = replay(plan, id, &trip + &Poly::atom(counter), 1, currents, &body)?;
            let agrees = |(&next, heir): (&Node, &&Carried)| is_same(&plan.nest, next, heir.next, &mut { FUEL });
            nexts.iter().zip(&heirs).all(agrees).then(|| heirs.iter().map(|heir| heir.result).collected())?
        }
        _ if most == 1 => replay(plan, id, trip.clone(), 1, results.collected(), &taken.body)?,
        _ => return None,
    };
    let nest = &mut plan.nest;
    let mut replacements = Vec::new();
    for ((&merged, &after), &before) in merged.iter().zip(&taken.results).zip(&skipped.results) {
        let index = carried.iter().position(|carried| carried.result == before)?;
        is_same(nest, finals[index], after, &mut { FUEL }).then(|| replacements.push((merged, before)))?;
    }
    nest.substitute(replacements);

    // The sum is all but surely the number that `count` was masked from, which other loops may share.
    let (total, whole) = (&trip + &nest.poly(count), nest.poly(nest.args(count)[0]));
    let agree = Check::Compare(IntCC::Equal, total.clone(), whole.clone());
    nest[id].trip = if agree.can_be_made(nest) { whole } else { total };
    if agree.can_be_made(nest) {
        plan.checks.add(agree);
    }
    Some(())
}

/// Makes sure that `count` iterations of a loop, from number `first` and these carried values, load
/// and store as `expected` does. Gives the carried values after them, in terms of its loads.
fn replay(
    plan: &mut Plan,
    id: LoopId,
    first: Poly,
    count: i32,
    mut values: Vec<Node>,
    expected: &[Stmt],
) -> Option<Vec<Node>> {
    let Loop { counter, carried, body, .. } = plan.nest[id].clone();
    let accesses: Vec<AccessId> = expected.iter().map(|stmt| stmt.as_access()).collected::<Option<_>>()?;
    let stores_among = |nest: &Nest, some: &[AccessId]| some.iter().filter(|&&access| nest[access].is_store).count();
    let stores: Vec<AccessId> = accesses.iter().copied().filter(|&access| plan.nest[access].is_store).collected();
    let mut stored = 0;
    for iteration in 0..count {
        let mut rewriter = Rewriter::of(carried.iter().map(|carried| carried.current).zip(values));
        rewriter.set(counter, plan.nest.node_of(&first.clone().plus(iteration)));
        for stmt in &body {
            let (nest, own) = (&mut plan.nest, stmt.as_access()?);
            let access = rewriter.access(nest, own);
            let matches = |&other: &AccessId| {
                let (other, fuel) = (&nest[other], &mut { FUEL });
                (other.is_store, &other.address, other.flags) == (access.is_store, &access.address, access.flags)
                    && other.in_bounds >= access.in_bounds
                    && nest[other.value].ty == nest[access.value].ty
                    && (!access.is_store || is_same(nest, access.value, other.value, fuel))
                    && access
                        .guard
                        .zip(other.guard)
                        .map_or(access.guard == other.guard, |(x, y)| is_same(nest, x, y, fuel))
            };
            if access.is_store {
                stores.get(stored).is_some_and(matches).then(|| stored += 1)?;
                continue;
            }
            // The load that stands for this one may have moved past stores that it does not meet.
            let places = (0..accesses.len()).filter(|&at| matches(&accesses[at]));
            let places = places.map(|at| (accesses[at], stores_among(nest, &accesses[..at])));
            let (load, before) = places.min_by_key(|place| place.1.abs_diff(stored))?;
            rewriter.set(access.value, nest[load].value);
            let passed = &stores[before.min(stored)..before.max(stored)];
            if !passed.is_empty() {
                plan.proves(expected, |dependences| !dependences.any_meet(&[load], passed, &[])).then_some(())?;
            }
        }
        values = carried.iter().map(|carried| rewriter.node(&mut plan.nest, carried.next)).collected();
    }
    (stored == stores.len()).then_some(values)
}

/// The polynomial of a node that is computed from counters and known values alone.
fn affine(nest: &Nest, node: Node) -> Option<Poly> {
    let poly = (nest[node].ty == I32).then(|| nest.poly(node))?;
    let is_affine = poly.atoms().all(|atom| nest.is_counter(atom) || nest.known.contains(atom));
    is_affine.then_some(poly)
}

/// Whether `x` surely equals `y`, and is poison only where that is.
fn is_same(nest: &Nest, x: Node, y: Node, fuel: &mut u32) -> bool {
    if x == y || *fuel == 0 || nest[x].ty != nest[y].ty {
        return x == y;
    }
    *fuel -= 1;
    if let Some(poly) = affine(nest, x) {
        let parts: NodeSet = nest.with_operands([x].into_iter().collected());
        return poly == nest.poly(y)
            && parts.iter().all(|part| nest.op(part).is_none_or(|op| !op.facts.intersects(POISONING)));
    }
    let Some((a, b)) = nest.op(x).zip(nest.op(y)) else { return false };
    (a.opcode, a.payload) == (b.opcode, b.payload)
        && b.facts.contains(a.facts)
        && (a.args.iter().zip(&b.args).all(|(&x, &y)| is_same(nest, x, y, fuel))
            || is_associative(a.opcode) && (0..2).all(|index| is_same(nest, a.args[index], b.args[1 - index], fuel)))
}
