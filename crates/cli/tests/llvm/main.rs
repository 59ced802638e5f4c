//! LLVM IR through looplift, against clang's own build of the same source, under QEMU.

mod csmith;
mod operations;
mod programs;
mod signatures;
mod toolchain;

/// `sample`, or `full` if `LOOPLIFT_FULL` is set.
fn amount(sample: usize, full: usize) -> usize {
    if std::env::var_os("LOOPLIFT_FULL").is_some() { full } else { sample }
}
