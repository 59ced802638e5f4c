//! Writing results: files that are whole or absent, and remarks.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;
use looplift::{Remark, RemarkKind};

/// Writes a file, or for `-` standard output. On failure, a file that was there stays as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if path == Path::new("-") {
        let mut out = io::stdout();
        return Ok(out.write_all(bytes).and_then(|()| out.flush())?);
    }
    replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        return fs::write(path, bytes);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder);
    // The name of the temporary file, which this error holds, would only confuse.
    let mut file = file.map_err(|error| io::Error::from(error.kind()))?;
    file.write_all(bytes)?;
    file.persist(&path)?;
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum RemarkFormat {
    /// A line each
    Text,
    /// With the details, such as nests and schedules
    Full,
    /// A JSON object on each line
    Json,
}

pub fn kind_name(kind: RemarkKind) -> &'static str {
    match kind {
        RemarkKind::Applied => "remark",
        RemarkKind::Missed => "missed",
        RemarkKind::Warning => "warning",
    }
}

pub fn print_remarks(function: &str, remarks: &[Remark], format: RemarkFormat) -> Result<()> {
    let mut out = io::stderr().lock();
    for remark @ Remark { kind, pass, block, text, details } in remarks {
        let (kind, help) = (kind_name(*kind), looplift::advice(remark));
        if format == RemarkFormat::Json {
            let block = block.to_string();
            let object = serde_json::json!({
                "kind": kind, "function": function, "pass": pass, "block": block, "text": text, "details": details,
                "help": help,
            });
            writeln!(out, "{object}")?;
            continue;
        }
        writeln!(out, "{kind}: {function}: {pass}: {text}")?;
        if format == RemarkFormat::Full {
            details.lines().try_for_each(|line| writeln!(out, "    {line}"))?;
            help.map_or(Ok(()), |help| writeln!(out, "    help: {help}"))?;
        }
    }
    Ok(())
}
