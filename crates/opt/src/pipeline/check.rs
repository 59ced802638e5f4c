//! Checks a pipelined loop by running it symbolically beside the plain loop.
//!
//! A value is a hash of the computation that made it, plus a constant, so that a rebased address
//! equals the original. For each short trip count, both loops must run every instruction on the
//! same inputs, keep conflicting accesses in order, and end with the same results. This shares
//! neither the dependence graph nor the renaming with the scheduler.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::hash::BuildHasher;

use looplift_ir::HashMap;
use looplift_mach::schedule::{Reservations, are_side_by_side, may_conflict, needs};
use looplift_mach::{Isa, MFunction, MInst, Operand, Reg, Role, Traits};

use super::body::Body;
use super::expand::{Expansion, Test};
use super::graph::Graph;
use super::kernel::Kernel;

type Symbol = (u64, i32);

/// A symbolic processor.
#[derive(Default)]
struct Run {
    regs: HashMap<u32, Symbol>,
    state: [u64; 8],
    /// For each node, a hash of its inputs and the step at which it ran, for each iteration.
    history: Vec<Vec<(u64, usize)>>,
    steps: usize,
}

impl Run {
    fn read(&self, reg: Reg) -> Symbol {
        let known = self.regs.get(&reg.number).filter(|_| reg.is_virtual());
        let whole = known.copied().unwrap_or((self.regs.hasher().hash_one(reg.whole()), 0));
        reg.part_index().map_or(whole, |part| (self.regs.hasher().hash_one((whole, part)), 0))
    }

    fn assign(&mut self, params: &[Reg], args: &[Reg]) {
        let values: Vec<Symbol> = args.iter().map(|&arg| self.read(arg)).collect();
        self.regs.extend(params.iter().map(|param| param.number).zip(values));
    }

    fn execute(&mut self, node: usize, inst: &MInst) {
        let hasher = *self.regs.hasher();
        let offset = inst.form.field(Role::Base).and(inst.form.field(Role::Offset));
        let mut inputs = hasher.hash_one(node);
        for (index, operand) in inst.operands.iter().enumerate() {
            if let Some((hash, mut constant)) = operand.used().map(|reg| self.read(reg)) {
                if inst.form.field(Role::Base) == Some(index) {
                    constant =
                        constant.wrapping_add(offset.and_then(|offset| inst.operands[offset].imm()).unwrap_or(0));
                }
                inputs = hasher.hash_one((inputs, hash, constant));
            }
        }
        inputs = (0..8)
            .filter(|bit| inst.state_read() >> bit & 1 != 0)
            .fold(inputs, |hash, bit| hasher.hash_one((hash, self.state[bit])));
        (0..8).filter(|bit| inst.state_written() >> bit & 1 != 0).for_each(|bit| self.state[bit] = inputs);
        let result = |(index, operand): (usize, &Operand)| {
            let sum =
                inst.increment(index).map(|(from, step)| (self.read(from).0, self.read(from).1.wrapping_add(step)));
            Some((
                operand.defined()?.number,
                sum.unwrap_or((hasher.hash_one((inputs, index, self.history[node].len())), 0)),
            ))
        };
        let results: Vec<_> = inst.operands.iter().enumerate().filter_map(result).collect();
        self.regs.extend(results);
        self.history[node].push((inputs, self.steps));
        self.steps += 1;
    }
}

pub(super) fn run(
    func: &MFunction,
    body: &Body,
    graph: &Graph,
    kernel: &Kernel,
    expansion: &Expansion,
    isa: &dyn Isa,
) -> Result<(), String> {
    check_timing(body, graph, kernel, isa)?;
    let known = body.known_trips.map(|trips| trips..=trips).filter(|trips| *trips.end() <= 256);
    let all_paths = 1..=kernel.stages + 2 * kernel.copies;
    for trips in known.or(body.known_trips.is_none().then_some(all_paths)).into_iter().flatten() {
        let (plain, pipelined) = (run_plain(body, trips), run_pipelined(func, body, kernel, expansion, trips));
        compare(func, body, &plain, &pipelined, isa)
            .map_err(|fault| format!("a pipelined loop of {trips} iterations {fault}"))?;
    }
    Ok(())
}

/// Recomputes the bounds that remarks report, by exhaustive means: every set of units, and the
/// longest paths between all nodes, and every schedule of a short loop of one stage.
pub(super) fn bounds(body: &Body, graph: &Graph, isa: &dyn Isa) -> Result<(), String> {
    const MOST_NODES: usize = 40;
    const MOST_SEARCHED: usize = 10;
    let mut claims: HashMap<u16, u32> = HashMap::default();
    body.issuing()
        .flat_map(|(_, inst)| needs(inst, isa))
        .for_each(|need| *claims.entry(need.units).or_default() += u32::from(need.cycles));
    let load = |set: u16| {
        claims
            .iter()
            .filter(|(units, _)| *units & !set == 0)
            .map(|(_, cycles)| cycles)
            .sum::<u32>()
            .div_ceil(set.count_ones())
    };
    let all = claims.keys().fold(0, |all, units| all | units);
    let resources = (1..=all).filter(|set| set & !all == 0).map(load).max().unwrap_or(1);
    let nodes = body.insts.len();
    let has_long_cycle = |interval: u32| {
        let mut longest = vec![vec![i32::MIN / 2; nodes]; nodes];
        graph
            .edges
            .iter()
            .for_each(|edge| longest[edge.from][edge.to] = longest[edge.from][edge.to].max(edge.delay(interval)));
        (0..nodes).any(|via| {
            for (from, to) in (0..nodes * nodes).map(|pair| (pair / nodes, pair % nodes)) {
                longest[from][to] = longest[from][to].max(longest[from][via] + longest[via][to]);
            }
            (0..nodes).any(|node| longest[node][node] > 0)
        })
    };
    let reported = graph.bound();
    let is_reachable = reported > resources
        && nodes <= MOST_NODES
        && !has_long_cycle(reported - 1)
        && (!body.reads_counter || nodes <= MOST_SEARCHED && fits_one_stage(body, graph, reported - 1, isa));
    if graph.resource_bound > resources || is_reachable {
        return Err(format!("a loop's lower bound is below the {reported} that was reported"));
    }
    Ok(())
}

fn fits_one_stage(body: &Body, graph: &Graph, interval: u32, isa: &dyn Isa) -> bool {
    let mut units = Reservations::default();
    units.reset(interval as usize);
    let mut partial = vec![(Vec::<i32>::new(), units)];
    while let Some((times, units)) = partial.pop() {
        let node = times.len();
        let Some(inst) = body.insts.get(node) else { return true };
        for time in 0..if body.issues(node) { interval as i32 } else { 1 } {
            let (times, mut units) = ([&times[..], &[time]].concat(), units.clone());
            let mut placed = graph.edges.iter().filter(|edge| edge.from.max(edge.to) == node);
            if placed.all(|edge| times[edge.to] >= times[edge.from] + edge.delay(interval))
                && (!body.issues(node) || units.reserve(time as usize, inst, isa))
            {
                partial.push((times, units));
            }
        }
    }
    false
}

fn check_timing(body: &Body, graph: &Graph, kernel: &Kernel, isa: &dyn Isa) -> Result<(), String> {
    let mut units = Reservations::default();
    units.reset(kernel.interval as usize);
    if !body.issuing().all(|(node, inst)| units.reserve(kernel.times[node] as usize, inst, isa)) {
        return Err("a modulo schedule overuses a unit".into());
    }
    let is_broken = |edge: &&super::graph::Edge| {
        (kernel.times[edge.to] as i32) < kernel.times[edge.from] as i32 + edge.delay(kernel.interval)
    };
    graph.edges.iter().find(is_broken).map_or(Ok(()), |edge| Err(format!("a modulo schedule breaks {edge:?}")))
}

fn run_plain(body: &Body, trips: u32) -> Run {
    let mut run = Run { history: vec![Vec::new(); body.insts.len()], ..Run::default() };
    let column = |index: usize| body.params.iter().map(|param| param[index]).collect::<Vec<_>>();
    for iteration in 0..trips {
        run.assign(&column(0), &column(if iteration == 0 { 1 } else { 2 }));
        for (node, inst) in body.insts.iter().enumerate() {
            let mut inst = inst.clone();
            body.floating[node].inspect(|floating| inst.rebase(floating.base, floating.offset));
            run.execute(node, &inst);
        }
    }
    run
}

fn run_pipelined(func: &MFunction, body: &Body, kernel: &Kernel, expansion: &Expansion, trips: u32) -> Run {
    let mut run = Run { history: vec![Vec::new(); body.insts.len()], ..Run::default() };
    let Some((mut block, exit)) = expansion.ends else {
        let data = &func.blocks[body.header];
        for iteration in 0..trips {
            let from = if iteration == 0 { &func.blocks[body.preheader] } else { data };
            // The counter is left out of both runs.
            let is_traced = |(param, _): &(Reg, Reg)| body.source(*param).is_some();
            let passed = data.params.iter().copied().zip(from.edges[0].args.iter().copied());
            let (params, args): (Vec<_>, Vec<_>) = passed.filter(is_traced).unzip();
            run.assign(&params, &args);
            kernel.order.iter().zip(&data.insts).for_each(|(&node, inst)| run.execute(node, inst));
        }
        return run;
    };
    let steps = trips.saturating_sub(kernel.stages - 1);
    let mut passes = steps / kernel.copies;
    while block != exit {
        let data = &func.blocks[block];
        for &(place, node) in expansion.nodes.get(&block).into_iter().flatten() {
            run.execute(node, &data.insts[place]);
        }
        let is_taken = expansion.tests.get(&block).is_none_or(|test| match *test {
            Test::TripsAtMost(limit) => trips <= limit,
            Test::RemainderAtMost(limit) => steps % kernel.copies <= limit,
            Test::KernelRepeats => {
                passes = passes.saturating_sub(1);
                passes > 0
            }
        });
        let edge = &data.edges[usize::from(!is_taken)];
        run.assign(&func.blocks[edge.block].params, &edge.args);
        block = edge.block;
    }
    run
}

fn compare(func: &MFunction, body: &Body, plain: &Run, pipelined: &Run, isa: &dyn Isa) -> Result<(), String> {
    for (inst, (expected, found)) in body.insts.iter().zip(plain.history.iter().zip(&pipelined.history)) {
        if expected.len() != found.len() || expected.iter().zip(found).any(|(a, b)| a.0 != b.0) {
            return Err(format!("runs `{inst:?}` on other inputs"));
        }
    }
    if let Some(reg) = body.live_out.iter().find(|&&reg| plain.read(reg) != pipelined.read(reg)) {
        return Err(format!("ends with another {reg:?}"));
    }
    let accesses = || (0..body.insts.len()).filter(|&node| body.insts[node].is(Traits::LOAD | Traits::STORE));
    for (a, b) in accesses().flat_map(|a| accesses().map(move |b| (a, b))) {
        let (firsts, seconds) = (&pipelined.history[a], &pipelined.history[b]);
        for distance in usize::from(b <= a)..seconds.len().min(2 * super::MAX_STAGES as usize) {
            let is_swapped = firsts.iter().zip(&seconds[distance..]).any(|(first, second)| first.1 > second.1);
            let (first, second) = (&body.insts[a], &body.insts[b]);
            let may_swap =
                || if distance > 0 { body.may_pass(a, b) } else { are_side_by_side(first, second, isa.registers()) };
            if is_swapped && !may_swap() && may_conflict(first, second, &func.memory, distance as u32) {
                return Err(format!("reorders `{first:?}` and `{second:?}`"));
            }
        }
    }
    Ok(())
}
