//! Making the nodes and statements of a nest, and converting between nodes and polynomials.

use alloc::vec::Vec;

use looplift_ir::types::{I8, I32};
use looplift_ir::{Block, Collect, Facts, InstData, IntCC, LoopHints, Opcode, Payload, Type, eval};
use smallvec::SmallVec;

use super::model::*;
use crate::analysis::hash;

/// The facts whose breach poisons a result.
pub(super) const POISONING: Facts =
    Facts::NSW.union(Facts::NUW).union(Facts::EXACT).union(Facts::INBOUNDS).union(Facts::NNAN).union(Facts::NINF);

/// The most iterations that unrolling a loop up to eight times leaves over.
pub(super) const LEFTOVERS: core::ops::Range<i64> = 1..8;

/// The iterations that costs assume of a loop whose trip count is not a constant.
const TYPICAL_TRIP: u32 = 64;

impl Nest {
    /// The node with this meaning and type.
    pub(super) fn intern(&mut self, expr: Expr, ty: Type) -> Node {
        let is_known = matches!(expr, Expr::Outer(_) | Expr::Constant(_));
        let data = NodeData { expr, ty };
        let key = hash(&data);
        if let Some(&node) = self.shared.find(key, |&node| self.nodes[node] == data) {
            return node;
        }
        let node = self.nodes.push(data);
        self.shared.insert_unique(key, node, |&node| hash(&self.nodes[node]));
        if is_known {
            self.known.insert(node);
        }
        node
    }

    /// A leaf that a statement defines. It is shared with no other.
    fn leaf(&mut self, expr: Expr, ty: Type) -> Node {
        self.nodes.push(NodeData { expr, ty })
    }

    pub(super) fn constant(&mut self, ty: Type, bits: i64) -> Node {
        self.intern(Expr::Constant(ty.sign_extend(bits)), ty)
    }

    /// Whether a polynomial can be computed before the region.
    pub fn is_known(&self, poly: &Poly) -> bool {
        poly.atoms().all(|node| self.known.contains(node))
    }

    pub(super) fn is_counter(&self, node: Node) -> bool {
        self.loop_of(node).is_some()
    }

    /// The mask of a count such as `n & 3`, the iterations that an unrolled loop leaves over.
    pub(super) fn most_leftovers(&self, count: Node) -> Option<i32> {
        let [_, mask] = self.operands_of(count, Opcode::Band).filter(|_| self[count].ty == I32)?;
        self.constant_of(mask).filter(|mask| LEFTOVERS.contains(mask)).map(|mask| mask as i32)
    }

    /// Whether an operation may be computed where the source does not compute it.
    pub(super) fn can_speculate(&self, op: &Op) -> bool {
        let divides = matches!(op.opcode, Opcode::Udiv | Opcode::Urem | Opcode::Sdiv | Opcode::Srem);
        !op.opcode.effects().contains(looplift_ir::Effects::TRAPS)
            || divides && self.constant_of(op.args[1]).is_some_and(|divisor| divisor > 0)
    }

    /// The node of an operation, or a simpler one that equals it.
    pub(super) fn make(&mut self, mut op: Op, ty: Type) -> Node {
        if let Some(simpler) = self.fold(&mut op, ty) {
            return simpler;
        }
        let is_known = op.args.iter().all(|&arg| self.known.contains(arg)) && self.can_speculate(&op);
        if is_known {
            // Run-time checks compute it early, and branch on it.
            op.facts -= POISONING;
            if op.opcode.typing() == looplift_ir::Typing::Shift {
                op.facts -= Facts::INRANGE;
            }
        }
        let node = self.intern(Expr::Op(op), ty);
        if is_known {
            self.known.insert(node);
        }
        node
    }

    fn fold(&mut self, op: &mut Op, ty: Type) -> Option<Node> {
        use Opcode::*;
        if matches!(op.opcode, Iadd | Imul | Band | Bor | Bxor) && self.constant_of(op.args[0]).is_some() {
            op.args.swap(0, 1);
        }
        let constant = |&arg| self.constant_of(arg).map(|bits| self[arg].ty.zero_extend(bits));
        let main = self[*op.args.get(op.opcode.typing().main_operand())?].ty;
        if let Some(args) = op.args.iter().map(constant).collected::<Option<SmallVec<[u64; 3]>>>() {
            let bits = eval::scalar(&InstData::new(op.opcode, ty, &[]).with(op.payload), main, &args)?;
            return Some(self.constant(ty, bits as i64));
        }
        let first = op.args[0];
        match (op.opcode, op.args.get(1).and_then(|&arg| self.constant_of(arg))) {
            (Iadd | Isub | Bor | Bxor | Ishl | Ushr | Sshr, Some(0)) | (Imul, Some(1)) | (Band, Some(-1)) => {
                Some(first)
            }
            (Band, Some(1)) if self.is_boolean(first) => Some(first),
            (Bor, Some(1)) if self.is_boolean(first) => Some(op.args[1]),
            (Imul | Band, Some(0)) => Some(op.args[1]),
            (Select, _) if op.args[1] == op.args[2] => Some(op.args[1]),
            (Select, _) => self.constant_of(first).map(|condition| op.args[if condition != 0 { 1 } else { 2 }]),
            (Ireduce, _) => {
                let [narrow] = self.operands_of(first, Sextend).or(self.operands_of(first, Uextend))?;
                Some(self.resize(ty, narrow, self.op(first)?.opcode == Sextend))
            }
            _ => None,
        }
    }

    /// Whether a node is plainly 0 or 1.
    fn is_boolean(&self, mut node: Node) -> bool {
        while let Some([_, last]) = self.operands_of(node, Opcode::Band) {
            node = last;
        }
        self.as_comparison(node).is_some()
    }

    /// An operation whose result has the type of its main operand.
    pub(super) fn apply(&mut self, opcode: Opcode, facts: Facts, args: &[Node]) -> Node {
        let ty = self[args[opcode.typing().main_operand()]].ty;
        self.make(Op { opcode, facts, payload: Payload::None, args: args.into() }, ty)
    }

    pub(super) fn binary(&mut self, opcode: Opcode, x: Node, y: Node) -> Node {
        self.apply(opcode, Facts::empty(), &[x, y])
    }

    pub(super) fn binary_imm(&mut self, opcode: Opcode, x: Node, n: i64) -> Node {
        let y = self.constant(self[x].ty, n);
        self.binary(opcode, x, y)
    }

    /// `x / divisor`, unsigned.
    pub(super) fn quotient(&mut self, x: Node, divisor: u32) -> Node {
        if divisor.is_power_of_two() {
            return self.binary_imm(Opcode::Ushr, x, divisor.ilog2().into());
        }
        let divisor = self.constant(I32, divisor.into());
        self.apply(Opcode::Udiv, Facts::INRANGE, &[x, divisor])
    }

    /// Widens or narrows an integer, if it has another type than `ty`.
    pub(super) fn resize(&mut self, ty: Type, x: Node, signed: bool) -> Node {
        let opcode = match self[x].ty.bits().cmp(&ty.bits()) {
            core::cmp::Ordering::Equal => return x,
            core::cmp::Ordering::Greater => Opcode::Ireduce,
            core::cmp::Ordering::Less if signed => Opcode::Sextend,
            core::cmp::Ordering::Less => Opcode::Uextend,
        };
        self.make(Op { opcode, facts: Facts::empty(), payload: Payload::None, args: [x][..].into() }, ty)
    }

    pub(super) fn compare(&mut self, cc: IntCC, x: Node, y: Node) -> Node {
        let args = [x, y][..].into();
        self.make(Op { opcode: Opcode::Icmp, facts: Facts::empty(), payload: Payload::IntCC(cc), args }, I8)
    }

    pub(super) fn compare_polys(&mut self, cc: IntCC, x: &Poly, y: &Poly) -> Node {
        let (x, y) = (self.node_of(x), self.node_of(y));
        self.compare(cc, x, y)
    }

    /// The condition and operands of an integer comparison.
    pub(super) fn as_comparison(&self, node: Node) -> Option<(IntCC, Node, Node)> {
        let op = self.op(node)?;
        if let Payload::IntCC(cc) = op.payload { Some((cc, op.args[0], op.args[1])) } else { None }
    }

    /// The comparison that holds if whether `condition` is not zero equals `truth`.
    pub(super) fn test(&mut self, condition: Node, truth: bool) -> Node {
        let (cc, x, y) = self
            .as_comparison(condition)
            .unwrap_or_else(|| (IntCC::NotEqual, condition, self.constant(self[condition].ty, 0)));
        self.compare(if truth { cc } else { cc.complement() }, x, y)
    }

    /// The polynomial of an `i32` node. What is not a sum or a product is an atom.
    pub(super) fn poly(&self, node: Node) -> Poly {
        self.expand(node, &mut 96)
    }

    fn expand(&self, node: Node, fuel: &mut u32) -> Poly {
        if let Some(bits) = self.constant_of(node) {
            return Poly::constant(bits as i32);
        }
        let expanded = self.op(node).filter(|_| *fuel > 0).and_then(|op| {
            *fuel -= 1;
            let constant = op.args.get(1).and_then(|&arg| self.constant_of(arg));
            let mut operand = |index: usize| self.expand(op.args[index], fuel);
            match op.opcode {
                Opcode::Iadd => Some(operand(0).plus_scaled(&operand(1), 1)),
                Opcode::Isub => Some(operand(0).plus_scaled(&operand(1), -1)),
                Opcode::Ineg => Some(operand(0).scaled(-1)),
                Opcode::Bnot => Some(operand(0).scaled(-1).plus(-1)),
                Opcode::Imul => Some(operand(0).times(&operand(1))),
                Opcode::Ishl => constant.map(|amount| operand(0).scaled(1 << (amount & 31))),
                Opcode::Bor => {
                    let (low, high) = (constant.filter(|low| (0..1 << 16).contains(low))? as u32, operand(0));
                    high.divided((low + 1).next_power_of_two() as i32).map(|_| high.plus(low as i32))
                }
                _ => None,
            }
        });
        expanded.filter(Poly::is_small).unwrap_or_else(|| Poly::atom(node))
    }

    /// The node that computes a polynomial.
    pub(super) fn node_of(&mut self, poly: &Poly) -> Node {
        let mut terms = Vec::new();
        for term in poly.terms().iter().filter(|term| !term.factors.is_empty()) {
            let product = term.factors.iter().copied().reduce(|x, y| self.binary(Opcode::Imul, x, y));
            terms.extend(product.map(|product| (product, term.coefficient.into())));
        }
        let sum = self.weighted_sum(I32, &terms);
        self.binary_imm(Opcode::Iadd, sum, poly.constant_part().into())
    }

    /// The sum of integer nodes, each times a number.
    pub(super) fn weighted_sum(&mut self, ty: Type, terms: &[(Node, i64)]) -> Node {
        let added = terms.iter().filter(|term| term.1 >= 0);
        added.chain(terms.iter().filter(|term| term.1 < 0)).fold(self.constant(ty, 0), |sum, &(node, weight)| {
            let scaled = match weight.unsigned_abs() {
                size if size.is_power_of_two() && size.ilog2() < ty.bits() => {
                    let amount = self.constant(I32, size.ilog2().into());
                    self.binary(Opcode::Ishl, node, amount)
                }
                size => self.binary_imm(Opcode::Imul, node, size as i64),
            };
            self.binary(if weight < 0 { Opcode::Isub } else { Opcode::Iadd }, sum, scaled)
        })
    }

    /// A loop with an empty body.
    pub(super) fn add_loop(&mut self, trip: Poly, hints: LoopHints, header: Block) -> LoopId {
        let counter = self.leaf(Expr::Counter(self.loops.next_key()), I32);
        let (carried, body) = (Vec::new(), Vec::new());
        let expected = trip.as_constant().map_or(TYPICAL_TRIP, |trip| trip as u32);
        self.loops.push(Loop { counter, trip, expected, carried, body, hints, header, is_bulk: false, settled: None })
    }

    /// A loop with an empty body that takes after another.
    pub(super) fn add_loop_like(&mut self, model: LoopId, trip: Poly) -> LoopId {
        let id = self.add_loop(trip, self[model].hints.clone(), self[model].header);
        if self[id].trip.as_constant().is_none() {
            self[id].expected = self[model].expected;
        }
        self[id].settled = self[model].settled.clone();
        id
    }

    /// Makes a loop carry one more value, which for now stays as it is. Gives its number.
    pub(super) fn add_carried(&mut self, id: LoopId, init: Node) -> usize {
        let (index, ty) = (self[id].carried.len(), self[init].ty);
        let (current, result) = (self.leaf(Expr::Carried(id, index), ty), self.leaf(Expr::Result(id, index), ty));
        self[id].carried.push(Carried { init, current, next: current, result, evolution: Evolution::Recurrence });
        index
    }

    /// Keeps the carried values that pass a test, and renumbers their leaves.
    pub(super) fn retain_carried(&mut self, id: LoopId, keep: impl FnMut(&Carried) -> bool) {
        self.loops[id].carried.retain(keep);
        for (index, carried) in self.loops[id].carried.iter().enumerate() {
            self.nodes[carried.current].expr = Expr::Carried(id, index);
            self.nodes[carried.result].expr = Expr::Result(id, index);
        }
    }

    /// Adds an access. For a load, `access.value` only gives the type, and is replaced by a new leaf.
    pub(super) fn add_access(&mut self, mut access: Access) -> AccessId {
        if !access.is_store {
            access.value = self.leaf(Expr::Load(self.accesses.next_key()), self[access.value].ty);
        }
        self.accesses.push(access)
    }

    /// Adds a branch, and a merged value for each result of its arms.
    pub(super) fn add_branch(&mut self, condition: Node, arms: [Arm; 2]) -> BranchId {
        let id = self.branches.next_key();
        let results = arms[0].results.iter().enumerate();
        let merged = results.map(|(index, &node)| self.leaf(Expr::Merged(id, index), self[node].ty)).collected();
        self.branches.push(Branch { condition, arms, merged })
    }
}
