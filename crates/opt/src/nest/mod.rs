//! Loop nests: one model, and the plans that distribution, polyhedral scheduling and vectorization edit.

mod flow;
mod generate;
mod model;

pub(crate) use flow::NodeSet;
pub(crate) use generate::{Generator, Values};
pub(crate) use model::*;

use crate::Context;

/// The loop passes that may act.
#[derive(Clone, Copy, Debug)]
pub struct Enabled {
    /// Splitting an innermost loop around its dependence cycles.
    pub distribute: bool,
    /// Restructuring whole nests.
    pub polyhedral: bool,
    /// Emitting vector code.
    pub vectorize: bool,
}

/// Optimizes the loop nests of a function.
pub fn run(_func: &mut looplift_ir::Function, _cx: &mut Context, _enabled: Enabled) {}

/// What the dependences through memory allow of a loop, once the nest's run-time checks have passed.
///
/// Iterations run in lock step when each statement, in the body's order, runs for all of them before
/// the next statement does. Inner loops and branches then go the same way in all of them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LockStep {
    /// The most consecutive iterations that may run in lock step: at least 2, and often `u32::MAX`.
    /// If it is that, no load reads what an earlier iteration stored, so loads may run any way ahead.
    pub(crate) max_iterations: u32,
    /// Whether iterations may run twice, as when a last strip overlaps the one before. This
    /// speaks of memory alone. A plan that relies on it says so, since the checks become stricter.
    pub(crate) repeatable: bool,
}

/// The iterations that costs assume of a loop whose trip count is not a constant.
pub(crate) const TYPICAL_TRIP: u32 = 64;

impl Nest {
    /// The iterations that costs assume of a loop.
    pub(crate) fn expected_trip(&self, id: LoopId) -> u32 {
        self[id].trip.as_constant().map_or(TYPICAL_TRIP, |trip| trip as u32)
    }
}
