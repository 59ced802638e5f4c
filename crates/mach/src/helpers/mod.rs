//! The routines that compiled code calls for what a processor cannot do.
//!
//! The set is closed: `table` lists it under the platform's standard names. [`call`] puts a call
//! in place of an operation, and [`define`] gives our own body for a name, as IR.

mod body;
mod divide;
mod float;
mod memory;
mod table;

use looplift_ir::types::{I8, VOID};
use looplift_ir::{
    Collect, Cursor, FloatCC, Function, InstBuilder, InstData, Linkage, Opcode, OpcodeBuilder, Payload, Type, Value,
};
use smallvec::SmallVec;

use crate::HelperNames;
use body::{Body, Word};
use table::{Routine, Work};

/// The results of the operation that a call stands for: one value, or none for a memory operation.
pub type Results = SmallVec<[Value; 4]>;

/// Every routine of a platform.
pub fn names(names: HelperNames) -> impl Iterator<Item = &'static str> {
    table::routines(names).map(|routine| routine.name)
}

/// Emits a call that does the work of `data`; or nothing, giving `None`, if there is no such routine.
///
/// A division or a conversion to integer must already be checked for traps.
pub fn call(cursor: &mut Cursor, names: HelperNames, data: &InstData) -> Option<Results> {
    let input = cursor.func.value_type(*data.args.first()?);
    if let (Opcode::Fcmp, Payload::FloatCC(cc)) = (data.opcode, data.payload) {
        return compare(cursor, names, cc, input, &data.args).map(|holds| Results::from_elem(holds, 1));
    }
    let fitting = || table::routines(names).filter(|routine| routine.input == input && routine.output == data.ty);
    if let Some(routine) = fitting().find(|routine| routine.work == Work::Op(data.opcode)) {
        return Some(invoke(cursor, routine, &data.args));
    }
    let is_division = matches!(data.opcode, Opcode::Sdiv | Opcode::Srem | Opcode::Udiv | Opcode::Urem);
    let signed = matches!(data.opcode, Opcode::Sdiv | Opcode::Srem);
    let routine = fitting().find(|routine| is_division && routine.work == Work::DivideWithRemainder { signed })?;
    let mut results = invoke(cursor, routine, &data.args);
    results.remove(usize::from(matches!(data.opcode, Opcode::Sdiv | Opcode::Udiv)));
    Some(results)
}

fn compare(cursor: &mut Cursor, names: HelperNames, cc: FloatCC, input: Type, args: &[Value]) -> Option<Value> {
    let mut test = |cc: FloatCC| {
        let routine = table::routines(names).find(|it| it.input == input && it.work == Work::Compare(cc))?;
        let holds = invoke(cursor, routine, args)[0];
        Some(cursor.ireduce(I8, holds))
    };
    if cc == FloatCC::OrderedNotEqual {
        let (less, greater) = (test(FloatCC::LessThan)?, test(FloatCC::GreaterThan)?);
        return Some(cursor.bor(less, greater));
    }
    if let Some(holds) = test(cc) {
        return Some(holds);
    }
    let opposite = match cc.complement() {
        FloatCC::OrderedNotEqual => compare(cursor, names, FloatCC::OrderedNotEqual, input, args)?,
        complement => test(complement)?,
    };
    Some(cursor.op_imm(Opcode::Bxor, opposite, 1))
}

fn invoke(cursor: &mut Cursor, routine: &Routine, args: &[Value]) -> Results {
    let signature = routine.signature();
    let args: SmallVec<[Value; 4]> =
        args.iter().zip(&signature.params).map(|(&arg, param)| reinterpret(cursor, param.value_type, arg)).collected();
    // Looking only at the latest imports keeps a function with very many callees linear.
    let func = &*cursor.func;
    let mut latest = func.callees.iter().rev().take(32);
    let known = latest.find(|(_, it)| it.name == routine.name && func.signatures[it.signature] == signature);
    let callee = known.map(|(callee, _)| callee);
    let callee = callee.unwrap_or_else(|| cursor.func.import_function(routine.name, signature));
    let call = cursor.call(callee, &args);
    let results = if routine.output == VOID { Results::new() } else { cursor.func.results(call).into() };
    results.into_iter().map(|result| reinterpret(cursor, routine.output, result)).collected()
}

fn reinterpret(cursor: &mut Cursor, ty: Type, value: Value) -> Value {
    if cursor.func.value_type(value) == ty { value } else { cursor.bitcast(ty, value) }
}

/// Our own definition of the routine with this name, if the platform has one.
///
/// Compiling it may call for other routines, but never for itself.
pub fn define(name: &str, names: HelperNames) -> Option<Function> {
    let routine = table::routines(names).find(|routine| routine.name == name)?;
    let mut func = Function::new(name, routine.signature());
    func.linkage = Linkage::Weak;
    let body = Body::new(func);
    build(&body, routine, &body.params());
    Some(body.finish())
}

fn build(body: &Body, routine: &Routine, args: &[Word]) {
    use Opcode::*;
    let x = args[0];
    let result = match routine.work {
        Work::DivideWithRemainder { signed } => return body.finish_with(&divide::divide(x, args[1], signed)),
        Work::Compare(cc) => float::compare(cc, x, args[1]),
        Work::Op(opcode) => match opcode {
            Udiv | Sdiv => divide::divide(x, args[1], opcode == Sdiv)[0],
            Urem | Srem => divide::divide(x, args[1], opcode == Srem)[1],
            Fadd => float::add(x, args[1]),
            Fsub => float::subtract(x, args[1]),
            Fmul => float::multiply(x, args[1]),
            Fdiv => float::divide(x, args[1]),
            Fma => float::multiply_add(x, args[1], args[2]),
            Sqrt => float::square_root(x),
            Fpromote | Fdemote => float::convert(x, routine.output),
            FcvtToSint | FcvtToUint => float::to_integer(x, routine.output),
            FcvtFromSint | FcvtFromUint => float::from_integer(x, routine.output, opcode == FcvtFromSint),
            Memcpy => memory::copy(x, args[1], args[2]),
            Memmove => memory::copy_overlapping(x, args[1], args[2]),
            Memset => memory::fill(x, args[1], args[2]),
            rounding => float::round_to_integral(rounding, x),
        },
    };
    body.finish_with(&[result]);
}
