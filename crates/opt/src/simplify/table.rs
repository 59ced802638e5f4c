//! A hash table of expressions that is also a stack, so that leaving a scope needs no hashing.

use alloc::vec::Vec;

use cranelift_entity::packed_option::ReservedValue;
use looplift_ir::{Effects, Inst, InstData, IntCC, Opcode, Payload, Type, Value, types};

/// All that decides the results of an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Key {
    /// Of the rest. It comes first, so that most comparisons end there.
    hash: u32,
    opcode: Opcode,
    ty: Type,
    args: [Value; 3],
    payload: Payload,
}

impl Key {
    /// The key of an instruction that need not run again once an equal one has.
    #[inline]
    pub fn of(data: &InstData) -> Option<Key> {
        let effects = data.opcode.effects();
        if !(Effects::COMMUTATIVE | Effects::TRAPS).contains(effects) || data.args.len() > 3 {
            return None;
        }
        let (given, count) = (&data.args[..], data.args.len());
        let mut args = [0, 1, 2].map(|index| given.get(index).copied().unwrap_or(Value::reserved_value()));
        if effects.contains(Effects::COMMUTATIVE) && args[count - 2] > args[count - 1] {
            args.swap(count - 2, count - 1);
        }
        Some(Key::new(data.opcode, data.ty, args, data.payload))
    }

    /// The key of what is known of how two values compare.
    pub fn pair(x: Value, y: Value) -> Key {
        Key::new(Opcode::Icmp, types::VOID, [x, y, Value::reserved_value()], Payload::None)
    }

    #[inline]
    fn new(opcode: Opcode, ty: Type, args: [Value; 3], payload: Payload) -> Key {
        let number = match payload {
            Payload::Int(bits) => (bits as u32).wrapping_add(((bits >> 32) as u32).wrapping_mul(0x2545_f491)),
            Payload::Constant(constant) => constant.as_u32(),
            Payload::Slot(slot, offset) => slot.as_u32().rotate_left(16) ^ offset as u32,
            Payload::Global(symbol) => symbol.as_u32(),
            Payload::Func(callee) => callee.as_u32(),
            _ => 0,
        };
        let mix = |hash: u32, word: u32| (hash.rotate_left(13) ^ word).wrapping_mul(0x9e37_79b9);
        let hash = args.iter().fold(mix(opcode as u32, number), |hash, arg| mix(hash, arg.as_u32()));
        Key { hash, opcode, ty, args, payload }
    }
}

/// What a key stands for.
#[derive(Clone, Copy)]
pub(super) enum Known {
    Inst(Inst),
    Relation(IntCC),
}

struct Entry {
    key: Key,
    known: Known,
    /// The entry before it in its bucket, or `NONE`.
    next: u32,
}

const NONE: u32 = u32::MAX;
const FIRST_CAPACITY: usize = 48;
/// Only this many of the latest entries are found, which keeps a search within the cache. A value from further back
/// would wait in a spill slot anyway.
const WINDOW: usize = FIRST_CAPACITY << 7;

/// A later entry hides an earlier one with the same key.
#[derive(Default)]
pub(super) struct Table {
    entries: Vec<Entry>,
    /// The latest entry of each bucket, or `NONE`.
    buckets: Vec<u32>,
}

impl Table {
    fn bucket(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.buckets.len() as u64) >> 32) as usize
    }

    #[inline]
    pub fn get(&self, key: &Key) -> Option<Known> {
        let mut index = *self.buckets.get(self.bucket(key.hash))?;
        loop {
            let entry = self.entries.get(index as usize).filter(|_| index as usize + WINDOW >= self.entries.len())?;
            if entry.key == *key {
                return Some(entry.known);
            }
            index = entry.next;
        }
    }

    #[inline]
    pub fn push(&mut self, key: Key, known: Known) {
        if 2 * self.entries.len() == self.buckets.len() && self.entries.len() < WINDOW {
            self.grow();
        }
        self.entries.push(Entry { key, known, next: NONE });
        self.link(self.entries.len() - 1);
    }

    /// Drops the latest entry.
    pub fn pop(&mut self) {
        if let Some(entry) = self.entries.pop() {
            let bucket = self.bucket(entry.key.hash);
            self.buckets[bucket] = entry.next;
        }
    }

    fn link(&mut self, index: usize) {
        let bucket = self.bucket(self.entries[index].key.hash);
        self.entries[index].next = core::mem::replace(&mut self.buckets[bucket], index as u32);
    }

    #[cold]
    fn grow(&mut self) {
        let capacity = (2 * self.entries.len()).max(FIRST_CAPACITY);
        self.entries.reserve_exact(capacity - self.entries.len());
        self.buckets = alloc::vec![NONE; 2 * capacity];
        (0..self.entries.len()).for_each(|index| self.link(index));
    }
}
