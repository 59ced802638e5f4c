//! Which registers are live: virtual ones in SSA form, and physical ones after allocation.

use alloc::vec;
use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::Cfg;
use looplift_ir::{Block, Collect};

use crate::buckets::Buckets;
use crate::{Class, MFunction, MInst, Reg, RegSet, RegisterFile, Traits};

/// A count of registers for each class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pressure([i32; 6]);

impl core::ops::Index<Class> for Pressure {
    type Output = i32;

    fn index(&self, class: Class) -> &i32 {
        &self.0[class as usize]
    }
}

impl core::ops::IndexMut<Class> for Pressure {
    fn index_mut(&mut self, class: Class) -> &mut i32 {
        &mut self.0[class as usize]
    }
}

impl Pressure {
    /// A class from each file.
    pub(crate) const FILES: [Class; 4] = [Class::Int, Class::Pred, Class::Vec, Class::VecPred];

    /// The larger count of each class.
    pub fn max(self, other: Pressure) -> Pressure {
        Pressure(core::array::from_fn(|class| self.0[class].max(other.0[class])))
    }

    /// Makes the count of a class at least `count`.
    #[inline]
    pub(crate) fn raise(&mut self, class: Class, count: i32) {
        self[class] = self[class].max(count);
    }

    /// The sum for each class.
    pub fn plus(self, other: Pressure) -> Pressure {
        Pressure(core::array::from_fn(|class| self.0[class] + other.0[class]))
    }

    /// The units left free in the file of `class`; negative if the registers do not fit.
    pub fn room(self, class: Class, file: &RegisterFile) -> i32 {
        let used = match class.single() {
            Class::Int => self[Class::Int] + 2 * self[Class::IntPair],
            Class::Vec => self[Class::Vec] + i32::from(file.wide_vector_units) * self[Class::VecWide],
            other => self[other],
        };
        file.count(class.single()) as i32 - used
    }

    /// The units that do not fit, over all files.
    pub fn excess(self, file: &RegisterFile) -> i32 {
        Pressure::FILES.into_iter().map(|class| (-self.room(class, file)).max(0)).sum()
    }
}

/// The virtual registers that are live after each block, apart from its edges' arguments.
pub struct Liveness {
    /// By block, in the order of their numbers.
    out: Buckets<Reg>,
    /// Scratch: a register is live during a walk if its mark is `walk`, or one more once the walk has met it.
    marks: Vec<u32>,
    walk: u32,
    /// How many are live where the walk stands.
    pub(crate) live: Pressure,
}

/// The most registers that a block needs at once.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Peak {
    pub anywhere: Pressure,
    pub across_calls: Pressure,
    /// For one block, those that only pass through it.
    pub idle: Pressure,
}

impl Peak {
    /// What a block needs if everything that only passes through is spilled around it.
    pub(crate) fn needed(self) -> Pressure {
        Pressure(core::array::from_fn(|class| self.anywhere.0[class] - self.idle.0[class]))
    }

    pub(crate) fn max(self, other: Peak) -> Peak {
        Peak {
            anywhere: self.anywhere.max(other.anywhere),
            across_calls: self.across_calls.max(other.across_calls),
            idle: Pressure::default(),
        }
    }

    /// How many registers of a class are beyond `limits`; negative if some are to spare.
    pub(crate) fn excess(self, class: Class, limits: Peak) -> i32 {
        let across_calls =
            (self.across_calls[class] > 0).then(|| self.across_calls[class] - limits.across_calls[class]);
        (self.anywhere[class] - limits.anywhere[class]).max(across_calls.unwrap_or(i32::MIN))
    }
}

/// The block that defines each register; and the uses in other blocks, by register.
pub(crate) fn remote_uses(func: &MFunction, cfg: &Cfg) -> (Vec<Block>, Vec<(Reg, Block)>) {
    let mut home = vec![func.layout[0]; func.register_count()];
    let mut remote_uses = Vec::with_capacity(home.len());
    for &block in cfg.order() {
        let data = &func.blocks[block];
        data.params.iter().for_each(|param| home[param.index()] = block);
        let mut read = |home: &[Block], reg: Reg| {
            if reg.is_virtual() && home[reg.index()] != block {
                remote_uses.push((reg.number, (reg.whole(), block)));
            }
        };
        for operand in data.insts.iter().flat_map(|inst| &inst.operands[..]) {
            operand.used().inspect(|&reg| read(&home, reg));
            operand.defined().filter(|reg| reg.is_virtual()).inspect(|reg| home[reg.index()] = block);
        }
        data.edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| read(&home, arg));
    }
    (home, Buckets::new(func.register_count(), remote_uses.iter().copied()).items)
}

impl Liveness {
    /// Walks back from each use to the definition, so the work is the total size of the sets.
    pub fn new(func: &MFunction, cfg: &Cfg) -> Liveness {
        let (home, remote_uses) = remote_uses(func, cfg);
        // For each block, the last register that was found live into it, and out of it.
        let mut last = vec![[u32::MAX; 2]; func.blocks.len()];
        let (mut out, mut stack) = (Vec::with_capacity(4 * remote_uses.len()), Vec::with_capacity(16));
        for (reg, user) in remote_uses {
            let mut is_new = |block: Block, end: usize| {
                core::mem::replace(&mut last[block.as_u32() as usize][end], reg.number) != reg.number
            };
            let mut next = Some(user).filter(|&user| is_new(user, 0));
            while let Some(block) = next.take().or_else(|| stack.pop()) {
                for from in cfg.predecessors(block).iter().map(|from| from.block) {
                    if is_new(from, 1) {
                        out.push((from.as_u32(), reg));
                        if from != home[reg.index()] && is_new(from, 0) {
                            next.replace(from).inspect(|&other| stack.push(other));
                        }
                    }
                }
            }
        }
        Liveness {
            out: Buckets::new(func.blocks.len(), out.iter().copied()),
            marks: Vec::new(),
            walk: 0,
            live: Pressure::default(),
        }
    }

    /// The registers that a later block reads directly.
    pub fn live_out(&self, block: Block) -> &[Reg] {
        &self.out[block.as_u32() as usize]
    }

    /// Starts a backward walk at the end of a block, and gives what is live there as its first peak.
    pub(crate) fn start_walk(&mut self, func: &MFunction, block: Block) -> Peak {
        self.marks.resize(func.register_count(), 0);
        (self.walk, self.live) = (self.walk + 2, Pressure::default());
        for reg in &self.out[block.as_u32() as usize] {
            self.marks[reg.index()] = self.walk;
            self.live[reg.class()] += 1;
        }
        func.blocks[block].edges.iter().for_each(|edge| edge.args.iter().for_each(|&arg| self.meet(arg)));
        self.peak_here()
    }

    pub(crate) fn peak_here(&self) -> Peak {
        Peak { anywhere: self.live, ..Peak::default() }
    }

    /// Makes a register live.
    #[inline]
    fn meet(&mut self, reg: Reg) {
        self.live[reg.class()] +=
            i32::from(core::mem::replace(&mut self.marks[reg.index()], self.walk + 1) < self.walk);
    }

    /// Whether a register is live where the walk stands.
    pub(crate) fn is_live(&self, reg: Reg) -> bool {
        self.marks.get(reg.index()).is_some_and(|&mark| mark >= self.walk)
    }

    /// Moves the walk from after `inst` to before it.
    pub(crate) fn step_back(&mut self, inst: &MInst, peak: &mut Peak) {
        // A result takes a register even if nothing reads it.
        for reg in inst.defs().filter(|reg| reg.is_virtual()) {
            self.meet(reg);
            peak.anywhere.raise(reg.class(), self.live[reg.class()]);
        }
        for reg in inst.defs().filter(|reg| reg.is_virtual()) {
            self.live[reg.class()] -= i32::from(core::mem::take(&mut self.marks[reg.index()]) != 0);
        }
        if inst.is(Traits::CALL) {
            peak.across_calls = peak.across_calls.max(self.live);
        }
        for reg in inst.uses().filter(|reg| reg.is_virtual()) {
            self.meet(reg);
            peak.anywhere.raise(reg.class(), self.live[reg.class()]);
        }
    }

    /// The most registers of each class that are live at once in a block.
    pub fn pressure(&mut self, func: &MFunction, block: Block) -> Pressure {
        self.peak(func, block).anywhere
    }

    /// The peak of each block of the layout.
    pub(crate) fn peaks(&mut self, func: &MFunction) -> Vec<Peak> {
        func.layout.iter().map(|&block| self.peak(func, block)).collected()
    }

    /// Walks back to the top of a block.
    pub(crate) fn peak(&mut self, func: &MFunction, block: Block) -> Peak {
        let mut peak = self.start_walk(func, block);
        func.blocks[block].insts.iter().rev().for_each(|inst| self.step_back(inst, &mut peak));
        for param in &func.blocks[block].params {
            let mark = &mut self.marks[param.index()];
            *mark += u32::from(*mark == self.walk);
        }
        for reg in &self.out[block.as_u32() as usize] {
            peak.idle[reg.class()] += i32::from(self.marks[reg.index()] == self.walk);
        }
        peak
    }
}

/// The physical units and the implicit state that are live into each block.
pub(crate) fn live_in(func: &MFunction, file: &RegisterFile) -> SecondaryMap<Block, RegSet> {
    let reserved = RegSet::of(Class::Int, u32::MAX) - file.allocatable;
    let summarize = |&block: &Block| {
        let (mut exposed, mut killed) = (RegSet::EMPTY, RegSet::EMPTY);
        for inst in &func.blocks[block].insts {
            let (reads, writes) = inst.effects(file);
            let for_caller = if inst.is(Traits::EXIT) { file.callee_saved - writes } else { RegSet::EMPTY };
            exposed |= (reads | for_caller) - killed;
            killed |= writes;
        }
        (block, exposed | reserved, killed)
    };
    let summaries: Vec<_> = func.layout.iter().rev().map(summarize).collected();
    let mut live = func.block_map::<RegSet>();
    let mut changed = true;
    while core::mem::take(&mut changed) {
        for &(block, exposed, killed) in &summaries {
            let new = exposed | (after(func, block, &live) - killed);
            changed |= core::mem::replace(&mut live[block], new) != new;
        }
    }
    live
}

fn after(func: &MFunction, block: Block, live_in: &SecondaryMap<Block, RegSet>) -> RegSet {
    func.blocks[block].edges.iter().fold(RegSet::EMPTY, |set, edge| set | live_in[edge.block])
}

/// The physical units and the implicit state that are live after each block.
pub fn live_out(func: &MFunction, file: &RegisterFile) -> SecondaryMap<Block, RegSet> {
    let live_in = live_in(func, file);
    let mut out = func.block_map();
    for &block in &func.layout {
        out[block] = after(func, block, &live_in);
    }
    out
}
