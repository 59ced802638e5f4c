//! `fit`: last changes for the sake of code generation, which `simplify` would undo.

use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::{Block, Facts, Function, Inst, InstBuilder, Opcode, Value};
use looplift_mach::{Addressing, Isa, Operation, OptLevel};

use crate::Context;
use crate::analysis::range::Range;
use crate::analysis::{Flow, constant_step};
use crate::edit::{any_use, rename_uses};

/// Fits a function to its target.
pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    let flow = cx.canonical_flow(func);
    if flow.has_loops() {
        step_back_at_exits(func, &flow);
        step_beside_accesses(func, &flow);
    }
    repeat_indexed_addresses(func, &flow, cx.isa);
    let most = if cx.options.level == OptLevel::Os { 2 } else { 16 };
    flow.cfg.order().iter().for_each(|&block| fill_table(func, block, most));
    false
}

/// Recovers a variable's old value after its loop from the new one, so that one register holds both.
fn step_back_at_exits(func: &mut Function, flow: &Flow) {
    // For each variable: the latch's exit, the stepped value, the step, and the recovered value.
    let mut variables: Vec<(Block, Value, i64, Option<Value>)> = Vec::new();
    let mut numbers = func.value_map::<u32>();
    for id in flow.loops.inner_first() {
        let mut targets = func.blocks[flow.latch(id)].edges.iter().map(|edge| edge.block);
        let Some(exit) = targets.find(|&to| !flow.loops.contains(id, to) && flow.cfg.predecessors(to).len() == 1)
        else {
            continue;
        };
        for (&param, &next) in func.blocks[flow.loops[id].header].params.iter().zip(&flow.back_edge(func, id).args) {
            if let Some(step) = constant_step(func, param, next) {
                variables.push((exit, next, step, None));
                numbers[param] = variables.len() as u32;
            }
        }
    }
    let mut recovered: Vec<(Block, Inst)> = Vec::new();
    for &block in flow.cfg.order() {
        let left = |variables: &[(Block, _, _, _)], value: Value| {
            (numbers[value] as usize)
                .checked_sub(1)
                .filter(|&index| flow.dominators.dominates(variables[index].0, block))
        };
        if !any_use(func, block, |value| left(&variables, value).is_some()) {
            continue;
        }
        rename_uses(func, block, &mut |func, value| {
            let Some(index) = left(&variables, value) else { return value };
            let (exit, next, step, old) = variables[index];
            old.unwrap_or_else(|| {
                // The last step may wrap, and its result is now read, so it must not be poisoned.
                if let Some(addition) = func.def_inst(next) {
                    func[addition].facts = Facts::empty();
                }
                // It is placed later, so as not to shift the instructions being renamed.
                let old = func.at_end(exit).iadd_imm(next, step.wrapping_neg());
                let end = func.blocks[exit].insts.len() - 2;
                recovered.extend(func.blocks[exit].insts.drain(end..).map(|inst| (exit, inst)));
                variables[index].3 = Some(old);
                old
            })
        });
    }
    recovered.into_iter().rev().for_each(|(exit, inst)| func.at(exit, 0).place(inst));
}

/// Moves a pointer's step up to the one block that uses it, where it can become a post-increment.
fn step_beside_accesses(func: &mut Function, flow: &Flow) {
    let mut uses = None;
    for id in flow.loops.inner_first().filter(|&id| flow.loops.blocks(id).len() > 1) {
        let (header, uses) = (flow.loops[id].header, &*uses.get_or_insert_with(|| func.use_counts()));
        for index in 0..func.blocks[header].params.len().min(16) {
            let (pointer, next) = (func.blocks[header].params[index], flow.back_edge(func, id).args[index]);
            let Some(step) = constant_step(func, pointer, next).and(func.def_inst(next)) else { continue };
            let home = func.inst_block(step);
            let holds_all_uses = |&block: &Block| {
                let accesses =
                    func.blocks[block].insts.iter().filter(|&&inst| func[inst].address() == Some(pointer)).count();
                accesses > 0 && accesses as u32 + 1 == uses[pointer]
            };
            let Some(block) = flow.own_blocks(id).take(8).find(holds_all_uses) else { continue };

            if block != home
                && flow.dominators.dominates(block, home)
                && func.def_block(func[step].args[1]) == func.entry()
            {
                func.blocks[home].insts.retain(|&inst| inst != step);
                func.before_terminator(block).place(step);
            }
        }
    }
}

/// Gives each access its own copy of an address that all its users could form for free.
fn repeat_indexed_addresses(func: &mut Function, flow: &Flow, isa: &dyn Isa) {
    let indexing = |func: &Function, access: Inst| {
        let data = &func[access];
        let sum = func
            .def_inst(data.address()?)
            .filter(|&sum| func[sum].opcode == Opcode::Iadd && data.access().is_some_and(|at| at.offset == 0))?;
        let shift = func[sum].args.iter().find_map(|&term| {
            let by = func.int_constant(func.operands_of::<2>(term, Opcode::Ishl)?[1])?;
            Some((func.def_inst(term)?, u8::try_from(by).ok()?))
        });
        let is_free =
            isa.has_addressing(&Operation::of(func, data), Addressing::Indexed(shift.map_or(0, |(_, by)| by)));
        (is_free && func[sum].args.iter().all(|&term| func.int_constant(term).is_none()))
            .then_some((sum, shift.map(|(shift, _)| shift)))
    };
    let mut free_uses = SecondaryMap::<Value, u32>::new();
    let mut is_shared = false;
    for access in func.all_insts() {
        if let Some((sum, _)) = indexing(func, access) {
            free_uses[func.result(sum)] += 1;
            is_shared |= free_uses[func.result(sum)] > 1 || func.inst_block(sum) != func.inst_block(access);
        }
    }
    if !is_shared {
        return;
    }
    let uses = func.use_counts();
    for &block in flow.cfg.order() {
        for inst in func.take_insts(block) {
            // Inside a loop, an invariant address is one register where its parts are two.
            let gains = |&(sum, _): &(Inst, _)| {
                uses[func.result(sum)] == free_uses[func.result(sum)]
                    && flow.loops.depth(func.inst_block(sum)) >= flow.loops.depth(block)
            };
            if let Some(((sum, shift), index)) = indexing(func, inst).filter(gains).zip(func[inst].address_index()) {
                let shifted = shift.map(|shift| {
                    let copy = func.at_end(block).copy(shift, |arg| arg);
                    (func.result(shift), func.result(copy))
                });
                let copy = func
                    .at_end(block)
                    .copy(sum, |term| shifted.filter(|&(old, _)| old == term).map_or(term, |(_, new)| new));
                func[inst].args[index] = func.result(copy);
            }
            func.at_end(block).place(inst);
        }
    }
}

/// Spares a jump table its bounds check, by adding up to `most` cases that go to the default.
fn fill_table(func: &mut Function, block: Block, most: usize) {
    let branch = func.terminator(block);
    if func[branch].opcode != Opcode::BrTable {
        return;
    }
    let (range, edges) = (Range::of(func, func[branch].args[0]), &mut func.blocks[block].edges);
    if range.min >= 0 && (range.max as usize) < edges.len() - 1 + most {
        edges.resize(range.max as usize + 2, edges[0].clone());
        func[branch].facts |= Facts::INRANGE;
    }
}
