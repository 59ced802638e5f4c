//! `unroll`: replaces a short loop with a constant trip count by copies of its body.

use alloc::vec::Vec;

use looplift_ir::graph::Loop;
use looplift_ir::{Function, LoopHint};
use looplift_mach::{OptLevel, RemarkKind};

use crate::Context;
use crate::analysis::{Flow, Induction, edge};
use crate::edit::{Renaming, canonicalize, clone_region, close_loops, code_size, set_jump};

const PASS: &str = "unroll";

/// Which loops are short enough.
#[derive(Clone, Copy)]
pub struct Limits {
    trips: u32,
    size: usize,
}

impl Limits {
    /// Loops too short for the loop passes to make anything of.
    pub const TINY: Limits = Limits { trips: 4, size: 96 };
    /// Loops whose overhead is worth the code.
    pub const SHORT: Limits = Limits { trips: 16, size: 128 };
    const NO_GROWTH: Limits = Limits { trips: 4, size: 12 };
    const FORCED: Limits = Limits { trips: 256, size: 4096 };
}

/// Unrolls the innermost loops within the limits, and tells whether there were any.
pub fn run(func: &mut Function, cx: &mut Context, limits: Limits) -> bool {
    let flow = canonicalize(func);
    if !flow.loops.inner_first().any(|id| flow.loops[id].children.is_empty()) {
        return false;
    }
    let induction = Induction::new(func, &flow);
    let trips = |id: Loop| {
        let trips = induction.trip_count(id).filter(|_| flow.loops[id].children.is_empty())?.constant()?;
        let header = &func.blocks[flow.loops[id].header];
        let limits = match header.hints.as_ref().map_or(LoopHint::Auto, |hints| hints.unroll) {
            _ if trips == 1 => return Some((id, trips)),
            LoopHint::Forbid => return None,
            LoopHint::Force => Limits::FORCED,
            LoopHint::Auto if header.cold || cx.options.level == OptLevel::Os => Limits::NO_GROWTH,
            LoopHint::Auto => limits,
        };
        // The step, the test and the branch go.
        let size = flow.loops.blocks(id).iter().map(|&block| code_size(func, block)).sum::<usize>().saturating_sub(3);
        (trips <= limits.trips && size * trips as usize <= limits.size).then_some((id, trips))
    };
    let chosen: Vec<(Loop, u32)> = flow.loops.inner_first().filter_map(trips).collect();
    if chosen.is_empty() {
        return false;
    }
    close_loops(func, &flow);
    for (id, trips) in chosen {
        cx.remarks.add(
            RemarkKind::Applied,
            PASS,
            flow.loops[id].header,
            format_args!("unrolled all {trips} iterations"),
        );
        unroll_fully(func, &flow, id, trips);
    }
    true
}

/// Puts `trips - 1` copies of a closed loop's body before it, and cuts its back edge.
fn unroll_fully(func: &mut Function, flow: &Flow, id: Loop, trips: u32) {
    let (header, latch) = (flow.loops[id].header, flow.loops[id].latches[0]);
    func.blocks[header].hints = None;
    let mut previous = flow.preheader(id);
    let mut renaming = Renaming::default();
    for _ in 1..trips {
        renaming.clear();
        clone_region(func, flow.loops.blocks(id), &mut renaming);
        func.blocks[previous].edges[0].block = renaming.block(header);
        previous = renaming.block(latch.block);
        let mut onward = renaming.edge(edge(func, latch));
        onward.block = header;
        set_jump(func, previous, onward);
    }
    set_jump(func, latch.block, func.blocks[latch.block].edges[1 - latch.edge as usize].clone());
}
