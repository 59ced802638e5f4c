//! Says what was done to a region, and why the rest was not.

use alloc::string::{String, ToString};
use core::fmt;

use looplift_ir::{Block, LoopHint, LoopHints};
use looplift_mach::features::DIAGNOSTICS;
use looplift_mach::{RemarkKind, Remarks};

use super::Enabled;
use super::checks::Premise;
use super::display::Listing;
use super::extract::Refusal;
use super::model::*;
use super::search::{NO_GAIN, Search};
use super::transform::Step;
use crate::analysis::Flow;

const DISTRIBUTE: &str = "distribute";
const POLYHEDRAL: &str = "polyhedral";
const VECTORIZE: &str = "vectorize";

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Step::Distributed(loops) => write!(f, "distributed into {loops} loops"),
            Step::Separated(loops) => write!(f, "distributed into {loops} nests"),
            Step::Split => write!(f, "split from its borders, where its conditions differ"),
            Step::Fused => write!(f, "fused with the loop before it"),
            Step::Interchanged => write!(f, "interchanged with the loops inside it"),
            Step::Collapsed => write!(f, "collapsed with its inner loop"),
            Step::Tiled(size) => write!(f, "tiled by {size} iterations of its inner loop"),
            Step::Rolled(factor) => write!(f, "rolled up {factor} copies of its body"),
            Step::Unrolled(trip) => write!(f, "unrolled all {trip} iterations"),
            Step::Jammed(factor) => write!(f, "unrolled and jammed {factor} times"),
            Step::Promoted => write!(f, "kept a place in memory in a register"),
            Step::Forwarded => write!(f, "removed loads or stores that others make needless"),
            Step::Reused => write!(f, "reused values across iterations"),
        }
    }
}

fn missed(is_forced: bool) -> RemarkKind {
    if is_forced { RemarkKind::Warning } else { RemarkKind::Missed }
}

/// Reports a loop that has no model.
pub(super) fn unmodelled(
    remarks: &mut Remarks,
    enabled: Enabled,
    header: Block,
    hints: &LoopHints,
    is_innermost: bool,
    why: Refusal,
) {
    let passes = [
        (POLYHEDRAL, enabled.polyhedral && !is_innermost, LoopHint::Auto),
        (DISTRIBUTE, enabled.distribute && hints.distribute == LoopHint::Force, hints.distribute),
        (VECTORIZE, enabled.vectorize && (is_innermost || hints.vectorize == LoopHint::Force), hints.vectorize),
    ];
    for (pass, _, hint) in passes.into_iter().filter(|pass| pass.1) {
        remarks.add(missed(hint == LoopHint::Force), pass, header, format_args!("loop left alone: {why}"));
    }
}

/// What is said of a region as it was.
pub(super) struct Before {
    first_header: Block,
    loops: usize,
    is_whole_function: bool,
    folds_traps: bool,
    listing: String,
}

impl Before {
    /// Describes a nest that has a loop. Without the function's `flow`, only what warnings need is kept.
    pub fn of(nest: &Nest, flow: Option<&Flow>, folds_traps: bool) -> Before {
        let loops = nest.loops_in(&nest.top.body);
        let is_modelled = |header| nest.loops.values().any(|data| data.header == header);
        Before {
            first_header: nest[loops[0]].header,
            loops: loops.len(),
            is_whole_function: flow
                .is_some_and(|flow| flow.loops.inner_first().all(|id| is_modelled(flow.loops[id].header))),
            folds_traps,
            listing: flow.filter(|_| DIAGNOSTICS).map(|_| Listing(nest, &[]).to_string()).unwrap_or_default(),
        }
    }
}

/// What became of a region that has a model.
pub(super) struct Outcome<'a> {
    pub before: &'a Before,
    pub search: &'a Search<'a>,
    /// What precedes the new code, if the plan was adopted.
    pub premises: Option<&'a [Premise]>,
}

impl Outcome<'_> {
    pub fn report(&self, remarks: &mut Remarks, enabled: Enabled) {
        if !DIAGNOSTICS {
            return;
        }
        let Search { plan, price, undistributed, .. } = self.search;
        let nest = &plan.nest;
        if let Some(premises) = self.premises {
            self.report_changes(remarks, premises);
        }
        for &(header, is_forced, why) in undistributed {
            remarks.add(missed(is_forced), DISTRIBUTE, header, format_args!("loop not distributed: {why}"));
        }
        if enabled.polyhedral && self.before.loops > 1 && (self.premises.is_none() || !self.is_restructured()) {
            let why = self.search.hindrance.unwrap_or(NO_GAIN);
            remarks.add(
                RemarkKind::Missed,
                POLYHEDRAL,
                self.before.first_header,
                format_args!("nest not restructured: {why}"),
            );
        }
        if self.search.is_out_of_budget {
            let text = format_args!("the search ran out of its budget, and kept the best plan so far");
            remarks.add(RemarkKind::Missed, POLYHEDRAL, self.before.first_header, text);
        }
        let is_border = |id: LoopId| {
            nest[id].hints.vectorize == LoopHint::Forbid && plan.steps.iter().any(|it| it.1 == Step::Split)
        };
        for (id, why) in price.obstacles.iter().filter(|obstacle| !is_border(obstacle.0)) {
            let kind = missed(nest[*id].hints.vectorize == LoopHint::Force);
            remarks.add(kind, VECTORIZE, nest[*id].header, format_args!("loop not vectorized: {why}"));
        }
        for (id, _) in price.vectors.iter().filter(|_| self.premises.is_none()) {
            let text = format_args!("loop not vectorized: the gain would not pay for the checks and the code");
            remarks.add(RemarkKind::Missed, VECTORIZE, nest[*id].header, text);
        }
    }

    fn is_restructured(&self) -> bool {
        let Search { plan, price, .. } = self.search;
        plan.steps.iter().any(|step| !matches!(step.1, Step::Distributed(_)))
            || price.vectors.iter().any(|vector| !plan.nest.is_straight(vector.0))
            || !price.versioned.is_empty()
            || self.before.folds_traps
    }

    fn report_changes(&self, remarks: &mut Remarks, premises: &[Premise]) {
        let Search { plan, price, .. } = self.search;
        let nest = &plan.nest;
        let (before, after) = (&self.before.listing, Listing(nest, premises));
        let details = fmt::from_fn(|f| write!(f, "before:\n{before}after:\n{after}"));
        let mut details = Some(&details);
        let mut add = |pass, header, text: fmt::Arguments| {
            remarks.add(RemarkKind::Applied, pass, header, text);
            if let Some(details) = details.take() {
                remarks.detail(details);
            }
        };
        let checks = premises.iter().filter(|premise| matches!(premise, Premise::Holds(_))).count();
        let under = fmt::from_fn(|f| match checks {
            0 => Ok(()),
            1 => write!(f, ", under 1 run-time check"),
            _ => write!(f, ", under {checks} run-time checks"),
        });
        let first = self.before.first_header;
        if self.is_restructured() {
            let extent = if self.before.is_whole_function { "the whole function" } else { "a region" };
            let noun = if self.before.loops == 1 { "loop" } else { "loops" };
            add(POLYHEDRAL, first, format_args!("restructured {extent}, of {} {noun}{under}", self.before.loops));
        }
        if self.before.folds_traps {
            add(POLYHEDRAL, first, format_args!("moved the tests that trap before the loop"));
        }
        for &(header, step) in &plan.steps {
            match step {
                Step::Distributed(_) => add(DISTRIBUTE, header, format_args!("{step}{under}")),
                _ => add(POLYHEDRAL, header, format_args!("{step}")),
            }
        }
        for &id in &price.versioned {
            add(POLYHEDRAL, nest[id].header, format_args!("versioned so that its loads can pass its stores"));
        }
        for (id, vector) in &price.vectors {
            let which = if nest.is_straight(*id) { "loop" } else { "outer loop" };
            add(VECTORIZE, nest[*id].header, format_args!("vectorized {which}: {vector}{under}"));
        }
    }
}
