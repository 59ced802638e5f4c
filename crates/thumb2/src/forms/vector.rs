//! MVE arithmetic. The operand `s` is the size of the lanes, and `u` whether they are unsigned.

use looplift_mach::{Traits, forms};

use super::timing::*;
use super::*;

const PRODUCT: Traits = LANEWISE.union(ZERO_IF_ANY);
const SUM: Traits = LANEWISE.union(ZERO_IF_ALL);
const ON_16: Traits = LANEWISE.union(LANES_X2);
const ON_32: Traits = LANEWISE.union(LANES_32);

forms! { VECTOR:
    VMOV = "vmov $d, $m", "111011110010mmm0 ddd000010101mmm0", [d: Out Q, m: In Q_TWICE], V_INTEGER.is(SUM).is(Traits::MOVE);
    VDUP = "vdup.$s $d, $t", "111011101s10ddd0 tttt101100s10000", [d: Out Q, t: In R, s: In DUP_SIZE], V_INTEGER.is(LANEWISE);
    VCONST_8 = "vmov.i8 $d, #$i", "111i111110000iii ddd011100101iiii", [d: Out Q, i: In U], V_INTEGER.is(LANEWISE);
    VCONST_16 = "vmov.i16 $d, #$i", "111i111110000iii ddd010i00101iiii", [d: Out Q, i: In BYTE_IN_16], V_INTEGER.is(LANEWISE);
    VCONST_NOT_16 = "vmvn.i16 $d, #$i", "111i111110000iii ddd010i00111iiii", [d: Out Q, i: In BYTE_IN_16], V_INTEGER.is(LANEWISE);
    VCONST_32 = "vmov.i32 $d, #$i", "111i111110000iii ddd00ii00101iiii", [d: Out Q, i: In BYTE_IN_32], V_INTEGER.is(LANEWISE);
    VCONST_NOT_32 = "vmvn.i32 $d, #$i", "111i111110000iii ddd00ii00111iiii", [d: Out Q, i: In BYTE_IN_32], V_INTEGER.is(LANEWISE);
    VINSERT_8 = "vmov.8 $d[$i], $t", "1110111001i0dddi tttt10110ii10000", [d: InOut Q, t: In R, i: In LANE_OF_16], V_INTEGER;
    VEXTRACT_8 = "vmov.u8 $t, $d[$i]", "1110111011i1dddi tttt10110ii10000", [t: Out R, d: In Q, i: In LANE_OF_16], V_FLOAT;
    VINSERT_16 = "vmov.16 $d[$i], $t", "1110111000i0dddi tttt10110i110000", [d: InOut Q, t: In R, i: In LANE_OF_8], V_INTEGER;
    VEXTRACT_16 = "vmov.u16 $t, $d[$i]", "1110111010i1dddi tttt10110i110000", [t: Out R, d: In Q, i: In LANE_OF_8], V_FLOAT;
    VINSERT_32 = "vmov.32 $d[$i], $t", "1110111000i0dddi tttt101100010000", [d: InOut Q, t: In R, i: In LANE_OF_4], V_INTEGER;
    VEXTRACT_32 = "vmov.32 $t, $d[$i]", "1110111000i1dddi tttt101100010000", [t: Out R, d: In Q, i: In LANE_OF_4], V_FLOAT;
    VREV16 = "vrev16.8 $d, $m", "1111111110110000 ddd000010100mmm0", [d: Out Q, m: In Q], V_INTEGER.is(ON_16);
    VREV32 = "vrev32.$s $d, $m", "1111111110110s00 ddd000001100mmm0", [d: Out Q, m: In Q, s: In SMALL_SIZE], V_INTEGER.is(ON_32);

    VAND = "vand $d, $n, $m", "111011110000nnn0 ddd000010101mmm0", [d: Out Q, n: In Q, m: In Q], V_INTEGER.is(PRODUCT).is(COMMUTES);
    VBIC = "vbic $d, $n, $m", "111011110001nnn0 ddd000010101mmm0", [d: Out Q, n: In Q, m: In Q], V_INTEGER.is(SUM);
    VORR = "vorr $d, $n, $m", "111011110010nnn0 ddd000010101mmm0", [d: Out Q, n: In Q, m: In Q], V_INTEGER.is(SUM).is(COMMUTES);
    VORN = "vorn $d, $n, $m", "111011110011nnn0 ddd000010101mmm0", [d: Out Q, n: In Q, m: In Q], V_INTEGER.is(LANEWISE);
    VEOR = "veor $d, $n, $m", "111111110000nnn0 ddd000010101mmm0", [d: Out Q, n: In Q, m: In Q], V_INTEGER.is(SUM).is(COMMUTES);
    VMVN = "vmvn $d, $m", "1111111110110000 ddd001011100mmm0", [d: Out Q, m: In Q], V_INTEGER.is(LANEWISE);
    VADD = "vadd.i$s $d, $n, $m", "1110111100ssnnn0 ddd010000100mmm0", [d: Out Q, n: In Q, m: In Q, s: In SIZE], V_INTEGER.is(SUM).is(COMMUTES), BY_SCALAR => VADD_R;
    VADD_R = "vadd.i$s $d, $n, $m", "1110111000ssnnn1 ddd011110100mmmm", [d: Out Q, n: In Q, m: In R, s: In SIZE], V_INTEGER.is(LANEWISE);
    VSUB = "vsub.i$s $d, $n, $m", "1111111100ssnnn0 ddd010000100mmm0", [d: Out Q, n: In Q, m: In Q, s: In SIZE], V_INTEGER.is(SUM), BY_SCALAR => VSUB_R;
    VSUB_R = "vsub.i$s $d, $n, $m", "1110111000ssnnn1 ddd111110100mmmm", [d: Out Q, n: In Q, m: In R, s: In SIZE], V_INTEGER.is(LANEWISE);
    VQADD = "vqadd.$u$s $d, $n, $m", "111u111100ssnnn0 ddd000000101mmm0", [d: Out Q, n: In Q, m: In Q, s: In SIZE, u: In SIGN], V_INTEGER.is(SUM).is(COMMUTES), BY_SCALAR => VQADD_R;
    VQADD_R = "vqadd.$u$s $d, $n, $m", "111u111000ssnnn0 ddd011110110mmmm", [d: Out Q, n: In Q, m: In R, s: In SIZE, u: In SIGN], V_INTEGER.is(LANEWISE);
    VQSUB = "vqsub.$u$s $d, $n, $m", "111u111100ssnnn0 ddd000100101mmm0", [d: Out Q, n: In Q, m: In Q, s: In SIZE, u: In SIGN], V_INTEGER.is(SUM), BY_SCALAR => VQSUB_R;
    VQSUB_R = "vqsub.$u$s $d, $n, $m", "111u111000ssnnn0 ddd111110110mmmm", [d: Out Q, n: In Q, m: In R, s: In SIZE, u: In SIGN], V_INTEGER.is(LANEWISE);
    VHADD = "vhadd.$u$s $d, $n, $m", "111u111100ssnnn0 ddd000000100mmm0", [d: Out Q, n: In Q, m: In Q, s: In SIZE, u: In SIGN], V_INTEGER.is(SUM).is(COMMUTES), BY_SCALAR => VHADD_R;
    VHADD_R = "vhadd.$u$s $d, $n, $m", "111u111000ssnnn0 ddd011110100mmmm", [d: Out Q, n: In Q, m: In R, s: In SIZE, u: In SIGN], V_INTEGER.is(LANEWISE);
    VHSUB = "vhsub.$u$s $d, $n, $m", "111u111100ssnnn0 ddd000100100mmm0", [d: Out Q, n: In Q, m: In Q, s: In SIZE, u: In SIGN], V_INTEGER.is(SUM);
    VRHADD = "vrhadd.$u$s $d, $n, $m", "111u111100ssnnn0 ddd000010100mmm0", [d: Out Q, n: In Q, m: In Q, s: In SIZE, u: In SIGN], V_INTEGER.is(SUM).is(COMMUTES);
    VABD = "vabd.$u$s $d, $n, $m", "111u111100ssnnn0 ddd001110100mmm0", [d: Out Q, n: In Q, m: In Q, s: In SIZE, u: In SIGN], V_INTEGER.is(SUM).is(COMMUTES);
    VMIN = "vmin.$u$s $d, $n, $m", "111u111100ssnnn0 ddd001100101mmm0", [d: Out Q, n: In Q, m: In Q, s: In SIZE, u: In SIGN], V_INTEGER.is(SUM).is(COMMUTES);
    VMAX = "vmax.$u$s $d, $n, $m", "111u111100ssnnn0 ddd001100100mmm0", [d: Out Q, n: In Q, m: In Q, s: In SIZE, u: In SIGN], V_INTEGER.is(SUM).is(COMMUTES);
    VNEG = "vneg.s$s $d, $m", "111111111011ss01 ddd000111100mmm0", [d: Out Q, m: In Q, s: In SIZE], V_INTEGER.is(SUM);
    VABS = "vabs.s$s $d, $m", "111111111011ss01 ddd000110100mmm0", [d: Out Q, m: In Q, s: In SIZE], V_INTEGER.is(SUM);
    VCLZ = "vclz.i$s $d, $m", "111111111011ss00 ddd001001100mmm0", [d: Out Q, m: In Q, s: In SIZE], V_INTEGER.is(LANEWISE);
    VCLS = "vcls.s$s $d, $m", "111111111011ss00 ddd001000100mmm0", [d: Out Q, m: In Q, s: In SIZE], V_INTEGER.is(LANEWISE);
    VBRSR = "vbrsr.$s $d, $n, $m", "1111111000ssnnn1 ddd111100110mmmm", [d: Out Q, n: In Q, m: In R, s: In SIZE], V_INTEGER.is(PRODUCT);

    VMUL = "vmul.i$s $d, $n, $m", "1110111100ssnnn0 ddd010010101mmm0", [d: Out Q, n: In Q, m: In Q, s: In SIZE], V_MULTIPLY.is(PRODUCT).is(COMMUTES), BY_SCALAR => VMUL_R;
    VMUL_R = "vmul.i$s $d, $n, $m", "1110111000ssnnn1 ddd111100110mmmm", [d: Out Q, n: In Q, m: In R, s: In SIZE], V_MULTIPLY.is(PRODUCT);
    VMULH = "vmulh.$u$s $d, $n, $m", "111u111000ssnnn1 ddd011100000mmm1", [d: Out Q, n: In Q, m: In Q, s: In SIZE, u: In SIGN], V_MULTIPLY.is(PRODUCT).is(COMMUTES);
    VQDMULH = "vqdmulh.s$s $d, $n, $m", "1110111100ssnnn0 ddd010110100mmm0", [d: Out Q, n: In Q, m: In Q, s: In SIZE], V_MULTIPLY.is(PRODUCT).is(COMMUTES), BY_SCALAR => VQDMULH_R;
    VQDMULH_R = "vqdmulh.s$s $d, $n, $m", "1110111000ssnnn1 ddd011100110mmmm", [d: Out Q, n: In Q, m: In R, s: In SIZE], V_MULTIPLY.is(PRODUCT);
    VQRDMULH = "vqrdmulh.s$s $d, $n, $m", "1111111100ssnnn0 ddd010110100mmm0", [d: Out Q, n: In Q, m: In Q, s: In SIZE], V_MULTIPLY.is(PRODUCT).is(COMMUTES), BY_SCALAR => VQRDMULH_R;
    VQRDMULH_R = "vqrdmulh.s$s $d, $n, $m", "1111111000ssnnn1 ddd011100110mmmm", [d: Out Q, n: In Q, m: In R, s: In SIZE], V_MULTIPLY.is(PRODUCT);
    VMLA = "vmla.i$s $d, $n, $m", "1110111000ssnnn1 ddd011100100mmmm", [d: InOut Q, n: In Q, m: In R, s: In SIZE], V_MULTIPLY.is(PRODUCT);
    VMLAS = "vmlas.i$s $d, $n, $m", "1110111000ssnnn1 ddd111100100mmmm", [d: InOut Q, n: In Q, m: In R, s: In SIZE], V_MULTIPLY.is(LANEWISE);
    VMULL = "vmull$h.$u$s $d, $n, $m", "111u1110000snnn1 dddh11100000mmm0", [d: Out Q, n: In Q, m: In Q, s: In SMALL_SIZE, u: In SIGN, h: In HALF], V_MULTIPLY.is(PRODUCT).is(LANES_X2);
    VMULL_32 = "vmull$h.$u32 $d, $n, $m", "111u11100010nnn1 dddh11100000mmm0", [d: EarlyOut Q, n: In Q, m: In Q, u: In SIGN, h: In HALF], V_MULTIPLY;

    VSHL_BY = "vshl.$u$s $d, $m, $n", "111u111100ssnnn0 ddd001000100mmm0", [d: Out Q, m: In Q, n: In Q, s: In SIZE, u: In SIGN], V_INTEGER.is(SUM);
    VRSHL_BY = "vrshl.$u$s $d, $m, $n", "111u111100ssnnn0 ddd001010100mmm0", [d: Out Q, m: In Q, n: In Q, s: In SIZE, u: In SIGN], V_ROUND.is(SUM);
    VSHL_BY_R = "vshl.$u$s $d, $m", "111u11100011ss01 ddd111100110mmmm", [d: InOut Q, m: In R, s: In SIZE, u: In SIGN], V_INTEGER.is(LANEWISE);
    VRSHL_BY_R = "vrshl.$u$s $d, $m", "111u11100011ss11 ddd111100110mmmm", [d: InOut Q, m: In R, s: In SIZE, u: In SIGN], V_ROUND.is(LANEWISE);
    VSHL_8 = "vshl.i8 $d, $m, #$i", "1110111110001iii ddd001010101mmm0", [d: Out Q, m: In Q, i: In U], V_INTEGER.is(LANEWISE).is(ZERO_IF_ANY);
    VSHL_16 = "vshl.i16 $d, $m, #$i", "111011111001iiii ddd001010101mmm0", [d: Out Q, m: In Q, i: In U], V_INTEGER.is(ON_16).is(ZERO_IF_ANY);
    VSHL_32 = "vshl.i32 $d, $m, #$i", "11101111101iiiii ddd001010101mmm0", [d: Out Q, m: In Q, i: In U], V_INTEGER.is(ON_32).is(ZERO_IF_ANY);
    VSHR_8 = "vshr.$u8 $d, $m, #$i", "111u111110001iii ddd000000101mmm0", [d: Out Q, m: In Q, i: In RIGHT, u: In SIGN], V_INTEGER.is(LANEWISE).is(ZERO_IF_ANY);
    VSHR_16 = "vshr.$u16 $d, $m, #$i", "111u11111001iiii ddd000000101mmm0", [d: Out Q, m: In Q, i: In RIGHT, u: In SIGN], V_INTEGER.is(ON_16).is(ZERO_IF_ANY);
    VSHR_32 = "vshr.$u32 $d, $m, #$i", "111u1111101iiiii ddd000000101mmm0", [d: Out Q, m: In Q, i: In RIGHT, u: In SIGN], V_INTEGER.is(ON_32).is(ZERO_IF_ANY);
    VRSHR_8 = "vrshr.$u8 $d, $m, #$i", "111u111110001iii ddd000100101mmm0", [d: Out Q, m: In Q, i: In RIGHT, u: In SIGN], V_ROUND.is(LANEWISE).is(ZERO_IF_ANY);
    VRSHR_16 = "vrshr.$u16 $d, $m, #$i", "111u11111001iiii ddd000100101mmm0", [d: Out Q, m: In Q, i: In RIGHT, u: In SIGN], V_ROUND.is(ON_16).is(ZERO_IF_ANY);
    VRSHR_32 = "vrshr.$u32 $d, $m, #$i", "111u1111101iiiii ddd000100101mmm0", [d: Out Q, m: In Q, i: In RIGHT, u: In SIGN], V_ROUND.is(ON_32).is(ZERO_IF_ANY);

    VMOVL = "vmovl$h.$u$s $d, $m", "111u1110101ss000 dddh11110100mmm0", [d: Out Q, m: In Q, s: In SMALL_SIZE_BIT, u: In SIGN, h: In HALF], V_INTEGER.is(PRODUCT).is(LANES_X2);
    VSHLL_8 = "vshll$h.$u8 $d, $m, #$i", "111u111010101iii dddh11110100mmm0", [d: Out Q, m: In Q, i: In NONZERO, u: In SIGN, h: In HALF], V_INTEGER.is(ON_16).is(ZERO_IF_ANY);
    VSHLL_16 = "vshll$h.$u16 $d, $m, #$i", "111u11101011iiii dddh11110100mmm0", [d: Out Q, m: In Q, i: In NONZERO, u: In SIGN, h: In HALF], V_INTEGER.is(ON_32).is(ZERO_IF_ANY);
    // These write the even lanes and leave the odd ones unspecified; those named `TOP` fill the odd ones.
    VMOVN_TOP = "vmovnt.i$s $d, $m", "1111111000110s01 ddd111101000mmm1", [d: InOut Q, m: In Q, s: In LARGE_SIZE_BIT], V_NARROW.is(LANEWISE);
    VQMOVN = "vqmovnb.$u$s $d, $m", "111u111000110s11 ddd011100000mmm1", [d: Out Q, m: In Q, s: In LARGE_SIZE_BIT, u: In SIGN], V_NARROW.is(LANEWISE);
    VQMOVN_TOP = "vqmovnt.$u$s $d, $m", "111u111000110s11 ddd111100000mmm1", [d: InOut Q, m: In Q, s: In LARGE_SIZE_BIT, u: In SIGN], V_NARROW.is(LANEWISE);
    VQMOVUN = "vqmovunb.s$s $d, $m", "1110111000110s01 ddd011101000mmm1", [d: Out Q, m: In Q, s: In LARGE_SIZE_BIT], V_NARROW.is(LANEWISE);
    VQMOVUN_TOP = "vqmovunt.s$s $d, $m", "1110111000110s01 ddd111101000mmm1", [d: InOut Q, m: In Q, s: In LARGE_SIZE_BIT], V_NARROW.is(LANEWISE);
    VSHRN_16 = "v$rshrnb.i16 $d, $m, #$i", "111r111010001iii ddd011111100mmm1", [d: Out Q, m: In Q, i: In RIGHT, r: In ROUNDS], V_NARROW.is(ON_16);
    VSHRN_16_TOP = "v$rshrnt.i16 $d, $m, #$i", "111r111010001iii ddd111111100mmm1", [d: InOut Q, m: In Q, i: In RIGHT, r: In ROUNDS], V_NARROW.is(ON_16);
    VSHRN_32 = "v$rshrnb.i32 $d, $m, #$i", "111r11101001iiii ddd011111100mmm1", [d: Out Q, m: In Q, i: In RIGHT, r: In ROUNDS], V_NARROW.is(ON_32);
    VSHRN_32_TOP = "v$rshrnt.i32 $d, $m, #$i", "111r11101001iiii ddd111111100mmm1", [d: InOut Q, m: In Q, i: In RIGHT, r: In ROUNDS], V_NARROW.is(ON_32);
    VQSHRN_16 = "vq$rshrnb.$u16 $d, $m, #$i", "111u111010001iii ddd011110100mmmr", [d: Out Q, m: In Q, i: In RIGHT, r: In ROUNDS, u: In SIGN], V_NARROW.is(ON_16);
    VQSHRN_16_TOP = "vq$rshrnt.$u16 $d, $m, #$i", "111u111010001iii ddd111110100mmmr", [d: InOut Q, m: In Q, i: In RIGHT, r: In ROUNDS, u: In SIGN], V_NARROW.is(ON_16);
    VQSHRN_32 = "vq$rshrnb.$u32 $d, $m, #$i", "111u11101001iiii ddd011110100mmmr", [d: Out Q, m: In Q, i: In RIGHT, r: In ROUNDS, u: In SIGN], V_NARROW.is(ON_32);
    VQSHRN_32_TOP = "vq$rshrnt.$u32 $d, $m, #$i", "111u11101001iiii ddd111110100mmmr", [d: InOut Q, m: In Q, i: In RIGHT, r: In ROUNDS, u: In SIGN], V_NARROW.is(ON_32);
    VQSHRUN_16 = "vq$rshrunb.s16 $d, $m, #$i", "111r111010001iii ddd011111100mmm0", [d: Out Q, m: In Q, i: In RIGHT, r: In ROUNDS], V_NARROW.is(ON_16);
    VQSHRUN_16_TOP = "vq$rshrunt.s16 $d, $m, #$i", "111r111010001iii ddd111111100mmm0", [d: InOut Q, m: In Q, i: In RIGHT, r: In ROUNDS], V_NARROW.is(ON_16);
    VQSHRUN_32 = "vq$rshrunb.s32 $d, $m, #$i", "111r11101001iiii ddd011111100mmm0", [d: Out Q, m: In Q, i: In RIGHT, r: In ROUNDS], V_NARROW.is(ON_32);
    VQSHRUN_32_TOP = "vq$rshrunt.s32 $d, $m, #$i", "111r11101001iiii ddd111111100mmm0", [d: InOut Q, m: In Q, i: In RIGHT, r: In ROUNDS], V_NARROW.is(ON_32);

    VFADD = "vadd.f32 $d, $n, $m", "111011110000nnn0 ddd011010100mmm0", [d: Out Q, n: In Q, m: In Q], V_FLOAT.is(ON_32).is(COMMUTES), BY_SCALAR => VFADD_R;
    VFADD_R = "vadd.f32 $d, $n, $m", "111011100011nnn0 ddd011110100mmmm", [d: Out Q, n: In Q, m: In R], V_FLOAT.is(ON_32);
    VFSUB = "vsub.f32 $d, $n, $m", "111011110010nnn0 ddd011010100mmm0", [d: Out Q, n: In Q, m: In Q], V_FLOAT.is(ON_32), BY_SCALAR => VFSUB_R;
    VFSUB_R = "vsub.f32 $d, $n, $m", "111011100011nnn0 ddd111110100mmmm", [d: Out Q, n: In Q, m: In R], V_FLOAT.is(ON_32);
    VFMUL = "vmul.f32 $d, $n, $m", "111111110000nnn0 ddd011010101mmm0", [d: Out Q, n: In Q, m: In Q], V_MULTIPLY.is(ON_32).is(COMMUTES), BY_SCALAR => VFMUL_R;
    VFMUL_R = "vmul.f32 $d, $n, $m", "111011100011nnn1 ddd011100110mmmm", [d: Out Q, n: In Q, m: In R], V_MULTIPLY.is(ON_32);
    VFMA = "vfma.f32 $d, $n, $m", "111011110000nnn0 ddd011000101mmm0", [d: InOut Q, n: In Q, m: In Q], V_MULTIPLY.is(ON_32).is(COMMUTES), BY_SCALAR => VFMA_R;
    VFMA_R = "vfma.f32 $d, $n, $m", "111011100011nnn1 ddd011100100mmmm", [d: InOut Q, n: In Q, m: In R], V_MULTIPLY.is(ON_32);
    VFMAS = "vfmas.f32 $d, $n, $m", "111011100011nnn1 ddd111100100mmmm", [d: InOut Q, n: In Q, m: In R], V_MULTIPLY.is(ON_32);
    VFMS = "vfms.f32 $d, $n, $m", "111011110010nnn0 ddd011000101mmm0", [d: InOut Q, n: In Q, m: In Q], V_MULTIPLY.is(ON_32);
    VFMIN = "vminnm.f32 $d, $n, $m", "111111110010nnn0 ddd011110101mmm0", [d: Out Q, n: In Q, m: In Q], V_FLOAT.is(ON_32);
    VFMAX = "vmaxnm.f32 $d, $n, $m", "111111110000nnn0 ddd011110101mmm0", [d: Out Q, n: In Q, m: In Q], V_FLOAT.is(ON_32);
    VFABD = "vabd.f32 $d, $n, $m", "111111110010nnn0 ddd011010100mmm0", [d: Out Q, n: In Q, m: In Q], V_FLOAT.is(ON_32);
    VFNEG = "vneg.f32 $d, $m", "1111111110111001 ddd001111100mmm0", [d: Out Q, m: In Q], V_FLOAT.is(ON_32);
    VFABS = "vabs.f32 $d, $m", "1111111110111001 ddd001110100mmm0", [d: Out Q, m: In Q], V_FLOAT.is(ON_32);
    VFCEIL = "vrintp.f32 $d, $m", "1111111110111010 ddd001111100mmm0", [d: Out Q, m: In Q], V_MULTIPLY.is(ON_32);
    VFFLOOR = "vrintm.f32 $d, $m", "1111111110111010 ddd001101100mmm0", [d: Out Q, m: In Q], V_MULTIPLY.is(ON_32);
    VFTRUNC = "vrintz.f32 $d, $m", "1111111110111010 ddd001011100mmm0", [d: Out Q, m: In Q], V_MULTIPLY.is(ON_32);
    VFNEAREST = "vrintn.f32 $d, $m", "1111111110111010 ddd001000100mmm0", [d: Out Q, m: In Q], V_MULTIPLY.is(ON_32);
    VTO_INT = "vcvt.$u32.f32 $d, $m", "1111111110111011 ddd00111u100mmm0", [d: Out Q, m: In Q, u: In SIGN], V_MULTIPLY.is(ON_32);
    VFROM_INT = "vcvt.f32.$u32 $d, $m", "1111111110111011 ddd00110u100mmm0", [d: Out Q, m: In Q, u: In SIGN], V_MULTIPLY.is(ON_32);

    VADDV = "vaddv.$u$s $d, $m", "111u11101111ss01 ddd011110000mmm0", [d: Out EVEN, m: In Q, s: In SIZE, u: In SIGN], V_MULTIPLY.is(REDUCES).is(ZERO_IF_ANY);
    VADDLV = "vaddlv.$u32 $d, $h, $m", "111u11101hhh1001 ddd011110000mmm0", [d: Out EVEN, h: Out ODD, m: In Q, u: In SIGN], V_MULTIPLY.is(REDUCES).is(ZERO_IF_ANY).is(LANES_32);
    VMLAV = "vmlav.$u$s $d, $n, $m", "111u11101111nnns ddd0111s0000mmm0", [d: Out EVEN, n: In Q, m: In Q, s: In DOT_SIZE, u: In SIGN], V_MULTIPLY.is(REDUCES).is(ZERO_IF_ANY);
    VMLALV = "vmlalv.$u$s $d, $h, $n, $m", "111u11101hhhnnns ddd011100000mmm0", [d: Out EVEN, h: Out ODD, n: In Q, m: In Q, s: In LARGE_SIZE_BIT, u: In SIGN], V_MULTIPLY.is(REDUCES).is(ZERO_IF_ANY);
    VADDVA = "vaddva.$u$s $d, $m", "111u11101111ss01 ddd011110010mmm0", [d: InOut EVEN, m: In Q, s: In SIZE, u: In SIGN], V_MULTIPLY.is(REDUCES).is(ZERO_IF_ANY);
    VADDLVA = "vaddlva.$u32 $d, $h, $m", "111u11101hhh1001 ddd011110010mmm0", [d: InOut EVEN, h: InOut ODD, m: In Q, u: In SIGN], V_MULTIPLY.is(REDUCES).is(ZERO_IF_ANY).is(LANES_32);
    VMLAVA = "vmlava.$u$s $d, $n, $m", "111u11101111nnns ddd0111s0010mmm0", [d: InOut EVEN, n: In Q, m: In Q, s: In DOT_SIZE, u: In SIGN], V_MULTIPLY.is(REDUCES).is(ZERO_IF_ANY);
    VMLALVA = "vmlalva.$u$s $d, $h, $n, $m", "111u11101hhhnnns ddd011100010mmm0", [d: InOut EVEN, h: InOut ODD, n: In Q, m: In Q, s: In LARGE_SIZE_BIT, u: In SIGN], V_MULTIPLY.is(REDUCES).is(ZERO_IF_ANY);
    VABAV = "vabav.$u$s $d, $n, $m", "111u111010ssnnn0 dddd11110000mmm1", [d: InOut R, n: In Q, m: In Q, s: In SIZE, u: In SIGN], V_NARROW.is(REDUCES).is(ZERO_IF_ALL);
    VMINV = "vminv.$u$s $d, $m", "111u11101110ss10 dddd11111000mmm0", [d: InOut R, m: In Q, s: In SIZE, u: In SIGN], V_NARROW.is(REDUCES);
    VMAXV = "vmaxv.$u$s $d, $m", "111u11101110ss10 dddd11110000mmm0", [d: InOut R, m: In Q, s: In SIZE, u: In SIGN], V_NARROW.is(REDUCES);

    VCMP = "vcmp.$c, $n, $m", "1111111000ccnnn1 000c1111c000mmmc", [n: In Q, m: In Q, c: In INT_TEST], V_FLOAT.is(LANEWISE).writing(P0), OPENING_BLOCK => VPT, BY_SCALAR => VCMP_R;
    VPT = "vp$k.$c, $n, $m", "111111100kccnnn1 kkkc1111c000mmmc", [n: In Q, m: In Q, c: In INT_TEST, k: In VPT_LENGTH], V_FLOAT.writing(P0);
    VCMP_R = "vcmp.$c, $n, $m", "1111111000ccnnn1 000c1111c1c0mmmm", [n: In Q, m: In R, c: In INT_TEST], V_FLOAT.is(LANEWISE).writing(P0), OPENING_BLOCK => VPT_R;
    VPT_R = "vp$k.$c, $n, $m", "111111100kccnnn1 kkkc1111c1c0mmmm", [n: In Q, m: In R, c: In INT_TEST, k: In VPT_LENGTH], V_FLOAT.writing(P0);
    VFCMP = "vcmp.f32 $c, $n, $m", "111011100011nnn1 000c1111c000mmmc", [n: In Q, m: In Q, c: In FLOAT_TEST], V_FLOAT.is(ON_32).writing(P0), OPENING_BLOCK => VFPT, BY_SCALAR => VFCMP_R;
    VFPT = "vp$k.f32 $c, $n, $m", "111011100k11nnn1 kkkc1111c000mmmc", [n: In Q, m: In Q, c: In FLOAT_TEST, k: In VPT_LENGTH], V_FLOAT.writing(P0);
    VFCMP_R = "vcmp.f32 $c, $n, $m", "111011100011nnn1 000c1111c1c0mmmm", [n: In Q, m: In R, c: In FLOAT_TEST], V_FLOAT.is(ON_32).writing(P0), OPENING_BLOCK => VFPT_R;
    VFPT_R = "vp$k.f32 $c, $n, $m", "111011100k11nnn1 kkkc1111c1c0mmmm", [n: In Q, m: In R, c: In FLOAT_TEST, k: In VPT_LENGTH], V_FLOAT.writing(P0);
    VPST = "vps$k", "111111100k110001 kkk0111101001101", [k: In VPT_LENGTH], SIMPLE.reading(P0);
    VPNOT = "vpnot", "1111111000110001 0000111101001101", [], SIMPLE.reading(P0).writing(P0);
    VCTP = "vctp.$s $n", "1111000000ssnnnn 1110100000000001", [n: In R, s: In SIZE], SIMPLE.writing(P0);
    VPSEL = "vpsel $d, $n, $m", "111111100011nnn1 ddd011110000mmm1", [d: Out Q, n: In Q, m: In Q], V_INTEGER.is(LANEWISE).reading(P0);
    READ_P0 = "vmrs $t, p0", "1110111011111101 tttt101000010000", [t: Out R], FLOAT_MOVE.reading(P0);
    WRITE_P0 = "vmsr p0, $t", "1110111011101101 tttt101000010000", [t: In R], FLOAT_MOVE.writing(P0);
}
