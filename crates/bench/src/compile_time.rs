//! CPU time and memory from LLVM IR to an object, beside clang's.
//!
//! A kernel's time is what further copies of it add to a module, which leaves each program's start-up out.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::kernel::Kernel;
use crate::meter::Cost;
use crate::platform::Platform;
use crate::probe;
use crate::report::{Report, Table, figure, mean_cost};
use crate::tools::{Tool, cached};

/// Our level, LLVM's, and the copies that LLVM compiles.
const LEVELS: [(&str, &str, usize); 2] = [("-O2", "-O3", 4), ("-O0", "-O0", 64)];
const OUR_COPIES: usize = 128;

pub fn compare(kernels: &[Kernel], platforms: &[Platform], report: &Report) -> Result<()> {
    let mut table =
        Table::new(["Target", "Levels", "LLVM, µs", "looplift, µs", "Speed-up", "LLVM, MiB", "looplift, MiB"]);
    for (our_level, their_level, their_copies) in LEVELS {
        for &platform in platforms {
            let clang = || Ok(platform.clang().words(their_level).arg("-c"));
            let looplift = || Ok(probe::tool()?.words("compile --target").arg(platform.name()).arg(our_level));
            // The compilers take turns, since a shared machine's speed drifts.
            let both = |kernel: &Kernel| {
                Ok((cost(kernel, platform, their_copies, clang)?, cost(kernel, platform, OUR_COPIES, looplift)?))
            };
            let (theirs, ours): (Vec<_>, Vec<_>) = kernels.iter().map(both).collect::<Result<_>>()?;
            let (theirs, ours) = (mean_cost(&theirs), mean_cost(&ours));
            let times = [theirs.seconds * 1e6, ours.seconds * 1e6, theirs.seconds / ours.seconds];
            let sizes = [theirs, ours].map(|cost| cost.peak_bytes as f64 / f64::from(1 << 20));
            let levels = format!("`{their_level}`, `{our_level}`");
            table.row(platform.title(), [levels].into_iter().chain(times.into_iter().chain(sizes).map(figure)));
        }
    }
    report.show("compile-time", table)
}

/// The time of one more copy, and the whole process's memory for a single one.
fn cost(kernel: &Kernel, platform: Platform, copies: usize, compiler: impl Fn() -> Result<Tool>) -> Result<Cost> {
    let input = kernel.llvm_ir(platform, "-O2")?;
    let best_of_two = |count| -> Result<Cost> {
        let module = module(&input, count)?;
        let once = || probe::usage(compiler()?.arg(&module).arg("-o").arg(module.with_extension("o")));
        let (first, second) = (once()?, once()?);
        Ok(if first.seconds < second.seconds { first } else { second })
    };
    let (one, many) = (best_of_two(1)?, best_of_two(copies + 1)?);
    Ok(Cost { seconds: (many.seconds - one.seconds).max(1e-5) / copies as f64, ..one })
}

/// A module of `count` copies of a kernel, each with its own local functions and data.
fn module(input: &Path, count: usize) -> Result<PathBuf> {
    let path = input.with_file_name(format!("copies-{count}.ll"));
    cached(&path, || {
        let (text, folder) = (fs::read_to_string(input)?, tempfile::tempdir()?);
        let mut link = Tool::new("llvm-link-22 -S");
        for copy in 0..count {
            let part = folder.path().join(format!("{copy}.ll"));
            fs::write(&part, text.replace("@kernel(", &format!("@copy{copy}(")))?;
            link = link.arg(part);
        }
        Ok(link.run()?.stdout)
    })?;
    Ok(path)
}
