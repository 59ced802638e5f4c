//! The integer intrinsics, at any width.

use looplift::ir::types::I64;
use looplift::ir::{InstBuilder, IntCC, Opcode, OpcodeBuilder};

use super::{Emitter, Operand, Parts};
use crate::types::{BOOL, Ty};

impl Emitter {
    /// Applies an IR operation on one or two integers: a minimum or maximum, a saturating sum, the
    /// absolute value, a count of bits, or a reversal.
    pub fn integer_operation(&mut self, opcode: Opcode, args: &[&Operand]) -> Operand {
        use Opcode::*;
        let (x, y, ty) = (args[0], args[args.len() - 1], args[0].ty);
        if ty.exact().is_some() {
            return Operand::new(ty, self.op(opcode, &args.iter().map(|arg| arg.value()).collect::<Parts>()));
        }
        if ty.is_vector() {
            let each = |this: &mut Self, lanes: &[Operand]| this.integer_operation(opcode, &Vec::from_iter(lanes));
            return self.by_lanes(ty, args, &each);
        }
        match opcode {
            Smin | Smax | Umin | Umax => {
                let less = if matches!(opcode, Smin | Smax) { IntCC::SignedLessThan } else { IntCC::UnsignedLessThan };
                let keeps_x = self.compare(if matches!(opcode, Smin | Umin) { less } else { less.swap_args() }, x, y);
                self.choose(&keeps_x, x, y)
            }
            Iabs => {
                let is_negative = self.is_negative(x);
                self.negated_if(&is_negative, x)
            }
            Clz | Ctz | Popcnt => self.count_bits(opcode, x),
            Bswap | Bitrev => {
                let padded = self.padded(x);
                let parts = padded.parts.iter().rev().map(|&limb| self.op(opcode, &[limb])).collect();
                let padding = padded.ty.bits() - ty.bits();
                let reversed = self.binary_imm(Ushr, &Operand { ty: padded.ty, parts }, padding.into());
                self.extend(&reversed, ty, false)
            }
            _ => self.saturating(opcode, x, y),
        }
    }

    /// `x`, zero-extended to a whole number of `i64` limbs.
    fn padded(&mut self, x: &Operand) -> Operand {
        self.extend(x, Ty::Int(x.ty.bits().next_multiple_of(64)), false)
    }

    fn count_bits(&mut self, opcode: Opcode, x: &Operand) -> Operand {
        let Operand { ty: padded, parts: mut limbs } = self.padded(x);
        if opcode == Opcode::Ctz {
            limbs.reverse();
        }
        let mut count = self.op(opcode, &[limbs[0]]);
        for &limb in &limbs[1..] {
            let own = self.op(opcode, &[limb]);
            count = self.iadd(count, own);
            if opcode != Opcode::Popcnt {
                let is_empty = self.icmp_imm(IntCC::Equal, limb, 0);
                count = self.select(is_empty, count, own);
            }
        }
        let count = match opcode {
            Opcode::Clz => self.iadd_imm(count, i64::from(x.ty.bits()) - i64::from(padded.bits())),
            _ => self.op_imm(Opcode::Umin, count, x.ty.bits().into()),
        };
        self.extend(&Operand::new(Ty::Int(I64.bits()), count), x.ty, false)
    }

    /// The least and the greatest number of an integer type.
    pub fn limits(&mut self, ty: Ty, signed: bool) -> [Operand; 2] {
        let mut greatest = self.number(ty, -1);
        if signed {
            greatest = self.binary_imm(Opcode::Ushr, &greatest, 1);
        }
        [self.binary_imm(Opcode::Bxor, &greatest, -1), greatest]
    }

    fn saturating(&mut self, opcode: Opcode, x: &Operand, y: &Operand) -> Operand {
        let checked = match opcode {
            Opcode::SaddSat => Opcode::SaddOverflow,
            Opcode::SsubSat => Opcode::SsubOverflow,
            Opcode::UaddSat => Opcode::UaddOverflow,
            _ => Opcode::UsubOverflow,
        };
        let [wrapped, overflows] = self.overflowing(checked, x, y);
        let [least, greatest] = self.limits(x.ty, matches!(opcode, Opcode::SaddSat | Opcode::SsubSat));
        let limit = match opcode {
            Opcode::UaddSat => greatest,
            Opcode::UsubSat => least,
            _ => {
                let is_negative = self.is_negative(x);
                self.choose(&is_negative, &least, &greatest)
            }
        };
        self.choose(&overflows, &limit, &wrapped)
    }

    /// The wrapped result of an opcode such as `sadd_overflow`, and whether it wrapped.
    pub fn overflowing(&mut self, opcode: Opcode, x: &Operand, y: &Operand) -> [Operand; 2] {
        use Opcode::*;
        let ty = x.ty;
        if ty.exact().is_some() && !ty.is_vector() {
            let (wrapped, overflows) = self.pair(opcode, &[x.value(), y.value()]);
            return [Operand::new(ty, wrapped), Operand::new(BOOL, overflows)];
        }
        let signed = matches!(opcode, SaddOverflow | SsubOverflow | SmulOverflow);
        let (plain, exact_bits) = match opcode {
            SaddOverflow | UaddOverflow => (Iadd, ty.lane_bits() + 1),
            SsubOverflow | UsubOverflow => (Isub, ty.lane_bits() + 1),
            _ => (Imul, 2 * ty.lane_bits()),
        };
        let wide = ty.with_lane(Ty::Int(if exact_bits < 64 { exact_bits.next_power_of_two() } else { exact_bits }));
        let (x, y) = (self.extend(x, wide, signed), self.extend(y, wide, signed));
        let exact = self.binary(plain, &x, &y);
        let wrapped = self.extend(&exact, ty, false);
        let restored = self.extend(&wrapped, wide, signed);
        [wrapped, self.compare(IntCC::NotEqual, &exact, &restored)]
    }

    /// Shifts `high` and `low` as one number, and gives the half that the shift moves toward.
    pub fn funnel_shift(&mut self, is_left: bool, high: &Operand, low: &Operand, amount: &Operand) -> Operand {
        let (ty, bits) = (high.ty, i64::from(high.ty.lane_bits()));
        if high.parts == low.parts && ty.exact().is_some() {
            let rotate = if is_left { Opcode::Rotl } else { Opcode::Rotr };
            return Operand::new(ty, self.op(rotate, &[high.value(), amount.value()]));
        }
        let (kept, entering) = if is_left { (high, low) } else { (low, high) };
        let (forward, back) = if is_left { (Opcode::Ishl, Opcode::Ushr) } else { (Opcode::Ushr, Opcode::Ishl) };
        let known = self.func.lane_constant(amount.value()).filter(|&n| amount.parts.len() == 1 && 0 < n && n < bits);
        let (kept, entering) = match known {
            _ if bits == 1 => return kept.clone(),
            Some(n) => (self.binary_imm(forward, kept, n), self.binary_imm(back, entering, bits - n)),
            None => {
                let (opcode, operand) =
                    if bits.count_ones() == 1 { (Opcode::Band, bits - 1) } else { (Opcode::Urem, bits) };
                let (amount, last) = (self.binary_imm(opcode, amount, operand), self.number(ty, bits - 1));
                let (rest, entering) = (self.binary(Opcode::Isub, &last, &amount), self.binary_imm(back, entering, 1));
                (self.binary(forward, kept, &amount), self.binary(back, &entering, &rest))
            }
        };
        self.binary(Opcode::Bor, &kept, &entering)
    }
}
