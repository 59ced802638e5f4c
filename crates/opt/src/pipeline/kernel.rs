//! A schedule cut into stages: the order of the kernel, and what it asks of the registers.

use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Reverse;

use looplift_ir::Collect;
use looplift_mach::{Pressure, Traits};

use super::MAX_STAGES;
use super::body::{Body, Read};
use super::graph::Graph;

pub(super) struct Kernel {
    pub interval: u32,
    /// Each node's time within its iteration.
    pub times: Vec<u32>,
    pub stages: u32,
    /// The nodes in the order in which they run.
    pub order: Vec<usize>,
    /// How many times the kernel is repeated in the loop, so that no value needs a move.
    pub copies: u32,
    /// What the loop itself needs.
    pub pressure: Pressure,
    /// Where each node stands in `order`.
    position: Vec<u32>,
}

impl Kernel {
    /// With `wanted_stages`, stretches the schedule to that many.
    pub(super) fn new(
        body: &Body,
        graph: &Graph,
        mut times: Vec<i32>,
        interval: u32,
        wanted_stages: Option<u32>,
    ) -> Option<Kernel> {
        let width = interval as i32;
        if let Some(stages) = wanted_stages {
            stretch(graph, &mut times, width, stages as i32);
        }
        // The cut between stages may go anywhere that no implicit state is live.
        let first = times.iter().copied().min()?;
        let keeps_state = |origin: &i32| {
            graph.state_links.iter().all(|&(a, b)| (times[a] - origin) / width == (times[b] - origin) / width)
        };
        let origin = (0..width).map(|shift| first - shift).find(keeps_state)?;
        let times: Vec<u32> = times.into_iter().map(|time| (time - origin) as u32).collected();
        let stages = times.iter().max()? / interval + 1;
        if stages > wanted_stages.unwrap_or(MAX_STAGES) {
            return None;
        }
        let (order, position, pressure) = Default::default();
        let mut kernel =
            Kernel { interval, times, stages: wanted_stages.unwrap_or(stages), order, copies: 1, pressure, position };
        kernel.choose_order(body, graph);
        kernel.measure_lifetimes(body, graph);
        if wanted_stages == Some(1) {
            kernel.copies = 1;
        }
        // The remainder of an unrolled kernel needs a stage to leave from.
        kernel.stages = kernel.stages.max(kernel.copies.min(2));
        (kernel.copies <= 4 || wanted_stages.is_some()).then_some(kernel)
    }

    pub(super) fn stage(&self, node: usize) -> u32 {
        self.times[node] / self.interval
    }

    pub(super) fn cycle(&self, node: usize) -> u32 {
        self.times[node] % self.interval
    }

    /// When `reader` runs in the kernel, by how many iterations the last run of `writer` is ahead of it.
    pub(super) fn iterations_ahead(&self, writer: usize, reader: usize) -> i32 {
        self.stage(reader) as i32 - self.stage(writer) as i32 - i32::from(self.position[writer] > self.position[reader])
    }

    /// Within a cycle, puts what a dependence demands first, and then reads before the writes
    /// that would take their register.
    fn choose_order(&mut self, body: &Body, graph: &Graph) {
        let nodes = self.times.len();
        let is_same_cycle = |from: usize, to: usize, distance: i32| {
            from != to && self.times[from] as i32 == self.times[to] as i32 + distance * self.interval as i32
        };
        let needed = graph.edges.iter().filter(|edge| is_same_cycle(edge.from, edge.to, edge.distance));
        let needed: Vec<_> = needed.map(|edge| (edge.from, edge.to)).collected();
        let reads = graph
            .chains
            .iter()
            .flat_map(|chain| chain.reads.iter().map(|read| (read.node, body.values[chain.first].node)));
        let floating = (0..nodes).filter_map(|node| Some((node, body.stepper(node)?)));
        // An access that followed the step of its pointer would have to wait for the next packet.
        let reads = reads.filter(|&(reader, writer)| body.stepper(writer) != Some(reader));
        // Later passes do not know that a load is clear of older stores, and would not let it follow one in a packet.
        let (stores, times) =
            ((0..nodes).filter(|&node| body.loads_ahead && body.insts[node].is(Traits::STORE)), &self.times);
        let passing = stores.flat_map(|store| {
            let passes = move |&load: &usize| body.may_pass(store, load) && times[load] < times[store];
            (0..nodes).filter(passes).map(move |load| (load, store))
        });
        let is_wanted = |&(from, to): &(usize, usize)| {
            from != to && self.cycle(from) == self.cycle(to) && !needed.contains(&(to, from))
        };
        let wanted: Vec<_> = reads.chain(floating).chain(passing).filter(is_wanted).collected();
        let mut order: Vec<usize> = (0..nodes).collected();
        // A whole packet sees a forwarded result, so it must not take a register that the packet reads.
        let mut is_forwarded = vec![false; nodes];
        for edge in graph.edges.iter().filter(|edge| edge.skips_a_cycle) {
            is_forwarded[edge.from] |=
                is_same_cycle(edge.from, edge.to, edge.distance) && body.insts[edge.from].is(Traits::LOAD);
        }
        order.sort_by_key(|&node| (self.cycle(node), !is_forwarded[node], Reverse(self.stage(node)), node));
        for cycle in order.chunk_by_mut(|&a, &b| self.cycle(a) == self.cycle(b)) {
            for next in 0..cycle.len() - 1 {
                let rest = &mut cycle[next..];
                let waits = |pairs: &[(usize, usize)], node: usize| {
                    pairs.iter().any(|(from, to)| *to == node && rest.contains(from))
                };
                let free = rest.iter().position(|&node| !waits(&needed, node) && !waits(&wanted, node));
                let chosen = free.or_else(|| rest.iter().position(|&node| !waits(&needed, node))).unwrap_or(0);
                rest[..=chosen].rotate_right(1);
            }
        }
        self.position = vec![0; nodes];
        order.iter().zip(0..).for_each(|(&node, position)| self.position[node] = position);
        self.order = order;
    }

    fn measure_lifetimes(&mut self, body: &Body, graph: &Graph) {
        let length = self.order.len() as u32;
        let place = |node: usize, distance: u32| (self.stage(node) + distance) * length + self.position[node];
        let mut throughout = body.invariants;
        let mut changes = vec![Pressure::default(); length as usize + 1];
        for value in &body.values {
            let (start, class) = (place(value.node, 0), value.reg.class());
            let span = value.reads.iter().map(|read| place(read.node, read.distance) - start).max().unwrap_or(1);
            let (from, to) = (start % length, (start + span) % length);
            throughout[class] += (span / length) as i32 + i32::from(to < from);
            changes[from as usize][class] += 1;
            changes[to as usize][class] -= 1;
        }
        let live = changes.iter().scan(throughout, |live, &change| {
            *live = live.plus(change);
            Some(*live)
        });
        let pressure = live.fold(throughout, Pressure::max);
        let copies_for = |first: usize, read: &Read| {
            let cycles = self.times[read.node] + read.distance * self.interval - self.times[first];
            // A packet cannot write a register twice.
            let apart = if read.is_tied && read.node != first { cycles / self.interval + 1 } else { 0 };
            (place(read.node, read.distance) - place(first, 0)).div_ceil(length).max(apart)
        };
        let copies = (graph.chains.iter())
            .flat_map(|chain| chain.reads.iter().map(|read| copies_for(body.values[chain.first].node, read)));
        self.copies = copies.max().unwrap_or(1).next_power_of_two();
        self.pressure = pressure;
    }

    /// An estimate for the whole loop. An iteration that runs alone takes `unpipelined` cycles.
    pub(super) fn total_cycles(&self, trips: u32, is_known: bool, unpipelined: u32) -> u32 {
        let filling = self.stages - 1;
        // Epilogs finish one iteration after another, unless the count is known.
        let draining =
            if is_known { filling * self.interval } else { filling * (filling + 1) / 2 * unpipelined / self.stages };
        let branches =
            if is_known || filling == 0 { 0 } else { filling + 1 + if self.copies > 1 { 2 + self.copies } else { 0 } };
        trips.max(filling) * self.interval + draining + branches
    }
}

/// Moves nodes that wait for nothing earlier, and those that nothing waits for later, by whole stages.
fn stretch(graph: &Graph, times: &mut [i32], interval: i32, stages: i32) {
    for node in 0..times.len() {
        let others = graph.edges.iter().filter(|edge| edge.from != edge.to || edge.distance > 0);
        let (first, last) = (times.iter().copied().min().unwrap_or(0), times.iter().copied().max().unwrap_or(0));
        if others.clone().all(|edge| edge.to != node) {
            times[node] -= (stages * interval - 1 - (last - times[node])).max(0) / interval * interval;
        } else if others.clone().all(|edge| edge.from != node) {
            times[node] += (stages * interval - 1 - (times[node] - first)).max(0) / interval * interval;
        }
    }
}
