//! Chooses a scheme for a loop. A trial emits the whole loop, so the search makes few.

use alloc::vec::Vec;

use looplift_ir::types::{I8, I16};
use looplift_ir::{Collect, Function, MemFlags, Opcode};
use looplift_mach::features::LONG_VECTORS;
use looplift_mach::{Isa, Operation};

use super::emit::{Emitter, State, access_cost};
use super::graph::Graph;
use super::groups::Walk;
use super::kernel::Kernel;
use super::price::{self, Price, Sizes};
use super::{Plan, Refusal, Scheme, Shape};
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

/// The least share of its cycles that a loop comes down to, when only its tail is masked.
const UNMASKED_GAIN: f32 = 0.75;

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
    let cycles = wide.cycles * price::mean(least) / price::mean(wide.price.cycles);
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
    /// Why the first trial that failed did.
    refusal: Option<Refusal>,
}

/// Finds the fastest way to run a loop's iterations in the lanes of vectors, or says why there is none.
pub(crate) fn plan(nest: &Nest, id: LoopId, allowed: LockStep, isa: &dyn Isa) -> Result<Plan, Refusal> {
    let (used, defined) = (nest.used_in(&[Stmt::Loop(id)]), nest.defined_in(&[Stmt::Loop(id)]));
    if used.iter().count() > MAX_NODES {
        return Err(Refusal::TooLarge);
    }
    let (kernel, graph) = Kernel::of(nest, id, allowed, isa.machine().packets)?;
    let inputs = used.iter().filter(|&node| !defined.contains(node) && nest.constant_of(node).is_none()).collected();
    let mut planner = Planner { nest, id, allowed, isa, kernel, graph, inputs, refusal: None };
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
                .and_then(|(wide, narrow)| by_length(wide, narrow, price::sizes(nest, id)))
            {
                Some((both, most)) => (best, short) = (Some(both), narrower.map(|choice| (choice.scheme, most))),
                None => best = better(best, narrower),
            }
        }
    }
    let Choice { scheme, cycles, price, .. } = best.ok_or(planner.refusal.unwrap_or(Refusal::NoVectorUnit))?;
    Ok(Plan {
        cycles,
        spills: price.spills,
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
        let narrowest = self.kernel.narrowest_element();
        let scheme = |base| Scheme { bytes, has_masked_loads, is_in_order, base, copies: 1, shape: Shape::Masked };
        let bases = [8, 16, 32].into_iter().filter(|&base| base >= narrowest);
        let mut best: Option<Choice> = None;
        if has_masked_loads && self.kernel.has_inner_loops() {
            // Loads widen for nothing here, so copies of wide lanes mostly beat as many narrow ones.
            for base in bases.rev() {
                let copies = best.map_or(1, |best| (best.scheme.step() / scheme(base).lanes()).max(1));
                let choice = self.with_base(Scheme { copies, ..scheme(base) }, best);
                if best.is_some_and(|best| !best.price.spills && choice.is_none_or(|it| it.score > best.score)) {
                    break;
                }
                best = better(best, choice);
            }
            return best;
        }
        let has_records = self.kernel.groups.iter().any(|group| group.fields > 1);
        for base in bases {
            let choice = self.with_base(scheme(base), best);
            best = better(best, choice);
            // Wider lanes can only save registers, or widening that the unit's loads can do.
            let gains_nothing = !has_masked_loads || has_records || self.graph.widest() <= base;
            if choice.is_some_and(|Choice { price, .. }| {
                !price.spills && (gains_nothing || price.is_predicated && !price.stalls)
            }) {
                break;
            }
        }
        best
    }

    /// The best of the schemes that differ from this one in their shape and copies.
    /// It gives up on those that will not beat a `rival`.
    fn with_base(&mut self, scheme: Scheme, rival: Option<Choice>) -> Option<Choice> {
        use Shape::*;
        let (is_outer, lanes) = (self.kernel.has_inner_loops(), scheme.lanes());
        let trip = self.nest[self.id].trip.as_constant().map(|trip| trip as u32);
        let is_exact = |copies: u32| trip.is_some_and(|trip| trip.is_multiple_of(copies * lanes));
        // A short loop is one strip.
        let whole = [2, 4].into_iter().find(|&copies| !is_outer && trip == Some(copies * lanes));
        let has_rows = self.kernel.has_rows();
        let has_stores = self.kernel.groups.iter().any(|group| group.is_store);
        // Full strips can use loads and stores that deal their lanes, which no mask can guard.
        let deals = self.kernel.groups.iter().any(|group| lanes * group.record_bytes() > scheme.bytes);
        let shapes: &[Shape] = match (is_outer, scheme.has_masked_loads()) {
            _ if self.kernel.needs_scalar_end => &[],
            _ if is_exact(1) && scheme.has_masked_loads => &[Exact, Masked],
            _ if whole.is_some() || is_exact(1) && is_outer => &[Exact],
            _ if trip.is_some_and(|trip| trip < lanes) => &[Masked],
            (true, _) => &[Masked],
            (false, true) if deals => &[MaskedTail, ScalarTail],
            (false, true) => &[Masked],
            (false, false) if self.kernel.is_unordered(self.nest, self.allowed) => &[Overlapped],
            (false, false) if has_stores => &[MaskedEnds, MaskedTail],
            (false, false) => &[MaskedTail],
        };
        let jammed = |copies, fewer| match fewer {
            ScalarTail => Scheme { shape: ScalarTail, copies, ..scheme },
            _ => Scheme { shape: if is_exact(copies) { Exact } else { MaskedTail }, copies, ..scheme },
        };
        let mut best = None;
        for &shape in shapes {
            let copies = whole.filter(|_| shape == Exact).unwrap_or(1);
            let first =
                if scheme.copies > 1 { jammed(scheme.copies, shape) } else { Scheme { shape, copies, ..scheme } };
            best = better(best, self.trial(first));
        }
        let may_win = |choice: &Choice, gain: f32| rival.is_none_or(|rival| gain * choice.score < rival.score);
        let pays_for_masks = |price: Price| {
            price.stalls
                || !price.is_predicated && (self.graph.widest() > scheme.base || !self.kernel.delays.is_empty())
        };
        if shapes == [Masked]
            && !is_outer
            && scheme.has_masked_loads
            && trip.is_none_or(|trip| trip >= lanes)
            && best.is_some_and(|best| pays_for_masks(best.price) && may_win(&best, UNMASKED_GAIN))
        {
            best = better(best, self.trial(Scheme { shape: MaskedTail, ..scheme }));
        }
        if best.is_none() && (shapes.is_empty() || rival.is_none() && !shapes.contains(&ScalarTail)) {
            best = self.trial(Scheme { shape: ScalarTail, ..scheme });
        }
        for copies in [2, 4].into_iter().filter(|&copies| is_outer && !has_rows && copies > scheme.copies) {
            let fewer = best.filter(|best| {
                !best.price.spills
                    && !best.price.is_crowded
                    && best.scheme.copies == copies / 2
                    && may_win(best, 1.0)
                    && trip.is_none_or(|trip| trip >= copies * lanes)
            });
            let Some(fewer) = fewer else { break };
            best = better(best, self.trial(jammed(copies, fewer.scheme.shape)));
        }
        best
    }

    fn trial(&mut self, scheme: Scheme) -> Option<Choice> {
        let price = self.price(scheme);
        match price {
            Ok(price) => {
                let cycles = price.cycles_per_iteration(price::sizes(self.nest, self.id))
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
