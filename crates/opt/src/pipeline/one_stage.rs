//! A lower bound for a loop that cannot have a second stage, as under tail predication.
//!
//! Its next iteration waits for the last instruction of this one, which makes the whole body one
//! recurrence. That is as long as the longest path, counting the turns that instructions take at a unit.

use alloc::vec;

use looplift_mach::Isa;
use looplift_mach::schedule::needs;

use super::body::Body;
use super::graph::Edge;

/// The work grows with the square of the body.
const MOST_NODES: usize = 48;
const UNRELATED: i32 = i32::MIN / 2;

/// `edges` are in order of their sources.
pub(super) fn bound(body: &Body, edges: &[Edge], isa: &dyn Isa) -> u32 {
    let nodes = body.insts.len();
    if nodes > MOST_NODES {
        return 1;
    }
    // The cycles for which each node holds each unit that it has no choice about.
    let mut holds = vec![[0; 16]; nodes];
    for (node, inst) in body.issuing() {
        for need in needs(inst, isa).filter(|need| need.units.is_power_of_two()) {
            holds[node][need.units.ilog2() as usize] = i32::from(need.cycles);
        }
    }
    // The longest path to each node from each other.
    let mut paths = vec![UNRELATED; nodes * nodes];
    for edge in edges.iter().filter(|edge| edge.distance == 0) {
        for origin in 0..=edge.from {
            let so_far = if origin == edge.from { 0 } else { paths[edge.from * nodes + origin] };
            paths[edge.to * nodes + origin] = paths[edge.to * nodes + origin].max(so_far + edge.latency);
        }
    }
    let units = 0..isa.machine().unit_names.len();
    let mut earliest = vec![0; nodes];
    for (node, paths) in paths.chunks(nodes.max(1)).enumerate() {
        let ancestors = (0..node).filter(|&other| paths[other] >= 0);
        let mut time = ancestors.clone().map(|other| earliest[other] + paths[other]).fold(0, i32::max);
        for unit in units.clone() {
            let (mut start, mut busy, mut after) = (i32::MAX, 0, i32::MAX);
            for other in ancestors.clone().filter(|&other| holds[other][unit] > 0) {
                (start, busy) = (start.min(earliest[other]), busy + holds[other][unit]);
                after = after.min(paths[other] - holds[other][unit]);
            }
            if busy > 0 {
                time = time.max(start + busy + if holds[node][unit] > 0 { after.max(0) } else { after });
            }
        }
        earliest[node] = time;
    }
    // A unit that every iteration starts with must be free again for the next.
    let opens = |&unit: &usize| body.issuing().all(|(node, _)| earliest[node] > 0 || holds[node][unit] > 0);
    let ends = units.filter(opens).flat_map(|unit| (0..nodes).map(move |node| (node, unit)));
    ends.map(|(node, unit)| earliest[node] + holds[node][unit]).fold(1, i32::max) as u32
}
