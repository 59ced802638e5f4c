//! The code buffer.
//!
//! Branch sizes depend on distances and distances on branch sizes, so a back end may encode the
//! function repeatedly. Forward labels are estimated from the pass before, and the first pass
//! assumes that they are near. Branches only grow, so the passes converge; the pass in which every
//! estimate proved exact is the result.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::{self, Write};

use cranelift_entity::SecondaryMap;
use looplift_ir::{Block, SourceLoc, TrapCode};

use crate::features::DIAGNOSTICS;
use crate::{Error, Form, Isa, MFunction, MInst, Operand};

/// A place in code that needs a symbol's address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where it is in the code.
    pub offset: u32,
    /// The ELF relocation type.
    pub kind: u32,
    /// The name of the function or data.
    pub symbol: String,
    /// Added to the address, as ELF has it.
    pub addend: i32,
}

/// An instruction that traps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrapSite {
    /// Where it is in the code.
    pub offset: u32,
    /// Why it traps.
    pub code: TrapCode,
    /// The origin of the IR instruction.
    pub source: SourceLoc,
}

/// A compiled function.
#[derive(Clone, Debug, Default)]
pub struct Code {
    /// The instructions, with their tables and constants.
    pub bytes: Vec<u8>,
    /// The alignment that the first byte needs.
    pub align: u32,
    /// The places that need addresses.
    pub relocations: Vec<Relocation>,
    /// The instructions that trap.
    pub traps: Vec<TrapSite>,
    /// The runs of `bytes` that are data.
    pub data_ranges: Vec<core::ops::Range<u32>>,
    /// The bytes of stack that it uses, without those of its callees.
    pub frame_bytes: u32,
    /// On Arm, the unwinding opcodes of the exception-handling ABI, if the frame can be described.
    pub unwind: Option<Vec<u8>>,
    /// The body as assembly text, if that was asked for.
    pub assembly: String,
    /// Offsets in `assembly` at which instructions start, with the origins that are known.
    pub assembly_origins: Vec<(usize, SourceLoc)>,
    /// With `assembly`, the form of each instruction.
    pub forms: Vec<&'static Form>,
}

/// Prints a symbol so that an assembler reads it as that name, whatever it holds.
pub struct AsmName<'a>(pub &'a str);

impl fmt::Display for AsmName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // A short name could be read as a register or a keyword.
        let name = self.0;
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if is_word && name.len() > 3 && !name.starts_with(|first: char| first.is_ascii_digit()) {
            return f.write_str(name);
        }
        f.write_char('"')?;
        for character in name.chars() {
            match character {
                '"' | '\\' => write!(f, "\\{character}")?,
                '\n' => f.write_str("\\n")?,
                _ => f.write_char(character)?,
            }
        }
        f.write_char('"')
    }
}

#[derive(Clone, Copy, Default)]
struct LabelState {
    offset: u32,
    /// The last pass that bound it; 0 for none.
    pass: u32,
}

/// The instructions at the top of a block that need encoding only once, and their bytes of the first pass.
#[derive(Clone, Copy, Default)]
struct Settled {
    count: u32,
    start: u32,
    end: u32,
}

/// Collects the bytes and the text of one function.
#[derive(Default)]
pub struct Assembler {
    /// The result so far.
    pub code: Code,
    labels: SecondaryMap<Block, LabelState>,
    settled: SecondaryMap<Block, Settled>,
    first_bytes: Vec<u8>,
    pass: u32,
    /// How far the last label has moved since the pass before.
    drift: u32,
    /// The forward labels that this pass asked for, and what it was told.
    estimates: Vec<(Block, u32)>,
    text_id: Option<u32>,
    restart: bool,
    /// Whether all of the block so far is new, and would be the same at any address.
    is_settling: bool,
}

impl Assembler {
    /// Encodes a finished function.
    pub fn run(isa: &dyn Isa, func: &mut MFunction) -> Result<Code, Error> {
        const MAX_PASSES: u32 = 100;
        let mut asm = Assembler { text_id: func.options.assembly, ..Assembler::default() };
        asm.labels.resize(func.blocks.len());
        asm.settled.resize(func.blocks.len());
        let most_bytes = 4 * func.layout.iter().map(|&block| func.blocks[block].insts.len()).sum::<usize>();
        while asm.pass < MAX_PASSES {
            if asm.pass == 1 {
                asm.first_bytes = core::mem::take(&mut asm.code.bytes);
            }
            let bytes = Vec::with_capacity(if asm.pass == 0 { most_bytes } else { asm.first_bytes.len() });
            asm.code = Code { bytes, align: 4, frame_bytes: func.frame.total_bytes, ..Code::default() };
            (asm.pass, asm.drift) = (asm.pass + 1, 0);
            isa.encode(func, &mut asm)?;
            let labels = &asm.labels;
            let exact =
                asm.estimates.drain(..).all(|(label, at)| labels[label].pass != 0 && labels[label].offset == at);
            if !core::mem::take(&mut asm.restart) && exact {
                return Ok(asm.code);
            }
        }
        Err(Error::Internal("branch sizes do not settle".into()))
    }

    /// The number of bytes so far.
    #[inline]
    pub fn offset(&self) -> u32 {
        self.code.bytes.len() as u32
    }

    /// Asks for another pass, after a change to code that this one has already encoded.
    pub fn restart(&mut self) {
        self.restart = true;
    }

    /// Puts a label here.
    pub fn bind(&mut self, label: Block) {
        let here = LabelState { offset: self.offset(), pass: self.pass };
        let before = core::mem::replace(&mut self.labels[label], here);
        self.is_settling = false;
        self.drift = here.offset.wrapping_sub(before.offset);
        if DIAGNOSTICS && self.text_id.is_some() {
            let name = self.label_name(label);
            writeln!(self.code.assembly, "{name}:").expect("a string takes any text");
        }
    }

    /// Puts a block's label here. After the first pass, also copies what that made of the
    /// instructions which are the same at any address, and gives their number.
    pub fn start_block(&mut self, label: Block) -> usize {
        self.bind(label);
        let Settled { count, start, end } = self.settled[label];
        self.is_settling = self.pass == 1 && self.text_id.is_none();
        if count > 0 {
            self.code.bytes.extend_from_slice(&self.first_bytes[start as usize..end as usize]);
        }
        count as usize
    }

    /// Notes that the first `count` instructions of a block are encoded.
    #[inline]
    pub fn note_progress(&mut self, label: Block, count: usize) {
        if self.is_settling {
            self.settled[label] = Settled { count: count as u32, start: self.labels[label].offset, end: self.offset() };
        }
    }

    /// Where a label is, or is expected. `None` in the first pass for one ahead: assume it is near.
    pub fn label_offset(&mut self, label: Block) -> Option<u32> {
        let LabelState { offset, pass } = self.labels[label];
        self.is_settling = false;
        if pass == self.pass {
            return Some(offset);
        }
        let estimate = offset.wrapping_add(self.drift);
        self.estimates.push((label, estimate));
        self.restart |= pass == 0;
        (pass != 0).then_some(estimate)
    }

    /// A label's name in assembly text.
    pub fn label_name(&self, label: Block) -> impl fmt::Display + use<> {
        let function = self.text_id.unwrap_or(0);
        fmt::from_fn(move |f| write!(f, ".L{function}_{}", label.as_u32()))
    }

    /// Appends bytes of instructions.
    #[inline]
    pub fn put(&mut self, bytes: &[u8]) {
        self.code.bytes.extend_from_slice(bytes);
    }

    /// Appends bytes of data, and their text.
    pub fn put_data(&mut self, bytes: &[u8]) {
        let start = self.offset();
        self.is_settling = false;
        self.put(bytes);
        let end = self.offset();
        match self.code.data_ranges.last_mut() {
            Some(last) if last.end == start => last.end = end,
            _ => self.code.data_ranges.push(start..end),
        }
        for row in bytes.chunks(16) {
            self.line(|out| {
                write!(out, ".byte {}", row[0])?;
                row[1..].iter().try_for_each(|byte| write!(out, ", {byte}"))
            });
        }
    }

    /// Pads with zeros, as data, to a multiple of `align`, and makes the function that aligned.
    pub fn align_data(&mut self, align: u32) {
        self.code.align = self.code.align.max(align);
        let padding = self.offset().next_multiple_of(align) - self.offset();
        if padding != 0 {
            self.put_data(&alloc::vec![0; padding as usize]);
        }
    }

    /// Notes that the bytes which come next need a symbol's address.
    pub fn relocation(&mut self, kind: u32, symbol: &str, addend: i32) {
        self.is_settling = false;
        self.code.relocations.push(Relocation { offset: self.offset(), kind, symbol: symbol.into(), addend });
    }

    /// Notes the instruction that comes next: its form, and its trap if it has one.
    #[inline]
    pub fn note(&mut self, inst: &MInst) {
        if DIAGNOSTICS && self.text_id.is_some() {
            self.code.forms.push(inst.form);
        }
        if let Some(&Operand::Trap(code, source)) = inst.operands.last() {
            self.is_settling = false;
            self.code.traps.push(TrapSite { offset: self.offset(), code, source });
        }
    }

    /// Notes where the next line of assembly text came from.
    pub fn note_origin(&mut self, inst: &MInst) {
        if DIAGNOSTICS && self.text_id.is_some() && inst.origin.0 != SourceLoc::default() {
            self.code.assembly_origins.push((self.code.assembly.len(), inst.origin.0));
        }
    }

    /// Adds an indented line of assembly text, if text was asked for.
    pub fn line(&mut self, print: impl FnOnce(&mut dyn Write) -> fmt::Result) {
        if DIAGNOSTICS && self.text_id.is_some() {
            self.code.assembly.push('\t');
            print(&mut self.code.assembly).expect("a form's syntax names only its own operands");
            self.code.assembly.push('\n');
        }
    }
}
