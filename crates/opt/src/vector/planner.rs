//! Chooses a scheme for a loop. A trial emits the whole loop, so the search makes few.
//!
//! It tries the plainest scheme for each width of lanes that may gain, and then refines those that could still win.

use alloc::vec::Vec;

use looplift_ir::types::{I8, I16};
use looplift_ir::{Collect, Function, MemFlags, Opcode};
use looplift_mach::features::LONG_VECTORS;
use looplift_mach::{Isa, Operation};
use smallvec::SmallVec;

use super::emit::{Emitter, State, access_cost};
use super::graph::Graph;
use super::groups::{Group, Walk};
use super::kernel::Kernel;
use super::price::{self, Price};
use super::runs::{self, Sizes};
use super::{Plan, Refusal, Scheme, Shape};
use crate::analysis::sort_few;
use crate::nest::{self, Generator, LockStep, LoopId, Nest, Stmt};

/// The most nodes that a loop may use.
const MAX_NODES: usize = 1500;
/// Most trials emit no more than this.
const SCRATCH_INSTRUCTIONS: usize = 128;
/// With fewer lanes than this, a sum across them is cheap, and rows are better vectorized one by one.
const MIN_ROW_LANES: u32 = 16;
/// The share of the cycles that a loop must come down to, to be worth a copy for another unit.
const SECOND_UNIT_GAIN: f32 = 0.85;
/// The share by which each instruction must make code faster, to be worth its space.
const INSTRUCTION_WEIGHT: f32 = 0.001;

/// A loop that loses a smaller share of its cycles to spills loses more by wider lanes.
const TOLERABLE_SPILLS: f32 = 0.15;
/// Masks can be half the work of a loop with fewer instructions than this.
const TINY_LOOP: u32 = 20;

/// The least share of its cycles that a loop comes down to by a change of scheme.
mod gain {
    pub const UNMASKED: f32 = 0.75;
    pub const TINY_UNMASKED: f32 = 0.5;
    pub const OTHER_ENDS: f32 = 0.9;
    pub const JAMMED: f32 = 0.55;
    pub const JAMMED_AGAIN: f32 = 0.9;
}

#[derive(Clone, Copy)]
struct Choice {
    scheme: Scheme,
    cycles: f32,
    /// The cycles, raised for the size of the code.
    score: f32,
    price: Price,
}

fn better(x: Option<Choice>, y: Option<Choice>) -> Option<Choice> {
    x.into_iter().chain(y).min_by(|x, y| x.score.total_cmp(&y.score))
}

/// The choice of `narrow` for runs of up to some length and of `wide` for others, if that is much better than either.
fn by_length(wide: Choice, narrow: Choice, sizes: Sizes) -> Option<(Choice, u32)> {
    let [_, at_short, at_long] = [0, 1, 2].map(|size| wide.price.cycles[size] - narrow.price.cycles[size]);
    let least = [0, 1, 2].map(|size| wide.price.cycles[size].min(narrow.price.cycles[size]));
    let cycles = wide.cycles * runs::mean(least) / runs::mean(wide.price.cycles);
    let most = sizes[1] + ((sizes[2] - sizes[1]) as f32 * at_short / (at_short - at_long)) as u32;
    (at_short > 0.0 && cycles < SECOND_UNIT_GAIN * wide.cycles.min(narrow.cycles))
        .then_some((Choice { cycles, ..wide }, most))
}

struct Planner<'a> {
    nest: &'a Nest,
    id: LoopId,
    allowed: LockStep,
    isa: &'a dyn Isa,
    kernel: Kernel,
    graph: Graph,
    /// The nodes that have their values before the loop.
    inputs: Vec<nest::Node>,
    /// The cycles from which a plan is of no use.
    limit: f32,
    /// Why the first trial that failed did.
    refusal: Option<Refusal>,
}

/// Finds the fastest way to run a loop's iterations in the lanes of vectors, or says why there is none.
/// It spends no time on improving a plan that would still take `limit` cycles.
pub(crate) fn plan(nest: &Nest, id: LoopId, allowed: LockStep, isa: &dyn Isa, limit: f32) -> Result<Plan, Refusal> {
    let (used, defined) = (nest.used_in(&[Stmt::Loop(id)]), nest.defined_in(&[Stmt::Loop(id)]));
    if used.iter().count() > MAX_NODES {
        return Err(Refusal::TooLarge);
    }
    let (kernel, graph) = Kernel::of(nest, id, allowed, isa.machine().packets)?;
    let inputs = used.iter().filter(|&node| !defined.contains(node) && nest.constant_of(node).is_none()).collected();
    let mut planner = Planner { nest, id, allowed, isa, kernel, graph, inputs, limit, refusal: None };
    let may_be_short = nest.top.body.contains(&Stmt::Loop(id)) || nest[id].trip.as_constant().is_some();
    let (mut best, mut short) = (None, None);
    for &bytes in isa.machine().vector_bytes {
        // A narrower unit only wins where a wider one is slow to give up a scalar.
        let has_scalar_work =
            !planner.kernel.reductions.is_empty() || planner.kernel.groups.iter().any(|group| group.guard.is_some());
        if best.is_none() || has_scalar_work && may_be_short {
            let narrower = planner.on_unit(bytes);
            match best
                .zip(narrower)
                .filter(|_| LONG_VECTORS && nest.top.body.contains(&Stmt::Loop(id)))
                .and_then(|(wide, narrow)| by_length(wide, narrow, runs::sizes(nest, id)))
            {
                Some((both, most)) => (best, short) = (Some(both), narrower.map(|choice| (choice.scheme, most))),
                None => best = better(best, narrower),
            }
        }
    }
    let Choice { scheme, cycles, price, .. } = best.ok_or(planner.refusal.unwrap_or(Refusal::NoVectorUnit))?;
    Ok(Plan {
        cycles,
        room: price.room,
        repeats: planner.kernel.separates_arrays,
        assumptions: planner.kernel.assumptions,
        scheme,
        short,
        allowed,
    })
}

impl Planner<'_> {
    fn on_unit(&mut self, bytes: u32) -> Option<Choice> {
        let (isa, halves) = (self.isa, I16.with_lanes(bytes / 2));
        let masked_load = access_cost(isa, Opcode::Load, I8.with_lanes(bytes), MemFlags::trusted(1), true);
        let has_masked_loads = masked_load.is_some_and(|count| count <= 2);
        let widening =
            |opcode| isa.cost(&Operation::new(opcode, halves.widened(), halves)).map_or(u8::MAX, |cost| cost.count);
        let is_in_order = widening(Opcode::SwidenLow) < widening(Opcode::SwidenEven);
        let has_few_lanes = bytes / 4 < MIN_ROW_LANES;
        if !has_masked_loads && self.kernel.groups.iter().any(|group| matches!(group.walk, Walk::Strided(_)))
            || self.kernel.has_rows() && has_few_lanes
        {
            self.refusal.get_or_insert(Refusal::Stride);
            return None;
        }
        // Pairs of floats only save accesses, which in a nest reuse does better.
        let is_in_nest = self.kernel.has_inner_loops() || !self.nest.top.body.contains(&Stmt::Loop(self.id));
        let loads_floats = |group: &Group| group.element.is_float() && group.is_dense() && !group.is_store;
        if !has_masked_loads && is_in_nest && self.kernel.groups.iter().any(loads_floats) {
            self.refusal.get_or_insert(Refusal::Width);
            return None;
        }
        let narrowest = self.kernel.narrowest_element();
        // Loads widen for nothing here, so copies of wide lanes mostly beat as many narrow ones.
        let goes_down = has_masked_loads && self.kernel.has_inner_loops();
        let widest =
            if self.kernel.groups.iter().all(Group::is_dense) { self.graph.widest().max(narrowest) } else { 32 };
        let bases = match widest {
            32.. if goes_down => [32, 16, 8],
            16 if goes_down => [16, 8, 32],
            _ => [8, 16, 32],
        };
        let mut plain = SmallVec::<[Choice; 3]>::new();
        for base in bases.into_iter().filter(|&base| base >= narrowest) {
            if goes_down && base > widest && !plain.is_empty() {
                break;
            }
            let scheme = Scheme { bytes, has_masked_loads, is_in_order, base, copies: 1, shape: Shape::Masked };
            let Some(choice) = self.plainest(scheme, plain.is_empty()) else { continue };
            let goes_on =
                if goes_down { self.may_gain_narrower(&choice, plain.last()) } else { self.may_gain_wider(&choice) };
            plain.push(choice);
            if !goes_on {
                break;
            }
        }
        sort_few(&mut plain, |choice| choice.score.to_bits());
        let mut best = *plain.first()?;
        for mut choice in plain {
            while let Some(refined) = self.refined(&choice, best.score).filter(|it| it.score < choice.score) {
                best = if refined.score < best.score { refined } else { best };
                choice = refined;
                if !self.kernel.has_inner_loops() {
                    break;
                }
            }
        }
        Some(best)
    }

    /// Values that are carried in wide lanes take as many registers at any narrower base.
    fn may_gain_narrower(&self, choice: &Choice, wider: Option<&Choice>) -> bool {
        let has_turned = wider.is_some_and(|wider| !wider.price.spills() && choice.score > wider.score);
        let jammed = if choice.price.spills() { 1.0 } else { gain::JAMMED };
        let least = jammed * choice.cycles * self.kernel.narrowest_element() as f32 / choice.scheme.base as f32;
        !has_turned
            && least < self.limit
            && (choice.price.spills() || self.kernel.narrowest_carried().is_none_or(|bits| bits < choice.scheme.base))
    }

    /// Wider lanes can only save registers, or widening that the unit's loads can do.
    fn may_gain_wider(&self, &Choice { scheme, cycles, price, .. }: &Choice) -> bool {
        let unspilled = cycles * (1.0 - price.spilled);
        if price.widest <= scheme.base {
            return 2.0 * unspilled < cycles.min(self.limit);
        }
        let has_records = self.kernel.groups.iter().any(|group| group.fields > 1);
        scheme.has_masked_loads && !has_records || price.spilled > TOLERABLE_SPILLS && unspilled < self.limit
    }

    fn trip(&self) -> Option<u32> {
        self.nest[self.id].trip.as_constant().map(|trip| trip as u32)
    }

    fn is_exact(&self, step: u32) -> bool {
        self.trip().is_some_and(|trip| trip.is_multiple_of(step))
    }

    /// The first shape that works for a scheme's lanes. As a `last_resort`, it may have a scalar tail.
    fn plainest(&mut self, scheme: Scheme, last_resort: bool) -> Option<Choice> {
        use Shape::*;
        let (is_outer, lanes, trip) = (self.kernel.has_inner_loops(), scheme.lanes(), self.trip());
        // A short loop is one strip.
        let whole = [2, 4].into_iter().find(|&copies| !is_outer && trip == Some(copies * lanes));
        let has_stores = self.kernel.groups.iter().any(|group| group.is_store);
        // Full strips can use loads and stores that deal their lanes, which no mask can guard.
        let deals = self.kernel.groups.iter().any(|group| lanes * group.record_bytes() > scheme.bytes);
        let shapes: &[Shape] = match (is_outer, scheme.has_masked_loads()) {
            _ if self.kernel.needs_scalar_end => &[ScalarTail],
            _ if self.is_exact(lanes) && scheme.has_masked_loads => &[Exact, Masked],
            _ if whole.is_some() || self.is_exact(lanes) && is_outer => &[Exact],
            _ if trip.is_some_and(|trip| trip < lanes) => &[Masked],
            (true, _) => &[Masked],
            (false, true) if deals => &[MaskedTail, ScalarTail],
            (false, true) => &[Masked],
            (false, false) if self.kernel.is_unordered(self.nest, self.allowed) => &[Overlapped],
            (false, false) if has_stores => &[MaskedEnds, MaskedTail],
            (false, false) => &[MaskedTail],
        };
        let resort = (last_resort && !shapes.contains(&ScalarTail)).then_some(&ScalarTail);
        shapes.iter().chain(resort).find_map(|&shape| {
            self.trial(Scheme { shape, copies: whole.filter(|_| shape == Exact).unwrap_or(1), ..scheme })
        })
    }

    /// Tries the next scheme with the same lanes, if that could score below `rival`.
    fn refined(&mut self, &Choice { scheme, cycles, score, price }: &Choice, rival: f32) -> Option<Choice> {
        use Shape::*;
        let (trip, limit) = (self.trip(), self.limit);
        let may_win = |gain: f32| gain * score < rival && gain * cycles < limit;
        if !self.kernel.has_inner_loops() {
            let pays_for_masks = price.stalls
                || !price.is_predicated && (self.graph.widest() > scheme.base || !self.kernel.delays.is_empty());
            let (shape, gain) = match scheme.shape {
                Masked
                    if scheme.has_masked_loads && pays_for_masks && trip.is_none_or(|trip| trip >= scheme.lanes()) =>
                {
                    (MaskedTail, if price.instructions < TINY_LOOP { gain::TINY_UNMASKED } else { gain::UNMASKED })
                }
                MaskedTail if scheme.has_masked_loads => (ScalarTail, gain::OTHER_ENDS),
                MaskedEnds if trip.is_some() => (MaskedTail, gain::OTHER_ENDS),
                _ => return None,
            };
            return may_win(gain).then(|| self.trial(Scheme { shape, ..scheme }))?;
        }
        let gain = if scheme.copies == 1 { gain::JAMMED } else { gain::JAMMED_AGAIN };
        if self.kernel.has_rows() || price.is_crowded || !may_win(gain) {
            return None;
        }
        // Copies that leave even a short run some full strips gain while they fit, so the most come first.
        let shortest = runs::sizes(self.nest, self.id)[0];
        [4, 2].into_iter().find_map(|factor| {
            let (copies, step) = (factor * scheme.copies, factor * scheme.step());
            let is_apt = copies <= 4 && factor <= price.room && (step <= shortest || factor == 2 && trip.is_none());
            let shape = match scheme.shape {
                ScalarTail => ScalarTail,
                _ if self.is_exact(step) => Exact,
                _ => MaskedTail,
            };
            is_apt
                .then(|| self.trial(Scheme { shape, copies, ..scheme }))?
                .filter(|it| factor == 2 || !it.price.spills())
        })
    }

    fn trial(&mut self, scheme: Scheme) -> Option<Choice> {
        let price = self.price(scheme);
        match price {
            Ok(price) => {
                let cycles = price.cycles_per_iteration(runs::sizes(self.nest, self.id))
                    * self.nest.expected_trip(self.id) as f32;
                let score = cycles * (1.0 + INSTRUCTION_WEIGHT * price.instructions as f32);
                Some(Choice { scheme, cycles, score, price })
            }
            Err(refusal) => {
                self.refusal.get_or_insert(refusal);
                None
            }
        }
    }

    /// Prices a scheme by emitting it into a function whose parameters are the loop's inputs.
    fn price(&mut self, scheme: Scheme) -> Result<Price, Refusal> {
        if scheme.step() > self.allowed.max_iterations {
            return Err(Refusal::Dependence);
        }
        let (mut func, mut state) = (Function::default(), State::default());
        func.reserve(SCRATCH_INSTRUCTIONS);
        let entry = func.add_block();
        let mut g = Generator::new(self.nest, self.isa, &mut func, entry);
        for &input in &self.inputs {
            let param = g.func.add_param(entry, self.nest[input].ty);
            g.bind(input, param);
        }
        let results = Emitter::new(&mut g, self.id, (&self.kernel, &mut self.graph), scheme, &mut state).emit();
        let results = results.ok_or(state.refusal.unwrap_or(Refusal::Width))?;
        Ok(price::price(&func, &state.sections, &results, self.isa))
    }
}
