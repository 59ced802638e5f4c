//! Time and memory per instruction, as functions grow.

use anyhow::Result;
use clap::ValueEnum;
use looplift::ir::{self, text};
use looplift::{Context, Module, ObjectModule, Settings};

use crate::large::Excess;
use crate::meter::{self, Cost};
use crate::platform::Platform;
use crate::probe;
use crate::report::{Report, Table, figure};

const TIMEOUT_SECONDS: u32 = 180;
const RUNS: usize = 3;

#[derive(Clone, Copy, ValueEnum)]
pub enum Shape {
    StraightLine,
    ManyBlocks,
    HugeSwitch,
    ManyLoops,
    DeepNest,
    ManyLiveValues,
    ManyFunctions,
}

impl Shape {
    fn module(self, size: usize) -> Result<ir::Module> {
        const SMALL: usize = 50;
        let source = match self {
            Shape::StraightLine => Excess::Chain.source(size),
            Shape::ManyBlocks => Excess::Diamonds.source(size),
            Shape::HugeSwitch => Excess::Cases.source(size),
            Shape::ManyLoops => Excess::Loops.source(size),
            Shape::DeepNest => Excess::Depth.source(size),
            Shape::ManyLiveValues => Excess::Values.source(size),
            Shape::ManyFunctions => {
                let one = Excess::Diamonds.source(SMALL);
                (0..size.div_ceil(SMALL)).map(|number| one.replace("%large", &format!("%f{number}"))).collect()
            }
        };
        Ok(text::parse(&source)?)
    }

    /// The cost of a thousand instructions, from a module in memory to an object.
    pub fn cost(self, size: usize, platform: Platform, settings: Settings) -> Result<Cost> {
        let module = self.module(size)?;
        let thousands = module.functions.iter().map(|func| func.all_insts().count()).sum::<usize>() as f64 / 1e3;
        let (cost, object) = meter::measure(|| {
            let mut object = ObjectModule::new(platform.target(), settings);
            object.define_module(&mut Context::default(), module)?;
            object.to_elf()
        });
        object?;
        Ok(Cost { seconds: cost.seconds / thousands, peak_bytes: (cost.peak_bytes as f64 / thousands) as usize })
    }
}

/// Measures at a hundredth of `largest`, at a tenth, and at the whole. Compiles take turns, since they would share a cache.
pub fn measure(largest: usize, platforms: &[Platform], settings: &Settings, report: &Report) -> Result<()> {
    let sizes = [largest / 100, largest / 10, largest];
    let headings = |unit: &'static str| {
        let first = format!("{unit} at {}", sizes[0]);
        [first, sizes[1].to_string(), sizes[2].to_string(), "Worst step".into()]
    };
    let mut table = Table::new([&["Shape".into(), "Target".into()][..], &headings("µs"), &headings("Bytes")].concat());
    let jobs =
        Shape::value_variants().iter().flat_map(|shape| platforms.iter().map(move |&platform| (shape, platform)));
    for (shape, platform) in jobs {
        let name = probe::name_of(shape);
        let cost_at = |size: usize| {
            let options = format!("scale {name} {size} --target {} -{:?}", platform.name(), settings.level);
            let printed = probe::tool_within(TIMEOUT_SECONDS).and_then(|tool| tool.words(&options).text());
            printed.and_then(|line| probe::parse_cost(&line)).inspect_err(|error| eprintln!("{error:#}")).ok()
        };
        let mut costs: Vec<Cost> = sizes.into_iter().map_while(cost_at).collect();
        // The runs of one size lie apart, so that a busy moment spoils only one.
        for _ in 1..RUNS {
            for (cost, size) in costs.iter_mut().zip(sizes) {
                cost.seconds = cost_at(size).map_or(cost.seconds, |again| again.seconds.min(cost.seconds));
            }
        }
        let times = cells(costs.iter().map(|cost| cost.seconds * 1e3).collect());
        let memory = cells(costs.iter().map(|cost| cost.peak_bytes as f64 / 1e3).collect());
        table.row(name.replace('-', " "), [&[platform.title().into()][..], &times, &memory].concat());
    }
    report.show("scaling", table)
}

/// The figure at each size, then the most that it grows from one to the next.
fn cells(figures: Vec<f64>) -> [String; 4] {
    let cell = |index: usize| figures.get(index).map_or("failed".into(), |&value| figure(value));
    let growth = figures.windows(2).map(|pair| pair[1] / pair[0]).fold(0.0, f64::max);
    [cell(0), cell(1), cell(2), if figures.len() == 3 { figure(growth) } else { "-".into() }]
}
