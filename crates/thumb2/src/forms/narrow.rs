//! 16-bit forms, which replace 32-bit ones once registers and the order are final.

use looplift_mach::forms;

use super::timing::*;
use super::*;

forms! { NARROW:
    N_MOV_IMM = "movs $d, #$i", "00100ddd iiiiiiii", [d: Out LOW, i: In U], SIMPLE.is(SETS_FLAGS_OUTSIDE_IT);
    N_ADD_IMM3 = "$os $d, $n, #$i", "000111oi iinnnddd", [d: Out LOW, n: In LOW, i: In U, o: In ADD_OR_SUB], SIMPLE.is(SETS_FLAGS_OUTSIDE_IT);
    N_ADD_IMM8 = "$os $d, #$i", "0011oddd iiiiiiii", [d: InOut LOW, i: In U, o: In ADD_OR_SUB], SIMPLE.is(SETS_FLAGS_OUTSIDE_IT);
    N_ADD_REG = "$os $d, $n, $m", "000110om mmnnnddd", [d: Out LOW, n: In LOW, m: In LOW, o: In ADD_OR_SUB], SIMPLE.is(SETS_FLAGS_OUTSIDE_IT);
    N_ALU = "$os $d, $m", "010000oo oommmddd", [d: InOut LOW, m: In LOW, o: In NARROW_ALU], SIMPLE.is(SETS_FLAGS_OUTSIDE_IT);
    N_NEG = "rsbs $d, $m, #0", "01000010 01mmmddd", [d: Out LOW, m: In LOW], SIMPLE.is(SETS_FLAGS_OUTSIDE_IT);
    N_MUL = "muls $d, $m, $d", "01000011 01mmmddd", [d: InOut LOW, m: In LOW], COMPLEX.is(SETS_FLAGS_OUTSIDE_IT);
    N_SHIFT = "$ks $d, $m, #$i", "000kkiii iimmmddd", [d: Out LOW, m: In LOW, i: In NONZERO, k: In NARROW_SHIFT_KIND], SIMPLE.is(SETS_FLAGS_OUTSIDE_IT);
    N_ADD = "add $d, $m", "01000100 dmmmmddd", [d: InOut R, m: In R], SIMPLE;
    N_ADD_PC = "add $d, pc", "01000100 d1111ddd", [d: InOut R], SIMPLE;
    N_MOV_PC = "mov $d, pc", "01000110 d1111ddd", [d: Out R], SIMPLE;
    N_ADD_TO_SP = "add $d, $n, #$i", "10101ddd iiiiiiii", [d: Out LOW, n: In ONLY_SP, i: In U_X4], SIMPLE;
    N_MOVE_SP = "$o $d, #$i", "10110000 oiiiiiii", [d: InOut ONLY_SP, i: In U_X4, o: In ADD_OR_SUB], SIMPLE;
    N_CMP_IMM = "cmp $n, #$i", "00101nnn iiiiiiii", [n: In LOW, i: In U], SIMPLE.writing(FLAGS);
    N_CMP = "cmp $n, $m", "01000010 10mmmnnn", [n: In LOW, m: In LOW], SIMPLE.writing(FLAGS);
    N_CMP_HIGH = "cmp $n, $m", "01000101 nmmmmnnn", [n: In R, m: In R], SIMPLE.writing(FLAGS);
    N_CMN = "cmn $n, $m", "01000010 11mmmnnn", [n: In LOW, m: In LOW], SIMPLE.writing(FLAGS);
    N_TST = "tst $n, $m", "01000010 00mmmnnn", [n: In LOW, m: In LOW], SIMPLE.writing(FLAGS);
    N_EXTEND = "$uxt$w $d, $m", "10110010 uwmmmddd", [d: Out LOW, m: In LOW, u: In SIGN, w: In HALF_OR_BYTE], SIMPLE;
    N_REV = "rev $d, $m", "10111010 00mmmddd", [d: Out LOW, m: In LOW], SIMPLE;
    N_WORD = "$o $t, [$n, #$i]", "0110oiii iinnnttt", [t: In LOW, n: Base LOW, i: Offset U_X4, o: In STORE_OR_LOAD], ACCESS;
    N_HALF = "$oh $t, [$n, #$i]", "1000oiii iinnnttt", [t: In LOW, n: Base LOW, i: Offset U_X2, o: In STORE_OR_LOAD], ACCESS;
    N_BYTE = "$ob $t, [$n, #$i]", "0111oiii iinnnttt", [t: In LOW, n: Base LOW, i: Offset U, o: In STORE_OR_LOAD], ACCESS;
    N_STACK = "$o $t, [$n, #$i]", "1001ottt iiiiiiii", [t: In LOW, n: Base ONLY_SP, i: Offset U_X4, o: In STORE_OR_LOAD], ACCESS;
    N_INDEXED = "$o $t, [$n, $m]", "0101ooom mmnnnttt", [t: In LOW, n: In LOW, m: In LOW, o: In NARROW_ACCESS], ACCESS;
    N_PUSH = "push $l", "1011010l llllllll", [l: In PUSH_LIST], ACCESS;
    N_POP = "pop $l", "1011110l llllllll", [l: In POP_LIST], ACCESS;
}
