//! Checks one instruction against its row of the opcode table.

use alloc::format;
use alloc::string::String;

use super::{Check, ensure};
use crate::types::{F32, F64, I32, VOID};
use crate::{AbiParam, Format, Function, InstData, Lanes, Opcode, Payload, Type, Typing, Value};

/// Checks the number and types of an instruction's operands, and its payload.
///
/// It need not be in the function yet, so this also tells whether one could be built.
pub fn verify_inst(func: &Function, data: &InstData) -> Result<(), String> {
    let (given, counts) = (data.args.len(), data.opcode.operand_counts());
    ensure!(counts.contains(&given), "it takes {} operands, not {given}", counts.start());
    ensure!(has_its_payload(data), "{:?} is not the kind of payload that it takes", data.payload);
    let opcode = data.opcode;
    let operand_type = |index: usize| data.args.get(index).map_or(VOID, |&arg| func.value_type(arg));
    let (main, address) = match opcode.format() {
        _ if opcode.base_index().is_some() => (data.ty, opcode.base_index()),
        Format::AtomicLoad | Format::AtomicRmw | Format::AtomicCas => (data.ty, Some(0)),
        Format::AtomicStore => (data.ty, Some(1)),
        Format::Call | Format::CallIndirect | Format::Return => return check_call(func, data),
        _ if given == 0 => (data.ty, None),
        _ => (operand_type(opcode.typing().main_operand()), None),
    };
    if given > 0 || opcode.typing() != Typing::Void {
        let class = opcode.lanes();
        ensure!(class.contains(main), "it works on {}, not on {main}", class.description());
    }
    match address {
        Some(address) => check_access(func, data, address)?,
        None => check_operands(func, data, main)?,
    }
    check_payload(func, data, main)
}

#[inline]
pub(super) fn check_type(func: &Function, value: Value, expected: Type) -> Check {
    let found = func.value_type(value);
    ensure!(found == expected, "{value} has type {found}, where {expected} is needed");
    Ok(())
}

pub(super) fn check_list(func: &Function, values: &[Value], params: &[AbiParam], noun: &str) -> Check {
    ensure!(values.len() == params.len(), "the signature has {} {noun}(s), not {}", params.len(), values.len());
    values.iter().zip(params).try_for_each(|(&value, param)| check_type(func, value, param.value_type))
}

fn has_its_payload(data: &InstData) -> bool {
    use Format::*;
    let format = data.opcode.format();
    let wanted = match format {
        Marker | IntConst | F32Const | F64Const | UnaryImm | BinaryImm => matches!(data.payload, Payload::Int(_)),
        VectorConst | Shuffle => matches!(data.payload, Payload::Constant(_)),
        IntCompare => matches!(data.payload, Payload::IntCC(_)),
        FloatCompare => matches!(data.payload, Payload::FloatCC(_)),
        Load | Store | LoadMany | StoreMany | Gather | Scatter => matches!(data.payload, Payload::Access(_)),
        AtomicRmw => matches!(data.payload, Payload::Rmw(_)),
        StackAddr => matches!(data.payload, Payload::Slot(..)),
        SymbolAddr => matches!(data.payload, Payload::Global(_)),
        FuncAddr | Call => matches!(data.payload, Payload::Func(_)),
        CallIndirect => matches!(data.payload, Payload::Sig(_)),
        Trap | CondTrap | BinaryTrap => matches!(data.payload, Payload::Trap(_)),
        _ => data.payload == Payload::None,
    };
    wanted || format == Brif && matches!(data.payload, Payload::Percent(_))
}

fn check_call(func: &Function, data: &InstData) -> Check {
    ensure!(data.ty == VOID, "it has no type of its own");
    if data.opcode == Opcode::Return {
        return check_list(func, &data.args, &func.signature.returns, "returned value");
    }
    let signature = func.call_signature(data).ok_or("the callee or its signature is not declared")?;
    let (callee, args) = data.args.split_at(usize::from(data.opcode.format() == Format::CallIndirect));
    callee.iter().try_for_each(|&address| check_type(func, address, I32))?;
    let returns_alike = || signature.returns == func.signature.returns;
    ensure!(!data.opcode.is_terminator() || returns_alike(), "the callee must return what this function returns");
    check_list(func, args, &signature.params, "parameter")
}

fn check_access(func: &Function, data: &InstData, address: usize) -> Check {
    let guard = data.guard().map(|_| data.args.len() - 1);
    for (index, &arg) in data.args.iter().enumerate() {
        let expected = match index {
            _ if index == address => I32,
            _ if Some(index) == guard => data.ty.as_mask(),
            _ if index > address && data.opcode.is_indexed() => data.ty.as_int(),
            _ => data.ty,
        };
        check_type(func, arg, expected)?;
    }
    let bits = data.opcode.memory_lane_bits().unwrap_or(0);
    ensure!(bits < data.ty.lane_bits(), "it needs lanes of more than {bits} bits, not {}", data.ty);
    Ok(())
}

fn check_operands(func: &Function, data: &InstData, main: Type) -> Check {
    use Typing::*;
    let (typing, ty) = (data.opcode.typing(), data.ty);
    // Most instructions are of these kinds.
    if (typing == Same && ty == main || typing == Given) && data.args.iter().all(|&arg| func.value_type(arg) == main) {
        return Ok(());
    }
    for (index, &arg) in data.args.iter().enumerate() {
        let found = func.value_type(arg);
        match (typing, index) {
            (Shift, 1) if found == main => {}
            (Shift, 1) | (Select, 0) => {
                ensure!(Lanes::ScalarInt.contains(found), "{arg} has type {found}, where a scalar integer is needed");
            }
            (Accumulate, 0) => {
                let fits = found.lane_count() <= main.lane_count() && found.lane_bits() >= main.lane_bits();
                ensure!(found.is_int() && fits, "{found} cannot accumulate the lanes of {main}");
            }
            (MaskSelect, 0) => check_type(func, arg, main.as_mask())?,
            (Align, 2) => check_type(func, arg, I32)?,
            (InsertLane, 1) => check_type(func, arg, main.lane_type())?,
            _ => check_type(func, arg, main)?,
        }
    }
    let same_lanes = ty.lane_count() == main.lane_count();
    let same_kind = same_lanes && ty == main.with_lane_bits(ty.lane_bits());
    let is_valid = match typing {
        Extend => same_kind && ty.lane_bits() > main.lane_bits(),
        Reduce => same_kind && ty.lane_bits() < main.lane_bits(),
        ToInt => same_lanes && ty.is_int(),
        ToFloat => same_lanes && ty.is_float(),
        Bitcast if main.is_mask() => ty.is_mask() && ty.bytes() == main.bytes() && ty.lane_bits() <= main.lane_bits(),
        Bitcast => Lanes::Data.contains(ty) && ty.bytes() == main.bytes(),
        Splat => ty.is_vector() && ty.lane_type() == main && (data.opcode == Opcode::Splat || !ty.is_mask()),
        ToMask => ty.is_mask(),
        ToScalar => Lanes::ScalarInt.contains(ty),
        Given => true,
        _ => {
            let inferred = typing.infer(|index| data.args.get(index).map_or(VOID, |&arg| func.value_type(arg)));
            ensure!(inferred != Some(VOID) || typing == Void, "there is no type for its result on {main}");
            inferred == Some(ty)
        }
    };
    ensure!(is_valid, "it cannot give {ty} from {main}");
    Ok(())
}

fn check_payload(func: &Function, data: &InstData, main: Type) -> Check {
    match (data.opcode, data.payload) {
        (Opcode::Iconst | Opcode::F32const | Opcode::F64const, Payload::Int(bits)) => {
            let other = if data.opcode == Opcode::F32const { F32 } else { F64 };
            ensure!(data.opcode == Opcode::Iconst || main == other, "its type is {other}, not {main}");
            ensure!(main.sign_extend(bits) == bits, "{bits} is not sign-extended from {main}");
        }
        (Opcode::Extractlane | Opcode::Insertlane, Payload::Int(lane)) => {
            ensure!((0..main.lane_count().into()).contains(&lane), "{main} has no lane {lane}");
        }
        (_, Payload::Int(n)) => {
            ensure!(u16::try_from(n).is_ok(), "{n} is not between 0 and 65535");
        }
        (opcode, Payload::Constant(constant)) => {
            let bytes = func.constants.get(constant).ok_or_else(|| format!("{constant} is not declared"))?;
            let size = main.bytes() as usize;
            ensure!(bytes.len() == size, "{main} needs a constant of {size} bytes, not {}", bytes.len());
            let in_range = || bytes.iter().all(|&byte| usize::from(byte) < 2 * size);
            ensure!(opcode != Opcode::Shuffle || in_range(), "its byte numbers must be below {}", 2 * size);
        }
        (_, Payload::Access(access)) => {
            ensure!(access.log2_align < 32, "no address is a multiple of two to the power {}", access.log2_align);
        }
        (_, Payload::Slot(slot, offset)) => {
            let size = func.stack_slots.get(slot).ok_or_else(|| format!("{slot} is not declared"))?.size;
            ensure!(u32::try_from(offset).is_ok_and(|offset| offset <= size), "offset {offset} is outside {slot}");
        }
        (_, Payload::Global(symbol)) => {
            ensure!(func.symbols.is_valid(symbol), "{symbol} is not declared");
        }
        (_, Payload::Func(callee)) => {
            ensure!(func.callees.is_valid(callee), "{callee} is not declared");
        }
        (_, Payload::Percent(percent)) => {
            ensure!(percent <= 100, "{percent} is not a percentage");
        }
        (Opcode::VarargsAddr, _) => {
            ensure!(func.signature.variadic_after.is_some(), "the function is not variadic");
        }
        _ => {}
    }
    Ok(())
}
