//! Versions of a function for arguments that are known when it is compiled.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::Error;
use crate::context::verify_input;
use crate::ir::entity::SecondaryMap;
use crate::ir::graph::Cfg;
use crate::ir::types::I32;
use crate::ir::{Cursor, DataValue, Function, InstBuilder, InstData, Opcode, OpcodeBuilder, Payload, Value};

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
/// positions from 0. The optimizer then drops the checks and the unaligned accesses that they make needless.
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
    raise_alignments(&mut func);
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

/// Raises the alignment of each access to what the arithmetic of its address proves.
fn raise_alignments(func: &mut Function) {
    const MOST_ROUNDS: usize = 16;
    const MOST_ZEROS: u8 = 16;
    // The number of low bits that are zero. It starts high and only falls, so that loops keep theirs.
    let mut zeros = SecondaryMap::<Value, u8>::with_default(MOST_ZEROS);
    func.blocks[func.entry()].params.iter().for_each(|&param| zeros[param] = 0);
    let order = Cfg::new(func).order().to_vec();
    let has_settled = (0..MOST_ROUNDS).any(|_| {
        let mut is_settled = true;
        let mut lower = |zeros: &mut SecondaryMap<_, u8>, value, most: u8| {
            is_settled &= zeros[value] <= most;
            zeros[value] = zeros[value].min(most);
        };
        for block in order.iter().map(|&block| &func.blocks[block]) {
            for &inst in &block.insts {
                let known = low_zeros(func, &func[inst], &zeros);
                func.results(inst).iter().for_each(|&result| lower(&mut zeros, result, known));
            }
            for edge in &block.edges {
                for (&param, &arg) in func.blocks[edge.block].params.iter().zip(&edge.args) {
                    let known = zeros[arg];
                    lower(&mut zeros, param, known);
                }
            }
        }
        is_settled
    });
    if !has_settled {
        return;
    }
    for inst in order.iter().flat_map(|&block| &func.blocks[block].insts).copied().collect::<Vec<_>>() {
        if let (Some(address), Payload::Access(access)) = (func[inst].address(), &mut func[inst].payload) {
            access.log2_align = access.log2_align.max(zeros[address].min(access.offset.trailing_zeros() as u8));
        }
    }
}

fn low_zeros(func: &Function, data: &InstData, zeros: &SecondaryMap<Value, u8>) -> u8 {
    let of = |index: usize| zeros[data.args[index]];
    match data.opcode {
        _ if data.ty != I32 => 0,
        Opcode::Iconst => data.int().unwrap_or(1).trailing_zeros() as u8,
        Opcode::Iadd | Opcode::Isub => of(0).min(of(1)),
        Opcode::Select => of(1).min(of(2)),
        Opcode::Band => of(0).max(of(1)),
        Opcode::Imul => of(0) + of(1),
        Opcode::Ishl => of(0) + func.int_constant(data.args[1]).map_or(0, |amount| amount as u8 % 32),
        _ => 0,
    }
}
