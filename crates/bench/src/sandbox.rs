//! Modelled cycles of kernels that run as WebAssembly, beside those of their native builds.

use std::fs;

use anyhow::Result;
use looplift::ir::{Data, Linkage};
use looplift::{Context, Module as _, ObjectModule, Settings};
use looplift_wasm::{EXPORT_PREFIX, Limits, Module, PAGE_BYTES};

use crate::kernel::Kernel;
use crate::platform::Platform;
use crate::report::{Report, Table, figure, geometric_mean};
use crate::rig::{Guards, Rig};

/// The heading of each build, and clang's options for it.
const BUILDS: [(&str, &str); 2] = [("not unrolled", "-fno-unroll-loops"), ("unrolled", "")];

/// Measures the kernels that use no floating point, since WebAssembly has no fast math.
pub fn compare(mut kernels: Vec<Kernel>, platforms: &[Platform], settings: &Settings, report: &Report) -> Result<()> {
    kernels.retain(|kernel| !fs::read_to_string(&kernel.source).is_ok_and(|source| source.contains("float")));
    let rows = Kernel::measure_each(&kernels, platforms, |kernel, platform| {
        let rig = Rig::new(kernel, platform)?;
        let [_, native] = rig.measure(&rig.compile(&kernel.llvm_ir(platform, "-O2")?, settings)?, Guards::On)?;
        let slow_down = |(_, options)| {
            let object = rig.folder.join("sandboxed.o");
            fs::write(&object, compile(&kernel.webassembly(platform, options)?, platform, settings)?)?;
            Ok(rig.measure(&object, Guards::On)?[1] as f64 / native as f64)
        };
        BUILDS.into_iter().map(slow_down).collect::<Result<Vec<_>>>()
    })?;

    let headings =
        platforms.iter().flat_map(|platform| BUILDS.map(|(build, _)| format!("{}, {build}", platform.title())));
    let headings: Vec<_> = ["Sandboxed over native".into()].into_iter().chain(headings).collect();
    let (mut each, mut summary) = (Table::new(headings.clone()), Table::new(headings.clone()));
    let rows: Vec<_> = rows.into_iter().map(|(kernel, results)| (kernel, results.concat())).collect();
    for (kernel, ratios) in &rows {
        each.row(format!("`{}`", kernel.name), ratios.iter().copied().map(figure));
    }
    for group in rows.chunk_by(|a, b| a.0.group == b.0.group) {
        let cell = |column: usize| {
            let ratios = || group.iter().map(|(_, ratios)| ratios[column]);
            format!("{:.2} (worst {:.2})", geometric_mean(ratios()), ratios().fold(0.0, f64::max))
        };
        summary.row(format!("`{}`, {} kernels", group[0].0.group, group.len()), (0..headings.len() - 1).map(cell));
    }
    report.show_detail(each);
    report.show("sandbox", summary)
}

/// An object whose `kernel` runs with every check on. Its memory starts at address 0, so that the
/// driver's pointers are indices into it; the code learns that, and the length, only as it runs.
fn compile(binary: &[u8], platform: Platform, settings: &Settings) -> Result<Vec<u8>> {
    let (target, limits) = (platform.target(), Limits::default());
    let length = limits.memory_pages * PAGE_BYTES;
    let mut module = Module::new(binary, limits)?.translate(Some(&target))?;
    let addresses = module.data.iter_mut().flat_map(|data| &mut data.relocations).map(|address| &mut address.symbol);
    let names = module.functions.iter_mut().map(|func| &mut func.name).chain(addresses);
    names.filter(|name| name.strip_prefix(EXPORT_PREFIX) == Some("kernel")).for_each(|name| *name = "kernel".into());
    // The driver's link script has no place for data that is both initialized and writable.
    module.data.iter_mut().for_each(|data| data.writable = false);
    let words =
        |name: &str, size| Data { name: name.into(), linkage: Linkage::Local, log2_align: 2, size, ..Data::default() };
    let contents = [0, length, length].map(u32::to_le_bytes).concat();
    module.data.push(Data { contents, ..words("import_env_memory", 12) });
    module.data.push(Data { writable: true, ..words("looplift_state", 32) });
    let mut object =
        ObjectModule::new(target, Settings { explicit_traps: true, stack_limit: true, ..settings.clone() });
    object.define_module(&mut Context::default(), module)?;
    Ok(object.to_elf()?)
}
