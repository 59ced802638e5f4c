//! Evens out a loop's work between MVE's integer and multiply pipes, which overlap.
//!
//! Sums, shifts and widenings are products too: by one, or by a power of two.

use alloc::vec::Vec;

use looplift_ir::Block;
use looplift_mach::{Class, Form, MInst, Operand, Reg};

use super::Refiner;
use crate::forms::timing::{INTEGER, MEMORY, MULTIPLY};
use crate::forms::*;

/// The most registers that a loop spends on factors.
const MAX_FACTORS: usize = 3;
const VECTOR_REGISTERS: usize = 8;

/// The product that does what an instruction does.
struct Product {
    form: &'static Form,
    addend: Option<Reg>,
    source: Reg,
    factor: i32,
    /// The logarithm of the bytes in a lane.
    size: i32,
}

/// About how many vectors a loop's block holds at once. Those from outside it also live past their last use.
fn most_live_vectors(insts: &[MInst]) -> usize {
    let (mut live, mut most) = (Vec::new(), 0);
    for inst in insts.iter().rev() {
        live.retain(|&reg| inst.defs().all(|def| def.whole() != reg));
        for reg in inst.uses().map(Reg::whole).filter(|reg| reg.class() == Class::VecWide) {
            if !live.contains(&reg) {
                live.push(reg);
            }
        }
        most = most.max(live.len());
        if most >= VECTOR_REGISTERS {
            break;
        }
    }
    most + live.len() / 2
}

impl Refiner<'_> {
    pub(super) fn balance_pipes(&mut self, block: Block) {
        let mut insts = core::mem::take(&mut self.func.blocks[block].insts);
        let is_on = |inst: &MInst, pipe: u16| {
            let is_dead =
                inst.defs().next().is_some_and(|reg| reg.is_virtual() && self.uses.get(reg.index()) == Some(&0));
            !is_dead && inst.form.timing.needs.iter().any(|need| need.units == pipe && need.cycles == 2)
        };
        let [mut integer, mut multiply, memory] =
            [INTEGER, MULTIPLY, MEMORY].map(|pipe| insts.iter().filter(|inst| is_on(inst, pipe)).count());
        if integer <= memory.max(multiply + 1) {
            self.func.blocks[block].insts = insts;
            return;
        }
        let (mut chosen, mut factors) = (Vec::<(usize, Product)>::new(), Vec::new());
        let has_spare_vector = most_live_vectors(&insts) < VECTOR_REGISTERS - 1;
        // Neighbours overlap best if they alternate, so each second of a run goes first.
        for alternates in [true, false] {
            let mut follows_integer = false;
            for (index, inst) in insts.iter().enumerate() {
                let is_integer = is_on(inst, INTEGER) && chosen.iter().all(|done| done.0 != index);
                let is_due = is_integer && (follows_integer || !alternates) && integer > memory.max(multiply + 1);
                follows_integer = is_integer || follows_integer && inst.form.timing.needs.len() == 1;
                let Some(product) = is_due.then(|| self.as_product(inst, block)).flatten() else { continue };
                let key = (product.factor, (product.form == &VMULL).then_some(product.size));
                let has_room = key.1.is_none()
                    || has_spare_vector && factors.iter().all(|known: &(_, Option<_>)| known.1.is_none());
                if !factors.contains(&key) && factors.len() < MAX_FACTORS && has_room {
                    factors.push(key);
                }
                if factors.contains(&key) {
                    (integer, multiply, follows_integer) = (integer - 1, multiply + 1, false);
                    chosen.push((index, product));
                }
            }
        }
        let mut constants = Vec::new();
        for &(factor, lanes) in &factors {
            constants.push(match lanes {
                Some(size) => {
                    MInst::new([&VCONST_8, &VCONST_16][size as usize], (self.func.new_reg(Class::VecWide), factor))
                }
                None => MInst::new(constant_form(factor), (self.func.new_reg(Class::Int), factor)),
            });
        }
        for (index, Product { form, addend, source, factor, size }) in chosen {
            let key = (factor, (form == &VMULL).then_some(size));
            let constant = &constants[factors.iter().position(|&known| known == key).expect("it was listed")];
            let (old, to) = (&insts[index], insts[index].reg(0));
            let result = addend.map_or(to.into(), |from| Operand::Modify { from, to });
            let mut operands = alloc::vec![result, source.into(), constant.reg(0).into(), size.into()];
            operands.extend(old.operands[3..].iter().filter(|_| form == &VMULL));
            insts[index] = old.replaced_by(MInst::new(form, &operands[..]));
        }
        constants.append(&mut insts);
        self.func.blocks[block].insts = constants;
    }

    fn as_product(&self, inst: &MInst, block: Block) -> Option<Product> {
        let (form, is_signed) = (inst.form, inst.index_of(b'u').is_some_and(|index| inst.imm(index) == 0));
        let sized = |forms: [&Form; 3]| forms.iter().position(|&other| other == form).map(|size| size as i32);
        if inst.guard.is_some() || inst.uses().any(|reg| reg != reg.whole()) {
            return None;
        }
        if form == &VADD || form == &VSUB {
            // The product adds to a register, whose value must end here.
            let is_spent = |&(kept, _): &(Reg, Reg)| {
                kept.is_virtual()
                    && self.uses[kept.index()] == 1
                    && self.definitions[kept.index()].is_some_and(|site| site.block == block)
            };
            let (x, y) = (inst.reg(1), inst.reg(2));
            let (kept, term) = [(x, y), (y, x)].into_iter().take(if form == &VADD { 2 } else { 1 }).find(is_spent)?;
            let factor = if form == &VADD { 1 } else { -1 };
            return Some(Product { form: &VMLA, addend: Some(kept), source: term, factor, size: inst.imm(3) });
        }
        let (form, factor, size) = if form == &VMOVL {
            (&VMULL, 1, inst.imm(2))
        } else if let Some(size) = sized([&VSHL_8, &VSHL_16, &VSHL_32]) {
            (&VMUL_R, 1 << inst.imm(2), size)
        } else {
            let rounded = sized([&VRSHR_8, &VRSHR_16, &VRSHR_32]).map(|size| (&VQRDMULH_R, size));
            let (form, size) = rounded.or(sized([&VSHR_8, &VSHR_16, &VSHR_32]).map(|size| (&VQDMULH_R, size)))?;
            let exponent = Some((8 << size) - 1 - inst.imm(2)).filter(|&exponent| is_signed && exponent >= 0)?;
            (form, 1 << exponent, size)
        };
        Some(Product { form, addend: None, source: inst.reg(1), factor, size })
    }
}
