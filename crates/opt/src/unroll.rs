//! `unroll`: replaces a short loop with a constant trip count by copies of its body, and repeats
//! the body of a longer one where that saves branches or fills packets.

use alloc::vec::Vec;

use looplift_ir::graph::Loop;
use looplift_ir::types::I32;
use looplift_ir::{Block, Collect, Edge, Function, Inst, InstBuilder, LoopHint, Opcode, OpcodeBuilder, Value};
use looplift_mach::{Isa, Operation, OptLevel, RemarkKind, UnitLoad};

use crate::Context;
use crate::analysis::condition::latch_test;
use crate::analysis::{Flow, Induction, TripCount, constant_step, edge};
use crate::counters::end_by_counting_down;
use crate::edit::{Renaming, clone_region, close_loops, code_size, copy_params, set_jump};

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
    let flow = cx.canonical_flow(func);
    if !flow
        .loops
        .inner_first()
        .any(|id| flow.loops[id].children.is_empty() && may_have_constant_count(func, &flow, id))
    {
        return false;
    }
    let induction = Induction::of_counts(func, &flow);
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
    let chosen: Vec<(Loop, u32)> = flow.loops.inner_first().filter_map(trips).collected();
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

/// A quick test: whether the bound of a loop's test is a constant away from where its variable starts.
fn may_have_constant_count(func: &Function, flow: &Flow, id: Loop) -> bool {
    let root = |value: Value| {
        let displaced = func.operands_of(value, Opcode::Iadd).filter(|&[_, by]| func.int_constant(by).is_some());
        func.int_constant(value).is_none().then(|| displaced.map_or(value, |[base, _]| base))
    };
    let Some((_, (_, x, y))) = latch_test(func, flow, id) else { return false };
    let (tested, bound) = if flow.is_invariant(func, id, y) { (x, y) } else { (y, x) };
    let mut starts =
        func.blocks[flow.loops[id].header].params.iter().zip(&func.blocks[flow.preheader(id)].edges[0].args);
    starts.any(|(&param, &start)| root(tested) == Some(param) && root(start) == root(bound))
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

/// Unrolls small counted loops a few times, on a target whose loops cost a test and a taken branch,
/// or where two iterations fill their packets better than one.
pub fn partially(func: &mut Function, cx: &mut Context) -> bool {
    /// The most instructions in an unrolled body.
    const SIZE: usize = 48;
    let (isa, machine) = (cx.isa, cx.isa.machine());
    if cx.options.level != OptLevel::O2 || (machine.hardware_loop_levels != 0 && !machine.has_packets()) {
        return false;
    }
    let flow = cx.canonical_flow(func);
    let may_gain = |id: Loop| {
        flow.loops[id].children.is_empty() && (!machine.has_packets() || wastes_half_a_packet(func, isa, &flow, id))
    };
    if !flow.loops.inner_first().any(may_gain) {
        return false;
    }
    let induction = Induction::of_counts(func, &flow);
    let most = if machine.has_packets() { 2 } else { 4 };
    let factor = |id: Loop| {
        let count = induction.local_trip_count(id).filter(|_| may_gain(id))?;
        let factor = [most, 2].into_iter().find(|&factor| factor as usize * body_size(func, &flow, id) <= SIZE)?;
        let gains = !func.blocks[flow.loops[id].header].cold
            && hint(func, &flow, id) != LoopHint::Forbid
            && count.constant().is_none_or(|trips| trips > 2 * factor)
            && flow.exits(func, id).count() == 1
            && !flow.insts(func, id).any(|inst| func[inst].opcode.is_call());
        gains.then_some((id, count, factor))
    };
    let chosen: Vec<_> = flow.loops.inner_first().filter_map(factor).collected();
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

/// Whether a scalar loop without recurrences is bound by its units, and two iterations take a fifth
/// fewer packets together than apart.
fn wastes_half_a_packet(func: &Function, isa: &dyn Isa, flow: &Flow, id: Loop) -> bool {
    let (&[block], Some((test, _))) = (flow.loops.blocks(id), latch_test(func, flow, id)) else { return false };
    let steps = &flow.back_edge(func, id).args;
    let mut load = UnitLoad::default();
    // The loop hardware and post-increments do the test and the steps.
    let is_free = |inst: Inst| {
        func[inst].opcode.is_terminator()
            || func.results(inst).iter().any(|result| *result == test || steps.contains(result))
    };
    func.blocks[block].params.iter().zip(steps).all(|(&param, &next)| constant_step(func, param, next).is_some())
        && flow.insts(func, id).filter(|&inst| !is_free(inst)).all(|inst| {
            let cost = isa.cost(&Operation::of(func, &func[inst])).filter(|_| !func[inst].ty.is_vector());
            cost.map(|cost| load.add_cost(cost, 2)).is_some()
        })
        && matches!(load.cycles(), 1 | 3)
}

/// Puts a loop of `factor` bodies before a closed loop, which is left with 1 to `factor` iterations.
fn add_main_loop(func: &mut Function, flow: &Flow, id: Loop, count: &TripCount, factor: u32) {
    let (header, preheader, main) = (flow.loops[id].header, flow.preheader(id), func.add_block());
    let params = copy_params(func, main, header);
    let groups_left = func.add_param(main, I32);
    func.at_end(main).jump(header, &params);
    let last = chain_copies(func, flow, id, main, factor);
    let mut cursor = func.before_terminator(preheader);
    let trips = count.emit_local(&mut cursor);
    let all_but_one = cursor.iadd_imm(trips, -1);
    let groups = cursor.op_imm(Opcode::Ushr, all_but_one, factor.ilog2().into());
    let odd = cursor.op_imm(Opcode::Band, all_but_one, i64::from(factor) - 1);
    let rest = cursor.iadd_imm(odd, 1);
    let fewer = func.before_terminator(last).iadd_imm(groups_left, -1);
    // Each ends in a jump to the header, which becomes the way out of the main loop.
    for (block, groups) in [(preheader, groups), (last, fewer)] {
        func.blocks[block].insts.pop();
        let onward = func.blocks[block].edges[0].args.clone();
        let with = |count: Value| [&onward[..], &[count]].concat();
        func.at_end(block).brif(groups, main, &with(groups), header, &with(rest));
    }
    end_by_counting_down(func, flow, id);
    func.blocks[header].hints.get_or_insert_default().pipeline = LoopHint::Forbid;
}

fn hint(func: &Function, flow: &Flow, id: Loop) -> LoopHint {
    func.blocks[flow.loops[id].header].hints.as_ref().map_or(LoopHint::Auto, |hints| hints.unroll)
}

/// The size of a loop without its step, its test and its branch.
fn body_size(func: &Function, flow: &Flow, id: Loop) -> usize {
    flow.loops.blocks(id).iter().map(|&block| code_size(func, block)).sum::<usize>().saturating_sub(3)
}
