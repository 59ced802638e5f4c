//! The names that the rows of the tables use: kinds of operand, traits and relations.

use core::ptr;

pub(super) use looplift_mach::forms;
use looplift_mach::{Class, Codec, Field, Traits, Variant};

pub(crate) use super::timing::*;
use crate::HVX_BYTES;

pub(super) const LOADS: Traits = Traits::LOAD;
pub(super) const STORES: Traits = Traits::STORE;
pub(crate) const UPDATES: Traits = Traits::LOAD.union(Traits::STORE);
pub(super) const BRANCHES: Traits = Traits::BRANCH;
pub(super) const CALLS: Traits = Traits::CALL;
pub(super) const EXITS: Traits = Traits::EXIT;
pub(super) const ORDERS: Traits = Traits::BARRIER;
pub(super) const STARTS_LOOP: Traits = Traits::LOOP_START;
pub(super) const MOVES: Traits = Traits::MOVE;
pub(super) const ADDS_IMMEDIATE: Traits = Traits::ADD_IMMEDIATE;

pub(crate) const POST_INCREMENT: Variant = Variant::POST_INCREMENT;
/// The same operation under a scalar predicate.
pub(crate) const PREDICATED: Variant = Variant(16);
/// The same store, of a value that its own packet makes.
pub(crate) const NEW_VALUE: Variant = Variant(17);
/// The same vector load, for a use in its own packet.
pub(crate) const CURRENT: Variant = Variant(18);
/// The same access, with a register and a shift in place of the offset.
pub(crate) const INDEXED: Variant = Variant(19);
/// Adds the same result to a register.
pub(crate) const ACCUMULATING: Variant = Variant(20);
/// Subtracts the same result from a register.
pub(crate) const SUBTRACTING: Variant = Variant(21);

/// The implicit state of each level of hardware loop.
pub(super) const LOOP_STATE: [u8; 2] = [1, 2];

/// The values of the operand that chooses a kind of shift.
pub(crate) mod shift {
    pub const ASR: i32 = 0;
    pub const LSR: i32 = 1;
    pub const ASL: i32 = 2;
    pub const ROL: i32 = 3;
}

macro_rules! register {
    ($class:ident, $units:literal, $encode:expr, |$number:ident| $($text:tt)*) => {
        Codec { class: Some(Class::$class), units: $units, encode: $encode, print: |$number, out| write!(out, $($text)*) }
    };
}

macro_rules! choice {
    ($($text:literal),*) => {
        Codec { print: |value, out| out.write_str([$($text),*][value as usize]), ..Codec::unsigned::<0>() }
    };
}

const WHOLE: fn(i32, u32) -> Option<u32> = Codec::unsigned::<0>().encode;
const HALVED: fn(i32, u32) -> Option<u32> = Codec::unsigned::<1>().encode;

/// The three or four bits that name one of r0 to r7 and r16 to r23.
pub(crate) fn short_register(number: i32) -> Option<u32> {
    (number & !0b10111 == 0).then_some((number & 7 | number >> 1 & 8) as u32)
}

pub(super) static R: Codec = register!(Int, 1, WHOLE, |number| "r{number}");
pub(super) static RR: Codec = register!(IntPair, 2, HALVED, |number| "r{}:{number}", number + 1);
pub(super) static P: Codec = register!(Pred, 1, WHOLE, |number| "p{number}");
pub(super) static V: Codec = register!(Vec, 1, WHOLE, |number| "v{number}");
pub(super) static VV: Codec = register!(VecWide, 2, HALVED, |number| "v{}:{number}", number + 1);
pub(super) static Q: Codec = register!(VecPred, 1, WHOLE, |number| "q{number}");
/// A pair whose halves fill the two five-bit operands of a `combine`.
pub(super) static RR_HALVES: Codec =
    Codec { encode: |low, _| Some(WHOLE(low + 1, 5)? << 5 | HALVED(low, 4)? << 1), ..RR };
pub(super) static VV_HALVES: Codec = Codec { encode: |low, _| Some(HALVED(low, 4)? << 6 | WHOLE(low + 1, 5)?), ..VV };
/// One of r0 to r7.
pub(super) static LOW_R: Codec = register!(Int, 1, WHOLE, |number| "r{number}");
/// p0 or p1.
pub(super) static LOW_P: Codec = register!(Pred, 1, WHOLE, |number| "p{number}");
pub(super) static SHORT_R: Codec = register!(Int, 1, |number, _| short_register(number), |number| "r{number}");
/// A register that the packet writes. The encoder fills in how far back its producer is.
pub(super) static NEW_R: Codec = register!(Int, 1, |_, _| Some(0), |number| "r{number}");
pub(super) static NEW_V: Codec = register!(Vec, 1, |_, _| Some(0), |number| "v{number}");

pub(super) static U: Codec = Codec::unsigned::<0>();
pub(super) static U2: Codec = Codec::unsigned::<1>();
pub(super) static U4: Codec = Codec::unsigned::<2>();
pub(super) static U8: Codec = Codec::unsigned::<3>();
pub(super) static S: Codec = Codec::signed::<0>();
pub(super) static S2: Codec = Codec::signed::<1>();
pub(super) static S4: Codec = Codec::signed::<2>();
pub(super) static S8: Codec = Codec::signed::<3>();
/// An offset in bytes, which the syntax and the encoding count in vectors.
pub(super) static LINES: Codec =
    Codec { print: |bytes, out| write!(out, "{}", bytes / HVX_BYTES as i32), ..Codec::signed::<7>() };
/// A distance from the start of the packet.
pub(super) static TARGET: Codec = Codec::signed::<2>();

pub(super) static SENSE: Codec = choice!("", "!");
pub(super) static FRESH: Codec = choice!("", ".new");
pub(super) static HINT: Codec = choice!("nt", "t");
pub(super) static UPDATE: Codec = choice!("+", "-", "&", "|");
pub(super) static HALF: Codec = choice!("l", "h");
pub(super) static HALF_INVERTED: Codec = Codec { encode: |half, width| WHOLE(half ^ 1, width), ..choice!("l", "h") };
pub(super) static SHIFT_KIND: Codec = choice!("asr", "lsr", "asl", "rol");
pub(super) static SHIFT_BY_KIND: Codec = choice!("asr", "lsr", "asl", "lsl");
pub(super) static SHIFT_KIND_NO_ASR: Codec = Codec {
    encode: |kind, width| WHOLE(kind, width).filter(|_| kind != shift::ASR),
    ..choice!("asr", "lsr", "asl", "rol")
};

/// Whether an operand is the target of a branch.
pub(crate) fn is_target(field: &Field) -> bool {
    ptr::eq(field.codec, &TARGET)
}

/// Whether an operand names its producer in the packet.
pub(crate) fn is_new_value(field: &Field) -> bool {
    ptr::eq(field.codec, &NEW_R) || ptr::eq(field.codec, &NEW_V)
}
