//! What to compile for. Names follow rustc and LLVM.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::str::FromStr;

use looplift_mach::{Isa, Operation};
use target_lexicon::{ArmArchitecture, Environment};

use crate::ir::types::{F32, F32X4, F64, I32};
use crate::ir::{Collect, Facts, Opcode};
use crate::{Capabilities, Error};

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// Qualcomm Hexagon.
    Hexagon,
    /// Arm's Thumb-2.
    Thumb2,
}

/// A processor that can be named.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    /// Its name.
    pub name: &'static str,
    /// The triple that goes with it when none is given.
    pub triple: &'static str,
}

const HEXAGON: &str = "hexagon-unknown-none-elf";
const ARM_LINUX: &str = "thumbv7neon-unknown-linux-gnueabihf";

const CPUS: &[(&str, &[&str])] = &[
    ("thumbv7m-none-eabi", &["cortex-m3"]),
    ("thumbv7em-none-eabihf", &["cortex-m4", "cortex-m7"]),
    ("thumbv8m.main-none-eabihf", &["cortex-m33", "cortex-m55", "cortex-m85"]),
    (ARM_LINUX, &["cortex-a5", "cortex-a7", "cortex-a8", "cortex-a9", "cortex-a12", "cortex-a15", "cortex-a17"]),
    (HEXAGON, &["hexagonv66", "hexagonv67", "hexagonv68", "hexagonv69", "hexagonv71", "hexagonv73"]),
    (HEXAGON, &["hexagonv75", "hexagonv79", "hexagonv81"]),
];

impl Cpu {
    /// Every processor, whether or not its back end is in this build.
    pub fn all() -> impl Iterator<Item = Cpu> {
        CPUS.iter().flat_map(|&(triple, names)| names.iter().map(move |&name| Cpu { name, triple }))
    }

    /// Its instruction set.
    pub fn architecture(self) -> Architecture {
        if self.triple == HEXAGON { Architecture::Hexagon } else { Architecture::Thumb2 }
    }

    /// Whether it is a Cortex-M.
    pub fn is_microcontroller(self) -> bool {
        ![HEXAGON, ARM_LINUX].contains(&self.triple)
    }

    fn find(name: &str) -> Result<Cpu, Error> {
        Cpu::all().find(|cpu| cpu.name == name).ok_or_else(|| {
            if ["cortex-m0", "cortex-m0plus", "cortex-m1", "cortex-m23"].contains(&name) {
                return lacks_thumb2(name);
            }
            Error::Target(format!("unknown CPU `{name}`; the CPUs are {}", list_cpus(&|_| true)))
        })
    }

    fn is_like(self, other: Cpu) -> bool {
        self.architecture() == other.architecture() && self.is_microcontroller() == other.is_microcontroller()
    }
}

fn list_cpus(is_wanted: &dyn Fn(&Cpu) -> bool) -> String {
    Cpu::all().filter(is_wanted).map(|cpu| cpu.name).collected::<Vec<_>>().join(", ")
}

fn lacks_thumb2(name: &str) -> Error {
    let smallest = "`--target thumbv7m-none-eabi --cpu cortex-m3`";
    Error::Target(format!("`{name}` lacks most of Thumb-2, which looplift needs; the least that works is {smallest}"))
}

/// A processor and its calling convention. It never changes, and is cheap to clone.
///
/// Its text form is any of a triple, a CPU and features, apart by spaces: `hexagonv66 +hvx`.
#[derive(Clone)]
pub struct Target(Arc<Description>);

struct Description {
    triple: String,
    cpu: Cpu,
    features: String,
    is_hard_float: bool,
    isa: Box<dyn Isa>,
}

impl Target {
    /// The target of a triple, such as `thumbv8m.main-none-eabihf`. Without a CPU it is the least
    /// that the triple allows. Features are as in `+hvx` or `-mve,-fp64`.
    pub fn new(triple: &str, cpu: Option<&str>, features: &str) -> Result<Target, Error> {
        let (least, is_hard_float) = parse_triple(triple)?;
        let least = Cpu::find(least)?;
        let cpu = cpu.map_or(Ok(least), Cpu::find)?;
        if !cpu.is_like(least) {
            let (Cpu { name, triple: usual }, others) = (cpu, list_cpus(&|other| other.is_like(least)));
            return Err(Error::Target(format!("`{name}` goes with `{usual}`; the CPUs of `{triple}` are {others}")));
        }
        let switches: Vec<_> = features.split(',').filter(|item| !item.is_empty()).map(parse_feature).collected();
        let isa = match cpu.architecture() {
            Architecture::Hexagon => hexagon(cpu, &switches),
            Architecture::Thumb2 => thumb2(cpu, is_hard_float, &switches),
        };
        let (triple, features, isa) = (triple.into(), features.into(), isa.map_err(Error::Target)?);
        Ok(Target(Arc::new(Description { triple, cpu, features, is_hard_float, isa })))
    }

    /// The target of a CPU with its usual triple, which passes floats in the FPU if it has one.
    pub fn for_cpu(cpu: &str, features: &str) -> Result<Target, Error> {
        Target::new(Cpu::find(cpu)?.triple, Some(cpu), features)
    }

    /// The target of the processor that runs this program, on Armv7-A or Hexagon Linux.
    #[cfg(feature = "std")]
    pub fn host() -> Result<Target, Error> {
        Target::best_for(crate::jit::mapped::capabilities())
    }

    /// The target that makes the most of a processor with these capabilities.
    pub fn best_for(processor: Capabilities) -> Result<Target, Error> {
        const VARIANTS: [&str; 7] = ["", "+hvx", "-fp64", "-mve.fp", "-mve.fp,-fp64", "-mve", "-fpregs"];
        let suits = |cpu: Cpu, features| {
            let is_hard_float = processor.contains(Capabilities::HARD_FLOAT_ABI);
            let triple = if is_hard_float { cpu.triple } else { cpu.triple.trim_end_matches("hf") };
            let target = Target::new(triple, Some(cpu.name), features).ok()?;
            processor.mismatch(target.capabilities()).is_empty().then_some(target)
        };
        let (mut best, mut most) = (None, 0);
        for cpu in Cpu::all() {
            for target in VARIANTS.iter().filter_map(|features| suits(cpu, features)) {
                let count = target.capabilities().bits().count_ones();
                if count > most {
                    (best, most) = (Some(target), count);
                }
            }
        }
        best.ok_or_else(|| Error::Target("this processor runs neither Hexagon nor Thumb-2 code".into()))
    }

    /// What a processor must have to run code for this target.
    pub fn capabilities(&self) -> Capabilities {
        use Capabilities as Has;
        let cpu = self.cpu();
        if self.architecture() == Architecture::Hexagon {
            return if self.vector_bytes() == 128 { Has::HEXAGON | Has::HVX } else { Has::HEXAGON };
        }
        let facts = Facts::FAST | Facts::INRANGE;
        let does = |opcode, ty| self.isa().cost(&Operation { facts, ..Operation::new(opcode, ty, ty) }).is_some();
        let is_fused = self.isa().cost(&Operation::new(Opcode::Fma, F32, F32)).is_some();
        let used = [
            (Has::HARD_FLOAT_ABI, self.is_hard_float()),
            (if cpu.is_microcontroller() { Has::ARMV7_M } else { Has::ARMV7_A }, true),
            (Has::ARMV8_M, cpu.triple.starts_with("thumbv8")),
            (Has::ARMV8_1_M, matches!(cpu.name, "cortex-m55" | "cortex-m85")),
            (Has::DSP, !cpu.triple.starts_with("thumbv7m") && !self.features().contains("-dsp")),
            (Has::DIVIDE, does(Opcode::Udiv, I32)),
            (Has::FP32, does(Opcode::Fadd, F32)),
            (Has::FP64, does(Opcode::Fadd, F64)),
            (Has::FMA, is_fused),
            (Has::FPV5, does(Opcode::Floor, F32)),
            (Has::MVE, self.vector_bytes() == 16),
            (Has::MVE_FLOAT, does(Opcode::Fadd, F32X4)),
        ];
        used.into_iter().filter(|&(_, is_used)| is_used).map(|(capability, _)| capability).collect()
    }

    /// The triple, as it was given.
    pub fn triple(&self) -> &str {
        &self.0.triple
    }

    /// The processor.
    pub fn cpu(&self) -> Cpu {
        self.0.cpu
    }

    /// The features, as they were given.
    pub fn features(&self) -> &str {
        &self.0.features
    }

    /// The instruction set.
    pub fn architecture(&self) -> Architecture {
        self.0.cpu.architecture()
    }

    /// Whether floats are passed in floating-point registers.
    pub fn is_hard_float(&self) -> bool {
        self.0.is_hard_float
    }

    /// Whether it is Hexagon Linux, which passes unnamed arguments as it does named ones.
    pub(crate) fn is_hexagon_musl(&self) -> bool {
        self.architecture() == Architecture::Hexagon && self.triple().ends_with("musl")
    }

    /// The size in bytes of the widest vector that the processor has, or 0.
    pub fn vector_bytes(&self) -> u32 {
        self.isa().machine().vector_bytes.first().copied().unwrap_or(0)
    }

    /// The back end.
    pub fn isa(&self) -> &dyn Isa {
        &*self.0.isa
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Target, Error> {
        let (features, names): (Vec<_>, Vec<_>) =
            text.split_whitespace().partition(|word| word.starts_with(['+', '-']));
        let features = features.join(",");
        match names[..] {
            [triple, cpu] => Target::new(triple, Some(cpu), &features),
            [triple] if triple.matches('-').count() > 1 => Target::new(triple, None, &features),
            [cpu] => Target::for_cpu(cpu, &features),
            _ => Err(Error::Target(format!("`{text}` is not a target, such as `cortex-m55` or `hexagonv66 +hvx`"))),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.triple() != self.cpu().triple {
            write!(f, "{} ", self.triple())?;
        }
        f.write_str(self.cpu().name)?;
        let mut switches = self.features().split(',').filter(|item| !item.is_empty()).map(parse_feature);
        switches.try_for_each(|(is_on, name)| write!(f, " {}{name}", if is_on { '+' } else { '-' }))
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn parse_feature(item: &str) -> (bool, &str) {
    (!item.starts_with('-'), item.strip_prefix(['+', '-']).unwrap_or(item))
}

/// Gives the least CPU of a triple, and whether it passes floats in the FPU.
fn parse_triple(triple: &str) -> Result<(&'static str, bool), Error> {
    let unsupported = || {
        let mut triples: Vec<_> = CPUS.iter().map(|&(triple, _)| triple).collected();
        triples.dedup();
        Error::Target(format!("unsupported target `{triple}`; some that work are {}", triples.join(", ")))
    };
    // The vendor and the system change nothing, and target-lexicon knows neither QuRT nor Armv8.1-M.
    let (first, last) =
        triple.split_once('-').zip(triple.rsplit_once('-')).map(|(a, b)| (a.0, b.1)).ok_or_else(unsupported)?;
    let cpu = match (first, ArmArchitecture::from_str(first)) {
        ("hexagon", _) => return Ok(("hexagonv66", false)),
        ("thumbv8.1m.main" | "armv8.1m.main", _) => "cortex-m55",
        (_, Ok(ArmArchitecture::Thumbv7m | ArmArchitecture::Armv7m)) => "cortex-m3",
        ("armv7em", _) | (_, Ok(ArmArchitecture::Thumbv7em)) => "cortex-m4",
        (_, Ok(ArmArchitecture::Thumbv8mMain | ArmArchitecture::Armv8mMain)) => "cortex-m33",
        (_, Ok(ArmArchitecture::Armv7ve)) => "cortex-a7",
        ("thumbv7", _) => "cortex-a8",
        (_, Ok(ArmArchitecture::Thumbv7a | ArmArchitecture::Thumbv7neon)) => "cortex-a8",
        (_, Ok(ArmArchitecture::Armv7 | ArmArchitecture::Armv7a | ArmArchitecture::Arm)) => "cortex-a8",
        (_, Ok(ArmArchitecture::Thumbv6m | ArmArchitecture::Thumbv8mBase)) => return Err(lacks_thumb2(triple)),
        _ => return Err(unsupported()),
    };
    match Environment::from_str(last) {
        Ok(Environment::Eabihf | Environment::Gnueabihf | Environment::Musleabihf | Environment::Uclibceabihf) => {
            Ok((cpu, true))
        }
        Ok(Environment::Eabi | Environment::Gnueabi | Environment::Musleabi | Environment::Uclibceabi) => {
            Ok((cpu, false))
        }
        Ok(Environment::Androideabi) => Ok((cpu, false)),
        _ => Err(Error::Target(format!("`{triple}` names no float ABI; end it with `eabi` or `eabihf`"))),
    }
}

type BackEnd = Result<Box<dyn Isa>, String>;

#[cfg(feature = "hexagon")]
fn hexagon(cpu: Cpu, features: &[(bool, &str)]) -> BackEnd {
    let mut hvx = false;
    for &(is_on, name) in features {
        match name {
            "hvx" | "hvx-length128b" => hvx = is_on,
            _ if name.strip_prefix("hvxv").is_some_and(|version| version.parse::<u8>().is_ok()) => hvx = is_on,
            _ => return Err(format!("unknown feature `{name}`; Hexagon has `+hvx`, with 128-byte vectors")),
        }
    }
    let version = cpu.name["hexagonv".len()..].parse().expect("each name in the table ends in its version");
    Ok(Box::new(looplift_hexagon::Hexagon::new(looplift_hexagon::Config { version, hvx })))
}

#[cfg(not(feature = "hexagon"))]
fn hexagon(_: Cpu, _: &[(bool, &str)]) -> BackEnd {
    Err("looplift was built without its Cargo feature `hexagon`".into())
}

#[cfg(feature = "thumb2")]
fn thumb2(cpu: Cpu, is_hard_float: bool, features: &[(bool, &str)]) -> BackEnd {
    use looplift_thumb2::{FloatAbi, Thumb2};
    let abi = if is_hard_float { FloatAbi::Hard } else { FloatAbi::Soft };
    Ok(Box::new(Thumb2::new(cpu.name, abi, features).map_err(|error| format!("{error}"))?))
}

#[cfg(not(feature = "thumb2"))]
fn thumb2(_: Cpu, _: bool, _: &[(bool, &str)]) -> BackEnd {
    Err("looplift was built without its Cargo feature `thumb2`".into())
}
