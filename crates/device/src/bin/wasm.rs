//! Firmware for the Cortex-M55 board: receives a WebAssembly module, compiles it, and runs it in the sandbox.

#![cfg_attr(target_os = "none", no_std, no_main)]
#![expect(unsafe_code, reason = "it runs the code that it has compiled")]

extern crate alloc;

use alloc::vec::Vec;
use core::sync::atomic::{AtomicI32, Ordering};

use looplift::ir::types::I32;
use looplift::ir::{DataValue, TrapCode};
use looplift::{RemarkKind, Settings};
#[cfg(target_os = "none")]
use looplift_device::println;
use looplift_wasm::{Error, Extern, FuncType, Limits, Module, PAGE_BYTES, Store, ValType};

looplift_device::program!(run);

const STACK_BYTES: u32 = 16 << 10;

static REPORTED: AtomicI32 = AtomicI32::new(0);

extern "C" fn report(value: i32) {
    REPORTED.store(value, Ordering::Relaxed);
}

/// Semihosting stands in for the link that a product would receive modules over.
fn receive() -> Option<Vec<u8>> {
    #[cfg(target_os = "none")]
    return looplift_device::read_file(c"target/device/guest.wasm");
    #[cfg(not(target_os = "none"))]
    std::fs::read("target/device/guest.wasm").ok()
}

fn run() -> Result<(), Error> {
    let binary = receive().expect("`cargo xtask device` builds the module");
    let module = Module::new(&binary, Limits { memory_pages: 1, ..Limits::default() })?;
    // SAFETY: this is the only executor, its code is sandboxed, and `report` has the type given below.
    let executor = unsafe { looplift_device::executor() }?;
    let mut store = Store::new(executor, Settings { remarks: true, ..Settings::default() }, STACK_BYTES);
    store.define("env", "report", Extern::host_function(FuncType::new([ValType::I32], []), report as *const () as u32));
    let instance = store.instantiate(&module)?;
    instance.remarks().iter().for_each(|remark| println!("{}: {}", remark.pass, remark.text));
    assert!(instance.remarks().iter().any(|it| it.pass == "vectorize" && it.kind == RemarkKind::Applied));

    let [memory, buffer, energy] =
        ["memory", "buffer", "energy"].map(|name| instance.export(name).expect("it is exported"));
    let word = |number: u32| DataValue::int(I32, number.into());
    let (address, samples) =
        (store.call(buffer, &[])?[0].bits() as u32, Vec::from_iter((0..999).map(|i| (i * 37) as u8)));
    store.write(memory, address, &samples)?;
    let expected: i32 = samples.iter().map(|&byte| i32::from(byte as i8).pow(2)).sum();
    assert!(store.call(energy, &[word(address), word(999)])? == [word(expected as u32)]);
    assert!(REPORTED.load(Ordering::Relaxed) == expected);

    let outside = store.call(energy, &[word(PAGE_BYTES - 998), word(999)]);
    assert!(matches!(outside, Err(Error::Trap(trap)) if trap.code == TrapCode::HEAP_OUT_OF_BOUNDS));
    looplift_device::print_footprint();
    Ok(())
}
