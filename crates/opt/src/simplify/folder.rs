//! A builder that folds each instruction, and reuses an equal one that is already there.

use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::{Cursor, Facts, Function, Inst, InstBuilder, InstData, IntCC, Opcode, Value};

use super::table::{Key, Known, Table};
use crate::analysis::condition::{as_icmp, implies, parts};
use crate::analysis::range::Range;

const TYPICAL_LOG: usize = 96;

enum Undo {
    Entry,
    /// The value's earlier entry of `bounded`.
    Bound(Value, u32),
}

/// The instructions that dominate a place, and the conditions that hold there.
#[derive(Default)]
pub struct Numbering {
    /// Instructions, and how the lesser-numbered of two values compares with the other.
    table: Table,
    /// The instructions of the pool, which belong to no scope.
    pooled: Table,
    /// For each value that has a bound, one more than its index in `bounds`.
    bounded: SecondaryMap<Value, u32>,
    /// Each with whether it is firm: true of a poisoned value too, or of one that cannot be poisoned.
    bounds: Vec<(Range, bool)>,
    log: Vec<Undo>,
    /// If set, constants and addresses go here, for the start of the entry block.
    pub(super) pool: Option<Vec<Inst>>,
}

impl Numbering {
    /// A numbering for a walk over a whole function, which pools its constants.
    pub(super) fn pooling(func: &Function) -> Numbering {
        let (log, pool) = (Vec::with_capacity(TYPICAL_LOG), Some(Vec::with_capacity(16)));
        Numbering { bounded: func.value_map(), bounds: Vec::with_capacity(16), log, pool, ..Numbering::default() }
    }

    /// The present state, for [`rewind`](Self::rewind).
    pub fn mark(&self) -> usize {
        self.log.len()
    }

    /// Forgets what came after a mark. Call it before building where that does not dominate.
    pub fn rewind(&mut self, mark: usize) {
        for undo in self.log.drain(mark..).rev() {
            match undo {
                Undo::Entry => self.table.pop(),
                Undo::Bound(value, old) => {
                    self.bounded[value] = old;
                    self.bounds.pop();
                }
            }
        }
    }

    fn learn(&mut self, key: Key, known: Known) {
        self.log.reserve(if self.log.capacity() == 0 { TYPICAL_LOG } else { 0 });
        self.table.push(key, known);
        self.log.push(Undo::Entry);
    }

    fn bound_of(&self, value: Value) -> Option<(Range, bool)> {
        self.bounds.get((self.bounded[value] as usize).wrapping_sub(1)).copied()
    }

    /// The range of a value here.
    pub fn range(&self, func: &Function, value: Value) -> Range {
        Range::given(func, value, &|value| self.bound_of(value).map_or(Range::ANY, |(range, _)| range))
    }

    /// The range of a value here, even if it is poisoned.
    pub(super) fn firm_range(&self, func: &Function, value: Value) -> Range {
        let known = |value| if let Some((range, true)) = self.bound_of(value) { range } else { Range::ANY };
        Range::firm(func, value, &known)
    }

    /// Whether a value's range rests on no fact.
    pub(super) fn is_firm(&self, func: &Function, value: Value) -> bool {
        self.range(func, value) == self.firm_range(func, value)
    }

    /// Notes that a value lies in a range.
    pub fn bound(&mut self, value: Value, range: Range, is_firm: bool) {
        self.bounds.push((range, is_firm));
        self.log.push(Undo::Bound(value, core::mem::replace(&mut self.bounded[value], self.bounds.len() as u32)));
    }

    /// Notes that a value is not zero, or that it is.
    pub fn assume(&mut self, func: &Function, condition: Value, truth: bool) {
        for part in parts(func, condition, truth) {
            if let Some((cc, x, y)) = as_icmp(func, part) {
                self.relate(func, if truth { cc } else { cc.complement() }, x, y);
                self.bound(part, Range::exactly(truth.into()), true);
            } else {
                let cc = if truth { IntCC::NotEqual } else { IntCC::Equal };
                self.bound(part, self.range(func, part).satisfying(cc, Range::exactly(0), func.value_type(part)), true);
            }
        }
    }

    /// Notes that `x cc y`, and that their ranges are firm, as they are once a branch has tested them.
    pub fn relate(&mut self, func: &Function, cc: IntCC, x: Value, y: Value) {
        let (ty, x_range, y_range) = (func.value_type(x), self.range(func, x), self.range(func, y));
        self.bound(x, x_range.satisfying(cc, y_range, ty), true);
        if y_range.min != y_range.max {
            self.bound(y, y_range.satisfying(cc.swap_args(), x_range, ty), true);
        }
        self.learn(Key::pair(x.min(y), x.max(y)), Known::Relation(if x < y { cc } else { cc.swap_args() }));
    }

    /// The outcome of comparing two scalars, if it is known here.
    pub fn compare(&self, func: &Function, cc: IntCC, x: Value, y: Value) -> Option<bool> {
        if x == y {
            return Some(implies(IntCC::Equal, cc));
        }
        let (x_range, y_range) = (self.range(func, x), self.range(func, y));
        x_range.compare(cc, y_range, func.value_type(x)).or_else(|| {
            let Known::Relation(known) = self.table.get(&Key::pair(x.min(y), x.max(y)))? else { return None };
            let known = if x < y { known } else { known.swap_args() };
            let (known, cc) =
                if x_range.min >= 0 && y_range.min >= 0 { (known.unsigned(), cc.unsigned()) } else { (known, cc) };
            if implies(known, cc) { Some(true) } else { implies(known, cc.complement()).then_some(false) }
        })
    }

    /// Whether a scalar is other than zero, if that is known here.
    pub fn truth(&self, func: &Function, value: Value) -> Option<bool> {
        match (as_icmp(func, value), self.bound_of(value)) {
            (Some((cc, x, y)), None) => self.compare(func, cc, x, y),
            _ => self.range(func, value).compare(IntCC::NotEqual, Range::exactly(0), func.value_type(value)),
        }
    }
}

/// An [`InstBuilder`] that emits only what it cannot fold or find.
pub struct Folder<'a> {
    /// Where instructions go.
    pub cursor: Cursor<'a>,
    pub(super) numbering: &'a mut Numbering,
    /// Whether to turn divisions by constants into multiplications, which are longer.
    pub(super) expands_division: bool,
    /// How many rules are being applied, one within another.
    depth: u8,
}

impl<'a> Folder<'a> {
    /// Builds at `cursor`, which all that `numbering` holds must dominate.
    pub fn new(cursor: Cursor<'a>, numbering: &'a mut Numbering) -> Folder<'a> {
        Folder { cursor, numbering, expands_division: true, depth: 0 }
    }

    /// A simpler value for an instruction with one result. Without one, `data` may still have changed.
    pub(super) fn fold(&mut self, data: &mut InstData) -> Option<Value> {
        const MAX_DEPTH: u8 = 10;
        if self.depth == MAX_DEPTH || data.args.is_empty() {
            return None;
        }
        self.depth += 1;
        let value = self.apply_rules(data);
        self.depth -= 1;
        value
    }

    /// Gives the earlier instruction that equals `data`, or else places `existing` or a new one.
    pub(super) fn number(&mut self, data: InstData, existing: Option<Inst>) -> Inst {
        let (key, numbering, func) = (Key::of(&data), &mut *self.numbering, &mut *self.cursor.func);
        let is_pooled = numbering.pool.is_some() && data.args.is_empty() && data.opcode != Opcode::Vconst;
        let table = if is_pooled { &numbering.pooled } else { &numbering.table };
        // One that gives poison must not start to trap in place of a later one.
        if let Some(Known::Inst(earlier)) = key.as_ref().and_then(|key| table.get(key))
            && (!data.can_trap() || func[earlier].can_trap())
        {
            func[earlier].facts &= data.facts;
            return earlier;
        }
        let inst = match existing {
            Some(inst) => {
                func[inst] = data;
                inst
            }
            None => func.make_inst(data, self.cursor.source),
        };
        match (key, &mut numbering.pool) {
            (Some(key), Some(pool)) if is_pooled => {
                func.set_inst_block(inst, func.entry());
                pool.push(inst);
                numbering.pooled.push(key, Known::Inst(inst));
                return inst;
            }
            (Some(key), _) => numbering.learn(key, Known::Inst(inst)),
            (None, _) => {}
        }
        self.cursor.place(inst);
        inst
    }

    /// Adds an instruction with one result, and with facts.
    pub fn stating(&mut self, opcode: Opcode, args: &[Value], facts: Facts) -> Value {
        let data = self.infer(opcode, args).stating(facts);
        self.value(data)
    }
}

impl InstBuilder for Folder<'_> {
    fn func(&mut self) -> &mut Function {
        self.cursor.func
    }

    fn insert(&mut self, data: InstData) -> Inst {
        self.cursor.insert(data)
    }

    fn value(&mut self, mut data: InstData) -> Value {
        data.args.iter_mut().for_each(|arg| *arg = self.cursor.func.resolve(*arg));
        self.fold(&mut data).unwrap_or_else(|| {
            let inst = self.number(data, None);
            self.cursor.func.result(inst)
        })
    }
}
