//! Moving between a vector, its parts, its lanes and its bits.

use alloc::vec::Vec;

use looplift_ir::types::{I8, I32, VOID};
use looplift_ir::{
    Collect, InstBuilder, InstData, IntCC, MemFlags, Opcode, OpcodeBuilder, Payload, StackSlotData, Type, Value,
};

use super::{Legalizer, Scratch};
use crate::Operation;

impl Legalizer<'_> {
    pub(super) fn is_legal(&mut self, ty: Type) -> bool {
        self.part_type(ty) == ty
    }

    pub(super) fn part_type(&mut self, ty: Type) -> Type {
        if !ty.is_vector() {
            return ty;
        }
        if let Some(&(_, part)) = self.part_types.iter().find(|&&(whole, _)| whole == ty) {
            return part;
        }
        let mut part = ty;
        while part.is_vector() && !self.fits_registers(part) {
            part = part.with_lanes(part.lane_count() / 2);
        }
        self.part_types.push((ty, part));
        part
    }

    pub(super) fn part_count(&mut self, ty: Type) -> u32 {
        ty.lane_count() / self.part_type(ty).lane_count()
    }

    /// A mask counts only if it can be made from a vector and turned into one.
    fn fits_registers(&self, ty: Type) -> bool {
        let ints = ty.as_int();
        let has = |opcode, ty, input, payload| {
            self.isa.cost(&Operation { payload, ..Operation::new(opcode, ty, input) }).is_some()
        };
        let converts = || {
            self.isa.classes(ints).is_some()
                && (has(Opcode::MaskToVector, ints, ty, Payload::None)
                    || has(Opcode::Vselect, ints, ints, Payload::None))
                && has(Opcode::MaskIcmp, ty, ints, Payload::IntCC(IntCC::Equal))
        };
        self.isa.classes(ty).is_some() && (!ty.is_mask() || converts())
    }

    pub(super) fn parts_of(&mut self, value: Value) -> Vec<Value> {
        let value = self.func.resolve(value);
        self.parts.get(&value).cloned().unwrap_or_else(|| alloc::vec![value])
    }

    /// The value of type `ty` that has these parts.
    pub(super) fn join(&mut self, ty: Type, parts: Vec<Value>) -> Value {
        if let [whole] = parts[..] {
            return whole;
        }
        // An instruction in no block serves only to name the whole.
        let inst = self.func.make_inst(InstData::new(Opcode::Bitcast, ty, &[]), self.source);
        self.parts.insert(self.func.result(inst), parts);
        self.func.result(inst)
    }

    pub(super) fn lanes_of(&mut self, value: Value) -> Vec<Value> {
        let mut lanes = Vec::with_capacity(self.type_of(value).lane_count() as usize);
        for part in self.parts_of(value) {
            if self.is_scalar(part) {
                lanes.push(part);
                continue;
            }
            let known = self.known_lanes.remove(&part).unwrap_or_else(|| self.take_apart(part));
            lanes.extend_from_slice(&known);
            self.known_lanes.insert(part, known);
        }
        lanes
    }

    pub(super) fn join_lanes(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let part = self.part_type(ty);
        let parts = lanes.chunks(part.lane_count() as usize).map(|lanes| self.put_together(part, lanes)).collected();
        self.join(ty, parts)
    }

    fn take_apart(&mut self, vector: Value) -> Vec<Value> {
        let ty = self.type_of(vector);
        let (lane, indices) = (ty.lane_type(), 0..ty.lane_count());
        if ty.is_mask() {
            let ints = self.required_value(InstData::new(Opcode::MaskToVector, ty.as_int(), &[vector]));
            return self.lanes_of(ints).into_iter().map(|x| self.icmp_imm(IntCC::NotEqual, x, 0)).collected();
        }
        if let Some([scalar]) = self.func.operands_of(vector, Opcode::Splat) {
            return indices.map(|_| scalar).collected();
        }
        if let Some(Payload::Constant(id)) = self.func.def(vector).filter(|d| d.args.is_empty()).map(|d| d.payload) {
            return self.constant_lanes(lane, &self.func.constants[id].clone());
        }
        let extract = |index: u32| InstData::new(Opcode::Extractlane, lane, &[vector]).with(Payload::Int(index.into()));
        if indices.clone().all(|index| self.has(&extract(index))) {
            return indices.map(|index| self.value(extract(index))).collected();
        }
        let address = self.scratch_address(Scratch::Lanes, ty.bytes(), ty.bytes());
        self.require(whole_access(Opcode::Store, ty, &[vector, address]));
        indices.map(|index| self.load(lane, trusted(lane), address, (index * lane.bytes()) as i32)).collected()
    }

    fn put_together(&mut self, ty: Type, lanes: &[Value]) -> Value {
        if !ty.is_vector() {
            return lanes[0];
        }
        let vector = if ty.is_mask() {
            let ints = ty.as_int();
            let wide: Vec<_> = lanes.iter().map(|&lane| self.resize(ints.lane_type(), lane, false)).collected();
            let (x, ones) = (self.put_together(ints, &wide), self.constant(ints, 1));
            self.required_value(InstData::new(Opcode::MaskIcmp, ty, &[x, ones]).with(Payload::IntCC(IntCC::Equal)))
        } else {
            self.insert_lanes(ty, lanes).unwrap_or_else(|| {
                let (address, lane) = (self.scratch_address(Scratch::Lanes, ty.bytes(), ty.bytes()), ty.lane_type());
                for (index, &x) in lanes.iter().enumerate() {
                    self.store(trusted(lane), x, address, index as i32 * lane.bytes() as i32);
                }
                self.required_value(whole_access(Opcode::Load, ty, &[address]))
            })
        };
        self.known_lanes.insert(vector, lanes.into());
        vector
    }

    /// Builds a vector in a register, if the target can set each lane.
    fn insert_lanes(&mut self, ty: Type, lanes: &[Value]) -> Option<Value> {
        let mut vector = self.attempt(|this| this.splat(ty, lanes[0]))?;
        for (index, &lane) in lanes.iter().enumerate().filter(|&(_, &lane)| lane != lanes[0]) {
            let insert = InstData::new(Opcode::Insertlane, ty, &[vector, lane]).with(Payload::Int(index as i64));
            vector = self.has(&insert).then(|| self.value(insert))?;
        }
        Some(vector)
    }

    pub(super) fn constant_lanes(&mut self, lane: Type, bytes: &[u8]) -> Vec<Value> {
        let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte));
        bytes.chunks(lane.bytes() as usize).map(|bytes| self.constant(lane, bits(bytes))).collected()
    }

    fn required_value(&mut self, data: InstData) -> Value {
        let inst = self.require(data);
        self.func.resolve(self.func.result(inst))
    }

    pub(super) fn scratch_address(&mut self, purpose: Scratch, size: u32, align: u32) -> Value {
        let slot = *self.scratch[purpose as usize]
            .get_or_insert_with(|| self.func.stack_slots.push(StackSlotData { size, log2_align: 0 }));
        let data = &mut self.func.stack_slots[slot];
        *data = StackSlotData { size: data.size.max(size), log2_align: data.log2_align.max(align.ilog2() as u8) };
        self.stack_addr(I32, slot, 0)
    }

    /// The same bits as another type; the value itself if it has that type.
    pub(super) fn cast(&mut self, ty: Type, value: Value) -> Value {
        if self.type_of(value) == ty { value } else { self.bitcast(ty, value) }
    }

    /// The bits of a value as scalar integers of type `piece`, lowest first.
    pub(super) fn bits_of(&mut self, value: Value, piece: Type) -> Vec<Value> {
        let mut scalars = Vec::new();
        for part in self.parts_of(value) {
            let whole = Type::int(self.type_of(part).bits());
            let is_direct = !self.is_scalar(part) && self.has_bitcast(whole, self.type_of(part));
            let lanes = if is_direct { alloc::vec![part] } else { self.lanes_of(part) };
            scalars.extend(lanes.into_iter().map(|lane| self.cast(Type::int(self.type_of(lane).bits()), lane)));
        }
        self.regroup(&scalars, piece)
    }

    /// The value of type `ty` whose bits are those of these scalar integers.
    pub(super) fn join_bits(&mut self, ty: Type, scalars: &[Value]) -> Value {
        let part = self.part_type(ty);
        let is_direct = part.is_vector() && self.has_bitcast(part, Type::int(part.bits()));
        let unit = if is_direct { part } else { ty.lane_type() };
        let units = self.regroup(scalars, Type::int(unit.bits())).into_iter().map(|x| self.cast(unit, x)).collected();
        if is_direct { self.join(ty, units) } else { self.join_lanes(ty, &units) }
    }

    /// The integer type in which a value's bits move with the least work.
    pub(super) fn natural_piece(&mut self, ty: Type) -> Type {
        let part = self.part_type(ty);
        let whole = Type::int(part.bits());
        if part.is_vector() && self.has_bitcast(whole, part) { whole } else { ty.lane_type().as_int() }
    }

    fn has_bitcast(&self, to: Type, from: Type) -> bool {
        ![to, from].contains(&VOID) && self.isa.cost(&Operation::new(Opcode::Bitcast, to, from)).is_some()
    }

    fn regroup(&mut self, scalars: &[Value], piece: Type) -> Vec<Value> {
        let from = self.type_of(scalars[0]);
        if from == piece {
            return scalars.into();
        }
        // Going through words keeps 64-bit shifts out of it.
        if from.bits() == 64 {
            let words: Vec<Value> = scalars.iter().flat_map(|&x| <[_; 2]>::from(self.isplit(x))).collected();
            return self.regroup(&words, piece);
        }
        if piece.bits() == 64 {
            return self.regroup(scalars, I32).chunks(2).map(|pair| self.iconcat(pair[0], pair[1])).collected();
        }
        let mut pieces = Vec::new();
        for group in scalars.chunks((piece.bits() / from.bits()).max(1) as usize) {
            let mut whole = self.resize(piece.max(from), group[0], false);
            for (index, &x) in group.iter().enumerate().skip(1) {
                let wide = self.uextend(piece, x);
                let placed = self.op_imm(Opcode::Ishl, wide, index as i64 * i64::from(from.bits()));
                whole = self.bor(whole, placed);
            }
            for shift in (0..from.bits().max(piece.bits())).step_by(piece.bits() as usize) {
                let shifted = if shift == 0 { whole } else { self.op_imm(Opcode::Ushr, whole, shift.into()) };
                pieces.push(self.resize(piece, shifted, false));
            }
        }
        pieces
    }
}

/// The flags of an access to scratch memory, at a multiple of its size.
pub(super) fn trusted(ty: Type) -> MemFlags {
    MemFlags::trusted(ty.bytes())
}

/// The vector of bytes that has the size of `ty`.
pub(super) fn as_bytes(ty: Type) -> Type {
    I8.with_lanes(ty.bytes())
}

fn whole_access(opcode: Opcode, ty: Type, args: &[Value]) -> InstData {
    InstData::new(opcode, ty, args).with(Payload::Access(trusted(ty).access(0))).stating(trusted(ty).facts)
}
