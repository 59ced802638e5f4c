//! Integer division. A zero divisor gives unspecified results, but never an endless loop.

use looplift_ir::Opcode;
use looplift_ir::types::{I32, I64};

use super::body::Word;

/// The quotient and the remainder.
pub(super) fn divide<'a>(x: Word<'a>, y: Word<'a>, signed: bool) -> [Word<'a>; 2] {
    if !signed {
        return divide_unsigned(x, y);
    }
    let [quotient, remainder] = divide_unsigned(x.negated_if(x.is_negative()), y.negated_if(y.is_negative()));
    [quotient.negated_if((x ^ y).is_negative()), remainder.negated_if(x.is_negative())]
}

fn divide_unsigned<'a>(x: Word<'a>, y: Word<'a>) -> [Word<'a>; 2] {
    if x.ty() == I32 {
        return shift_and_subtract(x, y);
    }
    let in_32_bits = || {
        let (x, y) = (x.resize(I32), y.resize(I32));
        let quotient = x.op(Opcode::Udiv, y.op(Opcode::Umax, 1.into()).into());
        [quotient.resize(I64), (x - quotient * y).resize(I64)]
    };
    x.body.if_else(((x | y) >> 32).resize(I32).equals(0), &in_32_bits, &|| shift_and_subtract(x, y))
}

/// Takes a step for each bit that the quotient can have.
fn shift_and_subtract<'a>(x: Word<'a>, y: Word<'a>) -> [Word<'a>; 2] {
    let shift = y.leading_zeros() - x.leading_zeros();
    let [quotient, remainder, ..] =
        x.body.repeat_while([x.like(0), x, y << shift, shift], &|[.., steps]| steps.exceeds(-1), &|[
            quotient,
            remainder,
            divisor,
            steps,
        ]| {
            let fits = remainder.at_least(divisor);
            [quotient << 1 | fits.resize(x.ty()), fits.select(remainder - divisor, remainder), divisor >> 1, steps - 1]
        });
    [quotient, remainder]
}
