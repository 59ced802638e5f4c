//! How spilled values get to memory and back.

use alloc::vec;
use alloc::vec::Vec;

use looplift_ir::Collect;

use crate::ssa::spill_code;
use crate::{Area, Isa, MFunction, MInst, Operand, Reg, Traits, pseudo};

#[derive(Clone, Copy, Default)]
struct Value {
    offset: Option<i32>,
    /// Which of the recipes makes it, if any.
    recipe: Option<u32>,
    /// Whether it is a block's parameter that the edges store, so that its slot is always current.
    lives_in_slot: bool,
    /// The parameter that it is passed to, if that lives in a slot.
    passed_to: Option<Reg>,
    /// Whether it is stored to that parameter's slot as soon as it is made.
    shares_slot: bool,
    is_reloaded: bool,
    /// How often it is defined, less how often it loses its register.
    store_balance: i64,
}

pub(super) struct Slots<'a> {
    isa: &'a dyn Isa,
    values: Vec<Value>,
    /// The instructions that can simply be run again.
    recipes: Vec<MInst>,
}

impl<'a> Slots<'a> {
    pub(super) fn new(func: &MFunction, isa: &'a dyn Isa) -> Slots<'a> {
        let is_argument = |inst: &MInst| matches!(inst.frame_operand(), Some((_, Area::Incoming, _)));
        let keeps_arguments = !func.all_insts().any(|inst| inst.is(Traits::STORE) && is_argument(inst));
        let (mut values, mut recipes) = (vec![Value::default(); func.register_count()], Vec::new());
        for &block in &func.layout {
            let data = &func.blocks[block];
            data.for_each_def(|reg| values[reg.index()].store_balance = data.weight().into());
            for inst in data.insts.iter().filter(|inst| inst.uses().all(|reg| !reg.is_virtual())) {
                let reloads_argument =
                    keeps_arguments && inst.is(Traits::LOAD) && inst.memory.is_none() && is_argument(inst);
                let result = if reloads_argument || *inst.form == pseudo::UNDEFINED {
                    inst.defs().next()
                } else {
                    inst.movable_result()
                };
                if let Some(reg) = result {
                    values[reg.index()].recipe = Some(recipes.len() as u32);
                    recipes.push(inst.clone());
                }
            }
        }
        Slots { isa, values, recipes }
    }

    /// Whether a value can be had again without memory.
    pub(super) fn has_recipe(&self, value: Reg) -> bool {
        self.values[value.index()].recipe.is_some()
    }

    pub(super) fn keep_in_slot(&mut self, param: Reg) {
        self.values[param.index()].lives_in_slot = true;
    }

    /// Notes that `value` goes back to `param`, which lives in a slot.
    pub(super) fn note_passed(&mut self, value: Reg, param: Reg) {
        self.values[value.index()].passed_to.get_or_insert(param);
    }

    /// Gives `value` the slot of the parameter that it is passed to, if that is dead where it is made.
    pub(super) fn offer_slot(&mut self, value: Reg, is_live: impl Fn(Reg) -> bool) {
        let entry = &mut self.values[value.index()];
        if entry.passed_to.is_some_and(|param| !is_live(param)) && entry.recipe.is_none() {
            (entry.shares_slot, entry.is_reloaded, entry.store_balance) = (true, true, 0);
        }
    }

    /// Whose slot a value uses.
    pub(super) fn owner(&self, value: Reg) -> Reg {
        self.values[value.index()].passed_to.filter(|_| self.values[value.index()].shares_slot).unwrap_or(value)
    }

    fn offset(&mut self, func: &mut MFunction, value: Reg) -> i32 {
        let owner = self.owner(value);
        let slot = &mut self.values[owner.index()].offset;
        *slot.get_or_insert_with(|| func.frame.new_spill_slot(value.class(), self.isa.registers()))
    }

    /// Emits a store of `from` to the slot of `value`.
    pub(super) fn store(&mut self, func: &mut MFunction, value: Reg, from: Reg) {
        let offset = self.offset(func, value);
        spill_code::store(func, self.isa, from, offset);
    }

    /// Emits what puts `value` in a new register.
    pub(super) fn reload(&mut self, func: &mut MFunction, value: Reg) -> Reg {
        let to = func.new_reg(value.class());
        if let Some(recipe) = self.values[value.index()].recipe {
            func.push(self.recipes[recipe as usize].clone())
                .operands
                .iter_mut()
                .filter_map(Operand::defined_mut)
                .for_each(|reg| *reg = to);
        } else {
            self.values[value.index()].is_reloaded = true;
            let offset = self.offset(func, value);
            spill_code::load(func, self.isa, to, offset);
        }
        to
    }

    /// Marks the place where `value`, now in `name`, loses its register.
    pub(super) fn evict(&mut self, func: &mut MFunction, value: Reg, name: Reg, weight: u32) {
        let entry = &mut self.values[value.index()];
        if entry.recipe.is_none() && !entry.lives_in_slot {
            entry.store_balance -= i64::from(weight);
            func.emit(&pseudo::EVICTION, (name, value));
        }
    }

    /// Stores each value that is reloaded: once where it is defined, or at every eviction if those are rarer.
    pub(super) fn place_stores(&mut self, func: &mut MFunction) {
        for position in 0..func.layout.len() {
            let block = func.layout[position];
            let mut is_affected = func.blocks[block].insts.iter().any(|inst| *inst.form == pseudo::EVICTION);
            func.blocks[block].for_each_def(|reg| is_affected |= self.is_stored_at_definition(reg));
            if !is_affected {
                continue;
            }
            let params = func.blocks[block].params.clone();
            self.store_at_definition(func, &params);
            let insts = core::mem::take(&mut func.blocks[block].insts);
            for inst in insts {
                if let ([Operand::Use(name), Operand::Use(value)], true) =
                    (&inst.operands[..], *inst.form == pseudo::EVICTION)
                {
                    let entry = &self.values[value.index()];
                    if entry.is_reloaded && entry.store_balance > 0 {
                        self.store(func, *value, *name);
                    }
                } else {
                    let results: smallvec::SmallVec<[Reg; 4]> = inst.defs().filter(|reg| reg.is_virtual()).collected();
                    func.push(inst);
                    self.store_at_definition(func, &results);
                }
            }
            func.blocks[block].insts = func.take_emitted();
        }
    }

    fn is_stored_at_definition(&self, reg: Reg) -> bool {
        self.values.get(reg.index()).is_some_and(|entry| entry.is_reloaded && entry.store_balance <= 0)
    }

    fn store_at_definition(&mut self, func: &mut MFunction, defined: &[Reg]) {
        for reg in defined.iter().map(|reg| reg.whole()) {
            if self.is_stored_at_definition(reg) {
                self.store(func, reg, reg);
            }
        }
    }
}
