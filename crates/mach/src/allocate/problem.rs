//! One side of a function, as regalloc2 sees it. Instructions that do not concern the side are left out.

use alloc::vec::Vec;
use core::ops::Range;

use looplift_ir::Collect;
use regalloc2::{
    Block, Inst, InstRange, MachineEnv, OperandConstraint, OperandKind, OperandPos, Output, PReg, PRegSet, RegClass,
    VReg,
};

use super::Side;
use crate::{Class, Field, MFunction, MInst, Operand, OptLevel, Pressure, Reg, RegisterFile, Role, Traits, pseudo};

pub(super) const REGALLOC_CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];

const REVERSED_RUN: usize = 128;

pub(super) struct BlockRanges {
    pub insts: InstRange,
    params: Range<u32>,
    successors: Range<u32>,
    predecessors: Range<u32>,
    cold: bool,
    pub weight: u32,
}

struct InstEntry {
    operands: Range<u32>,
    /// An index into `clobbers`.
    clobbers: u32,
    /// On a block's last instruction, whether it has successors.
    branches: Option<bool>,
}

#[derive(Default)]
pub(super) struct Problem {
    pub blocks: Vec<BlockRanges>,
    /// Where each instruction is in its block.
    pub places: Vec<u32>,
    /// The instructions that only copy one whole register to another of its class.
    pub copies: Vec<Inst>,
    insts: Vec<InstEntry>,
    operands: Vec<regalloc2::Operand>,
    /// The sources, in `operands`, of the ties that take only the first few registers. The results come next.
    limited_ties: Vec<usize>,
    clobbers: Vec<PRegSet>,
    successors: Vec<Block>,
    /// The arguments of each of `successors`.
    arguments: Vec<Range<u32>>,
    predecessors: Vec<Block>,
    lists: Vec<VReg>,
    /// The dense number of each virtual register.
    numbers: Vec<u32>,
    vreg_count: u32,
    wide_units: usize,
    /// The number of registers of each class.
    limits: Pressure,
    /// The fast allocator has no limits, so back ends must repair what is out of range.
    honours_limits: bool,
}

fn slice<'a, T>(items: &'a [T], range: &Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
}

impl Problem {
    pub(super) fn describe(&mut self, func: &MFunction, side: Side, file: &RegisterFile, limits: Pressure) {
        self.limits = limits;
        self.clear(func.register_count());
        self.honours_limits = func.options.level != OptLevel::O0;
        self.wide_units = file.width(side.0[1]) as usize;
        // regalloc2 joins arguments to parameters in the order of their numbers, so the busiest come first.
        let mut jumps: Vec<_> = func
            .layout
            .iter()
            .map(|&block| &func.blocks[block])
            .filter(|data| data.depth > 0 && data.edges.len() == 1)
            .collected();
        // Later ones too, but only nearby: joining a chain of parameters from its end copies it again for each link.
        jumps.chunks_mut(REVERSED_RUN).for_each(<[_]>::reverse);
        jumps.sort_by_key(|data| core::cmp::Reverse(data.weight()));
        for &reg in jumps.iter().flat_map(|data| &data.edges[0].args).filter(|&&reg| side.holds(reg)) {
            self.vreg(reg);
        }
        let mut positions = func.block_map::<u32>();
        let mut entries = alloc::vec![0; func.layout.len() + 1];
        func.layout.iter().zip(0..).for_each(|(&block, position)| positions[block] = position);
        for &block in &func.layout {
            let data = &func.blocks[block];
            let params = self.list(&data.params, side);
            let first_inst = Inst::new(self.insts.len());
            for (index, inst) in data.insts.iter().enumerate() {
                let branches = (index + 1 == data.insts.len()).then_some(!data.edges.is_empty());
                let ends_packet = data.pipelined && data.insts.get(index + 1).is_some_and(|next| !next.joins_packet);
                let packet = if ends_packet { packet_ending_at(&data.insts, index) } else { &[] };
                self.add_inst(inst, packet, index as u32, branches, side, file);
            }
            let first_successor = self.successors.len() as u32;
            for edge in &data.edges {
                let arguments = self.list(&edge.args, side);
                self.arguments.push(arguments);
                self.successors.push(Block::new(positions[edge.block] as usize));
                entries[positions[edge.block] as usize] += 1;
            }
            let insts = InstRange::new(first_inst, Inst::new(self.insts.len()));
            let successors = first_successor..self.successors.len() as u32;
            self.blocks.push(BlockRanges {
                insts,
                params,
                successors,
                predecessors: 0..0,
                cold: data.cold,
                weight: data.weight(),
            });
        }
        let mut next = 0;
        for (block, count) in self.blocks.iter_mut().zip(entries) {
            block.predecessors = next..next;
            next += count;
        }
        self.predecessors.resize(next as usize, Block::invalid());
        for from in 0..self.blocks.len() {
            for to in slice(&self.successors, &self.blocks[from].successors) {
                let range = &mut self.blocks[to.index()].predecessors;
                self.predecessors[range.end as usize] = Block::new(from);
                range.end += 1;
            }
        }
    }

    /// regalloc2 limits a tied operand only while its source and its result stay joined. After a split
    /// between them the result may get any register, and the source is moved there. If that has happened,
    /// this fixes those ties, or `all` limited ones, to the first register, and gives `true` for another run.
    pub(super) fn fix_stray_ties(&mut self, output: &Output, environment: &MachineEnv, all: bool) -> bool {
        let is_stray = |operands: &[regalloc2::Operand], source: usize| matches!(operands[source].constraint(), OperandConstraint::Limit(limit) if output.allocs[source].index() >= limit);
        if !self.limited_ties.iter().any(|&source| is_stray(&self.operands, source)) {
            return false;
        }
        let first = PRegSet::from(environment).into_iter().next().expect("a low register stays single");
        for &source in &self.limited_ties {
            if all || is_stray(&self.operands, source) {
                for it in &mut self.operands[source..source + 2] {
                    *it = regalloc2::Operand::new(it.vreg(), OperandConstraint::FixedReg(first), it.kind(), it.pos());
                }
            }
        }
        true
    }

    pub(super) fn is_call(&self, inst: Inst) -> bool {
        self.insts[inst.index()].clobbers != 0
    }

    fn clear(&mut self, register_count: usize) {
        self.blocks.clear();
        self.places.clear();
        self.copies.clear();
        self.insts.clear();
        self.operands.clear();
        self.limited_ties.clear();
        self.clobbers.clear();
        self.clobbers.push(PRegSet::empty());
        self.successors.clear();
        self.arguments.clear();
        self.predecessors.clear();
        self.lists.clear();
        self.numbers.clear();
        self.numbers.resize(register_count, u32::MAX);
        self.vreg_count = 0;
    }

    fn vreg(&mut self, reg: Reg) -> VReg {
        let number = &mut self.numbers[reg.index()];
        if *number == u32::MAX {
            *number = self.vreg_count;
            self.vreg_count += 1;
        }
        VReg::new(*number as usize, REGALLOC_CLASSES[reg.class() as usize % 3])
    }

    fn list(&mut self, regs: &[Reg], side: Side) -> Range<u32> {
        let start = self.lists.len() as u32;
        for &reg in regs.iter().filter(|&&reg| side.holds(reg)) {
            let vreg = self.vreg(reg);
            self.lists.push(vreg);
        }
        start..self.lists.len() as u32
    }

    fn add_operand(&mut self, reg: Reg, constraint: OperandConstraint, kind: OperandKind, pos: OperandPos) {
        let vreg = self.vreg(reg);
        let fixed = reg.fixed().map(|unit| OperandConstraint::FixedReg(PReg::new(unit.into(), vreg.class())));
        self.operands.push(regalloc2::Operand::new(vreg, fixed.unwrap_or(constraint), kind, pos));
    }

    /// `packet` is the packet of a pipelined kernel that `inst` ends, if it does.
    fn add_inst(
        &mut self,
        inst: &MInst,
        packet: &[MInst],
        place: u32,
        branches: Option<bool>,
        side: Side,
        file: &RegisterFile,
    ) {
        use OperandKind::{Def, Use};
        use OperandPos::{Early, Late};
        let first = self.operands.len();
        let tied = || {
            inst.operands.iter().filter(|operand| matches!(operand, Operand::Modify { from, .. } if side.holds(*from)))
        };
        let has_two_ties = tied().nth(1).is_some();
        for (index, operand) in inst.operands.iter().enumerate().filter(|(_, operand)| operand.reg().is_some()) {
            let limit = inst.form.fields.get(index).filter(|_| self.honours_limits).and_then(register_limit);
            let any = limit.map_or(OperandConstraint::Reg, OperandConstraint::Limit);
            match *operand {
                Operand::Use(reg) if side.holds(reg) => {
                    // With two ties, regalloc2 lets the other one overwrite this register too soon.
                    let is_late = has_two_ties && tied().any(|tie| tie.used() == Some(reg.whole()));
                    self.add_operand(reg, any, Use, if is_late { Late } else { Early });
                }
                Operand::Def(reg) if side.holds(reg) => {
                    let is_early = inst.form.fields.get(index).is_some_and(|field| field.role == Role::EarlyOut);
                    self.add_operand(reg, any, Def, if is_early { Early } else { Late });
                }
                Operand::Modify { from, to } if side.holds(to) => {
                    let reuse = OperandConstraint::Reuse(self.operands.len() - first);
                    if limit.is_some() && to.fixed().is_none() {
                        self.limited_ties.push(self.operands.len());
                    }
                    self.add_operand(to.fixed().map_or(from, |unit| from.at(unit)), any, Use, Early);
                    self.add_operand(to, reuse, Def, Late);
                }
                _ => {}
            }
        }
        // A packet may not write a register twice, so a result that dies within it lives to its end.
        let own_operands = self.operands.len();
        for (index, earlier) in packet.iter().enumerate().take(packet.len().saturating_sub(1)) {
            let later = || packet[index + 1..].iter().flat_map(|inst| &inst.operands);
            for result in earlier.defs().map(Reg::whole).filter(|&reg| side.holds(reg)) {
                let mut reads = later().filter(|operand| operand.used().map(Reg::whole) == Some(result)).peekable();
                let class = REGALLOC_CLASSES[result.class() as usize % 3];
                let needed = self.operands[first..].iter().filter(|operand| operand.class() == class).count() as i32;
                if needed < self.limits[result.class()]
                    && reads.peek().is_some()
                    && reads.all(|read| matches!(read, Operand::Use(reg) if reg.fixed().is_none()))
                {
                    self.add_operand(result, OperandConstraint::Reg, Use, Late);
                }
            }
        }
        if let [Operand::Def(to), Operand::Use(from)] = inst.operands[..]
            && self.operands.len() == own_operands
            && (inst.is(Traits::MOVE) || *inst.form == pseudo::COPY)
            && side.holds(to)
            && side.holds(from)
            && (from.class(), from.part_index()) == (to.class(), None)
        {
            self.copies.push(Inst::new(self.insts.len()));
        }
        let mut clobbers = 0;
        if inst.is(Traits::CALL) && !inst.is(Traits::EXIT) {
            clobbers = self.clobbers.len() as u32;
            self.clobbers.push(clobbered(inst, side, file));
        }
        if self.operands.len() > first || clobbers != 0 || branches.is_some() || place == 0 {
            self.insts.push(InstEntry { operands: first as u32..self.operands.len() as u32, clobbers, branches });
            self.places.push(place);
        }
    }
}

fn packet_ending_at(insts: &[MInst], last: usize) -> &[MInst] {
    &insts[insts[..=last].iter().rposition(|inst| !inst.joins_packet).unwrap_or(0)..=last]
}

/// A field too narrow for every general register takes only the first few.
#[inline]
pub(super) fn register_limit(field: &Field) -> Option<usize> {
    const FEW: u32 = 8;
    let is_narrow = field.width() == FEW.ilog2()
        && field.codec.class == Some(Class::Int)
        && field.fits(1)
        && !field.fits(FEW as i32);
    is_narrow.then_some(FEW as usize)
}

/// What a call clobbers, in every class that a unit may belong to. regalloc2 wants the results left out.
fn clobbered(call: &MInst, side: Side, file: &RegisterFile) -> PRegSet {
    let mut set = PRegSet::empty();
    for (class, regalloc_class) in side.0.into_iter().zip(REGALLOC_CLASSES) {
        let (units, width) = (call.clobbers(file).units(class), file.width(class));
        for first in (0..32).step_by(width as usize).filter(|first| units >> first & ((1 << width) - 1) != 0) {
            if !call.defs().any(|reg| reg.class() == class && reg.fixed() == Some(first)) {
                set.add(PReg::new(first.into(), regalloc_class));
            }
        }
    }
    set
}

impl regalloc2::Function for Problem {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()].insts
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        slice(&self.successors, &self.blocks[block.index()].successors)
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        slice(&self.predecessors, &self.blocks[block.index()].predecessors)
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        slice(&self.lists, &self.blocks[block.index()].params)
    }

    fn is_ret(&self, inst: Inst) -> bool {
        self.insts[inst.index()].branches == Some(false)
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.insts[inst.index()].branches == Some(true)
    }

    fn branch_blockparams(&self, block: Block, _: Inst, successor: usize) -> &[VReg] {
        slice(&self.lists, &self.arguments[self.blocks[block.index()].successors.start as usize + successor])
    }

    fn inst_operands(&self, inst: Inst) -> &[regalloc2::Operand] {
        slice(&self.operands, &self.insts[inst.index()].operands)
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.clobbers[self.insts[inst.index()].clobbers as usize]
    }

    fn num_vregs(&self) -> usize {
        self.vreg_count as usize
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == REGALLOC_CLASSES[1] { self.wide_units } else { 1 }
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].cold
    }
}
