//! Runs a range of numbered WebAssembly modules under QEMU and on `wasmi`, and saves those that differ.

#![forbid(unsafe_code)]

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use looplift_fuzz::{BATCH, Dice, TARGETS, choose_settings, wasm};

/// Compares looplift with wasmi on modules from wasm-smith.
#[derive(Parser)]
struct Arguments {
    /// The number of the first module
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many modules to run
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// Where failing modules go
    #[arg(long, default_value = "fuzz/artifacts")]
    output: PathBuf,
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let Arguments { first, count, output } = Arguments::parse();
    let (mut running, mut returned, mut failed) = (None, 0, 0);
    for number in first..first + count {
        let batch = &mut Dice::from_seed(!(number / BATCH));
        let (target, settings) = (batch.pick(&TARGETS), choose_settings(false, batch));
        let mut store = match running.take().filter(|_| number % BATCH != 0) {
            Some(store) => store,
            None => wasm::store(&target.parse()?, settings.clone())?,
        };
        let dice = &mut Dice::from_seed(number);
        let binary = wasm::generate(dice);
        match wasm::check(&mut store, &binary, dice) {
            Ok(calls) => (running, returned) = (Some(store), returned + calls),
            Err(error) => {
                println!("module {number} on {target} with {settings:?}: {error}");
                std::fs::create_dir_all(&output)?;
                std::fs::write(output.join(format!("smith-{number}.wasm")), binary)?;
                failed += 1;
            }
        }
    }
    println!("{count} modules, {returned} calls that returned, {failed} failed");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
