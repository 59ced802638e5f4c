//! Operations on vectors that have several parts, as operations on those parts.

use alloc::vec::Vec;

use looplift_ir::types::I32;
use looplift_ir::{Collect, Facts, Format, InstBuilder, InstData, Opcode, OpcodeBuilder, Payload, Type, Typing, Value};
use smallvec::SmallVec;

use super::{Legalizer, Results, one};

impl Legalizer<'_> {
    /// Gives `None`, having added nothing, unless the parts are vectors that line up.
    pub(super) fn split(&mut self, data: &InstData) -> Option<Results> {
        use Opcode::*;
        match data.opcode.format() {
            Format::LoadMany | Format::StoreMany => return Some(self.uninterleave(data)),
            Format::Load if data.opcode == LoadLine => return Some(one(self.load_whole_line(data))),
            Format::Load | Format::Store | Format::Gather | Format::Scatter => return self.split_access(data),
            _ => {}
        }
        let (ty, input) = (data.ty, self.input_type(data));
        let shape = if input.is_vector() { input } else { ty };
        let (part, count) = (self.part_type(shape), self.part_count(shape) as usize);
        if !part.is_vector() {
            return None;
        }
        if matches!(data.opcode, Uextend | Sextend | Ireduce) && self.part_count(ty) as usize != count {
            return self.split_resize(data, input).map(one);
        }
        if count == 1 {
            return None;
        }
        let operands: Vec<Vec<Value>> = data.args.iter().map(|&arg| self.parts_of(arg)).collected();
        let position = data.int().unwrap_or(0) as u32;
        let (which, lane) = ((position / part.lane_count()) as usize, position % part.lane_count());
        let result_part = self.part_type(ty);
        let parts = match data.opcode {
            Extractlane => return Some(one(self.extractlane(operands[0][which], lane))),
            VanyTrue | VallTrue => {
                let tests = operands[0].iter().map(|&x| self.op(data.opcode, &[x])).collected();
                return Some(one(self.fold(if data.opcode == VanyTrue { Bor } else { Band }, tests)));
            }
            opcode if opcode.reduction_step().is_some() => {
                let combined = self.fold(opcode.reduction_step()?, operands[0].clone());
                return Some(one(self.op(opcode, &[combined])));
            }
            opcode if opcode.typing() == Typing::Accumulate && !ty.is_vector() => {
                let add = |total, index| {
                    let rest = operands[1..].iter().map(|parts| parts[index]);
                    self.like(data, ty, &[total].into_iter().chain(rest).collected::<Vec<_>>())
                };
                return Some(one((0..count).fold(data.args[0], add)));
            }
            _ if self.part_count(ty) as usize != count => return None,
            Insertlane => {
                let mut parts = operands[0].clone();
                parts[which] = self.insertlane(parts[which], data.args[1], lane);
                parts
            }
            Splat => alloc::vec![self.splat(part, data.args[0]); count],
            Vconst => self.split_constant(data, part),
            ActiveLanes => {
                let part_at = |index: usize| {
                    let left = self.op_imm(UsubSat, data.args[0], index as i64 * i64::from(part.lane_count()));
                    self.active_lanes(part, left)
                };
                (0..count).map(part_at).collected()
            }
            opcode if stays_within_parts(opcode) => {
                let mut lined_up = data.args.iter().zip(&operands);
                lined_up.all(|(&arg, parts)| parts.len() == count || self.is_scalar(arg)).then_some(())?;
                // Lanes of masks are held differently once they are scalars.
                let mut all_parts = operands.iter().filter(|parts| parts.len() > 1).map(|parts| self.type_of(parts[0]));
                (all_parts.all(Type::is_vector) && result_part.is_vector()).then_some(())?;
                (0..count).map(|index| self.like(data, result_part, &pick(&operands, index))).collected()
            }
            opcode => self.split_permutation(opcode, &operands)?,
        };
        Some(one(self.join(ty, parts)))
    }

    /// Combines values pairwise, which keeps the chain of dependences short.
    pub(super) fn fold(&mut self, opcode: Opcode, mut values: Vec<Value>) -> Value {
        while values.len() > 1 {
            values =
                values.chunks(2).map(|pair| if pair.len() == 2 { self.op(opcode, pair) } else { pair[0] }).collected();
        }
        values[0]
    }

    fn split_constant(&mut self, data: &InstData, part: Type) -> Vec<Value> {
        let bytes = self.constant_bytes(data);
        bytes.chunks(part.bytes() as usize).map(|bytes| self.vector_constant(part, bytes.into())).collected()
    }

    pub(super) fn constant_bytes(&self, data: &InstData) -> Vec<u8> {
        if let Payload::Constant(id) = data.payload { self.func.constants[id].clone() } else { Vec::new() }
    }

    pub(super) fn vector_constant(&mut self, ty: Type, bytes: Vec<u8>) -> Value {
        let id = self.func.constants.push(bytes);
        self.vconst(ty, id)
    }

    fn split_permutation(&mut self, opcode: Opcode, operands: &[Vec<Value>]) -> Option<Vec<Value>> {
        use Opcode::*;
        let [low, high] = match opcode {
            Vreverse => return Some(operands[0].iter().rev().map(|&x| self.vreverse(x)).collected()),
            VunzipEven | VunzipOdd | IaddPairwise | Inarrow | Snarrow | Unarrow | Uunarrow => {
                return Some(operands.concat().chunks(2).map(|pair| self.op(opcode, pair)).collected());
            }
            VzipLow | VzipHigh => [VzipLow, VzipHigh],
            SwidenLow | SwidenHigh => [SwidenLow, SwidenHigh],
            UwidenLow | UwidenHigh => [UwidenLow, UwidenHigh],
            _ => return None,
        };
        let half = operands[0].len() / 2;
        let sources = if opcode == low { 0..half } else { half..2 * half };
        Some(sources.flat_map(|index| [low, high].map(|opcode| self.op(opcode, &pick(operands, index)))).collected())
    }

    /// Changes the width of lanes one step at a time, while parts keep their size.
    fn split_resize(&mut self, data: &InstData, input: Type) -> Option<Value> {
        let widens = data.opcode != Opcode::Ireduce;
        let next = input.with_lane_bits(if widens { input.lane_bits() * 2 } else { input.lane_bits() / 2 });
        let (from, to) = (self.part_type(input), self.part_type(next));
        (to.is_vector() && from.bytes() == to.bytes()).then_some(())?;
        let parts = self.parts_of(data.args[0]);
        let parts = match data.opcode {
            Opcode::Uextend => parts.into_iter().flat_map(|x| [self.uwiden_low(x), self.uwiden_high(x)]).collected(),
            Opcode::Sextend => parts.into_iter().flat_map(|x| [self.swiden_low(x), self.swiden_high(x)]).collected(),
            _ => parts.chunks(2).map(|pair| self.inarrow(pair[0], pair[1])).collected(),
        };
        let stepped = self.join(next, parts);
        Some(self.resize(data.ty, stepped, data.opcode == Opcode::Sextend))
    }

    fn split_access(&mut self, data: &InstData) -> Option<Results> {
        let (part, count) = (self.part_type(data.ty), self.part_count(data.ty));
        let guards_line_up = data.guard().is_none() || self.part_count(data.ty.as_mask()) == count;
        let indices_line_up = !data.opcode.is_indexed() || self.part_count(data.ty.as_int()) == count;
        (part.is_vector() && count > 1 && guards_line_up && indices_line_up).then_some(())?;
        let operands: Vec<Vec<Value>> = data.args.iter().map(|&arg| self.parts_of(arg)).collected();
        let loaded = self.access_each(data, part, &operands);
        Some((!loaded.is_empty()).then(|| self.join(data.ty, loaded)).into_iter().collected())
    }

    /// Does a load or store as accesses of type `piece`, given the pieces of each operand.
    pub(super) fn access_each(&mut self, data: &InstData, piece: Type, operands: &[Vec<Value>]) -> Vec<Value> {
        let count = data.ty.lane_count() / piece.lane_count();
        let access = data.access().unwrap_or_default();
        let step = if data.opcode.is_indexed() { 0 } else { data.memory_bytes() / count };
        let each = (0..count).filter_map(|index| {
            let payload = Payload::Access(access.advanced((index * step) as i32));
            let (args, facts) = (pick(operands, index as usize), data.facts - Facts::MAPPED);
            let inst = self.insert(InstData { opcode: data.opcode, ty: piece, facts, args, payload });
            self.func.results(inst).first().map(|&loaded| self.func.resolve(loaded))
        });
        each.collected()
    }

    /// An aligned line lies in one page, so all of it can be read if any can.
    fn load_whole_line(&mut self, data: &InstData) -> Value {
        let offset = self.iconst(I32, data.access().unwrap_or_default().offset.into());
        let address = self.iadd(data.args[0], offset);
        let line = self.op_imm(Opcode::Band, address, -i64::from(data.ty.bytes()));
        self.load(data.ty, data.mem_flags().aligned(data.ty.bytes()).in_scope(0), line, 0)
    }

    /// Does an interleaved access as plain ones, with a round of zips or unzips for each factor of two.
    fn uninterleave(&mut self, data: &InstData) -> Results {
        let (count, access) = (data.opcode.interleave(), data.access().unwrap_or_default());
        let plain = |opcode, index: usize, args: &[Value]| {
            let payload = Payload::Access(access.advanced(index as i32 * data.ty.bytes() as i32));
            InstData::new(opcode, data.ty, args).with(payload).stating(data.facts)
        };
        if data.opcode.format() == Format::LoadMany {
            let mut vectors: Results =
                (0..count).map(|index| self.value(plain(Opcode::Load, index, &data.args))).collected();
            for _ in 0..count.ilog2() {
                let pairs =
                    [Opcode::VunzipEven, Opcode::VunzipOdd].map(|op| vectors.chunks(2).map(move |pair| (op, pair)));
                vectors = pairs.into_iter().flatten().map(|(opcode, pair)| self.op(opcode, pair)).collected();
            }
            return vectors;
        }
        let mut vectors = Results::from(&data.args[..count]);
        for _ in 0..count.ilog2() {
            let pairs = vectors.iter().zip(&vectors[count / 2..]);
            vectors = pairs.flat_map(|(&x, &y)| [self.vzip_low(x, y), self.vzip_high(x, y)]).collected();
        }
        for (index, &vector) in vectors.iter().enumerate() {
            self.insert(plain(Opcode::Store, index, &[vector, data.args[count]]));
        }
        Results::new()
    }
}

/// Whether each part of the result depends only on the same part of the operands.
fn stays_within_parts(opcode: Opcode) -> bool {
    use Opcode::*;
    opcode.is_lanewise()
        || matches!(opcode.typing(), Typing::Accumulate | Typing::Bitcast)
        || matches!(opcode, SwidenEven | SwidenOdd | UwidenEven | UwidenOdd | SmulEven | SmulOdd | UmulEven | UmulOdd)
        || matches!(opcode, InarrowZip | SnarrowZip | UnarrowZip | UunarrowZip)
}

/// Piece `index` of each operand. An operand with one piece serves for all.
pub(super) fn pick(operands: &[Vec<Value>], index: usize) -> SmallVec<[Value; 4]> {
    operands.iter().map(|pieces| pieces[index.min(pieces.len() - 1)]).collected()
}
