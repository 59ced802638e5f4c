//! Emits the copies, loads and stores that take values from one place to another.

use super::{Units, Walk};
use crate::allocate::check::Location;
use crate::{Area, Reg};

/// One of several moves that act at once.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub value: Reg,
    /// `None` is the value's slot.
    pub from: Option<u8>,
    pub to: u8,
}

impl Walk<'_> {
    fn slot(&mut self, value: Reg) -> i32 {
        self.uses_slots = true;
        let slot = &mut self.own.values[value.index()].slot;
        *slot.get_or_insert_with(|| self.func.frame.new_spill_slot(value.class(), self.file))
    }

    /// Stores a register to the slot of `owner`.
    pub(super) fn store(&mut self, owner: Reg, from: u8) {
        let (class, offset) = (owner.class(), self.slot(owner));
        self.isa.store_frame(Reg::physical(class, from.into()), Area::Spills, offset, &mut self.func.emitted);
        self.record(|trace| trace.moved(class, Location::Unit(from), Location::Slot(offset)));
    }

    /// Stores a value that is in the register at `from`, unless its slot has it already.
    pub(super) fn save(&mut self, value: Reg, from: u8) {
        if !core::mem::replace(&mut self.value(value).is_saved, true) {
            self.store(value, from);
        }
    }

    /// Copies a value to a register, from another or else from its slot.
    pub(super) fn fetch(&mut self, value: Reg, from: Option<u8>, to: u8) {
        let physical = |unit: u8| Reg::physical(value.class(), unit.into());
        let source = if let Some(from) = from {
            self.func.emitted.push(self.isa.copy(physical(to), physical(from)));
            Location::Unit(from)
        } else {
            let offset = self.slot(value);
            self.isa.load_frame(physical(to), Area::Spills, offset, &mut self.func.emitted);
            Location::Slot(offset)
        };
        self.record(|trace| trace.moved(value.class(), source, Location::Unit(to)));
    }

    /// Makes the listed moves, each only after its target has been read. `kept` has all units that matter afterwards.
    pub(super) fn make_moves(&mut self, kept: Units) {
        let (file, mut moves) = (self.file, core::mem::take(&mut self.own.moves));
        moves.retain(|it| it.from != Some(it.to));
        let units_of = |it: &Move, unit: u8| file.run(it.value.class(), unit);
        while !moves.is_empty() {
            let (mut sources, count) = (Units::default(), moves.len());
            moves.iter().for_each(|it| sources[it.value.class()] |= it.from.map_or(0, |from| units_of(it, from)));
            moves.retain(|it| {
                let is_blocked = sources[it.value.class()] & units_of(it, it.to) != 0;
                if !is_blocked {
                    self.fetch(it.value, it.from, it.to);
                }
                is_blocked
            });
            if moves.len() == count {
                // They form cycles, so one value steps aside.
                let is_in_the_way = |it: &Move| {
                    let from = it.from.filter(|&from| kept[it.value.class()] & units_of(it, from) != 0);
                    Some((it.value, from?))
                };
                let (value, from) = moves.iter().find_map(is_in_the_way).expect("a move is blocked by another");
                let aside = self.choose(value, !(kept | sources)[value.class()]);
                match aside {
                    Some(unit) => self.fetch(value, Some(from), unit),
                    None => self.save(value, from),
                }
                moves.iter_mut().filter(|it| it.value == value).for_each(|it| it.from = aside);
            }
        }
        self.own.moves = moves;
    }
}
