//! `looplift targets`.

use std::io::{self, Write};

use anyhow::Result;
use looplift::{Architecture, Cpu, Target};

const NOTES: &str = "\
A triple that ends in eabihf passes floats in the FPU, and one that ends in eabi does not.

Features, for --features:
  Hexagon  +hvx turns on HVX, with 128-byte vectors
  Arm      -mve, -mve.fp, -fp, -fp64, -dsp, -hwdiv and -lob suit a part built without that option";

pub fn list() -> Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "{:<12} {:<36} {:<16} Hardware loops", "CPU", "Usual triple", "Vectors")?;
    for cpu in Cpu::all() {
        let target = Target::for_cpu(cpu.name, "")?;
        let vectors = match (cpu.architecture(), target.vector_bytes()) {
            (Architecture::Hexagon, _) => "HVX with +hvx",
            (Architecture::Thumb2, 0) => "none",
            (Architecture::Thumb2, _) => "MVE",
        };
        let loops = target.isa().machine().hardware_loop_levels;
        writeln!(out, "{:<12} {:<36} {vectors:<16} {loops}", cpu.name, cpu.triple)?;
    }
    let passes: Vec<_> = looplift::pass_names().collect();
    Ok(writeln!(out, "\n{NOTES}\n\nPasses, for --disable-pass:\n  {}", passes.join(", "))?)
}
