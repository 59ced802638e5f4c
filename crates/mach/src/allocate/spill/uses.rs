//! Where each register is read, so that the spiller can tell which one it will miss least.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use cranelift_entity::SecondaryMap;
use looplift_ir::Block;
use looplift_ir::graph::{Loop, Loops};

use crate::{MFunction, Reg};

/// Multiplies the weight of a read that overwrites a fixed register, as a loop's counter is read.
pub(super) const TIED_AND_FIXED: f32 = 1e7;

/// Instructions are numbered in layout order, in which each loop is one range.
pub(super) struct Uses<'a> {
    loops: &'a Loops,
    blocks: SecondaryMap<Block, Range<u32>>,
    /// Where each register's entries start in `reads`.
    first: Vec<u32>,
    /// The place of each read outside cold code, and the weight of the register's reads up to it.
    reads: Vec<(u32, f32)>,
    definitions: Vec<u32>,
}

impl<'a> Uses<'a> {
    pub(super) fn new(func: &MFunction, loops: &'a Loops) -> Uses<'a> {
        let mut blocks = SecondaryMap::with_capacity(func.blocks.len());
        let mut definitions = vec![0; func.register_count()];
        let mut found = Vec::new();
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
                    found.extend(
                        operand.used().filter(|reg| reg.is_virtual()).map(|reg| (reg.number, place, weight * factor)),
                    );
                }
            }
            found.extend(data.edges.iter().flat_map(|edge| &edge.args).map(|reg| (reg.number, place, weight)));
            place += 1;
            blocks[block] = start..place;
        }
        found.sort_by_key(|&(number, ..)| number);
        let mut first = vec![0; func.register_count() + 1];
        found.iter().for_each(|&(number, ..)| first[number as usize + 1] += 1);
        (1..first.len()).for_each(|number| first[number] += first[number - 1]);
        let mut reads = Vec::with_capacity(found.len());
        for of_one in found.chunk_by(|a, b| a.0 == b.0) {
            reads.extend(of_one.iter().scan(0.0, |total, &(_, place, weight)| {
                *total += weight;
                Some((place, *total))
            }));
        }
        Uses { loops, blocks, first, reads, definitions }
    }

    fn reads(&self, reg: Reg) -> &[(u32, f32)] {
        &self.reads[self.first[reg.index()] as usize..self.first[reg.index() + 1] as usize]
    }

    fn range(&self, id: Loop) -> Range<u32> {
        let blocks = self.loops.blocks(id);
        self.blocks[blocks[0]].start..self.blocks[blocks[blocks.len() - 1]].end
    }

    /// How often a register is read in a loop.
    pub(super) fn weight_in(&self, reg: Reg, id: Loop) -> f32 {
        let (reads, range) = (self.reads(reg), self.range(id));
        let before =
            |place: u32| reads[..reads.partition_point(|read| read.0 < place)].last().map_or(0.0, |read| read.1);
        before(range.end) - before(range.start)
    }

    /// How far the next read is from a block's instruction number `index`: the loops that must be
    /// left first, then the instructions.
    pub(super) fn distance(&self, reg: Reg, block: Block, index: usize) -> (u32, u32) {
        const MOST_LEVELS: usize = 8;
        let (reads, here) = (self.reads(reg), self.blocks[block].start + 1 + index as u32);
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
