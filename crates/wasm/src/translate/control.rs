//! Structured control flow, and calls.

use alloc::vec::Vec;

use looplift::ir::types::I32;
use looplift::ir::{Block, Edge, Facts, Inst, InstBuilder, IntCC, MemFlags, OpcodeBuilder, Value};
use wasmparser::{BlockType, Operator, ValType};

use super::Translator;
use crate::layout::{self, CODE, TYPE_NUMBER};
use crate::{Error, NULL_FUNCTION, UNREACHABLE, WRONG_SIGNATURE};

/// A construct that has not yet ended.
pub(super) struct Frame {
    /// Where a branch to it goes: a loop's header, or else `end`.
    label: Block,
    end: Block,
    is_end_reached: bool,
    /// The height of the stack below its parameters.
    height: usize,
    /// For an `if` whose `else` has not begun: that block, and the parameters.
    otherwise: Option<(Block, Vec<Value>)>,
}

impl Translator<'_> {
    fn block_with(&mut self, types: &[ValType]) -> Block {
        let block = self.builder.create_block();
        types.iter().for_each(|&ty| _ = self.builder.append_block_param(block, layout::value_type(ty)));
        block
    }

    fn open(&mut self, param_count: usize, results: &[ValType]) -> &mut Frame {
        let (end, height) = (self.block_with(results), self.stack.len() - param_count);
        self.frames.push_mut(Frame { label: end, end, is_end_reached: false, height, otherwise: None })
    }

    pub(super) fn open_function(&mut self, results: &[ValType]) {
        self.open(0, results);
    }

    /// Translates an operator if it is one of control, or stands where nothing reaches it.
    pub(super) fn control(&mut self, operator: &Operator) -> Result<bool, Error> {
        match (operator, self.dead_depth) {
            (Operator::Else, 0 | 1) => self.begin_else(),
            (Operator::End, 0 | 1) => self.end(),
            (Operator::End, _) => self.dead_depth -= 1,
            (Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. }, 1..) => self.dead_depth += 1,
            (_, 1..) | (Operator::Nop, _) => {}
            (&(Operator::Block { blockty } | Operator::Loop { blockty } | Operator::If { blockty }), _) => {
                self.begin(operator, blockty);
            }
            (&Operator::Br { relative_depth }, _) => self.branch(relative_depth),
            (Operator::Return, _) => self.branch(self.frames.len() as u32 - 1),
            (&Operator::BrIf { relative_depth }, _) => {
                let (condition, edge, next) =
                    (self.pop_condition(), self.edge(relative_depth), self.builder.create_block());
                self.ins().brif(condition, edge.block, &edge.args, next, &[]);
                self.builder.switch_to_block(next);
            }
            (Operator::BrTable { targets }, _) => {
                let (index, default) = (self.pop(), self.edge(targets.default()));
                let case = |depth: Result<u32, _>| depth.map(|depth| Edge::new(self.label(depth), &default.args));
                let cases = targets.targets().map(case).collect::<Result<Vec<_>, wasmparser::Error>>()?;
                self.ins().br_table(index, default, cases);
                self.dead_depth = 1;
            }
            (Operator::Unreachable, _) => {
                self.ins().trap(UNREACHABLE);
                self.dead_depth = 1;
            }
            (&Operator::Call { function_index }, _) => self.call(function_index),
            (&Operator::CallIndirect { type_index, table_index }, _) => self.call_indirect(type_index, table_index),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn begin(&mut self, operator: &Operator, ty: BlockType) {
        let types = &self.layout.module.types;
        let (params, results) = match &ty {
            BlockType::Empty => (&[][..], &[][..]),
            BlockType::Type(result) => (&[][..], core::slice::from_ref(result)),
            &BlockType::FuncType(index) => (types[index as usize].params(), types[index as usize].results()),
        };
        match operator {
            Operator::Loop { .. } => {
                let (header, args) = (self.block_with(params), self.top(params.len()));
                let frame = self.open(params.len(), results);
                frame.label = header;
                let height = frame.height;
                self.ins().jump(header, &args);
                self.enter(header, height);
            }
            Operator::If { .. } => {
                let (condition, then, otherwise) =
                    (self.pop_condition(), self.builder.create_block(), self.builder.create_block());
                self.open(params.len(), results).otherwise =
                    Some((otherwise, self.stack[self.stack.len() - params.len()..].into()));
                self.ins().brif(condition, then, &[], otherwise, &[]);
                self.builder.switch_to_block(then);
            }
            _ => _ = self.open(params.len(), results),
        }
    }

    /// Goes on in `block`, with its parameters on a stack of `height` values.
    fn enter(&mut self, block: Block, height: usize) {
        self.builder.switch_to_block(block);
        self.stack.truncate(height);
        self.stack.extend_from_slice(self.builder.block_params(block));
        self.dead_depth = 0;
    }

    fn frame(&mut self, depth: u32) -> &mut Frame {
        let index = self.frames.len() - 1 - depth as usize;
        &mut self.frames[index]
    }

    fn label(&mut self, depth: u32) -> Block {
        let frame = self.frame(depth);
        frame.is_end_reached |= frame.label == frame.end;
        frame.label
    }

    fn edge(&mut self, depth: u32) -> Edge {
        let block = self.label(depth);
        Edge::new(block, &self.top(self.builder.block_params(block).len()))
    }

    fn branch(&mut self, depth: u32) {
        let edge = self.edge(depth);
        self.ins().jump(edge.block, &edge.args);
        self.dead_depth = 1;
    }

    /// Falls out of the innermost construct, if control gets here.
    fn fall_through(&mut self) {
        if self.dead_depth == 0 {
            let frame = self.frame(0);
            frame.label = frame.end;
            self.branch(0);
        }
    }

    fn begin_else(&mut self) {
        self.fall_through();
        let frame = self.frame(0);
        if let (Some((block, params)), height) = (frame.otherwise.take(), frame.height) {
            self.enter(block, height);
            self.stack.extend(params);
        }
    }

    fn end(&mut self) {
        self.begin_else();
        self.fall_through();
        if let Some(frame) = self.frames.pop().filter(|frame| frame.is_end_reached) {
            self.enter(frame.end, frame.height);
            if self.frames.is_empty() {
                self.builder.ins().return_(&self.stack);
            }
        }
    }

    pub(super) fn call(&mut self, function: u32) {
        let (layout, ty) = (self.layout, self.layout.module.function_type(function));
        let import = || self.builder.ins().func.import_function(layout.function_name(function), layout::signature(ty));
        let (callee, args) = (*self.callees.entry(function).or_insert_with(import), self.top(ty.params().len()));
        let call = self.ins().call(callee, &args);
        self.finish_call(call, args.len());
    }

    fn call_indirect(&mut self, type_index: u32, table: u32) {
        let (ty, number) =
            (&self.layout.module.types[type_index as usize], self.layout.type_numbers[type_index as usize]);
        let (descriptor, args) = (self.table_get(table), self.top(ty.params().len()));
        let (mut at, flags) = (self.ins(), MemFlags::trusted(4).with(Facts::READONLY));
        at.trapz(descriptor, NULL_FUNCTION);
        let found = at.load(I32, flags, descriptor, TYPE_NUMBER);
        let differs = at.icmp_imm(IntCC::NotEqual, found, number.into());
        at.trapnz(differs, WRONG_SIGNATURE);
        let (code, signature) = (at.load(I32, flags, descriptor, CODE), at.func.signatures.push(layout::signature(ty)));
        let call = at.call_indirect(signature, code, &args);
        self.finish_call(call, args.len());
    }

    fn finish_call(&mut self, call: Inst, argument_count: usize) {
        self.stack.truncate(self.stack.len() - argument_count);
        self.stack.extend_from_slice(self.builder.inst_results(call));
        self.reload_memory_length();
    }
}
