//! The algebraic rules, on small expressions whose constants and inputs lie at the edges.

use fastrand::Rng;
use looplift::ir::Opcode::*;
use looplift::ir::types::{I8, I16, I32, I64};
use looplift::ir::{
    Cursor, DataValue, Facts, Function, InstBuilder, IntCC, Opcode, OpcodeBuilder, Signature, Type, Value,
};

use crate::{check, seeds};

const TYPES: [Type; 6] = [I8, I16, I32, I32, I32, I64];

fn edge_number(random: &mut Rng, ty: Type) -> i64 {
    let near = match random.u8(..6) {
        0 | 1 => 0,
        2 => 1 << (ty.bits() - 1),
        3 => 1_i64.wrapping_shl(random.u32(..ty.bits())),
        4 => random.i64(-40..40),
        _ => random.i64(..),
    };
    ty.sign_extend(near.wrapping_add(random.i64(-1..=1)))
}

struct Expressions<'a> {
    cursor: Cursor<'a>,
    random: Rng,
    ty: Type,
    values: Vec<Value>,
    conditions: Vec<Value>,
}

impl Expressions<'_> {
    /// Mostly a recent value, so that patterns form.
    fn value(&mut self) -> Value {
        self.values[self.values.len() - 1 - self.random.usize(..self.values.len()).min(self.random.usize(..5))]
    }

    fn operand(&mut self) -> Value {
        if self.random.bool() {
            return self.value();
        }
        let constant = self.cursor.iconst(self.ty, edge_number(&mut self.random, self.ty));
        self.values.insert(0, constant);
        constant
    }

    fn comparison(&mut self) -> [Value; 3] {
        let (cc, x, y) = (*self.random.choice(IntCC::ALL).unwrap(), self.value(), self.operand());
        let condition = self.cursor.icmp(cc, x, y);
        self.conditions.push(condition);
        [condition, x, y]
    }

    fn pick(&mut self, opcodes: &[Opcode]) -> Opcode {
        *self.random.choice(opcodes).unwrap()
    }

    fn grow(&mut self) -> Value {
        let x = self.value();
        match self.random.u8(..12) {
            0..=2 => {
                let (opcode, y) = (self.pick(&[Iadd, Iadd, Isub, Imul]), self.operand());
                let facts = [Facts::empty(), Facts::empty(), Facts::NSW, Facts::NUW][self.random.usize(..4)];
                let data = self.cursor.infer(opcode, &if self.random.bool() { [x, y] } else { [y, x] });
                self.cursor.value(data.stating(facts))
            }
            3 | 4 => {
                let (opcode, y) = (self.pick(&[Band, Band, Bor, Bor, Bxor, Smin, Smax, Umin, Umax]), self.operand());
                self.cursor.op(opcode, &[x, y])
            }
            5 => {
                let opcode = self.pick(&[Ishl, Ishl, Ushr, Sshr, Rotl, Rotr]);
                let by = if self.random.bool() {
                    self.cursor.iconst(I32, 8 * self.random.i64(..=8).rem_euclid(8))
                } else {
                    self.operand()
                };
                self.cursor.op(opcode, &[x, by])
            }
            6 => {
                let (opcode, y) = (self.pick(&[Ineg, Iabs, Bnot, Clz, Udiv, Sdiv, Urem, Srem]), self.operand());
                self.cursor.op(opcode, &[x, y][..if matches!(opcode, Ineg | Iabs | Bnot | Clz) { 1 } else { 2 }])
            }
            7 => {
                let other = self.cursor.resize(TYPES[self.random.usize(..6)], x, self.random.bool());
                let zero =
                    self.cursor.icmp_imm(*self.random.choice(IntCC::ALL).unwrap(), other, self.random.i64(-2..3));
                self.conditions.push(zero);
                self.cursor.resize(self.ty, other, self.random.bool())
            }
            8 | 9 => {
                let [condition, left, right] = self.comparison();
                let arms = [left, left, right, x, self.operand(), self.cursor.iadd_imm(right, self.random.i64(-1..=1))];
                self.cursor.select(condition, arms[self.random.usize(..6)], arms[self.random.usize(..6)])
            }
            _ => {
                let [first, ..] = self.comparison();
                let second = self.conditions[self.conditions.len().saturating_sub(2)];
                let both = match self.pick(&[Band, Bor, Bxor, Select]) {
                    Select => {
                        let constant = self.cursor.iconst(I8, self.random.i64(0..2));
                        let arms = [second, constant, self.conditions[0]];
                        self.cursor.select(first, arms[self.random.usize(..3)], arms[self.random.usize(..3)])
                    }
                    opcode => self.cursor.op(opcode, &[first, second]),
                };
                self.cursor.resize(self.ty, both, false)
            }
        }
    }
}

fn binary_function(ty: Type, build: impl FnOnce(Cursor, Vec<Value>) -> Value) -> Function {
    let mut func = Function::new("f", Signature::new(&[ty, ty], &[ty]));
    let block = func.add_block();
    let params = vec![func.add_param(block, ty), func.add_param(block, ty)];
    let result = build(func.at_end(block), params);
    func.at_end(block).return_(&[result]);
    func
}

#[test]
fn expressions_keep_their_values() {
    let mut compared = 0;
    for seed in seeds(3000) {
        let mut random = Rng::with_seed(seed);
        let ty = TYPES[random.usize(..6)];
        let mut numbers: Vec<i64> = Vec::new();
        let func = binary_function(ty, |cursor, values| {
            let mut tree = Expressions { cursor, random: random.fork(), ty, values, conditions: Vec::new() };
            for _ in 0..random.usize(2..8) {
                let value = tree.grow();
                tree.values.push(value);
            }
            numbers.extend(tree.values.iter().filter_map(|&value| tree.cursor.func.int_constant(value)));
            tree.values[tree.values.len() - 1]
        });
        let mut input = || {
            let near = random.choice(&numbers).filter(|_| random.bool()).map(|n| n.wrapping_add(random.i64(-1..=1)));
            DataValue::int(ty, near.unwrap_or_else(|| edge_number(&mut random, ty)))
        };
        compared += check(&func, seed, &Vec::from_iter((0..10).map(|_| vec![input(), input()])), 200);
    }
    assert!(compared > 20_000);
}

#[test]
fn divisions_by_constants_are_exact() {
    for seed in seeds(1000) {
        let mut random = Rng::with_seed(seed);
        let (ty, opcode) = (TYPES[random.usize(..6)], [Udiv, Sdiv, Urem, Srem][random.usize(..4)]);
        let divisor = edge_number(&mut random, ty);
        let func = binary_function(ty, |mut cursor, params| {
            let dividend = cursor.op_imm(Ushr, params[0], random.i64(0..3));
            cursor.op_imm(opcode, dividend, divisor)
        });
        let mut input = || {
            let far = edge_number(&mut random, ty);
            let multiple = far.wrapping_sub(far.checked_rem(divisor).unwrap_or(0));
            DataValue::int(ty, if random.bool() { far } else { multiple.wrapping_add(random.i64(-1..=1)) })
        };
        assert_eq!(check(&func, seed, &Vec::from_iter((0..12).map(|_| vec![input(), input()])), 200), 12);
    }
}
