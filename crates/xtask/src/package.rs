//! Checks that looplift works outside this checkout, as a user would get it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{capture, cargo, root, run};

pub fn test() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let outside = folder.path();
    // Cargo keeps packaged crates by their version and their folder's name, so a folder that is
    // reused must go by a new name, or the last run's code would be built.
    let (kept, build_folder) = (root().join("target/outside"), outside.join("target"));
    fs::create_dir_all(&kept)?;
    std::os::unix::fs::symlink(kept, &build_folder)?;
    // Every build shares one folder, and makes nothing that would only serve a later build or a debugger.
    let cargo_outside = || {
        let mut command = cargo();
        command.current_dir(outside).env("CARGO_TARGET_DIR", &build_folder);
        command.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
        command
    };
    run(cargo_outside().current_dir(root()).args(["package", "--workspace", "--allow-dirty"]))?;
    unpack(&build_folder.join("package"), outside)?;

    let version = env!("CARGO_PKG_VERSION");
    let (package, repository) = (format!("looplift-cli-{version}"), format!("file://{}", root().display()));
    for (name, source) in [("packages", &["--path", &package][..]), ("git", &["--git", &repository, "looplift-cli"])] {
        let mut install = cargo_outside();
        if name == "packages" {
            install.args(["--config", PATCHES]);
        }
        run(install.args(["install", "--debug", "--root", name]).args(source))?;
        let mut call = Command::new(outside.join(name).join("bin/looplift"));
        call.arg("run").arg(root().join("filetests/examples/gcd.clif"));
        let printed = capture(call.args(["--cpu", "cortex-m55", "--call", "gcd(1071, 462)"]).current_dir(outside))?;
        ensure!(printed == "21\n", "installed from {name}, looplift printed {printed}");
    }

    let readme = fs::read_to_string(root().join("README.md"))?;
    let example = readme.split("```rust\n").nth(1).and_then(|rest| rest.split("```").next());
    fs::create_dir_all(outside.join("example/src"))?;
    fs::write(outside.join("example/src/main.rs"), example.context("the README has no example")?)?;
    let manifest = format!("package = {{ name = 'example', edition = '2024' }}\ndependencies.looplift = '{version}'\n");
    fs::write(outside.join("example/Cargo.toml"), manifest)?;
    run(cargo_outside().args(["--config", PATCHES, "run", "--manifest-path", "example/Cargo.toml"]))
}

/// The Cargo configuration that puts the unpacked packages in place of the registry's.
const PATCHES: &str = "patches.toml";

fn unpack(packages: &Path, outside: &Path) -> Result<()> {
    let suffix = concat!("-", env!("CARGO_PKG_VERSION"), ".crate");
    let mut patches = String::from("[patch.crates-io]\n");
    for entry in fs::read_dir(packages)? {
        let (path, file) = entry.map(|entry| (entry.path(), entry.file_name().to_string_lossy().into_owned()))?;
        let Some(name) = file.strip_suffix(suffix) else { continue };
        run(Command::new("tar").arg("-xmf").arg(&path).current_dir(outside))?;
        patches += &format!("{name}.path = '{}'\n", outside.join(&file).with_extension("").display());
    }
    Ok(fs::write(outside.join(PATCHES), patches)?)
}
