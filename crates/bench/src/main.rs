//! Measures looplift beside LLVM and Cranelift, and prints the tables of `docs/performance.md`.

mod chart;
mod compile_time;
mod cranelift;
mod cycles;
mod interfaces;
mod kernel;
mod large;
mod meter;
mod platform;
mod probe;
mod report;
mod rig;
mod sandbox;
mod scaling;
mod size;
mod speed;
mod tools;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use looplift::{OptLevel, Settings};

use crate::kernel::Kernel;
use crate::platform::Platform;
use crate::probe::Probe;
use crate::report::Report;

/// Measures looplift beside LLVM and Cranelift.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench", args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    probe: Option<Probe>,
    /// What to measure [default: everything]
    measures: Vec<Measure>,
    /// Kernel files, or folders of them [default: benchmarks/kernels]
    #[arg(long, num_args = 1..)]
    kernels: Vec<PathBuf>,
    /// The targets of `speed`, `levels`, `sandbox`, `compile-time` and `scaling`
    #[arg(long, value_delimiter = ',')]
    target: Vec<Platform>,
    /// The level of `speed` and `scaling`
    #[arg(short = 'O', default_value = "2")]
    level: OptLevel,
    /// Passes that `speed` and `size` leave out
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    disable_pass: Vec<String>,
    /// The most instructions in a generated function
    #[arg(long, default_value = "1000000")]
    largest: usize,
    /// How often `cranelift` and `interfaces` compile each function
    #[arg(long, default_value = "20")]
    rounds: usize,
    /// Print each kernel's cycles and bytes too
    #[arg(long)]
    detail: bool,
    /// Put the tables in docs/performance.md, and draw its chart
    #[arg(long, conflicts_with_all = ["kernels", "target", "level", "disable_pass", "largest"])]
    write: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Measure {
    /// Modelled cycles and code size, beside LLVM's
    Speed,
    /// Modelled cycles at each level
    Levels,
    /// Code size at -Os, beside LLVM's
    Size,
    /// Modelled cycles as WebAssembly, beside those of native code
    Sandbox,
    /// Compile time and memory, beside LLVM's
    CompileTime,
    /// Compile time and heap, beside Cranelift's
    Cranelift,
    /// Compile time through each interface
    Interfaces,
    /// Time and heap per instruction, as the input grows
    Scaling,
}

/// The groups of the measures that take a second for each kernel and target.
const MAIN_GROUPS: &[&str] = &["general", "loops"];

impl Arguments {
    fn platforms<'a>(&'a self, default: &'a [Platform]) -> &'a [Platform] {
        if self.target.is_empty() { default } else { &self.target }
    }

    /// The kernels that were named, or else those of these groups.
    fn kernels_of(&self, groups: &[&str]) -> Result<Vec<Kernel>> {
        let mut kernels = Kernel::find(&self.kernels)?;
        kernels.retain(|kernel| !self.kernels.is_empty() || groups.contains(&&*kernel.group));
        Ok(kernels)
    }

    fn run(&self) -> Result<()> {
        let kernels = Kernel::find(&self.kernels)?;
        let (platforms, report) =
            (self.platforms(Platform::value_variants()), Report { writes: self.write, is_detailed: self.detail });
        let mut settings = Settings::at(self.level);
        self.disable_pass.iter().try_for_each(|name| settings.disable_pass(name))?;
        report.show("machine", tools::describe_machine()?)?;
        for measure in if self.measures.is_empty() { Measure::value_variants() } else { &self.measures } {
            match measure {
                Measure::Speed => speed::compare(&kernels, platforms, &settings, &report)?,
                Measure::Size => size::compare(&kernels, &settings, &report)?,
                Measure::Levels => speed::compare_levels(&self.kernels_of(MAIN_GROUPS)?, platforms, &report)?,
                Measure::Sandbox => {
                    let platforms = self.platforms(&[Platform::Hvx, Platform::M55]);
                    sandbox::compare(self.kernels_of(&["loops"])?, platforms, &settings, &report)?;
                }
                Measure::CompileTime => compile_time::compare(&self.kernels_of(MAIN_GROUPS)?, platforms, &report)?,
                Measure::Cranelift => cranelift::compare(&kernels, self.largest, self.rounds, &report)?,
                Measure::Interfaces => interfaces::measure(&kernels, self.rounds, &report)?,
                Measure::Scaling => {
                    scaling::measure(
                        self.largest,
                        self.platforms(&[Platform::Hvx, Platform::M55]),
                        &settings,
                        &report,
                    )?;
                }
            }
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    let mut arguments = Arguments::parse();
    let Err(error) = arguments.probe.take().map_or_else(|| arguments.run(), Probe::run) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
