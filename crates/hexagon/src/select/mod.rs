//! Instruction selection.
//!
//! [`rule`] maps an operation to the one [`Rule`] that both prices and emits it, so that the
//! optimizer's costs cannot drift from the code. A rule looks back through its operands for what it
//! can fold; whatever it leaves unused is deleted later.

/// Emits an instruction and gives it. Inputs are values, registers, numbers or operands.
macro_rules! emit {
    ($selector:expr, $form:expr $(, $input:expr)*) => {{
        let form: &'static looplift_mach::Form = $form;
        let inputs: &[looplift_mach::Operand] = &[$({
            let input = $input;
            $crate::select::Input::operand(input, $selector)
        }),*];
        $selector.emit(form, inputs)
    }};
}

/// Emits an instruction and gives its first result.
macro_rules! op {
    ($($arguments:tt)*) => {
        emit!($($arguments)*).def(0)
    };
}

mod compare;
mod control;
mod float;
mod integer;
mod memory;
mod multiply;
mod vector;

use alloc::format;
use core::ops::{Deref, DerefMut};

use looplift_ir::types::{F32, VOID};
use looplift_ir::{Function, Inst, InstData, Type, Value};
use looplift_mach::features::VECTORS;
use looplift_mach::{Class, Cost, Error, Form, Lowering, Operand, Operation, Reg};

pub(crate) use self::memory::has_addressing;
use crate::HVX_BYTES;
use crate::forms::*;

pub(crate) fn classes(ty: Type, hvx: bool) -> Option<&'static [Class]> {
    Some(match (ty.bytes(), ty.is_vector()) {
        (..=4, false) | (4, true) if !ty.is_mask() => &[Class::Int],
        (8, true) if ty.is_mask() => &[Class::Pred],
        // No instruction works on two floats at once, so they need not share a pair.
        (8, true) if ty.lane_type() == F32 => &[Class::Int, Class::Int],
        (8, _) => &[Class::IntPair],
        (HVX_BYTES, true) if hvx && ty.is_mask() => &[Class::VecPred],
        (HVX_BYTES, true) if hvx => &[Class::Vec],
        _ => return None,
    })
}

#[derive(Clone, Copy)]
enum Emitter {
    /// Gives the register of the one result.
    Value(fn(&mut Selector) -> Reg),
    /// Defines any results itself.
    Effect(fn(&mut Selector)),
}

/// How to select one kind of operation.
#[derive(Clone, Copy)]
pub(crate) struct Rule {
    /// Its main instruction.
    form: &'static Form,
    /// About how many instructions it takes.
    count: u8,
    emitter: Emitter,
}

impl Rule {
    fn value(form: &'static Form, count: u8, emitter: fn(&mut Selector) -> Reg) -> Option<Rule> {
        Some(Rule { form, count, emitter: Emitter::Value(emitter) })
    }

    fn effect(form: &'static Form, count: u8, emitter: fn(&mut Selector)) -> Option<Rule> {
        Some(Rule { form, count, emitter: Emitter::Effect(emitter) })
    }

    /// One instruction on the operands in order.
    fn direct(form: &'static Form) -> Option<Rule> {
        Rule::value(form, 1, |s| s.direct())
    }

    /// The result is in the register of the operand.
    fn same() -> Option<Rule> {
        Rule::value(&MOVE, 0, |s| s.arg_reg(0))
    }

    pub(crate) fn cost(&self) -> Cost {
        Cost::of(self.form).times(self.count)
    }
}

pub(crate) fn rule(operation: &Operation, hvx: bool) -> Option<Rule> {
    let has_registers = |ty: Type| ty == VOID || classes(ty, hvx).is_some();
    let (ty, input) = (operation.ty, operation.input);
    if !has_registers(ty) || !has_registers(input) {
        return None;
    }
    // An accumulator lives in the same register file as what it sums.
    if operation.opcode.typing() == looplift_ir::Typing::Accumulate && (ty.bytes() > 8) != (input.bytes() > 8) {
        return None;
    }
    if ty.is_vector() || input.is_vector() {
        return if VECTORS { vector::rule(operation) } else { None };
    }
    memory::rule(operation)
        .or_else(|| compare::rule(operation))
        .or_else(|| integer::rule(operation))
        .or_else(|| float::rule(operation))
        .or_else(|| control::rule(operation))
}

pub(crate) fn lower(cx: &mut Lowering, inst: Inst, hvx: bool) -> Result<(), Error> {
    let (ir, data) = (cx.ir, &cx.ir[inst]);
    let unlowered = || Error::Internal(format!("`{}` on {} was not legalized", data.opcode.name(), data.ty));
    let Rule { form, emitter, .. } = rule(&Operation::of(ir, data), hvx).ok_or_else(unlowered)?;
    let mut selector = Selector { cx, ir, inst, data, form };
    match emitter {
        Emitter::Value(emitter) => {
            let result = emitter(&mut selector);
            cx.define(ir.result(inst), &[result]);
        }
        Emitter::Effect(emitter) => emitter(&mut selector),
    }
    Ok(())
}

/// The selection of one instruction.
struct Selector<'a, 'b> {
    cx: &'a mut Lowering<'b>,
    ir: &'b Function,
    inst: Inst,
    data: &'b InstData,
    /// The form of the rule.
    form: &'static Form,
}

impl<'b> Deref for Selector<'_, 'b> {
    type Target = Lowering<'b>;

    fn deref(&self) -> &Lowering<'b> {
        self.cx
    }
}

impl<'b> DerefMut for Selector<'_, 'b> {
    fn deref_mut(&mut self) -> &mut Lowering<'b> {
        self.cx
    }
}

/// What can be an input of an instruction.
trait Input {
    fn operand(self, selector: &mut Selector) -> Operand;
}

impl Input for Value {
    fn operand(self, selector: &mut Selector) -> Operand {
        selector.reg(self).into()
    }
}

macro_rules! plain_inputs {
    ($($input:ty),*) => {$(
        impl Input for $input {
            fn operand(self, _: &mut Selector) -> Operand {
                self.into()
            }
        }
    )*};
}
plain_inputs!(Reg, i32, Operand);

impl Input for bool {
    fn operand(self, _: &mut Selector) -> Operand {
        Operand::Imm(self.into())
    }
}

/// What a register in [`Lowering::memo`] holds, of the value that it is filed under.
#[derive(Clone, Copy)]
enum Memo {
    Predicate,
    NegatedPredicate,
    /// The predicate that has its low byte.
    LowByte,
    /// The word that it repeats.
    RepeatedWord,
    /// The word that repeats the low half of its lanes.
    NarrowWord,
    /// From here up, a pair made of it and another value.
    FirstPair,
}

impl Selector<'_, '_> {
    fn arg(&self, index: usize) -> Value {
        self.data.args[index]
    }

    fn args<const N: usize>(&self) -> [Value; N] {
        core::array::from_fn(|index| self.data.args[index])
    }

    fn arg_reg(&mut self, index: usize) -> Reg {
        let value = self.arg(index);
        self.reg(value)
    }

    /// Emits the rule's form on the operands in order.
    fn direct(&mut self) -> Reg {
        let data = self.data;
        let inputs: smallvec::SmallVec<[Operand; 4]> = data.args.iter().map(|&arg| self.reg(arg).into()).collect();
        let form = self.form;
        self.op(form, &inputs[..])
    }

    /// The two operands of a commutative operation in both orders.
    fn both_orders(&self) -> [[Value; 2]; 2] {
        let [a, b] = self.args();
        [[a, b], [b, a]]
    }

    /// The bits of a scalar constant, or of the lanes of its splat, if they fit a word.
    fn constant(&self, value: Value) -> Option<i32> {
        self.ir.lane_constant(value).and_then(|bits| bits.try_into().ok())
    }

    /// Whether the block is a whole loop. Its packets are then too full for extenders, and a
    /// constant in a register is made only once.
    fn is_tight_loop(&self) -> bool {
        self.ir.blocks.get(self.block).is_some_and(|block| block.edges.iter().any(|edge| edge.block == self.block))
    }

    /// Whether a number is better as the extendable operand of a form than in a register.
    fn suits(&self, form: &Form, number: i32) -> bool {
        form.field_named(EXTENDABLE_FIELD).is_some_and(|index| form.fields[index].fits(number)) || !self.is_tight_loop()
    }

    /// A constant that [suits](Self::suits) a form.
    fn immediate(&self, form: &Form, value: Value) -> Option<i32> {
        self.constant(value).filter(|&number| self.suits(form, number))
    }

    /// Whether an instruction can overwrite `value` at no cost, if it reads it `reads` times.
    fn dies_here(&self, value: Value, reads: u32) -> bool {
        let is_inside = |block| self.blocks[block].depth >= self.blocks[self.block].depth;
        self.uses_left(value) <= reads && self.constant(value).is_none() && is_inside(self.ir.def_block(value))
    }

    /// The register that is filed under a value and a key, which is made if it is not yet.
    fn remembered(&mut self, value: Value, key: u32, make: impl FnOnce(&mut Self) -> Reg) -> Reg {
        if let Some(&reg) = self.memo.get(&(value, key)) {
            return reg;
        }
        let reg = make(self);
        self.memo.insert((value, key), reg);
        reg
    }

    /// The register of a class that repeats a word, which the block makes once.
    fn shared_constant(&mut self, class: Class, word: i32, make: impl FnOnce(&mut Self) -> Reg) -> Reg {
        // Constants are filed under values that no function has.
        self.remembered(Value::from_u32(u32::MAX - 1 - class as u32), word as u32, make)
    }

    fn number(&mut self, number: i32) -> Reg {
        // Where slots are free, a constant of its own costs nothing and lives briefly.
        if !self.is_tight_loop() {
            return op!(self, &SET, number);
        }
        self.shared_constant(Class::Int, number, |s| op!(s, &SET, number))
    }

    /// A register that holds any 64 bits.
    fn pair_constant(&mut self, bits: i64) -> Reg {
        let (high, low) = ((bits >> 32) as i32, bits as i32);
        match i8::try_from(low) {
            Ok(_) => op!(self, &COMBINE_II, high, low),
            _ if high == low => self.shared_constant(Class::IntPair, low, |s| {
                let word = op!(s, &SET, low);
                op!(s, &COMBINE, word, word)
            }),
            _ => op!(self, &COMBINE_IR, high, op!(self, &SET, low)),
        }
    }
}
