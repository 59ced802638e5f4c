//! `reassociate`: orders the operands of a chain of one associative operation by when they are ready.
//!
//! In a loop, invariants then combine first, where they can be hoisted, and the operand that the last
//! iteration has only just produced comes last, which shortens the recurrence. A chain stays a
//! chain, since that is what multiply-accumulate instructions take.

use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::Loop;
use looplift_ir::{Block, Collect, Facts, Function, Inst, InstBuilder, InstData, Opcode, Value};

use crate::Context;
use crate::analysis::{Flow, edge};

const MAX_LEAVES: usize = 16;

/// An operand of a chain.
#[derive(Clone, Copy, PartialEq)]
struct Leaf {
    value: Value,
    is_negated: bool,
}

/// The operation of the chains that an instruction can be part of, and its inverse.
fn family(data: &InstData) -> Option<(Opcode, Option<Opcode>)> {
    use Opcode::*;
    match data.opcode {
        Iadd | Isub if !data.facts.contains(Facts::INBOUNDS) => Some((Iadd, Some(Isub))),
        Fadd | Fsub if data.facts.contains(Facts::REASSOC | Facts::NSZ) => Some((Fadd, Some(Fsub))),
        Band | Bor | Bxor | Imul => Some((data.opcode, None)),
        _ => None,
    }
}

/// Whether an instruction and one that feeds it in its block are of one family.
fn may_end_chain(func: &Function, inst: Inst) -> bool {
    let is_link =
        |link: Inst| func.inst_block(link) == func.inst_block(inst) && family(&func[link]) == family(&func[inst]);
    family(&func[inst]).is_some() && func[inst].args.iter().any(|&arg| func.def_inst(arg).is_some_and(is_link))
}

struct Chains<'a> {
    flow: &'a Flow,
    uses: SecondaryMap<Value, u32>,
    /// About when each value of a loop is ready, in its second iteration.
    times: SecondaryMap<Value, u32>,
    /// One more than the place of each value's instruction in its block.
    places: SecondaryMap<Value, u32>,
}

/// Reorders the chains in loops, and tells whether there were any.
pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    let flow = cx.flow(func);
    let (mut chains, mut changed) = (None, false);
    for id in flow.loops.inner_first().filter(|&id| flow.loops[id].children.is_empty()) {
        if !flow.insts(func, id).any(|inst| may_end_chain(func, inst)) {
            continue;
        }
        let chains = chains.get_or_insert_with(|| Chains {
            flow: &flow,
            uses: func.use_counts(),
            times: func.value_map(),
            places: func.value_map(),
        });
        chains.time(func, id);
        let header = flow.loops[id].header;
        let carried: Vec<u32> = flow.back_edge(func, id).args.iter().map(|&next| chains.times[next]).collected();
        func.blocks[header].params.iter().zip(carried).for_each(|(&param, time)| chains.times[param] = time);
        chains.time(func, id);
        for &block in flow.loops.blocks(id) {
            changed |= chains.rewrite(func, id, block);
        }
    }
    changed
}

impl Chains<'_> {
    fn time(&mut self, func: &Function, id: Loop) {
        for &block in self.flow.loops.blocks(id) {
            let entries = self.flow.cfg.predecessors(block);
            for (index, &param) in
                func.blocks[block].params.iter().enumerate().filter(|_| block != self.flow.loops[id].header)
            {
                self.times[param] =
                    entries.iter().map(|&from| self.times[edge(func, from).args[index]]).max().unwrap_or(0);
            }
            for (place, &inst) in (1..).zip(&func.blocks[block].insts) {
                let data = &func[inst];
                let start = data
                    .args
                    .iter()
                    .filter(|&&arg| !self.flow.is_invariant(func, id, arg))
                    .map(|&arg| self.times[arg])
                    .max();
                let latency =
                    if data.address().is_some() || matches!(data.opcode, Opcode::Imul | Opcode::Fmul) { 2 } else { 1 };
                for &result in func.results(inst) {
                    (self.times[result], self.places[result]) = (start.unwrap_or(0) + latency, place);
                }
            }
        }
    }

    /// The operands of the chain that ends in `root`, in their present order, and its other instructions.
    fn gather(&self, func: &Function, root: Inst) -> (Vec<Leaf>, Vec<Inst>) {
        let (mut leaves, mut links) = (Vec::new(), Vec::new());
        let mut stack: smallvec::SmallVec<[Leaf; 8]> =
            smallvec::smallvec![Leaf { value: func.result(root), is_negated: false }];
        while let Some(leaf) = stack.pop() {
            let link = func.def_inst(leaf.value).filter(|&inst| {
                let is_inner = self.uses[leaf.value] == 1 && func.inst_block(inst) == func.inst_block(root);
                inst == root || (is_inner && family(&func[inst]) == family(&func[root]) && links.len() + 2 < MAX_LEAVES)
            });
            let Some(link) = link else {
                leaves.push(leaf);
                continue;
            };
            let subtracts = matches!(func[link].opcode, Opcode::Isub | Opcode::Fsub);
            stack.push(Leaf { value: func[link].args[1], is_negated: leaf.is_negated != subtracts });
            stack.push(Leaf { value: func[link].args[0], ..leaf });
            links.extend((link != root).then_some(link));
        }
        (leaves, links)
    }

    /// The better order of a chain's operands, if there is one.
    fn reordered(&self, func: &Function, id: Loop, root: Inst, leaves: &[Leaf]) -> Option<Vec<Leaf>> {
        let is_invariant = |leaf: &Leaf| self.flow.is_invariant(func, id, leaf.value);
        let is_product =
            |leaf: &Leaf| func.def(leaf.value).is_some_and(|data| matches!(data.opcode, Opcode::Imul | Opcode::Fmul));
        let mut carried =
            func.blocks[self.flow.loops[id].header].params.iter().zip(&self.flow.back_edge(func, id).args);
        let accumulator = carried.find(|&(_, &next)| next == func.result(root)).map(|(&param, _)| param);
        if leaves.iter().any(|leaf| Some(leaf.value) == accumulator) && leaves.iter().any(is_product) {
            return None;
        }
        let latest = leaves.iter().filter(|leaf| !is_invariant(leaf)).max_by_key(|leaf| self.times[leaf.value])?;
        let others_time = leaves
            .iter()
            .filter(|&leaf| leaf != latest && !is_invariant(leaf))
            .map(|leaf| self.times[leaf.value])
            .max();
        // Only an operand that is well behind the others is worth moving, or invariants that can combine.
        let is_behind =
            others_time.unwrap_or(0) + 1 < self.times[latest.value] && !func[root].args.contains(&latest.value);
        let invariants = leaves.iter().filter(|leaf| is_invariant(leaf)).count();
        // The first product has nothing to accumulate onto, unless an invariant goes before it.
        let wastes_product = leaves[..2].iter().all(is_product);
        if !is_behind && invariants + usize::from(wastes_product) < 2 {
            return None;
        }
        let mut order: Vec<Leaf> = leaves.into();
        order.sort_by_key(|leaf| if is_invariant(leaf) { 0 } else { 1 + u8::from(is_behind && leaf == latest) });
        let first = order.iter().position(|leaf| !leaf.is_negated)?;
        order[..=first].rotate_right(1);
        (order[..] != *leaves).then_some(order)
    }

    fn rewrite(&mut self, func: &mut Function, id: Loop, block: Block) -> bool {
        let mut taken = looplift_ir::HashSet::default();
        let mut removed = looplift_ir::HashSet::default();
        let mut added: Vec<(u32, Inst)> = Vec::new();
        for index in (0..func.blocks[block].insts.len()).rev() {
            let root = func.blocks[block].insts[index];
            let Some((opcode, inverse)) =
                family(&func[root]).filter(|_| may_end_chain(func, root) && !taken.contains(&root))
            else {
                continue;
            };
            let (leaves, links) = self.gather(func, root);
            taken.extend(links.iter().copied());
            let Some(order) = (leaves.len() > 2).then(|| self.reordered(func, id, root, &leaves)).flatten() else {
                continue;
            };
            let facts = links.iter().fold(func[root].facts & Facts::FAST, |facts, &link| facts & func[link].facts);
            let place_of = |func: &Function, leaf: &Leaf| {
                if func.def_block(leaf.value) == block { self.places[leaf.value] } else { 0 }
            };
            let (mut sum, mut place) = (order[0].value, place_of(func, &order[0]));
            for (count, leaf) in (2..).zip(&order[1..]) {
                let opcode = inverse.filter(|_| leaf.is_negated).unwrap_or(opcode);
                let data = func.at_end(block).infer(opcode, &[sum, leaf.value]).stating(facts);
                if count == order.len() {
                    func[root] = data;
                } else {
                    let link = func.make_inst(data, func.source(root));
                    (sum, place) = (func.result(link), place.max(place_of(func, leaf)));
                    added.push((place, link));
                }
            }
            removed.extend(links);
        }
        if added.is_empty() {
            return false;
        }
        // Each link goes right after its operands, so that none of them lives longer than it must.
        added.sort_by_key(|&(place, _)| place);
        let mut added = added.into_iter().peekable();
        for (place, inst) in (0..).zip(func.take_insts(block)) {
            while let Some((_, link)) = added.next_if(|&(after, _)| after == place) {
                func.at_end(block).place(link);
            }
            if !removed.contains(&inst) {
                func.at_end(block).place(inst);
            }
        }
        true
    }
}
