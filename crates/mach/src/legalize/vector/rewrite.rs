//! Operations on legal vectors that the target lacks, in terms of others on whole vectors.
//!
//! Each identity is an attempt, so it may use anything; rules that undo each other are harmless.

use alloc::vec::Vec;

use looplift_ir::types::{I32, VOID};
use looplift_ir::{
    Collect, Facts, Format, InstBuilder, InstData, IntCC, Opcode, OpcodeBuilder, Payload, Type, Typing, Value,
};

use super::parts::{as_bytes, trusted};
use super::{Legalizer, Results, Scratch, one};
use crate::legalize::{arithmetic, float};

/// Builds an expression. Its leaves are names of values and, as a second operand, a number in brackets.
macro_rules! build {
    ($b:ident, $opcode:ident($($first:tt)+)) => { build!(@operands $b, $opcode, [] $($first)+) };
    (@operands $b:ident, $opcode:ident, [$($done:ident)*]) => { $b.op($opcode, &[$($done),*]) };
    (@operands $b:ident, $opcode:ident, [$x:ident] [$n:expr]) => { $b.op_imm($opcode, $x, $n) };
    (@operands $b:ident, $opcode:ident, [$($done:ident)*] $inner:ident($($args:tt)+) $(, $($rest:tt)+)?) => {{
        let operand = build!($b, $inner($($args)+));
        build!(@operands $b, $opcode, [$($done)* operand] $($($rest)+)?)
    }};
    (@operands $b:ident, $opcode:ident, [$($done:ident)*] $value:ident $(, $($rest:tt)+)?) => {
        build!(@operands $b, $opcode, [$($done)* $value] $($($rest)+)?)
    };
}

impl Legalizer<'_> {
    pub(super) fn rewrite(&mut self, data: &InstData) -> Option<Results> {
        if data.access().is_some() {
            return self.rewrite_access(data);
        }
        let rules =
            [Self::in_other_lanes, Self::identity, Self::second_identity, arithmetic::expand, float::expand_lanes];
        // Past this many instructions, going lane by lane is no worse.
        let lanes = self.input_type(data).lane_count().max(data.ty.lane_count()) as usize;
        let longest = self.func.blocks[self.block].insts.len() + 8 + 6 * lanes;
        let mut apply = |rule: fn(&mut Self, &InstData) -> Option<Value>| {
            let mark = self.open_attempt();
            let result = rule(self, data);
            self.is_stuck |= self.func.blocks[self.block].insts.len() > longest;
            self.close_attempt(mark).then_some(result?)
        };
        rules.into_iter().find_map(&mut apply).map(one)
    }

    /// Operations that only move bits, on lanes of another kind or width.
    fn in_other_lanes(&mut self, data: &InstData) -> Option<Value> {
        use Opcode::*;
        let (ty, input) = (data.ty, self.input_type(data));
        let shape = if input.is_vector() { input } else { ty };
        let view = match data.opcode {
            _ if shape.is_mask() => return None,
            Band | Bor | Bxor | Bnot | Bitselect | Select | Vconst | Valign | Shuffle | Swizzle => {
                if shape == as_bytes(shape) { I32.with_lanes(shape.bytes() / 4) } else { as_bytes(shape) }
            }
            Vselect | Splat | Extractlane | Insertlane | VanyTrue | VallTrue | VhighBits => shape.as_int(),
            Vreverse | VunzipEven | VunzipOdd | VzipLow | VzipHigh => shape.as_int(),
            _ => return None,
        };
        let is_bitwise = matches!(data.opcode, Band | Bor | Bxor | Bnot | Bitselect | Select);
        (view != shape && view != VOID && (view.is_vector() || is_bitwise)).then_some(())?;
        let has_lane = matches!(data.opcode, Splat | Extractlane | Insertlane);
        let viewed = |ty: Type| match ty {
            _ if ty == shape => view,
            _ if has_lane => ty.as_int(),
            _ => ty,
        };
        let args: Vec<Value> = data.args.iter().map(|&arg| self.cast(viewed(self.type_of(arg)), arg)).collected();
        let result = self.like(data, viewed(ty), &args);
        Some(self.cast(ty, result))
    }

    fn identity(&mut self, data: &InstData) -> Option<Value> {
        use Opcode::*;
        let (b, opcode, ty) = (self, data.opcode, data.ty);
        let input = b.input_type(data);
        let x = *data.args.first()?;
        let y = *data.args.last()?;
        Some(match opcode {
            Bnot if ty.is_mask() => build!(b, Bxor(x, [-1])),
            Ctz => build!(b, Clz(Bitrev(x))),
            Ishl | Ushr | Sshr => {
                let amount = match b.func.operands_of(y, Splat) {
                    Some([scalar]) => scalar,
                    None if b.is_scalar(y) => {
                        let lane = b.resize(ty.lane_type(), y, false);
                        b.splat(ty, lane)
                    }
                    None => return None,
                };
                b.like(data, ty, &[x, amount])
            }
            ScalarToVector => {
                let zero = b.constant(ty, 0);
                b.insertlane(zero, x, 0)
            }
            Extractlane | Insertlane => b.lane_in_memory(data, input),
            _ if opcode.typing() == Typing::Accumulate => b.accumulate_wider(data, input)?,
            _ if opcode.reduction_step().is_some() => b.reduce_by_rotating(opcode.reduction_step()?, x),
            _ => return b.mask_identity(data).or_else(|| b.width_identity(data)),
        })
    }

    /// What to try when the first identity of an operation fails.
    fn second_identity(&mut self, data: &InstData) -> Option<Value> {
        use Opcode::*;
        let (b, ty, x, y) = (self, data.ty, *data.args.first()?, *data.args.last()?);
        Some(match (data.opcode, data.payload) {
            (Ctz, _) => build!(b, Popcnt(Band(Bnot(x), Iadd(x, [-1])))),
            (Ishl | Ushr | Sshr, _) if b.is_scalar(y) && ty.widened() != VOID => b.shift_in_pairs(data.opcode, x, y),
            (MaskIcmp, Payload::IntCC(cc)) => {
                let opposite = b.mask_icmp(cc.complement(), x, y);
                b.bnot(opposite)
            }
            (MaskFcmp, Payload::FloatCC(cc)) => {
                let opposite = b.like(&data.clone().with(Payload::FloatCC(cc.complement())), ty, &[x, y]);
                b.bnot(opposite)
            }
            (Band | Bor | Bxor | Bnot, _) if ty.is_mask() => {
                let vectors: Vec<Value> = data.args.iter().map(|&mask| b.mask_to_vector(mask)).collected();
                let combined = b.op(data.opcode, &vectors);
                b.mask_of_ones(combined)
            }
            _ => return None,
        })
    }

    fn mask_identity(&mut self, data: &InstData) -> Option<Value> {
        use Opcode::*;
        let (b, ty, x) = (self, data.ty, data.args[0]);
        let (y, z) = (*data.args.get(1).unwrap_or(&x), *data.args.get(2).unwrap_or(&x));
        let input = b.input_type(data);
        Some(match (data.opcode, data.payload) {
            (Icmp | Fcmp, _) => {
                let opcode = if data.opcode == Icmp { MaskIcmp } else { MaskFcmp };
                let mask = b.like(&InstData { opcode, ..data.clone() }, ty.as_mask(), &[x, y]);
                b.mask_to_vector(mask)
            }
            (MaskIcmp, Payload::IntCC(cc)) => b.mask_icmp(cc.swap_args(), y, x),
            (MaskFcmp, Payload::FloatCC(cc)) => {
                b.like(&data.clone().with(Payload::FloatCC(cc.swap_args())), ty, &[y, x])
            }
            (MaskToVector, _) => {
                let (on, off) = (b.constant(ty, -1), b.constant(ty, 0));
                b.vselect(x, on, off)
            }
            (Vselect, _) if ty.is_int() => build!(b, Bitselect(MaskToVector(x), y, z)),
            (Select, _) if !ty.is_float() => {
                let lane = b.bmask(ty.lane_type(), x);
                let all = b.splat(ty, lane);
                build!(b, Bxor(z, Band(all, Bxor(y, z))))
            }
            (Splat, _) if ty.is_mask() => {
                let lane = b.bmask(ty.as_int().lane_type(), x);
                let all = b.splat(ty.as_int(), lane);
                b.mask_of_ones(all)
            }
            (MaskCast, _) => {
                let wide = b.mask_to_vector(x);
                let narrow = b.cast(ty.as_int(), wide);
                b.mask_of_ones(narrow)
            }
            (ActiveLanes, _) if ty.lane_count() < 256 => {
                let (ints, size) = (ty.as_int(), ty.lane_bytes() as usize);
                let numbers = (0..u64::from(ty.lane_count())).flat_map(|n| n.to_le_bytes().into_iter().take(size));
                let numbers = b.vector_constant(ints, numbers.collected());
                let count = b.op_imm(Umin, x, ty.lane_count().into());
                let count = b.resize(ints.lane_type(), count, false);
                let count = b.splat(ints, count);
                b.mask_icmp(IntCC::UnsignedGreaterThan, count, numbers)
            }
            (VallTrue, _) if input.is_mask() => build!(b, Bxor(VanyTrue(Bnot(x)), [1])),
            (VanyTrue, _) if input.is_mask() => {
                let any = build!(b, ReduceUmax(MaskToVector(x)));
                b.icmp_imm(IntCC::NotEqual, any, 0)
            }
            (VanyTrue | VallTrue, _) if input.is_int() => {
                let zero = b.constant(input, 0);
                let mask = b.mask_icmp(IntCC::NotEqual, x, zero);
                b.op(data.opcode, &[mask])
            }
            _ => return None,
        })
    }

    /// Widening and narrowing, by treating two lanes as one of twice the width.
    fn width_identity(&mut self, data: &InstData) -> Option<Value> {
        use Opcode::*;
        let (b, opcode, ty, x, y) = (self, data.opcode, data.ty, data.args[0], *data.args.last()?);
        let (bits, signed) = (i64::from(ty.lane_bits()), opcode.reads_signed_lanes());
        let (right, even, odd) = if signed { (Sshr, SwidenEven, SwidenOdd) } else { (Ushr, UwidenEven, UwidenOdd) };
        Some(match opcode {
            SwidenEven | UwidenEven | SwidenOdd | UwidenOdd => {
                let pairs = b.bitcast(ty, x);
                match opcode {
                    UwidenEven => build!(b, Band(pairs, [(1 << (bits / 2)) - 1])),
                    SwidenEven => build!(b, Sshr(Ishl(pairs, [bits / 2]), [bits / 2])),
                    _ => build!(b, right(pairs, [bits / 2])),
                }
            }
            SwidenLow | UwidenLow => build!(b, even(VzipLow(x, x))),
            SwidenHigh | UwidenHigh => build!(b, even(VzipHigh(x, x))),
            SmulEven | UmulEven => build!(b, Imul(even(x), even(y))),
            SmulOdd | UmulOdd => build!(b, Imul(odd(x), odd(y))),
            Imul | Umulhi | Smulhi if ty.widened().is_vector() => {
                let (even, odd) = if opcode == Smulhi { (SmulEven, SmulOdd) } else { (UmulEven, UmulOdd) };
                match opcode {
                    Imul => build!(b, InarrowZip(even(x, y), odd(x, y))),
                    _ => build!(b, InarrowZip(Ushr(even(x, y), [bits]), Ushr(odd(x, y), [bits]))),
                }
            }
            InarrowZip => {
                let pairs = build!(b, Bor(Band(x, [(1 << bits) - 1]), Ishl(y, [bits])));
                b.bitcast(ty, pairs)
            }
            Inarrow => {
                let (x, y) = (b.bitcast(ty, x), b.bitcast(ty, y));
                b.vunzip_even(x, y)
            }
            IaddPairwise => build!(b, Iadd(VunzipEven(x, y), VunzipOdd(x, y))),
            Snarrow | Unarrow | Uunarrow | SnarrowZip | UnarrowZip | UunarrowZip => {
                let clamped = [x, y].map(|operand| b.clamp_for_narrowing(opcode, operand));
                b.op(if matches!(opcode, Snarrow | Unarrow | Uunarrow) { Inarrow } else { InarrowZip }, &clamped)
            }
            _ => return None,
        })
    }

    /// The mask of a vector whose lanes are all ones or zero.
    fn mask_of_ones(&mut self, vector: Value) -> Value {
        let ones = self.constant(self.type_of(vector), -1);
        self.mask_icmp(IntCC::Equal, vector, ones)
    }

    /// Shifts lanes of twice the width, and clears what crossed from one half to the other.
    fn shift_in_pairs(&mut self, opcode: Opcode, x: Value, amount: Value) -> Value {
        use Opcode::*;
        let (ty, b) = (self.type_of(x), self);
        let (top, logical) = (i64::from(ty.lane_bits()) - 1, if opcode == Ishl { Ishl } else { Ushr });
        let pairs = b.bitcast(ty.widened(), x);
        let shifted = match b.func.int_constant(amount) {
            Some(amount) => b.op_imm(logical, pairs, amount & top),
            None => build!(b, logical(pairs, Band(amount, [top]))),
        };
        let shifted = b.bitcast(ty, shifted);
        let mut shifted_constant = |bits| {
            let lane = b.iconst(ty.lane_type(), bits);
            let lane = b.op(logical, &[lane, amount]);
            b.splat(ty, lane)
        };
        let (kept, sign) = (shifted_constant(-1), (opcode == Sshr).then(|| shifted_constant(1 << top)));
        let cleared = b.band(shifted, kept);
        sign.map_or(cleared, |sign| build!(b, Isub(Bxor(cleared, sign), sign)))
    }

    fn accumulate_wider(&mut self, data: &InstData, input: Type) -> Option<Value> {
        use Opcode::*;
        let (b, ty, x, y, z) = (self, data.ty, data.args[0], data.args[1], *data.args.last()?);
        let signed = data.opcode.reads_signed_lanes();
        let sum = if signed { Ssum } else { Usum };
        let (even, odd) = if signed { (SwidenEven, SwidenOdd) } else { (UwidenEven, UwidenOdd) };
        Some(match data.opcode {
            Usad => build!(b, Usum(x, Uabd(y, z))),
            Ssad => build!(b, Usum(x, Sabd(y, z))),
            Ssum | Usum if ty == input => b.iadd(x, y),
            Ssum | Usum if ty == input.lane_type() => build!(b, Iadd(x, ReduceIadd(y))),
            Sdot | Udot | Usdot if ty.lane_bits() == input.lane_bits() => build!(b, sum(x, Imul(y, z))),
            _ if ty.lane_bits() == input.lane_bits() || ty.lane_count() == input.lane_count() => return None,
            _ if !input.widened().is_vector() => return None,
            Ssum | Usum => build!(b, sum(sum(x, even(y)), odd(y))),
            Sdot => build!(b, sum(sum(x, SmulEven(y, z)), SmulOdd(y, z))),
            Udot => build!(b, sum(sum(x, UmulEven(y, z)), UmulOdd(y, z))),
            _ => build!(b, sum(sum(x, Imul(UwidenEven(y), even(z))), Imul(UwidenOdd(y), odd(z)))),
        })
    }

    fn reduce_by_rotating(&mut self, step: Opcode, mut x: Value) -> Value {
        let ty = self.type_of(x);
        for round in 1..=ty.lane_count().ilog2() {
            let distance = self.iconst(I32, (ty.bytes() >> round).into());
            let rotated = self.valign(x, x, distance);
            x = self.op(step, &[x, rotated]);
        }
        self.extractlane(x, 0)
    }

    fn lane_in_memory(&mut self, data: &InstData, ty: Type) -> Value {
        let (lane, address) = (ty.lane_type(), self.scratch_address(Scratch::Lanes, ty.bytes(), ty.bytes()));
        let offset = data.int().unwrap_or(0) as i32 * lane.bytes() as i32;
        self.store(trusted(ty), data.args[0], address, 0);
        let Some(&inserted) = data.args.get(1) else { return self.load(lane, trusted(lane), address, offset) };
        self.store(trusted(lane), inserted, address, offset);
        self.load(ty, trusted(ty), address, 0)
    }

    /// A plain load or store as one of bytes, which needs no alignment, or of words, or of a scalar.
    fn rewrite_access(&mut self, data: &InstData) -> Option<Results> {
        matches!(data.opcode, Opcode::Load | Opcode::Store).then_some(())?;
        let ty = data.ty;
        let views = [as_bytes(ty), I32.with_lanes(ty.bytes() / 4), Type::int(ty.bits())];
        let keeps_guard = |view: Type| data.guard().is_none() || view.is_vector() && view.lane_bits() <= ty.lane_bits();
        let mut views = views.into_iter().filter(|&view| view != ty && view != VOID && keeps_guard(view));
        views.find_map(|view| self.attempt(|this| this.access_as(data, view)))
    }

    fn access_as(&mut self, data: &InstData, view: Type) -> Results {
        let facts = if view.is_vector() { data.facts } else { data.facts - Facts::MAPPED };
        let mut viewed = InstData { ty: view, facts, ..data.clone() };
        if let (Some(guard), Some(last)) = (data.guard(), viewed.args.last_mut()) {
            *last = if view.as_mask() == data.ty.as_mask() { guard } else { self.mask_cast(view.as_mask(), guard) };
        }
        if data.opcode.format() == Format::Store {
            viewed.args[0] = self.bitcast(view, data.args[0]);
            self.insert(viewed);
            return Results::new();
        }
        let loaded = self.value(viewed);
        one(self.bitcast(data.ty, loaded))
    }
}
