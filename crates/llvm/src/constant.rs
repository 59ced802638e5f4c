//! Constants and constant expressions, as operands and as the contents of globals.

use looplift::ir::{Data, DataRelocation, Opcode};
use smallvec::{SmallVec, smallvec};

use crate::Result;
use crate::lexer::{self, Kind};
use crate::parser::Parser;
use crate::types::{POINTER, Ty, Types};

/// The most bytes of one global that are spelled out, rather than left as trailing zeros.
const MAX_INITIALIZED_BYTES: usize = 1 << 28;

/// Bits, lowest first. Those above the type's width are zero.
pub(crate) type Limbs = SmallVec<[u64; 2]>;

#[derive(Clone)]
pub(crate) enum Constant<'a> {
    /// All zeros. `undef` and `poison` are this too, which makes them harmless.
    Zero,
    Bits(Limbs),
    /// A global's name as written, and an offset.
    Address(&'a str, i32),
    Bytes(Vec<u8>),
    Members(Vec<Constant<'a>>),
    Splat(Box<Constant<'a>>),
    /// A truncation or reinterpretation of a constant of the given type.
    Cast(Ty, Box<Constant<'a>>),
    Binary(Opcode, Box<[Constant<'a>; 2]>),
}

impl Constant<'_> {
    /// The value of an integer of type `ty`, sign-extended or cut to 64 bits.
    pub fn signed(&self, ty: Ty) -> Option<i64> {
        let unused = 64u32.saturating_sub(ty.lane_bits()) % 64;
        match self {
            Constant::Zero => Some(0),
            Constant::Bits(limbs) => Some((limbs[0] as i64) << unused >> unused),
            _ => None,
        }
    }

    /// Lane `index` of a vector, unless it is an expression.
    pub fn lane(&self, index: u32) -> Option<&Self> {
        match self {
            Constant::Zero => Some(self),
            Constant::Splat(lane) => Some(lane),
            Constant::Members(lanes) => lanes.get(index as usize),
            _ => None,
        }
    }

    /// Writes the constant into the contents of a global, or says why it cannot be.
    pub fn write(&self, types: &Types, ty: Ty, offset: u32, data: &mut Data) -> std::result::Result<(), &'static str> {
        let mut put = |bytes: &[u8]| {
            let (start, end) = (offset as usize, offset as usize + bytes.len());
            if end > MAX_INITIALIZED_BYTES {
                return Err("an initializer may have at most 256 MiB before its trailing zeros");
            }
            data.contents.resize(data.contents.len().max(end), 0);
            data.contents[start..end].copy_from_slice(bytes);
            Ok(())
        };
        match self {
            Constant::Zero => Ok(()),
            Constant::Bytes(bytes) => put(bytes),
            Constant::Bits(limbs) => {
                let bytes = limbs.iter().flat_map(|limb| limb.to_le_bytes()).take(ty.bits().div_ceil(8) as usize);
                put(&bytes.collect::<SmallVec<[u8; 16]>>())
            }
            &Constant::Address(name, addend) => {
                put(&[0; 4])?;
                data.relocations.push(DataRelocation { offset, symbol: lexer::symbol(name).into(), addend });
                Ok(())
            }
            _ if ty.is_vector() && ty.lane().exact().is_none() => {
                Err("a global vector must have lanes of 8 to 64 bits")
            }
            Constant::Members(_) | Constant::Splat(_) => (0..)
                .map_while(|index| types.member(ty, index).zip(self.lane(index)))
                .try_for_each(|(member, value)| value.write(types, member.ty, offset + member.offset, data)),
            _ => Err("an initializer must be made of numbers, and of addresses plus constants"),
        }
    }
}

/// Reads a decimal integer, wrapping at `bits`.
fn integer(text: &str, bits: u32) -> Option<Limbs> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let mut limbs: Limbs = smallvec![0; bits.div_ceil(64) as usize];
    for digit in digits.bytes() {
        let mut carry = u128::from(char::from(digit).to_digit(10)?);
        for limb in &mut limbs {
            carry += u128::from(*limb) * 10;
            (*limb, carry) = (carry as u64, carry >> 64);
        }
    }
    if digits.len() < text.len() {
        let mut carry = true;
        limbs.iter_mut().for_each(|limb| (*limb, carry) = (!*limb).overflowing_add(carry.into()));
    }
    *limbs.last_mut()? &= u64::MAX >> (bits.wrapping_neg() % 64);
    (!digits.is_empty()).then_some(limbs)
}

/// Reads a float, which is written as a `double` whatever its type.
fn float(text: &str, bits: u32) -> Option<u64> {
    let double = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None => text.parse::<f64>().ok()?.to_bits(),
    };
    Some(match f64::from_bits(double) {
        _ if bits == 64 => double,
        nan if nan.is_nan() => (double >> 32 & 0x8000_0000) | (double >> 29 & 0x7fff_ffff),
        number => (number as f32).to_bits().into(),
    })
}

impl<'a> Parser<'a> {
    /// Whether the next token is a keyword that starts a constant, and so not an attribute.
    pub fn at_constant_word(&self) -> bool {
        let word = self.word();
        matches!(word, "null" | "undef" | "poison" | "zeroinitializer" | "true" | "false" | "c" | "splat")
            || matches!(word, "getelementptr" | "blockaddress" | "dso_local_equivalent" | "no_cfi" | "addrspacecast")
            || is_cast(word)
            || binary_opcode(word).is_some()
    }

    pub fn constant(&mut self, ty: Ty) -> Result<Constant<'a>> {
        let token = self.token;
        let simple = match (token.kind, ty) {
            (Kind::Number, Ty::Int(bits)) => integer(token.text, bits).map(Constant::Bits),
            (Kind::Number, Ty::Float(bits)) => float(token.text, bits).map(|bits| Constant::Bits(smallvec![bits])),
            (Kind::Global, POINTER) => Some(Constant::Address(token.text, 0)),
            (Kind::Word, _) => match token.text {
                "null" | "undef" | "poison" | "zeroinitializer" | "false" => Some(Constant::Zero),
                "true" if ty == Ty::Int(1) => Some(Constant::Bits(smallvec![1])),
                _ => return self.nested(|parser| parser.expression(ty)),
            },
            (Kind::Punctuation(b'[' | b'{' | b'<'), Ty::Aggregate(_) | Ty::Vector { .. }) => {
                return self.nested(|parser| parser.members(ty));
            }
            _ => None,
        };
        let Some(constant) = simple else { return self.expected(&format!("a value of type {ty}")) };
        self.advance();
        Ok(constant)
    }

    /// A type, which must be `ty`, and a constant.
    pub fn typed_constant(&mut self, ty: Ty) -> Result<Constant<'a>> {
        let token = self.token;
        if self.ty()? == ty { self.constant(ty) } else { self.fail(token, format_args!("expected {ty} here")) }
    }

    fn members(&mut self, ty: Ty) -> Result<Constant<'a>> {
        let start = self.advance();
        let is_packed = start.kind == Kind::Punctuation(b'<') && self.eat(b'{');
        let close = match start.kind {
            Kind::Punctuation(b'[') => b']',
            Kind::Punctuation(b'<') if !is_packed => b'>',
            _ => b'}',
        };
        let mut members = Vec::new();
        while self.has_item(members.is_empty(), close)? {
            let Some(member) = self.types.member(ty, members.len() as u32) else {
                return self.fail(self.token, "the constant has more elements than its type");
            };
            members.push(self.typed_constant(member.ty)?);
        }
        if is_packed {
            self.expect(b'>')?;
        }
        if members.len() < self.types.member_count(ty) as usize {
            return self.fail(start, "the constant has fewer elements than its type");
        }
        Ok(Constant::Members(members))
    }

    fn expression(&mut self, ty: Ty) -> Result<Constant<'a>> {
        if !self.at_constant_word() {
            return self.expected(&format!("a value of type {ty}"));
        }
        let token = self.advance();
        if token.text == "c" {
            let bytes = lexer::unescape(self.take(Kind::String, "a string")?.text);
            let fits =
                self.types.element(ty) == Some(Ty::Int(8)) && self.types.member_count(ty) as usize == bytes.len();
            return if fits {
                Ok(Constant::Bytes(bytes))
            } else {
                self.fail(token, "the string does not fit its type")
            };
        }
        self.flags();
        if self.eat_word("inrange") {
            self.skip_group()?;
        }
        self.expect(b'(')?;
        let constant = match (token.text, binary_opcode(token.text)) {
            ("splat", _) if ty.is_vector() => Constant::Splat(Box::new(self.typed_constant(ty.lane())?)),
            ("getelementptr", _) if ty == POINTER => self.element_address()?,
            (word, _) if is_cast(word) => self.cast(ty)?,
            (_, Some(opcode)) if ty.is_int() => {
                let x = self.typed_constant(ty)?;
                self.expect(b',')?;
                combine(opcode, x, self.typed_constant(ty)?)
            }
            _ => return self.unsupported(token, "the constant expression"),
        };
        self.expect(b')')?;
        Ok(constant)
    }

    fn cast(&mut self, to: Ty) -> Result<Constant<'a>> {
        let (token, from) = (self.token, self.value_type()?);
        let value = self.constant(from)?;
        self.expect_word("to")?;
        if self.ty()? != to || !(matches!((from, to), (Ty::Int(_), Ty::Int(_))) || from.can_bitcast_to(to)) {
            return self.fail(token, format_args!("{from} cannot be converted to {to} here"));
        }
        Ok(match value {
            _ if from == to => value,
            Constant::Bits(limbs) if to == POINTER => Constant::Bits(smallvec![limbs[0] & 0xffff_ffff]),
            _ => Constant::Cast(from, Box::new(value)),
        })
    }

    fn element_address(&mut self) -> Result<Constant<'a>> {
        let mut walk = Walk::new(self.ty()?);
        self.expect(b',')?;
        let (base, mut offset) = (self.typed_constant(POINTER)?, 0i32);
        while self.eat(b',') {
            let (token, ty) = (self.token, self.ty()?);
            let index = self.constant(ty)?.signed(ty);
            let Some(Step::Fixed(bytes)) = walk.step(&self.types, index) else {
                return self.fail(token, "this index must be a number that selects an element");
            };
            offset = offset.wrapping_add(bytes);
        }
        Ok(combine(Opcode::Iadd, base, Constant::Bits(smallvec![u64::from(offset as u32)])))
    }
}

fn combine<'a>(opcode: Opcode, x: Constant<'a>, y: Constant<'a>) -> Constant<'a> {
    match (opcode, &x, y.signed(POINTER)) {
        (Opcode::Iadd, &Constant::Address(name, at), Some(n)) => Constant::Address(name, at.wrapping_add(n as i32)),
        (Opcode::Isub, &Constant::Address(name, at), Some(n)) => Constant::Address(name, at.wrapping_sub(n as i32)),
        (Opcode::Iadd, Constant::Zero, _) => y,
        _ => Constant::Binary(opcode, Box::new([x, y])),
    }
}

fn is_cast(word: &str) -> bool {
    matches!(word, "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" | "trunc")
}

/// The opcode of an integer instruction with two operands.
pub(crate) fn binary_opcode(word: &str) -> Option<Opcode> {
    Some(match word {
        "add" => Opcode::Iadd,
        "sub" => Opcode::Isub,
        "mul" => Opcode::Imul,
        "and" => Opcode::Band,
        "or" => Opcode::Bor,
        "xor" => Opcode::Bxor,
        "shl" => Opcode::Ishl,
        "lshr" => Opcode::Ushr,
        "ashr" => Opcode::Sshr,
        "udiv" => Opcode::Udiv,
        "sdiv" => Opcode::Sdiv,
        "urem" => Opcode::Urem,
        "srem" => Opcode::Srem,
        _ => return None,
    })
}

/// What one index of a `getelementptr` adds to the address.
pub(crate) enum Step {
    Fixed(i32),
    /// The index times this many bytes.
    Scaled(u32),
}

/// Follows the indices of a `getelementptr` into a type.
pub(crate) struct Walk {
    ty: Ty,
    has_started: bool,
}

impl Walk {
    pub fn new(ty: Ty) -> Walk {
        Walk { ty, has_started: false }
    }

    /// Takes an index, whose value may be known. Gives `None` if it selects nothing.
    pub fn step(&mut self, types: &Types, index: Option<i64>) -> Option<Step> {
        if std::mem::replace(&mut self.has_started, true) {
            let Some(element) = types.element(self.ty) else {
                let field = types.member(self.ty, index?.try_into().ok()?)?;
                self.ty = field.ty;
                return Some(Step::Fixed(field.offset as i32));
            };
            self.ty = element;
        }
        let size = types.layout(self.ty).size;
        Some(index.map_or(Step::Scaled(size), |index| Step::Fixed((index as i32).wrapping_mul(size as i32))))
    }
}
