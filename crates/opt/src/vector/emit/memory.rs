//! What loads and stores share: addresses, and the shuffles between memory's order and the lanes'.

use looplift_ir::{Collect, InstBuilder, MemFlags, Opcode, Type, Value};

use super::{Emitter, access_cost};
use crate::nest::Values;
use crate::vector::Refusal;
use crate::vector::groups::Group;

/// An address, as a value and a constant to add.
pub type Address = (Value, i32);

impl Emitter<'_, '_> {
    /// The bytes that a group's accesses step by for one copy.
    pub(super) fn copy_bytes(&self, group: &Group) -> u32 {
        self.scheme.lanes() * group.record_bytes()
    }

    /// The bytes that a group's accesses step by for the whole strip.
    pub(super) fn strip_bytes(&self, group: &Group) -> u32 {
        self.state.strip.copies * self.copy_bytes(group)
    }

    /// The width of the lanes that hold a group's elements.
    pub(super) fn lane_bits(&self, group: &Group) -> u32 {
        group.element.bits().max(self.scheme.base)
    }

    /// The lowest address that a group touches in a full strip.
    pub(super) fn strip_start(&mut self, group: &Group) -> Address {
        let (address, offset) = self.g.address(group.first());
        let back = if group.is_reversed { self.strip_bytes(group) - group.record_bytes() } else { 0 };
        (address, offset.wrapping_sub(back as i32))
    }

    /// The offset of the last byte that a group touches in `length` iterations.
    pub(super) fn last_byte(&mut self, group: &Group, length: Value) -> Value {
        let bytes = self.scaled(length, group.record_bytes());
        self.offset(bytes, group.extent() as i32 - group.record_bytes() as i32 - 1)
    }

    pub(super) fn scaled(&mut self, x: Value, factor: u32) -> Value {
        match factor {
            1 => x,
            _ if factor.is_power_of_two() => self.g.op_imm(Opcode::Ishl, x, factor.ilog2().into()),
            _ => self.g.imul_imm(x, factor.into()),
        }
    }

    pub(super) fn has_access(&self, opcode: Opcode, ty: Type, flags: MemFlags, guarded: bool) -> bool {
        access_cost(self.g.isa, opcode, ty, flags, guarded).is_some()
    }

    /// Adds a load or store, if the target has it, and gives its results.
    pub(super) fn access(
        &mut self,
        (opcode, ty, flags): (Opcode, Type, MemFlags),
        stored: &[Value],
        (address, offset): Address,
        guard: Option<Value>,
    ) -> Option<Values> {
        if !self.has_access(opcode, ty, flags, guard.is_some()) {
            return self.refuse(Refusal::Operation(opcode));
        }
        let args: Values = stored.iter().copied().chain([address]).chain(guard).collected();
        let inst = self.g.access(opcode, ty, flags, &args, offset);
        Some(self.g.func.results(inst).into())
    }

    /// The parts of a group's fields, given one copy's vectors of memory: part `j` of field `f` is number
    /// `j * fields + f`. With `stores`, the other way round.
    pub(super) fn transpose(&mut self, group: &Group, vectors: &[Value], stores: bool) -> Option<Values> {
        let mut result = Values::new();
        for run in vectors.chunks(if self.scheme.is_in_order { group.fields as usize } else { vectors.len() }) {
            result.extend(if stores { self.interleave(run)? } else { self.deal(run)? });
        }
        Some(result)
    }

    /// Deals the lanes of `n` vectors out to `n` others: lane `i` of the whole goes to vector `i % n`.
    pub(super) fn deal(&mut self, vectors: &[Value]) -> Option<Values> {
        match vectors.len() {
            1 => Some(vectors.into()),
            n if n % 2 == 1 => self.permute_odd(vectors, true),
            _ => {
                let (mut even, mut odd) = (Values::new(), Values::new());
                for pair in vectors.chunks(2) {
                    even.push(self.op(Opcode::VunzipEven, pair)?);
                    odd.push(self.op(Opcode::VunzipOdd, pair)?);
                }
                let (even, odd) = (self.deal(&even)?, self.deal(&odd)?);
                Some(even.iter().zip(&odd).flat_map(|(&even, &odd)| [even, odd]).collected())
            }
        }
    }

    /// Undoes [`deal`](Self::deal).
    fn interleave(&mut self, vectors: &[Value]) -> Option<Values> {
        match vectors.len() {
            1 => Some(vectors.into()),
            n if n % 2 == 1 => self.permute_odd(vectors, false),
            _ => {
                let half = |first: usize| vectors.iter().copied().skip(first).step_by(2).collected::<Values>();
                let (even, odd) = (self.interleave(&half(0))?, self.interleave(&half(1))?);
                let mut zipped = Values::new();
                for (&even, &odd) in even.iter().zip(&odd) {
                    zipped.extend([self.op(Opcode::VzipLow, &[even, odd])?, self.op(Opcode::VzipHigh, &[even, odd])?]);
                }
                Some(zipped)
            }
        }
    }

    /// Deals or interleaves an odd number of vectors. That number is prime to the lanes', so the elements of one
    /// field all have different lanes in memory: selections gather them, and one shuffle orders them.
    fn permute_odd(&mut self, vectors: &[Value], deals: bool) -> Option<Values> {
        let (ty, n) = (self.type_of(vectors[0]), vectors.len() as u32);
        // A unit that can address each lane does better with that.
        let lanes = Some(ty.lane_count()).filter(|_| !self.scheme.has_masked_loads())?;
        let mut inputs = Values::from(vectors);
        for (field, input) in (0..n).zip(&mut inputs).filter(|_| !deals) {
            let inverse = (1..lanes).find(|inverse| inverse * n % lanes == 1)?;
            *input = self.stride_lanes(*input, inverse, inverse * (lanes - field % lanes) % lanes)?;
        }
        let mut outputs = Values::new();
        for output in 0..n {
            let mut merged = inputs[0];
            for input in 1..n {
                let (vector, field) = if deals { (input, output) } else { (output, input) };
                let phase = (field + n - vector * lanes % n) % n;
                merged = self.blend(merged, inputs[input as usize], &|lane| lane % n == phase)?;
            }
            outputs.push(if deals { self.stride_lanes(merged, n, output)? } else { merged });
        }
        Some(outputs)
    }

    /// The vector whose lane `n` is lane `n * step + first` of `x`, modulo the lanes; `step` is odd.
    fn stride_lanes(&mut self, x: Value, step: u32, first: u32) -> Option<Value> {
        let (ty, lanes) = (self.type_of(x), self.type_of(x).lane_count());
        if let Some(shuffled) = self.shuffle(x, &|lane| (lane * step + first) % lanes) {
            return Some(shuffled);
        }
        let rotate = |this: &mut Self, x: Value, by: u32| {
            let amount = this.word(by % lanes * ty.lane_bytes());
            if by.is_multiple_of(lanes) { Some(x) } else { this.op(Opcode::Valign, &[x, x, amount]) }
        };
        // Each bit of a lane's number adds its share of the distance, which leaves the lower bits alone.
        let mut result = rotate(self, x, first)?;
        for bit in (0..lanes.ilog2()).filter(|bit| !((step - 1) << bit).is_multiple_of(lanes)) {
            let rotated = rotate(self, result, (step - 1) << bit)?;
            result = self.blend(result, rotated, &|lane| lane >> bit & 1 != 0)?;
        }
        Some(result)
    }

    /// `x`, with the lanes of `y` that pass a test.
    fn blend(&mut self, x: Value, y: Value, takes: &dyn Fn(u32) -> bool) -> Option<Value> {
        let flags = self.constant_vector(self.type_of(x).as_int(), &|lane| takes(lane).into())?;
        let mask = self.mask_of(flags)?;
        self.op(Opcode::Vselect, &[mask, y, x])
    }

    /// The vector whose lane `n` is lane `source(n)` of `x`.
    fn shuffle(&mut self, x: Value, source: &dyn Fn(u32) -> u32) -> Option<Value> {
        let (ty, bytes) = (self.type_of(x), self.int_type(8)?);
        let size = ty.lane_bytes();
        let order = (0..ty.bytes()).map(|byte| (source(byte / size) * size + byte % size) as u8).collected();
        let (order, x) = (self.g.func.constants.push(order), self.convert(Opcode::Bitcast, bytes, x)?);
        let data = self.g.infer(Opcode::Shuffle, &[x, x]).with(looplift_ir::Payload::Constant(order));
        let shuffled = self.checked(data)?;
        self.convert(Opcode::Bitcast, ty, shuffled)
    }

    /// The lanes of several vectors in reverse order.
    pub(super) fn reversed(&mut self, vectors: &[Value]) -> Option<Values> {
        vectors.iter().rev().map(|&vector| self.op(Opcode::Vreverse, &[vector])).collected()
    }

    /// For a target with masked accesses: the guard of each of a group's vectors of one copy, in memory's order,
    /// from the record at this offset.
    pub(super) fn memory_masks(&mut self, group: &Group, record: u32, copy: u32) -> Option<Option<Values>> {
        let bits = self.lane_bits(group);
        let (ty, count) = (self.int_type(bits)?, self.parts(bits) * group.fields);
        let Some(condition) = self.active(group.guard) else { return Some(None) };
        if group.is_reversed || group.guard.is_some() && group.has_gap() {
            return self.refuse(Refusal::Stride);
        }
        if count == 1 {
            return self.masks(condition, bits, copy).map(Some);
        }
        if let (None, Some(length)) = (group.guard, self.state.strip.length) {
            let elements = self.scaled(length, group.fields);
            let gap = (record + group.record_bytes()).saturating_sub(group.extent()) / group.element.bytes();
            let mask = |index: u32| {
                let left = self.excess(elements, gap + (copy * count + index) * ty.lane_count());
                self.convert(Opcode::ActiveLanes, ty.as_mask(), left)
            };
            return (0..count).map(mask).collected::<Option<_>>().map(Some);
        }
        let masks = self.masks(condition, bits, copy)?;
        let flags = self.unary(Opcode::MaskToVector, &masks)?;
        let flags: Values = flags.iter().flat_map(|&part| (0..group.fields).map(move |_| part)).collected();
        self.transpose(group, &flags, true)?.iter().map(|&flags| self.mask_of(flags)).collected::<Option<_>>().map(Some)
    }
}
