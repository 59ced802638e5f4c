//! Chooses a register for each web of a loop.
//!
//! Each web takes the free register that it fits most snugly. One that finds none moves up in the
//! order, and all start again, a few times at most.

use alloc::format;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use looplift_ir::Collect;

use super::webs::{Body, Web};
use crate::allocate::partition::Partition;
use crate::register::set_bits;
use crate::{Class, Error, Reg, RegSet, RegisterFile};

const ATTEMPTS: usize = 24;

struct Colouring<'a> {
    partition: &'a Partition<'a>,
    file: &'a RegisterFile,
    /// The units in use at each point.
    taken: Vec<RegSet>,
}

/// The first unit of each web's register.
pub(super) fn run(body: &Body, partition: &Partition, file: &RegisterFile) -> Option<Vec<u8>> {
    let webs = &body.webs;
    let is_early = |web: &Web| web.allowed != u32::MAX || web.points.iter().any(|points| points.start == 0);
    let live = || (0..webs.len()).filter(|&web| !webs[web].points.is_empty());
    // Those with the least choice go first, then the rest in program order.
    let mut order: Vec<usize> = live().filter(|&web| webs[web].allowed.is_power_of_two()).collected();
    let fixed = order.len();
    order.extend(live().filter(|&web| is_early(&webs[web]) && !webs[web].allowed.is_power_of_two()));
    let early = order.len();
    order.extend(live().filter(|&web| !is_early(&webs[web])));

    let mut colouring = Colouring { partition, file, taken: vec![RegSet::EMPTY; body.point_count()] };
    let mut units = vec![0; webs.len()];
    for _ in 0..ATTEMPTS {
        colouring.taken.fill(RegSet::EMPTY);
        let fails = |&web: &usize| colouring.place(&webs[web]).map(|unit| units[web] = unit).is_none();
        let Some(failed) = order.iter().position(fails) else { return Some(units) };
        let front = if failed > early { early } else { fixed };
        order.get_mut(front..=failed).filter(|part| part.len() > 1)?.rotate_right(1);
    }
    None
}

impl Colouring<'_> {
    fn place(&mut self, web: &Web) -> Option<u8> {
        let (class, points) = (web.class, web.points.iter().flat_map(Range::clone));
        let busy = points.clone().fold(RegSet::EMPTY, |busy, point| busy | self.taken[point as usize]);
        let free = self.partition.all() - busy;
        let is_possible = |&unit: &u8| {
            // The stand-in overwrites whole registers of each share, which could not spare a single inside a wide one.
            let can_be_seen = class.is_wide() || self.partition.has(class, unit);
            web.allowed >> unit & 1 != 0
                && self.partition.units(class, unit) - free == RegSet::EMPTY
                && (can_be_seen || !web.is_visible)
        };
        let slack = self.slack(web, free.units(class));
        let rank = |&unit: &u8| {
            let gap = slack[usize::from(unit)..][..self.file.width(class) as usize].iter().sum::<u32>();
            let is_saved = self.file.callee_saved.units(class) >> unit & 1 != 0;
            // The two classes of a file grow towards each other.
            (!self.partition.has(class, unit), gap, is_saved, if class.is_wide() { !unit } else { unit })
        };
        let count = if matches!(class, Class::Pred | Class::VecPred) { 8 } else { 32 };
        let unit = (0..count).step_by(self.file.width(class) as usize).filter(is_possible).min_by_key(rank)?;
        points.for_each(|point| self.taken[point as usize] |= self.partition.units(class, unit));
        Some(unit)
    }

    /// For each of `units`, the points around a web at which it would stay idle.
    fn slack(&self, web: &Web, units: u32) -> [u32; 32] {
        let (start, end) =
            web.points.iter().fold((u32::MAX, 0), |(a, b), points| (a.min(points.start), b.max(points.end)));
        let mut slack = [0; 32];
        let mut add = |points: &mut dyn Iterator<Item = &RegSet>| {
            let (mut idle, mut distance) = (units, 0);
            while idle != 0 {
                let ending = idle & points.next().map_or(u32::MAX, |taken| taken.units(web.class));
                set_bits(ending).for_each(|unit| slack[usize::from(unit)] += distance);
                (idle, distance) = (idle & !ending, distance + 1);
            }
        };
        let (before, after) = (&self.taken[..start as usize], &self.taken[end as usize..]);
        add(&mut after.iter().chain(before));
        add(&mut before.iter().rev().chain(after.iter().rev()));
        slack
    }
}

/// Runs an iteration on names, and finds each value where it is read.
pub(super) fn check(body: &Body, units: &[u8], file: &RegisterFile) -> Result<(), Error> {
    let unit = |reg: Reg| units[body.web(reg)];
    let members = |reg: Reg| file.units(reg.class(), unit(reg)).members();
    let write = |holders: &mut [u32; 128], reg: Reg| members(reg).for_each(|unit| holders[unit] = reg.number);
    let expect =
        |holders: &[u32; 128], reg: Reg, place: Reg| match members(place).all(|unit| holders[unit] == reg.number) {
            true => Ok(()),
            false => Err(Error::Internal(format!("wrong registers in a tight loop: {reg:?} is lost"))),
        };
    let invariants = || body.values.iter().filter(|value| value.is_invariant).map(|value| (value.reg, value.reg));
    let holders = &mut [u32::MAX; 128];
    invariants().chain(body.params.iter().copied()).for_each(|(reg, _)| write(holders, reg));
    for (index, inst) in body.insts.iter().enumerate() {
        if index == body.header_length {
            body.values
                .iter()
                .filter(|value| value.is_result)
                .try_for_each(|value| expect(holders, value.reg, value.reg))?;
        }
        for (reg, place) in inst.operands.iter().filter_map(|operand| operand.used().zip(operand.reg())) {
            if reg.is_virtual() {
                expect(holders, reg, place)?;
            }
        }
        inst.defs().filter(|reg| reg.is_virtual()).for_each(|reg| write(holders, reg));
    }
    invariants().chain(body.params.iter().copied()).try_for_each(|(place, next)| expect(holders, next, place))
}
