//! Calls of any signature. The arguments go to a block of memory, and a trampoline, compiled once
//! for each signature, passes them on and stores the results.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::link::state_data;
use super::{Executor, Jit, MemoryKind};
use crate::ir::types::I32;
use crate::ir::{
    AbiParam, Collect, DataValue, Facts, Function, HashMap, MemFlags, OpcodeBuilder, Signature, SourceLoc, TrapCode,
};
use crate::runtime::{self, ENTRY_SYMBOL, STATE_SYMBOL, TRAPPED, Trap};
use crate::{Error, OptLevel, Settings};

/// The alignment of the block; every value in it is aligned to its size, up to this.
const BLOCK_ALIGN: u32 = 128;

/// Fills the block. The unspecified bits above a narrow argument come from it, so code that relies on them fails early.
const JUNK: u8 = 0xa5;

#[derive(Default)]
pub(super) struct Calls {
    trampolines: HashMap<Signature, u32>,
    block: Option<Range<u32>>,
    stack_bytes: u32,
    state: Option<u32>,
}

impl<E: Executor> Jit<E> {
    /// Calls a finalized function. With [`Settings::explicit_traps`], a trap gives [`Error::Trap`].
    pub fn call(&mut self, name: &str, arguments: &[DataValue]) -> Result<Vec<DataValue>, Error> {
        let found = self.signature(name).cloned().zip(self.address(name));
        let (signature, address) = found.ok_or_else(|| Error::Undefined(name.into()))?;
        self.call_address(address, &signature, arguments).map_err(|error| match error {
            Error::Arguments(_) => Error::Arguments(name.into()),
            other => other,
        })
    }

    /// As [`call`](Self::call), for the function that a pointer leads to.
    pub fn call_address(
        &mut self,
        function: u32,
        signature: &Signature,
        arguments: &[DataValue],
    ) -> Result<Vec<DataValue>, Error> {
        let types = signature.params.iter().map(|param| param.value_type);
        if !arguments.iter().map(|it| (it.ty, it.bytes.len() as u32)).eq(types.map(|ty| (ty, ty.bytes()))) {
            return Err(Error::Arguments(format!("{function:#x}")));
        }
        let trampoline = self.trampoline(signature)?;
        let size = block_bytes(&signature.params).max(block_bytes(&signature.returns));
        let block = self.argument_block(size)?;
        let mut bytes = alloc::vec![JUNK; size as usize];
        bytes[..4].copy_from_slice(&function.to_le_bytes());
        for (argument, place) in arguments.iter().zip(places(&signature.params)) {
            bytes[place].copy_from_slice(&argument.bytes);
        }
        self.executor.write(block, &bytes)?;
        self.enter(trampoline, block).map_err(|error| self.place_fault(error))?;
        self.executor.read(block, &mut bytes)?;
        let results = signature.returns.iter().zip(places(&signature.returns));
        Ok(results.map(|(result, place)| DataValue { ty: result.value_type, bytes: bytes[place].into() }).collected())
    }

    /// With [`Settings::stack_limit`], sets the stack that each call may use. 0 is no limit.
    pub fn set_stack_bytes(&mut self, bytes: u32) {
        self.calls.stack_bytes = bytes;
    }

    /// With [`Settings::fuel`], sets how many more calls and loop iterations may run. At first it is `u32::MAX`.
    pub fn set_fuel(&mut self, fuel: u32) -> Result<(), Error> {
        let state = self.state()?;
        self.executor.write(state + runtime::FUEL as u32, &fuel.to_le_bytes())
    }

    /// The fuel that is left.
    pub fn fuel(&mut self) -> Result<u32, Error> {
        let state = self.state()?;
        self.executor.read_word(state + runtime::FUEL as u32)
    }

    /// With [`Settings::context_register`], sets what that holds during later calls: the address of
    /// memory that starts with a [`State`](runtime::State). Otherwise the module has its own.
    pub fn set_context(&mut self, address: u32) {
        self.calls.state = Some(address);
    }

    pub(super) fn forget_calls(&mut self) {
        if let Some(block) = core::mem::take(&mut self.calls).block {
            self.executor.release(MemoryKind::Data, block);
        }
    }

    fn state(&mut self) -> Result<u32, Error> {
        if let Some(address) = self.calls.state.filter(|_| self.settings.context_register) {
            return Ok(address);
        }
        if self.address(STATE_SYMBOL).is_none() {
            self.link(Vec::new(), [state_data()].into())?;
        }
        Ok(self.definitions[STATE_SYMBOL].address)
    }

    fn enter(&mut self, trampoline: u32, block: u32) -> Result<(), Error> {
        if !self.settings.uses_state() {
            return self.executor.call(trampoline, [block, 0, 0, 0]).map(drop);
        }
        let state = self.state()?;
        let entry = match self.address(ENTRY_SYMBOL) {
            Some(entry) => entry,
            None => self.link_support(runtime::catching_entry(&self.settings), false)?,
        };
        let outcome = self.executor.call(entry, [state, trampoline, block, self.calls.stack_bytes])?;
        let Some(code) = outcome.checked_sub(TRAPPED) else { return Ok(()) };
        let origin = SourceLoc(self.executor.read_word(state + runtime::TRAP_ORIGIN as u32)?);
        Err(Error::Trap(Trap { code: TrapCode(code as u8), origin }))
    }

    /// Adds what the trap tables say of a fault.
    fn place_fault(&self, error: Error) -> Error {
        let Error::Fault { cause, address: address @ Some(instruction), .. } = &error else { return error };
        let Some((function, trap)) = self.locate(*instruction) else { return error };
        let cause = trap.map_or_else(|| format!("{cause} in `{function}`"), |trap| format!("{trap} in `{function}`"));
        Error::Fault { cause, address: *address, trap }
    }

    fn argument_block(&mut self, size: u32) -> Result<u32, Error> {
        if let Some(small) = self.calls.block.take_if(|block| (block.len() as u32) < size) {
            self.executor.release(MemoryKind::Data, small);
        }
        let block = match self.calls.block.take() {
            Some(block) => block,
            None => self.allocate(MemoryKind::Data, size, BLOCK_ALIGN)?,
        };
        Ok(self.calls.block.insert(block).start)
    }

    fn trampoline(&mut self, signature: &Signature) -> Result<u32, Error> {
        if let Some(&address) = self.calls.trampolines.get(signature) {
            return Ok(address);
        }
        let name = format!("looplift.trampoline{}", self.calls.trampolines.len());
        let address = self.link_support(build_trampoline(name, signature), self.settings.stack_limit)?;
        self.calls.trampolines.insert(signature.clone(), address);
        Ok(address)
    }

    /// Compiles and links a function of the JIT's own, which is never freed or replaced.
    fn link_support(&mut self, func: Function, stack_limit: bool) -> Result<u32, Error> {
        let explicit_traps = self.settings.explicit_traps;
        let settings = Settings { stack_limit, explicit_traps, ..self.settings.for_support(OptLevel::O1) };
        let name = func.name.clone();
        let compiled = self.context.compile(self.executor.target(), &settings, func)?;
        self.link([compiled].into(), Vec::new())?;
        let definition = self.definitions.get_mut(&name).expect("it has just been linked");
        definition.users += 1;
        Ok(definition.address)
    }
}

/// Where values lie in the block, after the word that holds the function's address.
fn places(values: &[AbiParam]) -> impl Iterator<Item = Range<usize>> {
    values.iter().scan(4_u32, |end, value| {
        let size = value.value_type.bytes();
        let start = end.next_multiple_of(size.clamp(4, BLOCK_ALIGN));
        *end = start + size;
        Some(start as usize..*end as usize)
    })
}

fn block_bytes(values: &[AbiParam]) -> u32 {
    places(values).last().map_or(4, |place| place.end.next_multiple_of(4) as u32)
}

fn build_trampoline(name: String, signature: &Signature) -> Function {
    let (mut func, params) = runtime::start_function(&name, Signature::new(&[I32], &[I32]));
    let (block, callee_signature) = (params[0], func.signatures.push(signature.clone()));
    let flags = |place: &Range<usize>| MemFlags::trusted(BLOCK_ALIGN.min(place.len() as u32));
    let mut at = func.at_end(func.entry());

    let callee = at.load(I32, MemFlags::trusted(4), block, 0);
    let load = |(param, place): (&AbiParam, Range<usize>)| {
        let (ty, offset) = (param.value_type, place.start as i32);
        if ty.is_vector() || ty.bytes() >= 4 {
            return at.load(ty, flags(&place), block, offset);
        }
        let word = at.load(I32, MemFlags::trusted(4).with(Facts::VOLATILE), block, offset);
        at.ireduce(ty, word)
    };
    let arguments: Vec<_> = signature.params.iter().zip(places(&signature.params)).map(load).collected();
    let call = at.call_indirect(callee_signature, callee, &arguments);
    for (result, place) in at.func.results(call).to_vec().into_iter().zip(places(&signature.returns)) {
        at.store(flags(&place), result, block, place.start as i32);
    }
    let no_trap = at.iconst(I32, 0);
    at.return_(&[no_trap]);
    func
}
