//! Offsets, branches, tables, constants and frames at and past what one instruction reaches.

use std::fmt::Write;

use looplift::OptLevel::{O0, O1, Os};

use crate::{Case, check, is_full_run};

const HEAD: &str = "function %f(i32, i32) -> i32 {\n";

/// Each kind of access: its load, its store, its size in memory, and the mask that guards it.
const ACCESSES: [(&str, &str, i32, &str); 13] = [
    ("uload8.i32", "istore8", 1, ""),
    ("sload16.i32", "istore16", 2, ""),
    ("load.i32", "store", 4, ""),
    ("load.i64", "store", 8, ""),
    ("load.f32", "store", 4, ""),
    ("load.f64", "store", 8, ""),
    ("load.i8x16", "store", 1, "m8x16"),
    ("load.i16x8", "store", 2, "m16x8"),
    ("load.i32x4", "store", 4, "m32x4"),
    ("load.i8x16", "store", 4, "m8x16"),
    ("sload8.i16x8", "istore8", 1, "m16x8"),
    ("uload8.i32x4", "istore8", 1, "m32x4"),
    ("sload16.i32x4", "istore16", 2, "m32x4"),
];

/// Copies between each limit's two sides, aligned or odd, plain or guarded.
fn offsets((load, store, size, mask): (&str, &str, i32, &str), is_guarded: bool) -> Case {
    let mut text = format!("{HEAD}block0(v0: i32, v1: i32):\n");
    text += &if mask.is_empty() { "v2 = icmp_imm ne v1, 0\n".into() } else { format!("v2 = active_lanes.{mask} v1\n") };
    let guard = if is_guarded { " if v2" } else { "" };
    let offsets = [32, 64, 128, 256, 512, 1024, 4096].into_iter().flat_map(|limit| [limit - size, limit - 1, limit]);
    for (index, offset) in offsets.enumerate() {
        let flags = format!("notrap align({})", if offset % size == 0 { size } else { 1 });
        let (value, offset) = (index + 3, if index % 2 == 0 { offset } else { -offset });
        writeln!(text, "v{value} = {load} {flags} v0{offset:+}{guard}").unwrap();
        writeln!(text, "{store} {flags} v{value}, v0{:+}{guard}", -offset).unwrap();
    }
    Case { text: text + "return v1\n}", numbers: vec![0, 3, 16] }
}

#[test]
fn accesses_at_every_offset_limit() {
    let cases = || ACCESSES.into_iter().flat_map(|access| [offsets(access, false), offsets(access, true)]);
    check("cortex-m55", O0, cases());
    for level in [O1, Os] {
        check("cortex-m55", level, cases());
        check("cortex-m4", level, cases().take(12));
    }
}

/// Stores of four bytes each that nothing removes or merges.
fn filler(bytes: usize) -> String {
    "store volatile v1, v0+2001\n".repeat(bytes / 4)
}

/// A counted loop that its count guards, with the exit written before or after it.
fn long_loop(bytes: usize, exits_backward: bool) -> Case {
    let (body, exit) = (filler(bytes), "block3(v8: i32):\nreturn v8\n");
    let (early, late) = if exits_backward { (exit.replace("):", ") cold:"), "") } else { (String::new(), exit) };
    let text = format!(
        "{HEAD}block0(v0: i32, v1: i32):\nbrif v1, block1, block3(v1)\n{early}block1:\nv2 = loop_start v1\n\
         jump block2(v2, v1)\nblock2(v3: i32, v4: i32):\n{body}v5 = imul_imm v4, 5\nv6 = loop_dec v3, 1\n\
         brif v6, block2(v6, v5), block3(v5)\n{late}}}"
    );
    Case { text, numbers: vec![0, 1, 3] }
}

#[test]
fn hardware_loops_around_the_reach_of_wls_and_le() {
    let sizes = (4072..=4112).step_by(if is_full_run() { 4 } else { 8 });
    check("cortex-m55", O0, sizes.flat_map(|bytes| [long_loop(bytes, false), long_loop(bytes, true)]));
    for level in [O1, Os] {
        check("cortex-m55", level, [4072, 4084, 4088, 4092].map(|bytes| long_loop(bytes, false)));
    }
}

/// Constants, then a switch whose first case goes back to it once.
fn switch(cases: usize, targets: usize, bytes_each: usize) -> Case {
    let table: Vec<String> = (0..cases).map(|case| format!("block{}", 10 + case % targets)).collect();
    let mut text = format!(
        "{HEAD}block0(v0: i32, v1: i32):\nv2 = f32const 0x1.234568p3\nstore v2, v0\n\
         v3 = vconst.i32x4 [1 20 300 4000]\nstore v3, v0+16\njump block1(v1)\n\
         block1(v4: i32):\nbr_table v4, block2, [block3, {}]\nblock2:\nreturn v4\n\
         block3:\nv5 = iconst.i32 2\njump block1(v5)\n",
        table.join(", ")
    );
    for target in 10..10 + targets {
        let body = filler(bytes_each);
        writeln!(text, "block{target}:\n{body}v{target} = iconst.i32 {}\nreturn v{target}", 7 * target).unwrap();
    }
    Case { text: text + "}", numbers: [0, 1, cases / 2, cases, cases + 1].map(|case| case as i64).into() }
}

#[test]
fn switches_of_every_reach() {
    for level in [O1, Os] {
        check("cortex-m55", level, [switch(8, 8, 0), switch(8, 8, 100)]);
    }
    check("cortex-m55", O0, [switch(3000, 3000, 40), switch(20_000, 3, 0)]);
}

/// A branch over `bytes` on a test of zero, and one on a comparison.
fn skip(bytes: usize) -> Case {
    let text = format!(
        "{HEAD}block0(v0: i32, v1: i32):\nbrif v1, block1, block3\nblock1:\nv2 = icmp_imm sgt v1, 1\n\
         brif v2, block2, block3\nblock2:\n{}jump block3\nblock3:\nreturn v1\n}}",
        filler(bytes)
    );
    Case { text, numbers: vec![0, 1, 2] }
}

#[test]
fn branches_of_every_reach() {
    let far = [1 << 20].into_iter().filter(|_| is_full_run());
    check("cortex-a7", O0, (112..136).chain(244..264).step_by(4).chain([2044, 2052]).chain(far).map(skip));
}

/// Values of each kind pass through the ends of a slot, and through arguments on the stack.
fn frame(bytes: u32, align: u32) -> Case {
    let mut text = format!(
        "function %g(i32, i32, i32, i32, i64, i32) -> i32 noinline {{\nss0 = explicit_slot {bytes}, align = {align}\n\
         block0(v0: i32, v1: i32, v2: i32, v3: i32, v4: i64, v5: i32):\nv6 = stack_addr.i32 ss0\n"
    );
    for (index, ty) in ["i32", "i64", "f32", "f64", "i32x4"].into_iter().enumerate() {
        let (value, from, at) = (10 + 2 * index, 16 * index, bytes - 16);
        writeln!(text, "v{value} = load.{ty} align(4) v0+{from}\nstore volatile align(4) v{value}, v6+{at}").unwrap();
        writeln!(text, "v{0} = load.{ty} volatile align(4) v6+{at}\nstore v{0}, v0-{1}", value + 1, from + 16).unwrap();
    }
    write!(
        text,
        "store v4, v0+100\nv7 = band_imm v6, {}\nv8 = iadd v7, v5\nreturn v8\n}}\n{HEAD}\
         fn0 = %g(i32, i32, i32, i32, i64, i32) -> i32\nblock0(v0: i32, v1: i32):\nv2 = sextend.i64 v1\n\
         v3 = call fn0(v0, v1, v1, v1, v2, v1)\nreturn v3\n}}",
        align - 1
    )
    .unwrap();
    Case { text, numbers: vec![-5] }
}

#[test]
fn frames_of_any_size_and_alignment() {
    let cases = || [16, 400, 512, 1024, 4096, 5008].into_iter().flat_map(|bytes| [frame(bytes, 8), frame(bytes, 64)]);
    check("cortex-m55", O0, cases());
    for level in [O1, Os] {
        check("cortex-m55", level, cases());
        check("cortex-a7", level, cases().chain([frame(0x1_2340, 4096)]));
    }
}

/// So many values live through so many loops that most are kept in memory from the start.
#[test]
fn values_that_outlive_hundreds_of_loops() {
    const LOOPS: usize = 400;
    let mut text = format!("{HEAD}block0(v0: i32, v1: i32):\n");
    for index in 0..2 * LOOPS {
        writeln!(text, "v{} = load.i32 volatile aligned v0+{}", 10_000 + index, 4 * index).unwrap();
    }
    for index in 0..LOOPS {
        let ([count, x, product, next, left, goes_on], body) =
            ([0, 1, 2, 3, 4, 5].map(|n| 10 + 6 * index + n), 2 * index + 1);
        writeln!(
            text,
            "jump block{body}(v1, v{})\nblock{body}(v{count}: i32, v{x}: i32):\nv{product} = imul v{x}, v{}\n\
             v{next} = bxor v{product}, v{count}\nv{left} = iadd_imm nsw v{count}, -1\nv{goes_on} = icmp_imm sgt v{left}, 0\n\
             brif v{goes_on}, block{body}(v{left}, v{next}), block{exit}\nblock{exit}:",
            10_000 + index,
            10_000 + LOOPS + index,
            exit = body + 1,
        )
        .unwrap();
    }
    (0..LOOPS).for_each(|index| writeln!(text, "store aligned v{}, v0+{}", 13 + 6 * index, 4 * index).unwrap());
    for level in [O1, Os] {
        check("cortex-m55", level, [Case { text: format!("{text}return v1\n}}"), numbers: vec![1, 5] }]);
    }
}
