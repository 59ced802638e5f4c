//! The module that becomes an ELF object or an assembly file.

mod assembly;
mod elf;
#[cfg(feature = "std")]
mod parallel;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::context::verify_input;
use crate::indirect::{Slot, load_addresses};
use crate::ir::{self, Data, DataRelocation, Function, HashSet, Linkage};
use crate::module::verify_data;
use crate::runtime::{self, ENTRY_SYMBOL};
use crate::{CompiledFunction, Context, Error, Module, Observer, OptLevel, Remark, Settings, Target};

/// Ends the name of the word through which position-independent code finds an import.
const ADDRESS_SUFFIX: &str = ".looplift_address";

/// Collects functions and data for a linker. A name that is not defined is left for the linker to find.
pub struct ObjectModule {
    target: Target,
    settings: Settings,
    functions: Vec<CompiledFunction>,
    data: Vec<Data>,
    defined: HashSet<String>,
    /// The names that are or will be defined here, and that no other module can replace.
    bound_here: HashSet<String>,
}

impl ObjectModule {
    /// An empty module.
    pub fn new(target: Target, settings: Settings) -> ObjectModule {
        let (defined, bound_here) = Default::default();
        ObjectModule { target, settings, functions: Vec::new(), data: Vec::new(), defined, bound_here }
    }

    /// The functions, in the order of their definitions.
    pub fn functions(&self) -> &[CompiledFunction] {
        &self.functions
    }

    /// As [`Module::define_module`], showing each stage of each function to `observer`.
    pub fn define_observed(
        &mut self,
        context: &mut Context,
        module: ir::Module,
        mut observer: Option<&mut (dyn Observer + '_)>,
    ) -> Result<(), Error> {
        let functions = self.begin(module)?;
        functions.into_iter().try_for_each(|func| self.compile(context, func, observer.as_deref_mut()))
    }

    /// Adds the helper routines that the functions call, so that the object needs no runtime
    /// library. They are local to it. With explicit traps, also adds [`runtime::catching_entry`], as a weak symbol.
    pub fn bundle_helpers(&mut self, context: &mut Context) -> Result<(), Error> {
        if self.settings.uses_state() && !self.defined.contains(ENTRY_SYMBOL) {
            let (entry, settings) = (runtime::catching_entry(&self.settings), self.settings.for_support(OptLevel::O1));
            let entry = context.compile_verified(&self.target, &settings, entry, self.next_number(), None)?;
            self.add_function(CompiledFunction { linkage: Linkage::Weak, ..entry })?;
        }
        let mut needed: Vec<_> = self.referents().map(String::from).collect();
        while let Some(name) = needed.pop() {
            if !self.defined.contains(&name)
                && let Some(helper) = context.compile_helper(&self.target, &self.settings, &name, self.next_number())?
            {
                needed.extend(helper.code.relocations.iter().map(|place| place.symbol.clone()));
                self.add_function(CompiledFunction { linkage: Linkage::Local, ..helper })?;
            }
        }
        Ok(())
    }

    /// The relocatable ELF object.
    pub fn to_elf(&self) -> Result<Vec<u8>, Error> {
        elf::write(self)
    }

    /// The assembly file, in LLVM's syntax. The module's settings must ask for `assembly`.
    pub fn to_assembly(&self) -> Result<String, Error> {
        assembly::check(self)?;
        Ok(format!("{}", core::fmt::from_fn(|out| assembly::write(self, out))))
    }

    /// Does the module-wide work, and gives the functions that are then to be compiled.
    fn begin(&mut self, mut module: ir::Module) -> Result<Vec<Function>, Error> {
        crate::inline(&mut module, &self.settings)?;
        module.data.into_iter().try_for_each(|data| self.define_data(data))?;
        for func in &module.functions {
            self.bind(&func.name, func.linkage);
        }
        Ok(module.functions)
    }

    fn compile(
        &mut self,
        context: &mut Context,
        func: Function,
        observer: Option<&mut (dyn Observer + '_)>,
    ) -> Result<(), Error> {
        let compiled = self.compile_numbered(context, func, self.next_number(), observer)?;
        self.add_function(compiled)
    }

    fn compile_numbered(
        &self,
        context: &mut Context,
        mut func: Function,
        number: u32,
        observer: Option<&mut (dyn Observer + '_)>,
    ) -> Result<CompiledFunction, Error> {
        if self.settings.pic {
            // A shared object's code cannot be patched, and an import can be anywhere.
            let slot = |name: &str| Slot::Symbol(format!("{name}{ADDRESS_SUFFIX}"));
            load_addresses(&mut func, &|name| (!self.bound_here.contains(name)).then(|| slot(name)));
        }
        context.compile_verified(&self.target, &self.settings, func, number, observer)
    }

    fn next_number(&self) -> u32 {
        self.functions.len() as u32
    }

    fn add_function(&mut self, func: CompiledFunction) -> Result<(), Error> {
        self.claim(&func.name, func.linkage)?;
        for part in parts(&func) {
            self.defined.insert(part.name.clone());
            if self.settings.pic {
                part.code.relocations.iter().for_each(|place| self.add_address_word(&place.symbol));
            }
        }
        self.functions.push(func);
        Ok(())
    }

    fn add_address_word(&mut self, name: &str) {
        if let Some(import) = name.strip_suffix(ADDRESS_SUFFIX)
            && !self.bound_here.contains(name)
            && self.defined.insert(name.into())
        {
            let relocations = [DataRelocation { offset: 0, symbol: import.into(), addend: 0 }].into();
            let (name, linkage) = (name.into(), Linkage::Local);
            self.data.push(Data { name, linkage, log2_align: 2, size: 4, relocations, ..Data::default() });
        }
    }

    fn claim(&mut self, name: &str, linkage: Linkage) -> Result<(), Error> {
        if !self.defined.insert(name.into()) {
            return Err(Error::Duplicate(name.into()));
        }
        self.bind(name, linkage);
        Ok(())
    }

    fn bind(&mut self, name: &str, linkage: Linkage) {
        if self.settings.pic && linkage != Linkage::Weak {
            self.bound_here.insert(name.into());
        }
    }

    /// Everything that has a symbol in the text section.
    fn code(&self) -> impl Iterator<Item = &CompiledFunction> {
        self.functions.iter().flat_map(parts)
    }

    /// The symbol of each relocation.
    fn referents(&self) -> impl Iterator<Item = &str> {
        let in_code = self.code().flat_map(|func| &func.code.relocations).map(|place| &*place.symbol);
        in_code.chain(self.data.iter().flat_map(|data| &data.relocations).map(|word| &*word.symbol))
    }

    /// Whether a symbol is marked so that references from this module stay in it, as those of
    /// position-independent code must.
    fn is_protected(&self, linkage: Linkage) -> bool {
        self.settings.pic && linkage == Linkage::Export
    }

    fn section_of(&self, data: &Data) -> DataSection {
        let has_addresses = !data.relocations.is_empty();
        match data.writable {
            true if has_addresses || data.contents.iter().any(|&byte| byte != 0) => DataSection::Writable,
            true => DataSection::Zeros,
            false if has_addresses && self.settings.pic => DataSection::Relocated,
            false => DataSection::ReadOnly,
        }
    }
}

fn parts(func: &CompiledFunction) -> impl Iterator<Item = &CompiledFunction> {
    core::iter::once(func).chain(func.body.as_deref())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum DataSection {
    ReadOnly,
    /// Read-only once the dynamic linker has filled in its addresses.
    Relocated,
    Writable,
    Zeros,
}

impl DataSection {
    const ALL: [DataSection; 4] = [Self::ReadOnly, Self::Relocated, Self::Writable, Self::Zeros];

    fn name(self) -> &'static str {
        [".rodata", ".data.rel.ro", ".data", ".bss"][self as usize]
    }
}

impl Module for ObjectModule {
    fn target(&self) -> &Target {
        &self.target
    }

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn define_function(&mut self, context: &mut Context, func: Function) -> Result<&CompiledFunction, Error> {
        verify_input(&func)?;
        self.compile(context, func, None)?;
        Ok(self.functions.last().expect("it has just been added"))
    }

    fn define_data(&mut self, data: Data) -> Result<(), Error> {
        let data = verify_data(data)?;
        self.claim(&data.name, data.linkage)?;
        self.data.push(data);
        Ok(())
    }

    fn define_module(&mut self, context: &mut Context, module: ir::Module) -> Result<Vec<Remark>, Error> {
        let first = self.functions.len();
        self.define_observed(context, module, None)?;
        Ok(self.functions[first..].iter().flat_map(|func| func.remarks.iter().cloned()).collect())
    }
}
