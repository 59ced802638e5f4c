//! The top level of a file.

use looplift::ir::{Data, HashMap, HashSet, Linkage, Module, limits};

use crate::Result;
use crate::attributes::{Attributes, Prefix};
use crate::constant::Constant;
use crate::function;
use crate::lexer::{self, Kind, Token};
use crate::metadata::{Nodes, Subject};
use crate::parser::{NamedType, Parser};
use crate::platform::{self, Platform};
use crate::types::POINTER;

/// Another name for a place in a definition.
struct Alias<'a> {
    name: Token<'a>,
    linkage: Linkage,
    target: String,
    offset: i32,
}

struct Reader<'a> {
    parser: Parser<'a>,
    module: Module,
    defined: HashSet<&'a str>,
    aliases: Vec<Alias<'a>>,
    nodes: Nodes<'a>,
    /// The number of a function, something in it, and the node that describes that.
    attachments: Vec<(usize, Subject, &'a str)>,
    /// The number of a function, and an attribute group of it.
    group_uses: Vec<(usize, Token<'a>)>,
    /// The number of a function, and a value that it freezes.
    frozen: Vec<(usize, looplift::ir::Value)>,
    groups: HashMap<&'a str, &'a str>,
    /// The data layout. It is judged last, since a wrong triple makes a better message.
    layout: Option<Token<'a>>,
    /// A few bytes of text can stand for very many instructions or bytes of data, so both are limited as they are read.
    instructions_left: usize,
    data_bytes: u64,
}

pub(crate) fn read(text: &str, triple: Option<&str>) -> Result<Module> {
    let platform = triple.and_then(Platform::of).unwrap_or(Platform::Arm { hard_float: true });
    let mut reader = Reader {
        parser: Parser::new(text, platform),
        module: Module::default(),
        defined: HashSet::default(),
        aliases: Vec::new(),
        nodes: Nodes::default(),
        attachments: Vec::new(),
        group_uses: Vec::new(),
        frozen: Vec::new(),
        groups: HashMap::default(),
        layout: None,
        instructions_left: limits::INSTRUCTIONS.max(text.len()),
        data_bytes: 0,
    };
    if text.starts_with("BC") {
        return reader.parser.fail(reader.parser.token, "this is LLVM bitcode; turn it into text with `llvm-dis`");
    }
    while reader.parser.token.kind != Kind::End {
        reader.item(triple)?;
    }
    if let Some(layout) = reader.layout {
        platform::check_layout(layout.text, triple).or_else(|why| reader.parser.fail(layout, why))?;
    }
    reader.finish()
}

impl<'a> Reader<'a> {
    fn item(&mut self, triple: Option<&str>) -> Result<()> {
        let (token, parser) = (self.parser.token, &mut self.parser);
        match (token.kind, token.text) {
            (Kind::Metadata, number) => self.nodes.define(number, parser.skip_line()),
            (Kind::Global, _) => self.global()?,
            (Kind::Local, name) => {
                parser.advance();
                parser.expect(b'=')?;
                parser.expect_word("type")?;
                parser.named_types.insert(name, NamedType::At(parser.token));
                parser.skip_group()?;
            }
            (Kind::Word, "define") => self.function()?,
            (Kind::Word, "declare") => self.declaration()?,
            (Kind::Word, "attributes") => {
                parser.advance();
                let (name, attributes) = (parser.token, parser.skip_line());
                // A spill slot is used again once its value seems dead, so a second return would find other values.
                if attributes.contains(" returns_twice ") {
                    return parser.fail(name, "a function that returns twice, as `setjmp` does, is not supported");
                }
                self.groups.insert(name.text, attributes);
            }
            (Kind::Word, "target") if parser.lookahead().text == "triple" => {
                parser.advance();
                parser.advance();
                parser.expect(b'=')?;
                let stated = parser.take(Kind::String, "a triple")?;
                parser.types.platform = Platform::agree(stated.text, triple).or_else(|why| parser.fail(stated, why))?;
            }
            (Kind::Word, "target") if parser.lookahead().text == "datalayout" => {
                parser.advance();
                parser.advance();
                parser.expect(b'=')?;
                self.layout = Some(parser.take(Kind::String, "a data layout")?);
            }
            (Kind::Word, "target" | "source_filename" | "uselistorder") => _ = parser.skip_line(),
            (Kind::Punctuation(b'^'), _summary) => _ = parser.skip_line(),
            (Kind::Word, comdat) if comdat.starts_with('$') => _ = parser.skip_line(),
            (Kind::Word, "module") => return parser.fail(token, "inline assembly (`module asm`) is not supported"),
            _ if self.defined.is_empty() => {
                return parser.expected("LLVM IR (to make it from C, run `clang -S -emit-llvm`)");
            }
            _ => return parser.expected("a definition or a declaration"),
        }
        Ok(())
    }

    /// Calls carry their own types, so a declaration says nothing that is needed.
    fn declaration(&mut self) -> Result<()> {
        let parser = &mut self.parser;
        while parser.token.kind != Kind::Global {
            parser.skip_group()?;
        }
        let line = parser.advance().line;
        parser.skip_group()?;
        if parser.token.line == line || parser.token.kind == Kind::Hash {
            parser.skip_line();
        }
        Ok(())
    }

    fn define_name(&mut self, name: Token<'a>) -> Result<()> {
        if self.defined.insert(name.text) {
            return Ok(());
        }
        self.parser.fail(name, format_args!("`@{}` is defined twice", name.text))
    }

    fn function(&mut self) -> Result<()> {
        let definition = function::read(&mut self.parser)?;
        self.define_name(definition.name)?;
        let Some(left) = self.instructions_left.checked_sub(definition.func.inst_count()) else {
            return self.parser.fail(definition.name, "the file expands to too many instructions; split it");
        };
        self.instructions_left = left;
        if !definition.is_external {
            let index = self.module.functions.len();
            self.attachments.extend(definition.attachments.iter().map(|&(subject, node)| (index, subject, node)));
            self.group_uses.extend(definition.group.map(|group| (index, group)));
            self.frozen.extend(definition.frozen.iter().map(|&value| (index, value)));
            self.module.functions.push(definition.func);
        }
        Ok(())
    }

    fn global(&mut self) -> Result<()> {
        let parser = &mut self.parser;
        if matches!(parser.token.text, "llvm.used" | "llvm.compiler.used" | "llvm.embedded.module" | "llvm.cmdline") {
            parser.skip_line();
            return Ok(());
        }
        let name = parser.advance();
        if name.text.starts_with("llvm.") {
            return parser.unsupported(name, "the global");
        }
        parser.expect(b'=')?;
        let prefix = parser.prefix()?;
        if prefix.is_external {
            parser.skip_line();
            return Ok(());
        }
        self.define_name(name)?;
        match self.parser.word() {
            "alias" => self.alias(name, prefix),
            "global" | "constant" => self.variable(name, prefix),
            _ => self.parser.expected("`global`, `constant` or `alias`"),
        }
    }

    fn variable(&mut self, name: Token<'a>, prefix: Prefix) -> Result<()> {
        let parser = &mut self.parser;
        let writable = parser.advance().text == "global";
        let ty = parser.ty()?;
        let (start, value) = (parser.token, parser.constant(ty)?);
        let layout = parser.types.layout(ty);
        self.data_bytes += u64::from(layout.size);
        if self.data_bytes > limits::DATA_BYTES {
            return parser.fail(name, format_args!("a module's data is limited to {} bytes", limits::DATA_BYTES));
        }
        let mut attributes = Attributes { align: layout.align, ..Attributes::default() };
        while parser.eat(b',') {
            match parser.token.kind {
                Kind::Metadata => _ = parser.attachment()?,
                _ => parser.attribute(&mut attributes)?,
            }
        }
        if parser.token.kind == Kind::Hash {
            parser.advance();
        }
        let mut data = Data {
            name: lexer::symbol(name.text).into(),
            linkage: prefix.linkage,
            writable,
            log2_align: parser.storage_alignment(attributes.align)?,
            size: layout.size,
            ..Data::default()
        };
        value.write(&parser.types, ty, 0, &mut data).or_else(|why| parser.fail(start, why))?;
        self.module.data.push(data);
        Ok(())
    }

    fn alias(&mut self, name: Token<'a>, prefix: Prefix) -> Result<()> {
        let parser = &mut self.parser;
        while !parser.eat(b',') {
            parser.skip_group()?;
        }
        parser.eat_word("ptr");
        let Constant::Address(target, offset) = parser.constant(POINTER)? else {
            return parser.fail(name, "an alias must stand for a global plus a constant");
        };
        self.aliases.push(Alias { name, linkage: prefix.linkage, target: lexer::symbol(target).into(), offset });
        Ok(())
    }

    fn finish(mut self) -> Result<Module> {
        for &(index, subject, node) in &self.attachments {
            self.nodes.apply(node, subject, &mut self.module.functions[index]);
        }
        for &(index, group) in &self.group_uses {
            let attributes = self.groups.get(group.text).copied().unwrap_or("");
            self.module.functions[index].no_inline |= attributes.contains(" noinline ");
            if let Some(name) = [" naked ", "\"interrupt\"", "\"cmse_"].iter().find(|&it| attributes.contains(it)) {
                let name = name.trim_matches([' ', '"', '_']);
                return self.parser.fail(group, format_args!("the function attribute `{name}` is not supported"));
            }
        }
        if !self.frozen.is_empty() {
            function::drop_facts_behind(&mut self.module.functions, &self.frozen);
        }
        if !self.aliases.is_empty() {
            self.resolve_aliases()?;
        }
        Ok(self.module)
    }

    /// A module has one name for each definition. So references go to an alias's target, and an
    /// alias that other modules can see becomes a copy of its function.
    fn resolve_aliases(&mut self) -> Result<()> {
        let Reader { module, aliases, parser, .. } = self;
        let functions: HashMap<String, usize> = module.functions.iter().map(|it| it.name.clone()).zip(0..).collect();
        let mut renamed = HashMap::default();
        for alias in aliases.iter() {
            let name = lexer::symbol(alias.name.text).into_owned();
            match functions.get(&alias.target).filter(|_| alias.offset == 0) {
                Some(&index) if alias.linkage != Linkage::Local => {
                    let mut copy = module.functions[index].clone();
                    (copy.name, copy.linkage) = (name, alias.linkage);
                    module.functions.push(copy);
                }
                _ if alias.linkage == Linkage::Local => _ = renamed.insert(name, alias),
                _ => return parser.fail(alias.name, "only a function can have an alias that other modules see"),
            }
        }
        if let Some(alias) = aliases.iter().find(|alias| renamed.contains_key(&alias.target)) {
            return parser.fail(alias.name, "an alias of an alias is not supported");
        }
        let rename = |name: &mut String, offset: &mut i32| {
            if let Some(alias) = renamed.get(name) {
                (*name, *offset) = (alias.target.clone(), offset.wrapping_add(alias.offset));
            }
        };
        for func in &mut module.functions {
            func.callees.values_mut().for_each(|callee| rename(&mut callee.name, &mut 0));
            func.symbols.values_mut().for_each(|symbol| rename(&mut symbol.name, &mut symbol.offset));
        }
        let relocations = module.data.iter_mut().flat_map(|data| &mut data.relocations);
        relocations.for_each(|relocation| rename(&mut relocation.symbol, &mut relocation.addend));
        Ok(())
    }
}
