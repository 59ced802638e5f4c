//! Expands the forms that stand for several instructions.

use alloc::vec::Vec;

use looplift_ir::AtomicRmwOp;
use looplift_mach::{Form, MInst, Operands, Reg, Role, Traits};

use crate::cpu::Features;
use crate::forms::*;
use crate::{Thumb2, frame};

/// Finishes the common instructions that stay one.
pub(super) fn settle(inst: &mut MInst) -> bool {
    if inst.form == &CONSTANT {
        let (form, value) = constant_start(inst.imm(1));
        (inst.form, inst.operands[1]) = (form, value.into());
    }
    let is_plain = inst.form == &LDR || inst.form == &STR || !inst.is(Traits::LOAD | Traits::STORE);
    is_plain && (inst.form.size != 0 || inst.form == &ADD_IMM)
}

pub(super) fn expand(isa: &Thumb2, inst: MInst, out: &mut Vec<MInst>) {
    let form = inst.form;
    if form.size != 0 {
        return if inst.is(Traits::LOAD | Traits::STORE) { repair_access(isa, inst, out) } else { out.push(inst) };
    }
    if form == &LONG_CONSTANT || form == &DLS_CONSTANT {
        constant(&inst, out);
    } else if form == &SELECT {
        select(isa, &inst, out);
    } else if form == &SET_IF && isa.has(Features::CSEL) {
        put(out, &CSET_UNLESS, (inst.reg(0), inst.cond(1).inverse()));
    } else if form == &SET_IF {
        let set = |cond, value| when(cond, MInst::new(&MOV_IMM, (inst.reg(0), value)));
        out.extend([set(inst.cond(1), 1), set(inst.cond(1).inverse(), 0)]);
    } else if form == &MOVE_SP {
        put(out, &ADD_IMM, (SP, SP, inst.imm(1)));
    } else if form == &GET_RESERVED || form == &SET_RESERVED {
        put(out, &MOV, (inst.reg(0), inst.reg(1)));
    } else if form == &LE_BY_LANES {
        put(out, &ALUS_IMM, (LR, LR, inst.imm(2), alu::SUB));
        put(out, &B_IF, (inst.operands[0], Cond::HI));
    } else if form == &ATOMIC_RMW {
        atomic_update(&inst, out);
    } else if form == &ATOMIC_CAS {
        atomic_exchange(&inst, out);
    } else if form == &CALL_CATCHING {
        call_catching(out);
    } else if form == &UNWIND {
        unwind(out);
    } else {
        out.push(inst);
    }
}

fn put(out: &mut Vec<MInst>, form: &'static Form, operands: impl Operands) {
    out.push(MInst::new(form, operands));
}

/// The first instruction that makes a constant, and its operand.
fn constant_start(value: i32) -> (&'static Form, i32) {
    match (is_modified(value), is_modified(!value)) {
        (true, _) => (&MOV_IMM, value),
        (_, true) => (&MVN_IMM, !value),
        _ => (&MOVW, value & 0xffff),
    }
}

fn constant(inst: &MInst, out: &mut Vec<MInst>) {
    let (to, value) = (inst.reg(0), inst.imm(1));
    let mut put = |(form, value)| out.push(inst.replaced_by(MInst::new(form, (to, value))));
    put(constant_start(value));
    if !is_short_constant(value) {
        put((&MOVT, value >> 16 & 0xffff));
    }
}

fn select(isa: &Thumb2, inst: &MInst, out: &mut Vec<MInst>) {
    let (to, cond) = (inst.reg(0), inst.cond(3));
    if isa.has(Features::CSEL) {
        return put(out, &CSEL, &inst.operands[..]);
    }
    for (cond, from) in [(cond, inst.reg(1)), (cond.inverse(), inst.reg(2))] {
        if from != to {
            out.push(when(cond, MInst::new(&MOV, (to, from))));
        }
    }
}

/// Meets the constraints on an access's base that the allocator may not have.
fn repair_access(isa: &Thumb2, mut inst: MInst, out: &mut Vec<MInst>) {
    let stepped = inst.form.field(Role::SteppedBase);
    let Some(index) = stepped.or(inst.form.field(Role::Base)) else { return out.push(inst) };
    let base = inst.reg(index);
    if (inst.form == &STR_POST || inst.form == &STRD_POST) && inst.operands[..index].contains(&base.into()) {
        let step = inst.replaced_by(MInst::new(&ADD_IMM, (base, base, inst.imm(index + 1))));
        inst.form = if inst.form == &STR_POST { &STR } else { &STRD };
        inst.rebase(base, 0);
        out.extend([inst, step]);
    } else if inst.form == &LDRD && inst.reg(0) == base && isa.cpu.corrupts_loaded_base() {
        let offset = inst.imm(index + 1);
        let near = if LDR.takes_offset(offset) { offset } else { 0 };
        out.extend((near != offset).then(|| inst.replaced_by(MInst::new(&ADD_IMM, (base, base, offset)))));
        let load = |(to, offset)| inst.replaced_by(MInst::new(&LDR, (to, base, offset, width::WORD)));
        out.extend([(inst.reg(1), near + 4), (base, near)].map(load));
    } else if inst.form.fields[index].fits(base.number as i32) {
        out.push(inst);
    } else {
        let low = gpr(0);
        inst.operands[index] = low.into();
        frame::borrowing(low, out, |out| {
            out.extend([MInst::new(&MOV, (low, base)), inst]);
            out.extend(stepped.map(|_| MInst::new(&MOV, (base, low))));
        });
    }
}

/// Appends an instruction that keeps its size, since a branch over it has a fixed distance.
fn put_fixed(out: &mut Vec<MInst>, form: &'static Form, operands: impl Operands) {
    let mut inst = MInst::new(form, operands);
    inst.operands.push(super::narrow::KEEP_SIZE);
    out.push(inst);
}

/// Appends the store that ends the attempt which began at `start`, and the branch that repeats it.
fn retry_unless_stored(out: &mut Vec<MInst>, start: usize, status: Reg, value: Reg, address: Reg) {
    put(out, &STREX, (status, value, address));
    put_fixed(out, &TEST_IMM, (status, 0, alu::SUB));
    let bytes = |inst: &MInst| i32::from(inst.form.size) + if inst.guard.is_some() { 2 } else { 0 };
    put(out, &B_IF_AT, (-4 - out[start..].iter().map(bytes).sum::<i32>(), Cond::NE));
}

fn atomic_update(inst: &MInst, out: &mut Vec<MInst>) {
    use AtomicRmwOp::*;
    let [old, new, status, address, operand] = [0, 1, 2, 3, 4].map(|index| inst.reg(index));
    let start = out.len();
    put(out, &LDREX, (old, address));
    let combine = |out: &mut Vec<MInst>, operation: i32| put_fixed(out, &ALU_REG, (new, old, operand, operation));
    let keep_old_if = |out: &mut Vec<MInst>, cond: Cond| {
        put_fixed(out, &TEST_REG, (old, operand, alu::SUB));
        out.extend([MInst::new(&MOV, (new, operand)), when(cond, MInst::new(&MOV, (new, old)))]);
    };
    match AtomicRmwOp::ALL[inst.imm(5) as usize] {
        Add => combine(out, alu::ADD),
        Sub => combine(out, alu::SUB),
        And => combine(out, alu::AND),
        Or => combine(out, alu::ORR),
        Xor => combine(out, alu::EOR),
        Nand => {
            combine(out, alu::AND);
            put_fixed(out, &MVN, (new, new));
        }
        Xchg => put(out, &MOV, (new, operand)),
        Umin => keep_old_if(out, Cond::LO),
        Umax => keep_old_if(out, Cond::HI),
        Smin => keep_old_if(out, Cond::LT),
        Smax => keep_old_if(out, Cond::GT),
    }
    retry_unless_stored(out, start, status, new, address);
}

fn atomic_exchange(inst: &MInst, out: &mut Vec<MInst>) {
    /// From the branch that gives up, over `strex`, `cmp.w` and `bne`.
    const TO_THE_END: i32 = 8;
    let [old, status, address, expected, new] = [0, 1, 2, 3, 4].map(|index| inst.reg(index));
    let start = out.len();
    put(out, &LDREX, (old, address));
    put_fixed(out, &TEST_REG, (old, expected, alu::SUB));
    put(out, &B_IF_AT, (TO_THE_END, Cond::NE));
    retry_unless_stored(out, start, status, new, address);
}

// The buffer that these two share holds the stack pointer, and the address of the `str` that comes last
// before the call, plus 2.

/// Calls `r1` with `r0`, having filled the buffer at `r2`.
fn call_catching(out: &mut Vec<MInst>) {
    let (callee, buffer, scratch) = (gpr(1), gpr(2), gpr(3));
    put(out, &MOV, (scratch, SP));
    put(out, &N_WORD, (scratch, buffer, 0, 0));
    put(out, &N_MOV_PC, scratch);
    put(out, &N_WORD, (scratch, buffer, 4, 0));
    put(out, &BLX, callee);
}

/// Returns `r0` from the call that filled the buffer at `r1`.
fn unwind(out: &mut Vec<MInst>) {
    /// The size of `blx`, and the bit that stays in Thumb state.
    const PAST_THE_CALL: i32 = 3;
    let (buffer, scratch) = (gpr(1), gpr(2));
    put(out, &LDR, (scratch, buffer, 0, width::WORD));
    put(out, &LDR, (buffer, buffer, 4, width::WORD));
    put(out, &ADD_IMM, (buffer, buffer, PAST_THE_CALL));
    put(out, &MOV, (SP, scratch));
    put(out, &BX, buffer);
}
