//! Scalar replacement: a place that a loop does not move from lives in a register, a load takes the
//! value that was just stored or loaded, and a store that is overwritten goes.

use alloc::vec::Vec;

use looplift_ir::{Collect, Facts, Opcode};

use super::{Plan, Step};
use crate::nest::model::*;

/// How many statements apart a value is still forwarded.
const WINDOW: usize = 48;

/// Does all of that throughout the nest.
pub fn run(plan: &mut Plan) {
    let mut changed = false;
    for id in plan.nest.loops_in(&plan.nest.top.body).into_iter().rev() {
        if forward(plan, plan.nest[id].body.clone()) {
            plan.record(id, Step::Forwarded);
            changed = true;
        }
        changed |= promote(plan, id) | carry_chosen(plan, id).is_some();
    }
    if changed {
        forward(plan, plan.nest.top.body.clone());
        plan.nest.prune();
        plan.nest.find_reductions();
    }
}

/// Removes the loads and stores of a body that another access to the same place makes needless.
fn forward(plan: &mut Plan, mut body: Vec<Stmt>) -> bool {
    let (scope, mut index) = (body.clone(), 1);
    while index < body.len() {
        let nest = &plan.nest;
        let plain = |at: usize| body[at].as_access().filter(|&id| nest[id].guard.is_none());
        let found = plain(index).and_then(|later| {
            // A store looks past loads for the store that it overwrites.
            let is_partner =
                |id: AccessId| nest.is_same_place(id, later) && (nest[id].is_store || !nest[later].is_store);
            let mut before = (index.saturating_sub(WINDOW)..index).rev();
            before.find_map(|at| Some((at, plain(at).filter(|&id| is_partner(id))?, later)))
        });
        let Some((at, earlier, later)) = found else {
            index += 1;
            continue;
        };
        let overwrites = nest[later].is_store;
        let mut between = nest.accesses_in(&body[at + 1..index]);
        between.retain(|&mut id| nest[id].is_store != overwrites);
        if !between.is_empty() && !plan.proves(&scope, |dependences| !dependences.any_meet(&between, &[later], &[])) {
            index += 1;
            continue;
        }
        let (holder, place) = plan.nest.place_of(body.remove(if overwrites { at } else { index }));
        holder.remove(place);
        if !overwrites {
            plan.nest.substitute([(plan.nest[later].value, plan.nest[earlier].value)]);
        }
    }
    body.len() < scope.len()
}

/// Moves out of a loop the accesses to each fixed place that nothing else in it touches.
fn promote(plan: &mut Plan, id: LoopId) -> bool {
    let (mut index, mut changed) = (0, false);
    let mut inside = plan.nest.defined_in(&[Stmt::Loop(id)]);
    while let Some(&stmt) = plan.nest[id].body.get(index) {
        index += 1;
        let nest = &plan.nest;
        let Some(first) = stmt.as_access().filter(|&first| !inside.meets(&nest[first].address)) else { continue };
        let is_member =
            |other: &AccessId| nest[id].body.contains(&Stmt::Access(*other)) && nest.is_same_place(first, *other);
        let (members, others): (Vec<_>, Vec<_>) = nest.accesses_in(&nest[id].body).into_iter().partition(is_member);
        let store = members.iter().copied().rfind(|&member| nest[member].is_store);
        if members.iter().any(|&member| nest[member].guard.is_some())
            || !plan
                .proves(&[Stmt::Loop(id)], |dependences| !dependences.any_meet(&[store.unwrap_or(first)], &others, &[]))
        {
            continue;
        }
        plan.record(id, Step::Promoted);
        keep_in_register(&mut plan.nest, id, &members, store);
        inside = plan.nest.defined_in(&[Stmt::Loop(id)]);
        (index, changed) = (index - 1, true);
    }
    changed
}

/// Carries `x[best]` beside `best`, in a loop that only loads and where `best` moves to places just loaded.
fn carry_chosen(plan: &mut Plan, id: LoopId) -> Option<()> {
    let nest = &mut plan.nest;
    let is_choice = |carried: &&Carried| nest.op(carried.next).is_some_and(|op| op.opcode == Opcode::Select);
    let Carried { init, current, next, .. } = *nest[id].carried.iter().find(is_choice)?;
    let [condition, taken, other] = nest.operands_of(next, Opcode::Select)?;
    let candidate = if other == current { taken } else { (taken == current).then_some(other)? };
    let loads: Vec<AccessId> = nest[id].body.iter().map(|stmt| stmt.as_access()).collected::<Option<_>>()?;
    loads.iter().all(|&load| !nest[load].is_store && nest[load].guard.is_none()).then_some(())?;
    let chosen = loads.iter().copied().find(|&load| nest[load].address.atoms().any(|atom| atom == current))?;
    let ((step, base), inside) = (nest[chosen].address.split(current)?, nest.defined_in(&[Stmt::Loop(id)]));
    (!inside.meets(&step) && !inside.meets(&base)).then_some(())?;
    let [first, moved] = [init, candidate].map(|index| &base + &step.times(&nest.poly(index)));
    let is_source =
        |&load: &AccessId| nest[load].address == moved && nest[nest[load].value].ty == nest[nest[chosen].value].ty;
    let source = loads.iter().copied().find(is_source).filter(|&source| source != chosen)?;

    let before = nest.add_access(Access { address: first, ..nest[chosen].clone() });
    let index = nest.add_carried(id, nest[before].value);
    let (held, fresh) = (nest[id].carried[index].current, nest[source].value);
    let arms = if other == current { [fresh, held] } else { [held, fresh] };
    nest[id].carried[index].next = nest.apply(Opcode::Select, Facts::empty(), &[condition, arms[0], arms[1]]);
    nest[id].body.retain(|&stmt| stmt != Stmt::Access(chosen));
    nest.replace_loop(id, &[Stmt::Access(before), Stmt::Loop(id)]);
    nest.substitute([(nest[chosen].value, held)]);
    plan.record(id, Step::Promoted);
    Some(())
}

fn keep_in_register(nest: &mut Nest, id: LoopId, members: &[AccessId], last_store: Option<AccessId>) {
    nest[id].body.retain(|stmt| stmt.as_access().is_none_or(|access| !members.contains(&access)));
    // If the place is stored to first, this load is not used, and is pruned.
    let load = nest.add_access(Access { is_store: false, ..nest[members[0]].clone() });
    let index = nest.add_carried(id, nest[load].value);
    let mut replacement = alloc::vec![Stmt::Access(load), Stmt::Loop(id)];
    let mut held = if last_store.is_some() { nest[id].carried[index].current } else { nest[load].value };
    let mut loaded = crate::nest::rewrite::Rewriter::default();
    for &member in members {
        match nest[member].is_store {
            true => held = loaded.node(nest, nest[member].value),
            false => loaded.set(nest[member].value, held),
        }
    }
    loaded.in_place(nest, &[Stmt::Loop(id)]);
    if let Some(store) = last_store {
        nest[id].carried[index].next = held;
        nest[store].value = nest[id].carried[index].result;
        replacement.push(Stmt::Access(store));
    }
    nest.replace_loop(id, &replacement);
}
