//! Random loops, pipelined with a forced number of stages and run under QEMU for every short trip
//! count, must leave memory as the interpreter does.

use fastrand::Rng;
use looplift::ir::interpreter::Interpreter;
use looplift::ir::types::{I32, I64};
use looplift::ir::{
    DataValue, Function, InstBuilder, IntCC, LoopHints, MemFlags, Opcode, OpcodeBuilder, Signature, Type, Value,
};
use looplift::{Context, Executor, Module, Settings, ir};

const POINTERS: usize = 3;
const MOST_TRIPS: i64 = 12;
/// The elements on each side of a pointer's start that a loop can reach.
const REACH: u32 = 2 * MOST_TRIPS as u32 + 4;

/// `fn(memory, count)`. With `known_count`, the argument is ignored.
fn random_loop(random: &mut Rng, ty: Type, stages: u8, known_count: Option<i64>) -> Function {
    let mut func = Function::new("random", Signature::new(&[I32, I32], &[]));
    let [entry, body, exit] = [(); 3].map(|()| func.add_block());
    let [memory, count] = [(); 2].map(|()| func.add_param(entry, I32));
    func.blocks[body].hints = Some(Box::new(LoopHints { stages, ..LoopHints::default() }));
    let size = ty.bytes() as i32;
    let may_overlap = random.u8(..3) == 0;
    let flags =
        |pointer: usize| MemFlags::trusted(ty.bytes()).in_scope(if may_overlap { 0 } else { pointer as u16 + 1 });

    let mut b = func.at_end(entry);
    let count = known_count.map_or(count, |known| b.iconst(I32, known));
    let mut firsts = vec![count];
    for pointer in 0..POINTERS as i64 {
        let element = if may_overlap { pointer } else { 2 * pointer * i64::from(REACH) };
        firsts.push(b.iadd_imm(memory, (element + i64::from(REACH)) * i64::from(size)));
    }
    let carried_count = random.usize(1..5);
    firsts.extend((0..carried_count as i32).map(|index| b.load(ty, flags(0), memory, index * size)));
    b.jump(body, &firsts);

    let params: Vec<Value> = firsts
        .iter()
        .map(|&first| func.value_type(first))
        .collect::<Vec<_>>()
        .into_iter()
        .map(|ty| func.add_param(body, ty))
        .collect();
    let (pointers, carried) = params[1..].split_at(POINTERS);
    let mut b = func.at_end(body);
    let mut pool = carried.to_vec();
    for _ in 0..random.usize(4..18) {
        // Recent values make long chains, which are what fills several stages.
        let mut pick = || pool[random.usize(..pool.len()).max(random.usize(..pool.len()))];
        let (x, y, z) = (pick(), pick(), pick());
        let (pointer, offset) = (random.usize(..POINTERS), random.i32(-1..=2) * size);
        match random.u8(..10) {
            0..3 => pool.push(b.load(ty, flags(pointer), pointers[pointer], offset)),
            3..5 => _ = b.store(flags(pointer), x, pointers[pointer], offset),
            5 if !ty.is_vector() => {
                let is_less = b.icmp(IntCC::SignedLessThan, x, y);
                pool.push(b.select(is_less, y, z));
            }
            6 if ty != I64 => {
                let product = b.imul(x, y);
                pool.push(b.iadd(product, z));
            }
            _ => pool.push(b.op([Opcode::Iadd, Opcode::Isub, Opcode::Bxor, Opcode::Smax][random.usize(..4)], &[x, y])),
        }
    }
    let minus_one = b.iconst(I32, -1);
    let decrement = b.infer(Opcode::Iadd, &[params[0], minus_one]).stating(ir::Facts::NSW);
    let mut nexts = vec![b.value(decrement)];
    nexts.extend(
        pointers.iter().map(|&pointer| b.iadd_imm(pointer, [1, 1, -1, 2][random.usize(..4)] * i64::from(size))),
    );
    // One pointer may trail another.
    if may_overlap && random.bool() {
        nexts[POINTERS] = pointers[0];
    }
    nexts.extend(carried.iter().map(|_| pool[random.usize(..pool.len())]));
    let goes_on = b.icmp_imm(IntCC::SignedGreaterThan, nexts[0], 0);
    b.brif(goes_on, body, &nexts, exit, &[]);

    let mut b = func.at_end(exit);
    for index in 0..3 {
        b.store(flags(0), pool[random.usize(..pool.len())], memory, index * size);
    }
    b.return_(&[]);
    func
}

fn check_random_loops(target: &str, types: &[Type]) {
    let mut settings = Settings { remarks: true, check: true, ..Settings::default() };
    for pass in ["vectorize", "polyhedral", "distribute", "unroll"] {
        settings.disable_pass(pass).unwrap();
    }
    let mut jit = looplift_remote::emulate(&target.parse().unwrap(), settings.clone()).unwrap();
    let mut context = Context::default();
    let mut pipelined = [0; 5];
    for seed in 0..if std::env::var_os("LOOPLIFT_FULL").is_some() { 600 } else { 45 } {
        let mut random = Rng::with_seed(seed);
        let (stages, ty) = (seed as u8 % 5 + 1, types[seed as usize / 5 % types.len()]);
        let known_count = (random.u8(..4) == 0).then(|| random.i64(2..=MOST_TRIPS));
        let func = random_loop(&mut random, ty, stages, known_count);
        let module = ir::Module { functions: vec![func.clone()], data: Vec::new() };
        let case = format!("seed {seed} on {target}:\n{func}");

        looplift_remote::reuse(&mut jit, settings.clone()).unwrap();
        let compiled = jit.define_function(&mut context, func).unwrap_or_else(|error| panic!("{error}\n{case}"));
        let has_stages = |remark: &looplift::Remark| remark.text.contains(&format!("), {stages} stage"));
        pipelined[usize::from(stages) - 1] += usize::from(compiled.remarks.iter().any(has_stages));
        jit.finalize().unwrap();
        let mut before = vec![0; 2 * POINTERS * (REACH * ty.bytes()) as usize];
        random.fill(&mut before);
        let address = jit.executor().allocate(looplift::MemoryKind::Data, before.len() as u32, 128).unwrap();
        for count in known_count.map_or(0..=MOST_TRIPS, |known| known..=known) {
            let args = [DataValue::int(I32, address.into()), DataValue::int(I32, count)];
            let mut interpreter = Interpreter::new(&module).unwrap();
            let local = interpreter.memory.allocate(before.len() as u32, 128).unwrap();
            interpreter.memory.write(local, &before).unwrap();
            interpreter.call("random", &[DataValue::int(I32, local.into()), args[1].clone()]).unwrap();

            let mut after = vec![0; before.len()];
            jit.executor().write(address, &before).unwrap();
            jit.call("random", &args).unwrap_or_else(|error| panic!("{error}, with count {count}, {case}"));
            jit.executor().read(address, &mut after).unwrap();
            assert!(after == interpreter.memory.read(local, before.len()).unwrap(), "count {count}, {case}");
        }
        jit.executor().release(looplift::MemoryKind::Data, address..address + before.len() as u32);
    }
    assert!(pipelined.iter().all(|&loops| loops >= 3), "too few loops got 1 to 5 stages on {target}: {pipelined:?}");
}

#[test]
fn random_loops_on_hexagon() {
    check_random_loops("hexagonv66 +hvx", &[I32, I64, I32.with_lanes(32)]);
}

#[test]
fn random_loops_on_cortex_m55() {
    check_random_loops("cortex-m55", &[I32, I64, I32.with_lanes(4)]);
}
