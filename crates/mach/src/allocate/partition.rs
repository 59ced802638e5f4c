//! Chooses the registers that the allocator gets for each class.
//!
//! A file is divided so that the fewest values are spilled, weighted by how often each block runs.

use alloc::vec::Vec;

use super::assign::{LOW_REGISTERS, takes_low_register};
use crate::liveness::Peak;
use crate::{Class, MFunction, Pressure, RegSet, RegisterFile, Traits};

/// The registers of each class, for one function.
pub(super) struct Partition<'a> {
    file: &'a RegisterFile,
    all: RegSet,
    /// The most operands of each class in one instruction, which no spilling can reduce.
    least: Pressure,
    /// The units that operands are fixed to, as singles and as wide registers.
    fixed: [RegSet; 2],
    /// For each class, a bit for the first unit of each of its registers.
    registers: [u32; 6],
}

impl<'a> Partition<'a> {
    /// `peaks` has an entry for each block of the layout.
    pub(super) fn new(func: &MFunction, file: &'a RegisterFile, peaks: &[Peak]) -> Partition<'a> {
        let all = file.allocatable - file.pinned_units(func.options);
        let mut partition =
            Partition { file, all, least: Pressure::default(), fixed: Default::default(), registers: [0; 6] };
        let mut needs_low_register = false;
        for inst in func.all_insts() {
            let mut operands = Pressure::default();
            for (index, operand) in inst.operands.iter().enumerate() {
                let Some(reg) = operand.reg().filter(|reg| reg.is_virtual()) else { continue };
                needs_low_register |= inst.form.fields.get(index).is_some_and(takes_low_register);
                if let Some(first) = reg.fixed() {
                    partition.fixed[usize::from(reg.class().is_wide())] |= file.units(reg.class(), first);
                }
                // A call's arguments and results take the same registers.
                let is_counted = !inst.is(Traits::CALL) || operand.used().is_some() || operands[reg.class()] == 0;
                operands[reg.class()] += i32::from(is_counted);
                partition.least.raise(reg.class(), operands[reg.class()]);
            }
        }
        if needs_low_register {
            // An operand that takes only the first few registers needs one of them to stay single.
            let free = LOW_REGISTERS & all.units(Class::Int) & !partition.fixed[1].units(Class::Int);
            partition.fixed[0] |= RegSet::of(Class::Int, free & free.wrapping_neg());
        }
        for &[single, wide, predicate] in Class::ALL.as_chunks().0 {
            let mut units = all.units(single);
            if partition.least[wide] > 0 {
                let count = partition.wide_count(func, peaks, [single, wide], units.count_ones() as i32);
                for group in partition.choose_groups(peaks, [single, wide], units, count) {
                    partition.registers[wide as usize] |= group & group.wrapping_neg();
                    units &= !group;
                }
            }
            partition.registers[single as usize] = units;
            partition.registers[predicate as usize] = file.allocatable.units(predicate);
        }
        partition
    }

    /// For each class, a bit for the first unit of each of its registers.
    pub(super) fn shares(&self) -> [u32; 6] {
        self.registers
    }

    /// Whether the register that starts at `unit` is one of a class's.
    pub(super) fn has(&self, class: Class, unit: u8) -> bool {
        self.registers[class as usize] >> unit & 1 != 0
    }

    /// The units of the register that starts at `unit`.
    pub(super) fn units(&self, class: Class, unit: u8) -> RegSet {
        self.file.units(class, unit)
    }

    /// Every unit that there is to allocate.
    pub(super) fn all(&self) -> RegSet {
        self.all
    }

    /// How many values of each class can be in registers at once.
    pub(super) fn limits(&self) -> Peak {
        let mut limits = Peak::default();
        for class in Class::ALL {
            let registers = self.registers[class as usize];
            limits.anywhere[class] = registers.count_ones() as i32;
            limits.across_calls[class] = (registers & self.file.callee_saved.units(class)).count_ones() as i32;
        }
        limits
    }

    /// How many wide registers to make of `units` units.
    fn wide_count(&self, func: &MFunction, peaks: &[Peak], [single, wide]: [Class; 2], units: i32) -> i32 {
        let width = self.file.width(wide) as i32;
        let spare = |class: Class| self.least[class] + self.least[class].min(1);
        let most = (units - spare(single)) / width;
        if self.least[single] == 0 {
            return most;
        }
        let spill_cost = |count: i32| {
            // Running nearly full limits the scheduler and risks moves, so it costs a little too.
            let shortfall = |need: i32, have: i32| {
                if need == 0 { 0 } else { (16 * (need - have)).max(0) + (4 + need - have).clamp(0, 4) }
            };
            let cost = |peak: &Peak| {
                let of_class = |class: Class, have: i32| {
                    // What only passes through is spilled outside the loop, at a fraction of the cost.
                    16 * shortfall(peak.anywhere[class] - peak.idle[class], have)
                        + shortfall(peak.anywhere[class], have)
                };
                of_class(wide, count) + of_class(single, units - count * width)
            };
            let weights = func.layout.iter().map(|&block| u64::from(func.blocks[block].weight()));
            weights.zip(peaks).map(|(weight, peak)| weight * cost(peak) as u64).sum::<u64>()
        };
        (spare(wide).min(most)..=most).min_by_key(|&count| spill_cost(count)).unwrap_or(most)
    }

    /// The units of each of `count` wide registers.
    fn choose_groups(&self, peaks: &[Peak], [single, wide]: [Class; 2], units: u32, count: i32) -> Vec<u32> {
        let width = self.file.width(wide);
        let groups = (0..32).step_by(width as usize).map(|first| ((1_u32 << width) - 1) << first);
        let usable = groups.filter(|group| group & units & !self.fixed[0].units(single) == *group);
        let (mut chosen, free): (Vec<u32>, Vec<u32>) =
            usable.partition(|group| group & self.fixed[1].units(single) != 0);

        // The singles keep the first caller-saved registers, and the wide class takes the last.
        let is_saved = |group: &u32| self.file.callee_saved.units(single) & group != 0;
        let (mut saved, mut scratch): (Vec<u32>, Vec<u32>) = free.into_iter().partition(is_saved);
        let peak = peaks.iter().copied().reduce(Peak::max);
        chosen.truncate(count as usize);
        let forced = chosen.len() as i32;
        let across_calls = peak.map_or(0, |peak| peak.across_calls[wide].min((count + 1) / 2));
        for index in forced..count {
            let singles_want_it = peak.is_some_and(|peak| {
                let scratch_units =
                    units & !self.file.callee_saved.units(single) & !chosen.iter().fold(0, |all, group| all | group);
                index >= peak.anywhere[wide]
                    && (scratch_units.count_ones() as i32) < peak.anywhere[single] + 2 * width as i32
            });
            let prefers_saved = index < forced + across_calls || singles_want_it && self.least[single] > 0;
            chosen.extend(if prefers_saved {
                saved.pop().or_else(|| scratch.pop())
            } else {
                scratch.pop().or_else(|| saved.pop())
            });
        }
        chosen
    }
}
