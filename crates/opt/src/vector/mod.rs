//! The vectorizer: runs the iterations of one loop of a nest in the lanes of vectors.
//!
//! [`kernel`] restates the loop for lanes, without regard to the target. [`plan`] then tries a few
//! [`Scheme`]s: [`emit`] writes each into a scratch function, using only what the target has, and
//! [`price`] reads its cost from that code. So there is one description of what a scheme does.

mod emit;
mod graph;
mod groups;
mod kernel;
mod price;
mod reductions;

use alloc::vec::Vec;
use core::fmt;

use looplift_ir::types::{I8, I32};
use looplift_ir::{Function, MemFlags, Opcode, OpcodeBuilder};
use looplift_mach::Isa;

use self::emit::{Emitter, State, access_cost};
use self::graph::Graph;
use self::kernel::Kernel;
use crate::nest::{self, Generator, LockStep, LoopId, Nest, Stmt, Values};

/// Why a loop stays scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    NoVectorUnit,
    Operation(Opcode),
    Width,
    Stride,
    ConditionalLoad,
    Recurrence,
    Dependence,
    Branch,
    InnerTrip,
    TooLarge,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Refusal::NoVectorUnit => "the target has no vector unit",
            Refusal::Operation(opcode) => return write!(f, "the target has no vector `{}` that fits", opcode.name()),
            Refusal::Width => "the target has no lanes of the type that a value needs",
            Refusal::Stride => "an access does not step through memory in a way that vectors can",
            Refusal::ConditionalLoad => "a conditional load may fault, and the target cannot mask it",
            Refusal::Recurrence => "a value depends on the iteration before, and is not a reduction",
            Refusal::Dependence => "a dependence through memory is shorter than a vector",
            Refusal::Branch => "a branch in the body could not be turned into selections",
            Refusal::InnerTrip => "the trip count of an inner loop differs between iterations",
            Refusal::TooLarge => "the body is too large",
        })
    }
}

/// How strips cover a trip count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    /// Full strips, whose length divides the trip count.
    Exact,
    /// Every strip is masked.
    Masked,
    /// Full strips, then masked ones.
    MaskedTail,
    /// As `MaskedTail`, after a masked strip that aligns one access.
    MaskedEnds,
    /// Full strips, then scalar iterations.
    ScalarTail,
}

/// The choices that make up vector code for a loop.
#[derive(Clone, Copy, Debug)]
struct Scheme {
    /// The size of a vector.
    bytes: u32,
    /// Whether the unit loads and stores any lanes at any address, rather than aligned lines.
    has_masked_loads: bool,
    /// The width of the narrowest lanes.
    base: u32,
    /// How many times a full strip repeats the body: the factor of unroll-and-jam.
    copies: u32,
    shape: Shape,
}

impl Scheme {
    /// The iterations in one copy of the body.
    fn lanes(&self) -> u32 {
        8 * self.bytes / self.base
    }

    /// The iterations in a full strip.
    fn step(&self) -> u32 {
        self.copies * self.lanes()
    }
}

/// A way to run a loop on a vector unit.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// The estimated cycles of one run of the loop, at its expected trip count.
    pub(crate) cycles: f32,
    /// Whether some iterations run twice.
    pub(crate) repeats: bool,
    scheme: Scheme,
    allowed: LockStep,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Scheme { bytes, copies, shape, .. } = self.scheme;
        write!(f, "{} lanes in {bytes}-byte vectors", self.scheme.lanes())?;
        if copies > 1 {
            write!(f, ", jammed {copies} times")?;
        }
        f.write_str(match shape {
            Shape::Exact => "",
            Shape::Masked => ", all masked",
            Shape::MaskedTail => ", masked tail",
            Shape::MaskedEnds => ", aligned by a masked head, masked tail",
            Shape::ScalarTail => ", scalar tail",
        })
    }
}

/// The most nodes that a loop may use.
const MAX_NODES: usize = 1500;
/// The share by which each instruction must make code faster, to be worth its space.
const INSTRUCTION_WEIGHT: f32 = 0.001;

/// Finds the fastest way to run a loop's iterations in the lanes of vectors, or says why there is none.
pub(crate) fn plan(nest: &Nest, id: LoopId, allowed: LockStep, isa: &dyn Isa) -> Result<Plan, Refusal> {
    if isa.machine().vector_bytes.is_empty() {
        return Err(Refusal::NoVectorUnit);
    }
    let (used, defined) = (nest.used_in(&[Stmt::Loop(id)]), nest.defined_in(&[Stmt::Loop(id)]));
    if used.iter().count() > MAX_NODES {
        return Err(Refusal::TooLarge);
    }
    let (kernel, mut graph) = Kernel::of(nest, id, allowed)?;
    let is_input = |&node: &nest::Node| !defined.contains(node) && nest.constant_of(node).is_none();
    let inputs: Vec<_> = used.iter().filter(is_input).collect();
    let sizes = price::sizes(nest, id);
    let (mut best, mut refusal) = (None::<(f32, f32, Scheme)>, None);
    for scheme in schemes(nest, id, &kernel, isa) {
        let price = match scheme.step() <= allowed.max_iterations {
            true => trial(nest, id, (&kernel, &mut graph), scheme, &inputs, isa),
            false => Err(Refusal::Dependence),
        };
        match price {
            Ok(price) => {
                let [short, long] = [0, 1].map(|size| price.cycles[size] / sizes[size] as f32);
                let cycles = geometric_mean(short, long) * nest.expected_trip(id) as f32;
                let score = cycles * (1.0 + INSTRUCTION_WEIGHT * price.instructions as f32);
                if best.as_ref().is_none_or(|best| score < best.0) {
                    best = Some((score, cycles, scheme));
                }
            }
            Err(reason) => refusal = refusal.or(Some(reason)),
        }
    }
    let (_, cycles, scheme) = best.ok_or(refusal.unwrap_or(Refusal::Width))?;
    Ok(Plan { cycles, repeats: kernel.separates_arrays, scheme, allowed })
}

fn geometric_mean(x: f32, y: f32) -> f32 {
    (0..8).fold((x + y) / 2.0, |root, _| (root + x * y / root) / 2.0)
}

/// The schemes that are worth a trial.
fn schemes(nest: &Nest, id: LoopId, kernel: &Kernel, isa: &dyn Isa) -> Vec<Scheme> {
    let narrowest = kernel.groups.iter().map(|group| group.element.bits()).min().unwrap_or(32).min(32);
    let (is_outer, trip) = (kernel.has_inner_loops(), nest[id].trip.as_constant());
    let mut schemes = Vec::new();
    for &bytes in isa.machine().vector_bytes {
        let masked_load = access_cost(isa, Opcode::Load, I8.with_lanes(bytes), MemFlags::trusted(1), true);
        let has_masked_loads = masked_load.is_some_and(|count| count <= 2);
        let shapes: &[Shape] = match (kernel.needs_scalar_end, has_masked_loads || is_outer) {
            (true, _) => &[Shape::ScalarTail],
            (false, true) => &[Shape::Masked, Shape::MaskedTail, Shape::ScalarTail],
            (false, false) => &[Shape::Masked, Shape::MaskedTail, Shape::MaskedEnds, Shape::ScalarTail],
        };
        for base in [8, 16, 32].into_iter().filter(|&base| base >= narrowest) {
            for &copies in if is_outer { &[1, 2, 4][..] } else { &[1] } {
                let scheme = Scheme { bytes, has_masked_loads, base, copies, shape: Shape::Exact };
                let is_exact = trip.is_some_and(|trip| (trip as u32).is_multiple_of(scheme.step()));
                schemes.extend((is_exact && !kernel.needs_scalar_end).then_some(scheme));
                schemes.extend(shapes.iter().map(|&shape| Scheme { shape, ..scheme }));
            }
        }
    }
    schemes
}

/// Prices a scheme by emitting it into a function whose parameters are the loop's `inputs`.
fn trial(
    nest: &Nest,
    id: LoopId,
    kernel: (&Kernel, &mut Graph),
    scheme: Scheme,
    inputs: &[nest::Node],
    isa: &dyn Isa,
) -> Result<price::Price, Refusal> {
    let (mut func, mut state) = (Function::default(), State::default());
    let entry = func.add_block();
    let mut g = Generator::new(nest, isa, &mut func, entry);
    for &input in inputs {
        let param = g.func.add_param(entry, nest[input].ty);
        g.bind(input, param);
    }
    let results = Emitter::new(&mut g, id, kernel, scheme, &mut state).emit();
    let results = results.ok_or(state.refusal.unwrap_or(Refusal::Width))?;
    Ok(price::price(&func, &state.sections, &results, isa))
}

/// Emits a loop as planned, and binds its results.
pub(crate) fn emit(g: &mut Generator, id: LoopId, planned: &Plan) {
    let nest = g.nest;
    // Since the plan was made, alias scopes have been set and operands may have folded, so it can fail.
    let results = attempt(g, id, planned)
        .or_else(|| attempt(g, id, &plan(nest, id, planned.allowed, g.isa).ok()?))
        .unwrap_or_else(|| {
            let (first, count) = (g.iconst(I32, 0), g.poly(&nest[id].trip));
            let inits: Values = nest[id].carried.iter().map(|carried| g.scalar(carried.init)).collect();
            g.scalar_iterations(id, first, count, &inits)
        });
    nest[id].carried.iter().zip(results).for_each(|(carried, value)| g.bind(carried.result, value));
}

/// Emits a loop by a plan, or leaves the function as it was.
fn attempt(g: &mut Generator, id: LoopId, plan: &Plan) -> Option<Values> {
    let (kernel, mut graph) = Kernel::of(g.nest, id, plan.allowed).ok()?;
    let (start, blocks, insts) = (g.block, g.func.layout.len(), g.func.blocks[g.block].insts.len());
    let results = g.scope(|g| Emitter::new(g, id, (&kernel, &mut graph), plan.scheme, &mut State::default()).emit());
    if results.is_none() {
        g.func.layout.truncate(blocks);
        g.func.blocks[start].insts.truncate(insts);
        g.block = start;
    }
    results
}
