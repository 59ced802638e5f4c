//! Structured programs as a front end emits them: branches, short-circuit conditions, nested loops
//! with early exits, and accesses of all widths to an array and a stack slot.

use fastrand::Rng;
use looplift::ir::Opcode::*;
use looplift::ir::types::{I8, I16, I32};
use looplift::ir::{
    Block, DataValue, Edge, Facts, Function, FunctionBuilder, InstBuilder, IntCC, MemFlags, OpcodeBuilder, Signature,
    StackSlot, StackSlotData, TrapCode, Value, Variable,
};

use crate::{MEMORY, check, seeds};

struct Generator<'a> {
    builder: FunctionBuilder<'a>,
    random: Rng,
    variables: Vec<Variable>,
    /// For each loop around, its variable, which stays within -1..=8, and where `continue` and `break` go.
    loops: Vec<(Variable, [Block; 2])>,
    array: Value,
    /// At most 7.
    size: Value,
    slot: StackSlot,
}

impl Generator<'_> {
    fn leaf(&mut self) -> Value {
        let counter = self.random.choice(&self.loops).map(|&(counter, _)| counter);
        match (self.random.u8(..6), counter) {
            (0 | 1, _) => self.builder.ins().iconst(I32, self.random.i64(-1..5)),
            (2, Some(counter)) => self.builder.use_var(counter),
            _ => self.builder.use_var(*self.random.choice(&self.variables).unwrap()),
        }
    }

    fn address(&mut self, bytes: i64) -> Value {
        if self.random.u8(..4) == 0 {
            return self.builder.ins().stack_addr(I32, self.slot, 4 * self.random.i32(0..2));
        }
        let mut index = self.builder.ins().iconst(I32, self.random.i64(0..3));
        for (counter, _) in self.loops.clone() {
            let counter = self.builder.use_var(counter);
            let term = match self.random.u8(..5) {
                0 => self.builder.ins().imul(counter, self.size),
                1 => self.builder.ins().ineg(counter),
                2 => continue,
                _ => counter,
            };
            index = self.builder.ins().iadd(index, term);
        }
        if self.random.u8(..6) == 0 {
            let other = self.leaf();
            let other = self.builder.ins().op_imm(Band, other, 3);
            index = self.builder.ins().iadd(index, other);
        }
        let offset = self.builder.ins().imul_imm(index, bytes);
        self.builder.ins().iadd(self.array, offset)
    }

    fn flags(&mut self) -> MemFlags {
        MemFlags::new().with(
            [Facts::empty(), Facts::NOTRAP | Facts::VOLATILE]
                .get(self.random.usize(..16))
                .copied()
                .unwrap_or(Facts::NOTRAP),
        )
    }

    fn expression(&mut self, depth: u32) -> Value {
        match self.random.u8(..8) {
            _ if depth == 0 => self.leaf(),
            0..=2 => self.leaf(),
            3 | 4 => {
                let ty = self.random.choice([I8, I16, I32, I32]).unwrap();
                let (flags, address) = (self.flags(), self.address(ty.bytes().into()));
                let loaded = self.builder.ins().load(ty, flags, address, 0);
                self.builder.ins().resize(I32, loaded, self.random.bool())
            }
            _ => {
                let opcode = self
                    .random
                    .choice([Iadd, Iadd, Iadd, Isub, Isub, Imul, Imul, Band, Bor, Bxor, Sshr, Udiv])
                    .unwrap();
                let args = [self.expression(depth - 1), self.expression(depth - 1)];
                self.builder.ins().op(opcode, &args)
            }
        }
    }

    fn comparison(&mut self) -> Value {
        let (x, y) = (self.expression(1), self.leaf());
        self.builder.ins().icmp(*self.random.choice(IntCC::ALL).unwrap(), x, y)
    }

    fn branch(&mut self, yes: Block, no: Block) {
        if self.random.u8(..3) == 0 {
            let (first, next) = (self.comparison(), self.builder.create_block());
            let (then, other) = if self.random.bool() { (next, no) } else { (yes, next) };
            self.builder.ins().brif(first, then, &[], other, &[]);
            self.builder.switch_to_block(next);
        }
        let condition = self.comparison();
        self.builder.ins().brif(condition, yes, &[], no, &[]);
    }

    fn arm(&mut self, block: Block, depth: u32, next: Block) {
        self.builder.switch_to_block(block);
        (0..self.random.u8(0..3)).for_each(|_| self.statement(depth));
        self.builder.ins().jump(next, &[]);
    }

    fn statement(&mut self, depth: u32) {
        match self.random.u8(..if depth == 0 { 8 } else { 20 }) {
            0..=4 => {
                let value = self.expression(2);
                self.builder.def_var(*self.random.choice(&self.variables).unwrap(), value);
            }
            5..=7 => {
                let ty = self.random.choice([I8, I16, I32, I32]).unwrap();
                let (flags, value, address) = (self.flags(), self.expression(2), self.address(ty.bytes().into()));
                let value = self.builder.ins().resize(ty, value, false);
                self.builder.ins().store(flags, value, address, 0);
            }
            8..=12 => {
                let [yes, no, join] = [(); 3].map(|()| self.builder.create_block());
                self.branch(yes, no);
                let escape = self
                    .random
                    .choice(&self.loops)
                    .filter(|_| self.random.u8(..4) == 0)
                    .map(|(_, ways)| ways[self.random.usize(..2)]);
                self.arm(yes, depth - 1, escape.unwrap_or(join));
                self.arm(no, depth - 1, join);
                self.builder.switch_to_block(join);
            }
            13 => {
                let (index, [first, second, join]) = (self.leaf(), [(); 3].map(|()| self.builder.create_block()));
                self.builder.ins().br_table(
                    index,
                    Edge::new(join, &[]),
                    [first, second, first].map(|case| Edge::new(case, &[])),
                );
                self.arm(first, depth - 1, second);
                self.arm(second, depth - 1, join);
                self.builder.switch_to_block(join);
            }
            14 if self.random.u8(..4) == 0 => {
                let condition = self.comparison();
                self.builder.ins().trapnz(condition, TrapCode(1));
            }
            _ => self.counted_loop(depth - 1),
        }
    }

    fn counted_loop(&mut self, depth: u32) {
        let [header, body, latch, exit] = [(); 4].map(|()| self.builder.create_block());
        let (counter, zero) = (self.builder.declare_var(I32), self.builder.ins().iconst(I32, 0));
        let size =
            if self.random.u8(..3) == 0 { self.builder.ins().iconst(I32, self.random.i64(0..7)) } else { self.size };
        let (start, cc, bound, step) = match self.random.u8(..5) {
            0 => (size, IntCC::SignedGreaterThan, zero, -self.random.i64(1..3)),
            1 => (zero, IntCC::NotEqual, size, 1),
            _ => (zero, IntCC::SignedLessThan, size, self.random.i64(1..3)),
        };
        self.builder.def_var(counter, start);
        self.builder.ins().jump(header, &[]);
        self.builder.switch_to_block(header);
        let current = self.builder.use_var(counter);
        let goes_on = self.builder.ins().icmp(cc, current, bound);
        self.builder.ins().brif(goes_on, body, &[], exit, &[]);
        self.builder.switch_to_block(body);
        self.loops.push((counter, [latch, exit]));
        (0..self.random.u8(1..4)).for_each(|_| self.statement(depth));
        self.loops.pop();
        self.builder.ins().jump(latch, &[]);
        self.builder.switch_to_block(latch);
        let step = self.builder.ins().iconst(I32, step);
        let next = self.builder.ins().infer(Iadd, &[current, step]).stating(Facts::NSW);
        let next = self.builder.ins().value(next);
        self.builder.def_var(counter, next);
        self.builder.ins().jump(header, &[]);
        self.builder.switch_to_block(exit);
        if self.random.u8(..4) == 0 {
            self.builder.def_var(self.variables[0], current);
        }
    }
}

fn program(seed: u64) -> Function {
    let mut func = Function::new("f", Signature::new(&[I32; 5], &[I32; 3]));
    let slot = func.stack_slots.push(StackSlotData { size: 8, log2_align: 2 });
    let mut builder = FunctionBuilder::new(&mut func);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let params = builder.block_params(entry).to_vec();
    let variables: Vec<Variable> = params[2..].iter().map(|_| builder.declare_var(I32)).collect();
    variables.iter().zip(&params[2..]).for_each(|(&variable, &param)| builder.def_var(variable, param));
    let frame = builder.ins().stack_addr(I32, slot, 0);
    for offset in [0, 4] {
        builder.ins().store(MemFlags::trusted(4), params[2], frame, offset);
    }
    let random = Rng::with_seed(seed);
    let mut generator =
        Generator { builder, random, variables, loops: Vec::new(), array: params[0], size: params[1], slot };
    (0..generator.random.u8(1..4)).for_each(|_| generator.statement(3));
    let Generator { mut builder, variables, .. } = generator;
    let results: Vec<Value> = variables.iter().map(|&variable| builder.use_var(variable)).collect();
    builder.ins().return_(&results);
    builder.finalize();
    func
}

#[test]
fn programs_keep_their_effects() {
    let mut compared = 0;
    for seed in seeds(700) {
        let mut random = Rng::with_seed(seed);
        let mut input =
            |size| [i64::from(MEMORY.0) + 256, size, random.i64(-2..5), random.i64(0..3), random.i64(-200..200)];
        let inputs = [0, 1, 2, 5, 7].map(|size| input(size).map(|n| DataValue::int(I32, n)).to_vec());
        compared += check(&program(seed), seed, &inputs, 20_000);
    }
    assert!(compared > 3000);
}
