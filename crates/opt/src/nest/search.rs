//! Looks for the cheapest plan for a region, one edit at a time.
//!
//! Each edit is made to a copy of the best plan so far, which it replaces if it prices lower by a
//! margin that pays for its code. Edits are tried where a cheap test says that they may gain, in an
//! order that lets each build on those before, and until the budget is spent.

use alloc::vec::Vec;

use looplift_ir::{Block, Collect, LoopHint};
use looplift_mach::Isa;

use super::Enabled;
use super::extract::Refusal;
use super::model::*;
use super::price::{AS_FAST, Obstacle, Price, price};
use super::transform::jam::{Leftover, jam, quotients};
use super::transform::{Plan, distribute, fuse, interchange, replace, reuse, split, unroll};

/// The sum of the sizes, in nodes, of the plans that one search may price.
const BUDGET: usize = 6000;
/// Vector code that leaves more than this share of the cycles is compared with the best scalar code.
const WEAK_GAIN: f32 = 0.3;
/// The most accesses that unrolling or jamming may leave in a loop.
const MAX_COPIED_ACCESSES: usize = 80;

/// The share of the cycles that an edit must bring a plan down to.
mod margin {
    pub const FORCED: f32 = f32::INFINITY;
    /// Walking memory in order is better than the costs say, since they leave out caches.
    pub const LOCALITY: f32 = 1.1;
    pub const SAME_SIZE: f32 = 0.97;
    pub const A_LITTLE_CODE: f32 = 0.92;
    pub const MORE_CODE: f32 = 0.88;
    pub const MUCH_MORE_CODE: f32 = 0.75;
}

pub(super) const NO_GAIN: Refusal = "it would be no faster";

/// Tries one kind of edit on a loop.
type Phase<'a> = fn(&mut Search<'a>, LoopId);

/// A search, and in the end its outcome.
pub(super) struct Search<'a> {
    pub plan: Plan<'a>,
    pub price: Price,
    /// The loops that `distribute` considered and left, and whether a hint forces each.
    pub undistributed: Vec<(Block, bool, Refusal)>,
    /// Why the last edit that would have reordered a nest was not legal.
    pub hindrance: Option<Refusal>,
    /// Whether a hint demands something that the plan does.
    pub is_forced: bool,
    pub is_out_of_budget: bool,
    /// The last loop that this phase priced an edit of in vain. The loops around it would fare no better.
    stalled: Option<LoopId>,
    /// How many edits have been priced.
    priced: u32,
    /// Whether the last of them was vector code that kept its values in registers.
    had_room: bool,
    budget: usize,
    /// Whether this phase disregards costs.
    is_eager: bool,
    isa: &'a dyn Isa,
    enabled: Enabled,
}

impl<'a> Search<'a> {
    /// Searches from a plan whose code as written takes `original` cycles. The phases whose bits are
    /// set in `eager` take every legal edit.
    pub fn best(plan: Plan<'a>, original: f32, isa: &'a dyn Isa, enabled: Enabled, eager: u16) -> Search<'a> {
        let loops = plan.nest.loops_in(&plan.nest.top.body);
        let has_scalar_edits = loops.len() > 1 || loops.iter().any(|&id| has_slow_chain(&plan.nest, id));
        let start = (has_scalar_edits && enabled.polyhedral).then(|| plan.clone());
        let search = Search::run(plan, isa, enabled, eager);
        // Vector code that gains little can hide scalar code that takes several edits to gain more.
        let is_weak =
            !search.price.vectors.is_empty() && !search.is_forced && search.price.cycles > WEAK_GAIN * original;
        let Some(start) = start.filter(|_| is_weak) else { return search };
        let mut scalar = Search::run(start, isa, Enabled { vectorize: false, ..enabled }, 0);
        if scalar.price.cycles >= search.price.cycles {
            return search;
        }
        let innermost = scalar.loops().into_iter().filter(|&id| scalar.plan.nest.is_straight(id));
        scalar.price.obstacles = innermost.map(|id| (id, Obstacle::Nest(AS_FAST))).collected();
        scalar
    }

    fn run(mut plan: Plan<'a>, isa: &'a dyn Isa, enabled: Enabled, eager: u16) -> Search<'a> {
        if enabled.polyhedral {
            unroll::tiny_loops(&mut plan);
            replace::run(&mut plan);
        }
        let mut search = Search {
            price: price(&plan, isa, enabled, f32::INFINITY),
            plan,
            undistributed: Vec::new(),
            hindrance: None,
            is_forced: false,
            is_out_of_budget: false,
            budget: BUDGET,
            priced: 0,
            had_room: false,
            stalled: None,
            is_eager: false,
            isa,
            enabled,
        };
        let (inwards, outwards) = (false, true);
        let phases: [(Phase<'a>, bool, bool); 11] = [
            (Self::fuse, inwards, enabled.polyhedral),
            (Self::unroll, inwards, enabled.polyhedral),
            (Self::split, inwards, enabled.polyhedral),
            (Self::distribute, outwards, enabled.distribute),
            (Self::tile, outwards, enabled.polyhedral),
            (Self::collapse_sums, outwards, enabled.polyhedral),
            (Self::interchange, outwards, enabled.polyhedral),
            (Self::reuse, outwards, enabled.polyhedral),
            (Self::collapse, outwards, enabled.polyhedral),
            (Self::jam, outwards, enabled.polyhedral),
            (Self::interleave, outwards, enabled.polyhedral),
        ];
        let mut present = search.loops();
        for (bit, (phase, goes_outwards, _)) in phases.into_iter().enumerate().filter(|(_, phase)| phase.2) {
            search.stalled = None;
            search.is_eager = eager >> bit & 1 != 0;
            let mut loops = LoopIds::from_slice(&present);
            if goes_outwards {
                loops.reverse();
            }
            for &id in &loops {
                let nest = &search.plan.nest;
                let is_stalled = |stalled| goes_outwards && nest.loops_in(&nest[id].body).contains(&stalled);
                if present.contains(&id) && !search.stalled.is_some_and(is_stalled) {
                    let before = (search.priced, search.price.cycles);
                    phase(&mut search, id);
                    if search.priced > before.0 {
                        search.stalled = if search.price.cycles == before.1 { Some(id) } else { search.stalled };
                        present = search.loops();
                    }
                }
            }
        }
        let is_hinted = |id: LoopId| search.plan.nest[id].hints.vectorize == LoopHint::Force;
        search.is_forced |= search.price.vectors.iter().any(|vector| is_hinted(vector.0));
        search
    }

    fn loops(&self) -> LoopIds {
        self.plan.nest.loops_in(&self.plan.nest.top.body)
    }

    /// Tries an edit of the best plan.
    fn attempt(
        &mut self,
        margin: f32,
        edit: &mut dyn FnMut(&mut Plan<'a>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let base = self.plan.clone();
        self.attempt_on(base, margin, edit)
    }

    fn attempt_on(
        &mut self,
        mut plan: Plan<'a>,
        margin: f32,
        edit: &mut dyn FnMut(&mut Plan<'a>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let Some(left) = self.budget.checked_sub(plan.nest.node_count()) else {
            self.is_out_of_budget = true;
            return Err("the search ran out of its budget");
        };
        self.budget = left;
        edit(&mut plan)?;
        self.priced += 1;
        let margin = if self.is_eager { margin::FORCED } else { margin };
        let price = price(&plan, self.isa, self.enabled, margin * self.price.cycles);
        self.had_room = !price.vectors.is_empty() && price.vectors.iter().all(|vector| vector.1.room > 0);
        if price.cycles >= margin * self.price.cycles {
            return Err(NO_GAIN);
        }
        self.is_forced |= margin == margin::FORCED;
        (self.plan, self.price) = (plan, price);
        Ok(())
    }

    fn note(&mut self, outcome: Result<(), Refusal>) {
        self.hindrance = outcome.err().filter(|&refusal| refusal != NO_GAIN).or(self.hindrance);
    }

    fn is_vectorized(&self, id: LoopId) -> bool {
        self.price.vectors.iter().any(|vector| vector.0 == id)
    }

    /// Whether a loop runs in vector lanes, as itself or inside another.
    fn is_in_lanes(&self, id: LoopId) -> bool {
        self.price.vectors.iter().any(|vector| self.plan.nest.loops_in(&[Stmt::Loop(vector.0)]).contains(&id))
    }

    fn fuse(&mut self, id: LoopId) {
        if fuse::partner(&self.plan.nest, id).is_some() {
            let outcome = self.attempt(margin::SAME_SIZE, &mut |plan| {
                fuse::with_followers(plan, id)?;
                replace::run(plan);
                Ok(())
            });
            self.note(outcome);
        }
    }

    fn unroll(&mut self, id: LoopId) {
        let nest = &self.plan.nest;
        let is_small = unroll::size(nest, &[Stmt::Loop(id)]).is_some_and(|size| size <= MAX_COPIED_ACCESSES);
        if is_small && !nest.top.body.contains(&Stmt::Loop(id)) {
            _ = self.attempt(margin::MORE_CODE, &mut |plan| {
                unroll::fully(plan, id);
                replace::run(plan);
                plan.nest.find_reductions();
                Ok(())
            });
        }
    }

    fn split(&mut self, id: LoopId) {
        let decisions = split::decisions(&self.plan.nest, id);
        if !decisions.is_empty() && self.plan.nest[id].hints.vectorize != LoopHint::Forbid {
            _ = self.attempt(margin::MUCH_MORE_CODE, &mut |plan| {
                let middle = split::split(plan, id, &decisions)?;
                replace::run(plan);
                if plan.nest.has_constant_strides(middle) { Ok(()) } else { Err(NO_GAIN) }
            });
        }
    }

    fn distribute(&mut self, id: LoopId) {
        let Loop { hints, header, .. } = &self.plan.nest[id];
        let (hint, header) = (hints.distribute, *header);
        let is_forced = hint == LoopHint::Force;
        let is_innermost = self.plan.nest.loops_in(&self.plan.nest[id].body).is_empty();
        let can_gain = self.enabled.vectorize && !self.isa.machine().vector_bytes.is_empty() && !self.is_in_lanes(id);
        let outcome = match hint {
            _ if !(is_forced || is_innermost && can_gain) => return,
            _ if !is_innermost => Err("it is not an innermost loop"),
            LoopHint::Forbid => Err("a hint forbids it"),
            _ => {
                let reuses = self.enabled.polyhedral;
                self.attempt(if is_forced { margin::FORCED } else { margin::MORE_CODE }, &mut |plan| {
                    // A cycle through memory is priced as it will run, in a register.
                    for part in distribute::isolate_cycles(plan, id)?.into_iter().filter(|_| reuses) {
                        if reuse::follows_a_store(&plan.nest, part) {
                            _ = reuse::carry_over(plan, part);
                        }
                    }
                    Ok(())
                })
            }
        };
        self.undistributed.extend(outcome.err().map(|refusal| (header, is_forced, refusal)));
    }

    fn interchange(&mut self, id: LoopId) {
        let nest = &self.plan.nest;
        let Some(&innermost) = nest.loops_in(&nest[id].body).last() else { return };
        let is_local = nest.has_constant_strides(id) && !nest.has_constant_strides(innermost);
        let accesses = nest.accesses_in(&nest[innermost].body);
        let is_perfect = nest
            .loops_in(&[Stmt::Loop(id)])
            .iter()
            .all(|&it| it == innermost || interchange::only_child(nest, it).is_some());
        let is_fixed = |&access: &AccessId| nest[access].address.atoms().all(|atom| atom != nest[id].counter);
        // With its lanes outermost, a sum over the nest is gathered from them only once.
        let gathers_less = !nest[id].carried.is_empty() && self.is_vectorized(innermost);
        // A run of channels is often one wide vector, which the loop around it then need not mask anew.
        let is_channels = self.isa.machine().vector_bytes.first().is_some_and(|&bytes| bytes >= 64)
            && self.is_vectorized(innermost)
            && nest[id].body == [Stmt::Loop(innermost)]
            && !nest.top.body.contains(&Stmt::Loop(id));
        let has_fixed = is_perfect && (gathers_less || is_channels || accesses.iter().any(is_fixed));
        let has_reuse = is_perfect && reuse::is_possible(nest, innermost, id);
        if interchange::only_child(nest, id).is_none() {
            if is_local && !self.is_in_lanes(innermost) {
                let outcome = self.attempt(margin::SAME_SIZE, &mut |plan| separate_and_sink(plan, id));
                self.note(outcome);
            }
        } else if is_local || has_fixed || has_reuse {
            let (base, mut outcome) = (self.plan.clone(), Ok(()));
            for reuses in
                [false, true].into_iter().filter(|&reuses| if reuses { has_reuse } else { is_local || has_fixed })
            {
                let margin = if is_local && !reuses { margin::LOCALITY } else { margin::MORE_CODE };
                outcome = self.attempt_on(base.clone(), margin, &mut |plan| {
                    let sunk = interchange::sink(plan, id)?;
                    replace::run(plan);
                    if reuses { reuse::carry_over(plan, sunk) } else { Ok(()) }
                });
                // The next phase finds the reuse in a nest that is interchanged already.
                if outcome.is_ok() {
                    break;
                }
            }
            self.note(outcome);
        }
    }

    fn reuse(&mut self, id: LoopId) {
        if !self.is_vectorized(id) && reuse::is_possible(&self.plan.nest, id, id) {
            _ = self.attempt(margin::SAME_SIZE, &mut |plan| reuse::carry_over(plan, id));
        }
    }

    /// A long sum is gathered from its lanes less often, so collapsing it comes before interchange.
    fn collapse_sums(&mut self, id: LoopId) {
        if !self.plan.nest[id].carried.is_empty() {
            self.collapse(id);
        }
    }

    fn collapse(&mut self, id: LoopId) {
        if interchange::only_child(&self.plan.nest, id).is_some() {
            _ = self.attempt(margin::LOCALITY, &mut |plan| interchange::collapse(plan, id));
        }
    }

    fn tile(&mut self, id: LoopId) {
        let nest = &self.plan.nest;
        let hinted = interchange::only_child(nest, id)
            .map(|inner| nest[id].hints.cache_bytes.max(nest[inner].hints.cache_bytes));
        if let Some(cache_bytes @ 1..) = hinted {
            let outcome = self.attempt(margin::FORCED, &mut |plan| interchange::tile(plan, id, cache_bytes));
            self.note(outcome);
        }
    }

    /// Jams an innermost loop, to make `x[i / 2]` affine or to shorten a chain of floating-point sums.
    fn interleave(&mut self, id: LoopId) {
        let nest = &self.plan.nest;
        if !nest.is_straight(id) || nest[id].hints.unroll == LoopHint::Forbid {
            return;
        }
        let has_chain = has_slow_chain(nest, id) && !self.is_in_lanes(id);
        let factor = quotients(nest, id).iter().map(|quotient| quotient.1).max().or(has_chain.then_some(4));
        if let Some(factor) = factor.filter(|&factor| factor as usize * nest[id].body.len() <= MAX_COPIED_ACCESSES) {
            _ = self.attempt(margin::MUCH_MORE_CODE, &mut |plan| {
                jam(plan, id, factor, &[Leftover::Looped])?;
                replace::run(plan);
                Ok(())
            });
        }
    }

    fn jam(&mut self, id: LoopId) {
        let nest = &self.plan.nest;
        let inner = nest.loops_in(&nest[id].body);
        // Jamming a loop that runs in lanes moves the lanes to a loop inside it.
        let has_other_lanes = || inner.iter().any(|&inner| nest.is_straight(inner) && nest.has_constant_strides(inner));
        if inner.is_empty()
            || self.price.unrivalled.contains(&id)
            || self.is_vectorized(id) && !has_other_lanes()
            || nest[id].hints.unroll == LoopHint::Forbid
        {
            return;
        }
        // Jamming gains by sharing loads, or by running several chains of sums side by side.
        let varying = nest.varying(id);
        let accesses = nest.accesses_in(&nest[id].body);
        let gains = |&inner: &LoopId| {
            let mut loads =
                nest[inner].body.iter().filter_map(|stmt| stmt.as_access()).filter(|&it| !nest[it].is_store);
            let has_chain = !nest[inner].carried.is_empty() && !self.is_in_lanes(inner);
            nest.is_straight(inner) && (has_chain || loads.any(|load| !varying.contains(nest[load].value)))
        };
        if !inner.iter().any(gains) {
            return;
        }
        let is_scalar = !inner.iter().any(|&inner| self.is_in_lanes(inner));
        let leftovers: &[Leftover] = match nest.has_constant_strides(id) {
            true if is_scalar => &[Leftover::Overlapped, Leftover::Looped],
            true => &[Leftover::Overlapped, Leftover::Repeated],
            false => &[Leftover::Repeated],
        };
        // Registers are better spent on a second side of the tile, where there is one.
        let is_outermost = !self.loops().iter().any(|&outer| nest.loops_in(&nest[outer].body).contains(&id));
        let room =
            self.price.vectors.iter().filter(|vector| inner.contains(&vector.0)).map(|vector| vector.1.room).min();
        let most = match room {
            Some(0) => return,
            Some(1 | 2) => 2,
            _ if is_scalar && is_outermost => 8,
            _ => 4,
        };
        let (base, most) = (self.plan.clone(), most.min(nest[id].expected));
        let fits = |factor: u32| factor <= most && factor as usize * accesses.len() <= MAX_COPIED_ACCESSES;
        // The first factor is the likeliest. If it wins its double may too, and otherwise its half.
        let shares_registers = inner.iter().any(|&inner| self.is_in_lanes(inner) && !self.is_vectorized(inner));
        let is_second_side = inner.iter().any(|&inner| nest[inner].carried.len() >= 4);
        let first = if fits(4) && !is_second_side && (self.is_vectorized(id) || !shares_registers) { 4 } else { 2 };
        let (before, priced) = (self.price.cycles, self.priced);
        let is_tried = fits(first);
        let jammed = |this: &mut Self, factor| {
            (factor > 1 && fits(factor)).then_some(())?;
            this.attempt_on(base.clone(), margin::A_LITTLE_CODE, &mut |plan| jam(plan, id, factor, leftovers)).ok()?;
            Some(this.price.cycles)
        };
        self.had_room = false;
        match jammed(self, first) {
            // Each doubling gains about half of what the last one did.
            Some(cycles) if cycles < margin::MUCH_MORE_CODE * before => _ = jammed(self, 2 * first),
            // What forbids one factor forbids all.
            None if !self.had_room && (self.priced > priced || !is_tried) => _ = jammed(self, first / 2),
            _ => {}
        }
    }
}

/// Whether a loop has a floating-point reduction, and too few others to fill its latency.
fn has_slow_chain(nest: &Nest, id: LoopId) -> bool {
    let is_slow = |it: &Carried| matches!(it.evolution, Evolution::Reduction(_)) && nest[it.next].ty.is_float();
    nest[id].carried.iter().any(is_slow) && nest[id].carried.len() < 4
}

/// Splits an imperfect nest, and interchanges the parts that walk memory across its rows.
fn separate_and_sink(plan: &mut Plan, id: LoopId) -> Result<(), Refusal> {
    for part in distribute::separate(plan, id)? {
        if interchange::only_child(&plan.nest, part).is_some_and(|inner| !plan.nest.has_constant_strides(inner)) {
            interchange::sink(plan, part)?;
        }
    }
    Ok(())
}
