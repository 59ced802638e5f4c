//! The intrinsics on floats. Those that the IR lacks become calls of the C library.

use looplift::ir::{Facts, FloatCC, InstBuilder, IntCC, Opcode, OpcodeBuilder, Signature, Value};

use super::Reader;
use crate::emit::{Emitter, Operand, Parts};
use crate::types::{BOOL, Ty};

/// The IR's opcode for an intrinsic on floats of one type, and the number of its operands.
fn float_opcode(name: &str) -> Option<(Opcode, usize)> {
    Some(match name {
        "fabs" => (Opcode::Fabs, 1),
        "sqrt" => (Opcode::Sqrt, 1),
        "ceil" => (Opcode::Ceil, 1),
        "floor" => (Opcode::Floor, 1),
        "trunc" => (Opcode::Trunc, 1),
        "rint" | "nearbyint" | "roundeven" => (Opcode::Nearest, 1),
        "copysign" => (Opcode::Fcopysign, 2),
        "minimum" => (Opcode::Fmin, 2),
        "maximum" => (Opcode::Fmax, 2),
        "fma" => (Opcode::Fma, 3),
        _ => return None,
    })
}

const LIBRARY_FUNCTIONS: &[&str] = &[
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2", "exp10", "log",
    "log2", "log10", "pow", "ldexp", "lround", "llround", "lrint", "llrint",
];

impl Reader<'_, '_> {
    pub(super) fn float_intrinsic(&mut self, name: &str, ty: Ty, args: &[&Operand], facts: Facts) -> Option<Operand> {
        let x = *args.first().filter(|x| x.ty.is_float())?;
        let are_alike = |count| args.len() == count && args.iter().all(|arg| arg.ty == x.ty);
        let has_shape = ty.lane_bits() > 0 && x.ty.with_lane(ty.lane()) == ty;
        let out = &mut self.out;
        if let Some((opcode, count)) = float_opcode(name) {
            return are_alike(count).then(|| out.float_operation(opcode, args, facts));
        }
        Some(match (name, args) {
            ("fmuladd", [x, y, z]) if are_alike(3) => {
                let product = out.float_operation(Opcode::Fmul, &[x, y], facts | Facts::CONTRACT);
                out.float_operation(Opcode::Fadd, &[&product, z], facts | Facts::CONTRACT)
            }
            ("minnum" | "maxnum" | "minimumnum" | "maximumnum", [x, y]) if are_alike(2) => {
                let opcode = if name.starts_with("min") { Opcode::Fmin } else { Opcode::Fmax };
                let mut unless_nan = |x: &Operand, other| {
                    if facts.contains(Facts::NNAN) {
                        return x.clone();
                    }
                    let is_nan = out.compare_floats(FloatCC::Unordered, x, x, Facts::empty());
                    out.choose(&is_nan, other, x)
                };
                let (x, y) = (unless_nan(x, y), unless_nan(y, x));
                out.float_operation(opcode, &[&x, &y], facts)
            }
            ("round", [_]) => out.on_floats(args, &|out, values| round_half_away(out, values[0])),
            ("canonicalize" | "arithmetic.fence", [x]) => (*x).clone(),
            ("fptosi.sat", [x]) if has_shape && ty.is_int() => {
                out.convert(Opcode::FcvtToSintSat, x, ty, Facts::empty())
            }
            ("fptoui.sat", [x]) if has_shape && ty.is_int() => {
                out.convert(Opcode::FcvtToUintSat, x, ty, Facts::empty())
            }
            ("is.fpclass", [x, classes]) => {
                let classes = self.known(classes)?;
                is_in_classes(&mut self.out, x, classes)
            }
            ("powi", [x, power]) if matches!(power.ty, Ty::Int(_)) => {
                let power = out.convert(Opcode::FcvtFromSint, power, x.ty.lane(), Facts::empty());
                self.call_libm("pow", x.ty, &[x, &power])
            }
            _ if LIBRARY_FUNCTIONS.contains(&name) && has_shape && ty.lane().exact().is_some() => {
                let fits = |arg: &&Operand| arg.ty.lane().exact().is_some() && arg.ty.with_lane(ty.lane()) == ty;
                return args.iter().all(fits).then(|| self.call_libm(name, ty, args));
            }
            _ => return None,
        })
    }

    /// Calls the `float` or `double` form of a function for each lane.
    pub(super) fn call_libm(&mut self, name: &str, ty: Ty, args: &[&Operand]) -> Operand {
        let suffix = if args[0].ty.lane_bits() == 32 { "f" } else { "" };
        let params: Vec<_> = args.iter().map(|arg| arg.ty.lane().uniform_parts().0).collect();
        let signature = Signature::new(&params, &[ty.lane().uniform_parts().0]);
        let callee = self.out.func.import_function(format!("{name}{suffix}"), signature);
        let call = |out: &mut Emitter, lanes: &[Operand]| {
            let call = out.call(callee, &lanes.iter().map(Operand::value).collect::<Parts>());
            Operand::new(ty.lane(), out.func.result(call))
        };
        if ty.is_vector() {
            return self.out.by_lanes(ty, args, &call);
        }
        call(&mut self.out, &args.iter().map(|&arg| arg.clone()).collect::<Vec<_>>())
    }
}

/// Adds the float just below one half, which carries exactly the fractions from one half up.
fn round_half_away(out: &mut Emitter, x: Value) -> Value {
    let ty = out.func.value_type(x);
    let almost_half = out.float(ty, if ty.lane_bits() == 32 { 0.5f32.next_down().into() } else { 0.5f64.next_down() });
    let nudge = out.fcopysign(almost_half, x);
    let sum = out.fadd(x, nudge);
    out.op(Opcode::Trunc, &[sum])
}

/// Each class of `llvm.is.fpclass` is a range of the float's bits.
fn is_in_classes(out: &mut Emitter, x: &Operand, classes: i64) -> Operand {
    let width = x.ty.lane_bits();
    let (normal, infinity) = if width == 32 { (1 << 23, 0xff << 23) } else { (1 << 52, 0x7ff << 52) };
    let (quiet, sign) = (infinity + normal / 2, -1i64 << (width - 1));
    let lane_bits = |out: &mut Emitter, x: &Operand| out.reinterpret(x, Ty::Int(width));
    let bits = match x.ty.is_vector() {
        true => out.by_lanes(x.ty.with_lane(Ty::Int(width)), &[x], &|out, lanes| lane_bits(out, &lanes[0])),
        false => lane_bits(out, x),
    };
    let mut result = out.number(x.ty.with_lane(BOOL), 0);
    // The first and last magnitude of a class, and its bit for positive and for negative numbers.
    for (first, last, positive, negative) in [
        (infinity + 1, quiet - 1, 0, 0),
        (quiet, !sign, 1, 1),
        (infinity, infinity, 9, 2),
        (normal, infinity - 1, 8, 3),
        (1, normal - 1, 7, 4),
        (0, 0, 6, 5),
    ] {
        for (_, sign) in [(positive, 0), (negative, sign)].into_iter().filter(|(bit, _)| classes >> bit & 1 != 0) {
            let (distance, span) =
                (out.binary_imm(Opcode::Isub, &bits, first | sign), out.number(bits.ty, last - first));
            let is_within = out.compare(IntCC::UnsignedLessThanOrEqual, &distance, &span);
            result = out.binary(Opcode::Bor, &result, &is_within);
        }
    }
    result
}
