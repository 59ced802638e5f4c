//! The opcodes that concern the machine around a function, used so that no address reaches a result.

use looplift::ir::interpreter::{Error, Memory};
use looplift::ir::types::I32;
use looplift::ir::{
    DataValue, Facts, InstBuilder, IntCC, MemFlags, Opcode, OpcodeBuilder, Signature, StackSlotData, Value,
};
use looplift::{Architecture, Target};

use super::values::Body;

/// The function that `call_catching` calls. It is given the address to unwind with.
pub const THROWER: &str = "thrower";

const SEMIHOSTING_IS_ERROR: u32 = 8;
const ARM_WRITE: u32 = 4;
const HEXAGON_WRITE: u32 = 64;
const STANDARD_ERROR: u32 = 2;

/// The number of a service that the emulator of `target` has, and that changes nothing.
pub fn harmless_service(target: &Target) -> u32 {
    match target.architecture() {
        Architecture::Hexagon => HEXAGON_WRITE,
        Architecture::Thumb2 if target.cpu().name.starts_with("cortex-m") => SEMIHOSTING_IS_ERROR,
        Architecture::Thumb2 => ARM_WRITE,
    }
}

/// Serves the interpreter as an emulator would. It refuses all else, so no reduction strays to a call with effects.
pub fn system_call(memory: &mut Memory, args: &[DataValue]) -> Result<Vec<DataValue>, Error> {
    let result = match Vec::from_iter(args.iter().map(|arg| arg.bits() as u32))[..] {
        [SEMIHOSTING_IS_ERROR, status, _, _] => memory.read(status, 4)?[3] >> 7,
        [ARM_WRITE | HEXAGON_WRITE, STANDARD_ERROR, _, 0] => 0,
        _ => return Err(Error::Undefined("the system call is not known to be harmless".into())),
    };
    Ok(vec![DataValue::int(I32, result.into())])
}

impl Body<'_> {
    pub fn use_machine(&mut self) {
        let word = self.value(I32);
        let result = match self.dice.below(5) {
            0 => {
                self.b.ins().sync_code();
                word
            }
            1 => self.through_pinned_register(word),
            2 => self.check_stack_pointer(word),
            3 => self.ask_host(word),
            _ if self.can_catch => self.catch(),
            _ => return,
        };
        self.pool.push(result);
        self.output(result);
    }

    /// The address of a new slot that starts with `word`, and that the optimizer must keep.
    fn slot_with(&mut self, word: Value) -> Value {
        let slot = self.b.create_sized_stack_slot(StackSlotData { size: 16, log2_align: 3 });
        let mut at = self.b.ins();
        let address = at.stack_addr(I32, slot, 0);
        at.store(MemFlags::trusted(4).with(Facts::VOLATILE), word, address, 0);
        address
    }

    /// Nothing traps or calls before the register is restored, as that may need the state that it points to.
    fn through_pinned_register(&mut self, word: Value) -> Value {
        let mut at = self.b.ins();
        let outer = at.get_pinned_reg(I32);
        at.set_pinned_reg(word);
        let first = at.get_pinned_reg(I32);
        let changed = at.imul_imm(first, 3);
        at.set_pinned_reg(changed);
        let second = at.get_pinned_reg(I32);
        at.set_pinned_reg(outer);
        at.bxor(first, second)
    }

    /// Gives 1 if the stack pointer is aligned, and at or below a slot.
    fn check_stack_pointer(&mut self, word: Value) -> Value {
        let slot = self.slot_with(word);
        let mut at = self.b.ins();
        let pointer = at.get_stack_pointer(I32);
        let is_below = at.icmp(IntCC::UnsignedLessThanOrEqual, pointer, slot);
        let (is_below, low_bits) = (at.uextend(I32, is_below), at.op_imm(Opcode::Band, pointer, 3));
        at.bxor(is_below, low_bits)
    }

    fn ask_host(&mut self, word: Value) -> Value {
        let slot = self.slot_with(word);
        let mut at = self.b.ins();
        let [service, file, length] = [self.service, STANDARD_ERROR, 0].map(|number| at.iconst(I32, number.into()));
        at.system_call(service, if self.service == SEMIHOSTING_IS_ERROR { slot } else { file }, slot, length)
    }

    fn catch(&mut self) -> Value {
        let thrower = self.b.func.import_function(THROWER, Signature::new(&[I32], &[I32]));
        let slot = self.b.create_sized_stack_slot(StackSlotData { size: 16, log2_align: 3 });
        let mut at = self.b.ins();
        let (function, catcher) = (at.func_addr(I32, thrower), at.stack_addr(I32, slot, 0));
        at.call_catching(function, catcher, catcher)
    }
}
