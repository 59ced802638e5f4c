//! HVX masks: making them, combining them, and what they guard.

use looplift_ir::{Facts, Opcode, Value};
use looplift_mach::{Operand, Operation, Reg};

use super::{ByLane, by_lane, for_lanes};
use crate::HVX_BYTES;
use crate::forms::*;
use crate::select::compare::Test;
use crate::select::{Rule, Selector};

static COMPARISONS: [ByLane; 3] = [
    by_lane![VCMP_EQ_B, VCMP_EQ_H, VCMP_EQ_W],
    by_lane![VCMP_GT_B, VCMP_GT_H, VCMP_GT_W],
    by_lane![VCMP_GT_UB, VCMP_GT_UH, VCMP_GT_UW],
];

pub(super) fn rule(operation: &Operation) -> Option<Rule> {
    use Opcode::*;
    let (ty, input) = (operation.ty, operation.input);
    // Even an access with no active byte can fault, so a guard alone does not make one safe.
    let is_safely_guarded = operation.guarded && operation.facts.contains(Facts::MAPPED);
    let is_aligned = operation.align() >= HVX_BYTES;
    match operation.opcode {
        MaskIcmp => Rule::value(for_lanes(COMPARISONS[0], input)?, 1, |s| {
            let test = s.compare_lanes(COMPARISONS);
            s.define_mask(test)
        }),
        Icmp => Rule::value(for_lanes(COMPARISONS[0], input)?, 2, |s| {
            let test = s.compare_lanes(COMPARISONS);
            s.mask_bytes(test)
        }),
        MaskToVector => Rule::value(&V_FROM_Q, 1, |s| {
            let mask = s.mask(s.arg(0));
            s.mask_bytes(mask)
        }),
        MaskCast => Rule::same(),
        ActiveLanes => {
            Rule::value(&Q_FIRST, if operation.facts.contains(Facts::INRANGE) { 1 } else { 2 }, |s| s.active_lanes())
        }
        Vselect => Rule::value(&VMUX, 1, |s| s.select_lanes()),
        Load if is_safely_guarded => Rule::value(if is_aligned { &VLOAD } else { &VLOADU }, 2, |s| {
            let (loaded, mask) = (s.load_at(s.form, 0), s.mask(s.arg(1)));
            op!(s, &VKEEP, mask.is_negated, mask.predicate, loaded)
        }),
        Store if is_safely_guarded && is_aligned => Rule::effect(&VSTORE_WHERE, 1, |s| {
            let (mask, value) = (s.mask(s.arg(2)), s.arg_reg(0));
            // The store ignores the low bits of its address, so they need not be cleared.
            let is_rounded = |&[_, mask]: &[Value; 2]| s.constant(mask) == Some(-(HVX_BYTES as i32));
            let has_offset = s.data.access().is_some_and(|access| access.offset != 0);
            if let Some([byte, _]) = s.ir.operands_of(s.arg(1), Opcode::Band).filter(is_rounded).filter(|_| !has_offset)
            {
                emit!(s, &VSTORE_WHERE, mask.is_negated, mask.predicate, byte, 0, value);
                return;
            }
            let (form, mut inputs) = s.address(&VSTORE_WHERE, 0);
            inputs.insert_from_slice(0, &[Operand::Imm(mask.is_negated.into()), mask.predicate.into()]);
            inputs.push(value.into());
            s.emit(form, &inputs[..]);
        }),
        Store if is_safely_guarded => Rule::effect(&VSTORE_WHERE, 4, |s| s.store_across_lines()),
        VanyTrue | VallTrue if input.is_mask() => Rule::value(&VEXTRACT, 18, |s| {
            let (mask, is_any) = (s.mask(s.arg(0)), s.data.opcode == VanyTrue);
            let count = op!(s, &VEXTRACT, op!(s, &VCOUNT_Q, mask.predicate), s.number(HVX_BYTES as i32 - 4));
            op!(s, &IS_EQ_I, is_any, count, if is_any != mask.is_negated { 0 } else { HVX_BYTES as i32 })
        }),
        _ if !ty.is_mask() => None,

        Band | Bor | Bxor => Rule::value(&Q_AND, 1, |s| s.combine_masks()),
        Bnot => Rule::value(&Q_NOT, 1, |s| {
            let mask = s.mask(s.ir.result(s.inst));
            s.define_mask(mask)
        }),
        Splat => Rule::value(&Q_FROM_V, 2, |s| {
            let test = s.test(s.arg(0));
            let (if_true, if_false) = test.arms(-1, 0);
            op!(s, &Q_FROM_V, s.splat_word(-1), op!(s, &MUX_II, test.predicate, if_true, if_false))
        }),
        Select => Rule::value(&Q_FROM_V, 4, |s| {
            let [chosen, other] = [1, 2].map(|index| {
                let mask = s.mask(s.arg(index));
                s.mask_bytes(mask)
            });
            op!(s, &Q_FROM_V, s.select_vector(chosen, other), s.number(-1))
        }),
        _ => None,
    }
}

impl Selector<'_, '_> {
    /// All ones in the bytes that are on.
    fn mask_bytes(&mut self, mask: Test) -> Reg {
        op!(self, &V_FROM_Q, mask.is_negated, mask.predicate, self.number(-1))
    }

    fn select_lanes(&mut self) -> Reg {
        let [mask, a, b] = self.args();
        let mask = self.mask(mask);
        let (on, off) = mask.arms(a, b);
        if self.is_zeros(off) || self.is_zeros(on) {
            let keeps_off = self.is_zeros(on);
            return op!(self, &VKEEP, keeps_off, mask.predicate, if keeps_off { off } else { on });
        }
        let updates = [
            (Opcode::Iadd, by_lane![VADD_WHERE_B, VADD_WHERE_H, VADD_WHERE_W]),
            (Opcode::Isub, by_lane![VSUB_WHERE_B, VSUB_WHERE_H, VSUB_WHERE_W]),
        ];
        for (opcode, forms) in updates {
            if let Some([old, change]) = self.foldable(on, opcode)
                && let Some(form) = for_lanes(forms, self.data.ty).filter(|_| old == off && self.dies_here(old, 2))
            {
                return op!(self, form, mask.predicate, old, change);
            }
        }
        op!(self, &VMUX, mask.predicate, on, off)
    }

    /// The hardware counts modulo the vector's size, and has one form in which 0 is none and one in which it is all.
    fn active_lanes(&mut self) -> Reg {
        let (mut count, ty) = (self.arg(0), self.data.ty);
        let lanes = ty.lane_count();
        let (least, most) = self.active_bounds();
        let is_modulo = |&[_, mask]: &[Value; 2]| self.constant(mask) == Some(lanes as i32 - 1);
        if let Some([whole, _]) = self.ir.operands_of(count, Opcode::Band).filter(is_modulo) {
            count = whole;
        }
        let bytes = self.active_bytes(count, least > 0 && most > lanes);
        let first = op!(self, if least > 0 { &Q_FIRST_NONZERO } else { &Q_FIRST }, bytes);
        if least > 0 || most < lanes {
            return first;
        }
        let is_full = op!(self, &CMP_GTU_I, false, count, lanes as i32 - 1);
        op!(self, &Q_OR_FROM_V, first, self.splat_word(-1), op!(self, &MUX_II, is_full, -1, 0))
    }

    /// A guarded store at any address, as one to each line that it spans.
    fn store_across_lines(&mut self) {
        let (first, last) = (self.full_address(0), self.full_address(HVX_BYTES as i32 - 1));
        let (mask, back) = (self.mask(self.arg(2)), op!(self, &SUB_FROM_I, 0, first));
        let value = op!(self, &VROR, self.arg(0), back);
        let mask = op!(self, &Q_FROM_V, op!(self, &VROR, self.mask_bytes(mask), back), self.number(-1));
        let wrapped = op!(self, &Q_FIRST, first);
        emit!(self, &VSTORE_WHERE, false, op!(self, &Q_AND_NOT, mask, wrapped), first, 0, value);
        emit!(self, &VSTORE_WHERE, false, op!(self, &Q_AND, mask, wrapped), last, 0, value);
    }
}
