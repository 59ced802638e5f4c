//! How to compile.

use alloc::vec::Vec;

use looplift_mach::Options;
use looplift_mach::features::DIAGNOSTICS;

use crate::{Error, OptLevel, passes};

/// The modulo scheduler, which works on machine code and so is not in the table of IR passes.
pub(crate) const PIPELINE: &str = "pipeline";

/// The names of the passes that [`Settings::disable_pass`] takes.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    passes::names().chain([PIPELINE])
}

pub(crate) fn find_pass(name: &str) -> Result<&'static str, Error> {
    pass_names().find(|&known| known == name).ok_or_else(|| Error::UnknownPass(name.into()))
}

/// How to compile. The default is `-O2`, with nothing else turned on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// How hard to work.
    pub level: OptLevel,
    /// The passes to leave out; see [`disable_pass`](Self::disable_pass).
    pub disabled_passes: Vec<&'static str>,
    /// Whether the code can be loaded at any address.
    pub pic: bool,
    /// Whether passes say what they did, or why they declined.
    pub remarks: bool,
    /// Whether functions are printed as assembly too.
    pub assembly: bool,
    /// Whether the compiler checks its own work after each stage, as a debug build always does.
    pub check: bool,
    /// Whether a trap returns to the embedder, in place of running an undefined instruction.
    pub explicit_traps: bool,
    /// Whether functions trap before the stack passes its limit.
    pub stack_limit: bool,
    /// Whether calls and loop iterations use fuel, and trap when it runs out.
    pub fuel: bool,
    /// Whether a register is reserved for `get_pinned_reg`. With any of the three settings above,
    /// it must point to the [`State`](crate::runtime::State).
    pub context_register: bool,
}

impl Settings {
    /// The names that [`flag`](Self::flag) takes.
    pub const FLAGS: [&str; 5] = ["pic", "explicit_traps", "stack_limit", "fuel", "context_register"];

    /// The default settings at another level.
    pub fn at(level: OptLevel) -> Settings {
        Settings { level, ..Settings::default() }
    }

    /// Leaves out one of the [`pass_names`].
    pub fn disable_pass(&mut self, name: &str) -> Result<(), Error> {
        self.disabled_passes.push(find_pass(name)?);
        Ok(())
    }

    /// A setting that changes the code, by its name, which may have `-` in place of `_`.
    pub fn flag(&mut self, name: &str) -> Option<&mut bool> {
        Some(match &*name.replace('-', "_") {
            "pic" => &mut self.pic,
            "explicit_traps" => &mut self.explicit_traps,
            "stack_limit" => &mut self.stack_limit,
            "fuel" => &mut self.fuel,
            "context_register" => &mut self.context_register,
            _ => return None,
        })
    }

    pub(crate) fn is_enabled(&self, pass: &str) -> bool {
        !self.disabled_passes.contains(&pass)
    }

    pub(crate) fn uses_state(&self) -> bool {
        self.explicit_traps || self.stack_limit || self.fuel || self.context_register
    }

    pub(crate) fn is_checked(&self) -> bool {
        DIAGNOSTICS && (self.check || cfg!(debug_assertions))
    }

    /// Refuses the settings that this build would have to ignore.
    pub(crate) fn check_features(&self, function: &str) -> Result<(), Error> {
        if DIAGNOSTICS || !(self.remarks || self.assembly || self.check) {
            return Ok(());
        }
        Err(Error::unsupported(
            function,
            "`remarks`, `assembly` and `check` need looplift's Cargo feature `diagnostics`",
        ))
    }

    /// The settings of helper routines. They are compiled once and run often, but their loops are short.
    pub(crate) fn for_helpers(&self) -> Settings {
        let level = if self.level == OptLevel::O1 { OptLevel::O2 } else { self.level };
        Settings {
            disabled_passes: [&passes::NEST_PASSES[..], &[PIPELINE, "unroll"]].concat(),
            ..self.for_support(level)
        }
    }

    /// The settings of code that supports the embedder's.
    pub(crate) fn for_support(&self, level: OptLevel) -> Settings {
        let &Settings { pic, assembly, check, context_register, .. } = self;
        Settings { pic, assembly, check, context_register, ..Settings::at(level) }
    }

    /// What the back end is told of the function with this number in its module.
    pub(crate) fn options(&self, number: u32) -> Options {
        Options {
            level: self.level,
            pic: self.pic,
            pinned_register: self.context_register,
            assembly: self.assembly.then_some(number),
            check: self.is_checked(),
        }
    }
}
