//! Prologues, epilogues, and offsets into the stack.
//!
//! From the top down a frame has: the argument registers, in a variadic function; saved general
//! registers; saved `d` registers; and the locals. There is no frame pointer. A frame that is
//! aligned to more than 8 keeps the unaligned stack pointer just above its locals.
//!
//! No register is reserved for offsets that are out of an instruction's reach: one is borrowed.

mod early_exit;
mod renumber;

use alloc::vec::Vec;
use core::ops::Range;

use looplift_mach::{Area, Class, Form, MFunction, MInst, Operand, OptLevel, Reg, RegSet, Role, Traits};

use crate::Thumb2;
use crate::cpu::Features;
use crate::forms::*;

const LINK_BIT: u32 = 1 << 14;
const ARGUMENT_BITS: u32 = 0xf;
/// The registers that can be saved just to keep the stack aligned.
const PADDING_BITS: u32 = 0xff0 & !(1 << PINNED.number);
const STACK_WORD: i32 = width::WORD | width::ALIGNED;

/// The load or store of a whole register at `place`, from the forms for `r`, `s`, `d` and `q`.
pub(crate) fn access(isa: &Thumb2, [r, s, d, q]: [&'static Form; 4], reg: Reg, place: Operand) -> MInst {
    match reg.class() {
        Class::Vec => MInst::new(s, (reg, SP, place)),
        Class::VecWide => MInst::new(if isa.has(Features::MVE) { q } else { d }, (reg, SP, place)),
        _ => MInst::new(r, (reg, SP, place, STACK_WORD)),
    }
}

/// What a function's prologue does.
pub(crate) struct Shape {
    is_variadic: bool,
    /// A bit for each general register that it saves.
    general: u32,
    /// The `d` registers that it saves.
    doubles: Range<u32>,
    /// How far it then lowers the stack pointer.
    local_bytes: u32,
    /// The alignment that it then gives the stack pointer, if that is more than it has.
    realign: Option<u32>,
    /// Where each area of the locals starts. A realigned frame keeps the old stack pointer where they end.
    starts: [u32; 4],
}

impl Shape {
    pub fn of(func: &MFunction) -> Shape {
        let frame = &func.frame;
        let realign = Some(frame.align).filter(|&align| align > 8);
        let pinned = u32::from(func.options.pinned_register) << PINNED.number;
        let mut general = frame.saved.units(Class::Int) & !pinned;
        if general != 0 || frame.has_calls || realign.is_some() || frame.written.units(Class::Int) & LINK_BIT != 0 {
            general |= LINK_BIT;
        }
        let mut local_bytes = frame.local_bytes() + if realign.is_some() { 8 } else { 0 };
        if general.count_ones() % 2 == 1 && (frame.has_calls || local_bytes != 0) {
            match !general & PADDING_BITS {
                spare if spare != 0 && local_bytes == 0 => general |= 1 << spare.trailing_zeros(),
                _ => local_bytes += 4,
            }
        }
        let singles = frame.saved.units(Class::Vec);
        let doubles = singles.trailing_zeros() / 2..(32 - singles.leading_zeros()).div_ceil(2);
        Shape { is_variadic: func.varargs.is_some(), general, doubles, local_bytes, realign, starts: frame.starts() }
    }

    fn anchor(&self) -> i32 {
        self.starts[Area::Incoming as usize] as i32
    }

    fn saved_bytes(&self) -> u32 {
        16 * u32::from(self.is_variadic) + 4 * self.general.count_ones() + 8 * self.doubles.len() as u32
    }

    /// The operand for the saved `d` registers, if there are any.
    fn double_list(&self) -> Option<i32> {
        (!self.doubles.is_empty()).then(|| (self.doubles.start << 4) as i32 | self.doubles.len() as i32)
    }

    fn prologue(&self, out: &mut Vec<MInst>) {
        let pushes = [if self.is_variadic { ARGUMENT_BITS } else { 0 }, self.general];
        for set in pushes.into_iter().filter(|&set| set != 0) {
            out.push_mut(MInst::new(&PUSH, set as i32)).operands.extend(members(set).map(Operand::Use));
        }
        out.extend(self.double_list().map(|list| MInst::new(&VPUSH, list)));
        let Some(align) = self.realign else { return move_stack(-(self.local_bytes as i32), out) };
        out.push(MInst::new(&MOV, (IP, SP)));
        add_constant(LR, SP, -(self.local_bytes as i32), out);
        for kind in [shift::LSR, shift::LSL] {
            out.push(MInst::new(&SHIFT_IMM, (LR, LR, align.ilog2() as i32, kind)));
        }
        out.push(MInst::new(&SET_RESERVED, (SP, LR)));
        add_constant(LR, SP, self.anchor(), out);
        out.push(MInst::new(&STR, (IP, LR, 0, STACK_WORD)));
    }

    fn epilogue(&self, mut exit: MInst, out: &mut Vec<MInst>) {
        if self.realign.is_some() {
            self.load_anchor(LR, 0, out);
            out.push(MInst::new(&SET_RESERVED, (SP, LR)));
        } else {
            move_stack(self.local_bytes as i32, out);
        }
        if let Some(list) = self.double_list() {
            let restored = (2 * self.doubles.start..2 * self.doubles.end)
                .map(|unit| Operand::Def(Reg::physical(Class::Vec, unit)));
            out.push_mut(MInst::new(&VPOP, list)).operands.extend(restored);
        }
        if self.general != 0 && exit.form == &RETURN && !self.is_variadic {
            exit.form = &POP_AND_RETURN;
            exit.operands.insert(0, Operand::Imm((self.general + LINK_BIT) as i32));
            exit.operands.extend(members(self.general).map(Operand::Def));
        } else if self.general != 0 {
            out.push_mut(MInst::new(&POP_LINK, self.general as i32))
                .operands
                .extend(members(self.general).map(Operand::Def));
        }
        if self.is_variadic {
            move_stack(16, out);
        }
        out.push(exit);
    }

    /// Loads the stack pointer from before the locals, when the stack has grown by `borrowed` bytes.
    fn load_anchor(&self, to: Reg, borrowed: i32, out: &mut Vec<MInst>) {
        add_constant(to, SP, self.anchor() + borrowed, out);
        out.push(MInst::new(&LDR, (to, to, 0, STACK_WORD)));
    }

    /// Where a place is: whether it counts from the anchor and not the stack pointer, and how far.
    fn locate(&self, area: Area, offset: i32) -> (bool, i32) {
        let start = match area {
            Area::Incoming if self.realign.is_some() => self.saved_bytes(),
            Area::Incoming => self.local_bytes + self.saved_bytes(),
            _ => self.starts[area as usize],
        };
        (area == Area::Incoming && self.realign.is_some(), offset.wrapping_add_unsigned(start))
    }

    fn address(&self, to: Reg, (is_anchored, offset): (bool, i32), borrowed: i32, out: &mut Vec<MInst>) {
        if is_anchored {
            self.load_anchor(to, borrowed, out);
            add_constant(to, to, offset, out);
        } else {
            add_constant(to, SP, offset.wrapping_add(borrowed), out);
        }
    }

    /// Resolves the place in the frame that an access has, if that is within its reach.
    fn settle(&self, inst: &mut MInst) -> bool {
        let Some((index, area, offset)) = inst.frame_operand() else { return !inst.is(Traits::EXIT) };
        let ((is_anchored, offset), field) = (self.locate(area, offset), &inst.form.fields[index]);
        let is_near = !is_anchored && field.role == Role::Offset && field.fits(offset);
        if is_near {
            inst.operands[index] = offset.into();
        }
        is_near
    }

    /// Appends an exit, the address of a place, or an access that does not reach its place.
    fn expand(&self, mut inst: MInst, out: &mut Vec<MInst>) {
        let Some((index, area, offset)) = inst.frame_operand() else { return self.epilogue(inst, out) };
        let place = self.locate(area, offset);
        let Some(base) = inst.form.field(Role::Base) else { return self.address(inst.reg(0), place, 0, out) };
        let has_own_scratch = inst.form == &LDR && inst.guard.is_none();
        let scratch = if has_own_scratch { inst.reg(0) } else { gpr(u32::from(inst.reg(0) == gpr(0))) };
        let borrowed = if has_own_scratch { 0 } else { BORROWED_BYTES };
        // The access adds the low bits itself, which mostly leaves one addition.
        let whole = place.1.wrapping_add(if place.0 { 0 } else { borrowed });
        let low = [0xfff, 0xff].into_iter().map(|mask| whole & mask).find(|&low| inst.form.fields[index].fits(low));
        let (low, place) = low.map_or((0, place), |low| (low, (place.0, place.1.wrapping_sub(low))));
        (inst.operands[base], inst.operands[index], inst.memory) = (scratch.into(), low.into(), None);
        if has_own_scratch {
            self.address(scratch, place, 0, out);
            return out.push(inst);
        }
        borrowing(scratch, out, |out| {
            self.address(scratch, place, BORROWED_BYTES, out);
            out.push(inst);
        });
    }

    /// The opcodes of the exception-handling ABI that undo the prologue.
    pub fn unwind_opcodes(&self) -> Option<Vec<u8>> {
        let mut opcodes = Vec::new();
        match self.local_bytes / 4 {
            0 => {}
            words @ ..=0x40 => opcodes.push(words as u8 - 1),
            words @ ..=0x80 => opcodes.extend([0x3f, words as u8 - 0x41]),
            words => {
                opcodes.push(0xb2);
                let mut rest = words - 0x81;
                while rest >= 0x80 {
                    opcodes.push(rest as u8 | 0x80);
                    rest >>= 7;
                }
                opcodes.push(rest as u8);
            }
        }
        if let Some(list) = self.double_list() {
            opcodes.extend([0xc9, list as u8 - 1]);
        }
        if self.general != 0 {
            opcodes.extend((0x8000 | self.general as u16 >> 4).to_be_bytes());
        }
        if self.is_variadic {
            opcodes.push(3);
        }
        self.realign.is_none().then_some(opcodes)
    }
}

fn members(set: u32) -> impl Iterator<Item = Reg> {
    RegSet::of(Class::Int, set).members().map(|number| gpr(number as u32))
}

const BORROWED_BYTES: i32 = 8;

/// Appends `body`, in which `scratch` is free and the stack pointer is `BORROWED_BYTES` lower.
pub(crate) fn borrowing(scratch: Reg, out: &mut Vec<MInst>, body: impl FnOnce(&mut Vec<MInst>)) {
    let restore = MInst::new(&LDR_POST, (scratch, SP, BORROWED_BYTES, width::WORD));
    // Accesses in a row borrow it once.
    if out.pop_if(|last| *last == restore).is_none() {
        out.push(MInst::new(&STR_PRE, (scratch, SP, -BORROWED_BYTES, width::WORD)));
    }
    body(out);
    out.push(restore);
}

/// Splits a number into some that one instruction each can add. Zero has none.
fn addends(mut rest: i32) -> impl Iterator<Item = i32> {
    core::iter::from_fn(move || {
        let magnitude = Some(rest.unsigned_abs()).filter(|&magnitude| magnitude != 0)?;
        let top_byte = magnitude & 0xff00_0000 >> magnitude.leading_zeros();
        let piece = if is_addend(rest) { rest } else { top_byte as i32 * rest.signum() };
        rest -= piece;
        Some(piece)
    })
}

fn add_constant(to: Reg, mut from: Reg, value: i32, out: &mut Vec<MInst>) {
    for piece in addends(value) {
        out.push(MInst::new(&ADD_IMM, (to, core::mem::replace(&mut from, to), piece)));
    }
    if from != to {
        out.push(MInst::new(&MOV, (to, from)));
    }
}

fn move_stack(bytes: i32, out: &mut Vec<MInst>) {
    out.extend(addends(bytes).map(|piece| MInst::new(&MOVE_SP, (SP, piece))));
}

pub(crate) fn build(isa: &Thumb2, func: &mut MFunction) {
    if func.options.level.is_thorough() {
        renumber::run(func);
    }
    let shape = Shape::of(func);
    func.frame.total_bytes = shape.saved_bytes() + shape.local_bytes + shape.realign.unwrap_or(0);
    let is_worth_skipping = func.options.level == OptLevel::O2 && func.frame.total_bytes != 0;
    // These prologues need the argument registers as they came, or use `ip`.
    let must_come_first = shape.is_variadic || shape.realign.is_some();
    let split = (is_worth_skipping && !must_come_first).then(|| early_exit::split_off(isa, func)).flatten();
    let (first, frameless) = split.map_or((func.layout[0], None), |(first, frameless)| (first, Some(frameless)));
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        if Some(block) != frameless {
            func.expand(block, |inst| shape.settle(inst), |inst, out| shape.expand(inst, out));
        }
    }
    let mut prologue = Vec::new();
    shape.prologue(&mut prologue);
    func.blocks[first].insts.splice(0..0, prologue);
}
