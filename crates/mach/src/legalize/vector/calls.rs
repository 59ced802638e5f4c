//! Vectors that the target has no register for, in signatures.
//!
//! One whose parts fill vector registers is passed as those parts. Any other travels as its bits,
//! like a struct of words that is aligned to 8, which is what AAPCS does with short vectors.

use alloc::vec::Vec;

use looplift_ir::types::I32;
use looplift_ir::{AbiParam, Collect, Inst, InstData, Signature, Type, Value};

use super::Legalizer;

impl Legalizer<'_> {
    /// The type and number of the values that stand for one of type `ty`.
    fn passed_as(&mut self, ty: Type) -> (Type, u32) {
        let part = self.part_type(ty);
        let piece = match ty.bytes() {
            _ if part == ty || part.bytes() > 8 => part,
            4.. => I32,
            _ => Type::int(ty.bits()),
        };
        (piece, ty.bytes() / piece.bytes())
    }

    pub(super) fn rewrite_signatures(&mut self) {
        let mut signatures = core::mem::take(&mut self.func.signatures);
        let mut own = core::mem::take(&mut self.func.signature);
        signatures.values_mut().chain([&mut own]).for_each(|signature| self.rewrite_signature(signature));
        (self.func.signatures, self.func.signature) = (signatures, own);
    }

    fn rewrite_signature(&mut self, signature: &mut Signature) {
        let named = signature.variadic_after.map(|named| self.piece_count(&signature.params[..named.into()]));
        *signature = Signature {
            params: self.rewrite_list(&signature.params),
            returns: self.rewrite_list(&signature.returns),
            variadic_after: named,
        };
    }

    fn piece_count(&mut self, params: &[AbiParam]) -> u16 {
        let count: u32 = params.iter().map(|param| self.passed_as(param.value_type).1).sum();
        count.try_into().unwrap_or_else(|_| {
            self.error = Some(crate::Error::Unsupported("a signature's vectors make over 65535 words".into()));
            0
        })
    }

    fn rewrite_list(&mut self, params: &[AbiParam]) -> Vec<AbiParam> {
        let (mut list, mut struct_end) = (Vec::with_capacity(params.len()), 0);
        for (index, &param) in params.iter().enumerate() {
            let (value_type, count) = self.passed_as(param.value_type);
            let mut first = AbiParam { value_type, ..param };
            if param.pieces != 0 {
                struct_end = index + usize::from(param.pieces);
                first.pieces = self.piece_count(&params[index..struct_end]);
            } else if count > 1 && !value_type.is_vector() && index >= struct_end {
                (first.pieces, first.align) = (count as u16, param.align.max(8));
            }
            list.push(first);
            list.extend((1..count).map(|_| AbiParam { on_stack: param.on_stack, ..AbiParam::new(value_type) }));
        }
        list
    }

    fn send(&mut self, value: Value) -> Vec<Value> {
        let ty = self.type_of(value);
        match self.passed_as(ty).0 {
            piece if piece == self.part_type(ty) => self.parts_of(value),
            piece => self.bits_of(value, piece),
        }
    }

    /// Defines each of `values` from the next of the `pieces` in which they arrived.
    fn receive(&mut self, values: &[Value], mut pieces: &[Value]) {
        for &value in values {
            let ty = self.type_of(value);
            let (piece, count) = self.passed_as(ty);
            let (own, rest) = pieces.split_at(count as usize);
            let whole = if piece == self.part_type(ty) { self.join(ty, own.into()) } else { self.join_bits(ty, own) };
            self.func.replace_value(value, whole);
            pieces = rest;
        }
    }

    pub(super) fn receive_params(&mut self) {
        let old = core::mem::take(&mut self.func.blocks[self.block].params);
        for index in 0..self.func.signature.params.len() {
            self.func.add_param(self.block, self.func.signature.params[index].value_type);
        }
        self.receive(&old, &self.func.blocks[self.block].params.clone());
    }

    pub(super) fn call_or_return(&mut self, inst: Inst, data: InstData) {
        let args = data.args.iter().flat_map(|&arg| self.send(arg)).collected();
        let new = self.func.make_inst(InstData { args, ..data }, self.source);
        self.place(new);
        let (values, pieces) = (self.func.results(inst).to_vec(), self.func.results(new).to_vec());
        self.receive(&values, &pieces);
    }
}
