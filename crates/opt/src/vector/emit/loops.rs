//! The loops that cover a trip count with strips, and those that the lanes run in lock step.

use alloc::vec::Vec;

use looplift_ir::{Collect, InstBuilder, IntCC, LoopHints, Opcode, OpcodeBuilder, Value};
use looplift_mach::features::LONG_VECTORS;

use super::reduce::{SPLIT_SUM_CHUNK, Tally};
use super::stores::MAX_SCALAR_STORES;
use super::{Emitter, Strip};
use crate::nest::{self, Evolution, Values};
use crate::vector::graph::Source;
use crate::vector::kernel::{InnerLoop, Step};
use crate::vector::reductions::Reduction;
use crate::vector::runs::{Sizes, sizes};
use crate::vector::{Refusal, Scheme, Shape};

/// The most iterations whose positions 16-bit lanes hold, with room for a last strip.
const CHUNK: u32 = 1 << 15;
/// Most strips compute no more nodes than this.
const KNOWN_ROOM: usize = 28;

/// Iterations to run: `count` of them, not 0, from number `start`.
#[derive(Clone, Copy)]
pub struct Run<'t> {
    start: Value,
    pub count: Value,
    tallies: &'t [Tally<'t>],
    /// The counts that costs assume.
    pub sizes: Sizes,
}

impl Emitter<'_, '_> {
    /// As [`emit`](Self::emit), but by another scheme for runs of up to some length.
    pub fn emit_or(&mut self, short: Option<(Scheme, u32)>) -> Option<Values> {
        let Some((scheme, most)) = short.filter(|_| LONG_VECTORS) else { return self.emit() };
        let trip = self.g.poly(&self.g.nest[self.id].trip);
        let is_short = self.g.icmp_imm(IntCC::UnsignedLessThanOrEqual, trip, most.into());
        self.either(is_short, [1; 3], &mut |this, is_short| {
            this.scheme = if is_short { scheme } else { this.scheme };
            this.emit()
        })
    }

    /// Emits the whole loop, and gives its carried values after it.
    pub fn emit(&mut self) -> Option<Values> {
        if self.kernel.needs_scalar_end && self.scheme.shape != Shape::ScalarTail {
            return self.refuse(Refusal::Recurrence);
        }
        let data = &self.g.nest[self.id];
        let (zero, trip) = (self.word(0), self.g.poly(&data.trip));
        let inits: Values = data.carried.iter().map(|carried| self.g.scalar(carried.init)).collected();
        self.load_tables(trip)?;
        let mut results = if let Some(chunk) = self.chunk() {
            self.stepping(trip, &inits, chunk, [1; 3], &mut |this, start, left, carried| {
                let count = this.g.op_imm(Opcode::Umin, left, chunk.into());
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

    /// The iterations that the accumulators can take at a time, if the loop may have more.
    fn chunk(&self) -> Option<u32> {
        let (nest, data) = (self.g.nest, &self.g.nest[self.id]);
        let has_positions =
            self.kernel.reductions.iter().any(|r| matches!(r, Reduction::Search(s) if !s.notes.is_empty()));
        let splits_sums = self.splits_sums() && data.carried.iter().any(|it| nest[it.init].ty.bits() == 64);
        let chunk = if splits_sums { SPLIT_SUM_CHUNK } else { CHUNK };
        let is_short = data.trip.as_constant().is_some_and(|trip| trip as u32 <= chunk);
        ((has_positions && self.scheme.base < 32 || splits_sums) && !is_short).then_some(chunk)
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
        let count = self.g.poly(&data.trip);
        let accumulators = self.survey(count, &tallies, &accumulators)?;
        self.merge_sums(&tallies, &accumulators)
    }

    /// Runs the loop for these tallies alone, and gives their accumulators.
    pub(super) fn survey(&mut self, count: Value, tallies: &[Tally], inits: &[Value]) -> Option<Values> {
        let run = Run { start: self.word(0), count, tallies, sizes: sizes(self.g.nest, self.id) };
        self.strips_and_tail(run, inits)
    }

    /// Emits a masked strip of a loop that only sums, and gives what [`partial_sums`](Self::partial_sums) does.
    pub(super) fn strip_sums(&mut self, position: Value, length: Value) -> Option<Values> {
        let (data, start) = (&self.g.nest[self.id], self.word(0));
        let (tallies, accumulators) = self.start_tallies(&mut Values::from_elem(start, data.carried.len()))?;
        let run = Run { start, count: length, tallies: &tallies, sizes: [1; 3] };
        let strip = Strip { copies: 1, length: Some(length), ..Strip::default() };
        let accumulators = self.strip(run, position, strip, &accumulators)?;
        self.merge_sums(&tallies, &accumulators)
    }

    fn run(&mut self, start: Value, count: Value, inits: &[Value]) -> Option<Values> {
        if self.scheme.has_masked_loads()
            || self.scheme.shape != Shape::Overlapped
            || self.scheme.bytes > MAX_SCALAR_STORES
        {
            return self.cover(start, count, inits);
        }
        // A few scalar iterations take no longer than a masked strip of a narrow unit.
        let (is_long, times) = self.exceeds_strip(count);
        self.either(is_long, times, &mut |this, is_long| match is_long {
            true => this.cover(start, count, inits),
            false => Some(this.g.scalar_iterations(this.id, start, count, inits)),
        })
    }

    fn cover(&mut self, start: Value, count: Value, inits: &[Value]) -> Option<Values> {
        let mut carried = Values::from(inits);
        let (tallies, mut accumulators) = self.start_tallies(&mut carried)?;
        accumulators.extend(self.start_delays(inits)?);
        let run = Run { start, count, tallies: &tallies, sizes: sizes(self.g.nest, self.id) };
        let zero = self.word(0);
        let (done, accumulators) = match self.scheme.shape {
            Shape::Exact => self.full_strips(run, zero, false, None, &accumulators)?,
            Shape::Masked => (count, self.partial_strips(run, zero, self.scheme.copies, run.sizes, &accumulators)?),
            Shape::MaskedTail => (count, self.strips_and_tail(run, &accumulators)?),
            Shape::MaskedEnds | Shape::Overlapped if self.scheme.has_masked_loads() => return None,
            Shape::MaskedEnds => (count, self.aligned_strips(run, &accumulators)?),
            Shape::Overlapped => (count, self.overlapped_strips(run, &accumulators)?),
            Shape::ScalarTail => self.full_strips(run, zero, self.needs_tail(), None, &accumulators)?,
        };
        let delayed = &accumulators[accumulators.len() - self.kernel.delays.len()..];
        if self.scheme.shape != Shape::ScalarTail {
            self.finish_tallies(&tallies, &accumulators, start, &mut carried)?;
            // The next chunk goes on from these. Every chunk but the last ends with a whole strip.
            if self.chunk().is_some() {
                self.finish_delays(delayed, &mut carried)?;
            }
            return Some(carried);
        }
        if !tallies.is_empty() {
            carried = self.when(done, inits, [1; 3], &mut |this| {
                let mut carried = carried.clone();
                this.finish_tallies(&tallies, &accumulators, start, &mut carried).map(|()| carried)
            })?;
        }
        self.finish_delays(delayed, &mut carried)?;
        self.scalar_tail(run, done, &carried)
    }

    /// Whether full strips must leave at least one iteration: streams load ahead, and gaps are read.
    fn needs_tail(&self) -> bool {
        let has_streams = !self.scheme.has_masked_loads() && !self.kernel.has_inner_loops();
        let reads_gap = self.scheme.has_masked_loads() && self.kernel.groups.iter().any(|group| group.has_gap());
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
        let mut first = self.g.iadd(run.start, done);
        if self.kernel.is_flipped {
            let (trip, end) = (self.g.poly(&self.g.nest[self.id].trip), self.g.iadd(run.start, run.count));
            first = self.g.isub(trip, end);
        }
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
                let is_exact =
                    this.scheme.has_masked_loads() && this.kernel.groups.iter().all(|group| group.fields == 1);
                let length = if is_exact { left } else { this.g.op_imm(Opcode::Umin, left, step.into()) };
                let position = this.g.iadd(done, more);
                this.strip(run, position, Strip { copies, length: Some(length), ..Strip::default() }, accumulators)
            },
        )
    }

    /// Runs as many full strips as there are from iteration `done` on, leaving at least one iteration if
    /// `has_successor` is set. Gives the iterations that are done then, and the accumulators.
    pub(super) fn full_strips(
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
                _ => this.main_loop(run, [strips, done], times, &blank, &[], accumulators),
            })?;
        let covered = self.g.op_imm(Opcode::Band, spare, -i64::from(step));
        Some((self.g.iadd(done, covered), accumulators))
    }

    /// Runs a number of full strips, from a position, with streams for the loads that can have them. So have the
    /// groups of stores in `lagging`, each with the last vector before that position.
    pub(super) fn main_loop(
        &mut self,
        run: Run,
        [strips, position]: [Value; 2],
        times: Sizes,
        blank: &dyn Fn() -> Strip,
        lagging: &[(usize, Value)],
        accumulators: &[Value],
    ) -> Option<Values> {
        let mut streams = Vec::new();
        self.scope(|this| {
            this.begin_strip(run, position, blank());
            streams.extend(lagging.iter().map(|&(index, last)| (index, this.start_lagging(index, last))));
            for step in &this.kernel.steps {
                if let (&Step::Memory(index), true) = (step, this.state.strip.has_successor) {
                    streams.extend(this.start_stream(index).map(|stream| (index, stream)));
                }
            }
        });
        let mut inits = Values::from_slice(&[strips, position]);
        inits.extend(accumulators.iter().chain(streams.iter().flat_map(|stream| &stream.1.carried)).copied());
        let (count, step) = (accumulators.len(), self.scheme.step());
        let loads_ahead = self.scheme.shape == Shape::Overlapped;
        let results =
            self.looped(&inits, LoopHints { loads_ahead, ..self.hints(true) }, times, &mut |this, params| {
                let slots = streams.iter_mut().flat_map(|stream| &mut stream.1.carried);
                slots.zip(&params[2 + count..]).for_each(|(slot, &param)| *slot = param);
                let strip = Strip { streams: streams.iter().cloned().collected(), ..blank() };
                let mut nexts = this.strip(run, params[1], strip, &params[2..2 + count])?;
                nexts.extend(streams.iter().flat_map(|stream| this.state.strip.streams[&stream.0].carried.clone()));
                let strips = this.offset(params[0], -1);
                nexts.insert_from_slice(0, &[strips, this.offset(params[1], step as i32)]);
                Some((nexts, this.g.icmp_imm(IntCC::NotEqual, strips, 0)))
            })?;
        for (&(group, _), stream) in lagging.iter().zip(results[2 + count..].chunks(2)) {
            let covered = self.scaled(strips, step);
            let end = self.g.iadd(position, covered);
            self.scope(|this| {
                this.begin_strip(run, end, Strip { copies: 1, ..Strip::default() });
                this.catch_up(group, stream[1])
            })?;
        }
        Some(results[2..2 + count].into())
    }

    /// Makes current the strip that starts `position` iterations into a run.
    pub(super) fn begin_strip(&mut self, run: Run, position: Value, strip: Strip) {
        let counter = if self.kernel.is_flipped {
            let trip = self.g.poly(&self.g.nest[self.id].trip);
            let (last, done) = (self.offset(trip, -1), self.g.iadd(run.start, position));
            self.g.isub(last, done)
        } else {
            self.g.iadd(run.start, position)
        };
        self.g.bind(self.g.nest[self.id].counter, counter);
        self.state.strip = Strip { counter: Some(counter), ..strip };
        self.state.strip.known.reserve(KNOWN_ROOM);
    }

    /// Emits a strip, and gives the accumulators after it.
    pub(super) fn strip(&mut self, run: Run, position: Value, strip: Strip, accumulators: &[Value]) -> Option<Values> {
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
                Step::Memory(index) if self.kernel.groups[index].is_store => self.store(index)?,
                // A load waits for its first use, which keeps fewer vectors live.
                Step::Memory(index) => self.state.strip.pending.push(index),
                Step::Loop(ref inner) => self.inner_loop(inner)?,
                Step::Rows(ref rows) => LONG_VECTORS.then(|| self.rows(rows))??,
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
            let (mut nexts, counter) = (this.inner_values(inner, false)?, this.counted_up(params[0]));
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
            if lanes.is_empty() {
                values.push(self.g.scalar(if is_first { source.init } else { source.next }));
            }
            for lanes in lanes {
                let (node, bits) = (if is_first { lanes.init } else { lanes.next }, lanes.bits.max(self.scheme.base));
                for copy in 0..self.state.strip.copies {
                    values.extend(self.lanes(node, bits, copy)?);
                }
            }
        }
        Some(values)
    }

    /// Gives values, in the order of [`inner_values`](Self::inner_values), to one leaf of each carried value.
    fn bind_inner(&mut self, inner: &InnerLoop, values: &[Value], leaf: &dyn Fn(&nest::Carried) -> nest::Node) {
        let mut values = values.iter().copied();
        for (source, lanes) in self.g.nest[inner.id].carried.iter().zip(&inner.carried) {
            if lanes.is_empty() {
                values.next().into_iter().for_each(|value| self.g.bind(leaf(source), value));
            }
            for (lanes, word) in lanes.iter().zip([Source::Carried(leaf(source)), Source::HighWord(leaf(source))]) {
                for copy in 0..self.state.strip.copies {
                    let parts = values.by_ref().take(self.parts(lanes.bits) as usize).collected();
                    self.state.strip.leaves.insert((word, copy, false), parts);
                }
            }
        }
    }
}
