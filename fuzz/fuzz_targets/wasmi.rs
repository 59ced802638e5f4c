//! Compares generated WebAssembly modules under QEMU with `wasmi`.

#![no_main]

use looplift_fuzz::{Dice, TARGETS, choose_settings, wasm};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let dice = &mut Dice::from_bytes(bytes);
    let mut store = wasm::store(&dice.pick(&TARGETS).parse().unwrap(), choose_settings(false, dice)).unwrap();
    wasm::check(&mut store, &wasm::generate(dice), dice).unwrap();
});
