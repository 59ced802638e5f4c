//! WebAssembly modules as input, and `.wast` scripts as tests.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use looplift::{OptLevel, Settings, Target, ir};
use looplift_remote::Emulator;
use looplift_wasm::{EXPORT_PREFIX, INITIALIZER, Limits, Module, Store, text};

use crate::input::Source;
use crate::run::STACK_BYTES;

/// Where a script runs if no target is given: one processor of each instruction set.
const SCRIPT_TARGETS: [&str; 2] = ["cortex-m55", "hexagonv66 +hvx"];
const MAX_FAILURES_SHOWN: usize = 20;

pub fn translate(binary: &[u8], target: Option<&Target>) -> Result<ir::Module> {
    Ok(Module::new(binary, Limits::default())?.translate(target)?)
}

/// The calls of a module's IR that stand for calls of its exports.
pub fn calls(of_exports: &[String]) -> Vec<String> {
    let renamed = of_exports.iter().map(|call| format!("{EXPORT_PREFIX}{}", call.trim_start()));
    [format!("{INITIALIZER}()")].into_iter().chain(renamed).collect()
}

pub fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wast"))
}

/// Gives the number of commands that were checked.
pub fn run_script(
    source: &Source,
    target: Option<&Target>,
    level: Option<OptLevel>,
    settings: &Settings,
) -> Result<usize> {
    let targets = match target {
        Some(target) => vec![target.clone()],
        None => SCRIPT_TARGETS.iter().map(|name| name.parse()).collect::<Result<_, _>>()?,
    };
    let (levels, mut passed) = (level.map_or(vec![OptLevel::O0, OptLevel::O2], |level| vec![level]), 0);
    for (target, &level) in targets.iter().flat_map(|target| levels.iter().map(move |level| (target, level))) {
        let mut store = Store::new(Emulator::start(target)?, Settings { level, ..settings.clone() }, STACK_BYTES);
        let report = text::run_script(&source.text, &mut store).with_context(|| source.name.clone())?;
        let shown = report.failures.iter().take(MAX_FAILURES_SHOWN).map(|it| format!("\n{}:{it}", source.name));
        let (count, shown) = (report.failures.len(), shown.collect::<String>());
        ensure!(count == 0, "{count} commands failed on {target} at -{level:?}:{shown}");
        passed += report.passed;
    }
    Ok(passed)
}
