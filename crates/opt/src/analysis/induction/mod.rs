//! Every `i32` as a polynomial in opaque values and iteration numbers.
//!
//! One walk in loop order gives each value a *local* form, in which the parameters of loop headers
//! are still atoms. When the walk leaves a loop, a parameter that grew by an invariant becomes a
//! recurrence, and the trip count follows; values that leave the loop then get closed forms, so a
//! pointer that an inner loop bumps is a recurrence of the outer one. Queries expand recurrences.
//!
//! Loops must be in [canonical form](crate::edit::add_loop_blocks).

mod knowledge;

use alloc::vec::Vec;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use looplift_ir::graph::{Loop, Predecessor};
use looplift_ir::types::I32;
use looplift_ir::{Block, Collect, Function, Inst, InstData, Opcode, Value, ValueDef};

use super::range::{Range, possible_bits};
use super::trip_count::LatchTest;
use super::{Atom, Flow, Poly, TripCount, edge};

/// Polynomials for some of a function's values.
struct Forms {
    /// One more than an index into `polys`, or 0.
    numbers: SecondaryMap<Value, u32>,
    polys: Vec<(Value, Poly)>,
}

impl Forms {
    fn new(func: &Function, flow: &Flow) -> Forms {
        let variables = flow.loops.inner_first().map(|id| func.blocks[flow.loops[id].header].params.len());
        Forms { numbers: func.value_map(), polys: Vec::with_capacity(variables.sum()) }
    }

    fn get(&self, value: Value) -> Option<&Poly> {
        Some(&self.polys[(self.numbers[value] as usize).checked_sub(1)?].1)
    }

    fn of_atom(&self, atom: Atom) -> Option<&Poly> {
        if let Atom::Value(value) = atom { self.get(value) } else { None }
    }

    fn set(&mut self, value: Value, poly: Poly) {
        if poly.is_small() {
            self.polys.push((value, poly));
            self.numbers[value] = self.polys.len() as u32;
        }
    }
}

/// A local form. Most are too simple to be worth a polynomial.
#[derive(Clone, Copy, Default)]
enum Local {
    #[default]
    Opaque,
    Constant(i32),
    Offset(Value, i32),
    /// An index into [`Induction::polys`].
    Poly(u32),
}

/// The induction variables and trip counts of a function. Values made later are opaque.
pub struct Induction {
    local: SecondaryMap<Value, Local>,
    polys: Vec<Poly>,
    /// For header parameters, `start + step * iteration`, where the two are local forms.
    recurrences: Forms,
    /// The same with the recurrences of outer loops expanded.
    expanded: Forms,
    /// In local forms, by the loops' numbers.
    trip_counts: Vec<Option<TripCount>>,
    /// The loops that have a trip count, whether or not it was worked out.
    counted: EntitySet<Loop>,
}

impl Induction {
    /// Finds the forms of all values, and which loops are [counted](Self::is_counted).
    pub fn of_values(func: &Function, flow: &Flow) -> Induction {
        Induction::new(func, flow, None)
    }

    /// Finds the trip counts of all loops, and only the forms that those need.
    pub fn of_counts(func: &Function, flow: &Flow) -> Induction {
        Induction::new(func, flow, Some(&tested_values(func, flow)))
    }

    fn new(func: &Function, flow: &Flow, tested: Option<&Tested>) -> Induction {
        let is_wanted = |value: Value| tested.is_none_or(|tested| tested[value]);
        let mut induction = Induction {
            local: func.value_map(),
            polys: Vec::with_capacity(8),
            recurrences: Forms::new(func, flow),
            expanded: Forms::new(func, flow),
            trip_counts: flow.loops.inner_first().map(|_| None).collected(),
            counted: EntitySet::new(),
        };
        for &block in flow.loops.order() {
            induction.visit_params(func, flow, block, &is_wanted);
            for &inst in &func.blocks[block].insts {
                if func[inst].ty == I32 && func.results(inst).first().is_some_and(|&result| is_wanted(result)) {
                    induction.evaluate(func, inst);
                }
            }
            let mut around = flow.loops.innermost(block);
            while let Some(id) = around.filter(|&id| flow.loops.blocks(id).last() == Some(&block)) {
                induction.solve(func, flow, id, &is_wanted);
                induction.count(func, flow, id, tested.is_some() || induction.passes_out_variable(func, flow, id));
                around = flow.loops[id].parent;
            }
        }
        // Outer loops were solved last.
        for index in (0..induction.recurrences.polys.len()).rev() {
            let (value, recurrence) = &induction.recurrences.polys[index];
            let (value, expanded) = (*value, induction.expand(recurrence));
            induction.expanded.set(value, expanded);
        }
        induction
    }

    /// A value's polynomial; one that has none is an atom.
    pub fn of(&self, value: Value) -> Poly {
        self.substituted(value, &|atom| self.expanded.of_atom(atom))
    }

    /// As [`of`](Self::of), with the induction variables of all loops but `id` left as atoms.
    pub fn in_loop(&self, func: &Function, flow: &Flow, id: Loop, value: Value) -> Poly {
        let is_own =
            |atom| matches!(atom, Atom::Value(value) if flow.loops.innermost(func.def_block(value)) == Some(id));
        self.substituted(value, &|atom| self.recurrences.of_atom(atom).filter(|_| is_own(atom)))
    }

    /// The address of a load or store, with its offset.
    pub fn address(&self, func: &Function, inst: Inst) -> Poly {
        let base = func[inst].address().map(|address| self.of(address)).unwrap_or_default();
        base.plus(func[inst].access().unwrap_or_default().offset)
    }

    /// Whether a polynomial stays the same while a loop runs.
    pub fn is_invariant(&self, func: &Function, flow: &Flow, poly: &Poly, id: Loop) -> bool {
        poly.atoms().all(|atom| is_fixed(func, flow, atom, id))
    }

    /// The `(start, step)` of a polynomial that grows by the same amount in each iteration of a loop.
    pub fn progression(&self, func: &Function, flow: &Flow, poly: &Poly, id: Loop) -> Option<(Poly, Poly)> {
        let own = Atom::Iteration(id);
        let is_steady = poly.atoms().all(|atom| atom == own || is_fixed(func, flow, atom, id));
        is_steady.then(|| poly.split(own))?.map(|(step, start)| (start, step))
    }

    /// The step alone of a [`progression`](Self::progression).
    pub fn step(&self, func: &Function, flow: &Flow, poly: &Poly, id: Loop) -> Option<Poly> {
        self.progression(func, flow, poly, id).map(|(_, step)| step)
    }

    /// Whether the test in a loop's latch ends it after a number of iterations that is known on entry.
    pub fn is_counted(&self, id: Loop) -> bool {
        self.counted.contains(id)
    }

    /// How many times a loop runs before the test in its latch ends it. Another exit may come sooner.
    /// Only [`of_counts`](Self::of_counts) is sure to have found it.
    pub fn trip_count(&self, id: Loop) -> Option<TripCount> {
        Some(self.local_trip_count(id)?.map(|poly| self.expand(poly)))
    }

    /// The same in values alone, so that it can be emitted in the preheader.
    pub fn local_trip_count(&self, id: Loop) -> Option<&TripCount> {
        self.trip_counts[id.index()].as_ref()
    }

    /// As [`of`](Self::of), with all induction variables left as atoms.
    pub fn local(&self, value: Value) -> Poly {
        match self.local[value] {
            Local::Opaque => Poly::value(value),
            Local::Constant(n) => Poly::constant(n),
            Local::Offset(base, n) => Poly::constant(n).plus_scaled(&Poly::value(base), 1),
            Local::Poly(index) => self.polys[index as usize].clone(),
        }
    }

    /// A local form, with every atom replaced for which `by` has an answer.
    fn substituted<'p>(&self, value: Value, by: &dyn Fn(Atom) -> Option<&'p Poly>) -> Poly {
        let (base, offset) = match self.local[value] {
            Local::Opaque => (value, 0),
            Local::Constant(n) => return Poly::constant(n),
            Local::Offset(base, n) => (base, n),
            Local::Poly(index) => return self.polys[index as usize].substitute_all(by),
        };
        by(Atom::Value(base)).map_or_else(|| self.local(value), |poly| poly.clone().plus(offset))
    }

    fn set_local(&mut self, value: Value, poly: Poly) {
        self.local[value] = match (poly.as_constant(), poly.as_offset_value()) {
            (Some(n), _) => Local::Constant(n),
            (_, Some(base)) => Local::Offset(base, poly.constant_part()),
            _ if poly.is_small() => {
                self.polys.push(poly);
                Local::Poly(self.polys.len() as u32 - 1)
            }
            _ => Local::Opaque,
        };
    }

    fn expand(&self, poly: &Poly) -> Poly {
        poly.substitute_all(&|atom| self.expanded.of_atom(atom))
    }

    /// Gives a form to the result of an instruction of type `i32`, if it has one.
    fn evaluate(&mut self, func: &Function, inst: Inst) -> Option<()> {
        let data = &func[inst];
        let arg = |index: usize| self.local(data.args[index]);
        let poly = match data.opcode {
            Opcode::Iconst => {
                self.local[func.result(inst)] = Local::Constant(data.int()? as i32);
                return Some(());
            }
            Opcode::Iadd
                if let (Local::Opaque, Local::Constant(n)) = (self.local[data.args[0]], self.local[data.args[1]]) =>
            {
                self.local[func.result(inst)] = Local::Offset(data.args[0], n);
                return Some(());
            }
            Opcode::Iadd => arg(0).plus_scaled(&arg(1), 1),
            Opcode::Isub => arg(0).plus_scaled(&arg(1), -1),
            Opcode::Ineg => arg(0).scaled(-1),
            Opcode::Bnot => arg(0).scaled(-1).plus(-1),
            Opcode::Imul => arg(0).times(&arg(1)),
            Opcode::Ishl => {
                let scale = 1 << (func.int_constant(data.args[1])? & 31);
                arg(0).scaled(scale)
            }
            Opcode::Bor => {
                let bits = func.int_constant(data.args[1])?;
                (possible_bits(func, data.args[0]) & bits as u64 == 0).then(|| arg(0).plus(bits as i32))?
            }
            _ => return None,
        };
        self.set_local(func.result(inst), poly);
        Some(())
    }

    /// Gives forms to the parameters of a block that every edge gives the same value.
    fn visit_params(&mut self, func: &Function, flow: &Flow, block: Block, is_wanted: &dyn Fn(Value) -> bool) {
        let mut entries = flow.cfg.predecessors(block).iter();
        let Some(&from) = entries.next() else { return };
        if func.blocks[block].params.is_empty() || flow.headed_by(block).is_some() {
            return;
        }
        let left = flow.loops.innermost(from.block).filter(|&id| !flow.loops.contains(id, block));
        for (index, (&param, &arg)) in func.blocks[block].params.iter().zip(&edge(func, from).args).enumerate() {
            let differs = |&other: &Predecessor| left.is_some() || edge(func, other).args.get(index) != Some(&arg);
            let poly = match left {
                _ if func.value_type(param) != I32 || !is_wanted(param) || entries.clone().any(differs) => None,
                Some(id) => self.exit_value(func, flow, id, from.block, arg),
                None => Some(self.local(arg)),
            };
            let is_available = |atom| match atom {
                Atom::Value(value) => {
                    let home = func.def_block(value);
                    flow.dominators.dominates(home, block)
                        && flow.loops.innermost(home).is_none_or(|id| flow.loops.contains(id, block))
                }
                Atom::Iteration(_) => false,
            };
            if let Some(poly) = poly.filter(|poly| poly.atoms().all(is_available)) {
                self.set_local(param, poly);
            }
        }
    }

    /// What a value is when its loop is left from `exiting`.
    fn exit_value(&self, func: &Function, flow: &Flow, id: Loop, exiting: Block, value: Value) -> Option<Poly> {
        if flow.is_invariant(func, id, value) {
            return Some(self.local(value));
        }
        let last = self.local_trip_count(id).filter(|_| exiting == flow.latch(id))?.exact()?.plus(-1);
        Some(self.in_loop(func, flow, id, value).substitute(Atom::Iteration(id), &last))
    }

    /// The recurrence of `i >> k`, where `i` counts up from a constant in multiples of `1 << k`.
    fn scaled_down(&self, func: &Function, flow: &Flow, id: Loop, data: &InstData) -> Option<Poly> {
        let &[variable, by] = &data.args[..] else { return None };
        let (step, start) = self.recurrences.get(variable)?.split(Atom::Iteration(id))?;
        let (step, start, by) = (step.as_constant()?, start.as_constant()?, func.int_constant(by)? as u32 & 31);
        let index = func.blocks[flow.loops[id].header].params.iter().position(|&param| param == variable)?;
        let range =
            Range::of_variable(func, variable, flow.back_edge(func, id).args[index], || Range::exactly(start.into()))?;
        (range.min >= 0 && step.trailing_zeros() >= by)
            .then(|| Poly::iteration(id).scaled(step >> by).plus(start >> by))
    }

    fn solve(&mut self, func: &Function, flow: &Flow, id: Loop, is_wanted: &dyn Fn(Value) -> bool) {
        let Some(entry) = flow.loops.entry_edge(id, &flow.cfg).filter(|_| flow.loops[id].latches.len() == 1) else {
            return;
        };
        let params = &func.blocks[flow.loops[id].header].params;
        for ((&param, &start), &next) in params.iter().zip(&edge(func, entry).args).zip(&flow.back_edge(func, id).args)
        {
            if func.value_type(param) == I32 && is_wanted(param) {
                let step = match self.local[next] {
                    Local::Offset(base, n) if base == param => Poly::constant(n),
                    _ => self.local(next).plus_scaled(&Poly::value(param), -1),
                };
                if self.is_invariant(func, flow, &step, id) {
                    self.recurrences.set(param, self.local(start).plus_scaled(&Poly::iteration(id).times(&step), 1));
                }
            }
        }
        for block in flow.own_blocks(id) {
            for &inst in
                func.blocks[block].insts.iter().filter(|&&it| matches!(func[it].opcode, Opcode::Ushr | Opcode::Sshr))
            {
                if let Some(quotient) = self.scaled_down(func, flow, id, &func[inst]) {
                    self.recurrences.set(func.result(inst), quotient);
                }
            }
        }
    }

    /// Whether the edge that leaves a loop's latch has a value whose closed form needs the trip count.
    fn passes_out_variable(&self, func: &Function, flow: &Flow, id: Loop) -> bool {
        let steps = |&arg: &Value| {
            !flow.is_invariant(func, id, arg)
                && self.local(arg).atoms().any(|atom| self.recurrences.of_atom(atom).is_some())
        };
        let mut exits = func.blocks[flow.latch(id)].edges.iter().filter(|edge| !flow.loops.contains(id, edge.block));
        exits.any(|edge| edge.args.iter().any(steps))
    }

    /// Finds whether a loop is counted. Its count, which takes far longer, may be left out unless it `is_needed`.
    fn count(&mut self, func: &Function, flow: &Flow, id: Loop, is_needed: bool) {
        let is_regular = flow.loops.entry_edge(id, &flow.cfg).is_some() && flow.loops[id].latches.len() == 1;
        let Some(test) = is_regular.then(|| LatchTest::of(func, flow, self, id)).flatten() else { return };
        if is_needed || !test.plainly_ends(func, flow, id) {
            let Some(count) = test.trip_count(func, flow, self, id) else { return };
            self.trip_counts[id.index()] = Some(count);
        }
        self.counted.insert(id);
    }
}

/// Whether some branch depends on each value.
type Tested = SecondaryMap<Value, bool>;

/// The values that trip counts can rest on.
fn tested_values(func: &Function, flow: &Flow) -> Tested {
    /// Finding a parameter among more than this would take long, so all their arguments count.
    const MOST_PARAMS: usize = 32;
    let (mut tested, mut pending) = (func.value_map::<bool>(), Vec::with_capacity(32));
    for &block in flow.cfg.order() {
        let (data, branch) = (&func.blocks[block], &func[func.terminator(block)]);
        pending.extend(branch.args.first().copied().filter(|_| branch.opcode == Opcode::Brif));
        for edge in data.edges.iter().filter(|edge| edge.args.len() > MOST_PARAMS) {
            pending.extend_from_slice(&edge.args);
        }
    }
    for id in flow.loops.inner_first().filter(|&id| LatchTest::may_go_by_memory(func, flow, id)) {
        let insts = flow.own_blocks(id).flat_map(|block| &func.blocks[block].insts);
        insts.filter_map(|&inst| func[inst].address()).for_each(|address| pending.push(address));
    }
    while let Some(value) = pending.pop() {
        if core::mem::replace(&mut tested[value], true) {
            continue;
        }
        match func.value_def(value) {
            ValueDef::Alias(other) => pending.push(other),
            ValueDef::Result(inst) if func[inst].ty.is_vector() || func[inst].address().is_some() => {}
            ValueDef::Result(inst) => func[inst].args.iter().for_each(|&arg| pending.push(arg)),
            ValueDef::Param(block) => {
                let params = &func.blocks[block].params;
                let Some(index) = params.iter().take(MOST_PARAMS).position(|&param| param == value) else { continue };
                flow.cfg.predecessors(block).iter().for_each(|&from| pending.push(edge(func, from).args[index]));
            }
        }
    }
    tested
}

/// Whether an atom stays the same while a loop runs.
fn is_fixed(func: &Function, flow: &Flow, atom: Atom, id: Loop) -> bool {
    match atom {
        Atom::Value(value) => flow.is_invariant(func, id, value),
        Atom::Iteration(other) => !flow.loops.contains(id, flow.loops[other].header),
    }
}
