//! Executable memory from the operating system.

#![cfg_attr(any(target_arch = "arm", target_arch = "hexagon"), expect(unsafe_code, reason = "calls of the C library"))]

use alloc::collections::BTreeMap;
use alloc::format;
use core::ops::Range;

use memmap2::{Mmap, MmapMut};

use super::in_process::{CodeMemory, address_of};
use crate::{Capabilities, Error};

/// A mapping for each block of code, by its first address, so that writing one never stops another from running.
#[derive(Default)]
pub(super) struct Mapped(BTreeMap<u32, Mmap>);

fn refused(error: std::io::Error) -> Error {
    Error::Execution(format!("the system refused executable memory: {error}"))
}

impl CodeMemory for Mapped {
    /// A page is aligned enough for any code.
    fn allocate(&mut self, size: u32, _align: u32) -> Result<u32, Error> {
        let pages = MmapMut::map_anon(size as usize).or(Err(Error::OutOfMemory(size)))?;
        let pages = pages.make_exec().map_err(refused)?;
        let address = address_of(pages.as_ptr());
        self.0.insert(address, pages);
        Ok(address)
    }

    fn release(&mut self, addresses: Range<u32>) {
        self.0.remove(&addresses.start);
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), Error> {
        let holds = |(start, pages): &(&u32, &Mmap)| (address - **start) as usize + bytes.len() <= pages.len();
        let found = self.0.range(..=address).next_back().filter(holds).map(|(&start, _)| start);
        let (start, pages) = found
            .and_then(|start| self.0.remove_entry(&start))
            .ok_or_else(|| Error::Execution(format!("no code was allocated at {address:#x}")))?;
        let offset = (address - start) as usize;
        let mut pages = pages.make_mut().map_err(refused)?;
        pages[offset..][..bytes.len()].copy_from_slice(bytes);
        let pages = pages.make_exec().map_err(refused)?;
        flush_instruction_cache(&pages[offset..][..bytes.len()]);
        self.0.insert(start, pages);
        Ok(())
    }
}

#[cfg(any(target_arch = "arm", target_arch = "hexagon"))]
fn flush_instruction_cache(code: &[u8]) {
    unsafe extern "C" {
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    let Range { start, end } = code.as_ptr_range();
    // SAFETY: the range is mapped.
    unsafe { __clear_cache(start, end) }
}

/// No code for this architecture is ever written.
#[cfg(not(any(target_arch = "arm", target_arch = "hexagon")))]
fn flush_instruction_cache(_: &[u8]) {}

#[cfg(all(target_arch = "arm", any(target_os = "linux", target_os = "android")))]
pub(crate) fn capabilities() -> Capabilities {
    unsafe extern "C" {
        safe fn getauxval(kind: core::ffi::c_ulong) -> core::ffi::c_ulong;
    }
    const AT_HWCAP: core::ffi::c_ulong = 16;
    // Linux's `HWCAP_VFPv3`, `HWCAP_VFPv4` and `HWCAP_IDIVT`. Of the three, the first also shows Armv7.
    let by_bit = [
        (13, Capabilities::ARMV7_A | Capabilities::DSP | Capabilities::FP32 | Capabilities::FP64),
        (16, Capabilities::FMA),
        (18, Capabilities::DIVIDE),
    ];
    let found = by_bit.into_iter().filter(|&(bit, _)| getauxval(AT_HWCAP) >> bit & 1 != 0);
    found.map(|(_, capabilities)| capabilities).chain([Capabilities::OWN_ABI]).collect()
}

/// Hexagon has no way to ask about HVX; an embedder that knows uses `InProcess::with_memory`.
#[cfg(not(all(target_arch = "arm", any(target_os = "linux", target_os = "android"))))]
pub(crate) fn capabilities() -> Capabilities {
    if cfg!(target_arch = "hexagon") { Capabilities::HEXAGON } else { Capabilities::empty() }
}
