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
mod report;
mod search;

use alloc::vec::Vec;

use body::Body;
use graph::Graph;
use kernel::Kernel;
use looplift_ir::graph::Cfg;
use looplift_ir::{Block, LoopHint};
use looplift_mach::{CountedLoop, Error, Isa, Liveness, MFunction, Pressure, RemarkKind};
use search::Search;

use crate::Context;

const PASS: &str = "pipeline";
/// Each stage adds a copy of the body to the code.
const MAX_STAGES: u32 = 6;
/// The iterations that a loop of unknown length is assumed to run.
const ASSUMED_TRIPS: u32 = 24;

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
    if cx.remarks.enabled {
        report::plain_loops(func, cx.remarks);
    }
    let is_innermost = |&block: &Block| func.blocks[block].counted.is_some_and(|counted| counted.level == 0);
    let headers: Vec<Block> = func.layout.iter().copied().filter(is_innermost).collect();
    if headers.is_empty() {
        return Ok(());
    }
    let cfg = Cfg::new(func);
    let mut liveness = Liveness::new(func, &cfg);
    // Liveness describes the function as it is, so every loop is planned before any is rewritten.
    let mut plans = Vec::new();
    for header in headers {
        match plan(func, header, &cfg, &mut liveness, cx) {
            Ok(plan) => plans.push(plan),
            Err(refusal) => cx.remarks.add(RemarkKind::Missed, PASS, header, format_args!("{refusal}")),
        }
    }
    for (body, graph, kernel) in &plans {
        report::applied(body, graph, kernel, cx);
        let expansion = expand::run(func, body, kernel, cx.isa)?;
        if cx.options.check {
            check::run(func, body, graph, kernel, &expansion, cx.isa).map_err(Error::Internal)?;
        }
    }
    if !plans.is_empty() {
        looplift_mach::remove_dead_code(func);
    }
    Ok(())
}

fn plan(func: &mut MFunction, header: Block, cfg: &Cfg, liveness: &mut Liveness, cx: &Context) -> Result<(Body, Graph, Kernel), Refusal> {
    let data = &func.blocks[header];
    let counted = data.counted.ok_or(Refusal::NotCounted)?;
    match counted.pipeline {
        LoopHint::Forbid => return Err(Refusal::Forbidden),
        LoopHint::Auto if data.cold && counted.stages == 0 => return Err(Refusal::Cold),
        _ if data.edges.first().is_none_or(|edge| edge.block != header) => return Err(Refusal::Branches),
        _ => {}
    }
    let as_written = liveness.pressure(func, header);
    let mut body = Body::new(func, header, cfg, liveness, cx.isa)?;
    loop {
        let graph = Graph::new(&body, &func.memory, cx.isa);
        let kernel = choose(&body, &graph, counted, as_written, cx.isa)?;
        // An access whose offset cannot follow its pointer must depend on it after all.
        if !body.tie_unreachable_offsets(&kernel) {
            return Ok((body, graph, kernel));
        }
    }
}

/// Tries intervals from the lower bound up, and for each the least unrolling first.
fn choose(body: &Body, graph: &Graph, counted: CountedLoop, as_written: Pressure, isa: &dyn Isa) -> Result<Kernel, Refusal> {
    let (resources, recurrences) = (graph.resource_bound, graph.recurrence_bound);
    let bound = resources.max(recurrences);
    let mut search = Search::new(body, graph, isa);
    let cycles = search.unpipelined_cycles();
    let is_forced = counted.pipeline == LoopHint::Force || counted.stages != 0;
    if cycles <= bound && !is_forced {
        return Err(Refusal::AtBound { cycles, resources, recurrences });
    }
    let stage_limit = if body.reads_counter { Some(1) } else { (counted.stages != 0).then(|| u32::from(counted.stages).min(MAX_STAGES)) };
    let trips = body.known_trips.unwrap_or(ASSUMED_TRIPS).min(1 << 16);
    let file = isa.registers();
    let (mut best, mut best_cycles) = (None, if is_forced { u32::MAX } else { trips * cycles });
    let mut lacked_registers = false;
    let mut interval = bound;
    while trips * interval < best_cycles && interval <= 2 * cycles + 2 && search.has_budget() {
        for &copies in body.unroll_choices(stage_limit) {
            let Some(times) = search.schedule(interval, copies, stage_limit) else { continue };
            let Some(kernel) = Kernel::new(body, graph, times, interval, stage_limit) else { continue };
            let fits = kernel.pressure.excess(file) <= as_written.excess(file);
            lacked_registers |= !fits;
            let total = kernel.total_cycles(trips, body.known_trips.is_some(), cycles);
            if (fits || counted.stages != 0) && total < best_cycles {
                (best, best_cycles) = (Some(kernel), total);
            }
            break;
        }
        interval += 1 + (interval - bound) / 4 + interval / 32;
    }
    best.ok_or(match lacked_registers {
        true => Refusal::Registers { cycles, resources, recurrences },
        false => Refusal::NoGain { cycles, resources, recurrences },
    })
}
