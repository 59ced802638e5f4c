//! Gives fixed registers to a loop of one block that has none to spare.
//!
//! Such a loop fits the register files, but not their division for the whole function, or only just, where choosing
//! registers one at a time leaves moves inside it. So it is [coloured](colour) on its own, from whole files. Until the
//! rest is allocated, one instruction stands in for it, which like a call has its inputs and results in fixed registers
//! and overwrites some others.

mod colour;
mod webs;

use alloc::vec;
use alloc::vec::Vec;

use looplift_ir::graph::{Cfg, Loops};
use looplift_ir::{Block, Collect, LoopHint};
use webs::Body;

use super::partition::Partition;
use crate::features::LOOP_PASSES;
use crate::liveness::Peak;
use crate::schedule::Scheduler;
use crate::{Class, Error, Isa, Liveness, MBlock, MFunction, MInst, Operand, Pressure, Reg, RegSet, Traits, pseudo};

/// Colouring takes time in proportion to this times the number of registers.
const MAX_INSTRUCTIONS: usize = 400;

/// A loop that has been taken out of its function, with physical registers.
pub(super) struct TightLoop {
    shape: Shape,
    header: MBlock,
    latch: MBlock,
}

/// The blocks of a loop whose critical edges are split.
#[derive(Clone, Copy)]
struct Shape {
    preheader: Block,
    header: Block,
    latch: Block,
    exit: Block,
}

/// Replaces each tight loop by its stand-in. If there is any, the analyses are out of date.
pub(super) fn take_out(
    func: &mut MFunction,
    isa: &dyn Isa,
    (cfg, loops): (&Cfg, &Loops),
    (liveness, peaks): (&mut Liveness, &[Peak]),
    partition: &Partition,
    scheduler: &mut Scheduler,
) -> Result<Vec<TightLoop>, Error> {
    let (file, limits) = (isa.registers(), partition.limits().anywhere);
    // A move costs a packet its schedule, so such a loop needs a register to spare as well.
    let (margin, mut taken_out) = (i32::from(isa.machine().has_packets()), Vec::new());
    for (position, peak) in peaks.iter().enumerate() {
        let needed = peak.needed();
        let is_tight = |class: Class| needed[class] > 2 && needed[class] + margin >= limits[class];
        if !LOOP_PASSES || !Class::ALL.into_iter().any(is_tight) || needed.excess(file) > 0 {
            continue;
        }
        let Some(shape) = Shape::of(func, func.layout[position], cfg, loops) else { continue };
        let as_written = func.blocks[shape.header].insts.clone();
        scheduler.order_block(func, shape.header, isa, liveness, widened(peak.anywhere, needed, isa));
        liveness.peak(func, shape.exit);
        let is_live_after = |reg: Reg| liveness.is_live(reg);
        let Some((body, units)) = Body::new(func, shape, &is_live_after)
            .and_then(|body| colour::run(&body, partition, file).map(|units| (body, units)))
        else {
            func.blocks[shape.header].insts = as_written;
            continue;
        };
        if func.options.checks() {
            colour::check(&body, &units, file)?;
        }
        let stand_in = stand_in(func, shape, (&body, &units), &is_live_after, partition);
        func.push(stand_in);
        taken_out.push(TightLoop::take_out(func, shape, body, &units));
    }
    Ok(taken_out)
}

/// `peak` with the registers that a loop leaves free shared among the classes that it uses.
fn widened(mut peak: Pressure, needed: Pressure, isa: &dyn Isa) -> Pressure {
    let file = isa.registers();
    for class in Class::ALL {
        let sharers = Class::ALL.into_iter().filter(|other| other.single() == class.single() && needed[*other] > 0);
        peak[class] += needed.room(class, file) / (sharers.count().max(1) as i32 * file.width(class) as i32);
    }
    peak
}

fn stand_in(
    func: &mut MFunction,
    shape: Shape,
    (body, units): (&Body, &[u8]),
    is_live_after: &dyn Fn(Reg) -> bool,
    partition: &Partition,
) -> MInst {
    let mut inst = MInst::new(&pseudo::TIGHT_LOOP, ());
    let firsts = core::mem::take(&mut func.blocks[shape.preheader].edges[0].args);
    inst.operands
        .extend(body.params.iter().zip(firsts).map(|(&(param, _), first)| first.at(units[body.web(param)]).into()));
    let (mut overwritten, mut kept) = (RegSet::EMPTY, RegSet::EMPTY);
    for value in &body.values {
        let unit = units[value.web];
        let its_units = partition.units(value.reg.class(), unit);
        overwritten |= its_units;
        if value.is_invariant {
            inst.operands.push(value.reg.at(unit).into());
        } else if value.is_result {
            inst.operands.push(Operand::Def(value.reg.at(unit)));
        }
        if value.is_result || value.is_invariant && is_live_after(value.reg) && partition.has(value.reg.class(), unit) {
            kept |= its_units;
        }
    }
    for (class, unit) in Class::ALL.into_iter().flat_map(|class| (0..32).map(move |unit| (class, unit))) {
        if partition.has(class, unit) && partition.units(class, unit).intersects(overwritten - kept) {
            inst.operands.push(Operand::Def(func.new_reg(class).at(unit)));
        }
    }
    inst
}

impl Shape {
    fn of(func: &MFunction, header: Block, cfg: &Cfg, loops: &Loops) -> Option<Shape> {
        let (id, data) = (loops.innermost(header)?, &func.blocks[header]);
        let (&[first, latch], [one, other]) = (loops.blocks(id), &data.edges[..]) else { return None };
        let (preheader, exit) = (loops.entry_edge(id, cfg)?.block, if one.block == latch { other } else { one });
        let continues = |block: Block| func.blocks[block].continues();
        let is_plain = |inst: &MInst| !inst.is(Traits::CALL | Traits::BARRIER);
        let is_hot =
            !data.cold && data.counted.is_none_or(|counted| counted.pipeline != LoopHint::Forbid || data.pipelined);
        let is_in_shape = first == header
            && (continues(preheader) && continues(latch) && data.table.is_empty())
            && (one.args.is_empty() && other.args.is_empty() && cfg.predecessors(exit.block).len() == 1)
            && data.insts.len() + func.blocks[latch].insts.len() <= MAX_INSTRUCTIONS
            && data.insts.iter().chain(&func.blocks[latch].insts).all(is_plain);
        (is_hot && is_in_shape).then_some(Shape { preheader, header, latch, exit: exit.block })
    }
}

impl TightLoop {
    /// Leaves what has been emitted in the loop's place.
    fn take_out(func: &mut MFunction, shape: Shape, mut body: Body, units: &[u8]) -> TightLoop {
        let mut insts = core::mem::take(&mut body.insts);
        for inst in &mut insts {
            super::make_physical(inst, |_, reg| units[body.web(reg)]);
        }
        let [mut header, mut latch] = [shape.header, shape.latch].map(|block| core::mem::take(&mut func.blocks[block]));
        latch.insts = insts.split_off(body.header_length);
        header.insts = insts;
        func.emit(&pseudo::CONTINUE, ());
        func.blocks[shape.header] = MBlock {
            insts: func.take_emitted(),
            edges: header.edges.iter().filter(|edge| edge.block == shape.exit).cloned().collected(),
            depth: header.depth.saturating_sub(1),
            ..MBlock::default()
        };
        TightLoop { shape, header, latch }
    }

    /// Puts the loop back between the moves that allocation has placed around its stand-in.
    pub(super) fn put_back(self, func: &mut MFunction) {
        let Shape { preheader, header, latch, exit } = self.shape;
        let mut before = core::mem::replace(&mut func.blocks[header], self.header).insts;
        before.pop();
        let place =
            before.iter().position(|inst| *inst.form == pseudo::TIGHT_LOOP).expect("a barrier is never removed");
        func.blocks[exit].insts.splice(0..0, before.split_off(place + 1));
        before.pop();
        let insts = &mut func.blocks[preheader].insts;
        insts.splice(insts.len() - 1..insts.len() - 1, before);
        func.blocks[latch] = self.latch;
    }
}

/// Puts every loop back, each latch after its header.
pub(super) fn put_back(func: &mut MFunction, loops: Vec<TightLoop>) {
    if loops.is_empty() {
        return;
    }
    let mut latches = vec![None; func.blocks.len()];
    for tight in loops {
        latches[tight.shape.header.as_u32() as usize] = Some(tight.shape.latch);
        tight.put_back(func);
    }
    func.layout =
        func.layout.iter().flat_map(|&block| [Some(block), latches[block.as_u32() as usize]]).flatten().collected();
}
