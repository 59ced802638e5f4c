//! HVX products, sums of products, and sums across lanes.

use looplift_ir::{Facts, Opcode, Type, Value};
use looplift_mach::{Form, Operation, Reg};

use super::hvx::shift_forms;
use super::{by_lane, for_lanes, repeated, takes_second, widens_signed};
use crate::forms::*;
use crate::select::{Rule, Selector};

const ONE_IN_EACH_BYTE: i32 = 0x0101_0101;

pub(super) fn rule(operation: &Operation) -> Option<Rule> {
    use Opcode::*;
    let (opcode, ty, input) = (operation.opcode, operation.ty, operation.input);
    let fits_byte = operation.constant.is_some_and(|factor| (-128..128).contains(&factor));
    let fits_half = operation.constant.is_some_and(|factor| i16::try_from(factor).is_ok());
    match (opcode, ty.lane_bits(), input.lane_bits()) {
        _ if !ty.is_vector() || !ty.is_int() => None,
        (Imul, 16 | 32, _) if fits_byte => Rule::value(&VMPYI_H_B_R, 1, |s| s.multiply_lanes()),
        (Imul, bits @ ..=32, _) => Rule::value(&VMPYI_H, 2 - u8::from(bits == 16 || fits_half), |s| s.multiply_lanes()),
        (SmulEven | SmulOdd | UmulEven | UmulOdd, 16 | 32, _) => {
            Rule::value(&VMPY_H, u8::from(!takes_second(opcode)), |s| {
                let ([a, b], opcode) = (s.args(), s.data.opcode);
                s.widening_product(a, b, widens_signed(opcode), takes_second(opcode))
            })
        }
        (Smulhi | Umulhi, 8 | 16, _) => Rule::value(&VMPY_H, 2, |s| {
            let ([a, b], is_signed) = (s.args(), s.data.opcode == Smulhi);
            let [even, odd] = [false, true].map(|second| s.widening_product(a, b, is_signed, second));
            op!(s, if s.data.ty.lane_bits() == 8 { &VSHUFFLE_ODD_B } else { &VSHUFFLE_ODD_H }, odd, even)
        }),
        (Smulhi, 32, _) => Rule::value(&VMPYE_LONG, 2, |s| op!(s, &VMPYO_LONG, s.direct(), s.arg(0), s.arg(1)).high()),
        // Read as signed, a factor with its top bit set lacks 2^32, and so the high word lacks the other factor.
        (Umulhi, 32, _) => Rule::value(&VMPYE_LONG, 4, |s| {
            let [a, b] = s.args();
            let signed = op!(s, &VMPYO_LONG, s.direct(), a, b).high();
            [(a, b), (b, a)].into_iter().fold(signed, |high, (factor, other)| {
                op!(s, &VADD_W, high, op!(s, &VAND, op!(s, &VASR_W_R, factor, s.number(31)), other))
            })
        }),
        (SqmulRoundSat, 16, _) => Rule::value(&VMPY_ROUND_Q15, 1, |s| match s.repeats_word(s.arg(1)) {
            true => op!(s, &VMPY_ROUND_Q15_R, s.arg(0), s.repeated_word(s.arg(1))),
            false => s.direct(),
        }),
        (SqmulSat, 16, _) if operation.uniform => {
            Rule::value(&VMPY_Q15_R, 1, |s| op!(s, s.form, s.arg(0), s.repeated_word(s.arg(1))))
        }
        (SqmulSat | SqmulRoundSat, 32, _) => {
            Rule::value(if opcode == SqmulSat { &VMPYO_Q31 } else { &VMPYO_ROUND_Q31 }, 2, |s| {
                let [a, b] = s.args();
                op!(s, s.form, op!(s, &VMPYE_UH, a, b), a, b)
            })
        }

        (Sdot | Udot | Usdot, 32, 8) => {
            let form = if operation.uniform && opcode != Sdot { &VDOT_UB_R_ACC } else { &VDOT_UB_ACC };
            Rule::value(form, 1, |s| s.dot_of_bytes())
        }
        (Sdot | Udot | Usdot, 16, 8) | (Sdot | Udot, 32, 16) => {
            let by_scalar = opcode == Usdot && operation.uniform || opcode == Sdot && fits_byte && ty.lane_bits() == 32;
            let may_saturate = opcode == Sdot && ty.lane_bits() == 32 && operation.facts.contains(Facts::NSW);
            let form = if by_scalar { &VDOT2_H_B_R } else { &VMPY_H };
            Rule::value(form, if by_scalar || may_saturate { 1 } else { 2 }, |s| s.dot_of_pairs())
        }
        (Usad, 16 | 32, 8) | (Usad | Ssad, 32, 16) => Rule::value(&VABSDIFF_UB, 2, |s| {
            let forms =
                if s.data.opcode == Usad { by_lane![VABSDIFF_UB, VABSDIFF_UH, _] } else { by_lane![_, VABSDIFF_H, _] };
            let input = s.type_of(s.arg(1));
            let distances = op!(s, for_lanes(forms, input).unwrap_or(s.form), s.arg(1), s.arg(2));
            s.sum_lanes(distances, input, false)
        }),
        (Usum | Ssum, 16 | 32, 8) | (Usum | Ssum, 32, 16) => {
            let is_direct = (opcode == Usum) == (input.lane_bits() == 8) || input.lane_bits() * 4 == ty.lane_bits();
            Rule::value(&VDOT_UB_R, if is_direct { 1 } else { 3 }, |s| {
                let lanes = s.arg_reg(1);
                s.sum_lanes(lanes, s.type_of(s.arg(1)), s.data.opcode == Ssum)
            })
        }
        _ => None,
    }
}

/// A vector that is the even or the odd lanes of another, widened.
#[derive(Clone, Copy)]
struct Widened {
    source: Value,
    is_signed: bool,
    is_odd: bool,
}

/// An instruction of two registers that has yet to be emitted, plain or accumulating.
type Term = (&'static Form, Reg, Reg);

impl Selector<'_, '_> {
    fn widened(&self, value: Value) -> Option<Widened> {
        use Opcode::*;
        let def =
            self.ir.def(value).filter(|def| matches!(def.opcode, SwidenEven | SwidenOdd | UwidenEven | UwidenOdd))?;
        Some(Widened { source: def.args[0], is_signed: widens_signed(def.opcode), is_odd: takes_second(def.opcode) })
    }

    /// The half of the pair that `form` makes of `a` and `b`, or `by_scalar` if `b` repeats a word.
    fn pair_product(
        &mut self,
        form: &'static Form,
        by_scalar: Option<&'static Form>,
        [a, b]: [Value; 2],
        second: bool,
    ) -> Reg {
        match by_scalar.filter(|_| self.repeats_word(b)) {
            Some(form) => self.half_of_pair(form, [a, b], second, |s| op!(s, form, a, s.repeated_word(b))),
            None => self.half_of_pair(form, [a, b], second, |s| op!(s, form, a, b)),
        }
    }

    fn widening_product(&mut self, a: Value, b: Value, is_signed: bool, second: bool) -> Reg {
        let (form, by_scalar) = match (self.type_of(a).lane_bits(), is_signed) {
            (8, true) => (&VMPY_B, None),
            (8, false) => (&VMPY_UB, Some(&VMPY_UB_R)),
            (_, true) => (&VMPY_H, Some(&VMPY_H_R)),
            (_, false) => (&VMPY_UH, Some(&VMPY_UH_R)),
        };
        let operands = if self.repeats_word(a) { [b, a] } else { [a, b] };
        self.pair_product(form, by_scalar, operands, second)
    }

    /// The product of widened lanes with others, or with a constant that would fit a narrow lane.
    fn product_of_widened(&mut self, a: Value, b: Value) -> Option<Reg> {
        let Widened { source, is_signed, is_odd } = self.widened(a)?;
        let narrow = self.type_of(source);
        if let Some(other) = self.widened(b).filter(|other| other.is_odd == is_odd) {
            return match (is_signed, other.is_signed, narrow.lane_bits()) {
                (false, true, 8) => {
                    Some(self.pair_product(&VMPY_UB_B, Some(&VMPY_UB_B_R), [source, other.source], is_odd))
                }
                _ => (is_signed == other.is_signed)
                    .then(|| self.widening_product(source, other.source, is_signed, is_odd)),
            };
        }
        let form = match (narrow.lane_bits(), is_signed, self.constant(b)?) {
            (8, false, 0..0x100) => &VMPY_UB_R,
            (8, false, -0x80..0) => &VMPY_UB_B_R,
            (16, true, -0x8000..0x8000) => &VMPY_H_R,
            (16, false, 0..0x1_0000) => &VMPY_UH_R,
            _ => return None,
        };
        let word = repeated(self.constant(b)?.into(), narrow) as i32;
        Some(self.half_of_pair(form, [source, b], is_odd, |s| op!(s, form, source, s.number(word))))
    }

    /// The narrow scalar that a splat of words is the extension of, and whether that is by its sign.
    fn narrow_factor(&self, value: Value) -> Option<(Value, u32, bool)> {
        let scalar = self.splatted(value)?;
        let def = self.ir.def(scalar)?;
        match (def.opcode, def.opcode.memory_lane_bits()) {
            (Opcode::Sextend | Opcode::Uextend, _) => {
                Some((scalar, self.type_of(def.args[0]).bits(), def.opcode == Opcode::Sextend))
            }
            (opcode, bits) => Some((scalar, bits?, opcode.is_signed_load())),
        }
    }

    /// The product of lanes of 16 or 32 bits, if it is one instruction.
    fn lane_product(&mut self, a: Value, b: Value) -> Option<Term> {
        let (a, b) = if self.splatted(a).is_some() { (b, a) } else { (a, b) };
        let bits = self.type_of(a).lane_bits();
        let range = self.constant(b).map(|factor| match factor {
            -0x80..0x80 => (8, true),
            0x80..0x100 => (8, false),
            _ => (if i16::try_from(factor).is_ok() { 16 } else { 32 }, true),
        });
        let factor = self.narrow_factor(b);
        let (form, bytes) = match (bits, range.or(factor.map(|(_, bits, is_signed)| (bits, is_signed)))) {
            (16, Some((8, true))) => (&VMPYI_H_B_R, 1),
            (16, _) => return Some((&VMPYI_H, self.reg(a), self.reg(b))),
            (32, Some((8, is_signed))) => (if is_signed { &VMPYI_W_B_R } else { &VMPYI_W_UB_R }, 1),
            (32, Some((16, true))) => (&VMPYI_W_H_R, 2),
            _ => return None,
        };
        let word = match self.constant(b) {
            Some(factor) => self.number(repeated(factor.into(), Type::int(8 * bytes)) as i32),
            None => self.fill_word(factor?.0, bytes),
        };
        Some((form, self.reg(a), word))
    }

    fn multiply_lanes(&mut self) -> Reg {
        let [a, b] = self.args();
        if let Some(product) = self.both_orders().into_iter().find_map(|[a, b]| self.product_of_widened(a, b)) {
            return product;
        }
        if let Some((form, a, b)) = self.lane_product(a, b) {
            return op!(self, form, a, b);
        }
        if self.data.ty.lane_bits() == 8 {
            let [even, odd] = [false, true].map(|second| self.widening_product(a, b, false, second));
            return op!(self, &VSHUFFLE_EVEN_B, odd, even);
        }
        match self.word_by_half(a, b) {
            Some((form, words, halves)) if form == &VMPYIE_H_ACC => op!(self, form, self.splat_word(0), words, halves),
            Some((form, words, halves)) => op!(self, form, words, halves),
            None => op!(self, &VMPYIE_UH_ACC, op!(self, &VMPYIEO, a, b), a, b),
        }
    }

    /// The product of words with widened halfwords. One of its forms can only accumulate.
    fn word_by_half(&mut self, a: Value, b: Value) -> Option<Term> {
        let (words, wide, half) = [(a, b), (b, a)].into_iter().find_map(|(a, b)| Some((a, b, self.widened(b)?)))?;
        let (form, halves) = match (half.is_signed, half.is_odd) {
            (true, true) => (&VMPYIO_H, half.source),
            (true, false) => (&VMPYIE_H_ACC, half.source),
            (false, is_odd) => (&VMPYIE_UH, if is_odd { wide } else { half.source }),
        };
        Some((form, self.reg(words), self.reg(halves)))
    }

    /// What `value` is, if this addition can do that too.
    fn term(&mut self, value: Value) -> Option<Term> {
        let opcode = self.ir.def(value)?.opcode;
        let [a, b] = self.foldable(value, opcode)?;
        match opcode {
            Opcode::Imul if self.widened(a).or(self.widened(b)).is_none() => self.lane_product(a, b),
            Opcode::Ishl | Opcode::Sshr => {
                let amount = if self.type_of(b).is_vector() { self.splatted(b)? } else { b };
                Some((for_lanes(shift_forms(opcode).0, self.data.ty)?, self.reg(a), self.reg(amount)))
            }
            _ => None,
        }
    }

    /// This addition or subtraction, in one instruction with what makes its operands.
    pub(super) fn fused_sum(&mut self) -> Option<Reg> {
        let (adds, [a, b]) = (self.data.opcode == Opcode::Iadd, self.args());
        if let Some((x, y)) = self.widened(a).zip(self.widened(b))
            && (x.is_signed, x.is_odd) == (y.is_signed, y.is_odd)
        {
            let forms = match (adds, x.is_signed) {
                (true, true) => by_lane![_, VADD_WIDE_H, _],
                (true, false) => by_lane![VADD_WIDE_UB, VADD_WIDE_UH, _],
                (false, true) => by_lane![_, VSUB_WIDE_H, _],
                (false, false) => by_lane![VSUB_WIDE_UB, VSUB_WIDE_UH, _],
            };
            let form = for_lanes(forms, self.type_of(x.source))?;
            return Some(self.pair_product(form, None, [x.source, y.source], x.is_odd));
        }
        self.both_orders().into_iter().filter(|_| adds).find_map(|[kept, other]| {
            let (form, a, b) = if self.dies_here(kept, 1) { self.term(other)? } else { return None };
            Some(op!(self, form.variant(ACCUMULATING)?, kept, a, b))
        })
    }

    /// The factors of this dot product, with one that repeats a word last if they commute.
    fn factors(&self) -> [Value; 2] {
        let [_, y, z] = self.args();
        if self.data.opcode != Opcode::Usdot && self.repeats_word(y) { [z, y] } else { [y, z] }
    }

    fn dot_of_bytes(&mut self) -> Reg {
        let [y, z] = self.factors();
        let (form, by_scalar) = match self.data.opcode {
            Opcode::Sdot => (&VDOT_B, None),
            Opcode::Udot => (&VDOT_UB, Some(&VDOT_UB_R)),
            _ => (&VDOT_UB_B, Some(&VDOT_UB_B_R)),
        };
        self.dot(form, by_scalar, y, z)
    }

    fn dot(&mut self, form: &'static Form, by_scalar: Option<&'static Form>, y: Value, z: Value) -> Reg {
        let (form, z) = match by_scalar.filter(|_| self.repeats_word(z)) {
            Some(form) => (form, self.repeated_word(z)),
            None => (form, self.reg(z)),
        };
        let y = self.reg(y);
        self.accumulate(form, y, z)
    }

    /// This instruction's accumulator plus a vector.
    fn added(&mut self, sum: Reg) -> Reg {
        let form = if self.data.ty.lane_bits() == 16 { &VADD_H } else { &VADD_W };
        if self.is_zeros(self.arg(0)) { sum } else { op!(self, form, self.arg(0), sum) }
    }

    fn add_halves(&mut self, [even, odd]: [Reg; 2]) -> Reg {
        let sum = op!(self, if self.data.ty.lane_bits() == 16 { &VADD_H } else { &VADD_W }, even, odd);
        self.added(sum)
    }

    fn dot_of_pairs(&mut self) -> Reg {
        let ([y, z], opcode) = (self.factors(), self.data.opcode);
        let is_of_halves = self.data.ty.lane_bits() == 32;
        let halves = self.word_pattern(z).map(|word| [word as i16, (word >> 16) as i16]);
        let bytes =
            halves.and_then(|[low, high]| Some([i8::try_from(low).ok()? as u8, i8::try_from(high).ok()? as u8]));
        match (opcode, is_of_halves, bytes) {
            (Opcode::Sdot, true, Some([low, high])) => {
                let (y, word) = (self.reg(y), self.number(i32::from_le_bytes([low, high, low, high])));
                self.accumulate(&VDOT2_H_B_R, y, word)
            }
            (Opcode::Sdot, true, _) if self.data.facts.contains(Facts::NSW) => {
                self.dot(&VDOT2_SAT_H, Some(&VDOT2_SAT_H_R), y, z)
            }
            // Only two products of the least numbers saturate.
            (Opcode::Sdot, true, _) if halves.is_some_and(|halves| halves != [i16::MIN; 2]) => {
                let sum = op!(self, &VDOT2_SAT_H_R, y, self.repeated_word(z));
                self.added(sum)
            }
            (Opcode::Usdot, ..) if self.repeats_word(z) => self.dot(&VDOT2_UB_B_R, Some(&VDOT2_UB_B_R), y, z),
            _ => {
                let products = [false, true].map(|second| match opcode {
                    Opcode::Usdot => self.pair_product(&VMPY_UB_B, None, [y, z], second),
                    _ => self.widening_product(y, z, opcode == Opcode::Sdot, second),
                });
                self.add_halves(products)
            }
        }
    }

    /// This instruction's accumulator plus the sums of adjacent lanes of a vector of type `input`.
    fn sum_lanes(&mut self, lanes: Reg, input: Type, is_signed: bool) -> Reg {
        let form = match (self.data.ty.lane_bits(), input.lane_bits(), is_signed) {
            (32, 8, false) => &VDOT_UB_R,
            (16, 8, false) => &VDOT2_UB_B_R,
            (32, 16, true) => &VDOT2_H_B_R,
            (32, 8, true) => {
                let ones = self.splat_word(ONE_IN_EACH_BYTE);
                return self.accumulate(&VDOT_UB_B, ones, lanes);
            }
            _ => {
                let pair = op!(self, if is_signed { &VSXT_B } else { &VZXT_H }, lanes);
                return self.add_halves([pair.low(), pair.high()]);
            }
        };
        let ones = self.number(ONE_IN_EACH_BYTE);
        self.accumulate(form, lanes, ones)
    }
}
