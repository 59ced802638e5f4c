//! The stream of tokens, errors at a token, and the syntax of types.

use std::fmt::Display;
use std::str::FromStr;

use looplift::ir::HashMap;

use crate::lexer::{Kind, Lexer, Token};
use crate::platform::Platform;
use crate::types::{MAX_INT_BITS, MAX_LANES, MAX_NESTING, MAX_PARTS, POINTER, Shape, Ty, Types};
use crate::{Error, Result};

/// A named type is read when it is first used, since it may refer to later ones.
#[derive(Clone, Copy)]
pub(crate) enum NamedType<'a> {
    At(Token<'a>),
    Known(Ty),
}

pub(crate) struct Parser<'a> {
    lexer: Lexer<'a>,
    /// The next token.
    pub token: Token<'a>,
    pub types: Types,
    pub named_types: HashMap<&'a str, NamedType<'a>>,
    depth: u32,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, platform: Platform) -> Parser<'a> {
        let mut lexer = Lexer::new(text);
        Parser { token: lexer.next(), lexer, types: Types::new(platform), named_types: HashMap::default(), depth: 0 }
    }

    pub fn text(&self) -> &'a str {
        self.lexer.text
    }

    #[inline]
    pub fn advance(&mut self) -> Token<'a> {
        std::mem::replace(&mut self.token, self.lexer.next())
    }

    /// The token after the next.
    pub fn lookahead(&self) -> Token<'a> {
        { self.lexer }.next()
    }

    /// Makes `token`, which was seen before, the next one.
    pub fn rewind(&mut self, token: Token<'a>) {
        self.lexer.rewind(token);
        self.advance();
    }

    /// Drops the next token and the rest of its line, and gives that rest.
    pub fn skip_line(&mut self) -> &'a str {
        let rest = self.lexer.rest_of_line();
        self.advance();
        rest
    }

    /// Drops the next token, and if it opens a bracket, everything up to its partner.
    pub fn skip_group(&mut self) -> Result<()> {
        let mut open = 0usize;
        loop {
            match self.token.kind {
                Kind::Punctuation(b'(' | b'[' | b'{' | b'<') => open += 1,
                Kind::Punctuation(b')' | b']' | b'}' | b'>') if open > 0 => open -= 1,
                Kind::End => return self.expected("more text"),
                _ => {}
            }
            self.advance();
            if open == 0 {
                return Ok(());
            }
        }
    }

    #[cold]
    pub fn fail<T>(&self, at: Token, message: impl Display) -> Result<T> {
        Err(self.error(at, &message))
    }

    #[cold]
    pub fn error(&self, at: Token, message: &dyn Display) -> Box<Error> {
        let before = self.text().as_bytes()[..at.offset].iter().rev().take_while(|&&byte| byte != b'\n');
        let column = 1 + before.filter(|&&byte| byte & 0xc0 != 0x80).count();
        Box::new(Error { line: at.line as usize, column, message: message.to_string() })
    }

    #[cold]
    pub fn expected<T>(&self, what: &str) -> Result<T> {
        let found = match self.token.kind {
            Kind::End => "the end of the file".to_string(),
            Kind::Punctuation(byte) => format!("`{}`", byte.escape_ascii()),
            _ => format!("`{:.40}`", self.token.text),
        };
        self.fail(self.token, format_args!("expected {what}, found {found}"))
    }

    #[inline]
    pub fn is(&self, punctuation: u8) -> bool {
        self.token.kind == Kind::Punctuation(punctuation)
    }

    #[inline]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        self.is(punctuation).then(|| self.advance()).is_some()
    }

    #[inline]
    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { self.expected(&format!("`{}`", char::from(punctuation))) }
    }

    /// The next token if it is a keyword, or else an empty string.
    #[inline]
    pub fn word(&self) -> &'a str {
        if self.token.kind == Kind::Word { self.token.text } else { "" }
    }

    #[inline]
    pub fn eat_word(&mut self, word: &str) -> bool {
        (self.word() == word).then(|| self.advance()).is_some()
    }

    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    #[inline]
    pub fn take(&mut self, kind: Kind, what: &str) -> Result<Token<'a>> {
        if self.token.kind == kind { Ok(self.advance()) } else { self.expected(what) }
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        let token = self.take(Kind::Number, "a number")?;
        token.text.parse().or_else(|_| self.fail(token, "this number is out of range"))
    }

    pub fn alignment(&mut self) -> Result<u32> {
        let (token, align) = (self.token, self.number::<u32>()?);
        if align.is_power_of_two() { Ok(align) } else { self.fail(token, "an alignment must be a power of two") }
    }

    /// The base-two logarithm of the alignment of a global or a stack slot, which has a limit.
    pub fn storage_alignment(&self, align: u32) -> Result<u8> {
        match align.max(1).ilog2() as u8 {
            log2 @ ..=looplift::ir::limits::LOG2_ALIGN => Ok(log2),
            _ => self.fail(self.token, "the alignment before this is above the limit of 65536 bytes"),
        }
    }

    /// Whether another item of a list follows, taking the comma before it or the bracket that closes the list.
    pub fn has_item(&mut self, is_first: bool, close: u8) -> Result<bool> {
        if self.eat(close) {
            return Ok(false);
        }
        if !is_first {
            self.expect(b',')?;
        }
        Ok(true)
    }

    /// Runs a rule that may come back to itself, within the limit on nesting.
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return self.fail(self.token, format_args!("types and constants may nest at most {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    /// Whether the next token starts a type.
    pub fn at_type(&self) -> bool {
        match self.token.kind {
            Kind::Word => match self.token.text.as_bytes() {
                [b'i', b'0'..=b'9', ..] | b"ptr" | b"void" | b"float" | b"double" | b"metadata" => true,
                _ => is_unsupported_type(self.token.text),
            },
            kind => matches!(kind, Kind::Local | Kind::Punctuation(b'[' | b'{' | b'<')),
        }
    }

    /// A type whose values are held in registers.
    pub fn value_type(&mut self) -> Result<Ty> {
        let (token, ty) = (self.token, self.ty()?);
        if ty.whole().is_none() && self.types.layout(ty).parts > MAX_PARTS {
            return self.fail(token, format_args!("a value may have at most {MAX_PARTS} scalar parts"));
        }
        Ok(ty)
    }

    pub fn ty(&mut self) -> Result<Ty> {
        let token = self.token;
        let ty = match self.word() {
            "i32" | "ptr" => POINTER,
            "void" => Ty::Void,
            "float" => Ty::Float(32),
            "double" => Ty::Float(64),
            "" => return self.nested(Self::compound_type),
            word => match word.strip_prefix('i').and_then(|bits| bits.parse().ok()) {
                Some(bits @ 1..=MAX_INT_BITS) => Ty::Int(bits),
                Some(_) => return self.fail(token, format_args!("an integer must have 1 to {MAX_INT_BITS} bits")),
                None if is_unsupported_type(word) => return self.unsupported(token, "the type"),
                None => return self.expected("a type"),
            },
        };
        self.advance();
        if self.is(b'*') {
            return self.fail(token, "typed pointers are not supported; use LLVM 15 or later");
        }
        if self.word() == "addrspace" { self.unsupported(self.token, "the qualifier") } else { Ok(ty) }
    }

    #[cold]
    pub fn unsupported<T>(&self, token: Token, what: &str) -> Result<T> {
        self.fail(token, format_args!("{what} `{}` is not supported", token.text))
    }

    fn compound_type(&mut self) -> Result<Ty> {
        let start = self.token;
        let shape = if start.kind == Kind::Local {
            return self.named_type();
        } else if self.eat(b'[') {
            let (length, element) = self.repeated_type(b']')?;
            Shape::Array { element, length }
        } else if self.is(b'{') {
            Shape::Struct { fields: self.field_types()?, packed: false }
        } else if !self.eat(b'<') {
            return self.expected("a type");
        } else if self.is(b'{') {
            let fields = self.field_types()?;
            self.expect(b'>')?;
            Shape::Struct { fields, packed: true }
        } else {
            return match self.repeated_type(b'>')? {
                (lanes @ 1..=MAX_LANES, lane @ (Ty::Int(..=128) | Ty::Float(_))) => Ok(Ty::vector(lane, lanes)),
                _ => self.fail(start, format_args!("a vector must have 1 to {MAX_LANES} lanes of at most 128 bits")),
            };
        };
        self.types.intern(shape).ok_or_else(|| self.error(start, &"this type is too large, or nests too deeply"))
    }

    fn repeated_type(&mut self, close: u8) -> Result<(u32, Ty)> {
        let count = self.number()?;
        self.expect_word("x")?;
        let element = self.ty()?;
        self.expect(close)?;
        Ok((count, element))
    }

    fn field_types(&mut self) -> Result<Vec<Ty>> {
        self.expect(b'{')?;
        let mut fields = Vec::new();
        while self.has_item(fields.is_empty(), b'}')? {
            fields.push(self.ty()?);
        }
        Ok(fields)
    }

    fn named_type(&mut self) -> Result<Ty> {
        let name = self.advance();
        match self.named_types.get(name.text).copied() {
            Some(NamedType::Known(ty)) => Ok(ty),
            Some(NamedType::At(definition)) => {
                let resume = self.token;
                self.rewind(definition);
                let ty = self.ty()?;
                self.rewind(resume);
                self.named_types.insert(name.text, NamedType::Known(ty));
                Ok(ty)
            }
            None => self.fail(name, format_args!("the type `%{}` is not defined above", name.text)),
        }
    }
}

fn is_unsupported_type(word: &str) -> bool {
    matches!(word, "half" | "bfloat" | "fp128" | "x86_fp80" | "ppc_fp128" | "x86_amx" | "token" | "target" | "opaque")
}
