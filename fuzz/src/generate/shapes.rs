//! Every way to type each opcode that computes values from values, found by asking the verifier.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use looplift::ir::types::{F32, F64, I8, I16, I32, I64, VOID};
use looplift::ir::{
    self, Effects, FloatCC, Format, Function, InstData, IntCC, Opcode, Payload, TrapCode, Type, Typing,
};

pub const SCALARS: [Type; 6] = [I8, I16, I32, I64, F32, F64];

/// The sizes of vectors: those of each vector unit, and some that none has.
pub const VECTOR_BYTES: [u32; 6] = [4, 8, 16, 32, 128, 256];

/// An opcode with types for its result and operands.
#[derive(Clone, Debug)]
pub struct Shape {
    pub opcode: Opcode,
    pub ty: Type,
    pub operands: Vec<Type>,
}

/// The scalars, and the vectors and masks of one of the [`VECTOR_BYTES`].
pub fn all_types() -> impl Iterator<Item = Type> {
    let vectors = VECTOR_BYTES.into_iter().flat_map(vectors_of);
    SCALARS.into_iter().chain(vectors.clone()).chain(vectors.filter(|ty| ty.is_int()).map(Type::as_mask))
}

pub fn vectors_of(bytes: u32) -> impl Iterator<Item = Type> + Clone {
    SCALARS.into_iter().map(move |lane| lane.with_lanes(bytes / lane.bytes())).filter(|ty| ty.is_vector())
}

/// The shapes whose main operand has type `main`, in the order of their opcodes.
pub fn shapes_of(main: Type) -> &'static [Shape] {
    static SHAPES: LazyLock<BTreeMap<Type, LazyShapes>> =
        LazyLock::new(|| all_types().map(|ty| (ty, LazyShapes::new(Box::new(move || enumerate(ty))))).collect());
    SHAPES.get(&main).map_or(&[], |shapes| shapes)
}

/// The shapes whose first result has type `ty`, in the order of their opcodes.
pub fn shapes_giving(ty: Type) -> &'static [&'static Shape] {
    static SHAPES: LazyLock<BTreeMap<Type, Vec<&Shape>>> = LazyLock::new(|| {
        let mut all: Vec<&Shape> = all_types().flat_map(shapes_of).collect();
        all.sort_by_key(|shape| (shape.ty, shape.opcode));
        all.chunk_by(|a, b| a.ty == b.ty).map(|shapes| (shapes[0].ty, shapes.into())).collect()
    });
    SHAPES.get(&ty).map_or(&[], |shapes| shapes)
}

type LazyShapes = LazyLock<Vec<Shape>, Box<dyn Fn() -> Vec<Shape> + Send + Sync>>;

fn enumerate(main: Type) -> Vec<Shape> {
    let mut func = Function::default();
    let block = func.add_block();
    let bytes = func.constants.push(vec![0; main.bytes() as usize]);
    let mut shapes = Vec::new();
    for &opcode in Opcode::ALL {
        let (typing, count) = (opcode.typing(), *opcode.operand_counts().start());
        let is_computation = (Effects::COMMUTATIVE | Effects::TRAPS).contains(opcode.effects());
        if !is_computation || count == 0 || typing == Typing::Void || !opcode.lanes().contains(main) {
            continue;
        }
        let payload = match opcode.format() {
            Format::UnaryImm | Format::BinaryImm => Payload::Int(0),
            Format::Shuffle => Payload::Constant(bytes),
            Format::IntCompare => Payload::IntCC(IntCC::Equal),
            Format::FloatCompare => Payload::FloatCC(FloatCC::Equal),
            Format::BinaryTrap => Payload::Trap(TrapCode(1)),
            _ => Payload::None,
        };
        let odd_one = match typing {
            Typing::Select | Typing::MaskSelect | Typing::Accumulate => Some(0),
            Typing::Shift | Typing::InsertLane => Some(1),
            Typing::Align => Some(2),
            _ => None,
        };
        let varies = odd_one.is_some() || typing.infer(|_| VOID).is_none();
        for other in all_types().take(if varies { usize::MAX } else { 1 }) {
            let operands: Vec<Type> =
                (0..count).map(|index| if Some(index) == odd_one { other } else { main }).collect();
            let ty = typing.infer(|index| operands[index]).unwrap_or(other);
            let args: Vec<_> = operands.iter().map(|&ty| func.add_param(block, ty)).collect();
            if ir::verify_inst(&func, &InstData::new(opcode, ty, &args).with(payload)).is_ok() {
                shapes.push(Shape { opcode, ty, operands });
            }
        }
    }
    shapes
}
