//! Estimates the cycles of emitted code, as it will be once later passes have hoisted what is
//! invariant, dropped what is dead, turned indices into pointers, and pipelined the innermost loops.

use alloc::vec::Vec;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use looplift_ir::types::I32;
use looplift_ir::{Function, Inst, InstData, Opcode, Value, ValueDef};
use looplift_mach::{Class, Cost, Isa, Operation, UnitLoad};

use crate::nest::{LoopId, Nest};

/// A number for a short run of a loop, and one for a long run. Both count alike.
pub type Sizes = [u32; 2];

/// The trip counts that costs assume of a loop.
pub fn sizes(nest: &Nest, id: LoopId) -> Sizes {
    let expected = nest.expected_trip(id).min(1 << 20);
    // Neither is a multiple of a vector's lanes.
    nest[id].trip.as_constant().map_or([(expected * 2 / 3) | 3, expected * 8 + 11], |trip| [trip as u32; 2])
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
}

impl Default for Sections {
    fn default() -> Sections {
        Sections { list: [Section { parent: 0, runs: [1; 2], is_loop: false }].into(), marks: [(0, 0)].into() }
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
    pub cycles: [f32; 2],
    pub instructions: u32,
}

#[derive(Clone, Copy, Default)]
struct Placed {
    section: usize,
    /// The cycle of its section in which it is ready.
    ready: u32,
    /// Whether it steps evenly, so that it will be a pointer or a counter.
    is_linear: bool,
    /// Whether some user needs it in a vector register, if it is a `splat`.
    is_spread: bool,
}

#[derive(Clone, Default)]
struct Work {
    load: UnitLoad,
    emulated: u32,
    path: u32,
    insts: Vec<Inst>,
}

/// Prices a function that was made from first instruction to last, and computes `results`.
pub fn price(func: &Function, sections: &Sections, results: &[Value], isa: &dyn Isa) -> Price {
    let mut placed = SecondaryMap::<Value, Placed>::with_capacity(func.value_count());
    let live = live_instructions(func, results, &mut placed);
    for block in func.layout.iter().map(|&block| &func.blocks[block]).skip(1) {
        let section = block.insts.first().map_or(0, |&inst| sections.of(inst));
        for &param in &block.params {
            placed[param] = Placed { section, is_linear: func.value_type(param) == I32, ..placed[param] };
        }
    }
    let (mut work, mut instructions) = (alloc::vec![Work::default(); sections.list.len()], 0);
    for &inst in live.iter().rev() {
        let (data, home) = (&func[inst], sections.of(inst));
        let needed = data.args.iter().map(|&arg| placed[arg].section).max().unwrap_or(0);
        let section = if data.is_pure() { sections.hoisted(home, needed) } else { home };
        let local = || data.args.iter().filter(|&&arg| placed[arg].section >= section).map(|&arg| placed[arg]);
        let is_linear = matches!(data.opcode, Opcode::Iadd | Opcode::Isub | Opcode::Imul | Opcode::Ishl)
            && sections.list[section].is_loop
            && local().all(|arg| arg.is_linear);
        let mut ready = local().map(|arg| arg.ready).max().unwrap_or(0);
        let is_spread = func.results(inst).first().is_some_and(|&result| placed[result].is_spread);
        match charge(func, data, is_linear, is_spread, isa) {
            Ok(cost) => {
                work[section].load.add_cost(cost, 1);
                (ready, instructions) = (ready + cost.latency(), instructions + u32::from(cost.count));
            }
            Err(cycles) => work[section].emulated += cycles,
        }
        work[section].path = work[section].path.max(ready);
        work[section].insts.push(inst);
        func.results(inst).iter().for_each(|&result| placed[result] = Placed { section, ready, is_linear, is_spread });
    }
    let mut cycles = [0.0; 2];
    for (index, (section, work)) in sections.list.iter().zip(&work).enumerate() {
        let is_innermost = section.is_loop && sections.list.get(index + 1).is_none_or(|next| next.parent != index);
        let spills = if is_innermost { spills(func, &work.insts, &placed, index, isa) } else { 0 };
        let (busy, path) = (work.load.bottleneck().0 + (work.emulated + spills) as f32, work.path as f32);
        for (size, cycles) in cycles.iter_mut().enumerate() {
            let runs = section.runs[size] as f32;
            let entries = runs.min(sections.list[section.parent].runs[size] as f32);
            // Iterations overlap only in an innermost loop that has several.
            let once = busy.max(path).min(1.5 * busy + 2.0);
            let steady = if is_innermost && section.runs[1] > 4 { busy.max(1.0) } else { once };
            *cycles += entries * (once + BRANCH_CYCLES) + (runs - entries) * steady;
        }
    }
    Price { cycles, instructions }
}

/// The instructions that matter, last first. Notes which splats are spread.
fn live_instructions(func: &Function, results: &[Value], placed: &mut SecondaryMap<Value, Placed>) -> Vec<Inst> {
    let (mut needed, mut live) = (EntitySet::<Value>::new(), Vec::new());
    let passed = func.layout.iter().flat_map(|&block| &func.blocks[block].edges).flat_map(|edge| &edge.args);
    for &value in results.iter().chain(passed) {
        needed.insert(value);
        placed[value].is_spread = true;
    }
    for inst in (0..func.inst_count()).rev().map(Inst::new) {
        let data = &func[inst];
        if data.opcode.is_terminator() {
            continue;
        }
        if data.has_side_effects() || func.results(inst).iter().any(|&result| needed.contains(result)) {
            for &arg in &data.args {
                needed.insert(arg);
                placed[arg].is_spread |= !is_product(data.opcode);
            }
            live.push(inst);
        }
    }
    live
}

fn is_product(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, Imul | SmulEven | SmulOdd | UmulEven | UmulOdd | Fmul | Fma)
}

/// What an instruction costs once its neighbours have been folded into it; otherwise some plain cycles.
fn charge(func: &Function, data: &InstData, is_linear: bool, is_spread: bool, isa: &dyn Isa) -> Result<Cost, u32> {
    use Opcode::*;
    let from = |index: usize| data.args.get(index).and_then(|&arg| func.def(arg)).map(|def| def.opcode);
    let is_folded = match data.opcode {
        Iconst | F32const | F64const | Bitcast | Ireduce => true,
        Uextend | Sextend => from(0) == Some(Load),
        Splat => !is_spread,
        // A pointer that steps by a variable takes one addition.
        Imul if is_linear && from(1) != Some(Iconst) => return isa.cost(&Operation::new(Iadd, I32, I32)).ok_or(1),
        Iadd | Fadd if !is_linear => match from(1) {
            Some(Imul | Fmul) => true,
            Some(opcode) => is_product(opcode) && isa.machine().packets,
            None => false,
        },
        SnarrowZip | UnarrowZip | UunarrowZip => false,
        _ => is_linear,
    };
    if is_folded { Err(0) } else { isa.cost(&Operation::of(func, data)).ok_or(EMULATION_CYCLES) }
}

/// The cycles that a loop loses to values which do not fit its registers.
fn spills(func: &Function, insts: &[Inst], placed: &SecondaryMap<Value, Placed>, section: usize, isa: &dyn Isa) -> u32 {
    let registers = isa.registers();
    // Units of the general and of the vector file.
    let units = |value: Value| {
        let opcode = func.def(value).map(|data| data.opcode);
        let classes: &[Class] = match opcode {
            Some(Opcode::Iconst) => &[],
            Some(Opcode::Splat) if !placed[value].is_spread => &[Class::Int],
            _ => isa.classes(func.value_type(value)).unwrap_or(&[]),
        };
        [Class::Int, Class::Vec].map(|file| {
            classes.iter().filter(|class| class.single() == file).map(|&class| registers.width(class)).sum::<u32>()
        })
    };
    let (mut live, mut now, mut most) = (EntitySet::<Value>::new(), [0; 2], [0; 2]);
    let is_linear = |inst: Inst| func.results(inst).first().is_some_and(|&result| placed[result].is_linear);
    let change = |now: &mut [u32; 2], value: Value, apply: fn(u32, u32) -> u32| {
        *now = core::array::from_fn(|file| apply(now[file], units(value)[file]));
    };
    // Invariants, pointers and carried values hold their registers throughout.
    let is_lasting = |value: Value| {
        placed[value].section < section
            || placed[value].is_linear
            || matches!(func.value_def(value), ValueDef::Param(_))
    };
    for &arg in insts.iter().filter(|&&inst| !is_linear(inst)).flat_map(|&inst| &func[inst].args) {
        if is_lasting(arg) && live.insert(arg) {
            change(&mut now, arg, u32::wrapping_add);
        }
    }
    for &inst in insts.iter().rev().filter(|&&inst| !is_linear(inst)) {
        for &result in func.results(inst).iter().filter(|&&result| live.contains(result)) {
            change(&mut now, result, u32::wrapping_sub);
        }
        for &arg in func[inst].args.iter().filter(|&&arg| live.insert(arg)) {
            change(&mut now, arg, u32::wrapping_add);
        }
        most = core::array::from_fn(|file| most[file].max(now[file]));
    }
    let vector_units = (isa.machine().vector_bytes[0] / registers.vector_unit_bytes.max(1)).max(1);
    let general = (most[0] + 1).saturating_sub(registers.count(Class::Int));
    general + 3 * most[1].saturating_sub(registers.count(Class::Vec)).div_ceil(vector_units)
}
