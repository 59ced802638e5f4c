//! Loads and stores of any type. None touches a byte outside the value.

use looplift::ir::{InstBuilder, MemFlags, Opcode, OpcodeBuilder, Type, Value};

use super::{Emitter, Operand};
use crate::types::{BOOL, Ty, Types};

/// Where an access goes, and what is known about it.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub address: Value,
    pub offset: u32,
    pub flags: MemFlags,
}

impl Place {
    pub fn new(address: Value, flags: MemFlags) -> Place {
        Place { address, offset: 0, flags }
    }

    pub fn advanced(self, bytes: u32) -> Place {
        let log2_align = self.flags.access(0).advanced(bytes as i32).log2_align;
        Place { offset: self.offset + bytes, flags: MemFlags { log2_align, ..self.flags }, ..self }
    }
}

/// The offset and type of each of the widest accesses that cover an integer.
fn chunks(ty: Ty) -> impl Iterator<Item = (u32, Ty)> {
    let (size, mut offset) = (ty.bits().div_ceil(8), 0);
    std::iter::from_fn(move || {
        let bytes = 1 << (size - offset).min(8).checked_ilog2()?;
        offset += bytes;
        Some((offset - bytes, Ty::Int(8 * bytes)))
    })
}

/// Whether the lanes of a vector lie in memory as an array's elements do.
fn is_like_array(ty: Ty) -> bool {
    ty.is_vector() && ty.lane_bits().is_multiple_of(8)
}

impl Emitter {
    pub fn read(&mut self, types: &Types, ty: Ty, place: Place) -> Operand {
        if let Some(exact) = ty.exact() {
            return Operand::new(ty, self.load(exact, place.flags, place.address, place.offset as i32));
        }
        match ty {
            Ty::Int(_) => {
                let (part, mut parts) = (ty.uniform_parts().0, super::Parts::new());
                for (offset, chunk) in chunks(ty) {
                    let bits = self.read(types, chunk, place.advanced(offset)).value();
                    let mut bits = self.resize(part, bits, false);
                    if let Some(lower) = (offset % 8 != 0).then(|| parts.pop()).flatten() {
                        let raised = self.op_imm(Opcode::Ishl, bits, (offset % 8 * 8).into());
                        bits = self.bor(lower, raised);
                    }
                    parts.push(bits);
                }
                if ty.bits().is_multiple_of(8) { Operand { ty, parts } } else { self.wrap(ty, parts) }
            }
            _ if is_like_array(ty) => {
                let lane = |index| self.read(types, ty.lane(), place.advanced(index * ty.lane_bits() / 8));
                let lanes: Vec<_> = (0..ty.lanes()).map(lane).collect();
                self.gather(ty, &lanes)
            }
            Ty::Vector { .. } => {
                let bits = self.read(types, Ty::Int(ty.bits()), place);
                self.reinterpret(&bits, ty)
            }
            _ => {
                let leaves = types.leaves(ty).into_iter();
                Operand {
                    ty,
                    parts: leaves.flat_map(|(leaf, at)| self.read(types, leaf, place.advanced(at)).parts).collect(),
                }
            }
        }
    }

    pub fn write(&mut self, types: &Types, x: &Operand, place: Place) {
        match x.ty {
            ty if ty.exact().is_some() || ty == BOOL => {
                _ = self.store(place.flags, x.value(), place.address, place.offset as i32)
            }
            Ty::Int(_) => {
                for (offset, chunk) in chunks(x.ty) {
                    let mut bits = x.parts[offset as usize / 8];
                    if offset % 8 != 0 {
                        bits = self.op_imm(Opcode::Ushr, bits, (offset % 8 * 8).into());
                    }
                    let bits = self.resize(chunk.uniform_parts().0, bits, false);
                    self.write(types, &Operand::new(chunk, bits), place.advanced(offset));
                }
            }
            ty if is_like_array(ty) => {
                for (index, lane) in (0..).zip(self.lanes(x)) {
                    self.write(types, &lane, place.advanced(index * ty.lane_bits() / 8));
                }
            }
            Ty::Vector { .. } => {
                let bits = self.reinterpret(x, Ty::Int(x.ty.bits()));
                self.write(types, &bits, place);
            }
            _ => {
                let mut parts = x.parts.iter().copied();
                for (ty, offset) in types.leaves(x.ty) {
                    let parts = parts.by_ref().take(ty.uniform_parts().1 as usize).collect();
                    self.write(types, &Operand { ty, parts }, place.advanced(offset));
                }
            }
        }
    }

    /// Emits a short `memcpy`, `memmove` or `memset` as loads and stores, and says whether it did.
    ///
    /// The IR's own operations carry no alignment, so only here can words be used for them.
    pub fn unrolled_block_operation(
        &mut self,
        opcode: Opcode,
        [to, from, _]: [Value; 3],
        size: i64,
        flags: MemFlags,
    ) -> bool {
        const MAX_ACCESSES: i64 = 8;
        let unit = flags.access(0).align().min(4);
        let byte = self.func.int_constant(from);
        if !(0..=MAX_ACCESSES * i64::from(unit)).contains(&size) || (opcode == Opcode::Memset && byte.is_none()) {
            return false;
        }
        let (mut offset, mut pieces) = (0, Vec::new());
        while let Some(log2) = (size as u32 - offset).min(unit).checked_ilog2() {
            let (ty, place) = (Type::int(8 << log2), Place::new(to, flags).advanced(offset));
            let value = match byte.filter(|_| opcode == Opcode::Memset) {
                Some(byte) => self.iconst(ty, (byte & 0xff) * 0x0101_0101),
                None => self.load(ty, place.flags, from, offset as i32),
            };
            pieces.push((value, place));
            offset += ty.bytes();
        }
        for (value, place) in pieces {
            self.store(place.flags, value, to, place.offset as i32);
        }
        true
    }
}
