//! Builds a dot product, compiles it at `-O2`, and calls it in this address space.

#![cfg_attr(target_os = "none", no_std, no_main)]
#![expect(unsafe_code, reason = "it calls the code that it has compiled")]

extern crate alloc;

use alloc::vec::Vec;

use looplift::ir::types::{I8X16, I32};
use looplift::ir::{
    AbiParam, DataValue, Function, FunctionBuilder, InstBuilder, IntCC, MemFlags, OpcodeBuilder, Signature, TrapCode,
};
use looplift::{Context, Error, Executor, InProcess, Jit, Module, OptLevel, Settings};
#[cfg(target_os = "none")]
use looplift_device::println;

looplift_device::program!(run);

fn run() -> Result<(), Error> {
    let settings = Settings { explicit_traps: true, ..Settings::default() };
    // SAFETY: this is the only executor, and the functions below touch only the arrays that they are given.
    let mut jit = Jit::new(unsafe { looplift_device::executor() }?, settings);
    let mut context = Context::default();
    println!("target: {}", jit.target());
    check_dot_product(&mut jit, &mut context)?;
    looplift_device::print_footprint();
    check_vectors(&jit, &mut context)?;
    check_host_calls(&mut jit, &mut context)?;
    jit.reset(Settings::at(OptLevel::O0));
    check_dot_product(&mut jit, &mut context)
}

/// Small firmware has no panic messages, so a failed check is an error.
fn require(holds: bool, otherwise: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Execution(otherwise.into())) }
}

/// `for (i = 0; i < n; i++) sum += a[i] * b[i]`, on bytes.
fn dot_product() -> Function {
    let mut func = Function::new("dot", Signature::new(&[I32; 3], &[I32]));
    let mut builder = FunctionBuilder::new(&mut func);
    let [entry, test, body, exit] = [(); 4].map(|()| builder.create_block());
    let [i, sum] = [I32; 2].map(|ty| builder.declare_var(ty));
    builder.append_block_params_for_function_params(entry);
    let [a, b, n] = [0, 1, 2].map(|index| builder.block_params(entry)[index]);
    builder.switch_to_block(entry);
    builder.ins().jump(test, &[]);

    builder.switch_to_block(test);
    let (index, so_far) = (builder.use_var(i), builder.use_var(sum));
    let has_more = builder.ins().icmp(IntCC::SignedLessThan, index, n);
    builder.ins().brif(has_more, body, &[], exit, &[]);

    builder.switch_to_block(body);
    let [x, y] = [a, b].map(|array| {
        let address = builder.ins().iadd(array, index);
        builder.ins().sload8(I32, MemFlags::trusted(1), address, 0)
    });
    let product = builder.ins().imul(x, y);
    let (new_sum, next) = (builder.ins().iadd(so_far, product), builder.ins().iadd_imm(index, 1));
    builder.def_var(sum, new_sum);
    builder.def_var(i, next);
    builder.ins().jump(test, &[]);

    builder.switch_to_block(exit);
    builder.ins().return_(&[so_far]);
    builder.finalize();
    func
}

fn check_dot_product(jit: &mut Jit<InProcess>, context: &mut Context) -> Result<(), Error> {
    jit.define_function(context, dot_product())?;
    jit.finalize()?;

    let dot = jit.address("dot").expect("it has been finalized");
    let [a, b] = [37, 101].map(|step| (0..400).map(|index: i32| (index * step) as i8).collect::<Vec<_>>());
    for n in [0, 1, 15, 16, 17, 127, 129, 399] {
        let expected: i32 = a[1..].iter().zip(&b).take(n).map(|(&x, &y)| i32::from(x) * i32::from(y)).sum();
        let result = jit.executor().call(dot, [a[1..].as_ptr() as u32, b.as_ptr() as u32, n as u32, 0])?;
        require(result as i32 == expected, "a dot product is wrong")?;
    }
    Ok(())
}

/// Checks that the loop optimizer makes vector code of the dot product, or that a build without it refuses vectors.
fn check_vectors(jit: &Jit<InProcess>, context: &mut Context) -> Result<(), Error> {
    let (target, settings, mut func) = (jit.target(), jit.settings(), dot_product());
    if cfg!(feature = "nests") {
        context.optimize(target, settings, &mut func, None)?;
        let has_vectors = func.all_insts().any(|inst| func[inst].ty.is_vector());
        return require(has_vectors || target.vector_bytes() == 0, "the loop was not vectorized");
    }
    func.signature.params.push(AbiParam::new(I8X16));
    func.add_param(func.entry(), I8X16);
    require(matches!(context.compile(target, settings, func), Err(Error::Unsupported { .. })), "a vector was taken")
}

/// `scale(x) / y`, where `scale` is the host's.
fn quotient() -> Function {
    let mut func = Function::new("quotient", Signature::new(&[I32; 2], &[I32]));
    let scale = func.import_function("scale", Signature::new(&[I32], &[I32]));
    let entry = func.add_block();
    let [x, y] = [I32; 2].map(|ty| func.add_param(entry, ty));
    let mut at = func.at_end(entry);
    let call = at.call(scale, &[x]);
    let scaled = at.func.result(call);
    let result = at.udiv(scaled, y);
    at.return_(&[result]);
    func
}

/// Calls into the host, traps out of it, and checks that rounds of define, call and free leak nothing.
fn check_host_calls(jit: &mut Jit<InProcess>, context: &mut Context) -> Result<(), Error> {
    extern "C" fn scale(x: u32) -> u32 {
        10 * x
    }
    jit.import("scale", scale as *const () as u32)?;
    let is_refused = [4, u32::MAX - 1].map(|address| jit.executor().write_code(address, &[0; 4]).is_err());
    require(is_refused == [true; 2], "code was written outside its memory")?;
    let int = |n| DataValue::int(I32, n);
    let mut heap_after_round = [None; 8];
    for in_use in &mut heap_after_round {
        jit.define_function(context, quotient())?;
        jit.finalize()?;
        require(jit.call("quotient", &[int(9), int(2)])? == [int(45)], "the quotient is wrong")?;
        let trapped = jit.call("quotient", &[int(9), int(0)]);
        let is_right = matches!(trapped, Err(Error::Trap(trap)) if trap.code == TrapCode::INTEGER_DIVISION_BY_ZERO);
        require(is_right, "the division did not trap")?;
        jit.free(&["quotient"])?;
        *in_use = looplift_device::heap_in_use();
    }
    require(heap_after_round[3] == heap_after_round[7], "the heap grows")?;
    Ok(())
}
