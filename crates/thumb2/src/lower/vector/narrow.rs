//! Narrowing by even and odd lanes, which can also shift, round and saturate.

use looplift_ir::{Collect, InstData, Opcode, Type, Value};
use looplift_mach::{Form, Reg};

use super::Shape;
use crate::forms::*;
use crate::lower::Selector;

/// What becomes of a lane that does not fit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Overflow {
    Wraps,
    Signed,
    SignedToUnsigned,
    Unsigned,
}

impl Overflow {
    pub fn of(opcode: Opcode) -> Overflow {
        match opcode {
            Opcode::Snarrow | Opcode::SnarrowZip => Overflow::Signed,
            Opcode::Unarrow | Opcode::UnarrowZip => Overflow::SignedToUnsigned,
            Opcode::Uunarrow | Opcode::UunarrowZip => Overflow::Unsigned,
            _ => Overflow::Wraps,
        }
    }

    /// The forms for the even and the odd lanes: plain, then shifting lanes of 16 and of 32 bits.
    fn forms(self) -> [[&'static Form; 2]; 3] {
        match self {
            // The even lanes are already in place.
            Overflow::Wraps => [[&VMOVN_TOP; 2], [&VSHRN_16, &VSHRN_16_TOP], [&VSHRN_32, &VSHRN_32_TOP]],
            Overflow::SignedToUnsigned => {
                [[&VQMOVUN, &VQMOVUN_TOP], [&VQSHRUN_16, &VQSHRUN_16_TOP], [&VQSHRUN_32, &VQSHRUN_32_TOP]]
            }
            _ => [[&VQMOVN, &VQMOVN_TOP], [&VQSHRN_16, &VQSHRN_16_TOP], [&VQSHRN_32, &VQSHRN_32_TOP]],
        }
    }
}

impl Selector<'_, '_> {
    pub(super) fn narrow_alternating(&mut self, data: &InstData, input: Type) -> Reg {
        let overflow = Overflow::of(data.opcode);
        let even = self.narrow_into(None, data.args[0], input, overflow);
        self.narrow_into(Some(even), data.args[1], input, overflow)
    }

    /// Narrows `value` into the odd lanes of `even`, or without that into the even lanes of a new vector.
    pub(super) fn narrow_into(&mut self, even: Option<Reg>, value: Value, ty: Type, overflow: Overflow) -> Reg {
        use Opcode::*;
        let mut shape = Shape::of(ty, overflow != Overflow::Unsigned);
        let shifts: &[Opcode] = match overflow {
            Overflow::Wraps => &[Sshr, SshrRound, Ushr, UshrRound],
            Overflow::Unsigned => &[Ushr, UshrRound],
            _ => &[Sshr, SshrRound],
        };
        let shift = shifts.iter().find_map(|&opcode| Some((opcode, self.constant_shift(value, opcode)?)));
        let shift = shift.filter(|(_, (_, amount))| (1..=ty.lane_bits() as i32 / 2).contains(amount));
        let source = self.reg(shift.map_or(value, |(_, (source, _))| source));
        let mut operands: smallvec::SmallVec<[_; 3]> = even.into_iter().chain([source]).map(Into::into).collected();
        let forms = match shift {
            Some((opcode, (_, amount))) => {
                shape.rounds = matches!(opcode, SshrRound | UshrRound);
                operands.push(amount.into());
                overflow.forms()[shape.size as usize]
            }
            None if overflow == Overflow::Wraps && even.is_none() => return source,
            None => overflow.forms()[0],
        };
        self.lanes(forms[usize::from(even.is_some())], &operands[..], shape)
    }

    /// For a store of the low half of each lane of a vector that was clamped to fit, one
    /// instruction that gives those halves.
    pub(in crate::lower) fn saturated_for_store(&mut self, store: &InstData) -> Option<Reg> {
        let (ty, bits) = (store.ty, store.opcode.memory_lane_bits()?);
        let bounded = |value, opcode| {
            let [x, bound] = self.foldable(value, opcode).filter(|_| ty.is_vector() && ty.lane_bits() == 2 * bits)?;
            Some((x, self.ir.lane_constant(bound)?))
        };
        let nested = |outer, inner| {
            let (rest, outer) = bounded(store.args[0], outer)?;
            bounded(rest, inner).map(|(x, inner)| (x, outer.min(inner), outer.max(inner), outer > inner))
        };
        let clamp = (nested(Opcode::Smin, Opcode::Smax).filter(|clamp| clamp.3))
            .or_else(|| nested(Opcode::Umin, Opcode::Smax).filter(|clamp| clamp.3 && clamp.1 == 0))
            .or_else(|| nested(Opcode::Smax, Opcode::Smin).filter(|clamp| !clamp.3));
        let top = (1 << bits) - 1;
        let (value, overflow) = match (clamp, bounded(store.args[0], Opcode::Umin)) {
            (Some((x, 0, high, _)), _) if high == top => (x, Overflow::SignedToUnsigned),
            (Some((x, low, high, _)), _) if high == top / 2 && low == !high => (x, Overflow::Signed),
            (_, Some((x, high))) if high == top => (x, Overflow::Unsigned),
            _ => return None,
        };
        Some(self.narrow_into(None, value, ty, overflow))
    }
}
