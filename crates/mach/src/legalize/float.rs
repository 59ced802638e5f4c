//! Floating-point operations in terms of integer ones, or of those that the processor has.

use looplift_ir::types::I64;
use looplift_ir::{Collect, Cursor, Facts, FloatCC, InstBuilder, InstData, Opcode, OpcodeBuilder, Payload, Value};
use smallvec::SmallVec;

use super::{checks, has};
use crate::Isa;

/// The rewrites that serve scalars and vectors alike.
pub(super) fn expand_lanes(b: &mut impl InstBuilder, data: &InstData) -> Option<Value> {
    use Opcode::*;
    let (ty, opcode) = (data.ty, data.opcode);
    let &y = data.args.last()?;
    let sign = -1 << (ty.lane_bits() - 1);
    match opcode {
        Band | Bor | Bxor | Bnot | Bitselect | Fneg | Fabs | Fcopysign if ty.is_float() => {
            let args: SmallVec<[Value; 4]> = data.args.iter().map(|&arg| b.bitcast(ty.as_int(), arg)).collected();
            let bits = match opcode {
                Fneg => b.op_imm(Bxor, args[0], sign),
                Fabs => b.op_imm(Band, args[0], !sign),
                Fcopysign => {
                    let sign = b.constant(ty.as_int(), sign);
                    b.bitselect(sign, args[1], args[0])
                }
                _ => b.op(opcode, &args),
            };
            Some(b.bitcast(ty, bits))
        }
        Fma if data.facts.contains(Facts::CONTRACT) => {
            let facts = data.facts - Facts::CONTRACT;
            let product = b.value(InstData::new(Fmul, ty, &data.args[..2]).stating(facts));
            Some(b.value(InstData::new(Fadd, ty, &[product, y]).stating(facts)))
        }
        _ => None,
    }
}

pub(super) fn expand(b: &mut Cursor, data: &InstData, isa: &dyn Isa) -> Option<Value> {
    use Opcode::*;
    let (ty, opcode) = (data.ty, data.opcode);
    let (&x, &y) = (data.args.first()?, data.args.last()?);
    match (opcode, data.payload) {
        (Fmin | Fmax, _) => Some(extreme(b, data, x, y)),
        (Fcmp, Payload::FloatCC(cc)) => compare(b, data, cc, isa),
        (FcvtToSintSat | FcvtToUintSat, _) => Some(saturate(b, data, x)),
        (FcvtToSint | FcvtToUint, _) => {
            let saturating = InstData::new(if opcode == FcvtToSint { FcvtToSintSat } else { FcvtToUintSat }, ty, &[x]);
            has(isa, b.func, &saturating).then(|| b.value(saturating))
        }
        _ => expand_lanes(b, data),
    }
}

fn extreme(b: &mut Cursor, data: &InstData, x: Value, y: Value) -> Value {
    let is_min = data.opcode == Opcode::Fmin;
    let first_wins = b.fcmp(if is_min { FloatCC::LessThan } else { FloatCC::GreaterThan }, x, y);
    let mut result = b.select(first_wins, x, y);
    if !data.facts.contains(Facts::NSZ) {
        // Equal operands differ at most in the sign of a zero.
        let (are_equal, merged) =
            (b.fcmp(FloatCC::Equal, x, y), b.op(if is_min { Opcode::Bor } else { Opcode::Band }, &[x, y]));
        result = b.select(are_equal, merged, result);
    }
    if !data.facts.contains(Facts::NNAN) {
        let quiet_nan = b.constant(data.ty, if data.ty.as_int() == I64 { 0x7ff8 << 48 } else { 0x7fc0 << 16 });
        let has_nan = b.fcmp(FloatCC::Unordered, x, y);
        result = b.select(has_nan, quiet_nan, result);
    }
    result
}

/// A comparison through others that the processor has. With none, a helper routine does it.
fn compare(b: &mut Cursor, data: &InstData, cc: FloatCC, isa: &dyn Isa) -> Option<Value> {
    use FloatCC::*;
    let (x, y) = (data.args[0], data.args[1]);
    let is_native = |b: &Cursor, cc: FloatCC| has(isa, b.func, &data.clone().with(Payload::FloatCC(cc)));
    if !is_native(b, Equal) {
        return None;
    }
    if is_native(b, cc.swap_args()) {
        return Some(b.fcmp(cc.swap_args(), y, x));
    }
    Some(match cc {
        OrderedNotEqual => {
            let (less, greater) = (b.fcmp(LessThan, x, y), b.fcmp(GreaterThan, x, y));
            b.bor(less, greater)
        }
        Ordered if !is_native(b, Unordered) => {
            let (first, second) = (b.fcmp(Equal, x, x), b.fcmp(Equal, y, y));
            b.band(first, second)
        }
        LessThan | LessThanOrEqual | GreaterThan | GreaterThanOrEqual => return None,
        _ => {
            let opposite = b.fcmp(cc.complement(), x, y);
            b.op_imm(Opcode::Bxor, opposite, 1)
        }
    })
}

fn saturate(b: &mut Cursor, data: &InstData, x: Value) -> Value {
    let (ty, signed) = (data.ty, data.opcode == Opcode::FcvtToSintSat);
    let opcode = if signed { Opcode::FcvtToSint } else { Opcode::FcvtToUint };
    let converted = b.value(InstData::new(opcode, ty, &[x]).stating(Facts::INRANGE));
    let least = if signed { -1 << (ty.bits() - 1) } else { 0 };
    let [is_below, is_above] = checks::outside_range(b, x, ty, signed);
    let is_nan = b.fcmp(FloatCC::Unordered, x, x);
    [(is_below, least), (is_above, !least), (is_nan, 0)].into_iter().fold(converted, |result, (applies, limit)| {
        let limit = b.iconst(ty, limit);
        b.select(applies, limit, result)
    })
}
