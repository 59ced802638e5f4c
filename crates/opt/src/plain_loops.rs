//! `hardware-loops` for `-O1`: innermost loops with one exit, which compares a counter with an invariant. That takes
//! neither `rotate` nor polynomials.
//!
//! `while test { body }` becomes `if test { repeat count { test; body } } test`. The old header runs only that last
//! time, so it still defines all that the code after the loop reads, and nothing outside the loop changes.

use looplift_ir::graph::Loop;
use looplift_ir::types::I32;
use looplift_ir::{Facts, Function, InstBuilder, IntCC, Opcode, OpcodeBuilder, Value};
use looplift_mach::RemarkKind;

use crate::Context;
use crate::analysis::condition::{as_icmp, implies, of_edge};
use crate::analysis::{Flow, constant_step};
use crate::counters::{self, PASS, is_call};
use crate::edit::{Renaming, code_size, copy_params, merge_successor, rename_uses, set_jump};
use crate::simplify::{Folder, Numbering};

/// The most instructions in a header that is copied.
const MAX_HEADER: usize = 4;

/// The loop goes on while `variable + displacement cc bound`. The sum moves toward the bound, and cannot wrap past it.
struct Test {
    cc: IntCC,
    /// Its number among the header's parameters.
    variable: usize,
    displacement: Option<Value>,
    bound: Value,
    step: i32,
    /// The number of the header's edge into the body, unless the test is in the latch.
    way_in: Option<usize>,
}

/// Marks those loops. A function with masked vector loops gets the full pass too, for its tail predication.
pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    let machine = cx.isa.machine();
    if machine.hardware_loop_levels == 0 {
        return false;
    }
    let (flow, mut numbering) = (cx.canonical_flow(func), Numbering::default());
    let (blocks_before, mut has_masks) = (func.layout.len(), false);
    for id in flow.loops.inner_first().filter(|&id| flow.loops[id].children.is_empty()) {
        let (mut calls, mut traps, mut is_masked) = (false, false, false);
        for data in flow.insts(func, id).map(|inst| &func[inst]) {
            (calls, traps) = (calls | is_call(data), traps | data.can_trap());
            is_masked |= data.opcode == Opcode::ActiveLanes && machine.tail_predication;
        }
        has_masks |= is_masked;
        let (kind, text) = match Test::of(func, &flow, id, traps) {
            _ if is_masked || counters::is_marked(func, &flow, id) => continue,
            _ if calls => (RemarkKind::Missed, "the body calls a function"),
            None => (RemarkKind::Missed, "it has no plain counter; -O2 may find its trip count"),
            Some(test) => {
                match test.way_in {
                    Some(way_in) => count_from_top(func, &flow, id, (&test, way_in), &mut numbering),
                    None => count_from_bottom(func, &flow, id, &test, &mut numbering),
                }
                numbering.rewind(0);
                (RemarkKind::Applied, "made a hardware loop")
            }
        };
        cx.remarks.add(kind, PASS, flow.loops[id].header, format_args!("{text}"));
    }
    if func.layout.len() != blocks_before {
        func.layout.retain(|&block| !func.blocks[block].insts.is_empty());
    }
    has_masks && counters::hardware_loops(func, cx)
}

impl Test {
    fn of(func: &Function, flow: &Flow, id: Loop, may_trap: bool) -> Option<Test> {
        let (header, latch) = (flow.loops[id].header, flow.latch(id));
        let mut exits = flow.exits(func, id);
        let exit = exits.next().filter(|_| exits.next().is_none())?;
        let is_at_top = exit.block != latch;
        let can_copy_header = || {
            func[func.terminator(latch)].opcode == Opcode::Jump
                && code_size(func, header) <= MAX_HEADER
                && func.blocks[header].insts.iter().rev().skip(1).all(|&inst| !func[inst].has_side_effects())
        };
        let (condition, leaves_if) =
            of_edge(func, exit).filter(|_| !is_at_top || exit.block == header && can_copy_header())?;
        let (cc, x, y) = as_icmp(func, condition).filter(|&(_, x, _)| func.value_type(x) == I32)?;
        let cc = if leaves_if { cc.complement() } else { cc };
        let (cc, tested, bound) = if flow.is_invariant(func, id, y) { (cc, x, y) } else { (cc.swap_args(), y, x) };
        let displaced = func.operands_of(tested, Opcode::Iadd).filter(|&[_, by]| flow.is_invariant(func, id, by));
        let (param, displacement) = displaced.map_or((tested, None), |[param, by]| (param, Some(by)));
        let variable = func.blocks[header].params.iter().position(|&other| other == param)?;
        let next = flow.back_edge(func, id).args[variable];
        let step = constant_step(func, param, next)? as i32;

        let (is_strict, stride) = (implies(cc, IntCC::NotEqual), step.unsigned_abs());
        let promises = match (cc.is_signed(), cc == IntCC::NotEqual, step > 0) {
            (true, ..) | (_, true, false) => Facts::NSW,
            (_, true, true) => Facts::NSW | Facts::NUW,
            (_, _, true) => Facts::NUW,
            _ => Facts::empty(),
        };
        let is_promised = |value| value == param || func.def(value).is_some_and(|sum| sum.facts.intersects(promises));
        let never_wraps = is_promised(next) && is_promised(tested);
        let meets_bound = match cc {
            IntCC::Equal => false,
            IntCC::NotEqual => stride == 1,
            _ => {
                implies(IntCC::UnsignedLessThan, cc.unsigned()) == (step > 0)
                    && (never_wraps || is_strict && stride == 1)
            }
        };
        // A loop that would run 2^32 times breaks its promise, unless it traps first or never tests its last step.
        let fits = is_at_top && is_strict || never_wraps && !may_trap && (is_at_top || tested == next);
        let way_in = is_at_top.then_some(1 - exit.edge as usize);
        (meets_bound && fits && stride.is_power_of_two() && flow.is_invariant(func, id, bound)).then_some(Test {
            cc,
            variable,
            displacement,
            bound,
            step,
            way_in,
        })
    }

    /// Whether the test holds at first, and if so how many times it does.
    fn emit_count(&self, folder: &mut Folder, start: Value) -> (Value, Value) {
        let first = self.displacement.map_or(start, |by| folder.iadd(start, by));
        let holds = folder.icmp(self.cc, first, self.bound);
        let distance = if self.step > 0 { folder.isub(self.bound, first) } else { folder.isub(first, self.bound) };
        let (is_strict, stride) = (implies(self.cc, IntCC::NotEqual), self.step.unsigned_abs());
        if is_strict && stride == 1 {
            return (holds, distance);
        }
        let last = folder.iadd_imm(distance, -i64::from(is_strict));
        let further = folder.op_imm(Opcode::Ushr, last, stride.ilog2().into());
        (holds, folder.iadd_imm(further, 1))
    }
}

fn count_from_bottom(func: &mut Function, flow: &Flow, id: Loop, test: &Test, numbering: &mut Numbering) {
    let preheader = flow.preheader(id);
    let start = func.blocks[preheader].edges[0].args[test.variable];
    let mut folder = Folder::new(func.before_terminator(preheader), numbering);
    let (repeats, further) = test.emit_count(&mut folder, start);
    let mut count = folder.iadd_imm(further, 1);
    if test.cc != IntCC::NotEqual {
        let once = folder.iconst(I32, 1);
        count = folder.select(repeats, count, once);
    }
    counters::mark(func, flow, id, count, 1);
}

/// The blocks that this merges away are left empty. Later loops come first, so none of those is still to be read.
fn count_from_top(
    func: &mut Function,
    flow: &Flow,
    id: Loop,
    (test, way_in): (&Test, usize),
    numbering: &mut Numbering,
) {
    let (header, mut preheader, latch) = (flow.loops[id].header, flow.preheader(id), flow.latch(id));
    let mut starts = func.blocks[preheader].edges[0].args.clone();
    func.blocks[preheader].insts.pop();
    let (enters, count) = test.emit_count(&mut Folder::new(func.at_end(preheader), numbering), starts[test.variable]);
    let cold = func.blocks[header].cold;
    if func.int_constant(enters) != Some(1) {
        let guard = core::mem::replace(&mut preheader, func.add_block());
        func.blocks[preheader].cold = cold;
        func.at_end(guard).brif(enters, preheader, &[], header, &starts);
    }

    let top = func.add_block();
    (func.blocks[top].cold, func.blocks[top].hints) = (cold, func.blocks[header].hints.take());
    starts.push(func.at_end(preheader).loop_start(count));
    func.at_end(preheader).jump(top, &starts);
    let (params, mut renaming) = (copy_params(func, top, header), Renaming::default());
    let counter = func.add_param(top, I32);
    renaming.set_all(&func.blocks[header].params, &params);
    renaming.append_block(func, top, header);
    for &block in &flow.loops.blocks(id)[1..] {
        rename_uses(func, block, &mut |func, value| {
            if func.def_block(value) == header { renaming.value(value) } else { value }
        });
    }

    let mut nexts = core::mem::take(&mut func.blocks[latch].edges[0].args);
    func.blocks[latch].insts.pop();
    let left = func.at_end(latch).loop_dec(counter, 1);
    nexts.push(left);
    func.at_end(latch).brif(left, top, &nexts, header, &nexts[..params.len()]);

    for (block, way) in [(top, way_in), (header, 1 - way_in)] {
        let edge = func.blocks[block].edges.swap_remove(way);
        let can_merge = edge.args.is_empty() && flow.cfg.predecessors(edge.block).len() == 1;
        set_jump(func, block, edge);
        if can_merge {
            merge_successor(func, block);
        }
    }
}
