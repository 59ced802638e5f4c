//! Random functions of loop nests, as a C front end would give them.
//!
//! Each is `f(a, b, c, n, m, stride, limit) -> i32`. Accesses to an array mostly share one shape of
//! subscript, so that many nests can be restructured and many others only just cannot.

use alloc::boxed::Box;
use alloc::vec::Vec;

use fastrand::Rng;
use looplift_ir::types::{I8, I16, I32};
use looplift_ir::*;

pub const ARRAYS: usize = 3;

pub struct Program {
    pub func: Function,
    /// Whether it promises that its arrays do not overlap.
    pub is_restrict: bool,
    /// Whether it promises that they are aligned.
    pub is_aligned: bool,
}

/// What a counter is multiplied by in a subscript.
#[derive(Clone, Copy)]
enum Factor {
    Number(i64),
    /// `n` plus a number.
    Row(i64),
    Stride,
}

#[derive(Clone, Copy)]
struct Array {
    base: Value,
    ty: Type,
    /// For each depth.
    shape: [Factor; 3],
    /// A pointer that accesses step along, in place of a subscript.
    cursor: Variable,
}

struct Writer<'a> {
    b: FunctionBuilder<'a>,
    random: Rng,
    arrays: Vec<Array>,
    /// `n`, `m`, `stride` and `limit`.
    sizes: [Value; 4],
    accumulators: [Variable; 2],
    counters: Vec<Value>,
    /// For each depth, the kind of range that its loops mostly have.
    ranges: [u8; 3],
    /// One in this many choices departs from the usual.
    rarity: u32,
    is_restrict: bool,
    is_sandboxed: bool,
    is_aligned: bool,
    /// The number of copies of the body that innermost loops mostly have.
    copies: i64,
    facts: Facts,
}

pub fn generate(seed: u64) -> Program {
    let mut random = Rng::with_seed(seed);
    let signature = Signature {
        params: [AbiParam::new(I32); 7].into(),
        returns: [AbiParam::new(I32)].into(),
        ..Default::default()
    };
    let mut func = Function::new("f", signature);
    let mut b = FunctionBuilder::new(&mut func);
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    let params = b.block_params(entry).to_vec();
    let (one, none, row) = (Factor::Number(1), Factor::Number(0), Factor::Row(0));
    let shapes = [
        [one, none, none],
        [one, none, none],
        [none, one, none],
        [one, one, none],
        [row, one, none],
        [row, one, none],
        [one, row, none],
        [Factor::Row(2), one, none],
        [Factor::Stride, one, none],
        [row, none, one],
        [none, one, row],
        [Factor::Number(-1), row, none],
        [Factor::Number(2), none, one],
        [Factor::Row(0), Factor::Number(-1), none],
    ];
    // A third of the programs are about images of one size.
    let shapes = if random.u8(..3) == 0 { &shapes[4..7] } else { &shapes[..] };
    let array = |&base: &Value| {
        let (ty, shape) = ([I8, I16, I32][random.usize(..3)], shapes[random.usize(..shapes.len())]);
        let cursor = b.declare_var(I32);
        b.def_var(cursor, base);
        Array { base, ty, shape, cursor }
    };
    let arrays = params[..ARRAYS].iter().map(array).collect();
    let (is_restrict, is_aligned) = (random.u8(..3) == 0, random.u8(..4) != 0);
    let mut writer = Writer {
        accumulators: [b.declare_var(I32), b.declare_var(I32)],
        b,
        arrays,
        sizes: [params[3], params[4], params[5], params[6]],
        counters: Vec::new(),
        ranges: [random.u8(..3), random.u8(..4), random.u8(..5)],
        rarity: [5, 15, 60][random.usize(..3)],
        is_restrict,
        is_sandboxed: random.u8(..5) == 0,
        is_aligned,
        copies: [1, 1, 1, 1, 1, 1, 2, 4][random.usize(..8)],
        facts: if random.u8(..4) == 0 { Facts::empty() } else { Facts::INBOUNDS },
        random,
    };
    writer.function();
    writer.b.finalize();
    Program { func, is_restrict, is_aligned }
}

impl Writer<'_> {
    fn is_rare(&mut self) -> bool {
        self.random.u32(..self.rarity) == 0
    }

    fn function(&mut self) {
        for _ in 0..[1, 1, 2, 3][self.random.usize(..4)] {
            if self.is_rare() {
                let few = self.b.ins().icmp_imm(IntCC::SignedLessThan, self.sizes[self.random.usize(..2)], 2);
                let (out, on) = (self.b.create_block(), self.b.create_block());
                self.b.ins().brif(few, out, &[], on, &[]);
                self.b.switch_to_block(out);
                self.give(0);
                self.b.switch_to_block(on);
            }
            let depth = [1, 1, 2, 2, 2, 3][self.random.usize(..6)];
            if self.is_rare() { self.fill() } else { self.nest(depth) }
        }
        let returned = self.random.usize(..2);
        self.give(returned);
    }

    fn give(&mut self, accumulator: usize) {
        let result = self.b.use_var(self.accumulators[accumulator]);
        self.b.ins().return_(&[result]);
    }

    fn fill(&mut self) {
        let (zero, base) = (self.b.ins().iconst(I32, 0), self.arrays[self.random.usize(..ARRAYS)].base);
        let bytes = self.b.ins().smax(self.sizes[0], zero);
        self.b
            .ins()
            .insert(InstData::new(Opcode::Memset, types::VOID, &[base, self.sizes[1], bytes]).stating(Facts::NOTRAP));
    }

    fn add(&mut self, x: Value, y: Value, facts: Facts) -> Value {
        self.b.ins().value(InstData::new(Opcode::Iadd, I32, &[x, y]).stating(facts))
    }

    /// The first value, the bound and the step of a loop.
    fn range(&mut self) -> (Value, Value, i64) {
        let [n, m, ..] = self.sizes;
        let (zero, outer) = (self.b.ins().iconst(I32, 0), self.counters.last().copied());
        match if self.is_rare() { self.random.u8(..10) } else { self.ranges[self.counters.len()] } {
            0 | 1 => (zero, n, 1),
            2 => (zero, m, 1),
            3 => (zero, self.b.ins().iconst(I32, self.random.i64(2..10)), 1),
            4 => (zero, outer.unwrap_or(m), 1),
            5 => (outer.unwrap_or(m), n, 1),
            6 => (self.b.ins().iadd_imm(n, -1), self.b.ins().iconst(I32, -1), -1),
            7 => (zero, n, self.random.i64(2..4)),
            _ => (self.b.ins().iconst(I32, 1), self.b.ins().iadd_imm(n, -1), 1),
        }
    }

    /// An innermost loop as a compiler unrolls it, now and then with a copy that is not like the others.
    fn unrolled(&mut self) {
        let (count, copies, seed) = (self.sizes[self.random.usize(..2)], self.copies, self.random.u64(..));
        let [guard, ahead, main, after, rest, exit] = [(); 6].map(|()| self.b.create_block());
        let (index, left, zero) = (self.b.declare_var(I32), self.b.declare_var(I32), self.b.ins().iconst(I32, 0));
        let copy = |this: &mut Self| {
            let seed = if this.random.u8(..24) == 0 { !seed } else { seed };
            let (outer, counter) = (core::mem::replace(&mut this.random, Rng::with_seed(seed)), this.b.use_var(index));
            this.counters.push(counter);
            this.body(0);
            this.counters.pop();
            this.random = outer;
            let next = this.b.ins().iadd_imm(counter, 1);
            this.b.def_var(index, next);
            next
        };
        let (leftovers, whole) =
            (self.b.ins().op_imm(Opcode::Band, count, copies - 1), self.b.ins().op_imm(Opcode::Band, count, -copies));
        self.b.def_var(index, zero);
        self.b.def_var(left, leftovers);
        self.branch(IntCC::SignedGreaterThan, [count, zero], [guard, exit], guard);
        let group = self.b.ins().iconst(I32, copies);
        self.branch(IntCC::UnsignedLessThan, [count, group], [rest, ahead], ahead);
        self.b.ins().jump(main, &[]);
        self.b.switch_to_block(main);
        let next = (0..copies).fold(zero, |_, _| copy(self));
        self.branch(IntCC::NotEqual, [next, whole], [main, after], after);
        self.branch(IntCC::Equal, [leftovers, zero], [exit, rest], rest);
        copy(self);
        let before = self.b.use_var(left);
        let fewer = if copies == 2 { zero } else { self.b.ins().iadd_imm(before, -1) };
        self.b.def_var(left, fewer);
        self.branch(IntCC::NotEqual, [fewer, zero], [rest, exit], exit);
    }

    fn branch(&mut self, cc: IntCC, [x, y]: [Value; 2], [taken, other]: [Block; 2], next: Block) {
        let holds = self.b.ins().icmp(cc, x, y);
        self.b.ins().brif(holds, taken, &[], other, &[]);
        self.b.switch_to_block(next);
    }

    fn nest(&mut self, depth: usize) {
        if depth == 1 && self.copies > 1 && !self.is_rare() {
            return self.unrolled();
        }
        let (first, bound, step) = self.range();
        let (header, body, exit) = (self.b.create_block(), self.b.create_block(), self.b.create_block());
        let index = self.b.declare_var(I32);
        self.b.def_var(index, first);
        self.b.ins().jump(header, &[]);
        self.b.switch_to_block(header);
        let mut hint = |chance| if self.random.u8(..chance) == 0 { LoopHint::Force } else { LoopHint::Auto };
        let (vectorize, distribute) = (hint(3), hint(3));
        let cache_bytes = if self.random.u8(..8) == 0 { 32 } else { 0 };
        self.b.ins().func().blocks[header].hints =
            Some(Box::new(LoopHints { vectorize, distribute, cache_bytes, ..Default::default() }));
        let counter = self.b.use_var(index);
        let goes_on =
            self.b.ins().icmp(if step > 0 { IntCC::SignedLessThan } else { IntCC::SignedGreaterThan }, counter, bound);
        self.b.ins().brif(goes_on, body, &[], exit, &[]);
        self.b.switch_to_block(body);
        self.counters.push(counter);
        self.body(depth - 1);
        self.counters.pop();
        let step = self.b.ins().iconst(I32, step);
        let next = self.add(counter, step, Facts::NSW);
        self.b.def_var(index, next);
        self.b.ins().jump(header, &[]);
        self.b.switch_to_block(exit);
    }

    fn body(&mut self, depth: usize) {
        match self.random.u8(..8) {
            _ if depth == 0 => (0..[1, 1, 2, 3][self.random.usize(..4)]).for_each(|_| self.statement()),
            0 => {
                self.statement();
                self.nest(depth);
            }
            1 => {
                self.nest(depth);
                self.nest(depth);
            }
            2 | 3 => {
                let start = self.expression(0);
                self.b.def_var(self.accumulators[0], start);
                self.nest(depth);
                let sum = self.b.use_var(self.accumulators[0]);
                self.store(0, sum);
            }
            _ => self.nest(depth),
        }
    }

    fn statement(&mut self) {
        let target = if self.random.u8(..3) == 0 { self.random.usize(..ARRAYS) } else { 0 };
        let (value, accumulator) = (self.expression(2), self.accumulators[self.random.usize(..3) / 2]);
        match self.random.u8(..10) {
            0..=3 => self.store(target, value),
            4 | 5 => {
                let (address, flags) = self.address(target, 0);
                let old = self.load_from(target, address, flags);
                let sum = self.b.ins().iadd(old, value);
                self.store_to(target, address, flags, sum);
            }
            6 => {
                let (taken, join) = (self.b.create_block(), self.b.create_block());
                let test =
                    if self.random.bool() { self.b.ins().op_imm(Opcode::Band, value, 1) } else { self.affine_test() };
                self.b.ins().brif(test, taken, &[], join, &[]);
                self.b.switch_to_block(taken);
                self.statement();
                self.b.ins().jump(join, &[]);
                self.b.switch_to_block(join);
            }
            7 if self.random.bool() => {
                let (Array { base, ty, .. }, counter) = (self.arrays[1], self.counters[self.counters.len() - 1]);
                let best = self.b.use_var(self.accumulators[1]);
                let [held, fresh] = [best, counter].map(|index| {
                    let offset = self.b.ins().imul_imm(index, ty.bytes().into());
                    let address = self.add(base, offset, self.facts);
                    self.load_from(1, address, MemFlags::trusted(1))
                });
                let is_better = self.b.ins().icmp(IntCC::ALL[self.random.usize(..IntCC::ALL.len())], fresh, held);
                let best = self.b.ins().select(is_better, counter, best);
                self.b.def_var(self.accumulators[1], best);
            }
            kind => {
                let mut old = self.b.use_var(accumulator);
                if kind == 7 && self.random.bool() {
                    old = self.b.ins().op_imm(Opcode::Sshr, old, 1);
                }
                let opcode =
                    [Opcode::Iadd, Opcode::Iadd, Opcode::Isub, Opcode::Smax, Opcode::Bxor][self.random.usize(..5)];
                let new = self.b.ins().op(opcode, &[old, value]);
                self.b.def_var(accumulator, new);
            }
        }
    }

    fn affine_test(&mut self) -> Value {
        let mut side = self.b.ins().iconst(I32, self.random.i64(-3..4));
        for counter in self.counters.clone() {
            let term = self.b.ins().imul_imm(counter, [0, 1, 1, -1, 2][self.random.usize(..5)]);
            side = self.b.ins().iadd(side, term);
        }
        let bound = [self.sizes[0], self.sizes[2], self.b.ins().iconst(I32, 0)][self.random.usize(..3)];
        self.b.ins().icmp(IntCC::ALL[self.random.usize(..IntCC::ALL.len())], side, bound)
    }

    fn expression(&mut self, depth: u32) -> Value {
        let source = if self.random.u8(..4) == 0 { 0 } else { self.random.usize(1..ARRAYS) };
        match self.random.u8(..8) {
            _ if self.is_rare() => match self.random.u8(..3) {
                0 => self.b.use_var(self.accumulators[self.random.usize(..2)]),
                1 => self.counters[self.random.usize(..self.counters.len())],
                _ => self.sizes[2],
            },
            0..=3 if depth > 0 => {
                let (x, y) = (self.expression(depth - 1), self.expression(depth - 1));
                let opcode =
                    [Opcode::Iadd, Opcode::Iadd, Opcode::Isub, Opcode::Imul, Opcode::Smin][self.random.usize(..5)];
                self.b.ins().op(opcode, &[x, y])
            }
            4 if depth > 0 => {
                let x = self.expression(depth - 1);
                self.b.ins().imul_imm(x, self.random.i64(-3..5))
            }
            _ => {
                let (address, flags) = self.address(source, 2);
                self.load_from(source, address, flags)
            }
        }
    }

    /// An address in an array, with each counter displaced by up to `spread` now and then.
    fn address(&mut self, number: usize, spread: i64) -> (Value, MemFlags) {
        let Array { base, ty, mut shape, cursor } = self.arrays[number];
        let address = if self.is_rare() && self.random.bool() {
            let (address, size) = (self.b.use_var(cursor), self.b.ins().iconst(I32, ty.bytes().into()));
            let next = self.add(address, size, self.facts);
            self.b.def_var(cursor, next);
            address
        } else if self.is_rare() && self.random.u8(..3) == 0 {
            let (entry, by) = (self.expression(0), self.random.i64(24..30));
            let index = match self.random.u8(..3) {
                0 => self.b.ins().op_imm(Opcode::Band, entry, by),
                1 => self.b.ins().op_imm(Opcode::Ushr, entry, by),
                _ => {
                    let byte = self.b.ins().ireduce(I8, entry);
                    self.b.ins().resize(I32, byte, by % 2 == 0)
                }
            };
            let offset = self.b.ins().imul_imm(index, ty.bytes().into());
            self.add(base, offset, self.facts)
        } else {
            if self.is_rare() {
                shape[self.random.usize(..3)] = Factor::Number(self.random.i64(-1..3));
            }
            let mut index = self.b.ins().iconst(I32, 0);
            for (counter, factor) in self.counters.clone().into_iter().zip(shape) {
                let displaced = self
                    .b
                    .ins()
                    .iadd_imm(counter, if self.random.bool() { self.random.i64(-spread..=spread) } else { 0 });
                let displaced = match self.is_rare() {
                    true => self.b.ins().op_imm(
                        [Opcode::Smax, Opcode::Smin][self.random.usize(..2)],
                        displaced,
                        self.random.i64(0..9),
                    ),
                    false => displaced,
                };
                let displaced = match self.is_rare() && self.random.bool() {
                    true => self.b.ins().op_imm(Opcode::Sshr, counter, self.random.i64(1..3)),
                    false => displaced,
                };
                let factor = match factor {
                    Factor::Number(number) => self.b.ins().iconst(I32, number),
                    Factor::Row(padding) => self.b.ins().iadd_imm(self.sizes[0], padding),
                    Factor::Stride => self.sizes[2],
                };
                let term = self.b.ins().imul(displaced, factor);
                index = self.b.ins().iadd(index, term);
            }
            let offset = self.b.ins().imul_imm(index, ty.bytes().into());
            self.add(base, offset, self.facts)
        };
        if self.is_sandboxed {
            let is_outside = self.b.ins().icmp(IntCC::UnsignedGreaterThan, address, self.sizes[3]);
            self.b.ins().trapnz(is_outside, TrapCode::HEAP_OUT_OF_BOUNDS);
        }
        let flags = match self.is_aligned {
            true => MemFlags::trusted(ty.bytes()),
            false => MemFlags::trusted(1).with(Facts::LIKELY_ALIGNED),
        };
        (address, flags.in_scope(if self.is_restrict { number as u16 + 1 } else { 0 }))
    }

    fn load_from(&mut self, number: usize, address: Value, flags: MemFlags) -> Value {
        let narrow = self.b.ins().load(self.arrays[number].ty, flags, address, 0);
        self.b.ins().resize(I32, narrow, number != 1)
    }

    fn store(&mut self, number: usize, value: Value) {
        let (address, flags) = self.address(number, 1);
        self.store_to(number, address, flags, value);
    }

    fn store_to(&mut self, number: usize, address: Value, flags: MemFlags, value: Value) {
        let narrow = self.b.ins().resize(self.arrays[number].ty, value, false);
        self.b.ins().store(flags, narrow, address, 0);
    }
}
