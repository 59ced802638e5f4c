use looplift_ir::interpreter::Interpreter;
use looplift_ir::types::{F32, F64, I8, I32, I32X4};
use looplift_ir::{DataValue, Signature, TrapCode, text};

use crate::{module, source};

const SYNTAX: &str = include_str!("../syntax.clif");

#[test]
fn everything_prints_as_it_was_written() {
    assert_eq!(text::parse(SYNTAX).unwrap().to_string(), SYNTAX);
}

#[test]
fn the_way_a_file_was_saved_does_not_matter() {
    let saved = format!("\u{feff}; größe\n{SYNTAX}").replace('\n', "\r\n").replace("    ", "\t");
    for text in [saved.trim_end(), &saved.replace('\n', "")] {
        assert_eq!(text::parse(text).unwrap().to_string(), SYNTAX);
    }
}

#[test]
fn any_name_reads_back() {
    for name in ["a b", "\"", "\\", ";", "\n", "0", "函数", "a-b", "%"] {
        let mut named = module("()", "return");
        named.functions[0].name = name.into();
        assert_eq!(text::parse(&named.to_string()).unwrap().functions[0].name, name);
    }
}

#[test]
fn spellings_that_cranelift_dropped_still_work() {
    for (body, expected) in [
        ("v2 = iadd_imm v0, -3", 7),
        ("v2 = irsub_imm v0, 3", -7),
        ("v2 = ishl_imm v0, 33", 20),
        ("v2 = urem_imm v0, 4", 2),
        ("v2, v3 = usub_overflow_bin v0, v1, v1", 3),
        ("v3 = iconst.i32 -11\n v4, v5 = uadd_overflow_cin v0, v3, v1\n v2 = uextend.i32 v5", 1),
        ("v2 = band_not v0, v1", 8),
        ("v2 = bor_not v0, v1", -5),
        ("v3 = icmp_imm sgt v0, -1\n v2 = uextend.i32 v3", 1),
        ("ss7 = explicit_slot 8 | stack_store v1, ss7+4\n v2 = stack_load.i32 ss7+4", 6),
        (
            "ss0 = explicit_slot 8 | v3 = stack_addr.i32 ss0\n store aligned v0, v3\n v4 = uload8x8 v3\n v5 = extractlane v4, 0\n v2 = uextend.i32 v5",
            10,
        ),
        ("v2 -> v4000000000\n v4000000000 = iadd.i32 v0, v1", 16),
    ] {
        let module = module("(i32, i32) -> i32 system_v", &format!("{body}\n return v2"));
        let results = Interpreter::new(&module).unwrap().call("f", &[10, 6].map(|n| DataValue::int(I32, n)));
        assert_eq!(results, Ok(vec![DataValue::int(I32, expected)]), "{body}");
    }
}

#[test]
fn errors_name_the_place_and_the_cause() {
    for (body, expected) in [
        ("  v1 = frob v0", "3:8: `frob` is not an opcode"),
        ("v1 = iconst.i128 0", "3:13: `i128` is not a type"),
        ("v1 = iconst 0", "3:6: `iconst` needs a type"),
        ("v1 = iconst.i8 256", "3:16: expected a number that i8 holds exactly, found `256`"),
        ("v1 = f32const 0x1.000001p0", "3:15: expected a number that f32 holds exactly"),
        ("v1 = iadd v0, v9", "3:15: v9 is not defined"),
        ("v0 = iconst.i32 1", "3:1: v0 is defined twice"),
        ("v1 = iadd.i8 v0, v0", "3:1: the suffix is i8, but v0 has type i32"),
        ("v1 = ineg v1", "3:1: the result depends on itself"),
        ("v1 -> v2\nv2 -> v1", "3:1: the alias leads back to itself"),
        ("v1 = isplit v0", "3:1: `isplit` has 2 result(s) here, not 1"),
        ("v1 = load.i32 big v0", "3:15: all access is little-endian"),
        ("v1 = stack_addr.i32 ss0", "3:21: expected a declared `ssN`"),
        ("v1 = vconst.i32x4 [1 2]", "3:19: i32x4 has 4 lanes, not 2"),
        ("jump block7", "3:6: block7 is not defined"),
        ("nop\n v1 = fadd v0, v0", "4:2: `fadd`: it works on floats, not on i32"),
    ] {
        let error = text::parse(&source("(i32)", &format!("{body}\nreturn"))).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    let twice = source("()", "return").repeat(2);
    assert_eq!(text::parse(&twice).unwrap_err().message, "`f` is defined twice");
    assert_eq!(text::parse_file(&format!("\u{feff}{twice}")).unwrap().module.functions.len(), 2);
}

#[test]
fn floats_read_back_with_the_same_bits() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let ty = [F32, F64][rng.usize(..2)];
        let exponent = [0, 0, -1 << (ty.bits() - 12)][rng.usize(..3)];
        let value = DataValue::int(ty, (rng.u64(..) >> rng.u32(..64)) as i64 | exponent);
        assert_eq!(text::parse_value(&value.to_string(), ty), Ok(value));
    }
    for (written, number) in [("0x1.8p1", 3.0), ("-0x30", -48.0), ("0x.4p-1072", 5e-324), ("1.5e-3", 1.5e-3)] {
        assert_eq!(text::parse_value(written, F64).unwrap().bits(), f64::to_bits(number));
    }
}

#[test]
fn run_comments_belong_to_the_function_before_them() {
    let text =
        format!("test run ; first\n{}\n; run: %other(255) == [1 2 3 4]\n", source("(i8) -> i32x4", "trap user1"));
    let file = text::parse_file(&text).unwrap();
    assert_eq!((file.header[0].text, file.comments[0][0].number), ("test run ; first", 6));
    let signature = Signature::new(&[I8], &[I32X4]);
    let run = text::parse_run(file.comments[0][0].text, &signature).unwrap().unwrap();
    assert_eq!(run.comment("f"), "; run: %f(-1) == [1 2 3 4]");
    assert!(run.check(&[DataValue::from_lanes(I32X4, 1..)]).is_ok());
    assert!(run.check(&[DataValue::from_lanes(I32X4, 0..)]).is_err() && run.check_trap(TrapCode(1)).is_err());
    assert_eq!(text::parse_run("; run the loop twice", &signature), Ok(None));
    assert!(text::parse_run("; run: %f(1, 2)", &signature).is_err());
    assert_eq!(text::parse_call("f(7)", &file.module), Ok(("f".into(), vec![DataValue::int(I8, 7)])));
}

#[test]
fn a_long_chain_written_backwards_needs_no_stack() {
    let blocks = (1..30_000).rev().map(|n| format!("block{n}: v{n} = ineg v{}\n jump block{}\n", n - 1, n + 1));
    module("(i32)", &format!("jump block1\n{}block30000: return", blocks.collect::<String>()));
}
