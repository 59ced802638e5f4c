//! Fills the packet of a jump with the packet that would run next.
//!
//! Everything in a packet runs whether or not its jump is taken. So an instruction from one side
//! comes up as it is only if the other side does not mind, and otherwise under the jump's predicate.
//! Only whole packets come up, since nothing less saves a cycle. One that follows the jump is moved;
//! one at its target is copied, and the jump then goes past it.

use looplift_ir::Block;
use looplift_ir::entity::SecondaryMap;
use looplift_mach::schedule::may_conflict;
use looplift_mach::{Class, Link, MFunction, MInst, Operand, OptLevel, RegSet, RegisterFile, Traits, live_out};
use smallvec::SmallVec;

use crate::encode::packets;
use crate::forms::*;
use crate::packet::{can_bundle, can_join, latency_apart, overlap};

struct Filler<'a> {
    func: &'a mut MFunction,
    file: &'a RegisterFile,
    /// The registers that liveness does not follow.
    reserved: RegSet,
    live_in: SecondaryMap<Block, RegSet>,
    entry_counts: SecondaryMap<Block, u32>,
    /// The label behind a block's first packet, once a jump goes there.
    skips: SecondaryMap<Block, Option<Block>>,
}

pub(crate) fn run(func: &mut MFunction, file: &RegisterFile) {
    if func.layout.len() < 2 {
        return;
    }
    let (mut live_in, entry_counts) = (live_out(func, file), func.entry_counts());
    for &block in &func.layout {
        live_in[block] =
            func.blocks[block].insts.iter().rfold(live_in[block], |live, inst| inst.live_before(live, file));
    }
    let all = RegSet::of(Class::Int, !0) | RegSet::of(Class::Vec, !0);
    let reserved = (all - file.allocatable) | file.pinned_units(func.options);
    let mut filler = Filler { func, file, reserved, live_in, entry_counts, skips: SecondaryMap::new() };
    for position in 0..filler.func.layout.len() {
        filler.fill(filler.func.layout[position], filler.func.layout.get(position + 1).copied());
    }
}

fn last_packet(insts: &[MInst]) -> usize {
    insts.iter().rposition(|inst| !inst.joins_packet).unwrap_or(0)
}

impl Filler<'_> {
    fn fill(&mut self, block: Block, next: Option<Block>) {
        let data = &self.func.blocks[block];
        let branches = data.insts.iter().rev().take_while(|inst| inst.is(Traits::BRANCH)).count();
        let Some(jump) = data.insts.last().filter(|_| branches == 1 && !data.pipelined) else { return };
        let Some(&Operand::Label(target)) = jump.form.field_named(EXTENDABLE_FIELD).map(|index| &jump.operands[index])
        else {
            return;
        };
        let Some(next) = next.filter(|_| jump.form != &JUMP) else {
            self.copy_from(block, target, RegSet::EMPTY);
            return;
        };
        let leaves_loop = self.func.blocks[next].depth < data.depth;
        let is_likely_taken = data.taken_percent > 50 || data.taken_percent == 0 && leaves_loop;
        if !(is_likely_taken && self.copy_from(block, target, self.live_in[next])) {
            self.move_from(block, next, self.live_in[target]);
        }
    }

    fn move_from(&mut self, block: Block, next: Block, needed: RegSet) {
        let data = &self.func.blocks[next];
        if self.entry_counts[next] != 1 || data.counted.is_some() || data.pipelined || data.cold {
            return;
        }
        if let Some(count) = self.absorb(block, next, needed, true) {
            for inst in self.func.blocks[next].insts.drain(..count) {
                self.live_in[next] |= inst.effects(self.file).1;
            }
        }
    }

    fn copy_from(&mut self, block: Block, target: Block, needed: RegSet) -> bool {
        let data = &self.func.blocks[target];
        let is_wanted = self.func.options.level != OptLevel::Os && !self.func.blocks[block].cold;
        // A packet that is all of its block has nothing behind it to go to.
        if !is_wanted || target == block || data.pipelined || packets(&data.insts).nth(1).is_none() {
            return false;
        }
        let Some(count) = self.absorb(block, target, needed, false) else { return false };
        let label = match self.skips[target] {
            Some(label) => label,
            None => {
                let label = self.func.new_label();
                self.func.blocks[target].insts.insert(count, MInst::new(&LABEL, Operand::Label(label)));
                self.skips[target] = Some(label);
                // Its first packet must stay for the jumps that still go there.
                self.entry_counts[target] += 1;
                label
            }
        };
        let jump = self.func.blocks[block].insts.last_mut().expect("the block ends in its jump");
        jump.operands
            .iter_mut()
            .filter(|operand| **operand == Operand::Label(target))
            .for_each(|old| *old = Operand::Label(label));
        true
    }

    /// Adds the first packet of `source` to the last of `block`, and gives its length. The other way
    /// out of `block` reads `needed`.
    fn absorb(&mut self, block: Block, source: Block, needed: RegSet, is_fall_through: bool) -> Option<usize> {
        let insts = &self.func.blocks[block].insts;
        let start = last_packet(insts);
        let (jump, body) = insts[start..].split_last()?;
        let incoming = packets(&self.func.blocks[source].insts).next()?;
        if body.len() + incoming.len() > 3 {
            return None;
        }
        let previous = &insts[last_packet(&insts[..start])..start];
        let (mut packet, mut second_jump) = (SmallVec::<[MInst; 5]>::from(body), None);
        for inst in incoming {
            let conflicts = |other: &MInst| {
                other.is(Traits::LOAD | Traits::STORE) && may_conflict(other, inst, &self.func.memory, 0)
            };
            if inst.is(Traits::LOAD | Traits::STORE) && body.iter().any(conflicts)
                || previous.iter().any(|other| stalls(other, inst))
            {
                return None;
            }
            if is_fall_through && inst.form == &JUMP_IF && second_jump.is_none() {
                second_jump = Some(inst.clone());
            } else {
                packet.push(self.lifted(inst, jump, needed, is_fall_through)?);
            }
        }
        packet.push(jump.clone());
        packet.extend(second_jump);
        let members: SmallVec<[&MInst; 5]> = packet.iter().collect();
        if !(1..members.len()).all(|index| can_join(&members[..index], members[index])) || !can_bundle(&members) {
            return None;
        }
        drop(members);
        let count = incoming.len();
        let insts = &mut self.func.blocks[block].insts;
        insts.truncate(start);
        insts.extend(packet.into_iter().enumerate().map(|(index, inst)| MInst { joins_packet: index != 0, ..inst }));
        Some(count)
    }

    /// An instruction from one side of `jump`, as it can run before it.
    fn lifted(&self, inst: &MInst, jump: &MInst, needed: RegSet, is_fall_through: bool) -> Option<MInst> {
        let (writes, (jump_reads, _)) = (inst.effects(self.file).1, jump.effects(self.file));
        let is_movable = inst.form.size != 0 && !inst.is(Traits::BRANCH | Traits::CALL | Traits::BARRIER);
        if !is_movable || writes.intersects(jump_reads | self.reserved) {
            return None;
        }
        let is_harmless = !inst.is(Traits::LOAD | Traits::STORE) && !writes.intersects(needed);
        if jump.form == &JUMP || is_harmless {
            return Some(inst.clone());
        }
        let &[_, predicate, Operand::Imm(sense), ..] = &jump.operands[..] else { return None };
        let guard = [predicate, Operand::Imm(sense ^ i32::from(is_fall_through)), Operand::Imm(0)];
        let copy = (inst.form == &MOVE).then(|| MInst::new(&ADD_I, (inst.operands[0], inst.operands[1], 0)));
        let mut inst = predicated(copy.as_ref().unwrap_or(inst), guard).filter(|_| jump.form == &JUMP_IF)?;
        if let Operand::Def(result) = inst.operands[0] {
            inst.merge_into(result);
        }
        Some(inst)
    }
}

/// Whether `consumer` would wait if it ran in the packet after `producer`.
fn stalls(producer: &MInst, consumer: &MInst) -> bool {
    producer.operands.iter().enumerate().any(|(def, result)| {
        consumer.operands.iter().enumerate().any(|(operand, input)| {
            result.defined().zip(input.used()).is_some_and(|(a, b)| overlap(a, b))
                && latency_apart(producer, consumer, Link::Reg { def, operand }) > 1
        })
    })
}
