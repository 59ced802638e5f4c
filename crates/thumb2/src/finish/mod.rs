//! The last step before encoding, once registers and the order are final: real instructions for
//! those that stood for several, reuse of flags, 16-bit forms, and IT and VPT blocks.

mod blocks;
mod expand;
mod flags;
mod narrow;

use looplift_mach::{MFunction, MInst, OptLevel, Reg};

use crate::Thumb2;
use crate::forms::*;

pub(crate) fn run(isa: &Thumb2, func: &mut MFunction) {
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        func.expand(block, expand::settle, |inst, out| expand::expand(isa, inst, out));
        let insts = &mut func.blocks[block].insts;
        if func.options.level != OptLevel::O0 {
            flags::reuse(isa, insts);
            flags::sink_comparisons(isa, insts);
        }
        narrow::choose_forms(insts);
        if let Some(first) = insts.iter().position(|inst| inst.guard.is_some()) {
            func.emitted.extend(insts.drain(first..));
            blocks::open_blocks(&mut func.emitted, insts);
        }
    }
}

/// The shortest instruction that compares a register with zero.
pub(crate) fn compare_with_zero(reg: Reg) -> MInst {
    if reg.number < 8 { MInst::new(&N_CMP_IMM, (reg, 0)) } else { MInst::new(&TEST_IMM, (reg, 0, alu::SUB)) }
}
