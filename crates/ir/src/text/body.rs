//! Reads a function: its declarations, its blocks, and the names of its values.
//!
//! Values and blocks keep the numbers that the text gives them, so that messages and printed
//! output agree with it, unless the numbers are so sparse that tables would be mostly holes.

use alloc::format;
use alloc::vec::Vec;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use smallvec::SmallVec;

use super::declaration::LINKAGES;
use super::inference::{self, Pending};
use super::lexer::{Kind, Lexer, Parsed, Token};
use crate::types::{I8, VOID};
use crate::{Block, BlockData, Callee, Edge, Function, HashMap, Inst, SourceLoc, StackSlotData, Symbol, Value, limits};

pub(super) struct Body<'a, 'b> {
    pub lexer: &'b mut Lexer<'a>,
    pub func: Function,
    /// The block being read.
    pub block: Block,
    /// The instruction being read: where its text starts, and its origin.
    pub start: usize,
    pub source: SourceLoc,
    /// What is left to do for each instruction once its operands have types.
    pub pending: Vec<Pending>,
    /// The index of each declared slot, symbol, signature, callee and constant.
    declared: HashMap<&'a str, usize>,
    /// Values and blocks with numbers below these keep them.
    kept: [u32; 2],
    renumbered: [HashMap<u32, usize>; 2],
    defined_values: EntitySet<Value>,
    block_offsets: SecondaryMap<Block, Option<usize>>,
    aliases: Vec<(Value, usize)>,
    early_values: Vec<(Value, Token<'a>)>,
    early_blocks: Vec<(Block, Token<'a>)>,
}

pub(super) fn function(lexer: &mut Lexer) -> Parsed<Function> {
    let start = lexer.advance().offset;
    let mut func = Function::new(lexer.name()?, lexer.signature()?);
    func.linkage = lexer.eat_from(LINKAGES).unwrap_or_default();
    func.no_inline = lexer.eat("noinline");
    lexer.expect("{")?;
    let kept = numbers_to_keep(lexer.fork());
    let block = Block::new(0);
    func.reserve(kept[0] as usize);
    (0..kept[0]).for_each(|_| _ = func.make_detached_param(block, VOID));
    (0..kept[1]).for_each(|_| _ = func.blocks.push(BlockData::default()));
    let (source, pending, declared, renumbered, defined_values, block_offsets) = Default::default();
    let (aliases, early_values, early_blocks) = Default::default();
    let mut body = Body {
        lexer,
        func,
        block,
        start,
        source,
        pending,
        declared,
        kept,
        renumbered,
        defined_values,
        block_offsets,
        aliases,
        early_values,
        early_blocks,
    };
    while body.declaration()? {}
    while !body.lexer.eat("}") {
        body.block()?;
    }
    body.finish(start)
}

/// For values and for blocks, one more than the highest number that is worth keeping.
fn numbers_to_keep(mut lexer: Lexer) -> [u32; 2] {
    let (mut highest, mut tokens) = ([None; 2], 0_u32);
    while !lexer.at("}") && lexer.token.kind != Kind::End {
        let token = lexer.advance();
        highest = [highest[0].max(token.numbered("v")), highest[1].max(token.numbered("block"))];
        tokens = tokens.saturating_add(1);
    }
    highest.map(|highest| highest.map_or(0, |highest| highest.min(256 + tokens.min(1 << 26) * 2) + 1))
}

impl<'a> Body<'a, '_> {
    /// Reads one declaration, if one is next.
    fn declaration(&mut self) -> Parsed<bool> {
        let name = self.lexer.token;
        let Some(prefix) = ["ss", "gv", "sig", "fn", "const"].into_iter().find(|p| name.numbered(p).is_some()) else {
            return Ok(false);
        };
        self.lexer.advance();
        self.lexer.expect("=")?;
        let index = match prefix {
            "ss" => {
                let slot = self.stack_slot()?;
                self.func.stack_slots.push(slot).index()
            }
            "gv" => {
                self.lexer.expect("symbol")?;
                self.lexer.eat("colocated");
                self.func.symbols.push(Symbol { name: self.lexer.name()?, offset: self.lexer.offset()? }).index()
            }
            "sig" => self.func.signatures.push(self.lexer.signature()?).index(),
            "fn" => {
                self.lexer.eat("colocated");
                let name = self.lexer.name()?;
                let is_inline = self.lexer.at("(");
                let signature =
                    if is_inline { self.func.signatures.push(self.lexer.signature()?) } else { self.entity("sig")? };
                self.func.callees.push(Callee { name, signature }).index()
            }
            _ => {
                let lane = if self.lexer.token.kind == Kind::Word { self.lexer.value_type()? } else { I8 };
                self.func.constants.push(self.lexer.vector_bytes(lane, 16)?).index()
            }
        };
        match self.declared.insert(name.text, index) {
            Some(_) => Err(self.defined_twice(name)),
            None => Ok(true),
        }
    }

    fn stack_slot(&mut self) -> Parsed<StackSlotData> {
        self.lexer.expect("explicit_slot")?;
        let size: u32 = self.lexer.number()?;
        // As in Cranelift, a slot that states no alignment suits any scalar that fits in it.
        let mut log2_align = size.clamp(4, 8).ilog2() as u8;
        if self.lexer.eat(",") {
            self.lexer.expect("align")?;
            self.lexer.expect("=")?;
            let (offset, bytes) = (self.lexer.token.offset, self.lexer.number()?);
            log2_align = self.lexer.log2(bytes, offset)?;
        }
        Ok(StackSlotData { size, log2_align })
    }

    fn defined_twice(&self, name: Token) -> super::ParseError {
        self.lexer.error_at(name.offset, format!("{} is defined twice", name.text))
    }

    /// Reads the name of something that was declared.
    pub fn entity<E: EntityRef>(&mut self, prefix: &str) -> Parsed<E> {
        let index = self.lexer.eat_with(|token| token.numbered(prefix).and(self.declared.get(token.text)));
        index.map(|&index| E::new(index)).ok_or_else(|| self.lexer.expected(&format!("a declared `{prefix}N`")))
    }

    fn block(&mut self) -> Parsed<()> {
        let name = self.lexer.token;
        self.block = self.block_name("a block such as `block0:`, or `}`")?;
        if self.block_offsets[self.block].replace(name.offset).is_some() {
            return Err(self.defined_twice(name));
        }
        self.func.layout.push(self.block);
        if self.lexer.eat("(") {
            while !self.lexer.eat(")") {
                if !self.func.blocks[self.block].params.is_empty() {
                    self.lexer.expect(",")?;
                }
                let param = self.define_value()?;
                self.lexer.expect(":")?;
                self.func.attach_param(self.block, param, self.lexer.value_type()?);
            }
        }
        self.func.blocks[self.block].cold = self.lexer.eat("cold");
        if self.lexer.eat("hints") {
            self.func.blocks[self.block].hints = Some(self.lexer.hints(0)?);
        }
        self.lexer.expect(":")?;
        while !self.lexer.at("}") && self.lexer.token.numbered("block").is_none() {
            self.statement()?;
            if self.func.inst_count() > limits::INSTRUCTIONS {
                let message = format!("a function is limited to {} instructions", limits::INSTRUCTIONS);
                return Err(self.lexer.error_at(self.start, message));
            }
        }
        Ok(())
    }

    fn statement(&mut self) -> Parsed<()> {
        self.source = SourceLoc(self.lexer.token.line as u32);
        if self.lexer.token.kind == Kind::Location {
            let number = |token: Token| u32::from_str_radix(&token.text[1..], 16).ok();
            self.source = SourceLoc(self.lexer.expect_with("a hexadecimal source location", number)?);
        }
        self.start = self.lexer.token.offset;
        let mut results = SmallVec::<[Value; 2]>::new();
        while self.at_value() {
            results.push(self.define_value()?);
            if let ([alias], true) = (results.as_slice(), self.lexer.eat("->")) {
                let original = self.value()?;
                self.func.set_alias(*alias, original);
                self.aliases.push((*alias, self.start));
                return Ok(());
            }
            if !self.lexer.eat(",") {
                self.lexer.expect("=")?;
                break;
            }
        }
        self.instruction(&results)
    }

    pub fn at_value(&self) -> bool {
        self.lexer.token.numbered("v").is_some()
    }

    /// A value that has no type or definition yet.
    pub fn fresh_value(&mut self) -> Value {
        self.func.make_detached_param(self.block, VOID)
    }

    fn value_name(&mut self) -> Parsed<Value> {
        let number = self.lexer.expect_with("a value such as `v1`", |token| token.numbered("v"))?;
        if number < self.kept[0] {
            return Ok(Value::from_u32(number));
        }
        let fresh = || self.func.make_detached_param(self.block, VOID).index();
        Ok(Value::new(*self.renumbered[0].entry(number).or_insert_with(fresh)))
    }

    fn block_name(&mut self, wanted: &str) -> Parsed<Block> {
        let number = self.lexer.expect_with(wanted, |token| token.numbered("block"))?;
        if number < self.kept[1] {
            return Ok(Block::from_u32(number));
        }
        let fresh = || self.func.blocks.push(BlockData::default()).index();
        Ok(Block::new(*self.renumbered[1].entry(number).or_insert_with(fresh)))
    }

    fn define_value(&mut self) -> Parsed<Value> {
        let (name, value) = (self.lexer.token, self.value_name()?);
        if self.defined_values.insert(value) { Ok(value) } else { Err(self.defined_twice(name)) }
    }

    pub fn value(&mut self) -> Parsed<Value> {
        let (name, value) = (self.lexer.token, self.value_name()?);
        self.early_values.extend((!self.defined_values.contains(value)).then_some((value, name)));
        Ok(value)
    }

    /// Reads values with commas between them, as many as there are.
    pub fn values(&mut self, list: &mut impl Extend<Value>) -> Parsed<()> {
        let mut more = self.at_value();
        while more {
            list.extend([self.value()?]);
            more = self.lexer.eat(",");
        }
        Ok(())
    }

    /// Reads a branch target, and adds it to the edges of the block.
    pub fn edge(&mut self) -> Parsed<()> {
        let (name, mut edge) = (self.lexer.token, Edge::new(self.block_name("a block such as `block1`")?, &[]));
        self.early_blocks.extend(self.block_offsets[edge.block].is_none().then_some((edge.block, name)));
        if self.lexer.eat("(") {
            self.values(&mut edge.args)?;
            self.lexer.expect(")")?;
        }
        self.func.blocks[self.block].edges.push(edge);
        Ok(())
    }

    fn finish(mut self, start: usize) -> Parsed<Function> {
        let values = self.early_values.iter().filter(|(value, _)| !self.defined_values.contains(*value));
        let blocks = self.early_blocks.iter().filter(|(block, _)| self.block_offsets[*block].is_none());
        if let Some(name) = values.map(|(_, name)| name).chain(blocks.map(|(_, name)| name)).next() {
            return Err(self.lexer.error_at(name.offset, format!("{} is not defined", name.text)));
        }
        inference::complete(&mut self.func, &self.pending, &self.aliases)
            .map_err(|(offset, message)| self.lexer.error_at(offset, message))?;
        crate::verify(&self.func).map_err(|error| {
            let inst = error.inst.map(|inst: Inst| self.pending[inst.index()].offset);
            let block = error.block.and_then(|block| self.block_offsets[block]);
            self.lexer.error_at(inst.or(block).unwrap_or(start), error.message)
        })?;
        Ok(self.func)
    }
}
