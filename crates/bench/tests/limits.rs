//! Huge functions compile under a cap on memory and processor time.

use std::process::Command;

const HARNESS: &str = env!("CARGO_BIN_EXE_looplift-bench");

/// The kinds of huge function, as the help lists them.
fn excesses() -> Vec<String> {
    let help = Command::new(HARNESS).args(["large", "--help"]).output().unwrap().stdout;
    let name = |line: &str| Some(line.trim().strip_prefix("- ")?.split_once(':')?.0.into());
    String::from_utf8(help).unwrap().lines().filter_map(name).collect()
}

#[test]
fn huge_functions_compile_within_bounds() {
    // The caps are far above what a debug build needs, so only a blow-up reaches them.
    let size = if std::env::var_os("LOOPLIFT_FULL").is_some() { 4000 } else { 1000 };
    let excesses = excesses();
    assert!(excesses.len() > 10, "{excesses:?}");
    let targets = ["cortex-m55", "hexagonv66 +hvx"].into_iter().cycle();
    for (excess, target) in excesses.iter().zip(targets) {
        let size = match &excess[..] {
            // A debug build checks each allocation, which takes more than quadratic time in the depth of loops.
            "depth" => 500,
            // So many are kept in memory from the start.
            "masks" => 4400,
            _ => size,
        };
        let mut shell = Command::new("sh");
        shell.args(["-c", "ulimit -v 1000000; ulimit -t 90; exec \"$@\"", "sh", HARNESS, "large"]);
        let output = shell.args([excess, &size.to_string(), "--target", target]).output().unwrap();
        assert!(output.status.success(), "{excess} on {target}: {output:?}");
    }
}
