//! The reference interpreter, which defines what the IR means.
//!
//! It also checks what a front end promised. A broken arithmetic fact poisons the result, and
//! observing poison is an [`Error::Undefined`]; so is a broken promise about memory. Calls use no
//! host stack, so any depth of recursion ends in a result or a trap.

mod access;
mod call;
mod lanes;
mod memory;

use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use access::{Accessor, Domains};
use cranelift_entity::{EntityRef, SecondaryMap};
use lanes::Lane;
pub use memory::Memory;
use smallvec::SmallVec;

use crate::{Block, DataValue, Effects, Function, HashMap, Inst, Module, Opcode, Payload, TrapCode, Value, eval};

/// Why a call gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The function trapped, as compiled code would.
    #[error("trap: {0}")]
    Trap(TrapCode),
    /// The function broke a promise, so compiled code could do anything.
    #[error("undefined behaviour: {0}")]
    Undefined(String),
    /// [`Interpreter::steps_left`] reached zero.
    #[error("the limit on steps was reached")]
    OutOfSteps,
    /// The module is not valid, or the request does not fit it.
    #[error("{0}")]
    Usage(String),
}

type Host<'a> = Box<dyn FnMut(&mut Memory, &[DataValue]) -> Result<Vec<DataValue>, Error> + 'a>;

/// Symbols that are not data get addresses from here on, where nothing is mapped.
const FIRST_CODE_ADDRESS: u32 = 0x0100_0000;

/// A function, with the place of each value among the lanes of its frame.
struct Program<'a> {
    func: &'a Function,
    offsets: SecondaryMap<Value, usize>,
    lane_count: usize,
}

impl<'a> Program<'a> {
    fn new(func: &'a Function) -> Self {
        let params = func.layout.iter().flat_map(|&block| &func.blocks[block].params);
        let (mut offsets, mut lane_count) = (SecondaryMap::new(), 0);
        for &value in params.chain(func.all_insts().flat_map(|inst| func.results(inst))) {
            offsets[value] = lane_count;
            lane_count += func.value_type(value).lane_count() as usize;
        }
        Program { func, offsets, lane_count }
    }
}

/// A call in progress.
struct Frame {
    program: usize,
    block: Block,
    /// The position in `block` of the next instruction.
    next: usize,
    /// Where its values start in [`Interpreter::lanes`].
    base: usize,
    /// The stack pointer of its caller.
    stack_top: u32,
    slots: Vec<u32>,
    varargs: u32,
    /// While it waits in `call_catching`, what `unwind` must be given.
    catches: Option<u32>,
    domains: Domains,
}

/// Runs the functions of a module.
pub struct Interpreter<'a> {
    /// The module's data, and whatever else is mapped. It lasts from call to call.
    pub memory: Memory,
    /// How many more instructions may run. There is no limit at first.
    pub steps_left: u64,
    /// The reserved context register.
    pub pinned_register: u32,
    /// Whether poison is just some value, as on a machine. Legalized code needs this, since it turns arithmetic
    /// into calls, branches and accesses. It is off at first.
    pub freezes_poison: bool,
    /// What a NaN that arithmetic gives takes its sign and payload from, in place of its operands. A run that differs
    /// between all zeros and all ones has more than one right outcome.
    pub nan_bits: Option<u64>,
    programs: Vec<Program<'a>>,
    addresses: HashMap<String, u32>,
    /// The name at each code address. The first are those of `programs`.
    code_names: Vec<String>,
    hosts: HashMap<String, Host<'a>>,
    frames: Vec<Frame>,
    lanes: Vec<Lane>,
    stack_pointer: u32,
}

impl<'a> Interpreter<'a> {
    /// Verifies a module, and lays out its data.
    pub fn new(module: &'a Module) -> Result<Self, Error> {
        crate::verify_module(module).map_err(|error| Error::Usage(error.to_string()))?;
        let mut this = Interpreter {
            memory: Memory::new(),
            steps_left: u64::MAX,
            pinned_register: 0,
            freezes_poison: false,
            nan_bits: None,
            programs: module.functions.iter().map(Program::new).collect(),
            addresses: HashMap::default(),
            code_names: Vec::new(),
            hosts: HashMap::default(),
            frames: Vec::new(),
            lanes: Vec::new(),
            stack_pointer: call::STACK.end,
        };
        for func in &module.functions {
            this.address_of(&func.name);
        }
        for data in &module.data {
            let address = this.memory.allocate(data.size, 1 << data.log2_align)?;
            this.memory.write(address, &data.contents)?;
            this.addresses.insert(data.name.clone(), address);
        }
        for data in &module.data {
            let start = this.address_of(&data.name);
            for relocation in &data.relocations {
                let target = this.address_of(&relocation.symbol).wrapping_add_signed(relocation.addend);
                this.memory.write(start + relocation.offset, &target.to_le_bytes())?;
            }
            if !data.writable {
                this.memory.protect(start);
            }
        }
        Ok(this)
    }

    /// Supplies a function that the module imports. The one named `system_call` serves that instruction.
    pub fn define_host(
        &mut self,
        name: &str,
        function: impl FnMut(&mut Memory, &[DataValue]) -> Result<Vec<DataValue>, Error> + 'a,
    ) {
        self.hosts.insert(name.into(), Box::new(function));
    }

    /// The address of a symbol. One that the module does not define counts as a function.
    pub fn address_of(&mut self, name: &str) -> u32 {
        *self.addresses.entry_ref(name).or_insert_with(|| {
            self.code_names.push(name.into());
            FIRST_CODE_ADDRESS + 4 * (self.code_names.len() as u32 - 1)
        })
    }

    /// Calls a function, and gives what it returns.
    pub fn call(&mut self, name: &str, args: &[DataValue]) -> Result<Vec<DataValue>, Error> {
        let address = self.address_of(name);
        let outcome = self.run(address, args);
        let outcome = outcome.map_err(|error| match (error, self.frames.last()) {
            (Error::Undefined(why), Some(frame)) if frame.next > 0 => {
                let func = self.programs[frame.program].func;
                let inst = func.blocks[frame.block].insts[frame.next - 1];
                Error::Undefined(format!("in `{}`, {}: {why}", func.name, describe(func, inst)))
            }
            (error, _) => error,
        });
        while !self.frames.is_empty() {
            self.pop_frame();
        }
        outcome
    }

    fn run(&mut self, address: u32, args: &[DataValue]) -> Result<Vec<DataValue>, Error> {
        let mut returned = self.enter(address, args, None)?;
        let mut scratch = Vec::new();
        while let Some(frame) = self.frames.last_mut() {
            let func = self.programs[frame.program].func;
            if let Some(values) = returned.take() {
                frame.catches = None;
                let call = func.blocks[frame.block].insts[frame.next - 1];
                self.receive(func.results(call), &values)?;
                continue;
            }
            self.steps_left = self.steps_left.checked_sub(1).ok_or(Error::OutOfSteps)?;
            let inst = func.blocks[frame.block].insts[frame.next];
            frame.next += 1;
            scratch.clear();
            returned = self.step(func, inst, &mut scratch).map_err(|error| match error {
                Error::Trap(code) if !func[inst].can_trap() && !func[inst].opcode.is_call() => {
                    Error::Undefined(format!("it promises not to trap, but raises {code}"))
                }
                error => error,
            })?;
        }
        Ok(returned.unwrap_or_default())
    }

    /// Runs an instruction. Gives the values that go to the call in the top frame, if there are any.
    fn step(&mut self, func: &Function, inst: Inst, out: &mut Vec<Lane>) -> Result<Option<Vec<DataValue>>, Error> {
        use Opcode::*;
        let data = &func[inst];
        let mut give = |word: u32| out.push(Lane::new(word.into()));
        match (data.opcode, data.payload) {
            (Jump | Brif | BrTable, _) => return self.branch(func, inst, out).map(|()| None),
            (Return | Unwind, _) => return self.leave(func, inst).map(Some),
            (opcode, _) if opcode.is_call() => return self.call_from(func, inst),
            (Trap, Payload::Trap(code)) => return Err(Error::Trap(code)),
            (Unreachable, _) => return Err(Error::Undefined("control got here".into())),
            (Trapz | Trapnz, _) => {
                let trap = eval::trap(data, func.value_type(data.args[0]), &[self.scalar(data.args[0])?]);
                trap.map_or(Ok(()), |code| Err(Error::Trap(code)))?;
            }
            (Nop | Fence | SyncCode, _) => {}
            (_, Payload::Slot(slot, offset)) => give(self.frame().slots[slot.index()].wrapping_add_signed(offset)),
            (_, Payload::Global(id)) => {
                give(self.address_of(&func.symbols[id].name).wrapping_add_signed(func.symbols[id].offset));
            }
            (_, Payload::Func(id)) => give(self.address_of(&func.callees[id].name)),
            (VarargsAddr, _) => give(self.frame().varargs),
            (GetPinnedReg, _) => give(self.pinned_register),
            (GetStackPointer, _) => give(self.stack_pointer),
            (SetPinnedReg, _) => self.pinned_register = self.scalar(data.args[0])? as u32,
            _ => self.compute(func, inst, out)?,
        }
        if self.freezes_poison {
            out.iter_mut().for_each(|lane| *lane = Lane::new(lane.bits));
        }
        self.assign(func.results(inst), out);
        Ok(None)
    }

    fn compute(&mut self, func: &Function, inst: Inst, out: &mut Vec<Lane>) -> Result<(), Error> {
        let data = &func[inst];
        let frame = self.frames.last_mut().expect("an instruction runs in a frame");
        let (offsets, lanes) = (&self.programs[frame.program].offsets, &self.lanes[frame.base..]);
        let lanes_of = |&arg: &Value| &lanes[offsets[arg]..][..func.value_type(arg).lane_count() as usize];
        let args: SmallVec<[&[Lane]; 5]> = data.args.iter().map(lanes_of).collect();
        if data.opcode.effects().intersects(Effects::READS | Effects::WRITES) {
            return Accessor { memory: &mut self.memory, domains: &mut frame.domains, func, inst, args: &args }
                .run(out);
        }
        if data.can_trap() {
            // Whether it traps can be seen. A division's dividend decides that only with -1.
            let divides = data.opcode.typing() == crate::Typing::Same && data.opcode != Opcode::UaddOverflowTrap;
            let mut deciding = args.iter().skip(divides.into()).flat_map(|arg| arg.iter());
            deciding.try_for_each(|&lane| observe(func, lane).map(drop))?;
        }
        lanes::evaluate(func, inst, &args, out).map_err(Error::Trap)?;
        if let Some(bits) = self.nan_bits {
            out.iter_mut().for_each(|lane| lane.bits = eval::choose_nan(data, lane.bits, bits));
        }
        Ok(())
    }

    fn branch(&mut self, func: &Function, inst: Inst, passed: &mut Vec<Lane>) -> Result<(), Error> {
        let (data, edges) = (&func[inst], &func.blocks[self.frame().block].edges);
        let edge = match data.opcode {
            Opcode::Brif => &edges[usize::from(self.scalar(data.args[0])? == 0)],
            Opcode::BrTable => edges[1..].get(self.scalar(data.args[0])? as usize).unwrap_or(&edges[0]),
            _ => &edges[0],
        };
        edge.args.iter().for_each(|&arg| passed.extend_from_slice(self.lanes_of(arg)));
        self.assign(&func.blocks[edge.block].params, passed);
        if let Some(frame) = self.frames.last_mut() {
            (frame.block, frame.next) = (edge.block, 0);
        }
        Ok(())
    }

    fn frame(&self) -> &Frame {
        self.frames.last().expect("an instruction runs in a frame")
    }

    fn func(&self) -> &'a Function {
        self.programs[self.frame().program].func
    }

    fn range_of(&self, value: Value) -> core::ops::Range<usize> {
        let frame = self.frame();
        let program = &self.programs[frame.program];
        let start = frame.base + program.offsets[value];
        start..start + program.func.value_type(value).lane_count() as usize
    }

    fn lanes_of(&self, value: Value) -> &[Lane] {
        &self.lanes[self.range_of(value)]
    }

    fn scalar(&self, value: Value) -> Result<u64, Error> {
        observe(self.func(), self.lanes_of(value)[0])
    }

    /// Shares out lanes among values, in order.
    fn assign(&mut self, values: &[Value], mut lanes: &[Lane]) {
        for &value in values {
            let range = self.range_of(value);
            let (own, rest) = lanes.split_at(range.len());
            self.lanes[range].copy_from_slice(own);
            lanes = rest;
        }
    }
}

/// The bits of a lane that decides something or leaves the function.
fn observe(func: &Function, lane: Lane) -> Result<u64, Error> {
    match lane.origin {
        Some(origin) if lane.poison != 0 => {
            Err(Error::Undefined(format!("it observes a value that was poisoned by {}", describe(func, origin))))
        }
        _ => Ok(lane.bits),
    }
}

#[cfg(feature = "text")]
fn describe(func: &Function, inst: Inst) -> String {
    format!("`{}`", func.display_inst(inst))
}

#[cfg(not(feature = "text"))]
fn describe(func: &Function, inst: Inst) -> String {
    format!("`{}` in {}", func[inst].opcode.name(), func.inst_block(inst))
}
