//! `contract`: fuses a floating-point product into the one sum that uses it, where both allow that.

use looplift_ir::{Facts, Function, InstBuilder, InstData, Opcode, Value};
use looplift_mach::Operation;

use crate::Context;

/// Forms `fma` where the target has it. The products are left dead.
pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    let may_fuse =
        |data: &InstData| matches!(data.opcode, Opcode::Fadd | Opcode::Fsub) && data.facts.contains(Facts::CONTRACT);
    if !func.all_insts().any(|inst| may_fuse(&func[inst])) {
        return false;
    }
    let uses = func.use_counts();
    for block in func.layout.clone() {
        for inst in func.take_insts(block) {
            let product = |index: usize| {
                let (sum, value): (_, Value) = (&func[inst], func[inst].args[index]);
                let product = func
                    .def(value)
                    .filter(|product| product.opcode == Opcode::Fmul && product.facts.contains(Facts::CONTRACT))?;
                let fma = InstData::new(Opcode::Fma, sum.ty, &[product.args[0], product.args[1], sum.args[1 - index]]);
                let fma = fma.stating(sum.facts & product.facts);
                let is_local = uses[value] == 1 && func.def_block(value) == block;
                (is_local && cx.isa.cost(&Operation::of(func, &fma)).is_some()).then_some((index, fma))
            };
            if let Some((index, mut fma)) = may_fuse(&func[inst]).then(|| product(1).or_else(|| product(0))).flatten() {
                if func[inst].opcode == Opcode::Fsub {
                    let negated = &mut fma.args[if index == 0 { 2 } else { 0 }];
                    *negated =
                        func.at_end(block).value(InstData::new(Opcode::Fneg, fma.ty, &[*negated]).stating(fma.facts));
                }
                func[inst] = fma;
            }
            func.at_end(block).place(inst);
        }
    }
    false
}
