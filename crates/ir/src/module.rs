//! A set of functions and data that refer to each other by name.

use alloc::string::String;
use alloc::vec::Vec;

use crate::Function;

/// Who can see a definition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    /// Other modules can.
    #[default]
    Export,
    /// Only its own module can.
    Local,
    /// Other modules can, and one of them may replace it.
    Weak,
}

/// A 32-bit word of data that holds a symbol's address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataRelocation {
    /// Where the word is in the data.
    pub offset: u32,
    /// The function or data that it points to.
    pub symbol: String,
    /// Added to the address.
    pub addend: i32,
}

/// A named piece of static memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Data {
    /// The symbol.
    pub name: String,
    /// Who can see it.
    pub linkage: Linkage,
    /// Whether the program may write it.
    pub writable: bool,
    /// Its address is a multiple of two to this power.
    pub log2_align: u8,
    /// The size in bytes.
    pub size: u32,
    /// The first bytes; the rest are zero.
    pub contents: Vec<u8>,
    /// The addresses that it holds.
    pub relocations: Vec<DataRelocation>,
}

/// What a front end makes of one file. A name that the module does not define is an import.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The functions, in the order of their definitions.
    pub functions: Vec<Function>,
    /// The data, in the order of its definitions.
    pub data: Vec<Data>,
}
