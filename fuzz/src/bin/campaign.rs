//! Checks a range of numbered cases, and writes each kind of failure as a reduced filetest.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use looplift::OptLevel;
use looplift_fuzz::{BATCH, Checker, Counts, Dice, Generator, Oracle, TARGETS, choose_settings};

/// Compares looplift with its interpreter on generated functions.
#[derive(Parser)]
struct Arguments {
    /// What runs the compiled case
    oracle: Oracle,
    /// The kinds of case, which take turns
    #[arg(required = true)]
    generators: Vec<Generator>,
    /// A target such as `cortex-m55` or 'hexagonv66 +hvx'; without any, all of them in turn
    #[arg(long)]
    target: Vec<String>,
    /// The number of the first case
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many cases of each kind to run; for `table`, all of its rows by default
    #[arg(long)]
    count: Option<u64>,
    /// The distance between the numbers of successive cases
    #[arg(long, default_value_t = 1)]
    step: u64,
    /// Stop after this long
    #[arg(long)]
    seconds: Option<u64>,
    /// 0, 1, 2 or s; without it, each case has its own
    #[arg(short = 'O')]
    level: Option<OptLevel>,
    /// How many failures of each kind to reduce
    #[arg(long, default_value_t = 2)]
    reduce: u64,
    /// Where reduced cases go
    #[arg(long, default_value = "fuzz/artifacts")]
    output: PathBuf,
    /// Print how often each opcode, pass and instruction form occurred, and then those that never did
    #[arg(long)]
    counts: bool,
    /// Leave out the plugin that checks alignment, which QEMU 9 and later cannot load
    #[arg(long)]
    no_alignment: bool,
    /// Print each case before it runs
    #[arg(long)]
    print: bool,
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments = Arguments::parse();
    let oracle = arguments.oracle;
    let names = if arguments.target.is_empty() { TARGETS.map(String::from).into() } else { arguments.target.clone() };
    let mut checkers = names.iter().map(|name| name.parse().map(Checker::new)).collect::<Result<Vec<_>, _>>()?;
    for checker in &mut checkers {
        checker.checks_alignment = !arguments.no_alignment;
        checker.counts = arguments.counts.then(|| Counts::new(&checker.target));
    }
    let has_table = arguments.generators.contains(&Generator::Table);
    let count = arguments.count.unwrap_or(if has_table { Generator::table_rows() } else { 1000 });
    let deadline = arguments.seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let (first, step) = (arguments.first, arguments.step);
    // A turn lasts a batch, in which the settings stay the same.
    let turns =
        (0..count).step_by(BATCH as usize).flat_map(|start| arguments.generators.iter().map(move |&it| (it, start)));
    let numbers =
        turns.flat_map(|(it, start)| (start..count.min(start + BATCH)).map(move |index| (it, first + index * step)));
    let mut failures = BTreeMap::<String, u64>::new();
    let (mut cases, mut functions, mut undefined) = (0, 0, 0);

    for (generator, number) in numbers.take_while(|_| deadline.is_none_or(|deadline| Instant::now() < deadline)) {
        let batch = &mut Dice::from_seed(!(number / BATCH));
        let which = batch.below(checkers.len() as u32) as usize;
        let checker = &mut checkers[which];
        let case = generator.numbered(number, &checker.target);
        if arguments.print {
            println!("{}", case.filetest(&format!(";; case {number} for {}", names[which])));
        }
        let expected = match case.expected() {
            Ok(expected) => expected,
            Err(error) => {
                println!("{generator:?} case {number} is left out: {error}");
                undefined += 1;
                continue;
            }
        };
        checker.settings = choose_settings(generator == Generator::Nest, batch);
        checker.settings.level = arguments.level.unwrap_or(checker.settings.level);
        (cases, functions) = (cases + 1, functions + case.module.functions.len());
        let Err(failure) = checker.check(oracle, &case, &expected) else { continue };
        let (level, summary) = (checker.settings.level, failure.details.lines().next().unwrap_or_default());
        println!("{generator:?} case {number} on {} at {level:?}: {}: {summary}", names[which], failure.kind);
        let seen = failures.entry(format!("{:?}: {}", checker.target.architecture(), failure.kind)).or_default();
        *seen += 1;
        if *seen <= arguments.reduce {
            let path = arguments.output.join(format!("{generator:?}-{number}.clif").to_lowercase());
            std::fs::create_dir_all(&arguments.output)?;
            std::fs::write(&path, checker.report(oracle, &case, failure))?;
            println!("    reduced to {}", path.display());
        }
    }

    let mut counts = Counts::default();
    checkers.into_iter().flat_map(|checker| checker.counts).for_each(|own| counts.merge(own));
    print!("{counts}");
    failures.iter().for_each(|(name, count)| println!("{count:9} {name}"));
    let failed: u64 = failures.values().sum();
    println!("{cases} cases of {functions} functions, {failed} failed, {undefined} left out");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
