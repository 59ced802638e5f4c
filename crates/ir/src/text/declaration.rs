//! Reads what names no value or block: signatures, attributes, hints and data.

use alloc::boxed::Box;
use alloc::format;

use super::lexer::{Kind, Lexer, Parsed};
use crate::{
    AbiParam, ArgumentExtension, Data, DataRelocation, Linkage, LoopHint, LoopHints, Signature, TrapCode, Type, limits,
};

/// Cranelift's calling conventions. All of them mean the target's C convention here.
const CONVENTIONS: &[&str] =
    &["fast", "cold", "tail", "system_v", "windows_fastcall", "apple_aarch64", "probestack", "winch", "preserve_all"];

pub(super) const LINKAGES: &[(&str, Linkage)] =
    &[("export", Linkage::Export), ("local", Linkage::Local), ("weak", Linkage::Weak)];
pub(super) const HINTS: &[(&str, LoopHint)] =
    &[("auto", LoopHint::Auto), ("force", LoopHint::Force), ("forbid", LoopHint::Forbid)];

impl Lexer<'_> {
    /// Takes the current token if it is one of the words of a table.
    pub(super) fn eat_from<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        self.eat_with(|token| table.iter().find(|(word, _)| *word == token.text).map(|&(_, meaning)| meaning))
    }

    pub(super) fn value_type(&mut self) -> Parsed<Type> {
        let token = self.advance();
        self.type_named(token.text, token.offset)
    }

    pub(super) fn type_named(&self, text: &str, offset: usize) -> Parsed<Type> {
        text.parse().map_err(|()| {
            let known = "i8 to i64, f32, f64, vectors of them such as i16x8, and masks such as m16x8";
            self.error_at(offset, format!("`{}` is not a type; the types are {known}", text.escape_debug()))
        })
    }

    pub(super) fn trap_code(&mut self) -> Parsed<TrapCode> {
        self.expect_with("a trap code such as `user1`", |token| token.text.parse().ok())
    }

    /// Reads `word(number)`, if that word is next.
    pub(super) fn setting<T: TryFrom<i128>>(&mut self, word: &str) -> Parsed<Option<T>> {
        if !self.eat(word) {
            return Ok(None);
        }
        self.expect("(")?;
        let number = self.number()?;
        self.expect(")").map(|()| Some(number))
    }

    /// Reads `align(bytes)`, if it is next, and gives the logarithm.
    pub(super) fn alignment(&mut self) -> Parsed<Option<u8>> {
        let start = self.token.offset;
        self.setting("align")?.map(|bytes| self.log2(bytes, start)).transpose()
    }

    pub(super) fn log2(&self, bytes: u32, offset: usize) -> Parsed<u8> {
        let log2 = bytes.is_power_of_two().then(|| bytes.ilog2() as u8);
        log2.ok_or_else(|| self.error_at(offset, "an alignment must be a power of two"))
    }

    pub(super) fn signature(&mut self) -> Parsed<Signature> {
        let mut signature = Signature::default();
        self.expect("(")?;
        while !self.at(")") {
            if signature.variadic_after.is_none() && self.eat("...") {
                signature.variadic_after = Some(signature.params.len().try_into().unwrap_or(u16::MAX));
            } else {
                signature.params.push(self.abi_param()?);
            }
            if !self.eat(",") {
                break;
            }
        }
        self.expect(")")?;
        let mut more = self.eat("->");
        while more {
            signature.returns.push(self.abi_param()?);
            more = self.eat(",");
        }
        self.eat_with(|token| CONVENTIONS.contains(&token.text).then_some(()));
        Ok(signature)
    }

    fn abi_param(&mut self) -> Parsed<AbiParam> {
        let mut param = AbiParam::new(self.value_type()?);
        loop {
            if let Some(how) = self.eat_from(&[("uext", ArgumentExtension::Uext), ("sext", ArgumentExtension::Sext)]) {
                param.extension = how;
            } else if let Some(pieces) = self.setting("pieces")? {
                param.pieces = pieces;
            } else if let Some(align) = self.setting("align")? {
                param.align = align;
            } else if self.eat("stack") {
                param.on_stack = true;
            } else if !self.eat("vmctx") && !self.eat("sret") {
                return Ok(param);
            }
        }
    }

    /// Reads `(vectorize=force, stages=2, cyclic(..))`.
    pub(super) fn hints(&mut self, depth: usize) -> Parsed<Box<LoopHints>> {
        if depth == limits::HINT_DEPTH {
            return Err(self.error_at(self.token.offset, format!("loop hints are limited to a depth of {depth}")));
        }
        let mut hints = Box::<LoopHints>::default();
        self.expect("(")?;
        while !self.eat(")") {
            let unknown = self.fork();
            match self.advance().text {
                "vectorize" => hints.vectorize = self.hint()?,
                "distribute" => hints.distribute = self.hint()?,
                "pipeline" => hints.pipeline = self.hint()?,
                "unroll" => hints.unroll = self.hint()?,
                "stages" => hints.stages = self.expect("=").and_then(|()| self.number())?,
                "cache_bytes" => hints.cache_bytes = self.expect("=").and_then(|()| self.number())?,
                "loads_ahead" => hints.loads_ahead = true,
                "cyclic" => hints.cyclic = Some(self.hints(depth + 1)?),
                "acyclic" => hints.acyclic = Some(self.hints(depth + 1)?),
                "fallback" => hints.fallback = Some(self.hints(depth + 1)?),
                _ => return Err(unknown.expected("a loop hint such as `vectorize=force`")),
            }
            self.eat(",");
        }
        Ok(hints)
    }

    fn hint(&mut self) -> Parsed<LoopHint> {
        self.expect("=")?;
        self.eat_from(HINTS).ok_or_else(|| self.expected("`auto`, `force` or `forbid`"))
    }

    /// Reads `data %name local writable align(4) size(16) { "bytes" 8: %symbol+4 }`.
    pub(super) fn data(&mut self) -> Parsed<Data> {
        self.expect("data")?;
        let (mut data, mut size) = (Data { name: self.name()?, ..Data::default() }, None);
        while !self.eat("{") {
            if let Some(linkage) = self.eat_from(LINKAGES) {
                data.linkage = linkage;
            } else if let Some(log2_align) = self.alignment()? {
                data.log2_align = log2_align;
            } else if let Some(bytes) = self.setting("size")? {
                size = Some(bytes);
            } else {
                self.expect_with("`{` or an attribute of data", |token| (token.text == "writable").then_some(()))?;
                data.writable = true;
            }
        }
        while !self.eat("}") {
            match self.token.kind {
                Kind::String => data.contents.extend(self.string()?),
                Kind::Word => {
                    let ty = self.value_type()?;
                    data.contents.extend(if self.at("[") {
                        self.vector_bytes(ty, 0)?
                    } else {
                        self.data_value(ty)?.bytes
                    });
                }
                Kind::Number => {
                    let offset = self.number()?;
                    self.expect(":")?;
                    data.relocations.push(DataRelocation { offset, symbol: self.name()?, addend: self.offset()? });
                }
                _ => return Err(self.expected("a string, a type and its values, `offset: %symbol`, or `}`")),
            }
        }
        let ends = data.relocations.iter().map(|relocation| relocation.offset.saturating_add(4));
        data.size = size.unwrap_or(ends.fold(data.contents.len().try_into().unwrap_or(u32::MAX), u32::max));
        Ok(data)
    }
}
