//! `looplift reduce`.

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::slice;
use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::Args;
use looplift::ir::interpreter::{self, Interpreter};
use looplift::ir::text::{Expected, Run};
use looplift::ir::{self, DataValue};
use looplift::{Context, Error, Module, ObjectModule, Settings, Target};

use crate::arguments::{CodeArguments, TargetArguments};
use crate::filetest;
use crate::input::InputArguments;
use crate::output;
use crate::run::{self, EmulatedJit};

/// Candidates that the interpreter takes this many times longer on than on the input are dropped.
const STEP_FACTOR: u64 = 4;
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Reduce {
    #[command(flatten)]
    input: InputArguments,
    /// A call whose outcome on the target differs from the interpreter's [default: the first such run line]
    #[arg(long, value_name = "CALL")]
    call: Option<String>,
    /// Where to write the filetest
    #[arg(short, long, default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    target: TargetArguments,
    #[command(flatten)]
    code: CodeArguments,
}

impl Reduce {
    pub fn run(self) -> Result<()> {
        let (target, settings) = (self.target.required()?, Settings { check: true, ..self.code.settings()? });
        let source = self.input.read()?;
        let module = source.parse(Some(&target))?;
        looplift::verify(&module).map_err(|error| source.locate(error))?;
        let calls = match &self.call {
            Some(text) => vec![run::parse_call(text, &module)?],
            None => filetest::calls(&source, &module),
        };

        // A panic is one of the failures looked for, and is met many times.
        panic::set_hook(Box::new(|_| {}));
        let mut case = Case { target, settings, jit: None };
        let filetest = match case.compile_failure(&module) {
            Some(failure) => Some(case.reduce_compile(module, &failure)),
            None => {
                let wrong = calls.into_iter().find(|(name, args)| case.is_wrong(&module, name, args, u64::MAX));
                wrong.and_then(|(name, args)| case.reduce_call(module, &name, args))
            }
        };
        drop(panic::take_hook());
        let nothing = "there is nothing to reduce: it compiles, and each call does what the interpreter does";
        output::write(&self.output, filetest.context(nothing)?.as_bytes())
    }
}

struct Case {
    target: Target,
    settings: Settings,
    jit: Option<EmulatedJit>,
}

impl Case {
    fn compile_failure(&self, module: &ir::Module) -> Option<String> {
        let mut object = ObjectModule::new(self.target.clone(), self.settings.clone());
        match panic::catch_unwind(AssertUnwindSafe(|| object.define_module(&mut Context::default(), module.clone()))) {
            Ok(Ok(_)) => None,
            Ok(Err(Error::Internal { stage, message, .. })) => Some(format!("{stage}: {message}")),
            Ok(Err(Error::Unsupported { message, .. })) => Some(message),
            Ok(Err(other)) => Some(other.to_string()),
            Err(payload) => {
                let message = payload.downcast_ref::<String>().map(|it| &**it).or(payload.downcast_ref().copied());
                Some(format!("panic: {}", message.unwrap_or_default()))
            }
        }
    }

    fn reduce_compile(&self, module: ir::Module, failure: &str) -> String {
        // Values and registers are renumbered as the function shrinks.
        let kind =
            |failure: &str| failure.lines().next().unwrap_or_default().replace(|it: char| it.is_ascii_digit(), "");
        let is_alike =
            &mut |candidate: &_| self.compile_failure(candidate).is_some_and(|it| kind(&it) == kind(failure));
        // A function that fails only once others are inlined into it keeps them all at first.
        let alone = |func: &ir::Function| ir::Module { functions: vec![func.clone()], data: Vec::new() };
        let culprit = module.functions.iter().find(|func| is_alike(&alone(func)));
        let roots: Vec<_> = culprit.map_or(&module.functions[..], slice::from_ref).iter().map(|it| &*it.name).collect();
        let module = ir::reduce::reduce(module.clone(), &roots, is_alike);
        let failure = self.compile_failure(&module).unwrap_or_default();
        format!("; {}\n{}\n{module}", failure.lines().next().unwrap_or_default(), self.header("compile"))
    }

    fn is_wrong(&mut self, module: &ir::Module, name: &str, args: &[DataValue], steps: u64) -> bool {
        let Some((run, _)) = interpret(module, name, args, steps) else { return false };
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.execute(module, name, &run)));
        match outcome {
            Ok(Ok(results)) => run.check(&results).is_err(),
            Ok(Err(Error::Trap(trap))) => run.check_trap(trap.code).is_err(),
            Ok(Err(Error::Fault { .. } | Error::Execution(_))) => self.jit.is_some(),
            Ok(Err(_)) | Err(_) => false,
        }
    }

    /// As a filetest would.
    fn execute(&mut self, module: &ir::Module, name: &str, run: &Run) -> Result<Vec<DataValue>, Error> {
        let jit = match &mut self.jit {
            Some(jit) => jit,
            None => self.jit.insert(looplift_remote::emulate(&self.target, Settings::default())?),
        };
        let explicit_traps = self.settings.explicit_traps || matches!(run.expected, Expected::Trap(_));
        run::load(jit, module.clone(), &[name], Settings { explicit_traps, ..self.settings.clone() })?;
        jit.executor().set_timeout(TIMEOUT)?;
        jit.call(name, &run.args)
    }

    fn reduce_call(&mut self, module: ir::Module, name: &str, args: Vec<DataValue>) -> Option<String> {
        let steps = STEP_FACTOR * interpret(&module, name, &args, u64::MAX)?.1 + 10_000;
        let mut module =
            ir::reduce::reduce(module, &[name], &mut |candidate| self.is_wrong(candidate, name, &args, steps));
        let (run, _) = interpret(&module, name, &args, steps)?;
        // A run line calls the function before it.
        let called = module.functions.remove(module.functions.iter().position(|func| func.name == name)?);
        Some(format!("{}\n{module}{}\n{}\n", self.header("run"), called.to_string().trim_end(), run.comment(name)))
    }

    fn header(&self, test: &str) -> String {
        let mut settings = self.settings.clone();
        let disabled: String = settings.disabled_passes.iter().map(|pass| format!(" disable={pass}")).collect();
        let flags = Settings::FLAGS.into_iter().filter(|name| settings.flag(name).is_some_and(|is_on| *is_on));
        let flags: String = flags.map(|name| format!("set {name}\n")).collect();
        format!("test {test} {:?}{disabled}\ntarget {}\n{flags}", settings.level, self.target)
    }
}

/// What a call must do, and the steps that it took; `None` if that is not defined, depends on the sign or payload of a
/// NaN, or takes too long.
fn interpret(module: &ir::Module, name: &str, args: &[DataValue], steps: u64) -> Option<(Run, u64)> {
    let outcome = |nan_bits| {
        let mut interpreter = Interpreter::new(module).ok()?;
        (interpreter.steps_left, interpreter.nan_bits) = (steps, Some(nan_bits));
        Some((interpreter.call(name, args), steps - interpreter.steps_left))
    };
    let (result, taken) = outcome(0)?;
    let run = Run {
        args: args.into(),
        expected: match result {
            Ok(results) => Expected::Equal(results),
            Err(interpreter::Error::Trap(code)) => Expected::Trap(code),
            Err(_) => return None,
        },
    };
    let agrees = match outcome(u64::MAX)?.0 {
        Ok(results) => run.check(&results).is_ok(),
        Err(error) => matches!(error, interpreter::Error::Trap(code) if run.check_trap(code).is_ok()),
    };
    agrees.then_some((run, taken))
}
