//! The registers, and the calling convention of the Hexagon ABI.

use looplift_ir::{AbiParam, Signature};
use looplift_mach::{CallLayout, Class, MFunction, Operand, Place, Reg, RegSet, RegisterFile};
use smallvec::SmallVec;

use crate::forms::*;
use crate::{HVX_BYTES, select};

/// Kept from the allocator, for spills, veneers and expanded sequences.
pub(crate) const SCRATCH: Reg = Reg::physical(Class::Int, 28);
pub(crate) const STACK: Reg = Reg::physical(Class::Int, 29);
pub(crate) const FRAME: Reg = Reg::physical(Class::Int, 30);
pub(crate) const LINK: Reg = Reg::physical(Class::Int, 31);
/// Kept from the allocator: a vector predicate goes to memory through it.
pub(crate) const VECTOR_SCRATCH: Reg = Reg::physical(Class::Vec, 31);
/// The reserved context register.
pub(crate) const PINNED: Reg = Reg::physical(Class::Int, 27);

const WORD_ARGUMENTS: u32 = 6;
const VECTOR_ARGUMENTS: u32 = 16;

pub(crate) fn register_file(hvx: bool) -> RegisterFile {
    let scalar = RegSet::of(Class::Int, 0x0fff_ffff) | RegSet::of(Class::Pred, 0xf);
    let vector = RegSet::of(Class::Vec, 0x7fff_ffff) | RegSet::of(Class::VecPred, 0xf);
    RegisterFile {
        allocatable: if hvx { scalar | vector } else { scalar },
        callee_saved: RegSet::of(Class::Int, 0x0fff_0000),
        // Duplexes and compound jumps can name only these, and r16 to r23.
        preferred: RegSet::of(Class::Int, 0xff) | RegSet::of(Class::Pred, 0x3) | vector,
        wide_vector_units: 2,
        vector_unit_bytes: HVX_BYTES,
        pinned: PINNED.number as u8,
    }
}

/// Hands out registers and stack space in order. A register that is skipped stays unused.
#[derive(Default)]
struct Assigner {
    words: u32,
    vectors: u32,
    stack_bytes: u32,
}

impl Assigner {
    fn register(&mut self, class: Class) -> Option<Reg> {
        let (next, limit) = match class {
            Class::Vec | Class::VecWide => (&mut self.vectors, VECTOR_ARGUMENTS),
            _ => (&mut self.words, WORD_ARGUMENTS),
        };
        let width = 1 + u32::from(class.is_wide());
        let first = next.next_multiple_of(width);
        *next = limit.min(first + width);
        (first < limit).then(|| Reg::physical(class, first))
    }

    fn places(&mut self, param: &AbiParam, on_stack: bool, hvx: bool) -> Option<SmallVec<[Place; 2]>> {
        let classes = select::classes(param.value_type, hvx)?;
        let bytes = param.value_type.bytes().max(4);
        let mut align = bytes.max(param.align.into());
        if align >= 8 && !on_stack && bytes <= 8 {
            self.words = self.words.next_multiple_of(2);
        }
        let place = |&class: &Class| {
            if let Some(reg) = if on_stack { None } else { self.register(class) } {
                return Place::Reg(reg);
            }
            let offset = self.stack_bytes.next_multiple_of(core::mem::replace(&mut align, 4));
            self.stack_bytes = offset + bytes / classes.len() as u32;
            Place::Stack(class, offset)
        };
        Some(classes.iter().map(place).collect())
    }
}

pub(crate) fn call_layout(signature: &Signature, hvx: bool) -> Option<CallLayout> {
    let named = signature.variadic_after.map_or(usize::MAX, usize::from);
    let (mut params, mut returns, mut layout) = (Assigner::default(), Assigner::default(), CallLayout::default());
    for (index, param) in signature.params.iter().enumerate() {
        layout.params.push(params.places(param, param.on_stack || index >= named, hvx)?);
    }
    for value in &signature.returns {
        layout.returns.push(returns.places(value, false, hvx)?);
    }
    layout.stack_bytes = params.stack_bytes;
    (returns.stack_bytes == 0).then_some(layout)
}

pub(crate) fn emit_call(func: &mut MFunction, callee: Operand, is_tail: bool) {
    match (callee.used(), is_tail) {
        // The epilogue restores the callee-saved registers, so the address must be in none of them.
        (Some(address), true) => _ = func.emit(&TAIL_CALL_R, (address.at(WORD_ARGUMENTS as u8), STACK, LINK)),
        (None, true) => _ = func.emit(&TAIL_CALL, (callee, STACK, LINK)),
        (address, false) => {
            let form = if address.is_some() { &CALL_R } else { &CALL };
            func.emit(form, (callee, STACK, Operand::Def(LINK), Operand::Def(SCRATCH), Operand::Def(VECTOR_SCRATCH)));
        }
    }
}
