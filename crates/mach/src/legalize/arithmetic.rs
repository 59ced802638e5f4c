//! Integer operations in terms of simpler ones of the same type, scalar or vector.

use looplift_ir::types::{I32, I64};
use looplift_ir::{Cursor, InstBuilder, InstData, IntCC, Opcode, OpcodeBuilder, Value};

use crate::helpers::Results;

/// `then` in the lanes where `x cc y` holds, and `otherwise` in the others.
fn choose<B: InstBuilder>(b: &mut B, cc: IntCC, [x, y]: [Value; 2], [then, otherwise]: [Value; 2]) -> Value {
    if b.func().value_type(x).is_vector() {
        let holds = b.mask_icmp(cc, x, y);
        b.vselect(holds, then, otherwise)
    } else {
        let holds = b.icmp(cc, x, y);
        b.select(holds, then, otherwise)
    }
}

/// A value whose sign bit says whether the signed `result` of `x + y` or `x - y` wrapped.
fn signed_wrap<B: InstBuilder>(b: &mut B, subtracts: bool, x: Value, y: Value, result: Value) -> Value {
    let (changed, at_risk) = (b.bxor(x, result), b.bxor(y, if subtracts { x } else { result }));
    b.band(changed, at_risk)
}

pub(super) fn expand<B: InstBuilder>(b: &mut B, data: &InstData) -> Option<Value> {
    use Opcode::*;
    let (ty, opcode) = (data.ty, data.opcode);
    let (&x, &y) = (data.args.first().filter(|_| ty.is_int())?, data.args.last()?);
    let top = i64::from(ty.lane_bits()) - 1;
    Some(match opcode {
        Ineg => {
            let zero = b.constant(ty, 0);
            b.isub(zero, x)
        }
        Bnot => b.op_imm(Bxor, x, -1),
        Iabs => {
            let negated = b.ineg(x);
            b.smax(x, negated)
        }
        Smin => choose(b, IntCC::SignedLessThan, [x, y], [x, y]),
        Smax => choose(b, IntCC::SignedGreaterThan, [x, y], [x, y]),
        Umin => choose(b, IntCC::UnsignedLessThan, [x, y], [x, y]),
        Umax => choose(b, IntCC::UnsignedGreaterThan, [x, y], [x, y]),
        Sabd | Uabd => {
            let (max, min) = if opcode == Sabd { (Smax, Smin) } else { (Umax, Umin) };
            let (larger, smaller) = (b.op(max, &[x, y]), b.op(min, &[x, y]));
            b.isub(larger, smaller)
        }
        UaddSat => {
            let room = b.bnot(x);
            let addend = b.umin(y, room);
            b.iadd(x, addend)
        }
        UsubSat => {
            let subtrahend = b.umin(x, y);
            b.isub(x, subtrahend)
        }
        SaddSat | SsubSat => {
            let result = b.op(if opcode == SaddSat { Iadd } else { Isub }, &[x, y]);
            let (wrap, zero) = (signed_wrap(b, opcode == SsubSat, x, y, result), b.constant(ty, 0));
            let sign = b.op_imm(Sshr, x, top);
            let limit = b.op_imm(Bxor, sign, i64::MAX >> (63 - top));
            choose(b, IntCC::SignedLessThan, [wrap, zero], [limit, result])
        }
        AvgRound | SavgRound | UavgFloor | SavgFloor => {
            let differing = b.bxor(x, y);
            let half = b.op_imm(if matches!(opcode, SavgRound | SavgFloor) { Sshr } else { Ushr }, differing, 1);
            let (bits, join) = if matches!(opcode, AvgRound | SavgRound) { (Bor, Isub) } else { (Band, Iadd) };
            let base = b.op(bits, &[x, y]);
            b.op(join, &[base, half])
        }
        UshrRound | SshrRound => {
            // Doubling first puts the last bit that is shifted out in bit 0, or a zero if there is none.
            let doubled = b.iadd(x, x);
            let (shifted, last) = (b.op(if opcode == SshrRound { Sshr } else { Ushr }, &[x, y]), b.ushr(doubled, y));
            let carry = b.op_imm(Band, last, 1);
            b.iadd(shifted, carry)
        }
        Rotl | Rotr => {
            let (forth, back) = if opcode == Rotl { (Ishl, Ushr) } else { (Ushr, Ishl) };
            let rest = match b.func().int_constant(y) {
                Some(amount) => b.iconst(I32, amount.wrapping_neg() & top),
                None => b.ineg(y),
            };
            let (kept, wrapped) = (b.op(forth, &[x, y]), b.op(back, &[x, rest]));
            b.bor(kept, wrapped)
        }
        Bitselect => {
            let differing = b.bxor(data.args[1], y);
            let flips = b.band(differing, x);
            b.bxor(y, flips)
        }
        Bmask => {
            let is_set = b.icmp_imm(IntCC::NotEqual, x, 0);
            let one = b.resize(ty, is_set, false);
            b.ineg(one)
        }
        Smulhi | Umulhi => multiply_high(b, opcode == Smulhi, x, y),
        SqmulSat | SqmulRoundSat => fixed_point_product(b, opcode == SqmulRoundSat, x, y),
        Cls | Ctz | Clz | Popcnt | Bitrev | Bswap => count_or_reverse(b, opcode, x),
        _ => return None,
    })
}

fn multiply_high<B: InstBuilder>(b: &mut B, signed: bool, x: Value, y: Value) -> Value {
    use Opcode::*;
    let ty = b.func().value_type(x);
    if ty == I32 {
        let (x, y) = (b.resize(I64, x, signed), b.resize(I64, y, signed));
        let product = b.imul(x, y);
        return b.isplit(product).1;
    }
    let half = i64::from(ty.lane_bits() / 2);
    let upper = if signed { Sshr } else { Ushr };
    let halves = |b: &mut B, value: Value| (b.op_imm(Band, value, (1 << half) - 1), b.op_imm(upper, value, half));
    let multiply_add = |b: &mut B, x: Value, y: Value, addend: Value| {
        let product = b.imul(x, y);
        b.iadd(product, addend)
    };
    let ((x_low, x_high), (y_low, y_high)) = (halves(b, x), halves(b, y));
    let lowest = b.imul(x_low, y_low);
    let carry = b.op_imm(Ushr, lowest, half);
    let first = multiply_add(b, x_high, y_low, carry);
    let (first_low, first_high) = halves(b, first);
    let second = multiply_add(b, x_low, y_high, first_low);
    let (second_high, highest) = (b.op_imm(upper, second, half), multiply_add(b, x_high, y_high, first_high));
    b.iadd(highest, second_high)
}

/// Twice the upper half, plus what the top bits of the lower half add. Only the square of the
/// least number saturates, and that does so in the doubling.
fn fixed_point_product<B: InstBuilder>(b: &mut B, rounds: bool, x: Value, y: Value) -> Value {
    let top = i64::from(b.func().value_type(x).lane_bits()) - 1;
    let (high, low) = (b.smulhi(x, y), b.imul(x, y));
    let extra = b.op_imm(if rounds { Opcode::UshrRound } else { Opcode::Ushr }, low, top);
    let doubled = b.sadd_sat(high, high);
    b.iadd(doubled, extra)
}

fn count_or_reverse<B: InstBuilder>(b: &mut B, opcode: Opcode, x: Value) -> Value {
    use Opcode::*;
    let ty = b.func().value_type(x);
    let bits = i64::from(ty.lane_bits());
    let steps = (0..bits.ilog2()).map(|log2| 1_i64 << log2);
    // The low half of every group of `2 * width` bits.
    let low_groups = |width: i64| (u64::MAX / ((1 << width) + 1)) as i64;
    let groups = |b: &mut B, x: Value, width: i64| {
        let shifted = b.op_imm(Ushr, x, width);
        (b.op_imm(Band, x, low_groups(width)), b.op_imm(Band, shifted, low_groups(width)))
    };
    match opcode {
        Cls => {
            let sign = b.op_imm(Sshr, x, bits - 1);
            let magnitude = b.bxor(x, sign);
            let zeros = b.clz(magnitude);
            b.iadd_imm(zeros, -1)
        }
        Ctz => {
            let (borrowed, inverted) = (b.iadd_imm(x, -1), b.bnot(x));
            let trailing = b.band(borrowed, inverted);
            let (others, all) = (b.clz(trailing), b.constant(ty, bits));
            b.isub(all, others)
        }
        Clz => {
            let smeared = steps.fold(x, |x, width| {
                let shifted = b.op_imm(Ushr, x, width);
                b.bor(x, shifted)
            });
            let leading = b.bnot(smeared);
            b.popcnt(leading)
        }
        Popcnt => steps.fold(x, |x, width| {
            let (low, high) = groups(b, x, width);
            b.iadd(low, high)
        }),
        _ => steps.filter(|&width| opcode == Bitrev || width >= 8).fold(x, |x, width| {
            let (low, high) = groups(b, x, width);
            let raised = b.op_imm(Ishl, low, width);
            b.bor(raised, high)
        }),
    }
}

pub(super) fn expand_overflow(b: &mut Cursor, data: &InstData) -> Option<Results> {
    use Opcode::*;
    let plain = match data.opcode {
        UaddOverflow | SaddOverflow => Iadd,
        UsubOverflow | SsubOverflow => Isub,
        UmulOverflow | SmulOverflow => Imul,
        _ => return None,
    };
    let (x, y) = (data.args[0], data.args[1]);
    let result = b.op(plain, &[x, y]);
    let wrapped = match data.opcode {
        UaddOverflow => b.icmp(IntCC::UnsignedLessThan, result, x),
        UsubOverflow => b.icmp(IntCC::UnsignedLessThan, x, y),
        UmulOverflow => {
            let high = b.umulhi(x, y);
            b.icmp_imm(IntCC::NotEqual, high, 0)
        }
        SmulOverflow => {
            let (high, sign) = (b.smulhi(x, y), b.op_imm(Sshr, result, i64::from(data.ty.bits()) - 1));
            b.icmp(IntCC::NotEqual, high, sign)
        }
        _ => {
            let wrap = signed_wrap(b, plain == Isub, x, y, result);
            b.icmp_imm(IntCC::SignedLessThan, wrap, 0)
        }
    };
    Some(Results::from_slice(&[result, wrapped]))
}
