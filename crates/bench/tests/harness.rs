//! Runs every measure on a small input.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// A kernel whose build under test adds `ERROR` to its result.
const KERNEL: &str = r#"
#include "kernel.h"
#ifdef DRIVER
#define SLIP 0
#else
#define SLIP ERROR
#endif
KERNEL int kernel(const int *a, int n) { return n > 2 ? a[2] + SLIP : 0; }
#ifdef DRIVER
SIZES(3, 4)
void run(int n) { int *a = ARRAY(int, n), result; TIMED(result = kernel(a, n)); observe(result); }
#endif
"#;

/// Gives whether the harness succeeded, and what it printed.
fn bench(arguments: &str, error: &str) -> (bool, String) {
    let folder = tempfile::tempdir().unwrap();
    let (kernel, peer) = (folder.path().join(format!("third_{error}.c")), folder.path().join("peer"));
    fs::write(&kernel, KERNEL.replace("ERROR", error)).unwrap();
    // Cranelift takes minutes to build.
    fs::write(&peer, "#!/bin/sh\necho 0.001 1024\n").unwrap();
    fs::set_permissions(&peer, fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_looplift-bench"));
    let output =
        command.args(arguments.split(' ')).arg("--kernels").arg(kernel).env("CRANELIFT_PEER", peer).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn every_table_is_whole_and_has_its_place_in_the_manual() {
    let manual = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/performance.md")).unwrap();
    let (is_success, printed) = bench("--target hexagon --rounds 0 --largest 200", "0");
    assert!(is_success && !["failed", "NaN", "inf "].iter().any(|word| printed.contains(word)), "{printed}");
    let mut tables: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("## ")).collect();
    let mut places: Vec<_> =
        manual.lines().filter_map(|line| line.strip_prefix("<!-- ")?.strip_suffix(" -->")).collect();
    places.retain(|&name| name != "end");
    tables.sort_unstable();
    places.sort_unstable();
    assert_eq!(tables, places);
}

#[test]
fn a_wrong_result_fails() {
    let (is_success, printed) = bench("speed --target m55", "1");
    assert!(!is_success && printed.contains("a wrong result at n = 3"), "{printed}");
}
