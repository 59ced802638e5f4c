//! Generated functions at the limits of Thumb-2's encodings, and random MVE code, run under QEMU
//! and compared with the interpreter.

mod limits;
mod vectors;

use fastrand::Rng;
use looplift::ir::interpreter::Interpreter;
use looplift::ir::types::I32;
use looplift::ir::{DataValue, text};
use looplift::{Context, Executor, MemoryKind, Module, OptLevel, Settings};

/// The size of the memory that a case gets. Its pointer is to the middle.
const MEMORY_BYTES: u32 = 16 << 10;

/// A module whose function `f` takes a pointer and a number, and the numbers to call it with.
struct Case {
    text: String,
    numbers: Vec<i64>,
}

fn is_full_run() -> bool {
    std::env::var_os("LOOPLIFT_FULL").is_some()
}

/// Checks each case's results and what it leaves in memory.
fn check(target: &str, level: OptLevel, cases: impl IntoIterator<Item = Case>) {
    let settings = Settings { check: true, ..Settings::at(level) };
    let mut jit = looplift_remote::emulate(&target.parse().unwrap(), settings.clone()).unwrap();
    let mut context = Context::default();
    let mut before = vec![0; MEMORY_BYTES as usize];
    Rng::with_seed(1).fill(&mut before);
    // Equal and extreme lanes are the telling ones.
    before.iter_mut().step_by(3).for_each(|byte| *byte = [0, 0x7f, 0x80, 0xff][usize::from(*byte % 4)]);
    for Case { text, numbers } in cases {
        let place = format!("on {target} at {level:?}:\n{}", &text[..text.len().min(6000)]);
        let module = text::parse(&text).unwrap_or_else(|error| panic!("{error:?} {place}"));
        looplift_remote::reuse(&mut jit, settings.clone()).unwrap();
        jit.define_module(&mut context, module.clone()).unwrap_or_else(|error| panic!("{error} {place}"));
        jit.finalize().unwrap();
        let remote = jit.executor().allocate(MemoryKind::Data, MEMORY_BYTES, 16).unwrap();
        for number in numbers {
            let args =
                |start: u32| [DataValue::int(I32, (start + MEMORY_BYTES / 2).into()), DataValue::int(I32, number)];
            let mut interpreter = Interpreter::new(&module).unwrap();
            let local = interpreter.memory.allocate(MEMORY_BYTES, 16).unwrap();
            interpreter.memory.write(local, &before).unwrap();
            let expected = interpreter.call("f", &args(local)).unwrap_or_else(|error| panic!("{error} {place}"));

            let mut after = vec![0; before.len()];
            jit.executor().write(remote, &before).unwrap();
            let actual = jit.call("f", &args(remote)).unwrap_or_else(|error| panic!("{error}, with {number} {place}"));
            jit.executor().read(remote, &mut after).unwrap();
            assert_eq!(actual, expected, "with {number} {place}");
            let memory = interpreter.memory.read(local, before.len()).unwrap();
            let wrong = after.iter().zip(memory.iter()).position(|(actual, expected)| actual != expected);
            assert_eq!(wrong, None, "a byte differs with {number} {place}");
        }
        jit.executor().release(MemoryKind::Data, remote..remote + MEMORY_BYTES);
    }
}
