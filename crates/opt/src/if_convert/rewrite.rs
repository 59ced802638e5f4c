//! Merging side blocks into the head of their branch.

use core::fmt;

use looplift_ir::{Block, Collect, Edge, Function, Inst, InstBuilder, IntCC, Opcode, OpcodeBuilder, Payload, Value};
use smallvec::smallvec;

use super::{Kind, Shape};
use crate::analysis::alias::{self, can_speculate};
use crate::edit::set_jump;
use crate::simplify::{Folder, Numbering};

/// What a conversion made, for its remark.
#[derive(Default)]
pub(super) struct Counts {
    selects: u32,
    guards: u32,
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let plural = |count, ending| if count == 1 { "" } else { ending };
        let Counts { selects, guards } = *self;
        write!(f, "{selects} select{}, {guards} guarded access{}", plural(selects, "s"), plural(guards, "es"))
    }
}

/// Moves into the head what both sides of a diamond compute or load alike.
pub(super) fn hoist_common(func: &mut Function, head: Block, first: Block, second: Block) {
    let mut index = 0;
    while let Some(&inst) = func.blocks[first].insts.get(index) {
        func.resolve_args(inst);
        let may_lead = |func: &Function, block: Block, index: usize| {
            let (before, data) = (&func.blocks[block].insts[..index], &func[func.blocks[block].insts[index]]);
            (can_speculate(func, data) && !alias::reads(data))
                || (!data.has_side_effects() && !before.iter().any(|&inst| func[inst].has_side_effects()))
        };
        let data = &func[inst];
        let is_same = |&other: &Inst| {
            let other = &func[other];
            (other.opcode, other.ty, other.payload) == (data.opcode, data.ty, data.payload)
                && other.args.iter().map(|&arg| func.resolve(arg)).eq(data.args.iter().copied())
        };
        let twin = func.blocks[second].insts.iter().position(is_same);
        let Some(twin) = twin.filter(|&twin| may_lead(func, first, index) && may_lead(func, second, twin)) else {
            index += 1;
            continue;
        };
        func.blocks[first].insts.remove(index);
        let twin = func.blocks[second].insts.remove(twin);
        func[inst].facts = func[inst].facts & func[twin].facts;
        (0..func.results(inst).len()).for_each(|at| func.replace_value(func.results(twin)[at], func.results(inst)[at]));
        func.before_terminator(head).place(inst);
    }
}

/// The last access of each side, if both store to one place.
fn common_stores(func: &Function, shape: &Shape) -> Option<[Inst; 2]> {
    let last_access = |side: Option<Block>| {
        let last = func.blocks[side?].insts.iter().rev().find(|&&inst| func[inst].access().is_some());
        last.copied().filter(|&inst| alias::writes(&func[inst]) && alias::is_plain(&func[inst]))
    };
    let stores = [last_access(shape.sides[0])?, last_access(shape.sides[1])?];
    let [a, b] =
        stores.map(|inst| (func[inst].opcode, func[inst].ty, func[inst].payload, func.resolve(func[inst].args[1])));
    (a == b).then_some(stores)
}

pub(super) fn convert(func: &mut Function, shape: &Shape) -> Counts {
    let (head, branch) = (shape.head, func.terminator(shape.head));
    let ways = [0, 1].map(|way| shape.way_out(func, way).clone());
    let stores = common_stores(func, shape);
    let sides = shape.sides.map(|side| side.map(|side| core::mem::take(&mut func.blocks[side])));
    let (condition, source) = (func[branch].args[0], func.source(branch));
    let mut numbering = Numbering::default();
    let mut folder = Folder::new(func.before_terminator(head), &mut numbering);
    folder.cursor.source = source;
    let mut counts = Counts::default();
    for (way, side) in sides.iter().enumerate() {
        let body = side.iter().flat_map(|side| &side.insts[..side.insts.len() - 1]);
        for &inst in body.filter(|&&inst| stores.is_none_or(|stores| stores[way] != inst)) {
            let func = &*folder.cursor.func;
            if !can_speculate(func, &func[inst]) {
                let inner = func[inst].guard();
                let mut guard = truth(&mut folder, condition, way == 0);
                if let Some(inner) = inner {
                    let inner = truth(&mut folder, inner, true);
                    guard = folder.band(guard, inner);
                    folder.cursor.func[inst].args.pop();
                }
                folder.cursor.func[inst].args.push(guard);
                counts.guards += 1;
            }
            folder.cursor.place(inst);
        }
    }
    let mut choose = |folder: &mut Folder, a: Value, b: Value| {
        counts.selects += u32::from(folder.cursor.func.resolve(a) != folder.cursor.func.resolve(b));
        folder.select(condition, a, b)
    };
    if let Some([first, second]) = stores {
        let (a, b, facts) =
            (folder.cursor.func[first].args[0], folder.cursor.func[second].args[0], folder.cursor.func[second].facts);
        folder.cursor.func[first].args[0] = choose(&mut folder, a, b);
        folder.cursor.func[first].facts &= facts;
        folder.cursor.place(first);
    }
    if shape.kind == Kind::Open {
        func.blocks[head].edges = ways.into_iter().collected();
        return counts;
    }
    let args = ways[0].args.iter().zip(&ways[1].args).map(|(&a, &b)| choose(&mut folder, a, b)).collected();
    let joined = Edge { block: ways[0].block, args };
    let way = usize::from(sides[0].is_none());
    if let (Kind::Chained { shared }, Some(side)) = (shape.kind, &sides[way]) {
        let second = folder.cursor.func[side.insts[side.insts.len() - 1]].args[0];
        let (enters, goes_on) = (truth(&mut folder, condition, way == 0), truth(&mut folder, second, shared == 1));
        func[branch].args[0] = folder.band(enters, goes_on);
        func[branch].payload = Payload::None;
        func.blocks[head].edges = smallvec![side.edges[1 - shared].clone(), joined];
    } else {
        set_jump(func, head, joined);
    }
    counts
}

/// The boolean that is 1 where a condition has the `wanted` truth.
fn truth(folder: &mut Folder, condition: Value, wanted: bool) -> Value {
    let set = folder.icmp_imm(IntCC::NotEqual, condition, 0);
    if wanted { set } else { folder.op_imm(Opcode::Bxor, set, 1) }
}
