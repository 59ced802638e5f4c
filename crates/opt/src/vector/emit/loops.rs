//! The loops that cover a trip count with strips, and those that the lanes run in lock step.

use alloc::boxed::Box;
use alloc::vec::Vec;

use looplift_ir::{InstBuilder, IntCC, LoopHint, LoopHints, Opcode, OpcodeBuilder, Value};

use super::reduce::{SPLIT_SUM_CHUNK, Tally};
use super::stores::MAX_SCALAR_STORES;
use super::{Emitter, Strip};
use crate::nest::{self, Evolution, Values};
use crate::vector::graph::Source;
use crate::vector::groups::Group;
use crate::vector::kernel::{InnerLoop, Step};
use crate::vector::price::{Sizes, sizes};
use crate::vector::reductions::Reduction;
use crate::vector::{Length, Refusal, Scheme, Shape};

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
    /// As [`emit`](Self::emit), but by another scheme for runs of up to some length.
    pub fn emit_or(&mut self, short: Option<(Scheme, u32)>) -> Option<Values> {
        let Some((scheme, most)) = short else { return self.emit() };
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
        let inits: Values = data.carried.iter().map(|carried| self.g.scalar(carried.init)).collect();
        let has_positions =
            self.kernel.reductions.iter().any(|r| matches!(r, Reduction::Search(s) if !s.notes.is_empty()));
        let splits_sums = self.splits_sums() && inits.iter().any(|&init| self.type_of(init).bits() == 64);
        let chunk = if splits_sums { SPLIT_SUM_CHUNK } else { CHUNK };
        let is_short = data.trip.as_constant().is_some_and(|trip| trip as u32 <= chunk);
        self.load_tables(trip)?;
        let mut results = if (has_positions && self.scheme.base < 32 || splits_sums) && !is_short {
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
        if self.scheme.shape != Shape::Overlapped || self.scheme.bytes > MAX_SCALAR_STORES {
            return self.cover(start, count, inits);
        }
        // A few scalar iterations take no longer than a masked strip of a narrow unit.
        let (is_long, times) = self.exceeds_strip(count);
        self.either(is_long, times, &mut |this, is_long| match is_long {
            true => this.cover(start, count, inits),
            false => Some(this.g.scalar_iterations(this.id, start, count, inits)),
        })
    }

    /// Whether a count is more than one strip, and how often costs take it to be.
    fn exceeds_strip(&mut self, count: Value) -> (Value, Sizes) {
        let lanes = self.scheme.lanes();
        let is_long = match self.g.length.clone() {
            Some(Length { trip, lanes: tested, is_long })
                if self.g.poly(&trip) == count && (lanes == tested || is_long == (lanes < tested)) =>
            {
                self.word(is_long.into())
            }
            _ => self.g.icmp_imm(IntCC::UnsignedGreaterThan, count, lanes.into()),
        };
        (is_long, sizes(self.g.nest, self.id).map(|size| u32::from(size > lanes)))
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
        Some(results.iter().map(|&value| self.g.func.add_param(join, self.type_of(value))).collect())
    }

    /// The hints of a loop that runs most of the iterations, or of one that runs only a few times.
    fn hints(&self, is_main: bool) -> LoopHints {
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
                _ => this.main_loop(run, [strips, done], times, &blank, &[], accumulators),
            })?;
        let covered = self.g.op_imm(Opcode::Band, spare, -i64::from(step));
        Some((self.g.iadd(done, covered), accumulators))
    }

    /// Runs a number of full strips, from a position, with streams for the loads that can have them. So have the
    /// groups of stores in `lagging`, each with the last vector before that position.
    fn main_loop(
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
                let strip = Strip { streams: streams.iter().cloned().collect(), ..blank() };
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

    /// The group to align: the first store that can be.
    fn group_to_align(&self) -> Option<usize> {
        self.kernel.groups.iter().position(|group| {
            let is_plain = group.is_dense() && group.fields == 1 && group.reach() == 0 && !group.is_reversed;
            let fills_vectors = self.scheme.lanes() * group.element.bytes() >= self.scheme.bytes;
            group.is_store && is_plain && fills_vectors && 1 << group.flags.log2_align >= group.element.bytes()
        })
    }

    /// A masked strip up to where one group is aligned, full strips, and a masked strip. One loop, which
    /// has the full strips inside it, runs both masked ones.
    fn aligned_strips(&mut self, run: Run, accumulators: &[Value]) -> Option<Values> {
        let Some(index) = self.group_to_align().filter(|_| self.kernel.delays.is_empty()) else {
            return self.refuse(Refusal::Stride);
        };
        let (zero, lanes) = (self.word(0), self.scheme.lanes());
        let (head, whole) = (self.until_aligned(run, index), self.word(lanes));
        let is_long = self.g.icmp(IntCC::UnsignedGreaterThan, run.count, whole);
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

    /// How many iterations, from one to a strip's, bring a group to the start of a line.
    fn until_aligned(&mut self, run: Run, index: usize) -> Value {
        let (group, zero) = (&self.kernel.groups[index], self.word(0));
        let start = self.scope(|this| {
            this.begin_strip(run, zero, Strip { copies: 1, ..Strip::default() });
            let (address, offset) = this.strip_start(group);
            this.offset(address, offset)
        });
        let phase = self.g.op_imm(Opcode::Band, start, (self.scheme.bytes - 1).into());
        let behind = self.g.op_imm(Opcode::Ushr, phase, group.element.bytes().ilog2().into());
        let whole = self.word(self.scheme.lanes());
        self.g.isub(whole, behind)
    }

    /// One masked strip for a short run. Otherwise the first and the last strip, and those between them. In a loop that
    /// works in place, the two ends load before all others and store after them.
    fn overlapped_strips(&mut self, run: Run, accumulators: &[Value]) -> Option<Values> {
        let (zero, lanes, groups) = (self.word(0), self.scheme.lanes(), &self.kernel.groups);
        let collides = |x: &Group| groups.iter().any(|y| !y.is_store && self.kernel.groups_collide(self.g.nest, x, y));
        let is_in_place = groups.iter().any(collides);
        // One group of stores can be aligned by the length of the head. Several, or records, lag behind their strips,
        // which in place would hide from the scheduler that loads may pass them.
        let may_lag = |group: &Group| {
            let fills_vectors = (lanes * group.record_bytes()).is_multiple_of(self.scheme.bytes);
            group.is_store && group.is_dense() && group.guard.is_none() && !group.is_reversed && fills_vectors
        };
        let mut lagging: Vec<_> = (0..groups.len()).filter(|&index| may_lag(&groups[index])).collect();
        let aligned = self.group_to_align().filter(|index| is_in_place || lagging.iter().all(|other| other == index));
        lagging.retain(|_| aligned.is_none());
        let (is_long, times) = self.exceeds_strip(run.count);
        let is_long = if self.scheme.bytes > MAX_SCALAR_STORES { is_long } else { self.word(1) };
        self.either(is_long, times, &mut |this, is_long| {
            if !is_long {
                return this.strip(
                    run,
                    zero,
                    Strip { copies: 1, length: Some(run.count), ..Strip::default() },
                    accumulators,
                );
            }
            let has_middle = this.g.icmp_imm(IntCC::UnsignedGreaterThan, run.count, (2 * lanes).into());
            let (whole, times) = (this.word(lanes), run.sizes.map(|size| u32::from(size > 2 * lanes)));
            let head = aligned.map_or(whole, |index| this.until_aligned(run, index));
            let counted = this.g.select(has_middle, head, whole);
            let overlap = this.g.isub(counted, run.count);
            let overlap = this.g.op_imm(Opcode::Band, overlap, (lanes - 1).into());
            let ends =
                [(zero, aligned.map(|_| (counted, false))), (this.g.isub(run.count, whole), Some((overlap, true)))];
            let (mut accumulators, mut held) = (Values::from(accumulators), Vec::new());
            for (position, counted) in ends {
                let strip = Strip { copies: 1, counted, held: Some(Vec::new()), ..Strip::default() };
                accumulators = this.strip(run, position, strip, &accumulators)?;
                held.extend(this.state.strip.held.take().into_iter().flatten());
            }
            let write_ends = |this: &mut Emitter| {
                this.state.strip = Strip { copies: 1, ..Strip::default() };
                held.iter().try_for_each(|store| this.write(store))
            };
            if !is_in_place {
                write_ends(this)?;
            }
            let accumulators = this.when(has_middle, &accumulators, times, &mut |this| {
                let left = this.g.isub(run.count, head);
                let spare = this.offset(left, -1);
                let strips = this.g.op_imm(Opcode::Ushr, spare, lanes.ilog2().into());
                let last_of =
                    |&group: &usize| Some((group, *held.iter().find(|store| store.group == group)?.vectors.last()?));
                let lagging: Vec<_> = lagging.iter().map(last_of).collect::<Option<_>>()?;
                let times = run.sizes.map(|size| (size.saturating_sub(1) / lanes).saturating_sub(1));
                let is_bracketed = aligned.and_then(|index| this.writes_in_both(index, &held)).unwrap_or(zero);
                this.either(is_bracketed, this.state.sections.runs(), &mut |this, is_bracketed| {
                    let mapped = aligned.filter(|_| is_bracketed).map(|index| groups[index].first());
                    let blank = || Strip { copies: 1, has_successor: true, aligned, mapped, ..Strip::default() };
                    let is_rare = !is_bracketed && this.state.sections.runs() == [0; 3];
                    this.main_loop(
                        run,
                        [strips, head],
                        if is_rare { [0; 3] } else { times },
                        &blank,
                        &lagging,
                        &accumulators,
                    )
                })
            })?;
            if is_in_place {
                write_ends(this)?;
            }
            Some(accumulators)
        })
    }

    /// Makes current the strip that starts `position` iterations into a run.
    fn begin_strip(&mut self, run: Run, position: Value, strip: Strip) {
        let counter = if self.kernel.is_flipped {
            let trip = self.g.poly(&self.g.nest[self.id].trip);
            let (last, done) = (self.offset(trip, -1), self.g.iadd(run.start, position));
            self.g.isub(last, done)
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
                Step::Memory(index) if self.kernel.groups[index].is_store => self.store(index)?,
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
                    let parts = values.by_ref().take(self.parts(lanes.bits) as usize).collect();
                    self.state.strip.leaves.insert((word, copy, false), parts);
                }
            }
        }
    }
}
