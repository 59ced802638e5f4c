//! Loops and branches in the emitted code, each a section that is priced by how often it runs.

use alloc::boxed::Box;

use looplift_ir::{Collect, InstBuilder, IntCC, LoopHint, LoopHints, OpcodeBuilder, Value};

use super::Emitter;
use crate::nest::Values;
use crate::vector::Shape;
use crate::vector::runs::Sizes;

/// The carried values of the next iteration, and whether there is one.
type Latch = (Values, Value);

/// Emits one step of a loop, given the iterations done, those left, and the carried values.
type SteppedBody<'f, 'g> = dyn FnMut(&mut Emitter<'_, 'g>, Value, Value, &[Value]) -> Option<Values> + 'f;

impl<'g> Emitter<'_, 'g> {
    /// Emits a loop that runs at least once, and gives its last carried values.
    pub(super) fn looped(
        &mut self,
        inits: &[Value],
        hints: LoopHints,
        times: Sizes,
        body: &mut dyn FnMut(&mut Emitter<'_, 'g>, &[Value]) -> Option<Latch>,
    ) -> Option<Values> {
        let header = self.g.func.add_block();
        self.g.func.blocks[header].hints = (hints != LoopHints::default()).then(|| Box::new(hints));
        let params: Values = inits.iter().map(|&init| self.g.func.add_param(header, self.type_of(init))).collected();
        self.g.jump(header, inits);
        self.g.block = header;
        self.state.sections.open(self.g.func, times, true);
        let (nexts, again) = self.scope(|this| body(this, &params))?;
        let exit = self.g.func.add_block();
        self.g.brif(again, header, &nexts, exit, &[]);
        self.state.sections.close(self.g.func);
        self.g.block = exit;
        Some(nexts)
    }

    /// Emits code that runs if `condition` is not zero. Gives its results, or otherwise `defaults`.
    pub(super) fn when(
        &mut self,
        condition: Value,
        defaults: &[Value],
        times: Sizes,
        body: &mut dyn FnMut(&mut Emitter<'_, 'g>) -> Option<Values>,
    ) -> Option<Values> {
        match self.g.func.int_constant(condition) {
            Some(0) => return Some(defaults.into()),
            Some(_) => return body(self),
            None => {}
        }
        let (taken, join) = (self.g.func.add_block(), self.g.func.add_block());
        self.g.brif(condition, taken, &[], join, defaults);
        self.g.block = taken;
        self.state.sections.open(self.g.func, times, false);
        let results = self.scope(|this| body(this))?;
        self.g.jump(join, &results);
        self.state.sections.close(self.g.func);
        self.g.block = join;
        Some(defaults.iter().map(|&value| self.g.func.add_param(join, self.type_of(value))).collected())
    }

    /// Emits `body` twice, with `true` for where `condition` is not zero, and merges its results.
    pub(super) fn either(
        &mut self,
        condition: Value,
        times: Sizes,
        body: &mut dyn FnMut(&mut Emitter<'_, 'g>, bool) -> Option<Values>,
    ) -> Option<Values> {
        if let Some(known) = self.g.func.int_constant(condition) {
            return body(self, known != 0);
        }
        let [taken, other, join] = [(); 3].map(|()| self.g.func.add_block());
        self.g.brif(condition, taken, &[], other, &[]);
        let (runs, mut results) = (self.state.sections.runs(), Values::new());
        for (block, times) in
            [(taken, times), (other, core::array::from_fn(|size| runs[size].saturating_sub(times[size])))]
        {
            self.g.block = block;
            self.state.sections.open(self.g.func, times, false);
            results = self.scope(|this| body(this, block == taken))?;
            self.g.jump(join, &results);
            self.state.sections.close(self.g.func);
        }
        self.g.block = join;
        Some(results.iter().map(|&value| self.g.func.add_param(join, self.type_of(value))).collected())
    }

    /// The hints of a loop that runs most of the iterations, or of one that runs only a few times.
    pub(super) fn hints(&self, is_main: bool) -> LoopHints {
        let LoopHints { pipeline, stages, unroll, .. } = self.g.nest[self.id].hints;
        let (pipeline, unroll) = if is_main { (pipeline, unroll) } else { (LoopHint::Forbid, LoopHint::Forbid) };
        LoopHints { pipeline, stages, unroll, ..LoopHints::default() }
    }

    /// Covers `count` iterations, `step` at a time. `body` is given those that are done and those that are left.
    pub(super) fn stepping(
        &mut self,
        count: Value,
        inits: &[Value],
        step: u32,
        times: Sizes,
        body: &mut SteppedBody<'_, 'g>,
    ) -> Option<Values> {
        let zero = self.word(0);
        let results = self.looped(
            &[&[zero, count], inits].concat(),
            self.hints(self.scheme.shape == Shape::Masked),
            times,
            &mut |this, params| {
                let (done, left) = (params[0], params[1]);
                let mut nexts = body(this, done, left, &params[2..])?;
                nexts.insert_from_slice(0, &[this.offset(done, step as i32), this.offset(left, -(step as i32))]);
                Some((nexts, this.g.icmp_imm(IntCC::UnsignedGreaterThan, left, step.into())))
            },
        )?;
        Some(results[2..].into())
    }
}
