//! The `looplift` command.

#![forbid(unsafe_code)]

mod arguments;
mod compile;
mod explain;
mod filetest;
mod input;
mod output;
mod progress;
mod reduce;
mod run;
mod stages;
mod targets;
mod wasm;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXAMPLES: [&str; 8] = [
    "compile dot.clif --cpu cortex-m55 --emit asm --remarks",
    "compile fir.ll --cpu hexagonv66 --features +hvx -o fir.o",
    "run gcd.clif --cpu cortex-m4 --call 'gcd(12, 18)'",
    "run sieve.wasm --cpu cortex-m55 --call 'count(1000)'",
    "test filetests",
    "explain fir.ll --cpu cortex-m55 -o report.html",
    "reduce wrong.clif --cpu cortex-m4 --call 'f(1, 2)' -o small.clif",
    "targets",
];

/// The end of a help text: the examples that start with `command`.
fn examples(command: &str) -> String {
    let wanted = EXAMPLES.iter().filter(|example| example.starts_with(command));
    wanted.fold("Examples:\n".into(), |text: String, example| text + "  looplift " + example + "\n")
}

/// A compiler back end for Hexagon and Thumb-2, with a loop optimizer.
#[derive(Parser)]
#[command(name = "looplift", version, after_help = examples("") + "\nBad input exits with 1, and bad usage with 2.")]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile a file to an ELF object, assembly, optimized IR or an execute-in-place image
    #[command(after_help = examples("compile"))]
    Compile(compile::Compile),
    /// Call a function: under QEMU, or without a target on the interpreter
    #[command(after_help = examples("run"))]
    Run(run::Run),
    /// Run filetests
    #[command(after_help = examples("test"))]
    Test(filetest::Test),
    /// Write an HTML page that says why each loop is fast or slow
    #[command(after_help = examples("explain"))]
    Explain(explain::Explain),
    /// Shrink a file that fails to compile, or that runs wrongly, to a small filetest
    #[command(after_help = examples("reduce"))]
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
