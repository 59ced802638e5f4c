//! Makes the traps of arithmetic explicit.

use looplift_ir::types::F32;
use looplift_ir::{
    Cursor, Facts, FloatCC, InstBuilder, InstData, IntCC, Opcode, OpcodeBuilder, Payload, TrapCode, Type, Value,
};

/// Whether an instruction relies on a test that the hardware does not make.
pub(super) fn needs_check(data: &InstData) -> bool {
    use Opcode::*;
    match data.opcode {
        Udiv | Sdiv | Urem | Srem | FcvtToSint | FcvtToUint | BrTable => !data.facts.contains(Facts::INRANGE),
        opcode => opcode == UaddOverflowTrap,
    }
}

/// Emits the tests, and then the operation with its operands known to be in range.
pub(super) fn make_explicit(b: &mut Cursor, data: &InstData) -> Value {
    let x = data.args[0];
    match (data.opcode, data.payload) {
        (Opcode::UaddOverflowTrap, Payload::Trap(code)) => {
            let (sum, wrapped) = b.uadd_overflow(x, data.args[1]);
            b.trapnz(wrapped, code);
            return sum;
        }
        (Opcode::FcvtToSint | Opcode::FcvtToUint, _) => {
            let is_nan = b.fcmp(FloatCC::Unordered, x, x);
            b.trapnz(is_nan, TrapCode::BAD_CONVERSION_TO_INTEGER);
            for is_outside in outside_range(b, x, data.ty, data.opcode == Opcode::FcvtToSint) {
                b.trapnz(is_outside, TrapCode::INTEGER_OVERFLOW);
            }
        }
        _ => check_divisor(b, data),
    }
    b.value(data.clone().stating(Facts::INRANGE))
}

fn check_divisor(b: &mut Cursor, data: &InstData) {
    let (x, y) = (data.args[0], data.args[1]);
    let known = b.func.int_constant(y);
    if known.is_none_or(|divisor| divisor == 0) {
        b.trapz(y, TrapCode::INTEGER_DIVISION_BY_ZERO);
    }
    if data.opcode == Opcode::Sdiv && known.is_none_or(|divisor| divisor == -1) {
        let is_least = b.icmp_imm(IntCC::Equal, x, -1 << (data.ty.bits() - 1));
        let negates = b.icmp_imm(IntCC::Equal, y, -1);
        let overflows = b.band(is_least, negates);
        b.trapnz(overflows, TrapCode::INTEGER_OVERFLOW);
    }
}

/// Whether the float `x`, cut toward zero, is below and above the range of the integer type `to`.
pub(super) fn outside_range(b: &mut Cursor, x: Value, to: Type, signed: bool) -> [Value; 2] {
    let is_single = b.func.value_type(x) == F32;
    let end = (1_u128 << (to.bits() - u32::from(signed))) as f64;
    let least = if signed { -end } else { 0.0 };
    // Where the number just below the range has no float, nothing lies between it and the range.
    let precision = if is_single { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
    let below = if signed && to.bits() > precision {
        (FloatCC::LessThan, least)
    } else {
        (FloatCC::LessThanOrEqual, least - 1.0)
    };
    [below, (FloatCC::GreaterThanOrEqual, end)].map(|(cc, bound)| {
        let bound = if is_single { b.f32const(bound as f32) } else { b.f64const(bound) };
        b.fcmp(cc, x, bound)
    })
}
