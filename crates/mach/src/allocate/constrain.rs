//! Brings a function into the shape that [`assign`](super::assign) takes, with copies and blocks on edges.

use alloc::vec::Vec;

use looplift_ir::graph::{Cfg, Dominators, Loops};

use crate::{Class, MFunction, MInst, Operand, OptLevel, Reg, RegSet, RegisterFile, Role, Traits};

/// Also orders the blocks: each after those that dominate it and, above `-O0`, those of a loop together.
pub(crate) fn prepare(func: &mut MFunction, file: &RegisterFile) -> (Cfg, Option<Loops>) {
    split_critical_edges(func);
    let is_whole = |reg: &Reg| *reg == reg.whole();
    // Most functions have no block that needs it.
    let mut needed_singles = None;
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let data = &func.blocks[block];
        let args_are_whole = data.edges.iter().all(|edge| edge.args.iter().all(is_whole));
        if args_are_whole && !data.insts.iter().any(has_constraints) {
            continue;
        }
        let fixed_singles = *needed_singles.get_or_insert_with(|| {
            let fixed = fixed_singles(func);
            fixed | leave_room_for_singles(func, fixed, file)
        });
        let mut edges = core::mem::take(&mut func.blocks[block].edges);
        for mut inst in core::mem::take(&mut func.blocks[block].insts) {
            if inst.is(Traits::BRANCH) {
                for arg in edges.iter_mut().flat_map(|edge| &mut edge.args).filter(|arg| !is_whole(arg)) {
                    *arg = func.copy(arg.operand_class(), *arg);
                }
            }
            isolate_operands(func, &mut inst);
            split_contested(func, inst, fixed_singles, file);
        }
        func.blocks[block].edges = edges;
        func.blocks[block].insts = func.take_emitted();
    }
    let cfg = Cfg::new(func);
    let loops = (func.options.level != OptLevel::O0).then(|| Loops::new(&cfg, &Dominators::new(&cfg)));
    func.layout = loops.as_ref().map_or(cfg.order(), Loops::order).to_vec();
    if loops.is_some() {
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
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        if func.blocks[block].continues() {
            continue;
        }
        for index in 0..func.blocks[block].edges.len() {
            let edge = &func.blocks[block].edges[index];
            // Other levels remove the parameters of a block with one predecessor.
            if entries[edge.block] > 1 || !edge.args.is_empty() && func.options.level == OptLevel::O0 {
                let middle = func.split_edge(block, index);
                func.layout.push(middle);
            }
        }
    }
}

fn has_constraints(inst: &MInst) -> bool {
    inst.operands.iter().any(|operand| match *operand {
        _ if operand.reg().is_some_and(|reg| reg.fixed().is_some() && reg.class().is_wide()) => true,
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

/// The units that some operand needs as a single register.
fn fixed_singles(func: &MFunction) -> RegSet {
    let regs = func.all_insts().flat_map(|inst| &inst.operands).filter_map(Operand::reg);
    let singles = regs.filter(|reg| !reg.operand_class().is_wide());
    singles.filter_map(|reg| Some(RegSet::of(reg.class(), 1 << reg.fixed()?))).fold(RegSet::EMPTY, RegSet::union)
}

/// An instruction that needs consecutive wide vectors has them fixed, but any others would do. They all move up if the
/// singles need the lower half of the file. Gives the units that wide arguments must then leave to singles too.
fn leave_room_for_singles(func: &mut MFunction, fixed_singles: RegSet, file: &RegisterFile) -> RegSet {
    const HALF: u8 = 16;
    let is_movable = |inst: &MInst| !inst.is(Traits::CALL | Traits::EXIT) && !inst.is_pseudo();
    let wide_unit = |reg: Reg| reg.fixed().filter(|_| reg.class() == Class::VecWide);
    let (mut taken, mut has_singles) = (0_u32, false);
    for inst in func.all_insts() {
        for reg in inst.operands.iter().filter_map(Operand::reg) {
            has_singles |= reg.class() == Class::Vec;
            let fixed = wide_unit(reg).filter(|_| is_movable(inst));
            taken |= fixed.map_or(0, |unit| file.units(Class::VecWide, unit).units(Class::Vec));
        }
    }
    let (fills_half, singles) = (taken.count_ones() >= HALF.into(), fixed_singles.units(Class::Vec));
    if !has_singles || !fills_half && taken & singles == 0 {
        return RegSet::EMPTY;
    }
    // Where there is no room above for them all, the lower ones share the registers of the upper.
    let is_clear = |&step: &u8| taken.leading_zeros() >= step.into() && taken << step & singles == 0;
    let (step, end) = [HALF, HALF / 2].into_iter().find(is_clear).map_or((HALF, HALF), |step| (step, 2 * HALF));
    for &block in &func.layout {
        for inst in func.blocks[block].insts.iter_mut().filter(|inst| is_movable(inst)) {
            for index in 0..inst.operands.len() {
                if let Some(unit) = inst.operands[index].reg().and_then(wide_unit).filter(|&unit| unit < end) {
                    inst.fix(index, unit + step);
                }
            }
        }
    }
    RegSet::of(Class::Vec, if fills_half { (1 << step) - 1 } else { 0 })
}

/// Emits `inst`. A wide argument or result in units that must be singles travels as its units.
pub(super) fn split_contested(func: &mut MFunction, mut inst: MInst, fixed_singles: RegSet, file: &RegisterFile) {
    let mut results = Vec::new();
    let mut index = inst.form.fields.len();
    while let Some(&operand) = inst.operands.get(index) {
        index += 1;
        let Some((reg, first)) = operand.reg().and_then(|reg| Some((reg, reg.fixed()?))) else { continue };
        let (single, width) = (reg.class().single(), file.width(reg.class()));
        if !reg.class().is_wide() || !fixed_singles.intersects(file.units(reg.class(), first)) {
            continue;
        }
        index -= 1;
        inst.operands.remove(index);
        let mut pieces = Vec::new();
        for unit in 0..width as u8 {
            // A value may fill only part of its register, and another argument the rest.
            let is_taken = |other: &Operand| {
                let same_direction = other.defined().is_some() == operand.defined().is_some();
                same_direction
                    && other.reg().is_some_and(|other| other.class() == single && other.fixed() == Some(first + unit))
            };
            if inst.operands.iter().any(is_taken) {
                continue;
            }
            inst.operands.push(if operand.defined().is_some() {
                Operand::Def(pieces.push_mut((unit, func.new_reg(single))).1.at(first + unit))
            } else {
                func.copy(single, reg.whole().part(unit)).at(first + unit).into()
            });
        }
        results.extend(operand.defined().map(|reg| (reg.whole(), pieces)));
    }
    func.push(inst);
    for (result, pieces) in results {
        let empty = func.undefined(result.class());
        pieces.into_iter().fold(empty, |wide, (unit, piece)| func.copy_into(wide, unit, piece));
        if let Some(to) = func.emitted.last_mut().and_then(|last| last.operands[0].defined_mut()) {
            *to = to.renamed(result);
        }
    }
}
