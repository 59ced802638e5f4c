//! The optimizer of looplift: scalar passes, if-conversion and the loop passes. It names no
//! instruction set, and learns what it needs of one through [`Isa`].

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod analysis;
pub mod edit;
pub mod hoist;
pub mod inline;
pub mod promote;
pub mod rotate;
pub mod simplify;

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
