//! Carries the registers' contents from one block to another.
//!
//! A block with one predecessor starts as that ended. A join starts as its busiest earlier predecessor ended, and the
//! others move their values to suit.

use alloc::vec::Vec;
use core::ops::Range;

use looplift_ir::Block;
use looplift_ir::graph::Cfg;
use smallvec::SmallVec;

use super::lives::Wish;
use super::moves::Move;
use super::{Units, Value, Walk};
use crate::Reg;

/// Where the edges into a block put one of its parameters.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Arrival {
    #[default]
    Nowhere,
    Unit(u8),
    Slot,
}

#[derive(Clone, Copy)]
struct Resident {
    value: Reg,
    unit: u8,
    is_saved: bool,
}

#[derive(Clone, Default)]
struct Border {
    /// At the start of a join, without its parameters.
    start: Range<u32>,
    end: Range<u32>,
    is_walked: bool,
}

/// What was resident at the ends of the blocks so far.
#[derive(Default)]
pub(super) struct Borders {
    blocks: Vec<Border>,
    residents: Vec<Resident>,
    /// The block that ended as the registers now are.
    last: Option<Block>,
}

impl Borders {
    pub(super) fn reset(&mut self, block_count: usize) {
        self.blocks.clear();
        self.blocks.resize(block_count, Border::default());
        self.residents.clear();
        self.last = None;
    }

    fn of(&mut self, block: Block) -> &mut Border {
        &mut self.blocks[block.as_u32() as usize]
    }
}

impl Walk<'_> {
    fn remember(&mut self) -> Range<u32> {
        let start = self.own.borders.residents.len() as u32;
        self.for_each_resident(self.taken, |walk, value, unit| {
            let is_saved = walk.value(value).is_saved;
            walk.own.borders.residents.push(Resident { value, unit, is_saved });
        });
        start..self.own.borders.residents.len() as u32
    }

    /// Makes resident what was, and was marked with at least `visit` since.
    fn recall(&mut self, range: Range<u32>, visit: u32) {
        self.taken = Units::default();
        for index in range {
            let Resident { value, unit, is_saved } = self.own.borders.residents[index as usize];
            if self.value(value).visit >= visit {
                self.occupy(value, unit);
                self.value(value).is_saved = is_saved;
            }
        }
    }

    /// Whether a block needs nothing done on the way from its predecessor.
    fn simply_follows(&self, block: Block, cfg: &Cfg) -> bool {
        cfg.predecessors(block).len() == 1 && self.func.blocks[block].params.is_empty()
    }

    /// Does all there is to do for a block that only stands on a branch's edge to a later join, and tells if it is one.
    pub(super) fn passes_through(&mut self, block: Block, cfg: &Cfg) -> bool {
        let (data, borders) = (&self.func.blocks[block], &mut self.own.borders);
        let ([only], [edge], [from], []) =
            (&data.insts[..], &data.edges[..], cfg.predecessors(block), &data.params[..])
        else {
            return false;
        };
        let is_edge =
            data.continues() && self.func.blocks[from.block].edges.len() > 1 && !borders.of(edge.block).is_walked;
        if is_edge {
            *borders.of(block) = Border { is_walked: true, ..borders.of(from.block).clone() };
            let lives = &mut self.own.lives;
            lives.dying.truncate(lives.dying_starts.pop().unwrap_or(0) as usize);
            if let Some(trace) = &mut self.trace {
                trace.enter(block);
                trace.instruction(only);
            }
        }
        is_edge
    }

    pub(super) fn enter(&mut self, block: Block, cfg: &Cfg) {
        let predecessors = cfg.predecessors(block);
        if self.simply_follows(block, cfg) {
            let from = predecessors[0].block;
            if self.own.borders.last != Some(from) {
                let end = self.own.borders.of(from).end.clone();
                self.recall(end, self.visit);
            } else if self.func.blocks[from].edges.len() > 1 {
                self.release_dead();
            }
        } else if !predecessors.is_empty() {
            self.enter_join(block, cfg);
        }
    }

    fn release_dead(&mut self) {
        self.for_each_resident(self.taken, |walk, value, _| {
            if walk.value(value).visit < walk.visit {
                walk.release(value);
            }
        });
    }

    fn enter_join(&mut self, block: Block, cfg: &Cfg) {
        let predecessors = || cfg.predecessors(block).iter().map(|from| from.block);
        let is_walked = |walk: &Self, from: Block| walk.own.borders.blocks[from.as_u32() as usize].is_walked;
        let model =
            predecessors().filter(|&from| is_walked(self, from)).max_by_key(|&from| self.func.blocks[from].weight());
        let model = model.expect("a block comes after one of its predecessors");
        let (end, weight) = (self.own.borders.of(model).end.clone(), self.func.blocks[model].weight());
        if self.own.borders.last != Some(model) {
            self.recall(end, 0);
        }
        let params = core::mem::take(&mut self.func.blocks[block].params);
        let mut homes = SmallVec::<[Option<u8>; 16]>::new();
        for (&param, &arg) in params.iter().zip(&self.func.blocks[model].edges[0].args) {
            let home = self.home(arg).filter(|_| self.own.values[arg.index()].visit < self.visit);
            homes.push(home);
            let wish = &mut self.own.lives[param].wish;
            if let Some(unit) = home.filter(|_| wish.strength <= weight) {
                *wish = Wish { unit, strength: weight };
            }
        }
        self.release_dead();
        let is_loop = !predecessors().all(|from| is_walked(self, from));
        let mut model_moves = is_loop && self.leave_unsafe_units();
        let passing = self.remember();
        self.place_params(&params);
        model_moves |=
            params.iter().zip(homes).any(|(&param, home)| home.map(Arrival::Unit) != Some(self.value(param).arrival));
        (self.func.blocks[block].params, self.own.borders.of(block).start) = (params, passing);
        let mut is_disturbed = false;
        for from in predecessors() {
            if is_walked(self, from) && (from != model || model_moves) {
                is_disturbed = true;
                let end = self.own.borders.of(from).end.clone();
                self.recall(end, 0);
                self.connect(from, self.visit);
            }
        }
        if is_disturbed {
            self.start_as_arranged(block);
        }
    }

    fn start_as_arranged(&mut self, block: Block) {
        let passing = self.own.borders.of(block).start.clone();
        self.recall(passing, 0);
        for index in 0..self.func.blocks[block].params.len() {
            let param = self.func.blocks[block].params[index];
            if let Arrival::Unit(unit) = self.value(param).arrival {
                self.occupy(param, unit);
            }
        }
    }

    /// Before a loop, moves the values that would otherwise move within it. Tells whether there were any.
    fn leave_unsafe_units(&mut self) -> bool {
        let mut has_moved = false;
        self.for_each_resident(self.taken, |walk, value, unit| {
            let unsafe_units = walk.own.lives[value].unsafe_units | walk.reserved_from(value);
            if walk.file.run(value.class(), unit) & unsafe_units != 0
                && let Some(better) = walk.choose(value, !unsafe_units)
            {
                walk.release(value);
                walk.occupy(value, better);
                has_moved = true;
            }
        });
        has_moved
    }

    fn place_params(&mut self, params: &[Reg]) {
        // Those that can have their wish go first, so that no other takes it.
        for is_last_round in [false, true] {
            for &param in params {
                let (class, wish) = (param.class(), self.own.lives[param].wish);
                let is_wish_free = wish.strength > 0 && self.taken[class] & self.file.run(class, wish.unit) == 0;
                let Value { is_defined, visit, .. } = *self.value(param);
                if is_defined || !is_last_round && !is_wish_free {
                    continue;
                }
                if visit >= self.visit {
                    let unit = self.choose(param, u32::MAX);
                    self.value(param).arrival = unit.map_or(Arrival::Slot, Arrival::Unit);
                    self.uses_slots |= unit.is_none();
                    unit.inspect(|&unit| self.define(param, unit));
                }
                self.value(param).is_defined = true;
            }
        }
        let own = &mut *self.own;
        own.wishers.retain(|value| !own.values[value.index()].is_defined);
    }

    pub(super) fn leave(&mut self, block: Block, cfg: &Cfg, position: usize) {
        (self.own.borders.of(block).is_walked, self.own.borders.last) = (true, Some(block));
        match self.func.blocks[block].edges[..] {
            [] => {}
            [ref only] if self.own.borders.of(only.block).is_walked => self.connect(block, self.visit + 1),
            [ref only]
                if self.func.layout.get(position + 1) == Some(&only.block) && self.simply_follows(only.block, cfg) => {}
            _ => self.own.borders.of(block).end = self.remember(),
        }
    }

    /// Ends a block with the moves that its one successor expects. What passes into that is marked with at least `visit`.
    fn connect(&mut self, block: Block, visit: u32) {
        self.record(|trace| trace.enter(block));
        let edge = &mut self.func.blocks[block].edges[0];
        let (join, mut args) = (edge.block, core::mem::take(&mut edge.args));
        let params = core::mem::take(&mut self.func.blocks[join].params);
        if params.iter().any(|&param| self.value(param).arrival == Arrival::Slot) {
            self.fill_slots(&params, &mut args);
        }
        let mut kept = Units::default();
        for (&param, &value) in params.iter().zip(&args) {
            if let Arrival::Unit(to) = self.value(param).arrival {
                self.own.moves.push(Move { value, from: self.home(value), to });
                kept[value.class()] |= self.file.run(value.class(), to);
            }
        }
        self.func.blocks[join].params = params;
        for index in self.own.borders.of(join).start.clone() {
            let Resident { value, unit, is_saved } = self.own.borders.residents[index as usize];
            let from = self.home(value);
            from.filter(|_| is_saved).inspect(|&from| self.save(value, from));
            if from != Some(unit) {
                self.own.moves.push(Move { value, from, to: unit });
            }
            kept[value.class()] |= self.file.run(value.class(), unit);
            self.release(value);
        }
        self.for_each_resident(self.taken, |walk, value, from| {
            if walk.value(value).visit >= visit {
                walk.save(value, from);
            }
        });
        self.taken = Units::default();
        self.make_moves(kept);
        if !self.func.emitted.is_empty() {
            let insts = &mut self.func.blocks[block].insts;
            let branch = insts.pop();
            insts.append(&mut self.func.emitted);
            insts.extend(branch);
        }
    }

    /// Stores the arguments for the parameters that arrive in their slots.
    fn fill_slots(&mut self, params: &[Reg], args: &mut [Reg]) {
        // Such a parameter may itself be passed on, so its old value is first put elsewhere.
        let has_arrived = |walk: &mut Self, value: Reg| {
            walk.value(value).arrival == Arrival::Slot && walk.own.lives[value].start == walk.own.lives[params[0]].start
        };
        for (&param, arg) in params.iter().zip(&mut *args) {
            if *arg != param && has_arrived(self, *arg) {
                let copy = self.func.new_reg(arg.class());
                self.own.values.push(Value::default());
                self.own.lives.add_temporary();
                self.copy_to_slot(copy, *arg);
                *arg = copy;
            }
        }
        for (&param, &arg) in params.iter().zip(&*args) {
            if arg != param && self.value(param).arrival == Arrival::Slot {
                self.release(param);
                self.copy_to_slot(param, arg);
            }
        }
    }

    fn copy_to_slot(&mut self, owner: Reg, value: Reg) {
        let from = self.home(value).unwrap_or_else(|| {
            let unit = self.make_room(value, u32::MAX);
            self.fetch(value, None, unit);
            unit
        });
        self.store(owner, from);
    }
}
