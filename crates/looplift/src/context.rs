//! The path of one function from IR to bytes.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use looplift_mach::{self as mach, Generator, MFunction, Remarks};

use crate::driver::Driver;
use crate::ir::{self, Collect, Function, Linkage, Signature};
use crate::settings::find_pass;
use crate::{Code, Error, Observer, Remark, Settings, Stage, Target, passes, runtime};

/// A function in machine code, not yet at any address.
#[derive(Clone, Debug)]
pub struct CompiledFunction {
    /// Its symbol.
    pub name: String,
    /// Who can see it.
    pub linkage: Linkage,
    /// What it takes and returns.
    pub signature: Signature,
    /// Its bytes, relocations, trap table and frame size.
    pub code: Code,
    /// What the passes said of it.
    pub remarks: Vec<Remark>,
    /// With a stack limit and a large frame, `code` only checks the limit, and then jumps to this.
    pub body: Option<Box<CompiledFunction>>,
}

impl CompiledFunction {
    /// The most stack that it uses, without that of its callees.
    pub fn frame_bytes(&self) -> u32 {
        self.main_code().frame_bytes
    }

    /// The helper routines that it calls, in alphabetical order.
    pub fn helpers(&self, target: &Target) -> Vec<&str> {
        let mut names: Vec<_> = self.main_code().relocations.iter().map(|place| &*place.symbol).collected();
        names.sort_unstable();
        names.dedup();
        names.retain(|&name| crate::helper_names(target).any(|helper| helper == name));
        names
    }

    fn main_code(&self) -> &Code {
        self.body.as_ref().map_or(&self.code, |body| &body.code)
    }

    /// The function, then its body if that is apart.
    pub(crate) fn into_parts(mut self) -> impl Iterator<Item = CompiledFunction> {
        let body = self.body.take();
        core::iter::once(self).chain(body.map(|body| *body))
    }
}

/// The compiler's working memory. Keep one for each thread, and use it for every function.
#[derive(Default)]
pub struct Context {
    /// Boxed, since firmware keeps contexts on a small stack.
    generator: Box<Generator>,
}

impl Context {
    /// Compiles a function that belongs to no [`Module`](crate::Module).
    pub fn compile(&mut self, target: &Target, settings: &Settings, func: Function) -> Result<CompiledFunction, Error> {
        verify_input(&func)?;
        self.compile_verified(target, settings, func, 0, None)
    }

    /// Compiles the function with this `number` in its module, which keeps its assembly labels
    /// apart from those of the others, and shows each stage to `observer`.
    pub(crate) fn compile_verified(
        &mut self,
        target: &Target,
        settings: &Settings,
        mut func: Function,
        number: u32,
        observer: Option<&mut (dyn Observer + '_)>,
    ) -> Result<CompiledFunction, Error> {
        let mut driver = Driver { settings, observer };
        let mut remarks = optimize(target, &mut func, &mut driver)?;
        runtime::add_checks(&mut func, &mut driver)?;
        let interface = (func.name.clone(), func.linkage, func.signature.clone());
        let code = self.generate(target, func, 2 * number, &mut remarks, &mut driver)?;
        let (name, linkage, signature) = interface;
        let mut compiled = CompiledFunction { name, linkage, signature, code, remarks: remarks.list, body: None };

        if settings.stack_limit && compiled.code.frame_bytes > runtime::SMALL_FRAME_BYTES {
            let name = format!("{}.looplift_body", compiled.name);
            let guard = runtime::frame_guard(&compiled, &name, target.isa(), settings);
            driver.observer = None;
            let guard = self.generate(target, guard, 2 * number + 1, &mut Remarks::default(), &mut driver)?;
            let (signature, code) = (compiled.signature.clone(), core::mem::replace(&mut compiled.code, guard));
            let body =
                CompiledFunction { name, linkage: Linkage::Local, signature, code, remarks: Vec::new(), body: None };
            compiled.body = Some(Box::new(body));
        }
        Ok(compiled)
    }

    /// Runs the IR passes of a compile, and stops there.
    pub fn optimize(
        &mut self,
        target: &Target,
        settings: &Settings,
        func: &mut Function,
        observer: Option<&mut (dyn Observer + '_)>,
    ) -> Result<Vec<Remark>, Error> {
        verify_input(func)?;
        Ok(optimize(target, func, &mut Driver { settings, observer })?.list)
    }

    /// Runs one IR pass alone, or `legalize`, for a test of it.
    pub fn run_pass(
        &mut self,
        target: &Target,
        settings: &Settings,
        func: &mut Function,
        pass: &str,
    ) -> Result<Vec<Remark>, Error> {
        verify_input(func)?;
        let mut remarks = Remarks { enabled: settings.remarks, list: Vec::new() };
        let mut driver = Driver { settings, observer: None };
        if pass == "legalize" {
            legalize(target, func, &mut driver)?;
        } else {
            let pass = find_pass(pass)?;
            let (isa, options) = (target.isa(), settings.options(0));
            passes::run_named(pass, func, &mut looplift_opt::Context::new(isa, options, &mut remarks));
            driver.finished(pass, func)?;
        }
        Ok(remarks.list)
    }

    /// Compiles the helper routine that has this symbol, if there is one.
    pub(crate) fn compile_helper(
        &mut self,
        target: &Target,
        settings: &Settings,
        symbol: &str,
        number: u32,
    ) -> Result<Option<CompiledFunction>, Error> {
        let compile = |func| self.compile_verified(target, &settings.for_helpers(), func, number, None);
        mach::helpers::define(symbol, target.isa().machine().helper_names).map(compile).transpose()
    }

    fn generate(
        &mut self,
        target: &Target,
        mut func: Function,
        label_number: u32,
        remarks: &mut Remarks,
        driver: &mut Driver,
    ) -> Result<Code, Error> {
        let (isa, options) = (target.isa(), driver.settings.options(label_number));
        if target.is_hexagon_musl() {
            name_all_arguments(&mut func)?;
        }
        legalize(target, &mut func, driver)?;
        runtime::make_traps_explicit(&mut func, driver)?;

        let name = core::mem::take(&mut func.name);
        let lowered = self.lower(&name, func, &mut looplift_opt::Context::new(isa, options, remarks), driver)?;
        let code =
            self.generator.generate_observed(lowered, isa, &mut |stage, func| driver.finished_machine(stage, func));
        let code = code.map_err(|error| Error::from_back_end(&name, "generate", error))?;
        driver.show("encode", Stage::Code(&code));
        Ok(code)
    }

    fn lower(
        &mut self,
        name: &str,
        mut func: Function,
        cx: &mut looplift_opt::Context,
        driver: &mut Driver,
    ) -> Result<MFunction, Error> {
        let failed = |stage| move |error| Error::from_back_end(name, stage, error);
        let lowered = self.generator.lower(&mut func, cx.isa, cx.options).map_err(failed("lower"))?;
        drop(func);
        driver.finished_machine("lower", &lowered);
        #[cfg(feature = "pipeline")]
        if cx.options.level == crate::OptLevel::O2 && driver.is_enabled(crate::settings::PIPELINE) {
            let mut lowered = lowered;
            looplift_opt::pipeline::run(&mut lowered, cx).map_err(failed(crate::settings::PIPELINE))?;
            driver.finished_machine(crate::settings::PIPELINE, &lowered);
            return Ok(lowered);
        }
        Ok(lowered)
    }
}

fn optimize(target: &Target, func: &mut Function, driver: &mut Driver) -> Result<Remarks, Error> {
    driver.settings.check_features(&func.name)?;
    driver.show("input", Stage::Ir(func));
    let mut remarks = Remarks { enabled: driver.settings.remarks, list: Vec::new() };
    let (isa, options) = (target.isa(), driver.settings.options(0));
    passes::optimize(func, &mut looplift_opt::Context::new(isa, options, &mut remarks), driver)?;
    Ok(remarks)
}

/// Hexagon Linux passes unnamed arguments as it does named ones.
fn name_all_arguments(func: &mut Function) -> Result<(), Error> {
    if func.all_insts().any(|inst| func[inst].opcode == ir::Opcode::VarargsAddr) {
        return Err(Error::unsupported(&func.name, "on Hexagon Linux, it cannot read unnamed arguments"));
    }
    func.signature.variadic_after = None;
    func.signatures.values_mut().for_each(|signature| signature.variadic_after = None);
    Ok(())
}

fn legalize(target: &Target, func: &mut Function, driver: &mut Driver) -> Result<(), Error> {
    mach::legalize(func, target.isa()).map_err(|error| Error::from_back_end(&func.name, "legalize", error))?;
    driver.finished("legalize", func)
}

pub(crate) fn verify_input(func: &Function) -> Result<(), Error> {
    ir::verify(func).map_err(|error| Error::from_verifier(error, Some(func)))
}
