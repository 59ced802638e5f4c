//! Copying blocks.

use looplift_ir::{Block, Collect, Edge, Function, HashMap, Inst, Value};

/// Which copy stands for each value and block. What it does not mention stands for itself.
#[derive(Clone, Default)]
pub struct Renaming {
    values: HashMap<Value, Value>,
    blocks: HashMap<Block, Block>,
}

impl Renaming {
    /// The value that stands for `old`.
    pub fn value(&self, old: Value) -> Value {
        self.values.get(&old).copied().unwrap_or(old)
    }

    /// The block that stands for `old`.
    pub fn block(&self, old: Block) -> Block {
        self.blocks.get(&old).copied().unwrap_or(old)
    }

    /// The edge that stands for `old`.
    pub fn edge(&self, old: &Edge) -> Edge {
        Edge { block: self.block(old.block), args: old.args.iter().map(|&arg| self.value(arg)).collected() }
    }

    /// Makes each of `new` stand for its fellow in `old`.
    pub fn set_all(&mut self, old: &[Value], new: &[Value]) {
        self.values.extend(old.iter().copied().zip(new.iter().copied()));
    }

    /// Forgets everything.
    pub fn clear(&mut self) {
        self.values.clear();
        self.blocks.clear();
    }

    /// Appends a copy of an instruction to a block, and makes its results stand for the original's.
    pub fn append(&mut self, func: &mut Function, block: Block, inst: Inst) -> Inst {
        let copy = func.at_end(block).copy(inst, |arg| self.value(arg));
        self.set_all(func.results(inst), func.results(copy));
        copy
    }

    /// Appends copies of the instructions of `from` to the unfinished block `to`, with the edges.
    pub fn append_block(&mut self, func: &mut Function, to: Block, from: Block) {
        for index in 0..func.blocks[from].insts.len() {
            self.append(func, to, func.blocks[from].insts[index]);
        }
        func.blocks[to].edges = func.blocks[from].edges.iter().map(|edge| self.edge(edge)).collected();
    }
}

/// Copies blocks, each listed after those that dominate it. Nothing enters the copy yet, and its
/// edges out of the region lead where the original's do.
pub fn clone_region(func: &mut Function, blocks: &[Block], renaming: &mut Renaming) {
    for &block in blocks {
        let copy = func.add_block();
        let params = super::copy_params(func, copy, block);
        renaming.set_all(&func.blocks[block].params, &params);
        renaming.blocks.insert(block, copy);
        func.blocks[copy].cold = func.blocks[block].cold;
        func.blocks[copy].hints = func.blocks[block].hints.clone();
    }
    for &block in blocks {
        renaming.append_block(func, renaming.block(block), block);
    }
}

/// Replaces the jump that ends `block` by a copy of its target, which must be [closed](super::close_blocks).
pub fn replace_jump_by_copy(func: &mut Function, block: Block, renaming: &mut Renaming) {
    let Edge { block: target, args } = func.blocks[block].edges[0].clone();
    renaming.clear();
    renaming.set_all(&func.blocks[target].params, &args);
    func.blocks[block].insts.pop();
    renaming.append_block(func, block, target);
}
