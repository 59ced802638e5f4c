//! `hoist`: moves what a loop computes anew each time, to the same effect, into its preheader.
//!
//! An instruction that is safe anywhere moves from any block that is not cold. A load or a division
//! moves only from where the first iteration is sure to reach it; one that may trap, only if nothing
//! visible happens before it. Facts stay, since a broken one poisons a value that nothing uses.

use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::Loop;
use looplift_ir::{Effects, Facts, Function, InstData, Opcode};

use crate::Context;
use crate::analysis::Flow;
use crate::analysis::alias::{self, Location, can_speculate};

/// The memory that a loop may write.
#[derive(Clone, Default)]
struct Writes {
    places: Vec<Location>,
    anything: bool,
}

impl Writes {
    fn add(&mut self, place: Option<Location>) {
        const CAPACITY: usize = 32;
        match place.filter(|_| self.places.len() < CAPACITY) {
            Some(place) => self.places.push(place),
            None => self.anything = true,
        }
    }

    fn may_change(&self, func: &Function, load: &InstData) -> bool {
        let Some(place) = Location::of(func, load) else { return self.anything || load.opcode != Opcode::GetPinnedReg };
        !place.is_read_only() && (self.anything || self.places.iter().any(|stored| stored.may_overlap(func, &place)))
    }
}

/// Hoists from every loop, inner ones first.
pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    let flow = cx.canonical_flow(func);
    let mut writes = SecondaryMap::<Loop, Writes>::new();
    for &block in flow.loops.order() {
        let Some(id) = flow.loops.innermost(block) else { continue };
        let stores = func.blocks[block].insts.iter().map(|&inst| &func[inst]).filter(|data| alias::writes(data));
        stores.for_each(|data| writes[id].add(Location::of(func, data)));
    }
    for id in flow.loops.inner_first() {
        let own = core::mem::take(&mut writes[id]);
        hoist_from(func, &flow, id, &own);
        if let Some(parent) = flow.loops[id].parent {
            writes[parent].anything |= own.anything;
            own.places.into_iter().for_each(|place| writes[parent].add(Some(place)));
        }
    }
    false
}

fn hoist_from(func: &mut Function, flow: &Flow, id: Loop, writes: &Writes) {
    let (preheader, latch) = (flow.preheader(id), flow.latch(id));
    // Whether control may have left the loop, and whether anything visible may have happened.
    let (mut may_have_left, mut has_acted) = (false, false);
    for block in flow.own_blocks(id) {
        let is_sure = flow.dominators.dominates(block, latch);
        let is_rare = !is_sure && func.blocks[block].cold;
        let mut insts = core::mem::take(&mut func.blocks[block].insts);
        insts.retain(|&inst| {
            let data = &func[inst];
            let is_fixed = data.opcode.effects().intersects(Effects::WRITES | Effects::TERMINATOR | Effects::PINNED)
                || data.facts.contains(Facts::VOLATILE);
            let is_reached = || is_sure && !may_have_left && !(has_acted && data.can_trap());
            let moves = !is_fixed
                && !is_rare
                && data.args.iter().all(|&arg| flow.is_invariant(func, id, arg))
                && (is_reached() || can_speculate(func, data))
                && !(alias::reads(data) && writes.may_change(func, data));
            if moves {
                func.before_terminator(preheader).place(inst);
            } else if !may_have_left {
                may_have_left |= data.can_trap() || data.opcode.is_call();
                has_acted |= data.has_side_effects() && !data.opcode.is_terminator();
            }
            !moves
        });
        func.blocks[block].insts = insts;
        // An inner loop may never end.
        may_have_left |= func.blocks[block].edges.iter().any(|edge| {
            flow.loops.innermost(edge.block) != Some(id) || flow.cfg.position(edge.block) <= flow.cfg.position(block)
        });
    }
}
