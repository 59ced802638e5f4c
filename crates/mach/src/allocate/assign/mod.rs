//! Gives every value a register, in one walk over the blocks.
//!
//! In SSA form, a walk that meets each definition before its uses finds a free register whenever the pressure allows
//! one. So the work is to choose well ([`choice`]), to meet the demands of instructions ([`instruction`]), and to move
//! values where paths join ([`edges`]). When a file is full a value goes to the stack, so any function can be allocated.
//!
//! - At each point, a live value is *resident* in one register, or else is in its slot.
//! - A resident value that is *saved* is in its slot too.
//! - Moves go before an instruction, never after it. An edge that needs any leaves a block that has no other.

mod choice;
mod edges;
mod instruction;
mod lives;
mod moves;
mod units;

use alloc::vec::Vec;

use lives::Lives;
use looplift_ir::Block;
use looplift_ir::graph::Cfg;
use units::Units;
pub(super) use units::{LOW_REGISTERS, takes_low_register};

use super::check::Trace;
use crate::features::DIAGNOSTICS;
use crate::{Class, Error, Isa, Liveness, MFunction, MInst, Reg, RegisterFile};

/// Where a value is, at the point that the walk has reached.
#[derive(Clone, Copy, Default)]
struct Value {
    /// The register that it had last. It still has it if that is taken, and held by this value.
    unit: u8,
    is_saved: bool,
    is_defined: bool,
    /// For a parameter, where the edges put it.
    arrival: edges::Arrival,
    slot: Option<i32>,
    /// Compared with [`Walk::visit`], to tell whether it is live at either end of the block.
    visit: u32,
}

/// The walk's buffers, which serve one function after another.
#[derive(Default)]
pub(super) struct Assigner {
    lives: Lives,
    values: Vec<Value>,
    borders: edges::Borders,
    kin: Vec<(Reg, u32)>,
    /// The values with a wish that are to be defined soonest, in that order.
    wishers: Vec<Reg>,
    moves: Vec<moves::Move>,
    /// For each instruction that has been emitted, the number of the one that it goes before.
    places: Vec<u32>,
}

struct Walk<'a> {
    func: &'a mut MFunction,
    isa: &'a dyn Isa,
    file: &'a RegisterFile,
    own: &'a mut Assigner,
    costs: choice::Costs,
    /// The units that resident values have, and which value has each.
    taken: Units,
    holders: [[Reg; 32]; 4],
    /// The mark of the values that die in this block, having come from another. One more marks those that outlive it.
    visit: u32,
    /// Whether any value has been in a slot. Until then, all that is live is resident.
    uses_slots: bool,
    trace: Option<Trace>,
}

impl Assigner {
    /// Makes every register physical. `shares` has a bit for each register that a class should take before others.
    pub(super) fn run(
        &mut self,
        func: &mut MFunction,
        isa: &dyn Isa,
        (cfg, liveness): (&Cfg, &Liveness),
        shares: [u32; 6],
    ) -> Result<(), Error> {
        let file = isa.registers();
        self.lives.find(func, liveness, file);
        self.values.clear();
        self.values.resize(func.register_count(), Value::default());
        self.borders.reset(func.blocks.len());
        self.wishers.clear();
        let costs = choice::Costs::new(file, func.options, shares, self.lives.reserve_low_registers());
        let trace = func.options.checks().then(|| Trace::new(func));
        let holders = [[Reg::physical(Class::Int, 0); 32]; 4];
        let mut walk = Walk {
            func,
            isa,
            file,
            own: self,
            costs,
            taken: Units::default(),
            holders,
            visit: 0,
            uses_slots: false,
            trace,
        };
        for position in 0..walk.func.layout.len() {
            let block = walk.func.layout[position];
            if walk.passes_through(block, cfg) {
                continue;
            }
            walk.mark_live(block, liveness);
            walk.enter(block, cfg);
            walk.block(block);
            walk.leave(block, cfg, position);
        }
        walk.trace.filter(|_| DIAGNOSTICS).map_or(Ok(()), |trace| trace.check(file))
    }
}

impl Walk<'_> {
    fn mark_live(&mut self, block: Block, liveness: &Liveness) {
        let Assigner { lives, values, .. } = self.own;
        self.visit += 2;
        let first = lives.dying_starts.pop().unwrap_or(0) as usize;
        lives.dying.drain(first..).for_each(|value| values[value.index()].visit = self.visit);
        liveness.live_out(block).iter().for_each(|value| values[value.index()].visit = self.visit + 1);
    }

    fn block(&mut self, block: Block) {
        self.record(|trace| trace.enter(block));
        let (mut insts, mut notes) =
            (core::mem::take(&mut self.func.blocks[block].insts), core::mem::take(&mut self.own.lives.notes));
        for (inst, place) in insts.iter_mut().zip(0..) {
            let first = notes.len() - inst.operands.len();
            self.instruction(inst, &notes[first..]);
            notes.truncate(first);
            if self.func.emitted.len() > self.own.places.len() {
                self.own.places.resize(self.func.emitted.len(), place);
            }
        }
        self.own.lives.notes = notes;
        let data = &mut self.func.blocks[block];
        if !self.func.emitted.is_empty() {
            // Its packets no longer hold, so the list scheduler has to find new ones.
            data.pipelined &= !self.isa.machine().has_packets();
            insts = merged(insts, self.own.places.drain(..).zip(self.func.emitted.drain(..)));
        }
        data.insts = insts;
    }

    #[inline]
    fn record(&mut self, event: impl FnOnce(&mut Trace)) {
        if let Some(trace) = self.trace.as_mut().filter(|_| DIAGNOSTICS) {
            event(trace);
        }
    }

    #[inline]
    fn value(&mut self, value: Reg) -> &mut Value {
        &mut self.own.values[value.index()]
    }

    /// The first unit of the register that a value is resident in.
    #[inline]
    fn home(&self, value: Reg) -> Option<u8> {
        let (unit, class) = (self.own.values[value.index()].unit % 32, value.class());
        (self.taken[class] >> unit & 1 != 0 && self.holders[class.file()][usize::from(unit)] == value).then_some(unit)
    }

    #[inline]
    fn occupy(&mut self, value: Reg, unit: u8) {
        let class = value.class();
        self.taken[class] |= self.file.run(class, unit);
        let holders = &mut self.holders[class.file()][usize::from(unit)..];
        holders[0] = value;
        if class.is_wide() {
            holders[..self.file.width(class) as usize].fill(value);
        }
        self.value(value).unit = unit;
    }

    /// Frees the register that a value is resident in, if any.
    #[inline]
    fn release(&mut self, value: Reg) {
        if let Some(unit) = self.home(value) {
            self.taken[value.class()] &= !self.file.run(value.class(), unit);
        }
    }

    /// Visits each resident value that has any of `units`, with its first unit.
    #[inline]
    fn for_each_resident(&mut self, units: Units, mut visit: impl FnMut(&mut Self, Reg, u8)) {
        for class in crate::Pressure::FILES {
            let mut rest = units[class] & self.taken[class];
            while rest != 0 {
                let value = self.holders[class.file()][rest.trailing_zeros() as usize];
                let unit = self.value(value).unit;
                rest &= !self.file.run(value.class(), unit);
                visit(self, value, unit);
            }
        }
    }
}

/// `insts` with others inserted, each before the one whose number it has.
fn merged(insts: Vec<MInst>, others: impl ExactSizeIterator<Item = (u32, MInst)>) -> Vec<MInst> {
    /// The instructions that a frame and branches commonly add to a block.
    const SPARE_ROOM: usize = 3;
    let (mut all, mut passed) = (Vec::with_capacity(insts.len() + others.len() + SPARE_ROOM), 0);
    let mut insts = insts.into_iter();
    for (place, other) in others {
        (passed..place).zip(&mut insts).for_each(|(_, inst)| all.push(inst));
        passed = place;
        all.push(other);
    }
    all.extend(insts);
    all
}
