//! Masks. Whatever needs one sets P0 itself: from the operands of the comparisons, if they are in
//! its block, or else from the general register in which the mask was parked.

use looplift_ir::{Facts, FloatCC, InstData, IntCC, Opcode, Payload, Type, Value};
use looplift_mach::{Guard, Reg};

use super::Shape;
use crate::forms::*;
use crate::lower::Selector;
use crate::lower::integer::Flexible;

/// How many operations on masks one predicate looks through.
const MAX_DEPTH: u32 = 5;
const ALL_LANES: i32 = 0xffff;

/// The condition that tests for `cc`, and whether it needs the operands exchanged.
pub(crate) fn float_lanes_test(cc: FloatCC) -> Option<(i32, bool)> {
    let direct = |cc| match cc {
        FloatCC::Equal => Some(lanes_where::EQ),
        FloatCC::NotEqual => Some(lanes_where::NE),
        FloatCC::GreaterThanOrEqual => Some(lanes_where::GE),
        FloatCC::GreaterThan => Some(lanes_where::GT),
        FloatCC::UnorderedOrLessThan => Some(lanes_where::LT),
        FloatCC::UnorderedOrLessThanOrEqual => Some(lanes_where::LE),
        _ => None,
    };
    direct(cc).map(|test| (test, false)).or_else(|| Some((direct(cc.swap_args())?, true)))
}

fn int_lanes_test(cc: IntCC) -> (i32, bool) {
    match cc {
        IntCC::Equal => (lanes_where::EQ, false),
        IntCC::NotEqual => (lanes_where::NE, false),
        IntCC::SignedLessThan => (lanes_where::LT, false),
        IntCC::SignedGreaterThanOrEqual => (lanes_where::GE, false),
        IntCC::SignedGreaterThan => (lanes_where::GT, false),
        IntCC::SignedLessThanOrEqual => (lanes_where::LE, false),
        IntCC::UnsignedGreaterThanOrEqual => (lanes_where::HS, false),
        IntCC::UnsignedGreaterThan => (lanes_where::HI, false),
        IntCC::UnsignedLessThan => (lanes_where::HI, true),
        IntCC::UnsignedLessThanOrEqual => (lanes_where::HS, true),
    }
}

impl<'b> Selector<'_, 'b> {
    /// Parks a mask. That is dead code unless something cannot recompute it.
    pub(super) fn mask(&mut self, data: &InstData) -> Option<Reg> {
        let (x, y) = (data.args[0], *data.args.last()?);
        let (operation, y) = match data.opcode {
            Opcode::MaskCast => return Some(self.reg(x)),
            Opcode::Splat => {
                let cond = self.condition(x);
                return Some(self.mask_if(cond));
            }
            _ if self.recompute_predicate(data, false, MAX_DEPTH) => return Some(self.op(&READ_P0, ())),
            Opcode::Band => (alu::AND, self.reg(y)),
            Opcode::Bor => (alu::ORR, self.reg(y)),
            Opcode::Bxor => (alu::EOR, self.reg(y)),
            _ => return None,
        };
        let x = self.reg(x);
        Some(self.alu(operation, x, Flexible::Reg(y)))
    }

    /// The mask that has every lane on if `cond` holds, and else none.
    pub(in crate::lower) fn mask_if(&mut self, cond: Cond) -> Reg {
        let (all, none) = (self.constant(ALL_LANES), self.constant(0));
        self.op(&SELECT, (all, none, cond))
    }

    /// Sets P0 to a mask, or to its complement.
    pub(in crate::lower) fn set_predicate(&mut self, mask: Value, negates: bool) {
        self.set_nested_predicate(mask, negates, MAX_DEPTH);
    }

    fn near_def(&self, mask: Value, depth: u32) -> Option<&'b InstData> {
        self.ir.def(mask).filter(|_| depth > 0 && self.ir.def_block(mask) == self.block)
    }

    fn set_nested_predicate(&mut self, mask: Value, negates: bool, depth: u32) {
        if !self.near_def(mask, depth).is_some_and(|data| self.recompute_predicate(data, negates, depth)) {
            let parked = self.reg(mask);
            self.emit(&WRITE_P0, parked);
            self.negate_if(negates);
        }
    }

    fn negate_if(&mut self, negates: bool) {
        if negates {
            self.emit(&VPNOT, ());
        }
    }

    /// Sets P0 from the operands of `data`, unless it cannot.
    fn recompute_predicate(&mut self, data: &InstData, negates: bool, depth: u32) -> bool {
        match (data.opcode, &data.args[..]) {
            (Opcode::MaskIcmp | Opcode::MaskFcmp, _) => self.test_lanes(data, negates, None),
            (Opcode::ActiveLanes, _) => {
                self.test_lanes(data, false, None);
                self.negate_if(negates);
            }
            (Opcode::Bnot | Opcode::MaskCast, &[x]) => {
                self.set_nested_predicate(x, negates != (data.opcode == Opcode::Bnot), depth - 1);
            }
            (Opcode::Band | Opcode::Bor, &[x, y]) => {
                // A predicated test can only turn lanes off, so a union is built as a complement.
                let is_union = data.opcode == Opcode::Bor;
                let is_tail = |mask| self.ir.operands_of::<1>(mask, Opcode::ActiveLanes).is_some();
                let orders = if is_tail(y) { [(y, x), (x, y)] } else { [(x, y), (y, x)] };
                let with_test = |(first, second)| Some((first, self.single_test(second, is_union, depth - 1)?));
                let Some((first, (test, is_negated))) = orders.into_iter().find_map(with_test) else { return false };
                self.set_nested_predicate(first, is_union, depth - 1);
                self.test_lanes(test, is_negated, PREDICATED);
                self.negate_if(negates != is_union);
            }
            _ => return false,
        }
        true
    }

    /// The test that gives a mask or its complement in one instruction, and whether it is negated.
    fn single_test(&self, mask: Value, negates: bool, depth: u32) -> Option<(&'b InstData, bool)> {
        let data = self.near_def(mask, depth)?;
        match data.opcode {
            Opcode::MaskIcmp | Opcode::MaskFcmp => Some((data, negates)),
            Opcode::ActiveLanes if !negates => Some((data, false)),
            Opcode::Bnot => self.single_test(data.args[0], !negates, depth - 1),
            _ => None,
        }
    }

    /// Sets P0 by a comparison, or by an `active_lanes` that is not negated.
    fn test_lanes(&mut self, data: &InstData, negates: bool, guard: Option<Guard>) {
        let (mut x, mut y, size) = (data.args[0], data.args[data.args.len() - 1], Shape::of(data.ty, false).size);
        let swaps = self.splatted(x).is_some();
        if swaps {
            (x, y) = (y, x);
        }
        let (form, (test, swaps_back)) = match data.payload {
            Payload::IntCC(cc) => {
                let cc = if negates { cc.complement() } else { cc };
                let (test, swaps_back) = int_lanes_test(if swaps { cc.swap_args() } else { cc });
                (&VCMP, (size << 3 | test, swaps_back))
            }
            Payload::FloatCC(cc) => {
                let cc = if negates { cc.complement() } else { cc };
                let test = float_lanes_test(if swaps { cc.swap_args() } else { cc });
                let test = match test.expect("the conditions that have a cost are closed under both") {
                    (test @ lanes_where::GE.., true) if data.facts.contains(Facts::NNAN) => (test ^ 3, false),
                    test => test,
                };
                (&VFCMP, test)
            }
            _ => {
                let count = self.reg(x);
                self.emit(&VCTP, (count, size)).guard = guard;
                return;
            }
        };
        let (x, y) = (self.reg(x), self.reg(y));
        self.emit(form, if swaps_back { (y, x, test) } else { (x, y, test) }).guard = guard;
    }

    pub(super) fn select_lanes(&mut self, mask: Value, mut chosen: Value, mut other: Value) -> Reg {
        // Only the chosen side can become a predicated operation.
        let is_operation = |value| self.foldable_def(value).is_some() && self.splatted(value).is_none();
        let inverts_freely = self.use_count(mask) == 1 && self.single_test(mask, true, MAX_DEPTH).is_some();
        let updates = |new, old| is_operation(new) && self.ir.def(new).is_some_and(|data| data.args.contains(&old));
        let negates = inverts_freely && (updates(other, chosen) || is_operation(other) && !is_operation(chosen));
        if negates {
            (chosen, other) = (other, chosen);
        }
        let operands = (self.reg(chosen), self.reg(other));
        self.set_predicate(mask, negates);
        self.op(&VPSEL, operands)
    }

    /// An operation that turns a mask, or a test of each lane, into a vector or a scalar.
    pub(super) fn read_mask(&mut self, data: &InstData, input: Type) -> Option<Reg> {
        let x = data.args[0];
        if data.ty.is_vector() {
            let operands = (self.uniform(0xff, 0), self.uniform(0, 0));
            if input.is_mask() {
                self.set_predicate(x, false)
            } else {
                self.test_lanes(data, false, None)
            }
            return Some(self.op(&VPSEL, operands));
        }
        let (test, cond) = match data.opcode {
            Opcode::VanyTrue => (lanes_where::NE, Some(Cond::NE)),
            Opcode::VallTrue => (lanes_where::EQ, Some(Cond::EQ)),
            _ => (lanes_where::LT, None),
        };
        if input.is_mask() {
            self.set_predicate(x, data.opcode == Opcode::VallTrue);
        } else {
            let operands = (self.reg(x), self.constant(0), Shape::of(input, false).size << 3 | test);
            self.emit(&VCMP_R, operands);
        }
        let bits = self.op(&READ_P0, ());
        Some(cond.map_or(bits, |cond| {
            self.emit(&TEST_IMM, (bits, 0, alu::SUB));
            self.op(&SET_IF, cond)
        }))
    }
}
