//! Random C programs. `CSMITH_SEED` sets the first seed, and `CSMITH_COUNT` the number of programs.

use std::path::Path;
use std::process::Command;

use looplift::ir::interpreter::{Error, Interpreter};

use crate::toolchain::{Bench, HEXAGON, M3, M55, run};

/// csmith takes the addresses of packed fields, which makes misaligned accesses that C leaves undefined.
const OPTIONS: &str = "--no-packed-struct --no-argc --quiet --concise --max-funcs 4 --max-block-depth 3 --max-expr-complexity 6 \
                       --max-array-dim 2 --max-array-len-per-dim 6";
/// Shorter programs compute next to nothing, and longer ones take too long to compile.
const PROGRAM_BYTES: std::ops::Range<usize> = 5_000..30_000;
const MAX_STEPS: u64 = 300_000;

/// The checksum on the interpreter, or `None` if the program runs long, as one that never ends does.
fn interpret(source: &Path) -> Option<Result<u32, String>> {
    let module = looplift_llvm::read(&std::fs::read_to_string(source).unwrap(), None).unwrap();
    let mut interpreter = Interpreter::new(&module).unwrap();
    interpreter.steps_left = MAX_STEPS;
    match interpreter.call("entry", &[]) {
        Err(Error::OutOfSteps) => None,
        outcome => Some(outcome.map(|results| results[0].bits() as u32).map_err(|error| error.to_string())),
    }
}

/// The failures of one program, or `None` if it runs too long to be tried.
fn check(bench: &mut Bench, program: &str, seed: usize) -> Option<Vec<String>> {
    let source = bench.write("program.c", program);
    let plain = bench.clang(&source, "-O0 -S -emit-llvm", "plain.ll");
    let interpreted = interpret(&plain)?;
    let expected = bench.reference(&plain, "-O0");
    let optimized = bench.clang(&source, "-O2 -S -emit-llvm", "optimized.ll");
    let mut failures = Vec::new();
    if interpreted != Ok(expected) {
        let complaint = format!("the interpreter gave {interpreted:x?}, not {expected:#x}");
        failures.push(bench.keep(&plain, &format!("csmith{seed}-O0"), &complaint));
    }
    let other_level = ["-O2", "-O0", "-O2", "-Os", "-O2", "-O1"][seed / 2 % 6];
    for (file, made_at, level) in [(&plain, "O0", "-O2"), (&optimized, "O2", other_level)] {
        if let Err(complaint) = bench.check(file, level, expected) {
            failures.push(bench.keep(file, &format!("csmith{seed}-{made_at}"), &format!("at {level}: {complaint}")));
        }
    }
    Some(failures)
}

#[test]
fn checksums_match_clang() {
    let setting = |name| std::env::var(name).ok().map(|number| number.parse::<usize>().unwrap());
    let count = setting("CSMITH_COUNT").unwrap_or(crate::amount(4, 500));
    let (mut arm, mut hexagon) = ([Bench::new(M55), Bench::new(M3)], Bench::new(HEXAGON));
    // csmith leaves a file in the folder where it runs.
    let folder = tempfile::tempdir().unwrap();
    let outcomes = (setting("CSMITH_SEED").unwrap_or(1)..).filter_map(|seed| {
        let mut csmith = Command::new("csmith");
        csmith.current_dir(&folder).args(OPTIONS.split_whitespace()).args(["--seed", &seed.to_string()]);
        let program = Some(run(&mut csmith).unwrap()).filter(|program| PROGRAM_BYTES.contains(&program.len()))?;
        Some([check(&mut arm[seed % 2], &program, seed)?, check(&mut hexagon, &program, seed)?].concat())
    });
    let failures: Vec<String> = outcomes.take(count).flatten().collect();
    assert!(failures.is_empty(), "{} failures in {count} programs", failures.len());
}
