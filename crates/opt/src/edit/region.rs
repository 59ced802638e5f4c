//! Making values leave a region through block parameters, so that the region can be copied.
//!
//! A region's *gates* are the blocks outside it whose immediate dominator is inside. Any outside use
//! of one of its values lies under exactly one gate, which gets a parameter for the value; an edge
//! into a gate comes from the region, or from under another gate.

use alloc::vec::Vec;

use cranelift_entity::packed_option::PackedOption;
use looplift_ir::{Block, Function, HashMap, Inst, Opcode, Value};

use super::{Renaming, any_use, rename_uses};
use crate::analysis::{Flow, edge_mut};

/// Makes every value that is used outside its loop leave through a parameter of an exit block.
pub fn close_loops(func: &mut Function, flow: &Flow) {
    if !flow.has_loops() {
        return;
    }
    let loops = &flow.loops;
    let escaped = |home, user| loops.innermost(home).filter(|&id| !loops.contains(id, user));
    let mut gates = Gates::new();
    for &block in flow.cfg.order() {
        if let Some(id) = flow.dominators.parent(block).and_then(|parent| escaped(parent, block)) {
            let left = core::iter::successors(Some(id), |&id| loops[id].parent);
            left.take_while(|&id| !loops.contains(id, block)).for_each(|id| gates.push((loops[id].header, block)));
        }
    }
    close(func, flow, gates, &|home, user| escaped(home, user).map(|id| loops[id].header));
}

/// Makes the values of each chosen block reach other blocks only as the arguments of its edges.
pub fn close_blocks(func: &mut Function, flow: &Flow, is_chosen: &dyn Fn(Block) -> bool) {
    flow.cfg.order().iter().for_each(|&block| recompute_in(func, block, is_chosen));
    let mut gates = Gates::new();
    for &block in flow.cfg.order() {
        if let Some(parent) = flow.dominators.parent(block).filter(|&parent| is_chosen(parent)) {
            gates.push((parent, block));
        }
    }
    close(func, flow, gates, &|home, user| (home != user && is_chosen(home)).then_some(home));
}

/// Repeats in a block the comparisons and indexed addresses that it takes from chosen blocks. As a
/// parameter, one would need a register of its own, and could not fold into what uses it.
fn recompute_in(func: &mut Function, block: Block, is_chosen: &dyn Fn(Block) -> bool) {
    let foreign = |func: &Function, value: Value, opcode: Opcode| {
        func.def_inst(value).filter(|&inst| {
            func[inst].opcode == opcode && func.inst_block(inst) != block && is_chosen(func.inst_block(inst))
        })
    };
    // The instruction to repeat for an operand, and the one that feeds it.
    let recipe = |func: &Function, user: Inst, index: usize| {
        let value = func[user].args[index];
        let sum = foreign(func, value, Opcode::Iadd).filter(|_| func[user].address_index() == Some(index));
        let indexed = sum.and_then(|sum| Some((sum, Some(foreign(func, func[sum].args[1], Opcode::Ishl)?))));
        indexed.or_else(|| Some((foreign(func, value, Opcode::Icmp)?, None)))
    };
    let may_repeat =
        |value| foreign(func, value, Opcode::Iadd).or_else(|| foreign(func, value, Opcode::Icmp)).is_some();
    if !any_use(func, block, may_repeat) {
        return;
    }
    let mut renaming = Renaming::default();
    for user in func.take_insts(block) {
        for index in 0..func[user].args.len() {
            if let Some((last, first)) = recipe(func, user, index) {
                first.into_iter().chain([last]).for_each(|inst| _ = renaming.append(func, block, inst));
                func[user].args[index] = renaming.value(func.result(last));
            }
        }
        func.at_end(block).place(user);
    }
}

/// The first block of a region with one of its gates, for every gate.
type Gates = Vec<(Block, Block)>;

/// `escaped(home, user)` gives the innermost region that holds `home`, unless it holds `user` too.
fn close(func: &mut Function, flow: &Flow, mut gates: Gates, escaped: &dyn Fn(Block, Block) -> Option<Block>) {
    let place =
        |region: Block, block: Block| u64::from(region.as_u32()) << 32 | u64::from(flow.dominators.preorder(block));
    gates.sort_unstable_by_key(|&(region, gate)| place(region, gate));
    // Whether each block is a gate, or under one.
    let mut is_gated = func.block_map::<bool>();
    gates.iter().for_each(|&(_, gate)| is_gated[gate] = true);
    let mut params = HashMap::default();
    let mut unfed = Vec::new();
    // The parameter that each value last became. Going on from there keeps deep nests linear.
    let mut furthest = func.value_map::<PackedOption<Value>>();
    let mut reach = |func: &mut Function, unfed: &mut Vec<_>, original: Value, user: Block| {
        let is_in_scope = |&param: &Value| flow.dominators.dominates(func.def_block(param), user);
        let mut value = furthest[original].expand().filter(is_in_scope).unwrap_or(original);
        while let Some(region) = escaped(func.def_block(value), user) {
            let (_, gate) =
                gates[gates.partition_point(|&(other, gate)| place(other, gate) <= place(region, user)) - 1];
            value = *params.entry((gate, value)).or_insert_with(|| {
                unfed.push((gate, func.blocks[gate].params.len(), value));
                flow.cfg.predecessors(gate).iter().for_each(|&from| edge_mut(func, from).args.push(value));
                func.add_param(gate, func.value_type(value))
            });
            furthest[original] = value.into();
        }
        value
    };
    for &block in flow.cfg.order() {
        is_gated[block] |= flow.dominators.parent(block).is_some_and(|parent| is_gated[parent]);
        let escapes = |func: &Function, value: Value| {
            let home = func.def_block(value);
            home != block && escaped(home, block).is_some()
        };
        if is_gated[block] && any_use(func, block, |value| escapes(func, value)) {
            rename_uses(func, block, &mut |func, value| {
                if escapes(func, value) { reach(func, &mut unfed, value, block) } else { value }
            });
        }
    }
    while let Some((gate, index, value)) = unfed.pop() {
        for &from in flow.cfg.predecessors(gate) {
            edge_mut(func, from).args[index] = reach(func, &mut unfed, value, from.block);
        }
    }
}
