//! What the branches before a block tell of polynomials there.

use alloc::vec::Vec;
use core::cell::OnceCell;

use looplift_ir::types::I32;
use looplift_ir::{Block, Function, IntCC, Opcode, Value};

use super::{Induction, Local};
use crate::analysis::range::Range;
use crate::analysis::{Comparison, Flow, Poly, condition, edge};

impl Induction {
    /// Whether a comparison holds in a block, by the ranges of its values and the branches before.
    pub fn proves(&self, func: &Function, flow: &Flow, block: Block, wanted: &Comparison) -> bool {
        self.knowledge(func, flow, block).proves(wanted)
    }

    /// What is known of polynomials in a block.
    pub fn knowledge<'a>(&'a self, func: &'a Function, flow: &'a Flow, block: Block) -> Knowledge<'a> {
        let found = condition::dominating(func, flow, block);
        let mut tests = Vec::<Test>::with_capacity(found.len());
        for (cc, x, y) in found {
            let is_repeat = |test: &Test| (test.comparison.cc, test.values) == (cc, [x, y]);
            if func.value_type(x) == I32 && !tests.iter().any(is_repeat) {
                let comparison = Comparison { cc, left: self.of(x), right: self.of(y) };
                tests.push(Test { comparison, values: [x, y], ranges: Default::default() });
            }
        }
        Knowledge { func, flow, induction: self, tests }
    }
}

/// The comparisons that hold at some place.
pub struct Knowledge<'a> {
    func: &'a Function,
    flow: &'a Flow,
    induction: &'a Induction,
    tests: Vec<Test>,
}

/// A comparison that holds, with its operands.
struct Test {
    comparison: Comparison,
    values: [Value; 2],
    /// The range of each by its definition alone, once that is needed.
    ranges: [OnceCell<Range>; 2],
}

impl Knowledge<'_> {
    /// Whether a comparison holds.
    pub fn proves(&self, wanted: &Comparison) -> bool {
        let Comparison { cc, left, right } = wanted;
        let is_nonzero =
            || *cc == IntCC::NotEqual && right.as_constant() == Some(0) && self.least_unsigned(left, 3) > 0;
        self.states(*cc, left, right) || is_nonzero() || {
            let (left_range, right_range) = (self.range(left), self.range(right));
            let is_natural = left_range.min >= 0 && right_range.min >= 0;
            let mut alike = IntCC::ALL.iter().filter(|other| is_natural && other.unsigned() == cc.unsigned());
            left_range.compare(*cc, right_range, I32) == Some(true)
                || alike.any(|&other| self.states(other, left, right))
        }
    }

    /// A lower bound on a polynomial as an unsigned number, which a signed [`Range`] cannot hold.
    fn least_unsigned(&self, poly: &Poly, depth: u32) -> u32 {
        let tested = self.tests.iter().filter_map(|Test { comparison: test, .. }| {
            let least = (test.right.as_constant()? as u32).checked_add(match test.cc {
                IntCC::UnsignedGreaterThan => 1,
                IntCC::UnsignedGreaterThanOrEqual => 0,
                _ => return None,
            })?;
            least.checked_sub(test.left.offset_from(poly).and_then(|below| u32::try_from(below).ok())?)
        });
        let shifted = poly.as_offset_value().filter(|_| depth > 0 && poly.constant_part() == 0).and_then(|value| {
            let [whole, by] = self.func.operands_of(value, Opcode::Ushr)?;
            Some(self.least_unsigned(&self.induction.of(whole), depth - 1) >> (self.func.int_constant(by)? & 31))
        });
        tested.chain(shifted).fold(self.range(poly).bounds(I32, false).0 as u32, u32::max)
    }

    /// Whether one of the tests implies a comparison.
    fn states(&self, cc: IntCC, left: &Poly, right: &Poly) -> bool {
        use IntCC::*;
        let is_zero = |poly: &Poly| poly.as_constant() == Some(0);
        let cc = match cc {
            UnsignedLessThan if is_zero(left) => NotEqual,
            UnsignedGreaterThan if is_zero(right) => NotEqual,
            other => other,
        };
        let matches = |known: IntCC, x: &Poly, y: &Poly| {
            if cc == NotEqual {
                return condition::implies(known, cc) && x - y == left - right;
            }
            // From `x < y` follow `x + 1 <= y` and `x <= y - 1`, and neither wraps.
            let closer = match known {
                SignedLessThan | UnsignedLessThan => 1,
                SignedGreaterThan | UnsignedGreaterThan => -1,
                _ => 0,
            };
            condition::implies(known, cc)
                && left.offset_from(x).zip(right.offset_from(y)).is_some_and(|moved| {
                    moved == (0, 0) || cc != known && (moved == (closer, 0) || moved == (0, -closer))
                })
        };
        (left == right && condition::implies(Equal, cc))
            || self.tests.iter().any(|Test { comparison: Comparison { cc, left, right }, .. }| {
                matches(*cc, left, right) || matches(cc.swap_args(), right, left)
            })
    }

    /// The range of a value.
    pub fn value_range(&self, value: Value) -> Range {
        Range::given(self.func, value, &|value| {
            let own = self.variable_range(value).unwrap_or(Range::full(self.func.value_type(value)));
            self.tests.iter().fold(own, |range, Test { comparison, values, ranges }| {
                let Some(side) = values.iter().position(|&tested| tested == value) else { return range };
                let other = *ranges[1 - side].get_or_init(|| Range::of(self.func, values[1 - side]));
                range.satisfying(if side == 0 { comparison.cc } else { comparison.cc.swap_args() }, other, I32)
            })
        })
    }

    fn variable_range(&self, value: Value) -> Option<Range> {
        self.induction.recurrences.get(value)?;
        let (func, flow, header) = (self.func, self.flow, self.func.def_block(value));
        let (id, index) = (
            flow.loops.innermost(header)?,
            func.blocks[header].params.iter().take(32).position(|&param| param == value)?,
        );
        let start = edge(func, flow.loops.entry_edge(id, &flow.cfg)?).args[index];
        Range::of_variable(func, value, flow.back_edge(func, id).args[index], || Range::of(func, start))
    }

    /// The range of a polynomial.
    pub fn range(&self, poly: &Poly) -> Range {
        if let Some(n) = poly.as_constant() {
            return Range::exactly(n.into());
        }
        let moved = |range: Range, by: i32| {
            Range::wrapping(I32, (range.min + i64::from(by)).into(), (range.max + i64::from(by)).into())
        };
        let own = poly.as_offset_value();
        let mut range = own.map_or(Range::full(I32), |value| moved(self.value_range(value), poly.constant_part()));
        let mut last = own;
        for Test { comparison, values, .. } in &self.tests {
            for (side, &value) in [&comparison.left, &comparison.right].into_iter().zip(values) {
                let local = || match self.induction.local[value] {
                    Local::Opaque | Local::Constant(_) => None,
                    Local::Offset(base, n) => (own == Some(base)).then(|| poly.constant_part().wrapping_sub(n)),
                    Local::Poly(index) => poly.offset_from(&self.induction.polys[index as usize]),
                };
                if Some(value) != last
                    && let Some(offset) = poly.offset_from(side).or_else(local)
                {
                    (range, last) = (range.meet(moved(self.value_range(value), offset)), Some(value));
                }
            }
        }
        range
    }
}
