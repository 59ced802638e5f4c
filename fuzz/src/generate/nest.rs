//! Loop nests over arrays, as a C compiler would give them: what the loop passes act on.
//!
//! The kernel takes four pointers and two sizes. Its caller puts each array against the end or the
//! start of its data, so that a stray access meets a guard page, or lets two arrays overlap.

use looplift::ir::types::{F32, I8, I16, I32, I64};
use looplift::ir::{
    DataValue, Facts, Function, InstBuilder, InstData, IntCC, LoopHint, LoopHints, MemFlags, Module, Opcode,
    OpcodeBuilder, Signature, TrapCode, Type, Value, Variable,
};

use super::data;
use super::shapes::shapes_of;
use super::values::Body;
use crate::{Case, Dice};

const ARRAYS: usize = 4;

/// A loop's trip count, or the length of a row.
#[derive(Clone, Copy, PartialEq)]
enum Size {
    Param(usize),
    Fixed(i64),
}

impl Size {
    fn given(self, sizes: [i64; 2]) -> i64 {
        match self {
            Size::Param(index) => sizes[index],
            Size::Fixed(size) => size,
        }
    }
}

/// A counter that stays below `bound`, times `factor`, in a subscript.
#[derive(Clone, Copy)]
struct Term {
    counter: Value,
    bound: Size,
    factor: Size,
    warp: Warp,
}

/// What is done to a counter in a subscript. It stays within its loop's range.
#[derive(Clone, Copy)]
enum Warp {
    None,
    /// Moved by this much, but not past either end.
    Clamped(i64),
    Halved,
}

#[derive(Clone)]
struct Subscript {
    terms: Vec<Term>,
    constant: i64,
}

struct Array {
    base: Value,
    element: Type,
    flags: MemFlags,
    /// Every subscript that is used.
    subscripts: Vec<Subscript>,
}

struct Nest<'a> {
    body: Body<'a>,
    arrays: Vec<Array>,
    sizes: [Value; 2],
    invariant: Value,
    /// The bounds of the loops from the outermost in, and the counters of those that are open.
    bounds: Vec<Size>,
    counters: Vec<Value>,
    /// The type that arithmetic is done in.
    wide: Type,
    /// Whether loops and addresses state what C promises.
    has_facts: bool,
    /// How often, in percent, a choice is one that stops some loop pass.
    oddity: u32,
    /// What subscripts are checked against, with a trap.
    limit: Option<Value>,
}

pub fn case(dice: &mut Dice) -> Case {
    let overlaps = dice.chance(30);
    let homes: [usize; ARRAYS] = std::array::from_fn(|index| if overlaps { dice.below(2) as usize } else { index });
    let mut kernel = Function::new("kernel", Signature::new(&[I32; ARRAYS + 3], &[I32]));
    kernel.no_inline = true;
    let (arrays, depth) = fill_kernel(&mut kernel, dice, overlaps);

    // Vector code runs a very long loop in chunks.
    let is_long = depth == 1 && dice.chance(3);
    let longest = if is_long { 8300 } else { [0, 300, 140, 20][depth] };
    let mut size =
        |most: i32| i64::from(dice.pick(&[most, most, most / 2, 17, 4]).min(most)) - i64::from(dice.below(5));
    let mut sizes: Vec<[i64; 2]> = (0..4).map(|_| [size(longest), size(if depth == 1 { 9 } else { 7 })]).collect();
    let needed = |sizes: [i64; 2]| {
        let spans = arrays.iter().map(|array| array.extent(sizes)).map(|(low, high)| high - low);
        (spans.max().unwrap_or(0) as u32 + 160).next_multiple_of(8)
    };
    for sizes in &mut sizes {
        while needed(*sizes) > looplift_remote::SLOT_BYTES && sizes[0] > 0 {
            sizes[0] /= 2;
        }
    }
    let bytes = sizes.iter().map(|&sizes| needed(sizes)).max().unwrap_or(0);
    let names: Vec<_> = (0..ARRAYS).map(|index| format!("array{index}{}", dice.pick(&["", "", "_low"]))).collect();

    let mut calls = Vec::new();
    for sizes in sizes {
        let offsets = arrays.iter().zip(homes).map(|(array, home)| {
            let ((low, high), step) = (array.extent(sizes), i64::from(array.element.bytes()));
            let slack = if overlaps || dice.chance(30) { i64::from(dice.below(17)) * step } else { 0 };
            if names[home].ends_with("_low") { slack - low } else { i64::from(bytes) - slack - high }
        });
        let mut args: Vec<i64> = offsets.chain(sizes).collect();
        args.push(dice.lane(I32));
        calls.push(("main".into(), args.into_iter().map(|arg| DataValue::int(I32, arg)).collect()));
    }
    let data = names.iter().zip(&arrays).map(|(name, array)| data(name, dice.lanes(array.element, bytes), 8)).collect();
    let main = caller(dice, &kernel.signature, homes.map(|home| names[home].as_str()));
    Case {
        module: Module { functions: vec![kernel, main], data },
        calls,
        steps: if is_long { 2_000_000 } else { 400_000 },
    }
}

/// Turns offsets into pointers, and calls the kernel.
fn caller(dice: &mut Dice, signature: &Signature, homes: [&str; ARRAYS]) -> Function {
    let mut main = Function::new("main", signature.clone());
    let (mut body, mut args) = Body::start(&mut main, dice);
    for (arg, home) in args.iter_mut().zip(homes) {
        let start = body.symbol_address(home);
        *arg = body.b.ins().iadd(start, *arg);
    }
    let kernel = body.b.func.import_function("kernel", signature.clone());
    let call = body.b.ins().call(kernel, &args);
    let result = body.b.func.result(call);
    body.b.ins().return_(&[result]);
    body.b.finalize();
    main
}

impl Array {
    /// The offsets of the first byte that may be touched, and of the one after the last.
    fn extent(&self, sizes: [i64; 2]) -> (i64, i64) {
        let ends = self.subscripts.iter().map(|subscript| {
            let spans =
                subscript.terms.iter().map(|term| (term.bound.given(sizes) - 1).max(0) * term.factor.given(sizes));
            spans.fold((subscript.constant, subscript.constant + 1), |(low, high), span| {
                (low + span.min(0), high + span.max(0))
            })
        });
        let (low, high) = ends.fold((0, 0), |(low, high), (from, to)| (low.min(from), high.max(to)));
        (low * i64::from(self.element.bytes()), high * i64::from(self.element.bytes()))
    }
}

fn fill_kernel(func: &mut Function, dice: &mut Dice, overlaps: bool) -> (Vec<Array>, usize) {
    let (body, params) = Body::start(func, dice);
    let dice = &mut *body.dice;
    let (usual, is_restrict) = (dice.pick(&[I8, I8, I16, I16, I32, I32, I32]), !overlaps && dice.chance(60));
    let oddity = dice.pick(&[0, 0, 4, 15]);
    let array = |(id, &base): (u16, &Value)| {
        let element = if dice.chance(30) { dice.pick(&[I8, I16, I32]) } else { usual };
        let element = if dice.chance(oddity / 2) { I64 } else { element };
        let flags = MemFlags::trusted(element.bytes()).in_scope(if is_restrict { id } else { 0 });
        Array { base, element, flags, subscripts: Vec::new() }
    };
    let arrays = (1..).zip(&params[..ARRAYS]).map(array).collect();
    let (long, short, tiny) = (Size::Param(0), Size::Param(1), Size::Fixed(dice.pick(&[2, 3, 4, 8, 16])));
    let bounds = match dice.below(14) {
        12 => vec![Size::Fixed(dice.pick(&[100, 256, 500]))],
        13 => vec![dice.pick(&[short, Size::Fixed(20), Size::Fixed(32)]); 2],
        0..=4 => vec![long],
        5 => vec![Size::Fixed(dice.pick(&[7, 16, 33, 64, 128, 200]))],
        6..=8 => dice.pick(&[vec![short, long], vec![long, short]]),
        9 => dice.pick(&[vec![tiny, long], vec![long, tiny]]),
        _ => dice.pick(&[vec![short, long, short], vec![short, short, long], vec![long, short, tiny]]),
    };
    let (wide, has_facts) = (if dice.chance(70) { I32 } else { usual }, dice.chance(80));
    let (sizes, invariant) = ([params[ARRAYS], params[ARRAYS + 1]], params[ARRAYS + 2]);
    let mut nest =
        Nest { body, arrays, sizes, invariant, bounds, counters: Vec::new(), wide, has_facts, oddity, limit: None };
    if nest.body.dice.chance(10) {
        let mut at = nest.body.b.ins();
        let scaled = at.imul_imm(sizes[0], nest.body.dice.pick(&[1, 8, 2000, 2000]));
        nest.limit = Some(at.iadd_imm(scaled, nest.body.dice.pick(&[4, 9, 1000])));
    }
    let mut result = nest.level();
    if nest.body.dice.chance(20) {
        let second = nest.level();
        result = nest.body.b.ins().bxor(result, second);
    }
    nest.body.b.ins().return_(&[result]);
    nest.body.b.finalize();
    (nest.arrays, nest.bounds.len())
}

impl Nest<'_> {
    fn is_odd(&mut self) -> bool {
        self.body.dice.chance(self.oddity)
    }

    fn op(&mut self, opcode: Opcode, facts: Facts, args: &[Value]) -> Value {
        let mut at = self.body.b.ins();
        let data = at.infer(opcode, args);
        at.value(if self.has_facts { data.stating(facts) } else { data })
    }

    fn size(&mut self, size: Size) -> Value {
        match size {
            Size::Param(index) => self.sizes[index],
            Size::Fixed(size) => self.body.b.ins().iconst(I32, size),
        }
    }

    /// Generates the next loop, and gives a word that depends on all that it carried.
    fn level(&mut self) -> Value {
        let is_innermost = self.counters.len() + 1 == self.bounds.len();
        let carried: Vec<_> = (0..self.body.dice.pick(&[0, 0, 1, 1, 2])).map(|_| self.carried_variable()).collect();
        let bound = self.bounds[self.counters.len()];
        if is_innermost && self.body.dice.chance(6) {
            self.fill_or_copy(bound);
        }
        let end = self.end_below(bound);
        let step = if self.is_odd() { self.body.dice.pick(&[-1, -1, 2, 3]) } else { 1 };
        let mut start = self.body.b.ins().iconst(I32, self.body.dice.chance(15).into());
        let repeated = (is_innermost && step == 1 && self.body.dice.chance(12)).then(|| self.body.dice.clone());
        if let Some(choices) = &repeated {
            start = self.unrolled_loop(end, &carried, choices);
        }
        let [header, exit] = [(); 2].map(|()| self.body.b.create_block());
        let counter = self.body.b.append_block_param(header, I32);
        let mut at = self.body.b.ins();
        let (runs, first) =
            (at.icmp(IntCC::SignedLessThan, start, end), if step < 0 { at.iadd_imm(end, -1) } else { start });
        at.brif(runs, header, &[first], exit, &[]);
        self.body.b.switch_to_block(header);
        self.body.b.func.blocks[header].hints = self.hints();
        self.counters.push(counter);
        let outer_values = self.body.pool.len();
        if is_innermost {
            self.statements(&carried, repeated.as_ref());
            self.maybe_leave(exit);
        } else {
            self.inner_levels(&carried);
        }
        self.body.pool.truncate(outer_values);
        self.counters.pop();
        let stride = self.size(Size::Fixed(step));
        let next = self.op(Opcode::Iadd, Facts::NSW, &[counter, stride]);
        let (cc, limit) = match step {
            -1 => (IntCC::SignedGreaterThanOrEqual, start),
            1 => (self.body.dice.pick(&[IntCC::NotEqual, IntCC::SignedLessThan, IntCC::UnsignedLessThan]), end),
            _ => (IntCC::SignedLessThan, end),
        };
        let goes_on = self.body.b.ins().icmp(cc, next, limit);
        self.body.b.ins().brif(goes_on, header, &[next], exit, &[]);
        self.body.b.switch_to_block(exit);
        let finals: Vec<Value> = carried.into_iter().map(|(variable, _)| self.final_word(variable)).collect();
        finals.into_iter().reduce(|x, y| self.body.b.ins().isub(x, y)).unwrap_or(self.invariant)
    }

    /// Where the next loop ends: at its bound, or sooner if it is triangular.
    fn end_below(&mut self, bound: Size) -> Value {
        let end = self.size(bound);
        let Some(&outer) = self.counters.last() else { return end };
        if self.bounds[self.counters.len() - 1] == bound && self.body.dice.chance(50) {
            let last = self.body.b.ins().iadd_imm(end, -1);
            let rest = self.op(Opcode::Isub, Facts::NSW, &[last, outer]);
            return self.body.dice.pick(&[outer, rest]);
        }
        if self.is_odd() { self.op(Opcode::Smin, Facts::empty(), &[outer, end]) } else { end }
    }

    /// A `memset` or a `memcpy` of as many elements as the next loop may have iterations.
    fn fill_or_copy(&mut self, bound: Size) {
        let (to, count) = (self.body.dice.below(2) as usize, self.size(bound));
        let (element, are_apart) = (self.arrays[to].element, self.arrays[to].flags.scope.id != 0);
        let mut start = |array: usize| {
            let whole = Term { counter: count, bound, factor: Size::Fixed(1), warp: Warp::None };
            self.arrays[array].subscripts.insert(0, Subscript { terms: vec![whole], constant: 0 });
            (self.arrays[array].base, self.arrays[array].element)
        };
        let ((target, _), (source, other)) = (start(to), start(3));
        let (opcode, from) = match are_apart && other == element && self.body.dice.chance(50) {
            true => (Opcode::Memcpy, source),
            false => (Opcode::Memset, self.invariant),
        };
        let mut at = self.body.b.ins();
        let count = at.op_imm(Opcode::Smax, count, 0);
        let bytes = at.imul_imm(count, element.bytes().into());
        let data = at.infer(opcode, &[target, from, bytes]);
        at.insert(data.stating(Facts::NOTRAP));
    }

    /// The body of an innermost loop. The same `choices` give the same body again.
    fn statements(&mut self, carried: &[(Variable, Type)], choices: Option<&Dice>) {
        if let Some(choices) = choices {
            self.body.dice.clone_from(choices);
        }
        (0..self.body.dice.pick(&[usize::from(carried.is_empty()), 1, 1, 2, 3])).for_each(|_| self.store());
        match *carried {
            [(best, ty), (position, I32)] if ty == self.wide && self.body.dice.chance(30) => {
                self.search(best, position)
            }
            _ => carried.iter().for_each(|&(variable, _)| self.update(variable, None)),
        }
    }

    /// Keeps the greatest or least value, and the iteration that had it.
    fn search(&mut self, best: Variable, position: Variable) {
        let (depth, counter) = (self.body.dice.below(2), self.counters[self.counters.len() - 1]);
        let (key, [held, found]) = (self.expression(depth), [best, position].map(|it| self.body.b.use_var(it)));
        let mut at = self.body.b.ins();
        let is_better = at.icmp(self.body.dice.pick(IntCC::ALL), key, held);
        let (held, found) = (at.select(is_better, key, held), at.select(is_better, counter, found));
        self.body.b.def_var(best, held);
        self.body.b.def_var(position, found);
    }

    /// A loop as another compiler unrolled it. Gives the first of the iterations that it leaves over.
    fn unrolled_loop(&mut self, end: Value, carried: &[(Variable, Type)], choices: &Dice) -> Value {
        let (factor, [header, exit]) =
            (self.body.dice.pick(&[2, 4, 4, 8]), [(); 2].map(|()| self.body.b.create_block()));
        let [counter, reached] = [header, exit].map(|block| self.body.b.append_block_param(block, I32));
        let mut at = self.body.b.ins();
        let (zero, whole) = (at.iconst(I32, 0), at.op_imm(Opcode::Band, end, -factor));
        let runs = at.icmp_imm(IntCC::SignedGreaterThanOrEqual, end, factor);
        at.brif(runs, header, &[zero], exit, &[zero]);
        self.body.b.switch_to_block(header);
        let (outer_values, mut index) = (self.body.pool.len(), counter);
        for copy in 1..=factor {
            self.counters.push(index);
            self.statements(carried, Some(choices));
            self.counters.pop();
            self.body.pool.truncate(outer_values);
            let distance = self.size(Size::Fixed(copy));
            index = self.op(Opcode::Iadd, Facts::NSW, &[counter, distance]);
        }
        let goes_on = self.body.b.ins().icmp(IntCC::NotEqual, index, whole);
        self.body.b.ins().brif(goes_on, header, &[index], exit, &[index]);
        self.body.b.switch_to_block(exit);
        reached
    }

    fn inner_levels(&mut self, carried: &[(Variable, Type)]) {
        if self.body.dice.chance(20) {
            self.store();
        }
        for _ in 0..1 + u32::from(self.body.dice.chance(15)) {
            if self.body.dice.chance(12) { self.level_or_store(carried) } else { self.used_level(carried) }
        }
    }

    fn used_level(&mut self, carried: &[(Variable, Type)]) {
        let inner = self.level();
        if inner != self.invariant {
            let result = self.body.b.ins().resize(self.wide, inner, true);
            if carried.is_empty() || self.body.dice.chance(70) {
                self.store_value(result);
            }
            carried.iter().for_each(|&(variable, _)| self.update(variable, Some(result)));
        }
    }

    /// A loop under a condition that never changes, with a store on the other side.
    fn level_or_store(&mut self, carried: &[(Variable, Type)]) {
        let ([then, otherwise, join], outer_values) =
            ([(); 3].map(|()| self.body.b.create_block()), self.body.pool.len());
        let (bound, mut at) = (self.size(self.bounds[self.counters.len()]), self.body.b.ins());
        let (zero, flag) = (at.iconst(I32, 0), at.op_imm(Opcode::Band, self.invariant, 1));
        let runs = at.icmp(IntCC::SignedLessThan, zero, bound);
        at.brif(self.body.dice.pick(&[runs, flag]), then, &[], otherwise, &[]);
        for block in [then, otherwise] {
            self.body.b.switch_to_block(block);
            if block == then {
                self.used_level(carried)
            } else {
                self.store()
            }
            self.body.pool.truncate(outer_values);
            self.body.b.ins().jump(join, &[]);
        }
        self.body.b.switch_to_block(join);
    }

    fn hints(&mut self) -> Option<Box<LoopHints>> {
        let dice = &mut *self.body.dice;
        let mut hint = |percent| if dice.chance(percent) { LoopHint::Force } else { LoopHint::Auto };
        let hints = LoopHints { vectorize: hint(60), distribute: hint(40), pipeline: hint(50), ..LoopHints::default() };
        let (stages, cache_bytes) = (dice.pick(&[0, 0, 2, 3, 5]), dice.pick(&[0, 0, 0, 256]));
        dice.chance(40).then(|| Box::new(LoopHints { stages, cache_bytes, ..hints }))
    }

    fn maybe_leave(&mut self, exit: looplift::ir::Block) {
        if self.is_odd() {
            let (rest, element) = (self.body.b.create_block(), self.load());
            let found = self.body.b.ins().icmp_imm(IntCC::Equal, element, self.body.dice.between(-2, 40).into());
            self.body.b.ins().brif(found, exit, &[], rest, &[]);
            self.body.b.switch_to_block(rest);
        }
    }

    fn carried_variable(&mut self) -> (Variable, Type) {
        let ty = self.body.dice.pick(&[self.wide, self.wide, self.wide, I32, I32, I32, I64, F32]);
        let (variable, bits) = (self.body.b.declare_var(ty), if ty.is_float() { 0 } else { self.body.dice.lane(ty) });
        let first = self.body.b.ins().constant(ty, if self.body.dice.chance(50) { 0 } else { bits });
        self.body.b.def_var(variable, first);
        (variable, ty)
    }

    fn final_word(&mut self, variable: Variable) -> Value {
        let value = self.body.b.use_var(variable);
        let (ty, mut at) = (self.body.type_of(value), self.body.b.ins());
        match ty {
            F32 => at.fcvt_to_sint_sat(I32, value),
            I64 => {
                let (low, high) = at.isplit(value);
                at.bxor(low, high)
            }
            _ => at.resize(I32, value, true),
        }
    }

    /// Gives a carried variable its next value: a reduction, a recurrence, or a delayed element.
    fn update(&mut self, variable: Variable, operand: Option<Value>) {
        use Opcode::*;
        let old = self.body.b.use_var(variable);
        let ty = self.body.type_of(old);
        let x = operand.unwrap_or_else(|| self.summand(if ty.is_int() { ty } else { self.wide }));
        let new = if ty.is_float() {
            // Sums of small whole numbers are exact in any order.
            let mut at = self.body.b.ins();
            let (word, opcode) = (at.resize(I32, x, true), self.body.dice.pick(&[Fadd, Fadd, Fmax, Fmin]));
            let small = at.op_imm(Band, word, 63);
            let number = at.fcvt_from_sint(F32, small);
            at.value(InstData::new(opcode, F32, &[old, number]).stating(Facts::FAST))
        } else {
            let x = self.body.b.ins().resize(ty, x, self.body.dice.chance(50));
            let opcode =
                self.body.dice.pick(&[Iadd, Iadd, Iadd, Iadd, Iadd, Isub, Smin, Smax, Umin, Umax, Bxor, Bor, Band]);
            match self.body.dice.below(12) {
                0 => {
                    let (condition, reduced) = (self.condition(), self.body.b.ins().op(opcode, &[old, x]));
                    self.body.b.ins().select(condition, self.body.dice.pick(&[reduced, reduced, x]), old)
                }
                1 | 2 => {
                    let earlier = self.body.b.ins().resize(self.wide, old, true);
                    self.body.pool.push(earlier);
                    let combined = self.expression(1);
                    self.store_value(combined);
                    let scaled = self.body.b.ins().imul_imm(old, self.body.dice.pick(&[0, 0, 1, 3]));
                    self.body.b.ins().iadd(scaled, x)
                }
                3 if ty == I32 => {
                    let (condition, counter) = (self.condition(), self.counters[self.counters.len() - 1]);
                    self.body.b.ins().select(condition, counter, old)
                }
                4 => {
                    // The statements that follow may use the delayed value.
                    let earlier = self.body.b.ins().resize(self.wide, old, true);
                    self.body.pool.push(earlier);
                    x
                }
                _ => self.body.b.ins().op(opcode, &[old, x]),
            }
        };
        self.body.b.def_var(variable, new);
    }

    /// What a reduction adds up: often a product or distance of elements, widened to `ty`.
    fn summand(&mut self, ty: Type) -> Value {
        if self.body.dice.chance(40) {
            return self.expression(2);
        }
        let outer = std::mem::replace(&mut self.wide, ty);
        let delayed = self.body.pool.last().copied().filter(|_| self.body.dice.chance(30));
        let (x, y) = (self.load(), self.load());
        let y =
            delayed.filter(|&it| self.body.type_of(it).is_int()).map_or(y, |it| self.body.b.ins().resize(ty, it, true));
        self.wide = outer;
        let mut at = self.body.b.ins();
        match self.body.dice.below(4) {
            0 => x,
            1 => {
                let difference = at.isub(x, y);
                at.iabs(difference)
            }
            _ => at.imul(x, y),
        }
    }

    fn subscript(&mut self, array: usize) -> Subscript {
        let earlier = self.arrays[array].subscripts.last().cloned();
        let in_scope = earlier.filter(|earlier| earlier.terms.iter().all(|term| self.counters.contains(&term.counter)));
        let mut constant = if self.body.dice.chance(30) { self.body.dice.between(-4, 4).into() } else { 0 };
        // Such an access meets others only in the last iteration.
        if let Size::Fixed(bound) = self.bounds[self.counters.len() - 1]
            && self.body.dice.chance(12)
        {
            constant = bound - 1;
        }
        if self.body.dice.chance(if constant > 4 { 50 } else { 2 }) {
            return Subscript { terms: Vec::new(), constant };
        }
        if let Some(earlier) = in_scope.filter(|it| !it.terms.is_empty() && self.body.dice.chance(65)) {
            return Subscript { constant, ..earlier };
        }
        let mut levels: Vec<usize> = (0..self.counters.len()).collect();
        if levels.len() > 2 || levels.len() > 1 && self.body.dice.chance(35) {
            levels.remove(self.body.dice.below(levels.len() as u32) as usize);
        }
        if self.body.dice.chance(30) {
            levels.reverse();
        }
        let is_strided = self.body.dice.chance(6 + self.oddity);
        let mut factor = Size::Fixed(if is_strided { self.body.dice.pick(&[2, 2, 3, 4, -1, 0]) } else { 1 });
        let mut terms = Vec::new();
        for level in levels.into_iter().rev() {
            let warp = match self.body.dice.below(30) {
                0 | 1 => Warp::Clamped(self.body.dice.between(-2, 2).into()),
                2 => Warp::Halved,
                _ => Warp::None,
            };
            terms.push(Term { counter: self.counters[level], bound: self.bounds[level], factor, warp });
            factor = self.body.dice.pick(&[self.bounds[level], self.bounds[level], self.bounds[level], Size::Fixed(1)]);
        }
        Subscript { terms, constant }
    }

    fn address(&mut self, array: usize) -> Value {
        let subscript = self.subscript(array);
        let mut index = self.size(Size::Fixed(subscript.constant));
        for term in &subscript.terms {
            let (counter, factor) = (self.warped(term), self.size(term.factor));
            let scaled = self.op(Opcode::Imul, Facts::NSW, &[counter, factor]);
            index = self.op(Opcode::Iadd, Facts::NSW, &[scaled, index]);
        }
        self.arrays[array].subscripts.push(subscript);
        if let Some(limit) = self.limit {
            let mut at = self.body.b.ins();
            let raised = at.iadd_imm(index, 4);
            let is_outside = at.icmp(IntCC::UnsignedGreaterThanOrEqual, raised, limit);
            at.trapnz(is_outside, TrapCode(3));
        }
        self.element_address(array, index)
    }

    fn warped(&mut self, term: &Term) -> Value {
        let (bound, mut at) = (self.size(term.bound), self.body.b.ins());
        match term.warp {
            Warp::None => term.counter,
            Warp::Halved => at.op_imm(Opcode::Sshr, term.counter, 1),
            Warp::Clamped(by) => {
                let (moved, last) = (at.iadd_imm(term.counter, by), at.iadd_imm(bound, -1));
                if by < 0 { at.op_imm(Opcode::Smax, moved, 0) } else { at.op(Opcode::Smin, &[moved, last]) }
            }
        }
    }

    fn element_address(&mut self, array: usize, index: Value) -> Value {
        let shift = self.size(Size::Fixed(self.arrays[array].element.bytes().ilog2().into()));
        let distance = self.op(Opcode::Ishl, Facts::NSW, &[index, shift]);
        self.op(Opcode::Iadd, Facts::INBOUNDS, &[self.arrays[array].base, distance])
    }

    fn load(&mut self) -> Value {
        let array = self.body.dice.pick(&[0, 1, 2, 2, 2, 3, 3, 3]);
        let address = if self.body.dice.chance(2 + self.oddity / 3) {
            let key = self.load();
            let (key, mask) = (self.body.b.ins().resize(I32, key, false), self.size(Size::Fixed(15)));
            let index = self.op(Opcode::Band, Facts::empty(), &[key, mask]);
            self.arrays[array].subscripts.insert(0, Subscript { terms: Vec::new(), constant: 15 });
            self.element_address(array, index)
        } else {
            self.address(array)
        };
        let (Array { element, flags, .. }, mut at) = (&self.arrays[array], self.body.b.ins());
        let loaded = at.load(*element, *flags, address, 0);
        at.resize(self.wide, loaded, array.is_multiple_of(2) != self.body.dice.chance(15))
    }

    fn store(&mut self) {
        let depth = self.body.dice.pick(&[0, 1, 1, 2, 2, 3]);
        if self.body.dice.chance(15) {
            let ([then, join], condition) = ([(); 2].map(|()| self.body.b.create_block()), self.condition());
            self.body.b.ins().brif(condition, then, &[], join, &[]);
            self.body.b.switch_to_block(then);
            let (outer, value) = (self.body.pool.len(), self.expression(depth));
            self.store_value(value);
            self.body.pool.truncate(outer);
            self.body.b.ins().jump(join, &[]);
            return self.body.b.switch_to_block(join);
        }
        let value = self.expression(depth);
        self.store_value(value);
    }

    fn store_value(&mut self, mut value: Value) {
        let array = self.body.dice.pick(&[0, 0, 0, 1, 1, 2]);
        let address = self.address(array);
        let (Array { element, flags, .. }, mut at) = (&self.arrays[array], self.body.b.ins());
        if element.bits() < self.wide.bits() && self.body.dice.chance(40) {
            let span = 1 << element.bits();
            let least = self.body.dice.pick(&[0, -span / 2]);
            let shifted = at.op_imm(Opcode::Sshr, value, self.body.dice.pick(&[0, 0, 1, 7, 8, 15]));
            let raised = at.op_imm(Opcode::Smax, shifted, least);
            value = at.op_imm(Opcode::Smin, raised, least + span - 1);
        }
        let mut narrow = at.resize(*element, value, true);
        if element.bits() >= 32 && self.body.dice.chance(8) {
            narrow = at.fcvt_from_sint(F32.with_lane_bits(element.bits()), narrow);
        }
        at.store(*flags, narrow, address, 0);
    }

    fn condition(&mut self) -> Value {
        // A test for a border.
        if self.body.dice.chance(25) {
            let level = self.body.dice.below(self.counters.len() as u32) as usize;
            let edge = self.body.dice.pick(&[Size::Fixed(0), self.bounds[level]]);
            let (edge, mut at) = (self.size(edge), self.body.b.ins());
            let moved = at.iadd_imm(self.counters[level], self.body.dice.between(-2, 2).into());
            return at.icmp(self.body.dice.pick(IntCC::ALL), moved, edge);
        }
        let (x, y) = (self.load(), self.expression(0));
        self.body.b.ins().icmp(self.body.dice.pick(IntCC::ALL), x, y)
    }

    fn expression(&mut self, depth: u32) -> Value {
        use Opcode::*;
        let ty = self.wide;
        if depth == 0 {
            let known: Vec<Value> = self.body.pool.iter().copied().filter(|&x| self.body.type_of(x) == ty).collect();
            let word = match self.body.dice.below(20) {
                0..=2 => return self.body.b.ins().iconst(ty, self.body.dice.lane(I8)),
                3..=5 if !known.is_empty() => return known[known.len() - 1],
                6 => return self.body.constant(ty),
                7 | 8 => self.invariant,
                9 => self.body.dice.pick(&self.counters),
                _ => return self.load(),
            };
            return self.body.b.ins().resize(ty, word, true);
        }
        let (x, y) = (self.expression(depth - 1), self.expression(depth - 1));
        let amount = self.body.dice.below(ty.bits().min(17)).into();
        let result = match self.body.dice.below(20) {
            0..=10 => {
                let opcode = self.body.dice.pick(&[Iadd, Iadd, Iadd, Isub, Imul, Imul, Band, Bor, Bxor, Smin, Umax]);
                self.body.b.ins().op(opcode, &[x, y])
            }
            11 | 12 => self.body.b.ins().op_imm(self.body.dice.pick(&[Ishl, Ushr, Sshr]), x, amount),
            13 | 14 => {
                let mut at = self.body.b.ins();
                let (combined, shift) =
                    (at.op(self.body.dice.pick(&[Iadd, Imul]), &[x, y]), self.body.dice.pick(&[1, 7, 15, amount]));
                let rounded = at.iadd_imm(combined, 1 << shift >> 1);
                at.op_imm(self.body.dice.pick(&[Ushr, Sshr]), rounded, shift)
            }
            15 | 16 => {
                let condition = self.condition();
                self.body.b.ins().select(condition, x, y)
            }
            17 if ty == I32 => self.body.fast_arithmetic(F32, [x, y, self.invariant]),
            _ => {
                let shapes =
                    shapes_of(ty).iter().filter(|it| it.ty == ty && it.operands.iter().all(|&other| other == ty));
                let shape = self.body.dice.pick(&shapes.collect::<Vec<_>>());
                self.body.apply(shape, [x, y, x][..shape.operands.len()].into(), false)[0]
            }
        };
        self.body.pool.push(result);
        result
    }
}
