//! Random C programs. `CSMITH_SEED` sets the first seed, and `CSMITH_COUNT` the number of programs.
//! `CSMITH_CACHE` names a folder that keeps the work of csmith and clang for later runs.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use looplift::ir::interpreter::{Error, Interpreter};
use looplift::{Context, Jit, Module, OptLevel, Settings};
use looplift_remote::Emulator;

use crate::toolchain::{Bench, HEXAGON, M3, M55, Platform, run};

/// csmith takes the addresses of packed fields, which makes misaligned accesses that C leaves undefined.
const OPTIONS: &str = "--no-packed-struct --no-argc --quiet --concise --max-funcs 4 --max-block-depth 3 --max-expr-complexity 6 \
                       --max-array-dim 2 --max-array-len-per-dim 6";
/// Shorter programs compute next to nothing, and longer ones take too long to compile.
const PROGRAM_BYTES: std::ops::Range<usize> = 5_000..30_000;
const MAX_STEPS: u64 = 300_000;

/// One program in this many goes through an object file and the linker. The others take the JIT, which is quicker.
const LINKED_EVERY: usize = 11;

/// Files that are made once, and kept in a folder.
struct Cache(PathBuf);

impl Cache {
    fn text(&self, name: String, make: impl FnOnce() -> String) -> String {
        let path = self.0.join(name);
        fs::read_to_string(&path).unwrap_or_else(|_| {
            let (text, file) = (make(), tempfile::NamedTempFile::new_in(&self.0).unwrap());
            fs::write(&file, &text).unwrap();
            file.persist(path).unwrap();
            text
        })
    }

    fn program(&self, seed: usize) -> String {
        // csmith leaves a file in the folder where it runs.
        let mut csmith = Command::new("csmith");
        csmith.current_dir(&self.0).args(OPTIONS.split_whitespace()).args(["--seed", &seed.to_string()]);
        self.text(format!("{seed}.c"), || run(&mut csmith).unwrap())
    }
}

/// The checksum on the interpreter, or `None` if the program runs long, as one that never ends does.
fn interpret(text: &str) -> Option<Result<u32, String>> {
    let module = looplift_llvm::read(text, None).unwrap();
    let mut interpreter = Interpreter::new(&module).unwrap();
    interpreter.steps_left = MAX_STEPS;
    match interpreter.call("entry", &[]) {
        Err(Error::OutOfSteps) => None,
        outcome => Some(outcome.map(|results| results[0].bits() as u32).map_err(|error| error.to_string())),
    }
}

/// Both ways to run a program on one processor.
struct Tester {
    bench: Bench,
    jit: Jit<Emulator>,
    context: Context,
}

impl Tester {
    fn new(platform: Platform) -> Tester {
        let jit = looplift_remote::emulate(&platform.target(), Settings::default()).unwrap();
        Tester { bench: Bench::new(platform), jit, context: Context::default() }
    }

    /// The failures of one program, or `None` if it runs too long to be tried.
    fn check(&mut self, cache: &Cache, program: &str, seed: usize) -> Option<Vec<String>> {
        let (bench, mut failures) = (&mut self.bench, Vec::new());
        let name = format!("{seed}-{}", bench.platform.cpu);
        let translate = |bench: &Bench, level: &str| {
            let clang = || bench.clang(&bench.write("program.c", program), &format!("{level} -S -emit-llvm"), "it.ll");
            cache.text(format!("{name}{level}.ll"), || fs::read_to_string(clang()).unwrap())
        };
        let plain = translate(bench, "-O0");
        let interpreted = interpret(&plain)?;
        let reference = || bench.reference(&bench.write("plain.ll", &plain), "-O0").to_string();
        let expected = cache.text(format!("{name}.sum"), reference).parse().unwrap();
        let optimized = translate(bench, "-O2");
        if interpreted != Ok(expected) {
            failures.push((&plain, "O0", format!("the interpreter gave {interpreted:x?}, not {expected:#x}")));
        }
        use OptLevel::*;
        for (text, made_at, level) in [(&plain, "O0", O2), (&optimized, "O2", [O2, O0, O2, Os, O2, O1][seed / 2 % 6])] {
            let outcome = if seed.is_multiple_of(LINKED_EVERY) {
                self.bench.check(&self.bench.write("ours.ll", text), &format!("-{level:?}"), expected)
            } else {
                self.check_in_jit(text, level, expected).map_err(|error| error.to_string())
            };
            failures.extend(outcome.err().map(|complaint| (text, made_at, format!("at -{level:?}: {complaint}"))));
        }
        let keep = |(text, made_at, complaint): (&String, &str, String)| {
            self.bench.keep(&self.bench.write("failed.ll", text), &format!("csmith{seed}-{made_at}"), &complaint)
        };
        Some(failures.into_iter().map(keep).collect())
    }

    fn check_in_jit(&mut self, text: &str, level: OptLevel, expected: u32) -> anyhow::Result<()> {
        looplift_remote::reuse(&mut self.jit, Settings { check: true, ..Settings::at(level) })?;
        self.jit.define_module(&mut self.context, looplift_llvm::read(text, None)?)?;
        self.jit.finalize()?;
        let found = self.jit.call("entry", &[])?[0].bits() as u32;
        anyhow::ensure!(found == expected, "gave {found:#x}, not {expected:#x}");
        Ok(())
    }
}

#[test]
fn checksums_match_clang() {
    let setting = |name| std::env::var(name).ok().map(|number| number.parse::<usize>().unwrap());
    let count = setting("CSMITH_COUNT").unwrap_or(crate::amount(4, 500));
    let (mut arm, mut hexagon) = ([M55, M3].map(Tester::new), Tester::new(HEXAGON));
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache(std::env::var_os("CSMITH_CACHE").map_or_else(|| folder.path().into(), PathBuf::from));
    fs::create_dir_all(&cache.0).unwrap();
    let outcomes = (setting("CSMITH_SEED").unwrap_or(LINKED_EVERY)..).filter_map(|seed| {
        let program = Some(cache.program(seed)).filter(|program| PROGRAM_BYTES.contains(&program.len()))?;
        Some([arm[seed % 2].check(&cache, &program, seed)?, hexagon.check(&cache, &program, seed)?].concat())
    });
    let failures: Vec<String> = outcomes.take(count).flatten().collect();
    assert!(failures.is_empty(), "{} failures in {count} programs", failures.len());
    println!("{count} programs");
}
