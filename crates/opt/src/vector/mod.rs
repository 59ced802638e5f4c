//! The vectorizer: runs the iterations of one loop of a nest in the lanes of vectors.
//!
//! [`kernel`] restates the loop for lanes, without regard to the target. [`plan`] then tries a few
//! [`Scheme`]s: [`emit`] writes each into a scratch function, using only what the target has, and
//! [`price`] reads its cost from that code. So there is one description of what a scheme does.

mod assume;
mod emit;
mod graph;
mod groups;
mod kernel;
mod planner;
mod price;
mod reductions;
mod runs;

use alloc::vec::Vec;
use core::fmt;

use looplift_ir::types::I32;
use looplift_ir::{Collect, InstBuilder, IntCC, Opcode, OpcodeBuilder};
use looplift_mach::features::UNMASKED_VECTORS;

use self::assume::Assumption;
use self::emit::{Emitter, State};
use self::kernel::Kernel;
pub(crate) use self::planner::plan;
use crate::nest::{Generator, LockStep, LoopId, Poly, Stmt, Values};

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
    /// The first and the last strip, which are full and may overlap others, then aligned strips between them.
    /// A short run is one masked strip.
    Overlapped,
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
    /// Whether the vectors of a wide value hold runs of lanes, rather than every so many.
    is_in_order: bool,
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
    /// What must be tested before the region.
    pub(crate) assumptions: Vec<Assumption>,
    /// About how many copies of it the registers would hold; 0 if it spills.
    pub(crate) room: u32,
    scheme: Scheme,
    /// A scheme of a narrower unit, for runs of up to so many iterations.
    short: Option<(Scheme, u32)>,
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
            Shape::Overlapped => ", overlapping head and tail",
            Shape::ScalarTail => ", scalar tail",
        })?;
        self.short
            .map_or(Ok(()), |(short, most)| write!(f, "; {}-byte vectors for up to {most} iterations", short.bytes))
    }
}

/// Emits a loop as planned, and binds its results.
pub(crate) fn emit(g: &mut Generator, id: LoopId, planned: &Plan) {
    let nest = g.nest;
    // Since the plan was made, alias scopes have been set and operands may have folded, so it can fail.
    let results = attempt(g, id, planned)
        .or_else(|| {
            attempt(
                g,
                id,
                &Plan {
                    assumptions: planned.assumptions.clone(),
                    ..plan(nest, id, planned.allowed, g.isa, f32::INFINITY).ok()?
                },
            )
        })
        .unwrap_or_else(|| {
            let (first, count) = (g.iconst(I32, 0), g.poly(&nest[id].trip));
            let inits: Values = nest[id].carried.iter().map(|carried| g.scalar(carried.init)).collected();
            g.scalar_iterations(id, first, count, &inits)
        });
    nest[id].carried.iter().zip(results).for_each(|(carried, value)| g.bind(carried.result, value));
}

/// Whether a trip count exceeds a number of lanes.
#[derive(Clone)]
pub(crate) struct Length {
    trip: Poly,
    lanes: u32,
    is_long: bool,
}

/// Emits a scalar loop around vector loops once for short runs of those and once for long ones, if that test does not
/// change within it. A short run has no loop of its own, so the one around it can then be pipelined.
pub(crate) fn emit_by_length(g: &mut Generator, id: LoopId) -> bool {
    if !UNMASKED_VECTORS {
        return false;
    }
    let (nest, vectors) = (g.nest, g.vectors);
    let plan_of =
        |id: LoopId| vectors.iter().find(|vector| vector.0 == id && vector.1.scheme.shape == Shape::Overlapped);
    let inner = nest.loops_in(&nest[id].body);
    let Some((first, plan)) = inner.iter().find_map(|&id| plan_of(id)).filter(|_| g.length.is_none()) else {
        return false;
    };
    let (trip, lanes) = (&nest[*first].trip, plan.scheme.lanes());
    let is_fixed = trip.as_constant().is_none() && !nest.defined_in(&[Stmt::Loop(id)]).meets(trip);
    if !is_fixed || inner.iter().any(|&id| nest.is_straight(id) && plan_of(id).is_none()) {
        return false;
    }
    let count = g.poly(trip);
    let is_long = g.icmp_imm(IntCC::UnsignedGreaterThan, count, lanes.into());
    let results = g.either(is_long, &mut |g, is_long| {
        g.length = Some(Length { trip: trip.clone(), lanes, is_long });
        g.statement(Stmt::Loop(id));
        nest[id].carried.iter().map(|carried| g.scalar(carried.result)).collected()
    });
    g.length = None;
    nest[id].carried.iter().zip(results).for_each(|(carried, value)| g.bind(carried.result, value));
    true
}

/// Emits a loop by a plan, or leaves the function as it was.
fn attempt(g: &mut Generator, id: LoopId, plan: &Plan) -> Option<Values> {
    let (kernel, mut graph) = Kernel::of(g.nest, id, plan.allowed, g.isa.machine().packets).ok()?;
    if kernel.assumptions.iter().any(|assumption| !plan.assumptions.contains(assumption)) {
        return None;
    }
    let (start, blocks, insts) = (g.block, g.func.layout.len(), g.func.blocks[g.block].insts.len());
    let results =
        g.scope(|g| Emitter::new(g, id, (&kernel, &mut graph), plan.scheme, &mut State::default()).emit_or(plan.short));
    if results.is_none() {
        g.func.layout.truncate(blocks);
        g.func.blocks[start].insts.truncate(insts);
        g.block = start;
    }
    results
}
