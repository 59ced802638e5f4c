//! Improves code whose registers and layout are final, before it is scheduled for the last time.

mod loops;
mod tail_predication;
mod write_back;

use looplift_mach::features::LOOP_PASSES;
use looplift_mach::{MFunction, MInst, Traits};

use crate::Thumb2;
use crate::forms::LE_BY_LANES;

pub(crate) fn run(isa: &Thumb2, func: &mut MFunction) {
    // Only tail predication gains enough for a quick compile.
    let is_thorough = func.options.level.is_thorough();
    let gains = |inst: &MInst| inst.is(Traits::LOOP_END) && (is_thorough || inst.form == &LE_BY_LANES);
    if LOOP_PASSES && func.all_insts().any(gains) {
        loops::run(isa, func);
    }
    if !is_thorough {
        return;
    }
    crate::pairs::join(func);
    for &block in &func.layout {
        write_back::fold_steps(&mut func.blocks[block].insts);
    }
}
