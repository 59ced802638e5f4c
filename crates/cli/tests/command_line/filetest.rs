//! The test runner must notice each kind of failure.

use crate::{GCD, Shell};

#[test]
fn wrong_expectations_fail() {
    let body = GCD.split_once("target all").unwrap().1;
    let shell = Shell::with(&[]);
    for (header, comment, message) in [
        ("test interpret", "; run: %gcd(4, 6) == 3", "but got 2"),
        ("test interpret", "; run: %gcd(4, 6) traps int_divz", "but got 2"),
        ("test interpret", "; check: urem", "no test of this file checks"),
        ("test compile\ntarget cortex-m4", "; check: vmul", "does not match"),
        ("test compile\ntarget cortex-m4", "; hvx check: udiv", "no test of this file checks"),
        ("test compile\ntarget cortex-m4", "; hxv check: udiv", "before `check:`"),
        ("test optimize\ntarget cortex-m4", "; remark: vectorize", "the remarks are"),
        ("test error", "; error: too large", "but got none"),
        ("test compile", "", "needs a `target` line"),
        ("test run\ntarget cortex-m44", "", "unknown CPU"),
        ("test ran", "", "the tests are"),
        ("", "", "no `test` line"),
    ] {
        shell.write("a.clif", format!("{header}{body}{comment}"));
        shell.fail("looplift test a.clif", 1, &[message, "0 passed, 1 failed"]);
    }
}

#[test]
fn a_given_target_runs_files_meant_for_others() {
    let shell = Shell::with(&[("a.clif", &GCD.replace("target all", "target aarch64\nset opt_level=speed"))]);
    assert_eq!(shell.succeed("looplift test ."), "3 calls checked\n1 passed, 0 failed\n");
    assert_eq!(shell.succeed("looplift test . --cpu cortex-m3 -O1"), "6 calls checked\n1 passed, 0 failed\n");
}
