//! Branches, traps, atomics, and the operations for language runtimes.

use looplift_ir::{Collect, Inst, InstData, Opcode, Payload, Value};
use looplift_mach::{Area, Form, Isa, MInst, Operand, Reg, Regs};

use super::{Selector, one};
use crate::abi;
use crate::forms::*;

/// The longest table that `tbh` can span, with a branch after it for each case.
const MAX_OFFSET_TABLE: usize = 16384;

impl Selector<'_, '_> {
    /// An instruction with an effect, other than a plain load or store.
    pub(super) fn effect(&mut self, inst: Inst) -> Option<Regs> {
        let ir = self.ir;
        let data = &ir[inst];
        let args = &data.args[..];
        match (data.opcode, data.payload) {
            (Opcode::Brif, _) => self.branch(args[0]),
            (Opcode::BrTable, _) => self.table_branch(args[0]),
            (Opcode::Trap, Payload::Trap(code)) => _ = self.emit(&UDF, Operand::Trap(code, ir.source(inst))),
            (Opcode::Fence, _) => _ = self.emit(&DMB, ()),
            (Opcode::SyncCode, _) => [&DSB, &ISB].into_iter().for_each(|form| _ = self.emit(form, ())),
            (Opcode::GetPinnedReg, _) => return one(self.op(&GET_RESERVED, PINNED)),
            (Opcode::GetStackPointer, _) => return one(self.op(&GET_RESERVED, SP)),
            (Opcode::SetPinnedReg, _) => {
                let value = self.reg(args[0]);
                self.push(MInst::new(&SET_RESERVED, (PINNED, value)));
            }
            (Opcode::Unwind, _) => {
                let unwind = self.with_fixed_registers(&UNWIND, args, &[1, 0]);
                self.push(unwind);
            }
            (Opcode::CallCatching, _) => return one(self.call_like(&CALL_CATCHING, args, &[1, 2, 0])),
            (Opcode::SystemCall, _) if self.isa.cpu.is_application() => {
                return one(self.call_like(&SVC, args, &[7, 0, 1, 2]));
            }
            (Opcode::SystemCall, _) => return one(self.call_like(&SEMIHOST, args, &[0, 1])),
            _ => return self.atomic(data),
        }
        Some(Regs::new())
    }

    fn branch(&mut self, value: Value) {
        let cond = self.condition(value);
        let is_zero_test = |test: &mut MInst| {
            let compares_zero = test.form == &TEST_IMM && test.operands[1..] == [0.into(), alu::SUB.into()];
            compares_zero && test.guard.is_none() && matches!(cond, Cond::EQ | Cond::NE)
        };
        match self.emitted.pop_if(is_zero_test) {
            Some(test) => self.emit(&B_IF_ZERO, (Operand::Edge(0), cond, test.reg(0))),
            None => self.emit(&B_IF, (Operand::Edge(0), cond)),
        };
    }

    fn table_branch(&mut self, index: Value) {
        let index = self.reg(index);
        if self.ir.blocks[self.block].edges.len() <= MAX_OFFSET_TABLE {
            self.emit(&TBB, index);
        } else {
            let offset = self.shifted(shift::LSL, index, 2);
            self.emit(&ADD_TO_PC, offset);
        }
    }

    fn with_fixed_registers(&mut self, form: &'static Form, args: &[Value], registers: &[u8]) -> MInst {
        let mut inst = MInst::new(form, ());
        inst.operands.extend(args.iter().zip(registers).map(|(&arg, &number)| self.reg(arg).at(number).into()));
        inst
    }

    /// An instruction that takes `args` in `registers`, and gives a result in `r0`.
    fn call_like(&mut self, form: &'static Form, args: &[Value], registers: &[u8]) -> Reg {
        let inst = self.with_fixed_registers(form, args, registers);
        self.push_with_fixed_result(inst)
    }

    fn atomic(&mut self, data: &InstData) -> Option<Regs> {
        let args: smallvec::SmallVec<[Reg; 3]> = data.args.iter().map(|&arg| self.reg(arg)).collected();
        let size = data.ty.bytes().ilog2() as i32;
        self.emit(&DMB, ());
        let access = match (data.opcode, data.payload, &args[..]) {
            (Opcode::AtomicLoad, _, &[address]) => self.emit(&LDR, (address, 0, size)),
            (Opcode::AtomicStore, _, &[value, address]) => self.emit(&STR, (value, address, 0, size)),
            (_, Payload::Rmw(operation), &[address, value]) => {
                self.emit(&ATOMIC_RMW, (address, value, operation as i32))
            }
            (Opcode::AtomicCas, _, &[address, expected, value]) => self.emit(&ATOMIC_CAS, (address, expected, value)),
            _ => return None,
        };
        let result = access.defs().take(1).collected();
        self.emit(&DMB, ());
        Some(result)
    }

    pub(super) fn varargs_address(&mut self, data: &InstData) -> Option<Reg> {
        let signature = Some(&self.ir.signature).filter(|_| data.opcode == Opcode::VarargsAddr)?;
        self.varargs = self.isa.call_layout(signature);
        let place = Operand::Frame(Area::Incoming, abi::unnamed_offset(self.isa, signature));
        Some(self.op(&FRAME_ADDRESS, place))
    }
}
