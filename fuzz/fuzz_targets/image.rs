//! Loads any bytes as an image.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = looplift_fuzz::robustness::load_image(bytes);
});
