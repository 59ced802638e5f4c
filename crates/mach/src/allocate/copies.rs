//! The last walk over allocated code: real moves for copies, and none that changes nothing.

use smallvec::SmallVec;

use crate::{Form, Isa, MFunction, OptLevel, Reg, RegSet, Regs, Traits, pseudo};

/// How many moves are remembered.
const RECENT: usize = 6;

/// A move after which its two registers are still equal.
struct Move {
    form: &'static Form,
    ends: [Reg; 2],
    units: RegSet,
}

/// Also removes what only served SSA form, and notes in the frame which registers are written and whether there are
/// calls.
pub(super) fn expand(func: &mut MFunction, isa: &dyn Isa) {
    let (file, frame) = (isa.registers(), &mut func.frame);
    let is_scheduled = func.options.level != OptLevel::O0;
    let mut recent = SmallVec::<[Move; RECENT]>::new();
    for &block in &func.layout {
        let data = &mut func.blocks[block];
        data.params = Regs::new();
        data.edges.iter_mut().for_each(|edge| edge.args = Regs::new());
        recent.clear();
        data.insts.retain_mut(|inst| {
            let is_copy = *inst.form == pseudo::COPY;
            let ends = match &inst.operands[..] {
                [to, from, ..] if is_copy || inst.is(Traits::MOVE) => to.reg().zip(from.reg()),
                _ => None,
            };
            if let Some((to, from)) = ends {
                if is_copy && to != from {
                    *inst = isa.copy(to, from);
                }
                let is_undone = |known: &Move| known.form == inst.form && known.ends == [from, to];
                if to == from || recent.iter().any(is_undone) {
                    return false;
                }
            }
            if inst.is_pseudo() {
                return *inst.form == pseudo::BARRIER && is_scheduled || *inst.form == pseudo::CONTINUE;
            }
            if inst.is(Traits::EXIT) {
                return true;
            }
            let writes = inst.effects(file).1;
            frame.has_calls |= inst.is(Traits::CALL);
            frame.written |= writes;
            if !recent.is_empty() {
                recent.retain(|known| !known.units.intersects(writes) && !inst.is(Traits::CALL | Traits::BARRIER));
            }
            if let Some(ends) = ends.filter(|_| inst.is(Traits::MOVE) && inst.guard.is_none() && recent.len() < RECENT)
            {
                recent.push(Move { form: inst.form, ends: ends.into(), units: writes | inst.units(1, file) });
            }
            true
        });
    }
    frame.saved = (frame.written & file.callee_saved & file.allocatable) - file.pinned_units(func.options);
}
