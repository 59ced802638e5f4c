//! Scalar operations of slots 2 and 3: shifts, bit fields, 64 bits, multiplies and floating point.

use super::notation::*;

forms! { XTYPE_FORMS:
    MIN = "$d = min($s,$t)", "11010101101ttttt --0sssss000ddddd", [d: Out R, s: In R, t: In R], XTYPE_LONG;
    MAX = "$d = max($s,$t)", "11010101110sssss --0ttttt000ddddd", [d: Out R, s: In R, t: In R], XTYPE_LONG;
    MINU = "$d = minu($s,$t)", "11010101101ttttt --0sssss100ddddd", [d: Out R, s: In R, t: In R], XTYPE_LONG;
    MAXU = "$d = maxu($s,$t)", "11010101110sssss --0ttttt100ddddd", [d: Out R, s: In R, t: In R], XTYPE_LONG;
    ABS = "$d = abs($s)", "10001100100sssss --000000100ddddd", [d: Out R, s: In R], XTYPE_LONG;
    SATB = "$d = satb($s)", "10001100110sssss --000000111ddddd", [d: Out R, s: In R], XTYPE;
    SATUB = "$d = satub($s)", "10001100110sssss --000000110ddddd", [d: Out R, s: In R], XTYPE;
    SATH = "$d = sath($s)", "10001100110sssss --000000100ddddd", [d: Out R, s: In R], XTYPE;
    SATUH = "$d = satuh($s)", "10001100110sssss --000000101ddddd", [d: Out R, s: In R], XTYPE;
    SWIZ = "$d = swiz($s)", "10001100100sssss --000000111ddddd", [d: Out R, s: In R], XTYPE;
    BREV = "$d = brev($s)", "10001100010sssss --000000110ddddd", [d: Out R, s: In R], XTYPE_LONG;
    CL0 = "$d = cl0($s)", "10001100000sssss --000000101ddddd", [d: Out R, s: In R], XTYPE_LONG;
    CT0 = "$d = ct0($s)", "10001100010sssss --000000100ddddd", [d: Out R, s: In R], XTYPE_LONG;
    SAT_D = "$d = sat($s)", "10001000110ssss0 --000000000ddddd", [d: Out R, s: In RR], XTYPE;

    // Shifts and bit fields
    SHIFT_I = "$d = $k($s,#$i)", "10001100000sssss --0iiiii0kkddddd",
        [d: Out R, k: In SHIFT_KIND, s: In R, i: In U], XTYPE;
    SHIFT = "$d = $k($s,$t)", "11000110010sssss --0tttttkk0ddddd",
        [d: Out R, k: In SHIFT_BY_KIND, s: In R, t: In R], XTYPE;
    ADD_SHIFT_I = "$x += $k($s,#$i)", "10001110000sssss --0iiiii1kkxxxxx",
        [x: InOut R, k: In SHIFT_KIND, s: In R, i: In U], XTYPE_LONG;
    SUB_SHIFT_I = "$x -= $k($s,#$i)", "10001110000sssss --0iiiii0kkxxxxx",
        [x: InOut R, k: In SHIFT_KIND, s: In R, i: In U], XTYPE_LONG;
    AND_SHIFT_I = "$x &= $k($s,#$i)", "10001110010sssss --0iiiii0kkxxxxx",
        [x: InOut R, k: In SHIFT_KIND, s: In R, i: In U], XTYPE_LONG;
    OR_SHIFT_I = "$x |= $k($s,#$i)", "10001110010sssss --0iiiii1kkxxxxx",
        [x: InOut R, k: In SHIFT_KIND, s: In R, i: In U], XTYPE_LONG;
    XOR_SHIFT_I = "$x ^= $k($s,#$i)", "10001110100sssss --0iiiii0kkxxxxx",
        [x: InOut R, k: In SHIFT_KIND_NO_ASR, s: In R, i: In U], XTYPE_LONG;
    ADD_SHIFT = "$x += $k($s,$t)", "11001100110sssss --0tttttkk0xxxxx",
        [x: InOut R, k: In SHIFT_BY_KIND, s: In R, t: In R], XTYPE_LONG;
    SUB_SHIFT = "$x -= $k($s,$t)", "11001100100sssss --0tttttkk0xxxxx",
        [x: InOut R, k: In SHIFT_BY_KIND, s: In R, t: In R], XTYPE_LONG;
    AND_SHIFT = "$x &= $k($s,$t)", "11001100010sssss --0tttttkk0xxxxx",
        [x: InOut R, k: In SHIFT_BY_KIND, s: In R, t: In R], XTYPE_LONG;
    OR_SHIFT = "$x |= $k($s,$t)", "11001100000sssss --0tttttkk0xxxxx",
        [x: InOut R, k: In SHIFT_BY_KIND, s: In R, t: In R], XTYPE_LONG;
    ADD_ASL = "$d = addasl($s,$t,#$i)", "11000100000ttttt --0sssssiiiddddd",
        [d: Out R, s: In R, t: In R, i: In U], XTYPE_LONG;
    SHIFT_CONSTANT = "$d = lsl(#$i,$t)", "11000110100iiiii --0ttttt11iddddd", [d: Out R, i: In S, t: In R], XTYPE;
    ASR_ROUND = "$d = asr($s,#$i):rnd", "10001100010sssss --0iiiii000ddddd", [d: Out R, s: In R, i: In U], XTYPE_LONG;
    ASL_SAT = "$d = asl($s,#$i):sat", "10001100010sssss --0iiiii010ddddd", [d: Out R, s: In R, i: In U], XTYPE_LONG;
    EXTRACTU = "$d = extractu($s,#$i,#$j)", "100011010jjsssss --0iiiiijjjddddd",
        [d: Out R, s: In R, i: In U, j: In U], XTYPE_LONG;
    EXTRACT = "$d = extract($s,#$i,#$j)", "100011011jjsssss --0iiiiijjjddddd",
        [d: Out R, s: In R, i: In U, j: In U], XTYPE_LONG;
    INSERT = "$x = insert($s,#$i,#$j)", "100011110jjsssss --0iiiiijjjxxxxx",
        [x: InOut R, s: In R, i: In U, j: In U], XTYPE_LONG;
    SETBIT_I = "$d = setbit($s,#$i)", "10001100110sssss --0iiiii000ddddd", [d: Out R, s: In R, i: In U], XTYPE;
    CLRBIT_I = "$d = clrbit($s,#$i)", "10001100110sssss --0iiiii001ddddd", [d: Out R, s: In R, i: In U], XTYPE;
    TOGGLEBIT_I = "$d = togglebit($s,#$i)", "10001100110sssss --0iiiii010ddddd", [d: Out R, s: In R, i: In U], XTYPE;

    // Tests
    TSTBIT_I = "$d = $ntstbit($s,#$i)", "1000010100nsssss --0iiiii000000dd",
        [d: Out P, n: In SENSE, s: In R, i: In U], XTYPE;
    BITSCLR_I = "$d = $nbitsclr($s,#$i)", "1000010110nsssss --iiiiii000000dd",
        [d: Out P, n: In SENSE, s: In R, i: In U], XTYPE;
    BITSCLR = "$d = $nbitsclr($s,$t)", "1100011110nsssss --0ttttt000000dd",
        [d: Out P, n: In SENSE, s: In R, t: In R], XTYPE;
    CMPB_EQ = "$d = cmpb.eq($s,$t)", "11000111110sssss --0ttttt110000dd", [d: Out P, s: In R, t: In R], XTYPE;
    CMPH_EQ = "$d = cmph.eq($s,$t)", "11000111110sssss --0ttttt011000dd", [d: Out P, s: In R, t: In R], XTYPE;
    CMPB_GT = "$d = cmpb.gt($s,$t)", "11000111110sssss --0ttttt010000dd", [d: Out P, s: In R, t: In R], XTYPE;
    CMPH_GT = "$d = cmph.gt($s,$t)", "11000111110sssss --0ttttt100000dd", [d: Out P, s: In R, t: In R], XTYPE;
    CMPB_GTU = "$d = cmpb.gtu($s,$t)", "11000111110sssss --0ttttt111000dd", [d: Out P, s: In R, t: In R], XTYPE;
    CMPH_GTU = "$d = cmph.gtu($s,$t)", "11000111110sssss --0ttttt101000dd", [d: Out P, s: In R, t: In R], XTYPE;
    CMPB_EQ_I = "$d = cmpb.eq($s,#$i)", "11011101000sssss --0iiiiiiii000dd", [d: Out P, s: In R, i: In U], XTYPE;
    CMPB_GTU_I = "$d = cmpb.gtu($s,#$e)", "11011101010sssss --00eeeeeee000dd", [d: Out P, s: In R, e: In U], XTYPE;
    CMP_EQ_D = "$d = cmp.eq($s,$t)", "11010010100ssss0 --0tttt0000000dd", [d: Out P, s: In RR, t: In RR], XTYPE;
    CMP_GT_D = "$d = cmp.gt($s,$t)", "11010010100ssss0 --0tttt0010000dd", [d: Out P, s: In RR, t: In RR], XTYPE;
    CMP_GTU_D = "$d = cmp.gtu($s,$t)", "11010010100ssss0 --0tttt0100000dd", [d: Out P, s: In RR, t: In RR], XTYPE;

    // 64 bits
    ADD_D = "$d = add($s,$t)", "11010011000ssss0 --0tttt0111dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    SUB_D = "$d = sub($s,$t)", "11010011001tttt0 --0ssss0111dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    AND_D = "$d = and($s,$t)", "11010011111ssss0 --0tttt0000dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    OR_D = "$d = or($s,$t)", "11010011111ssss0 --0tttt0010dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    XOR_D = "$d = xor($s,$t)", "11010011111ssss0 --0tttt0100dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    MIN_D = "$d = min($s,$t)", "11010011101tttt0 --0ssss0110dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    MAX_D = "$d = max($s,$t)", "11010011110ssss0 --0tttt0100dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    MINU_D = "$d = minu($s,$t)", "11010011101tttt0 --0ssss0111dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    MAXU_D = "$d = maxu($s,$t)", "11010011110ssss0 --0tttt0101dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    AND_NOT_D = "$d = and($s,~$t)", "11010011111tttt0 --0ssss0001dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    OR_NOT_D = "$d = or($s,~$t)", "11010011111tttt0 --0ssss0011dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE;
    ADD_SAT_D = "$d = add($s,$t):sat", "11010011011ssss0 --0tttt0101dddd0", [d: Out RR, s: In RR, t: In RR], XTYPE_LONG;
    NEG_D = "$d = neg($s)", "10000000100ssss0 --000000101dddd0", [d: Out RR, s: In RR], XTYPE;
    NOT_D = "$d = not($s)", "10000000100ssss0 --000000100dddd0", [d: Out RR, s: In RR], XTYPE;
    ABS_D = "$d = abs($s)", "10000000100ssss0 --000000110dddd0", [d: Out RR, s: In RR], XTYPE_LONG;
    BREV_D = "$d = brev($s)", "10000000110ssss0 --000000110dddd0", [d: Out RR, s: In RR], XTYPE_LONG;
    CL0_D = "$d = cl0($s)", "10001000010ssss0 --000000010ddddd", [d: Out R, s: In RR], XTYPE_LONG;
    CT0_D = "$d = ct0($s)", "10001000111ssss0 --000000010ddddd", [d: Out R, s: In RR], XTYPE_LONG;
    POPCOUNT_D = "$d = popcount($s)", "10001000011ssss0 --000000011ddddd", [d: Out R, s: In RR], XTYPE_LONG;
    SXTW = "$d = sxtw($s)", "10000100010sssss --000000000dddd0", [d: Out RR, s: In R], XTYPE;
    MUX_D = "$d = vmux($u,$s,$t)", "11010001000ssss0 --0tttt00uudddd0", [d: Out RR, u: In P, s: In RR, t: In RR], XTYPE;
    SHIFT_I_D = "$d = $k($s,#$i)", "10000000000ssss0 --iiiiii0kkdddd0",
        [d: Out RR, k: In SHIFT_KIND, s: In RR, i: In U], XTYPE;
    SHIFT_D = "$d = $k($s,$t)", "11000011100ssss0 --0tttttkk0dddd0",
        [d: Out RR, k: In SHIFT_BY_KIND, s: In RR, t: In R], XTYPE;
    ADD_SHIFT_I_D = "$x += $k($s,#$i)", "10000010000ssss0 --iiiiii1kkxxxx0",
        [x: InOut RR, k: In SHIFT_KIND, s: In RR, i: In U], XTYPE_LONG;
    SUB_SHIFT_I_D = "$x -= $k($s,#$i)", "10000010000ssss0 --iiiiii0kkxxxx0",
        [x: InOut RR, k: In SHIFT_KIND, s: In RR, i: In U], XTYPE_LONG;
    AND_SHIFT_I_D = "$x &= $k($s,#$i)", "10000010010ssss0 --iiiiii0kkxxxx0",
        [x: InOut RR, k: In SHIFT_KIND, s: In RR, i: In U], XTYPE_LONG;
    OR_SHIFT_I_D = "$x |= $k($s,#$i)", "10000010010ssss0 --iiiiii1kkxxxx0",
        [x: InOut RR, k: In SHIFT_KIND, s: In RR, i: In U], XTYPE_LONG;
    XOR_SHIFT_I_D = "$x ^= $k($s,#$i)", "10000010100ssss0 --iiiiii0kkxxxx0",
        [x: InOut RR, k: In SHIFT_KIND_NO_ASR, s: In RR, i: In U], XTYPE_LONG;
    ADD_SHIFT_D = "$x += $k($s,$t)", "11001011110ssss0 --0tttttkk0xxxx0",
        [x: InOut RR, k: In SHIFT_BY_KIND, s: In RR, t: In R], XTYPE_LONG;
    SUB_SHIFT_D = "$x -= $k($s,$t)", "11001011100ssss0 --0tttttkk0xxxx0",
        [x: InOut RR, k: In SHIFT_BY_KIND, s: In RR, t: In R], XTYPE_LONG;
    AND_SHIFT_D = "$x &= $k($s,$t)", "11001011010ssss0 --0tttttkk0xxxx0",
        [x: InOut RR, k: In SHIFT_BY_KIND, s: In RR, t: In R], XTYPE_LONG;
    OR_SHIFT_D = "$x |= $k($s,$t)", "11001011000ssss0 --0tttttkk0xxxx0",
        [x: InOut RR, k: In SHIFT_BY_KIND, s: In RR, t: In R], XTYPE_LONG;

    // Multiplies
    MPYI = "$d = mpyi($s,$t)", "11101101000sssss --0ttttt000ddddd",
        [d: Out R, s: In R, t: In R], MULTIPLY, SUBTRACTING => MPYI_NAC, ACCUMULATING => MPYI_ACC;
    MPYI_ACC = "$x += mpyi($s,$t)", "11101111000sssss --0ttttt000xxxxx", [x: InOut R, s: In R, t: In R], MULTIPLY;
    MPYI_NAC = "$x -= mpyi($s,$t)", "11101111100sssss --0ttttt000xxxxx", [x: InOut R, s: In R, t: In R], MULTIPLY;
    MPYI_I = "$d = +mpyi($s,#$e)", "11100000000sssss --0eeeeeeeeddddd",
        [d: Out R, s: In R, e: In U], MULTIPLY, SUBTRACTING => MPYI_I_NAC, ACCUMULATING => MPYI_I_ACC;
    MPYI_NEGATIVE_I = "$d = -mpyi($s,#$i)", "11100000100sssss --0iiiiiiiiddddd", [d: Out R, s: In R, i: In U], MULTIPLY;
    MPYI_I_ACC = "$x += mpyi($s,#$e)", "11100001000sssss --0eeeeeeeexxxxx", [x: InOut R, s: In R, e: In U], MULTIPLY;
    MPYI_I_NAC = "$x -= mpyi($s,#$e)", "11100001100sssss --0eeeeeeeexxxxx", [x: InOut R, s: In R, e: In U], MULTIPLY;
    ADD_MPYI_I = "$d = add($u,mpyi($s,#$e))", "110111111eesssss --edddddeeeuuuuu",
        [d: Out R, u: In R, s: In R, e: In U], MULTIPLY;
    ADD_I_MPYI = "$d = add(#$e,mpyi($s,$t))", "110101110eesssss --ettttteeeddddd",
        [d: Out R, e: In U, s: In R, t: In R], MULTIPLY;
    ADD_I_MPYI_I = "$d = add(#$e,mpyi($s,#$i))", "11011000ieesssss --edddddeeeiiiii",
        [d: Out R, e: In U, s: In R, i: In U], MULTIPLY;
    MPY_HIGH = "$d = mpy($s,$t)", "11101101000sssss --0ttttt001ddddd", [d: Out R, s: In R, t: In R], MULTIPLY;
    MPYU_HIGH = "$d = mpyu($s,$t)", "11101101010sssss --0ttttt001ddddd", [d: Out R, s: In R, t: In R], MULTIPLY;
    MPY_Q31 = "$d = mpy($s,$t):<<1:sat", "11101101111sssss --0ttttt000ddddd", [d: Out R, s: In R, t: In R], MULTIPLY;
    MPY_D = "$d = mpy($s,$t)", "11100101000sssss --0ttttt000dddd0",
        [d: Out RR, s: In R, t: In R], MULTIPLY, SUBTRACTING => MPY_D_NAC, ACCUMULATING => MPY_D_ACC;
    MPYU_D = "$d = mpyu($s,$t)", "11100101010sssss --0ttttt000dddd0",
        [d: Out RR, s: In R, t: In R], MULTIPLY, SUBTRACTING => MPYU_D_NAC, ACCUMULATING => MPYU_D_ACC;
    MPY_D_ACC = "$x += mpy($s,$t)", "11100111000sssss --0ttttt000xxxx0", [x: InOut RR, s: In R, t: In R], MULTIPLY;
    MPYU_D_ACC = "$x += mpyu($s,$t)", "11100111010sssss --0ttttt000xxxx0", [x: InOut RR, s: In R, t: In R], MULTIPLY;
    MPY_D_NAC = "$x -= mpy($s,$t)", "11100111001sssss --0ttttt000xxxx0", [x: InOut RR, s: In R, t: In R], MULTIPLY;
    MPYU_D_NAC = "$x -= mpyu($s,$t)", "11100111011sssss --0ttttt000xxxx0", [x: InOut RR, s: In R, t: In R], MULTIPLY;
    MPY_HALVES = "$d = mpy($s.$a,$t.$b)", "11101100000sssss --0ttttt0abddddd",
        [d: Out R, s: In R, a: In HALF, t: In R, b: In HALF], MULTIPLY, SUBTRACTING => MPY_HALVES_NAC,
        ACCUMULATING => MPY_HALVES_ACC;
    MPYU_HALVES = "$d = mpyu($s.$a,$t.$b)", "11101100010sssss --0ttttt0abddddd",
        [d: Out R, s: In R, a: In HALF, t: In R, b: In HALF], MULTIPLY, SUBTRACTING => MPYU_HALVES_NAC,
        ACCUMULATING => MPYU_HALVES_ACC;
    MPY_HALVES_ACC = "$x += mpy($s.$a,$t.$b)", "11101110000sssss --0ttttt0abxxxxx",
        [x: InOut R, s: In R, a: In HALF, t: In R, b: In HALF], MULTIPLY;
    MPYU_HALVES_ACC = "$x += mpyu($s.$a,$t.$b)", "11101110010sssss --0ttttt0abxxxxx",
        [x: InOut R, s: In R, a: In HALF, t: In R, b: In HALF], MULTIPLY;
    MPY_HALVES_NAC = "$x -= mpy($s.$a,$t.$b)", "11101110001sssss --0ttttt0abxxxxx",
        [x: InOut R, s: In R, a: In HALF, t: In R, b: In HALF], MULTIPLY;
    MPYU_HALVES_NAC = "$x -= mpyu($s.$a,$t.$b)", "11101110011sssss --0ttttt0abxxxxx",
        [x: InOut R, s: In R, a: In HALF, t: In R, b: In HALF], MULTIPLY;

    // Floating point
    SF_ADD = "$d = sfadd($s,$t)", "11101011000sssss --0ttttt000ddddd", [d: Out R, s: In R, t: In R], FLOAT;
    SF_SUB = "$d = sfsub($s,$t)", "11101011000sssss --0ttttt001ddddd", [d: Out R, s: In R, t: In R], FLOAT;
    SF_MPY = "$d = sfmpy($s,$t)", "11101011010sssss --0ttttt000ddddd", [d: Out R, s: In R, t: In R], FLOAT;
    SF_FIXUPN = "$d = sffixupn($s,$t)", "11101011110sssss --0ttttt000ddddd", [d: Out R, s: In R, t: In R], FLOAT;
    SF_FIXUPD = "$d = sffixupd($s,$t)", "11101011110sssss --0ttttt001ddddd", [d: Out R, s: In R, t: In R], FLOAT;
    SF_FMA = "$x += sfmpy($s,$t)", "11101111000sssss --0ttttt100xxxxx", [x: InOut R, s: In R, t: In R], FLOAT;
    SF_FMS = "$x -= sfmpy($s,$t)", "11101111000sssss --0ttttt101xxxxx", [x: InOut R, s: In R, t: In R], FLOAT;
    SF_FMA_LIB = "$x += sfmpy($s,$t):lib", "11101111000sssss --0ttttt110xxxxx", [x: InOut R, s: In R, t: In R], FLOAT;
    SF_FMS_LIB = "$x -= sfmpy($s,$t):lib", "11101111000sssss --0ttttt111xxxxx", [x: InOut R, s: In R, t: In R], FLOAT;
    SF_FMA_SCALE = "$x += sfmpy($s,$t,$u):scale", "11101111011sssss --0ttttt1uuxxxxx",
        [x: InOut R, s: In R, t: In R, u: In P], FLOAT;
    SF_RECIPA = "$d,$f = sfrecipa($s,$t)", "11101011111sssss --0ttttt1ffddddd",
        [d: Out R, f: Out P, s: In R, t: In R], FLOAT;
    DF_ADD = "$d = dfadd($s,$t)", "11101000000ssss0 --0tttt0011dddd0", [d: Out RR, s: In RR, t: In RR], FLOAT;
    DF_SUB = "$d = dfsub($s,$t)", "11101000100ssss0 --0tttt0011dddd0", [d: Out RR, s: In RR, t: In RR], FLOAT;
    W_TO_SF = "$d = convert_w2sf($s)", "10001011010sssss --000000000ddddd", [d: Out R, s: In R], FLOAT;
    UW_TO_SF = "$d = convert_uw2sf($s)", "10001011001sssss --000000000ddddd", [d: Out R, s: In R], FLOAT;
    W_TO_DF = "$d = convert_w2df($s)", "10000100100sssss --000000010dddd0", [d: Out RR, s: In R], FLOAT;
    UW_TO_DF = "$d = convert_uw2df($s)", "10000100100sssss --000000001dddd0", [d: Out RR, s: In R], FLOAT;
    SF_TO_DF = "$d = convert_sf2df($s)", "10000100100sssss --000000000dddd0", [d: Out RR, s: In R], FLOAT;
    D_TO_SF = "$d = convert_d2sf($s)", "10001000010ssss0 --000000001ddddd", [d: Out R, s: In RR], FLOAT;
    UD_TO_SF = "$d = convert_ud2sf($s)", "10001000001ssss0 --000000001ddddd", [d: Out R, s: In RR], FLOAT;
    DF_TO_SF = "$d = convert_df2sf($s)", "10001000000ssss0 --000000001ddddd", [d: Out R, s: In RR], FLOAT;
    D_TO_DF = "$d = convert_d2df($s)", "10000000111ssss0 --000000011dddd0", [d: Out RR, s: In RR], FLOAT;
    UD_TO_DF = "$d = convert_ud2df($s)", "10000000111ssss0 --000000010dddd0", [d: Out RR, s: In RR], FLOAT;
    SF_TO_W = "$d = convert_sf2w($s):chop", "10001011100sssss --000000001ddddd", [d: Out R, s: In R], FLOAT;
    SF_TO_UW = "$d = convert_sf2uw($s):chop", "10001011011sssss --000000001ddddd", [d: Out R, s: In R], FLOAT;
    SF_TO_D = "$d = convert_sf2d($s):chop", "10000100100sssss --000000110dddd0", [d: Out RR, s: In R], FLOAT;
    SF_TO_UD = "$d = convert_sf2ud($s):chop", "10000100100sssss --000000101dddd0", [d: Out RR, s: In R], FLOAT;
    DF_TO_W = "$d = convert_df2w($s):chop", "10001000111ssss0 --000000001ddddd", [d: Out R, s: In RR], FLOAT;
    DF_TO_UW = "$d = convert_df2uw($s):chop", "10001000101ssss0 --000000001ddddd", [d: Out R, s: In RR], FLOAT;
    DF_TO_D = "$d = convert_df2d($s):chop", "10000000111ssss0 --000000110dddd0", [d: Out RR, s: In RR], FLOAT;
    DF_TO_UD = "$d = convert_df2ud($s):chop", "10000000111ssss0 --000000111dddd0", [d: Out RR, s: In RR], FLOAT;
    SF_MIN = "$d = sfmin($s,$t)", "11101011100sssss --0ttttt001ddddd", [d: Out R, s: In R, t: In R], XTYPE_LONG;
    SF_MAX = "$d = sfmax($s,$t)", "11101011100sssss --0ttttt000ddddd", [d: Out R, s: In R, t: In R], XTYPE_LONG;
    SF_EQ = "$d = sfcmp.eq($s,$t)", "11000111111sssss --0ttttt011000dd", [d: Out P, s: In R, t: In R], XTYPE;
    SF_GT = "$d = sfcmp.gt($s,$t)", "11000111111sssss --0ttttt100000dd", [d: Out P, s: In R, t: In R], XTYPE;
    SF_GE = "$d = sfcmp.ge($s,$t)", "11000111111sssss --0ttttt000000dd", [d: Out P, s: In R, t: In R], XTYPE;
    SF_UO = "$d = sfcmp.uo($s,$t)", "11000111111sssss --0ttttt001000dd", [d: Out P, s: In R, t: In R], XTYPE;
    DF_EQ = "$d = dfcmp.eq($s,$t)", "11010010111ssss0 --0tttt0000000dd", [d: Out P, s: In RR, t: In RR], XTYPE;
    DF_GT = "$d = dfcmp.gt($s,$t)", "11010010111ssss0 --0tttt0001000dd", [d: Out P, s: In RR, t: In RR], XTYPE;
    DF_GE = "$d = dfcmp.ge($s,$t)", "11010010111ssss0 --0tttt0010000dd", [d: Out P, s: In RR, t: In RR], XTYPE;
    DF_UO = "$d = dfcmp.uo($s,$t)", "11010010111ssss0 --0tttt0011000dd", [d: Out P, s: In RR, t: In RR], XTYPE;
}
