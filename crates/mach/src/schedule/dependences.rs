//! The order that a run of instructions must keep: through registers, implicit state and memory.

use alloc::vec::Vec;

use smallvec::SmallVec;

use crate::{Area, Isa, Link, MInst, MemoryRef, Operand, RegSet, RegisterFile, Role, Traits, pseudo};

/// `to` issues at least `latency` cycles after `from`; with 0, later in the same cycle will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dependence {
    /// The number of the earlier instruction.
    pub from: u16,
    /// The number of the later one.
    pub to: u16,
    /// The least distance in cycles.
    pub latency: u8,
    /// The least distance, if the two do not share a cycle.
    pub apart: u8,
}

impl Dependence {
    pub(crate) fn new(from: u16, to: u16, latency: u8) -> Dependence {
        Dependence { from, to, latency, apart: latency }
    }
}

/// The last write of a register or unit, and the reads since.
#[derive(Clone, Default)]
struct History {
    /// The run that the rest belongs to.
    run: u32,
    /// The instruction, and its operand unless the write is implicit.
    writer: Option<(u16, Option<u8>)>,
    readers: SmallVec<[u16; 8]>,
}

/// Finds dependences, and keeps its buffers from one run of instructions to the next.
#[derive(Default)]
pub struct Dependences {
    /// The dependences of the last run. A pair may appear more than once.
    pub list: Vec<Dependence>,
    /// For each member of a [`RegSet`], then for each virtual register.
    histories: Vec<History>,
    accesses: Vec<u16>,
    run: u32,
}

const PHYSICAL: usize = 128;

/// The cycles from `producer` to `consumer`.
pub fn latency(isa: &dyn Isa, producer: &MInst, consumer: &MInst, link: Link) -> u8 {
    match link {
        _ if producer.is_pseudo() => u8::from(*producer.form == pseudo::COPY),
        _ if consumer.is_pseudo() => producer.form.timing.latency.min(1),
        Link::Reg { operand, .. } if is_handed_over(consumer, operand) => 0,
        _ => isa.latency(producer, consumer, link),
    }
}

/// Whether an operand is read or written only once control has left the packet: an argument or a result.
fn is_handed_over(inst: &MInst, operand: usize) -> bool {
    inst.is(Traits::CALL | Traits::EXIT) && operand >= inst.form.fields.len()
}

/// Whether two accesses must keep their order, when `b` is `distance` iterations after `a`.
pub fn may_conflict(a: &MInst, b: &MInst, memory: &[MemoryRef], distance: u32) -> bool {
    let described = |inst: &MInst| inst.memory.map(|index| &memory[index as usize]);
    let has_store = a.is(Traits::STORE) || b.is(Traits::STORE);
    let (x, y) = match (described(a), described(b)) {
        (Some(x), Some(y)) => (x, y),
        _ if a.reads_constant() || b.reads_constant() => return false,
        _ => return has_store,
    };
    if x.is_spill() != y.is_spill() {
        return false;
    }
    // A trap must see exactly the stores before it.
    if x.ordered && (y.ordered || b.is(Traits::STORE)) || y.ordered && a.is(Traits::STORE) {
        return true;
    }
    if !has_store || x.readonly || y.readonly || x.scope.is_disjoint(y.scope) {
        return false;
    }
    let moved = if distance == 0 { Some(0) } else { y.stride.map(|stride| i64::from(stride) * i64::from(distance)) };
    let Some(moved) = moved.filter(|_| x.root == y.root) else { return true };
    let gap = (i64::from(y.offset) + moved - i64::from(x.offset)) as u32;
    gap < x.bytes || gap.wrapping_neg() < y.bytes
}

/// Whether two accesses that nothing describes, such as saves of registers, lie apart from one base.
/// If the base changes between them, that orders them anyway.
pub fn are_side_by_side(a: &MInst, b: &MInst, file: &RegisterFile) -> bool {
    let place = |inst: &MInst| {
        let base = inst.operands[inst.form.field(Role::Base)?].used().filter(|_| inst.memory.is_none())?;
        let (start, regs) = (inst.offset_from(base)?, inst.uses().chain(inst.defs()).filter(|&reg| reg != base));
        Some((base, start, start.checked_add_unsigned(regs.map(|reg| file.spill_bytes(reg.class())).sum())?))
    };
    place(a).zip(place(b)).is_some_and(|(a, b)| a.0 == b.0 && (a.2 <= b.1 || b.2 <= a.1))
}

impl MemoryRef {
    const SPILL_ROOT: u32 = 1 << 31;

    /// A root that none of `known` has, for the reference that is added to them next.
    pub fn fresh_root(known: &[MemoryRef]) -> u32 {
        1 << 30 | known.len() as u32
    }

    /// The reference of an access that has an operand in the spill area.
    pub(crate) fn of_spill(inst: &MInst, bytes: u32) -> Option<MemoryRef> {
        let (_, Area::Spills, offset) = inst.frame_operand()? else { return None };
        let (root, scope) = (MemoryRef::SPILL_ROOT, Default::default());
        Some(MemoryRef {
            root,
            offset,
            bytes,
            stride: Some(0),
            scope,
            ordered: false,
            required: false,
            readonly: false,
        })
    }

    /// Whether it is in the spill area, which nothing else overlaps.
    pub fn is_spill(&self) -> bool {
        self.root == MemoryRef::SPILL_ROOT
    }
}

impl Dependences {
    /// Finds the dependences among `insts`, of which there are fewer than 65,536.
    pub fn find(&mut self, insts: &[MInst], memory: &[MemoryRef], isa: &dyn Isa) {
        self.list.clear();
        self.accesses.clear();
        self.run += 1;
        let file = isa.registers();
        for (inst, to) in insts.iter().zip(0_u16..) {
            for (index, operand) in inst.operands.iter().enumerate() {
                match operand.used() {
                    Some(reg) if reg.is_virtual() => self.read(PHYSICAL + reg.index(), insts, to, Some(index), isa),
                    Some(reg) => {
                        inst.members(reg, index, file).for_each(|unit| self.read(unit, insts, to, Some(index), isa))
                    }
                    None => {}
                }
            }
            RegSet::state(inst.state_read()).members().for_each(|bit| self.read(bit, insts, to, None, isa));
            for (index, operand) in inst.operands.iter().enumerate() {
                // A tied register is read for the last time here, or the allocator must copy it.
                if let Operand::Modify { from, .. } = operand
                    && from.is_virtual()
                {
                    self.follow_readers(PHYSICAL + from.index(), to);
                }
                match operand.defined() {
                    Some(reg) if reg.is_virtual() => {
                        self.history(PHYSICAL + reg.index()).writer = Some((to, Some(index as u8)))
                    }
                    Some(reg) => {
                        // A tied write is already ordered by its read, with the back end's own latency.
                        let gap = u8::from(operand.used().is_none() && !is_handed_over(inst, index));
                        inst.members(reg, index, file).for_each(|unit| self.write(unit, to, Some(index as u8), gap));
                    }
                    None => {}
                }
            }
            RegSet::state(inst.form.writes).members().for_each(|bit| self.write(bit, to, None, 1));
            if inst.is(Traits::LOAD | Traits::STORE) {
                for &from in &self.accesses {
                    let earlier = &insts[usize::from(from)];
                    if may_conflict(earlier, inst, memory, 0) && !are_side_by_side(earlier, inst, file) {
                        // A fault cancels its whole packet, with any store that should have come before it.
                        let could_lose_store = earlier.is(Traits::STORE)
                            && inst.memory.is_some_and(|index| memory[index as usize].ordered)
                            && earlier.memory.is_some();
                        let is_apart = could_lose_store || !isa.orders_within_packet(earlier, inst);
                        self.list.push(Dependence::new(from, to, is_apart.into()));
                    }
                }
                self.accesses.push(to);
            }
        }
    }

    /// Makes `to` wait for the reads of a virtual register that came before it in the last run.
    pub(crate) fn follow_reads_of(&mut self, reg: crate::Reg, to: u16) {
        self.follow_readers(PHYSICAL + reg.index(), to);
    }

    /// The instruction of the last run that defines a virtual register.
    pub(crate) fn definer(&mut self, reg: crate::Reg) -> Option<u16> {
        self.history(PHYSICAL + reg.index()).writer.map(|(inst, _)| inst)
    }

    fn history(&mut self, key: usize) -> &mut History {
        if key >= self.histories.len() {
            self.histories.resize(key + 1, History::default());
        }
        let history = &mut self.histories[key];
        if history.run != self.run {
            (history.run, history.writer) = (self.run, None);
            history.readers.clear();
        }
        history
    }

    fn read(&mut self, key: usize, insts: &[MInst], to: u16, operand: Option<usize>, isa: &dyn Isa) {
        let history = self.history(key);
        history.readers.push(to);
        if let Some((from, def)) = history.writer {
            let link = def.zip(operand).map_or(Link::State, |(def, operand)| Link::Reg { def: def.into(), operand });
            let (producer, consumer) = (&insts[usize::from(from)], &insts[usize::from(to)]);
            let latency = latency(isa, producer, consumer, link);
            let is_forwarded = latency == 0
                && !producer.is_pseudo()
                && !consumer.is_pseudo()
                && !consumer.is(Traits::CALL | Traits::EXIT);
            let apart = if is_forwarded { isa.latency_apart(producer, consumer, link) } else { latency };
            self.list.push(Dependence { from, to, latency, apart });
        }
    }

    fn follow_readers(&mut self, key: usize, to: u16) {
        self.history(key);
        let earlier = self.histories[key].readers.iter().filter(|&&from| from < to);
        self.list.extend(earlier.map(|&from| Dependence::new(from, to, 0)));
    }

    fn write(&mut self, key: usize, to: u16, operand: Option<u8>, gap: u8) {
        self.follow_readers(key, to);
        let history = &mut self.histories[key];
        history.readers.clear();
        if let Some((from, _)) = history.writer.replace((to, operand)).filter(|&(from, _)| from != to) {
            self.list.push(Dependence::new(from, to, gap));
        }
    }
}
