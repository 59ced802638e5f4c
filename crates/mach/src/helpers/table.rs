//! The names and signatures of the routines.

use looplift_ir::FloatCC::{Equal, GreaterThan, GreaterThanOrEqual, LessThan, LessThanOrEqual, Unordered};
use looplift_ir::Opcode::*;
use looplift_ir::types::{F32, F64, I32, I64, VOID};
use looplift_ir::{FloatCC, Format, Opcode, Signature, Type};

use crate::HelperNames;
use Work::{Compare, DivideWithRemainder, Op};

/// What a routine computes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Work {
    Op(Opcode),
    /// Returns the quotient, then the remainder.
    DivideWithRemainder {
        signed: bool,
    },
    /// Returns 1 or 0.
    Compare(FloatCC),
}

pub(super) struct Routine {
    pub name: &'static str,
    pub work: Work,
    /// The type of each operand.
    pub input: Type,
    /// The type of the operation's result.
    pub output: Type,
}

impl Routine {
    pub fn signature(&self) -> Signature {
        // The run-time ABI passes floats in core registers, even where C uses the FPU's.
        let passed = |ty: Type| if self.name.starts_with("__aeabi") { ty.as_int() } else { ty };
        let (operands, results) = match self.work {
            DivideWithRemainder { .. } => (2, 2),
            Compare(_) => (2, 1),
            Op(opcode) => match opcode.format() {
                Format::Sink3 => return Signature::new(&[I32; 3], &[I32]),
                Format::Ternary => (3, 1),
                Format::Binary => (2, 1),
                _ => (1, 1),
            },
        };
        Signature::new(&[passed(self.input); 3][..operands], &[passed(self.output); 2][..results])
    }
}

pub(super) fn routines(names: HelperNames) -> impl Iterator<Item = &'static Routine> {
    let platform = match names {
        HelperNames::Aeabi => AEABI,
        HelperNames::Hexagon => HEXAGON,
    };
    platform.iter().chain(C_LIBRARY)
}

macro_rules! routines {
    ($($name:literal $work:expr, $input:ident -> $output:ident;)*) => {
        &[$(Routine { name: $name, work: $work, input: $input, output: $output }),*]
    };
}

const AEABI: &[Routine] = routines! {
    "__aeabi_idiv" Op(Sdiv), I32 -> I32;
    "__aeabi_uidiv" Op(Udiv), I32 -> I32;
    "__aeabi_idivmod" DivideWithRemainder { signed: true }, I32 -> I32;
    "__aeabi_uidivmod" DivideWithRemainder { signed: false }, I32 -> I32;
    "__aeabi_ldivmod" DivideWithRemainder { signed: true }, I64 -> I64;
    "__aeabi_uldivmod" DivideWithRemainder { signed: false }, I64 -> I64;
    "__aeabi_f2d" Op(Fpromote), F32 -> F64;
    "__aeabi_d2f" Op(Fdemote), F64 -> F32;
    "__aeabi_fadd" Op(Fadd), F32 -> F32;
    "__aeabi_fsub" Op(Fsub), F32 -> F32;
    "__aeabi_fmul" Op(Fmul), F32 -> F32;
    "__aeabi_fdiv" Op(Fdiv), F32 -> F32;
    "__aeabi_fcmpeq" Compare(Equal), F32 -> I32;
    "__aeabi_fcmplt" Compare(LessThan), F32 -> I32;
    "__aeabi_fcmple" Compare(LessThanOrEqual), F32 -> I32;
    "__aeabi_fcmpgt" Compare(GreaterThan), F32 -> I32;
    "__aeabi_fcmpge" Compare(GreaterThanOrEqual), F32 -> I32;
    "__aeabi_fcmpun" Compare(Unordered), F32 -> I32;
    "__aeabi_f2iz" Op(FcvtToSint), F32 -> I32;
    "__aeabi_i2f" Op(FcvtFromSint), I32 -> F32;
    "__aeabi_f2uiz" Op(FcvtToUint), F32 -> I32;
    "__aeabi_ui2f" Op(FcvtFromUint), I32 -> F32;
    "__aeabi_f2lz" Op(FcvtToSint), F32 -> I64;
    "__aeabi_l2f" Op(FcvtFromSint), I64 -> F32;
    "__aeabi_f2ulz" Op(FcvtToUint), F32 -> I64;
    "__aeabi_ul2f" Op(FcvtFromUint), I64 -> F32;
    "__aeabi_dadd" Op(Fadd), F64 -> F64;
    "__aeabi_dsub" Op(Fsub), F64 -> F64;
    "__aeabi_dmul" Op(Fmul), F64 -> F64;
    "__aeabi_ddiv" Op(Fdiv), F64 -> F64;
    "__aeabi_dcmpeq" Compare(Equal), F64 -> I32;
    "__aeabi_dcmplt" Compare(LessThan), F64 -> I32;
    "__aeabi_dcmple" Compare(LessThanOrEqual), F64 -> I32;
    "__aeabi_dcmpgt" Compare(GreaterThan), F64 -> I32;
    "__aeabi_dcmpge" Compare(GreaterThanOrEqual), F64 -> I32;
    "__aeabi_dcmpun" Compare(Unordered), F64 -> I32;
    "__aeabi_d2iz" Op(FcvtToSint), F64 -> I32;
    "__aeabi_i2d" Op(FcvtFromSint), I32 -> F64;
    "__aeabi_d2uiz" Op(FcvtToUint), F64 -> I32;
    "__aeabi_ui2d" Op(FcvtFromUint), I32 -> F64;
    "__aeabi_d2lz" Op(FcvtToSint), F64 -> I64;
    "__aeabi_l2d" Op(FcvtFromSint), I64 -> F64;
    "__aeabi_d2ulz" Op(FcvtToUint), F64 -> I64;
    "__aeabi_ul2d" Op(FcvtFromUint), I64 -> F64;
};

const HEXAGON: &[Routine] = routines! {
    "__hexagon_divsi3" Op(Sdiv), I32 -> I32;
    "__hexagon_udivsi3" Op(Udiv), I32 -> I32;
    "__hexagon_modsi3" Op(Srem), I32 -> I32;
    "__hexagon_umodsi3" Op(Urem), I32 -> I32;
    "__hexagon_divdi3" Op(Sdiv), I64 -> I64;
    "__hexagon_udivdi3" Op(Udiv), I64 -> I64;
    "__hexagon_moddi3" Op(Srem), I64 -> I64;
    "__hexagon_umoddi3" Op(Urem), I64 -> I64;
    "__hexagon_adddf3" Op(Fadd), F64 -> F64;
    "__hexagon_subdf3" Op(Fsub), F64 -> F64;
    "__hexagon_muldf3" Op(Fmul), F64 -> F64;
    "__hexagon_divdf3" Op(Fdiv), F64 -> F64;
    "__hexagon_divsf3" Op(Fdiv), F32 -> F32;
};

const C_LIBRARY: &[Routine] = routines! {
    "memcpy" Op(Memcpy), I32 -> VOID;
    "memmove" Op(Memmove), I32 -> VOID;
    "memset" Op(Memset), I32 -> VOID;
    "fmaf" Op(Fma), F32 -> F32;
    "fma" Op(Fma), F64 -> F64;
    "sqrtf" Op(Sqrt), F32 -> F32;
    "sqrt" Op(Sqrt), F64 -> F64;
    "ceilf" Op(Ceil), F32 -> F32;
    "ceil" Op(Ceil), F64 -> F64;
    "floorf" Op(Floor), F32 -> F32;
    "floor" Op(Floor), F64 -> F64;
    "truncf" Op(Trunc), F32 -> F32;
    "trunc" Op(Trunc), F64 -> F64;
    "nearbyintf" Op(Nearest), F32 -> F32;
    "nearbyint" Op(Nearest), F64 -> F64;
};
