//! `hardware-loops` and `count-down`: ends a counted loop with a counter of its own.
//!
//! A hardware loop is marked by `loop_start` and `loop_dec`. Code generation assigns the levels, and
//! turns a loop back into a plain one if it gains a call or its branch does not reach.

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::Loop;
use looplift_ir::types::I32;
use looplift_ir::{Function, InstBuilder, InstData, IntCC, Opcode, OpcodeBuilder, Payload, Value};
use looplift_mach::RemarkKind;

use crate::Context;
use crate::analysis::condition::{latch_test, of_edge};
use crate::analysis::{Atom, Flow, Induction, TripCount, constant_step, edge_mut};
use crate::simplify::{Folder, Numbering};

pub(crate) const PASS: &str = "hardware-loops";

/// Whether an instruction is or becomes a call, which may use the loop hardware itself.
pub(crate) fn is_call(data: &InstData) -> bool {
    data.opcode.is_call() || matches!(data.opcode, Opcode::Memcpy | Opcode::Memmove | Opcode::Memset)
}

/// Marks the counted loops that the target's loop hardware can run, inner ones first.
pub fn hardware_loops(func: &mut Function, cx: &mut Context) -> bool {
    let machine = cx.isa.machine();
    if machine.hardware_loop_levels == 0 {
        return false;
    }
    let flow = cx.canonical_flow(func);
    if !flow.has_loops() {
        return false;
    }
    let induction = Induction::of_counts(func, &flow);
    // For each loop, the levels that those inside it take, and whether it holds a call.
    let mut inside = SecondaryMap::<Loop, (u8, bool)>::new();
    for id in flow.loops.inner_first() {
        let (mut levels, mut calls) = inside[id];
        calls |= flow.own_blocks(id).flat_map(|block| &func.blocks[block].insts).any(|&inst| is_call(&func[inst]));
        let elements = machine.tail_predication.then(|| element_counter(func, &flow, &induction, id)).flatten();
        let outcome = match (elements, induction.local_trip_count(id)) {
            _ if is_marked(func, &flow, id) => Ok("kept a hardware loop"),
            _ if calls => Err("the body calls a function"),
            _ if levels >= machine.hardware_loop_levels => Err("the loops inside it take all the loop hardware"),
            (Some((remaining, lanes)), _) => {
                count_elements(func, &flow, id, remaining, lanes);
                Ok("made a hardware loop that counts elements")
            }
            (None, None) => Err("the trip count is not known on entry"),
            (None, Some(count)) if count.may_wrap => Err("the trip count may be 2^32"),
            (None, Some(count)) if is_brief(func, &flow, id, count) => {
                Err("counting would cost more than a short loop saves")
            }
            (None, Some(count)) => {
                let count = emit_count(func, &flow, id, count);
                mark(func, &flow, id, count, 1);
                Ok("made a hardware loop")
            }
        };
        let (kind, text) =
            outcome.map_or_else(|reason| (RemarkKind::Missed, reason), |done| (RemarkKind::Applied, done));
        cx.remarks.add(kind, PASS, flow.loops[id].header, format_args!("{text}"));
        levels += u8::from(outcome.is_ok());
        if let Some(parent) = flow.loops[id].parent {
            inside[parent] = (inside[parent].0.max(levels), inside[parent].1 || calls);
        }
    }
    false
}

/// Gives a counter that ends at zero to each plain loop whose variable serves only its test.
///
/// That frees the bound's register, and the subtraction does the comparing.
pub fn count_down(func: &mut Function, cx: &mut Context) -> bool {
    let flow = cx.canonical_flow(func);
    if flow.loops.inner_first().all(|id| is_marked(func, &flow, id)) {
        return false;
    }
    let (mut induction, uses) = (None, func.use_counts());
    for id in flow.loops.inner_first() {
        let Some((condition, (_, x, y))) = latch_test(func, &flow, id) else { continue };
        let mut carried = func.blocks[flow.loops[id].header].params.iter().zip(&flow.back_edge(func, id).args);
        let is_only_tested = carried.any(|(&param, &next)| {
            let is_tested = [x, y].iter().any(|tested| [param, next].contains(tested));
            is_tested && uses[param] + uses[next] == 3 && func.def(next).is_some_and(|step| step.args.contains(&param))
        });
        if !is_only_tested || uses[condition] != 1 || func.int_constant(y) == Some(0) {
            continue;
        }
        let count = induction.get_or_insert_with(|| Induction::of_counts(func, &flow)).local_trip_count(id);
        if let Some(count) = count.filter(|count| count.guard.is_none() && count.stride.is_power_of_two()) {
            let count = emit_count(func, &flow, id, count);
            func.blocks[flow.preheader(id)].edges[0].args.push(count);
            end_by_counting_down(func, &flow, id);
        }
    }
    false
}

/// Ends a loop by a new last parameter of its header, which the caller feeds on entry.
pub(crate) fn end_by_counting_down(func: &mut Function, flow: &Flow, id: Loop) {
    let counter = func.add_param(flow.loops[id].header, I32);
    let mut cursor = func.before_terminator(flow.latch(id));
    let next = cursor.iadd_imm(counter, -1);
    let goes_on = cursor.icmp_imm(IntCC::NotEqual, next, 0);
    close_with(func, flow, id, next, goes_on);
}

pub(crate) fn is_marked(func: &Function, flow: &Flow, id: Loop) -> bool {
    of_edge(func, flow.loops[id].latches[0])
        .is_some_and(|(condition, _)| func.operands_of::<1>(condition, Opcode::LoopDec).is_some())
}

/// The outermost of the nearest loops around, or the loop itself, in which its count stays the same.
fn count_home(func: &Function, flow: &Flow, id: Loop, count: &TripCount) -> Loop {
    const REACH: usize = 4;
    let is_invariant = |&outer: &Loop| {
        count.atoms().all(|atom| matches!(atom, Atom::Value(value) if flow.is_invariant(func, outer, value)))
    };
    core::iter::successors(Some(id), |&id| flow.loops[id].parent)
        .take(REACH)
        .take_while(is_invariant)
        .last()
        .unwrap_or(id)
}

/// Whether a scalar inner loop needs a division each time it starts. Such a loop mostly drains a remainder.
fn is_brief(func: &Function, flow: &Flow, id: Loop, count: &TripCount) -> bool {
    count.stride > 1
        && flow.loops[id].depth > 1
        && count_home(func, flow, id, count) == id
        && flow.insts(func, id).all(|inst| !func[inst].ty.is_vector())
        && count
            .distance
            .as_offset_value()
            .is_some_and(|value| !matches!(func.def(value), Some(data) if data.address().is_some()))
}

fn emit_count(func: &mut Function, flow: &Flow, id: Loop, count: &TripCount) -> Value {
    // A count that takes one instruction is not worth a register throughout the loops around.
    let is_cheap = count.exact().is_some_and(|poly| poly.as_offset_value().is_some());
    let block = flow.preheader(if is_cheap { id } else { count_home(func, flow, id, count) });
    count.emit_local(&mut Folder::new(func.before_terminator(block), &mut Numbering::default()))
}

/// Makes the latch go round on `goes_on`, with `next` for the header's last parameter.
fn close_with(func: &mut Function, flow: &Flow, id: Loop, next: Value, goes_on: Value) {
    let latch = flow.loops[id].latches[0];

    edge_mut(func, latch).args.push(next);
    func.blocks[latch.block].edges.swap(0, latch.edge as usize);
    let branch = func.terminator(latch.block);
    (func[branch].args[0], func[branch].payload) = (goes_on, Payload::None);
}

pub(crate) fn mark(func: &mut Function, flow: &Flow, id: Loop, count: Value, step: u32) -> Value {
    let first = func.before_terminator(flow.preheader(id)).loop_start(count);
    let counter = func.add_param(flow.loops[id].header, I32);
    let next = func.before_terminator(flow.latch(id)).loop_dec(counter, step);
    func.blocks[flow.preheader(id)].edges[0].args.push(first);
    close_with(func, flow, id, next, next);
    counter
}

/// The number of the header's parameter that counts the elements left for a masked loop, and its step.
fn element_counter(func: &Function, flow: &Flow, induction: &Induction, id: Loop) -> Option<(usize, u32)> {
    let (_, (cc, tested, bound)) = latch_test(func, flow, id).filter(|_| flow.loops[id].children.is_empty())?;
    if !flow.exits(func, id).map(|exit| exit.block).eq([flow.latch(id)]) {
        return None;
    }
    let bound = func.int_constant(bound)?;
    let masks = flow.insts(func, id).map(|inst| &func[inst]).filter(|data| data.opcode == Opcode::ActiveLanes);
    masks.map(|mask| (mask.args[0], mask.ty.lane_count())).find_map(|(remaining, lanes)| {
        let index = func.blocks[flow.loops[id].header].params.iter().position(|&param| param == remaining)?;
        let next = flow.back_edge(func, id).args[index];

        let preheader = flow.preheader(id);
        let is_natural = || {
            induction.knowledge(func, flow, preheader).value_range(func.blocks[preheader].edges[0].args[index]).min >= 0
        };
        let ends_at_zero =
            (tested, bound) == (remaining, lanes.into()) || (cc.is_signed() && (tested, bound) == (next, 0));
        let is_counter = constant_step(func, remaining, next) == Some(-i64::from(lanes)) && ends_at_zero;
        (is_counter && (cc == IntCC::UnsignedGreaterThan || (cc == IntCC::SignedGreaterThan && is_natural())))
            .then_some((index, lanes))
    })
}

fn count_elements(func: &mut Function, flow: &Flow, id: Loop, index: usize, lanes: u32) {
    let remaining = func.blocks[flow.loops[id].header].params[index];
    let counter = mark(func, flow, id, func.blocks[flow.preheader(id)].edges[0].args[index], lanes);
    for &block in flow.loops.blocks(id) {
        for position in 0..func.blocks[block].insts.len() {
            let inst = func.blocks[block].insts[position];
            let data = &mut func[inst];
            if data.opcode == Opcode::ActiveLanes && data.args[0] == remaining {
                data.args[0] = counter;
            }
        }
    }
}
