//! The Thumb-2 back end of looplift, for Cortex-M with or without MVE, and for Armv7-A.
//!
//! Lowering picks 32-bit forms that leave the flags alone. The flags and the vector predicate are
//! never allocated: whatever needs them sets them just before, and `refine` drops the repeats. An
//! instruction that runs under either carries a guard, and only `finish`, when the order is final,
//! adds IT and VPT instructions and picks 16-bit forms.
//!
//! ```
//! use looplift_mach::Isa;
//! use looplift_thumb2::{FloatAbi, Thumb2};
//!
//! let isa = Thumb2::new("cortex-m55", FloatAbi::Hard, &[(false, "mve")])?;
//! assert!(isa.machine().vector_bytes.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod abi;
mod cost;
mod cpu;
mod encode;
mod finish;
mod forms;
mod frame;
mod link;
mod lower;
mod pairs;
mod refine;
mod tidy;

use alloc::vec::Vec;

pub use cpu::{CPUS, FloatAbi, TargetError};
use cpu::{Cpu, Features};
pub use forms::all_forms;
use forms::*;
use looplift_ir::types::{F32, F64};
use looplift_ir::{Inst, Signature, Type};
use looplift_mach::features::LOOP_PASSES;
use looplift_mach::{
    Addressing, Area, Assembler, CallLayout, Class, Cost, ElfInfo, Error, HelperNames, Isa, Link, Lowering, MFunction,
    MInst, Machine, Operand, Operation, Reg, RegSet, RegisterFile, Role,
};

/// Thumb-2, set up for one processor and calling convention.
#[derive(Clone, Debug)]
pub struct Thumb2 {
    cpu: Cpu,
    float_abi: FloatAbi,
    machine: Machine,
    registers: RegisterFile,
}

impl Thumb2 {
    /// The target for one of [`CPUS`], with each of `features` turned on or off in order.
    pub fn new(cpu: &str, float_abi: FloatAbi, features: &[(bool, &str)]) -> Result<Thumb2, TargetError> {
        let cpu = Cpu::new(cpu, features)?;
        if float_abi == FloatAbi::Hard && !cpu.has(Features::FP) {
            return Err(TargetError::NoFpu(cpu.name));
        }
        let has_vectors = cpu.has(Features::MVE);
        let has_loops = LOOP_PASSES && cpu.has(Features::LOOPS);
        let machine = Machine {
            issue_width: 1,
            packets: false,
            unit_names: timing::UNIT_NAMES,
            branch_penalty: 2,
            mispredict_penalty: if cpu.is_application() { 8 } else { 2 },
            vector_bytes: if has_vectors { &[16] } else { &[] },
            hardware_loop_levels: has_loops.into(),
            tail_predication: has_loops && has_vectors,
            helper_names: HelperNames::Aeabi,
        };
        let floats = if cpu.has(Features::FP) { u32::MAX } else { 0 };
        let both = |general, float| RegSet::of(Class::Int, general) | RegSet::of(Class::Vec, float & floats);
        let registers = RegisterFile {
            allocatable: both(0x5fff, u32::MAX),
            callee_saved: both(0x0ff0, 0xffff_0000),
            preferred: both(0x00ff, 0xffff),
            wide_vector_units: if has_vectors { 4 } else { 2 },
            vector_unit_bytes: 4,
            pinned: PINNED.number as u8,
        };
        Ok(Thumb2 { cpu, float_abi, machine, registers })
    }

    fn has(&self, features: Features) -> bool {
        self.cpu.has(features)
    }

    /// Whether the FPU computes with this scalar type, and so holds it.
    fn is_in_fpu(&self, ty: Type) -> bool {
        ty == F32 && self.has(Features::FP) || ty == F64 && self.has(Features::FP64)
    }
}

/// Whether an operand is the base that an access steps, which is ready before the data.
fn is_written_back(inst: &MInst, operand: usize) -> bool {
    inst.form.field(Role::SteppedBase) == Some(operand)
        || inst.form == &LDR_PRE && operand == 1
        || inst.form == &STR_PRE
}

impl Isa for Thumb2 {
    fn machine(&self) -> &Machine {
        &self.machine
    }

    fn registers(&self) -> &RegisterFile {
        &self.registers
    }

    fn classes(&self, ty: Type) -> Option<&'static [Class]> {
        Some(match (ty.bytes(), self.is_in_fpu(ty)) {
            (bytes, _) if ty.is_vector() && (bytes != 16 || !self.has(Features::MVE)) => return None,
            _ if ty.is_mask() => &[Class::Int],
            (16, _) | (8, true) => &[Class::VecWide],
            (8, false) => &[Class::Int, Class::Int],
            (_, true) => &[Class::Vec],
            (_, false) => &[Class::Int],
        })
    }

    fn cost(&self, operation: &Operation) -> Option<Cost> {
        cost::of(self, operation)
    }

    fn has_addressing(&self, access: &Operation, mode: Addressing) -> bool {
        cost::has_addressing(self, access, mode)
    }

    fn call_layout(&self, signature: &Signature) -> Option<CallLayout> {
        abi::layout(self, signature)
    }

    fn lower(&self, cx: &mut Lowering, inst: Inst) -> Result<(), Error> {
        lower::lower(self, cx, inst)
    }

    fn call(&self, func: &mut MFunction, callee: Operand, is_tail: bool) {
        match (callee, is_tail) {
            // The epilogue restores every other register that does not hold an argument.
            (Operand::Use(address), true) => func.emit(&BX, address.at(IP.number as u8)),
            (Operand::Use(_), false) => func.emit(&BLX, callee),
            (_, true) => func.emit(&TAIL_CALL, callee),
            (_, false) => func.emit(&BL, callee),
        };
    }

    fn ret(&self) -> MInst {
        MInst::new(&RETURN, ())
    }

    fn start_loop(&self, func: &mut MFunction, count: Operand, _level: u8, _head: Operand) -> Option<Reg> {
        let form = if count.imm().is_some() { &DLS_CONSTANT } else { &DLS };
        Some(func.emit(form, count).fix(0, LR.number as u8).def(0))
    }

    fn end_loop(&self, func: &mut MFunction, counter: Option<Reg>, step: u32, _level: u8) -> Option<Reg> {
        let branch = match step {
            1 => func.emit(&LE, (Operand::Edge(0), counter?)),
            _ => func.emit(&LE_BY_LANES, (Operand::Edge(0), counter?, step as i32)),
        };
        Some(branch.fix(1, LR.number as u8).def(0))
    }

    fn refine(&self, func: &mut MFunction) {
        refine::run(self, func);
        pairs::join(func);
    }

    fn steps_under_guard(&self, access: &MInst) -> bool {
        access.guard == PREDICATED
    }

    fn latency(&self, producer: &MInst, _consumer: &MInst, link: Link) -> u8 {
        match link {
            Link::Reg { def, .. } if !is_written_back(producer, def) => producer.form.timing.latency,
            _ => 1,
        }
    }

    fn copy(&self, to: Reg, from: Reg) -> MInst {
        let form = match (to.class(), from.class()) {
            (Class::Int, Class::Int) => &MOV,
            (Class::Int, _) => &R_FROM_S,
            (_, Class::Int) => &S_FROM_R,
            (Class::VecWide, Class::VecWide) if self.has(Features::MVE) => &VMOV,
            (Class::VecWide, Class::VecWide) => &FMOV_64,
            _ => &FMOV_32,
        };
        MInst::new(form, (to, from))
    }

    fn store_frame(&self, from: Reg, area: Area, offset: i32, out: &mut Vec<MInst>) {
        out.push(frame::access(self, [&STR, &FSTORE_32, &FSTORE_64, &VSTRW], from, Operand::Frame(area, offset)));
    }

    fn load_frame(&self, to: Reg, area: Area, offset: i32, out: &mut Vec<MInst>) {
        out.push(frame::access(self, [&LDR, &FLOAD_32, &FLOAD_64, &VLDRW], to, Operand::Frame(area, offset)));
    }

    fn build_frame(&self, func: &mut MFunction) {
        frame::build(self, func);
    }

    fn jump(&self, target: Operand) -> MInst {
        MInst::new(&B, target)
    }

    fn invert(&self, branch: &mut MInst) -> bool {
        let is_conditional = branch.form == &B_IF || branch.form == &B_IF_ZERO;
        if is_conditional {
            branch.operands[1] = branch.cond(1).inverse().into();
        }
        is_conditional
    }

    fn tidy(&self, func: &mut MFunction) {
        tidy::run(self, func);
    }

    fn finish(&self, func: &mut MFunction) -> Result<(), Error> {
        finish::run(self, func);
        Ok(())
    }

    fn encode(&self, func: &mut MFunction, asm: &mut Assembler) -> Result<(), Error> {
        encode::function(func, asm)
    }

    fn elf(&self) -> ElfInfo {
        link::elf_info(self)
    }

    fn relocate(&self, kind: u32, bytes: &mut [u8], place: u32, target: u32) -> bool {
        link::relocate(self, kind, bytes, place, target).is_some()
    }

    fn veneer(&self, target: u32) -> Vec<u8> {
        link::veneer(self, target)
    }
}
