//! A QEMU plugin that counts the paths which run between two calls of the function at `mark=ADDRESS`.
//!
//! A path is three translated blocks in a row: the first two give a cycle model the state in which the third starts.
//! At exit it prints a line for each: `path`, the number of the timed call, the count, then each block's address and
//! length. It uses version 1 of the plugin interface, which QEMU had up to 8.2.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::Mutex;

type Handle = *mut c_void;

unsafe extern "C" {
    safe fn qemu_plugin_register_vcpu_tb_trans_cb(id: u64, callback: unsafe extern "C" fn(u64, Handle));
    safe fn qemu_plugin_register_atexit_cb(id: u64, callback: extern "C" fn(u64, usize), data: usize);
    fn qemu_plugin_register_vcpu_tb_exec_cb(
        block: Handle,
        callback: extern "C" fn(c_uint, u64),
        flags: c_int,
        data: u64,
    );
    fn qemu_plugin_tb_vaddr(block: Handle) -> u64;
    fn qemu_plugin_tb_n_insns(block: Handle) -> usize;
}

/// A block is its address in the low half, and its number of instructions in the high half.
type Path = [u64; 3];

struct Trace {
    mark: u32,
    marks_passed: u32,
    recent: Path,
    counts: BTreeMap<(u32, Path), u64>,
}

static TRACE: Mutex<Trace> = Mutex::new(Trace { mark: 0, marks_passed: 0, recent: [0; 3], counts: BTreeMap::new() });

#[unsafe(no_mangle)]
static qemu_plugin_version: c_int = 1;

/// # Safety
///
/// `arguments` points to `count` strings.
#[unsafe(no_mangle)]
unsafe extern "C" fn qemu_plugin_install(id: u64, _: Handle, count: c_int, arguments: *const *const c_char) -> c_int {
    // SAFETY: There is a first string.
    let first = (count > 0).then(|| unsafe { CStr::from_ptr(*arguments) }.to_string_lossy());
    let Some(mark) = first.and_then(|text| text.strip_prefix("mark=")?.parse().ok()) else { return 1 };
    TRACE.lock().unwrap().mark = mark;
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_atexit_cb(id, on_exit, 0);
    0
}

/// # Safety
///
/// `block` is a block that QEMU is translating.
unsafe extern "C" fn on_translation(_: u64, block: Handle) {
    // SAFETY: The handle stays valid until this callback returns.
    unsafe {
        let key = qemu_plugin_tb_vaddr(block) | (qemu_plugin_tb_n_insns(block) as u64) << 32;
        qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, 0, key);
    }
}

extern "C" fn on_block(_: c_uint, block: u64) {
    let trace = &mut *TRACE.lock().unwrap();
    trace.recent = [trace.recent[1], trace.recent[2], block];
    trace.marks_passed += u32::from(block as u32 == trace.mark);
    if trace.marks_passed % 2 == 1 {
        *trace.counts.entry((trace.marks_passed / 2, trace.recent)).or_default() += 1;
    }
}

extern "C" fn on_exit(_: u64, _: usize) {
    for ((call, path), count) in &TRACE.lock().unwrap().counts {
        let blocks = path.map(|block| format!("{} {}", block as u32, block >> 32));
        eprintln!("path {call} {count} {}", blocks.join(" "));
    }
}
