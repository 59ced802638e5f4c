//! What a program needs to run looplift on an emulated device: start-up, a heap, a console and an
//! executor. `cargo xtask device` builds and runs the programs in `src/bin`.

#![cfg_attr(target_os = "none", no_std)]
#![cfg_attr(target_arch = "hexagon", feature(asm_experimental_arch))]
#![expect(unsafe_code, reason = "start-up code, and executors that call into this address space")]

#[cfg(target_os = "none")]
extern crate alloc;

#[cfg(target_os = "none")]
mod bare_metal;
#[cfg(target_os = "none")]
pub use bare_metal::*;

/// The executor for this processor.
///
/// # Safety
///
/// As for [`looplift::InProcess`].
#[cfg(not(target_os = "none"))]
pub unsafe fn executor() -> Result<looplift::InProcess, looplift::Error> {
    // SAFETY: passed on to the caller.
    unsafe { looplift::InProcess::new(looplift::Target::host()?) }
}

/// Prints the memory that has been used so far, on a device that counts it.
#[cfg(not(target_os = "none"))]
pub fn print_footprint() {}

/// The bytes of heap in use, on a device that counts them.
#[cfg(not(target_os = "none"))]
pub fn heap_in_use() -> Option<usize> {
    None
}

/// Makes a `fn() -> Result<(), impl Display>` the program. Its last line is `ok`, or the error.
#[macro_export]
macro_rules! program {
    ($run:path) => {
        #[cfg_attr(target_os = "none", unsafe(export_name = "program"))]
        fn main() {
            match $run() {
                Ok(()) => println!("ok"),
                Err(error) => println!("error: {error}"),
            }
        }
    };
}
