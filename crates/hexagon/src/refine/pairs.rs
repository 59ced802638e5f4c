//! Keeps values in register pairs that the IR sees as two.
//!
//! A widening multiply makes its even and its odd products at once, and can add them to a pair of
//! accumulators. The IR has two additions and two block parameters for that. Here the additions
//! become one instruction on a combined pair, and parameters that are only combined become a pair.

use alloc::vec::Vec;

use looplift_ir::graph::Cfg;
use looplift_ir::{Block, HashMap};
use looplift_mach::{Class, Form, MFunction, MInst, Operand, Reg, Regs};
use smallvec::SmallVec;

use super::Definitions;
use crate::forms::*;

/// Registers that have been replaced, by number.
#[derive(Default)]
struct Renames(HashMap<u32, Reg>);

impl Renames {
    fn apply(&self, mut reg: Reg) -> Reg {
        while let Some(&new) = self.0.get(&reg.number).filter(|_| reg.is_virtual()) {
            reg = reg.renamed(new);
        }
        reg
    }

    fn split(&mut self, halves: [Reg; 2], pair: Reg) {
        self.0.extend([(halves[0].number, pair.low()), (halves[1].number, pair.high())]);
    }

    fn finish(self, func: &mut MFunction) {
        if !self.0.is_empty() {
            func.rename_uses(|reg| self.apply(reg));
        }
    }
}

/// The pair of which these are the halves.
fn whole_of([low, high]: [Reg; 2]) -> Option<Reg> {
    (low == low.whole().low() && high == low.whole().high()).then_some(low.whole())
}

fn combining_form(class: Class) -> &'static Form {
    if class.single() == Class::Int { &COMBINE } else { &VCOMBINE }
}

/// The pair that an instruction makes of two registers, and its low and high source.
fn combined(inst: &MInst) -> Option<(Reg, [Reg; 2])> {
    let &[Operand::Def(pair), Operand::Use(high), Operand::Use(low)] = &inst.operands[..] else { return None };
    (inst.form == combining_form(pair.class())).then_some((pair, [low, high]))
}

fn pair_of(func: &mut MFunction, halves: [Reg; 2]) -> Reg {
    whole_of(halves).unwrap_or_else(|| func.op(combining_form(halves[0].class()), (halves[1], halves[0])))
}

/// The form that adds what a pair-making form makes, the addition that it stands for, and for an
/// extension the factor that makes a multiply of it.
fn accumulating(form: &Form) -> Option<(&'static Form, &'static Form, Option<i32>)> {
    let by_one =
        [(&VZXT_B, &VMPY_UB_R, 0x0101_0101), (&VSXT_H, &VMPY_H_R, 0x0001_0001), (&VZXT_H, &VMPY_UH_R, 0x0001_0001)];
    let (form, factor) = by_one.iter().find(|row| row.0 == form).map_or((form, None), |row| (row.1, Some(row.2)));
    let makes_halfwords = [&VMPY_B, &VMPY_UB, &VMPY_UB_B, &VMPY_UB_R, &VMPY_UB_B_R, &VADD_WIDE_UB].contains(&form);
    Some((form.variant(ACCUMULATING)?, if makes_halfwords { &VADD_H } else { &VADD_W }, factor))
}

/// An addition of one half of a pair.
#[derive(Clone, Copy)]
struct Addition {
    position: usize,
    addend: Reg,
    sum: Reg,
}

pub(super) fn fuse_accumulators(func: &mut MFunction) {
    let is_term =
        |inst: &MInst| inst.defs().any(|reg| reg.class() == Class::VecWide) && accumulating(inst.form).is_some();
    if !func.all_insts().any(is_term) {
        return;
    }
    let (definitions, mut renames) = (Definitions::of(func), Renames::default());
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        if func.blocks[block].insts.iter().any(is_term) {
            fuse_in_block(func, block, &definitions, &mut renames);
        }
    }
    renames.finish(func);
}

fn fuse_in_block(func: &mut MFunction, block: Block, definitions: &Definitions, renames: &mut Renames) {
    let insts = core::mem::take(&mut func.blocks[block].insts);
    // For the position of each pair that is only added, the additions of its halves.
    let mut additions = HashMap::<usize, [Option<Addition>; 2]>::default();
    let mut factors = HashMap::default();
    let term_of = |inst: &MInst| {
        let &[Operand::Def(_), Operand::Use(a), Operand::Use(b)] = &inst.operands[..] else { return None };
        let terms = [(a, b), (b, a)].into_iter().filter_map(|(term, addend)| {
            let source = definitions.position(term, block).filter(|_| definitions.use_count(term) == 2)?;
            let half = term.part_index().filter(|_| term.class() == Class::VecWide)?;
            (accumulating(insts[source].form)?.1 == inst.form).then_some((source, usize::from(half), addend))
        });
        terms.max_by_key(|&(source, ..)| source)
    };
    for (position, inst) in insts.iter().enumerate() {
        if let Some((source, half, addend)) = term_of(inst) {
            additions.entry(source).or_default()[half] = Some(Addition { position, addend, sum: inst.def(0) });
        }
    }
    for (position, inst) in insts.iter().enumerate() {
        if inst.defs().next().is_some_and(|sum| renames.apply(sum) != sum) {
            continue;
        }
        // Both additions happen at the first, so the addend of the second must be there already.
        let is_ready = |addition: &Addition| {
            let addend = renames.apply(addition.addend);
            addition.position >= position && definitions.position(addend, block).is_none_or(|at| at < position)
        };
        let halves = term_of(inst).and_then(|(source, ..)| Some((&insts[source], additions.get(&source)?)));
        let Some((term, &[Some(low), Some(high)])) = halves.filter(|(_, both)| both.iter().flatten().all(is_ready))
        else {
            func.push(inst.clone());
            continue;
        };
        let (form, _, factor) = accumulating(term.form).expect("only such forms are terms");
        let addend = pair_of(func, [low, high].map(|addition| renames.apply(addition.addend)));
        let made = factor.map(|factor| *factors.entry(factor).or_insert_with(|| func.op(&SET, factor)));
        let factor = made.map_or_else(|| term.operands[2], Operand::Use);
        let sum = func.op(form, (addend, term.operands[1], factor));
        renames.split([low.sum, high.sum], sum);
    }
    func.blocks[block].insts = func.take_emitted();
}

/// How many blocks back a pair is followed.
const MAX_ROUNDS: usize = 4;

/// Joins two parameters of a loop of one block if it passes them the halves of a pair, which would
/// otherwise be two moves in every iteration.
pub(super) fn join_carried_halves(func: &mut MFunction) {
    let (mut cfg, mut renames) = (None, Renames::default());
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let data = &func.blocks[block];
        let Some(back) = data.edges.iter().find(|edge| edge.block == block) else { continue };
        let param_of = |half: Reg| Some(data.params[back.args.iter().position(|&arg| arg == half)?]);
        let lows = back.args.iter().filter(|arg| arg.part_index() == Some(0));
        let carried: Vec<_> = lows.filter_map(|&low| Some([param_of(low)?, param_of(low.whole().high())?])).collect();
        for halves in carried {
            let cfg = cfg.get_or_insert_with(|| Cfg::new(func));
            join(func, cfg, block, halves, &mut renames);
        }
    }
    renames.finish(func);
}

/// Joins two parameters that are combined, if some edge passes them the halves of a pair.
pub(super) fn join_parameters(func: &mut MFunction) {
    for _ in 0..MAX_ROUNDS {
        let combinations: Vec<_> = func.all_insts().filter_map(combined).collect();
        if combinations.is_empty() {
            return;
        }
        let mut owners = HashMap::default();
        for &block in &func.layout {
            owners.extend(func.blocks[block].params.iter().map(|&param| (param, block)));
        }
        let (mut cfg, mut renames, mut has_joined) = (None, Renames::default(), false);
        for (pair, halves) in combinations {
            let halves = halves.map(|half| renames.apply(half));
            let owner =
                owners.get(&halves[0]).filter(|&owner| halves[0] != halves[1] && owners.get(&halves[1]) == Some(owner));
            let joined = owner.and_then(|&owner| {
                let cfg = cfg.get_or_insert_with(|| Cfg::new(func));
                join(func, cfg, owner, halves, &mut renames)
            });
            has_joined |= joined.is_some();
            renames.0.extend(joined.or(whole_of(halves)).map(|whole| (pair.number, whole)));
        }
        renames.finish(func);
        if !has_joined {
            return;
        }
    }
}

fn join(func: &mut MFunction, cfg: &Cfg, block: Block, halves: [Reg; 2], renames: &mut Renames) -> Option<Reg> {
    let position = |half| func.blocks[block].params.iter().position(|&param| param == half);
    let positions = [position(halves[0])?, position(halves[1])?];
    let incoming = cfg.predecessors(block).iter().map(|from| {
        let args = &func.blocks[from.block].edges[from.edge as usize].args;
        positions.map(|position| renames.apply(args[position]))
    });
    let incoming: SmallVec<[[Reg; 2]; 4]> = incoming.collect();
    incoming.iter().find_map(|&args| whole_of(args))?;

    let pair = func.new_reg(if halves[0].class() == Class::Int { Class::IntPair } else { Class::VecWide });
    let replace = |list: &mut Regs, pair: Reg| {
        list[positions[0]] = pair;
        list.remove(positions[1]);
    };
    renames.split(halves, pair);
    replace(&mut func.blocks[block].params, pair);
    for (from, args) in cfg.predecessors(block).iter().zip(incoming) {
        let arg = pair_of(func, args.map(|arg| renames.apply(arg)));
        let (data, emitted) = (&mut func.blocks[from.block], &mut func.emitted);
        let end = data.end_of_body();
        data.insts.splice(end..end, emitted.drain(..));
        replace(&mut data.edges[from.edge as usize].args, arg);
    }
    Some(pair)
}

/// Reads the sources of a combination in place of its halves, if nothing reads it whole.
pub(super) fn skip_combinations(func: &mut MFunction) {
    let mut sources: HashMap<Reg, [Reg; 2]> = func.all_insts().filter_map(combined).collect();
    if sources.is_empty() {
        return;
    }
    for &block in &func.layout {
        func.blocks[block].for_each_use(|reg| _ = reg.part_index().is_none().then(|| sources.remove(&reg.whole())));
    }
    for &block in func.layout.iter().filter(|_| !sources.is_empty()) {
        let data = &mut func.blocks[block];
        let operands = data.insts.iter_mut().flat_map(|inst| &mut inst.operands).filter_map(Operand::used_mut);
        for reg in
            operands.chain(data.edges.iter_mut().flat_map(|edge| &mut edge.args)).filter(|reg| reg.fixed().is_none())
        {
            if let Some((halves, half)) = sources.get(&reg.whole()).zip(reg.part_index()) {
                *reg = halves[usize::from(half)];
            }
        }
    }
}
