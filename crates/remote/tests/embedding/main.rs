//! The embedding API, with code that runs under QEMU.

mod emulator;
mod image;
mod jit;
mod memory;
mod runtime;

use looplift::ir::types::I32;
use looplift::ir::{DataValue, text};
use looplift::{Context, Error, Executor, Jit, Module, Settings, Target};
use looplift_remote::Emulator;

/// One of each kind of machine.
fn targets() -> impl Iterator<Item = Target> {
    ["cortex-m3", "cortex-m55", "cortex-a7", "hexagonv66 +hvx"].into_iter().map(|name| name.parse().unwrap())
}

fn load(jit: &mut Jit<impl Executor>, source: &str) -> Result<(), Error> {
    jit.define_module(&mut Context::default(), text::parse(source).unwrap())?;
    jit.finalize()
}

fn start(target: &Target, settings: Settings, source: &str) -> Jit<Emulator> {
    let mut jit = looplift_remote::emulate(target, settings).unwrap();
    load(&mut jit, source).unwrap();
    jit
}

/// Calls a function that takes words and returns one.
fn call(jit: &mut Jit<impl Executor>, name: &str, arguments: &[u32]) -> Result<u32, Error> {
    let arguments: Vec<_> = arguments.iter().map(|&word| DataValue::int(I32, word.into())).collect();
    Ok(jit.call(name, &arguments)?[0].bits() as u32)
}

fn constant_function(name: &str, result: u32) -> String {
    format!("function %{name}() -> i32 noinline {{\nblock0:\nv0 = iconst.i32 {result}\nreturn v0\n}}\n")
}
