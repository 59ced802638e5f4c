//! Scalar floating point, for the types that the FPU has.

use looplift_ir::types::F32;
use looplift_ir::{Facts, FloatCC, InstData, Opcode, Type, Value};
use looplift_mach::{Form, Reg};

use super::Selector;
use crate::cpu::Features;
use crate::forms::*;

/// Of a form for `f32` and one for `f64`, the one for `ty`.
fn pick(ty: Type, single: &'static Form, double: &'static Form) -> &'static Form {
    if ty == F32 { single } else { double }
}

/// The form that is the whole of an operation on `ty`, but for any rounding mode.
pub(crate) fn float_form(opcode: Opcode, ty: Type) -> Option<&'static Form> {
    use Opcode::*;
    let (single, double) = match opcode {
        Fadd => (&FADD_32, &FADD_64),
        Fsub => (&FSUB_32, &FSUB_64),
        Fmul => (&FMUL_32, &FMUL_64),
        Fdiv => (&FDIV_32, &FDIV_64),
        Fma => (&FMA_32, &FMA_64),
        Sqrt => (&FSQRT_32, &FSQRT_64),
        Fneg => (&FNEG_32, &FNEG_64),
        Fabs => (&FABS_32, &FABS_64),
        Fmin => (&FMIN_32, &FMIN_64),
        Fmax => (&FMAX_32, &FMAX_64),
        Ceil | Floor | Nearest => (&FROUND_32, &FROUND_64),
        Trunc => (&FTRUNC_32, &FTRUNC_64),
        Fpromote | Fdemote => (&FPROMOTE, &FDEMOTE),
        FcvtToSint | FcvtToSintSat => (&TO_SINT_32, &TO_SINT_64),
        FcvtToUint | FcvtToUintSat => (&TO_UINT_32, &TO_UINT_64),
        FcvtFromSint => (&FROM_SINT_32, &FROM_SINT_64),
        FcvtFromUint => (&FROM_UINT_32, &FROM_UINT_64),
        _ => return None,
    };
    Some(pick(ty, single, double))
}

/// `sum + x * y`, or `sum - x * y`, rounded once.
pub(super) struct Fused {
    pub sum: Value,
    pub x: Value,
    pub y: Value,
    pub subtracts: bool,
}

impl Selector<'_, '_> {
    pub(super) fn float(&mut self, data: &InstData, input: Type) -> Option<Reg> {
        use Opcode::*;
        if let Some(Fused { sum, x, y, subtracts }) = self.fused(data) {
            let form = if subtracts { pick(input, &FMS_32, &FMS_64) } else { pick(input, &FMA_32, &FMA_64) };
            let sum = self.reg(sum);
            let operands = (self.whole(sum), self.reg(x), self.reg(y));
            return Some(self.op(form, operands));
        }
        let form = float_form(data.opcode, if input.is_float() { input } else { data.ty })?;
        if input.is_int() {
            let whole = self.extended(data.args[0], data.opcode == FcvtFromSint);
            let whole = self.change_file(whole);
            return Some(self.op(form, whole));
        }
        let (x, y) = (self.reg(data.args[0]), self.reg(*data.args.last()?));
        let result = match data.opcode {
            Nearest => self.op(form, (x, 1)),
            Ceil => self.op(form, (x, 2)),
            Floor => self.op(form, (x, 3)),
            _ if data.args.len() == 1 => self.op(form, x),
            _ => self.op(form, (x, y)),
        };
        Some(if data.ty.is_int() { self.change_file(result) } else { result })
    }

    /// An `fma`, or a sum that may become one.
    pub(super) fn fused(&self, data: &InstData) -> Option<Fused> {
        let product = |value| {
            let product = self.foldable_def(value).filter(|product| product.opcode == Opcode::Fmul)?;
            let may_fuse = (product.facts & data.facts).contains(Facts::CONTRACT) && self.isa.has(Features::FMA);
            may_fuse.then(|| (product.args[0], product.args[1]))
        };
        let ((x, y), sum, subtracts) = match (data.opcode, &data.args[..]) {
            (Opcode::Fma, &[x, y, sum]) => ((x, y), sum, false),
            (Opcode::Fadd, &[a, b]) => {
                product(b).map(|factors| (factors, a, false)).or_else(|| Some((product(a)?, b, false)))?
            }
            (Opcode::Fsub, &[a, b]) => (product(b)?, a, true),
            _ => return None,
        };
        Some(match self.foldable(x, Opcode::Fneg) {
            Some([x]) => Fused { sum, x, y, subtracts: !subtracts },
            None => Fused { sum, x, y, subtracts },
        })
    }

    pub(super) fn float_constant(&mut self, ty: Type, bits: i64) -> Reg {
        let double = f64::from_bits(bits as u64);
        let as_single = match ty {
            F32 => Some(bits as i32),
            _ => (f64::from(double as f32) == double).then(|| (double as f32).to_bits() as i32),
        };
        if let Some(single) = as_single.filter(|&single| float_immediate(single).is_some()) {
            return self.op(pick(ty, &FCONST_32, &FCONST_64), single);
        }
        let low = self.constant(bits as i32);
        if ty == F32 {
            return self.change_file(low);
        }
        let high = self.constant((bits >> 32) as i32);
        self.op(&D_FROM_R, (low, high))
    }

    pub(super) fn compare_floats(&mut self, cc: FloatCC, x: Value, y: Value) -> Cond {
        use FloatCC::*;
        let (ty, first) = (self.type_of(x), self.reg(x));
        if self.ir.lane_constant(y) == Some(0) {
            self.emit(pick(ty, &FCMP_ZERO_32, &FCMP_ZERO_64), first);
        } else {
            let second = self.reg(y);
            self.emit(pick(ty, &FCMP_32, &FCMP_64), (first, second));
        }
        self.emit(&READ_FLOAT_FLAGS, ());
        if matches!(cc, OrderedNotEqual | UnorderedOrEqual) {
            // No one condition tells these, so unordered operands are made to look equal.
            let zero = self.constant(0);
            self.emit(&TEST_IMM, (zero, 0, alu::SUB)).guard = Cond::VS.guard();
        }
        match cc {
            Ordered => Cond::VC,
            Unordered => Cond::VS,
            Equal | UnorderedOrEqual => Cond::EQ,
            NotEqual | OrderedNotEqual => Cond::NE,
            LessThan => Cond::MI,
            LessThanOrEqual => Cond::LS,
            GreaterThan => Cond::GT,
            GreaterThanOrEqual => Cond::GE,
            UnorderedOrLessThan => Cond::LT,
            UnorderedOrLessThanOrEqual => Cond::LE,
            UnorderedOrGreaterThan => Cond::HI,
            UnorderedOrGreaterThanOrEqual => Cond::PL,
        }
    }

    pub(super) fn select_float(&mut self, ty: Type, cond: Cond, chosen: Reg, other: Reg) -> Reg {
        let direct = |cond| [Cond::EQ, Cond::VS, Cond::GE, Cond::GT].iter().position(|&known| known == cond);
        let form = pick(ty, &FSEL_32, &FSEL_64);
        match (self.isa.has(Features::FP_V5), direct(cond), direct(cond.inverse())) {
            (true, Some(code), _) => self.op(form, (chosen, other, code as i32)),
            (true, _, Some(code)) => self.op(form, (other, chosen, code as i32)),
            _ => {
                let other = self.whole(other);
                let copy = self.emit(pick(ty, &FMOV_32, &FMOV_64), chosen).merge_into(other);
                copy.guard = cond.guard();
                copy.def(0)
            }
        }
    }

    /// A register that an instruction can modify: not a part of another.
    pub(super) fn whole(&mut self, reg: Reg) -> Reg {
        if reg.part_index().is_some() { self.copy(reg.operand_class(), reg) } else { reg }
    }
}
