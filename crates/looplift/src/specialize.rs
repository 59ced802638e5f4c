//! Versions of a function for arguments that are known when it is compiled.

use alloc::format;
use alloc::string::String;

use crate::Error;
use crate::context::verify_input;
use crate::ir::types::I32;
use crate::ir::{Cursor, DataValue, Function, InstBuilder, Opcode, OpcodeBuilder, Value};

/// What is known of an argument.
#[derive(Clone, Debug)]
pub enum Known {
    /// Its value. The new function does not take the argument.
    Value(DataValue),
    /// That it is a pointer or count that is a multiple of this power of two. If it is not, the
    /// new function rounds it down.
    MultipleOf(u32),
}

/// A copy of `func` called `name`, for arguments of which these things are `known`, by their
/// positions from 0. The optimizer then drops the checks, tails and realignment that they make needless.
pub fn specialize(func: &Function, name: impl Into<String>, known: &[(usize, Known)]) -> Result<Function, Error> {
    verify_input(func)?;
    let mut func = func.clone();
    let (entry, signature) = (func.entry(), func.signature.clone());
    if let Some(problem) = problem(&func, known) {
        return Err(Error::invalid(&func.name, problem));
    }
    func.name = name.into();
    func.signature.params.clear();

    let old_params = core::mem::take(&mut func.blocks[entry].params);
    let mut at = func.at(entry, 0);
    for (position, (old, abi)) in old_params.into_iter().zip(signature.params).enumerate() {
        let mut keep = || {
            at.func.signature.params.push(abi);
            at.func.add_param(entry, abi.value_type)
        };
        let new = match known.iter().find(|(own, _)| *own == position) {
            None => keep(),
            Some((_, Known::MultipleOf(step))) => {
                let param = keep();
                at.op_imm(Opcode::Band, param, -i64::from(*step))
            }
            Some((_, Known::Value(value))) => constant(&mut at, value),
        };
        at.func.replace_value(old, new);
    }
    func.resolve_aliases();
    Ok(func)
}

fn problem(func: &Function, known: &[(usize, Known)]) -> Option<String> {
    if func.signature.variadic_after.is_some() {
        return Some("a variadic function cannot be specialized".into());
    }
    let params = &func.signature.params;
    known.iter().enumerate().find_map(|(index, (position, fact))| {
        let Some(ty) = params.get(*position).map(|param| param.value_type) else {
            return Some(format!("it has no argument {position}"));
        };
        let is_in_struct = (0..=*position).any(|first| first + usize::from(params[first].pieces) > *position);
        let problem = match fact {
            _ if known[..index].iter().any(|(earlier, _)| earlier == position) => "is named twice",
            Known::Value(value) if value.ty != ty || value.bytes.len() != ty.bytes() as usize => {
                "has another type than its value"
            }
            Known::Value(_) if is_in_struct => "is part of a struct",
            Known::MultipleOf(step) if ty != I32 || !step.is_power_of_two() => "needs the type i32 and a power of two",
            _ => return None,
        };
        Some(format!("argument {position} {problem}"))
    })
}

fn constant(at: &mut Cursor, value: &DataValue) -> Value {
    if !value.ty.is_vector() {
        return at.constant(value.ty, value.bits() as i64);
    }
    let bytes = at.func.constants.push(value.bytes.clone());
    at.vconst(value.ty, bytes)
}
