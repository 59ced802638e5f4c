//! Chooses the registers that the allocator gets for each class.
//!
//! A file is divided so that the fewest values are spilled, weighted by loop depth. Callee-saved
//! registers beyond the measured need are held back, because regalloc2 spreads values over all
//! that it has, and each costs a save and a restore.

use alloc::vec::Vec;

use regalloc2::{MachineEnv, PReg, PRegSet};

use super::Side;
use super::problem::REGALLOC_CLASSES;
use crate::liveness::Peak;
use crate::{Class, Error, Liveness, MFunction, Operand, Options, Pressure, RegSet, RegisterFile};

/// What a function asks of the register files.
#[derive(Default)]
pub(super) struct Demand {
    /// The most operands of each class in one instruction, which no spilling can reduce.
    least: Pressure,
    /// The units that operands are fixed to, as singles and as wide registers.
    fixed: [RegSet; 2],
    /// Each block's weight and pressure; empty if pressure was not measured.
    blocks: Vec<(u32, Pressure)>,
    peak: Peak,
}

impl Demand {
    pub(super) fn measure(func: &MFunction, file: &RegisterFile, mut liveness: Option<&mut Liveness>) -> Demand {
        let mut demand = Demand::default();
        for &block in &func.layout {
            let data = &func.blocks[block];
            for inst in &data.insts {
                let mut operands = Pressure::default();
                for reg in inst.operands.iter().filter_map(Operand::reg).filter(|reg| reg.is_virtual()) {
                    if let Some(first) = reg.fixed() {
                        let units = ((1 << file.width(reg.class)) - 1) << first;
                        demand.fixed[usize::from(reg.class.is_wide())] |= RegSet::of(reg.class, units);
                    }
                    operands[reg.class] += 1;
                }
                demand.least = demand.least.max(operands);
            }
            if let Some(liveness) = liveness.as_deref_mut() {
                let Peak { anywhere, across_calls } = liveness.peak(func, block);
                let weight = if data.cold { 1 + data.depth.min(4) } else { 8 << (2 * data.depth.min(6)) };
                demand.blocks.push((weight, anywhere));
                demand.peak.anywhere = demand.peak.anywhere.max(anywhere);
                demand.peak.across_calls = demand.peak.across_calls.max(across_calls);
            }
        }
        demand
    }

    pub(super) fn uses(&self, side: Side) -> bool {
        side.0.iter().any(|&class| self.least[class] > 0)
    }

    pub(super) fn environment(&self, side: Side, options: Options, file: &RegisterFile) -> Result<MachineEnv, Error> {
        let [single, wide, predicate] = side.0;
        let pinned = RegSet::of(Class::Int, u32::from(options.pinned_register) << file.pinned);
        let units = (file.allocatable - pinned).units(single);
        let wide_units = self.wide_units(single, wide, units, file)?;
        let mut environment = MachineEnv {
            preferred_regs_by_class: [PRegSet::empty(); 3],
            non_preferred_regs_by_class: [PRegSet::empty(); 3],
            scratch_by_class: [None; 3],
            fixed_stack_slots: Vec::new(),
        };
        let shares =
            [(single, units & !wide_units), (wide, wide_units), (predicate, file.allocatable.units(predicate))];
        for (index, (class, units)) in shares.into_iter().enumerate() {
            let has = |set: RegSet, first: u32| set.units(class) >> first & 1 != 0;
            let firsts = (0..32).step_by(file.width(class) as usize).filter(|first| units >> first & 1 != 0);
            let mut saved_left =
                self.callee_saved_wanted(class, firsts.clone().filter(|&first| !has(file.callee_saved, first)).count());
            for first in firsts {
                let is_fixed = has(self.fixed[0] | self.fixed[1], first);
                if has(file.callee_saved, first) && !is_fixed {
                    if saved_left <= 0 {
                        continue;
                    }
                    saved_left -= 1;
                }
                let sets = if has(file.preferred, first) {
                    &mut environment.preferred_regs_by_class
                } else {
                    &mut environment.non_preferred_regs_by_class
                };
                sets[index].add(PReg::new(first as usize, REGALLOC_CLASSES[index]));
            }
        }
        Ok(environment)
    }

    fn callee_saved_wanted(&self, class: Class, caller_saved: usize) -> i32 {
        if self.blocks.is_empty() {
            return i32::MAX;
        }
        // Fixed and tied operands can need a register or two more than are live.
        let slack = if class.is_wide() { 1 } else { 2 };
        let at_peak = self.peak.anywhere[class].max(self.least[class]) + slack - caller_saved as i32;
        let across_calls = self.peak.across_calls[class];
        at_peak.max(across_calls + across_calls.min(1))
    }

    /// The units that go to the wide class.
    fn wide_units(&self, single: Class, wide: Class, units: u32, file: &RegisterFile) -> Result<u32, Error> {
        if self.least[wide] == 0 {
            return Ok(0);
        }
        let width = file.width(wide);
        let (fixed_singles, mut chosen) = (self.fixed[0].units(single), self.fixed[1].units(single));
        if fixed_singles & chosen != 0 {
            return Err(Error::Internal("a register is needed both alone and as part of a wider one".into()));
        }
        let groups = (0..32).step_by(width as usize).map(|first| ((1_u32 << width) - 1) << first);
        let free: Vec<u32> = groups.filter(|group| group & units & !fixed_singles & !chosen == *group).collect();
        let forced = (chosen.count_ones() / width) as i32;
        let count = self.wide_count(single, wide, units.count_ones() as i32, width as i32).max(forced);

        // The singles keep the first caller-saved registers, and the wide class takes the last.
        let is_saved = |group: &u32| file.callee_saved.units(single) & group != 0;
        let (saved, mut scratch): (Vec<u32>, Vec<u32>) = free.into_iter().partition(is_saved);
        let needed = if self.blocks.is_empty() { count } else { self.peak.anywhere[wide] };
        let across_calls = self.peak.across_calls[wide].min((count + 1) / 2);
        let singles_want_scratch = self.least[single] > 0;
        let mut saved = saved.into_iter();
        for index in forced..count {
            let prefers_saved = index < forced + across_calls || index >= needed && singles_want_scratch;
            let group = if prefers_saved {
                saved.next_back().or_else(|| scratch.pop())
            } else {
                scratch.pop().or_else(|| saved.next_back())
            };
            chosen |= group.unwrap_or(0);
        }
        Ok(chosen)
    }

    /// How many wide registers to make of `units` units.
    fn wide_count(&self, single: Class, wide: Class, units: i32, width: i32) -> i32 {
        let spare = |class: Class| self.least[class] + self.least[class].min(1);
        let most = (units - spare(single)) / width;
        if self.least[single] == 0 {
            return most;
        }
        let fewest = spare(wide).min(most);
        let spill_cost = |count: i32| {
            // Running exactly full risks moves, so it costs a little too.
            let shortfall = |need: i32, have: i32| if need == 0 { 0 } else { (4 * (need - have) + 1).max(0) };
            let cost = |pressure: Pressure| {
                shortfall(pressure[wide], count) + shortfall(pressure[single], units - count * width)
            };
            self.blocks.iter().map(|&(weight, pressure)| u64::from(weight) * cost(pressure) as u64).sum::<u64>()
        };
        (fewest..=most).min_by_key(|&count| spill_cost(count)).unwrap_or(most)
    }
}
