//! Operations on the lanes of a register pair.

use super::notation::*;

forms! { PACKED_FORMS:
    PADD_B = "$d = vaddub($s,$t)", "11010011000ssss0 --0tttt0000dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    PADD_H = "$d = vaddh($s,$t)", "11010011000ssss0 --0tttt0010dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    PADD_W = "$d = vaddw($s,$t)", "11010011000ssss0 --0tttt0101dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    PSUB_B = "$d = vsubub($s,$t)", "11010011001tttt0 --0ssss0000dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    PSUB_H = "$d = vsubh($s,$t)", "11010011001tttt0 --0ssss0010dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    PSUB_W = "$d = vsubw($s,$t)", "11010011001tttt0 --0ssss0101dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    PADD_SAT_UB = "$d = vaddub($s,$t):sat", "11010011000ssss0 --0tttt0001dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PADD_SAT_H = "$d = vaddh($s,$t):sat", "11010011000ssss0 --0tttt0011dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PADD_SAT_UH = "$d = vadduh($s,$t):sat", "11010011000ssss0 --0tttt0100dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PADD_SAT_W = "$d = vaddw($s,$t):sat", "11010011000ssss0 --0tttt0110dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PSUB_SAT_UB = "$d = vsubub($s,$t):sat", "11010011001tttt0 --0ssss0001dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PSUB_SAT_H = "$d = vsubh($s,$t):sat", "11010011001tttt0 --0ssss0011dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PSUB_SAT_UH = "$d = vsubuh($s,$t):sat", "11010011001tttt0 --0ssss0100dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PSUB_SAT_W = "$d = vsubw($s,$t):sat", "11010011001tttt0 --0ssss0110dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PAVG_UB = "$d = vavgub($s,$t)", "11010011010ssss0 --0tttt0000dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PAVG_H = "$d = vavgh($s,$t)", "11010011010ssss0 --0tttt0010dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PAVG_UH = "$d = vavguh($s,$t)", "11010011010ssss0 --0tttt0101dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PAVG_W = "$d = vavgw($s,$t)", "11010011011ssss0 --0tttt0000dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PAVG_UW = "$d = vavguw($s,$t)", "11010011011ssss0 --0tttt0011dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PAVG_ROUND_UB = "$d = vavgub($s,$t):rnd", "11010011010ssss0 --0tttt0001dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PAVG_ROUND_H = "$d = vavgh($s,$t):rnd", "11010011010ssss0 --0tttt0011dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PAVG_ROUND_UH = "$d = vavguh($s,$t):rnd", "11010011010ssss0 --0tttt0110dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PAVG_ROUND_W = "$d = vavgw($s,$t):rnd", "11010011011ssss0 --0tttt0001dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PAVG_ROUND_UW = "$d = vavguw($s,$t):rnd", "11010011011ssss0 --0tttt0100dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PMIN_B = "$d = vminb($s,$t)", "11010011110tttt0 --0ssss0111dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PMIN_UB = "$d = vminub($s,$t)", "11010011101tttt0 --0ssss0000dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PMIN_H = "$d = vminh($s,$t)", "11010011101tttt0 --0ssss0001dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PMIN_UH = "$d = vminuh($s,$t)", "11010011101tttt0 --0ssss0010dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PMIN_W = "$d = vminw($s,$t)", "11010011101tttt0 --0ssss0011dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PMIN_UW = "$d = vminuw($s,$t)", "11010011101tttt0 --0ssss0100dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PMAX_B = "$d = vmaxb($s,$t)", "11010011110tttt0 --0ssss0110dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PMAX_UB = "$d = vmaxub($s,$t)", "11010011110tttt0 --0ssss0000dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PMAX_H = "$d = vmaxh($s,$t)", "11010011110tttt0 --0ssss0001dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PMAX_UH = "$d = vmaxuh($s,$t)", "11010011110tttt0 --0ssss0010dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PMAX_W = "$d = vmaxw($s,$t)", "11010011110tttt0 --0ssss0011dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PMAX_UW = "$d = vmaxuw($s,$t)", "11010011101tttt0 --0ssss0101dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PABS_H = "$d = vabsh($s)", "10000000010ssss0 --000000100dddd0", [d: Out RR, s: In RR], XTYPE_LONG;
    PABS_W = "$d = vabsw($s)", "10000000010ssss0 --000000110dddd0", [d: Out RR, s: In RR], XTYPE_LONG;
    PABSDIFF_B = "$d = vabsdiffb($s,$t)", "11101000111tttt0 --0ssss0000dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PABSDIFF_UB = "$d = vabsdiffub($s,$t)", "11101000101tttt0 --0ssss0000dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PABSDIFF_H = "$d = vabsdiffh($s,$t)", "11101000011tttt0 --0ssss0000dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    PABSDIFF_W = "$d = vabsdiffw($s,$t)", "11101000001tttt0 --0ssss0000dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;

    // The same as `MUX_D`, but by a mask, whose bits may differ
    PMUX = "$d = vmux($u,$s,$t)", "11010001000ssss0 --0tttt00uudddd0", [d: Out RR, u: In P, s: In RR, t: In RR], XTYPE;

    // Comparisons
    PCMP_EQ_B = "$d = vcmpb.eq($s,$t)", "11010010000ssss0 --0tttt0110000dd", [d: Out P, s: In RR, t: In RR], XTYPE;
    PCMP_EQ_H = "$d = vcmph.eq($s,$t)", "11010010000ssss0 --0tttt0011000dd", [d: Out P, s: In RR, t: In RR], XTYPE;
    PCMP_EQ_W = "$d = vcmpw.eq($s,$t)", "11010010000ssss0 --0tttt0000000dd", [d: Out P, s: In RR, t: In RR], XTYPE;
    PCMP_GT_B = "$d = vcmpb.gt($s,$t)", "11010010000ssss0 --1tttt0010000dd", [d: Out P, s: In RR, t: In RR], XTYPE;
    PCMP_GT_H = "$d = vcmph.gt($s,$t)", "11010010000ssss0 --0tttt0100000dd", [d: Out P, s: In RR, t: In RR], XTYPE;
    PCMP_GT_W = "$d = vcmpw.gt($s,$t)", "11010010000ssss0 --0tttt0001000dd", [d: Out P, s: In RR, t: In RR], XTYPE;
    PCMP_GTU_B = "$d = vcmpb.gtu($s,$t)", "11010010000ssss0 --0tttt0111000dd", [d: Out P, s: In RR, t: In RR], XTYPE;
    PCMP_GTU_H = "$d = vcmph.gtu($s,$t)", "11010010000ssss0 --0tttt0101000dd", [d: Out P, s: In RR, t: In RR], XTYPE;
    PCMP_GTU_W = "$d = vcmpw.gtu($s,$t)", "11010010000ssss0 --0tttt0010000dd", [d: Out P, s: In RR, t: In RR], XTYPE;

    // Shifts
    PASL_I_H = "$d = vaslh($s,#$i)", "10000000100ssss0 --00iiii010dddd0", [d: Out RR, s: In RR, i: In U], XTYPE;
    PASR_I_H = "$d = vasrh($s,#$i)", "10000000100ssss0 --00iiii000dddd0", [d: Out RR, s: In RR, i: In U], XTYPE;
    PLSR_I_H = "$d = vlsrh($s,#$i)", "10000000100ssss0 --00iiii001dddd0", [d: Out RR, s: In RR, i: In U], XTYPE;
    PASL_I_W = "$d = vaslw($s,#$i)", "10000000010ssss0 --0iiiii010dddd0", [d: Out RR, s: In RR, i: In U], XTYPE;
    PASR_I_W = "$d = vasrw($s,#$i)", "10000000010ssss0 --0iiiii000dddd0", [d: Out RR, s: In RR, i: In U], XTYPE;
    PLSR_I_W = "$d = vlsrw($s,#$i)", "10000000010ssss0 --0iiiii001dddd0", [d: Out RR, s: In RR, i: In U], XTYPE;
    PASL_H = "$d = vaslh($s,$t)", "11000011010ssss0 --0ttttt100dddd0", [d: Out RR, s: In RR, t: In R], XTYPE;
    PASR_H = "$d = vasrh($s,$t)", "11000011010ssss0 --0ttttt000dddd0", [d: Out RR, s: In RR, t: In R], XTYPE;
    PLSR_H = "$d = vlsrh($s,$t)", "11000011010ssss0 --0ttttt010dddd0", [d: Out RR, s: In RR, t: In R], XTYPE;
    PASL_W = "$d = vaslw($s,$t)", "11000011000ssss0 --0ttttt100dddd0", [d: Out RR, s: In RR, t: In R], XTYPE;
    PASR_W = "$d = vasrw($s,$t)", "11000011000ssss0 --0ttttt000dddd0", [d: Out RR, s: In RR, t: In R], XTYPE;
    PLSR_W = "$d = vlsrw($s,$t)", "11000011000ssss0 --0ttttt010dddd0", [d: Out RR, s: In RR, t: In R], XTYPE;
    PASR_ROUND_H = "$d = vasrh($s,#$i):raw", "10000000001ssss0 --00iiii000dddd0",
        [d: Out RR, s: In RR, i: In U], XTYPE_LONG;

    // Moving, widening and narrowing lanes
    PSPLAT_4B = "$d = vsplatb($s)", "10001100010sssss --000000111ddddd", [d: Out R, s: In R], XTYPE;
    PSPLAT_B = "$d = vsplatb($s)", "10000100010sssss --000000100dddd0", [d: Out RR, s: In R], XTYPE;
    PSPLAT_H = "$d = vsplath($s)", "10000100010sssss --000000010dddd0", [d: Out RR, s: In R], XTYPE;
    PSXT_B = "$d = vsxtbh($s)", "10000100000sssss --000000000dddd0", [d: Out RR, s: In R], XTYPE;
    PZXT_B = "$d = vzxtbh($s)", "10000100000sssss --000000010dddd0", [d: Out RR, s: In R], XTYPE;
    PSXT_H = "$d = vsxthw($s)", "10000100000sssss --000000100dddd0", [d: Out RR, s: In R], XTYPE;
    PZXT_H = "$d = vzxthw($s)", "10000100000sssss --000000110dddd0", [d: Out RR, s: In R], XTYPE;
    PTRUNCATE_H = "$d = vtrunehb($s)", "10001000100ssss0 --000000010ddddd", [d: Out R, s: In RR], XTYPE;
    PSAT_H_B = "$d = vsathb($s)", "10001000000ssss0 --000000110ddddd", [d: Out R, s: In RR], XTYPE;
    PSAT_H_UB = "$d = vsathub($s)", "10001000000ssss0 --000000000ddddd", [d: Out R, s: In RR], XTYPE;
    PSAT_W_H = "$d = vsatwh($s)", "10001000000ssss0 --000000010ddddd", [d: Out R, s: In RR], XTYPE;
    PSAT_W_UH = "$d = vsatwuh($s)", "10001000000ssss0 --000000100ddddd", [d: Out R, s: In RR], XTYPE;
    PCLAMP_H_B = "$d = vsathb($s)", "10000000000ssss0 --000000111dddd0", [d: Out RR, s: In RR], XTYPE;
    PCLAMP_H_UB = "$d = vsathub($s)", "10000000000ssss0 --000000100dddd0", [d: Out RR, s: In RR], XTYPE;
    PCLAMP_W_H = "$d = vsatwh($s)", "10000000000ssss0 --000000110dddd0", [d: Out RR, s: In RR], XTYPE;
    PCLAMP_W_UH = "$d = vsatwuh($s)", "10000000000ssss0 --000000101dddd0", [d: Out RR, s: In RR], XTYPE;
    PASR_TRUNCATE_W = "$d = vasrw($s,#$i)", "10001000110ssss0 --0iiiii010ddddd",
        [d: Out R, s: In RR, i: In U], XTYPE_LONG;
    PASR_SAT_H_UB = "$d = vasrhub($s,#$i):sat", "10001000011ssss0 --00iiii101ddddd",
        [d: Out R, s: In RR, i: In U], XTYPE_LONG;
    PASR_ROUND_SAT_H_UB = "$d = vasrhub($s,#$i):raw", "10001000011ssss0 --00iiii100ddddd",
        [d: Out R, s: In RR, i: In U], XTYPE_LONG;
    PEVEN_B = "$d = vtrunehb($s,$t)", "11000001100ssss0 --0tttt0011dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    PODD_B = "$d = vtrunohb($s,$t)", "11000001100ssss0 --0tttt0101dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    PEVEN_H = "$d = vtrunewh($s,$t)", "11000001100ssss0 --0tttt0010dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    PODD_H = "$d = vtrunowh($s,$t)", "11000001100ssss0 --0tttt0100dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    PSHUFFLE_EVEN_B = "$d = shuffeb($s,$t)", "11000001000ssss0 --0tttt0010dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE;
    PSHUFFLE_ODD_B = "$d = shuffob($s,$t)", "11000001000tttt0 --0ssss0100dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    PSHUFFLE_EVEN_H = "$d = shuffeh($s,$t)", "11000001000ssss0 --0tttt0110dddd0",
        [d: Out RR, s: In RR, t: In RR], XTYPE;
    PSHUFFLE_ODD_H = "$d = shuffoh($s,$t)", "11000001100tttt0 --0ssss0000dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    PALIGN_I = "$d = valignb($s,$t,#$i)", "11000000000tttt0 --0ssss0iiidddd0",
        [d: Out RR, s: In RR, t: In RR, i: In U], XTYPE;
    PALIGN = "$d = valignb($s,$t,$u)", "11000010000tttt0 --0ssss00uudddd0",
        [d: Out RR, s: In RR, t: In RR, u: In P], XTYPE;

    // Multiplies and sums
    PMPY_H = "$d = vmpyh($s,$t):sat", "11100101000sssss --0ttttt101dddd0",
        [d: Out RR, s: In R, t: In R], MULTIPLY, ACCUMULATING => PMPY_H_ACC;
    PMPY_H_ACC = "$x += vmpyh($s,$t)", "11100111001sssss --0ttttt001xxxx0", [x: InOut RR, s: In R, t: In R], MULTIPLY;
    PMPY_EVEN_H = "$d = vmpyeh($s,$t):sat", "11101000000ssss0 --0tttt0110dddd0",
        [d: Out RR, s: In RR, t: In RR], MULTIPLY, ACCUMULATING => PMPY_EVEN_H_ACC;
    PMPY_EVEN_H_ACC = "$x += vmpyeh($s,$t)", "11101010001ssss0 --0tttt0010xxxx0",
        [x: InOut RR, s: In RR, t: In RR], MULTIPLY;
    PMPY_UB = "$d = vmpybu($s,$t)", "11100101100sssss --0ttttt001dddd0",
        [d: Out RR, s: In R, t: In R], MULTIPLY, ACCUMULATING => PMPY_UB_ACC;
    PMPY_B_UB = "$d = vmpybsu($s,$t)", "11100101010sssss --0ttttt001dddd0",
        [d: Out RR, s: In R, t: In R], MULTIPLY, ACCUMULATING => PMPY_B_UB_ACC;
    PMPY_UB_ACC = "$x += vmpybu($s,$t)", "11100111100sssss --0ttttt001xxxx0", [x: InOut RR, s: In R, t: In R], MULTIPLY;
    PMPY_B_UB_ACC = "$x += vmpybsu($s,$t)", "11100111110sssss --0ttttt001xxxx0",
        [x: InOut RR, s: In R, t: In R], MULTIPLY;
    PMPY_ROUND_Q15 = "$d = vmpyh($s,$t):<<1:rnd:sat", "11101101101sssss --0ttttt111ddddd",
        [d: Out R, s: In R, t: In R], MULTIPLY;
    PMPY_Q15 = "$d = vmpyh($s,$t):<<1:sat", "11100101100sssss --0ttttt101dddd0",
        [d: Out RR, s: In R, t: In R], MULTIPLY;
    PDOT_UB = "$d = vrmpybu($s,$t)", "11101000100ssss0 --0tttt0001dddd0",
        [d: Out RR, s: In RR, t: In RR], MULTIPLY, ACCUMULATING => PDOT_UB_ACC;
    PDOT_B_UB = "$d = vrmpybsu($s,$t)", "11101000110ssss0 --0tttt0001dddd0",
        [d: Out RR, s: In RR, t: In RR], MULTIPLY, ACCUMULATING => PDOT_B_UB_ACC;
    PDOT_H = "$d = vrmpyh($s,$t)", "11101000000ssss0 --0tttt0010dddd0",
        [d: Out RR, s: In RR, t: In RR], MULTIPLY, ACCUMULATING => PDOT_H_ACC;
    PSAD_UB = "$d = vrsadub($s,$t)", "11101000010ssss0 --0tttt0010dddd0",
        [d: Out RR, s: In RR, t: In RR], MULTIPLY, ACCUMULATING => PSAD_UB_ACC;
    PSUM_UB = "$d = vraddub($s,$t)", "11101000010ssss0 --0tttt0001dddd0",
        [d: Out RR, s: In RR, t: In RR], MULTIPLY, ACCUMULATING => PSUM_UB_ACC;
    PDOT_UB_ACC = "$x += vrmpybu($s,$t)", "11101010100ssss0 --0tttt0001xxxx0",
        [x: InOut RR, s: In RR, t: In RR], MULTIPLY;
    PDOT_B_UB_ACC = "$x += vrmpybsu($s,$t)", "11101010110ssss0 --0tttt0001xxxx0",
        [x: InOut RR, s: In RR, t: In RR], MULTIPLY;
    PDOT_H_ACC = "$x += vrmpyh($s,$t)", "11101010000ssss0 --0tttt0010xxxx0",
        [x: InOut RR, s: In RR, t: In RR], MULTIPLY;
    PSAD_UB_ACC = "$x += vrsadub($s,$t)", "11101010010ssss0 --0tttt0010xxxx0",
        [x: InOut RR, s: In RR, t: In RR], MULTIPLY;
    PSUM_UB_ACC = "$x += vraddub($s,$t)", "11101010010ssss0 --0tttt0001xxxx0",
        [x: InOut RR, s: In RR, t: In RR], MULTIPLY;
    PDOT_SAT_H = "$d = vdmpy($s,$t):sat", "11101000000ssss0 --0tttt0100dddd0",
        [d: Out RR, s: In RR, t: In RR], MULTIPLY, ACCUMULATING => PDOT_SAT_H_ACC;
    PDOT_SAT_B_UB = "$d = vdmpybsu($s,$t):sat", "11101000101ssss0 --0tttt0001dddd0",
        [d: Out RR, s: In RR, t: In RR], MULTIPLY, ACCUMULATING => PDOT_SAT_B_UB_ACC;
    PDOT_SAT_H_ACC = "$x += vdmpy($s,$t):sat", "11101010000ssss0 --0tttt0100xxxx0",
        [x: InOut RR, s: In RR, t: In RR], MULTIPLY;
    PDOT_SAT_B_UB_ACC = "$x += vdmpybsu($s,$t):sat", "11101010001ssss0 --0tttt0001xxxx0",
        [x: InOut RR, s: In RR, t: In RR], MULTIPLY;
    PSUM_H = "$d = vraddh($s,$t)", "11101001001ssss0 --0tttt0111ddddd", [d: Out R, s: In RR, t: In RR], MULTIPLY;
    PSUM_UH = "$d = vradduh($s,$t)", "11101001000ssss0 --0tttt0001ddddd", [d: Out R, s: In RR, t: In RR], MULTIPLY;
}
