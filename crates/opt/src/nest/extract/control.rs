//! Reads control flow as a tree of loops and two-way branches.

use alloc::vec::Vec;

use looplift_ir::types::I32;
use looplift_ir::{Block, Collect, Facts, IntCC, Opcode, graph};

use super::{Arrival, Extractor, MAX_DEPTH, Refusal, Source, TANGLED};
use crate::analysis::{self, Atom, TripCount};
use crate::nest::build::LEFTOVERS;
use crate::nest::model::*;

const EXPECTED_LEFTOVERS: u32 = 2;

const NO_TRIP_COUNT: Refusal = "its trip count is not known when it starts";
const EARLY_EXIT: Refusal = "it has an early exit";

impl Extractor<'_> {
    pub(super) fn arrive(&mut self, from: Block, edge: usize) -> Result<Arrival, Refusal> {
        let edge = &self.source.func.blocks[from].edges[edge];
        Ok(Arrival {
            block: edge.block,
            args: edge.args.iter().map(|&arg| self.node(arg)).collected::<Result<_, _>>()?,
        })
    }

    /// Reads code until control leaves the blocks that `scope` dominates, goes round the loop that is
    /// being read, or has passed the last unit.
    pub(super) fn sequence(
        &mut self,
        mut at: Arrival,
        scope: Option<Block>,
        body: &mut Vec<Stmt>,
    ) -> Result<Arrival, Refusal> {
        let Source { func, flow, .. } = self.source;
        if self.open.len() + self.branches.len() > MAX_DEPTH {
            return Err("it is nested too deeply");
        }
        loop {
            let is_done = match self.open.last() {
                Some(&(id, _)) if !flow.loops.contains(id, at.block) => return Err(EARLY_EXIT),
                Some(&(id, _)) => flow.loops[id].header == at.block,
                None => self.units.is_empty(),
            };
            if is_done || scope.is_some_and(|scope| !flow.dominators.dominates(scope, at.block)) {
                return Ok(at);
            }
            let is_unit = self.open.is_empty() && self.units[0] == at.block;
            if is_unit && !self.branches.is_empty() {
                return Err(TANGLED);
            }
            self.units = &self.units[usize::from(is_unit)..];
            at = match flow.headed_by(at.block) {
                Some(_) if self.open.is_empty() && !is_unit => return Err(TANGLED),
                Some(id) => self.read_loop(id, &at.args, body)?,
                None => {
                    self.nodes.extend(func.blocks[at.block].params.iter().copied().zip(at.args));
                    self.read_block(at.block, body)?
                }
            };
        }
    }

    fn read_block(&mut self, block: Block, body: &mut Vec<Stmt>) -> Result<Arrival, Refusal> {
        let Source { func, flow, .. } = self.source;
        self.blocks.push(block);
        self.read_instructions(block, body)?;
        let terminator = &func[func.terminator(block)];
        match self.open.last() {
            Some(&(id, branches)) if flow.latch(id) == block => match branches == self.branches.len() {
                true => self.arrive(block, flow.loops[id].latches[0].edge as usize),
                false => Err(TANGLED),
            },
            _ if terminator.opcode == Opcode::Jump => self.arrive(block, 0),
            _ if terminator.opcode == Opcode::Brif => {
                let condition = self.node(terminator.args[0])?;
                self.read_branch(block, condition, body)
            }
            _ => Err("it has a switch"),
        }
    }

    fn read_branch(&mut self, block: Block, condition: Node, body: &mut Vec<Stmt>) -> Result<Arrival, Refusal> {
        let targets = [0, 1].map(|edge| self.source.func.blocks[block].edges[edge].block);
        let tests = [true, false].map(|truth| self.nest.test(condition, truth));
        for edge in 0..2 {
            if self.only_traps(targets[1 - edge]) {
                self.must_hold(tests[edge]);
                return self.arrive(block, edge);
            }
            if self.is_assumed(tests[edge]) {
                // The way round an earlier guard may bring other values here, and take the other edge.
                self.guards.clear();
                self.untaken.push(graph::Predecessor { block, edge: 1 - edge as u32 });
                return self.arrive(block, edge);
            }
        }
        if let Some(edge) = self.edge_to_assume(targets).filter(|_| self.nest.known.contains(condition)) {
            let (premise, first) = (self.assume(tests[edge]), self.nest.accesses.len());
            self.untaken.push(graph::Predecessor { block, edge: 1 - edge as u32 });
            let arrival = self.arrive(block, edge)?;
            let arrival = self.sequence(arrival, Some(targets[edge]), body)?;
            if !self.open.is_empty()
                && self.after_empty_blocks(targets[1 - edge]) == self.after_empty_blocks(arrival.block)
            {
                self.guards.extend(premise.map(|premise| (premise, first..self.nest.accesses.len())));
            } else {
                self.rely_on(tests[edge]);
            }
            return Ok(arrival);
        }
        let leaves = |id| targets.iter().any(|&target| !self.source.flow.loops.contains(id, target));
        if self.open.last().is_some_and(|open| leaves(open.0)) {
            return Err(EARLY_EXIT);
        }
        let mut arms = [Arm::default(), Arm::default()];
        let mut read = |edge: usize| {
            self.branches.push(tests[edge]);
            let end = self.read_arm(block, edge, &mut arms[edge].body);
            self.branches.pop();
            end
        };
        let ends = [read(0)?, read(1)?];
        if ends[0].block != ends[1].block {
            return Err(TANGLED);
        }
        let pairs = || ends[0].args.iter().copied().zip(ends[1].args.iter().copied());
        (arms[0].results, arms[1].results) = pairs().filter(|(x, y)| x != y).unzip();
        let id = self.nest.add_branch(condition, arms);
        body.push(Stmt::Branch(id));
        let mut merged = self.nest[id].merged.iter().copied();
        let args = pairs().filter_map(|(x, y)| if x == y { Some(x) } else { merged.next() }).collected();
        Ok(Arrival { block: ends[0].block, args })
    }

    /// Reads the code that only this edge leads to.
    fn read_arm(&mut self, block: Block, edge: usize, body: &mut Vec<Stmt>) -> Result<Arrival, Refusal> {
        let (mut at, mut scope) = (self.arrive(block, edge)?, None);
        while scope != Some(at.block) && self.has_one_way_in(at.block) {
            scope = Some(at.block);
            at = self.sequence(at, scope, body)?;
        }
        Ok(at)
    }

    /// Whether the premises leave just one edge into a block.
    fn has_one_way_in(&self, block: Block) -> bool {
        let cfg = &self.source.flow.cfg;
        let is_untaken = |from: &graph::Predecessor| {
            self.untaken.contains(from) || matches!(cfg.predecessors(from.block), [only] if self.untaken.contains(only))
        };
        cfg.predecessors(block).iter().filter(|from| !is_untaken(from)).count() == 1
    }

    /// The edge of a branch that guards a loop, if little is lost where the guard fails.
    fn edge_to_assume(&self, targets: [Block; 2]) -> Option<usize> {
        let Source { flow, induction, .. } = self.source;
        let leads_to =
            |target: Block, unit| flow.cfg.predecessors(target).len() == 1 && flow.dominators.dominates(target, unit);
        let Some(&(id, _)) = self.open.last() else {
            return targets.iter().position(|&target| self.units.first().is_some_and(|&unit| leads_to(target, unit)));
        };
        // If one of several loops is empty, the others still deserve the fast copy.
        let mut children = flow.loops[id].children.to_vec();
        children.retain(|&child| !self.runs_leftovers(child));
        let alike = children.windows(2).all(|pair| induction.trip_count(pair[0]) == induction.trip_count(pair[1]));
        match targets.map(|target| children.iter().any(|&child| leads_to(target, flow.loops[child].header))) {
            [first, second] if first != second && alike => Some(usize::from(second)),
            _ => None,
        }
    }

    /// Whether a loop runs the few iterations, if any, that an unrolled one leaves.
    fn runs_leftovers(&self, id: graph::Loop) -> bool {
        let Source { func, induction, .. } = self.source;
        let count = induction.local_trip_count(id).and_then(|count| count.distance.as_offset_value());
        let mask = count.and_then(|count| func.int_constant(func.operands_of::<2>(count, Opcode::Band)?[1]));
        mask.is_some_and(|mask| LEFTOVERS.contains(&mask))
    }

    /// Where control gets to from a block by jumps alone, with no effect on the way.
    fn after_empty_blocks(&self, mut block: Block) -> Block {
        let func = self.source.func;
        for _ in 0..4 {
            let (&last, others) = func.blocks[block].insts.split_last().expect("a block has a terminator");
            if func[last].opcode != Opcode::Jump || others.iter().any(|&inst| func[inst].has_side_effects()) {
                break;
            }
            block = func.blocks[block].edges[0].block;
        }
        block
    }

    fn only_traps(&self, block: Block) -> bool {
        let func = self.source.func;
        let last = func.terminator(self.after_empty_blocks(block));
        matches!(func[last].opcode, Opcode::Trap | Opcode::Unreachable | Opcode::Unwind)
    }

    fn read_loop(&mut self, from: graph::Loop, inits: &[Node], body: &mut Vec<Stmt>) -> Result<Arrival, Refusal> {
        let Source { func, flow, induction } = self.source;
        let (header, latch) = (flow.loops[from].header, flow.loops[from].latches[0]);
        if func[func.terminator(latch.block)].opcode != Opcode::Brif {
            return Err(NO_TRIP_COUNT);
        }
        let count = induction.local_trip_count(from);
        let trip = count.map(|count| self.trip(count, header)).transpose()?;
        let mut hints = func.blocks[header].hints.as_deref().cloned().unwrap_or_default();
        // That promise is about the iterations as they are, which a plan may regroup.
        hints.loads_ahead = false;
        let id =
            self.nest.add_loop(trip.unwrap_or(Poly::atom(inits.first().copied().ok_or(NO_TRIP_COUNT)?)), hints, header);
        if self.runs_leftovers(from) {
            self.nest[id].expected = EXPECTED_LEFTOVERS;
        }
        for (&param, &init) in func.blocks[header].params.iter().zip(inits) {
            let index = self.nest.add_carried(id, init);
            self.nodes.insert(param, self.nest[id].carried[index].current);
        }
        let (first_trap, mut inner) = (self.traps.len(), Vec::new());
        self.open.push((from, self.branches.len()));
        let first = self.read_block(header, &mut inner)?;
        let back = self.sequence(first, Some(header), &mut inner)?;
        self.open.pop();
        let mut exit = self.arrive(latch.block, 1 - latch.edge as usize)?;
        if back.block != header || flow.loops.contains(from, exit.block) {
            return Err(NO_TRIP_COUNT);
        }
        self.nest[id].body = inner;
        self.nest[id].carried.iter_mut().zip(back.args).for_each(|(carried, next)| carried.next = next);
        match count {
            Some(count) if count.may_wrap => self.rule_out_wrap(id)?,
            Some(_) => {}
            None => {
                let condition = self.node(func[func.terminator(latch.block)].args[0])?;
                let goes_on = self.nest.test(condition, latch.edge == 0);
                self.count_to_hoisted_bound(id, goes_on).ok_or(NO_TRIP_COUNT)?;
            }
        }
        let mut solved = self.nest.solve_inductions(id);
        for trap in &mut self.traps[first_trap..] {
            *trap = solved.node(&mut self.nest, *trap);
        }
        for arg in &mut exit.args {
            let last = solved.node(&mut self.nest, *arg);
            *arg = self.nest.value_after(id, last);
        }
        body.push(Stmt::Loop(id));
        Ok(exit)
    }

    fn trip(&mut self, count: &TripCount, header: Block) -> Result<Poly, Refusal> {
        let mut trip = self.import_poly(&count.distance, header)?;
        if count.stride > 1 {
            let distance = self.nest.node_of(&trip);
            let quotient = self.nest.quotient(distance, count.stride);
            trip = self.nest.poly(quotient);
        }
        trip = trip.plus(count.extra as i32);
        let Some(guard) = &count.guard else { return Ok(trip) };
        let (left, right) = (self.import_poly(&guard.left, header)?, self.import_poly(&guard.right, header)?);
        let holds = self.nest.compare_polys(guard.cc, &left, &right);
        if self.is_assumed(holds) {
            return Ok(trip);
        }
        let (trip, once) = (self.nest.node_of(&trip), self.nest.constant(I32, 1));
        let chosen = self.nest.apply(Opcode::Select, Facts::empty(), &[holds, trip, once]);
        Ok(self.nest.poly(chosen))
    }

    /// The nest's form of a polynomial in values that are live at `header`.
    fn import_poly(&mut self, poly: &analysis::Poly, header: Block) -> Result<Poly, Refusal> {
        let Source { func, flow, .. } = self.source;
        let is_live =
            |value| flow.loops.innermost(func.def_block(value)).is_none_or(|id| flow.loops.contains(id, header));
        let mut sum = Poly::default();
        for term in poly.terms() {
            let mut product = Poly::constant(term.coefficient);
            for &atom in &term.factors {
                let Atom::Value(value) = atom else { return Err(NO_TRIP_COUNT) };
                let node = if is_live(value) { self.node(value)? } else { return Err(NO_TRIP_COUNT) };
                product = product.times(&self.nest.poly(node));
            }
            sum = sum.plus_scaled(&product, 1);
        }
        if sum.is_small() { Ok(sum) } else { Err(NO_TRIP_COUNT) }
    }

    /// Makes sure that a loop does not run 2^32 times, which its count would give as 0.
    fn rule_out_wrap(&mut self, id: LoopId) -> Result<(), Refusal> {
        let trip = self.nest[id].trip.clone();
        let counts = self.nest.compare_polys(IntCC::NotEqual, &trip, &Poly::default());
        if !self.branches.contains(&counts) {
            self.nest.is_known(&trip).then(|| self.assume(counts)).ok_or("it may run 2^32 times")?;
        }
        Ok(())
    }

    /// Finds the count of a loop that steps by one towards a bound which the source reloads each time.
    fn count_to_hoisted_bound(&mut self, id: LoopId, goes_on: Node) -> Option<()> {
        let (cc, x, y) = self.nest.as_comparison(goes_on).filter(|&(_, x, _)| self.nest[x].ty == I32)?;
        let (cc, tested, bound) = if self.nest.known.contains(y) { (cc, x, y) } else { (cc.swap_args(), y, x) };
        let steps_by_one = |next, current| self.nest.poly(next) == Poly::atom(current).plus(1);
        let index =
            self.nest[id].carried.iter().find(|it| it.next == tested && steps_by_one(it.next, it.current))?.init;
        let counts_up = matches!(cc, IntCC::SignedLessThan | IntCC::UnsignedLessThan | IntCC::NotEqual);
        let starts_short = self.nest.compare(cc, index, bound);
        (counts_up && self.nest.known.contains(starts_short)).then(|| {
            self.assume(starts_short);
            self.nest[id].trip = &self.nest.poly(bound) - &self.nest.poly(index);
        })
    }
}
