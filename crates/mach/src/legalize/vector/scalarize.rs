//! Any vector operation, lane by lane.

use alloc::vec::Vec;

use looplift_ir::types::{F32, F64, I8, I32};
use looplift_ir::{Collect, InstBuilder, InstData, IntCC, MemFlags, Opcode, OpcodeBuilder, Type, Typing, Value};

use super::parts::trusted;
use super::split::pick;
use super::{Legalizer, Results, Scratch, one};

impl Legalizer<'_> {
    pub(super) fn scalarize(&mut self, data: &InstData) -> Results {
        use Opcode::*;
        let (opcode, ty) = (data.opcode, data.ty);
        match opcode {
            Bitcast => {
                let piece = self.natural_piece(ty);
                let bits = self.bits_of(data.args[0], piece);
                return one(self.join_bits(ty, &bits));
            }
            Shuffle => {
                return one(
                    self.pick_bytes(data, &self.constant_bytes(data).into_iter().map(u32::from).collected::<Vec<_>>())
                );
            }
            Swizzle => return one(self.swizzle_in_memory(data)),
            Valign => return one(self.align_lanes(data)),
            _ => {}
        }
        let operands: Vec<Vec<Value>> = data.args.iter().map(|&arg| self.lanes_of(arg)).collected();
        let x = operands.first().cloned().unwrap_or_default();
        let (indices, position) = (0..ty.lane_count(), data.int().unwrap_or(0) as usize);
        let lanes = match opcode {
            _ if opcode.is_indexed() => self.access_by_index(data, &operands),
            _ if data.access().is_some() => self.access_each(data, ty.lane_type(), &operands),
            Vconst => self.constant_lanes(ty.lane_type(), &self.constant_bytes(data)),
            Splat if ty.is_mask() => alloc::vec![self.icmp_imm(IntCC::NotEqual, x[0], 0); indices.len()],
            Splat => alloc::vec![x[0]; indices.len()],
            ScalarToVector => {
                let zero = self.constant(ty.lane_type(), 0);
                indices.map(|index| if index == 0 { x[0] } else { zero }).collected()
            }
            Extractlane => alloc::vec![x[position]],
            Insertlane => [&x[..position], &operands[1], &x[position + 1..]].concat(),
            ActiveLanes => {
                indices.map(|index| self.icmp_imm(IntCC::UnsignedGreaterThan, x[0], index.into())).collected()
            }
            MaskCast => indices.map(|index| x[index as usize * x.len() / ty.lane_count() as usize]).collected(),
            VanyTrue | VallTrue => alloc::vec![self.test_lanes(opcode, x)],
            VhighBits => alloc::vec![self.high_bits(ty, &x)],
            _ if opcode.typing() == Typing::Accumulate => self.accumulate(data, &operands),
            _ if opcode.is_lanewise() => {
                indices.map(|index| self.one_lane(data, &pick(&operands, index as usize))).collected()
            }
            _ => match opcode.reduction_step() {
                Some(step) => alloc::vec![self.fold(step, x)],
                None => indices.filter_map(|index| self.moved_lane(data, &operands, index)).collected(),
            },
        };
        (!lanes.is_empty()).then(|| self.join_lanes(ty, &lanes)).into_iter().collected()
    }

    /// Does a gather or scatter as scalar accesses, and gives what they load.
    fn access_by_index(&mut self, data: &InstData, operands: &[Vec<Value>]) -> Vec<Value> {
        use Opcode::*;
        let (base, size) = (data.opcode.base_index().unwrap_or(0), data.memory_type().lane_bytes());
        let opcodes = [[Load, Uload8, Uload16], [Store, Istore8, Istore16]][base];
        let opcode = opcodes[data.opcode.memory_lane_bits().unwrap_or(0) as usize / 8];
        let (flags, offset) = (data.mem_flags(), data.access().unwrap_or_default().offset);
        let flags = MemFlags { log2_align: flags.log2_align.min(size.ilog2() as u8), ..flags };
        let each = (0..data.ty.lane_count() as usize).filter_map(|lane| {
            let mut args = pick(operands, lane);
            let index = self.resize(I32, args.remove(base + 1), false);
            let distance = self.op_imm(Ishl, index, size.ilog2().into());
            args[base] = self.iadd(args[base], distance);
            let inst = self.access(opcode, data.ty.lane_type(), flags, &args, offset);
            self.func.results(inst).first().copied()
        });
        each.collected()
    }

    fn one_lane(&mut self, data: &InstData, args: &[Value]) -> Value {
        use Opcode::*;
        let lane = data.ty.lane_type();
        match data.opcode {
            Icmp | Fcmp => {
                let holds = self.like(data, I8, args);
                self.bmask(lane, holds)
            }
            MaskIcmp => self.like(&InstData { opcode: Icmp, ..data.clone() }, I8, args),
            MaskFcmp => self.like(&InstData { opcode: Fcmp, ..data.clone() }, I8, args),
            MaskToVector => self.bmask(lane, args[0]),
            Vselect => self.op(Select, args),
            Bnot if data.ty.is_mask() => self.op_imm(Bxor, args[0], 1),
            _ => self.like(data, lane, args),
        }
    }

    /// Lane `index` of an operation that permutes, widens or narrows.
    fn moved_lane(&mut self, data: &InstData, operands: &[Vec<Value>], index: u32) -> Option<Value> {
        use Opcode::*;
        let (opcode, lane, signed) = (data.opcode, data.ty.lane_type(), data.opcode.reads_signed_lanes());
        let (operand, position) = opcode.source_lane(operands[0].len() as u32, index)?;
        let Some(source) = operands.get(operand) else { return Some(self.constant(lane, 0)) };
        let x = source[position as usize];
        Some(match opcode {
            FvpromoteLow => self.fpromote(F64, x),
            Fvdemote => self.fdemote(F32, x),
            IaddPairwise => self.iadd(x, source[position as usize + 1]),
            SmulEven | SmulOdd | UmulEven | UmulOdd => {
                let [x, y] = [x, operands[1][position as usize]].map(|factor| self.resize(lane, factor, signed));
                self.imul(x, y)
            }
            _ => {
                let clamped = self.clamp_for_narrowing(opcode, x);
                self.resize(lane, clamped, signed)
            }
        })
    }

    /// Limits lanes to the range that a narrowing saturates to, if it does.
    pub(super) fn clamp_for_narrowing(&mut self, opcode: Opcode, x: Value) -> Value {
        let Some(to_signed) = opcode.saturates_to_signed() else { return x };
        let span = 1_i64 << (self.type_of(x).lane_bits() / 2);
        let least = if to_signed { -span / 2 } else { 0 };
        if !opcode.reads_signed_lanes() {
            return self.op_imm(Opcode::Umin, x, span - 1);
        }
        let raised = self.op_imm(Opcode::Smax, x, least);
        self.op_imm(Opcode::Smin, raised, least + span - 1)
    }

    fn accumulate(&mut self, data: &InstData, operands: &[Vec<Value>]) -> Vec<Value> {
        use Opcode::*;
        let (lane, signed) = (data.ty.lane_type(), data.opcode.reads_signed_lanes());
        let mut term = |index: usize| {
            let (y, z) = (operands[1][index], operands[operands.len() - 1][index]);
            match data.opcode {
                Ssum | Usum => self.resize(lane, y, signed),
                Ssad | Usad => {
                    let distance = self.op(if signed { Sabd } else { Uabd }, &[y, z]);
                    self.resize(lane, distance, false)
                }
                _ => {
                    let (y, z) = (self.resize(lane, y, data.opcode == Sdot), self.resize(lane, z, signed));
                    self.imul(y, z)
                }
            }
        };
        let terms: Vec<Value> = (0..operands[1].len()).map(&mut term).collected();
        let runs = terms.chunks(terms.len() / operands[0].len());
        operands[0].iter().zip(runs).map(|(&start, run)| self.fold(Iadd, [run, &[start]].concat())).collected()
    }

    fn test_lanes(&mut self, opcode: Opcode, lanes: Vec<Value>) -> Value {
        let mut test = |lane| {
            let zero = self.constant(self.type_of(lane).as_int(), 0);
            let bits = self.cast(self.type_of(zero), lane);
            self.icmp(IntCC::NotEqual, bits, zero)
        };
        let tests = lanes.into_iter().map(&mut test).collected();
        self.fold(if opcode == Opcode::VanyTrue { Opcode::Bor } else { Opcode::Band }, tests)
    }

    fn high_bits(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let mut placed = Vec::new();
        for (index, &lane) in (0..ty.bits()).zip(lanes) {
            let bits = self.cast(self.type_of(lane).as_int(), lane);
            let top = self.icmp_imm(IntCC::SignedLessThan, bits, 0);
            let wide = self.resize(ty, top, false);
            placed.push(self.op_imm(Opcode::Ishl, wide, index.into()));
        }
        self.fold(Opcode::Bor, placed)
    }

    /// Picks bytes of the first two operands, in the widest pieces that stay together.
    fn pick_bytes(&mut self, data: &InstData, numbers: &[u32]) -> Value {
        let is_run =
            |run: &[u32], size| run[0].is_multiple_of(size) && run.windows(2).all(|pair| pair[1] == pair[0] + 1);
        let moves_whole = |size: u32| numbers.chunks(size as usize).all(|run| is_run(run, size));
        let is_in_register = self.part_type(data.ty).is_vector();
        let widest = if is_in_register { data.ty.bytes().min(4) } else { data.ty.lane_bytes() };
        let size = [8, 4, 2].into_iter().find(|&size| size <= widest && moves_whole(size)).unwrap_or(1);
        let piece = Type::int(8 * size);
        let pieces: Vec<Value> = data.args[..2].iter().flat_map(|&arg| self.pieces_of(arg, piece)).collected();
        let picked: Vec<Value> = numbers.iter().step_by(size as usize).map(|n| pieces[(n / size) as usize]).collected();
        self.join_pieces(data.ty, &picked)
    }

    /// As `bits_of`, but through a vector of such pieces if the target has one.
    fn pieces_of(&mut self, value: Value, piece: Type) -> Vec<Value> {
        let view = self.view(self.type_of(value), piece);
        let viewed = self.cast(view, value);
        self.bits_of(viewed, piece)
    }

    fn join_pieces(&mut self, ty: Type, pieces: &[Value]) -> Value {
        let view = self.view(ty, self.type_of(pieces[0]));
        let viewed = self.join_bits(view, pieces);
        self.cast(ty, viewed)
    }

    fn view(&mut self, ty: Type, piece: Type) -> Type {
        let view = piece.with_lanes(ty.bytes() / piece.bytes());
        if view.is_vector() && self.is_legal(view) { view } else { ty }
    }

    fn swizzle_in_memory(&mut self, data: &InstData) -> Value {
        let size = data.ty.bytes();
        let numbers = self.pieces_of(data.args[1], I8);
        let table = self.spill(&data.args[..1]);
        let zero = self.iconst(I8, 0);
        let mut look_up = |number| {
            let number = self.uextend(I32, number);
            let within = self.op_imm(Opcode::Band, number, i64::from(size) - 1);
            let (address, is_inside) = (self.iadd(table, within), self.icmp(IntCC::Equal, within, number));
            let byte = self.load(I8, trusted(I8), address, 0);
            self.select(is_inside, byte, zero)
        };
        let bytes: Vec<Value> = numbers.into_iter().map(&mut look_up).collected();
        self.join_pieces(data.ty, &bytes)
    }

    fn align_lanes(&mut self, data: &InstData) -> Value {
        let size = data.ty.bytes();
        if let Some(start) = self.func.int_constant(data.args[2]) {
            let start = start as u32 % size;
            return self.pick_bytes(data, &(start..start + size).collected::<Vec<_>>());
        }
        let both = self.spill(&data.args[..2]);
        let start = self.op_imm(Opcode::Band, data.args[2], i64::from(size) - 1);
        let address = self.iadd(both, start);
        self.load(data.ty, MemFlags::trusted(1), address, 0)
    }

    /// Stores vectors one after another, and gives the address.
    fn spill(&mut self, vectors: &[Value]) -> Value {
        let ty = self.type_of(vectors[0]);
        let align = self.part_type(ty).bytes();
        let address = self.scratch_address(Scratch::Table, ty.bytes() * vectors.len() as u32, align);
        for (index, &vector) in vectors.iter().enumerate() {
            self.store(MemFlags::trusted(align), vector, address, index as i32 * ty.bytes() as i32);
        }
        address
    }
}
