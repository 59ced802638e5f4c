//! Tests before a region that the accesses which are likely to be aligned are so in every iteration.

use looplift_ir::types::I32;
use looplift_ir::{Facts, IntCC, Opcode};

use crate::nest::NodeSet;
use crate::nest::checks::{Check, Checks};
use crate::nest::model::*;

/// Gives the accesses that one check can vouch for their natural alignment, and adds that check.
pub(super) fn presume(nest: &mut Nest, checks: &mut Checks) {
    let zero = nest.constant(I32, 0);
    let mut low_bits = zero;
    for log2_size in 1..=3 {
        let (mask, mut any_bits, mut seen) = ((1 << log2_size) - 1, zero, NodeSet::default());
        for id in nest.accesses_in(&nest.top.body) {
            let flags = nest[id].flags;
            if flags.facts.contains(Facts::LIKELY_ALIGNED)
                && flags.log2_align < log2_size
                && nest.bytes(id) == 1 << log2_size
                && let Some(parts) = start_and_strides(nest, id, mask)
            {
                nest[id].flags.log2_align = log2_size;
                for part in &parts {
                    let part = nest.node_of(part);
                    if seen.insert(part) {
                        any_bits = nest.binary(Opcode::Bor, any_bits, part);
                    }
                }
            }
        }
        let stray = nest.binary_imm(Opcode::Band, any_bits, mask.into());
        low_bits = nest.binary(Opcode::Bor, low_bits, stray);
    }
    if low_bits != zero {
        checks.add(Check::Compare(IntCC::Equal, Poly::atom(low_bits), Poly::default()));
    }
}

/// Values known before the region, such that an address has no bit of `mask` if none of them has.
fn start_and_strides(nest: &Nest, id: AccessId, mask: i32) -> Option<alloc::vec::Vec<Poly>> {
    let mut parts = alloc::vec![Poly::default()];
    for term in nest[id].address.terms().iter().filter(|term| term.coefficient & mask != 0) {
        let mut known = Poly::constant(term.coefficient & mask);
        let mut is_stride = false;
        for &factor in &term.factors {
            match nest.known.contains(factor) {
                true => known = known.times(&Poly::atom(factor)),
                false => is_stride = true,
            }
        }
        match is_stride {
            true if known.as_constant().is_some() => return None,
            true => parts.push(known),
            false => parts[0] = &parts[0] + &known,
        }
    }
    Some(parts)
}
