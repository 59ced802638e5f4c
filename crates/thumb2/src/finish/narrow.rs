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
        Narrower { inst, may_set_flags, sets_flags }.narrow().or_else(|| widen(inst));
    }
}

/// Picks the 32-bit instruction for a form that has no encoding of its own.
fn widen(inst: &mut MInst) -> Option<()> {
    if inst.form == &ADD_IMM {
        let (to, from, value) = (inst.reg(0), inst.reg(1), inst.imm(2));
        let negated = value.wrapping_neg();
        let (adds, subtracts) =
            ([(&ADD_MODIFIED, value), (&ADDW, value)], [(&SUB_MODIFIED, negated), (&SUBW, negated)]);
        let choices = if value < 0 { [subtracts, adds] } else { [adds, subtracts] };
        choices
            .into_iter()
            .flatten()
            .find_map(|(form, value)| change_if_fitting(inst, form, &[to.into(), from.into(), value.into()]))
    } else if inst.form == &POP_AND_RETURN {
        change_if_fitting(inst, &POP, &[inst.operands[0]])
    } else if inst.form == &POP_LINK && inst.imm(0).count_ones() == 1 {
        change_if_fitting(inst, &LDR_POST, (LR, SP, 4, width::WORD).list().as_ref())
    } else {
        None
    }
}

fn fits(form: &Form, operands: &[Operand]) -> bool {
    form.fields.iter().zip(operands).all(|(field, operand)| operand.value().is_none_or(|value| field.fits(value)))
}

fn change_if_fitting(inst: &mut MInst, form: &'static Form, operands: &[Operand]) -> Option<()> {
    fits(form, operands).then(|| inst.change_to(form, operands))
}

/// Each method gives `None` if it has left the instruction as it was.
struct Narrower<'a> {
    inst: &'a mut MInst,
    may_set_flags: bool,
    sets_flags: bool,
}

impl Narrower<'_> {
    fn suits_flags(&self, form: &Form) -> bool {
        match form.traits.contains(SETS_FLAGS_OUTSIDE_IT) {
            true => self.may_set_flags,
            false => self.sets_flags == (form.writes & FLAGS != 0),
        }
    }

    fn attempt(&mut self, form: &'static Form, operands: impl Operands) -> Option<()> {
        if self.suits_flags(form) { change_if_fitting(self.inst, form, operands.list().as_ref()) } else { None }
    }

    /// Attempts a form that has the first of the operands that the instruction has now.
    fn same(&mut self, form: &'static Form) -> Option<()> {
        (self.suits_flags(form) && fits(form, &self.inst.operands)).then(|| {
            self.inst.form = form;
            self.inst.operands.truncate(form.fields.len());
        })
    }

    fn narrow(&mut self) -> Option<()> {
        let (inst, form) = (&*self.inst, self.inst.form);
        let is = |forms: &[&Form]| forms.contains(&form);
        if is(&[&LDR, &STR]) {
            self.access()
        } else if is(&[&ADD_IMM]) {
            self.add(inst.imm(2).wrapping_abs(), inst.imm(2) < 0)
        } else if is(&[&ALU_REG, &ALUS_REG, &CARRYS_REG, &CARRY_REG]) {
            self.register_operation(inst.imm(3))
        } else if is(&[&MOV_IMM]) {
            self.same(&N_MOV_IMM)
        } else if is(&[&ALU_IMM, &ALUS_IMM]) {
            match (inst.imm(3), inst.imm(2)) {
                (operation @ (alu::ADD | alu::SUB), amount) => self.add(amount, operation == alu::SUB),
                (alu::RSB, 0) => self.same(&N_NEG),
                _ => None,
            }
        } else if is(&[&TEST_IMM]) && inst.imm(2) == alu::SUB {
            self.same(&N_CMP_IMM)
        } else if is(&[&TEST_REG]) {
            match inst.imm(2) {
                alu::SUB => self.same(&N_CMP).or_else(|| self.same(&N_CMP_HIGH)),
                alu::ADD => self.same(&N_CMN),
                alu::AND => self.same(&N_TST),
                _ => None,
            }
        } else if is(&[&B_IF_ZERO]) {
            // The encoder replaces it if its register is high, as it does if it cannot reach.
            self.inst.form = &CBZ;
            Some(())
        } else if is(&[&SHIFT_IMM, &SHIFTS_IMM]) {
            self.same(&N_SHIFT)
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
            direct.into_iter().find(|(wide, _)| is(&[wide])).and_then(|(_, narrow)| self.same(narrow))
        }
    }

    /// Of two operands, the one that is not also the result.
    fn other_operand(&self, commutes: bool) -> Option<Reg> {
        let [to, left, right] = [0, 1, 2].map(|index| self.inst.reg(index));
        if to == left { Some(right) } else { (commutes && to == right).then_some(left) }
    }

    fn add(&mut self, amount: i32, subtracts: bool) -> Option<()> {
        let (to, from, operation) = (self.inst.reg(0), self.inst.reg(1), i32::from(subtracts));
        match (to == from, from == SP) {
            (true, true) => self.attempt(&N_MOVE_SP, (to, amount, operation)),
            (true, false) => self.attempt(&N_ADD_IMM8, (to, amount, operation)),
            (false, true) if subtracts => None,
            (false, true) => self.attempt(&N_ADD_TO_SP, (to, from, amount)),
            (false, false) => self.attempt(&N_ADD_IMM3, (to, from, amount, operation)),
        }
    }

    fn register_operation(&mut self, operation: i32) -> Option<()> {
        let [to, left, right] = [0, 1, 2].map(|index| self.inst.reg(index));
        let in_place =
            |this: &mut Self, code: i32, commutes| this.attempt(&N_ALU, (to, this.other_operand(commutes)?, code));
        match operation {
            alu::ADD => (self.other_operand(true).and_then(|other| self.attempt(&N_ADD, (to, other))))
                .or_else(|| self.attempt(&N_ADD_REG, (to, left, right, 0))),
            alu::SUB => self.attempt(&N_ADD_REG, (to, left, right, 1)),
            alu::AND => in_place(self, 0, true),
            alu::EOR => in_place(self, 1, true),
            alu::ADC => in_place(self, 5, true),
            alu::SBC => in_place(self, 6, false),
            alu::ORR => in_place(self, 12, true),
            alu::BIC => in_place(self, 14, false),
            _ => None,
        }
    }

    fn access(&mut self) -> Option<()> {
        let inst = &*self.inst;
        let form = match inst.imm(3) & width::ENCODED {
            width::BYTE => &N_BYTE,
            width::HALF => &N_HALF,
            width::WORD if inst.reg(1) == SP => &N_STACK,
            width::WORD => &N_WORD,
            _ => return None,
        };
        let direction = Operand::Imm((inst.form == &LDR).into());
        let kind = core::mem::replace(&mut self.inst.operands[3], direction);
        self.same(form).or_else(|| {
            self.inst.operands[3] = kind;
            None
        })
    }
}
