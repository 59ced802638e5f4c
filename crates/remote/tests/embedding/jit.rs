use std::ops::Range;

use looplift::ir::types::I32;
use looplift::ir::{DataValue, Function, Signature, text};
use looplift::{Context, Error, Executor, Jit, Known, MemoryKind, Module, Rom, Settings, Target};

use looplift_remote::Emulator;

use crate::{call, constant_function, load, start, targets};

/// `direct() + 100 * (*pointer)()`, where both lead to `leaf`.
const CALLER: &str = "
data %pointer writable align(4) size(4) { 0: %leaf }
function %caller() -> i32 {
    gv0 = symbol %pointer
    sig0 = () -> i32
    fn0 = %leaf() -> i32
block0:
    v0 = call fn0()
    v1 = symbol_value.i32 gv0
    v2 = load.i32 v1
    v3 = call_indirect sig0, v2()
    v4 = imul_imm v3, 100
    v5 = iadd v0, v4
    return v5
}";

#[test]
fn redefining_relinks_callers_and_pointers() {
    for target in targets() {
        let mut jit = start(&target, Settings::default(), &(constant_function("leaf", 1) + CALLER));
        assert_eq!(call(&mut jit, "caller", &[]), Ok(101));
        load(&mut jit, &constant_function("leaf", 2)).unwrap();
        assert_eq!(call(&mut jit, "caller", &[]), Ok(202));

        assert_eq!(jit.free(&["leaf"]), Err(Error::InUse("leaf".into())));
        jit.free(&["leaf", "caller", "pointer"]).unwrap();
        assert_eq!(call(&mut jit, "caller", &[]), Err(Error::Undefined("caller".into())));
    }
}

#[test]
fn a_far_import_is_called_through_a_veneer() {
    for target in targets().filter(|target| target.cpu().name != "cortex-m3") {
        let mut jit = start(&target, Settings::default(), &constant_function("far", 7));
        jit.executor().allocate(MemoryKind::Code, 40 << 20, 4).unwrap();
        jit.import("leaf", jit.address("far").unwrap()).unwrap();
        load(&mut jit, CALLER).unwrap();
        assert!(jit.address("caller").unwrap() - jit.address("far").unwrap() > 32 << 20);
        assert_eq!(call(&mut jit, "caller", &[]), Ok(707), "{target}");
    }
}

#[test]
fn failures_leave_the_module_usable() {
    let mut jit = start(&"cortex-m4".parse().unwrap(), Settings::default(), &constant_function("one", 1));
    let empty = Function::new("empty", Signature::default());
    assert!(matches!(jit.define_function(&mut Context::default(), empty), Err(Error::Invalid { .. })));
    assert_eq!(load(&mut jit, CALLER), Err(Error::Undefined("leaf".into())));
    let huge = constant_function("one", 2) + "data %huge writable size(100000000) {}";
    assert_eq!(load(&mut jit, &huge), Err(Error::OutOfMemory(100_000_000)));
    assert_eq!(call(&mut jit, "one", &[5]), Err(Error::Arguments("one".into())));

    assert_eq!(call(&mut jit, "one", &[]), Ok(1));
    load(&mut jit, &(constant_function("leaf", 3) + CALLER)).unwrap();
    assert_eq!(call(&mut jit, "caller", &[]), Ok(303));
}

/// An emulator that refuses to write code at one address.
struct Refusing(Emulator, Option<u32>);

impl Executor for Refusing {
    fn target(&self) -> &Target {
        self.0.target()
    }

    fn allocate(&mut self, kind: MemoryKind, size: u32, align: u32) -> Result<u32, Error> {
        self.0.allocate(kind, size, align)
    }

    fn release(&mut self, kind: MemoryKind, addresses: Range<u32>) {
        self.0.release(kind, addresses);
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), Error> {
        self.0.write(address, bytes)
    }

    fn write_code(&mut self, address: u32, bytes: &[u8]) -> Result<(), Error> {
        if self.1 == Some(address) {
            Err(Error::Execution("refused".into()))
        } else {
            self.0.write_code(address, bytes)
        }
    }

    fn read(&mut self, address: u32, bytes: &mut [u8]) -> Result<(), Error> {
        self.0.read(address, bytes)
    }

    fn call(&mut self, function: u32, arguments: [u32; 4]) -> Result<u32, Error> {
        self.0.call(function, arguments)
    }
}

#[test]
fn a_caller_that_cannot_be_relinked_keeps_its_old_callee() {
    let emulator = Emulator::start(&"cortex-m4".parse().unwrap()).unwrap();
    let mut jit = Jit::new(Refusing(emulator, None), Settings::default());
    load(&mut jit, &constant_function("leaf", 1)).unwrap();
    load(&mut jit, CALLER).unwrap();
    jit.executor().1 = jit.address("caller").map(|address| address & !1);
    assert_eq!(load(&mut jit, &constant_function("leaf", 2)), Err(Error::Execution("refused".into())));
    // This would take the old callee's place, had that been freed.
    load(&mut jit, &constant_function("other", 7)).unwrap();
    assert!(matches!(call(&mut jit, "caller", &[]), Ok(101 | 201)));

    jit.executor().1 = None;
    load(&mut jit, &constant_function("leaf", 3)).unwrap();
    assert!(matches!(call(&mut jit, "caller", &[]), Ok(103 | 303)));
}

#[test]
fn a_full_code_buffer_has_room_again_after_a_free() {
    let mut jit = Jit::new(Rom::new("cortex-m4".parse().unwrap(), 0..64, None), Settings::default());
    let define = |jit: &mut Jit<Rom>, number| {
        jit.define_module(&mut Context::default(), text::parse(&constant_function(&format!("f{number}"), 1)).unwrap())?;
        jit.finalize()
    };
    let first_refused = (0..).find(|&number| define(&mut jit, number).is_err()).unwrap();
    assert!(matches!(define(&mut jit, first_refused), Err(Error::OutOfMemory(_))));
    jit.free(&["f0"]).unwrap();
    assert_eq!(define(&mut jit, first_refused), Ok(()));
}

#[test]
fn a_function_reports_its_frame_helpers_and_traps() {
    let source = "function %f(i64, i64) -> i64 {\nblock0(v0: i64, v1: i64):\nv2 = udiv v0, v1\nreturn v2\n}";
    let (target, func) = ("cortex-m3".parse().unwrap(), text::parse(source).unwrap().functions.remove(0));
    let compiled = Context::default().compile(&target, &Settings::default(), func).unwrap();
    assert_eq!(compiled.helpers(&target), ["__aeabi_uldivmod"]);
    assert!(compiled.frame_bytes() >= 8);
    let traps: Vec<_> = compiled.code.traps.iter().map(|site| (site.code.to_string(), site.source.0)).collect();
    assert_eq!(traps, [("int_divz".into(), 3)]);
}

#[test]
fn specialization_refuses_what_does_not_fit() {
    let source = "function %f(i32, f32) {\nblock0(v0: i32, v1: f32):\nreturn\n}";
    let func = text::parse(source).unwrap().functions.remove(0);
    let one = || Known::Value(DataValue::int(I32, 1));
    for known in [&[(2, one())][..], &[(1, one())], &[(0, Known::MultipleOf(3))], &[(0, one()), (0, one())]] {
        assert!(matches!(looplift::specialize(&func, "g", known), Err(Error::Invalid { .. })), "{known:?}");
    }
}

#[test]
fn stated_alignment_reaches_the_accesses() {
    let source = "function %f(i32, i32) {
block0(v0: i32, v1: i32):
    jump block1(v0, v0)
block1(v2: i32, v3: i32):
    v4 = load.i32 v2+4
    store v4, v3
    v5 = iadd_imm v2, 8
    v6 = iadd v3, v1
    brif v4, block1(v5, v6), block2
block2:
    return
}";
    let func = text::parse(source).unwrap().functions.remove(0);
    let alignments = |known: &[_]| {
        let special = looplift::specialize(&func, "g", known).unwrap();
        special.all_insts().filter_map(|inst| Some(special[inst].access()?.align())).collect::<Vec<_>>()
    };
    assert_eq!(alignments(&[]), [1, 1]);
    assert_eq!(alignments(&[(0, Known::MultipleOf(64))]), [4, 1]);
    assert_eq!(alignments(&[(0, Known::MultipleOf(64)), (1, Known::Value(DataValue::int(I32, 48)))]), [4, 16]);
}

#[test]
fn targets_can_be_shared_and_know_what_they_need() {
    fn shared<T: Send + Sync>() {}
    shared::<Target>();
    for name in ["cortex-m3", "cortex-m4", "cortex-m7", "cortex-m33", "cortex-m55", "cortex-a7", "hexagonv66 +hvx"] {
        let target: Target = name.parse().unwrap();
        assert_eq!(Target::best_for(target.capabilities()).unwrap().to_string(), name);
    }
}

#[test]
#[cfg(not(any(target_arch = "arm", target_arch = "hexagon")))]
#[expect(unsafe_code, reason = "the constructor is unsafe")]
fn this_processor_refuses_foreign_code() {
    for target in targets() {
        // SAFETY: nothing goes through the executor.
        let refusal = unsafe { looplift::InProcess::new(target) }.err().unwrap();
        assert!(refusal.to_string().starts_with("this processor cannot run"));
    }
}
