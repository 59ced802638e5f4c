//! A function's definition: its header, its names, and the steps that need its whole body.

mod call;
mod control;
mod instruction;
mod intrinsic;
mod math;
mod memory;
mod names;
mod provenance;
mod signature;

use looplift::ir::{Block, FuncRef, Function, HashMap, Signature, SourceLoc, Value};

use crate::Result;
use crate::attributes::Attributes;
use crate::emit::{Emitter, Operand};
use crate::lexer::{self, Kind, Token};
use crate::metadata::Subject;
use crate::parser::Parser;
use crate::types::Ty;
use control::Incoming;
use names::Names;
pub(crate) use provenance::drop_facts_behind;

/// The most IR instructions that one function may expand to.
const MAX_INSTRUCTIONS: usize = 1 << 23;

pub(crate) struct Definition<'a> {
    pub name: Token<'a>,
    pub func: Function,
    /// Whether this is only a copy of a function that another module defines.
    pub is_external: bool,
    /// Its group of attributes.
    pub group: Option<Token<'a>>,
    /// The metadata nodes that describe parts of it.
    pub attachments: Vec<(Subject, &'a str)>,
    /// The operands of `freeze`.
    pub frozen: Vec<Value>,
}

struct Reader<'a, 'p> {
    parser: &'p mut Parser<'a>,
    out: Emitter,
    names: Names<'a>,
    result_type: Ty,
    /// The LLVM block being read.
    current: Block,
    /// Whether the current block has had its terminator.
    is_closed: bool,
    incoming: Vec<Incoming>,
    callees: HashMap<&'a str, FuncRef>,
    attachments: Vec<(Subject, &'a str)>,
    /// The parameters that are `noalias`.
    restricted: Vec<Value>,
    /// The results of `getelementptr`, kept only if there are such parameters.
    derived: Vec<Value>,
    /// The operands of `freeze`.
    frozen: Vec<Value>,
    /// The operands of the latest `llvm.expect`.
    expectation: Option<(Value, i64)>,
}

/// Reads from `define` to the closing brace.
pub(crate) fn read<'a>(parser: &mut Parser<'a>) -> Result<Definition<'a>> {
    parser.advance();
    let prefix = parser.prefix()?;
    let result_type = parser.value_type()?;
    let name = parser.take(Kind::Global, "the function's name")?;
    let mut func = Function::new(lexer::symbol(name.text), Signature::default());
    func.linkage = prefix.linkage;
    let out = Emitter::new(func, SourceLoc(name.line));
    let mut reader = Reader {
        names: Names::new(parser.text().len()),
        parser,
        current: out.block,
        out,
        result_type,
        is_closed: false,
        incoming: Vec::new(),
        callees: HashMap::default(),
        attachments: Vec::new(),
        restricted: Vec::new(),
        derived: Vec::new(),
        frozen: Vec::new(),
        expectation: None,
    };
    reader.parameters(name, prefix)?;
    let group = reader.function_attributes()?;
    reader.body()?;
    reader.finish()?;
    Ok(Definition {
        name,
        func: reader.out.func,
        is_external: prefix.is_external,
        group,
        attachments: reader.attachments,
        frozen: reader.frozen,
    })
}

impl<'a> Reader<'a, '_> {
    /// Reads up to the body, and gives the reference to a group of attributes.
    fn function_attributes(&mut self) -> Result<Option<Token<'a>>> {
        let (parser, mut group) = (&mut *self.parser, None);
        while !parser.eat(b'{') {
            self.out.func.no_inline |= parser.word() == "noinline";
            match parser.token.kind {
                Kind::Hash => group = Some(parser.advance()),
                Kind::Metadata => _ = parser.attachment()?,
                Kind::Word | Kind::String | Kind::Global => parser.attribute(&mut Attributes::default())?,
                _ => return parser.expected("`{`"),
            }
        }
        Ok(group)
    }

    fn body(&mut self) -> Result<()> {
        let label = (self.parser.token.kind == Kind::Label).then(|| self.parser.advance());
        self.name_entry(label)?;
        loop {
            let token = self.parser.token;
            match token.kind {
                Kind::Hash => {
                    self.parser.advance();
                    self.parser.skip_group()?;
                }
                Kind::Punctuation(b'}') | Kind::Label if !self.is_closed => {
                    return self.parser.fail(token, "the block before this does not end with a terminator");
                }
                Kind::Punctuation(b'}') => break,
                _ if self.is_closed => {
                    let label = (token.kind == Kind::Label).then(|| self.parser.advance());
                    let block = self.define_block(label)?;
                    self.out.switch_to(block);
                    self.is_closed = false;
                }
                _ => self.statement()?,
            }
        }
        self.parser.advance();
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        let start = self.parser.token;
        self.out.source = SourceLoc(start.line);
        let name = (start.kind == Kind::Local).then(|| self.parser.advance());
        if name.is_some() {
            self.parser.expect(b'=')?;
        }
        match self.instruction()? {
            Some(result) => self.define_value(name, result)?,
            None if name.is_some() => return self.parser.fail(start, "this instruction has no result to name"),
            None => {}
        }
        while self.parser.eat(b',') || self.parser.token.kind == Kind::Metadata {
            if self.parser.token.kind != Kind::Metadata {
                return self.parser.expected("metadata");
            }
            let (kind, node) = self.parser.attachment()?;
            if self.is_closed {
                self.attach_to_terminator(kind, node);
            }
        }
        if self.out.func.inst_count() > MAX_INSTRUCTIONS {
            return self
                .parser
                .fail(start, format_args!("a function may have at most {MAX_INSTRUCTIONS} instructions"));
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.check_names()?;
        self.out.finish();
        self.connect_phis()?;
        self.check_dominance()?;
        let func = &mut self.out.func;
        func.resolve_aliases();
        if !self.restricted.is_empty() {
            provenance::assign_scopes(func, &self.restricted, &self.derived);
        }
        func.shrink_to_fit();
        Ok(())
    }

    /// An operand whose type is already known.
    fn operand(&mut self, ty: Ty) -> Result<Operand> {
        if self.parser.token.kind == Kind::Local {
            let name = self.parser.advance();
            return self.use_value(name, ty);
        }
        let constant = self.parser.constant(ty)?;
        Ok(self.out.materialize(&self.parser.types, ty, &constant))
    }

    /// A type and an operand.
    fn typed(&mut self) -> Result<Operand> {
        let ty = self.parser.value_type()?;
        self.operand(ty)
    }

    /// A type that `accepts` allows, which is described as `what`, and an operand.
    fn typed_as(&mut self, what: &str, accepts: impl FnOnce(Ty) -> bool) -> Result<Operand> {
        let (token, ty) = (self.parser.token, self.parser.value_type()?);
        if accepts(ty) {
            self.operand(ty)
        } else {
            self.parser.fail(token, format_args!("expected {what}, found {ty}"))
        }
    }

    /// A comma, then what [`typed_as`](Self::typed_as) reads.
    fn next_typed_as(&mut self, what: &str, accepts: impl FnOnce(Ty) -> bool) -> Result<Operand> {
        self.parser.expect(b',')?;
        self.typed_as(what, accepts)
    }

    /// Takes a comma, and says whether more operands follow it, rather than metadata.
    fn has_more(&mut self) -> bool {
        self.parser.eat(b',') && self.parser.token.kind != Kind::Metadata
    }

    fn label(&mut self) -> Result<Block> {
        self.parser.expect_word("label")?;
        let name = self.parser.take(Kind::Local, "a block's name")?;
        let block = self.use_block(name)?;
        if block == self.out.func.entry() {
            self.parser.fail(name, "no branch may go to the entry block")
        } else {
            Ok(block)
        }
    }
}
