//! An embeddable JIT and AOT back end for Hexagon and Thumb-2, with a loop optimizer.
//!
//! Build a function with [`ir::FunctionBuilder`], and define it in a [`Module`]: a [`Jit`] to run
//! it, or an [`ObjectModule`] to link it. A [`Target`] says what to compile for, [`Settings`] say
//! how, and a [`Context`] keeps the compiler's buffers from one function to the next.
//!
//! ```
//! use looplift::ir::text;
//! use looplift::{Context, Module, ObjectModule, Settings};
//!
//! let source = text::parse("function %square(i32) -> i32 { block0(v0: i32): v1 = imul v0, v0\n return v1 }")?;
//! let mut object = ObjectModule::new("cortex-m4".parse()?, Settings { assembly: true, ..Settings::default() });
//! object.define_module(&mut Context::default(), source)?;
//! assert!(object.to_elf()?.starts_with(b"\x7fELF"));
//! assert!(object.to_assembly()?.contains("mul"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![no_std]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod advice;
mod context;
mod driver;
mod error;
mod image;
mod indirect;
mod jit;
mod module;
#[cfg(feature = "object")]
mod object;
mod passes;
pub mod runtime;
mod settings;
mod specialize;
mod target;

pub use advice::advice;
pub use context::{CompiledFunction, Context};
pub use driver::{Observer, Stage};
pub use error::Error;
pub use image::{BuiltImage, build_image};
pub use jit::{Arena, Executor, InProcess, Jit, MemoryKind, Rom};
pub use loader::Capabilities;
#[cfg(all(target_arch = "arm", target_os = "none"))]
pub use loader::cortex_m;
pub use looplift_ir as ir;
pub use looplift_loader as loader;
pub use looplift_mach::{Code, OptLevel, Relocation, Remark, RemarkKind, TrapSite};
pub use module::{Module, add_helpers, helper_names, inline, verify};
#[cfg(feature = "object")]
pub use object::ObjectModule;
pub use settings::{Settings, pass_names};
pub use specialize::{Known, specialize};
pub use target::{Architecture, Cpu, Target};
