//! Jump tables, traps, atomics, and the operations that language runtimes need.

use looplift_ir::types::I32;
use looplift_ir::{Opcode, Payload};
use looplift_mach::{Area, MInst, Operand, Operation, Reg};

use super::{Rule, Selector};
use crate::abi::{PINNED, STACK};
use crate::finish::ATOMIC_UPDATES;
use crate::forms::*;

pub(super) fn rule(operation: &Operation) -> Option<Rule> {
    use Opcode::*;
    match operation.opcode {
        BrTable => Rule::effect(&JUMP_R, 4, |s| {
            // Entries are distances from the table, so the code runs wherever it is put.
            let label = Operand::Label(s.new_label());
            let table = op!(s, &ADD_PC, label);
            let distance = op!(s, &LOAD_W_X, table, s.arg(0), 2);
            s.cx.emitted.last_mut().expect("the load was just emitted").operands.push(label);
            emit!(s, &JUMP_R, op!(s, &ADD, table, distance), label);
        }),
        Trap => Rule::effect(&FAULT, 2, |s| {
            if let Payload::Trap(code) = s.data.payload {
                emit!(s, &TRAP, Operand::Trap(code, s.ir.source(s.inst)));
            }
        }),
        VarargsAddr => Rule::value(&ADD_I, 1, |s| {
            let named_bytes = s.varargs.as_ref().map_or(0, |layout| layout.stack_bytes);
            op!(s, &ADD_I, STACK, Operand::Frame(Area::Incoming, named_bytes as i32))
        }),

        Fence => Rule::effect(&MEMORY_BARRIER, 1, |s| s.fence()),
        AtomicLoad if operation.ty.bits() <= 32 => {
            Rule::value(super::memory::load_form(operation.ty.bytes(), false), 1, |s| op!(s, s.form, s.arg(0), 0))
        }
        AtomicStore if operation.input.bits() <= 32 => Rule::effect(&STORE_W, 1, |s| {
            let [value, address] = s.args();
            emit!(s, super::memory::store_form(s.type_of(value).bytes()), address, 0, value);
            s.fence();
        }),
        AtomicRmw if operation.ty == I32 => Rule::value(&STORE_LOCKED, 4, |s| {
            let kind = ATOMIC_UPDATES.iter().position(|&(update, _)| s.data.payload == Payload::Rmw(update));
            op!(s, &ATOMIC_UPDATE, s.arg(0), s.arg(1), kind.unwrap_or_default() as i32)
        }),
        AtomicCas if operation.ty == I32 => {
            Rule::value(&STORE_LOCKED, 5, |s| op!(s, &ATOMIC_EXCHANGE_IF, s.arg(0), s.arg(1), s.arg(2)))
        }

        GetPinnedReg => Rule::value(&MOVE, 1, |s| op!(s, &READ_RESERVED, PINNED)),
        GetStackPointer => Rule::value(&MOVE, 1, |s| op!(s, &READ_RESERVED, STACK)),
        SetPinnedReg => Rule::effect(&MOVE, 1, |s| {
            let value = s.arg_reg(0);
            s.push(MInst::new(&MOVE, (PINNED, value)));
        }),
        CallCatching => Rule::value(&CALL_R, 5, |s| {
            let (callee, buffer, argument) = (s.arg_in(0, 1), s.arg_in(1, 2), s.arg_in(2, 0));
            s.push_with_fixed_result(MInst::new(&CALL_CATCHING, (callee, buffer, argument)))
        }),
        Unwind => Rule::effect(&JUMP_R, 4, |s| _ = emit!(s, &UNWIND, s.arg_in(0, 1), s.arg_in(1, 0))),
        SystemCall => Rule::value(&SYSTEM_CALL, 1, |s| {
            let operands = (s.arg_in(0, 6), s.arg_in(1, 0), s.arg_in(2, 1), s.arg_in(3, 2));
            s.push_with_fixed_result(MInst::new(&SYSTEM_CALL, operands))
        }),
        SyncCode => Rule::effect(&ISYNC, 2, |s| {
            emit!(s, &SYNCHT);
            emit!(s, &ISYNC);
        }),
        _ => None,
    }
}

impl Selector<'_, '_> {
    fn fence(&mut self) {
        emit!(self, &MEMORY_BARRIER);
    }

    /// An operand, in the general register `number`.
    fn arg_in(&mut self, index: usize, number: u8) -> Reg {
        self.arg_reg(index).at(number)
    }
}
