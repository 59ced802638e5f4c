//! A QEMU plugin that ends the run at an access which hardware would fault on as misaligned.
//!
//! `build.rs` compiles it. It uses version 1 of the plugin interface, which QEMU had up to 8.2.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

type Handle = *mut c_void;
type OnAccess = extern "C" fn(c_uint, u32, u64, usize);

unsafe extern "C" {
    safe fn qemu_plugin_register_vcpu_tb_trans_cb(id: u64, callback: unsafe extern "C" fn(u64, Handle));
    safe fn qemu_plugin_mem_size_shift(access: u32) -> c_uint;
    fn qemu_plugin_register_vcpu_mem_cb(inst: Handle, callback: OnAccess, flags: c_int, kinds: c_int, data: usize);
    fn qemu_plugin_tb_n_insns(block: Handle) -> usize;
    fn qemu_plugin_tb_get_insn(block: Handle, index: usize) -> Handle;
    fn qemu_plugin_insn_data(inst: Handle) -> *const u8;
    fn qemu_plugin_insn_size(inst: Handle) -> usize;
}

const LOADS_AND_STORES: c_int = 3;

static IS_HEXAGON: AtomicBool = AtomicBool::new(false);

#[unsafe(no_mangle)]
static qemu_plugin_version: c_int = 1;

/// # Safety
///
/// `arguments` points to `count` strings.
#[unsafe(no_mangle)]
unsafe extern "C" fn qemu_plugin_install(id: u64, _: Handle, count: c_int, arguments: *const *const c_char) -> c_int {
    // SAFETY: There is a first string.
    IS_HEXAGON.store(count > 0 && unsafe { CStr::from_ptr(*arguments) } == c"isa=Hexagon", Relaxed);
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    0
}

/// The most alignment that the accesses of an instruction, or of a Hexagon packet, need.
///
/// Vector accesses get a number even if it is 1: without a callback of their own, QEMU 7 can report them to that of an
/// earlier instruction.
fn strictness(code: &[u8]) -> Option<usize> {
    if IS_HEXAGON.load(Relaxed) {
        let mut words = code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        let is_vmemu = |word: u32| word >> 27 == 0b00101 && word >> 14 & 3 != 0 && word >> 5 & 7 == 7;
        return Some(if words.any(is_vmemu) { 1 } else { 8 });
    }
    match *code {
        // QEMU moves the lanes of `vld2`, `vst4` and their like as words, but each needs only its own alignment.
        [_, 0xfc, low, high] if high & 0x1e == 0x1e => Some(1 << (u16::from_le_bytes([low, high]) >> 7 & 3)),
        // Multiple, dual and exclusive accesses, and those of the FPU and MVE.
        [_, 0xe8 | 0xe9 | 0xec | 0xed | 0xfc | 0xfd, _, _] => Some(4),
        _ => None,
    }
}

/// # Safety
///
/// `block` is a block that QEMU is translating.
unsafe extern "C" fn on_translation(_: u64, block: Handle) {
    // SAFETY: The handles and the instructions' bytes stay valid until this callback returns.
    unsafe {
        for inst in (0..qemu_plugin_tb_n_insns(block)).map(|index| qemu_plugin_tb_get_insn(block, index)) {
            let code = std::slice::from_raw_parts(qemu_plugin_insn_data(inst), qemu_plugin_insn_size(inst));
            if let Some(most) = strictness(code) {
                qemu_plugin_register_vcpu_mem_cb(inst, on_access, 0, LOADS_AND_STORES, most);
            }
        }
    }
}

extern "C" fn on_access(_: c_uint, access: u32, address: u64, most: usize) {
    let size = 1 << qemu_plugin_mem_size_shift(access);
    if address % u64::min(size, most as u64) != 0 {
        eprintln!("a misaligned access of {size} bytes at {address:#x}");
        std::process::exit(1);
    }
}
