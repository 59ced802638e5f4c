//! Scalar floating point. v66 has all of `f32` but division and square root; of `f64` it has
//! addition, comparison and conversion.

use looplift_ir::types::{F32, F64, I32, I64};
use looplift_ir::{Facts, Opcode, Type, Value};
use looplift_mach::{Form, Operation, Reg};

use super::{Rule, Selector};
use crate::forms::*;

fn conversion(from: Type, to: Type, is_signed: bool) -> Option<&'static Form> {
    let forms = match (from, to) {
        (I32, F32) => [&UW_TO_SF, &W_TO_SF],
        (I32, F64) => [&UW_TO_DF, &W_TO_DF],
        (I64, F32) => [&UD_TO_SF, &D_TO_SF],
        (I64, F64) => [&UD_TO_DF, &D_TO_DF],
        (F32, I32) => [&SF_TO_UW, &SF_TO_W],
        (F32, I64) => [&SF_TO_UD, &SF_TO_D],
        (F64, I32) => [&DF_TO_UW, &DF_TO_W],
        (F64, I64) => [&DF_TO_UD, &DF_TO_D],
        _ => return None,
    };
    Some(forms[usize::from(is_signed)])
}

pub(super) fn rule(operation: &Operation) -> Option<Rule> {
    use Opcode::*;
    let (opcode, ty, input) = (operation.opcode, operation.ty, operation.input);
    let is_signed = matches!(opcode, FcvtFromSint | FcvtToSint | FcvtToSintSat);
    match opcode {
        FcvtFromSint | FcvtFromUint => Rule::direct(conversion(input, ty, is_signed)?),
        FcvtToSint | FcvtToUint if operation.facts.contains(Facts::INRANGE) => {
            Rule::direct(conversion(input, ty, is_signed)?)
        }
        FcvtToSintSat | FcvtToUintSat => Rule::value(conversion(input, ty, is_signed)?, 3, |s| {
            // The hardware saturates, but makes all ones of a NaN.
            let (value, converted) = (s.arg(0), s.direct());
            let is_nan = op!(s, if s.type_of(value) == F32 { &SF_UO } else { &DF_UO }, value, value);
            match s.data.ty {
                I64 => op!(s, &MUX_D, is_nan, s.pair_constant(0), converted),
                _ => op!(s, &MUX_IR, is_nan, 0, converted),
            }
        }),
        Fpromote => Rule::direct(&SF_TO_DF),
        Fdemote => Rule::direct(&DF_TO_SF),
        Fadd if ty == F64 => Rule::direct(&DF_ADD),
        Fsub if ty == F64 => Rule::direct(&DF_SUB),
        Fneg | Fabs if ty == F64 => Rule::value(sign_form(opcode), 2, |s| {
            let pair = s.arg_reg(0);
            op!(s, &COMBINE, op!(s, s.form, pair.high(), 31), pair.low())
        }),
        _ if ty == F32 => single_rule(operation).and_then(|(form, count)| Rule::value(form, count, |s| s.single(0))),
        _ => None,
    }
}

fn sign_form(opcode: Opcode) -> &'static Form {
    if opcode == Opcode::Fneg { &TOGGLEBIT_I } else { &CLRBIT_I }
}

/// The main form and the count of an operation on one `f32`.
pub(super) fn single_rule(operation: &Operation) -> Option<(&'static Form, u8)> {
    let has_no_nans = operation.facts.contains(Facts::NNAN);
    Some(match operation.opcode {
        Opcode::Fadd => (&SF_ADD, 1),
        Opcode::Fsub => (&SF_SUB, 1),
        Opcode::Fmul => (&SF_MPY, 1),
        Opcode::Fma => (&SF_FMA, 1),
        Opcode::Fdiv => (&SF_FMA_LIB, 16),
        Opcode::Fneg | Opcode::Fabs => (sign_form(operation.opcode), 1),
        Opcode::Fcopysign => (&INSERT, 1),
        Opcode::Fmin => (&SF_MIN, if has_no_nans { 1 } else { 3 }),
        Opcode::Fmax => (&SF_MAX, if has_no_nans { 1 } else { 3 }),
        _ => return None,
    })
}

impl Selector<'_, '_> {
    /// One lane of an operation that [`single_rule`] takes.
    pub(super) fn single(&mut self, lane: usize) -> Reg {
        let data = self.data;
        let (first, last) = (data.args[0], data.args[data.args.len() - 1]);
        let fused = match data.opcode {
            Opcode::Fadd => {
                self.both_orders().into_iter().find_map(|[kept, other]| self.contract(&SF_FMA, kept, other, lane))
            }
            Opcode::Fsub => self.contract(&SF_FMS, first, last, lane),
            Opcode::Fma => Some(self.fuse(&SF_FMA, last, [first, data.args[1]], lane)),
            _ => None,
        };
        if let Some(fused) = fused {
            return fused;
        }
        let (a, b) = (self.regs(first)[lane], self.regs(last)[lane]);
        match data.opcode {
            Opcode::Fdiv => self.divide(a, b),
            Opcode::Fneg | Opcode::Fabs => op!(self, self.form, a, 31),
            Opcode::Fcopysign => op!(self, &INSERT, b, a, 31, 0),
            // The hardware ignores a NaN beside a number. All ones is a NaN.
            Opcode::Fmin | Opcode::Fmax if !data.facts.contains(Facts::NNAN) => {
                op!(self, &MUX_IR, op!(self, &SF_UO, a, b), -1, op!(self, self.form, a, b))
            }
            _ => op!(self, self.form, a, b),
        }
    }

    fn contract(&mut self, form: &'static Form, kept: Value, product: Value, lane: usize) -> Option<Reg> {
        let factors = self.foldable(product, Opcode::Fmul)?;
        let facts = self.data.facts & self.ir.def(product)?.facts;
        facts.contains(Facts::CONTRACT).then(|| self.fuse(form, kept, factors, lane))
    }

    fn fuse(&mut self, mut form: &'static Form, addend: Value, mut factors: [Value; 2], lane: usize) -> Reg {
        // QEMU 7 gives `-= sfmpy` of zeros the wrong sign, so an `fma` that must be exact keeps its negation.
        let may_subtract = self.data.facts.intersects(Facts::NSZ | Facts::CONTRACT);
        for factor in factors.iter_mut().filter(|_| may_subtract) {
            if let Some([negated]) = self.ir.operands_of(*factor, Opcode::Fneg) {
                (*factor, form) = (negated, if form == &SF_FMA { &SF_FMS } else { &SF_FMA });
            }
        }
        let [addend, a, b] = [addend, factors[0], factors[1]].map(|value| self.regs(value)[lane]);
        op!(self, form, addend, a, b)
    }

    /// A correctly rounded quotient, by Newton's method from the hardware's estimate of the reciprocal.
    fn divide(&mut self, dividend: Reg, divisor: Reg) -> Reg {
        let estimate = emit!(self, &SF_RECIPA, dividend, divisor);
        let (mut reciprocal, scale) = (estimate.def(0), estimate.def(1));
        let (top, bottom) = (op!(self, &SF_FIXUPN, dividend, divisor), op!(self, &SF_FIXUPD, dividend, divisor));
        let error_of =
            |s: &mut Self, reciprocal: Reg| op!(s, &SF_FMS_LIB, s.number(1_f32.to_bits() as i32), bottom, reciprocal);
        reciprocal = op!(self, &SF_FMA_LIB, reciprocal, error_of(self, reciprocal), reciprocal);
        let error = error_of(self, reciprocal);
        let signed_zero = op!(self, &AND_I, top, i32::MIN);
        let mut quotient = op!(self, &SF_FMA_LIB, signed_zero, top, reciprocal);
        reciprocal = op!(self, &SF_FMA_LIB, reciprocal, error, reciprocal);
        quotient = op!(self, &SF_FMA_LIB, quotient, op!(self, &SF_FMS_LIB, top, bottom, quotient), reciprocal);
        op!(self, &SF_FMA_SCALE, quotient, op!(self, &SF_FMS_LIB, top, bottom, quotient), reciprocal, scale)
    }
}
