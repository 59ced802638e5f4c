//! Modules from `wasm-smith`, run under QEMU and on `wasmi`.
//!
//! Their outcome is fully determined: NaNs are made canonical, fuel bounds each run, and memories and
//! tables have maximums that both engines can reach.

use std::error::Error;

use arbitrary::Unstructured;
use looplift::ir::types::{F32, F64, I8X16, I32, I64};
use looplift::ir::{DataValue, TrapCode};
use looplift::{Settings, Target};
use looplift_remote::Emulator;
use looplift_wasm::{Instance, Limits, PAGE_BYTES, Store};
use wasm_smith::InstructionKind::*;
use wasm_smith::{Config, InstructionKinds, MemoryOffsetChoices};
use wasmi::{Extern, Val, ValType};

use crate::Dice;

const STACK_BYTES: u32 = 1 << 20;
/// How many calls and loop iterations a module may make in all.
const FUEL: u32 = 400;

/// What a call returned, or raised.
type Outcome = Result<Vec<DataValue>, TrapCode>;

/// The binary of a module that imports nothing and exports everything.
pub fn generate(dice: &mut Dice) -> Vec<u8> {
    let mut kinds = vec![Numeric, Parametric, Variable];
    kinds.extend([Control, Control, Memory, Memory, Vector, Reference, Table].into_iter().filter(|_| dice.chance(55)));
    let config = Config {
        allowed_instructions: InstructionKinds::new(&kinds),
        allow_floats: dice.chance(50),
        simd_enabled: kinds.contains(&Vector),
        disallow_traps: dice.chance(70),
        canonicalize_nans: true,
        export_everything: true,
        max_imports: 0,
        min_types: 1,
        max_types: 6,
        min_funcs: 2,
        max_funcs: 6,
        max_instructions: dice.pick(&[30, 100, 300]),
        max_globals: 8,
        min_memories: 1,
        max_memory32_bytes: 2 * u64::from(PAGE_BYTES),
        memory_max_size_required: true,
        memory_offset_choices: MemoryOffsetChoices(96, 3, 1),
        max_data_segments: 4,
        max_tables: 2,
        max_table_elements: 20,
        table_max_size_required: true,
        max_element_segments: 3,
        max_elements: 8,
        // These came after WebAssembly 2.0.
        compact_imports_enabled: false,
        exceptions_enabled: false,
        extended_const_enabled: false,
        gc_enabled: false,
        memory64_enabled: false,
        relaxed_simd_enabled: false,
        tail_call_enabled: false,
        threads_enabled: false,
        wide_arithmetic_enabled: false,
        ..Config::default()
    };
    let bytes: Vec<u8> = (0..8000).map(|_| dice.below(256) as u8).collect();
    let Ok(mut module) = wasm_smith::Module::new(config, &mut Unstructured::new(&bytes)) else { return generate(dice) };
    module.ensure_termination(FUEL).expect("the functions are valid");
    Some(module.to_bytes()).filter(|binary| !converts_floats(binary)).unwrap_or_else(|| generate(dice))
}

/// `wasm-smith` leaves the NaNs of promotions and demotions as they are, and their bits may differ.
fn converts_floats(binary: &[u8]) -> bool {
    use wasmparser::Operator::*;
    wasmparser::Parser::new(0).parse_all(binary).any(|payload| {
        let Ok(wasmparser::Payload::CodeSectionEntry(body)) = payload else { return false };
        let mut operators = body.get_operators_reader().into_iter().flatten().flatten();
        operators.any(|it| matches!(it, F32DemoteF64 | F64PromoteF32 | F32x4DemoteF64x2Zero | F64x2PromoteLowF32x4))
    })
}

/// An empty store on a new emulator, with the compiler's own checks on.
pub fn store(target: &Target, settings: Settings) -> Result<Store<Emulator>, looplift::Error> {
    Ok(Store::new(Emulator::start(target)?, Settings { check: true, ..settings }, STACK_BYTES))
}

/// Calls each function twice on both engines, and compares results, traps, globals and memory.
/// Gives the number of calls that returned.
pub fn check(store: &mut Store<Emulator>, binary: &[u8], dice: &mut Dice) -> Result<usize, Box<dyn Error>> {
    let engine = wasmi::Engine::default();
    let (module, mut reference) = (wasmi::Module::new(&engine, binary)?, wasmi::Store::new(&engine, ()));
    let expected = wasmi::Instance::new(&mut reference, &module, &[]);
    match (store.instantiate(&looplift_wasm::Module::new(binary, Limits::default())?), expected) {
        (Ok(ours), Ok(theirs)) => {
            let returned = compare_instances((store, &ours), (&mut reference, theirs), dice)?;
            store.remove(ours)?;
            Ok(returned)
        }
        (Err(looplift_wasm::Error::Trap(_)), Err(_)) => Ok(0),
        (Err(error), _) => Err(error.into()),
        (Ok(_), Err(error)) => Err(format!("only wasmi failed to instantiate it: {error}").into()),
    }
}

fn compare_instances(
    (store, ours): (&mut Store<Emulator>, &Instance),
    (reference, theirs): (&mut wasmi::Store<()>, wasmi::Instance),
    dice: &mut Dice,
) -> Result<usize, Box<dyn Error>> {
    let mut exports: Vec<_> = theirs.exports(&*reference).map(|it| (it.name().to_owned(), it.into_extern())).collect();
    exports.sort_by_key(|(name, _)| name.clone());
    let mut returned = 0;
    for (name, export) in &exports {
        let Extern::Memory(memory) = export else { continue };
        let bytes = dice.lanes(I32, memory.data_size(&*reference).min(4096) as u32);
        memory.data_mut(&mut *reference)[..bytes.len()].copy_from_slice(&bytes);
        store.write(ours.export(name).ok_or("the memory is not exported")?, 0, &bytes)?;
    }
    // The second round sees all that the first left in globals and memory, and the third what the second did.
    for (round, (name, export)) in (0..3).flat_map(|round| exports.iter().map(move |export| (round, export))) {
        let own = ours.export(name).ok_or_else(|| format!("{name:?} is not exported"))?;
        let (found, expected): (Outcome, Outcome) = match export {
            Extern::Func(func) if round < 2 => {
                let ty = func.ty(&*reference);
                let args: Vec<Val> = ty.params().iter().map(|&ty| argument(ty, dice)).collect();
                let mut results: Vec<Val> = ty.results().iter().map(|&ty| Val::default_for_ty(ty)).collect();
                let expected = match func.call(&mut *reference, &args, &mut results) {
                    Ok(()) => Ok(results.iter().map(data_value).collect()),
                    Err(error) => Err(trap_code(&error).ok_or(error)?),
                };
                let found = match store.call(own, &args.iter().map(data_value).collect::<Vec<_>>()) {
                    Err(looplift_wasm::Error::Trap(trap)) => Err(trap.code),
                    values => Ok(values?.into_iter().zip(ty.results()).map(|(it, &ty)| seen(it, ty)).collect()),
                };
                returned += usize::from(found.is_ok());
                (found, expected)
            }
            Extern::Global(global) if round > 0 => {
                let expected = global.get(&*reference);
                (Ok(vec![seen(store.global(own)?, expected.ty())]), Ok(vec![data_value(&expected)]))
            }
            Extern::Memory(memory) if round == 2 => {
                let (mut found, expected) = (vec![0; store.memory(own)?.len()], memory.data(&*reference));
                store.read(own, 0, &mut found)?;
                if found != expected {
                    let offset = found.iter().zip(expected).take_while(|(found, expected)| found == expected).count();
                    return Err(format!("the memory differs at offset {offset}").into());
                }
                continue;
            }
            _ => continue,
        };
        if found != expected {
            return Err(format!("{name:?} gave {found:x?}, not {expected:x?}").into());
        }
    }
    Ok(returned)
}

fn argument(ty: ValType, dice: &mut Dice) -> Val {
    match ty {
        ValType::I32 => Val::I32(dice.lane(I32) as i32),
        ValType::I64 => Val::I64(dice.lane(I64)),
        ValType::F32 => Val::F32(wasmi::F32::from_bits(dice.lane(F32) as u32)),
        ValType::F64 => Val::F64(wasmi::F64::from_bits(dice.lane(F64) as u64)),
        ValType::V128 => {
            let lane = dice.pick(&[I8X16, I32, I64, F32, F64]).lane_type();
            Val::V128(dice.lanes(lane, 16).into_iter().fold(0, |bits, byte| bits >> 8 | u128::from(byte) << 120).into())
        }
        _ => Val::default_for_ty(ty),
    }
}

/// A reference is 0 if it is null, and otherwise 1.
fn data_value(value: &Val) -> DataValue {
    match value {
        &Val::I32(number) => DataValue::int(I32, number.into()),
        &Val::I64(number) => DataValue::int(I64, number),
        Val::F32(number) => DataValue::int(F32, number.to_bits().into()),
        Val::F64(number) => DataValue::int(F64, number.to_bits() as i64),
        Val::V128(bits) => DataValue { ty: I8X16, bytes: bits.as_u128().to_le_bytes().into() },
        Val::FuncRef(reference) => DataValue::int(I32, (!reference.is_null()).into()),
        Val::ExternRef(reference) => DataValue::int(I32, (!reference.is_null()).into()),
    }
}

/// What can be compared of one of our values.
fn seen(value: DataValue, ty: ValType) -> DataValue {
    if ty.is_ref() { DataValue::int(I32, (value.bits() != 0).into()) } else { value }
}

fn trap_code(error: &wasmi::Error) -> Option<TrapCode> {
    use wasmi::TrapCode::*;
    Some(match error.as_trap_code()? {
        UnreachableCodeReached => looplift_wasm::UNREACHABLE,
        MemoryOutOfBounds => TrapCode::HEAP_OUT_OF_BOUNDS,
        TableOutOfBounds => looplift_wasm::TABLE_OUT_OF_BOUNDS,
        IndirectCallToNull => looplift_wasm::NULL_FUNCTION,
        BadSignature => looplift_wasm::WRONG_SIGNATURE,
        IntegerDivisionByZero => TrapCode::INTEGER_DIVISION_BY_ZERO,
        IntegerOverflow => TrapCode::INTEGER_OVERFLOW,
        BadConversionToInteger => TrapCode::BAD_CONVERSION_TO_INTEGER,
        _ => return None,
    })
}
