//! A value of any type, as it is passed to or returned from a function.

use alloc::vec::Vec;

use crate::{Collect, Type, eval};

/// A type and the bytes that a value of it has in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DataValue {
    /// The type.
    pub ty: Type,
    /// As many little-endian bytes as the type has.
    pub bytes: Vec<u8>,
}

impl DataValue {
    /// The value whose lanes all have the low bits of `bits`.
    pub fn int(ty: Type, bits: i64) -> DataValue {
        DataValue::from_lanes(ty, core::iter::repeat(bits as u64))
    }

    /// The value whose lanes have the low bits of these; zero where there are too few.
    pub fn from_lanes(ty: Type, lanes: impl IntoIterator<Item = u64>) -> DataValue {
        let bytes = lanes.into_iter().flat_map(|lane| lane.to_le_bytes().into_iter().take(ty.lane_bytes() as usize));
        DataValue { ty, bytes: bytes.chain(core::iter::repeat(0)).take(ty.bytes() as usize).collected() }
    }

    /// The zero-extended bits of each lane.
    pub fn lanes(&self) -> impl Iterator<Item = u64> {
        self.bytes.chunks(self.ty.lane_bytes() as usize).map(from_little_endian)
    }

    /// The zero-extended bits of a lane; zero if there is no such lane.
    pub fn lane(&self, index: usize) -> u64 {
        self.lanes().nth(index).unwrap_or(0)
    }

    /// The zero-extended bits of a scalar.
    pub fn bits(&self) -> u64 {
        self.lane(0)
    }

    /// Whether the values are equal bit for bit, but that any NaN stands for any other.
    pub fn matches(&self, other: &DataValue) -> bool {
        let alike = |(x, y)| x == y || eval::is_nan(self.ty, x) && eval::is_nan(self.ty, y);
        self.ty == other.ty && self.bytes.len() == other.bytes.len() && self.lanes().zip(other.lanes()).all(alike)
    }
}

fn from_little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
