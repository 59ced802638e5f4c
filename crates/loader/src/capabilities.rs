//! What a processor has, and what code needs.

use core::fmt;

bitflags::bitflags! {
    /// The parts of an instruction set that a processor has, or that code may use.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Capabilities: u32 {
        /// Floats are passed in floating-point registers. Code and its callers must agree on this.
        const HARD_FLOAT_ABI = 1 << 0;
        /// Hexagon v66 or later.
        const HEXAGON = 1 << 1;
        /// HVX with 128-byte vectors.
        const HVX = 1 << 2;
        /// Armv7-A.
        const ARMV7_A = 1 << 3;
        /// Armv7-M.
        const ARMV7_M = 1 << 4;
        /// Armv8-M Mainline.
        const ARMV8_M = 1 << 5;
        /// Armv8.1-M, with hardware loops.
        const ARMV8_1_M = 1 << 6;
        /// Arm's DSP extension.
        const DSP = 1 << 7;
        /// Integer division.
        const DIVIDE = 1 << 8;
        /// Arm's single-precision floating point.
        const FP32 = 1 << 9;
        /// Arm's double-precision floating point.
        const FP64 = 1 << 10;
        /// Arm's fused multiply-add: VFPv4 and later.
        const FMA = 1 << 11;
        /// Arm's rounding and selection of floats: FPv5.
        const FPV5 = 1 << 12;
        /// MVE for integers.
        const MVE = 1 << 13;
        /// MVE for floats.
        const MVE_FLOAT = 1 << 14;
    }
}

impl Capabilities {
    /// [`HARD_FLOAT_ABI`](Self::HARD_FLOAT_ABI) if the running program was built with it.
    pub const OWN_ABI: Capabilities = if cfg!(target_abi = "eabihf") { Self::HARD_FLOAT_ABI } else { Self::empty() };

    /// What keeps this processor from running code that `needs` those capabilities; empty if nothing does.
    pub fn mismatch(self, needs: Capabilities) -> Capabilities {
        needs.difference(self) | (needs ^ self) & Capabilities::HARD_FLOAT_ABI
    }
}

impl fmt::Display for Capabilities {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        bitflags::parser::to_writer(self, f)
    }
}
