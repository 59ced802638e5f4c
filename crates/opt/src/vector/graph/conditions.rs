//! Comparisons and selections, and the minima, clamps and distances that C spells with them.

use looplift_ir::{IntCC, Opcode};

use super::range::wrapped;
use super::{Expr, Graph, Node, Range};

impl Graph {
    pub fn always(&mut self, holds: bool) -> Node {
        self.node(Expr::Always(holds))
    }

    /// Compares values of `bits` bits.
    pub fn compare(&mut self, cc: IntCC, x: Node, y: Node, bits: u32) -> Node {
        use IntCC::*;
        let is_equality = matches!(cc, Equal | NotEqual);
        let signed = if is_equality { self[x].range.lo < 0 } else { cc.is_signed() };
        // A test of a range, `x - low < count`, need only wrap the numbers below `low` to above the count.
        let (tested, limit) = (self[x].range, self[y].range);
        let is_enough = |&narrow: &u32| {
            let span = 1 << narrow;
            narrow < bits && tested.lo < 0 && tested.hi < span && limit.lo >= 0 && limit.hi < tested.lo + span
        };
        let bits = [8, 16].into_iter().find(is_enough).filter(|_| !signed).unwrap_or(bits);
        let (x, y) = (self.wrap(x, bits, signed), self.wrap(y, bits, signed));
        let holds = match cc.unsigned() {
            Equal | NotEqual => self.equal(x, y),
            UnsignedLessThan | UnsignedGreaterThanOrEqual => self.less(x, y),
            _ => self.less(y, x),
        };
        if matches!(cc.unsigned(), Equal | UnsignedLessThan | UnsignedGreaterThan) { holds } else { self.not(holds) }
    }

    fn equal(&mut self, x: Node, y: Node) -> Node {
        if self.is_boolean(x) && self.as_constant(y) == Some(0) {
            let holds = self.truth(x, 8);
            return self.not(holds);
        }
        self.node(if self[x].is_uniform { Expr::Equal(y, x) } else { Expr::Equal(x, y) })
    }

    pub fn less(&mut self, x: Node, y: Node) -> Node {
        let (left, right) = (self[x].range, self[y].range);
        if left.hi < right.lo || left.lo >= right.hi {
            return self.always(left.hi < right.lo);
        }
        self.node(Expr::Less(x, y))
    }

    /// Restates a comparison with a wide scalar, such as a threshold, in the narrow lanes of its other side.
    pub fn narrow_comparison(&mut self, x: Node, y: Node) -> Option<Node> {
        let (lanes, limit) = if self[x].is_uniform { (y, x) } else { (x, y) };
        let range = self[lanes].range;
        let is_narrow = |limit: Range| limit.union(range).bits() == range.bits();
        if self[lanes].is_uniform || !self[limit].is_uniform || is_narrow(self[limit].range) {
            return None;
        }
        let step = if lanes == x { -1 } else { 1 };
        if is_narrow(self[limit].range.plus(Range::point(step.into()))) {
            let limit = self.sum(&[(limit, 1)], step);
            let opposite = if lanes == x { self.less(limit, x) } else { self.less(y, limit) };
            return Some(self.not(opposite));
        }
        // With `limit` clamped, the answer is wrong only if it lies beyond the lanes' range on one side.
        let clamped = self.clamp(limit, range);
        let (narrow, beyond) = if lanes == x {
            let top = self.constant(range.hi);
            (self.less(x, clamped), self.less(top, limit))
        } else {
            let bottom = self.constant(range.lo);
            (self.less(clamped, y), self.less(limit, bottom))
        };
        Some(self.logic(Opcode::Bor, narrow, beyond))
    }

    pub fn not(&mut self, x: Node) -> Node {
        match self[x].expr {
            Expr::Always(holds) => self.always(!holds),
            Expr::Not(inner) => inner,
            _ => self.node(Expr::Not(x)),
        }
    }

    /// `band`, `bor` or `bxor` of conditions.
    pub fn logic(&mut self, opcode: Opcode, x: Node, y: Node) -> Node {
        for (x, y) in [(x, y), (y, x)] {
            match (opcode, &self[y].expr) {
                (Opcode::Band, Expr::Always(true)) | (Opcode::Bor | Opcode::Bxor, Expr::Always(false)) => return x,
                (Opcode::Band | Opcode::Bor, Expr::Always(_)) => return y,
                (Opcode::Bxor, Expr::Always(true)) => return self.not(x),
                (Opcode::Band | Opcode::Bor, _) if x == y => return x,
                (_, &Expr::Not(inner)) if inner == x => return self.always(opcode != Opcode::Band),
                // The arms of `if (x) .. else if (z) ..` together run when `x | z`.
                (Opcode::Bor, _) if let Some(rest) = self.unless(y, x) => return self.logic(opcode, x, rest),
                _ => {}
            }
        }
        self.node(Expr::Logic(opcode, x.min(y), x.max(y)))
    }

    /// If `x` is `z` and not `y`, gives `z`.
    pub fn unless(&self, x: Node, y: Node) -> Option<Node> {
        let Expr::Logic(Opcode::Band, first, second) = self[x].expr else { return None };
        let is_opposite = |node: Node| self[node].expr == Expr::Not(y) || self[y].expr == Expr::Not(node);
        [(first, second), (second, first)].into_iter().find(|pair| is_opposite(pair.0)).map(|pair| pair.1)
    }

    /// Whether a node is 0 or 1 because of conditions alone.
    pub(super) fn is_boolean(&self, x: Node) -> bool {
        self[x].range.within(Range::new(0, 1)) && matches!(self[x].expr, Expr::Const(_) | Expr::Select(..))
    }

    /// The condition that a value of `bits` bits is not zero.
    pub fn truth(&mut self, x: Node, bits: u32) -> Node {
        match self[x].expr {
            Expr::Const(value) => self.always(wrapped(value, bits, false) != 0),
            _ if let Some(known) = self[x].truth => known,
            Expr::Select(condition, yes, no) if self.is_boolean(x) => {
                let (yes, no, otherwise) = (self.truth(yes, bits), self.truth(no, bits), self.not(condition));
                let (yes, no) = (self.logic(Opcode::Band, condition, yes), self.logic(Opcode::Band, otherwise, no));
                let holds = self.logic(Opcode::Bor, yes, no);
                *self.nodes[x.0 as usize].truth.insert(holds)
            }
            _ => {
                let zero = self.constant(0);
                self.compare(IntCC::NotEqual, x, zero, bits)
            }
        }
    }

    /// 1 where a condition holds, and 0 elsewhere.
    pub fn number(&mut self, condition: Node) -> Node {
        let (one, zero) = (self.constant(1), self.constant(0));
        self.choose(condition, one, zero)
    }

    /// A selection that is not searched for idioms.
    pub fn choose(&mut self, condition: Node, yes: Node, no: Node) -> Node {
        match self[condition].expr {
            Expr::Always(holds) => [no, yes][usize::from(holds)],
            Expr::Not(inner) => self.choose(inner, no, yes),
            _ if yes == no => yes,
            _ => self.node(Expr::Select(condition, yes, no)),
        }
    }

    /// A selection between values of `bits` bits.
    pub fn select(&mut self, condition: Node, yes: Node, no: Node, bits: u32) -> Node {
        match self[condition].expr {
            Expr::Not(inner) => self.select(inner, no, yes, bits),
            Expr::Less(x, y) if !self[yes].is_float => self
                .select_as_clamp(x, y, [yes, no], bits)
                .or_else(|| self.select_as_difference(x, y, [yes, no], bits))
                .unwrap_or_else(|| self.choose(condition, yes, no)),
            _ => self.choose(condition, yes, no),
        }
    }

    /// `x < y ? yes : no`, where one side is a constant, and the arms are constants or clamps of the other.
    fn select_as_clamp(&mut self, x: Node, y: Node, [yes, no]: [Node; 2], bits: u32) -> Option<Node> {
        let (subject, split, arms) = match (self.as_constant(x), self.as_constant(y)) {
            (_, Some(limit)) => (x, limit, [yes, no]),
            (Some(limit), _) => (y, limit + 1, [no, yes]),
            _ => return None,
        };
        let whole = self[subject].range;
        let sides = [Range::new(whole.lo, split - 1), Range::new(split, whole.hi)];
        // A clamp is fixed on an interval by its values at the two ends.
        let image = |side: usize| match self[arms[side]].expr {
            Expr::Const(value) => Some(Range::point(split + wrapped(value - split, bits, true))),
            Expr::Clamp(inner, bounds) if inner == subject => Some(sides[side].clamped(bounds)),
            _ => self.congruent(arms[side], subject, bits).then_some(sides[side]),
        };
        let (below, above) = (image(0)?, image(1)?);
        let bounds = Range { lo: below.lo, hi: above.hi };
        let agrees = bounds.lo <= bounds.hi && [below, above] == sides.map(|side| side.clamped(bounds));
        // Two constants are better left as a condition, which is how truth values look.
        let is_plain = arms.iter().all(|&arm| self.as_constant(arm).is_some());
        (agrees && !is_plain).then(|| self.clamp(subject, bounds))
    }

    /// `x < y ? yes : no`, where the arms are made of `x` and `y`.
    fn select_as_difference(&mut self, x: Node, y: Node, [yes, no]: [Node; 2], bits: u32) -> Option<Node> {
        for (is_max, first, second) in [(false, x, y), (true, y, x)] {
            if self.congruent(yes, first, bits) && self.congruent(no, second, bits) {
                return Some(self.extreme(is_max, x, y));
            }
        }
        let is_rise = self.vanishes(&[(yes, 1), (y, -1), (x, 1)], bits);
        let is_fall = self.vanishes(&[(no, 1), (x, -1), (y, 1)], bits);
        let is_zero = |arm| self.vanishes(&[(arm, 1)], bits);
        let (is_distance, is_excess) = (is_rise && is_fall, is_rise && is_zero(no) || is_fall && is_zero(yes));
        // The difference is exact only while its constant fits the sum's.
        if !(is_distance || is_excess) || self[x].range.union(self[y].range).bits() > 32 {
            return None;
        }
        let (from, to) = if is_rise && !(is_distance && self[y].is_uniform) { (x, y) } else { (y, x) };
        let difference = self.sum(&[(to, 1), (from, -1)], 0);
        Some(if is_distance { self.abs(difference) } else { self.clamp(difference, Range { lo: 0, ..Range::ANY }) })
    }
}
