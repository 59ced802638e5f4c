//! `inline`: replaces calls to small functions of a module, and the only call to a local one.
//!
//! Callees are finished before their callers, and a call that closes a cycle stays. What a callee
//! promises for the span of one call does not hold for the caller's: its alias scopes move to
//! fresh domains, or are dropped where the marker would cost more than they give.

use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use cranelift_entity::SecondaryMap;
use looplift_ir::graph::Cfg;
use looplift_ir::types::VOID;
use looplift_ir::{
    AliasScope, Block, Edge, Facts, Function, HashMap, HashSet, Inst, InstData, Linkage, Module, Opcode, OpcodeBuilder,
    Payload, StackSlot, Symbol, Value,
};
use looplift_mach::OptLevel;

use crate::analysis::alias::{Object, object_of};
use crate::analysis::{alias, goes_back};
use crate::edit::code_size;

/// The size of a callee that is inlined anywhere, beyond that of the call.
const SMALL: usize = 40;
/// The size of a callee that is inlined at its only call.
const LARGE: usize = 2000;
/// How much a caller may grow, beyond doubling.
const GROWTH: usize = 4000;
/// The bytes of slots that one call may add to the caller's frame.
const FRAME_BYTES: u64 = 1024;

/// Inlines throughout a module, and drops the local functions that this leaves unused.
pub fn run(module: &mut Module, level: OptLevel) {
    let numbers: HashMap<String, usize> = (module.functions.iter().map(|func| func.name.clone())).zip(0..).collect();
    let mut mentions = vec![0_u32; module.functions.len()];
    let relocated = module.data.iter().flat_map(|data| &data.relocations).filter_map(|word| numbers.get(&word.symbol));
    relocated.for_each(|&number| mentions[number] += 1);
    let callees: Vec<Vec<usize>> = module.functions.iter().map(|func| mentioned(func, &numbers).collect()).collect();
    callees.iter().flatten().for_each(|&number| mentions[number] += 1);
    let constant_data = module.data.iter().filter(|data| !data.writable).map(|data| data.name.as_str()).collect();
    let mut sizes = vec![None; module.functions.len()];
    let mut is_unused = vec![false; module.functions.len()];
    for caller in callees_first(&callees) {
        let mut func = core::mem::take(&mut module.functions[caller]);
        let mut budget = GROWTH + func.inst_count();
        let mut choose = |func: &Function, block: Block, call: &InstData| {
            let Payload::Func(callee) = call.payload else { return None };
            let number = *numbers.get(&func.callees[callee].name).filter(|_| call.opcode == Opcode::Call)?;
            let (callee, size) = (&module.functions[number], sizes[number]?);
            let is_last = callee.linkage == Linkage::Local && mentions[number] == 1;
            let is_thrifty = level == OptLevel::Os || func.blocks[block].cold;
            let limit = if is_last { LARGE } else { 3 + call.args.len() + if is_thrifty { 0 } else { SMALL } };
            if size > limit || func.call_signature(call) != Some(&callee.signature) {
                return None;
            }
            budget = budget.checked_sub(size)?;
            mentions[number] -= 1;
            is_unused[number] = is_last;
            if !is_last {
                mentioned(callee, &numbers).for_each(|inner| mentions[inner] += 1);
            }
            Some(callee)
        };
        if callees[caller].iter().any(|&callee| sizes[callee].is_some()) {
            inline_calls(&mut func, &constant_data, &mut choose);
        }
        sizes[caller] = can_inline(&func).then(|| func.layout.iter().map(|&block| code_size(&func, block)).sum());
        module.functions[caller] = func;
    }
    let mut is_unused = is_unused.into_iter();
    module.functions.retain(|_| is_unused.next() == Some(false));
}

/// The functions of the module that `func` calls or takes the address of, once for each mention.
fn mentioned(func: &Function, numbers: &HashMap<String, usize>) -> impl Iterator<Item = usize> {
    func.all_insts().filter_map(|inst| match func[inst].payload {
        Payload::Func(callee) => numbers.get(&func.callees[callee].name).copied(),
        Payload::Global(symbol) => numbers.get(&func.symbols[symbol].name).copied(),
        _ => None,
    })
}

/// A postorder of the call graph.
fn callees_first(callees: &[Vec<usize>]) -> Vec<usize> {
    let mut is_seen = vec![false; callees.len()];
    let (mut order, mut stack) = (Vec::new(), Vec::new());
    for root in 0..callees.len() {
        let mut next = Some(root);
        loop {
            stack.extend(
                next.filter(|&next| !core::mem::replace(&mut is_seen[next], true))
                    .map(|next| (next, callees[next].iter())),
            );
            let Some((_, rest)) = stack.last_mut() else { break };
            next = rest.next().copied();
            if next.is_none() {
                order.extend(stack.pop().map(|(done, _)| done));
            }
        }
    }
    order
}

fn can_inline(func: &Function) -> bool {
    use Opcode::*;
    let needs_own_frame = |data: &InstData| match (data.opcode, data.payload) {
        (Call, Payload::Func(callee)) => func.callees[callee].name == func.name,
        (opcode, _) => matches!(opcode, VarargsAddr | GetStackPointer | ReturnCall | ReturnCallIndirect | CallCatching),
    };
    !func.no_inline
        && func.linkage != Linkage::Weak
        && func.signature.variadic_after.is_none()
        && func.stack_slots.values().map(|slot| u64::from(slot.size)).sum::<u64>() <= FRAME_BYTES
        && !func.all_insts().any(|inst| needs_own_frame(&func[inst]))
}

fn inline_calls<'m>(
    func: &mut Function,
    constant_data: &HashSet<&str>,
    choose: &mut dyn FnMut(&Function, Block, &InstData) -> Option<&'m Function>,
) {
    let last_domain = alias::last_domain(func).unwrap_or(0);
    let mut tables = Tables { constant_data, last_domain, symbols: HashMap::default() };
    tables.symbols.extend(func.symbols.iter().map(|(id, symbol)| ((symbol.name.clone(), symbol.offset), id)));
    for mut block in func.layout.clone() {
        let edges = core::mem::take(&mut func.blocks[block].edges);
        for inst in func.take_insts(block) {
            match choose(func, block, &func[inst]) {
                Some(callee) => block = Copier::new(callee, &mut tables).replace_call(func, block, inst),
                None => func.at_end(block).place(inst),
            }
        }
        func.blocks[block].edges = edges;
    }
    func.resolve_aliases();
}

/// What the caller has declared so far.
struct Tables<'m> {
    constant_data: &'m HashSet<&'m str>,
    last_domain: u16,
    symbols: HashMap<(String, i32), looplift_ir::GlobalValue>,
}

/// Copies one function into another.
struct Copier<'a, 'm> {
    callee: &'a Function,
    cfg: Cfg,
    tables: &'a mut Tables<'m>,
    /// What is added to the callee's domains, unless its scopes are dropped.
    first_domain: Option<u16>,
}

impl<'a, 'm> Copier<'a, 'm> {
    fn new(callee: &'a Function, tables: &'a mut Tables<'m>) -> Self {
        let cfg = Cfg::new(callee);
        let last = alias::last_domain(callee)
            .filter(|_| goes_back(&cfg))
            .and_then(|highest| highest.checked_add(1)?.checked_add(tables.last_domain));
        let first_domain = last.map(|last| core::mem::replace(&mut tables.last_domain, last) + 1);
        Copier { callee, cfg, tables, first_domain }
    }

    /// Ends the unfinished `block` with the callee's body, and gives the block where it returns.
    fn replace_call(mut self, func: &mut Function, block: Block, call: Inst) -> Block {
        let (callee, cold) = (self.callee, func.blocks[block].cold);
        let first_slot = func.stack_slots.len() as u32;
        for &slot in callee.stack_slots.values() {
            func.stack_slots.push(slot);
        }
        let mut blocks = SecondaryMap::with_default(block);
        let mut values = SecondaryMap::with_default(Value::from_u32(0));
        for &old in self.cfg.order() {
            let new = func.add_block();
            blocks[old] = new;
            (func.blocks[new].cold, func.blocks[new].hints) =
                (cold || callee.blocks[old].cold, callee.blocks[old].hints.clone());
            callee.blocks[old]
                .params
                .iter()
                .for_each(|&param| values[param] = func.add_param(new, callee.value_type(param)));
        }
        let after = func.add_block();
        func.blocks[after].cold = cold;
        for index in 0..func.results(call).len() {
            let result = func.results(call)[index];
            let param = func.add_param(after, func.value_type(result));
            func.replace_value(result, param);
        }
        let args = func[call].args.clone();
        if let Some(domain) = self.first_domain {
            func.at_end(block).alias_domain(domain);
        }
        func.at_end(block).jump(blocks[callee.entry()], &args);
        for position in 0..self.cfg.order().len() {
            let old = self.cfg.order()[position];
            for &inst in &callee.blocks[old].insts {
                let mut data = self.translate(func, &callee[inst], first_slot);
                data.args.iter_mut().for_each(|arg| *arg = values[*arg]);
                if data.opcode == Opcode::Return {
                    func.at_end(blocks[old]).jump(after, &data.args);
                    continue;
                }
                let copy = func.make_inst(data, callee.source(inst));
                func.at_end(blocks[old]).place(copy);
                callee.results(inst).iter().zip(func.results(copy)).for_each(|(&old, &new)| values[old] = new);
            }
            let rename = |edge: &Edge| Edge {
                block: blocks[edge.block],
                args: edge.args.iter().map(|&arg| values[arg]).collect(),
            };
            func.blocks[blocks[old]].edges.extend(callee.blocks[old].edges.iter().map(rename));
        }
        after
    }

    /// An instruction of the callee, with all but its value operands in the caller's terms.
    fn translate(&mut self, func: &mut Function, old: &InstData, first_slot: u32) -> InstData {
        let callee = self.callee;
        let mut data = old.clone();
        data.payload = match old.payload {
            Payload::Slot(slot, offset) => Payload::Slot(StackSlot::from_u32(first_slot + slot.as_u32()), offset),
            Payload::Constant(bytes) => Payload::Constant(func.constants.push(callee.constants[bytes].clone())),
            Payload::Sig(signature) => Payload::Sig(func.signatures.push(callee.signatures[signature].clone())),
            Payload::Func(inner) => {
                let inner = &callee.callees[inner];
                Payload::Func(func.import_function(inner.name.clone(), callee.signatures[inner.signature].clone()))
            }
            Payload::Global(symbol) => {
                let symbol @ Symbol { name, offset } = &callee.symbols[symbol];
                let known = self.tables.symbols.entry((name.clone(), *offset));
                Payload::Global(*known.or_insert_with(|| func.symbols.push(symbol.clone())))
            }
            Payload::Int(domain) if old.opcode == Opcode::AliasDomain => match self.first_domain {
                Some(first) => Payload::Int(domain + i64::from(first)),
                None => return InstData::new(Opcode::Nop, VOID, &[]),
            },
            Payload::Access(mut access) => {
                let first = self.first_domain.filter(|_| access.scope.id != 0);
                access.scope = first.map_or(AliasScope::default(), |first| AliasScope {
                    domain: first + access.scope.domain,
                    ..access.scope
                });
                Payload::Access(access)
            }
            other => other,
        };
        // An argument may be defined where it is not yet valid, and the caller may write what the callee only reads.
        let symbol = match old.address().map(|address| object_of(callee, address)) {
            Some(Object::Symbol(symbol)) => Some(&callee.symbols[symbol].name),
            _ => None,
        };
        if symbol.is_none() {
            data.facts.remove(Facts::CAN_MOVE);
        }
        if !symbol.is_some_and(|name| self.tables.constant_data.contains(name.as_str())) {
            data.facts.remove(Facts::READONLY);
        }
        data
    }
}
