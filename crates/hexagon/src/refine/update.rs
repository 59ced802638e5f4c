//! Makes one instruction of a load, an operation on its value, and a store back to the same place.

use alloc::vec::Vec;

use looplift_mach::{Form, MFunction, MInst, Operand, Traits};

use super::Definitions;
use crate::forms::*;

/// How far before the store its load may be.
const WINDOW: usize = 16;

/// A store, the loads of its size, and the updates by a register and by a number.
static SIZES: [(&Form, [&Form; 2], [&Form; 2]); 3] = [
    (&STORE_B, [&LOAD_B, &LOAD_UB], [&UPDATE_B, &UPDATE_B_I]),
    (&STORE_H, [&LOAD_H, &LOAD_UH], [&UPDATE_H, &UPDATE_H_I]),
    (&STORE_W, [&LOAD_W, &LOAD_W], [&UPDATE_W, &UPDATE_W_I]),
];

/// In the order of the operand that chooses among them.
static OPERATIONS: [&Form; 4] = [&ADD, &SUB, &AND, &OR];

pub(super) fn run(func: &mut MFunction) {
    let mut definitions = None;
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        // The additions that indexed updates need, each with its update's position.
        let mut addresses = Vec::new();
        for index in 2..func.blocks[block].insts.len() {
            let insts = &func.blocks[block].insts;
            let Some((load, updates)) = load_of_same_place(func, &insts[..=index]) else { continue };
            let definitions = definitions.get_or_insert_with(|| Definitions::of(func));
            let (store, old) = (&insts[index], load.def(0));
            let Some(&Operand::Use(new)) = store.operands.last() else { continue };
            let change = definitions.position(new, block).and_then(|at| change_of(&insts[at], old.into()));
            let Some((operation, amount)) =
                change.filter(|_| [old, new].map(|reg| definitions.use_count(reg)) == [1, 1])
            else {
                continue;
            };
            let form = updates[usize::from(amount.imm().is_some())];
            let (memory, origin) = (store.memory, store.origin);
            let (base, offset) = match store.operands[..] {
                [base, Operand::Imm(offset), _] if form.fields[1].fits(offset) => (base, offset),
                [base, scaled, shift, _] => {
                    addresses.push(index);
                    (func.op(&ADD_ASL, (base, scaled, shift)).into(), 0)
                }
                _ => continue,
            };
            let update = MInst::new(form, (base, offset, amount, operation));
            func.blocks[block].insts[index] = MInst { memory, origin, ..update };
        }
        if !addresses.is_empty() {
            let mut additions = addresses.into_iter().zip(func.take_emitted()).peekable();
            for (index, inst) in core::mem::take(&mut func.blocks[block].insts).into_iter().enumerate() {
                func.emitted.extend(additions.next_if(|next| next.0 == index).map(|(_, addition)| addition));
                func.push(inst);
            }
            func.blocks[block].insts = func.take_emitted();
        }
    }
}

/// The load of what the last instruction stores to, if nothing writes memory between them.
fn load_of_same_place<'a>(func: &MFunction, insts: &'a [MInst]) -> Option<(&'a MInst, [&'static Form; 2])> {
    let (store, earlier) = insts.split_last().filter(|(store, _)| store.is(Traits::STORE))?;
    let is_indexed = SIZES.iter().all(|size| size.0 != store.form);
    let is = |inst: &MInst, form: &Form| {
        if is_indexed { form.variant(INDEXED) == Some(inst.form) } else { inst.form == form }
    };
    let &(_, loads, updates) = SIZES.iter().find(|size| is(store, size.0))?;
    let is_free = |inst: &MInst| inst.memory.is_some_and(|index| !func.memory[index as usize].ordered);
    let mut before =
        earlier.iter().rev().take(WINDOW).take_while(|inst| !inst.is(Traits::STORE | Traits::CALL | Traits::BARRIER));
    let address = &store.operands[..store.operands.len() - 1];
    let load = before.find(|inst| loads.iter().any(|form| is(inst, form)) && inst.operands[1..] == *address)?;
    (is_free(load) && is_free(store)).then_some((load, updates))
}

/// The operation that `inst` does to `old`, and its other operand.
fn change_of(inst: &MInst, old: Operand) -> Option<(i32, Operand)> {
    let &[Operand::Def(_), left, right] = &inst.operands[..] else { return None };
    if let (Operand::Imm(step @ -31..32), true) = (right, inst.form == &ADD_I && left == old) {
        return Some((i32::from(step < 0), step.abs().into()));
    }
    let operation = OPERATIONS.iter().position(|&form| form == inst.form)? as i32;
    if left == old {
        Some((operation, right))
    } else {
        (right == old && inst.form != &SUB).then_some((operation, left))
    }
}
