//! Validating a binary, and gathering its sections.

use alloc::format;
use alloc::vec::Vec;

use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, ExternalKind, FuncType, FunctionBody, GlobalType, MemoryType,
    Operator, Parser, Payload, TableType, TypeRef, Validator, WasmFeatures,
};

use crate::Error;

/// Lengths stay below 2 GiB, so that a length plus an offset cannot wrap.
const MAX_PAGES: u32 = (1 << 15) - 1;
const MAX_ELEMENTS: u32 = 1 << 22;

/// What a module may ask for. Memories and tables never move, so room to grow is set aside at the start.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most pages that a memory may have; 32,767 at most.
    pub memory_pages: u32,
    /// The pages that a memory may grow by.
    pub spare_pages: u32,
    /// The most elements that a table may have; 4,194,304 at most.
    pub table_elements: u32,
    /// The elements that a table may grow by.
    pub spare_elements: u32,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { memory_pages: MAX_PAGES, spare_pages: 16, table_elements: 1 << 20, spare_elements: 1024 }
    }
}

/// The type of an import or export.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExternType {
    /// A function.
    Function(FuncType),
    /// A table.
    Table(TableType),
    /// A memory.
    Memory(MemoryType),
    /// A global.
    Global(GlobalType),
}

/// An item in one of a module's index spaces.
pub(crate) struct Item<T> {
    pub ty: T,
    /// Its number among the module's imports.
    pub import: Option<usize>,
}

pub(crate) struct Import<'a> {
    pub module: &'a str,
    pub name: &'a str,
    pub ty: ExternType,
}

/// The value of a constant expression.
#[derive(Clone, Copy)]
pub(crate) enum Constant {
    Bits(u128),
    Function(u32),
    Global(u32),
}

pub(crate) struct Segment<T> {
    pub contents: T,
    /// For an active segment, the table or memory and the place in it.
    pub target: Option<(u32, Constant)>,
    pub offset: u64,
}

/// A valid WebAssembly module.
#[derive(Default)]
pub struct Module<'a> {
    pub(crate) limits: Limits,
    pub(crate) types: Vec<FuncType>,
    pub(crate) imports: Vec<Import<'a>>,
    pub(crate) functions: Vec<Item<u32>>,
    pub(crate) tables: Vec<Item<TableType>>,
    pub(crate) memory: Option<Item<MemoryType>>,
    pub(crate) globals: Vec<Item<GlobalType>>,
    /// The first values of the globals that are not imported.
    pub(crate) initial_values: Vec<Constant>,
    pub(crate) exports: Vec<wasmparser::Export<'a>>,
    pub(crate) start: Option<u32>,
    pub(crate) elements: Vec<Segment<Vec<Constant>>>,
    pub(crate) data: Vec<Segment<&'a [u8]>>,
    pub(crate) bodies: Vec<FunctionBody<'a>>,
    /// The functions that a reference can be made to.
    pub(crate) referenced: Vec<u32>,
    /// Whether this module or another can grow its memory.
    pub(crate) memory_may_grow: bool,
    pub(crate) tables_may_grow: bool,
}

impl<'a> Module<'a> {
    /// Validates a binary.
    pub fn new(binary: &'a [u8], limits: Limits) -> Result<Module<'a>, Error> {
        Validator::new_with_features(WasmFeatures::WASM2).validate_all(binary)?;
        let (memory_pages, table_elements) =
            (limits.memory_pages.min(MAX_PAGES), limits.table_elements.min(MAX_ELEMENTS));
        let mut module = Module { limits: Limits { memory_pages, table_elements, ..limits }, ..Module::default() };
        for payload in Parser::new(0).parse_all(binary) {
            module.add(payload?)?;
        }
        module.referenced.sort_unstable();
        module.referenced.dedup();
        Ok(module)
    }

    /// The module, name and type of each import.
    pub fn imports(&self) -> impl Iterator<Item = (&'a str, &'a str, &ExternType)> {
        self.imports.iter().map(|import| (import.module, import.name, &import.ty))
    }

    /// The type of the memory, if the module defines one and does not import it.
    pub(crate) fn own_memory(&self) -> Option<MemoryType> {
        self.memory.as_ref().filter(|memory| memory.import.is_none()).map(|memory| memory.ty)
    }

    /// The index of the global that the first of `initial_values` is for.
    pub(crate) fn first_own_global(&self) -> u32 {
        (self.globals.len() - self.initial_values.len()) as u32
    }

    pub(crate) fn function_type(&self, function: u32) -> &FuncType {
        &self.types[self.functions[function as usize].ty as usize]
    }

    fn add(&mut self, payload: Payload<'a>) -> Result<(), Error> {
        let offset = payload.as_section().map_or(0, |(_, range)| range.start);
        match payload {
            Payload::TypeSection(types) => self.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?,
            Payload::ImportSection(imports) => {
                imports.into_imports().try_for_each(|it| self.add_import(it?, offset))?
            }
            Payload::FunctionSection(types) => {
                for ty in types {
                    self.functions.push(Item { ty: ty?, import: None });
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    let ty = table?.ty;
                    check_size(offset, ty.initial, self.limits.table_elements, "elements in a table")?;
                    self.tables.push(Item { ty, import: None });
                }
            }
            Payload::MemorySection(memories) => {
                for ty in memories {
                    let ty = ty?;
                    check_size(offset, ty.initial, self.limits.memory_pages, "pages of memory")?;
                    self.memory = Some(Item { ty, import: None });
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let global = global?;
                    let value = self.constant(&global.init_expr)?;
                    self.globals.push(Item { ty: global.ty, import: None });
                    self.initial_values.push(value);
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    self.referenced.extend((export.kind == ExternalKind::Func).then_some(export.index));
                    self.memory_may_grow |= export.kind == ExternalKind::Memory;
                    self.tables_may_grow |= export.kind == ExternalKind::Table;
                    self.exports.push(export);
                }
            }
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(segments) => segments.into_iter().try_for_each(|it| self.add_elements(it?))?,
            Payload::DataSection(segments) => {
                for segment in segments {
                    let segment = segment?;
                    let target = match &segment.kind {
                        DataKind::Active { offset_expr, .. } => Some((0, self.constant(offset_expr)?)),
                        DataKind::Passive => None,
                    };
                    self.data.push(Segment { contents: segment.data, target, offset: segment.range.start });
                }
            }
            Payload::CodeSectionEntry(body) => self.add_body(body)?,
            _ => {}
        }
        Ok(())
    }

    fn add_import(&mut self, declared: wasmparser::Import<'a>, offset: u64) -> Result<(), Error> {
        let import = Some(self.imports.len());
        let ty = match declared.ty {
            TypeRef::Func(ty) => {
                self.functions.push(Item { ty, import });
                ExternType::Function(self.types[ty as usize].clone())
            }
            TypeRef::Table(ty) => ExternType::Table(self.tables.push_mut(Item { ty, import }).ty),
            TypeRef::Global(ty) => ExternType::Global(self.globals.push_mut(Item { ty, import }).ty),
            TypeRef::Memory(ty) => {
                check_size(offset, ty.initial, self.limits.memory_pages, "pages of memory")?;
                (self.memory, self.memory_may_grow) = (Some(Item { ty, import }), true);
                ExternType::Memory(ty)
            }
            _ => return Err(Error::invalid(offset, "this kind of import is not supported")),
        };
        self.imports.push(Import { module: declared.module, name: declared.name, ty });
        Ok(())
    }

    fn add_elements(&mut self, segment: wasmparser::Element) -> Result<(), Error> {
        let mut contents: Vec<Constant> = match segment.items {
            ElementItems::Functions(indices) => {
                indices.into_iter().map(|index| Ok(self.reference(index?))).collect::<Result<_, Error>>()?
            }
            ElementItems::Expressions(_, items) => {
                items.into_iter().map(|item| self.constant(&item?)).collect::<Result<_, _>>()?
            }
        };
        let target = match segment.kind {
            ElementKind::Active { table_index, offset_expr } => {
                Some((table_index.unwrap_or(0), self.constant(&offset_expr)?))
            }
            ElementKind::Passive => None,
            ElementKind::Declared => {
                contents.clear();
                None
            }
        };
        self.elements.push(Segment { contents, target, offset: segment.range.start });
        Ok(())
    }

    fn add_body(&mut self, body: FunctionBody<'a>) -> Result<(), Error> {
        let mut operators = body.get_operators_reader()?;
        while !operators.eof() {
            match operators.read()? {
                Operator::MemoryGrow { .. } => self.memory_may_grow = true,
                Operator::TableGrow { .. } => self.tables_may_grow = true,
                _ => {}
            }
        }
        self.bodies.push(body);
        Ok(())
    }

    fn reference(&mut self, function: u32) -> Constant {
        self.referenced.push(function);
        Constant::Function(function)
    }

    fn constant(&mut self, expression: &ConstExpr) -> Result<Constant, Error> {
        Ok(match expression.get_operators_reader().read()? {
            Operator::I32Const { value } => Constant::Bits((value as u32).into()),
            Operator::I64Const { value } => Constant::Bits((value as u64).into()),
            Operator::F32Const { value } => Constant::Bits(value.bits().into()),
            Operator::F64Const { value } => Constant::Bits(value.bits().into()),
            Operator::V128Const { value } => Constant::Bits(u128::from_le_bytes(*value.bytes())),
            Operator::RefFunc { function_index } => self.reference(function_index),
            Operator::GlobalGet { global_index } => Constant::Global(global_index),
            _null_reference => Constant::Bits(0),
        })
    }
}

fn check_size(offset: u64, size: u64, limit: u32, what: &str) -> Result<(), Error> {
    if size <= limit.into() {
        return Ok(());
    }
    Err(Error::invalid(offset, format!("the module asks for {size} {what}, and the limit is {limit}")))
}
