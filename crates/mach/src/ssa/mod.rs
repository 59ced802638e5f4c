//! Passes over machine code in SSA form.

mod dead_code;
mod hoist;
mod long_lives;
mod post_increment;
pub(crate) mod spill_code;

pub use dead_code::remove_dead_code;

use crate::features::LOOP_PASSES;
use crate::{Isa, MFunction, OptLevel};

/// Runs the passes that make freshly lowered code better.
pub(crate) fn improve(func: &mut MFunction, isa: &dyn Isa) {
    let level = func.options.level;
    // Dead readers hide a few folds from `refine`.
    if level.is_thorough() {
        remove_dead_code(func);
    }
    if level != OptLevel::O0 {
        isa.refine(func);
    }
    remove_dead_code(func);
    if level != OptLevel::O0 {
        post_increment::run(func, isa);
    }
    long_lives::shorten_long_lives(func, isa);
    if LOOP_PASSES && level.is_thorough() && func.layout.iter().any(|&block| func.blocks[block].depth > 0) {
        hoist::run(func, isa.registers());
    }
}
