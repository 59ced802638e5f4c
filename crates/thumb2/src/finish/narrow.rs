//! Picks the shortest encoding of each instruction.
//!
//! Most 16-bit arithmetic sets the flags outside an IT block and leaves them alone inside one. So it
//! can replace an instruction that is guarded, that sets the flags too, or after which they are dead.

use looplift_mach::{Form, MInst, Operand, Operands, Reg};

use crate::forms::*;

/// As an extra operand, keeps an instruction as it is.
pub(super) const KEEP_SIZE: Operand = Operand::Edge(u32::MAX);

pub(super) fn choose_forms(insts: &mut [MInst]) {
    let mut flags_live = false;
    for inst in insts.iter_mut().rev() {
        let sets_flags = inst.state_written() & FLAGS != 0;
        let may_set_flags = if inst.guard.is_some() { !sets_flags } else { sets_flags || !flags_live };
        flags_live = flags_live && !(sets_flags && inst.guard.is_none()) || inst.state_read() & FLAGS != 0;
        if inst.form.size == 2 || inst.is(LANEWISE) || inst.operands.last() == Some(&KEEP_SIZE) {
            continue;
        }
        let shorter = Narrower { inst, may_set_flags, sets_flags }.narrow();
        if let Some(chosen) = shorter.or_else(|| wide(inst)) {
            *inst = inst.replaced_by(chosen);
        }
    }
}

/// The 32-bit instruction for a form that has no encoding of its own.
fn wide(inst: &MInst) -> Option<MInst> {
    if inst.form == &ADD_IMM {
        let (to, from, value) = (inst.reg(0), inst.reg(1), inst.imm(2));
        let negated = value.wrapping_neg();
        let (adds, subtracts) =
            ([(&ADD_MODIFIED, value), (&ADDW, value)], [(&SUB_MODIFIED, negated), (&SUBW, negated)]);
        let choices = if value < 0 { [subtracts, adds] } else { [adds, subtracts] };
        choices.into_iter().flatten().find_map(|(form, value)| fitting(form, (to, from, value)))
    } else if inst.form == &POP_AND_RETURN {
        fitting(&POP, inst.imm(0))
    } else if inst.form == &POP_LINK && inst.imm(0).count_ones() == 1 {
        fitting(&LDR_POST, (LR, SP, 4, width::WORD))
    } else {
        None
    }
}

fn fitting(form: &'static Form, operands: impl Operands) -> Option<MInst> {
    let inst = MInst::new(form, operands);
    let fits = form
        .fields
        .iter()
        .zip(&inst.operands)
        .all(|(field, operand)| operand.value().is_none_or(|value| field.fits(value)));
    fits.then_some(inst)
}

struct Narrower<'a> {
    inst: &'a MInst,
    may_set_flags: bool,
    sets_flags: bool,
}

impl Narrower<'_> {
    fn attempt(&self, form: &'static Form, operands: impl Operands) -> Option<MInst> {
        let flags_suit = match form.traits.contains(SETS_FLAGS_OUTSIDE_IT) {
            true => self.may_set_flags,
            false => self.sets_flags == (form.writes & FLAGS != 0),
        };
        if flags_suit { fitting(form, operands) } else { None }
    }

    fn narrow(&self) -> Option<MInst> {
        let inst = self.inst;
        let is = |forms: &[&Form]| forms.contains(&inst.form);
        let same = |form: &'static Form| self.attempt(form, &inst.operands[..form.fields.len()]);
        if is(&[&LDR, &STR]) {
            self.access()
        } else if is(&[&ADD_IMM]) {
            self.add(inst.imm(2).wrapping_abs(), inst.imm(2) < 0)
        } else if is(&[&ALU_REG, &ALUS_REG, &CARRYS_REG, &CARRY_REG]) {
            self.register_operation(inst.imm(3))
        } else if is(&[&MOV_IMM]) {
            same(&N_MOV_IMM)
        } else if is(&[&ALU_IMM, &ALUS_IMM]) {
            match (inst.imm(3), inst.imm(2)) {
                (operation @ (alu::ADD | alu::SUB), amount) => self.add(amount, operation == alu::SUB),
                (alu::RSB, 0) => same(&N_NEG),
                _ => None,
            }
        } else if is(&[&TEST_IMM]) && inst.imm(2) == alu::SUB {
            same(&N_CMP_IMM)
        } else if is(&[&TEST_REG]) {
            match inst.imm(2) {
                alu::SUB => same(&N_CMP).or_else(|| same(&N_CMP_HIGH)),
                alu::ADD => same(&N_CMN),
                alu::AND => same(&N_TST),
                _ => None,
            }
        } else if is(&[&B_IF_ZERO]) {
            // The encoder replaces it if its register is high, as it does if it cannot reach.
            Some(MInst::new(&CBZ, &inst.operands[..]))
        } else if is(&[&SHIFT_IMM, &SHIFTS_IMM]) {
            same(&N_SHIFT)
        } else if is(&[&SHIFT_REG]) {
            self.attempt(&N_ALU, (inst.reg(0), self.other_operand(false)?, [2, 3, 4, 7][inst.imm(3) as usize]))
        } else if is(&[&LDR_INDEXED, &STR_INDEXED]) && inst.imm(3) == 0 {
            let kinds: &[i32] = if is(&[&LDR_INDEXED]) { &[6, 5, 4, 0, 3, 7] } else { &[2, 1, 0] };
            let kind = kinds[(inst.imm(4) & width::ENCODED) as usize];
            self.attempt(&N_INDEXED, (inst.reg(0), inst.reg(1), inst.reg(2), kind))
        } else if is(&[&MUL]) {
            self.attempt(&N_MUL, (inst.reg(0), self.other_operand(true)?))
        } else if is(&[&MVN]) {
            self.attempt(&N_ALU, (inst.reg(0), inst.reg(1), 15))
        } else {
            let direct = [(&EXTEND, &N_EXTEND), (&REV, &N_REV), (&PUSH, &N_PUSH), (&POP_AND_RETURN, &N_POP)];
            direct.into_iter().find(|(wide, _)| is(&[wide])).and_then(|(_, narrow)| same(narrow))
        }
    }

    /// Of two operands, the one that is not also the result.
    fn other_operand(&self, commutes: bool) -> Option<Reg> {
        let [to, left, right] = [0, 1, 2].map(|index| self.inst.reg(index));
        if to == left { Some(right) } else { (commutes && to == right).then_some(left) }
    }

    fn add(&self, amount: i32, subtracts: bool) -> Option<MInst> {
        let (to, from, operation) = (self.inst.reg(0), self.inst.reg(1), i32::from(subtracts));
        match (to == from, from == SP) {
            (true, true) => self.attempt(&N_MOVE_SP, (to, amount, operation)),
            (true, false) => self.attempt(&N_ADD_IMM8, (to, amount, operation)),
            (false, true) if subtracts => None,
            (false, true) => self.attempt(&N_ADD_TO_SP, (to, from, amount)),
            (false, false) => self.attempt(&N_ADD_IMM3, (to, from, amount, operation)),
        }
    }

    fn register_operation(&self, operation: i32) -> Option<MInst> {
        let [to, left, right] = [0, 1, 2].map(|index| self.inst.reg(index));
        let in_place = |code: i32, commutes| self.attempt(&N_ALU, (to, self.other_operand(commutes)?, code));
        match operation {
            alu::ADD => (self.other_operand(true).and_then(|other| self.attempt(&N_ADD, (to, other))))
                .or_else(|| self.attempt(&N_ADD_REG, (to, left, right, 0))),
            alu::SUB => self.attempt(&N_ADD_REG, (to, left, right, 1)),
            alu::AND => in_place(0, true),
            alu::EOR => in_place(1, true),
            alu::ADC => in_place(5, true),
            alu::SBC => in_place(6, false),
            alu::ORR => in_place(12, true),
            alu::BIC => in_place(14, false),
            _ => None,
        }
    }

    fn access(&self) -> Option<MInst> {
        let inst = self.inst;
        let form = match inst.imm(3) & width::ENCODED {
            width::BYTE => &N_BYTE,
            width::HALF => &N_HALF,
            width::WORD if inst.reg(1) == SP => &N_STACK,
            width::WORD => &N_WORD,
            _ => return None,
        };
        self.attempt(form, (inst.reg(0), inst.reg(1), inst.imm(2), i32::from(inst.form == &LDR)))
    }
}
