//! The program at the other end of a [`Remote`](crate::Remote), written in looplift's IR.
//!
//! A request is six little-endian words: a number, an address and four operands.
//!
//! | Number | Request | Then | Answer |
//! |---|---|---|---|
//! | 0 | Write as many bytes as the first operand says | the bytes | none |
//! | 1 | Read as many bytes as the first operand says | | the bytes |
//! | 2 | Call the address with the four operands | | 0 and the result; 1 and the address of a fault; or 2 and a word, if a callee-saved register changed |
//! | 3 | Make as many bytes as the first operand says ready to run | | none |

use looplift::ir::types::{F32, I32};
use looplift::ir::{Facts, Function, MemFlags, Module, OpcodeBuilder, Signature, StackSlotData, Type, text};

use crate::protocol::{CLOBBERED, RETURNED};

/// The part of the monitor that is the same everywhere, to be compiled into a board's firmware.
///
/// It defines `void looplift_serve(void)`, which returns when the stream ends, and needs:
///
/// - `int looplift_transfer(int is_send, void *bytes, int size)`, which moves at least one byte
///   and gives their number, or gives 0 at the end of the stream;
/// - `void looplift_publish(void *code, int size)`, which makes new instructions visible.
pub fn server() -> Module {
    let mut module = parse(include_str!("serve.clif"));
    module.functions.push(checked_call());
    module
}

/// `looplift_call(request)` makes a call, and puts the answer in the request's place. It holds
/// marks in as many values as there are callee-saved registers, so that an optimizing compile
/// leaves one in each, and looks at them afterwards.
fn checked_call() -> Function {
    const MARKS: [(Type, usize); 2] = [(I32, 12), (F32, 16)];
    let mark = |offset: i32| i64::from(offset.wrapping_add(1).wrapping_mul(0x3779_b1c5));
    let marks = || MARKS.into_iter().flat_map(|(ty, count)| std::iter::repeat_n(ty, count)).zip((0..).step_by(4));
    let flags = MemFlags::trusted(4).with(Facts::VOLATILE);

    let mut func = Function::new("looplift_call", Signature::new(&[I32], &[]));
    let entry = func.add_block();
    let request = func.add_param(entry, I32);
    let signature = func.signatures.push(Signature::new(&[I32; 4], &[I32]));
    let slot = func.stack_slots.push(StackSlotData { size: 4 * marks().count() as u32, log2_align: 2 });
    let mut at = func.at_end(entry);
    let memory = at.stack_addr(I32, slot, 0);
    let hold = |(ty, offset)| {
        let mark = at.iconst(I32, mark(offset));
        at.store(flags, mark, memory, offset);
        at.load(ty, flags, memory, offset)
    };
    let held: Vec<_> = marks().map(hold).collect();

    let [callee, arguments @ ..] = [4, 8, 12, 16, 20].map(|offset| at.load(I32, flags, request, offset));
    let call = at.call_indirect(signature, callee, &arguments);
    let result = at.func.result(call);
    at.store(flags, result, request, 4);

    let mut differences = at.iconst(I32, 0);
    for (value, (_, offset)) in held.into_iter().zip(marks()) {
        at.store(flags, value, memory, offset);
        let (bits, mark) = (at.load(I32, flags, memory, offset), at.iconst(I32, mark(offset)));
        let difference = at.bxor(bits, mark);
        differences = at.bor(differences, difference);
    }
    let [clobbered, returned] = [CLOBBERED, RETURNED].map(|status| at.iconst(I32, status.into()));
    let status = at.select(differences, clobbered, returned);
    at.store(flags, status, request, 0);
    at.return_(&[]);
    func
}

/// The whole monitor for a Linux process, or for a Cortex-M with semihosting.
pub(crate) fn program(is_bare_metal: bool) -> Module {
    let mut module = server();
    let platform = if is_bare_metal { include_str!("cortex_m.clif") } else { include_str!("linux.clif") };
    module.functions.extend(parse(platform).functions);
    module
}

fn parse(source: &str) -> Module {
    text::parse(source).expect("the monitor's source is valid")
}
