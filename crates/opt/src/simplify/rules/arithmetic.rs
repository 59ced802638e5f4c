//! Sums, products, minima and maxima.

use looplift_ir::Opcode::*;
use looplift_ir::types::I32;
use looplift_ir::{Facts, InstBuilder, InstData, IntCC, OpcodeBuilder, Value};

use crate::analysis::range::Range;
use crate::simplify::Folder;

impl Folder<'_> {
    pub(super) fn fold_add(&mut self, data: &mut InstData, x: Value, y: Value) -> Option<Value> {
        let ty = data.ty;
        if let Some(n) = self.known(y) {
            if n == 0 {
                return Some(x);
            }
            if let Some([word]) = self.operands(x, Ireduce).filter(|&[word]| self.ty(word) == I32) {
                let sum = self.iadd_imm(word, n);
                return Some(self.ireduce(ty, sum));
            }
            // The step of a variable that a test has just bounded keeps that knowledge when the test moves.
            if ty == I32 && !data.facts.contains(Facts::NSW) && self.function().def(x).is_none() {
                let Range { min, max } = self.range(x);
                data.facts.set(Facts::NSW, Range::full(ty).contains(Range { min: min + n, max: max + n }));
            }
            if let Some((inner, m)) = self.with_constant(x, Iadd) {
                let fits = m.checked_add(n).is_some_and(|sum| sum == ty.sign_extend(sum));
                let facts = if fits { data.facts & self.facts(x) } else { Facts::empty() };
                let sum = self.constant(ty, m.wrapping_add(n));
                return Some(self.stating(Iadd, &[inner, sum], facts));
            }
            let [minuend, subtrahend] = self.operands(x, Isub)?;
            let sum = self.constant(ty, self.known(minuend)?.wrapping_add(n));
            return Some(self.isub(sum, subtrahend));
        }
        for (a, b) in [(x, y), (y, x)] {
            if let Some([negated]) = self.operands(b, Ineg).filter(|_| !data.facts.contains(Facts::INBOUNDS)) {
                return Some(self.stating(Isub, &[a, negated], data.facts & self.facts(b) & Facts::NSW));
            }
            if let Some([minuend, _]) = self.operands(b, Isub).filter(|&[_, subtrahend]| subtrahend == a) {
                return Some(minuend);
            }
        }
        None
    }

    pub(super) fn fold_sub(&mut self, data: &InstData, x: Value, y: Value) -> Option<Value> {
        let (ty, no_wrap) = (data.ty, data.facts & Facts::NSW);
        if x == y {
            return Some(self.constant(ty, 0));
        }
        if let Some(n) = self.known(y) {
            let negated = self.constant(ty, n.wrapping_neg());
            return Some(self.stating(
                Iadd,
                &[x, negated],
                if n == Range::full(ty).min { Facts::empty() } else { no_wrap },
            ));
        }
        if self.known(x) == Some(0) && !ty.is_vector() {
            return Some(self.stating(Ineg, &[y], no_wrap));
        }
        if let Some([negated]) = self.operands(y, Ineg) {
            return Some(self.iadd(x, negated));
        }
        // `(a ^ sign) - sign` is how an absolute value is written without a branch.
        if let Some((a, by)) = self.with_constant(y, Sshr)
            && by == i64::from(ty.lane_bits()) - 1
            && self.operands(x, Bxor).is_some_and(|terms| terms == [a, y] || terms == [y, a])
        {
            return Some(self.iabs(a));
        }
        if let Some([a, b]) = self.operands(x, Iadd).filter(|terms| terms.contains(&y)) {
            return Some(if a == y { b } else { a });
        }
        if let Some([a, b]) = self.operands(y, Iadd).filter(|terms| terms.contains(&x) && !ty.is_vector()) {
            return Some(self.ineg(if a == x { b } else { a }));
        }
        if let (Some([a, b]), Some([c, d])) = (self.operands(x, Iadd), self.operands(y, Iadd))
            && a == c
        {
            return Some(self.isub(b, d));
        }
        if let (Some(n), Some((inner, m))) = (self.known(x), self.with_constant(y, Iadd)) {
            let difference = self.constant(ty, n.wrapping_sub(m));
            return Some(self.isub(difference, inner));
        }
        self.operands(y, Isub).filter(|&[minuend, _]| minuend == x).map(|[_, subtrahend]| subtrahend)
    }

    pub(super) fn fold_mul(&mut self, data: &InstData, x: Value, y: Value) -> Option<Value> {
        let n = self.known(y)?;
        let no_wrap = data.facts & (Facts::NSW | Facts::NUW);
        Some(match n {
            0 => y,
            1 => x,
            _ if data.ty.is_vector() => return None,
            -1 => self.stating(Ineg, &[x], no_wrap & Facts::NSW),
            2.. if n.count_ones() == 1 => {
                let amount = self.iconst(I32, n.ilog2().into());
                self.stating(Ishl, &[x, amount], no_wrap)
            }
            _ => {
                let shifted =
                    || self.with_constant(x, Ishl).map(|(inner, by)| (inner, 1 << (by as u32 % data.ty.bits())));
                let (inner, m) = self.with_constant(x, Imul).or_else(shifted)?;
                self.imul_imm(inner, m.wrapping_mul(n))
            }
        })
    }

    pub(super) fn fold_sign(&mut self, data: &InstData, x: Value) -> Option<Value> {
        if data.opcode == Iabs {
            let from_zero =
                self.operands(x, Isub).filter(|&[zero, _]| self.known(zero) == Some(0)).map(|[_, inner]| inner);
            if let Some(inner) = from_zero.or(self.operands(x, Ineg).map(|[inner]| inner)) {
                return Some(self.iabs(inner));
            }
            return (self.range(x).min >= 0 || self.operands::<1>(x, Iabs).is_some()).then_some(x);
        }
        if let Some([a, b]) = self.operands(x, Isub) {
            return Some(self.stating(Isub, &[b, a], data.facts & self.facts(x) & Facts::NSW));
        }
        self.operands(x, Ineg).map(|[inner]| inner)
    }

    pub(super) fn fold_extreme(&mut self, data: &InstData, x: Value, y: Value) -> Option<Value> {
        let picks_first = match data.opcode {
            Smin => IntCC::SignedLessThanOrEqual,
            Smax => IntCC::SignedGreaterThanOrEqual,
            Umin => IntCC::UnsignedLessThanOrEqual,
            _ => IntCC::UnsignedGreaterThanOrEqual,
        };
        for (a, b) in [(x, y), (y, x)] {
            let holds_other = self.operands::<2>(a, data.opcode).is_some_and(|inner| inner.contains(&b));
            if holds_other || self.numbering.compare(self.function(), picks_first, a, b) == Some(true) {
                return Some(a);
            }
        }
        let [inner, other] = self.operands(x, data.opcode).filter(|_| !data.ty.is_vector())?;
        self.known(y).and(self.known(other))?;
        let limit = self.op(data.opcode, &[other, y]);
        Some(self.op(data.opcode, &[inner, limit]))
    }
}
