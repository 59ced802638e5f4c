//! Runs code from looplift in another process or on another processor.
//!
//! A small [`monitor`] there serves write, read and call over a byte stream. [`Remote`] is the
//! executor that talks to it, and [`Emulator`] one that starts it under QEMU.
//!
//! ```
//! use looplift::ir::{DataValue, text, types::I32};
//! use looplift::{Context, Module, Settings};
//!
//! let module = text::parse("function %twice(i32) -> i32 { block0(v0: i32): v1 = iadd v0, v0\n return v1 }")?;
//! let mut jit = looplift_remote::emulate(&"cortex-m55".parse()?, Settings::default())?;
//! jit.define_module(&mut Context::default(), module)?;
//! jit.finalize()?;
//! assert_eq!(jit.call("twice", &[DataValue::int(I32, 21)])?, [DataValue::int(I32, 42)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod board;
mod emulator;
mod firmware;
pub mod monitor;
mod protocol;

pub use board::SLOT_BYTES;
pub use emulator::{Emulator, Guarded, Qemu, emulate, reuse};
pub use protocol::Remote;

/// Runs the examples of the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../../README.md")]
    struct Readme;
    #[doc = include_str!("../../../docs/embedding.md")]
    struct Embedding;
}
