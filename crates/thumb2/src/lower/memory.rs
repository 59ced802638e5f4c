//! Loads and stores.

use looplift_ir::types::F32;
use looplift_ir::{Collect, Format, InstData, Opcode, Payload, Value};
use looplift_mach::features::VECTORS;
use looplift_mach::{Addressing, Class, Form, Guard, MInst, Operand, Operation, Regs, Variant};
use smallvec::{SmallVec, smallvec};

use super::Selector;
use super::integer::unsigned;
use crate::Thumb2;
use crate::forms::*;

/// The instruction for a load or store, of which a 64-bit integer needs two.
pub(crate) struct Transfer {
    pub form: &'static Form,
    /// The operands after the address.
    kind: [Option<i32>; 2],
    pub is_split: bool,
}

impl Transfer {
    /// `None` if the access is too little aligned, or has types that no instruction has.
    pub fn of(isa: &Thumb2, access: &Operation) -> Option<Transfer> {
        let Operation { opcode, ty, .. } = *access;
        let is_load = opcode.format() == Format::Load;
        let pick = |load, store| if is_load { load } else { store };
        let stored_bits = opcode.memory_lane_bits().unwrap_or(ty.lane_bits());
        let is_narrower = stored_bits < ty.lane_bits();
        let sign = unsigned(opcode.is_signed_load());
        let size = ty.lane_bytes().ilog2() as i32;
        let (form, kind): (_, &[i32]) = if VECTORS && ty.is_vector() {
            // A guarded access moves an element whole if its first byte is on.
            let element = if access.guarded { access.align().min(ty.lane_bytes()) } else { access.align() };
            match (is_narrower, stored_bits, element) {
                (false, _, 1) => (pick(&VLDRB, &VSTRB), &[]),
                (false, _, 2) => (pick(&VLDRH, &VSTRH), &[]),
                (false, ..) => (pick(&VLDRW, &VSTRW), &[]),
                _ if ty.lane_bits() == 64 => return None,
                (true, 8, _) => (pick(&VLDRB_WIDEN, &VSTRB_NARROW), &[size, sign][..1 + usize::from(is_load)]),
                (true, _, 1) => return None,
                (true, ..) => (pick(&VLDRH_WIDEN, &VSTRH_NARROW), &[sign][..usize::from(is_load)]),
            }
        } else if isa.is_in_fpu(ty) {
            let form = if ty == F32 { pick(&FLOAD_32, &FSTORE_32) } else { pick(&FLOAD_64, &FSTORE_64) };
            (Some(form).filter(|_| access.align() >= 4)?, &[])
        } else {
            let narrow = (stored_bits / 8).ilog2() as i32;
            let kind = match stored_bits {
                32.. if access.align() >= 4 => width::WORD | width::ALIGNED,
                32.. => width::WORD,
                _ if opcode.is_signed_load() => narrow | width::SIGNED,
                _ if is_load && !is_narrower => narrow | width::LOOSE,
                _ => narrow,
            };
            (pick(&LDR, &STR), &[kind])
        };
        let is_split = stored_bits == 64 && (form == &LDR || form == &STR);
        Some(Transfer { form, kind: [kind.first().copied(), kind.get(1).copied()], is_split })
    }

    pub fn has(&self, mode: Addressing) -> bool {
        match mode {
            Addressing::Offset(offset) => {
                self.form.takes_offset(offset) && (!self.is_split || self.form.takes_offset(offset + 4))
            }
            Addressing::Indexed(shift) => shift <= 3 && self.indexed().is_some(),
            Addressing::PostIncrement(step) => {
                self.form.variant(Variant::POST_INCREMENT).is_some_and(|form| form.takes_offset(step))
            }
        }
    }

    fn indexed(&self) -> Option<&'static Form> {
        let forms = [(&LDR, &LDR_INDEXED), (&STR, &STR_INDEXED)];
        forms.into_iter().find(|(plain, _)| self.form == *plain && !self.is_split).map(|(_, indexed)| indexed)
    }

    /// Whether an offset into the stack slots will probably be in reach, once spills lie below them.
    fn reaches_slot(&self, offset: i32) -> bool {
        const SPILL_ALLOWANCE: i32 = 120;
        let takes_sp = self.form.fields[1].fits(SP.number as i32);
        takes_sp && offset >= 0 && self.has(Addressing::Offset(offset.saturating_add(SPILL_ALLOWANCE)))
    }
}

impl Selector<'_, '_> {
    pub(super) fn access(&mut self, data: &InstData) -> Option<Regs> {
        let transfer = Transfer::of(self.isa, &Operation::of(self.ir, data))?;
        let stored = (data.opcode.format() == Format::Store).then(|| self.stored(data));
        let (form, address) = self.address(&transfer, data.address()?, data.access()?.offset);
        let is_vector = data.ty.is_vector();
        // A vector load zeroes the lanes that are off by itself.
        let otherwise = data.guard().filter(|_| stored.is_none() && !is_vector).map(|_| self.constant(0));
        let guard = data.guard().and_then(|guard| self.guard(guard));
        let mut loaded = Regs::new();
        for word in 0..=usize::from(transfer.is_split) {
            let mut operands: SmallVec<[Operand; 5]> = stored.iter().map(|regs| regs[word].into()).collected();
            for &operand in &address {
                operands.push(match operand {
                    Operand::Imm(offset) => Operand::Imm(offset + 4 * word as i32),
                    Operand::Frame(area, offset) => Operand::Frame(area, offset + 4 * word as i32),
                    _ => operand,
                });
            }
            transfer.kind.iter().flatten().for_each(|&number| operands.push(number.into()));
            let inst: &mut MInst = self.emit(form, &operands[..]);
            inst.guard = guard;
            if let Some(zero) = otherwise {
                inst.merge_into(zero);
            }
            inst.defs().for_each(|reg| loaded.push(reg));
        }
        if let (&[low], 64, Class::Int) =
            (&loaded[..], data.ty.bits(), loaded.first().map_or(Class::Vec, |reg| reg.class()))
        {
            let high = if data.opcode.is_signed_load() { self.shifted(shift::ASR, low, 31) } else { self.constant(0) };
            loaded.push(high);
        }
        Some(loaded)
    }

    fn stored(&mut self, store: &InstData) -> Regs {
        let saturated = if VECTORS { self.saturated_for_store(store) } else { None };
        saturated.map_or_else(|| self.regs(store.args[0]), |reg| smallvec![reg])
    }

    /// Sets up the state for a condition or a mask, and gives the guard that reads it.
    pub(super) fn guard(&mut self, value: Value) -> Option<Guard> {
        if !(VECTORS && self.type_of(value).is_mask()) {
            return self.condition(value).guard();
        }
        self.set_predicate(value, false);
        PREDICATED
    }

    /// The form of an access to `pointer + offset`, and the operands of its address.
    fn address(
        &mut self,
        transfer: &Transfer,
        mut pointer: Value,
        mut offset: i32,
    ) -> (&'static Form, SmallVec<[Operand; 3]>) {
        if let Some([base, step]) = self.foldable(pointer, Opcode::Iadd)
            && let Some(sum) = self.word_constant(step).map(|step| step.wrapping_add(offset))
            && transfer.has(Addressing::Offset(sum))
        {
            (pointer, offset) = (base, sum);
        }
        if let Some(Payload::Slot(slot, start)) = self.ir.def(pointer).map(|data| data.payload)
            && let place @ Operand::Frame(_, total) = self.slot(slot, start.wrapping_add(offset))
            && transfer.reaches_slot(total)
        {
            return (transfer.form, smallvec![SP.into(), place]);
        }
        if let Some(form) = transfer.indexed().filter(|_| offset == 0)
            && let Some((base, index, scale)) = self.scaled_sum(pointer)
        {
            return (form, smallvec![self.reg(base).into(), self.reg(index).into(), scale.into()]);
        }
        let base = self.reg(pointer);
        // Keeping the low bits in the access lets its neighbours share the rest of the sum.
        let near = [offset, offset & 0xfff, offset & 0x7f, 0];
        let near = near.into_iter().find(|&near| transfer.has(Addressing::Offset(near))).unwrap_or(0);
        (transfer.form, smallvec![self.add_constant(base, offset.wrapping_sub(near)).into(), near.into()])
    }

    /// The base, the index and its shift, of a sum that an access should compute itself.
    fn scaled_sum(&self, pointer: Value) -> Option<(Value, Value, i32)> {
        /// With more, the sum is likely to be needed anyway.
        const MAX_USES: u32 = 3;
        let [x, y] = self.ir.operands_of(pointer, Opcode::Iadd).filter(|_| self.ir.def_block(pointer) == self.block)?;
        let scaled = |base, term| {
            let [index, amount] = self.ir.operands_of(term, Opcode::Ishl)?;
            let amount = self.word_constant(amount).filter(|amount| (1..=3).contains(amount))?;
            (self.use_count(pointer) <= MAX_USES).then_some((base, index, amount))
        };
        scaled(x, y).or_else(|| scaled(y, x)).or((self.use_count(pointer) == 1).then_some((x, y, 0)))
    }
}
