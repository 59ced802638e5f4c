//! Hexagon: one cycle a packet, and one more for an early read of a slow result, a taken jump or a `vmemu`.

use super::{Timing, Unit};

/// A bit for each of `r0` to `r31`, then for each of `v0` to `v31`.
type Registers = u64;
const VECTORS: Registers = !0 << 32;

fn registers(text: &str) -> Registers {
    let mut set = 0;
    for found in pattern!(r"\b([rv])(\d+)(?::(\d+))?\b").captures_iter(text) {
        let first = if &found[1] == "v" { 32 } else { 0 };
        for number in found.iter().skip(2).flatten().filter_map(|digits| digits.as_str().parse::<u32>().ok()) {
            set |= 1 << (first + number);
        }
    }
    set
}

#[derive(Default)]
pub struct Packet {
    reads: Registers,
    /// Addresses, and the operands of multipliers, shifters and permutes.
    reads_early: Registers,
    /// Loaded in this packet, for use in it.
    forwarded: Registers,
    /// Results that stall an early read in the next packet.
    slow: Registers,
    /// Results that stall any read in the next packet.
    slower: Registers,
    extra_cycles: u64,
    ends_loop: bool,
}

const HVX_READS_EARLY: &str = concat!(
    r"mp[ya]|sad|vas[lr]|vlsr|vro[rt]|vl?align|vshuff\(|vdeal|vpack|vunpack|delta|vlut|v[sz]xt|vround|vabsdiff",
    r"|vcl0|vnormamt|vpopcount|vmemu|:\d+\.u?[hw] \+?= v(add|sub)\(v\d+\."
);

impl Packet {
    fn add(&mut self, inst: &str) {
        let (left, right) = inst.split_once("= ").unwrap_or((inst, ""));
        let has_result = !left.contains("mem") && !right.is_empty();
        let (writes, reads) = if has_result { (registers(left), registers(right)) } else { (0, registers(inst)) };
        let is_vector = pattern!(r"\bv\d").is_match(inst);
        let is_multiply = pattern!("mpy|vr(sad|add|max|min)").is_match(inst);
        let is_float = pattern!(r"\b[sd]f(add|sub|mpy|fixup|recipa|invsqrta)|convert_").is_match(inst);

        self.reads |= reads | if left.ends_with(['-', '+', '&', '|', '^']) { writes } else { 0 };
        pattern!(r"mem\w*\([^)]*\)")
            .find_iter(inst)
            .for_each(|address| self.reads_early |= registers(address.as_str()));
        if is_vector && pattern!(HVX_READS_EARLY).is_match(inst) {
            self.reads_early |= reads & VECTORS;
        } else if is_multiply || is_float {
            self.reads_early |= reads;
        }
        if is_float {
            self.slower |= writes;
        } else if is_vector || is_multiply || right.contains("mem") {
            self.slow |= writes;
        }
    }
}

impl Timing for Packet {
    fn of(Unit { text, .. }: &Unit) -> Packet {
        let forwarded = pattern!(r"\bv\d+\.(cur|tmp)").find_iter(text);
        let mut packet = Packet {
            forwarded: forwarded.fold(0, |set, found| set | registers(found.as_str())),
            extra_cycles: (text.matches("vmemu").count() + 16 * text.matches("vextract").count()) as u64,
            ends_loop: text.contains("endloop"),
            ..Packet::default()
        };
        text.split(';').for_each(|inst| packet.add(inst));
        packet
    }

    fn cycles(path: &[(&Packet, bool)]) -> Vec<u64> {
        let mut before = &Packet::default();
        let mut cycles = Vec::new();
        for &(packet, has_jumped) in path {
            let awaited = packet.reads_early & before.slow & !packet.forwarded | packet.reads & before.slower;
            cycles.push(1 + u64::from(awaited != 0 || has_jumped && !before.ends_loop) + packet.extra_cycles);
            before = packet;
        }
        cycles
    }
}
