use looplift_ir::interpreter::{Error, Interpreter};
use looplift_ir::types::I32;
use looplift_ir::{DataValue, TrapCode, text};

use crate::module;

/// Runs `body` with `v0` at 16 bytes that count from 0, and `v1` at the greatest `i32`. It defines the result `v9`.
fn run(result: &str, body: &str) -> Result<String, Error> {
    let module = module(&format!("(i32, i32) -> {result}"), &format!("{body}\n return v9"));
    let mut interpreter = Interpreter::new(&module)?;
    interpreter.memory.map(0x100, (0..16).collect(), true)?;
    interpreter.steps_left = 10_000_000;
    Ok(interpreter.call("f", &[0x100, i32::MAX.into()].map(|n| DataValue::int(I32, n)))?[0].to_string())
}

#[test]
fn lanes_go_where_the_table_says() {
    let operands =
        "v2 = vconst.i16x4 [1 -2 300 -400]\n v3 = vconst.i16x4 [5 6 7 8]\n v4 = iconst.i32 10\n v5 = iconst.i32 3";
    for (result, body, expected) in [
        ("i16x4", "v9 = vzip_high v2, v3", "[300 7 -400 8]"),
        ("i16x4", "v9 = vunzip_odd v2, v3", "[-2 -400 6 8]"),
        ("i16x4", "v9 = valign v2, v3, v4", "[-2 300 -400 5]"),
        ("i16x4", "v9 = sshr_round v2, v5", "[0 0 38 -50]"),
        ("i32x2", "v9 = uwiden_odd v2", "[65534 65136]"),
        ("i32x2", "v9 = smul_even v2, v3", "[5 2100]"),
        ("i8x8", "v9 = snarrow_zip v2, v3", "[1 5 -2 6 127 7 -128 8]"),
        ("i8x8", "v9 = unarrow v2, v3", "[1 0 -1 0 5 6 7 8]"),
        ("i32", "v9 = sdot v4, v2, v3", "-1097"),
        ("i32", "v9 = ssad v4, v2, v3", "723"),
        ("i16", "v9 = reduce_umax v2", "-2"),
        ("i16x4", "v6 = active_lanes.m16x4 v5\n v9 = vselect v6, v2, v3", "[1 -2 300 8]"),
        ("i16x4", "v6 = active_lanes.m16x4 v5\n v9 = uload8.i16x4 v0+13 if v6", "[13 14 15 0]"),
        ("i8x4", "v6, v9, v7, v8 = load4.i8x4 v0", "[1 5 9 13]"),
        ("i8x4", "v9 = load_line.i8x4 v0+6", "[4 5 6 7]"),
        ("i16x4", "v9 = gather8.i16x4 v0+2, v3", "[7 8 9 10]"),
    ] {
        assert_eq!(run(result, &format!("{operands}\n{body}")).as_deref(), Ok(expected), "{body}");
    }
}

#[test]
fn poison_is_an_error_only_when_it_is_observed() {
    let poison = "v2 = iadd nsw v1, v1\n v3 = iconst.i32 0\n v4 = icmp eq v2, v3\n v5 = iconst.i8 1";
    for (body, is_observed) in [
        ("v9 = iconst.i32 0", false),
        ("v9 = select v3, v2, v1", false),
        ("v9 = band v2, v3", false),
        ("v6 = bor v4, v5\n v9 = uextend.i32 v6", false),
        ("v6 = iconst.i8 0\n v9 = load.i32 v2 if v6", false),
        ("v9 = ineg v2", true),
        ("v9 = select v4, v1, v3", true),
        ("store v2, v0\n v9 = iconst.i32 0", true),
        ("v9 = udiv v1, v2", true),
        ("brif v4, block1, block1\n block1: v9 = iconst.i32 0", true),
    ] {
        let outcome = run("i32", &format!("{poison}\n{body}"));
        let blames_the_sum = matches!(&outcome, Err(Error::Undefined(why)) if why.contains("`v2 = iadd nsw v1, v1`"));
        assert!(if is_observed { blames_the_sum } else { outcome.is_ok() }, "{body}: {outcome:?}");
    }
}

#[test]
fn broken_promises_are_errors() {
    for (body, expected) in [
        ("v9 = load.i32 align(4) v0+2", "not aligned to 4"),
        ("v9 = load.i32 notrap v0+13", "promises not to trap"),
        ("store scope(1) v1, v0\n v9 = load.i32 scope(2) v0+3", "two alias scopes meet at 0x103"),
        ("v9 = ishl inrange v0, v1", "poisoned by `v9 = ishl"),
        ("v9 = sdiv exact v1, v0", "poisoned"),
        ("v9 = iconst.i32 8\n v2 = iadd_imm v0, 4\n memcpy v0, v2, v9", "overlap"),
        ("unreachable\n block1: v9 = iconst.i32 0", "control got here"),
    ] {
        let outcome = run("i32", body);
        assert!(matches!(&outcome, Err(Error::Undefined(why)) if why.contains(expected)), "{body}: {outcome:?}");
    }
    assert!(run("i32", "store scope(1, 3) v1, v0\n alias_domain 3\n v9 = load.i32 scope(2, 3) v0").is_ok());
}

#[test]
fn every_run_ends() {
    assert_eq!(run("i32", "v9 = load.i32 v0+13"), Err(Error::Trap(TrapCode::HEAP_OUT_OF_BOUNDS)));
    let spins = module("()", "jump block1\n block1: jump block1");
    let mut interpreter = Interpreter::new(&spins).unwrap();
    interpreter.steps_left = 100;
    assert_eq!(interpreter.call("f", &[]), Err(Error::OutOfSteps));
    let recursion = "ss0 = explicit_slot 0, align = 65536\n fn0 = %f(i32, i32) -> i32 | v9 = call fn0(v0, v1)";
    assert_eq!(run("i32", recursion), Err(Error::Trap(TrapCode::STACK_OVERFLOW)));
}

#[test]
fn calls_reach_the_host_and_unwind_to_their_catcher() {
    let module = text::parse(
        "data %pointers { 0: %thrower }
         function %thrower(i32) -> i32 { fn0 = %double(i32) -> i32
           block0(v0: i32): v1 = call fn0(v0)\n v2 = get_pinned_reg\n unwind v2, v1 }
         function %main(i32) -> i32 { ss0 = explicit_slot 16\n gv0 = symbol %pointers
           block0(v0: i32): v1 = stack_addr ss0\n set_pinned_reg v1\n v2 = symbol_value gv0\n v3 = load.i32 v2
           v4 = call_catching v3, v1, v0\n return v4 }",
    )
    .unwrap();
    let (mut interpreter, args) = (Interpreter::new(&module).unwrap(), [DataValue::int(I32, 21)]);
    assert_eq!(interpreter.call("main", &args), Err(Error::Usage("`double` is not defined".into())));
    interpreter.define_host("double", |_, args| Ok(vec![DataValue::int(I32, 2 * args[0].bits() as i64)]));
    assert_eq!(interpreter.call("main", &args), Ok(vec![DataValue::int(I32, 42)]));
}
