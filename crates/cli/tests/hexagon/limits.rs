//! The limits of offsets, of branches and of packets, and stores beside unmapped pages.

use std::fmt::Write;
use std::process::Command;

use looplift::ir::interpreter::Interpreter;
use looplift::ir::types::I32;
use looplift::ir::{self, DataValue};
use looplift::{Context, Executor, Module, OptLevel, Settings};
use looplift_remote::Guarded;

/// Checks that functions of one word give the interpreter's results, and assemble to our bytes.
fn check(functions: impl IntoIterator<Item = String>, levels: &str, arguments: &[i64]) {
    let mut file = format!("test run {levels}\ntarget hexagonv66 +hvx\n");
    for (number, body) in functions.into_iter().enumerate() {
        let text = format!("function %case{number}(i32) -> i32 {{\n{body}\n}}\n");
        let module = ir::text::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        file += &text;
        for &argument in arguments {
            let results =
                Interpreter::new(&module).unwrap().call(&format!("case{number}"), &[DataValue::int(I32, argument)]);
            writeln!(file, "; run: %case{number}({argument}) == {}", results.unwrap()[0]).unwrap();
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cases.clif");
    std::fs::write(&path, file).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_looplift")).args(["test", "--assemble"]).arg(path).output().unwrap();
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn offsets_at_and_past_each_limit() {
    let mut functions = Vec::new();
    for (ty, bytes) in [("i8", 1), ("i16", 2), ("i32", 4), ("i64", 8), ("i32x32", 128)] {
        let steps = [-1025, -1024, -9, -8, -1, 0, 7, 8, 15, 16, 63, 64, 1023, 1024].map(|step| step * bytes);
        for guard in ["", "if v5"].into_iter().take(if bytes == 128 { 1 } else { 2 }) {
            // The base is the slot less the offset, by way of a number that the compiler cannot know.
            let mut body = "ss0 = explicit_slot 128, align = 128
                block0(v0: i32):
                v1 = stack_addr.i32 ss0
                v2 = ushr_imm v0, 8
                v3 = iadd v1, v2
                v4 = iconst.i32 0
                v5 = icmp ne v0, v4
                v6 = iconst.i64 0
                store notrap align(8) v6, v1
                v90 = iconst.i32 1\n"
                .to_string();
            for (offset, n) in steps.into_iter().chain([1, -3]).zip(10..) {
                let value = match bytes {
                    128 => format!("splat.{ty} v{n}1"),
                    8 => format!("sextend.i64 v{n}1"),
                    4 => format!("bnot v{n}1"),
                    _ => format!("ireduce.{ty} v{n}1"),
                };
                let flags = format!("notrap volatile align({bytes})");
                write!(
                    body,
                    "v{n}1 = imul_imm v{before}0, 77
                    v{n}2 = {value}
                    v{n}3 = iadd_imm v3, {back}
                    store {flags} v{n}2, v{n}3{offset:+} {guard}
                    v{n}4 = load.{ty} {flags} v{n}3{offset:+} {guard}
                    store {flags} v{n}4, v1
                    v{n}5 = load.i32 notrap volatile align(4) v1
                    v{n}0 = iadd v{n}5, v{n}1\n",
                    before = n - 1,
                    back = -offset,
                )
                .unwrap();
            }
            functions.push(body + "return v250");
        }
    }
    check(functions, "O0 O2", &[0, 1]);
}

/// `count` volatile stores of distinct large constants, each of which takes three words.
fn filler(count: usize) -> String {
    (1000..1000 + count)
        .map(|n| format!("v{n} = iconst.i32 {}\nstore notrap volatile align(4) v{n}, v1+4\n", n << 12))
        .collect()
}

/// A branch on a fresh 32-bit constant, then `count` stores in a counted loop, then short-circuit
/// conditions around volatile loads.
fn branches_around(count: usize) -> String {
    let filler = filler(count);
    format!(
        "ss0 = explicit_slot 8
        block0(v0: i32):
            v1 = stack_addr.i32 ss0
            store notrap volatile align(4) v0, v1
            store notrap volatile align(4) v0, v1+4
            v2 = bxor_imm v0, 0x12345678
            v3 = icmp_imm eq v2, 0x12345678
            brif v3, block2, block1(v0)
        block1(v4: i32):
            {filler}
            v10 = iconst.i32 1
            v5 = isub nuw v4, v10
            brif v5, block1(v5), block2
        block2:
            v6 = load.i32 notrap volatile align(4) v1
            v7 = icmp_imm ugt v6, 1
            brif v7, block3, block4(v2)
        block3:
            v8 = load.i32 notrap volatile align(4) v1+4
            brif v8, block4(v8), block4(v6)
        block4(v9: i32):
            return v9"
    )
}

#[test]
fn branches_near_the_end_of_each_reach() {
    let long: &[usize] = if std::env::var_os("LOOPLIFT_FULL").is_some() { &[5500, 8300] } else { &[] };
    let counts = (0..8).chain([20, 30, 60, 80, 84, 86, 90, 130]).chain(long.iter().copied());
    check(counts.map(branches_around), "O0 O2", &[0, 1, 3]);
}

#[test]
fn a_vector_loop_touches_no_line_past_its_array() {
    let text = "function %fill(i32, i32) {
        block0(v0: i32, v1: i32):
            v2 = iconst.i32 0
            jump block1(v2)
        block1(v3: i32):
            v4 = iadd inbounds v0, v3
            v5 = load.i8 notrap v4
            v6 = iadd_imm v5, 7
            store notrap v6, v4
            v7 = iconst.i32 1
            v8 = iadd nsw nuw v3, v7
            v9 = icmp slt v8, v1
            brif v9, block1(v8), block2
        block2:
            return
        }
        function %masked(i32, i32) {
        block0(v0: i32, v1: i32):
            v2 = active_lanes.m8x128 v1
            v3 = iconst.i8 7
            v4 = splat.i8x128 v3
            store notrap v4, v0 if v2
            return
        }";
    let mut jit = looplift_remote::emulate(&"hexagonv66 +hvx".parse().unwrap(), Settings::at(OptLevel::O2)).unwrap();
    jit.define_module(&mut Context::default(), ir::text::parse(text).unwrap()).unwrap();
    jit.finalize().unwrap();
    for (name, length) in ["fill", "masked"].into_iter().flat_map(|name| (1..=130).map(move |length| (name, length))) {
        let length = if name == "masked" { length.min(128) } else { length };
        let address = jit.executor().write_guarded(0, Guarded::After, &vec![0; length + 1]).unwrap();
        jit.call(name, &[DataValue::int(I32, (address + 1).into()), DataValue::int(I32, length as i64)]).unwrap();
        let mut bytes = vec![0; length + 1];
        jit.executor().read(address, &mut bytes).unwrap();
        assert!(bytes[0] == 0 && bytes[1..].iter().all(|&byte| byte == 7), "{name} of {length} bytes: {bytes:?}");
    }
}
