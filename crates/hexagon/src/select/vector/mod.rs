//! Vectors: HVX's of 128 bytes, and those of 8 or 4 bytes that are packed in general registers.
//!
//! In the syntax of both units, the operand that supplies the upper or the odd lanes comes first.

mod hvx;
mod hvx_lanes;
mod hvx_masks;
mod hvx_products;
mod packed;
mod packed_lanes;
mod packed_products;

use looplift_ir::{Facts, Opcode, Payload, Type, Value};
use looplift_mach::{Form, Operation, Reg};

use super::compare::{Relation, Test};
use super::{Memo, Rule, Selector};
use crate::HVX_BYTES;
use crate::forms::*;

pub(super) fn rule(operation: &Operation) -> Option<Rule> {
    if operation.ty.bytes().max(operation.input.bytes()) == HVX_BYTES {
        hvx_masks::rule(operation)
            .or_else(|| hvx::rule(operation))
            .or_else(|| hvx_lanes::rule(operation))
            .or_else(|| hvx_products::rule(operation))
    } else {
        packed::rule(operation).or_else(|| packed_lanes::rule(operation)).or_else(|| packed_products::rule(operation))
    }
}

/// A form for lanes of 8, 16 and 32 bits.
type ByLane = [Option<&'static Form>; 3];

/// Lists forms for lanes of 8, 16 and 32 bits, with `_` where there is none.
macro_rules! by_lane {
    (@ _) => { None };
    (@ $form:ident) => { Some(&$form) };
    ($($form:tt),*) => { [$(by_lane!(@ $form)),*] };
}
use by_lane;

fn for_lanes(forms: ByLane, ty: Type) -> Option<&'static Form> {
    *forms.get(ty.lane_bytes().ilog2() as usize).filter(|_| !ty.is_float())?
}

/// The packed and the HVX instructions of the operations that are just one.
#[rustfmt::skip]
fn lanewise(opcode: Opcode) -> Option<(ByLane, ByLane)> {
    use Opcode::*;
    Some(match opcode {
        Iadd => (by_lane![PADD_B, PADD_H, PADD_W], by_lane![VADD_B, VADD_H, VADD_W]),
        Isub => (by_lane![PSUB_B, PSUB_H, PSUB_W], by_lane![VSUB_B, VSUB_H, VSUB_W]),
        Iabs => (by_lane![_, PABS_H, PABS_W], by_lane![VABS_B, VABS_H, VABS_W]),
        Smin => (by_lane![PMIN_B, PMIN_H, PMIN_W], by_lane![VMIN_B, VMIN_H, VMIN_W]),
        Smax => (by_lane![PMAX_B, PMAX_H, PMAX_W], by_lane![VMAX_B, VMAX_H, VMAX_W]),
        Umin => (by_lane![PMIN_UB, PMIN_UH, PMIN_UW], by_lane![VMIN_UB, VMIN_UH, _]),
        Umax => (by_lane![PMAX_UB, PMAX_UH, PMAX_UW], by_lane![VMAX_UB, VMAX_UH, _]),
        SaddSat => (by_lane![_, PADD_SAT_H, PADD_SAT_W], by_lane![VADD_SAT_B, VADD_SAT_H, VADD_SAT_W]),
        SsubSat => (by_lane![_, PSUB_SAT_H, PSUB_SAT_W], by_lane![VSUB_SAT_B, VSUB_SAT_H, VSUB_SAT_W]),
        UaddSat => (by_lane![PADD_SAT_UB, PADD_SAT_UH, _], by_lane![VADD_SAT_UB, VADD_SAT_UH, VADD_SAT_UW]),
        UsubSat => (by_lane![PSUB_SAT_UB, PSUB_SAT_UH, _], by_lane![VSUB_SAT_UB, VSUB_SAT_UH, VSUB_SAT_UW]),
        UavgFloor => (by_lane![PAVG_UB, PAVG_UH, PAVG_UW], by_lane![VAVG_UB, VAVG_UH, VAVG_UW]),
        SavgFloor => (by_lane![_, PAVG_H, PAVG_W], by_lane![VAVG_B, VAVG_H, VAVG_W]),
        AvgRound => (
            by_lane![PAVG_ROUND_UB, PAVG_ROUND_UH, PAVG_ROUND_UW],
            by_lane![VAVG_ROUND_UB, VAVG_ROUND_UH, VAVG_ROUND_UW],
        ),
        SavgRound => (by_lane![_, PAVG_ROUND_H, PAVG_ROUND_W], by_lane![VAVG_ROUND_B, VAVG_ROUND_H, VAVG_ROUND_W]),
        Uabd => (by_lane![PABSDIFF_UB, _, _], by_lane![VABSDIFF_UB, VABSDIFF_UH, _]),
        Sabd => (by_lane![PABSDIFF_B, PABSDIFF_H, PABSDIFF_W], by_lane![_, VABSDIFF_H, VABSDIFF_W]),
        Clz => (by_lane![_, _, _], by_lane![_, VCL0_H, VCL0_W]),
        Popcnt => (by_lane![_, _, _], by_lane![_, VPOPCOUNT_H, _]),
        _ => return None,
    })
}

/// Whether an operation takes the odd lanes or the high half, and not the even lanes or the low half.
fn takes_second(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, SwidenOdd | UwidenOdd | SmulOdd | UmulOdd | SwidenHigh | UwidenHigh | VunzipOdd | VzipHigh)
}

/// Whether a widening operation reads its lanes as signed.
fn widens_signed(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, SwidenEven | SwidenOdd | SwidenLow | SwidenHigh | SmulEven | SmulOdd | Sextend)
}

/// The bits of a lane, repeated to fill 64.
fn repeated(lane: i64, ty: Type) -> i64 {
    (ty.zero_extend(lane) * (u64::MAX / ty.zero_extend(-1))) as i64
}

/// A right shift of every lane by a constant.
#[derive(Clone, Copy, PartialEq)]
struct RightShift {
    amount: i32,
    is_signed: bool,
    rounds: bool,
}

impl Selector<'_, '_> {
    fn without_bitcasts(&self, value: Value) -> Value {
        let source = self.ir.operands_of(value, Opcode::Bitcast).map(|[source]| source);
        source.filter(|&source| self.type_of(source).is_vector()).unwrap_or(value)
    }

    /// The bytes of a constant vector, if they repeat every eight.
    fn pattern(&self, value: Value) -> Option<i64> {
        let value = self.without_bitcasts(value);
        if let Payload::Constant(constant) =
            self.ir.def(value).filter(|def| def.opcode == Opcode::Vconst).map_or(Payload::None, |def| def.payload)
        {
            let bytes = &self.ir.constants[constant];
            let first = core::array::from_fn(|index| bytes[index % bytes.len()]);
            return bytes.chunks(8).all(|chunk| first.starts_with(chunk)).then(|| i64::from_le_bytes(first));
        }
        Some(repeated(self.ir.lane_constant(value)?, self.type_of(value)))
    }

    /// The word that a constant vector repeats.
    fn word_pattern(&self, value: Value) -> Option<i32> {
        self.pattern(value).filter(|&bits| (bits >> 32) as i32 == bits as i32).map(|bits| bits as i32)
    }

    fn is_zeros(&self, value: Value) -> bool {
        self.pattern(value) == Some(0)
    }

    /// Whether a vector is one word, repeated.
    fn repeats_word(&self, value: Value) -> bool {
        let source = self.without_bitcasts(value);
        self.word_pattern(value).is_some() || self.splatted(source).is_some() && self.type_of(source).lane_bits() <= 32
    }

    /// The word that a vector [repeats](Self::repeats_word).
    fn repeated_word(&mut self, value: Value) -> Reg {
        self.remembered(value, Memo::RepeatedWord as u32, |s| {
            if let Some(word) = s.word_pattern(value) {
                return s.number(word);
            }
            let scalar = s.splatted(s.without_bitcasts(value)).unwrap_or(value);
            s.fill_word(scalar, s.type_of(scalar).bytes())
        })
    }

    /// The low `bytes` of a scalar, repeated to fill a word.
    fn fill_word(&mut self, scalar: Value, bytes: u32) -> Reg {
        match bytes {
            1 => op!(self, &PSPLAT_4B, scalar),
            2 => op!(self, &COMBINE_HALVES, scalar, 0, scalar, 0),
            _ => self.reg(scalar),
        }
    }

    /// The amount of this shift, which is the same for all lanes.
    fn uniform_amount(&self) -> Value {
        self.splatted(self.arg(1)).unwrap_or(self.arg(1))
    }

    /// The constant amount of this shift, modulo the width of a lane.
    fn constant_shift(&self) -> Option<i32> {
        Some(self.ir.lane_constant(self.arg(1))? as i32 & (self.data.ty.lane_bits() as i32 - 1))
    }

    fn right_shift_of(&self, value: Value) -> Option<(Value, RightShift)> {
        let def = self.ir.def(value)?;
        let (is_signed, rounds) = match def.opcode {
            Opcode::Sshr => (true, false),
            Opcode::Ushr => (false, false),
            Opcode::SshrRound => (true, true),
            Opcode::UshrRound => (false, true),
            _ => return None,
        };
        let amount = self.ir.lane_constant(def.args[1])? as i32 & (def.ty.lane_bits() as i32 - 1);
        (amount != 0).then_some((def.args[0], RightShift { amount, is_signed, rounds }))
    }

    /// The sources of both operands of this narrowing, if they are shifted alike.
    fn shifted_operands(&self) -> Option<([Value; 2], RightShift)> {
        let ((x, shift), (y, other)) = (self.right_shift_of(self.arg(0))?, self.right_shift_of(self.arg(1))?);
        (shift == other).then_some(([x, y], shift))
    }

    /// A mask, or its complement where that is at hand sooner.
    fn mask(&mut self, value: Value) -> Test {
        let value = self.ir.operands_of(value, Opcode::MaskCast).map_or(value, |[source]| source);
        let (value, is_negated) =
            self.ir.operands_of(value, Opcode::Bnot).map_or((value, false), |[inner]| (inner, true));
        match self.memo.get(&(value, Memo::NegatedPredicate as u32)) {
            Some(&predicate) => Test { predicate, is_negated: !is_negated },
            None => Test { predicate: self.reg(value), is_negated },
        }
    }

    /// The register of this instruction's mask. Users that take a complement will skip the `not`.
    fn define_mask(&mut self, test: Test) -> Reg {
        if !test.is_negated {
            return test.predicate;
        }
        let key = (self.ir.result(self.inst), Memo::NegatedPredicate as u32);
        self.memo.insert(key, test.predicate);
        op!(self, if test.predicate.class() == looplift_mach::Class::Pred { &P_NOT } else { &Q_NOT }, test.predicate)
    }

    /// This comparison, by the forms for each kind of [`Relation`].
    fn compare_lanes(&mut self, forms: [ByLane; 3]) -> Test {
        let Payload::IntCC(condition) = self.data.payload else { unreachable!("a comparison has a condition") };
        let (Relation { kind, swaps, negates }, [a, b]) = (Relation::of(condition), self.args());
        let form = for_lanes(forms[kind], self.type_of(a)).unwrap_or(self.form);
        Test { predicate: if swaps { op!(self, form, b, a) } else { op!(self, form, a, b) }, is_negated: negates }
    }

    /// This `band`, `bor` or `bxor` of masks.
    fn combine_masks(&mut self) -> Reg {
        let [a, b] = self.args().map(|mask| self.mask(mask));
        let (a, b) = if a.is_negated { (b, a) } else { (a, b) };
        let test = self.combine_tests(self.data.opcode, a, b);
        self.define_mask(test)
    }

    /// The least and the greatest unsigned number that a word can be.
    fn bounds(&self, value: Value, depth: u32) -> (u32, u32) {
        const UNKNOWN: (u32, u32) = (0, u32::MAX);
        if let Some(number) = self.constant(value) {
            return (number as u32, number as u32);
        }
        let Some(def) = self.ir.def(value).filter(|def| depth > 0 && def.args.len() == 2) else { return UNKNOWN };
        let [a, b] = [0, 1].map(|index| self.bounds(def.args[index], depth - 1));
        match def.opcode {
            Opcode::Band => (0, a.1.min(b.1)),
            Opcode::Umin => (a.0.min(b.0), a.1.min(b.1)),
            Opcode::Umax => (a.0.max(b.0), a.1.max(b.1)),
            Opcode::Iadd => a.1.checked_add(b.1).map_or(UNKNOWN, |most| (a.0 + b.0, most)),
            Opcode::Isub if a.0 >= b.1 => (a.0 - b.1, a.1 - b.0),
            Opcode::Ushr if b.0 == b.1 && b.0 < 32 => (a.0 >> b.0, a.1 >> b.0),
            _ => UNKNOWN,
        }
    }

    /// The bounds of the count of this `active_lanes`.
    fn active_bounds(&self) -> (u32, u32) {
        if self.data.facts.contains(Facts::INRANGE) {
            (1, self.data.ty.lane_count())
        } else {
            self.bounds(self.arg(0), 3)
        }
    }

    /// The bytes in `count` lanes of this instruction's type; with `clamps`, at most those of a vector.
    fn active_bytes(&mut self, count: Value, clamps: bool) -> Reg {
        let ty = self.data.ty;
        let lanes = if clamps { op!(self, &MINU, count, self.number(ty.lane_count() as i32)) } else { self.reg(count) };
        match ty.lane_bytes() {
            1 => lanes,
            2 => op!(self, &ADD, lanes, lanes),
            bytes => op!(self, &SHIFT_I, shift::ASL, lanes, bytes.ilog2() as i32),
        }
    }

    /// This sum across lanes by one instruction, which has an accumulating variant.
    fn accumulate(&mut self, form: &'static Form, a: Reg, b: Reg) -> Reg {
        match form.variant(ACCUMULATING).filter(|_| !self.is_zeros(self.arg(0))) {
            Some(accumulating) => op!(self, accumulating, self.arg(0), a, b),
            None => op!(self, form, a, b),
        }
    }
}
