//! Extends narrow loads and block parameters where they are made, since a load extends for free
//! and an argument is often already extended. The old value becomes an `ireduce`, which folds away.
//! An `i64` parameter that only ever holds a word becomes one likewise.

use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::Cfg;
use looplift_ir::types::{I8, I16, I32, I64};
use looplift_ir::{Block, Facts, Function, InstBuilder, InstData, Opcode, OpcodeBuilder, Payload, Value, ValueDef};

use crate::analysis::range::Range;
use crate::analysis::{edge, edge_mut};

pub(super) fn run(func: &mut Function, cfg: &Cfg) {
    cfg.order()[1..].iter().for_each(|&block| narrow_params(func, cfg, block));
    let mut wanted: Vec<(Value, bool)> = Vec::new();
    for data in func.all_insts().map(|inst| &func[inst]) {
        let signed = match (data.opcode, data.payload) {
            (Opcode::Sextend, _) => true,
            (Opcode::Uextend, _) => false,
            (Opcode::Icmp, Payload::IntCC(cc)) => cc.is_signed(),
            _ => continue,
        };
        let is_narrow = |&&arg: &&Value| matches!(func.value_type(arg), I8 | I16);
        wanted.extend(data.args.iter().filter(is_narrow).map(|&arg| (arg, signed)));
    }
    let mut is_signed = SecondaryMap::<Value, Option<bool>>::new();
    let mut blocks: Vec<Block> = Vec::new();
    let mut next = 0;
    while let Some(&(value, signed)) = wanted.get(next) {
        next += 1;
        match func.value_def(value) {
            _ if is_signed[value].is_some() => continue,
            ValueDef::Result(inst) if func[inst].opcode == Opcode::Load => {}
            ValueDef::Param(block) if block != func.entry() && func.blocks[block].params.len() <= 64 => {
                let index = func.blocks[block].params.iter().take_while(|&&param| param != value).count();
                wanted.extend(cfg.predecessors(block).iter().map(|&from| (edge(func, from).args[index], signed)));
            }
            _ => continue,
        }
        is_signed[value] = Some(signed);
        blocks.push(func.def_block(value));
    }
    if blocks.is_empty() {
        return;
    }
    blocks.sort_unstable();
    blocks.dedup();
    for &block in &blocks {
        widen_params(func, cfg, block, &is_signed);
    }
    for &block in &blocks {
        widen_loads(func, block, &is_signed);
    }
    func.resolve_aliases();
}

fn widen_params(func: &mut Function, cfg: &Cfg, block: Block, is_signed: &SecondaryMap<Value, Option<bool>>) {
    for index in 0..func.blocks[block].params.len() {
        if let Some(signed) = is_signed[func.blocks[block].params[index]] {
            make_word(func, cfg, block, index, signed);
        }
    }
}

fn narrow_params(func: &mut Function, cfg: &Cfg, block: Block) {
    for index in 0..func.blocks[block].params.len() {
        let is_within = |range: Range| {
            cfg.predecessors(block)
                .iter()
                .all(|&from| range.contains(Range::shallow(func, edge(func, from).args[index], Facts::NSW)))
        };
        if func.value_type(func.blocks[block].params[index]) == I64 {
            let signed = !is_within(Range::extended(I32, false));
            if !signed || is_within(Range::full(I32)) {
                make_word(func, cfg, block, index, signed);
            }
        }
    }
}

/// Changes the type of a parameter to `i32`.
fn make_word(func: &mut Function, cfg: &Cfg, block: Block, index: usize, signed: bool) {
    let word = func.add_param(block, I32);
    let param = func.blocks[block].params.swap_remove(index);
    let ty = func.value_type(param);
    let old = func.at(block, 0).resize(ty, word, signed);
    func.replace_value(param, old);
    for &from in cfg.predecessors(block) {
        let arg = edge(func, from).args[index];
        edge_mut(func, from).args[index] = func.before_terminator(from.block).resize(I32, arg, signed);
    }
}

fn widen_loads(func: &mut Function, block: Block, is_signed: &SecondaryMap<Value, Option<bool>>) {
    for inst in func.take_insts(block) {
        let signed = func.results(inst).first().and_then(|&result| is_signed[result]);
        let mut cursor = func.at_end(block);
        let Some(signed) = signed else {
            cursor.place(inst);
            continue;
        };
        let data = cursor.func[inst].clone();
        let ty = data.ty;
        let opcode = match (ty, signed) {
            (I8, true) => Opcode::Sload8,
            (I8, false) => Opcode::Uload8,
            (_, true) => Opcode::Sload16,
            (_, false) => Opcode::Uload16,
        };
        cursor.source = cursor.func.source(inst);
        let wide = cursor.value(InstData { opcode, ty: I32, ..data });
        let narrow = cursor.ireduce(ty, wide);
        func.replace_value(func.result(inst), narrow);
    }
}
