//! Compares generated cases under QEMU with the interpreter.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    looplift_fuzz::check_bytes(looplift_fuzz::Oracle::Qemu, bytes);
});
