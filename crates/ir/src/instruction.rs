//! One instruction: an opcode, a type, value operands, and at most one other operand.

use core::fmt;
use core::str::FromStr;

use smallvec::SmallVec;

use crate::function::value_list;
use crate::{
    Access, Constant, Effects, Facts, FloatCC, FuncRef, GlobalValue, IntCC, MemFlags, Opcode, SigRef, StackSlot, Type,
    Value,
};

/// Why a function trapped. Codes 1 to 250 are the front end's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TrapCode(pub u8);

impl TrapCode {
    /// The function ran out of fuel.
    pub const OUT_OF_FUEL: TrapCode = TrapCode(0);
    /// The stack limit was reached.
    pub const STACK_OVERFLOW: TrapCode = TrapCode(251);
    /// A result did not fit its type.
    pub const INTEGER_OVERFLOW: TrapCode = TrapCode(252);
    /// An access fell outside its memory.
    pub const HEAP_OUT_OF_BOUNDS: TrapCode = TrapCode(253);
    /// An integer was divided by zero.
    pub const INTEGER_DIVISION_BY_ZERO: TrapCode = TrapCode(254);
    /// A NaN was converted to an integer.
    pub const BAD_CONVERSION_TO_INTEGER: TrapCode = TrapCode(255);

    const NAMED: [(&str, TrapCode); 6] = [
        ("out_of_fuel", Self::OUT_OF_FUEL),
        ("stk_ovf", Self::STACK_OVERFLOW),
        ("int_ovf", Self::INTEGER_OVERFLOW),
        ("heap_oob", Self::HEAP_OUT_OF_BOUNDS),
        ("int_divz", Self::INTEGER_DIVISION_BY_ZERO),
        ("bad_toint", Self::BAD_CONVERSION_TO_INTEGER),
    ];
}

impl fmt::Display for TrapCode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match Self::NAMED.iter().find(|(_, code)| code == self) {
            Some((name, _)) => f.write_str(name),
            None => write!(f, "user{}", self.0),
        }
    }
}

impl FromStr for TrapCode {
    type Err = ();

    fn from_str(text: &str) -> Result<TrapCode, ()> {
        let named = Self::NAMED.iter().find(|(name, _)| *name == text).map(|&(_, code)| code);
        let user = || text.strip_prefix("user")?.parse().ok().filter(|code| (1..=250).contains(code)).map(TrapCode);
        named.or_else(user).ok_or(())
    }
}

/// A front end's own number for the origin of an instruction, reported with traps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceLoc(pub u32);

/// What `atomic_rmw` does to the value in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is named after its operation")]
pub enum AtomicRmwOp {
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Xchg,
    Umin,
    Umax,
    Smin,
    Smax,
}

impl AtomicRmwOp {
    /// Every operation.
    pub const ALL: &[AtomicRmwOp] = {
        use AtomicRmwOp::*;
        &[Add, Sub, And, Nand, Or, Xor, Xchg, Umin, Umax, Smin, Smax]
    };

    /// The name in the text format.
    pub fn name(self) -> &'static str {
        ["add", "sub", "and", "nand", "or", "xor", "xchg", "umin", "umax", "smin", "smax"][self as usize]
    }
}

/// The operand of an instruction that is not a value. The opcode's [`Format`](crate::Format) says which it has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Payload {
    /// No such operand.
    #[default]
    None,
    /// The bits of a constant, sign-extended from its width; or a lane, step or domain number.
    Int(i64),
    /// The condition of an integer comparison.
    IntCC(IntCC),
    /// The condition of a floating-point comparison.
    FloatCC(FloatCC),
    /// A memory access.
    Access(Access),
    /// An atomic read-modify-write.
    Rmw(AtomicRmwOp),
    /// The bytes of a vector, or the lane numbers of a shuffle.
    Constant(Constant),
    /// A place in a stack slot.
    Slot(StackSlot, i32),
    /// A symbol.
    Global(GlobalValue),
    /// A function.
    Func(FuncRef),
    /// The signature of an indirect call.
    Sig(SigRef),
    /// The cause of a trap.
    Trap(TrapCode),
    /// On `brif`, if known: how many times in a hundred the first edge is taken.
    Percent(u8),
}

/// What an instruction computes. A terminator's targets are its block's [`edges`](crate::BlockData::edges).
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct InstData {
    /// The operation.
    pub opcode: Opcode,
    /// The type of the first result, or of the stored value; otherwise, and for calls, `VOID`.
    pub ty: Type,
    /// What the front end promised.
    pub facts: Facts,
    /// The value operands. A load has `[address, guard?]`, and a store `[value.., address, guard?]`.
    pub args: SmallVec<[Value; 4]>,
    /// The operand that is not a value.
    pub payload: Payload,
}

impl Clone for InstData {
    fn clone(&self) -> InstData {
        InstData { args: value_list(&self.args), ..*self }
    }
}

impl InstData {
    /// An instruction with value operands alone, and no facts.
    pub fn new(opcode: Opcode, ty: Type, args: &[Value]) -> InstData {
        InstData { opcode, ty, facts: Facts::empty(), args: value_list(args), payload: Payload::None }
    }

    /// Sets the payload.
    pub fn with(self, payload: Payload) -> InstData {
        InstData { payload, ..self }
    }

    /// Adds facts.
    pub fn stating(self, facts: Facts) -> InstData {
        InstData { facts: self.facts | facts, ..self }
    }

    /// The payload, if it is a number.
    pub fn int(&self) -> Option<i64> {
        if let Payload::Int(value) = self.payload { Some(value) } else { None }
    }

    /// The payload, if it is a memory access.
    pub fn access(&self) -> Option<Access> {
        if let Payload::Access(access) = self.payload { Some(access) } else { None }
    }

    /// The flags that would build another access like this one.
    pub fn mem_flags(&self) -> MemFlags {
        let Access { log2_align, scope, .. } = self.access().unwrap_or_default();
        MemFlags { facts: self.facts, log2_align, scope }
    }

    /// Which of `args` is the address, if this is a plain or interleaved load or store.
    pub fn address_index(&self) -> Option<usize> {
        self.opcode.base_index().filter(|_| !self.opcode.is_indexed())
    }

    /// The address operand of a load or store.
    pub fn address(&self) -> Option<Value> {
        self.args.get(self.address_index()?).copied()
    }

    /// The mask, or for a scalar the condition, of a guarded load, store, gather or scatter.
    ///
    /// Lanes that are off touch no memory, and load as zero.
    pub fn guard(&self) -> Option<Value> {
        self.args.get(self.opcode.base_index()? + 1 + usize::from(self.opcode.is_indexed())).copied()
    }

    /// The type that a load or store has in memory; that of one vector, if it is interleaved.
    pub fn memory_type(&self) -> Type {
        self.opcode.memory_lane_bits().map_or(self.ty, |bits| self.ty.with_lane_bits(bits))
    }

    /// The number of bytes that a load or store spans.
    pub fn memory_bytes(&self) -> u32 {
        self.memory_type().bytes() * self.opcode.interleave() as u32
    }

    /// Whether the instruction may trap, given its facts.
    pub fn can_trap(&self) -> bool {
        self.opcode.effects().contains(Effects::TRAPS) && !self.facts.intersects(Facts::NOTRAP | Facts::INRANGE)
    }

    /// Whether the instruction must run even if nothing uses its results.
    pub fn has_side_effects(&self) -> bool {
        self.opcode.effects().intersects(Effects::WRITES | Effects::TERMINATOR | Effects::PINNED)
            || self.facts.contains(Facts::VOLATILE)
            || self.can_trap()
    }

    /// Whether the results depend on the operands alone, and nothing else happens.
    ///
    /// A division that states `INRANGE` is pure, but must not be speculated.
    pub fn is_pure(&self) -> bool {
        !self.opcode.effects().contains(Effects::READS) && !self.has_side_effects()
    }
}
