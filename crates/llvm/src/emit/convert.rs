//! Conversions between types, and floating-point operations.

use looplift::ir::types::{F64, I32, I64};
use looplift::ir::{Facts, FloatCC, InstBuilder, InstData, IntCC, Opcode, OpcodeBuilder, Payload, Type, Value};

use super::{Emitter, Operand, Parts};
use crate::types::{BOOL, Ty};

const DOUBLE: Ty = Ty::Float(64);
const LIMB: Ty = Ty::Int(64);

impl Emitter {
    /// Widens or narrows integers.
    pub fn extend(&mut self, x: &Operand, to: Ty, signed: bool) -> Operand {
        if x.ty == to {
            return x.clone();
        }
        match (x.ty.exact(), to.exact()) {
            (Some(_), Some(exact)) => return Operand::new(to, self.resize(exact, x.value(), signed)),
            (None, Some(exact)) if to.is_vector() && x.ty.lane() == BOOL => {
                let ones = self.lane_mask(x.value(), exact);
                return Operand::new(to, if signed { ones } else { self.ineg(ones) });
            }
            _ if to.is_vector() => return self.by_lanes(to, &[x], &|this, x| this.extend(&x[0], to.lane(), signed)),
            _ => {}
        }
        let (widens, (part, count)) = (to.bits() > x.ty.bits(), to.uniform_parts());
        let mut parts = self.filled(x, signed && widens);
        parts.truncate(count as usize);
        parts[0] = self.resize(part, parts[0], signed);
        if parts.len() < count as usize {
            let fill = if signed { self.op_imm(Opcode::Sshr, parts[parts.len() - 1], 63) } else { self.iconst(I64, 0) };
            parts.resize(count as usize, fill);
        }
        if widens && !signed { Operand { ty: to, parts } } else { self.wrap(to, parts) }
    }

    /// The same bits as another type.
    pub fn reinterpret(&mut self, x: &Operand, to: Ty) -> Operand {
        if x.ty == to {
            return x.clone();
        }
        if let (Some(_), Some(exact)) = (x.ty.exact(), to.exact()) {
            return Operand::new(to, self.bitcast(exact, x.value()));
        }
        let whole = Ty::Int(to.bits());
        match (x.ty, to) {
            (Ty::Vector { .. }, Ty::Int(_)) => self.join_lanes(x),
            (Ty::Int(_), Ty::Vector { .. }) => self.split_into_lanes(x, to),
            _ => {
                let bits = self.reinterpret(x, whole);
                self.reinterpret(&bits, to)
            }
        }
    }

    fn join_lanes(&mut self, x: &Operand) -> Operand {
        let (whole, lane_bits) = (Ty::Int(x.ty.bits()), x.ty.lane_bits());
        if x.ty.exact().is_some() {
            let limbs = self.reinterpret(x, Ty::vector(LIMB, whole.bits() / 64));
            return Operand { ty: whole, parts: self.lanes(&limbs).iter().map(Operand::value).collect() };
        }
        let mut joined = self.number(whole, 0);
        for (index, lane) in (0..).zip(self.lanes(x)) {
            let bits = self.reinterpret(&lane, Ty::Int(lane_bits));
            let bits = self.extend(&bits, whole, false);
            let placed = self.binary_imm(Opcode::Ishl, &bits, index * i64::from(lane_bits));
            joined = self.binary(Opcode::Bor, &joined, &placed);
        }
        joined
    }

    fn split_into_lanes(&mut self, x: &Operand, to: Ty) -> Operand {
        if to.exact().is_some() {
            let limbs: Vec<_> = x.parts.iter().map(|&limb| Operand::new(LIMB, limb)).collect();
            let limbs = self.gather(Ty::vector(LIMB, to.bits() / 64), &limbs);
            return self.reinterpret(&limbs, to);
        }
        let lane = |index| {
            let shifted = self.binary_imm(Opcode::Ushr, x, i64::from(index * to.lane_bits()));
            let bits = self.extend(&shifted, Ty::Int(to.lane_bits()), false);
            self.reinterpret(&bits, to.lane())
        };
        let lanes: Vec<_> = (0..to.lanes()).map(lane).collect();
        self.gather(to, &lanes)
    }

    /// Runs `operation` on floats whole if the IR has their type, or else on each lane.
    pub fn on_floats(&mut self, args: &[&Operand], operation: &dyn Fn(&mut Emitter, &[Value]) -> Value) -> Operand {
        let ty = args[0].ty;
        if ty.exact().is_some() {
            return Operand::new(ty, operation(self, &args.iter().map(|arg| arg.value()).collect::<Parts>()));
        }
        self.by_lanes(ty, args, &|this, lanes| this.on_floats(&Vec::from_iter(lanes), operation))
    }

    pub fn float_operation(&mut self, opcode: Opcode, args: &[&Operand], facts: Facts) -> Operand {
        self.on_floats(args, &|this, values| this.stating(opcode, values, facts))
    }

    pub fn compare_floats(&mut self, cc: FloatCC, x: &Operand, y: &Operand, facts: Facts) -> Operand {
        let result = x.ty.with_lane(BOOL);
        if x.ty.exact().is_none() {
            return self.by_lanes(result, &[x, y], &|this, it| this.compare_floats(cc, &it[0], &it[1], facts));
        }
        let data = self.infer(Opcode::Fcmp, &[x.value(), y.value()]).with(Payload::FloatCC(cc)).stating(facts);
        let holds = self.value(data);
        self.boolean(result, holds)
    }

    /// The float, or vector of equal floats, that is nearest to `number`.
    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        let bits = if ty.lane_bits() == 32 { (number as f32).to_bits().into() } else { number.to_bits() };
        self.constant(ty, bits as i64)
    }

    /// Applies a conversion to or from floats, whose integer side may have any width.
    pub fn convert(&mut self, opcode: Opcode, x: &Operand, to: Ty, facts: Facts) -> Operand {
        use Opcode::*;
        let integer = if to.is_int() { to } else { x.ty };
        if let (Some(_), Some(exact), 32..) = (x.ty.exact(), to.exact(), integer.lane_bits()) {
            return Operand::new(to, self.value(InstData::new(opcode, exact, &[x.value()]).stating(facts)));
        }
        let signed = matches!(opcode, FcvtToSint | FcvtToSintSat | FcvtFromSint);
        let word = integer.with_lane(Ty::Int(integer.lane_bits().next_multiple_of(32)));
        match opcode {
            _ if to.is_vector() && (word.exact().is_none() || word == integer) => {
                self.by_lanes(to, &[x], &|this, x| this.convert(opcode, &x[0], to.lane(), facts))
            }
            FcvtFromSint | FcvtFromUint if word.exact().is_none() => self.wide_to_float(x, to, signed),
            FcvtFromSint | FcvtFromUint => {
                let x = self.extend(x, word, signed);
                self.convert(opcode, &x, to, facts)
            }
            _ if word.exact().is_none() => self.float_to_wide(x, to, signed),
            _ => {
                let mut result = self.convert(opcode, x, word, facts);
                if matches!(opcode, FcvtToSintSat | FcvtToUintSat) {
                    let clamps = if signed { [Smax, Smin] } else { [Umax, Umin] };
                    for (clamp, limit) in clamps.into_iter().zip(self.limits(to, signed)) {
                        let limit = self.extend(&limit, word, signed);
                        result = self.integer_operation(clamp, &[&result, &limit]);
                    }
                }
                self.extend(&result, to, false)
            }
        }
    }

    /// Converts the leading 64 bits, with the rest folded into the last of them, and scales that.
    fn wide_to_float(&mut self, x: &Operand, to: Ty, signed: bool) -> Operand {
        let is_negative = if signed { self.is_negative(x) } else { self.number(BOOL, 0) };
        let magnitude = self.negated_if(&is_negative, x);
        let (zeros, excess) =
            (self.integer_operation(Opcode::Clz, &[&magnitude]), self.number(x.ty, i64::from(x.ty.bits()) - 64));
        let shift = self.integer_operation(Opcode::UsubSat, &[&excess, &zeros]);
        let leading = self.binary(Opcode::Ushr, &magnitude, &shift);
        let restored = self.binary(Opcode::Ishl, &leading, &shift);
        let is_inexact = self.compare(IntCC::NotEqual, &restored, &magnitude);
        let sticky = self.uextend(I64, is_inexact.value());
        let leading = Operand::new(LIMB, self.bor(leading.value(), sticky));
        let rounded = self.convert(Opcode::FcvtFromUint, &leading, to, Facts::empty()).value();

        let (float, (fraction_bits, bias)) =
            (self.func.value_type(rounded), if to == DOUBLE { (52, 1023) } else { (23, 127) });
        let shift = self.resize(float.as_int(), shift.value(), false);
        let shift = self.op_imm(Opcode::Umin, shift, bias);
        let exponent = self.iadd_imm(shift, bias);
        let scale = self.op_imm(Opcode::Ishl, exponent, fraction_bits);
        let scale = self.bitcast(float, scale);
        let scaled = self.fmul(rounded, scale);
        let negated = self.fneg(scaled);
        Operand::new(to, self.select(is_negative.value(), negated, scaled))
    }

    /// Shifts the significand into place, and saturates.
    fn float_to_wide(&mut self, x: &Operand, to: Ty, signed: bool) -> Operand {
        let x = if x.ty == DOUBLE { x.value() } else { self.fpromote(F64, x.value()) };
        let bits = self.bitcast(I64, x);
        let significand = self.op_imm(Opcode::Ishl, bits, 11);
        let significand = Operand::new(LIMB, self.op_imm(Opcode::Bor, significand, i64::MIN));
        let significand = self.extend(&significand, to, false);
        let significand = self.binary_imm(Opcode::Ishl, &significand, i64::from(to.bits()) - 64);
        let exponent = self.op_imm(Opcode::Ushr, bits, 52);
        let exponent = self.ireduce(I32, exponent);
        let exponent = self.op_imm(Opcode::Band, exponent, 0x7ff);
        let top_exponent = self.iconst(I32, 1022 + i64::from(to.bits()));
        let shift = Operand::new(Ty::Int(32), self.isub(top_exponent, exponent));
        let shift = self.extend(&shift, to, false);
        let magnitude = self.binary(Opcode::Ushr, &significand, &shift);
        let is_negative = Operand::new(BOOL, self.icmp_imm(IntCC::SignedLessThan, bits, 0));
        let mut result = self.negated_if(&is_negative, &magnitude);

        let ([least, greatest], zero) = (self.limits(to, signed), self.number(to, 0));
        let (bound, size) = (2f64.powi((to.bits() - u32::from(signed)) as i32), self.fabs(x));
        for (cc, tested, threshold, outcome) in [
            (FloatCC::GreaterThanOrEqual, x, bound, greatest),
            (FloatCC::LessThanOrEqual, x, if signed { -bound } else { 0.0 }, least),
            (FloatCC::UnorderedOrLessThan, size, 1.0, zero),
        ] {
            let threshold = self.f64const(threshold);
            let applies = Operand::new(BOOL, self.fcmp(cc, tested, threshold));
            result = self.choose(&applies, &outcome, &result);
        }
        result
    }
}
