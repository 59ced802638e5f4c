//! The walk that folds every instruction, knowing the branches that lead to it.
//!
//! Edges stay in place until the walk ends, so that the graph's edge numbers hold; a branch that is
//! decided only notes which edge it takes.

use alloc::vec;
use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::{Cfg, Dominators, Predecessor};
use looplift_ir::types::{I8, I32};
use looplift_ir::{Block, Collect, Effects, Facts, Function, Inst, InstBuilder, Opcode, Payload, Value, eval};
use looplift_mach::{Operation, OptLevel};

use super::control::only_value;
use super::memory::Memory;
use super::{Folder, Numbering};
use crate::Context;
use crate::analysis::alias::{self, Location};
use crate::analysis::condition::{as_icmp, of_edge, parts};
use crate::analysis::edge;
use crate::analysis::range::{Range, is_natural};
use crate::edit::set_jump;

#[derive(Clone, Copy, Default, PartialEq)]
enum Exit {
    #[default]
    Unvisited,
    /// Control never gets to the block.
    Never,
    Any,
    /// Either edge of a `brif` whose condition is now the opposite, so that they are to be exchanged.
    Inverted,
    Only(u32),
}

struct Walk<'a> {
    cx: &'a Context<'a>,
    cfg: &'a Cfg,
    dominators: Dominators,
    numbering: Numbering,
    memory: Memory,
    exits: SecondaryMap<Block, Exit>,
    /// For each block, the part of `saved_cells` that memory holds after it.
    contents_after: SecondaryMap<Block, (u32, u32)>,
    saved_cells: Vec<u32>,
    expands_division: bool,
}

/// What a walk did to the graph.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    None,
    /// It exchanged the edges of a branch.
    Inverted,
    /// It decided a branch.
    Folded,
}

/// Folds a function. It leaves aliases only in the blocks that it has made unreachable.
pub(super) fn run(func: &mut Function, cx: &Context, cfg: &Cfg) -> Change {
    let dominators = Dominators::new(cfg);
    let mut order = vec![func.entry(); cfg.order().len()];
    cfg.order().iter().for_each(|&block| order[dominators.preorder(block) as usize] = block);
    let has_divider = || cx.isa.cost(&Operation::new(Opcode::Udiv, I32, I32)).is_some();
    let mut walk = Walk {
        cx,
        cfg,
        dominators,
        numbering: Numbering::pooling(func),
        memory: Memory::default(),
        exits: func.block_map(),
        contents_after: func.block_map(),
        saved_cells: Vec::with_capacity(32),
        expands_division: cx.options.level != OptLevel::Os || !has_divider(),
    };
    let mut scopes: Vec<(Block, usize)> = Vec::with_capacity(16);
    let (mut insts, mut entries) = (Vec::with_capacity(32), Vec::with_capacity(8));
    for &block in &order {
        while let Some((_, mark)) = scopes.pop_if(|(above, _)| !walk.dominators.dominates(*above, block)) {
            walk.numbering.rewind(mark);
        }
        scopes.push((block, walk.numbering.mark()));
        if walk.enter(func, block, &mut entries) {
            insts.append(&mut func.blocks[block].insts);
            insts.drain(..).for_each(|inst| walk.visit(func, block, inst));
            func.resolve_edges(block);
        }
    }
    let entry = func.entry();
    crate::edit::insert_all(&mut func.blocks[entry].insts, 0, &walk.numbering.pool.take().unwrap_or_default());
    let mut change = Change::None;
    for &block in &order {
        match walk.exits[block] {
            Exit::Only(index) => set_jump(func, block, func.blocks[block].edges[index as usize].clone()),
            Exit::Inverted => func.blocks[block].edges.swap(0, 1),
            _ => continue,
        }
        change = change.max(if walk.exits[block] == Exit::Inverted { Change::Inverted } else { Change::Folded });
    }
    change
}

impl Walk<'_> {
    /// Learns what holds at the start of a block. Gives `false` if control never gets there.
    fn enter(&mut self, func: &mut Function, block: Block, entries: &mut Vec<Predecessor>) -> bool {
        let mut front_count = 0;
        entries.clear();
        for &from in self.cfg.predecessors(block) {
            let may_be_taken = match self.exits[from.block] {
                Exit::Never => false,
                Exit::Only(index) => index == from.edge,
                Exit::Unvisited | Exit::Any | Exit::Inverted => true,
            };
            if may_be_taken {
                entries.push(from);
                if !self.dominators.dominates(block, from.block) {
                    let last = entries.len() - 1;
                    entries.swap(front_count, last);
                    front_count += 1;
                }
            }
        }
        let (fronts, backs) = entries.split_at(front_count);
        let is_cut_off = self.dominators.parent(block).is_some_and(|parent| self.exits[parent] == Exit::Never);
        if block != func.entry() && (is_cut_off || fronts.is_empty()) {
            self.exits[block] = Exit::Never;
            return false;
        }
        let held_after = |from: &Predecessor| {
            let (start, end) = self.contents_after[from.block];
            &self.saved_cells[start as usize..end as usize]
        };
        self.memory.start_block(fronts.first().map_or(&[], held_after));
        for from in fronts.iter().skip(1) {
            self.memory.contents.retain(|cell| held_after(from).contains(cell));
        }
        if !backs.is_empty() && !self.memory.contents.is_empty() {
            self.forget_what_loop_writes(func, block, backs);
        }
        if let [only] = *fronts {
            let exit = self.exits[only.block];
            if let Some((condition, truth)) = of_edge(func, only).filter(|_| matches!(exit, Exit::Any | Exit::Inverted))
            {
                self.numbering.assume(func, condition, truth == (exit == Exit::Any));
            }
            if let ([back], true) = (backs, self.cx.options.level.is_thorough()) {
                self.learn_from_loop(func, block, only, *back);
            }
        }
        self.visit_params(func, block, entries);
        true
    }

    /// Replaces the parameters that have one value or repeat another, and bounds the others.
    fn visit_params(&mut self, func: &mut Function, block: Block, entries: &[Predecessor]) {
        const MOST_COMPARED: usize = 16;

        for index in (0..func.blocks[block].params.len()).filter(|_| !entries.is_empty()) {
            let params = &func.blocks[block].params;
            let param = params[index];
            let args = |index: usize| {
                let func = &*func;
                entries.iter().map(move |&from| func.resolve(edge(func, from).args[index]))
            };
            let twin =
                || (0..index.min(MOST_COMPARED)).find(|&other| args(other).eq(args(index))).map(|other| params[other]);
            if let Some(same) = only_value(func, param, args(index)).or_else(twin) {
                func.replace_value(param, same);
            } else if self.cx.options.level.is_thorough()
                && let Some(range) =
                    [true, false].into_iter().find_map(|through| self.range_of_sources(func, param, through))
            {
                let is_firm = self.numbering.is_firm(func, param);
                self.numbering.bound(param, self.numbering.range(func, param).meet(range), is_firm);
            }
        }
    }

    /// The firm range of all that reaches a parameter through parameters and selects, if that says anything.
    fn range_of_sources(&self, func: &Function, param: Value, sees_through_bytes: bool) -> Option<Range> {
        const BUDGET: usize = 32;
        let (mut seen, mut count, mut next) = ([param; BUDGET], 1, 0);
        let (mut range, mut limit) = (None, Range::full(func.value_type(param)));
        while let Some(&value) = seen[..count].get(next) {
            next += 1;
            let ty = Some(func.value_type(value)).filter(|ty| ty.is_int() && !ty.is_vector())?;
            let mut add = |source: Value| {
                let source = func.resolve(source);
                if !seen[..count].contains(&source) {
                    (seen[count], count) = (source, count + 1);
                }
                (count < BUDGET).then_some(())
            };
            match func.def(value).map(|data| (data.opcode, data)) {
                None if func.def_block(value) != func.entry() => {
                    let block = func.def_block(value);
                    let index = func.blocks[block].params.iter().take(BUDGET).position(|&other| other == value)?;
                    self.cfg
                        .predecessors(block)
                        .iter()
                        .take(BUDGET)
                        .try_for_each(|&from| add(edge(func, from).args[index]))?;
                    (self.cfg.predecessors(block).len() <= BUDGET).then_some(())?;
                }
                Some((Opcode::Select, data)) => data.args[1..].iter().try_for_each(|&arm| add(arm))?,
                // These keep a number that is small enough.
                Some((Opcode::Uextend | Opcode::Ireduce, data))
                    if sees_through_bytes && ty.bits().min(func.value_type(data.args[0]).bits()) == 8 =>
                {
                    limit = limit.meet(Range { min: 0, max: i8::MAX.into() });
                    add(data.args[0])?;
                }
                _ => {
                    let own = Range::shallow(func, value, Facts::empty());
                    range = Some(range.map_or(own, |range: Range| range.join(own)))
                        .filter(|&range| range != Range::full(ty));
                    range?;
                }
            }
        }
        range.filter(|&range| limit.contains(range))
    }

    fn forget_what_loop_writes(&mut self, func: &Function, header: Block, backs: &[Predecessor]) {
        const BUDGET: usize = 200;
        let mut blocks = vec![header];
        let mut pending: Vec<Block> = backs.iter().map(|from| from.block).collected();
        let mut work = func.blocks[header].insts.len();
        while let Some(block) = pending.pop().filter(|_| work <= BUDGET) {
            if !blocks.contains(&block) {
                blocks.push(block);
                pending.extend(self.cfg.predecessors(block).iter().map(|from| from.block));
                work += func.blocks[block].insts.len() + pending.len();
            }
        }
        if work > BUDGET {
            return self.memory.contents.clear();
        }
        let insts = blocks.iter().flat_map(|&block| &func.blocks[block].insts).map(|&inst| &func[inst]);
        insts.filter(|data| alias::writes(data)).for_each(|data| self.memory.forget(func, Location::of(func, data)));
    }

    /// Bounds a loop's variables by the direction of their steps, and by a test that holds on both edges.
    fn learn_from_loop(&mut self, func: &Function, header: Block, entry: Predecessor, back: Predecessor) {
        let tests = of_edge(func, back).map(|(condition, truth)| (parts(func, condition, truth), truth));
        let mut natural = Vec::new();
        let carried = edge(func, entry).args.iter().zip(&edge(func, back).args);
        for (&param, (&start, &next)) in func.blocks[header].params.iter().zip(carried) {
            let (start, next) = (func.resolve(start), func.resolve(next));
            if let Some(range) = Range::of_variable(func, param, next, || self.numbering.range(func, start)) {
                self.numbering.bound(param, range, false);
            } else if func.value_type(param) == I32 && natural.len() < 8 && self.numbering.range(func, start).min >= 0 {
                natural.push((param, next));
            }
            let Some((tests, truth)) = &tests else { continue };
            for (cc, x, y) in tests.iter().filter_map(|&test| as_icmp(func, test)) {
                let cc = if *truth { cc } else { cc.complement() };
                let (cc, limit) = if x == next { (cc, y) } else { (cc.swap_args(), x) };
                let is_invariant = !self.dominators.dominates(header, func.def_block(limit));
                // The loop may end before its test, so nothing shows that the start and the limit are not poisoned.
                if (x == next || y == next)
                    && is_invariant
                    && self.numbering.compare(func, cc, start, limit) == Some(true)
                    && self.numbering.is_firm(func, start)
                    && self.numbering.is_firm(func, limit)
                {
                    self.numbering.relate(func, cc, param, limit);
                }
            }
        }
        // Those that start at zero or above stay there, if each does so given that all the others do.
        while let Some(index) = natural
            .iter()
            .position(|&(_, next)| !is_natural(func, next, &|value| natural.iter().any(|&(param, _)| param == value)))
        {
            natural.swap_remove(index);
        }
        for (param, _) in natural {
            let range = self.numbering.range(func, param);
            if range.min < 0 {
                self.numbering.bound(param, range.meet(Range { min: 0, ..Range::ANY }), false);
            }
        }
    }

    fn visit(&mut self, func: &mut Function, block: Block, inst: Inst) {
        func.resolve_args(inst);
        let (opcode, source, results) = (func[inst].opcode, func.source(inst), func.results(inst).len());
        let mut folder = Folder::new(func.at_end(block), &mut self.numbering);
        (folder.cursor.source, folder.expands_division) = (source, self.expands_division);
        if opcode.is_terminator() {
            self.exits[block] = visit_branch(&mut folder, inst);
            let start = self.saved_cells.len() as u32;
            self.saved_cells.extend_from_slice(&self.memory.contents);
            self.contents_after[block] = (start, self.saved_cells.len() as u32);
            return folder.cursor.place(inst);
        }
        if opcode.effects().intersects(Effects::READS | Effects::WRITES) {
            return self.memory.visit(&mut folder, self.cx.isa, inst);
        }
        if folder.cursor.func[inst].can_trap() {
            self.memory.expose_stores();
        }
        match opcode {
            Opcode::Nop => {}
            Opcode::Trapz | Opcode::Trapnz => visit_trap(&mut folder, inst),
            _ if results == 2 && fold_pair(&mut folder, inst).is_some() => {}
            _ => {
                let mut data = folder.cursor.func[inst].clone();
                if let Some(value) = (results == 1).then(|| folder.fold(&mut data)).flatten() {
                    return func.replace_value(func.result(inst), value);
                }
                let same = folder.number(data, Some(inst));
                if same != inst {
                    (0..results)
                        .for_each(|index| func.replace_value(func.results(inst)[index], func.results(same)[index]));
                }
            }
        }
    }
}

/// Which edges a terminator can take.
fn visit_branch(folder: &mut Folder, inst: Inst) -> Exit {
    let func = &*folder.cursor.func;
    match func[inst].opcode {
        Opcode::Brif => {
            let (condition, is_same) = folder.plain_condition(func[inst].args[0]);
            if let Some(truth) = folder.numbering.truth(folder.cursor.func, condition) {
                return Exit::Only((truth != is_same).into());
            }
            let data = &mut folder.cursor.func[inst];
            data.args[0] = condition;
            if let (Payload::Percent(percent), false) = (&mut data.payload, is_same) {
                *percent = 100_u8.saturating_sub(*percent);
            }
            if is_same { Exit::Any } else { Exit::Inverted }
        }
        Opcode::BrTable => {
            let cases = func.blocks[folder.cursor.block].edges.len() as u32 - 1;
            let index = func.int_constant(func[inst].args[0]).map(|index| index as u32);
            index.map_or(Exit::Any, |index| Exit::Only(if index < cases { index + 1 } else { 0 }))
        }
        _ => Exit::Any,
    }
}

fn visit_trap(folder: &mut Folder, inst: Inst) {
    let func = &*folder.cursor.func;
    let (condition, passes_if) = (func[inst].args[0], func[inst].opcode == Opcode::Trapz);
    if folder.numbering.truth(func, condition) != Some(passes_if) {
        folder.numbering.assume(func, condition, passes_if);
        folder.cursor.place(inst);
    }
}

/// Replaces an instruction with two results, if both are known.
fn fold_pair(folder: &mut Folder, inst: Inst) -> Option<()> {
    let func = &*folder.cursor.func;
    let data = func[inst].clone();
    let input = func.value_type(data.args[0]);
    let values = match func.operands_of(data.args[0], Opcode::Iconcat).filter(|_| data.opcode == Opcode::Isplit) {
        Some(halves) => halves,
        None => {
            let bits = |&arg: &Value| func.int_constant(arg).map(|n| input.zero_extend(n));
            let args = &[bits(&data.args[0])?, bits(data.args.last()?)?][..data.args.len().min(2)];
            let (first, second) = (eval::scalar(&data, input, args)?, eval::second(data.opcode, input, args)?);
            let second_type = if data.opcode == Opcode::Isplit { data.ty } else { I8 };
            [folder.constant(data.ty, first as i64), folder.constant(second_type, second as i64)]
        }
    };
    let func = &mut *folder.cursor.func;
    (0..2).for_each(|index| func.replace_value(func.results(inst)[index], values[index]));
    Some(())
}
