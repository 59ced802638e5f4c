//! The parts of a runtime that a device without an operating system lacks.

#[cfg_attr(target_arch = "arm", path = "cortex_m.rs")]
#[cfg_attr(target_arch = "hexagon", path = "hexagon.rs")]
mod machine;

use core::alloc::{GlobalAlloc, Layout};
use core::cell::{Cell, RefCell};
use core::fmt;
use core::ptr::{self, NonNull};

use linked_list_allocator::Heap;
use looplift::{Error, InProcess, Target};
#[cfg(target_arch = "arm")]
pub use machine::read_file;

const HEAP_BYTES: usize = 2 << 20;
const CODE_BYTES: usize = 256 << 10;

static mut HEAP_MEMORY: [u8; HEAP_BYTES] = [0; _];

/// A page of its own on every machine.
#[repr(align(65536))]
struct CodeMemory([u8; CODE_BYTES]);

static mut CODE_MEMORY: CodeMemory = CodeMemory([0; _]);

struct CountingHeap {
    heap: RefCell<Heap>,
    peak: Cell<usize>,
}

// SAFETY: there is one thread, and interrupts stay off.
unsafe impl Sync for CountingHeap {}

#[global_allocator]
static HEAP: CountingHeap = CountingHeap { heap: RefCell::new(Heap::empty()), peak: Cell::new(0) };

// SAFETY: `Heap` hands out disjoint blocks that fit their layouts.
unsafe impl GlobalAlloc for CountingHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mut heap = self.heap.borrow_mut();
        let block = heap.allocate_first_fit(layout);
        self.peak.set(self.peak.get().max(heap.used()));
        block.map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller got the block from `alloc`, with this layout.
        unsafe { self.heap.borrow_mut().deallocate(NonNull::new_unchecked(block), layout) }
    }
}

/// Called once, by the machine's start-up code.
extern "C" fn start() -> ! {
    unsafe extern "Rust" {
        safe fn program();
    }
    // SAFETY: nothing else uses that memory.
    unsafe { HEAP.heap.borrow_mut().init((&raw mut HEAP_MEMORY).cast(), HEAP_BYTES) };
    program();
    machine::exit(0)
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    crate::println!("{info}");
    machine::exit(1)
}

/// The executor for this processor.
///
/// # Safety
///
/// As for [`InProcess`]; and no earlier result of this function is still in use.
pub unsafe fn executor() -> Result<InProcess, Error> {
    // SAFETY: the caller has let go of any earlier reference.
    let memory = unsafe { core::slice::from_raw_parts_mut((&raw mut CODE_MEMORY.0).cast(), CODE_BYTES) };
    machine::make_executable(memory);
    let processor = machine::capabilities();
    // SAFETY: the memory has just been made executable, and the rest is passed on to the caller.
    unsafe { InProcess::with_memory(Target::best_for(processor)?, processor, memory, machine::publish) }
}

/// Prints the memory that has been used so far.
pub fn print_footprint() {
    machine::print_footprint();
    crate::println!("peak heap bytes: {}", HEAP.peak.get());
}

/// The bytes of heap in use.
pub fn heap_in_use() -> Option<usize> {
    Some(HEAP.heap.borrow().used())
}

/// The host's standard output.
pub struct Console;

impl fmt::Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        machine::print(text);
        Ok(())
    }
}

/// Prints a line on the [`Console`].
#[macro_export]
macro_rules! println {
    ($($arguments:tt)*) => {{
        use core::fmt::Write;
        writeln!($crate::Console, $($arguments)*).ok();
    }};
}
