use looplift::ir::{SourceLoc, TrapCode, text};
use looplift::runtime::{STATE_SYMBOL, Trap};
use looplift::{Context, Error, Executor, Module, OptLevel, Settings};

use crate::{call, start, targets};

const PROGRAM: &str = "function %divide(i32, i32) -> i32 noinline {
block0(v0: i32, v1: i32):
    v2 = sdiv v0, v1
    return v2
}
function %outer(i32, i32) -> i32 {
    fn0 = %divide(i32, i32) -> i32
block0(v0: i32, v1: i32):
    v2 = call fn0(v0, v1)
    v3 = iadd v2, v0
    return v3
}
function %hash(i32) -> i32 {
block0(v0: i32):
    jump block1(v0, v0)
block1(v1: i32, v2: i32):
    v3 = rotl_imm v2, 5
    v4 = bxor_imm v3, 77
    v5 = iadd_imm v1, -1
    brif v5, block1(v5, v4), block2
block2:
    return v4
}";

fn variants(base: Settings) -> impl Iterator<Item = Settings> {
    [(OptLevel::O0, false), (OptLevel::O2, false), (OptLevel::O2, true)].into_iter().map(
        move |(level, context_register)| Settings { level, context_register, explicit_traps: true, ..base.clone() },
    )
}

fn trap_code(outcome: Result<u32, Error>) -> TrapCode {
    match outcome {
        Err(Error::Trap(trap)) => trap.code,
        other => panic!("expected a trap, but got {other:?}"),
    }
}

#[test]
fn explicit_traps_give_their_code_and_origin() {
    for target in targets() {
        for settings in variants(Settings::default()) {
            let mut jit = start(&target, settings, PROGRAM);
            let trap = |code| Err(Error::Trap(Trap { code, origin: SourceLoc(3) }));
            assert_eq!(call(&mut jit, "outer", &[1, 0]), trap(TrapCode::INTEGER_DIVISION_BY_ZERO), "{target}");
            assert_eq!(call(&mut jit, "outer", &[1 << 31, u32::MAX]), trap(TrapCode::INTEGER_OVERFLOW), "{target}");
            assert_eq!(call(&mut jit, "outer", &[12, 4]), Ok(15), "{target}");
        }
    }
}

#[test]
fn fuel_pays_for_each_call_and_iteration() {
    for target in targets() {
        for settings in variants(Settings { fuel: true, ..Settings::default() }) {
            let is_optimized = settings.level == OptLevel::O2;
            let mut jit = start(&target, settings, PROGRAM);
            jit.set_fuel(2000).unwrap();
            call(&mut jit, "hash", &[1000]).unwrap();
            // An unrolled loop has fewer iterations.
            let (used, least) = (2000 - jit.fuel().unwrap(), if is_optimized { 100 } else { 1001 });
            assert!((least..=1001).contains(&used), "{target}: {used}");
            for count in [1 << 20, 0] {
                jit.set_fuel(2000).unwrap();
                assert_eq!(trap_code(call(&mut jit, "hash", &[count])), TrapCode::OUT_OF_FUEL, "{target}");
            }
        }
    }
}

#[test]
fn fuel_leaves_hardware_loops_intact() {
    let targets = [("cortex-m55", "ls lr", "le lr"), ("hexagonv66", "loop0(", ":endloop0")];
    for (level, (target, start, end)) in
        [OptLevel::O1, OptLevel::Os].into_iter().flat_map(|level| targets.map(|it| (level, it)))
    {
        let settings = Settings { fuel: true, explicit_traps: true, assembly: true, ..Settings::at(level) };
        // -O1 does not derive the counter's range, so it needs the promise.
        let step = if level == OptLevel::O1 { "iadd_imm nsw v1, -1" } else { "iadd_imm v1, -1" };
        let func = text::parse(
            &PROGRAM
                .replace("block1(v0, v0)", "block1(v6, v0)")
                .replace("iadd_imm v1, -1", step)
                .replace("block0(v0: i32):", "block0(v0: i32):\nv7 = band_imm v0, 255\nv6 = iadd_imm v7, 1"),
        );
        let func = func.unwrap().functions.remove(2);
        let code = Context::default().compile(&target.parse().unwrap(), &settings, func).unwrap().code.assembly;
        let body = code.split_once(start).and_then(|(_, rest)| rest.split_once(end)).expect(&code).0;
        let body = body.rsplit_once(":\n").expect(&code).1;
        assert!(!body.contains("ldr") && !body.contains("memw"), "{code}");
    }
}

/// Recurses `v0` times with a frame of this size, and records the lowest address that it wrote.
fn recursion(frame_bytes: u32) -> String {
    format!(
        "data %lowest writable align(4) size(4) {{}}
function %descend(i32) -> i32 {{
    ss0 = explicit_slot {frame_bytes}, align = 4
    gv0 = symbol %lowest
    fn0 = %descend(i32) -> i32
block0(v0: i32):
    v1 = stack_addr.i32 ss0
    store volatile v0, v1
    v2 = symbol_value.i32 gv0
    store v1, v2
    brif v0, block1, block2(v1)
block1:
    v3 = iadd_imm v0, -1
    v4 = call fn0(v3)
    v5 = load.i32 volatile v1
    jump block2(v4)
block2(v6: i32):
    return v6
}}"
    )
}

#[test]
fn the_stack_stays_above_its_limit() {
    const STACK_BYTES: u32 = 40_000;
    for target in targets() {
        for (settings, frame_bytes) in
            variants(Settings { stack_limit: true, ..Settings::default() }).zip([9000, 8, 9000])
        {
            let mut jit = start(&target, settings, &recursion(frame_bytes));
            jit.set_stack_bytes(STACK_BYTES);
            let top = call(&mut jit, "descend", &[0]).unwrap() + frame_bytes;
            assert!(call(&mut jit, "descend", &[2]).is_ok());
            assert_eq!(trap_code(call(&mut jit, "descend", &[u32::MAX])), TrapCode::STACK_OVERFLOW, "{target}");
            let lowest = jit.address("lowest").unwrap();
            let used = top - jit.executor().read_word(lowest).unwrap();
            assert!((STACK_BYTES - frame_bytes - 3000..STACK_BYTES).contains(&used), "{target}: {used}");
            jit.free(&["descend"]).unwrap();
            assert_eq!(jit.address("descend.looplift_body"), None);
        }
    }
}

/// The stack checks leave room for a helper routine, which has none of its own.
#[test]
fn helper_routines_fit_in_the_reserve() {
    for target in ["cortex-m3", "hexagonv66"].map(|name| name.parse::<looplift::Target>().unwrap()) {
        for level in [OptLevel::O0, OptLevel::O1, OptLevel::Os] {
            let mut object = looplift::ObjectModule::new(target.clone(), Settings::at(level));
            let addresses: String =
                looplift::helper_names(&target).enumerate().map(|(at, name)| format!("{}: %{name} ", 4 * at)).collect();
            let module = text::parse(&format!("data %all align(4) size(4096) {{ {addresses} }}")).unwrap();
            object.define_module(&mut Context::default(), module).unwrap();
            object.bundle_helpers(&mut Context::default()).unwrap();
            fn depth(object: &looplift::ObjectModule, name: &str) -> u32 {
                let func = object.functions().iter().find(|func| func.name == name).unwrap();
                func.frame_bytes() + func.code.relocations.iter().map(|it| depth(object, &it.symbol)).max().unwrap_or(0)
            }
            let deepest = looplift::helper_names(&target).map(|name| (depth(&object, name), name)).max().unwrap();
            assert!(deepest.0 <= looplift::runtime::helper_stack_bytes(level), "{target} at {level:?}: {deepest:?}");
        }
    }
}

#[test]
fn the_context_register_holds_what_the_embedder_says() {
    let source = "function %own() -> i32 {\nblock0:\nv0 = get_pinned_reg.i32\nv1 = load.i32 v0+16\nreturn v1\n}";
    for target in targets() {
        let mut jit = start(&target, Settings { context_register: true, ..Settings::default() }, source);
        let context = jit.executor().upload(&[&[0; 16][..], &1234_u32.to_le_bytes()].concat()).unwrap();
        jit.set_context(context);
        assert_eq!(call(&mut jit, "own", &[]), Ok(1234), "{target}");
        assert_eq!(jit.address(STATE_SYMBOL), None);
    }
}
