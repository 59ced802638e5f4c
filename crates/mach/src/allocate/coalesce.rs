//! Removes the moves that regalloc2 leaves, by changing its choice of registers.
//!
//! regalloc2 gives long-lived values their registers first and splits the others around them, so a
//! split can put moves in a loop although registers are free. Here each *web*, the definitions and
//! uses that are connected through one physical register, moves to the register at the other end
//! of a move if that is free throughout the web, or can be made so. The busiest moves go first.
//! regalloc2 also spreads values over every register, so they are then gathered into few callee-saved ones.

use alloc::vec::Vec;
use core::ops::Range;

use regalloc2::{
    Allocation, Block, Edit, Function, InstPosition, MachineEnv, OperandConstraint, OperandKind, OperandPos, Output,
    PReg, PRegSet,
};
use smallvec::SmallVec;

use super::problem::{Problem, REGALLOC_CLASSES};
use crate::register::set_bits;

/// A set of registers: 32 bits for each class.
type Mask = u128;
const NO_WEB: u32 = u32::MAX;
/// A web in more blocks than this keeps its register, since each of its many moves would walk it again.
const MOST_PIECES: u32 = 256;

fn number(reg: PReg) -> u8 {
    reg.class() as u8 * 32 + reg.hw_enc() as u8
}

fn mask(set: PRegSet) -> Mask {
    set.into_iter().fold(0, |mask, reg| mask | 1 << number(reg))
}

/// One mention of a register, by an operand or an edit.
#[derive(Clone, Copy)]
struct Mention {
    reg: u8,
    writes: bool,
    /// Each instruction and edit has two points: one for its reads, and one for its writes.
    point: u32,
    allowed: Mask,
    /// Whether it must share the register of the mention before it.
    is_tied: bool,
    web: u32,
}

struct Web {
    parent: u32,
    reg: u8,
    allowed: Mask,
    /// Its own points, within one block.
    points: Range<u32>,
    /// The webs that have been united form a ring. Its root knows their number.
    next: u32,
    pieces: u32,
}

/// The points of all the webs that have been united with `root`.
fn pieces(webs: &[Web], root: u32) -> impl Iterator<Item = Range<usize>> {
    let ring = core::iter::successors(Some(&webs[root as usize]), move |web| {
        (web.next != root).then(|| &webs[web.next as usize])
    });
    ring.map(|web| web.points.start as usize..web.points.end as usize)
}

#[derive(Default)]
pub(super) struct Coalescer {
    mentions: Vec<Mention>,
    /// For each block, its mentions and its points.
    blocks: Vec<(Range<usize>, Range<u32>)>,
    /// How often each move runs, and its first mention; the other comes next.
    moves: Vec<(u32, usize)>,
    webs: Vec<Web>,
    /// The registers that are taken at each point.
    taken: Vec<Mask>,
    /// The webs that some point of each register belongs to.
    holders: Vec<Vec<u32>>,
    /// The points that may still be examined.
    budget: isize,
}

impl Coalescer {
    pub(super) fn run(
        &mut self,
        problem: &Problem,
        environment: &MachineEnv,
        callee_saved: PRegSet,
        output: &mut Output,
    ) {
        const STEPS_A_POINT: isize = 64;
        let is_move = |(_, Edit::Move { from, to }): &(_, Edit)| from.is_reg() && to.is_reg();
        let saves = output.allocs.iter().filter_map(|it| it.as_reg()).any(|reg| callee_saved.contains(reg));
        if problem.copies.is_empty() && !saves && !output.edits.iter().any(is_move) {
            return;
        }
        self.collect(problem, output);
        self.build_webs(problem);
        // Using one more callee-saved register would cost more than most moves.
        let (all, callee_saved) = (mask(PRegSet::from(environment)), mask(callee_saved));
        let usable = self.mentions.iter().fold(all & !callee_saved, |all, mention| all | 1 << mention.reg);
        self.budget = STEPS_A_POINT * (self.taken.len() as isize + 64);
        self.moves.sort_by_key(|&(weight, _)| core::cmp::Reverse(weight));
        for index in 0..self.moves.len() {
            let ends = [0, 1].map(|end| self.find(self.mentions[self.moves[index].1 + end].web));
            if ends[0] != ends[1] && self.budget > 0 {
                self.join(ends, usable);
            }
        }
        self.gather_callee_saved(all, callee_saved);
        self.write_back(problem, output);
    }

    /// Moves each web out of a callee-saved register, or else into the lowest that it can have.
    fn gather_callee_saved(&mut self, all: Mask, callee_saved: Mask) {
        for reg in set_bits(callee_saved) {
            for index in 0..self.holders[usize::from(reg)].len() {
                let web = self.holders[usize::from(reg)][index];
                if self.holds(web, reg) && self.budget > 0 {
                    let free = self.webs[web as usize].allowed & all & !self.neighbours(web);
                    // Short instructions can name only low registers, so those are left alone.
                    let scratch = set_bits(free & !callee_saved).filter(|other| other % 32 < 8 || reg % 32 >= 8);
                    if let Some(other) = scratch.chain(set_bits(free & callee_saved & ((1 << reg) - 1))).next() {
                        self.toggle(web);
                        self.place(web, other);
                    }
                }
            }
        }
    }

    fn holds(&self, web: u32, reg: u8) -> bool {
        self.webs[web as usize].parent == web && self.webs[web as usize].reg == reg
    }

    /// Visits the allocations in program order. `visit` gets an instruction, or else an edit's two.
    fn for_each_step(
        problem: &Problem,
        output: &mut Output,
        mut visit: impl FnMut(Block, Option<regalloc2::Inst>, &mut [Allocation]),
    ) {
        let mut edits = output.edits.iter_mut().peekable();
        for block in (0..problem.num_blocks()).map(Block::new) {
            for inst in problem.block_insns(block).iter() {
                for position in [InstPosition::Before, InstPosition::After] {
                    while let Some((_, Edit::Move { from, to })) =
                        edits.next_if(|(at, _)| (at.inst(), at.pos()) == (inst, position))
                    {
                        let mut ends = [*from, *to];
                        visit(block, None, &mut ends);
                        [*from, *to] = ends;
                    }
                    if position == InstPosition::Before {
                        let allocations = &mut output.allocs[output.inst_alloc_offsets[inst.index()] as usize..];
                        visit(block, Some(inst), &mut allocations[..problem.inst_operands(inst).len()]);
                    }
                }
            }
        }
    }

    fn collect(&mut self, problem: &Problem, output: &mut Output) {
        self.mentions.clear();
        self.blocks.clear();
        self.moves.clear();
        self.taken.clear();
        let mut copies = problem.copies.iter().peekable();
        Self::for_each_step(problem, output, |block, inst, allocations| {
            let (first, point) = (self.mentions.len(), self.taken.len() as u32);
            for (index, reg) in allocations.iter().enumerate().filter_map(|(index, it)| Some((index, it.as_reg()?))) {
                let class = Mask::from(u32::MAX) << (number(reg) & !31);
                let mut mention = Mention {
                    reg: number(reg),
                    writes: index == 1,
                    point: point + index as u32,
                    allowed: class,
                    is_tied: false,
                    web: NO_WEB,
                };
                if let Some(operand) = inst.map(|inst| problem.inst_operands(inst)[index]) {
                    (mention.writes, mention.point) =
                        (operand.kind() == OperandKind::Def, point + u32::from(operand.pos() == OperandPos::Late));
                    match operand.constraint() {
                        OperandConstraint::FixedReg(_) => mention.allowed = 1 << mention.reg,
                        OperandConstraint::Limit(count) => mention.allowed = class & !(class << count),
                        constraint => mention.is_tied = matches!(constraint, OperandConstraint::Reuse(_)),
                    }
                }
                self.mentions.push(mention);
            }
            if self.mentions.len() == first + 2 && inst.is_none_or(|inst| copies.next_if_eq(&&inst).is_some()) {
                self.moves.push((problem.blocks[block.index()].weight, first));
            }
            self.taken.extend([
                0,
                inst.filter(|&inst| problem.is_call(inst)).map_or(0, |inst| mask(problem.inst_clobbers(inst))),
            ]);
            self.blocks.resize(block.index() + 1, (first..first, point..point));
            let (mentions, points) = &mut self.blocks[block.index()];
            (mentions.end, points.end) = (self.mentions.len(), point + 2);
        });
    }

    /// The registers that are live into each block.
    fn live_in(&self, problem: &Problem) -> Vec<Mask> {
        let summarize = |(mentions, _): &(Range<usize>, Range<u32>)| {
            let (mut exposed, mut killed) = (0, 0);
            for step in self.mentions[mentions.clone()].chunk_by(|a, b| a.point / 2 == b.point / 2) {
                exposed |= step.iter().filter(|it| !it.writes).fold(0, |set: Mask, it| set | 1 << it.reg) & !killed;
                killed |= step.iter().filter(|it| it.writes).fold(0, |set: Mask, it| set | 1 << it.reg);
            }
            (exposed, killed)
        };
        let (mut live, killed): (Vec<Mask>, Vec<Mask>) = self.blocks.iter().map(summarize).unzip();
        let mut changed = true;
        while core::mem::take(&mut changed) {
            for block in (0..live.len()).rev() {
                let out = problem.block_succs(Block::new(block)).iter().fold(0, |set, next| set | live[next.index()]);
                changed |= out & !killed[block] & !live[block] != 0;
                live[block] |= out & !killed[block];
            }
        }
        live
    }

    fn new_web(&mut self, reg: u8, points: Range<u32>) -> u32 {
        let parent = self.webs.len() as u32;
        self.webs.push(Web { parent, reg, allowed: Mask::MAX, points, next: parent, pieces: 1 });
        parent
    }

    fn build_webs(&mut self, problem: &Problem) {
        let live_in = self.live_in(problem);
        self.webs.clear();
        let mut entry_webs = Vec::with_capacity(live_in.len());
        for (block, &live) in live_in.iter().enumerate() {
            entry_webs.push(self.webs.len() as u32);
            let start = self.blocks[block].1.start;
            set_bits(live).for_each(|reg| _ = self.new_web(reg, start..start));
        }
        let mut links = Vec::new();
        let mut current = [NO_WEB; 96];
        for block in 0..live_in.len() {
            set_bits(live_in[block]).zip(entry_webs[block]..).for_each(|(reg, web)| current[usize::from(reg)] = web);
            let (mentions, points) = self.blocks[block].clone();
            let mut step = mentions.start..mentions.start;
            while step.end < mentions.end {
                let point = self.mentions[step.end].point / 2;
                step = step.end
                    ..step.end
                        + self.mentions[step.end..mentions.end].iter().take_while(|it| it.point / 2 == point).count();
                // The reads of a step come before its writes.
                for turn in 0..2 * step.len() {
                    let writes = turn >= step.len();
                    let index = step.start + turn - if writes { step.len() } else { 0 };
                    let mention = self.mentions[index];
                    if mention.writes != writes {
                        continue;
                    }
                    let web = &mut current[usize::from(mention.reg)];
                    if writes && !mention.is_tied {
                        *web = self.new_web(mention.reg, mention.point..mention.point);
                    }
                    let data = &mut self.webs[*web as usize];
                    data.points.end =
                        data.points.end.max(mention.point + 1 + u32::from(writes && mention.point.is_multiple_of(2)));
                    data.allowed &= mention.allowed;
                    self.mentions[index].web = *web;
                }
            }
            for next in problem.block_succs(Block::new(block)) {
                for (reg, entry_web) in set_bits(live_in[next.index()]).zip(entry_webs[next.index()]..) {
                    self.webs[current[usize::from(reg)] as usize].points.end = points.end;
                    links.push((current[usize::from(reg)], entry_web));
                }
            }
        }
        for web in &self.webs {
            self.taken[web.points.start as usize..web.points.end as usize]
                .iter_mut()
                .for_each(|set| *set |= 1 << web.reg);
        }
        links.into_iter().for_each(|(a, b)| self.unite(a, b));
        self.holders.resize(current.len(), Vec::new());
        self.holders.iter_mut().for_each(Vec::clear);
        for (web, index) in self.webs.iter().zip(0..).filter(|(web, index)| web.parent == *index) {
            self.holders[usize::from(web.reg)].push(index);
        }
    }

    fn find(&mut self, mut web: u32) -> u32 {
        while self.webs[web as usize].parent != web {
            let grandparent = self.webs[self.webs[web as usize].parent as usize].parent;
            self.webs[web as usize].parent = grandparent;
            web = grandparent;
        }
        web
    }

    fn unite(&mut self, a: u32, b: u32) {
        let mut roots = [self.find(a), self.find(b)];
        if roots[0] != roots[1] {
            if self.webs[roots[0] as usize].pieces > self.webs[roots[1] as usize].pieces {
                roots.swap(0, 1);
            }
            let [small, large] = self.webs.get_disjoint_mut(roots.map(|root| root as usize)).expect("the roots differ");
            core::mem::swap(&mut small.next, &mut large.next);
            small.parent = roots[1];
            large.pieces += small.pieces;
            large.allowed &= small.allowed;
        }
    }

    /// The registers that are taken somewhere in a web.
    fn neighbours(&mut self, web: u32) -> Mask {
        let mut found = 0;
        for points in pieces(&self.webs, web) {
            self.budget -= points.len() as isize;
            found = self.taken[points].iter().fold(found, |set, taken| set | taken);
        }
        found
    }

    fn toggle(&mut self, web: u32) {
        let reg = 1 << self.webs[web as usize].reg;
        pieces(&self.webs, web).for_each(|points| self.taken[points].iter_mut().for_each(|taken| *taken ^= reg));
    }

    /// Puts a web that holds no register in `reg`.
    fn place(&mut self, web: u32, reg: u8) {
        if core::mem::replace(&mut self.webs[web as usize].reg, reg) != reg {
            self.holders[usize::from(reg)].push(web);
        }
        self.toggle(web);
    }

    /// Tries to give two webs one register: that of either, or a third.
    fn join(&mut self, ends: [u32; 2], usable: Mask) {
        let [a, b] = ends.map(|end| (self.webs[end as usize].reg, self.webs[end as usize].allowed));
        let allowed = a.1 & b.1;
        if a.0 == b.0 {
            return self.unite(ends[0], ends[1]);
        }
        let [first, second] = ends.map(|end| self.webs[end as usize].pieces);
        let is_huge = first.max(second) > MOST_PIECES;
        // Most often one end can simply take the other's register.
        let (moved, reg) = if is_huge && first < second { (ends[0], b.0) } else { (ends[1], a.0) };
        if (allowed & usable) >> reg & 1 != 0 && self.neighbours(moved) >> reg & 1 == 0 {
            self.toggle(moved);
            self.place(moved, reg);
            return self.unite(ends[0], ends[1]);
        }
        if allowed == 0 || is_huge {
            return;
        }
        self.toggle(ends[1]);
        let overlap = self.neighbours(ends[1]) >> a.0 & 1 != 0 && self.overlap(ends[0], ends[1]);
        self.toggle(ends[0]);
        let free = allowed & usable & !self.neighbours(ends[0]) & !self.neighbours(ends[1]);
        let own = [a.0, b.0].into_iter().filter(|reg| allowed >> reg & 1 != 0);
        let chosen = if overlap {
            None
        } else {
            let direct = own.clone().find(|reg| free >> reg & 1 != 0).or(set_bits(free).next());
            direct.or_else(|| own.into_iter().find(|&reg| self.vacate(reg, ends, usable)))
        };
        self.place(ends[0], chosen.unwrap_or(a.0));
        self.place(ends[1], chosen.unwrap_or(b.0));
        if chosen.is_some() {
            self.unite(ends[0], ends[1]);
        }
    }

    fn overlap(&mut self, a: u32, b: u32) -> bool {
        let webs = &self.webs;
        self.budget = self
            .budget
            .saturating_sub((webs[a as usize].pieces as isize).saturating_mul(webs[b as usize].pieces as isize))
            .max(0);
        self.budget == 0 || pieces(webs, a).any(|a| pieces(webs, b).any(|b| a.start.max(b.start) < a.end.min(b.end)))
    }

    /// Moves the webs that hold `reg` during `ends` to other registers, if all of them can go.
    fn vacate(&mut self, reg: u8, ends: [u32; 2], usable: Mask) -> bool {
        let mut moved = SmallVec::<[u32; 4]>::new();
        for index in 0..self.holders[usize::from(reg)].len() {
            let web = self.holders[usize::from(reg)][index];
            let holds = self.holds(web, reg) && !ends.contains(&web);
            self.budget -= 1;
            if self.budget <= 0 {
                break;
            }
            if holds && ends.into_iter().any(|end| self.overlap(end, web)) {
                let Some(other) = set_bits(self.webs[web as usize].allowed & usable & !self.neighbours(web)).next()
                else {
                    break;
                };
                self.toggle(web);
                self.place(web, other);
                moved.push(web);
            }
        }
        let is_free = (self.neighbours(ends[0]) | self.neighbours(ends[1])) >> reg & 1 == 0;
        for web in moved.into_iter().filter(|_| !is_free) {
            self.toggle(web);
            self.place(web, reg);
        }
        is_free
    }

    fn write_back(&mut self, problem: &Problem, output: &mut Output) {
        let mut next = 0;
        Self::for_each_step(problem, output, |_, _, allocations| {
            for allocation in allocations.iter_mut().filter(|allocation| allocation.is_reg()) {
                let web = self.find(self.mentions[next].web);
                let reg = usize::from(self.webs[web as usize].reg);
                *allocation = Allocation::reg(PReg::new(reg % 32, REGALLOC_CLASSES[reg / 32]));
                next += 1;
            }
        });
        output.edits.retain(|(_, Edit::Move { from, to })| from != to);
    }
}
