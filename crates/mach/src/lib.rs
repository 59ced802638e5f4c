//! What looplift's back ends share: everything between optimized IR and bytes that is not
//! particular to one instruction set. A back end implements [`Isa`].
//!
//! ```
//! use looplift_ir::Function;
//! use looplift_mach::{Code, Error, Generator, Isa, Options, legalize};
//!
//! /// The whole way from IR to bytes, for any back end.
//! fn compile(mut func: Function, isa: &dyn Isa, options: Options) -> Result<Code, Error> {
//!     legalize(&mut func, isa)?;
//!     let mut generator = Generator::default();
//!     let lowered = generator.lower(&mut func, isa, options)?;
//!     generator.generate(lowered, isa)
//! }
//! ```

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod allocate;
mod assembler;
mod buckets;
mod cost;
pub mod features;
mod form;
mod frame;
mod function;
mod generate;
mod hardware_loops;
pub mod helpers;
mod instruction;
mod isa;
mod layout;
mod legalize;
mod liveness;
mod lower;
mod options;
mod register;
mod samples;
pub mod schedule;
mod ssa;

pub use assembler::{AsmName, Assembler, Code, Relocation, TrapSite};
pub use buckets::Buckets;
pub use cost::{Addressing, Cost, HelperNames, Machine, Need, Operation, Timing, UnitLoad};
pub use form::{Codec, Field, Form, Role, Traits, Variant};
pub use frame::{Area, CallLayout, Frame, Place};
pub use function::{CountedLoop, MBlock, MEdge, MFunction, Regs, Site};
pub use generate::Generator;
pub use instruction::{Guard, MInst, MemoryRef, Operand, Operands, Origin, pseudo};
pub use isa::{ElfInfo, Isa, Link};
pub use legalize::{fitted_layout, legalize};
pub use liveness::{Liveness, Pressure, live_out};
pub use lower::{Lowering, lower_snippet};
pub use options::{Error, OptLevel, Options, Remark, RemarkKind, Remarks};
pub use register::{Class, Reg, RegSet, RegisterFile};
pub use samples::samples;
pub use ssa::remove_dead_code;
