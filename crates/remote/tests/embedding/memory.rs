//! Rounds of define, call and free, with the heap of this thread counted.

#![expect(unsafe_code, reason = "a global allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use looplift::ir::text;
use looplift::{Context, Module, OptLevel, Settings};

use crate::{call, constant_function};

thread_local!(static BYTES_IN_USE: Cell<isize> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes every request to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES_IN_USE.set(BYTES_IN_USE.get() + layout.size() as isize);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        BYTES_IN_USE.set(BYTES_IN_USE.get() - layout.size() as isize);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(block, layout) }
    }
}

#[test]
fn define_call_and_free_run_in_constant_memory() {
    const WARM_UP: u32 = 500;
    let rounds = if std::env::var_os("LOOPLIFT_FULL").is_some() { 100_000 } else { 2_000 };
    let mut jit = looplift_remote::emulate(&"cortex-m55".parse().unwrap(), Settings::at(OptLevel::O1)).unwrap();
    let (mut context, mut settled) = (Context::default(), None);
    for round in 0..rounds {
        let (name, result) = (format!("f{round:06}"), round % 200);
        let module = text::parse(&format!("{}data %d{name} size(64) {{}}", constant_function(&name, result))).unwrap();
        jit.define_module(&mut context, module).unwrap();
        jit.finalize().unwrap();
        assert_eq!(call(&mut jit, &name, &[]), Ok(result));
        let addresses = [jit.address(&name), jit.address(&format!("d{name}"))];
        jit.free(&[&name, &format!("d{name}")]).unwrap();
        if round >= WARM_UP {
            let now = (BYTES_IN_USE.get(), addresses);
            assert_eq!(*settled.get_or_insert(now), now, "round {round}");
        }
    }
}
