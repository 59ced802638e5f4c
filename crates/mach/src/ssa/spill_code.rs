//! Stores and loads of virtual registers in the spill area.
//!
//! A back end may take several instructions for one, through its scratch registers. Before allocation, other code can
//! come between those, so each scratch register becomes a virtual one.

use alloc::vec::Vec;

use crate::{Area, Isa, MFunction, MemoryRef, Operand, Reg, Traits};

/// Emits a store of `from` at `offset`.
pub(crate) fn store(func: &mut MFunction, isa: &dyn Isa, from: Reg, offset: i32) {
    let first = func.emitted.len();
    isa.store_frame(from, Area::Spills, offset, &mut func.emitted);
    restore_ssa(func, first, isa.registers().spill_bytes(from.class()));
}

/// Emits a load of `to` from `offset`.
pub(crate) fn load(func: &mut MFunction, isa: &dyn Isa, to: Reg, offset: i32) {
    let first = func.emitted.len();
    isa.load_frame(to, Area::Spills, offset, &mut func.emitted);
    // A wide register that is loaded by parts is built up, one version after another.
    if func.emitted[first].defs().any(|reg| reg.part_index().is_some()) {
        let parts = func.emitted.split_off(first);
        let (mut wide, count) = (func.undefined(to.class()), parts.len());
        for (index, mut part) in parts.into_iter().enumerate() {
            let next = if index + 1 == count { to } else { func.new_reg(to.class()) };
            part.operands.iter_mut().filter_map(Operand::defined_mut).for_each(|reg| *reg = reg.renamed(next));
            func.push(part).merge_into(core::mem::replace(&mut wide, next));
        }
    }
    restore_ssa(func, first, isa.registers().spill_bytes(to.class()));
}

/// Renames the scratch registers of what has been emitted from number `first` on, and describes its accesses.
fn restore_ssa(func: &mut MFunction, first: usize, bytes: u32) {
    let mut names = Vec::<(Reg, Reg)>::new();
    for index in first..func.emitted.len() {
        for position in 0..func.emitted[index].operands.len() {
            let operand = func.emitted[index].operands[position];
            func.emitted[index].operands[position] = match operand {
                Operand::Def(reg) if !reg.is_virtual() => {
                    Operand::Def(names.push_mut((reg, func.new_reg(reg.class()))).1)
                }
                Operand::Use(reg) => Operand::Use(names.iter().find(|name| name.0 == reg).map_or(reg, |name| name.1)),
                other => other,
            };
        }
        let inst = &mut func.emitted[index];
        if inst.is(Traits::LOAD | Traits::STORE) {
            inst.memory = Some(func.memory.len() as u32);
            func.memory.extend(MemoryRef::of_spill(inst, bytes));
        }
    }
}
