//! Which registers are live: virtual ones in SSA form, and physical ones after allocation.

use alloc::vec;
use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::Cfg;
use looplift_ir::{Block, Collect};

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
#[derive(Default)]
pub struct Liveness {
    out: SecondaryMap<Block, Vec<Reg>>,
    /// Scratch: which registers are live during a walk, marked with the walk's number.
    marks: Vec<u32>,
    walk: u32,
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
    let mut remote_uses = Vec::new();
    for &block in cfg.order() {
        func.blocks[block].for_each_def(|reg| home[reg.index()] = block);
        func.blocks[block].for_each_use(|reg| {
            if home[reg.index()] != block {
                remote_uses.push((reg.whole(), block));
            }
        });
    }
    remote_uses.sort_unstable_by_key(|(reg, _)| reg.number);
    (home, remote_uses)
}

impl Liveness {
    /// Walks back from each use to the definition, so the work is the total size of the sets.
    pub fn new(func: &MFunction, cfg: &Cfg) -> Liveness {
        let (home, remote_uses) = remote_uses(func, cfg);
        let mut out = SecondaryMap::<Block, Vec<Reg>>::with_capacity(func.blocks.len());
        let mut last_live_in = SecondaryMap::<Block, Option<Reg>>::with_capacity(func.blocks.len());
        let mut stack = Vec::new();
        for (reg, user) in remote_uses {
            stack.push(user);
            while let Some(block) = stack.pop() {
                if block == home[reg.index()] || last_live_in[block].replace(reg) == Some(reg) {
                    continue;
                }
                for from in cfg.predecessors(block) {
                    if out[from.block].last() != Some(&reg) {
                        out[from.block].push(reg);
                        stack.push(from.block);
                    }
                }
            }
        }
        Liveness { out, marks: Vec::new(), walk: 0 }
    }

    /// The registers that a later block reads directly.
    pub fn live_out(&self, block: Block) -> &[Reg] {
        &self.out[block]
    }

    /// Starts a backward walk at the end of a block, and counts what is live there.
    pub(crate) fn start_walk(&mut self, func: &MFunction, block: Block) -> Pressure {
        self.marks.resize(func.register_count(), 0);
        self.walk += 1;
        let mut live = Pressure::default();
        let args = func.blocks[block].edges.iter().flat_map(|edge| &edge.args);
        for reg in self.out[block].iter().chain(args) {
            if core::mem::replace(&mut self.marks[reg.index()], self.walk) != self.walk {
                live[reg.class()] += 1;
            }
        }
        live
    }

    /// Whether a register is live where the walk stands.
    pub(crate) fn is_live(&self, reg: Reg) -> bool {
        self.marks.get(reg.index()) == Some(&self.walk)
    }

    /// Moves the walk from after `inst` to before it.
    pub(crate) fn step_back(&mut self, inst: &MInst, live: &mut Pressure, peak: &mut Peak) {
        let mut with_results = *live;
        for reg in inst.defs().filter(|reg| reg.is_virtual()) {
            if core::mem::take(&mut self.marks[reg.index()]) == self.walk {
                live[reg.class()] -= 1;
            } else {
                with_results[reg.class()] += 1;
            }
        }
        if inst.is(Traits::CALL) {
            peak.across_calls = peak.across_calls.max(*live);
        }
        for reg in inst.uses().filter(|reg| reg.is_virtual()) {
            if core::mem::replace(&mut self.marks[reg.index()], self.walk) != self.walk {
                live[reg.class()] += 1;
            }
        }
        peak.anywhere = peak.anywhere.max(with_results).max(*live);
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
    pub(crate) fn walk_through(&mut self, func: &MFunction, block: Block) -> Peak {
        let mut live = self.start_walk(func, block);
        let mut peak = Peak::default();
        for inst in func.blocks[block].insts.iter().rev() {
            self.step_back(inst, &mut live, &mut peak);
        }
        peak
    }

    pub(crate) fn peak(&mut self, func: &MFunction, block: Block) -> Peak {
        let mut peak = self.walk_through(func, block);
        self.walk += 1;
        let mut touch = |reg: Reg| self.marks[reg.index()] = self.walk;
        func.blocks[block].for_each_use(&mut touch);
        func.blocks[block].for_each_def(&mut touch);
        self.out[block].iter().filter(|&&reg| !self.is_live(reg)).for_each(|reg| peak.idle[reg.class()] += 1);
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
    let mut live = SecondaryMap::<Block, RegSet>::with_capacity(func.blocks.len());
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
    let mut out = SecondaryMap::with_capacity(func.blocks.len());
    for &block in &func.layout {
        out[block] = after(func, block, &live_in);
    }
    out
}
