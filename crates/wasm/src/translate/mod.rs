//! From validated WebAssembly to IR. Validation is what makes each `pop` and index here safe.

mod control;
mod memory;
mod numeric;
mod operators;
mod state;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use looplift::ir::types::{F32, F64, I8X16, I32, I64};
use looplift::ir::{
    Cursor, FuncRef, Function, FunctionBuilder, HashMap, InstBuilder, Linkage, Opcode, OpcodeBuilder, Signature,
    SourceLoc, Symbol, Type, Value, Variable,
};
use wasmparser::{FunctionBody, Operator};

use crate::Error;
use crate::layout::{self, Layout};
use control::Frame;
use memory::Memory;

struct Translator<'a> {
    layout: &'a Layout<'a>,
    builder: FunctionBuilder<'a>,
    /// A `v128` here has any vector type; in variables, parameters and calls it is an `i8x16`.
    stack: Vec<Value>,
    locals: Vec<(Variable, Type)>,
    frames: Vec<Frame>,
    /// In code that nothing reaches, one more than the number of constructs that have opened there.
    dead_depth: u32,
    memory: Option<Memory>,
    callees: HashMap<u32, FuncRef>,
    /// For each float whose NaNs were made canonical, what it was before.
    raw_floats: HashMap<Value, Value>,
}

/// Makes a function, whose body `fill` writes. It starts with the parameters on the stack.
fn build<T>(
    layout: &Layout,
    name: String,
    signature: Signature,
    fill: impl FnOnce(&mut Translator) -> T,
) -> (Function, T) {
    let mut func = Function::new(name, signature);
    let mut builder = FunctionBuilder::new(&mut func);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let mut translator = Translator {
        layout,
        stack: builder.block_params(entry).into(),
        builder,
        locals: Vec::new(),
        frames: Vec::new(),
        dead_depth: 0,
        memory: None,
        callees: HashMap::default(),
        raw_floats: HashMap::default(),
    };
    let outcome = fill(&mut translator);
    translator.builder.finalize();
    (func, outcome)
}

pub(crate) fn function(layout: &Layout, index: u32, body: &FunctionBody) -> Result<Function, Error> {
    let signature = layout::signature(layout.module.function_type(index));
    let (mut func, outcome) = build(layout, layout.function_name(index), signature, |it| it.body(index, body));
    func.linkage = Linkage::Local;
    outcome.map(|()| func)
}

/// A function that only calls function number `index`.
pub(crate) fn forwarder(layout: &Layout, name: String, index: u32) -> Function {
    let forward = |it: &mut Translator| {
        it.call(index);
        it.builder.ins().return_(&it.stack);
    };
    build(layout, name, layout::signature(layout.module.function_type(index)), forward).0
}

pub(crate) fn initializer(layout: &Layout, name: &str) -> Function {
    build(layout, name.into(), Signature::default(), |it| it.initialize()).0
}

impl Translator<'_> {
    fn body(&mut self, index: u32, body: &FunctionBody) -> Result<(), Error> {
        let ty = self.layout.module.function_type(index);
        for (param, &ty) in core::mem::take(&mut self.stack).into_iter().zip(ty.params()) {
            let variable = self.add_local(layout::value_type(ty));
            self.builder.def_var(variable, param);
        }
        for group in body.get_locals_reader()? {
            let (count, ty) = group?;
            (0..count).for_each(|_| _ = self.add_local(layout::value_type(ty)));
        }
        self.open_memory();
        self.open_function(ty.results());
        let mut operators = body.get_operators_reader()?;
        while !operators.eof() {
            let (operator, offset) = operators.read_with_offset()?;
            self.builder.set_srcloc(SourceLoc(offset as u32));
            let is_known = self.control(&operator)?
                || self.variable_or_constant(&operator)
                || self.numeric(&operator)
                || self.access(&operator)
                || self.state(&operator);
            if !is_known {
                return Err(Error::invalid(offset, format!("the instruction {operator:?} is not supported")));
            }
        }
        Ok(())
    }

    fn add_local(&mut self, ty: Type) -> Variable {
        self.locals.push_mut((self.builder.declare_var(ty), ty)).0
    }

    fn variable_or_constant(&mut self, operator: &Operator) -> bool {
        let value = match *operator {
            Operator::LocalGet { local_index } => self.builder.use_var(self.locals[local_index as usize].0),
            Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => {
                let ((variable, ty), value) = (self.locals[local_index as usize], self.pop());
                let stored = self.cast(ty, value);
                self.builder.def_var(variable, stored);
                if matches!(operator, Operator::LocalSet { .. }) {
                    return true;
                }
                value
            }
            Operator::Drop => return self.stack.pop().is_some(),
            Operator::Select | Operator::TypedSelect { .. } => {
                let (condition, [x, y]) = (self.pop_condition(), self.pop_many());
                let ty = self.type_of(x);
                let y = self.cast(ty, y);
                self.ins().select(condition, x, y)
            }
            Operator::I32Const { value } => self.word(value as u32),
            Operator::I64Const { value } => self.ins().iconst(I64, value),
            Operator::F32Const { value } => self.ins().constant(F32, value.bits().into()),
            Operator::F64Const { value } => self.ins().constant(F64, value.bits() as i64),
            Operator::V128Const { value } => {
                let bytes = self.ins().func.constants.push(value.bytes().into());
                self.ins().vconst(I8X16, bytes)
            }
            Operator::RefNull { .. } => self.word(0),
            Operator::RefFunc { function_index } => self.address(self.layout.descriptor(function_index)),
            _ => return false,
        };
        self.stack.push(value);
        true
    }

    fn ins(&mut self) -> Cursor<'_> {
        self.builder.ins()
    }

    fn type_of(&mut self, value: Value) -> Type {
        self.ins().func.value_type(value)
    }

    fn word(&mut self, number: u32) -> Value {
        self.ins().iconst(I32, number.into())
    }

    fn address(&mut self, symbol: Symbol) -> Value {
        let mut at = self.ins();
        let symbol = at.func.symbols.push(symbol);
        at.symbol_value(I32, symbol)
    }

    fn cast(&mut self, ty: Type, value: Value) -> Value {
        if self.type_of(value) == ty { value } else { self.ins().bitcast(ty, value) }
    }

    fn pop(&mut self) -> Value {
        self.stack.pop().expect("validation has checked the stack's height")
    }

    fn pop_as(&mut self, ty: Type) -> Value {
        let value = self.pop();
        self.cast(ty, value)
    }

    /// The top `N` values, the deepest first.
    fn pop_many<const N: usize>(&mut self) -> [Value; N] {
        let mut values = [(); N].map(|()| self.pop());
        values.reverse();
        values
    }

    /// Pops a condition; for the result of a comparison, the comparison itself.
    fn pop_condition(&mut self) -> Value {
        let value = self.pop();
        self.ins().func.operands_of(value, Opcode::Uextend).map_or(value, |[narrow]| narrow)
    }

    /// The top `count` values, which stay on the stack, as they are passed to a block or function.
    fn top(&mut self, count: usize) -> Vec<Value> {
        let height = self.stack.len();
        let passed = |index: usize| {
            let value = self.stack[index];
            if self.type_of(value).is_vector() { self.cast(I8X16, value) } else { value }
        };
        (height - count..height).map(passed).collect()
    }
}
