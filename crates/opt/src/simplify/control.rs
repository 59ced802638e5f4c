//! Control-flow clean-up: needless parameters, empty blocks, needless branches and chains of blocks.

use looplift_ir::graph::Cfg;
use looplift_ir::{Block, Collect, Edge, Function, Opcode, Payload, Value, ValueDef};

use super::dead::retain_params;
use crate::analysis::edge;
use crate::edit::{merge_successor, set_jump};

/// Cleans up, resolves aliases, puts the layout in reverse postorder, and gives the resulting graph.
pub fn tidy(func: &mut Function) -> Cfg {
    let cfg = Cfg::new(func);
    tidy_graph(func, cfg, true)
}

/// The same, given the function's graph and whether an operand may be an alias.
pub(super) fn tidy_graph(func: &mut Function, mut cfg: Cfg, mut has_aliases: bool) -> Cfg {
    const ROUNDS: usize = 8;
    for _ in 0..ROUNDS {
        cfg.drop_unreachable(&mut func.layout);
        let (replaced, merged) = (remove_trivial_params(func, &cfg), merge_chains(func, &cfg));
        if core::mem::take(&mut has_aliases) || replaced || merged {
            func.resolve_aliases();
        }
        if !(skip_empty_blocks(func, &cfg) | merged) {
            break;
        }
        cfg = Cfg::new(func);
    }
    func.layout.clear();
    func.layout.extend_from_slice(cfg.order());
    cfg
}

/// Only joins the blocks that always run one after the other. Every later stage pays for each block.
pub fn join_blocks(func: &mut Function) {
    let cfg = Cfg::new(func);
    cfg.drop_unreachable(&mut func.layout);
    let has_params = |&block: &Block| cfg.predecessors(block).len() == 1 && !func.blocks[block].params.is_empty();
    let leaves_aliases = func.layout.iter().any(has_params);
    if merge_chains(func, &cfg) {
        let blocks = &func.blocks;
        func.layout.retain(|&block| !blocks[block].insts.is_empty());
    }
    if leaves_aliases {
        func.resolve_aliases();
    }
}

/// The one value other than `param` itself among `args`, if there is just one.
pub(super) fn only_value(func: &Function, param: Value, args: impl Iterator<Item = Value>) -> Option<Value> {
    let mut others = args.map(|arg| func.resolve(arg)).filter(|&arg| arg != param);
    let first = others.next()?;
    others.all(|other| other == first).then_some(first)
}

/// Tells whether there were any.
fn remove_trivial_params(func: &mut Function, cfg: &Cfg) -> bool {
    // A value that nested loops only pass along goes from the inside out, so the order alternates.
    const SWEEPS: usize = 4;
    let blocks = &cfg.order()[1..];
    for sweep in 0..SWEEPS {
        let mut changed = false;
        for position in 0..blocks.len() {
            let block = blocks[if sweep % 2 == 0 { position } else { blocks.len() - 1 - position }];
            for index in 0..func.blocks[block].params.len() {
                let param = func.blocks[block].params[index];
                let args = cfg.predecessors(block).iter().map(|&from| edge(func, from).args[index]);
                if let Some(only) = only_value(func, param, args).filter(|_| func.resolve(param) == param) {
                    func.replace_value(param, only);
                }
            }
            changed |= !func.blocks[block].params.is_empty()
                && retain_params(func, cfg, block, &|func, param| !matches!(func.value_def(param), ValueDef::Alias(_)));
        }
        if !changed {
            return sweep > 0;
        }
    }
    true
}

/// Appends each block to the one that alone jumps to it, and leaves it empty.
fn merge_chains(func: &mut Function, cfg: &Cfg) -> bool {
    let mut changed = false;
    for &block in cfg.order() {
        while let [Edge { block: next, .. }] = func.blocks[block].edges[..]
            && cfg.predecessors(next).len() == 1
            && func[func.terminator(block)].opcode == Opcode::Jump
        {
            merge_successor(func, block);
            changed = true;
        }
    }
    changed
}

/// Whether a block holds nothing but a terminator with this opcode.
fn is_only(func: &Function, block: Block, opcode: Opcode) -> bool {
    matches!(func.blocks[block].insts[..], [only] if func[only].opcode == opcode)
}

/// Leads edges past blocks that only jump, and makes jumps of branches that have one way to go.
fn skip_empty_blocks(func: &mut Function, cfg: &Cfg) -> bool {
    let mut uses = None;
    let mut changed = false;
    // From the back, so that a run of empty blocks takes one step.
    for &block in cfg.order().iter().rev() {
        for index in 0..func.blocks[block].edges.len() {
            let through = func.blocks[block].edges[index].block;
            // Skipping a loop's header would fuse it with the loop inside.
            let is_header = || {
                cfg.predecessors(through)
                    .iter()
                    .rev()
                    .take(64)
                    .any(|from| cfg.position(from.block) >= cfg.position(through))
            };
            if !is_only(func, through, Opcode::Jump) || cfg.position(through) <= cfg.position(block) || is_header() {
                continue;
            }
            let (params, onward) = (&func.blocks[through].params, &func.blocks[through].edges[0]);
            let passed = |param: Value| onward.args.iter().filter(|&&arg| arg == param).count() as u32;
            if params.len() > 32
                || params.iter().any(|&param| uses.get_or_insert_with(|| func.use_counts())[param] != passed(param))
            {
                continue;
            }
            let args = &func.blocks[block].edges[index].args;
            let rename = |arg: &Value| params.iter().position(|param| param == arg).map_or(*arg, |at| args[at]);
            let skipping = Edge { block: onward.block, args: onward.args.iter().map(rename).collected() };
            if let Some(uses) = &mut uses {
                args.iter().for_each(|&arg| uses[arg] -= 1);
                skipping.args.iter().for_each(|&arg| uses[arg] += 1);
            }
            let (branch, loses_hint) =
                (func.terminator(block), func.blocks[through].cold && !func.blocks[skipping.block].cold);
            if loses_hint && !func.blocks[block].cold && func[branch].opcode == Opcode::Brif {
                func[branch].payload = Payload::Percent(if index == 0 { 0 } else { 100 });
            }
            func.blocks[block].edges[index] = skipping;
            changed = true;
        }
        changed |= remove_branch(func, block);
    }
    changed
}

fn remove_branch(func: &mut Function, block: Block) -> bool {
    let Some(branch) = func.blocks[block].insts.last().map(|&inst| &func[inst]) else { return false };
    if !matches!(branch.opcode, Opcode::Brif | Opcode::BrTable)
        || func.operands_of::<1>(branch.args[0], Opcode::LoopDec).is_some()
    {
        return false;
    }
    let mut live = func.blocks[block].edges.iter().filter(|edge| !is_only(func, edge.block, Opcode::Unreachable));
    let Some(only) = live.next().filter(|&first| live.all(|edge| edge == first)).cloned() else { return false };
    set_jump(func, block, only);
    true
}
