//! Counts the registers that a loop needs, to price its spills and the room for more copies of its body.

use core::mem::replace;

use looplift_ir::{Inst, Opcode, Value};
use looplift_mach::Class;

use super::Pricer;

/// How a loop fits its registers.
pub struct Fit {
    /// The cycles that it loses to values which do not fit.
    pub spills: u32,
    pub is_crowded: bool,
    pub room: u32,
}

impl Pricer<'_> {
    /// The units of the general and of the vector file that a value takes.
    fn units(&self, value: Value) -> [u32; 2] {
        let classes: &[Class] = match self.opcode_of(value) {
            Some(Opcode::Iconst) => &[],
            Some(Opcode::Splat) if !self.values[value].stands_alone => &[Class::Int],
            _ => self.isa.classes(self.func.value_type(value)).unwrap_or(&[]),
        };
        let mut units = [0; 2];
        for &class in classes {
            if let Some(file) = [Class::Int, Class::Vec].iter().position(|&file| file == class.single()) {
                units[file] += self.isa.registers().width(class);
            }
        }
        units
    }

    pub(super) fn fit(&mut self, insts: &[Inst], section: usize) -> Fit {
        let (func, registers, live) = (self.func, self.isa.registers(), section + 1);
        let (mut now, mut most, mut carried) = ([0; 2], [0; 2], [0; 2]);
        let is_work = |this: &Self, inst: Inst| func.results(inst).first().is_none_or(|&it| !this.values[it].is_linear);
        let change = |total: &mut [u32; 2], units: [u32; 2], apply: fn(u32, u32) -> u32| {
            *total = [apply(total[0], units[0]), apply(total[1], units[1])];
        };
        // Invariants, pointers and carried values hold their registers throughout.
        for &inst in insts {
            for &arg in if is_work(self, inst) { &func[inst].args[..] } else { &[] } {
                let placed = &mut self.values[arg];
                let is_shared = placed.section < section || placed.is_linear;
                if (is_shared || func.def(arg).is_none()) && replace(&mut placed.is_live_in, live) != live {
                    let units = self.units(arg);
                    change(&mut now, units, u32::wrapping_add);
                    change(&mut carried, if is_shared { [0; 2] } else { units }, u32::wrapping_add);
                }
            }
        }
        for &inst in insts.iter().rev() {
            if !is_work(self, inst) {
                continue;
            }
            for &result in func.results(inst).iter().filter(|&&result| self.values[result].is_live_in == live) {
                change(&mut now, self.units(result), u32::wrapping_sub);
            }
            for &arg in &func[inst].args {
                if replace(&mut self.values[arg].is_live_in, live) != live {
                    change(&mut now, self.units(arg), u32::wrapping_add);
                }
            }
            change(&mut most, now, u32::max);
        }
        let vector_units = (self.isa.machine().vector_bytes[0] / registers.vector_unit_bytes.max(1)).max(1);
        let counts = [registers.count(Class::Int) - 1, registers.count(Class::Vec)];
        // Another copy carries as much again, and has some temporaries of its own.
        let room = |file: usize| {
            let spare = counts[file].checked_sub(most[file]);
            spare.map_or(0, |spare| (2 * spare).checked_div(3 * carried[file]).map_or(u32::MAX, |more| 1 + more))
        };
        Fit {
            spills: most[0].saturating_sub(counts[0]) + 3 * most[1].saturating_sub(counts[1]).div_ceil(vector_units),
            is_crowded: 3 * most[1] > 2 * counts[1],
            room: room(0).min(room(1)),
        }
    }
}
