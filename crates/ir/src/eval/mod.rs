//! The results of scalar operations, and of each lane of those that work lane by lane.
//!
//! The interpreter and constant folding both use these, so they cannot disagree. Operands are bit
//! patterns, of which the bits above the type's width are ignored; results are zero-extended. `ty`
//! is always the type of the main operand. No result depends on the host, not even a NaN's bits.

mod float;

pub(crate) use float::choose_nan;
pub use float::is_nan;

use crate::{AtomicRmwOp, Facts, InstData, IntCC, Opcode, Payload, TrapCode, Type, Typing};

/// The first result of an instruction, or `None` if it traps or its operands do not decide it.
///
/// Facts are ignored. Given vector types, it computes one lane, and a true comparison gives 1.
pub fn scalar(data: &InstData, ty: Type, args: &[u64]) -> Option<u64> {
    use Opcode::*;
    let bits = match (data.opcode, args) {
        (Iconst | F32const | F64const, []) => data.int()? as u64,
        (Band, &[x, y]) => x & y,
        (Bor, &[x, y]) => x | y,
        (Bxor, &[x, y]) => x ^ y,
        (Bnot, &[x]) => !x,
        (Bitselect, &[x, y, z]) => x & y | !x & z,
        // Its type is not given, so the condition alone must come zero- or sign-extended.
        (Select, &[x, y, z]) => [y, z][usize::from(x == 0)],
        (Bitcast, &[x]) if !ty.is_vector() && !data.ty.is_vector() => x,
        _ if trap(data, ty, args).is_some() => return None,
        _ if ty.is_float() || data.ty.is_float() => float::evaluate(data, ty, args)?,
        (_, &[x]) => unary(data.opcode, ty, x)?,
        (_, &[x, y]) => binary(data, ty, x, y)?,
        _ => return None,
    };
    Some(data.ty.zero_extend(bits as i64))
}

/// The second result of `isplit`, or of an operation that reports overflow.
pub fn second(opcode: Opcode, ty: Type, args: &[u64]) -> Option<u64> {
    use Opcode::*;
    let overflowed = match (opcode, args) {
        (Isplit, &[x]) => return Some((unsigned(ty, x) >> (ty.bits() / 2)) as u64),
        (UaddOverflow, &[x, y]) => wraps(Iadd, ty, false, x, y),
        (SaddOverflow, &[x, y]) => wraps(Iadd, ty, true, x, y),
        (UsubOverflow, &[x, y]) => wraps(Isub, ty, false, x, y),
        (SsubOverflow, &[x, y]) => wraps(Isub, ty, true, x, y),
        (UmulOverflow, &[x, y]) => wraps(Imul, ty, false, x, y),
        (SmulOverflow, &[x, y]) => wraps(Imul, ty, true, x, y),
        _ => return None,
    };
    Some(overflowed.into())
}

/// The trap that an arithmetic instruction or a conditional trap raises, if no fact is stated.
pub fn trap(data: &InstData, ty: Type, args: &[u64]) -> Option<TrapCode> {
    use Opcode::*;
    let stated = |traps: bool| if let (true, Payload::Trap(code)) = (traps, data.payload) { Some(code) } else { None };
    match (data.opcode, args) {
        (Udiv | Sdiv | Urem | Srem, &[_, y]) if unsigned(ty, y) == 0 => Some(TrapCode::INTEGER_DIVISION_BY_ZERO),
        (Sdiv, &[x, y]) if signed(ty, y) == -1 && signed(ty, x) == range(ty, true).0 => {
            Some(TrapCode::INTEGER_OVERFLOW)
        }
        (FcvtToSint | FcvtToUint, &[x]) => float::conversion_trap(ty, x, range(data.ty, data.opcode == FcvtToSint)),
        (UaddOverflowTrap, &[x, y]) => stated(wraps(Iadd, ty, false, x, y)),
        (Trapz | Trapnz, &[x]) => stated((unsigned(ty, x) == 0) == (data.opcode == Trapz)),
        _ => None,
    }
}

/// The arithmetic facts of an instruction that these operands break. A shift amount must come zero-extended.
pub(crate) fn broken_facts(data: &InstData, ty: Type, args: &[u64]) -> Facts {
    use Opcode::*;
    let mut broken = Facts::empty();
    if data.facts.is_empty() {
        return broken;
    }
    let (x, y) = (args.first().copied().unwrap_or(0), args.get(1).copied().unwrap_or(0));
    let amount = y % u64::from(ty.lane_bits());
    for (fact, is_signed) in [(Facts::NSW, true), (Facts::NUW, false)] {
        let number = extend(ty, x, is_signed);
        let wrapped = match data.opcode {
            Iadd | Isub | Imul => wraps(data.opcode, ty, is_signed, x, y),
            Ineg => !fits(ty, is_signed, -number),
            Iabs => !fits(ty, is_signed, number.abs()),
            Ishl => !fits(ty, is_signed, number << amount),
            Ireduce => !fits(data.ty, is_signed, number),
            _ => false,
        };
        broken.set(fact, wrapped);
    }
    let out_of_range = data.opcode.typing() == Typing::Shift && amount != y;
    broken.set(Facts::INRANGE, out_of_range || trap(data, ty, args).is_some());
    let inexact = match data.opcode {
        Udiv => unsigned(ty, x).checked_rem(unsigned(ty, y)).is_some_and(|rest| rest != 0),
        Sdiv => signed(ty, x).checked_rem(signed(ty, y)).is_some_and(|rest| rest != 0),
        Ushr | Sshr => x & !(u64::MAX << amount) != 0,
        _ => false,
    };
    broken.set(Facts::EXACT, inexact);
    broken.set(Facts::INBOUNDS, data.opcode == Iadd && !fits(ty, false, unsigned(ty, x) + signed(ty, y)));
    if data.facts.intersects(Facts::NNAN | Facts::NINF) {
        // The operand that a selection leaves out does not count.
        let operands = if data.opcode == Select { &[] } else { args };
        let result = scalar(data, ty, args).map(|bits| (data.ty, bits));
        for (ty, bits) in operands.iter().map(|&bits| (ty, bits)).chain(result).filter(|(ty, _)| ty.is_float()) {
            broken |= float::excluding_fact(ty, bits);
        }
    }
    broken & data.facts
}

/// Whether an integer comparison holds.
pub fn compare(cc: IntCC, ty: Type, x: u64, y: u64) -> bool {
    use IntCC::*;
    let order = extend(ty, x, cc.is_signed()).cmp(&extend(ty, y, cc.is_signed()));
    match cc {
        Equal => order.is_eq(),
        NotEqual => order.is_ne(),
        SignedLessThan | UnsignedLessThan => order.is_lt(),
        SignedLessThanOrEqual | UnsignedLessThanOrEqual => order.is_le(),
        SignedGreaterThan | UnsignedGreaterThan => order.is_gt(),
        SignedGreaterThanOrEqual | UnsignedGreaterThanOrEqual => order.is_ge(),
    }
}

/// What `atomic_rmw` leaves in memory that held `old`.
pub(crate) fn atomic(op: AtomicRmwOp, ty: Type, old: u64, x: u64) -> u64 {
    let pick = |cc| if compare(cc, ty, old, x) { old } else { x };
    match op {
        AtomicRmwOp::Add => old.wrapping_add(x),
        AtomicRmwOp::Sub => old.wrapping_sub(x),
        AtomicRmwOp::And => old & x,
        AtomicRmwOp::Nand => !(old & x),
        AtomicRmwOp::Or => old | x,
        AtomicRmwOp::Xor => old ^ x,
        AtomicRmwOp::Xchg => x,
        AtomicRmwOp::Umin => pick(IntCC::UnsignedLessThan),
        AtomicRmwOp::Umax => pick(IntCC::UnsignedGreaterThan),
        AtomicRmwOp::Smin => pick(IntCC::SignedLessThan),
        AtomicRmwOp::Smax => pick(IntCC::SignedGreaterThan),
    }
}

fn signed(ty: Type, bits: u64) -> i128 {
    ty.sign_extend(bits as i64).into()
}

fn unsigned(ty: Type, bits: u64) -> i128 {
    ty.zero_extend(bits as i64).into()
}

/// The number that a lane's bits stand for.
pub(crate) fn extend(ty: Type, bits: u64, is_signed: bool) -> i128 {
    if is_signed { signed(ty, bits) } else { unsigned(ty, bits) }
}

/// The least and the greatest number of a lane.
fn range(ty: Type, is_signed: bool) -> (i128, i128) {
    let least = if is_signed { -1 << (ty.lane_bits() - 1) } else { 0 };
    (least, least + (1 << ty.lane_bits()) - 1)
}

/// The number of a lane that is nearest to `number`.
pub(crate) fn saturate(ty: Type, is_signed: bool, number: i128) -> i128 {
    let (least, greatest) = range(ty, is_signed);
    number.clamp(least, greatest)
}

fn fits(ty: Type, is_signed: bool, number: i128) -> bool {
    saturate(ty, is_signed, number) == number
}

fn wraps(opcode: Opcode, ty: Type, is_signed: bool, x: u64, y: u64) -> bool {
    let (x, y) = (extend(ty, x, is_signed), extend(ty, y, is_signed));
    let exact = match opcode {
        Opcode::Iadd => x + y,
        Opcode::Isub => x - y,
        _ => x.saturating_mul(y),
    };
    !fits(ty, is_signed, exact)
}

fn unary(opcode: Opcode, ty: Type, x: u64) -> Option<u64> {
    use Opcode::*;
    let (s, u) = (ty.sign_extend(x as i64), ty.zero_extend(x as i64));
    let unused = 64 - ty.lane_bits();
    Some(match opcode {
        Ineg => u.wrapping_neg(),
        Iabs => s.unsigned_abs(),
        Clz => (u.leading_zeros() - unused).into(),
        Cls => ((s ^ s >> 63).leading_zeros() - unused - 1).into(),
        Ctz => u.trailing_zeros().min(ty.lane_bits()).into(),
        Popcnt => u.count_ones().into(),
        Bitrev => u.reverse_bits() >> unused,
        Bswap => u.swap_bytes() >> unused,
        Bmask => u64::from(u != 0).wrapping_neg(),
        Uextend | Ireduce | Isplit => u,
        Sextend => s as u64,
        _ => return None,
    })
}

fn binary(data: &InstData, ty: Type, x: u64, y: u64) -> Option<u64> {
    use Opcode::*;
    let (sx, sy) = (ty.sign_extend(x as i64), ty.sign_extend(y as i64));
    let (ux, uy) = (ty.zero_extend(sx), ty.zero_extend(sy));
    let bits = ty.lane_bits();
    let amount = y as u32 & (bits - 1);
    // The highest of the bits that a shift to the right drops.
    let round = ux << (63 - amount) << 1 >> 63;
    Some(match data.opcode {
        Iadd | UaddOverflow | SaddOverflow | UaddOverflowTrap => ux.wrapping_add(uy),
        Isub | UsubOverflow | SsubOverflow => ux.wrapping_sub(uy),
        Imul | UmulOverflow | SmulOverflow => ux.wrapping_mul(uy),
        Udiv => ux / uy,
        Sdiv => sx.wrapping_div(sy) as u64,
        Urem => ux % uy,
        Srem => sx.wrapping_rem(sy) as u64,
        Smin => sx.min(sy) as u64,
        Smax => sx.max(sy) as u64,
        Umin => ux.min(uy),
        Umax => ux.max(uy),
        AvgRound => (ux | uy) - ((ux ^ uy) >> 1),
        SavgRound => ((sx | sy) - ((sx ^ sy) >> 1)) as u64,
        UavgFloor => ux.midpoint(uy),
        SavgFloor => ((sx & sy) + ((sx ^ sy) >> 1)) as u64,
        Uabd => ux.abs_diff(uy),
        Sabd => sx.abs_diff(sy),
        Ishl => ux << amount,
        Ushr => ux >> amount,
        Sshr => (sx >> amount) as u64,
        UshrRound => (ux >> amount) + round,
        SshrRound => ((sx >> amount) + round as i64) as u64,
        Rotl => ux << amount | ux.unbounded_shr(bits - amount),
        Rotr => ux >> amount | ux.unbounded_shl(bits - amount),
        Iconcat => ux | uy.unbounded_shl(bits),
        Icmp | MaskIcmp => match data.payload {
            Payload::IntCC(cc) => compare(cc, ty, x, y).into(),
            _ => return None,
        },
        opcode => wide_binary(opcode, ty, x, y)? as u64,
    })
}

/// The operations that go through a number of more than 64 bits, which a 32-bit host finds costly.
fn wide_binary(opcode: Opcode, ty: Type, x: u64, y: u64) -> Option<i128> {
    use Opcode::*;
    let is_signed = !matches!(opcode, Umulhi | UaddSat | UsubSat);
    let (x, y, bits) = (extend(ty, x, is_signed), extend(ty, y, is_signed), ty.lane_bits());
    let (addend, shift) = match opcode {
        SaddSat | UaddSat => return Some(saturate(ty, is_signed, x + y)),
        SsubSat | UsubSat => return Some(saturate(ty, is_signed, x - y)),
        Umulhi | Smulhi => (0, bits),
        SqmulSat => (0, bits - 1),
        SqmulRoundSat => (1_i64 << (bits - 2), bits - 1),
        _ => return None,
    };
    let high = x.wrapping_mul(y).wrapping_add(addend.into()) >> shift;
    Some(if is_signed { saturate(ty, true, high) } else { high })
}
