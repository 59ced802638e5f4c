//! Prints or compiles a function that is huge in one way.

#![forbid(unsafe_code)]

use std::error::Error;

use clap::Parser;
use looplift::ir::text;
use looplift::{Context, Settings, Target};
use looplift_fuzz::Excess;

/// Prints a huge function, or compiles it at -O2.
#[derive(Parser)]
struct Arguments {
    /// What there is a lot of
    excess: Excess,
    /// About how many instructions there are
    size: u32,
    /// Compile it for this target, and print the size of the code
    #[arg(long)]
    target: Option<Target>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { excess, size, target } = Arguments::parse();
    let source = excess.source(size.max(12) as usize);
    let Some(target) = target else {
        print!("{source}");
        return Ok(());
    };
    for func in text::parse(&source)?.functions {
        println!("{} bytes", Context::default().compile(&target, &Settings::default(), func)?.code.bytes.len());
    }
    Ok(())
}
