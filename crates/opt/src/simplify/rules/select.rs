//! Selects, and the operations that they spell out.

use looplift_ir::IntCC::*;
use looplift_ir::Opcode::*;
use looplift_ir::types::I8;
use looplift_ir::{Facts, InstBuilder, InstData, IntCC, Opcode, OpcodeBuilder, Value};

use crate::analysis::condition::{as_icmp, implies};
use crate::analysis::range::Range;
use crate::simplify::Folder;

/// The operation that gives `x` where `x cc y`, and else `y`.
fn extreme(cc: IntCC) -> Option<Opcode> {
    match cc {
        SignedLessThan | SignedLessThanOrEqual => Some(Smin),
        SignedGreaterThan | SignedGreaterThanOrEqual => Some(Smax),
        UnsignedLessThan | UnsignedLessThanOrEqual => Some(Umin),
        UnsignedGreaterThan | UnsignedGreaterThanOrEqual => Some(Umax),
        Equal | NotEqual => None,
    }
}

impl Folder<'_> {
    pub(super) fn fold_select(&mut self, data: &InstData) -> Option<Value> {
        let (ty, &[condition, a, b]) = (data.ty, &data.args[..]) else { return None };
        if a == b {
            return Some(a);
        }
        if let Some(truth) = self.numbering.truth(self.function(), condition) {
            return Some(if truth { a } else { b });
        }
        let (simpler, is_same) = self.plain_condition(condition);
        if simpler != condition {
            return Some(if is_same { self.select(simpler, a, b) } else { self.select(simpler, b, a) });
        }
        let arm = |value, index: usize| {
            self.operands::<3>(value, Select).filter(|inner| inner[0] == condition).map(|inner| inner[index])
        };
        if let (first, second) = (arm(a, 1), arm(b, 2))
            && first.or(second).is_some()
        {
            return Some(self.select(condition, first.unwrap_or(a), second.unwrap_or(b)));
        }
        // `x < low || x > high` comes as a select for each test.
        for (outer, inner, is_conjunction) in [(a, b, false), (b, a, true)] {
            if let Some(nested @ [other, yes, no]) = self.operands(inner, Select)
                && nested[1 + usize::from(is_conjunction)] == outer
                && let Some(merged) = self.merge_comparisons(condition, other, is_conjunction)
            {
                return Some(self.select(merged, yes, no));
            }
        }
        // A load that its guard turns off gives zero by itself.
        if self.known(b) == Some(0) && self.function().def(a).is_some_and(|load| load.guard() == Some(condition)) {
            return Some(a);
        }
        if !ty.is_int() || ty.is_vector() {
            return None;
        }
        if let Some((cc, x, y)) = as_icmp(self.function(), condition).filter(|&(_, x, _)| self.ty(x) == ty) {
            let idiom = self.as_idiom(cc, x, y, a, b).or_else(|| self.as_idiom(cc.complement(), x, y, b, a));
            if idiom.is_some() {
                return idiom;
            }
        }
        self.as_logic(condition, a, b)
    }

    /// A boolean that tests the same as `condition`, or the opposite if the flag is false.
    pub(in crate::simplify) fn plain_condition(&mut self, condition: Value) -> (Value, bool) {
        if let Some((inner, 1)) = self.with_constant(condition, Bxor).filter(|&(inner, _)| self.is_boolean(inner)) {
            return (inner, false);
        }
        let is_plain = self.ty(condition) == I8 || self.operands::<1>(condition, LoopDec).is_some();
        (if is_plain { condition } else { self.icmp_imm(NotEqual, condition, 0) }, true)
    }

    /// `x cc y ? a : b` as a minimum, a maximum, a clamp or an absolute value.
    fn as_idiom(&mut self, cc: IntCC, x: Value, y: Value, a: Value, b: Value) -> Option<Value> {
        let Some(opcode) = extreme(cc) else {
            return (cc == Equal && ((a, b) == (x, y) || (a, b) == (y, x))).then_some(b);
        };
        let ty = self.ty(x);
        let number = |value| self.known(value).map(|n| Range::exactly(n).bounds(ty, cc.is_signed()).0);
        let is_less = matches!(opcode, Smin | Umin);
        // Whether `value` could stand for `y`, changing the outcome only where `x` equals it.
        let is_limit = |value| {
            let slack = if is_less == implies(cc, NotEqual) { -1 } else { 1 };
            value == y || number(value).zip(number(y)).is_some_and(|(n, limit)| n == limit + slack)
        };
        if a == x && is_limit(b) {
            return Some(self.op(opcode, &[x, b]));
        }
        // `x < low ? low : min(x, high)`, and its mirror image.
        if let Some([inner, far]) = self.operands(b, opcode).filter(|_| is_limit(a))
            && number(a).zip(number(far)).is_some_and(|(near, far)| inner == x && (near <= far) == is_less)
        {
            return Some(self.op(extreme(cc.complement())?, &[b, a]));
        }
        if !cc.is_signed() || !is_less {
            return None;
        }
        let is_at_zero = number(y) == Some(0) || number(y) == Some(if implies(cc, NotEqual) { 1 } else { -1 });
        let is_opposite = self.operands(a, Ineg) == Some([x])
            || self.operands(x, Ineg) == Some([a])
            || self.operands(x, Isub).is_some_and(|[p, q]| self.operands(a, Isub) == Some([q, p]));
        if is_at_zero && b == x && is_opposite {
            return Some(self.iabs(x));
        }
        let is_difference =
            |value, terms| self.operands(value, Isub) == Some(terms) && self.facts(value).contains(Facts::NSW);
        (is_difference(a, [y, x]) && is_difference(b, [x, y])).then(|| {
            // `b` is now read where it was not selected, so it can keep no other fact.
            let difference = self.stating(Isub, &[x, y], Facts::NSW);
            self.iabs(difference)
        })
    }

    /// A select of booleans as logic, which targets do on their predicates.
    fn as_logic(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        if !(self.is_boolean(a) && self.is_boolean(b) && self.is_boolean(condition)) {
            return None;
        }
        let (a_bit, b_bit) = (self.known(a), self.known(b));
        if ty != I8 && (a_bit.is_none() || b_bit.is_none()) {
            return None;
        }
        let set = self.resize(ty, condition, false);
        if (a_bit, b_bit) == (Some(1), Some(0)) {
            return Some(set);
        }
        let clear = self.op_imm(Bxor, condition, 1);
        let clear = self.resize(ty, clear, false);
        Some(match (a_bit, b_bit) {
            (Some(1), _) => self.bor(set, b),
            (_, Some(1)) if a_bit.is_none() => self.bor(clear, a),
            (Some(0), Some(1)) => clear,
            _ => {
                let (first, second) = (self.band(set, a), self.band(clear, b));
                if a_bit.is_some() { second } else { self.bor(first, second) }
            }
        })
    }

    pub(super) fn fold_lane_select(&mut self, data: &InstData) -> Option<Value> {
        let &[mask, a, b] = &data.args[..] else { return None };
        match self.known(mask) {
            Some(0) => Some(b),
            Some(_) => Some(a),
            None => (a == b).then_some(a),
        }
    }
}
