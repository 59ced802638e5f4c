//! Scalar loads and stores, and addresses.

use looplift_ir::types::{I32, I64};
use looplift_ir::{Facts, Opcode, Payload, Value};
use looplift_mach::{Addressing, Form, MInst, Operand, Operation, Reg, Role};
use smallvec::{SmallVec, smallvec};

use super::{Rule, Selector};
use crate::abi::STACK;
use crate::forms::*;

fn memory_bytes(access: &Operation) -> u32 {
    access.opcode.memory_lane_bits().map_or(access.ty.bytes(), |bits| bits / 8 * access.ty.lane_count())
}

pub(super) fn load_form(bytes: u32, is_signed: bool) -> &'static Form {
    match (bytes, is_signed) {
        (1, true) => &LOAD_B,
        (1, false) => &LOAD_UB,
        (2, true) => &LOAD_H,
        (2, false) => &LOAD_UH,
        (4, _) => &LOAD_W,
        _ => &LOAD_D,
    }
}

pub(super) fn store_form(bytes: u32) -> &'static Form {
    [&STORE_B, &STORE_H, &STORE_W, &STORE_D][bytes.ilog2() as usize]
}

pub(super) fn rule(operation: &Operation) -> Option<Rule> {
    use Opcode::*;
    let bytes = memory_bytes(operation);
    let is_aligned = operation.align() >= bytes;
    match operation.opcode {
        Load | Uload8 | Sload8 | Uload16 | Sload16 | Uload32 | Sload32 if is_aligned => {
            let form = load_form(bytes, operation.opcode.is_signed_load());
            Rule::value(form, 1, |s| {
                let loaded = s.load(s.form);
                match (
                    s.data.ty == I64 && loaded.class() != looplift_mach::Class::IntPair,
                    s.data.opcode.is_signed_load(),
                ) {
                    (true, true) => op!(s, &SXTW, loaded),
                    (true, false) => op!(s, &COMBINE_IR, 0, loaded),
                    _ => loaded,
                }
            })
        }
        Load if bytes == 8 => unaligned_pair_rule(operation),
        Store | Istore8 | Istore16 | Istore32 if is_aligned => Rule::effect(store_form(bytes), 1, |s| s.store_scalar()),
        StackAddr => Rule::value(&ADD_I, 1, |s| {
            op!(s, &ADD_I, STACK, s.frame_operand(s.ir.result(s.inst), 0).unwrap_or(0.into()))
        }),
        SymbolValue | FuncAddr => Rule::value(&SET, 1, |s| {
            let ir = s.ir;
            let symbol = match s.data.payload {
                Payload::Global(global) => s.symbol(&ir.symbols[global].name, ir.symbols[global].offset),
                Payload::Func(callee) => s.symbol(&ir.callees[callee].name, 0),
                _ => 0.into(),
            };
            op!(s, if s.options.pic { &ADD_PC } else { &SET }, symbol)
        }),
        _ => None,
    }
}

/// Eight bytes at any address, from the aligned pairs that hold the first and the last.
pub(super) fn unaligned_pair_rule(operation: &Operation) -> Option<Rule> {
    if operation.guarded || operation.facts.contains(Facts::VOLATILE) {
        return None;
    }
    if operation.align() == 4 {
        return Rule::value(&LOAD_W, 2, |s| {
            let [low, high] = [0, 4].map(|extra| s.load_at(&LOAD_W, extra));
            op!(s, &COMBINE, high, low)
        });
    }
    Rule::value(&LOAD_D, 5, |s| {
        let first = s.full_address(0);
        let [low, high] = [first, s.full_address(7)].map(|byte| op!(s, &LOAD_D, op!(s, &AND_I, byte, -8), 0));
        op!(s, &PALIGN, high, low, op!(s, &P_FROM_R, first))
    })
}

pub(crate) fn has_addressing(access: &Operation, mode: Addressing, hvx: bool) -> bool {
    let Some(Rule { form, .. }) = super::rule(access, hvx) else { return false };
    let form = form.variant(PREDICATED).filter(|_| access.guarded).unwrap_or(form);
    match mode {
        Addressing::Offset(offset) => form.takes_offset(offset),
        Addressing::Indexed(shift) => shift < 4 && form.variant(INDEXED).is_some(),
        Addressing::PostIncrement(step) => form.variant(POST_INCREMENT).is_some_and(|form| form.takes_offset(step)),
    }
}

impl Selector<'_, '_> {
    fn frame_operand(&self, address: Value, offset: i32) -> Option<Operand> {
        let Payload::Slot(slot, within) = self.ir.def(address)?.payload else { return None };
        Some(self.slot(slot, within.wrapping_add(offset)))
    }

    /// The address operand of this access and its offset, `extra` bytes on.
    fn address_parts(&self, extra: i32) -> (Value, i32) {
        let offset = self.data.access().map_or(0, |access| access.offset);
        (self.data.address().unwrap_or(self.arg(0)), offset.wrapping_add(extra))
    }

    /// The address of this access, plus `extra`, in a register.
    pub(super) fn full_address(&mut self, extra: i32) -> Reg {
        match self.address_parts(extra) {
            (base, 0) => self.reg(base),
            (base, offset) => op!(self, &ADD_I, base, offset),
        }
    }

    /// The variant of `form` that best reaches this access's address plus `extra`, and its operands for that.
    pub(super) fn address(&mut self, form: &'static Form, extra: i32) -> (&'static Form, SmallVec<[Operand; 8]>) {
        let (mut base, mut offset) = self.address_parts(extra);
        let encoded = form.variant(PREDICATED).filter(|_| self.data.guard().is_some()).unwrap_or(form);
        let field = &encoded.fields[encoded.field(Role::Offset).unwrap_or(0)];
        let is_extendable = field.letter == EXTENDABLE_FIELD;
        if let Some([inner, step]) = self.ir.operands_of(base, Opcode::Iadd)
            && let Some(sum) = self.constant(step).map(|step| step.wrapping_add(offset))
            && field.fits(sum)
            && (self.ir.def_block(base) == self.block || self.frame_operand(inner, 0).is_some())
        {
            (base, offset) = (inner, sum);
        }
        if let Some(place) = self.frame_operand(base, offset).filter(|_| is_extendable) {
            return (form, smallvec![STACK.into(), place]);
        }
        if let (Some(indexed), 0) = (form.variant(INDEXED), offset)
            && let Some([a, b]) = self.ir.operands_of(base, Opcode::Iadd)
            && self.ir.def_block(base) == self.block
        {
            let scaled = |value| {
                let [index, shift] = self.ir.operands_of(value, Opcode::Ishl)?;
                Some((index, self.constant(shift).filter(|shift| (0..4).contains(shift))?))
            };
            let with_scale = [[a, b], [b, a]].into_iter().find_map(|[base, index]| Some((base, scaled(index)?)));
            let (base, (index, shift)) = with_scale.unwrap_or((a, (b, 0)));
            return (indexed, smallvec![self.reg(base).into(), self.reg(index).into(), shift.into()]);
        }
        if field.fits(offset) || is_extendable {
            return (form, smallvec![self.reg(base).into(), offset.into()]);
        }
        (form, smallvec![op!(self, &ADD_I, base, offset).into(), 0.into()])
    }

    /// Emits a scalar access, under this instruction's guard if it has one.
    fn access(&mut self, mut form: &'static Form, mut inputs: SmallVec<[Operand; 8]>) -> &mut MInst {
        if let Some((guard, predicated)) = self.data.guard().zip(form.variant(PREDICATED)) {
            let test = self.test(guard);
            inputs.extend([test.predicate.into(), i32::from(test.is_negated).into(), 0.into()]);
            form = predicated;
        }
        self.emit(form, &inputs[..])
    }

    pub(super) fn load_at(&mut self, form: &'static Form, extra: i32) -> Reg {
        let (form, inputs) = self.address(form, extra);
        self.op(form, &inputs[..])
    }

    fn load(&mut self, form: &'static Form) -> Reg {
        if self.data.guard().is_none() {
            return self.load_at(form, 0);
        }
        let zero = if form == &LOAD_D { self.pair_constant(0) } else { self.number(0) };
        let (form, inputs) = self.address(form, 0);
        self.access(form, inputs).merge_into(zero).def(0)
    }

    pub(super) fn store_at(&mut self, form: &'static Form, extra: i32, value: Reg) {
        let (form, mut inputs) = self.address(form, extra);
        inputs.push(value.into());
        self.access(form, inputs);
    }

    /// A word whose high half is `value`, if that is a shift clamped to 16 bits for this use alone.
    fn saturated_in_high_half(&mut self, value: Value) -> Option<Reg> {
        let clamp = self.ir.def(value).filter(|def| def.ty == I32 && self.use_count(value) == 1)?;
        let (shifted, -0x8000, 0x7fff) = self.clamped(clamp)? else { return None };
        let [source, amount] = self.foldable(shifted, Opcode::Sshr)?;
        let amount = self.constant(amount).filter(|amount| (1..16).contains(amount))?;
        let has_other_uses = self.use_count(self.arg(0)) > 1;
        (!has_other_uses).then(|| op!(self, &ASL_SAT, source, 16 - amount))
    }

    fn store_scalar(&mut self) {
        let (mut form, mut value) = (self.form, self.arg(0));
        let bytes = self.data.memory_bytes();
        if let Some([wide]) = self.ir.operands_of(value, Opcode::Ireduce).filter(|&[wide]| self.type_of(wide) == I32) {
            value = wide;
        }
        if let Some((word, 16)) = self.right_shifted(value).filter(|_| bytes == 2 && self.type_of(value) == I32) {
            (form, value) = (&STORE_HIGH, word);
        }
        if let Some(word) = self.saturated_in_high_half(value).filter(|_| form == &STORE_H) {
            return self.store_at(&STORE_HIGH, 0, word);
        }
        let (form, mut inputs) = self.address(form, 0);
        let of_constant = [(&STORE_B, &STORE_B_I), (&STORE_H, &STORE_H_I), (&STORE_W, &STORE_W_I)];
        if let Some(&(_, of_constant)) = of_constant.iter().find(|(plain, _)| *plain == form)
            && let Some(number) = self.constant(value).filter(|_| !self.is_tight_loop())
            && inputs[1].imm().is_some_and(|offset| of_constant.fields[1].fits(offset))
        {
            inputs.push(number.into());
            self.access(of_constant, inputs);
            return;
        }
        if let Some((word, 16)) = self.place_of_lane(value).filter(|_| form == &STORE_H) {
            inputs.push(word.into());
            self.access(&STORE_HIGH, inputs);
            return;
        }
        let is_cut = self.type_of(value) == I64 && bytes < 8;
        inputs.push(if is_cut { self.low_word(value) } else { self.reg(value) }.into());
        self.access(form, inputs);
    }
}
