//! Opcodes. One row of [`table`] describes each; the builder, the text format and the verifier
//! are derived from its format, its typing rule and its class of lanes.

#[macro_use]
mod define;
mod lanes;
mod table;

pub use table::{Opcode, OpcodeBuilder};

use core::ops::RangeInclusive;

use crate::Type;
use crate::types::{I8, I32, VOID};

/// The operands of an instruction, in the order of the text format and of the builder's method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Nothing, and no result.
    Effect,
    /// One value, and no result.
    Sink,
    /// Two values, and no result.
    Sink2,
    /// Three values, and no result.
    Sink3,
    /// A number, and no result.
    Marker,
    /// A type.
    Nullary,
    /// One value.
    Unary,
    /// Two values.
    Binary,
    /// Three values.
    Ternary,
    /// Four values.
    Quaternary,
    /// A type and a value.
    Convert,
    /// Two values, and two results.
    BinaryPair,
    /// One value, and two results.
    UnaryPair,
    /// A type and a number.
    IntConst,
    /// The bits of an `f32`.
    F32Const,
    /// The bits of an `f64`.
    F64Const,
    /// A type and a constant.
    VectorConst,
    /// A value and a number.
    UnaryImm,
    /// Two values and a number.
    BinaryImm,
    /// Two values and a constant.
    Shuffle,
    /// An integer condition and two values.
    IntCompare,
    /// A floating-point condition and two values.
    FloatCompare,
    /// A type, flags, an address with an offset, and perhaps a guard.
    Load,
    /// Flags, a value, an address with an offset, and perhaps a guard.
    Store,
    /// As `Load` without a guard, with several results.
    LoadMany,
    /// As `Store` without a guard, with several values.
    StoreMany,
    /// A type, flags, a base with an offset, integer lanes of the same shape, and perhaps a guard.
    Gather,
    /// Flags, a value, and the other operands of `Gather`.
    Scatter,
    /// A type, flags and an address.
    AtomicLoad,
    /// Flags, a value and an address.
    AtomicStore,
    /// A type, flags, an operation, an address and a value.
    AtomicRmw,
    /// Flags, an address, the expected value and the new one.
    AtomicCas,
    /// A type, a stack slot and an offset.
    StackAddr,
    /// A type and a symbol.
    SymbolAddr,
    /// A type and a function.
    FuncAddr,
    /// A function and its arguments.
    Call,
    /// A signature, the callee's address and its arguments.
    CallIndirect,
    /// Any number of values.
    Return,
    /// One edge.
    Jump,
    /// A condition and two edges.
    Brif,
    /// An index, the default edge, and an edge for each index from 0.
    BrTable,
    /// A trap code.
    Trap,
    /// A condition and a trap code.
    CondTrap,
    /// Two values and a trap code.
    BinaryTrap,
}

/// The types that an opcode works on: those of its main operand, or of its result if it has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    /// Any type.
    Any,
    /// Scalars and vectors, but not masks.
    Data,
    /// Integers, scalar or vector.
    Int,
    /// Floating-point numbers, scalar or vector.
    Float,
    /// Scalar integers.
    ScalarInt,
    /// Vectors, but not masks.
    Vector,
    /// Vectors and masks.
    VectorOrMask,
    /// Vectors of integers.
    IntVector,
    /// Vectors of floating-point numbers.
    FloatVector,
    /// Masks.
    Mask,
    /// `i32` alone.
    Word,
}

/// How the types of an instruction's operands and results relate. `T` is the main operand's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typing {
    /// No result; the format constrains the operands.
    Void,
    /// The result's type is given; the format constrains the operands.
    Given,
    /// Every operand and the result are `T`.
    Same,
    /// `T` and an amount, which is any scalar integer or, for a vector, a `T`. The result is `T`.
    Shift,
    /// A scalar integer, then two of `T`.
    Select,
    /// The mask of `T`, then two of `T`.
    MaskSelect,
    /// Two of `T`, then an `i32`.
    Align,
    /// Two of `T` give an `i8`, or for vectors the integers of the same shape.
    Compare,
    /// Two of `T` give its mask.
    MaskCompare,
    /// Two of `T` give a `T` and an `i8`.
    Overflow,
    /// `T` gives an `i8`.
    Test,
    /// `T` gives one of its lanes.
    Lane,
    /// `T` and a lane give a `T`.
    InsertLane,
    /// Operands of `T` give half as many lanes of twice the width.
    Widen,
    /// Operands of `T` give twice as many lanes of half the width.
    Narrow,
    /// `T` gives the integers of the same shape.
    AsInt,
    /// An accumulator, then operands of `T`, which has at least as many lanes and none wider.
    Accumulate,
    /// `T` gives two integers of half its width.
    Split,
    /// Two of `T` give an integer of twice the width.
    Concat,
    /// The given type has as many lanes of the same kind, and they are wider.
    Extend,
    /// The given type has as many lanes of the same kind, and they are narrower.
    Reduce,
    /// The given type has as many lanes, and they are integers.
    ToInt,
    /// The given type has as many lanes, and they are floating-point numbers.
    ToFloat,
    /// The given type has the same size, and is a mask only if `T` is one.
    Bitcast,
    /// The given type is a vector or mask whose lanes are `T`.
    Splat,
    /// The given type is a mask.
    ToMask,
    /// The given type is a scalar integer.
    ToScalar,
    /// The signature gives the types.
    Call,
}

bitflags::bitflags! {
    /// What an opcode may do besides computing its results.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u8 {
        /// The last two operands can be exchanged.
        const COMMUTATIVE = 1 << 0;
        /// Reads memory.
        const READS = 1 << 1;
        /// Writes memory.
        const WRITES = 1 << 2;
        /// May trap, unless a fact rules that out.
        const TRAPS = 1 << 3;
        /// Ends its block.
        const TERMINATOR = 1 << 4;
        /// Runs other code.
        const CALLS = 1 << 5;
        /// Is never moved, merged or removed.
        const PINNED = 1 << 6;
    }
}

impl Typing {
    /// Which operand is the main one.
    pub fn main_operand(self) -> usize {
        usize::from(matches!(self, Typing::Select | Typing::MaskSelect | Typing::Accumulate))
    }

    /// The type of the first result, if it follows from the operands' types; otherwise `None`.
    pub fn infer(self, operand_type: impl Fn(usize) -> Type) -> Option<Type> {
        use Typing::*;
        let main = || operand_type(self.main_operand());
        Some(match self {
            Void | Call => VOID,
            Same | Shift | Select | MaskSelect | Align | Overflow | InsertLane => main(),
            Compare if main().is_vector() => main().as_int(),
            Compare | Test => I8,
            MaskCompare => main().as_mask(),
            Lane => main().lane_type(),
            Widen => main().widened(),
            Narrow => main().narrowed(),
            AsInt => main().as_int(),
            Accumulate => operand_type(0),
            Split => Type::int(main().bits() / 2),
            Concat => Type::int(main().bits() * 2),
            Given | Extend | Reduce | ToInt | ToFloat | Bitcast | Splat | ToMask | ToScalar => return None,
        })
    }
}

impl Lanes {
    /// The class in words.
    pub fn description(self) -> &'static str {
        match self {
            Lanes::Any => "any type",
            Lanes::Data => "scalars and vectors",
            Lanes::Int => "integers",
            Lanes::Float => "floats",
            Lanes::ScalarInt => "scalar integers",
            Lanes::Vector => "vectors",
            Lanes::VectorOrMask => "vectors and masks",
            Lanes::IntVector => "integer vectors",
            Lanes::FloatVector => "float vectors",
            Lanes::Mask => "masks",
            Lanes::Word => "i32",
        }
    }

    /// Whether `ty` belongs to this class.
    pub fn contains(self, ty: Type) -> bool {
        match self {
            Lanes::Any => ty != VOID,
            Lanes::Data => ty.is_int() || ty.is_float(),
            Lanes::Int => ty.is_int(),
            Lanes::Float => ty.is_float(),
            Lanes::ScalarInt => ty.is_int() && !ty.is_vector(),
            Lanes::Vector => ty.is_vector() && !ty.is_mask(),
            Lanes::VectorOrMask => ty.is_vector(),
            Lanes::IntVector => ty.is_int() && ty.is_vector(),
            Lanes::FloatVector => ty.is_float() && ty.is_vector(),
            Lanes::Mask => ty.is_mask(),
            Lanes::Word => ty == I32,
        }
    }
}

impl Opcode {
    /// How many value operands it can have.
    pub fn operand_counts(self) -> RangeInclusive<usize> {
        use Format::*;
        let count = match self.format() {
            Effect | Marker | Nullary | IntConst | F32Const | F64Const | VectorConst => 0,
            StackAddr | SymbolAddr | FuncAddr | Jump | Trap => 0,
            Sink | Unary | Convert | UnaryPair | UnaryImm | LoadMany | AtomicLoad | Brif | BrTable | CondTrap => 1,
            Sink2 | Binary | BinaryPair | BinaryImm | Shuffle | IntCompare | FloatCompare => 2,
            AtomicStore | AtomicRmw | BinaryTrap => 2,
            Sink3 | Ternary | AtomicCas => 3,
            Quaternary => 4,
            StoreMany => self.interleave() + 1,
            Load if self == Opcode::LoadLine => 1,
            Load => return 1..=2,
            Store | Gather => return 2..=3,
            Scatter => return 3..=4,
            Call | Return => return 0..=usize::MAX,
            CallIndirect => return 1..=usize::MAX,
        };
        count..=count
    }

    /// Whether the instruction ends its block.
    pub fn is_terminator(self) -> bool {
        self.effects().contains(Effects::TERMINATOR)
    }

    /// Whether every such instruction gives just one value, of its own type.
    #[inline]
    pub(crate) fn has_one_result(self) -> bool {
        !matches!(self.typing(), Typing::Void | Typing::Call | Typing::Overflow | Typing::Split)
            && self.interleave() == 1
    }

    /// Whether the instruction runs other code.
    pub fn is_call(self) -> bool {
        self.effects().contains(Effects::CALLS)
    }

    /// The number of vectors whose lanes alternate in the memory of a load or store.
    pub fn interleave(self) -> usize {
        match self {
            Opcode::Load2 | Opcode::Store2 => 2,
            Opcode::Load4 | Opcode::Store4 => 4,
            _ => 1,
        }
    }

    /// Whether this is a gather or a scatter, whose lanes each have an index.
    pub fn is_indexed(self) -> bool {
        matches!(self.format(), Format::Gather | Format::Scatter)
    }

    /// Which operand the addresses of a load, store, gather or scatter start from. Those before it are stored.
    pub fn base_index(self) -> Option<usize> {
        match self.format() {
            Format::Load | Format::LoadMany | Format::Gather => Some(0),
            Format::Store | Format::StoreMany | Format::Scatter => Some(self.interleave()),
            _ => None,
        }
    }

    /// The width in memory of each lane of an extending load or a truncating store.
    pub fn memory_lane_bits(self) -> Option<u32> {
        match self {
            Opcode::Uload8 | Opcode::Sload8 | Opcode::Istore8 | Opcode::Gather8 | Opcode::Scatter8 => Some(8),
            Opcode::Uload16 | Opcode::Sload16 | Opcode::Istore16 | Opcode::Gather16 | Opcode::Scatter16 => Some(16),
            Opcode::Uload32 | Opcode::Sload32 | Opcode::Istore32 => Some(32),
            _ => None,
        }
    }

    /// Whether this is a load that copies the sign into the upper bits.
    pub fn is_signed_load(self) -> bool {
        matches!(self, Opcode::Sload8 | Opcode::Sload16 | Opcode::Sload32)
    }
}
