//! Rewrites a function until every vector type fits a register and every vector operation has a cost.
//!
//! A value of a type that the target lacks is held as *parts*: the widest narrower vectors that it
//! has, or else scalars. A scalar lane of a mask is an `i8` that is 0 or 1. An instruction that the
//! target does not take is, in order of preference:
//!
//! 1. [`rewrite`]n to other operations on its own types;
//! 2. [`split`] into the same operation on parts;
//! 3. done lane by lane, in [`scalarize`].
//!
//! The legalizer is itself an [`InstBuilder`] that legalizes whatever it is given, so each step is
//! written as plain IR. A rewrite is only an attempt: if it needs anything that no further rewrite
//! provides, its instructions are taken back. Scalar instructions pass through unchanged.

mod calls;
mod parts;
mod rewrite;
mod scalarize;
mod split;

use alloc::vec::Vec;

use looplift_ir::entity::EntityRef;
use looplift_ir::graph::Cfg;
use looplift_ir::{
    Block, Collect, Function, HashMap, Inst, InstBuilder, InstData, Opcode, Payload, SourceLoc, StackSlot, Type, Value,
};

use crate::features::VECTORS;
use crate::helpers::Results;
use crate::{Error, Isa};

/// How many rewrites may be open at once, which bounds the search and the size of what it finds.
const REWRITE_DEPTH: usize = 5;
/// How many instructions the attempts to rewrite one may make.
const REWRITE_BUDGET: usize = 400;

/// A use of stack memory that holds nothing from one instruction to the next.
#[derive(Clone, Copy)]
enum Scratch {
    /// Moving lanes in and out of a register.
    Lanes,
    /// Bytes that are read at computed addresses, while lanes may be moved.
    Table,
}

struct Legalizer<'a> {
    func: &'a mut Function,
    isa: &'a dyn Isa,
    block: Block,
    source: SourceLoc,
    /// The type of the parts of each vector type met so far; for a legal one, itself.
    part_types: Vec<(Type, Type)>,
    parts: HashMap<Value, Vec<Value>>,
    /// The lanes of legal vectors that the current block has taken apart or put together.
    known_lanes: HashMap<Value, Vec<Value>>,
    /// The operations being rewritten, with the types of result and last operand. None may be used to provide itself.
    open_rewrites: Vec<(Opcode, Type, Type, Payload)>,
    open_attempts: u32,
    /// The instruction count at which the open attempts give up.
    budget_end: usize,
    /// Whether the innermost attempt has failed.
    is_stuck: bool,
    /// The slot that serves each [`Scratch`] purpose, once it is needed.
    scratch: [Option<StackSlot>; 2],
    error: Option<Error>,
}

/// Legalizes the vectors of a function that has no unreachable blocks. It adds no blocks.
pub(super) fn run(func: &mut Function, isa: &dyn Isa) -> Result<(), Error> {
    let mut returned = func.signature.returns.iter().map(|param| param.value_type);
    let mut types = (0..func.value_count()).map(|index| func.value_type(Value::new(index)));
    if !types.any(Type::is_vector) && !returned.any(Type::is_vector) {
        return Ok(());
    }
    if !VECTORS {
        return Err(Error::Unsupported(
            "it has vectors, but looplift was built without its Cargo feature `vectors`".into(),
        ));
    }
    let cfg = Cfg::new(func);
    let mut legalizer = Legalizer {
        block: func.entry(),
        func,
        isa,
        source: SourceLoc::default(),
        part_types: Vec::new(),
        parts: HashMap::default(),
        known_lanes: HashMap::default(),
        open_rewrites: Vec::new(),
        open_attempts: 0,
        budget_end: 0,
        is_stuck: false,
        scratch: [None; 2],
        error: None,
    };
    legalizer.rewrite_signatures();
    cfg.order()[1..].iter().for_each(|&block| legalizer.split_params(block));
    cfg.order().iter().for_each(|&block| legalizer.legalize_block(block));
    legalizer.func.resolve_aliases();
    legalizer.error.map_or(Ok(()), Err)
}

impl InstBuilder for Legalizer<'_> {
    fn func(&mut self) -> &mut Function {
        self.func
    }

    fn insert(&mut self, data: InstData) -> Inst {
        let inst = self.func.make_inst(data, self.source);
        self.is_stuck |= self.open_attempts > 0 && self.func.inst_count() > self.budget_end;
        if !self.is_stuck {
            self.legalize(inst);
        }
        inst
    }

    fn value(&mut self, data: InstData) -> Value {
        let inst = self.insert(data);
        self.func.resolve(self.func.result(inst))
    }
}

impl Legalizer<'_> {
    fn split_params(&mut self, block: Block) {
        for param in core::mem::take(&mut self.func.blocks[block].params) {
            let ty = self.type_of(param);
            if self.is_legal(ty) {
                self.func.blocks[block].params.push(param);
            } else {
                let part = self.part_type(ty);
                let parts = (0..self.part_count(ty)).map(|_| self.func.add_param(block, part)).collected();
                self.parts.insert(param, parts);
            }
        }
    }

    fn legalize_block(&mut self, block: Block) {
        self.block = block;
        if !self.known_lanes.is_empty() {
            self.known_lanes = HashMap::default();
        }
        let insts = self.func.take_insts(block);
        if block == self.func.entry() {
            self.receive_params();
        }
        for inst in insts {
            self.source = self.func.source(inst);
            self.legalize(inst);
        }
        for index in 0..self.func.blocks[block].edges.len() * usize::from(!self.parts.is_empty()) {
            let args = core::mem::take(&mut self.func.blocks[block].edges[index].args);
            self.func.blocks[block].edges[index].args = args.into_iter().flat_map(|arg| self.parts_of(arg)).collected();
        }
    }

    /// Appends an instruction, or what replaces it, to the block.
    fn legalize(&mut self, inst: Inst) {
        self.func.resolve_args(inst);
        let (mut has_vector, mut is_legal) = (false, true);
        let operands = self.func[inst].args.len();
        for index in 0..operands + self.func.results(inst).len() {
            let value = self.func[inst].args.get(index).unwrap_or_else(|| &self.func.results(inst)[index - operands]);
            let ty = self.type_of(*value);
            has_vector |= ty.is_vector();
            is_legal &= self.is_legal(ty);
        }
        if has_vector && let Some(index) = super::odd_operand(self.func, &self.func[inst]) {
            let operand = self.func[inst].args[index];
            let mut cursor = self.func.at_end(self.block);
            cursor.source = self.source;
            self.func[inst].args[index] = super::usual_operand(&mut cursor, operand, index);
        }
        let opcode = self.func[inst].opcode;
        let is_shared = opcode.is_call() || opcode == Opcode::Return;
        if !has_vector || is_legal && (is_shared || self.has(&self.func[inst])) {
            return self.place(inst);
        }
        let data = self.func[inst].clone();
        if is_shared {
            return self.call_or_return(inst, data);
        }
        let rewritten = if is_legal { self.rewrite_once(&data) } else { None };
        if rewritten.is_none() && self.open_attempts > 0 {
            self.is_stuck = true;
            return;
        }
        let values = rewritten.or_else(|| self.split(&data)).unwrap_or_else(|| self.scalarize(&data));
        for (index, value) in values.into_iter().enumerate() {
            self.func.replace_value(self.func.results(inst)[index], value);
        }
    }

    fn place(&mut self, inst: Inst) {
        self.func.at_end(self.block).place(inst);
    }

    fn rewrite_once(&mut self, data: &InstData) -> Option<Results> {
        let key = (data.opcode, data.ty, data.args.last().map_or(data.ty, |&last| self.type_of(last)), data.payload);
        if self.open_rewrites.len() == REWRITE_DEPTH || self.open_rewrites.contains(&key) {
            return None;
        }
        self.open_rewrites.push(key);
        let results = self.rewrite(data);
        self.open_rewrites.pop();
        results
    }

    /// Keeps what `build` adds only if the target takes all of it, perhaps after rewrites.
    fn attempt<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let mark = self.open_attempt();
        let built = build(self);
        self.close_attempt(mark).then_some(built)
    }

    fn open_attempt(&mut self) -> usize {
        if self.open_attempts == 0 {
            self.budget_end = self.func.inst_count() + REWRITE_BUDGET;
        }
        self.open_attempts += 1;
        self.func.blocks[self.block].insts.len()
    }

    fn close_attempt(&mut self, mark: usize) -> bool {
        self.open_attempts -= 1;
        if self.is_stuck {
            self.func.blocks[self.block].insts.truncate(mark);
        }
        !core::mem::take(&mut self.is_stuck)
    }

    /// Adds an instruction that going lane by lane depends on, and so cannot fall back to that.
    fn require(&mut self, data: InstData) -> Inst {
        let (opcode, ty) = (data.opcode, data.ty);
        let mark = self.open_attempt();
        let inst = self.insert(data);
        if !self.close_attempt(mark) {
            let message = alloc::format!("the back end has registers for {ty}, but no `{}` of it", opcode.name());
            self.error.get_or_insert(Error::Internal(message));
        }
        inst
    }

    fn has(&self, data: &InstData) -> bool {
        !super::checks::needs_check(data) && super::has(self.isa, self.func, data)
    }

    fn type_of(&self, value: Value) -> Type {
        self.func.value_type(value)
    }

    fn is_scalar(&self, value: Value) -> bool {
        !self.type_of(value).is_vector()
    }

    /// The type of an instruction's main operand, or its own if it has none.
    fn input_type(&self, data: &InstData) -> Type {
        data.args.get(data.opcode.typing().main_operand()).map_or(data.ty, |&main| self.type_of(main))
    }

    /// Adds an instruction like `data`, with another type and operands.
    fn like(&mut self, data: &InstData, ty: Type, args: &[Value]) -> Value {
        self.value(InstData { ty, args: args.into(), ..*data })
    }
}

fn one(value: Value) -> Results {
    smallvec::smallvec![value]
}
