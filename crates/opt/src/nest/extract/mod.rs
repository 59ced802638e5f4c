//! Builds the model of a region of a function.
//!
//! A region is a run of *units*, each a loop or a block that fills or copies memory, with the code
//! between them. It starts at the jump into the first unit and ends on the edge out of the last.
//! The model covers only the paths that its [`Premise`]s leave: a guard around a loop is taken to
//! hold, a block that traps is taken not to run, and a load from a fixed address is made once, first.
//! Whatever the other paths do, the original code does it.

mod alignment;
mod control;
mod flatten;
mod traps;
mod values;

use alloc::vec::Vec;
use core::ops::Range;

use cranelift_entity::{EntityRef, EntitySet};
use looplift_ir::{Block, Collect, Collection, Function, HashMap, Inst, Value, graph};
pub(super) use values::is_bulk;

use super::NodeSet;
use super::arrays::Arrays;
use super::checks::{Checks, Premise};
use super::model::*;
use super::transform::{Plan, Step, reroll};
use crate::analysis::alias::Location;
use crate::analysis::{Flow, Induction};

/// Why a region has no model, or a transformation does not apply.
pub(super) type Refusal = &'static str;

const TANGLED: Refusal = "its branches do not nest";
const TOO_LARGE: Refusal = "it is too large";

/// The most instructions in a region.
const MAX_INSTRUCTIONS: usize = 1500;
/// Most regions have no more values than this.
const TYPICAL_VALUES: usize = 56;
/// The most blocks in one of its loops.
const MAX_BLOCKS: usize = 200;
/// The deepest nesting of loops and branches.
const MAX_DEPTH: usize = 12;

/// A function in canonical, loop-closed form, with its analyses.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub func: &'a Function,
    pub flow: &'a Flow,
    pub induction: &'a Induction,
}

/// What holds of a region whichever plan is chosen for it.
pub(super) struct Region {
    /// The block whose jump enters it.
    pub start: Block,
    /// The block that it leaves for. The nest's first results are that block's arguments.
    pub end: Block,
    /// The values of the code between units that are used elsewhere: the nest's other results.
    pub escaping: Vec<Value>,
    /// The blocks that the model covers.
    pub blocks: Vec<Block>,
    /// What is tested and loaded before it, in order.
    pub premises: Vec<Premise>,
    /// What must hold for those loads to be made early.
    pub checks: Checks,
    pub arrays: Arrays,
    /// Whether the model leaves out tests that trap.
    pub folds_traps: bool,
    /// The loops that were rolled up.
    pub steps: Vec<(Block, Step)>,
}

/// Models the region of these units, given by their first blocks.
pub(super) fn extract(source: Source, units: &[Block], may_roll: bool) -> Result<(Region, Nest), Refusal> {
    // This spares each level of a huge nest from reading the levels below it.
    let is_huge = |id| source.flow.loops.blocks(id).len() > MAX_BLOCKS;
    if units.iter().any(|&unit| source.flow.headed_by(unit).is_some_and(is_huge)) {
        return Err(TOO_LARGE);
    }
    let mut pinned = Vec::new();
    loop {
        let mut extractor = Extractor::new(source, units, &pinned);
        let (end, escaping) = extractor.region()?;
        let Extractor { mut nest, mut premises, start, blocks, locations, hoisted, guards, traps, may_trap, .. } =
            extractor;
        if may_trap {
            flatten::innermost_loops(&mut nest);
        }
        let early: Vec<AccessId> = hoisted.iter().map(|load| load.0).collected();
        let mut steps = Vec::new();
        if may_roll && reroll::may_apply(&nest) {
            // Rolling joins arrays, so they are numbered again after it.
            let arrays = Arrays::new(source.func, &mut nest, &early, &locations)?;
            let mut plan = Plan { nest, arrays: &arrays, checks: Checks::default(), steps };
            reroll::run(&mut plan);
            plan.checks.lower(&mut plan.nest, &arrays, &mut premises);
            (nest, steps) = (plan.nest, plan.steps);
        }
        let arrays = Arrays::new(source.func, &mut nest, &early, &locations)?;
        let mut checks = Checks::default();
        let doubtful = doubtful_loads(&nest, &arrays, &premises);
        let clobbered = (hoisted.iter())
            .filter(|load| doubtful.contains(&load.0) || !arrays.keep_from_stores(nest[load.0].array, &mut checks));
        let before = pinned.len();
        pinned.extend(clobbered.map(|load| load.1));
        if pinned.len() > before {
            continue;
        }
        traps::rule_out(&mut nest, &traps, &mut checks)?;
        nest.prune();
        nest.find_reductions();
        alignment::presume(&mut nest, &mut checks);
        let stores: Vec<_> = nest.accesses_in(&nest.top.body).into_iter().filter(|&id| nest[id].is_store).collected();
        let folds_traps = !traps.is_empty();
        for (premise, covered) in guards.into_iter().filter(|_| nest.top.results.is_empty() && !folds_traps) {
            if let Premise::Holds(condition) = premises[premise]
                && stores.iter().all(|store| covered.contains(&store.index()))
            {
                premises[premise] = Premise::Matters(condition);
            }
        }
        return Ok((Region { start, end, escaping, blocks, premises, checks, arrays, folds_traps, steps }, nest));
    }
}

/// The early loads that could fault. The checks come after them all, so until then a load that has passed a store may
/// give a stale value, which must neither be an address nor decide that another load is made.
fn doubtful_loads(nest: &Nest, arrays: &Arrays, premises: &[Premise]) -> Vec<AccessId> {
    let (mut doubtful, mut stale, mut has_branched) = (Vec::new(), NodeSet::default(), false);
    for &premise in premises {
        match premise {
            Premise::Holds(condition) | Premise::Matters(condition) => has_branched |= stale.contains(condition),
            Premise::Load(id) => {
                let load = &nest[id];
                doubtful.extend((has_branched || stale.meets(&load.address)).then_some(id));
                let is_passed = |&other: &AccessId| {
                    nest[other].origin < load.origin && arrays.may_conflict(nest[other].array, load.array)
                };
                if nest.accesses_in(&nest.top.body).iter().any(|other| nest[*other].is_store && is_passed(other)) {
                    stale.insert(load.value);
                    stale = nest.with_users(stale);
                }
            }
        }
    }
    doubtful
}

/// Control on its way into a block.
struct Arrival {
    block: Block,
    args: Vec<Node>,
}

struct Extractor<'a> {
    source: Source<'a>,
    /// The units that have not been reached yet.
    units: &'a [Block],
    start: Block,
    /// The loads that must stay where they are.
    pinned: &'a [Inst],
    nest: Nest,
    nodes: HashMap<Value, Node>,
    blocks: Vec<Block>,
    premises: Vec<Premise>,
    /// What is known of where each access points.
    locations: Vec<Location>,
    hoisted: Vec<(AccessId, Inst)>,
    /// For each premise that is a guard with nothing on its other side, the accesses under it.
    guards: Vec<(usize, Range<usize>)>,
    /// The conditions that must hold in every iteration for nothing to trap.
    traps: Vec<Node>,
    /// The edges that a premise rules out.
    untaken: Vec<graph::Predecessor>,
    /// Whether a premise rules out a trap.
    may_trap: bool,
    /// The loops that are being read, outermost first, each with the number of branches around it.
    open: Vec<(graph::Loop, usize)>,
    /// For each branch that is being read, the condition of the arm.
    branches: Vec<Node>,
    instructions: usize,
}

impl<'a> Extractor<'a> {
    fn new(source: Source<'a>, units: &'a [Block], pinned: &'a [Inst]) -> Extractor<'a> {
        Extractor {
            source,
            units,
            start: source.flow.dominators.parent(units[0]).expect("the entry block is no unit"),
            pinned,
            nest: Nest::new(),
            nodes: HashMap::with_room(TYPICAL_VALUES),
            blocks: Vec::new(),
            premises: Vec::new(),
            locations: Vec::new(),
            hoisted: Vec::new(),
            guards: Vec::new(),
            traps: Vec::new(),
            untaken: Vec::new(),
            may_trap: false,
            open: Vec::new(),
            branches: Vec::new(),
            instructions: 0,
        }
    }

    /// Reads the region. Gives the block where it ends, and the values that escape it.
    fn region(&mut self) -> Result<(Block, Vec<Value>), Refusal> {
        let has_code_between = self.units.len() > 1;
        let (mut body, entry) = (Vec::new(), self.arrive(self.start, 0)?);
        let Arrival { block, args: mut results } = self.sequence(entry, None, &mut body)?;
        if !self.units.is_empty() {
            return Err("its loops are not on one path");
        }
        let escaping = if has_code_between { self.escaping() } else { Vec::new() };
        results.extend(escaping.iter().map(|value| self.nodes[value]));
        self.nest.top = Arm { body, results };
        if self.may_trap {
            self.guards.clear();
        }
        Ok((block, escaping))
    }

    /// The values that the code between units defines on every path, and that other code uses.
    fn escaping(&self) -> Vec<Value> {
        let Source { func, flow, .. } = self.source;
        let mut covered = EntitySet::new();
        self.blocks.iter().for_each(|&block| _ = covered.insert(block));
        let (level, last) = (flow.loops.innermost(self.start), self.blocks[self.blocks.len() - 1]);
        let mut escaping = Vec::new();
        for &block in func.layout.iter().filter(|block| !covered.contains(**block)) {
            crate::edit::for_each_use(func, block, |value| {
                let home = func.def_block(value);
                let is_between = covered.contains(home) && flow.loops.innermost(home) == level;
                if is_between && flow.dominators.dominates(home, last) && !escaping.contains(&value) {
                    escaping.push(value);
                }
            });
        }
        escaping
    }

    /// Takes it that a condition holds. Gives the number of its premise, if that is new.
    fn assume(&mut self, condition: Node) -> Option<usize> {
        let is_new = !self.is_assumed(condition);
        is_new.then(|| {
            self.premises.push(Premise::Holds(condition));
            self.premises.len() - 1
        })
    }

    /// Notes that the model leaves out code which runs if an assumed condition fails. Then neither its premise,
    /// nor one that is tested before it, shows that the region does nothing.
    fn rely_on(&mut self, condition: Node) {
        if let Some(premise) = self.premises.iter().position(|&it| it == Premise::Holds(condition)) {
            self.guards.retain(|guard| guard.0 > premise);
        }
    }

    fn is_assumed(&self, condition: Node) -> bool {
        self.premises.contains(&Premise::Holds(condition)) || self.nest.constant_of(condition) == Some(1)
    }
}
