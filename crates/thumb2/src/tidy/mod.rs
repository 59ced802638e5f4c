//! Improves code whose registers and layout are final, before it is scheduled for the last time.

mod loops;
mod tail_predication;
mod write_back;

use looplift_mach::features::LOOP_PASSES;
use looplift_mach::{MFunction, Traits};

use crate::Thumb2;

pub(crate) fn run(isa: &Thumb2, func: &mut MFunction) {
    if LOOP_PASSES && func.all_insts().any(|inst| inst.is(Traits::LOOP_START)) {
        loops::run(isa, func);
    }
    crate::pairs::join(func);
    for &block in &func.layout {
        write_back::fold_steps(&mut func.blocks[block].insts);
    }
}
