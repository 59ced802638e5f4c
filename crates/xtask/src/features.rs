//! Checks the library with less than its default features.

use anyhow::{Result, ensure};

use crate::{capture, cargo};

/// The sets that the firmware has, and enough others that each optional module is in one and out of another.
const FEATURE_SETS: &[&str] = &[
    "",
    "std",
    "text",
    "hexagon,object",
    "thumb2",
    "thumb2,loop-passes",
    "thumb2,pipeline",
    "thumb2,nests",
    "thumb2,loops",
];

pub fn check() -> Result<()> {
    for features in FEATURE_SETS {
        let mut check = cargo();
        check.args(["check", "-q", "-p", "looplift", "--no-default-features", "--features", features]);
        let warnings = capture(check.env("CARGO_INCREMENTAL", "0"))?;
        ensure!(warnings.is_empty(), "the features `{features}` give warnings:\n{warnings}");
    }
    Ok(())
}
