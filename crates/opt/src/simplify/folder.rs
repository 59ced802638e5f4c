//! A builder that folds each instruction, and reuses an equal one that is already there.

use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::ReservedValue;
use looplift_ir::{
    Cursor, Effects, Facts, Function, HashMap, Inst, InstBuilder, InstData, IntCC, Opcode, Payload, Type, Value,
};

use crate::analysis::condition::{as_icmp, implies, parts};
use crate::analysis::range::Range;

/// All that decides the results of an instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    opcode: Opcode,
    ty: Type,
    args: [Value; 3],
    payload: Payload,
}

impl Key {
    /// The key of an instruction that need not run again once an equal one has.
    fn of(data: &InstData) -> Option<Key> {
        let effects = data.opcode.effects();
        if !(Effects::COMMUTATIVE | Effects::TRAPS).contains(effects) || data.args.len() > 3 {
            return None;
        }
        let mut args = [Value::reserved_value(); 3];
        let count = data.args.len();
        args[..count].copy_from_slice(&data.args);
        if effects.contains(Effects::COMMUTATIVE) && args[count - 2] > args[count - 1] {
            args.swap(count - 2, count - 1);
        }
        Some(Key { opcode: data.opcode, ty: data.ty, args, payload: data.payload })
    }
}

enum Undo {
    Inst(Key),
    Range(Value, Option<Range>),
    Relation((Value, Value), Option<IntCC>),
}

/// The instructions that dominate a place, and the conditions that hold there.
#[derive(Default)]
pub struct Numbering {
    insts: HashMap<Key, Inst>,
    ranges: SecondaryMap<Value, Option<Range>>,
    /// How the lesser-numbered of two values compares with the other.
    relations: HashMap<(Value, Value), IntCC>,
    log: Vec<Undo>,
    /// If set, constants and addresses go here, for the start of the entry block.
    pub(super) pool: Option<Vec<Inst>>,
}

impl Numbering {
    /// A numbering for a walk over a whole function, which pools its constants.
    pub(super) fn pooling(func: &Function) -> Numbering {
        let count = func.all_insts().count();
        let insts = HashMap::with_capacity_and_hasher(count.min(4096), Default::default());
        Numbering { insts, log: Vec::with_capacity(count), pool: Some(Vec::new()), ..Numbering::default() }
    }

    /// The present state, for [`rewind`](Self::rewind).
    pub fn mark(&self) -> usize {
        self.log.len()
    }

    /// Forgets what came after a mark. Call it before building where that does not dominate.
    pub fn rewind(&mut self, mark: usize) {
        for undo in self.log.drain(mark..).rev() {
            match undo {
                Undo::Inst(key) => drop(self.insts.remove(&key)),
                Undo::Range(value, old) => self.ranges[value] = old,
                Undo::Relation(pair, Some(old)) => drop(self.relations.insert(pair, old)),
                Undo::Relation(pair, None) => drop(self.relations.remove(&pair)),
            }
        }
    }

    /// The range of a value here.
    pub fn range(&self, func: &Function, value: Value) -> Range {
        Range::given(func, value, &|value| self.ranges[value].unwrap_or(Range::ANY))
    }

    /// Notes that a value lies in a range.
    pub fn bound(&mut self, value: Value, range: Range) {
        self.log.push(Undo::Range(value, self.ranges[value].replace(range)));
    }

    /// Notes that a value is not zero, or that it is.
    pub fn assume(&mut self, func: &Function, condition: Value, truth: bool) {
        for part in parts(func, condition, truth) {
            if let Some((cc, x, y)) = as_icmp(func, part) {
                self.relate(func, if truth { cc } else { cc.complement() }, x, y);
                self.bound(part, Range::exactly(truth.into()));
            } else {
                let cc = if truth { IntCC::NotEqual } else { IntCC::Equal };
                self.bound(part, self.range(func, part).satisfying(cc, Range::exactly(0), func.value_type(part)));
            }
        }
    }

    /// Notes that `x cc y`.
    pub fn relate(&mut self, func: &Function, cc: IntCC, x: Value, y: Value) {
        let (ty, x_range, y_range) = (func.value_type(x), self.range(func, x), self.range(func, y));
        self.bound(x, x_range.satisfying(cc, y_range, ty));
        if y_range.min != y_range.max {
            self.bound(y, y_range.satisfying(cc.swap_args(), x_range, ty));
        }
        let (pair, cc) = if x < y { ((x, y), cc) } else { ((y, x), cc.swap_args()) };
        self.log.push(Undo::Relation(pair, self.relations.insert(pair, cc)));
    }

    /// The outcome of comparing two scalars, if it is known here.
    pub fn compare(&self, func: &Function, cc: IntCC, x: Value, y: Value) -> Option<bool> {
        if x == y {
            return Some(implies(IntCC::Equal, cc));
        }
        let (x_range, y_range) = (self.range(func, x), self.range(func, y));
        x_range.compare(cc, y_range, func.value_type(x)).or_else(|| {
            let known = if x < y { *self.relations.get(&(x, y))? } else { self.relations.get(&(y, x))?.swap_args() };
            let (known, cc) =
                if x_range.min >= 0 && y_range.min >= 0 { (known.unsigned(), cc.unsigned()) } else { (known, cc) };
            if implies(known, cc) { Some(true) } else { implies(known, cc.complement()).then_some(false) }
        })
    }

    /// Whether a scalar is other than zero, if that is known here.
    pub fn truth(&self, func: &Function, value: Value) -> Option<bool> {
        match (as_icmp(func, value), self.ranges[value]) {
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
        let key = Key::of(&data);
        if let Some(&earlier) = key.and_then(|key| self.numbering.insts.get(&key)) {
            self.cursor.func[earlier].facts &= data.facts;
            return earlier;
        }
        let is_constant = key.is_some() && data.args.is_empty() && data.opcode != Opcode::Vconst;
        let func = &mut *self.cursor.func;
        let inst = match existing {
            Some(inst) => {
                func[inst] = data;
                inst
            }
            None => func.make_inst(data, self.cursor.source),
        };
        self.numbering.insts.extend(key.map(|key| (key, inst)));
        if let Some(pool) = self.numbering.pool.as_mut().filter(|_| is_constant) {
            func.set_inst_block(inst, func.entry());
            pool.push(inst);
        } else {
            self.cursor.place(inst);
            self.numbering.log.extend(key.map(Undo::Inst));
        }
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
