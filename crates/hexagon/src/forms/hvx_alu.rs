//! HVX operations that any of the four vector units runs, and vector loads and stores.

use super::notation::*;

forms! { HVX_ALU_FORMS:
    VMOVE = "$d = $u", "0001111000000011 --1uuuuu111ddddd", [d: Out V, u: In V], VECTOR.is(MOVES);

    // Masks
    Q_OR = "$d = or($s,$t)", "00011110tt000011 --0000ss000001dd", [d: Out Q, s: In Q, t: In Q], VECTOR_PAIR;

    // Pairs
    VCOMBINE = "$d = vcombine($u,$v)", "00011111010vvvvv --0uuuuu111dddd0", [d: Out VV, u: In V, v: In V], VECTOR_PAIR;

    // Memory
    VLOAD = "$d = vmem($t+#$i)", "00101000000ttttt --i00iii000ddddd",
        [d: Out V, t: Base R, i: Offset LINES], VECTOR_LOAD.is(LOADS), POST_INCREMENT => VLOAD_POST,
        CURRENT => VLOAD_CUR;
    VLOAD_POST = "$d = vmem($x++#$i)", "00101001000xxxxx --000iii000ddddd",
        [d: Out V, x: SteppedBase R, i: Offset LINES], VECTOR_LOAD.is(LOADS), CURRENT => VLOAD_POST_CUR;
    VLOAD_CUR = "$d.cur = vmem($t+#$i)", "00101000000ttttt --i00iii001ddddd",
        [d: Out V, t: Base R, i: Offset LINES], VECTOR_LOAD.is(LOADS);
    VLOAD_POST_CUR = "$d.cur = vmem($x++#$i)", "00101001000xxxxx --000iii001ddddd",
        [d: Out V, x: SteppedBase R, i: Offset LINES], VECTOR_LOAD.is(LOADS);
    VLOADU = "$d = vmemu($t+#$i)", "00101000000ttttt --i00iii111ddddd",
        [d: Out V, t: Base R, i: Offset LINES], VECTOR_LOAD_UNALIGNED.is(LOADS), POST_INCREMENT => VLOADU_POST;
    VLOADU_POST = "$d = vmemu($x++#$i)", "00101001000xxxxx --000iii111ddddd",
        [d: Out V, x: SteppedBase R, i: Offset LINES], VECTOR_LOAD_UNALIGNED.is(LOADS);
    VSTORE = "vmem($t+#$i) = $s", "00101000001ttttt --i00iii000sssss",
        [t: Base R, i: Offset LINES, s: In V], VECTOR_STORE.is(STORES), NEW_VALUE => VSTORE_NEW,
        POST_INCREMENT => VSTORE_POST;
    VSTORE_POST = "vmem($x++#$i) = $s", "00101001001xxxxx --000iii000sssss",
        [x: SteppedBase R, i: Offset LINES, s: In V], VECTOR_STORE.is(STORES), NEW_VALUE => VSTORE_POST_NEW;
    VSTORE_NEW = "vmem($t+#$i) = $s.new", "00101000001ttttt --i00iii00100sss",
        [t: Base R, i: Offset LINES, s: In NEW_V], VECTOR_STORE_NEW.is(STORES);
    VSTORE_POST_NEW = "vmem($x++#$i) = $s.new", "00101001001xxxxx --000iii00100sss",
        [x: SteppedBase R, i: Offset LINES, s: In NEW_V], VECTOR_STORE_NEW.is(STORES);
    VSTOREU = "vmemu($t+#$i) = $s", "00101000001ttttt --i00iii111sssss",
        [t: Base R, i: Offset LINES, s: In V], VECTOR_STORE_UNALIGNED.is(STORES), POST_INCREMENT => VSTOREU_POST;
    VSTOREU_POST = "vmemu($x++#$i) = $s", "00101001001xxxxx --000iii111sssss",
        [x: SteppedBase R, i: Offset LINES, s: In V], VECTOR_STORE_UNALIGNED.is(STORES);
}
