//! Classifying what a loop carries: inductions become expressions of the counter, and reductions
//! take the form `op(current, term)`.

use alloc::vec::Vec;

use looplift_ir::types::{F32, I32};
use looplift_ir::{Collect, Facts, Opcode, Type};

use super::NodeSet;
use super::build::POISONING;
use super::model::*;
use super::rewrite::Rewriter;

/// The most nodes that one reduction's chain may pass through.
const FUEL: u32 = 64;

impl Nest {
    /// Replaces the inductions of a loop by closed forms in its body. Gives the substitution, which
    /// also has closed forms for their results.
    pub(super) fn solve_inductions(&mut self, id: LoopId) -> Rewriter {
        let inside = self.defined_in(&[Stmt::Loop(id)]);
        let (counter, trip) = (self[id].counter, self.node_of(&self[id].trip.clone()));
        let (mut rewriter, mut solved) = (Rewriter::default(), NodeSet::default());
        for carried in self[id].carried.clone() {
            let Some(step) = self.step_of(&carried, &inside) else { continue };
            for (leaf, iterations) in [(carried.current, counter), (carried.result, trip)] {
                let iterations = self.resize(self[step].ty, iterations, false);
                let advance = self.binary(Opcode::Imul, iterations, step);
                rewriter.set(leaf, self.binary(Opcode::Iadd, carried.init, advance));
            }
            solved.insert(carried.current);
            self.solve_quotients(&carried, step, counter, &mut rewriter);
        }
        self.retain_carried(id, |carried| !solved.contains(carried.current));
        rewriter.in_place(self, &[Stmt::Loop(id)]);
        rewriter
    }

    /// Gives closed forms to the quotients of an induction that counts up from a constant without
    /// wrapping, as in `out[x / 2]`, where they are exact multiples of the counter.
    fn solve_quotients(&mut self, carried: &Carried, step: Node, counter: Node, rewriter: &mut Rewriter) {
        let never_wraps = self
            .op(carried.next)
            .is_some_and(|op| op.facts.contains(Facts::NSW) && op.args[..] == [carried.current, step]);
        let (Some(first @ 0..), Some(step @ 2..)) = (self.constant_of(carried.init), self.constant_of(step)) else {
            return;
        };
        for node in self.nodes.keys().filter(|_| never_wraps && self[carried.current].ty == I32).collected::<Vec<_>>() {
            let &[dividend, by] = self.args(node) else { continue };
            let divisor = match (self.op(node).map(|op| op.opcode), self.constant_of(by)) {
                (Some(Opcode::Ushr | Opcode::Sshr), Some(amount @ 0..31)) => 1 << amount,
                (Some(Opcode::Udiv | Opcode::Sdiv), Some(divisor @ 1..)) => divisor,
                _ => continue,
            };
            if dividend == carried.current && step % divisor == 0 {
                let quotient = Poly::atom(counter).scaled((step / divisor) as i32).plus((first / divisor) as i32);
                rewriter.set(node, self.node_of(&quotient));
            }
        }
    }

    /// What each iteration adds to a carried value, if that is not defined `inside` the loop.
    fn step_of(&mut self, carried: &Carried, inside: &NodeSet) -> Option<Node> {
        if self[carried.current].ty == I32 {
            let step = &self.poly(carried.next) - &Poly::atom(carried.current);
            return (!inside.meets(&step)).then(|| self.node_of(&step));
        }
        let [base, step] = self.operands_of(carried.next, Opcode::Iadd)?;
        (base == carried.current && !inside.contains(step)).then_some(step)
    }

    /// The value after a loop of a node that its last iteration computes.
    pub(super) fn value_after(&mut self, id: LoopId, node: Node) -> Node {
        if let Some(carried) = self[id].carried.iter().find(|carried| carried.next == node) {
            return carried.result;
        }
        let (inside, counter) = (self.defined_in(&[Stmt::Loop(id)]), self[id].counter);
        let needed = self.with_operands([node].into_iter().collected());
        if needed.iter().all(|part| part == counter || self.op(part).is_some() || !inside.contains(part)) {
            let last = self.node_of(&self[id].trip.clone().plus(-1));
            return Rewriter::of([(counter, last)]).node(self, node);
        }
        let unused = self.constant(self[node].ty, 0);
        let index = self.add_carried(id, unused);
        let carried = &mut self[id].carried[index];
        (carried.next, carried.evolution) = (node, Evolution::Last);
        carried.result
    }

    /// Finds the reductions among the recurrences of every loop.
    pub(super) fn find_reductions(&mut self) {
        for id in self.loops_in(&self.top.body).into_iter().rev() {
            for index in 0..self[id].carried.len() {
                if self[id].carried[index].evolution == Evolution::Recurrence {
                    self.try_reduction(id, index);
                }
            }
        }
    }

    fn try_reduction(&mut self, id: LoopId, index: usize) -> Option<()> {
        let Carried { current, next, .. } = self[id].carried[index];
        let mut chain = self.with_users([current].into_iter().collected());
        // An inner reduction that starts from the accumulator carries it on.
        let mut relays = Vec::new();
        for inner in self[id].body.iter().filter_map(|stmt| stmt.as_loop()) {
            for (index, carried) in self[inner].carried.iter().enumerate() {
                if chain.contains(carried.init) && matches!(carried.evolution, Evolution::Reduction(_)) {
                    relays.push((inner, index));
                    chain.insert(carried.result);
                    chain = self.with_users(chain);
                }
            }
        }
        let mut uses = 0;
        self.walk(&[Stmt::Loop(id)], &mut |stmt| {
            self.uses(stmt, &mut |node| uses += usize::from(chain.contains(node)))
        });
        if !chain.contains(next) || uses != 1 + relays.len() {
            return None;
        }
        let mut splitter =
            Splitter { chain, opcode: None, facts: Facts::FAST - POISONING, relayed: Vec::new(), fuel: FUEL };
        let term = splitter.term(self, next)??;
        let (opcode, ty) = (splitter.opcode?, self[current].ty);
        let is_exact = ty.is_int() || matches!(opcode, Opcode::Fmin | Opcode::Fmax);
        let all_relayed = splitter.relayed.len() == relays.len();
        if !(is_exact || splitter.facts.contains(Facts::REASSOC)) || !all_relayed {
            return None;
        }
        for (inner, index) in relays {
            self[inner].carried[index].init = self.identity(opcode, self[self[inner].carried[index].init].ty);
        }
        // Interned directly, since folding would lose the form.
        let args = [current, term][..].into();
        let next = self.intern(Expr::Op(Op { opcode, facts: splitter.facts, payload: Default::default(), args }), ty);
        let carried = &mut self[id].carried[index];
        (carried.next, carried.evolution) = (next, Evolution::Reduction(opcode));
        Some(())
    }

    /// Makes each inner reduction whose result is just one term of a loop's start from the loop's
    /// accumulator instead, which saves an operation. The loop's own reduction is then no longer seen.
    pub(super) fn relay_reductions(&mut self, id: LoopId) {
        for index in 0..self[id].carried.len() {
            let Carried { current, next, evolution, .. } = self[id].carried[index];
            let (Evolution::Reduction(opcode), &[_, term]) = (evolution, self.args(next)) else { continue };
            let Expr::Result(inner, slot) = self[term].expr else { continue };
            let Carried { init, evolution: inner_evolution, .. } = self[inner].carried[slot];
            let (users, mut uses) = (self.with_users([term].into_iter().collected()), 0);
            self.walk(&[Stmt::Loop(id)], &mut |stmt| {
                self.uses(stmt, &mut |node| uses += u32::from(users.contains(node)))
            });
            let starts_afresh = self.constant_of(init) == Some(Nest::identity_bits(opcode, self[init].ty));
            if uses == 1 && starts_afresh && inner_evolution == evolution && self[id].body.contains(&Stmt::Loop(inner))
            {
                self[inner].carried[slot].init = current;
                let carried = &mut self[id].carried[index];
                (carried.next, carried.evolution) = (term, Evolution::Recurrence);
            }
        }
    }

    /// The value that a reduction's operation leaves its other operand unchanged by.
    pub(super) fn identity(&mut self, opcode: Opcode, ty: Type) -> Node {
        self.constant(ty, Nest::identity_bits(opcode, ty))
    }

    pub(super) fn identity_bits(opcode: Opcode, ty: Type) -> i64 {
        let float = |x: f64| if ty == F32 { (x as f32).to_bits().into() } else { x.to_bits() as i64 };
        let least = -1 << (ty.bits() - 1);
        ty.sign_extend(match opcode {
            Opcode::Imul => 1,
            Opcode::Band | Opcode::Umin => -1,
            Opcode::Smax => least,
            Opcode::Smin => !least,
            Opcode::Fadd => float(-0.0),
            Opcode::Fmul => float(1.0),
            Opcode::Fmin => float(f64::INFINITY),
            Opcode::Fmax => float(f64::NEG_INFINITY),
            _ => 0,
        })
    }

    /// Whether a loop's carried values let its iterations run in any order.
    pub(super) fn has_no_recurrence(&self, id: LoopId) -> bool {
        self[id].carried.iter().all(|carried| carried.evolution != Evolution::Recurrence)
    }
}

/// Whether an operation is associative and commutative, given the liberty to reassociate floats.
pub(super) fn is_associative(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, Iadd | Imul | Band | Bor | Bxor | Smin | Smax | Umin | Umax | Fadd | Fmul | Fmin | Fmax)
}

/// Takes the accumulator out of the expressions that depend on it.
struct Splitter {
    /// The nodes that depend on the accumulator.
    chain: NodeSet,
    opcode: Option<Opcode>,
    /// What every operation of the chain allows.
    facts: Facts,
    /// The results of inner reductions that the chain passed through.
    relayed: Vec<Node>,
    fuel: u32,
}

impl Splitter {
    fn adopt(&mut self, opcode: Opcode, facts: Facts) -> Option<()> {
        self.facts &= facts;
        (*self.opcode.get_or_insert(opcode) == opcode).then_some(())
    }

    /// The `term` such that `node` is `op(accumulator, term)`; `Some(None)` for the accumulator itself.
    fn term(&mut self, nest: &mut Nest, node: Node) -> Option<Option<Node>> {
        use Opcode::*;
        self.fuel = self.fuel.checked_sub(1)?;
        let ty = nest[node].ty;
        let op = match &nest[node].expr {
            Expr::Carried(..) => return Some(None),
            &Expr::Result(inner, index) if !self.relayed.contains(&node) => {
                let Carried { init, next, .. } = nest[inner].carried[index];
                let op = nest.op(next)?;
                self.adopt(op.opcode, op.facts)?;
                self.relayed.push(node);
                return self.extended(nest, init, node);
            }
            Expr::Op(op) => op.clone(),
            _ => return None,
        };
        let in_chain = |index: usize| op.args.get(index).is_some_and(|&arg| self.chain.contains(arg));
        match (op.opcode, [in_chain(0), in_chain(1), in_chain(2)]) {
            (opcode, [first, second, _]) if is_associative(opcode) && first != second => {
                self.adopt(opcode, op.facts)?;
                self.extended(nest, op.args[usize::from(second)], op.args[usize::from(first)])
            }
            (Isub | Fsub, [true, false, _]) => {
                let (sum, negate) = if op.opcode == Isub { (Iadd, Ineg) } else { (Fadd, Fneg) };
                self.adopt(sum, op.facts)?;
                Some(Some(match self.term(nest, op.args[0])? {
                    Some(earlier) => nest.apply(op.opcode, self.facts, &[earlier, op.args[1]]),
                    None => nest.apply(negate, self.facts, &op.args[1..]),
                }))
            }
            (Fma, [false, false, true]) => {
                // Parting the product from the sum rounds once more, which reassociation allows.
                self.adopt(Fadd, op.facts)?;
                let product = nest.apply(Fmul, self.facts, &op.args[..2]);
                self.extended(nest, op.args[2], product)
            }
            (Select, [false, true, true]) => {
                let arms = [self.term(nest, op.args[1])?, self.term(nest, op.args[2])?];
                let nothing = nest.identity(self.opcode?, ty);
                let [taken, other] = arms.map(|arm| arm.unwrap_or(nothing));
                Some(Some(nest.apply(Select, Facts::empty(), &[op.args[0], taken, other])))
            }
            // A narrow accumulator that C widens for each step: the low bits depend on low bits alone.
            (Sextend | Uextend, _) if matches!(nest[op.args[0]].expr, Expr::Carried(..)) => Some(None),
            // Only the first node, which is the next value itself, may narrow it again.
            (Ireduce, _) if self.fuel == FUEL - 1 => {
                let wide = self.term(nest, op.args[0])??;
                matches!(self.opcode?, Iadd | Imul | Band | Bor | Bxor).then(|| Some(nest.resize(ty, wide, false)))
            }
            _ => None,
        }
    }

    /// The term of `op(earlier, more)`.
    fn extended(&mut self, nest: &mut Nest, earlier: Node, more: Node) -> Option<Option<Node>> {
        let (earlier, opcode) = (self.term(nest, earlier)?, self.opcode?);
        Some(Some(earlier.map_or(more, |earlier| nest.apply(opcode, self.facts, &[earlier, more]))))
    }
}
