//! Stack frames, spills and copies.
//!
//! From high addresses to low, a frame holds the caller's frame pointer and the return address (if
//! `allocframe` made it), the saved register pairs, any padding for alignment, and the locals. A
//! function that calls nothing and needs no alignment just moves the stack pointer.

use alloc::vec::Vec;

use looplift_mach::{Area, Class, Form, Frame, MFunction, MInst, Operand, Reg, Traits};
use smallvec::SmallVec;

use crate::HVX_BYTES;
use crate::abi::{FRAME, LINK, SCRATCH, STACK, VECTOR_SCRATCH};
use crate::forms::*;

pub(crate) fn copy(to: Reg, from: Reg) -> MInst {
    match (to.class(), from.class()) {
        (Class::Pred, Class::Pred) => MInst::new(&P_OR, (to, from, from)),
        (Class::Pred, _) => MInst::new(&P_FROM_R, (to, from)),
        (_, Class::Pred) => MInst::new(&R_FROM_P, (to, from)),
        (Class::Int, _) => MInst::new(&MOVE, (to, from)),
        (Class::IntPair, _) => MInst::new(&MOVE_D, (to, from)),
        (Class::Vec, _) => MInst::new(&VMOVE, (to, from)),
        (Class::VecWide, _) => MInst::new(&VMOVE_D, (to, from)),
        (Class::VecPred, _) => MInst::new(&Q_OR, (to, from, from)),
    }
}

/// Whether vectors in an area are aligned. Stack arguments need not be.
fn is_aligned(area: Area) -> bool {
    matches!(area, Area::Spills | Area::Slots)
}

pub(crate) fn store(from: Reg, area: Area, offset: i32, out: &mut Vec<MInst>) {
    let form = match from.operand_class() {
        Class::Int => &STORE_W,
        Class::IntPair => &STORE_D,
        Class::Vec if is_aligned(area) => &VSTORE,
        Class::Vec => &VSTOREU,
        Class::Pred => {
            out.push(copy(SCRATCH, from));
            return store(SCRATCH, area, offset, out);
        }
        Class::VecWide => {
            store(from.low(), area, offset, out);
            return store(from.high(), area, offset + HVX_BYTES as i32, out);
        }
        Class::VecPred => {
            out.extend([MInst::new(&SET, (SCRATCH, -1)), MInst::new(&V_FROM_Q, (VECTOR_SCRATCH, 0, from, SCRATCH))]);
            return store(VECTOR_SCRATCH, area, offset, out);
        }
    };
    out.push(MInst::new(form, (STACK, Operand::Frame(area, offset), from)));
}

pub(crate) fn load(to: Reg, area: Area, offset: i32, out: &mut Vec<MInst>) {
    let form = match to.operand_class() {
        Class::Int => &LOAD_W,
        Class::IntPair => &LOAD_D,
        Class::Vec if is_aligned(area) => &VLOAD,
        Class::Vec => &VLOADU,
        Class::Pred => {
            load(SCRATCH, area, offset, out);
            return out.push(copy(to, SCRATCH));
        }
        Class::VecWide => {
            load(to.low(), area, offset, out);
            return load(to.high(), area, offset + HVX_BYTES as i32, out);
        }
        Class::VecPred => {
            load(VECTOR_SCRATCH, area, offset, out);
            return out.extend([MInst::new(&SET, (SCRATCH, -1)), MInst::new(&Q_FROM_V, (to, VECTOR_SCRATCH, SCRATCH))]);
        }
    };
    out.push(MInst::new(form, (to, STACK, Operand::Frame(area, offset))));
}

/// The bytes that `allocframe` pushes.
pub(crate) const LINKAGE_BYTES: i32 = 8;

struct Shape {
    align: u32,
    /// Where each area starts.
    starts: [u32; 4],
    saved: SmallVec<[Reg; 6]>,
    /// The bytes of saved registers and locals.
    size: i32,
    /// Whether `allocframe` makes the frame.
    is_linked: bool,
}

impl Shape {
    fn of(frame: &Frame) -> Shape {
        let units = frame.saved.units(Class::Int);
        let mut saved = SmallVec::new();
        for first in (0..32).step_by(2) {
            // A lone register is saved alone: its neighbour may be the context register.
            match units >> first & 3 {
                0 => {}
                3 => saved.push(Reg::physical(Class::IntPair, first)),
                one => saved.push(Reg::physical(Class::Int, first + one - 1)),
            }
        }
        let size = frame.local_bytes() as i32 + 8 * saved.len() as i32;
        Shape { align: frame.align, starts: frame.starts(), saved, size, is_linked: frame.has_calls || frame.align > 8 }
    }

    fn is_realigned(&self) -> bool {
        self.align > 8
    }

    /// The base and the offset of an address above the locals, given from the top of the saved registers.
    fn above_locals(&self, offset: i32) -> (Reg, i32) {
        if self.is_realigned() { (FRAME, offset) } else { (STACK, self.size + offset) }
    }

    fn saves(&self) -> impl Iterator<Item = (Reg, Reg, i32)> {
        self.saved.iter().zip(1..).map(|(&reg, number)| {
            let (base, offset) = self.above_locals(-8 * number);
            (reg, base, offset)
        })
    }

    fn prologue(&self, out: &mut Vec<MInst>) {
        let mut rest = self.size;
        if self.is_linked {
            let first = if ALLOCFRAME.fields[0].fits(rest) { rest } else { 0 };
            out.push(MInst::new(&ALLOCFRAME, (first, modified(STACK), modified(FRAME), LINK)));
            rest -= first;
        }
        if rest != 0 {
            out.push(MInst::new(&ADD_I, (STACK, STACK, -rest)));
        }
        if self.is_realigned() {
            out.push(MInst::new(&AND_I, (STACK, STACK, -(self.align as i32))));
        }
        for (reg, base, offset) in self.saves() {
            let mut save = MInst::new(if reg.class().is_wide() { &STORE_D } else { &STORE_W }, (base, offset, reg));
            // The stack pointer must cover the place first, whatever the base is.
            save.operands.extend((base != STACK).then_some(STACK.into()));
            out.push(save);
        }
    }

    fn epilogue(&self, mut exit: MInst, out: &mut Vec<MInst>) {
        for (reg, base, offset) in self.saves() {
            out.push(MInst::new(if reg.class().is_wide() { &LOAD_D } else { &LOAD_W }, (reg, base, offset, STACK)));
        }
        if self.is_linked && exit.operands[0] == LINK.into() {
            (exit.form, exit.operands[0]) = (&DEALLOC_RETURN, FRAME.into());
            exit.operands.push(Operand::Def(STACK));
        } else if self.is_linked {
            out.push(MInst::new(&DEALLOCFRAME, (Operand::Def(STACK), modified(FRAME), Operand::Def(LINK))));
        } else if self.size != 0 {
            // No access may follow the release of the frame, so it is part of the exit until `finish`.
            exit.operands.push(Operand::Frame(Area::Outgoing, self.size));
        }
        out.push(exit);
    }

    /// The number of the operand that is a place in the frame, with that place's base and offset.
    #[inline]
    fn locate(&self, inst: &MInst) -> Option<(usize, Reg, i32)> {
        let (index, area, offset) = inst.frame_operand()?;
        let (base, offset) = match area {
            Area::Incoming => self.above_locals(offset + if self.is_linked { LINKAGE_BYTES } else { 0 }),
            _ => (STACK, offset.wrapping_add_unsigned(self.starts[area as usize])),
        };
        Some((index, base, offset))
    }

    /// Gives an instruction its offset into the frame, which follows its base among the operands, if it reaches.
    fn settle(&self, inst: &mut MInst) -> bool {
        let Some((index, base, offset)) = self.locate(inst) else { return !inst.is(Traits::EXIT) };
        let is_near = reaches(inst.form, index, offset);
        if is_near {
            (inst.operands[index - 1], inst.operands[index]) = (base.into(), offset.into());
        }
        is_near
    }

    /// Appends an exit, or an instruction whose place is out of its reach.
    fn expand(&self, mut inst: MInst, out: &mut Vec<MInst>) {
        let Some((index, base, offset)) = self.locate(&inst) else { return self.epilogue(inst, out) };
        (inst.operands[index - 1], inst.operands[index], inst.joins_packet) = (SCRATCH.into(), 0.into(), false);
        out.extend([MInst::new(&ADD_I, (SCRATCH, base, offset)), inst]);
    }
}

fn modified(reg: Reg) -> Operand {
    Operand::Modify { from: reg, to: reg }
}

fn reaches(form: &Form, index: usize, offset: i32) -> bool {
    form.fields[index].letter == EXTENDABLE_FIELD || form.fields[index].fits(offset)
}

pub(crate) fn build(func: &mut MFunction) {
    let shape = Shape::of(&func.frame);
    let padding = func.frame.align.saturating_sub(8);
    func.frame.total_bytes = shape.size as u32 + padding + if shape.is_linked { LINKAGE_BYTES as u32 } else { 0 };
    for position in 0..func.layout.len() {
        func.expand(func.layout[position], |inst| shape.settle(inst), |inst, out| shape.expand(inst, out));
    }
    let mut prologue = Vec::new();
    shape.prologue(&mut prologue);
    func.blocks[func.layout[0]].insts.splice(0..0, prologue);
}
