//! The edits that a plan can have made to it. Each tests its own legality and adds the checks that
//! it needs; none judges profit. An edit that fails may leave the plan broken, so it is given a copy.

pub(super) mod distribute;
pub(super) mod fuse;
pub(super) mod interchange;
pub(super) mod jam;
pub(super) mod replace;
pub(super) mod reroll;
pub(super) mod reuse;
pub(super) mod split;
pub(super) mod unroll;

use alloc::rc::Rc;
use alloc::vec::Vec;

use looplift_ir::types::I32;
use looplift_ir::{Block, Collect, IntCC};

use super::arrays::Arrays;
use super::checks::Checks;
use super::dependence::{self, Dependences, Leeway};
use super::model::*;

/// Something that was done to a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Distributed(usize),
    Separated(usize),
    Split,
    Fused,
    Interchanged,
    Collapsed,
    Tiled(u32),
    Rolled(u32),
    Unrolled(u32),
    Jammed(u32),
    Promoted,
    Forwarded,
    Reused,
}

/// A restructured nest, and what it rests on.
#[derive(Clone)]
pub(super) struct Plan<'a> {
    pub nest: Nest,
    pub arrays: &'a Arrays,
    pub checks: Checks,
    /// What was done, with the header of the loop that it was done to.
    pub steps: Vec<(Block, Step)>,
}

impl Plan<'_> {
    fn record(&mut self, id: LoopId, step: Step) {
        let entry = (self.nest[id].header, step);
        if !self.steps.contains(&entry) {
            self.steps.push(entry);
        }
    }

    /// Whether a question about the accesses of `scope` has the answer "yes". If so, the plan takes
    /// on the checks that the answer rests on.
    fn proves(&mut self, scope: &[Stmt], question: impl FnOnce(&mut Dependences) -> bool) -> bool {
        let mut dependences = Dependences::new(&self.nest, self.arrays, scope);
        let holds = question(&mut dependences);
        if holds {
            self.checks.extend(&dependences.checks);
        }
        holds
    }

    /// Records what each loop allows, ahead of an edit that only regroups independent iterations.
    fn settle(&mut self) {
        for id in self.nest.loops_in(&self.nest.top.body) {
            let is_straight = self.nest.is_straight(id);
            let freedom = dependence::freedom(&self.nest, self.arrays, id, Leeway::default()).ok();
            self.nest[id].settled = freedom.filter(|freedom| is_straight || freedom.is_parallel).map(Rc::new);
        }
    }
}

/// A branch that runs a loop unless `count` is zero, and the loop's results or else `skipped`.
fn guarded(nest: &mut Nest, count: Node, id: LoopId, skipped: Vec<Node>) -> (Stmt, Vec<Node>) {
    let zero = nest.constant(I32, 0);
    let runs = nest.compare(IntCC::NotEqual, count, zero);
    let taken = Arm { body: [Stmt::Loop(id)].into(), results: nest[id].carried.iter().map(|it| it.result).collected() };
    let branch = nest.add_branch(runs, [taken, Arm { body: Vec::new(), results: skipped }]);
    (Stmt::Branch(branch), nest[branch].merged.clone())
}
