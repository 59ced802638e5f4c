//! Builds the programs of `crates/device`, and runs them under QEMU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::{capture, cargo, root, run, tools};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Device {
    ArmLinux,
    CortexM55,
    Hexagon,
}

/// The program that compiles a dot product, calls it, and prints the memory that it took.
const JIT: &str = "jit";
/// A panic is an undefined instruction, with no message.
const SMALL_FIRMWARE: &str = "-Ctarget-cpu=cortex-m55 -Clink-arg=-Tcrates/device/an547.ld -Clink-arg=--icf=all \
                              -Clink-arg=-O2 -Zunstable-options -Cpanic=immediate-abort -Zfmt-debug=none \
                              -Zlocation-detail=none";
/// The limit on inlining keeps the 4 KiB buffer of each stable sort out of its caller's frame. The
/// others stop LLVM from moving values to where they only get spilled.
const SMALL_FIRMWARE_LLVM: &str = "-inline-max-stacksize=768 -opt-disable=licm -enable-pre=false \
                                   -enable-load-pre=false -disable-machine-licm -disable-constant-hoisting";
/// The Cargo features of the Cortex-M55's firmware, and the KiB of flash that it may take.
const WITH_LOOPS: (&str, f64) = ("thumb2,loops", 800.0);
const WITHOUT_LOOPS: (&str, f64) = ("thumb2", 400.0);
const MAX_HEAP_KIB: f64 = 64.0;
const MAX_STACK_KIB: f64 = 16.0;
const TIMEOUT_SECONDS: &str = "300";

impl Device {
    fn triple(self) -> &'static str {
        match self {
            Device::ArmLinux => "thumbv7neon-unknown-linux-gnueabihf",
            Device::CortexM55 => "thumbv8m.main-unknown-none-eabihf",
            Device::Hexagon => "hexagon-unknown-none-elf",
        }
    }

    /// The Cargo features that give the compiler with its loop optimizer.
    fn features(self) -> &'static str {
        match self {
            Device::ArmLinux => "thumb2,loops,std",
            Device::CortexM55 => WITH_LOOPS.0,
            Device::Hexagon => "hexagon,loops",
        }
    }

    fn build(self, program: &str, features: &str) -> Result<PathBuf> {
        let (libraries, flags, llvm_flags) = match self {
            Device::ArmLinux => ("std,panic_abort", "-Clinker=arm-linux-gnueabihf-gcc", ""),
            Device::CortexM55 => ("core,alloc", SMALL_FIRMWARE, SMALL_FIRMWARE_LLVM),
            // Without the last flag, small code calls register-saving routines that Rust does not supply.
            Device::Hexagon => ("core,alloc", "-Ctarget-cpu=hexagonv66", "-spill-func-threshold-Os=99"),
        };
        let flags = llvm_flags.split_whitespace().fold(String::from(flags), |all, flag| all + " -Cllvm-args=" + flag);
        // Size matters on the microcontroller; elsewhere a quick build does.
        let profile = if self == Device::CortexM55 { "firmware" } else { "emulated" };
        let folder = root().join("target/device");
        let mut build = cargo();
        build.env("RUSTC_BOOTSTRAP", "1").env("__CARGO_TESTS_ONLY_SRC_ROOT", tools::rust_source()?);
        build.env("RUSTFLAGS", flags).arg("build").arg(format!("-Zbuild-std={libraries}"));
        if self == Device::CortexM55 {
            build.args(["-Zbuild-std-features=optimize_for_size", "-Zjson-target-spec", "--target"]);
            build.arg(self.without_frame_pointer(&folder)?);
        } else {
            build.args(["--target", self.triple()]);
        }
        build.args(["--config", "crates/device/profiles.toml", "--profile", profile]);
        build.args(["-p", "looplift-device", "--bin", program, "--no-default-features", "--features", features]);
        run(build.arg("--target-dir").arg(&folder))?;
        Ok(folder.join(self.triple()).join(profile).join(program))
    }

    /// Writes a copy of rustc's description of the Cortex-M55, whose frame pointer no flag turns off.
    fn without_frame_pointer(self, folder: &Path) -> Result<PathBuf> {
        let mut print = Command::new("rustc");
        print.args(["-Zunstable-options", "--print", "target-spec-json", "--target", "thumbv8m.main-none-eabihf"]);
        let description = capture(print.env("RUSTC_BOOTSTRAP", "1"))?
            .replace(r#""frame-pointer": "always""#, r#""frame-pointer": "may-omit""#);
        let path = folder.join(format!("{}.json", self.triple()));
        if fs::read_to_string(&path).ok().as_ref() != Some(&description) {
            fs::create_dir_all(folder)?;
            fs::write(&path, description)?;
        }
        Ok(path)
    }

    fn run(self, program: &Path) -> Result<String> {
        let emulator = match self {
            Device::ArmLinux => "qemu-arm -cpu cortex-a7 -L /usr/arm-linux-gnueabihf",
            Device::CortexM55 => {
                "qemu-system-arm -M mps3-an547 -display none -serial none -monitor none -semihosting -kernel"
            }
            Device::Hexagon => "qemu-hexagon",
        };
        let mut command = Command::new("timeout");
        let output = capture(command.arg(TIMEOUT_SECONDS).args(emulator.split(' ')).arg(program).current_dir(root()))?;
        ensure!(output.lines().last() == Some("ok"), "the program on {self:?} did not finish:\n{output}");
        Ok(output)
    }
}

/// Tests the devices, or all if none is named.
pub fn test(devices: &[Device]) -> Result<()> {
    for device in if devices.is_empty() { Device::value_variants() } else { devices } {
        if *device == Device::CortexM55 {
            measure(&[WITH_LOOPS, WITHOUT_LOOPS])?;
            println!("WebAssembly on {device:?}:\n{}", run_wasm(*device)?);
        } else {
            println!("{device:?}:\n{}", device.run(&device.build(JIT, device.features())?)?);
        }
    }
    Ok(())
}

/// Builds a module, and runs the firmware that receives it.
fn run_wasm(device: Device) -> Result<String> {
    let firmware = device.build("wasm", &format!("{},wasm", device.features()))?;
    let mut clang = Command::new("clang-22");
    clang.args(["--target=wasm32", "-O2", "-fno-unroll-loops", "-nostdlib", "crates/device/guest.c"]);
    clang.args(["-Wl,--no-entry,--allow-undefined,-z,stack-size=4096", "-o", "target/device/guest.wasm"]);
    run(clang.current_dir(root()))?;
    device.run(&firmware)
}

pub fn footprint() -> Result<()> {
    measure(&[WITH_LOOPS, ("thumb2,nests", WITH_LOOPS.1), ("thumb2,loop-passes", WITH_LOOPS.1), WITHOUT_LOOPS])
}

/// Runs each firmware and prints the memory that it takes, which must be within its budget.
fn measure(firmwares: &[(&str, f64)]) -> Result<()> {
    let device = Device::CortexM55;
    let (mut rows, mut excesses) = (Vec::new(), Vec::new());
    for &(features, max_flash) in firmwares {
        let firmware = device.build(JIT, features)?;
        let output = device.run(&firmware)?;
        let figure = |label: &str| {
            let bytes = output.lines().find_map(|line| line.strip_prefix(label)?.trim().parse::<f64>().ok());
            bytes.map(|bytes| bytes / 1024.0).with_context(|| format!("the firmware did not print `{label}`"))
        };
        let (flash, heap, stack) = (figure("flash bytes:")?, figure("peak heap bytes:")?, figure("peak stack bytes:")?);
        rows.push(format!("{features:<18} {flash:>7.1} {heap:>10.1} {stack:>11.1}"));
        let budgets = [("flash", flash, max_flash), ("heap", heap, MAX_HEAP_KIB), ("stack", stack, MAX_STACK_KIB)];
        for (memory, _, most) in budgets.into_iter().filter(|&(_, used, most)| used > most) {
            excesses.push(format!("`{features}` takes more than {most} KiB of {memory}"));
        }
    }
    println!("Cortex-M55, a dot product at -O2, in KiB\n{:<18}   flash  peak heap  peak stack", "Cargo features");
    println!("{}", rows.join("\n"));
    ensure!(excesses.is_empty(), "{}", excesses.join("; "));
    Ok(())
}
