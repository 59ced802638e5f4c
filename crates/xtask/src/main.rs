//! Repository automation.

#![forbid(unsafe_code)]

mod device;
mod features;
mod package;
mod tools;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

/// Repository automation.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install what the tests need, and run them all
    Test {
        /// Run the whole of each long suite, not a sample
        #[arg(long)]
        full: bool,
    },
    /// Cross-build the compiler, and have it compile and call a loop on each emulated device
    Device {
        /// The devices [default: all]
        devices: Vec<device::Device>,
    },
    /// Check that the library builds without warnings when Cargo features are off
    Features,
    /// Print the flash, heap and stack that the compiler takes on a Cortex-M55, and check their budgets
    Footprint,
    /// Package the crates, and install and use them outside the checkout
    Package,
    /// Measure speed, size and compile time beside LLVM and Cranelift
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

fn main() -> Result<()> {
    let task = Task::parse();
    tools::install()?;
    match task {
        Task::Test { full } => {
            let mut test = cargo();
            test.args(["test", "--workspace", "--no-fail-fast"]);
            if full {
                test.env("LOOPLIFT_FULL", "1").args(["--profile", "thorough"]);
            }
            run(&mut test)?;
            device::test(&[])?;
            if full { package::test() } else { Ok(()) }
        }
        Task::Device { devices } => device::test(&devices),
        Task::Features => features::check(),
        Task::Package => package::test(),
        Task::Footprint => device::footprint(),
        Task::Bench { arguments } => {
            run(cargo().args(["run", "--release", "-p", "looplift-bench", "--"]).args(arguments))
        }
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in crates/")
}

fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root());
    command
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {}", command.get_program().display()))?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}

/// Runs a command, and gives what it printed.
fn capture(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "{command:?} failed: {}\n{text}", output.status);
    Ok(text)
}
