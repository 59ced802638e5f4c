//! Lets a function that starts by testing whether it has anything to do return without its frame.
//!
//! The entry block's instructions that need the frame, and those that must follow them, move past
//! the test. The early return gets its own copy of whichever of them it depends on.

use alloc::vec::Vec;

use looplift_ir::Block;
use looplift_ir::graph::Cfg;
use looplift_mach::{Area, Class, MFunction, MInst, RegSet, Traits};

use crate::Thumb2;
use crate::forms::*;

const MAX_EXIT_LENGTH: usize = 8;

/// Gives the block that must now start with the prologue, and the one that returns without it.
pub(super) fn split_off(isa: &Thumb2, func: &mut MFunction) -> Option<(Block, Block)> {
    let entry = &func.blocks[func.layout[0]];
    let (branch, body) = entry.insts.split_last()?;
    let may_start_loop = branch.form == &B_IF_ZERO && func.all_insts().any(|inst| inst.is(Traits::LOOP_START));
    if branch.form != &B_IF && branch.form != &B_IF_ZERO || may_start_loop {
        return None;
    }
    let framed = isa.registers.callee_saved | RegSet::of(Class::Int, 1 << SP.number | 1 << LR.number);
    let needs_frame = |inst: &MInst| {
        let (reads, writes) = inst.effects(&isa.registers);
        (reads | writes).intersects(framed) || inst.frame_operand().is_some()
    };
    let (side, mut exit) = (0..2).find_map(|side| Some((side, path_to_return(func, entry.edges[side].block)?)))?;

    let (mut kept, mut moved) = (Vec::new(), Vec::new());
    let (mut read_later, mut written_later) = (RegSet::EMPTY, RegSet::EMPTY);
    for inst in body.iter().chain([branch]) {
        let (reads, writes) = inst.effects(&isa.registers);
        let is_ordered = inst.is(Traits::LOAD | Traits::STORE | Traits::BARRIER) && !moved.is_empty();
        if needs_frame(inst)
            || is_ordered
            || reads.intersects(written_later)
            || writes.intersects(read_later | written_later)
        {
            (read_later, written_later) = (read_later | reads, written_later | writes);
            moved.push(inst.clone());
        } else {
            kept.push(inst.clone());
        }
    }
    let state = RegSet::state(u8::MAX);
    if kept.last() != Some(branch) || (read_later | written_later).intersects(state) {
        return None;
    }

    let mut live = exit.iter().rfold(RegSet::EMPTY, |live, inst| inst.live_before(live, &isa.registers));
    for inst in moved.iter().rev() {
        let is_spill = matches!(inst.frame_operand(), Some((_, Area::Spills, _)));
        let is_required = inst.memory.is_some_and(|index| func.memory[index as usize].required);
        let has_effect = !is_spill && (is_required || inst.is(Traits::STORE | Traits::BARRIER));
        if has_effect || inst.effects(&isa.registers).1.intersects(live) {
            live = inst.live_before(live, &isa.registers);
            exit.insert(0, inst.clone());
        }
    }
    let (entry, onward) = (func.layout[0], entry.edges[1 - side].block);
    if exit.iter().any(needs_frame) || Cfg::new(func).predecessors(onward).len() != 1 {
        return None;
    }
    let frameless = func.split_edge(entry, side);
    func.layout.push(frameless);
    func.blocks[frameless].edges.clear();
    (func.blocks[frameless].insts, func.blocks[entry].insts) = (exit, kept);
    func.blocks[onward].insts.splice(0..0, moved);
    Some((onward, frameless))
}

/// The instructions from `block` to a return, if they are few and have no choice of way.
fn path_to_return(func: &MFunction, mut block: Block) -> Option<Vec<MInst>> {
    let mut path = Vec::new();
    for _ in 0..MAX_EXIT_LENGTH {
        let data = &func.blocks[block];
        let (last, body) = data.insts.split_last().filter(|_| path.len() + data.insts.len() <= MAX_EXIT_LENGTH)?;
        path.extend_from_slice(body);
        match &data.edges[..] {
            [edge] if last.is_pseudo() => block = edge.block,
            [] if last.form == &RETURN => {
                path.push(last.clone());
                return Some(path);
            }
            _ => break,
        }
    }
    None
}
