//! Duplexes: two short sub-instructions in the last word of a packet, which run in slots 1 and 0.

use looplift_mach::{Class, Form, MInst, Operand, Reg, Traits};

use super::EXTENDED_BITS;
use crate::forms::*;

/// The groups of sub-instructions. That of slot 0 is never before that of slot 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Alu,
    Load1,
    Load2,
    Store1,
    Store2,
}

/// What a sub-instruction demands of an operand, and where in its 13 bits it puts it.
#[derive(Clone, Copy)]
enum Fit {
    /// One of r0 to r7 and r16 to r23.
    Short(u8),
    /// A pair of those.
    Pair(u8),
    /// The same register as the first operand.
    Same,
    /// This register or number, which takes no bits.
    Is(i32),
    /// A number: its place, its width and its scale.
    Unsigned(u8, u8, u8),
    Signed(u8, u8, u8),
}

use Fit::*;
use Group::*;

const SP: Fit = Is(29);

/// Where two rows match, the first is used.
#[rustfmt::skip]
static SUB_INSTRUCTIONS: &[(&Form, Group, u16, &[Fit])] = &[
    (&ADD_I,          Alu,    0x1100, &[Short(0), Short(4), Is(1)]),
    (&ADD_I,          Alu,    0x1300, &[Short(0), Short(4), Is(-1)]),
    (&ADD_I,          Alu,    0x0c00, &[Short(0), SP, Unsigned(4, 6, 2)]),
    (&ADD_I,          Alu,    0x0000, &[Short(0), Same, Signed(4, 7, 0)]),
    (&SET,            Alu,    0x1a00, &[Short(0), Is(-1)]),
    (&SET,            Alu,    0x0800, &[Short(0), Unsigned(4, 6, 0)]),
    (&MOVE,           Alu,    0x1000, &[Short(0), Short(4)]),
    (&ADD,            Alu,    0x1800, &[Short(0), Same, Short(4)]),
    (&AND_I,          Alu,    0x1200, &[Short(0), Short(4), Is(1)]),
    (&AND_I,          Alu,    0x1700, &[Short(0), Short(4), Is(255)]),
    (&SXTH,           Alu,    0x1400, &[Short(0), Short(4)]),
    (&SXTB,           Alu,    0x1500, &[Short(0), Short(4)]),
    (&ZXTH,           Alu,    0x1600, &[Short(0), Short(4)]),
    (&CMP_EQ_I,       Alu,    0x1900, &[Is(0), Is(0), Short(4), Unsigned(0, 2, 0)]),
    (&SET_IF,         Alu,    0x1a40, &[Short(0), Is(0), Is(0), Is(0), Is(1)]),
    (&SET_IF,         Alu,    0x1a50, &[Short(0), Is(0), Is(0), Is(1), Is(1)]),
    (&SET_IF,         Alu,    0x1a60, &[Short(0), Is(0), Is(0), Is(0), Is(0)]),
    (&SET_IF,         Alu,    0x1a70, &[Short(0), Is(0), Is(0), Is(1), Is(0)]),
    (&COMBINE_II,     Alu,    0x1c00, &[Pair(0), Is(0), Unsigned(5, 2, 0)]),
    (&COMBINE_II,     Alu,    0x1c08, &[Pair(0), Is(1), Unsigned(5, 2, 0)]),
    (&COMBINE_II,     Alu,    0x1c10, &[Pair(0), Is(2), Unsigned(5, 2, 0)]),
    (&COMBINE_II,     Alu,    0x1c18, &[Pair(0), Is(3), Unsigned(5, 2, 0)]),
    (&COMBINE_IR,     Alu,    0x1d00, &[Pair(0), Is(0), Short(4)]),
    (&COMBINE_RI,     Alu,    0x1d08, &[Pair(0), Short(4), Is(0)]),
    (&LOAD_W,         Load1,  0x0000, &[Short(0), Short(4), Unsigned(8, 4, 2)]),
    (&LOAD_UB,        Load1,  0x1000, &[Short(0), Short(4), Unsigned(8, 4, 0)]),
    (&LOAD_H,         Load2,  0x0000, &[Short(0), Short(4), Unsigned(8, 3, 1)]),
    (&LOAD_UH,        Load2,  0x0800, &[Short(0), Short(4), Unsigned(8, 3, 1)]),
    (&LOAD_B,         Load2,  0x1000, &[Short(0), Short(4), Unsigned(8, 3, 0)]),
    (&LOAD_W,         Load2,  0x1c00, &[Short(0), SP, Unsigned(4, 5, 2)]),
    (&LOAD_D,         Load2,  0x1e00, &[Pair(0), SP, Unsigned(3, 5, 3)]),
    (&DEALLOCFRAME,   Load2,  0x1f00, &[]),
    (&DEALLOC_RETURN, Load2,  0x1f40, &[]),
    (&TAIL_CALL_R,    Load2,  0x1fc0, &[Is(31)]),
    (&STORE_W,        Store1, 0x0000, &[Short(4), Unsigned(8, 4, 2), Short(0)]),
    (&STORE_B,        Store1, 0x1000, &[Short(4), Unsigned(8, 4, 0), Short(0)]),
    (&STORE_H,        Store2, 0x0000, &[Short(4), Unsigned(8, 3, 1), Short(0)]),
    (&STORE_W,        Store2, 0x0800, &[SP, Unsigned(4, 5, 2), Short(0)]),
    (&STORE_D,        Store2, 0x0a00, &[SP, Signed(3, 6, 3), Pair(0)]),
    (&STORE_W_I,      Store2, 0x1000, &[Short(4), Unsigned(0, 4, 2), Is(0)]),
    (&STORE_W_I,      Store2, 0x1100, &[Short(4), Unsigned(0, 4, 2), Is(1)]),
    (&STORE_B_I,      Store2, 0x1200, &[Short(4), Unsigned(0, 4, 0), Is(0)]),
    (&STORE_B_I,      Store2, 0x1300, &[Short(4), Unsigned(0, 4, 0), Is(1)]),
    (&ALLOCFRAME,     Store2, 0x1c00, &[Unsigned(4, 5, 3)]),
];

/// An instruction as half of a duplex.
#[derive(Clone, Copy)]
pub(super) struct Half<'a> {
    pub inst: &'a MInst,
    group: Group,
    opcode: u16,
    bits: u32,
}

impl Fit {
    fn bits(self, value: i32, first: Option<i32>) -> Option<u32> {
        let number = |place: u8, width: u8, scale: u8, lowest: i32| {
            let scaled = value >> scale;
            let fits = scaled << scale == value && (lowest..lowest + (1 << width)).contains(&scaled);
            fits.then_some((scaled as u32 & !(u32::MAX << width)) << place)
        };
        match self {
            Short(place) => Some(short_register(value)? << place),
            Pair(place) => Some(short_register(value)? >> 1 << place),
            Same => (first == Some(value)).then_some(0),
            Is(expected) => (value == expected).then_some(0),
            Unsigned(place, width, scale) => number(place, width, scale, 0),
            Signed(place, width, scale) => number(place, width, scale, -1 << (width - 1)),
        }
    }
}

impl<'a> Half<'a> {
    /// A quick test that most other instructions fail.
    pub fn is_possible(inst: &MInst) -> bool {
        let is_short = |reg: Reg| reg.class().single() != Class::Vec && (reg.number & 8 == 0 || reg.number >= 29);
        inst.operands.iter().take(inst.form.fields.len()).filter_map(Operand::reg).all(is_short)
    }

    pub fn of(inst: &'a MInst) -> Option<Half<'a>> {
        let first = inst.operands.first().and_then(Operand::value);
        let mut rows = SUB_INSTRUCTIONS.iter().filter(|row| row.0 == inst.form);
        rows.find_map(|&(_, group, opcode, fits)| {
            let bits = fits.iter().zip(&inst.operands).try_fold(u32::from(opcode), |bits, (&fit, operand)| {
                // Only these two sub-instructions take an extender.
                let is_extendable = matches!((group, opcode, fit), (Alu, 0, Signed(..)) | (Alu, 0x800, Unsigned(..)));
                let value = match operand.value() {
                    number if is_extendable && is_extended(inst) => number.unwrap_or(0) & EXTENDED_BITS as i32,
                    number => number?,
                };
                Some(bits | fit.bits(value, first)?)
            })?;
            Some(Half { inst, group, opcode, bits })
        })
    }
}

/// Two instructions in one word.
#[derive(Clone, Copy)]
pub(super) struct Duplex<'a> {
    /// The instruction of slot 1, which an extender before the word belongs to.
    pub high: Half<'a>,
    pub low: Half<'a>,
}

impl<'a> Duplex<'a> {
    /// The duplex of two instructions of a packet. Two stores keep their order.
    pub fn of(first: Half<'a>, second: Half<'a>) -> Option<Duplex<'a>> {
        let can_swap = !(first.inst.is(Traits::STORE) && second.inst.is(Traits::STORE));
        let ordered = |high: Half<'a>, low: Half<'a>| {
            let in_order =
                high.group < low.group || high.group == low.group && (high.opcode <= low.opcode || !can_swap);
            let needs_slot_0 = [&ALLOCFRAME, &TAIL_CALL_R].contains(&high.inst.form);
            (in_order && !needs_slot_0 && !is_extended(low.inst)).then_some(Duplex { high, low })
        };
        ordered(first, second).or_else(|| ordered(second, first).filter(|_| can_swap))
    }

    pub fn word(self) -> u32 {
        /// The duplex's class, by the group of slot 0 and then that of slot 1.
        const CLASSES: [&[u32]; 5] = [&[3], &[4, 0], &[5, 1, 2], &[6, 8, 9, 10], &[7, 12, 13, 11, 14]];
        let class = CLASSES[self.low.group as usize][self.high.group as usize];
        class >> 1 << 29 | (class & 1) << 13 | self.high.bits << 16 | self.low.bits
    }
}
