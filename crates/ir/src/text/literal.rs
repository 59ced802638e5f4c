//! Numbers and vectors, in both directions.

use alloc::format;
use alloc::vec::Vec;
use core::fmt;

use super::lexer::{Kind, Lexer, Parsed, without_underscores};
use crate::{DataValue, Type};

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn integer(text: &str) -> Option<i128> {
    let text = without_underscores(text);
    let (is_negative, magnitude) = split_sign(&text);
    let magnitude = match magnitude.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None => magnitude.parse().ok()?,
    };
    Some(if is_negative { -i128::from(magnitude) } else { magnitude.into() })
}

/// Where the fields of a floating-point number are.
struct Ieee {
    fraction_bits: u32,
    bias: i64,
    sign: u64,
    infinity: u64,
    quiet: u64,
}

impl Ieee {
    fn of(ty: Type) -> Ieee {
        let (fraction_bits, bias) = if ty.lane_bits() == 32 { (23, 127) } else { (52, 1023) };
        let sign = 1 << (ty.lane_bits() - 1);
        Ieee { fraction_bits, bias, sign, infinity: sign - (1 << fraction_bits), quiet: 1 << (fraction_bits - 1) }
    }

    /// The bits of a hexadecimal number without sign or prefix, if it is exact in this format.
    fn hexadecimal(&self, text: &str) -> Option<u64> {
        let (digits, exponent) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let fraction = fraction.trim_end_matches('0');
        let significand = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
        let scale = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
        let Some(top) = significand.checked_ilog2() else { return Some(0) };
        // A subnormal number has the exponent of the smallest normal one.
        let exponent = (scale + i64::from(top)).max(1 - self.bias);
        let shift = scale - exponent + i64::from(self.fraction_bits);
        if exponent > self.bias || shift < -i64::from(significand.trailing_zeros()) {
            return None;
        }
        let aligned = if shift < 0 { significand >> -shift } else { significand << shift };
        Some((((exponent + self.bias - 1) as u64) << self.fraction_bits) + aligned as u64)
    }
}

fn float(ty: Type, text: &str) -> Option<u64> {
    let (format, text) = (Ieee::of(ty), without_underscores(text));
    let (is_negative, magnitude) = split_sign(&text);
    let payload = |digits| u64::from_str_radix(digits, 16).ok().filter(|&payload| payload < format.quiet);
    let bits = match (magnitude, magnitude.split_once("0x")) {
        ("Inf", _) => format.infinity,
        ("NaN", _) => format.infinity | format.quiet,
        (_, Some(("NaN:", digits))) => format.infinity | format.quiet | payload(digits)?,
        (_, Some(("sNaN:", digits))) => format.infinity | payload(digits).filter(|&payload| payload != 0)?,
        (_, Some(("", digits))) => format.hexadecimal(digits)?,
        _ if !magnitude.starts_with(|c: char| c.is_ascii_digit()) => return None,
        _ if ty.lane_bits() == 32 => magnitude.parse::<f32>().ok()?.to_bits().into(),
        _ => magnitude.parse::<f64>().ok()?.to_bits(),
    };
    Some(if is_negative { bits | format.sign } else { bits })
}

impl Lexer<'_> {
    pub(super) fn number<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        let number = self.eat_with(|token| integer(token.text)?.try_into().ok());
        number.ok_or_else(|| self.expected(&format!("a number that fits {}", core::any::type_name::<T>())))
    }

    /// Reads `+n` or `-n`, if it is there.
    pub(super) fn offset(&mut self) -> Parsed<i32> {
        if self.token.kind == Kind::Number && self.token.text.starts_with(['+', '-']) { self.number() } else { Ok(0) }
    }

    /// Reads the bits of a lane. An integer may be written as a signed or an unsigned one.
    pub(super) fn lane(&mut self, ty: Type) -> Parsed<u64> {
        let span = 1_i128 << ty.lane_bits();
        let bits = self.eat_with(|token| match ty.is_float() {
            true => float(ty, token.text),
            false => integer(token.text).filter(|number| (-span / 2..span).contains(number)).map(|n| n as u64),
        });
        bits.ok_or_else(|| self.expected(&format!("a number that {} holds exactly", ty.lane_type())))
    }

    /// Reads `[lane lane ..]`, or all the bytes as one hexadecimal number, padded to `size` bytes.
    pub(super) fn vector_bytes(&mut self, lane: Type, size: usize) -> Parsed<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.eat("[") {
            while !self.eat("]") {
                bytes.extend_from_slice(&self.lane(lane)?.to_le_bytes()[..lane.lane_bytes() as usize]);
                self.eat(",");
            }
            return Ok(bytes);
        }
        self.expect_with("`[` or a hexadecimal number", |token| {
            let digits = without_underscores(token.text.strip_prefix("0x")?);
            for pair in digits.as_bytes().rchunks(2) {
                bytes.push(u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()?);
            }
            bytes.resize(bytes.len().max(size), 0);
            Some(bytes)
        })
    }

    pub(super) fn data_value(&mut self, ty: Type) -> Parsed<DataValue> {
        if !ty.is_vector() {
            return Ok(DataValue::from_lanes(ty, [self.lane(ty)?]));
        }
        let start = self.token.offset;
        let bytes = self.vector_bytes(ty, ty.bytes() as usize)?;
        if bytes.len() != ty.bytes() as usize {
            let found = bytes.len().div_ceil(ty.lane_bytes() as usize);
            return Err(self.error_at(start, format!("{ty} has {} lanes, not {found}", ty.lane_count())));
        }
        Ok(DataValue { ty, bytes })
    }
}

/// Writes a lane so that it reads back with the same bits.
pub(super) fn write_lane(f: &mut fmt::Formatter, ty: Type, bits: u64) -> fmt::Result {
    if !ty.is_float() {
        return write!(f, "{}", ty.sign_extend(bits as i64));
    }
    let format = Ieee::of(ty);
    let is_special = bits & format.infinity == format.infinity;
    f.write_str(if bits & format.sign != 0 { "-" } else { ["", "+"][usize::from(is_special)] })?;
    let exponent = ((bits & format.infinity) >> format.fraction_bits) as i64;
    let fraction = bits & (2 * format.quiet - 1);
    match fraction {
        0 if is_special => f.write_str("Inf"),
        0 if exponent == 0 => f.write_str("0.0"),
        _ if is_special && fraction == format.quiet => f.write_str("NaN"),
        _ if is_special && fraction > format.quiet => write!(f, "NaN:{:#x}", fraction - format.quiet),
        _ if is_special => write!(f, "sNaN:{fraction:#x}"),
        _ => {
            let width = format.fraction_bits.div_ceil(4) as usize;
            let digits = fraction << (4 * width as u32 - format.fraction_bits);
            write!(f, "0x{}.{digits:0width$x}p{}", exponent.min(1), exponent.max(1) - format.bias)
        }
    }
}

impl fmt::Display for DataValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.ty.is_vector() {
            return write_lane(f, self.ty, self.bits());
        }
        f.write_str("[")?;
        super::printer::separated(f, " ", self.lanes(), |f, bits| write_lane(f, self.ty, bits))?;
        f.write_str("]")
    }
}
