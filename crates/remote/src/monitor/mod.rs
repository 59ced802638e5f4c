//! The program at the other end of a [`Remote`](crate::Remote), written in looplift's IR.
//!
//! A request is six little-endian words: a number, an address and four operands.
//!
//! | Number | Request | Then | Answer |
//! |---|---|---|---|
//! | 0 | Write as many bytes as the first operand says | the bytes | none |
//! | 1 | Read as many bytes as the first operand says | | the bytes |
//! | 2 | Call the address with the four operands | | 0 and the result; or 1 and the address of a fault |
//! | 3 | Make as many bytes as the first operand says ready to run | | none |

use looplift::ir::{Module, text};

/// The part of the monitor that is the same everywhere, to be compiled into a board's firmware.
///
/// It defines `void looplift_serve(void)`, which returns when the stream ends, and needs:
///
/// - `int looplift_transfer(int is_send, void *bytes, int size)`, which moves at least one byte
///   and gives their number, or gives 0 at the end of the stream;
/// - `void looplift_publish(void *code, int size)`, which makes new instructions visible.
pub fn server() -> Module {
    parse(include_str!("serve.clif"))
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
