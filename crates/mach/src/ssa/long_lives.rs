//! Keeps values in memory if so many of them live through so many blocks that the sets of live
//! registers would grow with the square of the function.

use alloc::vec;
use alloc::vec::Vec;

use looplift_ir::Block;
use looplift_ir::graph::Cfg;

use super::spill_code;
use crate::{Isa, MFunction, Operand, Reg, Traits};

/// The blocks that a value may live through without being counted.
const SHORT: usize = 64;
/// The most entries that long-lived values may add to the sets.
const MOST_ENTRIES: usize = 1 << 19;
/// The first long-lived values, such as the arguments, stay in registers.
const SPARED: usize = 64;

/// Where a value is kept.
#[derive(Clone)]
struct Place {
    offset: i32,
    /// The last block that had it in a register, and that register.
    name: Option<(Block, Reg)>,
}

pub(super) fn shorten_long_lives(func: &mut MFunction, isa: &dyn Isa) {
    if func.layout.len().saturating_mul(func.register_count()) <= MOST_ENTRIES {
        return;
    }
    let long = long_lived(func);
    if long.len() <= SPARED || long.len().saturating_mul(func.layout.len()) <= MOST_ENTRIES {
        return;
    }
    let mut places: Vec<Option<Place>> = vec![None; func.register_count()];
    for reg in &long[SPARED..] {
        places[reg.index()] =
            Some(Place { offset: func.frame.new_spill_slot(reg.class(), isa.registers()), name: None });
    }
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let mut pass = |func: &mut MFunction, reg: Reg, is_written: bool| {
            let Some(Place { offset, name }) =
                places.get_mut(reg.index()).filter(|_| reg.is_virtual()).and_then(Option::as_mut)
            else {
                return reg;
            };
            if let Some((_, name)) = name.filter(|&(home, _)| home == block) {
                return reg.renamed(name);
            }
            let local = if is_written { reg.whole() } else { func.new_reg(reg.class()) };
            match is_written {
                true => spill_code::store(func, isa, local, *offset),
                false => spill_code::load(func, isa, local, *offset),
            }
            *name = Some((block, local));
            reg.renamed(local)
        };
        let data = &mut func.blocks[block];
        let (params, insts, mut edges) =
            (data.params.clone(), core::mem::take(&mut data.insts), core::mem::take(&mut data.edges));
        params.into_iter().for_each(|param| _ = pass(func, param, true));
        for mut inst in insts {
            if inst.is(Traits::BRANCH) {
                edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = pass(func, *arg, false));
            }
            inst.operands.iter_mut().filter_map(Operand::used_mut).for_each(|reg| *reg = pass(func, *reg, false));
            let operands = func.push(inst).operands.clone();
            operands.iter().filter_map(Operand::defined).for_each(|reg| _ = pass(func, reg, true));
        }
        func.blocks[block].edges = edges;
        func.blocks[block].insts = func.take_emitted();
    }
}

/// The values that are live into more than a few blocks, apart from the counters of hardware loops.
fn long_lived(func: &MFunction) -> Vec<Reg> {
    let cfg = Cfg::new(func);
    let (home, remote_uses) = crate::liveness::remote_uses(func, &cfg);
    let mut is_counter = vec![false; func.register_count()];
    for inst in func.all_insts().filter(|inst| inst.is(Traits::BRANCH | Traits::LOOP_START)) {
        inst.defs().filter(|reg| reg.is_virtual()).for_each(|reg| is_counter[reg.index()] = true);
    }
    let (mut long, mut visitor, mut stack) = (Vec::new(), vec![u32::MAX; func.blocks.len()], Vec::new());
    for uses in remote_uses.chunk_by(|a, b| a.0 == b.0) {
        let (reg, mut steps) = (uses[0].0, 0);
        stack.clear();
        stack.extend(uses.iter().map(|&(_, block)| block));
        while let Some(block) = stack.pop().filter(|_| steps <= SHORT) {
            if block != home[reg.index()]
                && core::mem::replace(&mut visitor[block.as_u32() as usize], reg.number) != reg.number
            {
                let predecessors = cfg.predecessors(block);
                stack.extend(predecessors.iter().take(SHORT + 1).map(|from| from.block));
                steps += predecessors.len();
            }
        }
        long.extend((steps > SHORT && !is_counter[reg.index()]).then_some(reg));
    }
    long
}
