//! Legalization: rewrites IR until the back end has a cost for every instruction.
//!
//! What a rewrite emits is examined in its turn, so each takes only one step. No chain of steps
//! may lead back to its start. Afterwards only `trap`, `trapz` and `trapnz` trap with a code, shift
//! amounts are `i32`, conditions are `i8` or `i32`, and jump tables have their index in range.

mod arithmetic;
mod atomics;
mod calls;
mod checks;
mod float;
mod memory;
mod vector;
mod widths;

use alloc::format;
use alloc::vec::Vec;

pub use calls::fitted_layout;
use looplift_ir::types::{I8, I32};
use looplift_ir::{
    Block, Cursor, Edge, Facts, Format, Function, Inst, InstBuilder, InstData, IntCC, Opcode, OpcodeBuilder, Payload,
    TrapCode, Typing, Value,
};
use smallvec::smallvec;

use crate::helpers::{self, Results};
use crate::{Error, Isa, Operation};

/// Makes a valid function one that [`lower`](crate::Generator::lower) takes.
pub fn legalize(func: &mut Function, isa: &dyn Isa) -> Result<(), Error> {
    func.drop_unreachable();
    vector::run(func, isa)?;
    calls::fit_convention(func, isa);
    let mut legalizer = Legalizer { isa, pending: Vec::new(), trap_blocks: Vec::new(), has_replaced: false };
    for position in 0..func.layout.len() {
        legalizer.block(func, func.layout[position])?;
    }
    if legalizer.has_replaced {
        func.resolve_aliases();
    }
    Ok(())
}

struct Legalizer<'a> {
    isa: &'a dyn Isa,
    /// The instructions still to be placed, the next one last.
    pending: Vec<Inst>,
    /// The latest blocks that only trap.
    trap_blocks: Vec<Block>,
    has_replaced: bool,
}

/// Whether shared code lowers an opcode, whatever the back end says.
fn is_always_legal(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode.format(), Format::Call | Format::CallIndirect)
        || matches!(opcode, Jump | Return | Unreachable | Nop | AliasDomain | LoopStart | LoopDec | Iconst)
}

/// The commonest of the operations that every back end takes, which are not worth asking about.
fn is_plain_word_operation(func: &Function, data: &InstData) -> bool {
    use Opcode::*;
    match data.opcode {
        Iadd | Isub | Imul | Band | Bor | Bxor => data.ty == I32,
        Ishl | Ushr | Sshr => data.ty == I32 && func.value_type(data.args[1]) == I32,
        Icmp => func.value_type(data.args[0]) == I32,
        Brif => func.value_type(data.args[0]) == I8,
        _ => false,
    }
}

/// Whether the back end takes an instruction.
fn has(isa: &dyn Isa, func: &Function, data: &InstData) -> bool {
    isa.cost(&Operation::of(func, data)).is_some()
}

impl Legalizer<'_> {
    fn block(&mut self, func: &mut Function, block: Block) -> Result<(), Error> {
        if func.blocks[block]
            .insts
            .last()
            .is_some_and(|&last| func[last].opcode == Opcode::BrTable && func[last].facts.contains(Facts::INRANGE))
            && let [default, first, ..] = &mut func.blocks[block].edges[..]
        {
            // The default edge is never taken, so what only it leads to is dead.
            *default = first.clone();
        }
        let is_ready = |&&inst: &&Inst| self.is_legal(func, &func[inst]);
        let ready = func.blocks[block].insts.iter().take_while(is_ready).count();
        if ready == func.blocks[block].insts.len() {
            return Ok(());
        }
        self.pending.extend(func.blocks[block].insts.drain(ready..).rev());
        // The edges belong to whichever block ends up with the terminator.
        let mut edges = core::mem::take(&mut func.blocks[block].edges);
        let mut b = func.at_end(block);
        while let Some(inst) = self.pending.pop() {
            b.func.resolve_args(inst);
            let data = b.func[inst].clone();
            if self.is_legal(b.func, &data) {
                b.place(inst);
                continue;
            }
            (b.source, self.has_replaced) = (b.func.source(inst), true);
            let (first_block, first_inst, first_new) =
                (b.block, b.func.blocks[b.block].insts.len(), b.func.layout.len());
            let results = match data.opcode {
                Opcode::BrTable => Some(guard_table(&mut b, &data, &mut edges)),
                _ => self.rewrite(&mut b, &data),
            };
            let unsupported = || {
                let ty = data.args.first().map_or(data.ty, |&arg| b.func.value_type(arg));
                let ty = if data.ty == looplift_ir::types::VOID { ty } else { data.ty };
                Error::Unsupported(format!("this target cannot do `{}` on {ty}", data.opcode.name()))
            };
            for (index, new) in results.ok_or_else(unsupported)?.into_iter().enumerate() {
                b.func.replace_value(b.func.results(inst)[index], new);
            }
            self.pending.extend(
                b.func.blocks[b.block].insts.drain(if b.block == first_block { first_inst } else { 0 }..).rev(),
            );
            if b.block != first_block {
                // The rewrite made control flow: its finished blocks are legalized on their own.
                let rest = core::mem::take(&mut self.pending);
                self.block(b.func, first_block)?;
                for position in first_new..b.func.layout.len() {
                    self.block(b.func, b.func.layout[position])?;
                }
                self.pending = rest;
            }
        }
        b.func.blocks[b.block].edges = edges;
        Ok(())
    }

    fn is_legal(&self, func: &Function, data: &InstData) -> bool {
        is_always_legal(data.opcode)
            || is_plain_word_operation(func, data)
            || odd_operand(func, data).is_none() && !checks::needs_check(data) && has(self.isa, func, data)
    }

    /// Emits what replaces an instruction, and gives its results.
    fn rewrite(&mut self, b: &mut Cursor, data: &InstData) -> Option<Results> {
        let isa = self.isa;
        if let Some(index) = odd_operand(b.func, data) {
            let mut data = data.clone();
            data.args[index] = usual_operand(b, data.args[index], index);
            return Some(emit(b, data));
        }
        if data.ty.is_vector() || data.args.iter().any(|&arg| b.func.value_type(arg).is_vector()) {
            return None;
        }
        if checks::needs_check(data) {
            return Some(smallvec![checks::make_explicit(b, data)]);
        }
        match data.opcode {
            Opcode::Trapz | Opcode::Trapnz => return Some(self.branch_to_trap(b, data)),
            Opcode::AtomicLoad | Opcode::AtomicStore | Opcode::AtomicRmw | Opcode::AtomicCas => {
                return atomics::expand(b, data);
            }
            _ if data.address().is_some() => return memory::expand(b, data),
            _ => {}
        }
        let single = widths::promote(b, data)
            .or_else(|| widths::halve(b, data))
            .or_else(|| float::expand(b, data, isa))
            .or_else(|| arithmetic::expand(b, data));
        single
            .map(|value| smallvec![value])
            .or_else(|| arithmetic::expand_overflow(b, data))
            .or_else(|| helpers::call(b, isa.machine().helper_names, data))
    }

    fn branch_to_trap(&mut self, b: &mut Cursor, data: &InstData) -> Results {
        const REMEMBERED: usize = 8;
        let code = if let Payload::Trap(code) = data.payload { code } else { TrapCode(0) };
        let is_same = |&&block: &&Block| {
            let trap = b.func.terminator(block);
            b.func[trap].payload == data.payload && b.func.source(trap) == b.source
        };
        let trap = self.trap_blocks.iter().rev().take(REMEMBERED).find(is_same).copied().unwrap_or_else(|| {
            let block = b.func.add_block();
            b.func.blocks[block].cold = true;
            let mut inside = b.func.at_end(block);
            inside.source = b.source;
            inside.trap(code);
            *self.trap_blocks.push_mut(block)
        });
        let rest = sibling_block(b);
        let (then, otherwise) = if data.opcode == Opcode::Trapnz { (trap, rest) } else { (rest, trap) };
        b.brif(data.args[0], then, &[], otherwise, &[]);
        b.block = rest;
        Results::new()
    }
}

/// A new block that runs as rarely as the cursor's.
fn sibling_block(b: &mut Cursor) -> Block {
    let block = b.func.add_block();
    b.func.blocks[block].cold = b.func.blocks[b.block].cold;
    block
}

fn emit(b: &mut Cursor, data: InstData) -> Results {
    let inst = b.insert(data);
    b.func.results(inst).into()
}

/// The condition or shift amount of an instruction, if its type is one that back ends are spared.
fn odd_operand(func: &Function, data: &InstData) -> Option<usize> {
    let ty = |index: usize| func.value_type(data.args[index]);
    match data.opcode {
        Opcode::Brif | Opcode::Select | Opcode::Trapz | Opcode::Trapnz => (ty(0) != I8 && ty(0) != I32).then_some(0),
        opcode if opcode.typing() == Typing::Shift => (ty(1) != I32 && !ty(1).is_vector()).then_some(1),
        _ => None,
    }
}

/// What stands for the odd operand number `index`.
fn usual_operand(b: &mut Cursor, operand: Value, index: usize) -> Value {
    if index == 0 { b.icmp_imm(IntCC::NotEqual, operand, 0) } else { widths::to_word(b, operand, false) }
}

/// Branches to a jump table's default edge, so that the table itself need not.
fn guard_table(b: &mut Cursor, data: &InstData, edges: &mut smallvec::SmallVec<[Edge; 2]>) -> Results {
    let (index, cases) = (data.args[0], edges.len() as i64 - 1);
    if cases == 0 {
        b.insert(InstData::new(Opcode::Jump, data.ty, &[]));
        return Results::new();
    }
    if largest_value(b.func, index) >= cases as u64 {
        let (outside, table) = (b.icmp_imm(IntCC::UnsignedGreaterThanOrEqual, index, cases), sibling_block(b));
        let branch = b.brif(outside, edges[0].block, &edges[0].args, table, &[]);
        b.func[branch].payload = Payload::Percent(20);
        b.block = table;
    }
    edges[0] = edges[1].clone();
    b.insert(data.clone().stating(Facts::INRANGE));
    Results::new()
}

/// A bound on an unsigned word, from its definition alone.
fn largest_value(func: &Function, value: Value) -> u64 {
    let Some(def) = func.def(value) else { return u32::MAX.into() };
    let constant = def.args.get(1).and_then(|&arg| func.int_constant(arg)).map(|bits| I32.zero_extend(bits));
    match (def.opcode, constant) {
        (Opcode::Band | Opcode::Umin, Some(limit)) => limit,
        (Opcode::Ushr, Some(amount)) => u64::from(u32::MAX) >> (amount % 32),
        (Opcode::Uload8, _) => u8::MAX.into(),
        _ => u32::MAX.into(),
    }
}
