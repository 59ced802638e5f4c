//! The slots and the vector units that each class of instruction takes.
//!
//! A class's first need is its slot. `latency` is that to the slowest consumer;
//! [`packet::latency`](crate::packet::latency) has the rule for each pair.

use core::ptr;

use looplift_mach::{Form, Need, Timing};

pub(crate) static UNIT_NAMES: [&str; 10] = [
    "slot 0",
    "slot 1",
    "slot 2",
    "slot 3",
    "HVX permute",
    "HVX shift",
    "HVX multiply 0",
    "HVX multiply 1",
    "HVX load",
    "HVX store",
];

pub(crate) const ANY_SLOT: u16 = 0b1111;
pub(crate) const MEMORY_SLOTS: u16 = 0b0011;
pub(crate) const XTYPE_SLOTS: u16 = 0b1100;
const PERMUTER: u16 = 1 << 4;
const SHIFTER: u16 = 1 << 5;
const MULTIPLIER_0: u16 = 1 << 6;
const MULTIPLIER_1: u16 = 1 << 7;
pub(crate) const MULTIPLIERS: u16 = MULTIPLIER_0 | MULTIPLIER_1;
pub(crate) const ANY_VECTOR_UNIT: u16 = PERMUTER | SHIFTER | MULTIPLIERS;
const VECTOR_LOADER: u16 = 1 << 8;
const VECTOR_STORER: u16 = 1 << 9;

macro_rules! timings {
    ($($(#[$doc:meta])* $name:ident = $latency:literal, [$($units:expr),*];)*) => {$(
        $(#[$doc])*
        pub(crate) static $name: Timing = Timing { latency: $latency, needs: &[$(Need { units: $units, cycles: 1 }),*] };
    )*};
}

timings! {
    /// Emits nothing.
    FREE = 0, [];
    ALU = 1, [ANY_SLOT];
    /// The long classes take two stages, and go in slot 3 where they can.
    ALU_LONG = 1, [ANY_SLOT];
    XTYPE = 1, [XTYPE_SLOTS];
    XTYPE_LONG = 1, [XTYPE_SLOTS];
    MULTIPLY = 2, [XTYPE_SLOTS];
    FLOAT = 2, [XTYPE_SLOTS];
    LOAD = 2, [MEMORY_SLOTS];
    STORE = 1, [MEMORY_SLOTS];
    SLOT_0 = 1, [1];
    SLOT_2 = 1, [4];
    SLOT_3 = 1, [8];
    /// Has a packet to itself.
    SOLO = 1, [1, 2, 4, 8];

    VECTOR = 1, [ANY_SLOT, ANY_VECTOR_UNIT];
    /// Takes both multipliers, or both of the other units.
    VECTOR_PAIR = 1, [ANY_SLOT, ANY_VECTOR_UNIT, ANY_VECTOR_UNIT];
    VECTOR_EXTEND = 2, [ANY_SLOT, ANY_VECTOR_UNIT, ANY_VECTOR_UNIT];
    VECTOR_SHIFT = 2, [ANY_SLOT, SHIFTER];
    VECTOR_PERMUTE = 2, [ANY_SLOT, PERMUTER];
    VECTOR_PERMUTE_PAIR = 2, [ANY_SLOT, PERMUTER, SHIFTER];
    VECTOR_MASK = 1, [ANY_SLOT, PERMUTER];
    VECTOR_FROM_SCALAR = 1, [XTYPE_SLOTS, MULTIPLIERS];
    VECTOR_MULTIPLY = 2, [XTYPE_SLOTS, MULTIPLIERS];
    VECTOR_MULTIPLY_PAIR = 2, [XTYPE_SLOTS, MULTIPLIER_0, MULTIPLIER_1];
    VECTOR_LOAD = 1, [MEMORY_SLOTS, ANY_VECTOR_UNIT, VECTOR_LOADER];
    VECTOR_LOAD_UNALIGNED = 2, [1, 2, PERMUTER, VECTOR_LOADER];
    VECTOR_STORE = 1, [1, ANY_VECTOR_UNIT, VECTOR_STORER];
    VECTOR_STORE_NEW = 1, [1, VECTOR_STORER];
    VECTOR_STORE_UNALIGNED = 2, [1, 2, PERMUTER, VECTOR_STORER];
    /// The scalar core waits for the vector unit, which runs well behind it.
    VECTOR_EXTRACT = 17, [1, 2, 4, 8];
}

/// Whether a form is of one of these classes.
#[inline]
pub(crate) fn is_class(form: &Form, classes: &[&Timing]) -> bool {
    classes.iter().any(|&class| ptr::eq(form.timing, class))
}

/// Whether a form runs on the vector unit.
pub(crate) fn is_hvx(form: &Form) -> bool {
    form.timing.needs.iter().any(|need| need.units > ANY_SLOT) || is_class(form, &[&VECTOR_EXTRACT])
}
