//! Improves code whose registers and layout are final, before it is scheduled for the last time.

mod loops;
mod tail_predication;

use looplift_mach::{MFunction, Traits};

use crate::Thumb2;

pub(crate) fn run(isa: &Thumb2, func: &mut MFunction) {
    if func.all_insts().any(|inst| inst.is(Traits::LOOP_START)) {
        loops::run(isa, func);
    }
}
