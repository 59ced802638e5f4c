//! Puts an IT or VPT instruction before each run of guarded ones.

use alloc::vec::Vec;

use looplift_mach::{MInst, Traits};

use crate::forms::*;

const MAX_LENGTH: usize = 4;

/// Moves `insts` to `out`, opening the blocks that they need.
pub(super) fn open_blocks(insts: &mut Vec<MInst>, out: &mut Vec<MInst>) {
    let mut rest = insts.drain(..);
    while let Some(first) = rest.as_slice().first() {
        let length = match (Cond::guarding(first), first.guard) {
            (Some(cond), _) => open_it(cond, rest.as_slice(), out),
            (None, Some(_)) => open_vpt(rest.as_slice(), out),
            (None, None) => 1,
        };
        out.extend(rest.by_ref().take(length));
    }
}

/// Opens a block for the first of `insts`, and gives its length.
fn open_it(first: Cond, insts: &[MInst], out: &mut Vec<MInst>) -> usize {
    let (mut block, mut length) = (i32::from(first.0) << 4, 0);
    for inst in insts.iter().take(MAX_LENGTH) {
        let Some(cond) = Cond::guarding(inst).filter(|&cond| cond == first || cond == first.inverse()) else { break };
        block |= i32::from(cond.0 & 1) << (4 - length);
        length += 1;
        if inst.is(Traits::BRANCH | Traits::CALL) {
            break;
        }
    }
    out.push(MInst::new(&IT, block | 16 >> length));
    length
}

/// As `open_it`. A comparison just before the block opens it itself.
fn open_vpt(insts: &[MInst], out: &mut Vec<MInst>) -> usize {
    let length = insts.iter().take(MAX_LENGTH).take_while(|inst| inst.guard == PREDICATED).count();
    let comparison = out.last_mut().filter(|last| last.guard.is_none());
    match comparison.and_then(|last| Some((last.form.variant(OPENING_BLOCK)?, last))) {
        Some((form, last)) => {
            last.form = form;
            last.operands.push((length as i32).into());
        }
        None => out.push(MInst::new(&VPST, length as i32)),
    }
    length
}
