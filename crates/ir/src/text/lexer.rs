//! Splits text into tokens. Line ends mean nothing, except after a comment or a header's first word.

use alloc::borrow::Cow;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::{Line, ParseError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword, an entity, a type, or an opcode with its suffix.
    Word,
    /// Anything that starts with a digit or a sign.
    Number,
    /// `%name` or `%"name"`.
    Name,
    String,
    /// `@` and a hexadecimal source location.
    Location,
    /// One character, `->`, `==`, `!=` or `...`.
    Mark,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub offset: usize,
    pub line: usize,
}

impl Token<'_> {
    /// The number in a word such as `v12`, if it has this prefix.
    #[inline]
    pub fn numbered(&self, prefix: &str) -> Option<u32> {
        let digits = self.text.strip_prefix(prefix).filter(|digits| !digits.is_empty())?;
        digits
            .bytes()
            .try_fold(0_u32, |number, byte| number.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?))
    }
}

pub(super) type Parsed<T> = Result<T, ParseError>;

pub(super) fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.' | '$')
}

/// A place in the text, with the token that starts there.
pub(super) struct Lexer<'a> {
    source: &'a str,
    line: usize,
    pub token: Token<'a>,
    /// The comments passed so far.
    pub comments: Vec<Line<'a>>,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Self {
        let token = Token { kind: Kind::End, text: "", offset: 0, line: 1 };
        let mut lexer = Lexer { source, line: 1, token, comments: Vec::new() };
        lexer.advance();
        lexer
    }

    /// A lexer that reads on from here, leaving this one where it is.
    pub fn fork(&self) -> Self {
        Lexer { comments: Vec::new(), ..*self }
    }

    /// Moves to the next token, and gives the one that it leaves.
    pub fn advance(&mut self) -> Token<'a> {
        let mut offset = self.token.offset + self.token.text.len();
        while let Some(&byte) = self.source.as_bytes().get(offset) {
            if byte == b';' {
                let text = self.line_from(offset);
                self.comments.push(Line { number: self.line, text });
                offset += text.len();
            } else if byte.is_ascii_whitespace() {
                self.line += usize::from(byte == b'\n');
                offset += 1;
            } else {
                break;
            }
        }
        let rest = &self.source[offset..];
        let (kind, length) = measure(rest);
        core::mem::replace(&mut self.token, Token { kind, text: &rest[..length], offset, line: self.line })
    }

    fn line_from(&self, offset: usize) -> &'a str {
        self.source[offset..].lines().next().unwrap_or_default().trim_end()
    }

    /// Takes the rest of the line, from the current token on.
    pub fn take_line(&mut self) -> Line<'a> {
        self.token.text = self.line_from(self.token.offset);
        let token = self.advance();
        Line { number: token.line, text: token.text }
    }

    pub fn error_at(&self, offset: usize, message: impl Into<String>) -> ParseError {
        let before = &self.source[..offset];
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        ParseError { line: before.matches('\n').count() + 1, column, message: message.into() }
    }

    /// The error for a current token that is not `wanted`.
    pub fn expected(&self, wanted: &str) -> ParseError {
        let found = match self.token.kind {
            Kind::End => "the end of the text".into(),
            _ => format!("`{}`", self.token.text.chars().take(40).flat_map(printable).collect::<String>()),
        };
        self.error_at(self.token.offset, format!("expected {wanted}, found {found}"))
    }

    #[inline]
    pub fn at(&self, text: &str) -> bool {
        self.token.text == text
    }

    #[inline]
    pub fn eat(&mut self, text: &str) -> bool {
        self.eat_with(|token| (token.text == text).then_some(())).is_some()
    }

    /// Takes the current token if `convert` accepts it.
    pub fn eat_with<T>(&mut self, convert: impl FnOnce(Token<'a>) -> Option<T>) -> Option<T> {
        convert(self.token).inspect(|_| _ = self.advance())
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn expect_with<T>(&mut self, wanted: &str, convert: impl FnOnce(Token<'a>) -> Option<T>) -> Parsed<T> {
        self.eat_with(convert).ok_or_else(|| self.expected(wanted))
    }

    /// Reads a symbol: `%name`, `%"name"`, or Cranelift's `u0:1`.
    pub fn name(&mut self) -> Parsed<String> {
        if let Some(namespace) = self.eat_with(|token| token.numbered("u")) {
            self.expect(":")?;
            return Ok(format!("u{namespace}:{}", self.number::<u32>()?));
        }
        self.expect_with("a name such as `%f`", |token| match token.text.strip_prefix('%')? {
            quoted if quoted.starts_with('"') => String::from_utf8(unquote(quoted)?).ok(),
            plain => (!plain.is_empty()).then(|| plain.into()),
        })
    }

    pub fn string(&mut self) -> Parsed<Vec<u8>> {
        self.expect_with(r#"a closed string, whose escapes are `\\`, `\"` or `\` and two hex digits"#, |token| {
            unquote(token.text)
        })
    }
}

fn printable(c: char) -> impl Iterator<Item = char> {
    let escaped = c.is_control().then(|| c.escape_default());
    escaped.into_iter().flatten().chain((!c.is_control()).then_some(c))
}

/// The kind and the length of the token that `text` starts with.
fn measure(text: &str) -> (Kind, usize) {
    let word_end = |from: usize| from + name_length(&text[from..]);
    match text.as_bytes() {
        [] => (Kind::End, 0),
        [b'-', b'>', ..] | [b'=' | b'!', b'=', ..] => (Kind::Mark, 2),
        [b'.', b'.', b'.', ..] => (Kind::Mark, 3),
        [b'%', b'"', ..] => (Kind::Name, 1 + string_length(&text[1..])),
        [b'%', ..] => (Kind::Name, word_end(1)),
        [b'@', ..] => (Kind::Location, word_end(1)),
        [b'"', ..] => (Kind::String, string_length(text)),
        [first @ (b'+' | b'-' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_'), ..] => {
            let kind = if first.is_ascii_alphabetic() || *first == b'_' { Kind::Word } else { Kind::Number };
            let (word, rest) = text.split_at(word_end(1));
            let goes_on = match rest.as_bytes() {
                [b'+' | b'-', ..] if kind == Kind::Number => {
                    word.ends_with(if word.contains('x') { ['p', 'P'] } else { ['e', 'E'] })
                }
                [b':', ..] => word.ends_with("NaN"),
                _ => false,
            };
            (kind, if goes_on { word_end(word.len() + 1) } else { word.len() })
        }
        [0..0x80, ..] => (Kind::Mark, 1),
        _ => (Kind::Mark, text.chars().next().map_or(0, char::len_utf8)),
    }
}

/// The length of the run of name characters that `text` starts with.
fn name_length(text: &str) -> usize {
    let ascii = text.bytes().position(|byte| !byte.is_ascii() || !is_name_char(byte.into())).unwrap_or(text.len());
    if text.as_bytes().get(ascii).is_none_or(u8::is_ascii) {
        return ascii;
    }
    text.find(|c| !is_name_char(c)).unwrap_or(text.len())
}

/// The length of a quoted string, or of the rest of the line if it is not closed.
fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    for (index, byte) in text.bytes().enumerate().skip(1) {
        match byte {
            b'\n' => return index,
            b'"' if !is_escaped => return index + 1,
            _ => is_escaped = byte == b'\\' && !is_escaped,
        }
    }
    text.len()
}

fn unquote(text: &str) -> Option<Vec<u8>> {
    let mut input = text.strip_prefix('"')?.strip_suffix('"')?.bytes();
    let mut bytes = Vec::new();
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    while let Some(byte) = input.next() {
        bytes.push(match (byte == b'\\').then(|| input.next()) {
            None => byte,
            Some(Some(escaped @ (b'\\' | b'"'))) => escaped,
            Some(high) => digit(high?)? << 4 | digit(input.next()?)?,
        });
    }
    Some(bytes)
}

/// A number's text without the underscores that group its digits.
pub(super) fn without_underscores(text: &str) -> Cow<'_, str> {
    if text.contains('_') { text.replace('_', "").into() } else { text.into() }
}
