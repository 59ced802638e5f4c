//! Scalar loads and stores in terms of plainer, smaller or unguarded ones.

use looplift_ir::types::{I8, I32, I64};
use looplift_ir::{Access, Collect, Cursor, InstBuilder, InstData, Opcode, OpcodeBuilder, Payload, Type, Value};

use super::{emit, sibling_block};
use crate::helpers::Results;

pub(super) fn expand(b: &mut Cursor, data: &InstData) -> Option<Results> {
    let (address, access) = (data.address()?, data.access()?);
    if let Some(guard) = data.guard() {
        return Some(branch_around(b, data, guard));
    }
    let place = Place { original: data, address, access };
    let is_aligned = access.align() >= data.memory_bytes();
    // What is left is an aligned access of a word or less, which every back end has.
    if data.ty == I32 && (is_aligned || data.memory_type() == I8) {
        return None;
    }
    if data.address_index() == Some(0) {
        return Some(Results::from_slice(&[place.expand_load(b)]));
    }
    place.expand_store(b, data.args[0]);
    Some(Results::new())
}

fn branch_around(b: &mut Cursor, data: &InstData, guard: Value) -> Results {
    let (guarded, rest) = (sibling_block(b), sibling_block(b));
    let is_load = data.address_index() == Some(0);
    let zero = is_load.then(|| b.constant(data.ty, 0));
    let result = is_load.then(|| b.func.add_param(rest, data.ty));
    b.brif(guard, guarded, &[], rest, zero.as_slice());
    b.block = guarded;
    let loaded = emit(b, InstData { args: data.args[..data.args.len() - 1].into(), ..*data });
    b.jump(rest, &loaded);
    b.block = rest;
    result.into_iter().collected()
}

struct Place<'a> {
    original: &'a InstData,
    address: Value,
    access: Access,
}

impl Place<'_> {
    fn access(&self, opcode: Opcode, ty: Type, args: &[Value], offset: u32) -> InstData {
        let access = Payload::Access(self.access.advanced(offset as i32));
        InstData::new(opcode, ty, args).with(access).stating(self.original.facts)
    }

    /// Loads up to four bytes into a word.
    fn load(&self, b: &mut Cursor, offset: u32, bytes: u32, signed: bool) -> Value {
        let opcode = match (bytes, signed) {
            (1, false) => Opcode::Uload8,
            (1, true) => Opcode::Sload8,
            (2, false) => Opcode::Uload16,
            (2, true) => Opcode::Sload16,
            _ => Opcode::Load,
        };
        b.value(self.access(opcode, I32, &[self.address], offset))
    }

    fn store(&self, b: &mut Cursor, offset: u32, bytes: u32, word: Value) {
        let opcode = [Opcode::Istore8, Opcode::Istore16, Opcode::Store][bytes.ilog2() as usize];
        b.insert(self.access(opcode, I32, &[word, self.address], offset));
    }

    fn expand_load(&self, b: &mut Cursor) -> Value {
        let (ty, bytes, signed) =
            (self.original.ty, self.original.memory_bytes(), self.original.opcode.is_signed_load());
        if ty.is_float() {
            let bits = b.value(self.access(Opcode::Load, ty.as_int(), &[self.address], 0));
            return b.bitcast(ty, bits);
        }
        if ty != I32 && bytes <= 4 {
            let word = self.load(b, 0, bytes, signed);
            return b.resize(ty, word, signed);
        }
        let half = bytes / 2;
        let (low, high) = (self.load(b, 0, half, false), self.load(b, half, half, signed));
        if ty == I64 {
            return b.iconcat(low, high);
        }
        let raised = b.op_imm(Opcode::Ishl, high, i64::from(8 * half));
        b.bor(low, raised)
    }

    fn expand_store(&self, b: &mut Cursor, value: Value) {
        let (ty, bytes) = (self.original.ty, self.original.memory_bytes());
        if ty.is_float() {
            let bits = b.bitcast(ty.as_int(), value);
            b.insert(self.access(Opcode::Store, ty.as_int(), &[bits, self.address], 0));
        } else if ty != I32 && bytes <= 4 {
            let word = b.resize(I32, value, false);
            self.store(b, 0, bytes, word);
        } else {
            let half = bytes / 2;
            let (low, high) =
                if ty == I64 { b.isplit(value) } else { (value, b.op_imm(Opcode::Ushr, value, i64::from(8 * half))) };
            self.store(b, 0, half, low);
            self.store(b, half, half, high);
        }
    }
}
