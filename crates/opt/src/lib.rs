//! The optimizer of looplift: scalar passes, if-conversion and the loop passes. It names no
//! instruction set, and learns what it needs of one through [`Isa`].
//!
//! A scalar pass is a `fn(&mut Function, &mut Context) -> bool`, which tells whether it left
//! anything for [`simplify`] to do.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod analysis;
pub mod bulk;
pub mod carry;
pub mod contract;
pub mod counters;
pub mod edit;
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
