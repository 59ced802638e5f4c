//! Folds `next = pointer + step` into an access of `pointer`.
//!
//! The access then overwrites the pointer, so this pays only if the old value dies there: accesses
//! that come later are rebased on `next`, and any other later use stops the fold.

use alloc::vec::Vec;

use looplift_ir::Collect;

use crate::{Isa, MFunction, MInst, Operand, Reg, Role, Traits, Variant};

/// How far from an addition the uses of its pointer are looked for.
const WINDOW: usize = 256;

pub(super) fn run(func: &mut MFunction, isa: &dyn Isa) {
    let mut use_counts = Vec::new();
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        if !may_fold(&func.blocks[block].insts) {
            continue;
        }
        if use_counts.is_empty() {
            use_counts = func.use_counts();
        }
        let insts = &mut func.blocks[block].insts;
        let mut folded = Vec::new();
        for add in 0..insts.len() {
            let start = add.saturating_sub(WINDOW);
            let end = insts.len().min(add + WINDOW);
            if insts[add].is(Traits::ADD_IMMEDIATE)
                && fold(&mut insts[start..end], add - start, &mut use_counts, isa).is_some()
            {
                folded.push(add);
            }
        }
        let (mut index, mut folded) = (0.., folded.into_iter().peekable());
        insts.retain(|_| index.next().and_then(|index| folded.next_if_eq(&index)).is_none());
    }
}

/// Whether a block may step a register that is also the base of an access. A bit stands for every 64th register.
fn may_fold(insts: &[MInst]) -> bool {
    let (mut stepped, mut bases) = (0_u64, 0_u64);
    for inst in insts.iter().filter(|inst| inst.is(Traits::ADD_IMMEDIATE | Traits::LOAD | Traits::STORE)) {
        let bit = |index: usize| inst.operands[index].used().map_or(0, |reg| 1 << (reg.number % 64));
        match inst.is(Traits::ADD_IMMEDIATE) {
            true => stepped |= bit(1),
            false => bases |= inst.form.field(Role::Base).map_or(0, bit),
        }
    }
    stepped & bases != 0
}

impl MInst {
    /// The constant offset of an access whose only use of `pointer` is as its base.
    pub fn offset_from(&self, pointer: Reg) -> Option<i32> {
        let is_base = self.operands[self.form.field(Role::Base)?] == Operand::Use(pointer);
        let uses = self.uses().filter(|reg| reg.whole() == pointer).count();
        self.operands[self.form.field(Role::Offset)?].imm().filter(|_| is_base && uses == 1)
    }

    /// The register and the constant whose sum is the result in operand number `index`.
    pub fn increment(&self, index: usize) -> Option<(Reg, i32)> {
        match self.operands[..] {
            [Operand::Def(_), Operand::Use(from), Operand::Imm(step)] if self.is(Traits::ADD_IMMEDIATE) => {
                Some((from, step))
            }
            _ if self.form.field(Role::SteppedBase) == Some(index) => {
                Some((self.operands[index].used()?, self.operands[self.form.field(Role::Offset)?].imm()?))
            }
            _ => None,
        }
    }

    /// Whether an access can have this offset at no more cost than it has now.
    pub fn takes_offset(&self, offset: i32) -> bool {
        self.form.takes_offset(offset)
    }

    /// Gives an access with a [`Role::Base`] another base and offset.
    pub fn rebase(&mut self, base: Reg, offset: i32) {
        for (operand, field) in self.operands.iter_mut().zip(self.form.fields) {
            match field.role {
                Role::Base => *operand = base.into(),
                Role::Offset => *operand = offset.into(),
                _ => {}
            }
        }
    }
}

fn fold(insts: &mut [MInst], add: usize, use_counts: &mut [u32], isa: &dyn Isa) -> Option<()> {
    let [Operand::Def(next), Operand::Use(pointer), Operand::Imm(step)] = insts[add].operands[..] else { return None };
    let is_plain = |reg: Reg| reg.is_virtual() && reg == reg.whole();
    if !is_plain(pointer) || !is_plain(next) || insts[add].guard.is_some() || use_counts[pointer.index()] < 2 {
        return None;
    }
    let reads = |inst: &MInst, reg: Reg| inst.uses().filter(|used| used.whole() == reg).count() as u32;
    let stepped_form = |inst: &MInst| {
        let form = inst.form.variant(Variant::POST_INCREMENT)?;
        let can_step = inst.guard.is_none() || isa.steps_under_guard(inst);
        (can_step && form.takes_offset(step) && inst.offset_from(pointer)? == 0).then_some(form)
    };
    let first_use_of_next = insts.iter().position(|inst| reads(inst, next) > 0).unwrap_or(insts.len());
    let mut candidates = insts[..first_use_of_next].iter().enumerate().rev();
    let (access, form) = candidates.find_map(|(index, inst)| Some((index, stepped_form(inst)?)))?;
    if insts.iter().map(|inst| reads(inst, pointer)).sum::<u32>() != use_counts[pointer.index()] {
        return None;
    }
    let later: Vec<usize> =
        (access + 1..insts.len()).filter(|&index| index != add && reads(&insts[index], pointer) > 0).collected();
    let new_offset =
        |inst: &MInst| Some(inst.offset_from(pointer)?.wrapping_sub(step)).filter(|&offset| inst.takes_offset(offset));
    let offsets: Vec<i32> = later.iter().map(|&index| new_offset(&insts[index])).collected::<Option<_>>()?;
    use_counts[next.index()] += later.len() as u32;
    use_counts[pointer.index()] -= later.len() as u32 + 1;
    for (index, offset) in later.into_iter().zip(offsets) {
        insts[index].rebase(next, offset);
    }
    let access = &mut insts[access];
    access.rebase(pointer, step);
    access.operands[form.field(Role::SteppedBase)?] = Operand::Modify { from: pointer, to: next };
    access.form = form;
    insts[add].operands.clear();
    Some(())
}
