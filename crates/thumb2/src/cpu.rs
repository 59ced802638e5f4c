//! The processors, and what each has.

use alloc::string::String;

use looplift_mach::features::VECTORS;

bitflags::bitflags! {
    /// The parts of the architecture that a processor may lack.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Features: u16 {
        const DIVIDE = 1 << 0;
        const DSP = 1 << 1;
        /// Single-precision VFPv3.
        const FP = 1 << 2;
        const FP64 = 1 << 3;
        /// VFPv4's fused multiply-add.
        const FMA = 1 << 4;
        /// FPv5's rounding, selection, minimum and maximum.
        const FP_V5 = 1 << 5;
        /// Armv8.1-M's `csel` and its relatives.
        const CSEL = 1 << 6;
        /// Low-overhead loops.
        const LOOPS = 1 << 7;
        const MVE = 1 << 8;
        const MVE_FP = 1 << 9;
    }
}

/// An architecture, numbered as the build attribute `Tag_CPU_arch` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Architecture {
    V7 = 10,
    V7EM = 13,
    V8M = 17,
    V81M = 21,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cpu {
    pub name: &'static str,
    pub architecture: Architecture,
    pub features: Features,
}

macro_rules! cpus {
    ($($name:literal $architecture:ident: $($feature:ident)*;)*) => {
        /// The names of the supported processors.
        pub const CPUS: &[&str] = &[$($name),*];
        const TABLE: &[Cpu] = &[$(Cpu {
            name: $name,
            architecture: Architecture::$architecture,
            features: Features::empty()$(.union(Features::$feature))*,
        }),*];
    };
}

cpus! {
    "cortex-m3" V7: DIVIDE;
    "cortex-m4" V7EM: DIVIDE DSP FP FMA;
    "cortex-m7" V7EM: DIVIDE DSP FP FP64 FMA FP_V5;
    "cortex-m33" V8M: DIVIDE DSP FP FMA FP_V5;
    "cortex-m55" V81M: DIVIDE DSP FP FP64 FMA FP_V5 CSEL LOOPS MVE MVE_FP;
    "cortex-m85" V81M: DIVIDE DSP FP FP64 FMA FP_V5 CSEL LOOPS MVE MVE_FP;
    "cortex-a5" V7: DSP FP FP64 FMA;
    "cortex-a7" V7: DIVIDE DSP FP FP64 FMA;
    "cortex-a8" V7: DSP FP FP64;
    "cortex-a9" V7: DSP FP FP64;
    "cortex-a12" V7: DIVIDE DSP FP FP64 FMA;
    "cortex-a15" V7: DIVIDE DSP FP FP64 FMA;
    "cortex-a17" V7: DIVIDE DSP FP FP64 FMA;
}

/// The features that a user can name: each with its flag, and the others that go when it does.
const OPTIONAL: &[(&str, Features, Features)] = {
    use Features as F;
    const ALL_MVE: Features = F::MVE.union(F::MVE_FP);
    const ON_FP: Features = F::FP64.union(F::FMA).union(F::FP_V5).union(ALL_MVE);
    &[
        ("dsp", F::DSP, ALL_MVE),
        ("fp", F::FP, ON_FP),
        ("fpregs", F::FP, ON_FP),
        ("fp64", F::FP64.union(F::FP), F::empty()),
        ("hwdiv", F::DIVIDE, F::empty()),
        ("lob", F::LOOPS, F::empty()),
        ("mve", F::MVE.union(F::DSP).union(F::FP), ALL_MVE),
        ("mve.fp", ALL_MVE.union(F::DSP).union(F::FP), F::empty()),
    ]
};

/// How floating-point values are passed. Either way the code uses the FPU, if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatAbi {
    /// In general registers, as for `eabi` targets.
    Soft,
    /// In floating-point registers, as for `eabihf` targets.
    Hard,
}

/// Why there is no such target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    /// The processor has only the 16-bit Thumb instructions.
    #[error("`{0}` lacks Thumb-2; the smallest supported CPU is `cortex-m3`")]
    NoThumb2(String),
    /// The name is not in [`CPUS`].
    #[error("unknown CPU `{0}`; the Arm CPUs are {list}", list = CPUS.join(", "))]
    UnknownCpu(String),
    /// No feature has the name.
    #[error("unknown feature `{0}`; the Arm features are dsp, fp, fp64, hwdiv, lob, mve and mve.fp")]
    UnknownFeature(String),
    /// The processor cannot have the feature.
    #[error("`{cpu}` does not have `{feature}`; `cortex-m55` does")]
    MissingFeature {
        /// The processor.
        cpu: &'static str,
        /// The feature.
        feature: &'static str,
    },
    /// The hard-float convention was asked of a processor without the registers for it.
    #[error("the hard-float ABI needs an FPU, which this `{0}` lacks; use an `eabi` target")]
    NoFpu(&'static str),
}

impl Cpu {
    pub fn new(name: &str, switches: &[(bool, &str)]) -> Result<Cpu, TargetError> {
        if ["cortex-m0", "cortex-m0plus", "cortex-m0+", "cortex-m1", "cortex-m23"].contains(&name) {
            return Err(TargetError::NoThumb2(name.into()));
        }
        let full = TABLE.iter().find(|cpu| cpu.name == name).ok_or_else(|| TargetError::UnknownCpu(name.into()))?;
        let mut features = full.features;
        for &(on, name) in switches {
            let known = OPTIONAL.iter().find(|(known, ..)| *known == name);
            let &(feature, with_bases, dependents) = known.ok_or_else(|| TargetError::UnknownFeature(name.into()))?;
            if !on {
                // A feature's own flag is above those of the ones that it builds on.
                features -= Features::from_bits_retain(1 << with_bases.bits().ilog2()) | dependents;
            } else if full.has(with_bases) {
                features |= with_bases;
            } else {
                return Err(TargetError::MissingFeature { cpu: full.name, feature });
            }
        }
        if !VECTORS {
            features -= Features::MVE | Features::MVE_FP;
        }
        Ok(Cpu { features, ..*full })
    }

    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// Whether it is a Cortex-A, which also runs A32 code and has an operating system.
    pub fn is_application(&self) -> bool {
        self.name.starts_with("cortex-a")
    }

    /// Whether an `ldrd` that loads its base first can go wrong if it is interrupted: Arm's erratum 602117.
    pub fn corrupts_loaded_base(&self) -> bool {
        self.name == "cortex-m3"
    }
}
