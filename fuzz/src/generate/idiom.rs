//! Trees of operations whose values have one use each: what instruction selection and the peephole rules match.

use looplift::ir::types::{F32, F64, I8, I16, I32, I64};
use looplift::ir::{
    DataValue, Facts, Function, InstBuilder, IntCC, MemFlags, Module, Opcode, OpcodeBuilder, Signature, Type, Typing,
    Value,
};

use super::data;
use super::memory::{ALIGN, Area, MEMORY, OUTPUT};
use super::shapes::{Shape, shapes_giving, vectors_of};
use super::values::{Body, COMMON};
use crate::{Case, Dice};

const FUNCTIONS: u32 = 10;
/// The bytes that one call may read.
const WINDOW: u32 = 1024;

/// Small functions that each store one tree, and a `main` that calls them all on many operands.
pub fn case(dice: &mut Dice, vector_bytes: &[u32]) -> Case {
    let palette: Vec<Type> = match dice.below(10) {
        0..=3 if !vector_bytes.is_empty() => {
            let has_floats = dice.chance(35);
            vectors_of(dice.pick(vector_bytes))
                .filter(|ty| ty.lane_bits() < 64 && (has_floats || ty.is_int()))
                .collect()
        }
        4 => vec![F32, F32, F64, I32],
        5 | 6 => vec![I32, I64, I64],
        _ => vec![I8, I16, I32, I32, I32, I32],
    };
    let stride = palette.iter().map(|ty| ty.bytes()).fold(8, u32::max);
    let (rounds, signature) = (if stride > 16 { 3 } else { 16 }, Signature::new(&[I32, I32, I32, I32, I64], &[]));
    let function = |index| {
        let mut func = Function::new(format!("f{index}"), signature.clone());
        func.no_inline = true;
        let (mut body, params) = Body::start(&mut func, dice);
        (body.palette, body.pool) = (palette.clone(), params[2..].into());
        body.areas.push(Area { base: params[0], size: WINDOW, align: stride, scope: 0 });
        body.store_tree(params[1]);
        body.b.finalize();
        func
    };
    let mut functions: Vec<Function> = (0..FUNCTIONS).map(function).collect();
    functions.push(caller(dice, &functions, stride));
    let lane = dice.pick(&palette).lane_type();
    let input = dice.lanes(lane, (WINDOW + rounds * stride).next_multiple_of(ALIGN));
    let output = vec![0; (FUNCTIONS * rounds * stride).next_multiple_of(ALIGN) as usize];
    let module = Module { functions, data: vec![data(MEMORY, input, ALIGN), data(OUTPUT, output, ALIGN)] };
    Case { module, calls: vec![("main".into(), vec![DataValue::int(I32, (rounds * stride).into())])], steps: 50_000 }
}

/// Calls each function at each multiple of `stride` below its argument.
fn caller(dice: &mut Dice, functions: &[Function], stride: u32) -> Function {
    let mut main = Function::new("main", Signature::new(&[I32], &[]));
    let (mut body, params) = Body::start(&mut main, dice);
    let (input, output) = (body.symbol_address(MEMORY), body.symbol_address(OUTPUT));
    let [header, exit] = [(); 2].map(|()| body.b.create_block());
    let (offset, zero) = (body.b.append_block_param(header, I32), body.b.ins().iconst(I32, 0));
    body.b.ins().jump(header, &[zero]);
    body.b.switch_to_block(header);
    let mut at = body.b.ins();
    let (from, mut to) = (at.iadd(input, offset), at.iadd(output, offset));
    let [x, y, z] =
        [(I32, 0), (I32, 20), (I64, 40)].map(|(ty, offset)| at.load(ty, MemFlags::trusted(4), from, offset));
    for func in functions {
        let callee = at.func.import_function(func.name.clone(), func.signature.clone());
        at.call(callee, &[from, to, x, y, z]);
        to = at.iadd(to, params[0]);
    }
    let next = at.iadd_imm(offset, stride.into());
    let goes_on = at.icmp(IntCC::UnsignedLessThan, next, params[0]);
    at.brif(goes_on, header, &[next], exit, &[]);
    body.b.switch_to_block(exit);
    body.b.ins().return_(&[]);
    body.b.finalize();
    main
}

impl Body<'_> {
    /// Stores a tree, sometimes only if another says so, and returns.
    fn store_tree(&mut self, address: Value) {
        let exit = self.b.create_block();
        if self.dice.chance(15) {
            let (then, condition) = (self.b.create_block(), self.test(1));
            self.b.ins().brif(condition, then, &[], exit, &[]);
            self.b.switch_to_block(then);
        }
        let ty = self.any_type();
        let scalar = self.dice.pick(&[ty.lane_type(), ty.lane_type(), I64]);
        let (ty, depth) = (if self.dice.chance(15) { scalar } else { ty }, self.dice.pick(&[1, 2, 2, 2, 3]));
        let value = if ty.is_float() && self.dice.chance(60) {
            let integers = [(); 3].map(|()| self.leaf(ty.as_int()));
            self.fast_arithmetic(ty, integers)
        } else if self.widest_vector() > 0 && self.dice.chance(8) {
            self.parallel_sums(ty)
        } else {
            self.tree(ty, depth)
        };
        if self.type_of(value) == I32 && self.dice.chance(10) {
            self.store_half(value, address);
        } else {
            self.output_at(value, address, 0);
        }
        self.b.ins().jump(exit, &[]);
        self.b.switch_to_block(exit);
        self.b.ins().return_(&[]);
    }

    /// Several sums of lanes that grow side by side, as those of a jammed loop do.
    fn parallel_sums(&mut self, vector: Type) -> Value {
        let ty = self.dice.pick(&[I32, I64, vector.as_int()]);
        let fits = |shape: &&Shape| {
            shape.opcode.typing() == Typing::Accumulate
                && shape.operands[1..].iter().all(|it| self.palette.contains(it))
        };
        let shapes: Vec<&Shape> = shapes_giving(ty).iter().copied().filter(fits).collect();
        let mut sums: Vec<Value> = (0..self.dice.between(2, 8)).map(|_| self.leaf(ty)).collect();
        for index in (0..2 * sums.len()).filter(|_| !shapes.is_empty()) {
            let (shape, index) = (self.dice.pick(&shapes), index % sums.len());
            let terms = shape.operands[1..].iter().map(|&operand| self.leaf(operand));
            let args = [sums[index]].into_iter().chain(terms).collect();
            sums[index] = self.apply(shape, args, false)[0];
        }
        sums[1..].iter().fold(sums[0], |all, &sum| self.b.ins().bxor(all, sum))
    }

    /// Stores the upper half of a word to one of two places, perhaps under a guard.
    fn store_half(&mut self, word: Value, base: Value) {
        let (any, guard) = (self.leaf(I32), self.dice.chance(50).then(|| self.test(0)));
        let mut at = self.b.ins();
        let (half, index) = (at.op_imm(Opcode::Ushr, word, 16), at.op_imm(Opcode::Band, any, 1));
        let distance = at.op_imm(Opcode::Ishl, index, 1);
        let args = Vec::from_iter([half, at.iadd(base, distance)].into_iter().chain(guard));
        at.access(Opcode::Istore16, I32, MemFlags::trusted(2), &args, 0);
    }

    /// A value of a type, made by up to `depth` levels of operations or of idioms.
    pub fn tree(&mut self, ty: Type, depth: u32) -> Value {
        if depth == 0 || self.dice.chance(8) {
            return self.leaf(ty);
        }
        let result = match self.dice.below(if ty.is_int() { 100 } else { 1 }) {
            70.. => self.idiom(ty, depth),
            45.. if ty.is_vector() && ty.lane_count() >= 2 => self.lane_idiom(ty, depth),
            _ => self.operation(ty, depth),
        };
        if self.dice.chance(10) {
            self.pool.push(result);
        }
        result
    }

    fn leaf(&mut self, ty: Type) -> Value {
        if !ty.is_int() || ty.is_vector() || self.dice.chance(30) {
            return self.value(ty);
        }
        let source = if ty == I64 && self.dice.chance(60) { I64 } else { I32 };
        let value = self.value(source);
        self.b.ins().resize(ty, value, self.dice.chance(50))
    }

    fn widest_vector(&self) -> u32 {
        self.palette.iter().filter(|ty| ty.is_vector()).map(|ty| ty.bytes()).max().unwrap_or(0)
    }

    fn operation(&mut self, ty: Type, depth: u32) -> Value {
        let widest = self.widest_vector();
        let has_floats = self.palette.iter().any(|ty| ty.is_float());
        let fits = |ty: &Type| (!ty.is_vector() || ty.bytes() <= 2 * widest) && (has_floats || !ty.is_float());
        let shapes: Vec<&Shape> = shapes_giving(ty).iter().copied().filter(|it| it.operands.iter().all(fits)).collect();
        let mut groups: Vec<&[&Shape]> = shapes.chunk_by(|a, b| a.opcode == b.opcode).collect();
        if ty.is_int() && widest > 0 && self.dice.chance(if ty.is_vector() { 8 } else { 30 }) {
            groups.retain(|group| group[0].opcode.typing() == Typing::Accumulate);
        } else if ty.is_int() && self.dice.chance(if ty.is_vector() { 35 } else { 65 }) {
            groups.retain(|group| COMMON.contains(&group[0].opcode));
        }
        if groups.is_empty() {
            return self.leaf(ty);
        }
        let group = self.dice.pick(&groups);
        let shape = self.dice.pick(group);
        let is_shift = shape.opcode.typing() == Typing::Shift;
        let operand = |(position, &operand): (usize, &Type)| match position {
            0 if shape.opcode == Opcode::Select && self.dice.chance(80) => self.test(depth - 1),
            1 if is_shift && self.dice.chance(65) => {
                let amount = self.amount(ty);
                self.b.ins().constant(operand, amount)
            }
            0 if shape.opcode.typing() == Typing::Accumulate && self.dice.chance(40) => {
                self.b.ins().constant(operand, 0)
            }
            0 if self.dice.chance(70) => self.tree(operand, depth - 1),
            _ => self.operand(operand, depth - 1),
        };
        let args = shape.operands.iter().enumerate().map(operand).collect();
        self.apply(shape, args, false)[0]
    }

    /// A tree, or else what many instructions have a special form for: a constant, or a repeated scalar.
    fn operand(&mut self, ty: Type, depth: u32) -> Value {
        match self.dice.below(10) {
            0 if ty.is_int() => self.b.ins().constant(ty, self.dice.between(-130, 260).into()),
            1 | 2 => self.constant(ty),
            3 | 4 if ty.is_vector() && !ty.is_mask() => {
                let narrower = self.dice.pick(&[I8, I16, I32]);
                let lane = self.leaf(if ty.is_int() { narrower } else { ty.lane_type() });
                let lane = self.exact(lane);
                let lane =
                    if ty.is_int() { self.b.ins().resize(ty.lane_type(), lane, self.dice.chance(50)) } else { lane };
                self.b.ins().splat(ty, lane)
            }
            _ => self.tree(ty, depth),
        }
    }

    /// What the vectorizer writes: the same work on both halves of a vector, or work under a mask.
    fn lane_idiom(&mut self, ty: Type, depth: u32) -> Value {
        use Opcode::*;
        let (bits, lanes) = (ty.lane_bits(), ty.lane_count());
        match self.dice.below(7) {
            5 if (16..=32).contains(&bits) && lanes <= 64 => self.exact_dot(ty, depth),
            6 if self.dice.chance(20) => {
                let (x, y) = (self.tree(ty, depth - 1), self.tree(ty, depth - 1));
                let inverted = self.b.ins().bnot(y);
                self.b.ins().op(self.dice.pick(&[SavgRound, AvgRound]), &[x, inverted])
            }
            0 | 1 if bits < 32 && lanes >= 4 => {
                let wide = Type::int(2 * bits).with_lanes(lanes / 2);
                let (shift, amount) = (self.dice.pick(&[Sshr, Ushr, SshrRound, UshrRound]), self.amount(wide));
                let halves = [(); 2].map(|()| {
                    let half = self.tree(wide, depth - 1);
                    self.b.ins().op_imm(shift, half, amount)
                });
                let zips = [InarrowZip, SnarrowZip, UnarrowZip, UunarrowZip];
                self.b
                    .ins()
                    .op(self.dice.pick(&[&zips[..], &zips, &[Inarrow, Snarrow, Unarrow, Uunarrow]].concat()), &halves)
            }
            0..=3 | 6 if bits > 8 && lanes <= 64 => {
                let narrow = Type::int(bits / 2).with_lanes(2 * lanes);
                let sources = [self.tree(narrow, depth - 1), self.operand(narrow, depth - 1)];
                let signs = self.dice.pick(&[[0, 0], [0, 0], [1, 1], [1, 1], [1, 0]]);
                let (opcode, accumulates) = (self.dice.pick(&[Imul, Imul, Iadd, Isub, Ishl]), self.dice.chance(60));
                let factor = match self.dice.below(8) {
                    0 | 1 => Some(self.operand(ty, 0)),
                    2 => Some(self.b.ins().constant(ty, self.dice.between(-128, 127).into())),
                    _ => None,
                };
                let amount = self.amount(ty);
                // One instruction adds to both sums only if both are there before it.
                let halves = [[SwidenEven, UwidenEven], [SwidenOdd, UwidenOdd]].map(|widens| (widens, self.leaf(ty)));
                let [even, odd] = halves.map(|(widens, sum)| {
                    let mut at = self.b.ins();
                    let [x, y] = [0, 1].map(|side| at.op(widens[signs[side]], &[sources[side]]));
                    let term = if opcode == Ishl {
                        at.op_imm(Ishl, x, amount)
                    } else {
                        at.op(opcode, &[x, factor.unwrap_or(y)])
                    };
                    if accumulates { at.iadd(sum, term) } else { term }
                });
                self.b.ins().bxor(even, odd)
            }
            _ => {
                let (mask, x, y) = (self.tree(ty.as_mask(), 1), self.tree(ty, depth - 1), self.operand(ty, depth - 1));
                let changed = self.b.ins().op(self.dice.pick(&[Iadd, Isub, Imul, Smax, Bxor]), &[x, y]);
                let [then, otherwise] = self.dice.pick(&[[changed, x], [x, changed]]);
                self.b.ins().vselect(mask, then, otherwise)
            }
        }
    }

    /// Sums of pairs of products that are too small to overflow, which lets saturating instructions compute them.
    fn exact_dot(&mut self, ty: Type, depth: u32) -> Value {
        use Opcode::*;
        let narrow = Type::int(ty.lane_bits() / 2).with_lanes(2 * ty.lane_count());
        let sum = if self.dice.chance(40) { self.b.ins().constant(ty, 0) } else { self.leaf(ty) };
        let (y, z) = (self.tree(narrow, depth - 1), self.operand(narrow, depth - 1));
        let ((opcode, shift), mut at) = (self.dice.pick(&[(Sdot, Sshr), (Usdot, Ushr)]), self.b.ins());
        let args = [at.op_imm(Sshr, sum, 2), at.op_imm(shift, y, 2), z];
        let data = at.infer(opcode, &args);
        at.value(data.stating(Facts::NSW))
    }

    /// A comparison of trees or of flags, or a test of bits.
    fn test(&mut self, depth: u32) -> Value {
        let ty = self.int_type();
        let mut x = self.tree(ty, depth);
        let mut y = if self.dice.chance(50) { self.constant(ty) } else { self.tree(ty, depth) };
        let mut cc = self.dice.pick(IntCC::ALL);
        if self.dice.chance(15) {
            return self.compare_flags([x, y]);
        }
        if self.dice.chance(30) {
            let (zero, one) = (self.b.ins().iconst(ty, 0), self.b.ins().iconst(ty, 1));
            let bits = if self.dice.chance(30) { self.b.ins().ishl(one, y) } else { y };
            (x, y) = (self.b.ins().band(x, bits), self.dice.pick(&[zero, zero, bits]));
            cc = self.dice.pick(&[IntCC::Equal, IntCC::NotEqual]);
        }
        self.b.ins().icmp(cc, x, y)
    }

    /// Whether tests of two values, which are mostly of their signs, agree or differ.
    fn compare_flags(&mut self, tested: [Value; 2]) -> Value {
        use IntCC::*;
        let mut at = self.b.ins();
        let flags = tested.map(|x| {
            let other = (self.dice.pick(IntCC::ALL), self.dice.lane(I8));
            let (cc, limit) =
                self.dice.pick(&[(SignedLessThan, 0), (SignedLessThan, 0), (SignedGreaterThan, -1), other]);
            at.icmp_imm(cc, x, limit)
        });
        if self.dice.chance(40) {
            return at.op(Opcode::Bxor, &flags);
        }
        let ty = self.dice.pick(&[I8, I32, I32, I64]);
        let [x, y] = flags.map(|flag| at.resize(ty, flag, false));
        at.icmp(self.dice.pick(&[Equal, NotEqual]), x, y)
    }

    fn amount(&mut self, ty: Type) -> i64 {
        let bits = ty.lane_bits();
        let any = self.dice.below(bits);
        self.dice.pick(&[1, 2, bits / 4, bits / 2, bits / 2, bits / 2 - 1, bits - 1, any, any]).into()
    }

    /// What takes several operations to write, and often one instruction to do.
    fn idiom(&mut self, ty: Type, depth: u32) -> Value {
        use Opcode::*;
        let (bits, amount, is_signed) = (ty.lane_bits(), self.amount(ty), self.dice.chance(60));
        let right = if is_signed { Sshr } else { Ushr };
        match self.dice.below(10) {
            0 | 1 if bits > 8 => {
                let product = self.widened_product(ty, depth, is_signed);
                let sum = self.tree(ty, depth - 1);
                let opcode = self.dice.pick(&[Iadd, Iadd, Isub]);
                if self.dice.chance(70) { self.b.ins().op(opcode, &[sum, product]) } else { product }
            }
            2 | 3 if bits < 64 && (!ty.is_vector() || ty.bytes() <= self.widest_vector().min(128)) => {
                let wide = ty.with_lane_bits(2 * bits);
                let mut x = if self.dice.chance(50) {
                    self.widened_product(wide, depth, is_signed)
                } else {
                    self.tree(wide, depth - 1)
                };
                let amount = self.dice.pick(&[0, amount, bits.into(), bits.into(), i64::from(bits) - 1]);
                if self.dice.chance(40) {
                    x = self.b.ins().iadd_imm(x, 1 << amount >> 1);
                }
                x = self.b.ins().op_imm(right, x, amount);
                if self.dice.chance(50) {
                    x = self.clamp(x, bits);
                }
                self.b.ins().ireduce(ty, x)
            }
            4 => {
                let (x, width) = (self.tree(ty, depth - 1), self.amount(ty).max(1));
                self.clamp(x, width as u32)
            }
            5 => {
                let (x, y) = (self.tree(ty, depth - 1), self.tree(ty, depth - 1));
                let (field, mut at) = ((1_i64 << self.amount(ty)).wrapping_sub(1), self.b.ins());
                let (low, kept) = (at.op_imm(Band, x, field), at.op_imm(Band, y, !(field << amount)));
                let placed = at.op_imm(Ishl, low, amount);
                at.bor(kept, placed)
            }
            6 => {
                let (x, second) = (self.tree(ty, depth - 1), self.amount(ty));
                let mut at = self.b.ins();
                let shifted = at.op_imm(self.dice.pick(&[Ishl, right]), x, amount);
                if self.dice.chance(50) {
                    at.op_imm(right, shifted, second)
                } else {
                    at.op_imm(Band, shifted, (1_i64 << second).wrapping_sub(1))
                }
            }
            _ => {
                let [x, y, z] = [(); 3].map(|()| self.tree(ty, depth - 1));
                let inner = self.dice.pick(&[Iadd, Isub, Imul, Imul, Band, Bor, Bxor, Ishl, right, right]);
                let mut at = self.b.ins();
                let y = if self.dice.chance(15) { at.bnot(y) } else { y };
                let is_shift = inner.typing() == Typing::Shift;
                let by_constant = is_shift && ty.is_vector() || self.dice.chance(40);
                let part = if by_constant { at.op_imm(inner, x, amount) } else { at.op(inner, &[x, y]) };
                let z = if self.dice.chance(20) { at.constant(ty, self.dice.lane(I8)) } else { z };
                at.op(
                    self.dice.pick(&[Iadd, Iadd, Iadd, Isub, Band, Bor, Bxor]),
                    &self.dice.pick(&[[z, part], [part, z]]),
                )
            }
        }
    }

    /// A product of two values that are half as wide as `ty`, which are sometimes the high half of another.
    fn widened_product(&mut self, ty: Type, depth: u32, is_signed: bool) -> Value {
        let half = ty.with_lane_bits(ty.lane_bits() / 2);
        let [x, y] = [is_signed, is_signed != self.dice.chance(15)].map(|is_signed| {
            if !ty.is_vector() && self.dice.chance(30) {
                let whole = self.tree(ty, depth - 1);
                return self.b.ins().op_imm(
                    if is_signed { Opcode::Sshr } else { Opcode::Ushr },
                    whole,
                    half.bits().into(),
                );
            }
            let narrow = self.tree(half, depth - 1);
            self.b.ins().resize(ty, narrow, is_signed)
        });
        self.b
            .ins()
            .op(self.dice.pick(&[Opcode::Imul, Opcode::Imul, Opcode::Imul, Opcode::Iadd, Opcode::Isub]), &[x, y])
    }

    /// `x`, saturated to a signed or an unsigned number of `bits` bits.
    fn clamp(&mut self, x: Value, bits: u32) -> Value {
        let least = self.dice.pick(&[0, -1_i64 << (bits - 1)]);
        let mut bounds = [(Opcode::Smax, least), (Opcode::Smin, least.wrapping_add(1 << bits).wrapping_sub(1))];
        bounds.rotate_left(self.dice.below(2) as usize);
        bounds.into_iter().fold(x, |x, (opcode, bound)| self.b.ins().op_imm(opcode, x, bound))
    }
}
