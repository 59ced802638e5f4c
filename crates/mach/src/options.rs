//! What a compile is told, and what it reports.

use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

use crate::features::DIAGNOSTICS;

/// How hard the compiler works.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OptLevel {
    /// No optimization.
    O0,
    /// What gains most for its time: folding, hoisting, if-conversion, hardware loops and scheduling.
    O1,
    /// Everything.
    #[default]
    O2,
    /// All but the loop nests and pipelining, choosing small code.
    Os,
}

impl OptLevel {
    /// Whether a small gain in the code is worth time.
    pub fn is_thorough(self) -> bool {
        matches!(self, OptLevel::O2 | OptLevel::Os)
    }
}

/// Reads what follows `-O`.
impl core::str::FromStr for OptLevel {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<OptLevel, &'static str> {
        match text {
            "0" => Ok(OptLevel::O0),
            "1" => Ok(OptLevel::O1),
            "2" => Ok(OptLevel::O2),
            "s" => Ok(OptLevel::Os),
            _ => Err("the levels are 0, 1, 2 and s"),
        }
    }
}

/// The settings that reach a back end.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// How hard to work.
    pub level: OptLevel,
    /// Whether addresses are formed relative to the program counter.
    pub pic: bool,
    /// Whether [`RegisterFile::pinned`](crate::RegisterFile::pinned) is kept from the allocator.
    pub pinned_register: bool,
    /// Whether to print assembly too, and if so a number that makes this function's labels unique.
    pub assembly: Option<u32>,
    /// Whether to run the checkers of allocations and schedules.
    pub check: bool,
}

impl Options {
    /// Whether the checkers are to run, which they cannot in a build without them.
    #[inline(always)]
    pub fn checks(&self) -> bool {
        DIAGNOSTICS && self.check
    }
}

/// Why a valid function was not compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The function needs something that the target cannot do, or passes a limit.
    #[error("{0}")]
    Unsupported(String),
    /// A fault in looplift, caught before it could become wrong code.
    #[error("internal error: {0}")]
    Internal(String),
}

/// Whether a pass acted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemarkKind {
    /// It did.
    Applied,
    /// It declined.
    Missed,
    /// It could not do what a hint demands.
    Warning,
}

/// What a pass did to a loop or branch, or why it did nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// Whether the pass acted.
    pub kind: RemarkKind,
    /// The name of the pass.
    pub pass: &'static str,
    /// The block concerned; for a loop, its header.
    pub block: looplift_ir::Block,
    /// One line for the user.
    pub text: String,
    /// More lines for a report, such as a schedule or a nest; often empty.
    pub details: String,
}

/// Collects remarks. Unless it is enabled it keeps only warnings, and formats nothing else.
#[derive(Clone, Debug, Default)]
pub struct Remarks {
    /// Whether the user asked for remarks.
    pub enabled: bool,
    /// The remarks so far.
    pub list: Vec<Remark>,
}

// These are inlined so that a build without diagnostics drops the text of its callers.
impl Remarks {
    /// Whether it keeps more than warnings.
    #[inline(always)]
    pub fn is_enabled(&self) -> bool {
        DIAGNOSTICS && self.enabled
    }

    /// Adds a remark.
    #[inline(always)]
    pub fn add(&mut self, kind: RemarkKind, pass: &'static str, block: looplift_ir::Block, text: fmt::Arguments) {
        if DIAGNOSTICS && (self.enabled || kind == RemarkKind::Warning) {
            self.keep(kind, pass, block, text);
        }
    }

    #[cold]
    fn keep(&mut self, kind: RemarkKind, pass: &'static str, block: looplift_ir::Block, text: fmt::Arguments) {
        self.list.push(Remark { kind, pass, block, text: text.to_string(), details: String::new() });
    }

    /// Gives the last remark its details.
    #[inline(always)]
    pub fn detail(&mut self, details: &dyn fmt::Display) {
        if self.is_enabled()
            && let Some(last) = self.list.last_mut()
        {
            last.details = details.to_string();
        }
    }
}
