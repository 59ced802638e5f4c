//! 64-bit arithmetic restated on words, for units whose lanes are no wider.

use looplift_ir::types::I32;
use looplift_ir::{Facts, Opcode};

use super::range::wrapped;
use super::{Expr, Graph, Node, Range};

impl Graph {
    /// A node with the same low word as a shift or a clamp of a 64-bit value, which needs only words.
    pub fn in_words(&mut self, node: Node) -> Option<Node> {
        match self[node].expr.clone() {
            Expr::Shr(x, amount) if self[x].range.bits() == 64 => {
                let (low, high) = self.words(x)?;
                if amount >= 32 {
                    return Some(self.shr(high, amount - 32));
                }
                let low = self.shr(low, amount);
                Some(self.sum(&[(low, 1), (high, 1 << (32 - amount))], 0))
            }
            Expr::Lanewise(Opcode::Sshr, ty, _, args) if ty.bits() == 64 && self[args[1]].is_uniform => {
                let (x, amount) = (self.wrap(args[0], 64, true), self.wrap(args[1], 8, false));
                let ((low, high), rest) = (self.words(x)?, self.sum(&[(amount, -1)], -1));
                let doubled = self.sum(&[(high, 2)], 0);
                let parts = [(Opcode::Ushr, low, amount), (Opcode::Ishl, doubled, rest), (Opcode::Sshr, high, amount)];
                let [low, raised, high] = parts.map(|(opcode, x, amount)| self.word_shift(opcode, x, amount));
                let (joined, is_far) = (self.node(Expr::Bitwise(Opcode::Bor, low, raised)), self.passes_word(amount));
                Some(self.choose(is_far, high, joined))
            }
            Expr::Clamp(x, bounds) if self[x].range.bits() == 64 && bounds.fits(32, true) => {
                let (low, high) = (self.wrap(x, 32, true), self.words(x)?.1);
                let (sign, zero) = (self.shr(low, 31), self.constant(0));
                let (fits, is_negative) = (self.node(Expr::Equal(sign, high)), self.less(high, zero));
                let [least, most] = [i32::MIN, i32::MAX].map(|limit| self.constant(limit.into()));
                let limit = self.choose(is_negative, least, most);
                let saturated = self.choose(fits, low, limit);
                Some(self.clamp(saturated, bounds))
            }
            _ => None,
        }
    }

    /// `x < y` for 64-bit values, as the sign of their difference.
    pub fn less_in_words(&mut self, x: Node, y: Node) -> Option<Node> {
        let (difference, zero) = (self.sum(&[(x, 1), (y, -1)], 0), self.constant(0));
        let is_wide = self[x].range.union(self[y].range).bits() == 64;
        let high = is_wide.then(|| self.words(difference))??.1;
        Some(self.less(high, zero))
    }

    /// The unsigned low word and the high word of a node that fits 64 bits.
    fn words(&mut self, x: Node) -> Option<(Node, Node)> {
        let (signed, high) = (self[x].range.signed_in(64)?, self.high_word(x)?);
        Some((self.wrap(x, 32, false), self.wrap(high, 32, signed)))
    }

    /// A shift of a word, by an amount modulo 32.
    fn word_shift(&mut self, opcode: Opcode, x: Node, amount: Node) -> Node {
        self.node(Expr::Lanewise(opcode, I32, Facts::empty(), [x, amount][..].into()))
    }

    /// Whether the amount of a 64-bit shift is 32 or more.
    fn passes_word(&mut self, amount: Node) -> Node {
        let bit = self.constant(32);
        let bit = self.node(Expr::Bitwise(Opcode::Band, amount, bit));
        self.truth(bit, 8)
    }

    /// A node whose low word is bits 32 to 63 of `x`.
    fn high_word(&mut self, x: Node) -> Option<Node> {
        if self[x].high.is_some() {
            return self[x].high;
        }
        let high = match self[x].expr.clone() {
            _ if self[x].range.fits(32, false) => self.constant(0),
            _ if self[x].range.fits(32, true) => self.shr(x, 31),
            Expr::Const(_) | Expr::Mul(..) | Expr::Leaf(..) => self.shr(x, 32),
            Expr::Wrap(inner, 64, _) => self.high_word(inner)?,
            Expr::Shr(inner, amount) => {
                let high = self.words(inner)?.1;
                self.shr(high, amount)
            }
            Expr::Lanewise(Opcode::Sshr, _, _, args) if self[args[1]].is_uniform => {
                let (x, amount) = (self.wrap(args[0], 64, true), self.wrap(args[1], 8, false));
                let (high, is_far) = (self.words(x)?.1, self.passes_word(amount));
                let (sign, shifted) = (self.shr(high, 31), self.word_shift(Opcode::Sshr, high, amount));
                self.choose(is_far, sign, shifted)
            }
            Expr::Select(condition, yes, no) => {
                let (yes, no) = (self.high_word(yes)?, self.high_word(no)?);
                self.choose(condition, yes, no)
            }
            Expr::Sum(terms, constant) => self.high_word_of_sum(&terms, constant)?,
            _ => return None,
        };
        self.nodes[x.0 as usize].high = Some(high);
        Some(high)
    }

    fn high_word_of_sum(&mut self, terms: &[(Node, i64)], constant: i64) -> Option<Node> {
        let (mut low, mut high) =
            (self.constant(wrapped(constant.into(), 32, false)), self.constant((constant >> 32).into()));
        for &(node, factor) in terms {
            let (term, sign) = if factor == -1 { (node, -1) } else { (self.sum(&[(node, factor)], 0), 1) };
            let upper = match factor {
                1 | -1 => self.high_word(node)?,
                _ if factor.trailing_zeros() >= 32 => {
                    high = self.sum(&[(high, 1), (node, factor >> 32)], 0);
                    continue;
                }
                _ if self[node].range.union(Range::point(factor.into())).bits() <= 32 => self.shr(term, 32),
                2.. if factor.count_ones() == 1 => {
                    let (upper, lower) = (self.high_word(node)?, self.wrap(node, 32, false));
                    let raised = self.shr(lower, 32 - factor.ilog2());
                    self.sum(&[(upper, factor), (raised, 1)], 0)
                }
                _ => return None,
            };
            let lower = self.wrap(term, 32, false);
            let exact = self.sum(&[(low, 1), (lower, sign)], 0);
            let next = self.wrap(exact, 32, false);
            let wraps = match sign {
                _ if next == exact => self.always(false),
                1 => self.less(next, lower),
                _ => self.less(low, lower),
            };
            let carry = self.number(wraps);
            (low, high) = (next, self.sum(&[(high, 1), (upper, sign), (carry, sign)], 0));
        }
        Some(high)
    }
}
