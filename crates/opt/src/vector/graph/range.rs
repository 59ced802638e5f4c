//! Intervals of exact integers.
//!
//! Their arithmetic is long on a 32-bit processor, so firmware does not inline it.

/// A bound this far from zero stands for "any integer".
const LIMIT: i128 = 1 << 66;

/// The integers from `lo` to `hi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub lo: i128,
    pub hi: i128,
}

impl Range {
    pub const ANY: Range = Range { lo: -LIMIT, hi: LIMIT };

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn new(lo: i128, hi: i128) -> Range {
        if lo <= -LIMIT || hi >= LIMIT { Range::ANY } else { Range { lo, hi } }
    }

    pub fn point(value: i128) -> Range {
        Range::new(value, value)
    }

    /// The values of an integer type.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn of_type(bits: u32, signed: bool) -> Range {
        let lo = if signed { -(1 << (bits - 1)) } else { 0 };
        Range { lo, hi: lo + (1 << bits) - 1 }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn within(self, other: Range) -> bool {
        other.lo <= self.lo && self.hi <= other.hi
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn fits(self, bits: u32, signed: bool) -> bool {
        self.within(Range::of_type(bits, signed))
    }

    /// Whether lanes of `bits` bits hold the range as signed numbers, which they are only if they must be.
    pub fn signed_in(self, bits: u32) -> Option<bool> {
        self.fits(bits, self.lo < 0).then_some(self.lo < 0)
    }

    /// The narrowest lanes that hold the range, signed or not; 128 if none do.
    pub fn bits(self) -> u32 {
        [8, 16, 32, 64].into_iter().find(|&bits| self.signed_in(bits).is_some()).unwrap_or(128)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn union(self, other: Range) -> Range {
        Range::new(self.lo.min(other.lo), self.hi.max(other.hi))
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn plus(self, other: Range) -> Range {
        if self == Range::ANY || other == Range::ANY {
            return Range::ANY;
        }
        Range::new(self.lo + other.lo, self.hi + other.hi)
    }

    pub fn times(self, other: Range) -> Range {
        if self == Range::ANY || other == Range::ANY {
            return Range::ANY;
        }
        let (mut lo, mut hi) = (i128::MAX, i128::MIN);
        for (x, y) in [(self.lo, other.lo), (self.lo, other.hi), (self.hi, other.lo), (self.hi, other.hi)] {
            // Checking a product of 128 bits for overflow is slow.
            let product = if x == (x as i64).into() && y == (y as i64).into() { x * y } else { x.saturating_mul(y) };
            (lo, hi) = (lo.min(product), hi.max(product));
        }
        Range::new(lo, hi)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn shifted_right(self, amount: u32) -> Range {
        Range::new(self.lo >> amount, self.hi >> amount)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn abs(self) -> Range {
        Range::new(self.lo.max(-self.hi).max(0), self.hi.max(-self.lo))
    }

    pub fn clamped(self, bounds: Range) -> Range {
        Range::new(self.lo.clamp(bounds.lo, bounds.hi), self.hi.clamp(bounds.lo, bounds.hi))
    }

    /// The narrowest range of whole bits that holds this one, and so any bitwise mix of its members.
    pub fn bit_hull(self) -> Range {
        let top = 1 << (128 - self.hi.max(!self.lo).leading_zeros());
        Range::new(if self.lo < 0 { -top } else { 0 }, top - 1)
    }
}

/// The low `bits` bits of `value`, read as a signed or an unsigned number.
pub fn wrapped(value: i128, bits: u32, signed: bool) -> i128 {
    let lo = Range::of_type(bits, signed).lo;
    (value.wrapping_sub(lo) & ((1 << bits) - 1)) + lo
}
