//! Splits a long sum of products in two, where a loop would otherwise wait on each in turn.

use looplift_ir::{Block, Collect};
use looplift_mach::{Class, MInst, Operand};
use smallvec::SmallVec;

use super::{Refiner, Site};
use crate::forms::*;

/// With fewer, the addition that joins the halves costs what the split saves.
const MIN_PRODUCTS: usize = 4;
const ACCUMULATOR: usize = 3;

fn accumulates(inst: &MInst) -> bool {
    (inst.form == &MLA || inst.form == &SMLA_HALVES) && inst.guard.is_none()
}

impl Refiner<'_> {
    /// This adds an instruction, so the sites in the block no longer hold.
    pub(super) fn split_longest_sum(&mut self, block: Block) -> Option<()> {
        let insts = &self.func.blocks[block].insts;
        let previous = |&site: &Site| {
            let sum = Some(self.at(site)).filter(|inst| accumulates(inst))?.reg(ACCUMULATOR);
            let is_product = |inst: &MInst| accumulates(inst) || inst.form == &MUL || inst.form == &SMUL_HALVES;
            self.private_def(sum, site).filter(|inst| is_product(inst)).and_then(|_| self.site_of(sum))
        };
        let last = Site { block, index: insts.iter().rposition(accumulates)? as u32 };
        let chain: SmallVec<[Site; 8]> = core::iter::successors(Some(last), previous).collected();
        let is_live = |inst: &&MInst| {
            inst.form != &NOP
                && (inst.defs().next().is_none()
                    || inst.defs().any(|reg| !reg.is_virtual() || self.uses[reg.index()] != 0))
        };
        let other_work = insts.iter().filter(is_live).count().saturating_sub(chain.len());
        if chain.len() < MIN_PRODUCTS || other_work > chain.len() + 1 {
            return None;
        }
        let second_half = self.func.new_reg(Class::Int);
        let insts = &mut self.func.blocks[block].insts;
        let restart = &mut insts[chain[(chain.len() - 1) / 2].index as usize];
        restart.form = if restart.form == &MLA { &MUL } else { &SMUL_HALVES };
        let first_half = restart.operands.remove(ACCUMULATOR);
        let total = core::mem::replace(&mut insts[last.index as usize].operands[0], Operand::Def(second_half));
        insts.insert(last.index as usize + 1, MInst::new(&ALU_REG, (total, first_half, second_half, alu::ADD)));
        Some(())
    }
}
