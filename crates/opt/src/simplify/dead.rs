//! Removes the instructions and block parameters that no effect depends on.

use alloc::vec;
use alloc::vec::Vec;

use cranelift_entity::EntityRef;
use looplift_ir::graph::Cfg;
use looplift_ir::{Block, Collect, Function, Value, ValueDef};

use crate::analysis::edge;

/// Removes dead instructions and parameters, and resolves aliases. Gives the graph, which that leaves as it was.
pub fn remove_dead_code(func: &mut Function) -> Cfg {
    func.resolve_aliases();
    let cfg = Cfg::new(func);
    cfg.drop_unreachable(&mut func.layout);
    sweep(func, &cfg);
    cfg
}

/// The same where no operand is an alias. Tells whether a block was left with just its terminator.
pub(super) fn sweep(func: &mut Function, cfg: &Cfg) -> bool {
    const UNUSED: u32 = u32::MAX;
    const LIVE: u32 = u32::MAX - 1;
    // For a parameter that is not yet known to be live, its number.
    let mut states = vec![UNUSED; func.value_count()];
    let mut pending = Vec::with_capacity(64);
    for &block in cfg.order() {
        (0..).zip(&func.blocks[block].params).for_each(|(index, param)| states[param.index()] = index);
        let roots = func.blocks[block].insts.iter().map(|&inst| &func[inst]).filter(|data| data.has_side_effects());
        roots.for_each(|data| data.args.iter().for_each(|&arg| pending.push(arg)));
    }
    pending.extend_from_slice(&func.blocks[func.entry()].params);
    while let Some(value) = pending.pop() {
        let state = core::mem::replace(&mut states[value.index()], LIVE);
        match func.value_def(value) {
            _ if state == LIVE => {}
            ValueDef::Result(inst) => func[inst].args.iter().for_each(|&arg| pending.push(arg)),
            _ => {
                let entries = cfg.predecessors(func.def_block(value));
                pending.extend(entries.iter().map(|&from| edge(func, from).args[state as usize]));
            }
        }
    }
    let is_live = |value: Value| states[value.index()] == LIVE;
    let mut emptied = false;
    for &block in cfg.order() {
        let mut insts = core::mem::take(&mut func.blocks[block].insts);
        let before = insts.len();
        insts.retain(|&inst| func.results(inst).iter().any(|&result| is_live(result)) || func[inst].has_side_effects());
        func.blocks[block].insts = insts;
        let lost_params = retain_params(func, cfg, block, &|_, param| is_live(param));
        emptied |= lost_params || (func.blocks[block].insts.len() == 1 && before > 1);
    }
    emptied
}

/// Drops the parameters that fail `keep`, with their arguments, and tells whether there were any.
pub(super) fn retain_params(
    func: &mut Function,
    cfg: &Cfg,
    block: Block,
    keep: &dyn Fn(&Function, Value) -> bool,
) -> bool {
    if func.blocks[block].params.iter().all(|&param| keep(func, param)) {
        return false;
    }
    let kept: Vec<bool> = func.blocks[block].params.iter().map(|&param| keep(func, param)).collected();
    let filter = |values: &mut smallvec::SmallVec<[Value; 4]>| {
        let mut kept = kept.iter();
        values.retain(|_| kept.next() == Some(&true));
    };
    filter(&mut func.blocks[block].params);
    cfg.predecessors(block).iter().for_each(|&from| filter(&mut crate::analysis::edge_mut(func, from).args));
    true
}
