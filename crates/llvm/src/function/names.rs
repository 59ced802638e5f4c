//! The names of a function's values and blocks, which may be used before they are defined.

use looplift::ir::graph::{Cfg, Dominators};
use looplift::ir::{Block, HashMap, InstData, Opcode};

use super::Reader;
use crate::Result;
use crate::emit::Operand;
use crate::lexer::Token;
use crate::types::Ty;

#[derive(Clone, Default)]
enum Meaning {
    #[default]
    Unknown,
    Value(Operand),
    Block(Block),
}

#[derive(Clone, Default)]
struct Entry {
    meaning: Meaning,
    /// Once it is defined, the LLVM block that holds the definition.
    home: Option<Block>,
}

/// A use of a value that is not plainly after its definition.
struct DistantUse<'a> {
    name: Token<'a>,
    /// The LLVM block of the use; for a phi, the predecessor.
    block: Block,
    /// Whether the definition, if it is in that block too, comes first.
    follows: bool,
}

pub(super) struct Names<'a> {
    numbered: Vec<Entry>,
    /// Numbers from this on count as words, so that a short file cannot ask for a long table.
    number_limit: usize,
    worded: HashMap<&'a str, Entry>,
    /// The number of the next definition that has no name.
    next_number: usize,
    /// The first use of each name that was not yet defined.
    early_uses: Vec<Token<'a>>,
    distant_uses: Vec<DistantUse<'a>>,
}

impl<'a> Names<'a> {
    pub fn new(text_length: usize) -> Names<'a> {
        Names {
            numbered: Vec::with_capacity(128),
            number_limit: text_length,
            worded: HashMap::default(),
            next_number: 0,
            early_uses: Vec::with_capacity(16),
            distant_uses: Vec::with_capacity(24),
        }
    }

    fn number(&self, name: &str) -> Option<usize> {
        let digit = |number: usize, byte: u8| {
            (byte.is_ascii_digit() && number < self.number_limit).then(|| number * 10 + usize::from(byte - b'0'))
        };
        name.bytes().try_fold(0, digit).filter(|&number| number < self.number_limit)
    }

    fn numbered(&mut self, number: usize) -> &mut Entry {
        if number >= self.numbered.len() {
            self.numbered.resize_with(number + 8, Entry::default);
        }
        &mut self.numbered[number]
    }

    fn entry(&mut self, name: &'a str) -> &mut Entry {
        match self.number(name) {
            Some(number) => self.numbered(number),
            None => self.worded.entry(name).or_default(),
        }
    }

    /// The entry of what is being defined, under `name` or else the next number.
    fn defining(&mut self, name: Option<Token<'a>>) -> &mut Entry {
        let number = match name {
            None => self.next_number,
            Some(name) => match self.number(name.text) {
                Some(number) => number,
                None => return self.worded.entry(name.text).or_default(),
            },
        };
        self.next_number = number + 1;
        self.numbered(number)
    }
}

impl<'a> Reader<'a, '_> {
    pub(super) fn use_value(&mut self, name: Token<'a>, ty: Ty) -> Result<Operand> {
        let (home, operand) = self.look_up(name, ty)?;
        if home != Some(self.out.func.entry()) && home != Some(self.current) {
            self.names.distant_uses.push(DistantUse { name, block: self.current, follows: false });
        }
        Ok(operand)
    }

    /// Moves the use of `name`, which a phi has just read, to the end of its predecessor.
    pub(super) fn use_on_edge(&mut self, name: Token<'a>, predecessor: Block) {
        self.names.distant_uses.pop_if(|last| last.name.offset == name.offset);
        self.names.distant_uses.push(DistantUse { name, block: predecessor, follows: true });
    }

    /// Where a value is defined, if it is yet, and its parts.
    #[inline]
    fn look_up(&mut self, name: Token<'a>, ty: Ty) -> Result<(Option<Block>, Operand)> {
        let entry = self.names.entry(name.text);
        match &entry.meaning {
            Meaning::Value(known) if known.ty == ty => Ok((entry.home, Operand { ty, parts: known.copied_parts() })),
            Meaning::Unknown => {
                // Stand-ins are results of instructions that are in no block, and are replaced at the definition.
                let func = &mut self.out.func;
                let stand_in = |part| {
                    let inst = func.make_inst(InstData::new(Opcode::GetPinnedReg, part, &[]), self.out.source);
                    func.result(inst)
                };
                let operand =
                    Operand { ty, parts: self.parser.types.part_types(ty).into_iter().map(stand_in).collect() };
                entry.meaning = Meaning::Value(operand.clone());
                self.names.early_uses.push(name);
                Ok((None, operand))
            }
            _ => self.parser.fail(name, format_args!("`%{}` is not a value of type {ty}", name.text)),
        }
    }

    pub(super) fn define_value(&mut self, name: Option<Token<'a>>, value: Operand) -> Result<()> {
        let entry = self.names.defining(name);
        match &entry.meaning {
            Meaning::Unknown => {}
            Meaning::Value(early) if entry.home.is_none() && early.ty == value.ty => {
                early.parts.iter().zip(&value.parts).for_each(|(&old, &new)| self.out.func.replace_value(old, new));
            }
            _ => return self.clash(name),
        }
        *entry = Entry { meaning: Meaning::Value(value), home: Some(self.current) };
        Ok(())
    }

    pub(super) fn use_block(&mut self, name: Token<'a>) -> Result<Block> {
        let entry = self.names.entry(name.text);
        match entry.meaning {
            Meaning::Block(block) => Ok(block),
            Meaning::Unknown => {
                let block = self.out.func.blocks.push(Default::default());
                entry.meaning = Meaning::Block(block);
                self.names.early_uses.push(name);
                Ok(block)
            }
            Meaning::Value(_) => self.parser.fail(name, format_args!("`%{}` is not a block", name.text)),
        }
    }

    pub(super) fn define_block(&mut self, name: Option<Token<'a>>) -> Result<Block> {
        let entry = self.names.defining(name);
        let block = match entry.meaning {
            Meaning::Unknown => self.out.func.blocks.push(Default::default()),
            Meaning::Block(block) if entry.home.is_none() => block,
            _ => return self.clash(name),
        };
        *entry = Entry { meaning: Meaning::Block(block), home: Some(block) };
        self.current = block;
        Ok(block)
    }

    pub(super) fn name_entry(&mut self, name: Option<Token<'a>>) -> Result<()> {
        let entry = self.names.defining(name);
        if entry.home.is_some() {
            return self.clash(name);
        }
        *entry = Entry { meaning: Meaning::Block(self.current), home: Some(self.current) };
        Ok(())
    }

    #[cold]
    fn clash<T>(&self, name: Option<Token>) -> Result<T> {
        let shown = name.map_or_else(|| (self.names.next_number - 1).to_string(), |name| name.text.to_string());
        let message = format_args!("`%{shown}` is defined twice, or was used with another type");
        self.parser.fail(name.unwrap_or(self.parser.token), message)
    }

    pub(super) fn check_names(&mut self) -> Result<()> {
        let uses = std::mem::take(&mut self.names.early_uses);
        match uses.into_iter().find(|name| self.names.entry(name.text).home.is_none()) {
            Some(name) => self.parser.fail(name, format_args!("`%{}` is not defined", name.text)),
            None => Ok(()),
        }
    }

    /// Checks that every path to a use passes its definition. That means nothing in unreachable
    /// blocks, so those are dropped.
    pub(super) fn check_dominance(&mut self) -> Result<()> {
        if self.names.distant_uses.is_empty() {
            return Ok(());
        }
        let cfg = Cfg::new(&self.out.func);
        cfg.drop_unreachable(&mut self.out.func.layout);
        let dominators = Dominators::new(&cfg);
        for DistantUse { name, block, follows } in std::mem::take(&mut self.names.distant_uses) {
            let precedes = |home| if home == block { follows } else { dominators.dominates(home, block) };
            if cfg.is_reachable(block) && !self.names.entry(name.text).home.is_some_and(precedes) {
                return self
                    .parser
                    .fail(name, format_args!("`%{}` is not defined on every path to this use", name.text));
            }
        }
        Ok(())
    }
}
