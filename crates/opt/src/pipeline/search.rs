//! Finds a time for each instruction at a given interval.
//!
//! Instructions are taken in the order of swing modulo scheduling, so that each has placed
//! neighbours on one side only and can sit close to them, which keeps values short-lived. One that
//! finds no room displaces others, as in iterative modulo scheduling, until a budget runs out.

use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Reverse;

use looplift_ir::Collect;
use looplift_mach::schedule::{Reservations, needs};
use looplift_mach::{Buckets, Isa, MInst};
use smallvec::SmallVec;

use super::body::Body;
use super::graph::{Edge, Graph, earliest_times};
use crate::analysis::sort_few;

/// The most placements that one attempt, and all attempts together, may make for each instruction.
const PLACEMENTS_AN_ATTEMPT: usize = 16;
const PLACEMENTS_IN_ALL: usize = 40;

/// Edges between two nodes, grouped by one of their ends.
type EdgeLists = Buckets<Edge>;

pub(super) struct Search<'a> {
    body: &'a Body,
    graph: &'a Graph,
    isa: &'a dyn Isa,
    /// The longest path to each node within an iteration, and from it.
    depth: Vec<i32>,
    height: Vec<i32>,
    order: Vec<usize>,
    /// The edges into and out of each node, with those that keep values from outliving `copies` iterations.
    neighbours: [EdgeLists; 2],
    copies: u32,
    /// Each node with its time in the list schedule, unless that needs a move.
    listed: Option<Vec<(usize, i32)>>,
    issues: Vec<bool>,
    has_packets: bool,
    /// Whether some edge skips a cycle.
    has_skips: bool,
    /// The most cycles for which an instruction holds a unit.
    longest_hold: i32,
    budget: usize,
    interval: u32,
    times: Vec<Option<i32>>,
    units: Reservations,
    /// The nodes that issue in each row of the table.
    rows: Vec<SmallVec<[usize; 4]>>,
}

impl<'a> Search<'a> {
    pub(super) fn new(body: &'a Body, graph: &'a Graph, isa: &'a dyn Isa) -> Search<'a> {
        let nodes = body.insts.len();
        let (mut depth, mut height) = (vec![0; nodes], vec![0; nodes]);
        let within = || graph.edges.iter().filter(|edge| edge.distance == 0);
        within().for_each(|edge| depth[edge.to] = depth[edge.to].max(depth[edge.from] + edge.latency));
        within().rev().for_each(|edge| height[edge.from] = height[edge.from].max(height[edge.to] + edge.latency));
        let holds = body.insts.iter().flat_map(|inst| inst.form.timing.needs);
        let (order, neighbours, times, rows, units) = Default::default();
        Search {
            body,
            graph,
            isa,
            depth,
            height,
            order,
            neighbours,
            copies: 0,
            listed: None,
            issues: (0..nodes).map(|node| body.issues(node)).collected(),
            has_skips: graph.edges.iter().any(|edge| edge.skips_a_cycle),
            has_packets: isa.machine().has_packets(),
            longest_hold: holds.fold(1, |longest, need| longest.max(need.cycles.into())),
            budget: PLACEMENTS_IN_ALL * (nodes + 4),
            interval: 1,
            times,
            units,
            rows,
        }
    }

    pub(super) fn has_budget(&self) -> bool {
        self.budget > 0
    }

    /// Makes `neighbours` keep values from outliving `copies` iterations, if that is possible at all.
    fn limit_lifetimes(&mut self, copies: u32) -> Option<()> {
        if copies != self.copies {
            let edges = self.graph.lifetime_edges(self.body, copies)?;
            self.group_edges(edges);
            self.copies = copies;
        }
        Some(())
    }

    fn group_edges(&mut self, mut edges: Vec<Edge>) {
        edges.extend_from_slice(&self.graph.edges);
        edges.retain(|edge| edge.from != edge.to);
        self.neighbours = [true, false].map(|by_target| {
            let keyed = edges.iter().map(|&edge| (if by_target { edge.to } else { edge.from } as u32, edge));
            EdgeLists::new(self.body.insts.len(), keyed)
        });
    }

    /// The cycles that an iteration takes if the body is only list scheduled. A register's next value waits for the
    /// reads of the last, where the dependences allow that.
    pub(super) fn unpipelined_cycles(&mut self) -> u32 {
        let mut order = self.limit_lifetimes(1).and_then(|()| self.list_order());
        let needs_move = order.is_none();
        if needs_move {
            self.group_edges(Vec::new());
            (self.copies, order) = (0, self.list_order());
        }
        let longest =
            |inst: &MInst| needs(inst, self.isa).map(|need| need.cycles).fold(inst.form.timing.latency, u8::max);
        self.clear(self.body.insts.iter().map(|inst| u32::from(longest(inst)) + 1).sum::<u32>() + 1);
        let (neighbours, order) = (core::mem::take(&mut self.neighbours), order.unwrap_or_default());
        let mut times = vec![0; self.body.insts.len()];
        for &node in &order {
            let inputs = neighbours[0][node].iter().filter(|edge| edge.distance == 0);
            let earliest = inputs.clone().map(|edge| times[edge.from] + edge.latency).max().unwrap_or(0);
            let stalls = |time: i32| inputs.clone().any(|edge| edge.skips_a_cycle && times[edge.from] + 1 == time);
            let mut window = (earliest..earliest + self.interval as i32).filter(|&time| !stalls(time));
            times[node] = window.find(|&time| self.try_place(node, time)).unwrap_or(earliest);
        }
        self.neighbours = neighbours;
        self.listed = (!needs_move).then(|| order.iter().map(|&node| (node, times[node])).collected());
        let carried = self.graph.edges.iter().filter(|edge| edge.distance > 0);
        let waits =
            carried.map(|edge| (times[edge.from] + edge.latency - times[edge.to] + edge.distance - 1) / edge.distance);
        let mut cycles = times.iter().map(|time| time + 1).chain(waits).max().unwrap_or(1) as u32;
        // A unit that is still busy at the end delays the next iteration.
        while self.longest_hold > 1 && cycles < self.interval {
            self.units.reset(cycles as usize);
            if self.body.issuing().all(|(node, inst)| self.units.reserve(times[node] as usize, inst, self.isa)) {
                break;
            }
            cycles += 1;
        }
        cycles
    }

    /// The nodes by their longest paths to the end, each after those that it waits for; `None` if they form a cycle.
    fn list_order(&self) -> Option<Vec<usize>> {
        let (mut height, [incoming, outgoing]) = (self.height.clone(), &self.neighbours);
        for edge in outgoing.items.iter().rev().filter(|edge| edge.distance == 0) {
            height[edge.from] = height[edge.from].max(height[edge.to] + edge.latency);
        }
        let mut order: Vec<usize> = (0..height.len()).collected();
        sort_few(&mut order, |&node| Reverse(height[node]));
        let mut is_ordered = vec![false; order.len()];
        for next in 0..order.len() {
            let is_ready = |&node: &usize| incoming[node].iter().all(|edge| edge.distance > 0 || is_ordered[edge.from]);
            let chosen = next + order[next..].iter().position(is_ready)?;
            order[next..=chosen].rotate_right(1);
            is_ordered[order[next]] = true;
        }
        Some(order)
    }

    /// The times of the list schedule, as one stage of the `cycles` that it takes, if it is good enough to be fixed.
    pub(super) fn as_listed(&mut self, cycles: u32) -> Option<Vec<i32>> {
        // It does not keep a condition near its readers.
        let has_conditions = self.graph.state_links.iter().any(|&(writer, _)| self.issues[writer]);
        let listed = self.listed.take().filter(|_| !has_conditions)?;
        self.limit_lifetimes(1)?;
        self.clear(cycles);
        listed.iter().for_each(|&(node, time)| _ = self.try_place(node, time));
        self.times.iter().copied().collected()
    }

    /// Times under which no value outlives `copies` iterations, within `stage_limit` stages.
    pub(super) fn schedule(&mut self, interval: u32, copies: u32, stage_limit: Option<u32>) -> Option<Vec<i32>> {
        let nodes = self.body.insts.len();
        self.limit_lifetimes(copies)?;
        self.budget = self.budget.saturating_sub(nodes / 2);
        let earliest = earliest_times(&self.neighbours[1].items, nodes, interval)?;
        let end = stage_limit.map(|stages| (stages * interval) as i32);
        if end.is_some_and(|end| (0..nodes).any(|node| earliest[node] + self.height[node] >= end)) {
            return None;
        }
        let neighbours = core::mem::take(&mut self.neighbours);
        if self.order.is_empty() {
            self.order = self.swing_order(&neighbours);
        }
        self.clear(interval);
        let times = self.place_all(&neighbours, &earliest, end);
        self.neighbours = neighbours;
        times
    }

    fn place_all(
        &mut self,
        [incoming, outgoing]: &[EdgeLists; 2],
        earliest: &[i32],
        end: Option<i32>,
    ) -> Option<Vec<i32>> {
        let (nodes, interval) = (self.body.insts.len(), self.interval);
        let mut last_times = vec![None; nodes];
        let each = match end {
            // A search that is held to its stages succeeds soon or never.
            Some(_) if !self.has_packets => 2,
            // The bound is often out of reach. Fuller packets take longer to find, and are worth more.
            _ if interval == self.graph.bound() => (6 * nodes / interval as usize).clamp(4, PLACEMENTS_AN_ATTEMPT),
            _ => PLACEMENTS_AN_ATTEMPT,
        };
        for turn in 0..self.budget.min(each * nodes + 16) {
            let Some(node) = self.order.iter().copied().find(|&node| self.times[node].is_none()) else {
                return self.times.iter().copied().collected();
            };
            self.budget -= 1;
            let (before, after) = (incoming[node].iter(), outgoing[node].iter());
            let mut first = end.map(|_| earliest[node]);
            let mut last = end.map(|end| end - 1 - self.height[node]);
            let (mut is_fed, mut feeds) = (false, false);
            for edge in before.clone() {
                let Some(time) = self.times[edge.from].map(|time| time + edge.delay(interval)) else { continue };
                (first, is_fed) = (Some(first.map_or(time, |first| first.max(time))), is_fed || edge.distance == 0);
            }
            for edge in after.clone() {
                let Some(time) = self.times[edge.to].map(|time| time - edge.delay(interval)) else { continue };
                (last, feeds) = (Some(last.map_or(time, |last| last.min(time))), feeds || edge.distance == 0);
            }
            let (start, direction) = match (first, last) {
                (_, Some(last)) if feeds && !is_fed => (last, -1),
                (Some(first), _) if is_fed => (first, 1),
                _ => (
                    earliest[node].min(last.unwrap_or(i32::MAX)).max(first.unwrap_or(i32::MIN)),
                    if first.is_none() && last.is_some() { -1 } else { 1 },
                ),
            };
            let is_allowed =
                |time: &i32| first.is_none_or(|first| first <= *time) && last.is_none_or(|last| *time <= last);
            let stalls = self.stalling_times(node, &incoming[node], &outgoing[node]);
            let steps = 0..interval as i32 + if stalls.is_empty() { 0 } else { 2 };
            let mut window =
                steps.map(|step| start + direction * step).take_while(is_allowed).filter(|time| !stalls.contains(time));
            if let Some(time) = window.find(|&time| self.try_place(node, time)) {
                last_times[node] = Some(time);
                continue;
            }
            // Coming back to the same time would only undo the last displacement.
            let again =
                last_times[node].filter(|&time: &i32| (0..interval as i32).contains(&((time - start) * direction)));
            let time = again.map_or(start, |time| time + direction);
            let time = end.map_or(time, |end| time.clamp(earliest[node], end - 1 - self.height[node]));
            self.displace_for(node, time, turn).then_some(())?;
            last_times[node] = Some(time);
            for edge in before.chain(after) {
                if let (Some(from), Some(to)) = (self.times[edge.from], self.times[edge.to])
                    && (to < from + edge.delay(interval) || edge.skips_a_cycle && to == from + 1)
                {
                    self.remove(if edge.from == node { edge.to } else { edge.from });
                }
            }
        }
        None
    }

    /// Moves the instructions of the last schedule, each between its neighbours, so that values
    /// take fewer registers for less time.
    pub(super) fn shorten_lifetimes(&mut self) -> Option<Vec<i32>> {
        const SWEEPS: usize = 4;
        let nodes = self.body.insts.len();
        for sweep in 0..SWEEPS {
            let goes_later = sweep % 2 == 0;
            for node in (0..nodes).map(|node| if goes_later { nodes - 1 - node } else { node }) {
                // One that neither gains nor loses moves too, to make way for its neighbours.
                let gain = self.units_ended(node)? - self.units_made(node);
                if gain == 0 || (gain < 0) == goes_later {
                    self.slide(node, goes_later)?;
                }
            }
        }
        self.times.iter().copied().collected()
    }

    fn units_made(&self, node: usize) -> i32 {
        self.body.insts[node].defs().map(|reg| self.isa.registers().width(reg.class()) as i32).sum()
    }

    /// The units of the values that a node is the last to read.
    fn units_ended(&self, node: usize) -> Option<i32> {
        let mut units = 0;
        for source in self.body.insts[node].uses().filter_map(|reg| self.body.source(reg)) {
            let value = &self.body.values[source.value];
            let last = value
                .reads
                .iter()
                .max_by_key(|read| self.times[read.node].map(|time| time + (read.distance * self.interval) as i32));
            units += i32::from(last?.node == node) * self.isa.registers().width(value.reg.class()) as i32;
        }
        Some(units)
    }

    /// Moves a node as far as its edges and the units allow.
    fn slide(&mut self, node: usize, goes_later: bool) -> Option<()> {
        let (old, direction) = (self.times[node]?, if goes_later { 1 } else { -1 });
        let edges = &self.neighbours[usize::from(goes_later)][node];
        let slack = |edge: &Edge| Some(self.times[edge.to]? - self.times[edge.from]? - edge.delay(self.interval));
        let most = edges.iter().filter_map(slack).min().filter(|_| edges.iter().any(|edge| edge.distance == 0));
        let Some(most @ 1..) = most else { return Some(()) };
        let stalls = self.stalling_times(node, &self.neighbours[0][node], &self.neighbours[1][node]);
        self.remove(node);
        let mut times = (0..=most).rev().map(|steps| old + direction * steps).filter(|time| !stalls.contains(time));
        times.any(|time| self.try_place(node, time)).then_some(())
    }

    /// The times at which a node would just miss the packet that it could have shared.
    fn stalling_times(&self, node: usize, incoming: &[Edge], outgoing: &[Edge]) -> SmallVec<[i32; 4]> {
        let mut times = SmallVec::new();
        if !self.has_skips {
            return times;
        }
        for edge in incoming.iter().chain(outgoing).filter(|edge| edge.skips_a_cycle) {
            let (other, offset) = if edge.to == node { (edge.from, 1) } else { (edge.to, -1) };
            self.times[other].inspect(|time| times.push(time + offset));
        }
        times
    }

    fn clear(&mut self, interval: u32) {
        self.interval = interval;
        self.units.reset(interval as usize);
        self.rows.clear();
        self.rows.resize_with(interval as usize, SmallVec::new);
        self.times.clear();
        self.times.resize(self.body.insts.len(), None);
    }

    fn row(&self, time: i32) -> usize {
        time.rem_euclid(self.interval as i32) as usize
    }

    fn try_place(&mut self, node: usize, time: i32) -> bool {
        let (row, inst) = (self.row(time), &self.body.insts[node]);
        if self.issues[node] {
            let is_shared = !self.rows[row].is_empty();
            if is_shared && !self.has_packets || !self.units.reserve(row, inst, self.isa) {
                return false;
            }
            if !is_shared {
                self.rows[row].push(node);
            } else if !self.join_packet(row, node, time) {
                self.units.cancel(row, inst, self.isa);
                return false;
            }
        }
        self.times[node] = Some(time);
        true
    }

    fn join_packet(&mut self, row: usize, node: usize, time: i32) -> bool {
        // Older iterations come first in a packet.
        let key = |node: usize, time: Option<i32>| (Reverse(time), node);
        let position = self.rows[row].partition_point(|&other| key(other, self.times[other]) < key(node, Some(time)));
        self.rows[row].insert(position, node);
        let packet: SmallVec<[&MInst; 6]> = self.rows[row].iter().map(|&node| &self.body.insts[node]).collected();
        let fits = self.isa.can_bundle(&packet);
        if !fits {
            self.rows[row].remove(position);
        }
        fits
    }

    fn remove(&mut self, node: usize) {
        if let Some(time) = self.times[node].take().filter(|_| self.issues[node]) {
            let row = self.row(time);
            self.rows[row].retain(|other| *other != node);
            self.units.cancel(row, &self.body.insts[node], self.isa);
        }
    }

    /// Places `node` at `time` by removing what is in its way. `turn` varies the choice.
    fn displace_for(&mut self, node: usize, time: i32, turn: usize) -> bool {
        let mut rivals: SmallVec<[(usize, i32); 8]> = SmallVec::new();
        for shift in 1 - self.longest_hold..self.longest_hold {
            for &other in &self.rows[self.row(time + shift)] {
                if rivals.iter().all(|&(known, _)| known != other) {
                    self.times[other].inspect(|&time| rivals.push((other, time)));
                }
            }
        }
        let count = rivals.len().max(1);
        rivals.rotate_left(turn % count);
        rivals.iter().for_each(|&(other, _)| self.remove(other));
        let is_placed = self.try_place(node, time);
        rivals.iter().for_each(|&(other, time)| _ = self.try_place(other, time));
        is_placed
    }

    /// The nodes of the tightest recurrences, then sweeps up and down from what is already ordered.
    fn swing_order(&self, [incoming, outgoing]: &[EdgeLists; 2]) -> Vec<usize> {
        let nodes = self.body.insts.len();
        let tightness = self.tightness();
        let bound = self.graph.bound() as i32;
        let mut order: Vec<usize> =
            (0..nodes).filter(|&node| tightness[node] > 1 && 3 * tightness[node] > 2 * bound).collected();
        sort_few(&mut order, |&node| Reverse(tightness[node]));
        let mut is_ordered = vec![false; nodes];
        // Whether a node feeds an ordered one, and whether one feeds it.
        let mut touches = vec![[false; 2]; nodes];
        let mut goes_up = true;
        for position in 0..nodes {
            if position == order.len() {
                let open = || (0..nodes).filter(|&node| !is_ordered[node]);
                let next = |up: bool| {
                    let urgency = |&node: &usize| {
                        if up { (self.depth[node], self.height[node]) } else { (self.height[node], self.depth[node]) }
                    };
                    open().filter(|&node| touches[node][usize::from(!up)]).max_by_key(urgency).map(|node| (node, up))
                };
                let seed = || open().max_by_key(|&node| self.depth[node]).map(|node| (node, true));
                let Some((node, up)) = next(goes_up).or_else(|| next(!goes_up)).or_else(seed) else { break };
                order.push(node);
                goes_up = up;
            }
            let node = order[position];
            is_ordered[node] = true;
            incoming[node].iter().filter(|edge| edge.distance == 0).for_each(|edge| touches[edge.from][0] = true);
            outgoing[node].iter().filter(|edge| edge.distance == 0).for_each(|edge| touches[edge.to][1] = true);
        }
        order
    }

    /// For each node, the cycles an iteration of the longest simple recurrence through it.
    fn tightness(&self) -> Vec<i32> {
        const UNREACHED: i32 = i32::MIN / 2;
        const MOST_RECURRENCES: usize = 48;
        let nodes = self.body.insts.len();
        let within = || self.graph.edges.iter().filter(|edge| edge.distance == 0);
        let mut tightness = vec![0; nodes];
        let (mut down, mut up) = (vec![0; nodes], vec![0; nodes]);
        for back in
            self.graph.edges.iter().filter(|edge| edge.distance > 0 && edge.to < edge.from).take(MOST_RECURRENCES)
        {
            down.fill(UNREACHED);
            up.fill(UNREACHED);
            (down[back.to], up[back.from]) = (0, 0);
            within().for_each(|edge| down[edge.to] = down[edge.to].max(down[edge.from] + edge.latency));
            within().rev().for_each(|edge| up[edge.from] = up[edge.from].max(up[edge.to] + edge.latency));
            for node in back.to..=back.from {
                tightness[node] = tightness[node].max((down[node] + up[node] + back.latency) / back.distance);
            }
        }
        tightness
    }
}
