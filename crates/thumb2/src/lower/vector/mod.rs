//! MVE: 128-bit vectors, with a mask in the low half of a general register wherever it is not in P0.
//!
//! A `splat` becomes `vdup` and a `vselect` becomes `vpsel`; `refine` then folds them away.

mod lanes;
mod mask;
mod narrow;
mod reduce;

use looplift_ir::{Format, InstData, Opcode, Type, Value};
use looplift_mach::{Form, MInst, Operand, Operands, Reg, Regs};
pub(crate) use mask::float_lanes_test;

use super::float::Fused;
use super::{Selector, one};
use crate::forms::*;

/// The operands that print as parts of a mnemonic. A form takes those that it has.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shape {
    size: i32,
    is_signed: bool,
    is_top: bool,
    rounds: bool,
}

impl Shape {
    fn of(ty: Type, is_signed: bool) -> Shape {
        Shape { size: ty.lane_bytes().ilog2() as i32, is_signed, ..Shape::default() }
    }
}

/// The one instruction for an operation that takes its operands in order, with lanes of up to 32 bits.
pub(crate) fn lanewise_form(opcode: Opcode, input: Type, result: Type) -> Option<(&'static Form, Shape)> {
    use Opcode::*;
    let form = match opcode {
        Band => &VAND,
        Bor => &VORR,
        Bxor => &VEOR,
        Bnot => &VMVN,
        Iadd => &VADD,
        Isub => &VSUB,
        Imul => &VMUL,
        Ineg => &VNEG,
        Iabs => &VABS,
        Clz => &VCLZ,
        Cls => &VCLS,
        Umulhi | Smulhi => &VMULH,
        Smin | Umin => &VMIN,
        Smax | Umax => &VMAX,
        SaddSat | UaddSat => &VQADD,
        SsubSat | UsubSat => &VQSUB,
        AvgRound | SavgRound => &VRHADD,
        UavgFloor | SavgFloor => &VHADD,
        Uabd | Sabd => &VABD,
        SqmulSat => &VQDMULH,
        SqmulRoundSat => &VQRDMULH,
        SwidenEven | SwidenOdd | UwidenEven | UwidenOdd if input.lane_bits() < 32 => &VMOVL,
        SmulEven | SmulOdd | UmulEven | UmulOdd if input.lane_bits() < 32 => &VMULL,
        SmulEven | SmulOdd | UmulEven | UmulOdd => &VMULL_32,
        Fadd => &VFADD,
        Fsub => &VFSUB,
        Fmul => &VFMUL,
        Fma => &VFMA,
        Fneg => &VFNEG,
        Fabs => &VFABS,
        Fmin => &VFMIN,
        Fmax => &VFMAX,
        Ceil => &VFCEIL,
        Floor => &VFFLOOR,
        Trunc => &VFTRUNC,
        Nearest => &VFNEAREST,
        _ if result.lane_bits() != 32 => return None,
        FcvtToSint | FcvtToUint | FcvtToSintSat | FcvtToUintSat => &VTO_INT,
        FcvtFromSint | FcvtFromUint => &VFROM_INT,
        _ => return None,
    };
    let is_signed = matches!(opcode, Smulhi | Smin | Smax | SaddSat | SsubSat | SavgRound | SavgFloor | Sabd)
        || matches!(opcode, SwidenEven | SwidenOdd | SmulEven | SmulOdd | FcvtToSint | FcvtToSintSat | FcvtFromSint);
    let is_top = matches!(opcode, SwidenOdd | UwidenOdd | SmulOdd | UmulOdd);
    Some((form, Shape { is_top, ..Shape::of(input, is_signed) }))
}

impl Selector<'_, '_> {
    /// An instruction whose result or main operand is a vector or a mask.
    pub(super) fn vector(&mut self, data: &InstData, input: Type) -> Option<Regs> {
        use Opcode::*;
        let args = &data.args[..];
        one(match data.opcode {
            _ if data.ty.is_mask() => self.mask(data)?,
            Load2 | Load4 | Store2 | Store4 => return self.interleaved_access(data),
            _ if matches!(data.opcode.format(), Format::Gather | Format::Scatter) => return self.indexed_access(data),
            Extractlane => return Some(self.extract_lane(args[0], data.int()? as u8)),
            Sdot | Udot | Usad | Ssad | Ssum | Usum => return self.accumulate(data, input),
            ReduceIadd | ReduceSmin | ReduceSmax | ReduceUmin | ReduceUmax => self.reduce(data, input),
            Vselect => self.select_lanes(args[0], args[1], args[2]),
            Icmp | Fcmp | MaskToVector | VanyTrue | VallTrue | VhighBits => self.read_mask(data, input)?,
            Ishl | Ushr | Sshr | UshrRound | SshrRound => self.shift_lanes(data),
            InarrowZip | SnarrowZip | UnarrowZip | UunarrowZip => self.narrow_alternating(data, input),
            _ => match lanewise_form(data.opcode, input, data.ty) {
                Some((form, shape)) => self.combined(data, shape).unwrap_or_else(|| {
                    let (x, y) = (self.reg(args[0]), self.reg(args[args.len() - 1]));
                    if args.len() == 1 { self.lanes(form, x, shape) } else { self.lanes(form, (x, y), shape) }
                }),
                None => self.move_lanes(data, input)?,
            },
        })
    }

    /// Emits `form`, taking from `shape` the operands that follow `inputs`.
    fn emit_lanes(&mut self, form: &'static Form, inputs: impl Operands, shape: Shape) -> &mut MInst {
        self.emit_shaped(form, inputs.list().as_ref(), shape)
    }

    fn emit_shaped(&mut self, form: &'static Form, inputs: &[Operand], shape: Shape) -> &mut MInst {
        let mut operands = smallvec::SmallVec::<[Operand; 4]>::from_slice(inputs);
        operands.extend(form.fields.iter().filter_map(|field| match field.letter {
            _ if field.codec.class.is_some() => None,
            b's' => Some(Operand::Imm(shape.size)),
            b'u' => Some(i32::from(!shape.is_signed).into()),
            b'h' => Some(i32::from(shape.is_top).into()),
            b'r' => Some(i32::from(shape.rounds).into()),
            _ => None,
        }));
        self.emit(form, &operands[..])
    }

    fn lanes(&mut self, form: &'static Form, inputs: impl Operands, shape: Shape) -> Reg {
        self.emit_lanes(form, inputs, shape).def(0)
    }

    /// A vector with `value` in each lane of this size.
    fn uniform(&mut self, value: i32, size: i32) -> Reg {
        let value = self.constant(value);
        self.op(&VDUP, (value, size))
    }

    /// One instruction for an operation together with one that feeds it.
    fn combined(&mut self, data: &InstData, shape: Shape) -> Option<Reg> {
        if let Some(Fused { sum, x, y, subtracts }) = self.fused(data) {
            if !subtracts && let Some(operands) = self.product_plus_scalar(x, y, sum) {
                return Some(self.op(&VFMAS, operands));
            }
            let operands = (self.reg(sum), self.reg(x), self.reg(y));
            return Some(self.op(if subtracts { &VFMS } else { &VFMA }, operands));
        }
        match (data.opcode, &data.args[..]) {
            (Opcode::Iadd | Opcode::Isub | Opcode::Band | Opcode::Bor, &[x, y]) => {
                let swapped = Some((y, x)).filter(|_| data.opcode != Opcode::Isub);
                [(x, y)].into_iter().chain(swapped).find_map(|(kept, term)| self.absorb(data.opcode, kept, term, shape))
            }
            (Opcode::SavgRound, &[x, y]) => {
                let halves = |(x, y)| Some((x, self.foldable::<1>(y, Opcode::Bnot)?[0]));
                let (x, y) = [(x, y), (y, x)].into_iter().find_map(halves)?;
                let operands = (self.reg(x), self.reg(y));
                Some(self.lanes(&VHSUB, operands, shape))
            }
            (Opcode::Fabs, &[difference]) => {
                let operands = self.foldable::<2>(difference, Opcode::Fsub)?.map(|value| self.reg(value));
                Some(self.op(&VFABD, (operands[0], operands[1])))
            }
            _ => None,
        }
    }

    /// The operands for `x * y + addend` in the place of a factor, if that ends here and only the addend is a scalar.
    fn product_plus_scalar(&mut self, x: Value, y: Value, addend: Value) -> Option<(Reg, Reg, Reg)> {
        let addend = self.splatted(addend).filter(|_| self.splatted(x).or(self.splatted(y)).is_none())?;
        let (x, y) = [(x, y), (y, x)].into_iter().find(|&(x, _)| self.use_count(x) == 1)?;
        Some((self.reg(x), self.reg(y), self.words(addend)[0]))
    }

    /// `kept` combined with `term`, without computing `term`.
    fn absorb(&mut self, opcode: Opcode, kept: Value, term: Value, shape: Shape) -> Option<Reg> {
        use Opcode::*;
        let inner = self.foldable_def(term)?;
        let (x, factor) = match (opcode, inner.opcode, &inner.args[..]) {
            (Band | Bor, Bnot, &[inverted]) => {
                let operands = (self.reg(kept), self.reg(inverted));
                return Some(self.op(if opcode == Band { &VBIC } else { &VORN }, operands));
            }
            (Iadd | Isub, Vselect, &[mask, x, zero]) if self.ir.lane_constant(zero) == Some(0) => {
                let (kept, x) = (self.reg(kept), self.reg(x));
                let changed = self.lanes(if opcode == Iadd { &VADD } else { &VSUB }, (kept, x), shape);
                self.set_predicate(mask, false);
                return Some(self.op(&VPSEL, (changed, kept)));
            }
            // Accumulating into a vector that lives on would take a copy.
            (Iadd, Imul, &[a, b]) if self.splatted(kept).is_some() => {
                let operands = self.product_plus_scalar(a, b, kept)?;
                return Some(self.lanes(&VMLAS, operands, shape));
            }
            (Iadd | Isub, Imul, &[a, b]) => {
                let (x, factor) =
                    self.splatted(b).map(|factor| (a, factor)).or_else(|| Some((b, self.splatted(a)?)))?;
                match (opcode, self.word_constant(factor)) {
                    (Iadd, _) => (x, self.reg(factor)),
                    (_, factor) => (x, self.constant(factor?.wrapping_neg())),
                }
            }
            (Iadd | Isub, Ishl, _) if self.splatted(kept).is_none() => {
                let (x, amount) = self.constant_shift(term, Ishl)?;
                (x, self.constant(if opcode == Iadd { 1 } else { -1 } << amount))
            }
            _ => return None,
        };
        let operands = (self.reg(kept), self.reg(x), factor);
        Some(self.lanes(&VMLA, operands, shape))
    }

    fn shift_lanes(&mut self, data: &InstData) -> Reg {
        use Opcode::*;
        let (x, amount, bits) = (data.args[0], data.args[1], data.ty.lane_bits() as i32);
        let shape = Shape::of(data.ty, matches!(data.opcode, Sshr | SshrRound));
        let (goes_left, rounds) = (data.opcode == Ishl, matches!(data.opcode, UshrRound | SshrRound));
        if let Some(amount) = self.ir.lane_constant(amount).map(|amount| amount as i32 & (bits - 1)) {
            let widened = self.foldable_def(x).filter(|_| goes_left && (1..bits / 2).contains(&amount));
            if let Some(inner) = widened
                && let Some((form, narrow)) = lanewise_form(inner.opcode, data.ty.narrowed(), data.ty)
                && form == &VMOVL
            {
                let source = self.reg(inner.args[0]);
                return self.lanes(if bits == 16 { &VSHLL_8 } else { &VSHLL_16 }, (source, amount), narrow);
            }
            let forms = match (goes_left, rounds) {
                (true, _) => [&VSHL_8, &VSHL_16, &VSHL_32],
                (_, true) => [&VRSHR_8, &VRSHR_16, &VRSHR_32],
                _ => [&VSHR_8, &VSHR_16, &VSHR_32],
            };
            let x = self.reg(x);
            return if amount == 0 { x } else { self.lanes(forms[shape.size as usize], (x, amount), shape) };
        }
        // A shift to the right is one to the left by a negative amount.
        let x = self.reg(x);
        if !self.type_of(amount).is_vector() || self.splatted(amount).is_some() {
            let amount = self.shift_amount(data);
            let amount = if goes_left { amount } else { self.op(&ALU_IMM, (amount, 0, alu::RSB)) };
            return self.lanes(if rounds { &VRSHL_BY_R } else { &VSHL_BY_R }, (x, amount), shape);
        }
        let mut amounts = self.reg(amount);
        if !data.facts.contains(looplift_ir::Facts::INRANGE) {
            let limit = self.uniform(bits - 1, shape.size);
            amounts = self.op(&VAND, (amounts, limit));
        }
        let amounts = if goes_left { amounts } else { self.lanes(&VNEG, amounts, shape) };
        self.lanes(if rounds { &VRSHL_BY } else { &VSHL_BY }, (x, amounts), shape)
    }

    /// The next of `count` turns of some kind in this block, so that neighbours get different registers.
    fn next_turn(&mut self, kind: u32, count: u32) -> usize {
        let key = (Value::from_u32(super::TURN_NOTE), kind);
        let turn = self.memo.get(&key).map_or(0, |last| (last.number + 1) % count);
        self.memo.insert(key, gpr(turn));
        turn as usize
    }
}
