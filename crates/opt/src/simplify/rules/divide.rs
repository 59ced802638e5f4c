//! Division by a constant, as a multiplication by its reciprocal (Granlund and Montgomery).
//!
//! With `m = ceil(2^k / d)` and the error `e = m * d - 2^k`, `x * m >> k` is the quotient for all
//! `x` with `x * e < 2^k`. The least such `k` gives the smallest multiplier.

use looplift_ir::Opcode::*;
use looplift_ir::types::I32;
use looplift_ir::{Facts, InstBuilder, InstData, IntCC, OpcodeBuilder, Value};

use crate::analysis::range::is_natural;
use crate::simplify::Folder;

/// `ceil(2^exponent / divisor)`. A 32-bit processor gets a whole routine for each such division.
#[inline(never)]
fn ceiling_of_power_over(exponent: u32, divisor: u64) -> u128 {
    (1_u128 << exponent).div_ceil(divisor.into())
}

/// The multiplier and the shift beyond `width` bits for dividends up to `most`, if the multiplier fits.
fn reciprocal(divisor: u64, most: u128, width: u32) -> Option<(u128, i64)> {
    (0..=divisor.ilog2()).find_map(|shift| {
        let scale = 1_u128 << (width + shift);
        let multiplier = ceiling_of_power_over(width + shift, divisor);
        let error = multiplier * u128::from(divisor) - scale;
        (multiplier >> width == 0 && error * most < scale).then_some((multiplier, shift.into()))
    })
}

impl Folder<'_> {
    pub(super) fn fold_division(&mut self, data: &InstData, x: Value, y: Value) -> Option<Value> {
        let (ty, signed) = (data.ty, matches!(data.opcode, Sdiv | Srem));
        let is_quotient = matches!(data.opcode, Udiv | Sdiv);
        // The sum of a filter is deeper than a range looks.
        let is_positive = |value| self.range(value).min >= 0 || is_natural(self.function(), value, &|_| false);
        if signed && is_positive(y) && is_positive(x) {
            return Some(self.stating(if is_quotient { Udiv } else { Urem }, &[x, y], data.facts));
        }
        let Some(n) = self.known(y) else {
            let [_, by] = self.operands(y, Ishl).filter(|&[one, _]| !signed && self.known(one) == Some(1))?;
            let mask = self.iadd_imm(y, -1);
            return Some(if is_quotient { self.ushr(x, by) } else { self.band(x, mask) });
        };
        let magnitude = if signed { n.unsigned_abs() } else { ty.zero_extend(n) };
        if n == 0 || (data.opcode == Sdiv && n == -1 && data.can_trap()) {
            return None;
        }
        if !magnitude.is_power_of_two() && !self.expands_division {
            return None;
        }
        if !is_quotient {
            return Some(match magnitude {
                1 => self.constant(ty, 0),
                _ if !signed && magnitude.is_power_of_two() => self.op_imm(Band, x, n.wrapping_sub(1)),
                _ => {
                    let quotient = self.op(if signed { Sdiv } else { Udiv }, &[x, y]);
                    let product = self.imul(quotient, y);
                    self.isub(x, product)
                }
            });
        }
        if ty.bits() < 32 {
            let (x, y) = (self.resize(I32, x, signed), self.resize(I32, y, signed));
            let quotient = self.op(data.opcode, &[x, y]);
            return Some(self.ireduce(ty, quotient));
        }
        if !signed {
            return Some(self.divide_unsigned(x, magnitude));
        }
        let quotient = self.divide_signed(x, magnitude, data.facts.contains(Facts::EXACT))?;
        Some(if n < 0 { self.ineg(quotient) } else { quotient })
    }

    fn divide_unsigned(&mut self, x: Value, divisor: u64) -> Value {
        let ty = self.ty(x);
        let (width, most) = (ty.bits(), self.range(x).bounds(ty, false).1 as u128);
        if divisor.is_power_of_two() {
            return self.op_imm(Ushr, x, divisor.ilog2().into());
        }
        if u128::from(divisor) * 2 > most {
            let reaches = self.icmp_imm(IntCC::UnsignedGreaterThanOrEqual, x, divisor as i64);
            return self.uextend(ty, reaches);
        }
        if let Some((multiplier, shift)) = reciprocal(divisor, most, width) {
            let high = self.op_imm(Umulhi, x, multiplier as i64);
            return self.op_imm(Ushr, high, shift);
        }
        // The multiplier has one bit too many; that bit's share is added in without overflow.
        let shift = divisor.ilog2();
        let high = self.op_imm(Umulhi, x, ceiling_of_power_over(width + shift + 1, divisor) as i64);
        let rest = self.isub(x, high);
        let half = self.op_imm(Ushr, rest, 1);
        let sum = self.iadd(half, high);
        self.op_imm(Ushr, sum, shift.into())
    }

    fn divide_signed(&mut self, x: Value, divisor: u64, is_exact: bool) -> Option<Value> {
        let width = self.ty(x).bits();
        if divisor.is_power_of_two() {
            let shift = i64::from(divisor.ilog2());
            if is_exact || shift == 0 {
                return Some(self.op_imm(Sshr, x, shift));
            }
            let sign = self.op_imm(Sshr, x, if shift == 1 { 0 } else { i64::from(width) - 1 });
            let bias = self.op_imm(Ushr, sign, i64::from(width) - shift);
            let biased = self.stating(Iadd, &[x, bias], Facts::NSW);
            return Some(self.op_imm(Sshr, biased, shift));
        }
        let (multiplier, shift) = reciprocal(divisor, 1 << (width - 1), width)?;
        let mut high = self.op_imm(Smulhi, x, multiplier as i64);
        if multiplier >> (width - 1) != 0 {
            high = self.iadd(high, x);
        }
        let (floor, sign) = (self.op_imm(Sshr, high, shift), self.op_imm(Sshr, x, i64::from(width) - 1));
        Some(self.isub(floor, sign))
    }
}
