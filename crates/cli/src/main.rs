//! The `looplift` command.

#![forbid(unsafe_code)]

mod arguments;
mod compile;
mod explain;
mod filetest;
mod input;
mod output;
mod reduce;
mod run;
mod stages;
mod targets;
mod wasm;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  looplift compile dot.clif --cpu cortex-m55 --emit asm --remarks
  looplift compile fir.ll --target hexagon-unknown-none-elf --cpu hexagonv66 --features +hvx -o fir.o
  looplift run gcd.clif --cpu cortex-m4 --call 'gcd(12, 18)'
  looplift explain fir.ll --cpu cortex-m55 -o report.html
  looplift test filetests

Bad input exits with 1, and bad usage with 2.";

/// A compiler back end for Hexagon and Thumb-2, with a loop optimizer.
#[derive(Parser)]
#[command(name = "looplift", version, after_help = EXAMPLES)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile a file to an ELF object, assembly or optimized IR
    Compile(compile::Compile),
    /// Call a function: under QEMU, or without a target on the interpreter
    Run(run::Run),
    /// Run filetests
    Test(filetest::Test),
    /// Write an HTML page that says why each loop is fast or slow
    Explain(explain::Explain),
    /// Shrink a file that fails to compile, or that runs wrongly, to a small filetest
    Reduce(reduce::Reduce),
    /// List the CPUs, their features, and the passes
    Targets,
}

fn main() -> ExitCode {
    let outcome = match CommandLine::parse().command {
        Command::Compile(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Test(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Reduce(command) => command.run(),
        Command::Targets => targets::list(),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if let Some(diagnostic) = error.downcast_ref::<input::Diagnostic>() {
        eprintln!("{diagnostic}");
    } else if error.is::<arguments::BadUsage>() {
        eprintln!("error: {error}");
        return ExitCode::from(2);
    } else if error.is::<filetest::Failures>() {
        // The summary has said so.
    } else if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        eprintln!("error: {error:#}");
    }
    ExitCode::FAILURE
}
