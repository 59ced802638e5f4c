//! Whether a branch may be converted, and whether that pays.

use alloc::vec::Vec;

use core::fmt;

use looplift_ir::graph::Loop;
use looplift_ir::{Block, Facts, Function, Inst, InstData, Opcode, Payload, Value};
use looplift_mach::{Isa, Operation, OptLevel, UnitLoad};

use super::{Kind, MAX_SIDE, Shape};
use crate::Context;
use crate::analysis::Flow;
use crate::analysis::alias::can_speculate;

/// A branch that goes one way at least this many times in a hundred is predicted well.
const ONE_SIDED: u8 = 90;
/// How many conditions may be live at once on a machine with predicate registers.
const PREDICATES: usize = 4;

/// Why a branch stays.
pub(super) enum Refusal {
    Call,
    Trap(Opcode),
    Volatile,
    Unguardable(Opcode),
    OneSided,
    Predicates,
    NoSpareSlots,
    Slower { flat: f32, branching: f32 },
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Refusal::Call => f.write_str("one side calls a function"),
            Refusal::Trap(opcode) => write!(f, "`{}` may trap", opcode.name()),
            Refusal::Volatile => f.write_str("one side has a volatile access"),
            Refusal::Unguardable(opcode) => write!(f, "the target cannot predicate `{}`", opcode.name()),
            Refusal::OneSided => f.write_str("it nearly always goes one way"),
            Refusal::Predicates => f.write_str("it would need too many predicates"),
            Refusal::NoSpareSlots => f.write_str("the block before has no slots to spare"),
            Refusal::Slower { flat, branching } => {
                write!(f, "running both sides costs {} against {}", *flat as u32, *branching as u32)
            }
        }
    }
}

/// Whether an instruction needs a guard to run on the other way too.
fn needs_guard(func: &Function, data: &InstData) -> Result<bool, Refusal> {
    match data.opcode {
        _ if can_speculate(func, data) => Ok(false),
        opcode if opcode.is_call() => Err(Refusal::Call),
        _ if data.facts.contains(Facts::VOLATILE) => Err(Refusal::Volatile),
        opcode if data.can_trap() || data.is_pure() => Err(Refusal::Trap(opcode)),
        opcode if data.address().is_none() || data.ty.is_vector() => Err(Refusal::Unguardable(opcode)),
        _ => Ok(true),
    }
}

fn body(func: &Function, block: Block) -> &[Inst] {
    func.blocks[block].insts.split_last().map_or(&[], |(_, body)| body)
}

/// How often the first edge of a block's `brif` is taken, in a hundred.
fn percent(func: &Function, block: Block) -> u8 {
    let is_cold = |way: usize| func.blocks[func.blocks[block].edges[way].block].cold;
    match func[func.terminator(block)].payload {
        Payload::Percent(percent) => percent.min(100),
        _ if is_cold(0) == is_cold(1) => 50,
        _ => 100 * u8::from(is_cold(1)),
    }
}

fn is_one_sided(percent: u8) -> bool {
    percent.max(100 - percent) >= ONE_SIDED
}

/// Whether every branch inside a loop can go, which vectorizing and pipelining need.
pub(super) fn should_flatten(func: &Function, isa: &dyn Isa, flow: &Flow, id: Loop) -> bool {
    let (data, machine) = (&flow.loops[id], isa.machine());
    let [latch] = data.latches[..] else { return false };
    if !data.children.is_empty()
        || flow.loops.blocks(id).len() == 1
        || (machine.vector_bytes.is_empty() && !machine.has_packets())
    {
        return false;
    }
    let mut conditional = 0;
    flow.exits(func, id).all(|exit| exit.block == latch.block)
        && flow.loops.blocks(id).iter().all(|&block| {
            let is_conditional = !flow.dominators.dominates(block, latch.block);
            let branch = func[func.terminator(block)].opcode;
            let can_run = |data: &InstData| {
                let is_native = !data.ty.is_float() || isa.cost(&Operation::of(func, data)).is_some();
                !data.opcode.is_call() && (!is_conditional || (is_native && needs_guard(func, data).is_ok()))
            };
            conditional += if is_conditional { body(func, block).len() } else { 0 };
            (branch == Opcode::Jump
                || (branch == Opcode::Brif && (block == latch.block || !is_one_sided(percent(func, block)))))
                && conditional <= MAX_SIDE / 4 * 3
                && body(func, block).iter().all(|&inst| can_run(&func[inst]))
        })
}

/// The work of some straight-line code.
#[derive(Clone, Default)]
struct Work {
    units: UnitLoad,
    instructions: u32,
    /// When each recent result is ready.
    ready: Vec<(Value, u32)>,
    path: u32,
}

impl Work {
    fn add(&mut self, isa: &dyn Isa, operation: &Operation, args: &[Value], result: Option<Value>) {
        /// What the legalizer makes of an operation that the target lacks.
        const EXPANSION: u32 = 4;
        const HELPER_CALL: u32 = 30;
        let (count, latency) = match isa.cost(operation) {
            Some(cost) => {
                self.units.add_cost(cost, 1);
                (cost.count.into(), cost.latency())
            }
            None if operation.ty.is_float() || operation.input.is_float() => (HELPER_CALL, HELPER_CALL),
            None => (EXPANSION, EXPANSION / 2),
        };
        let start =
            self.ready.iter().filter(|(value, _)| args.contains(value)).map(|&(_, time)| time).max().unwrap_or(0);
        self.instructions += count;
        self.path = self.path.max(start + latency.min(count.max(latency.saturating_sub(1))));
        self.ready.extend(result.map(|result| (result, start + latency)));
    }

    fn add_block(&mut self, func: &Function, isa: &dyn Isa, block: Block) {
        let insts = body(func, block);
        for &inst in insts[insts.len().saturating_sub(MAX_SIDE)..].iter().filter(|&&inst| !func[inst].args.is_empty()) {
            self.add(isa, &Operation::of(func, &func[inst]), &func[inst].args, func.results(inst).first().copied());
        }
    }

    fn cycles(&self, isa: &dyn Isa) -> f32 {
        let issue = self.instructions as f32 / f32::from(isa.machine().issue_width);
        let issue = if isa.machine().has_packets() { issue } else { self.instructions as f32 };
        self.units.bottleneck().0.max(issue).max(self.path as f32)
    }
}

pub(super) fn judge(func: &Function, cx: &Context, shape: &Shape, is_forced: bool) -> Result<(), Refusal> {
    let (isa, machine) = (cx.isa, cx.isa.machine());
    let (mut guards, mut conditions) = (0, 1);
    for data in shape.blocks().flat_map(|side| body(func, side)).map(|&inst| &func[inst]) {
        conditions += usize::from(matches!(data.opcode, Opcode::Icmp | Opcode::Fcmp));
        if needs_guard(func, data)? {
            guards += 1;
            if !is_forced && isa.cost(&Operation { guarded: true, ..Operation::of(func, data) }).is_none() {
                return Err(Refusal::Unguardable(data.opcode));
            }
        }
    }
    let percent = percent(func, shape.head);
    match () {
        () if is_forced => return Ok(()),
        () if is_one_sided(percent) => return Err(Refusal::OneSided),
        () if machine.has_packets() && conditions > PREDICATES => return Err(Refusal::Predicates),
        () if shape.kind == Kind::Open => return fits_in_head(func, isa, shape),
        () => {}
    }
    let mut flat = Work::default();
    let sides = shape.sides.map(|side| {
        let mut alone = Work::default();
        side.inspect(|&side| [&mut alone, &mut flat].into_iter().for_each(|work| work.add_block(func, isa, side)));
        alone
    });
    let (first, second) = (shape.way_out(func, 0), shape.way_out(func, 1));
    let is_computed = |value: Value| shape.sides.contains(&Some(func.def_block(func.resolve(value))));
    let mut predicated = guards;
    let mut copies = 0.0;
    for (&a, &b) in first.args.iter().zip(&second.args).filter(|&(&a, &b)| func.resolve(a) != func.resolve(b)) {
        // A select of a side's own result becomes a predicate on the instruction that computes it.
        predicated += 1;
        if !is_computed(a) && !is_computed(b) {
            let ty = func.value_type(a);
            flat.add(isa, &Operation::new(Opcode::Select, ty, ty), &[], None);
            copies += 0.5;
        }
    }
    // A lone select may well be a minimum or a maximum, and is never much worse than the branch.
    if shape.blocks().next().is_none() && predicated <= 1 {
        return Ok(());
    }
    let mut overhead = if machine.has_packets() { 0.0 } else { (predicated as u32).div_ceil(4) as f32 * 0.5 };
    if matches!(shape.kind, Kind::Chained { .. }) {
        // Without predicate registers, a condition has to be made into a number and back.
        let is_range_test = is_range_test(func, shape);
        // A select here is paid for on the way that needs neither value, and keeps one alive there.
        overhead += 2.0 * (predicated - guards) as f32;
        overhead += if is_range_test {
            -0.5
        } else if machine.has_packets() {
            1.0
        } else {
            3.0
        };
    }
    let (flat, branching) = if cx.options.level == OptLevel::Os {
        let branches = shape.blocks().count().max(1) as f32;
        (
            (flat.instructions as f32) + 2.0 * overhead,
            (sides[0].instructions + sides[1].instructions) as f32 + branches + copies,
        )
    } else {
        let (taken, first) = (f32::from(machine.branch_penalty), f32::from(percent) / 100.0);
        let jumps = if shape.blocks().count() == 2 { 0.5 * (1.0 + taken) } else { 0.0 };
        let control = 1.0 + 0.5 * taken + jumps + f32::from(machine.mispredict_penalty) * first.min(1.0 - first) * 0.5;
        let work = first * sides[0].cycles(isa) + (1.0 - first) * sides[1].cycles(isa);
        (flat.cycles(isa) + overhead, control + work + copies / f32::from(machine.issue_width))
    };
    if flat <= branching { Ok(()) } else { Err(Refusal::Slower { flat, branching }) }
}

/// Whether both conditions of a chain compare one value with constants, so that they may become one.
fn is_range_test(func: &Function, shape: &Shape) -> bool {
    let tested = |block| {
        let (_, x, y) = crate::analysis::condition::as_icmp(func, func[func.terminator(block)].args[0])?;
        func.int_constant(y).map(|_| x)
    };
    tested(shape.head).is_some() && shape.blocks().all(|side| tested(side) == tested(shape.head))
}

/// A side block that does not rejoin saves a jump if it fits in the head's packets.
fn fits_in_head(func: &Function, isa: &dyn Isa, shape: &Shape) -> Result<(), Refusal> {
    const MOST: usize = 2;
    if !isa.machine().has_packets() {
        return Err(Refusal::NoSpareSlots);
    }
    let mut work = Work::default();
    work.add_block(func, isa, shape.head);
    let before = work.cycles(isa);
    shape.blocks().for_each(|side| work.add_block(func, isa, side));
    // The branch takes a slot too.
    work.instructions += 1;
    let is_short = shape.blocks().all(|side| body(func, side).len() <= MOST);
    if is_short && work.cycles(isa) <= before { Ok(()) } else { Err(Refusal::NoSpareSlots) }
}
