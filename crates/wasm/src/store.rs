//! Instances that are compiled into an executor's memory, and linked to each other and to the host.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use looplift::ir::{DataValue, Symbol};
use looplift::{Context, Executor, Jit, MemoryKind, Module as _, Remark, Settings};
use wasmparser::{Export, ExternalKind, FuncType};

use crate::instance::{self, MEMORY_ALIGN};
use crate::layout::{self, Area, BASE, LENGTH, Layout, TypeNumbers};
use crate::{Error, ExternType, Module, PAGE_BYTES};

/// A function, table, memory or global of a [`Store`]. It means nothing to another store.
#[derive(Clone, Debug)]
pub struct Extern {
    ty: ExternType,
    /// Of the code, the record or the value.
    address: u32,
}

impl Extern {
    /// A C function of the host, by the address that a pointer to it holds. A reference is a `uint32_t`.
    pub fn host_function(ty: FuncType, address: u32) -> Extern {
        Extern { ty: ExternType::Function(ty), address }
    }

    /// Its type. A memory or table may have grown past the least size that this states.
    pub fn ty(&self) -> &ExternType {
        &self.ty
    }
}

/// An instance of a module.
#[derive(Debug)]
pub struct Instance {
    exports: BTreeMap<String, Extern>,
    remarks: Vec<Remark>,
    symbols: Vec<String>,
    memory: Option<Range<u32>>,
    /// Whether a reference to one of its functions can get into another instance.
    is_entangled: bool,
}

impl Instance {
    /// The export of this name.
    pub fn export(&self, name: &str) -> Option<&Extern> {
        self.exports.get(name)
    }

    /// What the compiler's passes said, if the settings ask for remarks.
    pub fn remarks(&self) -> &[Remark] {
        &self.remarks
    }
}

/// `settings`, with explicit traps and a stack limit.
pub fn sandboxed(mut settings: Settings) -> Settings {
    // Endless recursion must exhaust the stack, so it may not become a loop.
    settings.disabled_passes.push("tail-recursion");
    Settings { explicit_traps: true, stack_limit: true, ..settings }
}

/// Compiles, links and runs instances.
pub struct Store<E: Executor> {
    jit: Jit<E>,
    context: Context,
    definitions: BTreeMap<(String, String), Extern>,
    type_numbers: TypeNumbers,
    instance_count: u32,
    memories: Vec<Range<u32>>,
}

impl<E: Executor> Store<E> {
    /// An empty store, each of whose calls may use `stack_bytes` of stack.
    ///
    /// Explicit traps and the stack limit are always on; fuel is on if `settings` say so.
    pub fn new(executor: E, settings: Settings, stack_bytes: u32) -> Store<E> {
        let mut jit = Jit::new(executor, sandboxed(settings));
        jit.set_stack_bytes(stack_bytes.max(1));
        let (context, type_numbers) = (Context::default(), TypeNumbers::default());
        Store { jit, context, definitions: BTreeMap::new(), type_numbers, instance_count: 0, memories: Vec::new() }
    }

    /// The JIT underneath: for fuel, for its executor, and for host functions that are written in IR.
    pub fn jit(&mut self) -> &mut Jit<E> {
        &mut self.jit
    }

    /// Offers something to the imports of later instances.
    pub fn define(&mut self, module: &str, name: &str, item: Extern) {
        self.definitions.insert((module.into(), name.into()), item);
    }

    /// Offers all of an instance's exports under the name `module`.
    pub fn register(&mut self, module: &str, instance: &mut Instance) {
        instance.is_entangled = true;
        instance.exports.iter().for_each(|(name, item)| self.define(module, name, item.clone()));
    }

    /// Compiles a module, links it, applies its segments and runs its start function.
    ///
    /// If that traps, what it wrote to imported memories and tables stays.
    pub fn instantiate(&mut self, module: &Module) -> Result<Instance, Error> {
        let imports =
            module.imports().map(|(from, name, ty)| self.resolve(from, name, ty)).collect::<Result<Vec<_>, _>>()?;
        self.instance_count += 1;
        let prefix = format!("wasm{}", self.instance_count);
        // The compiler takes different symbols to be different objects, and one object may be imported twice.
        let symbols = imports.iter().map(|item| format!("{prefix}.import{:x}", item.address)).collect();
        let mut layout = Layout::new(module, Some(self.jit.target()), prefix, symbols, self.type_numbers.of(module));
        let shares_references = |ty: &ExternType| match ty {
            ExternType::Function(ty) => ty.params().contains(&wasmparser::ValType::FUNCREF),
            ExternType::Global(ty) => ty.mutable && ty.content_type.is_reference_type(),
            other => matches!(other, ExternType::Table(_)),
        };
        let is_entangled = module.imports().any(|(.., ty)| shares_references(ty));
        let mut instance = Instance {
            exports: BTreeMap::new(),
            remarks: Vec::new(),
            symbols: Vec::new(),
            memory: None,
            is_entangled: false,
        };
        let outcome = self.link(&mut layout, &imports, &mut instance).and_then(|initializer| {
            instance.is_entangled = is_entangled;
            Ok(self.jit.call(&initializer, &[])?)
        });
        if let Err(error) = outcome {
            // One that cannot be removed stays, since a table may now hold its functions.
            self.remove(instance).ok();
            return Err(error);
        }
        instance.exports = module
            .exports
            .iter()
            .filter_map(|it| Some((it.name.into(), self.export(&layout, it, &imports)?)))
            .collect();
        Ok(instance)
    }

    /// Frees an instance, after which its exports must not be used. One that has been registered,
    /// or that imports something to which it could give a function reference, stays as long as the store.
    pub fn remove(&mut self, instance: Instance) -> Result<(), Error> {
        if instance.is_entangled {
            return Err(Error::Usage("other instances may refer to this one"));
        }
        let defined = instance.symbols.iter().filter(|symbol| self.jit.address(symbol).is_some());
        let defined: Vec<&str> = defined.map(|symbol| &**symbol).collect();
        self.jit.free(&defined)?;
        if let Some(memory) = instance.memory {
            self.memories.retain(|other| *other != memory);
            self.jit.executor().release(MemoryKind::Data, memory);
        }
        Ok(())
    }

    fn resolve(&mut self, module: &str, name: &str, wanted: &ExternType) -> Result<Extern, Error> {
        let refuse = |reason| Error::Link { module: module.into(), name: name.into(), reason };
        let item =
            self.definitions.get(&(module.into(), name.into())).cloned().ok_or_else(|| refuse("unknown import"))?;
        let mut fits = |unit: u32, maximum: Option<u64>, least: u64, most: Option<u64>| {
            let size = self.field(&item, LENGTH)? / unit;
            Ok::<_, Error>(u64::from(size) >= least && most.is_none_or(|most| maximum.is_some_and(|it| it <= most)))
        };
        let is_compatible = match (&item.ty, wanted) {
            (ExternType::Memory(ty), ExternType::Memory(wanted)) => {
                fits(PAGE_BYTES, ty.maximum, wanted.initial, wanted.maximum)?
            }
            (ExternType::Table(ty), ExternType::Table(wanted)) => {
                ty.element_type == wanted.element_type && fits(1, ty.maximum, wanted.initial, wanted.maximum)?
            }
            (ty, _) => ty == wanted,
        };
        if is_compatible { Ok(item) } else { Err(refuse("incompatible import type")) }
    }

    /// Puts an instance into memory, and gives the name of its initializer.
    fn link(&mut self, layout: &mut Layout, imports: &[Extern], instance: &mut Instance) -> Result<String, Error> {
        let (initializer, memory) = (layout.private_name("initializer"), layout.private_name("memory"));
        if layout.module.own_memory().is_some() {
            let addresses = self.reserve_memory(layout)?;
            self.memories.push(addresses.clone());
            self.jit.import(&memory, instance.memory.insert(addresses).start)?;
            instance.symbols.push(memory.clone());
        }
        for (symbol, item) in layout.imports.iter().zip(imports) {
            if self.jit.address(symbol).is_none() {
                self.jit.import(symbol, item.address)?;
                instance.symbols.push(symbol.clone());
            }
        }
        let code = instance::build(layout, &initializer, &memory)?;
        instance.symbols.extend(
            code.functions.iter().map(|func| &func.name).chain(code.data.iter().map(|data| &data.name)).cloned(),
        );
        instance.remarks = self.jit.define_module(&mut self.context, code)?;
        self.jit.finalize()?;
        Ok(initializer)
    }

    /// Sets aside a memory. Its room to grow is cut to leave as much again for whatever comes later.
    fn reserve_memory(&mut self, layout: &mut Layout) -> Result<Range<u32>, Error> {
        let (executor, least) = (self.jit.executor(), layout.memory_bytes().0 / PAGE_BYTES);
        let mut spare = layout.memory_capacity - least;
        while spare > 0 {
            let size = (least + 2 * spare).saturating_mul(PAGE_BYTES);
            if let Ok(start) = executor.allocate(MemoryKind::Data, size, MEMORY_ALIGN) {
                executor.release(MemoryKind::Data, start..start + size);
                break;
            }
            spare = spare * 7 / 8;
        }
        layout.memory_capacity = least + spare;
        let size = (layout.memory_capacity * PAGE_BYTES).max(1);
        let start = executor.allocate(MemoryKind::Data, size, MEMORY_ALIGN)?;
        Ok(start..start + size)
    }

    fn export(&self, layout: &Layout, export: &Export, imports: &[Extern]) -> Option<Extern> {
        let (module, index) = (layout.module, export.index);
        let (import, ty, symbol) = match export.kind {
            ExternalKind::Table => {
                let table = &module.tables[index as usize];
                (table.import, ExternType::Table(table.ty), layout.record(Area::Table(index)))
            }
            ExternalKind::Global => {
                let global = &module.globals[index as usize];
                (global.import, ExternType::Global(global.ty), layout.global(index))
            }
            ExternalKind::Memory => {
                let memory = module.memory.as_ref()?;
                (memory.import, ExternType::Memory(memory.ty), layout.record(Area::Memory))
            }
            _ => {
                let symbol = Symbol { name: layout.export_name(export.name), offset: 0 };
                (None, ExternType::Function(module.function_type(index).clone()), symbol)
            }
        };
        let own = || Some(Extern { ty, address: self.jit.address(&symbol.name)? + symbol.offset as u32 });
        import.map_or_else(own, |import| Some(imports[import].clone()))
    }

    fn field(&mut self, item: &Extern, offset: i32) -> Result<u32, Error> {
        Ok(self.jit.executor().read_word(item.address + offset as u32)?)
    }

    /// Calls a function. A `v128` is an `i8x16`, and a reference an `i32` that is 0 for null.
    /// Any other `funcref` must be one that this store gave out.
    pub fn call(&mut self, function: &Extern, arguments: &[DataValue]) -> Result<Vec<DataValue>, Error> {
        let ExternType::Function(ty) = &function.ty else { return Err(Error::Usage("this is not a function")) };
        Ok(self.jit.call_address(function.address, &layout::signature(ty), arguments)?)
    }

    /// The value of a global.
    pub fn global(&mut self, global: &Extern) -> Result<DataValue, Error> {
        let ExternType::Global(ty) = global.ty else { return Err(Error::Usage("this is not a global")) };
        let mut value = DataValue::int(layout::value_type(ty.content_type), 0);
        self.jit.executor().read(global.address, &mut value.bytes)?;
        Ok(value)
    }

    /// The executor's addresses of a memory's bytes. The start never changes.
    pub fn memory(&mut self, memory: &Extern) -> Result<Range<u32>, Error> {
        let ExternType::Memory(_) = memory.ty else { return Err(Error::Usage("this is not a memory")) };
        let start = self.field(memory, BASE)?;
        Ok(start..start + self.field(memory, LENGTH)?)
    }

    fn address_in(&mut self, memory: &Extern, offset: u32, count: usize) -> Result<u32, Error> {
        let addresses = self.memory(memory)?;
        let fits = count.checked_add(offset as usize).is_some_and(|end| end <= addresses.len());
        if fits { Ok(addresses.start + offset) } else { Err(Error::Usage("this range is not within the memory")) }
    }

    /// Reads from a memory.
    pub fn read(&mut self, memory: &Extern, offset: u32, bytes: &mut [u8]) -> Result<(), Error> {
        let address = self.address_in(memory, offset, bytes.len())?;
        Ok(self.jit.executor().read(address, bytes)?)
    }

    /// Writes to a memory.
    pub fn write(&mut self, memory: &Extern, offset: u32, bytes: &[u8]) -> Result<(), Error> {
        let address = self.address_in(memory, offset, bytes.len())?;
        Ok(self.jit.executor().write(address, bytes)?)
    }
}

impl<E: Executor> Drop for Store<E> {
    fn drop(&mut self) {
        self.memories.drain(..).for_each(|memory| self.jit.executor().release(MemoryKind::Data, memory));
    }
}
