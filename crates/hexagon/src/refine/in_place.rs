//! Accumulates into half of a pair where it is, when that half is not read again, which saves a move.

use looplift_mach::{MBlock, MFunction, Operand, Reg, Role};

/// How far ahead the reads of a pair are looked for.
const WINDOW: usize = 96;

pub(super) fn run(func: &mut MFunction) {
    let is_tied_half =
        |operand: &Operand| matches!(operand, Operand::Modify { from, .. } if from.part_index().is_some());
    if !func.all_insts().flat_map(|inst| inst.operands.first()).any(is_tied_half) {
        return;
    }
    // For a register of the current block, one more than the reads that are still to come; 0 for any other.
    let (totals, mut unread) = (func.use_counts(), alloc::vec![0; func.register_count()]);
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        func.blocks[block].for_each_def(|reg| unread[reg.index()] = totals[reg.index()] + 1);
        for index in 0..func.blocks[block].insts.len() {
            let inst = &func.blocks[block].insts[index];
            inst.uses()
                .filter(|reg| reg.is_virtual())
                .for_each(|reg| unread[reg.index()] -= unread[reg.index()].min(1));
            let (Some(&Operand::Modify { from, to }), Some(0)) = (inst.operands.first(), inst.form.field(Role::InOut))
            else {
                continue;
            };
            let Some(half) = from.part_index().filter(|_| to == to.whole() && unread[from.index()] > 0) else {
                continue;
            };
            let (pair, reads) = (from.whole(), unread[from.index()] + unread[to.index()] - 2);
            let (mut found, mut is_needed) = (0, false);
            for reg in later_reads(&mut func.blocks[block], index) {
                found += u32::from(reg.whole() == pair || reg.whole() == to);
                is_needed |= reg.whole() == pair && reg.part_index().is_none_or(|part| part == half);
            }
            if found != reads || is_needed {
                continue;
            }
            let updated = func.new_reg(pair.class());
            unread.push(reads + 1);
            func.blocks[block].insts[index].operands[0] = Operand::Modify { from: pair, to: updated.part(half) };
            for reg in later_reads(&mut func.blocks[block], index) {
                if reg.whole() == pair || reg.whole() == to {
                    *reg = reg.renamed(if reg.whole() == to { updated.part(half) } else { updated });
                }
            }
        }
        func.blocks[block].for_each_def(|reg| unread[reg.index()] = 0);
    }
}

fn later_reads(data: &mut MBlock, index: usize) -> impl Iterator<Item = &mut Reg> {
    let edges = if data.insts.len() - index <= WINDOW { &mut data.edges[..] } else { &mut [] };
    let operands = data.insts[index + 1..].iter_mut().take(WINDOW).flat_map(|inst| &mut inst.operands);
    operands.filter_map(Operand::used_mut).chain(edges.iter_mut().take(2).flat_map(|edge| &mut edge.args))
}
