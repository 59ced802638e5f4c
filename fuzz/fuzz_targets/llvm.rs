//! Reads any bytes as LLVM IR.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = looplift_fuzz::robustness::read_llvm(bytes);
});
