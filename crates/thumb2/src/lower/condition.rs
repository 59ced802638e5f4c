//! Conditions. Whatever needs one sets the flags itself, from the operands of the comparison.

use looplift_ir::types::{I16, I32, I64};
use looplift_ir::{Collect, InstData, IntCC, Opcode, Payload, Value};
use looplift_mach::features::VECTORS;
use looplift_mach::{Class, Reg, Regs};

use super::Selector;
use super::integer::Flexible;
use crate::forms::*;

/// How many operations on booleans one condition looks through.
const MAX_DEPTH: u32 = 4;

fn cond_of(cc: IntCC) -> Cond {
    match cc {
        IntCC::Equal => Cond::EQ,
        IntCC::NotEqual => Cond::NE,
        IntCC::SignedLessThan => Cond::LT,
        IntCC::SignedGreaterThanOrEqual => Cond::GE,
        IntCC::SignedGreaterThan => Cond::GT,
        IntCC::SignedLessThanOrEqual => Cond::LE,
        IntCC::UnsignedLessThan => Cond::LO,
        IntCC::UnsignedGreaterThanOrEqual => Cond::HS,
        IntCC::UnsignedGreaterThan => Cond::HI,
        IntCC::UnsignedLessThanOrEqual => Cond::LS,
    }
}

/// Whether all flags that meet `strong` meet `weak`.
fn implies(strong: Cond, weak: Cond) -> bool {
    let directly = |a, b| matches!((a, b), (Cond::GT, Cond::GE | Cond::NE) | (Cond::HI, Cond::HS | Cond::NE));
    strong == weak || directly(strong, weak) || directly(weak.inverse(), strong.inverse())
}

impl Selector<'_, '_> {
    /// The operation of an opcode that reports overflow, and the condition that it then sets.
    pub(super) fn overflow_test(opcode: Opcode) -> Option<(i32, Cond)> {
        Some(match opcode {
            Opcode::UaddOverflow => (alu::ADD, Cond::HS),
            Opcode::SaddOverflow => (alu::ADD, Cond::VS),
            Opcode::UsubOverflow => (alu::SUB, Cond::LO),
            Opcode::SsubOverflow => (alu::SUB, Cond::VS),
            _ => return None,
        })
    }

    /// Sets the flags, and gives the condition that they meet if `value` is not zero.
    pub(super) fn condition(&mut self, value: Value) -> Cond {
        self.nested_condition(value, MAX_DEPTH)
    }

    fn nested_condition(&mut self, value: Value, depth: u32) -> Cond {
        if let Some(cond) = self.recompute(value, depth) {
            return cond;
        }
        let (ty, regs) = (self.type_of(value), self.regs(value));
        match ty {
            I64 => self.emit(&ALUS_REG, (regs[0], regs[1], alu::ORR)),
            _ if ty == I32 || self.is_boolean(value) => self.emit(&TEST_IMM, (regs[0], 0, alu::SUB)),
            I16 => self.emit(&SHIFTS_IMM, (regs[0], 16, shift::LSL)),
            _ => self.emit(&TEST_IMM, (regs[0], 0xff, alu::AND)),
        };
        Cond::NE
    }

    /// Sets the flags from the operands of what defines `value`, where that is cheaper than testing it.
    fn recompute(&mut self, value: Value, depth: u32) -> Option<Cond> {
        let ir = self.ir;
        let inst = ir.def_inst(value).filter(|_| depth > 0)?;
        let (data, is_near) = (&ir[inst], ir.inst_block(inst) == self.block);
        match (data.opcode, &data.args[..]) {
            (Opcode::Icmp | Opcode::Fcmp, &[x, _]) if is_near || self.type_of(x) == I32 => self.comparison(data),
            (Opcode::Uextend | Opcode::Sextend, &[x]) => Some(self.nested_condition(x, depth - 1)),
            (Opcode::Bxor, &[x, y]) if self.is_boolean(x) && ir.int_constant(y) == Some(1) => {
                Some(self.nested_condition(x, depth - 1).inverse())
            }
            (Opcode::Band, &[x, y]) if self.is_boolean(x) && ir.int_constant(y) == Some(1) => {
                Some(self.nested_condition(x, depth - 1))
            }
            (Opcode::Band | Opcode::Bor, &[x, y]) if is_near && self.is_boolean(x) && self.is_boolean(y) => {
                let is_and = data.opcode == Opcode::Band;
                let chained = self.chain(x, y, is_and, depth).or_else(|| self.chain(y, x, is_and, depth.min(2)));
                chained.or_else(|| self.test_bits(value))
            }
            (Opcode::Band, _) => self.test_bits(value),
            (opcode, &[x, y]) if is_near && ir.result(inst) != value => {
                let (operation, cond) = Self::overflow_test(opcode)?;
                let (x, y) = (self.reg(x), self.flexible(y));
                self.test(operation, x, y);
                Some(cond)
            }
            _ => None,
        }
    }

    /// Both or either of two conditions, by a second comparison that runs only if it matters. That
    /// works when the flags which skip it already give the right answer.
    fn chain(&mut self, first: Value, second: Value, is_and: bool, depth: u32) -> Option<Cond> {
        let data =
            self.ir.def(second).filter(|data| data.opcode == Opcode::Icmp && self.type_of(data.args[0]) != I64)?;
        let first = self.nested_condition(first, depth - 1);
        let second = self.comparison(data)?;
        let (works, runs) =
            if is_and { (implies(second, first), first) } else { (implies(first, second), first.inverse()) };
        works.then(|| self.guard_last(runs)).map(|()| second)
    }

    pub(super) fn guard_last(&mut self, cond: Cond) {
        self.emitted.last_mut().expect("an instruction was just emitted").guard = cond.guard();
    }

    /// Tests a `band` whose result is needed nowhere else.
    fn test_bits(&mut self, value: Value) -> Option<Cond> {
        let (ty, [x, y]) = (self.type_of(value), self.foldable(value, Opcode::Band)?);
        let (x, y) = self.constant_last(x, y);
        let mask = match self.ir.int_constant(y) {
            _ if ty == I64 => return None,
            Some(mask) => Flexible::Constant(ty.zero_extend(mask) as i32),
            None if ty == I32 || self.is_boolean(x) || self.is_boolean(y) => Flexible::Reg(self.reg(y)),
            None => return None,
        };
        let x = self.reg(x);
        self.test(alu::AND, x, mask);
        Some(Cond::NE)
    }

    /// Sets the flags as `operation` would.
    fn test(&mut self, operation: i32, x: Reg, y: Flexible) {
        match y {
            Flexible::Constant(value) if is_modified(value) => self.emit(&TEST_IMM, (x, value, operation)),
            Flexible::Constant(value) if operation == alu::SUB && is_modified(value.wrapping_neg()) => {
                self.emit(&TEST_IMM, (x, value.wrapping_neg(), alu::ADD))
            }
            _ => {
                let y = self.in_register(y);
                self.emit(&TEST_REG, (x, y, operation))
            }
        };
    }

    /// Sets the flags for an `icmp` or `fcmp`.
    pub(super) fn comparison(&mut self, data: &InstData) -> Option<Cond> {
        match data.payload {
            Payload::IntCC(cc) => Some(self.compare(cc, data.args[0], data.args[1])),
            Payload::FloatCC(cc) => Some(self.compare_floats(cc, data.args[0], data.args[1])),
            _ => None,
        }
    }

    /// Up to 32 bits, only the last instruction that this emits sets the flags.
    pub(super) fn compare(&mut self, cc: IntCC, x: Value, y: Value) -> Cond {
        let (cc, x, y) = if self.ir.int_constant(x).is_some() { (cc.swap_args(), y, x) } else { (cc, x, y) };
        let (ty, cond) = (self.type_of(x), cond_of(cc));
        if ty == I64 {
            return self.compare_wide(cc, x, y);
        }
        let constant =
            self.ir.int_constant(y).map(|bits| if cc.is_signed() { bits as i32 } else { ty.zero_extend(bits) as i32 });
        if constant == Some(0) && matches!(cond, Cond::EQ | Cond::NE) && self.test_bits(x).is_some() {
            return cond;
        }
        let x = self.extended(x, cc.is_signed());
        let y = constant.map_or_else(|| Flexible::Reg(self.extended(y, cc.is_signed())), Flexible::Constant);
        self.test(alu::SUB, x, y);
        match (constant, cond) {
            (Some(0), Cond::LT) => Cond::MI,
            (Some(0), Cond::GE) => Cond::PL,
            (Some(0), Cond::HI) => Cond::NE,
            (Some(0), Cond::LS) => Cond::EQ,
            _ => cond,
        }
    }

    fn compare_wide(&mut self, cc: IntCC, x: Value, y: Value) -> Cond {
        let (cond, is_zero) = (cond_of(cc), self.ir.int_constant(y) == Some(0));
        match cond {
            Cond::EQ | Cond::NE if is_zero => {
                let [low, high] = self.halves(x);
                self.emit(&ALUS_REG, (low, high, alu::ORR));
            }
            Cond::LT | Cond::GE if is_zero => {
                let [_, high] = self.halves(x);
                self.test(alu::SUB, high, Flexible::Constant(0));
            }
            // A subtraction with borrow leaves Z meaningless.
            Cond::GT | Cond::LE => return self.compare_wide(cc.swap_args(), y, x),
            Cond::LT | Cond::GE => {
                let (x, [_, high], [low, _]) = (self.halves(x), self.halves(y), self.flexible_halves(y));
                self.test(alu::SUB, x[0], low);
                self.emit(&CARRYS_REG, (x[1], high, alu::SBC));
            }
            _ => {
                let (x, y) = (self.halves(x), self.flexible_halves(y));
                self.test(alu::SUB, x[1], y[1]);
                self.test(alu::SUB, x[0], y[0]);
                self.guard_last(Cond::EQ);
            }
        }
        cond
    }

    pub(super) fn select(&mut self, data: &InstData) -> Option<Regs> {
        let (chosen, other) = (self.regs(data.args[1]), self.regs(data.args[2]));
        let cond = self.condition(data.args[0]);
        let constants = (self.ir.int_constant(data.args[1]), self.ir.int_constant(data.args[2]));
        let select = |(&chosen, other): (&Reg, Reg)| match constants {
            (Some(1), Some(0)) if data.ty != I64 => self.op(&SET_IF, cond),
            (Some(0), Some(1)) if data.ty != I64 => self.op(&SET_IF, cond.inverse()),
            _ if chosen.class() == Class::Int => self.op(&SELECT, (chosen, other, cond)),
            _ if VECTORS && data.ty.is_vector() => {
                let mask = self.mask_if(cond);
                self.emit(&WRITE_P0, mask);
                self.op(&VPSEL, (chosen, other))
            }
            _ => self.select_float(data.ty, cond, chosen, other),
        };
        Some(chosen.iter().zip(other).map(select).collected())
    }
}
