//! Loop hints and branch weights. Their nodes come at the end of a file, so they are applied last.
//!
//! They never change a result, so a node that is missing or not understood is passed over.

use looplift::ir::{Block, Function, HashMap, Inst, LoopHint, LoopHints, Payload};
use smallvec::SmallVec;

use crate::lexer::{Kind, Lexer};

/// Something that a node describes.
#[derive(Clone, Copy)]
pub(crate) enum Subject {
    LoopHeader(Block),
    Branch(Inst),
}

/// An operand of a node.
#[derive(Clone, Copy)]
enum Item<'a> {
    /// A string, or the number of another node.
    Name(&'a str),
    Number(u64),
}

/// The text of each node, by its number.
#[derive(Default)]
pub(crate) struct Nodes<'a>(HashMap<&'a str, &'a str>);

impl<'a> Nodes<'a> {
    pub fn define(&mut self, number: &'a str, text: &'a str) {
        // Debug information, which can be most of a file, is not kept.
        if !text.contains("!DI") {
            self.0.insert(number, text);
        }
    }

    fn items(&self, number: &str) -> SmallVec<[Item<'a>; 6]> {
        const MAX_TOKENS: usize = 64;
        let (mut lexer, mut items) = (Lexer::new(self.0.get(number).copied().unwrap_or("")), SmallVec::new());
        for token in (0..MAX_TOKENS).map(|_| lexer.next()) {
            match (token.kind, token.text) {
                (Kind::End, _) => break,
                (Kind::Metadata, name) if !name.is_empty() => items.push(Item::Name(name)),
                (Kind::Number, digits) => items.push(Item::Number(digits.parse::<i64>().unwrap_or(0) as u32 as u64)),
                (Kind::Word, word @ ("true" | "false")) => items.push(Item::Number((word == "true").into())),
                _ => {}
            }
        }
        items
    }

    pub fn apply(&self, number: &str, subject: Subject, func: &mut Function) {
        match (subject, self.items(number).as_slice()) {
            (Subject::Branch(inst), &[Item::Name("branch_weights"), .., Item::Number(taken), Item::Number(other)]) => {
                if let Some(percent) = (100 * taken + (taken + other) / 2).checked_div(taken + other) {
                    func[inst].payload = Payload::Percent(percent as u8);
                }
            }
            (Subject::LoopHeader(header), [_, properties @ ..]) => {
                let mut hints = LoopHints::default();
                for property in properties {
                    if let Item::Name(number) = property {
                        add_hint(&mut hints, &self.items(number));
                    }
                }
                if hints != LoopHints::default() {
                    func.blocks[header].hints = Some(Box::new(hints));
                }
            }
            _ => {}
        }
    }
}

fn add_hint(hints: &mut LoopHints, property: &[Item]) {
    let (name, number) = match *property {
        [Item::Name(name)] => (name, 1),
        [Item::Name(name), Item::Number(number)] => (name, number),
        _ => return,
    };
    let force_if = |wanted| if wanted { LoopHint::Force } else { LoopHint::Forbid };
    match name.strip_prefix("llvm.loop.").unwrap_or("") {
        "vectorize.enable" if hints.vectorize != LoopHint::Forbid => hints.vectorize = force_if(number != 0),
        "vectorize.width" if number > 0 => hints.vectorize = force_if(number > 1),
        "isvectorized" if number != 0 => hints.vectorize = LoopHint::Forbid,
        "distribute.enable" => hints.distribute = force_if(number != 0),
        "pipeline.disable" if number != 0 => hints.pipeline = LoopHint::Forbid,
        "unroll.disable" => hints.unroll = LoopHint::Forbid,
        "unroll.enable" | "unroll.full" => hints.unroll = LoopHint::Force,
        "unroll.count" => hints.unroll = force_if(number > 1),
        _ => {}
    }
}
