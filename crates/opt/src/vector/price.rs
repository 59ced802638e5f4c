//! Estimates the cycles of emitted code, as it will be once later passes have hoisted what is
//! invariant, dropped what is dead, turned indices into pointers, and pipelined the innermost loops.

use alloc::vec::Vec;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use looplift_ir::types::I32;
use looplift_ir::{Function, Inst, InstData, Opcode, Typing, Value};
use looplift_mach::{Class, Isa, Operation, UnitLoad};

use crate::nest::{LoopId, Nest};

/// A number for two short runs of a loop, and one for a long run, which counts as much as both.
pub type Sizes = [u32; 3];

/// The trip counts that costs assume of a loop.
pub fn sizes(nest: &Nest, id: LoopId) -> Sizes {
    let expected = nest.expected_trip(id).min(1 << 20);
    // None is a multiple of a vector's lanes.
    let guesses = [expected * 3 / 8, expected * 11 / 8, expected * 16 + 16].map(|size| size | 3);
    // An edit can leave a loop whose guard never lets it run, with a count of 0.
    nest[id].trip.as_constant().map_or(guesses, |trip| [(trip as u32).max(1); 3])
}

/// The geometric mean of a figure over the sizes.
pub fn mean([shortest, short, long]: [f32; 3]) -> f32 {
    let between = |x: f32, y: f32| (0..8).fold((x + y) / 2.0, |root, _| (root + x * y / root) / 2.0);
    between(between(shortest, short), long)
}

pub fn typical_size(sizes: Sizes) -> f32 {
    mean(sizes.map(|size| size as f32))
}

/// The cycles that it takes to enter and leave a loop, or to branch around code.
const BRANCH_CYCLES: f32 = 3.0;
/// The instructions that an operation which the target lacks is taken to need.
const EMULATION_CYCLES: u32 = 8;

struct Section {
    parent: usize,
    /// How often it runs in one run of the whole loop.
    runs: Sizes,
    is_loop: bool,
}

/// A tree of stretches of code. Each is numbered after those that enclose it, and the first is the whole.
pub struct Sections {
    list: Vec<Section>,
    /// The number of an instruction, and the section that it and those after it are in.
    marks: Vec<(usize, usize)>,
    /// What the runs of new sections are multiplied by.
    pub scale: Sizes,
}

impl Default for Sections {
    fn default() -> Sections {
        Sections {
            list: [Section { parent: 0, runs: [1; 3], is_loop: false }].into(),
            marks: [(0, 0)].into(),
            scale: [1; 3],
        }
    }
}

impl Sections {
    fn current(&self) -> usize {
        self.marks[self.marks.len() - 1].1
    }

    /// How often the current section runs.
    pub fn runs(&self) -> Sizes {
        self.list[self.current()].runs
    }

    pub fn open(&mut self, func: &Function, runs: Sizes, is_loop: bool) {
        let runs = core::array::from_fn(|size| runs[size].saturating_mul(self.scale[size]));
        self.list.push(Section { parent: self.current(), runs, is_loop });
        self.marks.push((func.inst_count(), self.list.len() - 1));
    }

    pub fn close(&mut self, func: &Function) {
        self.marks.push((func.inst_count(), self.list[self.current()].parent));
    }

    fn of(&self, inst: Inst) -> usize {
        self.marks[self.marks.partition_point(|mark| mark.0 <= inst.index()) - 1].1
    }

    /// Where an instruction of a section ends up, if the innermost of its operands is in `needed`.
    fn hoisted(&self, section: usize, needed: usize) -> usize {
        let (mut place, mut enclosing) = (section, section);
        while enclosing > needed {
            let Section { parent, is_loop, .. } = self.list[enclosing];
            (place, enclosing) = (if is_loop { parent } else { place }, parent);
        }
        place
    }
}

/// What some code costs.
#[derive(Clone, Copy, Debug)]
pub struct Price {
    pub cycles: [f32; 3],
    pub instructions: u32,
    /// Whether some loop runs out of registers.
    pub spills: bool,
    /// Whether a loop that cannot be pipelined waits for its own results.
    pub stalls: bool,
    /// Whether the hardware masks the last iteration of some loop.
    pub is_predicated: bool,
    /// Whether some loop takes well over half of the vector registers.
    pub is_crowded: bool,
}

impl Price {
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
    insts: Vec<Inst>,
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
    let values = SecondaryMap::with_capacity(func.value_count());
    let mut pricer = Pricer { func, sections, isa, values, instructions: 0 };
    let live = pricer.live_instructions(results);
    let mut work = pricer.place(&live);
    let (mut cycles, mut has_spills, mut stalls, mut is_crowded) = ([0.0; 3], false, false, false);
    for (index, (section, work)) in sections.list.iter().zip(&mut work).enumerate() {
        let is_innermost = section.is_loop && sections.list.get(index + 1).is_none_or(|next| next.parent != index);
        pricer.charge(work, index, is_innermost);
        let (spills, crowds) = if is_innermost { pricer.spills(&work.insts, index) } else { (0, false) };
        is_crowded |= crowds;
        has_spills |= spills > 0;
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
    Price { cycles, instructions: pricer.instructions, spills: has_spills, stalls, is_predicated, is_crowded }
}

impl Pricer<'_> {
    fn opcode_of(&self, value: Value) -> Option<Opcode> {
        self.func.def(value).map(|data| data.opcode)
    }

    /// The instructions that matter, last first.
    fn live_instructions(&mut self, results: &[Value]) -> Vec<Inst> {
        let (func, mut needed, mut live) = (self.func, EntitySet::<Value>::new(), Vec::new());
        let passed = func.layout.iter().flat_map(|&block| &func.blocks[block].edges).flat_map(|edge| &edge.args);
        for &value in results.iter().chain(passed) {
            needed.insert(value);
            self.values[value].stands_alone = true;
        }
        for inst in (0..func.inst_count()).rev().map(Inst::new).filter(|&inst| !func[inst].opcode.is_terminator()) {
            if func[inst].has_side_effects() || func.results(inst).iter().any(|&result| needed.contains(result)) {
                for &arg in &func[inst].args {
                    needed.insert(arg);
                    self.values[arg].stands_alone |= !self.folds_into(arg, &func[inst]);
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
            matches!(user, Iadd | Isub | Fadd | Fsub | MaskIcmp | MaskFcmp | SaddSat | UaddSat | SsubSat | UsubSat);
        match self.opcode_of(operand) {
            Some(Splat) => is_product(user) || takes_scalar && !self.isa.machine().has_packets(),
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
        let mut work = alloc::vec![Work::default(); sections.list.len()];
        for &inst in live.iter().rev() {
            let (data, home) = (&func[inst], sections.of(inst));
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
                self.values[result] = Placed { section, is_linear, ..self.values[result] };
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
        let (mut phases, mut held_phases) = (EntitySet::<Value>::new(), 0);
        for &inst in &work.insts {
            let data = &func[inst];
            let local = data.args.iter().map(|&arg| self.values[arg]).filter(|arg| arg.section >= section);
            let latest = local.max_by_key(|arg| arg.ready).unwrap_or_default();
            let (mut ready, mut held) = (latest.ready, latest.held);
            let is_active = |&arg: &Value| self.opcode_of(arg) == Some(Opcode::ActiveLanes);
            let is_implied = data.opcode == Opcode::ActiveLanes || data.args.iter().any(is_active) && data.is_pure();
            if let Some(operation) = self.operation(inst).filter(|_| !(is_predicated && is_implied)) {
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
            let is_switch = data.opcode == Opcode::ActiveLanes || data.guard().is_some() && data.ty.is_vector();
            work.extra += u32::from(is_switch && self.isa.machine().tail_predication && !is_predicated);
            // A narrow unit reads phases from its predicates. One that changes, or that finds none free, is moved there each time.
            let has_phase = data.opcode == Opcode::Valign && self.opcode_of(data.args[2]) != Some(Opcode::Iconst);
            if has_phase && data.ty.bytes() <= 8 && phases.insert(data.args[2]) {
                held_phases += 1;
                let is_spilled = held_phases > self.isa.registers().count(Class::Pred);
                let moves = if is_spilled { 4 } else { u32::from(self.values[data.args[2]].section >= section) };
                self.isa.cost(&Operation::of(func, data)).inspect(|&cost| work.load.add_cost(cost, moves));
            }
            // A store across two lines holds up the whole packet.
            let is_split =
                data.opcode == Opcode::Store && data.access().is_some_and(|access| access.align() < data.ty.bytes());
            work.extra += u32::from(is_split && data.ty.is_vector() && self.isa.machine().has_packets());
            work.path = work.path.max(ready);
            func.results(inst)
                .iter()
                .for_each(|&result| self.values[result] = Placed { ready, held, ..self.values[result] });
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

    /// The units of the general and of the vector file that a value takes.
    fn units(&self, value: Value) -> [u32; 2] {
        let classes: &[Class] = match self.opcode_of(value) {
            Some(Opcode::Iconst) => &[],
            Some(Opcode::Splat) if !self.values[value].stands_alone => &[Class::Int],
            _ => self.isa.classes(self.func.value_type(value)).unwrap_or(&[]),
        };
        [Class::Int, Class::Vec].map(|file| {
            classes.iter().filter(|class| class.single() == file).map(|&class| self.isa.registers().width(class)).sum()
        })
    }

    /// The cycles that a loop loses to values which do not fit its registers, and whether it is crowded.
    fn spills(&self, insts: &[Inst], section: usize) -> (u32, bool) {
        let (func, registers) = (self.func, self.isa.registers());
        let (mut live, mut now, mut most) = (EntitySet::<Value>::new(), [0; 2], [0; 2]);
        let is_work = |&&inst: &&Inst| func.results(inst).first().is_none_or(|&result| !self.values[result].is_linear);
        let change = |now: &mut [u32; 2], value: Value, apply: fn(u32, u32) -> u32| {
            let units = self.units(value);
            *now = core::array::from_fn(|file| apply(now[file], units[file]));
        };
        // Invariants, pointers and carried values hold their registers throughout.
        for &arg in insts.iter().filter(is_work).flat_map(|&inst| &func[inst].args) {
            let is_lasting =
                self.values[arg].section < section || self.values[arg].is_linear || func.def(arg).is_none();
            if is_lasting && live.insert(arg) {
                change(&mut now, arg, u32::wrapping_add);
            }
        }
        for &inst in insts.iter().rev().filter(is_work) {
            for &result in func.results(inst).iter().filter(|&&result| live.contains(result)) {
                change(&mut now, result, u32::wrapping_sub);
            }
            for &arg in func[inst].args.iter().filter(|&&arg| live.insert(arg)) {
                change(&mut now, arg, u32::wrapping_add);
            }
            most = core::array::from_fn(|file| most[file].max(now[file]));
        }
        let vector_units = (self.isa.machine().vector_bytes[0] / registers.vector_unit_bytes.max(1)).max(1);
        let general = (most[0] + 1).saturating_sub(registers.count(Class::Int));
        let room = registers.count(Class::Vec);
        (general + 3 * most[1].saturating_sub(room).div_ceil(vector_units), 3 * most[1] > 2 * room)
    }
}

fn is_product(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, Imul | SmulEven | SmulOdd | UmulEven | UmulOdd | Fmul | Fma)
}
