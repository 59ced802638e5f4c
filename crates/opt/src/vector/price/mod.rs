//! Estimates the cycles of emitted code, as it will be once later passes have hoisted what is
//! invariant, dropped what is dead, turned indices into pointers, and pipelined the innermost loops.

mod fit;

use alloc::vec::Vec;
use core::mem::replace;

use cranelift_entity::{EntityRef, SecondaryMap};
use looplift_ir::types::I32;
use looplift_ir::{Collect, Function, Inst, InstData, Opcode, Typing, Value};
use looplift_mach::{Class, Isa, Operation, UnitLoad};
use smallvec::SmallVec;

use super::runs::{Sections, Sizes, mean};

/// The cycles that it takes to enter and leave a loop, or to branch around code.
const BRANCH_CYCLES: f32 = 3.0;
/// The instructions that an operation which the target lacks is taken to need.
const EMULATION_CYCLES: u32 = 8;

/// What some code costs.
#[derive(Clone, Copy, Debug)]
pub struct Price {
    pub cycles: [f32; 3],
    pub instructions: u32,
    /// The share of a long run's cycles that it loses for want of registers.
    pub spilled: f32,
    /// The width of the widest lanes in its innermost loops, or in all of it if it has no loop.
    pub widest: u32,
    /// Whether a loop that cannot be pipelined waits for its own results.
    pub stalls: bool,
    /// Whether the hardware masks the last iteration of some loop.
    pub is_predicated: bool,
    /// Whether some loop takes well over half of the vector registers.
    pub is_crowded: bool,
    /// How many times over the registers would hold what its loops carry; 0 if it spills.
    pub room: u32,
}

impl Price {
    pub fn spills(&self) -> bool {
        self.room == 0
    }

    /// The geometric mean over the sizes.
    pub fn cycles_per_iteration(&self, sizes: Sizes) -> f32 {
        mean([0, 1, 2].map(|size| self.cycles[size] / sizes[size] as f32))
    }
}

/// What is known of a value.
#[derive(Clone, Copy, Default)]
struct Placed {
    section: usize,
    /// The cycle of its section in which it is ready.
    ready: u32,
    /// The units that its instruction holds for longer than it takes to give it.
    held: u16,
    /// Whether it steps evenly, so that it will be a pointer or a counter.
    is_linear: bool,
    /// Whether some user needs it in a register of its own, rather than folding it in.
    stands_alone: bool,
    is_needed: bool,
    /// One more than the last section in which it was seen to take a register, and to be a phase.
    is_live_in: usize,
    is_phase_in: usize,
}

/// The instructions that end up in a section.
#[derive(Clone, Default)]
struct Work {
    load: UnitLoad,
    /// The cycles that no unit accounts for.
    extra: u32,
    path: u32,
    /// Whether it is a loop whose hardware masks its last iteration, and so has one stage.
    is_predicated: bool,
    insts: SmallVec<[Inst; 32]>,
}

struct Pricer<'a> {
    func: &'a Function,
    sections: &'a Sections,
    isa: &'a dyn Isa,
    values: SecondaryMap<Value, Placed>,
    instructions: u32,
}

/// Prices a function that was made from first instruction to last, and computes `results`.
pub fn price(func: &Function, sections: &Sections, results: &[Value], isa: &dyn Isa) -> Price {
    let mut pricer = Pricer { func, sections, isa, values: func.value_map(), instructions: 0 };
    let live = pricer.live_instructions(results);
    let mut work = pricer.place(&live);
    let (mut cycles, mut room, mut stalls, mut is_crowded) = ([0.0; 3], u32::MAX, false, false);
    let (mut spilled, mut widest) = (0.0, 0);
    for (index, (section, work)) in sections.list.iter().zip(&mut work).enumerate() {
        let is_innermost = section.is_loop && sections.list.get(index + 1).is_none_or(|next| next.parent != index);
        pricer.charge(work, index, is_innermost);
        let mut spills = 0;
        if is_innermost {
            let fit = pricer.fit(&work.insts, index);
            (spills, is_crowded, room) = (fit.spills, is_crowded | fit.is_crowded, room.min(fit.room));
        }
        spilled += spills as f32 * section.runs[2] as f32;
        if is_innermost || sections.list.len() == 1 {
            let types = work.insts.iter().map(|&inst| func[inst].ty).filter(|ty| ty.is_vector());
            widest = types.map(|ty| ty.lane_bits()).fold(widest, u32::max);
        }
        let busy = work.load.bottleneck().0 + (work.extra + spills) as f32;
        // Iterations overlap only in an innermost loop that has several.
        // Code with no loop of its own overlaps with the iterations of the loop around it.
        let is_inline = sections.list.len() == 1;
        let once = if is_inline { busy } else { busy.max(work.path as f32 * 0.8) };
        let entry = if index == 0 { 0.0 } else { BRANCH_CYCLES };
        let waits = work.is_predicated && work.path as f32 > busy + 1.0;
        stalls |= waits;
        let steady = match is_innermost && section.runs[2] > 2 {
            true if waits => work.path as f32,
            true => busy.max(1.0),
            false => once + 1.0,
        };
        for (size, cycles) in cycles.iter_mut().enumerate() {
            let runs = section.runs[size] as f32;
            let entries = runs.min(sections.list[section.parent].runs[size] as f32);
            *cycles += entries * (once + entry) + (runs - entries) * steady;
        }
    }
    let is_predicated = work.iter().any(|work| work.is_predicated);
    Price {
        cycles,
        instructions: pricer.instructions,
        room,
        spilled: spilled / cycles[2],
        widest,
        stalls,
        is_predicated,
        is_crowded,
    }
}

impl Pricer<'_> {
    fn opcode_of(&self, value: Value) -> Option<Opcode> {
        self.func.def(value).map(|data| data.opcode)
    }

    /// The instructions that matter, last first.
    fn live_instructions(&mut self, results: &[Value]) -> Vec<Inst> {
        let (func, mut live) = (self.func, Vec::with_capacity(self.func.inst_count()));
        let passed = func.layout.iter().flat_map(|&block| &func.blocks[block].edges).flat_map(|edge| &edge.args);
        for &value in results.iter().chain(passed) {
            (self.values[value].is_needed, self.values[value].stands_alone) = (true, true);
        }
        for inst in (0..func.inst_count()).rev().map(Inst::new).filter(|&inst| !func[inst].opcode.is_terminator()) {
            if func[inst].has_side_effects() || func.results(inst).iter().any(|&result| self.values[result].is_needed) {
                for &arg in &func[inst].args {
                    let stands_alone = self.values[arg].stands_alone || !self.folds_into(arg, &func[inst]);
                    (self.values[arg].is_needed, self.values[arg].stands_alone) = (true, stands_alone);
                }
                live.push(inst);
            }
        }
        live
    }

    /// Whether targets take what computes an operand as part of its user.
    fn folds_into(&self, operand: Value, data: &InstData) -> bool {
        use Opcode::*;
        let user = data.opcode;
        // Units that issue one instruction at a time make up for it with scalar operands.
        let takes_scalar =
            || matches!(user, Iadd | Isub | Fadd | Fsub | MaskIcmp | MaskFcmp | SaddSat | UaddSat | SsubSat | UsubSat);
        match self.opcode_of(operand) {
            Some(Splat) => is_product(user) || takes_scalar() && !self.isa.machine().has_packets(),
            Some(Sshr | Ushr | SshrRound | UshrRound) => {
                matches!(user, InarrowZip | SnarrowZip | UnarrowZip | UunarrowZip)
            }
            Some(SwidenLow | SwidenHigh | UwidenLow | UwidenHigh) => self.is_widening_product(data),
            Some(Load) => matches!(user, Uextend | Sextend),
            _ => false,
        }
    }

    /// Whether an instruction multiplies lanes that were widened in order by others, or by a narrow scalar.
    fn is_widening_product(&self, data: &InstData) -> bool {
        use Opcode::*;
        let is_narrow = |&factor: &Value| match self.func.def(factor) {
            Some(def) if def.opcode == Splat => match self.func.int_constant(def.args[0]) {
                Some(constant) => matches!(constant >> (def.ty.lane_bits() / 2), 0 | -1),
                None => matches!(self.opcode_of(def.args[0]), Some(Sextend | Uextend)),
            },
            def => def.is_some_and(|def| matches!(def.opcode, SwidenLow | SwidenHigh | UwidenLow | UwidenHigh)),
        };
        data.opcode == Imul && data.args.iter().all(is_narrow)
    }

    /// Gives each instruction its section.
    fn place(&mut self, live: &[Inst]) -> Vec<Work> {
        let (func, sections) = (self.func, self.sections);
        for block in func.layout.iter().map(|&block| &func.blocks[block]).skip(1) {
            let section = block.insts.first().map_or(0, |&inst| sections.of(inst));
            for &param in &block.params {
                self.values[param] = Placed { section, is_linear: func.value_type(param) == I32, ..self.values[param] };
            }
        }
        let mut work: Vec<Work> = sections.list.iter().map(|_| Work::default()).collected();
        let mut mark = 0;
        for &inst in live.iter().rev() {
            while sections.marks.get(mark + 1).is_some_and(|next| next.0 <= inst.index()) {
                mark += 1;
            }
            let (data, home) = (&func[inst], sections.marks[mark].1);
            let needed = data.args.iter().map(|&arg| self.values[arg].section).max().unwrap_or(0);
            let section = if data.is_pure() { sections.hoisted(home, needed) } else { home };
            let is_linear = matches!(data.opcode, Opcode::Iadd | Opcode::Isub | Opcode::Imul | Opcode::Ishl)
                && match sections.list[section].is_loop {
                    true => {
                        data.args.iter().map(|&arg| self.values[arg]).all(|arg| arg.section < section || arg.is_linear)
                    }
                    // The addresses of code with no loop step with the loop around it.
                    false => sections.list.len() == 1 && data.ty == I32,
                };
            work[section].insts.push(inst);
            for &result in func.results(inst) {
                let placed = &mut self.values[result];
                (placed.section, placed.is_linear) = (section, is_linear);
            }
        }
        work
    }

    /// Whether a loop's hardware can mask its last iteration, which takes lanes no wider than the mask's.
    fn is_tail_predicated(&self, insts: &[Inst]) -> bool {
        let all = || insts.iter().map(|&inst| &self.func[inst]);
        let mut masks = all().filter(|data| data.opcode == Opcode::ActiveLanes);
        let (Some(mask), None) = (masks.next(), masks.next()) else { return false };
        let keeps_lanes = |data: &InstData| data.opcode.typing() != Typing::Widen && data.opcode != Opcode::Valign;
        self.isa.machine().tail_predication
            && self.func.def(mask.args[0]).is_none()
            && all().all(|data| !data.ty.is_vector() || data.ty.lane_bits() <= mask.ty.lane_bits() && keeps_lanes(data))
    }

    /// Adds up the costs of a section's instructions.
    fn charge(&mut self, work: &mut Work, section: usize, is_innermost: bool) {
        let (func, is_predicated) = (self.func, is_innermost && self.is_tail_predicated(&work.insts));
        work.is_predicated = is_predicated;
        let (mut held_phases, machine) = (0, self.isa.machine());
        for &inst in &work.insts {
            let data = &func[inst];
            let (mut ready, mut held) = (0, 0);
            for arg in data.args.iter().map(|&arg| &self.values[arg]) {
                if arg.section >= section && arg.ready >= ready {
                    (ready, held) = (arg.ready, arg.held);
                }
            }
            let is_active = |&arg: &Value| self.opcode_of(arg) == Some(Opcode::ActiveLanes);
            let is_implied = is_predicated
                && (data.opcode == Opcode::ActiveLanes || data.args.iter().any(is_active) && data.is_pure());
            if !is_implied && let Some(operation) = self.operation(inst) {
                let Some(cost) =
                    self.isa.cost(&Operation { guarded: operation.guarded && !is_predicated, ..operation })
                else {
                    work.extra += EMULATION_CYCLES;
                    continue;
                };
                work.load.add_cost(cost, 1);
                let slow = cost
                    .timing
                    .needs
                    .iter()
                    .find(|need| need.cycles > cost.timing.latency)
                    .map_or(0, |need| need.units);
                ready += cost.latency() + u32::from(cost.timing.needs.iter().any(|need| need.units & held != 0));
                held = slow;
                self.instructions += u32::from(cost.count);
            }
            // A mask in a loop's one predicate register stands in the way of its counter and of its neighbours.
            let is_switch = || data.opcode == Opcode::ActiveLanes || data.ty.is_vector() && data.guard().is_some();
            work.extra += u32::from(machine.tail_predication && !is_predicated && is_switch());
            // A narrow unit reads phases from its predicates. One that changes, or that finds none free, is moved there each time.
            let has_phase = data.opcode == Opcode::Valign && self.opcode_of(data.args[2]) != Some(Opcode::Iconst);
            if has_phase
                && data.ty.bytes() <= 8
                && replace(&mut self.values[data.args[2]].is_phase_in, section + 1) != section + 1
            {
                held_phases += 1;
                let is_spilled = held_phases > self.isa.registers().count(Class::Pred);
                let moves = if is_spilled { 4 } else { u32::from(self.values[data.args[2]].section >= section) };
                self.isa.cost(&Operation::of(func, data)).inspect(|&cost| work.load.add_cost(cost, moves));
            }
            // A store across two lines holds up the whole packet.
            let is_split =
                data.opcode == Opcode::Store && data.access().is_some_and(|access| access.align() < data.ty.bytes());
            work.extra += u32::from(is_split && data.ty.is_vector() && machine.has_packets());
            work.path = work.path.max(ready);
            for &result in func.results(inst) {
                let placed = &mut self.values[result];
                (placed.ready, placed.held) = (ready, held);
            }
        }
    }

    /// What is left of an instruction once its neighbours have been folded into it.
    fn operation(&self, inst: Inst) -> Option<Operation> {
        use Opcode::*;
        let data = &self.func[inst];
        let from = |index: usize| data.args.get(index).and_then(|&arg| self.opcode_of(arg));
        let result = self.func.results(inst).first().map(|&result| self.values[result]).unwrap_or_default();
        let accumulates = |index: usize| match from(index) {
            Some(Fmul) => true,
            Some(Imul) if data.ty.is_vector() && data.ty.bytes() <= 8 => {
                self.func.def(data.args[index]).is_some_and(|product| self.is_widening_product(product))
            }
            Some(opcode) if self.isa.machine().has_packets() => is_product(opcode),
            Some(Imul) => {
                self.func.def(data.args[index]).is_some_and(|product| Operation::of(self.func, product).uniform)
            }
            _ => false,
        };
        let is_folded = match data.opcode {
            Iconst | F32const | F64const | Ireduce => true,
            // A narrow unit keeps floats in registers of their own, and moves them there.
            Bitcast if data.ty.is_vector() && data.ty.is_float() != self.func.value_type(data.args[0]).is_float() => {
                return Some(Operation::new(Iadd, I32, I32)).filter(|_| data.ty.bytes() <= 8);
            }
            Bitcast => true,
            Uextend | Sextend => from(0) == Some(Load),
            // A pointer that steps by a variable takes one addition.
            Imul if result.is_linear && from(1) != Some(Iconst) && result.section > 0 => {
                return Some(Operation::new(Iadd, I32, I32));
            }
            _ if result.is_linear => true,
            Splat | Sshr | Ushr | SshrRound | UshrRound => !result.stands_alone,
            SwidenLow | SwidenHigh | UwidenLow | UwidenHigh => !result.stands_alone,
            Imul if self.is_widening_product(data) => {
                return Some(Operation::new(Iadd, data.ty, data.ty));
            }
            Iadd | Fadd => accumulates(0) || accumulates(1),
            _ => false,
        };
        (!is_folded).then(|| Operation::of(self.func, data))
    }
}

fn is_product(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, Imul | SmulEven | SmulOdd | UmulEven | UmulOdd | Fmul | Fma)
}
