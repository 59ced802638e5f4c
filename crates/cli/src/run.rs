//! `looplift run`.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use looplift::ir::interpreter::Interpreter;
use looplift::ir::{self, DataValue};
use looplift::{Context, Error, Module, Settings};

use crate::arguments::{BadUsage, CodeArguments, TargetArguments, suggest};
use crate::input::InputArguments;
use crate::wasm;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    input: InputArguments,
    /// The call to make, such as 'gcd(12, 18)'; several are made in order, and share the module's data
    #[arg(long, value_name = "CALL", required = true)]
    call: Vec<String>,
    /// How long a call may take under QEMU
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    #[command(flatten)]
    target: TargetArguments,
    #[command(flatten)]
    code: CodeArguments,
}

pub type Call = (String, Vec<DataValue>);

/// The stack that a call may use with `--stack-limit`; every emulated machine has more.
pub const STACK_BYTES: u32 = 1 << 20;

impl Run {
    pub fn run(self) -> Result<()> {
        let (target, settings) = (self.target.optional()?, self.code.settings()?);
        let source = self.input.read()?;
        let module = source.parse(target.as_ref())?;
        looplift::verify(&module).map_err(|error| source.locate(error))?;
        let settings = if source.is_wasm() { looplift_wasm::sandboxed(settings) } else { settings };
        let calls = if source.is_wasm() { wasm::calls(&self.call) } else { self.call.clone() };
        let calls = calls.iter().map(|text| parse_call(text, &module)).collect::<Result<Vec<_>>>()?;

        let Some(target) = target else {
            let mut interpreter = Interpreter::new(&module).map_err(|error| anyhow!("{}: {error}", source.name))?;
            return calls.iter().try_for_each(|(name, arguments)| {
                print(&interpreter.call(name, arguments).map_err(|error| anyhow!("{}: {error}", source.name))?)
            });
        };
        let mut jit = looplift_remote::emulate(&target, Settings::default())?;
        jit.executor().set_timeout(Duration::from_secs(self.timeout))?;
        let called: Vec<_> = calls.iter().map(|(name, _)| &**name).collect();
        load(&mut jit, module, &called, Settings { explicit_traps: true, ..settings })
            .map_err(|error| source.locate(error))?;
        calls
            .iter()
            .try_for_each(|(name, arguments)| print(&jit.call(name, arguments).map_err(|error| source.locate(error))?))
    }
}

/// Replaces what an emulator has by a module, whose functions with these names will be `called`.
pub fn load(jit: &mut EmulatedJit, mut module: ir::Module, called: &[&str], settings: Settings) -> Result<(), Error> {
    // The inliner drops a local function once nothing in the module calls it.
    let locals = module.functions.iter_mut().filter(|func| func.linkage == ir::Linkage::Local);
    locals.filter(|func| called.contains(&&*func.name)).for_each(|func| func.linkage = ir::Linkage::Export);
    looplift_remote::reuse(jit, settings)?;
    jit.set_stack_bytes(STACK_BYTES);
    jit.define_module(&mut Context::default(), module)?;
    jit.finalize()
}

pub type EmulatedJit = looplift::Jit<looplift_remote::Emulator>;

pub fn parse_call(text: &str, module: &ir::Module) -> Result<Call> {
    ir::text::parse_call(text, module).map_err(|error| {
        let name = text.split('(').next().unwrap_or_default().trim().trim_start_matches('%');
        let is_known = module.functions.iter().any(|func| func.name == name);
        let help =
            if is_known { String::new() } else { suggest(name, module.functions.iter().map(|func| &*func.name)) };
        BadUsage(format!("in `--call '{text}'`: {}{help}", error.message)).into()
    })
}

fn list(values: &[DataValue]) -> String {
    values.iter().map(DataValue::to_string).collect::<Vec<_>>().join(", ")
}

fn print(results: &[DataValue]) -> Result<()> {
    if !results.is_empty() {
        writeln!(io::stdout(), "{}", list(results))?;
    }
    Ok(())
}
