//! The table of numeric and vector operators: for each, a rule and the type of its operands.

use looplift::ir::types::{F32, F32X4, F64, F64X2, I8, I8X16, I16, I16X8, I32, I32X4, I64, I64X2};
use looplift::ir::{FloatCC, IntCC, Opcode, Type};
use wasmparser::Operator;

/// How an operator is made of IR. A number in a rule counts its operands.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    Unary(Opcode),
    Binary(Opcode),
    Shift(Opcode),
    /// Arithmetic that can make a NaN.
    Float(Opcode, usize),
    Convert(Opcode, Type),
    SignExtend(Type),
    IsZero,
    Icmp(IntCC),
    Fcmp(FloatCC),
    Test(Opcode),
    AndNot,
    Bitselect,
    /// The second operand if it is beyond the first, and otherwise the first.
    Pseudo {
        is_minimum: bool,
    },
    WideningMultiply(Opcode),
    /// The sum of an operation on the even lanes and of one on the odd lanes.
    SumOfPairs(Opcode, Opcode, usize),
    ConvertAndNarrow(Opcode, Opcode),
    WidenAndConvert(Opcode, Opcode),
    Splat,
    Extract {
        lane: u8,
        signed: bool,
    },
    Replace {
        lane: u8,
    },
    Shuffle([u8; 16]),
}

pub(super) fn rule(operator: &Operator) -> Option<(Rule, Type)> {
    use Opcode::*;
    use Rule::{Bitselect, Fcmp, Icmp, Splat, *};
    macro_rules! rules {
        ($($rule:expr => $($name:ident $ty:ident),+;)*) => {
            match operator {
                $($(Operator::$name => Some(($rule, $ty)),)+)*
                _ => lane_rule(operator),
            }
        };
    }
    rules! {
        Binary(Iadd) => I32Add I32, I64Add I64, I8x16Add I8X16, I16x8Add I16X8, I32x4Add I32X4, I64x2Add I64X2;
        Binary(Isub) => I32Sub I32, I64Sub I64, I8x16Sub I8X16, I16x8Sub I16X8, I32x4Sub I32X4, I64x2Sub I64X2;
        Binary(Imul) => I32Mul I32, I64Mul I64, I16x8Mul I16X8, I32x4Mul I32X4, I64x2Mul I64X2;
        Binary(Sdiv) => I32DivS I32, I64DivS I64;
        Binary(Udiv) => I32DivU I32, I64DivU I64;
        Binary(Srem) => I32RemS I32, I64RemS I64;
        Binary(Urem) => I32RemU I32, I64RemU I64;
        Binary(Smin) => I8x16MinS I8X16, I16x8MinS I16X8, I32x4MinS I32X4;
        Binary(Umin) => I8x16MinU I8X16, I16x8MinU I16X8, I32x4MinU I32X4;
        Binary(Smax) => I8x16MaxS I8X16, I16x8MaxS I16X8, I32x4MaxS I32X4;
        Binary(Umax) => I8x16MaxU I8X16, I16x8MaxU I16X8, I32x4MaxU I32X4;
        Binary(SaddSat) => I8x16AddSatS I8X16, I16x8AddSatS I16X8;
        Binary(UaddSat) => I8x16AddSatU I8X16, I16x8AddSatU I16X8;
        Binary(SsubSat) => I8x16SubSatS I8X16, I16x8SubSatS I16X8;
        Binary(UsubSat) => I8x16SubSatU I8X16, I16x8SubSatU I16X8;
        Binary(AvgRound) => I8x16AvgrU I8X16, I16x8AvgrU I16X8;
        Binary(SqmulRoundSat) => I16x8Q15MulrSatS I16X8;
        Binary(Swizzle) => I8x16Swizzle I8X16;
        Binary(Rotl) => I32Rotl I32, I64Rotl I64;
        Binary(Rotr) => I32Rotr I32, I64Rotr I64;
        Binary(Fcopysign) => F32Copysign F32, F64Copysign F64;
        Binary(Band) => I32And I32, I64And I64, V128And I8X16;
        Binary(Bor) => I32Or I32, I64Or I64, V128Or I8X16;
        Binary(Bxor) => I32Xor I32, I64Xor I64, V128Xor I8X16;
        Binary(Snarrow) => I8x16NarrowI16x8S I16X8, I16x8NarrowI32x4S I32X4;
        Binary(Unarrow) => I8x16NarrowI16x8U I16X8, I16x8NarrowI32x4U I32X4;
        Shift(Ishl) => I32Shl I32, I64Shl I64, I8x16Shl I8X16, I16x8Shl I16X8, I32x4Shl I32X4, I64x2Shl I64X2;
        Shift(Sshr) => I32ShrS I32, I64ShrS I64, I8x16ShrS I8X16, I16x8ShrS I16X8, I32x4ShrS I32X4, I64x2ShrS I64X2;
        Shift(Ushr) => I32ShrU I32, I64ShrU I64, I8x16ShrU I8X16, I16x8ShrU I16X8, I32x4ShrU I32X4, I64x2ShrU I64X2;
        Unary(Clz) => I32Clz I32, I64Clz I64;
        Unary(Ctz) => I32Ctz I32, I64Ctz I64;
        Unary(Popcnt) => I32Popcnt I32, I64Popcnt I64, I8x16Popcnt I8X16;
        Unary(Iabs) => I8x16Abs I8X16, I16x8Abs I16X8, I32x4Abs I32X4, I64x2Abs I64X2;
        Unary(Ineg) => I8x16Neg I8X16, I16x8Neg I16X8, I32x4Neg I32X4, I64x2Neg I64X2;
        Unary(Fabs) => F32Abs F32, F64Abs F64, F32x4Abs F32X4, F64x2Abs F64X2;
        Unary(Fneg) => F32Neg F32, F64Neg F64, F32x4Neg F32X4, F64x2Neg F64X2;
        Unary(Bnot) => V128Not I8X16;
        AndNot => V128AndNot I8X16;
        Bitselect => V128Bitselect I8X16;
        Float(Fadd, 2) => F32Add F32, F64Add F64, F32x4Add F32X4, F64x2Add F64X2;
        Float(Fsub, 2) => F32Sub F32, F64Sub F64, F32x4Sub F32X4, F64x2Sub F64X2;
        Float(Fmul, 2) => F32Mul F32, F64Mul F64, F32x4Mul F32X4, F64x2Mul F64X2;
        Float(Fdiv, 2) => F32Div F32, F64Div F64, F32x4Div F32X4, F64x2Div F64X2;
        Float(Fmin, 2) => F32Min F32, F64Min F64, F32x4Min F32X4, F64x2Min F64X2;
        Float(Fmax, 2) => F32Max F32, F64Max F64, F32x4Max F32X4, F64x2Max F64X2;
        Float(Sqrt, 1) => F32Sqrt F32, F64Sqrt F64, F32x4Sqrt F32X4, F64x2Sqrt F64X2;
        Float(Ceil, 1) => F32Ceil F32, F64Ceil F64, F32x4Ceil F32X4, F64x2Ceil F64X2;
        Float(Floor, 1) => F32Floor F32, F64Floor F64, F32x4Floor F32X4, F64x2Floor F64X2;
        Float(Trunc, 1) => F32Trunc F32, F64Trunc F64, F32x4Trunc F32X4, F64x2Trunc F64X2;
        Float(Nearest, 1) => F32Nearest F32, F64Nearest F64, F32x4Nearest F32X4, F64x2Nearest F64X2;
        Float(FvpromoteLow, 1) => F64x2PromoteLowF32x4 F32X4;
        Float(Fvdemote, 1) => F32x4DemoteF64x2Zero F64X2;
        Pseudo { is_minimum: true } => F32x4PMin F32X4, F64x2PMin F64X2;
        Pseudo { is_minimum: false } => F32x4PMax F32X4, F64x2PMax F64X2;
        IsZero => I32Eqz I32, I64Eqz I64, RefIsNull I32;
        Icmp(IntCC::Equal) => I32Eq I32, I64Eq I64, I8x16Eq I8X16, I16x8Eq I16X8, I32x4Eq I32X4, I64x2Eq I64X2;
        Icmp(IntCC::NotEqual) => I32Ne I32, I64Ne I64, I8x16Ne I8X16, I16x8Ne I16X8, I32x4Ne I32X4, I64x2Ne I64X2;
        Icmp(IntCC::SignedLessThan) =>
            I32LtS I32, I64LtS I64, I8x16LtS I8X16, I16x8LtS I16X8, I32x4LtS I32X4, I64x2LtS I64X2;
        Icmp(IntCC::UnsignedLessThan) => I32LtU I32, I64LtU I64, I8x16LtU I8X16, I16x8LtU I16X8, I32x4LtU I32X4;
        Icmp(IntCC::SignedLessThanOrEqual) =>
            I32LeS I32, I64LeS I64, I8x16LeS I8X16, I16x8LeS I16X8, I32x4LeS I32X4, I64x2LeS I64X2;
        Icmp(IntCC::UnsignedLessThanOrEqual) => I32LeU I32, I64LeU I64, I8x16LeU I8X16, I16x8LeU I16X8, I32x4LeU I32X4;
        Icmp(IntCC::SignedGreaterThan) =>
            I32GtS I32, I64GtS I64, I8x16GtS I8X16, I16x8GtS I16X8, I32x4GtS I32X4, I64x2GtS I64X2;
        Icmp(IntCC::UnsignedGreaterThan) => I32GtU I32, I64GtU I64, I8x16GtU I8X16, I16x8GtU I16X8, I32x4GtU I32X4;
        Icmp(IntCC::SignedGreaterThanOrEqual) =>
            I32GeS I32, I64GeS I64, I8x16GeS I8X16, I16x8GeS I16X8, I32x4GeS I32X4, I64x2GeS I64X2;
        Icmp(IntCC::UnsignedGreaterThanOrEqual) =>
            I32GeU I32, I64GeU I64, I8x16GeU I8X16, I16x8GeU I16X8, I32x4GeU I32X4;
        Fcmp(FloatCC::Equal) => F32Eq F32, F64Eq F64, F32x4Eq F32X4, F64x2Eq F64X2;
        Fcmp(FloatCC::NotEqual) => F32Ne F32, F64Ne F64, F32x4Ne F32X4, F64x2Ne F64X2;
        Fcmp(FloatCC::LessThan) => F32Lt F32, F64Lt F64, F32x4Lt F32X4, F64x2Lt F64X2;
        Fcmp(FloatCC::LessThanOrEqual) => F32Le F32, F64Le F64, F32x4Le F32X4, F64x2Le F64X2;
        Fcmp(FloatCC::GreaterThan) => F32Gt F32, F64Gt F64, F32x4Gt F32X4, F64x2Gt F64X2;
        Fcmp(FloatCC::GreaterThanOrEqual) => F32Ge F32, F64Ge F64, F32x4Ge F32X4, F64x2Ge F64X2;
        Test(VanyTrue) => V128AnyTrue I8X16;
        Test(VallTrue) => I8x16AllTrue I8X16, I16x8AllTrue I16X8, I32x4AllTrue I32X4, I64x2AllTrue I64X2;
        Convert(VhighBits, I32) => I8x16Bitmask I8X16, I16x8Bitmask I16X8, I32x4Bitmask I32X4, I64x2Bitmask I64X2;
        Splat =>
            I8x16Splat I8X16, I16x8Splat I16X8, I32x4Splat I32X4, I64x2Splat I64X2, F32x4Splat F32X4, F64x2Splat F64X2;
        Convert(Ireduce, I32) => I32WrapI64 I64;
        Convert(Sextend, I64) => I64ExtendI32S I32;
        Convert(Uextend, I64) => I64ExtendI32U I32;
        SignExtend(I8) => I32Extend8S I32, I64Extend8S I64;
        SignExtend(I16) => I32Extend16S I32, I64Extend16S I64;
        SignExtend(I32) => I64Extend32S I64;
        Convert(Fpromote, F64) => F64PromoteF32 F32;
        Convert(Fdemote, F32) => F32DemoteF64 F64;
        Convert(Bitcast, I32) => I32ReinterpretF32 F32;
        Convert(Bitcast, F32) => F32ReinterpretI32 I32;
        Convert(Bitcast, I64) => I64ReinterpretF64 F64;
        Convert(Bitcast, F64) => F64ReinterpretI64 I64;
        Convert(FcvtToSint, I32) => I32TruncF32S F32, I32TruncF64S F64;
        Convert(FcvtToSintSat, I32) => I32TruncSatF32S F32, I32TruncSatF64S F64;
        Convert(FcvtToSint, I64) => I64TruncF32S F32, I64TruncF64S F64;
        Convert(FcvtToSintSat, I64) => I64TruncSatF32S F32, I64TruncSatF64S F64;
        Convert(FcvtFromSint, F32) => F32ConvertI32S I32, F32ConvertI64S I64;
        Convert(FcvtFromSint, F64) => F64ConvertI32S I32, F64ConvertI64S I64;
        Convert(FcvtToSintSat, I32X4) => I32x4TruncSatF32x4S F32X4;
        Convert(FcvtFromSint, F32X4) => F32x4ConvertI32x4S I32X4;
        ConvertAndNarrow(FcvtToSintSat, Snarrow) => I32x4TruncSatF64x2SZero F64X2;
        WidenAndConvert(SwidenLow, FcvtFromSint) => F64x2ConvertLowI32x4S I32X4;
        Unary(SwidenLow) => I16x8ExtendLowI8x16S I8X16, I32x4ExtendLowI16x8S I16X8, I64x2ExtendLowI32x4S I32X4;
        WideningMultiply(SwidenLow) =>
            I16x8ExtMulLowI8x16S I8X16, I32x4ExtMulLowI16x8S I16X8, I64x2ExtMulLowI32x4S I32X4;
        Unary(SwidenHigh) => I16x8ExtendHighI8x16S I8X16, I32x4ExtendHighI16x8S I16X8, I64x2ExtendHighI32x4S I32X4;
        WideningMultiply(SwidenHigh) =>
            I16x8ExtMulHighI8x16S I8X16, I32x4ExtMulHighI16x8S I16X8, I64x2ExtMulHighI32x4S I32X4;
        SumOfPairs(SwidenEven, SwidenOdd, 1) => I16x8ExtAddPairwiseI8x16S I8X16, I32x4ExtAddPairwiseI16x8S I16X8;
        Convert(FcvtToUint, I32) => I32TruncF32U F32, I32TruncF64U F64;
        Convert(FcvtToUintSat, I32) => I32TruncSatF32U F32, I32TruncSatF64U F64;
        Convert(FcvtToUint, I64) => I64TruncF32U F32, I64TruncF64U F64;
        Convert(FcvtToUintSat, I64) => I64TruncSatF32U F32, I64TruncSatF64U F64;
        Convert(FcvtFromUint, F32) => F32ConvertI32U I32, F32ConvertI64U I64;
        Convert(FcvtFromUint, F64) => F64ConvertI32U I32, F64ConvertI64U I64;
        Convert(FcvtToUintSat, I32X4) => I32x4TruncSatF32x4U F32X4;
        Convert(FcvtFromUint, F32X4) => F32x4ConvertI32x4U I32X4;
        ConvertAndNarrow(FcvtToUintSat, Uunarrow) => I32x4TruncSatF64x2UZero F64X2;
        WidenAndConvert(UwidenLow, FcvtFromUint) => F64x2ConvertLowI32x4U I32X4;
        Unary(UwidenLow) => I16x8ExtendLowI8x16U I8X16, I32x4ExtendLowI16x8U I16X8, I64x2ExtendLowI32x4U I32X4;
        WideningMultiply(UwidenLow) =>
            I16x8ExtMulLowI8x16U I8X16, I32x4ExtMulLowI16x8U I16X8, I64x2ExtMulLowI32x4U I32X4;
        Unary(UwidenHigh) => I16x8ExtendHighI8x16U I8X16, I32x4ExtendHighI16x8U I16X8, I64x2ExtendHighI32x4U I32X4;
        WideningMultiply(UwidenHigh) =>
            I16x8ExtMulHighI8x16U I8X16, I32x4ExtMulHighI16x8U I16X8, I64x2ExtMulHighI32x4U I32X4;
        SumOfPairs(UwidenEven, UwidenOdd, 1) => I16x8ExtAddPairwiseI8x16U I8X16, I32x4ExtAddPairwiseI16x8U I16X8;
        SumOfPairs(SmulEven, SmulOdd, 2) => I32x4DotI16x8S I16X8;
    }
}

fn lane_rule(operator: &Operator) -> Option<(Rule, Type)> {
    use Rule::{Extract, Replace};
    macro_rules! rules {
        ($lane:ident: $($name:ident $ty:ident $rule:expr;)*) => {
            match *operator {
                $(Operator::$name { $lane } => Some(($rule, $ty)),)*
                Operator::I8x16Shuffle { lanes } => Some((Rule::Shuffle(lanes), I8X16)),
                _ => None,
            }
        };
    }
    rules! {
        lane:
        I8x16ExtractLaneS I8X16 Extract { lane, signed: true };
        I8x16ExtractLaneU I8X16 Extract { lane, signed: false };
        I8x16ReplaceLane I8X16 Replace { lane };
        I16x8ExtractLaneS I16X8 Extract { lane, signed: true };
        I16x8ExtractLaneU I16X8 Extract { lane, signed: false };
        I16x8ReplaceLane I16X8 Replace { lane };
        I32x4ExtractLane I32X4 Extract { lane, signed: false };
        I32x4ReplaceLane I32X4 Replace { lane };
        I64x2ExtractLane I64X2 Extract { lane, signed: false };
        I64x2ReplaceLane I64X2 Replace { lane };
        F32x4ExtractLane F32X4 Extract { lane, signed: false };
        F32x4ReplaceLane F32X4 Replace { lane };
        F64x2ExtractLane F64X2 Extract { lane, signed: false };
        F64x2ReplaceLane F64X2 Replace { lane };
    }
}
