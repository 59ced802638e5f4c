//! Folds an instruction into an operand of its user: extensions into loads, shifts into
//! data-processing instructions, and `vdup` into the vector forms that take a general register.

use alloc::vec;
use alloc::vec::Vec;

use looplift_mach::features::VECTORS;
use looplift_mach::{Class, Form, MInst, Operand, Reg, Role};

use super::{Refiner, Site};
use crate::forms::*;

/// The logarithm of the bytes in the lanes that a vector instruction computes with.
fn lane_size(inst: &MInst) -> i32 {
    match inst.index_of(b's') {
        Some(index) => inst.imm(index),
        None if inst.form == &VCMP => inst.imm(2) >> 3,
        None => 2,
    }
}

impl Refiner<'_> {
    pub(super) fn fold_operands(&mut self, site: Site) -> Option<()> {
        let inst = self.at(site);
        if inst.form == &EXTEND {
            self.fold_extension(site)
        } else if inst.form == &R_FROM_S || inst.form == &S_FROM_R {
            self.fold_change_of_file(site)
        } else {
            self.fold_duplicate(site, inst.form.variant(BY_SCALAR).filter(|_| VECTORS)?)
        }
    }

    fn fold_extension(&mut self, site: Site) -> Option<()> {
        let extension = self.at(site);
        let (result, loaded) = (extension.reg(0), extension.reg(1));
        let wanted = (1 - extension.imm(3)) | if extension.imm(2) == 0 { width::SIGNED } else { 0 };
        let source = self.site_of(loaded).filter(|&source| [&LDR, &LDR_INDEXED].contains(&self.at(source).form))?;
        let load = &mut self.func.blocks[source.block].insts[source.index as usize];
        let kind = load.imm(load.operands.len() - 1);
        if kind == wanted || kind == wanted & !width::SIGNED | width::LOOSE {
            *load.operands.last_mut()? = wanted.into();
            self.twins[result.index()] = Some(loaded);
        }
        Some(())
    }

    fn fold_change_of_file(&mut self, site: Site) -> Option<()> {
        let (result, moved) = (self.at(site).reg(0), self.at(site).reg(1));
        let source = self.site_of(moved)?;
        let def = self.at(source);
        if def.form == &R_FROM_S || def.form == &S_FROM_R {
            self.twins[result.index()] = Some(def.reg(1)).filter(|original| *original == original.whole());
            return Some(());
        }
        let (base, offset) = (*def.operands.get(1)?, *def.operands.get(2)?);
        let load = match result.class() {
            Class::Int if def.form == &FLOAD_32 => {
                MInst::new(&LDR, (result, base, offset, width::WORD | width::ALIGNED))
            }
            Class::Vec if def.form == &LDR && def.imm(3) & width::ALIGNED != 0 => {
                MInst::new(&FLOAD_32, (result, base, offset))
            }
            _ => return None,
        };
        if self.uses[moved.index()] == 1 && load.form.fields[2].fits(offset.imm()?) {
            self.replace(source, def.replaced_by(load));
            self.replace(site, MInst::new(&NOP, ()));
            self.definitions[result.index()] = Some(source);
        }
        Some(())
    }

    fn fold_duplicate(&mut self, site: Site, by_scalar: &'static Form) -> Option<()> {
        let mut inst = self.at(site).clone();
        let last = inst.index_of(b'm')?;
        let scalar = |vector: Reg| {
            self.def(vector).filter(|def| def.form == &VDUP && def.imm(2) == lane_size(&inst)).map(|def| def.reg(1))
        };
        let swapped =
            || scalar(inst.reg(last - 1)).filter(|_| inst.is(COMMUTES)).map(|scalar| (inst.reg(last), scalar));
        let (vector, scalar) = scalar(inst.reg(last)).map(|scalar| (inst.reg(last - 1), scalar)).or_else(swapped)?;
        (inst.form, inst.operands[last - 1], inst.operands[last]) = (by_scalar, vector.into(), scalar.into());
        self.replace(site, inst);
        Some(())
    }

    /// Makes the `vdup` of a constant need no general register, where it can.
    pub(super) fn choose_vector_constant(&mut self, site: Site) -> Option<()> {
        let inst = Some(self.at(site)).filter(|inst| inst.form == &VDUP)?;
        let lane = self.def(inst.reg(1)).filter(|def| def.form == &CONSTANT || def.form == &LONG_CONSTANT)?.imm(1);
        let word = [(lane & 0xff).wrapping_mul(0x0101_0101), (lane & 0xffff).wrapping_mul(0x1_0001), lane]
            [inst.imm(2) as usize];
        let (has_equal_halves, half) = (word == word.rotate_left(16), word & 0xffff);
        let choices = [
            (word == word.rotate_left(8), &VCONST_8, word & 0xff),
            (has_equal_halves, &VCONST_16, half),
            (has_equal_halves, &VCONST_NOT_16, half ^ 0xffff),
            (true, &VCONST_32, word),
            (true, &VCONST_NOT_32, !word),
        ];
        let (_, form, value) =
            choices.into_iter().find(|&(applies, form, value)| applies && form.fields[1].fits(value))?;
        self.replace(site, MInst::new(form, (inst.reg(0), value)));
        Some(())
    }

    /// Folds each shift by a constant that all its users can do themselves.
    pub(super) fn fold_shifts(&mut self) {
        let mut offers = Vec::new();
        self.for_each_site(|this, site| {
            this.shiftable(site).for_each(|(index, shifted)| offers.push((site, index, shifted)));
            Some(())
        });
        if offers.is_empty() {
            return;
        }
        let mut willing = vec![0; self.uses.len()];
        offers.iter().for_each(|(.., shifted)| willing[shifted.index()] += 1);
        // A shift with several users only goes if they all take it.
        offers.retain(|(.., shifted)| willing[shifted.index()] == self.uses[shifted.index()]);
        for choices in offers.chunk_by(|a, b| a.0 == b.0) {
            let best = choices.iter().max_by_key(|(.., shifted)| willing[shifted.index()]);
            best.and_then(|&(site, index, shifted)| self.fold_shift(site, index, shifted));
        }
    }

    fn fold_shift(&mut self, site: Site, index: usize, shifted: Reg) -> Option<()> {
        let (mut inst, shift) = (self.at(site).clone(), self.def(shifted)?);
        let last = inst.index_of(b'm')?;
        if index != last {
            inst.operands[index] = inst.operands[last];
            if inst.imm(last + 1) == alu::SUB {
                inst.operands[last + 1] = alu::RSB.into();
            }
        }
        inst.form = shifted_form(&inst)?;
        inst.operands[last] = shift.operands[1];
        inst.operands.insert(last + 1, shift::by(shift.imm(3), shift.imm(2)).into());
        self.replace(site, inst);
        Some(())
    }

    /// The operands of an instruction, with their registers, that are shifts which it could do itself.
    fn shiftable(&self, site: Site) -> impl Iterator<Item = (usize, Reg)> {
        let inst = self.at(site);
        let last = shifted_form(inst).and_then(|_| inst.index_of(b'm'));
        let can_swap = |&last: &usize| {
            let operation = inst.operands.get(last + 1).and_then(Operand::imm);
            matches!(operation, Some(alu::ADD | alu::AND | alu::ORR | alu::EOR))
                || operation == Some(alu::SUB) && inst.form.fields[0].role == Role::Out
        };
        let candidates = last.filter(can_swap).map(|last| last - 1).into_iter().chain(last);
        candidates.map(|index| (index, inst.reg(index))).filter(move |&(_, reg)| {
            self.site_of(reg).is_some_and(|source| source.block == site.block && self.at(source).form == &SHIFT_IMM)
        })
    }
}

fn shifted_form(inst: &MInst) -> Option<&'static Form> {
    let forms =
        [(&ALU_REG, &ALU_SHIFTED), (&TEST_REG, &TEST_SHIFTED), (&MVN, &MVN_SHIFTED), (&ALUS_REG, &ALUS_SHIFTED)];
    forms.into_iter().find(|(plain, _)| inst.form == *plain).map(|(_, shifted)| shifted)
}
