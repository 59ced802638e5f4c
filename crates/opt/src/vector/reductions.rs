//! Recognises what the vectorized loop itself carries from one iteration to the next.

use alloc::vec::Vec;

use looplift_ir::{Collect, Facts, FloatCC, Opcode, Type};

use super::Refusal;
use super::graph::{Expr, Node, Source};

use super::kernel::Reader;
use crate::nest::{self, AccessId, Carried, Evolution};

/// Carried values that lanes can work on apart, and combine after the loop.
#[derive(Clone, Debug)]
pub enum Reduction {
    /// The carried value of this number combines a term of each iteration by an associative operation.
    Fold {
        carried: usize,
        opcode: Opcode,
        facts: Facts,
        term: Node,
    },
    Search(Search),
}

/// A carried value that is what `value` was in the iteration before.
#[derive(Clone, Copy, Debug)]
pub struct Delay {
    pub carried: usize,
    pub value: Node,
    /// The width that holds it.
    pub bits: u32,
    pub is_signed: bool,
}

/// The greatest or least key, and values that note the iteration which had it.
#[derive(Clone, Debug)]
pub struct Search {
    /// The number of the carried value that is the best key so far. Without one, the key is 1 where a
    /// condition holds, and the best so far counts as 1.
    pub best: Option<usize>,
    pub key: Node,
    pub is_max: bool,
    /// Whether the source compares keys as signed numbers.
    pub is_signed: bool,
    /// Whether a key that equals the best replaces it.
    pub takes_last: bool,
    pub facts: Facts,
    /// Carried values, each with the expression of the counter that it takes.
    pub notes: Vec<(usize, nest::Node)>,
}

/// How a carried value either stays or takes an expression of the counter.
struct Taking {
    condition: Node,
    /// `None` if it always stays.
    value: Option<nest::Node>,
    /// The conditions of the source's selects.
    sources: Vec<nest::Node>,
}

impl Reader<'_> {
    /// Finds the delays. This comes before anything reads them, since it gives them their ranges.
    pub(super) fn read_delays(&mut self) -> Result<(), Refusal> {
        let (nest, all) = (self.nest, &self.nest[self.id].carried);
        let mut rest: Vec<_> =
            (0..all.len()).filter(|&index| all[index].evolution == Evolution::Recurrence).collected();
        while let Some(position) = self.first_unfed(self.id, &rest, &|carried| carried.next) {
            let index = rest.remove(position);
            let Carried { init, current, next, result, .. } = all[index];
            if !self.is_known_early(next) {
                return Err(Refusal::Recurrence);
            }
            let (init, value, ty) = (self.node(init)?, self.node(next)?, nest[current].ty);
            let range = self.graph[init].range.union(self.graph[value].range);
            let ty = if ty.is_int() && range.bits() < ty.bits() { Type::int(range.bits()) } else { ty };
            let leaf = self.graph.leaf(Source::Carried(current), ty, range);
            self.define(current, leaf);
            self.kernel.delays.push(Delay { carried: index, value, bits: ty.bits(), is_signed: range.lo < 0 });
            self.kernel.needs_scalar_end |= self.may_be_used(result);
        }
        Ok(())
    }

    fn may_be_used(&self, result: nest::Node) -> bool {
        let top = &self.nest.top;
        let passed_out = self.nest.with_operands(top.results.iter().copied().collected());
        let is_placed = self.nest.loops_in(&top.body).contains(&self.id);
        !is_placed || passed_out.contains(result) || self.nest.used_in(&top.body).contains(result)
    }

    /// Whether a node can be computed before the first store of its iteration.
    fn is_known_early(&self, node: nest::Node) -> bool {
        let (nest, mut needed) = (self.nest, self.nest.with_operands([node].into_iter().collected()));
        let accesses = nest.accesses_in(&nest[self.id].body);
        let first_store = accesses.iter().position(|&access| nest[access].is_store).unwrap_or(accesses.len());
        let may_move = |load: AccessId| {
            self.varying.contains(nest[load].value)
                && nest[load].guard.is_none()
                && !accesses.iter().any(|&other| self.kernel.may_collide(nest, [load, other], 1))
        };
        for &load in accesses[first_store..].iter().rev() {
            if !nest[load].is_store && needed.contains(nest[load].value) {
                if !may_move(load) {
                    return false;
                }
                // The loads that give its address move with it.
                nest[load].address.atoms().for_each(|atom| _ = needed.insert(atom));
                needed = nest.with_operands(needed);
            }
        }
        nest.is_straight(self.id)
    }

    /// The carried values that only a search can explain. Lanes hold only parts of them, so nothing else may read them.
    pub(super) fn partial_values(&self) -> Result<Vec<usize>, Refusal> {
        let all = &self.nest[self.id].carried;
        let is_partial = |&index: &usize| match all[index].evolution {
            Evolution::Reduction(_) if self.nest.op(all[index].next).is_some() => false,
            Evolution::Last => false,
            _ => self.kernel.delays.iter().all(|delay| delay.carried != index),
        };
        let partial: Vec<_> = (0..all.len()).filter(is_partial).collected();
        if partial.is_empty() {
            return Ok(partial);
        }
        let (used, readers) = (self.nest.used_in(&self.nest[self.id].body), self.readers(self.id, &partial));
        let mut others = (0..all.len()).filter(|index| !partial.contains(index));
        let is_read = partial.iter().any(|&index| used.contains(all[index].current))
            || others.any(|index| readers.contains(all[index].next));
        if is_read { Err(Refusal::Recurrence) } else { Ok(partial) }
    }

    pub(super) fn read_reductions(&mut self, partial: &[usize]) -> Result<(), Refusal> {
        let all = &self.nest[self.id].carried;
        for (index, carried) in all.iter().enumerate() {
            match (carried.evolution, self.nest.op(carried.next)) {
                (Evolution::Reduction(opcode), Some(op)) => {
                    let (mut term, bits) = (self.node(op.args[1])?, self.nest[carried.next].ty.bits());
                    if matches!(opcode, Opcode::Smin | Opcode::Smax | Opcode::Umin | Opcode::Umax) {
                        term = self.graph.wrap(term, bits, matches!(opcode, Opcode::Smin | Opcode::Smax));
                    }
                    let facts = op.facts & Facts::FAST;
                    self.kernel.reductions.push(Reduction::Fold { carried: index, opcode, facts, term });
                }
                (Evolution::Last, _) => self.kernel.needs_scalar_end |= !self.follows_counter(carried.next),
                _ => {}
            }
        }
        let mut unexplained = Vec::new();
        for &index in partial {
            match self.taking(all[index].current, all[index].next, 0) {
                Some(Taking { condition, value: Some(value), sources })
                    if let readers = self.readers(self.id, partial)
                        && !sources.iter().any(|&source| readers.contains(source)) =>
                {
                    let (key, notes) = (self.graph.number(condition), [(index, value)].into());
                    let (is_max, is_signed, takes_last, facts) = (true, true, true, Facts::empty());
                    self.kernel.reductions.push(Reduction::Search(Search {
                        best: None,
                        key,
                        is_max,
                        is_signed,
                        takes_last,
                        facts,
                        notes,
                    }));
                }
                _ => unexplained.push(index),
            }
        }
        while !unexplained.is_empty() {
            let search = unexplained.iter().find_map(|&best| self.search(best, &unexplained, partial));
            let search = search.ok_or(Refusal::Recurrence)?;
            unexplained.retain(|&index| Some(index) != search.best && search.notes.iter().all(|note| note.0 != index));
            self.kernel.reductions.push(Reduction::Search(search));
        }
        Ok(())
    }

    /// Whether a node needs nothing of the loop but its counter.
    fn follows_counter(&self, node: nest::Node) -> bool {
        let data = &self.nest[self.id];
        let carried = self.nest.with_users(data.carried.iter().map(|carried| carried.current).collected());
        !carried.contains(node) && !self.nest.defined_in(&data.body).contains(node)
    }

    fn search(&mut self, best: usize, candidates: &[usize], partial: &[usize]) -> Option<Search> {
        let all = &self.nest[self.id].carried;
        let (current, next) = (self.node(all[best].current).ok()?, self.node(all[best].next).ok()?);
        let (x, y, is_max, facts) = match self.graph[next].expr {
            Expr::Max(x, y) => (x, y, true, Facts::empty()),
            Expr::Min(x, y) => (x, y, false, Facts::empty()),
            Expr::Lanewise(opcode @ (Opcode::Fmin | Opcode::Fmax), _, facts, ref args)
                if facts.contains(Facts::NNAN | Facts::NSZ) =>
            {
                (args[0], args[1], opcode == Opcode::Fmax, facts)
            }
            _ => return None,
        };
        let source_of =
            |node: Node| if let Expr::Leaf(source, ..) = self.graph[node].expr { Some(source) } else { None };
        let (held, key) = if source_of(x) == source_of(current) { (x, y) } else { (y, x) };
        let Expr::Leaf(_, ty, is_signed) = self.graph[held].expr else { return None };
        let fits = ty.is_float() || self.graph[key].range.fits(ty.bits(), is_signed);
        let partial: Vec<_> = partial.iter().map(|&index| all[index]).collected();
        if source_of(held) != source_of(current) || !fits || self.graph.reads_carried(key, &partial) {
            return None;
        }
        let mut search =
            Search { best: Some(best), key, is_max, is_signed, takes_last: false, facts, notes: Vec::new() };
        for &index in candidates.iter().filter(|&&index| index != best) {
            if let Some((value, takes_last)) = self.note(&all[index], &search, held)
                && (search.notes.is_empty() || takes_last == search.takes_last)
            {
                search.takes_last = takes_last;
                search.notes.push((index, value));
            }
        }
        Some(search)
    }

    /// Reads `next` as selects between `current` and one expression of the counter.
    fn taking(&mut self, current: nest::Node, next: nest::Node, depth: u32) -> Option<Taking> {
        const DEEPEST: u32 = 4;
        if next == current || (depth > 0 && self.follows_counter(next)) {
            let value = (next != current).then_some(next);
            return Some(Taking { condition: self.graph.always(value.is_some()), value, sources: Vec::new() });
        }
        let [source, yes, no] = self.nest.operands_of(next, Opcode::Select).filter(|_| depth < DEEPEST)?;
        let (yes, mut no) = (self.taking(current, yes, depth + 1)?, self.taking(current, no, depth + 1)?);
        if yes.value.zip(no.value).is_some_and(|(first, second)| first != second) {
            return None;
        }
        let tested = self.node(source).ok()?;
        let holds = self.graph.truth(tested, self.nest[source].ty.bits());
        let fails = self.graph.not(holds);
        let condition = match [yes.condition, no.condition].map(|arm| self.graph[arm].expr == Expr::Always(true)) {
            [true, _] => self.graph.logic(Opcode::Bor, holds, no.condition),
            [_, true] => self.graph.logic(Opcode::Bor, fails, yes.condition),
            _ => {
                let first = self.graph.logic(Opcode::Band, holds, yes.condition);
                let second = self.graph.logic(Opcode::Band, fails, no.condition);
                self.graph.logic(Opcode::Bor, first, second)
            }
        };
        no.sources.extend(yes.sources.into_iter().chain([source]));
        Some(Taking { condition, value: yes.value.or(no.value), sources: no.sources })
    }

    /// What a carried value takes when a search finds a better key, and whether an equal key counts.
    fn note(&mut self, carried: &Carried, search: &Search, held: Node) -> Option<(nest::Node, bool)> {
        let Taking { condition: taken, value, .. } = self.taking(carried.current, carried.next, 0)?;
        let value = value?;
        let (taken, is_negated) =
            if let Expr::Not(inner) = self.graph[taken].expr { (inner, true) } else { (taken, false) };
        // The condition is `lesser < greater`, or with the flag its opposite.
        let (lesser, greater, is_opposite) = match self.graph[taken].expr {
            Expr::Less(x, y) => (x, y, false),
            Expr::FloatCompare(cc, facts, x, y) if facts.contains(Facts::NNAN) => match cc {
                FloatCC::LessThan | FloatCC::UnorderedOrLessThan => (x, y, false),
                FloatCC::GreaterThan | FloatCC::UnorderedOrGreaterThan => (y, x, false),
                FloatCC::LessThanOrEqual | FloatCC::UnorderedOrLessThanOrEqual => (y, x, true),
                FloatCC::GreaterThanOrEqual | FloatCC::UnorderedOrGreaterThanOrEqual => (x, y, true),
                _ => return None,
            },
            _ => return None,
        };
        let takes_last = is_negated != is_opposite;
        let expected = if search.is_max != takes_last { (held, search.key) } else { (search.key, held) };
        ((lesser, greater) == expected).then_some((value, takes_last))
    }
}
