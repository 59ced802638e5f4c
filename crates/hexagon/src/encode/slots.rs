//! The order of the words of a packet.
//!
//! The hardware gives each word the highest slot that it can run in, below that of the word before.
//! Several orders are often legal, and several pairs could be a duplex. Ties are broken here as
//! LLVM's assembler breaks them, so that our assembly text assembles to our bytes.

use core::cmp::Reverse;

use looplift_mach::{MInst, Traits};
use smallvec::SmallVec;

use super::duplex::{Duplex, Half};
use crate::forms::*;
use crate::packet::MAX_WORDS;

/// One word of a packet, with its extender if it has one.
#[derive(Clone, Copy)]
pub(super) enum Item<'a> {
    Single(&'a MInst),
    Duplex(Duplex<'a>),
}

pub(super) type Items<'a> = SmallVec<[Item<'a>; 4]>;

impl<'a> Item<'a> {
    /// The instruction that an extender before the word would belong to.
    pub fn main(self) -> &'a MInst {
        match self {
            Item::Single(inst) => inst,
            Item::Duplex(duplex) => duplex.high.inst,
        }
    }

    pub fn words(self) -> usize {
        1 + usize::from(is_extended(self.main()))
    }

    fn slots(self) -> u16 {
        if let Item::Single(inst) = self { inst.form.timing.needs[0].units } else { 1 }
    }

    /// The number of vector units that it could start on.
    fn vector_choices(self) -> u32 {
        let form = self.main().form;
        let choices = form.timing.needs.iter().map(|need| need.units & ANY_VECTOR_UNIT).find(|&units| units != 0);
        choices.map_or(0, u16::count_ones) >> u32::from(is_class(form, &[&VECTOR_PAIR, &VECTOR_EXTEND]))
    }
}

/// The slots that each item may take; 0 beyond the last.
type Slots = [u8; MAX_WORDS];

fn slots_suffice(slots: Slots) -> bool {
    [1, 2, 4, 8, MEMORY_SLOTS as u8, XTYPE_SLOTS as u8].into_iter().all(|set| {
        let within: u32 = slots.iter().map(|&own| u32::from(own != 0 && own & !set == 0)).sum();
        within <= set.count_ones()
    })
}

/// Narrows the slots of some items, if all then still have one.
fn try_pinning(slots: &mut Slots, pins: &[(usize, u8)]) -> bool {
    let mut narrowed = *slots;
    pins.iter().for_each(|&(index, slot)| narrowed[index] &= slot);
    let fits = pins.iter().all(|&(index, _)| narrowed[index] != 0) && slots_suffice(narrowed);
    if fits {
        *slots = narrowed;
    }
    fits
}

/// How many bits of a set of items are set, the first of them, and the last.
fn ends(set: u8) -> (u32, usize, usize) {
    (set.count_ones(), set.trailing_zeros() as usize, set.checked_ilog2().unwrap_or(0) as usize)
}

/// The slots of each item under the rules of a packet, unless they do not suffice.
fn restricted_slots(items: &[Item]) -> Option<Slots> {
    let mut slots = Slots::default();
    let [mut accesses, mut stores, mut branches, mut long, mut duplexes, mut low] = [0_u8; 6];
    for (index, &item) in items.iter().enumerate() {
        *slots.get_mut(index)? = item.slots() as u8;
        let bit = |holds: bool| u8::from(holds) << index;
        let Item::Single(inst) = item else {
            duplexes |= bit(true);
            continue;
        };
        accesses |= bit(inst.is(Traits::LOAD | Traits::STORE));
        stores |= bit(inst.is(Traits::STORE));
        branches |= bit(inst.is(Traits::BRANCH | Traits::CALL));
        long |= bit(is_class(inst.form, &[&ALU_LONG, &XTYPE_LONG, &MULTIPLY]) || inst.form == &CALL_R);
        low |= bit(item.slots() & XTYPE_SLOTS == 0);
    }
    if duplexes != 0 && low != 0 {
        return None;
    }
    // A lone access takes slot 0. Stores, and branches, keep their order.
    match (ends(accesses), ends(stores)) {
        _ if slots.contains(&1) => {}
        ((1, only, _), _) | (_, (1, only, _)) => slots[only] = 1,
        (_, (2, first, second)) => (slots[first], slots[second]) = (2, 1),
        _ => {}
    }
    if let (2, first, second) = ends(branches) {
        let orders = [(8, 4), (8, 2), (8, 1), (4, 2), (4, 1), (2, 1)];
        orders.into_iter().find(|&(upper, lower)| try_pinning(&mut slots, &[(first, upper), (second, lower)]))?;
    } else if let (1, only, _) = ends(long) {
        try_pinning(&mut slots, &[(only, 8)]);
    }
    slots_suffice(slots).then_some(slots)
}

/// Sorts four numbers without a branch.
fn sorted([a, b, c, d]: [u32; MAX_WORDS]) -> [u32; MAX_WORDS] {
    let (a, b, c, d) = (a.min(b), a.max(b), c.min(d), c.max(d));
    let (a, c, b, d) = (a.min(c), a.max(c), b.min(d), b.max(d));
    [a, b.min(c), b.max(c), d]
}

/// Sorts the items of a packet, unless they have no legal order.
pub(super) fn sort(items: &mut Items) -> bool {
    if items.len() < 2 {
        return true;
    }
    let Some(slots) = restricted_slots(items) else { return false };
    // Each entry has a key, then its place so far, which breaks ties, and then the number of its item.
    let entry = |key: u32, place: usize, item: usize| key << 4 | (place as u32) << 2 | item as u32;
    let mut order = sorted(core::array::from_fn(|index| {
        let key = |item: &Item| item.vector_choices() << 3 | slots[index].count_ones();
        entry(items.get(index).map_or(u8::MAX.into(), key), index, index)
    }));
    let mut done = 0;
    for slot in (0..4).rev() {
        let mut is_wanted = false;
        order = sorted(core::array::from_fn(|place| {
            let item = order[place] as usize % MAX_WORDS;
            let own = u32::from(slots[item]);
            let urgency = (own >> slot & 1) * ((7 - own.count_ones()) << (own.trailing_zeros() % 4));
            is_wanted |= place >= done && urgency != 0;
            entry(if place < done { 0 } else { 64 - urgency }, place, item)
        }));
        done += usize::from(is_wanted);
    }
    let unsorted: [Item; MAX_WORDS] = core::array::from_fn(|index| items[index.min(items.len() - 1)]);
    items.iter_mut().zip(order).for_each(|(item, entry)| *item = unsorted[entry as usize % MAX_WORDS]);
    true
}

/// Joins two of the sorted items into a duplex, if any can be. Those furthest apart are tried first.
pub(super) fn form_duplex(items: &mut Items) {
    if items.iter().filter(|item| Half::is_possible(item.main())).count() < 2 {
        return;
    }
    let halves: [_; MAX_WORDS] = core::array::from_fn(|index| items.get(index).and_then(|item| Half::of(item.main())));
    let place = |index: usize| items[..=index].iter().map(|item| item.words()).sum::<usize>();
    let mut pairs = SmallVec::<[(usize, usize); 6]>::new();
    for second in (1..MAX_WORDS).filter(|&second| halves[second].is_some()) {
        (0..second).filter(|&first| halves[first].is_some()).for_each(|first| pairs.push((first, second)));
    }
    pairs.sort_by_key(|&(first, second)| Reverse((place(second) - place(first), first)));
    for (first, second) in pairs {
        let Some(duplex) = halves[first].zip(halves[second]).and_then(|(a, b)| Duplex::of(a, b)) else { continue };
        let mut joined = items.clone();
        joined[first] = Item::Duplex(duplex);
        joined.remove(second);
        if sort(&mut joined) {
            *items = joined;
            return;
        }
    }
}
