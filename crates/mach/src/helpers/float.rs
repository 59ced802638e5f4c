//! IEEE 754 arithmetic on the bits of `f32` and `f64`, rounding to nearest with ties to even.
//!
//! Each routine returns early for zeros, infinities and NaNs, unpacks what is left, and packs an
//! exact or sticky result: bit 0 of a sticky significand is set if any bit below it was. That rounds
//! correctly as long as normalizing leaves bit 0 below the rounding bit. Every NaN result is the
//! default quiet NaN.

use looplift_ir::types::{F32, F64, I32};
use looplift_ir::{FloatCC, IntCC, Opcode, Type};

use super::body::Word;

/// The layout of a binary format.
#[derive(Clone, Copy)]
struct Format {
    float: Type,
    width: i64,
    fraction_bits: i64,
    bias: i64,
}

/// A finite number that is not zero. The top bit of `significand` is worth two to the `exponent`.
#[derive(Clone, Copy)]
struct Unpacked<'a> {
    exponent: Word<'a>,
    significand: Word<'a>,
}

impl Format {
    fn of(ty: Type) -> Format {
        match ty.bits() {
            32 => Format { float: F32, width: 32, fraction_bits: 23, bias: 127 },
            _ => Format { float: F64, width: 64, fraction_bits: 52, bias: 1023 },
        }
    }

    fn sign_bit(self) -> i64 {
        -1 << (self.width - 1)
    }

    fn fraction_mask(self) -> i64 {
        (1 << self.fraction_bits) - 1
    }

    fn infinity(self) -> i64 {
        (2 * self.bias + 1) << self.fraction_bits
    }

    fn nan(self) -> i64 {
        self.infinity() | 1 << (self.fraction_bits - 1)
    }

    /// The bits of a word that lie below a normalized significand.
    fn spare_bits(self) -> i64 {
        self.width - 1 - self.fraction_bits
    }
}

impl<'a> Word<'a> {
    fn format(self) -> Format {
        Format::of(self.ty())
    }

    fn sign(self) -> Word<'a> {
        self & self.format().sign_bit()
    }

    fn magnitude(self) -> Word<'a> {
        self & !self.format().sign_bit()
    }

    fn is_nan(self) -> Word<'a> {
        self.magnitude().above(self.format().infinity())
    }

    fn is_infinite(self) -> Word<'a> {
        self.magnitude().equals(self.format().infinity())
    }

    fn is_zero(self) -> Word<'a> {
        self.magnitude().equals(0)
    }

    /// Whether this is a zero, an infinity or a NaN.
    fn is_special(self) -> Word<'a> {
        (self.magnitude() - 1).at_least(self.format().infinity() - 1)
    }

    fn biased_exponent(self) -> Word<'a> {
        (self.magnitude() >> self.format().fraction_bits).resize(I32)
    }

    fn unpack(self) -> Unpacked<'a> {
        let format = self.format();
        let (biased, fraction) = (self.biased_exponent(), self << format.spare_bits());
        let subnormal = || {
            let normal = Unpacked { exponent: biased.like(1 - format.bias), significand: fraction }.normalized();
            [normal.exponent, normal.significand]
        };
        let normal = || [biased - format.bias, fraction | format.sign_bit()];
        let [exponent, significand] = self.body.if_else(biased.is_nonzero(), &normal, &subnormal);
        Unpacked { exponent, significand }
    }

    /// Sets bit 0 if any bit of `lost` is set.
    fn sticky(self, lost: Word<'a>) -> Word<'a> {
        self | lost.is_nonzero().resize(self.ty())
    }

    fn shift_right_sticky(self, amount: Word<'a>) -> Word<'a> {
        let amount = amount.op(Opcode::Umin, (self.width() - 1).into());
        let kept = self >> amount;
        kept.sticky(kept << amount ^ self)
    }
}

impl<'a> Unpacked<'a> {
    fn normalized(self) -> Unpacked<'a> {
        let shift = self.significand.leading_zeros();
        Unpacked { exponent: self.exponent - shift, significand: self.significand << shift }
    }

    /// The significand in another width, with the same bit on top.
    fn significand_as(self, ty: Type) -> Word<'a> {
        let significand = self.significand;
        match i64::from(ty.bits()) - significand.width() {
            0 => significand,
            1.. => significand.resize(ty) << 32,
            _ => (significand >> 32).resize(ty).sticky(significand.resize(ty)),
        }
    }

    /// Rounds to the format of `sign`, which holds the sign bit alone.
    fn pack(self, sign: Word<'a>) -> Word<'a> {
        let (format, normal) = (sign.format(), self.normalized());
        let (biased, significand) = (normal.exponent + format.bias, normal.significand_as(sign.ty()));
        sign.body.return_with(biased.exceeds(2 * format.bias), &|| sign | format.infinity());
        let subnormal = || [biased.like(0), significand.shift_right_sticky(biased.like(1) - biased)];
        let [field, significand] = sign.body.if_else(biased.exceeds(0), &|| [biased - 1, significand], &subnormal);
        let spare = format.spare_bits();
        let kept = significand >> spare;
        let round_up = ((significand & ((1 << spare) - 1)) + (kept & 1) + ((1 << (spare - 1)) - 1)) >> spare;
        // The leading one, and a carry out of the rounding, each add one to the exponent's field.
        sign | ((field.resize(sign.ty()) << format.fraction_bits) + kept + round_up)
    }
}

pub(super) fn add<'a>(x: Word<'a>, y: Word<'a>) -> Word<'a> {
    let (body, format) = (x.body, x.format());
    let swap = y.magnitude().above(x.magnitude());
    let (large, small) = (swap.select(y, x), swap.select(x, y));
    let signs_differ = (x ^ y).is_negative();
    body.return_with(large.is_special() | small.is_zero(), &|| {
        let is_invalid = large.is_nan() | (small.is_infinite() & signs_differ);
        is_invalid.select(x.like(format.nan()), large.is_zero().select(x & y, large))
    });
    let (a, b) = (large.unpack(), small.unpack());
    let aligned = (b.significand >> 1).shift_right_sticky(a.exponent - b.exponent);
    let sum = (a.significand >> 1) + aligned.negated_if(signs_differ);
    body.return_if(sum.equals(0), sum);
    Unpacked { exponent: a.exponent + 1, significand: sum }.pack(large.sign())
}

pub(super) fn subtract<'a>(x: Word<'a>, y: Word<'a>) -> Word<'a> {
    add(x, y ^ y.format().sign_bit())
}

/// Returns from a product or quotient if an operand is special. `grows` and `shrinks` say whether an
/// operand drives the result to infinity or to zero.
fn return_if_special<'a>(x: Word<'a>, y: Word<'a>, extremes: &dyn Fn() -> [Word<'a>; 2]) {
    let format = x.format();
    x.body.return_with(x.is_special() | y.is_special(), &|| {
        let [grows, shrinks] = extremes();
        let extreme = (x ^ y).sign() | grows.select(x.like(format.infinity()), 0);
        (x.is_nan() | y.is_nan() | (grows & shrinks)).select(x.like(format.nan()), extreme)
    });
}

pub(super) fn multiply<'a>(x: Word<'a>, y: Word<'a>) -> Word<'a> {
    return_if_special(x, y, &|| [x.is_infinite() | y.is_infinite(), x.is_zero() | y.is_zero()]);
    let (a, b) = (x.unpack(), y.unpack());
    let product = Double::product(a.significand, b.significand);
    Unpacked { exponent: a.exponent + b.exponent + 1, significand: product.high.sticky(product.low) }
        .pack((x ^ y).sign())
}

pub(super) fn divide<'a>(x: Word<'a>, y: Word<'a>) -> Word<'a> {
    return_if_special(x, y, &|| [x.is_infinite() | y.is_zero(), x.is_zero() | y.is_infinite()]);
    let (a, b, format) = (x.unpack(), y.unpack(), x.format());
    let (divisor, steps) = (b.significand >> 1, format.fraction_bits + 3);
    let [quotient, remainder, _] = x.body.repeat_while(
        [x.like(0), a.significand >> 1, a.exponent.like(steps)],
        &|[.., steps]| steps.is_nonzero(),
        &|[quotient, remainder, steps]| {
            let fits = remainder.at_least(divisor);
            [quotient << 1 | fits.resize(x.ty()), fits.select(remainder - divisor, remainder) << 1, steps - 1]
        },
    );
    let exponent = a.exponent - b.exponent + (format.width - 1 - steps);
    Unpacked { exponent, significand: (quotient << 1).sticky(remainder) }.pack((x ^ y).sign())
}

pub(super) fn square_root(x: Word<'_>) -> Word<'_> {
    let (body, format) = (x.body, x.format());
    body.return_with(x.is_special() | x.is_negative(), &|| {
        (x.is_zero() | x.equals(format.infinity())).select(x, format.nan())
    });
    // With 1.0 three bits below the top, the remainder, which stays below 8, always fits.
    let a = x.unpack();
    let radicand = a.significand >> 3 << (a.exponent & 1);
    let [root, remainder, _] = body.repeat_while(
        [x.like(0), radicand, x.like(1 << (format.width - 4))],
        &|[.., bit]| bit.above(1),
        &|[root, remainder, bit]| {
            let trial = root + root + bit;
            let fits = remainder.at_least(trial);
            [fits.select(root + bit, root), fits.select(remainder - trial, remainder) << 1, bit >> 1]
        },
    );
    Unpacked { exponent: a.exponent.op(Opcode::Sshr, 1.into()) + 3, significand: root.sticky(remainder) }
        .pack(x.like(0))
}

/// A significand of twice the format's width.
#[derive(Clone, Copy)]
struct Double<'a> {
    high: Word<'a>,
    low: Word<'a>,
}

impl<'a> Double<'a> {
    fn product(x: Word<'a>, y: Word<'a>) -> Double<'a> {
        Double { high: x.op(Opcode::Umulhi, y.into()), low: x * y }
    }

    fn plus(self, other: Double<'a>) -> Double<'a> {
        let low = self.low + other.low;
        Double { high: self.high + other.high + self.low.above(low).resize(low.ty()), low }
    }

    fn negated_if(self, condition: Word<'a>) -> Double<'a> {
        let high = (self.high ^ -1) + self.low.equals(0).resize(self.low.ty());
        Double { high: condition.select(high, self.high), low: self.low.negated_if(condition) }
    }

    fn shift_right_sticky(self, amount: Word<'a>) -> Double<'a> {
        let width = self.low.width();
        let amount = amount.op(Opcode::Umin, (2 * width - 1).into());
        let is_far = amount.at_least(width);
        let (high, low) =
            (is_far.select(self.high.like(0), self.high), is_far.select(self.high.sticky(self.low), self.low));
        let amount = amount & (width - 1);
        Double { high: high >> amount, low: low.shift_right_sticky(amount) | high << 1 << (amount ^ (width - 1)) }
    }
}

pub(super) fn multiply_add<'a>(x: Word<'a>, y: Word<'a>, z: Word<'a>) -> Word<'a> {
    let (body, format) = (x.body, x.format());
    let rounded_product = || x.float_op(Opcode::Fmul, y, format.float);
    // The product of a special factor is exact, so rounding twice does no harm.
    body.return_with(x.is_special() | y.is_special(), &|| rounded_product().float_op(Opcode::Fadd, z, format.float));
    body.return_with(z.is_zero(), &rounded_product);
    body.return_with(z.is_special(), &|| z.is_nan().select(z.like(format.nan()), z));

    // Both terms leave the top bit clear, for a carry or a sign.
    let (a, b, c) = (x.unpack(), y.unpack(), z.unpack());
    let (product_exponent, addend_exponent) = (a.exponent + b.exponent + 2, c.exponent + 1);
    let exponent = product_exponent.op(Opcode::Smax, addend_exponent.into());
    let product = Double::product(a.significand >> 1, b.significand).shift_right_sticky(exponent - product_exponent);
    let addend = Double { high: c.significand >> 1, low: z.like(0) }.shift_right_sticky(exponent - addend_exponent);
    let signs_differ = (x ^ y ^ z).is_negative();
    let sum = product.plus(addend.negated_if(signs_differ));
    let addend_wins = signs_differ & sum.high.is_negative();
    let Double { high, low } = sum.negated_if(addend_wins);
    body.return_if((high | low).equals(0), high);

    let [exponent, significand] = body.if_else(high.equals(0), &|| [exponent - format.width, low], &|| {
        let shift = high.leading_zeros();
        [exponent - shift, (high << shift | low >> 1 >> (shift ^ (format.width - 1))).sticky(low << shift)]
    });
    Unpacked { exponent, significand }.pack(addend_wins.select(z, x ^ y).sign())
}

/// Does the work of `ceil`, `floor`, `trunc` or `nearest`.
pub(super) fn round_to_integral(opcode: Opcode, x: Word<'_>) -> Word<'_> {
    let (body, format) = (x.body, x.format());
    let exponent = x.biased_exponent() - format.bias;
    body.return_with(exponent.exceeds(format.fraction_bits - 1), &|| x.is_nan().select(x.like(format.nan()), x));
    let fraction = x.like(format.fraction_mask()) >> exponent;
    // Whether a number below one rounds to one, and what to add to any other before truncating.
    let (reaches_one, increment) = match opcode {
        Opcode::Ceil => (x.exceeds(0), x.exceeds(0).select(fraction, 0)),
        Opcode::Floor => (x.above(format.sign_bit()), x.is_negative().select(fraction, 0)),
        Opcode::Nearest => {
            let is_odd = (x & (fraction + 1)).is_nonzero().resize(x.ty());
            (x.magnitude().above((format.bias - 1) << format.fraction_bits), (fraction >> 1) + is_odd)
        }
        _ => (exponent.like(0), x.like(0)),
    };
    let below_one = x.sign() | reaches_one.select(x.like(format.bias << format.fraction_bits), 0);
    exponent.is_negative().select(below_one, (x + increment) & (fraction ^ -1))
}

pub(super) fn compare<'a>(cc: FloatCC, x: Word<'a>, y: Word<'a>) -> Word<'a> {
    let unordered = x.is_nan() | y.is_nan();
    let cc = match cc {
        FloatCC::Equal => IntCC::Equal,
        FloatCC::LessThan => IntCC::SignedLessThan,
        FloatCC::LessThanOrEqual => IntCC::SignedLessThanOrEqual,
        FloatCC::GreaterThan => IntCC::SignedGreaterThan,
        FloatCC::GreaterThanOrEqual => IntCC::SignedGreaterThanOrEqual,
        _ => return unordered.resize(I32),
    };
    let rank = |x: Word<'a>| x.magnitude().negated_if(x.is_negative());
    (rank(x).compare(cc, rank(y).into()) & (unordered ^ 1)).resize(I32)
}

/// The sign bit of a float of type `ty`, set if `x` is negative.
fn sign_as(x: Word<'_>, ty: Type) -> Word<'_> {
    x.is_negative().select(x.body.constant(ty.as_int(), Format::of(ty).sign_bit()), 0)
}

pub(super) fn convert(x: Word<'_>, to: Type) -> Word<'_> {
    let (sign, format) = (sign_as(x, to), Format::of(to));
    x.body.return_with(x.is_special(), &|| {
        x.is_nan().select(sign.like(format.nan()), x.is_zero().select(sign, sign | format.infinity()))
    });
    x.unpack().pack(sign)
}

/// The result is unspecified if it does not fit.
pub(super) fn to_integer(x: Word<'_>, to: Type) -> Word<'_> {
    let format = x.format();
    let number = Unpacked {
        exponent: x.biased_exponent() - format.bias,
        significand: x << format.spare_bits() | format.sign_bit(),
    };
    let significand = number.significand_as(Type::int(to.bits().max(x.ty().bits())));
    let magnitude = (significand >> (number.exponent ^ (significand.width() - 1))).resize(to);
    number.exponent.exceeds(-1).select(magnitude.negated_if(x.is_negative()), 0)
}

pub(super) fn from_integer(x: Word<'_>, to: Type, signed: bool) -> Word<'_> {
    let zero = x.body.constant(to.as_int(), 0);
    x.body.return_if(x.equals(0), zero);
    let (sign, significand) = if signed { (sign_as(x, to), x.negated_if(x.is_negative())) } else { (zero, x) };
    Unpacked { exponent: x.body.constant(I32, x.width() - 1), significand }.pack(sign)
}
