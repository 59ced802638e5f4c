//! The two ends of a run on a unit with aligned lines, which let the strips between them store whole ones.

use alloc::vec::Vec;

use looplift_ir::{Collect, InstBuilder, IntCC, Opcode, OpcodeBuilder, Value};

use super::loops::Run;
use super::stores::MAX_SCALAR_STORES;
use super::{Emitter, Strip};
use crate::nest::Values;
use crate::vector::groups::Group;
use crate::vector::runs::{Sizes, sizes};
use crate::vector::{Length, Refusal};

impl Emitter<'_, '_> {
    /// The group to align: the first store that can be.
    fn group_to_align(&self) -> Option<usize> {
        let (nest, groups) = (self.g.nest, &self.kernel.groups);
        groups.iter().position(|group| {
            let is_plain = group.is_dense() && group.fields == 1 && group.reach() == 0 && !group.is_reversed;
            let fills_vectors = self.scheme.lanes() * group.element.bytes() >= self.scheme.bytes;
            let promises = |other: &Group| 1 << other.flags.log2_align >= group.element.bytes();
            // A store that never runs promises nothing, so the accesses beside it cannot borrow its alignment.
            let is_beside =
                |other: &Group| nest[other.first()].address.offset_from(&nest[group.first()].address).is_some();
            let lends = group.guard.is_some() && groups.iter().any(|other| is_beside(other) && !promises(other));
            group.is_store && is_plain && fills_vectors && promises(group) && !lends
        })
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

    /// A masked strip up to where one group is aligned, full strips, and a masked strip. One loop, which
    /// has the full strips inside it, runs both masked ones.
    pub(super) fn aligned_strips(&mut self, run: Run, accumulators: &[Value]) -> Option<Values> {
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

    /// Whether a count is more than one strip, and how often costs take it to be.
    pub(super) fn exceeds_strip(&mut self, count: Value) -> (Value, Sizes) {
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

    /// One masked strip for a short run. Otherwise the first and the last strip, and those between them. In a loop that
    /// works in place, the two ends load before all others and store after them.
    pub(super) fn overlapped_strips(&mut self, run: Run, accumulators: &[Value]) -> Option<Values> {
        let (zero, lanes, groups) = (self.word(0), self.scheme.lanes(), &self.kernel.groups);
        // A load that is the same in all lanes counts too, though it is in no group.
        let (nest, accesses) = (self.g.nest, self.g.nest.accesses_in(&self.g.nest[self.id].body));
        let is_written = |load| accesses.iter().any(|&other| self.kernel.may_collide(nest, [load, other], 1));
        let is_in_place = accesses.iter().any(|&access| !nest[access].is_store && is_written(access));
        // One group of stores can be aligned by the length of the head. Several, or records, lag behind their strips,
        // which in place would hide from the scheduler that loads may pass them.
        let may_lag = |group: &Group| {
            let fills_vectors = (lanes * group.record_bytes()).is_multiple_of(self.scheme.bytes);
            group.is_store && group.is_dense() && group.guard.is_none() && !group.is_reversed && fills_vectors
        };
        let mut lagging: Vec<_> = (0..groups.len()).filter(|&index| may_lag(&groups[index])).collected();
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
                let lagging: Vec<_> = lagging.iter().map(last_of).collected::<Option<_>>()?;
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
}
