//! Loop nests: one model, and the plans that distribution, polyhedral scheduling and vectorization edit.
//!
//! For each region that the `driver` finds, `extract` builds a `Nest`. The `search` tries
//! the edits of `transform` on copies of it, asking `dependence` what is legal and `price` what
//! is cheap. `version` then emits the winner behind its `checks`, and keeps the original for when
//! one fails. Until then the function is not changed.

mod arrays;
mod bounds;
mod build;
mod carried;
mod checks;
mod cost;
mod dependence;
mod display;
mod driver;
mod extract;
mod flow;
mod generate;
mod model;
mod price;
mod report;
mod rewrite;
mod search;
#[cfg(test)]
mod tests;
mod transform;
mod version;

pub use driver::run;
pub(crate) use flow::NodeSet;
pub(crate) use generate::{Generator, Values};
pub(crate) use model::*;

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
    /// Whether, under those stricter checks, no store overlaps an access to another [`Access::array`].
    pub(crate) separable: bool,
}
