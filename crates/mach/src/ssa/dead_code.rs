//! Removes the instructions and block parameters that no side effect depends on.

use alloc::vec;
use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::Cfg;
use looplift_ir::{Block, Collect};

use crate::{MFunction, Reg};

#[derive(Clone, Copy)]
enum Definition {
    Unknown,
    Inst(Block, u32),
    Param(Block, u32),
}

struct Marker<'a> {
    func: &'a MFunction,
    definitions: Vec<Definition>,
    /// Where each block's instructions start in `live_insts`.
    first_inst: SecondaryMap<Block, u32>,
    live_insts: Vec<bool>,
    live_regs: Vec<bool>,
    work: Vec<Definition>,
}

impl Marker<'_> {
    fn need(&mut self, reg: Reg) {
        if reg.is_virtual() && !core::mem::replace(&mut self.live_regs[reg.index()], true) {
            self.work.push(self.definitions[reg.index()]);
        }
    }

    fn keep(&mut self, block: Block, index: u32) {
        let first = self.first_inst[block] as usize;
        if core::mem::replace(&mut self.live_insts[first + index as usize], true) {
            return;
        }
        let (before, rest) = self.func.blocks[block].insts.split_at(index as usize);
        rest[0].uses().for_each(|reg| self.need(reg));
        let mut state = rest[0].state_read();
        for (index, inst) in before.iter().enumerate().rev() {
            if state == 0 {
                break;
            }
            if inst.state_written() & state != 0 {
                self.work.push(Definition::Inst(block, index as u32));
                // A guarded writer also reads the state, and so keeps the one before it.
                state &= !inst.state_written();
            } else if self.live_insts[first + index] {
                state &= !inst.state_read();
            }
        }
    }
}

/// Removes what is dead, and unreachable blocks.
pub fn remove_dead_code(func: &mut MFunction) {
    let cfg = Cfg::new(func);
    cfg.drop_unreachable(&mut func.layout);
    let mut marker = Marker {
        func,
        definitions: vec![Definition::Unknown; func.register_count()],
        first_inst: func.block_map(),
        live_insts: Vec::new(),
        live_regs: vec![false; func.register_count()],
        work: Vec::new(),
    };
    let mut count = 0;
    for &block in &func.layout {
        marker.first_inst[block] = count;
        count += func.blocks[block].insts.len() as u32;
        for (param, index) in func.blocks[block].params.iter().zip(0..) {
            marker.definitions[param.index()] = Definition::Param(block, index);
        }
        for (inst, index) in func.blocks[block].insts.iter().zip(0..) {
            for reg in inst.defs().filter(|reg| reg.is_virtual()) {
                marker.definitions[reg.index()] = Definition::Inst(block, index);
            }
            if inst.has_side_effects(&func.memory) {
                marker.work.push(Definition::Inst(block, index));
            }
        }
    }
    marker.live_insts.resize(count as usize, false);
    while let Some(definition) = marker.work.pop() {
        match definition {
            Definition::Unknown => {}
            Definition::Inst(block, index) => marker.keep(block, index),
            Definition::Param(block, index) => {
                for from in cfg.predecessors(block) {
                    marker.need(func.blocks[from.block].edges[from.edge as usize].args[index as usize]);
                }
            }
        }
    }
    let Marker { live_insts, live_regs, .. } = marker;
    let mut live_insts = live_insts.into_iter();
    for &block in &func.layout {
        // A packet that loses its first instruction still starts there.
        let mut is_joined = true;
        func.blocks[block].insts.retain_mut(|inst| {
            let is_live = live_insts.next() == Some(true);
            inst.joins_packet &= is_joined;
            is_joined = is_live || inst.joins_packet;
            is_live
        });
        if func.blocks[block].params.iter().any(|param| !live_regs[param.index()]) {
            let params = core::mem::take(&mut func.blocks[block].params);
            for from in cfg.predecessors(block) {
                let mut is_live = params.iter().map(|param| live_regs[param.index()]);
                func.blocks[from.block].edges[from.edge as usize].args.retain(|_| is_live.next() == Some(true));
            }
            func.blocks[block].params = params.into_iter().filter(|param| live_regs[param.index()]).collected();
        }
    }
}
