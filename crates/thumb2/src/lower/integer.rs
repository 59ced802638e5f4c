//! Integer arithmetic of up to 32 bits.

use looplift_ir::types::{I16, I32};
use looplift_ir::{InstData, IntCC, Opcode, Type, Value};
use looplift_mach::{Reg, Regs};
use smallvec::smallvec;

use super::Selector;
use crate::cpu::Features;
use crate::forms::*;

/// The second operand of a data-processing instruction.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flexible {
    Constant(i32),
    Reg(Reg),
}

/// The operand that says whether an instruction is unsigned.
pub(super) fn unsigned(is_signed: bool) -> i32 {
    i32::from(!is_signed)
}

/// The number of ones in a constant that has them all at the bottom, and has a zero.
fn low_mask_width(mask: i32) -> Option<i32> {
    (mask > 0 && mask & mask.wrapping_add(1) == 0).then(|| mask.trailing_ones() as i32)
}

impl Selector<'_, '_> {
    pub(super) fn integer(&mut self, data: &InstData) -> Option<Reg> {
        use Opcode::*;
        let (ty, x, y) = (data.ty, data.args[0], *data.args.last()?);
        Some(match data.opcode {
            Iadd => self.add(x, y, ty),
            Isub => self.subtract(x, y),
            Imul => self.multiply(x, y),
            Band => self.and(x, y, ty),
            Bor => {
                self.insert_bits(x, y).or_else(|| self.insert_bits(y, x)).unwrap_or_else(|| self.logic(alu::ORR, x, y))
            }
            Bxor => self.logic(alu::EOR, x, y),
            Ishl | Ushr | Sshr | Rotl | Rotr => self.shift(data),
            Smin | Smax | Umin | Umax => self.saturate(data).unwrap_or_else(|| self.extremum(data)),
            Ireduce => self.reg(x),
            Iconcat => {
                let (low, high) = (self.extended(x, false), self.reg(y));
                self.op(&ALU_SHIFTED, (low, high, shift::by(shift::LSL, ty.bits() as i32 / 2), alu::ORR))
            }
            Uextend | Sextend => self.extended(x, data.opcode == Sextend),
            Bmask => {
                let cond = self.condition(x);
                let truth = self.op(&SET_IF, cond);
                self.op(&ALU_IMM, (truth, 0, alu::RSB))
            }
            Udiv | Sdiv | Urem | Srem => {
                let is_signed = matches!(data.opcode, Sdiv | Srem);
                let (x, y) = (self.extended(x, is_signed), self.extended(y, is_signed));
                let quotient = self.op(&DIV, (x, y, unsigned(is_signed)));
                if matches!(data.opcode, Udiv | Sdiv) { quotient } else { self.op(&MLS, (quotient, y, x)) }
            }
            SaddSat | SsubSat | Smulhi | Umulhi => {
                let (x, y) = (self.reg(x), self.reg(y));
                match data.opcode {
                    SaddSat => self.op(&QADD, (x, y)),
                    SsubSat => self.op(&QSUB, (x, y)),
                    Smulhi if self.isa.has(Features::DSP) => self.op(&SMMUL, (x, y)),
                    _ => self.emit(&MULL, (x, y, unsigned(data.opcode == Smulhi))).def(1),
                }
            }
            _ => {
                let x = self.reg(x);
                self.unary(data.opcode, ty, x)?
            }
        })
    }

    fn unary(&mut self, opcode: Opcode, ty: Type, x: Reg) -> Option<Reg> {
        Some(match opcode {
            Opcode::Ineg => self.op(&ALU_IMM, (x, 0, alu::RSB)),
            Opcode::Bnot => self.op(&MVN, x),
            Opcode::Clz => self.op(&CLZ, x),
            Opcode::Bitrev => self.op(&RBIT, x),
            Opcode::Bswap => self.op(if ty == I16 { &REV16 } else { &REV }, x),
            Opcode::Ctz => {
                let reversed = self.op(&RBIT, x);
                self.op(&CLZ, reversed)
            }
            Opcode::Iabs => {
                let negated = self.op(&ALU_IMM, (x, 0, alu::RSB));
                self.emit(&TEST_IMM, (x, 0, alu::SUB));
                self.op(&SELECT, (negated, x, Cond::MI))
            }
            _ => return None,
        })
    }

    /// `isplit`, and the operations that also say whether they overflowed.
    pub(super) fn two_results(&mut self, data: &InstData) -> Option<Regs> {
        let x = self.regs(data.args[0]);
        if data.opcode == Opcode::Isplit {
            let bits = data.ty.bits() as i32;
            return Some(if bits == 32 { x } else { smallvec![x[0], self.shifted(shift::LSR, x[0], bits)] });
        }
        let (operation, cond) = Self::overflow_test(data.opcode)?;
        let y = self.flexible(data.args[1]);
        let result = self.alu_setting_flags(operation, x[0], y);
        Some(smallvec![result, self.op(&SET_IF, cond)])
    }

    /// The low word of a value, as a constant if it is one.
    pub(super) fn flexible(&mut self, value: Value) -> Flexible {
        self.word_constant(value).map_or_else(|| Flexible::Reg(self.reg(value)), Flexible::Constant)
    }

    pub(super) fn in_register(&mut self, operand: Flexible) -> Reg {
        match operand {
            Flexible::Constant(value) => self.constant(value),
            Flexible::Reg(reg) => reg,
        }
    }

    /// A value of up to 32 bits, extended to 32.
    pub(super) fn extended(&mut self, value: Value, is_signed: bool) -> Reg {
        let ty = self.type_of(value);
        match self.ir.int_constant(value) {
            Some(constant) if is_signed && ty != I32 => self.constant(constant as i32),
            constant => {
                let reg = self.reg(value);
                let is_whole = ty == I32 || constant.is_some() || self.is_boolean(value);
                if is_whole { reg } else { self.op(&EXTEND, (reg, unsigned(is_signed), i32::from(ty != I16))) }
            }
        }
    }

    pub(super) fn add_constant(&mut self, x: Reg, value: i32) -> Reg {
        self.alu(alu::ADD, x, Flexible::Constant(value))
    }

    /// A data-processing operation, by the cheapest form that has its operand.
    pub(super) fn alu(&mut self, operation: i32, x: Reg, y: Flexible) -> Reg {
        if let Flexible::Constant(value) = y {
            match (operation, value) {
                (alu::ADD | alu::SUB | alu::ORR | alu::EOR, 0) | (alu::AND, -1) => return x,
                (alu::AND, 0) | (alu::ORR, -1) => return self.constant(value),
                (alu::EOR, -1) => return self.op(&MVN, x),
                (alu::ADD, _) if is_addend(value) => return self.op(&ADD_IMM, (x, value)),
                (alu::SUB, _) if is_addend(value) => return self.op(&ADD_IMM, (x, value.wrapping_neg())),
                (alu::AND, 0xff | 0xffff) => return self.op(&EXTEND, (x, unsigned(false), i32::from(value == 0xff))),
                _ if is_modified(value) => return self.op(&ALU_IMM, (x, value, operation)),
                (alu::AND, _) if is_modified(!value) => return self.op(&ALU_IMM, (x, !value, alu::BIC)),
                (alu::ORR, _) if is_modified(!value) => return self.op(&ALU_IMM, (x, !value, alu::ORN)),
                (alu::AND, _) if let Some(width) = low_mask_width(value) => {
                    return self.op(&EXTRACT, (x, bit_field(0, width), unsigned(false)));
                }
                _ => {}
            }
        }
        let y = self.in_register(y);
        if operation == alu::RSB { self.op(&ALU_REG, (y, x, alu::SUB)) } else { self.op(&ALU_REG, (x, y, operation)) }
    }

    pub(super) fn alu_setting_flags(&mut self, operation: i32, x: Reg, y: Flexible) -> Reg {
        match y {
            Flexible::Constant(value) if is_modified(value) => self.op(&ALUS_IMM, (x, value, operation)),
            _ => {
                let y = self.in_register(y);
                self.op(&ALUS_REG, (x, y, operation))
            }
        }
    }

    /// A shift by 0 to 31 places.
    pub(super) fn shifted(&mut self, kind: i32, x: Reg, amount: i32) -> Reg {
        if amount == 0 { x } else { self.op(&SHIFT_IMM, (x, amount, kind)) }
    }

    /// The operands of a commutative operation, with any constant second.
    pub(super) fn constant_last(&self, x: Value, y: Value) -> (Value, Value) {
        if self.ir.lane_constant(x).is_some() { (y, x) } else { (x, y) }
    }

    fn binary(&mut self, operation: i32, x: Value, y: Value) -> Reg {
        let (x, y) = (self.reg(x), self.flexible(y));
        self.alu(operation, x, y)
    }

    fn logic(&mut self, operation: i32, x: Value, y: Value) -> Reg {
        let (x, y) = self.constant_last(x, y);
        for (kept, other) in [(x, y), (y, x)] {
            if let Some([inverted]) = self.foldable(other, Opcode::Bnot).filter(|_| operation != alu::EOR) {
                let operands =
                    (self.reg(kept), self.reg(inverted), if operation == alu::AND { alu::BIC } else { alu::ORN });
                return self.op(&ALU_REG, operands);
            }
        }
        self.binary(operation, x, y)
    }

    /// The operand and the amount of a shift by a constant that can be folded.
    pub(super) fn constant_shift(&self, value: Value, opcode: Opcode) -> Option<(Value, i32)> {
        let [x, amount] = self.foldable(value, opcode)?;
        Some((x, self.ir.lane_constant(amount)? as i32 & (self.type_of(value).lane_bits() as i32 - 1)))
    }

    fn and(&mut self, x: Value, y: Value, ty: Type) -> Reg {
        let (x, y) = self.constant_last(x, y);
        let source = self.constant_shift(x, Opcode::Ushr).or_else(|| self.constant_shift(x, Opcode::Sshr));
        match (source, self.word_constant(y).and_then(low_mask_width)) {
            (Some((source, lowest)), Some(width)) if lowest + width <= ty.bits() as i32 => {
                let source = self.reg(source);
                self.op(&EXTRACT, (source, bit_field(lowest, width), unsigned(false)))
            }
            _ => self.logic(alu::AND, x, y),
        }
    }

    /// The operand and the mask of a `band` with a constant that can be folded.
    fn masked(&self, value: Value) -> Option<(Value, i32)> {
        let [x, mask] = self.foldable(value, Opcode::Band)?;
        Some((x, self.word_constant(mask)?))
    }

    /// `kept | field`, where the first clears exactly the run of bits that the second fills.
    fn insert_bits(&mut self, kept: Value, field: Value) -> Option<Reg> {
        let (into, mask) = self.masked(kept).filter(|_| self.type_of(kept) == I32)?;
        let lowest = (!mask).trailing_zeros() as i32 & 31;
        let low_mask = (!mask as u32 >> lowest) as i32;
        let width = low_mask_width(low_mask)?;
        let unshift = |value| match lowest {
            0 => Some(value),
            _ => self.constant_shift(value, Opcode::Ishl).filter(|&(_, by)| by == lowest).map(|(x, _)| x),
        };
        let source = match self.masked(field) {
            Some((shifted, field_mask)) if field_mask == !mask => unshift(shifted)?,
            _ => self.masked(unshift(field)?).filter(|&(_, field_mask)| field_mask == low_mask)?.0,
        };
        let operands = (self.reg(into), self.reg(source), bit_field(lowest, width));
        Some(self.op(&BFI, operands))
    }

    fn add(&mut self, x: Value, y: Value, ty: Type) -> Reg {
        let (x, y) = self.constant_last(x, y);
        for (term, other) in [(y, x), (x, y)] {
            if self.word_constant(other).is_some_and(is_addend) {
                break;
            }
            match self.foldable_def(term).map(|data| (data.opcode, &data.args[..])) {
                Some((Opcode::Imul, &[a, b])) => {
                    let sum = self.reg(other);
                    if let Some([(a, a_half), (b, b_half)]) = self.signed_halves(a, b) {
                        return self.op(&SMLA_HALVES, (a, b, sum, a_half, b_half));
                    }
                    let (a, b) = (self.reg(a), self.reg(b));
                    return self.op(&MLA, (a, b, sum));
                }
                Some((opcode @ (Opcode::Uextend | Opcode::Sextend), &[narrow]))
                    if ty == I32 && self.isa.has(Features::DSP) && self.needs_extension(narrow) =>
                {
                    let is_byte = i32::from(self.type_of(narrow) != I16);
                    let operands = (self.reg(other), self.reg(narrow), unsigned(opcode == Opcode::Sextend), is_byte);
                    return self.op(&EXTEND_ADD, operands);
                }
                _ => {}
            }
        }
        self.binary(alu::ADD, x, y)
    }

    /// Whether extending a narrow value takes an instruction.
    fn needs_extension(&self, value: Value) -> bool {
        !self.is_boolean(value) && self.ir.def(value).is_none_or(|data| data.opcode != Opcode::Load)
    }

    fn subtract(&mut self, x: Value, y: Value) -> Reg {
        if let Some([a, b]) = self.foldable(y, Opcode::Imul) {
            let operands = (self.reg(a), self.reg(b), self.reg(x));
            return self.op(&MLS, operands);
        }
        if self.word_constant(x).is_some() { self.binary(alu::RSB, y, x) } else { self.binary(alu::SUB, x, y) }
    }

    /// For factors that are both signed halves of registers, each register and which half.
    fn signed_halves(&mut self, x: Value, y: Value) -> Option<[(Reg, i32); 2]> {
        let half = |value: Value| {
            let data = self.ir.def(value).filter(|data| data.ty == I32)?;
            match (data.opcode, &data.args[..]) {
                (Opcode::Sextend, &[low]) if self.type_of(low) == I16 && self.needs_extension(low) => Some((low, 0)),
                (Opcode::Sshr, &[whole, by]) if self.word_constant(by) == Some(16) => Some((whole, 1)),
                (Opcode::Sextend | Opcode::Sload8 | Opcode::Sload16 | Opcode::Uload8, _) => Some((value, 0)),
                _ => None,
            }
        };
        let halves = [half(x)?, half(y)?];
        self.isa.has(Features::DSP).then(|| halves.map(|(value, which)| (self.reg(value), which)))
    }

    fn multiply(&mut self, x: Value, y: Value) -> Reg {
        let (x, y) = self.constant_last(x, y);
        if let Some([(x, x_half), (y, y_half)]) = self.signed_halves(x, y) {
            return self.op(&SMUL_HALVES, (x, y, x_half, y_half));
        }
        let x = self.reg(x);
        if let Some(factor) = self.word_constant(y) {
            let near_powers = [
                (factor.wrapping_sub(1), alu::ADD),
                (factor.wrapping_add(1), alu::RSB),
                (1i32.wrapping_sub(factor), alu::SUB),
            ];
            if factor.count_ones() == 1 {
                return self.shifted(shift::LSL, x, factor.trailing_zeros() as i32);
            } else if let Some((power, operation)) =
                near_powers.into_iter().find(|(n, _)| *n > 1 && n.count_ones() == 1)
            {
                return self.op(&ALU_SHIFTED, (x, x, shift::by(shift::LSL, power.ilog2() as i32), operation));
            }
        }
        let y = self.reg(y);
        self.op(&MUL, (x, y))
    }

    fn shift(&mut self, data: &InstData) -> Reg {
        let (x, amount, bits) = (data.args[0], data.args[1], data.ty.bits() as i32);
        let kind = match data.opcode {
            Opcode::Ishl => shift::LSL,
            Opcode::Ushr => shift::LSR,
            Opcode::Sshr => shift::ASR,
            _ => shift::ROR,
        };
        let goes_right = kind == shift::LSR || kind == shift::ASR;
        if let Some(amount) = self.word_constant(amount) {
            let amount = if data.opcode == Opcode::Rotl { amount.wrapping_neg() } else { amount } & (bits - 1);
            let raised = self.constant_shift(x, Opcode::Ishl).filter(|&(_, by)| goes_right && by <= amount);
            let (x, raised_by) = raised.unwrap_or((x, 0));
            let x = self.reg(x);
            if goes_right && (bits < 32 || raised_by != 0) {
                return self
                    .op(&EXTRACT, (x, bit_field(amount - raised_by, bits - amount), unsigned(kind == shift::ASR)));
            }
            return self.shifted(kind, x, amount);
        }
        let x = if goes_right { self.extended(x, kind == shift::ASR) } else { self.reg(x) };
        let amount = match data.opcode {
            Opcode::Rotr => self.reg(amount),
            Opcode::Rotl => {
                let amount = self.reg(amount);
                self.op(&ALU_IMM, (amount, 0, alu::RSB))
            }
            _ => self.shift_amount(data),
        };
        self.op(&SHIFT_REG, (x, amount, kind))
    }

    /// A register whose low byte is the amount of a shift, modulo the width of its lanes.
    pub(super) fn shift_amount(&mut self, data: &InstData) -> Reg {
        let amount = data.args[1];
        let amount = self.ir.operands_of(amount, Opcode::Splat).map_or(amount, |[scalar]| scalar);
        let limit = data.ty.lane_bits() as i32 - 1;
        let mask = self.ir.operands_of(amount, Opcode::Band).and_then(|[_, mask]| self.word_constant(mask));
        let is_in_range =
            data.facts.contains(looplift_ir::Facts::INRANGE) || mask.is_some_and(|mask| mask & !limit == 0);
        let amount = self.reg(amount);
        if is_in_range { amount } else { self.op(&ALU_IMM, (amount, limit, alu::AND)) }
    }

    /// A minimum and a maximum that clamp to the range of some number of bits.
    fn saturate(&mut self, outer: &InstData) -> Option<Reg> {
        let is_minimum = outer.opcode == Opcode::Smin;
        let (inner, outer_bound) = self.constant_last(outer.args[0], outer.args[1]);
        let [x, inner_bound] = self.foldable(inner, if is_minimum { Opcode::Smax } else { Opcode::Smin })?;
        let bounds = (self.word_constant(inner_bound)?, self.word_constant(outer_bound)?);
        let (low, high) = if is_minimum { bounds } else { (bounds.1, bounds.0) };
        let width = low_mask_width(high).filter(|_| is_minimum || outer.opcode == Opcode::Smax)?;
        let (plain, shifting, bits) = match low {
            0 => (&USAT, &USAT_ASR, width),
            _ if low == !high => (&SSAT, &SSAT_ASR, width + 1),
            _ => return None,
        };
        let (x, amount) = self.constant_shift(x, Opcode::Sshr).unwrap_or((x, 0));
        let x = self.reg(x);
        Some(if amount == 0 { self.op(plain, (x, bits)) } else { self.op(shifting, (x, bits, amount)) })
    }

    fn extremum(&mut self, data: &InstData) -> Reg {
        let (x, y) = self.constant_last(data.args[0], data.args[1]);
        let first_wins = match data.opcode {
            Opcode::Smin => IntCC::SignedLessThan,
            Opcode::Smax => IntCC::SignedGreaterThan,
            Opcode::Umin => IntCC::UnsignedLessThan,
            _ => IntCC::UnsignedGreaterThan,
        };
        let first = self.reg(x);
        if first_wins.is_signed() && self.word_constant(y) == Some(0) {
            let operation = if data.opcode == Opcode::Smin { alu::AND } else { alu::BIC };
            return self.op(&ALU_SHIFTED, (first, first, shift::by(shift::ASR, 31), operation));
        }
        let second = self.reg(y);
        let cond = self.compare(first_wins, x, y);
        self.op(&SELECT, (first, second, cond))
    }
}
