//! In-order cycle models, which price the disassembly of the path that QEMU ran.
//!
//! Latencies follow LLVM's scheduling tables, so LLVM's code is scheduled for the model that judges it. The models
//! share nothing with looplift's own tables. Memory has no wait states.

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is valid"));
        &*PATTERN
    }};
}

mod cortex_m55;
mod disassembly;
mod hexagon;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

pub use self::disassembly::Symbols;
use self::disassembly::{Unit, disassemble};
use crate::platform::Platform;

/// The models' source, so that figures which were kept are dropped when it changes.
pub const SOURCE: [&str; 3] = [include_str!("mod.rs"), include_str!("cortex_m55.rs"), include_str!("hexagon.rs")];

/// What a model needs to know of a Thumb instruction or a Hexagon packet.
trait Timing: Sized {
    fn of(unit: &Unit) -> Self;

    /// The cycles of each unit of a path, given whether a jump led to it.
    fn cycles(path: &[(&Self, bool)]) -> Vec<u64>;
}

/// The cycles of each of the driver's timed calls, from what the trace plugin printed.
pub fn price(platform: Platform, program: &Path, symbols: &Symbols, trace: &str) -> Result<[u64; 3]> {
    let units = disassemble(platform, program)?;
    if platform.is_hexagon() {
        price_with::<hexagon::Packet>(&units, symbols, trace)
    } else {
        price_with::<cortex_m55::Instruction>(&units, symbols, trace)
    }
}

fn price_with<T: Timing>(units: &HashMap<u32, Unit>, symbols: &Symbols, trace: &str) -> Result<[u64; 3]> {
    let driver = [symbols.range("run")?, symbols.range("mark")?, symbols.range("toggle_trace")?];
    let (mut timings, mut totals) = (HashMap::new(), [0; 3]);
    for line in trace.lines().filter_map(|line| line.strip_prefix("path ")) {
        let numbers = line.split(' ').map(str::parse).collect::<Result<Vec<u32>, _>>()?;
        let [call, count, ref blocks @ ..] = numbers[..] else { bail!("the trace has the line `{line}`") };
        let [.., start, length] = *blocks else { bail!("the trace has the line `{line}`") };
        if driver.iter().any(|function| function.contains(&start)) {
            continue;
        }
        let mut path: Vec<&Unit> = Vec::new();
        for &[mut address, length] in blocks.as_chunks().0 {
            for _ in 0..length {
                let unit =
                    units.get(&address).with_context(|| format!("the code at {address:#x} does not disassemble"))?;
                if let Entry::Vacant(entry) = timings.entry(address) {
                    // QEMU runs some code that hardware does not, and the driver has no VTCM.
                    ensure!(
                        !pattern!("<unknown>|vgather|vscatter").is_match(&unit.text),
                        "illegal code: {}",
                        unit.text
                    );
                    entry.insert(T::of(unit));
                }
                address += unit.size;
                path.push(unit);
            }
        }
        let has_jumped =
            |index: usize| index > 0 && path[index - 1].address + path[index - 1].size != path[index].address;
        let steps: Vec<_> = (0..path.len()).map(|index| (&timings[&path[index].address], has_jumped(index))).collect();
        totals[call as usize] += u64::from(count) * T::cycles(&steps).iter().rev().take(length as usize).sum::<u64>();
    }
    Ok(totals)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cycles of straight-line code. In Thumb code, an instruction that ends in `;` is narrow.
    fn cycles<T: Timing>(code: &[&str]) -> Vec<u64> {
        let unit = |text: &str| Unit { address: 0, size: if text.ends_with(';') { 2 } else { 4 }, text: text.into() };
        let timings: Vec<T> = code.iter().map(|text| T::of(&unit(text))).collect();
        T::cycles(&timings.iter().map(|timing| (timing, false)).collect::<Vec<_>>())
    }

    #[test]
    fn hexagon_stalls_only_for_an_early_read() {
        let after_load = |packet| cycles::<hexagon::Packet>(&["{ r1:0 = memd(r2+#0x0) }", packet])[1];
        let packets =
            ["{ r3 = add(r0,r1) }", "{ r3 = mpyi(r4,r1) }", "{ r3 = memw(r0+#0x0) }", "{ memw(r4+#0x0) = r0 }"];
        assert_eq!(packets.map(after_load), [1, 2, 2, 1]);
    }

    #[test]
    fn cortex_m55_overlaps_its_pipes_and_pairs_narrow_instructions() {
        let cycles = cycles::<cortex_m55::Instruction>;
        assert_eq!(cycles(&["vldrb.u8 q0, [r0]", "vldrb.u8 q1, [r1]", "vadd.i8 q2, q0, q1"]), [1, 2, 1]);
        assert_eq!(cycles(&["ldr r0, [r1];", "adds r2, #0x1;", "ldr r3, [r1];", "adds r3, #0x1;"]), [1, 0, 1, 2]);
    }
}
