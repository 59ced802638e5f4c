//! What one backward walk can tell of each value before any has a register.

use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

use looplift_ir::{Block, Collect};
use smallvec::SmallVec;

use super::units::{LOW_REGISTERS, Units, takes_low_register};
use crate::{Class, Field, Liveness, MBlock, MFunction, MInst, Operand, Reg, RegisterFile, Role, Traits, pseudo};

/// A register that would save a move, and how often that move would run. No wish has strength 0.
#[derive(Clone, Copy, Default)]
pub(super) struct Wish {
    pub unit: u8,
    pub strength: u32,
}

/// The life of a value. Places rise in the order of the layout.
#[derive(Clone, Copy, Default)]
pub(super) struct Life {
    pub start: u32,
    pub end: u32,
    /// The units that it would have to leave at some point.
    pub unsafe_units: u32,
    pub wish: Wish,
    /// Whether it, or any of its kin, needs one of the low registers.
    pub is_low: bool,
    /// The depths of the deepest loops that read it, and that it lives through.
    pub depth_read: u8,
    pub depth_passed: u8,
    /// One more than the number of its first link, or 0.
    first_link: u32,
    /// Where it dies in the block being walked, if that is not after the block's end.
    dies_at: u32,
}

impl Life {
    /// Notes the units that others take between where the walk stands and where the value dies.
    #[inline]
    fn heed(&mut self, claims: &[(u32, Units)], class: Class) {
        for (_, units) in claims.iter().rev().take_while(|claim| claim.0 < self.dies_at) {
            self.unsafe_units |= units[class];
        }
    }
}

/// A move that is saved if two values share a register.
#[derive(Clone, Copy)]
struct Link {
    other: Reg,
    weight: u32,
    next: u32,
}

bitflags::bitflags! {
    /// What is known of an operand.
    #[derive(Clone, Copy, Default)]
    pub(super) struct Note: u8 {
        /// What it reads is dead after the instruction.
        const LAST_READ = 1;
        /// Nothing reads what it writes.
        const UNREAD = 2;
        /// Its field takes only the first few registers.
        const LOW = 4;
        /// It needs more than some whole register: it is fixed, low, early or a part, or overwrites what is still live.
        const DEMANDING = 8;
    }
}

/// The lists are stacks, which a walk in the order of the layout empties.
#[derive(Default)]
pub(super) struct Lives {
    values: Vec<Life>,
    links: Vec<Link>,
    /// For each operand of each instruction.
    pub notes: Vec<Note>,
    /// For each block, the parameters and the values from other blocks that die in it.
    pub dying: Vec<Reg>,
    /// Where each block's part of `dying` starts.
    pub dying_starts: Vec<u32>,
    /// The places further on in the block where units are first taken, nearest last.
    claims: Vec<(u32, Units)>,
    place: u32,
    block_end: u32,
    /// The place after the packet that the walk is in.
    packet_end: u32,
    depth: u8,
    low_values: Vec<Reg>,
}

impl Index<Reg> for Lives {
    type Output = Life;

    fn index(&self, value: Reg) -> &Life {
        &self.values[value.index()]
    }
}

impl IndexMut<Reg> for Lives {
    fn index_mut(&mut self, value: Reg) -> &mut Life {
        &mut self.values[value.index()]
    }
}

impl Lives {
    pub(super) fn find(&mut self, func: &MFunction, liveness: &Liveness, file: &RegisterFile) {
        self.values.clear();
        self.values.resize(func.register_count(), Life { dies_at: u32::MAX, ..Life::default() });
        self.links.clear();
        self.notes.clear();
        self.dying.clear();
        self.dying_starts.clear();
        self.low_values.clear();
        self.place = u32::MAX;
        for &block in func.layout.iter().rev() {
            self.walk(func, block, liveness.live_out(block), file);
        }
    }

    fn keep_low(&mut self, value: Reg) {
        if !core::mem::replace(&mut self[value].is_low, true) {
            self[value].unsafe_units |= !LOW_REGISTERS;
            self.low_values.push(value);
        }
    }

    /// Passes the need for a low register on to kin, and gives as many of those registers as are needed at once.
    pub(super) fn reserve_low_registers(&mut self) -> u32 {
        let mut next = 0;
        while let Some(&value) = self.low_values.get(next) {
            let kin: SmallVec<[Reg; 4]> = self.links(value).map(|(other, _)| other).collected();
            kin.into_iter().for_each(|other| self.keep_low(other));
            next += 1;
        }
        let lives = self.low_values.iter().map(|&value| &self[value]);
        let mut changes: Vec<(u32, i32)> = lives.flat_map(|life| [(life.start, 1), (life.end, -1)]).collected();
        changes.sort_unstable();
        let peak = changes.iter().fold((0, 0), |(live, peak), &(_, change)| (live + change, peak.max(live + change))).1;
        LOW_REGISTERS & !LOW_REGISTERS.unbounded_shr(peak as u32)
    }

    /// Makes room for a value that lives only within one step.
    pub(super) fn add_temporary(&mut self) {
        self.values.push(Life::default());
    }

    /// The values that `value` is moved to or from, each with how often.
    pub(super) fn links(&self, value: Reg) -> impl Iterator<Item = (Reg, u32)> {
        let numbered = |number: u32| self.links.get((number as usize).wrapping_sub(1));
        let links = core::iter::successors(numbered(self[value].first_link), move |link| numbered(link.next));
        links.map(|link| (link.other, link.weight))
    }

    #[inline]
    pub(super) fn has_links(&self, value: Reg) -> bool {
        self[value].first_link != 0
    }

    fn link(&mut self, a: Reg, b: Reg, weight: u32) {
        for (own, other) in [(a, b), (b, a)] {
            self.links.push(Link { other, weight, next: self[own].first_link });
            self[own].first_link = self.links.len() as u32;
        }
    }

    fn is_live(&self, value: Reg) -> bool {
        self[value].dies_at <= self.block_end
    }

    /// Makes a value live, and tells whether it dies here.
    #[inline]
    fn read(&mut self, value: Reg) -> bool {
        let life = &mut self.values[value.index()];
        life.depth_read = life.depth_read.max(self.depth);
        if life.dies_at > self.block_end {
            (life.dies_at, life.end) = (self.place, life.end.max(self.place));
            self.dying.push(value);
        }
        life.dies_at == self.place
    }

    /// Ends a value's life, going backwards, and tells whether anything reads it.
    #[inline]
    fn define(&mut self, value: Reg) -> bool {
        let (is_read, place) = (self.is_live(value), self.place);
        let life = &mut self.values[value.index()];
        if is_read {
            life.heed(&self.claims, value.class());
        }
        // A packet may not write a register twice.
        (life.start, life.end, life.dies_at) = (place, life.end.max(self.packet_end), u32::MAX);
        is_read
    }

    /// The units that a fixed operand wants a value in, if it can stay there. No other wishes have been made yet.
    #[inline]
    fn wished_units(&self, value: Reg, file: &RegisterFile) -> u32 {
        let Life { wish, unsafe_units, .. } = self[value];
        if wish.strength > 0 && unsafe_units >> wish.unit & 1 == 0 { file.run(value.class(), wish.unit) } else { 0 }
    }

    fn walk(&mut self, func: &MFunction, block: Block, live_out: &[Reg], file: &RegisterFile) {
        let (data, first) = (&func.blocks[block], self.dying.len());
        self.claims.clear();
        self.place -= 1;
        (self.block_end, self.packet_end) = (self.place, self.place);
        self.depth = data.depth.min(u8::MAX.into()) as u8;
        for &value in live_out {
            let life = &mut self.values[value.index()];
            (life.dies_at, life.end) = (self.place, life.end.max(self.place));
            life.depth_passed = life.depth_passed.max(self.depth);
        }
        for edge in &data.edges {
            for (&arg, &param) in edge.args.iter().zip(&func.blocks[edge.block].params) {
                if !self.is_live(arg) {
                    self.read(arg);
                    self.link(arg, param, data.weight());
                }
            }
        }
        for inst in data.insts.iter().rev() {
            self.step_back(inst, data, file);
            if !inst.joins_packet {
                self.packet_end = self.place;
            }
        }
        self.place -= 1;
        let mut kept = first;
        for index in first..self.dying.len() {
            let value = self.dying[index];
            self.dying[kept] = value;
            kept += usize::from(self.is_live(value));
        }
        self.dying.truncate(kept);
        self.dying_starts.push(first as u32);
        let mut claimed = Units::default();
        for &param in &data.params {
            self.define(param);
            claimed[param.class()] |= self.wished_units(param, file);
        }
        if !claimed.is_empty() && !data.cold {
            self.claims.push((self.place, claimed));
        }
        if !self.claims.is_empty() {
            for &value in live_out.iter().chain(&self.dying[first..]) {
                let life = &mut self.values[value.index()];
                if life.dies_at <= self.block_end {
                    life.heed(&self.claims, value.class());
                }
            }
        }
    }

    fn step_back(&mut self, inst: &MInst, data: &MBlock, file: &RegisterFile) {
        self.place -= 1;
        let mut claimed = if inst.is(Traits::CALL) { inst.clobbers(file).into() } else { Units::default() };
        let is_copy = inst.is(Traits::MOVE) || *inst.form == pseudo::COPY;
        for (index, operand) in inst.operands.iter().enumerate() {
            let mut note = Note::empty();
            if let Some(reg) = operand.reg().filter(|reg| reg.is_virtual()) {
                let field = inst.form.fields.get(index);
                if reg != reg.whole() || field.is_some_and(|it| takes_low_register(it) || it.role == Role::EarlyOut) {
                    note = self.note_demands(operand, field, data.weight());
                }
                if operand.defined().is_some() {
                    note.set(Note::UNREAD, !self.define(reg));
                    claimed[reg.class()] |= self.wished_units(reg, file);
                }
                if let Some(from) = operand.used().map(Reg::whole) {
                    let is_tied = operand.defined().is_some();
                    if !self.read(from) {
                        note.set(Note::DEMANDING, is_tied || note.contains(Note::DEMANDING));
                    } else {
                        note |= Note::LAST_READ;
                        if let Some(heir) = if is_tied { Some(reg) } else { is_copy.then(|| copied_to(inst)).flatten() }
                        {
                            self.link(from, heir.whole(), data.weight());
                        }
                    }
                }
                // A value that is read again need not keep out of its own way.
                if let Some(unit) =
                    reg.fixed().filter(|_| operand.defined().is_some() || note.contains(Note::LAST_READ))
                {
                    claimed[reg.class()] |= file.run(reg.class(), unit);
                }
            }
            self.notes.push(note);
        }
        if !claimed.is_empty() && !data.cold {
            self.claims.retain_mut(|(_, later)| {
                *later = *later - claimed;
                !later.is_empty()
            });
            self.claims.push((self.place, claimed));
        }
    }

    fn note_demands(&mut self, operand: &Operand, field: Option<&Field>, weight: u32) -> Note {
        let Some(reg) = operand.reg() else { return Note::empty() };
        let is_low = match reg.fixed() {
            Some(unit) => {
                if weight >= self[reg].wish.strength {
                    self[reg].wish = Wish { unit, strength: weight };
                }
                // A sum that a loop keeps in a low register competes with the values that need any of them.
                reg.class() == Class::Int && LOW_REGISTERS >> unit & 1 != 0 && matches!(operand, Operand::Modify { .. })
            }
            None => field.is_some_and(takes_low_register),
        };
        if is_low {
            self.keep_low(reg.whole());
        }
        if is_low { Note::DEMANDING | Note::LOW } else { Note::DEMANDING }
    }
}

/// The target of a copy of one whole register to another of its class.
fn copied_to(copy: &MInst) -> Option<Reg> {
    let [Operand::Def(to), Operand::Use(from)] = copy.operands[..] else { return None };
    (to.is_virtual() && from.class() == to.class() && from.part_index().is_none()).then_some(to)
}
