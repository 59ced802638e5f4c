//! Building vectors, and moving lanes. MVE permutes almost only as it loads and stores, so most
//! rearrangements go through scratch memory.

use looplift_ir::{Collect, Format, InstData, Opcode, Payload, Type, Value};
use looplift_mach::{Area, Class, Form, Operand, Reg, Regs};
use smallvec::{SmallVec, smallvec};

use super::Shape;
use super::narrow::Overflow;
use crate::forms::*;
use crate::lower::integer::Flexible;
use crate::lower::{SCRATCH_NOTE, Selector};

const WORDS: i32 = 2;

impl Selector<'_, '_> {
    pub(super) fn move_lanes(&mut self, data: &InstData, input: Type) -> Option<Reg> {
        use Opcode::*;
        let (ir, shape) = (self.ir, Shape::of(data.ty, false));
        Some(match (data.opcode, data.payload, &data.args[..]) {
            (Vconst, Payload::Constant(bytes), _) => self.vector_constant(&ir.constants[bytes]),
            (Splat, _, &[scalar]) => self.splat(scalar, shape.size),
            (Insertlane, Payload::Int(lane), &[vector, scalar]) => self.insert_lane(vector, scalar, lane as u8),
            (Bswap | Bitrev | Vreverse, _, &[x]) => {
                let x = self.reg(x);
                self.reverse(data.opcode, x, shape)
            }
            (VzipLow | VzipHigh | VunzipEven | VunzipOdd, _, &[x, y]) => {
                self.permute_pair(data.opcode, x, y, shape.size)
            }
            _ => self.through_memory(data, input)?,
        })
    }

    fn vector_constant(&mut self, bytes: &[u8]) -> Reg {
        let mut bytes: SmallVec<[u8; 16]> = bytes.into();
        bytes.resize(16, 0);
        if let Some(size) = (0..=WORDS).find(|size| bytes[1 << size..] == bytes[..16 - (1 << size)]) {
            return self.uniform(bytes[..1 << size].iter().rfold(0, |word, &byte| word << 8 | i32::from(byte)), size);
        }
        let label = self.cx.constant(&bytes);
        let address = self.op(&ADR, label);
        self.op(&VLOAD_CONSTANT, address)
    }

    /// The words of a scalar, in general registers.
    pub(super) fn words(&mut self, scalar: Value) -> Regs {
        let regs = self.regs(scalar);
        match regs[0].operand_class() {
            Class::Vec => smallvec![self.change_file(regs[0])],
            Class::VecWide => self.emit(&R_FROM_D, regs[0]).defs().collected(),
            _ => regs,
        }
    }

    fn splat(&mut self, scalar: Value, size: i32) -> Reg {
        match self.ir.lane_constant(scalar) {
            Some(bits) if size <= WORDS => self.uniform(bits as i32, size),
            Some(bits) => self.vector_constant(&[bits.to_le_bytes(); 2].concat()),
            None => {
                let words = self.words(scalar);
                let low = self.op(&VDUP, (words[0], size.min(WORDS)));
                let high = words.get(1).into_iter().flat_map(|&high| [(high, 1), (high, 3)]);
                high.fold(low, |vector, (high, lane)| self.op(&VINSERT_32, (vector, high, lane)))
            }
        }
    }

    pub(super) fn extract_lane(&mut self, vector: Value, lane: u8) -> Regs {
        let (ty, vector) = (self.type_of(vector).lane_type(), self.reg(vector));
        match (ty.bits(), self.isa.is_in_fpu(ty)) {
            (32, true) => smallvec![vector.part(lane)],
            (_, true) if lane == 0 => smallvec![vector],
            (_, true) => smallvec![self.gather_words(vector, &[2, 3])],
            (64, _) => (0..2).map(|word| self.op(&VEXTRACT_32, (vector, i32::from(2 * lane + word)))).collected(),
            (bits, _) => {
                let form = [&VEXTRACT_8, &VEXTRACT_16, &VEXTRACT_32][bits as usize / 16];
                smallvec![self.op(form, (vector, i32::from(lane)))]
            }
        }
    }

    fn insert_lane(&mut self, vector: Value, scalar: Value, lane: u8) -> Reg {
        let (ty, mut vector, regs) = (self.type_of(scalar), self.reg(vector), self.regs(scalar));
        let count = ty.bytes().div_ceil(4) as u8;
        for word in 0..count {
            let place = count * lane + word;
            vector = match regs[0].operand_class() {
                Class::Vec => self.copy_into(vector, place, regs[0]),
                Class::VecWide => self.copy_into(vector, place, regs[0].part(word)),
                _ => {
                    let form = [&VINSERT_8, &VINSERT_16, &VINSERT_32][ty.bits().min(32) as usize / 16];
                    self.op(form, (vector, regs[usize::from(word)], i32::from(place)))
                }
            };
        }
        vector
    }

    /// A vector that starts with these words of another.
    fn gather_words(&mut self, from: Reg, words: &[u8]) -> Reg {
        let empty = self.undefined(Class::VecWide);
        words.iter().zip(0..).fold(empty, |vector, (&word, place)| self.copy_into(vector, place, from.part(word)))
    }

    fn reverse(&mut self, opcode: Opcode, x: Reg, shape: Shape) -> Reg {
        match (opcode, shape.size) {
            (Opcode::Bswap, 0) => x,
            (Opcode::Bswap, 1) => self.op(&VREV16, x),
            (Opcode::Bswap, _) => self.op(&VREV32, (x, 0)),
            (Opcode::Bitrev, size) => {
                let bits = self.constant(8 << size);
                self.lanes(&VBRSR, (x, bits), shape)
            }
            (_, size) => {
                let within_words = if size == WORDS { x } else { self.op(&VREV32, (x, size)) };
                self.gather_words(within_words, &[3, 2, 1, 0])
            }
        }
    }

    /// The address of 32 bytes that hold nothing between instructions of the IR.
    fn scratch(&mut self) -> Reg {
        let key = (Value::from_u32(SCRATCH_NOTE), 0);
        self.memo.get(&key).copied().unwrap_or_else(|| {
            let start = self.frame.slot_bytes.next_multiple_of(4);
            self.frame.slot_bytes = start.saturating_add(32);
            let address = self.op(&FRAME_ADDRESS, Operand::Frame(Area::Slots, start as i32));
            self.memo.insert(key, address);
            address
        })
    }

    /// One half of a zip or an unzip. The other half comes with it, and is usually wanted next.
    fn permute_pair(&mut self, opcode: Opcode, x: Value, y: Value, size: i32) -> Reg {
        let zips = matches!(opcode, Opcode::VzipLow | Opcode::VzipHigh);
        let key = |half: bool| (x, y.as_u32() << 2 | u32::from(zips) << 1 | u32::from(half));
        let wanted = key(matches!(opcode, Opcode::VzipHigh | Opcode::VunzipOdd));
        if !self.memo.contains_key(&wanted) {
            let (vectors, scratch) = ([self.reg(x), self.reg(y)], self.scratch());
            let halves = if zips {
                self.store_interleaved(&vectors, scratch, size);
                [0, 16].into_iter().map(|offset| self.op(&VLDRW, (scratch, offset))).collected()
            } else {
                vectors
                    .into_iter()
                    .zip([0, 16])
                    .for_each(|(vector, offset)| _ = self.emit(&VSTRW, (vector, scratch, offset)));
                self.load_interleaved(2, scratch, size)
            };
            self.memo.extend([key(false), key(true)].into_iter().zip(halves));
        }
        self.memo[&wanted]
    }

    fn through_memory(&mut self, data: &InstData, input: Type) -> Option<Reg> {
        use Opcode::*;
        let (ir, opcode, scratch) = (self.ir, data.opcode, self.scratch());
        let stored = if opcode == Swizzle { 1 } else { data.args.len().min(2) };
        let shape = Shape::of(input, matches!(opcode, SwidenLow | SwidenHigh));

        let narrows = matches!(opcode, Inarrow | Snarrow | Unarrow | Uunarrow);
        for (&value, index) in data.args[..stored].iter().zip(0..) {
            let (form, vector, offset) = match (narrows, shape.size) {
                (false, _) => (&VSTRW, self.reg(value), 16 * index),
                (true, size) => {
                    let halves = self.narrow_into(None, value, input, Overflow::of(opcode));
                    (if size == 1 { &VSTRB_NARROW } else { &VSTRH_NARROW }, halves, 8 * index)
                }
            };
            self.emit_lanes(form, (vector, scratch, offset), shape);
        }
        Some(match (opcode, data.payload) {
            _ if narrows => self.op(&VLDRW, (scratch, 0)),
            (SwidenLow | SwidenHigh | UwidenLow | UwidenHigh, _) => {
                let (form, offset) = (
                    if shape.size == 0 { &VLDRB_WIDEN } else { &VLDRH_WIDEN },
                    matches!(opcode, SwidenHigh | UwidenHigh),
                );
                self.lanes(form, (scratch, 8 * i32::from(offset)), Shape { size: shape.size + 1, ..shape })
            }
            (Valign, _) if let Some(bytes) = self.word_constant(data.args[2]) => self.op(&VLDRB, (scratch, bytes & 15)),
            (Valign, _) => {
                let amount = self.reg(data.args[2]);
                let amount = self.alu(alu::AND, amount, Flexible::Constant(15));
                let start = self.alu(alu::ADD, scratch, Flexible::Reg(amount));
                self.op(&VLDRB, (start, 0))
            }
            (Shuffle, Payload::Constant(picks)) => {
                let picks = self.vector_constant(&ir.constants[picks]);
                self.op(&GATHER_8, (scratch, picks, 0))
            }
            (Swizzle, _) => {
                let (picks, size) = (self.reg(data.args[1]), self.uniform(16, 0));
                self.emit(&VCMP, (size, picks, lanes_where::HI));
                let gather = self.emit(&GATHER_8, (scratch, picks, 0));
                gather.guard = PREDICATED;
                gather.def(0)
            }
            _ => return None,
        })
    }

    /// The address of an access that has no offset of its own.
    fn whole_address(&mut self, data: &InstData, base: Value) -> Option<Reg> {
        let base = self.reg(base);
        Some(self.add_constant(base, data.access()?.offset))
    }

    pub(super) fn indexed_access(&mut self, data: &InstData) -> Option<Regs> {
        let stores = usize::from(data.opcode.format() == Format::Scatter);
        let forms = [[&GATHER_8, &SCATTER_8], [&GATHER_16, &SCATTER_16], [&GATHER_32, &SCATTER_32]];
        let form = forms[data.memory_type().lane_bits() as usize / 16][stores];
        let mut operands: SmallVec<[Operand; 3]> =
            data.args[..stores].iter().map(|&value| self.reg(value).into()).collected();
        operands.push(self.whole_address(data, data.args[stores])?.into());
        operands.push(self.reg(data.args[stores + 1]).into());
        let guard = data.guard().and_then(|mask| self.guard(mask));
        let inst = self.emit_lanes(form, &operands[..], Shape::of(data.ty, false));
        inst.guard = guard;
        Some(inst.defs().collected())
    }

    pub(super) fn interleaved_access(&mut self, data: &InstData) -> Option<Regs> {
        let (count, size) = (data.opcode.interleave(), Shape::of(data.ty, false).size);
        let address = self.whole_address(data, data.address()?)?;
        if data.opcode.format() == Format::LoadMany {
            return Some(self.load_interleaved(count, address, size));
        }
        let vectors: Regs = data.args[..count].iter().map(|&value| self.reg(value)).collected();
        self.store_interleaved(&vectors, address, size);
        Some(Regs::new())
    }

    /// The first unit of the consecutive registers for the next interleaving access.
    fn register_run(&mut self, count: usize) -> u8 {
        4 * if count == 2 { [0, 2, 4] } else { [0, 4, 0] }
            [self.next_turn(1 + count as u32, if count == 2 { 3 } else { 2 })]
    }

    /// Emits one part of an interleaving access, and gives the registers that it loads.
    fn interleaved_part(&mut self, form: &'static Form, vectors: &[Reg], rest: [Operand; 3], first: u8) -> Regs {
        let count = form.fields.iter().filter(|field| field.codec.class == Some(Class::VecWide)).count();
        let rest = rest.into_iter().take(form.fields.len() - count);
        let operands: SmallVec<[Operand; 7]> = vectors.iter().map(|&vector| vector.into()).chain(rest).collected();
        let inst = self.emit(form, &operands[..]);
        (0..count).for_each(|index| _ = inst.fix(index, first + 4 * index as u8));
        inst.defs().map(Reg::whole).collected()
    }

    fn load_interleaved(&mut self, count: usize, address: Reg, size: i32) -> Regs {
        let (first_unit, address) = (self.register_run(count), Operand::from(address));
        let (first, last) = if count == 2 { (&VLD2_FIRST, &VLD2_LAST) } else { (&VLD4_FIRST, &VLD4_LAST) };
        let mut vectors = Regs::new();
        for part in 0..count as i32 - 1 {
            let form = if part == 0 { first } else { &VLD4_MIDDLE };
            vectors = self.interleaved_part(form, &vectors, [address, size.into(), part.into()], first_unit);
        }
        self.interleaved_part(last, &vectors, [address, 0.into(), size.into()], first_unit)
    }

    fn store_interleaved(&mut self, vectors: &[Reg], address: Reg, size: i32) {
        let (first_unit, address) = (self.register_run(vectors.len()), Operand::from(address));
        let (early, last) = if vectors.len() == 2 { (&VST2_EARLY, &VST2_LAST) } else { (&VST4_EARLY, &VST4_LAST) };
        for part in 0..vectors.len() as i32 - 1 {
            self.interleaved_part(early, vectors, [address, size.into(), part.into()], first_unit);
        }
        self.interleaved_part(last, vectors, [address, 0.into(), size.into()], first_unit);
    }
}
