//! An inner loop that sums along a row, where each lane of the outer loop has another row.
//!
//! The rows run one after another, each vectorized along its length into a vector of partial sums.
//! Adding up such a vector's lanes takes a step for each halving, but one step can halve several
//! vectors at once: a *funnel* has the newest row in its upper half, the one before in the next
//! quarter, and so on down to lane 0, which has the sum of all earlier rows. No sum passes through a
//! scalar register.
//!
//! Rows of one length run a strip at a time, so that the innermost loop goes across them and keeps
//! what they share in registers. The funnels of the strips are added up.

use looplift_ir::{InstBuilder, IntCC, LoopHints, Opcode, OpcodeBuilder, Value};

use super::{Emitter, State};
use crate::nest::Values;
use crate::vector::graph::Source;
use crate::vector::kernel::Rows;
use crate::vector::runs::{Sizes, sizes, typical_size};
use crate::vector::{Scheme, Shape};

impl<'g> Emitter<'_, 'g> {
    /// The strip has one copy, of 32-bit lanes.
    pub(super) fn rows(&mut self, rows: &Rows) -> Option<()> {
        let (nest, lanes) = (self.g.nest, self.scheme.lanes());
        let (ty, first, data) = (self.int_type(32)?, self.state.strip.counter?, &nest[rows.id]);
        let (count, zero) = (self.state.strip.length.unwrap_or_else(|| self.word(lanes)), self.g.constant(ty, 0));
        // For each sum, a funnel and the totals that have left it.
        let empty = Values::from_elem(zero, 2 * data.carried.len());
        // The rows are priced at several lengths, and count as if they had the expected one.
        let lengths = sizes(nest, rows.id);
        let share = nest.expected_trip(rows.id) as f32 / typical_size(lengths);
        let times = sizes(nest, self.id).map(|size| (size as f32 * share) as u32 + 1);
        let states = if nest.varying(self.id).meets(&data.trip) {
            self.each_row([first, count], times, &empty, &mut |this| this.row(rows, &mut |row| row.partial_sums()))?
        } else {
            let (trip, step) = (self.g.poly(&data.trip), 8 * self.scheme.bytes / rows.kernel.narrowest_element());
            let strips = |runs: Sizes| [0, 1, 2].map(|size| runs[size].saturating_mul(lengths[size].div_ceil(step)));
            self.stepping(
                trip,
                &empty,
                step,
                strips(times.map(|rows| rows.div_ceil(lanes))),
                &mut |this, done, left, sums| {
                    let length = this.g.op_imm(Opcode::Umin, left, step.into());
                    let states = this.each_row([first, count], strips(times), &empty, &mut |this| {
                        this.row(rows, &mut |row| row.strip_sums(done, length))
                    })?;
                    this.binary(Opcode::Iadd, sums, &states)
                },
            )?
        };
        let (unused, all_but_one) = (self.g.imul_imm(count, -4), self.word(self.scheme.bytes - 4));
        for (state, carried) in states.chunks(2).zip(&data.carried) {
            let [_, totals] = (0..lanes.ilog2()).try_fold([state[0], state[1]], |state, _| self.pour(state, zero))?;
            let totals = self.op(Opcode::Valign, &[totals, totals, unused])?;
            let earlier = self.op(Opcode::Valign, &[zero, totals, all_but_one])?;
            let sums = self.binary(Opcode::Isub, &[totals], &[earlier])?;
            self.state.strip.leaves.insert((Source::Carried(carried.result), 0, false), sums);
        }
        Some(())
    }

    /// Pours the sums of `count` rows, from number `first`, into empty funnels.
    fn each_row(
        &mut self,
        [first, count]: [Value; 2],
        times: Sizes,
        empty: &[Value],
        sums: &mut dyn FnMut(&mut Emitter<'_, 'g>) -> Option<Values>,
    ) -> Option<Values> {
        let zero = self.word(0);
        let results = self.looped(&[&[zero], empty].concat(), LoopHints::default(), times, &mut |this, params| {
            let opcode = if this.kernel.is_flipped { Opcode::Isub } else { Opcode::Iadd };
            let counter = this.g.op(opcode, &[first, params[0]]);
            this.g.bind(this.g.nest[this.id].counter, counter);
            let mut nexts = Values::from_slice(&[this.counted_up(params[0])]);
            for (state, sums) in params[1..].chunks(2).zip(sums(this)?) {
                nexts.extend(this.pour([state[0], state[1]], sums)?);
            }
            let again = this.g.icmp(IntCC::NotEqual, nexts[0], count);
            Some((nexts, again))
        })?;
        Some(results[1..].into())
    }

    /// Runs `emit` on the loop along one row. It gives a vector of partial sums for each carried value.
    fn row(&mut self, rows: &Rows, emit: &mut dyn FnMut(&mut Emitter<'_, 'g>) -> Option<Values>) -> Option<Values> {
        let base = rows.kernel.narrowest_element();
        let scheme = Scheme { base, copies: 1, shape: Shape::MaskedTail, ..self.scheme };
        let mut state = State { sections: core::mem::take(&mut self.state.sections), ..State::default() };
        state.sections.scale = state.sections.runs();
        let sums =
            emit(&mut Emitter::new(self.g, rows.id, (&rows.kernel, &mut rows.graph.clone()), scheme, &mut state));
        state.sections.scale = [1; 3];
        (self.state.sections, self.state.refusal) = (state.sections, state.refusal);
        sums
    }

    /// Adds a row to a funnel, and moves the total that this completes into the last lane of the earlier ones.
    fn pour(&mut self, [funnel, totals]: [Value; 2], row: Value) -> Option<[Value; 2]> {
        let (even, odd) = (self.op(Opcode::VunzipEven, &[funnel, row])?, self.op(Opcode::VunzipOdd, &[funnel, row])?);
        let (funnel, lane) = (self.op(Opcode::Iadd, &[even, odd])?, self.word(4));
        Some([funnel, self.op(Opcode::Valign, &[totals, funnel, lane])?])
    }
}
