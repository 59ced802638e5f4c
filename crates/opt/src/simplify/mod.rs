//! `simplify`: folding, value numbering, redundant memory accesses, dead code and control flow.
//!
//! The work is one walk down the dominator tree, which reaches a block after every block that
//! enters it from the front. Afterwards all constants and addresses are pooled at the start
//! of the entry block; code generation forms them again where they are used.

mod control;
mod dead;
mod folder;
mod memory;
mod rules;
mod table;
mod walk;
mod widen;

pub use control::join_blocks;
pub(crate) use control::tidy;
pub(crate) use dead::remove_dead_code;
pub(crate) use folder::{Folder, Numbering};
use looplift_ir::Function;
use looplift_ir::graph::Cfg;
pub(crate) use memory::reload;

use crate::Context;
use control::tidy_graph;
use walk::Change;

/// Simplifies a function.
pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    // A folded branch can make a loop's parameters trivial, which the walk has already passed.
    const ROUNDS: usize = 3;
    let mut cfg = tidy(func);
    widen::run(func, &cfg);
    for _ in 0..ROUNDS {
        let change = walk::run(func, cx, &cfg);
        if change != Change::None {
            cfg = Cfg::new(func);
            cfg = tidy_graph(func, cfg, false);
        }
        if change != Change::Folded {
            break;
        }
    }
    if dead::sweep(func, &cfg) {
        tidy_graph(func, cfg, false);
    }
    false
}

/// Removes dead code and empty blocks, and folds nothing.
pub fn clean_up(func: &mut Function, _: &mut Context) -> bool {
    let cfg = remove_dead_code(func);
    tidy_graph(func, cfg, false);
    false
}
