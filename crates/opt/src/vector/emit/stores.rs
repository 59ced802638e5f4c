//! Stores. They write exactly the bytes that the loop does, and touch no line that it leaves alone.

use looplift_ir::{Facts, InstBuilder, IntCC, Opcode, OpcodeBuilder, Value};
use smallvec::SmallVec;

use super::Emitter;
use super::memory::Address;
use crate::nest::Values;
use crate::vector::Refusal;
use crate::vector::groups::Group;

/// The most elements of a vector that are worth storing one by one.
const MAX_SCALAR_STORES: u32 = 8;

impl Emitter<'_, '_> {
    pub(super) fn store(&mut self, group: &Group) -> Option<()> {
        let (nest, kernel) = (self.g.nest, self.kernel);
        self.flush_loads(&|loads| {
            loads
                .members
                .iter()
                .any(|load| group.members.iter().any(|store| kernel.may_collide(nest, [load.access, store.access], 1)))
        });
        if self.scheme.has_masked_loads || !group.is_dense() {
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
        let vectors =
            self.in_memory_order(group, &mut |this, field, copy| this.lanes(group.members[field].value?, bits, copy))?;
        if self.store_whole(group, &vectors).is_some() {
            return Some(());
        }
        let flags = match group.guard {
            Some(guard) => Some(self.in_memory_order(group, &mut |this, _, copy| {
                let masks = this.masks(guard, bits, copy)?;
                this.unary(Opcode::MaskToVector, &masks)
            })?),
            None => None,
        };
        if self.type_of(vectors[0]).lane_count() <= MAX_SCALAR_STORES {
            return self.store_elements(group, &vectors, flags.as_deref());
        }
        self.store_lines(group, &vectors, flags.as_deref())
    }

    /// The parts of each field in one copy, as [`transpose`](Self::transpose) takes them.
    fn dealt(group: &Group, fields: &mut [Values]) -> Values {
        if group.is_reversed {
            fields.reverse();
        }
        (0..fields[0].len()).flat_map(|part| fields.iter().map(move |field| field[part])).collect()
    }

    fn store_masked(&mut self, group: &Group, copy: u32) -> Option<()> {
        use Opcode::*;
        let bits = self.lane_bits(group);
        let fields = group.members.iter().map(|member| self.lanes(member.value?, bits, copy));
        let mut dealt = Self::dealt(group, &mut fields.collect::<Option<SmallVec<[Values; 4]>>>()?);
        if group.is_reversed {
            dealt = self.reversed(&dealt)?;
        }
        let (ty, masks) = (self.type_of(dealt[0]), self.memory_masks(group, copy)?);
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
    fn in_memory_order(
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
                    parts = parts.chunks(2).map(narrow).collect::<Option<_>>()?;
                }
                fields.push(parts);
            }
            vectors.extend(self.transpose(group, &Self::dealt(group, &mut fields), true)?);
        }
        vectors.truncate(self.strip_bytes(group).div_ceil(self.scheme.bytes) as usize);
        if group.is_reversed { self.reversed(&vectors) } else { Some(vectors) }
    }

    /// Stores each vector with one instruction, if the strip is full and the target can.
    fn store_whole(&mut self, group: &Group, vectors: &[Value]) -> Option<()> {
        let (ty, size) = (self.type_of(vectors[0]), self.scheme.bytes);
        let flags = if self.is_aligned(group) { group.flags.aligned(size) } else { group.flags };

        let is_full = self.state.strip.length.is_none() && self.strip_bytes(group).is_multiple_of(size);
        if !is_full || !self.has_access(Opcode::Store, ty, flags.with(Facts::MAPPED), group.guard.is_some()) {
            return None;
        }
        let mut masks = Values::new();
        for copy in (0..self.state.strip.copies).filter(|_| group.guard.is_some()) {
            let is_simple = group.element.bits() >= self.scheme.base && self.is_aligned(group);
            masks.extend(is_simple.then(|| self.memory_masks(group, copy))???);
        }
        let (address, offset) = self.strip_start(group);
        for (index, &vector) in vectors.iter().enumerate() {
            let address = (address, offset.wrapping_add((index as u32 * size) as i32));
            match masks.get(index) {
                Some(&mask) => self.store_line(group, vector, address, mask)?,
                None => _ = self.access((Opcode::Store, ty, flags), &[vector], address, None)?,
            }
        }
        Some(())
    }

    /// Stores some lanes of an aligned line. Even with none that can fault, so if the loop may leave the
    /// line alone, a branch skips it.
    fn store_line(&mut self, group: &Group, line: Value, address: Address, mask: Value) -> Option<()> {
        let kind = (Opcode::Store, self.type_of(line), group.flags.aligned(self.scheme.bytes).with(Facts::MAPPED));
        let is_safe = group.guard.is_none() || group.is_mapped;
        let is_written = if is_safe { self.word(1) } else { self.op(Opcode::VanyTrue, &[mask])? };
        let runs = self.state.sections.runs();
        self.when(is_written, &[], runs, &mut |this| this.access(kind, &[line], address, Some(mask))).map(drop)
    }

    fn store_elements(&mut self, group: &Group, vectors: &[Value], flags: Option<&[Value]>) -> Option<()> {
        let (lanes, size) = (self.type_of(vectors[0]).lane_count(), group.element.bytes());
        let (address, offset) = self.strip_start(group);
        for index in 0..self.strip_bytes(group) / size {
            let (vector, lane, iteration) = ((index / lanes) as usize, index % lanes, index / group.fields);
            let length = self.state.strip.length.filter(|_| iteration > 0);
            let mut guard = length.map(|length| self.g.icmp_imm(IntCC::UnsignedGreaterThan, length, iteration.into()));
            if let Some(flags) = flags {
                let flag = self.lane(flags[vector], lane)?;
                let is_on = self.g.icmp_imm(IntCC::NotEqual, flag, 0);
                guard = Some(guard.map_or(is_on, |is_active| self.g.band(is_active, is_on)));
            }
            let (element, address) =
                (self.lane(vectors[vector], lane)?, (address, offset.wrapping_add((index * size) as i32)));
            self.access((Opcode::Store, group.element, group.flags), &[element], address, guard)?;
        }
        Some(())
    }

    pub(super) fn lane(&mut self, vector: Value, lane: u32) -> Option<Value> {
        let data = self.g.infer(Opcode::Extractlane, &[vector]).with(looplift_ir::Payload::Int(lane.into()));
        self.checked(data)
    }

    /// Stores to the aligned lines that the strip may reach, each under a mask. A line past the last
    /// byte has an empty mask, and is aimed at that byte's line, since even such a store can fault.
    fn store_lines(&mut self, group: &Group, vectors: &[Value], flags: Option<&[Value]>) -> Option<()> {
        let (ty, size, (address, offset)) = (self.int_type(8)?, self.scheme.bytes, self.strip_start(group));
        let start = self.offset(address, offset);
        let phase = self.g.op_imm(Opcode::Band, start, (size - 1).into());
        let below = self.convert(Opcode::ActiveLanes, ty.as_mask(), phase)?;
        let lines = self.rotated_lines(vectors, start, below)?;
        let flags = flags.map_or(Some(Values::new()), |flags| self.rotated_lines(flags, start, below))?;
        let length =
            self.state.strip.length.unwrap_or_else(|| self.word(self.state.strip.copies * self.scheme.lanes()));
        let (bytes, last) = (self.scaled(length, group.record_bytes()), self.last_byte(group, length));
        let end = self.g.iadd(phase, bytes);

        for (index, &line) in lines.iter().enumerate() {
            let wanted = index as u32 * size;
            let left = self.excess(end, wanted);
            // The first line has some bytes and the last is not full, which makes their masks cheaper.
            let left = match index {
                0 => self.g.op_imm(Opcode::Umin, left, size.into()),
                _ if index == vectors.len() => self.g.op_imm(Opcode::Band, left, (size - 1).into()),
                _ => left,
            };
            let mut mask = self.first_lanes(ty.as_mask(), left, index == 0)?;
            let byte = if index == 0 {
                let above = self.op(Opcode::Bnot, &[below])?;
                mask = self.op(Opcode::Band, &[mask, above])?;
                start
            } else {
                let offset =
                    if index == vectors.len() { last } else { self.g.op_imm(Opcode::Umin, last, wanted.into()) };
                self.g.iadd(start, offset)
            };
            if let Some(&flags) = flags.get(index) {
                let passes = self.mask_of(flags)?;
                mask = self.op(Opcode::Band, &[mask, passes])?;
            }
            let address = self.g.op_imm(Opcode::Band, byte, -i64::from(size));
            self.store_line(group, line, (address, 0), mask)?;
        }
        Some(())
    }

    /// The bytes of the lines that vectors at `start` lie in; `below` selects those before `start` in its line.
    fn rotated_lines(&mut self, vectors: &[Value], start: Value, below: Value) -> Option<Values> {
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
