//! Gives the readers damaged copies of real files, and saves each copy that makes looplift panic.

#![forbid(unsafe_code)]

use std::error::Error;
use std::panic;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use looplift_fuzz::{Dice, c_api, robustness};

/// Checks that damaged input gives an error, and that whatever is accepted compiles.
#[derive(Parser)]
struct Arguments {
    /// `.clif`, `.ll` or `.wasm` files, or images; without any, generated functions are edited through the API
    files: Vec<PathBuf>,
    /// Make calls of the C interface instead
    #[arg(long, conflicts_with = "files")]
    c_api: bool,
    /// The number of the first mutation
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// Stop after this long
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// Where failing inputs go
    #[arg(long, default_value = "fuzz/artifacts")]
    output: PathBuf,
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let Arguments { files, c_api, first, seconds, output } = Arguments::parse();
    let contents = files.iter().map(std::fs::read).collect::<Result<Vec<_>, _>>()?;
    let deadline = Instant::now() + Duration::from_secs(seconds);
    let (mut inputs, mut accepted, mut failed) = (0, 0, 0);
    for number in (first..).take_while(|_| Instant::now() < deadline) {
        let mut dice = Dice::from_seed(number);
        let outcome = if c_api {
            panic::catch_unwind(move || c_api::make_calls(&mut dice))
        } else if files.is_empty() {
            panic::catch_unwind(move || robustness::use_edited_function(&mut dice))
        } else {
            let index = dice.below(files.len() as u32) as usize;
            let (bytes, kind) =
                (robustness::mutate(&contents[index], &mut dice), files[index].extension().unwrap_or_default());
            let outcome = panic::catch_unwind(|| match kind.to_str() {
                Some("clif") => robustness::read_clif(&bytes),
                Some("ll") => robustness::read_llvm(&bytes),
                Some("wasm") => robustness::read_wasm(&bytes),
                _ => robustness::load_image(&bytes),
            });
            if outcome.is_err() {
                std::fs::create_dir_all(&output)?;
                std::fs::write(output.join(format!("mutation-{number}")).with_extension(kind), bytes)?;
            }
            outcome
        };
        inputs += 1;
        match outcome {
            Ok(was_accepted) => accepted += u64::from(was_accepted),
            Err(_) => {
                println!("mutation {number} failed");
                failed += 1;
            }
        }
    }
    println!("{inputs} inputs, {accepted} accepted, {failed} failed");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
