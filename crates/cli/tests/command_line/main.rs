//! The `looplift` command, as a user meets it.

mod explain;
mod files;
mod filetest;
mod manual;
mod objects;
mod reduce;
mod usage;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const LOOPLIFT: &str = env!("CARGO_BIN_EXE_looplift");
const GCD: &str = include_str!("../../../../filetests/examples/gcd.clif");
const DOT: &str = include_str!("../../../../filetests/examples/dot.clif");

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// A temporary folder to run shell commands in, with `looplift` on the path.
struct Shell(TempDir);

struct Outcome {
    status: Option<i32>,
    out: String,
    errors: String,
}

impl Shell {
    fn with(files: &[(&str, &str)]) -> Shell {
        let shell = Shell(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| shell.write(name, text));
        shell
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn run(&self, command: &str) -> Outcome {
        let path = format!("{}:{}", Path::new(LOOPLIFT).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let output = Command::new("sh").args(["-c", command]).env("PATH", path).current_dir(&self.0).output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Outcome { status: output.status.code(), out, errors }
    }

    /// Gives what the command printed on both streams.
    #[track_caller]
    fn succeed(&self, command: &str) -> String {
        let Outcome { status, out, errors } = self.run(command);
        assert_eq!(status, Some(0), "{command}\n{out}{errors}");
        out + &errors
    }

    #[track_caller]
    fn fail(&self, command: &str, expected_status: i32, messages: &[&str]) {
        let Outcome { status, out, errors } = self.run(command);
        let printed = out + &errors;
        assert_eq!(status, Some(expected_status), "{command}\n{printed}");
        assert_has(&printed, messages);
    }
}

#[track_caller]
fn assert_has(text: &str, pieces: &[&str]) {
    pieces.iter().for_each(|piece| assert!(text.contains(piece), "`{piece}` is not in:\n{text}"));
}
