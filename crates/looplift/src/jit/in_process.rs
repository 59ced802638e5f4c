//! Running code in this address space.

#![expect(unsafe_code, reason = "this is where code is written and called")]

use alloc::alloc::{Layout, alloc, dealloc};
use alloc::boxed::Box;
use alloc::format;
use core::ops::Range;
use core::ptr::{self, with_exposed_provenance_mut};

use crate::ir::HashMap;
use crate::{Architecture, Arena, Capabilities, Error, Executor, MemoryKind, Target};

/// The executor for the processor that the compiler itself runs on. Data comes from the global allocator.
pub struct InProcess {
    target: Target,
    code: Box<dyn CodeMemory>,
    data: HashMap<u32, Layout>,
}

/// A source of executable memory.
pub(super) trait CodeMemory: Send {
    fn allocate(&mut self, size: u32, align: u32) -> Result<u32, Error>;
    fn release(&mut self, addresses: Range<u32>);
    /// Writes within what was allocated, and makes it ready to run.
    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), Error>;
}

impl InProcess {
    /// Puts code in pages of its own, which are never writable and executable at once.
    /// Gives an error if this processor cannot run code for `target`.
    ///
    /// # Safety
    ///
    /// The executor, and a [`Jit`](crate::Jit) on it, do what they are told without checks. Every
    /// address that is read or written through them must be valid for that; every function that is
    /// called must be sound with those arguments; and no code may be freed, redefined or finalized
    /// against a redefinition while it runs.
    #[cfg(feature = "std")]
    pub unsafe fn new(target: Target) -> Result<InProcess, Error> {
        InProcess::checked(target, super::mapped::capabilities(), Box::<super::mapped::Mapped>::default())
    }

    /// Puts code in `memory`, and calls `publish` with each piece that it has written, for the
    /// barriers and cache maintenance. On a Cortex-M, pass `cortex_m::capabilities()` and `cortex_m::publish`.
    /// Gives an error if `processor` cannot run code for `target`.
    ///
    /// # Safety
    ///
    /// `memory` must be executable, `publish` must do its job, and `processor` must be true.
    /// As with `new`, every address and call that goes through the executor must be sound.
    pub unsafe fn with_memory(
        target: Target,
        processor: Capabilities,
        memory: &'static mut [u8],
        publish: fn(&[u8]),
    ) -> Result<InProcess, Error> {
        let start = address_of(memory.as_mut_ptr());
        let addresses = start..start.saturating_add(memory.len() as u32);
        InProcess::checked(
            target,
            processor,
            Box::new(Supplied { arena: Arena::new(addresses.clone()), addresses, publish }),
        )
    }

    fn checked(target: Target, processor: Capabilities, code: Box<dyn CodeMemory>) -> Result<InProcess, Error> {
        let is_own_architecture = match target.architecture() {
            Architecture::Hexagon => cfg!(target_arch = "hexagon"),
            Architecture::Thumb2 => cfg!(target_arch = "arm"),
        };
        let mismatch = processor.mismatch(target.capabilities());
        let problem = if !is_own_architecture {
            "it has another instruction set; `looplift-remote` can run the code elsewhere".into()
        } else if !mismatch.is_empty() {
            format!("they differ in {mismatch}")
        } else {
            return Ok(InProcess { target, code, data: HashMap::default() });
        };
        Err(Error::Target(format!("this processor cannot run code for {target}: {problem}")))
    }
}

/// Both architectures have 32-bit pointers, and no `InProcess` exists on any other.
pub(super) fn address_of(pointer: *const u8) -> u32 {
    pointer.expose_provenance() as u32
}

fn pointer_to(address: u32) -> *mut u8 {
    with_exposed_provenance_mut(address as usize)
}

impl Executor for InProcess {
    fn target(&self) -> &Target {
        &self.target
    }

    fn allocate(&mut self, kind: MemoryKind, size: u32, align: u32) -> Result<u32, Error> {
        if kind == MemoryKind::Code {
            return self.code.allocate(size, align);
        }
        let layout = Layout::from_size_align(size.max(1) as usize, align as usize).or(Err(Error::OutOfMemory(size)))?;
        // SAFETY: the size is not 0.
        let address = address_of(unsafe { alloc(layout) });
        if address == 0 {
            return Err(Error::OutOfMemory(size));
        }
        self.data.insert(address, layout);
        Ok(address)
    }

    fn release(&mut self, kind: MemoryKind, addresses: Range<u32>) {
        if kind == MemoryKind::Code {
            self.code.release(addresses);
        } else if let Some(layout) = self.data.remove(&addresses.start) {
            // SAFETY: the table holds live allocations with their layouts.
            unsafe { dealloc(pointer_to(addresses.start), layout) }
        }
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), Error> {
        // SAFETY: the constructor's caller vouches for the address.
        unsafe { ptr::copy(bytes.as_ptr(), pointer_to(address), bytes.len()) };
        Ok(())
    }

    fn write_code(&mut self, address: u32, bytes: &[u8]) -> Result<(), Error> {
        self.code.write(address, bytes)
    }

    fn read(&mut self, address: u32, bytes: &mut [u8]) -> Result<(), Error> {
        // SAFETY: the constructor's caller vouches for the address.
        unsafe { ptr::copy(pointer_to(address), bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn call(&mut self, function: u32, [a, b, c, d]: [u32; 4]) -> Result<u32, Error> {
        type Words = extern "C" fn(u32, u32, u32, u32) -> u32;
        // SAFETY: the constructor's caller vouches for the call. Both conventions pass all four
        // words in registers, which a function that takes fewer ignores.
        let function = unsafe { core::mem::transmute::<*mut u8, Words>(pointer_to(function)) };
        Ok(function(a, b, c, d))
    }
}

impl Drop for InProcess {
    fn drop(&mut self) {
        for (address, layout) in self.data.drain() {
            // SAFETY: the table holds live allocations with their layouts.
            unsafe { dealloc(pointer_to(address), layout) }
        }
    }
}

struct Supplied {
    addresses: Range<u32>,
    arena: Arena,
    publish: fn(&[u8]),
}

impl CodeMemory for Supplied {
    fn allocate(&mut self, size: u32, align: u32) -> Result<u32, Error> {
        self.arena.allocate(size, align)
    }

    fn release(&mut self, addresses: Range<u32>) {
        self.arena.release(addresses);
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), Error> {
        if address < self.addresses.start || bytes.len() > self.addresses.end.saturating_sub(address) as usize {
            return Err(Error::Execution(format!("no code was allocated at {address:#x}")));
        }
        // SAFETY: the range lies in the memory that the executor was given for good.
        let code = unsafe { core::slice::from_raw_parts_mut(pointer_to(address), bytes.len()) };
        code.copy_from_slice(bytes);
        (self.publish)(code);
        Ok(())
    }
}
