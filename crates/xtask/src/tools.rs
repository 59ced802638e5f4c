//! Finds or installs the programs that the tests need.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::{capture, root, run};

/// A program on the path or a file, and the Debian package that has it.
const NEEDS: [(&str, &str); 11] = [
    ("qemu-hexagon", "qemu-user"),
    ("qemu-system-arm", "qemu-system-arm"),
    ("clang-22", "clang-22"),
    ("llvm-mc-22", "llvm-22"),
    ("ld.lld-22", "lld-22"),
    ("arm-none-eabi-gcc", "gcc-arm-none-eabi"),
    ("arm-linux-gnueabihf-gcc", "gcc-arm-linux-gnueabihf"),
    ("/usr/arm-linux-gnueabihf/include/stdio.h", "libc6-dev-armhf-cross"),
    ("csmith", "csmith"),
    ("/usr/include/csmith/csmith.h", "libcsmith-dev"),
    ("chromium", "chromium"),
];

fn is_present(name: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(name).exists())
}

pub fn install() -> Result<()> {
    let (missing, packages): (Vec<_>, Vec<_>) = NEEDS.into_iter().filter(|(name, _)| !is_present(name)).unzip();
    if missing.is_empty() {
        return Ok(());
    }
    ensure!(is_present("apt-get"), "the tests need these, which are missing: {}", missing.join(", "));
    eprintln!("installing {}", packages.join(" "));
    let is_root = capture(Command::new("id").arg("-u"))?.trim() == "0";
    let apt = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
        command
    };
    run(apt().arg("update"))?;
    run(apt().args(["install", "-y", "--no-install-recommends"]).args(packages))
}

/// The source of Rust's standard library, from which it is built for the devices.
pub fn rust_source() -> Result<PathBuf> {
    let library = |prefix: &Path| Some(prefix.join("lib/rustlib/src/rust/library")).filter(|path| path.exists());
    let sysroot = PathBuf::from(capture(Command::new("rustc").args(["--print", "sysroot"]))?.trim());
    let own_copy = root().join("target/rust-src");
    let find = || library(&sysroot).or_else(|| library(&own_copy));

    if find().is_none()
        && let Err(error) = capture(Command::new("rustup").args(["component", "add", "rust-src"]))
    {
        ensure!(is_present("micromamba"), "the device tests need Rust's `rust-src` component: {error}");
        let version = capture(Command::new("rustc").arg("--version"))?;
        let package = format!("rust-src={}", version.split(' ').nth(1).unwrap_or_default());
        let mut create = Command::new("micromamba");
        run(create.args(["create", "-y", "-q", "--no-deps", "-c", "conda-forge", &package, "-p"]).arg(&own_copy))?;
    }
    let Some(path) = find() else { bail!("`rust-src` was installed, but is not where it should be") };
    Ok(path)
}
