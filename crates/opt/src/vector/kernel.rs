//! A loop of the nest, restated for lanes: its values as a graph, its accesses in groups, and its
//! carried values as reductions. Nothing here depends on the target.

use alloc::boxed::Box;
use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::types::{I32, I64};
use looplift_ir::{Collect, Format, Opcode, Type};
use looplift_mach::features::LONG_VECTORS;
use smallvec::SmallVec;

use super::Refusal;
use super::assume::Assumption;
use super::graph::{Graph, Node, Range, Source};
use super::groups::{Group, MAX_FIELDS};
use super::reductions::{Delay, Reduction};
use crate::nest::{self, Evolution, LockStep, LoopId, Nest, NodeSet, Stmt};

/// What the lanes do next.
#[derive(Clone, Debug)]
pub enum Step {
    /// A statement that is the same in all lanes, and runs once for all.
    Uniform(Stmt),
    /// The group with this number.
    Memory(usize),
    Loop(InnerLoop),
    Rows(Box<Rows>),
}

/// An inner loop that only sums, and that each lane runs by itself, since it walks along the lane's own row.
#[derive(Clone, Debug)]
pub struct Rows {
    pub id: LoopId,
    pub kernel: Kernel,
    pub graph: Graph,
}

/// A loop that the lanes run in lock step.
#[derive(Clone, Debug)]
pub struct InnerLoop {
    pub id: LoopId,
    pub steps: Vec<Step>,
    /// For each carried value, what lanes need to carry it: nothing if it is uniform, and for a 64-bit sum its
    /// low and its high word.
    pub carried: Vec<SmallVec<[LaneCarried; 1]>>,
}

#[derive(Clone, Copy, Debug)]
pub struct LaneCarried {
    pub bits: u32,
    pub init: Node,
    pub next: Node,
}

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub steps: Vec<Step>,
    pub groups: Vec<Group>,
    pub reductions: Vec<Reduction>,
    pub delays: Vec<Delay>,
    /// Whether lane order is the reverse of the loop's, so that a loop which counts down walks up through memory.
    pub is_flipped: bool,
    /// Whether it relies on [`LockStep::separable`].
    pub separates_arrays: bool,
    pub assumptions: Vec<Assumption>,
    /// Whether the last iteration must run as scalar code, for a value that leaves the loop.
    pub needs_scalar_end: bool,
}

impl Kernel {
    /// With `are_apart`, the loop's checks keep its arrays wholly apart whether or not the kernel relies on that.
    pub fn of(nest: &Nest, id: LoopId, allowed: LockStep, are_apart: bool) -> Result<(Kernel, Graph), Refusal> {
        let mut reader = Reader {
            nest,
            id,
            allowed,
            varying: nest.varying(id),
            graph: Graph::new(),
            nodes: nest.node_map(),
            uses: use_counts(nest, id),
            kernel: Kernel::default(),
        };
        reader.kernel.separates_arrays = allowed.separable && (are_apart || reader.wants_reordering());
        reader.kernel.is_flipped = reader.should_flip();
        reader.make_assumptions();
        reader.read_delays()?;
        let partial = reader.partial_values()?;
        reader.kernel.steps = reader.steps(&nest[id].body)?;
        reader.read_reductions(&partial)?;
        Ok((reader.kernel, reader.graph))
    }

    pub fn has_inner_loops(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Loop(_) | Step::Rows(_)))
    }

    pub fn has_rows(&self) -> bool {
        fn any(steps: &[Step]) -> bool {
            steps
                .iter()
                .any(|step| matches!(step, Step::Rows(_)) || matches!(step, Step::Loop(inner) if any(&inner.steps)))
        }
        any(&self.steps)
    }

    /// The width of the narrowest value that an inner loop carries in lanes.
    pub fn narrowest_carried(&self) -> Option<u32> {
        fn among(steps: &[Step]) -> u32 {
            let of = |step: &Step| match step {
                Step::Loop(inner) => {
                    inner.carried.iter().flatten().map(|it| it.bits).fold(among(&inner.steps), u32::min)
                }
                _ => u32::MAX,
            };
            steps.iter().map(of).fold(u32::MAX, u32::min)
        }
        Some(among(&self.steps)).filter(|&bits| bits != u32::MAX)
    }

    /// The width of the narrowest lanes that are of use.
    pub fn narrowest_element(&self) -> u32 {
        let widths = self.groups.iter().map(|group| group.element.bits());
        if self.has_rows() { 32 } else { widths.fold(32, u32::min) }
    }
}

fn use_counts(nest: &Nest, id: LoopId) -> SecondaryMap<nest::Node, u32> {
    let (mut counts, mut used) = (nest.node_map::<u32>(), NodeSet::default());
    nest.walk(&[Stmt::Loop(id)], &mut |stmt| {
        nest.uses(stmt, &mut |node| {
            counts[node] += 1;
            used.insert(node);
        })
    });
    for node in nest.with_operands(used).iter() {
        nest.args(node).iter().for_each(|&arg| counts[arg] += 1);
    }
    counts
}

/// Builds a [`Kernel`].
pub struct Reader<'a> {
    pub nest: &'a Nest,
    pub id: LoopId,
    pub allowed: LockStep,
    pub varying: NodeSet,
    pub graph: Graph,
    pub kernel: Kernel,
    nodes: SecondaryMap<nest::Node, Option<Node>>,
    uses: SecondaryMap<nest::Node, u32>,
}

impl Reader<'_> {
    /// How far back the range of a scalar is traced.
    pub const SCALAR_DEPTH: u32 = 4;

    /// The graph's node for one of the nest.
    pub fn node(&mut self, root: nest::Node) -> Result<Node, Refusal> {
        let nest = self.nest;
        let mut pending: SmallVec<[nest::Node; 16]> = SmallVec::new();
        let mut source = root;
        loop {
            let operands = if self.varying.contains(source) { nest.args(source) } else { &[] };
            if let Some(node) = self.nodes[source] {
                let Some(user) = pending.pop() else { return Ok(node) };
                source = user;
            } else if let Some(&operand) = operands.iter().find(|&&operand| self.nodes[operand].is_none()) {
                pending.push(core::mem::replace(&mut source, operand));
            } else {
                let node = self.translate(source)?;
                if self.graph.is_too_deep(node) {
                    return Err(Refusal::TooLarge);
                }
                self.graph.note_origin(node, self.nest.sources[source]);
                if self.uses[source] > 1 {
                    self.graph.share(node);
                }
                self.nodes[source] = Some(node);
            }
        }
    }

    pub fn define(&mut self, source: nest::Node, node: Node) {
        self.nodes[source] = Some(node);
    }

    fn translate(&mut self, source: nest::Node) -> Result<Node, Refusal> {
        let (nest, ty) = (self.nest, self.nest[source].ty);
        Ok(match &nest[source].expr {
            _ if !self.varying.contains(source) => self.uniform(source, Self::SCALAR_DEPTH),
            nest::Expr::Op(op) => {
                let args: SmallVec<[Node; 3]> = op.args.iter().filter_map(|&arg| self.nodes[arg]).collected();
                self.graph.operation(nest, op, ty, &args).ok_or(Refusal::Operation(op.opcode))?
            }
            nest::Expr::Counter(id) => {
                let last = nest[*id].trip.as_constant().map_or(u32::MAX, |trip| trip as u32).wrapping_sub(1);
                self.graph.leaf(Source::Counter, I32, Range::new(0, last.into()))
            }
            nest::Expr::Load(access) => self.graph.leaf(Source::Load(*access), ty, Range::ANY),
            _ => self.graph.leaf(Source::Carried(source), ty, Range::ANY),
        })
    }

    fn uniform(&mut self, source: nest::Node, depth: u32) -> Node {
        let (nest, ty) = (self.nest, self.nest[source].ty);
        if let Some(value) = nest.constant_of(source).filter(|_| ty.is_int()) {
            return self.graph.constant(value.into());
        }
        let range = self.uniform_range(source, depth);
        self.graph.leaf(Source::Uniform(source), ty, range)
    }

    pub fn uniform_range(&mut self, source: nest::Node, depth: u32) -> Range {
        let (nest, ty) = (self.nest, self.nest[source].ty);
        let range = match &nest[source].expr {
            _ if !ty.is_int() => None,
            nest::Expr::Constant(value) => Some(Range::point((*value).into())),
            nest::Expr::Outer(_) => {
                let range = nest.range(source);
                Some(Range::new(range.min.into(), range.max.into()))
            }
            nest::Expr::Op(op) if depth > 0 && op.opcode.format() != Format::IntCompare => {
                let args: SmallVec<[Node; 3]> = op.args.iter().map(|&arg| self.uniform(arg, depth - 1)).collected();
                self.graph.operation(nest, op, ty, &args).map(|node| self.graph[node].range)
            }
            _ => None,
        };
        range.unwrap_or(Range::ANY)
    }

    fn steps(&mut self, body: &[Stmt]) -> Result<Vec<Step>, Refusal> {
        let mut steps = Vec::new();
        for &stmt in body {
            match stmt {
                _ if self.is_uniform(stmt) => steps.push(Step::Uniform(stmt)),
                Stmt::Access(access) => self.add_access(access, &mut steps)?,
                Stmt::Loop(id) if self.walks_rows(id) => steps.push(Step::Rows(self.rows(id)?)),
                Stmt::Loop(id) => steps.push(Step::Loop(self.inner_loop(id)?)),
                Stmt::Branch(_) => return Err(Refusal::Branch),
            }
        }

        Ok(steps)
    }

    fn is_uniform(&self, stmt: Stmt) -> bool {
        let mut is_uniform = true;
        self.nest.walk(&[stmt], &mut |stmt| {
            is_uniform &= !matches!(stmt, Stmt::Access(access) if self.nest[access].is_store);
            self.nest.uses(stmt, &mut |node| is_uniform &= !self.varying.contains(node));
        });
        is_uniform
    }

    /// Whether an inner loop must run lane by lane: its trip count or an access is far from that of the next lane.
    fn walks_rows(&self, id: LoopId) -> bool {
        let nest = self.nest;
        let is_far =
            |access| self.stride(access).is_none_or(|stride| stride.unsigned_abs() > MAX_FIELDS * nest.bytes(access));
        nest.is_straight(id)
            && (self.varying.meets(&nest[id].trip) || nest.accesses_in(&nest[id].body).into_iter().any(is_far))
    }

    fn rows(&mut self, id: LoopId) -> Result<Box<Rows>, Refusal> {
        if !LONG_VECTORS {
            return Err(Refusal::Stride);
        }
        let (nest, data) = (self.nest, &self.nest[id]);
        let is_sum = |carried: &nest::Carried| {
            carried.evolution == Evolution::Reduction(Opcode::Iadd) && nest[carried.next].ty == I32
        };
        // Of what differs between lanes, a row can only be told its number.
        let (own, mut used) = (nest.defined_in(&[Stmt::Loop(id)]), nest.used_in(&data.body));
        data.carried.iter().map(|carried| carried.next).chain(data.trip.atoms()).for_each(|node| _ = used.insert(node));
        let is_foreign = |node| {
            self.varying.contains(node)
                && nest.op(node).is_none()
                && !own.contains(node)
                && node != nest[self.id].counter
        };
        let has_stores = nest.accesses_in(&data.body).into_iter().any(|access| nest[access].is_store);
        if has_stores || !data.carried.iter().all(is_sum) || nest.with_operands(used).iter().any(is_foreign) {
            return Err(Refusal::Stride);
        }
        for carried in &data.carried {
            let (init, total) =
                (self.node(carried.init)?, self.graph.leaf(Source::Carried(carried.result), I32, Range::ANY));
            let result = self.graph.sum(&[(init, 1), (total, 1)], 0);
            self.define(carried.result, result);
        }
        let (kernel, graph) = Kernel::of(nest, id, LockStep { max_iterations: u32::MAX, ..self.allowed }, false)?;
        self.kernel.assumptions.extend_from_slice(&kernel.assumptions);
        Ok(Box::new(Rows { id, kernel, graph }))
    }

    fn inner_loop(&mut self, id: LoopId) -> Result<InnerLoop, Refusal> {
        let nest = self.nest;
        if self.varying.meets(&nest[id].trip) {
            return Err(Refusal::InnerTrip);
        }
        let (all, mut widths) = (&nest[id].carried, SmallVec::<[u32; 8]>::new());
        widths.extend(all.iter().map(|carried| nest[carried.current].ty.bits()));
        // A value that only passes on others, as a delay does, needs no wider lanes than they do.
        let mut rest: Vec<_> = (0..all.len()).filter(|&index| self.varying.contains(all[index].current)).collected();
        // The results of loops inside it have no nodes yet.
        rest.retain(|_| nest.is_straight(id));
        let passed = |carried: &nest::Carried| match carried.evolution {
            Evolution::Reduction(Opcode::Smin | Opcode::Smax | Opcode::Umin | Opcode::Umax) => {
                nest.args(carried.next)[1]
            }
            _ => carried.next,
        };
        while let Some(position) = self.first_unfed(id, &rest, &passed) {
            let index = rest.remove(position);
            let (init, next) = (self.node(all[index].init)?, self.node(passed(&all[index]))?);
            let range = self.graph[init].range.union(self.graph[next].range);
            if let Some([current, result]) = self.narrow_leaves(&all[index], range) {
                self.define(all[index].current, current);
                self.define(all[index].result, result);
                widths[index] = range.bits();
            }
        }
        let steps = self.steps(&nest[id].body)?;
        let carried = all.iter().zip(widths).map(|(carried, bits)| match self.varying.contains(carried.current) {
            true if let Some(words) = self.long_sum(carried)? => Ok(words[..].into()),
            true => Ok([self.lane_carried(id, carried, bits)?].into()),
            false => Ok(SmallVec::new()),
        });
        Ok(InnerLoop { id, steps, carried: carried.collected::<Result<_, _>>()? })
    }

    /// The nodes that are computed from a loop's carried values of these numbers.
    pub fn readers(&self, id: LoopId, carried: &[usize]) -> NodeSet {
        self.nest.with_users(carried.iter().map(|&index| self.nest[id].carried[index].current).collected())
    }

    /// Among some carried values, the place of the first whose `input` is computed from none of them.
    pub fn first_unfed(
        &self,
        id: LoopId,
        carried: &[usize],
        input: &dyn Fn(&nest::Carried) -> nest::Node,
    ) -> Option<usize> {
        let readers = self.readers(id, carried);
        carried.iter().position(|&index| !readers.contains(input(&self.nest[id].carried[index])))
    }

    /// The leaves of a carried value and its result, if `range` is narrower than its type and nothing has read it yet.
    fn narrow_leaves(&mut self, carried: &nest::Carried, range: Range) -> Option<[Node; 2]> {
        let (ty, sources) = (self.nest[carried.current].ty, [carried.current, carried.result]);
        let is_unread = sources.iter().all(|&source| self.nodes[source].is_none());
        (ty.is_int() && range.bits() < ty.bits() && is_unread)
            .then(|| sources.map(|source| self.graph.leaf(Source::Carried(source), Type::int(range.bits()), range)))
    }

    /// The two words of a 64-bit sum of terms that fit one.
    fn long_sum(&mut self, carried: &nest::Carried) -> Result<Option<[LaneCarried; 2]>, Refusal> {
        if carried.evolution != Evolution::Reduction(Opcode::Iadd) || self.nest[carried.current].ty != I64 {
            return Ok(None);
        }
        let (init, term) = (self.node(carried.init)?, self.node(self.nest.args(carried.next)[1])?);
        let graph = &mut self.graph;
        let range = graph[term].range.times(Range::of_type(32, false)).plus(graph[init].range);
        if graph[term].range.union(graph[init].range).bits() > 32 || !range.fits(64, true) {
            return Ok(None);
        }
        let [[low, high], [last_low, last_high]] = [carried.current, carried.result].map(|source| {
            let low = graph.leaf(Source::Carried(source), I32, Range::of_type(32, false));
            [low, graph.leaf(Source::HighWord(source), I32, range.shifted_right(32))]
        });
        let signs =
            [init, term].map(|node| if graph[node].range.lo < 0 { graph.shr(node, 31) } else { graph.constant(0) });
        graph.share(term);
        let next_low = graph.sum(&[(low, 1), (term, 1)], 0);
        let next_low = graph.wrap(next_low, 32, false);
        let (wraps, rest) = (graph.less(next_low, low), graph.sum(&[(high, 1), (signs[1], 1)], 0));
        graph.share(rest);
        let carried_over = graph.sum(&[(rest, 1)], 1);
        let next_high = graph.choose(wraps, carried_over, rest);
        let result = graph.sum(&[(last_low, 1), (last_high, 1 << 32)], 0);
        self.define(carried.result, result);
        Ok(Some([
            LaneCarried { bits: 32, init, next: next_low },
            LaneCarried { bits: 32, init: signs[0], next: next_high },
        ]))
    }

    fn lane_carried(&mut self, id: LoopId, carried: &nest::Carried, bits: u32) -> Result<LaneCarried, Refusal> {
        let init = self.node(carried.init)?;
        if let (Evolution::Reduction(Opcode::Iadd), Some(trip)) = (carried.evolution, self.nest[id].trip.as_constant())
        {
            // A short sum of small terms fits narrower lanes, and its start is added afterwards.
            let term = self.node(self.nest.args(carried.next)[1])?;
            let range = self.graph[term].range.times(Range::new(0, (trip as u32).into()));
            if let Some([current, total]) = self.narrow_leaves(carried, range) {
                let result = self.graph.sum(&[(init, 1), (total, 1)], 0);
                self.define(carried.result, result);
                let (init, next) = (self.graph.constant(0), self.graph.sum(&[(current, 1), (term, 1)], 0));
                return Ok(LaneCarried { bits: range.bits(), init, next });
            }
        }
        Ok(LaneCarried { bits, init, next: self.node(carried.next)? })
    }
}
