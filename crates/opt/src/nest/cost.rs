//! Estimates the cycles of a nest as scalar code.
//!
//! A loop of one block is pipelined, so an iteration takes as long as its busiest unit or its
//! longest recurrence. Anything else waits for its results.

use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::types::{I32, VOID};
use looplift_ir::{Collect, Opcode, Payload};
use looplift_mach::{Class, Cost, Isa, Operation, UnitLoad};

use super::NodeSet;
use super::model::*;

/// The instructions that an operation is taken to become where the target has none for it.
const EXPANSION: u32 = 4;
/// The instructions of a division that the target has none for.
const HELPER_CALL: u32 = 30;

/// What the statements directly in a loop's body cost, leaving out its inner loops.
pub(super) struct Own {
    /// The cycles of one iteration.
    pub iteration: f32,
    /// The cycles to enter and leave the loop.
    pub start: f32,
    /// Whether stores that its loads may depend on hold it up.
    pub waits_for_memory: bool,
}

struct Estimate<'a> {
    nest: &'a Nest,
    isa: &'a dyn Isa,
    units: UnitLoad,
    /// The cycles of each node that is computed in the body.
    latency: SecondaryMap<Node, u32>,
}

/// Prices a loop's own statements. `is_one_block` says that no loop or branch will remain in it, and
/// `may_conflict` says whether two arrays may overlap.
pub(super) fn own(
    nest: &Nest,
    id: LoopId,
    isa: &dyn Isa,
    is_one_block: bool,
    may_conflict: &dyn Fn(usize, usize) -> bool,
) -> Own {
    let data = &nest[id];
    let inside = nest.defined_in(&[Stmt::Loop(id)]);
    let (mut deeper, mut accesses) = (NodeSet::default(), nest.accesses_in(&data.body));
    for inner in nest.loops_in(&data.body) {
        accesses.retain(|&mut access| !nest[inner].body.contains(&Stmt::Access(access)));
        let loads = nest[inner].body.iter().filter_map(|stmt| stmt.as_access()).filter(|&id| !nest[id].is_store);
        let leaves = loads.map(|id| nest[id].value).chain(nest[inner].carried.iter().map(|carried| carried.current));
        leaves.chain([nest[inner].counter]).for_each(|node| _ = deeper.insert(node));
    }
    let deeper = nest.with_users(deeper);
    let used = nest.used_in(&[Stmt::Loop(id)]);
    let mut nodes = Vec::with_capacity(nest.node_count());
    used.iter().filter(|&node| inside.contains(node) && !deeper.contains(node)).for_each(|node| nodes.push(node));

    let mut estimate = Estimate { nest, isa, units: UnitLoad::default(), latency: nest.node_map() };
    nodes.iter().for_each(|&node| estimate.operation(node));
    let pointers = estimate.accesses(&accesses, data.counter);
    let spills = estimate.spills(id, pointers, &nodes, &inside);
    if spills > 0 {
        estimate.charge(&Operation::new(Opcode::Load, I32, I32), 2 * spills);
    }

    let loads = || accesses.iter().copied().filter(|&access| !nest[access].is_store);
    let from_loads = estimate.paths(&nodes, &loads().map(|load| nest[load].value).collected());
    let depth = nodes.iter().map(|&node| from_loads[node]).max().unwrap_or(0) as f32;
    let busy = estimate.units.cycles() as f32;
    let machine = isa.machine();
    if !is_one_block {
        let turns = data.body.iter().filter(|stmt| stmt.as_access().is_none()).count() as f32;
        let control =
            (pointers as f32 + 2.0) / f32::from(machine.issue_width) + turns * f32::from(machine.branch_penalty);
        return Own { iteration: busy.max(depth) + control, start: 2.0, waits_for_memory: false };
    }
    let recurrences = data.carried.iter().filter(|carried| carried.evolution != Evolution::Last).take(16);
    // Of many recurrences, none is longer than the longest path from any to any.
    let from_any = (recurrences.clone().filter(|it| it.evolution == Evolution::Recurrence).count() > 2)
        .then(|| estimate.paths(&nodes, &recurrences.clone().map(|it| it.current).collected()));
    let cycles = |carried: &Carried| match carried.evolution {
        Evolution::Reduction(_) if nest.args(carried.next).first() == Some(&carried.current) => {
            estimate.latency[carried.next]
        }
        _ if from_any.as_ref().is_some_and(|paths| paths[carried.next] as f32 <= busy + 1.0) => 0,
        _ => estimate.paths(&nodes, &[carried.current].into_iter().collected())[carried.next].saturating_sub(1),
    };
    let recurrence = recurrences.map(cycles).max().unwrap_or(0);
    let mut through_memory = 0;
    // A load waits for every earlier store that it cannot be told from.
    for store in accesses.iter().map(|&access| &nest[access]).filter(|access| access.is_store) {
        let waits = |load: &Access| {
            let is_behind = |bytes: i32| {
                let step = store.address.coefficient(data.counter).and_then(|step| step.as_constant());
                step.is_some_and(|step| step != 0 && bytes / step <= 0)
            };
            may_conflict(load.array, store.array) && !store.address.offset_from(&load.address).is_some_and(is_behind)
        };
        if loads().any(|load| waits(&nest[load])) {
            through_memory = through_memory.max(from_loads[store.value]);
        }
    }
    let (unhindered, through_memory) = (busy.max(recurrence as f32).max(1.0), through_memory as f32);
    Own {
        iteration: unhindered.max(through_memory),
        start: 3.0 + depth / 2.0,
        waits_for_memory: through_memory > unhindered,
    }
}

/// The cycles of a call of `memset` or `memcpy` that this loop stands for.
pub(super) fn library_call(nest: &Nest, id: LoopId) -> f32 {
    30.0 + nest[id].expected as f32 * nest[id].body.len() as f32 / 4.0
}

impl Estimate<'_> {
    /// Adds `count` of an operation to the units' load, and gives the latency of one.
    fn charge(&mut self, operation: &Operation, count: u32) -> u32 {
        let (cost, times) = match self.isa.cost(operation) {
            Some(cost) => (Some(cost), 1),
            None if matches!(
                operation.opcode,
                Opcode::Udiv | Opcode::Sdiv | Opcode::Urem | Opcode::Srem | Opcode::Fdiv
            ) =>
            {
                (self.addition(), if operation.constant.is_some() { EXPANSION } else { HELPER_CALL })
            }
            None => (self.addition(), EXPANSION),
        };
        cost.map_or(times, |cost| {
            self.units.add_cost(cost, count * times);
            cost.latency() * times
        })
    }

    fn addition(&self) -> Option<Cost> {
        self.isa.cost(&Operation::new(Opcode::Iadd, I32, I32))
    }

    fn operation(&mut self, node: Node) {
        let nest = self.nest;
        let Some(op) = nest.op(node) else { return };
        let is = |arg: &Node, opcode| nest.op(*arg).is_some_and(|op| op.opcode == opcode);
        // Narrow values live in whole registers, loads extend them, and sums absorb a product.
        let (free, latency) = match op.opcode {
            Opcode::Ireduce => (true, 0),
            Opcode::Sextend | Opcode::Uextend => (matches!(nest[op.args[0]].expr, Expr::Load(_)), 0),
            Opcode::Iadd => (op.args.iter().any(|arg| is(arg, Opcode::Imul) || is(arg, Opcode::Ishl)), 1),
            Opcode::Fmul => (op.facts.contains(looplift_ir::Facts::CONTRACT), 0),
            _ => (false, 0),
        };
        let main = op.args.get(op.opcode.typing().main_operand()).map_or(VOID, |&arg| nest[arg].ty);
        let widen = |ty: looplift_ir::Type| if ty.is_int() && ty.bits() < 32 { I32 } else { ty };
        let keeps_width = nest[node].ty == main;
        let operation = Operation {
            facts: op.facts,
            payload: op.payload,
            constant: op.args.last().and_then(|&arg| nest.constant_of(arg)),
            ..Operation::new(
                op.opcode,
                if keeps_width { widen(main) } else { nest[node].ty },
                if keeps_width { widen(main) } else { main },
            )
        };
        self.latency[node] = if free { latency } else { self.charge(&operation, 1) };
    }

    /// Charges the accesses, and gives the number of pointers that they need.
    fn accesses(&mut self, accesses: &[AccessId], counter: Node) -> u32 {
        let nest = self.nest;
        let mut pointers = 0;
        for (index, access) in accesses.iter().map(|&id| &nest[id]).enumerate() {
            let ty = nest[access.value].ty;
            let (opcode, input) = if access.is_store { (Opcode::Store, ty) } else { (Opcode::Load, I32) };
            let (facts, payload) = (access.flags.facts, Payload::Access(access.flags.access(0)));
            let latency = self.charge(&Operation { facts, payload, ..Operation::new(opcode, ty, input) }, 1);
            if !access.is_store {
                self.latency[access.value] = latency;
            }
            if accesses[..index].iter().all(|&id| nest[id].address.offset_from(&access.address).is_none()) {
                pointers += 1;
                // An access steps its own pointer only by a constant.
                let is_free = access
                    .address
                    .terms()
                    .iter()
                    .all(|term| term.factors.len() == 1 || !term.factors.contains(&counter));
                if !is_free {
                    self.charge(&Operation::new(Opcode::Iadd, I32, I32), 1);
                }
            }
        }
        pointers
    }

    /// How many values find no register.
    fn spills(&self, id: LoopId, pointers: u32, nodes: &[Node], inside: &NodeSet) -> u32 {
        let nest = self.nest;
        let is_invariant = |&node: &Node| !inside.contains(node) && nest.constant_of(node).is_none();
        let invariants: NodeSet =
            nodes.iter().flat_map(|&node| nest.args(node)).copied().filter(is_invariant).collected();
        let loads = nodes.iter().copied().filter(|&node| matches!(nest[node].expr, Expr::Load(_))).take(12);
        let mut needed = [pointers + 3, 0];
        for node in nest[id].carried.iter().map(|carried| carried.current).chain(invariants.iter()).chain(loads) {
            let class = self.isa.classes(nest[node].ty).and_then(|classes| classes.first().copied());
            needed[usize::from(class.is_some_and(|class| class.single() == Class::Vec))] +=
                nest[node].ty.bytes().div_ceil(4);
        }
        let registers = self.isa.registers();
        needed[0].saturating_sub(registers.count(Class::Int)) + needed[1].saturating_sub(registers.count(Class::Vec))
    }

    /// For each node, one more than the cycles of the longest path to it from `sources`; 0 if there is none.
    fn paths(&self, nodes: &[Node], sources: &NodeSet) -> SecondaryMap<Node, u32> {
        let mut cycles = self.nest.node_map::<u32>();
        for &node in nodes {
            let before = self
                .nest
                .args(node)
                .iter()
                .map(|&arg| cycles[arg])
                .max()
                .unwrap_or(0)
                .max(sources.contains(node).into());
            cycles[node] = if before == 0 { 0 } else { before + self.latency[node] };
        }
        cycles
    }
}
