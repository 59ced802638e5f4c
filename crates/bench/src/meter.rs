//! The CPU time and heap that a call takes.
//!
//! `benchmarks/cranelift` includes this file, so that both compilers are measured alike.

#![expect(unsafe_code, reason = "a global allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

use nix::time::ClockId;

/// What a call took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub seconds: f64,
    pub peak_bytes: usize,
}

/// Measures a call on this thread. The heap counted is what it adds to that in use before.
pub fn measure<T>(call: impl FnOnce() -> T) -> (Cost, T) {
    let now = || Duration::from(ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("threads have a clock"));
    HEAP.set((0, 0));
    let start = now();
    let result = call();
    (Cost { seconds: (now() - start).as_secs_f64(), peak_bytes: HEAP.get().1 as usize }, result)
}

/// Compiles each function in turn, `rounds` times over, and gives its least time.
///
/// Taking turns keeps the processor from learning one function's branches. The heap is that of a compile with a new
/// context; the timed ones share a context.
pub fn compile_in_turns<F: Clone, C, E>(
    functions: &[F],
    rounds: usize,
    new_context: impl Fn() -> C,
    compile: impl Fn(&mut C, F) -> Result<(), E>,
) -> Result<Vec<Cost>, E> {
    let once = |context: &mut C, func: &F| {
        let func = func.clone();
        let (cost, result) = measure(|| compile(context, func));
        result.map(|()| cost)
    };
    let mut costs = functions.iter().map(|func| once(&mut new_context(), func)).collect::<Result<Vec<_>, E>>()?;
    let mut context = new_context();
    for _ in 0..rounds {
        for (func, cost) in functions.iter().zip(&mut costs) {
            cost.seconds = cost.seconds.min(once(&mut context, func)?.seconds);
        }
    }
    Ok(costs)
}

thread_local! {
    /// Bytes in use, and their peak, since the last measurement began.
    static HEAP: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

fn count(change: isize) {
    let (used, peak) = HEAP.get();
    HEAP.set((used + change, peak.max(used + change)));
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: Each method passes its arguments to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: The caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: The caller's promises are those that `System` needs.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: The caller's promises are those that `System` needs.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: The caller's promises are those that `System` needs.
        unsafe { System.dealloc(pointer, layout) }
    }
}
