//! Improves machine code in SSA form, where every user of a result is known.

mod chains;
mod operands;
mod pipes;
mod select;
mod state;

use alloc::vec;
use alloc::vec::Vec;

use looplift_ir::Block;
use looplift_mach::features::{LOOP_PASSES, VECTORS};
use looplift_mach::{MFunction, MInst, OptLevel, Reg, Site};

use crate::Thumb2;
use crate::forms::{FLAGS, FLOAT_FLAGS, P0};

/// Instructions keep their sites here: one that is folded is left dead.
struct Refiner<'a> {
    isa: &'a Thumb2,
    func: &'a mut MFunction,
    /// By register: the instruction that defines it, unless it is a block's parameter.
    definitions: Vec<Option<Site>>,
    /// By register: how many operands read it.
    uses: Vec<u32>,
    /// By register: another that holds the same value, and takes its place at the end.
    twins: Vec<Option<Reg>>,
}

pub(crate) fn run(isa: &Thumb2, func: &mut MFunction) {
    let (definitions, uses, twins) = (func.definitions(), func.use_counts(), vec![None; func.register_count()]);
    let mut refiner = Refiner { isa, func, definitions, uses, twins };
    refiner.for_each_site(Refiner::fold_operands);
    refiner.rename_twins();
    refiner.fold_shifts();
    if VECTORS {
        refiner.for_each_site(Refiner::choose_vector_constant);
    }
    refiner.fold_selects();
    if LOOP_PASSES && refiner.func.options.level == OptLevel::O2 {
        refiner.for_each_block_in_a_loop(Refiner::split_longest_sum);
        if VECTORS {
            refiner.for_each_block_in_a_loop(Refiner::balance_pipes);
        }
    }
    for &block in &func.layout {
        for state in [FLAGS | FLOAT_FLAGS, P0] {
            state::drop_repeats(&mut func.blocks[block].insts, state);
        }
    }
}

impl Refiner<'_> {
    fn for_each_site(&mut self, mut visit: impl FnMut(&mut Self, Site) -> Option<()>) {
        for position in 0..self.func.layout.len() {
            let block = self.func.layout[position];
            for index in 0..self.func.blocks[block].insts.len() as u32 {
                visit(self, Site { block, index });
            }
        }
    }

    fn for_each_block_in_a_loop<T>(&mut self, visit: fn(&mut Self, Block) -> T) {
        for position in 0..self.func.layout.len() {
            let block = self.func.layout[position];
            if self.func.blocks[block].depth > 0 {
                visit(self, block);
            }
        }
    }

    fn at(&self, site: Site) -> &MInst {
        &self.func.blocks[site.block].insts[site.index as usize]
    }

    /// Where a whole virtual register is defined, by an instruction that always runs.
    fn site_of(&self, reg: Reg) -> Option<Site> {
        let site = self.definitions[Some(reg).filter(|reg| reg.is_virtual() && *reg == reg.whole())?.index()]?;
        self.at(site).guard.is_none().then_some(site)
    }

    fn def(&self, reg: Reg) -> Option<&MInst> {
        self.site_of(reg).map(|site| self.at(site))
    }

    fn replace(&mut self, site: Site, inst: MInst) {
        inst.uses().filter(|reg| reg.is_virtual()).for_each(|reg| self.uses[reg.index()] += 1);
        let old = core::mem::replace(&mut self.func.blocks[site.block].insts[site.index as usize], inst);
        old.uses().filter(|reg| reg.is_virtual()).for_each(|reg| self.uses[reg.index()] -= 1);
    }

    fn rename_twins(&mut self) {
        if self.twins.iter().any(Option::is_some) {
            let twins = &self.twins;
            self.func
                .rename_uses(|reg| core::iter::successors(Some(reg), |reg| twins[reg.index()]).last().unwrap_or(reg));
            self.uses = self.func.use_counts();
        }
    }
}
