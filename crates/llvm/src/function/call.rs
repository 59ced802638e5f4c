//! Parameters and calls.

use looplift::ir::types::{I32, VOID};
use looplift::ir::{
    ArgumentExtension, Facts, FuncRef, InstBuilder, InstData, MemFlags, Opcode, OpcodeBuilder, Payload, Signature,
    Value,
};
use smallvec::SmallVec;

use super::Reader;
use super::signature::{SharedWord, SignatureBuilder};
use crate::Result;
use crate::attributes::{Attributes, Prefix};
use crate::constant::Constant;
use crate::emit::{Operand, Parts, Place};
use crate::lexer::{self, Kind, Token};
use crate::types::{POINTER, Ty};

pub(super) struct Argument {
    pub operand: Operand,
    pub attributes: Attributes,
}

impl<'a> Reader<'a, '_> {
    pub(super) fn parameters(&mut self, function: Token, prefix: Prefix) -> Result<()> {
        let (mut builder, mut is_first, entry) = (SignatureBuilder::default(), true, self.out.block);
        self.parser.expect(b'(')?;
        while self.parser.has_item(std::mem::take(&mut is_first), b')')? {
            if self.parser.eat_word("...") {
                builder.end_named();
                self.parser.expect(b')')?;
                break;
            }
            let (at, ty, attributes) = (self.parser.token, self.parser.value_type()?, self.parser.attributes()?);
            let first = builder.signature.params.len();
            let shared = builder.add(&self.parser.types, ty, attributes).or_else(|why| self.parser.fail(at, why))?;
            let parts = builder.signature.params[first..]
                .iter()
                .map(|it| self.out.func.add_param(entry, it.value_type))
                .collect();
            let value = match attributes.byval {
                Some(copied) if attributes.align == 0 => {
                    self.copy_to_stack(shared, parts, self.parser.types.layout(copied).align)?
                }
                Some(_) => self.copy_to_stack(shared, parts, attributes.align)?,
                None => self.incoming_value(ty, parts, attributes.extension),
            };
            if attributes.noalias && attributes.byval.is_none() && ty == POINTER {
                self.restricted.push(value.value());
            }
            let name = (self.parser.token.kind == Kind::Local).then(|| self.parser.advance());
            self.define_value(name, value)?;
        }
        let signature = builder.finish(&self.parser.types, self.result_type, prefix);
        self.out.func.signature = signature.or_else(|why| self.parser.fail(function, why))?;
        Ok(())
    }

    /// Gives a `byval` parameter an address.
    fn copy_to_stack(&mut self, shared: Option<SharedWord>, mut words: Parts, align: u32) -> Result<Operand> {
        words.insert_many(0, shared.map(|word| self.out.func.blocks[self.out.block].params[word.param]));
        let address = self.stack_slot(4 * words.len() as u32, align.max(4))?;
        for (index, word) in (0..).zip(words) {
            self.out.store(MemFlags::trusted(4), word, address, 4 * index);
        }
        Ok(Operand::new(POINTER, shared.map_or(address, |word| self.out.iadd_imm(address, word.used_bytes.into()))))
    }

    /// The value of parts that other code made, whose unused bits may hold anything.
    fn incoming_value(&mut self, ty: Ty, parts: Parts, extension: ArgumentExtension) -> Operand {
        if ty.exact().is_some() || extension == ArgumentExtension::Uext {
            return Operand { ty, parts };
        }
        let (mut rest, mut cleaned) = (parts.into_iter(), Parts::new());
        for (leaf, _) in self.parser.types.leaves(ty) {
            let (unit, count) = if leaf.whole().is_some() { (leaf, 1) } else { (leaf.lane(), leaf.lanes()) };
            for _ in 0..count {
                let parts: Parts = rest.by_ref().take(unit.uniform_parts().1 as usize).collect();
                cleaned.extend(if matches!(unit, Ty::Int(_)) { self.out.wrap(unit, parts).parts } else { parts });
            }
        }
        Operand { ty, parts: cleaned }
    }

    /// The parts that are passed or returned for a value.
    pub(super) fn outgoing(&mut self, x: &Operand, extension: ArgumentExtension) -> Parts {
        let is_signed = extension == ArgumentExtension::Sext && matches!(x.ty, Ty::Int(_));
        if is_signed { self.out.filled(x, true) } else { x.parts.clone() }
    }

    /// Loads up to `count` bytes of a `byval` argument from `offset` on, reading nothing past its end.
    fn load_word(&mut self, argument: &Argument, copied: Ty, offset: u32, count: u32) -> Value {
        let layout = self.parser.types.layout(copied);
        // The attribute gives the alignment of the copy, which the original need not have.
        let place =
            Place::new(argument.operand.value(), MemFlags::trusted(layout.align.min(argument.attributes.align)));
        match layout.size.saturating_sub(offset).min(count) {
            0 => self.out.iconst(I32, 0),
            bytes => {
                let bits = self.out.read(&self.parser.types, Ty::Int(8 * bytes), place.advanced(offset));
                self.out.extend(&bits, POINTER, false).value()
            }
        }
    }

    /// Reads the parameter types that a variadic call spells out, and gives their number.
    fn named_parameter_count(&mut self) -> Result<Option<usize>> {
        let mut count = 0;
        while self.parser.has_item(count == 0, b')')? {
            if self.parser.eat_word("...") {
                return self.parser.expect(b')').map(|()| Some(count));
            }
            self.parser.skip_group()?;
            count += 1;
        }
        Ok(None)
    }

    fn arguments(&mut self) -> Result<SmallVec<[Argument; 4]>> {
        let (mut arguments, mut is_first) = (SmallVec::new(), true);
        self.parser.expect(b'(')?;
        while self.parser.has_item(std::mem::take(&mut is_first), b')')? {
            if self.parser.eat_word("metadata") {
                while !self.parser.is(b',') && !self.parser.is(b')') {
                    self.parser.skip_group()?;
                }
                continue;
            }
            let (ty, attributes) = (self.parser.value_type()?, self.parser.attributes()?);
            arguments.push(Argument { operand: self.operand(ty)?, attributes });
        }
        Ok(arguments)
    }

    /// Skips what follows the arguments: attributes, and operand bundles, which only promise things.
    fn call_suffix(&mut self, line: u32) -> Result<()> {
        while self.parser.token.line == line {
            match self.parser.token.kind {
                Kind::Hash | Kind::Punctuation(b'[') => self.parser.skip_group()?,
                Kind::Word if matches!(self.parser.word(), "nounwind" | "noreturn" | "cold" | "nobuiltin") => {
                    _ = self.parser.advance()
                }
                _ => break,
            }
        }
        Ok(())
    }

    pub(super) fn call(&mut self, at: Token, fast_math: Facts) -> Result<Option<Operand>> {
        let prefix = self.parser.prefix()?;
        let ty = self.parser.value_type()?;
        let named_count = if self.parser.eat(b'(') { self.named_parameter_count()? } else { None };
        let callee = self.parser.token;
        let address = match callee.kind {
            Kind::Global => None,
            Kind::Word if callee.text == "asm" => {
                return self.parser.fail(callee, "inline assembly (`asm`) is not supported");
            }
            _ => Some(self.operand(POINTER)?.value()),
        };
        if address.is_none() {
            self.parser.advance();
        }
        let arguments = self.arguments()?;
        self.call_suffix(callee.line)?;
        if address.is_none() && callee.text.starts_with("llvm.") {
            return self.intrinsic(callee, ty, &arguments, fast_math);
        }

        let (builder, mut values) = self.pass(callee, &arguments, named_count)?;
        let signature = builder.finish(&self.parser.types, ty, prefix).or_else(|why| self.parser.fail(callee, why))?;
        let is_tail = at.text == "musttail";
        let (opcode, payload) = match address {
            Some(address) => {
                values.insert(0, address);
                let opcode = if is_tail { Opcode::ReturnCallIndirect } else { Opcode::CallIndirect };
                (opcode, Payload::Sig(self.out.func.signatures.push(signature)))
            }
            None => (
                if is_tail { Opcode::ReturnCall } else { Opcode::Call },
                Payload::Func(self.import(callee.text, signature)),
            ),
        };
        let call = self.out.insert(InstData::new(opcode, VOID, &values).with(payload));
        let result = if is_tail {
            // The `ret` that must follow goes in a block that nothing reaches.
            let rest = self.out.continuation();
            self.out.switch_to(rest);
            self.out.materialize(&self.parser.types, ty, &Constant::Zero)
        } else {
            self.incoming_value(ty, self.out.func.results(call).into(), prefix.result.extension)
        };
        Ok((ty != Ty::Void).then_some(result))
    }

    /// The parameters and the values of a call.
    fn pass(
        &mut self,
        at: Token,
        arguments: &[Argument],
        named_count: Option<usize>,
    ) -> Result<(SignatureBuilder, Parts)> {
        let (mut builder, mut values) = (SignatureBuilder::default(), Parts::new());
        for (index, argument) in arguments.iter().enumerate() {
            if named_count == Some(index) {
                builder.end_named();
            }
            let added = builder.add(&self.parser.types, argument.operand.ty, argument.attributes);
            let shared = added.or_else(|why| self.parser.fail(at, why))?;
            let Some(copied) = argument.attributes.byval else {
                values.extend(self.outgoing(&argument.operand, argument.attributes.extension));
                continue;
            };
            let head_bytes = shared.map_or(0, |word| 4 - word.used_bytes);
            if let Some(SharedWord { param, used_bytes }) = shared {
                let head = self.load_word(argument, copied, 0, head_bytes);
                let raised = self.out.op_imm(Opcode::Ishl, head, (8 * used_bytes).into());
                values[param] = self.out.bor(values[param], raised);
            }
            let offsets = (head_bytes..).step_by(4).take(builder.signature.params.len() - values.len());
            values.extend(offsets.map(|offset| self.load_word(argument, copied, offset, 4)));
        }
        if named_count.is_some_and(|count| count >= arguments.len()) {
            builder.end_named();
        }
        Ok((builder, values))
    }

    fn import(&mut self, name: &'a str, signature: Signature) -> FuncRef {
        let func = &mut self.out.func;
        match self.callees.get(name) {
            Some(&known) if func.signatures[func.callees[known].signature] == signature => known,
            _ => {
                let callee = func.import_function(lexer::symbol(name), signature);
                self.callees.insert(name, callee);
                callee
            }
        }
    }
}
