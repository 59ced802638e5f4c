//! Hexagon under `qemu-hexagon`, which takes Linux's system calls and has HVX.

use core::arch::{asm, global_asm};

use looplift::Capabilities;

global_asm!(
    ".text
    .globl _start
_start:
    r29 = and(r29, #-128)
    call {start}",
    start = sym super::start,
);

const WRITE: usize = 64;
const EXIT_GROUP: usize = 94;
const MPROTECT: usize = 226;

/// # Safety
///
/// The call must not break what Rust assumes of memory.
unsafe fn system_call(number: usize, [a, b, c]: [usize; 3]) {
    // SAFETY: the kernel changes r0 alone.
    unsafe { asm!("trap0(#1)", inout("r0") a => _, in("r1") b, in("r2") c, in("r6") number, options(nostack)) }
}

pub fn print(text: &str) {
    // SAFETY: it only reads the text.
    unsafe { system_call(WRITE, [1, text.as_ptr() as usize, text.len()]) }
}

pub fn exit(status: u32) -> ! {
    loop {
        // SAFETY: it does not return.
        unsafe { system_call(EXIT_GROUP, [status as usize, 0, 0]) }
    }
}

pub fn make_executable(memory: &mut [u8]) {
    const READ_WRITE_EXECUTE: usize = 7;
    // SAFETY: it only adds a permission.
    unsafe { system_call(MPROTECT, [memory.as_ptr() as usize, memory.len(), READ_WRITE_EXECUTE]) }
}

pub fn capabilities() -> Capabilities {
    Capabilities::HEXAGON | Capabilities::HVX
}

/// QEMU notices stores to code by itself. Hardware needs `dccleana` and `icinva` on each line.
pub fn publish(_: &[u8]) {}

pub fn print_footprint() {}
