//! Registers for the operands of one instruction.

use smallvec::SmallVec;

use super::lives::Note;
use super::moves::Move;
use super::{LOW_REGISTERS, Units, Walk};
use crate::allocate::make_physical;
use crate::{MInst, Operand, Reg, Role, Traits};

fn is_early(inst: &MInst, index: usize) -> bool {
    inst.form.fields.get(index).is_some_and(|field| field.role == Role::EarlyOut)
}

/// The virtual register that an operand reads, and the unit where it must be.
#[inline]
fn input(operand: &Operand) -> Option<(Reg, Option<u8>)> {
    match *operand {
        Operand::Use(reg) if reg.is_virtual() => Some((reg.whole(), reg.fixed())),
        Operand::Modify { from, to } if to.is_virtual() => Some((from.whole(), to.fixed())),
        _ => None,
    }
}

fn allowed(note: Note) -> u32 {
    if note.contains(Note::LOW) { LOW_REGISTERS } else { u32::MAX }
}

impl Walk<'_> {
    /// Makes the operands physical, and emits what must come before the instruction.
    #[inline]
    pub(super) fn instruction(&mut self, inst: &mut MInst, notes: &[Note]) {
        if !inst.joins_packet {
            self.costs.in_packet = Units::default();
        }
        let is_missing = |reg: Reg| reg.is_virtual() && self.home(reg.whole()).is_none();
        if inst.is(Traits::CALL)
            || notes.iter().any(|note| note.intersects(Note::DEMANDING | Note::UNREAD))
            || self.uses_slots && inst.uses().any(is_missing)
        {
            self.demanding_instruction(inst, notes);
        } else {
            self.plain_instruction(inst, notes);
        }
        self.record(|trace| trace.instruction(inst));
    }

    /// Most instructions can read their inputs where they are, and write any free register.
    #[inline]
    fn plain_instruction(&mut self, inst: &mut MInst, notes: &[Note]) {
        let mut written = Units::default();
        for (operand, note) in inst.operands.iter_mut().zip(notes) {
            let Some((value, _)) = input(operand) else { continue };
            let (class, unit) = (value.class(), self.value(value).unit);
            let physical = Reg::physical(class, unit.into());
            if let Operand::Modify { to, .. } = *operand {
                self.define(to, unit);
                written[class] |= self.file.run(class, unit);
                *operand = Operand::Modify { from: physical, to: physical };
            } else {
                if note.contains(Note::LAST_READ) {
                    self.release(value);
                }
                *operand = Operand::Use(physical);
            }
        }
        for operand in &mut inst.operands {
            if let Operand::Def(value) = operand
                && value.is_virtual()
            {
                let (class, unit) = (value.class(), self.make_room(*value, !written[value.class()]));
                self.define(*value, unit);
                written[class] |= self.file.run(class, unit);
                *value = Reg::physical(class, unit.into());
            }
        }
        self.costs.in_packet = self.costs.in_packet | written;
    }

    fn demanding_instruction(&mut self, inst: &mut MInst, notes: &[Note]) {
        let operands = &inst.operands[..];
        let is_fixed = |operand: &Operand| operand.reg().is_some_and(|reg| reg.fixed().is_some());
        // The units that the instruction reads, and those that it writes.
        let [mut read, mut written] = match inst.is(Traits::CALL) || operands.iter().any(is_fixed) {
            true => self.meet_fixed_operands(inst, notes),
            false => Default::default(),
        };
        let mut units = SmallVec::<[u8; 16]>::from_elem(0, operands.len());
        let (units, mut is_ready) = (&mut units[..], true);
        for (index, operand) in operands.iter().enumerate() {
            let Some((value, fixed)) = input(operand) else { continue };
            let Some(unit) = fixed.or(self.home(value)) else {
                is_ready = false;
                continue;
            };
            read[value.class()] |= self.file.run(value.class(), unit);
            units[index] = unit;
            is_ready &= matches!(operand, Operand::Use(_)) && !notes[index].contains(Note::LOW);
        }
        if !is_ready {
            self.fetch_inputs(operands, notes, units, [&mut read, &mut written]);
        }
        for (operand, note) in operands.iter().zip(notes) {
            if let Some((value, _)) = input(operand).filter(|_| note.contains(Note::LAST_READ)) {
                self.release(value);
            }
        }
        for (index, operand) in operands.iter().enumerate() {
            let Some(reg) = operand.defined().filter(|reg| reg.is_virtual()) else { continue };
            let (value, class) = (reg.whole(), reg.class());
            if let Some(unit) = reg.fixed() {
                units[index] = unit;
                self.gather_kin(value);
            } else if operand.used().is_none() {
                let excluded = written[class] | if is_early(inst, index) { read[class] } else { 0 };
                units[index] = self.make_room(value, allowed(notes[index]) & !excluded);
            }
            self.define(value, units[index]);
            written[class] |= self.file.run(class, units[index]);
        }
        self.costs.in_packet = self.costs.in_packet | written;
        for (operand, _) in operands.iter().zip(notes).filter(|(_, note)| note.contains(Note::UNREAD)) {
            operand.defined().inspect(|reg| self.release(reg.whole()));
        }
        make_physical(inst, |index, _| units[index]);
    }

    /// Reloads the inputs that are not resident, and copies those whose own registers will not do.
    fn fetch_inputs(
        &mut self,
        operands: &[Operand],
        notes: &[Note],
        units: &mut [u8],
        [read, written]: [&mut Units; 2],
    ) {
        for (index, operand) in operands.iter().enumerate() {
            let Some((value, None)) = input(operand) else { continue };
            let (class, note, result) = (value.class(), notes[index], operand.defined().map(Reg::whole));
            let usable = allowed(note) & !if result.is_some() { written[class] } else { 0 };
            let (home, is_last) = (self.home(value), note.contains(Note::LAST_READ));
            let will_do = |&unit: &u8| self.file.run(class, unit) & !usable == 0 && (is_last || result.is_none());
            let unit = home.filter(will_do).unwrap_or_else(|| {
                let unit = self.make_room(result.unwrap_or(value), usable & !read[class]);
                self.fetch(value, home, unit);
                if home.is_none() && result.is_none() && self.file.run(class, unit) & written[class] == 0 {
                    self.occupy(value, unit);
                    self.value(value).is_saved = true;
                }
                unit
            });
            units[index] = unit;
            read[class] |= self.file.run(class, unit);
            written[class] |= result.map_or(0, |_| self.file.run(class, unit));
        }
    }

    /// Puts the fixed inputs in place, and takes what is still needed out of the way. Gives the units that fixed
    /// operands read, and those that they write or that a call clobbers.
    fn meet_fixed_operands(&mut self, inst: &MInst, notes: &[Note]) -> [Units; 2] {
        let (mut read, mut written) = (Units::default(), Units::default());
        if !inst.is(Traits::EXIT) {
            written = inst.clobbers(self.file).into();
        }
        // The inputs that may be anywhere, each with whether it dies here.
        let mut others = SmallVec::<[(Reg, bool); 4]>::new();
        for (index, operand) in inst.operands.iter().enumerate() {
            match input(operand) {
                Some((value, Some(to))) => {
                    read[value.class()] |= self.file.run(value.class(), to);
                    self.own.moves.push(Move { value, from: self.home(value), to });
                }
                Some((value, None)) => others.push((value, notes[index].contains(Note::LAST_READ))),
                None => {}
            }
            if let Some((class, unit)) = operand.defined().and_then(|reg| Some((reg.class(), reg.fixed()?))) {
                written[class] |= self.file.run(class, unit);
                read[class] |= if is_early(inst, index) { self.file.run(class, unit) } else { 0 };
            }
        }
        let fixed_inputs = || {
            let inputs = inst.operands.iter().zip(notes).filter_map(|(operand, note)| Some((input(operand)?, note)));
            inputs.filter_map(|((value, fixed), note)| Some((value, fixed?, note.contains(Note::LAST_READ))))
        };
        let is_last_other = |value: Reg| others.contains(&(value, true));
        fixed_inputs().filter(|it| it.2 && !is_last_other(it.0)).for_each(|(value, ..)| self.release(value));
        let mut leaving = SmallVec::<[(Reg, u8); 8]>::new();
        self.for_each_resident(read | written, |walk, value, from| {
            if !is_last_other(value) || walk.file.run(value.class(), from) & read[value.class()] != 0 {
                leaving.push((value, from));
                walk.release(value);
            }
        });
        for (value, unit, is_last) in fixed_inputs() {
            if !is_last && self.file.run(value.class(), unit) & written[value.class()] == 0 {
                let was_in_slot = self.own.moves.iter().any(|it| it.value == value && it.from.is_none());
                self.value(value).is_saved |= was_in_slot;
                self.release(value);
                self.occupy(value, unit);
            }
        }
        for (value, from) in leaving {
            if self.home(value).is_none() {
                let excluded = if is_last_other(value) { read } else { read | written };
                match self.choose(value, !excluded[value.class()]) {
                    Some(to) => {
                        self.occupy(value, to);
                        self.own.moves.push(Move { value, from: Some(from), to });
                    }
                    None => self.save(value, from),
                }
            }
        }
        self.make_moves(self.taken | read);
        [read, written]
    }
}
