//! The Cortex-M55 of the AN547 board, with semihosting.

use alloc::vec::Vec;
use core::arch::{asm, global_asm};
use core::ffi::CStr;

pub use looplift::cortex_m::{capabilities, publish};

const STACK_PAINT: u32 = 0xa5a5_a5a5;

// Turns the FPU on, and paints the stack so that its use can be measured.
global_asm!(
    ".section .vectors, \"a\"
    .word stack_top, reset, {fault}, {fault}
    .text
    .globl reset
    .thumb_func
reset:
    ldr r0, =0xe000ed88
    mov r1, #0xf00000
    str r1, [r0]
    isb
    ldr r0, =stack_bottom
    ldr r1, ={paint}
0:  str r1, [r0], #4
    cmp sp, r0
    bhi 0b
    bl {start}",
    fault = sym fault,
    start = sym super::start,
    paint = const STACK_PAINT,
);

extern "C" fn fault() -> ! {
    print("the processor faulted\n");
    exit(1)
}

#[derive(Clone, Copy)]
enum Service {
    Open = 1,
    WriteCharacter = 3,
    Read = 6,
    Length = 0xc,
    Exit = 0x20,
}

/// # Safety
///
/// `parameter` is what the semihosting specification asks for.
unsafe fn semihost<T>(service: Service, parameter: &T) -> isize {
    let mut result = service as isize;
    // SAFETY: the host touches only what the parameter describes.
    unsafe { asm!("bkpt 0xab", inout("r0") result, in("r1") parameter, options(nostack)) };
    result
}

pub fn print(text: &str) {
    for byte in text.bytes() {
        // SAFETY: the parameter is the character.
        unsafe { semihost(Service::WriteCharacter, &byte) };
    }
}

pub fn exit(status: u32) -> ! {
    const APPLICATION_EXIT: u32 = 0x2_0026;
    loop {
        // SAFETY: the parameter is the reason and the status.
        unsafe { semihost(Service::Exit, &[APPLICATION_EXIT, status]) };
    }
}

/// Reads a file of the host, whose path counts from the repository's root.
pub fn read_file(path: &CStr) -> Option<Vec<u8>> {
    const READ_BINARY: usize = 1;
    // SAFETY: the parameters are a name with its length; a handle; and a handle with a buffer.
    unsafe {
        let file = semihost(Service::Open, &[path.as_ptr() as usize, READ_BINARY, path.count_bytes()]);
        let file = usize::try_from(file).ok()?;
        let mut bytes = alloc::vec![0; semihost(Service::Length, &file).try_into().ok()?];
        (semihost(Service::Read, &[file, bytes.as_mut_ptr() as usize, bytes.len()]) == 0).then_some(bytes)
    }
}

/// With the MPU off, all SRAM is executable.
pub fn make_executable(_: &mut [u8]) {}

pub fn print_footprint() {
    unsafe extern "C" {
        static flash_start: u8;
        static flash_end: u8;
        static data_start: u8;
        static data_end: u8;
        static stack_bottom: u8;
        static stack_top: u8;
    }
    let between = |start: *const u8, end: *const u8| start.addr()..end.addr();
    let flash =
        [between(&raw const flash_start, &raw const flash_end), between(&raw const data_start, &raw const data_end)];
    let mut stack = between(&raw const stack_bottom, &raw const stack_top);
    // SAFETY: the linker script sets that memory aside, and the scan stops at the first word in use.
    while unsafe { core::ptr::with_exposed_provenance::<u32>(stack.start).read_volatile() } == STACK_PAINT {
        stack.start += 4;
    }
    crate::println!("flash bytes: {}\npeak stack bytes: {}", flash[0].len() + flash[1].len(), stack.len());
}
