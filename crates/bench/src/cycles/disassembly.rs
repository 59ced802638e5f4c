//! A linked program's instructions and symbols, as LLVM's tools print them.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};

use crate::platform::Platform;
use crate::tools::Tool;

/// A Thumb instruction, or a Hexagon packet with `;` between its instructions.
#[derive(Clone)]
pub struct Unit {
    pub address: u32,
    pub size: u32,
    pub text: String,
}

pub fn disassemble(platform: Platform, program: &Path) -> Result<HashMap<u32, Unit>> {
    let options = match platform {
        Platform::Hvx => "--mcpu=hexagonv66 --mattr=+hvxv66,+hvx-length128b",
        Platform::Hexagon => "--mcpu=hexagonv66",
        Platform::M55 | Platform::M4 => "--triple=thumbv8.1m.main --mcpu=cortex-m55",
    };
    let listing = Tool::new("llvm-objdump-22 -dz").words(options).arg(program).text()?;
    let (mut units, mut open_packet) = (HashMap::new(), None::<Unit>);
    for mut unit in listing.lines().filter_map(|line| parse_line(line, platform)) {
        if let Some(packet) = open_packet.take().filter(|_| !unit.text.contains('{')) {
            unit = Unit { size: packet.size + unit.size, text: format!("{};{}", packet.text, unit.text), ..packet };
        }
        open_packet = (platform.is_hexagon() && !unit.text.contains('}')).then(|| unit.clone());
        units.insert(unit.address, unit);
    }
    Ok(units)
}

/// Reads `address: bytes <tab> text`, leaving out comments and the names of symbols.
fn parse_line(line: &str, platform: Platform) -> Option<Unit> {
    let (address, rest) = line.split_once(':')?;
    let (bytes, text) = rest.trim_start().split_once('\t')?;
    // Hexagon's text starts with its word once more.
    let words = text.split('@').next()?.split_whitespace().skip(platform.is_hexagon().into());
    let is_symbol = |word: &str| word.starts_with('<') && word.ends_with('>') && word != "<unknown>";
    Some(Unit {
        address: u32::from_str_radix(address.trim(), 16).ok()?,
        size: bytes.bytes().filter(u8::is_ascii_hexdigit).count() as u32 / 2,
        text: words.filter(|word| !is_symbol(word)).collect::<Vec<_>>().join(" "),
    })
}

pub struct Symbols(String);

impl Symbols {
    pub fn read(program: &Path) -> Result<Symbols> {
        Ok(Symbols(Tool::new("llvm-nm-22 -P --defined-only").arg(program).text()?))
    }

    pub fn range(&self, name: &str) -> Result<Range<u32>> {
        let parse = |line: &str| {
            let [found, _, start, size] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
            let (start, size) = (u32::from_str_radix(start, 16).ok()? & !1, u32::from_str_radix(size, 16).ok()?);
            (found == name).then_some(start..start + size)
        };
        self.0.lines().find_map(parse).with_context(|| format!("the program has no `{name}`"))
    }
}
