//! The optimizer of looplift: scalar passes, if-conversion and the loop passes. It names no
//! instruction set, and learns what it needs of one through [`Isa`].
//!
//! A scalar pass is a `fn(&mut Function, &mut Context) -> bool`, which tells whether it left
//! anything for [`simplify`] to do.
//!
//! ```
//! use looplift_hexagon::{Config, Hexagon};
//! use looplift_mach::{Options, Remarks};
//!
//! let text = "function %zero(i32) -> i32 { block0(v0: i32): v1 = isub v0, v0\n return v1 }";
//! let func = &mut looplift_ir::text::parse(text)?.functions[0];
//! let (isa, remarks) = (&Hexagon::new(Config { version: 66, hvx: false }), &mut Remarks::default());
//! looplift_opt::simplify::run(func, &mut looplift_opt::Context { isa, options: Options::default(), remarks });
//! assert!(func.to_string().contains("iconst.i32 0"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod analysis;
pub mod bulk;
pub mod carry;
pub mod contract;
pub mod counters;
mod edit;
pub mod fit;
pub mod hoist;
pub mod if_convert;
pub mod inline;
pub mod promote;
pub mod reassociate;
pub mod recursion;
pub mod rotate;
pub mod simplify;
pub mod sink;
pub mod strength;
pub mod thread;
pub mod unroll;
pub mod unswitch;

#[cfg(feature = "loops")]
pub mod nest;
#[cfg(feature = "loops")]
pub mod pipeline;
#[cfg(feature = "loops")]
mod vector;

pub use analysis::has_cycle;
use looplift_mach::{Isa, Options, Remarks};

/// What every pass is given besides its function.
pub struct Context<'a> {
    /// The target.
    pub isa: &'a dyn Isa,
    /// The settings of this compile.
    pub options: Options,
    /// Where the pass says what it did, or why not.
    pub remarks: &'a mut Remarks,
}
