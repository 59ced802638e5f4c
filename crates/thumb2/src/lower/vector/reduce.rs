//! Sums and extremes across lanes, into general registers.
//!
//! A sum needs an even register, and an odd one for its high word. The allocator knows no such
//! constraint, so each chain of sums in a block is given fixed registers, in turn.

use looplift_ir::{Collect, InstData, Opcode, Type, Value};
use looplift_mach::{Operand, Reg, Regs};
use smallvec::SmallVec;

use super::Shape;
use crate::forms::*;
use crate::lower::{ACCUMULATOR_NOTE, Selector};

/// The low registers come last, since widening loads need them.
const WORD_SUMS: [u8; 6] = [12, 10, 8, 6, 4, 2];
const WIDE_SUMS: [u8; 4] = [4, 6, 10, 2];

impl Selector<'_, '_> {
    /// The register of the chain that `previous` belongs to, or of a new chain.
    fn sum_register(&mut self, previous: Option<Reg>, is_wide: bool) -> u8 {
        let known = previous.and_then(|reg| self.memo.get(&(Value::from_u32(ACCUMULATOR_NOTE), reg.number)));
        match known.map(|fixed| fixed.number as u8).filter(|fixed| !is_wide || WIDE_SUMS.contains(fixed)) {
            Some(fixed) => fixed,
            None if is_wide => WIDE_SUMS[self.next_turn(0, WIDE_SUMS.len() as u32)],
            None => {
                let choices = WORD_SUMS.len() as u32;
                WORD_SUMS[self.next_turn(1, choices)]
            }
        }
    }

    pub(super) fn accumulate(&mut self, data: &InstData, input: Type) -> Option<Regs> {
        use Opcode::*;
        let is_wide = data.ty.bits() == 64;
        let shape = Shape::of(input, matches!(data.opcode, Sdot | Ssad | Ssum));
        let is_distance = matches!(data.opcode, Usad | Ssad);
        let (vectors, mask) = self.unmasked(&data.args[1..], is_distance);
        let mut vectors: SmallVec<[Reg; 2]> = vectors.into_iter().map(|value| self.reg(value)).collected();
        if is_wide && vectors.len() == 1 && input.lane_bits() < 32 {
            vectors.push(self.uniform(1, shape.size));
        }
        let starts = !is_distance && self.ir.int_constant(data.args[0]) == Some(0);
        let sums = if starts { Regs::new() } else { self.regs(data.args[0]) };
        let form = match (is_distance, vectors.len(), is_wide) {
            (true, ..) => &VABAV,
            (_, 1, false) => [&VADDVA, &VADDV][usize::from(starts)],
            (_, 1, true) => [&VADDLVA, &VADDLV][usize::from(starts)],
            (_, _, false) => [&VMLAVA, &VMLAV][usize::from(starts)],
            (_, _, true) => [&VMLALVA, &VMLALV][usize::from(starts)],
        };
        let fixed = (!is_distance).then(|| self.sum_register(sums.first().copied(), is_wide));
        let guard = mask.and_then(|mask| self.guard(mask));
        let operands: SmallVec<[Operand; 4]> = sums.into_iter().chain(vectors).map(Into::into).collected();
        let inst = self.emit_lanes(form, &operands[..], shape);
        inst.guard = guard;
        let results: Regs = inst.defs().collected();
        if let Some(fixed) = fixed {
            (0..results.len()).for_each(|word| _ = inst.fix(word, fixed + word as u8));
            self.memo.insert((Value::from_u32(ACCUMULATOR_NOTE), results[0].number), gpr(fixed.into()));
        }
        Some(results)
    }

    /// The operands of a sum without the zeroing of lanes that a guard can do, and that guard.
    fn unmasked(&self, vectors: &[Value], needs_all: bool) -> (SmallVec<[Value; 2]>, Option<Value>) {
        let zeroed = |value| {
            let [mask, x, zero] = self.ir.operands_of(value, Opcode::Vselect)?;
            (self.ir.lane_constant(zero) == Some(0)).then_some((mask, x))
        };
        let mask = vectors.iter().find_map(|&value| zeroed(value)).map(|(mask, _)| mask);
        let stripped = |value| zeroed(value).filter(|&(own, _)| Some(own) == mask).map(|(_, x)| x);
        if needs_all && !vectors.iter().all(|&value| stripped(value).is_some()) {
            return (vectors.into(), None);
        }
        (vectors.iter().map(|&value| stripped(value).unwrap_or(value)).collected(), mask)
    }

    pub(super) fn reduce(&mut self, data: &InstData, input: Type) -> Reg {
        use Opcode::*;
        let (x, shape) = (self.reg(data.args[0]), Shape::of(input, matches!(data.opcode, ReduceSmin | ReduceSmax)));
        let largest = (u32::MAX >> (32 - input.lane_bits())) as i32;
        let (form, start) = match data.opcode {
            ReduceSmin => (&VMINV, (largest as u32 / 2) as i32),
            ReduceSmax => (&VMAXV, (largest as u32 / 2 + 1) as i32),
            ReduceUmin => (&VMINV, largest),
            ReduceUmax => (&VMAXV, 0),
            _ => {
                let fixed = [0, 2, 12][self.next_turn(2, 3)];
                return self.emit_lanes(&VADDV, x, shape).fix(0, fixed).def(0);
            }
        };
        let start = self.constant(start);
        self.lanes(form, (start, x), shape)
    }
}
