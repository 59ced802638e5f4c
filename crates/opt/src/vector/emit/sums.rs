//! Sums and products.

use looplift_ir::{Collect, Opcode};
use looplift_mach::Operation;

use super::Emitter;
use super::values::by_sign;
use crate::nest::Values;
use crate::vector::graph::{Expr, Node, Source, Terms};

/// The most set bits of a factor that becomes shifts and additions.
const MAX_SHIFTS: u32 = 3;

impl Emitter<'_, '_> {
    pub(super) fn sum(&mut self, terms: &[(Node, i64)], constant: i64, bits: u32, copy: u32) -> Option<Values> {
        let (uniform, varying): (Terms, Terms) = terms.iter().copied().partition(|term| self.graph[term.0].is_uniform);
        let (mut terms, mut constant) = (uniform, constant);
        if !varying.is_empty() {
            // What all lanes share is one term, so that it is summed before the loop.
            let shared = (!terms.is_empty()).then(|| self.graph.sum(&terms, core::mem::take(&mut constant)));
            terms = self.with_narrow_sums(&varying, bits, copy);
            // Targets fold a product into the addition that follows it, so plain terms come first.
            terms.sort_by_key(|&(node, factor)| {
                (factor != 1 || matches!(self.graph[node].expr, Expr::Mul(..)), factor < 0)
            });
            terms.extend(shared.map(|node| (node, 1)));
        }
        let starts_negative = terms[0].1 < 0;
        let mut total = None;
        if starts_negative {
            let start = self.graph.constant(core::mem::take(&mut constant).into());
            total = Some(self.lanes(start, bits, copy)?);
        }
        for &(node, factor) in &terms {
            total = Some(self.add_term(total, node, factor, bits, copy)?);
        }
        match constant << (64 - bits) {
            0 => total,
            i64::MIN => self.with_constant(Opcode::Bxor, &total?, constant.into()),
            _ => self.with_constant(Opcode::Iadd, &total?, constant.into()),
        }
    }

    /// Gathers narrow terms into sums that still fit lanes of half the width.
    fn with_narrow_sums(&mut self, terms: &[(Node, i64)], bits: u32, copy: u32) -> Terms {
        let half = bits / 2;
        let (mut narrow, mut result): (Terms, Terms) =
            terms.iter().copied().partition(|term| half >= self.scheme.base && self.graph[term.0].home <= half);
        while let Some(first) = narrow.pop() {
            let mut packed = Terms::from_slice(&[first]);
            narrow.retain(|&mut term| {
                packed.push(term);
                let fits = self.graph.range_of_terms(&packed, 0).bits() <= half;
                packed.truncate(packed.len() - usize::from(!fits));
                !fits
            });
            packed.sort_unstable();
            let sum = (packed.len() > 1).then(|| self.graph.node(Expr::Sum(packed.clone(), 0)));
            match sum.filter(|&sum| self.lanes(sum, half, copy).is_some()) {
                Some(sum) => result.push((sum, 1)),
                None => result.extend(packed),
            }
        }
        result
    }

    fn add_term(&mut self, total: Option<Values>, node: Node, factor: i64, bits: u32, copy: u32) -> Option<Values> {
        let size = factor.unsigned_abs();
        let (by_factor, by_size) = (self.graph.constant(factor.into()), self.graph.constant(size.into()));
        let is_cheap = self.multiplies_at_once(factor, bits);
        let prefers_product = size > 1 && (!size.is_power_of_two() || total.is_some() && is_cheap);

        let (term, is_added) = if size == 1 {
            (self.lanes(node, bits, copy)?, factor > 0)
        } else if let Some(term) = self.widening_product(node, by_factor, bits, copy) {
            (term, true)
        } else if let Some(term) = self.widening_product(node, by_size, bits, copy) {
            (term, factor > 0)
        } else if prefers_product
            && (is_cheap || size.count_ones() > 2)
            && let Some(term) = self.product(node, by_factor, bits, copy)
        {
            (term, true)
        } else {
            (self.shifted_sum(node, size, bits, copy)?, factor > 0)
        };
        match total {
            Some(total) => self.binary(if is_added { Opcode::Iadd } else { Opcode::Isub }, &total, &term),
            None => Some(term),
        }
    }

    fn multiplies_at_once(&mut self, factor: i64, bits: u32) -> bool {
        let Some(ty) = self.int_type(bits) else { return false };
        let operation = Operation { uniform: true, constant: Some(factor), ..Operation::new(Opcode::Imul, ty, ty) };
        self.g.isa.cost(&operation).is_some_and(|cost| cost.count == 1)
    }

    /// A multiple of a node, by shifts and additions.
    fn shifted_sum(&mut self, node: Node, factor: u64, bits: u32, copy: u32) -> Option<Values> {
        if factor.count_ones() > MAX_SHIFTS {
            return None;
        }
        let xs = self.lanes(node, bits, copy)?;
        let mut total = None;
        for amount in (0..bits).filter(|amount| factor >> amount & 1 != 0) {
            let term = match amount {
                0 => xs.clone(),
                1 => self.binary(Opcode::Iadd, &xs, &xs)?,
                _ => self.with_constant(Opcode::Ishl, &xs, amount.into())?,
            };
            total = Some(total.map_or(Some(term.clone()), |total: Values| self.binary(Opcode::Iadd, &total, &term))?);
        }
        total.or_else(|| self.binary(Opcode::Isub, &xs, &xs))
    }

    pub(super) fn product(&mut self, x: Node, y: Node, bits: u32, copy: u32) -> Option<Values> {
        if matches!(self.graph[x].expr, Expr::Leaf(Source::Counter, ..))
            && bits <= 32
            && let Some(ramp) = self.scalar(y, 32).and_then(|step| self.counters(Some(step), bits, copy))
        {
            return Some(ramp);
        }
        self.widening_product(x, y, bits, copy).or_else(|| {
            let (xs, ys) = (self.factor(x, bits, copy)?, self.factor(y, bits, copy)?);
            self.binary(Opcode::Imul, &xs, &ys)
        })
    }

    /// Where a product of words takes several steps, shows that a factor has only its low half, which saves some.
    fn factor(&mut self, node: Node, bits: u32, copy: u32) -> Option<Values> {
        let (values, data) = (self.lanes(node, bits, copy)?, &self.graph[node]);
        let ty = self.type_of(values[0]);
        let is_half =
            bits == 32 && data.range.fits(16, false) && !data.is_uniform && data.home.max(self.scheme.base) == bits;
        let is_slow = || self.g.isa.cost(&Operation::new(Opcode::Imul, ty, ty)).is_some_and(|cost| cost.count > 1);
        if !is_half || self.scheme.is_in_order || !is_slow() {
            return Some(values);
        }
        let halves: Values =
            values.iter().map(|&x| self.convert(Opcode::Bitcast, ty.narrowed(), x)).collected::<Option<_>>()?;
        self.unary(Opcode::UwidenEven, &halves)
    }

    /// The whole product of operands that come about in lanes of half the width.
    fn widening_product(&mut self, x: Node, y: Node, bits: u32, copy: u32) -> Option<Values> {
        use Opcode::*;
        let half = bits / 2;
        if half < self.scheme.base || self.graph[x].home.min(self.graph[y].home) > half {
            return None;
        }
        self.either_sign(self.graph[x].range.union(self.graph[y].range), half, &mut |this, signed| {
            let (xs, ys) = (this.lanes(x, half, copy)?, this.lanes(y, half, copy)?);
            if this.scheme.is_in_order {
                // Such a unit folds the widening into the product.
                let (xs, ys) = (
                    this.widen(&xs, signed)?,
                    if this.graph[y].is_uniform { this.lanes(y, bits, copy)? } else { this.widen(&ys, signed)? },
                );
                return this.binary(Imul, &xs, &ys);
            }
            let mut wide = this.binary(by_sign(signed, SmulEven, UmulEven), &xs, &ys)?;
            wide.extend(this.binary(by_sign(signed, SmulOdd, UmulOdd), &xs, &ys)?);
            Some(wide)
        })
    }
}
