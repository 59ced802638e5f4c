//! The machine that QEMU emulates for each CPU, and how its memory is used.

use std::ops::Range;

use looplift::{Architecture, Target};

/// The size of a guard, and of the largest page on any of the machines.
pub const PAGE: u32 = 1 << 16;
/// With the stack, this many slots need as many guards as every MPU has regions to spare.
pub const SLOT_COUNT: u32 = 5;
/// The most that [`Emulator::write_guarded`](crate::Emulator::write_guarded) can put between two guard pages.
pub const SLOT_BYTES: u32 = 4 * PAGE;
const STACK_BYTES: u32 = 32 * PAGE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum System {
    HexagonLinux,
    ArmLinux,
    /// Bare metal, with the MPU of Armv7-M.
    Armv7M,
    /// Bare metal, with the MPU of Armv8-M.
    Armv8M,
}

/// From `ram` on come the stack and the slots, with a guard on each side of each; then code; then data.
#[derive(Clone, Copy)]
pub struct Board {
    pub system: System,
    /// QEMU's name for the machine, or for a Linux process the CPU.
    pub model: &'static str,
    /// Where the monitor's code goes, and a page later its data.
    pub boot: u32,
    ram: u32,
    ram_bytes: u32,
}

impl Board {
    pub fn of(target: &Target) -> Board {
        const LARGE: u32 = 256 << 20;
        const SMALL: u32 = 16 << 20;
        let process = |system, model| (system, model, 0x1000_0000, 0x1010_0000, LARGE);
        let (system, model, boot, ram, ram_bytes) = match target.cpu().name {
            _ if target.architecture() == Architecture::Hexagon => process(System::HexagonLinux, "v67"),
            "cortex-m3" => (System::Armv7M, "mps2-an385", 0, 0x2100_0000, SMALL),
            "cortex-m4" => (System::Armv7M, "mps2-an386", 0, 0x2100_0000, SMALL),
            "cortex-m7" => (System::Armv7M, "mps2-an500", 0, 0x6000_0000, SMALL),
            "cortex-m33" => (System::Armv8M, "mps2-an505", 0x1000_0000, 0x8000_0000, SMALL),
            "cortex-m55" | "cortex-m85" => (System::Armv8M, "mps3-an547", 0, 0x6000_0000, LARGE),
            name @ ("cortex-a7" | "cortex-a8" | "cortex-a9") => process(System::ArmLinux, name),
            _ => process(System::ArmLinux, "cortex-a15"),
        };
        Board { system, model, boot, ram, ram_bytes }
    }

    pub fn is_bare_metal(&self) -> bool {
        matches!(self.system, System::Armv7M | System::Armv8M)
    }

    pub fn ram(&self) -> Range<u32> {
        self.ram..self.ram + self.ram_bytes
    }

    /// A Linux process uses the stack that it is given instead.
    pub fn stack_top(&self) -> u32 {
        self.ram + PAGE + STACK_BYTES
    }

    pub fn slot(&self, index: u32) -> Range<u32> {
        let start = self.stack_top() + PAGE + index * (SLOT_BYTES + PAGE);
        start..start + SLOT_BYTES
    }

    /// The first address of each guard.
    pub fn guards(&self) -> impl Iterator<Item = u32> {
        [self.ram, self.stack_top()].into_iter().chain((0..SLOT_COUNT).map(|index| self.slot(index).end))
    }

    pub fn code(&self) -> Range<u32> {
        let start = self.slot(SLOT_COUNT).start;
        start..start + self.ram_bytes / 4
    }

    pub fn data(&self) -> Range<u32> {
        self.code().end..self.ram().end
    }
}
