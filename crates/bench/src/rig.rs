//! Links a compiled kernel with the driver, and checks and times it under QEMU.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use looplift::{Module, ObjectModule, Settings};

use crate::cycles::{self, Symbols};
use crate::kernel::Kernel;
use crate::platform::{Platform, driver_folder};
use crate::tools::{Tool, cache_folder, cached, root};

/// Whether arrays lie beside pages that fault.
#[derive(Clone, Copy)]
pub enum Guards {
    Off,
    On,
}

/// One kernel's driver on one platform.
pub struct Rig {
    platform: Platform,
    pub folder: PathBuf,
    /// What the driver prints with the reference build of the kernel: four words a case.
    expected: Vec<u8>,
}

impl Rig {
    pub fn new(kernel: &Kernel, platform: Platform) -> Result<Rig> {
        let mut rig = Rig { platform, folder: kernel.folder(platform)?, expected: Vec::new() };
        rig.expected = cached(&rig.folder.join("expected"), || {
            // Cortex-M4's code runs on the Cortex-M55 board.
            let plain = if platform.is_hexagon() { Platform::Hexagon } else { Platform::M55 };
            let (driver, runtime) = (driver_folder().join("driver.c"), driver_folder().join("runtime.c"));
            for (source, options, object) in [
                (&kernel.source, "-O1 -DDRIVER", "run.o"),
                (&driver, "-O1 -DGUARDED=1", "guarded.o"),
                (&driver, "-O1 -DGUARDED=0", "unguarded.o"),
                (&runtime, "-O2 -fno-strict-aliasing", "runtime.o"),
            ] {
                plain
                    .clang_for_kernels()
                    .words(options)
                    .arg("-c")
                    .arg(source)
                    .arg("-o")
                    .arg(rig.folder.join(object))
                    .run()?;
            }
            Ok(rig.emulator(&rig.link(None, Guards::On)?, &[]).run()?.stdout)
        })?;
        Ok(rig)
    }

    /// Compiles LLVM IR with looplift, and gives the object's path.
    pub fn compile(&self, input: &Path, settings: &Settings) -> Result<PathBuf> {
        let object = self.folder.join(format!("looplift-{:?}.o", settings.level));
        fs::write(&object, compile(&fs::read_to_string(input)?, self.platform, settings)?)?;
        Ok(object)
    }

    /// Checks an object's results. Gives its cycles at the small size, and at the large size.
    pub fn measure(&self, object: &Path, guards: Guards) -> Result<[u64; 2]> {
        // Without a definition, the driver's weak copy would be measured.
        Symbols::read(object)?.range("kernel")?;
        let program = self.link(Some(object), guards)?;
        let symbols = Symbols::read(&program)?;
        let [trace, alignment] = plugins()?.each_ref().map(|path| path.display());
        let isa = if self.platform.is_hexagon() { "Hexagon" } else { "Thumb2" };
        let plugins =
            [format!("{trace},mark={}", symbols.range("toggle_trace")?.start), format!("{alignment},isa={isa}")];
        let output = self.emulator(&program, &plugins).run()?;

        ensure!(output.stdout.len() == self.expected.len(), "the program stopped early");
        if let Some((_, case)) = output.stdout.chunks(16).zip(self.expected.chunks(16)).find(|(got, due)| got != due) {
            let [size, placement, overlap] = [0, 1, 2].map(|word| u32::from_le_bytes(case.as_chunks().0[word]));
            bail!("a wrong result at n = {size}, placement {placement}, overlap {overlap}");
        }
        let [small, aligned, odd] =
            cycles::price(self.platform, &program, &symbols, &String::from_utf8(output.stderr)?)?;
        Ok([small, (aligned + odd) / 2])
    }

    fn link(&self, object: Option<&Path>, guards: Guards) -> Result<PathBuf> {
        let program = object.unwrap_or(&self.folder.join("reference")).with_extension("elf");
        let linker = Tool::new("ld.lld-22 -static -o").arg(&program);
        let linker = match self.platform.is_hexagon() {
            true => linker.words("-z max-page-size=65536"),
            false => linker.arg("-T").arg(driver_folder().join("an547.ld")),
        };
        let driver = ["unguarded.o", "guarded.o"][guards as usize];
        linker.args(["run.o", "runtime.o", driver].map(|name| self.folder.join(name))).args(object).run()?;
        Ok(program)
    }

    fn emulator(&self, program: &Path, plugins: &[String]) -> Tool {
        let (emulator, before_program) = match self.platform.is_hexagon() {
            true => ("qemu-hexagon", ""),
            false => ("qemu-system-arm -M mps3-an547 -display none -serial none -monitor none -semihosting", "-kernel"),
        };
        let plugins = plugins.iter().flat_map(|plugin| ["-plugin", plugin]);
        Tool::new("timeout 120").words(emulator).args(plugins).words(before_program).arg(program)
    }
}

/// From LLVM IR to an ELF object, as the command line does it.
pub fn compile(llvm_ir: &str, platform: Platform, settings: &Settings) -> Result<Vec<u8>> {
    let target = platform.target();
    let module = looplift_llvm::read(llvm_ir, Some(target.triple()))?;
    let mut object = ObjectModule::new(target, settings.clone());
    object.define_module(&mut looplift::Context::default(), module)?;
    Ok(object.to_elf()?)
}

/// The bytes of an object's code and constants.
pub fn code_bytes(object: &Path) -> Result<u64> {
    let sections = Tool::new("llvm-size-22 -A").arg(object).text()?;
    let counted = sections.lines().filter(|line| line.starts_with(".text") || line.starts_with(".rodata"));
    counted.map(|line| Ok(line.split_whitespace().nth(1).context("a section has no size")?.parse::<u64>()?)).sum()
}

/// The plugin that traces, and the fuzzer's, which ends the run at a misaligned access.
fn plugins() -> Result<&'static [PathBuf; 2]> {
    let build = |source: &str| -> Result<PathBuf> {
        let source = root().join(source);
        let library = cache_folder("plugin", fs::read(&source)?)?.join("plugin.so");
        cached(&library, || {
            // rustc works beside its output, so two runs must not share a folder.
            let folder = tempfile::tempdir()?;
            let output = folder.path().join("plugin.so");
            Tool::new("rustc --edition=2024 --crate-type=cdylib -O -o").arg(&output).arg(&source).run()?;
            Ok(fs::read(output)?)
        })?;
        Ok(library)
    };
    static PLUGINS: OnceLock<Result<[PathBuf; 2]>> = OnceLock::new();
    let built =
        PLUGINS.get_or_init(|| Ok([build("crates/bench/plugin/trace.rs")?, build("fuzz/plugin/alignment.rs")?]));
    built.as_ref().map_err(|error| anyhow!("{error:#}"))
}
