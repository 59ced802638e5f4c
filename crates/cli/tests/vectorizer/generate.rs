//! Random loops in the text format, spelled as a C compiler would: arithmetic in `i32`, and idioms
//! as comparisons and selections.

use std::fmt::Write;

use fastrand::Rng;

/// The number of arrays that a loop takes. The first [`INPUTS`] are only read.
pub const ARRAYS: usize = 5;
pub const INPUTS: usize = 3;
/// The input that may be a table.
const TABLE: usize = INPUTS - 1;

/// How a loop uses one of its arrays.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    pub bytes: u32,
    pub is_float: bool,
    is_signed: bool,
    /// The elements from one iteration to the next.
    stride: u32,
    is_reversed: bool,
    /// The furthest element from an iteration's first that is touched, if any is.
    reach: Option<u32>,
    /// The entries of it that are read as a table, and in no other way.
    entries: u32,
    /// How the inner loop moves through it.
    inner: Walk,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Walk {
    Still,
    /// By one element, as a filter does.
    Sliding,
    /// By all that the outer loop covers, as a column sum does.
    Rows,
    /// By one element along a row, of which each iteration of the outer loop has another.
    Along,
    /// By one element, while the outer loop does not move it.
    Taps,
}

impl Array {
    /// The elements from the first to the last that the loops touch.
    pub fn elements(&self, count: u32, inner_count: u32) -> u32 {
        let (Some(reach), 1..) = (self.reach, count) else { return self.entries };
        let row = self.stride * (count - 1) + reach + 1;
        match self.inner {
            Walk::Still => row,
            Walk::Sliding => row + inner_count - 1,
            Walk::Rows => row + self.stride * count * (inner_count - 1),
            Walk::Taps => reach + inner_count,
            Walk::Along => reach + count * inner_count,
        }
    }

    fn type_name(&self) -> String {
        format!("{}{}", if self.is_float { 'f' } else { 'i' }, 8 * self.bytes)
    }
}

/// A function `%f(arrays.., count, inner_count, scalar) -> i64`.
pub struct Case {
    pub text: String,
    pub arrays: [Array; ARRAYS],
    /// The counts, where the function has them as constants.
    pub count: Option<u32>,
    pub inner_count: Option<u32>,
    pub may_overlap: bool,
    /// The place of the loop's header in the function's layout.
    pub header: usize,
}

struct Writer {
    rng: Rng,
    text: String,
    values: u32,
    blocks: u32,
    arrays: [Array; ARRAYS],
    may_overlap: bool,
    is_float: bool,
    count: String,
    index: String,
    inner_index: Option<String>,
    inner_count: String,
    /// Values that expressions may use again.
    pool: Vec<String>,
}

/// Appends an instruction, and gives its result.
macro_rules! inst {
    ($writer:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $writer.inst(&text)
    }};
}

/// A value that the outer loop carries.
struct Carried {
    ty: &'static str,
    init: String,
    current: String,
    next: String,
    /// Whether the function's result depends on it.
    is_result: bool,
}

pub fn case(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let (is_float, is_outer, may_overlap) = (rng.u8(..8) == 0, rng.u8(..4) == 0, rng.u8(..3) == 0);
    let usual = [1, 1, 2, 2, 4][rng.usize(..5)];
    let walks = match seed % 3 {
        0 => [Walk::Along, Walk::Along, Walk::Taps, Walk::Still],
        _ => [Walk::Sliding, Walk::Rows, Walk::Taps, Walk::Still],
    };
    let mut arrays = std::array::from_fn(|index| Array {
        bytes: if is_float { 4 } else { [usual, usual, usual, 1 << rng.u32(..3)][rng.usize(..4)] },
        is_float,
        is_signed: rng.bool(),
        stride: if rng.u8(..if index == 0 { 3 } else { 6 }) == 0 { rng.u32(2..=4) } else { 1 },
        is_reversed: rng.u8(..16) == 0,
        reach: None,
        entries: 0,
        inner: walks[if is_outer { index.min(3) } else { 3 }],
    });
    if !is_float && !is_outer && rng.u8(..8) == 0 {
        arrays[TABLE].entries = [16, 128, 256, 256][rng.usize(..4)];
    }
    let count = (rng.u8(..6) == 0).then(|| [rng.u32(1..300), 8 << rng.u32(..6)][rng.usize(..2)]);
    let inner_count = rng.bool().then(|| rng.u32(2..10));
    let mut writer = Writer {
        rng,
        text: String::new(),
        values: 8,
        blocks: 3,
        arrays,
        may_overlap,
        is_float,
        count: "v5".into(),
        index: String::new(),
        inner_index: None,
        inner_count: String::new(),
        pool: Vec::new(),
    };
    let repeats = writer.rng.u8(..6) == 0;
    writer.function(count, is_outer.then_some(inner_count), repeats);
    Case { text: writer.text, arrays: writer.arrays, count, inner_count, may_overlap, header: 1 + usize::from(repeats) }
}

impl Writer {
    fn fresh(&mut self) -> String {
        self.values += 1;
        format!("v{}", self.values - 1)
    }

    fn line(&mut self, line: &str) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn inst(&mut self, text: &str) -> String {
        let value = self.fresh();
        self.line(&format!("    {value} = {text}"));
        value
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn constant(&mut self, value: i64) -> String {
        inst!(self, "iconst.i32 {}", value as i32)
    }

    fn with(&mut self, opcode: &str, x: &str, constant: i64) -> String {
        let y = self.constant(constant);
        inst!(self, "{opcode} {x}, {y}")
    }

    /// With `repeats`, a scalar loop runs the whole loop a few times.
    fn function(&mut self, count: Option<u32>, inner: Option<Option<u32>>, repeats: bool) {
        self.line("function %f(i32, i32, i32, i32, i32, i32, i32, i32) -> i64 {");
        self.line("block0(v0: i32, v1: i32, v2: i32, v3: i32, v4: i32, v5: i32, v6: i32, v7: i32):");
        if let Some(count) = count {
            self.count = self.constant(count.into());
        }
        let (count, zero, counter) = (self.count.clone(), self.constant(0), self.fresh());
        let entry = std::mem::take(&mut self.text);
        self.index = if self.rng.u8(..6) == 0 { self.mirrored(&counter) } else { counter.clone() };
        if let Some(inner_count) = inner {
            self.inner_loop(inner_count);
        }
        let (stores, mut carried) = (self.pick(&[0, 1, 1, 1, 2]), Vec::new());
        if inner.is_none() && self.rng.u8(..8) == 0 {
            self.delay(&mut carried);
        }
        for array in INPUTS..INPUTS + stores {
            self.stores(array);
        }
        for _ in 0..if stores == 0 { self.pick(&[1, 1, 2]) } else { self.pick(&[0, 0, 0, 1]) } {
            self.reduction(&mut carried);
        }
        let body = std::mem::replace(&mut self.text, entry);
        let (round, again, done) = (self.fresh(), self.blocks + 1, self.blocks + 2);
        if repeats {
            self.line(&format!("    jump block{again}({zero})\nblock{again}({round}: i32):"));
        }
        let inits: Vec<_> = carried.iter().map(|carried| self.inst(&carried.init)).collect();
        let params: String = carried.iter().map(|carried| format!(", {}: {}", carried.current, carried.ty)).collect();
        let list =
            |values: &mut dyn Iterator<Item = &String>| values.map(|value| format!(", {value}")).collect::<String>();
        self.line(&format!("    jump block1({zero}{})\nblock1({counter}: i32{params}):", list(&mut inits.iter())));
        let goes_on = inst!(self, "icmp slt {counter}, {count}");
        self.line(&format!("    brif {goes_on}, block2, block3\nblock2:\n{}", body.trim_end()));
        let stepped = self.with("iadd nsw", &counter, 1);
        self.line(&format!(
            "    jump block1({stepped}{})\nblock3:",
            list(&mut carried.iter().map(|carried| &carried.next))
        ));
        if repeats {
            let (round, rounds) = (self.with("iadd nsw", &round, 1), self.with("band", "v6", 3));
            let goes_on = inst!(self, "icmp slt {round}, {rounds}");
            self.line(&format!("    brif {goes_on}, block{again}({round}), block{done}\nblock{done}:"));
        }
        let mut result = self.inst("iconst.i64 0");
        for Carried { ty, current, .. } in carried.into_iter().filter(|carried| carried.is_result) {
            let opcode = if ty == "f32" { "fcvt_to_sint_sat.i64" } else { "sextend.i64" };
            let wide = if ty == "i64" { current } else { inst!(self, "{opcode} {current}") };
            let rotated = self.with("rotl", &result, 23);
            result = inst!(self, "bxor {rotated}, {wide}");
        }
        self.line(&format!("    return {result}\n}}"));
    }

    fn mirrored(&mut self, index: &str) -> String {
        let last = self.with("iadd nsw", &self.count.clone(), -1);
        inst!(self, "isub nsw {last}, {index}")
    }

    fn inner_loop(&mut self, count: Option<u32>) {
        let count = count.map_or("v6".into(), |count| self.constant(count.into()));
        let (ty, add) =
            if self.is_float { ("f32", "fadd fast") } else { ("i32", self.pick(&["iadd", "iadd", "iadd", "smax"])) };
        let is_long = add == "iadd" && self.rng.u8(..3) == 0;
        let ty = if is_long { "i64" } else { ty };
        let zero = self.constant(0);
        let init = if self.is_float {
            self.inst("f32const 0.0")
        } else {
            inst!(self, "iconst.{ty} {}", self.pick(&[0, 3, -70000]))
        };
        let (index, total, header) = (self.fresh(), self.fresh(), self.blocks + 1);
        self.blocks += 2;
        self.line(&format!("    jump block{header}({zero}, {init})\nblock{header}({index}: i32, {total}: {ty}):"));
        (self.inner_index, self.inner_count) = (Some(index.clone()), count.clone());
        let mut term = self.term();
        if is_long {
            term = inst!(self, "{} {term}", self.pick(&["sextend.i64", "sextend.i64", "uextend.i64"]));
        }
        let (mut total, index) = (inst!(self, "{add} {total}, {term}"), self.with("iadd nsw", &index, 1));
        let goes_on = inst!(self, "icmp slt {index}, {count}");
        self.line(&format!("    brif {goes_on}, block{header}({index}, {total}), block{0}\nblock{0}:", header + 1));
        if is_long {
            total = self.shortened(&total);
        }
        (self.inner_index, self.pool) = (None, vec![total]);
    }

    /// A 64-bit sum, scaled down, and perhaps rounded and saturated.
    fn shortened(&mut self, sum: &str) -> String {
        let amount = self.pick(&[1, 8, 15, 15, 20, 33]);
        let half = inst!(self, "iconst.i64 {}", self.pick(&[0, 1i64 << (amount - 1)]));
        let rounded = inst!(self, "iadd {sum}, {half}");
        let mut value =
            if self.rng.u8(..4) == 0 { inst!(self, "sshr {rounded}, v7") } else { self.with("sshr", &rounded, amount) };
        for (opcode, bound) in [("smax", -32768), ("smin", 32767)].into_iter().take(self.pick(&[0, 1, 2, 2])) {
            let bound = inst!(self, "iconst.i64 {bound}");
            value = inst!(self, "{opcode} {value}, {bound}");
        }
        inst!(self, "ireduce.i32 {value}")
    }

    /// The operands of a load or store of the element `offset` from the iteration's first.
    fn place(&mut self, number: usize, offset: u32) -> (String, String) {
        let array = &mut self.arrays[number];
        array.reach = array.reach.max(Some(offset));
        let (array, index) = (*array, self.index.clone());
        let index = if array.is_reversed { self.mirrored(&index) } else { index };
        let mut element = self.with("imul nsw", &index, array.stride.into());
        if let Some(inner) = self.inner_index.clone() {
            let pitch = self.with("imul nsw", &self.count.clone(), array.stride.into());
            element = match array.inner {
                Walk::Still => element,
                Walk::Taps => inner,
                Walk::Along => {
                    let row = inst!(self, "imul nsw {index}, {}", self.inner_count);
                    inst!(self, "iadd nsw {row}, {inner}")
                }
                Walk::Sliding => inst!(self, "iadd nsw {element}, {inner}"),
                Walk::Rows => {
                    let row = inst!(self, "imul nsw {inner}, {pitch}");
                    inst!(self, "iadd nsw {element}, {row}")
                }
            };
        }
        let element = self.with("iadd nsw", &element, offset.into());
        self.place_of(number, &element)
    }

    fn place_of(&mut self, number: usize, element: &str) -> (String, String) {
        let array = self.arrays[number];
        let bytes = self.with("imul nsw", element, array.bytes.into());
        let scope = if self.may_overlap { String::new() } else { format!(" scope({})", number + 1) };
        (format!("notrap align({}){scope}", array.bytes), inst!(self, "iadd inbounds v{number}, {bytes}"))
    }

    fn load_from(&mut self, number: usize, offset: u32) -> String {
        let array = self.arrays[number];
        let (flags, address) = match array.entries {
            0 => self.place(number, offset),
            entries => {
                let key = self.load_from(0, 0);
                let key = if self.rng.bool() { key } else { self.with("sshr", &key, 4) };
                let entry = self.with("band", &key, (entries - 1).into());
                self.place_of(number, &entry)
            }
        };
        let value = inst!(self, "load.{} {flags} {address}", array.type_name());
        if array.bytes == 4 {
            value
        } else {
            inst!(self, "{}extend.i32 {value}", if array.is_signed { 's' } else { 'u' })
        }
    }

    fn load(&mut self) -> String {
        if self.inner_index.is_none() && self.arrays[0].inner != Walk::Still {
            return self.pool[0].clone();
        }
        let number = self.rng.usize(..INPUTS);
        let Array { stride, reach, .. } = self.arrays[number];
        let offset = if reach.is_none() { 0 } else { self.pick(&[0, 0, 1, 2, stride - 1, stride, 2 * stride, 9]) };
        self.load_from(number, offset)
    }

    /// `x`, or under a condition an element that may not be touched otherwise.
    fn conditional_load(&mut self, x: &str) -> String {
        let (condition, value, block) = (self.condition(), self.fresh(), self.blocks + 1);
        self.blocks += 2;
        self.line(&format!("    brif {condition}, block{block}, block{}({x})\nblock{block}:", block + 1));
        let loaded = self.load();
        self.line(&format!("    jump block{0}({loaded})\nblock{0}({value}: i32):", block + 1));
        value
    }

    fn stores(&mut self, number: usize) {
        let array = self.arrays[number];
        let is_conditional = self.rng.u8(..5) == 0;
        let skipped = if self.rng.u8(..4) == 0 { self.rng.u32(1..=array.stride) } else { array.stride };
        for field in (0..array.stride).filter(|&field| field != skipped) {
            let depth = self.rng.u32(1..=if array.stride > 1 { 1 } else { 3 });
            let mut value = self.expression(depth);
            if self.rng.u8(..5) == 0 {
                let old = self.load_from(number, field);
                value = inst!(self, "{} {old}, {value}", if self.is_float { "fadd fast" } else { "iadd" });
            }
            if !self.is_float && array.bytes < 4 && self.rng.bool() {
                let lo = if array.is_signed { -1 << (8 * array.bytes - 1) } else { 0 };
                value = self.clamp(&value, lo, lo + (1 << (8 * array.bytes)) - 1);
            }
            if !is_conditional {
                self.store(number, field, &value);
                continue;
            }
            let (first, second, other, block) = (self.condition(), self.condition(), self.load(), self.blocks + 1);
            self.blocks += 4;
            self.line(&format!("    brif {first}, block{block}, block{}\nblock{block}:", block + 1));
            self.store(number, field, &value);
            self.line(&format!("    jump block{}\nblock{}:", block + 3, block + 1));
            self.line(&format!("    brif {second}, block{0}, block{1}\nblock{0}:", block + 2, block + 3));
            if self.rng.bool() {
                self.store(number, field, &other);
            }
            self.line(&format!("    jump block{0}\nblock{0}:", block + 3));
        }
    }

    fn store(&mut self, number: usize, field: u32, value: &str) {
        let (array, (flags, address)) = (self.arrays[number], self.place(number, field));
        let value = if array.bytes == 4 { value.into() } else { inst!(self, "ireduce.{} {value}", array.type_name()) };
        self.line(&format!("    store {flags} {value}, {address}"));
    }

    /// What a sum is likely to add up.
    fn term(&mut self) -> String {
        // A float holds the product of two inner sums only rounded.
        let follows_inner_loop = self.inner_index.is_none() && !self.inner_count.is_empty();
        match self.rng.u8(..4) {
            0 if !(self.is_float && follows_inner_loop) => {
                let (mut x, y) = (self.load(), self.load());
                if !self.is_float && self.rng.u8(..3) == 0 {
                    x = inst!(self, "{} {x}, v7", self.pick(&["iadd", "isub"]));
                }
                inst!(self, "{} {x}, {y}", if self.is_float { "fmul fast" } else { "imul" })
            }
            1 if !self.is_float => self.distance(0),
            2 => self.load(),
            _ => self.expression(2),
        }
    }

    /// Offers expressions a value of the iteration before.
    fn delay(&mut self, carried: &mut Vec<Carried>) {
        let (current, next) = (self.fresh(), self.expression(0));
        let (ty, init) = if self.is_float { ("f32", "f32const 0x1.0p0") } else { ("i32", "iconst.i32 5") };
        self.pool.extend([current.clone(), current.clone()]);
        carried.push(Carried { ty, init: init.into(), current, next, is_result: self.rng.bool() });
    }

    fn reduction(&mut self, carried: &mut Vec<Carried>) {
        let (current, term) = (self.fresh(), self.term());
        let (mut ty, mut init) = ("i32", format!("iconst.i32 {}", self.pick(&[0, 7, -32769, 300, i32::MIN, i32::MAX])));
        if self.is_float {
            (ty, init) = ("f32", "f32const 0x1.0p1".into());
        }
        let next = match (self.rng.u8(..9), self.is_float) {
            (0 | 1, _) => {
                let is_better = self.ordered(&term, &current);
                let (position, index) = (self.fresh(), self.index.clone());
                let next = inst!(self, "select {is_better}, {index}, {position}");
                carried.push(Carried {
                    ty: "i32",
                    init: "iconst.i32 -1".into(),
                    current: position,
                    next,
                    is_result: true,
                });
                inst!(self, "select {is_better}, {term}, {current}")
            }
            (2, false) if self.rng.bool() => {
                let (other, opcodes) = (self.fresh(), self.pick(&[["smin", "smax"], ["umax", "umin"]]));
                let next = inst!(self, "{} {other}, {term}", opcodes[0]);
                carried.push(Carried { ty, init: "iconst.i32 100".into(), current: other, next, is_result: true });
                inst!(self, "{} {current}, {term}", opcodes[1])
            }
            (2, _) => {
                let is_better = self.ordered(&term, &current);
                inst!(self, "select {is_better}, {term}, {current}")
            }
            (_, true) => inst!(self, "fadd fast {current}, {term}"),
            (3, _) => {
                (ty, init) = ("i64", "iconst.i64 5".into());
                let wide = inst!(self, "{} {term}", self.pick(&["sextend.i64", "uextend.i64"]));
                inst!(self, "iadd {current}, {wide}")
            }
            (4, _) => {
                let (condition, one) = (self.condition(), self.constant(1));
                let sum = inst!(self, "iadd {current}, {}", self.pick(&[&term, &one]));
                inst!(self, "select {condition}, {sum}, {current}")
            }
            (5, _) => inst!(self, "{} {current}, {term}", self.pick(&["band", "bor", "bxor", "imul", "isub"])),
            (6, _) if self.rng.bool() => term,
            (7, _) if self.rng.bool() => {
                let condition = self.condition();
                inst!(self, "select {condition}, {}, {current}", self.index)
            }
            (6, _) => {
                (ty, init) = ("i16", "iconst.i16 9".into());
                let narrow = inst!(self, "ireduce.i16 {term}");
                inst!(self, "iadd {current}, {narrow}")
            }
            _ => inst!(self, "iadd {current}, {term}"),
        };
        carried.push(Carried { ty, init, current, next, is_result: true });
    }

    fn ordered(&mut self, x: &str, y: &str) -> String {
        if self.is_float {
            return inst!(self, "fcmp fast {} {x}, {y}", self.pick(&["lt", "le", "gt", "ge"]));
        }
        inst!(self, "icmp {} {x}, {y}", self.pick(&["slt", "sle", "sgt", "sge", "slt", "sgt", "ult", "uge"]))
    }

    fn condition(&mut self) -> String {
        let (x, y) = (self.expression(0), self.operand());
        match self.rng.u8(..8) {
            0 if !self.is_float => inst!(self, "icmp {} {x}, {y}", self.pick(&["eq", "ne"])),
            1 => {
                let (first, second) = (self.ordered(&x, &y), self.condition());
                inst!(self, "{} {first}, {second}", self.pick(&["band", "bor", "bxor"]))
            }
            _ => self.ordered(&x, &y),
        }
    }

    /// An element, a constant or the scalar argument.
    fn operand(&mut self) -> String {
        match (self.rng.u8(..6), self.is_float) {
            (0, true) => self.inst("f32const 0x1.8p1"),
            (0, false) => {
                let value = self.pick(&[0, 1, -1, 3, 100, 127, 128, 255, 256, -128, 32767, -32768, 65535, 1 << 31]);
                self.constant(value)
            }
            (1, false) => "v7".into(),
            (2, false) => {
                let narrow = inst!(self, "{} v7", self.pick(&["ireduce.i8", "ireduce.i16"]));
                inst!(self, "{} {narrow}", self.pick(&["sextend.i32", "uextend.i32"]))
            }
            _ => self.load(),
        }
    }

    fn clamp(&mut self, x: &str, lo: i64, hi: i64) -> String {
        let (lo, hi) = (self.constant(lo), self.constant(hi));
        let (is_low, is_high) = (inst!(self, "icmp slt {x}, {lo}"), inst!(self, "icmp sgt {x}, {hi}"));
        let capped = inst!(self, "select {is_high}, {hi}, {x}");
        inst!(self, "select {is_low}, {lo}, {capped}")
    }

    fn distance(&mut self, depth: u32) -> String {
        let (x, y) = (self.expression(depth), self.operand());
        let (rise, fall) = (inst!(self, "isub {x}, {y}"), inst!(self, "isub {y}, {x}"));
        let is_rise = if self.rng.bool() { inst!(self, "icmp sgt {x}, {y}") } else { self.with("icmp sge", &rise, 0) };
        let fall = if self.rng.u8(..4) == 0 { self.constant(0) } else { fall };
        inst!(self, "select {is_rise}, {rise}, {fall}")
    }

    fn scaled_down(&mut self, x: &str, amounts: &[i64]) -> String {
        let amount = self.pick(amounts);
        let x = if self.rng.bool() { self.with("iadd", x, 1 << (amount - 1)) } else { x.into() };
        let opcode = self.pick(&["sshr", "sshr", "ushr"]);
        self.with(opcode, &x, amount)
    }

    fn expression(&mut self, depth: u32) -> String {
        if depth == 0 {
            let reused = self.rng.usize(..4 * self.pool.len() + 1);
            return self.pool.get(reused).cloned().unwrap_or_else(|| self.load());
        }
        let x = self.expression(depth - 1);
        let y = if self.rng.bool() { self.operand() } else { self.expression(depth - 1) };
        let value = if self.is_float { self.float_step(&x, &y) } else { self.integer_step(&x, &y, depth) };
        self.pool.push(value.clone());
        value
    }

    /// Floats hold small integers, so that every order of evaluation gives one result.
    fn float_step(&mut self, x: &str, y: &str) -> String {
        match self.rng.u8(..5) {
            0 => inst!(self, "{} fast {x}", self.pick(&["fabs", "fneg"])),
            1 => {
                let condition = self.ordered(x, y);
                inst!(self, "select {condition}, {x}, {y}")
            }
            2 => {
                let factor = self.inst("f32const 0x1.8p1");
                inst!(self, "fmul fast {x}, {factor}")
            }
            _ => inst!(self, "{} fast {x}, {y}", self.pick(&["fadd", "fsub"])),
        }
    }

    fn integer_step(&mut self, x: &str, y: &str, depth: u32) -> String {
        match self.rng.u8(..23) {
            0..3 => inst!(self, "{} {x}, {y}", self.pick(&["iadd", "iadd", "isub", "imul"])),
            3 => inst!(self, "{} {x}, {y}", self.pick(&["band", "bor", "bxor"])),
            4 => {
                let factor = self.pick(&[2, 3, 4, 5, -2, -7, 77, 150, 256, 1000, -32768]);
                let scaled = self.with("imul", x, factor);
                inst!(self, "iadd {scaled}, {y}")
            }
            5 => self.scaled_down(x, &[1, 2, 4, 7, 8, 15, 16, 31]),
            6 => {
                let sum = inst!(self, "{} {x}, {y}", self.pick(&["iadd", "isub"]));
                self.scaled_down(&sum, &[1])
            }
            7 => {
                let product = inst!(self, "imul {x}, {y}");
                self.scaled_down(&product, &[7, 8, 12, 15, 15, 15, 16, 18])
            }
            8 => {
                let (extend, amount) =
                    (self.pick(&["sextend", "sextend", "uextend"]), self.pick(&[16, 30, 31, 31, 32, 35]));
                let (x, y) = (inst!(self, "{extend}.i64 {x}"), inst!(self, "{extend}.i64 {y}"));
                let half = inst!(self, "iconst.i64 {}", self.pick(&[0, 1i64 << (amount - 1)]));
                let product = inst!(self, "imul {x}, {y}");
                let rounded = inst!(self, "iadd {product}, {half}");
                let shifted = match self.rng.u8(..6) {
                    0 => return self.shortened(&rounded),
                    1 => inst!(self, "sshr {rounded}, v7"),
                    2 => {
                        let (is_less, other) =
                            (inst!(self, "icmp slt {rounded}, {y}"), inst!(self, "isub {x}, {product}"));
                        let chosen = inst!(self, "select {is_less}, {rounded}, {other}");
                        let scale = inst!(self, "iconst.i64 {}", self.pick(&[2i64, 1 << 31]));
                        let scaled = inst!(self, "{} {chosen}, {scale}", self.pick(&["imul", "sdiv"]));
                        self.with("sshr", &scaled, amount % 2 * 20)
                    }
                    _ => self.with(if extend == "sextend" { "sshr" } else { "ushr" }, &rounded, amount),
                };
                inst!(self, "ireduce.i32 {shifted}")
            }
            9 | 10 => {
                let bounds =
                    [(0, 255), (-128, 127), (-32768, 32767), (0, 65535), (16, 235), (0, i32::MAX.into()), (-5, 9000)];
                let ((lo, hi), opcode) = (self.pick(&bounds), self.pick(&["iadd", "isub"]));
                let sum = inst!(self, "{opcode} {x}, {y}");
                self.clamp(&sum, lo, hi)
            }
            11 => self.distance(depth - 1),
            12 => {
                let condition = self.ordered(x, y);
                inst!(self, "select {condition}, {x}, {y}")
            }
            13 => {
                let condition = self.condition();
                inst!(self, "select {condition}, {x}, {y}")
            }
            14 => {
                let narrow = inst!(self, "{} {x}", self.pick(&["ireduce.i8", "ireduce.i16"]));
                inst!(self, "{} {narrow}", self.pick(&["sextend.i32", "uextend.i32"]))
            }
            15 => {
                let (opcode, divisor) =
                    (self.pick(&["sdiv", "udiv", "srem", "urem"]), self.pick(&[2, 2, 3, 4, 7, 9, 16, 96, 255, 1000]));
                if self.rng.bool() {
                    return self.with(opcode, x, divisor);
                }
                // This scalar is neither 0 nor -1.
                let even = self.with("band", "v7", -2);
                let (is_zero, one) = (self.with("icmp eq", &even, 0), self.constant(1));
                let divisor = inst!(self, "select {is_zero}, {one}, {even}");
                inst!(self, "{opcode} inrange {x}, {divisor}")
            }
            16 => {
                let mask = self.pick(&[7, 15]);
                let small = self.with("band", y, mask);
                inst!(self, "{} {x}, {}", self.pick(&["ishl", "sshr", "ushr"]), self.pick(&["v7", "v7", y, &small]))
            }
            17 => {
                let (weight, whole) = (self.load(), self.pick(&[255, 256, 200, 32767]));
                let whole = self.constant(whole);
                let rest = inst!(self, "isub {whole}, {weight}");
                let (first, second) = (inst!(self, "imul {x}, {weight}"), inst!(self, "imul {rest}, {y}"));
                let blend = inst!(self, "iadd {first}, {second}");
                if self.rng.bool() { self.with("sdiv", &blend, 255) } else { self.scaled_down(&blend, &[8, 15]) }
            }
            18 => {
                let amounts = [(); 2].map(|()| self.pick(&[3, 5, 8, 16]));
                let (high, low) = (self.with("ishl", x, amounts[0]), self.with("band", y, (1 << amounts[1]) - 1));
                inst!(self, "bor {high}, {low}")
            }
            19 => {
                let centred = inst!(self, "isub {x}, v7");
                inst!(self, "imul {centred}, {}", self.pick(&["v6", y]))
            }
            21 if self.inner_index.is_none() && self.arrays[0].inner == Walk::Still => {
                let taps = self.rng.u32(2..=2 * self.arrays[0].stride + 1);
                (0..taps).fold(x.into(), |sum, tap| {
                    let (doubled, element) = (self.with("imul", &sum, 2), self.load_from(0, tap));
                    inst!(self, "iadd {doubled}, {element}")
                })
            }
            20 if self.rng.u8(..3) == 0 => inst!(self, "{} {x}", self.pick(&["popcnt", "clz"])),
            20 if self.inner_index.is_none() => self.conditional_load(x),
            _ => {
                let (step, index) = (self.operand(), self.index.clone());
                let ramp = inst!(self, "imul {index}, {step}");
                inst!(self, "iadd {x}, {}", self.pick(&[&index, &ramp]))
            }
        }
    }
}
