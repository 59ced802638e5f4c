//! Registers, virtual and physical.
//!
//! A register file is a row of *units*: Hexagon's `r` and `v` registers, or Arm's `r` and `s`. A wide
//! register is an aligned run of units, and a physical register is named by its first unit: Arm's
//! `q1` and `d2` are both number 4. The allocator divides each file between its single and its
//! wide class, afresh for each function.

use core::fmt;
use core::num::NonZeroU16;
use core::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use crate::Options;

/// A kind of register. `file` and [`RegisterFile::width`] have tables in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// A general register.
    Int,
    /// An even and an odd general register.
    IntPair,
    /// A scalar predicate.
    Pred,
    /// One unit of the vector file: an HVX vector, or an Arm `s` register.
    Vec,
    /// An HVX pair; or an Arm `q` register, or `d` where there is no MVE.
    VecWide,
    /// An HVX predicate.
    VecPred,
}

impl Class {
    /// Every class: those of the scalar side, then of the vector side.
    pub const ALL: [Class; 6] = [Class::Int, Class::IntPair, Class::Pred, Class::Vec, Class::VecWide, Class::VecPred];

    /// The class of one unit of this one.
    pub const fn single(self) -> Class {
        match self {
            Class::IntPair => Class::Int,
            Class::VecWide => Class::Vec,
            other => other,
        }
    }

    /// Whether a register has several units.
    pub const fn is_wide(self) -> bool {
        matches!(self, Class::IntPair | Class::VecWide)
    }

    /// The number of its file.
    #[inline]
    pub(crate) const fn file(self) -> usize {
        // Two bits for each class. A `match` would cost a load, and a check of each index that it gives.
        0b11_01_01_10_00_00 >> (2 * self as u32) & 3
    }

    /// Where the class's file starts in a [`RegSet`].
    pub(crate) const fn first_bit(self) -> u32 {
        32 * self.file() as u32
    }
}

/// A register operand. It is two scalars, so that it stays in the host's registers, even in an `Option`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reg {
    /// The virtual register's number, or the physical one's first unit.
    pub number: u32,
    bits: NonZeroU16,
}

const CLASS: u16 = 0x7;
const PHYSICAL: u16 = 0x8;
/// One more than the unit where the part starts, or 0.
const PART: u16 = 0x70;
const ALWAYS_SET: u16 = 0x80;
/// One more than the first unit that the operand is constrained to, or 0.
const FIXED: u16 = 0xff00;

impl Reg {
    const fn new(number: u32, bits: u16) -> Reg {
        Reg { number, bits: NonZeroU16::new(bits | ALWAYS_SET).expect("a bit is set") }
    }

    const fn get(self, field: u16) -> Option<u8> {
        (((self.bits.get() & field) >> field.trailing_zeros()) as u8).checked_sub(1)
    }

    const fn with(self, field: u16, value: u8) -> Reg {
        Reg::new(self.number, self.bits.get() & !field | (value as u16 + 1) << field.trailing_zeros())
    }

    pub(crate) const fn new_virtual(class: Class, number: u32) -> Reg {
        Reg::new(number, class as u16)
    }

    /// A physical register. Before allocation only reserved ones may be operands.
    pub const fn physical(class: Class, first_unit: u32) -> Reg {
        Reg::new(first_unit, class as u16 | PHYSICAL)
    }

    /// The number, to index a table of virtual registers.
    pub const fn index(self) -> usize {
        self.number as usize
    }

    /// The class of the whole register, even when the operand is a part of it.
    pub const fn class(self) -> Class {
        match self.bits.get() & CLASS {
            0 => Class::Int,
            1 => Class::IntPair,
            2 => Class::Pred,
            3 => Class::Vec,
            4 => Class::VecWide,
            _ => Class::VecPred,
        }
    }

    /// Whether the allocator has yet to choose the register.
    pub const fn is_virtual(self) -> bool {
        self.bits.get() & PHYSICAL == 0
    }

    /// The part of a wide register that starts `unit` units in. Reading it costs no copy.
    pub const fn part(self, unit: u8) -> Reg {
        if self.is_virtual() {
            self.with(PART, unit)
        } else {
            Reg::physical(self.class().single(), self.number + unit as u32)
        }
    }

    /// The first unit of a wide register.
    pub const fn low(self) -> Reg {
        self.part(0)
    }

    /// The second unit of a wide register.
    pub const fn high(self) -> Reg {
        self.part(1)
    }

    /// Where the part starts, if the operand is one.
    pub const fn part_index(self) -> Option<u8> {
        self.get(PART)
    }

    /// The whole register, with no constraint.
    pub const fn whole(self) -> Reg {
        Reg::new(self.number, self.bits.get() & (CLASS | PHYSICAL))
    }

    /// The class of what the operand names: for a part, that of one unit.
    pub const fn operand_class(self) -> Class {
        if self.part_index().is_none() { self.class() } else { self.class().single() }
    }

    /// The same virtual register, which this operand needs in the physical register at `first_unit`.
    pub const fn at(self, first_unit: u8) -> Reg {
        self.with(FIXED, first_unit)
    }

    /// The first unit that the operand is constrained to.
    pub const fn fixed(self) -> Option<u8> {
        self.get(FIXED)
    }

    /// This operand with `other` in place of its whole register. `other` may be a part if this is not.
    pub const fn renamed(self, other: Reg) -> Reg {
        let kept = if self.part_index().is_none() { FIXED } else { FIXED | PART };
        Reg::new(other.number, self.bits.get() & kept | other.bits.get() & !kept)
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let class = ["r", "rr", "p", "v", "vv", "q"][self.class() as usize];
        write!(f, "{}{class}{}", if self.is_virtual() { "%" } else { "" }, self.number)?;
        self.part_index().map_or(Ok(()), |part| write!(f, "[{part}]"))?;
        self.fixed().map_or(Ok(()), |unit| write!(f, "@{unit}"))
    }
}

/// A set of units from all files, and of bits of implicit state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u128);

impl RegSet {
    /// The set with nothing in it.
    pub const EMPTY: RegSet = RegSet(0);

    /// The units of a class's file whose bits are set in `units`.
    pub const fn of(class: Class, units: u32) -> RegSet {
        RegSet((units as u128) << class.first_bit())
    }

    /// Implicit state, as in [`Form::reads`](crate::Form::reads).
    pub const fn state(bits: u8) -> RegSet {
        RegSet((bits as u128) << 120)
    }

    /// Both sets together.
    pub const fn union(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }

    /// A bit for each unit of a class's file.
    pub const fn units(self, class: Class) -> u32 {
        let file = (self.0 >> class.first_bit()) as u32;
        if matches!(class, Class::VecPred) { file & 0xffff } else { file }
    }

    /// Whether the sets share a member.
    pub const fn intersects(self, other: RegSet) -> bool {
        self.0 & other.0 != 0
    }

    /// A number below 128 for each member.
    pub fn members(self) -> impl Iterator<Item = usize> {
        set_bits(self.0).map(usize::from)
    }
}

/// The numbers of the bits that are set, lowest first.
#[inline]
pub(crate) fn set_bits(bits: impl Into<u128>) -> impl Iterator<Item = u8> {
    let mut rest = bits.into();
    core::iter::from_fn(move || {
        let bit = (rest != 0).then(|| rest.trailing_zeros() as u8);
        rest &= rest.wrapping_sub(1);
        bit
    })
}

impl BitOr for RegSet {
    type Output = RegSet;

    fn bitor(self, other: RegSet) -> RegSet {
        self.union(other)
    }
}

impl BitOrAssign for RegSet {
    fn bitor_assign(&mut self, other: RegSet) {
        self.0 |= other.0;
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;

    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl Sub for RegSet {
    type Output = RegSet;

    fn sub(self, other: RegSet) -> RegSet {
        RegSet(self.0 & !other.0)
    }
}

/// A target's registers, and how its calling convention treats them.
#[derive(Clone, Debug)]
pub struct RegisterFile {
    /// The units that the allocator may use. Those that moves and spills need as scratch stay out.
    pub allocatable: RegSet,
    /// The units that a call preserves.
    pub callee_saved: RegSet,
    /// The units to try first: those that cost least to use.
    pub preferred: RegSet,
    /// The units in a [`Class::VecWide`] register.
    pub wide_vector_units: u8,
    /// The size of a unit of the vector file.
    pub vector_unit_bytes: u32,
    /// The callee-saved general register that `get_pinned_reg` reads.
    pub pinned: u8,
}

impl RegisterFile {
    /// The units in a register of a class.
    pub const fn width(&self, class: Class) -> u32 {
        // Four bits for each class, which takes no branch.
        (0x10_1121 | (self.wide_vector_units as u32) << 16) >> (4 * class as u32) & 0xf
    }

    /// The units of the register of a class that starts at `first_unit`.
    pub(crate) const fn units(&self, class: Class, first_unit: u8) -> RegSet {
        RegSet::of(class, self.run(class, first_unit))
    }

    /// The same, as a bit for each unit of the class's file.
    #[inline]
    pub(crate) const fn run(&self, class: Class, first_unit: u8) -> u32 {
        ((1 << self.width(class)) - 1) << first_unit
    }

    /// The [`pinned`](Self::pinned) register if `options` keep it from the allocator, or else nothing.
    pub const fn pinned_units(&self, options: Options) -> RegSet {
        RegSet::of(Class::Int, (options.pinned_register as u32) << self.pinned)
    }

    /// The bytes that a spill of a register takes. A vector predicate is spilled as a vector.
    pub(crate) const fn spill_bytes(&self, class: Class) -> u32 {
        match class {
            Class::Int | Class::IntPair | Class::Pred => 4 * self.width(class),
            Class::Vec | Class::VecWide | Class::VecPred => self.vector_unit_bytes * self.width(class),
        }
    }

    /// How many registers of a class the allocator has, if it gives the class its whole file.
    pub const fn count(&self, class: Class) -> u32 {
        self.allocatable.units(class).count_ones() / self.width(class)
    }
}
