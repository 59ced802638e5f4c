//! The numbers that a scalar integer can be, and the bits that it can have set.
//!
//! Both look a few instructions back, and keep no state. A range holds unless the value is poisoned.
//! The bits and firm ranges hold even then, since logic on booleans reads the operand that a select would not.

use looplift_ir::{Facts, Function, IntCC, Opcode, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::constant_step;

/// How many instructions back a query looks.
const DEPTH: u32 = 5;

/// An interval of signed numbers, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    /// The least.
    pub min: i64,
    /// The greatest.
    pub max: i64,
}

impl Range {
    /// No restriction, for any type.
    pub const ANY: Range = Range { min: i64::MIN, max: i64::MAX };

    /// One number.
    pub fn exactly(n: i64) -> Range {
        Range { min: n, max: n }
    }

    /// Every number of a type's lanes.
    pub fn full(ty: Type) -> Range {
        let max = (ty.zero_extend(-1) >> 1) as i64;
        Range { min: !max, max }
    }

    /// Every number that extending a type of at most 32 bits gives.
    pub fn extended(ty: Type, signed: bool) -> Range {
        if signed { Range::full(ty) } else { Range { min: 0, max: ty.zero_extend(-1) as i64 } }
    }

    /// The range of a scalar integer.
    pub fn of(func: &Function, value: Value) -> Range {
        Range::given(func, value, &|_| Range::ANY)
    }

    /// A range that is quicker to find, and may be wider. It rests on no facts but the `trusted` ones.
    pub fn shallow(func: &Function, value: Value, trusted: Facts) -> Range {
        Query { func, known: &|_| Range::ANY, trusted }.range(value, 2)
    }

    /// As [`of`](Self::of), where `known` gives further bounds on any value.
    pub fn given(func: &Function, value: Value, known: &dyn Fn(Value) -> Range) -> Range {
        Query { func, known, trusted: Facts::NSW }.range(value, DEPTH)
    }

    /// As [`given`](Self::given), resting on no fact.
    pub fn firm(func: &Function, value: Value, known: &dyn Fn(Value) -> Range) -> Range {
        Query { func, known, trusted: Facts::empty() }.range(value, DEPTH)
    }

    /// The range of a loop's variable that becomes `next`, if it only ever moves one way from its `start`.
    pub fn of_variable(func: &Function, variable: Value, next: Value, start: impl FnOnce() -> Range) -> Option<Range> {
        let never_wraps = |_: &i64| func.def(next).is_some_and(|data| data.facts.contains(Facts::NSW));
        let step = constant_step(func, variable, next).filter(never_wraps)?;
        let (start, full) = (start(), Range::full(func.value_type(variable)));
        Some(if step > 0 { Range { min: start.min, ..full } } else { Range { max: start.max, ..full } })
    }

    /// Whether every number of `other` is in this range.
    pub fn contains(self, other: Range) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    /// The numbers in both. Where there are none the code cannot run, and any answer will do.
    pub fn meet(self, other: Range) -> Range {
        let both = Range { min: self.min.max(other.min), max: self.max.min(other.max) };
        if both.min <= both.max { both } else { self }
    }

    /// The least range that holds both.
    pub fn join(self, other: Range) -> Range {
        Range { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// The least and the greatest number, as signed or unsigned ones of type `ty`.
    pub fn bounds(self, ty: Type, signed: bool) -> (i128, i128) {
        match (signed, self.min < 0 && self.max >= 0) {
            (true, _) => (self.min.into(), self.max.into()),
            (false, true) => (0, ty.zero_extend(-1).into()),
            (false, false) => (ty.zero_extend(self.min).into(), ty.zero_extend(self.max).into()),
        }
    }

    /// The range of what the exact numbers from `min` to `max` wrap to.
    pub fn wrapping(ty: Type, min: i128, max: i128) -> Range {
        let wrapped = Range { min: ty.sign_extend(min as i64), max: ty.sign_extend(max as i64) };
        let is_intact = min <= max && max.checked_sub(min) == Some(i128::from(wrapped.max) - i128::from(wrapped.min));
        if is_intact { wrapped } else { Range::full(ty) }
    }

    /// The outcome of `self cc other`, if it is the same for all their numbers.
    pub fn compare(self, cc: IntCC, other: Range, ty: Type) -> Option<bool> {
        let signed = cc.is_signed() || matches!(cc, IntCC::Equal | IntCC::NotEqual);
        let ((min, max), (other_min, other_max)) = (self.bounds(ty, signed), other.bounds(ty, signed));
        let holds = |cc: IntCC| match cc.unsigned() {
            IntCC::Equal => min == other_max && max == other_min,
            IntCC::NotEqual => max < other_min || other_max < min,
            IntCC::UnsignedLessThan => max < other_min,
            IntCC::UnsignedLessThanOrEqual => max <= other_min,
            IntCC::UnsignedGreaterThan => min > other_max,
            _ => min >= other_max,
        };
        if holds(cc) { Some(true) } else { holds(cc.complement()).then_some(false) }
    }

    /// What is left of this range where `self cc other` holds.
    pub fn satisfying(self, cc: IntCC, other: Range, ty: Type) -> Range {
        let ((min, max), (other_min, other_max)) = (self.bounds(ty, cc.is_signed()), other.bounds(ty, cc.is_signed()));
        let (min, max) = match cc.unsigned() {
            IntCC::Equal => return self.meet(other),
            IntCC::NotEqual if other.min != other.max || self.min == self.max => return self,
            IntCC::NotEqual => {
                let (low, high) = (i64::from(self.min == other.min), i64::from(self.max == other.min));
                return Range { min: self.min + low, max: self.max - high };
            }
            IntCC::UnsignedLessThan => (min, max.min(other_max - 1)),
            IntCC::UnsignedLessThanOrEqual => (min, max.min(other_max)),
            IntCC::UnsignedGreaterThan => (min.max(other_min + 1), max),
            _ => (min.max(other_min), max),
        };
        self.meet(Range::wrapping(ty, min, max))
    }

    /// The bits that some number of the range may have set.
    pub fn bits(self, ty: Type) -> u64 {
        match self.min {
            min if min == self.max => ty.zero_extend(min),
            0.. => u64::MAX.checked_shr(self.max.leading_zeros()).unwrap_or(0),
            _ => ty.zero_extend(-1),
        }
    }
}

/// The bits of a scalar integer that may be set.
pub fn possible_bits(func: &Function, value: Value) -> u64 {
    Query { func, known: &|_| Range::ANY, trusted: Facts::empty() }.bits(value, DEPTH)
}

/// Whether a scalar integer is 0 or 1 by the way that it is made. One that is so by the ranges of its operands, such
/// as a minimum, may later be folded into an operand whose poison has other bits.
pub fn is_flag(func: &Function, value: Value) -> bool {
    fn within(func: &Function, value: Value, depth: u32) -> bool {
        let Some(data) = func.def(value).filter(|_| depth > 0) else { return false };
        let arg = |index: usize| within(func, data.args[index], depth - 1);
        match data.opcode {
            Opcode::Band => arg(1) || arg(0),
            Opcode::Bor | Opcode::Bxor => arg(1) && arg(0),
            Opcode::Select => arg(1) && arg(2),
            Opcode::Uextend | Opcode::Ireduce => arg(0),
            Opcode::Ushr => func.int_constant(data.args[1]) == Some(i64::from(data.ty.bits()) - 1),
            // This leaves constants and tests.
            _ => Query { func, known: &|_| Range::ANY, trusted: Facts::empty() }.bits(value, 0) <= 1,
        }
    }
    within(func, value, DEPTH + 1)
}

struct Query<'a> {
    func: &'a Function,
    known: &'a dyn Fn(Value) -> Range,
    /// The facts that the answer may rest on.
    trusted: Facts,
}

impl Query<'_> {
    fn range(&self, value: Value, depth: u32) -> Range {
        let value = self.func.resolve(value);
        let ty = self.func.value_type(value);
        self.computed(value, ty, depth).unwrap_or(Range::full(ty)).meet((self.known)(value))
    }

    /// The amount of a shift, if it is constant.
    fn amount(&self, value: Value, ty: Type) -> Option<u32> {
        Some(self.func.int_constant(value)? as u32 & (ty.bits() - 1))
    }

    fn computed(&self, value: Value, ty: Type, depth: u32) -> Option<Range> {
        use Opcode::*;
        let data = self.func.def(value).filter(|_| ty.is_int() && !ty.is_vector())?;
        match data.opcode {
            Iconst => return data.int().map(Range::exactly),
            Icmp | Fcmp | VanyTrue | VallTrue => return Some(Range { min: 0, max: 1 }),
            UaddOverflow | SaddOverflow | UsubOverflow | SsubOverflow | UmulOverflow | SmulOverflow => {
                return (self.func.result(self.func.def_inst(value)?) != value).then_some(Range { min: 0, max: 1 });
            }
            Bmask => return Some(Range { min: -1, max: 0 }),
            Clz | Cls | Ctz | Popcnt => return Some(Range { min: 0, max: ty.bits().into() }),
            Sload8 | Sload16 | Sload32 => return Some(Range::full(data.memory_type())),
            Uload8 | Uload16 | Uload32 => {
                return Some(Range::wrapping(ty, 0, data.memory_type().zero_extend(-1).into()));
            }
            _ => {}
        }
        let depth = depth.checked_sub(1)?;
        let arg = |index: usize| self.range(data.args[index], depth);
        let signed = |index: usize| arg(index).bounds(ty, true);
        let unsigned = |index: usize| arg(index).bounds(self.func.value_type(data.args[index]), false);
        let wrapping = |(min, max): (i128, i128)| Range::wrapping(ty, min, max);
        let arithmetic = |min: i128, max: i128| {
            let (least, greatest) = Range::full(ty).bounds(ty, true);
            wrapping(if (data.facts & self.trusted).contains(Facts::NSW) {
                (min.max(least), max.min(greatest))
            } else {
                (min, max)
            })
        };
        let product = |(a, b): (i128, i128), (c, d): (i128, i128)| {
            arithmetic((a * c).min(a * d).min(b * c).min(b * d), (a * c).max(a * d).max(b * c).max(b * d))
        };
        let each = |(a, b): (i128, i128), (c, d): (i128, i128), f: fn(i128, i128) -> i128| wrapping((f(a, c), f(b, d)));
        Some(match data.opcode {
            Iadd | Isub => {
                let ((a, b), (c, d)) = (signed(0), signed(1));
                if data.opcode == Iadd { arithmetic(a + c, b + d) } else { arithmetic(a - d, b - c) }
            }
            Ineg => product(signed(0), (-1, -1)),
            Iabs => {
                let (min, max) = signed(0);
                arithmetic(0, max.max(-min))
            }
            Imul => product(signed(0), signed(1)),
            Ishl => {
                let scale = 1 << self.amount(data.args[1], ty)?;
                product(signed(0), (scale, scale))
            }
            Sshr | Ushr => {
                let (min, max) = if data.opcode == Sshr { signed(0) } else { unsigned(0) };
                let any = (min.min(0), max.max(0));
                wrapping(self.amount(data.args[1], ty).map_or(any, |by| (min >> by, max >> by)))
            }
            Udiv => wrapping((0, unsigned(0).1 / unsigned(1).0.max(1))),
            Urem => wrapping((0, unsigned(0).1.min(unsigned(1).1 - 1))),
            Sdiv => {
                let by = i128::from(self.func.int_constant(data.args[1]).filter(|&by| by > 0)?);
                each(signed(0), (by, by), |x, by| x / by)
            }
            Srem => {
                let most = self.func.int_constant(data.args[1]).filter(|&by| by > 0)? - 1;
                Range { min: if arg(0).min >= 0 { 0 } else { -most }, max: most }
            }
            Smin => each(signed(0), signed(1), i128::min),
            Smax => each(signed(0), signed(1), i128::max),
            Umin => each(unsigned(0), unsigned(1), i128::min),
            Umax => each(unsigned(0), unsigned(1), i128::max),
            Band => wrapping((0, unsigned(0).1.min(unsigned(1).1))),
            Bor | Bxor => wrapping((0, (arg(0).bits(ty) | arg(1).bits(ty)).into())),
            Select => arg(1).join(arg(2)),
            Sextend => arg(0),
            Uextend => wrapping(unsigned(0)),
            Ireduce => wrapping(signed(0)),
            _ => return None,
        })
    }

    fn bits(&self, value: Value, depth: u32) -> u64 {
        let ty = self.func.value_type(value);
        self.computed_bits(value, ty, depth).unwrap_or_else(|| self.range(value, depth).bits(ty)) & ty.zero_extend(-1)
    }

    fn computed_bits(&self, value: Value, ty: Type, depth: u32) -> Option<u64> {
        let (data, inner) = (self.func.def(value).filter(|_| !ty.is_vector())?, depth.checked_sub(1)?);
        let arg = |index: usize| self.bits(data.args[index], inner);
        let above = |zeros: u32| u64::MAX.checked_shl(zeros).unwrap_or(0) & self.range(value, depth).bits(ty);
        Some(match data.opcode {
            Opcode::Band => arg(0) & arg(1),
            Opcode::Bor | Opcode::Bxor => arg(0) | arg(1),
            Opcode::Select => arg(1) | arg(2),
            Opcode::Uextend | Opcode::Ireduce => arg(0),
            Opcode::Ishl => self.amount(data.args[1], ty).map(|by| arg(0) << by)?,
            Opcode::Ushr => self.amount(data.args[1], ty).map(|by| arg(0) >> by)?,
            Opcode::Iadd | Opcode::Isub => above((arg(0) | arg(1)).trailing_zeros()),
            Opcode::Imul => above(arg(0).trailing_zeros() + arg(1).trailing_zeros()),
            _ => return None,
        })
    }
}

/// Whether a scalar integer is never negative, if those for which `is_assumed` holds are not.
pub fn is_natural(func: &Function, value: Value, is_assumed: &dyn Fn(Value) -> bool) -> bool {
    const BUDGET: usize = 32;
    let mut pending: SmallVec<[Value; 8]> = smallvec![value];
    for _ in 0..BUDGET {
        let Some(value) = pending.pop().map(|value| func.resolve(value)) else { return true };
        match func.def(value).map(|data| (data.opcode, data)) {
            _ if is_assumed(value) => {}
            Some((Opcode::Iadd | Opcode::Imul, data)) if data.facts.contains(Facts::NSW) => {
                pending.extend_from_slice(&data.args)
            }
            Some((Opcode::Ishl, data)) if data.facts.contains(Facts::NSW) => pending.push(data.args[0]),
            Some((Opcode::Sshr, data)) => pending.push(data.args[0]),
            Some((Opcode::Select, data)) => pending.extend_from_slice(&data.args[1..]),
            _ if Range::shallow(func, value, Facts::NSW).min >= 0 => {}
            _ => return false,
        }
    }
    false
}
