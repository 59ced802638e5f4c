//! Algebraic rules. Each builds its result through the folder, so rules chain.
//!
//! The canonical forms: a constant is the last operand, `x - c` is `x + -c`, a scalar product by a
//! power of two is a shift, and an order comparison with a constant is strict. A rule for vectors
//! never brings in a new operation, since the target might lack it.

mod arithmetic;
mod bits;
mod compare;
mod convert;
mod divide;
mod float;
mod select;

use looplift_ir::{Effects, Facts, Function, InstBuilder, InstData, Opcode, Type, Value, eval};

use super::Folder;
use crate::analysis::range::{Range, is_flag, possible_bits};

impl Folder<'_> {
    pub(super) fn apply_rules(&mut self, data: &mut InstData) -> Option<Value> {
        use Opcode::*;
        if data.opcode.effects().intersects(Effects::READS | Effects::WRITES | Effects::PINNED) {
            return None;
        }
        if let Some(bits) = self.evaluate(data) {
            return Some(self.constant(data.ty, bits as i64));
        }
        if let ([x, y], true) = (&mut data.args[..], data.opcode.effects().contains(Effects::COMMUTATIVE))
            && self.known(*x).is_some()
        {
            core::mem::swap(x, y);
            data.facts.remove(Facts::INBOUNDS);
        }
        let (x, y) = (data.args[0], data.args[data.args.len().min(2) - 1]);
        match data.opcode {
            Iadd => self.fold_add(data, x, y),
            Isub => self.fold_sub(data, x, y),
            Imul => self.fold_mul(data, x, y),
            Ineg | Iabs => self.fold_sign(data, x),
            Smin | Smax | Umin | Umax => self.fold_extreme(data, x, y),
            Udiv | Sdiv | Urem | Srem => self.fold_division(data, x, y),
            Band | Bor | Bxor => self.fold_logic(data, x, y),
            Bnot | Bswap | Bitrev | Fneg | Vreverse => self.operands(x, data.opcode).map(|[inner]| inner),
            Ishl | Ushr | Sshr | Rotl | Rotr => self.fold_shift(data, x, y),
            Icmp => self.fold_compare(data),
            Select => self.fold_select(data),
            Vselect => self.fold_lane_select(data),
            Uextend | Sextend => self.fold_extend(data, x),
            Ireduce => self.fold_reduce(data, x),
            Bitcast | MaskCast | Extractlane | Iconcat | Fdemote => self.fold_reshape(data, x, y),
            Fadd | Fsub | Fmul | Fdiv => self.fold_float(data, x, y),
            _ => None,
        }
    }

    /// The result of an instruction whose operands are all constant.
    fn evaluate(&self, data: &InstData) -> Option<u64> {
        use Opcode::*;
        let mut args = [0; 3];
        for (index, &arg) in data.args.iter().enumerate() {
            *args.get_mut(index)? = self.known(arg).map(|bits| self.ty(arg).zero_extend(bits))?;
        }
        let ty = self.ty(data.args[data.opcode.typing().main_operand()]);
        let is_lanewise =
            matches!(data.opcode, Iadd | Isub | Imul | Ineg | Ishl | Ushr | Sshr | Uextend | Sextend | Ireduce);
        let is_scalar = !ty.is_vector() && !data.ty.is_vector();
        // Which NaN comes out is the target's choice.
        let bits = (is_scalar || is_lanewise).then(|| eval::scalar(data, ty, &args[..data.args.len()]))??;
        (!data.ty.is_float() || data.opcode == Bitcast || !eval::is_nan(data.ty, bits)).then_some(bits)
    }

    fn function(&self) -> &Function {
        self.cursor.func
    }

    fn ty(&self, value: Value) -> Type {
        self.function().value_type(value)
    }

    /// The bits of a constant, or of each lane of one.
    fn known(&self, value: Value) -> Option<i64> {
        self.function().lane_constant(value)
    }

    fn operands<const N: usize>(&self, value: Value, opcode: Opcode) -> Option<[Value; N]> {
        Some(self.function().operands_of(value, opcode)?.map(|arg| self.function().resolve(arg)))
    }

    /// The operands of a binary instruction whose second is constant.
    fn with_constant(&self, value: Value, opcode: Opcode) -> Option<(Value, i64)> {
        let [x, y] = self.operands(value, opcode)?;
        Some((x, self.known(y)?))
    }

    fn facts(&self, value: Value) -> Facts {
        self.function().def(value).map_or(Facts::empty(), |data| data.facts)
    }

    fn range(&self, value: Value) -> Range {
        self.numbering.range(self.function(), value)
    }

    fn bits(&self, value: Value) -> u64 {
        possible_bits(self.function(), value)
    }

    fn is_boolean(&self, value: Value) -> bool {
        let ty = self.ty(value);
        ty.is_int() && !ty.is_vector() && is_flag(self.function(), value)
    }
}
