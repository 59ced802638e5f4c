//! Accesses that stay within their objects, and promise only what is true.

use looplift::ir::types::{I8, I32};
use looplift::ir::{
    AtomicRmwOp, Facts, InstBuilder, MemFlags, Opcode, OpcodeBuilder, StackSlotData, Symbol, Type, Value,
};

use super::values::Body;

/// The data that any access may use.
pub const MEMORY: &str = "memory";
/// The data that results are written to.
pub const OUTPUT: &str = "output";
/// The alignment of both, which their sizes are multiples of.
pub const ALIGN: u32 = 256;

/// An object that has been initialized.
#[derive(Clone, Copy)]
pub struct Area {
    pub base: Value,
    pub size: u32,
    pub align: u32,
    /// The alias scope that no other area has, or 0.
    pub scope: u16,
}

struct Place {
    address: Value,
    offset: i32,
    flags: MemFlags,
}

impl Body<'_> {
    pub fn symbol_address(&mut self, name: &str) -> Value {
        let symbol = self.b.func.symbols.push(Symbol { name: name.into(), offset: 0 });
        self.b.ins().symbol_value(I32, symbol)
    }

    pub fn add_slot(&mut self) {
        let (size, log2_align) =
            (self.dice.pick(&[4, 8, 8, 16, 24, 64, 300, 1100, 5000]), self.dice.pick(&[0, 2, 3, 3, 5]));
        let slot = self.b.create_sized_stack_slot(StackSlotData { size, log2_align });
        let base = self.b.ins().stack_addr(I32, slot, 0);
        if size <= 24 {
            for offset in (0..size as i32).step_by(4) {
                let word = self.value(I32);
                self.b.ins().store(MemFlags::trusted(1 << log2_align.min(2)), word, base, offset);
            }
        } else {
            let (byte, size) = (self.value(I32), self.b.ins().iconst(I32, size.into()));
            self.b.ins().memset(base, byte, size);
        }
        self.areas.push(Area { base, size, align: 1 << log2_align, scope: 0 });
    }

    /// Somewhere with `size` bytes, at a multiple of `align` at least.
    fn place(&mut self, size: u32, least_align: u32) -> Place {
        let areas: Vec<Area> =
            self.areas.iter().copied().filter(|it| it.size >= size && it.align >= least_align).collect();
        let area = self.dice.pick(&areas);
        let natural = (1 << size.max(1).ilog2()).min(area.align);
        let align = self.dice.pick(&[1, 2, 4, natural, natural, natural]).clamp(least_align, area.align);
        let mut room = (area.size - size) / align;
        let mut address = area.base;
        let indices: Vec<Value> = self.pool.iter().rev().copied().filter(|&x| self.type_of(x) == I32).take(4).collect();
        if room > 0 && !indices.is_empty() && self.dice.chance(40) {
            let mask = (1 << (room + 1).ilog2().min(self.dice.below(8) + 1)) - 1;
            let mut at = self.b.ins();
            let index = at.op_imm(Opcode::Band, self.dice.pick(&indices), mask.into());
            let distance = at.op_imm(Opcode::Ishl, index, align.ilog2().into());
            (address, room) = (at.iadd(address, distance), room - mask);
        }
        // Accesses that crowd together are the ones that depend on each other.
        let step = match self.dice.below(4) {
            0 => self.dice.below(room + 1),
            1 => room - self.dice.below(room.min(2) + 1),
            _ => self.dice.below(room.min(3) + 1),
        };
        let bias = if self.dice.chance(15) { self.dice.lane(I32) as i32 >> 12 } else { 0 };
        if bias != 0 {
            address = self.b.ins().iadd_imm(address, bias.into());
        }
        let facts = self.dice.pick(&[Facts::NOTRAP, Facts::NOTRAP, Facts::NOTRAP, Facts::empty(), Facts::VOLATILE]);
        Place {
            address,
            offset: (step * align) as i32 - bias,
            flags: MemFlags::new().with(facts).aligned(align).in_scope(area.scope),
        }
    }

    fn exact_address(&mut self, size: u32, align: u32) -> Value {
        let place = self.place(size, align);
        self.b.ins().iadd_imm(place.address, place.offset.into())
    }

    /// A plain load.
    pub fn load(&mut self, ty: Type) -> Value {
        let place = self.place(ty.bytes(), 1);
        self.b.ins().load(ty, place.flags, place.address, place.offset)
    }

    /// The opcodes that load or store a type.
    pub fn accesses_of(ty: Type) -> Vec<Opcode> {
        let suits =
            |opcode: &Opcode| opcode.memory_lane_bits().unwrap_or(0) < ty.lane_bits() && opcode.lanes().contains(ty);
        Opcode::ALL.iter().copied().filter(|opcode| opcode.base_index().is_some()).filter(suits).collect()
    }

    /// Adds a load or store, and gives what it loads.
    pub fn access(&mut self, opcode: Opcode, ty: Type, is_guarded: bool) -> Vec<Value> {
        let stored = in_memory(opcode, ty);
        let mut args: Vec<Value> = (0..opcode.base_index().unwrap_or(0)).map(|_| self.exact_value(ty)).collect();
        let place = match opcode {
            Opcode::LoadLine => {
                let line = self.place(ty.bytes(), ty.bytes());
                Place { offset: line.offset + self.dice.below(ty.bytes()) as i32, flags: line.flags.aligned(1), ..line }
            }
            _ if opcode.is_indexed() => self.place(stored.lane_bytes() * 32, 1),
            _ => self.place(stored.bytes() * opcode.interleave() as u32, 1),
        };
        args.push(place.address);
        if opcode.is_indexed() {
            let indices = self.value(ty.as_int());
            args.push(self.b.ins().op_imm(Opcode::Band, indices, 31));
        }
        if is_guarded && opcode.operand_counts().contains(&(args.len() + 1)) {
            args.push(self.value(ty.as_mask()));
        }
        let inst = self.b.ins().access(opcode, ty, place.flags, &args, place.offset);
        self.b.inst_results(inst).to_vec()
    }

    /// A loop whose pointer steps from one load or store to the next, as post-increments do.
    pub fn walk(&mut self, ty: Type) {
        let mut opcodes = Body::accesses_of(ty);
        opcodes.retain(|it| !it.is_indexed() && it.interleave() == 1 && *it != Opcode::LoadLine);
        let plain = self.dice.pick(&[Opcode::Load, Opcode::Store]);
        let opcode = if self.dice.chance(40) { plain } else { self.dice.pick(&opcodes) };
        let size = in_memory(opcode, ty).bytes();
        let (first, any) = (self.place(4 * size, 1), self.value(I32));
        let align = first.flags.access(0).align().min(size);
        let (step, flags) = (self.dice.pick(&[size as i32, -(size as i32)]), first.flags.aligned(align));
        let mut args: Vec<Value> = (0..opcode.base_index().unwrap_or(0)).map(|_| self.exact_value(ty)).collect();
        let [header, exit] = [(); 2].map(|()| self.b.create_block());
        let [pointer, left] = [(); 2].map(|()| self.b.append_block_param(header, I32));
        let mut at = self.b.ins();
        let start = at.iadd_imm(first.address, (first.offset - 3 * step.min(0)).into());
        let count = at.op_imm(Opcode::Band, any, 3);
        at.jump(header, &[start, count]);
        self.b.switch_to_block(header);
        args.push(pointer);
        let access = self.b.ins().access(opcode, ty, flags, &args, 0);
        self.b.inst_results(access).to_vec().into_iter().for_each(|loaded| self.output(loaded));
        let mut at = self.b.ins();
        let next = [at.iadd_imm(pointer, step.into()), at.iadd_imm(left, -1)];
        at.brif(left, header, &next, exit, &[]);
        self.b.switch_to_block(exit);
    }

    pub fn copy_or_fill(&mut self) {
        let size = self.dice.pick(&[0, 1, 3, 4, 7, 8, 12, 16, 31, 64, 130, 255]);
        let length = if self.dice.chance(30) {
            let any = self.value(I32);
            self.b.ins().op_imm(Opcode::Band, any, size.into())
        } else {
            self.b.ins().iconst(I32, size.into())
        };
        let to = self.exact_address(size, 1);
        let (opcode, to, from) = match self.dice.below(3) {
            0 => (Opcode::Memset, to, self.value(I32)),
            1 => (Opcode::Memmove, to, self.exact_address(size, 1)),
            _ => (Opcode::Memcpy, self.symbol_address(OUTPUT), to),
        };
        let data = self.b.ins().infer(opcode, &[to, from, length]);
        self.b.ins().insert(data.stating(self.dice.pick(&[Facts::NOTRAP, Facts::NOTRAP, Facts::empty()])));
    }

    pub fn atomic(&mut self, ty: Type, kind: usize) -> Option<Value> {
        // A narrow one may be done on the word around it.
        let word = self.exact_address(4, 4);
        let address = self.b.ins().iadd_imm(word, (self.dice.below(4 / ty.bytes()) * ty.bytes()).into());
        let (flags, x) = (MemFlags::trusted(ty.bytes()), self.value(ty));
        let expected = if self.dice.chance(50) { self.b.ins().load(ty, flags, address, 0) } else { self.value(ty) };
        let mut at = self.b.ins();
        match kind.checked_sub(4).map(|index| AtomicRmwOp::ALL[index]) {
            Some(op) => Some(at.atomic_rmw(ty, flags, op, address, x)),
            None if kind == 0 => Some(at.atomic_load(ty, flags, address)),
            None if kind == 1 => Some(at.atomic_cas(flags, address, expected, x)),
            None => {
                _ = if kind == 2 { at.atomic_store(flags, x, address) } else { at.fence() };
                None
            }
        }
    }

    /// Stores a value where it will be compared.
    pub fn output_at(&mut self, value: Value, address: Value, offset: u32) {
        let mut value = self.exact(value);
        if self.type_of(value).is_mask() {
            value = self.b.ins().mask_to_vector(value);
        }
        let flags = MemFlags::trusted(self.type_of(value).bytes().min(ALIGN));
        self.b.ins().store(flags, value, address, offset as i32);
    }

    /// Mixes a value into the output, so that no later result hides it.
    pub fn output(&mut self, value: Value) {
        let (ty, base) = (self.type_of(value).as_int(), self.symbol_address(OUTPUT));
        let value = self.exact(value);
        let offset = self.dice.below(super::OUTPUT_BYTES / ty.bytes()) * ty.bytes();
        let mut at = self.b.ins();
        let bits = match at.func.value_type(value) {
            other if other.is_mask() => at.mask_to_vector(value),
            other if other.is_float() => at.bitcast(ty, value),
            _ => value,
        };
        let old = at.load(ty, MemFlags::trusted(ty.bytes().min(ALIGN)), base, offset as i32);
        let mixed = at.iadd(old, bits);
        self.output_at(mixed, base, offset);
    }
}

/// The type in memory of an access.
fn in_memory(opcode: Opcode, ty: Type) -> Type {
    opcode.memory_lane_bits().map_or(ty, |bits| ty.with_lane_bits(bits))
}

/// The number of kinds of [`Body::atomic`].
pub const ATOMIC_KINDS: usize = 4 + AtomicRmwOp::ALL.len();
/// The types that every target has atomic operations on.
pub const ATOMIC_TYPES: [Type; 3] = [I8, Type::int(16), I32];
