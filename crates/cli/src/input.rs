//! Reading a source file in any format, and pointing at its lines.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, ValueEnum};
use looplift::{Error, Target, ir};

use crate::wasm;

const MAX_INPUT_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// looplift's IR, which extends Cranelift's
    Clif,
    /// LLVM IR as text
    Ll,
    /// A WebAssembly module
    Wasm,
    /// A WebAssembly module as text
    Wat,
}

#[derive(Args)]
pub struct InputArguments {
    /// A .clif, .ll, .wasm or .wat file, or - for standard input
    pub file: PathBuf,
    /// The format of the file [default: by its extension, or else its contents]
    #[arg(long, value_enum)]
    format: Option<Format>,
}

impl InputArguments {
    pub fn read(&self) -> Result<Source> {
        Source::read(&self.file, self.format)
    }
}

/// An error that quotes its place in the source, ready to print.
#[derive(Debug)]
pub struct Diagnostic(String);

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Diagnostic {}

pub struct Source {
    pub name: String,
    pub text: String,
    /// What a binary format has in place of text.
    binary: Vec<u8>,
    format: Format,
}

impl Source {
    pub fn read(path: &Path, format: Option<Format>) -> Result<Source> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "<stdin>".into() } else { path.display().to_string() };
        let bytes = read_bytes(path, is_stdin).with_context(|| format!("cannot read {name}"))?;
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        refuse_other_formats(&name, &extension, &bytes)?;
        let format = format.or_else(|| Format::from_str(&extension, false).ok());
        if format == Some(Format::Wasm) || bytes.starts_with(b"\0asm") {
            return Ok(Source { name, text: String::new(), binary: bytes, format: Format::Wasm });
        }

        let text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let (line, last) = valid.split(|&byte| byte == b'\n').enumerate().last().unwrap_or_default();
            anyhow!("{name}:{}:{}: this is not UTF-8 text; save the file as UTF-8", line + 1, last.len() + 1)
        })?;
        let text = match ir::text::normalize(&text) {
            Cow::Borrowed(same) if same.len() == text.len() => text,
            changed => changed.into_owned(),
        };
        let format = format.unwrap_or_else(|| guess_format(&text));
        Ok(Source { name, text, binary: Vec::new(), format })
    }

    /// Whether origins are offsets in a WebAssembly binary, rather than lines of the text.
    pub fn is_wasm(&self) -> bool {
        matches!(self.format, Format::Wasm | Format::Wat)
    }

    /// The front end's work. It checks that LLVM IR was made for `target`, if there is one.
    pub fn parse(&self, target: Option<&Target>) -> Result<ir::Module> {
        match self.format {
            Format::Clif => ir::text::parse(&self.text)
                .map_err(|error| self.point_at(error.line, Some(error.column), &error.message)),
            Format::Ll => looplift_llvm::read(&self.text, target.map(Target::triple))
                .map_err(|error| self.point_at(error.line, Some(error.column), &error.message)),
            Format::Wasm => wasm::translate(&self.binary, target).with_context(|| self.name.clone()),
            Format::Wat => {
                let binary = looplift_wasm::text::assemble(&self.text)
                    .map_err(|error| self.point_at(error.line, Some(error.column), &error.message))?;
                wasm::translate(&binary, target).with_context(|| self.name.clone())
            }
        }
    }

    /// Says where in this file an error of the compiler arose, as far as is known.
    pub fn locate(&self, error: Error) -> anyhow::Error {
        if self.is_wasm() {
            return anyhow!("{}: {}", self.name, looplift_wasm::Error::from(error));
        }
        let line = match &error {
            Error::Invalid { origin: Some(origin), .. } if origin.0 != 0 => Some(origin.0 as usize),
            Error::Invalid { name, .. } | Error::Unsupported { name, .. } => self.mentions(name, true).next(),
            Error::Duplicate(name) => self.mentions(name, true).nth(1),
            Error::Undefined(name) => self.mentions(name, false).next(),
            Error::Trap(trap) => Some(trap.origin.0 as usize),
            _ => None,
        };
        self.point_at(line.unwrap_or(0), None, &error.to_string())
    }

    /// The numbers of the lines that name a symbol, or of those that define it.
    fn mentions(&self, name: &str, is_definition: bool) -> impl Iterator<Item = usize> {
        let symbol = format!("{}{name}", if self.format == Format::Ll { '@' } else { '%' });
        let is_wanted = move |line: &str| {
            let Some((before, after)) = line.split_once(&symbol) else { return false };
            let defines =
                before.is_empty() || ["function", "data", "define"].iter().any(|word| before.starts_with(word));
            !after.starts_with(|next: char| next.is_alphanumeric() || next == '_') && (defines || !is_definition)
        };
        (1..).zip(self.text.lines()).filter(move |(_, line)| is_wanted(line.trim_start())).map(|(number, _)| number)
    }

    /// Lines and columns count from 1. Without a column, the whole line is marked.
    pub fn point_at(&self, line: usize, column: Option<usize>, message: &str) -> anyhow::Error {
        let Some(text) = line.checked_sub(1).and_then(|index| self.text.split('\n').nth(index)) else {
            return anyhow!("{}: {message}", self.name);
        };
        let text = text.trim_end();
        let span = match column {
            Some(column) => {
                let start = text.char_indices().nth(column.saturating_sub(1)).map_or(text.len(), |(start, _)| start);
                let word = text[start..].find([' ', '\t', ',', '(', ')']).unwrap_or(text.len() - start);
                start..start + word
            }
            None => text.len() - text.trim_start().len()..text.len(),
        };
        let snippet = Snippet::source(text).path(&self.name).line_start(line);
        let report =
            Level::ERROR.primary_title(message).element(snippet.annotation(AnnotationKind::Primary.span(span)));
        let is_styled = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        Diagnostic(if is_styled { Renderer::styled() } else { Renderer::plain() }.render(&[report])).into()
    }
}

fn read_bytes(path: &Path, is_stdin: bool) -> Result<Vec<u8>> {
    let too_large = "it is larger than 1 GiB";
    let mut bytes = Vec::new();
    let stream: Box<dyn Read> = if is_stdin {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        anyhow::ensure!(size <= MAX_INPUT_BYTES, too_large);
        bytes.try_reserve_exact(size as usize + 1)?;
        Box::new(file)
    };
    stream.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes)?;
    anyhow::ensure!(bytes.len() as u64 <= MAX_INPUT_BYTES, too_large);
    Ok(bytes)
}

fn refuse_other_formats(name: &str, extension: &str, bytes: &[u8]) -> Result<()> {
    match (bytes, extension) {
        ([b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..], _) => {
            bail!("{name} is LLVM bitcode; turn it into text with `llvm-dis`, or give clang `-S -emit-llvm`")
        }
        ([0x7f, b'E', b'L', b'F', ..], _) => bail!("{name} is an ELF file, which is already compiled"),
        ([0xff, 0xfe, ..] | [0xfe, 0xff, ..], _) => bail!("{name} is UTF-16 text; save the file as UTF-8"),
        (_, "c" | "h" | "cc" | "cpp" | "cxx") => {
            bail!("{name} is C or C++; turn it into LLVM IR with `clang --target=TRIPLE -O1 -S -emit-llvm`")
        }
        (_, "rs") => bail!("{name} is Rust; turn it into LLVM IR with `rustc --target TRIPLE --emit llvm-ir`"),
        _ => Ok(()),
    }
}

fn guess_format(text: &str) -> Format {
    if text.lines().any(|line| line.starts_with("(module")) {
        return Format::Wat;
    }
    let starts_llvm = ["define ", "declare ", "source_filename", "target triple", "target datalayout", "@"];
    let is_llvm = text.lines().any(|line| starts_llvm.iter().any(|start| line.starts_with(start)));
    let is_clif = text.lines().any(|line| line.trim_start().starts_with("function "));
    if is_llvm && !is_clif { Format::Ll } else { Format::Clif }
}
