//! What the optimizer and the schedulers may ask about a target.

use looplift_ir::types::VOID;
use looplift_ir::{Facts, Function, InstData, Opcode, Payload, Type};
use smallvec::SmallVec;

use crate::Form;

/// A claim on one functional unit, such as a slot of a packet or a pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need {
    /// A bit for each unit that would do; the back end chooses what the bits mean.
    pub units: u16,
    /// How many cycles the unit stays busy. If more than 1, `units` has one bit.
    pub cycles: u8,
}

/// How a form runs.
#[derive(Debug, PartialEq, Eq)]
pub struct Timing {
    /// The cycles until another instruction can use a result without a stall.
    pub latency: u8,
    /// The units that it takes. One need is for an issue slot, unless the form emits nothing.
    pub needs: &'static [Need],
}

/// What an IR operation costs: about as much as `count` instructions of one timing.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// The timing of its main instruction.
    pub timing: &'static Timing,
    /// The number of instructions; 0 if it is free.
    pub count: u8,
}

impl Cost {
    /// The cost of one instruction.
    pub const fn of(form: &Form) -> Cost {
        Cost { timing: form.timing, count: 1 }
    }

    /// The cost of `count` such instructions.
    pub const fn times(self, count: u8) -> Cost {
        Cost { count, ..self }
    }

    /// An estimate of the cycles from operands to result.
    pub const fn latency(self) -> u32 {
        if self.count == 0 { 0 } else { self.timing.latency as u32 + self.count as u32 - 1 }
    }
}

/// Adds up claims on units, to bound the cycles that a loop body takes.
#[derive(Clone, Debug, Default)]
pub struct UnitLoad {
    busy_cycles: SmallVec<[(u16, u32); 12]>,
}

impl UnitLoad {
    /// Adds `count` instructions with these needs.
    pub fn add(&mut self, needs: &[Need], count: u32) {
        for need in needs {
            let cycles = u32::from(need.cycles) * count;
            match self.busy_cycles.iter_mut().find(|(units, _)| *units == need.units) {
                Some((_, total)) => *total += cycles,
                None => self.busy_cycles.push((need.units, cycles)),
            }
        }
    }

    /// Adds an operation, `count` times.
    pub fn add_cost(&mut self, cost: Cost, count: u32) {
        self.add(cost.timing.needs, u32::from(cost.count) * count);
    }

    /// The cycles that the busiest set of units needs, as a fraction, and that set.
    pub fn bottleneck(&self) -> (f32, u16) {
        let sets = || self.busy_cycles.iter().map(|&(units, _)| units);
        let load = |set: u16| {
            let within = self.busy_cycles.iter().filter(|(units, _)| units & !set == 0);
            (within.map(|(_, cycles)| cycles).sum::<u32>() as f32 / set.count_ones() as f32, set)
        };
        let unions = sets().flat_map(|a| sets().filter(move |&b| b >= a && a & b != 0).map(move |b| a | b));
        unions.map(load).fold((0.0, 0), |worst, next| if next.0 > worst.0 { next } else { worst })
    }

    /// The fewest whole cycles that the claims fit in.
    pub fn cycles(&self) -> u32 {
        let (cycles, _) = self.bottleneck();
        cycles as u32 + u32::from((cycles as u32 as f32) < cycles)
    }
}

/// An IR operation, real or planned, with all that decides whether a target has it.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    /// The opcode.
    pub opcode: Opcode,
    /// As [`InstData::ty`].
    pub ty: Type,
    /// The type of the main operand, or `VOID`.
    pub input: Type,
    /// The facts.
    pub facts: Facts,
    /// The payload: a condition, or an access with its alignment.
    pub payload: Payload,
    /// Whether it is a guarded load or store.
    pub guarded: bool,
    /// Whether the last operand is a scalar or a `splat`.
    pub uniform: bool,
    /// The last operand, if it is a constant or the `splat` of one.
    pub constant: Option<i64>,
}

impl Operation {
    /// An operation of which only the opcode and the types are known.
    pub fn new(opcode: Opcode, ty: Type, input: Type) -> Operation {
        let (facts, payload) = (Facts::empty(), Payload::None);
        Operation { opcode, ty, input, facts, payload, guarded: false, uniform: !ty.is_vector(), constant: None }
    }

    /// The operation of an instruction.
    pub fn of(func: &Function, data: &InstData) -> Operation {
        let main = data.args.get(data.opcode.typing().main_operand());
        let last = data.args.last().copied();
        let is_splat = |value| func.operands_of::<1>(value, Opcode::Splat).is_some();
        Operation {
            opcode: data.opcode,
            ty: data.ty,
            input: main.map_or(VOID, |&value| func.value_type(value)),
            facts: data.facts,
            payload: data.payload,
            guarded: data.guard().is_some(),
            uniform: last.is_some_and(|value| !func.value_type(value).is_vector() || is_splat(value)),
            constant: last.and_then(|value| func.lane_constant(value)),
        }
    }

    /// The promised alignment of a load or store.
    pub fn align(&self) -> u32 {
        if let Payload::Access(access) = self.payload { access.align() } else { 1 }
    }
}

/// A way to form an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// A register plus this constant.
    Offset(i32),
    /// A register plus another, shifted left by this much.
    Indexed(u8),
    /// A register, which then steps by this constant.
    PostIncrement(i32),
}

/// Whose names the helper routines have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HelperNames {
    /// The Arm run-time ABI's `__aeabi_*`.
    Aeabi,
    /// `__hexagon_*`.
    Hexagon,
}

/// The outline of a processor.
#[derive(Clone, Debug)]
pub struct Machine {
    /// The most instructions that issue in a cycle.
    pub issue_width: u8,
    /// Whether those of one cycle form a packet, in which all reads come before all writes.
    pub packets: bool,
    /// The names of the bits of [`Need::units`].
    pub unit_names: &'static [&'static str],
    /// The cycles that a taken branch loses.
    pub branch_penalty: u8,
    /// The cycles that a wrongly predicted branch loses.
    pub mispredict_penalty: u8,
    /// The size in bytes of a vector of each vector unit, widest first.
    pub vector_bytes: &'static [u32],
    /// How many hardware loops can nest.
    pub hardware_loop_levels: u8,
    /// Whether a hardware loop's counter is a register that can step by a vector's lanes and feed
    /// `active_lanes`. Otherwise it steps by 1, and nothing else may use it.
    pub tail_predication: bool,
    /// Whose names the helper routines have.
    pub helper_names: HelperNames,
}

impl Machine {
    /// As [`packets`](Self::packets). Asking here lets a build without such a back end drop the code for it.
    #[inline(always)]
    pub fn has_packets(&self) -> bool {
        crate::features::PACKETS && self.packets
    }
}
