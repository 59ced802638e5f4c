//! What object files and the JIT's linker need: flags, relocations and veneers.

use alloc::string::String;
use alloc::vec::Vec;

use looplift_mach::{ElfInfo, Error, Field, Form, MFunction, MInst, Operand, Traits};

use crate::Config;
use crate::abi::SCRATCH;
use crate::encode::{END_OF_PACKET, EXTENDED_BITS, NOT_END, extender};
use crate::forms::*;

pub(crate) const R_HEX_B22_PCREL: u32 = 1;
const R_HEX_32: u32 = 6;
pub(crate) const R_HEX_B32_PCREL_X: u32 = 16;
pub(crate) const R_HEX_32_6_X: u32 = 17;
pub(crate) const R_HEX_16_X: u32 = 23;
pub(crate) const R_HEX_6_X: u32 = 30;
pub(crate) const R_HEX_PLT_B22_PCREL: u32 = 36;
pub(crate) const R_HEX_6_PCREL_X: u32 = 65;

const EM_HEXAGON: u16 = 164;

pub(crate) fn info(config: Config) -> ElfInfo {
    ElfInfo {
        machine: EM_HEXAGON,
        // The version's decimal digits, read as hexadecimal ones.
        flags: u32::from(config.version / 10) << 4 | u32::from(config.version % 10),
        rela: true,
        absolute_word: R_HEX_32,
        code_address_bit: 0,
        attributes: None,
        assembly_preamble: String::new(),
        function_preamble: "",
    }
}

/// Whether an instruction needs a relocation. It then keeps its form, since few forms have one.
pub(crate) fn names_symbol(inst: &MInst) -> bool {
    inst.operands.iter().any(|operand| matches!(operand, Operand::Symbol(..)))
}

pub(crate) fn check_relocations(func: &MFunction) -> Result<(), Error> {
    if func.symbols.is_empty() {
        return Ok(());
    }
    let has_relocation = |inst: &MInst| [&SET, &ADD_PC].contains(&inst.form) || inst.is(Traits::CALL | Traits::EXIT);
    match func.all_insts().find(|inst| names_symbol(inst) && !has_relocation(inst)) {
        Some(inst) => Err(Error::Internal(alloc::format!("`{inst:?}` has no relocation"))),
        None => Ok(()),
    }
}

fn extendable(form: &Form) -> Option<&Field> {
    form.field_named(EXTENDABLE_FIELD).map(|index| &form.fields[index])
}

pub(crate) fn relocate(kind: u32, bytes: &mut [u8], place: u32, target: u32) -> Option<()> {
    /// Where the constant of `Rd = #u6` is, in the upper half of a duplex.
    const DUPLEX_CONSTANT: u32 = 20;
    let bytes = bytes.first_chunk_mut::<4>()?;
    let distance = target.wrapping_sub(place);
    let low_bits = |form, value: u32| extendable(form).map(|field| (field.mask, field.deposit(value & EXTENDED_BITS)));
    let (mask, bits) = match kind {
        R_HEX_32 => (u32::MAX, target),
        R_HEX_B22_PCREL | R_HEX_PLT_B22_PCREL => (CALL.fields[0].mask, CALL.fields[0].encode(distance as i32)?),
        R_HEX_32_6_X => (extender(u32::MAX), extender(target)),
        R_HEX_B32_PCREL_X => (extender(u32::MAX), extender(distance)),
        R_HEX_16_X => low_bits(&SET, target)?,
        R_HEX_6_X => (EXTENDED_BITS << DUPLEX_CONSTANT, (target & EXTENDED_BITS) << DUPLEX_CONSTANT),
        R_HEX_6_PCREL_X => low_bits(&ADD_PC, distance)?,
        _ => return None,
    };
    *bytes = (u32::from_le_bytes(*bytes) & !mask | bits).to_le_bytes();
    Some(())
}

pub(crate) fn veneer(target: u32) -> Vec<u8> {
    let scratch = SCRATCH.number as i32;
    let word = |form: &Form, values: &[i32]| form.encode(values.iter().copied()).expect("the operands fit");
    let words = [
        extender(target) | NOT_END,
        word(&SET, &[scratch, (target & EXTENDED_BITS) as i32]) | END_OF_PACKET,
        word(&JUMP_R, &[scratch]) | END_OF_PACKET,
    ];
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
