//! Fits signatures and tail calls to the C convention.
//!
//! Results that do not fit in registers go through memory, as a C struct of them would: the caller
//! passes its address before the other arguments. A tail call becomes a call and a return if it has
//! more stack arguments than the function was given, or if the callee leaves its results elsewhere.

use alloc::vec::Vec;

use looplift_ir::types::I32;
use looplift_ir::{
    AbiParam, Collect, Cursor, Function, Inst, MemFlags, Opcode, OpcodeBuilder, Payload, Signature, StackSlotData,
    Type, Value,
};

use crate::{CallLayout, Isa};

const RESULT_ALIGN: u32 = 8;

pub(super) fn fit_convention(func: &mut Function, isa: &dyn Isa) {
    // A single result always fits, and asking costs time.
    let is_indirect = |signature: &Signature| signature.returns.len() > 1 && isa.call_layout(signature).is_none();
    let is_tail_call = |inst: Inst| func[inst].opcode.is_call() && func[inst].opcode.is_terminator();
    let has_tail_calls = func.layout.iter().any(|&block| is_tail_call(func.terminator(block)));
    if !has_tail_calls && !is_indirect(&func.signature) && !func.signatures.values().any(is_indirect) {
        return;
    }
    let own = fitted_layout(&func.signature, isa);
    let can_jump = |callee: &Signature| {
        let layout = fitted_layout(callee, isa);
        layout.stack_bytes <= own.stack_bytes && layout.returns == own.returns
    };
    let own_results = is_indirect(&func.signature).then(|| {
        let entry = func.entry();
        func.signature = through_memory(&func.signature);
        let address = func.add_param(entry, I32);
        func.blocks[entry].params.rotate_right(1);
        address
    });
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let mut pending = func.take_insts(block);
        pending.reverse();
        let mut b = func.at_end(block);
        while let Some(inst) = pending.pop() {
            b.source = b.func.source(inst);
            let (opcode, signature) = (b.func[inst].opcode, b.func.call_signature(&b.func[inst]).cloned());
            match (signature, own_results) {
                (Some(signature), _) if opcode.is_terminator() && !can_jump(&signature) => {
                    let mut call = b.func[inst].clone();
                    call.opcode = if opcode == Opcode::ReturnCall { Opcode::Call } else { Opcode::CallIndirect };
                    let results = super::emit(&mut b, call);
                    b.return_(&results);
                    let insts = &mut b.func.blocks[block].insts;
                    pending.extend(insts.drain(insts.len() - 2..).rev());
                }
                (Some(signature), _) if is_indirect(&signature) => {
                    call_through_memory(&mut b, inst, &signature, own_results);
                }
                (None, Some(address)) if opcode == Opcode::Return => {
                    let values = b.func[inst].args.clone();
                    for (&value, (_, offset)) in values.iter().zip(fields(b.func, &values).0) {
                        b.store(flags(b.func.value_type(value)), value, address, offset);
                    }
                    b.return_(&[]);
                }
                _ => b.place(inst),
            }
        }
    }
    func.resolve_aliases();
}

/// Where a call's arguments go, with the address for any results that do not fit in registers.
pub fn fitted_layout(signature: &Signature, isa: &dyn Isa) -> CallLayout {
    isa.call_layout(signature).or_else(|| isa.call_layout(&through_memory(signature))).unwrap_or_default()
}

fn through_memory(signature: &Signature) -> Signature {
    let params = core::iter::once(AbiParam::new(I32)).chain(signature.params.iter().copied()).collected();
    Signature { params, returns: Vec::new(), variadic_after: signature.variadic_after.map(|named| named + 1) }
}

fn flags(ty: Type) -> MemFlags {
    MemFlags::trusted(ty.bytes().min(RESULT_ALIGN))
}

/// The type and offset of each value in the struct, and its size.
fn fields(func: &Function, values: &[Value]) -> (Vec<(Type, i32)>, u32) {
    let mut size = 0_u32;
    let place = |&value: &Value| {
        let ty = func.value_type(value);
        let offset = size.next_multiple_of(ty.bytes().min(RESULT_ALIGN));
        size = offset + ty.bytes();
        (ty, offset as i32)
    };
    (values.iter().map(place).collected(), size)
}

fn call_through_memory(b: &mut Cursor, inst: Inst, signature: &Signature, own_results: Option<Value>) {
    let results = b.func.results(inst).to_vec();
    let (fields, size) = fields(b.func, &results);
    let address = own_results.filter(|_| b.func[inst].opcode.is_terminator()).unwrap_or_else(|| {
        let slot = b.func.stack_slots.push(StackSlotData { size, log2_align: RESULT_ALIGN.ilog2() as u8 });
        b.stack_addr(I32, slot, 0)
    });
    let mut call = b.func[inst].clone();
    call.args.insert(usize::from(matches!(call.payload, Payload::Sig(_))), address);
    call.payload = match call.payload {
        Payload::Func(callee) => {
            Payload::Func(b.func.import_function(b.func.callees[callee].name.clone(), through_memory(signature)))
        }
        _ => Payload::Sig(b.func.signatures.push(through_memory(signature))),
    };
    super::emit(b, call);
    for (result, (ty, offset)) in results.into_iter().zip(fields) {
        let loaded = b.load(ty, flags(ty), address, offset);
        b.func.replace_value(result, loaded);
    }
}
