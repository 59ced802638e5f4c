//! Picks the instruction that starts each hardware loop.
//!
//! Until now a loop starts with `dls`, which only copies its count to `lr`, so the allocator was
//! free to put anything after it. The other starts are chosen here, where all that they span is known.

use alloc::vec::Vec;

use looplift_ir::entity::SecondaryMap;
use looplift_ir::graph::Cfg;
use looplift_ir::{Block, Collect};
use looplift_mach::features::VECTORS;
use looplift_mach::{Class, MFunction, MInst, Operand, Reg, RegSet, Traits, live_out};

use super::tail_predication;
use crate::Thumb2;
use crate::forms::*;

/// How many blocks may lie between a loop and the branch that skips it.
const MAX_GUARD_DISTANCE: usize = 8;

fn unit(reg: Reg) -> RegSet {
    RegSet::of(Class::Int, 1 << reg.number)
}

struct Starts<'a> {
    isa: &'a Thumb2,
    func: &'a mut MFunction,
    cfg: Cfg,
    live_out: SecondaryMap<Block, RegSet>,
    positions: SecondaryMap<Block, usize>,
}

pub(super) fn run(isa: &Thumb2, func: &mut MFunction) {
    let mut positions = func.block_map();
    func.layout.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
    let (cfg, live_out) = (Cfg::new(func), live_out(func, &isa.registers));
    let has_start = |&block: &Block| func.blocks[block].insts.iter().any(|inst| inst.is(Traits::LOOP_START));
    let preheaders: Vec<Block> = func.layout.iter().copied().filter(has_start).collected();
    let mut starts = Starts { isa, func, cfg, live_out, positions };
    for preheader in preheaders {
        if VECTORS {
            starts.predicate_tail(preheader).or_else(|| starts.hoist_predicate(preheader));
        }
        starts.join_guard(preheader).or_else(|| starts.count_in_place(preheader));
    }
}

impl Starts<'_> {
    fn start_in(&self, preheader: Block) -> Option<usize> {
        self.func.blocks[preheader].insts.iter().rposition(|inst| inst.form == &DLS || inst.form == &DLSTP)
    }

    /// Whether instructions neither use `lr` nor change the register that holds a count.
    fn leave_alone(&self, insts: &[MInst], count: Reg) -> bool {
        insts
            .iter()
            .map(|inst| inst.effects(&self.isa.registers))
            .all(|(reads, writes)| !(reads | writes).intersects(unit(LR)) && !writes.intersects(unit(count)))
    }

    /// The block that only `preheader` and the block itself lead to.
    fn body_after(&self, preheader: Block) -> Option<Block> {
        let [edge] = &self.func.blocks[preheader].edges[..] else { return None };
        let repeats = self.func.blocks[edge.block].edges.first()?.block == edge.block;
        (repeats && self.cfg.predecessors(edge.block).len() == 2).then_some(edge.block)
    }

    /// Sets P0 once, before a loop that only ever gives it one value.
    fn hoist_predicate(&mut self, preheader: Block) -> Option<()> {
        let body = self.body_after(preheader)?;
        let insts = &self.func.blocks[body].insts;
        let index = insts.iter().position(|inst| inst.state_written() & P0 != 0)?;
        let (operands, predicate) = insts[index].effects(&self.isa.registers);
        let disturbs = |(other, inst): (usize, &MInst)| {
            other != index && inst.effects(&self.isa.registers).1.intersects(operands | predicate)
        };
        if insts.iter().enumerate().any(disturbs) {
            return None;
        }
        let setter = self.func.blocks[body].insts.remove(index);
        let insts = &mut self.func.blocks[preheader].insts;
        insts.insert(insts.len() - usize::from(insts.last()?.is(Traits::BRANCH)), setter);
        Some(())
    }

    /// Makes the loop after `preheader` a tail-predicated one, if that keeps its meaning.
    fn predicate_tail(&mut self, preheader: Block) -> Option<()> {
        let body = self.body_after(preheader)?;
        let exit = self.func.blocks[body].edges.get(1)?.block;
        let step_back = |live, inst: &MInst| inst.live_before(live, &self.isa.registers);
        let needed_after = self.func.blocks[exit].insts.iter().rfold(self.live_out[exit], step_back);
        let size = tail_predication::convert(self.isa, &mut self.func.blocks[body].insts, body, needed_after)?;
        let insts = &self.func.blocks[preheader].insts;
        let end = insts.len() - usize::from(insts.last()?.is(Traits::BRANCH));
        let start =
            self.start_in(preheader).filter(|&start| self.leave_alone(&insts[start + 1..end], insts[start].reg(1)));
        let count = start.map_or(LR, |start| insts[start].reg(1));
        // It comes last, since it changes what every vector instruction after it does.
        let insts = &mut self.func.blocks[preheader].insts;
        insts.insert(end, MInst::new(&DLSTP, (LR, count, size)));
        if let Some(start) = start {
            insts.remove(start);
        }
        Some(())
    }

    /// Turns a branch that skips the loop when its count is zero into the loop's start.
    fn join_guard(&mut self, preheader: Block) -> Option<()> {
        let index = self.start_in(preheader)?;
        let start = &self.func.blocks[preheader].insts[index];
        let (count, is_predicated) = (start.reg(1), start.form == &DLSTP);
        let (mut block, mut between) = (preheader, &self.func.blocks[preheader].insts[..index]);
        for _ in 0..MAX_GUARD_DISTANCE {
            // A call or another loop's start writes `lr`, and a loop's header has two ways in.
            let is_affected = |inst: &MInst| {
                inst.is(Traits::BRANCH)
                    || inst.state_written() & P0 != 0
                    || inst.uses().chain(inst.defs()).any(|reg| reg.class() != Class::Int)
            };
            let [entry] = self.cfg.predecessors(block) else { return None };
            if !self.leave_alone(between, count) || is_predicated && between.iter().any(is_affected) {
                return None;
            }
            let falls_in = self.positions[entry.block] + 1 == self.positions[block];
            (block, between) = (entry.block, &self.func.blocks[entry.block].insts);
            if count != LR && self.live_out[block].intersects(unit(LR)) {
                return None;
            }
            let is_guard = |last: &&MInst| last.form == &B_IF_ZERO && (last.cond(1), last.reg(2)) == (Cond::EQ, count);
            if let Some(&Operand::Label(exit)) = between.last().filter(is_guard).map(|guard| &guard.operands[0])
                && falls_in
                && self.positions[exit] > self.positions[preheader]
            {
                let mut start = self.func.blocks[preheader].insts.remove(index);
                start.form = if is_predicated { &WLSTP } else { &WLS };
                start.operands.insert(0, Operand::Label(exit));
                *self.func.blocks[block].insts.last_mut()? = start;
                return Some(());
            }
        }
        None
    }

    /// Drops a `dls` whose count can be computed in `lr`. The loop's end needs nothing else of it.
    fn count_in_place(&mut self, preheader: Block) -> Option<()> {
        let index = self.start_in(preheader)?;
        let insts = &self.func.blocks[preheader].insts;
        let count = Some(&insts[index]).filter(|start| start.form == &DLS)?.reg(1);
        if count != LR {
            let touches = |inst: &MInst| {
                let (reads, writes) = inst.effects(&self.isa.registers);
                (reads | writes).intersects(unit(count) | unit(LR))
            };
            let source = insts[..index].iter().rposition(touches)?;
            let is_plain = insts[source].operands[0] == Operand::Def(count) && insts[source].defs().count() == 1;
            let next = insts[index + 1..]
                .iter()
                .map(|inst| inst.effects(&self.isa.registers))
                .find(|&(reads, writes)| (reads | writes).intersects(unit(count)));
            let lives_on = next.map_or(self.live_out[preheader], |(reads, _)| reads).intersects(unit(count));
            let takes_lr = insts[source].form.fields.first().is_some_and(|field| field.fits(LR.number as i32));
            if !is_plain || !takes_lr || insts[source].guard.is_some() || lives_on {
                return None;
            }
            let source = &mut self.func.blocks[preheader].insts[source];
            source.operands[0] = Operand::Def(LR);
            if source.form == &MOV && source.reg(1) != SP {
                source.form = &DLS;
            }
        }
        self.func.blocks[preheader].insts.remove(index);
        Some(())
    }
}
