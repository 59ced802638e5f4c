//! The function being generated, and the operations on its values.

use looplift::ir::types::{F32, I8, I32};
use looplift::ir::{
    Facts, FloatCC, Format, Function, FunctionBuilder, HashSet, InstBuilder, InstData, IntCC, Opcode, OpcodeBuilder,
    Payload, Signature, TrapCode, Type, Typing, Value, Variable,
};

use super::memory::Area;
use super::shapes::{Shape, shapes_of};
use crate::Dice;

/// What ordinary code is made of, and so what most patterns of the optimizer and back ends match.
pub const COMMON: &[Opcode] = {
    use Opcode::*;
    &[Iadd, Isub, Imul, Band, Bor, Bxor, Bnot, Ishl, Ushr, Sshr, Icmp, Select, Uextend, Sextend, Ireduce, Smin, Smax]
};

pub struct Body<'a> {
    pub b: FunctionBuilder<'a>,
    pub dice: &'a mut Dice,
    /// The types that most values have.
    pub palette: Vec<Type>,
    /// Values that dominate the place being generated. None is an address.
    pub pool: Vec<Value>,
    pub variables: Vec<(Variable, Type)>,
    pub areas: Vec<Area>,
    /// The functions that may be called.
    pub callees: Vec<(String, Signature)>,
    /// How many more statements to generate.
    pub budget: i32,
    /// What `system_call` may ask for.
    pub service: u32,
    /// Whether the module has a function for `call_catching`.
    pub can_catch: bool,
    /// In that function, the address to unwind with.
    pub catcher: Option<Value>,
    /// Floats that, if they are NaNs, may have any sign and payload.
    open: HashSet<Value>,
}

impl<'a> Body<'a> {
    /// Starts the entry block, and gives its parameters.
    pub fn start(func: &'a mut Function, dice: &'a mut Dice) -> (Body<'a>, Vec<Value>) {
        let mut b = FunctionBuilder::new(func);
        let entry = b.create_block();
        b.append_block_params_for_function_params(entry);
        b.switch_to_block(entry);
        let params = b.block_params(entry).to_vec();
        let (pool, variables, areas, callees, budget, service, can_catch, catcher, open) = Default::default();
        let palette = vec![I32];
        (Body { b, dice, palette, pool, variables, areas, callees, budget, service, can_catch, catcher, open }, params)
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.b.func.value_type(value)
    }

    pub fn any_type(&mut self) -> Type {
        self.dice.pick(&self.palette)
    }

    pub fn int_type(&mut self) -> Type {
        Some(self.any_type()).filter(|ty| ty.is_int() && !ty.is_vector()).unwrap_or(I32)
    }

    pub fn constant(&mut self, ty: Type) -> Value {
        if ty.is_vector() && !ty.is_mask() && self.dice.chance(30) {
            let bytes = self.b.func.constants.push(self.dice.lanes(ty, ty.bytes()));
            return self.b.ins().vconst(ty, bytes);
        }
        let bits = if ty.is_mask() { self.dice.below(2).into() } else { self.dice.lane(ty) };
        self.b.ins().constant(ty, bits)
    }

    /// Some value of a type, most often a recent one.
    pub fn value(&mut self, ty: Type) -> Value {
        let recent: Vec<Value> = self.pool.iter().rev().copied().filter(|&x| self.type_of(x) == ty).take(30).collect();
        let variables: Vec<Variable> = self.variables.iter().filter(|it| it.1 == ty).map(|it| it.0).collect();
        match self.dice.below(10) {
            0 => self.constant(ty),
            1..=4 if !recent.is_empty() => self.dice.pick(&recent[..recent.len().min(2)]),
            1..=6 if !variables.is_empty() => self.b.use_var(self.dice.pick(&variables)),
            1..=8 if !recent.is_empty() => self.dice.pick(&recent),
            _ if ty.is_mask() => {
                let (x, y) = (self.value(ty.as_int()), self.value(ty.as_int()));
                let cc = self.dice.pick(IntCC::ALL);
                self.b.ins().mask_icmp(cc, x, y)
            }
            _ => self.load(ty),
        }
    }

    /// A value whose bits are all determined.
    pub fn exact_value(&mut self, ty: Type) -> Value {
        let value = self.value(ty);
        self.exact(value)
    }

    /// `x`, with any NaN that arithmetic gave replaced by a number.
    pub fn exact(&mut self, x: Value) -> Value {
        if !self.open.contains(&x) {
            return x;
        }
        let (ty, mut at) = (self.type_of(x), self.b.ins());
        let stand_in = at.constant(ty, 0x4242_4242_4242_4242);
        if ty.is_vector() {
            let is_nan = at.mask_fcmp(FloatCC::Unordered, x, x);
            return at.vselect(is_nan, stand_in, x);
        }
        let is_nan = at.fcmp(FloatCC::Unordered, x, x);
        at.select(is_nan, stand_in, x)
    }

    /// A scalar integer to branch on or select by.
    pub fn condition(&mut self) -> Value {
        let ty = Some(self.any_type().lane_type()).filter(|_| self.dice.chance(60)).unwrap_or(I32);
        let x = self.value(ty);
        let y = if self.dice.chance(40) { self.constant(ty) } else { self.value(ty) };
        match self.dice.below(12) {
            _ if ty.is_float() => self.b.ins().fcmp(self.dice.pick(FloatCC::ALL), x, y),
            0 => x,
            1 => self.b.ins().op_imm(Opcode::Band, x, 1 << self.dice.below(ty.bits())),
            2 | 3 => {
                let both = [x, y].map(|x| self.b.ins().icmp_imm(self.dice.pick(IntCC::ALL), x, self.dice.lane(I8)));
                self.b.ins().op(self.dice.pick(&[Opcode::Band, Opcode::Bor, Opcode::Bxor]), &both)
            }
            _ => self.b.ins().icmp(self.dice.pick(IntCC::ALL), x, y),
        }
    }

    /// Adds one operation to the pool.
    pub fn compute(&mut self) {
        let last = self.pool.last().map(|&x| self.type_of(x)).filter(|_| self.dice.chance(50));
        let shapes = shapes_of(last.unwrap_or_else(|| self.any_type()));
        let mut groups: Vec<&[Shape]> = shapes.chunk_by(|a, b| a.opcode == b.opcode).collect();
        if self.dice.chance(45) && groups.iter().any(|group| group[0].opcode == Opcode::Iadd) {
            groups.retain(|group| COMMON.contains(&group[0].opcode));
        }
        let widest = self.palette.iter().map(|ty| ty.bytes()).max().unwrap_or(0);
        let fits = |shape: &&Shape| !shape.ty.is_vector() || widest >= 8 && shape.ty.bytes() <= 2 * widest;
        let is_scalar_code = !self.palette.iter().any(|ty| ty.is_vector());
        let group = if groups.is_empty() { &[] } else { self.dice.pick(&groups) };
        let group: Vec<_> = group.iter().filter(fits).filter(|it| !is_scalar_code || !it.ty.is_vector()).collect();
        if group.is_empty() {
            let ty = self.any_type();
            let value = self.value(ty);
            return self.pool.push(value);
        }
        let shape = self.dice.pick(&group);
        let mut args: Vec<Value> = shape.operands.iter().map(|&ty| self.value(ty)).collect();
        if shape.opcode == Opcode::Select && self.dice.chance(80) {
            args[0] = self.condition();
        } else if args.len() > 1 && self.dice.chance(35) {
            args.pop();
            args.push(self.constant(shape.operands[args.len()]));
        }
        let may_trap = self.dice.chance(3);
        let results = self.apply(shape, args, may_trap);
        self.pool.extend(results);
    }

    /// Adds an operation with a random payload. Unless it `may_trap`, its operands are kept in range.
    pub fn apply(&mut self, shape: &Shape, mut args: Vec<Value>, may_trap: bool) -> Vec<Value> {
        use Opcode::*;
        let (opcode, main) = (shape.opcode, shape.operands[shape.opcode.typing().main_operand()]);
        let is_arithmetic = matches!(opcode, Fadd | Fsub | Fmul | Fdiv | Fma | Sqrt | Fmin | Fmax | Ceil | Floor)
            || matches!(opcode, Trunc | Nearest | Fpromote | Fdemote | FvpromoteLow | Fvdemote);
        let keeps_nan = matches!(opcode, Fneg | Fabs | Select | Vselect);
        if !is_arithmetic && !keeps_nan && !matches!(opcode, Fcmp | MaskFcmp) && opcode.typing() != Typing::ToInt {
            args = args.into_iter().map(|arg| self.exact(arg)).collect();
        }
        if !may_trap {
            self.keep_in_range(shape, &mut args);
        }
        let payload = match opcode.format() {
            Format::UnaryImm | Format::BinaryImm => Payload::Int(self.dice.below(main.lane_count()).into()),
            Format::Shuffle => Payload::Constant(self.shuffle_numbers(main.bytes())),
            Format::IntCompare => Payload::IntCC(self.dice.pick(IntCC::ALL)),
            Format::FloatCompare => Payload::FloatCC(self.dice.pick(FloatCC::ALL)),
            Format::BinaryTrap => Payload::Trap(TrapCode(7)),
            _ => Payload::None,
        };
        let inst = self.b.ins().insert(InstData::new(opcode, shape.ty, &args).with(payload));
        if is_arithmetic || keeps_nan && args.iter().any(|arg| self.open.contains(arg)) {
            self.open.insert(self.b.func.result(inst));
        }
        self.b.inst_results(inst).to_vec()
    }

    fn keep_in_range(&mut self, shape: &Shape, args: &mut [Value]) {
        use Opcode::*;
        let (ty, mut at) = (shape.operands[0], self.b.ins());
        match shape.opcode {
            Udiv | Urem | Sdiv | Srem => match at.func.int_constant(args[1]) {
                Some(0 | -1) => args[1] = at.iconst(ty, 10),
                Some(_) => {}
                None => {
                    let (above, seven) = (at.iadd_imm(args[1], 1), at.iconst(ty, 7));
                    let is_safe = at.icmp_imm(IntCC::UnsignedGreaterThan, above, 1);
                    args[1] = at.select(is_safe, args[1], seven);
                }
            },
            UaddOverflowTrap => args.iter_mut().for_each(|arg| *arg = at.op_imm(Ushr, *arg, 1)),
            FcvtToSint | FcvtToUint => {
                let is_signed = shape.opcode == FcvtToSint;
                let limit = 2_f64.powi((shape.ty.lane_bits() - u32::from(is_signed)) as i32);
                let bits = if ty.lane_type() == F32 { (limit as f32).to_bits().into() } else { limit.to_bits() as i64 };
                let (limit, zero, size) = (at.constant(ty, bits), at.constant(ty, 0), at.fabs(args[0]));
                let operand = if is_signed { args[0] } else { size };
                args[0] = if ty.is_vector() {
                    let fits = at.mask_fcmp(FloatCC::LessThan, size, limit);
                    at.vselect(fits, operand, zero)
                } else {
                    let fits = at.fcmp(FloatCC::LessThan, size, limit);
                    at.select(fits, operand, zero)
                };
            }
            // Most byte numbers would otherwise be past the end.
            Swizzle => args[1] = at.op_imm(Band, args[1], i64::from(ty.bytes().min(128) * 2 - 1) * 0x0101_0101_0101),
            ActiveLanes => args[0] = at.op_imm(Band, args[0], i64::from(2 * shape.ty.lane_count() - 1) | 1 << 31),
            _ => {}
        }
    }

    fn shuffle_numbers(&mut self, size: u32) -> looplift::ir::Constant {
        let (unit, range) = (self.dice.pick(&[1, 2, 4, 8]).min(size), (2 * size).min(256));
        let mut start = || self.dice.below(range / unit) * unit;
        let numbers = (0..size / unit).flat_map(|_| (start()..).take(unit as usize)).map(|n| n as u8).collect();
        self.b.func.constants.push(numbers)
    }

    /// Fast floating-point arithmetic on small whole numbers, which every liberty leaves exact.
    pub fn fast_arithmetic(&mut self, ty: Type, integers: [Value; 3]) -> Value {
        use Opcode::*;
        let [x, y, mut z] = integers.map(|x| {
            let mut at = self.b.ins();
            let small = at.op_imm(Sshr, x, i64::from(ty.lane_bits()) - 7);
            at.fcvt_from_sint(ty, small)
        });
        // Some forms take a scalar for every lane.
        if ty.is_vector() && self.dice.chance(35) {
            let lane = self.b.ins().extractlane(z, 0);
            z = self.b.ins().splat(ty, lane);
        }
        let fast = |body: &mut Self, opcode, args: &[Value]| {
            body.b.ins().value(InstData::new(opcode, ty, args).stating(Facts::FAST))
        };
        let first = self.dice.pick(&[Fmul, Fmul, Fadd, Fsub, Fmin, Fmax]);
        let partial = fast(self, first, &[x, y]);
        let result = match self.dice.pick(&[Fadd, Fadd, Fsub, Fma, Fma, Fneg, Fabs, Fabs, Floor, Ceil, Select, Select])
        {
            Select => {
                let (cc, other) =
                    (self.dice.pick(FloatCC::ALL), if self.dice.chance(50) { z } else { self.b.ins().constant(ty, 0) });
                // An update of the other arm can run under a predicate.
                let (chosen, kept) = if self.dice.chance(50) { (fast(self, Fadd, &[y, x]), y) } else { (x, z) };
                let (compare, choose) = if ty.is_vector() { (MaskFcmp, Vselect) } else { (Fcmp, Select) };
                let mut at = self.b.ins();
                let data = at.infer(compare, &[partial, other]).with(Payload::FloatCC(cc));
                let holds = at.value(data.stating(Facts::FAST));
                at.op(choose, &[holds, chosen, kept])
            }
            opcode @ (Floor | Ceil) => {
                let half = self.b.ins().constant(
                    ty,
                    if ty.lane_bits() == 32 { 0.5_f32.to_bits().into() } else { 0.5_f64.to_bits() as i64 },
                );
                let halved = fast(self, Fmul, &[partial, half]);
                fast(self, opcode, &[halved])
            }
            Fma => {
                let factor = if self.dice.chance(50) { fast(self, Fneg, &[x]) } else { x };
                let args = self.dice.pick(&[[factor, z, partial], [factor, partial, z]]);
                fast(self, Fma, &args)
            }
            opcode @ (Fneg | Fabs) => fast(self, opcode, &[partial]),
            opcode if self.dice.chance(50) => fast(self, opcode, &[z, partial]),
            opcode => fast(self, opcode, &[partial, z]),
        };
        self.b.ins().value(InstData::new(FcvtToSint, ty.as_int(), &[result]).stating(Facts::INRANGE))
    }
}
