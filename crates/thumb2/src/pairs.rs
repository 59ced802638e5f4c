//! Joins loads or stores of adjacent words into `ldrd` and `strd`. It runs in SSA form, before
//! spills come between them, and again on physical registers, for the spills themselves.

use alloc::vec::Vec;

use looplift_mach::{MFunction, MInst, MemoryRef, Operand, Traits};

use crate::forms::*;

/// How far apart the two may be.
const WINDOW: usize = 8;

pub(crate) fn join(func: &mut MFunction) {
    for &block in &func.layout {
        let data = &mut func.blocks[block];
        let mut index = 0;
        let mut any_joined = false;
        while index < data.insts.len() && !data.pipelined {
            any_joined |= join_with_later(&mut data.insts[index..], &mut func.memory).is_some();
            index += 1;
        }
        if any_joined {
            data.insts.retain(|inst| inst.form != &NOP);
        }
    }
}

/// The offset of an access that can be half of a pair.
fn word_offset(inst: &MInst, memory: &[MemoryRef]) -> Option<i32> {
    let is_word = (inst.form == &LDR || inst.form == &STR) && inst.imm(3) & width::ALIGNED != 0;
    let is_free = inst.guard.is_none() && inst.memory.is_some_and(|index| !memory[index as usize].ordered);
    if is_word && is_free { inst.operands[2].imm() } else { None }
}

/// Whether an access can change places with another instruction.
fn commutes(access: &MInst, other: &MInst) -> bool {
    let overwrites = |writer: &MInst, user: &MInst| {
        writer.defs().any(|def| user.uses().chain(user.defs()).any(|reg| reg.whole() == def.whole()))
    };
    let is_beside = || match (other.form == &LDR || other.form == &STR, &other.operands[1..]) {
        (true, &[base, Operand::Imm(offset), _]) => base == access.operands[1] && offset.abs_diff(access.imm(2)) >= 4,
        _ => false,
    };
    let may_conflict = other.is(Traits::STORE) || other.is(Traits::LOAD) && access.is(Traits::STORE);
    !other.is(Traits::CALL | Traits::BARRIER | Traits::BRANCH)
        && !overwrites(access, other)
        && !overwrites(other, access)
        && (!may_conflict || is_beside())
}

/// Joins the first instruction with one after it, leaving a `nop` in the place of one.
fn join_with_later(insts: &mut [MInst], memory: &mut Vec<MemoryRef>) -> Option<()> {
    let (first, offset) = (&insts[0], word_offset(&insts[0], memory)?);
    let is_neighbour = |inst: &MInst| {
        inst.form == first.form
            && inst.operands[1] == first.operands[1]
            && word_offset(inst, memory).is_some_and(|other| other.abs_diff(offset) == 4)
    };
    let distance = 1 + insts[1..].iter().take(WINDOW).position(is_neighbour)?;
    let (second, between, base) = (&insts[distance], &insts[1..distance], first.reg(1));
    let (low, high) = if offset < second.imm(2) { (first, second) } else { (second, first) };
    let is_load = first.form == &LDR;
    // A pair that loads its base first would only be parted again on the Cortex-M3.
    let registers_clash = is_load && (low.reg(0) == high.reg(0) || low.reg(0) == base || first.reg(0) == base);
    if registers_clash || !LDRD.fields[3].fits(low.imm(2)) {
        return None;
    }
    let can_move = |access| between.iter().all(|other| commutes(access, other));
    let choices = if is_load { [(0, second), (distance, first)] } else { [(distance, first), (0, second)] };
    let (place, _) = choices.into_iter().find(|&(_, moved)| can_move(moved))?;
    let mut pair = MInst::new(if is_load { &LDRD } else { &STRD }, (low.reg(0), high.reg(0), base, low.imm(2)));
    let [lower, upper] = [low.memory?, high.memory?].map(|index| memory[index as usize]);
    if (lower.root, lower.scope) == (upper.root, upper.scope) {
        pair.memory = Some(memory.len() as u32);
        let bytes = lower.bytes.max(upper.offset.abs_diff(lower.offset) + upper.bytes);
        memory.push(MemoryRef { bytes, readonly: lower.readonly && upper.readonly, ..lower });
    }
    (insts[place], insts[distance - place]) = (pair, MInst::new(&NOP, ()));
    Some(())
}
