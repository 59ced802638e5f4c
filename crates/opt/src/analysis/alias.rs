//! Whether two memory accesses can touch the same bytes.
//!
//! Scopes outside domain 0 hold only between two `alias_domain` instructions. Those count as
//! reading and writing everything, so a pass that respects its other barriers respects them too.

use looplift_ir::{
    AliasScope, Effects, Facts, Function, GlobalValue, Inst, InstData, Opcode, Payload, StackSlot, Value,
};

/// A piece of memory that no pointer into another can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    /// A slot of this function's frame.
    Slot(StackSlot),
    /// A symbol.
    Symbol(GlobalValue),
    /// Whatever an argument points to, which is not in the frame.
    Argument,
    /// Anything.
    Unknown,
}

/// What an address is a constant away from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// A value.
    Value(Value),
    /// The start of a stack slot.
    Slot(StackSlot),
}

/// The bytes that a load or store touches.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// The address, but for `offset`.
    pub base: Base,
    /// Added to the base.
    pub offset: i32,
    /// The size.
    pub bytes: u32,
    /// The object that the address is in.
    pub object: Object,
    scope: AliasScope,
    facts: Facts,
}

impl Location {
    /// The location of a load or store; `None` for anything else.
    pub fn of(func: &Function, data: &InstData) -> Option<Location> {
        let (mut address, access) = (func.resolve(data.address()?), data.access()?);
        let (mut offset, mut bytes, object) = (access.offset, data.memory_bytes(), object_of(func, address));
        for _ in 0..4 {
            let Some([rest, addend]) = func.operands_of(address, Opcode::Iadd) else { break };
            let Some(addend) = func.int_constant(addend) else { break };
            (address, offset) = (func.resolve(rest), offset.wrapping_add(addend as i32));
        }
        if data.opcode == Opcode::LoadLine {
            (offset, bytes) = (offset.wrapping_sub(bytes as i32 - 1), 2 * bytes - 1);
        }
        let (base, offset) = match func.def(address).map(|data| data.payload) {
            Some(Payload::Slot(slot, place)) => (Base::Slot(slot), offset.wrapping_add(place)),
            _ => (Base::Value(address), offset),
        };
        Some(Location { base, offset, bytes, object, scope: access.scope, facts: data.facts })
    }

    /// Whether the two are independent, whichever iterations of any loop they belong to.
    pub fn is_separate(&self, func: &Function, other: &Location) -> bool {
        let differ = match (self.object, other.object) {
            (Object::Unknown, _) | (_, Object::Unknown) => false,
            (Object::Symbol(a), Object::Symbol(b)) => func.symbols[a].name != func.symbols[b].name,
            (Object::Slot(_), _) | (_, Object::Slot(_)) => self.object != other.object,
            _ => false,
        };
        !(self.facts & other.facts).contains(Facts::VOLATILE)
            && (differ || self.scope.is_disjoint(other.scope) || (self.facts | other.facts).contains(Facts::READONLY))
    }

    /// Whether the two may be dependent, while no value is redefined between them.
    pub fn may_overlap(&self, func: &Function, other: &Location) -> bool {
        let ahead = other.offset.wrapping_sub(self.offset) as u32;
        let is_beside = self.base == other.base && ahead >= self.bytes && ahead.wrapping_neg() >= other.bytes;
        (!is_beside || (self.facts & other.facts).contains(Facts::VOLATILE)) && !self.is_separate(func, other)
    }

    /// Whether the two are the same bytes.
    pub fn is_same(&self, other: &Location) -> bool {
        (self.base, self.offset, self.bytes) == (other.base, other.offset, other.bytes)
    }

    /// Whether nothing writes the bytes during the call.
    pub fn is_read_only(&self) -> bool {
        self.facts.contains(Facts::READONLY)
    }

    /// Whether the bytes are in the frame, so that touching them cannot trap.
    pub fn is_in_frame(&self, func: &Function) -> bool {
        let end = u64::from(self.offset as u32) + u64::from(self.bytes);
        matches!(self.base, Base::Slot(slot) if end <= func.stack_slots[slot].size.into())
    }
}

/// The object that an address points into.
pub fn object_of(func: &Function, mut address: Value) -> Object {
    for _ in 0..8 {
        let Some(data) = func.def(address) else {
            return if func.def_block(address) == func.entry() { Object::Argument } else { Object::Unknown };
        };
        match (data.opcode, data.payload) {
            (Opcode::StackAddr, Payload::Slot(slot, _)) => return Object::Slot(slot),
            (Opcode::SymbolValue, Payload::Global(symbol)) => return Object::Symbol(symbol),
            (Opcode::Iadd, _) if data.facts.contains(Facts::INBOUNDS) => address = data.args[0],
            _ => break,
        }
    }
    Object::Unknown
}

/// Whether two instructions that touch memory are independent, whichever iterations they belong to.
pub fn are_separate(func: &Function, a: Inst, b: Inst) -> bool {
    Location::of(func, &func[a]).zip(Location::of(func, &func[b])).is_some_and(|(a, b)| a.is_separate(func, &b))
}

/// Whether this is a load or store of one whole value, with no guard, and not volatile.
pub fn is_plain(data: &InstData) -> bool {
    data.address_index().is_some_and(|index| index + 1 == data.args.len())
        && data.opcode.interleave() == 1
        && data.opcode != Opcode::LoadLine
        && !data.facts.contains(Facts::VOLATILE)
}

/// Whether an instruction may write memory.
pub fn writes(data: &InstData) -> bool {
    data.opcode.effects().contains(Effects::WRITES)
}

/// Whether an instruction may read memory.
pub fn reads(data: &InstData) -> bool {
    data.opcode.effects().contains(Effects::READS)
}

/// Whether an instruction may run where it otherwise would not, given only its operands.
pub fn can_speculate(func: &Function, data: &InstData) -> bool {
    let divisor = || func.int_constant(data.args[1]);
    match data.opcode {
        Opcode::Udiv | Opcode::Urem => divisor().is_some_and(|by| by != 0),
        Opcode::Sdiv | Opcode::Srem => divisor().is_some_and(|by| by != 0 && by != -1),
        // Out of range they give poison, and no target faults.
        Opcode::FcvtToSint | Opcode::FcvtToUint => data.facts.contains(Facts::INRANGE),
        _ if data.has_side_effects() => false,
        _ if data.facts.contains(Facts::CAN_MOVE) => true,
        // What a load promises of other accesses holds only where it runs.
        _ if reads(data) => Location::of(func, data)
            .is_some_and(|place| place.is_in_frame(func) && place.scope.id == 0 && !place.is_read_only()),
        _ => !data.opcode.effects().contains(Effects::TRAPS),
    }
}

/// The highest alias domain that a function starts, or has a scope in.
pub fn last_domain(func: &Function) -> Option<u16> {
    let domain = |inst: Inst| match func[inst].payload {
        Payload::Int(domain) if func[inst].opcode == Opcode::AliasDomain => Some(domain as u16),
        Payload::Access(access) if access.scope.id != 0 => Some(access.scope.domain),
        _ => None,
    };
    func.all_insts().filter_map(domain).max()
}
