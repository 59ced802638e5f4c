//! Computes conditions as masks.

use looplift_ir::{Collect, Facts, InstBuilder, InstData, IntCC, Opcode, OpcodeBuilder, Payload, Type, Value};

use super::Emitter;
use crate::nest::Values;
use crate::vector::Shape;
use crate::vector::graph::{Expr, Node};
use crate::vector::groups::Walk;

impl Emitter<'_, '_> {
    /// A condition, as masks for lanes of `bits` bits.
    pub(super) fn masks(&mut self, node: Node, bits: u32, copy: u32) -> Option<Values> {
        self.remembered(node, bits, copy, &mut |this| match this.graph[node].expr {
            Expr::Active => this.active_masks(bits, copy),
            Expr::Always(holds) => {
                let flag = this.g.constant(looplift_ir::types::I8, holds.into());
                this.uniform_masks(flag, bits)
            }
            Expr::Not(inner) => this.comparison(inner, true, bits, copy).or_else(|| {
                let masks = this.masks(inner, bits, copy)?;
                this.unary(Opcode::Bnot, &masks)
            }),
            Expr::Logic(opcode, x, y) => {
                let (xs, ys) = (this.masks(x, bits, copy)?, this.masks(y, bits, copy)?);
                this.binary(opcode, &xs, &ys)
            }
            _ => this.comparison(node, false, bits, copy).or_else(|| this.comparison_of_other_width(node, bits, copy)),
        })
    }

    fn active_masks(&mut self, bits: u32, copy: u32) -> Option<Values> {
        let (ty, parts) = (self.int_type(bits)?.as_mask(), self.parts(bits));
        let (length, is_after) = self.state.strip.counted.or(self.state.strip.length.map(|length| (length, false)))?;
        // Only a walk through memory keeps the iterations that are left too few for these sums to wrap.
        let walks = self.kernel.groups.iter().any(|group| group.guard.is_none() && group.walk == Walk::Records);
        let may_wrap = self.scheme.shape == Shape::Masked && self.scheme.has_masked_loads() && !walks;
        let length = match may_wrap && (parts > 1 || copy > 0) {
            true => self.g.op_imm(Opcode::Umin, length, self.scheme.step().into()),
            false => length,
        };
        let length = self.excess(length, copy * self.scheme.lanes());
        (0..parts)
            .map(|part| {
                let count = if self.scheme.is_in_order || parts == 1 {
                    self.excess(length, part * ty.lane_count())
                } else {
                    let rounded = self.offset(length, (parts - 1 - part) as i32);
                    self.g.op_imm(Opcode::Ushr, rounded, parts.ilog2().into())
                };
                let is_bounded = !self.scheme.has_masked_loads() && self.state.strip.copies == 1 && !is_after;
                let mask =
                    self.first_lanes(ty, count, is_bounded && part == 0 && (parts == 1 || !self.scheme.is_in_order))?;
                if is_after { self.op(Opcode::Bnot, &[mask]) } else { Some(mask) }
            })
            .collected()
    }

    /// The mask of the first `count` lanes. With `is_in_range`, that is at least one and at most all.
    pub(super) fn first_lanes(&mut self, ty: Type, count: Value, is_in_range: bool) -> Option<Value> {
        let facts = if is_in_range { Facts::INRANGE } else { Facts::empty() };
        self.checked(InstData::new(Opcode::ActiveLanes, ty, &[count]).stating(facts))
    }

    /// Masks that are all on if the scalar `flag` is 1, and all off if it is 0.
    fn uniform_masks(&mut self, flag: Value, bits: u32) -> Option<Values> {
        let flag = self.g.resize(Type::int(bits), flag, false);
        let flags = self.splat(flag, bits)?;
        flags.iter().map(|&flags| self.mask_of(flags)).collected()
    }

    /// The mask of the lanes that are not zero, in a vector whose lanes are all ones, one or zero.
    pub(super) fn mask_of(&mut self, flags: Value) -> Option<Value> {
        let zero = self.g.constant(self.type_of(flags), 0);
        self.compare(IntCC::UnsignedGreaterThan, flags, zero)
    }

    pub(super) fn compare(&mut self, cc: IntCC, x: Value, y: Value) -> Option<Value> {
        let data = self.g.infer(Opcode::MaskIcmp, &[x, y]).with(Payload::IntCC(cc));
        self.checked(data)
    }

    /// A comparison or its opposite, whose operands lanes of `bits` bits hold.
    fn comparison(&mut self, node: Node, is_opposite: bool, bits: u32, copy: u32) -> Option<Values> {
        let (cc, x, y) = match self.graph[node].expr {
            Expr::Less(x, y) if self.graph[x].is_uniform => (IntCC::SignedGreaterThan, y, x),
            Expr::Less(x, y) => (IntCC::SignedLessThan, x, y),
            Expr::Equal(x, y) => (IntCC::Equal, x, y),
            Expr::FloatCompare(cc, facts, x, y) if self.graph[x].home == bits => {
                let (xs, ys) = (self.lanes(x, bits, copy)?, self.lanes(y, bits, copy)?);
                let payload = Payload::FloatCC(if is_opposite { cc.complement() } else { cc });
                let compare = |(&x, &y)| {
                    let data = self.g.infer(Opcode::MaskFcmp, &[x, y]).with(payload).stating(facts);
                    self.checked(data)
                };
                return xs.iter().zip(&ys).map(compare).collected();
            }
            _ => return None,
        };
        let cc = if is_opposite { cc.complement() } else { cc };
        self.either_sign(self.graph[x].range.union(self.graph[y].range), bits, &mut |this, signed| {
            let cc = if signed { cc } else { cc.unsigned() };
            if this.graph[node].is_uniform
                && let Some(masks) = this.scalar_comparison(cc, [x, y], bits, bits)
            {
                return Some(masks);
            }
            let (xs, ys) = (this.lanes(x, bits, copy)?, this.lanes(y, bits, copy)?);
            xs.iter().zip(&ys).map(|(&x, &y)| this.compare(cc, x, y)).collected()
        })
    }

    fn scalar_comparison(&mut self, cc: IntCC, [x, y]: [Node; 2], width: u32, bits: u32) -> Option<Values> {
        let (x, y) = (self.scalar(x, width)?, self.scalar(y, width)?);
        let flag = self.g.icmp(cc, x, y);
        self.uniform_masks(flag, bits)
    }

    fn comparison_of_other_width(&mut self, node: Node, bits: u32, copy: u32) -> Option<Values> {
        if let Expr::Less(x, y) = self.graph[node].expr {
            let range = self.graph[x].range.union(self.graph[y].range);
            if let (true, Some(signed)) = (self.graph[node].is_uniform, range.signed_in(32)) {
                let cc = if signed { IntCC::SignedLessThan } else { IntCC::UnsignedLessThan };
                return self.scalar_comparison(cc, [x, y], 32, bits);
            }
            if let Some(narrow) = self.graph.narrow_comparison(x, y).or_else(|| self.graph.less_in_words(x, y)) {
                return self.masks(narrow, bits, copy);
            }
        }
        self.int_type(2 * bits)?;
        let wide = self.masks(node, 2 * bits, copy)?;
        let wide = self.unary(Opcode::MaskToVector, &wide)?;
        self.narrow(Opcode::InarrowZip, &wide)?.iter().map(|&flags| self.mask_of(flags)).collected()
    }

    pub(super) fn select(&mut self, condition: Node, arms: [Node; 2], bits: u32, copy: u32) -> Option<Values> {
        // Narrowing one result is cheaper than narrowing both arms and the mask.
        let is_wide = |node: Node| self.graph[node].home > bits && !self.graph[node].is_uniform;
        let is_free = |node: Node| is_wide(node) || self.graph[node].is_uniform;
        if bits < 32 && is_wide(condition) && arms.into_iter().all(is_free) && arms.into_iter().any(is_wide) {
            return None;
        }
        let (yes, no) = (self.lanes(arms[0], bits, copy)?, self.lanes(arms[1], bits, copy)?);
        let masks = self.masks(condition, bits, copy)?;
        (0..masks.len()).map(|part| self.op(Opcode::Vselect, &[masks[part], yes[part], no[part]])).collected()
    }

    /// The lanes that stand for an iteration and pass `guard`; `None` if all do.
    pub(super) fn active(&mut self, guard: Option<Node>) -> Option<Node> {
        let is_partial = self.state.strip.length.is_some() || self.state.strip.counted.is_some();
        let active = is_partial.then(|| self.graph.node(Expr::Active));
        active.into_iter().chain(guard).reduce(|x, y| self.graph.node(Expr::Logic(Opcode::Band, x, y)))
    }
}
