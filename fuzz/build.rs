//! Compiles the QEMU plugin, which as a shared library cannot be an ordinary dependency.

use std::env;
use std::process::Command;

const SOURCE: &str = "plugin/alignment.rs";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={SOURCE}");
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-Copt-level=1", SOURCE, "-o"]);
    rustc.arg(env::var("OUT_DIR")? + "/alignment.so");
    if cfg!(target_os = "macos") {
        // QEMU supplies the functions that the plugin calls.
        rustc.arg("-Clink-arg=-Wl,-undefined,dynamic_lookup");
    }
    if rustc.status()?.success() { Ok(()) } else { Err("the plugin did not compile".into()) }
}
