//! Which functional units are taken in which cycle.

use alloc::vec::Vec;

use crate::{Isa, MInst, Need};

/// Every unit that an instruction takes.
pub fn needs(inst: &MInst, isa: &dyn Isa) -> impl Iterator<Item = Need> + use<> {
    inst.form.timing.needs.iter().chain(extra_needs(inst, isa)).copied()
}

fn extra_needs(inst: &MInst, isa: &dyn Isa) -> &'static [Need] {
    if inst.is_pseudo() { &[] } else { isa.extra_needs(inst) }
}

/// One cycle: a matching of needs to units.
#[derive(Clone, Copy, Default)]
struct Row {
    /// For each unit that is taken, the units that its holder could use.
    holders: [u16; 16],
    taken: u16,
    /// The units whose holders can go nowhere else.
    pinned: u16,
}

impl Row {
    /// Takes one of `units`, moving other holders aside if that frees one.
    #[inline]
    fn take(&mut self, units: u16, tried: &mut u16) -> bool {
        let free = (units & !self.taken).checked_ilog2();
        let Some(unit) = free.or_else(|| self.vacate(units, tried)) else { return false };
        self.holders[unit as usize] = units;
        self.taken |= 1 << unit;
        self.pinned |= if units == 1 << unit { units } else { 0 };
        true
    }

    /// One of `units` whose holder has moved to another.
    fn vacate(&mut self, units: u16, tried: &mut u16) -> Option<u32> {
        while units & !(*tried | self.pinned) != 0 {
            let unit = (units & !(*tried | self.pinned)).trailing_zeros();
            *tried |= 1 << unit;
            if self.take(self.holders[unit as usize], tried) {
                return Some(unit);
            }
        }
        None
    }

    fn release(&mut self) {
        (self.taken, self.pinned) = (0, 0);
    }

    /// Frees a unit that was taken for a need of `units`.
    fn give_back(&mut self, units: u16) {
        let mut held = self.taken & units;
        while held != 0 && self.holders[held.trailing_zeros() as usize] != units {
            held &= held - 1;
        }
        let kept = !(held & held.wrapping_neg());
        (self.taken, self.pinned) = (self.taken & kept, self.pinned & kept);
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
        self.rows.resize(rows, Row::default());
        self.rows.iter_mut().for_each(Row::release);
    }

    /// Frees a row, so that it can stand for a later cycle.
    pub fn release(&mut self, cycle: usize) {
        let row = self.row(cycle);
        self.rows[row].release();
    }

    /// Frees the rows that are in use from one cycle on, with no gap.
    pub(super) fn release_from(&mut self, mut cycle: usize) {
        while self.rows[self.row(cycle)].taken != 0 {
            self.release(cycle);
            cycle += 1;
        }
    }

    pub(super) fn rows(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    fn row(&self, cycle: usize) -> usize {
        if cycle < self.rows.len() { cycle } else { cycle % self.rows.len() }
    }

    /// Gives back what [`reserve`](Self::reserve) took.
    pub fn cancel(&mut self, cycle: usize, inst: &MInst, isa: &dyn Isa) {
        self.give_back(cycle, [inst.form.timing.needs, extra_needs(inst, isa)], usize::MAX);
    }

    /// Frees the first `count` of the units and cycles of some needs.
    fn give_back(&mut self, cycle: usize, needs: [&[Need]; 2], mut count: usize) {
        for needs in needs {
            for need in needs {
                for busy in 0..count.min(need.cycles.into()) {
                    let row = self.row(cycle + busy);
                    self.rows[row].give_back(need.units);
                    count -= 1;
                }
            }
        }
    }

    /// Takes the units that `inst` needs to issue in `cycle`, if they are all free.
    pub fn reserve(&mut self, cycle: usize, inst: &MInst, isa: &dyn Isa) -> bool {
        let (own, first) = (inst.form.timing.needs, self.row(cycle));
        let is_shut_out = |need: &Need| {
            (0..need.cycles.into()).any(|busy: usize| need.units & !self.rows[self.row(first + busy)].pinned == 0)
        };
        if own.iter().any(is_shut_out) {
            return false;
        }
        let (all, mut taken) = ([own, extra_needs(inst, isa)], 0);
        for needs in all {
            for need in needs {
                for busy in 0..usize::from(need.cycles) {
                    let row = self.row(first + busy);
                    if !self.rows[row].take(need.units, &mut 0) {
                        self.give_back(first, all, taken);
                        return false;
                    }
                    taken += 1;
                }
            }
        }
        true
    }
}
