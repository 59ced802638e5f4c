//! `if-convert`: runs the blocks on both sides of a branch, and keeps only the chosen side's effects.
//!
//! What is safe anywhere is speculated, loads and stores get a guard, and block arguments become
//! selects. Branches are visited from the last to the first, so an inner one has collapsed into a
//! plain side block by the time the one around it is seen.

mod profit;
mod rewrite;

use core::fmt;

use cranelift_entity::{EntitySet, SecondaryMap};
use looplift_ir::graph::Loop;
use looplift_ir::{Block, Edge, Function, Opcode};
use looplift_mach::RemarkKind;

use crate::Context;
use crate::analysis::{Flow, alias};
use crate::edit::merge_successor;
use crate::simplify::Numbering;
use crate::thread::would_thread;

const PASS: &str = "if-convert";

/// The most instructions in a side block.
const MAX_SIDE: usize = 64;

/// What a run of the pass is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// To convert the branches that rejoin, where that is faster.
    Speed,
    /// As `Speed`, and to flatten each innermost loop that can be, for the loop passes.
    FlatLoops,
    /// As `Speed`, and above `-O1` to fill spare slots from side blocks that do not rejoin. This run comes last.
    Finish,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Both ways lead to one block, each through at most one side block.
    Rejoining,
    /// The side block branches again, and one of its targets is the head's other target.
    Chained {
        /// The number of the side block's edge to that target.
        shared: usize,
    },
    /// The side block jumps somewhere of its own.
    Open,
}

/// A branch with the blocks that would merge into it.
#[derive(Clone, Copy)]
struct Shape {
    kind: Kind,
    head: Block,
    /// The side block on each of the head's edges.
    sides: [Option<Block>; 2],
}

impl Shape {
    fn blocks(&self) -> impl Iterator<Item = Block> + use<> {
        self.sides.into_iter().flatten()
    }

    /// The edge that leaves the shape on one way, and for a chain the one that is shared.
    fn way_out<'f>(&self, func: &'f Function, way: usize) -> &'f Edge {
        match (self.sides[way], self.kind) {
            (None, _) => &func.blocks[self.head].edges[way],
            (Some(side), Kind::Chained { shared }) => &func.blocks[side].edges[shared],
            (Some(side), _) => &func.blocks[side].edges[0],
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match (self.kind, self.blocks().count()) {
            (Kind::Rejoining, 2) => "a diamond",
            (Kind::Rejoining, _) => "a triangle",
            (Kind::Chained { .. }, _) => "a chain of two conditions",
            (Kind::Open, _) => "a side block that does not rejoin",
        })
    }
}

struct Converter<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    goal: Goal,
    /// The loops are still right as blocks merge; the graph is not.
    flow: &'a Flow,
    entries: SecondaryMap<Block, u32>,
    flattened: EntitySet<Loop>,
    numbering: Numbering,
    /// Whether it has looked for work that two sides share, which leaves aliases.
    has_hoisted: bool,
}

/// Converts branches, and tells whether there were any.
pub fn run(func: &mut Function, cx: &mut Context, goal: Goal) -> bool {
    if func.layout.len() == 1 {
        return false;
    }
    let flow = cx.flow(func);
    // Edges are counted from reachable blocks, so no others may lead to a block that is merged away.
    flow.cfg.drop_unreachable(&mut func.layout);
    let mut entries = func.block_map();
    flow.cfg.order().iter().for_each(|&block| entries[block] = flow.cfg.predecessors(block).len() as u32);
    let mut flattened = EntitySet::new();
    if goal == Goal::FlatLoops {
        flattened.extend(flow.loops.inner_first().filter(|&id| profit::should_flatten(func, cx.isa, &flow, id)));
    }
    let mut converter =
        Converter { cx, goal, flow: &flow, entries, flattened, numbering: Numbering::default(), has_hoisted: false };
    let mut changed = false;
    for &head in flow.loops.order().iter().rev() {
        while converter.try_convert(func, head) {
            changed = true;
        }
    }
    if changed {
        func.layout.retain(|&block| !func.blocks[block].insts.is_empty());
    }
    if changed || converter.has_hoisted {
        func.resolve_aliases();
    }
    changed
}

impl Converter<'_, '_> {
    fn try_convert(&mut self, func: &mut Function, head: Block) -> bool {
        let Some(shape) = self.find_shape(func, head) else { return false };
        if let [Some(first), Some(second)] = shape.sides {
            rewrite::hoist_common(func, head, first, second);
            self.has_hoisted = true;
        }
        let is_forced = self.flow.loops.innermost(head).is_some_and(|id| self.flattened.contains(id));
        // No branch at all beats a guarded store. The edges into the head come earlier, so they are unchanged.
        let stores = |side: Block| func.blocks[side].insts.iter().any(|&inst| alias::writes(&func[inst]));
        let may_wait = self.goal != Goal::Finish && !is_forced && !self.cx.isa.machine().has_packets();
        if may_wait && shape.blocks().any(stores) && would_thread(func, &self.flow.cfg, &mut self.numbering, head) {
            return false;
        }
        if let Err(reason) = profit::judge(func, self.cx, &shape, is_forced) {
            if self.goal == Goal::Finish {
                self.cx.remarks.add(RemarkKind::Missed, PASS, head, format_args!("{shape} stays: {reason}"));
            }
            return false;
        }
        let join = shape.way_out(func, 0).block;
        let counts = rewrite::convert(func, &shape);
        self.cx.remarks.add(RemarkKind::Applied, PASS, head, format_args!("converted {shape}: {counts}"));
        if shape.kind != Kind::Open {
            self.entries[join] -= 1;
        }
        // A long block could not be a side of another branch, and merging it again and again would be slow.
        if shape.kind == Kind::Rejoining && self.entries[join] == 1 && func.blocks[join].insts.len() <= 2 * MAX_SIDE {
            merge_successor(func, head);
        }
        true
    }

    fn find_shape(&self, func: &Function, head: Block) -> Option<Shape> {
        let branch = &func[*func.blocks[head].insts.last()?];
        if branch.opcode != Opcode::Brif || func.operands_of::<1>(branch.args[0], Opcode::LoopDec).is_some() {
            return None;
        }
        let loops = &self.flow.loops;
        let targets = [0, 1].map(|way| func.blocks[head].edges[way].block);
        let is_side = |block: Block| {
            self.entries[block] == 1
                && func.blocks[block].params.is_empty()
                && func.blocks[block].insts.len() <= MAX_SIDE
        };
        let ends_in = |block, opcode| is_side(block) && func[func.terminator(block)].opcode == opcode;
        let onward = targets.map(|block| ends_in(block, Opcode::Jump).then(|| func.blocks[block].edges[0].block));
        let one_side =
            |kind, way| Shape { kind, head, sides: [0, 1].map(|other| (other == way).then_some(targets[way])) };
        if targets[0] == targets[1] {
            return Some(Shape { kind: Kind::Rejoining, head, sides: [None; 2] });
        }
        if onward[0].is_some() && onward[0] == onward[1] {
            return Some(Shape { kind: Kind::Rejoining, head, sides: targets.map(Some) });
        }
        if let Some(way) = (0..2).find(|&way| onward[way] == Some(targets[1 - way])) {
            return Some(one_side(Kind::Rejoining, way));
        }
        // A loop's own tests and its guard stay as they are, for the trip count's sake.
        let is_header = |block| self.flow.headed_by(block).is_some();
        let is_loop_test = |block: Block| func.blocks[block].edges.iter().any(|edge| is_header(edge.block));
        if is_loop_test(head) {
            return None;
        }
        let chained =
            (0..2).filter(|&way| ends_in(targets[way], Opcode::Brif) && !is_loop_test(targets[way])).find_map(|way| {
                let side = &func.blocks[targets[way]];
                let shared = side.edges.iter().position(|edge| edge.block == targets[1 - way])?;
                let is_counter = func.operands_of::<1>(func[*side.insts.last()?].args[0], Opcode::LoopDec).is_some();
                (!is_counter && loops.innermost(targets[way]) == loops.innermost(head))
                    .then(|| one_side(Kind::Chained { shared }, way))
            });
        let is_open = |way: usize| {
            onward[way].is_some_and(|next| !is_header(next) || loops.depth(next) <= loops.depth(targets[way]))
        };
        let open = || (0..2).filter(|&way| is_open(way)).min_by_key(|&way| func.blocks[targets[way]].insts.len());
        let fills_slots = self.goal == Goal::Finish && self.cx.options.level.is_thorough();
        chained.or_else(|| fills_slots.then(open)?.map(|way| one_side(Kind::Open, way)))
    }
}
