//! What can go wrong.

use alloc::string::String;

use crate::ir::entity::EntityRef;
use crate::ir::{Function, Inst, SourceLoc, VerifyError};
use crate::runtime::Trap;

/// Why something was not compiled, linked or run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no such target, or this processor cannot run its code.
    #[error("{0}")]
    Target(String),
    /// No pass has this name.
    #[error("there is no pass called `{0}`")]
    UnknownPass(String),
    /// A definition breaks a rule of the IR.
    #[error("`{name}` is not valid: {message}")]
    Invalid {
        /// The function or data.
        name: String,
        /// The rule that it breaks.
        message: String,
        /// The origin of the instruction at fault, if there is one.
        origin: Option<SourceLoc>,
    },
    /// A valid function needs something that the target cannot do, or passes a limit.
    #[error("cannot compile `{name}`: {message}")]
    Unsupported {
        /// The function.
        name: String,
        /// What it needs.
        message: String,
    },
    /// A fault in looplift, caught before it could become wrong code.
    #[error("internal error in `{name}`, at `{stage}`: {message}")]
    Internal {
        /// The function.
        name: String,
        /// The pass or stage that went wrong.
        stage: &'static str,
        /// What was found.
        message: String,
    },
    /// Nothing of this name is defined or imported.
    #[error("`{0}` is not defined")]
    Undefined(String),
    /// The name is taken.
    #[error("`{0}` is already defined")]
    Duplicate(String),
    /// The definition cannot be freed while another refers to it.
    #[error("`{0}` is still referred to")]
    InUse(String),
    /// The values do not match the signature of the function that they were passed to.
    #[error("the arguments do not match the signature of `{0}`")]
    Arguments(String),
    /// There is no room for this many more bytes.
    #[error("no memory is left for {0} bytes")]
    OutOfMemory(u32),
    /// The code trapped, and can be called again.
    #[error("{0}")]
    Trap(Trap),
    /// The processor faulted, or ran a trap that is not explicit, and has stopped.
    #[error("the processor stopped: {cause}")]
    Fault {
        /// What is known of why and where.
        cause: String,
        /// The address of the instruction, if the processor reported it.
        address: Option<u32>,
        /// The entry of the trap table for that address.
        trap: Option<Trap>,
    },
    /// The processor that runs the code could not be started, hung or went away.
    #[error("{0}")]
    Execution(String),
}

impl Error {
    pub(crate) fn invalid(name: &str, message: impl Into<String>) -> Error {
        Error::Invalid { name: name.into(), message: message.into(), origin: None }
    }

    pub(crate) fn from_verifier(error: VerifyError, func: Option<&Function>) -> Error {
        let origin = |(func, inst): (&Function, Inst)| (inst.index() < func.inst_count()).then(|| func.source(inst));
        Error::Invalid { origin: func.zip(error.inst).and_then(origin), name: error.symbol, message: error.message }
    }

    pub(crate) fn unsupported(name: &str, message: impl Into<String>) -> Error {
        Error::Unsupported { name: name.into(), message: message.into() }
    }

    pub(crate) fn from_back_end(name: &str, stage: &'static str, error: looplift_mach::Error) -> Error {
        match error {
            looplift_mach::Error::Unsupported(message) => Error::unsupported(name, message),
            looplift_mach::Error::Internal(message) => Error::Internal { name: name.into(), stage, message },
        }
    }
}
