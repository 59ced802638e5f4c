//! Instruction forms. One row describes each, and yields its encoding, its assembly text, its
//! operands for the allocator, and its timing for the schedulers.

use core::fmt;

use crate::features::DIAGNOSTICS;
use crate::{Class, Timing};

/// A kind of operand: the values that it can take, their bits, and their text.
#[derive(Debug)]
pub struct Codec {
    /// For a register, its class.
    pub class: Option<Class>,
    /// For a register, how many units the instruction touches.
    pub units: u8,
    /// The bits of a value in a field of `width` bits, if it fits. A register's value is its first unit.
    pub encode: fn(value: i32, width: u32) -> Option<u32>,
    /// Prints a value.
    pub print: fn(value: i32, out: &mut dyn fmt::Write) -> fmt::Result,
}

impl Codec {
    /// A kind of operand. A build without diagnostics drops its text.
    pub const fn new(
        class: Option<Class>,
        units: u8,
        encode: fn(i32, u32) -> Option<u32>,
        print: fn(i32, &mut dyn fmt::Write) -> fmt::Result,
    ) -> Codec {
        Codec { class, units, encode, print: if DIAGNOSTICS { print } else { |_, _| Ok(()) } }
    }

    /// An unsigned multiple of `1 << SCALE`, printed in decimal.
    pub const fn unsigned<const SCALE: u32>() -> Codec {
        Codec::number(|value, width| {
            let bits = value as u32 >> SCALE;
            (bits << SCALE == value as u32 && u64::from(bits) >> width == 0).then_some(bits)
        })
    }

    /// A signed multiple of `1 << SCALE`, printed in decimal.
    pub const fn signed<const SCALE: u32>() -> Codec {
        Codec::number(|value, width| {
            let (bits, unused) = (value >> SCALE, 32 - width);
            (bits << SCALE == value && bits << unused >> unused == bits).then_some(bits as u32 & u32::MAX >> unused)
        })
    }

    /// A number with its own encoding, printed in decimal.
    pub const fn number(encode: fn(i32, u32) -> Option<u32>) -> Codec {
        Codec::new(None, 0, encode, |value, out| write!(out, "{value}"))
    }
}

/// What an instruction does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Reads a register, or has a number or label.
    In,
    /// Writes a register.
    Out,
    /// Writes a register that must differ from all that it reads.
    EarlyOut,
    /// Reads a register and writes the same one.
    InOut,
    /// Reads the base register of its address.
    Base,
    /// Reads the base register of its address, and adds the offset to it after the access.
    SteppedBase,
    /// Has the constant byte offset of its address; with `SteppedBase`, the step.
    Offset,
}

/// One operand of a form.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Names the operand in the pattern, and as `$letter` in the syntax.
    pub letter: u8,
    /// What the instruction does with it.
    pub role: Role,
    /// Its kind.
    pub codec: &'static Codec,
    /// The bits of the instruction that it fills, lowest first. With none, the codec sees width 0.
    pub mask: u32,
    width: u8,
    /// The lowest bit of `mask`, or [`SCATTERED`] if it has gaps.
    shift: u8,
}

const SCATTERED: u8 = u8::MAX;

impl Field {
    /// The operand that fills the places of `letter` in `pattern`.
    pub const fn new(pattern: &str, letter: &str, role: Role, codec: &'static Codec) -> Field {
        let letter = letter.as_bytes()[0];
        let mask = places(pattern, letter).0;
        let is_one_run = mask & mask.wrapping_add(mask & mask.wrapping_neg()) == 0;
        let shift = if is_one_run { mask.trailing_zeros() as u8 % 32 } else { SCATTERED };
        Field { letter, role, codec, mask, width: mask.count_ones() as u8, shift }
    }

    /// The number of bits.
    pub const fn width(&self) -> u32 {
        self.width as u32
    }

    /// Whether `value` has an encoding.
    #[inline]
    pub fn fits(&self, value: i32) -> bool {
        (self.codec.encode)(value, self.width()).is_some()
    }

    /// The bits that `value` adds to the instruction, if it fits.
    #[inline]
    pub fn encode(&self, value: i32) -> Option<u32> {
        (self.codec.encode)(value, self.width()).map(|bits| self.deposit(bits))
    }

    /// Spreads the low bits of `bits` over the field's places.
    #[inline]
    pub fn deposit(&self, mut bits: u32) -> u32 {
        if self.shift != SCATTERED {
            return bits << self.shift & self.mask;
        }
        let (mut rest, mut word) = (self.mask, 0);
        while rest != 0 {
            let start = rest.trailing_zeros();
            let length = (rest >> start).trailing_ones();
            let run = u32::MAX >> (32 - length) << start;
            word |= bits << start & run;
            bits = bits.unbounded_shr(length);
            rest &= !run;
        }
        word
    }
}

/// The places of `letter` in a pattern, and the pattern's length in bits. Spaces do not count.
const fn places(pattern: &str, letter: u8) -> (u32, u8) {
    let (mut rest, mut mask, mut length) = (pattern.as_bytes(), 0, 0);
    while let [first, others @ ..] = rest {
        if *first != b' ' {
            mask = mask << 1 | (*first == letter) as u32;
            length += 1;
        }
        rest = others;
    }
    (mask, length)
}

bitflags::bitflags! {
    /// What shared code needs to know of a form. Bits 16 and up are the back end's own.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u32 {
        /// Reads memory.
        const LOAD = 1 << 0;
        /// Writes memory.
        const STORE = 1 << 1;
        /// Ends a block. With two edges, its `Edge(0)` operand is where it goes when taken.
        const BRANCH = 1 << 2;
        /// Clobbers the registers that are not callee-saved, and all implicit state.
        const CALL = 1 << 3;
        /// Leaves the function: a return, or a tail call. The epilogue goes before it.
        const EXIT = 1 << 4;
        /// Is never removed, and no other instruction moves across it.
        const BARRIER = 1 << 5;
        /// With `CALL`: clobbers the callee-saved registers too.
        const CLOBBERS_ALL = 1 << 6;
        /// Sets up a hardware loop.
        const LOOP_START = 1 << 7;
        /// With `BRANCH`: ends a hardware loop. It is never inverted.
        const LOOP_END = 1 << 8;
        /// Its operands are exactly a result, a register and a number, and it adds.
        const ADD_IMMEDIATE = 1 << 9;
        /// Its operands are exactly a result and a register of one class, and it copies.
        const MOVE = 1 << 10;
        /// Can fault for some operands, so it never moves to where it might not have run.
        const MAY_FAULT = 1 << 11;
        const _ = !0;
    }
}

/// How two forms are related. Numbers from 16 up are the back end's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant(pub u8);

impl Variant {
    /// The same access with its operands in the same order, but a [`Role::SteppedBase`].
    pub const POST_INCREMENT: Variant = Variant(0);
}

/// One form of an instruction. Forms are statics, and are equal only if they are the same static.
pub struct Form {
    /// What [`syntax`](Self::syntax) gives, in a build with diagnostics.
    pub text: [&'static str; DIAGNOSTICS as usize],
    /// The operands.
    pub fields: &'static [Field],
    /// The bits that no operand fills.
    pub bits: u32,
    /// The size in bytes; 0 for a form that the back end expands itself.
    pub size: u8,
    /// Its latency, and the units that it occupies.
    pub timing: &'static Timing,
    /// What it does besides writing its results.
    pub traits: Traits,
    /// The implicit state that it reads, such as flags: a bit for each, chosen by the back end.
    /// Such state is never allocated, and never lives from one block to another before allocation.
    pub reads: u8,
    /// The implicit state that it writes.
    pub writes: u8,
    /// Related forms.
    pub variants: &'static [(Variant, &'static Form)],
    /// The bit of each operand's letter, modulo 32. It answers most searches for a letter at once.
    pub letters: u32,
}

impl PartialEq for Form {
    #[inline]
    fn eq(&self, other: &Form) -> bool {
        core::ptr::eq(self, other)
    }
}

impl fmt::Debug for Form {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.syntax())
    }
}

impl Form {
    /// A form whose `pattern` gives its bits from the top: `1`, a letter of an operand, or else zero.
    pub const fn new(syntax: &'static str, pattern: &str, fields: &'static [Field], timing: &'static Timing) -> Form {
        let (bits, length) = places(pattern, b'1');
        assert!(length % 16 == 0 && length <= 32, "a pattern has 0, 16 or 32 bits");
        let (mut rest, mut letters) = (fields, 0);
        while let [field, others @ ..] = rest {
            (rest, letters) = (others, letters | 1 << (field.letter % 32));
        }
        Form {
            letters,
            text: [syntax; _],
            fields,
            bits,
            size: length / 8,
            timing,
            traits: Traits::empty(),
            reads: 0,
            writes: 0,
            variants: &[],
        }
    }

    /// The assembly text, with `$x` for the operand whose letter is `x`.
    pub fn syntax(&self) -> &'static str {
        self.text.first().copied().unwrap_or("an instruction")
    }

    /// Adds traits.
    pub const fn is(self, traits: Traits) -> Form {
        Form { traits: self.traits.union(traits), ..self }
    }

    /// Adds implicit state that it reads.
    pub const fn reading(self, state: u8) -> Form {
        Form { reads: self.reads | state, ..self }
    }

    /// Adds implicit state that it writes.
    pub const fn writing(self, state: u8) -> Form {
        Form { writes: self.writes | state, ..self }
    }

    /// The form that has this relation to this one.
    #[inline]
    pub fn variant(&self, relation: Variant) -> Option<&'static Form> {
        self.variants.iter().find(|(candidate, _)| *candidate == relation).map(|&(_, form)| form)
    }

    /// The first operand with a role.
    #[inline]
    pub fn field(&self, role: Role) -> Option<usize> {
        self.fields.iter().position(|field| field.role == role)
    }

    /// The operand with a letter.
    #[inline]
    pub fn field_named(&self, letter: u8) -> Option<usize> {
        if self.letters >> (letter % 32) & 1 == 0 {
            return None;
        }
        self.fields.iter().position(|field| field.letter == letter)
    }

    /// Whether it is an access whose [`Role::Offset`] can be `offset`.
    pub fn takes_offset(&self, offset: i32) -> bool {
        self.field(Role::Offset).is_some_and(|index| self.fields[index].fits(offset))
    }

    /// The instruction with these operand values, if they all fit.
    pub fn encode(&self, values: impl IntoIterator<Item = i32>) -> Option<u32> {
        self.fields.iter().zip(values).try_fold(self.bits, |word, (field, value)| Some(word | field.encode(value)?))
    }

    /// Prints the syntax, calling `operand` with the number of each operand in it.
    pub fn print(
        &self,
        out: &mut dyn fmt::Write,
        mut operand: impl FnMut(usize, &mut dyn fmt::Write) -> fmt::Result,
    ) -> fmt::Result {
        let mut pieces = self.syntax().split('$');
        out.write_str(pieces.next().unwrap_or_default())?;
        for piece in pieces {
            let (letter, rest) = piece.split_at(1);
            operand(self.fields.iter().position(|field| [field.letter] == letter.as_bytes()).ok_or(fmt::Error)?, out)?;
            out.write_str(rest)?;
        }
        Ok(())
    }
}

/// Defines a static for each row of an instruction table, and a static that lists them all.
///
/// A row has a name, the syntax, the pattern, the operands, the timing, any calls of [`Form`]'s
/// builder methods, and any variants:
///
/// ```text
/// forms! { MEMORY:
///     LDR = "ldr.w $t, [$n, #$i]", "111110001101nnnn ttttiiiiiiiiiiii",
///         [t: Out R, n: Base R, i: Offset U], LOAD_TIMING.is(Traits::LOAD), POST_INCREMENT => LDR_POST;
/// }
/// ```
#[macro_export]
macro_rules! forms {
    ($all:ident: $(
        $name:ident = $syntax:expr, $pattern:expr, [$($letter:ident: $role:ident $codec:ident),*],
        $timing:ident $(.$method:ident($argument:expr))* $(, $relation:ident => $variant:ident)*;
    )*) => {
        $(pub(crate) static $name: $crate::Form = $crate::Form {
            variants: &[$(($relation, &$variant)),*],
            ..$crate::Form::new(
                $syntax,
                $pattern,
                &const { [$($crate::Field::new($pattern, stringify!($letter), $crate::Role::$role, &$codec)),*] },
                &$timing,
            )$(.$method($argument))*
        };)*
        pub(crate) static $all: &[&$crate::Form] = &[$(&$name),*];
    };
}
