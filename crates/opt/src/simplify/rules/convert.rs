//! Changes of width and shape.

use looplift_ir::Opcode::*;
use looplift_ir::{InstBuilder, InstData, OpcodeBuilder, Value};

use crate::analysis::range::Range;
use crate::simplify::Folder;

impl Folder<'_> {
    pub(super) fn fold_extend(&mut self, data: &InstData, x: Value) -> Option<Value> {
        let (ty, narrow, signed) = (data.ty, self.ty(x), data.opcode == Sextend);
        if ty.is_vector() {
            return None;
        }
        if let Some([inner]) = self.operands(x, Uextend) {
            return Some(self.uextend(ty, inner));
        }
        if let Some([inner]) = self.operands(x, Sextend).filter(|_| signed) {
            return Some(self.sextend(ty, inner));
        }
        if let Some([condition, a, b]) =
            self.operands(x, Select).filter(|_| ty.bits() == 32 && self.extends_for_free(x, signed, 4))
        {
            let (a, b) = (self.resize(ty, a, signed), self.resize(ty, b, signed));
            return Some(self.select(condition, a, b));
        }
        let [wide] = self.operands(x, Ireduce).filter(|&[wide]| self.ty(wide).bits() <= 32)?;
        let mask = narrow.zero_extend(-1) as i64;
        if Range::extended(narrow, signed).contains(self.range(wide)) {
            return Some(self.resize(ty, wide, signed));
        }
        (!signed && self.ty(wide) == ty && narrow.bits() < 32).then(|| self.op_imm(Band, wide, mask))
    }

    /// Whether a value is a constant, the low part of its own extension, or a select of such.
    fn extends_for_free(&self, value: Value, signed: bool, depth: u32) -> bool {
        let is_low_part = |[wide]: [Value; 1]| Range::extended(self.ty(value), signed).contains(self.range(wide));
        let are_free = |[_, a, b]: [Value; 3]| {
            depth > 0 && [a, b].iter().all(|&arm| self.extends_for_free(arm, signed, depth - 1))
        };
        self.known(value).is_some()
            || self.operands(value, Ireduce).is_some_and(is_low_part)
            || self.operands(value, Select).is_some_and(are_free)
    }

    pub(super) fn fold_reduce(&mut self, data: &InstData, x: Value) -> Option<Value> {
        let ty = data.ty;
        let inner = self.function().def(x)?;
        let (opcode, first) = (inner.opcode, *inner.args.first()?);
        match opcode {
            Uextend | Sextend if self.ty(first) == ty => Some(first),
            _ if ty.is_vector() => None,
            Uextend | Sextend | Ireduce => Some(self.resize(ty, first, opcode == Sextend)),
            Iconcat if self.ty(first).bits() >= ty.bits() => Some(self.resize(ty, first, false)),
            _ => {
                let stripped = self.demanding(x, ty.zero_extend(-1));
                (stripped != x).then(|| self.ireduce(ty, stripped))
            }
        }
    }

    /// Operations that undo the one before.
    pub(super) fn fold_reshape(&mut self, data: &InstData, x: Value, y: Value) -> Option<Value> {
        let func = self.function();
        if self.ty(x) == data.ty {
            return Some(x);
        }
        let inner = func.def(x)?;
        match (data.opcode, inner.opcode) {
            (Bitcast, Bitcast) | (MaskCast, MaskCast) => {
                Some(self.value(InstData::new(data.opcode, data.ty, &[inner.args[0]])))
            }
            (Extractlane, Splat) => Some(inner.args[0]),
            (Extractlane, Insertlane) if inner.payload == data.payload => Some(inner.args[1]),
            (Extractlane, Insertlane) => {
                Some(self.value(InstData::new(Extractlane, data.ty, &[inner.args[0]]).with(data.payload)))
            }
            (Iconcat, Isplit) => (func.results(func.def_inst(x)?) == [x, y]).then_some(inner.args[0]),
            (Fdemote, Fpromote) if inner.facts.contains(looplift_ir::Facts::NNAN) => Some(inner.args[0]),
            _ => None,
        }
    }
}
