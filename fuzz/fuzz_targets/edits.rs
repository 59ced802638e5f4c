//! Compiles functions that were edited at random through the API.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = looplift_fuzz::robustness::use_edited_function(&mut looplift_fuzz::Dice::from_bytes(bytes));
});
