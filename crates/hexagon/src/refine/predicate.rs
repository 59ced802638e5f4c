//! Turns a selection into a predicated instruction: `d = mux(p, add(a, b), c)` becomes
//! `d = c; if (p) d = add(a, b)`, in which the allocator usually needs no copy.

use looplift_ir::Block;
use looplift_mach::{MFunction, MInst, Operand, Traits};

use super::Definitions;
use crate::forms::*;

/// How far ahead other reads of a register are looked for.
const WINDOW: usize = 32;

pub(super) fn run(func: &mut MFunction) {
    let is_selection = |inst: &MInst| [&MUX, &MUX_RI, &MUX_IR, &MUX_D].contains(&inst.form);
    if !func.all_insts().any(is_selection) {
        return;
    }
    let definitions = Definitions::of(func);
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let insts = &mut func.blocks[block].insts;
        for index in 0..insts.len() {
            if is_selection(&insts[index]) {
                (0..2).find_map(|sense| fold(insts, index, sense, block, &definitions));
            }
        }
    }
}

/// Folds the instruction that makes one arm of a `mux`: with `sense` 0, the arm for true.
fn fold(insts: &mut [MInst], mux: usize, sense: usize, block: Block, definitions: &Definitions) -> Option<()> {
    let &[Operand::Def(result), predicate, if_true, if_false] = &insts[mux].operands[..] else { return None };
    let (arm, other) = if sense == 0 { (if_true.used()?, if_false) } else { (if_false.used()?, if_true) };
    let position =
        definitions.position(arm, block).filter(|_| arm == arm.whole() && definitions.use_count(arm) == 1)?;
    let source = &insts[position];
    let guard = [predicate, Operand::Imm(sense as i32), Operand::Imm(0)];
    if source.operands[0].defined() != Some(arm) {
        return None;
    }

    if source.is(Traits::LOAD) {
        // A load that is already under this guard stays in its place among the stores.
        let kept = other.used().filter(|&kept| definitions.position(kept, block).is_none_or(|at| at < position))?;
        if !source.operands.ends_with(&guard) || guard_field(source.form).is_none() || insts[mux].form == &MUX_D {
            return None;
        }
        insts[position].operands[0] = Operand::Modify { from: kept, to: result };
        // Nothing reads the arm any more, so the `mux` is left dead.
        insts[mux].operands[0] = Operand::Def(arm);
        insts[mux].operands[2 + sense] = kept.into();
        return Some(());
    }

    // The old value must die here, or the allocator copies it and nothing is saved.
    let kept = other.used().filter(|&kept| kept == kept.whole())?;
    let is_read_later = insts[mux + 1..].iter().take(WINDOW).flat_map(MInst::uses).any(|reg| reg.whole() == kept);
    let is_constant = definitions.position(kept, block).is_some_and(|at| insts[at].form == &SET);
    let mut predicated = predicated(source, guard)?;
    predicated.operands[0] = Operand::Modify { from: kept, to: result };
    if is_extended(&predicated) || source.uses().any(|reg| !reg.is_virtual()) || is_read_later || is_constant {
        return None;
    }
    insts[mux] = predicated;
    Some(())
}
