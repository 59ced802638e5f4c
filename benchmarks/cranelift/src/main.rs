//! Compiles each function of a CLIF file for AArch64, and prints its seconds and peak heap bytes.

#[path = "../../../crates/bench/src/meter.rs"]
mod meter;

use anyhow::{Result, anyhow, bail, ensure};
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, isa, verify_function};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [file, level, rounds] = &arguments[..] else { bail!("usage: cranelift-peer FILE.clif none|speed ROUNDS") };
    let mut flags = settings::builder();
    flags.set("opt_level", level)?;
    flags.set("enable_verifier", "false")?;
    let isa = isa::lookup_by_name("aarch64-unknown-linux-gnu")?.finish(settings::Flags::new(flags))?;

    let functions = cranelift_reader::parse_functions(&std::fs::read_to_string(file)?)?;
    for func in &functions {
        // Without an instruction set, the verifier allows the 32-bit pointers that these functions have.
        let verdict = verify_function(func, isa.flags());
        ensure!(verdict.is_ok(), "{}: {verdict:?}", func.name);
    }
    let costs = meter::compile_in_turns(&functions, rounds.parse()?, Context::new, |context, func| {
        context.clear();
        context.func = func;
        let code = context.compile(&*isa, &mut ControlPlane::default());
        code.map(drop).map_err(|error| anyhow!("{}: {}", error.func.name, error.inner))
    })?;
    costs.iter().for_each(|cost| println!("{} {}", cost.seconds, cost.peak_bytes));
    Ok(())
}
