use std::time::Duration;

use looplift::{Cpu, Error, Executor, MemoryKind, Settings, Target};
use looplift_remote::{Emulator, Guarded};

use crate::{call, constant_function, load, start, targets};

const MISBEHAVING: &str = "
function %peek(i32) -> i32 {
block0(v0: i32):
    v1 = uload8.i32 v0
    return v1
}
function %spin() -> i32 {
block0:
    jump block1
block1:
    jump block1
}
function %stop() -> i32 {
block0:
    trap user7
}
function %recurse(i32) -> i32 {
    fn0 = %recurse(i32) -> i32
block0(v0: i32):
    v1 = call fn0(v0)
    v2 = uload8.i32 v1
    return v2
}";

#[test]
fn every_cpu_starts() {
    for cpu in Cpu::all() {
        let mut jit = start(&Target::for_cpu(cpu.name, "").unwrap(), Settings::default(), &constant_function("f", 42));
        assert_eq!(call(&mut jit, "f", &[]), Ok(42), "{}", cpu.name);
    }
}

#[test]
fn guards_fault_and_the_emulator_starts_again() {
    for target in targets().chain(["cortex-m33".parse().unwrap()]) {
        let mut jit = start(&target, Settings::default(), MISBEHAVING);
        for (slot, end, beyond) in [(0, Guarded::Before, -1), (4, Guarded::After, 1)] {
            let address = jit.executor().write_guarded(slot, end, &[9]).unwrap();
            assert_eq!(call(&mut jit, "peek", &[address]), Ok(9), "{target}");
            let fault = call(&mut jit, "peek", &[address.wrapping_add_signed(beyond)]).unwrap_err();
            assert!(matches!(fault, Error::Fault { .. }), "{target}: {fault}");
            assert!(jit.executor().read_word(address).is_err());
            looplift_remote::reuse(&mut jit, Settings::default()).unwrap();
            load(&mut jit, MISBEHAVING).unwrap();
        }
    }
}

#[test]
fn traps_overflows_and_hangs_are_errors() {
    for target in targets() {
        let fresh = || start(&target, Settings::default(), MISBEHAVING);
        let trap = call(&mut fresh(), "stop", &[]).unwrap_err();
        assert!(matches!(trap, Error::Fault { .. }), "{target}: {trap}");
        assert_eq!(trap.to_string().contains("user7 in `stop`"), target.cpu().is_microcontroller(), "{trap}");

        let overflow = call(&mut fresh(), "recurse", &[0]).unwrap_err();
        assert!(matches!(overflow, Error::Fault { .. }), "{target}: {overflow}");

        let mut jit = fresh();
        jit.executor().set_timeout(Duration::from_millis(200)).unwrap();
        assert!(call(&mut jit, "spin", &[]).unwrap_err().to_string().contains("hung"));
    }
}

#[test]
fn a_changed_callee_saved_register_is_noticed() {
    // `mov r9, #0` or `vmov s20, r0`, and `bx lr`; then `{ r20 = #0; jumpr r31 }`.
    let cases: [(_, &[u16], _); 3] = [
        ("cortex-m3", &[0xf04f, 0x0900, 0x4770], 1),
        ("cortex-m55", &[0xee0a, 0x0a10, 0x4770], 1),
        ("hexagonv66", &[0x4014, 0x7800, 0xc000, 0x529f], 0),
    ];
    for (target, code, thumb_bit) in cases {
        let mut emulator = Emulator::start(&target.parse().unwrap()).unwrap();
        let address = emulator.allocate(MemoryKind::Code, 8, 4).unwrap();
        emulator.write_code(address, &code.iter().flat_map(|half| half.to_le_bytes()).collect::<Vec<_>>()).unwrap();
        let outcome = emulator.call(address + thumb_bit, [0; 4]);
        assert!(outcome.as_ref().is_err_and(|error| error.to_string().contains("preserve")), "{target}: {outcome:?}");
    }
}

#[test]
fn no_process_is_left_behind() {
    let children = || std::fs::read_to_string("/proc/thread-self/children").unwrap().split_whitespace().count();
    let jit = start(&"cortex-m4".parse().unwrap(), Settings::default(), MISBEHAVING);
    assert_ne!(children(), 0);
    drop(jit);
    assert_eq!(children(), 0);
}
