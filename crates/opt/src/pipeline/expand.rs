//! Writes out a pipelined loop.
//!
//! ```text
//! prolog 0 -> prolog 1 -> kernel (loop) -> remainder
//!    |           |                            |
//!    |           +--------> epilog 1 <--------+
//!    +--------------------> epilog 0 -> exit
//! ```
//!
//! Prolog `k` starts iteration `k`, and leaves for epilog `k` if that is the last. Epilog `k` runs
//! what is left of the oldest of `k + 1` unfinished iterations. So every way into epilog `k` has
//! the same work in flight, and one list of parameters describes it. Iterations are named by
//! *age*: 0 is the one that started last.

use alloc::collections::VecDeque;
use alloc::vec;
use alloc::vec::Vec;

use looplift_ir::{Block, Collect, Cursor, HashMap, InstBuilder, IntCC, Opcode, OpcodeBuilder};
use looplift_mach::{
    CountedLoop, Error, Isa, MBlock, MEdge, MFunction, MInst, MemoryRef, Operand, Reg, Regs, Traits, lower_snippet,
    pseudo,
};

use super::body::{Body, MAX_DISTANCE};
use super::kernel::Kernel;

/// When a branch takes its first edge, in terms of the loop's trip count.
#[derive(Clone, Copy, Debug)]
pub(super) enum Test {
    /// The count is at most this.
    TripsAtMost(u32),
    /// What the unrolled kernel leaves over is at most this.
    RemainderAtMost(u32),
    /// The kernel has passes left.
    KernelRepeats,
}

/// What the checker needs to walk the result.
#[derive(Default)]
pub(super) struct Expansion {
    pub tests: HashMap<Block, Test>,
    /// For each block, the place of each instruction that copies a node, and that node.
    pub nodes: HashMap<Block, Vec<(usize, usize)>>,
    /// The first block, and the one that receives the loop's results.
    pub ends: Option<(Block, Block)>,
}

/// A block that several paths lead to, with `unfinished` iterations in flight.
#[derive(Clone, Copy)]
struct Join {
    block: Block,
    unfinished: u32,
}

struct Expander<'a> {
    func: &'a mut MFunction,
    body: &'a Body,
    kernel: &'a Kernel,
    isa: &'a dyn Isa,
    block: Block,
    /// For each age, the register of each value that has been made.
    versions: VecDeque<Vec<Option<Reg>>>,
    /// The iterations started since the block began.
    started: i32,
    /// The memory references of this block share new roots, by old root and iteration.
    roots: HashMap<(u32, i32), u32>,
    outer_depth: u32,
    expansion: Expansion,
}

pub(super) fn run(func: &mut MFunction, body: &Body, kernel: &Kernel, isa: &dyn Isa) -> Result<Expansion, Error> {
    if kernel.stages == 1 {
        reorder(func, body, kernel);
        return Ok(Expansion::default());
    }
    let mut old = core::mem::take(&mut func.blocks[body.header]);
    let counted = old.counted.ok_or_else(|| Error::Internal("a pipelined loop has no count".into()))?;
    let preheader = &mut func.blocks[body.preheader];
    let start = preheader.insts.iter().position(|inst| inst.is(Traits::LOOP_START));
    let register = start.and_then(|start| preheader.insts.remove(start).uses().next());
    preheader.edges[0].args.clear();

    let ages = kernel.stages as usize + MAX_DISTANCE + 1;
    let versions =
        (0..ages).map(|age| body.values.iter().map(|value| value.initial.get(age).copied()).collect()).collect();
    let (outer_depth, roots, expansion) = (old.depth - 1, HashMap::default(), Expansion::default());
    let mut expander =
        Expander { func, body, kernel, isa, block: body.header, versions, started: 0, roots, outer_depth, expansion };
    // The header becomes the first prolog.
    expander.func.blocks[body.header].depth = outer_depth;
    match (counted.count, register) {
        (Some(count), _) => expander.for_known_count(count, counted),
        (None, Some(count)) => expander.for_any_count(count, counted)?,
        (None, None) => return Err(Error::Internal("a pipelined loop has no set-up".into())),
    }
    let exit = expander.new_block();
    let results = body.live_out.iter().map(|&reg| expander.renamed(reg, 0)).collected();
    expander.go_to(MEdge { block: exit, args: results });
    let onward = old.edges.drain(1..).collected();
    expander.func.blocks[exit] = MBlock {
        params: body.live_out[..].into(),
        insts: vec![MInst::new(&pseudo::CONTINUE, ())],
        edges: onward,
        depth: outer_depth,
        ..MBlock::default()
    };
    Ok(Expansion { ends: Some((body.header, exit)), ..expander.expansion })
}

/// A kernel of one stage is the loop in a new order.
fn reorder(func: &mut MFunction, body: &Body, kernel: &Kernel) {
    let data = &mut func.blocks[body.header];
    let branch = data.insts.pop();
    data.insts.clear();
    for (position, &node) in kernel.order.iter().enumerate() {
        let inst = data.insts.push_mut(body.insts[node].clone());
        inst.joins_packet = position > 0 && kernel.cycle(kernel.order[position - 1]) == kernel.cycle(node);
        if let Some(floating) = body.floating[node] {
            let pointer = &body.values[floating.pointer.value];
            let later = kernel.iterations_ahead(pointer.node, node);
            let param = body.params.iter().find(|[_, _, next]| *next == pointer.reg).map(|&[param, ..]| param);
            inst.rebase(param.filter(|_| later < 0).unwrap_or(pointer.reg), floating.offset_from(later));
        }
    }
    data.insts.extend(branch);
    for (param, arg) in data.params.iter().zip(&mut data.edges[0].args) {
        *arg = body.params.iter().find(|[other, ..]| other == param).map_or(*arg, |&[_, _, next]| next);
    }
    data.pipelined = true;
}

impl Expander<'_> {
    fn for_known_count(&mut self, count: u32, counted: CountedLoop) {
        let (copies, filling) = (self.kernel.copies, (self.kernel.stages - 1).min(count.max(1)));
        (1..=filling).for_each(|unfinished| self.step(unfinished));
        let mut steps = count.max(1) - filling;
        if steps / copies > 1 {
            let after = self.new_join(filling);
            self.kernel_loop(Operand::Imm((steps / copies) as i32), counted, after);
            self.enter_join(after);
            steps %= copies;
        }
        (0..steps).for_each(|_| self.step(self.kernel.stages));
        (0..filling).rev().for_each(|age| self.finish_iteration(age));
    }

    fn for_any_count(&mut self, count: Reg, counted: CountedLoop) -> Result<(), Error> {
        let (copies, filling) = (self.kernel.copies, self.kernel.stages - 1);
        let epilogs: Vec<Join> = (1..=filling).map(|unfinished| self.new_join(unfinished)).collected();
        let drain = epilogs[filling as usize - 1];
        let leftovers = if copies > 1 { self.new_join(filling) } else { drain };
        for unfinished in 1..filling {
            self.step(unfinished);
            self.leave_if(count, Test::TripsAtMost(unfinished), epilogs[unfinished as usize - 1], 4)?;
        }
        self.step(filling);
        let steps = self.compute(count, &|b, count| b.iadd_imm(count, -i64::from(filling)))?;
        let mut passes = steps;
        if copies > 1 {
            passes = self.compute(steps, &|b, steps| b.op_imm(Opcode::Ushr, steps, copies.ilog2().into()))?;
        }
        if copies > 1 && filling == 1 {
            // A count of zero runs once, and has no remainder. With more stages the first prolog sees to that.
            self.leave_if(count, Test::TripsAtMost(filling), drain, 4)?;
        }
        self.leave_if(count, Test::TripsAtMost(filling + copies - 1), leftovers, 4)?;
        self.kernel_loop(passes.into(), counted, leftovers);
        if copies > 1 {
            self.enter_join(leftovers);
            let remainder = self.compute(steps, &|b, steps| b.op_imm(Opcode::Band, steps, (copies - 1).into()))?;
            for done in 0..copies - 1 {
                self.leave_if(remainder, Test::RemainderAtMost(done), drain, 45)?;
                self.step(self.kernel.stages);
            }
            self.join(drain);
        }
        for &epilog in epilogs.iter().rev() {
            if epilog.block != drain.block {
                self.join(epilog);
            }
            self.enter_join(epilog);
            self.finish_iteration(epilog.unfinished - 1);
        }
        Ok(())
    }

    fn kernel_loop(&mut self, passes: Operand, counted: CountedLoop, exit: Join) {
        let head = self.new_join(self.kernel.stages - 1);
        let mut entry = self.edge(head);
        let counter = self.isa.start_loop(self.func, passes, counted.level, Operand::Label(head.block));
        entry.args.extend(counter);
        self.go_to(entry);
        self.enter_join(head);
        let counter = counter.map(|reg| self.func.new_reg(reg.class()));
        (0..self.kernel.copies).for_each(|_| self.step(self.kernel.stages));
        let (mut back, exit) = (self.edge(head), self.edge(exit));
        back.args.extend(self.isa.end_loop(self.func, counter, 1, counted.level));
        self.close(&[back, exit]);
        self.expansion.tests.insert(head.block, Test::KernelRepeats);
        let data = &mut self.func.blocks[head.block];
        data.params.extend(counter);
        (data.counted, data.pipelined, data.depth) = (
            Some(CountedLoop { count: passes.imm().map(|passes| passes as u32), ..counted }),
            true,
            self.outer_depth + 1,
        );
    }

    /// Starts an iteration, and runs the first `stages` stages of the kernel.
    fn step(&mut self, stages: u32) {
        self.versions.rotate_right(1);
        self.versions[0].fill(None);
        self.started += 1;
        let mut last_cycle = None;
        for &node in self.kernel.order.iter().filter(|&&node| self.kernel.stage(node) < stages) {
            let cycle = Some(self.kernel.cycle(node));
            self.emit(node, self.kernel.stage(node), last_cycle == cycle);
            last_cycle = if self.body.insts[node].is_pseudo() && last_cycle != cycle { None } else { cycle };
        }
    }

    /// Runs the stages that the iteration of this age has not.
    fn finish_iteration(&mut self, age: u32) {
        for stage in age + 1..self.kernel.stages {
            for &node in self.kernel.order.iter().filter(|&&node| self.kernel.stage(node) == stage) {
                self.emit(node, age, false);
            }
        }
    }

    fn renamed(&self, reg: Reg, age: u32) -> Reg {
        let version =
            self.body.source(reg).and_then(|source| self.versions[(age + source.distance) as usize][source.value]);
        version.map_or(reg, |version| reg.renamed(version))
    }

    fn emit(&mut self, node: usize, age: u32, joins_packet: bool) {
        let mut inst = MInst { joins_packet, ..self.body.insts[node].clone() };
        for reg in inst.operands.iter_mut().filter_map(Operand::used_mut) {
            *reg = self.renamed(*reg, age);
        }
        if let Some(floating) = self.body.floating[node] {
            let mut pointers =
                self.versions.iter().zip(0..).filter_map(|(made, age)| Some((made[floating.pointer.value]?, age)));
            if let Some((latest, its_age)) = pointers.next() {
                inst.rebase(latest, floating.offset_from(age as i32 - its_age));
            }
        }
        for reg in inst.operands.iter_mut().filter_map(Operand::defined_mut) {
            let new = self.func.new_reg(reg.class());
            if let Some(source) = self.body.source(*reg) {
                self.versions[age as usize][source.value] = Some(new);
            }
            *reg = reg.renamed(new);
        }
        if let Some(index) = inst.memory.as_mut().filter(|index| !self.func.memory[**index as usize].is_spill()) {
            // Copies from different iterations now share a block, and must not seem to share an address.
            let (mut reference, iteration) = (self.func.memory[*index as usize], self.started - age as i32);
            *index = self.func.memory.len() as u32;
            let key = (reference.root, if reference.stride.is_some() { i32::MIN } else { iteration });
            reference.root = *self.roots.entry(key).or_insert(MemoryRef::fresh_root(&self.func.memory));
            reference.offset =
                reference.offset.wrapping_add(reference.stride.take().unwrap_or(0).wrapping_mul(iteration));
            self.func.memory.push(reference);
        }
        self.expansion.nodes.entry(self.block).or_default().push((self.func.emitted.len(), node));
        self.func.push(inst);
    }

    /// The values and ages that are passed into a block with `unfinished` iterations in flight.
    fn in_flight(&self, unfinished: u32) -> impl Iterator<Item = (usize, usize)> + use<'_> {
        self.body.values.iter().enumerate().flat_map(move |(index, value)| {
            let last_read =
                value.reads.iter().map(|read| self.kernel.stage(read.node) + read.distance).max().unwrap_or(0);
            let end = match value.initial.len() as u32 {
                0 if !value.is_live_out => last_read.min(unfinished),
                carried => unfinished + carried,
            };
            (self.kernel.stage(value.node).min(unfinished)..end).map(move |age| (index, age as usize))
        })
    }

    fn new_block(&mut self) -> Block {
        let block = self.func.blocks.push(MBlock { depth: self.outer_depth, ..MBlock::default() });
        self.func.layout.push(block);
        block
    }

    fn new_join(&mut self, unfinished: u32) -> Join {
        let block = self.new_block();
        let classes: Vec<_> =
            self.in_flight(unfinished).map(|(value, _)| self.body.values[value].reg.class()).collected();
        self.func.blocks[block].params = classes.into_iter().map(|class| self.func.new_reg(class)).collected();
        Join { block, unfinished }
    }

    fn edge(&self, join: Join) -> MEdge {
        MEdge {
            block: join.block,
            args: self.in_flight(join.unfinished).filter_map(|(value, age)| self.versions[age][value]).collected(),
        }
    }

    fn enter(&mut self, block: Block) {
        (self.block, self.started) = (block, 0);
        self.roots.clear();
    }

    fn enter_join(&mut self, join: Join) {
        self.enter(join.block);
        let in_flight: Vec<_> = self.in_flight(join.unfinished).collected();
        self.versions.iter_mut().for_each(|made| made.fill(None));
        for ((value, age), &param) in in_flight.into_iter().zip(&self.func.blocks[join.block].params) {
            self.versions[age][value] = Some(param);
        }
    }

    fn close(&mut self, edges: &[MEdge]) {
        let insts = self.func.emitted.drain(..).collected();
        let data = &mut self.func.blocks[self.block];
        (data.insts, data.edges) = (insts, edges.into());
    }

    fn go_to(&mut self, edge: MEdge) {
        self.func.emit(&pseudo::CONTINUE, ());
        self.close(&[edge]);
    }

    fn join(&mut self, join: Join) {
        self.go_to(self.edge(join));
    }

    fn compute(
        &mut self,
        input: Reg,
        build: &dyn Fn(&mut Cursor, looplift_ir::Value) -> looplift_ir::Value,
    ) -> Result<Reg, Error> {
        lower_snippet(self.func, self.isa, input, build)
    }

    /// Ends the block with a branch to `join`, and goes on in a new one.
    fn leave_if(&mut self, tested: Reg, test: Test, join: Join, percent: u8) -> Result<(), Error> {
        let limit = if let Test::TripsAtMost(limit) | Test::RemainderAtMost(limit) = test { limit } else { 0 };
        self.compute(tested, &|b, tested| {
            let cc = if limit == 0 { IntCC::Equal } else { IntCC::UnsignedLessThanOrEqual };
            let leaves = b.icmp_imm(cc, tested, limit.into());
            b.brif(leaves, b.block, &[], b.block, &[]);
            tested
        })?;
        let next = self.new_block();
        self.close(&[self.edge(join), MEdge { block: next, args: Regs::new() }]);
        self.func.blocks[self.block].taken_percent = percent;
        self.expansion.tests.insert(self.block, test);
        self.enter(next);
        Ok(())
    }
}
