//! Does narrow integer operations in a word, and 64-bit ones in two.

use looplift_ir::types::{I32, I64};
use looplift_ir::{Cursor, Facts, InstBuilder, InstData, IntCC, Opcode, OpcodeBuilder, Payload, Type, Value};

fn is_narrow(ty: Type) -> bool {
    ty.is_int() && !ty.is_vector() && ty.bits() < 32
}

/// An integer as an `i32`, without undoing a reduction that lost nothing.
pub(super) fn to_word(b: &mut Cursor, x: Value, signed: bool) -> Value {
    let ty = b.func.value_type(x);
    if let Some(constant) = b.func.int_constant(x) {
        return b.iconst(I32, if signed { constant } else { ty.zero_extend(constant) as i64 });
    }
    if let Some([word]) = b.func.operands_of(x, Opcode::Ireduce)
        && let Some(load) = b.func.def(word).filter(|def| def.ty == I32 && def.opcode.is_signed_load() == signed)
        && load.opcode.memory_lane_bits() == Some(ty.bits())
    {
        return word;
    }
    b.resize(I32, x, signed)
}

/// Rewrites an operation on or to `i8` or `i16`.
pub(super) fn promote(b: &mut Cursor, data: &InstData) -> Option<Value> {
    use Opcode::*;
    let input = b.func.value_type(*data.args.get(data.opcode.typing().main_operand())?);
    if is_narrow(data.ty) && matches!(data.opcode, FcvtToSint | FcvtToUint) {
        let word = b.value(InstData { opcode: FcvtToSint, ty: I32, ..data.clone() });
        return Some(b.ireduce(data.ty, word));
    }
    if !is_narrow(input) {
        return None;
    }
    let (bits, x) = (i64::from(input.bits()), data.args[0]);
    let signed = match (data.opcode, data.payload) {
        (Icmp, Payload::IntCC(cc)) => cc.is_signed(),
        (Sdiv | Srem | Smin | Smax | Iabs | Sabd | Sshr | SshrRound | SavgRound | SavgFloor | Smulhi | Cls, _) => true,
        (SaddSat | SsubSat | SqmulSat | SqmulRoundSat | FcvtFromSint | Sextend, _) => true,
        (Iadd | Isub | Ineg | Imul | Band | Bor | Bxor | Bnot | Udiv | Urem | Umin | Umax | Uabd | Umulhi, _) => false,
        (Ishl | Ushr | UshrRound | AvgRound | UavgFloor | UaddSat | UsubSat | FcvtFromUint | Uextend, _) => false,
        (Clz | Ctz | Popcnt | Bitrev | Bswap, _) => false,
        _ => return None,
    };
    if matches!(data.opcode, Sextend | Uextend) && data.ty == I32 {
        return None;
    }
    let x = to_word(b, x, signed);
    let y = data.args.get(1).map_or(x, |&y| to_word(b, y, signed));
    let in_word = |b: &mut Cursor, args: &[Value]| {
        let ty = if data.opcode == Icmp || !is_narrow(data.ty) { data.ty } else { I32 };
        b.value(InstData { ty, facts: data.facts & Facts::INRANGE, args: args.into(), ..*data })
    };
    let (least, most) = if signed { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) };
    let clamped = |b: &mut Cursor, exact: Value| {
        let below_most = b.op_imm(Smin, exact, most);
        b.op_imm(Smax, below_most, least)
    };
    let word = match data.opcode {
        Sextend | Uextend => return Some(b.resize(data.ty, x, signed)),
        Icmp | FcvtFromSint | FcvtFromUint => return Some(in_word(b, &[x, y][..data.args.len()])),
        Ishl | Ushr | Sshr | UshrRound | SshrRound => {
            let amount = match b.func.int_constant(y) {
                Some(amount) => b.iconst(I32, amount & (bits - 1)),
                None => b.op_imm(Band, y, bits - 1),
            };
            b.value(InstData::new(data.opcode, I32, &[x, amount]).stating(Facts::INRANGE))
        }
        SaddSat | UaddSat | SsubSat | UsubSat => {
            let exact = b.op(if matches!(data.opcode, SaddSat | UaddSat) { Iadd } else { Isub }, &[x, y]);
            clamped(b, exact)
        }
        Smulhi | Umulhi => {
            let product = b.imul(x, y);
            b.op_imm(Ushr, product, bits)
        }
        SqmulSat | SqmulRoundSat => {
            let product = b.imul(x, y);
            let exact = b.op_imm(if data.opcode == SqmulSat { Sshr } else { SshrRound }, product, bits - 1);
            b.op_imm(Smin, exact, most)
        }
        Clz | Cls => {
            let count = in_word(b, &[x]);
            b.iadd_imm(count, bits - 32)
        }
        Ctz => {
            let stopped = b.op_imm(Bor, x, 1 << bits);
            b.ctz(stopped)
        }
        Bitrev | Bswap => {
            let reversed = in_word(b, &[x]);
            b.op_imm(Ushr, reversed, 32 - bits)
        }
        _ => in_word(b, &[x, y][..data.args.len()]),
    };
    Some(b.ireduce(data.ty, word))
}

/// Rewrites an `i64` operation that is simplest on its halves. Back ends add, shift and compare whole.
pub(super) fn halve(b: &mut Cursor, data: &InstData) -> Option<Value> {
    use Opcode::*;
    let opcode = data.opcode;
    if data.ty != I64 || !matches!(opcode, Band | Bor | Bxor | Bnot | Imul | Clz | Ctz | Popcnt | Bitrev | Bswap) {
        return None;
    }
    let (low, high) = b.isplit(data.args[0]);
    let (low, high) = match opcode {
        Band | Bor | Bxor => {
            let (other_low, other_high) = b.isplit(data.args[1]);
            (b.op(opcode, &[low, other_low]), b.op(opcode, &[high, other_high]))
        }
        Imul => {
            let (other_low, other_high) = b.isplit(data.args[1]);
            let (carry, first, second) = (b.umulhi(low, other_low), b.imul(low, other_high), b.imul(high, other_low));
            let cross = b.iadd(first, second);
            (b.imul(low, other_low), b.iadd(cross, carry))
        }
        Bnot => (b.bnot(low), b.bnot(high)),
        Bitrev | Bswap => (b.op(opcode, &[high]), b.op(opcode, &[low])),
        _ => {
            let (first, second) = if opcode == Clz { (high, low) } else { (low, high) };
            let (in_first, in_second) = (b.op(opcode, &[first]), b.op(opcode, &[second]));
            let mut count = b.iadd(in_first, in_second);
            if opcode != Popcnt {
                let runs_on = b.icmp_imm(IntCC::Equal, first, 0);
                count = b.select(runs_on, count, in_first);
            }
            return Some(b.uextend(I64, count));
        }
    };
    Some(b.iconcat(low, high))
}
