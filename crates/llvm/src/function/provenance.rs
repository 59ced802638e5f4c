//! The two things that depend on where values come from: `noalias` and `freeze`.

use looplift::ir::entity::{EntitySet, SecondaryMap};
use looplift::ir::{AliasScope, Facts, Function, HashMap, Inst, Opcode, Payload, Value};

/// Each block parameter with each value that an edge gives it.
fn edge_flows(func: &Function) -> impl Iterator<Item = (Value, Value)> {
    let edges = func.layout.iter().flat_map(|&block| &func.blocks[block].edges);
    edges.flat_map(|edge| func.blocks[edge.block].params.iter().copied().zip(edge.args.iter().copied()))
}

/// The second members of the sorted `pairs` whose first member is `key`.
fn paired_with<T: Copy + Ord>(pairs: &[(T, T)], key: T) -> impl Iterator<Item = T> {
    pairs[pairs.partition_point(|pair| pair.0 < key)..].iter().take_while(move |pair| pair.0 == key).map(|pair| pair.1)
}

/// Makes `frozen` values, each with the number of its function, free of poison, by dropping the facts of all that
/// they are computed from. That includes what inlining, or forwarding a store, would put in their place.
pub(crate) fn drop_facts_behind(functions: &mut [Function], frozen: &[(usize, Value)]) {
    let Flows { values: flows, calls, mut stored } = flows_into(functions);
    let (mut pending, mut seen) = (frozen.to_vec(), vec![EntitySet::new(); functions.len()]);
    while let Some((number, value)) = pending.pop() {
        let func = &mut functions[number];
        let value = func.resolve(value);
        if !seen[number].insert(value) {
            continue;
        }
        pending.extend(paired_with(&flows, (number, value)));
        let Some(inst) = func.def_inst(value) else { continue };
        let data = &mut func[inst];
        if data.address().is_some() {
            // The store may be in any function that calls lead to or from.
            let mut holders = vec![number];
            while let Some(holder) = holders.pop() {
                let Some(values) = stored[holder].take() else { continue };
                pending.extend(values.into_iter().map(|value| (holder, value)));
                holders.extend(paired_with(&calls, holder));
            }
            continue;
        }
        if !data.is_pure() {
            continue;
        }
        let is_division = matches!(data.opcode, Opcode::Udiv | Opcode::Sdiv | Opcode::Urem | Opcode::Srem);
        data.facts &= if is_division { Facts::INRANGE } else { Facts::FAST - Facts::NNAN - Facts::NINF };
        data.opcode = match data.opcode {
            Opcode::FcvtToSint => Opcode::FcvtToSintSat,
            Opcode::FcvtToUint => Opcode::FcvtToUintSat,
            other => other,
        };
        pending.extend(data.args.iter().map(|&arg| (number, arg)));
    }
}

/// A value, with the number of its function.
type Place = (usize, Value);

/// The ways by which values get elsewhere than into an operand.
struct Flows {
    /// The sorted pairs of a value and one that an edge, a call or a return gives it.
    values: Vec<(Place, Place)>,
    /// The sorted pairs, in both orders, of functions that inlining may join.
    calls: Vec<(usize, usize)>,
    /// What each function stores, until that is taken.
    stored: Vec<Option<Vec<Value>>>,
}

fn flows_into(functions: &[Function]) -> Flows {
    let numbers: HashMap<&str, usize> = functions.iter().map(|func| &*func.name).zip(0..).collect();
    let returns_of = |func: &Function| func.all_insts().filter(|&it| func[it].opcode == Opcode::Return).collect();
    let returns: Vec<Vec<Inst>> = functions.iter().map(returns_of).collect();
    let (mut flows, mut calls, mut stored) = (Vec::new(), Vec::new(), vec![Vec::new(); functions.len()]);
    for (number, func) in functions.iter().enumerate() {
        flows.extend(edge_flows(func).map(|(param, arg)| ((number, param), (number, arg))));
        for inst in func.all_insts() {
            let data = &func[inst];
            stored[number].extend(&data.args[..data.address_index().unwrap_or(0)]);
            stored[number].extend((data.opcode == Opcode::Memset).then(|| data.args[1]));
            let (Payload::Func(callee), true) = (data.payload, data.opcode.is_call()) else { continue };
            // A function's call of itself may become a loop.
            let may_merge = |&&inner: &&usize| !functions[inner].no_inline || inner == number;
            let Some(&inner) = numbers.get(&*func.callees[callee].name).filter(may_merge) else { continue };
            calls.extend([(number, inner), (inner, number)]);
            let callee = &functions[inner];
            let passed = callee.blocks[callee.entry()].params.iter().zip(&data.args);
            flows.extend(passed.map(|(&param, &arg)| ((inner, param), (number, arg))));
            for &exit in &returns[inner] {
                let returned = func.results(inst).iter().zip(&callee[exit].args);
                flows.extend(returned.map(|(&result, &value)| ((number, result), (inner, value))));
            }
        }
    }
    flows.sort_unstable();
    calls.sort_unstable();
    Flows { values: flows, calls, stored: stored.into_iter().map(Some).collect() }
}

/// The `noalias` parameters that a pointer may be based on, a bit for each, and two other sources.
type Sources = u64;
/// Another parameter, a stack slot, a global or a number.
const UNRESTRICTED: Sources = 1 << 62;
/// Memory, a call or arithmetic, which can give back any pointer that has escaped.
const OPAQUE: Sources = 1 << 63;

/// Gives an alias scope to each access that is based on exactly one of the `restricted` parameters,
/// and one more scope to those that are based on none. `derived` are the sums that offset their first operand.
pub(super) fn assign_scopes(func: &mut Function, restricted: &[Value], derived: &[Value]) {
    let mut is_derived = EntitySet::new();
    derived.iter().for_each(|&value| _ = is_derived.insert(value));
    let sources = trace_sources(func, &restricted[..restricted.len().min(62)], &is_derived);
    let escaped = escaped_sources(func, &sources, &is_derived);
    for position in 0..func.layout.len() {
        for index in 0..func.blocks[func.layout[position]].insts.len() {
            let inst = func.blocks[func.layout[position]].insts[index];
            let data = &mut func[inst];
            let (Some(address), Payload::Access(access)) = (data.address(), &mut data.payload) else { continue };
            let possible = if sources[address] & OPAQUE == 0 {
                sources[address]
            } else {
                sources[address] & !OPAQUE | UNRESTRICTED | escaped
            };
            if possible.is_power_of_two() {
                let id = if possible == UNRESTRICTED { 1 } else { 2 + possible.ilog2() as u16 };
                access.scope = AliasScope { domain: 0, id };
            }
        }
    }
}

fn trace_sources(func: &Function, restricted: &[Value], is_derived: &EntitySet<Value>) -> SecondaryMap<Value, Sources> {
    let mut sources = SecondaryMap::with_capacity(func.value_count());
    let mut flows: Vec<_> = edge_flows(func).map(|(param, arg)| (arg, param)).collect();
    func.blocks[func.entry()].params.iter().for_each(|&param| sources[param] = UNRESTRICTED);
    (0..).zip(restricted).for_each(|(bit, &param)| sources[param] = 1 << bit);
    for inst in func.all_insts() {
        let data = &func[inst];
        for &result in func.results(inst) {
            match data.opcode {
                Opcode::Iadd if is_derived.contains(result) => flows.push((data.args[0], result)),
                Opcode::Select => flows.extend([(data.args[1], result), (data.args[2], result)]),
                Opcode::StackAddr | Opcode::SymbolValue | Opcode::Iconst => sources[result] = UNRESTRICTED,
                _ => sources[result] = OPAQUE,
            }
        }
    }
    flows.sort_unstable();
    let mut pending: Vec<Value> = flows.iter().map(|&(from, _)| from).collect();
    pending.dedup();
    while let Some(from) = pending.pop() {
        for to in paired_with(&flows, from) {
            if sources[from] & !sources[to] != 0 {
                sources[to] |= sources[from];
                pending.push(to);
            }
        }
    }
    sources
}

/// The restricted parameters that are used in some way that `trace_sources` does not follow.
fn escaped_sources(func: &Function, sources: &SecondaryMap<Value, Sources>, is_derived: &EntitySet<Value>) -> Sources {
    let mut escaped = 0;
    for inst in func.all_insts() {
        let data = &func[inst];
        let followed = match data.opcode {
            Opcode::Icmp | Opcode::Select | Opcode::Memcpy | Opcode::Memmove | Opcode::Memset | Opcode::Return => {
                continue;
            }
            Opcode::Iadd if is_derived.contains(func.result(inst)) => Some(0),
            _ => data.address_index(),
        };
        let others = data.args.iter().enumerate().filter(|&(index, _)| Some(index) != followed);
        others.for_each(|(_, &arg)| escaped |= sources[arg]);
    }
    escaped & !(UNRESTRICTED | OPAQUE)
}
