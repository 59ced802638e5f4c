//! Improvements to machine code in SSA form that need to see all the uses of a register.

mod in_place;
mod pairs;
mod predicate;
mod update;

use alloc::vec::Vec;

use looplift_ir::Block;
use looplift_mach::{MFunction, Reg, Site};

pub(crate) fn run(func: &mut MFunction) {
    update::run(func);
    predicate::run(func);
    pairs::fuse_accumulators(func);
    pairs::join_carried_halves(func);
    in_place::run(func);
    pairs::join_parameters(func);
    pairs::skip_combinations(func);
}

/// Where each virtual register is defined, and how often it is read.
struct Definitions {
    sites: Vec<Option<Site>>,
    use_counts: Vec<u32>,
}

impl Definitions {
    fn of(func: &MFunction) -> Definitions {
        Definitions { sites: func.definitions(), use_counts: func.use_counts() }
    }

    /// The position of the instruction that defines a register, if that is in `block`.
    fn position(&self, reg: Reg, block: Block) -> Option<usize> {
        let Site { block: home, index } = (*self.sites.get(reg.index()).filter(|_| reg.is_virtual())?)?;
        (home == block).then_some(index as usize)
    }

    fn use_count(&self, reg: Reg) -> u32 {
        self.use_counts[reg.index()]
    }
}
