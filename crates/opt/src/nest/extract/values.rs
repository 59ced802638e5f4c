//! Reads instructions as nodes and accesses.

use alloc::vec::Vec;

use looplift_ir::types::{I8, I32};
use looplift_ir::{
    Block, Collect, Facts, Function, Inst, InstData, IntCC, MemFlags, Opcode, Payload, Type, Value, ValueDef,
};
use smallvec::SmallVec;

use super::{Extractor, MAX_INSTRUCTIONS, Refusal, Source, TANGLED, TOO_LARGE};
use crate::analysis::alias::Location;
use crate::analysis::edge;
use crate::analysis::range::Range;
use crate::nest::checks::Premise;
use crate::nest::model::*;

/// How far to look into the definitions of values from before the region.
const IMPORT_DEPTH: u32 = 6;
/// A fill or a copy of no more bytes than this is left to `expand-copies`.
const SHORT_BULK: i64 = 32;

/// Whether an instruction is a fill or a copy that is worth a loop of its own.
pub fn is_bulk(func: &Function, data: &InstData) -> bool {
    matches!(data.opcode, Opcode::Memset | Opcode::Memcpy)
        && data.facts & (Facts::NOTRAP | Facts::VOLATILE) == Facts::NOTRAP
        && func.int_constant(data.args[2]).is_none_or(|bytes| bytes > SHORT_BULK)
}

impl Extractor<'_> {
    /// The node of a value that has been read, or that is defined before the region.
    pub(super) fn node(&mut self, value: Value) -> Result<Node, Refusal> {
        self.import(value, IMPORT_DEPTH)
    }

    fn import(&mut self, value: Value, depth: u32) -> Result<Node, Refusal> {
        use Opcode::*;
        if let Some(&node) = self.nodes.get(&value) {
            return Ok(node);
        }
        let ty = self.source.func.value_type(value);
        if ty.is_vector() {
            return Err("it already has vector code");
        }
        if !self.is_outer(value) {
            return Err(TANGLED);
        }
        // Addresses are polynomials in the simplest values, and ranges decide the width of lanes.
        let node = match self.source.func.def(value).map(|data| (data.opcode, data)) {
            Some((Iconst | F32const | F64const, data)) => self.operation(data, 0)?,
            Some((
                Iadd | Isub | Ineg | Imul | Ishl | Sshr | Ushr | Band | Bor | Bnot | Sextend | Uextend | Icmp,
                data,
            )) if depth > 0 => self.operation(data, depth - 1)?,
            _ => {
                let node = self.nest.intern(Expr::Outer(value), ty);
                let range = ty.is_int().then(|| Range::of(self.source.func, value));
                self.nest.ranges.extend(range.filter(|&range| range != Range::full(ty)).map(|range| (node, range)));
                node
            }
        };
        self.nodes.insert(value, node);
        Ok(node)
    }

    fn is_outer(&self, value: Value) -> bool {
        let Source { func, flow, .. } = self.source;
        flow.dominators.dominates(func.def_block(value), self.start)
    }

    fn operation(&mut self, data: &InstData, depth: u32) -> Result<Node, Refusal> {
        if let (Opcode::Iconst | Opcode::F32const | Opcode::F64const, Some(bits)) = (data.opcode, data.int()) {
            return Ok(self.nest.constant(data.ty, bits));
        }
        let args = data.args.iter().map(|&arg| self.import(arg, depth)).collected::<Result<_, _>>()?;
        Ok(self.nest.make(Op { opcode: data.opcode, facts: data.facts, payload: data.payload, args }, data.ty))
    }

    /// Reads all of a block but its terminator.
    pub(super) fn read_instructions(&mut self, block: Block, body: &mut Vec<Stmt>) -> Result<(), Refusal> {
        let func = self.source.func;
        let insts = &func.blocks[block].insts;
        self.instructions += insts.len();
        if self.instructions > MAX_INSTRUCTIONS {
            return Err(TOO_LARGE);
        }
        for &inst in &insts[..insts.len() - 1] {
            let data = &func[inst];
            match data.opcode {
                _ if data.ty.is_vector() => return Err("it already has vector code"),
                _ if data.facts.contains(Facts::VOLATILE) => return Err("it has a volatile access"),
                _ if data.address().is_some() => self.read_access(inst, body)?,
                _ if is_bulk(func, data) => self.read_bulk(data, block, body)?,
                Opcode::Nop => {}
                Opcode::Trapz | Opcode::Trapnz => {
                    let condition = self.node(data.args[0])?;
                    let passes = self.nest.test(condition, data.opcode == Opcode::Trapz);
                    self.must_hold(passes);
                }
                opcode if opcode.is_call() || matches!(opcode, Opcode::Memset | Opcode::Memcpy | Opcode::Memmove) => {
                    return Err("it has a call");
                }
                _ if data.is_pure() && func.results(inst).len() == 1 => {
                    let node = self.operation(data, IMPORT_DEPTH)?;
                    self.nodes.insert(func.result(inst), node);
                }
                _ if data.can_trap() => return Err("an operation in it may trap"),
                _ => return Err("it has an operation with side effects or two results"),
            }
            if let Some(&node) = func.results(inst).first().and_then(|result| self.nodes.get(result)) {
                self.nest.note_source(node, func.source(inst));
            }
        }
        Ok(())
    }

    /// Notes a condition whose failure would trap.
    pub(super) fn must_hold(&mut self, condition: Node) {
        self.may_trap = true;
        if self.nest.known.contains(condition) {
            self.assume(condition);
        } else {
            self.traps.push(condition);
        }
    }

    fn read_access(&mut self, inst: Inst, body: &mut Vec<Stmt>) -> Result<(), Refusal> {
        let func = self.source.func;
        let data = &func[inst];
        let (Some(pointer), Some(place), false) = (data.address(), data.access(), data.can_trap()) else {
            return Err("an access in it may trap");
        };
        let (pointer_node, ty) = (self.node(pointer)?, data.memory_type());
        let stored = func.results(inst).is_empty().then(|| self.node(data.args[0])).transpose()?;
        let guard = data.guard().map(|guard| self.node(guard)).transpose()?;
        let address = self.nest.poly(pointer_node).plus(place.offset);
        // A test that traps may be all that makes a later address valid.
        let is_safe_early = self.branches.is_empty() && self.traps.is_empty() || data.facts.contains(Facts::CAN_MOVE);
        let is_fixed = stored.is_none() && guard.is_none() && self.nest.is_known(&address);
        let id = self.add_access(pointer, address, stored, ty, data);
        self.nest[id].guard = guard;
        let loaded = self.nest[id].value;
        self.nest.note_source(loaded, func.source(inst));
        if is_fixed && is_safe_early && !self.pinned.contains(&inst) {
            self.nest.known.insert(loaded);
            self.premises.push(Premise::Load(id));
            self.hoisted.push((id, inst));
        } else {
            body.push(Stmt::Access(id));
        }
        if stored.is_none() {
            let extended = self.nest.resize(data.ty, loaded, data.opcode.is_signed_load());
            self.nodes.insert(func.result(inst), extended);
        }
        Ok(())
    }

    /// Adds a load, or a store of the low bits of `stored`, with the flags of `data`.
    fn add_access(
        &mut self,
        pointer: Value,
        address: Poly,
        stored: Option<Node>,
        ty: Type,
        data: &InstData,
    ) -> AccessId {
        let value = match stored {
            Some(value) => self.nest.resize(ty, value, false),
            None => self.nest.constant(ty, 0),
        };
        let flags = MemFlags {
            facts: data.facts & (Facts::NOTRAP | Facts::READONLY | Facts::LIKELY_ALIGNED),
            ..data.mem_flags()
        };
        let probe =
            InstData::new(Opcode::Load, ty, &[pointer]).with(Payload::Access(flags.access(0))).stating(flags.facts);
        self.locations.extend(Location::of(self.source.func, &probe));
        let (in_bounds, is_store) = (self.stays_in_bounds(pointer), stored.is_some());
        self.nest.add_access(Access {
            address,
            value,
            is_store,
            guard: None,
            flags,
            in_bounds,
            origin: self.nest.accesses.len(),
            array: 0,
        })
    }

    /// Whether a pointer comes from one before the region by steps that stay in its object.
    fn stays_in_bounds(&self, pointer: Value) -> bool {
        let Source { func, flow, .. } = self.source;
        let mut seen: SmallVec<[Value; 16]> = SmallVec::from_slice(&[pointer]);
        let mut next = 0;
        while let Some(&value) = seen.get(next) {
            next += 1;
            let sources: SmallVec<[Value; 4]> = match func.value_def(value) {
                _ if self.is_outer(value) => continue,
                ValueDef::Result(inst) if func[inst].facts.contains(Facts::INBOUNDS) => func[inst].args[..1].into(),
                ValueDef::Param(block) if next < 32 => {
                    let index = func.blocks[block].params.iter().take_while(|&&param| param != value).count();
                    let args =
                        flow.cfg.predecessors(block).iter().map(|&from| edge(func, from).args.get(index).copied());
                    args.flatten().collected()
                }
                _ => return false,
            };
            for source in sources {
                if !seen.contains(&source) {
                    seen.push(source);
                }
            }
        }
        true
    }

    /// Reads a `memset` or a `memcpy` as a loop over bytes.
    fn read_bulk(&mut self, data: &InstData, block: Block, body: &mut Vec<Stmt>) -> Result<(), Refusal> {
        let [to, from, bytes] = [self.node(data.args[0])?, self.node(data.args[1])?, self.node(data.args[2])?];
        let id = self.nest.add_loop(self.nest.poly(bytes), Default::default(), block);
        let (counter, first) = (Poly::atom(self.nest[id].counter), self.nest.accesses.len());
        let (mut value, mut inner) = (from, Vec::new());
        if data.opcode == Opcode::Memcpy {
            let load = self.add_access(data.args[1], &self.nest.poly(from) + &counter, None, I8, data);
            value = self.nest[load].value;
            inner.push(Stmt::Access(load));
        }
        inner.push(Stmt::Access(self.add_access(data.args[0], &self.nest.poly(to) + &counter, Some(value), I8, data)));
        (self.nest[id].body, self.nest[id].is_bulk) = (inner, true);
        let zero = self.nest.constant(I32, 0);
        let runs = self.nest.compare(IntCC::NotEqual, bytes, zero);
        let has_siblings = self.open.last().is_some_and(|open| !self.source.flow.loops[open.0].children.is_empty());
        if self.is_assumed(runs) || self.nest.known.contains(runs) && !has_siblings {
            let premise = self.assume(runs);
            self.guards.extend(premise.map(|premise| (premise, first..self.nest.accesses.len())));
            body.push(Stmt::Loop(id));
        } else {
            let arm = Arm { body: [Stmt::Loop(id)].into(), results: Vec::new() };
            body.push(Stmt::Branch(self.nest.add_branch(runs, [arm, Arm::default()])));
        }
        Ok(())
    }
}
