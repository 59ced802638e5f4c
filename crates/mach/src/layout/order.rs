//! Chooses the order of blocks: the busiest edges become fall-throughs, and cold code goes last.
//!
//! Back ends rely on one thing: the head of a hardware loop comes before its end.

use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::{Cfg, Dominators, Loop, Loops};
use looplift_ir::{Block, Collect};

use crate::{MFunction, Traits};

/// How many times a loop is assumed to go round.
const ITERATIONS: f32 = 8.0;

/// Keeps the order of lowering, in which each loop's blocks are together, but puts cold code last.
pub(super) fn adjust(func: &mut MFunction) {
    let mut is_warm = func.block_map::<bool>();
    // The moves on the back edge of the hardware loop that each block starts.
    let mut back_edges = SecondaryMap::<Block, Option<Block>>::new();
    let mut is_passed = func.block_map::<bool>();
    is_warm[func.layout[0]] = true;
    func.layout.retain(|&block| {
        let data = &func.blocks[block];
        is_passed[block] = true;
        for edge in data.edges.iter().filter(|edge| !is_passed[edge.block]) {
            is_warm[edge.block] |= is_warm[block] && !func.blocks[edge.block].cold;
        }
        let header =
            data.edges.first().filter(|edge| data.counted.is_some() && data.continues() && is_passed[edge.block]);
        header.inspect(|edge| back_edges[edge.block] = Some(block)).is_none()
    });
    if !back_edges.is_empty() || func.layout.iter().any(|&block| !is_warm[block]) {
        let (warm, cold): (Vec<Block>, Vec<Block>) = func.layout.iter().partition(|&&block| is_warm[block]);
        func.layout =
            warm.into_iter().chain(cold).flat_map(|block| [back_edges[block], Some(block)]).flatten().collected();
    }
}

/// Also gives every conditional branch an estimate of how often it is taken.
pub(super) fn choose(func: &mut MFunction) {
    let cfg = Cfg::new(func);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let frequency = estimate_frequencies(func, &cfg, &loops);
    let mut edges = fall_through_candidates(func, &cfg, &loops, &frequency);
    edges.sort_by(|a, b| b.0.total_cmp(&a.0));

    // The two ends of a chain know each other.
    let mut other_end = func.block_map::<Option<Block>>();
    let mut next = func.block_map::<Option<Block>>();
    let mut previous = func.block_map::<Option<Block>>();
    for (_, from, to) in edges {
        let (first, last) = (other_end[from].unwrap_or(from), other_end[to].unwrap_or(to));
        if next[from].is_none() && previous[to].is_none() && first != to {
            (next[from], previous[to]) = (Some(to), Some(from));
            (other_end[first], other_end[last]) = (Some(last), Some(first));
        }
    }
    func.layout.clear();
    let mut is_placed = func.block_map::<bool>();
    let is_cold = |block: &&Block| func.blocks[**block].cold && **block != cfg.order()[0];
    for &block in loops.order().iter().filter(|block| !is_cold(block)).chain(loops.order().iter().filter(is_cold)) {
        if !is_placed[block] {
            let first = core::iter::successors(Some(block), |&block| previous[block]).last();
            for block in core::iter::successors(first, |&block| next[block]) {
                is_placed[block] = true;
                func.layout.push(block);
            }
        }
    }
}

/// The share of a block's runs that leave by its edge number `index`.
fn share(func: &MFunction, block: Block, index: usize) -> f32 {
    let data = &func.blocks[block];
    match (data.edges.len(), index) {
        (2, 0) if data.table.is_empty() => f32::from(data.taken_percent) / 100.0,
        (2, _) if data.table.is_empty() => 1.0 - f32::from(data.taken_percent) / 100.0,
        (count, _) => 1.0 / count as f32,
    }
}

fn estimate_frequencies(func: &mut MFunction, cfg: &Cfg, loops: &Loops) -> SecondaryMap<Block, f32> {
    for &block in &cfg.order()[1..] {
        let forward = || cfg.predecessors(block).iter().filter(|from| cfg.position(from.block) < cfg.position(block));
        func.blocks[block].cold |= forward().all(|from| func.blocks[from.block].cold);
    }
    let mut frequency = func.block_map::<f32>();
    frequency[cfg.order()[0]] = 1.0;
    for &block in loops.order() {
        if func.blocks[block].taken_percent == 0 && func.blocks[block].edges.len() == 2 {
            func.blocks[block].taken_percent = guess_taken_percent(func, loops, block);
        }
        let id = loops.innermost(block);
        if id.is_some_and(|id| loops[id].header == block) {
            frequency[block] = (frequency[block] * ITERATIONS).min(1e20);
        }
        for (index, edge) in func.blocks[block].edges.iter().enumerate() {
            if cfg.position(edge.block) > cfg.position(block) {
                frequency[edge.block] += frequency[block] * share(func, block, index);
            }
        }
    }
    frequency
}

fn guess_taken_percent(func: &MFunction, loops: &Loops, block: Block) -> u8 {
    let enters_loop = |to: Block| {
        let onward = if let [edge] = &func.blocks[to].edges[..] { edge.block } else { to };
        loops.depth(to).max(loops.depth(onward)) > loops.depth(block)
    };
    let appeal = |index: usize| {
        let to = func.blocks[block].edges[index].block;
        let stays = loops.innermost(block).is_none_or(|id| loops.contains(id, to));
        let leaves_function = func.blocks[to].edges.is_empty();
        match (func.blocks[to].cold, stays) {
            (true, _) => 1,
            (false, false) => 8,
            (false, true) if enters_loop(to) => 160,
            (false, true) if leaves_function => 40,
            (false, true) => 56,
        }
    };
    (100 * appeal(0) / (appeal(0) + appeal(1))).clamp(1, 99) as u8
}

/// The edges that may become fall-throughs, each with what that would save.
fn fall_through_candidates(
    func: &MFunction,
    cfg: &Cfg,
    loops: &Loops,
    frequency: &SecondaryMap<Block, f32>,
) -> Vec<(f32, Block, Block)> {
    let ends_hardware_loop =
        |block: Block| func.blocks[block].insts.last().is_some_and(|last| last.is(Traits::LOOP_END));
    let mut holds_hardware_loop = SecondaryMap::<Loop, bool>::new();
    for id in loops.inner_first() {
        holds_hardware_loop[id] |= loops[id]
            .latches
            .iter()
            .any(|latch| ends_hardware_loop(latch.block) || func.blocks[latch.block].counted.is_some());
        if let Some(parent) = loops[id].parent {
            holds_hardware_loop[parent] |= holds_hardware_loop[id];
        }
    }
    let mut candidates = Vec::new();
    for &from in loops.order() {
        let data = &func.blocks[from];
        let is_straight = data.continues();
        for (index, edge) in data.edges.iter().enumerate().filter(|_| data.table.is_empty()) {
            let to = edge.block;
            let goes_back = cfg.position(to) <= cfg.position(from);
            let may_rotate =
                is_straight && loops.innermost(to).is_some_and(|id| loops[id].header == to && !holds_hardware_loop[id]);
            let weight = match index {
                // The moves on a hardware loop's back edge stand before the rest of it.
                _ if goes_back && data.counted.is_some() && is_straight => f32::INFINITY,
                0 if ends_hardware_loop(from) => continue,
                _ if goes_back && !may_rotate || data.cold != func.blocks[to].cold => continue,
                // A block that does not fall through pays for a jump of its own; a branch is there anyway.
                _ => frequency[from] * share(func, from, index) * if is_straight { 1.25 } else { 1.0 },
            };
            candidates.push((weight, from, to));
        }
    }
    candidates
}
