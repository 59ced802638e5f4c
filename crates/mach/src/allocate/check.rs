//! Has regalloc2's checker prove that every operand reads the value that it should.
//!
//! The checker knows no registers that overlap, so each unit of a wide register is shown to it as a value of its own.

use alloc::vec::Vec;
use alloc::{format, vec};
use core::ops::Range;

use cranelift_entity::SecondaryMap;
use looplift_ir::{Block, Collect, HashMap};
use regalloc2::{
    Allocation, Edit, Inst, InstRange, MachineEnv, OperandConstraint, OperandKind, OperandPos, Output, PReg, PRegSet,
    ProgPoint, RegClass, SpillSlot, VReg,
};

use super::assign::{LOW_REGISTERS, takes_low_register};
use crate::register::set_bits;
use crate::{Class, Error, MFunction, MInst, Operand, Pressure, Reg, RegSet, RegisterFile, Role};

#[derive(Clone, Copy)]
pub(super) enum Location {
    Unit(u8),
    /// An offset into the spill area.
    Slot(i32),
}

#[derive(Clone)]
enum Event {
    Move(Class, Location, Location),
    /// The first unit of each operand of the block's next instruction.
    Instruction(Vec<u8>),
}

/// A function as it was before allocation, and what the allocator did.
pub(super) struct Trace {
    func: MFunction,
    events: SecondaryMap<Block, Vec<Event>>,
    block: Block,
}

impl Trace {
    pub(super) fn new(func: &MFunction) -> Trace {
        Trace { func: func.clone(), events: func.block_map(), block: func.layout[0] }
    }

    /// Says which block the next events are in.
    pub(super) fn enter(&mut self, block: Block) {
        self.block = block;
    }

    /// Notes the block's next instruction, whose registers are now physical.
    pub(super) fn instruction(&mut self, inst: &MInst) {
        let units = inst.operands.iter().map(|operand| operand.reg().map_or(0, |reg| reg.number as u8));
        self.events[self.block].push(Event::Instruction(units.collected()));
    }

    pub(super) fn moved(&mut self, class: Class, from: Location, to: Location) {
        self.events[self.block].push(Event::Move(class, from, to));
    }

    pub(super) fn check(self, file: &RegisterFile) -> Result<(), Error> {
        let wrong = |cause| Error::Internal(format!("wrong register allocation: {cause}"));
        let (func, mut program, mut output) = (&self.func, Program::default(), Output::default());
        let mut positions = func.block_map::<usize>();
        func.layout.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
        for &block in &func.layout {
            let (data, first) = (&func.blocks[block], program.steps.len());
            let mut insts = data.insts.iter();
            for event in &self.events[block] {
                match event {
                    &Event::Move(class, from, to) => {
                        // The moves of an edge are made last. They go before a branch that has no operands.
                        let before = Inst::new(program.steps.len().min(first + data.insts.len() - 1));
                        for part in 0..file.width(class) as u8 {
                            let [from, to] = [from, to].map(|location| program.allocation(class, location, part));
                            output.edits.push((ProgPoint::before(before), Edit::Move { from, to }));
                        }
                    }
                    Event::Instruction(units) => {
                        let inst = insts.next().ok_or_else(|| wrong("an instruction was added".into()))?;
                        let part = |operand: &Operand| operand.reg().and_then(Reg::part_index).unwrap_or(0);
                        let units = units.iter().zip(&inst.operands).map(|(unit, operand)| unit - part(operand));
                        let units: &Vec<u8> = &units.collected();
                        if !obeys(inst, units, file.allocatable - file.pinned_units(func.options), file) {
                            return Err(wrong(format!("`{inst:?}` cannot have the units {units:?}")));
                        }
                        program.add(inst, units, file, &mut output);
                    }
                }
            }
            let (params, successors) = (program.list(&data.params, file), data.edges.iter());
            let args = successors.clone().map(|edge| program.list(&edge.args, file)).collected();
            let successors = successors.map(|edge| regalloc2::Block::new(positions[edge.block])).collected();
            let steps = first..program.steps.len();
            program.steps[steps.end - 1].branches = !data.edges.is_empty();
            program.blocks.push(Outline { steps, params, successors, args });
        }
        if program.values.len() > VReg::MAX {
            return Err(Error::Unsupported("it has too many values for the setting `check`".into()));
        }
        let environment = MachineEnv {
            preferred_regs_by_class: [PRegSet::empty(); 3],
            non_preferred_regs_by_class: [PRegSet::empty(); 3],
            scratch_by_class: [None; 3],
            fixed_stack_slots: vec![],
        };
        let mut checker = regalloc2::checker::Checker::new(&program, &environment);
        checker.prepare(&output);
        checker.run().map_err(|errors| wrong(format!("{errors:?}")))
    }
}

/// Whether the operands are in registers that they may have, which is more than the checker can be told.
fn obeys(inst: &MInst, units: &[u8], allocatable: RegSet, file: &RegisterFile) -> bool {
    let operands = || {
        let regs =
            inst.operands.iter().enumerate().filter_map(|(index, operand)| Some((index, operand, operand.reg()?)));
        regs.filter(|it| it.2.is_virtual()).map(|it| (it.0, it.1, it.2, file.units(it.2.class(), units[it.0])))
    };
    operands().all(|(index, operand, reg, own)| {
        let (unit, field) = (units[index], inst.form.fields.get(index));
        let is_early = field.is_some_and(|field| field.role == Role::EarlyOut);
        let clashes = |(other, its, _, theirs): (usize, &Operand, Reg, RegSet)| {
            other != index
                && own.intersects(theirs)
                && operand.defined().is_some()
                && (is_early || its.defined().is_some())
        };
        reg.fixed().map_or(own - allocatable == RegSet::EMPTY, |fixed| fixed == unit)
            && u32::from(unit) % file.width(reg.class()) == 0
            && (LOW_REGISTERS >> unit & 1 != 0 || !field.is_some_and(takes_low_register))
            && !operands().any(clashes)
    })
}

fn register(class: Class, unit: u8) -> PReg {
    let file = class.file();
    PReg::new(file / 2 * 32 + usize::from(unit), [RegClass::Int, RegClass::Float][file % 2])
}

struct Step {
    operands: Vec<regalloc2::Operand>,
    clobbers: PRegSet,
    branches: bool,
}

struct Outline {
    steps: Range<usize>,
    params: Vec<VReg>,
    successors: Vec<regalloc2::Block>,
    args: Vec<Vec<VReg>>,
}

/// The function as the checker sees it.
#[derive(Default)]
struct Program {
    blocks: Vec<Outline>,
    steps: Vec<Step>,
    /// Dense numbers for the parts of values, and of slots.
    values: HashMap<(u32, u8), usize>,
    slots: HashMap<(i32, u8), usize>,
}

impl Program {
    fn value(&mut self, reg: Reg, part: u8) -> VReg {
        let next = self.values.len();
        VReg::new(
            *self.values.entry((reg.number, part)).or_insert(next) % (VReg::MAX + 1),
            register(reg.class(), 0).class(),
        )
    }

    fn list(&mut self, regs: &[Reg], file: &RegisterFile) -> Vec<VReg> {
        let parts = regs.iter().flat_map(|&reg| (0..file.width(reg.class()) as u8).map(move |part| (reg, part)));
        parts.map(|(reg, part)| self.value(reg, part)).collected()
    }

    fn allocation(&mut self, class: Class, location: Location, part: u8) -> Allocation {
        let next = self.slots.len();
        match location {
            Location::Unit(unit) => Allocation::reg(register(class, unit + part)),
            Location::Slot(offset) => {
                Allocation::stack(SpillSlot::new(*self.slots.entry((offset, part)).or_insert(next)))
            }
        }
    }

    fn add(&mut self, inst: &MInst, units: &[u8], file: &RegisterFile, output: &mut Output) {
        let (mut operands, mut clobbers, clobbered) = (Vec::new(), PRegSet::empty(), inst.clobbers(file));
        for class in Pressure::FILES {
            set_bits(clobbered.units(class)).for_each(|unit| clobbers.add(register(class, unit)));
        }
        output.inst_alloc_offsets.push(output.allocs.len() as u32);
        for (operand, &unit) in inst.operands.iter().zip(units) {
            let roles = [
                (operand.used(), OperandKind::Use, OperandPos::Early),
                (operand.defined(), OperandKind::Def, OperandPos::Late),
            ];
            for (reg, kind, position) in roles {
                let Some(reg) = reg.filter(|reg| reg.is_virtual()) else { continue };
                for part in 0..file.width(reg.class()) as u8 {
                    operands.push(regalloc2::Operand::new(
                        self.value(reg, part),
                        OperandConstraint::Reg,
                        kind,
                        position,
                    ));
                    output.allocs.push(Allocation::reg(register(reg.class(), unit + part)));
                    if kind == OperandKind::Def {
                        clobbers.remove(register(reg.class(), unit + part));
                    }
                }
            }
        }
        self.steps.push(Step { operands, clobbers, branches: false });
    }
}

impl regalloc2::Function for Program {
    fn num_insts(&self) -> usize {
        self.steps.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> regalloc2::Block {
        regalloc2::Block::new(0)
    }

    fn block_insns(&self, block: regalloc2::Block) -> InstRange {
        let steps = &self.blocks[block.index()].steps;
        InstRange::new(Inst::new(steps.start), Inst::new(steps.end))
    }

    fn block_succs(&self, block: regalloc2::Block) -> &[regalloc2::Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, _: regalloc2::Block) -> &[regalloc2::Block] {
        unreachable!("the checker only goes forwards")
    }

    fn block_params(&self, block: regalloc2::Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn is_ret(&self, _: Inst) -> bool {
        unreachable!("the checker treats returns as any other instruction")
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.steps[inst.index()].branches
    }

    fn branch_blockparams(&self, block: regalloc2::Block, _: Inst, successor: usize) -> &[VReg] {
        &self.blocks[block.index()].args[successor]
    }

    fn inst_operands(&self, inst: Inst) -> &[regalloc2::Operand] {
        &self.steps[inst.index()].operands
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.steps[inst.index()].clobbers
    }

    fn num_vregs(&self) -> usize {
        self.values.len()
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pseudo;

    /// Checks a function that defines a pair at `pair_unit`, then a word at `word_unit`, and then reads both.
    fn check(pair_unit: u8, word_unit: u8) -> Result<(), Error> {
        let allocatable = RegSet::of(Class::Int, 0xff);
        let (callee_saved, preferred) = Default::default();
        let file = RegisterFile {
            allocatable,
            callee_saved,
            preferred,
            wide_vector_units: 2,
            vector_unit_bytes: 4,
            pinned: 0,
        };
        let mut func = MFunction::default();
        let (block, pair, word) = (func.new_label(), func.undefined(Class::IntPair), func.undefined(Class::Int));
        func.emit(&pseudo::BARRIER, (pair, word));
        (func.blocks[block].insts, func.layout) = (func.take_emitted(), vec![block]);
        let mut trace = Trace::new(&func);
        for inst in &mut func.blocks[block].insts {
            crate::allocate::make_physical(inst, |_, reg| if reg == pair { pair_unit } else { word_unit });
            trace.instruction(inst);
        }
        trace.check(&file)
    }

    #[test]
    fn overlapping_misaligned_and_reserved_registers_are_caught() {
        assert!(check(2, 4).is_ok());
        for (pair_unit, word_unit) in [(2, 2), (2, 3), (1, 4), (2, 8)] {
            assert!(check(pair_unit, word_unit).is_err(), "the units {pair_unit} and {word_unit} passed");
        }
    }
}
