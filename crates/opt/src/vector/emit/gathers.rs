//! Accesses whose lanes each have an address of their own.

use looplift_ir::{Collect, InstBuilder, Opcode, Value};

use super::Emitter;
use super::memory::Address;
use crate::nest::Values;
use crate::vector::Refusal;
use crate::vector::graph::Range;
use crate::vector::groups::{Group, Member, Walk};

impl Emitter<'_, '_> {
    /// Loads one member of a group for one copy, extended with zeros.
    pub(super) fn gather(&mut self, group: &Group, member: &Member, copy: u32) -> Option<Values> {
        self.by_lanes(group, member, [Opcode::Gather, Opcode::Gather8, Opcode::Gather16], &[], copy)
    }

    pub(super) fn scatter(&mut self, group: &Group, member: &Member, copy: u32) -> Option<()> {
        let values = self.lanes(member.value?, self.lane_bits(group), copy)?;
        self.by_lanes(group, member, [Opcode::Scatter, Opcode::Scatter8, Opcode::Scatter16], &values, copy).map(drop)
    }

    /// `forms` has the opcodes for whole lanes, for bytes and for halfwords.
    fn by_lanes(
        &mut self,
        group: &Group,
        member: &Member,
        forms: [Opcode; 3],
        stored: &[Value],
        copy: u32,
    ) -> Option<Values> {
        let bits = self.lane_bits(group);
        let ty = self.vector_type(bits, group.element.is_float())?;
        let opcode = forms[if group.element.bits() == bits { 0 } else { group.element.bytes().min(2) as usize }];
        if !self.has_access(opcode, ty, group.flags, false) {
            return self.refuse(Refusal::Stride);
        }
        let Some(((base, offset), indices)) = self.indices(group, member, copy) else {
            return self.refuse(Refusal::Stride);
        };
        let masks = self.active(group.guard).map_or(Some(Values::new()), |active| self.masks(active, bits, copy))?;
        let (base, mut results) = (self.offset(base, offset), Values::new());
        for (part, &indices) in indices.iter().enumerate() {
            let args = stored.get(part).into_iter().chain([&base, &indices]).chain(masks.get(part));
            let inst = self.g.access(opcode, ty, group.flags, &args.copied().collected::<Values>(), 0);
            results.extend_from_slice(self.g.func.results(inst));
        }
        Some(results)
    }

    /// An address, and the elements from there to each lane's.
    fn indices(&mut self, group: &Group, member: &Member, copy: u32) -> Option<(Address, Values)> {
        let (bits, size) = (self.lane_bits(group), group.element.bytes() as i32);
        let (ty, parts) = (self.int_type(bits)?, self.parts(bits));
        // Indices are unsigned, so narrow ones count from the lowest.
        let lowest = |range: Range| {
            if bits == 32 {
                Some(0)
            } else {
                Range::point(range.hi - range.lo).fits(bits, false).then_some(range.lo as i64)
            }
        };
        let stride = match group.walk {
            Walk::Indexed { ref base, index } => {
                let least = lowest(self.graph[index].range)?;
                let index = self.graph.sum(&[(index, 1)], -least);
                return Some(((self.g.poly(base), (least as i32).wrapping_mul(size)), self.lanes(index, bits, copy)?));
            }
            Walk::Strided(ref stride) => stride.clone(),
            Walk::Records => crate::nest::Poly::constant(group.fields as i32 * if group.is_reversed { -1 } else { 1 }),
        };
        let ((address, offset), lanes) = (self.g.address(member.access), self.scheme.lanes());
        let Some(stride) = stride.as_constant() else {
            let stride = (bits == 32).then(|| self.g.poly(&stride))?;
            let strides = self.splat(stride, bits)?;
            let numbers = |part| {
                let iteration = self.iteration(parts, part);
                self.constant_vector(ty, &|lane| i64::from(copy * lanes) + iteration(lane))
            };
            let numbers: Values = (0..parts).map(numbers).collected::<Option<_>>()?;
            return Some(((address, offset), self.binary(Opcode::Imul, &numbers, &strides)?));
        };
        // Every copy uses the same indices.
        let least = lowest(Range::new(0, (lanes - 1).into()).times(Range::point(stride.into())))?;
        let indices = |part| {
            let iteration = self.iteration(parts, part);
            self.constant_vector(ty, &|lane| iteration(lane) * i64::from(stride) - least)
        };
        let indices = (0..parts).map(indices).collected::<Option<_>>()?;
        let skipped = (least as i32).wrapping_add(stride.wrapping_mul((copy * lanes) as i32));
        Some(((address, offset.wrapping_add(skipped.wrapping_mul(size))), indices))
    }
}
