//! LLVM's operations on values of any type, in terms of the IR's. `types` says how a value is held.
//!
//! Callers have checked the operands' types, so nothing here fails.

mod bits;
mod convert;
mod integer;
mod memory;
mod vector;

use looplift::ir::types::I32;
use looplift::ir::{
    Block, Facts, Function, HashMap, Inst, InstBuilder, InstData, Opcode, OpcodeBuilder, Payload, SourceLoc, Symbol,
    Type, Value,
};
use smallvec::SmallVec;

use crate::constant::Constant;
use crate::lexer;
use crate::types::{Ty, Types};

pub(crate) use memory::Place;

pub(crate) type Parts = SmallVec<[Value; 4]>;

/// An LLVM value.
#[derive(Clone)]
pub(crate) struct Operand {
    pub ty: Ty,
    pub parts: Parts,
}

impl Operand {
    #[inline]
    pub fn new(ty: Ty, value: Value) -> Operand {
        Operand { ty, parts: Parts::from_buf_and_len([value; 4], 1) }
    }

    /// As a clone, which takes a loop even for one part.
    #[inline]
    pub fn copied_parts(&self) -> Parts {
        if let [only] = self.parts[..] { Parts::from_buf_and_len([only; 4], 1) } else { Parts::from_slice(&self.parts) }
    }

    /// The only part, or the lowest.
    #[inline]
    pub fn value(&self) -> Value {
        self.parts[0]
    }
}

/// Appends instructions to a function.
pub(crate) struct Emitter {
    pub func: Function,
    pub block: Block,
    pub source: SourceLoc,
    /// Whether instructions go to the start of the function, rather than to `block`.
    pub is_hoisting: bool,
    hoisted: Vec<Inst>,
    /// The instructions of `block`, gathered here so that its own list is allocated once.
    pending: Vec<Inst>,
    numbers: HashMap<(Type, i64), Value>,
    /// The blocks that operations and switches were expanded into, each with the block that it continues.
    pub continuations: HashMap<Block, Block>,
}

impl InstBuilder for Emitter {
    fn func(&mut self) -> &mut Function {
        &mut self.func
    }

    fn insert(&mut self, data: InstData) -> Inst {
        let inst = self.func.make_inst(data, self.source);
        let (block, list) =
            if self.is_hoisting { (self.func.entry(), &mut self.hoisted) } else { (self.block, &mut self.pending) };
        list.push(inst);
        self.func.set_inst_block(inst, block);
        inst
    }

    /// Each scalar constant is made once, at the start of the function.
    fn value(&mut self, data: InstData) -> Value {
        let (Opcode::Iconst | Opcode::F32const | Opcode::F64const, Payload::Int(bits)) = (data.opcode, data.payload)
        else {
            let inst = self.insert(data);
            return self.func.result(inst);
        };
        *self.numbers.entry((data.ty, bits)).or_insert_with(|| {
            let inst = self.func.make_inst(data, self.source);
            self.func.set_inst_block(inst, self.func.entry());
            self.hoisted.push(inst);
            self.func.result(inst)
        })
    }
}

impl Emitter {
    pub fn new(mut func: Function, source: SourceLoc) -> Emitter {
        func.reserve(64);
        func.blocks.reserve(8);
        func.layout.reserve(8);
        Emitter {
            block: func.add_block(),
            func,
            source,
            is_hoisting: false,
            hoisted: Vec::with_capacity(32),
            pending: Vec::with_capacity(64),
            numbers: HashMap::with_capacity_and_hasher(14, Default::default()),
            continuations: HashMap::default(),
        }
    }

    /// Ends the current block, and puts `block` next in the layout.
    pub fn switch_to(&mut self, block: Block) {
        self.flush();
        self.func.layout.push(block);
        self.block = block;
    }

    pub fn last_inst(&self) -> Option<Inst> {
        self.pending.last().copied()
    }

    fn flush(&mut self) {
        self.func.blocks[self.block].insts.extend_from_slice(&self.pending);
        self.pending.clear();
    }

    /// The LLVM block that `block` is, or is a part of.
    pub fn origin(&self, block: Block) -> Block {
        self.continuations.get(&block).copied().unwrap_or(block)
    }

    /// A new block that is part of the current LLVM block.
    pub fn continuation(&mut self) -> Block {
        let block = self.func.blocks.push(Default::default());
        self.continuations.insert(block, self.origin(self.block));
        block
    }

    /// Puts every instruction in its block's list.
    pub fn finish(&mut self) {
        self.flush();
        let entry = self.func.entry();
        self.hoisted.extend_from_slice(&self.func.blocks[entry].insts);
        self.func.blocks[entry].insts = std::mem::take(&mut self.hoisted);
    }

    /// Adds an instruction whose type follows from its operands.
    pub fn stating(&mut self, opcode: Opcode, args: &[Value], facts: Facts) -> Value {
        let data = self.infer(opcode, args).stating(facts);
        self.value(data)
    }

    /// The scalar, or the vector of equal lanes, that is `number` sign-extended or cut to the type.
    pub fn number(&mut self, ty: Ty, number: i64) -> Operand {
        if let Some(exact) = ty.exact() {
            return Operand::new(ty, self.constant(exact, number));
        }
        if ty.is_vector() {
            let lane = self.number(ty.lane(), number);
            return self.broadcast(ty, &lane);
        }
        let (part, count) = ty.uniform_parts();
        let top_mask = (u64::MAX >> (ty.bits().wrapping_neg() % 64)) as i64;
        let limb =
            |index| (if index == 0 { number } else { number >> 63 }) & if index + 1 == count { top_mask } else { -1 };
        Operand { ty, parts: (0..count).map(|index| self.constant(part, limb(index))).collect() }
    }

    pub fn materialize(&mut self, types: &Types, ty: Ty, constant: &Constant) -> Operand {
        let parts = match constant {
            Constant::Bits(limbs) if limbs.len() == 1 => {
                return Operand::new(ty, self.constant(ty.uniform_parts().0, limbs[0] as i64));
            }
            Constant::Zero => types.part_types(ty).into_iter().map(|part| self.constant(part, 0)).collect(),
            Constant::Bits(limbs) => {
                limbs.iter().map(|&limb| self.constant(ty.uniform_parts().0, limb as i64)).collect()
            }
            &Constant::Address(name, offset) => {
                let symbol = self.func.symbols.push(Symbol { name: lexer::symbol(name).into(), offset });
                return Operand::new(ty, self.symbol_value(I32, symbol));
            }
            Constant::Bytes(bytes) => {
                let members = bytes.iter().map(|&byte| Constant::Bits([u64::from(byte)][..].into())).collect();
                return self.materialize(types, ty, &Constant::Members(members));
            }
            Constant::Splat(lane) => {
                let lane = self.materialize(types, ty.lane(), lane);
                return self.broadcast(ty, &lane);
            }
            Constant::Members(members) => {
                let member_types = (0..).map_while(|index| types.member(ty, index));
                let members: Vec<_> = members
                    .iter()
                    .zip(member_types)
                    .map(|(it, member)| self.materialize(types, member.ty, it))
                    .collect();
                if ty.is_vector() {
                    return self.gather(ty, &members);
                }
                members.into_iter().flat_map(|member| member.parts).collect()
            }
            Constant::Cast(from, value) => {
                let value = self.materialize(types, *from, value);
                return if from.bits() == ty.bits() {
                    self.reinterpret(&value, ty)
                } else {
                    self.extend(&value, ty, false)
                };
            }
            Constant::Binary(opcode, operands) => {
                let [x, y] = operands.each_ref().map(|operand| self.materialize(types, ty, operand));
                return self.binary(*opcode, &x, &y);
            }
        };
        Operand { ty, parts }
    }
}
