//! Floating-point arithmetic. Without facts, a rule must give the same bits but for a NaN's.

use looplift_ir::Opcode::*;
use looplift_ir::{Facts, InstBuilder, InstData, Type, Value};

use crate::simplify::Folder;

fn from_bits(ty: Type, bits: i64) -> f64 {
    if ty.lane_bits() == 32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

fn to_bits(ty: Type, x: f64) -> i64 {
    if ty.lane_bits() == 32 { (x as f32).to_bits().into() } else { x.to_bits() as i64 }
}

impl Folder<'_> {
    pub(super) fn fold_float(&mut self, data: &InstData, x: Value, y: Value) -> Option<Value> {
        let (ty, facts) = (data.ty, data.facts);
        if let (Fadd | Fsub, Some([negated])) = (data.opcode, self.operands(y, Fneg)) {
            return Some(self.stating(if data.opcode == Fadd { Fsub } else { Fadd }, &[x, negated], facts));
        }
        let n = from_bits(ty, self.known(y)?);
        // An operation that changes no number still quiets a signalling NaN.
        let is_number = facts.contains(Facts::NNAN);
        match data.opcode {
            Fadd | Fsub => {
                let keeps_sign = facts.contains(Facts::NSZ) || n.is_sign_negative() == (data.opcode == Fadd);
                (n == 0.0 && is_number && keeps_sign).then_some(x)
            }
            _ if n == 1.0 && is_number => Some(x),
            Fmul => (n == 0.0 && facts.contains(Facts::NNAN | Facts::NSZ)).then_some(y),
            _ => {
                let bits = to_bits(ty, 1.0 / n);
                let is_normal =
                    if ty.lane_bits() == 32 { f32::from_bits(bits as u32).is_normal() } else { (1.0 / n).is_normal() };
                let is_power_of_two = n.is_normal() && n.to_bits() << 12 == 0;
                (is_normal && (is_power_of_two || facts.contains(Facts::ARCP))).then(|| {
                    let reciprocal = self.constant(ty, bits);
                    self.stating(Fmul, &[x, reciprocal], facts)
                })
            }
        }
    }
}
