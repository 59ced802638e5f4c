//! `carry-loads`: keeps in a register what one iteration stores and the next loads.
//!
//! The first iteration's load moves to the preheader. If the place is the same in every iteration
//! and nothing else in the loop can see it, the store then moves to the exit.

use alloc::vec::Vec;

use looplift_ir::graph::Loop;
use looplift_ir::{Collect, Function, Inst, InstData, Payload};

use crate::Context;
use crate::analysis::alias::{self, are_separate};
use crate::analysis::{Flow, Induction, Poly, edge_mut};
use crate::simplify::{Folder, Numbering, reload};

/// The most loads and stores in a loop that is examined, since each is compared with each.
const MAX_ACCESSES: usize = 48;

struct Body<'a> {
    flow: &'a Flow,
    induction: &'a Induction,
    id: Loop,
    /// The loads and stores in order, with their addresses in terms of this loop alone.
    accesses: Vec<(Inst, Poly)>,
}

/// Transforms the innermost loops, and tells whether any changed.
pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    let flow = cx.canonical_flow(func);
    let mut induction = None;
    let mut changed = false;
    for id in flow.loops.inner_first().filter(|&id| flow.loops[id].children.is_empty()) {
        let is_plain_work = |data: &InstData| {
            !data.can_trap() && (data.address().is_some() || !(alias::reads(data) || alias::writes(data)))
        };
        let accesses: Vec<Inst> = flow.insts(func, id).filter(|&inst| func[inst].address().is_some()).collected();
        let may_gain = |&store: &Inst| {
            let is_reloaded =
                accesses.iter().any(|&load| alias::reads(&func[load]) && !are_separate(func, store, load));
            alias::writes(&func[store])
                && (is_reloaded || func[store].address().is_some_and(|address| flow.is_invariant(func, id, address)))
        };
        if accesses.len() > MAX_ACCESSES
            || !accesses.iter().any(may_gain)
            || !flow.insts(func, id).all(|inst| is_plain_work(&func[inst]))
        {
            continue;
        }
        let induction = &*induction.get_or_insert_with(|| Induction::of_values(func, &flow));
        let address = |inst: Inst| {
            let base = func[inst].address().map(|address| induction.in_loop(func, &flow, id, address));
            (inst, base.unwrap_or_default().plus(func[inst].access().unwrap_or_default().offset))
        };
        let mut body = Body { flow: &flow, induction, id, accesses: accesses.into_iter().map(address).collected() };
        for index in (0..body.accesses.len()).rev() {
            changed |= body.carry(func, index).is_some();
        }
        for index in (0..body.accesses.len()).rev() {
            changed |= body.sink(func, index).is_some();
        }
    }
    if changed {
        func.resolve_aliases();
    }
    changed
}

impl Body<'_> {
    /// Whether an access is plain, and runs in every iteration that goes round.
    fn is_regular(&self, func: &Function, inst: Inst) -> bool {
        alias::is_plain(&func[inst]) && self.flow.dominators.dominates(func.inst_block(inst), self.flow.latch(self.id))
    }

    /// Whether `other`, when moved back by `shift` bytes, keeps clear of the bytes of `access`.
    fn is_clear(
        &self,
        func: &Function,
        (access, address): &(Inst, Poly),
        (other, other_address): &(Inst, Poly),
        shift: &Poly,
    ) -> bool {
        let is_beside = |ahead: i32| {
            ahead as u32 >= func[*access].memory_bytes() && ahead.wrapping_neg() as u32 >= func[*other].memory_bytes()
        };
        are_separate(func, *access, *other)
            || (alias::is_plain(&func[*other]) && (other_address - shift).offset_from(address).is_some_and(is_beside))
    }

    fn carry(&mut self, func: &mut Function, index: usize) -> Option<()> {
        let (header, access) = (self.flow.loops[self.id].header, &self.accesses[index]);
        let (load, address) = (access.0, &access.1);
        if !alias::reads(&func[load]) || !alias::is_plain(&func[load]) || func.inst_block(load) != header {
            return None;
        }
        let (start, step) = self.induction.progression(func, self.flow, address, self.id)?;
        let stores = || self.accesses.iter().enumerate().filter(|(_, (inst, _))| alias::writes(&func[*inst]));
        let (place, &(store, _)) = stores().find(|(place, (store, written))| {
            *place > index && written - &step == *address && func[*store].memory_bytes() == func[load].memory_bytes()
        })?;
        // A store before the load acts in this iteration, and one after the source in the last.
        let is_harmless = |(other_place, other): (usize, &(Inst, Poly))| match other_place {
            _ if other_place < index => self.is_clear(func, access, other, &Poly::default()),
            _ => other_place <= place || self.is_clear(func, access, other, &step),
        };
        if !self.is_regular(func, store) || !stores().all(is_harmless) {
            return None;
        }
        let (stored, latch) = (func[store].args[0], self.flow.loops[self.id].latches[0]);
        let next =
            reload(&mut Folder::new(func.before_terminator(latch.block), &mut Numbering::default()), load, stored)?;
        let preheader = self.flow.preheader(self.id);
        let mut cursor = func.before_terminator(preheader);
        let first_address = start.emit_local(&mut cursor);
        let first = cursor.copy(load, |_| first_address);
        if let Payload::Access(access) = &mut func[first].payload {
            access.offset = 0;
        }
        let (first, param) = (func.result(first), func.add_param(header, func[load].ty));
        func.blocks[preheader].edges[0].args.push(first);
        edge_mut(func, latch).args.push(next);
        func.replace_value(func.result(load), param);
        self.remove(func, index);
        Some(())
    }

    fn sink(&mut self, func: &mut Function, index: usize) -> Option<()> {
        let (store, latch) = (self.accesses[index].0, self.flow.latch(self.id));
        let is_fixed = |address: &Poly| self.induction.is_invariant(func, self.flow, address, self.id);
        if !alias::writes(&func[store]) || !self.is_regular(func, store) || !is_fixed(&self.accesses[index].1) {
            return None;
        }
        let is_unseen = self
            .accesses
            .iter()
            .all(|other| other.0 == store || self.is_clear(func, &self.accesses[index], other, &Poly::default()));
        let exits: Vec<_> = self.flow.exits(func, self.id).collected();
        let [exit] = exits[..] else { return None };
        // A loop that may never end must go on storing.
        if !is_unseen || exit.block != latch || !self.induction.is_counted(self.id) {
            return None;
        }
        self.remove(func, index);
        func.at(crate::analysis::edge(func, exit).block, 0).place(store);
        Some(())
    }

    fn remove(&mut self, func: &mut Function, index: usize) {
        let (inst, _) = self.accesses.remove(index);
        let block = func.inst_block(inst);
        func.blocks[block].insts.retain(|&other| other != inst);
    }
}
