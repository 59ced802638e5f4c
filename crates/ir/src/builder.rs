//! Inserting instructions. [`OpcodeBuilder`] adds a method for each opcode to what is here.

use crate::types::VOID;
use crate::{
    Block, Edge, Function, Inst, InstData, IntCC, MemFlags, Opcode, OpcodeBuilder, Payload, SourceLoc, Type, Value,
};

/// Something that takes instructions.
pub trait InstBuilder: Sized {
    /// The function being built.
    fn func(&mut self) -> &mut Function;

    /// Adds an instruction, and makes its results.
    fn insert(&mut self, data: InstData) -> Inst;

    /// Adds an instruction that has one result. A builder that folds may give an existing value.
    fn value(&mut self, data: InstData) -> Value {
        let inst = self.insert(data);
        self.func().result(inst)
    }

    /// Adds a terminator with its edges.
    fn branch(&mut self, data: InstData, edges: impl IntoIterator<Item = Edge>) -> Inst {
        let inst = self.insert(data);
        let block = self.func().inst_block(inst);
        let list = &mut self.func().blocks[block].edges;
        list.clear();
        edges.into_iter().for_each(|edge| list.push(edge));
        inst
    }

    /// Describes an instruction whose type follows from its operands, without adding it.
    fn infer(&mut self, opcode: Opcode, args: &[Value]) -> InstData {
        let func = self.func();
        let ty = opcode.typing().infer(|index| args.get(index).map_or(VOID, |&arg| func.value_type(arg)));
        InstData::new(opcode, ty.unwrap_or(VOID), args)
    }

    /// Adds an instruction with one result, whose type follows from its operands.
    fn op(&mut self, opcode: Opcode, args: &[Value]) -> Value {
        let data = self.infer(opcode, args);
        self.value(data)
    }

    /// As [`op`](Self::op), with a payload.
    fn op_with(&mut self, opcode: Opcode, args: &[Value], payload: Payload) -> Value {
        let data = self.infer(opcode, args).with(payload);
        self.value(data)
    }

    /// Adds an instruction with one result, whose type is given.
    fn typed_op(&mut self, opcode: Opcode, ty: Type, args: &[Value], payload: Payload) -> Value {
        self.value(InstData::new(opcode, ty, args).with(payload))
    }

    /// Adds an instruction with two results, whose types follow from its operands.
    fn pair(&mut self, opcode: Opcode, args: &[Value]) -> (Value, Value) {
        let data = self.infer(opcode, args);
        let inst = self.insert(data);
        let results = self.func().results(inst);
        (results[0], results[1])
    }

    /// Adds any load or store. `args` ends with the guard, if there is one.
    fn access(&mut self, opcode: Opcode, ty: Type, flags: MemFlags, args: &[Value], offset: i32) -> Inst {
        self.insert(InstData::new(opcode, ty, args).with(Payload::Access(flags.access(offset))).stating(flags.facts))
    }

    /// The constant of any type whose lanes all have these `bits`; for a mask, all on or all off.
    fn constant(&mut self, ty: Type, bits: i64) -> Value {
        let lane = ty.lane_type();
        let opcode = match (lane.is_float(), lane.bits()) {
            (true, 32) => Opcode::F32const,
            (true, _) => Opcode::F64const,
            (false, _) => Opcode::Iconst,
        };
        let scalar = self.typed_op(opcode, lane, &[], Payload::Int(lane.sign_extend(bits)));
        if ty.is_vector() { self.splat(ty, scalar) } else { scalar }
    }

    /// Adds a binary instruction whose second operand is the constant `n`.
    fn op_imm(&mut self, opcode: Opcode, x: Value, n: i64) -> Value {
        let is_shift = opcode.typing() == crate::Typing::Shift;
        let ty = if is_shift { crate::types::I32 } else { self.func().value_type(x) };
        let y = self.constant(ty, n);
        self.op(opcode, &[x, y])
    }

    /// `x + n`.
    fn iadd_imm(&mut self, x: Value, n: i64) -> Value {
        self.op_imm(Opcode::Iadd, x, n)
    }

    /// `x * n`.
    fn imul_imm(&mut self, x: Value, n: i64) -> Value {
        self.op_imm(Opcode::Imul, x, n)
    }

    /// Compares `x` with the constant `n`.
    fn icmp_imm(&mut self, cc: IntCC, x: Value, n: i64) -> Value {
        let ty = self.func().value_type(x);
        let y = self.constant(ty, n);
        self.icmp(cc, x, y)
    }

    /// Widens or narrows the integer `x` to `ty`, if it has another type.
    fn resize(&mut self, ty: Type, x: Value, signed: bool) -> Value {
        match self.func().value_type(x).lane_bits().cmp(&ty.lane_bits()) {
            core::cmp::Ordering::Equal => x,
            core::cmp::Ordering::Greater => self.ireduce(ty, x),
            core::cmp::Ordering::Less if signed => self.sextend(ty, x),
            core::cmp::Ordering::Less => self.uextend(ty, x),
        }
    }
}

/// A place in a block where instructions go, one after another.
///
/// Each insertion shifts the instructions behind the place. A pass that inserts throughout a block
/// takes its list with [`Function::take_insts`], and appends to the emptied block.
pub struct Cursor<'a> {
    /// The function being edited.
    pub func: &'a mut Function,
    /// The block being edited.
    pub block: Block,
    /// The origin that new instructions get.
    pub source: SourceLoc,
    /// The number of the block's instructions that stay behind the place.
    behind: usize,
}

impl Function {
    /// The place at the end of a block.
    pub fn at_end(&mut self, block: Block) -> Cursor<'_> {
        Cursor { func: self, block, source: SourceLoc::default(), behind: 0 }
    }

    /// The place before a block's terminator.
    pub fn before_terminator(&mut self, block: Block) -> Cursor<'_> {
        Cursor { behind: 1, ..self.at_end(block) }
    }

    /// The place before a block's instruction number `index`.
    pub fn at(&mut self, block: Block, index: usize) -> Cursor<'_> {
        Cursor { behind: self.blocks[block].insts.len() - index, ..self.at_end(block) }
    }
}

impl Cursor<'_> {
    /// Puts here an instruction that is in no block's list.
    pub fn place(&mut self, inst: Inst) {
        self.func.set_inst_block(inst, self.block);
        let insts = &mut self.func.blocks[self.block].insts;
        if insts.capacity() == 0 {
            // Most blocks then never grow.
            insts.reserve(16);
        }
        if self.behind == 0 { insts.push(inst) } else { insts.insert(insts.len() - self.behind, inst) }
    }

    /// Adds a copy of `inst`, with each operand passed through `rename`. Edges are not copied.
    pub fn copy(&mut self, inst: Inst, mut rename: impl FnMut(Value) -> Value) -> Inst {
        let mut data = self.func[inst].clone();
        data.args.iter_mut().for_each(|arg| *arg = rename(*arg));
        let copy = self.func.make_inst(data, self.func.source(inst));
        self.place(copy);
        copy
    }
}

impl InstBuilder for Cursor<'_> {
    fn func(&mut self) -> &mut Function {
        self.func
    }

    fn insert(&mut self, data: InstData) -> Inst {
        let inst = self.func.make_inst(data, self.source);
        self.place(inst);
        inst
    }
}
