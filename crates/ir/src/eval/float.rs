//! IEEE 754 arithmetic on bit patterns.
//!
//! An `f32` operation is done in `f64` and rounded again, which gives the same result for all but
//! `fma` and conversions from integers, since `f64` has more than twice the precision.

use core::cmp::Ordering;

use super::{extend, saturate};
use crate::{Facts, FloatCC, InstData, Opcode, Payload, TrapCode, Type};

fn widen(ty: Type, bits: u64) -> f64 {
    if ty.lane_bits() == 32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

fn round(ty: Type, x: f64) -> u64 {
    if ty.lane_bits() == 32 { (x as f32).to_bits().into() } else { x.to_bits() }
}

/// Whether `bits` are a NaN in a lane of `ty`.
pub fn is_nan(ty: Type, bits: u64) -> bool {
    ty.is_float() && widen(ty, bits).is_nan()
}

/// The fact that promises that this number does not occur.
pub(super) fn excluding_fact(ty: Type, bits: u64) -> Facts {
    match widen(ty, bits) {
        x if x.is_nan() => Facts::NNAN,
        x if x.is_infinite() => Facts::NINF,
        _ => Facts::empty(),
    }
}

pub(super) fn conversion_trap(ty: Type, bits: u64, (least, greatest): (i128, i128)) -> Option<TrapCode> {
    match widen(ty, bits) {
        x if x.is_nan() => Some(TrapCode::BAD_CONVERSION_TO_INTEGER),
        x if !(least..=greatest).contains(&(x as i128)) => Some(TrapCode::INTEGER_OVERFLOW),
        _ => None,
    }
}

pub(super) fn evaluate(data: &InstData, ty: Type, args: &[u64]) -> Option<u64> {
    use Opcode::*;
    let operand = |index: usize| args.get(index).map(|&bits| widen(ty, bits));
    let (first, x) = (*args.first()?, operand(0)?);
    let sign = 1 << (ty.lane_bits() - 1);
    let is_single = data.ty.lane_bits() == 32;
    let result = match data.opcode {
        Fneg => return Some(first ^ sign),
        Fabs => return Some(first & !sign),
        Fcopysign => return Some(first & !sign | args.get(1)? & sign),
        Fcmp | MaskFcmp => {
            let Payload::FloatCC(cc) = data.payload else { return None };
            return Some(holds(cc, x.partial_cmp(&operand(1)?)).into());
        }
        FcvtToSint | FcvtToSintSat => return Some(saturate(data.ty, true, x as i128) as u64),
        FcvtToUint | FcvtToUintSat => return Some(saturate(data.ty, false, x as i128) as u64),
        FcvtFromSint | FcvtFromUint => match extend(ty, first, data.opcode == FcvtFromSint) {
            number if is_single => (number as f32).into(),
            number => number as f64,
        },
        Fadd => x + operand(1)?,
        Fsub => x - operand(1)?,
        Fmul => x * operand(1)?,
        Fdiv => x / operand(1)?,
        Fma if is_single => libm::fmaf(x as f32, operand(1)? as f32, operand(2)? as f32).into(),
        Fma => libm::fma(x, operand(1)?, operand(2)?),
        Sqrt => libm::sqrt(x),
        Fmin | Fmax if x.is_nan() || operand(1)?.is_nan() => f64::NAN,
        Fmin => core::cmp::min_by(x, operand(1)?, f64::total_cmp),
        Fmax => core::cmp::max_by(x, operand(1)?, f64::total_cmp),
        Ceil => libm::ceil(x),
        Floor => libm::floor(x),
        Trunc => libm::trunc(x),
        Nearest => libm::rint(x),
        Fpromote | Fdemote => x,
        _ => return None,
    };
    Some(if result.is_nan() { quiet_nan(data.ty, ty, args) } else { round(data.ty, result) })
}

/// The NaN that an operation gives: its first NaN operand made quiet, or else the default one.
fn quiet_nan(result: Type, ty: Type, args: &[u64]) -> u64 {
    let default = if result.lane_bits() == 32 { 0x7fc0_0000 } else { 0x7ff8 << 48 };
    let operand = args.iter().find(|&&bits| result.lane_bits() == ty.lane_bits() && is_nan(ty, bits));
    default | operand.unwrap_or(&0)
}

/// A lane of an instruction's result, with the bits that the IR leaves free taken from `choice`.
pub(crate) fn choose_nan(data: &InstData, result: u64, choice: u64) -> u64 {
    use Opcode::*;
    let computes = matches!(data.opcode, Fadd | Fsub | Fmul | Fdiv | Fma | Sqrt | Fmin | Fmax)
        || matches!(data.opcode, Ceil | Floor | Trunc | Nearest | Fpromote | Fdemote | FvpromoteLow | Fvdemote);
    if computes && is_nan(data.ty, result) {
        quiet_nan(data.ty, data.ty, &[]) | data.ty.zero_extend(choice as i64)
    } else {
        result
    }
}

fn holds(cc: FloatCC, order: Option<Ordering>) -> bool {
    use FloatCC::*;
    match cc {
        Ordered => order.is_some(),
        Equal => order.is_some_and(Ordering::is_eq),
        OrderedNotEqual => order.is_some_and(Ordering::is_ne),
        LessThan => order.is_some_and(Ordering::is_lt),
        LessThanOrEqual => order.is_some_and(Ordering::is_le),
        GreaterThan => order.is_some_and(Ordering::is_gt),
        GreaterThanOrEqual => order.is_some_and(Ordering::is_ge),
        _ => !holds(cc.complement(), order),
    }
}
