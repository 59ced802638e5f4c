//! Splits the text into tokens that borrow from it.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A keyword or a type's name.
    Word,
    Number,
    String,
    /// `name:`.
    Label,
    /// `%name`.
    Local,
    /// `@name`.
    Global,
    /// `!name`, `!"text"`, or a lone `!`.
    Metadata,
    /// `#name`.
    Hash,
    /// Any other byte.
    Punctuation(u8),
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    /// Without sigil, colon or quotes, and with escapes left as they are.
    pub text: &'a str,
    pub offset: usize,
    pub line: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Lexer<'a> {
    pub text: &'a str,
    position: usize,
    line: u32,
}

const IS_NAME_BYTE: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_');
        byte += 1;
    }
    table
};

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Lexer<'a> {
        Lexer { text, position: 0, line: 1 }
    }

    /// Makes `token` the next one again.
    pub fn rewind(&mut self, token: Token) {
        (self.position, self.line) = (token.offset, token.line);
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.position).copied()
    }

    /// Takes what is left of the line.
    pub fn rest_of_line(&mut self) -> &'a str {
        while !self.text.is_char_boundary(self.position) {
            self.position += 1;
        }
        let rest = &self.text[self.position..];
        let line = &rest[..rest.find('\n').unwrap_or(rest.len())];
        self.position += line.len();
        line
    }

    #[inline(always)]
    fn name(&mut self) -> &'a str {
        let start = self.position;
        if self.peek() == Some(b'"') {
            return self.quoted();
        }
        self.skip_while(|byte| IS_NAME_BYTE[usize::from(byte)]);
        &self.text[start..self.position]
    }

    fn quoted(&mut self) -> &'a str {
        let rest = &self.text[self.position + 1..];
        let quoted = &rest[..rest.find('"').unwrap_or(rest.len())];
        self.line += quoted.bytes().filter(|&byte| byte == b'\n').count() as u32;
        self.position = self.text.len().min(self.position + quoted.len() + 2);
        quoted
    }

    #[inline(always)]
    fn skip_while(&mut self, skips: impl Fn(u8) -> bool) {
        let (bytes, mut position) = (self.text.as_bytes(), self.position);
        while bytes.get(position).is_some_and(|&byte| skips(byte)) {
            position += 1;
        }
        self.position = position;
    }

    pub fn next(&mut self) -> Token<'a> {
        let first = loop {
            self.skip_while(|byte| byte == b' ');
            match self.peek() {
                Some(byte @ b'<'..) => break byte,
                Some(b'\t' | b'\r') => self.position += 1,
                Some(b'\n') => (self.position, self.line) = (self.position + 1, self.line + 1),
                Some(b';') => _ = self.rest_of_line(),
                Some(byte) => break byte,
                None => return Token { kind: Kind::End, text: "", offset: self.position, line: self.line },
            }
        };
        let (offset, line) = (self.position, self.line);
        let token = |kind, text| Token { kind, text, offset, line };
        if IS_NAME_BYTE[usize::from(first)] || first == b'"' {
            let (kind, text) = self.bare(first);
            return token(kind, text);
        }
        self.position += 1;
        match first {
            b'%' => token(Kind::Local, self.name()),
            b'@' => token(Kind::Global, self.name()),
            b'!' => token(Kind::Metadata, self.name()),
            b'#' => token(Kind::Hash, self.name()),
            _ => token(Kind::Punctuation(first), ""),
        }
    }

    #[inline(always)]
    fn bare(&mut self, first: u8) -> (Kind, &'a str) {
        let (start, text) = (self.position, self.name());
        match (first, self.peek()) {
            (_, Some(b':')) => {
                self.position += 1;
                (Kind::Label, text)
            }
            (b'"', _) => (Kind::String, text),
            (b'0'..=b'9' | b'-', Some(b'+')) => {
                self.position += 1;
                self.name();
                (Kind::Number, &self.text[start..self.position])
            }
            (b'0'..=b'9' | b'-', _) => (Kind::Number, text),
            _ => (Kind::Word, text),
        }
    }
}

/// The bytes that quoted text stands for.
pub(crate) fn unescape(text: &str) -> Vec<u8> {
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    loop {
        let (byte, length) = match rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => hex(high).zip(hex(low)).map_or((b'\\', 1), |(h, l)| ((h << 4 | l) as u8, 3)),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// The symbol that a global's name stands for.
pub(crate) fn symbol(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        format!("__unnamed_{text}").into()
    } else if text.contains('\\') {
        // A leading byte 1 only asks that the name not be mangled.
        let bytes = unescape(text.strip_prefix("\\01").unwrap_or(text));
        // Bytes that are not UTF-8 stay escaped, so that different names stay different.
        bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
    } else {
        text.into()
    }
}
