//! The dependences within and between iterations, and the lower bounds on the interval.

use alloc::vec;
use alloc::vec::Vec;

use looplift_ir::Collect;
use looplift_mach::schedule::{Dependences, latency, may_conflict, needs};
use looplift_mach::{Isa, Link, MemoryRef, Traits, UnitLoad};
use smallvec::SmallVec;

use super::body::{Body, Read};
use super::{MAX_STAGES, one_stage};
use crate::Context;

/// `to` issues at least `latency` cycles after `from` of `distance` iterations before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Edge {
    pub from: usize,
    pub to: usize,
    pub distance: i32,
    pub latency: i32,
    /// Whether the two may share a cycle, but `to` stalls in the one right after.
    pub skips_a_cycle: bool,
}

impl Edge {
    fn new(from: usize, to: usize, distance: u32, latency: u8) -> Edge {
        Edge { from, to, distance: distance as i32, latency: latency.into(), skips_a_cycle: false }
    }

    /// The least difference between the two times.
    pub(super) fn delay(&self, interval: u32) -> i32 {
        self.latency - self.distance * interval as i32
    }
}

/// Values that share a register because each is tied to the one before.
pub(super) struct Chain {
    /// The value that starts it.
    pub first: usize,
    /// The reads of all its values, with their distances from the first.
    pub reads: SmallVec<[Read; 4]>,
}

pub(super) struct Graph {
    /// In order of `from`. Those of distance 0 lead forward.
    pub edges: Vec<Edge>,
    /// Every chain that is not a cycle. A cycle keeps one register, however it is scheduled.
    pub chains: Vec<Chain>,
    /// Each write of implicit state with a read of it. The two must stay in one stage.
    pub state_links: Vec<(usize, usize)>,
    pub resource_bound: u32,
    /// The units that set the resource bound.
    pub busiest_units: u16,
    /// Unless something will read it, this is not followed below the resource bound.
    pub recurrence_bound: u32,
}

impl Graph {
    /// `within` is only a buffer, which is as large as the function and so must serve all its loops.
    pub(super) fn new(body: &Body, memory: &[MemoryRef], within: &mut Dependences, cx: &Context) -> Graph {
        let isa = cx.isa;
        within.find(&body.insts, memory, isa);
        let edges = within.list.iter().map(|it| Edge {
            skips_a_cycle: it.latency == 0 && it.apart > 1,
            ..Edge::new(it.from.into(), it.to.into(), 0, it.latency)
        });
        let mut load = UnitLoad::default();
        body.issuing().flat_map(|(_, inst)| needs(inst, isa)).for_each(|need| load.add(&[need], 1));
        let mut all = Vec::with_capacity(within.list.len() + 2 * body.insts.len());
        edges.for_each(|edge| all.push(edge));
        let mut graph = Graph {
            edges: all,
            chains: chains(body),
            state_links: Vec::new(),
            resource_bound: load.cycles().max(1),
            busiest_units: load.bottleneck().1,
            recurrence_bound: 1,
        };
        graph.add_carried_registers(body, isa);
        graph.add_carried_state(body);
        graph.add_carried_memory(body, memory);
        graph
            .edges
            .iter_mut()
            .filter(|edge| edge.distance == 0 && !body.issues(edge.from))
            .for_each(|edge| edge.latency = 0);
        graph
            .edges
            .sort_unstable_by_key(|edge| (edge.from, edge.to, edge.distance, -edge.latency, !edge.skips_a_cycle));
        graph.edges.dedup_by_key(|edge| (edge.from, edge.to, edge.distance));

        let (mut low, mut high) = (1, graph.edges.iter().map(|edge| edge.latency as u32).sum::<u32>().max(1));
        // Most loops are bound by their resources, so the search starts there.
        let mut guess = graph.resource_bound.min(high);
        if !cx.remarks.is_enabled() && !cx.options.checks() {
            low = guess;
        }
        while low < high {
            if earliest_times(&graph.edges, body.insts.len(), guess).is_some() {
                high = guess
            } else {
                low = guess + 1
            }
            guess = (low + high.min(4 * low)) / 2;
        }
        let as_one_stage = if body.reads_counter { one_stage::bound(body, &graph.edges, isa) } else { 1 };
        graph.recurrence_bound = low.max(as_one_stage);
        graph
    }

    /// The least interval that any schedule can have.
    pub(super) fn bound(&self) -> u32 {
        self.resource_bound.max(self.recurrence_bound)
    }

    fn add_carried_registers(&mut self, body: &Body, isa: &dyn Isa) {
        for value in &body.values {
            for read in value.reads.iter().filter(|read| read.distance > 0) {
                let link = Link::Reg { def: value.operand, operand: read.operand };
                let (producer, consumer) = (&body.insts[value.node], &body.insts[read.node]);
                let latency = match latency(isa, producer, consumer, link) {
                    0 if !producer.is_pseudo() && !consumer.is_pseudo() => isa.latency_apart(producer, consumer, link),
                    latency => latency,
                };
                self.edges.push(Edge::new(value.node, read.node, read.distance, latency.max(1)));
            }
            for tie in value.reads.iter().filter(|read| read.is_tied) {
                for read in value
                    .reads
                    .iter()
                    .filter(|read| read.node != tie.node && (read.distance, read.node) < (tie.distance, tie.node))
                {
                    self.edges.push(Edge::new(read.node, tie.node, tie.distance - read.distance, 0));
                }
            }
        }
    }

    fn add_carried_state(&mut self, body: &Body) {
        let written = body.insts.iter().fold(0, |bits, inst| bits | inst.state_written());
        for bit in (0..8).map(|bit| 1 << bit).filter(|bit| written & bit != 0) {
            let first = body.insts.iter().position(|inst| inst.state_written() & bit != 0).unwrap_or(0);
            let last = body.insts.iter().rposition(|inst| inst.state_written() & bit != 0).unwrap_or(0);
            self.edges.push(Edge::new(last, first, 1, 1));
            let mut writer = first;
            for (node, inst) in body.insts.iter().enumerate() {
                if inst.state_read() & bit != 0 {
                    self.state_links.push((writer, node));
                    self.edges.extend((node > last).then_some(Edge::new(node, first, 1, 0)));
                }
                if inst.state_written() & bit != 0 {
                    writer = node;
                }
            }
        }
    }

    fn add_carried_memory(&mut self, body: &Body, memory: &[MemoryRef]) {
        let accesses: Vec<usize> =
            (0..body.insts.len()).filter(|&node| body.insts[node].is(Traits::LOAD | Traits::STORE)).collected();
        for &from in &accesses {
            for &to in accesses.iter().filter(|&&to| to != from && !body.may_pass(from, to)) {
                let (a, b) = (&body.insts[from], &body.insts[to]);
                if let Some(distance) = (1..=MAX_STAGES).find(|&distance| may_conflict(a, b, memory, distance)) {
                    self.edges.push(Edge::new(from, to, distance, 1));
                }
            }
        }
    }

    /// The edges that keep every chain from outliving `copies` iterations, if that is possible at all.
    pub(super) fn lifetime_edges(&self, body: &Body, copies: u32) -> Option<Vec<Edge>> {
        let mut edges = Vec::with_capacity(self.edges.len() + 2 * self.chains.len());
        for chain in &self.chains {
            let to = body.values[chain.first].node;
            // A packet cannot write a register twice. Nor can a load in it both precede the step of its
            // pointer, and follow that instruction's read.
            let stepper = body.stepper(to);
            for read in chain.reads.iter().filter(|read| read.node != to) {
                let latency = u8::from(read.is_tied || Some(read.node) == stepper);
                edges.push(Edge::new(read.node, to, copies.checked_sub(read.distance)?, latency));
            }
        }
        Some(edges)
    }
}

fn chains(body: &Body) -> Vec<Chain> {
    let is_start = |&value: &usize| {
        let value = &body.values[value];
        body.insts[value.node].operands[value.operand].used().is_none_or(|from| body.source(from).is_none())
    };
    let follow = |first: usize| {
        let (mut reads, mut link) = (SmallVec::new(), Some((first, 0)));
        while let Some((value, passed)) = link {
            let shifted =
                body.values[value].reads.iter().map(|read| Read { distance: read.distance + passed, ..*read });
            shifted.clone().for_each(|read| reads.push(read));
            link = shifted.into_iter().find(|read| read.is_tied).and_then(|tie| {
                Some((body.source(body.insts[tie.node].operands[tie.operand].defined()?)?.value, tie.distance))
            });
        }
        Chain { first, reads }
    };
    (0..body.values.len()).filter(is_start).map(follow).collected()
}

/// The earliest time of each node, from 0; `None` if some cycle is too long for the interval.
pub(super) fn earliest_times(edges: &[Edge], nodes: usize, interval: u32) -> Option<Vec<i32>> {
    let mut times = vec![0; nodes];
    // Edges come mostly in forward order, so a round is needed only for each backward edge on a path.
    let rounds = edges.iter().filter(|edge| edge.to <= edge.from).count().min(nodes).min(24) + 2;
    for _ in 0..rounds {
        let mut changed = false;
        for edge in edges {
            let time = times[edge.from] + edge.delay(interval);
            changed |= time > times[edge.to];
            times[edge.to] = times[edge.to].max(time);
        }
        if !changed {
            return Some(times);
        }
    }
    None
}
