//! The list scheduler. It runs before allocation, minding register pressure, and again after
//! layout, when its cycles become the packets.
//!
//! A block is cut into regions, each ending with its calls or branches. Within a region the
//! instructions issue cycle by cycle, the longest path to the region's end first.

use alloc::vec::Vec;
use core::ops::Range;

use looplift_ir::{Block, Collect};
use smallvec::SmallVec;

use super::{Dependence, Dependences, Reservations};
use crate::{Isa, Liveness, MFunction, MInst, MemoryRef, Pressure, Reg, Traits};

/// The most instructions in a region, which keeps the work linear, and their numbers within a byte.
const MAX_REGION: usize = 192;
/// More than any unit stays busy.
const ROWS: usize = 64;
const CONTROL: Traits = Traits::BRANCH.union(Traits::CALL).union(Traits::EXIT);

#[derive(Clone, Copy, Default)]
struct Node {
    /// One more than the number of its first outgoing dependence, or 0.
    successors: u32,
    waiting_for: u32,
    earliest: u32,
    /// A cycle after `earliest` in which it would stall, having missed its producer's packet.
    stalls_in: Option<u32>,
    height: u32,
    has_issued: bool,
}

/// Follows register pressure through a region as its instructions issue.
struct PressureGauge<'a> {
    limits: Pressure,
    live: Pressure,
    peak: Pressure,
    /// For each virtual register, the reads that have not issued, plus one if it outlives the region.
    reads_left: &'a mut [u16],
}

impl PressureGauge<'_> {
    fn after(&self, inst: &MInst) -> Pressure {
        let mut live = self.live;
        inst.defs().filter(|reg| reg.is_virtual()).for_each(|reg| live[reg.class()] += 1);
        for (index, reg) in inst.uses().enumerate().filter(|(_, reg)| reg.is_virtual()) {
            let reads_so_far = inst.uses().take(index + 1).filter(|other| other.whole() == reg.whole()).count();
            live[reg.class()] -= i32::from(usize::from(self.reads_left[reg.index()]) == reads_so_far);
        }
        live
    }

    /// Whether issuing `inst` takes a register from a class that has few left.
    fn strains(&self, inst: &MInst) -> bool {
        if inst.defs().map(Reg::class).all(|class| self.live[class] + 4 <= self.limits[class]) {
            return false;
        }
        let after = self.after(inst);
        inst.defs().map(Reg::class).any(|class| {
            let reserve = match self.limits[class] {
                ..=4 => 0,
                5..=8 => 1,
                _ => 2,
            };
            after[class] > self.limits[class] - reserve && after[class] > self.live[class]
        })
    }

    fn issue(&mut self, inst: &MInst) {
        for reg in inst.uses().filter(|reg| reg.is_virtual()) {
            self.reads_left[reg.index()] -= 1;
            self.live[reg.class()] -= i32::from(self.reads_left[reg.index()] == 0);
        }
        for reg in inst.defs().filter(|reg| reg.is_virtual()) {
            self.live[reg.class()] += 1;
            self.peak.raise(reg.class(), self.live[reg.class()]);
        }
        for reg in inst.defs().filter(|reg| reg.is_virtual()) {
            self.live[reg.class()] -= i32::from(self.reads_left[reg.index()] == 0);
        }
    }
}

/// The scheduler's buffers.
#[derive(Default)]
pub(crate) struct Scheduler {
    dependences: Dependences,
    reservations: Reservations,
    nodes: Vec<Node>,
    reads_left: Vec<u16>,
    /// For each dependence, the next that starts where it does, numbered as [`Node::successors`].
    siblings: Vec<u32>,
    /// The instructions whose predecessors have issued, most urgent first. The low byte of each is its number.
    ready: Vec<u32>,
    /// The instructions in their new order, each with whether it shares the cycle of the one before.
    order: Vec<(u16, bool)>,
}

/// How the next instruction is picked.
#[derive(Clone, Copy, PartialEq)]
enum Policy {
    /// The longest path first.
    CriticalPath,
    /// Program order, but filling stalls.
    FillStalls,
    /// Program order.
    InOrder,
}

/// The region of a block that ends just before instruction number `end`.
fn last_region(insts: &[MInst], end: usize) -> Range<usize> {
    if insts[end - 1].is(Traits::BARRIER) {
        return end - 1..end;
    }
    // Only a conditional branch and the jump after it can end a region together.
    let branches = insts[..end].iter().rev().take(2).take_while(|inst| inst.is(Traits::BRANCH)).count();
    let body_end = end - branches.max(usize::from(insts[end - 1].is(CONTROL)));
    let body = insts[..body_end].iter().rev().take(MAX_REGION).take_while(|inst| !inst.is(CONTROL | Traits::BARRIER));
    body_end - body.count()..end
}

impl Scheduler {
    /// Orders each block's instructions while their registers are virtual, needing no more of
    /// them than `limits` or than before.
    pub(crate) fn before_allocation(
        &mut self,
        func: &mut MFunction,
        isa: &dyn Isa,
        liveness: &mut Liveness,
        limits: Pressure,
    ) {
        for position in 0..func.layout.len() {
            let block = func.layout[position];
            // Without packets, the last scheduling gains nearly as much for a block that runs once.
            if func.blocks[block].depth > 0 || isa.machine().has_packets() {
                self.order_block(func, block, isa, liveness, limits);
            }
        }
    }

    /// As [`before_allocation`](Self::before_allocation), for one block.
    pub(crate) fn order_block(
        &mut self,
        func: &mut MFunction,
        block: Block,
        isa: &dyn Isa,
        liveness: &mut Liveness,
        limits: Pressure,
    ) {
        if func.blocks[block].pipelined || func.blocks[block].cold || func.blocks[block].insts.len() < 4 {
            return;
        }
        let mut reads_left = core::mem::take(&mut self.reads_left);
        reads_left.resize(func.register_count(), 0);
        liveness.start_walk(func, block);
        let carried = carried_registers(func, block);
        let insts = &mut func.blocks[block].insts;
        let mut end = insts.len();
        while end > 0 {
            let range = last_region(insts, end);
            end = range.start;
            let region = &mut insts[range];
            for inst in &*region {
                let mut reset = |reg: Reg| reads_left[reg.index()] = u16::from(liveness.is_live(reg));
                inst.uses().filter(|reg| reg.is_virtual()).for_each(&mut reset);
                inst.defs().filter(|reg| reg.is_virtual()).for_each(reset);
            }
            for inst in &*region {
                inst.uses().filter(|reg| reg.is_virtual()).for_each(|reg| reads_left[reg.index()] += 1);
            }
            let steps = region.iter().filter(|inst| inst.is(Traits::ADD_IMMEDIATE));
            let steps = steps.filter_map(|inst| Some((inst.increment(0)?.0, inst.def(0))));
            let is_update =
                |&(old, new): &(Reg, Reg)| old.is_virtual() && liveness.is_live(new) && !liveness.is_live(old);
            let updates: SmallVec<[(Reg, Reg); 8]> = steps.filter(is_update).collected();
            let mut as_written = liveness.peak_here();
            region.iter().rev().for_each(|inst| liveness.step_back(inst, &mut as_written));
            let live = liveness.live;
            if region.len() < 3 {
                continue;
            }
            self.dependences.find(region, &func.memory, isa);
            for &(old, next) in carried.iter().chain(&updates) {
                // With the old value dead before the new one is made, they can share a register.
                if let Some(definer) = self.dependences.definer(next) {
                    self.dependences.follow_reads_of(old, definer);
                }
            }
            let mut gauge = PressureGauge { limits, live, peak: live, reads_left: &mut reads_left };
            self.schedule(region, isa, Policy::CriticalPath, Some(&mut gauge));
            let allowed = limits.max(as_written.anywhere);
            if gauge.peak.max(allowed) == allowed {
                self.reorder(region);
            }
        }
        self.reads_left = reads_left;
    }

    /// Orders each block's instructions for the last time, and marks the packets.
    pub(crate) fn after_layout(&mut self, func: &mut MFunction, isa: &dyn Isa) {
        for &block in &func.layout {
            let data = &mut func.blocks[block];
            // Without packets this only saves stalls, which matter little where code rarely runs.
            let is_rare = data.cold || data.depth == 0 && !func.options.level.is_thorough();
            if is_rare && !isa.machine().has_packets() {
                continue;
            }
            let mut end = data.insts.len();
            while end > 0 {
                let range = last_region(&data.insts, end);
                end = range.start;
                self.pack(&mut data.insts[range], data.pipelined, &func.memory, isa);
            }
        }
    }

    fn pack(&mut self, region: &mut [MInst], is_pipelined: bool, memory: &[MemoryRef], isa: &dyn Isa) {
        if let [only] = region {
            only.joins_packet = false;
            return;
        }
        let policy = match (is_pipelined, isa.machine().has_packets()) {
            (true, _) => Policy::InOrder,
            (false, true) => Policy::CriticalPath,
            (false, false) => Policy::FillStalls,
        };
        self.dependences.find(region, memory, isa);
        self.schedule(region, isa, policy, None);
        self.reorder(region);
    }

    /// Adds the order of the control instructions, and measures each node's path to the end.
    fn link(&mut self, region: &[MInst], policy: Policy) {
        let list = &mut self.dependences.list;
        let body = region.iter().take_while(|inst| !inst.is(CONTROL)).count() as u16;
        for to in body..region.len() as u16 {
            list.extend((if to == body { 0 } else { to - 1 }..to).map(|from| Dependence::new(from, to, 0)));
        }
        self.nodes.clear();
        self.nodes.resize(region.len(), Node::default());
        self.siblings.clear();
        for (&Dependence { from, to, .. }, number) in list.iter().zip(1..) {
            self.nodes[usize::from(to)].waiting_for += 1;
            self.siblings.push(core::mem::replace(&mut self.nodes[usize::from(from)].successors, number));
        }
        for from in (0..region.len()).rev().filter(|_| policy == Policy::CriticalPath) {
            let (mut rest, mut height) = (self.nodes[from].successors, 0);
            while let Some(Dependence { to, latency, .. }) = self.next_dependence(&mut rest) {
                height = height.max(self.nodes[usize::from(to)].height + u32::from(latency));
            }
            self.nodes[from].height = height;
        }
    }

    /// Steps through the outgoing dependences of a node.
    #[inline]
    fn next_dependence(&self, rest: &mut u32) -> Option<Dependence> {
        let index = rest.checked_sub(1)? as usize;
        *rest = self.siblings[index];
        Some(self.dependences.list[index])
    }

    fn make_ready(&mut self, index: u16, region: &[MInst]) {
        // Among equals, one that few slots can take goes first.
        let choices = region[usize::from(index)].form.timing.needs.first().map_or(0, |need| need.units.count_ones());
        let key = !self.nodes[usize::from(index)].height << 16 | choices << 8 | u32::from(index);
        self.ready.insert(self.ready.partition_point(|&other| other < key), key);
    }

    fn schedule(&mut self, region: &[MInst], isa: &dyn Isa, policy: Policy, mut gauge: Option<&mut PressureGauge>) {
        self.link(region, policy);
        if self.reservations.rows() == 0 {
            self.reservations.reset(ROWS);
        }
        self.order.clear();
        for index in 0..region.len() as u16 {
            if self.nodes[usize::from(index)].waiting_for == 0 {
                self.make_ready(index, region);
            }
        }
        let mut packet = SmallVec::<[&MInst; 6]>::new();
        let (mut cycle, mut oldest, has_packets) = (0, 0_u16, isa.machine().has_packets());
        while !self.ready.is_empty() {
            while self.nodes[usize::from(oldest)].has_issued {
                oldest += 1;
            }
            let mut can_issue = |&key: &u32| {
                let index = u16::from(key as u8);
                let inst = &region[usize::from(index)];
                let node = &self.nodes[usize::from(index)];
                if node.earliest > cycle || node.stalls_in == Some(cycle) {
                    return false;
                }
                if policy == Policy::InOrder
                    && (index != oldest || !packet.is_empty() && !inst.joins_packet && !inst.is(CONTROL | Traits::MOVE))
                {
                    return false;
                }
                if index != oldest && gauge.as_ref().is_some_and(|gauge| gauge.strains(inst)) {
                    return false;
                }
                if inst.is_pseudo() {
                    return true;
                }
                if !packet.is_empty() && !has_packets || !self.reservations.reserve(cycle as usize, inst, isa) {
                    return false;
                }
                packet.push(inst);
                // Before allocation the units are guide enough.
                let fits = packet.len() == 1 || gauge.is_some() || isa.can_bundle(&packet);
                if !fits {
                    packet.pop();
                    self.reservations.cancel(cycle as usize, inst, isa);
                }
                fits
            };
            let Some(position) = self.ready.iter().position(&mut can_issue) else {
                self.reservations.release(cycle as usize);
                packet.clear();
                cycle += 1;
                continue;
            };
            let index = u16::from(self.ready.remove(position) as u8);
            let inst = &region[usize::from(index)];
            gauge.iter_mut().for_each(|gauge| gauge.issue(inst));
            self.order.push((index, packet.len() > 1));
            self.nodes[usize::from(index)].has_issued = true;
            let mut rest = self.nodes[usize::from(index)].successors;
            while let Some(Dependence { to, latency, apart, .. }) = self.next_dependence(&mut rest) {
                let node = &mut self.nodes[usize::from(to)];
                node.earliest = node.earliest.max(cycle + u32::from(latency));
                if latency == 0 && apart > 1 {
                    node.stalls_in = Some(cycle + 1);
                }
                node.waiting_for -= 1;
                if node.waiting_for == 0 {
                    self.make_ready(to, region);
                }
            }
        }
        self.reservations.release_from(cycle as usize);
    }

    fn reorder(&mut self, region: &mut [MInst]) {
        for position in 0..region.len() {
            // An instruction that was swapped out of an earlier position is found by following the swaps.
            let mut source = usize::from(self.order[position].0);
            while source < position {
                source = usize::from(self.order[source].0);
            }
            self.order[position].0 = source as u16;
            region.swap(position, source);
            region[position].joins_packet = self.order[position].1;
        }
    }
}

/// The parameters of the loop that a block ends, each with the register that it gets next.
fn carried_registers(func: &MFunction, block: Block) -> SmallVec<[(Reg, Reg); 8]> {
    let through = |edge: &'_ crate::MEdge| match &func.blocks[edge.block] {
        middle if middle.insts.len() == 1 && middle.edges.len() == 1 && edge.args.is_empty() => edge.block,
        _ => block,
    };
    let edges = func.blocks[block].edges.iter().take(2);
    let edges = edges.map(|edge| if through(edge) == block { edge } else { &func.blocks[edge.block].edges[0] });
    edges.flat_map(|edge| func.blocks[edge.block].params.iter().copied().zip(edge.args.iter().copied())).collected()
}
