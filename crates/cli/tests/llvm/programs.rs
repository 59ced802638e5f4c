//! A program that uses the rest of C, as clang presents it at each level.

use crate::toolchain::{Bench, HEXAGON, M3, M55, fixture};

#[test]
fn features_of_c() {
    let (source, mut failures) = (fixture("features.c"), Vec::new());
    let expected = Bench::new(M3).reference(&source, "-O1");
    for platform in [M3, M55, HEXAGON] {
        let mut bench = Bench::new(platform);
        for (flags, level) in [("-O0 -g", "-O2"), ("-O2 -g -fno-discard-value-names", "-O0"), ("-O2", "-O2")] {
            let file = bench.clang(&source, &format!("{flags} -S -emit-llvm"), "features.ll");
            if let Err(complaint) = bench.check(&file, level, expected) {
                failures.push(bench.keep(&file, &format!("features{}{level}", &flags[..3]), &complaint));
            }
        }
    }
    assert!(failures.is_empty(), "{} failures", failures.len());
}
