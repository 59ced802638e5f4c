//! The options that several commands share.

use std::num::NonZero;
use std::{fmt, thread};

use anyhow::Result;
use clap::Args;
use clap::builder::PossibleValuesParser;
use looplift::{Cpu, OptLevel, Settings, Target};

/// A mistake in the command line that only shows after it has been parsed.
#[derive(Debug)]
pub struct BadUsage(pub String);

impl fmt::Display for BadUsage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadUsage {}

/// A question to add to a message, if one of the `known` names is close to `name`.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let closest = known.into_iter().map(|other| (strsim::damerau_levenshtein(name, other), other)).min();
    let closest = closest.filter(|&(distance, _)| (1..=name.len() / 3 + 1).contains(&distance));
    closest.map_or_else(String::new, |(_, other)| format!("\nhelp: did you mean `{other}`?"))
}

#[derive(Args)]
pub struct Jobs {
    /// The most threads to use; the result is the same for any number [default: one a core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
}

impl Jobs {
    pub fn threads(&self) -> usize {
        self.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Target")]
pub struct TargetArguments {
    /// The triple, such as thumbv8m.main-none-eabihf [default: the CPU's usual one]
    #[arg(long = "target", value_name = "TRIPLE")]
    triple: Option<String>,
    /// The processor; `looplift targets` lists them [default: the least that the triple allows]
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,
    /// Features to turn on or off
    #[arg(long, value_name = "+A,-B", allow_hyphen_values = true)]
    features: Vec<String>,
}

impl TargetArguments {
    pub fn optional(&self) -> Result<Option<Target>> {
        let (cpu, features) = (self.cpu.as_deref(), self.features.join(","));
        let target = match (&self.triple, cpu) {
            (Some(triple), _) => Target::new(triple, cpu, &features),
            (None, Some(cpu)) => Target::for_cpu(cpu, &features),
            (None, None) if features.is_empty() => return Ok(None),
            (None, None) => return Err(BadUsage("`--features` needs `--target` or `--cpu`".into()).into()),
        };
        target.map(Some).map_err(|error| {
            let message = error.to_string();
            let help = match (cpu, &self.triple) {
                (Some(cpu), _) if message.starts_with("unknown CPU") => suggest(cpu, Cpu::all().map(|cpu| cpu.name)),
                (_, Some(triple)) if message.starts_with("unsupported target") => {
                    suggest(triple, Cpu::all().map(|cpu| cpu.triple))
                }
                _ => String::new(),
            };
            BadUsage(message + &help).into()
        })
    }

    pub fn required(&self) -> Result<Target> {
        let missing = "no target is given; try `--cpu cortex-m55`, or see `looplift targets`";
        self.optional()?.ok_or_else(|| BadUsage(missing.into()).into())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Code generation")]
pub struct CodeArguments {
    /// 0: none; 1: scalar passes, if-conversion and hardware loops; 2: everything; s: small code [default: 2]
    #[arg(short = 'O', value_name = "LEVEL", overrides_with = "level")]
    pub level: Option<OptLevel>,
    /// Leave a pass out; `looplift targets` lists them
    #[arg(long, value_name = "NAME", value_delimiter = ',', hide_possible_values = true,
          value_parser = PossibleValuesParser::new(looplift::pass_names()))]
    disable_pass: Vec<String>,
    /// Make position-independent code, as for a shared object
    #[arg(long)]
    pic: bool,
    /// Make traps return to the embedder
    #[arg(long)]
    explicit_traps: bool,
    /// Trap before the stack passes its limit
    #[arg(long)]
    stack_limit: bool,
    /// Charge fuel for calls and loop iterations
    #[arg(long)]
    fuel: bool,
    /// Reserve a register for `get_pinned_reg`
    #[arg(long)]
    context_register: bool,
    /// Check the compiler's own work after each stage
    #[arg(long)]
    check: bool,
}

impl CodeArguments {
    pub fn settings(&self) -> Result<Settings> {
        let &CodeArguments { pic, explicit_traps, stack_limit, fuel, context_register, check, .. } = self;
        let plain = Settings::at(self.level.unwrap_or_default());
        let mut settings = Settings { pic, explicit_traps, stack_limit, fuel, context_register, check, ..plain };
        self.disable_pass.iter().try_for_each(|name| settings.disable_pass(name))?;
        Ok(settings)
    }
}
