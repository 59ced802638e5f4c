//! Scalar products, and sums of them.

use looplift_ir::types::{I16, I32, I64};
use looplift_ir::{Opcode, Value};
use looplift_mach::{Form, Operand, Reg, Variant};
use smallvec::{SmallVec, smallvec};

use super::Selector;
use crate::forms::*;

/// A multiply that has yet to be emitted, plain or accumulating.
struct Product {
    form: &'static Form,
    inputs: SmallVec<[Operand; 5]>,
}

/// A word whose value is that of one half of a register, extended.
#[derive(Clone, Copy)]
struct Half {
    source: Value,
    is_high: bool,
    /// Whether naming the half saves an instruction.
    is_folded: bool,
}

impl Selector<'_, '_> {
    fn half(&self, value: Value, is_signed: bool) -> Option<Half> {
        let def = self.ir.def(value)?;
        let (extend, shift, load) = match is_signed {
            true => (Opcode::Sextend, Opcode::Sshr, Opcode::Sload16),
            false => (Opcode::Uextend, Opcode::Ushr, Opcode::Uload16),
        };
        let high =
            |word| self.right_shifted(word).filter(|&(source, amount)| amount == 16 && self.type_of(source) == I32);
        let half = |source, is_high, is_folded| Some(Half { source, is_high, is_folded });
        if def.opcode == extend && self.type_of(def.args[0]) == I16 {
            return match self.ir.operands_of(def.args[0], Opcode::Ireduce).and_then(|[word]| high(word)) {
                Some((source, _)) => half(source, true, true),
                None => half(def.args[0], false, true),
            };
        }
        let is_small =
            |number: i32| if is_signed { i16::try_from(number).is_ok() } else { u16::try_from(number).is_ok() };
        let is_byte = def.opcode == Opcode::Uload8 || is_signed && def.opcode == Opcode::Sload8;
        match high(value) {
            Some((source, _)) if def.opcode == shift => half(source, true, true),
            _ if def.opcode == load || is_byte || self.constant(value).is_some_and(is_small) => {
                half(value, false, false)
            }
            _ => None,
        }
    }

    /// The product as one instruction. For an `i64` there may be none.
    fn product(&mut self, a: Value, b: Value) -> Option<Product> {
        let (a, b) = if self.constant(a).is_some() { (b, a) } else { (a, b) };
        if self.type_of(a) == I64 {
            let fits = |is_signed: &bool| self.is_extended_word(a, *is_signed) && self.is_extended_word(b, *is_signed);
            let form = if [true, false].into_iter().find(fits)? { &MPY_D } else { &MPYU_D };
            return Some(Product { form, inputs: smallvec![self.low_word(a).into(), self.low_word(b).into()] });
        }
        for (is_signed, form) in [(true, &MPY_HALVES), (false, &MPYU_HALVES)] {
            let halves = self.half(a, is_signed).zip(self.half(b, is_signed)).filter(|_| self.type_of(a) == I32);
            if let Some((a, b)) = halves.filter(|(a, b)| a.is_folded || b.is_folded) {
                let inputs = [a, b].map(|half| [self.reg(half.source).into(), Operand::Imm(half.is_high.into())]);
                return Some(Product { form, inputs: inputs.as_flattened().into() });
            }
        }
        Some(match self.immediate(&MPYI_I, b) {
            Some(number) => Product { form: &MPYI_I, inputs: smallvec![self.reg(a).into(), number.into()] },
            None => Product { form: &MPYI, inputs: smallvec![self.reg(a).into(), self.reg(b).into()] },
        })
    }

    pub(super) fn multiply(&mut self) -> Reg {
        let [a, b] = self.args();
        if let (Some(negative @ -255..0), true) = (self.constant(b), self.data.ty != I64) {
            return op!(self, &MPYI_NEGATIVE_I, a, -negative);
        }
        if let Some(Product { form, inputs }) = self.product(a, b) {
            return self.op(form, &inputs[..]);
        }
        let low = op!(self, &MPYU_D, self.low_word(a), self.low_word(b));
        let mut high = low.high();
        for (x, y) in [(a, b), (b, a)] {
            if !self.is_extended_word(x, false) {
                high = op!(self, &MPYI_ACC, high, self.reg(x).high(), self.low_word(y));
            }
        }
        op!(self, &COMBINE, high, low.low())
    }

    /// `kept` plus or minus the product that `other` is, if that is one instruction.
    pub(super) fn with_product(&mut self, kept: Value, other: Value, how: Variant) -> Option<Reg> {
        let [a, b] = self.foldable(other, Opcode::Imul)?;
        let Product { form, mut inputs } = self.product(a, b)?;
        if how == ACCUMULATING {
            let addend = self.immediate(&ADD_I_MPYI, kept);
            match (addend, inputs[1].imm()) {
                (Some(addend), None) if form == &MPYI => {
                    return Some(op!(self, &ADD_I_MPYI, addend, inputs[0], inputs[1]));
                }
                (Some(addend), Some(factor @ 0..64)) if form == &MPYI_I => {
                    return Some(op!(self, &ADD_I_MPYI_I, addend, inputs[0], factor));
                }
                (_, Some(factor)) if form == &MPYI_I && self.suits(&ADD_MPYI_I, factor) => {
                    return Some(op!(self, &ADD_MPYI_I, kept, inputs[0], factor));
                }
                _ => {}
            }
        }
        inputs.insert(0, self.reg(kept).into());
        Some(self.op(form.variant(how)?, &inputs[..]))
    }
}
