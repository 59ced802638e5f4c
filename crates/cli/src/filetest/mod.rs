//! `looplift test`. `docs/command-line.md` describes the files.

mod assemble;
mod expect;
mod header;
mod runner;

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;

use crate::arguments::{CodeArguments, Jobs, TargetArguments};
use crate::input::Source;
use crate::run::Call;
use crate::wasm;
use runner::{Plan, Runner};

#[derive(Args)]
pub struct Test {
    /// Filetests, or folders of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Also assemble all that is compiled with llvm-mc, and compare the bytes
    #[arg(long)]
    assemble: bool,
    /// Name each file that passes too
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    target: TargetArguments,
    #[command(flatten)]
    code: CodeArguments,
}

/// Some tests failed, and have been reported.
#[derive(Debug)]
pub struct Failures;

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("some tests failed")
    }
}

impl std::error::Error for Failures {}

impl Test {
    pub fn run(self) -> Result<()> {
        let (target, settings) = (self.target.optional()?, self.code.settings()?);
        let plan = Plan { target, level: self.code.level, settings, assemble: self.assemble };
        let mut files = Vec::new();
        for path in &self.paths {
            collect(path, &mut files).with_context(|| format!("cannot read {}", path.display()))?;
        }
        ensure!(!files.is_empty(), "there are no filetests there");

        let [next, failed, calls] = [0; 3].map(AtomicUsize::new);
        let work = || {
            let mut runner = Runner::new(&plan);
            while let Some(path) = files.get(next.fetch_add(1, Ordering::Relaxed)) {
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| runner.run_file(path)));
                let report = match outcome.unwrap_or_else(|_| Err(anyhow!("the compiler panicked"))) {
                    Ok(()) if self.verbose => format!("ok   {}\n", path.display()),
                    Ok(()) => continue,
                    Err(error) => {
                        failed.fetch_add(1, Ordering::Relaxed);
                        format!("FAIL {}\n{error:#}\n\n", path.display())
                    }
                };
                // The summary reports a failure to write.
                io::stdout().write_all(report.as_bytes()).ok();
            }
            calls.fetch_add(runner.calls, Ordering::Relaxed);
        };
        thread::scope(|scope| (0..self.jobs.threads().min(files.len())).for_each(|_| drop(scope.spawn(work))));

        let (calls, failed) = (calls.into_inner(), failed.into_inner());
        writeln!(io::stdout(), "{calls} calls checked\n{} passed, {failed} failed", files.len() - failed)?;
        if failed == 0 { Ok(()) } else { Err(Failures.into()) }
    }
}

/// The calls of a file's run lines; none if it is not a filetest.
pub fn calls(source: &Source, module: &looplift::ir::Module) -> Vec<Call> {
    let functions = expect::parse(source, module).unwrap_or_default();
    functions.iter().flat_map(|func| func.runs.iter().map(|(_, run)| (func.name.clone(), run.args.clone()))).collect()
}

fn collect(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if !fs::metadata(path)?.is_dir() {
        files.push(path.into());
        return Ok(());
    }
    let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    let is_test = |path: &Path| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("clif")) || wasm::is_script(path)
    };
    entries.iter().filter(|entry| entry.is_dir() || is_test(entry)).try_for_each(|entry| collect(entry, files))
}
