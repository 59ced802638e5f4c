//! Huge functions compile under a cap on memory and processor time.

use std::process::Command;

use clap::ValueEnum;
use looplift_fuzz::Excess;

#[test]
fn huge_functions_compile_within_bounds() {
    // The caps are far above what a debug build needs, so only a blow-up reaches them.
    let size = if std::env::var_os("LOOPLIFT_FULL").is_some() { 4000 } else { 1000 };
    let targets = ["cortex-m55", "hexagonv66 +hvx"].into_iter().cycle();
    for (excess, target) in Excess::value_variants().iter().zip(targets) {
        // A debug build checks each allocation, which takes more than quadratic time in the depth of loops.
        let size = if *excess == Excess::Depth { 500 } else { size };
        let name = excess.to_possible_value().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", "ulimit -v 1000000; ulimit -t 90; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_large")]);
        let output = shell.args([name.get_name(), &size.to_string(), "--target", target]).output().unwrap();
        assert!(output.status.success(), "{excess:?} on {target}: {output:?}");
    }
}
