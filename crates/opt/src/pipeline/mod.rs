//! The modulo scheduler: overlaps the iterations of a hardware loop whose body is one block.
//!
//! Each instruction gets a time within its iteration, and a new iteration starts every II cycles,
//! the *initiation interval*. The instructions from time `s * II` up to `(s + 1) * II` are stage
//! `s`. One pass through the *kernel* runs every stage once, each for a different iteration.

mod body;
mod check;
mod expand;
mod graph;
mod kernel;
mod one_stage;
mod report;
mod search;

use alloc::vec::Vec;

use body::Body;
use graph::Graph;
use kernel::Kernel;
use looplift_ir::graph::Cfg;
use looplift_ir::{Block, Collect, LoopHint};
use looplift_mach::schedule::Dependences;
use looplift_mach::{CountedLoop, Error, Isa, Liveness, MFunction, MemoryRef, Pressure, RemarkKind};
use search::Search;

use crate::Context;

const PASS: &str = "pipeline";
/// Each stage adds a copy of the body to the code.
const MAX_STAGES: u32 = 6;
/// A longer body that gets one stage is left to the list scheduler, which minds its registers.
const MOST_REORDERED: usize = 32;
/// The iterations that a loop of unknown length is assumed to run.
const ASSUMED_TRIPS: u32 = 24;
/// The most bytes of one array that it is assumed to cover, which is few iterations of wide vectors.
const ASSUMED_BYTES: u32 = 1024;

/// The cycles that a whole loop may lose by being unrolled to have no moves, which take slots and energy.
const MOVE_FREE_ALLOWANCE: u32 = 12;

/// Why a loop is left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Refusal {
    Forbidden,
    Cold,
    Branches,
    NotCounted,
    TooLarge,
    Barrier,
    AtBound { cycles: u32, resources: u32, recurrences: u32 },
    NoGain { cycles: u32, resources: u32, recurrences: u32 },
    Registers { cycles: u32, resources: u32, recurrences: u32 },
}

/// Pipelines every loop that gains by it.
pub fn run(func: &mut MFunction, cx: &mut Context) -> Result<(), Error> {
    if cx.remarks.is_enabled() {
        report::plain_loops(func, cx.remarks);
    }
    let is_innermost = |&block: &Block| func.blocks[block].counted.is_some_and(|counted| counted.level == 0);
    let headers: Vec<Block> = func.layout.iter().copied().filter(is_innermost).collected();
    if headers.is_empty() {
        return Ok(());
    }
    let cfg = Cfg::new(func);
    let mut liveness = Liveness::new(func, &cfg);
    // Liveness describes the function as it is, so every loop is planned before any is rewritten.
    let (mut plans, mut dependences) = (Vec::new(), Dependences::default());
    for header in headers {
        match plan(func, header, &cfg, &mut liveness, &mut dependences, cx) {
            Ok(plan) => plans.push(plan),
            Err(refusal) => cx.remarks.add(RemarkKind::Missed, PASS, header, format_args!("{refusal}")),
        }
    }
    for (body, graph, kernel) in &plans {
        if cx.remarks.is_enabled() {
            report::applied(body, graph, kernel, cx);
        }
        let expansion = expand::run(func, body, kernel, cx.isa)?;
        if cx.options.checks() {
            check::bounds(body, graph, cx.isa).map_err(Error::Internal)?;
            check::run(func, body, graph, kernel, &expansion, cx.isa).map_err(Error::Internal)?;
        }
    }
    if plans.iter().any(|(.., kernel)| kernel.stages > 1) {
        looplift_mach::remove_dead_code(func);
    }
    Ok(())
}

fn plan(
    func: &mut MFunction,
    header: Block,
    cfg: &Cfg,
    liveness: &mut Liveness,
    dependences: &mut Dependences,
    cx: &Context,
) -> Result<(Body, Graph, Kernel), Refusal> {
    let data = &func.blocks[header];
    let counted = data.counted.ok_or(Refusal::NotCounted)?;
    match counted.pipeline {
        LoopHint::Forbid => return Err(if data.cold { Refusal::Cold } else { Refusal::Forbidden }),
        LoopHint::Auto if data.cold && counted.stages == 0 => return Err(Refusal::Cold),
        _ if data.edges.first().is_none_or(|edge| edge.block != header) => return Err(Refusal::Branches),
        _ => {}
    }
    let as_written = liveness.pressure(func, header);
    let mut attempt = |mut body: Body, memory: &[MemoryRef], allowance: u32| loop {
        let graph = Graph::new(&body, memory, dependences, cx);
        let kernel = choose(&body, &graph, counted, as_written, allowance, cx.isa)?;
        // An access whose offset cannot follow its pointer must depend on it after all.
        if !body.tie_unreachable_offsets(&kernel) {
            return Ok((body, graph, kernel));
        }
    };
    let with_moves = Body::new(func, header, cfg, liveness, false, cx.isa)?;
    if !with_moves.has_overlaps || with_moves.unroll_choices(None).len() == 1 || with_moves.reads_counter {
        return attempt(with_moves, &func.memory, 0);
    }
    let without = Body::new(func, header, cfg, liveness, true, cx.isa)?;
    match attempt(without, &func.memory, MOVE_FREE_ALLOWANCE) {
        Ok(plan) if plan.2.interval <= plan.1.bound() => Ok(plan),
        Ok(plan) => {
            let other = attempt(with_moves, &func.memory, 0);
            Ok(other.ok().filter(|other| other.2.interval < plan.2.interval).unwrap_or(plan))
        }
        Err(_) => attempt(with_moves, &func.memory, 0),
    }
}

/// Tries intervals from the lower bound up, and for each the least unrolling first. A kernel may
/// take `allowance` cycles more in all than the loop as it is.
fn choose(
    body: &Body,
    graph: &Graph,
    counted: CountedLoop,
    as_written: Pressure,
    allowance: u32,
    isa: &dyn Isa,
) -> Result<Kernel, Refusal> {
    let (resources, recurrences) = (graph.resource_bound, graph.recurrence_bound);
    let bound = graph.bound();
    let mut search = Search::new(body, graph, isa);
    let cycles = search.unpipelined_cycles();
    let is_forced = counted.pipeline == LoopHint::Force || counted.stages != 0;
    let wanted_stages = (counted.stages != 0).then(|| u32::from(counted.stages).min(MAX_STAGES));
    let stage_limit = if body.reads_counter { Some(1) } else { wanted_stages };
    let trips = body.known_trips.unwrap_or((ASSUMED_BYTES / body.longest_step()).clamp(4, ASSUMED_TRIPS)).min(1 << 16);
    let file = isa.registers();
    // The list scheduler knows less about the next iteration, so a kernel that only ties is kept.
    let (mut best, mut best_cycles) = (None, if is_forced { u32::MAX } else { trips * cycles + 1 + allowance });
    let mut refusal = Refusal::NoGain { cycles, resources, recurrences };
    // Within one stage, the search beats the list schedule by a cycle at most.
    let mut interval = if body.reads_counter { bound.max(cycles - 1) } else { bound };
    if cycles <= bound {
        refusal = Refusal::AtBound { cycles, resources, recurrences };
        // Only the list scheduler can place the moves that fill a tuple.
        let has_tuples = !isa.machine().has_packets() && body.values.iter().any(|value| value.reg.class().is_wide());
        if (body.insts.len() <= 2 || has_tuples && allowance == 0) && !is_forced {
            return Err(refusal);
        }
    }
    while trips * interval < best_cycles && interval <= 2 * cycles + 2 && search.has_budget() {
        let is_as_listed = interval == cycles && allowance == 0 && wanted_stages.is_none_or(|stages| stages == 1);
        let stages = if is_as_listed { Some(1) } else { stage_limit };
        let try_schedule = |&copies: &u32| {
            let cut = |times: Vec<i32>| Kernel::new(body, graph, times, interval, stages);
            let listed = is_as_listed.then(|| search.as_listed(cycles)).flatten();
            let mut kernel = cut(listed.or_else(|| search.schedule(interval, copies, stage_limit))?)?;
            if kernel.pressure.excess(file) > 0 {
                kernel = search.shorten_lifetimes().and_then(cut).unwrap_or(kernel);
            }
            // A register too many is saved before the loop, and restored after it.
            let spills = (kernel.pressure.plus(body.bystanders).excess(file) - as_written.excess(file)).max(0) as u32;
            let total = kernel.total_cycles(trips, body.known_trips.is_some(), cycles) + 2 * spills;
            if kernel.pressure.excess(file) > 0 && wanted_stages.is_none() {
                refusal = Refusal::Registers { cycles, resources, recurrences };
            } else if total < best_cycles {
                (best, best_cycles) = (Some(kernel), total);
            }
            Some(())
        };
        if !is_as_listed || body.insts.len() <= MOST_REORDERED || is_forced {
            body.unroll_choices(stages).iter().find_map(try_schedule);
        }
        // A longer interval could only win by fewer stages.
        if best.as_ref().is_some_and(|kernel: &Kernel| kernel.stages <= 2 && kernel.copies == 1 && 2 * trips > cycles) {
            break;
        }
        let next = interval + 1 + (interval - bound) / 4 + interval / 32;
        interval = if interval < cycles { next.min(cycles) } else { next };
    }
    best.ok_or(refusal)
}
