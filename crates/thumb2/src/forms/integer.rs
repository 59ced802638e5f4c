//! 32-bit integer instructions. None sets the flags unless its name says so.

use looplift_mach::{Traits, forms};

use super::timing::*;
use super::*;

forms! { INTEGER:
    MOV = "mov $d, $m", "01000110 dmmmmddd", [d: Out R_OR_SP, m: In R_OR_SP], SIMPLE.is(Traits::MOVE);
    MOV_IMM = "mov.w $d, #$i", "11110i0001001111 0iiiddddiiiiiiii", [d: Out R, i: In MODIFIED], SIMPLE;
    MVN_IMM = "mvn $d, #$i", "11110i0001101111 0iiiddddiiiiiiii", [d: Out R, i: In MODIFIED], SIMPLE;
    MOVW = "movw $d, #$i", "11110i100100iiii 0iiiddddiiiiiiii", [d: Out R, i: In HALFWORD], SIMPLE;
    MOVT = "movt $d, #$i", "11110i101100iiii 0iiiddddiiiiiiii", [d: InOut R, i: In HALFWORD], SIMPLE;
    MVN = "mvn.w $d, $m", "1110101001101111 0000dddd0000mmmm", [d: Out R, m: In R], SIMPLE;
    MVN_SHIFTED = "mvn.w $d, $m, $s", "1110101001101111 0sssddddssssmmmm", [d: Out R, m: In R, s: In SHIFT], COMPLEX;

    ALU_IMM = "$o.w $d, $n, #$i", "11110i0oooo0nnnn 0iiiddddiiiiiiii", [d: Out R, n: In R, i: In MODIFIED, o: In ALU], SIMPLE, FLAG_SETTING => ALUS_IMM;
    ALU_REG = "$o.w $d, $n, $m", "1110101oooo0nnnn 0000dddd0000mmmm", [d: Out R, n: In R, m: In R, o: In ALU], SIMPLE, FLAG_SETTING => ALUS_REG;
    ALU_SHIFTED = "$o.w $d, $n, $m, $s", "1110101oooo0nnnn 0sssddddssssmmmm", [d: Out R, n: In R, m: In R, s: In SHIFT, o: In ALU], COMPLEX, FLAG_SETTING => ALUS_SHIFTED;
    ALUS_IMM = "$os.w $d, $n, #$i", "11110i0oooo1nnnn 0iiiddddiiiiiiii", [d: Out R, n: In R, i: In MODIFIED, o: In ALU], SIMPLE.writing(FLAGS);
    ALUS_REG = "$os.w $d, $n, $m", "1110101oooo1nnnn 0000dddd0000mmmm", [d: Out R, n: In R, m: In R, o: In ALU], SIMPLE.writing(FLAGS);
    ALUS_SHIFTED = "$os.w $d, $n, $m, $s", "1110101oooo1nnnn 0sssddddssssmmmm", [d: Out R, n: In R, m: In R, s: In SHIFT, o: In ALU], COMPLEX.writing(FLAGS);
    CARRY_IMM = "$o $d, $n, #$i", "11110i0101o0nnnn 0iiiddddiiiiiiii", [d: Out R, n: In R, i: In MODIFIED, o: In CARRY_ALU], SIMPLE.reading(FLAGS);
    CARRY_REG = "$o.w $d, $n, $m", "1110101101o0nnnn 0000dddd0000mmmm", [d: Out R, n: In R, m: In R, o: In CARRY_ALU], SIMPLE.reading(FLAGS);
    CARRYS_REG = "$os.w $d, $n, $m", "1110101101o1nnnn 0000dddd0000mmmm", [d: Out R, n: In R, m: In R, o: In CARRY_ALU], SIMPLE.reading(FLAGS).writing(FLAGS);
    ADD_MODIFIED = "add.w $d, $n, #$i", "11110i010000nnnn 0iiiddddiiiiiiii", [d: Out R_OR_SP, n: In R_OR_SP, i: In MODIFIED], SIMPLE;
    SUB_MODIFIED = "sub.w $d, $n, #$i", "11110i011010nnnn 0iiiddddiiiiiiii", [d: Out R_OR_SP, n: In R_OR_SP, i: In MODIFIED], SIMPLE;
    ADDW = "addw $d, $n, #$i", "11110i100000nnnn 0iiiddddiiiiiiii", [d: Out R_OR_SP, n: In R_OR_SP, i: In U], SIMPLE;
    SUBW = "subw $d, $n, #$i", "11110i101010nnnn 0iiiddddiiiiiiii", [d: Out R_OR_SP, n: In R_OR_SP, i: In U], SIMPLE;
    TEST_IMM = "$o.w $n, #$i", "11110i0oooo1nnnn 0iii1111iiiiiiii", [n: In R, i: In MODIFIED, o: In TEST], SIMPLE.writing(FLAGS);
    TEST_REG = "$o.w $n, $m", "1110101oooo1nnnn 000011110000mmmm", [n: In R, m: In R, o: In TEST], SIMPLE.writing(FLAGS);
    TEST_SHIFTED = "$o.w $n, $m, $s", "1110101oooo1nnnn 0sss1111ssssmmmm", [n: In R, m: In R, s: In SHIFT, o: In TEST], COMPLEX.writing(FLAGS);

    SHIFT_IMM = "$k.w $d, $m, #$i", "1110101001001111 0iiiddddiikkmmmm", [d: Out R, m: In R, i: In NONZERO, k: In SHIFT_KIND], SIMPLE, FLAG_SETTING => SHIFTS_IMM;
    SHIFTS_IMM = "$ks.w $d, $m, #$i", "1110101001011111 0iiiddddiikkmmmm", [d: Out R, m: In R, i: In NONZERO, k: In SHIFT_KIND], SIMPLE.writing(FLAGS);
    SHIFT_REG = "$k.w $d, $n, $m", "111110100kk0nnnn 1111dddd0000mmmm", [d: Out R, n: In R, m: In R, k: In SHIFT_KIND], SIMPLE;
    EXTEND = "$uxt$w.w $d, $m", "111110100w0u1111 1111dddd1000mmmm", [d: Out R, m: In R, u: In SIGN, w: In HALF_OR_BYTE], SIMPLE;
    EXTEND_ADD = "$uxta$w $d, $n, $m", "111110100w0unnnn 1111dddd1000mmmm", [d: Out R, n: In R, m: In R, u: In SIGN, w: In HALF_OR_BYTE], COMPLEX;
    EXTRACT = "$ubfx $d, $n, $f", "11110011u100nnnn 0fffddddff0fffff", [d: Out R, n: In R, f: In FIELD_WIDTH, u: In SIGN], COMPLEX;
    BFI = "bfi $d, $n, $f", "111100110110nnnn 0fffddddff0fffff", [d: InOut R, n: In R, f: In FIELD_TOP], SIMPLE;
    CLZ = "clz $d, $m", "111110101011mmmm 1111dddd1000mmmm", [d: Out R, m: In R_TWICE], SIMPLE;
    RBIT = "rbit $d, $m", "111110101001mmmm 1111dddd1010mmmm", [d: Out R, m: In R_TWICE], SIMPLE;
    REV = "rev.w $d, $m", "111110101001mmmm 1111dddd1000mmmm", [d: Out R, m: In R_TWICE], SIMPLE;
    REV16 = "rev16.w $d, $m", "111110101001mmmm 1111dddd1001mmmm", [d: Out R, m: In R_TWICE], SIMPLE;
    SSAT = "ssat $d, #$b, $n", "111100110000nnnn 0000dddd000bbbbb", [d: Out R, n: In R, b: In FROM_ONE], COMPLEX;
    SSAT_ASR = "ssat $d, #$b, $n, asr #$i", "111100110010nnnn 0iiiddddii0bbbbb", [d: Out R, n: In R, b: In FROM_ONE, i: In NONZERO], COMPLEX;
    USAT = "usat $d, #$b, $n", "111100111000nnnn 0000dddd000bbbbb", [d: Out R, n: In R, b: In U], COMPLEX;
    USAT_ASR = "usat $d, #$b, $n, asr #$i", "111100111010nnnn 0iiiddddii0bbbbb", [d: Out R, n: In R, b: In U, i: In NONZERO], COMPLEX;
    QADD = "qadd $d, $m, $n", "111110101000nnnn 1111dddd1000mmmm", [d: Out R, m: In R, n: In R], COMPLEX;
    QSUB = "qsub $d, $m, $n", "111110101000nnnn 1111dddd1010mmmm", [d: Out R, m: In R, n: In R], COMPLEX;
    CSEL = "csel $d, $n, $m, $c", "111010100101nnnn 1000ddddccccmmmm", [d: Out R, n: In R, m: In R, c: In COND], SIMPLE.reading(FLAGS);
    CSEL_ZERO = "csel $d, $n, zr, $c", "111010100101nnnn 1000ddddcccc1111", [d: Out R, n: In R, c: In COND], SIMPLE.reading(FLAGS);
    CSET_UNLESS = "csinc $d, zr, zr, $c", "1110101001011111 1001ddddcccc1111", [d: Out R, c: In COND], SIMPLE.reading(FLAGS);
    CSINC = "csinc $d, $n, $m, $c", "111010100101nnnn 1001ddddccccmmmm", [d: Out R, n: In R, m: In R, c: In COND], SIMPLE.reading(FLAGS);
    CSNEG = "csneg $d, $n, $m, $c", "111010100101nnnn 1011ddddccccmmmm", [d: Out R, n: In R, m: In R, c: In COND], SIMPLE.reading(FLAGS);

    MUL = "mul $d, $n, $m", "111110110000nnnn 1111dddd0000mmmm", [d: Out R, n: In R, m: In R], COMPLEX;
    MLA = "mla $d, $n, $m, $a", "111110110000nnnn aaaadddd0000mmmm", [d: Out R, n: In R, m: In R, a: In R], COMPLEX;
    MLS = "mls $d, $n, $m, $a", "111110110000nnnn aaaadddd0001mmmm", [d: Out R, n: In R, m: In R, a: In R], COMPLEX;
    MULL = "$umull $l, $h, $n, $m", "1111101110u0nnnn llllhhhh0000mmmm", [l: Out R, h: Out R, n: In R, m: In R, u: In SIGN], COMPLEX;
    MLAL = "$umlal $l, $h, $n, $m", "1111101111u0nnnn llllhhhh0000mmmm", [l: InOut R, h: InOut R, n: In R, m: In R, u: In SIGN], COMPLEX;
    UMAAL = "umaal $l, $h, $n, $m", "111110111110nnnn llllhhhh0110mmmm", [l: InOut R, h: InOut R, n: In R, m: In R], COMPLEX;
    SMMUL = "smmul $d, $n, $m", "111110110101nnnn 1111dddd0000mmmm", [d: Out R, n: In R, m: In R], COMPLEX;
    SMUL_HALVES = "smul$x$y $d, $n, $m", "111110110001nnnn 1111dddd00xymmmm", [d: Out R, n: In R, m: In R, x: In HALF, y: In HALF], COMPLEX;
    SMLA_HALVES = "smla$x$y $d, $n, $m, $a", "111110110001nnnn aaaadddd00xymmmm", [d: Out R, n: In R, m: In R, a: In R, x: In HALF, y: In HALF], COMPLEX;
    DIV = "$udiv $d, $n, $m", "1111101110u1nnnn 1111dddd1111mmmm", [d: Out R, n: In R, m: In R, u: In SIGN], DIVIDE.is(Traits::MAY_FAULT);
}

// These stand for whichever instructions suit their registers and numbers.
forms! { INTEGER_CHOICES:
    CONSTANT = "constant $d, $i", "", [d: Out R, i: In ANY], SIMPLE;
    LONG_CONSTANT = "constant $d, $i", "", [d: Out R, i: In ANY], TWO_STEPS;
    ADD_IMM = "add $d, $n, $i", "", [d: Out R_OR_SP, n: In R_OR_SP, i: In ADDEND], SIMPLE.is(Traits::ADD_IMMEDIATE);
    FRAME_ADDRESS = "frame_address $d, $i", "", [d: Out R, i: In ANY], SIMPLE;
    SYMBOL_ADDRESS = "symbol_address $d, $i", "", [d: Out R, i: In ANY], TWO_STEPS;
    SELECT = "select $d, $n, $m, $c", "", [d: Out R, n: In R, m: In R, c: In COND], SIMPLE.reading(FLAGS);
    SET_IF = "set $d, $c", "", [d: Out R, c: In COND], SIMPLE.reading(FLAGS);
}

/// The form that puts this number in a register.
pub(crate) fn constant_form(value: i32) -> &'static looplift_mach::Form {
    if is_short_constant(value) { &CONSTANT } else { &LONG_CONSTANT }
}

/// An `ADD_IMM` as the data-processing instruction that does the same, if there is one.
pub(crate) fn add_by_alu(add: &MInst) -> Option<MInst> {
    let choices = [(add.imm(2), alu::ADD), (add.imm(2).wrapping_neg(), alu::SUB)];
    let (amount, operation) = choices.into_iter().find(|&(amount, _)| amount > 0 && is_modified(amount))?;
    (add.reg(1) != SP).then(|| MInst::new(&ALU_IMM, (add.reg(0), add.reg(1), amount, operation)))
}
