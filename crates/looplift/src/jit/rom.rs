//! Linking for a processor that is not running.

use alloc::vec::Vec;
use core::ops::Range;

use crate::{Arena, Error, Executor, MemoryKind, Target};

/// The executor that only collects bytes, to be copied to their addresses later. It cannot call.
pub struct Rom {
    target: Target,
    base: u32,
    bytes: Vec<u8>,
    code: Arena,
    data: Option<Arena>,
}

impl Rom {
    /// Code goes to `addresses`. So does data, unless `data` names a range for it above them.
    pub fn new(target: Target, addresses: Range<u32>, data: Option<Range<u32>>) -> Rom {
        Rom {
            target,
            base: addresses.start,
            bytes: Vec::new(),
            code: Arena::new(addresses),
            data: data.map(Arena::new),
        }
    }

    /// What belongs in memory, from the first of the addresses to the last that was written.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn arena(&mut self, kind: MemoryKind) -> &mut Arena {
        self.data.as_mut().filter(|_| kind == MemoryKind::Data).unwrap_or(&mut self.code)
    }

    fn range(&mut self, address: u32, size: usize) -> Result<&mut [u8], Error> {
        let below = || Error::Execution("the address is below the memory being linked".into());
        let start = address.checked_sub(self.base).ok_or_else(below)? as usize;
        self.bytes.resize(self.bytes.len().max(start + size), 0);
        Ok(&mut self.bytes[start..start + size])
    }
}

impl Executor for Rom {
    fn target(&self) -> &Target {
        &self.target
    }

    fn allocate(&mut self, kind: MemoryKind, size: u32, align: u32) -> Result<u32, Error> {
        self.arena(kind).allocate(size, align)
    }

    fn release(&mut self, kind: MemoryKind, addresses: Range<u32>) {
        self.arena(kind).release(addresses);
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), Error> {
        self.range(address, bytes.len()).map(|range| range.copy_from_slice(bytes))
    }

    fn write_code(&mut self, address: u32, bytes: &[u8]) -> Result<(), Error> {
        self.write(address, bytes)
    }

    fn read(&mut self, address: u32, bytes: &mut [u8]) -> Result<(), Error> {
        self.range(address, bytes.len()).map(|range| bytes.copy_from_slice(range))
    }

    fn call(&mut self, _: u32, _: [u32; 4]) -> Result<u32, Error> {
        Err(Error::Execution("code that is only being linked cannot be called".into()))
    }
}
