//! Which functional units are taken in which cycle.

use alloc::vec::Vec;

use crate::register::set_bits;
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
    /// Whether all of `units` are taken, by holders that can go nowhere else.
    fn is_closed_to(&self, units: u16) -> bool {
        units & !self.taken == 0 && set_bits(units).all(|unit| self.holders[usize::from(unit)] & !units == 0)
    }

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
        self.give_back(cycle, inst, isa, usize::MAX);
    }

    /// Frees the first `count` of the units and cycles that an instruction needs.
    fn give_back(&mut self, cycle: usize, inst: &MInst, isa: &dyn Isa, mut count: usize) {
        let rows = self.rows.len();
        for need in needs(inst, isa) {
            for busy in (0..usize::from(need.cycles)).take(count) {
                let row = &mut self.rows[(cycle + busy) % rows];
                let held = set_bits(row.taken & need.units).find(|&unit| row.holders[usize::from(unit)] == need.units);
                row.taken &= !held.map_or(0, |unit| 1 << unit);
                count -= 1;
            }
        }
    }

    /// Takes the units that `inst` needs to issue in `cycle`, if they are all free.
    pub fn reserve(&mut self, cycle: usize, inst: &MInst, isa: &dyn Isa) -> bool {
        let mut needs = inst.form.timing.needs.iter().copied();
        let first = cycle % self.rows.len();
        if needs.clone().any(|need| self.rows[first].is_closed_to(need.units)) {
            return false;
        }
        let mut taken = 0;
        let mut take = |need: Need| {
            (0..usize::from(need.cycles)).all(|busy| {
                let row = if busy == 0 { first } else { (first + busy) % self.rows.len() };
                let is_taken = self.rows[row].take(need.units, &mut 0);
                taken += usize::from(is_taken);
                is_taken
            })
        };
        let fits = needs.all(&mut take) && (inst.is_pseudo() || isa.extra_needs(inst).iter().copied().all(take));
        if !fits {
            self.give_back(cycle, inst, isa, taken);
        }
        fits
    }
}
