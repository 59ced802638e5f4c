//! Which operations the back end lowers, and what each costs.

use looplift_ir::types::{F32, F64, I16, I32, I64, VOID};
use looplift_ir::{Facts, Format, Opcode, Payload};
use looplift_mach::features::VECTORS;
use looplift_mach::{Addressing, Cost, Isa, Operation};

use crate::Thumb2;
use crate::cpu::Features;
use crate::forms::*;
use crate::lower::{Transfer, float_form, float_lanes_test, lanewise_form};

fn simple(count: u8) -> Cost {
    Cost::of(&ALU_REG).times(count)
}

pub(crate) fn of(isa: &Thumb2, operation: &Operation) -> Option<Cost> {
    let Operation { opcode, ty, input, .. } = *operation;
    if [ty, input].into_iter().any(|ty| ty != VOID && isa.classes(ty).is_none()) {
        return None;
    }
    let registers = isa.classes(ty).map_or(1, |classes| classes.len() as u8);
    match opcode {
        _ if matches!(opcode.format(), Format::Load | Format::Store) => access(isa, operation),
        Opcode::Select => Some(simple(if ty.is_vector() { 4 } else { registers })),
        Opcode::Bitcast => Some(Cost::of(&S_FROM_R).times(u8::from(isa.is_in_fpu(ty) != isa.is_in_fpu(input)))),
        _ if VECTORS && (ty.is_vector() || input.is_vector()) => vector(isa, operation),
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

/// Whether MVE gives a floating-point operation its meaning, though it flushes subnormal numbers.
fn suits_mve_floats(isa: &Thumb2, operation: &Operation) -> bool {
    use Opcode::*;
    let needed = match operation.opcode {
        Fneg | Fabs | Trunc | Nearest | FcvtFromSint | FcvtFromUint | FcvtToSintSat | FcvtToUintSat => Facts::empty(),
        FcvtToSint | FcvtToUint => Facts::INRANGE,
        Fmin | Fmax => Facts::AFN | Facts::NNAN,
        _ => Facts::AFN,
    };
    isa.has(Features::MVE_FP) && operation.facts.contains(needed) && operation.input.lane_bits() == 32
}

fn vector(isa: &Thumb2, operation: &Operation) -> Option<Cost> {
    use Opcode::*;
    let Operation { opcode, ty, input, .. } = *operation;
    let (integer, memory) = (Cost::of(&VADD), Cost::of(&VLDRW));
    let either = Cost { timing: &timing::V_INTEGER_OR_PRODUCT, count: 1 };
    let (lane_bits, sum_bits) = (input.lane_bits(), ty.bits());
    Some(match opcode {
        Band | Bor | Bxor | Bnot if ty.is_mask() => simple(1 + u8::from(opcode != Band && opcode != Bnot)),
        Band | Bor | Bxor | Bnot | Vselect => integer,
        MaskCast => simple(0),
        MaskToVector => integer,
        ActiveLanes if ty.lane_bits() < 64 => simple(1),
        VanyTrue | VallTrue if input.is_mask() => simple(2),
        Splat if ty.is_mask() => simple(2),
        Splat => integer.times(if ty.lane_bits() == 64 { 3 } else { 1 }),
        Vconst if !ty.is_mask() => memory,
        Extractlane => Cost::of(&VEXTRACT_32).times(input.lane_bytes().div_ceil(4) as u8),
        Insertlane => integer.times(input.lane_bytes().div_ceil(4) as u8),
        Valign => memory.times(4),
        Shuffle | Swizzle => Cost::of(&GATHER_8).times(4),
        Load2 | Load4 | Store2 | Store4 if ty.lane_bits() < 64 && operation.align() >= ty.lane_bytes() => {
            memory.times(opcode.interleave() as u8)
        }
        _ if matches!(opcode.format(), Format::Gather | Format::Scatter) => {
            let bits = opcode.memory_lane_bits().unwrap_or(ty.lane_bits());
            let is_possible = ty.lane_bits() < 64 && bits <= ty.lane_bits() && operation.align() >= bits / 8;
            is_possible.then(|| Cost::of(&GATHER_8).times(ty.lane_count().div_ceil(6) as u8))?
        }
        _ if lane_bits == 64 || input == VOID => return None,
        Vreverse => integer.times(4),
        VzipLow | VzipHigh | VunzipEven | VunzipOdd | Inarrow => memory.times(4),
        SwidenLow | SwidenHigh | UwidenLow | UwidenHigh if lane_bits < 32 => memory.times(3),
        Snarrow | Unarrow | Uunarrow => memory.times(5),
        _ if (input.is_float() || ty.is_float()) && !suits_mve_floats(isa, operation) => return None,
        Fcmp | MaskFcmp if matches!(operation.payload, Payload::FloatCC(cc) if float_lanes_test(cc).is_none()) => {
            return None;
        }
        MaskIcmp | MaskFcmp => Cost::of(&VCMP),
        Icmp | Fcmp => Cost::of(&VCMP).times(2),
        VanyTrue | VallTrue => Cost::of(&VCMP).times(3),
        VhighBits if lane_bits == 8 && operation.ty.bits() <= 32 => Cost::of(&VCMP).times(2),
        // A loop does these by products, if that evens out its pipes.
        Iadd | Isub if !operation.uniform => either,
        Ishl | Sshr | SshrRound if operation.constant.is_some() => either,
        SwidenEven | SwidenOdd | UwidenEven | UwidenOdd if lane_bits < 32 => either,
        Ishl | Ushr | Sshr | UshrRound | SshrRound => {
            let form = if matches!(opcode, UshrRound | SshrRound) { &VRSHR_8 } else { &VSHR_8 };
            Cost::of(form).times(if operation.uniform { 1 } else { 3 })
        }
        Bitrev | Bswap => integer,
        InarrowZip => Cost::of(&VMOVN_TOP),
        SnarrowZip | UnarrowZip | UunarrowZip => Cost::of(&VQMOVN).times(2),
        Sdot | Udot | Ssum | Usum if !ty.is_vector() && (sum_bits <= 32 || lane_bits > 8) => Cost::of(&VMLAVA),
        Usad | Ssad if !ty.is_vector() && sum_bits <= 32 => Cost::of(&VABAV),
        ReduceIadd => Cost::of(&VADDV),
        ReduceSmin | ReduceSmax | ReduceUmin | ReduceUmax => Cost::of(&VMINV),
        _ => Cost::of(lanewise_form(opcode, input, ty)?.0),
    })
}
