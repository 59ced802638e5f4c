//! The IR of an instance: its functions, its state, and the function that initializes it.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use looplift::Target;
use looplift::ir::{self, Data, DataRelocation, HashMap, Linkage, Symbol};
use wasmparser::ExternalKind;

use crate::layout::{Area, BASE, CAPACITY, CODE, ELEMENT_BYTES, LENGTH, Layout, TYPE_NUMBER, TypeNumbers};
use crate::module::Constant;
use crate::{Error, Module, PAGE_BYTES, translate};

/// What [`Module::translate`] puts before the name of an export.
pub const EXPORT_PREFIX: &str = "wasm_";
/// The function of [`Module::translate`] that must run once, before any other.
pub const INITIALIZER: &str = "initialize_wasm";
/// The symbol of the bytes of the memory.
const MEMORY: &str = "memory_of_wasm";
/// Linear memory starts at a multiple of any vector's size.
pub(crate) const MEMORY_ALIGN: u32 = 128;

impl Module<'_> {
    /// One instance of the module, as IR for `target` or else for the interpreter.
    ///
    /// An exported function is `wasm_NAME`, an import is `import_MODULE_NAME`, and the memory is
    /// `memory_of_wasm`. Each instruction's `SourceLoc` is its offset in the binary.
    pub fn translate(&self, target: Option<&Target>) -> Result<ir::Module, Error> {
        let symbols: Vec<String> = self
            .imports()
            .map(|(module, name, _)| format!("import_{}_{}", module.escape_debug(), name.escape_debug()))
            .collect();
        let mut types = HashMap::default();
        for (symbol, (module, name, ty)) in symbols.iter().zip(self.imports()) {
            if types.insert(symbol, ty).is_some_and(|earlier| earlier != ty) {
                return Err(Error::Link {
                    module: module.into(),
                    name: name.into(),
                    reason: "its symbol is imported with two types",
                });
            }
        }
        let prefix = EXPORT_PREFIX.trim_end_matches('_').into();
        let layout = Layout::new(self, target, prefix, symbols.clone(), TypeNumbers::default().of(self));
        let mut instance = build(&layout, INITIALIZER, MEMORY)?;
        if self.own_memory().is_some() {
            let memory = zeros(MEMORY.into(), layout.memory_capacity * PAGE_BYTES);
            instance.data.push(Data { linkage: Linkage::Export, log2_align: MEMORY_ALIGN.ilog2() as u8, ..memory });
        }
        Ok(instance)
    }
}

fn zeros(name: String, size: u32) -> Data {
    Data { name, linkage: Linkage::Local, writable: true, log2_align: 4, size, ..Data::default() }
}

/// All of an instance but the bytes of its memory, which have the symbol `memory`.
pub(crate) fn build(layout: &Layout, initializer: &str, memory: &str) -> Result<ir::Module, Error> {
    let module = layout.module;
    let first_defined = (module.functions.len() - module.bodies.len()) as u32;
    let bodies = (first_defined..).zip(&module.bodies).map(|(index, body)| translate::function(layout, index, body));
    let mut functions = bodies.collect::<Result<Vec<_>, _>>()?;
    for export in module.exports.iter().filter(|export| export.kind == ExternalKind::Func) {
        let name = layout.export_name(export.name);
        if name == layout.function_name(export.index) {
            functions[(export.index - first_defined) as usize].linkage = Linkage::Export;
        } else {
            functions.push(translate::forwarder(layout, name, export.index));
        }
    }
    functions.push(translate::initializer(layout, initializer));
    Ok(ir::Module { functions, data: data(layout, memory) })
}

/// The contents of the block of state.
struct State<'a> {
    layout: &'a Layout<'a>,
    block: Data,
}

impl State<'_> {
    fn put(&mut self, offset: i32, bytes: &[u8]) {
        self.block.contents[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn point(&mut self, offset: i32, target: Symbol) {
        self.block.relocations.push(DataRelocation {
            offset: offset as u32,
            symbol: target.name,
            addend: target.offset,
        });
    }

    fn record(&mut self, area: Area, base: Symbol, length: u32, capacity: u32) {
        let record = self.layout.record(area).offset;
        self.point(record + BASE, base);
        self.put(record + LENGTH, &length.to_le_bytes());
        self.put(record + CAPACITY, &capacity.to_le_bytes());
    }

    /// The value of an imported global is left to the initializer.
    fn constant(&mut self, offset: i32, size: usize, value: Constant) {
        match value {
            Constant::Bits(bits) => self.put(offset, &bits.to_le_bytes()[..size]),
            Constant::Function(function) => self.point(offset, self.layout.descriptor(function)),
            Constant::Global(_) => {}
        }
    }
}

fn data(layout: &Layout, memory: &str) -> Vec<Data> {
    let (module, start_of) = (layout.module, |name: &str| Symbol { name: name.into(), offset: 0 });
    let mut next_element = layout.descriptor(u32::MAX);
    let element_count: usize = module.elements.iter().map(|segment| segment.contents.len()).sum();
    let size = next_element.offset as u32 + ELEMENT_BYTES * element_count as u32;
    let block = Data { contents: alloc::vec![0; size as usize], ..zeros(next_element.name.clone(), size) };
    let (mut state, mut data) = (State { layout, block }, Vec::new());

    for (global, &value) in (module.first_own_global()..).zip(&module.initial_values) {
        state.constant(layout.global(global).offset, size_of::<u128>(), value);
    }
    if module.own_memory().is_some() {
        state.record(Area::Memory, start_of(memory), layout.memory_bytes().0, layout.memory_capacity * PAGE_BYTES);
    }
    for (index, table) in (0..).zip(&module.tables).filter(|(_, table)| table.import.is_none()) {
        let (name, capacity) = (layout.private_name(format_args!("table{index}")), layout.table_capacity(index));
        state.record(Area::Table(index), start_of(&name), table.ty.initial as u32, capacity);
        data.push(zeros(name, capacity * ELEMENT_BYTES));
    }
    for (index, segment) in (0..).zip(&module.elements) {
        state.record(Area::Elements(index), next_element.clone(), segment.contents.len() as u32, 0);
        for &element in &segment.contents {
            state.constant(next_element.offset, ELEMENT_BYTES as usize, element);
            next_element.offset += ELEMENT_BYTES as i32;
        }
    }
    for (index, segment) in (0..).zip(&module.data) {
        let (name, length) = (layout.private_name(format_args!("data{index}")), segment.contents.len() as u32);
        state.record(Area::Data(index), start_of(&name), length, 0);
        data.push(Data { writable: false, log2_align: 2, contents: segment.contents.into(), ..zeros(name, length) });
    }
    for &function in &module.referenced {
        let (descriptor, ty) = (layout.descriptor(function).offset, module.functions[function as usize].ty);
        state.point(descriptor + CODE, start_of(&layout.function_name(function)));
        state.put(descriptor + TYPE_NUMBER, &layout.type_numbers[ty as usize].to_le_bytes());
    }
    state.block.relocations.sort_unstable_by_key(|relocation| relocation.offset);
    data.push(state.block);
    data
}
