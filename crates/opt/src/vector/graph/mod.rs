//! What one lane of a loop computes, as a graph of exact integers.
//!
//! C computes in `int` what fits in a byte, so the graph forgets the source's types. A node is an
//! unbounded integer with a range, and a value of the source is congruent to its node modulo the
//! value's width. Sums and products never wrap; an operation that reads high bits, such as a
//! comparison, first asks for a [`Graph::wrap`], which is nothing when the range fits. So lanes can
//! be as narrow as a node's range or as the bits that its user demands, and an idiom is exact by
//! construction. Nodes are shared, and come after their operands.

mod arithmetic;
mod conditions;
mod range;
mod translate;
mod words;

use alloc::vec::Vec;
use core::ops::Index;

use hashbrown::HashTable;
use looplift_ir::{Collect, Facts, FloatCC, Opcode, SourceLoc, Type};
use smallvec::SmallVec;

use crate::analysis::hash;
use crate::nest;

pub use range::Range;

/// A place in a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(u32);

/// Nodes, each with a factor.
pub type Terms = SmallVec<[(Node, i64); 4]>;

/// Where the bits of a leaf come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A scalar that all lanes share.
    Uniform(nest::Node),
    /// The number of the lane's iteration.
    Counter,
    Load(nest::AccessId),
    /// A value that a loop carries, inside that loop or after it.
    Carried(nest::Node),
    /// The high word of one that lanes carry as two.
    HighWord(nest::Node),
}

/// What a node computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Const(i128),
    /// The low bits of a source, as a type; an integer is signed if the flag is set.
    Leaf(Source, Type, bool),
    /// One byte of what the indexed load of the group with this number gives.
    TableByte(usize, u32),
    /// Terms and a constant.
    Sum(Terms, i64),
    Mul(Node, Node),
    /// `(2^32 - 1) / |x|`, for a scalar word.
    Reciprocal(Node),
    /// Division by two to a power, rounding down.
    Shr(Node, u32),
    /// This many low bits, signed if the flag is set.
    Wrap(Node, u32, bool),
    /// The nearest member of a range.
    Clamp(Node, Range),
    Min(Node, Node),
    Max(Node, Node),
    Abs(Node),
    /// `band`, `bor` or `bxor` of integers.
    Bitwise(Opcode, Node, Node),
    /// A condition and two alternatives.
    Select(Node, Node, Node),
    /// Any other operation, on lanes of exactly the source's type; an integer result is signed.
    Lanewise(Opcode, Type, Facts, SmallVec<[Node; 3]>),

    // Conditions, which become masks.
    Always(bool),
    /// Holds in the lanes that stand for an iteration.
    Active,
    Less(Node, Node),
    Equal(Node, Node),
    FloatCompare(FloatCC, Facts, Node, Node),
    Not(Node),
    /// `band`, `bor` or `bxor` of conditions.
    Logic(Opcode, Node, Node),
}

impl Expr {
    pub fn operands(&self) -> SmallVec<[Node; 4]> {
        use Expr::*;
        match *self {
            Const(_) | Leaf(..) | TableByte(..) | Always(_) | Active => SmallVec::new(),
            Sum(ref terms, _) => terms.iter().map(|term| term.0).collected(),
            Lanewise(.., ref args) => args.as_slice().into(),
            Shr(x, _) | Wrap(x, ..) | Clamp(x, _) | Abs(x) | Reciprocal(x) | Not(x) => SmallVec::from_slice(&[x]),
            Mul(x, y) | Min(x, y) | Max(x, y) | Less(x, y) | Equal(x, y) => SmallVec::from_slice(&[x, y]),
            Bitwise(_, x, y) | Logic(_, x, y) | FloatCompare(.., x, y) => SmallVec::from_slice(&[x, y]),
            Select(condition, x, y) => SmallVec::from_slice(&[condition, x, y]),
        }
    }
}

/// A node, with what is known of it.
#[derive(Clone, Debug)]
pub struct NodeData {
    pub expr: Expr,
    pub range: Range,
    /// The width of the lanes in which the whole value comes about most cheaply.
    pub home: u32,
    /// Whether all lanes are equal.
    pub is_uniform: bool,
    pub is_float: bool,
    /// Whether the source uses it twice, so that sums should not take it apart.
    pub is_shared: bool,
    /// Where in the input it came from, for reports.
    pub origin: SourceLoc,
    /// Its [high word](Graph::high_word), once that has been needed.
    high: Option<Node>,
    /// Its [truth](Graph::truth), if it is a selection of booleans and that has been needed.
    truth: Option<Node>,
    /// The length of the longest path to a leaf.
    depth: u32,
}

#[derive(Clone, Debug)]
pub struct Graph {
    nodes: Vec<NodeData>,
    known: HashTable<Node>,
}

impl Index<Node> for Graph {
    type Output = NodeData;

    fn index(&self, node: Node) -> &NodeData {
        &self.nodes[node.0 as usize]
    }
}

impl Graph {
    /// Bounds the recursion of everything that walks the graph.
    const MAX_DEPTH: u32 = 48;

    pub fn new() -> Graph {
        const TYPICAL_NODES: usize = 24;
        Graph { nodes: Vec::with_capacity(TYPICAL_NODES), known: HashTable::with_capacity(TYPICAL_NODES) }
    }

    pub fn is_too_deep(&self, node: Node) -> bool {
        self[node].depth > Self::MAX_DEPTH
    }

    /// The widest lanes that any node which differs between lanes may need.
    pub fn widest(&self) -> u32 {
        self.nodes.iter().filter(|data| !data.is_uniform).map(|data| data.home).max().unwrap_or(0)
    }

    /// Says where a node came from, unless that is known.
    pub fn note_origin(&mut self, node: Node, origin: SourceLoc) {
        let known = &mut self.nodes[node.0 as usize].origin;
        if *known == SourceLoc::default() {
            *known = origin;
        }
    }

    pub fn share(&mut self, node: Node) {
        self.nodes[node.0 as usize].is_shared = true;
    }

    pub fn constant(&mut self, value: i128) -> Node {
        self.node(Expr::Const(value))
    }

    pub fn as_constant(&self, node: Node) -> Option<i128> {
        if let Expr::Const(value) = self[node].expr { Some(value) } else { None }
    }

    /// The two sides of `x - y`.
    pub fn as_difference(&self, node: Node) -> Option<[Node; 2]> {
        match self[node].expr {
            Expr::Sum(ref terms, 0) => match **terms {
                [(x, 1), (y, -1)] | [(y, -1), (x, 1)] => Some([x, y]),
                _ => None,
            },
            _ => None,
        }
    }

    /// A value of type `ty` that is congruent to a member of `range`.
    pub fn leaf(&mut self, source: Source, ty: Type, range: Range) -> Node {
        let signed = range.signed_in(ty.bits());
        let range = if signed.is_some() { range } else { Range::of_type(ty.bits(), true) };
        self.node_in(Expr::Leaf(source, ty, signed.unwrap_or(true)), Some(range))
    }

    /// Whether a node is computed from one of these carried values.
    pub fn reads_carried(&self, node: Node, carried: &[nest::Carried]) -> bool {
        let mut reads = Vec::<bool>::new();
        for data in &self.nodes[..=node.0 as usize] {
            reads.push(match data.expr {
                Expr::Leaf(Source::Carried(source), ..) => carried.iter().any(|carried| carried.current == source),
                _ => data.expr.operands().iter().any(|operand| reads[operand.0 as usize]),
            });
        }
        reads[node.0 as usize]
    }

    fn find(&self, expr: &Expr) -> Option<Node> {
        self.known.find(hash(expr), |&node| self[node].expr == *expr).copied()
    }

    /// Adds a node as it stands.
    pub fn node(&mut self, expr: Expr) -> Node {
        self.node_in(expr, None)
    }

    /// Adds a node, whose range follows from its operands' unless it is given.
    fn node_in(&mut self, expr: Expr, range: Option<Range>) -> Node {
        if let Some(node) = self.find(&expr) {
            return node;
        }
        let range = range.unwrap_or_else(|| self.range_of(&expr));
        let operands = expr.operands();
        let operands = || operands.iter().map(|&node| &self[node]);
        let is_uniform = match expr {
            Expr::Leaf(source, ..) => matches!(source, Source::Uniform(_)),
            Expr::Active | Expr::TableByte(..) => false,
            _ => operands().all(|data| data.is_uniform),
        };
        let is_float = match expr {
            Expr::Leaf(_, ty, _) | Expr::Lanewise(_, ty, ..) => ty.is_float(),
            Expr::Select(_, x, _) => self[x].is_float,
            _ => false,
        };
        let home = match expr {
            Expr::Leaf(Source::Load(_) | Source::Carried(_) | Source::HighWord(_), ty, _)
            | Expr::Lanewise(_, ty, ..) => ty.bits(),
            Expr::Wrap(..) | Expr::Clamp(..) => range.bits(),
            Expr::Bitwise(Opcode::Band, x, y) if self[y].range == Range::point(1) => self.home_of_low_bits(x),
            Expr::Shr(x, 1) if self[x].range.bits() > range.bits() => self.home_of_low_bits(x).max(range.bits()),
            // A fixed-point product is one operation on its factors' lanes.
            Expr::Shr(x, amount @ (15 | 31)) if range.fits(amount + 1, true) && self.is_product(x) => amount + 1,
            Expr::Abs(x) if let Some([x, y]) = self.as_difference(x) => {
                self[x].range.union(self[y].range).bits().max(self[x].home).max(self[y].home)
            }
            Expr::Less(x, y) | Expr::Less(y, x) if self[y].is_uniform && !self[x].is_uniform => self[x].range.bits(),
            Expr::Less(_, _) | Expr::Equal(_, _) if is_uniform => 8,
            Expr::Less(x, y) | Expr::Equal(x, y) => self[x].range.union(self[y].range).bits(),
            _ => operands().map(|data| data.home).fold(range.bits(), u32::max),
        };
        let depth = operands().map(|data| data.depth + 1).max().unwrap_or(0);
        let node = Node(self.nodes.len() as u32);
        self.known.insert_unique(hash(&expr), node, |node| hash(&self.nodes[node.0 as usize].expr));
        self.nodes.push(NodeData {
            expr,
            range,
            home,
            is_uniform,
            is_float,
            is_shared: false,
            origin: SourceLoc::default(),
            high: None,
            truth: None,
            depth,
        });
        node
    }

    /// The width of the lanes in which the low bits of a node come about most cheaply: for a plain sum, that of its terms.
    fn home_of_low_bits(&self, node: Node) -> u32 {
        match self[node].expr {
            Expr::Sum(ref terms, _) if let [(x, 1 | -1), (y, 1 | -1)] = terms[..] => self[x].home.max(self[y].home),
            _ => self[node].home,
        }
    }

    /// Whether a node is a product, plus any constant.
    fn is_product(&self, node: Node) -> bool {
        match self[node].expr {
            Expr::Sum(ref terms, _) => matches!(terms[..], [(x, factor)] if factor != 1 || self.is_product(x)),
            ref expr => matches!(expr, Expr::Mul(..)),
        }
    }

    /// The range of a sum.
    pub fn range_of_terms(&self, terms: &[(Node, i64)], constant: i64) -> Range {
        if let [(x, 1), (y, 1)] = *terms
            && let Some(range) = self.range_of_blend(x, y)
        {
            return range.plus(Range::point(constant.into()));
        }
        let scaled = terms.iter().map(|&(node, factor)| self[node].range.times(Range::point(factor.into())));
        scaled.fold(Range::point(constant.into()), Range::plus)
    }

    /// The range of `x * w + y * (c - w)`, where neither weight is negative.
    fn range_of_blend(&self, first: Node, second: Node) -> Option<Range> {
        let (&Expr::Mul(a, b), &Expr::Mul(c, d)) = (&self[first].expr, &self[second].expr) else { return None };
        [(a, b, c, d), (a, b, d, c), (b, a, c, d), (b, a, d, c)].into_iter().find_map(|(x, weight, y, other)| {
            let rest_of = |rest: Node, part: Node| match self[rest].expr {
                Expr::Sum(ref terms, whole) if terms[..] == [(part, -1)] => Some(whole),
                _ => None,
            };
            let whole = rest_of(weight, other).or(rest_of(other, weight))?;
            let are_weights = self[weight].range.lo >= 0 && self[other].range.lo >= 0;
            are_weights.then(|| self[x].range.union(self[y].range).times(Range::point(whole.into())))
        })
    }

    fn range_of(&self, expr: &Expr) -> Range {
        let range = |node: Node| self[node].range;
        match *expr {
            Expr::Const(value) => Range::point(value),
            Expr::Leaf(_, ty, signed) => Range::of_type(ty.bits(), signed),
            Expr::Reciprocal(_) => Range::of_type(32, false),
            Expr::TableByte(..) => Range::of_type(8, false),
            Expr::Sum(ref terms, constant) => self.range_of_terms(terms, constant),
            Expr::Mul(x, y) if x == y => range(x).abs().times(range(x).abs()),
            Expr::Mul(x, y) => range(x).times(range(y)),
            Expr::Shr(x, amount) => range(x).shifted_right(amount),
            Expr::Wrap(_, bits, signed) => Range::of_type(bits, signed),
            Expr::Clamp(x, bounds) => range(x).clamped(bounds),
            Expr::Min(x, y) => Range::new(range(x).lo.min(range(y).lo), range(x).hi.min(range(y).hi)),
            Expr::Max(x, y) => Range::new(range(x).lo.max(range(y).lo), range(x).hi.max(range(y).hi)),
            Expr::Abs(x) => range(x).abs(),
            Expr::Bitwise(opcode, x, y) => {
                let limit = [range(x), range(y)].into_iter().filter(|range| range.lo >= 0).map(|range| range.hi).min();
                match limit {
                    Some(hi) if opcode == Opcode::Band => Range::new(0, hi),
                    _ => range(x).union(range(y)).bit_hull(),
                }
            }
            Expr::Select(_, x, y) => range(x).union(range(y)),
            Expr::Lanewise(Opcode::Clz, ty, _, ref args) if range(args[0]).fits(ty.bits(), false) => {
                let zeros = |value: i128| i128::from(value.leading_zeros() + ty.bits() - 128);
                Range::new(zeros(range(args[0]).hi), zeros(range(args[0]).lo))
            }
            Expr::Lanewise(Opcode::Popcnt | Opcode::Clz | Opcode::Ctz | Opcode::Cls, ty, ..) => {
                Range::new(0, ty.bits().into())
            }
            Expr::Lanewise(_, ty, ..) => Range::of_type(ty.bits(), true),
            _ => Range::new(0, 1),
        }
    }
}
