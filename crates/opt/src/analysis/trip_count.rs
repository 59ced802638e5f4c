//! How many times a loop with its test at the bottom runs.
//!
//! The latch goes round again while `first + step * iteration` compares with a bound. The body
//! runs once even if it is entered past the bound, and the count is only right if the tested value
//! cannot wrap before it reaches the bound; a promise or the bound's range must rule that out.

use looplift_ir::graph::Loop;
use looplift_ir::types::I32;
use looplift_ir::{Facts, Function, InstBuilder, InstData, IntCC, Opcode, OpcodeBuilder, Value};

use super::condition::{as_icmp, implies, latch_test, of_edge};
use super::range::{Range, possible_bits};
use super::{Atom, Comparison, Flow, Induction, Poly, Term, constant_step, edge};

/// Scanning larger nests for their exits would take time quadratic in their depth.
const MAX_SCANNED_BLOCKS: usize = 200;

/// A loop runs `distance / stride + extra` times if the guard holds, and otherwise once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TripCount {
    /// Whether the loop is entered short of its bound; `None` if that is proved.
    pub guard: Option<Comparison>,
    /// An unsigned number.
    pub distance: Poly,
    /// The size of the tested value's step. The division rounds down.
    pub stride: u32,
    /// 1 or 2.
    pub extra: u32,
    /// Whether the count may be 2^32, which reads as 0.
    pub may_wrap: bool,
}

impl TripCount {
    /// The count modulo 2^32, if it needs neither a guard nor a division.
    pub fn exact(&self) -> Option<Poly> {
        let quotient = match self.distance.as_constant() {
            _ if self.guard.is_some() => return None,
            Some(distance) => Poly::constant((distance as u32 / self.stride) as i32),
            None => (self.stride == 1).then(|| self.distance.clone())?,
        };
        Some(quotient.plus(self.extra as i32))
    }

    /// The count, if it is a number below 2^32.
    pub fn constant(&self) -> Option<u32> {
        self.exact()?.as_constant().map(|count| count as u32).filter(|&count| count != 0)
    }

    /// The atoms that the count depends on, with repeats.
    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.guard.iter().flat_map(|guard| [&guard.left, &guard.right]).chain([&self.distance]).flat_map(Poly::atoms)
    }

    /// Emits the count modulo 2^32. `iteration` is as for [`Poly::emit`].
    pub fn emit(&self, builder: &mut impl InstBuilder, mut iteration: impl FnMut(Loop) -> Value) -> Value {
        let count = if self.stride == 1 {
            self.distance.clone().plus(self.extra as i32).emit(builder, &mut iteration)
        } else {
            let distance = self.distance.emit(builder, &mut iteration);
            let quotient = match self.stride.is_power_of_two() {
                true => builder.op_imm(Opcode::Ushr, distance, self.stride.ilog2().into()),
                false => builder.op_imm(Opcode::Udiv, distance, self.stride.into()),
            };
            builder.iadd_imm(quotient, self.extra.into())
        };
        let Some(guard) = &self.guard else { return count };
        let (holds, once) = (guard.emit(builder, iteration), builder.iconst(I32, 1));
        builder.select(holds, count, once)
    }

    /// Emits a [local](Induction::local_trip_count) count.
    pub fn emit_local(&self, builder: &mut impl InstBuilder) -> Value {
        self.emit(builder, |_| unreachable!("a local trip count mentions no loop"))
    }

    pub(super) fn map(&self, f: impl Fn(&Poly) -> Poly) -> TripCount {
        let guard = self.guard.as_ref().map(|old| Comparison { cc: old.cc, left: f(&old.left), right: f(&old.right) });
        TripCount { guard, distance: f(&self.distance), ..*self }
    }
}

/// The loop goes on while `tested cc limit`, where `tested` is `first + step * iteration`.
pub(super) struct LatchTest {
    cc: IntCC,
    tested: Value,
    first: Poly,
    step: i32,
    limit: Value,
    bound: Poly,
}

impl LatchTest {
    pub(super) fn of(func: &Function, flow: &Flow, induction: &Induction, id: Loop) -> Option<LatchTest> {
        let (condition, truth) = of_edge(func, flow.loops[id].latches[0])?;
        if func.blocks[flow.latch(id)].edges.iter().all(|edge| flow.loops.contains(id, edge.block)) {
            return None;
        }
        let (cc, x, y) = as_icmp(func, condition).filter(|&(_, x, _)| func.value_type(x) == I32)?;
        let cc = if truth { cc } else { cc.complement() };
        let progression = |value| match flow.is_invariant(func, id, value) {
            true => Some((induction.local(value), Poly::default())),
            false => induction.progression(func, flow, &induction.in_loop(func, flow, id, value), id),
        };
        let ((x_first, x_step), (y_first, y_step)) = (progression(x)?, progression(y)?);
        let test = match (x_step.as_constant()?, y_step.as_constant()?) {
            (step, 0) => LatchTest { cc, tested: x, first: x_first, step, limit: y, bound: y_first },
            (0, step) => LatchTest { cc: cc.swap_args(), tested: y, first: y_first, step, limit: x, bound: x_first },
            _ => return None,
        };
        let moves_to_bound = match test.cc {
            IntCC::Equal => false,
            IntCC::NotEqual => true,
            cc => implies(IntCC::UnsignedLessThan, cc.unsigned()) == (test.step > 0),
        };
        (moves_to_bound && test.step != 0 && test.step != i32::MIN).then_some(test)
    }

    /// Whether only the accesses of a loop may show that its count is below 2^32.
    pub(super) fn may_go_by_memory(func: &Function, flow: &Flow, id: Loop) -> bool {
        let is_safe_step = |value| {
            func.def(value).is_some_and(|data| data.facts.intersects(Facts::NSW | Facts::NUW))
                && flow.back_edge(func, id).args.contains(&value)
        };
        let test = latch_test(func, flow, id).map(|(_, test)| test);
        matches!(test, Some((IntCC::Equal | IntCC::NotEqual, x, y)) if !is_safe_step(x) && !is_safe_step(y))
    }

    /// A quick test that there is a [`trip_count`](Self::trip_count).
    pub(super) fn plainly_ends(&self, func: &Function, flow: &Flow, id: Loop) -> bool {
        match self.cc {
            IntCC::NotEqual => self.step.unsigned_abs() == 1,
            _ => self.increment(func, flow, id).is_some_and(|(facts, _)| facts.contains(self.no_wrap())),
        }
    }

    /// The fact that keeps the tested value from wrapping past an ordered bound.
    fn no_wrap(&self) -> Facts {
        if self.cc.is_signed() { Facts::NSW } else { Facts::NUW }
    }

    pub(super) fn trip_count(
        &self,
        func: &Function,
        flow: &Flow,
        induction: &Induction,
        id: Loop,
    ) -> Option<TripCount> {
        match self.cc {
            IntCC::NotEqual => self.until_equal(func, flow, induction, id),
            _ => self.until_past(func, flow, induction, id),
        }
    }

    fn distance_from(&self, start: &Poly) -> Poly {
        if self.step > 0 { &self.bound - start } else { start - &self.bound }
    }

    /// The facts of the addition that steps the tested variable, and whether the test reads its result.
    fn increment(&self, func: &Function, flow: &Flow, id: Loop) -> Option<(Facts, bool)> {
        let (tested, offset) = (self.tested, func.operands_of::<2>(self.tested, Opcode::Iadd));
        let starts = &edge(func, flow.loops.entry_edge(id, &flow.cfg)?).args;
        let mut carried =
            func.blocks[flow.loops[id].header].params.iter().zip(starts).zip(&flow.back_edge(func, id).args);
        let (mut facts, is_after) = carried.find_map(|((&param, &start), &next)| {
            let facts = func.def(next).filter(|_| constant_step(func, param, next) == Some(self.step.into()))?.facts;
            if [param, next].contains(&tested) {
                return Some((facts, next == tested));
            }
            // As in `i + k <= n`. From a start at zero, the value before the first is `k` itself.
            let terms = offset.filter(|terms| terms.contains(&param) || terms.contains(&next))?;
            Some((
                facts & func.def(tested)?.facts & Facts::NSW,
                terms.contains(&next) && func.int_constant(start) == Some(0),
            ))
        })?;
        // A pointer that stays in its object does not pass either end of memory.
        facts.set(Facts::NUW, facts.contains(Facts::INBOUNDS) || self.step > 0 && facts.contains(Facts::NUW));
        Some((facts, is_after))
    }

    fn until_equal(&self, func: &Function, flow: &Flow, induction: &Induction, id: Loop) -> Option<TripCount> {
        let (stride, distance) = (self.step.unsigned_abs(), self.distance_from(&self.first));
        let (facts, is_after) = self.increment(func, flow, id).unwrap_or_default();
        let no_wrap = facts.intersects(Facts::NSW | Facts::NUW);
        let divides = match distance.as_constant() {
            Some(distance) => (distance as u32).is_multiple_of(stride),
            None => {
                stride.is_power_of_two() && distance.terms().iter().all(|term| low_zeros(func, term) >= stride.ilog2())
            }
        };
        // A variable that never wraps must meet its bound, unless the loop can end another way.
        if !(divides || no_wrap && has_one_end(func, flow, id)) {
            return None;
        }
        let before =
            || Comparison { cc: self.cc, left: self.first.clone().plus(-self.step), right: self.bound.clone() };
        let is_bounded = stride != 1
            || has_one_end(func, flow, id) && (no_wrap && is_after || walks_through_memory(func, flow, induction, id))
            || induction.proves(func, flow, flow.preheader(id), &before());
        Some(TripCount { guard: None, distance, stride, extra: 1, may_wrap: !is_bounded })
    }

    fn until_past(&self, func: &Function, flow: &Flow, induction: &Induction, id: Loop) -> Option<TripCount> {
        let (signed, stride) = (self.cc.is_signed(), self.step.unsigned_abs());
        let strict = i32::from(implies(self.cc, IntCC::NotEqual));
        let knowledge = induction.knowledge(func, flow, flow.preheader(id));
        let overshoot = i128::from(stride) - i128::from(strict);
        let (least, greatest) = Range::full(I32).bounds(I32, signed);
        let can_move = |range: Range, by: i128| {
            let (min, max) = range.bounds(I32, signed);
            least <= min + by && max + by <= greatest
        };
        let limit = knowledge.value_range(self.limit);
        let has_room = can_move(limit, overshoot * i128::from(self.step.signum()));
        let (facts, is_after) = self.increment(func, flow, id).unwrap_or_default();
        let no_wrap = facts.contains(self.no_wrap());
        if !has_room && !no_wrap {
            return None;
        }
        let count_from = |start: Poly, extra| {
            let distance = self.distance_from(&start).plus(-strict);
            let guard = Comparison { cc: self.cc, left: start, right: self.bound.clone() };
            let start = knowledge.range(&guard.left);
            let holds = start.compare(self.cc, limit, I32) == Some(true) || knowledge.proves(&guard);
            // A loop that ends another way may be given every number to run through.
            let may_span_all = || !has_room && !can_move(start, -i128::from(self.step)) && !has_one_end(func, flow, id);
            let guard = (!holds).then_some(guard);
            TripCount { guard, distance, stride, extra, may_wrap: stride == 1 && (extra == 2 || may_span_all()) }
        };
        // A rotated loop's guard tests the value one step before the first. Counting from there is
        // right if that step does not wrap.
        let from_before = count_from(self.first.clone().plus(-self.step), 1);
        let is_right = (no_wrap && is_after)
            || (has_room && from_before.guard.is_none())
            || can_move(knowledge.range(&self.first), -i128::from(self.step));
        let count = if is_right { from_before } else { count_from(self.first.clone(), 2) };
        let fails = |guard: &Comparison| knowledge.proves(&Comparison { cc: guard.cc.complement(), ..guard.clone() });
        let once = TripCount { guard: None, distance: Poly::default(), stride: 1, extra: 1, may_wrap: false };
        Some(if count.guard.as_ref().is_some_and(fails) { once } else { count })
    }
}

/// Whether only its latch's test can end a loop. If not, a promise not to wrap does not bound the count.
fn has_one_end(func: &Function, flow: &Flow, id: Loop) -> bool {
    (flow.loops[id].children.is_empty() || flow.loops.blocks(id).len() <= MAX_SCANNED_BLOCKS)
        && flow.exits(func, id).count() == 1
        && flow.insts(func, id).all(|inst| !func[inst].can_trap())
}

/// How many of the low bits of a term are surely zero.
fn low_zeros(func: &Function, term: &Term) -> u32 {
    let zeros =
        |atom: &Atom| if let Atom::Value(value) = *atom { possible_bits(func, value).trailing_zeros() } else { 0 };
    term.coefficient.trailing_zeros() + term.factors.iter().map(zeros).sum::<u32>()
}

/// Whether each iteration makes an access that does not trap, a little further on than the last.
/// 2^32 of those would touch every page, and some page is always inaccessible.
fn walks_through_memory(func: &Function, flow: &Flow, induction: &Induction, id: Loop) -> bool {
    const PAGE: u32 = 4096;
    let blocks = flow.own_blocks(id).filter(|&block| flow.dominators.dominates(block, flow.latch(id)));
    let accesses = blocks
        .flat_map(|block| &func.blocks[block].insts)
        .map(|&inst| &func[inst])
        .filter(|data| data.guard().is_none());
    accesses.filter_map(InstData::address).any(|address| {
        let step = induction.step(func, flow, &induction.in_loop(func, flow, id, address), id);
        step.and_then(|step| step.as_constant()).is_some_and(|step| (1..=PAGE).contains(&step.unsigned_abs()))
    })
}
