//! Running other programs, and keeping what they make.

use std::ffi::OsStr;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in crates/")
}

/// A sentence that names the processor and the tools.
pub fn describe_machine() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo").context("the benchmark needs Linux")?;
    let field = |name: &str| {
        let mut fields = processors.lines().filter_map(|line| line.split_once(": "));
        fields.find(|(key, _)| key.trim_end() == name).map(|(_, value)| value)
    };
    // A virtual machine's name for its processor may leave out the generation.
    let model = match ["model name", "cpu family", "model"].map(field) {
        [Some(name), Some(family), Some(model)] => format!("{name} (family {family}, model {model})"),
        _ => std::env::consts::ARCH.into(),
    };
    let version = |program: &str| -> Result<String> {
        let printed = Tool::new(program).arg("--version").text()?;
        let number = printed.split_whitespace().find(|word| word.starts_with(|first: char| first.is_ascii_digit()));
        Ok(number.unwrap_or_default().into())
    };
    let (rust, llvm) = (version("rustc")?, version("clang-22")?);
    Ok(format!("Measured on {model}, with Rust {rust}, LLVM {llvm} and QEMU {}.\n", version("qemu-hexagon")?))
}

/// A short name that changes with `inputs`.
pub fn digest(inputs: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    format!("{:08x}", hasher.finish() as u32)
}

/// The contents of a file, which is made first if it is missing.
pub fn cached(path: &Path, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    if let Ok(contents) = fs::read(path) {
        return Ok(contents);
    }
    // An interrupted run must not leave half a file.
    let (contents, draft) = (make()?, tempfile::NamedTempFile::new_in(path.with_file_name(""))?);
    fs::write(&draft, &contents)?;
    draft.persist(path)?;
    Ok(contents)
}

/// A folder under `target/bench` for what is made from `inputs` alone.
pub fn cache_folder(name: &str, inputs: impl Hash) -> Result<PathBuf> {
    let folder = root().join(format!("target/bench/{name}-{}", digest(inputs)));
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// A command line that is put together piece by piece.
pub struct Tool(Command);

impl Tool {
    /// A program and its first arguments, apart by spaces.
    pub fn new(words: &str) -> Tool {
        let (program, rest) = words.split_once(' ').unwrap_or((words, ""));
        Tool::at(Path::new(program)).words(rest)
    }

    pub fn at(program: &Path) -> Tool {
        Tool(Command::new(program))
    }

    pub fn words(mut self, words: &str) -> Tool {
        self.0.args(words.split_whitespace());
        self
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Tool {
        self.0.arg(argument);
        self
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Tool {
        self.0.args(arguments);
        self
    }

    /// Adds another command line to this one's arguments.
    pub fn wrapping(self, inner: Tool) -> Tool {
        self.arg(inner.0.get_program()).args(inner.0.get_args())
    }

    pub fn run(mut self) -> Result<Output> {
        let program = self.0.get_program().display().to_string();
        let output = self.0.stdin(Stdio::null()).output().with_context(|| format!("cannot start {program}"))?;
        if !output.status.success() {
            let message = String::from_utf8_lossy(&output.stderr);
            let first_lines: Vec<_> = message.lines().filter(|line| !line.starts_with("path ")).take(5).collect();
            bail!("{:?} failed, {}: {}", self.0, output.status, first_lines.join("\n"));
        }
        Ok(output)
    }

    /// Runs it, and gives its standard output.
    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8(self.run()?.stdout)?)
    }
}
