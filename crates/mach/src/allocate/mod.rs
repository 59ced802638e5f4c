//! Register allocation.
//!
//! At `-O0` and `-O1`, [`assign`] does it all. Otherwise the pressure is first brought down to what fits, at the places where that
//! costs least: [`partition`] divides each file between its single and its wide class, [`tight`] takes out the loops
//! that do not suit the division, and [`spill`] keeps each class within its share.

mod assign;
mod check;
mod constrain;
mod copies;
mod partition;
mod spill;
mod tight;

use alloc::vec::Vec;

use looplift_ir::graph::{Cfg, Dominators, Loops};
use partition::Partition;

use crate::schedule::Scheduler;
use crate::{Class, Error, Isa, Liveness, MFunction, MInst, Operand, Reg, Role};

/// The allocator's buffers, which serve one function after another.
#[derive(Default)]
pub(crate) struct Allocator {
    assigner: assign::Assigner,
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
        let (mut cfg, mut loops) = constrain::prepare(func);
        let mut tight_loops = Vec::new();
        let (mut liveness, mut shares) = (Liveness::new(func, &cfg), [u32::MAX; 6]);
        if let Some(loops) = &mut loops {
            let mut peaks = liveness.peaks(func);
            let partition = Partition::new(func, file, &peaks);
            tight_loops = tight::take_out(func, isa, (&cfg, loops), (&mut liveness, &peaks), &partition, scheduler)?;
            if !tight_loops.is_empty() {
                cfg = Cfg::new(func);
                *loops = Loops::new(&cfg, &Dominators::new(&cfg));
                func.layout = loops.order().to_vec();
                liveness = Liveness::new(func, &cfg);
                peaks = liveness.peaks(func);
            }
            if spill::run(func, isa, (&cfg, loops), &mut liveness, &peaks, partition.limits()) {
                liveness = Liveness::new(func, &cfg);
            }
            scheduler.before_allocation(func, isa, &mut liveness, partition.limits().anywhere);
            shares = partition.shares();
        }
        observe("schedule", func);
        self.assigner.run(func, isa, (&cfg, &liveness), shares)?;
        tight::put_back(func, tight_loops);
        copies::expand(func, isa);
        Ok(())
    }
}

/// Makes each virtual operand physical. `first_unit` is told its number, and its register.
#[inline]
fn make_physical(inst: &mut MInst, first_unit: impl Fn(usize, Reg) -> u8) {
    let operands = &mut inst.operands[..];
    for index in 0..operands.len() {
        let operand = operands[index];
        let Some(reg) = operand.reg().filter(|reg| reg.is_virtual()) else { continue };
        let first_unit = first_unit(index, reg).into();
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
