//! Calls the C interface in any order.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    looplift_fuzz::c_api::make_calls(&mut looplift_fuzz::Dice::from_bytes(bytes));
});
