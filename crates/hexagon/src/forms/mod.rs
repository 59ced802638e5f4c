//! The instruction tables.
//!
//! Rows follow these conventions, on which the rest of the crate relies:
//!
//! - Operands stand in the order of the syntax, except that a guard comes last. So a predicated
//!   form has the operands of its plain one, then the predicate, its sense and its `.new`.
//! - What the manual gives as a family of instructions that differ in a few bits is one row here,
//!   with those bits as a numeric operand: `!`, `.new`, `:t`, `.h`, the kind of a shift.
//! - The operand named `e` is the one that a constant extender widens to 32 bits.
//! - The two parse bits, shown as `-`, belong to the packet.

mod alu;
mod control;
mod hvx_alu;
mod hvx_units;
mod memory;
mod notation;
mod packed;
mod pseudo;
#[cfg(test)]
mod tests;
mod timing;
mod xtype;

use looplift_mach::{Form, MInst, Operand};

pub(crate) use self::notation::*;
pub(crate) use self::{alu::*, control::*, hvx_alu::*, hvx_units::*, memory::*, packed::*, pseudo::*, xtype::*};

/// The letter of the operand that an extender can widen.
pub(crate) const EXTENDABLE_FIELD: u8 = b'e';
/// The letter of the operand that is 1 if a condition is negated.
pub(crate) const SENSE_FIELD: u8 = b'n';
/// The letter of the operand that is 1 if the guard comes from the same packet.
pub(crate) const FRESH_FIELD: u8 = b'w';
/// The letter of the operand that is 1 if a branch is expected to be taken.
pub(crate) const HINT_FIELD: u8 = b'h';

/// Follows the operands of a branch whose target may be out of its reach.
pub(crate) const FAR: Operand = Operand::Imm(1);

/// Every form that has an encoding.
pub fn all_forms() -> impl Iterator<Item = &'static Form> {
    let scalar = [ALU_FORMS, XTYPE_FORMS, PACKED_FORMS, MEMORY_FORMS, CONTROL_FORMS, PSEUDO_FORMS];
    scalar.into_iter().chain([HVX_ALU_FORMS, HVX_UNIT_FORMS]).flatten().copied().filter(|form| form.size != 0)
}

/// An instruction under a guard: a predicate, its sense and its `.new`. No predicated form takes a relocation.
pub(crate) fn predicated(inst: &MInst, guard: [Operand; 3]) -> Option<MInst> {
    let form = inst.form.variant(PREDICATED).filter(|_| !crate::elf::names_symbol(inst))?;
    let mut guarded = MInst { form, ..inst.clone() };
    guarded.operands.insert_from_slice(inst.form.fields.len(), &guard);
    Some(guarded)
}

/// The number of the operand that is the predicate of a guard which can be `.new`.
pub(crate) fn guard_field(form: &Form) -> Option<usize> {
    form.field_named(FRESH_FIELD).map(|fresh| fresh - 2)
}

/// Whether an instruction takes a second word, for a constant extender.
pub(crate) fn is_extended(inst: &MInst) -> bool {
    let Some(index) = inst.form.field_named(EXTENDABLE_FIELD) else { return false };
    let field = &inst.form.fields[index];
    match inst.operands[index] {
        Operand::Imm(number) => !field.fits(number),
        Operand::Frame(..) => false,
        _ if is_target(field) => inst.operands[inst.form.fields.len()..].last() == Some(&FAR),
        _ => true,
    }
}

/// An address from which a load always faults: it is misaligned, and never mapped for a process.
pub(crate) const FAULTING_ADDRESS: i32 = -3;
