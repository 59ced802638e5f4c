//! What happens between two stages of a compile: checking the result, and showing it to an observer.

use alloc::string::ToString;
#[cfg(feature = "text")]
use core::fmt;

use looplift_mach::MFunction;

use crate::ir::{self, Function};
use crate::{Code, Error, Settings};

/// A function as one stage left it.
#[derive(Clone, Copy)]
pub enum Stage<'a> {
    /// It is in the IR.
    Ir(&'a Function),
    /// It is in machine instructions.
    Machine(&'a MFunction),
    /// It is encoded.
    Code(&'a Code),
}

#[cfg(feature = "text")]
impl fmt::Display for Stage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Stage::Ir(func) => fmt::Display::fmt(func, f),
            Stage::Machine(func) => fmt::Debug::fmt(func, f),
            Stage::Code(code) => f.write_str(&code.assembly),
        }
    }
}

/// Watches a compile, to time its stages or to show their results.
pub trait Observer {
    /// Called as soon as the pass or stage `name` has finished. The first is `input`.
    fn finished(&mut self, name: &'static str, result: Stage);
}

pub(crate) struct Driver<'a, 'o> {
    pub settings: &'a Settings,
    pub observer: Option<&'a mut (dyn Observer + 'o)>,
}

impl Driver<'_, '_> {
    pub fn is_enabled(&self, pass: &str) -> bool {
        self.settings.is_enabled(pass)
    }

    pub fn finished(&mut self, stage: &'static str, func: &Function) -> Result<(), Error> {
        self.show(stage, Stage::Ir(func));
        if self.settings.is_checked() {
            let internal = |message| Error::Internal { name: func.name.clone(), stage, message };
            ir::verify_grown(func).map_err(|error| internal(error.to_string()))?;
            self.show("verify", Stage::Ir(func));
        }
        Ok(())
    }

    pub fn finished_machine(&mut self, stage: &'static str, func: &MFunction) {
        self.show(stage, Stage::Machine(func));
    }

    pub fn show(&mut self, stage: &'static str, result: Stage) {
        if let Some(observer) = &mut self.observer {
            observer.finished(stage, result);
        }
    }
}
