//! Lets a routine be written as Rust expressions, each of which emits the IR that computes it.

use alloc::vec::Vec;
use core::cell::{Cell, RefCell};
use core::ops;

use looplift_ir::types::I32;
use looplift_ir::{Block, Collect, Cursor, Function, InstBuilder, IntCC, MemFlags, Opcode, OpcodeBuilder, Type, Value};

/// A function under construction, and the block that code goes to.
pub(super) struct Body {
    func: RefCell<Function>,
    block: Cell<Block>,
}

/// An integer, or the bits of a float. Operators wrap, and `>>` fills with zeros.
#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub body: &'a Body,
    value: Value,
}

/// A second operand: a word, or a number that takes the first operand's type.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    Value(Value),
    Number(i64),
}

impl From<Word<'_>> for Operand {
    fn from(word: Word) -> Operand {
        Operand::Value(word.value)
    }
}

impl From<i64> for Operand {
    fn from(number: i64) -> Operand {
        Operand::Number(number)
    }
}

impl Body {
    pub fn new(mut func: Function) -> Body {
        let entry = func.add_block();
        for index in 0..func.signature.params.len() {
            func.add_param(entry, func.signature.params[index].value_type);
        }
        Body { func: RefCell::new(func), block: Cell::new(entry) }
    }

    pub fn finish(self) -> Function {
        self.func.into_inner()
    }

    fn emit<T>(&self, build: impl FnOnce(&mut Cursor) -> T) -> T {
        build(&mut self.func.borrow_mut().at_end(self.block.get()))
    }

    fn word(&self, build: impl FnOnce(&mut Cursor) -> Value) -> Word<'_> {
        Word { body: self, value: self.emit(build) }
    }

    fn add_block(&self) -> Block {
        self.func.borrow_mut().add_block()
    }

    pub fn params(&self) -> Vec<Word<'_>> {
        let params = self.emit(|at| at.func.blocks[at.func.entry()].params.clone());
        let as_bits = |word: Word<'_>| word.reinterpret(word.ty().as_int()).value;
        params.iter().map(|&value| Word { body: self, value: as_bits(Word { body: self, value }) }).collected()
    }

    pub fn constant(&self, ty: Type, number: i64) -> Word<'_> {
        self.word(|at| at.iconst(ty, number))
    }

    /// Returns from the routine.
    pub fn finish_with(&self, results: &[Word]) {
        let returns = self.func.borrow().signature.returns.clone();
        let values: Vec<_> =
            results.iter().zip(returns).map(|(it, to)| it.reinterpret(to.value_type).value).collected();
        self.emit(|at| at.return_(&values));
    }

    /// Branches, and goes on where the condition holds. Gives the block for where it does not.
    fn enter_if(&self, condition: Word) -> Block {
        let (then, otherwise) = (self.add_block(), self.add_block());
        self.emit(|at| at.brif(condition.value, then, &[], otherwise, &[]));
        self.block.set(then);
        otherwise
    }

    fn jump(&self, target: Block, args: &[Word]) {
        let values: Vec<_> = args.iter().map(|word| word.value).collected();
        self.emit(|at| at.jump(target, &values));
    }

    /// Goes on in `block`, which gets a parameter like each of `model`.
    fn enter<'a, const N: usize>(&'a self, block: Block, model: [Word<'a>; N]) -> [Word<'a>; N] {
        self.block.set(block);
        model.map(|word| (word.ty(), block)).map(|(ty, block)| self.word(|at| at.func.add_param(block, ty)))
    }

    pub fn return_if(&self, condition: Word, result: Word) {
        self.return_with(condition, &|| result);
    }

    /// As `return_if`, computing the result only where it is returned.
    pub fn return_with<'a>(&self, condition: Word, result: &dyn Fn() -> Word<'a>) {
        let otherwise = self.enter_if(condition);
        self.finish_with(&[result()]);
        self.block.set(otherwise);
    }

    pub fn if_else<'a, const N: usize>(
        &'a self,
        condition: Word,
        then: &dyn Fn() -> [Word<'a>; N],
        otherwise: &dyn Fn() -> [Word<'a>; N],
    ) -> [Word<'a>; N] {
        let other_block = self.enter_if(condition);
        let join = self.add_block();
        self.jump(join, &then());
        self.block.set(other_block);
        let results = otherwise();
        self.jump(join, &results);
        self.enter(join, results)
    }

    /// Applies `step` to a state for as long as `condition` holds of it, and gives the last state.
    pub fn repeat_while<'a, const N: usize>(
        &'a self,
        start: [Word<'a>; N],
        condition: &dyn Fn([Word<'a>; N]) -> Word<'a>,
        step: &dyn Fn([Word<'a>; N]) -> [Word<'a>; N],
    ) -> [Word<'a>; N] {
        let header = self.add_block();
        self.jump(header, &start);
        let state = self.enter(header, start);
        let exit = self.enter_if(condition(state));
        self.jump(header, &step(state));
        self.block.set(exit);
        state
    }
}

impl<'a> Word<'a> {
    pub fn ty(self) -> Type {
        self.body.func.borrow().value_type(self.value)
    }

    pub fn width(self) -> i64 {
        self.ty().bits().into()
    }

    /// A constant of the same type.
    pub fn like(self, number: i64) -> Word<'a> {
        self.body.constant(self.ty(), number)
    }

    fn operand(self, operand: Operand) -> Value {
        match operand {
            Operand::Value(value) => value,
            Operand::Number(number) => self.like(number).value,
        }
    }

    pub fn op(self, opcode: Opcode, other: Operand) -> Word<'a> {
        self.body.word(|at| match other {
            Operand::Value(value) => at.op(opcode, &[self.value, value]),
            Operand::Number(number) => at.op_imm(opcode, self.value, number),
        })
    }

    /// Applies a floating-point operation to the floats that have these bits.
    pub fn float_op(self, opcode: Opcode, other: Word, ty: Type) -> Word<'a> {
        self.reinterpret(ty).op(opcode, other.reinterpret(ty).into()).reinterpret(ty.as_int())
    }

    fn reinterpret(self, ty: Type) -> Word<'a> {
        self.body.word(|at| super::reinterpret(at, ty, self.value))
    }

    /// Truncates, or extends with zeros.
    pub fn resize(self, ty: Type) -> Word<'a> {
        self.body.word(|at| at.resize(ty, self.value, false))
    }

    /// The number of leading zeros, as an `i32`.
    pub fn leading_zeros(self) -> Word<'a> {
        self.body.word(|at| at.clz(self.value)).resize(I32)
    }

    pub fn compare(self, cc: IntCC, other: Operand) -> Word<'a> {
        let other = self.operand(other);
        self.body.word(|at| at.icmp(cc, self.value, other))
    }

    pub fn equals(self, other: impl Into<Operand>) -> Word<'a> {
        self.compare(IntCC::Equal, other.into())
    }

    pub fn is_nonzero(self) -> Word<'a> {
        self.compare(IntCC::NotEqual, 0.into())
    }

    /// Unsigned `>`.
    pub fn above(self, other: impl Into<Operand>) -> Word<'a> {
        self.compare(IntCC::UnsignedGreaterThan, other.into())
    }

    /// Unsigned `>=`.
    pub fn at_least(self, other: impl Into<Operand>) -> Word<'a> {
        self.compare(IntCC::UnsignedGreaterThanOrEqual, other.into())
    }

    /// Signed `>`.
    pub fn exceeds(self, other: impl Into<Operand>) -> Word<'a> {
        self.compare(IntCC::SignedGreaterThan, other.into())
    }

    pub fn is_negative(self) -> Word<'a> {
        self.compare(IntCC::SignedLessThan, 0.into())
    }

    /// `then` if this condition holds.
    pub fn select(self, then: Word<'a>, otherwise: impl Into<Operand>) -> Word<'a> {
        let otherwise = then.operand(otherwise.into());
        self.body.word(|at| at.select(self.value, then.value, otherwise))
    }

    pub fn negated_if(self, condition: Word<'a>) -> Word<'a> {
        condition.select(self.like(0) - self, self)
    }

    pub fn load(self, ty: Type, flags: MemFlags) -> Word<'a> {
        self.body.word(|at| at.load(ty, flags, self.value, 0))
    }

    pub fn store(self, value: Word, flags: MemFlags) {
        self.body.emit(|at| at.store(flags, value.value, self.value, 0));
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $opcode:ident;)*) => {$(
        impl<'a, Other: Into<Operand>> ops::$trait<Other> for Word<'a> {
            type Output = Word<'a>;

            fn $method(self, other: Other) -> Word<'a> {
                self.op(Opcode::$opcode, other.into())
            }
        }
    )*};
}

operators! {
    Add add Iadd;
    Sub sub Isub;
    Mul mul Imul;
    BitAnd bitand Band;
    BitOr bitor Bor;
    BitXor bitxor Bxor;
    Shl shl Ishl;
    Shr shr Ushr;
}
