//! Carries out the tests of one file.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use looplift::ir::interpreter::{self, Interpreter};
use looplift::ir::text::{Expected, Run};
use looplift::ir::{self, DataValue, TrapCode};
use looplift::{Context, Error, Module, ObjectModule, OptLevel, Settings, Target};

use super::assemble;
use super::expect::{self, Expectations};
use super::header::{Header, Kind, TestLine};
use crate::input::{Format, Source};
use crate::run::{EmulatedJit, load};
use crate::wasm;

/// What the command line asks of every file.
pub struct Plan {
    /// Where run lines run, in place of the file's own targets.
    pub target: Option<Target>,
    /// The level at which they run, in place of the file's own.
    pub level: Option<OptLevel>,
    pub settings: Settings,
    pub assemble: bool,
}

pub struct Runner<'a> {
    plan: &'a Plan,
    emulators: HashMap<String, EmulatedJit>,
    /// The number of run lines checked so far.
    pub calls: usize,
}

struct File<'a> {
    module: &'a ir::Module,
    functions: &'a [Expectations<'a>],
}

/// What a call returned, or its trap.
type Outcome = Result<Vec<DataValue>, TrapCode>;

impl File<'_> {
    fn runs(&self) -> impl Iterator<Item = (&str, usize, &Run)> {
        self.functions.iter().flat_map(|func| func.runs.iter().map(|(line, run)| (&*func.name, *line, run)))
    }
}

impl<'a> Runner<'a> {
    pub fn new(plan: &'a Plan) -> Runner<'a> {
        Runner { plan, emulators: HashMap::new(), calls: 0 }
    }

    pub fn run_file(&mut self, path: &Path) -> Result<()> {
        let source = Source::read(path, Some(Format::Clif))?;
        if wasm::is_script(path) {
            self.calls += wasm::run_script(&source, self.plan.target.as_ref(), self.plan.level, &self.plan.settings)?;
            return Ok(());
        }
        let header = Header::parse(&source, self.plan.settings.clone())?;
        let module = source.parse(None)?;
        let functions = expect::parse(&source, &module)?;
        let file = File { module: &module, functions: &functions };
        if header.tests.iter().any(|test| test.kind != Kind::Error) {
            looplift::verify(&module).map_err(|error| source.locate(error))?;
            self.interpret(&file, &module, false).context("on the interpreter")?;
        }

        let has_run_test = header.tests.iter().any(|test| test.kind == Kind::Run);
        for test in &header.tests {
            let kind = match test.kind {
                Kind::Interpret if self.plan.target.is_some() && !has_run_test => Kind::Run,
                kind => kind,
            };
            let targets = match (kind, &self.plan.target) {
                (Kind::Interpret, _) => continue,
                (Kind::Run, Some(target)) => std::slice::from_ref(target),
                (_, Some(_)) if header.targets.is_empty() => self.plan.target.as_slice(),
                _ => &header.targets,
            };
            if targets.is_empty() {
                check_without_target(kind, &file)?;
            }
            let levels = self.levels(kind, test);
            for (target, &level) in targets.iter().flat_map(|target| levels.iter().map(move |level| (target, level))) {
                let mut settings = Settings { level, check: true, ..header.settings.clone() };
                test.disabled.iter().try_for_each(|name| settings.disable_pass(name))?;
                let outcome = self.run_test(kind, test, &file, target, settings);
                outcome.with_context(|| format!("for {target} at -{level:?}"))?;
            }
        }
        match functions.iter().find_map(Expectations::unused) {
            Some(line) => Err(source.point_at(line, None, "no test of this file checks this line")),
            None => Ok(()),
        }
    }

    fn levels(&self, kind: Kind, test: &TestLine) -> Vec<OptLevel> {
        match (kind, self.plan.level) {
            (Kind::Run, Some(level)) => vec![level],
            _ if !test.levels.is_empty() => test.levels.clone(),
            (Kind::Run, None) => vec![OptLevel::O0, OptLevel::O2],
            _ => vec![OptLevel::O2],
        }
    }

    fn run_test(
        &mut self,
        kind: Kind,
        test: &TestLine,
        file: &File,
        target: &Target,
        settings: Settings,
    ) -> Result<()> {
        match kind {
            Kind::Interpret | Kind::Print => check_without_target(kind, file),
            Kind::Optimize => self.optimize(file, &test.passes, target, Settings { remarks: true, ..settings }),
            Kind::Compile => {
                let tags = expect::tags("asm", Some(target), settings.level);
                let object = self.compile(file, target, Settings { remarks: true, ..settings })?;
                file.functions.iter().try_for_each(|expected| {
                    let func = object.functions().iter().find(|func| func.name == expected.name);
                    let remarks = func.map_or(&[][..], |func| &func.remarks);
                    expected.check_output(func.map(|func| &*func.code.assembly), remarks, &tags)
                })
            }
            Kind::Run => {
                if self.plan.assemble {
                    self.compile(file, target, settings.clone())?;
                }
                self.execute(file, target, settings)
            }
            Kind::Error => file.module.functions.iter().zip(file.functions).try_for_each(|(func, expected)| {
                let error = Context::default().compile(target, &settings, func.clone()).err();
                let tags = expect::tags("asm", Some(target), settings.level);
                expected.check_error(error.map(|error| error.to_string()), &tags)
            }),
        }
    }

    fn interpret(&mut self, file: &File, module: &ir::Module, is_legalized: bool) -> Result<()> {
        let mut interpreter = Interpreter::new(module)?;
        interpreter.freezes_poison = is_legalized;
        self.check_runs(file.runs(), |name, run| match interpreter.call(name, &run.args) {
            Err(interpreter::Error::Trap(code)) => Ok(Err(code)),
            other => Ok(Ok(other?)),
        })
    }

    fn optimize(&mut self, file: &File, passes: &[String], target: &Target, settings: Settings) -> Result<()> {
        let (mut module, mut context) = (file.module.clone(), Context::default());
        if passes.is_empty() || passes.iter().any(|pass| pass == "inline") {
            looplift::inline(&mut module, &settings)?;
        }
        let mut outputs = HashMap::new();
        for func in &mut module.functions {
            let mut remarks =
                if passes.is_empty() { context.optimize(target, &settings, func, None)? } else { Vec::new() };
            for pass in passes.iter().filter(|&pass| pass != "inline") {
                remarks.extend(context.run_pass(target, &settings, func, pass)?);
            }
            outputs.insert(func.name.clone(), (func.to_string(), remarks));
        }
        let tags = expect::tags("ir", Some(target), settings.level);
        for expected in file.functions {
            let output = outputs.get(&expected.name);
            expected.check_output(
                output.map(|(text, _)| &**text),
                output.map_or(&[], |(_, remarks)| remarks),
                &tags,
            )?;
        }
        looplift::add_helpers(&mut module, target);
        self.interpret(file, &module, passes.iter().any(|pass| pass == "legalize"))
            .context("on the interpreter, after the passes")
    }

    fn compile(&self, file: &File, target: &Target, settings: Settings) -> Result<ObjectModule> {
        let mut object = ObjectModule::new(target.clone(), Settings { assembly: true, ..settings });
        object.define_module(&mut Context::default(), file.module.clone())?;
        if self.plan.assemble {
            assemble::compare(&object)?;
        }
        Ok(object)
    }

    /// Calls that return run on ordinary code. Those that trap run with explicit traps, and the
    /// first of them also on ordinary code, where it stops the processor.
    fn execute(&mut self, file: &File, target: &Target, settings: Settings) -> Result<()> {
        let (trapping, returning): (Vec<_>, Vec<_>) =
            file.runs().partition(|(.., run)| matches!(run.expected, Expected::Trap(_)));
        let called: Vec<_> =
            file.functions.iter().filter(|func| !func.runs.is_empty()).map(|func| &*func.name).collect();
        let key = target.to_string();
        let mut jit = match self.emulators.entry(key.clone()) {
            Entry::Occupied(entry) => entry.remove(),
            Entry::Vacant(_) => looplift_remote::emulate(target, Settings::default())?,
        };
        load(&mut jit, file.module.clone(), &called, settings.clone())?;
        self.check_runs(returning, |name, run| call(&mut jit, name, run))?;
        if let Some(&(name, line, run)) = trapping.first() {
            if !settings.explicit_traps {
                match jit.call(name, &run.args) {
                    Err(Error::Fault { address: None, .. }) => {}
                    Err(Error::Fault { trap: Some(trap), .. }) if run.check_trap(trap.code).is_ok() => {}
                    other => bail!("line {line}: expected the processor to stop at this trap, but got {other:?}"),
                }
                load(&mut jit, file.module.clone(), &called, Settings { explicit_traps: true, ..settings })?;
            }
            self.check_runs(trapping, |name, run| call(&mut jit, name, run)).context("with explicit traps")?;
        }
        self.emulators.insert(key, jit);
        Ok(())
    }

    fn check_runs<'r>(
        &mut self,
        runs: impl IntoIterator<Item = (&'r str, usize, &'r Run)>,
        mut call: impl FnMut(&str, &Run) -> Result<Outcome>,
    ) -> Result<()> {
        const MOST_REPORTED: usize = 8;
        let mut failures = Vec::new();
        for (name, line, run) in runs {
            let outcome = call(name, run).with_context(|| format!("line {line}: {name}{run}"))?;
            self.calls += 1;
            if let Err(difference) = outcome.map_or_else(|code| run.check_trap(code), |results| run.check(&results)) {
                failures.push(format!("\n  line {line}: {name}: {difference}"));
            }
        }
        let shown = failures[..failures.len().min(MOST_REPORTED)].concat();
        ensure!(failures.is_empty(), "{} wrong result(s):{shown}", failures.len());
        Ok(())
    }
}

fn check_without_target(kind: Kind, file: &File) -> Result<()> {
    let tags = expect::tags("ir", None, OptLevel::O0);
    file.module.functions.iter().zip(file.functions).try_for_each(|(func, expected)| match kind {
        Kind::Interpret | Kind::Run => Ok(()),
        Kind::Print => expected.check_output(Some(&func.to_string()), &[], &tags),
        Kind::Error => expected.check_error(ir::verify(func).err().map(|error| error.to_string()), &tags),
        Kind::Optimize | Kind::Compile => bail!("this test needs a `target` line"),
    })
}

fn call(jit: &mut EmulatedJit, name: &str, run: &Run) -> Result<Outcome> {
    match jit.call(name, &run.args) {
        Err(Error::Trap(trap)) => Ok(Err(trap.code)),
        other => Ok(Ok(other?)),
    }
}
