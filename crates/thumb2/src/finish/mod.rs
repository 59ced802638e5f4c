//! The last step before encoding, once registers and the order are final: real instructions for
//! those that stood for several, reuse of flags, 16-bit forms, and IT and VPT blocks.

mod blocks;
mod expand;
mod flags;
mod narrow;

use alloc::vec::Vec;

use looplift_mach::{MFunction, MInst, OptLevel, Reg};

use crate::Thumb2;
use crate::forms::*;

pub(crate) fn run(isa: &Thumb2, func: &mut MFunction) {
    let mut expanded = Vec::new();
    for &block in &func.layout {
        let insts = &mut func.blocks[block].insts;
        insts.drain(..).for_each(|inst| expand::expand(isa, inst, &mut expanded));
        if func.options.level != OptLevel::O0 {
            flags::reuse(isa, &mut expanded);
            flags::sink_comparisons(isa, &mut expanded);
        }
        narrow::choose_forms(&mut expanded);
        if expanded.iter().any(|inst| inst.guard.is_some()) {
            blocks::open_blocks(&mut expanded, insts);
        } else {
            core::mem::swap(&mut expanded, insts);
        }
    }
}

/// The shortest instruction that compares a register with zero.
pub(crate) fn compare_with_zero(reg: Reg) -> MInst {
    if reg.number < 8 { MInst::new(&N_CMP_IMM, (reg, 0)) } else { MInst::new(&TEST_IMM, (reg, 0, alu::SUB)) }
}
