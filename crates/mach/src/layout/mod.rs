//! Puts allocated blocks in their final order, and turns edges into branches.

mod order;

use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::Cfg;
use looplift_ir::{Block, Collect};

use crate::features::LOOP_PASSES;
use crate::liveness::live_in;
use crate::{Isa, MBlock, MEdge, MFunction, MInst, MemoryRef, Operand, OptLevel, RegSet, Traits, pseudo};

pub(crate) fn run(func: &mut MFunction, isa: &dyn Isa) {
    let level = func.options.level;
    if level.is_thorough() {
        lift_edge_moves(func, isa);
    }
    skip_empty_blocks(func);
    if LOOP_PASSES && level != OptLevel::O0 {
        point_loops_at_their_heads(func);
    }
    match level {
        OptLevel::O0 => {}
        OptLevel::O1 => order::adjust(func),
        OptLevel::O2 | OptLevel::Os => order::choose(func),
    }
    if matches!(level, OptLevel::O1 | OptLevel::O2) {
        copy_short_tails(func, isa);
    }
    place_branches(func, isa);
}

fn only_continues(block: &MBlock) -> Option<Block> {
    match (&block.insts[..], &block.edges[..]) {
        ([inst], [edge]) if *inst.form == pseudo::CONTINUE && block.counted.is_none() => Some(edge.block),
        _ => None,
    }
}

/// Moves the copies on an edge above the branch where the other way does not mind them, which
/// saves the edge its own block and jump.
fn lift_edge_moves(func: &mut MFunction, isa: &dyn Isa) {
    let file = isa.registers();
    let cfg = Cfg::new(func);
    let mut live = None;
    for &block in cfg.order() {
        if func.blocks[block].edges.len() != 2 || !func.blocks[block].table.is_empty() {
            continue;
        }
        for index in 0..2 {
            let [middle, other] = [index, 1 - index].map(|index| func.blocks[block].edges[index].block);
            let (data, moves) = (&func.blocks[block], &func.blocks[middle]);
            let (Some(branch), Some((last, copies))) = (data.insts.last(), moves.insts.split_last()) else { continue };
            let is_back_edge = moves.edges.first().is_some_and(|edge| cfg.position(edge.block) <= cfg.position(block));
            let most = if is_back_edge {
                usize::MAX
            } else if moves.depth < data.depth || moves.cold {
                0
            } else {
                isa.machine().issue_width.into()
            };
            let is_only_moves = *last.form == pseudo::CONTINUE && copies.iter().all(|inst| inst.is(Traits::MOVE));
            if !is_only_moves || !(1..=most).contains(&copies.len()) || cfg.predecessors(middle).len() != 1 {
                continue;
            }
            let union = |(a, b): (RegSet, RegSet), (c, d): (RegSet, RegSet)| (a | c, b | d);
            let (reads, writes) = copies.iter().map(|inst| inst.effects(file)).fold(Default::default(), union);
            let (branch_reads, branch_writes) = branch.effects(file);
            let live = live.get_or_insert_with(|| live_in(func, file));
            // Liveness does not see that a callee may read the context register.
            let needed = live[other] | file.pinned_units(func.options);
            if writes.intersects(needed | branch_reads | branch_writes) || reads.intersects(branch_writes) {
                continue;
            }
            live[middle] |= writes;
            let count = copies.len();
            let copies: Vec<MInst> = func.blocks[middle].insts.drain(..count).collected();
            let insts = &mut func.blocks[block].insts;
            insts.splice(insts.len() - 1..insts.len() - 1, copies);
        }
    }
}

fn skip_empty_blocks(func: &mut MFunction) {
    // In reverse order, a chain of empty blocks is resolved from its end.
    let mut target = func.block_map::<Option<Block>>();
    for &block in func.layout[1..].iter().rev() {
        target[block] =
            only_continues(&func.blocks[block]).map(|next| target[next].unwrap_or(next)).filter(|&next| next != block);
    }
    let mut is_entered = func.block_map::<bool>();
    for &block in &func.layout {
        for edge in &mut func.blocks[block].edges {
            edge.block = target[edge.block].unwrap_or(edge.block);
            is_entered[edge.block] = true;
        }
    }
    func.layout.retain(|&block| is_entered[block] || target[block].is_none());
}

/// Replaces a jump to a short block that ends in a branch or a return by a copy of that block.
fn copy_short_tails(func: &mut MFunction, isa: &dyn Isa) {
    let most = 4 + usize::from(isa.machine().issue_width);
    let mut changed = false;
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let data = &func.blocks[block];
        let ([edge], Some(last)) = (&data.edges[..], data.insts.last()) else { continue };
        let (target, tail) = (edge.block, &func.blocks[edge.block]);
        let would_jump = *last.form == pseudo::CONTINUE && func.layout.get(position + 1) != Some(&target);
        let is_bound = |inst: &MInst| {
            let has_label = inst.operands.iter().any(|operand| matches!(operand, Operand::Label(_)));
            has_label || inst.is(Traits::LOOP_START | Traits::LOOP_END | Traits::CALL | Traits::BARRIER)
        };
        let ends_well = tail.table.is_empty() && tail.edges.len() != 1 && tail.counted.is_none();
        if would_jump && !data.cold && ends_well && tail.insts.len() <= most && !tail.insts.iter().any(is_bound) {
            let MBlock { mut insts, edges, taken_percent, .. } = tail.clone();
            // The copy may come to lie beside the original, whose addresses are those of another iteration.
            for index in insts.iter_mut().filter_map(|inst| inst.memory.as_mut()) {
                let (reference, root) = (func.memory[*index as usize], MemoryRef::fresh_root(&func.memory));
                if !reference.is_spill() {
                    *index = func.memory.len() as u32;
                    func.memory.push(MemoryRef { root, ..reference });
                }
            }
            let data = &mut func.blocks[block];
            data.insts.pop();
            data.insts.extend(insts);
            (data.edges, data.taken_percent, changed) = (edges, taken_percent, true);
        }
    }
    if changed {
        // What a tail leads to, its copies do too.
        let (entries, entry) = (func.entry_counts(), func.layout[0]);
        func.layout.retain(|&block| entries[block] > 0 || block == entry);
    }
}

/// A hardware loop goes back to the label that its set-up names. If moves are left on the back
/// edge, they take that label, and the loop is entered behind them.
fn point_loops_at_their_heads(func: &mut MFunction) {
    let mut heads = SecondaryMap::<Block, Option<Block>>::new();
    for &latch in &func.layout {
        if !func.blocks[latch].insts.last().is_some_and(|last| last.is(Traits::LOOP_END)) {
            continue;
        }
        let head = func.blocks[latch].edges[0].block;
        if func.blocks[head].counted.is_none() {
            let header = func.blocks[head].edges[0].block;
            (func.blocks[head].counted, heads[header]) = (func.blocks[header].counted.take(), Some(head));
        }
    }
    for &block in func.layout.iter().filter(|_| !heads.is_empty()) {
        for inst in func.blocks[block].insts.iter_mut().filter(|inst| inst.is(Traits::LOOP_START)) {
            for operand in &mut inst.operands {
                if let Operand::Label(label) = operand {
                    *label = heads[*label].unwrap_or(*label);
                }
            }
        }
    }
}

/// Makes each block fall into the next where it can, and joins the two if nothing else leads there.
fn place_branches(func: &mut MFunction, isa: &dyn Isa) {
    let entries = func.entry_counts();
    let order = core::mem::take(&mut func.layout);
    func.layout.reserve(order.len());
    let mut falls_alone = false;
    for (position, &block) in order.iter().enumerate() {
        let next = order.get(position + 1).copied();
        let data = &mut func.blocks[block];
        let is_straight = data.insts.pop_if(|last| *last.form == pseudo::CONTINUE).is_some();
        let is_conditional = !is_straight && data.table.is_empty() && data.edges.len() == 2;
        if is_conditional {
            choose_taken_edge(data, next, isa);
        }
        if let Some(branch) = data.insts.last_mut() {
            for operand in &mut branch.operands {
                if let Operand::Edge(index) = *operand {
                    *operand = Operand::Label(data.edges[index as usize].block);
                }
            }
        }
        let onward = data.edges.last().filter(|_| is_straight || is_conditional).map(|edge| edge.block);
        if let Some(onward) = onward.filter(|&onward| Some(onward) != next) {
            data.insts.push(isa.jump(Operand::Label(onward)));
        }
        let can_join = entries[block] == 1 && data.counted.is_none() && !data.pipelined;
        match func.layout.last() {
            Some(&previous) if falls_alone && can_join => {
                let MBlock { mut insts, edges, table, taken_percent, .. } = core::mem::take(data);
                let joined = &mut func.blocks[previous];
                joined.insts.append(&mut insts);
                (joined.edges, joined.table, joined.taken_percent) = (edges, table, taken_percent);
            }
            _ => func.layout.push(block),
        }
        falls_alone = is_straight && onward.is_some() && onward == next;
    }
}

/// Inverts a branch whose taken edge leads to the next block, or is the rarer when neither does.
fn choose_taken_edge(data: &mut MBlock, next: Option<Block>, isa: &dyn Isa) {
    let falls = |edge: &MEdge| Some(edge.block) == next;
    let should_invert = !falls(&data.edges[1]) && (falls(&data.edges[0]) || (1..50).contains(&data.taken_percent));
    if should_invert && data.insts.last_mut().is_some_and(|branch| !branch.is(Traits::LOOP_END) && isa.invert(branch)) {
        data.edges.swap(0, 1);
        data.taken_percent = if data.taken_percent == 0 { 0 } else { (100 - data.taken_percent).max(1) };
    }
}
