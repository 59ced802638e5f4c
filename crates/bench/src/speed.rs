//! Modelled cycles and code size, beside the best of LLVM's builds.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use looplift::{OptLevel, Settings};

use crate::kernel::Kernel;
use crate::platform::Platform;
use crate::report::{Report, Table, figure, geometric_mean};
use crate::rig::{Guards, Rig, code_bytes};
use crate::tools::{Tool, cached, digest};
use crate::{chart, cycles};

const PEERS: [(&str, &str); 4] = [
    ("O3", "-O3"),
    ("scalar", "-O3 -fno-vectorize -fno-slp-vectorize"),
    ("distribute", "-O3 -mllvm -enable-loop-distribute"),
    ("polly", "-O3 -mllvm -polly -mllvm -polly-pattern-matching-based-opts=false"),
];

/// The cycles at the small size and at the large size, and the bytes.
type Figures = ([u64; 2], u64);

pub struct Comparison {
    llvm: Figures,
    ours: Figures,
}

impl Comparison {
    pub fn speed_up(&self) -> f64 {
        geometric_mean([0, 1].map(|size| self.llvm.0[size] as f64 / self.ours.0[size] as f64))
    }

    fn relative_size(&self) -> f64 {
        self.ours.1 as f64 / self.llvm.1 as f64
    }
}

/// A kernel, and its result on each platform.
pub type Row<'a> = (&'a Kernel, Vec<Comparison>);

fn measure<'a>(kernels: &'a [Kernel], platforms: &[Platform], settings: &Settings) -> Result<Vec<Row<'a>>> {
    let toolchain = Tool::new("clang-22 --version").text()?;
    let peers_file = format!("peers-{}.json", digest((toolchain, cycles::SOURCE, PEERS)));
    Kernel::measure_each(kernels, platforms, |kernel, platform| {
        let (rig, input) = (Rig::new(kernel, platform)?, kernel.llvm_ir(platform, "-O2")?);
        let peers =
            cached(&rig.folder.join(&peers_file), || Ok(serde_json::to_vec(&best_peer(&rig, platform, &input)?)?))?;
        let object = rig.compile(&input, settings)?;
        Ok(Comparison {
            llvm: serde_json::from_slice(&peers)?,
            ours: (rig.measure(&object, Guards::On)?, code_bytes(&object)?),
        })
    })
}

/// The mean speed-up of each group at each level.
pub fn compare_levels(kernels: &[Kernel], platforms: &[Platform], report: &Report) -> Result<()> {
    let titles = platforms.iter().map(|platform| platform.title());
    let mut table = Table::new(["Group", "Level"].into_iter().chain(titles));
    for group in kernels.chunk_by(|a, b| a.group == b.group) {
        for level in [OptLevel::O0, OptLevel::O1, OptLevel::Os, OptLevel::O2] {
            let rows = measure(group, platforms, &Settings::at(level))?;
            let mean = |index: usize| figure(geometric_mean(rows.iter().map(|(_, results)| results[index].speed_up())));
            let cells = [format!("`-{level:?}`")].into_iter().chain((0..platforms.len()).map(mean));
            table.row(format!("`{}`", group[0].group), cells);
        }
    }
    report.show("levels", table)
}

pub fn compare(kernels: &[Kernel], platforms: &[Platform], settings: &Settings, report: &Report) -> Result<()> {
    let rows = measure(kernels, platforms, settings)?;
    let headings = |first| [first].into_iter().chain(platforms.iter().map(|platform| platform.title()));
    let mut each = Table::new(["Kernel"].into_iter().chain(headings("Group")));
    let mut counts =
        Table::new(["Kernel", "Target", "LLVM: small", "large", "bytes", "looplift: small", "large", "bytes"]);
    for (kernel, results) in &rows {
        let speed_ups = results.iter().map(|result| emphasize_loss(result.speed_up()));
        each.row(format!("`{}`", kernel.name), [kernel.group.clone()].into_iter().chain(speed_ups));
        for (platform, &Comparison { llvm, ours }) in platforms.iter().zip(results) {
            let numbers = [llvm, ours].into_iter().flat_map(|([small, large], bytes)| [small, large, bytes]);
            counts.row(
                &kernel.name,
                [platform.title().into()].into_iter().chain(numbers.map(|number| number.to_string())),
            );
        }
    }
    let mut summary = Table::new(headings("Mean (worst; code size)"));
    for group in rows.chunk_by(|a, b| a.0.group == b.0.group) {
        let cell = |index: usize| {
            let results = || group.iter().map(|(_, results)| &results[index]);
            let mean = geometric_mean(results().map(Comparison::speed_up));
            let worst = results().map(Comparison::speed_up).fold(f64::INFINITY, f64::min);
            format!("{mean:.2} ({worst:.2}; {:.2})", geometric_mean(results().map(Comparison::relative_size)))
        };
        summary.row(format!("`{}`, {} kernels", group[0].0.group, group.len()), (0..platforms.len()).map(cell));
    }
    report.show_detail(counts);
    report.show("kernels", each)?;
    report.show("speed", summary)?;
    report.save("speed.svg", chart::draw(&rows, platforms))
}

fn emphasize_loss(speed_up: f64) -> String {
    if speed_up < 0.995 { format!("**{speed_up:.2}**") } else { figure(speed_up) }
}

/// The least cycles at each size, and the bytes of the build that is fastest at the large one.
fn best_peer(rig: &Rig, platform: Platform, input: &Path) -> Result<Figures> {
    let (mut seen, mut builds) = (Vec::new(), Vec::new());
    for (name, options) in PEERS {
        let object = rig.folder.join(format!("llvm-{name}.o"));
        let mut build = || -> Result<()> {
            platform.clang_for_kernels().words(options).arg("-c").arg(input).arg("-o").arg(&object).run()?;
            let bytes = fs::read(&object)?;
            if !seen.contains(&bytes) {
                seen.push(bytes);
                // LLVM's HVX code reads past the ends of arrays.
                builds.push((rig.measure(&object, Guards::Off)?, code_bytes(&object)?));
            }
            Ok(())
        };
        if let Err(error) = build() {
            eprintln!("{} is left out: {error:#}", object.display());
        }
    }
    let &([_, large], bytes) =
        builds.iter().min_by_key(|([_, large], _)| large).context("no build by LLVM is right")?;
    Ok(([builds.iter().fold(u64::MAX, |least, ([small, _], _)| least.min(*small)), large], bytes))
}
