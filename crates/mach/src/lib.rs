//! What looplift's back ends share: everything between optimized IR and bytes that is not
//! particular to one instruction set. A back end implements [`Isa`].

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod assembler;
mod cost;
mod form;
mod frame;
mod function;
pub mod helpers;
mod instruction;
mod isa;
mod lower;
mod options;
mod register;

pub use assembler::{AsmName, Assembler, Code, Relocation, TrapSite};
pub use cost::{Addressing, Cost, HelperNames, Machine, Need, Operation, Timing, UnitLoad};
pub use form::{Codec, Field, Form, Role, Traits, Variant};
pub use frame::{Area, CallLayout, Frame, Place};
pub use function::{CountedLoop, MBlock, MEdge, MFunction};
pub use instruction::{Guard, MInst, MemoryRef, Operand, Operands, pseudo};
pub use isa::{ElfInfo, Isa, Link};
pub use lower::{Lowering, ValueRegs};
pub use options::{Error, OptLevel, Options, Remark, RemarkKind, Remarks};
pub use register::{Class, Reg, RegSet, RegisterFile};
