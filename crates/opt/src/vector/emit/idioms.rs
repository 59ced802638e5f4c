//! Shifts, clamps and absolute values, with the operations that do their wide arithmetic in narrow
//! lanes. Each rule holds for exact integers, given the ranges that it tests.

use looplift_ir::Opcode::{self, *};
use looplift_ir::Value;

use super::Emitter;
use super::values::by_sign;
use crate::nest::Values;
use crate::vector::graph::{Expr, Node, Range};

impl Emitter<'_, '_> {
    /// `node`, which is `x >> amount`.
    pub(super) fn shift_right(&mut self, node: Node, x: Node, amount: u32, bits: u32, copy: u32) -> Option<Values> {
        self.average(x, amount, bits, copy)
            .or_else(|| self.rounding_shift(x, amount, bits, copy))
            .or_else(|| self.exact_shift([Sshr, Ushr], x, amount, bits, copy))
            .or_else(|| self.graph[node].range.fits(bits, true).then(|| self.fractional_product(node, bits, copy))?)
            .or_else(|| self.high_product(x, amount, bits, copy))
    }

    fn exact_shift(&mut self, forms: [Opcode; 2], x: Node, amount: u32, bits: u32, copy: u32) -> Option<Values> {
        if amount >= bits {
            return None;
        }
        self.either_sign(self.graph[x].range, bits, &mut |this, signed| {
            let xs = this.lanes(x, bits, copy)?;
            this.with_constant(by_sign(signed, forms[0], forms[1]), &xs, amount.into())
        })
    }

    /// `(x + y) >> 1`, `(x + y + 1) >> 1` and `(x - y) >> 1`.
    fn average(&mut self, sum: Node, amount: u32, bits: u32, copy: u32) -> Option<Values> {
        let Expr::Sum(ref terms, carry @ (0 | 1)) = self.graph[sum].expr else { return None };
        // The complement of `y` is `-y - 1`, and rounding puts the one back.
        if let (Some([x, y]), 1) = (self.graph.as_difference(sum), amount)
            && self.graph[x].range.union(self.graph[y].range).fits(bits, true)
            && !self.graph[sum].range.fits(bits, true)
        {
            let (xs, ys) = (self.lanes(x, bits, copy)?, self.lanes(y, bits, copy)?);
            let complements = self.unary(Bnot, &ys)?;
            return self.binary(SavgRound, &xs, &complements);
        }
        let (&[(x, 1), (y, 1)], 1) = (&terms[..], amount) else { return None };
        let forms = if carry == 1 { [SavgRound, AvgRound] } else { [SavgFloor, UavgFloor] };
        self.exact_binary(forms, [x, y], bits, copy)
    }

    /// What is left of a sum that adds half of `2^amount`.
    fn unrounded(&mut self, sum: Node, amount: u32) -> Option<Node> {
        let Expr::Sum(terms, constant) = self.graph[sum].expr.clone() else { return None };
        (amount < 63 && constant == 1 << (amount - 1)).then(|| self.graph.sum(&terms, 0))
    }

    fn rounding_shift(&mut self, sum: Node, amount: u32, bits: u32, copy: u32) -> Option<Values> {
        // Half a lane is shifted out by picking the other half, which does not round.
        let is_plain = 2 * amount == bits && self.graph[sum].range.bits() <= bits && !self.scheme.has_masked_loads();
        let x = self.unrounded(sum, amount).filter(|_| !is_plain)?;
        self.exact_shift([SshrRound, UshrRound], x, amount, bits, copy)
    }

    /// The factors of a product, of which one may be a constant.
    pub(super) fn factors(&mut self, product: Node) -> Option<[Node; 2]> {
        match self.graph[product].expr {
            Expr::Mul(x, y) => Some([x, y]),
            Expr::Sum(ref terms, 0) if let [(x, factor)] = terms[..] => Some([x, self.graph.constant(factor.into())]),
            _ => None,
        }
    }

    /// A product shifted right by one less than the lanes' width, saturated to signed lanes.
    fn fractional_product(&mut self, node: Node, bits: u32, copy: u32) -> Option<Values> {
        let Expr::Shr(x, amount) = self.graph[node].expr else { return None };
        let (product, opcode) = self.unrounded(x, amount).map_or((x, SqmulSat), |product| (product, SqmulRoundSat));
        let [x, y] = self.factors(product)?;
        if amount != bits - 1 || !self.graph[x].range.union(self.graph[y].range).fits(bits, true) {
            return None;
        }
        let (xs, ys) = (self.lanes(x, bits, copy)?, self.lanes(y, bits, copy)?);
        self.binary(opcode, &xs, &ys)
    }

    /// A shifted product, from the upper half of the whole one.
    fn high_product(&mut self, x: Node, amount: u32, bits: u32, copy: u32) -> Option<Values> {
        let unrounded = self.unrounded(x, amount).filter(|_| amount != bits);
        let product = unrounded.unwrap_or(x);
        let [x, y] = self.factors(product)?;
        // Narrower lanes have a widening product and a narrowing shift, which are cheaper.
        if amount >= 2 * bits || amount < bits && bits < 32 {
            return None;
        }
        self.either_sign(self.graph[x].range.union(self.graph[y].range), bits, &mut |this, signed| {
            let (xs, ys) = (this.lanes(x, bits, copy)?, this.lanes(y, bits, copy)?);
            let high = this.binary(by_sign(signed, Smulhi, Umulhi), &xs, &ys)?;
            match (amount.checked_sub(bits), unrounded) {
                (Some(0), _) => Some(high),
                (Some(rest), None) => this.with_constant(by_sign(signed, Sshr, Ushr), &high, rest.into()),
                (Some(rest), Some(_)) => this.round_off(&high, rest, signed),
                (None, _) => {
                    let (high, low) =
                        (this.with_constant(Ishl, &high, (bits - amount).into())?, this.binary(Imul, &xs, &ys)?);
                    let low = match unrounded {
                        Some(_) => this.round_off(&low, amount, false)?,
                        None => this.with_constant(Ushr, &low, amount.into())?,
                    };
                    this.binary(Iadd, &high, &low)
                }
            }
        })
    }

    /// A rounding shift, by whatever the target has.
    fn round_off(&mut self, xs: &[Value], amount: u32, signed: bool) -> Option<Values> {
        self.with_constant(by_sign(signed, SshrRound, UshrRound), xs, amount.into()).or_else(|| {
            let doubled = self.with_constant(by_sign(signed, Sshr, Ushr), xs, (amount - 1).into())?;
            let floor = self.with_constant(by_sign(signed, Sshr, Ushr), xs, amount.into())?;
            self.binary(Isub, &doubled, &floor)
        })
    }

    /// Counts the ones of pairs of bits, nibbles and bytes, and adds up a lane's bytes by a product.
    pub(super) fn count_ones(&mut self, xs: &[Value]) -> Option<Values> {
        let (bits, each_byte) = (self.type_of(xs[0]).lane_bits(), 0x0101_0101);
        let mut counts = Values::from(xs);
        for (width, mask) in [(1, 0x55 * each_byte), (2, 0x33 * each_byte), (4, 0x0f * each_byte)] {
            let upper = self.with_constant(Ushr, &counts, width)?;
            let (upper, lower) = (self.with_constant(Band, &upper, mask)?, self.with_constant(Band, &counts, mask)?);
            counts = self.binary(Iadd, &upper, &lower)?;
        }
        let sums = (bits <= 32).then(|| self.with_constant(Imul, &counts, each_byte))??;
        self.with_constant(Ushr, &sums, (bits - 8).into())
    }

    pub(super) fn absolute(&mut self, x: Node, bits: u32, copy: u32) -> Option<Values> {
        let distance = self.graph.as_difference(x).and_then(|sides| self.exact_binary([Sabd, Uabd], sides, bits, copy));
        distance.or_else(|| self.distance_by_extremes(x, bits, copy)).or_else(|| {
            let xs = self.graph[x].range.fits(bits, true).then(|| self.lanes(x, bits, copy))??;
            self.unary(Iabs, &xs)
        })
    }

    /// `max - min`, where the difference itself needs wider lanes.
    fn distance_by_extremes(&mut self, x: Node, bits: u32, copy: u32) -> Option<Values> {
        let sides = self.graph.as_difference(x).filter(|_| !self.graph[x].range.fits(bits, true))?;
        let greater = self.exact_binary([Smax, Umax], sides, bits, copy)?;
        let lesser = self.exact_binary([Smin, Umin], sides, bits, copy)?;
        self.binary(Isub, &greater, &lesser)
    }

    pub(super) fn clamp(&mut self, x: Node, bounds: Range, bits: u32, copy: u32) -> Option<Values> {
        let range = self.graph[x].range;
        let signed = range.signed_in(bits).or(bounds.signed_in(bits))?;
        let mut values = self.saturated(x, bits, signed, copy)?;
        let range = range.clamped(Range::of_type(bits, signed));
        for (forms, bound, binds) in
            [([Smax, Umax], bounds.lo, range.lo < bounds.lo), ([Smin, Umin], bounds.hi, range.hi > bounds.hi)]
        {
            if binds {
                values = self.either_sign(range, bits, &mut |this, signed| {
                    this.with_constant(by_sign(signed, forms[0], forms[1]), &values, bound)
                })?;
            }
        }
        Some(values)
    }

    /// The nearest value to `x` that signed or unsigned lanes of `bits` bits hold.
    fn saturated(&mut self, x: Node, bits: u32, signed: bool, copy: u32) -> Option<Values> {
        let range = self.graph[x].range;
        if range.fits(bits, signed) {
            return self.lanes(x, bits, copy);
        }
        self.saturating_sum(x, bits, signed, copy)
            .or_else(|| signed.then(|| self.fractional_product(x, bits, copy))?)
            .or_else(|| {
                self.int_type(2 * bits)?;
                let is_wide_signed = range.lo < 0 || range.fits(2 * bits, true);
                let wide = self.saturated(x, 2 * bits, is_wide_signed, copy)?;
                let opcode = if signed { SnarrowZip } else { by_sign(is_wide_signed, UnarrowZip, UunarrowZip) };
                self.narrow(opcode, &wide)
            })
    }

    fn saturating_sum(&mut self, sum: Node, bits: u32, signed: bool, copy: u32) -> Option<Values> {
        let Expr::Sum(terms, constant) = self.graph[sum].expr.clone() else { return None };
        let (x, y, is_added) = match (&terms[..], i128::from(constant)) {
            (&[(x, 1), (y, factor @ (1 | -1))], 0) | (&[(y, factor @ -1), (x, 1)], 0) => (x, y, factor == 1),
            (&[(x, 1)], constant) => (x, self.graph.constant(constant.abs()), constant > 0),
            (&[(y, -1)], constant) => (self.graph.constant(constant), y, false),
            (&[(x, 2)], 0) => (x, x, true),
            _ => return None,
        };
        if !self.graph[x].range.union(self.graph[y].range).fits(bits, signed) {
            return None;
        }
        let (x, y) = if is_added && self.graph[x].is_uniform { (y, x) } else { (x, y) };
        let opcode = if is_added { by_sign(signed, SaddSat, UaddSat) } else { by_sign(signed, SsubSat, UsubSat) };
        let (xs, ys) = (self.lanes(x, bits, copy)?, self.lanes(y, bits, copy)?);
        self.binary(opcode, &xs, &ys)
    }
}
