//! Gives the low callee-saved registers, which 16-bit forms need, to the values named most often.
//!
//! The allocator treats `r4` to `r11` alike, and so does every call, so they can be exchanged
//! throughout a function.

use core::cmp::Reverse;

use looplift_ir::Collect;
use looplift_mach::{Class, MFunction, Operand, OptLevel, RegSet};
use smallvec::SmallVec;

use crate::forms::PINNED;

const CALLEE_SAVED: u32 = 0xff0;
const HIGH: u32 = 0xf00;

pub(super) fn run(func: &mut MFunction) {
    let pinned = u32::from(func.options.pinned_register) << PINNED.number;
    let mut movable = CALLEE_SAVED & !pinned;
    if func.frame.saved.units(Class::Int) & movable & HIGH == 0 {
        return;
    }
    let mut weights = [0_u64; 16];
    for &block in &func.layout {
        let data = &func.blocks[block];
        let weight = if func.options.level == OptLevel::Os || data.cold { 1 } else { 1 << data.depth.min(8) };
        for inst in &data.insts {
            for (index, operand) in inst.operands.iter().enumerate() {
                let Some(reg) = operand.reg().filter(|reg| reg.class() == Class::Int) else { continue };
                weights[reg.index()] += weight;
                if !inst.form.fields.get(index).is_some_and(|field| field.fits(8) && field.fits(9)) {
                    movable &= !(1 << reg.number);
                }
            }
        }
    }
    let places: SmallVec<[usize; 8]> = (0..16).filter(|number| movable >> number & 1 != 0).collected();
    let mut by_weight = places.clone();
    by_weight.sort_unstable_by_key(|&number| (Reverse(weights[number]), number));
    let mut renumbered: [u32; 16] = core::array::from_fn(|number| number as u32);
    by_weight.into_iter().zip(places).for_each(|(old, new)| renumbered[old] = new as u32);

    for &block in &func.layout {
        for operand in func.blocks[block].insts.iter_mut().flat_map(|inst| &mut inst.operands) {
            for access in [Operand::used_mut, Operand::defined_mut] {
                if let Some(reg) = access(operand).filter(|reg| reg.class() == Class::Int) {
                    reg.number = renumbered[reg.index()];
                }
            }
        }
    }
    for set in [&mut func.frame.saved, &mut func.frame.written] {
        let old = set.units(Class::Int);
        let new = (0..16).filter(|number| old >> number & 1 != 0).map(|number| 1 << renumbered[number]).sum();
        *set = (*set - RegSet::of(Class::Int, old)) | RegSet::of(Class::Int, new);
    }
}
