//! Which functional units are taken in which cycle.

use alloc::vec::Vec;

use smallvec::SmallVec;

use crate::{Isa, MInst, Need};

/// Every unit that an instruction takes.
pub fn needs(inst: &MInst, isa: &dyn Isa) -> impl Iterator<Item = Need> + use<> {
    inst.form.timing.needs.iter().chain(if inst.is_pseudo() { &[] } else { isa.extra_needs(inst) }).copied()
}

/// One cycle: a matching of needs to units.
#[derive(Clone, Copy, Default)]
struct Row {
    /// For each unit that is taken, the units that its holder could use.
    holders: [u16; 16],
    taken: u16,
}

impl Row {
    /// Takes one of `units`, moving other holders aside if that frees one.
    fn take(&mut self, units: u16, tried: &mut u16) -> bool {
        let free = units & !self.taken;
        if free != 0 {
            self.holders[free.ilog2() as usize] = units;
            self.taken |= 1 << free.ilog2();
            return true;
        }
        while units & !*tried != 0 {
            let unit = (units & !*tried).trailing_zeros() as usize;
            *tried |= 1 << unit;
            if self.take(self.holders[unit], tried) {
                self.holders[unit] = units;
                return true;
            }
        }
        false
    }
}

/// The units in use over a run of cycles, which wraps around: cycle `n` is row `n % rows`.
#[derive(Clone, Default)]
pub struct Reservations {
    rows: Vec<Row>,
}

impl Reservations {
    /// Frees everything, and sets the number of rows.
    pub fn reset(&mut self, rows: usize) {
        self.rows.clear();
        self.rows.resize(rows, Row::default());
    }

    /// Frees a row, so that it can stand for a later cycle.
    pub fn release(&mut self, cycle: usize) {
        let count = self.rows.len();
        self.rows[cycle % count] = Row::default();
    }

    /// Gives back what [`reserve`](Self::reserve) took.
    pub fn cancel(&mut self, cycle: usize, inst: &MInst, isa: &dyn Isa) {
        let count = self.rows.len();
        for need in needs(inst, isa) {
            for busy in 0..usize::from(need.cycles) {
                let row = &mut self.rows[(cycle + busy) % count];
                let held = (0..16).find(|&unit| row.taken >> unit & 1 != 0 && row.holders[unit] == need.units);
                row.taken &= !held.map_or(0, |unit| 1 << unit);
            }
        }
    }

    /// Takes the units that `inst` needs to issue in `cycle`, if they are all free.
    pub fn reserve(&mut self, cycle: usize, inst: &MInst, isa: &dyn Isa) -> bool {
        let mut before = SmallVec::<[(usize, Row); 3]>::new();
        for need in needs(inst, isa) {
            for busy in 0..usize::from(need.cycles) {
                let row = (cycle + busy) % self.rows.len();
                if before.iter().all(|(saved, _)| *saved != row) {
                    before.push((row, self.rows[row]));
                }
                if !self.rows[row].take(need.units, &mut 0) {
                    before.into_iter().for_each(|(row, saved)| self.rows[row] = saved);
                    return false;
                }
            }
        }
        true
    }
}
