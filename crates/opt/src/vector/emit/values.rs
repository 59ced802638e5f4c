//! Computes the nodes of the graph in lanes of a given width.

use looplift_ir::types::I32;
use looplift_ir::{Collect, Facts, InstBuilder, InstData, Opcode, OpcodeBuilder, Type, Typing, Value};
use smallvec::SmallVec;

use super::Emitter;
use crate::nest::Values;
use crate::vector::graph::{Expr, Node, Range, Source};

/// Picks the signed or the unsigned one of two opcodes.
pub fn by_sign(signed: bool, if_signed: Opcode, if_unsigned: Opcode) -> Opcode {
    if signed { if_signed } else { if_unsigned }
}

impl Emitter<'_, '_> {
    /// The low `bits` bits of a node, for one copy. `bits` is at least the base width.
    pub(super) fn lanes(&mut self, node: Node, bits: u32, copy: u32) -> Option<Values> {
        let data = &self.graph[node];
        let home = data.home.max(self.scheme.base);
        let signed = data.range.lo < 0;
        // A widening product costs no more than the widening alone.
        let is_direct = match data.expr {
            Expr::Const(_) | Expr::Leaf(Source::Uniform(_), ..) => true,
            Expr::Sum(..) | Expr::Clamp(..) => data.is_uniform,
            Expr::Mul(_, y) => bits == 2 * home && (self.graph[y].is_uniform || home == self.scheme.base),
            _ => false,
        };
        if bits <= home || is_direct {
            return self.computed(node, bits, copy);
        }
        let narrow = self.lanes(node, bits / 2, copy)?;
        self.widen(&narrow, signed)
    }

    /// As [`lanes`](Self::lanes), in the narrowest lanes from `bits` up that have the operation.
    fn computed(&mut self, node: Node, bits: u32, copy: u32) -> Option<Values> {
        self.remembered(node, bits, copy, &mut |this| {
            this.int_type(bits)?;
            this.compute(node, bits, copy)
                .or_else(|| {
                    let data = &this.graph[node];
                    let may_widen = !data.is_float && bits < data.home.clamp(32, 64);
                    let wide = may_widen.then(|| this.computed(node, 2 * bits, copy))??;
                    this.narrow_node(node, &wide, bits)
                })
                .or_else(|| {
                    let in_words = (bits == 32).then(|| this.graph.in_words(node))??;
                    this.lanes(in_words, bits, copy)
                })
        })
    }

    pub(super) fn remembered(
        &mut self,
        node: Node,
        bits: u32,
        copy: u32,
        compute: &mut dyn FnMut(&mut Self) -> Option<Values>,
    ) -> Option<Values> {
        let key = (node, bits, if self.graph[node].is_uniform { 0 } else { copy });
        if let Some(known) = self.state.strip.known.get(&key) {
            return known.clone();
        }
        // A rule that comes back to the node which it is computing fails.
        self.state.strip.known.insert(key, None);
        let outer = core::mem::replace(&mut self.g.source, self.graph[node].origin);
        let values = compute(self);
        self.g.source = outer;
        self.state.strip.known.insert(key, values.clone());
        values
    }

    pub(super) fn widen(&mut self, narrow: &[Value], signed: bool) -> Option<Values> {
        use Opcode::*;
        if self.scheme.is_in_order {
            let halves = [by_sign(signed, SwidenLow, UwidenLow), by_sign(signed, SwidenHigh, UwidenHigh)];
            return narrow.iter().flat_map(|&x| halves.map(|opcode| self.op(opcode, &[x]))).collected();
        }
        let mut wide = self.unary(by_sign(signed, SwidenEven, UwidenEven), narrow)?;
        wide.extend(self.unary(by_sign(signed, SwidenOdd, UwidenOdd), narrow)?);
        Some(wide)
    }

    /// Halves the width with one of the `narrow_zip` operations, or its fellow in order.
    pub(super) fn narrow(&mut self, opcode: Opcode, wide: &[Value]) -> Option<Values> {
        use Opcode::*;
        if self.scheme.is_in_order {
            let forms = [(SnarrowZip, Snarrow), (UnarrowZip, Unarrow), (UunarrowZip, Uunarrow)];
            let opcode = forms.into_iter().find(|form| form.0 == opcode).map_or(Inarrow, |form| form.1);
            return wide.chunks(2).map(|pair| self.op(opcode, pair)).collected();
        }
        let (even, odd) = wide.split_at(wide.len() / 2);
        self.binary(opcode, even, odd)
    }

    fn narrow_node(&mut self, node: Node, wide: &[Value], bits: u32) -> Option<Values> {
        // Targets fold a shift into their saturating narrows, which change nothing that fits.
        let data = &self.graph[node];
        let exact = match (&data.expr, data.range.signed_in(bits)) {
            (&Expr::Shr(x, amount), Some(signed)) if amount < bits && !self.scheme.is_in_order => {
                let to_unsigned =
                    by_sign(self.graph[x].range.fits(2 * bits, true), Opcode::UnarrowZip, Opcode::UunarrowZip);
                self.narrow(by_sign(signed, Opcode::SnarrowZip, to_unsigned), wide)
            }
            _ => None,
        };
        exact.or_else(|| self.narrow(Opcode::InarrowZip, wide))
    }

    pub(super) fn splat(&mut self, scalar: Value, bits: u32) -> Option<Values> {
        let ty = self.vector_type(bits, self.type_of(scalar).is_float())?;
        Some(Values::from_elem(self.convert(Opcode::Splat, ty, scalar)?, self.parts(bits) as usize))
    }

    fn compute(&mut self, node: Node, bits: u32, copy: u32) -> Option<Values> {
        use Opcode::*;
        match self.graph[node].expr.clone() {
            Expr::Const(_) | Expr::Leaf(Source::Uniform(_), ..) => {
                let scalar = self.scalar(node, bits)?;
                self.splat(scalar, bits)
            }
            Expr::Clamp(..) | Expr::Sum(..) | Expr::Shr(..) | Expr::Reciprocal(_)
                if let Some(scalar) = self.scalar(node, bits) =>
            {
                self.splat(scalar, bits)
            }
            Expr::Leaf(Source::Counter, ..) if bits <= 32 => self.counters(None, bits, copy),
            Expr::Leaf(source, ty, signed) if bits == ty.bits().max(self.scheme.base) => {
                if let Source::Load(access) = source {
                    return self.loaded(access, copy, signed);
                }
                let values = self.state.strip.leaves.get(&(source, copy, false)).cloned();
                let values = values.or_else(|| self.delayed(source, copy))?;
                self.extend_within(&values, ty.bits(), signed)
            }
            Expr::TableByte(group, plane) => self.table_byte(group, plane, bits, copy),
            Expr::Sum(terms, constant) => self.sum(&terms, constant, bits, copy),
            Expr::Mul(x, y) => self.product(x, y, bits, copy),
            Expr::Shr(x, amount) => self.shift_right(node, x, amount, bits, copy),
            Expr::Wrap(x, width, signed) => {
                let values = self.lanes(x, bits, copy)?;
                self.extend_within(&values, width, signed)
            }
            Expr::Clamp(x, bounds) => self.clamp(x, bounds, bits, copy),
            Expr::Min(x, y) => self.exact_binary([Smin, Umin], [x, y], bits, copy),
            Expr::Max(x, y) => self.exact_binary([Smax, Umax], [x, y], bits, copy),
            Expr::Abs(x) => self.absolute(x, bits, copy),
            Expr::Bitwise(opcode, x, y) => {
                let (xs, ys) = (self.lanes(x, bits, copy)?, self.lanes(y, bits, copy)?);
                self.binary(opcode, &xs, &ys)
            }
            Expr::Select(condition, yes, no) => self.select(condition, [yes, no], bits, copy),
            Expr::Lanewise(Popcnt, ty, _, args) if ty.bits() == bits => {
                let xs = self.lanes(args[0], bits, copy)?;
                self.unary(Popcnt, &xs).or_else(|| self.count_ones(&xs))
            }
            Expr::Lanewise(opcode, ty, facts, args) if ty.bits() == bits => {
                self.lanewise(opcode, ty, facts, &args, copy)
            }
            Expr::Lanewise(Ishl | Ushr | Sshr, ty, _, args) if ty.bits() > bits => {
                self.narrow_shift(node, &args, bits, copy)
            }
            Expr::Lanewise(opcode @ (Clz | Popcnt), ty, _, args)
                if ty.bits() > bits && self.graph[args[0]].range.fits(bits, false) =>
            {
                let xs = self.lanes(args[0], bits, copy)?;
                let counts = self.unary(opcode, &xs)?;
                self.with_constant(Iadd, &counts, if opcode == Clz { (ty.bits() - bits).into() } else { 0 })
            }
            _ => None,
        }
    }

    /// The low bits of a uniform node as a scalar, if it is simple enough.
    pub(super) fn scalar(&mut self, node: Node, bits: u32) -> Option<Value> {
        let wanted = Type::int(bits);
        match self.graph[node].expr {
            Expr::Const(value) => Some(self.g.constant(wanted, value as i64)),
            Expr::Leaf(Source::Uniform(source), ty, signed) => {
                let value = self.g.scalar(source);
                if ty.is_float() {
                    return (ty.bits() == bits).then_some(value);
                }
                let low = self.g.resize(Type::int(ty.bits().min(bits)), value, false);
                Some(self.g.resize(wanted, low, signed))
            }
            Expr::Sum(ref terms, constant) if self.graph[node].is_uniform && bits <= 32 => {
                let (terms, constant) = (terms.clone(), self.g.constant(I32, constant));
                let total = terms.iter().try_fold(constant, |total, &(term, factor)| {
                    let term = self.scalar(term, 32)?;
                    let term = self.g.imul_imm(term, factor);
                    Some(self.g.iadd(term, total))
                })?;
                Some(self.g.resize(wanted, total, false))
            }
            Expr::Shr(x, 32) if self.graph[x].is_uniform && bits <= 32 => {
                let whole = self.scalar(x, 64)?;
                let high = self.g.op_imm(Opcode::Ushr, whole, 32);
                Some(self.g.resize(wanted, high, false))
            }
            Expr::Reciprocal(x) if bits <= 32 => {
                let divisor = self.scalar(x, 32)?;
                let size = if self.graph[x].range.lo < 0 { self.g.op(Opcode::Iabs, &[divisor]) } else { divisor };
                // The source may divide only under a condition.
                let args = [self.word(u32::MAX), self.g.op_imm(Opcode::Umax, size, 1)];
                let reciprocal = self.g.value(InstData::new(Opcode::Udiv, I32, &args).stating(Facts::INRANGE));
                Some(self.g.resize(wanted, reciprocal, false))
            }
            Expr::Mul(x, y) if self.graph[node].is_uniform && bits <= 32 => {
                let (x, y) = (self.scalar(x, 32)?, self.scalar(y, 32)?);
                let product = self.g.imul(x, y);
                Some(self.g.resize(wanted, product, false))
            }
            Expr::Clamp(x, bounds) if self.graph[x].is_uniform => {
                let signed = self.graph[x].range.signed_in(32)?;
                let value = self.scalar(x, 32)?;
                let value = self.g.op_imm(by_sign(signed, Opcode::Smax, Opcode::Umax), value, bounds.lo as i64);
                let value = self.g.op_imm(by_sign(signed, Opcode::Smin, Opcode::Umin), value, bounds.hi as i64);
                Some(self.g.resize(wanted, value, signed))
            }
            _ => None,
        }
    }

    /// The numbers of the iterations, times a word. All but one addition is then invariant or scalar.
    pub(super) fn counters(&mut self, scale: Option<Value>, bits: u32, copy: u32) -> Option<Values> {
        let (ty, parts, start) = (self.int_type(bits)?, self.parts(bits), copy * self.scheme.lanes());
        let counter = self.state.strip.counter?;
        let first = scale.map_or(counter, |scale| self.g.op(Opcode::Imul, &[counter, scale]));
        let first = self.g.resize(ty.lane_type(), first, false);
        let (first, step) = (self.convert(Opcode::Splat, ty, first)?, if self.kernel.is_flipped { -1 } else { 1 });
        (0..parts)
            .map(|part| {
                let iteration = self.iteration(parts, part);
                let mut offsets = self.constant_vector(ty, &|lane| step * (i64::from(start) + iteration(lane)))?;
                if let Some(scale) = scale {
                    let scale = self.g.resize(ty.lane_type(), scale, false);
                    let scales = self.convert(Opcode::Splat, ty, scale)?;
                    offsets = self.op(Opcode::Imul, &[offsets, scales])?;
                }
                self.op(Opcode::Iadd, &[offsets, first])
            })
            .collected()
    }

    /// Extends the low `width` bits of each lane over the rest.
    pub(super) fn extend_within(&mut self, values: &[Value], width: u32, signed: bool) -> Option<Values> {
        let ty = self.type_of(values[0]);
        if width >= ty.lane_bits() {
            return Some(values.into());
        }
        if !signed {
            return self.with_constant(Opcode::Band, values, (1 << width) - 1);
        }
        if 2 * width == ty.lane_bits() {
            let halves: Option<Values> =
                values.iter().map(|&x| self.convert(Opcode::Bitcast, ty.narrowed(), x)).collected();
            if let Some(extended) = self.unary(Opcode::SwidenEven, &halves?) {
                return Some(extended);
            }
        }
        let unused = (ty.lane_bits() - width).into();
        let raised = self.with_constant(Opcode::Ishl, values, unused)?;
        self.with_constant(Opcode::Sshr, &raised, unused)
    }

    /// Tries `emit` with each signedness in which lanes of `bits` bits hold a range.
    pub(super) fn either_sign<T>(
        &mut self,
        range: Range,
        bits: u32,
        emit: &mut dyn FnMut(&mut Self, bool) -> Option<T>,
    ) -> Option<T> {
        [true, false].into_iter().filter(|&signed| range.fits(bits, signed)).find_map(|signed| emit(self, signed))
    }

    /// The signed or the unsigned form of an operation that needs its operands whole.
    pub(super) fn exact_binary(
        &mut self,
        forms: [Opcode; 2],
        [x, y]: [Node; 2],
        bits: u32,
        copy: u32,
    ) -> Option<Values> {
        let (x, y) = if self.graph[x].is_uniform && is_commutative(forms[0]) { (y, x) } else { (x, y) };
        self.either_sign(self.graph[x].range.union(self.graph[y].range), bits, &mut |this, signed| {
            let (xs, ys) = (this.lanes(x, bits, copy)?, this.lanes(y, bits, copy)?);
            this.binary(by_sign(signed, forms[0], forms[1]), &xs, &ys)
        })
    }

    fn lanewise(&mut self, opcode: Opcode, lane: Type, facts: Facts, args: &[Node], copy: u32) -> Option<Values> {
        let (bits, ty) = (lane.bits(), self.vector_type(lane.bits(), lane.is_float())?);
        let mut operands = SmallVec::<[Values; 3]>::new();
        for (index, &arg) in args.iter().enumerate() {
            let amount = (index == 1 && opcode.typing() == Typing::Shift).then(|| self.scalar(arg, 32)).flatten();
            operands.push(match amount {
                Some(amount) => Values::from_elem(amount, self.parts(bits) as usize),
                None => self.lanes(arg, bits, copy)?,
            });
        }
        (0..self.parts(bits) as usize)
            .map(|part| {
                let args: Values = operands.iter().map(|operand| operand[part]).collected();
                self.checked(InstData::new(opcode, ty, &args).stating(facts))
            })
            .collected()
    }

    /// A shift by a variable, in lanes that are narrower than the source's.
    fn narrow_shift(&mut self, node: Node, args: &[Node], bits: u32, copy: u32) -> Option<Values> {
        let Expr::Lanewise(opcode, ty, ..) = self.graph[node].expr else { return None };
        let range = self.graph[args[0]].range;
        let is_exact = opcode == Opcode::Ishl || range.fits(bits, opcode == Opcode::Sshr) || range.fits(bits, false);
        if is_exact && !self.graph[args[1]].is_uniform && self.graph[args[1]].range.fits(bits.ilog2(), false) {
            let opcode = if opcode == Opcode::Sshr && range.lo >= 0 { Opcode::Ushr } else { opcode };
            return self.lanewise(opcode, Type::int(bits), Facts::INRANGE, args, copy);
        }
        // A signed lane is all sign once it has been shifted by one less than its width.
        if opcode == Opcode::Ishl || !range.fits(bits, true) || opcode == Opcode::Ushr && range.lo < 0 {
            return None;
        }
        let amount = self.scalar(args[1], 32)?;
        let amount = self.g.op_imm(Opcode::Band, amount, (ty.bits() - 1).into());
        let most = self.word(bits - 1);
        let (amount, xs) = (self.g.umin(amount, most), self.lanes(args[0], bits, copy)?);
        xs.iter().map(|&x| self.op(Opcode::Sshr, &[x, amount])).collected()
    }
}

fn is_commutative(opcode: Opcode) -> bool {
    opcode.effects().contains(looplift_ir::Effects::COMMUTATIVE)
}
