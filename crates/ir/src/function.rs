//! A function: its blocks, instructions and values, and the things that they refer to.
//!
//! Tables only grow. A block is part of the function while it is in `layout`, and an instruction
//! while it is in such a block's list; removing one is dropping it from there. There are no use
//! lists: a pass replaces a value by making it an alias, and ends with `resolve_aliases`, so that
//! between passes no operand is an alias.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

use cranelift_entity::packed_option::ReservedValue;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use crate::types::{I8, VOID};
use crate::{
    Block, Collect, Constant, Format, FuncRef, GlobalValue, Inst, InstData, Linkage, LoopHints, Opcode, Payload,
    SigRef, Signature, SourceLoc, StackSlot, Type, Typing, Value,
};

/// A list of values. `SmallVec`'s own ways to make one take a loop or a call even for one or two.
#[inline]
pub(crate) fn value_list(values: &[Value]) -> SmallVec<[Value; 4]> {
    match *values {
        [] => SmallVec::new(),
        [x] => SmallVec::from_buf_and_len([x; 4], 1),
        [x, y] => SmallVec::from_buf_and_len([x, y, y, y], 2),
        _ => SmallVec::from_slice(values),
    }
}

/// A branch target, with a value for each of its parameters.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    /// Where control goes.
    pub block: Block,
    /// What the block's parameters become.
    pub args: SmallVec<[Value; 4]>,
}

impl Edge {
    /// An edge to `block`.
    pub fn new(block: Block, args: &[Value]) -> Edge {
        Edge { block, args: value_list(args) }
    }
}

impl Clone for Edge {
    fn clone(&self) -> Edge {
        Edge::new(self.block, &self.args)
    }
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// The values that each edge into the block defines.
    pub params: SmallVec<[Value; 4]>,
    /// The instructions in order. The last one, and no other, is a terminator.
    pub insts: Vec<Inst>,
    /// The terminator's targets. Two may lead to one block.
    pub edges: SmallVec<[Edge; 2]>,
    /// Whether the block rarely runs.
    pub cold: bool,
    /// Advice about the loop that this block heads.
    pub hints: Option<Box<LoopHints>>,
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueDef {
    /// It is a result of this instruction.
    Result(Inst),
    /// It is a parameter of this block.
    Param(Block),
    /// It has been replaced by this value.
    Alias(Value),
}

/// The size and alignment of a stack slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackSlotData {
    /// The size in bytes.
    pub size: u32,
    /// The address is a multiple of two to this power.
    pub log2_align: u8,
}

/// A function that is referred to by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Callee {
    /// Its symbol.
    pub name: String,
    /// How it is called.
    pub signature: SigRef,
}

/// An address that the linker supplies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// The name of the data or function.
    pub name: String,
    /// Added to its address.
    pub offset: i32,
}

/// The results of an instruction, in a third of the room that a small vector would take.
#[derive(Clone, Copy, Debug)]
struct Results {
    count: u32,
    /// The one result; or, as a number, where several start in [`Function::result_lists`].
    first: Value,
}

#[derive(Clone, Debug)]
struct InstNode {
    data: InstData,
    results: Results,
    block: Block,
    source: SourceLoc,
}

/// A function in SSA form. Index it with an [`Inst`] to get at the instruction.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Its symbol.
    pub name: String,
    /// What it takes and returns.
    pub signature: Signature,
    /// Who can see it.
    pub linkage: Linkage,
    /// Whether calls to it must stay calls.
    pub no_inline: bool,
    /// The blocks that are part of the function. The first is the entry, which no edge leads to.
    pub layout: Vec<Block>,
    /// Every block that was ever made.
    pub blocks: PrimaryMap<Block, BlockData>,
    /// The stack slots.
    pub stack_slots: PrimaryMap<StackSlot, StackSlotData>,
    /// The signatures of calls.
    pub signatures: PrimaryMap<SigRef, Signature>,
    /// The functions that it refers to.
    pub callees: PrimaryMap<FuncRef, Callee>,
    /// The symbols that it refers to.
    pub symbols: PrimaryMap<GlobalValue, Symbol>,
    /// The bytes of vector constants and shuffles.
    pub constants: PrimaryMap<Constant, Vec<u8>>,
    insts: PrimaryMap<Inst, InstNode>,
    values: PrimaryMap<Value, (Type, ValueDef)>,
    result_lists: Vec<Value>,
}

// Firmware calls the commonest accessors, since their bounds checks at every use would cost flash.
impl Index<Inst> for Function {
    type Output = InstData;

    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn index(&self, inst: Inst) -> &InstData {
        &self.insts[inst].data
    }
}

impl IndexMut<Inst> for Function {
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn index_mut(&mut self, inst: Inst) -> &mut InstData {
        &mut self.insts[inst].data
    }
}

impl Function {
    /// A function with no blocks yet.
    pub fn new(name: impl Into<String>, signature: Signature) -> Function {
        Function { name: name.into(), signature, ..Function::default() }
    }

    /// The block where the function starts.
    pub fn entry(&self) -> Block {
        self.layout[0]
    }

    /// Makes an empty block at the end of the layout.
    pub fn add_block(&mut self) -> Block {
        let block = self.blocks.push(BlockData::default());
        self.layout.push(block);
        block
    }

    /// Gives a block one more parameter.
    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.make_detached_param(block, ty);
        self.blocks[block].params.push(value);
        value
    }

    /// Makes a value that will either join the block's parameters or become an alias.
    pub(crate) fn make_detached_param(&mut self, block: Block, ty: Type) -> Value {
        self.values.push((ty, ValueDef::Param(block)))
    }

    /// As [`replace_value`](Self::replace_value) in constant time, for a `new` that does not lead back to `old`.
    pub(crate) fn set_alias(&mut self, old: Value, new: Value) {
        self.values[old].1 = ValueDef::Alias(new);
    }

    /// Declares a function that this one refers to.
    pub fn import_function(&mut self, name: impl Into<String>, signature: Signature) -> FuncRef {
        let signature = self.signatures.push(signature);
        self.callees.push(Callee { name: name.into(), signature })
    }

    /// Makes an instruction and its results, in no block yet.
    pub fn make_inst(&mut self, data: InstData, source: SourceLoc) -> Inst {
        let inst = self.insts.next_key();
        let results = if data.opcode.has_one_result() {
            Results { count: 1, first: self.values.push((data.ty, ValueDef::Result(inst))) }
        } else {
            let types = self.result_types(&data);
            let values: SmallVec<[Value; 4]> =
                types.iter().map(|&ty| self.values.push((ty, ValueDef::Result(inst)))).collected();
            self.list_results(&values)
        };
        self.insts.push(InstNode { data, results, block: Block::reserved_value(), source })
    }

    fn list_results(&mut self, values: &[Value]) -> Results {
        if let [first] = *values {
            return Results { count: 1, first };
        }
        let first = Value::from_u32(self.result_lists.len() as u32);
        self.result_lists.extend_from_slice(values);
        Results { count: values.len() as u32, first }
    }

    /// The types of the results that an instruction has.
    #[inline]
    pub(crate) fn result_types(&self, data: &InstData) -> SmallVec<[Type; 4]> {
        match data.opcode.typing() {
            Typing::Void => SmallVec::new(),
            Typing::Call => self.call_signature(data).iter().flat_map(|s| &s.returns).map(|r| r.value_type).collected(),
            Typing::Overflow => SmallVec::from_buf_and_len([data.ty, I8, VOID, VOID], 2),
            Typing::Split => SmallVec::from_buf_and_len([data.ty; 4], 2),
            _ => SmallVec::from_buf_and_len([data.ty; 4], data.opcode.interleave()),
        }
    }

    /// The signature that a direct or indirect call uses.
    pub fn call_signature(&self, data: &InstData) -> Option<&Signature> {
        match (data.opcode.format(), data.payload) {
            (Format::Call, Payload::Func(callee)) => self.signatures.get(self.callees.get(callee)?.signature),
            (Format::CallIndirect, Payload::Sig(signature)) => self.signatures.get(signature),
            _ => None,
        }
    }

    /// One more than the highest instruction number.
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// One more than the highest value number.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// Every instruction, in layout order.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> {
        self.layout.iter().flat_map(|&block| self.blocks[block].insts.iter().copied())
    }

    /// The results of an instruction.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn results(&self, inst: Inst) -> &[Value] {
        match &self.insts[inst].results {
            Results { count: 1, first } => core::slice::from_ref(first),
            Results { count, first } => &self.result_lists[first.as_u32() as usize..][..*count as usize],
        }
    }

    /// The first result of an instruction.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn result(&self, inst: Inst) -> Value {
        self.results(inst)[0]
    }

    /// The block that an instruction was last placed in.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn inst_block(&self, inst: Inst) -> Block {
        self.insts[inst].block
    }

    /// Records that `inst` is now in the list of `block`. [`Cursor::place`](crate::Cursor::place) does both.
    pub fn set_inst_block(&mut self, inst: Inst, block: Block) {
        self.insts[inst].block = block;
    }

    /// Where in the front end's input an instruction came from.
    pub fn source(&self, inst: Inst) -> SourceLoc {
        self.insts[inst].source
    }

    /// Empties a block's list of instructions, so that a pass can place them again. Its edges stay.
    pub fn take_insts(&mut self, block: Block) -> Vec<Inst> {
        let insts = &mut self.blocks[block].insts;
        core::mem::replace(insts, Vec::with_capacity(insts.len()))
    }

    /// The last instruction of a finished block.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn terminator(&self, block: Block) -> Inst {
        *self.blocks[block].insts.last().expect("a finished block has a terminator")
    }

    /// The type of a value; `VOID` for one that belongs to no function or to another.
    #[inline]
    pub fn value_type(&self, value: Value) -> Type {
        self.values.get(value).map_or(VOID, |entry| entry.0)
    }

    /// Where a value comes from.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn value_def(&self, value: Value) -> ValueDef {
        self.values[value].1
    }

    /// The instruction that defines a value, unless it is a block's parameter.
    #[inline]
    pub fn def_inst(&self, mut value: Value) -> Option<Inst> {
        loop {
            match self.value_def(value) {
                ValueDef::Result(inst) => return Some(inst),
                ValueDef::Param(_) => return None,
                ValueDef::Alias(next) => value = next,
            }
        }
    }

    /// What the instruction that defines a value computes.
    #[inline]
    pub fn def(&self, value: Value) -> Option<&InstData> {
        self.def_inst(value).map(|inst| &self[inst])
    }

    /// The block that defines a value.
    pub fn def_block(&self, value: Value) -> Block {
        match self.value_def(value) {
            ValueDef::Result(inst) => self.inst_block(inst),
            ValueDef::Param(block) => block,
            ValueDef::Alias(_) => self.def_block(self.resolve(value)),
        }
    }

    /// The `N` operands of the instruction that defines a value, if it has this opcode.
    #[inline]
    pub fn operands_of<const N: usize>(&self, value: Value, opcode: Opcode) -> Option<[Value; N]> {
        self.def(value).filter(|data| data.opcode == opcode)?.args.as_slice().try_into().ok()
    }

    /// The sign-extended value of an `iconst`.
    #[inline]
    pub fn int_constant(&self, value: Value) -> Option<i64> {
        self.def(value).filter(|data| data.opcode == Opcode::Iconst)?.int()
    }

    /// The sign-extended bits of a scalar constant of any type, or of the lanes of its `splat`.
    pub fn lane_constant(&self, value: Value) -> Option<i64> {
        let mut data = self.def(value)?;
        if data.opcode == Opcode::Splat {
            data = self.def(*data.args.first()?)?;
        }
        data.int().filter(|_| matches!(data.opcode, Opcode::Iconst | Opcode::F32const | Opcode::F64const))
    }

    /// Replaces `old` by `new` everywhere, as of the next [`resolve_aliases`](Self::resolve_aliases).
    ///
    /// The caller removes the instruction or parameter that defined `old`.
    pub fn replace_value(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if old != new {
            self.set_alias(old, new);
        }
    }

    /// The value that has replaced `value`, or `value` itself.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some((_, ValueDef::Alias(next))) = self.values.get(value) {
            value = *next;
        }
        value
    }

    /// Rewrites an instruction's operands that have been replaced.
    pub fn resolve_args(&mut self, inst: Inst) {
        self.insts[inst].data.args.iter_mut().for_each(|arg| follow_aliases(&mut self.values, arg));
    }

    /// Rewrites the arguments of a block's edges that have been replaced.
    pub fn resolve_edges(&mut self, block: Block) {
        for edge in &mut self.blocks[block].edges {
            edge.args.iter_mut().for_each(|arg| follow_aliases(&mut self.values, arg));
        }
    }

    /// Rewrites every operand that has been replaced.
    pub fn resolve_aliases(&mut self) {
        let Function { layout, blocks, insts, values, .. } = self;
        let mut resolve = |operands: &mut [Value]| operands.iter_mut().for_each(|arg| follow_aliases(values, arg));
        for &block in layout.iter() {
            let block = &mut blocks[block];
            block.edges.iter_mut().for_each(|edge| resolve(&mut edge.args));
            block.insts.iter().for_each(|&inst| resolve(&mut insts[inst].data.args));
        }
    }

    /// A map with room for every value.
    pub fn value_map<T: Clone + Default>(&self) -> SecondaryMap<Value, T> {
        crate::sized_map(self.values.len())
    }

    /// As [`value_map`](Self::value_map), for blocks.
    pub fn block_map<T: Clone + Default>(&self) -> SecondaryMap<Block, T> {
        crate::sized_map(self.blocks.len())
    }

    /// Makes room for this many more instructions, each with a result.
    pub fn reserve(&mut self, insts: usize) {
        self.insts.reserve(insts);
        self.values.reserve(insts);
    }

    /// Gives back the room that its tables have for more. That is worth it where many functions wait to be compiled.
    pub fn shrink_to_fit(&mut self) {
        self.insts.shrink_to_fit();
        self.values.shrink_to_fit();
        self.blocks.shrink_to_fit();
    }

    /// How many times each value is an operand or an edge's argument.
    pub fn use_counts(&self) -> SecondaryMap<Value, u32> {
        let mut counts = self.value_map();
        for &block in &self.layout {
            let block = &self.blocks[block];
            let mut count = |values: &[Value]| values.iter().for_each(|&value| counts[value] += 1);
            block.insts.iter().for_each(|&inst| count(&self[inst].args));
            block.edges.iter().for_each(|edge| count(&edge.args));
        }
        counts
    }

    /// Moves a block's instructions from number `index` on, and its edges, to a new block.
    ///
    /// The old block is left without a terminator.
    pub fn split_block(&mut self, block: Block, index: usize) -> Block {
        let rest = self.add_block();
        let old = &mut self.blocks[block];
        let (insts, edges, cold) = (old.insts.split_off(index), core::mem::take(&mut old.edges), old.cold);
        insts.iter().for_each(|&inst| self.insts[inst].block = rest);
        self.blocks[rest] = BlockData { insts, edges, cold, ..BlockData::default() };
        rest
    }

    /// Puts a new block, which only jumps, on a block's edge number `index`.
    pub fn split_edge(&mut self, block: Block, index: usize) -> Block {
        let middle = self.add_block();
        let edge = core::mem::replace(&mut self.blocks[block].edges[index], Edge::new(middle, &[]));
        self.blocks[middle].cold = self.blocks[block].cold || self.blocks[edge.block].cold;
        crate::OpcodeBuilder::jump(&mut self.at_end(middle), edge.block, &edge.args);
        middle
    }
}

#[inline]
fn follow_aliases(values: &mut PrimaryMap<Value, (Type, ValueDef)>, operand: &mut Value) {
    let Some(&(_, ValueDef::Alias(first))) = values.get(*operand) else { return };
    let mut link = core::mem::replace(operand, first);
    while let Some((_, ValueDef::Alias(next))) = values.get(*operand) {
        *operand = *next;
    }
    // Shortening the chain keeps a walk over the whole function linear.
    while let Some((_, ValueDef::Alias(next))) = values.get_mut(link) {
        link = core::mem::replace(next, *operand);
    }
}

/// For the parser, which meets values before it knows their types or definitions.
#[cfg(feature = "text")]
impl Function {
    pub(crate) fn attach_param(&mut self, block: Block, value: Value, ty: Type) {
        self.values[value] = (ty, ValueDef::Param(block));
        self.blocks[block].params.push(value);
    }

    pub(crate) fn append_with_results(&mut self, block: Block, data: InstData, results: &[Value], source: SourceLoc) {
        let listed = self.list_results(results);
        let inst = self.insts.push(InstNode { data, results: listed, block, source });
        results.iter().for_each(|&result| self.values[result].1 = ValueDef::Result(inst));
        self.blocks[block].insts.push(inst);
    }

    pub(crate) fn set_value_type(&mut self, value: Value, ty: Type) {
        self.values[value].0 = ty;
    }
}
