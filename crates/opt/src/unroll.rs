//! `unroll`: replaces a short loop with a constant trip count by copies of its body, and repeats
//! the body of a longer one where that saves branches.

use alloc::vec::Vec;

use looplift_ir::graph::Loop;
use looplift_ir::types::I32;
use looplift_ir::{Block, Edge, Function, InstBuilder, LoopHint, Opcode, OpcodeBuilder};
use looplift_mach::{OptLevel, RemarkKind};

use crate::Context;
use crate::analysis::{Flow, Induction, TripCount, edge};
use crate::edit::{Renaming, canonicalize, clone_region, close_loops, code_size, copy_params, set_jump};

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
        let limits = match hint(func, &flow, id) {
            _ if trips == 1 => return Some((id, trips)),
            LoopHint::Forbid => return None,
            LoopHint::Force => Limits::FORCED,
            LoopHint::Auto if header.cold || cx.options.level == OptLevel::Os => Limits::NO_GROWTH,
            LoopHint::Auto => limits,
        };
        let size = body_size(func, &flow, id);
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
    let latch = flow.loops[id].latches[0];
    func.blocks[flow.loops[id].header].hints = None;
    chain_copies(func, flow, id, flow.preheader(id), trips - 1);
    set_jump(func, latch.block, func.blocks[latch.block].edges[1 - latch.edge as usize].clone());
}

/// Puts copies of a closed loop's body, without its last test, on the jump from `previous` to its
/// header. Gives the block that then jumps there.
fn chain_copies(func: &mut Function, flow: &Flow, id: Loop, mut previous: Block, copies: u32) -> Block {
    let (header, latch) = (flow.loops[id].header, flow.loops[id].latches[0]);
    let mut renaming = Renaming::default();
    for _ in 0..copies {
        renaming.clear();
        clone_region(func, flow.loops.blocks(id), &mut renaming);
        func.blocks[previous].edges[0].block = renaming.block(header);
        previous = renaming.block(latch.block);
        set_jump(func, previous, Edge { block: header, ..renaming.edge(edge(func, latch)) });
    }
    previous
}

/// Unrolls small counted loops a few times, on a target whose loops cost a test and a taken branch.
pub fn partially(func: &mut Function, cx: &mut Context) -> bool {
    /// The most instructions in an unrolled body.
    const SIZE: usize = 48;
    if cx.options.level != OptLevel::O2 || cx.isa.machine().hardware_loop_levels != 0 {
        return false;
    }
    let flow = canonicalize(func);
    let induction = Induction::new(func, &flow);
    let factor = |id: Loop| {
        let count = induction.local_trip_count(id).filter(|_| flow.loops[id].children.is_empty())?;
        let factor = [4, 2].into_iter().find(|&factor| factor as usize * body_size(func, &flow, id) <= SIZE)?;
        let gains = !func.blocks[flow.loops[id].header].cold
            && hint(func, &flow, id) != LoopHint::Forbid
            && count.constant().is_none_or(|trips| trips > 2 * factor)
            && flow.exits(func, id).count() == 1
            && !flow.insts(func, id).any(|inst| func[inst].opcode.is_call());
        gains.then_some((id, count, factor))
    };
    let chosen: Vec<_> = flow.loops.inner_first().filter_map(factor).collect();
    if chosen.is_empty() {
        return false;
    }
    close_loops(func, &flow);
    for (id, count, factor) in chosen {
        cx.remarks.add(RemarkKind::Applied, PASS, flow.loops[id].header, format_args!("unrolled {factor} times"));
        add_main_loop(func, &flow, id, count, factor);
    }
    true
}

/// Puts a loop of `factor` bodies before a closed loop, which is left with 1 to `factor` iterations.
fn add_main_loop(func: &mut Function, flow: &Flow, id: Loop, count: &TripCount, factor: u32) {
    let (header, preheader, main) = (flow.loops[id].header, flow.preheader(id), func.add_block());
    let params = copy_params(func, main, header);
    let groups_left = func.add_param(main, I32);
    func.at_end(main).jump(header, &params);
    let last = chain_copies(func, flow, id, main, factor);
    // Each ends in a jump to the header, which becomes the way out of the main loop.
    for block in [preheader, last] {
        func.blocks[block].insts.pop();
        let onward = func.blocks[block].edges[0].args.clone();
        let mut cursor = func.at_end(block);
        let groups = if block == last {
            cursor.iadd_imm(groups_left, -1)
        } else {
            let trips = count.emit_local(&mut cursor);
            let all_but_one = cursor.iadd_imm(trips, -1);
            cursor.op_imm(Opcode::Ushr, all_but_one, factor.ilog2().into())
        };
        cursor.brif(groups, main, &[&onward[..], &[groups]].concat(), header, &onward);
    }
}

fn hint(func: &Function, flow: &Flow, id: Loop) -> LoopHint {
    func.blocks[flow.loops[id].header].hints.as_ref().map_or(LoopHint::Auto, |hints| hints.unroll)
}

/// The size of a loop without its step, its test and its branch.
fn body_size(func: &Function, flow: &Flow, id: Loop) -> usize {
    flow.loops.blocks(id).iter().map(|&block| code_size(func, block)).sum::<usize>().saturating_sub(3)
}
