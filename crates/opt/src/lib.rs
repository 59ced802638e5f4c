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
//! looplift_opt::simplify::run(func, &mut looplift_opt::Context::new(isa, Options::default(), remarks));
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
pub mod plain_loops;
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

#[cfg(feature = "nests")]
pub mod nest;
#[cfg(feature = "pipeline")]
pub mod pipeline;
#[cfg(feature = "nests")]
mod vector;

use alloc::rc::Rc;

use analysis::Flow;
pub use analysis::goes_back_in_layout;
use looplift_ir::Function;
use looplift_mach::{Isa, Options, Remarks};

/// What every pass is given besides its function.
pub struct Context<'a> {
    /// The target.
    pub isa: &'a dyn Isa,
    /// The settings of this compile.
    pub options: Options,
    /// Where the pass says what it did, or why not.
    pub remarks: &'a mut Remarks,
    /// The last analysis of control flow, and whether its loops are known to be canonical.
    last_flow: Option<(Rc<Flow>, bool)>,
}

impl<'a> Context<'a> {
    /// The context of one function's passes.
    pub fn new(isa: &'a dyn Isa, options: Options, remarks: &'a mut Remarks) -> Context<'a> {
        Context { isa, options, remarks, last_flow: None }
    }

    /// The function's control flow. Most passes change no edge, so the last answer often still holds.
    fn flow(&mut self, func: &Function) -> Rc<Flow> {
        self.last_flow.take_if(|(flow, _)| !flow.cfg.describes(func));
        self.last_flow.get_or_insert_with(|| (Rc::new(Flow::new(func)), false)).0.clone()
    }

    /// As [`flow`](Self::flow), after putting the loops in [canonical form](edit::add_loop_blocks).
    fn canonical_flow(&mut self, func: &mut Function) -> Rc<Flow> {
        let mut flow = self.flow(func);
        flow.cfg.drop_unreachable(&mut func.layout);
        if self.last_flow.take().is_some_and(|(_, is_canonical)| !is_canonical) && edit::add_loop_blocks(func, &flow) {
            flow = Rc::new(Flow::new(func));
        }
        self.last_flow.insert((flow, true)).0.clone()
    }
}
