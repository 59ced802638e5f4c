//! Shortens the life of the flags, and drops a comparison where an instruction that is needed anyway
//! can set them.

use alloc::vec::Vec;

use looplift_mach::{MInst, RegSet, Traits};

use crate::Thumb2;
use crate::forms::*;

/// How many instructions may lie between the two.
const WINDOW: usize = 32;

pub(super) fn reuse(isa: &Thumb2, insts: &mut Vec<MInst>) {
    let mut any_dropped = false;
    // Whether all that read the flags as they are here look at N and Z alone.
    let mut result_suffices = true;
    for index in (0..insts.len()).rev() {
        let (before, [inst, after @ ..]) = insts.split_at_mut(index) else { continue };
        let is_zero_test = inst.form == &TEST_IMM && inst.operands[1..] == [0.into(), alu::SUB.into()];
        if inst.form == &B_IF_ZERO && set_flags_from(isa, before, inst, 2) {
            *inst = MInst::new(&B_IF, &inst.operands[..2]);
        } else if inst.guard.is_none()
            && (is_zero_test && result_suffices && set_flags_from(isa, before, inst, 0)
                || join_subtraction(isa, inst, before, after).is_some())
        {
            (*inst, any_dropped) = (MInst::new(&NOP, ()), true);
        }
        result_suffices |= inst.state_written() & FLAGS != 0 && inst.guard.is_none();
        result_suffices &= Cond::guarding(inst).is_none_or(Cond::tests_result_only);
        if inst.form.reads & FLAGS != 0 {
            let cond = inst.index_of(b'c').filter(|&index| core::ptr::eq(inst.form.fields[index].codec, &COND));
            result_suffices &= cond.is_some_and(|index| inst.cond(index).tests_result_only());
        }
    }
    if any_dropped {
        insts.retain(|inst| inst.form != &NOP);
    }
}

/// Moves each comparison down to what reads it. That frees the instructions between to take 16-bit
/// forms, and lets a core that can issue the two together do so.
pub(super) fn sink_comparisons(isa: &Thumb2, insts: &mut [MInst]) {
    let effects = |inst: &MInst| inst.effects(&isa.registers);
    for index in (0..insts.len()).rev() {
        let (before, [test, after @ ..]) = insts.split_at(index) else { continue };
        if test.form != &TEST_IMM && test.form != &TEST_REG || test.guard.is_some() {
            continue;
        }
        let (operands, flags) = effects(test);
        let can_pass = |inst: &&MInst| {
            let (reads, writes) = effects(inst);
            !reads.intersects(flags)
                && !writes.intersects(operands | flags)
                && !inst.is(Traits::BARRIER | Traits::BRANCH)
        };
        let hides_stall = before.last().zip(after.first()).is_some_and(|(producer, next)| {
            producer.is(LANEWISE) || producer.form.timing.latency > 1 && effects(producer).1.intersects(effects(next).0)
        });
        let distance = if hides_stall { 0 } else { after.iter().take(WINDOW).take_while(can_pass).count() };
        insts[index..=index + distance].rotate_left(1);
    }
}

/// Makes the last of `insts` to write the register that `test` has at `operand` set the flags.
fn set_flags_from(isa: &Thumb2, insts: &mut [MInst], test: &MInst, operand: usize) -> bool {
    let tested = test.units(operand, &isa.registers);
    for inst in insts.iter_mut().rev().take(WINDOW) {
        let (reads, writes) = inst.effects(&isa.registers);
        if writes.intersects(tested) {
            return flag_setting(inst).filter(|_| inst.guard.is_none()).map(|setter| *inst = setter).is_some();
        }
        if (reads | writes).intersects(RegSet::state(FLAGS)) || inst.is(Traits::BARRIER | Traits::BRANCH) {
            break;
        }
    }
    false
}

/// Makes a subtraction of the operands of the comparison `test` set the flags in its place.
fn join_subtraction(isa: &Thumb2, test: &MInst, before: &mut [MInst], after: &mut [MInst]) -> Option<()> {
    let form = [(&TEST_IMM, &ALUS_IMM), (&TEST_REG, &ALUS_REG)].into_iter().find(|(own, _)| test.form == *own)?.1;
    let (operands, flags) = test.effects(&isa.registers);
    let join = |neighbours: &mut dyn Iterator<Item = &mut MInst>, may_overwrite: bool| {
        for inst in neighbours.take(WINDOW / 4) {
            let (reads, writes) = inst.effects(&isa.registers);
            let is_same = |setter: &MInst| setter.form == form && setter.operands[1..] == test.operands[..];
            if let Some(setter) = flag_setting(inst).filter(is_same)
                && inst.guard.is_none()
                && (may_overwrite || !writes.intersects(operands))
            {
                *inst = setter;
                return Some(());
            }
            if reads.intersects(flags)
                || writes.intersects(operands | flags)
                || inst.is(Traits::BARRIER | Traits::BRANCH)
            {
                break;
            }
        }
        None
    };
    join(&mut after.iter_mut(), true).or_else(|| join(&mut before.iter_mut().rev(), false))
}

fn flag_setting(inst: &MInst) -> Option<MInst> {
    let inst = if inst.form == &ADD_IMM { add_by_alu(inst)? } else { inst.clone() };
    Some(MInst { form: inst.form.variant(FLAG_SETTING)?, ..inst })
}
