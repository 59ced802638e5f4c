//! Loads. A target with masked loads reads just the active lanes. Any other reads aligned lines and
//! realigns them, and each line that it reads has a byte from the first to the last that the loop does.

use looplift_ir::{Collect, InstBuilder, Opcode, OpcodeBuilder, Type, Value};

use super::memory::Address;
use super::stores::MAX_SCALAR_STORES;
use super::values::by_sign;
use super::{Emitter, access_cost};
use crate::nest::{AccessId, Values};
use crate::vector::Refusal;
use crate::vector::graph::Source;
use crate::vector::groups::Group;

/// Consecutive vectors at any address, for one aligned load or store each.
#[derive(Clone)]
pub struct Stream {
    /// An address whose low bits say where the vectors start within a line.
    pub phase: Value,
    /// The address of the next line, the line or the stored vector before it, and for a stencil the last vector.
    pub carried: Values,
}

impl Emitter<'_, '_> {
    /// What a load gives in one copy, extended as `signed` says if it is narrower than the base width.
    pub(super) fn loaded(&mut self, access: AccessId, copy: u32, signed: bool) -> Option<Values> {
        let mut groups = self.kernel.groups.iter().enumerate();
        let (index, group, member) = groups
            .find_map(|(index, group)| Some((index, group, group.members.iter().find(|m| m.access == access)?)))?;
        let signed = signed && group.element.bits() < self.scheme.base;
        if let Some(known) = self.state.strip.leaves.get(&(Source::Load(access), copy, signed)) {
            return Some(known.clone());
        }
        let record = group.record_of(member.offset);
        let dealt = match (group.is_dense(), self.scheme.has_masked_loads()) {
            (true, true) => self.load_masked(group, record, copy, signed),
            (true, false) => Some(self.load_realigned(index, record, copy, signed)?),
            (false, _) => None,
        };
        let Some(dealt) = dealt else {
            let values = if self.scheme.has_masked_loads() {
                self.gather(group, member, copy)?
            } else {
                self.look_up(index, copy)?
            };
            let values = if signed { self.extend_within(&values, group.element.bits(), true)? } else { values };
            self.state.strip.leaves.insert((Source::Load(access), copy, signed), values.clone());
            return Some(values);
        };
        for member in group.members.iter().filter(|member| group.record_of(member.offset) == record) {
            let field = (member.offset - record) / group.element.bytes();
            let field = if group.is_reversed { group.fields - 1 - field } else { field };
            let mut values: Values =
                dealt.iter().copied().skip(field as usize).step_by(group.fields as usize).collected();
            if let (Some(guard), false) = (group.guard, self.scheme.has_masked_loads()) {
                let masks = self.masks(guard, self.lane_bits(group), copy)?;
                let zero = self.g.constant(self.type_of(values[0]), 0);
                values = masks
                    .iter()
                    .zip(values)
                    .map(|(&on, x)| self.op(Opcode::Vselect, &[on, x, zero]))
                    .collected::<Option<_>>()?;
            }
            self.state.strip.leaves.insert((Source::Load(member.access), copy, signed), values);
        }
        self.state.strip.leaves.get(&(Source::Load(access), copy, signed)).cloned()
    }

    /// Emits the loads that have been put off and pass a test. Those that nothing uses are dead code.
    pub(super) fn flush_loads(&mut self, is_due: &dyn Fn(&Group) -> bool) {
        let kernel = self.kernel;
        let (due, rest) = self.state.strip.pending.iter().partition(|&&index| is_due(&kernel.groups[index]));
        self.state.strip.pending = rest;
        for member in due.into_iter().flat_map(|index: usize| &kernel.groups[index].members) {
            for (copy, signed) in (0..self.state.strip.copies).flat_map(|copy| [(copy, false), (copy, true)]) {
                // A failure comes up again if the value is needed.
                _ = self.loaded(member.access, copy, signed);
            }
        }
    }

    fn load_masked(&mut self, group: &Group, record: u32, copy: u32, signed: bool) -> Option<Values> {
        use Opcode::*;
        let bits = self.lane_bits(group);
        let (ty, count) = (self.vector_type(bits, group.element.is_float())?, self.parts(bits) * group.fields);
        let opcode = match group.element.bits() {
            narrow if narrow == bits => Load,
            8 => by_sign(signed, Sload8, Uload8),
            _ => by_sign(signed, Sload16, Uload16),
        };
        let masks = self.memory_masks(group, record, copy)?;
        if masks.is_none() && group.has_gap() && (group.is_reversed || !self.state.strip.has_successor) {
            return self.refuse(Refusal::Stride);
        }
        let (address, offset) = self.strip_start(group);
        let position = if group.is_reversed { self.state.strip.copies - 1 - copy } else { copy };
        let offset = offset.wrapping_add((record + position * self.copy_bytes(group)) as i32);
        if let (Load, 2 | 4, None) = (opcode, count, &masks)
            && !self.scheme.is_in_order
            && let Some(dealt) =
                self.access((if count == 2 { Load2 } else { Load4 }, ty, group.flags), &[], (address, offset), None)
        {
            return if group.is_reversed { self.reversed(&dealt) } else { Some(dealt) };
        }
        let mut vectors = Values::new();
        for index in 0..count {
            let offset = offset.wrapping_add((index * ty.lane_count() * group.element.bytes()) as i32);
            let guard = masks.as_ref().map(|masks| masks[index as usize]);
            vectors.extend(self.access((opcode, ty, group.flags), &[], (address, offset), guard)?);
        }
        let vectors = if group.is_reversed { self.reversed(&vectors)? } else { vectors };
        self.transpose(group, &vectors, false)
    }

    fn load_realigned(&mut self, index: usize, record: u32, copy: u32, signed: bool) -> Option<Values> {
        let group = &self.kernel.groups[index];
        let is_simple = group.fields == 1 && !group.is_reversed && self.scheme.bytes > MAX_SCALAR_STORES;
        if group.may_fault() && !is_simple {
            return self.refuse(Refusal::ConditionalLoad);
        }
        if !self.state.strip.windows.contains_key(&(index, record)) {
            self.load_windows(index)?;
        }
        let window = self.state.strip.windows.get(&(index, record))?.clone();
        // Narrow elements fill a vector for several copies.
        let sharing = self.lane_bits(group) / group.element.bits();
        let count = (self.parts(group.element.bits()) * group.fields) as usize;
        let first = (copy / sharing) as usize * count;
        let vectors: Values = (first..first + count).map(|index| window[index.min(window.len() - 1)]).collected();
        let mut dealt = self.transpose(group, &vectors, false)?;
        if group.element.is_float() {
            let ty = self.vector_type(group.element.bits(), true)?;
            dealt = dealt.iter().map(|&bits| self.convert(Opcode::Bitcast, ty, bits)).collected::<Option<_>>()?;
        }
        for level in (0..sharing.ilog2()).rev() {
            let opcode = match copy >> level & 1 {
                0 => by_sign(signed, Opcode::SwidenLow, Opcode::UwidenLow),
                _ => by_sign(signed, Opcode::SwidenHigh, Opcode::UwidenHigh),
            };
            dealt = self.unary(opcode, &dealt)?;
        }
        Some(dealt)
    }

    /// Loads the vectors of the whole strip for each record of a group.
    fn load_windows(&mut self, index: usize) -> Option<()> {
        let (group, size) = (&self.kernel.groups[index], self.scheme.bytes);
        let count = self.strip_bytes(group).div_ceil(size) as usize;
        if group.is_reversed && !self.strip_bytes(group).is_multiple_of(size) {
            return self.refuse(Refusal::Stride);
        }
        // The first record starts this many bytes into the vectors.
        let (vectors, lead) = match self.state.strip.streams.get(&index) {
            Some(stream) => {
                (self.advance(index, stream.clone())?, (size - group.reach()) * u32::from(group.reach() > 0))
            }
            None if group.may_fault() => (self.guarded_span(group)?, 0),
            None if self.is_aligned(group) && group.reach() == 0 => {
                let (address, offset) = self.strip_start(group);
                let line = |index| self.aligned_line(group, (address, offset.wrapping_add(index * size as i32)));
                ((0..count as i32).map(line).collected::<Option<_>>()?, 0)
            }
            None => (self.span(group)?, 0),
        };
        for record in group.members.iter().map(|member| group.record_of(member.offset)) {
            let (skipped, shift) = (((lead + record) / size) as usize, (lead + record) % size);
            let vector = |index: usize| vectors[(skipped + index).min(vectors.len() - 1)];
            let amount = self.word(shift);
            let realign = |j| {
                if shift == 0 { Some(vector(j)) } else { self.op(Opcode::Valign, &[vector(j), vector(j + 1), amount]) }
            };
            let window: Values = (0..count).map(realign).collected::<Option<_>>()?;
            let window = if group.is_reversed { self.reversed(&window)? } else { window };
            self.state.strip.windows.insert((index, record), window);
        }
        Some(())
    }

    /// Whether a group's vectors start at multiples of their size.
    pub(super) fn is_aligned(&self, group: &Group) -> bool {
        let address = |group: &Group| &self.g.nest[group.first()].address;
        let distance =
            self.state.strip.aligned.and_then(|index| address(group).offset_from(address(&self.kernel.groups[index])));
        distance.is_some_and(|distance| distance % self.scheme.bytes as i32 == 0)
    }

    fn line_type(&mut self, group: &Group) -> Option<Type> {
        self.int_type(group.element.bits())
    }

    fn aligned_line(&mut self, group: &Group, address: Address) -> Option<Value> {
        let kind = (Opcode::LoadLine, self.line_type(group)?, group.flags.aligned(self.scheme.bytes));
        Some(self.access(kind, &[], address, None)?[0])
    }

    /// Whether the target ignores the low bits of a line's address.
    fn ignores_phase(&mut self, group: &Group) -> Option<bool> {
        let ty = self.line_type(group)?;
        let cost = |align| access_cost(self.g.isa, Opcode::LoadLine, ty, group.flags.aligned(align), false);
        Some(cost(1) == cost(self.scheme.bytes))
    }

    /// An address from which [`line_at`](Self::line_at) finds the line that holds the byte at `address`.
    fn line_address(&mut self, group: &Group, address: Value) -> Option<Value> {
        let mask = -i64::from(self.scheme.bytes);
        Some(if self.ignores_phase(group)? { address } else { self.g.op_imm(Opcode::Band, address, mask) })
    }

    fn line_at(&mut self, group: &Group, address: Address) -> Option<Value> {
        if !self.ignores_phase(group)? {
            return self.aligned_line(group, address);
        }
        let kind = (Opcode::LoadLine, self.line_type(group)?, group.flags.aligned(1));
        Some(self.access(kind, &[], address, None)?[0])
    }

    /// The line that holds a byte.
    pub(super) fn line(&mut self, group: &Group, address: Value) -> Option<Value> {
        let address = self.line_address(group, address)?;
        self.line_at(group, (address, 0))
    }

    /// The vectors from a group's first byte in the strip to its last. Inactive lanes are unspecified.
    fn span(&mut self, group: &Group) -> Option<Values> {
        let (size, (address, offset)) = (self.scheme.bytes, self.strip_start(group));
        let start = self.offset(address, offset);
        let bytes = self.strip_bytes(group) - group.record_bytes() + group.extent();
        let mut lines = Values::new();
        for wanted in (0..=bytes.div_ceil(size)).map(|index| index * size) {
            let furthest = self.word(wanted.min(bytes - 1));
            let offset = match self.state.strip.length {
                None if wanted < bytes => {
                    let address = self.line_address(group, start)?;
                    lines.push(self.line_at(group, (address, wanted as i32))?);
                    continue;
                }
                None => furthest,
                Some(length) if group.is_reversed => {
                    let (whole, used) = (self.word(self.strip_bytes(group)), self.scaled(length, group.record_bytes()));
                    let skipped = self.g.isub(whole, used);
                    if wanted == 0 { skipped } else { self.g.umax(skipped, furthest) }
                }
                Some(_) if wanted == 0 => furthest,
                Some(length) => {
                    let last = self.last_byte(group, length);
                    if wanted < bytes { self.g.umin(last, furthest) } else { last }
                }
            };
            let address = if self.g.func.int_constant(offset) == Some(0) { start } else { self.g.iadd(start, offset) };
            lines.push(self.line(group, address)?);
        }
        lines.windows(2).map(|pair| self.op(Opcode::Valign, &[pair[0], pair[1], start])).collected()
    }

    /// As [`span`](Self::span), but a branch skips each line that holds no active lane.
    fn guarded_span(&mut self, group: &Group) -> Option<Values> {
        let (bits, (address, offset)) = (self.lane_bits(group), self.strip_start(group));
        // Lanes that another strip counts are still loaded.
        let active = if self.state.strip.length.is_some() { self.active(group.guard) } else { group.guard }?;
        let mut flags = self.in_memory_order(group, &mut |this, _, copy| {
            let masks = this.masks(active, bits, copy)?;
            this.unary(Opcode::MaskToVector, &masks)
        })?;
        let (start, size, bytes) = (self.offset(address, offset), self.scheme.bytes, self.int_type(8)?);
        let (phase, ty) = (self.g.op_imm(Opcode::Band, start, (size - 1).into()), self.line_type(group)?);
        let (below, zero) = (self.convert(Opcode::ActiveLanes, bytes.as_mask(), phase)?, self.g.constant(ty, 0));
        if !self.strip_bytes(group).is_multiple_of(size) {
            // The rest of the vector repeats the strip's lanes.
            let used = self.word(self.strip_bytes(group) / group.element.bytes());
            let used = self.convert(Opcode::ActiveLanes, ty.as_mask(), used)?;
            flags[0] = self.op(Opcode::Vselect, &[used, flags[0], zero])?;
        }
        let (rotated, mut lines) = (self.rotated_lines(&flags, start, below)?, Values::new());
        for (index, &flags) in rotated.iter().enumerate() {
            let mut mask = self.mask_of(flags)?;
            if index == 0 || index + 1 == rotated.len() {
                let own = if index == 0 { self.op(Opcode::Bnot, &[below])? } else { below };
                mask = self.op(Opcode::Band, &[mask, own])?;
            }
            let (is_read, runs) = (self.op(Opcode::VanyTrue, &[mask])?, self.state.sections.runs());
            let address = self.offset(start, (index as u32 * size) as i32);
            lines.extend(
                self.when(is_read, &[zero], runs, &mut |this| Some(Values::from_slice(&[this.line(group, address)?])))?,
            );
        }
        lines.windows(2).map(|pair| self.op(Opcode::Valign, &[pair[0], pair[1], start])).collected()
    }

    /// Starts a stream at the current strip, if a group can have one. Strips must then be full, and have successors.
    pub(super) fn start_stream(&mut self, index: usize) -> Option<Stream> {
        let group = &self.kernel.groups[index];
        let is_plain =
            group.is_dense() && !group.is_store && !group.is_reversed && group.may_run_ahead && !group.may_fault();
        let is_needed = !self.scheme.has_masked_loads() && (group.reach() > 0 || !self.is_aligned(group));
        if !is_plain || !is_needed || !self.strip_bytes(group).is_multiple_of(self.scheme.bytes) {
            return None;
        }
        // The stream follows the last record, and the others lag behind it.
        let (address, offset) = self.strip_start(group);
        let phase = self.offset(address, offset.wrapping_add(group.reach() as i32));
        let next = self.line_address(group, phase)?;
        let line = self.line_at(group, (next, 0))?;
        let mut carried = Values::from_slice(&[self.offset(next, self.scheme.bytes as i32), line]);
        if group.reach() > 0 {
            let start = self.offset(address, offset);
            let earlier = self.line(group, start)?;
            carried.push(self.op(Opcode::Valign, &[earlier, line, phase])?);
        }
        Some(Stream { phase, carried })
    }

    /// The vector that a stream kept, if any, then those of this strip.
    fn advance(&mut self, index: usize, Stream { phase, carried }: Stream) -> Option<Values> {
        let group = &self.kernel.groups[index];
        let (address, mut line, mut vectors) = (carried[0], carried[1], Values::from(&carried[2..]));
        for offset in (0..self.strip_bytes(group) as i32).step_by(self.scheme.bytes as usize) {
            let next = self.line_at(group, (address, offset))?;
            vectors.push(self.op(Opcode::Valign, &[core::mem::replace(&mut line, next), next, phase])?);
        }
        let mut carried = Values::from_slice(&[self.offset(address, self.strip_bytes(group) as i32), line]);
        carried.extend(vectors.last().copied().filter(|_| group.reach() > 0));
        self.state.strip.streams.insert(index, Stream { phase, carried });
        Some(vectors)
    }
}
