//! HVX operations that need a particular unit: shifts, permutations and multiplies.

use super::notation::*;

forms! { HVX_UNIT_FORMS:
    VASL_H_R = "$d.h = vasl($u.h,$t)", "00011001100ttttt --0uuuuu000ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_SHIFT, ACCUMULATING => VASL_H_R_ACC;
    VASL_W_R = "$d.w = vasl($u.w,$t)", "00011001011ttttt --0uuuuu111ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_SHIFT, ACCUMULATING => VASL_W_R_ACC;
    VASR_H_R = "$d.h = vasr($u.h,$t)", "00011001011ttttt --0uuuuu110ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_SHIFT, ACCUMULATING => VASR_H_R_ACC;
    VASR_W_R = "$d.w = vasr($u.w,$t)", "00011001011ttttt --0uuuuu101ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_SHIFT, ACCUMULATING => VASR_W_R_ACC;
    VLSR_B_R = "$d.ub = vlsr($u.ub,$t)", "00011001100ttttt --0uuuuu011ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_SHIFT;
    VLSR_H_R = "$d.uh = vlsr($u.uh,$t)", "00011001100ttttt --0uuuuu010ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_SHIFT;
    VLSR_W_R = "$d.uw = vlsr($u.uw,$t)", "00011001100ttttt --0uuuuu001ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_SHIFT;
    VASL_H_R_ACC = "$x.h += vasl($u.h,$t)", "00011001101ttttt --1uuuuu101xxxxx",
        [x: InOut V, u: In V, t: In R], VECTOR_SHIFT;
    VASL_W_R_ACC = "$x.w += vasl($u.w,$t)", "00011001011ttttt --1uuuuu010xxxxx",
        [x: InOut V, u: In V, t: In R], VECTOR_SHIFT;
    VASR_H_R_ACC = "$x.h += vasr($u.h,$t)", "00011001100ttttt --1uuuuu111xxxxx",
        [x: InOut V, u: In V, t: In R], VECTOR_SHIFT;
    VASR_W_R_ACC = "$x.w += vasr($u.w,$t)", "00011001011ttttt --1uuuuu101xxxxx",
        [x: InOut V, u: In V, t: In R], VECTOR_SHIFT;
    VASL_H = "$d.h = vasl($u.h,$v.h)", "00011111101vvvvv --0uuuuu101ddddd", [d: Out V, u: In V, v: In V], VECTOR_SHIFT;
    VASL_W = "$d.w = vasl($u.w,$v.w)", "00011111101vvvvv --0uuuuu100ddddd", [d: Out V, u: In V, v: In V], VECTOR_SHIFT;
    VASR_H = "$d.h = vasr($u.h,$v.h)", "00011111101vvvvv --0uuuuu011ddddd", [d: Out V, u: In V, v: In V], VECTOR_SHIFT;
    VASR_W = "$d.w = vasr($u.w,$v.w)", "00011111101vvvvv --0uuuuu000ddddd", [d: Out V, u: In V, v: In V], VECTOR_SHIFT;
    VLSR_H = "$d.h = vlsr($u.h,$v.h)", "00011111101vvvvv --0uuuuu010ddddd", [d: Out V, u: In V, v: In V], VECTOR_SHIFT;
    VLSR_W = "$d.w = vlsr($u.w,$v.w)", "00011111101vvvvv --0uuuuu001ddddd", [d: Out V, u: In V, v: In V], VECTOR_SHIFT;
    VCL0_H = "$d.uh = vcl0($u.uh)", "0001111000000010 --0uuuuu111ddddd", [d: Out V, u: In V], VECTOR_SHIFT;
    VCL0_W = "$d.uw = vcl0($u.uw)", "0001111000000010 --0uuuuu101ddddd", [d: Out V, u: In V], VECTOR_SHIFT;
    VPOPCOUNT_H = "$d.h = vpopcount($u.h)", "0001111000000010 --0uuuuu110ddddd", [d: Out V, u: In V], VECTOR_SHIFT;
    VNARROW_W_H = "$d.h = vasr($u.w,$v.w,$t)", "00011011vvvvvttt --0uuuuu010ddddd",
        [d: Out V, u: In V, v: In V, t: In LOW_R], VECTOR_SHIFT;
    VNARROW_SAT_H_B = "$d.b = vasr($u.h,$v.h,$t):sat", "00011000vvvvvttt --0uuuuu000ddddd",
        [d: Out V, u: In V, v: In V, t: In LOW_R], VECTOR_SHIFT;
    VNARROW_SAT_H_UB = "$d.ub = vasr($u.h,$v.h,$t):sat", "00011011vvvvvttt --0uuuuu110ddddd",
        [d: Out V, u: In V, v: In V, t: In LOW_R], VECTOR_SHIFT;
    VNARROW_SAT_UH_UB = "$d.ub = vasr($u.uh,$v.uh,$t):sat", "00011000vvvvvttt --1uuuuu101ddddd",
        [d: Out V, u: In V, v: In V, t: In LOW_R], VECTOR_SHIFT;
    VNARROW_SAT_W_H = "$d.h = vasr($u.w,$v.w,$t):sat", "00011011vvvvvttt --0uuuuu011ddddd",
        [d: Out V, u: In V, v: In V, t: In LOW_R], VECTOR_SHIFT;
    VNARROW_SAT_W_UH = "$d.uh = vasr($u.w,$v.w,$t):sat", "00011011vvvvvttt --0uuuuu101ddddd",
        [d: Out V, u: In V, v: In V, t: In LOW_R], VECTOR_SHIFT;
    VNARROW_SAT_UW_UH = "$d.uh = vasr($u.uw,$v.uw,$t):sat", "00011000vvvvvttt --1uuuuu100ddddd",
        [d: Out V, u: In V, v: In V, t: In LOW_R], VECTOR_SHIFT;
    VNARROW_ROUND_H_B = "$d.b = vasr($u.h,$v.h,$t):rnd:sat", "00011011vvvvvttt --1uuuuu000ddddd",
        [d: Out V, u: In V, v: In V, t: In LOW_R], VECTOR_SHIFT;
    VNARROW_ROUND_H_UB = "$d.ub = vasr($u.h,$v.h,$t):rnd:sat", "00011011vvvvvttt --0uuuuu111ddddd",
        [d: Out V, u: In V, v: In V, t: In LOW_R], VECTOR_SHIFT;
    VNARROW_ROUND_UH_UB = "$d.ub = vasr($u.uh,$v.uh,$t):rnd:sat", "00011000vvvvvttt --0uuuuu111ddddd",
        [d: Out V, u: In V, v: In V, t: In LOW_R], VECTOR_SHIFT;
    VNARROW_ROUND_W_H = "$d.h = vasr($u.w,$v.w,$t):rnd:sat", "00011011vvvvvttt --0uuuuu100ddddd",
        [d: Out V, u: In V, v: In V, t: In LOW_R], VECTOR_SHIFT;
    VNARROW_ROUND_W_UH = "$d.uh = vasr($u.w,$v.w,$t):rnd:sat", "00011000vvvvvttt --0uuuuu010ddddd",
        [d: Out V, u: In V, v: In V, t: In LOW_R], VECTOR_SHIFT;
    VNARROW_ROUND_UW_UH = "$d.uh = vasr($u.uw,$v.uw,$t):rnd:sat", "00011000vvvvvttt --0uuuuu001ddddd",
        [d: Out V, u: In V, v: In V, t: In LOW_R], VECTOR_SHIFT;
    VROUND_H_B = "$d.b = vround($u.h,$v.h):sat", "00011111011vvvvv --0uuuuu110ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_SHIFT;
    VROUND_H_UB = "$d.ub = vround($u.h,$v.h):sat", "00011111011vvvvv --0uuuuu111ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_SHIFT;
    VROUND_UH_UB = "$d.ub = vround($u.uh,$v.uh):sat", "00011111111vvvvv --0uuuuu011ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_SHIFT;
    VROUND_W_H = "$d.h = vround($u.w,$v.w):sat", "00011111011vvvvv --0uuuuu100ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_SHIFT;
    VROUND_W_UH = "$d.uh = vround($u.w,$v.w):sat", "00011111011vvvvv --0uuuuu101ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_SHIFT;
    VROUND_UW_UH = "$d.uh = vround($u.uw,$v.uw):sat", "00011111111vvvvv --0uuuuu100ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_SHIFT;
    VCOUNT_Q = "$d.w = prefixsum($v)", "00011110vv000011 --100010010ddddd", [d: Out V, v: In Q], VECTOR_SHIFT;

    // Permutations
    VALIGN = "$d = valign($u,$v,$t)", "00011011vvvvvttt --0uuuuu000ddddd",
        [d: Out V, u: In V, v: In V, t: In LOW_R], VECTOR_PERMUTE;
    VALIGN_I = "$d = valign($u,$v,#$i)", "00011110001vvvvv --1uuuuuiiiddddd",
        [d: Out V, u: In V, v: In V, i: In U], VECTOR_PERMUTE;
    VLALIGN_I = "$d = vlalign($u,$v,#$i)", "00011110011vvvvv --1uuuuuiiiddddd",
        [d: Out V, u: In V, v: In V, i: In U], VECTOR_PERMUTE;
    VROR = "$d = vror($u,$t)", "00011001011ttttt --0uuuuu001ddddd", [d: Out V, u: In V, t: In R], VECTOR_PERMUTE;
    VDEAL_B = "$d.b = vdeal($u.b)", "0001111000000000 --0uuuuu111ddddd", [d: Out V, u: In V], VECTOR_PERMUTE;
    VDEAL_H = "$d.h = vdeal($u.h)", "0001111000000000 --0uuuuu110ddddd", [d: Out V, u: In V], VECTOR_PERMUTE;
    VSHUFF_B = "$d.b = vshuff($u.b)", "0001111000000010 --0uuuuu000ddddd", [d: Out V, u: In V], VECTOR_PERMUTE;
    VLUT = "$d.b = vlut32($u.b,$v.b,#$i)", "00011110001vvvvv --0uuuuuiiiddddd",
        [d: Out V, u: In V, v: In V, i: In U], VECTOR_PERMUTE;
    VDELTA = "$d = vdelta($u,$v)", "00011111001vvvvv --0uuuuu001ddddd", [d: Out V, u: In V, v: In V], VECTOR_PERMUTE;
    VPACK_EVEN_B = "$d.b = vpacke($u.h,$v.h)", "00011111110vvvvv --0uuuuu010ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_PERMUTE;
    VPACK_EVEN_H = "$d.h = vpacke($u.w,$v.w)", "00011111110vvvvv --0uuuuu011ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_PERMUTE;
    VPACK_SAT_H_B = "$d.b = vpack($u.h,$v.h):sat", "00011111110vvvvv --0uuuuu110ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_PERMUTE;
    VPACK_SAT_H_UB = "$d.ub = vpack($u.h,$v.h):sat", "00011111110vvvvv --0uuuuu101ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_PERMUTE;
    VPACK_SAT_W_H = "$d.h = vpack($u.w,$v.w):sat", "00011111111vvvvv --0uuuuu000ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_PERMUTE;
    VPACK_SAT_W_UH = "$d.uh = vpack($u.w,$v.w):sat", "00011111110vvvvv --0uuuuu111ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_PERMUTE;
    Q_FIRST = "$d = vsetq($t)", "00011001101ttttt --000000010001dd", [d: Out Q, t: In R], VECTOR_MASK;
    Q_FIRST_NONZERO = "$d = vsetq2($t)", "00011001101ttttt --000000010011dd", [d: Out Q, t: In R], VECTOR_MASK;
    VSHUFF = "$d = vshuff($u,$v,$t)", "00011011vvvvvttt --1uuuuu011dddd0",
        [d: Out VV, u: In V, v: In V, t: In LOW_R], VECTOR_PERMUTE_PAIR;
    VDEAL = "$d = vdeal($u,$v,$t)", "00011011vvvvvttt --1uuuuu100dddd0",
        [d: Out VV, u: In V, v: In V, t: In LOW_R], VECTOR_PERMUTE_PAIR;
    VUNPACK_B = "$d.h = vunpack($u.b)", "0001111000000001 --0uuuuu010dddd0", [d: Out VV, u: In V], VECTOR_PERMUTE_PAIR;
    VUNPACK_UB = "$d.uh = vunpack($u.ub)", "0001111000000001 --0uuuuu000dddd0",
        [d: Out VV, u: In V], VECTOR_PERMUTE_PAIR;
    VUNPACK_H = "$d.w = vunpack($u.h)", "0001111000000001 --0uuuuu011dddd0", [d: Out VV, u: In V], VECTOR_PERMUTE_PAIR;
    VUNPACK_UH = "$d.uw = vunpack($u.uh)", "0001111000000001 --0uuuuu001dddd0",
        [d: Out VV, u: In V], VECTOR_PERMUTE_PAIR;

    // From scalars
    VSPLAT_B = "$d.b = vsplat($t)", "00011001110ttttt --000000010ddddd", [d: Out V, t: In R], VECTOR_FROM_SCALAR;
    VSPLAT_H = "$d.h = vsplat($t)", "00011001110ttttt --000000001ddddd", [d: Out V, t: In R], VECTOR_FROM_SCALAR;
    VSPLAT_W = "$d = vsplat($t)", "00011001101ttttt --000000001ddddd", [d: Out V, t: In R], VECTOR_FROM_SCALAR;
    V_FROM_Q = "$d = vand($n$u,$t)", "00011001101ttttt --000nuu101ddddd",
        [d: Out V, n: In SENSE, u: In Q, t: In R], VECTOR_FROM_SCALAR;
    Q_FROM_V = "$d = vand($u,$t)", "00011001101ttttt --0uuuuu010010dd",
        [d: Out Q, u: In V, t: In R], VECTOR_FROM_SCALAR;
    Q_OR_FROM_V = "$x |= vand($u,$t)", "00011001011ttttt --1uuuuu100000xx",
        [x: InOut Q, u: In V, t: In R], VECTOR_FROM_SCALAR;
    VINSERT = "$x.w = vinsert($t)", "00011001101ttttt --100000001xxxxx", [x: InOut V, t: In R], VECTOR_FROM_SCALAR;

    // One multiplier
    VABSDIFF_UB = "$d.ub = vabsdiff($u.ub,$v.ub)", "00011100110vvvvv --0uuuuu000ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_MULTIPLY;
    VABSDIFF_H = "$d.uh = vabsdiff($u.h,$v.h)", "00011100110vvvvv --0uuuuu001ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_MULTIPLY;
    VABSDIFF_UH = "$d.uh = vabsdiff($u.uh,$v.uh)", "00011100110vvvvv --0uuuuu010ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_MULTIPLY;
    VABSDIFF_W = "$d.uw = vabsdiff($u.w,$v.w)", "00011100110vvvvv --0uuuuu011ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_MULTIPLY;
    VDOT_UB = "$d.uw = vrmpy($u.ub,$v.ub)", "00011100000vvvvv --0uuuuu000ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_MULTIPLY, ACCUMULATING => VDOT_UB_ACC;
    VDOT_B = "$d.w = vrmpy($u.b,$v.b)", "00011100000vvvvv --0uuuuu001ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_MULTIPLY, ACCUMULATING => VDOT_B_ACC;
    VDOT_UB_B = "$d.w = vrmpy($u.ub,$v.b)", "00011100000vvvvv --0uuuuu010ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_MULTIPLY, ACCUMULATING => VDOT_UB_B_ACC;
    VDOT_UB_R = "$d.uw = vrmpy($u.ub,$t.ub)", "00011001000ttttt --0uuuuu011ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_MULTIPLY, ACCUMULATING => VDOT_UB_R_ACC;
    VDOT_UB_B_R = "$d.w = vrmpy($u.ub,$t.b)", "00011001000ttttt --0uuuuu100ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_MULTIPLY, ACCUMULATING => VDOT_UB_B_R_ACC;
    VDOT_UB_R_ACC = "$x.uw += vrmpy($u.ub,$t.ub)", "00011001000ttttt --1uuuuu100xxxxx",
        [x: InOut V, u: In V, t: In R], VECTOR_MULTIPLY;
    VDOT_UB_B_R_ACC = "$x.w += vrmpy($u.ub,$t.b)", "00011001000ttttt --1uuuuu101xxxxx",
        [x: InOut V, u: In V, t: In R], VECTOR_MULTIPLY;
    VDOT2_UB_B_R = "$d.h = vdmpy($u.ub,$t.b)", "00011001000ttttt --0uuuuu110ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_MULTIPLY, ACCUMULATING => VDOT2_UB_B_R_ACC;
    VDOT2_H_B_R = "$d.w = vdmpy($u.h,$t.b)", "00011001000ttttt --0uuuuu010ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_MULTIPLY, ACCUMULATING => VDOT2_H_B_R_ACC;
    VDOT2_UB_B_R_ACC = "$x.h += vdmpy($u.ub,$t.b)", "00011001000ttttt --1uuuuu110xxxxx",
        [x: InOut V, u: In V, t: In R], VECTOR_MULTIPLY;
    VDOT2_H_B_R_ACC = "$x.w += vdmpy($u.h,$t.b)", "00011001000ttttt --1uuuuu011xxxxx",
        [x: InOut V, u: In V, t: In R], VECTOR_MULTIPLY;
    VMPYI_H_B_R = "$d.h = vmpyi($u.h,$t.b)", "00011001011ttttt --0uuuuu000ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_MULTIPLY, ACCUMULATING => VMPYI_H_B_R_ACC;
    VMPYI_W_B_R = "$d.w = vmpyi($u.w,$t.b)", "00011001101ttttt --0uuuuu000ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_MULTIPLY, ACCUMULATING => VMPYI_W_B_R_ACC;
    VMPYI_W_UB_R = "$d.w = vmpyi($u.w,$t.ub)", "00011001100ttttt --0uuuuu110ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_MULTIPLY, ACCUMULATING => VMPYI_W_UB_R_ACC;
    VMPYI_H_B_R_ACC = "$x.h += vmpyi($u.h,$t.b)", "00011001011ttttt --1uuuuu001xxxxx",
        [x: InOut V, u: In V, t: In R], VECTOR_MULTIPLY;
    VMPYI_W_B_R_ACC = "$x.w += vmpyi($u.w,$t.b)", "00011001010ttttt --1uuuuu010xxxxx",
        [x: InOut V, u: In V, t: In R], VECTOR_MULTIPLY;
    VMPYI_W_UB_R_ACC = "$x.w += vmpyi($u.w,$t.ub)", "00011001100ttttt --1uuuuu001xxxxx",
        [x: InOut V, u: In V, t: In R], VECTOR_MULTIPLY;
    VMPYIEO = "$d.w = vmpyieo($u.h,$v.h)", "00011111011vvvvv --0uuuuu000ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_MULTIPLY;

    // Both multipliers
    VDOT_UB_ACC = "$x.uw += vrmpy($u.ub,$v.ub)", "00011100000vvvvv --1uuuuu000xxxxx",
        [x: InOut V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VDOT_B_ACC = "$x.w += vrmpy($u.b,$v.b)", "00011100000vvvvv --1uuuuu001xxxxx",
        [x: InOut V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VDOT_UB_B_ACC = "$x.w += vrmpy($u.ub,$v.b)", "00011100000vvvvv --1uuuuu010xxxxx",
        [x: InOut V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VDOT2_SAT_H = "$d.w = vdmpy($u.h,$v.h):sat", "00011100000vvvvv --0uuuuu011ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VDOT2_SAT_H_ACC;
    VDOT2_SAT_H_R = "$d.w = vdmpy($u.h,$t.h):sat", "00011001001ttttt --0uuuuu010ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VDOT2_SAT_H_R_ACC;
    VDOT2_SAT_H_ACC = "$x.w += vdmpy($u.h,$v.h):sat", "00011100000vvvvv --1uuuuu011xxxxx",
        [x: InOut V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VDOT2_SAT_H_R_ACC = "$x.w += vdmpy($u.h,$t.h):sat", "00011001001ttttt --1uuuuu011xxxxx",
        [x: InOut V, u: In V, t: In R], VECTOR_MULTIPLY_PAIR;
    VMPYI_H = "$d.h = vmpyi($u.h,$v.h)", "00011100001vvvvv --0uuuuu100ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VMPYI_H_ACC;
    VMPYI_H_ACC = "$x.h += vmpyi($u.h,$v.h)", "00011100001vvvvv --1uuuuu100xxxxx",
        [x: InOut V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPYI_W_H_R = "$d.w = vmpyi($u.w,$t.h)", "00011001100ttttt --0uuuuu111ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VMPYI_W_H_R_ACC;
    VMPYI_W_H_R_ACC = "$x.w += vmpyi($u.w,$t.h)", "00011001010ttttt --1uuuuu011xxxxx",
        [x: InOut V, u: In V, t: In R], VECTOR_MULTIPLY_PAIR;
    VMPYIE_UH_ACC = "$x.w += vmpyie($u.w,$v.uh)", "00011100001vvvvv --1uuuuu101xxxxx",
        [x: InOut V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPYIE_H_ACC = "$x.w += vmpyie($u.w,$v.h)", "00011100010vvvvv --1uuuuu000xxxxx",
        [x: InOut V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPYIE_UH = "$d.w = vmpyie($u.w,$v.uh)", "00011111110vvvvv --0uuuuu000ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VMPYIE_UH_ACC;
    VMPYIO_H = "$d.w = vmpyio($u.w,$v.h)", "00011111110vvvvv --0uuuuu001ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPYE_UH = "$d.w = vmpye($u.w,$v.uh)", "00011111111vvvvv --0uuuuu101ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPYO_Q31 = "$x.w += vmpyo($u.w,$v.h):<<1:sat:shift", "00011100001vvvvv --1uuuuu110xxxxx",
        [x: InOut V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPYO_ROUND_Q31 = "$x.w += vmpyo($u.w,$v.h):<<1:rnd:sat:shift", "00011100001vvvvv --1uuuuu111xxxxx",
        [x: InOut V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPYE_LONG = "$d = vmpye($u.w,$v.uh)", "00011110101vvvvv --0uuuuu110dddd0",
        [d: Out VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPYO_LONG = "$x += vmpyo($u.w,$v.h)", "00011100001vvvvv --1uuuuu011xxxx0",
        [x: InOut VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPY_ROUND_Q15 = "$d.h = vmpy($u.h,$v.h):<<1:rnd:sat", "00011100001vvvvv --0uuuuu001ddddd",
        [d: Out V, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPY_Q15_R = "$d.h = vmpy($u.h,$t.h):<<1:sat", "00011001010ttttt --0uuuuu001ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_MULTIPLY_PAIR;
    VMPY_ROUND_Q15_R = "$d.h = vmpy($u.h,$t.h):<<1:rnd:sat", "00011001010ttttt --0uuuuu010ddddd",
        [d: Out V, u: In V, t: In R], VECTOR_MULTIPLY_PAIR;
    VMPY_B = "$d.h = vmpy($u.b,$v.b)", "00011100000vvvvv --0uuuuu100dddd0",
        [d: Out VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VMPY_B_ACC;
    VMPY_UB = "$d.uh = vmpy($u.ub,$v.ub)", "00011100000vvvvv --0uuuuu101dddd0",
        [d: Out VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VMPY_UB_ACC;
    VMPY_UB_B = "$d.h = vmpy($u.ub,$v.b)", "00011100000vvvvv --0uuuuu110dddd0",
        [d: Out VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VMPY_UB_B_ACC;
    VMPY_H = "$d.w = vmpy($u.h,$v.h)", "00011100000vvvvv --0uuuuu111dddd0",
        [d: Out VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VMPY_H_ACC;
    VMPY_UH = "$d.uw = vmpy($u.uh,$v.uh)", "00011100001vvvvv --0uuuuu000dddd0",
        [d: Out VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VMPY_UH_ACC;
    VMPY_B_ACC = "$x.h += vmpy($u.b,$v.b)", "00011100000vvvvv --1uuuuu100xxxx0",
        [x: InOut VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPY_UB_ACC = "$x.uh += vmpy($u.ub,$v.ub)", "00011100000vvvvv --1uuuuu101xxxx0",
        [x: InOut VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPY_UB_B_ACC = "$x.h += vmpy($u.ub,$v.b)", "00011100000vvvvv --1uuuuu110xxxx0",
        [x: InOut VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPY_H_ACC = "$x.w += vmpy($u.h,$v.h)", "00011100000vvvvv --1uuuuu111xxxx0",
        [x: InOut VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPY_UH_ACC = "$x.uw += vmpy($u.uh,$v.uh)", "00011100001vvvvv --1uuuuu000xxxx0",
        [x: InOut VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VMPY_UB_R = "$d.uh = vmpy($u.ub,$t.ub)", "00011001110ttttt --0uuuuu000dddd0",
        [d: Out VV, u: In V, t: In R], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VMPY_UB_R_ACC;
    VMPY_UB_B_R = "$d.h = vmpy($u.ub,$t.b)", "00011001001ttttt --0uuuuu101dddd0",
        [d: Out VV, u: In V, t: In R], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VMPY_UB_B_R_ACC;
    VMPY_H_R = "$d.w = vmpy($u.h,$t.h)", "00011001010ttttt --0uuuuu000dddd0",
        [d: Out VV, u: In V, t: In R], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VMPY_H_R_ACC;
    VMPY_UH_R = "$d.uw = vmpy($u.uh,$t.uh)", "00011001010ttttt --0uuuuu011dddd0",
        [d: Out VV, u: In V, t: In R], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VMPY_UH_R_ACC;
    VMPY_UB_R_ACC = "$x.uh += vmpy($u.ub,$t.ub)", "00011001100ttttt --1uuuuu000xxxx0",
        [x: InOut VV, u: In V, t: In R], VECTOR_MULTIPLY_PAIR;
    VMPY_UB_B_R_ACC = "$x.h += vmpy($u.ub,$t.b)", "00011001001ttttt --1uuuuu101xxxx0",
        [x: InOut VV, u: In V, t: In R], VECTOR_MULTIPLY_PAIR;
    VMPY_H_R_ACC = "$x.w += vmpy($u.h,$t.h)", "00011001101ttttt --1uuuuu110xxxx0",
        [x: InOut VV, u: In V, t: In R], VECTOR_MULTIPLY_PAIR;
    VMPY_UH_R_ACC = "$x.uw += vmpy($u.uh,$t.uh)", "00011001010ttttt --1uuuuu001xxxx0",
        [x: InOut VV, u: In V, t: In R], VECTOR_MULTIPLY_PAIR;
    VADD_WIDE_UB = "$d.h = vadd($u.ub,$v.ub)", "00011100101vvvvv --0uuuuu010dddd0",
        [d: Out VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VADD_WIDE_UB_ACC;
    VADD_WIDE_H = "$d.w = vadd($u.h,$v.h)", "00011100101vvvvv --0uuuuu100dddd0",
        [d: Out VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VADD_WIDE_H_ACC;
    VADD_WIDE_UH = "$d.w = vadd($u.uh,$v.uh)", "00011100101vvvvv --0uuuuu011dddd0",
        [d: Out VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR, ACCUMULATING => VADD_WIDE_UH_ACC;
    VADD_WIDE_UB_ACC = "$x.h += vadd($u.ub,$v.ub)", "00011100010vvvvv --1uuuuu101xxxx0",
        [x: InOut VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VADD_WIDE_H_ACC = "$x.w += vadd($u.h,$v.h)", "00011100001vvvvv --1uuuuu010xxxx0",
        [x: InOut VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VADD_WIDE_UH_ACC = "$x.w += vadd($u.uh,$v.uh)", "00011100010vvvvv --1uuuuu100xxxx0",
        [x: InOut VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VSUB_WIDE_UB = "$d.h = vsub($u.ub,$v.ub)", "00011100101vvvvv --0uuuuu101dddd0",
        [d: Out VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VSUB_WIDE_H = "$d.w = vsub($u.h,$v.h)", "00011100101vvvvv --0uuuuu111dddd0",
        [d: Out VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
    VSUB_WIDE_UH = "$d.w = vsub($u.uh,$v.uh)", "00011100101vvvvv --0uuuuu110dddd0",
        [d: Out VV, u: In V, v: In V], VECTOR_MULTIPLY_PAIR;
}
