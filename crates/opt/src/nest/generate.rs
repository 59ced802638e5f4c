//! Turns a nest into instructions. Vector code is emitted through the same [`Generator`].
//!
//! A node is emitted where it is first needed, and remembered until the enclosing scope ends. Later
//! passes hoist what is invariant, and turn `counter * stride` into stepping pointers.

use alloc::boxed::Box;
use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::types::I32;
use looplift_ir::{
    Block, Collect, Facts, Function, Inst, InstBuilder, InstData, IntCC, LoopHints, Opcode, OpcodeBuilder, Payload,
    SourceLoc, Value,
};
use looplift_mach::Isa;
use smallvec::SmallVec;

use super::{AccessId, Arm, Expr, LoopId, Nest, Node, Poly, Stmt};
use crate::simplify::{Folder, Numbering};
use crate::vector;

/// A few values.
pub type Values = SmallVec<[Value; 4]>;

/// The value of a polynomial, for these values of its atoms.
struct Emitted {
    poly: Poly,
    atoms: SmallVec<[(Node, Value); 8]>,
    value: Value,
}

/// Appends the code of a nest to a block. It is an [`InstBuilder`].
pub struct Generator<'a> {
    pub nest: &'a Nest,
    pub isa: &'a dyn Isa,
    pub func: &'a mut Function,
    /// The block that instructions go to. It has no terminator yet.
    pub block: Block,
    /// The origin that instructions get.
    pub source: SourceLoc,
    values: SecondaryMap<Node, Option<Value>>,
    /// The earlier entries of `values`, to restore when a scope ends.
    undo: Vec<(Node, Option<Value>)>,
    numbering: Numbering,
    polys: Vec<Emitted>,
    /// The loops that run as vector code.
    pub vectors: &'a [(LoopId, vector::Plan)],
    /// What a test around the current loops has found of a vector loop's trip count.
    pub length: Option<vector::Length>,
}

impl InstBuilder for Generator<'_> {
    fn func(&mut self) -> &mut Function {
        self.func
    }

    fn insert(&mut self, data: InstData) -> Inst {
        let mut cursor = self.func.at_end(self.block);
        cursor.source = self.source;
        cursor.insert(data)
    }

    fn value(&mut self, data: InstData) -> Value {
        let mut cursor = self.func.at_end(self.block);
        cursor.source = self.source;
        Folder::new(cursor, &mut self.numbering).value(data)
    }
}

impl<'a> Generator<'a> {
    pub fn new(nest: &'a Nest, isa: &'a dyn Isa, func: &'a mut Function, block: Block) -> Generator<'a> {
        Generator {
            nest,
            isa,
            func,
            block,
            source: SourceLoc::default(),
            values: nest.node_map(),
            undo: Vec::with_capacity(32),
            numbering: Numbering::default(),
            polys: Vec::with_capacity(6),
            vectors: &[],
            length: None,
        }
    }

    /// Gives a leaf its scalar value until the current scope ends. To give it another, as for each
    /// copy of a jammed body, bind it in a [`scope`](Self::scope) of its own each time.
    pub fn bind(&mut self, node: Node, value: Value) {
        self.undo.push((node, self.values[node].replace(value)));
    }

    /// Runs `emit`, then forgets every node that it bound or emitted.
    pub fn scope<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let marks = (self.undo.len(), self.numbering.mark(), self.polys.len());
        let result = emit(self);
        self.rewind(marks);
        result
    }

    fn rewind(&mut self, (mark, numbered, polys): (usize, usize, usize)) {
        self.numbering.rewind(numbered);
        self.polys.truncate(polys);
        for (node, earlier) in self.undo.drain(mark..).rev() {
            self.values[node] = earlier;
        }
    }

    /// The scalar value of a node whose leaves are bound.
    pub fn scalar(&mut self, root: Node) -> Value {
        let nest = self.nest;
        let mut pending: SmallVec<[Node; 16]> = SmallVec::new();
        let mut node = root;
        loop {
            if let Some(value) = self.values[node] {
                let Some(user) = pending.pop() else { return value };
                node = user;
            } else if let Some(&arg) = nest.args(node).iter().find(|&&arg| self.values[arg].is_none()) {
                pending.push(core::mem::replace(&mut node, arg));
            } else {
                let value = match &nest[node].expr {
                    Expr::Outer(value) => *value,
                    Expr::Constant(bits) => self.constant(nest[node].ty, *bits),
                    Expr::Op(op) => {
                        let args: Values = op.args.iter().filter_map(|&arg| self.values[arg]).collected();
                        let outer = core::mem::replace(&mut self.source, nest.sources[node]);
                        let value = self
                            .value(InstData::new(op.opcode, nest[node].ty, &args).with(op.payload).stating(op.facts));
                        self.source = outer;
                        value
                    }
                    leaf => unreachable!("{leaf:?} is used where it has no value"),
                };
                self.bind(node, value);
            }
        }
    }

    /// The value of a polynomial. Terms of outer loops are summed first, so that they can be hoisted.
    pub fn poly(&mut self, poly: &Poly) -> Value {
        if let Some(constant) = poly.as_constant() {
            return self.iconst(I32, constant.into());
        }
        if let [term] = poly.terms()
            && let (&[node], 1) = (&term.factors[..], term.coefficient)
        {
            return self.scalar(node);
        }
        if let Some(value) = self.emitted(poly, 0) {
            return value;
        }
        let mut atoms = SmallVec::<[(Node, Value); 8]>::new();
        poly.atoms().for_each(|node| atoms.push((node, self.scalar(node))));
        // A counter is bound when its loop starts, so the latest value is the innermost.
        let counters = atoms.iter().filter(|atom| self.nest.is_counter(atom.0));
        let innermost = counters.max_by_key(|atom| atom.1).and_then(|atom| Some((atom.1, poly.split(atom.0)?)));
        let value = match innermost {
            Some((number, (stride, start))) => {
                let shift = stride.as_constant().filter(|&stride| stride > 0 && stride.count_ones() == 1);
                let stride = self.poly(&shift.map_or(stride, |stride| Poly::constant(stride.ilog2() as i32)));
                let start = self.poly(&start);
                let advance = self.op(if shift.is_some() { Opcode::Ishl } else { Opcode::Imul }, &[number, stride]);
                self.iadd(start, advance)
            }
            None => {
                poly.emit_with(self, &mut |node| atoms.iter().find(|atom| atom.0 == node).expect("it was listed").1)
            }
        };
        self.polys.push(Emitted { poly: poly.clone(), atoms, value });
        value
    }

    /// The address of an access for the counters as they are bound, as a value and a constant offset.
    pub fn address(&mut self, access: AccessId) -> (Value, i32) {
        let address = &self.nest[access].address;
        let offset = address.constant_part();
        let base = self.emitted(address, offset);
        (base.unwrap_or_else(|| self.poly(&address.clone().plus(offset.wrapping_neg()))), offset)
    }

    /// The value of `poly - less`, if that has been emitted for the atoms as they are bound.
    fn emitted(&self, poly: &Poly, less: i32) -> Option<Value> {
        let is_current = |known: &Emitted| known.atoms.iter().all(|&(node, value)| self.values[node] == Some(value));
        let mut known = self.polys.iter().rev();
        Some(known.find(|known| poly.offset_from(&known.poly) == Some(less) && is_current(known))?.value)
    }

    /// Emits a loop of `count` iterations, which is not 0. `body` is given the number of the
    /// iteration and the carried values, in a scope of its own, and gives the next ones. Gives the last.
    pub fn repeat(
        &mut self,
        count: Value,
        inits: &[Value],
        hints: &LoopHints,
        body: &mut dyn FnMut(&mut Self, Value, &[Value]) -> Values,
    ) -> Values {
        let (header, zero) = (self.func.add_block(), self.iconst(I32, 0));
        self.func.blocks[header].hints = (*hints != LoopHints::default()).then(|| Box::new(hints.clone()));
        let counter = self.func.add_param(header, I32);
        let carried = self.params_like(header, inits);
        self.jump(header, &[&[zero], inits].concat());
        self.block = header;
        let nexts = self.scope(|generator| body(generator, counter, &carried));
        // The fact tells later passes that the count is not 2^32.
        let one = self.iconst(I32, 1);
        let stepped = self.value(InstData::new(Opcode::Iadd, I32, &[counter, one]).stating(Facts::NUW));
        let (again, exit) = (self.icmp(IntCC::NotEqual, stepped, count), self.func.add_block());
        self.brif(again, header, &[&[stepped], &nexts[..]].concat(), exit, &[]);
        self.block = exit;
        nexts
    }

    /// Emits a two-way branch. `arm` is called with `true` for where `condition` is not zero, then with
    /// `false`, each in a scope of its own, and gives the values to merge. Gives the merged values.
    pub fn either(&mut self, condition: Value, arm: &mut dyn FnMut(&mut Self, bool) -> Values) -> Values {
        let (taken, other, join) = (self.func.add_block(), self.func.add_block(), self.func.add_block());
        self.brif(condition, taken, &[], other, &[]);
        let mut results = Values::new();
        for block in [taken, other] {
            self.block = block;
            results = self.scope(|generator| arm(generator, block == taken));
            self.jump(join, &results);
        }
        self.block = join;
        self.params_like(join, &results)
    }

    fn params_like(&mut self, block: Block, values: &[Value]) -> Values {
        values.iter().map(|&value| self.func.add_param(block, self.func.value_type(value))).collected()
    }

    /// Emits a statement as scalar code, and binds the leaves that it defines.
    pub fn statement(&mut self, stmt: Stmt) {
        let nest = self.nest;
        match stmt {
            Stmt::Access(id) => self.scalar_access(id),
            Stmt::Loop(id) if let Some((_, plan)) = self.vectors.iter().find(|it| it.0 == id) => {
                vector::emit(self, id, plan)
            }
            Stmt::Loop(id) if vector::emit_by_length(self, id) => {}
            Stmt::Loop(id) => {
                let (first, count) = (self.iconst(I32, 0), self.poly(&nest[id].trip));
                let inits: Values = nest[id].carried.iter().map(|carried| self.scalar(carried.init)).collected();
                let results = self.scalar_iterations(id, first, count, &inits);
                nest[id].carried.iter().zip(results).for_each(|(carried, value)| self.bind(carried.result, value));
            }
            Stmt::Branch(id) => {
                let condition = self.scalar(nest[id].condition);
                let merged = self.either(condition, &mut |this, taken| this.arm(&nest[id].arms[usize::from(!taken)]));
                nest[id].merged.iter().zip(merged).for_each(|(&node, value)| self.bind(node, value));
            }
        }
    }

    pub(super) fn arm(&mut self, arm: &Arm) -> Values {
        arm.body.iter().for_each(|&stmt| self.statement(stmt));
        arm.results.iter().map(|&node| self.scalar(node)).collected()
    }

    /// Emits `count` iterations of a loop, at least one, from number `first`, as scalar code.
    /// Takes the carried values before them, and gives those after.
    pub fn scalar_iterations(&mut self, id: LoopId, first: Value, count: Value, inits: &[Value]) -> Values {
        let data = &self.nest[id];
        self.repeat(count, inits, &data.hints, &mut |this, number, currents| {
            let counter = this.iadd(first, number);
            this.bind(data.counter, counter);
            data.carried.iter().zip(currents).for_each(|(carried, &value)| this.bind(carried.current, value));
            data.body.iter().for_each(|&stmt| this.statement(stmt));
            data.carried.iter().map(|carried| this.scalar(carried.next)).collected()
        })
    }

    fn scalar_access(&mut self, id: AccessId) {
        let access = &self.nest[id];
        let (address, offset) = self.address(id);
        let mut args: Values =
            access.is_store.then(|| self.scalar(access.value)).into_iter().chain([address]).collected();
        args.extend(access.guard.map(|guard| self.scalar(guard)));
        let opcode = if access.is_store { Opcode::Store } else { Opcode::Load };
        let data = InstData::new(opcode, self.nest[access.value].ty, &args).stating(access.flags.facts);
        let outer = core::mem::replace(&mut self.source, self.nest.sources[access.value]);
        let inst = self.insert(data.with(Payload::Access(access.flags.access(offset))));
        self.source = outer;
        if !access.is_store {
            self.bind(access.value, self.func.result(inst));
        }
    }
}
