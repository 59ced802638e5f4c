//! Turns the branches of an innermost loop into guards and selects.
//!
//! If-conversion does this for other loops. It cannot move a test that traps, but the model has none.

use alloc::vec::Vec;

use looplift_ir::{Collect, Facts, Opcode};

use crate::nest::model::*;

/// Every iteration pays for both arms.
const MAX_GUARDED_ACCESSES: usize = 12;

/// Flattens each innermost loop whose branches are short, and do nothing that is unsafe to do always.
pub(super) fn innermost_loops(nest: &mut Nest) {
    for id in nest.loops_in(&nest.top.body) {
        let mut branches = nest[id].body.clone();
        branches.retain(|stmt| stmt.as_access().is_none());
        if !branches.is_empty()
            && nest.loops_in(&branches).is_empty()
            && nest.accesses_in(&branches).len() <= MAX_GUARDED_ACCESSES
            && nest.used_in(&branches).iter().all(|node| nest.op(node).is_none_or(|op| nest.can_speculate(op)))
        {
            while let Some(branch) = last_branch(nest, id) {
                flatten(nest, branch);
            }
        }
    }
}

/// A branch of a loop that holds no other.
fn last_branch(nest: &Nest, id: LoopId) -> Option<BranchId> {
    let mut last = None;
    nest.walk(&nest[id].body, &mut |stmt| {
        if let Stmt::Branch(branch) = stmt {
            last = Some(branch);
        }
    });
    last
}

fn flatten(nest: &mut Nest, id: BranchId) {
    let Branch { condition, arms, merged } = nest[id].clone();
    let [mut first, second] = [0, 1].map(|side| nest.accesses_in(&arms[side].body));
    let select = |nest: &mut Nest, x, y| nest.apply(Opcode::Select, Facts::empty(), &[condition, x, y]);
    let common = first.last().copied().zip(second.last().copied()).filter(|&(a, b)| {
        nest[a].is_store && nest[b].is_store && nest.is_same_place(a, b) && nest[a].flags == nest[b].flags
    });
    let is_certain = common.is_some_and(|(a, b)| nest[a].guard.or(nest[b].guard).is_none());
    for (accesses, truth) in [(&first, true), (&second, false)] {
        let taken = nest.test(condition, truth);
        for &access in accesses {
            nest[access].guard = Some(nest[access].guard.map_or(taken, |inner| {
                let inner = nest.test(inner, true);
                nest.binary(Opcode::Band, taken, inner)
            }));
        }
    }
    if let Some((dropped, kept)) = common {
        first.pop();
        nest[kept].in_bounds &= nest[dropped].in_bounds;
        nest[kept].value = select(nest, nest[dropped].value, nest[kept].value);
        let guards = nest[dropped].guard.zip(nest[kept].guard).filter(|_| !is_certain);
        nest[kept].guard = guards.map(|(x, y)| nest.binary(Opcode::Bor, x, y));
    }
    let (body, index) = nest.place_of(Stmt::Branch(id));
    body.splice(index..=index, first.into_iter().chain(second).map(Stmt::Access));
    let results = arms[0].results.iter().zip(&arms[1].results);
    let selects: Vec<Node> = results.map(|(&x, &y)| select(nest, x, y)).collected();
    nest.substitute(merged.into_iter().zip(selects));
}
