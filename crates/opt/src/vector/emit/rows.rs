//! An inner loop that sums along a row, where each lane of the outer loop has another row.
//!
//! The rows run one after another, each vectorized along its length into a vector of partial sums.
//! Adding up such a vector's lanes takes a step for each halving, but one step can halve several
//! vectors at once: a *funnel* has the newest row in its upper half, the one before in the next
//! quarter, and so on down to lane 1, which has a whole sum. No sum passes through a scalar register.

use looplift_ir::{InstBuilder, IntCC, LoopHints, Opcode, OpcodeBuilder, Value};

use super::{Emitter, State};
use crate::nest::Values;
use crate::vector::graph::Source;
use crate::vector::kernel::Rows;
use crate::vector::price::{sizes, typical_size};
use crate::vector::{Scheme, Shape};

impl Emitter<'_, '_> {
    /// The strip has one copy, of 32-bit lanes.
    pub(super) fn rows(&mut self, rows: &Rows) -> Option<()> {
        let (nest, lanes) = (self.g.nest, self.scheme.lanes());
        let (ty, first, carried) = (self.int_type(32)?, self.state.strip.counter?, &nest[rows.id].carried);
        let count = self.state.strip.length.unwrap_or_else(|| self.word(lanes));
        // For each sum, a funnel and the sums that have left it.
        let mut inits = Values::from_elem(self.g.constant(ty, 0), 2 * carried.len());
        inits.insert(0, self.word(0));
        // The rows are priced at several lengths, and count as if they had the expected one.
        let share = nest.expected_trip(rows.id) as f32 / typical_size(sizes(nest, rows.id));
        let times = sizes(nest, self.id).map(|size| (size as f32 * share) as u32 + 1);
        let results = self.looped(&inits, LoopHints::default(), times, &mut |this, params| {
            let counter =
                this.g.op(if this.kernel.is_flipped { Opcode::Isub } else { Opcode::Iadd }, &[first, params[0]]);
            this.g.bind(nest[this.id].counter, counter);
            let mut nexts = Values::from_slice(&[this.offset(params[0], 1)]);
            for (state, sums) in params[1..].chunks(2).zip(this.row(rows)?) {
                nexts.extend(this.pour([state[0], state[1]], sums)?);
            }
            let again = this.g.icmp(IntCC::UnsignedLessThan, nexts[0], count);
            Some((nexts, again))
        })?;
        let unused = self.g.imul_imm(count, -4);
        for (state, carried) in results[1..].chunks(2).zip(carried) {
            let [_, sums] = (1..lanes.ilog2()).try_fold([state[0], state[1]], |state, _| self.pour(state, state[0]))?;
            let sums = self.op(Opcode::Valign, &[sums, sums, unused])?;
            self.state.strip.leaves.insert((Source::Carried(carried.result), 0, false), [sums][..].into());
        }
        Some(())
    }

    /// Runs one row, and gives a vector of partial sums for each carried value.
    fn row(&mut self, rows: &Rows) -> Option<Values> {
        let base = rows.kernel.narrowest_element();
        let scheme = Scheme { base, copies: 1, shape: Shape::MaskedTail, ..self.scheme };
        let mut state = State { sections: core::mem::take(&mut self.state.sections), ..State::default() };
        state.sections.scale = state.sections.runs();
        let sums =
            Emitter::new(self.g, rows.id, (&rows.kernel, &mut rows.graph.clone()), scheme, &mut state).partial_sums();
        state.sections.scale = [1; 3];
        (self.state.sections, self.state.refusal) = (state.sections, state.refusal);
        sums
    }

    /// Adds a row to a funnel, and moves the sum that this completes into the last lane of the finished ones.
    fn pour(&mut self, [funnel, finished]: [Value; 2], row: Value) -> Option<[Value; 2]> {
        let (even, odd) = (self.op(Opcode::VunzipEven, &[funnel, row])?, self.op(Opcode::VunzipOdd, &[funnel, row])?);
        let (funnel, lane) = (self.op(Opcode::Iadd, &[even, odd])?, self.word(4));
        let outlet = self.op(Opcode::Valign, &[funnel, funnel, lane])?;
        Some([funnel, self.op(Opcode::Valign, &[finished, outlet, lane])?])
    }
}
