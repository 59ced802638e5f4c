//! Moves constants, and whatever else lowering made that is invariant, out of loops while
//! registers are free for them. Equal ones share a register.

use alloc::vec;
use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::{Cfg, Dominators, Loop, Loops};

use crate::{Liveness, MFunction, MInst, Operand, Pressure, Reg, RegisterFile, Traits};

pub(super) fn run(func: &mut MFunction, file: &RegisterFile) {
    let (cfg, loops) = with_preheaders(func);
    let mut home = vec![func.layout[0]; func.register_count()];
    let mut has_invariant = false;
    for &block in loops.order() {
        func.blocks[block].for_each_def(|reg| home[reg.index()] = block);
        if let Some(id) = loops.innermost(block).filter(|_| !has_invariant) {
            let is_outside = |reg: Reg| !reg.is_virtual() || !loops.contains(id, home[reg.index()]);
            let is_invariant = |inst: &MInst| inst.uses().all(is_outside) && inst.movable_result().is_some();
            has_invariant = func.blocks[block].insts.iter().any(is_invariant);
        }
    }
    if !has_invariant {
        return;
    }
    let mut liveness = Liveness::new(func, &cfg);
    let mut is_wanted = vec![false; func.register_count()];
    let mut peaks = SecondaryMap::<Loop, Pressure>::new();
    let mut all_live = SecondaryMap::<Loop, Pressure>::new();
    let mut has_calls = SecondaryMap::<Loop, bool>::new();
    let mut own_blocks = SecondaryMap::<Loop, Vec<_>>::new();
    for &block in loops.order() {
        let Some(id) = loops.innermost(block) else { continue };
        func.blocks[block].insts.iter().for_each(|inst| note_wanted(inst, &mut is_wanted));
        if !func.blocks[block].cold || func.blocks[loops[id].header].cold {
            let peak = liveness.peak(func, block);
            // What only passes through a loop of one block is cheaper to spill around it.
            let needed = if loops.blocks(id).len() == 1 { peak.needed() } else { peak.anywhere };
            peaks[id] = peaks[id].max(needed);
            all_live[id] = all_live[id].max(peak.anywhere);
            has_calls[id] |= func.blocks[block].insts.iter().any(|inst| inst.is(Traits::CALL));
            own_blocks[id].push(block);
        }
    }
    let mut merged: Vec<Option<Reg>> = vec![None; func.register_count()];
    for id in loops.inner_first() {
        if let Some(entry) = loops.entry_edge(id, &cfg).filter(|_| !has_calls[id]) {
            let mut hoisted: Vec<MInst> = Vec::new();
            for &block in &own_blocks[id] {
                func.blocks[block].insts.retain_mut(|inst| {
                    for reg in inst.operands.iter_mut().filter_map(Operand::used_mut).filter(|reg| reg.is_virtual()) {
                        *reg = merged[reg.index()].map_or(*reg, |same| reg.renamed(same));
                    }
                    let is_invariant = |reg: Reg| !reg.is_virtual() || !loops.contains(id, home[reg.index()]);
                    let Some(result) = inst.movable_result().filter(|reg| is_wanted[reg.index()]) else { return true };
                    if !inst.uses().all(is_invariant) {
                        return true;
                    }
                    if let Some(twin) = hoisted.iter().find(|other| computes_the_same(inst, other)) {
                        merged[result.index()] = Some(twin.def(0));
                        return false;
                    }
                    let extends_hoisted = inst.operands.iter().any(|operand| matches!(operand, Operand::Modify { .. }));
                    if !extends_hoisted {
                        if peaks[id].room(result.class(), file) < file.width(result.class()) as i32 {
                            return true;
                        }
                        peaks[id][result.class()] += 1;
                        all_live[id][result.class()] += 1;
                    }
                    home[result.index()] = entry.block;
                    hoisted.push(inst.clone());
                    false
                });
            }
            let preheader = &mut func.blocks[entry.block];
            let end = preheader.end_of_body();
            preheader.insts.splice(end..end, hoisted);
        }
        if let Some(parent) = loops[id].parent {
            peaks[parent] = peaks[parent].max(all_live[id]);
            all_live[parent] = all_live[parent].max(all_live[id]);
            has_calls[parent] |= has_calls[id];
        }
    }
    func.rename_uses(|mut reg| {
        while let Some(same) = merged[reg.index()] {
            reg = same;
        }
        reg
    });
}

/// Splits the edge into each loop whose predecessor also goes elsewhere.
fn with_preheaders(func: &mut MFunction) -> (Cfg, Loops) {
    loop {
        let cfg = Cfg::new(func);
        let loops = Loops::new(&cfg, &Dominators::new(&cfg));
        let count = func.layout.len();
        for entry in loops.inner_first().filter_map(|id| loops.entry_edge(id, &cfg)) {
            if func.blocks[entry.block].edges.len() > 1 {
                let preheader = func.split_edge(entry.block, entry.edge as usize);
                func.layout.push(preheader);
            }
        }
        if func.layout.len() == count {
            return (cfg, loops);
        }
    }
}

/// A register that would only be copied somewhere is as cheap to make in place.
fn note_wanted(inst: &MInst, is_wanted: &mut [bool]) {
    for operand in &inst.operands {
        let reg = match *operand {
            Operand::Use(reg) if reg.fixed().is_none() => reg,
            Operand::Modify { from, .. } if inst.uses().count() == 1 && inst.guard.is_none() => from,
            _ => continue,
        };
        if reg.is_virtual() {
            is_wanted[reg.index()] = true;
        }
    }
}

fn computes_the_same(a: &MInst, b: &MInst) -> bool {
    let same_input = |(a, b): (&Operand, &Operand)| match (a.defined(), b.defined()) {
        (Some(x), Some(y)) => (a.used(), x.class(), x.part_index()) == (b.used(), y.class(), y.part_index()),
        _ => a == b,
    };
    a.form == b.form && a.operands.len() == b.operands.len() && a.operands.iter().zip(&b.operands).all(same_input)
}
