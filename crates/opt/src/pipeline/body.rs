//! A loop's body, with every register traced to the instruction and iteration that made it.
//!
//! The body is first made regular, by copies that the allocator would otherwise add unseen: each
//! parameter continues a value of its own, and nothing reads a value after it has been overwritten.

use alloc::vec::Vec;

use looplift_ir::graph::Cfg;
use looplift_ir::{Block, Collect, HashMap};
use looplift_mach::{Isa, Liveness, MFunction, MInst, Operand, Pressure, Reg, Role, Traits, pseudo};
use smallvec::SmallVec;

use super::Refusal;
use super::kernel::Kernel;

const MAX_INSTRUCTIONS: usize = 320;
/// The longest chain of parameters that hand a value on without a copy.
pub(super) const MAX_DISTANCE: usize = 4;

/// A value, as it was `distance` iterations ago.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Source {
    pub value: usize,
    pub distance: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Read {
    pub node: usize,
    pub operand: usize,
    pub distance: u32,
    /// Whether the instruction overwrites the register.
    pub is_tied: bool,
}

/// A register that the body defines.
pub(super) struct Value {
    pub reg: Reg,
    pub node: usize,
    pub operand: usize,
    /// What the iterations before the first are taken to have made, the latest first.
    pub initial: SmallVec<[Reg; 2]>,
    pub reads: SmallVec<[Read; 4]>,
    pub is_live_out: bool,
}

/// An access of a pointer that steps by a constant. It needs no particular iteration's pointer,
/// since its offset can make up the difference.
#[derive(Clone, Copy, Debug)]
pub(super) struct Floating {
    pub pointer: Source,
    pub step: i32,
    pub offset: i32,
    /// The base as it was written.
    pub base: Reg,
}

impl Floating {
    /// The offset from the pointer that was made `later` iterations after the access's own.
    pub(super) fn offset_from(&self, later: i32) -> i32 {
        self.offset.wrapping_sub(self.step.wrapping_mul(later + self.pointer.distance as i32))
    }
}

pub(super) struct Body {
    pub header: Block,
    pub preheader: Block,
    /// The instructions, without the branch. The base of a floating access stands in for any version.
    pub insts: Vec<MInst>,
    pub floating: Vec<Option<Floating>>,
    pub values: Vec<Value>,
    /// Each parameter, with its first value and its next.
    pub params: Vec<[Reg; 3]>,
    /// The registers of the loop that are read after it.
    pub live_out: Vec<Reg>,
    /// The registers from outside that every iteration reads.
    pub invariants: Pressure,
    /// Whether the counter is read, which pins each iteration to its pass through the kernel.
    pub reads_counter: bool,
    /// Whether no iteration uses a byte that an earlier one stored.
    pub loads_ahead: bool,
    /// The number of iterations, if it is a constant.
    pub known_trips: Option<u32>,
    /// Whether copies were added that unrolling could do without.
    pub has_overlaps: bool,
    /// The registers that are live throughout but not read, and so can be spilled around the loop.
    pub bystanders: Pressure,
    /// The counter, if it steps by a vector's lanes.
    stepped_counter: Option<Reg>,
    sources: HashMap<u32, Source>,
}

impl Body {
    /// Whether the access `later` may pass `earlier` of an earlier iteration, wherever they point.
    pub(super) fn may_pass(&self, earlier: usize, later: usize) -> bool {
        let (earlier, later) = (&self.insts[earlier], &self.insts[later]);
        self.loads_ahead && !later.is(Traits::STORE) && earlier.memory.is_some() && later.memory.is_some()
    }

    /// The node that steps the pointer of a floating access.
    pub(super) fn stepper(&self, access: usize) -> Option<usize> {
        self.floating[access].map(|floating| self.values[floating.pointer.value].node)
    }

    /// Without `may_overlap`, a parameter that is still read when its next value is made gets a
    /// copy; with it, only unrolling keeps the two apart.
    pub(super) fn new(
        func: &mut MFunction,
        header: Block,
        cfg: &Cfg,
        liveness: &Liveness,
        may_overlap: bool,
        isa: &dyn Isa,
    ) -> Result<Body, Refusal> {
        let data = &func.blocks[header];
        let (branch, insts) = data.insts.split_last().ok_or(Refusal::Branches)?;
        if insts.len() > MAX_INSTRUCTIONS {
            return Err(Refusal::TooLarge);
        }
        let is_barrier =
            |inst: &MInst| inst.is(Traits::BARRIER | Traits::CALL) || inst.defs().any(|reg| !reg.is_virtual());
        if insts.iter().any(is_barrier) {
            return Err(Refusal::Barrier);
        }
        let entry = cfg.predecessors(header).iter().find(|from| from.block != header).ok_or(Refusal::Branches)?;
        let firsts = &func.blocks[entry.block].edges[entry.edge as usize].args;
        let mut params: Vec<_> =
            (0..firsts.len()).map(|at| [data.params[at], firsts[at], data.edges[0].args[at]]).collected();
        let counter = params.extract_if(.., |[_, _, next]| branch.defs().any(|reg| reg.whole() == *next)).next();
        let outlives = liveness.live_out(header).iter().chain(&data.edges[1].args);
        let read_later: Vec<Reg> = outlives.map(|reg| reg.whole()).collected();
        let is_read = |reg: Reg| {
            let nexts = params.iter().map(|&[_, _, next]| next);
            read_later.contains(&reg) || insts.iter().flat_map(MInst::uses).chain(nexts).any(|used| used.whole() == reg)
        };
        let reads_counter = counter.is_some_and(|[counter, _, next]| is_read(counter) || is_read(next));
        let read_inside: Vec<Reg> = insts.iter().flat_map(MInst::uses).map(Reg::whole).collected();
        let is_stepped = data.counted.is_some_and(|counted| counted.step != 1);
        let mut body = Body {
            loads_ahead: func.blocks[header].counted.as_ref().is_some_and(|counted| counted.loads_ahead),
            header,
            preheader: entry.block,
            insts: insts.to_vec(),
            floating: Vec::new(),
            values: Vec::new(),
            live_out: Vec::new(),
            invariants: Pressure::default(),
            reads_counter: reads_counter || is_stepped,
            known_trips: data.counted.and_then(|counted| Some(counted.count?.div_ceil(counted.step).max(1))),
            params,
            has_overlaps: false,
            stepped_counter: counter.filter(|_| is_stepped).map(|[counter, ..]| counter),
            bystanders: Pressure::default(),
            sources: HashMap::default(),
        };
        body.separate_params(func, may_overlap);
        body.trace();
        body.float_accesses();
        body.copy_contested_ties(func);
        if body.insts.iter_mut().filter_map(|inst| choose_real_move(inst, isa)).count() > 0 {
            body.trace();
        }
        for reg in read_later {
            match body.source(reg) {
                Some(source) if !body.live_out.contains(&reg) => {
                    body.values[source.value].is_live_out = true;
                    body.live_out.push(reg);
                }
                _ => {}
            }
        }
        for &reg in liveness.live_out(header).iter().chain(counter.as_ref().map(|[counter, ..]| counter)) {
            let is_read = counter.is_some_and(|[counter, ..]| counter == reg) || read_inside.contains(&reg);
            let share = if is_read { &mut body.invariants } else { &mut body.bystanders };
            share[reg.class()] += i32::from(!body.sources.contains_key(&reg.number));
        }
        Ok(body)
    }

    /// Whether a node takes a cycle. One that only turns the counter into the mask of a tail does
    /// not, since a tail-predicated loop does that by itself.
    pub(super) fn issues(&self, node: usize) -> bool {
        let inst = &self.insts[node];
        let is_tail_mask = || {
            inst.form.writes != 0 && inst.defs().next().is_none() && inst.uses().map(Some).eq([self.stepped_counter])
        };
        !(inst.is_pseudo() || self.stepped_counter.is_some() && is_tail_mask())
    }

    /// The nodes that take a cycle.
    pub(super) fn issuing(&self) -> impl Iterator<Item = (usize, &MInst)> {
        self.insts.iter().enumerate().filter(|&(node, _)| self.issues(node))
    }

    /// Where a register comes from, unless that is outside the loop.
    pub(super) fn source(&self, reg: Reg) -> Option<Source> {
        self.sources.get(&reg.number).copied().filter(|_| reg.is_virtual())
    }

    /// Gives a copy to each parameter that does not continue a chain of its own back to an instruction.
    fn separate_params(&mut self, func: &mut MFunction, may_overlap: bool) {
        let overlaps = |&[param, _, next]: &[Reg; 3]| {
            let definer = self.insts.iter().position(|inst| inst.defs().any(|reg| reg.whole() == next));
            definer.is_none_or(|definer| {
                // What depends on the next value cannot be scheduled before it.
                let mut tainted: SmallVec<[Reg; 16]> = SmallVec::from_slice(&[next]);
                self.insts[definer + 1..].iter().any(|inst| {
                    let depends = inst.uses().any(|reg| tainted.contains(&reg.whole()));
                    tainted.extend(inst.defs().map(Reg::whole).filter(|_| depends));
                    let can_float = self.insts[definer]
                        .operands
                        .iter()
                        .enumerate()
                        .any(|(at, _)| self.insts[definer].increment(at).is_some());
                    depends
                        && inst.uses().any(|reg| reg.whole() == param)
                        && !(can_float && inst.offset_from(param).is_some())
                })
            })
        };
        let needs_copy: Vec<bool> = self.params.iter().map(|param| !may_overlap && overlaps(param)).collected();
        self.has_overlaps = needs_copy.contains(&true);
        let mut depths: HashMap<Reg, usize> =
            self.insts.iter().flat_map(MInst::defs).map(|reg| (reg.whole(), 0)).collected();
        let mut open: Vec<usize> = (0..self.params.len()).collected();
        while !open.is_empty() {
            let continues = |&at: &usize| depths.get(&self.params[at][2]).is_some_and(|&depth| depth < MAX_DISTANCE);
            let at = open.remove(open.iter().position(continues).unwrap_or(0));
            let [param, _, next] = &mut self.params[at];
            let depth =
                depths.remove(next).filter(|&depth| depth < MAX_DISTANCE && !needs_copy[at]).unwrap_or_else(|| {
                    *next = func.copy(param.class(), *next);
                    0
                });
            depths.insert(*param, depth + 1);
        }
        self.insts.append(&mut func.emitted);
    }

    /// Finds the source of every register, and the reads of every value.
    fn trace(&mut self) {
        self.values.clear();
        self.sources.clear();
        self.values.reserve(self.insts.len());
        self.sources.reserve(self.insts.len() + self.params.len());
        for (node, inst) in self.insts.iter().enumerate() {
            for (operand, reg) in
                inst.operands.iter().enumerate().filter_map(|(at, it)| Some((at, it.defined()?.whole())))
            {
                let (value, mut initial, mut name) = (self.values.len(), SmallVec::new(), reg);
                self.sources.insert(reg.number, Source { value, distance: 0 });
                while let Some(&[param, first, _]) = self.params.iter().find(|[_, _, next]| *next == name) {
                    initial.push(first);
                    self.sources.insert(param.number, Source { value, distance: initial.len() as u32 });
                    name = param;
                }
                self.values.push(Value { reg, node, operand, initial, reads: SmallVec::new(), is_live_out: false });
            }
        }
        self.find_reads();
    }

    fn find_reads(&mut self) {
        self.values.iter_mut().for_each(|value| value.reads.clear());
        for node in 0..self.insts.len() {
            for operand in 0..self.insts[node].operands.len() {
                self.note_read(node, operand);
            }
        }
    }

    fn note_read(&mut self, node: usize, operand: usize) {
        let read = self.insts[node].operands[operand];
        if let Some(Source { value, distance }) = read.used().and_then(|reg| self.source(reg)) {
            self.values[value].reads.push(Read { node, operand, distance, is_tied: read.defined().is_some() });
        }
    }

    /// The constant that a value grows by from one iteration to the next.
    pub(super) fn step(&self, value: usize) -> Option<i32> {
        let Value { node, operand, .. } = self.values[value];
        let (from, step) = self.insts[node].increment(operand)?;
        (from == from.whole() && self.source(from)? == Source { value, distance: 1 }).then_some(step)
    }

    fn float_accesses(&mut self) {
        let float = |inst: &MInst| {
            let base = inst.operands[inst.form.field(Role::Base)?].used().filter(|base| *base == base.whole())?;
            let pointer = self.source(base)?;
            // A parameter that trails the pointer may start anywhere, so no offset leads from one to the other.
            let [stand_in] = self.values[pointer.value].initial[..] else { return None };
            Some((
                Floating { pointer, step: self.step(pointer.value)?, offset: inst.offset_from(base)?, base },
                stand_in,
            ))
        };
        let found: Vec<_> = self.insts.iter().map(float).collected();
        for (inst, &(floating, stand_in)) in
            self.insts.iter_mut().zip(&found).filter_map(|(inst, it)| Some((inst, it.as_ref()?)))
        {
            inst.rebase(stand_in, floating.offset);
        }
        self.floating = found.into_iter().map(|it| it.map(|(floating, _)| floating)).collected();
        if self.floating.iter().any(Option::is_some) {
            self.find_reads();
        }
    }

    /// Makes ordinary accesses of those that `kernel` moves too far from their pointer, if there are any.
    pub(super) fn tie_unreachable_offsets(&mut self, kernel: &Kernel) -> bool {
        let mut changed = false;
        for node in 0..self.insts.len() {
            let Some(floating) = self.floating[node] else { continue };
            // Near the ends of the loop, the access sees any pointer between its own and the kernel's.
            let seen = kernel.iterations_ahead(self.values[floating.pointer.value].node, node);
            let mut versions = seen.min(-1)..=seen.max(0);
            let is_needed = |later: i32| kernel.stages > 1 && (later < 0) == (seen < 0) || later == seen;
            if !versions.all(|later| !is_needed(later) || self.insts[node].takes_offset(floating.offset_from(later))) {
                self.insts[node].rebase(floating.base, floating.offset);
                self.floating[node] = None;
                self.note_read(node, self.insts[node].form.field(Role::Base).unwrap_or(0));
                changed = true;
            }
        }
        changed
    }

    /// Copies a tied input that is invariant, or that something reads later.
    fn copy_contested_ties(&mut self, func: &mut MFunction) {
        let contested = |node: usize, index: usize| {
            let Operand::Modify { from, .. } = self.insts[node].operands[index] else { return false };
            let is_last = |Source { value, distance }| {
                let is_earlier = |read: &Read| (read.distance, read.node) <= (distance, node) && !read.is_tied;
                let reads = &self.values[value].reads;
                self.values[value].initial.len() as u32 <= distance
                    && reads.iter().all(|read| (read.node, read.operand) == (node, index) || is_earlier(read))
            };
            from != from.whole() || !self.source(from).is_some_and(is_last)
        };
        if !self
            .insts
            .iter()
            .enumerate()
            .any(|(node, inst)| (0..inst.operands.len()).any(|index| contested(node, index)))
        {
            return;
        }
        let mut floating = Vec::with_capacity(self.insts.len());
        for (node, original) in self.insts.iter().enumerate() {
            let mut inst = original.clone();
            for (index, operand) in inst.operands.iter_mut().enumerate() {
                if let (Operand::Modify { from, to }, true) = (operand, contested(node, index)) {
                    *from = func.copy(to.class(), *from);
                    floating.push(None);
                }
            }
            func.push(inst);
            floating.push(self.floating[node]);
        }
        // Copies have shifted the numbers of the values, but not their registers.
        self.insts = func.emitted.drain(..).collected();
        self.trace();
        for floating in floating.iter_mut().flatten() {
            floating.pointer = self.source(floating.base).unwrap_or(floating.pointer);
        }
        self.floating = floating;
    }

    /// The most bytes that a pointer moves in an iteration, of those that move by a constant.
    pub(super) fn longest_step(&self) -> u32 {
        (0..self.values.len()).filter_map(|value| self.step(value)).map(i32::unsigned_abs).fold(1, u32::max)
    }

    /// How many copies of the kernel are worth trying.
    pub(super) fn unroll_choices(&self, stage_limit: Option<u32>) -> &'static [u32] {
        let has_fixed = self.insts.iter().flat_map(MInst::defs).any(|reg| reg.fixed().is_some());
        match self.insts.len() {
            _ if has_fixed || stage_limit == Some(1) => &[1],
            0..=24 => &[1, 2, 4],
            25..=64 => &[1, 2],
            _ => &[1],
        }
    }
}

/// A copy takes a slot, so it is scheduled as the instruction that it will become.
fn choose_real_move(inst: &mut MInst, isa: &dyn Isa) -> Option<()> {
    const SOURCE: u32 = 4;
    let (&[target, Operand::Use(from)], true) = (&inst.operands[..], *inst.form == pseudo::COPY) else { return None };
    let class = target.reg().map_or(from.class(), Reg::operand_class);
    let real = &mut isa.copy(Reg::physical(class, 0), Reg::physical(from.operand_class(), SOURCE));
    for operand in &mut real.operands {
        *operand = match *operand {
            Operand::Def(_) => target,
            Operand::Use(reg) if reg.class() == from.operand_class() && reg.number == SOURCE => from.into(),
            Operand::Use(reg) if from.operand_class().is_wide() && reg.number >= SOURCE => {
                from.part((reg.number - SOURCE) as u8).into()
            }
            Operand::Imm(_) => continue,
            _ => return None,
        };
    }
    *inst = real.clone();
    Some(())
}
