//! Register allocation, by regalloc2.
//!
//! regalloc2 has three classes, and no registers that overlap. So the vector files and the scalar
//! files are allocated in separate runs, and within a run each unit belongs either to the single or
//! to the wide class, as [`partition`] decides. The vector run comes first, since its spills need
//! no general register that is allocated.

mod coalesce;
mod constrain;
mod copies;
mod partition;
mod problem;
mod spill;
mod tight;

use alloc::format;
use alloc::vec::Vec;

use looplift_ir::graph::{Cfg, Dominators, Loops};
use partition::Partition;
use problem::Problem;
use regalloc2::{Algorithm, Allocation, Edit, InstPosition, RegallocOptions};
pub(crate) use spill::has_plain_spills;

use crate::features::FAST_ALLOCATOR;
use crate::schedule::Scheduler;
use crate::{Area, Class, Error, Isa, Liveness, MFunction, MInst, Operand, OptLevel, Options, Reg, Role};

/// The instructions that a frame and branches commonly add to a block.
const SPARE_ROOM: usize = 3;

/// The classes of one run, in regalloc2's order: single, wide, predicate.
#[derive(Clone, Copy)]
struct Side([Class; 3]);

impl Side {
    const VECTOR: Side = Side([Class::Vec, Class::VecWide, Class::VecPred]);
    const SCALAR: Side = Side([Class::Int, Class::IntPair, Class::Pred]);

    fn holds(self, reg: Reg) -> bool {
        reg.is_virtual() && reg.class() as u8 / 3 == self.0[0] as u8 / 3
    }
}

/// The allocator's buffers, which serve one function after another.
#[derive(Default)]
pub(crate) struct Allocator {
    context: regalloc2::Ctx,
    problem: Problem,
    coalescer: coalesce::Coalescer,
}

impl Allocator {
    /// Schedules the function, makes every register physical, and removes block parameters and
    /// the shared forms that copy.
    pub(crate) fn run(
        &mut self,
        func: &mut MFunction,
        isa: &dyn Isa,
        scheduler: &mut Scheduler,
        observe: &mut dyn FnMut(&'static str, &MFunction),
    ) -> Result<(), Error> {
        let file = isa.registers();
        let (mut cfg, mut loops) = constrain::prepare(func, file);
        let mut tight_loops = Vec::new();
        let partition = if let Some(loops) = &mut loops {
            let mut liveness = Liveness::new(func, &cfg);
            let mut peaks = liveness.peaks(func);
            let partition = Partition::new(func, file, &peaks)?;
            tight_loops = tight::take_out(func, isa, (&cfg, loops), (&mut liveness, &peaks), &partition, scheduler)?;
            if !tight_loops.is_empty() {
                cfg = Cfg::new(func);
                *loops = Loops::new(&cfg, &Dominators::new(&cfg));
                func.layout = loops.order().to_vec();
                liveness = Liveness::new(func, &cfg);
                peaks = liveness.peaks(func);
            }
            let has_spilled = spill::run(func, isa, (&cfg, loops), &mut liveness, &peaks, partition.limits());
            // Without packets, scheduling after allocation gains most of what there is to gain.
            if func.options.level != OptLevel::O1 || isa.machine().has_packets() {
                if has_spilled {
                    liveness = Liveness::new(func, &cfg);
                }
                scheduler.before_allocation(func, isa, &mut liveness, partition.limits().anywhere);
            }
            partition
        } else {
            Partition::new(func, file, &[])?
        };
        observe("schedule", func);
        for side in [Side::VECTOR, Side::SCALAR].into_iter().filter(|&side| partition.uses(side)) {
            let (environment, callee_saved) = partition.environment(side);
            self.problem.describe(func, side, file, partition.limits().anywhere);
            for attempt in 0.. {
                regalloc2::run_with_ctx(&self.problem, &environment, regalloc_options(func.options), &mut self.context)
                    .map_err(|error| Error::Internal(format!("register allocation failed: {error}")))?;
                if !self.problem.fix_stray_ties(&self.context.output, &environment, attempt > 0) {
                    break;
                }
            }
            let output = &mut self.context.output;
            if loops.is_some() {
                self.coalescer.run(&self.problem, &environment, callee_saved, output);
            }
            if func.options.checks() {
                let mut checker = regalloc2::checker::Checker::new(&self.problem, &environment);
                checker.prepare(output);
                checker.run().map_err(|errors| Error::Internal(format!("wrong register allocation: {errors:?}")))?;
            }
            apply(func, isa, side, &self.problem, output);
        }
        tight::put_back(func, tight_loops);
        copies::expand(func, isa);
        Ok(())
    }
}

/// Only with options that are constants does a build lose the parts of regalloc2 that it never asks for.
#[inline(always)]
fn regalloc_options(options: Options) -> &'static RegallocOptions {
    const fn with(algorithm: Algorithm, validate_ssa: bool) -> RegallocOptions {
        RegallocOptions { verbose_log: false, validate_ssa, algorithm }
    }
    match (FAST_ALLOCATOR && options.level == OptLevel::O0, options.checks()) {
        (true, true) => &const { with(Algorithm::Fastalloc, true) },
        (true, false) => &const { with(Algorithm::Fastalloc, false) },
        (false, true) => &const { with(Algorithm::Ion, true) },
        (false, false) => &const { with(Algorithm::Ion, false) },
    }
}

/// Rewrites a side's operands, and inserts its moves and spills.
fn apply(func: &mut MFunction, isa: &dyn Isa, side: Side, problem: &Problem, output: &regalloc2::Output) {
    let slot_bytes = isa.registers().spill_bytes(side.0[0]);
    let first_slot = func.frame.spill_bytes.next_multiple_of(slot_bytes.max(8));
    if output.num_spillslots > 0 {
        func.frame.spill_bytes = first_slot + output.num_spillslots as u32 * slot_bytes;
        func.frame.align = func.frame.align.max(slot_bytes);
    }
    let physical =
        |at: Allocation| at.as_reg().map(|reg| Reg::physical(side.0[reg.class() as usize], reg.hw_enc() as u32));
    let offset = |at: Allocation| (first_slot + at.index() as u32 * slot_bytes) as i32;
    let insert = |&Edit::Move { from, to }: &Edit, out: &mut Vec<MInst>| match (physical(to), physical(from)) {
        (Some(to), Some(from)) => out.push(isa.copy(to, from)),
        (Some(to), None) => isa.load_frame(to, Area::Spills, offset(from), out),
        (None, Some(from)) => isa.store_frame(from, Area::Spills, offset(to), out),
        (None, None) => unreachable!("regalloc2 moves between slots through a register"),
    };
    let place = |inst: regalloc2::Inst| problem.places[inst.index()] as usize;
    let mut later_edits = &output.edits[..];
    for (&block, range) in func.layout.iter().zip(&problem.blocks) {
        let data = &mut func.blocks[block];
        range.insts.iter().for_each(|inst| rewrite(&mut data.insts[place(inst)], side, output.inst_allocs(inst)));
        let count = later_edits.iter().take_while(|(point, _)| point.inst() <= range.insts.last()).count();
        let Some(edits) = later_edits.split_off(..count).filter(|_| count > 0) else { continue };
        // Its packets no longer hold, so the list scheduler has to find new ones.
        data.pipelined &= !isa.machine().has_packets();
        let length = data.insts.len();
        let mut old = core::mem::replace(&mut data.insts, Vec::with_capacity(length + count + SPARE_ROOM)).into_iter();
        for (point, edit) in edits {
            let behind = length - place(point.inst()) - usize::from(point.pos() == InstPosition::After);
            (behind..old.len()).zip(&mut old).for_each(|(_, inst)| data.insts.push(inst));
            insert(edit, &mut data.insts);
        }
        data.insts.extend(old);
    }
}

/// Gives an instruction's operands their registers, which come in the order of [`Problem::describe`].
fn rewrite(inst: &mut MInst, side: Side, allocations: &[Allocation]) {
    let mut allocations = allocations.iter();
    assign(inst, |reg, is_modified| {
        let allocation = side.holds(reg).then(|| allocations.nth(usize::from(is_modified))?.as_reg())?;
        Some(allocation.expect("every operand is constrained to a register").hw_enc() as u32)
    });
}

/// Makes physical each operand for which `first_unit`, told whether it is tied, has an answer.
fn assign(inst: &mut MInst, mut first_unit: impl FnMut(Reg, bool) -> Option<u32>) {
    let operands = &mut inst.operands[..];
    for index in 0..operands.len() {
        let operand = operands[index];
        let Some(reg) = operand.reg() else { continue };
        let Some(first_unit) = first_unit(reg, matches!(operand, Operand::Modify { .. })) else { continue };
        let (mut physical, mut only_writes) = (Reg::physical(reg.class(), first_unit), false);
        if let Some(part) = reg.part_index() {
            let field = inst.form.fields.get(index);
            let is_wide = field.is_some_and(|field| field.codec.units > 1);
            physical =
                if is_wide { Reg::physical(reg.class(), first_unit + u32::from(part)) } else { physical.part(part) };
            let is_conditional =
                inst.guard.is_some() || operands.iter().filter_map(Operand::used).any(|reg| reg.class() == Class::Pred);
            // A write of a part was tied only to keep the other parts, which it no longer names.
            only_writes = !is_conditional && field.is_none_or(|field| field.role == Role::Out);
        }
        operands[index] = match operand {
            Operand::Use(_) => Operand::Use(physical),
            Operand::Modify { .. } if !only_writes => Operand::Modify { from: physical, to: physical },
            _ => Operand::Def(physical),
        };
    }
}
