//! What taking a branch says about values.

use alloc::vec::Vec;

use looplift_ir::graph::{Loop, Predecessor};
use looplift_ir::{Block, Function, InstBuilder, IntCC, Opcode, OpcodeBuilder, Payload, Value};
use smallvec::SmallVec;

use super::{Flow, Poly};

/// A relation between two polynomials, each read as a 32-bit number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Comparison {
    /// The relation.
    pub cc: IntCC,
    /// Its left side.
    pub left: Poly,
    /// Its right side.
    pub right: Poly,
}

impl Comparison {
    /// Emits the `icmp`. `iteration` is as for [`Poly::emit`].
    pub fn emit(&self, builder: &mut impl InstBuilder, mut iteration: impl FnMut(Loop) -> Value) -> Value {
        let (left, right) = (self.left.emit(builder, &mut iteration), self.right.emit(builder, &mut iteration));
        builder.icmp(self.cc, left, right)
    }
}

/// The condition and operands of the scalar `icmp` that defines a value.
pub fn as_icmp(func: &Function, value: Value) -> Option<(IntCC, Value, Value)> {
    let data = func.def(value).filter(|data| data.opcode == Opcode::Icmp && !data.ty.is_vector())?;
    let Payload::IntCC(cc) = data.payload else { return None };
    Some((cc, func.resolve(data.args[0]), func.resolve(data.args[1])))
}

/// Whether `x known y` being true makes `x wanted y` true.
pub fn implies(known: IntCC, wanted: IntCC) -> bool {
    use IntCC::*;
    known == wanted
        || match known {
            Equal => !implies(wanted, NotEqual),
            SignedLessThan => matches!(wanted, SignedLessThanOrEqual | NotEqual),
            SignedGreaterThan => matches!(wanted, SignedGreaterThanOrEqual | NotEqual),
            UnsignedLessThan => matches!(wanted, UnsignedLessThanOrEqual | NotEqual),
            UnsignedGreaterThan => matches!(wanted, UnsignedGreaterThanOrEqual | NotEqual),
            _ => false,
        }
}

/// The `brif` condition that decides an edge, and whether it is true there.
pub fn of_edge(func: &Function, from: Predecessor) -> Option<(Value, bool)> {
    let branch = &func[func.terminator(from.block)];
    (branch.opcode == Opcode::Brif).then(|| (func.resolve(branch.args[0]), from.edge == 0))
}

/// The latch's condition, and the comparison under which the loop goes on.
pub fn latch_test(func: &Function, flow: &Flow, id: Loop) -> Option<(Value, (IntCC, Value, Value))> {
    let (condition, truth) = of_edge(func, flow.loops[id].latches[0])?;
    let (cc, x, y) = as_icmp(func, condition)?;
    Some((condition, (if truth { cc } else { cc.complement() }, x, y)))
}

/// A condition whose truth is known, and those of its parts whose truth follows.
pub fn parts(func: &Function, condition: Value, truth: bool) -> SmallVec<[Value; 8]> {
    let mut parts = SmallVec::from_buf_and_len([condition; 8], 1);
    let mut next = 0;
    while next < parts.len() && parts.len() < 7 {
        if let Some([x, y]) = func.operands_of(parts[next], if truth { Opcode::Band } else { Opcode::Bor }) {
            parts.push(func.resolve(x));
            parts.push(func.resolve(y));
        }
        next += 1;
    }
    parts
}

/// Comparisons that hold in a block because of the nearest branches that dominate it.
pub fn dominating(func: &Function, flow: &Flow, block: Block) -> Vec<(IntCC, Value, Value)> {
    const REACH: usize = 32;
    let mut found = Vec::new();
    for block in core::iter::successors(Some(block), |&block| flow.dominators.parent(block)).take(REACH) {
        let &[only] = flow.cfg.predecessors(block) else { continue };
        let Some((condition, truth)) = of_edge(func, only) else { continue };
        let tests = parts(func, condition, truth).into_iter().filter_map(|part| as_icmp(func, part));
        found.extend(tests.map(|(cc, x, y)| (if truth { cc } else { cc.complement() }, x, y)));
    }
    found
}
