//! Turns scheduled code into packets as the hardware reads them.
//!
//! The schedulers' packets are taken as advice. Frame offsets, spills and far branches can make one
//! illegal after it was formed, so each is checked again and split where it must be, which is always
//! safe while a packet still means what its instructions do in order.

use alloc::vec::Vec;

use looplift_ir::entity::SecondaryMap;
use looplift_ir::{AtomicRmwOp, Block, Collect};
use looplift_mach::{Class, Form, MBlock, MFunction, MInst, Operand, OptLevel, Reg, RegisterFile, Traits};
use smallvec::SmallVec;

use crate::abi::{FRAME, SCRATCH, STACK};
use crate::encode::{compound, packets};
use crate::forms::*;
use crate::packet::{self, MAX_WORDS};
use crate::{across_branches, new_value_jump};

pub(crate) fn run(func: &mut MFunction, file: &RegisterFile) {
    for index in 0..func.layout.len() {
        let block = func.layout[index];
        let length = func.blocks[block].insts.len();
        expand_block(func, block);
        let insts = &mut func.blocks[block].insts;
        settle_packets(insts, func.options.level != OptLevel::O0 && insts.len() == length);
    }
    if func.options.level.is_thorough() {
        across_branches::run(func, file);
    }
    let offsets = Offsets::estimate(func);
    for &block in &func.layout {
        let data = &mut func.blocks[block];
        if offsets.mark_far_branches(block, &mut data.insts) {
            settle_packets(&mut data.insts, false);
        }
        offsets.set_hints(block, data);
        forward_results(&mut data.insts);
        offsets.mark_far_compounds(block, &mut data.insts);
    }
}

/// The operations of `ATOMIC_UPDATE`, by the number in its last operand.
pub(crate) static ATOMIC_UPDATES: [(AtomicRmwOp, Option<&Form>); 11] = [
    (AtomicRmwOp::Add, Some(&ADD)),
    (AtomicRmwOp::Sub, Some(&SUB)),
    (AtomicRmwOp::And, Some(&AND)),
    (AtomicRmwOp::Nand, Some(&AND)),
    (AtomicRmwOp::Or, Some(&OR)),
    (AtomicRmwOp::Xor, Some(&XOR)),
    (AtomicRmwOp::Xchg, None),
    (AtomicRmwOp::Umin, Some(&MINU)),
    (AtomicRmwOp::Umax, Some(&MAXU)),
    (AtomicRmwOp::Smin, Some(&MIN)),
    (AtomicRmwOp::Smax, Some(&MAX)),
];

fn expand_block(func: &mut MFunction, block: Block) {
    let insts = &mut func.blocks[block].insts;
    if let Some(&Operand::Frame(_, size)) =
        insts.last().filter(|last| last.is(Traits::EXIT)).and_then(|exit| exit.operands.last())
    {
        let exit = insts.len() - 1;
        let joins_packet = core::mem::replace(&mut insts[exit].joins_packet, true);
        insts.insert(exit, MInst { joins_packet, ..MInst::new(&ADD_I, (STACK, STACK, size)) });
    }
    let is_sequence = |inst: &MInst| inst.form.size == 0 && is_class(inst.form, &[&SOLO]);
    if !func.blocks[block].insts.iter().any(is_sequence) {
        return;
    }
    let mut out = Vec::new();
    let mut follows_sequence = false;
    for mut inst in core::mem::take(&mut func.blocks[block].insts) {
        inst.joins_packet &= !follows_sequence;
        follows_sequence = is_sequence(&inst);
        if follows_sequence { expand(func, &inst, &mut out) } else { out.push(inst) }
    }
    func.blocks[block].insts = out;
}

fn expand(func: &mut MFunction, inst: &MInst, out: &mut Vec<MInst>) {
    let reg = |index: usize| inst.operands[index].reg().expect("the operand is a register");
    let jump_unless = |target: Operand, predicate: Reg| MInst::new(&JUMP_IF, (target, predicate, 1, 0, 0));
    if inst.form == &TRAP {
        out.extend([MInst::new(&SET, (SCRATCH, FAULTING_ADDRESS)), MInst::new(&FAULT, &inst.operands[..])]);
    } else if inst.form == &CALL_CATCHING {
        let (resume, buffer) = (Operand::Label(func.new_label()), reg(1));
        out.push(MInst::new(&ADD_PC, (SCRATCH, resume)));
        out.extend([(0, STACK), (4, FRAME), (8, SCRATCH)].map(|(at, saved)| MInst::new(&STORE_W, (buffer, at, saved))));
        out.extend([MInst::new(&CALL_R, reg(0)), MInst::new(&LABEL, resume)]);
    } else if inst.form == &UNWIND {
        out.extend([(8, SCRATCH), (4, FRAME), (0, STACK)].map(|(at, saved)| MInst::new(&LOAD_W, (saved, reg(0), at))));
        out.push(MInst::new(&JUMP_R, SCRATCH));
    } else {
        let (old, stored, address) = (reg(0), reg(1), reg(2));
        let (retry, done) = (Operand::Label(func.new_label()), Operand::Label(func.new_label()));
        out.extend([MInst::new(&LABEL, retry), MInst::new(&LOAD_LOCKED, (old, address))]);
        let new = if inst.form == &ATOMIC_EXCHANGE_IF {
            out.extend([MInst::new(&CMP_EQ, (stored, 0, old, reg(3))), jump_unless(done, stored)]);
            reg(4)
        } else {
            let (operation, form) = ATOMIC_UPDATES[inst.operands[4].imm().unwrap_or_default() as usize];
            out.extend(form.map(|form| MInst::new(form, (SCRATCH, old, reg(3)))));
            out.extend((operation == AtomicRmwOp::Nand).then(|| MInst::new(&SUB_FROM_I, (SCRATCH, -1, SCRATCH))));
            form.map_or(reg(3), |_| SCRATCH)
        };
        out.push(MInst::new(&STORE_LOCKED, (address, stored, new)));
        out.extend([jump_unless(retry, stored), MInst::new(&LABEL, done)]);
    }
}

/// Splits the packets that are illegal, and parts a new-value jump whose value is not new. If the packets are
/// `as_scheduled`, each has passed `can_bundle` already.
fn settle_packets(insts: &mut Vec<MInst>, mut as_scheduled: bool) {
    let (mut start, mut written) = (0, 0);
    for index in 0..insts.len() {
        let (touches, writes) = packet::footprint(&insts[index]);
        let is_doubtful = index > start && insts[index].joins_packet && (!as_scheduled || touches & written != 0);
        let is_illegal = is_doubtful && {
            let packet: SmallVec<[&MInst; 6]> = insts[start..=index].iter().collected();
            !(packet::can_join(&packet[..index - start], &insts[index])
                && (as_scheduled || packet::can_bundle(&packet)))
        };
        as_scheduled &= !is_illegal;
        if index == start || is_illegal || !insts[index].joins_packet {
            (start, written, insts[index].joins_packet) = (index, 0, false);
        }
        written |= writes;
    }
    for index in (insts.len().saturating_sub(2)..insts.len()).rev() {
        let jump = &insts[index];
        let Some(field) = new_value_jump::new_operand(jump.form) else { continue };
        let start = insts[..=index].iter().rposition(|inst| !inst.joins_packet).unwrap_or(0);
        let is_new =
            insts[start..index].iter().flat_map(MInst::defs).any(|def| jump.operands[field].used() == Some(def));
        if let Some(parts) = new_value_jump::part(jump).filter(|_| !is_new) {
            insts.splice(index..=index, parts);
        }
    }
}

/// Makes each use of a result within its packet explicit.
fn forward_results(insts: &mut Vec<MInst>) {
    let (mut start, mut index) = (0, 0);
    while index < insts.len() {
        if !insts[index].joins_packet {
            start = index;
        }
        let (earlier, rest) = insts[start..].split_at_mut(index - start);
        let inst = &mut rest[0];
        index += 1;
        for operand in 0..if earlier.is_empty() { 0 } else { inst.form.fields.len() } {
            let Some(used) = inst.operands[operand].used() else { continue };
            let writes = |producer: &&mut MInst| producer.defs().any(|def| packet::overlap(def, used));
            let Some(producer) = earlier.iter_mut().find(writes) else { continue };
            if let Some(offset) = packet::offset_before_frame(producer, inst).filter(|_| used == STACK) {
                inst.rebase(STACK, offset);
                continue;
            }
            if used.class() == Class::Vec {
                producer.form = producer.form.variant(CURRENT).unwrap_or(producer.form);
            }
            if used.class() != Class::Pred {
                inst.form = inst.form.variant(NEW_VALUE).unwrap_or(inst.form);
            } else if let Some(fresh) = inst.form.field_named(FRESH_FIELD) {
                inst.operands[fresh] = 1.into();
            } else {
                let moves = predicated_moves(inst);
                let count = moves.len();
                insts.splice(index - 1..index, moves);
                index = index - 1 + count;
                break;
            }
        }
    }
}

/// What a `mux` does, as moves under its `.new` predicate.
fn predicated_moves(mux: &MInst) -> SmallVec<[MInst; 2]> {
    let (to, predicate) = (mux.def(0), mux.operands[1]);
    let sources = (0..2).map(|sense| (sense, mux.operands[2 + sense as usize]));
    let moves = sources.filter(|(_, source)| source.used() != Some(to)).map(|(sense, source)| match source {
        Operand::Use(_) => MInst::new(&ADD_I_IF, (to, source, 0, predicate, sense, 1)),
        _ => MInst::new(&SET_IF, (to, source, predicate, sense, 1)),
    });
    moves.map(|inst| MInst { joins_packet: true, ..inst }).collect()
}

/// Upper bounds on the distances between labels.
struct Offsets {
    labels: SecondaryMap<Block, u32>,
    /// Where each block ends.
    ends: SecondaryMap<Block, u32>,
    total: u32,
}

/// The most bytes that an instruction can add, with an extender or with the padding of a loop's end.
fn most_bytes(inst: &MInst) -> u32 {
    let may_grow = target(inst).is_some() || packet::is_mux(inst.form);
    let padding =
        if inst.is(Traits::LOOP_END) { 12 } else { 4 * u32::from(new_value_jump::new_operand(inst.form).is_some()) };
    padding + u32::from(inst.form.size) * (1 + u32::from(may_grow) + u32::from(is_extended(inst)))
}

/// The label that a branch encodes, and the number of that operand.
fn target(inst: &MInst) -> Option<(Block, usize)> {
    if !inst.is(Traits::BRANCH | Traits::LOOP_START) {
        return None;
    }
    let index = inst.form.field_named(EXTENDABLE_FIELD)?;
    if let Operand::Label(label) = inst.operands[index] { Some((label, index)) } else { None }
}

impl Offsets {
    fn estimate(func: &MFunction) -> Offsets {
        let mut offsets = Offsets { labels: func.block_map(), ends: func.block_map(), total: 0 };
        for &block in &func.layout {
            offsets.labels[block] = offsets.total;
            for inst in &func.blocks[block].insts {
                if let (true, Some(&Operand::Label(label))) = (inst.form == &LABEL, inst.operands.first()) {
                    offsets.labels[label] = offsets.total;
                }
                offsets.total += most_bytes(inst);
            }
            offsets.ends[block] = offsets.total;
        }
        offsets
    }

    /// Whether a branch at `offset` surely reaches its label without an extender.
    fn reaches(&self, inst: &MInst, offset: u32) -> bool {
        let Some((label, index)) = target(inst) else { return true };
        // The distance is from the start of the packet.
        let distance = self.labels[label].abs_diff(offset) + 4 * MAX_WORDS as u32;
        inst.form.fields[index].fits(distance as i32)
    }

    /// Whether any branch of a block needs an extender.
    fn mark_far_branches(&self, block: Block, insts: &mut [MInst]) -> bool {
        let (mut offset, mut any) = (self.ends[block], false);
        let straight = insts.iter().take_while(|inst| target(inst).is_none()).count();
        for inst in insts[straight..].iter_mut().rev() {
            offset -= most_bytes(inst);
            if !self.reaches(inst, offset) {
                inst.operands.push(FAR);
                any = true;
            }
        }
        any
    }

    fn set_hints(&self, block: Block, data: &mut MBlock) {
        for inst in data.insts.iter_mut().rev().take(2) {
            let Some(((label, _), hint)) = target(inst).zip(inst.form.field_named(HINT_FIELD)) else { continue };
            let goes_back = self.labels[label] <= self.labels[block];
            inst.operands[hint] = i32::from(data.taken_percent > 50 || data.taken_percent == 0 && goes_back).into();
        }
    }

    /// A compound has a short reach, but leaves a word free for an extender.
    fn mark_far_compounds(&self, block: Block, insts: &mut [MInst]) {
        const REACH: u32 = 1 << 10;
        if self.total < REACH - 4 * MAX_WORDS as u32 {
            return;
        }
        let (mut start, mut far) = (0, SmallVec::<[usize; 2]>::new());
        for packet in packets(insts) {
            let is_near =
                |inst: &MInst| [self.labels[block], self.ends[block]].iter().all(|&offset| self.reaches(inst, offset));
            far.extend(
                compound::find(packet).iter().filter(|found| !is_near(&found.inst)).map(|found| start + found.jump),
            );
            start += packet.len();
        }
        far.into_iter().for_each(|jump| insts[jump].operands.push(FAR));
    }
}
