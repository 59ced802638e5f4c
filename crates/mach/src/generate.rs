//! The stages from legal IR to bytes.

use looplift_ir::Function;

use crate::allocate::Allocator;
use crate::schedule::Scheduler;
use crate::{Assembler, Code, Error, Isa, MFunction, MemoryRef, OptLevel, Options, Traits, layout, lower, pseudo};

/// Lowers, schedules, allocates, lays out and encodes functions. Keep one to reuse its buffers.
#[derive(Default)]
pub struct Generator {
    allocator: Allocator,
    scheduler: Scheduler,
    blank: MFunction,
}

impl Generator {
    /// Selects instructions for a function that [`legalize`](crate::legalize) has prepared.
    pub fn lower(&mut self, func: &mut Function, isa: &dyn Isa, options: Options) -> Result<MFunction, Error> {
        lower::lower(func, isa, options, core::mem::take(&mut self.blank))
    }

    /// Turns a lowered function into code.
    pub fn generate(&mut self, func: MFunction, isa: &dyn Isa) -> Result<Code, Error> {
        self.generate_observed(func, isa, &mut |_, _| {})
    }

    /// As [`generate`](Self::generate), showing `observe` the function after each named stage.
    pub fn generate_observed(
        &mut self,
        mut func: MFunction,
        isa: &dyn Isa,
        observe: &mut dyn FnMut(&'static str, &MFunction),
    ) -> Result<Code, Error> {
        let optimizes = func.options.level != OptLevel::O0;
        self.allocator.run(&mut func, isa, &mut self.scheduler, observe)?;
        observe("allocate", &func);
        if optimizes {
            describe_spills(&mut func, isa);
        }
        func.frame.check_size()?;
        isa.build_frame(&mut func);
        layout::run(&mut func, isa);
        if optimizes {
            isa.tidy(&mut func);
            self.scheduler.after_layout(&mut func, isa);
            remove_barriers(&mut func);
        }
        observe("layout", &func);
        isa.finish(&mut func)?;
        let code = Assembler::run(isa, &mut func);
        self.blank = func.recycled();
        code
    }
}

/// Lets the scheduler see that spill slots overlap nothing else, before their operands are resolved.
fn describe_spills(func: &mut MFunction, isa: &dyn Isa) {
    if func.frame.spill_bytes == 0 {
        return;
    }
    for &block in &func.layout {
        for inst in func.blocks[block]
            .insts
            .iter_mut()
            .filter(|inst| inst.is(Traits::LOAD | Traits::STORE) && inst.memory.is_none())
        {
            let sizes = inst.uses().chain(inst.defs()).map(|reg| isa.registers().spill_bytes(reg.class()));
            if let Some(reference) = MemoryRef::of_spill(inst, sizes.max().unwrap_or(0)) {
                inst.memory = Some(func.memory.len() as u32);
                func.memory.push(reference);
            }
        }
    }
}

fn remove_barriers(func: &mut MFunction) {
    for &block in &func.layout {
        func.blocks[block].insts.retain(|inst| *inst.form != pseudo::BARRIER);
    }
    // Nothing shows any longer where an alias domain starts afresh.
    for reference in func.memory.iter_mut().filter(|reference| reference.scope.domain != 0) {
        reference.scope = Default::default();
    }
}
