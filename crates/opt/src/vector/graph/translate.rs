//! From the instructions of the source to nodes.

use looplift_ir::{Facts, FloatCC, Opcode, Payload, Type};

use super::{Expr, Graph, Node, Range};
use crate::nest::{Nest, Op};

impl Graph {
    /// The node of an operation of type `ty`, given those of its operands; `None` if lanes cannot compute it.
    pub fn operation(&mut self, nest: &Nest, data: &Op, ty: Type, args: &[Node]) -> Option<Node> {
        use Opcode::*;
        let bits = nest[*data.args.first()?].ty.bits();
        let x = args[0];
        Some(match (data.opcode, &args[1..]) {
            (Iadd, &[y]) => self.sum(&[(x, 1), (y, 1)], 0),
            (Isub, &[y]) => self.sum(&[(x, 1), (y, -1)], 0),
            (Ineg, _) => self.sum(&[(x, -1)], 0),
            (Imul, &[y]) => self.mul(x, y),
            (Ireduce, _) => x,
            (Uextend | Sextend, _) => self.wrap(x, bits, data.opcode == Sextend),
            (Iabs, _) => {
                let x = self.wrap(x, bits, true);
                self.abs(x)
            }
            (Smin | Smax | Umin | Umax, &[y]) => {
                let [x, y] = [x, y].map(|node| self.wrap(node, bits, matches!(data.opcode, Smin | Smax)));
                self.extreme(matches!(data.opcode, Smax | Umax), x, y)
            }
            (Band | Bor | Bxor, &[y]) if ty.is_int() => self.bitwise(data.opcode, x, y, bits),
            (Bnot, _) if ty.is_int() => self.sum(&[(x, -1)], -1),
            (Ishl | Ushr | Sshr, &[amount]) => {
                // Lanes that are wider than the amount's type would show bits that `inrange` does not speak of.
                let amount_bits = nest[data.args[1]].ty.bits();
                let is_whole = amount_bits >= bits || self[amount].range.signed_in(amount_bits).is_some();
                let facts = if is_whole { data.facts & Facts::INRANGE } else { Facts::empty() };
                self.shift(data.opcode, ty, facts, x, amount)
            }
            (Rotl | Rotr, &[amount]) => {
                let (forth, back) = if data.opcode == Rotl { (Ishl, Ushr) } else { (Ushr, Ishl) };
                self.share(x);
                let opposite = self.sum(&[(amount, -1)], 0);
                let first = self.shift(forth, ty, Facts::empty(), x, amount);
                let second = self.shift(back, ty, Facts::empty(), x, opposite);
                self.bitwise(Bor, first, second, bits)
            }
            (Udiv | Sdiv | Urem | Srem, &[y]) => {
                (self[y].is_uniform && bits <= 32).then(|| self.divide(data.opcode, x, y, bits))?
            }
            (Icmp | Fcmp, &[y]) => {
                let condition = match data.payload {
                    Payload::IntCC(cc) => self.compare(cc, x, y, bits),
                    Payload::FloatCC(cc) => self.node(Expr::FloatCompare(cc, data.facts, x, y)),
                    _ => return None,
                };
                self.number(condition)
            }
            (Bmask, _) => {
                let condition = self.truth(x, bits);
                let (ones, zero) = (self.constant(-1), self.constant(0));
                self.choose(condition, ones, zero)
            }
            (Select, &[yes, no]) => {
                let condition = self.truth(x, bits);
                self.float_extreme(condition, yes, no, ty).unwrap_or_else(|| self.select(condition, yes, no, ty.bits()))
            }
            (FcvtFromSint | FcvtFromUint, _) if bits <= ty.bits() => {
                let x = self.wrap(x, bits, data.opcode == FcvtFromSint);
                self.lanewise(data, ty, &[x])
            }
            // Nothing in a nest traps, so a conversion agrees with the saturating one, in any lanes that hold its result.
            (FcvtToSint | FcvtToUint, _) if ty.bits() <= bits => {
                let opcode = if data.opcode == FcvtToSint { FcvtToSintSat } else { FcvtToUintSat };
                self.node(Expr::Lanewise(opcode, Type::int(bits), data.facts & Facts::FAST, args.into()))
            }
            (_, &[y]) if bits <= 32 && ty.is_int() && is_widening_idiom(data.opcode) => {
                self.widening_idiom(data.opcode, x, y, bits)
            }
            _ => {
                let is_one_width = data.args.iter().all(|&arg| nest[arg].ty.bits() == ty.bits());
                (is_one_width && data.payload == Payload::None).then(|| self.lanewise(data, ty, args))?
            }
        })
    }

    fn lanewise(&mut self, data: &Op, ty: Type, args: &[Node]) -> Node {
        self.node(Expr::Lanewise(data.opcode, ty, data.facts & Facts::FAST, args.into()))
    }

    fn shift(&mut self, opcode: Opcode, ty: Type, facts: Facts, x: Node, amount: Node) -> Node {
        let bits = ty.bits();
        let exact = if opcode == Opcode::Ishl { x } else { self.wrap(x, bits, opcode == Opcode::Sshr) };
        match self.as_constant(amount).map(|amount| amount as u32 % bits) {
            Some(amount) if opcode == Opcode::Ishl => self.sum(&[(x, 1 << amount)], 0),
            Some(amount) => self.shr(exact, amount),
            None => {
                let expr = Expr::Lanewise(opcode, ty, facts, [x, amount][..].into());
                let range = self[exact].range.union(Range::point(0));
                let shrinks = opcode != Opcode::Ishl && range.fits(bits, true);
                if shrinks { self.node_in(expr, Some(range)) } else { self.node(expr) }
            }
        }
    }

    /// Divides by a scalar. The product with its reciprocal is the quotient or one less, which the remainder tells.
    fn divide(&mut self, opcode: Opcode, x: Node, y: Node, bits: u32) -> Node {
        let [x, y] = [x, y].map(|node| self.wrap(node, bits, matches!(opcode, Opcode::Sdiv | Opcode::Srem)));
        self.share(x);
        let (dividend, divisor, reciprocal) = (self.abs(x), self.abs(y), self.node(Expr::Reciprocal(y)));
        let product = self.node(Expr::Mul(dividend, reciprocal));
        let estimate = self.node(Expr::Shr(product, 32));
        let covered = self.mul(estimate, divisor);
        let rest = self.sum(&[(dividend, 1), (covered, -1)], 0);
        let (rest, next) = (self.wrap(rest, 32, false), self.sum(&[(estimate, 1)], 1));
        let is_exact = self.less(rest, divisor);
        let (size, zero) = (self.choose(is_exact, estimate, next), self.constant(0));
        let (negated, signs) = (self.sum(&[(size, -1)], 0), [x, y].map(|node| self.less(node, zero)));
        let is_negative = self.logic(Opcode::Bxor, signs[0], signs[1]);
        let quotient = self.choose(is_negative, negated, size);
        if matches!(opcode, Opcode::Udiv | Opcode::Sdiv) {
            return quotient;
        }
        let covered = self.mul(quotient, y);
        self.sum(&[(x, 1), (covered, -1)], 0)
    }

    /// Spells out an operation whose definition needs wider numbers, so that it composes with its neighbours.
    fn widening_idiom(&mut self, opcode: Opcode, x: Node, y: Node, bits: u32) -> Node {
        use Opcode::*;
        let signed = matches!(opcode, SaddSat | SsubSat | Smulhi | Sabd);
        let (x, y) = (self.wrap(x, bits, signed), self.wrap(y, bits, signed));
        if matches!(opcode, Smulhi | Umulhi) {
            // The dividend of a product with a reciprocal must stay whole.
            self.share(x);
            let product = self.mul(x, y);
            return self.shr(product, bits);
        }
        let sum = self.sum(&[(x, 1), (y, if matches!(opcode, SaddSat | UaddSat) { 1 } else { -1 })], 0);
        if matches!(opcode, Sabd | Uabd) { self.abs(sum) } else { self.clamp(sum, Range::of_type(bits, signed)) }
    }

    /// `x < y ? x : y` and its like, where NaNs and the sign of zero do not matter.
    fn float_extreme(&mut self, condition: Node, yes: Node, no: Node, ty: Type) -> Option<Node> {
        use FloatCC::*;
        let Expr::FloatCompare(cc, facts, x, y) = self[condition].expr else { return None };
        let cc = if (yes, no) == (x, y) { cc } else { ((yes, no) == (y, x)).then(|| cc.swap_args())? };
        let opcode = match cc {
            LessThan | LessThanOrEqual | UnorderedOrLessThan | UnorderedOrLessThanOrEqual => Opcode::Fmin,
            GreaterThan | GreaterThanOrEqual | UnorderedOrGreaterThan | UnorderedOrGreaterThanOrEqual => Opcode::Fmax,
            _ => return None,
        };
        let expr = Expr::Lanewise(opcode, ty, facts, [x, y][..].into());
        facts.contains(Facts::NNAN | Facts::NSZ).then(|| self.node(expr))
    }
}

fn is_widening_idiom(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, SaddSat | UaddSat | SsubSat | UsubSat | Smulhi | Umulhi | Sabd | Uabd)
}
