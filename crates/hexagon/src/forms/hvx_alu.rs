//! HVX operations that any of the four vector units runs, and vector loads and stores.

use super::notation::*;

forms! { HVX_ALU_FORMS:
    VMOVE = "$d = $u", "0001111000000011 --1uuuuu111ddddd", [d: Out V, u: In V], VECTOR.is(MOVES);
    VAND = "$d = vand($u,$v)", "00011100001vvvvv --0uuuuu101ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VOR = "$d = vor($u,$v)", "00011100001vvvvv --0uuuuu110ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VXOR = "$d = vxor($u,$v)", "00011100001vvvvv --0uuuuu111ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VZERO = "$d = vxor(v31,v31)", "0001110000111111 --011111111ddddd", [d: Out V], VECTOR;
    VNOT = "$d = vnot($u)", "0001111000000000 --0uuuuu100ddddd", [d: Out V, u: In V], VECTOR;
    VADD_B = "$d.b = vadd($u.b,$v.b)", "00011111101vvvvv --0uuuuu110ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VADD_H = "$d.h = vadd($u.h,$v.h)", "00011111101vvvvv --0uuuuu111ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VADD_W = "$d.w = vadd($u.w,$v.w)", "00011100010vvvvv --0uuuuu000ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VSUB_B = "$d.b = vsub($u.b,$v.b)", "00011100010vvvvv --0uuuuu101ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VSUB_H = "$d.h = vsub($u.h,$v.h)", "00011100010vvvvv --0uuuuu110ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VSUB_W = "$d.w = vsub($u.w,$v.w)", "00011100010vvvvv --0uuuuu111ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VADD_SAT_B = "$d.b = vadd($u.b,$v.b):sat", "00011111000vvvvv --0uuuuu000ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VADD_SAT_UB = "$d.ub = vadd($u.ub,$v.ub):sat", "00011100010vvvvv --0uuuuu001ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VADD_SAT_H = "$d.h = vadd($u.h,$v.h):sat", "00011100010vvvvv --0uuuuu011ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VADD_SAT_UH = "$d.uh = vadd($u.uh,$v.uh):sat", "00011100010vvvvv --0uuuuu010ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VADD_SAT_W = "$d.w = vadd($u.w,$v.w):sat", "00011100010vvvvv --0uuuuu100ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VADD_SAT_UW = "$d.uw = vadd($u.uw,$v.uw):sat", "00011111011vvvvv --0uuuuu001ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VSUB_SAT_B = "$d.b = vsub($u.b,$v.b):sat", "00011111001vvvvv --0uuuuu010ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VSUB_SAT_UB = "$d.ub = vsub($u.ub,$v.ub):sat", "00011100011vvvvv --0uuuuu000ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VSUB_SAT_H = "$d.h = vsub($u.h,$v.h):sat", "00011100011vvvvv --0uuuuu010ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VSUB_SAT_UH = "$d.uh = vsub($u.uh,$v.uh):sat", "00011100011vvvvv --0uuuuu001ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VSUB_SAT_W = "$d.w = vsub($u.w,$v.w):sat", "00011100011vvvvv --0uuuuu011ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VSUB_SAT_UW = "$d.uw = vsub($u.uw,$v.uw):sat", "00011111110vvvvv --0uuuuu100ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VAVG_B = "$d.b = vavg($u.b,$v.b)", "00011111000vvvvv --1uuuuu100ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VAVG_UB = "$d.ub = vavg($u.ub,$v.ub)", "00011100110vvvvv --0uuuuu100ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VAVG_H = "$d.h = vavg($u.h,$v.h)", "00011100110vvvvv --0uuuuu110ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VAVG_UH = "$d.uh = vavg($u.uh,$v.uh)", "00011100110vvvvv --0uuuuu101ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VAVG_W = "$d.w = vavg($u.w,$v.w)", "00011100110vvvvv --0uuuuu111ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VAVG_UW = "$d.uw = vavg($u.uw,$v.uw)", "00011111000vvvvv --1uuuuu010ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VAVG_ROUND_B = "$d.b = vavg($u.b,$v.b):rnd", "00011111000vvvvv --1uuuuu101ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VAVG_ROUND_UB = "$d.ub = vavg($u.ub,$v.ub):rnd", "00011100111vvvvv --0uuuuu011ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VAVG_ROUND_H = "$d.h = vavg($u.h,$v.h):rnd", "00011100111vvvvv --0uuuuu101ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VAVG_ROUND_UH = "$d.uh = vavg($u.uh,$v.uh):rnd", "00011100111vvvvv --0uuuuu100ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VAVG_ROUND_W = "$d.w = vavg($u.w,$v.w):rnd", "00011100111vvvvv --0uuuuu110ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VAVG_ROUND_UW = "$d.uw = vavg($u.uw,$v.uw):rnd", "00011111000vvvvv --1uuuuu011ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VMIN_B = "$d.b = vmin($u.b,$v.b)", "00011111001vvvvv --0uuuuu100ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VMIN_UB = "$d.ub = vmin($u.ub,$v.ub)", "00011111000vvvvv --0uuuuu001ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VMIN_H = "$d.h = vmin($u.h,$v.h)", "00011111000vvvvv --0uuuuu011ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VMIN_UH = "$d.uh = vmin($u.uh,$v.uh)", "00011111000vvvvv --0uuuuu010ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VMIN_W = "$d.w = vmin($u.w,$v.w)", "00011111000vvvvv --0uuuuu100ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VMAX_B = "$d.b = vmax($u.b,$v.b)", "00011111001vvvvv --0uuuuu101ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VMAX_UB = "$d.ub = vmax($u.ub,$v.ub)", "00011111000vvvvv --0uuuuu101ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VMAX_H = "$d.h = vmax($u.h,$v.h)", "00011111000vvvvv --0uuuuu111ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VMAX_UH = "$d.uh = vmax($u.uh,$v.uh)", "00011111000vvvvv --0uuuuu110ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VMAX_W = "$d.w = vmax($u.w,$v.w)", "00011111001vvvvv --0uuuuu000ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VABS_B = "$d.b = vabs($u.b)", "0001111000000001 --0uuuuu100ddddd", [d: Out V, u: In V], VECTOR;
    VABS_H = "$d.h = vabs($u.h)", "0001111000000000 --0uuuuu000ddddd", [d: Out V, u: In V], VECTOR;
    VABS_W = "$d.w = vabs($u.w)", "0001111000000000 --0uuuuu010ddddd", [d: Out V, u: In V], VECTOR;
    VSHUFFLE_EVEN_B = "$d.b = vshuffe($u.b,$v.b)", "00011111010vvvvv --0uuuuu001ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VSHUFFLE_EVEN_H = "$d.h = vshuffe($u.h,$v.h)", "00011111010vvvvv --0uuuuu011ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VSHUFFLE_ODD_B = "$d.b = vshuffo($u.b,$v.b)", "00011111010vvvvv --0uuuuu010ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VSHUFFLE_ODD_H = "$d.h = vshuffo($u.h,$v.h)", "00011111010vvvvv --0uuuuu100ddddd",
        [d: Out V, u: In V, v: In V], VECTOR;
    VSAT_H_UB = "$d.ub = vsat($u.h,$v.h)", "00011111011vvvvv --0uuuuu010ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VSAT_W_H = "$d.h = vsat($u.w,$v.w)", "00011111011vvvvv --0uuuuu011ddddd", [d: Out V, u: In V, v: In V], VECTOR;
    VSAT_UW_UH = "$d.uh = vsat($u.uw,$v.uw)", "00011111001vvvvv --0uuuuu110ddddd", [d: Out V, u: In V, v: In V], VECTOR;

    // Masks
    VCMP_EQ_B = "$d = vcmp.eq($u.b,$v.b)", "00011111100vvvvv --0uuuuu000000dd", [d: Out Q, u: In V, v: In V], VECTOR;
    VCMP_EQ_H = "$d = vcmp.eq($u.h,$v.h)", "00011111100vvvvv --0uuuuu000001dd", [d: Out Q, u: In V, v: In V], VECTOR;
    VCMP_EQ_W = "$d = vcmp.eq($u.w,$v.w)", "00011111100vvvvv --0uuuuu000010dd", [d: Out Q, u: In V, v: In V], VECTOR;
    VCMP_GT_B = "$d = vcmp.gt($u.b,$v.b)", "00011111100vvvvv --0uuuuu000100dd", [d: Out Q, u: In V, v: In V], VECTOR;
    VCMP_GT_UB = "$d = vcmp.gt($u.ub,$v.ub)", "00011111100vvvvv --0uuuuu001000dd", [d: Out Q, u: In V, v: In V], VECTOR;
    VCMP_GT_H = "$d = vcmp.gt($u.h,$v.h)", "00011111100vvvvv --0uuuuu000101dd", [d: Out Q, u: In V, v: In V], VECTOR;
    VCMP_GT_UH = "$d = vcmp.gt($u.uh,$v.uh)", "00011111100vvvvv --0uuuuu001001dd", [d: Out Q, u: In V, v: In V], VECTOR;
    VCMP_GT_W = "$d = vcmp.gt($u.w,$v.w)", "00011111100vvvvv --0uuuuu000110dd", [d: Out Q, u: In V, v: In V], VECTOR;
    VCMP_GT_UW = "$d = vcmp.gt($u.uw,$v.uw)", "00011111100vvvvv --0uuuuu001010dd", [d: Out Q, u: In V, v: In V], VECTOR;
    VMUX = "$d = vmux($t,$u,$v)", "00011110111vvvvv --1uuuuu0ttddddd", [d: Out V, t: In Q, u: In V, v: In V], VECTOR;
    VKEEP = "$d = vand($n$v,$u)", "00011110vv000011 --1uuuuu00nddddd",
        [d: Out V, n: In SENSE, v: In Q, u: In V], VECTOR;
    VADD_WHERE_B = "if ($v) $x.b += $u.b", "00011110vv000001 --1uuuuu000xxxxx", [v: In Q, x: InOut V, u: In V], VECTOR;
    VADD_WHERE_H = "if ($v) $x.h += $u.h", "00011110vv000001 --1uuuuu001xxxxx", [v: In Q, x: InOut V, u: In V], VECTOR;
    VADD_WHERE_W = "if ($v) $x.w += $u.w", "00011110vv000001 --1uuuuu010xxxxx", [v: In Q, x: InOut V, u: In V], VECTOR;
    VSUB_WHERE_B = "if ($v) $x.b -= $u.b", "00011110vv000001 --1uuuuu110xxxxx", [v: In Q, x: InOut V, u: In V], VECTOR;
    VSUB_WHERE_H = "if ($v) $x.h -= $u.h", "00011110vv000001 --1uuuuu111xxxxx", [v: In Q, x: InOut V, u: In V], VECTOR;
    VSUB_WHERE_W = "if ($v) $x.w -= $u.w", "00011110vv000010 --1uuuuu000xxxxx", [v: In Q, x: InOut V, u: In V], VECTOR;
    Q_NOT = "$d = not($s)", "0001111000000011 --0000ss000010dd", [d: Out Q, s: In Q], VECTOR;
    VMOVE_WHEN = "if ($n$p) $d = $u", "0001101000n00000 --0uuuuu0ppddddd",
        [d: Out V, u: In V, p: In P, n: In SENSE], VECTOR;
    Q_AND = "$d = and($s,$t)", "00011110tt000011 --0000ss000000dd", [d: Out Q, s: In Q, t: In Q], VECTOR_PAIR;
    Q_OR = "$d = or($s,$t)", "00011110tt000011 --0000ss000001dd", [d: Out Q, s: In Q, t: In Q], VECTOR_PAIR;
    Q_XOR = "$d = xor($s,$t)", "00011110tt000011 --0000ss000011dd", [d: Out Q, s: In Q, t: In Q], VECTOR_PAIR;
    Q_AND_NOT = "$d = and($s,!$t)", "00011110tt000011 --0000ss000101dd", [d: Out Q, s: In Q, t: In Q], VECTOR_PAIR;
    Q_OR_NOT = "$d = or($s,!$t)", "00011110tt000011 --0000ss000100dd", [d: Out Q, s: In Q, t: In Q], VECTOR_PAIR;

    // Pairs
    VMOVE_D = "$d = $u", "00011111010uuuuu --0uuuuu111dddd0", [d: Out VV, u: In VV_HALVES], VECTOR_PAIR.is(MOVES);
    VCOMBINE = "$d = vcombine($u,$v)", "00011111010vvvvv --0uuuuu111dddd0", [d: Out VV, u: In V, v: In V], VECTOR_PAIR;
    VSXT_B = "$d.h = vsxt($u.b)", "0001111000000010 --0uuuuu011dddd0", [d: Out VV, u: In V], VECTOR_EXTEND;
    VSXT_H = "$d.w = vsxt($u.h)", "0001111000000010 --0uuuuu100dddd0", [d: Out VV, u: In V], VECTOR_EXTEND;
    VZXT_B = "$d.uh = vzxt($u.ub)", "0001111000000010 --0uuuuu001dddd0", [d: Out VV, u: In V], VECTOR_EXTEND;
    VZXT_H = "$d.uw = vzxt($u.uh)", "0001111000000010 --0uuuuu010dddd0", [d: Out VV, u: In V], VECTOR_EXTEND;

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
    VSTORE_WHERE = "if ($n$v) vmem($t+#$i) = $s", "00101000100ttttt --ivviii00nsssss",
        [n: In SENSE, v: In Q, t: Base R, i: Offset LINES, s: In V], VECTOR_STORE.is(STORES),
        POST_INCREMENT => VSTORE_WHERE_POST;
    VSTORE_WHERE_POST = "if ($n$v) vmem($x++#$i) = $s", "00101001100xxxxx --0vviii00nsssss",
        [n: In SENSE, v: In Q, x: SteppedBase R, i: Offset LINES, s: In V], VECTOR_STORE.is(STORES);
    VSTORE_NEW = "vmem($t+#$i) = $s.new", "00101000001ttttt --i00iii00100sss",
        [t: Base R, i: Offset LINES, s: In NEW_V], VECTOR_STORE_NEW.is(STORES);
    VSTORE_POST_NEW = "vmem($x++#$i) = $s.new", "00101001001xxxxx --000iii00100sss",
        [x: SteppedBase R, i: Offset LINES, s: In NEW_V], VECTOR_STORE_NEW.is(STORES);
    VSTOREU = "vmemu($t+#$i) = $s", "00101000001ttttt --i00iii111sssss",
        [t: Base R, i: Offset LINES, s: In V], VECTOR_STORE_UNALIGNED.is(STORES), POST_INCREMENT => VSTOREU_POST;
    VSTOREU_POST = "vmemu($x++#$i) = $s", "00101001001xxxxx --000iii111sssss",
        [x: SteppedBase R, i: Offset LINES, s: In V], VECTOR_STORE_UNALIGNED.is(STORES);
    VEXTRACT = "$d = vextract($u,$s)", "10010010000sssss --0uuuuu001ddddd",
        [d: Out R, u: In V, s: In R], VECTOR_EXTRACT;
}
