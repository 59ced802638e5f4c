//! Reductions: accumulators that the strips update, and their combination after the loop.

use alloc::vec::Vec;

use looplift_ir::Opcode::{self, *};
use looplift_ir::types::{I32, I64};
use looplift_ir::{Collect, Facts, InstBuilder, InstData, Type, Value};
use looplift_mach::Operation;
use smallvec::SmallVec;

use super::Emitter;
use super::values::by_sign;
use crate::nest::Values;
use crate::vector::Refusal;
use crate::vector::graph::{Expr, Node, Source};
use crate::vector::reductions::{Reduction, Search};

/// The iterations for which [`MAX_SPLIT_ADDENDS`] terms of 16 bits each add up to a signed word.
pub const SPLIT_SUM_CHUNK: u32 = 1 << 13;
const MAX_SPLIT_ADDENDS: usize = 4;

/// One operation that adds to an accumulator.
#[derive(Clone, PartialEq)]
pub struct Addend {
    /// A sum across lanes, or `iadd`.
    opcode: Opcode,
    operands: SmallVec<[Node; 2]>,
    bits: u32,
    condition: Option<Node>,
    accumulator: Type,
    /// What the accumulator is multiplied by in the end.
    factor: i64,
    /// A scalar that it is also multiplied by.
    scale: Option<Node>,
    /// The instructions that it takes.
    count: u8,
}

/// How some accumulators are kept.
pub enum Tally<'a> {
    /// One accumulator, for addends of one type and factor. Carried values with equal addends share it.
    Sum { carried: SmallVec<[usize; 2]>, addends: Vec<Addend> },
    /// One accumulator, which `opcode` combines with lanes of `bits` bits.
    Fold { carried: usize, opcode: Opcode, facts: Facts, term: Node, bits: u32 },
    /// Two accumulators.
    Search(&'a Search),
}

impl<'a> Emitter<'a, '_> {
    /// Plans the reductions, and gives the first values of their accumulators. A start that moves into an
    /// accumulator becomes zero in `carried`.
    pub(super) fn start_tallies(&mut self, carried: &mut [Value]) -> Option<(Vec<Tally<'a>>, Values)> {
        let (mut tallies, mut inits) = (Vec::new(), Values::new());
        for reduction in &self.kernel.reductions {
            match *reduction {
                Reduction::Fold { carried: index, opcode: Iadd, term, .. } => {
                    let (ty, mut rest) = (self.type_of(carried[index]), Vec::new());
                    self.addends((term, 1), None, ty.bits(), &mut rest)?;
                    while let Some(&Addend { accumulator, factor, scale, .. }) = rest.first() {
                        let kind = (accumulator, factor, scale);
                        let addends: Vec<_> =
                            rest.extract_if(.., |a| (a.accumulator, a.factor, a.scale) == kind).collected();
                        let (zero, holds_start) = (self.g.constant(accumulator, 0), kind == (ty, 1, None));
                        if ty.bits() == 64 && self.splits_sums() && addends.len() > MAX_SPLIT_ADDENDS {
                            return self.refuse(Refusal::Width);
                        }
                        let shared = tallies.iter_mut().find_map(|tally| match tally {
                            Tally::Sum { carried, addends: others }
                                if *others == addends && (factor, scale) != (1, None) =>
                            {
                                Some(carried)
                            }
                            _ => None,
                        });
                        if let Some(shared) = shared {
                            shared.push(index);
                            continue;
                        }
                        inits.push(if holds_start { core::mem::replace(&mut carried[index], zero) } else { zero });
                        tallies.push(Tally::Sum { carried: [index][..].into(), addends });
                    }
                }
                Reduction::Fold { carried: index, opcode, facts, term } => {
                    let (opcode, bits, init) = self.start_fold(opcode, term, carried[index])?;
                    tallies.push(Tally::Fold { carried: index, opcode, facts, term, bits });
                    inits.push(init);
                }
                Reduction::Search(ref search) => {
                    inits.extend(self.start_search(search)?);
                    tallies.push(Tally::Search(search));
                }
            }
        }
        Some((tallies, inits))
    }

    /// The operation on lanes, their width, and the first accumulator.
    pub(super) fn start_fold(&mut self, opcode: Opcode, term: Node, init: Value) -> Option<(Opcode, u32, Value)> {
        let (ty, range) = (self.type_of(init), self.graph[term].range);
        let bits = if opcode == Imul { ty.bits() } else { range.bits().min(ty.bits()) }.max(self.scheme.base);
        let (vector, signed) = (self.vector_type(bits, ty.is_float())?, range.fits(bits, true));
        let (opcode, identity) = match opcode {
            Smax | Umax => (by_sign(signed, Smax, Umax), range.lo as i64),
            Smin | Umin => (by_sign(signed, Smin, Umin), range.hi as i64),
            Band => (opcode, -1),
            Bor | Bxor => (opcode, 0),
            Imul => (opcode, 1),
            Fadd if bits == 32 => (opcode, (-0f32).to_bits().into()),
            Fmul if bits == 32 => (opcode, 1f32.to_bits().into()),
            Fmin | Fmax => return Some((opcode, bits, self.convert(Splat, vector, init)?)),
            _ => return self.refuse(Refusal::Operation(opcode)),
        };
        Some((opcode, bits, self.g.constant(vector, identity)))
    }

    /// Breaks a term of a sum of `bits` bits into addends.
    fn addends(
        &mut self,
        (term, factor): (Node, i64),
        condition: Option<Node>,
        bits: u32,
        out: &mut Vec<Addend>,
    ) -> Option<()> {
        let is_zero = |this: &Self, node| this.graph.as_constant(node) == Some(0);
        let is_fused = |this: &Self, node: Node| matches!(this.graph[node].expr, Expr::Mul(..) | Expr::Abs(_));
        let addend = match self.graph[term].expr.clone() {
            Expr::Wrap(inner, width, _) if width >= bits => return self.addends((inner, factor), condition, bits, out),
            Expr::Select(chosen, yes, no) if is_zero(self, no) || is_zero(self, yes) => {
                let (chosen, inner) = if is_zero(self, no) { (chosen, yes) } else { (self.graph.not(chosen), no) };
                let both = condition.map_or(chosen, |condition| self.graph.logic(Band, condition, chosen));
                return self.addends((inner, factor), Some(both), bits, out);
            }
            Expr::Sum(terms, constant)
                if self.graph[term].home >= bits || terms.iter().any(|term| is_fused(self, term.0)) =>
            {
                let constant = (constant != 0).then(|| (self.graph.constant(1), constant));
                let mut terms = terms.into_iter().chain(constant);
                return terms.try_for_each(|(node, scale)| {
                    self.addends((node, scale.wrapping_mul(factor)), condition, bits, out)
                });
            }
            _ if bits == 64 && self.splits_sums() => {
                let (low, high) = (self.graph.wrap(term, 16, false), self.graph.shr(term, 16));
                let pieces = match self.graph[term].range.bits() {
                    ..=16 => &[(term, factor)][..],
                    32 => &[(low, factor), (high, factor.wrapping_shl(16))],
                    _ => return self.refuse(Refusal::Width),
                };
                for &(piece, factor) in pieces {
                    out.push(Addend { condition, factor, ..self.plain_addend(piece, 32)? });
                }
                return Some(());
            }
            // An offset that makes a factor wide is taken out of the loop: `(x + z) * y` is `x * y + z * y`.
            Expr::Mul(x, y)
                if bits == 32
                    && let Some(([narrow, offset], y)) =
                        [(x, y), (y, x)].into_iter().find_map(|(x, y)| Some((self.graph.without_offset(x)?, y))) =>
            {
                let products = [self.graph.mul(narrow, y), self.graph.mul(y, offset)];
                return products
                    .into_iter()
                    .try_for_each(|product| self.addends((product, factor), condition, bits, out));
            }
            Expr::Mul(x, y) if bits == 32 && self.graph[y].range.bits() > 16 && self.is_invariant(y) => {
                Some(Addend { scale: Some(y), ..self.plain_addend(x, bits)? })
            }
            Expr::Mul(x, y) if let Some([main, excess]) = self.biased_dot(x, y, bits) => {
                out.push(Addend { condition, factor: factor.wrapping_neg(), ..excess });
                Some(main)
            }
            Expr::Mul(x, y) => self.dot(x, y, bits),
            Expr::Abs(difference) if let Some(sides @ [x, y]) = self.graph.as_difference(difference) => {
                let range = self.graph[x].range.union(self.graph[y].range);
                let width = range.bits().max(self.scheme.base);
                self.either_sign(range, width, &mut |this, signed| {
                    this.across(by_sign(signed, Ssad, Usad), &sides, width, bits)
                })
            }
            _ => None,
        };
        let addend = addend.or_else(|| self.plain_addend(term, bits))?;
        out.push(Addend { condition, factor, ..addend });
        Some(())
    }

    /// Whether the unit has no 64-bit accumulators, so that such a sum adds up its terms' halfwords apart, in chunks.
    pub(super) fn splits_sums(&self) -> bool {
        let halves = Type::int(16).with_lanes(self.scheme.bytes / 2);
        self.g.isa.cost(&Operation::new(Sdot, I64, halves)).is_none()
    }

    /// Whether a node is a scalar that has its value before the loop.
    fn is_invariant(&self, node: Node) -> bool {
        match self.graph[node].expr {
            Expr::Leaf(Source::Uniform(source), ..) => self.precedes_loop(source),
            Expr::Sum(ref terms, _) => terms.iter().all(|term| self.is_invariant(term.0)),
            _ => false,
        }
    }

    fn dot(&mut self, x: Node, y: Node, bits: u32) -> Option<Addend> {
        let (left, right) = (self.graph[x].range, self.graph[y].range);
        let least = left.bits().max(right.bits()).min(bits).max(self.scheme.base);
        [8, 16, 32].into_iter().filter(|&width| width >= least).find_map(|width| {
            let forms = [
                (Sdot, [true, true], [x, y]),
                (Udot, [false, false], [x, y]),
                (Usdot, [false, true], [x, y]),
                (Usdot, [false, true], [y, x]),
            ];
            forms.into_iter().find_map(|(opcode, signs, operands)| {
                let fits =
                    width >= bits || (0..2).all(|side| self.graph[operands[side]].range.fits(width, signs[side]));
                fits.then(|| self.across(opcode, &operands, width, bits))?
            })
        })
    }

    /// Where a mixed product of bytes is much cheaper than a signed one, `x * y` as `(x + 128) * y - 128 * y`.
    fn biased_dot(&mut self, x: Node, y: Node, bits: u32) -> Option<[Addend; 2]> {
        let (left, right) = (self.graph[x].range, self.graph[y].range);
        let are_signed_bytes = left.lo.max(right.lo) < 0 && left.union(right).fits(8, true);
        if self.scheme.base != 8
            || !are_signed_bytes
            || self.across(Sdot, &[x, y], 8, bits).is_some_and(|dot| dot.count < 3)
        {
            return None;
        }
        // The correction is a product with `y`, which other sums may share.
        let (x, y) = if self.graph[x].is_shared { (y, x) } else { (x, y) };
        let (biased, bias) = (self.graph.sum(&[(x, 1)], 128), self.graph.constant(128));
        Some([self.across(Usdot, &[biased, y], 8, bits)?, self.across(Usdot, &[bias, y], 8, bits)?])
    }

    fn plain_addend(&mut self, term: Node, bits: u32) -> Option<Addend> {
        let (range, one) = (self.graph[term].range, self.graph.constant(1));
        let least = self.graph[term].home.min(bits).max(self.scheme.base);
        for width in [8, 16, 32].into_iter().filter(|&width| width >= least) {
            for signed in [true, false].into_iter().filter(|&signed| width >= bits || range.fits(width, signed)) {
                let sum = self.across(by_sign(signed, Ssum, Usum), &[term], width, bits);
                let dot = |this: &mut Self| this.across(by_sign(signed, Sdot, Udot), &[term, one], width, bits);
                let found = if width < bits {
                    sum.or_else(|| dot(self))
                } else {
                    sum.filter(|_| self.scheme.has_masked_loads())
                };
                if found.is_some() {
                    return found;
                }
            }
        }
        let bits = bits.max(self.scheme.base);
        Some(Addend {
            opcode: Iadd,
            operands: [term][..].into(),
            bits,
            condition: None,
            accumulator: self.int_type(bits)?,
            factor: 1,
            scale: None,
            count: 1,
        })
    }

    /// A sum across lanes of `width` bits into the cheapest accumulator of at least `bits` bits.
    fn across(&mut self, opcode: Opcode, operands: &[Node], width: u32, bits: u32) -> Option<Addend> {
        let (input, isa) = (self.int_type(width).filter(|_| width <= 32)?, self.g.isa);
        let lane = Type::int(bits.max(32));
        let types = [if bits <= 32 { I32 } else { I64 }, lane.with_lanes(self.scheme.bytes / lane.bytes()), I64];
        let constant = self.graph.as_constant(operands[operands.len() - 1]).map(|value| value as i64);
        let cost = |&ty: &Type| {
            let operation = Operation { uniform: constant.is_some(), constant, ..Operation::new(opcode, ty, input) };
            Some((isa.classes(ty).and(isa.cost(&operation))?.count, ty))
        };
        let (count, accumulator) = types.iter().filter_map(cost).min_by_key(|choice| choice.0)?;
        Some(Addend {
            opcode,
            operands: operands.into(),
            bits: width,
            condition: None,
            accumulator,
            factor: 1,
            scale: None,
            count,
        })
    }

    /// The accumulators after the current strip, which starts `position` iterations into the run.
    pub(super) fn update_tallies(
        &mut self,
        tallies: &[Tally],
        accumulators: &[Value],
        position: Value,
    ) -> Option<Values> {
        let mut updated = Values::from(accumulators);
        for copy in 0..self.state.strip.copies {
            let mut rest = updated.iter_mut();
            for tally in tallies {
                let total = rest.next()?;
                let carried = match tally {
                    Tally::Sum { carried, .. } => carried.first(),
                    Tally::Fold { carried, .. } => Some(carried),
                    Tally::Search(_) => None,
                };
                let nest = self.g.nest;
                self.g.source = carried
                    .and_then(|&index| nest[self.id].carried.get(index))
                    .map(|it| nest.sources[it.next])
                    .unwrap_or_default();
                match *tally {
                    Tally::Sum { ref addends, .. } => {
                        *total = addends.iter().try_fold(*total, |total, addend| self.add(total, addend, copy))?;
                    }
                    Tally::Fold { opcode, facts, term, bits, .. } => {
                        let terms = self.lanes(term, bits, copy)?;
                        *total = self.fold_in(*total, (opcode, facts), &terms, None, copy)?;
                    }
                    Tally::Search(search) => self.update_search(search, [total, rest.next()?], position, copy)?,
                }
            }
        }
        self.g.source = Default::default();
        Some(updated)
    }

    /// Combines the active lanes of `terms` with an accumulator of their type.
    fn fold_in(
        &mut self,
        mut total: Value,
        (opcode, facts): (Opcode, Facts),
        terms: &[Value],
        condition: Option<Node>,
        copy: u32,
    ) -> Option<Value> {
        let ty = self.type_of(total);
        let may_repeat = matches!(opcode, Smin | Smax | Umin | Umax | Band | Bor) && self.state.strip.length.is_none();
        let active = if may_repeat { condition } else { self.active(condition) };
        let masks = active.map_or(Some(Values::new()), |active| self.masks(active, ty.lane_bits(), copy))?;
        for (part, &term) in terms.iter().enumerate() {
            let combined = self.checked(InstData::new(opcode, ty, &[total, term]).stating(facts))?;
            total = masks.get(part).map_or(Some(combined), |&mask| self.op(Vselect, &[mask, combined, total]))?;
        }
        Some(total)
    }

    fn add(&mut self, total: Value, addend: &Addend, copy: u32) -> Option<Value> {
        let Addend { opcode, bits, condition, .. } = *addend;
        let operands = addend.operands.iter().map(|&operand| self.lanes(operand, bits, copy));
        let mut operands: SmallVec<[Values; 2]> = operands.collected::<Option<_>>()?;
        if opcode == Iadd {
            return self.fold_in(total, (Iadd, Facts::empty()), &operands[0], condition, copy);
        }
        let is_distance = matches!(opcode, Usad | Ssad);
        let zeroed = addend.operands.iter().filter(|&&operand| self.is_zero_when_inactive(operand)).count();
        let condition = if zeroed > usize::from(is_distance) { condition } else { self.active(condition) };
        if let Some(condition) = condition {
            // The factor that changes with fewer loops is masked less often.
            let counters = |operand: Node| match self.graph[operand].expr {
                Expr::Leaf(Source::Load(access), ..) => {
                    self.g.nest[access].address.atoms().filter(|&atom| self.g.nest.loop_of(atom).is_some()).count()
                }
                _ if self.graph[operand].is_uniform => 0,
                _ => usize::MAX,
            };
            let side = usize::from(matches!(addend.operands[..], [x, y] if counters(y) < counters(x)));
            let (masks, zero) = (self.masks(condition, bits, copy)?, self.g.constant(self.type_of(operands[0][0]), 0));
            for (part, mask) in masks.into_iter().enumerate() {
                // A distance needs both its sides zero.
                for side in if is_distance { 0..2 } else { side..side + 1 } {
                    operands[side][part] = self.op(Vselect, &[mask, operands[side][part], zero])?;
                }
            }
        }
        (0..operands[0].len()).try_fold(total, |total, part| {
            let args: Values = [total].into_iter().chain(operands.iter().map(|operand| operand[part])).collected();
            self.op(opcode, &args)
        })
    }

    fn is_zero_when_inactive(&self, node: Node) -> bool {
        self.scheme.has_masked_loads() && matches!(self.graph[node].expr, Expr::Leaf(Source::Load(_), ..))
    }

    /// Combines the accumulators into `carried`. The run began with iteration `start`.
    pub(super) fn finish_tallies(
        &mut self,
        tallies: &[Tally],
        accumulators: &[Value],
        start: Value,
        carried: &mut [Value],
    ) -> Option<()> {
        let mut accumulators = Values::from(accumulators);
        if let [Tally::Fold { opcode: first, facts, .. }, Tally::Fold { opcode: second, facts: others, .. }, ..] =
            *tallies
            && (facts | others).is_empty()
        {
            let both = self.across_two([accumulators[0], accumulators[1]], [first, second])?;
            accumulators[..2].copy_from_slice(&both);
        }
        let mut rest = accumulators.iter().copied();
        for tally in tallies {
            let total = rest.next()?;
            match *tally {
                Tally::Sum { carried: ref indices, ref addends } => {
                    let mut sum = self.across_lanes(total, Iadd, Facts::empty())?;
                    if let Some(scale) = addends[0].scale {
                        let (low, scale) = (self.g.resize(I32, sum, false), self.scalar(scale, 32)?);
                        sum = self.g.op(Imul, &[low, scale]);
                    }
                    for &index in indices {
                        let (sum, factor) = (self.g.resize(self.type_of(carried[index]), sum, true), addends[0].factor);
                        let scaled = self.g.imul_imm(sum, factor.wrapping_abs());
                        carried[index] = self.g.op(if factor < 0 { Isub } else { Iadd }, &[carried[index], scaled]);
                    }
                }
                Tally::Fold { carried: index, opcode, facts, term, .. } => {
                    let (ty, lane) = (self.type_of(carried[index]), self.across_lanes(total, opcode, facts)?);
                    let value = self.g.resize(ty, lane, self.graph[term].range.lo < 0);
                    let opcode = self.g.nest.op(self.g.nest[self.id].carried[index].next)?.opcode;
                    carried[index] = self.g.value(InstData::new(opcode, ty, &[carried[index], value]).stating(facts));
                }
                Tally::Search(search) => self.finish_search(search, [total, rest.next()?], start, carried)?,
            }
        }
        Some(())
    }

    /// One vector of 32-bit lanes for each carried value, where all are sums.
    pub(super) fn merge_sums(&mut self, tallies: &[Tally], accumulators: &[Value]) -> Option<Values> {
        let ty = self.int_type(32)?;
        let mut sums = Values::from_elem(self.g.constant(ty, 0), self.g.nest[self.id].carried.len());
        for (tally, &total) in tallies.iter().zip(accumulators) {
            let Tally::Sum { carried, addends } = tally else { return None };
            let scaled = match addends[0].factor {
                _ if addends[0].accumulator != ty => return self.refuse(Refusal::Width),
                1 => total,
                factor => self.with_constant(Imul, &[total], factor.into())?[0],
            };
            let scaled = match addends[0].scale {
                Some(scale) => {
                    let scale = self.scalar(scale, 32)?;
                    let scale = self.splat(scale, 32)?[0];
                    self.op(Imul, &[scaled, scale])?
                }
                None => scaled,
            };
            for &index in carried {
                sums[index] = self.op(Iadd, &[sums[index], scaled])?;
            }
        }
        Some(sums)
    }

    /// Combines the lanes of each of two vectors. Where a lane is slow to leave its unit, a minimum and a maximum
    /// of narrow lanes leave as the halves of one.
    pub(super) fn across_two(&mut self, [x, y]: [Value; 2], opcodes: [Opcode; 2]) -> Option<[Value; 2]> {
        let ty = self.type_of(x);
        let are_opposite = matches!(opcodes, [Smin, Smax] | [Smax, Smin] | [Umin, Umax] | [Umax, Umin]);
        if !are_opposite || ty != self.type_of(y) || ty.lane_bits() > 16 || ty.bytes() <= 16 {
            return Some([
                self.across_lanes(x, opcodes[0], Facts::empty())?,
                self.across_lanes(y, opcodes[1], Facts::empty())?,
            ]);
        }
        let (y, wide) = (self.op(Bnot, &[y])?, ty.widened());
        let (low, high) = (self.op(VzipLow, &[x, y])?, self.op(VzipHigh, &[x, y])?);
        let both = self.op(opcodes[0], &[low, high])?;
        let both = self.halve_until(both, (opcodes[0], Facts::empty()), &|lanes| lanes == 2)?.0;
        let both = self.convert(Bitcast, wide, both)?;
        let both = self.lane(both, 0)?;
        let upper = self.g.op_imm(Ushr, both, ty.lane_bits().into());
        let upper = self.g.op(Bnot, &[upper]);
        Some([both, upper].map(|half| self.g.resize(ty.lane_type(), half, false)))
    }

    /// Combines the upper half of the lanes with the lower one, until their number passes a test. Gives that number too.
    fn halve_until(
        &mut self,
        mut vector: Value,
        (opcode, facts): (Opcode, Facts),
        is_done: &dyn Fn(u32) -> bool,
    ) -> Option<(Value, u32)> {
        let ty = self.type_of(vector);
        let mut lanes = ty.lane_count();
        while !is_done(lanes) {
            lanes /= 2;
            let amount = self.word(lanes * ty.lane_bytes());
            let upper = self.op(Valign, &[vector, vector, amount])?;
            vector = self.checked(InstData::new(opcode, ty, &[vector, upper]).stating(facts))?;
        }
        Some((vector, lanes))
    }

    /// Combines the lanes of a vector. A scalar is its own result.
    pub(super) fn across_lanes(&mut self, vector: Value, opcode: Opcode, facts: Facts) -> Option<Value> {
        let ty = self.type_of(vector);
        let forms =
            [(Iadd, ReduceIadd), (Smin, ReduceSmin), (Smax, ReduceSmax), (Umin, ReduceUmin), (Umax, ReduceUmax)];
        if !ty.is_vector() {
            return Some(vector);
        }
        if let Some(result) = forms.iter().find(|form| form.0 == opcode).and_then(|form| self.op(form.1, &[vector])) {
            return Some(result);
        }
        let rotation = self.g.isa.cost(&Operation::new(Valign, ty, ty)).map(|cost| cost.count);
        let is_done =
            |lanes| lanes == 1 || rotation.is_none_or(|count| count > 1 && (ty.lane_bits() >= 32 || lanes <= 4));
        let (vector, lanes) = self.halve_until(vector, (opcode, facts), &is_done)?;
        (1..lanes).try_fold(self.lane(vector, 0)?, |total, lane| {
            let lane = self.lane(vector, lane)?;
            Some(self.g.value(InstData::new(opcode, ty.lane_type(), &[total, lane]).stating(facts)))
        })
    }
}
