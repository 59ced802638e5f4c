//! The helper routines, called as the legalizer calls them, on the interpreter against the host's arithmetic.

use looplift_ir::interpreter::Interpreter;
use looplift_ir::types::{F32, F64, I8, I32, I64, VOID};
use looplift_ir::{
    DataValue, FloatCC, Function, InstData, Module, Opcode, OpcodeBuilder, Payload, Signature, Type, eval,
};
use looplift_mach::{HelperNames, helpers};

const PLATFORMS: [HelperNames; 2] = [HelperNames::Aeabi, HelperNames::Hexagon];

/// A module whose function `test` does an operation through its routine, if the platform has one.
fn caller(names: HelperNames, operation: &InstData, inputs: &[Type]) -> Option<Module> {
    let results = if operation.ty == VOID { &[][..] } else { &[operation.ty] };
    let mut func = Function::new("test", Signature::new(inputs, results));
    let entry = func.add_block();
    let args = inputs.iter().map(|&ty| func.add_param(entry, ty)).collect();
    let mut at = func.at_end(entry);
    let results = helpers::call(&mut at, names, &InstData { args, ..operation.clone() })?;
    at.return_(&results);
    let mut functions: Vec<_> = func.callees.values().map(|it| helpers::define(&it.name, names).unwrap()).collect();
    functions.push(func);
    Some(Module { functions, data: Vec::new() })
}

/// Bits made of a few runs, which reach ties, carries and sticky bits far more often than uniform ones.
fn bits(rng: &mut fastrand::Rng, width: u32) -> u64 {
    let start = if rng.u8(..3) == 0 { rng.u64(..) >> rng.u32(..64) } else { 0 };
    (0..rng.u8(..5)).fold(start, |bits, _| bits ^ u64::MAX << rng.u32(..width)) & u64::MAX >> (64 - width)
}

fn operand(rng: &mut fastrand::Rng, ty: Type) -> u64 {
    if ty.is_int() {
        return bits(rng, ty.bits());
    }
    let (fraction, bias) = if ty == F32 { (23, 127) } else { (52, 1023) };
    let exponent = match rng.u8(..10) {
        0 => 0,
        1 => 2 * bias + 1 - rng.u64(..3),
        2 => rng.u64(..fraction),
        3 => rng.u64(..2 * bias),
        4 => bias / 2 - fraction / 2 + rng.u64(..fraction),
        5 | 6 => bias - 2 + rng.u64(..68),
        _ => bias - 2 + rng.u64(..4),
    };
    rng.u64(..2) << (ty.bits() - 1) | exponent << fraction | bits(rng, fraction as u32)
}

fn check(operation: InstData, input: Type, count: usize) {
    let cases = if std::env::var_os("LOOPLIFT_FULL").is_some() { 10_000 } else { 400 };
    let (mut rng, inputs) = (fastrand::Rng::with_seed(7), vec![input; count]);
    let modules = PLATFORMS.map(|names| caller(names, &operation, &inputs));
    assert!(modules[0].is_some(), "Arm has no routine for {operation:?}");
    for module in modules.iter().flatten() {
        let mut interpreter = Interpreter::new(module).unwrap();
        for _ in 0..cases {
            let mut args: Vec<u64> = inputs.iter().map(|&ty| operand(&mut rng, ty)).collect();
            if operation.opcode == Opcode::Fma && rng.bool() {
                let product = eval::scalar(&InstData::new(Opcode::Fmul, input, &[]), input, &args[..2]).unwrap();
                args[2] = product ^ 1 << (input.bits() - 1) ^ rng.u64(..2);
            }
            // Where the operation traps, the legalizer does not call the routine.
            let Some(expected) = eval::scalar(&operation, input, &args) else { continue };
            let values: Vec<_> = args.iter().map(|&bits| DataValue::int(input, bits as i64)).collect();
            let found = &interpreter.call("test", &values).unwrap()[0];
            let is_right = found.matches(&DataValue::int(operation.ty, expected as i64));
            assert!(is_right, "{operation:?} of {args:x?} gave {:x}, not {expected:x}", found.bits());
        }
    }
}

#[test]
fn division() {
    for ty in [I32, I64] {
        for opcode in [Opcode::Udiv, Opcode::Sdiv, Opcode::Urem, Opcode::Srem] {
            check(InstData::new(opcode, ty, &[]), ty, 2);
        }
    }
}

#[test]
fn float_arithmetic() {
    use Opcode::*;
    for ty in [F32, F64] {
        for (opcodes, count) in
            [(&[Sqrt, Ceil, Floor, Trunc, Nearest][..], 1), (&[Fadd, Fsub, Fmul, Fdiv], 2), (&[Fma], 3)]
        {
            opcodes.iter().for_each(|&opcode| check(InstData::new(opcode, ty, &[]), ty, count));
        }
    }
}

#[test]
fn comparisons() {
    for ty in [F32, F64] {
        FloatCC::ALL
            .iter()
            .for_each(|&cc| check(InstData::new(Opcode::Fcmp, I8, &[]).with(Payload::FloatCC(cc)), ty, 2));
    }
}

#[test]
fn conversions() {
    check(InstData::new(Opcode::Fpromote, F64, &[]), F32, 1);
    check(InstData::new(Opcode::Fdemote, F32, &[]), F64, 1);
    for (float, int) in [(F32, I32), (F32, I64), (F64, I32), (F64, I64)] {
        for (to, from) in [(Opcode::FcvtToSint, Opcode::FcvtFromSint), (Opcode::FcvtToUint, Opcode::FcvtFromUint)] {
            check(InstData::new(to, int, &[]), float, 1);
            check(InstData::new(from, float, &[]), int, 1);
        }
    }
}

#[test]
fn memory_at_every_alignment_and_overlap() {
    let original: Vec<u8> = (0..32).collect();
    for opcode in [Opcode::Memcpy, Opcode::Memmove, Opcode::Memset] {
        let module = caller(HelperNames::Aeabi, &InstData::new(opcode, VOID, &[]), &[I32; 3]).unwrap();
        let mut interpreter = Interpreter::new(&module).unwrap();
        let base = interpreter.memory.allocate(32, 4).unwrap();
        for (to, from, count) in (0..9 * 9 * 15).map(|case: usize| (case % 9, case / 9 % 9, case / 81)) {
            let from = if opcode == Opcode::Memcpy { from + 32 - 8 - count } else { from };
            if opcode == Opcode::Memcpy && from < to + count {
                continue;
            }
            let mut expected = original.clone();
            match opcode {
                Opcode::Memset => expected[to..to + count].fill((base as usize + from) as u8),
                _ => expected.copy_within(from..from + count, to),
            }
            interpreter.memory.write(base, &original).unwrap();
            let args = [base as usize + to, base as usize + from, count].map(|word| DataValue::int(I32, word as i64));
            interpreter.call("test", &args).unwrap();
            assert_eq!(interpreter.memory.read(base, 32).unwrap(), expected, "{opcode:?} {to} {from} {count}");
        }
    }
}
