//! Relocations, veneers and build attributes, as ELF for the Arm architecture defines them.

use alloc::vec::Vec;
use alloc::{format, vec};

use looplift_mach::{ElfInfo, Field};

use crate::cpu::{Architecture, Features};
use crate::forms::{BL, MOVW};
use crate::{FloatAbi, Thumb2};

const R_ARM_ABS32: u32 = 2;
const R_ARM_REL32: u32 = 3;
pub(crate) const R_ARM_THM_CALL: u32 = 10;
pub(crate) const R_ARM_THM_JUMP24: u32 = 30;
pub(crate) const R_ARM_THM_MOVW_ABS_NC: u32 = 47;
pub(crate) const R_ARM_THM_MOVT_ABS: u32 = 48;
pub(crate) const R_ARM_THM_MOVW_PREL_NC: u32 = 49;
pub(crate) const R_ARM_THM_MOVT_PREL: u32 = 50;

/// A 32-bit instruction as it lies in memory.
pub(crate) fn instruction_bytes(word: u32) -> [u8; 4] {
    word.rotate_left(16).to_le_bytes()
}

pub(crate) fn relocate(isa: &Thumb2, kind: u32, bytes: &mut [u8], place: u32, target: u32) -> Option<()> {
    /// Set in `bl`, and clear in `blx`.
    const STAYS_THUMB: u32 = 1 << 12;
    let bytes = bytes.first_chunk_mut::<4>()?;
    let old = u32::from_le_bytes(*bytes).rotate_left(16);
    let patch = |field: &Field, value: u32| Some(old & !field.mask | field.encode(value as i32)?);
    let (half, reach) = (&MOVW.fields[1], &BL.fields[0]);
    let distance = target.wrapping_sub(place);
    let is_thumb = target & 1 == 1 || !isa.cpu.is_application();
    *bytes = match kind {
        R_ARM_ABS32 => target.to_le_bytes(),
        R_ARM_REL32 => distance.to_le_bytes(),
        _ => instruction_bytes(match kind {
            R_ARM_THM_CALL | R_ARM_THM_JUMP24 if is_thumb => patch(reach, distance & !1)? | STAYS_THUMB,
            R_ARM_THM_CALL => patch(reach, target.wrapping_sub(place & !3))? & !STAYS_THUMB,
            R_ARM_THM_MOVW_ABS_NC => patch(half, target & 0xffff)?,
            R_ARM_THM_MOVT_ABS => patch(half, target >> 16)?,
            R_ARM_THM_MOVW_PREL_NC => patch(half, distance & 0xffff)?,
            R_ARM_THM_MOVT_PREL => patch(half, distance >> 16)?,
            _ => return None,
        }),
    };
    Some(())
}

pub(crate) fn veneer(isa: &Thumb2, target: u32) -> Vec<u8> {
    const LOAD_PC_FROM_NEXT_WORD: u32 = 0xf8df_f000;
    let target = target | u32::from(!isa.cpu.is_application());
    [instruction_bytes(LOAD_PC_FROM_NEXT_WORD), target.to_le_bytes()].concat()
}

/// The build attributes that are numbers, each after its tag. Zero is every tag's default.
fn numeric_attributes(isa: &Thumb2) -> impl Iterator<Item = [u8; 2]> {
    let cpu = &isa.cpu;
    let has = |features| u8::from(cpu.has(features));
    let is_v8 = matches!(cpu.architecture, Architecture::V8M | Architecture::V81M);
    let is_application = u8::from(cpu.is_application());
    [
        [6, cpu.architecture as u8],                         // Tag_CPU_arch
        [7, if cpu.is_application() { b'A' } else { b'M' }], // Tag_CPU_arch_profile
        [8, is_application],                                 // Tag_ARM_ISA_use
        [9, 2 + u8::from(is_v8)],                            // Tag_THUMB_ISA_use
        [10, 4 * has(Features::FP) + 2 * has(Features::FMA) + 2 * has(Features::FP_V5)], // Tag_FP_arch
        [20, 1],                                             // Tag_ABI_FP_denormal
        [23, 3],                                             // Tag_ABI_FP_number_model
        [24, 1],                                             // Tag_ABI_align_needed
        [25, 1],                                             // Tag_ABI_align_preserved
        [27, has(Features::FP) - has(Features::FP64)],       // Tag_ABI_HardFP_use
        [28, u8::from(isa.float_abi == FloatAbi::Hard)],     // Tag_ABI_VFP_args
        [34, 1],                                             // Tag_CPU_unaligned_access
        [44, 2 * is_application * has(Features::DIVIDE)],    // Tag_DIV_use
        [46, u8::from(is_v8) * has(Features::DSP)],          // Tag_DSP_extension
        [48, has(Features::MVE) + has(Features::MVE_FP)],    // Tag_MVE_arch
    ]
    .into_iter()
    .filter(|[_, value]| *value != 0)
}

fn attributes(isa: &Thumb2) -> Vec<u8> {
    const TAG_FILE: u8 = 1;
    const TAG_CPU_NAME: u8 = 5;
    let mut list = [&[TAG_CPU_NAME], isa.cpu.name.as_bytes(), &[0]].concat();
    list.extend(numeric_attributes(isa).flatten());
    let length = |header: usize| ((header + list.len()) as u32).to_le_bytes();
    let mut section = vec![b'A'];
    section.extend([&length(15)[..], b"aeabi\0", &[TAG_FILE], &length(5), &list].concat());
    section
}

pub(crate) fn elf_info(isa: &Thumb2) -> ElfInfo {
    const EM_ARM: u16 = 40;
    const EABI_VERSION_5: u32 = 0x0500_0000;
    let mut assembly_preamble = format!("\t.syntax unified\n\t.thumb\n\t.cpu {}\n", isa.cpu.name);
    assembly_preamble.extend(numeric_attributes(isa).map(|[tag, value]| format!("\t.eabi_attribute {tag}, {value}\n")));
    ElfInfo {
        machine: EM_ARM,
        flags: EABI_VERSION_5 | if isa.float_abi == FloatAbi::Hard { 0x400 } else { 0x200 },
        rela: false,
        absolute_word: R_ARM_ABS32,
        code_address_bit: 1,
        attributes: Some((".ARM.attributes", attributes(isa))),
        assembly_preamble,
        function_preamble: "\t.thumb_func\n",
    }
}
