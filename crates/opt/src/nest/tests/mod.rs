//! Optimizes random nests, and compares what they do with the interpreter's run of the original.

extern crate std;

mod hazards;
mod programs;

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};

use fastrand::Rng;
use looplift_ir::interpreter::{Error, Interpreter};
use looplift_ir::types::I32;
use looplift_ir::{DataValue, Function, MemFlags, Module, OpcodeBuilder, verify};
use looplift_mach::{Isa, Options, RemarkKind, Remarks};
use programs::ARRAYS;

use super::{Enabled, driver};
use crate::{Context, hoist, if_convert, rotate, simplify};

/// The bytes that each array may touch, with its pointer in the middle.
const WINDOW: u32 = 1 << 16;
/// Where the windows start. The last ends at the top of memory.
const WINDOWS: [u32; ARRAYS] = [0x10_0000, 0x7fff_8000, WINDOW.wrapping_neg()];
/// Two bytes that say whether a new loop, and a loop of a fallback, has run.
const FLAGS: u32 = 0x2000;

fn mve() -> impl Isa {
    looplift_thumb2::Thumb2::new("cortex-m55", looplift_thumb2::FloatAbi::Hard, &[]).expect("it is a known CPU")
}

fn hexagon(hvx: bool) -> impl Isa {
    looplift_hexagon::Hexagon::new(looplift_hexagon::Config { version: 66, hvx })
}

/// The contents of the windows.
fn random_data(seed: u64) -> Vec<u8> {
    let mut random = Rng::with_seed(seed);
    (0..ARRAYS as u32 * WINDOW).map(|_| random.u8(..)).collect()
}

/// What a call gave, and what it left in each window.
type Outcome = (Result<Vec<DataValue>, Error>, Vec<Vec<u8>>);

fn call(module: &Module, args: &[u32], data: &[u8], steps: u64) -> (Outcome, [bool; 2]) {
    let mut interpreter = Interpreter::new(module).expect("the function is valid");
    interpreter.steps_left = steps;
    for (address, bytes) in WINDOWS.iter().zip(data.chunks(WINDOW as usize)).chain([(&FLAGS, &[0; 2][..])]) {
        interpreter.memory.map(*address, bytes.to_vec(), true).expect("the windows are apart");
    }
    let result = interpreter.call("f", &args.iter().map(|&arg| DataValue::int(I32, arg.into())).collect::<Vec<_>>());
    let mut take = |address| interpreter.memory.unmap(address).expect("it was mapped");
    let flags = take(FLAGS);
    ((result, WINDOWS.map(take).into()), [flags[0] != 0, flags[1] != 0])
}

fn arguments(random: &mut Rng, is_restrict: bool) -> [u32; 7] {
    let mut pointers = WINDOWS.map(|start| start + WINDOW / 2 + 4 * random.u32(..40));
    if !is_restrict && random.u8(..3) == 0 {
        pointers[random.usize(..ARRAYS)] = pointers[random.usize(..ARRAYS)].wrapping_add_signed(4 * random.i32(-8..=8));
    }
    let n = [random.i32(-1..4), random.i32(3..12), random.i32(3..24), random.i32(30..150)][random.usize(..4)];
    let stride = [n, n + 1, n - 1, -n, 1, 0][random.usize(..6)];
    let limit = if random.u8(..3) == 0 { pointers[2] + random.u32(..64) } else { u32::MAX };
    [pointers[0], pointers[1], pointers[2], n as u32, random.i32(0..7) as u32, stride as u32, limit]
}

/// Makes the loops from block number `first_new` on, and the cold ones, set their flags.
fn instrument(func: &mut Function, first_new: usize) {
    let flow = crate::analysis::Flow::new(func);
    for header in flow.loops.inner_first().map(|id| flow.loops[id].header) {
        let is_fallback = func.blocks[header].cold;
        if is_fallback || header.as_u32() as usize >= first_new {
            let mut cursor = func.at(header, 0);
            let (one, address) = (cursor.iconst(looplift_ir::types::I8, 1), cursor.iconst(I32, FLAGS.into()));
            cursor.store(MemFlags::new(), one, address, is_fallback.into());
        }
    }
}

fn module_of(func: Function) -> Module {
    Module { functions: vec![func], ..Module::default() }
}

struct Optimized {
    /// The function, instrumented.
    module: Module,
    remarks: Remarks,
    /// The function before and after, with the remarks.
    listing: String,
}

fn optimize(mut func: Function, isa: &dyn Isa, vectorize: bool, eager: u16) -> Optimized {
    let mut remarks = Remarks { enabled: true, list: Vec::new() };
    let cx = &mut Context::new(isa, Options::default(), &mut remarks);
    let flatten = |func: &mut Function, cx: &mut Context| if_convert::run(func, cx, if_convert::Goal::FlatLoops);
    for pass in [simplify::run, rotate::run, hoist::run, flatten, simplify::run] {
        pass(&mut func, cx);
    }
    let (prepared, first_new) = (format!("{func}"), func.blocks.len());
    driver::run_eagerly(&mut func, cx, Enabled { distribute: true, polyhedral: true, vectorize }, eager);
    let said: String = remarks.list.iter().map(|it| format!("{}: {}\n{}", it.pass, it.text, it.details)).collect();
    let listing = format!("{prepared}\n{func}\n{said}");
    verify(&func).unwrap_or_else(|error| panic!("{listing}\n{error:?}"));
    instrument(&mut func, first_new);
    Optimized { module: module_of(func), remarks, listing }
}

/// Checks one program. Gives the remarks, and whether the new and the fallback loops ran.
fn check(seed: u64, isa: &dyn Isa, data: &[u8]) -> (Remarks, [bool; 2]) {
    let programs::Program { func, is_restrict, is_aligned } = programs::generate(seed);
    let (original, mut random, mut ran) = (module_of(func.clone()), Rng::with_seed(!seed), [false; 2]);
    let Optimized { module, remarks, listing } =
        optimize(func, isa, random.u8(..4) != 0, random.u16(..) | random.u16(..));
    for _ in 0..8 {
        let mut args = arguments(&mut random, is_restrict);
        if !is_aligned && random.u8(..3) == 0 {
            args[random.usize(..ARRAYS)] += random.u32(1..4);
        }
        let (expected, _) = call(&original, &args, data, 20_000);
        // Such arguments take too long, or leave the windows.
        if matches!(expected.0, Err(Error::OutOfSteps | Error::Undefined(_))) {
            continue;
        }
        let (actual, flags) = call(&module, &args, data, 4_000_000);
        assert!(actual == expected, "{listing}\n{args:x?} gave {:?} for {:?}", actual.0, expected.0);
        ran = [ran[0] || flags[0], ran[1] || flags[1]];
    }
    (remarks, ran)
}

/// Each of these must be said of some program whose new code ran.
const EDITS: &[&str] = &[
    "distributed into",
    "split from",
    "fused",
    "interchanged",
    "collapsed",
    "tiled",
    "rolled up",
    "unrolled all",
    "jammed",
    "in a register",
    "needless",
    "reused",
    "tests that trap",
    "the whole function",
    "vectorized loop",
    "vectorized outer loop",
];

#[test]
fn random_nests_match_the_interpreter() {
    let variable = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a number"));
    let count = variable("LOOPLIFT_NESTS").unwrap_or(if variable("LOOPLIFT_FULL").is_some() { 1200 } else { 300 });
    let targets: [&dyn Isa; 3] = [&mve(), &hexagon(true), &hexagon(false)];
    let (data, mut said, mut both_ran) = (random_data(0), BTreeSet::new(), 0);
    for seed in (variable("LOOPLIFT_SEED").unwrap_or(0)..).take(count as usize) {
        std::println!("seed {seed}");
        let (remarks, [new, fallback]) = check(seed, targets[seed as usize % targets.len()], &data);
        both_ran += u64::from(new && fallback);
        said.extend(remarks.list.into_iter().filter(|it| new && it.kind == RemarkKind::Applied).map(|it| it.text));
    }
    assert!(both_ran * 10 >= count, "both copies ran in only {both_ran} of {count} programs");
    for phrase in EDITS {
        assert!(said.iter().any(|text| text.contains(phrase)), "no program was `{phrase}`");
    }
}
