//! Finds the regions of a function, largest first, and optimizes each.

use alloc::vec::Vec;

use cranelift_entity::{EntityRef, EntitySet};
use looplift_ir::{Block, Collect, Function, OpcodeBuilder};

use super::checks::{Check, Premise};
use super::dependence::UNCHECKABLE;
use super::extract::{self, Refusal, Region, Source};
use super::price::{self, Obstacle, Price};
use super::report::{self, Before, Outcome};
use super::search::Search;
use super::transform::{Plan, Step, fuse};
use super::version::{self, Version};
use super::{Enabled, Stmt};
use crate::analysis::{Flow, Induction, alias};
use crate::{Context, edit, simplify};

/// The most loops side by side in one region.
const MAX_UNITS: usize = 6;
/// The most blocks between two of them.
const MAX_GAP: usize = 6;
/// The most regions of several units that a function may try. Each walks all of it.
const MAX_WIDE_REGIONS: u32 = 8;
/// The share of the original's cycles that a plan must come down to.
const WORTHWHILE: f32 = 0.95;
/// What a test that traps, or a load that could not be hoisted, adds to the original's cycles.
const OVERHEAD: f32 = 0.15;

/// Optimizes the loop nests of a function, and tells whether it left anything for `simplify`.
pub fn run(func: &mut Function, cx: &mut Context, enabled: Enabled) -> bool {
    if !run_eagerly(func, cx, enabled, 0) {
        return false;
    }
    // New code is folded as it is made, so its loops can wait for the `simplify` that follows `strength-reduce`.
    // That can cost them an addition, which matters where it takes another packet.
    if cx.isa.machine().has_packets() {
        return true;
    }
    simplify::clean_up(func, cx);
    !cx.flow(func).has_loops()
}

/// As [`run`], but each phase of the search whose bit is set in `eager` takes every legal edit.
/// Tells whether the function changed.
pub(super) fn run_eagerly(func: &mut Function, cx: &mut Context, enabled: Enabled, eager: u16) -> bool {
    let blocks_before = func.blocks.len();
    if enabled.vectorize && !cx.isa.machine().vector_bytes.is_empty() {
        isolate_bulk_operations(func);
    }
    let original_blocks = func.blocks.len();
    let (settled, wide_regions) = (EntitySet::new(), MAX_WIDE_REGIONS);
    let mut driver = Driver { cx, enabled, eager, settled, wide_regions, domain: None, has_changed: false };
    while driver.sweep(func, original_blocks) {}
    if driver.has_changed {
        func.drop_unreachable();
    }
    driver.has_changed || original_blocks != blocks_before
}

/// Gives each fill and copy a block of its own, so that it can be a unit of a region.
fn isolate_bulk_operations(func: &mut Function) {
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        for index in (0..func.blocks[block].insts.len()).rev() {
            if !func.blocks[block].cold && extract::is_bulk(func, &func[func.blocks[block].insts[index]]) {
                for at in [index + 1, index] {
                    let rest = func.split_block(block, at);
                    func.at_end(block).jump(rest, &[]);
                }
            }
        }
    }
}

struct Driver<'a, 'c> {
    cx: &'a mut Context<'c>,
    enabled: Enabled,
    eager: u16,
    /// The blocks that have been dealt with.
    settled: EntitySet<Block>,
    wide_regions: u32,
    /// The next alias domain, once one has been needed.
    domain: Option<u32>,
    has_changed: bool,
}

impl Driver<'_, '_> {
    /// Goes through the units of a function. Says whether it stopped to have the analyses redone.
    ///
    /// Rewriting one unit leaves them good for the others, since its values leave it only through
    /// the parameters of its exit. That is not so of several units with code between them.
    fn sweep(&mut self, func: &mut Function, original_blocks: usize) -> bool {
        let flow = self.cx.canonical_flow(func);
        let order = flow.loops.order();
        let is_unit = |block: Block| flow.headed_by(block).is_some() || self.is_bulk_unit(func, block);
        let is_open = |block: Block| block.index() < original_blocks && !self.settled.contains(block);
        let units: Vec<usize> = (0..order.len()).filter(|&at| is_open(order[at]) && is_unit(order[at])).collected();
        if units.is_empty() {
            return false;
        }
        edit::close_loops(func, &flow);
        let induction = Induction::of_counts(func, &flow);
        for (index, &position) in units.iter().enumerate() {
            if self.settled.contains(order[position]) {
                continue;
            }
            let neighbours = neighbours(&flow, &units[index..]);
            if neighbours.len() > 1 && self.enabled.polyhedral && self.wide_regions > 0 {
                self.wide_regions -= 1;
                if let Ok(true) = self.optimize(func, &flow, &induction, &neighbours) {
                    return true;
                }
            }
            let block = order[position];
            if let (Err(why), Some(id)) = (self.optimize(func, &flow, &induction, &[block]), flow.headed_by(block)) {
                let hints = func.blocks[block].hints.as_deref().cloned().unwrap_or_default();
                report::unmodelled(
                    self.cx.remarks,
                    self.enabled,
                    block,
                    &hints,
                    flow.loops[id].children.is_empty(),
                    why,
                );
            }
            self.settled.insert(block);
        }
        false
    }

    fn is_bulk_unit(&self, func: &Function, block: Block) -> bool {
        matches!(func.blocks[block].insts[..], [inst, _] if extract::is_bulk(func, &func[inst]))
            && self.enabled.vectorize
            && !self.cx.isa.machine().vector_bytes.is_empty()
            && !func.blocks[block].cold
    }

    /// Optimizes a region, and says whether that settles it. If not, its parts may do better alone.
    fn optimize(
        &mut self,
        func: &mut Function,
        flow: &Flow,
        induction: &Induction,
        units: &[Block],
    ) -> Result<bool, Refusal> {
        if func.blocks[units[0]].cold {
            return Err("it is cold");
        }
        let (region, nest) = extract::extract(Source { func, flow, induction }, units, self.enabled.polyhedral)?;
        let (isa, is_wide) = (self.cx.isa, units.len() > 1);
        let loops = nest.loops_in(&nest.top.body);
        if loops.is_empty() || is_wide && !loops.iter().any(|&id| fuse::partner(&nest, id).is_some()) {
            return Ok(false);
        }
        let before = Before::of(&nest, self.cx.remarks.is_enabled().then_some(flow), region.folds_traps);
        let plan = Plan { nest, arrays: &region.arrays, checks: region.checks.clone(), steps: region.steps.clone() };
        let burdens = u8::from(region.folds_traps) * 2 + u8::from(region.checks.len() > 0);
        let original = price::original(&plan, &plan.nest.top.body, isa) * (1.0 + OVERHEAD * f32::from(burdens));
        let mut search = Search::best(plan, original, isa, self.enabled, self.eager);
        let Search { plan, price, .. } = &search;
        let may_act = self.enabled.polyhedral || !price.vectors.is_empty() || !plan.steps.is_empty();
        let is_adopted = may_act && (search.is_forced || price.cycles < WORTHWHILE * original);
        let is_uncheckable = price.obstacles.iter().any(|obstacle| obstacle.1 == Obstacle::Nest(UNCHECKABLE));
        let is_fused = plan.steps.iter().any(|step| step.1 == Step::Fused);
        if is_wide && !(is_fused && is_adopted) || loops.len() > 1 && is_uncheckable {
            return Ok(false);
        }
        let premises = is_adopted.then(|| self.adopt(func, &region, &mut search));
        Outcome { before: &before, search: &search, premises: premises.as_deref() }
            .report(self.cx.remarks, self.enabled);
        // Loops on the paths that the premises leave out are only reached through the original.
        let within = units.iter().filter_map(|&unit| flow.headed_by(unit)).flat_map(|id| flow.loops.blocks(id));
        within.chain(&region.blocks).for_each(|&block| _ = self.settled.insert(block));
        Ok(true)
    }

    /// Emits the plan that a search found. Gives what is tested before it.
    fn adopt(&mut self, func: &mut Function, region: &Region, search: &mut Search) -> Vec<Premise> {
        let (nest, Price { checks, vectors, .. }) = (&mut search.plan.nest, &search.price);
        let (mut premises, mut domain) = (region.premises.clone(), None);
        let in_lanes: Vec<_> = vectors.iter().flat_map(|vector| nest.loops_in(&[Stmt::Loop(vector.0)])).collected();
        for id in nest.loops_in(&nest.top.body).into_iter().filter(|id| !in_lanes.contains(id)) {
            nest.relay_reductions(id);
        }
        checks.lower(nest, &region.arrays, &mut premises);
        if checks.iter().any(|check| matches!(check, Check::Apart(..))) {
            let next = self.domain.get_or_insert_with(|| u32::from(alias::last_domain(func).unwrap_or(0)) + 1);
            domain = u16::try_from(core::mem::replace(next, *next + 1)).ok();
            domain.into_iter().for_each(|domain| version::assign_scopes(nest, region, checks, domain));
        }
        Version { region, nest, premises: &premises, vectors, domain }.emit(func, self.cx.isa);
        self.has_changed = true;
        premises
    }
}

/// The first of `units`, which are positions in the order of blocks, and those that closely follow it.
fn neighbours(flow: &Flow, units: &[usize]) -> Vec<Block> {
    let order = flow.loops.order();
    let around = |block| flow.headed_by(block).map_or(flow.loops.innermost(block), |id| flow.loops[id].parent);
    let (mut found, mut free) = (Vec::new(), units[0]);
    while let Some(&position) = units.get(units.partition_point(|&position| position < free)) {
        let block = order[position];
        if position > free + MAX_GAP || found.len() == MAX_UNITS || around(block) != around(order[units[0]]) {
            break;
        }
        found.push(block);
        free = position + flow.headed_by(block).map_or(1, |id| flow.loops.blocks(id).len());
    }
    found
}
