//! Assembly files that give the same code and data as the object file.

use core::fmt::{Formatter, Result};

use looplift_mach::AsmName;

use super::{DataSection, ObjectModule};
use crate::Error;
use crate::ir::{Data, Linkage};

/// Refuses what cannot be written: code without its text, or a name that no quotes make an ordinary symbol.
pub(super) fn check(module: &ObjectModule) -> core::result::Result<(), Error> {
    if let Some(func) = module.functions.first().filter(|_| !module.settings.assembly) {
        return Err(Error::unsupported(&func.name, "it was compiled without the setting `assembly`"));
    }
    let is_section = |name| name == ".text" || DataSection::ALL.iter().any(|section| section.name() == name);
    let defined = module.code().map(|func| &*func.name).chain(module.data.iter().map(|data| &*data.name));
    match defined
        .chain(module.referents())
        .find(|&name| name.starts_with(".L") || name.contains('\n') || is_section(name))
    {
        Some(name) => Err(Error::unsupported(
            name,
            "an assembler reads this name as a label, a section or two lines; rename it, or write an object",
        )),
        None => Ok(()),
    }
}

pub(super) fn write(module: &ObjectModule, out: &mut Formatter) -> Result {
    let info = module.target.isa().elf();
    writeln!(out, "{}\n\t.text", info.assembly_preamble.trim_end())?;
    for func in module.code() {
        let name = AsmName(&func.name);
        declare(module, out, &func.name, func.linkage, "function", func.code.align)?;
        if !info.function_preamble.is_empty() {
            writeln!(out, "{}", info.function_preamble.trim_end())?;
        }
        writeln!(out, "{name}:\n{}\t.size {name}, {}", func.code.assembly, func.code.bytes.len())?;
    }
    for section in DataSection::ALL {
        let mut members = module.data.iter().filter(|data| module.section_of(data) == section).peekable();
        if members.peek().is_some() {
            let flags = match section {
                DataSection::ReadOnly => "\"a\", %progbits",
                DataSection::Relocated | DataSection::Writable => "\"aw\", %progbits",
                DataSection::Zeros => "\"aw\", %nobits",
            };
            writeln!(out, "\n\t.section {}, {flags}", section.name())?;
        }
        for data in members {
            declare(module, out, &data.name, data.linkage, "object", 1 << data.log2_align)?;
            writeln!(out, "{}:", AsmName(&data.name))?;
            write_contents(out, data)?;
            writeln!(out, "\t.size {}, {}", AsmName(&data.name), data.size)?;
        }
    }
    writeln!(out, "\n\t.section .note.GNU-stack, \"\", %progbits")
}

fn declare(module: &ObjectModule, out: &mut Formatter, name: &str, linkage: Linkage, kind: &str, align: u32) -> Result {
    let name = AsmName(name);
    writeln!(out)?;
    match linkage {
        Linkage::Export => writeln!(out, "\t.globl {name}")?,
        Linkage::Weak => writeln!(out, "\t.weak {name}")?,
        Linkage::Local => {}
    }
    if module.is_protected(linkage) {
        writeln!(out, "\t.protected {name}")?;
    }
    writeln!(out, "\t.type {name}, %{kind}\n\t.p2align {}, 0", align.ilog2())
}

fn write_contents(out: &mut Formatter, data: &Data) -> Result {
    let mut words: alloc::vec::Vec<_> = data.relocations.iter().collect();
    words.sort_by_key(|word| word.offset);
    let mut offset = 0;
    for word in words {
        write_bytes(out, &data.contents, offset, word.offset as usize)?;
        writeln!(out, "\t.4byte {}{:+}", AsmName(&word.symbol), word.addend)?;
        offset = word.offset as usize + 4;
    }
    write_bytes(out, &data.contents, offset, data.size as usize)
}

/// Writes the bytes from `start` to `end`; those past `contents` are zero.
fn write_bytes(out: &mut Formatter, contents: &[u8], start: usize, end: usize) -> Result {
    let given = contents.get(start..end.min(contents.len())).unwrap_or_default();
    let given = &given[..given.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    for row in given.chunks(16) {
        write!(out, "\t.byte {}", row[0])?;
        row[1..].iter().try_for_each(|byte| write!(out, ", {byte}"))?;
        writeln!(out)?;
    }
    match end.saturating_sub(start + given.len()) {
        0 => Ok(()),
        zeros => writeln!(out, "\t.zero {zeros}"),
    }
}
