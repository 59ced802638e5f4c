//! `promote`: turns stack slots into SSA values.
//!
//! A slot qualifies if its address is only ever loaded from and stored to at constant offsets, and
//! any two accesses touch the same bytes or none in common. Each such piece becomes a variable.

use alloc::vec::Vec;

use cranelift_entity::{EntitySet, SecondaryMap};
use looplift_ir::graph::Cfg;
use looplift_ir::{
    Collect, Cursor, Function, HashMap, Inst, InstBuilder, Opcode, OpcodeBuilder, Payload, StackSlot, Type, Value,
    Variables,
};

use crate::Context;
use crate::analysis::alias;
use crate::simplify::remove_dead_code;

/// A place in a slot.
type Place = (StackSlot, i32);

/// Promotes every slot that qualifies.
pub fn run(func: &mut Function, _: &mut Context) -> bool {
    // Promoting a slot that holds the address of another may free that one.
    const ROUNDS: usize = 3;
    (0..ROUNDS).take_while(|_| func.stack_slots.values().any(|slot| slot.size != 0) && promote(func)).count() != 0
}

#[derive(Default)]
struct Survey {
    addresses: SecondaryMap<Value, Option<Place>>,
    pieces: Vec<(Place, Type)>,
    refused: EntitySet<StackSlot>,
}

impl Survey {
    fn new(func: &Function, cfg: &Cfg) -> Survey {
        let mut survey = Survey { addresses: func.value_map(), ..Survey::default() };
        for &block in cfg.order() {
            func.blocks[block].insts.iter().for_each(|&inst| survey.visit(func, inst));
            func.blocks[block].edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| survey.escape(arg));
        }
        survey.pieces.sort_by_key(|&(place, ty)| (place, ty.bytes()));
        survey.pieces.dedup_by_key(|&mut (place, ty)| (place, ty.bytes()));
        for (index, &((slot, offset), ty)) in survey.pieces.iter().enumerate() {
            let next = survey.pieces.get(index + 1).filter(|next| next.0.0 == slot);
            let limit = i64::from(func.stack_slots[slot].size).min(next.map_or(i64::MAX, |next| next.0.1.into()));
            if offset < 0 || i64::from(offset) + i64::from(ty.bytes()) > limit {
                survey.refused.insert(slot);
            }
        }
        survey
    }

    fn visit(&mut self, func: &Function, inst: Inst) {
        let data = &func[inst];
        if let Payload::Slot(slot, offset) = data.payload {
            self.addresses[func.result(inst)] = Some((slot, offset));
        } else if let (Opcode::Iadd, &[base, addend]) = (data.opcode, &data.args[..])
            && let (Some((slot, offset)), Some(addend)) = (self.addresses[base], func.int_constant(addend))
        {
            self.addresses[func.result(inst)] = Some((slot, offset.wrapping_add(addend as i32)));
        } else {
            let place = self.accessed(func, inst);
            self.pieces.extend(place.map(|place| (place, data.memory_type())));
            let others = data
                .args
                .iter()
                .enumerate()
                .filter(|&(index, _)| place.is_none() || data.address_index() != Some(index));
            others.for_each(|(_, &arg)| self.escape(arg));
        }
    }

    fn escape(&mut self, value: Value) {
        self.refused.extend(self.addresses[value].map(|(slot, _)| slot));
    }

    /// The place that a plain load or store touches, if it is in a slot.
    fn accessed(&self, func: &Function, inst: Inst) -> Option<Place> {
        let data = &func[inst];
        let (slot, offset) = self.addresses[data.address()?]?;
        alias::is_plain(data).then_some((slot, offset.wrapping_add(data.access()?.offset)))
    }
}

fn promote(func: &mut Function) -> bool {
    let cfg = Cfg::new(func);
    let survey = Survey::new(func, &cfg);
    let mut variables = Variables::default();
    let chosen = survey.pieces.iter().filter(|((slot, _), _)| !survey.refused.contains(*slot));
    let pieces: HashMap<_, _> = chosen.map(|&(place, ty)| (place, (variables.declare(ty), ty))).collected();
    let mut has_emptied = false;
    for (_, slot) in func.stack_slots.iter_mut().filter(|&(slot, _)| !survey.refused.contains(slot)) {
        has_emptied |= core::mem::take(&mut slot.size) != 0;
    }
    // An address in an emptied slot must go, even if nothing is accessed there.
    if !has_emptied {
        return false;
    }
    cfg.drop_unreachable(&mut func.layout);
    for &block in cfg.order() {
        for inst in func.take_insts(block) {
            let piece = survey.accessed(func, inst).and_then(|place| pieces.get(&place));
            let Some(&(variable, held)) = piece else {
                func.at_end(block).place(inst);
                continue;
            };
            let data = func[inst].clone();
            if alias::writes(&data) {
                let mut cursor = func.at_end(block);
                let narrow = cursor.resize(data.memory_type(), data.args[0], false);
                variables.assign(block, variable, reinterpret(&mut cursor, held, narrow));
            } else {
                let value = variables.read(func, block, variable);
                let mut cursor = func.at_end(block);
                let narrow = reinterpret(&mut cursor, data.memory_type(), value);
                let loaded = cursor.resize(data.ty, narrow, data.opcode.is_signed_load());
                func.replace_value(func.result(inst), loaded);
            }
        }
    }
    variables.finish(func);
    remove_dead_code(func);
    true
}

fn reinterpret(cursor: &mut Cursor, ty: Type, value: Value) -> Value {
    if cursor.func.value_type(value) == ty { value } else { cursor.bitcast(ty, value) }
}
