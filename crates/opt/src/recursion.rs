//! `tail-recursion`: turns a function's last call to itself into a jump to its start.

use looplift_ir::{Block, Edge, Facts, Function, Inst, Linkage, Opcode, OpcodeBuilder, Payload};

use crate::Context;
use crate::edit::{copy_params, set_jump};

/// Replaces the self calls in tail position, and tells whether there were any.
pub fn run(func: &mut Function, _: &mut Context) -> bool {
    // A slot may be in use by the callee, and a weak function may not be the one that is called.
    let is_eligible = func.callees.values().any(|callee| callee.name == func.name)
        && func.linkage != Linkage::Weak
        && func.signature.variadic_after.is_none()
        && func.stack_slots.values().all(|slot| slot.size == 0);
    if !is_eligible || !func.layout.iter().any(|&block| tail_call(func, block).is_some()) {
        return false;
    }
    let start = func.entry();
    for block in func.layout.clone() {
        if let Some(call) = tail_call(func, block) {
            let again = Edge::new(start, &func[call].args);
            if call != func.terminator(block) {
                func.blocks[block].insts.retain(|&inst| inst != call);
            }
            set_jump(func, block, again);
        }
        // These promises were for the span of one call.
        for index in 0..func.blocks[block].insts.len() {
            let inst = func.blocks[block].insts[index];
            let data = &mut func[inst];
            if let Payload::Access(access) = &mut data.payload {
                access.scope.id *= u16::from(access.scope.domain != 0);
                data.facts.remove(Facts::READONLY | Facts::CAN_MOVE);
            }
        }
    }
    let entry = func.add_block();
    let params = copy_params(func, entry, start);
    func.at_end(entry).jump(start, &params);
    func.layout.rotate_right(1);
    true
}

/// The call to this function whose results a block goes on to return.
fn tail_call(func: &Function, block: Block) -> Option<Inst> {
    let is_self = |inst: Inst| {
        matches!(func[inst].payload, Payload::Func(callee) if func.callees[callee].name == func.name)
            && func.call_signature(&func[inst]) == Some(&func.signature)
    };
    let last = func.terminator(block);
    if is_self(last) {
        return Some(last);
    }
    let call = *func.blocks[block].insts.iter().nth_back(1).filter(|&&inst| is_self(inst))?;
    let returns_results = match (func[last].opcode, &func.blocks[block].edges[..]) {
        (Opcode::Return, _) => func[last].args[..] == *func.results(call),
        (Opcode::Jump, [next]) => {
            let target = &func.blocks[next.block];
            let exit = &func[target.insts[0]];
            exit.opcode == Opcode::Return && exit.args == target.params && next.args[..] == *func.results(call)
        }
        _ => false,
    };
    returns_results.then_some(call)
}
