//! Turns a loop whose masks come from `vctp` of its counter into one that `letp` ends.
//!
//! In such a loop every vector instruction skips the *tail*: the lanes past the count, which only
//! the last iteration has. That includes the copies and reloads that the allocator added. So this
//! follows the last iteration, tracking the registers whose tail would then differ from what the
//! code as written leaves there. The loop is converted only if no such difference can be seen: by
//! a store, a sum, a scalar instruction, or the code after the loop.

use alloc::vec::Vec;

use looplift_ir::Block;
use looplift_mach::{Class, MInst, Operand, RegSet, Traits};

use crate::Thumb2;
use crate::forms::*;

/// Leaves `letp` in reach even if each instruction grows by an IT or VPT one, and a second half.
const MAX_INSTRUCTIONS: usize = 4094 / 12;

/// What P0 holds, in the code as written.
#[derive(Clone, Copy, PartialEq)]
enum Predicate {
    /// Every lane but the tail.
    AllActive,
    /// None of the tail.
    SomeActive,
    Other,
}

struct LastIteration<'a> {
    isa: &'a Thumb2,
    /// The logarithm of the bytes in the lanes that the counter counts.
    size: i32,
    predicate: Predicate,
    /// The units whose tail would differ.
    differs: RegSet,
    /// The units whose tail is zero as written.
    zero: RegSet,
}

/// Converts the loop of one block, and gives the size of its lanes; or changes nothing.
pub(super) fn convert(isa: &Thumb2, insts: &mut Vec<MInst>, head: Block, needed_after: RegSet) -> Option<i32> {
    let end = insts.iter().position(|inst| inst.is(Traits::BRANCH)).filter(|&end| end < MAX_INSTRUCTIONS)?;
    let branch =
        Some(&insts[end]).filter(|last| last.form == &LE_BY_LANES && last.operands[0] == Operand::Label(head))?;
    let size = [16, 8, 4].into_iter().position(|lanes| lanes == branch.imm(2))? as i32;
    let mut state =
        LastIteration { isa, size, predicate: Predicate::Other, differs: RegSet::EMPTY, zero: RegSet::EMPTY };
    let mut body = Vec::with_capacity(insts.len());
    for inst in &insts[..end] {
        body.extend(state.step(inst.clone())?);
    }
    if state.differs.intersects(needed_after) {
        return None;
    }
    body.push(MInst::new(&LETP, (Operand::Label(head), LR)));
    insts.splice(..=end, body);
    Some(size)
}

/// The logarithm of the bytes in the widest lanes of an instruction.
fn widest_lanes(inst: &MInst) -> i32 {
    let size = match inst.index_of(b's') {
        _ if inst.is(LANES_32) => return 2,
        Some(index) => inst.imm(index),
        None if inst.form == &VCMP || inst.form == &VCMP_R => inst.imm(2) >> 3,
        None => 0,
    };
    // These give a byte the same value whichever of its neighbours are on.
    if inst.form == &VDUP { 0 } else { size + i32::from(inst.is(LANES_X2)) }
}

impl LastIteration<'_> {
    /// Gives what an instruction becomes, or `None` if the loop cannot be converted.
    fn step(&mut self, mut inst: MInst) -> Option<Option<MInst>> {
        let (reads, writes) = inst.effects(&self.isa.registers);
        if writes.intersects(RegSet::of(Class::Int, 1 << LR.number)) || inst.is(Traits::BARRIER) {
            return None;
        }
        if inst.form == &VCTP && (inst.reg(0), inst.imm(1)) == (LR, self.size) {
            let is_narrowed = inst.guard.is_some() && self.predicate != Predicate::AllActive;
            self.predicate = if is_narrowed { Predicate::SomeActive } else { Predicate::AllActive };
            return Some(None);
        }
        if inst.form == &VPSEL && self.predicate == Predicate::AllActive {
            let (to, chosen, other) = (inst.reg(0), inst.reg(1), inst.reg(2));
            let keeps_tail = to == other && !self.differs.intersects(writes);
            let is_zero = self.is_zero(&inst, 2);
            self.record(writes, !keeps_tail, is_zero);
            return Some((to != chosen).then(|| MInst::new(&VMOV, (to, chosen))));
        }
        let skips_tail = inst.guard == PREDICATED && self.predicate != Predicate::Other;
        if inst.guard == PREDICATED && self.predicate == Predicate::AllActive {
            inst.guard = None;
        }
        if inst.is(LANEWISE | REDUCES) {
            self.vector_step(&inst, skips_tail, writes)?;
        } else {
            self.scalar_step(&inst, reads, writes)?;
        }
        if inst.form.writes & P0 != 0 {
            self.predicate = if skips_tail { Predicate::SomeActive } else { Predicate::Other };
        }
        Some(Some(inst))
    }

    fn scalar_step(&mut self, inst: &MInst, reads: RegSet, writes: RegSet) -> Option<()> {
        let names_vector = inst.form.fields.iter().any(|field| field.codec.units == 4);
        let sees_tail = inst.form == &READ_P0 || inst.form == &VPNOT && self.predicate == Predicate::AllActive;
        self.zero = self.zero - writes;
        (!names_vector && !sees_tail && !reads.intersects(self.differs)).then_some(())
    }

    fn vector_step(&mut self, inst: &MInst, skips_tail: bool, writes: RegSet) -> Option<()> {
        // A wider lane could be cut in two.
        if widest_lanes(inst) > self.size {
            return None;
        }
        let is_source =
            |&index: &usize| matches!(inst.operands[index], Operand::Use(reg) if reg.class() == Class::VecWide);
        let sources = || (0..inst.operands.len()).filter(is_source);
        let is_zero = |index: usize| self.is_zero(inst, index);
        let yields_zero = inst.is(ZERO_IF_ANY) && sources().any(is_zero)
            || inst.is(ZERO_IF_ALL) && sources().all(is_zero)
            || inst.form == &VCONST_8 && inst.imm(1) == 0;
        if inst.is(Traits::STORE | REDUCES) {
            return (skips_tail || yields_zero && inst.is(REDUCES)).then_some(());
        }
        let is_accumulator = inst.form.fields[0].role == looplift_mach::Role::InOut;
        let adds_zero = |kept: usize, term: usize| inst.reg(kept) == inst.reg(0) && is_zero(term);
        let keeps_tail = skips_tail && !inst.is(Traits::LOAD)
            || is_accumulator && yields_zero
            || (inst.form == &VADD || inst.form == &VORR || inst.form == &VEOR) && (adds_zero(1, 2) || adds_zero(2, 1))
            || inst.form == &VPSEL && self.predicate != Predicate::Other && inst.reg(2) == inst.reg(0)
            || inst.form == &VSUB && adds_zero(1, 2);
        if !keeps_tail {
            let is_zero = if inst.is(Traits::LOAD) { skips_tail } else { yields_zero && inst.guard.is_none() };
            self.record(writes, true, is_zero);
        }
        Some(())
    }

    fn is_zero(&self, inst: &MInst, operand: usize) -> bool {
        inst.units(operand, &self.isa.registers) - self.zero == RegSet::EMPTY
    }

    fn record(&mut self, writes: RegSet, differs: bool, is_zero: bool) {
        let written = writes & RegSet::of(Class::Vec, u32::MAX);
        if differs {
            self.differs |= written;
        }
        self.zero = if is_zero { self.zero | written } else { self.zero - written };
    }
}
