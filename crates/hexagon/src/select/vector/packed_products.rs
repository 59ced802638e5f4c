//! Packed products, sums of products, and reductions.

use looplift_ir::{Facts, Opcode, Value};
use looplift_mach::{Form, Operation, Reg};

use super::{for_lanes, lanewise, repeated, takes_second, widens_signed};
use crate::forms::*;
use crate::select::{Rule, Selector};

const ONE_IN_EACH_BYTE: i64 = 0x0101_0101_0101_0101;
const ONE_IN_EACH_HALF: i64 = 0x0001_0001_0001_0001;

pub(super) fn rule(operation: &Operation) -> Option<Rule> {
    use Opcode::*;
    let (opcode, ty, input) = (operation.opcode, operation.ty, operation.input);
    let cannot_wrap = operation.facts.contains(Facts::NSW);
    if input.bytes() != 8 || !input.is_int() || operation.guarded {
        return None;
    }
    match (opcode, ty.lane_count(), ty.lane_bits(), input.lane_bits()) {
        (Imul, _, 16, _) => Rule::value(&PMPY_H, 3, |s| s.multiply_packed()),
        (Imul, _, 32, _) => Rule::value(&MPYI, 2, |s| s.multiply_packed()),
        (SmulEven | SmulOdd, 2, ..) => {
            let shifts = if opcode == SmulEven { 0 } else { 2 - u8::from(operation.uniform) };
            Rule::value(&PMPY_EVEN_H, 1 + shifts, |s| {
                let [a, b] = s.args().map(|value| s.halves_at_even(value, takes_second(s.data.opcode)));
                op!(s, s.form, a, b)
            })
        }
        (SqmulRoundSat, _, 16, _) => Rule::value(&PMPY_ROUND_Q15, 2, |s| s.by_words(&COMBINE)),
        (SqmulSat, _, 16, _) => Rule::value(&PMPY_Q15, 3, |s| s.by_words(&PODD_H)),
        (Smulhi, _, 16, _) => Rule::value(&PMPY_H, 3, |s| s.by_words(&PODD_H)),
        (Smulhi, _, 32, _) => Rule::value(&MPY_HIGH, 2, |s| s.by_words(&COMBINE)),
        (Umulhi, _, 32, _) => Rule::value(&MPYU_HIGH, 2, |s| s.by_words(&COMBINE)),
        (SqmulSat, _, 32, _) => Rule::value(&MPY_Q31, 2, |s| s.by_words(&COMBINE)),

        (Udot | Usdot | Usad | Usum | Ssum, 1 | 2, 32, 8) | (Sdot | Ssum, 1, 32 | 64, 16) => {
            Rule::value(&PDOT_H, 1 + u8::from(ty.bytes() == 4), |s| s.sum_across())
        }
        (Sdot | Ssum, 2, 32, 16) | (Usdot, 4, 16, 8) if cannot_wrap => Rule::value(&PDOT_SAT_H, 1, |s| s.sum_across()),
        (Ssum, 2, 32, 16) => Rule::value(&PDOT_SAT_H, 2, |s| {
            op!(s, &PADD_W, s.arg(0), op!(s, s.form, s.arg(1), s.pair_constant(ONE_IN_EACH_HALF)))
        }),
        (Sdot, 2, 32, 16) => Rule::value(&PMPY_EVEN_H_ACC, 4 - u8::from(operation.uniform), |s| {
            let [sum, y, z] = s.args();
            op!(s, s.form, op!(s, s.form, sum, y, z), s.halves_at_even(y, true), s.halves_at_even(z, true))
        }),
        (Sdot, 2, 32, 8) => Rule::value(&PDOT_B_UB, 4, |s| {
            // One factor must be unsigned: y * z is y * (z + 128) - y * 128.
            let ([sum, y, z], bias) = (s.args(), s.pair_constant(ONE_IN_EACH_BYTE << 7));
            let biased = op!(s, &PDOT_B_UB_ACC, sum, y, op!(s, &XOR_D, z, bias));
            op!(s, &PSUB_W, biased, op!(s, &PDOT_B_UB, y, bias))
        }),
        (Usum, 1, 32, 16) => {
            Rule::value(&PSUM_UH, 2, |s| op!(s, &ADD, s.arg(0), op!(s, s.form, s.arg(1), s.pair_constant(0))))
        }

        (ReduceIadd, _, 8, _) => Rule::value(&PSUM_UB, 2, |s| {
            let sums = op!(s, s.form, s.arg(0), s.pair_constant(0));
            op!(s, &ADD, sums.low(), sums.high())
        }),
        (ReduceIadd, _, 16, _) => Rule::value(&PSUM_H, 1, |s| op!(s, s.form, s.arg(0), s.pair_constant(0))),
        (ReduceIadd | ReduceSmin | ReduceSmax | ReduceUmin | ReduceUmax, _, 32, _) => {
            let forms = [(ReduceSmin, &MIN), (ReduceSmax, &MAX), (ReduceUmin, &MINU), (ReduceUmax, &MAXU)];
            let form = forms.into_iter().find(|&(known, _)| known == opcode).map_or(&ADD, |(_, form)| form);
            Rule::value(form, 1, |s| op!(s, s.form, s.arg_reg(0).low(), s.arg_reg(0).high()))
        }
        (ReduceSmin | ReduceSmax | ReduceUmin | ReduceUmax, _, bits, _) => {
            Rule::value(for_lanes(lanewise(opcode.reduction_step()?)?.0, input)?, if bits == 8 { 6 } else { 4 }, |s| {
                let distances = [32, 16, 8].into_iter().take(if s.data.ty.bits() == 8 { 3 } else { 2 });
                let lanes = s.arg_reg(0);
                distances
                    .fold(lanes, |lanes, bits| op!(s, s.form, lanes, op!(s, &SHIFT_I_D, shift::LSR, lanes, bits)))
                    .low()
            })
        }
        _ => None,
    }
}

/// A pair whose lanes are those of a word, widened in order, and how they may be read.
#[derive(Clone, Copy)]
struct Factor {
    value: Value,
    fits_signed: bool,
    fits_unsigned: bool,
}

impl Selector<'_, '_> {
    /// A pair whose even halfwords are the even or the odd ones of `value`.
    fn halves_at_even(&mut self, value: Value, takes_odd: bool) -> Reg {
        if takes_odd && self.splatted(value).is_none() { op!(self, &PLSR_I_W, value, 16) } else { self.reg(value) }
    }

    /// The rule's form on the low words and on the high words of the operands, joined by `join`.
    fn by_words(&mut self, join: &'static Form) -> Reg {
        let (form, [a, b]) = (self.form, self.args().map(|value| self.reg(value)));
        op!(self, join, op!(self, form, a.high(), b.high()), op!(self, form, a.low(), b.low()))
    }

    fn factor(&self, value: Value) -> Option<Factor> {
        use Opcode::*;
        let bits = Some(self.type_of(value).lane_bits() / 2).filter(|&bits| bits >= 8)?;
        if let Some(number) = self.constant(value) {
            let (fits_signed, fits_unsigned) = (matches!(number >> (bits - 1), 0 | -1), number >> bits == 0);
            return Some(Factor { value, fits_signed, fits_unsigned });
        }
        let def = self.ir.def(self.splatted(value).unwrap_or(value))?;
        let (source_bits, is_signed) = match def.opcode {
            Sextend | Uextend | SwidenLow | SwidenHigh | UwidenLow | UwidenHigh => {
                (self.type_of(def.args[0]).lane_bits(), widens_signed(def.opcode))
            }
            opcode => (opcode.memory_lane_bits().filter(|_| !def.ty.is_vector())?, opcode.is_signed_load()),
        };
        let fits = source_bits == bits || source_bits < bits && !def.ty.is_vector();
        fits.then_some(Factor { value, fits_signed: is_signed || source_bits < bits, fits_unsigned: !is_signed })
    }

    fn factor_word(&mut self, Factor { value, .. }: Factor) -> Reg {
        let narrow = looplift_ir::Type::int(self.type_of(value).lane_bits() / 2);
        match (self.constant(value), self.splatted(value), self.ir.def(value)) {
            (Some(number), ..) => self.number(repeated(number.into(), narrow) as i32),
            (_, Some(scalar), _) => {
                self.remembered(value, crate::select::Memo::NarrowWord as u32, |s| s.fill_word(scalar, narrow.bytes()))
            }
            (.., def) => self.narrow_word(def.expect("a factor is an instruction's result")),
        }
    }

    /// The product of two pairs as one widening multiply.
    fn widening_multiply(&mut self, a: Value, b: Value) -> Option<(&'static Form, Reg, Reg)> {
        let (a, b, bits) = (self.factor(a)?, self.factor(b)?, self.type_of(a).lane_bits());
        let (form, a, b) = match bits {
            32 if a.fits_signed && b.fits_signed => (&PMPY_H, a, b),
            16 if a.fits_unsigned && b.fits_unsigned => (&PMPY_UB, a, b),
            16 if a.fits_signed && b.fits_unsigned => (&PMPY_B_UB, a, b),
            16 if a.fits_unsigned && b.fits_signed => (&PMPY_B_UB, b, a),
            _ => return None,
        };
        Some((form, self.factor_word(a), self.factor_word(b)))
    }

    fn multiply_packed(&mut self) -> Reg {
        match self.widening_multiply(self.arg(0), self.arg(1)) {
            Some((form, a, b)) => op!(self, form, a, b),
            None => self.by_words(if self.form == &MPYI { &COMBINE } else { &PEVEN_H }),
        }
    }

    /// This addition, in one instruction with the widening multiply or the extension that it adds.
    pub(super) fn packed_multiply_add(&mut self) -> Option<Reg> {
        self.both_orders().into_iter().find_map(|[kept, other]| {
            let opcode = self.ir.def(other)?.opcode;
            let is_extension = self.foldable::<1>(other, opcode).is_some() && opcode != Opcode::Splat;
            if let Some(factor) = self.factor(other).filter(|_| is_extension && self.dies_here(kept, 1)) {
                let (form, ones) = match (self.data.ty.lane_bits(), factor.fits_signed) {
                    (16, true) => (&PMPY_B_UB_ACC, ONE_IN_EACH_BYTE),
                    (16, false) => (&PMPY_UB_ACC, ONE_IN_EACH_BYTE),
                    (_, true) => (&PMPY_H_ACC, ONE_IN_EACH_HALF),
                    _ => return None,
                };
                return Some(op!(self, form, kept, self.factor_word(factor), self.number(ones as i32)));
            }
            let [a, b] = self.foldable(other, opcode)?;
            let (form, a, b) = match opcode {
                Opcode::Imul => self.widening_multiply(a, b)?,
                Opcode::SmulEven | Opcode::SmulOdd => {
                    let [a, b] = [a, b].map(|value| self.halves_at_even(value, takes_second(opcode)));
                    (&PMPY_EVEN_H, a, b)
                }
                _ => return None,
            };
            Some(op!(self, form.variant(ACCUMULATING)?, kept, a, b))
        })
    }

    fn sum_across(&mut self) -> Reg {
        let (ty, y) = (self.data.ty, self.arg_reg(1));
        let of_halves = if ty.is_vector() { &PDOT_SAT_H } else { &PDOT_H };
        let (form, a, b) = match (self.data.opcode, self.type_of(self.arg(1)).lane_bits()) {
            (Opcode::Udot, _) => (&PDOT_UB, y, self.arg_reg(2)),
            (Opcode::Usdot, _) => (if ty.lane_bits() == 16 { &PDOT_SAT_B_UB } else { &PDOT_B_UB }, self.arg_reg(2), y),
            (Opcode::Usad, _) => (&PSAD_UB, y, self.arg_reg(2)),
            (Opcode::Usum, _) => (&PSUM_UB, y, self.pair_constant(0)),
            (Opcode::Ssum, 8) => (&PDOT_B_UB, y, self.pair_constant(ONE_IN_EACH_BYTE)),
            (Opcode::Ssum, _) => (of_halves, y, self.pair_constant(ONE_IN_EACH_HALF)),
            _ => (of_halves, y, self.arg_reg(2)),
        };
        if ty.bytes() == 8 {
            return self.accumulate(form, a, b);
        }
        let sums = op!(self, form, a, b);
        let sum = if form == &PDOT_H { sums.low() } else { op!(self, &ADD, sums.low(), sums.high()) };
        op!(self, &ADD, self.arg(0), sum)
    }
}
