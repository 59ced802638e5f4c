//! Which values of a loop must share a register, and when each such *web* is live.
//!
//! Instruction `n` reads at point `2n + 1` and writes at `2n + 2`. Point 0 is the top of the loop.

use alloc::vec::Vec;
use core::ops::Range;

use looplift_ir::{Collect, HashMap};
use smallvec::SmallVec;

use super::Shape;
use crate::allocate::assign::{LOW_REGISTERS, takes_low_register};
use crate::{Class, MFunction, MInst, Operand, Reg, Role, Traits};

pub(super) struct Value {
    pub reg: Reg,
    pub web: usize,
    /// Whether it comes from outside the loop.
    pub is_invariant: bool,
    /// Whether the loop makes it, and it is read afterwards.
    pub is_result: bool,
    points: Range<u32>,
}

pub(super) struct Web {
    pub class: Class,
    /// Empty if the web has become part of another.
    pub points: SmallVec<[Range<u32>; 2]>,
    /// A bit for each unit that its operands can name.
    pub allowed: u32,
    /// Whether a value enters or leaves the loop in it.
    pub is_visible: bool,
}

pub(super) struct Body {
    /// The instructions of the header, then of the latch.
    pub insts: Vec<MInst>,
    pub header_length: usize,
    /// Each parameter, with its next value.
    pub params: Vec<(Reg, Reg)>,
    pub values: Vec<Value>,
    pub webs: Vec<Web>,
    numbers: HashMap<u32, u32>,
}

/// Two values that should share a register, but are live together.
enum Clash {
    Tie { inst: usize, operand: usize },
    Param(usize),
}

impl Body {
    /// Adds the copies that ties and parameters need. `None` if that is not enough.
    pub(super) fn new(func: &mut MFunction, shape: Shape, is_live_after: &dyn Fn(Reg) -> bool) -> Option<Body> {
        let (header, latch) = (&func.blocks[shape.header], &func.blocks[shape.latch]);
        let (values, webs, numbers) = Default::default();
        let mut body = Body {
            insts: [&header.insts[..], &latch.insts].concat(),
            header_length: header.insts.len(),
            params: header.params.iter().copied().zip(latch.edges[0].args.iter().copied()).collected(),
            values,
            webs,
            numbers,
        };
        let is_pipelined = header.pipelined;
        let clashes = body.find_webs(is_live_after, is_pipelined);
        if clashes.is_empty() {
            return Some(body);
        }
        body.separate(func, clashes)?;
        body.find_webs(is_live_after, is_pipelined).is_empty().then_some(body)
    }

    pub(super) fn point_count(&self) -> usize {
        2 * self.insts.len() + 1
    }

    pub(super) fn web(&self, reg: Reg) -> usize {
        self.values[self.numbers[&reg.number] as usize].web
    }

    /// The value of a register, which starts at `point` if it is new.
    fn value(&mut self, reg: Reg, point: u32, is_invariant: bool) -> &mut Value {
        let web = self.values.len();
        let number = *self.numbers.entry(reg.number).or_insert(web as u32) as usize;
        if number == web {
            let points = point..if is_invariant { self.point_count() as u32 } else { point + 1 };
            self.values.push(Value { reg: reg.whole(), web, is_invariant, is_result: false, points });
            self.webs.push(Web {
                class: reg.class(),
                points: SmallVec::new(),
                allowed: u32::MAX,
                is_visible: point == 0,
            });
        }
        &mut self.values[number]
    }

    fn keep_until(&mut self, reg: Reg, end: u32) {
        let points = &mut self.value(reg, 0, true).points;
        points.end = points.end.max(end);
    }

    fn find_webs(&mut self, is_live_after: &dyn Fn(Reg) -> bool, has_packets: bool) -> Vec<Clash> {
        self.values.clear();
        self.webs.clear();
        self.numbers.clear();
        (0..self.params.len()).for_each(|index| _ = self.value(self.params[index].0, 0, false));
        (0..self.insts.len()).for_each(|index| self.note_operands(index, has_packets));
        (0..self.params.len()).for_each(|index| self.keep_until(self.params[index].1, self.point_count() as u32));
        for (value, web) in self.values.iter_mut().zip(&mut self.webs) {
            if !value.is_invariant && is_live_after(value.reg) {
                (value.is_result, web.is_visible) = (true, true);
                value.points.end = value.points.end.max(2 * self.header_length as u32 + 1);
            }
            web.points.push(value.points.clone());
        }
        let mut clashes = Vec::new();
        for inst in 0..self.insts.len() {
            for operand in 0..self.insts[inst].operands.len() {
                if let Operand::Modify { from, to } = self.insts[inst].operands[operand]
                    && from.is_virtual()
                    && !self.unite(from, to)
                {
                    clashes.push(Clash::Tie { inst, operand });
                }
            }
        }
        for index in 0..self.params.len() {
            let (param, next) = self.params[index];
            // No two parameters can start in one register, which also rules out handing one on.
            if !self.unite(param, next) {
                clashes.push(Clash::Param(index));
            }
        }
        clashes
    }

    fn note_operands(&mut self, index: usize, has_packets: bool) {
        let (inst, reads) = (self.insts[index].clone(), 2 * index as u32 + 1);
        // A packet may not write a register twice, so a result holds its own to the packet's end.
        let sharing = self.insts[index + 1..].iter().take_while(|next| has_packets && next.joins_packet).count() as u32;
        inst.uses().filter(|reg| reg.is_virtual()).for_each(|reg| self.keep_until(reg, reads + 1));
        for (position, operand) in inst.operands.iter().enumerate() {
            let Some(reg) = operand.reg().filter(|reg| reg.is_virtual()) else { continue };
            let field = inst.form.fields.get(position);
            if operand.defined().is_some() {
                let is_early = operand.used().is_none() && field.is_some_and(|field| field.role == Role::EarlyOut);
                self.value(reg, reads + u32::from(!is_early), false);
                let is_overwritten = |later: &MInst| {
                    later.operands.iter().any(|it| matches!(it, Operand::Modify { from, .. } if *from == reg.whole()))
                };
                let holds = !self.insts[index + 1..][..sharing as usize].iter().any(is_overwritten);
                self.keep_until(reg, reads + 2 + if holds { 2 * sharing } else { 0 });
            }
            let web = self.web(reg);
            self.webs[web].allowed &= match reg.fixed() {
                Some(unit) => 1 << unit,
                None if field.is_some_and(takes_low_register) => LOW_REGISTERS,
                None => u32::MAX,
            };
        }
    }

    /// Makes one web of those of two values, unless they are live together.
    fn unite(&mut self, a: Reg, b: Reg) -> bool {
        let (kept, merged) = (self.web(a), self.web(b));
        let Ok([into, from]) = self.webs.get_disjoint_mut([kept, merged]) else { return true };
        let meets = |a: &Range<u32>| from.points.iter().any(|b| a.start.max(b.start) < a.end.min(b.end));
        if into.points.iter().any(meets) || into.allowed & from.allowed == 0 || into.class != from.class {
            return false;
        }
        into.points.append(&mut from.points);
        into.allowed &= from.allowed;
        into.is_visible |= from.is_visible;
        self.values.iter_mut().filter(|value| value.web == merged).for_each(|value| value.web = kept);
        true
    }

    /// Copies the inputs of ties just before them, and next values at the end of the latch.
    fn separate(&mut self, func: &mut MFunction, clashes: Vec<Clash>) -> Option<()> {
        let mut waiting = Vec::new();
        for clash in clashes.into_iter().rev() {
            match clash {
                Clash::Param(index) => waiting.push(index),
                Clash::Tie { inst, .. } if inst >= self.header_length || self.insts[inst].is(Traits::BRANCH) => {
                    return None;
                }
                Clash::Tie { inst, operand } => {
                    // A copy for a later operand may already stand before the instruction.
                    let is_copy = |inst: &MInst| !matches!(inst.operands.get(operand), Some(Operand::Modify { .. }));
                    let inst = inst + self.insts[inst..].iter().take_while(|inst| is_copy(inst)).count();
                    let from = self.insts[inst].operands[operand].used_mut()?;
                    *from = func.copy(from.class(), *from);
                    self.insts.splice(inst..inst, func.emitted.drain(..));
                    self.header_length += 1;
                }
            }
        }
        while !waiting.is_empty() {
            let is_free = |&index: &usize| waiting.iter().all(|&other| self.params[other].1 != self.params[index].0);
            let index = waiting.swap_remove(waiting.iter().position(is_free)?);
            let (param, next) = &mut self.params[index];
            *next = func.copy(param.class(), *next);
            let end = self.insts.len() - 1;
            self.insts.splice(end..end, func.emitted.drain(..));
        }
        Some(())
    }
}
