//! The functions that both libraries compile, as text with nothing that Cranelift lacks.

use std::fs;

use anyhow::Result;
use looplift::ir::graph::Cfg;
use looplift::ir::types::{I32, VOID};
use looplift::ir::{
    self, Access, Facts, Function, InstData, Linkage, MemFlags, Opcode, OpcodeBuilder, Payload, Signature, TrapCode,
    text,
};
use looplift::{OptLevel, Settings};
use regex::Regex;

use crate::kernel::Kernel;
use crate::large::Excess;
use crate::platform::Platform;
use crate::tools::Tool;

pub struct Set {
    pub title: String,
    pub file: &'static str,
    pub text: String,
}

pub fn sets(kernels: &[Kernel], generated_size: usize) -> Result<Vec<Set>> {
    let (mut small, mut joined) = (Vec::new(), Vec::new());
    for group in kernels.chunk_by(|a, b| a.group == b.group) {
        let functions = group.iter().map(|kernel| read(kernel, false)).collect::<Result<Vec<_>>>()?;
        joined.push(join(&group[0].group, &functions)?);
        small.extend(functions);
    }
    let generated = |size| {
        let shapes = [Excess::Chain, Excess::Accesses, Excess::Diamonds, Excess::Cases, Excess::Loops];
        let source = |shape: &Excess| shape.source(size).replace("%large", &format!("%{shape:?}"));
        text::parse(&shapes.iter().map(source).collect::<String>()).map(|module| module.functions)
    };
    let sets = [
        ("kernels", "kernels", small),
        ("optimized kernels", "optimized", kernels.iter().map(|kernel| read(kernel, true)).collect::<Result<_>>()?),
        ("joined groups", "joined", joined),
        ("generated", "generated", generated(generated_size)?),
    ];
    Ok(sets
        .map(|(title, file, functions)| Set {
            title: format!("{} {title}", functions.len()),
            file,
            text: print(functions),
        })
        .into())
}

fn read(kernel: &Kernel, is_optimized: bool) -> Result<Function> {
    let path = kernel.llvm_ir(Platform::M55, "-O2")?;
    let text = match is_optimized {
        true => Tool::new("opt-22 -O1 -disable-loop-unrolling -S").arg(&path).text()?,
        false => fs::read_to_string(path)?,
    };
    let mut module = looplift_llvm::read(&text, None)?;
    module.functions.retain(|func| func.name == "kernel");
    let mut func = module.functions.remove(0);
    func.name = kernel.name.clone();
    if is_optimized {
        // Cranelift's reader needs each value defined before its uses.
        func.layout = Cfg::new(&func).order().to_vec();
    }
    Ok(func)
}

/// One function with the code of all of them. It loads their arguments, and stores their results.
fn join(name: &str, functions: &[Function]) -> Result<Function> {
    let mut caller = Function::new(name.replace('-', "_"), Signature::new(&[I32], &[]));
    let block = caller.add_block();
    let (record, flags) = (caller.add_param(block, I32), MemFlags::trusted(8));
    for func in functions {
        let callee = caller.import_function(&func.name, func.signature.clone());
        let mut cursor = caller.at_end(block);
        let params = func.signature.params.iter().zip(0..);
        let args: Vec<_> =
            params.map(|(param, index)| cursor.load(param.value_type, flags, record, 8 * index)).collect();
        let call = cursor.call(callee, &args);
        if let Some(&result) = cursor.func.results(call).first() {
            cursor.store(flags, result, record, 0);
        }
    }
    caller.at_end(block).return_(&[]);
    let mut module = ir::Module { functions: [&[caller], functions].concat(), data: Vec::new() };
    // The only call to a local function is inlined.
    module.functions[1..].iter_mut().for_each(|func| func.linkage = Linkage::Local);
    looplift::inline(&mut module, &Settings::at(OptLevel::O1))?;
    Ok(module.functions.swap_remove(0))
}

fn print(mut functions: Vec<Function>) -> String {
    functions.iter_mut().for_each(remove_extensions);
    let text = ir::Module { functions, data: Vec::new() }.to_string();
    Regex::new(r"align\(\d+\)").expect("it is valid").replace_all(&text, "aligned").into()
}

fn remove_extensions(func: &mut Function) {
    func.no_inline = false;
    for block in func.layout.clone() {
        func.blocks[block].hints = None;
        let mut insts = func.take_insts(block);
        insts.retain(|&inst| func[inst].opcode != Opcode::AliasDomain);
        for &inst in &insts {
            func[inst] = plain(func, func[inst].clone());
        }
        func.blocks[block].insts = insts;
    }
}

fn plain(func: &mut Function, mut data: InstData) -> InstData {
    data.facts &= Facts::NOTRAP;
    match (data.opcode, data.payload) {
        (Opcode::Unreachable, _) => InstData::new(Opcode::Trap, VOID, &[]).with(Payload::Trap(TrapCode(1))),
        (Opcode::Memset | Opcode::Memcpy | Opcode::Memmove, _) => {
            let types: Vec<_> = data.args.iter().map(|&arg| func.value_type(arg)).collect();
            let callee = func.import_function(data.opcode.name(), Signature::new(&types, &[]));
            InstData::new(Opcode::Call, VOID, &data.args).with(Payload::Func(callee))
        }
        // It has these for vectors alone.
        (Opcode::UaddSat | Opcode::SaddSat, _) => InstData { opcode: Opcode::Iadd, ..data },
        (Opcode::UsubSat | Opcode::SsubSat, _) => InstData { opcode: Opcode::Isub, ..data },
        (_, Payload::Percent(_)) => data.with(Payload::None),
        (_, Payload::Access(access)) => {
            let log2_align = if access.align() < data.memory_bytes() { 0 } else { access.log2_align };
            data.with(Payload::Access(Access { log2_align, scope: Default::default(), ..access }))
        }
        _ => data,
    }
}
