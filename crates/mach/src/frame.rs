//! Where arguments and locals live.

use alloc::vec::Vec;

use smallvec::SmallVec;

use crate::{Class, Error, Reg, RegSet, RegisterFile};

/// Where a value, or a piece of one, is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In this physical register.
    Reg(Reg),
    /// This far into the stack arguments, stored from a register of this class.
    Stack(Class, u32),
}

/// Where a signature's values go.
///
/// A value has a place for each of its registers, or else one for each of its 32-bit words, lowest
/// first. Words are copied between register files where the classes differ.
#[derive(Clone, Debug, Default)]
pub struct CallLayout {
    /// The places of each parameter.
    pub params: Vec<SmallVec<[Place; 2]>>,
    /// The places of each returned value, all registers.
    pub returns: Vec<SmallVec<[Place; 2]>>,
    /// The size of the stack arguments.
    pub stack_bytes: u32,
}

/// A part of the stack, in order of rising address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Area {
    /// The stack arguments of calls, at the stack pointer.
    Outgoing,
    /// The allocator's spill slots.
    Spills,
    /// The IR's stack slots.
    Slots,
    /// The function's own stack arguments, above whatever its prologue saves.
    Incoming,
}

/// What a function needs on the stack.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// The size of [`Area::Outgoing`].
    pub outgoing_bytes: u32,
    /// The size of [`Area::Spills`].
    pub spill_bytes: u32,
    /// The size of [`Area::Slots`].
    pub slot_bytes: u32,
    /// The alignment that spills and slots need. Above 8, the prologue must align the stack pointer.
    pub align: u32,
    /// The callee-saved units that the function writes.
    pub saved: RegSet,
    /// Every unit that the function writes.
    pub written: RegSet,
    /// Whether it makes calls other than tail calls.
    pub has_calls: bool,
    /// The bytes of stack that it uses in all; set by [`Isa::build_frame`](crate::Isa::build_frame).
    pub total_bytes: u32,
}

impl Frame {
    /// Makes room in the spill area for a register, and gives its offset.
    pub(crate) fn new_spill_slot(&mut self, class: Class, file: &RegisterFile) -> i32 {
        let bytes = file.spill_bytes(class);
        let align = if file.spill_bytes(class.single()) > 8 { bytes } else { bytes.min(8) };
        self.align = self.align.max(align);
        self.spill_bytes = self.spill_bytes.next_multiple_of(align) + bytes;
        (self.spill_bytes - bytes) as i32
    }

    /// The most that its areas may take together, which keeps every offset well within an `i32`.
    const MAX_BYTES: u32 = 1 << 30;

    pub(crate) fn check_size(&self) -> Result<(), Error> {
        let sizes = [self.outgoing_bytes, self.spill_bytes, self.slot_bytes, self.align];
        match sizes.into_iter().fold(0, u32::saturating_add) {
            ..=Frame::MAX_BYTES => Ok(()),
            _ => Err(Error::Unsupported("the stack frame is larger than 1 GiB".into())),
        }
    }

    /// How far above the stack pointer each [`Area`] starts. For `Incoming`, add what the prologue saves.
    pub fn starts(&self) -> [u32; 4] {
        let padded = |size: u32| size.next_multiple_of(self.align.max(8));
        let (outgoing, spills) = (padded(self.outgoing_bytes), padded(self.spill_bytes));
        [0, outgoing, outgoing + spills, outgoing + spills + padded(self.slot_bytes)]
    }

    /// The size of everything below the saved registers: a multiple of 8, and of `align`.
    pub fn local_bytes(&self) -> u32 {
        self.starts()[Area::Incoming as usize]
    }
}
