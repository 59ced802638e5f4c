//! Measurements that have a process to themselves.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, Subcommand, ValueEnum};
use looplift::ir::text;
use looplift::{OptLevel, Settings, Target};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::large::Excess;
use crate::meter::Cost;
use crate::platform::Platform;
use crate::scaling::Shape;
use crate::tools::Tool;
use crate::{cranelift, rig};

#[derive(Args)]
pub struct Code {
    #[arg(short = 'O', default_value = "2")]
    level: OptLevel,
    #[arg(long, default_value = "m55")]
    target: Platform,
}

#[derive(Subcommand)]
pub enum Probe {
    /// Compile a CLIF file's functions and nothing else, for a profiler; `cranelift` leaves files in target/bench/clif
    Profile {
        file: PathBuf,
        #[command(flatten)]
        code: Code,
        #[arg(long, default_value = "5")]
        rounds: usize,
    },
    /// Compile one shape of `scaling` at one size, and print the seconds and bytes of a thousand instructions
    Scale {
        shape: Shape,
        size: usize,
        #[command(flatten)]
        code: Code,
    },
    /// Print a function that is huge in one way, or compile it at -O2
    Large {
        /// What there is a lot of
        excess: Excess,
        /// About how many instructions there are
        size: usize,
        /// Compile it for this target, such as cortex-m4, and print the size of the code
        #[arg(long)]
        target: Option<Target>,
    },
    /// Compile LLVM IR to an object
    #[command(hide = true)]
    Compile {
        file: PathBuf,
        #[arg(short)]
        output: PathBuf,
        #[command(flatten)]
        code: Code,
    },
    /// Run a command, and print its CPU time and peak resident memory
    #[command(hide = true)]
    Usage { program: PathBuf, arguments: Vec<OsString> },
}

impl Probe {
    pub fn run(self) -> Result<()> {
        let print = |cost: Cost| println!("{} {}", cost.seconds, cost.peak_bytes);
        match self {
            Probe::Profile { file, code, rounds } => {
                let functions = text::parse(&fs::read_to_string(file)?)?.functions;
                for (func, cost) in functions.iter().zip(cranelift::time(&functions, code.target, code.level, rounds)?)
                {
                    println!(
                        "{:20} {:6} instructions {:9.1} µs",
                        func.name,
                        func.all_insts().count(),
                        cost.seconds * 1e6
                    );
                }
            }
            Probe::Scale { shape, size, code } => print(shape.cost(size, code.target, Settings::at(code.level))?),
            Probe::Large { excess, size, target: None } => io::stdout().write_all(excess.source(size).as_bytes())?,
            Probe::Large { excess, size, target: Some(target) } => {
                let func = text::parse(&excess.source(size))?.functions.remove(0);
                println!(
                    "{} bytes",
                    looplift::Context::default().compile(&target, &Settings::default(), func)?.code.bytes.len()
                );
            }
            Probe::Compile { file, output, code } => {
                fs::write(output, rig::compile(&fs::read_to_string(file)?, code.target, &Settings::at(code.level))?)?;
            }
            Probe::Usage { program, arguments } => {
                Tool::at(&program).args(arguments).run()?;
                let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
                let seconds = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
                print(Cost { seconds, peak_bytes: usage.max_rss() as usize * 1024 });
            }
        }
        Ok(())
    }
}

/// This program.
pub fn tool() -> Result<Tool> {
    Ok(Tool::at(&env::current_exe()?))
}

pub fn tool_within(seconds: u32) -> Result<Tool> {
    Ok(Tool::new("timeout").arg(seconds.to_string()).wrapping(tool()?))
}

/// What a command takes. A child's peak memory starts at its parent's, so a small process stands between.
pub fn usage(command: Tool) -> Result<Cost> {
    parse_cost(&tool()?.words("usage --").wrapping(command).text()?)
}

pub fn parse_cost(line: &str) -> Result<Cost> {
    let (seconds, bytes) = line.trim().split_once(' ').with_context(|| format!("`{line}` is not a measurement"))?;
    Ok(Cost { seconds: seconds.parse()?, peak_bytes: bytes.parse()? })
}

/// A value's name on the command line.
pub fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().map_or_else(String::new, |value| value.get_name().into())
}
