//! Branches, calls, hardware loops, frames and system instructions.

use super::notation::*;

forms! { CONTROL_FORMS:
    JUMP = "jump $e", "0101100eeeeeeeee --eeeeeeeeeeeee0", [e: In TARGET], ALU.is(BRANCHES), PREDICATED => JUMP_IF;
    JUMP_IF = "if ($n$p$w) jump:$h $e", "01011100eeneeeee --ehw0ppeeeeeee0",
        [e: In TARGET, p: In P, n: In SENSE, w: In FRESH, h: In HINT], ALU.is(BRANCHES);
    JUMP_R = "jumpr $s", "01010010100sssss --00000000000000", [s: In R], SLOT_2.is(BRANCHES);
    CALL = "call $e", "0101101eeeeeeeee --eeeeeeeeeeeee0", [e: In TARGET], XTYPE_LONG.is(CALLS);
    CALL_R = "callr $s", "01010000101sssss --00000000000000", [s: In R], SLOT_2.is(CALLS);
    TAIL_CALL = "jump $e", "0101100eeeeeeeee --eeeeeeeeeeeee0", [e: In TARGET], ALU.is(BRANCHES).is(EXITS);
    TAIL_CALL_R = "jumpr $s", "01010010100sssss --00000000000000", [s: In R], SLOT_2.is(BRANCHES).is(EXITS);

    // A comparison or a move in one word with a jump
    JUMP_EQ = "$p = cmp.eq($s,$t); if ($n$p.new) jump:$h $e", "000101000neessss --hptttteeeeeee0",
        [s: In SHORT_R, t: In SHORT_R, e: In TARGET, p: In LOW_P, n: In SENSE, h: In HINT], ALU.is(BRANCHES);
    JUMP_GT = "$p = cmp.gt($s,$t); if ($n$p.new) jump:$h $e", "000101001neessss --hptttteeeeeee0",
        [s: In SHORT_R, t: In SHORT_R, e: In TARGET, p: In LOW_P, n: In SENSE, h: In HINT], ALU.is(BRANCHES);
    JUMP_GTU = "$p = cmp.gtu($s,$t); if ($n$p.new) jump:$h $e", "000101010neessss --hptttteeeeeee0",
        [s: In SHORT_R, t: In SHORT_R, e: In TARGET, p: In LOW_P, n: In SENSE, h: In HINT], ALU.is(BRANCHES);
    JUMP_EQ_I = "$p = cmp.eq($s,#$i); if ($n$p.new) jump:$h $e", "000100p00neessss --hiiiiieeeeeee0",
        [s: In SHORT_R, i: In U, e: In TARGET, p: In LOW_P, n: In SENSE, h: In HINT], ALU.is(BRANCHES);
    JUMP_GT_I = "$p = cmp.gt($s,#$i); if ($n$p.new) jump:$h $e", "000100p01neessss --hiiiiieeeeeee0",
        [s: In SHORT_R, i: In U, e: In TARGET, p: In LOW_P, n: In SENSE, h: In HINT], ALU.is(BRANCHES);
    JUMP_GTU_I = "$p = cmp.gtu($s,#$i); if ($n$p.new) jump:$h $e", "000100p10neessss --hiiiiieeeeeee0",
        [s: In SHORT_R, i: In U, e: In TARGET, p: In LOW_P, n: In SENSE, h: In HINT], ALU.is(BRANCHES);
    JUMP_EQ_MINUS_ONE = "$p = cmp.eq($s,#-1); if ($n$p.new) jump:$h $e", "000100p11neessss --h00000eeeeeee0",
        [s: In SHORT_R, e: In TARGET, p: In LOW_P, n: In SENSE, h: In HINT], ALU.is(BRANCHES);
    JUMP_GT_MINUS_ONE = "$p = cmp.gt($s,#-1); if ($n$p.new) jump:$h $e", "000100p11neessss --h00001eeeeeee0",
        [s: In SHORT_R, e: In TARGET, p: In LOW_P, n: In SENSE, h: In HINT], ALU.is(BRANCHES);
    JUMP_ODD = "$p = tstbit($s,#0); if ($n$p.new) jump:$h $e", "000100p11neessss --h00011eeeeeee0",
        [s: In SHORT_R, e: In TARGET, p: In LOW_P, n: In SENSE, h: In HINT], ALU.is(BRANCHES);
    JUMP_SET = "$d = #$i; jump $e", "0001011000eedddd --iiiiiieeeeeee0",
        [d: Out SHORT_R, i: In U, e: In TARGET], XTYPE.is(BRANCHES);
    JUMP_MOVE = "$d = $s; jump $e", "0001011100eessss --00ddddeeeeeee0",
        [d: Out SHORT_R, s: In SHORT_R, e: In TARGET], XTYPE.is(BRANCHES);

    // Jumps on a value that their own packet makes
    JUMP_NEW_EQ = "if ($ncmp.eq($s.new,$t)) jump:$h $e", "001000000nee0sss --httttteeeeeee0",
        [s: In NEW_R, t: In R, e: In TARGET, n: In SENSE, h: In HINT], SLOT_0.is(BRANCHES);
    JUMP_NEW_GT = "if ($ncmp.gt($s.new,$t)) jump:$h $e", "001000001nee0sss --httttteeeeeee0",
        [s: In NEW_R, t: In R, e: In TARGET, n: In SENSE, h: In HINT], SLOT_0.is(BRANCHES);
    JUMP_NEW_GTU = "if ($ncmp.gtu($s.new,$t)) jump:$h $e", "001000010nee0sss --httttteeeeeee0",
        [s: In NEW_R, t: In R, e: In TARGET, n: In SENSE, h: In HINT], SLOT_0.is(BRANCHES);
    JUMP_NEW_LT = "if ($ncmp.gt($t,$s.new)) jump:$h $e", "001000011nee0sss --httttteeeeeee0",
        [t: In R, s: In NEW_R, e: In TARGET, n: In SENSE, h: In HINT], SLOT_0.is(BRANCHES);
    JUMP_NEW_LTU = "if ($ncmp.gtu($t,$s.new)) jump:$h $e", "001000100nee0sss --httttteeeeeee0",
        [t: In R, s: In NEW_R, e: In TARGET, n: In SENSE, h: In HINT], SLOT_0.is(BRANCHES);
    JUMP_NEW_EQ_I = "if ($ncmp.eq($s.new,#$i)) jump:$h $e", "001001000nee0sss --hiiiiieeeeeee0",
        [s: In NEW_R, i: In U, e: In TARGET, n: In SENSE, h: In HINT], SLOT_0.is(BRANCHES);
    JUMP_NEW_GT_I = "if ($ncmp.gt($s.new,#$i)) jump:$h $e", "001001001nee0sss --hiiiiieeeeeee0",
        [s: In NEW_R, i: In U, e: In TARGET, n: In SENSE, h: In HINT], SLOT_0.is(BRANCHES);
    JUMP_NEW_GTU_I = "if ($ncmp.gtu($s.new,#$i)) jump:$h $e", "001001010nee0sss --hiiiiieeeeeee0",
        [s: In NEW_R, i: In U, e: In TARGET, n: In SENSE, h: In HINT], SLOT_0.is(BRANCHES);
    JUMP_NEW_EQ_MINUS_ONE = "if ($ncmp.eq($s.new,#-1)) jump:$h $e", "001001100nee0sss --h00000eeeeeee0",
        [s: In NEW_R, e: In TARGET, n: In SENSE, h: In HINT], SLOT_0.is(BRANCHES);
    JUMP_NEW_GT_MINUS_ONE = "if ($ncmp.gt($s.new,#-1)) jump:$h $e", "001001101nee0sss --h00000eeeeeee0",
        [s: In NEW_R, e: In TARGET, n: In SENSE, h: In HINT], SLOT_0.is(BRANCHES);
    JUMP_NEW_ODD = "if ($ntstbit($s.new,#0)) jump:$h $e", "001001011nee0sss --h00000eeeeeee0",
        [s: In NEW_R, e: In TARGET, n: In SENSE, h: In HINT], SLOT_0.is(BRANCHES);

    // Hardware loops
    LOOP0 = "loop0($e,$s)", "01100000000sssss --0eeeee000ee000",
        [e: In TARGET, s: In R], SLOT_3.is(STARTS_LOOP).writing(LOOP_STATE[0]);
    LOOP1 = "loop1($e,$s)", "01100000001sssss --0eeeee000ee000",
        [e: In TARGET, s: In R], SLOT_3.is(STARTS_LOOP).writing(LOOP_STATE[1]);
    LOOP0_I = "loop0($e,#$i)", "01101001000iiiii --0eeeeeiiiee0ii",
        [e: In TARGET, i: In U], SLOT_3.is(STARTS_LOOP).writing(LOOP_STATE[0]);
    LOOP1_I = "loop1($e,#$i)", "01101001001iiiii --0eeeeeiiiee0ii",
        [e: In TARGET, i: In U], SLOT_3.is(STARTS_LOOP).writing(LOOP_STATE[1]);
    ADD_PC = "$d = add(pc,#$e)", "0110101001001001 --0eeeeee00ddddd", [d: Out R, e: In U], SLOT_3;

    // Frames. The registers that they use follow as implicit operands.
    ALLOCFRAME = "allocframe(#$i)", "1010000010011101 --000iiiiiiiiiii", [i: In U8], SLOT_0.is(STORES);
    DEALLOCFRAME = "deallocframe", "1001000000011110 --00000000011110", [], LOAD.is(LOADS).is(ORDERS);
    DEALLOC_RETURN = "dealloc_return", "1001011000011110 --00000000011110", [], SLOT_0.is(LOADS).is(BRANCHES).is(EXITS);

    // System
    SYSTEM_CALL = "trap0(#1)", "0101010000000000 --00000000000100", [], SOLO.is(ORDERS).is(LOADS).is(STORES);
    FAULT = "r1:0 = memd(r28+#0)", "1001000111011100 --00000000000000", [], SOLO.is(BRANCHES);
    MEMORY_BARRIER = "barrier", "1010100000000000 --00000000000000", [], SOLO.is(ORDERS);
    SYNCHT = "syncht", "1010100001000000 --00000000000000", [], SOLO.is(ORDERS);
    ISYNC = "isync", "0101011111000000 --00000000000010", [], SOLO.is(ORDERS);
}
