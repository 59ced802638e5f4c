//! Every opcode at every type, each alone in a loop over operands at the edges of their ranges.

use looplift::ir::types::I32;
use looplift::ir::{
    FloatCC, Format, Function, InstBuilder, IntCC, MemFlags, Module, OpcodeBuilder, Payload, Signature, Type, Value,
};

use super::data;
use super::memory::{ALIGN, ATOMIC_KINDS, ATOMIC_TYPES, Area, MEMORY, OUTPUT};
use super::shapes::{Shape, all_types, shapes_of};
use super::values::Body;
use crate::{Case, Dice};

/// The size of the operands' data, and of the results of one function.
const BYTES: u32 = 2048;

/// One thing to test.
#[derive(Clone, Copy)]
pub enum Row {
    /// An operation, perhaps with a given condition, and perhaps with a constant last operand.
    Compute(&'static Shape, Option<Payload>, bool),
    /// A load or store, perhaps guarded.
    Access(looplift::ir::Opcode, Type, bool),
    /// An atomic operation.
    Atomic(Type, usize),
}

/// All the rows, type by type.
pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for ty in all_types() {
        for shape in shapes_of(ty) {
            let payloads: Vec<_> = match shape.opcode.format() {
                Format::IntCompare => IntCC::ALL.iter().map(|&cc| Some(Payload::IntCC(cc))).collect(),
                Format::FloatCompare => FloatCC::ALL.iter().map(|&cc| Some(Payload::FloatCC(cc))).collect(),
                _ => vec![None],
            };
            let constants = &[false, true][..shape.operands.len().min(2)];
            rows.extend(
                payloads.iter().flat_map(|&it| constants.iter().map(move |&last| Row::Compute(shape, it, last))),
            );
        }
        rows.extend(Body::accesses_of(ty).into_iter().flat_map(|it| [false, true].map(|on| Row::Access(it, ty, on))));
    }
    rows.extend(ATOMIC_TYPES.into_iter().flat_map(|ty| (0..ATOMIC_KINDS).map(move |kind| Row::Atomic(ty, kind))));
    rows
}

pub fn case(dice: &mut Dice, row: Row) -> Case {
    let (main, widest) = match row {
        Row::Compute(shape, ..) => {
            let widest = shape.operands.iter().chain([&shape.ty]).map(|ty| ty.bytes()).max();
            (shape.operands[shape.opcode.typing().main_operand()], widest.unwrap_or(1))
        }
        Row::Access(_, ty, _) | Row::Atomic(ty, _) => (ty, 4 * ty.bytes()),
    };
    let lane = if main.is_mask() { main.as_int() } else { main }.lane_type();
    let mut func = Function::new("main", Signature::new(&[I32], &[]));
    let (mut body, params) = Body::start(&mut func, dice);
    let (input, output) = (body.symbol_address(MEMORY), body.symbol_address(OUTPUT));
    body.areas.push(Area { base: input, size: BYTES, align: ALIGN, scope: 0 });
    let [header, exit] = [(); 2].map(|()| body.b.create_block());
    let (index, zero) = (body.b.append_block_param(header, I32), body.b.ins().iconst(I32, 0));
    body.b.ins().jump(header, &[zero]);
    body.b.switch_to_block(header);
    body.pool.push(index);
    let results = match row {
        Row::Compute(shape, payload, is_constant) => body.compute_row(shape, payload, is_constant, [input, index]),
        Row::Access(opcode, ty, is_guarded) => body.access(opcode, ty, is_guarded),
        Row::Atomic(ty, kind) => body.atomic(ty, kind).into_iter().collect(),
    };
    let share = BYTES / results.len().max(1) as u32;
    for (position, result) in (0..).zip(results) {
        let address = body.element(output, index, body.type_of(result));
        body.output_at(result, address, position * share);
    }
    let next = body.b.ins().iadd_imm(index, 1);
    let goes_on = body.b.ins().icmp(IntCC::UnsignedLessThan, next, params[0]);
    body.b.ins().brif(goes_on, header, &[next], exit, &[]);
    body.b.switch_to_block(exit);
    body.b.ins().return_(&[]);
    body.b.finalize();
    let count = looplift::ir::DataValue::int(I32, (BYTES / 4 / widest).clamp(1, 150).into());
    let data = vec![data(MEMORY, dice.lanes(lane, BYTES), ALIGN), data(OUTPUT, vec![0; BYTES as usize], ALIGN)];
    Case { module: Module { functions: vec![func], data }, calls: vec![("main".into(), vec![count])], steps: 20_000 }
}

impl Body<'_> {
    fn element(&mut self, base: Value, index: Value, ty: Type) -> Value {
        let distance = self.b.ins().imul_imm(index, ty.bytes().into());
        self.b.ins().iadd(base, distance)
    }

    fn compute_row(
        &mut self,
        shape: &Shape,
        payload: Option<Payload>,
        is_constant: bool,
        at: [Value; 2],
    ) -> Vec<Value> {
        let operand = |(position, &ty): (u32, &Type)| {
            if is_constant && position as usize + 1 == shape.operands.len() {
                return self.constant(ty);
            }
            let stored = if ty.is_mask() { ty.as_int() } else { ty };
            let address = self.element(at[0], at[1], stored);
            let loaded =
                self.b.ins().load(stored, MemFlags::trusted(ty.bytes()), address, (position * BYTES / 4) as i32);
            let zero = self.b.ins().constant(stored, 0);
            if ty.is_mask() { self.b.ins().mask_icmp(IntCC::SignedLessThan, loaded, zero) } else { loaded }
        };
        let args = (0..).zip(&shape.operands).map(operand).collect();
        let results = self.apply(shape, args, false);
        if let Some((payload, inst)) = payload.zip(self.b.func.def_inst(results[0])) {
            self.b.func[inst].payload = payload;
        }
        results
    }
}
