//! The ALU32 class, which runs in any slot, and predicate logic.

use super::notation::*;

forms! { ALU_FORMS:
    NOP = "nop", "0111111100000000 --00000000000000", [], ALU;
    MOVE = "$d = $s", "01110000011sssss --000000000ddddd", [d: Out R, s: In R], ALU.is(MOVES);
    MOVE_D = "$d = $s", "11110101000sssss --0sssss000dddd0", [d: Out RR, s: In RR_HALVES], ALU.is(MOVES);
    SET = "$d = #$e", "01111000ee0eeeee --eeeeeeeeeddddd", [d: Out R, e: In S], ALU, PREDICATED => SET_IF;
    READ_RESERVED = "$d = $s", "01110000011sssss --000000000ddddd", [d: Out R, s: In R], ALU.is(ORDERS);
    ADD_I = "$d = add($s,#$e)", "1011eeeeeeesssss --eeeeeeeeeddddd",
        [d: Out R, s: In R, e: In S], ALU.is(ADDS_IMMEDIATE), PREDICATED => ADD_I_IF;
    ADD = "$d = add($s,$t)", "11110011000sssss --0ttttt000ddddd",
        [d: Out R, s: In R, t: In R], ALU, PREDICATED => ADD_IF;
    SUB = "$d = sub($s,$t)", "11110011001ttttt --0sssss000ddddd",
        [d: Out R, s: In R, t: In R], ALU, PREDICATED => SUB_IF;
    AND = "$d = and($s,$t)", "11110001000sssss --0ttttt000ddddd",
        [d: Out R, s: In R, t: In R], ALU, PREDICATED => AND_IF;
    OR = "$d = or($s,$t)", "11110001001sssss --0ttttt000ddddd", [d: Out R, s: In R, t: In R], ALU, PREDICATED => OR_IF;
    XOR = "$d = xor($s,$t)", "11110001011sssss --0ttttt000ddddd",
        [d: Out R, s: In R, t: In R], ALU, PREDICATED => XOR_IF;
    AND_I = "$d = and($s,#$e)", "0111011000esssss --eeeeeeeeeddddd", [d: Out R, s: In R, e: In S], ALU;
    OR_I = "$d = or($s,#$e)", "0111011010esssss --eeeeeeeeeddddd", [d: Out R, s: In R, e: In S], ALU;
    SUB_FROM_I = "$d = sub(#$e,$s)", "0111011001esssss --eeeeeeeeeddddd", [d: Out R, e: In S, s: In R], ALU;
    AND_NOT = "$d = and($s,~$t)", "11110001100ttttt --0sssss000ddddd", [d: Out R, s: In R, t: In R], ALU;
    OR_NOT = "$d = or($s,~$t)", "11110001101ttttt --0sssss000ddddd", [d: Out R, s: In R, t: In R], ALU;
    ADD_SAT = "$d = add($s,$t):sat", "11110110010sssss --0ttttt000ddddd", [d: Out R, s: In R, t: In R], ALU_LONG;
    SUB_SAT = "$d = sub($s,$t):sat", "11110110110ttttt --0sssss000ddddd", [d: Out R, s: In R, t: In R], ALU_LONG;
    SXTB = "$d = sxtb($s)", "01110000101sssss --000000000ddddd", [d: Out R, s: In R], ALU, PREDICATED => SXTB_IF;
    SXTH = "$d = sxth($s)", "01110000111sssss --000000000ddddd", [d: Out R, s: In R], ALU, PREDICATED => SXTH_IF;
    ZXTH = "$d = zxth($s)", "01110000110sssss --000000000ddddd", [d: Out R, s: In R], ALU, PREDICATED => ZXTH_IF;
    ASLH = "$d = aslh($s)", "01110000000sssss --000000000ddddd", [d: Out R, s: In R], ALU, PREDICATED => ASLH_IF;
    ASRH = "$d = asrh($s)", "01110000001sssss --000000000ddddd", [d: Out R, s: In R], ALU, PREDICATED => ASRH_IF;
    COMBINE = "$d = combine($s,$t)", "11110101000sssss --0ttttt000dddd0",
        [d: Out RR, s: In R, t: In R], ALU, PREDICATED => COMBINE_IF;
    COMBINE_RI = "$d = combine($s,#$e)", "01110011000sssss --1eeeeeeeedddd0", [d: Out RR, s: In R, e: In S], ALU;
    COMBINE_IR = "$d = combine(#$e,$s)", "01110011001sssss --1eeeeeeeedddd0", [d: Out RR, e: In S, s: In R], ALU;
    COMBINE_II = "$d = combine(#$e,#$i)", "011111000iiiiiii --ieeeeeeeedddd0", [d: Out RR, e: In S, i: In S], ALU;
    COMBINE_HALVES = "$d = combine($s.$a,$t.$b)", "111100111abttttt --0sssss000ddddd",
        [d: Out R, s: In R, a: In HALF_INVERTED, t: In R, b: In HALF_INVERTED], ALU;
    PACK_HALVES = "$d = packhl($s,$t)", "11110101100sssss --0ttttt000dddd0", [d: Out RR, s: In R, t: In R], ALU;
    MUX = "$d = mux($u,$s,$t)", "11110100000sssss --0ttttt0uuddddd", [d: Out R, u: In P, s: In R, t: In R], ALU;
    MUX_RI = "$d = mux($u,$s,#$e)", "011100110uusssss --0eeeeeeeeddddd", [d: Out R, u: In P, s: In R, e: In S], ALU;
    MUX_IR = "$d = mux($u,#$e,$s)", "011100111uusssss --0eeeeeeeeddddd", [d: Out R, u: In P, e: In S, s: In R], ALU;
    MUX_II = "$d = mux($u,#$e,#$i)", "0111101uuiiiiiii --ieeeeeeeeddddd", [d: Out R, u: In P, e: In S, i: In S], ALU;

    // Two halfwords in one register
    ADD_2H = "$d = vaddh($s,$t)", "11110110000sssss --0ttttt000ddddd", [d: Out R, s: In R, t: In R], ALU;
    SUB_2H = "$d = vsubh($s,$t)", "11110110100ttttt --0sssss000ddddd", [d: Out R, s: In R, t: In R], ALU;
    AVG_2H = "$d = vavgh($s,$t)", "11110111000sssss --0ttttt000ddddd", [d: Out R, s: In R, t: In R], ALU_LONG;
    ADD_SAT_2H = "$d = vaddh($s,$t):sat", "11110110001sssss --0ttttt000ddddd", [d: Out R, s: In R, t: In R], ALU_LONG;
    SUB_SAT_2H = "$d = vsubh($s,$t):sat", "11110110101ttttt --0sssss000ddddd", [d: Out R, s: In R, t: In R], ALU_LONG;
    ADD_SAT_2UH = "$d = vadduh($s,$t):sat", "11110110011sssss --0ttttt000ddddd", [d: Out R, s: In R, t: In R], ALU_LONG;
    SUB_SAT_2UH = "$d = vsubuh($s,$t):sat", "11110110111ttttt --0sssss000ddddd", [d: Out R, s: In R, t: In R], ALU_LONG;
    AVG_ROUND_2H = "$d = vavgh($s,$t):rnd", "11110111001sssss --0ttttt000ddddd", [d: Out R, s: In R, t: In R], ALU_LONG;

    // Comparisons
    CMP_EQ = "$d = $ncmp.eq($s,$t)", "11110010000sssss --0ttttt000n00dd",
        [d: Out P, n: In SENSE, s: In R, t: In R], ALU;
    CMP_GT = "$d = $ncmp.gt($s,$t)", "11110010010sssss --0ttttt000n00dd",
        [d: Out P, n: In SENSE, s: In R, t: In R], ALU;
    CMP_GTU = "$d = $ncmp.gtu($s,$t)", "11110010011sssss --0ttttt000n00dd",
        [d: Out P, n: In SENSE, s: In R, t: In R], ALU;
    CMP_EQ_I = "$d = $ncmp.eq($s,#$e)", "0111010100esssss --eeeeeeeeen00dd",
        [d: Out P, n: In SENSE, s: In R, e: In S], ALU;
    CMP_GT_I = "$d = $ncmp.gt($s,#$e)", "0111010101esssss --eeeeeeeeen00dd",
        [d: Out P, n: In SENSE, s: In R, e: In S], ALU;
    CMP_GTU_I = "$d = $ncmp.gtu($s,#$e)", "01110101100sssss --eeeeeeeeen00dd",
        [d: Out P, n: In SENSE, s: In R, e: In U], ALU;
    IS_EQ = "$d = $ncmp.eq($s,$t)", "1111001101nsssss --0ttttt000ddddd", [d: Out R, n: In SENSE, s: In R, t: In R], ALU;
    IS_EQ_I = "$d = $ncmp.eq($s,#$e)", "0111001101nsssss --1eeeeeeeeddddd",
        [d: Out R, n: In SENSE, s: In R, e: In S], ALU;

    // Predicated
    SET_IF = "if ($n$p$w) $d = #$e", "01111110npp0eeee --weeeeeeeeddddd",
        [d: Out R, e: In S, p: In P, n: In SENSE, w: In FRESH], ALU;
    ADD_I_IF = "if ($n$p$w) $d = add($s,#$e)", "01110100nppsssss --weeeeeeeeddddd",
        [d: Out R, s: In R, e: In S, p: In P, n: In SENSE, w: In FRESH], ALU;
    ADD_IF = "if ($n$p$w) $d = add($s,$t)", "11111011000sssss --wtttttnppddddd",
        [d: Out R, s: In R, t: In R, p: In P, n: In SENSE, w: In FRESH], ALU;
    SUB_IF = "if ($n$p$w) $d = sub($s,$t)", "11111011001ttttt --wsssssnppddddd",
        [d: Out R, s: In R, t: In R, p: In P, n: In SENSE, w: In FRESH], ALU;
    AND_IF = "if ($n$p$w) $d = and($s,$t)", "11111001000sssss --wtttttnppddddd",
        [d: Out R, s: In R, t: In R, p: In P, n: In SENSE, w: In FRESH], ALU;
    OR_IF = "if ($n$p$w) $d = or($s,$t)", "11111001001sssss --wtttttnppddddd",
        [d: Out R, s: In R, t: In R, p: In P, n: In SENSE, w: In FRESH], ALU;
    XOR_IF = "if ($n$p$w) $d = xor($s,$t)", "11111001011sssss --wtttttnppddddd",
        [d: Out R, s: In R, t: In R, p: In P, n: In SENSE, w: In FRESH], ALU;
    SXTB_IF = "if ($n$p$w) $d = sxtb($s)", "01110000101sssss --10nwpp000ddddd",
        [d: Out R, s: In R, p: In P, n: In SENSE, w: In FRESH], ALU;
    SXTH_IF = "if ($n$p$w) $d = sxth($s)", "01110000111sssss --10nwpp000ddddd",
        [d: Out R, s: In R, p: In P, n: In SENSE, w: In FRESH], ALU;
    ZXTH_IF = "if ($n$p$w) $d = zxth($s)", "01110000110sssss --10nwpp000ddddd",
        [d: Out R, s: In R, p: In P, n: In SENSE, w: In FRESH], ALU;
    ASLH_IF = "if ($n$p$w) $d = aslh($s)", "01110000000sssss --10nwpp000ddddd",
        [d: Out R, s: In R, p: In P, n: In SENSE, w: In FRESH], ALU;
    ASRH_IF = "if ($n$p$w) $d = asrh($s)", "01110000001sssss --10nwpp000ddddd",
        [d: Out R, s: In R, p: In P, n: In SENSE, w: In FRESH], ALU;
    COMBINE_IF = "if ($n$p$w) $d = combine($s,$t)", "11111101000sssss --wtttttnppdddd0",
        [d: Out RR, s: In R, t: In R, p: In P, n: In SENSE, w: In FRESH], ALU;

    // Predicate logic
    P_AND = "$d = and($s,$t)", "01101011000000tt --0000ss000000dd", [d: Out P, s: In P, t: In P], XTYPE;
    P_OR = "$d = or($s,$t)", "01101011001000tt --0000ss000000dd", [d: Out P, s: In P, t: In P], XTYPE;
    P_XOR = "$d = xor($s,$t)", "01101011010000ss --0000tt000000dd", [d: Out P, s: In P, t: In P], XTYPE;
    P_AND_NOT = "$d = and($s,!$t)", "01101011011000tt --0000ss000000dd", [d: Out P, s: In P, t: In P], XTYPE;
    P_OR_NOT = "$d = or($s,!$t)", "01101011111000tt --0000ss000000dd", [d: Out P, s: In P, t: In P], XTYPE;
    P_NOT = "$d = not($s)", "01101011110000ss --000000000000dd", [d: Out P, s: In P], XTYPE;
    P_ANY = "$d = any8($s)", "01101011100000ss --000000000000dd", [d: Out P, s: In P], XTYPE;
    P_ALL = "$d = all8($s)", "01101011101000ss --000000000000dd", [d: Out P, s: In P], XTYPE;
    P_FROM_R = "$d = $s", "10000101010sssss --000000000000dd", [d: Out P, s: In R], XTYPE;
    R_FROM_P = "$d = $s", "10001001010000ss --000000000ddddd", [d: Out R, s: In P], XTYPE;
    P_TO_BYTES = "$d = mask($t)", "1000011000000000 --0000tt000dddd0", [d: Out RR, t: In P], XTYPE;
}
