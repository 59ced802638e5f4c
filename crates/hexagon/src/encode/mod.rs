//! Bytes and assembly text. Jump tables and constants follow the code.
//!
//! `finish` has chosen the size of every branch, so one pass lays out the words, and distances are added at its end.

pub(crate) mod compound;
mod duplex;
mod slots;

use alloc::format;
use alloc::vec::Vec;
use core::fmt::{self, Write};

use looplift_ir::Block;
use looplift_mach::{AsmName, Assembler, Class, Error, Field, MFunction, MInst, Operand, Traits};

use self::slots::{Item, Items};
use crate::elf::*;
use crate::forms::*;
use crate::packet::{MAX_WORDS, overlap};

// The parse bits of a word.
pub(crate) const END_OF_PACKET: u32 = 3 << 14;
pub(crate) const NOT_END: u32 = 1 << 14;
const END_OF_LOOP: u32 = 2 << 14;

/// The bits of an extended constant that stay in its instruction.
pub(crate) const EXTENDED_BITS: u32 = 0x3f;

/// The word that holds the upper 26 bits of a constant.
pub(crate) fn extender(constant: u32) -> u32 {
    constant >> 20 << 16 | constant >> 6 & 0x3fff
}

/// The packets of a block.
pub(crate) fn packets(insts: &[MInst]) -> impl Iterator<Item = &[MInst]> {
    insts.chunk_by(|_, next| next.joins_packet)
}

/// The label of the table that a `JUMP_R` goes through, which follows its operand.
fn table_label(inst: &MInst) -> Option<Block> {
    if let (true, Some(&Operand::Label(label))) = (inst.form == &JUMP_R, inst.operands.get(1)) {
        Some(label)
    } else {
        None
    }
}

pub(crate) fn function(func: &MFunction, asm: &mut Assembler) -> Result<(), Error> {
    let (mut tables, mut references) = (Vec::new(), Vec::with_capacity(func.layout.len()));
    for &block in &func.layout {
        let data = &func.blocks[block];
        asm.bind(block);
        for packet in packets(&data.insts) {
            match (packet[0].form == &LABEL, packet[0].operands.first()) {
                (true, Some(&Operand::Label(label))) => asm.bind(label),
                _ => Encoder { func, start: asm.offset(), asm, references: &mut references }.packet(packet)?,
            }
        }
        tables.extend(data.insts.last().and_then(table_label).map(|label| (label, data)));
    }
    for (label, data) in tables {
        asm.bind(label);
        let start = asm.offset();
        let mut entry =
            |edge: &u32| asm.label_offset(data.edges[*edge as usize].block).unwrap_or(0).wrapping_sub(start);
        let bytes: Vec<u8> = data.table.iter().flat_map(|edge| entry(edge).to_le_bytes()).collect();
        asm.put_data(&bytes);
    }
    for (label, bytes) in &func.constants {
        asm.align_data(bytes.len() as u32);
        asm.bind(*label);
        asm.put_data(bytes);
    }
    references.iter().try_for_each(|reference| {
        reference.resolve(asm).ok_or_else(|| Error::Internal(format!("{} is out of a branch's reach", reference.label)))
    })
}

/// A field that is to hold the distance from its packet to a label.
struct Reference {
    label: Block,
    field: &'static Field,
    packet: u32,
    word: u32,
    /// Whether the word before is its extender.
    is_extended: bool,
}

impl Reference {
    fn resolve(&self, asm: &mut Assembler) -> Option<()> {
        let distance = asm.label_offset(self.label)?.wrapping_sub(self.packet);
        let mut add = |offset: u32, bits: u32| {
            let word = asm.code.bytes[offset as usize..].first_chunk_mut()?;
            *word = (u32::from_le_bytes(*word) | bits).to_le_bytes();
            Some(())
        };
        if self.is_extended {
            add(self.word - 4, extender(distance))?;
            add(self.word, self.field.deposit(distance & EXTENDED_BITS))
        } else {
            add(self.word, self.field.encode(distance as i32)?)
        }
    }
}

struct Encoder<'a> {
    func: &'a MFunction,
    asm: &'a mut Assembler,
    /// Where the packet starts, which is what the program counter reads as.
    start: u32,
    references: &'a mut Vec<Reference>,
}

impl Encoder<'_> {
    fn packet(&mut self, packet: &[MInst]) -> Result<(), Error> {
        let ends = [&END_LOOP0, &END_LOOP1].map(|end| packet.iter().any(|inst| inst.form == end));
        let encoded = match packet {
            [only] if only.form.size != 0 && !only.is(Traits::LOOP_END) => self.words(&[Item::Single(only)], ends),
            _ => self.arrange(packet, ends),
        };
        encoded.ok_or_else(|| Error::Internal(format!("the packet {packet:?} has no encoding")))?;
        if self.func.options.assembly.is_some() {
            self.print(packet, ends);
        }
        Ok(())
    }

    /// Emits a packet in an order that suits the slots, with compounds and a duplex where it can.
    fn arrange(&mut self, packet: &[MInst], ends: [bool; 2]) -> Option<()> {
        let compounds = compound::find(packet);
        let nop;
        let mut items = Items::new();
        for (index, inst) in packet.iter().enumerate().filter(|(_, inst)| !inst.is(Traits::LOOP_END)) {
            if compounds.iter().all(|compound| compound.first != index) {
                let compound = compounds.iter().find(|compound| compound.jump == index);
                items.push(Item::Single(compound.map_or(inst, |compound| &compound.inst)));
            }
        }
        if items.iter().any(|item| item.main().form.size == 0) || !slots::sort(&mut items) {
            return None;
        }
        if items.len() > 1 {
            slots::form_duplex(&mut items);
        }

        // The end of a loop is marked in the first or the second word, which must not be the last.
        let words = items.iter().map(|item| item.words()).sum::<usize>();
        let fewest = if ends[1] { 3 } else { 1 + usize::from(ends[0]) };
        if words < fewest {
            nop = MInst::new(&NOP, ());
            items.extend(core::iter::repeat_n(Item::Single(&nop), fewest - words));
            slots::sort(&mut items);
        }
        if words > MAX_WORDS { None } else { self.words(&items, ends) }
    }

    fn words(&mut self, items: &[Item], ends: [bool; 2]) -> Option<()> {
        let parse_bits = |word: usize| if ends.get(word) == Some(&true) { END_OF_LOOP } else { NOT_END };
        for (index, &item) in items.iter().enumerate() {
            let inst = item.main();
            let constant = inst.form.field_named(EXTENDABLE_FIELD).map(|field| inst.operands[field]);
            let extended = constant.filter(|_| is_extended(inst));
            if let Some(constant) = extended {
                self.relocate(constant, if inst.form == &SET { R_HEX_32_6_X } else { R_HEX_B32_PCREL_X });
                let value = known_value(constant)?;
                self.put(extender(value as u32) | parse_bits(self.word_index()));
            }
            self.asm.note(inst);
            constant.inspect(|&constant| self.relocate(constant, self.relocation_kind(item)));
            let word = match item {
                Item::Duplex(duplex) => duplex.word(),
                Item::Single(_) => {
                    let parse_bits =
                        if index + 1 == items.len() { END_OF_PACKET } else { parse_bits(self.word_index()) };
                    self.word(items, index, extended.is_some())? | parse_bits
                }
            };
            self.put(word);
        }
        Some(())
    }

    fn word_index(&self) -> usize {
        (self.asm.offset() - self.start) as usize / 4
    }

    fn put(&mut self, word: u32) {
        self.asm.put(&word.to_le_bytes());
    }

    fn relocation_kind(&self, item: Item) -> u32 {
        match item {
            Item::Duplex(_) => R_HEX_6_X,
            Item::Single(inst) if inst.form == &SET => R_HEX_16_X,
            Item::Single(inst) if inst.form == &ADD_PC => R_HEX_6_PCREL_X,
            Item::Single(_) if self.func.options.pic => R_HEX_PLT_B22_PCREL,
            Item::Single(_) => R_HEX_B22_PCREL,
        }
    }

    /// Notes a relocation of the next word, if the operand is a symbol.
    fn relocate(&mut self, operand: Operand, kind: u32) {
        let Operand::Symbol(symbol, offset) = operand else { return };
        // A linker measures from the word, and the processor from the packet.
        let is_relative = ![R_HEX_32_6_X, R_HEX_16_X, R_HEX_6_X].contains(&kind);
        let addend = offset.wrapping_add(if is_relative { 4 * self.word_index() as i32 } else { 0 });
        self.asm.relocation(kind, &self.func.symbols[symbol as usize], addend);
    }

    fn word(&mut self, items: &[Item], index: usize, is_extended: bool) -> Option<u32> {
        let inst = items[index].main();
        inst.form.fields.iter().zip(&inst.operands).try_fold(inst.form.bits, |word, (field, &operand)| {
            let (value, is_extended) = (known_value(operand)?, is_extended && field.letter == EXTENDABLE_FIELD);
            if let Operand::Label(label) = operand {
                self.references.push(Reference {
                    label,
                    field,
                    packet: self.start,
                    word: self.asm.offset(),
                    is_extended,
                });
            }
            let bits = if is_new_value(field) {
                field.deposit(producer_distance(&items[..index], operand)? << 1)
            } else if is_extended {
                field.deposit(value as u32 & EXTENDED_BITS)
            } else {
                field.encode(value)?
            };
            Some(word | bits)
        })
    }

    fn print(&mut self, packet: &[MInst], ends: [bool; 2]) {
        let end = [["", ":endloop1"], [":endloop0", ":endloop01"]][usize::from(ends[0])][usize::from(ends[1])];
        let insts: Vec<_> = packet.iter().filter(|inst| !inst.is(Traits::LOOP_END)).collect();
        if insts.is_empty() {
            self.asm.line(|out| write!(out, "{{ nop }}{end}"));
        }
        for (index, inst) in insts.iter().enumerate() {
            let mut text = alloc::string::String::from(if index == 0 { "{ " } else { "  " });
            inst.form
                .print(&mut text, |field, out| self.print_operand(inst, field, out))
                .expect("a string takes any text");
            self.asm.note_origin(inst);
            self.asm.line(
                |out| if index + 1 == insts.len() { write!(out, "{text} }}{end}") } else { out.write_str(&text) },
            );
        }
    }

    fn print_operand(&mut self, inst: &MInst, index: usize, out: &mut dyn Write) -> fmt::Result {
        let (field, operand) = (&inst.form.fields[index], inst.operands[index]);
        if field.letter == EXTENDABLE_FIELD && is_extended(inst) {
            out.write_str(if is_target(field) { "##" } else { "#" })?;
        }
        match operand {
            Operand::Label(label) if is_target(field) => write!(out, "{}", self.asm.label_name(label)),
            Operand::Symbol(symbol, offset) => {
                let suffix = match self.relocation_kind(Item::Single(inst)) {
                    R_HEX_6_PCREL_X => "@PCREL",
                    R_HEX_PLT_B22_PCREL => "@PLT",
                    _ => "",
                };
                write!(out, "{}{suffix}", AsmName(&self.func.symbols[symbol as usize]))?;
                if offset == 0 { Ok(()) } else { write!(out, "{offset:+}") }
            }
            Operand::Label(label) => (field.codec.print)(
                self.asm.label_offset(label).map_or(0, |at| at.wrapping_sub(self.start) as i32),
                out,
            ),
            _ => (field.codec.print)(operand.value().ok_or(fmt::Error)?, out),
        }
    }
}

/// What a field holds until addresses are known.
fn known_value(operand: Operand) -> Option<i32> {
    if matches!(operand, Operand::Label(_) | Operand::Symbol(..)) { Some(0) } else { operand.value() }
}

/// How many instructions back the producer of a `.new` operand is. For a vector, only vector ones count.
fn producer_distance(earlier: &[Item], operand: Operand) -> Option<u32> {
    let reg = operand.used()?;
    let counted =
        earlier.iter().rev().map(|item| item.main()).filter(|inst| reg.class() == Class::Int || is_hvx(inst.form));
    // A call's results arrive after its packet.
    let produces = |inst: &MInst| !inst.is(Traits::CALL) && inst.defs().any(|def| overlap(def, reg));
    counted.zip(1..).find(|(inst, _)| produces(inst)).map(|(_, distance)| distance)
}
