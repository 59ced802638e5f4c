//! Scalar loads and stores.

use super::notation::*;

forms! { MEMORY_FORMS:
    LOAD_B = "$d = memb($s+#$e)", "10010ee1000sssss --eeeeeeeeeddddd",
        [d: Out R, s: Base R, e: Offset S], LOAD.is(LOADS), INDEXED => LOAD_B_X, PREDICATED => LOAD_B_IF,
        POST_INCREMENT => LOAD_B_POST;
    LOAD_UB = "$d = memub($s+#$e)", "10010ee1001sssss --eeeeeeeeeddddd",
        [d: Out R, s: Base R, e: Offset S], LOAD.is(LOADS), INDEXED => LOAD_UB_X, PREDICATED => LOAD_UB_IF,
        POST_INCREMENT => LOAD_UB_POST;
    LOAD_H = "$d = memh($s+#$e)", "10010ee1010sssss --eeeeeeeeeddddd",
        [d: Out R, s: Base R, e: Offset S2], LOAD.is(LOADS), INDEXED => LOAD_H_X, PREDICATED => LOAD_H_IF,
        POST_INCREMENT => LOAD_H_POST;
    LOAD_UH = "$d = memuh($s+#$e)", "10010ee1011sssss --eeeeeeeeeddddd",
        [d: Out R, s: Base R, e: Offset S2], LOAD.is(LOADS), INDEXED => LOAD_UH_X, PREDICATED => LOAD_UH_IF,
        POST_INCREMENT => LOAD_UH_POST;
    LOAD_W = "$d = memw($s+#$e)", "10010ee1100sssss --eeeeeeeeeddddd",
        [d: Out R, s: Base R, e: Offset S4], LOAD.is(LOADS), INDEXED => LOAD_W_X, PREDICATED => LOAD_W_IF,
        POST_INCREMENT => LOAD_W_POST;
    LOAD_D = "$d = memd($s+#$e)", "10010ee1110sssss --eeeeeeeeedddd0",
        [d: Out RR, s: Base R, e: Offset S8], LOAD.is(LOADS), INDEXED => LOAD_D_X, PREDICATED => LOAD_D_IF,
        POST_INCREMENT => LOAD_D_POST;
    LOAD_B_POST = "$d = memb($x++#$i)", "10011011000xxxxx --00000iiiiddddd",
        [d: Out R, x: SteppedBase R, i: Offset S], LOAD.is(LOADS);
    LOAD_UB_POST = "$d = memub($x++#$i)", "10011011001xxxxx --00000iiiiddddd",
        [d: Out R, x: SteppedBase R, i: Offset S], LOAD.is(LOADS);
    LOAD_H_POST = "$d = memh($x++#$i)", "10011011010xxxxx --00000iiiiddddd",
        [d: Out R, x: SteppedBase R, i: Offset S2], LOAD.is(LOADS);
    LOAD_UH_POST = "$d = memuh($x++#$i)", "10011011011xxxxx --00000iiiiddddd",
        [d: Out R, x: SteppedBase R, i: Offset S2], LOAD.is(LOADS);
    LOAD_W_POST = "$d = memw($x++#$i)", "10011011100xxxxx --00000iiiiddddd",
        [d: Out R, x: SteppedBase R, i: Offset S4], LOAD.is(LOADS);
    LOAD_D_POST = "$d = memd($x++#$i)", "10011011110xxxxx --00000iiiidddd0",
        [d: Out RR, x: SteppedBase R, i: Offset S8], LOAD.is(LOADS);
    LOAD_B_X = "$d = memb($s+$t<<#$i)", "00111010000sssss --ittttti00ddddd",
        [d: Out R, s: In R, t: In R, i: In U], LOAD.is(LOADS), PREDICATED => LOAD_B_X_IF;
    LOAD_UB_X = "$d = memub($s+$t<<#$i)", "00111010001sssss --ittttti00ddddd",
        [d: Out R, s: In R, t: In R, i: In U], LOAD.is(LOADS), PREDICATED => LOAD_UB_X_IF;
    LOAD_H_X = "$d = memh($s+$t<<#$i)", "00111010010sssss --ittttti00ddddd",
        [d: Out R, s: In R, t: In R, i: In U], LOAD.is(LOADS), PREDICATED => LOAD_H_X_IF;
    LOAD_UH_X = "$d = memuh($s+$t<<#$i)", "00111010011sssss --ittttti00ddddd",
        [d: Out R, s: In R, t: In R, i: In U], LOAD.is(LOADS), PREDICATED => LOAD_UH_X_IF;
    LOAD_W_X = "$d = memw($s+$t<<#$i)", "00111010100sssss --ittttti00ddddd",
        [d: Out R, s: In R, t: In R, i: In U], LOAD.is(LOADS), PREDICATED => LOAD_W_X_IF;
    LOAD_D_X = "$d = memd($s+$t<<#$i)", "00111010110sssss --ittttti00dddd0",
        [d: Out RR, s: In R, t: In R, i: In U], LOAD.is(LOADS), PREDICATED => LOAD_D_X_IF;
    LOAD_B_IF = "if ($n$p$w) $d = memb($s+#$e)", "01000nw1000sssss --0ppeeeeeeddddd",
        [d: Out R, s: Base R, e: Offset U, p: In P, n: In SENSE, w: In FRESH], LOAD.is(LOADS);
    LOAD_UB_IF = "if ($n$p$w) $d = memub($s+#$e)", "01000nw1001sssss --0ppeeeeeeddddd",
        [d: Out R, s: Base R, e: Offset U, p: In P, n: In SENSE, w: In FRESH], LOAD.is(LOADS);
    LOAD_H_IF = "if ($n$p$w) $d = memh($s+#$e)", "01000nw1010sssss --0ppeeeeeeddddd",
        [d: Out R, s: Base R, e: Offset U2, p: In P, n: In SENSE, w: In FRESH], LOAD.is(LOADS);
    LOAD_UH_IF = "if ($n$p$w) $d = memuh($s+#$e)", "01000nw1011sssss --0ppeeeeeeddddd",
        [d: Out R, s: Base R, e: Offset U2, p: In P, n: In SENSE, w: In FRESH], LOAD.is(LOADS);
    LOAD_W_IF = "if ($n$p$w) $d = memw($s+#$e)", "01000nw1100sssss --0ppeeeeeeddddd",
        [d: Out R, s: Base R, e: Offset U4, p: In P, n: In SENSE, w: In FRESH], LOAD.is(LOADS);
    LOAD_D_IF = "if ($n$p$w) $d = memd($s+#$e)", "01000nw1110sssss --0ppeeeeeedddd0",
        [d: Out RR, s: Base R, e: Offset U8, p: In P, n: In SENSE, w: In FRESH], LOAD.is(LOADS);
    LOAD_B_X_IF = "if ($n$p$w) $d = memb($s+$t<<#$i)", "001100wn000sssss --itttttippddddd",
        [d: Out R, s: In R, t: In R, i: In U, p: In P, n: In SENSE, w: In FRESH], LOAD.is(LOADS);
    LOAD_UB_X_IF = "if ($n$p$w) $d = memub($s+$t<<#$i)", "001100wn001sssss --itttttippddddd",
        [d: Out R, s: In R, t: In R, i: In U, p: In P, n: In SENSE, w: In FRESH], LOAD.is(LOADS);
    LOAD_H_X_IF = "if ($n$p$w) $d = memh($s+$t<<#$i)", "001100wn010sssss --itttttippddddd",
        [d: Out R, s: In R, t: In R, i: In U, p: In P, n: In SENSE, w: In FRESH], LOAD.is(LOADS);
    LOAD_UH_X_IF = "if ($n$p$w) $d = memuh($s+$t<<#$i)", "001100wn011sssss --itttttippddddd",
        [d: Out R, s: In R, t: In R, i: In U, p: In P, n: In SENSE, w: In FRESH], LOAD.is(LOADS);
    LOAD_W_X_IF = "if ($n$p$w) $d = memw($s+$t<<#$i)", "001100wn100sssss --itttttippddddd",
        [d: Out R, s: In R, t: In R, i: In U, p: In P, n: In SENSE, w: In FRESH], LOAD.is(LOADS);
    LOAD_D_X_IF = "if ($n$p$w) $d = memd($s+$t<<#$i)", "001100wn110sssss --itttttippdddd0",
        [d: Out RR, s: In R, t: In R, i: In U, p: In P, n: In SENSE, w: In FRESH], LOAD.is(LOADS);

    // Bytes that become halfwords
    LOAD_2B = "$d = membh($s+#$e)", "10010ee0001sssss --eeeeeeeeeddddd",
        [d: Out R, s: Base R, e: Offset S2], LOAD.is(LOADS), POST_INCREMENT => LOAD_2B_POST;
    LOAD_2UB = "$d = memubh($s+#$e)", "10010ee0011sssss --eeeeeeeeeddddd",
        [d: Out R, s: Base R, e: Offset S2], LOAD.is(LOADS), POST_INCREMENT => LOAD_2UB_POST;
    LOAD_4B = "$d = membh($s+#$e)", "10010ee0111sssss --eeeeeeeeedddd0",
        [d: Out RR, s: Base R, e: Offset S4], LOAD.is(LOADS), POST_INCREMENT => LOAD_4B_POST;
    LOAD_4UB = "$d = memubh($s+#$e)", "10010ee0101sssss --eeeeeeeeedddd0",
        [d: Out RR, s: Base R, e: Offset S4], LOAD.is(LOADS), POST_INCREMENT => LOAD_4UB_POST;
    LOAD_2B_POST = "$d = membh($x++#$i)", "10011010001xxxxx --00000iiiiddddd",
        [d: Out R, x: SteppedBase R, i: Offset S2], LOAD.is(LOADS);
    LOAD_2UB_POST = "$d = memubh($x++#$i)", "10011010011xxxxx --00000iiiiddddd",
        [d: Out R, x: SteppedBase R, i: Offset S2], LOAD.is(LOADS);
    LOAD_4B_POST = "$d = membh($x++#$i)", "10011010111xxxxx --00000iiiidddd0",
        [d: Out RR, x: SteppedBase R, i: Offset S4], LOAD.is(LOADS);
    LOAD_4UB_POST = "$d = memubh($x++#$i)", "10011010101xxxxx --00000iiiidddd0",
        [d: Out RR, x: SteppedBase R, i: Offset S4], LOAD.is(LOADS);

    // Stores
    STORE_B = "memb($s+#$e) = $t", "10100ee1000sssss --ettttteeeeeeee",
        [s: Base R, e: Offset S, t: In R], STORE.is(STORES), INDEXED => STORE_B_X, PREDICATED => STORE_B_IF,
        NEW_VALUE => STORE_B_NEW, POST_INCREMENT => STORE_B_POST;
    STORE_H = "memh($s+#$e) = $t", "10100ee1010sssss --ettttteeeeeeee",
        [s: Base R, e: Offset S2, t: In R], STORE.is(STORES), INDEXED => STORE_H_X, PREDICATED => STORE_H_IF,
        NEW_VALUE => STORE_H_NEW, POST_INCREMENT => STORE_H_POST;
    STORE_HIGH = "memh($s+#$e) = $t.h", "10100ee1011sssss --ettttteeeeeeee",
        [s: Base R, e: Offset S2, t: In R], STORE.is(STORES), INDEXED => STORE_HIGH_X, PREDICATED => STORE_HIGH_IF,
        POST_INCREMENT => STORE_HIGH_POST;
    STORE_W = "memw($s+#$e) = $t", "10100ee1100sssss --ettttteeeeeeee",
        [s: Base R, e: Offset S4, t: In R], STORE.is(STORES), INDEXED => STORE_W_X, PREDICATED => STORE_W_IF,
        NEW_VALUE => STORE_W_NEW, POST_INCREMENT => STORE_W_POST;
    STORE_D = "memd($s+#$e) = $t", "10100ee1110sssss --etttt0eeeeeeee",
        [s: Base R, e: Offset S8, t: In RR], STORE.is(STORES), INDEXED => STORE_D_X, PREDICATED => STORE_D_IF,
        POST_INCREMENT => STORE_D_POST;
    STORE_B_POST = "memb($x++#$i) = $t", "10101011000xxxxx --0ttttt0iiii000",
        [x: SteppedBase R, i: Offset S, t: In R], STORE.is(STORES), NEW_VALUE => STORE_B_POST_NEW;
    STORE_H_POST = "memh($x++#$i) = $t", "10101011010xxxxx --0ttttt0iiii000",
        [x: SteppedBase R, i: Offset S2, t: In R], STORE.is(STORES), NEW_VALUE => STORE_H_POST_NEW;
    STORE_HIGH_POST = "memh($x++#$i) = $t.h", "10101011011xxxxx --0ttttt0iiii000",
        [x: SteppedBase R, i: Offset S2, t: In R], STORE.is(STORES);
    STORE_W_POST = "memw($x++#$i) = $t", "10101011100xxxxx --0ttttt0iiii000",
        [x: SteppedBase R, i: Offset S4, t: In R], STORE.is(STORES), NEW_VALUE => STORE_W_POST_NEW;
    STORE_D_POST = "memd($x++#$i) = $t", "10101011110xxxxx --0tttt00iiii000",
        [x: SteppedBase R, i: Offset S8, t: In RR], STORE.is(STORES);
    STORE_B_X = "memb($s+$u<<#$i) = $t", "00111011000sssss --iuuuuui00ttttt",
        [s: In R, u: In R, i: In U, t: In R], STORE.is(STORES), PREDICATED => STORE_B_X_IF, NEW_VALUE => STORE_B_X_NEW;
    STORE_H_X = "memh($s+$u<<#$i) = $t", "00111011010sssss --iuuuuui00ttttt",
        [s: In R, u: In R, i: In U, t: In R], STORE.is(STORES), PREDICATED => STORE_H_X_IF, NEW_VALUE => STORE_H_X_NEW;
    STORE_HIGH_X = "memh($s+$u<<#$i) = $t.h", "00111011011sssss --iuuuuui00ttttt",
        [s: In R, u: In R, i: In U, t: In R], STORE.is(STORES), PREDICATED => STORE_HIGH_X_IF;
    STORE_W_X = "memw($s+$u<<#$i) = $t", "00111011100sssss --iuuuuui00ttttt",
        [s: In R, u: In R, i: In U, t: In R], STORE.is(STORES), PREDICATED => STORE_W_X_IF, NEW_VALUE => STORE_W_X_NEW;
    STORE_D_X = "memd($s+$u<<#$i) = $t", "00111011110sssss --iuuuuui00tttt0",
        [s: In R, u: In R, i: In U, t: In RR], STORE.is(STORES), PREDICATED => STORE_D_X_IF;
    STORE_B_IF = "if ($n$p$w) memb($s+#$e) = $t", "01000nw0000sssss --ettttteeeee0pp",
        [s: Base R, e: Offset U, t: In R, p: In P, n: In SENSE, w: In FRESH], STORE.is(STORES),
        NEW_VALUE => STORE_B_IF_NEW;
    STORE_H_IF = "if ($n$p$w) memh($s+#$e) = $t", "01000nw0010sssss --ettttteeeee0pp",
        [s: Base R, e: Offset U2, t: In R, p: In P, n: In SENSE, w: In FRESH], STORE.is(STORES),
        NEW_VALUE => STORE_H_IF_NEW;
    STORE_HIGH_IF = "if ($n$p$w) memh($s+#$e) = $t.h", "01000nw0011sssss --ettttteeeee0pp",
        [s: Base R, e: Offset U2, t: In R, p: In P, n: In SENSE, w: In FRESH], STORE.is(STORES);
    STORE_W_IF = "if ($n$p$w) memw($s+#$e) = $t", "01000nw0100sssss --ettttteeeee0pp",
        [s: Base R, e: Offset U4, t: In R, p: In P, n: In SENSE, w: In FRESH], STORE.is(STORES),
        NEW_VALUE => STORE_W_IF_NEW;
    STORE_D_IF = "if ($n$p$w) memd($s+#$e) = $t", "01000nw0110sssss --etttt0eeeee0pp",
        [s: Base R, e: Offset U8, t: In RR, p: In P, n: In SENSE, w: In FRESH], STORE.is(STORES);
    STORE_B_X_IF = "if ($n$p$w) memb($s+$u<<#$i) = $t", "001101wn000sssss --iuuuuuippttttt",
        [s: In R, u: In R, i: In U, t: In R, p: In P, n: In SENSE, w: In FRESH], STORE.is(STORES),
        NEW_VALUE => STORE_B_X_IF_NEW;
    STORE_H_X_IF = "if ($n$p$w) memh($s+$u<<#$i) = $t", "001101wn010sssss --iuuuuuippttttt",
        [s: In R, u: In R, i: In U, t: In R, p: In P, n: In SENSE, w: In FRESH], STORE.is(STORES),
        NEW_VALUE => STORE_H_X_IF_NEW;
    STORE_HIGH_X_IF = "if ($n$p$w) memh($s+$u<<#$i) = $t.h", "001101wn011sssss --iuuuuuippttttt",
        [s: In R, u: In R, i: In U, t: In R, p: In P, n: In SENSE, w: In FRESH], STORE.is(STORES);
    STORE_W_X_IF = "if ($n$p$w) memw($s+$u<<#$i) = $t", "001101wn100sssss --iuuuuuippttttt",
        [s: In R, u: In R, i: In U, t: In R, p: In P, n: In SENSE, w: In FRESH], STORE.is(STORES),
        NEW_VALUE => STORE_W_X_IF_NEW;
    STORE_D_X_IF = "if ($n$p$w) memd($s+$u<<#$i) = $t", "001101wn110sssss --iuuuuuipptttt0",
        [s: In R, u: In R, i: In U, t: In RR, p: In P, n: In SENSE, w: In FRESH], STORE.is(STORES);
    STORE_B_I = "memb($s+#$i) = #$e", "00111100000sssss --eiiiiiieeeeeee",
        [s: Base R, i: Offset U, e: In S], STORE.is(STORES), PREDICATED => STORE_B_I_IF;
    STORE_H_I = "memh($s+#$i) = #$e", "00111100001sssss --eiiiiiieeeeeee",
        [s: Base R, i: Offset U2, e: In S], STORE.is(STORES), PREDICATED => STORE_H_I_IF;
    STORE_W_I = "memw($s+#$i) = #$e", "00111100010sssss --eiiiiiieeeeeee",
        [s: Base R, i: Offset U4, e: In S], STORE.is(STORES), PREDICATED => STORE_W_I_IF;
    STORE_B_I_IF = "if ($n$p$w) memb($s+#$i) = #$e", "0011100wn00sssss --eiiiiiippeeeee",
        [s: Base R, i: Offset U, e: In S, p: In P, n: In SENSE, w: In FRESH], STORE.is(STORES);
    STORE_H_I_IF = "if ($n$p$w) memh($s+#$i) = #$e", "0011100wn01sssss --eiiiiiippeeeee",
        [s: Base R, i: Offset U2, e: In S, p: In P, n: In SENSE, w: In FRESH], STORE.is(STORES);
    STORE_W_I_IF = "if ($n$p$w) memw($s+#$i) = #$e", "0011100wn10sssss --eiiiiiippeeeee",
        [s: Base R, i: Offset U4, e: In S, p: In P, n: In SENSE, w: In FRESH], STORE.is(STORES);

    // Stores of a value that their own packet makes
    STORE_B_NEW = "memb($s+#$e) = $t.new", "10100ee1101sssss --e00ttteeeeeeee",
        [s: Base R, e: Offset S, t: In NEW_R], SLOT_0.is(STORES);
    STORE_H_NEW = "memh($s+#$e) = $t.new", "10100ee1101sssss --e01ttteeeeeeee",
        [s: Base R, e: Offset S2, t: In NEW_R], SLOT_0.is(STORES);
    STORE_W_NEW = "memw($s+#$e) = $t.new", "10100ee1101sssss --e10ttteeeeeeee",
        [s: Base R, e: Offset S4, t: In NEW_R], SLOT_0.is(STORES);
    STORE_B_POST_NEW = "memb($x++#$i) = $t.new", "10101011101xxxxx --000ttt0iiii000",
        [x: SteppedBase R, i: Offset S, t: In NEW_R], SLOT_0.is(STORES);
    STORE_H_POST_NEW = "memh($x++#$i) = $t.new", "10101011101xxxxx --001ttt0iiii000",
        [x: SteppedBase R, i: Offset S2, t: In NEW_R], SLOT_0.is(STORES);
    STORE_W_POST_NEW = "memw($x++#$i) = $t.new", "10101011101xxxxx --010ttt0iiii000",
        [x: SteppedBase R, i: Offset S4, t: In NEW_R], SLOT_0.is(STORES);
    STORE_B_X_NEW = "memb($s+$u<<#$i) = $t.new", "00111011101sssss --iuuuuui0000ttt",
        [s: In R, u: In R, i: In U, t: In NEW_R], SLOT_0.is(STORES);
    STORE_H_X_NEW = "memh($s+$u<<#$i) = $t.new", "00111011101sssss --iuuuuui0001ttt",
        [s: In R, u: In R, i: In U, t: In NEW_R], SLOT_0.is(STORES);
    STORE_W_X_NEW = "memw($s+$u<<#$i) = $t.new", "00111011101sssss --iuuuuui0010ttt",
        [s: In R, u: In R, i: In U, t: In NEW_R], SLOT_0.is(STORES);
    STORE_B_IF_NEW = "if ($n$p$w) memb($s+#$e) = $t.new", "01000nw0101sssss --e00ttteeeee0pp",
        [s: Base R, e: Offset U, t: In NEW_R, p: In P, n: In SENSE, w: In FRESH], SLOT_0.is(STORES);
    STORE_H_IF_NEW = "if ($n$p$w) memh($s+#$e) = $t.new", "01000nw0101sssss --e01ttteeeee0pp",
        [s: Base R, e: Offset U2, t: In NEW_R, p: In P, n: In SENSE, w: In FRESH], SLOT_0.is(STORES);
    STORE_W_IF_NEW = "if ($n$p$w) memw($s+#$e) = $t.new", "01000nw0101sssss --e10ttteeeee0pp",
        [s: Base R, e: Offset U4, t: In NEW_R, p: In P, n: In SENSE, w: In FRESH], SLOT_0.is(STORES);
    STORE_B_X_IF_NEW = "if ($n$p$w) memb($s+$u<<#$i) = $t.new", "001101wn101sssss --iuuuuuipp00ttt",
        [s: In R, u: In R, i: In U, t: In NEW_R, p: In P, n: In SENSE, w: In FRESH], SLOT_0.is(STORES);
    STORE_H_X_IF_NEW = "if ($n$p$w) memh($s+$u<<#$i) = $t.new", "001101wn101sssss --iuuuuuipp01ttt",
        [s: In R, u: In R, i: In U, t: In NEW_R, p: In P, n: In SENSE, w: In FRESH], SLOT_0.is(STORES);
    STORE_W_X_IF_NEW = "if ($n$p$w) memw($s+$u<<#$i) = $t.new", "001101wn101sssss --iuuuuuipp10ttt",
        [s: In R, u: In R, i: In U, t: In NEW_R, p: In P, n: In SENSE, w: In FRESH], SLOT_0.is(STORES);

    // Updates in place
    UPDATE_B = "memb($s+#$i) $o= $t", "00111110000sssss --0iiiiiioottttt",
        [s: Base R, i: Offset U, t: In R, o: In UPDATE], SLOT_0.is(UPDATES);
    UPDATE_B_I = "memb($s+#$i) $o= #$t", "00111111000sssss --0iiiiii0ottttt",
        [s: Base R, i: Offset U, t: In U, o: In UPDATE], SLOT_0.is(UPDATES);
    UPDATE_H = "memh($s+#$i) $o= $t", "00111110001sssss --0iiiiiioottttt",
        [s: Base R, i: Offset U2, t: In R, o: In UPDATE], SLOT_0.is(UPDATES);
    UPDATE_H_I = "memh($s+#$i) $o= #$t", "00111111001sssss --0iiiiii0ottttt",
        [s: Base R, i: Offset U2, t: In U, o: In UPDATE], SLOT_0.is(UPDATES);
    UPDATE_W = "memw($s+#$i) $o= $t", "00111110010sssss --0iiiiiioottttt",
        [s: Base R, i: Offset U4, t: In R, o: In UPDATE], SLOT_0.is(UPDATES);
    UPDATE_W_I = "memw($s+#$i) $o= #$t", "00111111010sssss --0iiiiii0ottttt",
        [s: Base R, i: Offset U4, t: In U, o: In UPDATE], SLOT_0.is(UPDATES);

    // Atomics
    LOAD_LOCKED = "$d = memw_locked($s)", "10010010000sssss --000000000ddddd", [d: Out R, s: In R], SOLO.is(LOADS);
    STORE_LOCKED = "memw_locked($s,$d) = $t", "10100000101sssss --0ttttt000000dd",
        [s: In R, d: Out P, t: In R], SOLO.is(STORES);
}
