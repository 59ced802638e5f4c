//! What running new code takes on a Cortex-M. The registers are those of the System Control Space,
//! in the Armv7-M and Armv8-M manuals; only privileged code may touch them.

#![expect(unsafe_code, reason = "system registers and barriers")]

use core::arch::asm;
use core::ptr::with_exposed_provenance_mut;

use crate::Capabilities;

const CPUID: usize = 0xe000_ed00;
const CCR: usize = 0xe000_ed14;
const ID_ISAR3: usize = 0xe000_ed6c;
const CPACR: usize = 0xe000_ed88;
const MVFR0: usize = 0xe000_ef40;
const MVFR1: usize = 0xe000_ef44;
const MVFR2: usize = 0xe000_ef48;
const ICIALLU: usize = 0xe000_ef50;
const DCCMVAU: usize = 0xe000_ef64;

const DATA_CACHE_ON: u32 = 1 << 16;
const INSTRUCTION_CACHE_ON: u32 = 1 << 17;
const CACHE_LINE_BYTES: usize = 32;

fn read(register: usize) -> u32 {
    // SAFETY: every Cortex-M with Thumb-2 has these registers, and reading them changes nothing.
    unsafe { with_exposed_provenance_mut::<u32>(register).read_volatile() }
}

fn maintain_cache(register: usize, address: usize) {
    // SAFETY: cleaning a data line and invalidating instruction lines lose no data.
    unsafe { with_exposed_provenance_mut::<u32>(register).write_volatile(address as u32) }
}

fn barrier() {
    // SAFETY: barriers only order accesses and fetches.
    unsafe { asm!("dsb", "isb", options(nostack, preserves_flags)) }
}

/// Makes instructions that were just written ready to run, whichever caches are on.
pub fn publish(code: &[u8]) {
    barrier();
    let (caches, addresses) = (read(CCR), code.as_ptr_range());
    if caches & DATA_CACHE_ON != 0 {
        let lines = (addresses.start.addr() & !(CACHE_LINE_BYTES - 1)..addresses.end.addr()).step_by(CACHE_LINE_BYTES);
        lines.for_each(|line| maintain_cache(DCCMVAU, line));
        barrier();
    }
    if caches & INSTRUCTION_CACHE_ON != 0 {
        maintain_cache(ICIALLU, 0);
        barrier();
    }
}

/// What this processor can run now, with the float ABI of this program. An FPU that is off counts as absent.
pub fn capabilities() -> Capabilities {
    let field = |register, lowest_bit: u32| read(register) >> lowest_bit & 0xf;
    let part = read(CPUID) >> 4 & 0xfff;
    let is_fpu_on = field(CPACR, 20) != 0;
    let fpu_field = |register, lowest_bit| if is_fpu_on { field(register, lowest_bit) } else { 0 };
    let found = [
        // The Cortex-M33 is part 0xd21, and the M55, M85 and M52 follow it.
        (Capabilities::ARMV8_M, part >= 0xd21),
        (Capabilities::ARMV8_1_M, (0xd22..=0xd24).contains(&part)),
        (Capabilities::DSP, field(ID_ISAR3, 4) == 3),
        (Capabilities::FP32 | Capabilities::FMA, fpu_field(MVFR0, 4) != 0),
        (Capabilities::FP64, fpu_field(MVFR0, 8) != 0),
        (Capabilities::FPV5, fpu_field(MVFR2, 4) >= 4),
        (Capabilities::MVE, fpu_field(MVFR1, 8) >= 1),
        (Capabilities::MVE_FLOAT, fpu_field(MVFR1, 8) >= 2),
    ];
    let always = Capabilities::ARMV7_M | Capabilities::DIVIDE | Capabilities::OWN_ABI;
    always | found.into_iter().filter(|&(_, is_there)| is_there).map(|(capability, _)| capability).collect()
}
