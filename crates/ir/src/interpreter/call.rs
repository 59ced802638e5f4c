//! Entering and leaving functions.

use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;

use super::lanes::Lane;
use super::{Error, FIRST_CODE_ADDRESS, Frame, Interpreter, observe};
use crate::{ArgumentExtension, DataValue, Function, Inst, Opcode, Payload, Signature, TrapCode, Value};

pub(super) const STACK: Range<u32> = 0xd000_0000..0xf000_0000;
/// The unmapped bytes below each stack slot. Every frame takes as many, so that recursion ends.
const GAP: u32 = 256;
/// What a stack slot holds before it is written.
const JUNK: u8 = 0xa5;
/// The most lanes that the values of all frames may have.
const LANE_LIMIT: usize = 1 << 25;
const OVERFLOW: Error = Error::Trap(TrapCode::STACK_OVERFLOW);

impl Interpreter<'_> {
    /// Runs a call instruction up to the start of its callee, or to the end if that is the host's.
    pub(super) fn call_from(&mut self, func: &Function, inst: Inst) -> Result<Option<Vec<DataValue>>, Error> {
        let data = &func[inst];
        let mut args = self.observe_all(&data.args)?;
        let address = match data.payload {
            Payload::Func(callee) => self.address_of(&func.callees[callee].name),
            _ if data.opcode == Opcode::SystemCall => self.address_of("system_call"),
            _ => args.remove(0).bits() as u32,
        };
        if let (Opcode::CallCatching, Some(frame)) = (data.opcode, self.frames.last_mut()) {
            frame.catches = Some(args.remove(0).bits() as u32);
        }
        if data.opcode.is_terminator() {
            self.pop_frame();
        }
        self.enter(address, &args, func.call_signature(data))
    }

    /// Runs `return` or `unwind`.
    pub(super) fn leave(&mut self, func: &Function, inst: Inst) -> Result<Vec<DataValue>, Error> {
        let mut values = self.observe_all(&func[inst].args)?;
        let mut depth = self.frames.len() - 1;
        if func[inst].opcode == Opcode::Unwind {
            let buffer = Some(values.remove(0).bits() as u32);
            let catcher = self.frames.iter().rposition(|frame| frame.catches == buffer);
            depth = 1 + catcher.ok_or_else(|| Error::Undefined("no `call_catching` has this address".into()))?;
        }
        while self.frames.len() > depth {
            self.pop_frame();
        }
        Ok(values)
    }

    /// Starts a function of the module, or runs one of the host's and gives what it returns.
    pub(super) fn enter(
        &mut self,
        address: u32,
        args: &[DataValue],
        signature: Option<&Signature>,
    ) -> Result<Option<Vec<DataValue>>, Error> {
        let index = address.wrapping_sub(FIRST_CODE_ADDRESS).rotate_right(2) as usize;
        let name =
            self.code_names.get(index).ok_or_else(|| Error::Undefined(format!("{address:#x} is no function")))?;
        let Some(program) = self.programs.get(index) else {
            let host = self.hosts.get_mut(name).ok_or_else(|| Error::Usage(format!("`{name}` is not defined")))?;
            return host(&mut self.memory, args).map(Some);
        };
        let (func, base) = (program.func, self.lanes.len());
        if base + program.lane_count > LANE_LIMIT {
            return Err(OVERFLOW);
        }
        self.lanes.resize(base + program.lane_count, Lane::default());
        let (slots, varargs, catches, domains) = Default::default();
        let (block, stack_top) = (func.entry(), self.stack_pointer);
        self.frames.push(Frame { program: index, block, next: 0, base, stack_top, slots, varargs, catches, domains });

        let is_variadic = func.signature.variadic_after.is_some();
        let named = if is_variadic { func.signature.params.len().min(args.len()) } else { args.len() };
        self.receive(&func.blocks[block].params, &args[..named])?;
        let varargs = self.push_region(lay_out_unnamed(args, named, signature), 8)?;
        let slots = func.stack_slots.values();
        let slots = slots.map(|slot| self.push_region(alloc::vec![JUNK; slot.size as usize], 1 << slot.log2_align));
        let slots = slots.collect::<Result<_, _>>()?;
        if let Some(frame) = self.frames.last_mut() {
            (frame.slots, frame.varargs) = (slots, varargs);
        }
        Ok(None)
    }

    pub(super) fn pop_frame(&mut self) {
        let Some(frame) = self.frames.pop() else { return };
        self.memory.release(self.stack_pointer..frame.stack_top);
        self.stack_pointer = frame.stack_top;
        self.lanes.truncate(frame.base);
    }

    fn push_region(&mut self, bytes: Vec<u8>, align: u32) -> Result<u32, Error> {
        let start = self.stack_pointer.saturating_sub(bytes.len() as u32) & !(align - 1);
        if start < STACK.start + GAP {
            return Err(OVERFLOW);
        }
        self.stack_pointer = (start - GAP) & !7;
        self.memory.map(start, bytes, true)?;
        Ok(start)
    }

    /// Defines parameters or a call's results from values that cross between functions.
    pub(super) fn receive(&mut self, targets: &[Value], values: &[DataValue]) -> Result<(), Error> {
        let func = self.func();
        let wanted = || targets.iter().map(|&target| func.value_type(target));
        let given = || values.iter().filter(|value| value.bytes.len() == value.ty.bytes() as usize).map(|v| v.ty);
        if values.len() != targets.len() || !wanted().eq(given()) {
            let (wanted, given): (Vec<_>, Vec<_>) = (wanted().collect(), given().collect());
            return Err(Error::Usage(format!("`{}` expects {wanted:?}, but gets {given:?}", func.name)));
        }
        let lanes: Vec<Lane> = values.iter().flat_map(DataValue::lanes).map(Lane::new).collect();
        self.assign(targets, &lanes);
        Ok(())
    }

    fn observe_all(&self, values: &[Value]) -> Result<Vec<DataValue>, Error> {
        let func = self.func();
        let observed = values.iter().map(|&value| {
            let lanes = self.lanes_of(value).iter().map(|&lane| observe(func, lane));
            Ok(DataValue::from_lanes(func.value_type(value), lanes.collect::<Result<Vec<_>, _>>()?))
        });
        observed.collect()
    }
}

/// The arguments after the first `named`, as they lie on the stack.
fn lay_out_unnamed(args: &[DataValue], named: usize, signature: Option<&Signature>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (index, arg) in args.iter().enumerate().skip(named) {
        let param = signature.and_then(|signature| signature.params.get(index));
        let align = arg.ty.bytes().clamp(4, 8).max(param.map_or(0, |param| param.align.into()));
        bytes.resize(bytes.len().next_multiple_of(align as usize), 0);
        bytes.extend_from_slice(&arg.bytes);
        let is_signed = param.is_some_and(|param| param.extension == ArgumentExtension::Sext);
        let is_negative = is_signed && arg.ty.sign_extend(arg.bits() as i64) < 0;
        bytes.resize(bytes.len().next_multiple_of(4), if is_negative { 0xff } else { 0 });
    }
    bytes
}
