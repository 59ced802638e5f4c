//! The `test`, `target` and `set` lines that open a filetest.

use anyhow::{Error, Result, bail, ensure};
use looplift::{OptLevel, Settings, Target};

use crate::input::Source;

/// What `target all` stands for: each CPU that gets different code, and both float ABIs.
const ALL_TARGETS: [&str; 9] = [
    "cortex-m3",
    "cortex-m4",
    "thumbv7em-none-eabi cortex-m4",
    "cortex-m7",
    "cortex-m33",
    "cortex-m55",
    "cortex-a7",
    "hexagonv66",
    "hexagonv66 +hvx",
];

/// Cranelift's own tests name these.
const OTHER_ARCHITECTURES: [&str; 8] = ["aarch64", "arm64", "i686", "pulley", "riscv", "s390x", "x86", "x64"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Interpret,
    Run,
    Print,
    Optimize,
    Compile,
    Error,
}

pub struct TestLine {
    pub kind: Kind,
    pub levels: Vec<OptLevel>,
    /// The passes to run, in place of all that the level has.
    pub passes: Vec<String>,
    pub disabled: Vec<String>,
}

pub struct Header {
    pub tests: Vec<TestLine>,
    pub targets: Vec<Target>,
    pub settings: Settings,
}

impl Header {
    pub fn parse(source: &Source, settings: Settings) -> Result<Header> {
        let mut header = Header { tests: Vec::new(), targets: Vec::new(), settings };
        for (number, line) in (1..).zip(source.text.lines()) {
            let words: Vec<_> = line.split(';').next().unwrap_or_default().split_whitespace().collect();
            let parsed = match words[..] {
                ["test", kind, ref options @ ..] => parse_test(kind, options).map(|test| header.tests.push(test)),
                ["target", ref rest @ ..] => header.add_target(&rest.join(" ")),
                ["set", ref flags @ ..] => flags.iter().try_for_each(|flag| header.set(flag)),
                _ => Ok(()),
            };
            parsed.map_err(|error| source.point_at(number, None, &error.to_string()))?;
        }
        ensure!(!header.tests.is_empty(), "the file has no `test` line");
        Ok(header)
    }

    fn add_target(&mut self, text: &str) -> Result<()> {
        if text == "all" {
            return ALL_TARGETS.iter().try_for_each(|text| self.add_target(text));
        }
        if !OTHER_ARCHITECTURES.iter().any(|name| text.starts_with(name)) {
            self.targets.push(text.parse()?);
        }
        Ok(())
    }

    fn set(&mut self, flag: &str) -> Result<()> {
        let name = if flag.starts_with("enable_pinned_reg") { "context_register" } else { flag };
        match self.settings.flag(name) {
            Some(setting) => *setting = true,
            // Cranelift's other settings have these shapes, and change no result.
            None if flag.contains('=') || flag.starts_with("enable_") || flag == "preserve_frame_pointers" => {}
            None => bail!("the settings are {}", Settings::FLAGS.join(", ")),
        }
        Ok(())
    }
}

fn parse_test(kind: &str, options: &[&str]) -> Result<TestLine> {
    let kind = match kind {
        "interpret" => Kind::Interpret,
        "run" => Kind::Run,
        "print" | "cat" => Kind::Print,
        "optimize" => Kind::Optimize,
        "compile" => Kind::Compile,
        "error" | "verifier" => Kind::Error,
        _ => bail!("the tests are interpret, run, print, optimize, compile and error"),
    };
    let mut test = TestLine { kind, levels: Vec::new(), passes: Vec::new(), disabled: Vec::new() };
    for option in options {
        match (option.split_once('='), option.trim_start_matches('-').strip_prefix('O')) {
            (Some(("passes", names)), _) if kind == Kind::Optimize => {
                test.passes.extend(names.split(',').map(String::from))
            }
            (Some(("disable", names)), _) => test.disabled.extend(names.split(',').map(String::from)),
            (None, Some(level)) => test.levels.push(level.parse().map_err(Error::msg)?),
            _ => bail!("the options are O0, O1, O2, Os, disable=A,B and, for `test optimize`, passes=A,B"),
        }
    }
    Ok(test)
}
