//! Bytes and assembly text.
//!
//! Every branch starts in its shortest form, and is replaced when it does not reach. Constants
//! follow the function, and one that `adr` cannot reach has its distance built by `movw` and `movt`,
//! so no island ever interrupts the code.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::fmt::{self, Write};

use looplift_ir::Block;
use looplift_mach::{AsmName, Assembler, Error, MBlock, MFunction, MInst, Operand};

use crate::finish::compare_with_zero;
use crate::forms::*;
use crate::frame::Shape;
use crate::link::*;

pub(crate) fn function(func: &mut MFunction, asm: &mut Assembler) -> Result<(), Error> {
    let mut encoder = Encoder { asm, symbols: &func.symbols, pic: func.options.pic };
    for &label in &func.layout {
        let block = &mut func.blocks[label];
        let mut index = encoder.asm.start_block(label);
        while let Some(inst) = block.insts.get(index) {
            if encoder.instruction(inst, block).is_some() {
                index += 1;
                encoder.asm.note_progress(label, index);
            } else {
                let longer =
                    lengthen(inst).ok_or_else(|| match [&B_WIDE, &TBH_BY_STUBS, &ADD_TO_PC].contains(&inst.form) {
                        true => Error::Unsupported("a branch would span more than 16 MiB; split the function".into()),
                        false => Error::Internal(format!("cannot encode `{inst:?}`")),
                    })?;
                block.insts.splice(index..=index, longer);
            }
        }
    }
    for (label, bytes) in &func.constants {
        asm.align_data(4);
        asm.bind(*label);
        asm.put_data(bytes);
    }
    asm.code.unwind = Shape::of(func).unwind_opcodes();
    Ok(())
}

/// What replaces an instruction whose label is out of its reach.
fn lengthen(inst: &MInst) -> Option<Vec<MInst>> {
    let same_operands = [(&B, &B_WIDE), (&B_IF, &B_IF_WIDE), (&TBB, &TBH), (&TBH, &TBH_BY_STUBS), (&ADR, &FAR_ADR)];
    if let Some(&(_, form)) = same_operands.iter().find(|(short, _)| inst.form == *short) {
        return Some(vec![MInst { form, ..inst.clone() }]);
    }
    let target = *inst.operands.first()?;
    let branch_if = |cond: Cond| MInst::new(&B_IF, (target, cond));
    Some(if inst.form == &B_IF_WIDE {
        vec![MInst::new(&IT, inst.imm(1) << 4 | 8), when(inst.cond(1), MInst::new(&B_WIDE, target))]
    } else if inst.form == &CBZ {
        vec![compare_with_zero(inst.reg(2)), branch_if(inst.cond(1))]
    } else if inst.form == &WLS || inst.form == &WLSTP {
        let start = MInst::new(if inst.form == &WLS { &DLS } else { &DLSTP }, &inst.operands[1..]);
        vec![compare_with_zero(inst.reg(2)), branch_if(Cond::EQ), start]
    } else if inst.form == &LE {
        vec![MInst::new(&ALUS_IMM, (LR, LR, 1, alu::SUB)), branch_if(Cond::HI)]
    } else {
        return None;
    })
}

/// Prints an instruction, with what its guard adds to the mnemonic. `operand` prints the operands
/// that are not registers or numbers.
pub(crate) fn print(
    inst: &MInst,
    out: &mut dyn Write,
    operand: &dyn Fn(Operand, &mut dyn Write) -> fmt::Result,
) -> fmt::Result {
    let mut text = String::new();
    inst.form.print(&mut text, |index, out| match inst.operands[index].value() {
        Some(value) => (inst.form.fields[index].codec.print)(value, out),
        None => operand(inst.operands[index], out),
    })?;
    if (inst.form == &LDR || inst.form == &STR) && inst.imm(2) < 0 {
        // Assemblers take no width with a negative offset.
        text = text.replace(".w", "");
    }
    let (mnemonic, rest) = text.split_at(text.find(['.', ' ']).unwrap_or(text.len()));
    match (Cond::guarding(inst), inst.guard) {
        (Some(cond), _) => {
            out.write_str(&mnemonic[..mnemonic.len() - usize::from(inst.is(SETS_FLAGS_OUTSIDE_IT))])?;
            (COND.print)(cond.0.into(), out)?;
        }
        (None, Some(_)) => write!(out, "{mnemonic}t")?,
        (None, None) => out.write_str(mnemonic)?,
    }
    out.write_str(rest)
}

/// Each method gives `None`, having emitted nothing, if an operand does not fit.
struct Encoder<'a> {
    asm: &'a mut Assembler,
    symbols: &'a [String],
    pic: bool,
}

impl Encoder<'_> {
    fn instruction(&mut self, inst: &MInst, block: &MBlock) -> Option<()> {
        match inst.operands[..] {
            _ if inst.form == &ADD_TO_PC => self.branch_row(inst, block),
            _ if is_table_branch(inst) => self.offset_table(inst, block),
            [to, Operand::Symbol(symbol, offset)] if inst.form == &SYMBOL_ADDRESS => {
                self.symbol_address(to, symbol, offset)
            }
            [to, Operand::Label(label)] if inst.form == &FAR_ADR => {
                let distance = self.distance(label, self.asm.offset() + 12).unwrap_or(0);
                self.plain(&MInst::new(&MOVW, (to, distance & 0xffff)))?;
                self.plain(&MInst::new(&MOVT, (to, distance >> 16 & 0xffff)))?;
                self.plain(&MInst::new(&N_ADD_PC, to))
            }
            _ => self.plain(inst),
        }
    }

    fn distance(&mut self, label: Block, from: u32) -> Option<i32> {
        Some(self.asm.label_offset(label)?.wrapping_sub(from) as i32)
    }

    fn put(&mut self, word: u32, size: u8) {
        let bytes = instruction_bytes(word);
        if size == 2 { self.asm.put(&bytes[2..]) } else { self.asm.put(&bytes) }
    }

    fn plain(&mut self, inst: &MInst) -> Option<()> {
        let form = Some(inst.form).filter(|form| form.size != 0)?;
        let (mut word, mut label_name) = (form.bits, None);
        for (field, operand) in form.fields.iter().zip(&inst.operands) {
            word |= field.encode(match *operand {
                Operand::Label(label) => {
                    let pc = self.asm.offset() + 4;
                    label_name = Some(self.asm.label_name(label));
                    self.distance(label, if form == &ADR { pc & !3 } else { pc }).unwrap_or(0)
                }
                Operand::Symbol(symbol, offset) => {
                    let kind = if form == &BL { R_ARM_THM_CALL } else { R_ARM_THM_JUMP24 };
                    self.asm.relocation(kind, &self.symbols[symbol as usize], offset - 4);
                    offset - 4
                }
                _ => operand.value()?,
            })?;
        }
        self.asm.note(inst);
        self.put(word, form.size);
        self.asm.note_origin(inst);
        let symbols = self.symbols;
        self.asm.line(|out| {
            print(inst, out, &|operand, out| match (operand, &label_name) {
                (Operand::Symbol(symbol, _), _) => write!(out, "{}", AsmName(&symbols[symbol as usize])),
                (_, Some(name)) => write!(out, "{name}"),
                _ => Err(fmt::Error),
            })
        });
        Some(())
    }

    fn symbol_address(&mut self, to: Operand, symbol: u32, offset: i32) -> Option<()> {
        let (name, pic, to_number) = (&self.symbols[symbol as usize], self.pic, to.value()?);
        // A relative address counts from the `add`, which reads its own address plus 4.
        let halves = match pic {
            true => [(&MOVW, R_ARM_THM_MOVW_PREL_NC, offset - 12), (&MOVT, R_ARM_THM_MOVT_PREL, offset - 8)],
            false => [(&MOVW, R_ARM_THM_MOVW_ABS_NC, offset), (&MOVT, R_ARM_THM_MOVT_ABS, offset)],
        };
        for (form, kind, addend) in halves {
            self.asm.relocation(kind, name, addend);
            self.put(form.encode([to_number, addend & 0xffff])?, 4);
            self.asm.line(|out| {
                form.print(out, |index, out| match index {
                    0 => (R.print)(to_number, out),
                    _ => {
                        let half = if form == &MOVW { "lower" } else { "upper" };
                        write!(out, ":{half}16:({}{addend:+}{})", AsmName(name), if pic { "-." } else { "" })
                    }
                })
            });
        }
        if pic { self.plain(&MInst::new(&N_ADD_PC, to)) } else { Some(()) }
    }

    fn stub(&mut self, target: Block) -> Option<()> {
        self.plain(&MInst::new(&B_WIDE, Operand::Label(target)))
    }

    /// A jump into a row of branches, for a table that is too long for `tbh`.
    fn branch_row(&mut self, inst: &MInst, block: &MBlock) -> Option<()> {
        self.plain(inst)?;
        self.plain(&MInst::new(&NOP, ()))?;
        block.table.iter().try_for_each(|&edge| self.stub(block.edges[edge as usize].block))
    }

    /// `tbb` or `tbh` and its table. These only go forward, so the table is followed by a branch
    /// to each target that is behind it, or to every target if some are too far.
    fn offset_table(&mut self, inst: &MInst, block: &MBlock) -> Option<()> {
        let entry_bytes = if inst.form == &TBB { 1 } else { 2 };
        let table_bytes = (entry_bytes * block.table.len()).next_multiple_of(2);
        let start = self.asm.offset() + 4;
        let (mut stubs, mut distances) = (Vec::new(), vec![None; block.edges.len()]);
        let mut table = Vec::with_capacity(table_bytes);
        for &edge in &block.table {
            let target = block.edges[edge as usize].block;
            let distance = *distances[edge as usize].get_or_insert_with(|| {
                let direct = usize::try_from(self.distance(target, start).unwrap_or(0)).ok();
                direct.filter(|_| inst.form != &TBH_BY_STUBS).unwrap_or_else(|| {
                    stubs.push(target);
                    table_bytes + 4 * (stubs.len() - 1)
                })
            });
            if (distance / 2) >> (8 * entry_bytes) != 0 {
                return None;
            }
            table.extend_from_slice(&(distance / 2).to_le_bytes()[..entry_bytes]);
        }
        table.resize(table_bytes, 0);
        self.plain(&MInst::new(if entry_bytes == 1 { &TBB } else { &TBH }, inst.reg(0)))?;
        self.asm.put_data(&table);
        stubs.into_iter().try_for_each(|target| self.stub(target))
    }
}

#[cfg(test)]
mod tests {
    use looplift_mach::MEdge;

    use super::*;
    use crate::{FloatAbi, Thumb2};

    /// Encodes a function whose one branch leads past `bytes` of data.
    fn branch_over(bytes: usize, branch: fn(Operand) -> MInst) -> Result<(), Error> {
        let mut func = MFunction::default();
        let [entry, filler, target] = [(); 3].map(|()| func.new_label());
        (func.layout, func.constants) = (vec![entry], vec![(filler, vec![0; bytes]), (target, Vec::new())]);
        let block = &mut func.blocks[entry];
        block.insts.push(branch(Operand::Label(target)));
        block.edges.push(MEdge { block: target, args: Default::default() });
        block.table.push(0);
        Assembler::run(&Thumb2::new("cortex-m3", FloatAbi::Soft, &[]).unwrap(), &mut func).map(drop)
    }

    #[test]
    fn a_branch_past_16_mib_is_refused() {
        let branches: [fn(Operand) -> MInst; 4] = [
            |target| MInst::new(&B, target),
            |target| MInst::new(&B_IF, (target, Cond::EQ)),
            |_| MInst::new(&TBB, gpr(0)),
            |_| MInst::new(&ADD_TO_PC, gpr(0)),
        ];
        for branch in branches {
            branch_over((1 << 24) - 16, branch).unwrap();
            let refusal = branch_over((1 << 24) + 16, branch);
            assert!(matches!(&refusal, Err(Error::Unsupported(cause)) if cause.contains("16 MiB")), "{refusal:?}");
        }
    }
}
