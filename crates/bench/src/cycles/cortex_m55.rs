//! Cortex-M55: two cycles an MVE instruction, overlapping across its three pipes, and limited 16-bit dual issue.

use super::{Timing, Unit};

/// The core registers, then `p0`, then `s0` to `s31`.
const REGISTERS: usize = 49;
const BRANCH_CYCLES: u64 = 2;

fn registers(text: &str) -> Vec<usize> {
    let mut numbers = Vec::new();
    for name in pattern!(r"\b([rsdq]\d+|lr|p0)\b").find_iter(text).map(|found| found.as_str()) {
        let number: usize = name[1..].parse().unwrap_or(14);
        let singles = |count: usize| 17 + count * number..17 + count * (number + 1);
        numbers.extend(match &name[..1] {
            "s" => singles(1),
            "d" => singles(2),
            "q" => singles(4),
            "p" => 16..17,
            _ => number..number + 1,
        });
    }
    numbers
}

#[derive(Clone, Copy)]
enum Pipe {
    Scalar,
    Memory,
    Integer,
    Multiply,
}

/// A pipe, the cycles for which it stays busy, and those until the result is ready.
type Use = (Pipe, u64, u64);

fn vector_use(name: &str, operands: &str) -> Use {
    if pattern!("^v(ld|st)").is_match(name) {
        if !pattern!(r"\[.*q\d").is_match(operands) {
            return (Pipe::Memory, 2, 1);
        }
        let lane_bits = pattern!(r"\d+$").find(name).and_then(|digits| digits.as_str().parse().ok()).unwrap_or(32);
        return (Pipe::Memory, 128 / lane_bits + 2, 128 / lane_bits + 2);
    }
    let (pipe, latency) = if pattern!("^(vq?movu?n|vq?r?shru?n|vabav)").is_match(name) {
        (Pipe::Integer, 3)
    } else if pattern!("^v(max|min)a?v").is_match(name) {
        (Pipe::Integer, 2 + u64::from(name.ends_with("16")) + 2 * u64::from(name.ends_with('8')))
    } else if pattern!("^(vq?r?d?(mul|ml[as])|vaddl?v|vfm|vcmla|vcmul|vcvt|vrint)").is_match(name) {
        (Pipe::Multiply, 2)
    } else if pattern!(r"\.f|^vcmp|^vpt").is_match(name) || pattern!(r"^(r\d+|lr), ").is_match(operands) {
        (Pipe::Multiply, 1)
    } else {
        (Pipe::Integer, 1 + u64::from(pattern!("^(v[qr]+shl|vrshr|vadc|vsbc)").is_match(name)))
    };
    (pipe, 2, latency)
}

/// Also gives the cycles that the instruction takes to issue.
fn scalar_use(name: &str, operands: &str) -> (Use, u64) {
    let unpipelined = |cycles| ((Pipe::Multiply, cycles, cycles), 1);
    if let Some((_, list)) = operands.split_once('{') {
        let beats = (registers(list).len() + usize::from(operands.contains("pc"))).div_ceil(2) as u64;
        ((Pipe::Memory, beats, beats + 1), beats)
    } else if pattern!("^(v?(ld|st)r|tb[bh])").is_match(name) {
        ((Pipe::Memory, 1, 2), 1)
    } else if pattern!("^v(div|sqrt)").is_match(name) {
        unpipelined(if name.contains("f64") { 30 } else { 16 })
    } else if pattern!("^v(add|sub).*f64$").is_match(name) {
        unpipelined(15)
    } else if pattern!("^vn?mul.*f64$").is_match(name) {
        unpipelined(21)
    } else if pattern!("^v(fn?m|n?ml).*f64$").is_match(name) {
        unpipelined(24)
    } else if pattern!("^(vmov|vcmp|vm[rs])").is_match(name) {
        ((Pipe::Multiply, 1, 1), 1)
    } else if name.starts_with('v') && !pattern!("^(vctp|vpst|vpnot)").is_match(name) {
        ((Pipe::Multiply, 1, if name.contains("ml") { 4 } else { 2 }), 1)
    } else if pattern!("^[su]div").is_match(name) {
        ((Pipe::Scalar, 7, 7), 7)
    } else {
        let slow = pattern!("^(mul|ml[as]|[su]m[lmua]|[su]sat|q|[su][qh]|[su](add|sub|bfx)|usad|[su]xta|(as|ls)[lr]l)");
        let is_slow = slow.is_match(name) || pattern!(", (lsl|lsr|asr|ror) ").is_match(operands);
        ((Pipe::Scalar, 1, 1 + u64::from(is_slow)), 1)
    }
}

fn results(name: &str, operands: &str) -> Vec<usize> {
    if pattern!("^(v?(st|push|cmp)|cmn|tst|teq|vpt|b|cb)").is_match(name) && !pattern!("^b(ic|f[ic])").is_match(name) {
        return Vec::new();
    }
    let gives_pair = pattern!("^(ldrd|[su]m(ul|la)l([^a-z]|$)|smlal|v(r?ml[as]l|addlv)|(as|ls)[lr]l)").is_match(name);
    let count = if operands.contains('{') { usize::MAX } else { 1 + usize::from(gives_pair) };
    let before_address = operands.split('[').next().unwrap_or_default();
    before_address.split(',').take(count).flat_map(registers).collect()
}

pub struct Instruction {
    operands: Vec<usize>,
    results: Vec<usize>,
    pipe_use: Use,
    issue_cycles: u64,
    is_narrow: bool,
    /// Whether it can issue with a 16-bit instruction before it.
    can_follow: bool,
    ends_loop: bool,
}

impl Timing for Instruction {
    fn of(Unit { text, size, .. }: &Unit) -> Instruction {
        let (name, operands) = text.split_once(' ').unwrap_or((text, ""));
        let is_vector = pattern!(r"\bq\d").is_match(operands);
        let (pipe_use, issue_cycles) =
            if is_vector { (vector_use(name, operands), 1) } else { scalar_use(name, operands) };
        let is_simple = pattern!(r"^((nop|it[te]*|b(\w\w)?|movs?|[su]xt[bh])( |$)|(add|sub)s? .*#)").is_match(text);
        Instruction {
            operands: registers(operands),
            results: results(name, operands),
            pipe_use,
            issue_cycles,
            is_narrow: *size == 2,
            can_follow: *size == 2 && is_simple,
            ends_loop: pattern!("^le(tp)? lr").is_match(text),
        }
    }

    fn cycles(path: &[(&Instruction, bool)]) -> Vec<u64> {
        let (mut now, mut ready, mut free) = (0, [0; REGISTERS], [0; 4]);
        let (mut can_pair, mut ended_loop, mut cycles) = (false, false, Vec::new());
        for &(inst, has_jumped) in path {
            let start = now;
            // A loop's end is free when it jumps, and costs a branch when it does not.
            if has_jumped != ended_loop {
                (now, can_pair) = (now + BRANCH_CYCLES, false);
            }
            let operands_ready = inst.operands.iter().map(|&register| ready[register]).max();
            if inst.ends_loop || can_pair && inst.can_follow && operands_ready.is_none_or(|cycle| cycle < now) {
                can_pair = false;
            } else {
                let (pipe, busy, latency) = inst.pipe_use;
                now = now.max(free[pipe as usize]).max(operands_ready.unwrap_or(0));
                free[pipe as usize] = now + busy;
                inst.results.iter().for_each(|&register| ready[register] = now + latency);
                (now, can_pair) = (now + inst.issue_cycles, inst.is_narrow);
            }
            ended_loop = inst.ends_loop;
            cycles.push(now - start);
        }
        cycles
    }
}
