//! MVE loads and stores. Each needs its address aligned to the size that a lane has in memory.

use looplift_mach::{Traits, forms};

use super::timing::*;
use super::*;

const READS: Traits = LOADS.union(LANEWISE).union(ZEROES_INACTIVE);
const WRITES: Traits = STORES.union(LANEWISE);

forms! { VECTOR_MEMORY:
    VLDRB = "vldrb.u8 $d, [$n, #$i]", "11101101i001nnnn ddd111100iiiiiii", [d: Out Q, n: Base R_OR_SP, i: Offset OFFSET], V_ACCESS.is(READS), POST_INCREMENT => VLDRB_POST;
    VLDRB_POST = "vldrb.u8 $d, [$n], #$i", "11101100i011nnnn ddd111100iiiiiii", [d: Out Q, n: SteppedBase R, i: Offset OFFSET], V_ACCESS.is(READS);
    VSTRB = "vstrb.8 $d, [$n, #$i]", "11101101i000nnnn ddd111100iiiiiii", [d: In Q, n: Base R_OR_SP, i: Offset OFFSET], V_ACCESS.is(WRITES), POST_INCREMENT => VSTRB_POST;
    VSTRB_POST = "vstrb.8 $d, [$n], #$i", "11101100i010nnnn ddd111100iiiiiii", [d: In Q, n: SteppedBase R, i: Offset OFFSET], V_ACCESS.is(WRITES);
    VLDRH = "vldrh.u16 $d, [$n, #$i]", "11101101i001nnnn ddd111101iiiiiii", [d: Out Q, n: Base R_OR_SP, i: Offset OFFSET_X2], V_ACCESS.is(READS), POST_INCREMENT => VLDRH_POST;
    VLDRH_POST = "vldrh.u16 $d, [$n], #$i", "11101100i011nnnn ddd111101iiiiiii", [d: Out Q, n: SteppedBase R, i: Offset OFFSET_X2], V_ACCESS.is(READS);
    VSTRH = "vstrh.16 $d, [$n, #$i]", "11101101i000nnnn ddd111101iiiiiii", [d: In Q, n: Base R_OR_SP, i: Offset OFFSET_X2], V_ACCESS.is(WRITES).is(LANES_X2), POST_INCREMENT => VSTRH_POST;
    VSTRH_POST = "vstrh.16 $d, [$n], #$i", "11101100i010nnnn ddd111101iiiiiii", [d: In Q, n: SteppedBase R, i: Offset OFFSET_X2], V_ACCESS.is(WRITES).is(LANES_X2);
    VLDRW = "vldrw.u32 $d, [$n, #$i]", "11101101i001nnnn ddd111110iiiiiii", [d: Out Q, n: Base R_OR_SP, i: Offset OFFSET_X4], V_ACCESS.is(READS), POST_INCREMENT => VLDRW_POST;
    VLDRW_POST = "vldrw.u32 $d, [$n], #$i", "11101100i011nnnn ddd111110iiiiiii", [d: Out Q, n: SteppedBase R, i: Offset OFFSET_X4], V_ACCESS.is(READS);
    VSTRW = "vstrw.32 $d, [$n, #$i]", "11101101i000nnnn ddd111110iiiiiii", [d: In Q, n: Base R_OR_SP, i: Offset OFFSET_X4], V_ACCESS.is(WRITES).is(LANES_32), POST_INCREMENT => VSTRW_POST;
    VSTRW_POST = "vstrw.32 $d, [$n], #$i", "11101100i010nnnn ddd111110iiiiiii", [d: In Q, n: SteppedBase R, i: Offset OFFSET_X4], V_ACCESS.is(WRITES).is(LANES_32);
    VLDRB_WIDEN = "vldrb.$u$s $d, [$n, #$i]", "111u1101i0010nnn ddd0111ssiiiiiii", [d: Out Q, n: Base LOW, i: Offset OFFSET, s: In LARGE_SIZE, u: In SIGN], V_ACCESS.is(READS), POST_INCREMENT => VLDRB_WIDEN_POST;
    VLDRB_WIDEN_POST = "vldrb.$u$s $d, [$n], #$i", "111u1100i0110nnn ddd0111ssiiiiiii", [d: Out Q, n: SteppedBase LOW, i: Offset OFFSET, s: In LARGE_SIZE, u: In SIGN], V_ACCESS.is(READS);
    VLDRH_WIDEN = "vldrh.$u32 $d, [$n, #$i]", "111u1101i0011nnn ddd011110iiiiiii", [d: Out Q, n: Base LOW, i: Offset OFFSET_X2, u: In SIGN], V_ACCESS.is(READS).is(LANES_32), POST_INCREMENT => VLDRH_WIDEN_POST;
    VLDRH_WIDEN_POST = "vldrh.$u32 $d, [$n], #$i", "111u1100i0111nnn ddd011110iiiiiii", [d: Out Q, n: SteppedBase LOW, i: Offset OFFSET_X2, u: In SIGN], V_ACCESS.is(READS).is(LANES_32);
    VSTRB_NARROW = "vstrb.$s $d, [$n, #$i]", "11101101i0000nnn ddd0111ssiiiiiii", [d: In Q, n: Base LOW, i: Offset OFFSET, s: In LARGE_SIZE], V_ACCESS.is(WRITES), POST_INCREMENT => VSTRB_NARROW_POST;
    VSTRB_NARROW_POST = "vstrb.$s $d, [$n], #$i", "11101100i0100nnn ddd0111ssiiiiiii", [d: In Q, n: SteppedBase LOW, i: Offset OFFSET, s: In LARGE_SIZE], V_ACCESS.is(WRITES);
    VSTRH_NARROW = "vstrh.32 $d, [$n, #$i]", "11101101i0001nnn ddd011110iiiiiii", [d: In Q, n: Base LOW, i: Offset OFFSET_X2], V_ACCESS.is(WRITES).is(LANES_32), POST_INCREMENT => VSTRH_NARROW_POST;
    VSTRH_NARROW_POST = "vstrh.32 $d, [$n], #$i", "11101100i0101nnn ddd011110iiiiiii", [d: In Q, n: SteppedBase LOW, i: Offset OFFSET_X2], V_ACCESS.is(WRITES).is(LANES_32);
    GATHER_8 = "vldrb.u$s $d, [$n, $m]", "111111001001nnnn ddd0111ss000mmm0", [d: EarlyOut Q, n: In R, m: In Q, s: In SIZE], V_GATHER.is(READS);
    SCATTER_8 = "vstrb.$s $d, [$n, $m]", "111011001000nnnn ddd0111ss000mmm0", [d: In Q, n: In R, m: In Q, s: In SIZE], V_GATHER.is(WRITES);
    GATHER_16 = "vldrh.u$s $d, [$n, $m, uxtw #1]", "111111001001nnnn ddd0111ss001mmm1", [d: EarlyOut Q, n: In R, m: In Q, s: In LARGE_SIZE], V_GATHER.is(READS);
    SCATTER_16 = "vstrh.$s $d, [$n, $m, uxtw #1]", "111011001000nnnn ddd0111ss001mmm1", [d: In Q, n: In R, m: In Q, s: In LARGE_SIZE], V_GATHER.is(WRITES);
    GATHER_32 = "vldrw.u32 $d, [$n, $m, uxtw #2]", "111111001001nnnn ddd011110100mmm1", [d: EarlyOut Q, n: In R, m: In Q], V_GATHER.is(READS).is(LANES_32);
    SCATTER_32 = "vstrw.32 $d, [$n, $m, uxtw #2]", "111011001000nnnn ddd011110100mmm1", [d: In Q, n: In R, m: In Q], V_GATHER.is(WRITES).is(LANES_32);
    VLOAD_CONSTANT = "vldrw.u32 $d, [$n]", "111011011001nnnn ddd1111100000000", [d: Out Q, n: In R], V_ACCESS.is(LANEWISE).is(ZEROES_INACTIVE);
}

// An interleaving access takes as many instructions as it has registers, which are consecutive. Each
// moves a part, numbered `p`, of every register, and only the last steps the base.
forms! { INTERLEAVED:
    VLD2_FIRST = "vld20.$s {$d, $e}, [$n]", "111111001001nnnn ddd1111ss0000000", [d: Out Q, e: Out Q, n: In R, s: In SIZE], V_ACCESS.is(LOADS);
    VST2_EARLY = "vst2$p.$s {$d, $e}, [$n]", "111111001000nnnn ddd1111ss0p00000", [d: In Q, e: In Q, n: In R, s: In SIZE, p: In U], V_ACCESS.is(STORES);
    VLD2_LAST = "vld21.$s {$d, $e}, [$n]", "111111001001nnnn ddd1111ss0100000", [d: InOut Q, e: InOut Q, n: Base R, i: Offset IS_0, s: In SIZE], V_ACCESS.is(LOADS), POST_INCREMENT => VLD2_POST;
    VLD2_POST = "vld21.$s {$d, $e}, [$n]!", "111111001011nnnn ddd1111ss0100000", [d: InOut Q, e: InOut Q, n: SteppedBase R, i: Offset IS_32, s: In SIZE], V_ACCESS.is(LOADS);
    VST2_LAST = "vst21.$s {$d, $e}, [$n]", "111111001000nnnn ddd1111ss0100000", [d: In Q, e: In Q, n: Base R, i: Offset IS_0, s: In SIZE], V_ACCESS.is(STORES), POST_INCREMENT => VST2_POST;
    VST2_POST = "vst21.$s {$d, $e}, [$n]!", "111111001010nnnn ddd1111ss0100000", [d: In Q, e: In Q, n: SteppedBase R, i: Offset IS_32, s: In SIZE], V_ACCESS.is(STORES);
    VLD4_FIRST = "vld40.$s {$d, $e, $f, $g}, [$n]", "111111001001nnnn ddd1111ss0000001", [d: Out Q, e: Out Q, f: Out Q, g: Out Q, n: In R, s: In SIZE], V_ACCESS.is(LOADS);
    VLD4_MIDDLE = "vld4$p.$s {$d, $e, $f, $g}, [$n]", "111111001001nnnn ddd1111sspp00001", [d: InOut Q, e: InOut Q, f: InOut Q, g: InOut Q, n: In R, s: In SIZE, p: In U], V_ACCESS.is(LOADS);
    VST4_EARLY = "vst4$p.$s {$d, $e, $f, $g}, [$n]", "111111001000nnnn ddd1111sspp00001", [d: In Q, e: In Q, f: In Q, g: In Q, n: In R, s: In SIZE, p: In U], V_ACCESS.is(STORES);
    VLD4_LAST = "vld43.$s {$d, $e, $f, $g}, [$n]", "111111001001nnnn ddd1111ss1100001", [d: InOut Q, e: InOut Q, f: InOut Q, g: InOut Q, n: Base R, i: Offset IS_0, s: In SIZE], V_ACCESS.is(LOADS), POST_INCREMENT => VLD4_POST;
    VLD4_POST = "vld43.$s {$d, $e, $f, $g}, [$n]!", "111111001011nnnn ddd1111ss1100001", [d: InOut Q, e: InOut Q, f: InOut Q, g: InOut Q, n: SteppedBase R, i: Offset IS_64, s: In SIZE], V_ACCESS.is(LOADS);
    VST4_LAST = "vst43.$s {$d, $e, $f, $g}, [$n]", "111111001000nnnn ddd1111ss1100001", [d: In Q, e: In Q, f: In Q, g: In Q, n: Base R, i: Offset IS_0, s: In SIZE], V_ACCESS.is(STORES), POST_INCREMENT => VST4_POST;
    VST4_POST = "vst43.$s {$d, $e, $f, $g}, [$n]!", "111111001010nnnn ddd1111ss1100001", [d: In Q, e: In Q, f: In Q, g: In Q, n: SteppedBase R, i: Offset IS_64, s: In SIZE], V_ACCESS.is(STORES);
}
