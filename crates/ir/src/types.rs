//! Value types: scalars, vectors of any power-of-two length, and masks.

use core::fmt;
use core::str::FromStr;

#[derive(Clone, Copy)]
enum Kind {
    Void,
    Int,
    Float,
    Mask,
}

/// The type of a value, written `i32`, `f32x4` or `m16x8`.
///
/// Hardware masks hold a bit for each byte, so a mask's type gives the width of the lanes that it
/// selects as well as their number: `m16x8` goes with `i16x8`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type(u8);

// A type's bits, from the top: its kind, then the logarithms of a lane's bytes and of the number of lanes.
const KIND_SHIFT: u32 = 6;
const LANE_BYTES_SHIFT: u32 = 4;
const LANES: u8 = 0xf;

macro_rules! named_types {
    ($($name:ident = $kind:ident $bytes:literal $lanes:literal;)*) => {$(
        #[doc = concat!(stringify!($kind), ": ", $lanes, " lane(s) of ", $bytes, " byte(s).")]
        pub const $name: Type = Type::new(Kind::$kind, $bytes, $lanes);
    )*};
}

named_types! {
    I8 = Int 1 1;
    I16 = Int 2 1;
    I32 = Int 4 1;
    I64 = Int 8 1;
    F32 = Float 4 1;
    F64 = Float 8 1;
    I8X16 = Int 1 16;
    I16X8 = Int 2 8;
    I32X4 = Int 4 4;
    I64X2 = Int 8 2;
    F32X4 = Float 4 4;
    F64X2 = Float 8 2;
}

/// Stands where there is no value, or where a typing rule has no answer.
pub const VOID: Type = Type::new(Kind::Void, 1, 1);

impl Type {
    /// The most lanes that a vector may have.
    pub const MAX_LANES: u32 = 256;

    const fn new(kind: Kind, lane_bytes: u32, lanes: u32) -> Type {
        Type((lane_bytes.ilog2() << LANE_BYTES_SHIFT | lanes.ilog2()) as u8).with_kind(kind)
    }

    const fn kind(self) -> Kind {
        match self.0 >> KIND_SHIFT {
            0 => Kind::Void,
            1 => Kind::Int,
            2 => Kind::Float,
            _ => Kind::Mask,
        }
    }

    const fn with_kind(self, kind: Kind) -> Type {
        Type(self.0 & ((1 << KIND_SHIFT) - 1) | (kind as u8) << KIND_SHIFT)
    }

    /// The integer type of `bits` bits, or [`VOID`] if there is none.
    pub const fn int(bits: u32) -> Type {
        I8.with_lane_bits(bits)
    }

    /// Whether the lanes are integers.
    pub const fn is_int(self) -> bool {
        matches!(self.kind(), Kind::Int)
    }

    /// Whether the lanes are floating-point numbers.
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float)
    }

    /// Whether this is a mask.
    pub const fn is_mask(self) -> bool {
        matches!(self.kind(), Kind::Mask)
    }

    /// Whether there is more than one lane. Masks are vectors too.
    pub const fn is_vector(self) -> bool {
        self.0 & LANES != 0
    }

    /// The number of lanes; 1 for a scalar.
    pub const fn lane_count(self) -> u32 {
        1 << (self.0 & LANES)
    }

    /// The size of one lane in bytes.
    pub const fn lane_bytes(self) -> u32 {
        1 << (self.0 >> LANE_BYTES_SHIFT & 3)
    }

    /// The size of one lane in bits.
    pub const fn lane_bits(self) -> u32 {
        8 * self.lane_bytes()
    }

    /// The size in bytes; for a mask, that of the vectors which it selects from.
    pub const fn bytes(self) -> u32 {
        self.lane_bytes() << (self.0 & LANES)
    }

    /// The size in bits.
    pub const fn bits(self) -> u32 {
        8 * self.bytes()
    }

    /// The type of one lane. A lane of a mask is a boolean, so an `i8`.
    pub const fn lane_type(self) -> Type {
        if self.is_mask() { I8 } else { Type(self.0 & !LANES) }
    }

    /// The same lanes, `lanes` of them, or [`VOID`] if there is no such type.
    pub const fn with_lanes(self, lanes: u32) -> Type {
        if !lanes.is_power_of_two() || lanes > Self::MAX_LANES || matches!(self.kind(), Kind::Void) {
            VOID
        } else if lanes == 1 {
            self.lane_type()
        } else {
            Type::new(self.kind(), self.lane_bytes(), lanes)
        }
    }

    /// As many lanes, each of `bits` bits, or [`VOID`] if there is no such type.
    pub const fn with_lane_bits(self, bits: u32) -> Type {
        match (self.kind(), bits) {
            (Kind::Int | Kind::Mask, 8 | 16 | 32 | 64) | (Kind::Float, 32 | 64) => {
                Type::new(self.kind(), bits / 8, self.lane_count())
            }
            _ => VOID,
        }
    }

    /// The integer type of the same shape.
    pub const fn as_int(self) -> Type {
        self.with_kind(Kind::Int)
    }

    /// The type that guards or selects values of this one: a mask, or `i8` for a scalar.
    pub const fn as_mask(self) -> Type {
        if self.is_vector() { self.with_kind(Kind::Mask) } else { I8 }
    }

    /// Half as many lanes of twice the width.
    pub const fn widened(self) -> Type {
        self.with_lane_bits(self.lane_bits() * 2).with_lanes(self.lane_count() / 2)
    }

    /// Twice as many lanes of half the width.
    pub const fn narrowed(self) -> Type {
        self.with_lane_bits(self.lane_bits() / 2).with_lanes(self.lane_count() * 2)
    }

    /// Reads the low bits of `bits` as a signed lane.
    pub const fn sign_extend(self, bits: i64) -> i64 {
        let unused = 64 - self.lane_bits();
        bits << unused >> unused
    }

    /// Reads the low bits of `bits` as an unsigned lane.
    pub const fn zero_extend(self, bits: i64) -> u64 {
        bits as u64 & u64::MAX >> (64 - self.lane_bits())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let letter = match self.kind() {
            Kind::Void => return f.write_str("void"),
            Kind::Int => 'i',
            Kind::Float => 'f',
            Kind::Mask => 'm',
        };
        write!(f, "{letter}{}", self.lane_bits())?;
        if self.is_vector() { write!(f, "x{}", self.lane_count()) } else { Ok(()) }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Type {
    type Err = ();

    fn from_str(text: &str) -> Result<Type, ()> {
        let (lane, lanes) = text.split_once('x').unwrap_or((text, "1"));
        let lanes = lanes.parse().map_err(drop)?;
        let (kind, bits) = match lane.split_at_checked(1).ok_or(())? {
            ("i", bits) => (Kind::Int, bits),
            ("f", bits) => (Kind::Float, bits),
            ("m", bits) if lanes > 1 => (Kind::Mask, bits),
            _ => return Err(()),
        };
        let ty = Type::new(kind, 4, 2).with_lane_bits(bits.parse().map_err(drop)?).with_lanes(lanes);
        if ty == VOID { Err(()) } else { Ok(ty) }
    }
}
