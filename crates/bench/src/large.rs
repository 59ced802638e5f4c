//! Functions that are huge in one way each, to show that a compile's time and memory stay in proportion.

use std::fmt::Write;

/// What there is a lot of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Excess {
    /// Instructions in one chain.
    Chain,
    /// Loads and stores in one block.
    Accesses,
    /// Values that are live at once.
    Values,
    /// Masks that live through many blocks.
    Masks,
    /// Branches that join again.
    Diamonds,
    /// Branches to one block.
    Exits,
    /// Cases of a switch.
    Cases,
    /// Calls.
    Calls,
    /// Stack slots.
    Slots,
    /// Loops, one after another.
    Loops,
    /// Loops, one inside another.
    Depth,
    /// Instructions in one loop.
    Body,
    /// Parameters of a loop's header.
    Carried,
    /// Ways into irreducible loops.
    Tangles,
}

impl Excess {
    /// The text of a function `large(i32, i32) -> i32` with about `size` instructions. Its first argument is a pointer.
    pub fn source(self, size: usize) -> String {
        let mut w = Writer { declarations: String::new(), body: String::new(), values: 2, blocks: 1 };
        let x = w.body(self, size.max(12));
        format!(
            "function %large(i32, i32) -> i32 {{\n{}block0(v0: i32, v1: i32):\n{}return {x}\n}}\n",
            w.declarations, w.body
        )
    }
}

struct Writer {
    declarations: String,
    body: String,
    values: usize,
    blocks: usize,
}

macro_rules! line {
    ($w:expr, $($text:tt)+) => {{ _ = writeln!($w.body, $($text)+); }};
}

macro_rules! value {
    ($w:expr, $($text:tt)+) => {{
        let name = $w.value();
        line!($w, "{name} = {}", format_args!($($text)+));
        name
    }};
}

impl Writer {
    fn value(&mut self) -> String {
        self.values += 1;
        format!("v{}", self.values - 1)
    }

    fn block(&mut self) -> String {
        self.blocks += 1;
        format!("block{}", self.blocks - 1)
    }

    /// Three instructions that nothing simplifies.
    fn mix(&mut self, x: &str) -> String {
        let shifted = value!(self, "ushr {x}, v1");
        let mixed = value!(self, "bxor {x}, {shifted}");
        value!(self, "iadd {mixed}, v1")
    }

    /// Opens a loop that carries `firsts`, and gives its header, its counter and its other parameters.
    fn open_loop(&mut self, firsts: &[String]) -> (String, String, Vec<String>) {
        let (header, counter, zero) = (self.block(), self.value(), value!(self, "iconst.i32 0"));
        let params: Vec<String> = firsts.iter().map(|_| self.value()).collect();
        line!(
            self,
            "jump {header}({zero}, {})\n{header}({counter}: i32, {}: i32):",
            firsts.join(", "),
            params.join(": i32, ")
        );
        (header, counter, params)
    }

    fn close_loop(&mut self, header: &str, counter: &str, nexts: &[String]) {
        let (next, exit) = (value!(self, "iadd_imm nsw {counter}, 1"), self.block());
        let goes_on = value!(self, "icmp slt {next}, v1");
        line!(self, "brif {goes_on}, {header}({next}, {}), {exit}\n{exit}:", nexts.join(", "));
    }

    /// Adds element `index + step` of the array to `x`, and stores the sum there.
    fn update_element(&mut self, index: &str, step: usize, x: &str) -> String {
        let distance = value!(self, "ishl_imm nsw {index}, 2");
        let address = value!(self, "iadd inbounds v0, {distance}");
        let element = value!(self, "load.i32 notrap aligned {address}+{}", 4 * step);
        let sum = value!(self, "iadd {x}, {element}");
        line!(self, "store notrap aligned {sum}, {address}+{}", 4 * step);
        sum
    }

    fn combine(&mut self, values: Vec<String>) -> String {
        values.into_iter().rev().fold("v1".into(), |x, y| value!(self, "isub {y}, {x}"))
    }

    fn body(&mut self, excess: Excess, size: usize) -> String {
        let first = String::from("v1");
        match excess {
            Excess::Chain => (0..size / 3).fold(first, |x, _| self.mix(&x)),
            Excess::Accesses => (0..size / 5).fold(first, |x, step| self.update_element("v1", step, &x)),
            Excess::Values => {
                let loads = (0..size / 2).map(|n| value!(self, "load.i32 volatile aligned v0+{}", 4 * n)).collect();
                self.combine(loads)
            }
            Excess::Masks => {
                let mask = |_| {
                    let [x, y] = [0, 128].map(|offset| value!(self, "load.i32x32 volatile aligned v0+{offset}"));
                    value!(self, "mask_icmp eq {x}, {y}")
                };
                for mask in Vec::from_iter((0..size / 8).map(mask)) {
                    let (then, join, test) = (self.block(), self.block(), value!(self, "load.i32 volatile aligned v0"));
                    line!(self, "brif {test}, {then}, {join}\n{then}:");
                    let lanes = value!(self, "mask_to_vector {mask}");
                    line!(self, "store volatile aligned {lanes}, v0\njump {join}\n{join}:");
                }
                first
            }
            Excess::Diamonds => (0..size / 8).fold(first, |x, n| {
                let (then, join, merged, bit) =
                    (self.block(), self.block(), self.value(), value!(self, "band_imm {x}, {}", n % 7 + 1));
                line!(self, "brif {bit}, {then}, {join}({x})\n{then}:\nstore notrap aligned {x}, v0");
                let changed = self.mix(&x);
                line!(self, "jump {join}({changed})\n{join}({merged}: i32):");
                merged
            }),
            Excess::Exits => {
                let (exit, result) = (self.block(), self.value());
                let last = (0..size / 6).fold(first, |x, n| {
                    let (rest, y) = (self.block(), self.mix(&x));
                    let is_found = value!(self, "icmp_imm eq {y}, {n}");
                    line!(self, "brif {is_found}, {exit}({x}), {rest}\n{rest}:");
                    y
                });
                line!(self, "jump {exit}({last})\n{exit}({result}: i32):");
                result
            }
            Excess::Cases => {
                let (join, result) = (self.block(), self.value());
                let cases: Vec<String> = (0..size / 3).map(|_| self.block()).collect();
                line!(self, "br_table v1, {join}(v1), [{}]", cases.join(", "));
                for (n, case) in cases.iter().enumerate() {
                    line!(self, "{case}:");
                    let loaded = value!(self, "load.i32 volatile aligned v0+{}", 4 * n);
                    line!(self, "jump {join}({loaded})");
                }
                line!(self, "{join}({result}: i32):");
                result
            }
            Excess::Calls => (0..size).fold(first, |x, n| {
                _ = writeln!(self.declarations, "fn{n} = %callee{n}(i32, i32) -> i32");
                value!(self, "call fn{n}({x}, v0)")
            }),
            Excess::Slots => (0..size / 7).fold(first, |x, n| {
                _ = writeln!(self.declarations, "ss{n} = explicit_slot 8");
                line!(self, "stack_store {x}, ss{n}");
                let loaded = value!(self, "stack_load.i32 ss{n}");
                self.mix(&loaded)
            }),
            Excess::Loops => (0..size / 12).fold(first, |x, _| {
                let (header, counter, params) = self.open_loop(&[x]);
                let sum = self.update_element(&counter, 0, &params[0]);
                self.close_loop(&header, &counter, std::slice::from_ref(&sum));
                sum
            }),
            Excess::Depth => {
                let (mut x, mut open) = (first, Vec::new());
                for _ in 0..size / 12 {
                    let (header, counter, params) = self.open_loop(&[x]);
                    x = self.update_element(&counter, 0, &params[0]);
                    open.push((header, counter));
                }
                open.iter()
                    .rev()
                    .for_each(|(header, counter)| self.close_loop(header, counter, std::slice::from_ref(&x)));
                x
            }
            Excess::Body => {
                let (header, counter, params) = self.open_loop(&[first]);
                let x = (0..size / 5).fold(params[0].clone(), |x, step| self.update_element(&counter, step, &x));
                self.close_loop(&header, &counter, std::slice::from_ref(&x));
                x
            }
            Excess::Carried => {
                let firsts: Vec<String> = (0..size / 3).map(|n| value!(self, "iconst.i32 {n}")).collect();
                let (header, counter, mut params) = self.open_loop(&firsts);
                params.rotate_left(1);
                let nexts: Vec<String> = params.iter().map(|x| value!(self, "bxor {x}, {counter}")).collect();
                self.close_loop(&header, &counter, &nexts);
                self.combine(nexts)
            }
            Excess::Tangles => {
                let rungs: Vec<String> = (0..size / 5 + 2).map(|_| self.block()).collect();
                line!(self, "brif v1, {}(v1), {}(v0)", rungs[0], rungs[rungs.len() - 2]);
                for (n, rung) in rungs[..rungs.len() - 1].iter().enumerate() {
                    let x = self.value();
                    line!(self, "{rung}({x}: i32):");
                    let y = self.mix(&x);
                    let bit = value!(self, "band_imm {y}, 1");
                    line!(self, "brif {bit}, {}({y}), {}({y})", rungs[n + 1], rungs[n.saturating_sub(1)]);
                }
                let result = self.value();
                line!(self, "{}({result}: i32):", rungs[rungs.len() - 1]);
                result
            }
        }
    }
}
