//! LLVM's types: their layout in memory, and the IR values that hold them.
//!
//! A value is a list of *parts*. An integer of up to 64 bits is one part, and a wider one is `i64`
//! limbs, lowest first; either way the unused upper bits are zero. A vector is one part if the IR
//! has its type; `<N x i1>` then has `i8` lanes of 0 or all ones. Any other vector, and any struct
//! or array, is the parts of its elements in order.

use std::fmt;

use looplift::ir::types::{F32, F64, I8, I64, VOID};
use looplift::ir::{HashMap, Type};
use smallvec::SmallVec;

use crate::platform::Platform;

pub(crate) const MAX_INT_BITS: u32 = 4096;
pub(crate) const MAX_LANES: u32 = 1024;
/// The most parts that one value may have.
pub(crate) const MAX_PARTS: u32 = 4096;
pub(crate) const MAX_NESTING: u32 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ty {
    Void,
    Int(u32),
    Float(u32),
    Vector {
        lane_bits: u16,
        is_float: bool,
        lanes: u16,
    },
    /// An index into [`Types`]. Equal shapes have equal indices.
    Aggregate(u32),
}

pub(crate) const BOOL: Ty = Ty::Int(1);
pub(crate) const POINTER: Ty = Ty::Int(32);

impl Ty {
    pub fn vector(lane: Ty, lanes: u32) -> Ty {
        Ty::Vector { lane_bits: lane.lane_bits() as u16, is_float: lane.is_float(), lanes: lanes as u16 }
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Ty::Vector { .. })
    }

    /// Whether this is an integer or a vector of them.
    pub fn is_int(self) -> bool {
        matches!(self.lane(), Ty::Int(_))
    }

    /// Whether this is a float or a vector of them.
    pub fn is_float(self) -> bool {
        matches!(self.lane(), Ty::Float(_))
    }

    pub fn lane(self) -> Ty {
        match self {
            Ty::Vector { lane_bits, is_float: true, .. } => Ty::Float(lane_bits.into()),
            Ty::Vector { lane_bits, .. } => Ty::Int(lane_bits.into()),
            scalar => scalar,
        }
    }

    pub fn lane_bits(self) -> u32 {
        if let Ty::Int(bits) | Ty::Float(bits) = self.lane() { bits } else { 0 }
    }

    pub fn lanes(self) -> u32 {
        if let Ty::Vector { lanes, .. } = self { lanes.into() } else { 1 }
    }

    /// The size of a scalar or vector, without padding.
    pub fn bits(self) -> u32 {
        self.lane_bits() * self.lanes()
    }

    pub fn can_bitcast_to(self, to: Ty) -> bool {
        self.bits() == to.bits()
            && (self.bits() <= MAX_INT_BITS || self.exact().and(to.exact()).is_some())
            && self.bits() > 0
    }

    /// The same shape, of other lanes.
    pub fn with_lane(self, lane: Ty) -> Ty {
        if self.is_vector() { Ty::vector(lane, self.lanes()) } else { lane }
    }

    /// The IR type with exactly the same values, if there is one.
    pub fn exact(self) -> Option<Type> {
        let ty = match self {
            Ty::Int(bits) => Type::int(bits),
            Ty::Float(32) => F32,
            Ty::Float(_) => F64,
            Ty::Vector { lanes: 2.., .. } => self.lane().exact()?.with_lanes(self.lanes()),
            _ => VOID,
        };
        (ty != VOID).then_some(ty)
    }

    /// The type of the only part of a scalar or vector, unless it is held by limbs or lanes.
    pub fn whole(self) -> Option<Type> {
        match self {
            Ty::Int(bits @ ..=64) => Some(Type::int(bits.next_power_of_two().max(8))),
            Ty::Vector { lane_bits: 1, lanes: 2.., .. } => Some(I8.with_lanes(self.lanes())).filter(|&ty| ty != VOID),
            _ => self.exact(),
        }
    }

    /// The types of the parts of a scalar or vector, which are all the same, and their number.
    pub fn uniform_parts(self) -> (Type, u32) {
        match (self.whole(), self) {
            (Some(ty), _) => (ty, 1),
            (None, Ty::Vector { lanes, .. }) => {
                let (ty, count) = self.lane().uniform_parts();
                (ty, count * u32::from(lanes))
            }
            _ => (I64, self.bits().div_ceil(64)),
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Ty::Void => f.write_str("void"),
            Ty::Int(bits) => write!(f, "i{bits}"),
            Ty::Float(bits) => f.write_str(if bits == 32 { "float" } else { "double" }),
            Ty::Vector { lanes, .. } => write!(f, "<{lanes} x {}>", self.lane()),
            Ty::Aggregate(_) => f.write_str("an aggregate"),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Array { element: Ty, length: u32 },
    Struct { fields: Vec<Ty>, packed: bool },
}

/// An element of an aggregate or vector.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub ty: Ty,
    pub offset: u32,
    pub first_part: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// With the padding up to the next element of an array.
    pub size: u32,
    pub align: u32,
    /// The number of parts, saturating.
    pub parts: u32,
    depth: u32,
}

struct Aggregate {
    shape: Shape,
    layout: Layout,
    /// Empty for an array.
    fields: Vec<Member>,
}

/// The aggregates of a module.
pub(crate) struct Types {
    pub platform: Platform,
    aggregates: Vec<Aggregate>,
    indices: HashMap<Shape, u32>,
}

impl Types {
    pub fn new(platform: Platform) -> Types {
        Types { platform, aggregates: Vec::new(), indices: HashMap::default() }
    }

    /// Gives `None` if the type takes 2 GiB or more, or nests too deeply.
    pub fn intern(&mut self, shape: Shape) -> Option<Ty> {
        if let Some(&index) = self.indices.get(&shape) {
            return Some(Ty::Aggregate(index));
        }
        let (mut layout, fields) = match shape {
            Shape::Array { element, length } => {
                let one = self.layout(element);
                let (size, parts) = (one.size.checked_mul(length)?, one.parts.saturating_mul(length));
                (Layout { size, parts, ..one }, Vec::new())
            }
            Shape::Struct { ref fields, packed } => self.lay_out_struct(fields, packed)?,
        };
        layout.depth += 1;
        if layout.size > i32::MAX as u32 || layout.depth > MAX_NESTING {
            return None;
        }
        let index = self.aggregates.len() as u32;
        self.indices.insert(shape.clone(), index);
        self.aggregates.push(Aggregate { shape, layout, fields });
        Some(Ty::Aggregate(index))
    }

    fn lay_out_struct(&self, fields: &[Ty], packed: bool) -> Option<(Layout, Vec<Member>)> {
        let mut whole = Layout { size: 0, align: 1, parts: 0, depth: 0 };
        let mut members = Vec::with_capacity(fields.len());
        for &ty in fields {
            let field = self.layout(ty);
            let align = if packed { 1 } else { field.align };
            let offset = whole.size.checked_next_multiple_of(align)?;
            members.push(Member { ty, offset, first_part: whole.parts });
            whole = Layout {
                size: offset.checked_add(field.size)?,
                align: whole.align.max(align),
                parts: whole.parts.saturating_add(field.parts),
                depth: whole.depth.max(field.depth),
            };
        }
        whole.size = whole.size.checked_next_multiple_of(whole.align)?;
        Some((whole, members))
    }

    pub fn layout(&self, ty: Ty) -> Layout {
        let bytes = ty.bits().div_ceil(8);
        let align = match ty {
            Ty::Aggregate(index) => return self.aggregates[index as usize].layout,
            Ty::Vector { .. } if !(self.platform.is_arm() && bytes == 16) => bytes.next_power_of_two(),
            _ => bytes.next_power_of_two().min(8),
        };
        Layout { size: bytes.next_multiple_of(align), align, parts: ty.uniform_parts().1, depth: 0 }
    }

    pub fn shape(&self, ty: Ty) -> Option<&Shape> {
        if let Ty::Aggregate(index) = ty { Some(&self.aggregates[index as usize].shape) } else { None }
    }

    /// The type of every element of an array or vector.
    pub fn element(&self, ty: Ty) -> Option<Ty> {
        match self.shape(ty) {
            Some(&Shape::Array { element, .. }) => Some(element),
            _ => ty.is_vector().then(|| ty.lane()),
        }
    }

    pub fn member_count(&self, ty: Ty) -> u32 {
        match self.shape(ty) {
            Some(Shape::Array { length, .. }) => *length,
            Some(Shape::Struct { fields, .. }) => fields.len() as u32,
            None if ty.is_vector() => ty.lanes(),
            None => 0,
        }
    }

    pub fn member(&self, ty: Ty, index: u32) -> Option<Member> {
        match (self.element(ty), ty) {
            _ if index >= self.member_count(ty) => None,
            (None, Ty::Aggregate(aggregate)) => Some(self.aggregates[aggregate as usize].fields[index as usize]),
            (element, _) => element.map(|element| {
                let layout = self.layout(element);
                Member { ty: element, offset: layout.size * index, first_part: layout.parts.saturating_mul(index) }
            }),
        }
    }

    /// The scalars and vectors that make up a value, with their offsets. The value must fit `MAX_PARTS`.
    pub fn leaves(&self, ty: Ty) -> SmallVec<[(Ty, u32); 2]> {
        let mut leaves = SmallVec::new();
        self.collect_leaves(ty, 0, &mut leaves);
        leaves
    }

    fn collect_leaves(&self, ty: Ty, offset: u32, leaves: &mut SmallVec<[(Ty, u32); 2]>) {
        match ty {
            Ty::Void => {}
            Ty::Aggregate(_) if self.layout(ty).parts == 0 => {}
            Ty::Aggregate(_) => (0..).map_while(|index| self.member(ty, index)).for_each(|member| {
                self.collect_leaves(member.ty, offset + member.offset, leaves);
            }),
            _ => leaves.push((ty, offset)),
        }
    }

    pub fn part_types(&self, ty: Ty) -> SmallVec<[Type; 4]> {
        if let Some(whole) = ty.whole() {
            return SmallVec::from_elem(whole, 1);
        }
        let runs = self.leaves(ty).into_iter().map(|(leaf, _)| leaf.uniform_parts());
        runs.flat_map(|(ty, count)| std::iter::repeat_n(ty, count as usize)).collect()
    }
}
