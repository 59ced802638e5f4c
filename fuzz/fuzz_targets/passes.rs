//! Interprets generated cases before and after the passes.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    looplift_fuzz::check_bytes(looplift_fuzz::Oracle::Passes, bytes);
});
