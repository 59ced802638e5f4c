//! Values that a loop delays by one iteration: each lane takes that of the lane before it.

use looplift_ir::{Collect, InstBuilder, Opcode, Type, Value};

use super::Emitter;
use crate::nest::Values;
use crate::vector::graph::Source;
use crate::vector::reductions::Delay;

impl Emitter<'_, '_> {
    fn delay_bits(&self, delay: &Delay) -> u32 {
        delay.bits.max(self.scheme.base)
    }

    /// For each delay, the vector that precedes the first strip.
    pub(super) fn start_delays(&mut self, carried: &[Value]) -> Option<Values> {
        let delays = &self.kernel.delays;
        let start = |delay: &Delay| {
            let (init, bits) = (carried[delay.carried], self.delay_bits(delay));
            let init = if self.type_of(init).is_float() { init } else { self.g.resize(Type::int(bits), init, false) };
            Some(self.splat(init, bits)?[0])
        };
        delays.iter().map(start).collected()
    }

    /// The vector of a copy that has the undelayed value of its last lane.
    fn last_part(&mut self, delay: &Delay, copy: u32) -> Option<Value> {
        self.lanes(delay.value, self.delay_bits(delay), copy)?.last().copied()
    }

    pub(super) fn delayed(&mut self, source: Source, copy: u32) -> Option<Values> {
        let (carried, delays) = (&self.g.nest[self.id].carried, &self.kernel.delays);
        let index = delays.iter().position(|delay| Source::Carried(carried[delay.carried].current) == source)?;
        let (delay, bits) = (&delays[index], self.delay_bits(&delays[index]));
        let earlier = if copy == 0 { self.state.strip.delayed[index] } else { self.last_part(delay, copy - 1)? };
        let mut parts = self.lanes(delay.value, bits, copy)?;
        let amount = self.word(self.scheme.bytes - bits / 8);
        if self.scheme.is_in_order {
            parts.insert(0, earlier);
            return parts.windows(2).map(|pair| self.op(Opcode::Valign, &[pair[0], pair[1], amount])).collected();
        }
        parts.rotate_right(1);
        parts[0] = self.op(Opcode::Valign, &[earlier, parts[0], amount])?;
        Some(parts)
    }

    /// For each delay, the vector that precedes the next strip.
    pub(super) fn update_delays(&mut self) -> Option<Values> {
        self.kernel.delays.iter().map(|delay| self.last_part(delay, self.state.strip.copies - 1)).collected()
    }

    /// Gives the delays in `carried` their values after a full strip.
    pub(super) fn finish_delays(&mut self, vectors: &[Value], carried: &mut [Value]) -> Option<()> {
        for (delay, &vector) in self.kernel.delays.iter().zip(vectors) {
            let source = self.g.nest[self.id].carried[delay.carried];
            let value = self.lane(vector, self.type_of(vector).lane_count() - 1)?;
            carried[delay.carried] = if self.type_of(value).is_float() {
                value
            } else {
                let low = self.g.resize(Type::int(delay.bits), value, false);
                self.g.resize(self.g.nest[source.current].ty, low, delay.is_signed)
            };
        }
        Some(())
    }
}
