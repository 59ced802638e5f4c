//! Scalar floating point. Each form for `f32` is followed by the one for `f64`.

use looplift_mach::{Traits, forms};

use super::timing::*;
use super::*;

forms! { FLOATING:
    FMOV_32 = "vmov.f32 $d, $m", "111011101d110000 dddd101001m0mmmm", [d: Out S, m: In S], FLOAT_MOVE.is(Traits::MOVE);
    FMOV_64 = "vmov.f64 $d, $m", "1110111010110000 dddd10110100mmmm", [d: Out D, m: In D], FLOAT_MOVE;
    FCONST_32 = "vmov.f32 $d, #$i", "111011101d11iiii dddd10100000iiii", [d: Out S, i: In FLOAT_BITS], FLOAT_MOVE;
    FCONST_64 = "vmov.f64 $d, #$i", "111011101011iiii dddd10110000iiii", [d: Out D, i: In FLOAT_BITS], FLOAT_MOVE;
    FADD_32 = "vadd.f32 $d, $n, $m", "111011100d11nnnn dddd1010n0m0mmmm", [d: Out S, n: In SN, m: In S], FLOAT;
    FADD_64 = "vadd.f64 $d, $n, $m", "111011100011nnnn dddd10110000mmmm", [d: Out D, n: In D, m: In D], DOUBLE_ADD;
    FSUB_32 = "vsub.f32 $d, $n, $m", "111011100d11nnnn dddd1010n1m0mmmm", [d: Out S, n: In SN, m: In S], FLOAT;
    FSUB_64 = "vsub.f64 $d, $n, $m", "111011100011nnnn dddd10110100mmmm", [d: Out D, n: In D, m: In D], DOUBLE_ADD;
    FMUL_32 = "vmul.f32 $d, $n, $m", "111011100d10nnnn dddd1010n0m0mmmm", [d: Out S, n: In SN, m: In S], FLOAT;
    FMUL_64 = "vmul.f64 $d, $n, $m", "111011100010nnnn dddd10110000mmmm", [d: Out D, n: In D, m: In D], DOUBLE_MULTIPLY;
    FDIV_32 = "vdiv.f32 $d, $n, $m", "111011101d00nnnn dddd1010n0m0mmmm", [d: Out S, n: In SN, m: In S], FLOAT_DIVIDE;
    FDIV_64 = "vdiv.f64 $d, $n, $m", "111011101000nnnn dddd10110000mmmm", [d: Out D, n: In D, m: In D], DOUBLE_DIVIDE;
    FMA_32 = "vfma.f32 $d, $n, $m", "111011101d10nnnn dddd1010n0m0mmmm", [d: InOut S, n: In SN, m: In S], FLOAT;
    FMA_64 = "vfma.f64 $d, $n, $m", "111011101010nnnn dddd10110000mmmm", [d: InOut D, n: In D, m: In D], DOUBLE_MULTIPLY;
    FMS_32 = "vfms.f32 $d, $n, $m", "111011101d10nnnn dddd1010n1m0mmmm", [d: InOut S, n: In SN, m: In S], FLOAT;
    FMS_64 = "vfms.f64 $d, $n, $m", "111011101010nnnn dddd10110100mmmm", [d: InOut D, n: In D, m: In D], DOUBLE_MULTIPLY;
    FSQRT_32 = "vsqrt.f32 $d, $m", "111011101d110001 dddd101011m0mmmm", [d: Out S, m: In S], FLOAT_DIVIDE;
    FSQRT_64 = "vsqrt.f64 $d, $m", "1110111010110001 dddd10111100mmmm", [d: Out D, m: In D], DOUBLE_DIVIDE;
    FNEG_32 = "vneg.f32 $d, $m", "111011101d110001 dddd101001m0mmmm", [d: Out S, m: In S], FLOAT;
    FNEG_64 = "vneg.f64 $d, $m", "1110111010110001 dddd10110100mmmm", [d: Out D, m: In D], FLOAT;
    FABS_32 = "vabs.f32 $d, $m", "111011101d110000 dddd101011m0mmmm", [d: Out S, m: In S], FLOAT;
    FABS_64 = "vabs.f64 $d, $m", "1110111010110000 dddd10111100mmmm", [d: Out D, m: In D], FLOAT;
    FMIN_32 = "vminnm.f32 $d, $n, $m", "111111101d00nnnn dddd1010n1m0mmmm", [d: Out S, n: In SN, m: In S], FLOAT;
    FMIN_64 = "vminnm.f64 $d, $n, $m", "111111101000nnnn dddd10110100mmmm", [d: Out D, n: In D, m: In D], FLOAT;
    FMAX_32 = "vmaxnm.f32 $d, $n, $m", "111111101d00nnnn dddd1010n0m0mmmm", [d: Out S, n: In SN, m: In S], FLOAT;
    FMAX_64 = "vmaxnm.f64 $d, $n, $m", "111111101000nnnn dddd10110000mmmm", [d: Out D, n: In D, m: In D], FLOAT;
    FROUND_32 = "vrint$r.f32 $d, $m", "111111101d1110rr dddd101001m0mmmm", [d: Out S, m: In S, r: In ROUNDING], FLOAT;
    FROUND_64 = "vrint$r.f64 $d, $m", "11111110101110rr dddd10110100mmmm", [d: Out D, m: In D, r: In ROUNDING], FLOAT;
    FTRUNC_32 = "vrintz.f32 $d, $m", "111011101d110110 dddd101011m0mmmm", [d: Out S, m: In S], FLOAT;
    FTRUNC_64 = "vrintz.f64 $d, $m", "1110111010110110 dddd10111100mmmm", [d: Out D, m: In D], FLOAT;
    FCMP_32 = "vcmp.f32 $d, $m", "111011101d110100 dddd101001m0mmmm", [d: In S, m: In S], FLOAT_MOVE.writing(FLOAT_FLAGS);
    FCMP_64 = "vcmp.f64 $d, $m", "1110111010110100 dddd10110100mmmm", [d: In D, m: In D], FLOAT_MOVE.writing(FLOAT_FLAGS);
    FCMP_ZERO_32 = "vcmp.f32 $d, #0", "111011101d110101 dddd101001000000", [d: In S], FLOAT_MOVE.writing(FLOAT_FLAGS);
    FCMP_ZERO_64 = "vcmp.f64 $d, #0", "1110111010110101 dddd101101000000", [d: In D], FLOAT_MOVE.writing(FLOAT_FLAGS);
    FSEL_32 = "vsel$c.f32 $d, $n, $m", "111111100dccnnnn dddd1010n0m0mmmm", [d: Out S, n: In SN, m: In S, c: In SELECT_COND], FLOAT.reading(FLAGS);
    FSEL_64 = "vsel$c.f64 $d, $n, $m", "1111111000ccnnnn dddd10110000mmmm", [d: Out D, n: In D, m: In D, c: In SELECT_COND], FLOAT.reading(FLAGS);
    TO_SINT_32 = "vcvt.s32.f32 $d, $m", "111011101d111101 dddd101011m0mmmm", [d: Out S, m: In S], FLOAT;
    TO_SINT_64 = "vcvt.s32.f64 $d, $m", "111011101d111101 dddd10111100mmmm", [d: Out S, m: In D], FLOAT;
    TO_UINT_32 = "vcvt.u32.f32 $d, $m", "111011101d111100 dddd101011m0mmmm", [d: Out S, m: In S], FLOAT;
    TO_UINT_64 = "vcvt.u32.f64 $d, $m", "111011101d111100 dddd10111100mmmm", [d: Out S, m: In D], FLOAT;
    FROM_SINT_32 = "vcvt.f32.s32 $d, $m", "111011101d111000 dddd101011m0mmmm", [d: Out S, m: In S], FLOAT;
    FROM_SINT_64 = "vcvt.f64.s32 $d, $m", "1110111010111000 dddd101111m0mmmm", [d: Out D, m: In S], FLOAT;
    FROM_UINT_32 = "vcvt.f32.u32 $d, $m", "111011101d111000 dddd101001m0mmmm", [d: Out S, m: In S], FLOAT;
    FROM_UINT_64 = "vcvt.f64.u32 $d, $m", "1110111010111000 dddd101101m0mmmm", [d: Out D, m: In S], FLOAT;
    FLOAD_32 = "vldr $d, [$n, #$i]", "11101101id01nnnn dddd1010iiiiiiii", [d: Out S, n: Base R_OR_SP, i: Offset OFFSET_X4], ACCESS.is(LOADS), POST_INCREMENT => FLOAD_POST_32;
    FLOAD_64 = "vldr $d, [$n, #$i]", "11101101i001nnnn dddd1011iiiiiiii", [d: Out D, n: Base R_OR_SP, i: Offset OFFSET_X4], ACCESS.is(LOADS), POST_INCREMENT => FLOAD_POST_64;
    FSTORE_32 = "vstr $d, [$n, #$i]", "11101101id00nnnn dddd1010iiiiiiii", [d: In S, n: Base R_OR_SP, i: Offset OFFSET_X4], ACCESS.is(STORES), POST_INCREMENT => FSTORE_POST_32;
    FSTORE_64 = "vstr $d, [$n, #$i]", "11101101i000nnnn dddd1011iiiiiiii", [d: In D, n: Base R_OR_SP, i: Offset OFFSET_X4], ACCESS.is(STORES), POST_INCREMENT => FSTORE_POST_64;
    FLOAD_POST_32 = "vldmia $n!, {$d}", "111011001d11nnnn dddd101000000001", [d: Out S, n: SteppedBase R, i: Offset IS_4], ACCESS.is(LOADS);
    FLOAD_POST_64 = "vldmia $n!, {$d}", "111011001011nnnn dddd101100000010", [d: Out D, n: SteppedBase R, i: Offset IS_8], ACCESS.is(LOADS);
    FSTORE_POST_32 = "vstmia $n!, {$d}", "111011001d10nnnn dddd101000000001", [d: In S, n: SteppedBase R, i: Offset IS_4], ACCESS.is(STORES);
    FSTORE_POST_64 = "vstmia $n!, {$d}", "111011001010nnnn dddd101100000010", [d: In D, n: SteppedBase R, i: Offset IS_8], ACCESS.is(STORES);

    FPROMOTE = "vcvt.f64.f32 $d, $m", "1110111010110111 dddd101011m0mmmm", [d: Out D, m: In S], FLOAT;
    FDEMOTE = "vcvt.f32.f64 $d, $m", "111011101d110111 dddd10111100mmmm", [d: Out S, m: In D], FLOAT;
    READ_FLOAT_FLAGS = "vmrs APSR_nzcv, fpscr", "1110111011110001 1111101000010000", [], FLOAT_MOVE.reading(FLOAT_FLAGS).writing(FLAGS);
    S_FROM_R = "vmov $n, $t", "111011100000nnnn tttt1010n0010000", [n: Out SN, t: In R], FLOAT_MOVE;
    R_FROM_S = "vmov $t, $n", "111011100001nnnn tttt1010n0010000", [t: Out R, n: In SN], FLOAT_MOVE;
    D_FROM_R = "vmov $m, $t, $u", "111011000100uuuu tttt10110001mmmm", [m: Out D, t: In R, u: In R], FLOAT_MOVE;
    R_FROM_D = "vmov $t, $u, $m", "111011000101uuuu tttt10110001mmmm", [t: Out R, u: Out R, m: In D], FLOAT_MOVE;
    VPUSH = "vpush $l", "1110110100101101 llll1011000llll0", [l: In D_LIST], ACCESS.is(ORDERED);
    VPOP = "vpop $l", "1110110010111101 llll1011000llll0", [l: In D_LIST], ACCESS.is(ORDERED);
}
