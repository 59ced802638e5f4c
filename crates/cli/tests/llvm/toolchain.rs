//! Compiling with clang and with looplift, linking, and running the result.

use std::path::{Path, PathBuf};
use std::process::Command;

use looplift::{Architecture, Executor, MemoryKind, Target};
use looplift_remote::Emulator;
use object::{Object, ObjectSegment};

const SEGMENT_BYTES: u32 = 2 << 20;

/// A processor, as looplift and as clang name it.
#[derive(Clone, Copy)]
pub struct Platform {
    pub cpu: &'static str,
    features: &'static str,
    clang: &'static str,
}

pub const M3: Platform =
    Platform { cpu: "cortex-m3", features: "", clang: "--target=thumbv7m-none-eabi -mcpu=cortex-m3" };
pub const M55: Platform =
    Platform { cpu: "cortex-m55", features: "", clang: "--target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55" };
pub const HEXAGON: Platform =
    Platform { cpu: "hexagonv66", features: "+hvx", clang: "--target=hexagon-unknown-none-elf -mv66 -G0" };

impl Platform {
    pub fn target(self) -> Target {
        Target::for_cpu(self.cpu, self.features).unwrap()
    }
}

/// Runs a program, and gives its output or else its complaint.
pub fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).chars().take(1000).collect())
    }
}

/// A file beside this one.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/llvm").join(name)
}

/// A folder to build in, and an emulated processor.
pub struct Bench {
    pub platform: Platform,
    pub emulator: Emulator,
    folder: tempfile::TempDir,
    data: u32,
    /// The files that go with clang's objects.
    pub runtime: Vec<PathBuf>,
}

impl Bench {
    pub fn new(platform: Platform) -> Bench {
        let target = platform.target();
        let mut emulator = Emulator::start(&target).unwrap();
        let [code, data] = reserve(&mut emulator);
        let mut bench = Bench { platform, emulator, folder: tempfile::tempdir().unwrap(), data, runtime: Vec::new() };
        bench.runtime.push(bench.clang(&fixture("runtime.c"), "-O1 -c", "runtime.o"));
        if target.architecture() == Architecture::Thumb2 {
            let abi = if target.is_hard_float() { "-mcpu=cortex-m4 -mfloat-abi=hard" } else { "-mcpu=cortex-m3" };
            let libgcc = run(Command::new("arm-none-eabi-gcc")
                .args(abi.split(' '))
                .args(["-mthumb", "-print-libgcc-file-name"]));
            bench.runtime.push(libgcc.unwrap().trim().into());
        }
        let sections = format!(
            "SECTIONS {{ .text {code} : {{ *(.text*) }} .data {data} : {{ *(.rodata* .data* .sdata* .bss* .sbss* COMMON) }} \
             /DISCARD/ : {{ *(.ARM.ex* .eh_frame) }} }}"
        );
        bench.write("link.ld", &sections);
        bench
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path
    }

    pub fn clang(&self, source: &Path, flags: &str, output: &str) -> PathBuf {
        let output = self.folder.path().join(output);
        let mut clang = Command::new("clang-22");
        clang.args(self.platform.clang.split(' ')).args(["-ffreestanding", "-fno-pic", "-fno-unwind-tables", "-w"]);
        run(clang
            .args(["-idirafter", "/usr/include/csmith", "-I"])
            .arg(fixture(""))
            .args(flags.split(' '))
            .arg(source)
            .arg("-o")
            .arg(&output))
        .unwrap();
        output
    }

    pub fn looplift(&self, source: &Path, level: &str) -> Result<PathBuf, String> {
        let (output, mut looplift) = (source.with_extension("ours.o"), Command::new(env!("CARGO_BIN_EXE_looplift")));
        looplift.arg("compile").arg(source).args(["--cpu", self.platform.cpu, level, "--bundle-helpers"]);
        if !self.platform.features.is_empty() {
            looplift.args(["--features", self.platform.features]);
        }
        run(looplift.arg("-o").arg(&output)).map(|_| output)
    }

    /// Links objects into the processor's memory, and gives the address of the function `entry`.
    pub fn load(&mut self, objects: &[PathBuf]) -> Result<u32, String> {
        let (image, mut linker) = (self.folder.path().join("image"), Command::new("ld.lld-22"));
        linker.args(["-e", "entry", "--nmagic", "--threads=1", "-T"]).arg(self.folder.path().join("link.ld"));
        run(linker.args(objects).arg("-o").arg(&image))?;
        let bytes = std::fs::read(image).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        for segment in file.segments() {
            let (address, mut bytes) = (segment.address() as u32, segment.data().unwrap().to_vec());
            bytes.resize(segment.size() as usize, 0);
            assert!(bytes.len() <= SEGMENT_BYTES as usize);
            let write = if address < self.data { Emulator::write_code } else { Emulator::write };
            write(&mut self.emulator, address, &bytes).unwrap();
        }
        Ok(file.entry() as u32)
    }

    /// As `load`, for objects of which some are clang's.
    pub fn load_with_runtime(&mut self, objects: &[PathBuf]) -> Result<u32, String> {
        self.load(&[objects, &self.runtime].concat())
    }

    /// Calls a function. After a fault the processor is started afresh.
    pub fn call(&mut self, function: u32, arguments: [u32; 4]) -> Result<u32, String> {
        self.emulator.call(function, arguments).map_err(|error| {
            self.emulator.restart().unwrap();
            error.to_string()
        })
    }

    /// What `entry()` gives in clang's build of a source file.
    pub fn reference(&mut self, source: &Path, flags: &str) -> u32 {
        let object = self.clang(source, &format!("{flags} -c"), "reference.o");
        let entry = self.load_with_runtime(&[object]).unwrap();
        self.call(entry, [0; 4]).unwrap()
    }

    /// Checks that `entry()` gives `expected` in our build of a file of LLVM IR.
    pub fn check(&mut self, source: &Path, level: &str, expected: u32) -> Result<(), String> {
        let object = self.looplift(source, level)?;
        let entry = self.load(&[object])?;
        let found = self.call(entry, [0; 4])?;
        if found == expected { Ok(()) } else { Err(format!("gave {found:#x}, not {expected:#x}")) }
    }

    /// Copies the input of a failure to where it outlasts the test, and describes the failure.
    pub fn keep(&self, source: &Path, name: &str, complaint: &str) -> String {
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}.ll", self.platform.cpu));
        std::fs::copy(source, &kept).unwrap();
        let failure = format!("{}: {complaint}", kept.display());
        eprintln!("{failure}");
        failure
    }
}

fn reserve(emulator: &mut Emulator) -> [u32; 2] {
    [MemoryKind::Code, MemoryKind::Data].map(|kind| emulator.allocate(kind, SEGMENT_BYTES, 4096).unwrap())
}
