//! Random loops of vector operations with a masked tail. They reach the folding of splats, shifts
//! and selects, VPT blocks under register pressure, and both outcomes of tail predication.

use std::fmt::Write;

use fastrand::Rng;
use looplift::OptLevel::{O0, O1, O2};

use crate::{Case, check, is_full_run};

const BINARY: &str =
    "iadd isub imul band bor bxor smin umax sadd_sat usub_sat avg_round savg_floor uabd smulhi sqmul_round_sat";
const SHUFFLES: &str = "vzip_low vzip_high vunzip_even vunzip_odd";
const SHIFTS: &str = "ishl ushr sshr ushr_round sshr_round";
const CONDITIONS: &str = "eq ne slt sge sgt sle ult uge ugt ule";

struct Body {
    random: Rng,
    text: String,
    next: usize,
    bits: u32,
    vectors: Vec<String>,
    masks: Vec<String>,
    /// Whether every store and sum is guarded by the tail, and no lane moves.
    is_tidy: bool,
}

impl Body {
    fn ty(&self, bits: u32) -> String {
        format!("i{bits}x{}", 128 / bits)
    }

    fn value(&mut self, definition: String) -> String {
        self.next += 1;
        writeln!(self.text, "v{} = {definition}", self.next).unwrap();
        format!("v{}", self.next)
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.random.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
    }

    fn constant(&mut self, number: i64) -> String {
        let scalar = self.value(format!("iconst.i{} {number}", self.bits));
        self.value(format!("splat.{} {scalar}", self.ty(self.bits)))
    }

    fn vector(&mut self) -> String {
        match self.random.u8(..8) {
            0 => {
                let number = self.random.choice([0, 1, -1, 77, -128]).unwrap();
                self.constant(number)
            }
            1 => "v4".into(),
            _ => self.vectors[self.random.usize(..self.vectors.len())].clone(),
        }
    }

    fn mask(&mut self) -> String {
        self.random.choice(&self.masks).unwrap().clone()
    }

    fn guard(&mut self) -> String {
        let mask = self.mask();
        if self.is_tidy || self.random.bool() { self.value(format!("band {mask}, v20")) } else { mask }
    }

    fn shifted(&mut self, x: &str, bits: u32) -> String {
        let (shift, amount) = (self.word(SHIFTS), self.random.u32(..bits));
        let amount = if self.random.u8(..5) == 0 { "v1".into() } else { self.value(format!("iconst.i32 {amount}")) };
        self.value(format!("{shift} {x}, {amount}"))
    }

    /// An operation that has `x` as an operand.
    fn operation(&mut self, x: &str) -> String {
        let (y, z) = (self.vector(), self.vector());
        let (binary, sum) = (self.word(BINARY), self.word("iadd iadd isub"));
        let term = match self.random.u8(..if self.is_tidy { 6 } else { 9 }) {
            0 => self.value(format!("imul {y}, {z}")),
            1 => self.shifted(&y, self.bits),
            2 => {
                let (mask, zero) = (self.mask(), self.constant(0));
                self.value(format!("vselect {mask}, {y}, {zero}"))
            }
            6 => {
                let shuffle = self.word(SHUFFLES);
                self.value(format!("{shuffle} {y}, {z}"))
            }
            7 | 8 if self.bits < 32 => {
                let (first, second) = (self.word("smul_even umul_odd"), self.word("swiden_odd uwiden_even"));
                let (even, odd) = (self.value(format!("{first} {y}, {z}")), self.value(format!("{second} {y}")));
                let (even, odd) = (self.shifted(&even, self.bits + 2), self.shifted(&odd, self.bits + 2));
                let narrow = self.word("inarrow_zip snarrow_zip unarrow_zip uunarrow_zip inarrow snarrow");
                self.value(format!("{narrow} {even}, {odd}"))
            }
            _ => return self.value(format!("{binary} {x}, {y}")),
        };
        self.value(format!("{sum} {x}, {term}"))
    }

    fn store(&mut self, x: &str) {
        let (guard, offset, half) = (self.guard(), 256 * self.random.u32(1..8), self.bits / 2);
        if self.bits == 8 || self.random.bool() {
            return writeln!(self.text, "store notrap align({}) {x}, v11+{offset} if {guard}", self.bits / 8).unwrap();
        }
        let (low, high) =
            if self.random.bool() { (0, (1 << half) - 1) } else { (-1 << (half - 1), (1 << (half - 1)) - 1) };
        let (x, low, high) = (self.shifted(x, half + 2), self.constant(low), self.constant(high));
        let raised = self.value(format!("smax {x}, {low}"));
        let clamped = self.value(format!("smin {raised}, {high}"));
        writeln!(self.text, "istore{half} notrap align(2) {clamped}, v11+{offset} if {guard}").unwrap();
    }

    fn statement(&mut self) {
        let (x, y, first, second) = (self.vector(), self.vector(), self.mask(), self.mask());
        let (vector, mask) = match self.random.u8(..10) {
            0 => return self.store(&x),
            1 | 2 => {
                let condition = self.word(CONDITIONS);
                (None, Some(self.value(format!("mask_icmp {condition} {x}, {y}"))))
            }
            3 => {
                let (operation, second) = (self.word("band bor bxor"), self.value(format!("bnot {second}")));
                (None, Some(self.value(format!("{operation} {first}, {second}"))))
            }
            4 | 5 => {
                let (changed, other) = (self.operation(&x), if self.random.bool() { x } else { y });
                let (on, off) = if self.random.bool() { (changed, other) } else { (other, changed) };
                (Some(self.value(format!("vselect {first}, {on}, {off}"))), None)
            }
            _ => (Some(self.operation(&x)), None),
        };
        self.vectors.extend(vector);
        self.masks.extend(mask);
    }
}

fn random_loop(seed: u64) -> Case {
    let mut random = Rng::with_seed(seed);
    let (bits, is_tidy, statements) = (8 << random.u32(..3), random.u8(..3) != 0, random.usize(1..24));
    let sum_type = if bits > 8 && random.bool() { "i64" } else { "i32" };
    let (vectors, masks) = (vec!["v12".into()], vec!["v20".into()]);
    let mut body = Body { random, text: String::new(), next: 100, bits, vectors, masks, is_tidy };
    let (ty, lanes, size) = (body.ty(bits), 128 / bits, bits / 8);
    for offset in 1..body.random.u32(2..5) {
        let load = if bits == 8 { "load" } else { body.word("load sload8 uload8") };
        let loaded = body.value(format!("{load}.{ty} notrap align({size}) v11-{} if v20", 256 * offset));
        body.vectors.push(loaded);
    }
    (0..statements).for_each(|_| body.statement());
    let last = body.vectors[body.vectors.len() - 1].clone();
    let (updated, other) = (body.operation("v12"), body.vector());
    let carried = if is_tidy { body.value(format!("vselect v20, {updated}, v12")) } else { updated };
    let (guard, zero) = (body.guard(), body.constant(0));
    let term = if body.random.u8(..4) == 0 { last } else { body.value(format!("vselect {guard}, {last}, {zero}")) };
    let sum = match body.word(if sum_type == "i64" { "sdot udot ssum usum" } else { "sdot udot ssum usum usad ssad" }) {
        sum @ ("ssum" | "usum") => body.value(format!("{sum} v13, {term}")),
        pairwise => body.value(format!("{pairwise} v13, {term}, {other}")),
    };
    let reduce = body.word("reduce_iadd reduce_smin reduce_smax reduce_umin reduce_umax");
    let text = format!(
        "function %f(i32, i32) -> {sum_type} {{\nblock0(v0: i32, v1: i32):\nv2 = load.{ty} v0\nv3 = load.i{bits} v0+16\n\
         v4 = splat.{ty} v3\nv5 = iconst.{sum_type} 0\nv6 = loop_start v1\njump block1(v6, v0, v2, v5)\n\
         block1(v10: i32, v11: i32, v12: {ty}, v13: {sum_type}):\nv20 = active_lanes.m{bits}x{lanes} v10\n{}\
         v21 = iadd_imm v11, 16\nv22 = loop_dec v10, {lanes}\nbrif v22, block1(v22, v21, {carried}, {sum}), block2\n\
         block2:\nstore {carried}, v0\nv23 = {reduce} {carried}\nstore v23, v0+16\nreturn {sum}\n}}",
        body.text
    );
    Case { text, numbers: [0, 1, lanes - 1, lanes, 3 * lanes + 1].map(i64::from).into() }
}

#[test]
fn random_loops_with_masked_tails() {
    let count = if is_full_run() { 700 } else { 40 };
    for (index, level) in (0..).zip([O0, O1, O2]) {
        check("cortex-m55", level, (index * count..(index + 1) * count).map(random_loop));
    }
}
