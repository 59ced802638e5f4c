//! A refusal stands in for a fault of the compiler, and an address, which differs on the interpreter, for wrong code.

use crate::{GCD, Shell, assert_has};

#[test]
fn a_refusal_shrinks_to_its_cause() {
    let pinned = "function %big(i32) {\nblock0(v0: i32):\nv1 = get_pinned_reg.i32
        v2 = imul v0, v0\nv3 = popcnt v2\nv4 = iadd v1, v3\nstore volatile v3, v4\nreturn\n}";
    let shell = Shell::with(&[("a.clif", &format!("{GCD}{pinned}"))]);
    let small = shell.succeed("looplift reduce a.clif --cpu cortex-m4 -O1 --stack-limit | tee small.clif");
    assert_has(&small, &["test compile O1", "target cortex-m4", "set stack_limit", "%big"]);
    assert!(!small.contains("gcd") && !small.contains("popcnt"), "{small}");
    shell.fail("looplift test small.clif", 1, &["context_register"]);
}

#[test]
fn a_differing_call_shrinks_to_its_cause() {
    let source = GCD.replace("    return v3", "v5 = func_addr.i32 fn0\nv6 = popcnt v3\nv7 = bxor v5, v6\nreturn v7");
    let shell = Shell::with(&[("a.clif", &source.replace("block0(", "fn0 = %gcd(i32, i32) -> i32\nblock0("))]);
    let small = shell.succeed("looplift reduce a.clif --cpu hexagonv66 | tee small.clif");
    assert_has(&small, &["test run O2", "func_addr", "; run: %gcd(12, 18) =="]);
    assert!(!small.contains("urem") && !small.contains("popcnt"), "{small}");
    shell.fail("looplift test small.clif", 1, &["for hexagonv66 at -O2: 1 wrong result"]);
}

#[test]
fn the_bits_of_a_nan_are_no_failure() {
    let source = "function %f(f32) -> i32 {\nblock0(v0: f32):\nv1 = fsub v0, v0\nv2 = bitcast.i32 v1\nreturn v2\n}";
    let command = "looplift reduce a.clif --cpu hexagonv66 --call '%f(+Inf)'";
    Shell::with(&[("a.clif", source)]).fail(command, 1, &["nothing to reduce"]);
}

#[test]
fn a_right_file_is_not_reduced() {
    Shell::with(&[("a.clif", GCD)]).fail("looplift reduce a.clif --cpu cortex-m4", 1, &["nothing to reduce"]);
}
