//! Arithmetic and comparison of integers of any width.

use looplift::ir::types::{I8, I32, I64};
use looplift::ir::{Facts, InstBuilder, IntCC, Opcode, OpcodeBuilder, Value};

use super::{Emitter, Operand, Parts};
use crate::types::{BOOL, Ty};

impl Emitter {
    /// Clears the bits of `parts` above the width of `ty`.
    pub fn wrap(&mut self, ty: Ty, mut parts: Parts) -> Operand {
        let (used, top) = (ty.bits() % ty.uniform_parts().0.bits(), parts.len() - 1);
        if used != 0 {
            parts[top] = self.op_imm(Opcode::Band, parts[top], (u64::MAX >> (64 - used)) as i64);
        }
        Operand { ty, parts }
    }

    /// The parts of a scalar, with the bits above its width as copies of its sign if it is `signed`.
    pub fn filled(&mut self, x: &Operand, signed: bool) -> Parts {
        let mut parts = x.parts.clone();
        let (unused, top) = (x.ty.bits().wrapping_neg() % x.ty.uniform_parts().0.bits(), parts.len() - 1);
        if signed && x.ty == BOOL {
            parts[top] = self.ineg(parts[top]);
        } else if signed && unused != 0 {
            let raised = self.op_imm(Opcode::Ishl, parts[top], unused.into());
            parts[top] = self.op_imm(Opcode::Sshr, raised, unused.into());
        }
        parts
    }

    pub fn binary(&mut self, opcode: Opcode, x: &Operand, y: &Operand) -> Operand {
        self.binary_stating(opcode, x, y, Facts::empty())
    }

    pub fn binary_imm(&mut self, opcode: Opcode, x: &Operand, number: i64) -> Operand {
        let y = self.number(x.ty, number);
        self.binary(opcode, x, &y)
    }

    /// Takes any opcode of [`binary_opcode`](crate::constant::binary_opcode).
    pub fn binary_stating(&mut self, opcode: Opcode, x: &Operand, y: &Operand, facts: Facts) -> Operand {
        use Opcode::*;
        let (ty, is_division) = (x.ty, matches!(opcode, Udiv | Sdiv | Urem | Srem));
        // Dividing by zero is undefined, and so, unlike a shift that is too far, never speculated.
        let defined = if is_division { Facts::INRANGE } else { Facts::empty() };
        if matches!(opcode, Band | Bor | Bxor) {
            let parts = x.parts.iter().zip(&y.parts).map(|(&x, &y)| self.op(opcode, &[x, y])).collect();
            return Operand { ty, parts };
        }
        if ty.exact().is_some() && !(is_division && ty.is_vector()) {
            let mut second = y.value();
            if matches!(opcode, Ishl | Ushr | Sshr) {
                second = self.func.operands_of(second, Splat).map_or(second, |[amount]| amount);
            }
            return Operand::new(ty, self.stating(opcode, &[x.value(), second], facts | defined));
        }
        if ty.is_vector() {
            return self.by_lanes(ty, &[x, y], &|this, lanes| this.binary(opcode, &lanes[0], &lanes[1]));
        }
        let parts = match opcode {
            _ if x.parts.len() == 1 => {
                let x = self.filled(x, matches!(opcode, Sdiv | Srem | Sshr));
                let y = self.filled(y, matches!(opcode, Sdiv | Srem));
                Parts::from_elem(self.stating(opcode, &[x[0], y[0]], defined), 1)
            }
            Iadd | Isub => self.add_limbs(opcode, &x.parts, &y.parts),
            Imul => self.multiply_limbs(&x.parts, &y.parts),
            Ishl | Ushr | Sshr => self.shift_limbs(opcode, x, y.value()),
            _ => return self.divide_wide(opcode, x, y),
        };
        self.wrap(ty, parts)
    }

    fn add_limbs(&mut self, opcode: Opcode, x: &[Value], y: &[Value]) -> Parts {
        let step = if opcode == Opcode::Iadd { Opcode::UaddOverflow } else { Opcode::UsubOverflow };
        let mut carry = None;
        let limb = |(&x, &y): (&Value, &Value)| {
            let (mut sum, mut carry_out) = self.pair(step, &[x, y]);
            if let Some(carry_in) = carry {
                let carry_in = self.uextend(I64, carry_in);
                let (total, again) = self.pair(step, &[sum, carry_in]);
                (sum, carry_out) = (total, self.bor(carry_out, again));
            }
            carry = Some(carry_out);
            sum
        };
        x.iter().zip(y).map(limb).collect()
    }

    fn multiply_limbs(&mut self, x: &[Value], y: &[Value]) -> Parts {
        let mut product: Parts = y.iter().map(|&y| self.imul(x[0], y)).collect();
        for (index, &x) in x.iter().enumerate() {
            for (opcode, start) in [(Opcode::Imul, index), (Opcode::Umulhi, index + 1)] {
                if start > 0 {
                    let row: Parts = y[..y.len() - start].iter().map(|&y| self.op(opcode, &[x, y])).collect();
                    let sum = self.add_limbs(Opcode::Iadd, &product[start..], &row);
                    product[start..].copy_from_slice(&sum);
                }
            }
        }
        product
    }

    /// Shifts within limbs by the amount's low six bits, then by whole limbs for each higher bit.
    fn shift_limbs(&mut self, opcode: Opcode, x: &Operand, amount: Value) -> Parts {
        let is_left = opcode == Opcode::Ishl;
        let (forward, back) = if is_left { (Opcode::Ishl, Opcode::Ushr) } else { (Opcode::Ushr, Opcode::Ishl) };
        // Bits move toward the start of this list.
        let mut limbs = self.filled(x, opcode == Opcode::Sshr);
        if is_left {
            limbs.reverse();
        }
        let count = limbs.len();
        let fill = if opcode == Opcode::Sshr { self.op_imm(opcode, limbs[count - 1], 63) } else { self.iconst(I64, 0) };
        let (known, amount) = (self.func.int_constant(amount), self.ireduce(I32, amount));
        let rest = self.bnot(amount);
        for index in 0..count {
            let kept = self.op(forward, &[limbs[index], amount]);
            let next = self.op_imm(back, limbs.get(index + 1).copied().unwrap_or(fill), 1);
            let entering = self.op(back, &[next, rest]);
            limbs[index] = self.bor(kept, entering);
        }
        for distance in (0..).map(|power| 1usize << power).take_while(|&distance| distance < count) {
            let bit = 64 * distance as i64;
            let moves = self.op_imm(Opcode::Band, amount, bit);
            for index in 0..count {
                let moved = limbs.get(index + distance).copied().unwrap_or(fill);
                limbs[index] = match known {
                    Some(amount) if amount & bit == 0 => limbs[index],
                    Some(_) => moved,
                    None => self.select(moves, moved, limbs[index]),
                };
            }
        }
        if is_left {
            limbs.reverse();
        }
        limbs
    }

    pub fn is_negative(&mut self, x: &Operand) -> Operand {
        let zero = self.number(x.ty, 0);
        self.compare(IntCC::SignedLessThan, x, &zero)
    }

    pub fn negated_if(&mut self, condition: &Operand, x: &Operand) -> Operand {
        let zero = self.number(x.ty, 0);
        let negated = self.binary(Opcode::Isub, &zero, x);
        self.choose(condition, &negated, x)
    }

    fn divide_wide(&mut self, opcode: Opcode, x: &Operand, y: &Operand) -> Operand {
        let wants_quotient = matches!(opcode, Opcode::Udiv | Opcode::Sdiv);
        if matches!(opcode, Opcode::Udiv | Opcode::Urem) {
            let [quotient, remainder] = self.long_division(x, y);
            return if wants_quotient { quotient } else { remainder };
        }
        let (x_sign, y_sign) = (self.is_negative(x), self.is_negative(y));
        let (x, y) = (self.negated_if(&x_sign, x), self.negated_if(&y_sign, y));
        let [quotient, remainder] = self.long_division(&x, &y);
        let signs_differ = self.binary(Opcode::Bxor, &x_sign, &y_sign);
        if wants_quotient { self.negated_if(&signs_differ, &quotient) } else { self.negated_if(&x_sign, &remainder) }
    }

    /// A loop that shifts the dividend into the remainder, and the quotient's bits in behind it.
    fn long_division(&mut self, x: &Operand, y: &Operand) -> [Operand; 2] {
        let (ty, header, exit) = (x.ty, self.continuation(), self.continuation());
        let (zero, steps) = (self.number(ty, 0), self.iconst(I32, ty.bits().into()));
        self.jump(header, &[&x.parts[..], &zero.parts, &[steps]].concat());
        self.switch_to(header);
        let [dividend, remainder] =
            [(); 2].map(|()| Operand { ty, parts: x.parts.iter().map(|_| self.func.add_param(header, I64)).collect() });
        let steps = self.func.add_param(header, I32);

        let entering = self.is_negative(&dividend);
        let remainder = self.shift_in(&remainder, &entering);
        let fits = self.compare(IntCC::UnsignedGreaterThanOrEqual, &remainder, y);
        let reduced = self.binary(Opcode::Isub, &remainder, y);
        let (quotient, remainder) = (self.shift_in(&dividend, &fits), self.choose(&fits, &reduced, &remainder));
        let steps = self.iadd_imm(steps, -1);
        self.brif(steps, header, &[&quotient.parts[..], &remainder.parts, &[steps]].concat(), exit, &[]);
        self.switch_to(exit);
        [quotient, remainder]
    }

    fn shift_in(&mut self, x: &Operand, bit: &Operand) -> Operand {
        let (doubled, bit) = (self.binary(Opcode::Iadd, x, x), self.extend(bit, x.ty, false));
        self.binary(Opcode::Bor, &doubled, &bit)
    }

    pub fn compare(&mut self, cc: IntCC, x: &Operand, y: &Operand) -> Operand {
        let result = x.ty.with_lane(BOOL);
        if x.ty.exact().is_some() {
            let holds = self.icmp(cc, x.value(), y.value());
            return self.boolean(result, holds);
        }
        if x.ty.is_vector() {
            return self.by_lanes(result, &[x, y], &|this, lanes| this.compare(cc, &lanes[0], &lanes[1]));
        }
        let (x, y) = (self.filled(x, cc.is_signed()), self.filled(y, cc.is_signed()));
        let cc_at = |index: usize| if index + 1 == x.len() { cc } else { cc.unsigned() };
        let mut holds = self.icmp(cc_at(0), x[0], y[0]);
        for index in 1..x.len() {
            let (tie, decided) =
                (self.icmp(IntCC::Equal, x[index], y[index]), self.icmp(cc_at(index), x[index], y[index]));
            holds = self.select(tie, holds, decided);
        }
        Operand::new(BOOL, holds)
    }

    /// The boolean, or vector of them, that an IR comparison gave.
    pub fn boolean(&mut self, ty: Ty, holds: Value) -> Operand {
        Operand::new(ty, self.resize(I8.with_lanes(ty.lanes()), holds, true))
    }
}
