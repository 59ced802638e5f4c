//! Bitwise logic, shifts and rotations.

use looplift_ir::Opcode::*;
use looplift_ir::types::I32;
use looplift_ir::{Facts, InstBuilder, InstData, OpcodeBuilder, Type, Value};

use crate::analysis::range::Range;
use crate::simplify::Folder;

impl Folder<'_> {
    pub(super) fn fold_logic(&mut self, data: &InstData, x: Value, y: Value) -> Option<Value> {
        let (opcode, ty) = (data.opcode, data.ty);
        if x == y {
            return Some(if opcode == Bxor { self.constant(ty, 0) } else { x });
        }
        let constant = self.known(y).map(|n| if ty.is_mask() { -i64::from(n != 0) } else { n });
        match (opcode, constant) {
            (Band, Some(-1)) | (Bor | Bxor, Some(0)) => return Some(x),
            (Band, Some(0)) | (Bor, Some(-1)) => return Some(y),
            _ if ty.is_vector() || !ty.is_int() => return None,
            (Bxor, Some(-1)) => return Some(self.bnot(x)),
            (_, Some(n)) => return self.fold_logic_with_constant(data, x, y, n),
            _ => {}
        }
        for (a, b) in [(x, y), (y, x)] {
            let Some(inner) = self.function().def(a).filter(|inner| inner.args.contains(&b)) else { continue };
            match (opcode, inner.opcode) {
                (Band, Band) | (Bor, Bor) => return Some(a),
                (Band, Bor) | (Bor, Band) => return Some(b),
                (Bxor, Bxor) => return Some(inner.args[usize::from(inner.args[0] == b)]),
                _ => {}
            }
        }
        match opcode {
            Band => self.merge_comparisons(x, y, true),
            Bor => self.merge_comparisons(x, y, false).or_else(|| self.as_rotation(ty, x, y)),
            _ => self.merge_sign_tests(x, y),
        }
    }

    fn fold_logic_with_constant(&mut self, data: &InstData, x: Value, y: Value, n: i64) -> Option<Value> {
        let (opcode, mask) = (data.opcode, data.ty.zero_extend(n));
        if let Some([inner, other]) = self.operands(x, opcode).filter(|&[_, other]| self.known(other).is_some()) {
            let both = self.op(opcode, &[other, y]);
            return Some(self.op(opcode, &[inner, both]));
        }
        match opcode {
            Band => {
                let bits = self.bits(x);
                let possible = bits & self.range(x).bits(data.ty);
                // The bits that the mask clears are sound even if `x` is poisoned.
                let firm = || bits & self.numbering.firm_range(self.function(), x).bits(data.ty);
                if possible & !mask == 0 && firm() & !mask == 0 {
                    return Some(x);
                }
                if possible & mask == 0 {
                    return Some(self.constant(data.ty, 0));
                }
                let stripped = self.demanding(x, mask);
                (stripped != x).then(|| self.band(stripped, y))
            }
            Bxor if n == 1 => self.inverted_comparison(x),
            _ => None,
        }
    }

    /// A value that agrees with `value` in the `wanted` bits, and that is no harder to compute.
    pub(in crate::simplify) fn demanding(&mut self, value: Value, wanted: u64) -> Value {
        self.demanding_within(value, wanted, 4)
    }

    fn demanding_within(&mut self, value: Value, wanted: u64, depth: u32) -> Value {
        let Some(data) = self.function().def(value).filter(|data| depth > 0 && !data.ty.is_vector()) else {
            return value;
        };
        let arg = |index: usize| self.function().resolve(data.args[index]);
        let below = u64::MAX.checked_shr(wanted.leading_zeros()).unwrap_or(0);
        let same = match data.opcode {
            Band => self.known(arg(1)).filter(|&mask| wanted & !mask as u64 == 0).map(|_| arg(0)),
            Bor | Bxor if self.bits(arg(1)) & wanted == 0 => Some(arg(0)),
            Bor | Bxor if self.bits(arg(0)) & wanted == 0 => Some(arg(1)),
            Iadd => self.known(arg(1)).filter(|&n| n as u64 & below == 0).map(|_| arg(0)),
            Uextend | Sextend if wanted & !self.ty(arg(0)).zero_extend(-1) == 0 => {
                self.operands(arg(0), Ireduce).map(|[wide]| wide).filter(|&wide| self.ty(wide) == data.ty)
            }
            Select => {
                let (first, second) = (arg(1), arg(2));
                let first = self.demanding_within(first, wanted, depth - 1);
                (first == self.demanding_within(second, wanted, depth - 1)).then_some(first)
            }
            _ => None,
        };
        same.map_or(value, |same| self.demanding_within(same, wanted, depth - 1))
    }

    /// `x << n | x >> -n`.
    fn as_rotation(&mut self, ty: Type, a: Value, b: Value) -> Option<Value> {
        let shifts = |left, right| self.operands::<2>(left, Ishl).zip(self.operands::<2>(right, Ushr));
        let ([x, left], [_, right]) =
            shifts(a, b).or_else(|| shifts(b, a)).filter(|(left, right)| left[0] == right[0])?;
        let width = i64::from(ty.bits());
        let unmasked = |amount| {
            self.with_constant(amount, Band)
                .filter(|&(_, mask)| !mask & (width - 1) == 0)
                .map_or(amount, |(inner, _)| inner)
        };
        let negates = |a: Value, b: Value| {
            let from_width =
                self.operands(unmasked(a), Isub).filter(|&[n, _]| self.known(n).is_some_and(|n| n % width == 0));
            let negated = from_width.map(|[_, x]| x).or(self.operands(unmasked(a), Ineg).map(|[x]| x));
            negated.is_some_and(|negated| unmasked(negated) == unmasked(b))
        };
        let is_complement =
            self.known(left).zip(self.known(right)).is_some_and(|(a, b)| a.wrapping_add(b) % width == 0);
        let (opcode, amount) = if is_complement || negates(right, left) {
            (Rotl, left)
        } else {
            negates(left, right).then_some((Rotr, right))?
        };
        let amount = unmasked(amount);
        Some(self.op(opcode, &[x, amount]))
    }

    pub(super) fn fold_shift(&mut self, data: &mut InstData, x: Value, y: Value) -> Option<Value> {
        let (opcode, ty) = (data.opcode, data.ty);
        let width = i64::from(ty.lane_bits());
        if self.known(x) == Some(0) {
            return Some(x);
        }
        let Some(by) = self.known(y).map(|by| by & (width - 1)) else {
            if matches!(opcode, Ishl | Ushr | Sshr)
                && (Range { min: 0, max: width - 1 }).contains(Range::of(self.function(), y))
            {
                data.facts |= Facts::INRANGE;
            }
            return None;
        };
        if by == 0 {
            return Some(x);
        }
        if ty.is_vector() {
            return None;
        }
        if self.known(y) != Some(by) || self.ty(y) != I32 {
            data.args[1] = self.iconst(I32, by);
        }
        let inner_shift = |opcode| self.with_constant(x, opcode).map(|(inner, first)| (inner, first & (width - 1)));
        if let Some((inner, first)) = inner_shift(opcode) {
            return Some(match opcode {
                Ishl | Ushr if first + by >= width => self.constant(ty, 0),
                Sshr => self.op_imm(Sshr, inner, (first + by).min(width - 1)),
                _ => self.op_imm(opcode, inner, first + by),
            });
        }
        let undone = |opcode| inner_shift(opcode).filter(|&(_, first)| first == by).map(|(inner, _)| inner);
        let (left, right) = (undone(Ishl), undone(Ushr).or(undone(Sshr)));
        match (opcode, left, right) {
            (Ishl, _, Some(inner)) if self.facts(x).contains(Facts::EXACT) => Some(inner),
            // A short shift left is likely to scale an index, for free.
            (Ishl, _, Some(inner)) if by > 3 => Some(self.op_imm(Band, inner, -1 << by)),
            (Ushr, Some(inner), _) => Some(self.op_imm(Band, inner, (ty.zero_extend(-1) >> by) as i64)),
            (Sshr, Some(inner), _) if self.facts(x).contains(Facts::NSW) => Some(inner),
            (Sshr, Some(inner), _) if matches!(width - by, 8 | 16 | 32) => {
                let narrow = self.ireduce(Type::int((width - by) as u32), inner);
                Some(self.sextend(ty, narrow))
            }
            (Ushr | Sshr, ..) if self.range(x).bits(ty) >> by == 0 => Some(self.constant(ty, 0)),
            _ => None,
        }
    }
}
