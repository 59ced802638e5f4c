//! Brings a function into the shape that [`assign`](super::assign) takes, with copies and blocks on edges.

use alloc::vec::Vec;

use looplift_ir::graph::{Cfg, Dominators, Loops};

use crate::{MFunction, MInst, Operand, Reg, Role, Traits};

/// Leaves each block after those that dominate it. A thorough compile gets the loops too, each with its blocks together.
pub(crate) fn prepare(func: &mut MFunction) -> (Cfg, Option<Loops>) {
    split_critical_edges(func);
    let is_whole = |reg: &Reg| *reg == reg.whole();
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let data = &func.blocks[block];
        let args_are_whole = data.edges.iter().all(|edge| edge.args.iter().all(is_whole));
        if args_are_whole && !data.insts.iter().any(has_constraints) {
            continue;
        }
        let mut edges = core::mem::take(&mut func.blocks[block].edges);
        for mut inst in core::mem::take(&mut func.blocks[block].insts) {
            if inst.is(Traits::BRANCH) {
                for arg in edges.iter_mut().flat_map(|edge| &mut edge.args).filter(|arg| !is_whole(arg)) {
                    *arg = func.copy(arg.operand_class(), *arg);
                }
            }
            isolate_operands(func, &mut inst);
            func.push(inst);
        }
        func.blocks[block].edges = edges;
        func.blocks[block].insts = func.take_emitted();
    }
    let cfg = Cfg::new(func);
    let loops = func.options.level.is_thorough().then(|| Loops::new(&cfg, &Dominators::new(&cfg)));
    if let Some(loops) = &loops {
        func.layout = loops.order().to_vec();
        merge_trivial_params(func, &cfg);
    }
    (cfg, loops)
}

/// Removes each parameter that only ever gets one register, as all of a block with one predecessor do.
pub(super) fn merge_trivial_params(func: &mut MFunction, cfg: &Cfg) {
    // Each round settles one more level of loops; what is left after these costs only time.
    const ROUNDS: usize = 6;
    let mut same: Vec<Option<Reg>> = alloc::vec![None; func.register_count()];
    let resolve = |same: &[Option<Reg>], reg: Reg| {
        core::iter::successors(Some(reg), |reg| same[reg.index()]).last().unwrap_or(reg)
    };
    let mut total = 0;
    for _ in 0..ROUNDS {
        let before = total;
        for &block in cfg.order() {
            for position in (0..func.blocks[block].params.len()).rev() {
                let param = func.blocks[block].params[position];
                let args = cfg
                    .predecessors(block)
                    .iter()
                    .map(|from| func.blocks[from.block].edges[from.edge as usize].args[position]);
                let mut others = args.map(|arg| resolve(&same, arg)).filter(|&arg| arg != param);
                if let Some(only) = others.next().filter(|&only| others.all(|other| other == only)) {
                    (same[param.index()], total) = (Some(only), total + 1);
                    func.blocks[block].params.swap_remove(position);
                    for from in cfg.predecessors(block) {
                        func.blocks[from.block].edges[from.edge as usize].args.swap_remove(position);
                    }
                }
            }
        }
        if total == before {
            break;
        }
    }
    if total > 0 {
        func.rename_uses(|reg| resolve(&same, reg));
    }
}

fn split_critical_edges(func: &mut MFunction) {
    let entries = func.entry_counts();
    let room = Vec::with_capacity(2 * func.layout.len());
    for block in core::mem::replace(&mut func.layout, room) {
        func.layout.push(block);
        if func.blocks[block].continues() {
            continue;
        }
        for index in 0..func.blocks[block].edges.len() {
            let edge = &func.blocks[block].edges[index];
            // A thorough compile removes the parameters of a block with one predecessor.
            if entries[edge.block] > 1 || !edge.args.is_empty() && !func.options.level.is_thorough() {
                let middle = func.split_edge(block, index);
                func.layout.push(middle);
            }
        }
    }
}

fn has_constraints(inst: &MInst) -> bool {
    inst.operands.iter().any(|operand| match *operand {
        Operand::Use(reg) => reg.fixed().is_some() && reg.part_index().is_some(),
        Operand::Modify { from, to } => {
            from.class() != to.class()
                || from != from.whole()
                || inst.uses().filter(|reg| reg.whole() == from).count() > 1
        }
        _ => false,
    })
}

/// Copies what cannot be tied or fixed as it is: a part, or a register that another operand needs intact.
fn isolate_operands(func: &mut MFunction, inst: &mut MInst) {
    for index in 0..inst.operands.len() {
        match inst.operands[index] {
            Operand::Use(reg) if let (Some(_), Some(unit)) = (reg.part_index(), reg.fixed()) => {
                let part = reg.whole().part(reg.part_index().unwrap_or(0));
                inst.operands[index] = func.copy(reg.operand_class(), part).at(unit).into();
            }
            Operand::Modify { from, to } if from.is_virtual() => {
                let must_differ = inst
                    .form
                    .fields
                    .get(index)
                    .is_some_and(|field| matches!(field.role, Role::EarlyOut | Role::SteppedBase));
                let clashes = |(other, operand): (usize, &Operand)| {
                    let is_tied = matches!(operand, Operand::Modify { .. });
                    other != index
                        && operand.used().map(Reg::whole) == Some(from)
                        && (is_tied || must_differ || to.fixed().is_some())
                };
                let from = if from.part_index().is_some()
                    || from.class() != to.class()
                    || inst.operands.iter().enumerate().any(clashes)
                {
                    func.copy(to.class(), from)
                } else {
                    from.whole()
                };
                inst.operands[index] = Operand::Modify { from, to };
            }
            _ => {}
        }
    }
}
