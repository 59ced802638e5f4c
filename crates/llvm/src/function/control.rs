//! Terminators, and phis, which become block parameters.

use looplift::ir::types::I32;
use looplift::ir::{Block, Edge, InstBuilder, IntCC, Opcode, OpcodeBuilder, Payload, Value};

use super::Reader;
use crate::Result;
use crate::emit::Operand;
use crate::lexer::{Kind, Token};
use crate::metadata::Subject;
use crate::types::{BOOL, Ty};

/// A switch with no more cases than this tests them one by one.
const MAX_CHAINED_CASES: usize = 3;
/// A jump table may have this many entries for each case.
const MAX_ENTRIES_PER_CASE: u64 = 8;

/// What a phi gives for one parameter of a block, on the edges from one predecessor.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Incoming {
    target: Block,
    predecessor: Block,
    parameter: Value,
    value: Value,
}

impl<'a> Reader<'a, '_> {
    pub(super) fn phi(&mut self, at: Token) -> Result<Operand> {
        let (ty, target) = (self.parser.value_type()?, self.out.block);
        if target == self.out.func.entry() || self.out.origin(target) != target {
            return self.parser.fail(at, "a phi must be at the start of a block other than the entry");
        }
        let parts = self.parser.types.part_types(ty).into_iter().map(|part| self.out.func.add_param(target, part));
        let result = Operand { ty, parts: parts.collect() };
        while self.parser.eat(b'[') {
            self.out.is_hoisting = true;
            let (value, operand) = (self.parser.token, self.operand(ty)?);
            self.out.is_hoisting = false;
            self.parser.expect(b',')?;
            let name = self.parser.take(Kind::Local, "a block's name")?;
            let predecessor = self.use_block(name)?;
            self.parser.expect(b']')?;
            if value.kind == Kind::Local {
                self.use_on_edge(value, predecessor);
            }
            let parts = result.parts.iter().zip(operand.parts);
            self.incoming.extend(parts.map(|(&parameter, value)| Incoming { target, predecessor, parameter, value }));
            if !self.has_more() {
                break;
            }
        }
        Ok(result)
    }

    /// Gives each edge its arguments.
    pub(super) fn connect_phis(&mut self) -> Result<()> {
        self.incoming.sort_unstable();
        self.incoming.dedup_by_key(|it| (it.target, it.predecessor, it.parameter));
        for position in 0..self.out.func.layout.len() {
            let block = self.out.func.layout[position];
            let (origin, func) = (self.out.origin(block), &mut self.out.func);
            for index in 0..func.blocks[block].edges.len() {
                let edge = &func.blocks[block].edges[index];
                let (key, count) = ((edge.block, origin), func.blocks[edge.block].params.len());
                if edge.args.len() == count {
                    continue;
                }
                let start = self.incoming.partition_point(|it| (it.target, it.predecessor) < key);
                let given = self.incoming[start..].iter().take_while(|it| (it.target, it.predecessor) == key);
                func.blocks[block].edges[index].args = given.map(|it| it.value).collect();
                if func.blocks[block].edges[index].args.len() != count {
                    let line = func.source(func.terminator(block)).0 as usize;
                    let message = "a phi in this branch's target has no value for it".to_string();
                    return Err(Box::new(crate::Error { line, column: 1, message }));
                }
            }
        }
        Ok(())
    }

    pub(super) fn return_(&mut self) -> Result<()> {
        let ty = self.result_type;
        if ty == Ty::Void {
            self.parser.expect_word("void")?;
            self.out.return_(&[]);
        } else {
            let result = self.typed_as("the function's result type", |given| given == ty)?;
            let extension = self.out.func.signature.returns.first().map(|it| it.extension).unwrap_or_default();
            let parts = self.outgoing(&result, extension);
            self.out.return_(&parts);
        }
        Ok(())
    }

    pub(super) fn branch(&mut self) -> Result<()> {
        if self.parser.word() == "label" {
            let target = self.label()?;
            self.out.jump(target, &[]);
            return Ok(());
        }
        let condition = self.typed_as("i1", |ty| ty == BOOL)?.value();
        self.parser.expect(b',')?;
        let then = self.label()?;
        self.parser.expect(b',')?;
        let otherwise = self.label()?;
        let branch = self.out.brif(condition, then, &[], otherwise, &[]);
        if let Some(is_likely) = self.expected_outcome(condition) {
            self.out.func[branch].payload = Payload::Percent(if is_likely { 100 } else { 0 });
        }
        Ok(())
    }

    /// What the latest `llvm.expect` says of a condition.
    fn expected_outcome(&mut self, condition: Value) -> Option<bool> {
        let ((subject, expected), func) = (self.expectation.take()?, &self.out.func);
        if condition == subject {
            return Some(expected != 0);
        }
        let [_, other] = func.operands_of(condition, Opcode::Icmp).filter(|[x, _]| *x == subject)?;
        let is_equal = func.int_constant(other)? == expected;
        match func.def(condition)?.payload {
            Payload::IntCC(IntCC::Equal) => Some(is_equal),
            Payload::IntCC(IntCC::NotEqual) => Some(!is_equal),
            _ => None,
        }
    }

    pub(super) fn attach_to_terminator(&mut self, kind: &str, node: &'a str) {
        let (func, block) = (&self.out.func, self.out.block);
        let subject = match (kind, self.out.last_inst()) {
            ("prof", Some(inst)) if func[inst].opcode == Opcode::Brif && self.out.origin(block) == block => {
                Some(Subject::Branch(inst))
            }
            ("llvm.loop", _) => {
                // The header is the nearest target that is not further on in the text.
                let start = |target: Block| func.blocks[target].insts.first().map(|&inst| func.source(inst).0);
                let position = |target: Block| if target == block { Some(u32::MAX) } else { start(target) };
                let earlier =
                    func.blocks[block].edges.iter().filter_map(|edge| Some((position(edge.block)?, edge.block)));
                earlier.max().map(|(_, header)| Subject::LoopHeader(header))
            }
            _ => None,
        };
        self.attachments.extend(subject.map(|subject| (subject, node)));
    }

    pub(super) fn switch(&mut self) -> Result<()> {
        let x = self.typed_as("an integer", |ty| matches!(ty, Ty::Int(_)))?;
        self.parser.expect(b',')?;
        let (at, default) = (self.parser.token, self.label()?);
        self.parser.expect(b'[')?;
        let mut cases = Vec::new();
        while !self.parser.eat(b']') {
            let (token, number) = (self.parser.token, self.parser.typed_constant(x.ty)?);
            self.parser.expect(b',')?;
            let target = self.label()?;
            match (number.signed(x.ty), x.ty.bits()) {
                (None, _) => return self.parser.fail(token, "a case must be a number"),
                (Some(number), bits @ ..32) => cases.push((number & ((1 << bits) - 1), target)),
                (Some(number), 32 | 64) => cases.push((number, target)),
                _ => {
                    let number = self.out.materialize(&self.parser.types, x.ty, &number);
                    let is_equal = self.out.compare(IntCC::Equal, &x, &number);
                    self.leave_if(is_equal.value(), target);
                }
            }
        }
        cases.sort_unstable();
        if cases.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return self.parser.fail(at, "this switch has the same case twice");
        }
        let index = if x.ty.bits() < 32 { self.out.resize(I32, x.value(), false) } else { x.value() };
        self.dispatch(index, &cases, default);
        Ok(())
    }

    fn leave_if(&mut self, condition: Value, target: Block) {
        let rest = self.out.continuation();
        self.out.brif(condition, target, &[], rest, &[]);
        self.out.switch_to(rest);
    }

    /// Emits a binary search over sorted cases, down to runs that are short or dense.
    fn dispatch(&mut self, x: Value, cases: &[(i64, Block)], default: Block) {
        let Some((&(high, last_target), others)) = cases.split_last() else {
            self.out.jump(default, &[]);
            return;
        };
        let low = cases[0].0;
        if cases.len() <= MAX_CHAINED_CASES {
            for &(number, target) in others {
                let is_equal = self.out.icmp_imm(IntCC::Equal, x, number);
                self.leave_if(is_equal, target);
            }
            let is_equal = self.out.icmp_imm(IntCC::Equal, x, high);
            self.out.brif(is_equal, last_target, &[], default, &[]);
        } else if high.abs_diff(low) < MAX_ENTRIES_PER_CASE * cases.len() as u64 {
            let mut table = vec![default; high.abs_diff(low) as usize + 1];
            cases.iter().for_each(|&(number, target)| table[number.abs_diff(low) as usize] = target);
            let mut index = if low == 0 { x } else { self.out.iadd_imm(x, low.wrapping_neg()) };
            if self.out.func.value_type(index) != I32 {
                index = self.out.op_imm(Opcode::Umin, index, table.len() as i64);
                index = self.out.ireduce(I32, index);
            }
            self.out.br_table(index, Edge::new(default, &[]), table.into_iter().map(|target| Edge::new(target, &[])));
        } else {
            let (lower, upper) = cases.split_at(split_point(cases));
            let blocks = [self.out.continuation(), self.out.continuation()];
            let is_lower = self.out.icmp_imm(IntCC::SignedLessThan, x, upper[0].0);
            self.out.brif(is_lower, blocks[0], &[], blocks[1], &[]);
            for (block, half) in blocks.into_iter().zip([lower, upper]) {
                self.out.switch_to(block);
                self.dispatch(x, half, default);
            }
        }
    }
}

/// The widest gap in the middle half of the cases: dense runs stay whole, and the search stays shallow.
fn split_point(cases: &[(i64, Block)]) -> usize {
    let (count, gap) = (cases.len(), |index: usize| cases[index].0.abs_diff(cases[index - 1].0));
    let middle = count / 4..=count - count / 4;
    middle.max_by_key(|&index| (gap(index), index.min(count - index))).unwrap_or(count / 2)
}
