//! The processors that are measured, as each tool names them.

use std::path::PathBuf;

use clap::ValueEnum;
use looplift::Target;

use crate::tools::{Tool, root};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Platform {
    /// Hexagon v66 with 128-byte HVX
    Hvx,
    /// Hexagon v66 without HVX
    Hexagon,
    /// Cortex-M55
    M55,
    /// Cortex-M4, which has no cycle model
    #[value(skip)]
    M4,
}

/// The C program that checks and times a kernel, and the header that kernels include.
pub fn driver_folder() -> PathBuf {
    root().join("benchmarks/driver")
}

impl Platform {
    pub fn title(self) -> &'static str {
        match self {
            Platform::Hvx => "HVX",
            Platform::Hexagon => "Hexagon",
            Platform::M55 => "Cortex-M55",
            Platform::M4 => "Cortex-M4",
        }
    }

    /// Its name on the command line.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn is_hexagon(self) -> bool {
        matches!(self, Platform::Hvx | Platform::Hexagon)
    }

    pub fn target(self) -> Target {
        let name = match self {
            Platform::Hvx => "hexagon-unknown-none-elf hexagonv66 +hvx",
            Platform::Hexagon => "hexagon-unknown-none-elf hexagonv66",
            Platform::M55 => "thumbv8m.main-none-eabihf cortex-m55",
            Platform::M4 => "thumbv7em-none-eabihf cortex-m4",
        };
        name.parse().expect("the targets are valid")
    }

    pub fn clang(self) -> Tool {
        let hexagon = "--target=hexagon-unknown-none-elf -mv66 -G0";
        let clang = Tool::new("clang-22 -w");
        match self {
            Platform::Hvx => clang.words(hexagon).words("-mhvx -mhvx-length=128b -fvectorize"),
            Platform::Hexagon => clang.words(hexagon),
            Platform::M55 => clang.words("--target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55"),
            Platform::M4 => clang.words("--target=thumbv7em-none-eabihf -mcpu=cortex-m4"),
        }
    }

    /// Clang with the options that every build of a kernel has.
    pub fn clang_for_kernels(self) -> Tool {
        let options = "-ffreestanding -fno-pic -fomit-frame-pointer -ffast-math -fno-unwind-tables -I";
        self.clang().words(options).arg(driver_folder())
    }
}
