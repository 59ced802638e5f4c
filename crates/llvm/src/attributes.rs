//! The keywords around types and operands. Those that only promise something are skipped.

use looplift::ir::{ArgumentExtension, Facts, Linkage};

use crate::Result;
use crate::lexer::Kind;
use crate::parser::Parser;
use crate::platform::Platform;
use crate::types::Ty;

/// What is said of a parameter, an argument or a result.
#[derive(Clone, Copy, Default)]
pub(crate) struct Attributes {
    pub extension: ArgumentExtension,
    pub noalias: bool,
    /// The type that a pointer's target is copied as.
    pub byval: Option<Ty>,
    /// Of a pointer's target; 0 if not given.
    pub align: u32,
    /// Of the argument itself; 0 if not given.
    pub stack_align: u32,
}

/// What stands before the type of a definition or a call.
#[derive(Clone, Copy, Default)]
pub(crate) struct Prefix {
    pub linkage: Linkage,
    /// Whether the real definition is in another module.
    pub is_external: bool,
    /// Whether the calling convention puts floats elsewhere than the platform's does.
    pub other_float_abi: bool,
    pub result: Attributes,
}

impl<'a> Parser<'a> {
    /// Takes `!kind !node`, and gives the kind and the node's number.
    pub fn attachment(&mut self) -> Result<(&'a str, &'a str)> {
        let kind = self.advance().text;
        let node = self.take(Kind::Metadata, "a metadata node")?.text;
        if self.is(b'(') || (node.is_empty() && self.is(b'{')) {
            self.skip_group()?;
        }
        Ok((kind, node))
    }

    /// Takes flags such as `nsw` and `fast`.
    pub fn flags(&mut self) -> Facts {
        let mut facts = Facts::empty();
        loop {
            facts |= match self.word() {
                "nsw" => Facts::NSW,
                "nuw" => Facts::NUW,
                "inbounds" => Facts::INBOUNDS,
                "exact" => Facts::EXACT,
                "disjoint" => Facts::NSW | Facts::NUW,
                "volatile" => Facts::VOLATILE,
                "fast" => Facts::FAST,
                "reassoc" => Facts::REASSOC,
                "contract" => Facts::CONTRACT,
                "nnan" => Facts::NNAN,
                "ninf" => Facts::NINF,
                "nsz" => Facts::NSZ,
                "arcp" => Facts::ARCP,
                "afn" => Facts::AFN,
                "nusw" | "nneg" | "samesign" => Facts::empty(),
                _ => return facts,
            };
            self.advance();
        }
    }

    /// Takes the attributes between a type and its operand or name.
    pub fn attributes(&mut self) -> Result<Attributes> {
        let mut attributes = Attributes::default();
        while matches!(self.token.kind, Kind::Word | Kind::String) && !self.at_constant_word() {
            self.attribute(&mut attributes)?;
        }
        Ok(attributes)
    }

    pub fn attribute(&mut self, attributes: &mut Attributes) -> Result<()> {
        let token = self.advance();
        match token.text {
            _ if token.kind == Kind::String => _ = self.eat(b'=').then(|| self.advance()),
            "zeroext" => attributes.extension = ArgumentExtension::Uext,
            "signext" => attributes.extension = ArgumentExtension::Sext,
            "noalias" => attributes.noalias = true,
            "align" => attributes.align = self.alignment()?,
            "byval" | "alignstack" => {
                self.expect(b'(')?;
                match token.text {
                    "byval" => attributes.byval = Some(self.ty()?),
                    _ => attributes.stack_align = self.alignment()?,
                }
                self.expect(b')')?;
            }
            "inalloca" | "preallocated" | "nest" | "swiftself" | "swifterror" | "swiftasync" | "thread_local"
            | "addrspace" | "section" | "prefix" | "prologue" | "gc" | "naked" | "ifunc" => {
                return self.unsupported(token, "the attribute");
            }
            _ if self.is(b'(') => self.skip_group()?,
            _ => {}
        }
        Ok(())
    }

    /// Takes keywords up to a type, or up to the word that says what a global is.
    pub fn prefix(&mut self) -> Result<Prefix> {
        let mut prefix = Prefix::default();
        while self.token.kind == Kind::Word && !self.at_type() {
            let passes_floats = |hard_float| self.types.platform == Platform::Arm { hard_float };
            match self.word() {
                "global" | "constant" | "alias" => break,
                "private" | "internal" => prefix.linkage = Linkage::Local,
                "weak" | "weak_odr" | "linkonce" | "linkonce_odr" | "common" => prefix.linkage = Linkage::Weak,
                "external" | "extern_weak" | "available_externally" => prefix.is_external = true,
                "arm_aapcscc" => prefix.other_float_abi = passes_floats(true),
                "arm_aapcs_vfpcc" => prefix.other_float_abi = passes_floats(false),
                "ccc" | "fastcc" | "coldcc" => {}
                word if word.ends_with("cc") => return self.unsupported(self.token, "the calling convention"),
                _ => {}
            }
            self.attribute(&mut prefix.result)?;
        }
        Ok(prefix)
    }
}
