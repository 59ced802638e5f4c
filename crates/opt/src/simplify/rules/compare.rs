//! Scalar integer comparisons.

use looplift_ir::IntCC::*;
use looplift_ir::Opcode::*;
use looplift_ir::types::{I8, I32, I64};
use looplift_ir::{InstBuilder, InstData, IntCC, OpcodeBuilder, Payload, Type, Value};

use crate::analysis::condition::{as_icmp, implies};
use crate::analysis::range::Range;
use crate::simplify::Folder;

/// The `count` numbers from `start` on, wrapping round at the width of their type.
#[derive(Clone, Copy)]
struct Arc {
    start: i64,
    count: u64,
}

impl Arc {
    fn complement(self, ty: Type) -> Arc {
        Arc {
            start: self.start.wrapping_add(self.count as i64),
            count: ty.zero_extend((self.count as i64).wrapping_neg()),
        }
    }

    /// The numbers in both, if they form one arc.
    fn intersection(self, other: Arc, ty: Type) -> Option<Arc> {
        let from_within = |outer: Arc, inner: Arc| {
            let left = outer.count.checked_sub(ty.zero_extend(inner.start.wrapping_sub(outer.start)))?;
            (left > 0).then_some(Arc { start: inner.start, count: inner.count.min(left) })
        };
        match (from_within(self, other), from_within(other, self)) {
            (Some(a), Some(b)) => (ty.zero_extend(a.start.wrapping_sub(b.start)) == 0).then_some(a),
            (a, b) => a.or(b).or(Some(Arc { start: 0, count: 0 })),
        }
    }
}

impl Folder<'_> {
    pub(super) fn fold_compare(&mut self, data: &InstData) -> Option<Value> {
        let (Payload::IntCC(cc), &[x, y], false) = (data.payload, &data.args[..], data.ty.is_vector()) else {
            return None;
        };
        if self.known(x).is_some() {
            return Some(self.icmp(cc.swap_args(), y, x));
        }
        if let Some(outcome) = self.numbering.compare(self.function(), cc, x, y) {
            return Some(self.iconst(I8, outcome.into()));
        }
        if let Some(simpler) = self.known(y).and_then(|n| self.compare_with_constant(cc, x, n)) {
            return Some(simpler);
        }
        self.compare_flags(cc, x, y).or_else(|| self.compare_as_words(cc, x, y))
    }

    /// Whether two booleans are the same, as logic.
    fn compare_flags(&mut self, cc: IntCC, x: Value, y: Value) -> Option<Value> {
        let flag = |value| {
            let [flag] = self.operands(value, Uextend).filter(|_| matches!(cc, Equal | NotEqual))?;
            (self.ty(flag) == I8 && self.is_boolean(flag)).then_some(flag)
        };
        let (x, y) = (flag(x)?, flag(y)?);
        let differs = self.bxor(x, y);
        Some(if cc == Equal { self.op_imm(Bxor, differs, 1) } else { differs })
    }

    /// One test of a sign for the exclusive or of two.
    pub(super) fn merge_sign_tests(&mut self, a: Value, b: Value) -> Option<Value> {
        let sign_test = |condition| {
            let (cc, x, y) = as_icmp(self.function(), condition)?;
            matches!((cc, self.known(y)?), (SignedLessThan, 0) | (SignedGreaterThan, -1)).then_some((cc, x))
        };
        let ((x_cc, x), (y_cc, y)) = sign_test(a).zip(sign_test(b)).filter(|(a, b)| self.ty(a.1) == self.ty(b.1))?;
        let mixed = self.bxor(x, y);
        Some(self.icmp_imm(if x_cc == y_cc { SignedLessThan } else { SignedGreaterThanOrEqual }, mixed, 0))
    }

    /// The constant is not at an end of the type's range that would decide the comparison.
    fn compare_with_constant(&mut self, cc: IntCC, x: Value, n: i64) -> Option<Value> {
        let (cc, n) = match (cc, n) {
            (SignedLessThanOrEqual, _) => (SignedLessThan, n + 1),
            (SignedGreaterThanOrEqual, _) => (SignedGreaterThan, n - 1),
            (UnsignedLessThanOrEqual, _) => (UnsignedLessThan, n.wrapping_add(1)),
            (UnsignedGreaterThanOrEqual, _) => (UnsignedGreaterThan, n.wrapping_sub(1)),
            (UnsignedLessThan, 1) => (Equal, 0),
            (UnsignedGreaterThan, 0) => (NotEqual, 0),
            (Equal | NotEqual, _) => return self.test_equality(cc, x, n),
            _ => return None,
        };
        Some(self.icmp_imm(cc, x, n))
    }

    fn test_equality(&mut self, cc: IntCC, x: Value, n: i64) -> Option<Value> {
        let possible = self.bits(x);
        if self.ty(x).zero_extend(n) & !possible != 0 {
            return Some(self.iconst(I8, (cc == NotEqual).into()));
        }
        if possible <= 1 {
            let flag = self.operands(x, Uextend).map_or(x, |[flag]| flag);
            let wants_set = (cc == Equal) == (n == 1);
            return match (self.ty(flag) == I8, wants_set) {
                (true, true) => Some(flag),
                (true, false) => Some(self.op_imm(Bxor, flag, 1)),
                _ => (n == 1).then(|| self.icmp_imm(cc.complement(), x, 0)),
            };
        }
        if let Some([condition, a, b]) = self.operands(x, Select) {
            let (a, b) = (self.known(a)? == n, self.known(b)? == n);
            return Some(match a == b {
                true => self.iconst(I8, (a == (cc == Equal)).into()),
                false => self.icmp_imm(if a { cc.complement() } else { cc }, condition, 0),
            });
        }
        let [a, b] = self.operands(x, Bxor).filter(|_| n == 0)?;
        Some(self.icmp(cc, a, b))
    }

    /// Compares other widths as `i32`, where that takes no extension.
    fn compare_as_words(&mut self, cc: IntCC, x: Value, y: Value) -> Option<Value> {
        let ty = self.ty(x);
        if ty == I32 {
            return None;
        }
        [true, false].into_iter().filter(|&signed| signed || !cc.is_signed() || ty == I64).find_map(|signed| {
            let narrow = if ty == I64 { I32 } else { ty };
            let fitting = Range::extended(narrow, signed);
            let word = |value: Value| {
                let extension = if signed { Sextend } else { Uextend };
                match (self.known(value), ty == I64) {
                    (Some(n), true) => fitting.contains(Range::exactly(n)).then_some(Err(n)),
                    (Some(n), false) => Some(Err(if signed { n } else { ty.zero_extend(n) as i64 })),
                    (None, true) => {
                        self.operands(value, extension).filter(|&[word]| self.ty(word) == I32).map(|[word]| Ok(word))
                    }
                    (None, false) => {
                        let [word] = self.operands(value, Ireduce)?;
                        (self.ty(word) == I32 && fitting.contains(self.range(word))).then_some(Ok(word))
                    }
                }
            };
            let [x, y] = [word(x)?, word(y)?].map(|word| word.unwrap_or_else(|n| self.iconst(I32, n)));
            Some(self.icmp(if signed { cc } else { cc.unsigned() }, x, y))
        })
    }

    /// The opposite of a scalar comparison.
    pub(super) fn inverted_comparison(&mut self, value: Value) -> Option<Value> {
        let mut data = self.function().def(value).filter(|data| data.ty == I8)?.clone();
        data.payload = match data.payload {
            Payload::IntCC(cc) => Payload::IntCC(cc.complement()),
            Payload::FloatCC(cc) => Payload::FloatCC(cc.complement()),
            _ => return None,
        };
        Some(self.value(data))
    }

    /// The value that a comparison with a constant tests, and the numbers that pass.
    fn as_arc(&self, condition: Value) -> Option<(Value, Arc)> {
        let (cc, x, y) = as_icmp(self.function(), condition)?;
        let (ty, n) = (self.ty(x), self.known(y)?);
        let least = if cc.is_signed() { Range::full(ty).min } else { 0 };
        let (start, end) = match cc.unsigned() {
            Equal => (n, n.wrapping_add(1)),
            NotEqual => (n.wrapping_add(1), n),
            UnsignedLessThan => (least, n),
            UnsignedGreaterThan => (n.wrapping_add(1), least),
            _ => return None,
        };
        let (x, offset) = self.with_constant(x, Iadd).unwrap_or((x, 0));
        let count = ty.zero_extend(end.wrapping_sub(start));
        (count != 0).then_some((x, Arc { start: start.wrapping_sub(offset), count }))
    }

    /// One comparison for the conjunction, or the disjunction, of two.
    pub(super) fn merge_comparisons(&mut self, a: Value, b: Value, is_conjunction: bool) -> Option<Value> {
        let ((a_cc, x, y), (b_cc, z, w)) = (as_icmp(self.function(), a)?, as_icmp(self.function(), b)?);
        if (x, y) == (z, w) {
            let (first, second) = if is_conjunction { (a_cc, b_cc) } else { (a_cc.complement(), b_cc.complement()) };
            if implies(first, second.complement()) {
                return Some(self.iconst(I8, (!is_conjunction).into()));
            }
            return if implies(first, second) { Some(a) } else { implies(second, first).then_some(b) };
        }
        let ((x, first), (_, second)) = self.as_arc(a).zip(self.as_arc(b)).filter(|(a, b)| a.0 == b.0)?;
        let ty = self.ty(x);
        let passing = |arc: Arc| if is_conjunction { arc } else { arc.complement(ty) };
        let both = passing(first).intersection(passing(second), ty)?;
        let cc = if is_conjunction { UnsignedLessThan } else { UnsignedGreaterThanOrEqual };
        let (start, end, least) = (
            ty.sign_extend(both.start),
            ty.sign_extend(both.start.wrapping_add(both.count as i64)),
            Range::full(ty).min,
        );
        let one_sided = match (start, end) {
            _ if both.count == 0 => None,
            _ if start == least => Some((SignedLessThan, end)),
            _ if end == least => Some((SignedGreaterThanOrEqual, start)),
            (_, 0) => Some((UnsignedGreaterThanOrEqual, start)),
            _ => None,
        };
        if let Some((cc, limit)) = one_sided {
            return Some(self.icmp_imm(if is_conjunction { cc } else { cc.complement() }, x, limit));
        }
        let moved = self.iadd_imm(x, both.start.wrapping_neg());
        Some(self.icmp_imm(cc, moved, both.count as i64))
    }
}
