//! Emits a [`Kernel`] by one [`Scheme`]. It uses only operations that the target has, and gives
//! `None` where it needs another; planning runs it on a scratch function to find out.
//!
//! A *strip* is the iterations that run at once. It has one or more *copies* of
//! [`Scheme::lanes`] iterations. Within a copy, a value at the scheme's base width is one vector,
//! and a value `k` times as wide is `k` vectors, of which vector `j` has lanes `j`, `j + k` and
//! so on. So widening and narrowing go by even and odd lanes, and only memory needs shuffles.
//! Where a unit widens more cheaply in order, vector `j` has the `j`th run of lanes instead.

mod control;
mod delays;
mod ends;
mod gathers;
mod idioms;
mod loads;
mod loops;
mod masks;
mod memory;
mod reduce;
mod rows;
mod search;
mod stores;
mod sums;
mod tables;
mod values;

use alloc::vec::Vec;

use looplift_ir::types::{F32, I32};
use looplift_ir::{
    Collect, Facts, HashMap, InstBuilder, InstData, MemFlags, Opcode, OpcodeBuilder, Payload, Type, Value,
};
use looplift_mach::{Isa, Operation};

use super::graph::{Graph, Node, Source};
use super::kernel::Kernel;
use super::runs::Sections;
use super::{Refusal, Scheme};
use crate::nest::{self, Generator, LoopId, Stmt, Values};

/// How far back the search for an equal constant goes.
const RECENT_CONSTANTS: usize = 32;

/// The state of one run of the emitter.
#[derive(Default)]
pub struct State {
    pub sections: Sections,
    /// Why the last thing that failed did.
    pub refusal: Option<Refusal>,
    strip: Strip,
    /// The numbers of groups of indexed loads, each with the vectors of its table.
    tables: Vec<(usize, Values)>,
}

/// The iterations that are being emitted.
#[derive(Default)]
struct Strip {
    copies: u32,
    /// The scalar value of the loop's counter in the first lane.
    counter: Option<Value>,
    /// How many iterations there are, unless the strip is full. It is not 0, and only with
    /// [`Scheme::has_masked_loads`] may it exceed the lanes.
    length: Option<Value>,
    /// In a full strip that overlaps others, a number of iterations, and whether reductions count those after it,
    /// or else those before it.
    counted: Option<(Value, bool)>,
    /// The stores that are left for later, if the strip's are.
    held: Option<Vec<stores::Store>>,
    /// Whether another iteration is sure to follow.
    has_successor: bool,
    /// The group whose vectors are known to be aligned.
    aligned: Option<usize>,
    /// A conditional store whose lines are known to be accessible.
    mapped: Option<nest::AccessId>,
    /// For some groups, the vectors that one strip passes to the next.
    streams: HashMap<usize, loads::Stream>,
    /// For each delay, a vector whose last lane has the value of the iteration before the strip.
    delayed: Values,
    /// The groups of loads that have been reached, but not emitted for every copy.
    pending: Vec<usize>,
    /// For a group and the offset of a record, the vectors of memory from there.
    windows: HashMap<(usize, u32), Values>,
    /// The bits of loads and carried values, by copy and for loads by how they were extended.
    leaves: HashMap<(Source, u32, bool), Values>,
    /// Nodes by width and copy; `None` where the target cannot compute one.
    known: HashMap<(Node, u32, u32), Option<Values>>,
}

pub struct Emitter<'a, 'g> {
    g: &'a mut Generator<'g>,
    id: LoopId,
    kernel: &'a Kernel,
    graph: &'a mut Graph,
    scheme: Scheme,
    state: &'a mut State,
}

/// The instructions that a load or store takes, if the target has it.
pub fn access_cost(isa: &dyn Isa, opcode: Opcode, ty: Type, flags: MemFlags, guarded: bool) -> Option<u8> {
    let input = if opcode.effects().contains(looplift_ir::Effects::WRITES) { ty } else { I32 };
    let payload = Payload::Access(flags.access(0));
    isa.cost(&Operation { facts: flags.facts, payload, guarded, ..Operation::new(opcode, ty, input) })
        .map(|cost| cost.count)
}

impl Scheme {
    /// As the field. Asking here lets a build whose units all have them drop the code for the others.
    #[inline(always)]
    pub(super) fn has_masked_loads(&self) -> bool {
        !looplift_mach::features::UNMASKED_VECTORS || self.has_masked_loads
    }
}

impl<'a, 'g> Emitter<'a, 'g> {
    pub fn new(
        g: &'a mut Generator<'g>,
        id: LoopId,
        (kernel, graph): (&'a Kernel, &'a mut Graph),
        scheme: Scheme,
        state: &'a mut State,
    ) -> Self {
        Emitter { g, id, kernel, graph, scheme, state }
    }

    /// Runs `emit` in a scope of the generator.
    fn scope<T>(&mut self, emit: impl FnOnce(&mut Emitter<'_, 'g>) -> T) -> T {
        let Emitter { g, id, kernel, graph, scheme, state } = self;
        g.scope(|g| emit(&mut Emitter { g, id: *id, kernel, graph, scheme: *scheme, state }))
    }

    /// Whether a node of the nest has its value before the loop.
    fn precedes_loop(&self, node: nest::Node) -> bool {
        !self.g.nest.defined_in(&[Stmt::Loop(self.id)]).contains(node)
    }

    fn refuse<T>(&mut self, refusal: Refusal) -> Option<T> {
        self.state.refusal = Some(refusal);
        None
    }

    /// The native vector of integers of a width, if it has several lanes.
    fn int_type(&mut self, bits: u32) -> Option<Type> {
        let ty = Type::int(bits).with_lanes(8 * self.scheme.bytes / bits);
        if ty.is_vector() && self.g.isa.classes(ty).is_some() { Some(ty) } else { self.refuse(Refusal::Width) }
    }

    /// The native vector of lanes of a width, which are floating-point numbers if `is_float` is set.
    fn vector_type(&mut self, bits: u32, is_float: bool) -> Option<Type> {
        let lanes = self.int_type(bits)?.lane_count();
        let ty = if is_float { F32 } else { I32 }.with_lane_bits(bits).with_lanes(lanes);
        if self.g.isa.classes(ty).is_some() { Some(ty) } else { self.refuse(Refusal::Width) }
    }

    /// The number of vectors in one copy of a value of this width.
    fn parts(&self, bits: u32) -> u32 {
        (bits / self.scheme.base).max(1)
    }

    /// Which iteration of its copy a lane of one of `parts` vectors stands for.
    fn iteration(&self, parts: u32, part: u32) -> impl Fn(u32) -> i64 + use<> {
        let (first, step) =
            if self.scheme.is_in_order { (part * self.scheme.lanes() / parts, 1) } else { (part, parts) };
        move |lane| (first + lane * step).into()
    }

    fn type_of(&self, value: Value) -> Type {
        self.g.func.value_type(value)
    }

    /// Adds an instruction, if the target has it.
    fn checked(&mut self, data: InstData) -> Option<Value> {
        match self.g.isa.cost(&Operation::of(self.g.func, &data)) {
            Some(_) => Some(self.g.value(data)),
            None => self.refuse(Refusal::Operation(data.opcode)),
        }
    }

    fn op(&mut self, opcode: Opcode, args: &[Value]) -> Option<Value> {
        let data = self.g.infer(opcode, args);
        self.checked(data)
    }

    fn convert(&mut self, opcode: Opcode, ty: Type, x: Value) -> Option<Value> {
        if opcode == Opcode::Bitcast && self.type_of(x) == ty {
            return Some(x);
        }
        self.checked(InstData::new(opcode, ty, &[x]))
    }

    fn unary(&mut self, opcode: Opcode, xs: &[Value]) -> Option<Values> {
        xs.iter().map(|&x| self.op(opcode, &[x])).collected()
    }

    fn binary(&mut self, opcode: Opcode, xs: &[Value], ys: &[Value]) -> Option<Values> {
        xs.iter().zip(ys).map(|(&x, &y)| self.op(opcode, &[x, y])).collected()
    }

    /// An operation between each vector and a constant.
    fn with_constant(&mut self, opcode: Opcode, xs: &[Value], constant: i128) -> Option<Values> {
        let is_shift = opcode.typing() == looplift_ir::Typing::Shift;
        let y = self.g.constant(if is_shift { I32 } else { self.type_of(xs[0]) }, constant as i64);
        xs.iter().map(|&x| self.op(opcode, &[x, y])).collected()
    }

    /// The vector whose lane `n` is `lane(n)`.
    fn constant_vector(&mut self, ty: Type, lane: &dyn Fn(u32) -> i64) -> Option<Value> {
        let bytes = (0..ty.lane_count()).flat_map(|n| lane(n).to_le_bytes().into_iter().take(ty.lane_bytes() as usize));
        let (bytes, constants) = (bytes.collected::<Vec<_>>(), &mut self.g.func.constants);
        // Equal vectors must name one constant to be numbered alike.
        let known = constants.iter().rev().take(RECENT_CONSTANTS).find(|known| *known.1 == bytes).map(|known| known.0);
        let constant = known.unwrap_or_else(|| constants.push(bytes));
        self.checked(InstData::new(Opcode::Vconst, ty, &[]).with(Payload::Constant(constant)))
    }

    fn word(&mut self, value: u32) -> Value {
        self.g.iconst(I32, (value as i32).into())
    }

    /// `x + n` for a scalar.
    fn offset(&mut self, x: Value, n: i32) -> Value {
        if n == 0 { x } else { self.g.iadd_imm(x, n.into()) }
    }

    /// The next value of a loop's counter. Its fact tells later passes that the count is not 2^32.
    fn counted_up(&mut self, counter: Value) -> Value {
        let one = self.word(1);
        self.g.value(InstData::new(Opcode::Iadd, I32, &[counter, one]).stating(Facts::NUW))
    }

    /// `max(x - n, 0)` for a scalar that is not negative.
    fn excess(&mut self, x: Value, n: u32) -> Value {
        if n == 0 {
            return x;
        }
        let rest = self.offset(x, -(n as i32));
        self.g.op_imm(Opcode::Smax, rest, 0)
    }
}
