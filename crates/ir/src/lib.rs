//! The intermediate representation of looplift: SSA with block parameters and 32-bit pointers.
//!
//! Opcodes that Cranelift also has keep its names and meaning. On top of them come vectors of any
//! power-of-two length, masks, guarded memory accesses, and [`Facts`] that a front end can state.
//!
//! ```
//! use looplift_ir::{DataValue, interpreter::Interpreter, text, types::I32};
//!
//! let module = text::parse("function %twice(i32) -> i32 { block0(v0: i32): v1 = iadd v0, v0\n return v1 }")?;
//! let results = Interpreter::new(&module)?.call("twice", &[DataValue::int(I32, 21)])?;
//! assert_eq!(results, [DataValue::int(I32, 42)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod builder;
mod collect;
mod condition;
mod data_value;
mod entities;
pub mod eval;
mod facts;
mod frontend;
mod function;
pub mod graph;
mod instruction;
pub mod interpreter;
pub mod limits;
mod module;
mod opcode;
pub mod reduce;
mod signature;
mod ssa;
#[cfg(feature = "text")]
pub mod text;
pub mod types;
mod verifier;

pub use builder::{Cursor, InstBuilder};
pub use collect::{Collect, Collection};
pub use condition::{FloatCC, IntCC};
pub use cranelift_entity as entity;
pub use data_value::DataValue;
pub use entities::{Block, Constant, FuncRef, GlobalValue, Inst, SigRef, StackSlot, Value, Variable, sized_map};
pub use facts::{Access, AliasScope, Facts, LoopHint, LoopHints, MemFlags};
pub use frontend::FunctionBuilder;
pub use function::{BlockData, Callee, Edge, Function, StackSlotData, Symbol, ValueDef};
pub use instruction::{AtomicRmwOp, InstData, Payload, SourceLoc, TrapCode};
pub use module::{Data, DataRelocation, Linkage, Module};
pub use opcode::{Effects, Format, Lanes, Opcode, OpcodeBuilder, Typing};
pub use signature::{AbiParam, ArgumentExtension, Signature};
pub use ssa::Variables;
pub use types::Type;
pub use verifier::{VerifyError, verify, verify_grown, verify_inst, verify_module};

/// A hash map whose iteration order depends on its contents alone, so that compiles repeat exactly.
pub type HashMap<K, V> = hashbrown::HashMap<K, V, rustc_hash::FxBuildHasher>;
/// The set that goes with [`HashMap`].
pub type HashSet<K> = hashbrown::HashSet<K, rustc_hash::FxBuildHasher>;
