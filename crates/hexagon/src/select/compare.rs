//! Conditions, and selection by them.
//!
//! A condition's value is 0 or 1 in a general register, but its users make the predicate again from
//! its operands, in their own block. That keeps the four predicates short-lived, and lets a packet
//! use one as `.new`.

use looplift_ir::types::{F32, I8, I16, I32, I64};
use looplift_ir::{FloatCC, InstData, IntCC, Opcode, Payload, Value};
use looplift_mach::{Class, Form, Operation, Reg, Traits};

use super::{Memo, Rule, Selector};
use crate::forms::*;

/// A predicate that holds a condition or a mask, or its opposite. A condition is all ones or all zeros.
#[derive(Clone, Copy)]
pub(super) struct Test {
    pub predicate: Reg,
    pub is_negated: bool,
}

impl Test {
    fn new(predicate: Reg) -> Test {
        Test { predicate, is_negated: false }
    }

    fn negated_if(self, negate: bool) -> Test {
        Test { is_negated: self.is_negated != negate, ..self }
    }

    /// What to choose when the predicate is true, and when it is false.
    pub fn arms<T>(self, if_true: T, if_false: T) -> (T, T) {
        if self.is_negated { (if_false, if_true) } else { (if_true, if_false) }
    }
}

/// A condition as a relation that the hardware has: equal, greater, or unsigned greater.
pub(super) struct Relation {
    /// 0, 1 or 2, in that order.
    pub kind: usize,
    pub swaps: bool,
    pub negates: bool,
}

impl Relation {
    pub fn of(condition: IntCC) -> Relation {
        use IntCC::*;
        let (swaps, negates) = match condition.unsigned() {
            Equal | UnsignedGreaterThan => (false, false),
            NotEqual | UnsignedLessThanOrEqual => (false, true),
            UnsignedLessThan => (true, false),
            _ => (true, true),
        };
        let kind = if matches!(condition, Equal | NotEqual) { 0 } else { 2 - usize::from(condition.is_signed()) };
        Relation { kind, swaps, negates }
    }
}

pub(super) fn rule(operation: &Operation) -> Option<Rule> {
    let is_wide = operation.input.bytes() == 8;
    match operation.opcode {
        Opcode::Icmp | Opcode::Fcmp => {
            let form = if operation.input == I32 { &CMP_EQ } else { &CMP_EQ_D };
            Rule::value(form, 1, |s| s.boolean())
        }
        Opcode::Select => Rule::value(if is_wide { &MUX_D } else { &MUX }, 1, |s| s.select()),
        Opcode::Bmask if operation.ty.bits() <= 32 && !is_wide => Rule::value(&MUX_II, 1, |s| {
            let test = s.test(s.arg(0));
            let (if_true, if_false) = test.arms(-1, 0);
            op!(s, &MUX_II, test.predicate, if_true, if_false)
        }),
        Opcode::Brif => Rule::effect(&JUMP_IF, 1, |s| {
            let test = s.test(s.arg(0));
            emit!(s, &JUMP_IF, looplift_mach::Operand::Edge(0), test.predicate, test.is_negated, false, false);
        }),
        _ => None,
    }
}

/// How deep a tree of logic becomes predicate logic.
const MAX_DEPTH: u32 = 3;

impl Selector<'_, '_> {
    /// The result of this instruction, a condition, as 0 or 1.
    pub(super) fn boolean(&mut self) -> Reg {
        let data = self.data;
        if let (Payload::IntCC(condition @ (IntCC::Equal | IntCC::NotEqual)), I32) =
            (data.payload, self.type_of(self.arg(0)))
        {
            let ([a, b], negates) = (self.args(), condition == IntCC::NotEqual);
            return match self.immediate(&IS_EQ_I, b) {
                Some(number) => op!(self, &IS_EQ_I, negates, a, number),
                None => op!(self, &IS_EQ, negates, a, b),
            };
        }
        let test = self.test(self.ir.result(self.inst));
        let (if_true, if_false) = test.arms(1, 0);
        op!(self, &MUX_II, test.predicate, if_true, if_false)
    }

    /// Whether a scalar is not zero.
    pub(super) fn test(&mut self, value: Value) -> Test {
        self.test_within(value, MAX_DEPTH)
    }

    /// A predicate that is true exactly where `test` holds.
    pub(super) fn positive(&mut self, test: Test) -> Reg {
        if test.is_negated { op!(self, &P_NOT, test.predicate) } else { test.predicate }
    }

    fn test_within(&mut self, value: Value, depth: u32) -> Test {
        for (memo, is_negated) in [(Memo::Predicate, false), (Memo::NegatedPredicate, true)] {
            if let Some(&predicate) = self.memo.get(&(value, memo as u32)) {
                return Test { predicate, is_negated };
            }
        }
        let test = self
            .ir
            .def(value)
            .and_then(|def| self.test_definition(def, depth))
            .unwrap_or_else(|| self.is_zero(value).negated_if(true));
        let test = Test { predicate: self.earlier_twin(test.predicate), ..test };
        let memo = if test.is_negated { Memo::NegatedPredicate } else { Memo::Predicate };
        self.memo.insert((value, memo as u32), test.predicate);
        test
    }

    /// The result of a recent instruction that is the same as the last, which made `predicate`.
    fn earlier_twin(&self, predicate: Reg) -> Reg {
        const WINDOW: usize = 16;
        let mut recent = self.emitted.iter().rev().take(WINDOW).take_while(|inst| !inst.is(Traits::CALL));
        let last = recent.next().filter(|last| last.defs().next() == Some(predicate));
        let twin = last.and_then(|last| {
            recent.filter(|inst| inst.form == last.form && inst.operands[1..] == last.operands[1..]).last()
        });
        twin.map_or(predicate, |twin| twin.def(0))
    }

    fn test_definition(&mut self, def: &InstData, depth: u32) -> Option<Test> {
        match (def.opcode, def.payload, &def.args[..]) {
            (Opcode::Icmp, Payload::IntCC(condition), &[a, b]) => Some(self.compare(condition, a, b, depth)),
            (Opcode::Fcmp, Payload::FloatCC(condition), &[a, b]) => Some(self.compare_floats(condition, a, b)),
            (Opcode::VanyTrue | Opcode::VallTrue, _, &[mask]) => self.test_lanes(mask, def.opcode == Opcode::VanyTrue),
            _ if depth == 0 => None,
            (Opcode::Uextend, _, &[narrow]) if self.is_boolean(narrow) => Some(self.test_within(narrow, depth - 1)),
            (Opcode::Bxor, _, &[a, b]) if self.is_boolean(a) && self.constant(b) == Some(1) => {
                Some(self.test_within(a, depth - 1).negated_if(true))
            }
            (Opcode::Band, _, &[a, b]) if self.is_boolean(a) && self.constant(b) == Some(1) => {
                Some(self.test_within(a, depth - 1))
            }
            (Opcode::Band | Opcode::Bor | Opcode::Bxor, _, &[a, b]) if self.is_boolean(a) && self.is_boolean(b) => {
                let (a, b) = (self.test_within(a, depth - 1), self.test_within(b, depth - 1));
                Some(self.combine_tests(def.opcode, a, b))
            }
            _ => None,
        }
    }

    pub(super) fn combine_tests(&mut self, opcode: Opcode, a: Test, b: Test) -> Test {
        let [and, and_not, or, or_not, xor] = match a.predicate.class() {
            Class::Pred => [&P_AND, &P_AND_NOT, &P_OR, &P_OR_NOT, &P_XOR],
            _ => [&Q_AND, &Q_AND_NOT, &Q_OR, &Q_OR_NOT, &Q_XOR],
        };
        if opcode == Opcode::Bxor {
            return Test::new(op!(self, xor, a.predicate, b.predicate)).negated_if(a.is_negated != b.is_negated);
        }
        // With `a` negated, De Morgan's law moves the negation to the result.
        let form = match ((opcode == Opcode::Band) != a.is_negated, a.is_negated != b.is_negated) {
            (true, false) => and,
            (true, true) => and_not,
            (false, false) => or,
            (false, true) => or_not,
        };
        Test::new(op!(self, form, a.predicate, b.predicate)).negated_if(a.is_negated)
    }

    fn is_zero(&mut self, value: Value) -> Test {
        let ty = self.type_of(value);
        if ty == I64 {
            let pair = self.reg(value);
            return Test::new(op!(self, &CMP_EQ_D, pair, self.pair_constant(0)));
        }
        if let Some(test) = self.foldable(value, Opcode::Band).and_then(|[a, b]| self.bits_are_clear(a, b)) {
            return test;
        }
        Test::new(match ty {
            I8 if !self.is_zero_extended(value) => op!(self, &CMPB_EQ_I, value, 0),
            _ => op!(self, &CMP_EQ_I, false, self.extended(value, false), 0),
        })
    }

    fn bits_are_clear(&mut self, value: Value, mask: Value) -> Option<Test> {
        let ty = self.type_of(value);
        let constant = self.constant(mask).map(|bits| ty.zero_extend(bits.into()) as u32);
        Some(match constant {
            Some(bits) if bits.is_power_of_two() => {
                Test::new(op!(self, &TSTBIT_I, false, value, bits.ilog2() as i32)).negated_if(true)
            }
            Some(bits @ 0..64) => Test::new(op!(self, &BITSCLR_I, false, value, bits as i32)),
            Some(bits) => Test::new(op!(self, &BITSCLR, false, value, self.number(bits as i32))),
            None if ty == I32 => Test::new(op!(self, &BITSCLR, false, value, mask)),
            None => return None,
        })
    }

    fn compare(&mut self, condition: IntCC, a: Value, b: Value, depth: u32) -> Test {
        let (condition, a, b) =
            if self.constant(a).is_some() { (condition.swap_args(), b, a) } else { (condition, a, b) };
        let Relation { kind, swaps, negates } = Relation::of(condition);
        let (ty, constant) = (self.type_of(a), self.constant(b));
        if kind == 0 && constant == Some(0) {
            return match depth {
                1.. if self.is_boolean(a) => self.test_within(a, depth - 1).negated_if(!negates),
                _ => self.is_zero(a).negated_if(negates),
            };
        }
        let is_signed = condition.is_signed();
        if let Some(number) = constant.filter(|_| ty != I64) {
            let number = if is_signed { number } else { ty.zero_extend(number.into()) as i32 };
            // `a < n` is `!(a > n - 1)`, unless n is the least number.
            let is_least = number == if is_signed { i32::MIN } else { 0 };
            let (form, bound) = ([&CMP_EQ_I, &CMP_GT_I, &CMP_GTU_I][kind], number.wrapping_sub(swaps.into()));
            if !(swaps && is_least) && self.suits(form, bound) {
                let predicate = match (ty, kind) {
                    (I8, 0) if !self.is_zero_extended(a) => op!(self, &CMPB_EQ_I, a, bound),
                    (I8, 2) if !self.is_zero_extended(a) && bound < 128 => op!(self, &CMPB_GTU_I, a, bound),
                    _ => op!(self, form, false, self.extended(a, is_signed), bound),
                };
                return Test::new(predicate).negated_if(negates != swaps);
            }
        }
        let (a, b) = if swaps { (b, a) } else { (a, b) };
        let forms: [&Form; 3] = match ty {
            I8 => [&CMPB_EQ, &CMPB_GT, &CMPB_GTU],
            I16 => [&CMPH_EQ, &CMPH_GT, &CMPH_GTU],
            I64 => [&CMP_EQ_D, &CMP_GT_D, &CMP_GTU_D],
            _ => return Test::new(op!(self, [&CMP_EQ, &CMP_GT, &CMP_GTU][kind], false, a, b)).negated_if(negates),
        };
        Test::new(op!(self, forms[kind], a, b)).negated_if(negates)
    }

    fn compare_floats(&mut self, condition: FloatCC, a: Value, b: Value) -> Test {
        use FloatCC::*;
        let [equal, greater, at_least, unordered] =
            if self.type_of(a) == F32 { [&SF_EQ, &SF_GT, &SF_GE, &SF_UO] } else { [&DF_EQ, &DF_GT, &DF_GE, &DF_UO] };
        let mut direct = |condition| {
            Some(match condition {
                Equal => op!(self, equal, a, b),
                Unordered => op!(self, unordered, a, b),
                GreaterThan => op!(self, greater, a, b),
                LessThan => op!(self, greater, b, a),
                GreaterThanOrEqual => op!(self, at_least, a, b),
                LessThanOrEqual => op!(self, at_least, b, a),
                OrderedNotEqual => op!(self, &P_OR, op!(self, greater, a, b), op!(self, greater, b, a)),
                _ => return None,
            })
        };
        let opposite = |predicate| Test { predicate, is_negated: true };
        let test = direct(condition).map(Test::new).or_else(|| direct(condition.complement()).map(opposite));
        test.expect("each condition or its complement has an instruction")
    }

    pub(super) fn select(&mut self) -> Reg {
        let [condition, a, b] = self.args();
        let test = self.test(condition);
        let (a, b) = test.arms(a, b);
        if self.data.ty.bytes() == 8 {
            return op!(self, &MUX_D, test.predicate, a, b);
        }
        let immediate = |value| self.immediate(&MUX_IR, value).filter(|_| !self.data.ty.is_vector());
        match (immediate(a), immediate(b)) {
            (Some(a), Some(b @ -128..128)) => op!(self, &MUX_II, test.predicate, a, b),
            (Some(a), _) => op!(self, &MUX_IR, test.predicate, a, b),
            (_, Some(b)) => op!(self, &MUX_RI, test.predicate, a, b),
            _ => op!(self, &MUX, test.predicate, a, b),
        }
    }
}
