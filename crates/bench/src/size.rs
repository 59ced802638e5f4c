//! Code size at `-Os`, beside LLVM's.

use anyhow::Result;
use looplift::{OptLevel, Settings};

use crate::kernel::Kernel;
use crate::platform::Platform;
use crate::report::{Report, Table, geometric_mean};
use crate::rig::{Guards, Rig, code_bytes};
use crate::tools::cached;

const PLATFORMS: [Platform; 2] = [Platform::M4, Platform::Hexagon];

pub fn compare(kernels: &[Kernel], settings: &Settings, report: &Report) -> Result<()> {
    let settings = Settings { level: OptLevel::Os, ..settings.clone() };
    let rows = Kernel::measure_each(kernels, &PLATFORMS, |kernel, platform| {
        let (rig, input) = (Rig::new(kernel, platform)?, kernel.llvm_ir(platform, "-Os")?);
        let (theirs, ours) = (rig.folder.join("llvm-Os.o"), rig.compile(&input, &settings)?);
        cached(&theirs, || Ok(platform.clang_for_kernels().words("-Os -c -o -").arg(&input).run()?.stdout))?;
        rig.measure(&ours, Guards::On)?;
        Ok([code_bytes(&theirs)?, code_bytes(&ours)?])
    })?;

    let mut counts = Table::new(["Kernel", "Cortex-M4: LLVM", "looplift", "Hexagon: LLVM", "looplift"]);
    rows.iter().for_each(|(kernel, sizes)| counts.row(&kernel.name, sizes.iter().flatten().map(u64::to_string)));
    report.show_detail(counts);
    let mut summary = Table::new(["Mean (worst)"].into_iter().chain(PLATFORMS.map(Platform::title)));
    for group in rows.chunk_by(|a, b| a.0.group == b.0.group) {
        let cell = |index: usize| {
            let ratios = group.iter().map(|(_, sizes)| sizes[index][1] as f64 / sizes[index][0] as f64);
            format!("{:.2} ({:.2})", geometric_mean(ratios.clone()), ratios.fold(0.0, f64::max))
        };
        summary.row(format!("`{}`", group[0].0.group), [0, 1].map(cell));
    }
    report.show("size", summary)
}
