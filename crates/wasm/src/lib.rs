//! A WebAssembly 2.0 runtime on looplift, whose sandbox needs no MMU.
//!
//! A [`Module`] is a validated binary. A [`Store`] compiles and links instances of modules, and runs
//! them on any [`Executor`](looplift::Executor). [`Module::translate`] instead gives IR that stands
//! alone, for an object file or an image.
//!
//! ```
//! use looplift_wasm::{Limits, Module};
//!
//! // (module (func (export "f") (result i32) i32.const 42))
//! let binary = b"\0asm\x01\0\0\0\x01\x05\x01\x60\0\x01\x7f\x03\x02\x01\0\
//!                \x07\x05\x01\x01f\0\0\x0a\x06\x01\x04\0\x41\x2a\x0b";
//! let module = Module::new(binary, Limits::default())?.translate(None)?;
//! let export = format!("{}f", looplift_wasm::EXPORT_PREFIX);
//! assert!(module.functions.iter().any(|func| func.name == export));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod instance;
mod layout;
mod module;
mod store;
#[cfg(feature = "text")]
pub mod text;
mod translate;

use alloc::string::String;

use looplift::ir::TrapCode;
use looplift::runtime::Trap;

pub use instance::{EXPORT_PREFIX, INITIALIZER};
pub use module::{ExternType, Limits, Module};
pub use store::{Extern, Instance, Store, sandboxed};
pub use wasmparser::{FuncType, ValType};

/// The size of a page of memory.
pub const PAGE_BYTES: u32 = 1 << 16;

/// The code ran `unreachable`.
pub const UNREACHABLE: TrapCode = TrapCode(1);
/// An access fell outside a table or an element segment.
pub const TABLE_OUT_OF_BOUNDS: TrapCode = TrapCode(2);
/// `call_indirect` found a null reference.
pub const NULL_FUNCTION: TrapCode = TrapCode(3);
/// `call_indirect` found a function of another type.
pub const WRONG_SIGNATURE: TrapCode = TrapCode(4);

/// The specification's words for the cause of a trap.
pub fn trap_message(code: TrapCode) -> &'static str {
    match code {
        UNREACHABLE => "unreachable",
        TABLE_OUT_OF_BOUNDS => "out of bounds table access",
        NULL_FUNCTION => "uninitialized element",
        WRONG_SIGNATURE => "indirect call type mismatch",
        TrapCode::HEAP_OUT_OF_BOUNDS => "out of bounds memory access",
        TrapCode::INTEGER_OVERFLOW => "integer overflow",
        TrapCode::INTEGER_DIVISION_BY_ZERO => "integer divide by zero",
        TrapCode::BAD_CONVERSION_TO_INTEGER => "invalid conversion to integer",
        TrapCode::STACK_OVERFLOW => "call stack exhausted",
        TrapCode::OUT_OF_FUEL => "out of fuel",
        _ => "trap in a host function",
    }
}

/// Why a module was refused, or a call did not return.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The module is malformed or invalid, or passes a limit.
    #[error("at offset {offset:#x}: {message}")]
    Invalid {
        /// The place in the binary.
        offset: u64,
        /// The reason.
        message: String,
    },
    /// An import is missing, or has another type.
    #[error("cannot import `{module}`.`{name}`: {reason}")]
    Link {
        /// The name of the module that it comes from.
        module: String,
        /// Its own name.
        name: String,
        /// What is wrong.
        reason: &'static str,
    },
    /// The embedder asked something of an export that it cannot do.
    #[error("{0}")]
    Usage(&'static str),
    /// The code trapped. The origin is the offset of the instruction or segment in the binary.
    #[error("at offset {:#x}: trap: {}", .0.origin.0, trap_message(.0.code))]
    Trap(Trap),
    /// The compiler or the executor failed.
    #[error(transparent)]
    Backend(looplift::Error),
}

impl From<looplift::Error> for Error {
    fn from(error: looplift::Error) -> Error {
        if let looplift::Error::Trap(trap) = error { Error::Trap(trap) } else { Error::Backend(error) }
    }
}

impl From<wasmparser::Error> for Error {
    fn from(error: wasmparser::Error) -> Error {
        Error::invalid(error.offset(), error.message())
    }
}

impl Error {
    fn invalid(offset: u64, message: impl Into<String>) -> Error {
        Error::Invalid { offset, message: message.into() }
    }
}

/// Runs the example of the manual.
#[cfg(all(doctest, feature = "text"))]
#[doc = include_str!("../../../docs/wasm.md")]
struct Manual;
