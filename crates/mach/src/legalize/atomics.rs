//! Atomic operations of a word or less, as a loop around a compare-and-swap of the word.

use looplift_ir::types::I32;
use looplift_ir::{AtomicRmwOp, Collect, Cursor, InstBuilder, InstData, IntCC, Opcode, OpcodeBuilder, Payload, Value};

use super::sibling_block;
use crate::helpers::Results;

pub(super) fn expand(b: &mut Cursor, data: &InstData) -> Option<Results> {
    let (ty, flags) = (data.ty, data.mem_flags());
    if ty.bits() > 32 || ty == I32 && data.opcode != Opcode::AtomicRmw {
        return None;
    }
    let address = data.args[usize::from(data.opcode == Opcode::AtomicStore)];
    let (word_address, byte) = (b.op_imm(Opcode::Band, address, -4), b.op_imm(Opcode::Band, address, 3));
    let shift = b.op_imm(Opcode::Ishl, byte, 3);
    let field_of = |b: &mut Cursor, word: Value| {
        let lowered = b.ushr(word, shift);
        b.resize(ty, lowered, false)
    };
    let first = b.atomic_load(I32, flags, word_address);
    if data.opcode == Opcode::AtomicLoad {
        return Some(Results::from_slice(&[field_of(b, first)]));
    }
    let (retry, done) = (sibling_block(b), sibling_block(b));
    b.jump(retry, &[first]);
    b.block = retry;
    let word = b.func.add_param(retry, I32);
    let old = field_of(b, word);
    let new = new_value(b, data, old);
    let flips = b.bxor(old, new);
    let flips = b.resize(I32, flips, false);
    let flips = b.ishl(flips, shift);
    let new_word = b.bxor(word, flips);
    let found = b.atomic_cas(flags, word_address, word, new_word);
    let was_changed = b.icmp(IntCC::NotEqual, found, word);
    b.brif(was_changed, retry, &[found], done, &[]);
    b.block = done;
    Some((data.opcode != Opcode::AtomicStore).then_some(old).into_iter().collected())
}

fn new_value(b: &mut Cursor, data: &InstData, old: Value) -> Value {
    let Payload::Rmw(operation) = data.payload else {
        let [_, expected, new] = data.args[..] else { return data.args[0] };
        let matches = b.icmp(IntCC::Equal, old, expected);
        return b.select(matches, new, old);
    };
    let opcode = match operation {
        AtomicRmwOp::Xchg => return data.args[1],
        AtomicRmwOp::Add => Opcode::Iadd,
        AtomicRmwOp::Sub => Opcode::Isub,
        AtomicRmwOp::And | AtomicRmwOp::Nand => Opcode::Band,
        AtomicRmwOp::Or => Opcode::Bor,
        AtomicRmwOp::Xor => Opcode::Bxor,
        AtomicRmwOp::Umin => Opcode::Umin,
        AtomicRmwOp::Umax => Opcode::Umax,
        AtomicRmwOp::Smin => Opcode::Smin,
        AtomicRmwOp::Smax => Opcode::Smax,
    };
    let combined = b.op(opcode, &[old, data.args[1]]);
    if operation == AtomicRmwOp::Nand { b.bnot(combined) } else { combined }
}
