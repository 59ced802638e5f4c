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
use smallvec::SmallVec;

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
    let wide = u32::from(a.class.is_wide() || b.class.is_wide());
    a.class.single() == b.class.single() && a.number >> wide == b.number >> wide
}

pub(crate) fn is_mux(form: &Form) -> bool {
    [&MUX, &MUX_RI, &MUX_IR, &MUX_II].contains(&form)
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
        let is_argument = |reg: Reg| reg.is_virtual() || reg.class != Class::Int || reg.number < SCRATCH.number;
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

/// Whether every claim can have a unit. The sets of units nest, so the narrowest claims go first.
fn units_suffice(claims: &[u16], vector_pairs: usize) -> bool {
    let mut taken = 0;
    for width in [1, 2, 4] {
        if width == 4 {
            for _ in 0..vector_pairs {
                let pairs = [MULTIPLIERS, ANY_VECTOR_UNIT & !MULTIPLIERS];
                let Some(pair) = pairs.into_iter().find(|pair| pair & taken == 0) else { return false };
                taken |= pair;
            }
        }
        for units in claims.iter().filter(|units| units.count_ones() == width) {
            let free = units & !taken;
            if free == 0 {
                return false;
            }
            taken |= free & free.wrapping_neg();
        }
    }
    true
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
    let mut claims = SmallVec::<[u16; 16]>::new();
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
                Some(_) => most_branches = 1,
                None => {
                    form = &JUMP_IF;
                    claims.push(if inst.form == &JUMP_NEW_ODD { XTYPE_SLOTS } else { ANY_SLOT });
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
        claims.extend(needs.iter().map(|need| need.units));
        let extra_words = usize::from(is_extended(inst)) + usize::from(splits_mux(inst, earlier) && !keeps_one(inst));
        claims.extend(core::iter::repeat_n(ANY_SLOT, extra_words));
    }
    branches <= most_branches && !(excludes_stores && stores > 1) && units_suffice(&claims, vector_pairs)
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
