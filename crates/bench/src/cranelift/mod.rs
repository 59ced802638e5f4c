//! Compile time beside Cranelift's, on the same CLIF text and through each library.

mod functions;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use looplift::ir::{Function, text};
use looplift::{Context, OptLevel, Settings};

use crate::kernel::Kernel;
use crate::meter::{self, Cost};
use crate::platform::Platform;
use crate::probe;
use crate::report::{Report, Table, figure, geometric_mean, mean_cost};
use crate::tools::{Tool, root};

const GENERATED_INSTRUCTIONS: usize = 2000;

pub fn compare(kernels: &[Kernel], largest: usize, rounds: usize, report: &Report) -> Result<()> {
    let peer = build_peer()?;
    let mut table = Table::new([
        "Functions",
        "Instructions",
        "Level",
        "Cranelift, µs",
        "Cortex-M55, µs",
        "Speed-up",
        "Hexagon, µs",
        "Speed-up",
        "Cranelift's heap, KiB",
        "Cortex-M55's",
    ]);
    let folder = root().join("target/bench/clif");
    fs::create_dir_all(&folder)?;
    let sets = functions::sets(kernels, largest.min(GENERATED_INSTRUCTIONS))?;
    for (our_level, their_level) in [(OptLevel::O1, "speed"), (OptLevel::O0, "none")] {
        for set in &sets {
            let file = folder.join(set.file).with_extension("clif");
            fs::write(&file, &set.text)?;
            let functions = text::parse(&set.text)?.functions;
            let theirs = mean_cost(&time_peer(&peer, &file, their_level, rounds)?);
            let size = geometric_mean(functions.iter().map(|func| func.all_insts().count() as f64));
            let mut cells = vec![format!("{size:.0}"), format!("`-{our_level:?}`"), figure(theirs.seconds * 1e6)];
            let on_arm = mean_cost(&time(&functions, Platform::M55, our_level, rounds)?);
            for ours in [on_arm, mean_cost(&time(&functions, Platform::Hexagon, our_level, rounds)?)] {
                cells.extend([ours.seconds * 1e6, theirs.seconds / ours.seconds].map(figure));
            }
            cells.extend([theirs, on_arm].map(|cost| figure(cost.peak_bytes as f64 / 1024.0)));
            table.row(&set.title, cells);
        }
    }
    report.show("cranelift", table)
}

/// Our side of the comparison.
pub fn time(functions: &[Function], platform: Platform, level: OptLevel, rounds: usize) -> Result<Vec<Cost>> {
    let (target, settings) = (platform.target(), Settings::at(level));
    let compile = |context: &mut Context, func| context.compile(&target, &settings, func).map(drop);
    Ok(meter::compile_in_turns(functions, rounds, Context::default, compile)?)
}

/// `CRANELIFT_PEER` names a build of `benchmarks/cranelift` to use in place of this checkout's.
fn build_peer() -> Result<PathBuf> {
    if let Some(program) = std::env::var_os("CRANELIFT_PEER") {
        return Ok(program.into());
    }
    let folder = root().join("target/cranelift");
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--target-dir"]).arg(&folder).current_dir(root().join("benchmarks/cranelift"));
    ensure!(cargo.status()?.success(), "Cranelift did not build");
    Ok(folder.join("release/cranelift-peer"))
}

fn time_peer(peer: &Path, file: &Path, level: &str, rounds: usize) -> Result<Vec<Cost>> {
    Tool::at(peer).arg(file).arg(level).arg(rounds.to_string()).text()?.lines().map(probe::parse_cost).collect()
}
