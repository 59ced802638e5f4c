//! Shrinks a module while it keeps some property, such as being compiled wrongly.
//!
//! Each kind of edit is tried on ever shorter runs of its sites. An edit need not keep the meaning,
//! nor even validity: a candidate counts only if it verifies, is smaller, and has the property.

use alloc::vec::Vec;
use core::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap};

use crate::graph::Cfg;
use crate::{Block, Facts, Function, HashSet, Inst, InstBuilder, Module, Opcode, OpcodeBuilder, Payload, Value};

/// Edits those of a function's blocks or instructions whose numbers in layout order are in a range.
#[derive(Clone, Copy)]
enum Edit {
    Block(fn(&mut Function, Block)),
    Inst(fn(&mut Function, Inst)),
}

const EDITS: &[Edit] = &[
    Edit::Block(return_early),
    Edit::Block(|func, block| keep_edge(func, block, 0)),
    Edit::Block(|func, block| keep_edge(func, block, 1)),
    Edit::Inst(|func, inst| replace_with(func, inst, |_| None, 0)),
    Edit::Inst(|func, inst| replace_with(func, inst, |args| args.first(), 1)),
    Edit::Inst(|func, inst| replace_with(func, inst, |args| args.last(), -3)),
    Edit::Inst(|func, inst| func[inst].facts = Facts::empty()),
];

/// Gives a small module for which `is_interesting` holds, given that it does for `module`.
///
/// The functions named in `roots` stay, with their signatures. The test sees only valid modules,
/// but they may loop forever or break their promises, so it should interpret them with a step limit.
pub fn reduce(mut module: Module, roots: &[&str], is_interesting: &mut dyn FnMut(&Module) -> bool) -> Module {
    let mut offer = |module: &mut Module, mut candidate: Module| {
        drop_unused_symbols(&mut candidate, roots);
        let is_better = size(&candidate) < size(module) && crate::verify_module(&candidate).is_ok();
        (is_better && is_interesting(&candidate)).then(|| *module = candidate).is_some()
    };
    loop {
        let before = size(&module);
        for name in module.functions.iter().rev().map(|func| func.name.clone()).collect::<Vec<_>>() {
            for &edit in EDITS {
                let mut run = usize::MAX;
                let mut end = usize::MAX;
                while let Some(index) = module.functions.iter().position(|func| func.name == name).filter(|_| run > 0) {
                    let count = edit.site_count(&module.functions[index]);
                    (run, end) = (run.min(count), end.min(count));
                    let start = end.saturating_sub(run);
                    let mut candidate = module.clone();
                    edit.apply(&mut candidate.functions[index], start..end);
                    offer(&mut module, candidate);
                    (run, end) = if start == 0 { (run / 2, usize::MAX) } else { (run, start) };
                }
            }
        }
        if size(&module) == before {
            return module;
        }
    }
}

impl Edit {
    fn site_count(self, func: &Function) -> usize {
        match self {
            Edit::Block(_) => func.layout.len(),
            Edit::Inst(_) => func.all_insts().count(),
        }
    }

    fn apply(self, func: &mut Function, sites: Range<usize>) {
        match self {
            Edit::Block(edit) => Vec::from(&func.layout[sites]).into_iter().for_each(|block| edit(func, block)),
            Edit::Inst(edit) => {
                let insts: Vec<Inst> = func.all_insts().skip(sites.start).take(sites.len()).collect();
                insts.into_iter().for_each(|inst| edit(func, inst));
            }
        }
        tidy(func);
    }
}

fn size(module: &Module) -> usize {
    let function_size = |func: &Function| {
        let blocks = func.layout.iter().map(|&block| &func.blocks[block]);
        let flow: usize = blocks.map(|block| 4 + block.params.len() + 2 * block.edges.len()).sum();
        let weight = |inst| 2 + 2 * func[inst].args.len() + usize::from(!func[inst].facts.is_empty());
        let is_constant = |&inst: &Inst| func.results(inst).iter().any(|&value| func.lane_constant(value).is_some());
        flow + func.all_insts().map(|inst| if is_constant(&inst) { 1 } else { weight(inst) }).sum::<usize>()
    };
    module.data.len() + module.functions.iter().map(function_size).sum::<usize>()
}

fn return_early(func: &mut Function, block: Block) {
    func.blocks[block].insts.pop();
    let types: Vec<_> = func.signature.returns.iter().map(|result| result.value_type).collect();
    let zeros: Vec<Value> = types.into_iter().map(|ty| func.at_end(block).constant(ty, 0)).collect();
    func.at_end(block).return_(&zeros);
    func.blocks[block].edges.clear();
}

fn keep_edge(func: &mut Function, block: Block, index: usize) {
    if let Some(edge) = func.blocks[block].edges.get(index).cloned() {
        func.blocks[block].insts.pop();
        func.at_end(block).jump(edge.block, &edge.args);
    }
}

/// Removes an instruction. Each result becomes the operand of its type that `choose` picks, or else a constant.
fn replace_with(func: &mut Function, inst: Inst, choose: fn(&[Value]) -> Option<&Value>, constant: i64) {
    let block = func.inst_block(inst);
    let is_constant = func.results(inst).iter().any(|&result| func.lane_constant(result).is_some());
    if func[inst].opcode.is_terminator() || is_constant {
        return;
    }
    let Some(position) = func.blocks[block].insts.iter().position(|&other| other == inst) else { return };
    func.blocks[block].insts.remove(position);
    for result in func.results(inst).to_vec() {
        let ty = func.value_type(result);
        let alike: Vec<Value> = func[inst].args.iter().copied().filter(|&arg| func.value_type(arg) == ty).collect();
        let new = choose(&alike).copied().unwrap_or_else(|| func.at(block, position).constant(ty, constant));
        func.replace_value(result, new);
    }
}

/// Removes what an edit left without a purpose.
fn tidy(func: &mut Function) {
    let cfg = Cfg::new(func);
    cfg.drop_unreachable(&mut func.layout);
    func.resolve_aliases();
    let live = live_values(func);
    for &block in &cfg.order()[1..] {
        for index in (0..func.blocks[block].params.len()).rev() {
            let param = func.blocks[block].params[index];
            let edges = cfg.predecessors(block).iter().map(|from| &func.blocks[from.block].edges[from.edge as usize]);
            let mut sources = edges.map(|edge| func.resolve(edge.args[index])).filter(|&arg| arg != param);
            let only = sources.next().filter(|&first| sources.all(|other| other == first));
            if only.is_some() || !live.contains(&param) {
                func.replace_value(param, only.unwrap_or(param));
                func.blocks[block].params.remove(index);
                for from in cfg.predecessors(block) {
                    func.blocks[from.block].edges[from.edge as usize].args.remove(index);
                }
            }
        }
    }
    for &block in cfg.order() {
        let mut insts = func.take_insts(block);
        insts.retain(|&inst| func[inst].has_side_effects() || func.results(inst).iter().any(|r| live.contains(r)));
        func.blocks[block].insts = insts;
    }
    merge_blocks(func, &cfg);
    func.resolve_aliases();
    drop_unused_declarations(func);
}

fn live_values(func: &Function) -> HashSet<Value> {
    let (cfg, mut live) = (Cfg::new(func), HashSet::default());
    let needed = func.all_insts().filter(|&inst| func[inst].has_side_effects());
    let mut work: Vec<Value> = needed.flat_map(|inst| func[inst].args.iter().copied()).collect();
    while let Some(value) = work.pop() {
        if !live.insert(value) {
            continue;
        }
        work.extend(func.def(value).iter().flat_map(|def| &def.args));
        let block = func.def_block(value);
        if let Some(index) = func.blocks[block].params.iter().position(|&param| param == value) {
            let edges = cfg.predecessors(block).iter().map(|from| &func.blocks[from.block].edges[from.edge as usize]);
            work.extend(edges.map(|edge| edge.args[index]));
        }
    }
    live
}

fn merge_blocks(func: &mut Function, cfg: &Cfg) {
    for &block in cfg.order().iter().rev() {
        if let [from] = cfg.predecessors(block)
            && func[func.terminator(from.block)].opcode == Opcode::Jump
        {
            func.blocks[from.block].insts.pop();
            func.take_insts(block).into_iter().for_each(|inst| func.at_end(from.block).place(inst));
            func.blocks[from.block].edges = core::mem::take(&mut func.blocks[block].edges);
        }
    }
    let Function { layout, blocks, .. } = func;
    layout.retain(|&block| !blocks[block].insts.is_empty());
}

/// A table that keeps only the entries that are asked for.
struct Pruned<K: EntityRef, V> {
    old: PrimaryMap<K, V>,
    new: PrimaryMap<K, V>,
    kept: Vec<K>,
}

impl<K: EntityRef, V: Clone> Pruned<K, V> {
    fn new(table: &mut PrimaryMap<K, V>) -> Self {
        Pruned { old: core::mem::take(table), new: PrimaryMap::new(), kept: Vec::new() }
    }

    fn keep(&mut self, key: &mut K) {
        *key = self.kept.iter().position(|kept| kept == key).map(K::new).unwrap_or_else(|| {
            self.kept.push(*key);
            self.new.push(self.old[*key].clone())
        });
    }
}

fn drop_unused_declarations(func: &mut Function) {
    let (mut slots, mut symbols) = (Pruned::new(&mut func.stack_slots), Pruned::new(&mut func.symbols));
    let (mut callees, mut signatures) = (Pruned::new(&mut func.callees), Pruned::new(&mut func.signatures));
    for inst in func.all_insts().collect::<Vec<_>>() {
        match &mut func[inst].payload {
            Payload::Slot(slot, _) => slots.keep(slot),
            Payload::Global(symbol) => symbols.keep(symbol),
            Payload::Func(callee) => callees.keep(callee),
            Payload::Sig(signature) => signatures.keep(signature),
            _ => {}
        }
    }
    callees.new.values_mut().for_each(|callee| signatures.keep(&mut callee.signature));
    (func.stack_slots, func.symbols, func.callees, func.signatures) =
        (slots.new, symbols.new, callees.new, signatures.new);
}

fn drop_unused_symbols(module: &mut Module, roots: &[&str]) {
    let mut used = HashSet::<alloc::string::String>::default();
    let mut work = roots.to_vec();
    while let Some(name) = work.pop() {
        if !used.insert(name.into()) {
            continue;
        }
        for func in module.functions.iter().filter(|func| func.name == name) {
            work.extend(func.callees.values().map(|callee| &*callee.name));
            work.extend(func.symbols.values().map(|symbol| &*symbol.name));
        }
        let data = module.data.iter().filter(|data| data.name == name);
        work.extend(data.flat_map(|data| &data.relocations).map(|relocation| &*relocation.symbol));
    }
    module.functions.retain(|func| used.contains(&func.name));
    module.data.retain(|data| used.contains(&data.name));
}
