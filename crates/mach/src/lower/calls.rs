//! Arguments, calls and returns, placed as the back end's [`CallLayout`] says.

use alloc::vec::Vec;

use looplift_ir::types::I32;
use looplift_ir::{
    AbiParam, ArgumentExtension, Collect, Cursor, Inst, InstBuilder, OpcodeBuilder, Payload, Signature, Type, Value,
};
use smallvec::SmallVec;

use super::{Lowering, lower_snippet};
use crate::{Area, CallLayout, Class, Error, Isa, MInst, Operand, Place, Reg, Regs, pseudo};

pub(super) fn layout_of(isa: &dyn Isa, signature: &Signature) -> Result<CallLayout, Error> {
    isa.call_layout(signature).ok_or_else(|| Error::Internal("returned values were left without registers".into()))
}

fn class_of(place: Place) -> Class {
    match place {
        Place::Reg(reg) => reg.class(),
        Place::Stack(class, _) => class,
    }
}

impl Lowering<'_> {
    pub(super) fn receive_arguments(&mut self) {
        let (ir, places) = (self.ir, core::mem::take(&mut self.own_layout.params));
        self.emit(&pseudo::ARGUMENTS, ());
        self.receive(&ir.blocks[ir.entry()].params, &places);
        self.own_layout.params = places;
    }

    pub(super) fn lower_return(&mut self, values: &[Value]) {
        let places = core::mem::take(&mut self.own_layout.returns);
        let operands = self.send(values, &self.ir.signature.returns, &places, Area::Outgoing);
        self.own_layout.returns = places;
        let ret = self.isa.ret();
        self.push(ret).operands.extend(operands);
    }

    pub(super) fn lower_call(&mut self, inst: Inst) -> Result<(), Error> {
        let (ir, data) = (self.ir, &self.ir[inst]);
        let signature = ir.call_signature(data).ok_or_else(|| Error::Internal("a call has no signature".into()))?;
        let layout = layout_of(self.isa, signature)?;
        let (callee, args) = match data.payload {
            Payload::Func(callee) => (self.symbol(&ir.callees[callee].name, 0), &data.args[..]),
            _ => (self.reg(data.args[0]).into(), &data.args[1..]),
        };
        let is_tail = data.opcode.is_terminator();
        if is_tail && layout.stack_bytes > 0 {
            // The arguments overwrite this function's own, which must have been read by now.
            self.emit(&pseudo::BARRIER, ());
        } else {
            self.frame.outgoing_bytes = self.frame.outgoing_bytes.max(layout.stack_bytes);
        }
        let operands =
            self.send(args, &signature.params, &layout.params, if is_tail { Area::Incoming } else { Area::Outgoing });
        self.isa.call(&mut self.func, callee, is_tail);
        self.last_emitted().operands.extend(operands);
        if !is_tail {
            self.receive(ir.results(inst), &layout.returns);
        }
        self.memo.clear();
        // Making a constant again costs less than keeping it across the call.
        self.epoch += 1;
        Ok(())
    }

    fn last_emitted(&mut self) -> &mut MInst {
        self.func.emitted.last_mut().expect("the call or the arguments were just emitted")
    }

    /// Stores the values that go on the stack, and gives the operands for those in registers.
    fn send(
        &mut self,
        values: &[Value],
        params: &[AbiParam],
        places: &[SmallVec<[Place; 2]>],
        area: Area,
    ) -> Vec<Operand> {
        let mut operands = Vec::new();
        for ((&value, param), places) in values.iter().zip(params).zip(places) {
            let regs = self.extended(value, param);
            for (index, &place) in places.iter().enumerate() {
                let piece = if regs.len() == places.len() { regs[index] } else { regs[0].part(index as u8) };
                let class = class_of(place);
                let piece =
                    if piece.class() == class && piece == piece.whole() { piece } else { self.copy(class, piece) };
                match place {
                    Place::Reg(reg) => operands.push(piece.at(reg.number as u8).into()),
                    Place::Stack(_, offset) => self.isa.store_frame(piece, area, offset as i32, &mut self.func.emitted),
                }
            }
        }
        operands
    }

    /// The registers of a value, with the upper bits that its parameter promises.
    fn extended(&mut self, value: Value, param: &AbiParam) -> Regs {
        let (mut regs, ty) = (self.regs(value), param.value_type);
        if param.extension != ArgumentExtension::None && ty.is_int() && ty.bits() < 32 && !self.is_boolean(value) {
            let extend = |b: &mut Cursor, word: Value| {
                let narrow = b.ireduce(ty, word);
                b.resize(I32, narrow, param.extension == ArgumentExtension::Sext)
            };
            match lower_snippet(&mut self.func, self.isa, regs[0], &extend) {
                Ok(reg) => regs[0] = reg,
                Err(error) => self.failure = Some(error),
            }
        }
        regs
    }

    /// Makes the last instruction define the values that are in registers, and loads the others.
    fn receive(&mut self, values: &[Value], places: &[SmallVec<[Place; 2]>]) {
        let definer = self.emitted.len() - 1;
        for (&value, places) in values.iter().zip(places) {
            let pieces: SmallVec<[Reg; 4]> = places.iter().map(|&place| self.func.new_reg(class_of(place))).collected();
            for (&piece, &place) in pieces.iter().zip(places) {
                match place {
                    Place::Reg(reg) => self.emitted[definer].operands.push(Operand::Def(piece.at(reg.number as u8))),
                    Place::Stack(_, offset) => {
                        self.isa.load_frame(piece, Area::Incoming, offset as i32, &mut self.func.emitted);
                    }
                }
            }
            let regs = self.assemble(self.ir.value_type(value), &pieces);
            self.define(value, &regs);
        }
    }

    fn assemble(&mut self, ty: Type, pieces: &[Reg]) -> Regs {
        let classes = self.isa.classes(ty).unwrap_or_default();
        if let ([class], [_, _, ..]) = (classes, pieces) {
            let empty = self.undefined(*class);
            let whole = pieces.iter().zip(0..).fold(empty, |wide, (&piece, unit)| self.copy_into(wide, unit, piece));
            return Regs::from_slice(&[whole]);
        }
        let convert =
            |(&class, &piece): (&Class, &Reg)| if piece.class() == class { piece } else { self.copy(class, piece) };
        classes.iter().zip(pieces).map(convert).collected()
    }
}
