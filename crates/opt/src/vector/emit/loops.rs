//! The loops that cover a trip count with strips, and those that the lanes run in lock step.

use alloc::boxed::Box;
use alloc::vec::Vec;

use looplift_ir::{InstBuilder, IntCC, LoopHint, LoopHints, Opcode, OpcodeBuilder, Value};

use super::reduce::Tally;
use super::{Emitter, Strip};
use crate::nest::{self, Evolution, Values};
use crate::vector::graph::Source;
use crate::vector::kernel::{InnerLoop, Step};
use crate::vector::price::{Sizes, sizes};
use crate::vector::reductions::Reduction;
use crate::vector::{Refusal, Shape};

/// The most iterations whose positions 16-bit lanes hold, with room for a last strip.
const CHUNK: u32 = 1 << 15;

/// Iterations to run: `count` of them, not 0, from number `start`.
#[derive(Clone, Copy)]
struct Run<'t> {
    start: Value,
    count: Value,
    tallies: &'t [Tally<'t>],
    /// The counts that costs assume.
    sizes: Sizes,
}

/// The carried values of the next iteration, and whether there is one.
type Latch = (Values, Value);

/// Emits one step of a loop, given the iterations done, those left, and the carried values.
type SteppedBody<'f, 'g> = dyn FnMut(&mut Emitter<'_, 'g>, Value, Value, &[Value]) -> Option<Values> + 'f;

impl<'g> Emitter<'_, 'g> {
    /// Emits the whole loop, and gives its carried values after it.
    pub fn emit(&mut self) -> Option<Values> {
        if self.kernel.needs_scalar_end && self.scheme.shape != Shape::ScalarTail {
            return self.refuse(Refusal::Recurrence);
        }
        let data = &self.g.nest[self.id];
        let (zero, trip) = (self.word(0), self.g.poly(&data.trip));
        let inits: Values = data.carried.iter().map(|carried| self.g.scalar(carried.init)).collect();
        let has_positions =
            self.kernel.reductions.iter().any(|r| matches!(r, Reduction::Search(s) if !s.notes.is_empty()));
        let is_short = data.trip.as_constant().is_some_and(|trip| trip as u32 <= CHUNK);
        let mut results = if has_positions && self.scheme.base < 32 && !is_short {
            self.stepping(trip, &inits, CHUNK, [1; 3], &mut |this, start, left, carried| {
                let count = this.g.op_imm(Opcode::Umin, left, CHUNK.into());
                this.run(start, count, carried)
            })?
        } else {
            self.run(zero, trip, &inits)?
        };
        for (carried, result) in data.carried.iter().zip(&mut results) {
            if carried.evolution == Evolution::Last && !self.kernel.needs_scalar_end {
                let last = self.offset(trip, -1);
                *result = self.at_iteration(last, carried.next);
            }
        }
        Some(results)
    }

    /// The value in one iteration of a node that needs nothing of the loop but its counter.
    pub(super) fn at_iteration(&mut self, counter: Value, node: nest::Node) -> Value {
        let leaf = self.g.nest[self.id].counter;
        self.g.scope(|g| {
            g.bind(leaf, counter);
            g.scalar(node)
        })
    }

    /// Emits a loop that only sums, and gives for each carried value a vector whose lanes add up to its terms.
    pub(super) fn partial_sums(&mut self) -> Option<Values> {
        let (data, start) = (&self.g.nest[self.id], self.word(0));
        let (tallies, accumulators) = self.start_tallies(&mut Values::from_elem(start, data.carried.len()))?;
        let run = Run { start, count: self.g.poly(&data.trip), tallies: &tallies, sizes: sizes(self.g.nest, self.id) };
        let accumulators = self.strips_and_tail(run, &accumulators)?;
        self.merge_sums(&tallies, &accumulators)
    }

    fn run(&mut self, start: Value, count: Value, inits: &[Value]) -> Option<Values> {
        let mut carried = Values::from(inits);
        let (tallies, mut accumulators) = self.start_tallies(&mut carried)?;
        accumulators.extend(self.start_delays(inits)?);
        let run = Run { start, count, tallies: &tallies, sizes: sizes(self.g.nest, self.id) };
        let zero = self.word(0);
        let (done, accumulators) = match self.scheme.shape {
            Shape::Exact => self.full_strips(run, zero, false, None, &accumulators)?,
            Shape::Masked => (count, self.partial_strips(run, zero, self.scheme.copies, run.sizes, &accumulators)?),
            Shape::MaskedTail => (count, self.strips_and_tail(run, &accumulators)?),
            Shape::MaskedEnds => (count, self.aligned_strips(run, &accumulators)?),
            Shape::ScalarTail => self.full_strips(run, zero, self.needs_tail(), None, &accumulators)?,
        };
        if self.scheme.shape != Shape::ScalarTail {
            self.finish_tallies(&tallies, &accumulators, start, &mut carried)?;
            return Some(carried);
        }
        if !tallies.is_empty() {
            carried = self.when(done, inits, [1; 3], &mut |this| {
                let mut carried = carried.clone();
                this.finish_tallies(&tallies, &accumulators, start, &mut carried).map(|()| carried)
            })?;
        }
        self.finish_delays(&accumulators[accumulators.len() - self.kernel.delays.len()..], &mut carried)?;
        self.scalar_tail(run, done, &carried)
    }

    /// Whether full strips must leave at least one iteration: streams load ahead, and gaps are read.
    fn needs_tail(&self) -> bool {
        let has_streams = !self.scheme.has_masked_loads && !self.kernel.has_inner_loops();
        let reads_gap = self.scheme.has_masked_loads && self.kernel.groups.iter().any(|group| group.has_gap());
        self.kernel.needs_scalar_end || has_streams || reads_gap
    }

    fn strips_and_tail(&mut self, run: Run, accumulators: &[Value]) -> Option<Values> {
        let (zero, kept) = (self.word(0), u32::from(self.needs_tail()));
        let (done, accumulators) = self.full_strips(run, zero, kept == 1, None, accumulators)?;
        let rest = run.sizes.map(|size| (size - kept) % self.scheme.step() + kept);
        let has_tail = if kept == 1 { self.word(1) } else { self.g.icmp(IntCC::NotEqual, run.count, done) };
        self.when(has_tail, &accumulators, rest.map(|rest| rest.min(1)), &mut |this| {
            this.partial_strips(run, done, 1, rest, &accumulators)
        })
    }

    fn scalar_tail(&mut self, run: Run, done: Value, carried: &[Value]) -> Option<Values> {
        let (kept, step) = (u32::from(self.needs_tail()), self.scheme.step());
        let first = if self.kernel.is_flipped { run.start } else { self.g.iadd(run.start, done) };
        let left = self.g.isub(run.count, done);
        let runs = if kept == 1 { self.word(1) } else { left };
        self.when(runs, carried, [1; 3], &mut |this| {
            let expected = if run.sizes[0] == run.sizes[2] { (run.sizes[0] - kept) % step + kept } else { step / 2 };
            // The inner loops are priced as part of the body.
            let nest = this.g.nest;
            let inner = nest.loops_in(&nest[this.id].body).into_iter().map(|id| nest.expected_trip(id));
            this.state.sections.open(this.g.func, [inner.fold(expected, u32::saturating_mul); 3], true);
            let results = this.g.scalar_iterations(this.id, first, left, carried);
            this.state.sections.close(this.g.func);
            Some(results)
        })
    }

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
        let params: Values = inits.iter().map(|&init| self.g.func.add_param(header, self.type_of(init))).collect();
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
        Some(defaults.iter().map(|&value| self.g.func.add_param(join, self.type_of(value))).collect())
    }

    /// The hints of a loop that runs most of the iterations, or of one that runs only a few times.
    fn hints(&self, is_main: bool) -> LoopHints {
        let LoopHints { pipeline, stages, unroll, .. } = self.g.nest[self.id].hints;
        let (pipeline, unroll) = if is_main { (pipeline, unroll) } else { (LoopHint::Forbid, LoopHint::Forbid) };
        LoopHints { pipeline, stages, unroll, ..LoopHints::default() }
    }

    /// Covers `count` iterations, `step` at a time. `body` is given those that are done and those that are left.
    fn stepping(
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

    /// Runs every iteration from number `done` on, of which there are some, in masked strips.
    fn partial_strips(
        &mut self,
        run: Run,
        done: Value,
        copies: u32,
        sizes: Sizes,
        accumulators: &[Value],
    ) -> Option<Values> {
        let (left, step) = (self.g.isub(run.count, done), copies * self.scheme.lanes());
        let is_tail = self.scheme.shape == Shape::MaskedTail && self.scheme.copies == 1;
        let constant = self.g.func.int_constant(left);
        if is_tail || constant.is_some_and(|left| left as u32 <= step) {
            return self.strip(run, done, Strip { copies, length: Some(left), ..Strip::default() }, accumulators);
        }
        self.stepping(
            left,
            accumulators,
            step,
            sizes.map(|size| size.div_ceil(step)),
            &mut |this, more, left, accumulators| {
                let is_exact = this.scheme.has_masked_loads && this.kernel.groups.iter().all(|group| group.fields == 1);
                let length = if is_exact { left } else { this.g.op_imm(Opcode::Umin, left, step.into()) };
                let position = this.g.iadd(done, more);
                this.strip(run, position, Strip { copies, length: Some(length), ..Strip::default() }, accumulators)
            },
        )
    }

    /// Runs as many full strips as there are from iteration `done` on, leaving at least one iteration if
    /// `has_successor` is set. Gives the iterations that are done then, and the accumulators.
    fn full_strips(
        &mut self,
        run: Run,
        done: Value,
        has_successor: bool,
        aligned: Option<usize>,
        accumulators: &[Value],
    ) -> Option<(Value, Values)> {
        let (step, copies, kept) = (self.scheme.step(), self.scheme.copies, u32::from(has_successor));
        let blank = || Strip { copies, has_successor, aligned, ..Strip::default() };
        let left = self.g.isub(run.count, done);
        // After a masked head there may be nothing left.
        let spare = if aligned.is_some() { self.g.op_imm(Opcode::Umax, left, 1) } else { left };
        let spare = self.offset(spare, -(kept as i32));
        let strips = self.g.op_imm(Opcode::Ushr, spare, step.ilog2().into());
        let head = if aligned.is_some() { self.scheme.lanes() / 2 } else { 0 };
        let times = run.sizes.map(|size| size.saturating_sub(kept + head) / step);
        let has_strips = self.g.icmp_imm(IntCC::NotEqual, strips, 0);
        let accumulators =
            self.when(has_strips, accumulators, times.map(|times| times.min(1)), &mut |this| match this
                .g
                .func
                .int_constant(strips)
            {
                Some(1) => this.strip(run, done, blank(), accumulators),
                _ => this.main_loop(run, [strips, done], times, &blank, accumulators),
            })?;
        let covered = self.g.op_imm(Opcode::Band, spare, -i64::from(step));
        Some((self.g.iadd(done, covered), accumulators))
    }

    /// Runs a number of full strips, from a position, with streams for the loads that can have them.
    fn main_loop(
        &mut self,
        run: Run,
        [strips, position]: [Value; 2],
        times: Sizes,
        blank: &dyn Fn() -> Strip,
        accumulators: &[Value],
    ) -> Option<Values> {
        let mut streams = Vec::new();
        self.scope(|this| {
            this.begin_strip(run, position, blank());
            for step in &this.kernel.steps {
                if let (&Step::Memory(index), true) = (step, this.state.strip.has_successor) {
                    streams.extend(this.start_stream(index).map(|stream| (index, stream)));
                }
            }
        });
        let mut inits = Values::from_slice(&[strips, position]);
        inits.extend(accumulators.iter().chain(streams.iter().flat_map(|stream| &stream.1.carried)).copied());
        let (count, step) = (accumulators.len(), self.scheme.step());
        let results = self.looped(&inits, self.hints(true), times, &mut |this, params| {
            let slots = streams.iter_mut().flat_map(|stream| &mut stream.1.carried);
            slots.zip(&params[2 + count..]).for_each(|(slot, &param)| *slot = param);
            let strip = Strip { streams: streams.iter().cloned().collect(), ..blank() };
            let mut nexts = this.strip(run, params[1], strip, &params[2..2 + count])?;
            nexts.extend(streams.iter().flat_map(|stream| this.state.strip.streams[&stream.0].carried.clone()));
            let strips = this.offset(params[0], -1);
            nexts.insert_from_slice(0, &[strips, this.offset(params[1], step as i32)]);
            Some((nexts, this.g.icmp_imm(IntCC::NotEqual, strips, 0)))
        })?;
        Some(results[2..2 + count].into())
    }

    /// The group to align: the first store, or if there is none the first load.
    fn group_to_align(&self) -> Option<usize> {
        let groups = &self.kernel.groups;
        let has_store = groups.iter().any(|group| group.is_store);
        groups.iter().position(|group| {
            let is_plain = group.is_dense() && group.fields == 1 && group.reach() == 0 && !group.is_reversed;
            let fills_vectors = self.scheme.lanes() * group.element.bytes() >= self.scheme.bytes;
            group.is_store == has_store
                && is_plain
                && fills_vectors
                && 1 << group.flags.log2_align >= group.element.bytes()
        })
    }

    /// A masked strip up to where one group is aligned, full strips, and a masked strip. One loop, which
    /// has the full strips inside it, runs both masked ones.
    fn aligned_strips(&mut self, run: Run, accumulators: &[Value]) -> Option<Values> {
        let Some(index) = self.group_to_align().filter(|_| self.kernel.delays.is_empty()) else {
            return self.refuse(Refusal::Stride);
        };
        let (group, zero, lanes) = (&self.kernel.groups[index], self.word(0), self.scheme.lanes());
        let start = self.scope(|this| {
            this.begin_strip(run, zero, Strip { copies: 1, ..Strip::default() });
            let (address, offset) = this.strip_start(group);
            this.offset(address, offset)
        });
        let phase = self.g.op_imm(Opcode::Band, start, (self.scheme.bytes - 1).into());
        let (whole, behind) =
            (self.word(lanes), self.g.op_imm(Opcode::Ushr, phase, group.element.bytes().ilog2().into()));
        let (head, is_long) = (self.g.isub(whole, behind), self.g.icmp(IntCC::UnsignedGreaterThan, run.count, whole));
        let length = self.g.select(is_long, head, run.count);
        let times = run.sizes.map(|size| if size > lanes { 2 } else { 1 });
        let results =
            self.looped(&[&[zero, length], accumulators].concat(), self.hints(false), times, &mut |this, params| {
                let strip = Strip { copies: 1, length: Some(params[1]), ..Strip::default() };
                let accumulators = this.strip(run, params[0], strip, &params[2..])?;
                let done = this.g.iadd(params[0], params[1]);
                let (done, mut nexts) = this.full_strips(run, done, true, Some(index), &accumulators)?;
                let left = this.g.isub(run.count, done);
                let length = if this.scheme.copies == 1 { left } else { this.g.umin(left, whole) };
                nexts.insert_from_slice(0, &[done, length]);
                Some((nexts, this.g.icmp_imm(IntCC::NotEqual, left, 0)))
            })?;
        Some(results[2..].into())
    }

    /// Makes current the strip that starts `position` iterations into a run.
    fn begin_strip(&mut self, run: Run, position: Value, strip: Strip) {
        let counter = if self.kernel.is_flipped {
            let last = self.offset(run.count, -1);
            self.g.isub(last, position)
        } else {
            self.g.iadd(run.start, position)
        };
        self.g.bind(self.g.nest[self.id].counter, counter);
        self.state.strip = Strip { counter: Some(counter), ..strip };
    }

    /// Emits a strip, and gives the accumulators after it.
    fn strip(&mut self, run: Run, position: Value, strip: Strip, accumulators: &[Value]) -> Option<Values> {
        self.scope(|this| {
            let (tallied, delayed) = accumulators.split_at(accumulators.len() - this.kernel.delays.len());
            this.begin_strip(run, position, Strip { delayed: delayed.into(), ..strip });
            this.steps(&this.kernel.steps)?;
            let mut updated = this.update_tallies(run.tallies, tallied, position)?;
            updated.extend(this.update_delays()?);
            Some(updated)
        })
    }

    fn steps(&mut self, steps: &[Step]) -> Option<()> {
        for step in steps {
            match *step {
                Step::Uniform(stmt) => self.g.statement(stmt),
                Step::Memory(index) if self.kernel.groups[index].is_store => self.store(&self.kernel.groups[index])?,
                // A load waits for its first use, which keeps fewer vectors live.
                Step::Memory(index) => self.state.strip.pending.push(index),
                Step::Loop(ref inner) => self.inner_loop(inner)?,
                Step::Rows(ref rows) => self.rows(rows)?,
            }
        }
        Some(())
    }

    fn inner_loop(&mut self, inner: &InnerLoop) -> Option<()> {
        self.flush_loads(&|_| true);
        let (data, known) = (&self.g.nest[inner.id], self.state.strip.known.clone());
        let (zero, trip) = (self.word(0), self.g.poly(&data.trip));
        let mut inits = self.inner_values(inner, true)?;
        inits.insert(0, zero);
        let times = self.state.sections.runs().map(|runs| runs.saturating_mul(self.g.nest.expected_trip(inner.id)));
        let results = self.looped(&inits, data.hints.clone(), times, &mut |this, params| {
            this.g.bind(data.counter, params[0]);
            this.bind_inner(inner, &params[1..], &|carried| carried.current);
            this.steps(&inner.steps)?;
            let (mut nexts, counter) = (this.inner_values(inner, false)?, this.offset(params[0], 1));
            nexts.insert(0, counter);
            Some((nexts, this.g.icmp(IntCC::NotEqual, counter, trip)))
        })?;
        self.state.strip.known = known;
        self.state.strip.pending.clear();
        self.bind_inner(inner, &results[1..], &|carried| carried.result);
        Some(())
    }

    /// The first or the next carried values of an inner loop.
    fn inner_values(&mut self, inner: &InnerLoop, is_first: bool) -> Option<Values> {
        let mut values = Values::new();
        for (source, lanes) in self.g.nest[inner.id].carried.iter().zip(&inner.carried) {
            let Some(lanes) = lanes else {
                values.push(self.g.scalar(if is_first { source.init } else { source.next }));
                continue;
            };
            let (node, bits) = (if is_first { lanes.init } else { lanes.next }, lanes.bits.max(self.scheme.base));
            for copy in 0..self.state.strip.copies {
                values.extend(self.lanes(node, bits, copy)?);
            }
        }
        Some(values)
    }

    /// Gives values, in the order of [`inner_values`](Self::inner_values), to one leaf of each carried value.
    fn bind_inner(&mut self, inner: &InnerLoop, values: &[Value], leaf: &dyn Fn(&nest::Carried) -> nest::Node) {
        let mut values = values.iter().copied();
        for (source, lanes) in self.g.nest[inner.id].carried.iter().zip(&inner.carried) {
            let Some(lanes) = lanes else {
                values.next().into_iter().for_each(|value| self.g.bind(leaf(source), value));
                continue;
            };
            for copy in 0..self.state.strip.copies {
                let parts = values.by_ref().take(self.parts(lanes.bits) as usize).collect();
                self.state.strip.leaves.insert((Source::Carried(leaf(source)), copy, false), parts);
            }
        }
    }
}
