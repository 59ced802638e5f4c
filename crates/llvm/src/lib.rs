//! A reader of textual LLVM IR for looplift.
//!
//! The text is read once, straight into IR. `emit` knows how LLVM's types and operations map to
//! looplift's; `function` and `module` know the syntax. `docs/front-ends.md` lists what is accepted.
//!
//! ```
//! let module = looplift_llvm::read("define i32 @next(i32 %x) {\n %y = add nsw i32 %x, 1\n ret i32 %y\n}", None)?;
//! assert_eq!(module.functions[0].name, "next");
//! assert!(module.functions[0].to_string().contains("iadd nsw"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod attributes;
mod constant;
mod emit;
mod function;
mod lexer;
mod metadata;
mod module;
mod parser;
mod platform;
mod types;

use looplift::ir::Module;
use looplift::ir::text::normalize;

/// Why a file was refused, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct Error {
    /// The line, from 1.
    pub line: usize,
    /// The character within the line, from 1.
    pub column: usize,
    /// The cause.
    pub message: String,
}

/// Boxed, to keep the results of the many small parsing functions in registers.
type Result<T> = std::result::Result<T, Box<Error>>;

/// Translates a file of LLVM IR. Each instruction's `SourceLoc` is its line.
///
/// `triple` is the target that the module will be compiled for; a file made for another
/// architecture or float ABI is refused. With `None`, a file for any of looplift's targets is taken.
pub fn read(text: &str, triple: Option<&str>) -> std::result::Result<Module, Error> {
    module::read(&normalize(text), triple).map_err(|error| *error)
}
