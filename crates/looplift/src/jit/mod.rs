//! The module whose functions can be called.

mod arena;
mod call;
mod executor;
mod in_process;
mod link;
#[cfg(feature = "std")]
pub(crate) mod mapped;
mod rom;

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

pub use arena::Arena;
pub use executor::{Executor, MemoryKind};
pub use in_process::InProcess;
use link::{Definition, Memory};
pub use rom::Rom;

use crate::ir::{self, Collect, Data, Function, HashMap, HashSet, Signature};
use crate::module::verify_data;
use crate::runtime::Trap;
use crate::{CompiledFunction, Context, Error, Module, Remark, Settings, Target};

/// Compiles functions into the memory of an [`Executor`], and calls them.
///
/// Definitions take effect at the next [`finalize`](Self::finalize). Defining a name again
/// replaces it: whatever refers to it is linked to the new definition, and the old one is freed.
pub struct Jit<E: Executor> {
    settings: Settings,
    /// For the helper routines and trampolines that are compiled on demand.
    context: Context,
    pending_functions: Vec<CompiledFunction>,
    pending_data: Vec<Data>,
    definitions: HashMap<String, Definition>,
    /// The blocks of code, by their first address. Functions that were finalized together share one.
    code_blocks: HashMap<u32, CodeBlock>,
    calls: call::Calls,
    /// What a function's address has added to it.
    code_address_bit: u32,
    /// The room that each veneer takes.
    veneer_bytes: usize,
    executor: E,
}

struct CodeBlock {
    end: u32,
    align: u32,
    live_functions: u32,
}

impl<E: Executor> Jit<E> {
    /// An empty module.
    pub fn new(executor: E, settings: Settings) -> Jit<E> {
        Jit {
            settings,
            context: Context::default(),
            pending_functions: Vec::new(),
            pending_data: Vec::new(),
            definitions: HashMap::default(),
            code_blocks: HashMap::default(),
            calls: call::Calls::default(),
            code_address_bit: executor.target().isa().elf().code_address_bit,
            veneer_bytes: executor.target().isa().veneer(0).len().next_multiple_of(4),
            executor,
        }
    }

    /// The executor, through which the embedder reaches the memory that the code works on.
    pub fn executor(&mut self) -> &mut E {
        &mut self.executor
    }

    /// Names a function or data of the host, by the address that a C pointer to it would hold.
    pub fn import(&mut self, name: &str, address: u32) -> Result<(), Error> {
        if self.definitions.contains_key(name) {
            return Err(Error::Duplicate(name.into()));
        }
        self.definitions.insert(name.into(), Definition::new(address, Memory::Host));
        Ok(())
    }

    /// Puts the definitions made since the last call into memory, with the helper routines that
    /// they need. If a name is undefined or memory is full, they are all dropped, and earlier ones stay.
    /// If the executor fails while callers are relinked, some may go on reaching the old definitions, which are kept.
    pub fn finalize(&mut self) -> Result<(), Error> {
        let functions = core::mem::take(&mut self.pending_functions);
        let data = core::mem::take(&mut self.pending_data);
        self.link(functions, data)
    }

    /// The address that a C pointer to a finalized function or data would hold.
    pub fn address(&self, name: &str) -> Option<u32> {
        self.definitions.get(name).map(|definition| definition.address)
    }

    /// Every finalized or imported name with its address, in no particular order.
    pub fn addresses(&self) -> impl Iterator<Item = (&str, u32)> {
        self.definitions.iter().map(|(name, definition)| (&**name, definition.address))
    }

    /// What a finalized function takes and returns.
    pub fn signature(&self, name: &str) -> Option<&Signature> {
        match &self.definitions.get(name)?.memory {
            Memory::Code(placed) => Some(&placed.signature),
            _ => None,
        }
    }

    /// The function that holds the instruction at an address, and the trap that it raises if any:
    /// what the handler of an undefined instruction needs.
    pub fn locate(&self, address: u32) -> Option<(&str, Option<Trap>)> {
        self.definitions.iter().find_map(|(name, definition)| {
            let Memory::Code(placed) = &definition.memory else { return None };
            let offset = address.checked_sub(placed.addresses.start).filter(|_| address < placed.addresses.end)?;
            let site = placed.traps.iter().find(|site| site.offset == offset);
            Some((&**name, site.map(|site| Trap { code: site.code, origin: site.source })))
        })
    }

    /// Frees finalized definitions, which nothing else may refer to, though they may refer to each other.
    pub fn free(&mut self, names: &[&str]) -> Result<(), Error> {
        let mut group = HashSet::default();
        for &name in names {
            let definition = self.definitions.get(name).ok_or_else(|| Error::Undefined(name.into()))?;
            group.insert(String::from(name));
            group.extend(definition.body().map(String::from));
        }
        let mut inner_users = HashMap::<String, u32>::default();
        for symbol in group.iter().flat_map(|name| self.definitions[name].referents()) {
            *inner_users.entry_ref(symbol).or_default() += 1;
        }
        let is_used = |name: &&&str| self.definitions[**name].users > inner_users.get(**name).copied().unwrap_or(0);
        if let Some(&name) = names.iter().find(is_used) {
            return Err(Error::InUse(name.into()));
        }
        for name in group {
            let definition = self.definitions.remove(&name).expect("the group holds defined names");
            self.discard(definition);
        }
        Ok(())
    }

    /// Frees everything, and starts again with other settings.
    pub fn reset(&mut self, settings: Settings) {
        for (_, definition) in core::mem::take(&mut self.definitions) {
            self.discard(definition);
        }
        self.forget_calls();
        self.pending_functions.clear();
        self.pending_data.clear();
        self.settings = settings;
    }

    /// Releases the memory of a definition that is no longer in the table.
    fn discard(&mut self, definition: Definition) {
        for symbol in definition.referents() {
            if let Some(referent) = self.definitions.get_mut(symbol) {
                referent.users -= 1;
            }
        }
        match definition.memory {
            Memory::Host => {}
            Memory::Data(addresses) => self.executor.release(MemoryKind::Data, addresses),
            Memory::Code(placed) => {
                let block = self.code_blocks.get_mut(&placed.block).expect("a block outlives its functions");
                block.live_functions -= 1;
                if block.live_functions == 0 {
                    self.executor.release(MemoryKind::Code, placed.block..block.end);
                    self.code_blocks.remove(&placed.block);
                }
            }
        }
    }

    fn allocate(&mut self, kind: MemoryKind, size: u32, align: u32) -> Result<Range<u32>, Error> {
        let start = self.executor.allocate(kind, size.max(1), align)?;
        Ok(start..start + size.max(1))
    }
}

impl<E: Executor> Module for Jit<E> {
    fn target(&self) -> &Target {
        self.executor.target()
    }

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn define_function(&mut self, context: &mut Context, func: Function) -> Result<&CompiledFunction, Error> {
        let compiled = context.compile(self.executor.target(), &self.settings, func)?;
        Ok(self.pending_functions.push_mut(compiled))
    }

    fn define_module(&mut self, context: &mut Context, mut module: ir::Module) -> Result<Vec<Remark>, Error> {
        crate::inline(&mut module, &self.settings)?;
        let data = module.data.into_iter().map(verify_data).collected::<Result<Vec<_>, _>>()?;
        let compile = |func| context.compile_verified(self.executor.target(), &self.settings, func, 0, None);
        let functions = module.functions.into_iter().map(compile).collected::<Result<Vec<_>, _>>()?;
        let remarks = functions.iter().flat_map(|func| func.remarks.iter().cloned()).collected();
        self.pending_data.extend(data);
        self.pending_functions.extend(functions);
        Ok(remarks)
    }

    fn define_data(&mut self, data: Data) -> Result<(), Error> {
        self.pending_data.push(verify_data(data)?);
        Ok(())
    }
}

impl<E: Executor> Drop for Jit<E> {
    fn drop(&mut self) {
        self.reset(Settings::default());
    }
}
