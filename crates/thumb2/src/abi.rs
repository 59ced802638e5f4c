//! Where arguments go, under the AAPCS and its VFP variant.

use alloc::vec::Vec;

use looplift_ir::{AbiParam, Collect, Signature, Type};
use looplift_mach::{CallLayout, Class, Isa, Place, Reg};
use smallvec::{SmallVec, smallvec};

use crate::forms::gpr;
use crate::{FloatAbi, Thumb2};

/// The number of general registers that carry arguments.
pub(crate) const ARGUMENT_REGISTERS: u32 = 4;

type Places = SmallVec<[Place; 2]>;

pub(crate) fn layout(isa: &Thumb2, signature: &Signature) -> Option<CallLayout> {
    let uses_fpu = isa.float_abi == FloatAbi::Hard && signature.variadic_after.is_none();
    let (returns, after_returns) = Allocator::run(isa, uses_fpu, &signature.returns);
    let (params, after_params) = Allocator::run(isa, uses_fpu, &signature.params);
    (after_returns.stack_bytes == 0).then_some(CallLayout { params, returns, stack_bytes: after_params.stack_bytes })
}

/// Where a variadic function's unnamed arguments start, from its stack arguments. Its prologue
/// saves the argument registers just below those.
pub(crate) fn unnamed_offset(isa: &Thumb2, signature: &Signature) -> i32 {
    let (_, after) = Allocator::run(isa, false, &signature.params);
    after.stack_bytes as i32 - 4 * (ARGUMENT_REGISTERS - after.next_general) as i32
}

fn words(ty: Type) -> u32 {
    if ty.is_mask() { 1 } else { ty.bytes().div_ceil(4) }
}

struct Allocator<'a> {
    isa: &'a Thumb2,
    next_general: u32,
    /// A bit for each free `s` register.
    free_floats: u32,
    stack_bytes: u32,
}

impl<'a> Allocator<'a> {
    fn run(isa: &'a Thumb2, uses_fpu: bool, mut params: &[AbiParam]) -> (Vec<Places>, Allocator<'a>) {
        let mut state = Allocator { isa, next_general: 0, free_floats: 0xffff, stack_bytes: 0 };
        let mut places = Vec::with_capacity(params.len());
        while let Some(first) = params.first() {
            let (pieces, rest) = params.split_at(usize::from(first.pieces).clamp(1, params.len()));
            let ty = first.value_type;
            let is_homogeneous = pieces.len() <= 4 && pieces.iter().all(|piece| piece.value_type == ty);
            let suits_fpu = uses_fpu && is_homogeneous && (ty.is_float() || ty.is_vector() && !ty.is_mask());
            let is_aligned = first.align >= 8 || pieces.iter().any(|piece| words(piece.value_type) > 1);
            let is_placed = match (first.on_stack, suits_fpu) {
                (true, _) => false,
                (false, true) => state.take_floats(ty, pieces.len() as u32, &mut places),
                (false, false) => state.take_general(pieces, is_aligned, &mut places),
            };
            if !is_placed {
                state.stack_bytes = state.stack_bytes.next_multiple_of(if is_aligned { 8 } else { 4 });
                places.extend(pieces.iter().map(|piece| state.take_stack(piece.value_type)));
            }
            params = rest;
        }
        (places, state)
    }

    /// Whether a value is exactly one wide register. With MVE an `f64` is only half of one.
    fn fills_wide_register(&self, ty: Type) -> bool {
        self.isa.classes(ty) == Some(&[Class::VecWide]) && words(ty) == self.isa.registers.width(Class::VecWide)
    }

    fn take_floats(&mut self, ty: Type, count: u32, places: &mut Vec<Places>) -> bool {
        let units = words(ty);
        let run = u32::MAX >> 32u32.saturating_sub(units * count);
        let Some(start) = (0..16).step_by(units as usize).find(|start| !self.free_floats >> start & run == 0) else {
            // Once one has gone to the stack, no later argument fills a gap.
            self.free_floats = 0;
            return false;
        };
        self.free_floats &= !(run << start);
        places.extend((0..count).map(|piece| start + piece * units).map(|first| match self.fills_wide_register(ty) {
            true => smallvec![Place::Reg(Reg::physical(Class::VecWide, first))],
            false => (first..first + units).map(|unit| Place::Reg(Reg::physical(Class::Vec, unit))).collected(),
        }));
        true
    }

    fn take_general(&mut self, pieces: &[AbiParam], is_aligned: bool, places: &mut Vec<Places>) -> bool {
        if is_aligned {
            self.next_general = self.next_general.next_multiple_of(2);
        }
        let total: u32 = pieces.iter().map(|piece| words(piece.value_type)).sum();
        let may_split = self.next_general < ARGUMENT_REGISTERS && self.stack_bytes == 0;
        if self.next_general + total > ARGUMENT_REGISTERS && !may_split {
            self.next_general = ARGUMENT_REGISTERS;
            return false;
        }
        places.extend(pieces.iter().map(|piece| (0..words(piece.value_type)).map(|_| self.take_word()).collected()));
        true
    }

    fn take_word(&mut self) -> Place {
        if self.next_general == ARGUMENT_REGISTERS {
            return self.take_bytes(Class::Int, 4);
        }
        self.next_general += 1;
        Place::Reg(gpr(self.next_general - 1))
    }

    fn take_stack(&mut self, ty: Type) -> Places {
        if self.fills_wide_register(ty) {
            return smallvec![self.take_bytes(Class::VecWide, ty.bytes())];
        }
        let class = if self.isa.is_in_fpu(ty) { Class::Vec } else { Class::Int };
        (0..words(ty)).map(|_| self.take_bytes(class, 4)).collected()
    }

    fn take_bytes(&mut self, class: Class, bytes: u32) -> Place {
        self.stack_bytes += bytes;
        Place::Stack(class, self.stack_bytes - bytes)
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use looplift_ir::types::{F32, F64, I32, I64};

    use super::*;

    fn places(cpu: &str, signature: &Signature) -> Vec<Places> {
        layout(&Thumb2::new(cpu, FloatAbi::Hard, &[]).unwrap(), signature).unwrap().params
    }

    #[test]
    fn floats_fill_gaps_only_until_one_goes_to_the_stack() {
        let second_single = Place::Reg(Reg::physical(Class::Vec, 1));
        assert_eq!(places("cortex-a7", &Signature::new(&[F32, F64, F32], &[]))[2][..], [second_single]);
        let crowded = places("cortex-a7", &Signature::new(&[&[F32][..], &[F64; 8], &[F32]].concat(), &[]));
        assert_eq!((crowded[8][0], crowded[9][0]), (Place::Stack(Class::VecWide, 0), Place::Stack(Class::Vec, 8)));
    }

    #[test]
    fn unnamed_doublewords_are_aligned_and_avoid_the_fpu() {
        for (count, ty) in (0..8).flat_map(|count| [(count, I64), (count, F64)]) {
            let types = [vec![I32; count], vec![ty]].concat();
            let signature = Signature { variadic_after: Some(0), ..Signature::new(&types, &[]) };
            let expected = match count.next_multiple_of(2) as u32 {
                word @ ..4 => Place::Reg(gpr(word)),
                word => Place::Stack(Class::Int, 4 * (word - 4)),
            };
            assert_eq!(places("cortex-m4", &signature)[count][0], expected, "{ty} after {count} words");
        }
    }
}
