//! The time of a kernel through each way into the compiler, and each way out.

use std::ffi::{CStr, CString};
use std::fs;

use anyhow::{Result, ensure};
use looplift::ir::entity::SecondaryMap;
use looplift::ir::graph::Cfg;
use looplift::ir::{self, Edge, Function, FunctionBuilder, InstBuilder, InstData, Value, text};
use looplift::{Context, Jit, Module, ObjectModule, OptLevel, Rom, Settings, Target};
use looplift_wasm::Limits;

use crate::kernel::Kernel;
use crate::meter;
use crate::platform::Platform;
use crate::report::{Report, Table, figure, mean_cost};

const PLATFORM: Platform = Platform::M55;

/// One kernel in every form.
struct Input {
    llvm_ir: String,
    module: ir::Module,
    clif: CString,
    wasm: Vec<u8>,
}

type Reader = fn(&Input, &Target) -> Result<ir::Module>;
type Writer = fn(ir::Module, &Target, Settings, &mut Context) -> Result<()>;

const BUILDER: Reader = |input, _| {
    Ok(ir::Module { functions: input.module.functions.iter().map(rebuild).collect(), data: input.module.data.clone() })
};
const CLIF: Reader = |input, _| Ok(text::parse(input.clif.to_str()?)?);
const LLVM: Reader = |input, target| Ok(looplift_llvm::read(&input.llvm_ir, Some(target.triple()))?);
const WASM: Reader =
    |input, target| Ok(looplift_wasm::Module::new(&input.wasm, Limits::default())?.translate(Some(target))?);

const OBJECT: Writer = |module, target, settings, context| {
    let mut object = ObjectModule::new(target.clone(), settings);
    object.define_module(context, module)?;
    Ok(object.to_elf().map(drop)?)
};
const JIT: Writer = |module, target, settings, context| {
    let mut jit = Jit::new(Rom::new(target.clone(), 0x1000..u32::MAX, None), settings);
    jit.define_module(context, module)?;
    Ok(jit.finalize()?)
};

pub fn measure(kernels: &[Kernel], rounds: usize, report: &Report) -> Result<()> {
    let inputs = kernels.iter().map(Input::new).collect::<Result<Vec<_>>>()?;
    let (inputs, target) = (inputs.iter().collect::<Vec<_>>(), PLATFORM.target());
    let time = |work: &dyn Fn(&mut Context, &Input) -> Result<()>| -> Result<String> {
        Ok(figure(mean_cost(&meter::compile_in_turns(&inputs, rounds, Context::default, work)?).seconds * 1e6))
    };
    let levels = [OptLevel::O0, OptLevel::O1, OptLevel::O2];

    let mut table = Table::new(["µs a kernel", "Reading alone", "With `-O0`", "With `-O1`", "With `-O2`"]);
    for (name, read, write) in [
        ("Builder to JIT", BUILDER, JIT),
        ("Builder to object", BUILDER, OBJECT),
        ("`.clif` to object", CLIF, OBJECT),
        ("`.ll` to object", LLVM, OBJECT),
        ("`.wasm` to object", WASM, OBJECT),
    ] {
        let mut cells = vec![time(&|_, input| read(input, &target).map(drop))?];
        for level in levels {
            cells.push(time(&|context, input| write(read(input, &target)?, &target, Settings::at(level), context))?);
        }
        table.row(name, cells);
    }
    let options = [None, Some(c"-O0"), Some(c"-O1"), Some(c"-O2")];
    let cells = options.map(|options| time(&|_, input| through_c(&input.clif, options)));
    table.row("C API, `.clif` to object", cells.into_iter().collect::<Result<Vec<_>>>()?);
    report.show("interfaces", table)
}

impl Input {
    fn new(kernel: &Kernel) -> Result<Input> {
        let llvm_ir = fs::read_to_string(kernel.llvm_ir(PLATFORM, "-O2")?)?;
        let module = looplift_llvm::read(&llvm_ir, None)?;
        let wasm = kernel.webassembly(PLATFORM, "-fno-unroll-loops")?;
        Ok(Input { clif: CString::new(module.to_string())?, llvm_ir, module, wasm })
    }
}

/// Makes a function again, with the calls that a front end would make.
fn rebuild(old: &Function) -> Function {
    let mut new = Function::new(&old.name, old.signature.clone());
    (new.linkage, new.stack_slots, new.constants) = (old.linkage, old.stack_slots.clone(), old.constants.clone());
    (new.signatures, new.callees, new.symbols) = (old.signatures.clone(), old.callees.clone(), old.symbols.clone());
    let (mut builder, cfg) = (FunctionBuilder::new(&mut new), Cfg::new(old));
    let mut values: SecondaryMap<Value, Value> = SecondaryMap::with_default(Value::from_u32(0));
    let blocks: Vec<_> = cfg.order().iter().map(|_| builder.create_block()).collect();
    for (&block, &copy) in cfg.order().iter().zip(&blocks) {
        builder.switch_to_block(copy);
        for &param in &old.blocks[block].params {
            values[param] = builder.append_block_param(copy, old.value_type(param));
        }
        for &inst in &old.blocks[block].insts {
            let data = InstData { args: old[inst].args.iter().map(|&arg| values[arg]).collect(), ..old[inst] };
            let made = if data.opcode.is_terminator() {
                let copy_edge = |edge: &Edge| Edge {
                    block: blocks[cfg.position(edge.block)],
                    args: edge.args.iter().map(|&arg| values[arg]).collect(),
                };
                builder.ins().branch(data, old.blocks[block].edges.iter().map(copy_edge))
            } else {
                builder.ins().insert(data)
            };
            old.results(inst).iter().zip(builder.inst_results(made)).for_each(|(&from, &to)| values[from] = to);
        }
    }
    builder.finalize();
    new
}

/// Parses, and compiles if there are options.
#[expect(unsafe_code, reason = "it calls the C interface")]
fn through_c(clif: &CStr, options: Option<&CStr>) -> Result<()> {
    // SAFETY: The module comes from `looplift_module_new`, and the strings end in zero.
    let is_right = unsafe {
        let module = looplift_capi::looplift_module_new(c"cortex-m55".as_ptr());
        looplift_capi::looplift_parse(module, clif.as_ptr());
        if let Some(options) = options {
            looplift_capi::looplift_emit_object(module, options.as_ptr());
        }
        let is_right = looplift_capi::looplift_error(module).is_null();
        looplift_capi::looplift_module_free(module);
        is_right
    };
    ensure!(is_right, "the C interface refused a kernel");
    Ok(())
}
