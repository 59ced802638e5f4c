//! Which free register a value gets.
//!
//! Values that are moved into one another are *kin*. The first of them to be defined chooses for them all, and leaves
//! each a wish for its register. Other values keep out of a wished-for register unless they die before it is needed.

use super::lives::Wish;
use super::{Units, Walk};
use crate::register::set_bits;
use crate::{Class, OptLevel, Options, Reg, RegisterFile};

/// The links that one choice follows, and the wishes that others respect. Both keep the work linear.
const MOST_LINKS: usize = 48;
const MOST_WISHERS: usize = 48;

/// What sets registers apart.
pub(super) struct Costs {
    /// For each class, a bit for the first unit of each register.
    registers: [u32; 6],
    /// Those of them in its share of the file.
    shares: [u32; 6],
    preferred: Units,
    /// The callee-saved units that nothing has used yet.
    unsaved: Units,
    /// The general registers that are left to the values that need low ones.
    reserved: u32,
    /// The units that the current packet writes.
    pub in_packet: Units,
    /// The units above the last that was written in each file.
    ahead: Units,
    level: OptLevel,
}

impl Costs {
    pub(super) fn new(file: &RegisterFile, options: Options, shares: [u32; 6], reserved: u32) -> Costs {
        let allocatable = file.allocatable - file.pinned_units(options);
        let aligned = |class: Class| u32::MAX / file.run(class, 0);
        Costs {
            registers: Class::ALL.map(|class| starts(allocatable.units(class), file.width(class)) & aligned(class)),
            preferred: file.preferred.into(),
            unsaved: file.callee_saved.into(),
            shares,
            reserved,
            in_packet: Units::default(),
            ahead: Units::default(),
            level: options.level,
        }
    }
}

/// Those of `candidates` that are among `better`, or all if none is.
#[inline]
fn narrowed(candidates: u32, better: u32) -> u32 {
    if candidates & better == 0 { candidates } else { candidates & better }
}

/// A bit for each unit that starts `width` of `units` in a row. Only the bits of aligned units mean anything.
#[inline]
fn starts(units: u32, width: u32) -> u32 {
    let pairs = units & units >> u32::from(width > 1);
    pairs & pairs >> (width / 4 * 2)
}

impl Walk<'_> {
    /// A bit for the first unit of each register of a class that lies within `units`.
    #[inline]
    fn registers_in(&self, class: Class, units: u32) -> u32 {
        starts(units, self.file.width(class)) & self.costs.registers[class as usize]
    }

    /// The units that a value should leave to others.
    #[inline]
    pub(super) fn reserved_from(&self, value: Reg) -> u32 {
        if value.class().single() == Class::Int && !self.own.lives[value].is_low { self.costs.reserved } else { 0 }
    }

    /// The best free register within `usable` for a value, or for a copy of it.
    pub(super) fn choose(&mut self, value: Reg, usable: u32) -> Option<u8> {
        let class = value.class();
        let free = self.registers_in(class, usable & !self.taken[class]);
        if free == 0 {
            return None;
        }
        let width = self.file.width(class);
        let avoiding = |candidates: u32, units: u32| narrowed(candidates, starts(!units, width));
        let mut candidates = avoiding(avoiding(free, self.own.lives[value].unsafe_units), self.reserved_from(value));
        self.gather_kin(value);
        let (mut best, mut end, mut is_idle) = (Wish::default(), 0, true);
        for &(member, weight) in &self.own.kin {
            let life = &self.own.lives[member];
            (end, is_idle) = (end.max(life.end), is_idle && life.depth_passed > life.depth_read);
            if life.wish.strength.min(weight) > best.strength && candidates >> life.wish.unit & 1 != 0 {
                best = Wish { unit: life.wish.unit, strength: life.wish.strength.min(weight) };
            }
        }
        let is_contested = |units: &u32| units & self.file.run(class, best.unit) != 0;
        if best.strength > 0 && !self.contested(class, end, best.strength).iter().any(is_contested) {
            candidates = 1 << best.unit;
        } else {
            let Costs { preferred, unsaved, in_packet, ahead, .. } = &self.costs;
            let [unsafe_units, wished] = self.contested(class, end, 0);
            candidates = narrowed(candidates, self.costs.shares[class as usize]);
            candidates = [unsafe_units, wished, in_packet[class]].into_iter().fold(candidates, avoiding);
            // What only passes through the busiest loops leaves the preferred registers to them.
            let costly =
                if is_idle { [unsaved[class], !preferred[class]] } else { [!preferred[class], unsaved[class]] };
            candidates = costly.into_iter().fold(candidates, avoiding);
            // Taking turns leaves the last scheduler more freedom.
            if candidates & !unsaved[class] != 0 && self.costs.level != OptLevel::Os {
                candidates = narrowed(candidates, ahead[class]);
            }
        }
        let unit = candidates.trailing_zeros() as u8;
        self.costs.unsaved[class] &= !self.file.run(class, unit);
        Some(unit)
    }

    /// As [`choose`](Self::choose), putting other values on the stack if need be.
    #[inline]
    pub(super) fn make_room(&mut self, value: Reg, usable: u32) -> u8 {
        self.choose(value, usable).unwrap_or_else(|| self.evict_for(value, usable))
    }

    /// Empties the register whose values live longest, and gives it.
    fn evict_for(&mut self, value: Reg, usable: u32) -> u8 {
        let class = value.class();
        let first_end = |&first: &u8| {
            let units = set_bits(self.file.run(class, first) & self.taken[class]);
            units.map(|unit| self.own.lives[self.holders[class.file()][usize::from(unit)]].end).min()
        };
        let unit = set_bits(self.registers_in(class, usable)).max_by_key(first_end);
        let unit = unit.expect("an instruction's operands fit in the registers");
        let mut units = Units::default();
        units[class] = self.file.run(class, unit);
        self.for_each_resident(units, |walk, victim, from| {
            walk.save(victim, from);
            walk.release(victim);
        });
        self.gather_kin(value);
        unit
    }

    /// Lists `value` and its kin that are still to be defined, each with the least weight of the links to it.
    #[inline]
    pub(super) fn gather_kin(&mut self, value: Reg) {
        self.own.kin.clear();
        self.own.kin.push((value, u32::MAX));
        if self.own.lives.has_links(value) {
            self.follow_links();
        }
    }

    fn follow_links(&mut self) {
        let own = &mut *self.own;
        let (mut next, mut budget) = (0, MOST_LINKS);
        while let Some(&(member, least)) = own.kin.get(next) {
            next += 1;
            // An earlier choice has reached as far as this one would.
            if own.lives[member].wish.strength >= least {
                continue;
            }
            for (other, weight) in own.lives.links(member).take(budget) {
                budget -= 1;
                if !own.values[other.index()].is_defined && own.kin.iter().all(|known| known.0 != other) {
                    own.kin.push((other, least.min(weight)));
                }
            }
        }
    }

    /// The units that the kin would have to leave, and those that others wish for before `end`, at a cost above
    /// `strength`.
    #[inline]
    fn contested(&self, class: Class, end: u32, strength: u32) -> [u32; 2] {
        let own = &*self.own;
        let close_kin = own.kin[1..].iter().filter(|&&(_, weight)| weight >= strength);
        let unsafe_units = close_kin.fold(0, |units, &(member, _)| units | own.lives[member].unsafe_units);
        let mut wished = 0;
        for &other in own.wishers.iter().take_while(|&&other| own.lives[other].start < end) {
            let life = &own.lives[other];
            if other.class().file() == class.file()
                && life.wish.strength > strength
                && own.kin.iter().all(|known| known.0 != other)
            {
                wished |= self.file.run(other.class(), life.wish.unit);
            }
        }
        [unsafe_units, wished]
    }

    /// Starts a value's life in a register, and passes the wish for it to the kin that were gathered last.
    pub(super) fn define(&mut self, value: Reg, unit: u8) {
        self.occupy(value, unit);
        self.costs.ahead[value.class()] = !1 << unit;
        let own = &mut *self.own;
        let state = &mut own.values[value.index()];
        (state.is_defined, state.is_saved) = (true, false);
        if own.lives[value].wish.strength > 0 {
            own.wishers.retain(|&other| other != value);
        }
        own.lives[value].wish = Wish { unit, strength: 1 };
        for &(member, strength) in own.kin.iter().skip(1).filter(|_| own.kin[0].0 == value) {
            if strength > own.lives[member].wish.strength {
                own.lives[member].wish = Wish { unit, strength };
                if self.costs.level != OptLevel::O0 && !own.wishers.contains(&member) {
                    let start = own.lives[member].start;
                    own.wishers.insert(own.wishers.partition_point(|&other| own.lives[other].start < start), member);
                    own.wishers.truncate(MOST_WISHERS);
                }
            }
        }
    }
}
