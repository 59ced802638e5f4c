//! Random loops give the same results and memory before and after vectorization, on the interpreter,
//! which checks every access to the byte, and under QEMU beside guard pages.
//!
//! `LOOPLIFT_SEEDS=FIRST..END` picks other loops. With `LOOPLIFT_SECONDS=N`, each unit's test goes on from the first
//! seed for that long.

mod generate;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use fastrand::Rng;
use generate::{ARRAYS, Array, Case, INPUTS};
use looplift::ir::interpreter::Interpreter;
use looplift::ir::types::I32;
use looplift::ir::{self, DataValue, LoopHint, LoopHints};
use looplift::{Context, Executor, Jit, Module, OptLevel, RemarkKind, Settings, Target};
use looplift_remote::Emulator;

const INPUTS_PER_LOOP: usize = 4;

fn seeds() -> Range<u64> {
    let Ok(seeds) = std::env::var("LOOPLIFT_SEEDS") else {
        return if std::env::var_os("LOOPLIFT_FULL").is_some() { 0..200 } else { 0..40 };
    };
    let (first, end) = seeds.split_once("..").expect("LOOPLIFT_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Arguments, and the memory that they point into.
struct Input {
    regions: Vec<(u32, Vec<u8>)>,
    args: Vec<DataValue>,
}

/// A result, and the regions afterwards.
type Outcome = (Vec<DataValue>, Vec<Vec<u8>>);

fn element(rng: &mut Rng, bytes: u32, is_float: bool, is_extreme: bool) -> u32 {
    let top = 1u32 << (8 * bytes - 1);
    match rng.u8(..if is_extreme { 5 } else { 24 }) {
        _ if is_float => (rng.i8(-4..4) as f32 + 0.5).to_bits(),
        0 => 0,
        1 => top,
        2 => top - 1,
        3 => u32::MAX,
        4 => rng.u32(..4),
        _ => rng.u32(..),
    }
}

fn input(rng: &mut Rng, case: &Case, slots: &[Range<u32>], vector_bytes: u32) -> Input {
    let near_multiple = (rng.u32(1..=2 * vector_bytes.ilog2()) * vector_bytes / 4 + rng.u32(..3)).saturating_sub(1);
    let usual = [rng.u32(..10), rng.u32(..4 * vector_bytes + 40), near_multiple][rng.usize(..3)];
    let (count, is_extreme) = (case.count.unwrap_or(usual), rng.bool());
    // Now and then a loop is long enough for several chunks, or an inner one for several strips.
    let counts = match (rng.u8(..32), case.count, case.inner_count) {
        (0, None, inner_count) => (rng.u32(8000..9000), inner_count.unwrap_or(1)),
        (1..8, count, None) => (count.unwrap_or(rng.u32(..40)), rng.u32(1..2 * vector_bytes + 9)),
        _ => (0, 0),
    };
    let fits = |array: &Array| (array.elements(counts.0, counts.1) * array.bytes + 1024) as usize <= slots[0].len();
    let is_long = counts.1 > 0 && case.arrays.iter().all(fits);
    let (count, inner_count) = if is_long { counts } else { (count, case.inner_count.unwrap_or(rng.u32(1..7))) };
    let mut sizes = case.arrays.map(|array| array.elements(count, inner_count) * array.bytes);
    // An array that is written may lie a little before or after one that is read. Floats would grow without bound.
    let shared = (case.may_overlap && rng.bool() && !case.arrays[0].is_float)
        .then(|| (rng.usize(..INPUTS), rng.usize(INPUTS..ARRAYS)));
    let shared = shared.map(|(x, y)| if rng.bool() { (x, y, 4 * rng.u32(..6)) } else { (y, x, 4 * rng.u32(..40)) });
    if let Some((lower, upper, distance)) = shared {
        sizes[lower] = sizes[lower].max(distance + sizes[upper]).next_multiple_of(4);
    }
    let (mut regions, mut pointers) = (Vec::new(), Vec::new());
    for ((array, size), slot) in case.arrays.iter().zip(sizes).zip(slots) {
        let elements = (0..size / array.bytes).map(|_| element(rng, array.bytes, array.is_float, is_extreme));
        let bytes = elements.flat_map(|element| element.to_le_bytes().into_iter().take(array.bytes as usize)).collect();
        let unit = if shared.is_some() { 4 } else { array.bytes };
        let address = [slot.start, (slot.end - size) / unit * unit, slot.start + unit * rng.u32(..128)][rng.usize(..3)];
        regions.push((address, bytes));
        pointers.push(address);
    }
    if let Some((lower, upper, distance)) = shared {
        pointers[upper] = pointers[lower] + distance;
    }
    let scalar = element(rng, 1 << (count % 3), false, is_extreme) >> (8 * rng.u32(..4) * rng.u32(..2));
    let args = pointers.into_iter().chain([count, inner_count, scalar]);
    Input { regions, args: args.map(|arg| DataValue::int(I32, (arg as i32).into())).collect() }
}

fn interpret(module: &ir::Module, input: &Input) -> Result<Outcome, ir::interpreter::Error> {
    let mut interpreter = Interpreter::new(module)?;
    for (address, bytes) in &input.regions {
        interpreter.memory.map(*address, bytes.clone(), true)?;
    }
    let results = interpreter.call("f", &input.args)?;
    let regions = input.regions.iter().map(|(address, bytes)| interpreter.memory.read(*address, bytes.len()));
    Ok((results, regions.collect::<Result<_, _>>()?))
}

fn emulate(jit: &mut Jit<Emulator>, input: &Input) -> Result<Outcome, looplift::Error> {
    let mut regions = Vec::new();
    for (address, bytes) in &input.regions {
        jit.executor().write(*address, bytes)?;
        regions.push(bytes.clone());
    }
    let results = jit.call("f", &input.args)?;
    for ((address, _), bytes) in input.regions.iter().zip(&mut regions) {
        jit.executor().read(*address, bytes)?;
    }
    Ok((results, regions))
}

/// The first difference between two outcomes. A zero's sign is not one, since the loops allow fast math.
fn difference(case: &Case, expected: &Outcome, found: &Outcome) -> Option<String> {
    if expected.0 != found.0 {
        return Some(format!("the result is {}, not {}", found.0[0], expected.0[0]));
    }
    (0..ARRAYS).find_map(|index| {
        let size = case.arrays[index].bytes as usize;
        let is_zero = |bytes: &[u8]| case.arrays[index].is_float && matches!(bytes, [0, 0, 0, 0 | 0x80]);
        let mut pairs = expected.1[index].chunks(size).zip(found.1[index].chunks(size)).enumerate();
        let (at, (x, y)) = pairs.find(|(_, (x, y))| x != y && !(is_zero(x) && is_zero(y)))?;
        Some(format!("element {at} of array {index} is {y:x?}, not {x:x?}"))
    })
}

/// Checks one loop, and says whether it was vectorized.
fn check(seed: u64, case: &Case, jit: &mut Jit<Emulator>) -> Result<bool, String> {
    let (target, mut context) = (jit.executor().target().clone(), Context::default());
    let mut settings = Settings::at(OptLevel::O2);
    settings.remarks = true;
    let mut source = ir::text::parse(&case.text).map_err(|error| error.to_string())?;
    let func = &mut source.functions[0];
    let header = func.layout[case.header];
    func.blocks[header].hints = Some(Box::new(LoopHints { vectorize: LoopHint::Force, ..LoopHints::default() }));
    let mut optimized = source.clone();
    let remarks = context.optimize(&target, &settings, &mut optimized.functions[0], None).map_err(|e| e.to_string())?;
    let remarks: Vec<_> = remarks.iter().filter(|remark| remark.pass == "vectorize").collect();
    let notes: Vec<_> = remarks.iter().map(|remark| &remark.text).collect();
    looplift_remote::reuse(jit, settings).map_err(|error| error.to_string())?;
    let compiled = jit.define_module(&mut context, source.clone()).and_then(|_| jit.finalize());
    let slots: Vec<_> = (0..ARRAYS as u32).filter_map(|index| jit.executor().slot(index)).collect();
    let inputs = (0..INPUTS_PER_LOOP as u64).map(|index| Rng::with_seed(seed << 8 | index));
    for input in inputs.map(|mut rng| input(&mut rng, case, &slots, target.vector_bytes())) {
        let expected = interpret(&source, &input).map_err(|error| format!("the source fails: {error}"))?;
        let judge = |place: &str, found: Result<Outcome, String>| {
            let fault = found.map_or_else(Some, |found| difference(case, &expected, &found));
            let args: Vec<_> = input.args.iter().map(|arg| format!("{:#x}", arg.bits())).collect();
            fault.map_or(Ok(()), |fault| Err(format!("{place}, {fault}; arguments {}; {notes:?}", args.join(" "))))
        };
        judge("interpreted", interpret(&optimized, &input).map_err(|error| error.to_string()))?;
        judge("emulated", compiled.clone().and_then(|()| emulate(jit, &input)).map_err(|error| error.to_string()))?;
    }
    Ok(remarks.iter().any(|remark| remark.kind == RemarkKind::Applied))
}

fn check_target(name: &str) {
    let target: Target = name.parse().unwrap();
    let mut jit = looplift_remote::emulate(&target, Settings::at(OptLevel::O2)).unwrap();
    let (mut count, mut vectorized, mut failures) = (0, 0, 0);
    let seconds =
        std::env::var("LOOPLIFT_SECONDS").ok().map(|text| text.parse().expect("LOOPLIFT_SECONDS is a number"));
    let (start, Range { start: first, end }) = (Instant::now(), seeds());
    for seed in (first..).take_while(|&seed| seconds.map_or(seed < end, |seconds| start.elapsed().as_secs() < seconds))
    {
        count += 1;
        let case = generate::case(seed);
        let outcome = catch_unwind(AssertUnwindSafe(|| check(seed, &case, &mut jit)));
        match outcome.unwrap_or_else(|_| Err("the compiler panicked".into())) {
            Ok(was_vectorized) => vectorized += u64::from(was_vectorized),
            Err(fault) => {
                eprintln!("{name}, seed {seed}: {fault}\n{}", if failures == 0 { &case.text } else { "" });
                failures += 1;
            }
        }
    }
    eprintln!("{name}: {vectorized} of {count} loops vectorized");
    assert_eq!(failures, 0);
    assert!(vectorized >= count / 4, "too few loops reach the vectorizer");
}

#[test]
fn mve() {
    check_target("cortex-m55");
}

#[test]
fn hvx() {
    check_target("hexagonv66 +hvx");
}

#[test]
fn packed() {
    check_target("hexagonv66");
}
