//! Gives types to the instructions that were read, in the order of their dependences, since the
//! text may use a value before it defines it.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::types::VOID;
use crate::{Access, Format, Function, Inst, Payload, Type, Typing, Value, ValueDef};

/// What the text said of an instruction. There is one for each, in order.
pub(super) struct Pending {
    pub offset: usize,
    /// The suffix of an opcode that needs none, which is the type of its main operand.
    pub suffix: Option<Type>,
    /// For the constant of a form such as `iadd_imm`, the operand whose type it takes.
    pub like: Option<Value>,
    /// Whether the access is `aligned`: to its own size.
    pub alignment_from_type: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    New,
    Open,
    Typed,
}

/// Where in the text something is wrong, and what.
type Outcome = Result<(), (usize, String)>;

pub(super) fn complete(func: &mut Function, pending: &[Pending], aliases: &[(Value, usize)]) -> Outcome {
    let mut walks = SecondaryMap::<Value, Option<usize>>::new();
    for (walk, &(mut value, offset)) in aliases.iter().enumerate() {
        while let (ValueDef::Alias(next), None) = (func.value_def(value), walks[value]) {
            (walks[value], value) = (Some(walk), next);
        }
        if walks[value] == Some(walk) {
            return Err((offset, "the alias leads back to itself".into()));
        }
    }
    func.resolve_aliases();

    let mut states = SecondaryMap::<Inst, State>::with_capacity(pending.len());
    let mut stack = Vec::new();
    for first in (0..pending.len()).map(Inst::new) {
        stack.extend((states[first] == State::New).then_some(first));
        while let Some(&inst) = stack.last() {
            let note = &pending[inst.index()];
            states[inst] = State::Open;
            let source = type_source(func, inst, note);
            match source.and_then(|value| func.def_inst(value)).map(|def| (def, states[def])) {
                Some((def, State::New)) => stack.push(def),
                Some((_, State::Open)) => return Err((note.offset, "the result depends on itself".into())),
                _ => {
                    set_types(func, inst, source).map_err(|message| (note.offset, message))?;
                    states[inst] = State::Typed;
                    stack.pop();
                }
            }
        }
    }
    for (index, note) in pending.iter().enumerate() {
        let data = &mut func[Inst::new(index)];
        if let (true, Some(access)) = (note.alignment_from_type, data.access()) {
            data.payload = Payload::Access(Access { log2_align: data.memory_type().bytes().ilog2() as u8, ..access });
        }
        let data = &func[Inst::new(index)];
        let main = data.args.get(data.opcode.typing().main_operand());
        if let (Some(suffix), Some(&main)) = (note.suffix, main)
            && ![func.value_type(main), data.ty].contains(&suffix)
        {
            return Err((
                note.offset,
                format!("the suffix is {suffix}, but {main} has type {}", func.value_type(main)),
            ));
        }
    }
    Ok(())
}

/// The one value that an instruction's type follows from, unless the text gave it.
fn type_source(func: &Function, inst: Inst, note: &Pending) -> Option<Value> {
    let data = &func[inst];
    let index = match (data.opcode.format(), data.opcode.typing()) {
        _ if data.ty != VOID => return None,
        (Format::IntConst, _) => return note.like.map(|value| func.resolve(value)),
        (Format::AtomicRmw | Format::AtomicCas, _) => 1,
        (Format::Store | Format::StoreMany | Format::Scatter | Format::AtomicStore, _) | (_, Typing::Accumulate) => 0,
        (_, Typing::Void | Typing::Call) => return None,
        (_, typing) => typing.main_operand(),
    };
    data.args.get(index).copied()
}

fn set_types(func: &mut Function, inst: Inst, source: Option<Value>) -> Result<(), String> {
    if let Some(source) = source.map(|value| func.value_type(value)) {
        let data = &mut func[inst];
        let typing = data.opcode.typing();
        data.ty = typing.infer(|_| source).filter(|_| typing != Typing::Void).unwrap_or(source);
        if let (Format::IntConst, Some(bits)) = (data.opcode.format(), data.int()) {
            data.payload = Payload::Int(source.sign_extend(bits));
        }
    }
    let (types, named) = (func.result_types(&func[inst]), func.results(inst).len());
    if types.len() != named {
        return Err(format!("`{}` has {} result(s) here, not {named}", func[inst].opcode.name(), types.len()));
    }
    types.into_iter().enumerate().for_each(|(index, ty)| func.set_value_type(func.results(inst)[index], ty));
    Ok(())
}
