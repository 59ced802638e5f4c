//! The kinds of operand.

use core::fmt::{self, Write};

use looplift_mach::{Class, Codec};

type Encode = fn(i32, u32) -> Option<u32>;
type Print = fn(i32, &mut dyn Write) -> fmt::Result;

const fn text(encode: Encode, print: Print) -> Codec {
    Codec::new(None, 0, encode, print)
}

/// An operand whose values index a list of names, and are their own encoding. Gaps have no name.
macro_rules! named {
    ($($name:literal)*) => {{
        const NAMES: &[&str] = &[$($name),*];
        text(
            |value, _| NAMES.get(value as usize).filter(|name| **name != "-").map(|_| value as u32),
            |value, out| out.write_str(NAMES[value as usize]),
        )
    }};
}

fn only_if(fits: bool, bits: i32) -> Option<u32> {
    fits.then_some(bits as u32)
}

// Registers

fn print_general(number: i32, out: &mut dyn Write) -> fmt::Result {
    match number {
        13 => out.write_str("sp"),
        14 => out.write_str("lr"),
        15 => out.write_str("pc"),
        _ => write!(out, "r{number}"),
    }
}

const fn general(encode: Encode) -> Codec {
    Codec::new(Some(Class::Int), 1, encode, print_general)
}

const fn single(encode: Encode) -> Codec {
    Codec::new(Some(Class::Vec), 1, encode, |unit, out| write!(out, "s{unit}"))
}

const fn quad(encode: Encode) -> Codec {
    Codec::new(Some(Class::VecWide), 4, encode, |unit, out| write!(out, "q{}", unit / 4))
}

pub(crate) static R: Codec = general(|r, _| only_if(matches!(r, 0..=12 | 14), r));
pub(crate) static R_OR_SP: Codec = general(|r, _| only_if(matches!(r, 0..=14), r));
pub(crate) static R_TWICE: Codec = general(|r, _| only_if(matches!(r, 0..=12 | 14), r.wrapping_mul(0x11)));
pub(crate) static LOW: Codec = general(|r, _| only_if(matches!(r, 0..=7), r));
pub(crate) static EVEN: Codec = general(|r, _| only_if(matches!(r, 0..=14) && r % 2 == 0, r / 2));
pub(crate) static ODD: Codec = general(|r, _| only_if(matches!(r, 0..=11) && r % 2 == 1, r / 2));
pub(crate) static ONLY_SP: Codec = general(|r, _| only_if(r == 13, 0));
pub(crate) static ONLY_LR: Codec = general(|r, _| only_if(r == 14, 0));
/// An `s` register whose lowest bit is encoded above the others.
pub(crate) static S: Codec = single(|s, _| only_if(matches!(s, 0..32), s >> 1 | (s & 1) << 4));
/// An `s` register whose bits are in order.
pub(crate) static SN: Codec = single(|s, _| only_if(matches!(s, 0..32), s));
pub(crate) static D: Codec = Codec::new(
    Some(Class::VecWide),
    2,
    |unit, _| only_if(unit & !30 == 0, unit / 2),
    |unit, out| write!(out, "d{}", unit / 2),
);
pub(crate) static Q: Codec = quad(|unit, _| only_if(unit & !28 == 0, unit / 4));
pub(crate) static Q_TWICE: Codec = quad(|unit, _| only_if(unit & !28 == 0, (unit / 4).wrapping_mul(9)));

/// A set of general registers. In 9 bits, the top one stands for `lr` or `pc`.
fn print_list(set: i32, out: &mut dyn Write) -> fmt::Result {
    let mut separator = "{";
    for number in (0..16).filter(|number| set >> number & 1 != 0) {
        out.write_str(core::mem::replace(&mut separator, ", "))?;
        print_general(number, out)?;
    }
    out.write_str("}")
}

fn list<const LINK: u32>(set: i32, width: u32) -> Option<u32> {
    let others = set & !(1 << LINK);
    let enough = set.count_ones() > u32::from(width > 9);
    only_if(enough && others as u32 >> (width - 1) == 0, others | (set >> LINK & 1) << (width - 1))
}

pub(crate) static PUSH_LIST: Codec = text(list::<14>, print_list);
pub(crate) static POP_LIST: Codec = text(list::<15>, print_list);
/// A run of the callee-saved `d` registers: the first one's number over four bits of count.
pub(crate) static D_LIST: Codec = text(
    |run, _| only_if(matches!(run >> 4, 8..16) && run & 15 != 0 && (run >> 4) + (run & 15) <= 16, run),
    |run, out| write!(out, "{{d{}-d{}}}", run >> 4, (run >> 4) + (run & 15) - 1),
);

// Numbers

/// Any operand of a form that is expanded before it is encoded.
pub(crate) static ANY: Codec = Codec::number(|_, _| Some(0));
pub(crate) static U: Codec = Codec::unsigned::<0>();
pub(crate) static U_X2: Codec = Codec::unsigned::<1>();
pub(crate) static U_X4: Codec = Codec::unsigned::<2>();
pub(crate) static S_X2: Codec = Codec::signed::<1>();
pub(crate) static NONZERO: Codec = Codec::number(|n, width| only_if(n > 0 && n >> width == 0, n));
/// From 1 up, encoded as one less.
pub(crate) static FROM_ONE: Codec = Codec::number(|n, width| only_if(n > 0 && n <= 1 << width, n.wrapping_sub(1)));
/// The amount of a vector shift to the right, encoded as what it leaves of the lane.
pub(crate) static RIGHT: Codec =
    Codec::number(|n, width| only_if(n > 0 && n <= 1 << width, (1i32 << width).wrapping_sub(n)));

/// A multiple of `1 << SCALE` as a magnitude, under a bit that is set unless it is negative.
fn sign_magnitude<const SCALE: u32>(value: i32, width: u32) -> Option<u32> {
    let magnitude = value.unsigned_abs() >> SCALE;
    (magnitude << SCALE == value.unsigned_abs() && magnitude >> (width - 1) == 0)
        .then_some(magnitude | u32::from(value >= 0) << (width - 1))
}

pub(crate) static OFFSET: Codec = Codec::number(sign_magnitude::<0>);
pub(crate) static OFFSET_X2: Codec = Codec::number(sign_magnitude::<1>);
pub(crate) static OFFSET_X4: Codec = Codec::number(sign_magnitude::<2>);
/// The offset of an integer access, which picks between the 12-bit and the negative 8-bit encoding.
pub(crate) static WIDE_OFFSET: Codec = Codec::number(|offset, _| match offset {
    0..4096 => Some(0x1000 | offset as u32),
    -255..0 => Some(0xc00 | offset.unsigned_abs()),
    _ => None,
});

const fn exactly<const N: i32>() -> Codec {
    Codec::number(|value, _| only_if(value == N, 0))
}

pub(crate) static IS_0: Codec = exactly::<0>();
pub(crate) static IS_4: Codec = exactly::<4>();
pub(crate) static IS_8: Codec = exactly::<8>();
pub(crate) static IS_32: Codec = exactly::<32>();
pub(crate) static IS_64: Codec = exactly::<64>();

/// The 12 bits for a rotated or replicated byte.
fn modified_immediate(value: i32) -> Option<u32> {
    let value = value as u32;
    let (low, second) = (value & 0xff, value >> 8 & 0xff);
    let replicated = [(low, 1), (low, 0x0001_0001), (second, 0x0100_0100), (low, 0x0101_0101)];
    if let Some(kind) = replicated.iter().position(|(byte, copies)| byte * copies == value) {
        return Some((kind as u32) << 8 | replicated[kind].0);
    }
    let rotation = value.leading_zeros() + 8;
    let byte = value.rotate_left(rotation);
    (byte < 0x100).then_some(rotation << 7 | byte & 0x7f)
}

/// Whether a data-processing instruction can have this constant.
pub(crate) fn is_modified(value: i32) -> bool {
    modified_immediate(value).is_some()
}

/// Whether one instruction adds this constant.
pub(crate) fn is_addend(value: i32) -> bool {
    value.unsigned_abs() < 4096 || is_modified(value) || is_modified(value.wrapping_neg())
}

/// Whether one instruction makes this constant.
pub(crate) fn is_short_constant(value: i32) -> bool {
    value as u32 <= 0xffff || is_modified(value) || is_modified(!value)
}

fn print_unsigned(value: i32, out: &mut dyn Write) -> fmt::Result {
    write!(out, "{}", value as u32)
}

pub(crate) static MODIFIED: Codec = text(|value, _| modified_immediate(value), print_unsigned);
pub(crate) static ADDEND: Codec = Codec::number(|value, _| only_if(is_addend(value), 0));
pub(crate) static HALFWORD: Codec =
    Codec::number(|n, _| only_if(n as u32 <= 0xffff, n & 0x7ff | (n >> 12 & 15) << 11 | (n >> 11 & 1) << 15));

/// The operand for `width` bits from bit `lowest` up.
pub(crate) fn bit_field(lowest: i32, width: i32) -> i32 {
    lowest << 5 | (width - 1)
}

fn print_bit_field(field: i32, out: &mut dyn Write) -> fmt::Result {
    write!(out, "#{}, #{}", field >> 5, (field & 31) + 1)
}

fn is_bit_field(field: i32) -> bool {
    field >= 0 && (field >> 5) + (field & 31) < 32
}

pub(crate) static FIELD_WIDTH: Codec = text(|field, _| only_if(is_bit_field(field), field), print_bit_field);
pub(crate) static FIELD_TOP: Codec =
    text(|field, _| is_bit_field(field).then(|| (field + (field >> 5)) as u32), print_bit_field);

/// The 8 bits for the `f32` with these bits, if it is a small multiple of a small power of two.
pub(crate) fn float_immediate(bits: i32) -> Option<u32> {
    let bits = bits as u32;
    (bits & 0x7ffff == 0 && matches!(bits >> 25 & 0x3f, 0x1f | 0x20)).then_some(bits >> 24 & 0x80 | bits >> 19 & 0x7f)
}

pub(crate) static FLOAT_BITS: Codec =
    text(|bits, _| float_immediate(bits), |bits, out| write!(out, "{:?}", f32::from_bits(bits as u32)));

/// A byte at any place in a lane of `BYTES` bytes: its low half, its place, then its high half.
fn placed_byte<const BYTES: u32>(value: i32, _: u32) -> Option<u32> {
    let place = (0..BYTES).find(|place| value as u32 & !(0xff << (8 * place)) == 0)?;
    let byte = value as u32 >> (8 * place);
    Some(byte & 15 | place << 4 | byte >> 4 << (4 + BYTES.ilog2()))
}

pub(crate) static BYTE_IN_16: Codec = text(placed_byte::<2>, print_unsigned);
pub(crate) static BYTE_IN_32: Codec = text(placed_byte::<4>, print_unsigned);
pub(crate) static LANE_OF_4: Codec = Codec::number(|lane, _| only_if(lane & !3 == 0, lane >> 1 | (lane & 1) << 1));
pub(crate) static LANE_OF_8: Codec = Codec::number(|n, _| only_if(n & !7 == 0, n & 1 | n >> 2 << 1 | (n & 2) << 1));
pub(crate) static LANE_OF_16: Codec = Codec::number(|n, _| only_if(n & !15 == 0, n & 3 | n >> 3 << 2 | (n & 4) << 1));

// Branch offsets, from the instruction's address plus 4

pub(crate) static CONDITIONAL_REACH: Codec = Codec::number(|offset, _| {
    let bits = (S_X2.encode)(offset, 20)?;
    let (j1, j2) = (bits >> 17 & 1, bits >> 18 & 1);
    Some(bits & 0x7ff | j2 << 11 | j1 << 12 | (bits >> 11 & 0x3f) << 13 | bits >> 19 << 19)
});
pub(crate) static LONG_REACH: Codec = Codec::number(|offset, _| {
    let bits = (S_X2.encode)(offset, 24)?;
    let sign = bits >> 23;
    let (j1, j2) = (!(bits >> 22 ^ sign) & 1, !(bits >> 21 ^ sign) & 1);
    Some(bits & 0x7ff | j2 << 11 | j1 << 12 | (bits >> 11 & 0x3ff) << 13 | sign << 23)
});

fn loop_reach(distance: i32, _: u32) -> Option<u32> {
    only_if(distance & !0xffe == 0, distance >> 2 | (distance & 2) << 9)
}

pub(crate) static LOOP_AHEAD: Codec = Codec::number(loop_reach);
pub(crate) static LOOP_BEHIND: Codec = Codec::number(|offset, width| loop_reach(offset.wrapping_neg(), width));
/// The offset of `adr`: a magnitude, under two bits that are set if it is negative.
pub(crate) static ADR_REACH: Codec = Codec::number(|offset, _| {
    let magnitude = offset.unsigned_abs();
    (magnitude < 4096).then_some(magnitude & 0x7ff | if offset < 0 { 3 << 11 } else { 0 } | magnitude >> 11 << 13)
});

// Parts of mnemonics

/// The data-processing operations.
pub(crate) mod alu {
    pub const AND: i32 = 0;
    pub const BIC: i32 = 1;
    pub const ORR: i32 = 2;
    pub const ORN: i32 = 3;
    pub const EOR: i32 = 4;
    pub const ADD: i32 = 8;
    pub const ADC: i32 = 10;
    pub const SBC: i32 = 11;
    pub const SUB: i32 = 13;
    pub const RSB: i32 = 14;
}

/// The kinds of shift.
pub(crate) mod shift {
    pub const LSL: i32 = 0;
    pub const LSR: i32 = 1;
    pub const ASR: i32 = 2;
    pub const ROR: i32 = 3;

    /// The operand that shifts a register by 1 to 31 places.
    pub fn by(kind: i32, amount: i32) -> i32 {
        amount << 2 | kind
    }
}

/// What an integer access moves: the logarithm of its size, and these bits.
pub(crate) mod width {
    pub const BYTE: i32 = 0;
    pub const HALF: i32 = 1;
    pub const WORD: i32 = 2;
    pub const SIGNED: i32 = 4;
    /// On a word: its address is a multiple of 4, so it can be half of a doubleword access.
    pub const ALIGNED: i32 = 8;
    /// On a narrower load: nothing depends on how it extends.
    pub const LOOSE: i32 = 16;
    /// The bits that are encoded.
    pub const ENCODED: i32 = 7;
}

pub(crate) static ALU: Codec = named!("and" "bic" "orr" "orn" "eor" "-" "-" "-" "add" "-" "-" "-" "-" "sub" "rsb");
pub(crate) static CARRY_ALU: Codec = named!("-" "-" "-" "-" "-" "-" "-" "-" "-" "-" "adc" "sbc");
/// The operation of a comparison, numbered as the one whose result it discards.
pub(crate) static TEST: Codec = named!("tst" "-" "-" "-" "teq" "-" "-" "-" "cmn" "-" "-" "-" "-" "cmp");
pub(crate) static NARROW_ALU: Codec =
    named!("and" "eor" "lsl" "lsr" "asr" "adc" "sbc" "ror" "-" "-" "-" "-" "orr" "-" "bic" "mvn");
pub(crate) static ADD_OR_SUB: Codec = named!("add" "sub");
pub(crate) static SHIFT_KIND: Codec = named!("lsl" "lsr" "asr" "ror");
pub(crate) static NARROW_SHIFT_KIND: Codec = named!("lsl" "lsr" "asr");
pub(crate) static SHIFT: Codec = text(
    |shift, _| only_if(matches!(shift, 4..128), shift),
    |shift, out| (SHIFT_KIND.print)(shift & 3, out).and_then(|()| write!(out, " #{}", shift >> 2)),
);
pub(crate) static SIGN: Codec = named!("s" "u");
pub(crate) static HALF: Codec = named!("b" "t");
pub(crate) static HALF_OR_BYTE: Codec = named!("h" "b");
pub(crate) static COND: Codec = named!("eq" "ne" "hs" "lo" "mi" "pl" "vs" "vc" "hi" "ls" "ge" "lt" "gt" "le");
pub(crate) static ZERO_TEST: Codec = named!("z" "nz");
/// The conditions of `vsel`.
pub(crate) static SELECT_COND: Codec = named!("eq" "vs" "ge" "gt");
pub(crate) static ROUNDING: Codec = named!("a" "n" "p" "m");
static WIDTH_NAMES: Codec = named!("b" "h" "" "-" "sb" "sh");
pub(crate) static LOAD_WIDTH: Codec = text(
    |kind, bits| (WIDTH_NAMES.encode)(kind & !(width::ALIGNED | width::LOOSE), bits),
    |kind, out| (WIDTH_NAMES.print)(kind & width::ENCODED, out),
);
pub(crate) static STORE_WIDTH: Codec =
    text(|kind, _| only_if(matches!(kind & !width::ALIGNED, 0..3), kind & 3), LOAD_WIDTH.print);
pub(crate) static NARROW_ACCESS: Codec = named!("str" "strh" "strb" "ldrsb" "ldr" "ldrh" "ldrb" "ldrsh");
pub(crate) static STORE_OR_LOAD: Codec = named!("str" "ldr");
/// The logarithm of a lane's bytes.
pub(crate) static SIZE: Codec = named!("8" "16" "32");
/// As `SIZE`, for lanes that can be widened.
pub(crate) static SMALL_SIZE: Codec = named!("8" "16");
/// As `SIZE`, for lanes that can be narrowed.
pub(crate) static LARGE_SIZE: Codec = named!("-" "16" "32");
/// As `SMALL_SIZE`, with a bit for each.
pub(crate) static SMALL_SIZE_BIT: Codec = text(|size, _| matches!(size, 0..2).then(|| 1 << size), SIZE.print);
/// As `LARGE_SIZE`, in one bit.
pub(crate) static LARGE_SIZE_BIT: Codec = text(|size, _| matches!(size, 1..3).then(|| size as u32 - 1), SIZE.print);
pub(crate) static DUP_SIZE: Codec = text(|size, _| matches!(size, 0..3).then(|| 2 - size as u32), SIZE.print);
pub(crate) static DOT_SIZE: Codec = text(|size, _| [1, 0, 2].get(size as usize).copied(), SIZE.print);
pub(crate) static ROUNDS: Codec = named!("" "r");

/// The conditions of a vector comparison, in the order of their encodings.
pub(crate) mod lanes_where {
    pub const EQ: i32 = 0;
    pub const NE: i32 = 1;
    pub const HS: i32 = 2;
    pub const HI: i32 = 3;
    pub const GE: i32 = 4;
    pub const LT: i32 = 5;
    pub const GT: i32 = 6;
    pub const LE: i32 = 7;
}

fn print_vector_condition(condition: i32, out: &mut dyn Write) -> fmt::Result {
    out.write_str(["eq", "ne", "cs", "hi", "ge", "lt", "gt", "le"][condition as usize & 7])
}

/// Prints the lane type and the condition of an integer comparison, whose value is `size << 3 | condition`.
fn print_vector_test(test: i32, out: &mut dyn Write) -> fmt::Result {
    write!(out, "{}{} ", ["i", "u", "s", "s"][test as usize >> 1 & 3], 8 << (test >> 3))?;
    print_vector_condition(test, out)
}

fn exchange_low_bits(test: i32) -> i32 {
    test & !3 | (test & 1) << 1 | test >> 1 & 1
}

pub(crate) static INT_TEST: Codec =
    text(|test, _| only_if(matches!(test, 0..24), exchange_low_bits(test)), print_vector_test);
pub(crate) static FLOAT_TEST: Codec =
    text(|test, _| only_if(matches!(test, 0 | 1 | 4..8), exchange_low_bits(test)), print_vector_condition);
/// The number of instructions in a VPT block, which all run where the predicate is on.
pub(crate) static VPT_LENGTH: Codec = text(
    |length, _| matches!(length, 1..=4).then(|| 16 >> length),
    |length, out| out.write_str(&"tttt"[..length as usize]),
);
/// The first condition of an IT block, over its mask.
pub(crate) static IT_BLOCK: Codec = text(
    |block, _| only_if(matches!(block, 0..0xe0) && block & 15 != 0, block),
    |block, out| {
        for place in (block.trailing_zeros() + 1..4).rev() {
            out.write_char(if block >> place & 1 == block >> 4 & 1 { 't' } else { 'e' })?;
        }
        out.write_char(' ')?;
        (COND.print)(block >> 4, out)
    },
);
