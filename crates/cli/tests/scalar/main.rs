//! Seeded property tests of the scalar passes: what they make must behave, on the interpreter, as
//! the function that they were given.

mod arithmetic;
mod programs;
mod trip_counts;

use looplift::ir::interpreter::{Error, Interpreter};
use looplift::ir::{DataValue, Function, Module};
use looplift::{Context, OptLevel, Settings, Target};

const TARGETS: [&str; 3] = ["cortex-m55", "hexagonv66", "cortex-m4"];
const LEVELS: [OptLevel; 3] = [OptLevel::O1, OptLevel::O2, OptLevel::Os];

/// Where the memory that a function may use starts, and its size.
const MEMORY: (u32, usize) = (0x4000_0000, 1024);

/// The seeds of a test that by default takes `sample` of them.
fn seeds(sample: u64) -> std::ops::Range<u64> {
    0..if std::env::var_os("LOOPLIFT_FULL").is_some() { 4 * sample } else { sample }
}

/// The results or the trap of a call, and the memory after it.
type Outcome = (Result<Vec<DataValue>, Error>, Vec<u8>);

fn run(module: &Module, args: &[DataValue], steps: u64) -> Outcome {
    let mut interpreter = Interpreter::new(module).unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    let bytes = (0..MEMORY.1).map(|_| if random.bool() { random.u8(..4) } else { random.u8(..) }).collect();
    interpreter.memory.map(MEMORY.0, bytes, true).unwrap();
    interpreter.steps_left = steps;
    let result = interpreter.call(&module.functions[0].name, args);
    (result, interpreter.memory.read(MEMORY.0, MEMORY.1).unwrap())
}

/// Optimizes for the target and level that `variant` picks, and compares on each input for which the
/// original is defined and ends within `steps`. Gives the number of those.
fn check(func: &Function, variant: u64, inputs: &[Vec<DataValue>], steps: u64) -> usize {
    let (cpu, level) = (TARGETS[variant as usize % 3], LEVELS[variant as usize / 3 % 3]);
    let target: Target = cpu.parse().unwrap();
    let mut settings = Settings::at(level);
    for pass in ["distribute", "polyhedral", "vectorize"] {
        settings.disable_pass(pass).unwrap();
    }
    let mut optimized = func.clone();
    let done = Context::default().optimize(&target, &settings, &mut optimized, None);
    done.unwrap_or_else(|error| panic!("case {variant}, {cpu} at {level:?}: {error}\n{func}\n{optimized}"));
    let [before, after] = [func.clone(), optimized].map(|func| Module { functions: vec![func], data: Vec::new() });
    let is_compared = |args: &&Vec<DataValue>| {
        let expected = run(&before, args, steps);
        if !matches!(expected.0, Ok(_) | Err(Error::Trap(_))) {
            return false;
        }
        let actual = run(&after, args, 10 * steps);
        let (wanted, got) = (&expected.0, &actual.0);
        assert!(
            actual == expected,
            "case {variant}, {cpu} at {level:?}, on {args:?}: {got:?} for {wanted:?}\n{before}\n{after}"
        );
        true
    };
    inputs.iter().filter(is_compared).count()
}
