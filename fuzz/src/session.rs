//! An emulator that runs one case after another.

use std::time::Duration;

use looplift::ir::types::{F32, I8, I32};
use looplift::ir::{Facts, Function, IntCC, MemFlags, OpcodeBuilder, Signature, StackSlotData, Type};
use looplift::{CompiledFunction, Context, Error, Executor, Jit, MemoryKind, Module, OptLevel, Rom, Settings, Target};
use looplift_remote::{Emulator, Guarded};

use crate::case::{Case, Outcome};

/// While the settings stay the same, helper routines and trampolines are compiled only once.
pub struct Session {
    jit: Jit<Emulator>,
    /// Whether the last case was removed whole.
    is_clean: bool,
    junk: Junk,
}

impl Session {
    pub fn start(target: &Target, checks_alignment: bool) -> Result<Session, Error> {
        let plugin = format!("{}/alignment.so,isa={:?}", env!("OUT_DIR"), target.architecture());
        let options = if checks_alignment { vec!["-plugin".into(), plugin] } else { Vec::new() };
        let mut emulator = Emulator::start_with(target, &options)?;
        emulator.set_timeout(Duration::from_secs(30))?;
        let junk = Junk::link(&mut emulator)?;
        Ok(Session { jit: Jit::new(emulator, Settings::default()), is_clean: false, junk })
    }

    /// Compiles and runs a case, and shows each of its functions to `inspect`.
    pub fn run(
        &mut self,
        context: &mut Context,
        settings: &Settings,
        case: &Case,
        inspect: &mut dyn FnMut(&CompiledFunction),
    ) -> Result<Outcome, Error> {
        let Session { jit, junk, .. } = self;
        if !std::mem::take(&mut self.is_clean) || jit.settings() != settings {
            looplift_remote::reuse(jit, settings.clone())?;
            jit.executor().write_code(junk.start, &junk.bytes)?;
        }
        // Data lies against a guard page: after it, or before it if its name says so.
        for (slot, data) in (0..).zip(&case.module.data) {
            let mut bytes = data.contents.clone();
            bytes.resize(data.size as usize, 0);
            let end = if data.name.ends_with("_low") { Guarded::Before } else { Guarded::After };
            let address = jit.executor().write_guarded(slot, end, &bytes)?;
            jit.import(&data.name, address)?;
        }
        let mut module = looplift::ir::Module { functions: case.module.functions.clone(), data: Vec::new() };
        looplift::inline(&mut module, settings)?;
        let mut names: Vec<String> = case.module.data.iter().map(|data| data.name.clone()).collect();
        for func in module.functions {
            names.push(func.name.clone());
            inspect(jit.define_function(context, func)?);
        }
        jit.finalize()?;

        jit.executor().call(junk.entry, [0; 4])?;
        let mut outcome = Outcome::default();
        for (name, args) in &case.calls {
            outcome.results.push(match jit.call(name, args) {
                Err(Error::Trap(trap)) => Err(trap.code),
                returned => Ok(returned?),
            });
        }
        for data in &case.module.data {
            let address = jit.address(&data.name).ok_or_else(|| Error::Undefined(data.name.clone()))?;
            jit.executor().read(address, outcome.data.push_mut(vec![0; data.size as usize]))?;
        }
        jit.free(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
        self.is_clean = true;
        Ok(outcome)
    }
}

/// Code that leaves junk in the registers and on the stack, where QEMU would have left zeros.
struct Junk {
    start: u32,
    bytes: Vec<u8>,
    entry: u32,
}

impl Junk {
    fn link(emulator: &mut Emulator) -> Result<Junk, Error> {
        const ROOM: u32 = 1 << 16;
        let (target, start) = (emulator.target().clone(), emulator.allocate(MemoryKind::Code, ROOM, ROOM)?);
        let mut jit = Jit::new(Rom::new(target.clone(), start..start + ROOM, None), Settings::at(OptLevel::O1));
        jit.define_function(&mut Context::default(), Junk::function(&target))?;
        jit.finalize()?;
        let entry = jit.address("junk").expect("it has been linked");
        Ok(Junk { start, bytes: jit.executor().bytes().into(), entry })
    }

    /// It fills its frame, and then holds more values from there than each file has registers.
    fn function(target: &Target) -> Function {
        const FRAME_BYTES: u32 = 2048;
        let mut func = Function::new("junk", Signature::new(&[], &[]));
        let (entry, slot) =
            (func.add_block(), func.stack_slots.push(StackSlotData { size: FRAME_BYTES, log2_align: 7 }));
        let (mut at, flags) = (func.at_end(entry), |ty: Type| MemFlags::trusted(ty.bytes()).with(Facts::VOLATILE));
        let frame = at.stack_addr(I32, slot, 0);
        let (byte, size) = (at.iconst(I32, 0xa5), at.iconst(I32, FRAME_BYTES.into()));
        at.memset(frame, byte, size);
        let vectors = target.isa().machine().vector_bytes.iter().map(|&bytes| I8.with_lanes(bytes));
        for ty in [I32, F32].into_iter().chain(vectors) {
            let mut held = Vec::from_iter((0..32).map(|_| at.load(ty, flags(ty), frame, 0)));
            if ty.is_vector() {
                let masks = [0, 2, 4, 6].map(|first| at.mask_icmp(IntCC::Equal, held[first], held[first + 1]));
                held.extend(masks.map(|mask| at.mask_to_vector(mask)));
            }
            held.into_iter().for_each(|value| _ = at.store(flags(ty), value, frame, 0));
        }
        at.return_(&[]);
        func
    }
}
