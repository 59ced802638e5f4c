//! Branches, calls, hardware loops and traps. A branch's target is its operand `l`.

use looplift_mach::{Traits, forms};

use super::timing::*;
use super::*;

const BRANCHES: Traits = Traits::BRANCH;
const EXITS: Traits = Traits::BRANCH.union(Traits::EXIT);
const ENDS_LOOP: Traits = Traits::BRANCH.union(Traits::LOOP_END);
const STOPS: Traits = Traits::BRANCH.union(Traits::BARRIER);

// A branch that may be replaced by a comparison and a longer branch counts as writing the flags.
forms! { CONTROL:
    B = "b.n $l", "11100lll llllllll", [l: In S_X2], SIMPLE.is(BRANCHES);
    B_WIDE = "b.w $l", "11110lllllllllll 10l1llllllllllll", [l: In LONG_REACH], SIMPLE.is(BRANCHES);
    B_IF = "b$c.n $l", "1101cccc llllllll", [l: In S_X2, c: In COND], SIMPLE.is(BRANCHES).reading(FLAGS);
    B_IF_WIDE = "b$c.w $l", "11110lccccllllll 10l0llllllllllll", [l: In CONDITIONAL_REACH, c: In COND], SIMPLE.is(BRANCHES).reading(FLAGS);
    B_IF_AT = "b$c.n #$i", "1101cccc iiiiiiii", [i: In S_X2, c: In COND], SIMPLE.is(ORDERED).reading(FLAGS);
    CBZ = "cb$c $n, $l", "1011c0l1 lllllnnn", [l: In U_X2, c: In ZERO_TEST, n: In LOW], SIMPLE.is(BRANCHES).writing(FLAGS);
    TBB = "tbb [pc, $m]", "1110100011011111 111100000000mmmm", [m: In R], ACCESS.is(BRANCHES);
    TBH = "tbh [pc, $m, lsl #1]", "1110100011011111 111100000001mmmm", [m: In R], ACCESS.is(BRANCHES);
    ADD_TO_PC = "add pc, $m", "01000100 1mmmm111", [m: In R], SIMPLE.is(BRANCHES);
    BX = "bx $m", "01000111 0mmmm000", [m: In R], SIMPLE.is(EXITS);
    BL = "bl $l", "11110lllllllllll 11l1llllllllllll", [l: In LONG_REACH], SIMPLE.is(Traits::CALL);
    BLX = "blx $m", "01000111 1mmmm000", [m: In R], SIMPLE.is(Traits::CALL);
    TAIL_CALL = "b.w $l", "11110lllllllllll 10l1llllllllllll", [l: In LONG_REACH], SIMPLE.is(EXITS);
    RETURN = "bx lr", "01000111 01110000", [], SIMPLE.is(EXITS);
    ADR = "adr.w $d, $l", "11110l10l0l01111 0lllddddllllllll", [d: Out R, l: In ADR_REACH], SIMPLE;
    IT = "it$m", "10111111 mmmmmmmm", [m: In IT_BLOCK], SIMPLE;
    NOP = "nop", "10111111 00000000", [], SIMPLE;
    UDF = "udf #254", "11011110 11111110", [], SIMPLE.is(STOPS);
    SVC = "svc #0", "11011111 00000000", [], SIMPLE.is(ORDERED).writing(FLAGS);
    SEMIHOST = "bkpt #171", "10111110 10101011", [], SIMPLE.is(ORDERED).writing(FLAGS);

    DLS = "dls $d, $n", "111100000100nnnn 1110000000000001", [d: Out ONLY_LR, n: In R], SIMPLE.is(Traits::LOOP_START);
    DLSTP = "dlstp.$s $d, $n", "1111000000ssnnnn 1110000000000001", [d: Out ONLY_LR, n: In R, s: In SIZE], SIMPLE.is(ORDERED);
    WLS = "wls $d, $n, $l", "111100000100nnnn 1100lllllllllll1", [l: In LOOP_AHEAD, d: Out ONLY_LR, n: In R], SIMPLE.is(BRANCHES).writing(FLAGS);
    WLSTP = "wlstp.$s $d, $n, $l", "1111000000ssnnnn 1100lllllllllll1", [l: In LOOP_AHEAD, d: Out ONLY_LR, n: In R, s: In SIZE], SIMPLE.is(BRANCHES).writing(FLAGS);
    LE = "le $d, $l", "1111000000001111 1100lllllllllll1", [l: In LOOP_BEHIND, d: InOut ONLY_LR], LOOP_BACK.is(ENDS_LOOP).writing(FLAGS);
    LETP = "letp $d, $l", "1111000000011111 1100lllllllllll1", [l: In LOOP_BEHIND, d: InOut ONLY_LR], LOOP_BACK.is(ENDS_LOOP);
}

forms! { CONTROL_CHOICES:
    B_IF_ZERO = "branch_$c_zero $n, $l", "", [l: In ANY, c: In COND, n: In R], SIMPLE.is(BRANCHES).writing(FLAGS);
    DLS_CONSTANT = "dls $d, $i", "", [d: Out ONLY_LR, i: In ANY], SIMPLE.is(Traits::LOOP_START);
    LE_BY_LANES = "le $d, $l, $i", "", [l: In ANY, d: InOut ONLY_LR, i: In ANY], LOOP_BACK.is(ENDS_LOOP).writing(FLAGS);
    TBH_BY_STUBS = "tbh_by_stubs $m", "", [m: In R], ACCESS.is(BRANCHES);
    FAR_ADR = "far_adr $d, $l", "", [d: Out R, l: In ANY], TWO_STEPS;
    POP_AND_RETURN = "pop_and_return $l", "", [l: In ANY], ACCESS.is(EXITS);
    CALL_CATCHING = "call_catching", "", [], SIMPLE.is(Traits::CALL).is(Traits::CLOBBERS_ALL);
    UNWIND = "unwind", "", [], SIMPLE.is(STOPS);
    GET_RESERVED = "get $d, $m", "", [d: Out R, m: In R_OR_SP], SIMPLE.is(LOADS);
    SET_RESERVED = "set $d, $m", "", [d: Out R_OR_SP, m: In R], SIMPLE.is(ORDERED);
    MOVE_SP = "add $d, $i", "", [d: InOut ONLY_SP, i: In ADDEND], SIMPLE.is(ORDERED);
}

/// Whether an instruction goes to a case of its block's table.
pub(crate) fn is_table_branch(inst: &MInst) -> bool {
    [&TBB, &TBH, &TBH_BY_STUBS, &ADD_TO_PC].contains(&inst.form)
}
