//! Passes over machine code in SSA form.

mod dead_code;
mod hoist;
mod long_lives;
mod post_increment;
pub(crate) mod spill_code;

pub use dead_code::remove_dead_code;
pub(crate) use long_lives::shorten_long_lives;

use crate::features::LOOP_PASSES;
use crate::{Isa, MFunction};

/// Runs the passes that make freshly lowered code better.
pub(crate) fn improve(func: &mut MFunction, isa: &dyn Isa) {
    isa.refine(func);
    remove_dead_code(func);
    post_increment::run(func, isa);
    shorten_long_lives(func, isa);
    if LOOP_PASSES && func.options.level.is_thorough() && func.layout.iter().any(|&block| func.blocks[block].depth > 0)
    {
        hoist::run(func, isa.registers());
    }
}
