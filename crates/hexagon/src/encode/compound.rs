//! Compounds: a comparison or a move that shares one word with a jump of its packet.

use looplift_mach::{Form, MInst, Operand};
use smallvec::SmallVec;

use crate::forms::*;

pub(crate) struct Compound {
    /// Where the comparison or the move is in the packet.
    pub first: usize,
    /// Where the jump is.
    pub jump: usize,
    /// The instruction that does both.
    pub inst: MInst,
}

static WITH_CONDITIONAL_JUMP: [(&Form, &Form); 6] = [
    (&CMP_EQ, &JUMP_EQ),
    (&CMP_GT, &JUMP_GT),
    (&CMP_GTU, &JUMP_GTU),
    (&CMP_EQ_I, &JUMP_EQ_I),
    (&CMP_GT_I, &JUMP_GT_I),
    (&CMP_GTU_I, &JUMP_GTU_I),
];

fn combine(first: &MInst, jump: &MInst) -> Option<MInst> {
    let target = jump.operands[0];
    let mut inst = if jump.form == &JUMP_IF {
        let &[result, Operand::Imm(0), a, b] = &first.operands[..] else { return None };
        let &[_, predicate, sense, Operand::Imm(1), hint, ..] = &jump.operands[..] else { return None };
        if result.defined() != predicate.used() {
            return None;
        }
        let implied =
            [(&CMP_EQ_I, -1, &JUMP_EQ_MINUS_ONE), (&CMP_GT_I, -1, &JUMP_GT_MINUS_ONE), (&TSTBIT_I, 0, &JUMP_ODD)];
        match implied.iter().find(|&&(form, number, _)| first.form == form && b == number.into()) {
            Some((.., form)) => MInst::new(form, (a, target, predicate, sense, hint)),
            None => {
                let (_, form) = WITH_CONDITIONAL_JUMP.iter().find(|(form, _)| first.form == *form)?;
                MInst::new(form, (a, b, target, predicate, sense, hint))
            }
        }
    } else if first.form == &SET || first.form == &MOVE {
        MInst::new(
            if first.form == &SET { &JUMP_SET } else { &JUMP_MOVE },
            (first.operands[0], first.operands[1], target),
        )
    } else {
        return None;
    };
    let mut fields = inst.form.fields.iter().zip(&inst.operands);
    if !fields.all(|(field, operand)| is_target(field) || operand.value().is_some_and(|value| field.fits(value))) {
        return None;
    }
    inst.operands.extend(is_extended(jump).then_some(FAR));
    Some(inst)
}

/// The compounds of a packet: each jump takes the first instruction that suits it.
pub(crate) fn find(packet: &[MInst]) -> SmallVec<[Compound; 2]> {
    let mut found = SmallVec::new();
    for (jump, inst) in packet.iter().enumerate().filter(|(_, inst)| [&JUMP, &JUMP_IF].contains(&inst.form)) {
        let is_free = |first: &usize| found.iter().all(|other: &Compound| other.first != *first);
        let mut candidates = (0..jump).filter(is_free);
        let compound =
            candidates.find_map(|first| Some(Compound { first, jump, inst: combine(&packet[first], inst)? }));
        // A move with a jump needs slot 2 or 3, which neither did alone, and so does a jump before it.
        let takes_upper =
            |inst: &MInst| inst.form.timing.needs.first().is_some_and(|need| need.units & !XTYPE_SLOTS == 0);
        let upper_is_full =
            packet[..jump].iter().filter(|inst| takes_upper(inst) || inst.form == &JUMP_IF).count() >= 2;
        found.extend(compound.filter(|compound| !(upper_is_full && takes_upper(&compound.inst))));
    }
    found
}
