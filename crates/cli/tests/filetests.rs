//! Runs every filetest, and checks all that they compile against LLVM's assembler.

use std::process::Command;

#[test]
fn filetests_pass() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../filetests");
    let output = Command::new(env!("CARGO_BIN_EXE_looplift")).args(["test", "--assemble", folder]).output().unwrap();
    let [report, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && report.ends_with(" passed, 0 failed\n"), "{report}{errors}");
}
