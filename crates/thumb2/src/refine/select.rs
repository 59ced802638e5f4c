//! Turns a choice between an operation's result and another value into that operation under a
//! guard, writing over the other value.

use alloc::vec;

use looplift_mach::{Form, MInst, Operand, Reg, Traits};

use super::{Refiner, Site};
use crate::cpu::Features;
use crate::forms::*;

static PREDICABLE: [&Form; 14] = [
    &ALU_IMM,
    &ALU_REG,
    &ALU_SHIFTED,
    &ADD_IMM,
    &SHIFT_IMM,
    &SHIFT_REG,
    &MVN,
    &CONSTANT,
    &MUL,
    &MLA,
    &MLS,
    &EXTEND,
    &EXTRACT,
    &CLZ,
];

impl Refiner<'_> {
    pub(super) fn fold_selects(&mut self) {
        if !self.func.all_insts().any(|inst| inst.form == &SELECT || inst.form == &VPSEL) {
            return;
        }
        let mut unread = self.uses.clone();
        let mut depths = vec![0; unread.len()];
        for &block in &self.func.layout {
            let data = &self.func.blocks[block];
            data.for_each_def(|reg| depths[reg.index()] = data.depth);
        }
        self.for_each_site(|this, site| {
            let (inst, depth) = (this.at(site), this.func.blocks[site.block].depth);
            inst.uses().filter(|reg| reg.is_virtual()).for_each(|reg| unread[reg.index()] -= 1);
            // Writing over a value that lives on takes a copy.
            let dies = |reg: Reg| reg.is_virtual() && unread[reg.index()] == 0 && depths[reg.index()] >= depth;
            let folded = match inst.form {
                form if form == &SELECT => this.scalar_choice(site, &dies)?,
                form if form == &VPSEL => this.vector_choice(site, &dies)?,
                _ => return None,
            };
            this.replace(site, folded);
            Some(())
        });
    }

    /// The instruction that defines `reg` for the one at `user` alone, and in its block.
    pub(super) fn private_def(&self, reg: Reg, user: Site) -> Option<&MInst> {
        let site = self.definitions.get(reg.index()).copied().flatten();
        site.filter(|site| site.block == user.block && self.uses[reg.index()] == 1).and_then(|_| self.def(reg))
    }

    fn scalar_choice(&self, site: Site, dies: &dyn Fn(Reg) -> bool) -> Option<MInst> {
        let select = self.at(site);
        let (result, cond) = (select.reg(0), select.cond(3));
        let sides = [(select.reg(1), select.reg(2), cond), (select.reg(2), select.reg(1), cond.inverse())];
        let has_csel = self.isa.has(Features::CSEL);
        let by_csel = |(computed, other, cond): (Reg, Reg, Cond)| {
            let is_zero = self.def(computed).is_some_and(|def| def.form == &CONSTANT && def.imm(1) == 0);
            if is_zero {
                return Some(MInst::new(&CSEL_ZERO, (result, other, cond.inverse())));
            }
            let def = self.private_def(computed, site)?;
            let form = match def.operands[..] {
                [_, _, Operand::Imm(1)] if def.form == &ADD_IMM => &CSINC,
                [_, _, Operand::Imm(0), Operand::Imm(alu::RSB)] if def.form == &ALU_IMM => &CSNEG,
                _ => return None,
            };
            Some(MInst::new(form, (result, other, def.reg(1), cond.inverse())))
        };
        let by_guard = |(computed, other, cond): (Reg, Reg, Cond), takes_constant: bool| {
            let mut inst = self.private_def(computed, site).filter(|def| PREDICABLE.contains(&def.form))?.clone();
            if (inst.form == &CONSTANT) != takes_constant || has_csel && !dies(other) {
                return None;
            }
            if inst.form == &ADD_IMM {
                // Shared code takes that form to add always.
                inst = add_by_alu(&inst)?;
            }
            inst.operands[0] = Operand::Modify { from: other, to: result };
            Some(when(cond, inst))
        };
        let keeps_constants = has_csel && self.func.blocks[site.block].depth > 0;
        (sides.into_iter().filter(|_| has_csel).find_map(by_csel))
            .or_else(|| {
                sides.into_iter().filter(|side| dies(side.1)).chain(sides).find_map(|side| by_guard(side, false))
            })
            .or_else(|| sides.into_iter().filter(|_| !keeps_constants).find_map(|side| by_guard(side, true)))
    }

    fn vector_choice(&self, site: Site, dies: &dyn Fn(Reg) -> bool) -> Option<MInst> {
        let select = self.at(site);
        let (result, other) = (select.reg(0), select.reg(2));
        let is_plain =
            |def: &&MInst| def.is(LANEWISE) && !def.is(ZEROES_INACTIVE | Traits::MOVE) && def.form.reads == 0;
        let mut inst = self.private_def(select.reg(1), site).filter(is_plain)?.clone();
        let overwrites_other = inst.operands[0].used().map_or(dies(other), |accumulator| accumulator == other);
        (inst.operands[0], inst.guard) = (Operand::Modify { from: other, to: result }, PREDICATED);
        overwrites_other.then_some(inst)
    }
}
