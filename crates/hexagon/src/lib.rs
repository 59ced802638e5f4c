//! The back end for Hexagon v66 and later, with or without 128-byte HVX vectors.
//!
//! ```
//! use looplift_hexagon::{Config, Hexagon};
//! use looplift_mach::Isa;
//!
//! let isa = Hexagon::new(Config { version: 66, hvx: true });
//! assert_eq!(isa.machine().vector_bytes, [128, 8]);
//! ```

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod abi;
mod across_branches;
mod elf;
mod encode;
mod finish;
mod forms;
mod frame;
mod new_value_jump;
mod packet;
mod refine;
mod select;

use alloc::vec::Vec;

use looplift_ir::{Inst, Signature, Type};
use looplift_mach::{
    Addressing, Area, Assembler, CallLayout, Class, Cost, ElfInfo, Error, HelperNames, Isa, Link, Lowering, MFunction,
    MInst, Machine, Need, Operand, Operation, Reg, RegisterFile,
};

pub use crate::forms::all_forms;
use crate::forms::*;

/// The size of an HVX vector.
const HVX_BYTES: u32 = 128;

/// Which processor to compile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    /// The architecture's version, such as 66. It marks object files; the code is always that of v66.
    pub version: u8,
    /// Whether it has HVX with 128-byte vectors.
    pub hvx: bool,
}

/// The instruction set of one Hexagon processor.
#[derive(Clone, Debug)]
pub struct Hexagon {
    config: Config,
    machine: Machine,
    registers: RegisterFile,
}

impl Hexagon {
    /// Sets up the back end.
    pub fn new(config: Config) -> Hexagon {
        let machine = Machine {
            issue_width: 4,
            packets: true,
            unit_names: &UNIT_NAMES,
            branch_penalty: 1,
            mispredict_penalty: 5,
            vector_bytes: if config.hvx { &[HVX_BYTES, 8] } else { &[8] },
            hardware_loop_levels: 2,
            tail_predication: false,
            helper_names: HelperNames::Hexagon,
        };
        Hexagon { config, machine, registers: abi::register_file(config.hvx) }
    }
}

impl Isa for Hexagon {
    fn machine(&self) -> &Machine {
        &self.machine
    }

    fn registers(&self) -> &RegisterFile {
        &self.registers
    }

    fn classes(&self, ty: Type) -> Option<&'static [Class]> {
        select::classes(ty, self.config.hvx)
    }

    fn cost(&self, operation: &Operation) -> Option<Cost> {
        select::rule(operation, self.config.hvx).map(|rule| rule.cost())
    }

    fn has_addressing(&self, access: &Operation, mode: Addressing) -> bool {
        select::has_addressing(access, mode, self.config.hvx)
    }

    fn call_layout(&self, signature: &Signature) -> Option<CallLayout> {
        abi::call_layout(signature, self.config.hvx)
    }

    fn lower(&self, cx: &mut Lowering, inst: Inst) -> Result<(), Error> {
        select::lower(cx, inst, self.config.hvx)
    }

    fn call(&self, func: &mut MFunction, callee: Operand, is_tail: bool) {
        abi::emit_call(func, callee, is_tail);
    }

    fn ret(&self) -> MInst {
        MInst::new(&TAIL_CALL_R, abi::LINK)
    }

    fn start_loop(&self, func: &mut MFunction, count: Operand, level: u8, head: Operand) -> Option<Reg> {
        let (by_register, by_number) = if level == 0 { (&LOOP0, &LOOP0_I) } else { (&LOOP1, &LOOP1_I) };
        let (form, count) = match count.imm() {
            Some(number) if by_number.fields[1].fits(number) => (by_number, count),
            Some(number) => (by_register, func.op(&SET, number).into()),
            None => (by_register, count),
        };
        func.emit(form, (head, count));
        None
    }

    fn end_loop(&self, func: &mut MFunction, _counter: Option<Reg>, _step: u32, level: u8) -> Option<Reg> {
        func.emit(if level == 0 { &END_LOOP0 } else { &END_LOOP1 }, Operand::Edge(0));
        None
    }

    fn refine(&self, func: &mut MFunction) {
        // These mostly free slots, which only full packets lack.
        if func.options.level.is_thorough() {
            refine::run(func);
        }
    }

    fn latency(&self, producer: &MInst, consumer: &MInst, link: Link) -> u8 {
        packet::latency(producer, consumer, link)
    }

    fn latency_apart(&self, producer: &MInst, consumer: &MInst, link: Link) -> u8 {
        packet::latency_apart(producer, consumer, link)
    }

    fn orders_within_packet(&self, first: &MInst, second: &MInst) -> bool {
        // The first takes slot 1, which acts before slot 0. No store overlaps that of `allocframe`.
        (is_class(first.form, &[&LOAD, &STORE]) || first.form == &ALLOCFRAME) && is_class(second.form, &[&STORE])
    }

    fn extra_needs(&self, inst: &MInst) -> &'static [Need] {
        if is_extended(inst) { ALU.needs } else { &[] }
    }

    fn can_bundle(&self, packet: &[&MInst]) -> bool {
        packet::can_bundle(packet)
    }

    fn copy(&self, to: Reg, from: Reg) -> MInst {
        frame::copy(to, from)
    }

    fn store_frame(&self, from: Reg, area: Area, offset: i32, out: &mut Vec<MInst>) {
        frame::store(from, area, offset, out);
    }

    fn load_frame(&self, to: Reg, area: Area, offset: i32, out: &mut Vec<MInst>) {
        frame::load(to, area, offset, out);
    }

    fn build_frame(&self, func: &mut MFunction) {
        frame::build(func);
    }

    fn jump(&self, target: Operand) -> MInst {
        MInst::new(&JUMP, target)
    }

    fn invert(&self, branch: &mut MInst) -> bool {
        let Some(index) = branch.form.field_named(SENSE_FIELD) else { return false };
        branch.operands[index] = Operand::Imm((branch.operands[index] == Operand::Imm(0)).into());
        true
    }

    fn tidy(&self, func: &mut MFunction) {
        new_value_jump::fuse(func, &self.registers);
    }

    fn finish(&self, func: &mut MFunction) -> Result<(), Error> {
        elf::check_relocations(func)?;
        finish::run(func, &self.registers);
        Ok(())
    }

    fn encode(&self, func: &mut MFunction, asm: &mut Assembler) -> Result<(), Error> {
        encode::function(func, asm)
    }

    fn elf(&self) -> ElfInfo {
        elf::info(self.config)
    }

    fn relocate(&self, kind: u32, bytes: &mut [u8], place: u32, target: u32) -> bool {
        elf::relocate(kind, bytes, place, target).is_some()
    }

    fn veneer(&self, target: u32) -> Vec<u8> {
        elf::veneer(target)
    }
}
