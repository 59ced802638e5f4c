//! The interface that the JIT and object files share.

use alloc::vec::Vec;

use crate::context::verify_input;
use crate::ir::{self, Collect, Data, Function};
use crate::{CompiledFunction, Context, Error, Remark, Settings, Target, passes};

/// A set of functions and data that refer to each other by name, in any order.
///
/// A function declares what it needs with [`Function::import_function`] and [`Function::symbols`].
/// A function or data that is refused leaves the module as it was.
pub trait Module {
    /// What its functions are compiled for.
    fn target(&self) -> &Target;

    /// How they are compiled.
    fn settings(&self) -> &Settings;

    /// Compiles a function and adds it. The result has its frame size, trap table and remarks.
    fn define_function(&mut self, context: &mut Context, func: Function) -> Result<&CompiledFunction, Error>;

    /// Adds data.
    fn define_data(&mut self, data: Data) -> Result<(), Error>;

    /// Adds all that a front end made of one file, after inlining small functions. Gives the
    /// remarks. On an error a JIT stays as it was, and an object keeps the definitions before the one at fault.
    fn define_module(&mut self, context: &mut Context, module: ir::Module) -> Result<Vec<Remark>, Error>;
}

/// Verifies a module's functions and inlines the small ones, as [`Module::define_module`] does first.
pub fn inline(module: &mut ir::Module, settings: &Settings) -> Result<(), Error> {
    module.functions.iter().try_for_each(verify_input)?;
    if settings.is_enabled("inline") && module.functions.iter().any(|func| !func.callees.is_empty()) {
        passes::inline(module, settings.level);
    }
    Ok(())
}

/// Checks every definition, as a compile does first, and that no two have one name.
pub fn verify(module: &ir::Module) -> Result<(), Error> {
    ir::verify_module(module).map_err(|error| {
        let func = module.functions.iter().find(|func| func.name == error.symbol);
        Error::from_verifier(error, func)
    })
}

/// The symbols of the helper routines that code for a target may call.
pub fn helper_names(target: &Target) -> impl Iterator<Item = &'static str> + use<> {
    looplift_mach::helpers::names(target.isa().machine().helper_names)
}

/// Adds the IR of the helper routines that a module calls by name, so that it can be interpreted.
pub fn add_helpers(module: &mut ir::Module, target: &Target) {
    let mut known: ir::HashSet<_> = module.functions.iter().map(|func| func.name.clone()).collected();
    let mut next = 0;
    while let Some(func) = module.functions.get(next) {
        let missing = func.callees.values().filter(|callee| known.insert(callee.name.clone()));
        let define =
            |callee: &ir::Callee| looplift_mach::helpers::define(&callee.name, target.isa().machine().helper_names);
        let helpers: Vec<_> = missing.filter_map(define).collected();
        module.functions.extend(helpers);
        next += 1;
    }
}

/// Gives the data back if it is valid.
pub(crate) fn verify_data(data: Data) -> Result<Data, Error> {
    let mut module = ir::Module { functions: Vec::new(), data: [data].into() };
    verify(&module).map(|()| module.data.remove(0))
}
