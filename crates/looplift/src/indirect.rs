//! Loading symbols' addresses from memory, for code that no linker will patch.

use alloc::string::String;

use crate::ir::types::I32;
use crate::ir::{Cursor, Facts, Function, InstBuilder, MemFlags, Opcode, OpcodeBuilder, Payload, Symbol, Value};

/// A word that holds a symbol's address.
pub(crate) enum Slot {
    /// The word has this name.
    #[cfg_attr(not(feature = "object"), expect(dead_code, reason = "only objects name their slots"))]
    Symbol(String),
    /// It is this far past where the context register points. Calls go through it too.
    Context(i32),
}

/// Makes a valid function load the address of each symbol that has a slot.
pub(crate) fn load_addresses(func: &mut Function, slot_of: &dyn Fn(&str) -> Option<Slot>) {
    for block in func.layout.clone() {
        for inst in func.take_insts(block) {
            let (name, offset) = match func[inst].payload {
                Payload::Global(symbol) => (&func.symbols[symbol].name, func.symbols[symbol].offset),
                Payload::Func(callee) => (&func.callees[callee].name, 0),
                _ => {
                    func.at_end(block).place(inst);
                    continue;
                }
            };
            let (slot, opcode, source) = (slot_of(name), func[inst].opcode, func.source(inst));
            let mut at = func.at_end(block);
            at.source = source;
            match (slot, at.func[inst].payload) {
                (Some(slot), _) if !opcode.is_call() => {
                    let base = load(&mut at, slot);
                    let address = if offset == 0 { base } else { at.iadd_imm(base, offset.into()) };
                    func.replace_value(func.result(inst), address);
                }
                (Some(slot @ Slot::Context(_)), Payload::Func(callee)) => {
                    let (address, signature) = (load(&mut at, slot), at.func.callees[callee].signature);
                    let call = &mut at.func[inst];
                    call.opcode =
                        if opcode == Opcode::Call { Opcode::CallIndirect } else { Opcode::ReturnCallIndirect };
                    call.payload = Payload::Sig(signature);
                    call.args.insert(0, address);
                    at.place(inst);
                }
                _ => at.place(inst),
            }
        }
    }
    func.resolve_aliases();
}

fn load(at: &mut Cursor, slot: Slot) -> Value {
    let (base, offset) = match slot {
        Slot::Symbol(name) => {
            let word = at.func.symbols.push(Symbol { name, offset: 0 });
            (at.symbol_value(I32, word), 0)
        }
        Slot::Context(offset) => (at.get_pinned_reg(I32), offset),
    };
    at.load(I32, MemFlags::trusted(4).with(Facts::READONLY | Facts::CAN_MOVE), base, offset)
}
