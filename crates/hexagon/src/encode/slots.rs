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

    fn is(self, traits: Traits) -> bool {
        matches!(self, Item::Single(inst) if inst.is(traits))
    }

    fn slots(self) -> u16 {
        if let Item::Single(inst) = self { inst.form.timing.needs[0].units } else { 1 }
    }

    fn prefers_slot_3(self) -> bool {
        let is_long = |inst: &MInst| is_class(inst.form, &[&ALU_LONG, &XTYPE_LONG, &MULTIPLY]) || inst.form == &CALL_R;
        matches!(self, Item::Single(inst) if is_long(inst))
    }

    /// The number of vector units that it could start on.
    fn vector_choices(self) -> u32 {
        let form = self.main().form;
        let choices = form.timing.needs.iter().map(|need| need.units & ANY_VECTOR_UNIT).find(|&units| units != 0);
        choices.map_or(0, u16::count_ones) >> u32::from(is_class(form, &[&VECTOR_PAIR, &VECTOR_EXTEND]))
    }
}

type Placed<'a> = SmallVec<[(Item<'a>, u16); 4]>;

fn slots_suffice(placed: &Placed) -> bool {
    [1, 2, 4, 8, MEMORY_SLOTS, XTYPE_SLOTS, ANY_SLOT].into_iter().all(|set| {
        let within = placed.iter().filter(|&&(_, slots)| slots & !set == 0);
        within.count() <= set.count_ones() as usize
    })
}

/// Narrows the slots of some items, if all then still have one.
fn try_pinning(placed: &mut Placed, pins: &[(usize, u16)]) -> bool {
    let mut narrowed = placed.clone();
    pins.iter().for_each(|&(index, slots)| narrowed[index].1 &= slots);
    let fits = narrowed.iter().all(|&(_, slots)| slots != 0) && slots_suffice(&narrowed);
    if fits {
        *placed = narrowed;
    }
    fits
}

fn positions(placed: &Placed, test: impl Fn(Item) -> bool) -> SmallVec<[usize; 4]> {
    let mut found = SmallVec::new();
    (0..placed.len()).filter(|&index| test(placed[index].0)).for_each(|index| found.push(index));
    found
}

/// Sorts the items of a packet, unless they have no legal order.
pub(super) fn sort(items: &mut Items) -> bool {
    if items.len() < 2 {
        return true;
    }
    let mut placed: Placed = items.iter().map(|&item| (item, item.slots())).collect();

    // A lone access takes slot 0. Stores, and branches, keep their order.
    let accesses = positions(&placed, |item| item.is(Traits::LOAD | Traits::STORE));
    let stores = positions(&placed, |item| item.is(Traits::STORE));
    let slot_0_is_taken = placed.iter().any(|&(_, slots)| slots == 1);
    if items.iter().any(|item| matches!(item, Item::Duplex(_)))
        && placed.iter().any(|(item, slots)| matches!(item, Item::Single(_)) && slots & XTYPE_SLOTS == 0)
    {
        return false;
    }
    match (&accesses[..], &stores[..]) {
        _ if slot_0_is_taken => {}
        (&[only], _) | (_, &[only]) => placed[only].1 = 1,
        (_, &[first, second]) => (placed[first].1, placed[second].1) = (2, 1),
        _ => {}
    }
    let branches = positions(&placed, |item| item.is(Traits::BRANCH | Traits::CALL));
    if let [first, second] = branches[..] {
        let orders = [(8, 4), (8, 2), (8, 1), (4, 2), (4, 1), (2, 1)];
        if !orders.into_iter().any(|(upper, lower)| try_pinning(&mut placed, &[(first, upper), (second, lower)])) {
            return false;
        }
    } else if let [long] = positions(&placed, |item| item.prefers_slot_3())[..] {
        try_pinning(&mut placed, &[(long, 8)]);
    }
    if !slots_suffice(&placed) {
        return false;
    }

    placed.sort_by_key(|&(item, slots)| (item.vector_choices(), slots.count_ones()));
    let mut done = 0;
    for slot in (0..4).rev() {
        let urgency =
            |slots: u16| if slots >> slot & 1 == 0 { 0 } else { (7 - slots.count_ones()) << slots.trailing_zeros() };
        if placed[done..].iter().any(|&(_, slots)| urgency(slots) != 0) {
            placed[done..].sort_by_key(|&(_, slots)| Reverse(urgency(slots)));
            done += 1;
        }
    }
    items.iter_mut().zip(&placed).for_each(|(item, &(sorted, _))| *item = sorted);
    true
}

/// Joins two of the sorted items into a duplex, if any can be. Those furthest apart are tried first.
pub(super) fn form_duplex(items: &mut Items) {
    if items.iter().filter(|item| Half::is_possible(item.main())).count() < 2 {
        return;
    }
    let halves: SmallVec<[Option<Half>; 4]> = items.iter().map(|item| Half::of(item.main())).collect();
    if halves.iter().flatten().count() < 2 {
        return;
    }
    let place = |index: usize| items[..=index].iter().map(|item| item.words()).sum::<usize>();
    let mut pairs: SmallVec<[(usize, usize); 6]> =
        (0..items.len()).flat_map(|second| (0..second).map(move |first| (first, second))).collect();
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
