//! Stores. They write exactly the bytes that the loop does, and touch no line that it leaves alone.

use looplift_ir::{Collect, Facts, InstBuilder, IntCC, Opcode, OpcodeBuilder, Value};
use smallvec::SmallVec;

use super::Emitter;
use super::loads::Stream;
use super::memory::Address;
use crate::nest::Values;
use crate::vector::Refusal;
use crate::vector::groups::Group;

/// The most elements of a vector that are worth storing one by one.
pub const MAX_SCALAR_STORES: u32 = 8;

/// What a strip stores for one group, on a unit that has only aligned lines.
pub struct Store {
    pub group: usize,
    start: Address,
    pub vectors: Values,
    /// Vectors that are zero where a guard or a gap between fields leaves memory alone.
    flags: Option<Values>,
}

impl Emitter<'_, '_> {
    pub(super) fn store(&mut self, index: usize) -> Option<()> {
        let (nest, kernel) = (self.g.nest, self.kernel);
        let group = &kernel.groups[index];
        self.flush_loads(&|loads| kernel.groups_collide(nest, loads, group));
        if self.scheme.has_masked_loads() {
            return (0..self.state.strip.copies).try_for_each(|copy| {
                let whole = group.is_dense().then(|| self.store_masked(group, copy)).flatten();
                whole.or_else(|| group.members.iter().try_for_each(|member| self.scatter(group, member, copy)))
            });
        }
        if group.is_reversed
            && (self.state.strip.length.is_some() || !self.strip_bytes(group).is_multiple_of(self.scheme.bytes))
        {
            return self.refuse(Refusal::Stride);
        }
        let bits = self.lane_bits(group);
        let value_of = |field: usize| {
            group.members.iter().find(|member| member.offset == field as u32 * group.element.bytes())?.value
        };
        let vectors = self.in_memory_order(group, &mut |this, field, copy| {
            let (values, ty) =
                (this.lanes(value_of(field).or(group.members[0].value)?, bits, copy)?, this.int_type(bits)?);
            values.iter().map(|&value| this.convert(Opcode::Bitcast, ty, value)).collected()
        })?;
        if let Some(stream) = self.state.strip.streams.get(&index) {
            return self.store_lagging(index, stream.clone(), &vectors);
        }
        let flags = match group.guard {
            // The guards of an aligned vector need no shuffles.
            Some(_)
                if self.is_aligned(group)
                    && group.element.bits() == bits
                    && group.fields == 1
                    && self.scheme.bytes > MAX_SCALAR_STORES =>
            {
                return self.store_aligned(group, &vectors);
            }
            Some(guard) => Some(self.in_memory_order(group, &mut |this, field, copy| {
                let masks = this.masks(guard, bits, copy)?;
                let flags = this.unary(Opcode::MaskToVector, &masks)?;
                if value_of(field).is_some() { Some(flags) } else { this.with_constant(Opcode::Band, &flags, 0) }
            })?),
            None if group.is_dense() => None,
            None => {
                let (ty, fields) = (self.type_of(vectors[0]).as_int(), group.fields);
                let flags = |vector: u32| {
                    let field = |lane: u32| ((vector * ty.lane_count() + lane) % fields) as usize;
                    self.constant_vector(ty, &|lane| -i64::from(value_of(field(lane)).is_some()))
                };
                Some((0..vectors.len() as u32).map(flags).collected::<Option<_>>()?)
            }
        };
        let store = Store { group: index, start: self.strip_start(group), vectors, flags };
        let Some(held) = &mut self.state.strip.held else { return self.write(&store) };
        held.push(store);
        Some(())
    }

    /// Starts a stream of stores at the current strip, given the vector before it. Each strip writes whole lines, from the one
    /// that has the last byte before it.
    pub(super) fn start_lagging(&mut self, index: usize, last: Value) -> Stream {
        let (address, offset) = self.strip_start(&self.kernel.groups[index]);
        let (start, before) = (self.offset(address, offset), self.offset(address, offset.wrapping_sub(1)));
        let line = self.g.op_imm(Opcode::Band, before, -i64::from(self.scheme.bytes));
        Stream { phase: self.g.ineg(start), carried: Values::from_slice(&[line, last]) }
    }

    fn store_lagging(&mut self, index: usize, Stream { phase, carried }: Stream, vectors: &[Value]) -> Option<()> {
        let (group, size, mut last) = (&self.kernel.groups[index], self.scheme.bytes, carried[1]);
        for (number, &vector) in (0..).zip(vectors) {
            let line = self.op(Opcode::Valign, &[core::mem::replace(&mut last, vector), vector, phase])?;
            let kind = (Opcode::Store, self.type_of(line), group.flags.aligned(size));
            self.access(kind, &[line], (carried[0], number * size as i32), None)?;
        }
        let carried = Values::from_slice(&[self.offset(carried[0], self.strip_bytes(group) as i32), last]);
        self.state.strip.streams.insert(index, Stream { phase, carried });
        Some(())
    }

    /// Ends a stream of stores before the current strip.
    pub(super) fn catch_up(&mut self, group: usize, last: Value) -> Option<()> {
        let (address, offset) = self.strip_start(&self.kernel.groups[group]);
        let start = (address, offset.wrapping_sub(self.scheme.bytes as i32));
        self.write(&Store { group, start, vectors: Values::from_slice(&[last]), flags: None })
    }

    /// Emits a store, for a strip that is as long as the current one.
    pub(super) fn write(&mut self, store: &Store) -> Option<()> {
        let (group, size) = (&self.kernel.groups[store.group], self.scheme.bytes);
        let (ty, (address, offset)) = (self.type_of(store.vectors[0]), store.start);
        let flags = if self.is_aligned(group) { group.flags.aligned(size) } else { group.flags };
        let is_full = self.state.strip.length.is_none() && self.strip_bytes(group).is_multiple_of(size);
        if is_full && store.flags.is_none() && self.has_access(Opcode::Store, ty, flags, false) {
            return (0..).zip(&store.vectors).try_for_each(|(index, &vector)| {
                let address = (address, offset.wrapping_add(index * size as i32));
                self.access((Opcode::Store, ty, flags), &[vector], address, None).map(drop)
            });
        }
        if ty.lane_count() <= MAX_SCALAR_STORES { self.store_elements(store) } else { self.store_lines(store) }
    }

    /// The parts of each field in one copy, as [`transpose`](Self::transpose) takes them.
    fn dealt(group: &Group, fields: &mut [Values]) -> Values {
        if group.is_reversed {
            fields.reverse();
        }
        (0..fields[0].len()).flat_map(|part| fields.iter().map(move |field| field[part])).collected()
    }

    fn store_masked(&mut self, group: &Group, copy: u32) -> Option<()> {
        use Opcode::*;
        let bits = self.lane_bits(group);
        let fields = group.members.iter().map(|member| self.lanes(member.value?, bits, copy));
        let mut dealt = Self::dealt(group, &mut fields.collected::<Option<SmallVec<[Values; 4]>>>()?);
        if group.is_reversed {
            dealt = self.reversed(&dealt)?;
        }
        let (ty, masks) = (self.type_of(dealt[0]), self.memory_masks(group, 0, copy)?);
        let opcode = match group.element.bits() {
            narrow if narrow == bits => Store,
            8 => Istore8,
            _ => Istore16,
        };
        let (address, offset) = self.strip_start(group);
        let position = if group.is_reversed { self.state.strip.copies - 1 - copy } else { copy };
        let offset = offset.wrapping_add((position * self.copy_bytes(group)) as i32);
        if let (Store, count @ (2 | 4), None) = (opcode, dealt.len(), &masks)
            && !self.scheme.is_in_order
            && self
                .access((if count == 2 { Store2 } else { Store4 }, ty, group.flags), &dealt, (address, offset), None)
                .is_some()
        {
            return Some(());
        }
        for (index, vector) in self.transpose(group, &dealt, true)?.into_iter().enumerate() {
            let offset = offset.wrapping_add((index as u32 * ty.lane_count() * group.element.bytes()) as i32);
            let guard = masks.as_ref().map(|masks| masks[index]);
            self.access((opcode, ty, group.flags), &[vector], (address, offset), guard)?;
        }
        Some(())
    }

    /// The strip's vectors of memory, given the lanes of each field and copy.
    pub(super) fn in_memory_order(
        &mut self,
        group: &Group,
        lanes: &mut dyn FnMut(&mut Self, usize, u32) -> Option<Values>,
    ) -> Option<Values> {
        // Narrow elements fill a vector for several copies.
        let (sharing, copies) = (self.lane_bits(group) / group.element.bits(), self.state.strip.copies);
        let mut vectors = Values::new();
        for first in (0..copies).step_by(sharing as usize) {
            let mut fields = SmallVec::<[Values; 4]>::new();
            for field in 0..group.fields as usize {
                let mut parts = Values::new();
                for copy in first..copies.min(first + sharing) {
                    parts.extend(lanes(self, field, copy)?);
                }
                for _ in 0..sharing.ilog2() {
                    let narrow = |pair: &[Value]| self.op(Opcode::Inarrow, &[pair[0], pair[pair.len() - 1]]);
                    parts = parts.chunks(2).map(narrow).collected::<Option<_>>()?;
                }
                fields.push(parts);
            }
            vectors.extend(self.transpose(group, &Self::dealt(group, &mut fields), true)?);
        }
        vectors.truncate(self.strip_bytes(group).div_ceil(self.scheme.bytes) as usize);
        if group.is_reversed { self.reversed(&vectors) } else { Some(vectors) }
    }

    /// For a conditional store that needs a branch for each line: whether both these strips of it write something.
    /// Then the lines between them lie within one object.
    pub(super) fn writes_in_both(&mut self, index: usize, ends: &[Store]) -> Option<Value> {
        let group = &self.kernel.groups[index];
        let is_one_line = self.copy_bytes(group) == self.scheme.bytes && self.scheme.bytes > MAX_SCALAR_STORES;
        if group.is_mapped || !is_one_line || !self.g.nest[group.first()].in_bounds {
            return None;
        }
        let mut writes = Values::new();
        for store in ends.iter().filter(|store| store.group == index) {
            let mask = self.mask_of(store.flags.as_ref()?[0])?;
            writes.push(self.op(Opcode::VanyTrue, &[mask])?);
        }
        Some(self.g.band(writes[0], writes[1]))
    }

    /// Stores a full strip of aligned vectors, each under its guard.
    fn store_aligned(&mut self, group: &Group, vectors: &[Value]) -> Option<()> {
        let mut masks = Values::new();
        for copy in 0..self.state.strip.copies {
            masks.extend(self.memory_masks(group, 0, copy)??);
        }
        let ((address, offset), size) = (self.strip_start(group), self.scheme.bytes as i32);
        (0..).zip(vectors.iter().zip(masks)).try_for_each(|(index, (&vector, mask))| {
            self.store_line(group, vector, (address, offset.wrapping_add(index * size)), mask)
        })
    }

    /// Stores some lanes of an aligned line. Even with none that can fault, so if the loop may leave the
    /// line alone, a branch skips it.
    fn store_line(&mut self, group: &Group, line: Value, address: Address, mask: Value) -> Option<()> {
        let kind = (Opcode::Store, self.type_of(line), group.flags.aligned(self.scheme.bytes).with(Facts::MAPPED));
        let is_safe = !group.may_fault() || self.state.strip.mapped == Some(group.first());
        let is_written = if is_safe { self.word(1) } else { self.op(Opcode::VanyTrue, &[mask])? };
        let runs = self.state.sections.runs();
        self.when(is_written, &[], runs, &mut |this| this.access(kind, &[line], address, Some(mask))).map(drop)
    }

    fn store_elements(
        &mut self,
        &Store { group, start: (address, offset), ref vectors, ref flags }: &Store,
    ) -> Option<()> {
        let group = &self.kernel.groups[group];
        let (lanes, size) = (self.type_of(vectors[0]).lane_count(), group.element.bytes());
        let is_field = |index: &u32| group.members.iter().any(|member| member.offset == index % group.fields * size);
        for index in (0..(self.strip_bytes(group) / size).min(vectors.len() as u32 * lanes)).filter(is_field) {
            let (vector, lane, iteration) = ((index / lanes) as usize, index % lanes, index / group.fields);
            let length = self.state.strip.length.filter(|_| iteration > 0);
            let mut guard = length.map(|length| self.g.icmp_imm(IntCC::UnsignedGreaterThan, length, iteration.into()));
            if let (Some(flags), Some(_)) = (flags, group.guard) {
                let flag = self.lane(flags[vector], lane)?;
                let is_on = self.g.icmp_imm(IntCC::NotEqual, flag, 0);
                guard = Some(guard.map_or(is_on, |is_active| self.g.band(is_active, is_on)));
            }
            let (element, address) =
                (self.lane(vectors[vector], lane)?, (address, offset.wrapping_add((index * size) as i32)));
            self.access((Opcode::Store, group.element.as_int(), group.flags), &[element], address, guard)?;
        }
        Some(())
    }

    pub(super) fn lane(&mut self, vector: Value, lane: u32) -> Option<Value> {
        let data = self.g.infer(Opcode::Extractlane, &[vector]).with(looplift_ir::Payload::Int(lane.into()));
        self.checked(data)
    }

    /// Stores to the aligned lines that the strip may reach, each under a mask. A line past the last
    /// byte has an empty mask, and is aimed at that byte's line, since even such a store can fault.
    fn store_lines(
        &mut self,
        &Store { group, start: (address, offset), ref vectors, ref flags }: &Store,
    ) -> Option<()> {
        let (group, ty, size) = (&self.kernel.groups[group], self.int_type(8)?, self.scheme.bytes);
        let start = self.offset(address, offset);
        let phase = self.g.op_imm(Opcode::Band, start, (size - 1).into());
        let below = self.convert(Opcode::ActiveLanes, ty.as_mask(), phase)?;
        let lines = self.rotated_lines(vectors, start, below)?;
        let flags = flags.as_ref().map_or(Some(Values::new()), |flags| self.rotated_lines(flags, start, below))?;
        let length =
            self.state.strip.length.unwrap_or_else(|| self.word(self.state.strip.copies * self.scheme.lanes()));
        let (bytes, last) = (self.scaled(length, group.record_bytes()), self.last_byte(group, length));
        let end = self.g.iadd(phase, bytes);

        for (index, &line) in lines.iter().enumerate() {
            let wanted = index as u32 * size;
            let is_last = index == vectors.len();
            // Of a full strip, only the first and the last line need a mask.
            let is_covered = self.state.strip.length.is_none() && wanted + size <= self.strip_bytes(group);
            let mut masks = Values::new();
            if index == 0 {
                masks.push(self.op(Opcode::Bnot, &[below])?);
            }
            if is_last && self.state.strip.length.is_none() && wanted == self.strip_bytes(group) {
                masks.push(below);
            } else if !is_covered {
                // The first line has some bytes and the last is not full, which makes their masks cheaper.
                let left = match index {
                    0 => self.g.op_imm(Opcode::Umin, end, size.into()),
                    _ if is_last => {
                        let beyond = self.g.op_imm(Opcode::Umax, end, wanted.into());
                        self.g.op_imm(Opcode::Band, beyond, (size - 1).into())
                    }
                    _ => self.excess(end, wanted),
                };
                masks.push(self.first_lanes(ty.as_mask(), left, index == 0)?);
            }
            let offset = if is_last { last } else { self.g.op_imm(Opcode::Umin, last, wanted.into()) };
            let byte = if index == 0 { start } else { self.g.iadd(start, offset) };
            if let Some(&flags) = flags.get(index) {
                masks.push(self.mask_of(flags)?);
            }
            let mask = masks.split_first().map(|(&first, rest)| {
                rest.iter().try_fold(first, |mask, &other| self.op(Opcode::Band, &[mask, other]))
            });
            let address = self.g.op_imm(Opcode::Band, byte, -i64::from(size));
            match mask {
                Some(mask) => self.store_line(group, line, (address, 0), mask?)?,
                None => _ = self.access((Opcode::Store, ty, group.flags.aligned(size)), &[line], (address, 0), None)?,
            }
        }
        Some(())
    }

    /// The bytes of the lines that vectors at `start` lie in; `below` selects those before `start` in its line.
    pub(super) fn rotated_lines(&mut self, vectors: &[Value], start: Value, below: Value) -> Option<Values> {
        let (ty, amount) = (self.int_type(8)?, self.g.ineg(start));
        let (mut lines, mut earlier) = (Values::new(), None);
        for &vector in vectors {
            let bytes = self.convert(Opcode::Bitcast, ty, vector)?;
            let rotated = self.op(Opcode::Valign, &[bytes, bytes, amount])?;
            lines.push(match earlier.replace(rotated) {
                Some(earlier) => self.op(Opcode::Vselect, &[below, earlier, rotated])?,
                None => rotated,
            });
        }
        lines.extend(earlier);
        Some(lines)
    }
}
