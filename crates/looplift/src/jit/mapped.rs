//! Executable memory from the operating system.

#![cfg_attr(any(target_arch = "arm", target_arch = "hexagon"), expect(unsafe_code, reason = "calls of the C library"))]

use alloc::collections::BTreeMap;
use alloc::format;
use core::ops::Range;

use memmap2::MmapMut;

use super::in_process::{CodeMemory, address_of};
use crate::{Capabilities, Error};

/// A mapping for each block of code, by its first address, so that writing one never stops another from running.
#[derive(Default)]
pub(super) struct Mapped(BTreeMap<u32, MmapMut>);

/// What pages allow besides reading, as `mprotect` numbers it.
#[derive(Clone, Copy)]
enum Access {
    Write = 2,
    Execute = 4,
}

impl CodeMemory for Mapped {
    /// A page is aligned enough for any code.
    fn allocate(&mut self, size: u32, _align: u32) -> Result<u32, Error> {
        let pages = MmapMut::map_anon(size as usize).or(Err(Error::OutOfMemory(size)))?;
        protect(&pages, Access::Execute)?;
        let address = address_of(pages.as_ptr());
        self.0.insert(address, pages);
        Ok(address)
    }

    fn release(&mut self, addresses: Range<u32>) {
        self.0.remove(&addresses.start);
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), Error> {
        let block = self.0.range_mut(..=address).next_back().map(|(start, pages)| ((address - start) as usize, pages));
        let (offset, pages) = block
            .filter(|(offset, pages)| pages.get(*offset..).is_some_and(|rest| bytes.len() <= rest.len()))
            .ok_or_else(|| Error::Execution(format!("no code was allocated at {address:#x}")))?;
        protect(pages, Access::Write)?;
        pages[offset..][..bytes.len()].copy_from_slice(bytes);
        flush_instruction_cache(&pages[offset..][..bytes.len()]);
        protect(pages, Access::Execute)
    }
}

/// Unlike `memmap2`'s own methods, this leaves the pages mapped if it fails, for the functions that live in them.
#[cfg(any(target_arch = "arm", target_arch = "hexagon"))]
fn protect(pages: &MmapMut, access: Access) -> Result<(), Error> {
    unsafe extern "C" {
        fn mprotect(start: *const u8, size: usize, protection: core::ffi::c_int) -> core::ffi::c_int;
    }
    const READ: core::ffi::c_int = 1;
    // SAFETY: the range is one whole mapping, which stays readable, and only `Mapped::write` writes to it.
    match unsafe { mprotect(pages.as_ptr(), pages.len(), READ | access as core::ffi::c_int) } {
        0 => Ok(()),
        _ => {
            Err(Error::Execution(format!("the system refused executable memory: {}", std::io::Error::last_os_error())))
        }
    }
}

#[cfg(not(any(target_arch = "arm", target_arch = "hexagon")))]
fn protect(_: &MmapMut, _: Access) -> Result<(), Error> {
    Err(Error::Execution("this processor runs no generated code".into()))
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
