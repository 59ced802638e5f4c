//! The constructors of integer nodes, which keep them in a normal form.

use looplift_ir::{Opcode, Type};

use super::range::wrapped;
use super::{Expr, Graph, Node, Range, Source, Terms};

/// The most terms that comparing two sums looks at.
const MAX_EXPANSIONS: usize = 64;

fn add_term(terms: &mut Terms, node: Node, factor: i64) {
    match terms.iter_mut().find(|term| term.0 == node) {
        Some(term) => term.1 = term.1.wrapping_add(factor),
        None => terms.push((node, factor)),
    }
}

impl Graph {
    /// A sum, congruent modulo 2^64 to the one given, into which unshared sums are merged where
    /// that takes no more products.
    pub fn sum(&mut self, given: &[(Node, i64)], mut constant: i64) -> Node {
        let mut terms = Terms::new();
        for &(node, factor) in given {
            match self[node].expr {
                Expr::Const(value) => constant = constant.wrapping_add(factor.wrapping_mul(value as i64)),
                Expr::Sum(ref inner, offset)
                    if !self[node].is_shared && (factor.unsigned_abs() == 1 || inner.len() == 1 && offset == 0) =>
                {
                    inner.iter().for_each(|&(node, scale)| add_term(&mut terms, node, scale.wrapping_mul(factor)));
                    constant = constant.wrapping_add(offset.wrapping_mul(factor));
                }
                _ => add_term(&mut terms, node, factor),
            }
        }
        terms.retain(|term| term.1 != 0);
        terms.sort_unstable();
        match *terms {
            [] => self.constant(constant.into()),
            [(node, 1)] if constant == 0 => node,
            _ => self.node(Expr::Sum(terms, constant)),
        }
    }

    /// Takes a sum apart modulo `2^bits`, through every sum and wrap that `enter` accepts.
    pub fn expand(&self, given: &[(Node, i64)], bits: u32, enter: &dyn Fn(Node) -> bool) -> (Terms, i64) {
        let (mut pending, mut terms, mut constant) = (Terms::from_slice(given), Terms::new(), 0i64);
        let mut budget = MAX_EXPANSIONS;
        while let Some((node, factor)) = pending.pop() {
            budget = budget.saturating_sub(1);
            let enters = budget > 0 && enter(node);
            match self[node].expr {
                Expr::Const(value) => constant = constant.wrapping_add(factor.wrapping_mul(value as i64)),
                Expr::Sum(ref inner, offset) if enters => {
                    pending.extend(inner.iter().map(|&(node, scale)| (node, scale.wrapping_mul(factor))));
                    constant = constant.wrapping_add(offset.wrapping_mul(factor));
                }
                Expr::Wrap(inner, width, _) if enters && width >= bits => pending.push((inner, factor)),
                Expr::Leaf(source, ty, false) if ty.bits() >= bits => {
                    add_term(&mut terms, self.find(&Expr::Leaf(source, ty, true)).unwrap_or(node), factor);
                }
                _ => add_term(&mut terms, node, factor),
            }
        }
        terms.retain(|term| wrapped(term.1.into(), bits, true) != 0);
        (terms, wrapped(constant.into(), bits, true) as i64)
    }

    /// Whether a sum is sure to be a multiple of `2^bits`.
    pub fn vanishes(&self, given: &[(Node, i64)], bits: u32) -> bool {
        let (terms, constant) = self.expand(given, bits, &|_| true);
        terms.is_empty() && constant == 0
    }

    pub fn congruent(&self, x: Node, y: Node, bits: u32) -> bool {
        x == y || self.vanishes(&[(x, 1), (y, -1)], bits)
    }

    pub fn mul(&mut self, x: Node, y: Node) -> Node {
        match (self.as_constant(x), self.as_constant(y)) {
            (Some(factor), _) => self.sum(&[(y, factor as i64)], 0),
            (_, Some(factor)) => self.sum(&[(x, factor as i64)], 0),
            // A distance is narrower than a difference, and has the same square.
            _ if x == y
                && self.as_difference(x).is_some()
                && self[x].range.lo < 0
                && self[x].range.abs().bits() < self[x].range.bits() =>
            {
                let distance = self.abs(x);
                self.node(Expr::Mul(distance, distance))
            }
            _ => {
                // Targets take a scalar as the second operand.
                let (x, y) = if (self[x].is_uniform, x) > (self[y].is_uniform, y) { (y, x) } else { (x, y) };
                let parts = self[y].is_uniform.then(|| self.without_offset(x)).flatten();
                let Some(parts) = parts else { return self.node(Expr::Mul(x, y)) };
                let products = parts.map(|part| (self.mul(part, y), 1));
                self.sum(&products, 0)
            }
        }
    }

    /// The two parts of a sum that is only wide because of what all lanes share: the rest, and that offset.
    pub fn without_offset(&mut self, x: Node) -> Option<[Node; 2]> {
        let Expr::Sum(ref terms, constant) = self[x].expr else { return None };
        let (shared, rest): (Terms, Terms) = terms.iter().copied().partition(|term| self[term.0].is_uniform);
        let narrows = !rest.is_empty() && self.range_of_terms(&rest, 0).bits() <= 16 && self[x].range.bits() > 16;
        (narrows && !shared.is_empty()).then(|| [self.sum(&rest, 0), self.sum(&shared, constant)])
    }

    /// The low `bits` bits of `x`, as a signed or an unsigned number.
    pub fn wrap(&mut self, x: Node, bits: u32, signed: bool) -> Node {
        if self[x].range.fits(bits, signed) {
            return x;
        }
        match self[x].expr {
            Expr::Const(value) => self.constant(wrapped(value, bits, signed)),
            Expr::Wrap(inner, width, _) if width >= bits => self.wrap(inner, bits, signed),
            Expr::Leaf(source, ty, _) if ty.bits() == bits => self.node(Expr::Leaf(source, ty, signed)),
            Expr::Leaf(source @ Source::Uniform(_), ty, _)
                if ty.bits() > bits && bits >= 8 && bits.is_power_of_two() =>
            {
                self.node(Expr::Leaf(source, Type::int(bits), signed))
            }
            _ => match self.demand(x, bits) {
                narrower if self[narrower].range.fits(bits, signed) => narrower,
                narrower => self.node(Expr::Wrap(narrower, bits, signed)),
            },
        }
    }

    /// A node with the same low `bits` bits as `x`, whose right shifts are no wider than those need.
    pub fn demand(&mut self, x: Node, bits: u32) -> Node {
        if self[x].is_shared || self[x].is_uniform || self[x].home <= bits {
            return x;
        }
        match self[x].expr.clone() {
            Expr::Sum(mut terms, constant) => {
                terms.iter_mut().for_each(|term| term.0 = self.demand(term.0, bits));
                self.sum(&terms, constant)
            }
            Expr::Shr(inner, amount) if (bits + amount).next_power_of_two() < self[inner].range.bits() => {
                // A rounding shift adds its half without overflow, so that stays outside the wrap.
                let half = 1 << (amount - 1);
                let half =
                    if matches!(self[inner].expr, Expr::Sum(_, constant) if constant == half) { half } else { 0 };
                let rest = self.sum(&[(inner, 1)], -half);
                let low = self.wrap(rest, (bits + amount).next_power_of_two(), true);
                let rounded = self.sum(&[(low, 1)], half);
                self.shr(rounded, amount)
            }
            _ => x,
        }
    }

    /// `x >> amount`, for an `x` that has been wrapped.
    pub fn shr(&mut self, x: Node, amount: u32) -> Node {
        match self[x].expr {
            _ if amount == 0 => x,
            Expr::Const(value) => self.constant(value >> amount),
            Expr::Shr(inner, first) if first + amount < 64 => self.shr(inner, first + amount),
            // Halving toward zero adds one to what is odd and negative, which narrow lanes can tell.
            Expr::Sum(ref terms, 0)
                if let ([(whole, 1), (bias, 1)], 1) = (&terms[..], amount)
                    && let Expr::Bitwise(Opcode::Band, sign, one) = self[*bias].expr
                    && self.as_constant(one) == Some(1)
                    && matches!(self[sign].expr, Expr::Shr(of, _) if of == *whole)
                    && self[sign].range == Range::new(-1, 0) =>
            {
                let whole = *whole;
                let (floor, range) = (self.shr(whole, 1), self[whole].range);
                let sign = self.node(Expr::Shr(floor, self[floor].range.bits() - 1));
                let odd = self.node(Expr::Bitwise(Opcode::Band, whole, one));
                let bias = self.node_in(Expr::Bitwise(Opcode::Band, sign, odd), Some(Range::new(0, 1)));
                self.node_in(
                    Expr::Sum([(floor, 1), (bias, 1)][..].into(), 0),
                    Some(Range::new(range.lo / 2, range.hi / 2)),
                )
            }
            // Only copies of the sign are left.
            Expr::Wrap(inner, width, false) if amount < width && self[inner].range.fits(amount + 1, true) => {
                let (sign, mask) = (self.shr(inner, amount), self.constant((1 << (width - amount)) - 1));
                self.node(Expr::Bitwise(Opcode::Band, sign, mask))
            }
            _ if amount >= self[x].range.bits() && self[x].range.lo < 0 => self.shr(x, self[x].range.bits() - 1),
            _ => self.quotient(x, amount).unwrap_or_else(|| self.node(Expr::Shr(x, amount))),
        }
    }

    /// Restates a division by a constant, which arrives as a product with its reciprocal, with the
    /// smallest reciprocal that is exact over the dividend's range. All such give a negative dividend
    /// one less than its quotient.
    fn quotient(&mut self, product: Node, amount: u32) -> Option<Node> {
        let (x, factor, shift) = match self[product].expr {
            Expr::Sum(ref terms, 0) if let [(x, factor)] = terms[..] => (x, i128::from(factor), amount),
            // The top bit of a signed reciprocal is added apart.
            Expr::Sum(ref terms, 0)
                if let [(x, 1), (high, 1)] = terms[..]
                    && let Expr::Shr(inner, 32) = self[high].expr
                    && let Expr::Sum(ref terms, 0) = self[inner].expr
                    && let [(same, factor)] = terms[..]
                    && same == x =>
            {
                (x, i128::from(factor) + (1 << 32), amount + 32)
            }
            _ => return None,
        };
        let (range, most) = (self[x].range, self[x].range.abs().hi);
        if !(32..64).contains(&shift) || !(1..1 << 33).contains(&factor) || range.bits() > 32 {
            return None;
        }
        let above_quotient = |shift: u32, by: i128| i128::from((1_u64 << shift) / by as u64 + 1);
        let divisor = above_quotient(shift, factor);
        let is_exact = |factor: i128, shift: u32| (factor * divisor - (1 << shift)) * most < 1 << shift;
        if divisor < 3 || !is_exact(factor, shift) {
            return None;
        }
        // Dividing by one less than a power of two takes no product.
        if (divisor + 1).count_ones() == 1 && range.lo >= 0 && most < divisor * (divisor + 2) {
            let bits = divisor.trailing_ones();
            let first = self.shr(x, bits);
            let sum = self.sum(&[(x, 1), (first, 1)], 1);
            return Some(self.node(Expr::Shr(sum, bits)));
        }
        let reciprocal = |shift: u32| above_quotient(shift, divisor);
        // A product that overflows a word is best shifted by a whole one.
        let is_apt = |shift: u32| shift >= 32 || range.times(Range::point(reciprocal(shift))).bits() <= 32;
        let least = (1..shift).find(|&shift| is_exact(reciprocal(shift), shift) && is_apt(shift))?;
        let product = self.node(Expr::Sum([(x, reciprocal(least) as i64)][..].into(), 0));
        Some(self.node(Expr::Shr(product, least)))
    }

    /// Whether no bit of `low` reaches those of `high`, so that their `bor` is their sum.
    fn lies_below(&self, low: Node, high: Node) -> bool {
        let zeros = match self[high].expr {
            Expr::Const(value) => value.trailing_zeros(),
            Expr::Sum(ref terms, constant) => terms.iter().fold(constant, |bits, term| bits | term.1).trailing_zeros(),
            _ => 0,
        };
        (1..64).contains(&zeros) && self[low].range.fits(zeros, false)
    }

    pub fn clamp(&mut self, x: Node, bounds: Range) -> Node {
        let bounds = self[x].range.clamped(bounds);
        match self[x].expr {
            _ if bounds.lo == bounds.hi => self.constant(bounds.lo),
            _ if bounds == self[x].range => x,
            Expr::Clamp(inner, _) => self.clamp(inner, bounds),
            _ => self.node(Expr::Clamp(x, bounds)),
        }
    }

    /// The greater or the lesser of two nodes that have been wrapped.
    pub fn extreme(&mut self, is_max: bool, x: Node, y: Node) -> Node {
        let (x, y) = if (self[x].is_uniform, x) > (self[y].is_uniform, y) { (y, x) } else { (x, y) };
        match self.as_constant(y) {
            Some(lo) if is_max => self.clamp(x, Range { lo, ..Range::ANY }),
            Some(hi) => self.clamp(x, Range { hi, ..Range::ANY }),
            None => self.node(if is_max { Expr::Max(x, y) } else { Expr::Min(x, y) }),
        }
    }

    pub fn abs(&mut self, x: Node) -> Node {
        if self[x].range.lo >= 0 { x } else { self.node(Expr::Abs(x)) }
    }

    /// `band`, `bor` or `bxor` of values of `bits` bits.
    pub fn bitwise(&mut self, opcode: Opcode, x: Node, y: Node, bits: u32) -> Node {
        let (x, y) = if (self[x].is_uniform, x) > (self[y].is_uniform, y) { (y, x) } else { (x, y) };
        if self.is_boolean(x) && self.is_boolean(y) {
            let (x, y) = (self.truth(x, bits), self.truth(y, bits));
            let condition = self.logic(opcode, x, y);
            return self.number(condition);
        }
        match (opcode, self.as_constant(y).map(|value| wrapped(value, bits, false))) {
            (Opcode::Band, Some(mask @ (0xff | 0xffff | 0xffff_ffff))) => self.wrap(x, mask.count_ones(), false),
            (Opcode::Bxor, Some(mask)) if mask.count_ones() == bits => self.sum(&[(x, -1)], -1),
            (Opcode::Bor, _) if self.lies_below(x, y) || self.lies_below(y, x) => self.sum(&[(x, 1), (y, 1)], 0),
            _ => self.node(Expr::Bitwise(opcode, x, y)),
        }
    }
}
