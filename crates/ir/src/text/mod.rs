//! The text format: Cranelift's CLIF with 32-bit pointers, extended. `docs/ir.md` describes it.
//!
//! [`Function`](crate::Function) and [`Module`] print it through `Display`, with source locations
//! under `{:#}`. What is read is verified, so that every error has a line and a column.

mod body;
mod declaration;
mod inference;
mod instruction;
mod lexer;
mod literal;
mod printer;
mod run;

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;

use lexer::{Kind, Lexer};
pub use run::{Expected, Run, parse_call, parse_run};

use crate::{DataValue, HashSet, Module, Type};

/// What is wrong with a text, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct ParseError {
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// What is wrong.
    pub message: String,
}

/// A comment with its `;`, or a header line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// The line's number, from 1.
    pub number: usize,
    /// The text up to the end of the line.
    pub text: &'a str,
}

/// A file of the text format, with what a test runner needs besides its definitions.
#[derive(Clone, Debug, Default)]
pub struct TextFile<'a> {
    /// The definitions. Tests often give two functions one name, so here the names may repeat.
    pub module: Module,
    /// The lines that start with `test`, `target`, `set` or `feature`.
    pub header: Vec<Line<'a>>,
    /// The comments before the first function.
    pub preamble: Vec<Line<'a>>,
    /// For each function, the comments from its start to the start of the next.
    pub comments: Vec<Vec<Line<'a>>>,
}

/// A text without its byte-order mark, and with line feeds if its lines end in carriage returns alone.
///
/// Every reader starts with this, since the first comment would otherwise hide the rest of such a text.
pub fn normalize(text: &str) -> Cow<'_, str> {
    let text = without_mark(text);
    if text.contains('\n') { text.into() } else { text.replace('\r', "\n").into() }
}

fn without_mark(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Reads and verifies a module. An instruction with no `@` location gets its line's number as one.
pub fn parse(text: &str) -> Result<Module, ParseError> {
    read(&normalize(text), false).map(|file| file.module)
}

/// As [`parse`], keeping header lines and comments, and letting names repeat.
/// The lines borrow from `text`, so the caller must [`normalize`] lone carriage returns.
pub fn parse_file(text: &str) -> Result<TextFile<'_>, ParseError> {
    read(without_mark(text), true)
}

/// Reads a value of a type: `-1`, `0x1.8p1`, `1.5`, `-sNaN:0x1`, `[1 2 3 4]`.
pub fn parse_value(text: &str, ty: Type) -> Result<DataValue, ParseError> {
    let mut lexer = Lexer::new(text);
    let value = lexer.data_value(ty)?;
    lexer.end().map(|()| value)
}

fn read(text: &str, names_may_repeat: bool) -> Result<TextFile<'_>, ParseError> {
    let (mut lexer, mut file) = (Lexer::new(text), TextFile::default());
    let (mut names, mut data_bytes) = (HashSet::default(), 0);
    loop {
        let comments = file.comments.last_mut().unwrap_or(&mut file.preamble);
        comments.append(&mut lexer.comments);
        let start = lexer.token.offset;
        let name = match lexer.token.text {
            _ if lexer.token.kind == Kind::End => return Ok(file),
            "test" | "target" | "set" | "feature" => {
                file.header.push(lexer.take_line());
                continue;
            }
            "function" => {
                file.comments.push(Vec::new());
                &file.module.functions.push_mut(body::function(&mut lexer)?).name
            }
            "data" => {
                let data = lexer.data()?;
                crate::verifier::check_data(&data, &mut data_bytes).map_err(|why| lexer.error_at(start, why))?;
                &file.module.data.push_mut(data).name
            }
            _ => return Err(lexer.expected("`function` or `data`")),
        };
        if !names_may_repeat && !names.insert(name.clone()) {
            return Err(lexer.error_at(start, alloc::format!("`{name}` is defined twice")));
        }
    }
}
