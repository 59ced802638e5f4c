//! Building a function from a front end's blocks and variables.

use cranelift_entity::EntitySet;

use crate::{Block, BlockData, Cursor, Function, Inst, SourceLoc, StackSlot, StackSlotData, Type, Value};
use crate::{Variable, Variables};

/// Fills a function block by block, in any order, and turns its variables into SSA values.
///
/// ```
/// use looplift_ir::{Function, FunctionBuilder, InstBuilder, OpcodeBuilder, Signature, types::I32};
///
/// let mut func = Function::new("triangle", Signature::new(&[I32], &[I32]));
/// let mut builder = FunctionBuilder::new(&mut func);
/// let [entry, body, exit] = [(); 3].map(|()| builder.create_block());
/// let (count, sum) = (builder.declare_var(I32), builder.declare_var(I32));
///
/// builder.append_block_params_for_function_params(entry);
/// builder.switch_to_block(entry);
/// builder.def_var(count, builder.block_params(entry)[0]);
/// builder.ins().jump(body, &[]);
///
/// builder.switch_to_block(body);
/// let (n, total) = (builder.use_var(count), builder.use_var(sum));
/// let total = builder.ins().iadd(total, n);
/// let n = builder.ins().iadd_imm(n, -1);
/// builder.def_var(sum, total);
/// builder.def_var(count, n);
/// builder.ins().brif(n, body, &[], exit, &[]);
///
/// builder.switch_to_block(exit);
/// let total = builder.use_var(sum);
/// builder.ins().return_(&[total]);
/// builder.finalize();
///
/// assert_eq!(func.blocks[body].params.len(), 2);
/// ```
pub struct FunctionBuilder<'a> {
    /// The function being built.
    pub func: &'a mut Function,
    current: Option<Block>,
    source: SourceLoc,
    laid_out: EntitySet<Block>,
    variables: Variables,
}

impl<'a> FunctionBuilder<'a> {
    /// Starts to fill a function.
    pub fn new(func: &'a mut Function) -> Self {
        let (current, source, laid_out, variables) = Default::default();
        FunctionBuilder { func, current, source, laid_out, variables }
    }

    /// Makes a block. It joins the layout when it is first switched to, and the first is the entry.
    pub fn create_block(&mut self) -> Block {
        self.func.blocks.push(BlockData::default())
    }

    /// Gives a block a parameter for each of the function's.
    pub fn append_block_params_for_function_params(&mut self, block: Block) {
        for index in 0..self.func.signature.params.len() {
            self.func.add_param(block, self.func.signature.params[index].value_type);
        }
    }

    /// Gives a block a parameter for each value that the function returns.
    pub fn append_block_params_for_function_returns(&mut self, block: Block) {
        for index in 0..self.func.signature.returns.len() {
            self.func.add_param(block, self.func.signature.returns[index].value_type);
        }
    }

    /// Gives a block one more parameter.
    pub fn append_block_param(&mut self, block: Block, ty: Type) -> Value {
        self.func.add_param(block, ty)
    }

    /// The parameters that were appended to a block. Those of variables come at [`finalize`](Self::finalize).
    pub fn block_params(&self, block: Block) -> &[Value] {
        &self.func.blocks[block].params
    }

    /// The results of an instruction.
    pub fn inst_results(&self, inst: Inst) -> &[Value] {
        self.func.results(inst)
    }

    /// Says that a block rarely runs.
    pub fn set_cold_block(&mut self, block: Block) {
        self.func.blocks[block].cold = true;
    }

    /// Makes a stack slot.
    pub fn create_sized_stack_slot(&mut self, slot: StackSlotData) -> StackSlot {
        self.func.stack_slots.push(slot)
    }

    /// Makes further instructions go at the end of `block`.
    pub fn switch_to_block(&mut self, block: Block) {
        if self.laid_out.insert(block) {
            self.func.layout.push(block);
        }
        self.current = Some(block);
    }

    /// The block that instructions go to.
    pub fn current_block(&self) -> Option<Block> {
        self.current
    }

    /// Does nothing: blocks need no sealing. It is here for code written against Cranelift.
    pub fn seal_block(&mut self, _block: Block) {}

    /// Does nothing, as [`seal_block`](Self::seal_block).
    pub fn seal_all_blocks(&mut self) {}

    /// Sets the origin of further instructions.
    pub fn set_srcloc(&mut self, source: SourceLoc) {
        self.source = source;
    }

    /// The end of the current block, to add an instruction at.
    pub fn ins(&mut self) -> Cursor<'_> {
        let block = self.block();
        let mut cursor = self.func.at_end(block);
        cursor.source = self.source;
        cursor
    }

    /// Makes a variable, which holds zero until it is assigned.
    pub fn declare_var(&mut self, ty: Type) -> Variable {
        self.variables.declare(ty)
    }

    /// Assigns a variable.
    pub fn def_var(&mut self, variable: Variable, value: Value) {
        let block = self.block();
        self.variables.assign(block, variable, value);
    }

    /// What a variable holds here.
    pub fn use_var(&mut self, variable: Variable) -> Value {
        let block = self.block();
        self.variables.read(self.func, block, variable)
    }

    /// Completes the function. Blocks that stayed empty are dropped.
    pub fn finalize(self) {
        let Function { layout, blocks, .. } = self.func;
        // A block may have come from `Function::add_block`, and so be listed twice.
        let mut seen = EntitySet::new();
        layout.retain(|&block| blocks.get(block).is_some_and(|data| !data.insts.is_empty()) && seen.insert(block));
        self.variables.finish(self.func);
    }

    /// The current block; if none was chosen, a new entry block.
    fn block(&mut self) -> Block {
        self.current.unwrap_or_else(|| {
            let entry = self.create_block();
            self.append_block_params_for_function_params(entry);
            self.switch_to_block(entry);
            entry
        })
    }
}
