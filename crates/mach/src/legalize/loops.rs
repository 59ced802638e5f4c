//! Turns a marked loop that cannot be a hardware loop back into a plain one.

use looplift_ir::graph::{Cfg, Dominators, Loops};
use looplift_ir::{Function, HashSet, InstBuilder, IntCC, Opcode, OpcodeBuilder};

use crate::features::LOOP_PASSES;
use crate::{Isa, OptLevel, Options, hardware_loops};

pub(super) fn revert_impossible(func: &mut Function, isa: &dyn Isa, options: Options) {
    let (mut kept, uses) = (HashSet::default(), func.use_counts());
    if LOOP_PASSES && options.level != OptLevel::O0 {
        let cfg = Cfg::new(func);
        let loops = Loops::new(&cfg, &Dominators::new(&cfg));
        let found = hardware_loops::find(func, (&cfg, &loops), &uses, isa.machine());
        kept.extend(found.iter().flat_map(|found| [found.start, found.decrement]));
    }
    let mut has_reverted = false;
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let is_reverted = |func: &Function, inst| super::is_counter(func[inst].opcode) && !kept.contains(&inst);
        if !func.blocks[block].insts.iter().any(|&inst| is_reverted(func, inst)) {
            continue;
        }
        has_reverted = true;
        let branch = func.terminator(block);
        let insts = func.take_insts(block);
        let mut b = func.at_end(block);
        for inst in insts {
            if !is_reverted(b.func, inst) {
                b.place(inst);
                continue;
            }
            let (old, counter) = (b.func.result(inst), b.func[inst].args[0]);
            let mut new = counter;
            if let Some(step) = b.func[inst].int() {
                let goes_on = b.icmp_imm(IntCC::UnsignedGreaterThan, counter, step);
                new = b.iadd_imm(counter, -step);
                let is_tested = b.func[branch].opcode == Opcode::Brif && b.func[branch].args[0] == old;
                if is_tested && uses[old] == 2 && b.func.blocks[block].edges[0].args.contains(&old) {
                    b.func[branch].args[0] = goes_on;
                } else {
                    let zero = b.constant(b.func[inst].ty, 0);
                    new = b.select(goes_on, new, zero);
                }
            }
            b.func.replace_value(old, new);
        }
    }
    if has_reverted {
        func.resolve_aliases();
    }
}
