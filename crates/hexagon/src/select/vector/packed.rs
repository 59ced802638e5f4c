//! Packed vectors: constants, memory accesses, masks and arithmetic within lanes.

use looplift_ir::types::F32;
use looplift_ir::{Opcode, Type, Value};
use looplift_mach::{Class, Form, Operation, Reg};

use super::{ByLane, by_lane, for_lanes, lanewise};
use crate::forms::*;
use crate::select::compare::Test;
use crate::select::memory::{load_form, store_form, unaligned_pair_rule};
use crate::select::{Rule, Selector, float};

static COMPARISONS: [ByLane; 3] = [
    by_lane![PCMP_EQ_B, PCMP_EQ_H, PCMP_EQ_W],
    by_lane![PCMP_GT_B, PCMP_GT_H, PCMP_GT_W],
    by_lane![PCMP_GTU_B, PCMP_GTU_H, PCMP_GTU_W],
];

/// Whether a type is two floats, each in a register of its own.
pub(in crate::select) fn is_float_pair(ty: Type) -> bool {
    ty == F32.with_lanes(2)
}

pub(super) fn rule(operation: &Operation) -> Option<Rule> {
    use Opcode::*;
    let (opcode, ty, input) = (operation.opcode, operation.ty, operation.input);
    let is_pair = ty.bytes() == 8;
    match opcode {
        _ if operation.guarded => None,
        Bitcast => Rule::effect(&COMBINE, u8::from(is_float_pair(input)), |s| {
            let bits = s.packed(s.arg(0));
            s.define_packed(bits);
        }),
        Load | LoadLine | Store | Uload8 | Sload8 | Uload16 | Sload16 | Istore8 | Istore16 => memory_rule(operation),
        Vconst if !ty.is_mask() => Rule::effect(&COMBINE_II, 1, |s| {
            let bits = s.packed_constant(s.pattern(s.ir.result(s.inst)).unwrap_or(0));
            s.define_packed(bits);
        }),
        _ if is_float_pair(ty) => float_rule(operation),
        _ if input.is_float() => None,
        _ if ty.is_mask() || input.is_mask() => mask_rule(operation),

        Splat => Rule::value(if ty.lane_bits() == 32 { &COMBINE } else { &PSPLAT_H }, 1, |s| s.splat_packed()),
        Select => Rule::value(if is_pair { &MUX_D } else { &MUX }, 1, |s| s.select()),
        Vselect if is_pair => Rule::value(&PMUX, 1, |s| {
            let mask = s.mask(s.arg(0));
            let (on, off) = mask.arms(s.arg(1), s.arg(2));
            op!(s, &PMUX, mask.predicate, on, off)
        }),
        Icmp if is_pair => Rule::value(for_lanes(COMPARISONS[0], input)?, 2, |s| {
            let test = s.compare_lanes(COMPARISONS);
            op!(s, &P_TO_BYTES, s.positive(test))
        }),
        Band | Bor | Bxor if is_pair => Rule::value(&AND_D, 1, |s| s.logic_pair()),
        Band | Bor | Bxor => Rule::value(&AND, 1, |s| s.logic()),
        Bnot if is_pair => Rule::direct(&NOT_D),
        Bnot => Rule::value(&SUB_FROM_I, 1, |s| op!(s, &SUB_FROM_I, -1, s.arg(0))),
        _ if !is_pair => word_rule(operation),

        Ineg => Rule::value(for_lanes(lanewise(Isub)?.0, ty)?, 1, |s| op!(s, s.form, s.pair_constant(0), s.arg(0))),
        Iadd => {
            Rule::value(for_lanes(lanewise(Iadd)?.0, ty)?, 1, |s| s.packed_multiply_add().unwrap_or_else(|| s.direct()))
        }
        Smin | Smax => Rule::value(for_lanes(lanewise(opcode)?.0, ty)?, 1, |s| {
            let clamp =
                s.clamped(s.data).and_then(|(value, least, most)| Some((value, clamp_forms(s.data.ty, least, most)?)));
            match clamp {
                Some((value, [in_place, _])) => op!(s, in_place, value),
                None => s.direct(),
            }
        }),
        Ishl | Ushr | Sshr if operation.uniform => shift_rule(operation),
        SshrRound if operation.constant.is_some() && ty.lane_bits() > 8 => {
            Rule::value(&PASR_ROUND_H, if ty.lane_bits() == 16 { 1 } else { 2 }, |s| {
                match s.constant_shift().unwrap_or(0) {
                    0 => s.arg_reg(0),
                    amount if s.data.ty.lane_bits() == 16 => op!(s, &PASR_ROUND_H, s.arg(0), amount - 1),
                    amount => op!(s, &PAVG_ROUND_W, op!(s, &PASR_I_W, s.arg(0), amount - 1), s.pair_constant(0)),
                }
            })
        }
        _ => Rule::direct(for_lanes(lanewise(opcode)?.0, ty)?),
    }
}

/// The forms that clamp the lanes of a pair to these bounds: in place, and packing them into a word.
pub(super) fn clamp_forms(ty: Type, least: i64, most: i64) -> Option<[&'static Form; 2]> {
    Some(match (ty.lane_bits(), least, most) {
        (16, -0x80, 0x7f) => [&PCLAMP_H_B, &PSAT_H_B],
        (16, 0, 0xff) => [&PCLAMP_H_UB, &PSAT_H_UB],
        (32, -0x8000, 0x7fff) => [&PCLAMP_W_H, &PSAT_W_H],
        (32, 0, 0xffff) => [&PCLAMP_W_UH, &PSAT_W_UH],
        _ => return None,
    })
}

fn shift_forms(opcode: Opcode) -> (ByLane, ByLane) {
    match opcode {
        Opcode::Ishl => (by_lane![_, PASL_I_H, PASL_I_W], by_lane![_, PASL_H, PASL_W]),
        Opcode::Sshr => (by_lane![_, PASR_I_H, PASR_I_W], by_lane![_, PASR_H, PASR_W]),
        _ => (by_lane![_, PLSR_I_H, PLSR_I_W], by_lane![_, PLSR_H, PLSR_W]),
    }
}

fn shift_rule(operation: &Operation) -> Option<Rule> {
    let (by_number, by_register) = shift_forms(operation.opcode);
    match (operation.constant, operation.ty.lane_bits()) {
        (Some(_), 8) if operation.opcode != Opcode::Sshr => Rule::value(by_number[1]?, 2, |s| {
            let amount = s.constant_shift().unwrap_or(0);
            let kept = if s.data.opcode == Opcode::Ishl { 0xff << amount } else { 0xff >> amount };
            op!(s, &AND_D, op!(s, s.form, s.arg(0), amount), s.pair_constant(super::repeated(kept, s.data.ty)))
        }),
        (Some(_), _) => Rule::value(for_lanes(by_number, operation.ty)?, 1, |s| {
            op!(s, s.form, s.arg(0), s.constant_shift().unwrap_or(0))
        }),
        (None, _) => Rule::value(for_lanes(by_register, operation.ty)?, 1, |s| {
            let facts = if s.type_of(s.uniform_amount()).bits() < 32 { Default::default() } else { s.data.facts };
            op!(s, s.form, s.arg(0), s.shift_amount(s.uniform_amount(), s.data.ty.lane_bits(), facts))
        }),
    }
}

/// Arithmetic on the four bytes of one register.
fn word_rule(operation: &Operation) -> Option<Rule> {
    use Opcode::*;
    let form = match (operation.opcode, operation.ty.lane_bits()) {
        (Iadd, 16) => &ADD_2H,
        (Isub, 16) => &SUB_2H,
        (SaddSat, 16) => &ADD_SAT_2H,
        (SsubSat, 16) => &SUB_SAT_2H,
        (UaddSat, 16) => &ADD_SAT_2UH,
        (UsubSat, 16) => &SUB_SAT_2UH,
        (SavgFloor, 16) => &AVG_2H,
        (SavgRound, 16) => &AVG_ROUND_2H,
        (SqmulRoundSat, 16) => &PMPY_ROUND_Q15,
        (opcode, _) => {
            return Rule::value(for_lanes(lanewise(opcode)?.0, operation.ty)?, 2, |s| {
                let (form, data) = (s.form, s.data);
                let pairs = data.args.iter().map(|&word| op!(s, &COMBINE_IR, 0, word).into());
                let pairs: smallvec::SmallVec<[_; 2]> = pairs.collect();
                s.op(form, &pairs[..]).low()
            });
        }
    };
    Rule::direct(form)
}

fn memory_rule(operation: &Operation) -> Option<Rule> {
    use Opcode::*;
    let (opcode, ty) = (operation.opcode, operation.ty);
    let bytes = opcode.memory_lane_bits().map_or(ty.bytes(), |bits| bits / 8 * ty.lane_count());
    let is_aligned = operation.align() >= bytes;
    match (opcode, ty.lane_bits()) {
        (Load | LoadLine, _) if is_aligned => Rule::effect(load_form(bytes, false), 1, |s| {
            let bits = s.load_at(s.form, 0);
            s.define_packed(bits);
        }),
        (LoadLine, _) => Rule::effect(load_form(bytes, false), 2, |s| {
            let line = op!(s, &AND_I, s.full_address(0), -(s.data.ty.bytes() as i32));
            let bits = op!(s, s.form, line, 0);
            s.define_packed(bits);
        }),
        (Load, _) if bytes == 8 && !is_float_pair(ty) => unaligned_pair_rule(operation),
        _ if !is_aligned => None,
        (Uload8 | Sload8, 16) => {
            let forms = if bytes == 4 { [&LOAD_4UB, &LOAD_4B] } else { [&LOAD_2UB, &LOAD_2B] };
            Rule::value(forms[usize::from(opcode == Sload8)], 1, |s| s.load_at(s.form, 0))
        }
        (Uload16 | Sload16, 32) => Rule::value(&LOAD_W, 2, |s| {
            op!(s, if s.data.opcode == Sload16 { &PSXT_H } else { &PZXT_H }, s.load_at(&LOAD_W, 0))
        }),
        (Store, _) => Rule::effect(store_form(bytes), 1, |s| {
            let bits = s.packed(s.arg(0));
            s.store_at(s.form, 0, bits);
        }),
        (Istore8, 16) | (Istore16, 32) if bytes == 4 => Rule::effect(&STORE_W, 2, |s| {
            let word = s.truncated(s.arg(0));
            s.store_at(&STORE_W, 0, word);
        }),
        _ => None,
    }
}

fn float_rule(operation: &Operation) -> Option<Rule> {
    match operation.opcode {
        Opcode::Splat => Rule::effect(&MOVE, 0, |s| s.define_lanes(|s, _| s.arg_reg(0))),
        Opcode::Insertlane => Rule::effect(&MOVE, 0, |s| {
            s.define_lanes(
                |s, lane| if s.data.int() == Some(lane as i64) { s.arg_reg(1) } else { s.lane_reg(0, lane) },
            );
        }),
        Opcode::Select => Rule::effect(&MUX, 2, |s| {
            let test = s.test(s.arg(0));
            let (on, off) = test.arms(1, 2);
            s.define_lanes(|s, lane| op!(s, &MUX, test.predicate, s.lane_reg(on, lane), s.lane_reg(off, lane)));
        }),
        _ => {
            let (form, count) = float::single_rule(operation)?;
            Rule::effect(form, 2 * count, |s| s.define_lanes(|s, lane| s.single(lane)))
        }
    }
}

fn mask_rule(operation: &Operation) -> Option<Rule> {
    use Opcode::*;
    match operation.opcode {
        MaskIcmp => Rule::value(for_lanes(COMPARISONS[0], operation.input)?, 1, |s| {
            let test = s.compare_lanes(COMPARISONS);
            s.define_mask(test)
        }),
        MaskCast => Rule::same(),
        MaskToVector => Rule::direct(&P_TO_BYTES),
        Band | Bor | Bxor => Rule::value(&P_AND, 1, |s| s.combine_masks()),
        Bnot => Rule::value(&P_NOT, 1, |s| {
            let mask = s.mask(s.ir.result(s.inst));
            s.define_mask(mask)
        }),
        Splat => Rule::value(&CMP_EQ, 1, |s| {
            let test = s.test(s.arg(0));
            s.define_mask(test)
        }),
        Select => Rule::value(&P_AND, 3, |s| {
            let test = s.test(s.arg(0));
            let (on, off) = test.arms(s.arg(1), s.arg(2));
            op!(s, &P_OR, op!(s, &P_AND, on, test.predicate), op!(s, &P_AND_NOT, off, test.predicate))
        }),
        ActiveLanes => Rule::value(&P_FROM_R, 3, |s| {
            let (_, most) = s.active_bounds();
            let beyond =
                op!(s, &P_FROM_R, op!(s, &SHIFT_CONSTANT, -1, s.active_bytes(s.arg(0), most > s.data.ty.lane_count())));
            s.define_mask(Test { predicate: beyond, is_negated: true })
        }),
        VanyTrue | VallTrue => Rule::value(&P_ANY, 1, |s| s.boolean()),
        Extractlane => Rule::value(&R_FROM_P, 2, |s| {
            let bit = s.data.int().unwrap_or(0) as u32 * s.type_of(s.arg(0)).lane_bytes();
            let bits = op!(s, &R_FROM_P, s.arg(0));
            s.extract(bits, 1, bit, false)
        }),
        _ => None,
    }
}

impl Selector<'_, '_> {
    /// All the bits of a value, in one register.
    fn packed(&mut self, value: Value) -> Reg {
        match self.regs(value)[..] {
            [low, high] if low == low.whole().low() && high == low.whole().high() => low.whole(),
            [low, high] => op!(self, &COMBINE, high, low),
            _ => self.reg(value),
        }
    }

    fn define_packed(&mut self, bits: Reg) {
        let result = self.ir.result(self.inst);
        if is_float_pair(self.data.ty) {
            self.define(result, &[bits.low(), bits.high()])
        } else {
            self.define(result, &[bits])
        }
    }

    pub(super) fn lane_reg(&mut self, arg: usize, lane: usize) -> Reg {
        let value = self.arg(arg);
        self.regs(value)[lane]
    }

    fn define_lanes(&mut self, mut make: impl FnMut(&mut Self, usize) -> Reg) {
        let (lanes, result) = ([0, 1].map(|lane| make(self, lane)), self.ir.result(self.inst));
        self.define(result, &lanes);
    }

    fn packed_constant(&mut self, bits: i64) -> Reg {
        if self.data.ty.bytes() == 8 { self.pair_constant(bits) } else { self.number(bits as i32) }
    }

    fn splat_packed(&mut self) -> Reg {
        let (ty, scalar) = (self.data.ty, self.arg(0));
        match (self.pattern(self.ir.result(self.inst)), ty.bytes(), ty.lane_bytes()) {
            (Some(bits), ..) => self.packed_constant(bits),
            (_, 4, bytes) => self.fill_word(scalar, bytes),
            (_, _, 1) => op!(self, &PSPLAT_B, scalar),
            (_, _, 2) => op!(self, &PSPLAT_H, scalar),
            _ => op!(self, &COMBINE, scalar, scalar),
        }
    }

    /// Whether any or all lanes of a packed mask are on.
    pub(in crate::select) fn test_lanes(&mut self, mask: Value, is_any: bool) -> Option<Test> {
        let Test { predicate, is_negated } = self.type_of(mask).is_mask().then(|| self.mask(mask))?;
        let form = if is_any != is_negated { &P_ANY } else { &P_ALL };
        (predicate.class() == Class::Pred).then(|| Test { predicate: op!(self, form, predicate), is_negated })
    }
}
