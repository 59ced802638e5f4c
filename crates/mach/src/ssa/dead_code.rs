//! Removes the instructions and block parameters that no side effect depends on.
//!
//! Blocks are swept backwards, which meets most reads before their definitions. A block is swept again if something
//! that it defines is found to be needed later, as across a back edge.

use alloc::vec;
use alloc::vec::Vec;

use looplift_ir::Block;

use crate::{MFunction, MInst, MemoryRef, OptLevel, Reg};

/// After this many sweeps every parameter counts as needed, which bounds the work.
const MOST_SWEEPS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Unknown,
    /// It was not needed yet when a sweep of this block depended on that.
    Passed(Block),
    Needed,
}

struct Marks {
    needs: Vec<Need>,
    is_stale: Vec<bool>,
    has_stale: bool,
}

impl Marks {
    #[inline]
    fn need(&mut self, reg: Reg) {
        if reg.is_virtual()
            && let Need::Passed(block) = core::mem::replace(&mut self.needs[reg.index()], Need::Needed)
        {
            (self.is_stale[block.as_u32() as usize], self.has_stale) = (true, true);
        }
    }

    #[inline]
    fn is_needed(&mut self, reg: Reg, block: Block) -> bool {
        let need = &mut self.needs[reg.index()];
        if *need != Need::Needed {
            *need = Need::Passed(block);
        }
        *need == Need::Needed
    }

    /// Finds which instructions of a block are live.
    fn sweep(&mut self, block: Block, insts: &[MInst], memory: &[MemoryRef], are_live: &mut [bool]) {
        let mut state = 0;
        for (inst, is_live) in insts.iter().zip(are_live).rev() {
            if !*is_live {
                *is_live = inst.defs().any(|reg| reg.is_virtual() && self.is_needed(reg, block))
                    || inst.state_written() & state != 0
                    || inst.has_side_effects(memory);
                if !*is_live {
                    continue;
                }
                inst.uses().for_each(|reg| self.need(reg));
            }
            // A guarded writer also reads the state, and so keeps the one before it.
            state = state & !inst.state_written() | inst.state_read();
        }
    }
}

/// Removes what is dead. At `-O0` all parameters stay, so that one sweep is enough.
pub fn remove_dead_code(func: &mut MFunction) {
    let MFunction { layout, blocks, memory, .. } = &*func;
    let mut marks = Marks {
        needs: vec![Need::Unknown; func.register_count()],
        is_stale: vec![true; blocks.len()],
        has_stale: true,
    };
    let mut are_live = vec![false; layout.iter().map(|&block| blocks[block].insts.len()).sum()];
    let mut sweeps_left = if func.options.level == OptLevel::O0 { 0 } else { MOST_SWEEPS };
    while core::mem::take(&mut marks.has_stale) {
        if sweeps_left == 0 {
            layout.iter().flat_map(|&block| &blocks[block].params).for_each(|&param| marks.need(param));
        }
        sweeps_left = sweeps_left.wrapping_sub(1);
        let mut end = are_live.len();
        for &block in layout.iter().rev() {
            let data = &blocks[block];
            for edge in &data.edges {
                for (&arg, &param) in edge.args.iter().zip(&blocks[edge.block].params) {
                    if marks.is_needed(param, edge.block) {
                        marks.need(arg);
                    }
                }
            }
            end -= data.insts.len();
            if core::mem::take(&mut marks.is_stale[block.as_u32() as usize]) {
                marks.sweep(block, &data.insts, memory, &mut are_live[end..][..data.insts.len()]);
            }
        }
    }
    remove_unmarked(func, &are_live, |reg| marks.needs[reg.index()] == Need::Needed);
}

fn remove_unmarked(func: &mut MFunction, mut are_live: &[bool], is_needed: impl Fn(&Reg) -> bool) {
    let mut loses_params = false;
    for &block in &func.layout {
        let data = &mut func.blocks[block];
        let own = are_live.split_off(..data.insts.len()).unwrap_or_default();
        loses_params |= !data.params.iter().all(&is_needed);
        if own.contains(&false) {
            // A packet that loses its first instruction still starts there.
            let (mut own, mut is_joined) = (own.iter(), true);
            data.insts.retain_mut(|inst| {
                let is_live = own.next() == Some(&true);
                inst.joins_packet &= is_joined;
                is_joined = is_live || inst.joins_packet;
                is_live
            });
        }
    }
    if loses_params {
        for &block in &func.layout {
            let mut edges = core::mem::take(&mut func.blocks[block].edges);
            for edge in &mut edges {
                let mut params = func.blocks[edge.block].params.iter();
                edge.args.retain(|_| params.next().is_some_and(&is_needed));
            }
            func.blocks[block].edges = edges;
        }
        func.layout.iter().for_each(|&block| func.blocks[block].params.retain(|param| is_needed(param)));
    }
}
