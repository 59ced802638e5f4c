//! Lowers register pressure to what fits, before registers are assigned.
//!
//! [`assign`](super::assign) spills where a file runs out, which is often inside a loop, and cannot
//! make a constant again. Here each block is walked with the set of values that are *resident* in
//! registers; when one more is needed, the value that is read last gives way (Belady's rule, carried
//! across blocks as by Braun and Hack). A loop starts with only as many values as it can keep, so
//! those that merely pass through are saved before it and restored after it.
//!
//! A reload makes a new register, so a value has a *name* in each place. Where paths join, every
//! resident value becomes a parameter; those that turn out to have one name are merged again.

mod slots;
mod uses;

use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::{Cfg, Loop, Loops};
use looplift_ir::{Block, Collect};
use slots::Slots;
use smallvec::SmallVec;
use uses::Uses;

use crate::liveness::Peak;
use crate::{Class, Isa, Liveness, MFunction, MInst, Operand, Pressure, Reg, Regs, Role, Traits, pseudo};

/// A value that is in a register, and that register.
#[derive(Clone, Copy)]
struct Resident {
    value: Reg,
    name: Reg,
}

/// How a block with several predecessors is entered.
#[derive(Clone, Default)]
struct Join {
    /// The parameters that it had, each with whether it stays one or goes to a slot.
    params: Vec<(Reg, bool)>,
    /// The values that it takes as new parameters.
    values: Vec<Reg>,
}

struct Spiller<'a> {
    func: &'a mut MFunction,
    cfg: &'a Cfg,
    loops: &'a Loops,
    liveness: &'a mut Liveness,
    /// What fits. A class that is not spilled here has no limit.
    limits: Peak,
    loop_peaks: SecondaryMap<Loop, Peak>,
    uses: Uses<'a>,
    slots: Slots<'a>,
    resident: Vec<Resident>,
    /// For each instruction that is left of the block, last first: the registers that are dead after it.
    dead_after: Vec<SmallVec<[Reg; 3]>>,
    at_end: SecondaryMap<Block, Option<Vec<Resident>>>,
    joins: SecondaryMap<Block, Option<Join>>,
}

const UNLIMITED: i32 = i32::MAX / 2;

/// Tells whether the function changed, which leaves `liveness` out of date.
pub(super) fn run(
    func: &mut MFunction,
    isa: &dyn Isa,
    (cfg, loops): (&Cfg, &Loops),
    liveness: &mut Liveness,
    peaks: &[Peak],
    mut limits: Peak,
) -> bool {
    let overall = peaks.iter().fold(Peak::default(), |peak, next| peak.max(*next));
    let mut is_needed = false;
    for class in Class::ALL {
        let is_crowded = |(&block, peak): (&Block, &Peak)| {
            peak.idle[class] > 0 && peak.excess(class, limits) + headroom(func, loops, block, class, limits) > 0
        };
        // A scalar predicate is better left to `assign`, which spills it without taking a general register.
        if class != Class::Pred && (overall.excess(class, limits) > 0 || func.layout.iter().zip(peaks).any(is_crowded))
        {
            is_needed = true;
        } else {
            (limits.anywhere[class], limits.across_calls[class]) = (UNLIMITED, UNLIMITED);
        }
    }
    if !is_needed {
        return false;
    }
    let mut loop_peaks = SecondaryMap::<Loop, Peak>::new();
    for (&block, &peak) in func.layout.iter().zip(peaks) {
        if let Some(id) =
            loops.innermost(block).filter(|&id| !func.blocks[block].cold || func.blocks[loops[id].header].cold)
        {
            loop_peaks[id] = loop_peaks[id].max(peak);
        }
    }
    for (id, parent) in loops.inner_first().filter_map(|id| Some((id, loops[id].parent?))) {
        if !func.blocks[loops[id].header].cold || func.blocks[loops[parent].header].cold {
            let mut inner = loop_peaks[id];
            Class::ALL
                .into_iter()
                .for_each(|class| inner.anywhere[class] += headroom(func, loops, loops[id].header, class, limits));
            loop_peaks[parent] = loop_peaks[parent].max(inner);
        }
    }
    let (uses, slots) = (Uses::new(func, loops), Slots::new(func, isa));
    let (resident, at_end, joins) = (Vec::with_capacity(32), func.block_map(), func.block_map());
    let dead_after = Vec::with_capacity(64);
    let mut spiller =
        Spiller { func, cfg, loops, liveness, limits, loop_peaks, uses, slots, resident, dead_after, at_end, joins };
    loops.order().iter().for_each(|&block| spiller.walk(block));
    loops.order().iter().for_each(|&block| spiller.connect(block));
    spiller.slots.place_stores(spiller.func);
    super::constrain::merge_trivial_params(func, cfg);
    crate::remove_dead_code(func);
    true
}

/// The registers to keep free in an innermost loop, if values that only pass through can yield
/// them. Without any, the loop often gets moves, and a worse schedule.
fn headroom(func: &MFunction, loops: &Loops, block: Block, class: Class, limits: Peak) -> i32 {
    let is_innermost = loops.innermost(block).is_some_and(|id| loops[id].children.is_empty());
    // Too few vector predicates are there to keep one free.
    if is_innermost && !func.blocks[block].cold && class != Class::VecPred {
        1 + i32::from(limits.anywhere[class] > 8)
    } else {
        0
    }
}

impl Spiller<'_> {
    fn is_limited(&self, reg: Reg) -> bool {
        reg.is_virtual() && self.limits.anywhere[reg.class()] != UNLIMITED
    }

    fn walk(&mut self, block: Block) {
        if self.cfg.predecessors(block).len() > 1 {
            self.enter_join(block);
        }
        let mut dead_after = core::mem::take(&mut self.dead_after);
        let mut peak = self.liveness.start_walk(self.func, block);
        for inst in self.func.blocks[block].insts.iter().rev() {
            let regs = inst.uses().chain(inst.defs()).map(Reg::whole);
            dead_after.push(
                regs.filter(|&reg| self.is_limited(reg) && !self.liveness.is_live(reg))
                    .collected::<SmallVec<[Reg; 3]>>(),
            );
            for result in inst.defs().filter(|reg| reg.is_virtual() && !inst.is(Traits::BRANCH)) {
                self.slots.offer_slot(result.whole(), |param| self.liveness.is_live(param));
            }
            self.liveness.step_back(inst, &mut peak);
        }
        match self.cfg.predecessors(block) {
            [] => self.resident.clear(),
            [only] => {
                let inherited = self.at_end[only.block].iter().flatten();
                self.resident.clear();
                inherited.filter(|it| self.liveness.is_live(it.value)).for_each(|&it| self.resident.push(it));
            }
            _ => {}
        }
        let insts = core::mem::take(&mut self.func.blocks[block].insts);
        let count = insts.len();
        for (index, inst) in insts.into_iter().enumerate() {
            self.step(block, index, inst, &dead_after.pop().unwrap_or_default());
        }
        self.dead_after = dead_after;
        self.func.blocks[block].pipelined &= self.func.emitted.len() == count;
        self.func.blocks[block].insts = self.func.take_emitted();
        self.at_end[block] = Some(self.resident.clone());
    }

    fn step(&mut self, block: Block, index: usize, mut inst: MInst, dead: &[Reg]) {
        let inputs: SmallVec<[Reg; 4]> = inst.uses().map(Reg::whole).filter(|&reg| self.is_limited(reg)).collected();
        for &value in &inputs {
            if name_in(&self.resident, value).is_none() {
                self.make_room(value.class(), self.limits.anywhere[value.class()] - 1, (block, index), &inputs);
                let name = self.slots.reload(self.func, value);
                self.resident.push(Resident { value, name });
            }
        }
        // A result may take the register of an input that dies, unless the instruction ties or forbids that.
        let is_early = inst.form.field(Role::EarlyOut).is_some();
        let keeps_inputs = is_early || inst.operands.iter().any(|operand| matches!(operand, Operand::Modify { .. }));
        let frees = |reg: Reg| {
            !keeps_inputs || inst.operands.iter().any(|it| matches!(it, Operand::Modify { from, .. } if *from == reg))
        };
        let mut results = Pressure::default();
        inst.defs().filter(|&reg| self.is_limited(reg)).for_each(|reg| results[reg.class()] += 1);
        let mut freed = Pressure::default();
        // Of the dead, only inputs are resident.
        for (index, &value) in dead.iter().enumerate() {
            freed[value.class()] +=
                i32::from(inputs.contains(&value) && !dead[..index].contains(&value) && frees(value));
        }
        let mut kept: SmallVec<[Reg; 4]> = SmallVec::from_slice(dead);
        if *inst.form == pseudo::TIGHT_LOOP {
            // Evicting what the loop reads throughout would free no register.
            let is_intact =
                |reg: &Reg| inst.defs().all(|result| (result.class(), result.fixed()) != (reg.class(), reg.fixed()));
            kept.extend(inst.uses().filter(is_intact).map(Reg::whole));
        }
        for reg in inst.operands.iter_mut().filter_map(Operand::used_mut).filter(|reg| self.is_limited(**reg)) {
            *reg = name_in(&self.resident, reg.whole()).map_or(*reg, |name| reg.renamed(name));
        }
        let is_call = inst.is(Traits::CALL) && !inst.is(Traits::EXIT);
        for class in Class::ALL.into_iter().filter(|&class| is_call || results[class] > 0) {
            let room = match is_call {
                true if inst.is(Traits::CLOBBERS_ALL) && self.limits.anywhere[class] != UNLIMITED => 0,
                true => self.limits.across_calls[class],
                false => self.limits.anywhere[class] - results[class],
            };
            self.make_room(class, room + freed[class], (block, index + 1), &kept);
        }
        for &value in dead {
            self.resident.iter().position(|it| it.value == value).map(|position| self.resident.remove(position));
        }
        for value in inst.defs().map(Reg::whole) {
            if self.is_limited(value) && !dead.contains(&value) {
                self.resident.push(Resident { value, name: value });
            }
        }
        self.func.push(inst);
    }

    /// Evicts values, other than `kept`, until at most `most` of a class are resident.
    fn make_room(&mut self, class: Class, most: i32, (block, index): (Block, usize), kept: &[Reg]) {
        let count = |resident: &[Resident]| resident.iter().filter(|it| it.value.class() == class).count() as i32;
        while self.resident.len() as i32 > most && count(&self.resident) > most {
            let candidates = self
                .resident
                .iter()
                .enumerate()
                .filter(|(_, it)| it.value.class() == class && !kept.contains(&it.value));
            let farthest = candidates.max_by_key(|(_, it)| {
                let (levels, instructions) = self.uses.distance(it.value, block, index);
                // What needs no store is the cheaper to lose.
                let is_cheap = self.slots.has_recipe(it.value) || it.name != it.value;
                (levels, instructions.saturating_mul(1 + u32::from(is_cheap)))
            });
            let Some((position, _)) = farthest else { return };
            let Resident { value, name } = self.resident.swap_remove(position);
            let weight = self.func.blocks[block].weight();
            self.slots.evict(self.func, value, name, weight);
        }
    }

    /// Chooses what is resident where paths meet.
    fn enter_join(&mut self, block: Block) {
        let walked = self
            .cfg
            .predecessors(block)
            .iter()
            .filter_map(|from| Some((from.block, self.at_end[from.block].as_deref()?)));
        let is_warm = |from: Block| !self.func.blocks[from].cold;
        let has_warm = walked.clone().any(|(from, _)| is_warm(from));
        let mut sources = walked.filter(|&(from, _)| !has_warm || is_warm(from));
        let Some((first, at_first)) = sources.next() else { return };
        let params = self.func.blocks[block].params.clone();
        let in_all = |value: Reg| {
            name_in(at_first, value).is_some() && sources.clone().all(|(_, at_end)| name_in(at_end, value).is_some())
        };

        // Each candidate, with what losing it would cost.
        let heads = self.loops.innermost(block).filter(|&id| self.loops[id].header == block);
        let mut candidates: Vec<(f32, Reg)> = Vec::with_capacity(32);
        let mut surplus = Pressure::default();
        let passing = self.liveness.live_out(first).iter().map(|&reg| (reg, false));
        for (value, is_param) in
            params.iter().map(|&reg| (reg, true)).chain(passing).filter(|&(reg, _)| self.is_limited(reg))
        {
            let weight = heads.map_or(0.0, |id| self.uses.weight_in(value, id));
            if is_param || weight > 0.0 || in_all(value) {
                let (levels, instructions) = self.uses.distance(value, block, 0);
                let factor = if is_param {
                    2.0
                } else if self.slots.has_recipe(value) {
                    0.75
                } else {
                    1.0
                };
                candidates.push(((weight + 1.0 / (2.0 + levels as f32 * 1e4 + instructions as f32)) * factor, value));
            } else {
                surplus[value.class()] -= 1;
            }
        }
        let mut count = Pressure::default();
        candidates.iter().for_each(|(_, value)| count[value.class()] += 1);
        for class in Class::ALL {
            let in_loop = heads.map_or(0, |id| surplus[class] + self.loop_peaks[id].excess(class, self.limits));
            surplus[class] = in_loop.max(count[class] - self.limits.anywhere[class]);
        }
        candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
        candidates.retain(|&(weight, value)| {
            let is_idle = weight < 1.0 && heads.is_some() && !params.contains(&value);
            surplus[value.class()] -= 1;
            let wanted = if is_idle { headroom(self.func, self.loops, block, value.class(), self.limits) } else { 0 };
            surplus[value.class()] + wanted < 0 || weight >= uses::TIED_AND_FIXED
        });

        let is_kept = |value: Reg| !self.is_limited(value) || candidates.iter().any(|&(_, kept)| kept == value);
        let mut join = Join {
            params: params.iter().map(|&param| (param, is_kept(param))).collected(),
            values: Vec::with_capacity(candidates.len()),
        };
        for (position, &(param, _)) in join.params.iter().enumerate().filter(|(_, (_, stays))| !stays) {
            self.slots.keep_in_slot(param);
            if let Some([latch]) = heads.map(|id| &self.loops[id].latches[..]) {
                self.slots.note_passed(self.func.blocks[latch.block].edges[0].args[position], param);
            }
        }
        self.func.blocks[block].params =
            join.params.iter().filter(|(_, stays)| *stays).map(|&(param, _)| param).collected();
        self.resident.clear();
        for (_, value) in candidates {
            let mut name = value;
            if !params.contains(&value) {
                name = self.func.new_reg(value.class());
                self.func.blocks[block].params.push(name);
                join.values.push(value);
            }
            self.resident.push(Resident { value, name });
        }
        self.joins[block] = Some(join);
    }

    /// Ends a block that leads to a join with the stores and reloads that the join expects.
    fn connect(&mut self, block: Block) {
        let [edge] = &mut self.func.blocks[block].edges[..] else { return };
        let Some(join) = &self.joins[edge.block] else { return };
        let args = core::mem::take(&mut edge.args);
        let mut resident = self.at_end[block].take().unwrap_or_default();
        let weight = self.func.blocks[block].weight();
        for &Resident { value, name } in &resident {
            if !join.values.contains(&value) && self.liveness.live_out(block).contains(&value) {
                self.slots.evict(self.func, value, name, weight);
            }
        }
        let limits = self.limits.anywhere;
        let mut fetch = |func: &mut MFunction, slots: &mut Slots, value: Reg| match name_in(&resident, value) {
            _ if limits[value.class()] == UNLIMITED => value,
            Some(name) => name,
            None => resident.push_mut(Resident { value, name: slots.reload(func, value) }).name,
        };
        let owners: Vec<Reg> = args.iter().map(|&arg| self.slots.owner(arg)).collected();
        let is_in_slot = |value: Reg| join.params.contains(&(value, false));
        // A parameter's slot is about to be overwritten, so whatever is passed on from it is read first.
        let moved = join
            .params
            .iter()
            .zip(&args)
            .zip(&owners)
            .filter(|&((&(param, stays), _), &owner)| stays || param != owner);
        let changing = || moved.clone().map(|(pair, _)| pair);
        changing()
            .filter(|&(_, &arg)| is_in_slot(arg))
            .for_each(|(_, &arg)| _ = fetch(self.func, &mut self.slots, arg));
        for (&(param, _), &arg) in changing().filter(|((_, stays), _)| !stays) {
            let name = fetch(self.func, &mut self.slots, arg);
            self.slots.store(self.func, param, name);
        }
        let passed = changing().filter(|((_, stays), _)| *stays).map(|(_, arg)| arg).chain(&join.values);
        let mut args = Regs::with_capacity(join.params.len() + join.values.len());
        passed.for_each(|&value| args.push(fetch(self.func, &mut self.slots, value)));
        let data = &mut self.func.blocks[block];
        data.edges[0].args = args;
        let end = data.insts.len() - 1;
        data.insts.splice(end..end, self.func.emitted.drain(..));
    }
}

fn name_in(resident: &[Resident], value: Reg) -> Option<Reg> {
    resident.iter().find(|it| it.value == value).map(|it| it.name)
}
