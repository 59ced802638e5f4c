//! HVX constants, memory accesses and arithmetic within lanes.

use looplift_ir::{Facts, Opcode, Payload, Value};
use looplift_mach::{Class, Operation, Reg};

use super::{ByLane, by_lane, for_lanes, lanewise, repeated};
use crate::HVX_BYTES;
use crate::forms::*;
use crate::select::{Rule, Selector};

pub(super) fn rule(operation: &Operation) -> Option<Rule> {
    use Opcode::*;
    let (opcode, ty) = (operation.opcode, operation.ty);
    let is_aligned = operation.align() >= HVX_BYTES;
    match opcode {
        _ if ty.is_mask() || operation.guarded => None,
        Bitcast => Rule::same(),
        Vconst => Rule::value(&VLOAD, 1, |s| s.constant_vector()),
        Splat if ty.lane_bits() <= 32 => Rule::value(&VSPLAT_W, 1, |s| match s.word_pattern(s.ir.result(s.inst)) {
            Some(word) => s.splat_word(word),
            None => op!(s, [&VSPLAT_B, &VSPLAT_H, &VSPLAT_W][s.data.ty.lane_bytes().ilog2() as usize], s.arg(0)),
        }),
        Load | LoadLine => {
            // An aligned access ignores the low bits of its address.
            let form = if is_aligned || opcode == LoadLine { &VLOAD } else { &VLOADU };
            Rule::value(form, 1 + u8::from(form == &VLOADU), |s| s.load_at(s.form, 0))
        }
        Store => Rule::effect(if is_aligned { &VSTORE } else { &VSTOREU }, 2 - u8::from(is_aligned), |s| {
            let value = s.arg_reg(0);
            s.store_at(s.form, 0, value);
        }),
        Select => Rule::value(&VMOVE_WHEN, 1, |s| {
            let [chosen, other] = [1, 2].map(|index| s.arg_reg(index));
            s.select_vector(chosen, other)
        }),
        Band => Rule::value(&VAND, 1, |s| {
            let masked = |[a, b]: [Value; 2]| Some((a, s.ir.operands_of::<1>(b, MaskToVector)?[0]));
            let Some((value, mask)) = s.both_orders().into_iter().find_map(masked) else { return s.direct() };
            let mask = s.mask(mask);
            op!(s, &VKEEP, mask.is_negated, mask.predicate, value)
        }),
        Bor => Rule::direct(&VOR),
        Bxor => Rule::direct(&VXOR),
        Bnot => Rule::direct(&VNOT),
        Ineg => Rule::value(for_lanes(lanewise(Isub)?.1, ty)?, 1, |s| op!(s, s.form, s.splat_word(0), s.arg(0))),
        Iadd | Isub => {
            Rule::value(for_lanes(lanewise(opcode)?.1, ty)?, 1, |s| s.fused_sum().unwrap_or_else(|| s.direct()))
        }
        Umin | Umax if ty.lane_bits() == 32 => Rule::value(&VMUX, 2, |s| {
            let [a, b] = s.args().map(|value| s.reg(value));
            s.unsigned_extreme(s.data.opcode == Umax, a, b)
        }),
        Popcnt if ty.lane_bits() == 32 => Rule::value(&VPOPCOUNT_H, 2, |s| {
            op!(s, &VDOT2_H_B_R, op!(s, &VPOPCOUNT_H, s.arg(0)), s.number(0x0101_0101))
        }),
        Ishl | Ushr | Sshr => shift_rule(operation),
        SshrRound | UshrRound if operation.constant.is_some() => {
            let average = lanewise(if opcode == SshrRound { SavgRound } else { AvgRound })?.1;
            for_lanes(shift_forms(opcode).0, ty)?;
            Rule::value(for_lanes(average, ty)?, 2, |s| {
                let form = for_lanes(shift_forms(s.data.opcode).0, s.data.ty).unwrap_or(s.form);
                let all_but_one = match s.constant_shift().unwrap_or(0) {
                    0 => return s.arg_reg(0),
                    1 => s.arg_reg(0),
                    amount => op!(s, form, s.arg(0), s.number(amount - 1)),
                };
                op!(s, s.form, all_but_one, s.splat_word(0))
            })
        }
        _ => Rule::direct(for_lanes(lanewise(opcode)?.1, ty)?),
    }
}

/// The forms of a shift by a scalar, and by a vector.
pub(super) fn shift_forms(opcode: Opcode) -> (ByLane, ByLane) {
    match opcode {
        Opcode::Ishl => (by_lane![_, VASL_H_R, VASL_W_R], by_lane![_, VASL_H, VASL_W]),
        Opcode::Sshr | Opcode::SshrRound => (by_lane![_, VASR_H_R, VASR_W_R], by_lane![_, VASR_H, VASR_W]),
        _ => (by_lane![VLSR_B_R, VLSR_H_R, VLSR_W_R], by_lane![_, VLSR_H, VLSR_W]),
    }
}

fn shift_rule(operation: &Operation) -> Option<Rule> {
    let (by_scalar, by_vector) = shift_forms(operation.opcode);
    if !operation.uniform {
        let count = 2 - u8::from(operation.facts.contains(Facts::INRANGE));
        return Rule::value(for_lanes(by_vector, operation.ty)?, count, |s| {
            if s.data.facts.contains(Facts::INRANGE) {
                return s.direct();
            }
            // A negative amount would shift the other way.
            let limit = s.splat_lanes(i64::from(s.data.ty.lane_bits()) - 1);
            op!(s, s.form, s.arg(0), op!(s, &VAND, s.arg(1), limit))
        });
    }
    if let Some(form) = for_lanes(by_scalar, operation.ty) {
        return Rule::value(form, 1, |s| op!(s, s.form, s.arg(0), s.uniform_amount()));
    }
    operation.constant.filter(|_| operation.ty.lane_bits() == 8)?;
    Rule::value(&VLSR_B_R, 2 + u8::from(operation.opcode == Opcode::Sshr), |s| {
        let amount = s.constant_shift().unwrap_or(0);
        let amount_reg = s.number(amount);
        if s.data.opcode == Opcode::Ishl {
            return op!(s, &VAND, op!(s, &VASL_H_R, s.arg(0), amount_reg), s.splat_lanes(0xff << amount));
        }
        let sign = s.splat_lanes(0x80 >> amount);
        op!(s, &VSUB_B, op!(s, &VXOR, op!(s, &VLSR_B_R, s.arg(0), amount_reg), sign), sign)
    })
}

impl Selector<'_, '_> {
    pub(super) fn splat_word(&mut self, word: i32) -> Reg {
        self.shared_constant(Class::Vec, word, |s| {
            if word == 0 { op!(s, &VZERO) } else { op!(s, &VSPLAT_W, s.number(word)) }
        })
    }

    /// A number in every lane of this instruction's type.
    fn splat_lanes(&mut self, number: i64) -> Reg {
        self.splat_word(repeated(number, self.data.ty) as i32)
    }

    fn constant_vector(&mut self) -> Reg {
        match (self.word_pattern(self.ir.result(self.inst)), self.data.payload) {
            (None, Payload::Constant(constant)) => self.load_constant(&self.ir.constants[constant]),
            (word, _) => self.splat_word(word.unwrap_or(0)),
        }
    }

    pub(super) fn load_constant(&mut self, bytes: &[u8]) -> Reg {
        let label = self.cx.constant(bytes);
        // The label after the operands says that the memory is constant.
        op!(self, &VLOAD, op!(self, &ADD_PC, label), 0, label)
    }

    /// One of two vectors, by this instruction's scalar condition.
    pub(super) fn select_vector(&mut self, chosen: Reg, other: Reg) -> Reg {
        let test = self.test(self.arg(0));
        emit!(self, &VMOVE_WHEN, chosen, test.predicate, test.is_negated).merge_into(other).def(0)
    }

    pub(super) fn unsigned_extreme(&mut self, is_max: bool, a: Reg, b: Reg) -> Reg {
        let a_is_greater = op!(self, &VCMP_GT_UW, a, b);
        if is_max { op!(self, &VMUX, a_is_greater, a, b) } else { op!(self, &VMUX, a_is_greater, b, a) }
    }
}
