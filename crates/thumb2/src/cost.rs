//! Which operations the back end lowers, and what each costs.

use looplift_ir::types::{F32, F64, I16, I32, I64, VOID};
use looplift_ir::{Facts, Format, Opcode};
use looplift_mach::{Addressing, Cost, Isa, Operation};

use crate::Thumb2;
use crate::cpu::Features;
use crate::forms::*;
use crate::lower::{Transfer, float_form};

fn simple(count: u8) -> Cost {
    Cost::of(&ALU_REG).times(count)
}

pub(crate) fn of(isa: &Thumb2, operation: &Operation) -> Option<Cost> {
    let Operation { opcode, ty, input, .. } = *operation;
    if [ty, input].into_iter().any(|ty| ty != VOID && isa.classes(ty).is_none()) || ty.is_vector() || input.is_vector()
    {
        return None;
    }
    let registers = isa.classes(ty).map_or(1, |classes| classes.len() as u8);
    match opcode {
        _ if matches!(opcode.format(), Format::Load | Format::Store) => access(isa, operation),
        Opcode::Select => Some(simple(registers)),
        Opcode::Bitcast => Some(Cost::of(&S_FROM_R).times(u8::from(isa.is_in_fpu(ty) != isa.is_in_fpu(input)))),
        Opcode::F32const | Opcode::F64const => Some(simple(2 * ty.bytes() as u8 / 4)),
        _ if ty.is_float() || input.is_float() => float(isa, operation),
        _ => control(operation).or_else(|| integer(isa, operation)),
    }
}

fn access(isa: &Thumb2, operation: &Operation) -> Option<Cost> {
    let transfer = Transfer::of(isa, operation).filter(|_| operation.opcode != Opcode::LoadLine)?;
    let can_guard =
        operation.ty.is_vector() || operation.opcode.format() == Format::Store || !isa.is_in_fpu(operation.ty);
    let opens_it_block = operation.guarded && !operation.ty.is_vector();
    let count = 1 + u8::from(transfer.is_split) + u8::from(opens_it_block);
    (can_guard || !operation.guarded).then(|| Cost::of(transfer.form).times(count))
}

pub(crate) fn has_addressing(isa: &Thumb2, access: &Operation, mode: Addressing) -> bool {
    match access.opcode.interleave() as i32 {
        1 => Transfer::of(isa, access).is_some_and(|transfer| transfer.has(mode)),
        vectors => mode == Addressing::Offset(0) || mode == Addressing::PostIncrement(16 * vectors),
    }
}

fn control(operation: &Operation) -> Option<Cost> {
    use Opcode::*;
    Some(match operation.opcode {
        Brif | Trap | Fence | GetPinnedReg | SetPinnedReg | GetStackPointer | StackAddr | VarargsAddr => simple(1),
        BrTable | SyncCode | SystemCall | SymbolValue | FuncAddr => simple(2),
        CallCatching | Unwind => simple(5),
        AtomicLoad | AtomicStore if operation.ty != I64 => Cost::of(&LDR).times(3),
        AtomicRmw | AtomicCas if operation.ty == I32 => Cost::of(&LDR).times(7),
        _ => return None,
    })
}

fn integer(isa: &Thumb2, operation: &Operation) -> Option<Cost> {
    use Opcode::*;
    let Operation { opcode, ty, input, .. } = *operation;
    let (is_wide, is_constant) = (ty == I64, operation.constant.is_some());
    let words = 1 + u8::from(is_wide);
    let is_in_range = operation.facts.contains(Facts::INRANGE);
    Some(match opcode {
        Iconst => simple(words),
        Iadd | Isub | Ineg | Band | Bor | Bxor | Bnot => simple(words),
        Imul => Cost::of(&MUL).times(if is_wide { 3 } else { 1 }),
        Icmp => simple(if input == I32 { 1 } else { 3 }),
        Ireduce => simple(0),
        Isplit => simple(u8::from(ty != I32)),
        Iconcat if is_wide => simple(0),
        Iconcat => simple(2),
        Uextend | Sextend => simple(1),
        Bmask if !is_wide => simple(3),
        Ishl | Ushr | Sshr if is_wide => simple(if is_constant { 3 } else { 9 }),
        Ishl | Ushr | Sshr => simple(1 + u8::from(!is_constant && !is_in_range)),
        Rotl | Rotr if is_wide && is_constant => simple(4),
        Bswap | Bitrev if is_wide => simple(2),
        Bswap if ty == I16 => simple(1),
        _ if ty != I32 => return None,
        Rotl | Rotr | Clz | Bitrev | Bswap => simple(1),
        Ctz | Iabs | Smin | Smax | Umin | Umax => simple(2),
        UaddOverflow | SaddOverflow | UsubOverflow | SsubOverflow => simple(2),
        Umulhi | Smulhi => Cost::of(&MULL),
        SaddSat | SsubSat if isa.has(Features::DSP) => Cost::of(&QADD),
        Udiv | Sdiv | Urem | Srem if is_in_range && isa.has(Features::DIVIDE) => Cost::of(&DIV),
        _ => return None,
    })
}

fn float(isa: &Thumb2, operation: &Operation) -> Option<Cost> {
    use Opcode::*;
    let Operation { opcode, ty, input, facts, .. } = *operation;
    if [ty, input].into_iter().any(|ty| matches!(ty, F32 | F64) && !isa.is_in_fpu(ty) || ty == I64) {
        return None;
    }
    let (is_possible, count) = match opcode {
        Fcmp => return Some(Cost::of(&FCMP_32).times(2)),
        Fma => (isa.has(Features::FMA), 1),
        Fmin | Fmax => (isa.has(Features::FP_V5) && facts.contains(Facts::NNAN), 1),
        Ceil | Floor | Trunc | Nearest => (isa.has(Features::FP_V5), 1),
        FcvtToSint | FcvtToUint => (ty == I32 && facts.contains(Facts::INRANGE), 2),
        FcvtToSintSat | FcvtToUintSat => (ty == I32, 2),
        FcvtFromSint | FcvtFromUint => (true, 2),
        _ => (true, 1),
    };
    let form = float_form(opcode, if input.is_float() { input } else { ty }).filter(|_| is_possible)?;
    Some(Cost::of(form).times(count))
}
