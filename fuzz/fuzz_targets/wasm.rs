//! Reads any bytes as a WebAssembly binary.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = looplift_fuzz::robustness::read_wasm(bytes);
});
