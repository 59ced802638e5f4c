//! The interpreter's 32-bit address space.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;

use super::Error;
use crate::TrapCode;

/// The unmapped bytes between allocations, so that an access just outside one is caught.
const GAP: u32 = 512;
const HEAP: Range<u32> = 0x1000_0000..0xd000_0000;
pub(super) const FAULT: Error = Error::Trap(TrapCode::HEAP_OUT_OF_BOUNDS);

struct Region {
    bytes: Vec<u8>,
    writable: bool,
}

/// Regions of bytes. An access is checked to the byte, and traps if any of it is outside them.
pub struct Memory {
    regions: BTreeMap<u32, Region>,
    next_free: u32,
}

impl Memory {
    pub(super) fn new() -> Memory {
        Memory { regions: BTreeMap::new(), next_free: HEAP.start }
    }

    /// Makes a writable region of zeros at a multiple of `align`, and gives its address.
    pub fn allocate(&mut self, size: u32, align: u32) -> Result<u32, Error> {
        let start = u64::from(self.next_free).next_multiple_of(align.max(1).into());
        let end = start + u64::from(size) + u64::from(GAP);
        if end > HEAP.end.into() {
            return Err(Error::Usage(format!("there is no room for {size} more bytes")));
        }
        self.next_free = end as u32;
        self.map(start as u32, alloc::vec![0; size as usize], true)?;
        Ok(start as u32)
    }

    /// Puts a region at an address. Stack frames lie from `0xd000_0000` to `0xf000_0000`.
    pub fn map(&mut self, address: u32, bytes: Vec<u8>, writable: bool) -> Result<(), Error> {
        let Some(last) = bytes.len().checked_sub(1) else { return Ok(()) };
        let last = u32::try_from(last).ok().and_then(|last| address.checked_add(last));
        if last.is_none_or(|last| self.overlaps(address, last)) {
            return Err(Error::Usage(format!("the {} bytes at {address:#x} are not free", bytes.len())));
        }
        self.regions.insert(address, Region { bytes, writable });
        Ok(())
    }

    /// Removes the region that starts at an address, and gives its bytes.
    pub fn unmap(&mut self, address: u32) -> Option<Vec<u8>> {
        self.regions.remove(&address).map(|region| region.bytes)
    }

    /// Whether any byte from `first` to `last` is mapped.
    pub(super) fn overlaps(&self, first: u32, last: u32) -> bool {
        let before = self.regions.range(..=last).next_back();
        before.is_some_and(|(&start, region)| u64::from(start) + region.bytes.len() as u64 > first.into())
    }

    pub(super) fn protect(&mut self, address: u32) {
        self.regions.entry(address).and_modify(|region| region.writable = false);
    }

    /// Removes the regions that start in a range.
    pub(super) fn release(&mut self, range: Range<u32>) {
        while let Some((&start, _)) = self.regions.range(range.clone()).next() {
            self.regions.remove(&start);
        }
    }

    /// Calls `visit` with the part of each region that `size` bytes at `address` lie in.
    fn visit(&self, mut address: u32, mut size: usize, write: bool, mut visit: impl FnMut(&[u8])) -> Result<(), Error> {
        while size > 0 {
            let (start, region) = self.regions.range(..=address).next_back().ok_or(FAULT)?;
            let rest = region.bytes.get((address - start) as usize..).unwrap_or_default();
            let piece = &rest[..size.min(rest.len())];
            if piece.is_empty() || write && !region.writable {
                return Err(FAULT);
            }
            visit(piece);
            (address, size) = (address.wrapping_add(piece.len() as u32), size - piece.len());
        }
        Ok(())
    }

    pub(super) fn check_writable(&self, address: u32, size: usize) -> Result<(), Error> {
        self.visit(address, size, true, |_| {})
    }

    /// Reads `size` bytes.
    pub fn read(&self, address: u32, size: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        self.visit(address, size, false, |piece| bytes.extend_from_slice(piece))?;
        Ok(bytes)
    }

    /// Reads a little-endian number of up to 8 bytes.
    pub(super) fn read_number(&self, address: u32, size: u32) -> Result<u64, Error> {
        let (mut bytes, mut filled) = ([0; 8], 0);
        self.visit(address, size as usize, false, |piece| {
            bytes[filled..filled + piece.len()].copy_from_slice(piece);
            filled += piece.len();
        })?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// Writes all of `bytes`, or none.
    pub fn write(&mut self, mut address: u32, mut bytes: &[u8]) -> Result<(), Error> {
        self.check_writable(address, bytes.len())?;
        while !bytes.is_empty() {
            let (start, region) = self.regions.range_mut(..=address).next_back().ok_or(FAULT)?;
            let rest = &mut region.bytes[(address - start) as usize..];
            let size = rest.len().min(bytes.len());
            rest[..size].copy_from_slice(&bytes[..size]);
            (address, bytes) = (address.wrapping_add(size as u32), &bytes[size..]);
        }
        Ok(())
    }
}
