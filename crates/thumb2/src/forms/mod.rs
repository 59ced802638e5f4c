//! The instruction tables. Encodings follow the Armv8-M Architecture Reference Manual.
//!
//! A pattern has the first halfword in its upper bits. Instructions that differ only in a field of
//! their encoding share a row, and the field is an operand that prints as part of the mnemonic.
//! Such operands come last.

mod codec;
mod control;
mod float;
mod integer;
mod memory;
mod narrow;
#[cfg(test)]
mod tests;
pub(crate) mod timing;
mod vector;
mod vector_memory;

pub(crate) use codec::*;
pub(crate) use control::*;
pub(crate) use float::*;
pub(crate) use integer::*;
use looplift_mach::{Class, Form, Guard, MInst, Reg, Traits, Variant};
pub(crate) use memory::*;
pub(crate) use narrow::*;
pub(crate) use vector::*;
pub(crate) use vector_memory::*;

/// Implicit state: the flags N, Z, C and V.
pub(crate) const FLAGS: u8 = 1;
/// Implicit state: the vector predicate.
pub(crate) const P0: u8 = 2;
/// Implicit state: the flags of a floating-point comparison.
pub(crate) const FLOAT_FLAGS: u8 = 4;

/// A 16-bit form that sets the flags unless it is in an IT block.
pub(crate) const SETS_FLAGS_OUTSIDE_IT: Traits = Traits::from_bits_retain(1 << 16);
/// Its last two register operands can be exchanged.
pub(crate) const COMMUTES: Traits = Traits::from_bits_retain(1 << 17);
/// An MVE instruction that obeys predication, and in which no lane depends on another.
pub(crate) const LANEWISE: Traits = Traits::from_bits_retain(1 << 18);
/// An MVE instruction that combines the lanes that are on into general registers.
pub(crate) const REDUCES: Traits = Traits::from_bits_retain(1 << 19);
/// Its widest lanes are twice as wide as its operand `s` says, or than a byte if it has none.
pub(crate) const LANES_X2: Traits = Traits::from_bits_retain(1 << 20);
/// Its widest lanes have 32 bits.
pub(crate) const LANES_32: Traits = Traits::from_bits_retain(1 << 21);
/// A lane of its result, or what it adds to its accumulator, is zero if that of any vector operand is.
pub(crate) const ZERO_IF_ANY: Traits = Traits::from_bits_retain(1 << 22);
/// A lane of its result, or what it adds to its accumulator, is zero if those of all its operands are.
pub(crate) const ZERO_IF_ALL: Traits = Traits::from_bits_retain(1 << 23);
/// Under a guard it zeroes the lanes that are off, where other instructions keep them.
pub(crate) const ZEROES_INACTIVE: Traits = Traits::from_bits_retain(1 << 24);

/// The same operation, setting the flags N and Z from its result.
pub(crate) const FLAG_SETTING: Variant = Variant(16);
/// The same vector operation, with a general register in every lane of its last register operand.
pub(crate) const BY_SCALAR: Variant = Variant(17);
/// The same access, at an address that is then written to its base.
pub(crate) const PRE_INCREMENT: Variant = Variant(18);
/// The same vector comparison, opening a VPT block whose mask is one more operand.
pub(crate) const OPENING_BLOCK: Variant = Variant(19);

/// Every form that has an encoding.
pub fn all_forms() -> impl Iterator<Item = &'static Form> {
    let scalar = [INTEGER, INTEGER_CHOICES, NARROW, MEMORY, ATOMICS, CONTROL, CONTROL_CHOICES, FLOATING];
    scalar.into_iter().chain([VECTOR, VECTOR_MEMORY, INTERLEAVED]).flatten().copied().filter(|form| form.size != 0)
}

/// The general register with this number.
pub(crate) const fn gpr(number: u32) -> Reg {
    Reg::physical(Class::Int, number)
}

pub(crate) const IP: Reg = gpr(12);
pub(crate) const SP: Reg = gpr(13);
pub(crate) const LR: Reg = gpr(14);
/// The register that `get_pinned_reg` reads: the one that the AAPCS leaves to the platform.
pub(crate) const PINNED: Reg = gpr(9);

/// A condition on the flags, as instructions encode it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cond(pub u8);

impl Cond {
    pub const EQ: Cond = Cond(0);
    pub const NE: Cond = Cond(1);
    pub const HS: Cond = Cond(2);
    pub const LO: Cond = Cond(3);
    pub const MI: Cond = Cond(4);
    pub const PL: Cond = Cond(5);
    pub const VS: Cond = Cond(6);
    pub const VC: Cond = Cond(7);
    pub const HI: Cond = Cond(8);
    pub const LS: Cond = Cond(9);
    pub const GE: Cond = Cond(10);
    pub const LT: Cond = Cond(11);
    pub const GT: Cond = Cond(12);
    pub const LE: Cond = Cond(13);

    pub fn inverse(self) -> Cond {
        Cond(self.0 ^ 1)
    }

    pub fn guard(self) -> Option<Guard> {
        Some(Guard { state: FLAGS, code: self.0 })
    }

    /// The condition of the IT block that an instruction needs.
    pub fn guarding(inst: &MInst) -> Option<Cond> {
        inst.guard.filter(|guard| guard.state == FLAGS).map(|guard| Cond(guard.code))
    }

    /// Whether it depends on N and Z alone.
    pub fn tests_result_only(self) -> bool {
        matches!(self, Cond::EQ | Cond::NE | Cond::MI | Cond::PL)
    }
}

impl From<Cond> for looplift_mach::Operand {
    fn from(cond: Cond) -> Self {
        Self::Imm(cond.0.into())
    }
}

/// The guard of an instruction that runs in the lanes which the vector predicate has on.
pub(crate) const PREDICATED: Option<Guard> = Some(Guard { state: P0, code: 0 });

/// Reads the operands of an instruction whose form is known.
pub(crate) trait OperandAccess {
    /// The register at `index`: the one written, if it is modified.
    fn reg(&self, index: usize) -> Reg;
    /// The number at `index`.
    fn imm(&self, index: usize) -> i32;
    /// The condition at `index`.
    fn cond(&self, index: usize) -> Cond;
    /// The number of the operand with this letter.
    fn index_of(&self, letter: u8) -> Option<usize>;
    /// Another instruction under the same guard, and touching the same memory.
    fn replaced_by(&self, other: MInst) -> MInst;
}

impl OperandAccess for MInst {
    fn reg(&self, index: usize) -> Reg {
        self.operands[index].reg().expect("the form has a register there")
    }

    fn imm(&self, index: usize) -> i32 {
        self.operands[index].imm().expect("the form has a number there")
    }

    fn cond(&self, index: usize) -> Cond {
        Cond(self.imm(index) as u8)
    }

    fn index_of(&self, letter: u8) -> Option<usize> {
        self.form.field_named(letter)
    }

    fn replaced_by(&self, other: MInst) -> MInst {
        MInst { guard: self.guard, memory: self.memory, origin: self.origin, ..other }
    }
}

/// An instruction that runs only if `cond` holds.
pub(crate) fn when(cond: Cond, inst: MInst) -> MInst {
    MInst { guard: cond.guard(), ..inst }
}
