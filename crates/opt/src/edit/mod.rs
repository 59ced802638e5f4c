//! Changes to a function that several passes need.

mod canonical;
mod clone;
mod region;

use alloc::vec::Vec;

pub use canonical::add_loop_blocks;
pub use clone::{Renaming, clone_region, replace_jump_by_copy};
use looplift_ir::types::VOID;
use looplift_ir::{Block, Collect, Edge, Function, InstData, Opcode, Value};
pub use region::{close_blocks, close_loops};
use smallvec::{SmallVec, smallvec};

/// Inserts items before the one at `index`, in far less code than `splice` takes.
pub fn insert_all<T: Copy>(list: &mut Vec<T>, index: usize, items: &[T]) {
    let end = list.len();
    list.extend_from_slice(items);
    list.copy_within(index..end, index + items.len());
    list[index..][..items.len()].copy_from_slice(items);
}

/// Makes a block end in a jump along `edge`, in place of its branch.
pub fn set_jump(func: &mut Function, block: Block, edge: Edge) {
    let terminator = func.terminator(block);
    func[terminator] = InstData::new(Opcode::Jump, VOID, &[]);
    func.blocks[block].edges = smallvec![edge];
}

/// Gives `block` a new parameter for each of `model`'s, and returns them.
pub fn copy_params(func: &mut Function, block: Block, model: Block) -> SmallVec<[Value; 4]> {
    let params = func.blocks[model].params.clone();
    params.into_iter().map(|param| func.add_param(block, func.value_type(param))).collected()
}

/// Calls `visit` on each operand and each edge's argument in a block.
pub fn for_each_use(func: &Function, block: Block, visit: impl FnMut(Value)) {
    let data = &func.blocks[block];
    let operands = data.insts.iter().flat_map(|&inst| &func[inst].args);
    operands.chain(data.edges.iter().flat_map(|edge| &edge.args)).copied().for_each(visit);
}

/// Whether some operand or edge's argument in a block passes a test.
pub fn any_use(func: &Function, block: Block, test: impl Fn(Value) -> bool) -> bool {
    let (data, any) = (&func.blocks[block], |args: &[Value]| args.iter().any(|&arg| test(arg)));
    data.insts.iter().any(|&inst| any(&func[inst].args)) || data.edges.iter().any(|edge| any(&edge.args))
}

/// Passes each operand and each edge's argument in a block through `rename`.
///
/// `rename` may add parameters and edge arguments; those are not visited.
pub fn rename_uses(func: &mut Function, block: Block, rename: &mut dyn FnMut(&mut Function, Value) -> Value) {
    for position in 0..func.blocks[block].insts.len() {
        let inst = func.blocks[block].insts[position];
        for index in 0..func[inst].args.len() {
            let old = func[inst].args[index];
            let new = rename(func, old);
            if new != old {
                func[inst].args[index] = new;
            }
        }
    }
    for edge in 0..func.blocks[block].edges.len() {
        for index in 0..func.blocks[block].edges[edge].args.len() {
            let old = func.blocks[block].edges[edge].args[index];
            func.blocks[block].edges[edge].args[index] = rename(func, old);
        }
    }
}

/// About how many machine instructions a block takes.
pub fn code_size(func: &Function, block: Block) -> usize {
    let size = |data: &InstData| match data.opcode {
        Opcode::Iconst | Opcode::Jump | Opcode::Ireduce | Opcode::AliasDomain => 0,
        Opcode::BrTable => 2 + func.blocks[block].edges.len() / 2,
        opcode if opcode.is_call() => 2 + data.args.len(),
        _ => 1,
    };
    func.blocks[block].insts.iter().map(|&inst| size(&func[inst])).sum()
}

/// Appends to a block the one that it alone jumps to, and leaves that one empty.
pub fn merge_successor(func: &mut Function, block: Block) {
    let next = func.blocks[block].edges[0].block;
    let moved = core::mem::take(&mut func.blocks[next]);
    moved.insts.iter().for_each(|&inst| func.set_inst_block(inst, block));
    for (&param, arg) in moved.params.iter().zip(core::mem::take(&mut func.blocks[block].edges[0].args)) {
        func.replace_value(param, arg);
    }
    let is_entry = block == func.entry();
    let data = &mut func.blocks[block];
    data.insts.pop();
    data.insts.extend(moved.insts);
    data.edges = moved.edges;
    data.cold |= moved.cold && !is_entry;
}
