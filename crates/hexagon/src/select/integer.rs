//! Scalar integers: constants, arithmetic, logic, shifts and changes of width.

use looplift_ir::types::{I8, I16, I32, I64};
use looplift_ir::{Facts, InstData, Opcode, Value};
use looplift_mach::{Form, Operation, Reg};

use super::{Rule, Selector};
use crate::forms::*;

pub(super) fn rule(operation: &Operation) -> Option<Rule> {
    use Opcode::*;
    let (ty, input) = (operation.ty, operation.input);
    let by_width = |word, pair| if input == I64 { pair } else { word };
    let is_whole = input == I32 || input == I64;
    let shift_count = 1 + u8::from(operation.constant.is_none() && !operation.facts.contains(Facts::INRANGE));
    match operation.opcode {
        Iconst | F32const | F64const => Rule::value(&SET, 1, |s| {
            let bits = s.data.int().unwrap_or_default();
            if s.data.ty.bytes() == 8 { s.pair_constant(bits) } else { s.number(bits as i32) }
        }),
        Bitcast => Rule::same(),
        Band | Bor | Bxor if ty.bytes() == 8 => Rule::value(&AND_D, 1, |s| s.logic_pair()),
        Band | Bor | Bxor => Rule::value(&AND, 1, |s| s.logic()),
        Bnot if ty.bytes() == 8 => Rule::direct(&NOT_D),
        Bnot => Rule::value(&SUB_FROM_I, 1, |s| op!(s, &SUB_FROM_I, -1, s.arg(0))),
        Iadd => Rule::value(by_width(&ADD, &ADD_D), 1, |s| s.add()),
        Isub => Rule::value(by_width(&SUB, &SUB_D), 1, |s| s.subtract()),
        Ineg if ty == I64 => Rule::direct(&NEG_D),
        Ineg => Rule::value(&SUB_FROM_I, 1, |s| op!(s, &SUB_FROM_I, 0, s.arg(0))),
        Imul => Rule::value(&MPYI, if ty == I64 { 3 } else { 1 }, |s| s.multiply()),
        Ishl => Rule::value(&SHIFT, shift_count, |s| s.shift()),
        Ushr | Sshr if is_whole || operation.constant.is_some() => Rule::value(&SHIFT, shift_count, |s| s.shift()),
        Rotl | Rotr if is_whole && operation.constant.is_some() => Rule::value(&SHIFT, 1, |s| s.shift()),
        Uextend | Sextend if ty == I64 => Rule::value(&COMBINE, 1, |s| {
            let is_signed = s.data.opcode == Sextend;
            let word = s.extended(s.arg(0), is_signed);
            if is_signed { op!(s, &SXTW, word) } else { op!(s, &COMBINE_IR, 0, word) }
        }),
        Uextend | Sextend => Rule::value(&SXTH, 1, |s| s.extended(s.arg(0), s.data.opcode == Sextend)),
        Ireduce if input == I64 => Rule::value(&MOVE, 0, |s| s.low_word(s.arg(0))),
        Ireduce => Rule::same(),
        Isplit => Rule::effect(&MOVE, u8::from(input != I64), |s| {
            let (whole, bits) = (s.arg_reg(0), s.data.ty.bits() as i32);
            let halves = if bits == 32 {
                [whole.low(), whole.high()]
            } else {
                [whole, op!(s, &SHIFT_I, shift::LSR, whole, bits)]
            };
            let results = s.ir.results(s.inst);
            results.iter().zip(halves).for_each(|(&result, half)| s.define(result, &[half]));
        }),
        Iconcat => Rule::value(&COMBINE, 1, |s| s.concatenate()),
        _ if !is_whole => None,

        Iabs => Rule::direct(by_width(&ABS, &ABS_D)),
        Smin | Smax => Rule::value(by_width(&MIN, &MIN_D), 1, |s| s.signed_extreme()),
        Umin => Rule::direct(by_width(&MINU, &MINU_D)),
        Umax => Rule::direct(by_width(&MAXU, &MAXU_D)),
        SaddSat => Rule::direct(by_width(&ADD_SAT, &ADD_SAT_D)),
        Bitrev => Rule::direct(by_width(&BREV, &BREV_D)),
        Clz | Ctz | Popcnt if ty == I64 => {
            let form = if operation.opcode == Clz {
                &CL0_D
            } else if operation.opcode == Ctz {
                &CT0_D
            } else {
                &POPCOUNT_D
            };
            Rule::value(form, 2, |s| op!(s, &COMBINE_IR, 0, s.direct()))
        }
        _ if ty != I32 => None,

        SsubSat => Rule::direct(&SUB_SAT),
        Smulhi => Rule::direct(&MPY_HIGH),
        Umulhi => Rule::direct(&MPYU_HIGH),
        SqmulSat => Rule::direct(&MPY_Q31),
        Clz => Rule::direct(&CL0),
        Ctz => Rule::direct(&CT0),
        Bswap => Rule::direct(&SWIZ),
        Popcnt => Rule::value(&POPCOUNT_D, 2, |s| op!(s, &POPCOUNT_D, op!(s, &COMBINE_IR, 0, s.arg(0)))),
        SshrRound if operation.constant.is_some_and(|amount| amount & 31 != 0) => {
            Rule::value(&ASR_ROUND, 1, |s| op!(s, &ASR_ROUND, s.arg(0), (s.constant(s.arg(1)).unwrap_or(1) & 31) - 1))
        }
        Rotl | Rotr => Rule::value(&SHIFT_D, 3, |s| {
            let [value, amount] = s.args();
            let (doubled, amount) = (op!(s, &COMBINE, value, value), op!(s, &AND_I, amount, 31));
            match s.data.opcode {
                Rotl => op!(s, &SHIFT_D, shift::ASL, doubled, amount).high(),
                _ => op!(s, &SHIFT_D, shift::LSR, doubled, amount).low(),
            }
        }),
        _ => None,
    }
}

/// A shift that an instruction can do to one of its operands.
struct Shifted {
    kind: i32,
    value: Value,
    amount: Value,
    /// Whether it is a rotation to the right, which is one to the left by the negated amount.
    is_reversed: bool,
    facts: Facts,
}

/// The forms that combine a register with a shifted one: by a number, then by a register.
type ShiftingForms = (&'static Form, Option<&'static Form>);

fn shifting_forms(opcode: Opcode, is_pair: bool) -> ShiftingForms {
    match (opcode, is_pair) {
        (Opcode::Iadd, false) => (&ADD_SHIFT_I, Some(&ADD_SHIFT)),
        (Opcode::Isub, false) => (&SUB_SHIFT_I, Some(&SUB_SHIFT)),
        (Opcode::Band, false) => (&AND_SHIFT_I, Some(&AND_SHIFT)),
        (Opcode::Bor, false) => (&OR_SHIFT_I, Some(&OR_SHIFT)),
        (_, false) => (&XOR_SHIFT_I, None),
        (Opcode::Iadd, true) => (&ADD_SHIFT_I_D, Some(&ADD_SHIFT_D)),
        (Opcode::Isub, true) => (&SUB_SHIFT_I_D, Some(&SUB_SHIFT_D)),
        (Opcode::Band, true) => (&AND_SHIFT_I_D, Some(&AND_SHIFT_D)),
        (Opcode::Bor, true) => (&OR_SHIFT_I_D, Some(&OR_SHIFT_D)),
        (_, true) => (&XOR_SHIFT_I_D, None),
    }
}

impl Selector<'_, '_> {
    /// Whether the bits of a value's register above its type are zero.
    pub(super) fn is_zero_extended(&self, value: Value) -> bool {
        let ty = self.type_of(value);
        let makes_zeros = |def: &InstData| match def.opcode {
            Opcode::Load | Opcode::Uload8 | Opcode::Uextend => true,
            Opcode::Ushr => self.constant(def.args[1]).is_some(),
            _ => false,
        };
        ty.bits() >= 32 || self.is_boolean(value) || self.ir.def(value).is_some_and(makes_zeros)
    }

    /// A value of up to 32 bits, extended to its whole register.
    pub(super) fn extended(&mut self, value: Value, is_signed: bool) -> Reg {
        let ty = self.type_of(value);
        if ty.bits() == 32 || self.is_boolean(value) || !is_signed && self.is_zero_extended(value) {
            return self.reg(value);
        }
        if let Some([wide]) = self.ir.operands_of(value, Opcode::Ireduce).filter(|&[wide]| self.type_of(wide) == I32)
            && let Some((source, offset)) = self.right_shifted(wide).filter(|(_, offset)| offset + ty.bits() <= 32)
        {
            return self.extract(source, ty.bits(), offset, is_signed);
        }
        if let Some((word, offset @ 1..)) = self.place_of_lane(value) {
            return self.extract(word, ty.bits(), offset, is_signed);
        }
        match (ty, is_signed) {
            (I8, false) => op!(self, &AND_I, value, 255),
            (I8, true) => op!(self, &SXTB, value),
            (_, false) => op!(self, &ZXTH, value),
            (_, true) => op!(self, &SXTH, value),
        }
    }

    /// The operand and the constant amount of a right shift of either kind.
    pub(super) fn right_shifted(&self, value: Value) -> Option<(Value, u32)> {
        let [source, amount] =
            self.ir.operands_of(value, Opcode::Ushr).or_else(|| self.ir.operands_of(value, Opcode::Sshr))?;
        Some((source, self.constant(amount)? as u32 & (self.type_of(value).lane_bits() - 1)))
    }

    /// A field of a word, extended.
    pub(super) fn extract(&mut self, word: impl super::Input, width: u32, offset: u32, is_signed: bool) -> Reg {
        match (width + offset == 32, is_signed) {
            (true, true) if width == 16 => op!(self, &ASRH, word),
            (true, _) => op!(self, &SHIFT_I, if is_signed { shift::ASR } else { shift::LSR }, word, offset as i32),
            _ => op!(self, if is_signed { &EXTRACT } else { &EXTRACTU }, word, width as i32, offset as i32),
        }
    }

    /// The low word of an `i64`.
    pub(super) fn low_word(&mut self, value: Value) -> Reg {
        if let Some((source, 32)) = self.right_shifted(value) {
            return self.reg(source).high();
        }
        match self.ir.def(value).map(|def| (def.opcode, &def.args[..])) {
            Some((Opcode::Uextend | Opcode::Sextend | Opcode::Iconcat, &[low, ..])) if self.type_of(low) == I32 => {
                self.reg(low)
            }
            _ => self.reg(value).low(),
        }
    }

    fn concatenate(&mut self) -> Reg {
        let [low, high] = self.args();
        match (self.type_of(low), self.immediate(&COMBINE_IR, high), self.immediate(&COMBINE_RI, low)) {
            (I8, ..) => op!(self, &INSERT, low, high, 8, 8),
            (I16, ..) => op!(self, &COMBINE_HALVES, high, 0, low, 0),
            (_, Some(high), _) => op!(self, &COMBINE_IR, high, low),
            (_, _, Some(low)) => op!(self, &COMBINE_RI, high, low),
            _ => op!(self, &COMBINE, high, low),
        }
    }

    fn shifted(&self, def: &InstData) -> Option<Shifted> {
        let kind = match def.opcode {
            Opcode::Ishl => shift::ASL,
            Opcode::Ushr => shift::LSR,
            Opcode::Sshr => shift::ASR,
            Opcode::Rotl | Opcode::Rotr if self.constant(def.args[1]).is_some() => shift::ROL,
            _ => return None,
        };
        let (is_reversed, facts) = (def.opcode == Opcode::Rotr, def.facts);
        (def.ty.bits() >= 32 || kind == shift::ASL).then(|| Shifted {
            kind,
            value: def.args[0],
            amount: def.args[1],
            is_reversed,
            facts,
        })
    }

    fn constant_amount(&self, shifted: &Shifted) -> Option<i32> {
        let amount = self.ir.int_constant(shifted.amount)? as i32;
        let amount = if shifted.is_reversed { amount.wrapping_neg() } else { amount };
        Some(amount & (self.type_of(shifted.value).bits() as i32 - 1))
    }

    /// A shift's amount, modulo `bits`. The hardware reads seven signed bits.
    pub(super) fn shift_amount(&mut self, amount: Value, bits: u32, facts: Facts) -> Reg {
        let mask = self.ir.operands_of(amount, Opcode::Band).and_then(|[_, mask]| self.constant(mask));
        if facts.contains(Facts::INRANGE) || mask.is_some_and(|mask| (mask as u32) < bits) {
            return self.reg(amount);
        }
        op!(self, &AND_I, amount, bits as i32 - 1)
    }

    fn shift(&mut self) -> Reg {
        let ([value, amount], ty, is_signed) = (self.args(), self.data.ty, self.data.opcode == Opcode::Sshr);
        let Some(shifted) = self.shifted(self.data) else {
            let amount = self.constant(amount).unwrap_or(0) as u32 & (ty.bits() - 1);
            return self.extract(value, ty.bits() - amount, amount, is_signed);
        };
        let kind = shifted.kind;
        let Some(amount) = self.constant_amount(&shifted) else {
            let amount = self.shift_amount(amount, ty.bits(), shifted.facts);
            return match self.constant(value) {
                Some(small @ -32..32) if kind == shift::ASL && ty != I64 => op!(self, &SHIFT_CONSTANT, small, amount),
                _ => op!(self, if ty == I64 { &SHIFT_D } else { &SHIFT }, kind, value, amount),
            };
        };
        let left = self.foldable(value, Opcode::Ishl).and_then(|[source, left]| Some((source, self.constant(left)?)));
        match (ty, kind, amount, left) {
            (I64, shift::LSR, 32, _) => op!(self, &COMBINE_IR, 0, self.reg(value).high()),
            (I64, shift::ASL, 32, _) => op!(self, &COMBINE_RI, self.low_word(value), 0),
            (I64, ..) => op!(self, &SHIFT_I_D, kind, value, amount),
            (_, shift::ASR | shift::LSR, _, Some((source, left @ 1..))) if left <= amount => {
                self.extract(source, 32 - amount as u32, (amount - left) as u32, is_signed)
            }
            (_, shift::ASL, 16, _) => op!(self, &ASLH, value),
            (_, shift::ASR, 16, _) => op!(self, &ASRH, value),
            (_, shift::ROL, 16, _) => op!(self, &COMBINE_HALVES, value, 0, value, 1),
            (_, shift::ASL, 1, _) => op!(self, &ADD, value, value),
            _ => op!(self, &SHIFT_I, kind, value, amount),
        }
    }

    /// This operation on `kept` and the shift that `other` is, if that is one instruction.
    fn with_shift(&mut self, kept: Value, other: Value) -> Option<Reg> {
        let def = self.ir.def(other)?;
        self.foldable::<2>(other, def.opcode)?;
        let (shifted, ty) = (self.shifted(def)?, self.data.ty);
        let (by_number, by_register) = shifting_forms(self.data.opcode, ty.bytes() == 8);
        let (kind, amount) = (shifted.kind, self.constant_amount(&shifted));
        if let (Opcode::Iadd, shift::ASL, Some(amount @ 0..8), false) = (self.data.opcode, kind, amount, ty == I64) {
            return Some(op!(self, &ADD_ASL, kept, shifted.value, amount));
        }
        if !self.dies_here(kept, 1 + u32::from(kept == shifted.value)) {
            return None;
        }
        match amount {
            Some(amount) => {
                by_number.fields[1].fits(kind).then(|| op!(self, by_number, kept, kind, shifted.value, amount))
            }
            None => by_register.map(|form| {
                op!(self, form, kept, kind, shifted.value, self.shift_amount(shifted.amount, ty.bits(), shifted.facts))
            }),
        }
    }

    fn with_either_shift(&mut self) -> Option<Reg> {
        self.both_orders().into_iter().find_map(|[kept, other]| self.with_shift(kept, other))
    }

    /// The operands of a commutative operation, with any constant last.
    fn constant_last(&self) -> [Value; 2] {
        self.both_orders()[usize::from(self.constant(self.arg(0)).is_some())]
    }

    fn add(&mut self) -> Reg {
        let [a, b] = self.constant_last();
        let orders = self.both_orders();
        if let Some(sum) = orders.into_iter().find_map(|[kept, other]| self.with_product(kept, other, ACCUMULATING)) {
            return sum;
        }
        if let Some(number) = self.immediate(&ADD_I, b).filter(|_| self.data.ty != I64) {
            return op!(self, &ADD_I, a, number);
        }
        self.with_either_shift().unwrap_or_else(|| self.direct())
    }

    fn subtract(&mut self) -> Reg {
        let [a, b] = self.args();
        if self.data.ty != I64 {
            if let Some(number) = self.constant(b).map(i32::wrapping_neg).filter(|&number| self.suits(&ADD_I, number)) {
                return op!(self, &ADD_I, a, number);
            }
            if let Some(number) = self.immediate(&SUB_FROM_I, a) {
                return op!(self, &SUB_FROM_I, number, b);
            }
        }
        self.with_product(a, b, SUBTRACTING).or_else(|| self.with_shift(a, b)).unwrap_or_else(|| self.direct())
    }

    /// The operand that `value` is the complement of.
    pub(super) fn complemented(&self, value: Value) -> Option<Value> {
        let by_xor = || {
            self.ir
                .operands_of(value, Opcode::Bxor)
                .filter(|&[_, ones]| self.constant(ones) == Some(-1) && !self.type_of(value).is_mask())
        };
        self.ir.operands_of(value, Opcode::Bnot).map(|[inner]| inner).or_else(|| by_xor().map(|[inner, _]| inner))
    }

    /// A bitwise operation by the forms for and, or and xor, and those that complement an operand of the first two.
    pub(super) fn bitwise(&mut self, plain: [&'static Form; 3], complementing: [&'static Form; 2]) -> Reg {
        let kind = [Opcode::Band, Opcode::Bor].iter().position(|&opcode| opcode == self.data.opcode).unwrap_or(2);
        let complemented = self.both_orders().into_iter().find_map(|[a, b]| Some((a, self.complemented(b)?)));
        match complementing.get(kind).zip(complemented) {
            Some((&form, (a, b))) => op!(self, form, a, b),
            None => op!(self, plain[kind], self.arg(0), self.arg(1)),
        }
    }

    pub(super) fn logic_pair(&mut self) -> Reg {
        let folded = if self.data.ty == I64 { self.with_either_shift() } else { None };
        folded.unwrap_or_else(|| self.bitwise([&AND_D, &OR_D, &XOR_D], [&AND_NOT_D, &OR_NOT_D]))
    }

    pub(super) fn logic(&mut self) -> Reg {
        let [a, b] = self.constant_last();
        let folded = match self.constant(b) {
            _ if !self.data.ty.is_int() || self.data.ty.is_vector() => None,
            Some(number) => self.logic_with_constant(a, number),
            None => self.with_either_shift(),
        };
        folded.unwrap_or_else(|| self.bitwise([&AND, &OR, &XOR], [&AND_NOT, &OR_NOT]))
    }

    fn logic_with_constant(&mut self, value: Value, number: i32) -> Option<Reg> {
        let (bits, ty) = (number as u32, self.data.ty);
        let is_small = (-512..512).contains(&number);
        let width = bits.wrapping_add(1).is_power_of_two().then(|| bits.count_ones()).filter(|&width| width != 0);
        let field = width.zip(self.right_shifted(value).filter(|_| self.use_count(value) == 1));
        Some(match (self.data.opcode, field) {
            (Opcode::Band, Some((width, (source, offset)))) if offset + width <= ty.bits() => {
                self.extract(source, width, offset, false)
            }
            (Opcode::Band, _) if bits == 0xffff => op!(self, &ZXTH, value),
            (Opcode::Band, _) if is_small => op!(self, &AND_I, value, number),
            (Opcode::Bor, _) if is_small => op!(self, &OR_I, value, number),
            (Opcode::Bxor, _) if number == -1 => op!(self, &SUB_FROM_I, -1, value),
            _ if self.is_tight_loop() => return None,
            (Opcode::Band, _) if (!bits).is_power_of_two() => op!(self, &CLRBIT_I, value, (!bits).ilog2() as i32),
            (Opcode::Band, _) => match width {
                Some(width) => self.extract(value, width, 0, false),
                None => op!(self, &AND_I, value, number),
            },
            (Opcode::Bor, _) if bits.is_power_of_two() => op!(self, &SETBIT_I, value, bits.ilog2() as i32),
            (Opcode::Bor, _) => op!(self, &OR_I, value, number),
            _ if bits.is_power_of_two() => op!(self, &TOGGLEBIT_I, value, bits.ilog2() as i32),
            _ => return None,
        })
    }

    /// The value that this `smin` or `smax` clamps, together with the opposite one, and the bounds.
    pub(super) fn clamped(&self, def: &InstData) -> Option<(Value, i64, i64)> {
        let &[inner, outer_bound] = &def.args[..] else { return None };
        let opposite = match def.opcode {
            Opcode::Smin => Opcode::Smax,
            Opcode::Smax => Opcode::Smin,
            _ => return None,
        };
        let [value, inner_bound] = self.ir.operands_of(inner, opposite)?;
        let (outer, inner) = (self.ir.lane_constant(outer_bound)?, self.ir.lane_constant(inner_bound)?);
        Some(if def.opcode == Opcode::Smin { (value, inner, outer) } else { (value, outer, inner) })
    }

    fn signed_extreme(&mut self) -> Reg {
        let is_pair = self.data.ty == I64;
        match (self.clamped(self.data), is_pair) {
            (Some((value, -0x80, 0x7f)), false) => op!(self, &SATB, value),
            (Some((value, 0, 0xff)), false) => op!(self, &SATUB, value),
            (Some((value, -0x8000, 0x7fff)), false) => op!(self, &SATH, value),
            (Some((value, 0, 0xffff)), false) => op!(self, &SATUH, value),
            (Some((value, -0x8000_0000, 0x7fff_ffff)), true) => op!(self, &SXTW, op!(self, &SAT_D, value)),
            _ if self.data.opcode == Opcode::Smin => self.direct(),
            _ => op!(self, if is_pair { &MAX_D } else { &MAX }, self.arg(0), self.arg(1)),
        }
    }
}
