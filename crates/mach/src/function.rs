//! A function of machine instructions: in SSA form with block parameters until registers are
//! allocated, and a list of blocks in their final order after layout.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use looplift_ir::graph::Graph;
use looplift_ir::{Block, LoopHint};
use smallvec::SmallVec;

use crate::{Class, Form, Frame, MInst, MemoryRef, Operand, Operands, Options, Reg, Role, Traits, pseudo};

/// A list of registers. Most have at most two, such as those of one value, lowest bits first.
pub type Regs = SmallVec<[Reg; 2]>;

/// A branch target, with a register for each of its parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct MEdge {
    /// Where control goes.
    pub block: Block,
    /// What the block's parameters become.
    pub args: Regs,
}

/// A hardware loop, as its header records it.
#[derive(Clone, Copy, Debug)]
pub struct CountedLoop {
    /// The counter's first value, if it is a constant. Any other is in the register that the set-up reads.
    pub count: Option<u32>,
    /// What each iteration takes from the counter.
    pub step: u32,
    /// 0 for a loop with no hardware loop inside, 1 for the one around such a loop.
    pub level: u8,
    /// The hint for the `pipeline` pass.
    pub pipeline: LoopHint,
    /// The number of stages that a hint asks for, or 0.
    pub stages: u8,
    /// Whether its loads may pass the stores of earlier iterations.
    pub loads_ahead: bool,
}

/// A basic block of machine instructions.
#[derive(Clone, Debug, Default)]
pub struct MBlock {
    /// The registers that each edge into the block defines.
    pub params: Regs,
    /// The instructions. Before layout the last, and no other, is a branch. After it a block ends
    /// in up to two branches, and falls into the next block if it does not take them.
    pub insts: Vec<MInst>,
    /// The targets. A conditional branch takes the first.
    pub edges: SmallVec<[MEdge; 2]>,
    /// For a jump table, the number of the edge for each case.
    pub table: Vec<u32>,
    /// How many times in a hundred a conditional branch is taken; 0 if that is not known.
    pub taken_percent: u8,
    /// Whether the block rarely runs.
    pub cold: bool,
    /// The number of loops that it is in.
    pub depth: u32,
    /// The hardware loop that it heads.
    pub counted: Option<CountedLoop>,
    /// Whether it is a pipelined kernel, whose order must stay.
    pub pipelined: bool,
}

impl MBlock {
    /// A rough measure of how often the block runs.
    pub(crate) fn weight(&self) -> u32 {
        (if self.cold { 1 } else { 64 }) << (3 * self.depth.min(5))
    }

    /// Whether it ends in [`pseudo::CONTINUE`], and so has no choice of way.
    pub(crate) fn continues(&self) -> bool {
        self.insts.last().is_some_and(|last| *last.form == pseudo::CONTINUE)
    }

    /// Visits each virtual register that an instruction or an edge reads.
    pub fn for_each_use(&self, mut visit: impl FnMut(Reg)) {
        for inst in &self.insts {
            inst.uses().filter(|reg| reg.is_virtual()).for_each(&mut visit);
        }
        self.edges.iter().flat_map(|edge| &edge.args).for_each(|&reg| visit(reg));
    }

    /// Visits each virtual register that the block defines.
    pub fn for_each_def(&self, mut visit: impl FnMut(Reg)) {
        self.params.iter().for_each(|&reg| visit(reg));
        for inst in &self.insts {
            inst.defs().filter(|reg| reg.is_virtual()).for_each(&mut visit);
        }
    }

    /// Where an instruction goes to be the last before the branch and before any loop's set-up.
    pub fn end_of_body(&self) -> usize {
        let is_control = |inst: &&MInst| inst.is(Traits::BRANCH | Traits::LOOP_START | Traits::EXIT);
        self.insts.len() - self.insts.iter().rev().take_while(is_control).count()
    }
}

/// Where an instruction is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// Its block.
    pub block: Block,
    /// Its position there.
    pub index: u32,
}

/// A function of machine instructions.
#[derive(Clone, Default)]
pub struct MFunction {
    /// The settings of this compile.
    pub options: Options,
    /// The blocks that are part of the function, entry first.
    pub layout: Vec<Block>,
    /// Every block and label that was ever made. Those of the IR keep their numbers.
    pub blocks: PrimaryMap<Block, MBlock>,
    /// What [`Operand::Symbol`] refers to.
    pub symbols: Vec<String>,
    /// What [`MInst::memory`] refers to.
    pub memory: Vec<MemoryRef>,
    /// Bytes that the back end places near the code, each at its label.
    pub constants: Vec<(Block, Vec<u8>)>,
    /// What it needs on the stack.
    pub frame: Frame,
    /// For a variadic function that reads its unnamed arguments, where its named ones went.
    pub varargs: Option<crate::CallLayout>,
    /// The instructions that have been emitted, and not yet moved to a block.
    pub emitted: Vec<MInst>,
    register_count: u32,
    /// Empty lists from an earlier function, for the instructions of blocks.
    spare_lists: Vec<Vec<MInst>>,
}

impl MFunction {
    /// An empty function that keeps as much of this one's memory as a small function needs.
    pub(crate) fn recycled(self) -> MFunction {
        // A device has no heap to spare.
        const MOST_BLOCKS: usize = if cfg!(target_os = "none") { 0 } else { 512 };
        const MOST_INSTRUCTIONS: usize = 128;
        let MFunction { mut layout, mut blocks, mut memory, emitted, mut spare_lists, .. } = self;
        if blocks.len() > MOST_BLOCKS {
            return MFunction::default();
        }
        let lists = blocks.values_mut().map(|block| core::mem::take(&mut block.insts)).chain([emitted]);
        for mut list in lists.filter(|list| (1..=MOST_INSTRUCTIONS).contains(&list.capacity())) {
            list.clear();
            spare_lists.push(list);
        }
        spare_lists.truncate(MOST_BLOCKS);
        layout.clear();
        blocks.clear();
        memory.clear();
        let emitted = spare_lists.pop().unwrap_or_default();
        MFunction { layout, blocks, memory, emitted, spare_lists, ..MFunction::default() }
    }

    /// One more than the highest virtual register's number.
    pub fn register_count(&self) -> usize {
        self.register_count as usize
    }

    /// Makes a virtual register.
    pub fn new_reg(&mut self, class: Class) -> Reg {
        self.register_count += 1;
        Reg::new_virtual(class, self.register_count - 1)
    }

    /// Makes a label, or a block that is not yet in the layout.
    pub fn new_label(&mut self) -> Block {
        self.blocks.push(MBlock::default())
    }

    /// The operand for a symbol's address plus `offset`.
    pub fn symbol(&mut self, name: &str, offset: i32) -> Operand {
        if self.symbols.last().is_none_or(|last| last != name) {
            self.symbols.push(name.into());
        }
        Operand::Symbol(self.symbols.len() as u32 - 1, offset)
    }

    /// The label of a copy of `bytes` near the code.
    pub fn constant(&mut self, bytes: &[u8]) -> Operand {
        const RECENT: usize = 32;
        let known = self.constants.iter().rev().take(RECENT).find(|(_, known)| known == bytes).map(|&(label, _)| label);
        Operand::Label(known.unwrap_or_else(|| {
            let label = self.new_label();
            self.constants.push((label, bytes.into()));
            label
        }))
    }

    /// Emits an instruction. `inputs` leaves out the pure results; each result gets a new register.
    pub fn emit(&mut self, form: &'static Form, inputs: impl Operands) -> &mut MInst {
        self.emit_list(form, inputs.list().as_ref())
    }

    fn emit_list(&mut self, form: &'static Form, inputs: &[Operand]) -> &mut MInst {
        let inst = self.emitted.push_mut(MInst::blank(form, form.fields.len()));
        let mut inputs = inputs.iter();
        for (operand, field) in inst.operands.iter_mut().zip(form.fields) {
            let mut input = || *inputs.next().expect("every field but a result has an operand");
            let mut result = |class| {
                self.register_count += 1;
                Reg::new_virtual(class, self.register_count - 1)
            };
            *operand = match (field.role, field.codec.class) {
                (Role::Out | Role::EarlyOut, Some(class)) => Operand::Def(result(class)),
                (Role::InOut | Role::SteppedBase, Some(class)) => Operand::Modify {
                    from: input().used().expect("a modified operand is a register"),
                    to: result(class),
                },
                _ => input(),
            };
        }
        inputs.for_each(|&operand| inst.operands.push(operand));
        inst
    }

    /// Takes what has been emitted, as the instructions of a block.
    pub fn take_emitted(&mut self) -> Vec<MInst> {
        if let Some(spare) = self.spare_lists.pop() {
            return core::mem::replace(&mut self.emitted, spare);
        }
        let mut insts = Vec::with_capacity(self.emitted.len());
        insts.append(&mut self.emitted);
        insts
    }

    /// Offers each instruction of a block to `settle`, which tells whether it could finish it in place. Each of the
    /// others is replaced by what `expand` appends.
    pub fn expand(
        &mut self,
        block: Block,
        settle: impl Fn(&mut MInst) -> bool,
        expand: impl Fn(MInst, &mut Vec<MInst>),
    ) {
        let insts = &mut self.blocks[block].insts;
        let Some(first) = insts.iter_mut().position(|inst| !settle(inst)) else { return };
        self.emitted.extend(insts.drain(first..));
        for mut inst in self.emitted.drain(..) {
            if settle(&mut inst) { insts.push(inst) } else { expand(inst, insts) }
        }
    }

    /// Emits an instruction that is already built.
    pub fn push(&mut self, inst: MInst) -> &mut MInst {
        self.emitted.push_mut(inst)
    }

    /// Emits an instruction, and gives its first result.
    pub fn op(&mut self, form: &'static Form, inputs: impl Operands) -> Reg {
        self.emit(form, inputs).def(0)
    }

    /// A register with no particular value.
    pub fn undefined(&mut self, class: Class) -> Reg {
        let reg = self.new_reg(class);
        self.emit(&pseudo::UNDEFINED, Operand::Def(reg));
        reg
    }

    /// A copy of `from` in a new register, which may be in another file.
    pub fn copy(&mut self, class: Class, from: Reg) -> Reg {
        let to = self.new_reg(class);
        self.emit(&pseudo::COPY, (Operand::Def(to), from));
        to
    }

    /// The wide register `wide` with one unit replaced by `from`.
    pub fn copy_into(&mut self, wide: Reg, unit: u8, from: Reg) -> Reg {
        let to = self.new_reg(wide.class());
        self.emit(&pseudo::COPY, (Operand::Modify { from: wide, to: to.part(unit) }, from));
        to
    }

    /// Puts a new block on a block's edge number `index`. The caller adds it to the layout.
    pub fn split_edge(&mut self, block: Block, index: usize) -> Block {
        let middle = self.new_label();
        let edge = core::mem::replace(&mut self.blocks[block].edges[index], MEdge { block: middle, args: Regs::new() });
        let (from, to) = (&self.blocks[block], &self.blocks[edge.block]);
        let mut insts = self.spare_lists.pop().unwrap_or_else(|| Vec::with_capacity(1));
        insts.push(MInst::new(&pseudo::CONTINUE, ()));
        self.blocks[middle] = MBlock {
            insts,
            cold: from.cold || to.cold,
            depth: from.depth.min(to.depth),
            edges: smallvec::smallvec![edge],
            ..MBlock::default()
        };
        middle
    }

    /// Passes every register that is read through `rename`.
    pub fn rename_uses(&mut self, mut rename: impl FnMut(Reg) -> Reg) {
        self.rename_uses_in(|_, reg| rename(reg));
    }

    /// The same, telling `rename` which block reads the register.
    pub(crate) fn rename_uses_in(&mut self, mut rename: impl FnMut(Block, Reg) -> Reg) {
        for &block in &self.layout {
            let MBlock { insts, edges, .. } = &mut self.blocks[block];
            let operands = insts.iter_mut().flat_map(|inst| &mut inst.operands);
            let args = edges.iter_mut().flat_map(|edge| &mut edge.args);
            for reg in operands.filter_map(Operand::used_mut).chain(args).filter(|reg| reg.is_virtual()) {
                *reg = reg.renamed(rename(block, reg.whole()));
            }
        }
    }

    /// The instruction that defines each virtual register, by its number; `None` for a block's parameter.
    pub fn definitions(&self) -> Vec<Option<Site>> {
        let mut sites = alloc::vec![None; self.register_count()];
        for &block in &self.layout {
            for (inst, index) in self.blocks[block].insts.iter().zip(0..) {
                inst.defs()
                    .filter(|reg| reg.is_virtual())
                    .for_each(|reg| sites[reg.index()] = Some(Site { block, index }));
            }
        }
        sites
    }

    /// How many times each virtual register is read, by its number.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = alloc::vec![0; self.register_count()];
        for &block in &self.layout {
            self.blocks[block].for_each_use(|reg| counts[reg.index()] += 1);
        }
        counts
    }

    /// A map with room for every block.
    pub fn block_map<T: Clone + Default>(&self) -> SecondaryMap<Block, T> {
        looplift_ir::sized_map(self.blocks.len())
    }

    /// How many edges lead to each block.
    pub fn entry_counts(&self) -> SecondaryMap<Block, u32> {
        let mut counts = self.block_map();
        for edge in self.layout.iter().flat_map(|&block| &self.blocks[block].edges) {
            counts[edge.block] += 1;
        }
        counts
    }

    /// Every instruction, in layout order.
    pub fn all_insts(&self) -> impl Iterator<Item = &MInst> {
        self.layout.iter().flat_map(|&block| &self.blocks[block].insts)
    }
}

impl Graph for MFunction {
    fn entry(&self) -> Block {
        self.layout[0]
    }

    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    fn successor(&self, block: Block, index: usize) -> Option<Block> {
        self.blocks[block].edges.get(index).map(|edge| edge.block)
    }
}

impl fmt::Debug for MFunction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for &block in &self.layout {
            let data = &self.blocks[block];
            writeln!(f, "{block}{:?}:", data.params)?;
            for inst in &data.insts {
                writeln!(f, "  {} {inst:?}", if inst.joins_packet { '|' } else { ' ' })?;
            }
            data.edges.iter().try_for_each(|edge| writeln!(f, "    -> {}{:?}", edge.block, edge.args))?;
        }
        Ok(())
    }
}
