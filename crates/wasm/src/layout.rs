//! Where an instance keeps its state, and the symbols by which its code finds things.
//!
//! Code is compiled for one instance, so it needs no context: it names the instance's block of
//! state, and each import, by a symbol. The block holds, in this order, the globals, the *records*
//! of the memory, the tables and the segments, a *descriptor* for each function that can be referred
//! to, and the elements of the element segments. A function reference is the address of a
//! descriptor, and a null reference is 0.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use looplift::ir::types::{F32, F64, I8X16, I32, I64};
use looplift::ir::{AbiParam, HashMap, Signature, Symbol, Type};
use wasmparser::{ExternalKind, FuncType, ValType};

use crate::module::Item;
use crate::{Module, PAGE_BYTES};

/// The words of a record: where the contents are, how long they are, and how long they may get.
/// Lengths count bytes in memories and data segments, and otherwise elements.
pub(crate) const BASE: i32 = 0;
pub(crate) const LENGTH: i32 = 4;
pub(crate) const CAPACITY: i32 = 8;
const RECORD_BYTES: usize = 12;

/// The words of a descriptor.
pub(crate) const CODE: i32 = 0;
pub(crate) const TYPE_NUMBER: i32 = 4;
const DESCRIPTOR_BYTES: usize = 8;

pub(crate) const GLOBAL_BYTES: usize = 16;
pub(crate) const ELEMENT_BYTES: u32 = 4;

pub(crate) fn value_type(ty: ValType) -> Type {
    match ty {
        ValType::I32 | ValType::Ref(_) => I32,
        ValType::I64 => I64,
        ValType::F32 => F32,
        ValType::F64 => F64,
        ValType::V128 => I8X16,
    }
}

pub(crate) fn signature(ty: &FuncType) -> Signature {
    let convert = |types: &[ValType]| types.iter().map(|&ty| AbiParam::new(value_type(ty))).collect();
    Signature { params: convert(ty.params()), returns: convert(ty.results()), variadic_after: None }
}

/// Gives equal function types equal numbers.
#[derive(Default)]
pub(crate) struct TypeNumbers(HashMap<FuncType, u32>);

impl TypeNumbers {
    pub fn of(&mut self, module: &Module) -> Vec<u32> {
        let mut number = |ty: &FuncType| {
            let next = self.0.len() as u32;
            *self.0.entry(ty.clone()).or_insert(next)
        };
        module.types.iter().map(&mut number).collect()
    }
}

/// Something that has a record.
#[derive(Clone, Copy)]
pub(crate) enum Area {
    Memory,
    Table(u32),
    Elements(u32),
    Data(u32),
}

/// One instance of a module.
pub(crate) struct Layout<'a> {
    pub module: &'a Module<'a>,
    /// What the names of its definitions start with.
    pub prefix: String,
    /// The symbol of each import.
    pub imports: Vec<String>,
    pub type_numbers: Vec<u32>,
    /// The pages set aside for its own memory.
    pub memory_capacity: u32,
    /// Whether the processor makes NaNs other than those that WebAssembly allows.
    pub has_foreign_nans: bool,
    /// The first name under which each function is exported.
    export_names: HashMap<u32, &'a str>,
}

impl<'a> Layout<'a> {
    pub fn new(
        module: &'a Module,
        target: Option<&looplift::Target>,
        prefix: String,
        imports: Vec<String>,
        type_numbers: Vec<u32>,
    ) -> Layout<'a> {
        let exported = module.exports.iter().rev().filter(|export| export.kind == ExternalKind::Func);
        let (limits, spare) = (module.limits, if module.memory_may_grow { module.limits.spare_pages } else { 0 });
        Layout {
            module,
            prefix,
            imports,
            type_numbers,
            memory_capacity: module
                .own_memory()
                .map_or(0, |ty| capacity(ty.initial, ty.maximum, spare, limits.memory_pages)),
            has_foreign_nans: target.is_some_and(|target| target.architecture() == looplift::Architecture::Hexagon),
            export_names: exported.map(|export| (export.index, export.name)).collect(),
        }
    }

    /// The least length of the memory, and whether it always has that length.
    pub fn memory_bytes(&self) -> (u32, bool) {
        let Some(memory) = &self.module.memory else { return (0, true) };
        let pages = memory.ty.initial as u32;
        (pages * PAGE_BYTES, memory.import.is_none() && self.memory_capacity == pages)
    }

    pub fn table_capacity(&self, table: u32) -> u32 {
        let (ty, limits) = (self.module.tables[table as usize].ty, self.module.limits);
        let spare = if self.module.tables_may_grow { limits.spare_elements } else { 0 };
        capacity(ty.initial, ty.maximum, spare, limits.table_elements)
    }

    /// The symbol of something that the instance keeps to itself. The dot keeps it apart from exports.
    pub fn private_name(&self, what: impl core::fmt::Display) -> String {
        format!("{}.{what}", self.prefix)
    }

    /// No export can take the name of a helper routine or of anything else, whatever the module calls it.
    pub fn export_name(&self, name: &str) -> String {
        format!("{}_{}", self.prefix, name.escape_debug())
    }

    pub fn function_name(&self, function: u32) -> String {
        match (self.module.functions[function as usize].import, self.export_names.get(&function)) {
            (Some(import), _) => self.imports[import].clone(),
            (None, Some(name)) => self.export_name(name),
            (None, None) => self.private_name(format_args!("function{function}")),
        }
    }

    fn in_state(&self, offset: usize) -> Symbol {
        Symbol { name: self.private_name("state"), offset: offset as i32 }
    }

    fn imported_or<T>(&self, item: Option<&Item<T>>, offset: usize) -> Symbol {
        match item.and_then(|item| item.import) {
            Some(import) => Symbol { name: self.imports[import].clone(), offset: 0 },
            None => self.in_state(offset),
        }
    }

    pub fn global(&self, global: u32) -> Symbol {
        self.imported_or(self.module.globals.get(global as usize), GLOBAL_BYTES * global as usize)
    }

    fn record_offset(&self, number: usize) -> usize {
        GLOBAL_BYTES * self.module.globals.len() + RECORD_BYTES * number
    }

    pub fn record(&self, area: Area) -> Symbol {
        let Module { memory, tables, elements, .. } = self.module;
        match area {
            Area::Memory => self.imported_or(memory.as_ref(), self.record_offset(0)),
            Area::Table(table) => self.imported_or(tables.get(table as usize), self.record_offset(1 + table as usize)),
            Area::Elements(segment) => self.in_state(self.record_offset(1 + tables.len() + segment as usize)),
            Area::Data(segment) => {
                self.in_state(self.record_offset(1 + tables.len() + elements.len() + segment as usize))
            }
        }
    }

    /// The descriptor of a function that is referred to. For a number past all functions, the end of the descriptors.
    pub fn descriptor(&self, function: u32) -> Symbol {
        let Module { tables, elements, data, referenced, .. } = self.module;
        let first = self.record_offset(1 + tables.len() + elements.len() + data.len());
        self.in_state(first + DESCRIPTOR_BYTES * referenced.partition_point(|&other| other < function))
    }
}

fn capacity(initial: u64, maximum: Option<u64>, spare: u32, limit: u32) -> u32 {
    (initial + u64::from(spare)).min(maximum.unwrap_or(u64::MAX)).min(limit.into()) as u32
}
