//! Differential checks of a case against the interpreter, and the reduction of one that fails.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use looplift::ir::{self, Function};
use looplift::{Context, Error, Observer, Settings, Stage, Target};

use crate::case::{Case, Outcome};
use crate::counts::Counts;
use crate::session::Session;

/// What a case is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Oracle {
    /// The interpreter's run of the optimized and legalized IR.
    Passes,
    /// QEMU's run of the machine code.
    Qemu,
}

/// How a check failed.
#[derive(Clone, Debug)]
pub struct Failure {
    /// What stays the same while the case is reduced.
    pub kind: String,
    /// The rest of what is known.
    pub details: String,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let kind = match &error {
            Error::Internal { stage, .. } => format!("internal error at {stage}"),
            Error::Unsupported { message, .. } => message.clone(),
            Error::Fault { .. } | Error::Execution(_) => format!("{WRONG} that faults"),
            _ => "error".into(),
        };
        Failure { kind, details: error.to_string() }
    }
}

const WRONG: &str = "wrong code";

/// Checks cases for one target, with one compiler context for them all.
pub struct Checker {
    /// What the cases are compiled for.
    pub target: Target,
    /// How they are compiled.
    pub settings: Settings,
    /// What the cases have reached, if that is wanted.
    pub counts: Option<Counts>,
    /// Whether QEMU loads a plugin that catches the misaligned accesses which it otherwise lets pass.
    pub checks_alignment: bool,
    context: Context,
    /// For cases that do not trap, and for those that do.
    sessions: [Option<Session>; 2],
}

thread_local! {
    /// While a check runs, where its panic is noted.
    static PANIC: RefCell<Option<Failure>> = const { RefCell::new(None) };
}

impl Checker {
    /// A checker with the default settings, and the compiler's own checks on.
    pub fn new(target: Target) -> Checker {
        let settings = Settings { check: true, ..Settings::default() };
        Checker {
            target,
            settings,
            counts: None,
            checks_alignment: true,
            context: Context::default(),
            sessions: [None, None],
        }
    }

    /// Compiles and runs a case. A panic of the compiler is a failure too.
    pub fn check(&mut self, oracle: Oracle, case: &Case, expected: &Outcome) -> Result<(), Failure> {
        note_panics();
        // Catching traps saves every register, which would hide one that the code fails to.
        self.settings.explicit_traps = expected.results.iter().any(Result::is_err);
        let pins = |func: &Function| func.all_insts().any(|inst| func[inst].opcode == ir::Opcode::SetPinnedReg);
        self.settings.context_register |= case.module.functions.iter().any(pins);
        (self.settings.remarks, self.settings.assembly) = (self.counts.is_some(), self.counts.is_some());
        if let Some(counts) = &mut self.counts {
            case.module.functions.iter().for_each(|func| counts.add_opcodes(func));
        }
        PANIC.set(Some(Failure { kind: String::new(), details: String::new() }));
        let run = AssertUnwindSafe(|| match oracle {
            Oracle::Passes => self.check_passes(case, expected),
            Oracle::Qemu => self.check_code(case, expected),
        });
        let (outcome, noted) = (panic::catch_unwind(run), PANIC.take());
        outcome.unwrap_or_else(|_| {
            self.context = Context::default();
            noted.map_or(Ok(()), Err)
        })
    }

    /// Panics with a reduced filetest if a case fails. Tells whether it ended soon enough to be checked.
    pub fn assert_right(&mut self, oracle: Oracle, case: &Case) -> bool {
        let expected = match case.expected() {
            Err(ir::interpreter::Error::OutOfSteps) => return false,
            expected => expected.unwrap_or_else(|error| panic!("the generator made a bad case: {error}")),
        };
        if let Err(failure) = self.check(oracle, case, &expected) {
            panic!("{}", self.report(oracle, case, failure));
        }
        true
    }

    /// Gives a small case that fails in the same way, as a filetest that starts with the failure.
    pub fn report(&mut self, oracle: Oracle, case: &Case, mut failure: Failure) -> String {
        let (counts, is_wrong_code) = (self.counts.take(), failure.kind.starts_with(WRONG));
        let mut still_fails = |case: &Case| {
            let outcome = case.expected().map(|expected| self.check(oracle, case, &expected));
            let same = outcome.ok().and_then(Result::err).filter(|other| other.kind == failure.kind);
            same.filter(|_| !is_wrong_code || !case.observes_nan()).map(|other| failure = other).is_some()
        };
        let mut case = case.clone();
        let mut run = case.calls.len();
        while run > 0 {
            for start in (0..case.calls.len()).step_by(run).rev() {
                let mut fewer = case.clone();
                fewer.calls.drain(start..(start + run).min(case.calls.len()));
                if !fewer.calls.is_empty() && still_fails(&fewer) {
                    case = fewer;
                }
            }
            run /= 2;
        }
        // A function can fail to compile though nothing calls it.
        let is_root = |name: &&str| !is_wrong_code || case.calls.iter().any(|call| call.0 == *name);
        let roots: Vec<&str> = case.module.functions.iter().map(|func| &*func.name).filter(is_root).collect();
        let with = |module: &ir::Module| Case { module: module.clone(), calls: case.calls.clone(), steps: case.steps };
        let module = ir::reduce::reduce(case.module.clone(), &roots, &mut |module| still_fails(&with(module)));
        still_fails(&with(&module));
        self.counts = counts;
        with(&module).filetest(&self.header(&failure))
    }

    fn header(&self, failure: &Failure) -> String {
        let (target, level) = (&self.target, self.settings.level);
        let details = failure.details.lines().take(12).collect::<Vec<_>>().join("\n;; ");
        let name = [target.triple(), target.cpu().name, target.features()].join(" ");
        let (mut settings, mut flags) = (self.settings.clone(), String::new());
        for flag in Settings::FLAGS.into_iter().filter(|flag| settings.flag(flag).is_some_and(|is_set| *is_set)) {
            flags += &format!("\nset {flag}");
        }
        let disabled = settings.disabled_passes.join(",");
        let option = if disabled.is_empty() { "" } else { " disable=" };
        format!(";; {}: {details}\ntest run {level:?}{option}{disabled}\ntarget {name}{flags}", failure.kind)
    }

    /// Gives the module after inlining and after all passes, and what came between.
    fn optimize(&mut self, case: &Case, settings: &Settings) -> Result<([ir::Module; 2], History), Error> {
        let mut module = case.module.clone();
        looplift::inline(&mut module, settings)?;
        let (inlined, mut history) = (module.clone(), History { stages: Vec::new(), index: 0 });
        for (index, func) in module.functions.iter_mut().enumerate() {
            history.index = index;
            self.context.optimize(&self.target, settings, func, Some(&mut history))?;
        }
        if let Some(counts) = &mut self.counts {
            let sizes = |module: &ir::Module| Vec::from_iter(module.functions.iter().map(Function::inst_count));
            let inlining = (sizes(&inlined) != sizes(&case.module)).then_some("inline");
            let changes = history.stages.iter().map(|stage| stage.0).filter(|&name| name != "input");
            changes.chain(inlining).for_each(|name| counts.add(format!("pass {name}")));
        }
        Ok(([inlined, module], history))
    }

    fn check_passes(&mut self, case: &Case, expected: &Outcome) -> Result<(), Failure> {
        // Traps stay as they are, since the interpreter has no state to return through.
        let settings = Settings { explicit_traps: false, ..self.settings.clone() };
        let ([mut staged, mut module], history) = self.optimize(case, &settings)?;
        let check = |module: &ir::Module, pass: &str| {
            let details = match case.interpret(module, 2000 * case.steps, pass == "legalize") {
                Ok(actual) => case.difference(expected, &actual),
                Err(error) => Some(error.to_string()),
            };
            details.map_or(Ok(()), |details| Err(Failure { kind: format!("{WRONG} from {pass}"), details }))
        };
        if let Err(failure) = check(&module, "optimization") {
            check(&staged, "inline")?;
            for (pass, index, func) in history.stages {
                staged.functions[index] = func;
                check(&staged, pass)?;
            }
            return Err(failure);
        }
        for func in &mut module.functions {
            self.context.run_pass(&self.target, &settings, func, "legalize")?;
        }
        looplift::add_helpers(&mut module, &self.target);
        check(&module, "legalize")
    }

    fn check_code(&mut self, case: &Case, expected: &Outcome) -> Result<(), Failure> {
        if self.counts.is_some() {
            self.optimize(case, &self.settings.clone())?;
        }
        let session = match &mut self.sessions[usize::from(self.settings.explicit_traps)] {
            Some(session) => session,
            empty => empty.insert(Session::start(&self.target, self.checks_alignment)?),
        };
        let mut count = |compiled: &_| self.counts.iter_mut().for_each(|counts| counts.add_code(compiled));
        let actual = session.run(&mut self.context, &self.settings, case, &mut count)?;
        case.difference(expected, &actual).map_or(Ok(()), |details| Err(Failure { kind: WRONG.into(), details }))
    }
}

/// Keeps each function as it was after each pass that changed it.
struct History {
    stages: Vec<(&'static str, usize, Function)>,
    index: usize,
}

impl Observer for History {
    fn finished(&mut self, name: &'static str, result: Stage) {
        let Stage::Ir(func) = result else { return };
        let is_same = |(_, index, old): &(_, usize, Function)| {
            let same_blocks = old.layout == func.layout && old.all_insts().eq(func.all_insts());
            let same_edges = || func.layout.iter().all(|&block| old.blocks[block].edges == func.blocks[block].edges);
            *index == self.index && same_blocks && same_edges() && func.all_insts().all(|inst| old[inst] == func[inst])
        };
        if !self.stages.last().is_some_and(is_same) {
            self.stages.push((name, self.index, func.clone()));
        }
    }
}

/// Makes a panic during a check a [`Failure`], in place of a message.
fn note_panics() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            PANIC.with_borrow_mut(|noted| match noted {
                Some(failure) => {
                    failure.kind = format!("panic at {}", info.location().map(ToString::to_string).unwrap_or_default());
                    failure.details = info.payload_as_str().unwrap_or_default().into();
                }
                None => previous(info),
            });
        }));
    });
}
