//! Where each register is read, so that the spiller can tell which one it will miss least.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use cranelift_entity::SecondaryMap;
use looplift_ir::Block;
use looplift_ir::graph::{Loop, Loops};

use crate::buckets::Buckets;
use crate::{MFunction, Reg};

/// Multiplies the weight of a read that overwrites a fixed register, as a loop's counter is read.
pub(super) const TIED_AND_FIXED: f32 = 1e7;

/// Instructions are numbered in layout order, in which each loop is one range.
pub(super) struct Uses<'a> {
    loops: &'a Loops,
    blocks: SecondaryMap<Block, Range<u32>>,
    /// For each register, the place of each read outside cold code, and the weight of its reads up to that.
    reads: Buckets<(u32, f32)>,
    definitions: Vec<u32>,
}

impl<'a> Uses<'a> {
    pub(super) fn new(func: &MFunction, loops: &'a Loops) -> Uses<'a> {
        let mut blocks = func.block_map();
        let mut definitions = vec![0; func.register_count()];
        let (mut found, mut totals) = (Vec::with_capacity(2 * definitions.len()), vec![0.0; definitions.len()]);
        let mut note = |reg: Reg, place: u32, weight: f32| {
            totals[reg.index()] += weight;
            found.push((reg.number, (place, totals[reg.index()])));
        };
        let mut place = 0;
        for &block in &func.layout {
            let (data, start) = (&func.blocks[block], place);
            let weight = data.weight() as f32;
            data.params.iter().for_each(|param| definitions[param.index()] = start);
            for inst in &data.insts {
                place += 1;
                inst.defs().filter(|reg| reg.is_virtual()).for_each(|reg| definitions[reg.index()] = place);
                for operand in inst.operands.iter().filter(|_| !data.cold || data.depth > 0) {
                    let factor =
                        if operand.defined().is_some_and(|reg| reg.fixed().is_some()) { TIED_AND_FIXED } else { 1.0 };
                    operand.used().filter(|reg| reg.is_virtual()).inspect(|&reg| note(reg, place, weight * factor));
                }
            }
            data.edges.iter().for_each(|edge| edge.args.iter().for_each(|&reg| note(reg, place, weight)));
            place += 1;
            blocks[block] = start..place;
        }
        Uses { loops, blocks, reads: Buckets::new(definitions.len(), found.iter().copied()), definitions }
    }

    fn range(&self, id: Loop) -> Range<u32> {
        let blocks = self.loops.blocks(id);
        self.blocks[blocks[0]].start..self.blocks[blocks[blocks.len() - 1]].end
    }

    /// How often a register is read in a loop.
    pub(super) fn weight_in(&self, reg: Reg, id: Loop) -> f32 {
        let (reads, range) = (&self.reads[reg.index()], self.range(id));
        let before =
            |place: u32| reads[..reads.partition_point(|read| read.0 < place)].last().map_or(0.0, |read| read.1);
        before(range.end) - before(range.start)
    }

    /// How far the next read is from a block's instruction number `index`: the loops that must be
    /// left first, then the instructions.
    pub(super) fn distance(&self, reg: Reg, block: Block, index: usize) -> (u32, u32) {
        const MOST_LEVELS: usize = 8;
        let (reads, here) = (&self.reads[reg.index()], self.blocks[block].start + 1 + index as u32);
        let from = |place: u32| reads.get(reads.partition_point(|read| read.0 < place)).map(|read| read.0);
        let next = from(here);
        let around = core::iter::successors(self.loops.innermost(block), |&id| self.loops[id].parent);
        for (id, level) in around.take(MOST_LEVELS).zip(0..) {
            let range = self.range(id);
            if let Some(next) = next.filter(|next| range.contains(next)) {
                return (level, next - here);
            }
            let is_invariant = !range.contains(&self.definitions[reg.index()]);
            if let Some(again) = from(range.start).filter(|&again| is_invariant && again < here) {
                return (level, range.end - here + again - range.start);
            }
        }
        (MOST_LEVELS as u32, next.map_or(u32::MAX, |next| next - here))
    }
}
