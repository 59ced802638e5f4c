//! The vectorizer.

use core::fmt;

use looplift_mach::Isa;

use crate::nest::{Generator, LockStep, LoopId, Nest};

/// A way to run a loop on a vector unit.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// The estimated cycles of one run of the loop.
    pub(crate) cycles: f32,
    /// Whether some iterations run twice.
    pub(crate) repeats: bool,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} cycles", self.cycles)
    }
}

/// Finds the fastest way to run a loop's iterations in the lanes of vectors, or says why there is none.
pub(crate) fn plan(_: &Nest, _: LoopId, _: LockStep, _: &dyn Isa) -> Result<Plan, &'static str> {
    Err("no vector unit has its operations")
}

/// Emits a loop as planned.
pub(crate) fn emit(_: &mut Generator, _: LoopId, _: &Plan) {}
