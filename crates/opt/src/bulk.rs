//! `expand-copies`: replaces `memcpy`, `memmove` and `memset` by code that beats a call.
//!
//! A short one of constant size becomes loads and stores, which lets its slots be promoted. On a
//! target with tail predication, any other copy or fill becomes a loop of one masked vector.

use alloc::vec::Vec;

use looplift_ir::types::{I8, I32};
use looplift_ir::{
    Block, Collect, Cursor, Facts, Function, Inst, InstBuilder, InstData, IntCC, LoopHint, LoopHints, MemFlags, Opcode,
    OpcodeBuilder, Payload, Type, Value,
};
use looplift_mach::features::VECTORS;
use looplift_mach::{Isa, Operation, OptLevel};

use crate::Context;

fn is_bulk(data: &InstData) -> bool {
    matches!(data.opcode, Opcode::Memcpy | Opcode::Memmove | Opcode::Memset)
        && !data.facts.contains(Facts::VOLATILE)
        && !data.can_trap()
}

/// Expands the short ones, and tells whether there were any.
pub fn expand_short(func: &mut Function, cx: &mut Context) -> bool {
    let most_pieces = if cx.options.level == OptLevel::Os { 2 } else { 12 };
    rewrite(func, &mut |func, block, inst| {
        let data = func[inst].clone();
        let size = u32::try_from(func.int_constant(data.args[2])?).ok()?;
        let pointers = &data.args[..if data.opcode == Opcode::Memset { 1 } else { 2 }];
        let align = pointers.iter().map(|&pointer| alignment(func, pointer)).min()?;
        let widest = if has_unaligned_words(cx.isa) { 4 } else { align };
        let (mut pieces, mut offset) = (Vec::<(Type, i32)>::new(), 0);
        while offset < size {
            let bytes = widest.min(1 << (size - offset).ilog2());
            (pieces.len() < most_pieces).then(|| pieces.push((Type::int(8 * bytes), offset as i32)))?;
            offset += bytes;
        }
        let flags = |ty: Type| MemFlags::trusted(align.min(ty.bytes()));
        let mut cursor = func.at_end(block);
        let word = (data.opcode == Opcode::Memset).then(|| {
            let byte = cursor.op_imm(Opcode::Band, data.args[1], 0xff);
            cursor.imul_imm(byte, 0x0101_0101)
        });
        // Loading everything first is right for ranges that overlap.
        let piece = |&(ty, offset): &(Type, i32)| match word {
            Some(word) => cursor.resize(ty, word, false),
            None => cursor.load(ty, flags(ty), data.args[1], offset),
        };
        let values: Vec<Value> = pieces.iter().map(piece).collected();
        for (&(ty, offset), value) in pieces.iter().zip(values) {
            cursor.store(flags(ty), value, data.args[0], offset);
        }
        Some(block)
    })
}

/// Expands the others into vector loops, where the target gains, and tells whether there were any.
pub fn expand_long(func: &mut Function, cx: &mut Context) -> bool {
    let machine = cx.isa.machine();
    let Some(&lanes) = machine
        .vector_bytes
        .first()
        .filter(|_| VECTORS && machine.tail_predication && cx.options.level != OptLevel::Os)
    else {
        return false;
    };
    rewrite(func, &mut |func, block, inst| {
        let data = func[inst].clone();
        (data.opcode != Opcode::Memmove && !func.blocks[block].cold)
            .then(|| emit_loop(func, block, &data, I8.with_lanes(lanes)))
    })
}

/// Lets `expand` append to a block in place of each bulk instruction. It gives the block to go on in.
fn rewrite(func: &mut Function, expand: &mut dyn FnMut(&mut Function, Block, Inst) -> Option<Block>) -> bool {
    let mut changed = false;
    for index in 0..func.layout.len() {
        let mut block = func.layout[index];
        if !func.blocks[block].insts.iter().any(|&inst| is_bulk(&func[inst])) {
            continue;
        }
        let edges = core::mem::take(&mut func.blocks[block].edges);
        for inst in func.take_insts(block) {
            match is_bulk(&func[inst]).then(|| expand(func, block, inst)).flatten() {
                Some(next) => (block, changed) = (next, true),
                None => func.at_end(block).place(inst),
            }
        }
        func.blocks[block].edges = edges;
    }
    changed
}

fn has_unaligned_words(isa: &dyn Isa) -> bool {
    let load =
        Operation { payload: Payload::Access(MemFlags::new().access(0)), ..Operation::new(Opcode::Load, I32, I32) };
    isa.cost(&load).is_some_and(|cost| cost.count == 1)
}

/// What an address is known to be a multiple of, up to a word.
fn alignment(func: &Function, address: Value) -> u32 {
    let displaced =
        func.operands_of(address, Opcode::Iadd).and_then(|[base, by]| Some((base, func.int_constant(by)? as i32)));
    let (base, displacement) = displaced.unwrap_or((address, 0));
    let Some(Payload::Slot(slot, offset)) = func.def(base).map(|data| data.payload) else { return 1 };
    1 << offset.wrapping_add(displacement).trailing_zeros().min(func.stack_slots[slot].log2_align.into()).min(2)
}

fn emit_loop(func: &mut Function, block: Block, data: &InstData, ty: Type) -> Block {
    let (body, after, lanes) = (func.add_block(), func.add_block(), i64::from(ty.lane_count()));
    let [to, from, remaining] = [I32; 3].map(|ty| func.add_param(body, ty));
    let forbid = LoopHint::Forbid;
    func.blocks[body].hints = Some(LoopHints { vectorize: forbid, unroll: forbid, ..LoopHints::default() }.into());
    let branch = |cursor: &mut Cursor, cc, count, limit, args: &[Value]| {
        let goes_on = cursor.icmp_imm(cc, count, limit);
        cursor.brif(goes_on, body, args, after, &[]);
    };
    let mut cursor = func.at_end(block);
    let fill = (data.opcode == Opcode::Memset).then(|| {
        let byte = cursor.ireduce(I8, data.args[1]);
        cursor.splat(ty, byte)
    });
    branch(&mut cursor, IntCC::NotEqual, data.args[2], 0, &data.args);
    let mut cursor = func.at_end(body);
    let (mask, flags) = (cursor.active_lanes(ty.as_mask(), remaining), MemFlags::trusted(1));
    let bytes = fill.unwrap_or_else(|| {
        let load = cursor.access(Opcode::Load, ty, flags, &[from, mask], 0);
        cursor.func.result(load)
    });
    cursor.access(Opcode::Store, ty, flags, &[bytes, to, mask], 0);
    let next = [(to, lanes), (from, lanes), (remaining, -lanes)].map(|(value, step)| cursor.iadd_imm(value, step));
    branch(&mut cursor, IntCC::UnsignedGreaterThan, remaining, lanes, &next);
    after
}
