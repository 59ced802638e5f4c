//! What may share a packet, and how long results take.
//!
//! Until `finish`, a packet is a run of instructions that mean what they would one after another.
//! The hardware reads all operands before it writes any result, so an instruction can use a result
//! of its own packet only through one of these, which `finish` puts in place:
//!
//! - a `.new` predicate, for predicated instructions and for a `mux` split into two of them;
//! - a `.new` value, for a store or a jump;
//! - a `.cur` vector load, which *every* instruction of the packet then sees;
//! - the new stack pointer, for a store whose offset makes up for it;
//! - the arguments of a call or a return, which happens after the rest of its packet.

use looplift_mach::{Class, Form, Link, MInst, Need, Operand, Reg, Role, Traits};

use crate::abi::{SCRATCH, STACK};
use crate::forms::*;
use crate::frame::LINKAGE_BYTES;
use crate::new_value_jump::new_operand;

/// The most words in a packet.
pub(crate) const MAX_WORDS: usize = 4;

/// Whether two register operands share a unit.
pub(crate) fn overlap(a: Reg, b: Reg) -> bool {
    if a.is_virtual() || b.is_virtual() {
        return a.whole() == b.whole();
    }
    let wide = u32::from(a.class().is_wide() || b.class().is_wide());
    a.class().single() == b.class().single() && a.number >> wide == b.number >> wide
}

pub(crate) fn is_mux(form: &Form) -> bool {
    form == &MUX || form == &MUX_RI || form == &MUX_IR || form == &MUX_II
}

/// The operand of a store that can be `.new`.
pub(crate) fn stored_field(form: &Form) -> Option<usize> {
    form.variant(NEW_VALUE)?.fields.iter().position(is_new_value)
}

/// Whether operand number `def` is a result that a `.new` operand can name.
pub(crate) fn makes_new_value(producer: &MInst, def: usize) -> bool {
    let form = producer.form;
    let is_whole = |class| form.fields.first().is_some_and(|field| field.codec.class == Some(class));
    let is_plain_vector = is_whole(Class::Vec) && matches!(producer.operands[0], Operand::Def(_));
    def == 0
        && (is_whole(Class::Int) && guard_field(form).is_none() || is_plain_vector)
        && form.fields[0].role != Role::SteppedBase
        && form.size != 0
        && !is_class(form, &[&SOLO, &VECTOR_EXTRACT, &VECTOR_LOAD_UNALIGNED])
}

/// The offset that a store to the stack needs in the packet that makes the frame, where it sees the
/// old stack pointer.
pub(crate) fn offset_before_frame(producer: &MInst, store: &MInst) -> Option<i32> {
    let moved = match producer.operands[..] {
        [Operand::Imm(size), ..] if producer.form == &ALLOCFRAME => -size - LINKAGE_BYTES,
        [Operand::Def(STACK), _, Operand::Imm(change)] if producer.form == &ADD_I => change,
        _ => return None,
    };
    let offset = store.offset_from(STACK).filter(|_| is_class(store.form, &[&STORE]))? + moved;
    store.takes_offset(offset).then_some(offset)
}

/// Whether the consumer can take the producer's result within one packet.
fn is_forwarded(producer: &MInst, def: usize, consumer: &MInst, operand: usize) -> bool {
    let Some(field) = consumer.form.fields.get(operand) else {
        let is_argument = |reg: Reg| reg.is_virtual() || reg.class() != Class::Int || reg.number < SCRATCH.number;
        let passes_stack = consumer.form != &DEALLOC_RETURN;
        return consumer.is(Traits::CALL | Traits::EXIT)
            && !producer.is(Traits::CALL)
            && (passes_stack || consumer.operands[operand].used().is_some_and(is_argument));
    };
    if producer.form.size == 0 || producer.is(Traits::CALL) || !matches!(consumer.operands[operand], Operand::Use(_)) {
        return false;
    }
    match field.codec.class {
        _ if field.role == Role::Base => {
            consumer.operands[operand] == STACK.into() && offset_before_frame(producer, consumer).is_some()
        }
        Some(Class::Pred) => {
            !is_class(producer.form, &[&FLOAT, &SOLO])
                && (guard_field(consumer.form) == Some(operand) || is_mux(consumer.form))
        }
        _ if stored_field(consumer.form) == Some(operand) => makes_new_value(producer, def),
        _ if new_operand(consumer.form) == Some(operand) => {
            let is_float = is_class(producer.form, &[&FLOAT]) || [&SF_MIN, &SF_MAX].contains(&producer.form);
            makes_new_value(producer, def) && !is_float
        }
        Some(Class::Vec) => {
            producer.form.variant(CURRENT).is_some()
                && !consumer.is(Traits::STORE)
                && !is_class(consumer.form, &[&VECTOR_EXTRACT])
        }
        _ => false,
    }
}

/// Whether an operand is read a stage earlier than the ALU reads its own.
fn is_read_early(consumer: &MInst, operand: usize) -> bool {
    let form = consumer.form;
    let Some(field) = form.fields.get(operand) else { return false };
    match (field.role, field.codec.class.map(Class::single)) {
        (Role::Base | Role::SteppedBase, _) => true,
        (Role::In, Some(Class::Vec)) => form.timing.latency > 1,
        (Role::In, Some(Class::Int)) if consumer.is(Traits::LOAD | Traits::STORE) => {
            consumer.is(Traits::LOAD) || form.field(Role::Offset).is_none() && operand < 2
        }
        (Role::In, Some(Class::Int)) => is_class(form, &[&MULTIPLY, &FLOAT]),
        _ => false,
    }
}

pub(crate) fn latency(producer: &MInst, consumer: &MInst, link: Link) -> u8 {
    match link {
        Link::Reg { def, operand } if is_forwarded(producer, def, consumer, operand) => 0,
        _ => latency_apart(producer, consumer, link),
    }
}

pub(crate) fn latency_apart(producer: &MInst, consumer: &MInst, link: Link) -> u8 {
    let Link::Reg { def, operand } = link else { return 1 };
    let form = producer.form;
    let is_late = match form.fields.get(def) {
        _ if form.timing.needs.is_empty() => return 0,
        _ if is_class(form, &[&FLOAT]) => return 2,
        Some(field) if field.role != Role::SteppedBase => form.timing.latency > 1 || is_hvx(form),
        _ => false,
    };
    1 + u8::from(is_late && is_read_early(consumer, operand))
}

/// The last of `earlier` that writes what an operand reads.
pub(crate) fn producer_in<'a>(earlier: &[&'a MInst], operand: &Operand) -> Option<&'a MInst> {
    let used = operand.used()?;
    earlier.iter().rev().find(|inst| inst.defs().any(|def| overlap(def, used))).copied()
}

/// The units that a packet asks for. Their sets nest, so counting them tells whether they suffice.
#[derive(Default)]
struct Claims {
    /// The units that are asked for by name.
    named: u16,
    is_contested: bool,
    /// How many claims there are to each of [`Claims::SETS`].
    counts: [u8; 5],
}

impl Claims {
    const SETS: [u16; 5] = [MEMORY_SLOTS, XTYPE_SLOTS, ANY_SLOT, MULTIPLIERS, ANY_VECTOR_UNIT];

    fn add(&mut self, units: u16) {
        if units.is_power_of_two() {
            self.is_contested |= self.named & units != 0;
            self.named |= units;
        }
        for (count, set) in self.counts.iter_mut().zip(Claims::SETS) {
            *count += u8::from(units & !set == 0);
        }
    }

    /// A vector pair takes both multipliers, or both of the other vector units.
    fn can_be_met(&self, vector_pairs: usize) -> bool {
        let [.., multipliers, vector_units] = self.counts.map(usize::from);
        let free_pairs = usize::from(multipliers == 0) + usize::from(self.named & ANY_VECTOR_UNIT & !MULTIPLIERS == 0);
        !self.is_contested
            && self.counts.iter().zip(Claims::SETS).all(|(&count, set)| u32::from(count) <= set.count_ones())
            && vector_pairs <= free_pairs
            && vector_units + 2 * vector_pairs <= ANY_VECTOR_UNIT.count_ones() as usize
    }
}

/// Whether `next` may follow a branch or a call in its packet.
fn may_follow(branch: &MInst, next: &MInst) -> bool {
    let is_conditional = |inst: &MInst| inst.form == &JUMP_IF || new_operand(inst.form).is_some();
    is_conditional(branch) && (next.form == &JUMP || is_conditional(next))
}

pub(crate) fn can_bundle(packet: &[&MInst]) -> bool {
    if packet.len() < 2 {
        return true;
    }
    let mut most_branches = 2;
    let mut claims = Claims::default();
    let (mut vector_pairs, mut stores, mut branches, mut excludes_stores) = (0, 0, 0, false);
    for (index, &inst) in packet.iter().enumerate() {
        let earlier = &packet[..index];
        let mut form = inst.form;
        if is_class(form, &[&SOLO, &VECTOR_EXTRACT]) || branches != 0 && !may_follow(packet[index - 1], inst) {
            return false;
        }
        // An assembler would make a compound of these, which cannot reach a symbol.
        if form == &TAIL_CALL && earlier.iter().any(|other| [&SET, &MOVE].contains(&other.form)) {
            return false;
        }
        branches += usize::from(inst.is(Traits::BRANCH | Traits::CALL));
        if let Some(producer) = stored_field(form).and_then(|field| producer_in(earlier, &inst.operands[field])) {
            if splits_mux(producer, earlier) {
                return false;
            }
            form = form.variant(NEW_VALUE).unwrap_or(form);
        }
        if let Some(field) = new_operand(form) {
            match producer_in(earlier, &inst.operands[field]) {
                Some(producer) if splits_mux(producer, earlier) => return false,
                // The manual forbids this, though assemblers take it.
                Some(_) if earlier.iter().any(|other| other.is(Traits::LOOP_START)) => return false,
                Some(_) => most_branches = 1,
                None => {
                    form = &JUMP_IF;
                    claims.add(if inst.form == &JUMP_NEW_ODD { XTYPE_SLOTS } else { ANY_SLOT });
                }
            }
        }
        if form.variant(CURRENT).is_some() && is_read_before_and_after(packet, index) {
            return false;
        }
        // An instruction that only slot 0 runs leaves slot 1 unable to store.
        let is_exclusive = is_class(form, &[&SLOT_0]) && form != &ALLOCFRAME;
        excludes_stores |= is_exclusive;
        stores += usize::from(is_exclusive || inst.is(Traits::STORE));

        let is_pair = is_class(form, &[&VECTOR_PAIR, &VECTOR_EXTEND]);
        vector_pairs += usize::from(is_pair);
        let needs: &[Need] = if is_pair { &form.timing.needs[..1] } else { form.timing.needs };
        needs.iter().for_each(|need| claims.add(need.units));
        let extra_words = usize::from(is_extended(inst)) + usize::from(splits_mux(inst, earlier) && !keeps_one(inst));
        (0..extra_words).for_each(|_| claims.add(ANY_SLOT));
    }
    branches <= most_branches && !(excludes_stores && stores > 1) && claims.can_be_met(vector_pairs)
}

/// Whether this is a `mux` whose predicate comes from its own packet.
pub(crate) fn splits_mux(inst: &MInst, earlier: &[&MInst]) -> bool {
    is_mux(inst.form) && producer_in(earlier, &inst.operands[1]).is_some()
}

/// Whether a `mux` writes one of its sources, so that one predicated move does its work.
fn keeps_one(mux: &MInst) -> bool {
    mux.operands[2..4].iter().any(|source| source.used() == mux.operands[0].defined())
}

/// Whether a vector load's register is read for its old value and for its new one.
fn is_read_before_and_after(packet: &[&MInst], load: usize) -> bool {
    let loaded = packet[load].def(0);
    let reads = |insts: &[&MInst]| insts.iter().any(|inst| inst.uses().any(|reg| overlap(reg, loaded)));
    reads(&packet[..load]) && reads(&packet[load + 1..])
}

/// Bits for the physical registers and the state that an instruction names, and for those that it writes. Two with no bit
/// in common can always [join](can_join).
pub(crate) fn footprint(inst: &MInst) -> (u128, u128) {
    let state = |bits: u8| u128::from(bits) << 120;
    let (mut touches, mut writes) = (state(inst.form.reads | inst.form.writes), state(inst.form.writes));
    for operand in &inst.operands {
        let bit = operand.reg().map_or(0, |reg| 1 << (16 * reg.class().single() as u32 + reg.number / 2));
        touches |= bit;
        writes |= if operand.defined().is_some() { bit } else { 0 };
    }
    (touches, writes)
}

/// Whether the registers of `next` let it join the physical instructions of a packet.
pub(crate) fn can_join(packet: &[&MInst], next: &MInst) -> bool {
    // What a call or a return writes, it writes after its packet.
    let acts_last = next.is(Traits::CALL) || next.form == &DEALLOC_RETURN;
    let conflicts = |earlier: &MInst, def: usize, written: Reg| {
        next.operands.iter().enumerate().any(|(operand, next_operand)| {
            let reads = next_operand.used().is_some_and(|reg| overlap(reg, written));
            let writes = next_operand.defined().is_some_and(|reg| overlap(reg, written));
            reads && !is_forwarded(earlier, def, next, operand)
                || writes && (!acts_last || written.number > SCRATCH.number)
        })
    };
    packet.iter().all(|earlier| {
        let mut results =
            earlier.operands.iter().enumerate().filter_map(|(def, result)| Some((def, result.defined()?)));
        earlier.form.writes & (next.form.reads | next.form.writes) == 0
            && !results.any(|(def, written)| conflicts(earlier, def, written))
    })
}
