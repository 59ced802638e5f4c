//! The C kernels, and the LLVM IR that both compilers get from them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::platform::{Platform, driver_folder};
use crate::tools::{Tool, cache_folder, cached, root};

pub struct Kernel {
    pub name: String,
    /// The name of its folder.
    pub group: String,
    pub source: PathBuf,
}

/// The entries of a folder, in order of their names.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

impl Kernel {
    /// The kernels in these files and folders; without any, those of the repository.
    pub fn find(paths: &[PathBuf]) -> Result<Vec<Kernel>> {
        let mut waiting = if paths.is_empty() { vec![root().join("benchmarks/kernels")] } else { paths.to_vec() };
        waiting.reverse();
        let mut kernels = Vec::new();
        while let Some(path) = waiting.pop() {
            let path = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
            if path.is_dir() {
                waiting.extend(entries(&path)?.into_iter().rev());
            } else if path.extension().is_some_and(|extension| extension == "c") {
                let stem = |path: &Path| path.file_stem().unwrap_or_default().display().to_string();
                kernels.push(Kernel {
                    name: stem(&path),
                    group: path.parent().map(stem).unwrap_or_default(),
                    source: path,
                });
            }
        }
        ensure!(!kernels.is_empty(), "no kernel was found; a kernel is a `.c` file");
        Ok(kernels)
    }

    /// Measures each kernel on each platform, on all cores. It prints each failure, and goes on to the end.
    pub fn measure_each<'a, T: Send>(
        kernels: &'a [Kernel],
        platforms: &[Platform],
        measure: impl Fn(&Kernel, Platform) -> Result<T> + Sync,
    ) -> Result<Vec<(&'a Kernel, Vec<T>)>> {
        let row = |kernel: &'a Kernel| {
            let attempt = |&platform: &Platform| {
                let result = measure(kernel, platform);
                result.inspect_err(|error| eprintln!("{} on {}: {error:#}", kernel.name, platform.title())).ok()
            };
            let results: Vec<_> = platforms.iter().filter_map(attempt).collect();
            (results.len() == platforms.len()).then_some((kernel, results))
        };
        let rows: Vec<_> = kernels.par_iter().filter_map(row).collect();
        ensure!(rows.len() == kernels.len(), "{} of {} kernels failed", kernels.len() - rows.len(), kernels.len());
        Ok(rows)
    }

    /// Where its builds for a platform are kept. A change to the kernel or the driver gives a new folder.
    pub fn folder(&self, platform: Platform) -> Result<PathBuf> {
        let sources = entries(&driver_folder())?.into_iter().chain([self.source.clone()]);
        let contents = sources.map(fs::read).collect::<Result<Vec<_>, _>>()?;
        cache_folder(&format!("{}-{}", platform.name(), self.name), contents)
    }

    /// Its WebAssembly binary, which imports its memory.
    pub fn webassembly(&self, platform: Platform, options: &str) -> Result<Vec<u8>> {
        cached(&self.folder(platform)?.join(format!("kernel{options}.wasm")), || {
            let clang = Tool::new("clang-22 --target=wasm32 -O2 -ffreestanding -nostdlib -o - -I").arg(driver_folder());
            let clang = clang.words(options).arg("-Wl,--no-entry,--export=kernel,--import-memory");
            Ok(clang.arg(&self.source).run()?.stdout)
        })
    }

    /// The file of its LLVM IR, in SSA form but not optimized. `level` decides the attributes of its functions.
    pub fn llvm_ir(&self, platform: Platform, level: &str) -> Result<PathBuf> {
        let path = self.folder(platform)?.join(format!("input{level}.ll"));
        cached(&path, || {
            let raw = path.with_extension("raw.ll");
            let clang = platform.clang_for_kernels().words(level).words("-Xclang -disable-llvm-passes -emit-llvm -S");
            clang.arg(&self.source).arg("-o").arg(&raw).run()?;
            Ok(Tool::new("opt-22 -passes=always-inline,sroa,globaldce -S").arg(&raw).run()?.stdout)
        })?;
        Ok(path)
    }
}
