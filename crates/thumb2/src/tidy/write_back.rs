//! Folds a step of a register into the nearest access that has it as its base.

use alloc::vec::Vec;

use looplift_mach::{MInst, Operand, Role, Traits, Variant};

use crate::forms::*;

const WINDOW: usize = 16;

pub(super) fn fold_steps(insts: &mut Vec<MInst>) {
    for index in 0..insts.len() {
        let step = &insts[index];
        if step.form == &ADD_IMM && step.reg(0) == step.reg(1) && step.reg(0) != SP && fold(insts, index).is_some() {
            insts[index] = MInst::new(&NOP, ());
        }
    }
    // Removing each at once would take quadratic time.
    insts.retain(|inst| inst.form != &NOP);
}

fn fold(insts: &mut [MInst], index: usize) -> Option<()> {
    let (base, amount) = (insts[index].reg(0), insts[index].imm(2));
    let mentions = |inst: &MInst| inst.operands.iter().filter(|operand| operand.reg() == Some(base)).count();
    let stops =
        |&at: &usize| mentions(&insts[at]) != 0 || insts[at].is(Traits::CALL | Traits::BARRIER | Traits::BRANCH);
    let before = (0..index).rev().take(WINDOW).find(stops);
    let after = (index + 1..insts.len()).take(WINDOW).find(stops);
    // Each with how far the base has stepped when the access reads it.
    let (at, form, [base_index, offset_index]) =
        [(before, 0), (after, amount)].into_iter().find_map(|(at, stepped)| {
            let access =
                Some(&insts[at?]).filter(|access| mentions(access) == 1 && Cond::guarding(access).is_none())?;
            let fields = [
                access.form.field(Role::Base).filter(|&field| access.reg(field) == base)?,
                access.form.field(Role::Offset)?,
            ];
            let form = match access.imm(fields[1]).wrapping_add(stepped) {
                0 => access.form.variant(Variant::POST_INCREMENT),
                offset if offset == amount => access.form.variant(PRE_INCREMENT),
                _ => None,
            };
            Some((at?, form.filter(|form| form.fields[fields[1]].fits(amount))?, fields))
        })?;
    let access = &mut insts[at];
    access.form = form;
    (access.operands[base_index], access.operands[offset_index]) =
        (Operand::Modify { from: base, to: base }, amount.into());
    Some(())
}
