//! Applies the rules of the numeric and vector operators.

use alloc::vec::Vec;

use looplift::ir::types::{F64X2, I32, I64X2};
use looplift::ir::{FloatCC, InstBuilder, InstData, IntCC, Opcode, OpcodeBuilder, Type, Value};
use wasmparser::Operator;

use super::Translator;
use super::operators::{self, Rule};

impl Translator<'_> {
    /// Translates an operator if it only computes.
    pub(super) fn numeric(&mut self, operator: &Operator) -> bool {
        let Some((rule, ty)) = operators::rule(operator) else { return false };
        let operands = self.operands(rule, ty);
        let mut result = self.apply(rule, ty, &operands);
        if self.layout.has_foreign_nans
            && matches!(rule, Rule::Float(..) | Rule::Convert(Opcode::Fpromote | Opcode::Fdemote, _))
        {
            result = self.with_canonical_nans(result);
        }
        self.stack.push(result);
        true
    }

    fn operands(&mut self, rule: Rule, ty: Type) -> Vec<Value> {
        use Rule::*;
        let (count, has_scalar) = match rule {
            Splat => (0, true),
            Shift(_) | Replace { .. } => (1, true),
            Float(_, count) | SumOfPairs(_, _, count) => (count, false),
            Binary(_) | Icmp(_) | Fcmp(_) | AndNot | Pseudo { .. } | WideningMultiply(_) | Shuffle(_) => (2, false),
            Bitselect => (3, false),
            _ => (1, false),
        };
        let mut operands = self.stack.split_off(self.stack.len() - count - usize::from(has_scalar));
        for operand in &mut operands[..count] {
            // The bits of a NaN do not matter to these, so a chain of them is made canonical only at its end.
            let raw = self.raw_floats.get(operand).filter(|_| matches!(rule, Float(..) | Fcmp(_)));
            let (value, is_raw) = (*raw.unwrap_or(operand), raw.is_some());
            *operand = if is_raw && self.type_of(value) == ty { value } else { self.cast(ty, *operand) };
        }
        operands
    }

    fn apply(&mut self, rule: Rule, ty: Type, operands: &[Value]) -> Value {
        let (mut at, x, y) = (self.ins(), operands[0], operands[operands.len().min(2) - 1]);
        let result = match rule {
            Rule::Unary(opcode)
            | Rule::Binary(opcode)
            | Rule::Shift(opcode)
            | Rule::Float(opcode, _)
            | Rule::Test(opcode) => at.op(opcode, operands),
            Rule::Convert(opcode, to) => at.value(InstData::new(opcode, to, operands)),
            Rule::SignExtend(narrow) => {
                let low = at.ireduce(narrow, x);
                at.sextend(ty, low)
            }
            Rule::IsZero => at.icmp_imm(IntCC::Equal, x, 0),
            Rule::Icmp(cc) => at.icmp(cc, x, y),
            Rule::Fcmp(cc) => at.fcmp(cc, x, y),
            Rule::AndNot => {
                let complement = at.bnot(y);
                at.band(x, complement)
            }
            Rule::Bitselect => at.bitselect(operands[2], x, y),
            Rule::Pseudo { is_minimum } => {
                let is_beyond = at.fcmp(if is_minimum { FloatCC::LessThan } else { FloatCC::GreaterThan }, y, x);
                let is_beyond = at.bitcast(ty, is_beyond);
                at.bitselect(is_beyond, y, x)
            }
            Rule::WideningMultiply(widen) => {
                let (x, y) = (at.op(widen, &[x]), at.op(widen, &[y]));
                at.imul(x, y)
            }
            Rule::SumOfPairs(even, odd, _) => {
                let (even, odd) = (at.op(even, operands), at.op(odd, operands));
                at.iadd(even, odd)
            }
            Rule::ConvertAndNarrow(convert, narrow) => {
                let (wide, zeros) = (at.value(InstData::new(convert, I64X2, operands)), at.constant(I64X2, 0));
                at.op(narrow, &[wide, zeros])
            }
            Rule::WidenAndConvert(widen, convert) => {
                let wide = at.op(widen, operands);
                at.value(InstData::new(convert, F64X2, &[wide]))
            }
            Rule::Splat => {
                let lane = at.resize(ty.lane_type(), x, false);
                at.splat(ty, lane)
            }
            Rule::Extract { lane, .. } => at.extractlane(x, lane.into()),
            Rule::Replace { lane } => {
                let value = at.resize(ty.lane_type(), y, false);
                at.insertlane(x, value, lane.into())
            }
            Rule::Shuffle(lanes) => {
                let lanes = at.func.constants.push(lanes.into());
                at.shuffle(x, y, lanes)
            }
        };
        // Conditions and narrow lanes become `i32`.
        let is_narrow = at.func.value_type(result).bits() < 32;
        if is_narrow { at.resize(I32, result, matches!(rule, Rule::Extract { signed: true, .. })) } else { result }
    }

    fn with_canonical_nans(&mut self, raw: Value) -> Value {
        let (ty, mut at) = (self.type_of(raw), self.ins());
        let canonical = at.constant(ty, if ty.lane_bits() == 32 { 0x7fc0 << 16 } else { 0x7ff8 << 48 });
        let is_nan = at.fcmp(FloatCC::Unordered, raw, raw);
        let result = if ty.is_vector() {
            let is_nan = at.bitcast(ty, is_nan);
            at.bitselect(is_nan, canonical, raw)
        } else {
            at.select(is_nan, canonical, raw)
        };
        self.raw_floats.insert(result, raw);
        result
    }
}
