//! What a plan takes for granted, to be tested once before the region.

use alloc::vec::Vec;

use looplift_ir::types::I32;
use looplift_ir::{IntCC, Opcode};

use super::arrays::{Arrays, Extent};
use super::model::*;

/// A step of the code before a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Premise {
    /// Unless this comparison holds, the original code runs.
    Holds(Node),
    /// Unless this comparison holds, the region does nothing.
    Matters(Node),
    /// A load that the region would make again and again.
    Load(AccessId),
}

/// A condition on values that are known before the region.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Check {
    Compare(IntCC, Poly, Poly),
    /// The unsigned product is below [`Check::SMALL`].
    SmallProduct(Poly, Poly),
    /// The extents of two arrays, the lower number first, share no byte.
    Apart(usize, usize),
    /// `lead` is not in `from..to`. It is how far the stores to one array are ahead of the loads from another.
    Trails {
        arrays: (usize, usize),
        lead: Poly,
        from: i32,
        to: Poly,
    },
}

impl Check {
    /// A dozen spans below this add up to less than 2^31.
    pub const SMALL: u32 = 1 << 27;

    pub fn can_be_made(&self, nest: &Nest) -> bool {
        match self {
            Check::Compare(_, x, y) | Check::SmallProduct(x, y) | Check::Trails { lead: x, to: y, .. } => {
                nest.is_known(x) && nest.is_known(y)
            }
            Check::Apart(..) => true,
        }
    }

    /// The comparison that tests it.
    fn condition(&self, nest: &mut Nest, arrays: &Arrays) -> Node {
        match self {
            Check::Compare(cc, x, y) => nest.compare_polys(*cc, x, y),
            Check::SmallProduct(stride, trip) => match stride.as_constant() {
                // Rounding the stride up lets arrays of different types share one test.
                Some(stride) => {
                    let limit = Check::SMALL >> (u64::from(stride as u32).max(8).next_power_of_two().ilog2()).min(27);
                    nest.compare_polys(IntCC::UnsignedLessThan, trip, &Poly::constant(limit as i32))
                }
                None => {
                    let (stride, trip) = (nest.node_of(stride), nest.node_of(trip));
                    let (low, high) =
                        (nest.binary(Opcode::Imul, stride, trip), nest.binary(Opcode::Umulhi, stride, trip));
                    let excess = nest.quotient(low, Check::SMALL);
                    let excess = nest.binary(Opcode::Bor, high, excess);
                    nest.test(excess, false)
                }
            },
            // The ranges meet exactly when one starts before the other's end by less than both lengths.
            // That holds modulo 2^32, so also at the top of memory.
            &Check::Apart(a, b) => {
                let [(start, end), (other_start, other_end)] =
                    [a, b].map(|array| hull(nest, arrays.extent(array).expect("only an extent is checked")));
                let (less_lengths, start) = (&(&start - &end) + &(&other_start - &other_end), nest.node_of(&start));
                let (less_lengths, other_end) = (nest.node_of(&less_lengths), nest.node_of(&other_end));
                let gap = nest.binary(Opcode::Isub, start, other_end);
                nest.compare(IntCC::UnsignedLessThanOrEqual, gap, less_lengths)
            }
            Check::Trails { lead, from: 1, to, .. } => {
                nest.compare_polys(IntCC::UnsignedLessThanOrEqual, &lead.scaled(-1), &to.scaled(-1))
            }
            Check::Trails { lead, from, to, .. } => nest.compare_polys(
                IntCC::UnsignedGreaterThanOrEqual,
                &lead.clone().plus(-from),
                &to.clone().plus(-from),
            ),
        }
    }
}

/// The first byte of an extent, and the one after its last.
fn hull(nest: &mut Nest, extent: &Extent) -> (Poly, Poly) {
    let mut furthest = |places: &[Poly], opcode| {
        let beyond = places[1..].iter().fold(nest.constant(I32, 0), |beyond, place| {
            let distance = nest.node_of(&(place - &places[0]));
            nest.binary(opcode, distance, beyond)
        });
        &places[0] + &nest.poly(beyond)
    };
    (furthest(&extent.starts, Opcode::Smin), furthest(&extent.ends, Opcode::Smax))
}

/// A set of checks.
#[derive(Clone, Debug, Default)]
pub(super) struct Checks(Vec<Check>);

impl Checks {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Check> {
        self.0.iter()
    }

    pub fn contains(&self, check: &Check) -> bool {
        self.0.contains(check)
    }

    /// Adds a check, unless one that is there already does its work.
    pub fn add(&mut self, check: Check) {
        match &check {
            &Check::Apart(a, b) => {
                self.0.retain(|old| !matches!(old, Check::Trails { arrays, .. } if *arrays == (a, b)))
            }
            Check::Trails { arrays: (a, b), .. } if self.contains(&Check::Apart(*a, *b)) => return,
            Check::Trails { arrays, lead, from, to } => {
                for old in &mut self.0 {
                    if let Check::Trails { arrays: old_arrays, lead: old_lead, from: old_from, to: old_to } = old
                        && arrays == old_arrays
                        && let Some(further) = to.offset_from(old_to).filter(|_| lead == old_lead)
                    {
                        (*old_from, *old_to) = (*from.min(old_from), old_to.clone().plus(further.max(0)));
                        return;
                    }
                }
            }
            _ => {}
        }
        if !self.contains(&check) {
            self.0.push(check);
        }
    }

    pub fn extend(&mut self, more: &Checks) {
        more.iter().for_each(|check| self.add(check.clone()));
    }

    /// Appends to `premises` the comparisons that test the checks.
    pub fn lower(&self, nest: &mut Nest, arrays: &Arrays, premises: &mut Vec<Premise>) {
        for check in &self.0 {
            let condition = check.condition(nest, arrays);
            let is_tested =
                [Premise::Holds(condition), Premise::Matters(condition)].iter().any(|it| premises.contains(it));
            if !is_tested && nest.constant_of(condition) != Some(1) {
                premises.push(Premise::Holds(condition));
            }
        }
    }
}
