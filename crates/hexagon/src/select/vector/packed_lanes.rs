//! Packed operations that move lanes: widening, narrowing and permutations.

use looplift_ir::{Opcode, Value};
use looplift_mach::{Form, Operation, Reg};

use super::packed::{clamp_forms, is_float_pair};
use super::{RightShift, by_lane, for_lanes, takes_second, widens_signed};
use crate::forms::*;
use crate::select::{Rule, Selector};

pub(super) fn rule(operation: &Operation) -> Option<Rule> {
    use Opcode::*;
    let (opcode, ty, input) = (operation.opcode, operation.ty, operation.input);
    let is_second = takes_second(opcode);
    match opcode {
        _ if ty.is_mask() || input.is_mask() || is_float_pair(ty) => None,
        Extractlane if is_float_pair(input) => {
            Rule::value(&MOVE, 0, |s| s.lane_reg(0, s.data.int().unwrap_or(0) as usize))
        }
        Extractlane => {
            Rule::value(&SHIFT_I, u8::from(ty.bits() < 32), |s| match s.lane_place(s.arg(0), s.data.int()) {
                (word, 0) => word,
                (word, offset) => op!(s, &SHIFT_I, shift::LSR, word, offset as i32),
            })
        }
        Insertlane => Rule::value(if ty.lane_bits() == 32 { &COMBINE } else { &INSERT }, 2, |s| s.insert_lane()),
        Ireduce if ty.bytes() == 4 => Rule::value(&PTRUNCATE_H, 1, |s| s.truncated(s.arg(0))),
        _ if ty.bytes() != 8 || !ty.is_vector() => None,

        Uextend | Sextend | UwidenLow | UwidenHigh | SwidenLow | SwidenHigh => {
            let forms = if widens_signed(opcode) { by_lane![PSXT_B, PSXT_H, _] } else { by_lane![PZXT_B, PZXT_H, _] };
            Rule::value(for_lanes(forms, input)?, 1, |s| op!(s, s.form, s.narrow_word(s.data)))
        }
        UwidenEven => Rule::value(for_lanes(by_lane![PSHUFFLE_EVEN_B, PSHUFFLE_EVEN_H, _], input)?, 1, |s| {
            op!(s, s.form, s.pair_constant(0), s.arg(0))
        }),
        UwidenOdd | SwidenOdd | SwidenEven => {
            let forms =
                if opcode == UwidenOdd { by_lane![PLSR_I_H, PLSR_I_W, _] } else { by_lane![PASR_I_H, PASR_I_W, _] };
            Rule::value(for_lanes(forms, input)?, 2 - u8::from(is_second), |s| {
                let (mut lanes, half) = (s.arg_reg(0), s.data.ty.lane_bits() as i32 / 2);
                if s.data.opcode == SwidenEven {
                    lanes = op!(s, if half == 8 { &PASL_I_H } else { &PASL_I_W }, lanes, half);
                }
                op!(s, s.form, lanes, half)
            })
        }
        Inarrow => Rule::value(for_lanes(by_lane![PEVEN_B, PEVEN_H, _], ty)?, 1, |s| match s.shifted_operands() {
            Some((_, RightShift { amount: ..16, rounds: false, .. })) if s.form == &PEVEN_H => {
                op!(s, &COMBINE, s.truncated(s.arg(1)), s.truncated(s.arg(0)))
            }
            _ => s.pick_halves([&PODD_B, &PODD_H]),
        }),
        InarrowZip => Rule::value(for_lanes(by_lane![PSHUFFLE_EVEN_B, PSHUFFLE_EVEN_H, _], ty)?, 1, |s| {
            s.pick_halves([&PSHUFFLE_ODD_B, &PSHUFFLE_ODD_H])
        }),
        Snarrow | Unarrow | SnarrowZip | UnarrowZip if ty.lane_bits() < 32 => Rule::value(
            &PSAT_H_B,
            2 + u8::from(ty.lane_bits() == 8 && matches!(opcode, SnarrowZip | UnarrowZip)),
            |s| s.saturate(),
        ),
        VunzipEven | VunzipOdd | VzipLow | VzipHigh if ty.lane_bits() == 32 => {
            Rule::value(&COMBINE, 1, |s| s.join_halves())
        }
        VunzipEven | VunzipOdd => {
            let forms = if is_second { by_lane![PODD_B, PODD_H, _] } else { by_lane![PEVEN_B, PEVEN_H, _] };
            Rule::value(for_lanes(forms, ty)?, 1, |s| op!(s, s.form, s.arg(1), s.arg(0)))
        }
        VzipLow | VzipHigh if ty.lane_bits() == 16 => Rule::value(&PACK_HALVES, 1, |s| s.join_halves()),
        VzipLow | VzipHigh => Rule::value(&PSHUFFLE_EVEN_B, 3, |s| {
            let [x, y] = [0, 1].map(|index| op!(s, &PZXT_B, s.arg_reg(index).part(takes_second(s.data.opcode).into())));
            op!(s, s.form, y, x)
        }),
        Valign => Rule::value(&PALIGN, 1, |s| {
            let [x, y, bytes] = s.args();
            match s.constant(bytes).map(|bytes| bytes & 7) {
                Some(0) => s.reg(x),
                Some(4) => op!(s, &COMBINE, s.reg(y).low(), s.reg(x).high()),
                Some(bytes) => op!(s, &PALIGN_I, y, x, bytes),
                None => {
                    let key = crate::select::Memo::LowByte as u32;
                    op!(s, &PALIGN, y, x, s.remembered(bytes, key, |s| op!(s, &P_FROM_R, bytes)))
                }
            }
        }),
        Vreverse => Rule::value(&COMBINE, if ty.lane_bits() == 32 { 1 } else { 3 }, |s| {
            let pair = s.arg_reg(0);
            let [low, high] = [pair.low(), pair.high()].map(|word| match s.data.ty.lane_bits() {
                8 => op!(s, &SWIZ, word),
                16 => op!(s, &COMBINE_HALVES, word, 0, word, 1),
                _ => word,
            });
            op!(s, &COMBINE, low, high)
        }),
        _ => None,
    }
}

impl Selector<'_, '_> {
    /// The word that holds a lane of a packed vector, and the lane's first bit in it.
    fn lane_place(&mut self, vector: Value, lane: Option<i64>) -> (Reg, u32) {
        let (ty, reg) = (self.type_of(vector), self.reg(vector));
        let bit = lane.unwrap_or(0) as u32 * ty.lane_bits();
        (if ty.bytes() == 8 { reg.part((bit / 32) as u8) } else { reg }, bit % 32)
    }

    /// The place of a value that is a lane of a packed vector of integers.
    pub(in crate::select) fn place_of_lane(&mut self, value: Value) -> Option<(Reg, u32)> {
        let def = self.ir.def(value).filter(|def| def.opcode == Opcode::Extractlane)?;
        let ty = self.type_of(def.args[0]);
        (ty.is_int() && ty.bytes() <= 8).then(|| self.lane_place(def.args[0], def.int()))
    }

    fn insert_lane(&mut self) -> Reg {
        let ([vector, scalar], ty, lane) = (self.args(), self.data.ty, self.data.int());
        let word = match (self.lane_place(vector, lane), ty.lane_bits()) {
            (_, 32) => self.reg(scalar),
            ((word, 0), 16) => op!(self, &COMBINE_HALVES, word, 1, scalar, 0),
            ((word, _), 16) => op!(self, &COMBINE_HALVES, scalar, 0, word, 0),
            ((word, offset), _) => op!(self, &INSERT, word, scalar, 8, offset as i32),
        };
        let pair = self.reg(vector);
        match lane.unwrap_or(0) as u32 * ty.lane_bytes() {
            _ if ty.bytes() == 4 => word,
            ..4 => op!(self, &COMBINE, pair.high(), word),
            _ => op!(self, &COMBINE, word, pair.low()),
        }
    }

    /// The word whose lanes an in-order widening extends.
    pub(super) fn narrow_word(&mut self, widening: &looplift_ir::InstData) -> Reg {
        let (source, reg) = (self.type_of(widening.args[0]), self.reg(widening.args[0]));
        if source.bytes() == 4 { reg } else { reg.part(takes_second(widening.opcode).into()) }
    }

    /// The lanes of a pair, saturated by `form` into a word.
    fn saturated_word(&mut self, form: &'static Form, value: Value) -> Reg {
        match self.right_shift_of(value).filter(|(_, shift)| form == &PSAT_H_UB && shift.is_signed) {
            Some((source, RightShift { amount, rounds: true, .. })) => {
                op!(self, &PASR_ROUND_SAT_H_UB, source, amount - 1)
            }
            Some((source, RightShift { amount, .. })) => op!(self, &PASR_SAT_H_UB, source, amount),
            None => op!(self, form, value),
        }
    }

    /// The low halves of the lanes of a pair, in a word.
    pub(super) fn truncated(&mut self, value: Value) -> Reg {
        let ty = self.type_of(value);
        if let Some((inner, least, most)) = self.ir.def(value).and_then(|def| self.clamped(def))
            && let Some([_, packing]) = clamp_forms(ty, least, most)
        {
            return self.saturated_word(packing, inner);
        }
        let pair = self.reg(value);
        match self.right_shift_of(value).filter(|(_, shift)| !shift.rounds && (shift.is_signed || shift.amount <= 16)) {
            _ if ty.lane_bits() == 16 => op!(self, &PTRUNCATE_H, pair),
            Some((source, RightShift { amount: 16, .. })) => {
                let source = self.reg(source);
                op!(self, &COMBINE_HALVES, source.high(), 1, source.low(), 1)
            }
            Some((source, shift)) => op!(self, &PASR_TRUNCATE_W, source, shift.amount),
            None => op!(self, &COMBINE_HALVES, pair.high(), 0, pair.low(), 0),
        }
    }

    /// This truncating narrowing, by `upper` if its operands are the upper halves of others.
    fn pick_halves(&mut self, upper: [&'static Form; 2]) -> Reg {
        let bits = self.data.ty.lane_bits();
        match self.shifted_operands().filter(|(_, shift)| !shift.rounds && shift.amount == bits as i32) {
            Some(([x, y], _)) => op!(self, upper[bits as usize / 16], y, x),
            None => op!(self, self.form, self.arg(1), self.arg(0)),
        }
    }

    fn saturate(&mut self) -> Reg {
        let (opcode, bits, [x, y]) = (self.data.opcode, self.data.ty.lane_bits(), self.args());
        let least = if matches!(opcode, Opcode::Snarrow | Opcode::SnarrowZip) { -1 << (bits - 1) } else { 0 };
        let forms = clamp_forms(self.type_of(x), least, least + (1 << bits) - 1);
        let [in_place, packing] = forms.expect("each narrow type has its clamps");
        let is_in_order = matches!(opcode, Opcode::Snarrow | Opcode::Unarrow);
        if bits == 8 && !is_in_order {
            return op!(self, &PSHUFFLE_EVEN_B, op!(self, in_place, y), op!(self, in_place, x));
        }
        let form = if is_in_order { &COMBINE } else { &PACK_HALVES };
        op!(self, form, self.saturated_word(packing, y), self.saturated_word(packing, x))
    }

    /// The rule's form on the same half of both operands.
    fn join_halves(&mut self) -> Reg {
        let half = takes_second(self.data.opcode).into();
        op!(self, self.form, self.arg_reg(1).part(half), self.arg_reg(0).part(half))
    }
}
