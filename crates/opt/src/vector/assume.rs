//! Ranges that a loop's scalars almost surely have, and that make its lanes narrower. They are tested before the
//! region, whose original code runs if one fails, so each must be one that real callers keep.

use looplift_ir::Opcode::*;
use looplift_ir::types::{I8, I32};
use looplift_ir::{Collect, Type};

use super::graph::{Range, Source};
use super::kernel::Reader;
use crate::nest::{AccessId, Node, Poly, Stmt};

/// An offset to bytes that leaves their sum in 16 bits, with room for a second one.
const MAX_OFFSET: i128 = 16000;
/// With at most this many fraction bits, 16 bits hold gains of up to 8.
const MAX_SHORT_FRACTION: i64 = 12;

/// A word that is known before the region lies from `-most` to `most`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Assumption {
    pub word: Node,
    pub most: i32,
}

impl Reader<'_> {
    pub(super) fn make_assumptions(&mut self) {
        let (nest, used) = (self.nest, self.nest.used_in(&[Stmt::Loop(self.id)]));
        let varying: smallvec::SmallVec<[_; 32]> = used.iter().filter(|&node| self.varying.contains(node)).collected();
        for &node in &varying {
            if let Some([sum, amount]) = nest.operands_of(node, Sshr).or(nest.operands_of(node, Ushr))
                && let Some(fraction) = nest.constant_of(amount)
            {
                self.assume_gains(sum, fraction, 2);
            }
        }
        // What is added to bytes to make words may well be large.
        let stores_word = |access: AccessId| nest[access].is_store && nest[nest[access].value].ty == I32;
        if nest.accesses_in(&nest[self.id].body).into_iter().any(stores_word) {
            return;
        }
        // With nothing to scale it down, a product that ends in 16 bits has no large factor.
        let scales_down = |&node: &Node| {
            nest.op(node).is_some_and(|op| {
                matches!(op.opcode, Sshr | Ushr | Sdiv | Udiv | Smulhi | Umulhi | FcvtFromSint | FcvtFromUint)
            })
        };
        if nest.is_straight(self.id) && nest[self.id].carried.is_empty() && !varying.iter().any(scales_down) {
            varying.iter().for_each(|&node| self.assume_gains(node, 1, 0));
        }
        for &node in &varying {
            let Some([x, y]) = nest.operands_of(node, Iadd).or(nest.operands_of(node, Isub)) else { continue };
            let (byte, offset) = if self.varying.contains(x) { (x, y) } else { (y, x) };
            let is_byte = matches!(*nest.args(byte), [narrow] if nest[narrow].ty == I8);
            if is_byte && self.range_of_word(offset).bits() > 16 && !self.is_multiplied_out(node, &varying) {
                self.assume(offset, offset, MAX_OFFSET);
            }
        }
    }

    /// Whether a sum is a factor of a product that does better to take its offset out of the loop.
    fn is_multiplied_out(&mut self, sum: Node, users: &[Node]) -> bool {
        let nest = self.nest;
        let has_sums = nest.loops_in(&[Stmt::Loop(self.id)]).into_iter().any(|id| !nest[id].carried.is_empty());
        users.iter().filter_map(|&user| nest.operands_of(user, Imul)).any(|[x, y]| {
            let other = if x == sum { y } else { x };
            let is_narrowed = self.kernel.assumptions.iter().any(|known| known.word == other);
            let is_wide = !is_narrowed && self.range_of_word(other).bits() > 16;
            (x == sum || y == sum) && (is_wide || has_sums && other != sum && self.varying.contains(other))
        })
    }

    /// Narrows the scalar factors of a sum of products, up to some depth, that has this many fraction bits.
    fn assume_gains(&mut self, sum: Node, fraction: i64, depth: u32) {
        let nest = self.nest;
        if let Some(terms) = nest.operands_of::<2>(sum, Iadd).or(nest.operands_of(sum, Isub)).filter(|_| depth > 0) {
            let is_rounding = nest.constant_of(terms[1]).is_some();
            if is_rounding || fraction <= MAX_SHORT_FRACTION {
                terms.into_iter().for_each(|term| self.assume_gains(term, fraction, depth - 1));
            }
        }
        let Some([x, y]) = nest.operands_of(sum, Imul).filter(|_| self.varying.contains(sum)) else { return };
        let factor = if self.varying.contains(x) { y } else { x };
        match (fraction, nest.operands_of(factor, Sextend)) {
            // A fixed-point product overflows only for a gain of -1.
            (31, Some([word])) if self.range_of_word(word) == Range::of_type(32, true) => {
                self.assume(factor, word, i32::MAX.into())
            }
            (15, _) if self.range_of_word(factor) == Range::of_type(16, true) => {
                self.assume(factor, factor, i16::MAX.into())
            }
            (1..=MAX_SHORT_FRACTION, _) if self.range_of_word(factor).bits() > 16 => {
                self.assume(factor, factor, i16::MAX.into())
            }
            _ => {}
        }
    }

    /// The range of a word that can be tested before the region, and for any other node just zero.
    fn range_of_word(&mut self, word: Node) -> Range {
        if self.nest[word].ty != I32 || !self.nest.is_known(&Poly::atom(word)) {
            return Range::point(0);
        }
        let range = self.uniform_range(word, Self::SCALAR_DEPTH);
        if range.fits(32, true) { range } else { Range::of_type(32, true) }
    }

    /// Bounds a node, which is `word` or its extension.
    fn assume(&mut self, node: Node, word: Node, most: i128) {
        if self.kernel.assumptions.iter().all(|known| known.word != word) {
            let range = Range::new(-most, most);
            let leaf = self.graph.leaf(Source::Uniform(word), Type::int(range.bits()), range);
            self.define(node, leaf);
            self.kernel.assumptions.push(Assumption { word, most: most as i32 });
        }
    }
}
