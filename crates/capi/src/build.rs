//! Building a function, an instruction at a time. Types, opcodes and conditions have the names
//! that they have in the text format.

use std::ffi::c_char;

use looplift::ir::{
    Block, Cursor, FloatCC, Format, Function, InstBuilder, IntCC, MemFlags, Opcode, OpcodeBuilder, Signature, Type,
    Value, Variable, Variables,
};

use crate::{LoopliftModule, Result, array, attempt, string};

/// A value of the function being built.
pub type LoopliftValue = u32;
/// A block of the function being built.
pub type LoopliftBlock = u32;
/// A variable of the function being built.
pub type LoopliftVariable = u32;

pub(crate) struct Building {
    func: Function,
    block: Block,
    variables: Variables,
    declared: Vec<(Variable, Type)>,
}

impl Building {
    fn at(&mut self) -> Cursor<'_> {
        self.func.at_end(self.block)
    }

    fn value(&self, number: LoopliftValue) -> Result<Value> {
        let is_known = (number as usize) < self.func.value_count();
        is_known.then(|| Value::from_u32(number)).ok_or_else(|| format!("there is no value {number}").into())
    }

    fn values(&self, numbers: &[LoopliftValue]) -> Result<Vec<Value>> {
        numbers.iter().map(|&number| self.value(number)).collect()
    }

    fn block(&self, number: LoopliftBlock) -> Result<Block> {
        let is_known = (number as usize) < self.func.blocks.len();
        is_known.then(|| Block::from_u32(number)).ok_or_else(|| format!("there is no block {number}").into())
    }

    fn variable(&self, number: LoopliftVariable) -> Result<(Variable, Type)> {
        self.declared.get(number as usize).copied().ok_or_else(|| format!("there is no variable {number}").into())
    }
}

unsafe fn build<T: Default>(module: *mut LoopliftModule, work: impl FnOnce(&mut Building) -> Result<T>) -> T {
    // SAFETY: the contract.
    unsafe { attempt(module, |module| work(module.building.as_mut().ok_or("no function is being built")?)) }
}

fn parse_type(name: &str) -> Result<Type> {
    name.parse().map_err(|()| format!("there is no type `{name}`").into())
}

fn parse_signature(params: &str, returns: &str) -> Result<Signature> {
    let types =
        |list: &str| list.split([' ', ',']).filter(|name| !name.is_empty()).map(parse_type).collect::<Result<Vec<_>>>();
    Ok(Signature::new(&types(params)?, &types(returns)?))
}

fn parse_opcode(name: &str, formats: &[Format]) -> Result<Opcode> {
    let opcode = Opcode::ALL.iter().find(|opcode| opcode.name() == name && formats.contains(&opcode.format()));
    opcode.copied().ok_or_else(|| format!("`{name}` is not an opcode with these operands").into())
}

/// Starts a function in its entry block. `params` and `returns` list types, as "i32, f32" does.
/// Its parameters are the values from 0 on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_begin_function(
    module: *mut LoopliftModule,
    name: *const c_char,
    params: *const c_char,
    returns: *const c_char,
) {
    // SAFETY: the contract.
    unsafe {
        attempt(module, |module| {
            if module.building.is_some() {
                return Err("the last function has not been ended".into());
            }
            let signature = parse_signature(string(params)?, string(returns)?)?;
            let mut func = Function::new(string(name)?, signature.clone());
            let block = func.add_block();
            for param in signature.params {
                func.add_param(block, param.value_type);
            }
            module.building = Some(Building { func, block, variables: Variables::default(), declared: Vec::new() });
            Ok(())
        })
    }
}

/// Checks the function, and adds it to the module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_end_function(module: *mut LoopliftModule) -> bool {
    let work = |module: &mut LoopliftModule| {
        let Building { mut func, variables, .. } = module.building.take().ok_or("no function is being built")?;
        let is_ended =
            |block: &Block| func.blocks[*block].insts.last().is_some_and(|&it| func[it].opcode.is_terminator());
        if let Some(block) = func.layout.iter().find(|block| !is_ended(block)) {
            return Err(format!("{block} does not end in a branch or a return").into());
        }
        variables.finish(&mut func);
        looplift::ir::verify(&func)?;
        module.module.functions.push(func);
        Ok(true)
    };
    // SAFETY: the contract.
    unsafe { attempt(module, work) }
}

/// Makes an empty block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_create_block(module: *mut LoopliftModule) -> LoopliftBlock {
    // SAFETY: the contract.
    unsafe { build(module, |it| Ok(it.func.add_block().as_u32())) }
}

/// Sends later instructions to the end of a block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_switch_to_block(module: *mut LoopliftModule, block: LoopliftBlock) {
    // SAFETY: the contract.
    unsafe { build(module, |it| it.block(block).map(|block| it.block = block)) }
}

/// Makes a variable, which holds zero until it is assigned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_declare_var(module: *mut LoopliftModule, ty: *const c_char) -> LoopliftVariable {
    // SAFETY: the contract.
    unsafe {
        build(module, |it| {
            let ty = parse_type(string(ty)?)?;
            it.declared.push((it.variables.declare(ty), ty));
            Ok(it.declared.len() as u32 - 1)
        })
    }
}

/// Assigns a variable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_def_var(module: *mut LoopliftModule, variable: LoopliftVariable, x: LoopliftValue) {
    let work = |it: &mut Building| {
        let ((variable, ty), x) = (it.variable(variable)?, it.value(x)?);
        if it.func.value_type(x) != ty {
            return Err(format!("{x} is not an {ty}, as its variable is").into());
        }
        it.variables.assign(it.block, variable, x);
        Ok(())
    };
    // SAFETY: the contract.
    unsafe { build(module, work) }
}

/// What a variable holds here.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_use_var(module: *mut LoopliftModule, variable: LoopliftVariable) -> LoopliftValue {
    let work = |it: &mut Building| {
        let (variable, _) = it.variable(variable)?;
        Ok(it.variables.read(&mut it.func, it.block, variable).as_u32())
    };
    // SAFETY: the contract.
    unsafe { build(module, work) }
}

/// The constant of any type whose lanes have these bits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_constant(module: *mut LoopliftModule, ty: *const c_char, bits: i64) -> LoopliftValue {
    // SAFETY: the contract.
    unsafe { build(module, |it| Ok(it.at().constant(parse_type(string(ty)?)?, bits).as_u32())) }
}

/// An operation on values alone whose type follows from theirs, such as "iadd", "select" or "fma".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_op(
    module: *mut LoopliftModule,
    opcode: *const c_char,
    operands: *const LoopliftValue,
    count: usize,
) -> LoopliftValue {
    const BY_COUNT: [Format; 4] = [Format::Unary, Format::Binary, Format::Ternary, Format::Quaternary];
    // SAFETY: the contract.
    unsafe {
        build(module, |it| {
            let opcode = parse_opcode(string(opcode)?, BY_COUNT.get(count.wrapping_sub(1)..count).unwrap_or_default())?;
            let operands = it.values(array(operands, count)?)?;
            Ok(it.at().op(opcode, &operands).as_u32())
        })
    }
}

/// A conversion to a type, such as "sextend", "fcvt_from_sint" or "splat".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_convert(
    module: *mut LoopliftModule,
    opcode: *const c_char,
    ty: *const c_char,
    x: LoopliftValue,
) -> LoopliftValue {
    // SAFETY: the contract.
    unsafe {
        build(module, |it| {
            let opcode = parse_opcode(string(opcode)?, &[Format::Convert])?;
            let data = looplift::ir::InstData::new(opcode, parse_type(string(ty)?)?, &[it.value(x)?]);
            Ok(it.at().value(data).as_u32())
        })
    }
}

/// Compares integers by a condition such as "slt", or floats by one such as "lt".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_compare(
    module: *mut LoopliftModule,
    condition: *const c_char,
    x: LoopliftValue,
    y: LoopliftValue,
) -> LoopliftValue {
    // SAFETY: the contract.
    unsafe {
        build(module, |it| {
            let (name, x, y) = (string(condition)?, it.value(x)?, it.value(y)?);
            let result = if it.func.value_type(x).is_float() {
                FloatCC::ALL.iter().find(|cc| cc.name() == name).map(|&cc| it.at().fcmp(cc, x, y))
            } else {
                IntCC::ALL.iter().find(|cc| cc.name() == name).map(|&cc| it.at().icmp(cc, x, y))
            };
            Ok(result.ok_or_else(|| format!("there is no condition `{name}` for this type"))?.as_u32())
        })
    }
}

/// What is promised of a load or store. All zeros promise nothing.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LoopliftAccess {
    /// If not 0, the access does not trap, and its address is a multiple of this.
    pub align: u32,
    /// Accesses whose scopes differ, and are not 0, touch different bytes, as with `restrict`.
    pub scope: u16,
}

impl LoopliftAccess {
    fn flags(self) -> MemFlags {
        if self.align == 0 { MemFlags::new() } else { MemFlags::trusted(self.align) }.in_scope(self.scope)
    }
}

/// Loads a value from `address + offset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_load(
    module: *mut LoopliftModule,
    ty: *const c_char,
    address: LoopliftValue,
    offset: i32,
    access: LoopliftAccess,
) -> LoopliftValue {
    // SAFETY: the contract.
    unsafe {
        build(module, |it| {
            let address = it.value(address)?;
            Ok(it.at().load(parse_type(string(ty)?)?, access.flags(), address, offset).as_u32())
        })
    }
}

/// Stores a value at `address + offset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_store(
    module: *mut LoopliftModule,
    x: LoopliftValue,
    address: LoopliftValue,
    offset: i32,
    access: LoopliftAccess,
) {
    let work = |it: &mut Building| {
        let (x, address) = (it.value(x)?, it.value(address)?);
        it.at().store(access.flags(), x, address, offset);
        Ok(())
    };
    // SAFETY: the contract.
    unsafe { build(module, work) }
}

/// Calls a function by name, and gives its result. `returns` is its type, or "" if it has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_call(
    module: *mut LoopliftModule,
    name: *const c_char,
    returns: *const c_char,
    arguments: *const LoopliftValue,
    count: usize,
) -> LoopliftValue {
    // SAFETY: the contract.
    unsafe {
        build(module, |it| {
            let arguments = it.values(array(arguments, count)?)?;
            let params: Vec<_> = arguments.iter().map(|&argument| it.func.value_type(argument)).collect();
            let returns = Some(string(returns)?).filter(|name| !name.is_empty()).map(parse_type).transpose()?;
            let callee = it.func.import_function(string(name)?, Signature::new(&params, returns.as_slice()));
            let call = it.at().call(callee, &arguments);
            Ok(it.func.results(call).first().map_or(u32::MAX, |result| result.as_u32()))
        })
    }
}

/// Ends the block with a jump.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_jump(module: *mut LoopliftModule, to: LoopliftBlock) {
    // SAFETY: the contract.
    unsafe { build(module, |it| it.block(to).map(|to| _ = it.at().jump(to, &[]))) }
}

/// Ends the block with a branch: to `then` if `x` is not zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_brif(
    module: *mut LoopliftModule,
    x: LoopliftValue,
    then: LoopliftBlock,
    otherwise: LoopliftBlock,
) {
    let work = |it: &mut Building| {
        let (x, then, otherwise) = (it.value(x)?, it.block(then)?, it.block(otherwise)?);
        it.at().brif(x, then, &[], otherwise, &[]);
        Ok(())
    };
    // SAFETY: the contract.
    unsafe { build(module, work) }
}

/// Ends the block with a return.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_return(module: *mut LoopliftModule, values: *const LoopliftValue, count: usize) {
    // SAFETY: the contract.
    unsafe { build(module, |it| it.values(array(values, count)?).map(|values| _ = it.at().return_(&values))) }
}
