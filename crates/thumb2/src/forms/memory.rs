//! Loads, stores and barriers of general registers.

use looplift_mach::{Traits, Variant, forms};

use super::timing::*;
use super::*;

pub(super) const POST_INCREMENT: Variant = Variant::POST_INCREMENT;
pub(super) const LOADS: Traits = Traits::LOAD;
pub(super) const STORES: Traits = Traits::STORE;
pub(super) const ORDERED: Traits = Traits::BARRIER;

forms! { MEMORY:
    LDR = "ldr$w.w $t, [$n, #$i]", "1111100wiww1nnnn ttttiiiiiiiiiiii", [t: Out R, n: Base R_OR_SP, i: Offset WIDE_OFFSET, w: In LOAD_WIDTH], ACCESS.is(LOADS), POST_INCREMENT => LDR_POST, PRE_INCREMENT => LDR_PRE;
    LDR_POST = "ldr$w $t, [$n], #$i", "1111100w0ww1nnnn tttt10i1iiiiiiii", [t: Out R, n: SteppedBase R_OR_SP, i: Offset OFFSET, w: In LOAD_WIDTH], ACCESS.is(LOADS);
    LDR_PRE = "ldr$w $t, [$n, #$i]!", "1111100w0ww1nnnn tttt11i1iiiiiiii", [t: Out R, n: InOut R_OR_SP, i: In OFFSET, w: In LOAD_WIDTH], ACCESS.is(LOADS);
    LDR_INDEXED = "ldr$w.w $t, [$n, $m, lsl #$i]", "1111100w0ww1nnnn tttt000000iimmmm", [t: Out R, n: In R_OR_SP, m: In R, i: In U, w: In LOAD_WIDTH], ACCESS.is(LOADS);
    STR = "str$w.w $t, [$n, #$i]", "11111000iww0nnnn ttttiiiiiiiiiiii", [t: In R, n: Base R_OR_SP, i: Offset WIDE_OFFSET, w: In STORE_WIDTH], ACCESS.is(STORES), POST_INCREMENT => STR_POST, PRE_INCREMENT => STR_PRE;
    STR_POST = "str$w $t, [$n], #$i", "111110000ww0nnnn tttt10i1iiiiiiii", [t: In R, n: SteppedBase R_OR_SP, i: Offset OFFSET, w: In STORE_WIDTH], ACCESS.is(STORES);
    STR_PRE = "str$w $t, [$n, #$i]!", "111110000ww0nnnn tttt11i1iiiiiiii", [t: In R, n: InOut R_OR_SP, i: In OFFSET, w: In STORE_WIDTH], ACCESS.is(STORES);
    STR_INDEXED = "str$w.w $t, [$n, $m, lsl #$i]", "111110000ww0nnnn tttt000000iimmmm", [t: In R, n: In R_OR_SP, m: In R, i: In U, w: In STORE_WIDTH], ACCESS.is(STORES);
    LDRD = "ldrd $t, $u, [$n, #$i]", "11101001i101nnnn ttttuuuuiiiiiiii", [t: Out R, u: Out R, n: Base R_OR_SP, i: Offset OFFSET_X4], ACCESS.is(LOADS), POST_INCREMENT => LDRD_POST;
    LDRD_POST = "ldrd $t, $u, [$n], #$i", "11101000i111nnnn ttttuuuuiiiiiiii", [t: Out R, u: Out R, n: SteppedBase R_OR_SP, i: Offset OFFSET_X4], ACCESS.is(LOADS);
    STRD = "strd $t, $u, [$n, #$i]", "11101001i100nnnn ttttuuuuiiiiiiii", [t: In R, u: In R, n: Base R_OR_SP, i: Offset OFFSET_X4], ACCESS.is(STORES), POST_INCREMENT => STRD_POST;
    STRD_POST = "strd $t, $u, [$n], #$i", "11101000i110nnnn ttttuuuuiiiiiiii", [t: In R, u: In R, n: SteppedBase R_OR_SP, i: Offset OFFSET_X4], ACCESS.is(STORES);
    PUSH = "push.w $l", "1110100100101101 0l0lllllllllllll", [l: In PUSH_LIST], ACCESS.is(ORDERED);
    POP = "pop.w $l", "1110100010111101 l00lllllllllllll", [l: In POP_LIST], ACCESS.is(ORDERED);
    POP_LINK = "pop.w $l", "1110100010111101 0l0lllllllllllll", [l: In PUSH_LIST], ACCESS.is(ORDERED);
    LDREX = "ldrex $t, [$n]", "111010000101nnnn tttt111100000000", [t: Out R, n: In R], ACCESS.is(ORDERED);
    STREX = "strex $d, $t, [$n]", "111010000100nnnn ttttdddd00000000", [d: EarlyOut R, t: In R, n: In R], ACCESS.is(ORDERED);
    DMB = "dmb sy", "1111001110111111 1000111101011111", [], SIMPLE.is(ORDERED);
    DSB = "dsb sy", "1111001110111111 1000111101001111", [], SIMPLE.is(ORDERED);
    ISB = "isb sy", "1111001110111111 1000111101101111", [], SIMPLE.is(ORDERED);
}

// Loops around `ldrex` and `strex`, which no spill may come between. `t` and `u` are scratch.
forms! { ATOMICS:
    ATOMIC_RMW = "atomic_rmw $d, $t, $u, [$n], $x, $o", "", [d: EarlyOut R, t: EarlyOut R, u: EarlyOut R, n: In R, x: In R, o: In ANY], ACCESS.is(ORDERED).writing(FLAGS);
    ATOMIC_CAS = "atomic_cas $d, $t, [$n], $e, $x", "", [d: EarlyOut R, t: EarlyOut R, n: In R, e: In R, x: In R], ACCESS.is(ORDERED).writing(FLAGS);
}
