//! Taking vectors apart and putting them together, and selection.

use looplift::ir::types::I8;
use looplift::ir::{InstBuilder, Opcode, OpcodeBuilder, Type, Value};

use super::{Emitter, Operand};
use crate::types::{BOOL, Ty};

impl Emitter {
    /// The lane that an IR vector holds for a scalar.
    fn lane_value(&mut self, lane: &Operand) -> Value {
        match self.func.int_constant(lane.value()) {
            _ if lane.ty != BOOL => lane.value(),
            Some(bit) => self.iconst(I8, bit.wrapping_neg()),
            None => self.ineg(lane.value()),
        }
    }

    pub fn lane(&mut self, x: &Operand, index: u32) -> Operand {
        let ty = x.ty.lane();
        if x.ty.whole().is_none() {
            let count = ty.uniform_parts().1 as usize;
            return Operand { ty, parts: x.parts[index as usize * count..][..count].into() };
        }
        let lane = self.extractlane(x.value(), index);
        Operand::new(ty, if ty == BOOL { self.op_imm(Opcode::Band, lane, 1) } else { lane })
    }

    /// Every lane of a vector, or a scalar itself.
    pub fn lanes(&mut self, x: &Operand) -> Vec<Operand> {
        if x.ty.is_vector() { (0..x.ty.lanes()).map(|index| self.lane(x, index)).collect() } else { vec![x.clone()] }
    }

    pub fn with_lane(&mut self, x: &Operand, index: u32, lane: &Operand) -> Operand {
        if x.ty.whole().is_some() {
            let lane = self.lane_value(lane);
            return Operand::new(x.ty, self.insertlane(x.value(), lane, index));
        }
        let mut result = x.clone();
        result.parts[index as usize * lane.parts.len()..][..lane.parts.len()].copy_from_slice(&lane.parts);
        result
    }

    pub fn broadcast(&mut self, ty: Ty, lane: &Operand) -> Operand {
        let Some(whole) = ty.whole() else {
            return Operand { ty, parts: (0..ty.lanes()).flat_map(|_| lane.parts.clone()).collect() };
        };
        let lane = self.lane_value(lane);
        Operand::new(ty, self.splat(whole, lane))
    }

    /// The vector of these lanes.
    pub fn gather(&mut self, ty: Ty, lanes: &[Operand]) -> Operand {
        let Some(whole) = ty.whole() else {
            return Operand { ty, parts: lanes.iter().flat_map(|lane| lane.parts.clone()).collect() };
        };
        if lanes.iter().all(|lane| lane.parts == lanes[0].parts) {
            return self.broadcast(ty, &lanes[0]);
        }
        let values: Vec<Value> = lanes.iter().map(|lane| self.lane_value(lane)).collect();
        let known = values.iter().map(|&value| self.func.lane_constant(value).unwrap_or(0));
        let bytes = known.flat_map(|bits| bits.to_le_bytes().into_iter().take(whole.lane_bytes() as usize)).collect();
        let bytes = self.func.constants.push(bytes);
        let mut vector = self.vconst(whole, bytes);
        for (index, value) in (0..).zip(values) {
            if self.func.lane_constant(value).is_none() {
                vector = self.insertlane(vector, value, index);
            }
        }
        Operand::new(ty, vector)
    }

    /// Makes a vector by applying `operation` to each lane of `args`. A scalar stands for every lane.
    pub fn by_lanes(
        &mut self,
        ty: Ty,
        args: &[&Operand],
        operation: &dyn Fn(&mut Emitter, &[Operand]) -> Operand,
    ) -> Operand {
        let result = |index| {
            let lane = |&arg: &&Operand| if arg.ty.is_vector() { self.lane(arg, index) } else { arg.clone() };
            let lanes: Vec<_> = args.iter().map(lane).collect();
            operation(self, &lanes)
        };
        let results: Vec<_> = (0..ty.lanes()).map(result).collect();
        self.gather(ty, &results)
    }

    /// Picks lanes by number: first come those of `x`, then those of `y`.
    pub fn permute(&mut self, x: &Operand, y: &Operand, picks: &[u32]) -> Operand {
        let (ty, count) = (Ty::vector(x.ty.lane(), picks.len() as u32), x.ty.lanes());
        let pick = |this: &mut Self, pick: u32| this.lane(if pick < count { x } else { y }, pick % count);
        if picks.iter().all(|&pick| pick == picks[0]) {
            let lane = match self.func.def(x.value()) {
                Some(def)
                    if def.opcode == Opcode::Insertlane
                        && def.int() == Some(picks[0].into())
                        && ty.exact().is_some() =>
                {
                    Operand::new(ty.lane(), def.args[1])
                }
                _ => pick(self, picks[0]),
            };
            return self.broadcast(ty, &lane);
        }
        if let Some(whole) = ty.whole().filter(|whole| ty == x.ty && whole.bytes() <= 128) {
            let (size, as_bytes) = (whole.lane_bytes(), I8.with_lanes(whole.bytes()));
            let bytes = picks.iter().flat_map(|pick| pick * size..(pick + 1) * size).map(|byte| byte as u8).collect();
            let bytes = self.func.constants.push(bytes);
            let (x, y) = (self.cast(as_bytes, x.value()), self.cast(as_bytes, y.value()));
            let shuffled = self.shuffle(x, y, bytes);
            return Operand::new(ty, self.cast(whole, shuffled));
        }
        let lanes: Vec<_> = picks.iter().map(|&index| pick(self, index)).collect();
        self.gather(ty, &lanes)
    }

    /// A `bitcast`, if the type differs.
    pub fn cast(&mut self, ty: Type, x: Value) -> Value {
        if self.func.value_type(x) == ty { x } else { self.bitcast(ty, x) }
    }

    /// A vector of booleans, as lanes of `ty` that are 0 or all ones.
    pub fn lane_mask(&mut self, booleans: Value, ty: Type) -> Value {
        let is_comparison = |&[wide]: &[Value; 1]| {
            self.func.def(wide).is_some_and(|it| matches!(it.opcode, Opcode::Icmp | Opcode::Fcmp))
        };
        let widest =
            self.func.operands_of(booleans, Opcode::Ireduce).filter(is_comparison).map_or(booleans, |[wide]| wide);
        self.resize(ty.as_int(), widest, true)
    }

    /// LLVM's `select`.
    pub fn choose(&mut self, condition: &Operand, x: &Operand, y: &Operand) -> Operand {
        if !condition.ty.is_vector() {
            let parts = x.parts.iter().zip(&y.parts).map(|(&x, &y)| self.select(condition.value(), x, y)).collect();
            return Operand { ty: x.ty, parts };
        }
        let Some(whole) = x.ty.whole() else {
            return self.by_lanes(x.ty, &[condition, x, y], &|this, it| this.choose(&it[0], &it[1], &it[2]));
        };
        let mask = self.lane_mask(condition.value(), whole);
        let mask = self.cast(whole, mask);
        Operand::new(x.ty, self.bitselect(mask, x.value(), y.value()))
    }
}
