//! `strength-reduce`: gives addresses and products that step with a loop variables of their own.
//!
//! Accesses a constant apart share a pointer, which is a header parameter with one addition an
//! iteration, ready for post-increment. Where a pointer starts is in turn a variable of the loop
//! around, so no multiplication is left in a nest. Values that leave a loop get closed forms, and a
//! counted loop that then does nothing is deleted. The old variables die unless the test needs them.

use alloc::vec::Vec;

use cranelift_entity::{EntitySet, SecondaryMap};
use looplift_ir::graph::Loop;
use looplift_ir::types::I32;
use looplift_ir::{Block, Collect, Facts, Function, Inst, InstBuilder, Opcode, OpcodeBuilder, Payload, Value};
use looplift_mach::features::VECTORS;
use looplift_mach::{Addressing, Isa, Operation};
use smallvec::SmallVec;

use crate::Context;
use crate::analysis::condition::latch_test;
use crate::analysis::{Atom, Flow, Induction, Poly, edge, edge_mut};
use crate::edit::{close_loops, for_each_use, set_jump};

/// The most variables that a loop is given.
const MAX_VARIABLES: usize = 32;

/// A header parameter that is `start + step * iteration`.
#[derive(Clone)]
struct Variable {
    value: Value,
    start: Poly,
    step: Poly,
    is_pointer: bool,
    /// Whether its step states facts, which sharing it with a product would lose.
    has_facts: bool,
}

struct Reducer<'a> {
    func: &'a mut Function,
    isa: &'a dyn Isa,
    flow: &'a Flow,
    induction: &'a Induction,
    variables: SecondaryMap<Loop, Vec<Variable>>,
}

/// Reduces every loop. It leaves dead code and repeated expressions for `simplify`.
pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    let flow = cx.canonical_flow(func);
    if !flow.has_loops() {
        return false;
    }
    close_loops(func, &flow);
    let induction = Induction::of_values(func, &flow);
    let mut reducer = Reducer { func, isa: cx.isa, flow: &flow, induction: &induction, variables: SecondaryMap::new() };
    flow.loops.inner_first().for_each(|id| reducer.adopt_variables(id));
    for id in flow.loops.inner_first().rev() {
        reducer.reduce_accesses(id);
        if VECTORS {
            reducer.reduce_realigned(id);
        }
        reducer.reduce_products(id);
        reducer.replace_exit_values(id);
    }
    func.resolve_aliases();
    delete_idle_loops(func, &flow, &induction);
    true
}

impl Reducer<'_> {
    fn progression(&self, id: Loop, poly: &Poly) -> Option<(Poly, Poly)> {
        self.induction.progression(self.func, self.flow, poly, id).filter(|(_, step)| step.as_constant() != Some(0))
    }

    fn adopt_variables(&mut self, id: Loop) {
        let params = &self.func.blocks[self.flow.loops[id].header].params;
        for (&value, &next) in params.iter().zip(&self.flow.back_edge(self.func, id).args) {
            if let Some((start, step)) =
                self.progression(id, &self.induction.of(value)).filter(|_| self.variables[id].len() < MAX_VARIABLES)
            {
                let has_facts = self.func.def(next).is_none_or(|data| !data.facts.is_empty());
                self.variables[id].push(Variable { value, start, step, is_pointer: false, has_facts });
            }
        }
    }

    /// A variable's value, for a new use. Unless a latch observes them, it and the values that it starts from and
    /// steps by may wrap, and stop promising not to.
    fn share(&mut self, id: Loop, index: usize) -> Value {
        const MOST_VALUES: usize = 32;
        let (func, flow, variable) = (&mut *self.func, self.flow, self.variables[id][index].value);
        let (mut sources, mut next) = (SmallVec::<[Value; 8]>::from_slice(&[variable]), 0);
        while let Some(&value) = sources.get(next).filter(|_| next < MOST_VALUES) {
            next += 1;
            let is_opaque = self.induction.of(value) == Poly::value(value);
            let operands = match (func.def_inst(value), flow.headed_by(func.def_block(value))) {
                _ if is_opaque => continue,
                (Some(inst), _) => {
                    func[inst].facts.remove(Facts::NSW | Facts::NUW | Facts::INBOUNDS);
                    func[inst].args.clone()
                }
                (None, Some(id)) if is_tested(func, flow, self.induction, id, value) => continue,
                (None, _) => {
                    let block = func.def_block(value);
                    let position = func.blocks[block].params.iter().position(|&param| param == value);
                    let entries = flow.cfg.predecessors(block).iter();
                    entries.filter_map(|&from| Some(edge(func, from).args[position?])).collected()
                }
            };
            for operand in operands {
                if !sources.contains(&operand) {
                    sources.push(operand);
                }
            }
        }
        variable
    }

    fn add_variable(&mut self, id: Loop, start: Poly, step: Poly) -> usize {
        let (preheader, latch) = (self.flow.preheader(id), self.flow.loops[id].latches[0]);
        let (first, stride) = (self.materialize(&start, preheader), self.materialize(&step, preheader));
        let value = self.func.add_param(self.flow.loops[id].header, I32);
        let next = self.func.before_terminator(latch.block).iadd(value, stride);
        self.func.blocks[preheader].edges[0].args.push(first);
        edge_mut(self.func, latch).args.push(next);
        self.variables[id].push(Variable { value, start, step, is_pointer: false, has_facts: false });
        self.variables[id].len() - 1
    }

    /// Computes a polynomial at the end of a block that is in all the loops which it mentions.
    ///
    /// Each level of recursion removes a loop's atom, and polynomials are small.
    fn materialize(&mut self, poly: &Poly, block: Block) -> Value {
        let loops = poly.atoms().filter_map(|atom| if let Atom::Iteration(id) = atom { Some(id) } else { None });
        let Some(id) = loops.max_by_key(|&id| self.flow.loops[id].depth) else {
            return self.emit(poly, block);
        };
        let is_steady = |factors: &[Atom]| {
            let mut varying = factors
                .iter()
                .filter(|&&atom| !self.induction.is_invariant(self.func, self.flow, &Poly::atom(atom), id));
            matches!((varying.next(), varying.next()), (None | Some(Atom::Iteration(_)), None))
        };
        let steady = poly.filtered(is_steady);
        let Some((start, step)) = self.progression(id, &steady) else {
            let counter = self.stepping(id, &Poly::default(), &Poly::constant(1), block);
            return self.materialize(&poly.substitute(Atom::Iteration(id), &Poly::value(counter)), block);
        };
        let value = self.stepping(id, &start, &step, block);
        let rest = poly - &steady;
        if rest.as_constant() == Some(0) {
            return value;
        }
        let rest = self.materialize(&rest, block);
        self.func.before_terminator(block).iadd(value, rest)
    }

    /// Computes a polynomial in values alone, with its invariant part before the loop around `block`.
    fn emit(&mut self, poly: &Poly, block: Block) -> Value {
        let mut poly = poly.clone();
        if let Some(id) = self.flow.loops.innermost(block) {
            let is_invariant =
                |atom: &Atom| matches!(*atom, Atom::Value(value) if self.flow.is_invariant(self.func, id, value));
            let fixed = poly.filtered(|factors| factors.iter().all(is_invariant));
            // Where registers are few, one more is not worth a single addition.
            let is_cheap =
                fixed.as_offset_value().is_some() && (fixed.constant_part() == 0 || !self.isa.machine().has_packets());
            if fixed.as_constant().is_none() && !is_cheap {
                let value = fixed.emit_local(&mut self.func.before_terminator(self.flow.preheader(id)));
                poly = &(&poly - &fixed) + &Poly::value(value);
            }
        }
        poly.emit_local(&mut self.func.before_terminator(block))
    }

    /// `start + step * iteration` at the end of `block`, from a variable with that step if there is one.
    fn stepping(&mut self, id: Loop, start: &Poly, step: &Poly, block: Block) -> Value {
        let alike = self.variables[id].iter().enumerate().filter(|(_, variable)| variable.step == *step);
        let nearest = alike.min_by_key(|(_, variable)| {
            (start.offset_from(&variable.start).is_none(), (start - &variable.start).terms().len())
        });
        let index =
            nearest.map(|(index, _)| index).unwrap_or_else(|| self.add_variable(id, start.clone(), step.clone()));
        let (value, gap) = (self.share(id, index), start - &self.variables[id][index].start);
        if gap.as_constant() == Some(0) {
            return value;
        }
        let is_behind = gap.terms().iter().all(|term| term.coefficient < 0);
        let gap = self.materialize(&gap.scaled(if is_behind { -1 } else { 1 }), self.flow.preheader(id));
        self.func.before_terminator(block).op(if is_behind { Opcode::Isub } else { Opcode::Iadd }, &[value, gap])
    }

    fn has_addressing(&self, access: Inst, mode: Addressing) -> bool {
        mode == Addressing::Offset(0) || self.isa.has_addressing(&Operation::of(self.func, &self.func[access]), mode)
    }

    fn reduce_accesses(&mut self, id: Loop) {
        let is_counted = self.induction.is_counted(id);
        let mut accesses = Vec::new();
        for block in self
            .flow
            .own_blocks(id)
            .filter(|&block| !self.func.blocks[block].cold || self.func.blocks[self.flow.loops[id].header].cold)
        {
            for &inst in self.func.blocks[block].insts.iter().filter(|&&inst| self.func[inst].address().is_some()) {
                let progression = self.progression(id, &self.induction.address(self.func, inst));
                accesses.extend(
                    progression
                        .filter(|_| is_counted || !self.is_indexed(id, inst))
                        .map(|(start, step)| (inst, start, step)),
                );
            }
        }
        // The first access of a group decides where its pointer starts.
        accesses.sort_by_key(|(_, start, _)| start.constant_part());
        for (inst, start, step) in &accesses {
            let reaches = |variable: &Variable| {
                let offset = start.offset_from(&variable.start).filter(|_| variable.step == *step);
                offset.is_some_and(|offset| self.has_addressing(*inst, Addressing::Offset(offset)))
            };
            let index = match self.variables[id].iter().position(reaches) {
                Some(index) => index,
                None if self.variables[id].len() >= MAX_VARIABLES => continue,
                None if self.share_pointer(id, *inst, start, step, &accesses) => continue,
                None => self.add_variable(id, start.clone(), step.clone()),
            };
            // An access observes its own address.
            let own = self.func[*inst].address().filter(|&address| address == self.variables[id][index].value);
            let pointer = own.unwrap_or_else(|| self.share(id, index));
            let variable = &mut self.variables[id][index];
            variable.is_pointer = true;
            set_address(self.func, *inst, pointer, start.constant_part().wrapping_sub(variable.start.constant_part()));
        }
    }

    /// Whether an access already adds a shifted variable to an invariant base for free.
    fn is_indexed(&self, id: Loop, access: Inst) -> bool {
        let (func, data) = (&*self.func, &self.func[access]);
        let Some([base, index]) = data.address().and_then(|address| func.operands_of(address, Opcode::Iadd)) else {
            return false;
        };
        let shift = func.operands_of(index, Opcode::Ishl).and_then(|[_, by]| func.int_constant(by)).unwrap_or(0) & 31;
        let scale = 1 << shift;
        data.access().is_some_and(|access| access.offset == 0)
            && self.flow.is_invariant(func, id, base)
            && self.progression(id, &self.induction.of(index)).is_some_and(
                |(_, step)| matches!(step.as_constant(), Some(n) if n == scale || n == scale.wrapping_neg()),
            )
            && !self.isa.machine().has_packets()
            && self.has_addressing(access, Addressing::Indexed(shift as u8))
    }

    /// Addresses a lone access from another pointer with its step, where stepping is not free.
    fn share_pointer(&mut self, id: Loop, access: Inst, start: &Poly, step: &Poly, all: &[(Inst, Poly, Poly)]) -> bool {
        let steps_free =
            step.as_constant().is_some_and(|step| self.has_addressing(access, Addressing::PostIncrement(step)));
        let Some(index) = self.variables[id].iter().position(|variable| variable.is_pointer && variable.step == *step)
        else {
            return false;
        };
        let is_alone = || {
            all.len() <= 4 * MAX_VARIABLES
                && all.iter().filter(|other| other.1.offset_from(start).is_some()).count() == 1
        };
        if steps_free || !self.has_addressing(access, Addressing::Indexed(0)) || !is_alone() {
            return false;
        }
        let (base, gap) = (self.share(id, index), start - &self.variables[id][index].start);
        let gap = self.materialize(&gap, self.flow.preheader(id));
        let block = self.func.inst_block(access);
        let address = self.func.at(block, 0).iadd(base, gap);
        set_address(self.func, access, address, 0);
        true
    }

    /// Gives a pointer to each address that is not accessed as it is, but rounded down to a line or
    /// used as the phase of a `valign`.
    fn reduce_realigned(&mut self, id: Loop) {
        let func = &*self.func;
        let is_line_mask = |mask: i64| self.isa.machine().vector_bytes.contains(&(mask as u32).wrapping_neg());
        let address_of = |inst: Inst| match func[inst].opcode {
            Opcode::Valign => Some((inst, 2, func[inst].ty.bytes() as i32)),
            Opcode::Band if func.int_constant(func[inst].args[1]).is_some_and(is_line_mask) => Some((inst, 0, 0)),
            _ => None,
        };
        let insts = self.flow.own_blocks(id).flat_map(|block| func.blocks[block].insts.iter().copied());
        for (inst, position, period) in insts.filter_map(address_of).collected::<Vec<_>>() {
            let address = self.induction.of(self.func[inst].args[position]);
            let Some((start, step)) = self.progression(id, &address) else { continue };
            let near = |(index, variable): (usize, &Variable)| {
                let offset = start.offset_from(&variable.start).filter(|_| variable.step == step)?;
                Some((index, offset.checked_rem(period).unwrap_or(offset)))
            };
            let (index, offset) =
                match self.variables[id].iter().enumerate().filter_map(near).min_by_key(|it| it.1 != 0) {
                    Some(found) => found,
                    None if self.variables[id].len() >= MAX_VARIABLES => continue,
                    None => (self.add_variable(id, start, step), 0),
                };
            let (pointer, header) = (self.share(id, index), self.flow.loops[id].header);
            self.func[inst].args[position] =
                if offset == 0 { pointer } else { self.func.at(header, 0).iadd_imm(pointer, offset.into()) };
        }
    }

    /// Replaces the multiplications that step with the loop and that are more than parts of addresses.
    fn reduce_products(&mut self, id: Loop) {
        let func = &*self.func;
        let is_product = |&inst: &Inst| func[inst].opcode == Opcode::Imul && func[inst].ty == I32;
        let latch = self.flow.latch(id);
        let blocks = self.flow.own_blocks(id).filter(|&block| self.flow.dominators.dominates(block, latch));
        let products: Vec<Inst> =
            blocks.flat_map(|block| func.blocks[block].insts.iter().copied()).filter(is_product).collected();
        let mut replaced = looplift_ir::HashSet::default();
        for product in products {
            let value = self.func.result(product);
            let Some((start, step)) = self.progression(id, &self.induction.of(value)) else { continue };
            // One that only fed addresses is dead now, and its variable dies with it.
            if self.variables[id].len() < MAX_VARIABLES {
                let same = self.variables[id]
                    .iter()
                    .position(|variable| !variable.has_facts && variable.start == start && variable.step == step);
                let index = same.unwrap_or_else(|| self.add_variable(id, start, step));
                let variable = self.share(id, index);
                self.func.replace_value(value, variable);
                replaced.insert(product);
                // Sharing it would keep it alive.
                if same.is_none() {
                    self.variables[id].pop();
                }
            }
        }
        for block in self.flow.own_blocks(id).filter(|_| !replaced.is_empty()) {
            self.func.blocks[block].insts.retain(|inst| !replaced.contains(inst));
        }
    }

    /// Lets a variable die that is only needed after the loop.
    fn replace_exit_values(&mut self, id: Loop) {
        let latch = self.flow.latch(id);
        let Some(index) =
            self.func.blocks[latch].edges.iter().position(|edge| !self.flow.loops.contains(id, edge.block))
        else {
            return;
        };
        let exit = self.func.blocks[latch].edges[index].block;
        let &[from] = self.flow.cfg.predecessors(exit) else { return };
        for position in (0..self.func.blocks[exit].params.len()).rev() {
            let (param, arg) = (self.func.blocks[exit].params[position], edge(self.func, from).args[position]);
            let Some((start, step)) = self.progression(id, &self.induction.of(arg)) else { continue };
            let is_pointer = |variable: &Variable| {
                variable.is_pointer && variable.step == step && start.offset_from(&variable.start).is_some()
            };
            let closed = self.induction.local(param);
            if closed != Poly::value(param) && closed.terms().len() <= 3 && !self.variables[id].iter().any(is_pointer) {
                let value = closed.emit_local(&mut self.func.at(exit, 0));
                self.func.replace_value(param, value);
                self.func.blocks[exit].params.remove(position);
                edge_mut(self.func, from).args.remove(position);
            }
        }
    }
}

/// Whether the test that ends a loop reads one of its variables.
fn is_tested(func: &Function, flow: &Flow, induction: &Induction, id: Loop, variable: Value) -> bool {
    let reads = |side| induction.local(side).atoms().any(|atom| atom == Atom::Value(variable));
    latch_test(func, flow, id).is_some_and(|(_, (_, x, y))| reads(x) || reads(y))
}

fn set_address(func: &mut Function, access: Inst, base: Value, offset: i32) {
    let data = &mut func[access];
    if let (Some(index), Payload::Access(access)) = (data.address_index(), &mut data.payload) {
        (data.args[index], access.offset) = (base, offset);
        data.facts.remove(Facts::CAN_MOVE);
    }
}

/// Cuts the back edge of each counted loop that has no effect and whose values nothing uses.
fn delete_idle_loops(func: &mut Function, flow: &Flow, induction: &Induction) {
    let mut idle = EntitySet::new();
    let mut used = None;
    for id in flow.loops.inner_first() {
        let has_effect =
            |block: Block| func.blocks[block].insts.iter().rev().skip(1).any(|&inst| func[inst].has_side_effects());
        if !induction.is_counted(id)
            || !flow.loops[id].children.iter().all(|&inner| idle.contains(inner))
            || flow.own_blocks(id).any(has_effect)
            || flow.exits(func, id).count() != 1
            || !is_acyclic(func, flow, id)
        {
            continue;
        }
        let used = used.get_or_insert_with(|| {
            let mut used = EntitySet::new();
            func.layout.iter().for_each(|&block| for_each_use(func, block, |value| used.extend([value])));
            used
        });
        let latch = flow.loops[id].latches[0];
        let exit = func.blocks[latch.block].edges[1 - latch.edge as usize].clone();
        let mut results = func.blocks[exit.block].params.iter().zip(&exit.args);
        if results.all(|(&param, &arg)| !used.contains(param) || flow.is_invariant(func, id, arg)) {
            set_jump(func, latch.block, exit);
            idle.insert(id);
        }
    }
}

/// Whether a loop's own blocks hold no cycle with several entries, which might never end.
fn is_acyclic(func: &Function, flow: &Flow, id: Loop) -> bool {
    flow.own_blocks(id).all(|block| {
        let goes_on = |to: Block| {
            to == flow.loops[id].header
                || !flow.loops.contains(id, to)
                || flow.cfg.position(to) > flow.cfg.position(block)
        };
        func.blocks[block].edges.iter().all(|edge| goes_on(edge.block))
    })
}
