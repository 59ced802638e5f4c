//! Drops the comparisons that would only set the flags or the predicate to what they hold.

use alloc::vec::Vec;

use looplift_ir::Collect;
use looplift_mach::{MInst, Traits};
use smallvec::SmallVec;

/// State is set by a chain: an instruction that ignores what it held, then any that amend it.
type Chain = SmallVec<[usize; 4]>;

pub(super) fn drop_repeats(insts: &mut Vec<MInst>, state: u8) {
    let (mut held, mut repeats) = (Chain::new(), Vec::new());
    let mut index = 0;
    while let Some(first) = insts.get(index) {
        if first.state_written() & state == 0 {
            index += 1;
            continue;
        }
        let chain = chain_at(insts, index, state);
        index = chain[chain.len() - 1] + 1;
        let is_same = held.len() <= chain.len() && held.iter().zip(&chain).all(|(&old, &new)| insts[old] == insts[new]);
        if is_same {
            repeats.extend_from_slice(&chain[..held.len()]);
        }
        let only_sets_state =
            |&index: &usize| insts[index].defs().next().is_none() && !insts[index].is(Traits::CALL | Traits::BARRIER);
        let is_known = first.state_read() & state == 0 && chain.iter().all(only_sets_state);
        held = if is_known { chain } else { Chain::new() };
    }
    if !repeats.is_empty() {
        let (mut repeats, mut indices) = (repeats.into_iter().peekable(), 0..);
        insts.retain(|_| indices.next().is_some_and(|index| repeats.next_if_eq(&index).is_none()));
    }
}

/// The writer at `start`, and those that amend its state before anything else reads it.
fn chain_at(insts: &[MInst], start: usize, state: u8) -> Chain {
    let touches = |&index: &usize| (insts[index].state_read() | insts[index].state_written()) & state != 0;
    let amends = |&index: &usize| insts[index].state_read() & state != 0 && insts[index].state_written() & state != 0;
    core::iter::once(start).chain((start + 1..insts.len()).filter(touches).take_while(amends)).collected()
}
