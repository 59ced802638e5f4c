//! Lets a pass over machine code write a few instructions as IR, and so serve every back end.

use looplift_ir::types::I32;
use looplift_ir::{Cursor, Function, Value};

use super::{Lowering, is_rematerialized};
use crate::{Error, Isa, MFunction, Reg};

/// Emits what `build` makes of the word in `input`, and gives the register of the value that it returns.
///
/// It may use only what every back end takes. A `brif` at its end leaves its edges to the caller.
pub fn lower_snippet(
    func: &mut MFunction,
    isa: &dyn Isa,
    input: Reg,
    build: &dyn Fn(&mut Cursor, Value) -> Value,
) -> Result<Reg, Error> {
    let mut ir = Function::default();
    let block = ir.add_block();
    let param = ir.add_param(block, I32);
    let result = build(&mut ir.at_end(block), param);
    let mut cx = Lowering::new(&ir, ir.use_counts(), isa, core::mem::take(func));
    cx.define(param, &[input]);
    let lowered = ir.all_insts().filter(|&inst| !is_rematerialized(ir[inst].opcode)).try_for_each(|inst| {
        cx.note_boolean_results(inst);
        isa.lower(&mut cx, inst)
    });
    let result = lowered.map(|()| cx.reg(result));
    *func = cx.func;
    result
}
