//! Instruction selection. `cost` says which operations come here.
//!
//! A 64-bit integer is two registers. The bits above an `i8` or `i16` are unspecified, so such a
//! value is extended wherever they would matter.

mod condition;
mod control;
mod float;
mod integer;
mod memory;
mod vector;
mod wide;

use alloc::format;
use core::ops::{Deref, DerefMut};

pub(crate) use float::float_form;
use looplift_ir::{Collect, Effects, Format, Function, Inst, InstData, Opcode, Payload, Value};
use looplift_mach::features::VECTORS;
use looplift_mach::{Class, Error, Isa, Lowering, Reg, Regs};
pub(crate) use memory::Transfer;
use smallvec::smallvec;
pub(crate) use vector::{float_lanes_test, lanewise_form};

use crate::Thumb2;
use crate::forms::*;

// Keys of the notes that last for a block, as numbers that no value has.
/// The register that holds a constant.
const CONSTANT_NOTE: u32 = u32::MAX - 1;
/// The register that an accumulator must have.
const ACCUMULATOR_NOTE: u32 = u32::MAX - 2;
/// The last of some kind of register that was given out in turn.
const TURN_NOTE: u32 = u32::MAX - 3;
/// The address of the block's scratch memory.
const SCRATCH_NOTE: u32 = u32::MAX - 4;

/// Selects instructions. A method that gives `None` was handed an operation that has no cost.
struct Selector<'a, 'b> {
    isa: &'a Thumb2,
    cx: &'a mut Lowering<'b>,
    ir: &'b Function,
}

impl<'b> Deref for Selector<'_, 'b> {
    type Target = Lowering<'b>;

    fn deref(&self) -> &Lowering<'b> {
        self.cx
    }
}

impl DerefMut for Selector<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.cx
    }
}

pub(crate) fn lower(isa: &Thumb2, cx: &mut Lowering, inst: Inst) -> Result<(), Error> {
    let ir = cx.ir;
    Selector { isa, cx, ir }
        .instruction(inst)
        .ok_or_else(|| Error::Internal(format!("no Thumb-2 instructions for {:?} of {}", ir[inst].opcode, ir[inst].ty)))
}

fn one(reg: Reg) -> Option<Regs> {
    Some(Regs::from_buf_and_len([reg; 2], 1))
}

impl<'b> Selector<'_, 'b> {
    fn instruction(&mut self, inst: Inst) -> Option<()> {
        let ir = self.ir;
        let data = &ir[inst];
        let input = data.args.get(data.opcode.typing().main_operand()).map_or(data.ty, |&main| self.type_of(main));
        let regs = match data.opcode.format() {
            Format::Load | Format::Store => self.access(data),
            _ if data.opcode == Opcode::Select => self.select(data),
            _ if data.opcode == Opcode::Bitcast => self.bitcast(data),
            _ if VECTORS && (data.ty.is_vector() || input.is_vector()) => self.vector(data, input),
            Format::BinaryPair | Format::UnaryPair => self.two_results(data),
            _ if data.opcode.effects().intersects(!(Effects::COMMUTATIVE | Effects::TRAPS)) => self.effect(inst),
            _ if data.args.is_empty() => self.leaf(data),
            Format::IntCompare | Format::FloatCompare => {
                let cond = self.comparison(data)?;
                one(self.op(&SET_IF, cond))
            }
            _ if data.ty.is_float() || input.is_float() => self.float(data, input).and_then(one),
            _ if data.ty.bits() == 64 => self.wide(data).map(|halves| halves.into()),
            _ => self.integer(data).and_then(one),
        }?;
        match ir.results(inst) {
            [result] => self.define(*result, &regs),
            results => results.iter().zip(regs).for_each(|(&result, reg)| self.define(result, &[reg])),
        }
        Some(())
    }

    /// The low word of an integer constant.
    fn word_constant(&self, value: Value) -> Option<i32> {
        self.ir.int_constant(value).map(|constant| constant as i32)
    }

    fn constant(&mut self, value: i32) -> Reg {
        let key = (Value::from_u32(CONSTANT_NOTE), value as u32);
        self.memo.get(&key).copied().unwrap_or_else(|| {
            let reg = self.op(constant_form(value), value);
            self.memo.insert(key, reg);
            reg
        })
    }

    /// A constant or an address.
    fn leaf(&mut self, data: &InstData) -> Option<Regs> {
        let ir = self.ir;
        let (name, offset) = match data.payload {
            Payload::Int(bits) if self.isa.is_in_fpu(data.ty) => return one(self.float_constant(data.ty, bits)),
            Payload::Int(bits) if data.ty.bits() == 64 => {
                return Some(smallvec![self.constant(bits as i32), self.constant((bits >> 32) as i32)]);
            }
            // Zero-extended, a narrow constant is more often short, and a boolean is 0 or 1.
            Payload::Int(bits) => return one(self.constant(data.ty.zero_extend(bits) as i32)),
            Payload::Slot(slot, offset) => {
                let place = self.slot(slot, offset);
                return one(self.op(&FRAME_ADDRESS, place));
            }
            Payload::Global(global) => (&ir.symbols[global].name, ir.symbols[global].offset),
            Payload::Func(callee) => (&ir.callees[callee].name, 0),
            _ => return self.varargs_address(data).and_then(one),
        };
        // The relocations hold a signed halfword, from which position independence takes a little.
        let held = if offset.unsigned_abs() < 0x7ff0 { offset } else { 0 };
        let symbol = self.symbol(name, held);
        let address = self.op(&SYMBOL_ADDRESS, symbol);
        one(self.add_constant(address, offset - held))
    }

    fn bitcast(&mut self, data: &InstData) -> Option<Regs> {
        let from = self.regs(data.args[0]);
        match (self.isa.classes(data.ty)?, &from[..]) {
            ([Class::VecWide], &[low, high]) => one(self.op(&D_FROM_R, (low, high))),
            ([_, _], &[double]) => Some(self.emit(&R_FROM_D, double).defs().collected()),
            (&[class], &[reg]) if class != reg.operand_class() => one(self.change_file(reg)),
            _ => Some(from),
        }
    }

    /// Copies a general register to an `s` register, or the reverse.
    fn change_file(&mut self, reg: Reg) -> Reg {
        self.op(if reg.class() == Class::Int { &S_FROM_R } else { &R_FROM_S }, reg)
    }
}
