//! 64-bit integer arithmetic, on a low and a high register.

use looplift_ir::types::I32;
use looplift_ir::{Collect, Facts, InstData, Opcode, Value};
use looplift_mach::Reg;
use smallvec::SmallVec;

use super::Selector;
use super::integer::{Flexible, unsigned};
use crate::cpu::Features;
use crate::forms::*;

type Halves = [Reg; 2];

impl Selector<'_, '_> {
    pub(super) fn wide(&mut self, data: &InstData) -> Option<Halves> {
        use Opcode::*;
        let (x, y) = (data.args[0], *data.args.last()?);
        Some(match data.opcode {
            Iconcat => [self.reg(x), self.reg(y)],
            Uextend => [self.extended(x, false), self.constant(0)],
            Sextend => {
                let low = self.extended(x, true);
                [low, self.shifted(shift::ASR, low, 31)]
            }
            Iadd => self.multiply_accumulate(x, y).unwrap_or_else(|| {
                let (x, y) = self.constant_last(x, y);
                self.with_carry(alu::ADD, alu::ADC, x, y)
            }),
            Isub => self.with_carry(alu::SUB, alu::SBC, x, y),
            Ineg => {
                let ([low, high], zero) = (self.halves(x), self.constant(0));
                [self.op(&ALUS_IMM, (low, 0, alu::RSB)), self.op(&CARRY_REG, (zero, high, alu::SBC))]
            }
            Imul => self.wide_product(x, y),
            Bnot => self.halves(x).map(|half| self.op(&MVN, half)),
            Bswap | Bitrev => {
                let [low, high] = self.halves(x);
                [high, low].map(|half| self.op(if data.opcode == Bswap { &REV } else { &RBIT }, half))
            }
            Band | Bor | Bxor => {
                let operation = if data.opcode == Band {
                    alu::AND
                } else if data.opcode == Bor {
                    alu::ORR
                } else {
                    alu::EOR
                };
                let (x, y) = (self.flexible_halves(x), self.flexible_halves(y));
                [0, 1].map(|half| {
                    let (x, y) =
                        if matches!(x[half], Flexible::Constant(_)) { (y[half], x[half]) } else { (x[half], y[half]) };
                    let x = self.in_register(x);
                    self.alu(operation, x, y)
                })
            }
            Ishl | Ushr | Sshr | Rotl | Rotr => match self.word_constant(y) {
                Some(amount) => self.shift_by_constant(data.opcode, x, amount & 63),
                None => self.shift_by_register(data),
            },
            _ => return None,
        })
    }

    pub(super) fn halves(&mut self, value: Value) -> Halves {
        let regs = self.regs(value);
        [regs[0], regs[1]]
    }

    pub(super) fn flexible_halves(&mut self, value: Value) -> [Flexible; 2] {
        if let Some(constant) = self.ir.int_constant(value) {
            return [constant as i32, (constant >> 32) as i32].map(Flexible::Constant);
        }
        let [low, high] = self.halves(value);
        let is_high_only = self.shift_of(value, Opcode::Ishl).is_some_and(|amount| amount >= 32);
        let half = |reg, is_zero| if is_zero { Flexible::Constant(0) } else { Flexible::Reg(reg) };
        [half(low, is_high_only), half(high, self.fits_word(value, false))]
    }

    fn shift_of(&self, value: Value, opcode: Opcode) -> Option<i32> {
        self.ir.operands_of(value, opcode).and_then(|[_, amount]| self.word_constant(amount)).map(|amount| amount & 63)
    }

    /// As `is_extended_word`, which a mask can also show.
    fn fits_word(&self, value: Value, is_signed: bool) -> bool {
        let most = if is_signed { i64::from(i32::MAX) } else { i64::from(u32::MAX) };
        let mask = self.ir.operands_of(value, Opcode::Band).and_then(|[_, mask]| self.ir.int_constant(mask));
        mask.is_some_and(|mask| (0..=most).contains(&mask)) || self.is_extended_word(value, is_signed)
    }

    fn with_carry(&mut self, first: i32, second: i32, x: Value, y: Value) -> Halves {
        let (x, [low, high]) = (self.halves(x), self.flexible_halves(y));
        // Adding a number with carry is subtracting its complement with borrow.
        let (form, high, second) = match high {
            Flexible::Constant(value) if is_modified(value) => (&CARRY_IMM, value.into(), second),
            Flexible::Constant(value) if is_modified(!value) => (&CARRY_IMM, (!value).into(), second ^ 1),
            _ => (&CARRY_REG, looplift_mach::Operand::from(self.in_register(high)), second),
        };
        [self.alu_setting_flags(first, x[0], low), self.op(form, (x[1], high, second))]
    }

    /// Whether the factors are both signed words or both unsigned ones, if either holds.
    fn word_factors(&self, x: Value, y: Value) -> Option<bool> {
        [false, true].into_iter().find(|&is_signed| self.fits_word(x, is_signed) && self.fits_word(y, is_signed))
    }

    fn wide_product(&mut self, x: Value, y: Value) -> Halves {
        let (factors, a, b) = (self.word_factors(x, y), self.halves(x), self.halves(y));
        let product = self.emit(&MULL, (a[0], b[0], unsigned(factors == Some(true))));
        let (low, mut high) = (product.def(0), product.def(1));
        for (value, upper, other) in [(x, a[1], b[0]), (y, b[1], a[0])] {
            if factors.is_none() && !self.fits_word(value, false) {
                high = self.op(&MLA, (upper, other, high));
            }
        }
        [low, high]
    }

    /// A sum that holds a product of words, and either one other term or two unsigned words.
    fn multiply_accumulate(&mut self, x: Value, y: Value) -> Option<Halves> {
        let product = |value| {
            if let Some([a, b]) = self.foldable(value, Opcode::Imul) {
                return Some((a, b, self.word_factors(a, b)?));
            }
            // The extension of a product that does not wrap is the whole product.
            let extension =
                self.foldable_def(value).filter(|data| matches!(data.opcode, Opcode::Sextend | Opcode::Uextend))?;
            let is_signed = extension.opcode == Opcode::Sextend;
            let narrow =
                self.foldable_def(extension.args[0]).filter(|data| data.opcode == Opcode::Imul && data.ty == I32)?;
            narrow
                .facts
                .contains(if is_signed { Facts::NSW } else { Facts::NUW })
                .then(|| (narrow.args[0], narrow.args[1], is_signed))
        };
        let terms: SmallVec<[Value; 4]> = [x, y]
            .into_iter()
            .flat_map(|term| {
                self.foldable::<2>(term, Opcode::Iadd).map_or(SmallVec::from_elem(term, 1), SmallVec::from_buf)
            })
            .collected();
        let is_word = |&term: &Value| self.fits_word(term, false) && product(term).is_none();
        let words: SmallVec<[Value; 4]> = terms.iter().copied().filter(is_word).collected();
        let result = match (&words[..], terms.iter().find_map(|&term| product(term))) {
            (&[c, d], Some((a, b, false))) if terms.len() == 3 && self.isa.has(Features::DSP) => {
                let operands = (self.reg(c), self.reg(d), self.reg(a), self.reg(b));
                self.emit(&UMAAL, operands)
            }
            _ => {
                let ((a, b, is_signed), sum) = product(y).zip(Some(x)).or_else(|| product(x).zip(Some(y)))?;
                let [low, high] = self.halves(sum);
                let operands = (low, high, self.reg(a), self.reg(b), unsigned(is_signed));
                self.emit(&MLAL, operands)
            }
        };
        Some([result.def(0), result.def(1)])
    }

    /// The word that starts `amount` bits, from 0 to 31, into two.
    fn funnel(&mut self, [low, high]: Halves, amount: i32) -> Reg {
        if amount == 0 {
            return low;
        }
        let bottom = self.shifted(shift::LSR, low, amount);
        self.op(&ALU_SHIFTED, (bottom, high, shift::by(shift::LSL, 32 - amount), alu::ORR))
    }

    fn shift_by_constant(&mut self, opcode: Opcode, x: Value, amount: i32) -> Halves {
        let [low, high] = self.halves(x);
        let kind = if opcode == Opcode::Sshr { shift::ASR } else { shift::LSR };
        match (opcode, amount) {
            (_, 0) => [low, high],
            (Opcode::Rotl | Opcode::Rotr, _) => {
                let right = if opcode == Opcode::Rotl { 64 - amount } else { amount };
                let [low, high] = if right < 32 { [low, high] } else { [high, low] };
                [self.funnel([low, high], right & 31), self.funnel([high, low], right & 31)]
            }
            (Opcode::Ishl, ..32) => [self.shifted(shift::LSL, low, amount), self.funnel([low, high], 32 - amount)],
            (Opcode::Ishl, _) => [self.constant(0), self.shifted(shift::LSL, low, amount - 32)],
            (_, ..32) => [self.funnel([low, high], amount), self.shifted(kind, high, amount)],
            (Opcode::Sshr, _) => [self.shifted(kind, high, amount - 32), self.shifted(kind, high, 31)],
            _ => [self.shifted(kind, high, amount - 32), self.constant(0)],
        }
    }

    /// A shift by a register takes its low byte, and from 32 up leaves nothing but the sign.
    fn shift_by_register(&mut self, data: &InstData) -> Halves {
        let [low, high] = self.halves(data.args[0]);
        // Bits leave `source` and enter `sink`.
        let (source, sink, along, against) = match data.opcode {
            Opcode::Ishl => (low, high, shift::LSL, shift::LSR),
            _ => (high, low, shift::LSR, shift::LSL),
        };
        let source_kind = if data.opcode == Opcode::Sshr { shift::ASR } else { along };
        let amount = self.shift_amount(data);
        let amount = self.alu(
            alu::AND,
            amount,
            Flexible::Constant(if self.type_of(data.args[1]).bits() < 32 { 63 } else { -1 }),
        );
        let rest = self.op(&ALU_IMM, (amount, 32, alu::RSB));
        let (kept, entering) =
            (self.op(&SHIFT_REG, (sink, amount, along)), self.op(&SHIFT_REG, (source, rest, against)));
        let near = self.op(&ALU_REG, (kept, entering, alu::ORR));
        let new_source = self.op(&SHIFT_REG, (source, amount, source_kind));
        let excess = self.op(&ALUS_IMM, (amount, 32, alu::SUB));
        let far = self.emit(&SHIFT_REG, (source, excess, source_kind)).merge_into(near);
        far.guard = Cond::PL.guard();
        let new_sink = far.def(0);
        if data.opcode == Opcode::Ishl { [new_source, new_sink] } else { [new_sink, new_source] }
    }
}
