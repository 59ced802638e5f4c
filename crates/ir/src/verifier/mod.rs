//! Checks that a function is well formed, in time linear in its size.
//!
//! It assumes nothing: every index is checked before it is used, so whatever the public API can
//! build gives an answer and no panic. Everything after it may rely on what it checks. Dominance
//! means nothing in unreachable blocks, so there an operand need only be defined somewhere.

mod typing;

use alloc::format;
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::fmt;

use cranelift_entity::EntityRef;
pub use typing::verify_inst;

use crate::graph::{Cfg, Dominators};
use crate::{
    ArgumentExtension, Block, Collect, Data, Format, Function, HashSet, Inst, Lanes, LoopHints, Module, Signature,
    Value, ValueDef, limits,
};

/// Why a function or a module is not valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct VerifyError {
    /// The function or data at fault.
    pub symbol: String,
    /// The block at fault, if there is one.
    pub block: Option<Block>,
    /// The instruction at fault, if there is one.
    pub inst: Option<Inst>,
    /// What is wrong.
    pub message: String,
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "in `{}`", self.symbol)?;
        self.block.map_or(Ok(()), |block| write!(f, ", {block}"))?;
        write!(f, ": {}", self.message)
    }
}

type Check = Result<(), String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(alloc::format!($($message)+));
        }
    };
}
use ensure;

/// Checks a function.
pub fn verify(func: &Function) -> Result<(), VerifyError> {
    check_sizes(func).map_err(|message| VerifyError { symbol: func.name.clone(), block: None, inst: None, message })?;
    verify_grown(func)
}

/// Checks a function that passes have worked on, which may have outgrown the limits on input.
pub fn verify_grown(func: &Function) -> Result<(), VerifyError> {
    let mut verifier =
        Verifier { func, block: None, inst: None, laid_out: vec![false; func.blocks.len()], places: Vec::new() };
    verifier.run().map_err(|message| {
        let data = verifier.inst.map(|inst| &func[inst]);
        let message = data.map_or_else(|| message.clone(), |data| format!("`{}`: {message}", data.opcode.name()));
        VerifyError { symbol: func.name.clone(), block: verifier.block, inst: verifier.inst, message }
    })
}

/// Checks every definition of a module, and that their names differ.
pub fn verify_module(module: &Module) -> Result<(), VerifyError> {
    module.functions.iter().try_for_each(verify)?;
    let at = |symbol: &str, message| VerifyError { symbol: symbol.into(), block: None, inst: None, message };
    let mut data_bytes = 0;
    for data in &module.data {
        check_data(data, &mut data_bytes).map_err(|message| at(&data.name, message))?;
    }
    let mut names = module.functions.iter().map(|func| &func.name).chain(module.data.iter().map(|data| &data.name));
    let mut seen = HashSet::default();
    names.find(|&name| !seen.insert(name)).map_or(Ok(()), |name| Err(at(name, "it is defined twice".into())))
}

/// Checks data, and adds its size to that of the data before it.
pub(crate) fn check_data(data: &Data, total_bytes: &mut u64) -> Check {
    check_name(&data.name)?;
    check_alignment(data.log2_align)?;
    *total_bytes += u64::from(data.size) + (1 << data.log2_align);
    ensure!(*total_bytes <= limits::DATA_BYTES, "a module's data is limited to {} bytes", limits::DATA_BYTES);
    ensure!(data.contents.len() <= data.size as usize, "its contents are longer than its {} bytes", data.size);
    data.relocations.iter().try_for_each(|relocation| check_name(&relocation.symbol))?;
    let mut offsets: Vec<u64> = data.relocations.iter().map(|relocation| relocation.offset.into()).collected();
    offsets.sort_unstable();
    offsets.push(data.size.into());
    for pair in offsets.windows(2) {
        ensure!(pair[0] + 4 <= pair[1], "the address at offset {} overlaps the next one, or the end", pair[0]);
    }
    Ok(())
}

fn check_sizes(func: &Function) -> Check {
    ensure!(
        func.inst_count() <= limits::INSTRUCTIONS,
        "a function is limited to {} instructions",
        limits::INSTRUCTIONS
    );
    for signature in func.signatures.values().chain([&func.signature]) {
        let longest = signature.params.len().max(signature.returns.len());
        ensure!(longest <= limits::PARAMETERS, "a signature is limited to {} values", limits::PARAMETERS);
    }
    let mut frame_bytes = 0;
    for slot in func.stack_slots.values() {
        check_alignment(slot.log2_align)?;
        frame_bytes += u64::from(slot.size).next_multiple_of(1 << slot.log2_align);
    }
    ensure!(frame_bytes <= limits::FRAME_BYTES, "stack slots are limited to {} bytes", limits::FRAME_BYTES);
    Ok(())
}

fn check_name(name: &str) -> Check {
    ensure!(!name.is_empty() && !name.contains('\0'), "a symbol's name cannot be empty or hold a zero byte");
    Ok(())
}

fn check_alignment(log2: u8) -> Check {
    ensure!(log2 <= limits::LOG2_ALIGN, "alignment is limited to {} bytes", 1 << limits::LOG2_ALIGN);
    Ok(())
}

fn check_signature(signature: &Signature) -> Check {
    for list in [&signature.params, &signature.returns] {
        let mut struct_end = 0;
        for (index, param) in list.iter().enumerate() {
            let ty = param.value_type;
            ensure!(Lanes::Data.contains(ty), "{ty} cannot be passed or returned");
            ensure!(
                param.extension == ArgumentExtension::None || Lanes::ScalarInt.contains(ty),
                "only a scalar integer can be extended, not {ty}"
            );
            ensure!(param.align == 0 || param.align.is_power_of_two(), "an alignment must be a power of two");
            if param.pieces != 0 {
                ensure!(index >= struct_end, "a struct starts among the pieces of another");
                struct_end = index + usize::from(param.pieces);
                ensure!(struct_end <= list.len(), "a struct has more pieces than the signature has values");
            }
        }
    }
    let named = usize::from(signature.variadic_after.unwrap_or(0));
    ensure!(named <= signature.params.len(), "a signature has fewer than its {named} named parameters");
    Ok(())
}

fn check_hints(hints: &LoopHints, depth: usize) -> Check {
    ensure!(depth < limits::HINT_DEPTH, "loop hints are limited to a depth of {}", limits::HINT_DEPTH);
    let inner = [&hints.cyclic, &hints.acyclic, &hints.fallback];
    inner.into_iter().flatten().try_for_each(|hints| check_hints(hints, depth + 1))
}

struct Verifier<'a> {
    func: &'a Function,
    block: Option<Block>,
    inst: Option<Inst>,
    laid_out: Vec<bool>,
    /// The block that defines each value that is no alias, and how many of its instructions have run by then.
    places: Vec<Option<(Block, u32)>>,
}

impl Verifier<'_> {
    fn run(&mut self) -> Check {
        let func = self.func;
        self.check_declarations()?;
        self.places.resize(func.value_count(), None);
        let mut placed = vec![false; func.inst_count()];
        for &block in &func.layout {
            (self.block, self.inst) = (Some(block), None);
            self.check_definitions(block, &mut placed)?;
        }
        for &block in &func.layout {
            (self.block, self.inst) = (Some(block), Some(func.terminator(block)));
            self.check_targets(block)?;
        }
        // A lone block needs no tree, and most small functions are one.
        let dominators = (func.layout.len() > 1).then(|| Dominators::new(&Cfg::new(func)));
        for &block in &func.layout {
            self.block = Some(block);
            self.check_uses(block, dominators.as_ref().filter(|tree| tree.dominates(block, block)))?;
        }
        (self.block, self.inst) = (Some(func.entry()), None);
        typing::check_list(func, &func.blocks[func.entry()].params, &func.signature.params, "parameter")
    }

    fn check_declarations(&self) -> Check {
        let func = self.func;
        check_name(&func.name)?;
        ensure!(!func.layout.is_empty(), "a function needs at least one block");
        check_signature(&func.signature)?;
        func.signatures.values().try_for_each(check_signature)?;
        func.symbols.values().try_for_each(|symbol| check_name(&symbol.name))?;
        for (id, callee) in &func.callees {
            check_name(&callee.name)?;
            ensure!(func.signatures.is_valid(callee.signature), "the signature of {id} is not declared");
        }
        Ok(())
    }

    fn check_definitions(&mut self, block: Block, placed: &mut [bool]) -> Check {
        let func = self.func;
        let data = func.blocks.get(block).ok_or("the block belongs to another function")?;
        ensure!(!core::mem::replace(&mut self.laid_out[block.index()], true), "the block is in the layout twice");
        ensure!(!data.insts.is_empty(), "the block is empty; it needs a terminator such as `return`");
        data.hints.as_ref().map_or(Ok(()), |hints| check_hints(hints, 0))?;
        for &param in &data.params {
            let is_own = Lanes::Any.contains(func.value_type(param)) && func.value_def(param) == ValueDef::Param(block);
            ensure!(is_own, "{param} has no type, was replaced, or was not made as a parameter of this block");
            ensure!(self.places[param.index()].replace((block, 0)).is_none(), "{param} is a parameter twice");
        }
        for (index, &inst) in data.insts.iter().enumerate() {
            ensure!(inst.index() < func.inst_count(), "{inst} belongs to another function");
            self.inst = Some(inst);
            ensure!(!core::mem::replace(&mut placed[inst.index()], true), "it is in the function twice");
            ensure!(func.inst_block(inst) == block, "it is recorded as being in another block");
            match (func[inst].opcode.is_terminator(), index + 1 == data.insts.len()) {
                (true, false) => return Err("it ends the block, yet more instructions follow".into()),
                (false, true) => return Err("the block must end with a terminator such as `return`".into()),
                _ => {}
            }
            for result in
                func.results(inst).iter().filter(|&&result| !matches!(func.value_def(result), ValueDef::Alias(_)))
            {
                self.places[result.index()] = Some((block, index as u32 + 1));
            }
        }
        Ok(())
    }

    fn check_targets(&self, block: Block) -> Check {
        let func = self.func;
        let edges = &func.blocks[block].edges;
        let expected = match func[func.terminator(block)].opcode.format() {
            Format::Jump => 1,
            Format::Brif => 2,
            Format::BrTable => edges.len().max(1),
            _ => 0,
        };
        ensure!(edges.len() == expected, "it needs {expected} edges, not {}", edges.len());
        for edge in edges {
            ensure!(
                self.laid_out.get(edge.block.index()) == Some(&true),
                "{} is empty or not in the function",
                edge.block
            );
            ensure!(edge.block != func.entry(), "no edge may lead to the entry, {}", edge.block);
        }
        Ok(())
    }

    fn check_uses(&mut self, block: Block, dominators: Option<&Dominators>) -> Check {
        let func = self.func;
        let data = &func.blocks[block];
        for (index, &inst) in data.insts.iter().enumerate() {
            self.inst = Some(inst);
            func[inst].args.iter().try_for_each(|&arg| self.check_use(arg, block, index, dominators))?;
            verify_inst(func, &func[inst])?;
            let has_right_results = match func.results(inst) {
                &[only] if func[inst].opcode.has_one_result() => func.value_type(only) == func[inst].ty,
                results => {
                    results.iter().map(|&it| func.value_type(it)).eq(func.result_types(&func[inst]).iter().copied())
                }
            };
            ensure!(has_right_results, "its results do not have the types that it gives");
        }
        for edge in &data.edges {
            let (target, params) = (edge.block, &func.blocks[edge.block].params);
            let given = edge.args.len();
            ensure!(given == params.len(), "{target} takes {} arguments, not {given}", params.len());
            for (&arg, &param) in edge.args.iter().zip(params) {
                self.check_use(arg, block, data.insts.len(), dominators)?;
                typing::check_type(func, arg, func.value_type(param))?;
            }
        }
        Ok(())
    }

    #[inline]
    fn check_use(&self, value: Value, block: Block, index: usize, dominators: Option<&Dominators>) -> Check {
        let Some(&Some((home, ready))) = self.places.get(value.index()) else {
            ensure!(self.func.resolve(value) == value, "{value} was replaced, but aliases were not resolved");
            return Err(format!("{value} is not defined in the function"));
        };
        if home == block {
            ensure!(ready as usize <= index, "{value} is used before it is defined");
        } else if let Some(tree) = dominators {
            ensure!(tree.dominates(home, block), "{value} is defined in {home}, which is not on every path here");
        }
        Ok(())
    }
}
