//! Jumps that compare a value of their own packet.
//!
//! Before the last scheduling, a comparison that only feeds a jump becomes part of it, in the form
//! of a new-value jump. If the scheduler then leaves the value's producer in an earlier packet, the
//! two are parted again; the predicate stays an implicit result for that.

use looplift_mach::{Form, MFunction, MInst, Operand, RegSet, RegisterFile, Traits, live_out};

use crate::forms::*;
use crate::packet::{makes_new_value, overlap};

/// A comparison, the jump that does it, which of its operands is then new, and the number that the jump implies.
#[rustfmt::skip]
static JUMPS: [(&Form, &Form, usize, Option<i32>); 12] = [
    (&CMP_EQ, &JUMP_NEW_EQ, 0, None), (&CMP_EQ, &JUMP_NEW_EQ, 1, None),
    (&CMP_GT, &JUMP_NEW_GT, 0, None), (&CMP_GT, &JUMP_NEW_LT, 1, None),
    (&CMP_GTU, &JUMP_NEW_GTU, 0, None), (&CMP_GTU, &JUMP_NEW_LTU, 1, None),
    (&CMP_EQ_I, &JUMP_NEW_EQ_I, 0, None), (&CMP_EQ_I, &JUMP_NEW_EQ_MINUS_ONE, 0, Some(-1)),
    (&CMP_GT_I, &JUMP_NEW_GT_I, 0, None), (&CMP_GT_I, &JUMP_NEW_GT_MINUS_ONE, 0, Some(-1)),
    (&CMP_GTU_I, &JUMP_NEW_GTU_I, 0, None), (&TSTBIT_I, &JUMP_NEW_ODD, 0, Some(0)),
];

/// How far back from a jump its comparison and the value's producer are looked for.
const WINDOW: usize = 24;

/// The operand of a new-value jump that is new.
pub(crate) fn new_operand(form: &Form) -> Option<usize> {
    if form.traits.contains(Traits::BRANCH) { form.fields.iter().position(is_new_value) } else { None }
}

pub(crate) fn fuse(func: &mut MFunction, file: &RegisterFile) {
    let mut live = None;
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let data = &func.blocks[block];
        let Some(jump) = data.insts.iter().rposition(|inst| inst.form == &JUMP_IF).filter(|_| !data.pipelined) else {
            continue;
        };
        let Some((comparison, fused)) = fused(&data.insts[..=jump]) else { continue };
        let predicate = RegSet::of(looplift_mach::Class::Pred, 1 << fused.def(0).number);
        if !live.get_or_insert_with(|| live_out(func, file))[block].intersects(predicate) {
            let insts = &mut func.blocks[block].insts;
            insts[jump] = fused;
            insts.remove(comparison);
        }
    }
}

/// The position of the comparison that the last instruction jumps on, and the jump that does both.
fn fused(insts: &[MInst]) -> Option<(usize, MInst)> {
    let (jump, body) = insts.split_last()?;
    let &[target, Operand::Use(predicate), sense, _, hint] = &jump.operands[..] else { return None };
    let in_reach =
        || body.iter().enumerate().rev().take(WINDOW).take_while(|(_, inst)| !inst.is(Traits::CALL | Traits::BARRIER));
    let (position, comparison) =
        in_reach().find(|(_, inst)| inst.uses().chain(inst.defs()).any(|reg| reg == predicate))?;
    let &[Operand::Def(_), Operand::Imm(0), a, b] = &comparison.operands[..] else { return None };
    let producer = |operand: Operand| {
        let reg = operand.used()?;
        in_reach().find(|(_, inst)| inst.defs().any(|def| overlap(def, reg)))
    };
    let producers = [a, b].map(producer);
    let new = usize::from(producers[1].map(|(at, _)| at) > producers[0].map(|(at, _)| at));
    let (made_at, maker) = producers[new]?;
    if made_at > position || a == b || !makes_new_value(maker, 0) || maker.operands[0].defined() != [a, b][new].used() {
        return None;
    }
    let rows = JUMPS.iter().filter(|&&(form, _, which, _)| form == comparison.form && which == new);
    let candidates =
        rows.filter(|row| row.3.is_none_or(|implied| b == implied.into())).map(|&(_, form, _, implied)| {
            let (a, b) = if new == 1 && form == &JUMP_NEW_EQ { (b, a) } else { (a, b) };
            let result = Operand::Def(predicate);
            match implied {
                Some(_) => MInst::new(form, (a, target, sense, hint, result)),
                None => MInst::new(form, (a, b, target, sense, hint, result)),
            }
        });
    let fits = |inst: &MInst| inst.operands[1].imm().is_none_or(|number| inst.form.fields[1].fits(number));
    candidates.into_iter().find(fits).map(|inst| (position, inst))
}

/// The comparison and the jump that a new-value jump stands for, in one packet.
pub(crate) fn part(jump: &MInst) -> Option<[MInst; 2]> {
    let &(form, _, _, implied) = JUMPS.iter().find(|row| row.1 == jump.form)?;
    let (predicate, b) = (jump.def(0), implied.map_or(jump.operands[1], Operand::Imm));
    let &[target, sense, hint] = jump.operands[..jump.form.fields.len()].last_chunk()?;
    let comparison = MInst { joins_packet: jump.joins_packet, ..MInst::new(form, (predicate, 0, jump.operands[0], b)) };
    let mut branch = MInst { joins_packet: true, ..MInst::new(&JUMP_IF, (target, predicate, sense, 1, hint)) };
    branch.operands.extend(is_extended(jump).then_some(FAR));
    Some([comparison, branch])
}
