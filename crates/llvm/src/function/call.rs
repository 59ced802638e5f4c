//! Signatures and calls. Arguments go by parts; a `byval` struct goes as its words.

use looplift::ir::types::{I32, VOID};
use looplift::ir::{
    AbiParam, ArgumentExtension, Facts, FuncRef, InstBuilder, InstData, MemFlags, Opcode, OpcodeBuilder, Payload,
    Signature,
};
use smallvec::SmallVec;

use super::Reader;
use crate::Result;
use crate::attributes::{Attributes, Prefix};
use crate::constant::Constant;
use crate::emit::{Operand, Parts, Place};
use crate::lexer::{self, Kind, Token};
use crate::platform::Platform;
use crate::types::{POINTER, Shape, Ty};

/// The most registers and stack words that the arguments of a call may fill.
const MAX_ARGUMENT_PARTS: usize = u16::MAX as usize;

pub(super) struct Argument {
    pub operand: Operand,
    pub attributes: Attributes,
}

impl<'a> Reader<'a, '_> {
    /// Adds the parameters that carry a value to `params`.
    fn describe(&self, at: Token, ty: Ty, attributes: Attributes, params: &mut Vec<AbiParam>) -> Result<()> {
        let (types, first) = (&self.parser.types, params.len());
        let is_arm = types.platform.is_arm();
        let mut align = attributes.stack_align;
        let is_composite = if let Some(copied) = attributes.byval {
            let layout = types.layout(copied);
            align = if attributes.align == 0 { layout.align } else { attributes.align };
            let words = if is_arm { layout.size.div_ceil(4) } else { 2 * layout.size.div_ceil(8) };
            align = if is_arm { align.min(8) } else { 8 };
            if ty != POINTER || words as usize > MAX_ARGUMENT_PARTS {
                return self.parser.fail(at, "`byval` must be on a pointer to less than 256 KiB");
            }
            params.extend((0..words).map(|_| AbiParam { on_stack: !is_arm, ..AbiParam::new(I32) }));
            true
        } else {
            let extension =
                if ty.bits() < 32 && !ty.is_vector() { attributes.extension } else { ArgumentExtension::None };
            params.extend(types.part_types(ty).into_iter().map(|part| AbiParam { extension, ..AbiParam::new(part) }));
            // Arm keeps together the pieces of an integer array, and those of a homogeneous float aggregate.
            let pieces = &params[first..];
            let is_uniform = pieces.iter().all(|piece| piece.value_type == pieces[0].value_type);
            let is_homogeneous =
                pieces.len() <= 4 && pieces.iter().all(|it| it.value_type.is_float() || it.value_type.is_vector());
            is_arm
                && is_uniform
                && types.shape(ty).is_some_and(|shape| is_homogeneous || matches!(shape, Shape::Array { .. }))
        };
        if params.len() > MAX_ARGUMENT_PARTS {
            return self.parser.fail(at, format_args!("a call may pass at most {MAX_ARGUMENT_PARTS} scalar parts"));
        }
        let pieces = (params.len() - first) as u16;
        if let Some(head) = params.get_mut(first).filter(|_| is_composite) {
            (head.pieces, head.align) =
                (pieces, if align.min(8) > head.value_type.bytes() { align.min(8) as u8 } else { 0 });
        }
        Ok(())
    }

    /// Completes a signature with its result.
    fn describe_result(&self, at: Token, ty: Ty, prefix: Prefix, signature: &mut Signature) -> Result<()> {
        self.describe(
            at,
            ty,
            Attributes { extension: prefix.result.extension, ..Attributes::default() },
            &mut signature.returns,
        )?;
        signature.returns.iter_mut().for_each(|result| result.pieces = 0);
        let mut values = signature.params.iter().chain(&signature.returns).map(|param| param.value_type);
        if prefix.other_float_abi
            && signature.variadic_after.is_none()
            && values.any(|ty| ty.is_float() || ty.is_vector())
        {
            return self
                .parser
                .fail(at, "a calling convention with another float ABI than the target's is not supported");
        }
        if signature.variadic_after.is_some() && self.parser.types.platform == (Platform::Hexagon { linux: true }) {
            return self.parser.fail(at, "the variadic convention of Hexagon Linux is not supported");
        }
        Ok(())
    }

    pub(super) fn parameters(&mut self, function: Token, prefix: Prefix) -> Result<()> {
        let (mut signature, mut is_first, entry) = (Signature::default(), true, self.out.block);
        self.parser.expect(b'(')?;
        while self.parser.has_item(std::mem::take(&mut is_first), b')')? {
            let first = signature.params.len();
            if self.parser.eat_word("...") {
                signature.variadic_after = Some(first as u16);
                self.parser.expect(b')')?;
                break;
            }
            let (at, ty, attributes) = (self.parser.token, self.parser.value_type()?, self.parser.attributes()?);
            self.describe(at, ty, attributes, &mut signature.params)?;
            let parts =
                signature.params[first..].iter().map(|it| self.out.func.add_param(entry, it.value_type)).collect();
            let value = match attributes.byval {
                Some(copied) => self.copy_to_stack(parts, attributes.align.max(self.parser.types.layout(copied).align)),
                None => self.incoming_value(ty, parts, attributes.extension),
            };
            if attributes.noalias && attributes.byval.is_none() && ty == POINTER {
                self.restricted.push(value.value());
            }
            let name = (self.parser.token.kind == Kind::Local).then(|| self.parser.advance());
            self.define_value(name, value)?;
        }
        self.describe_result(function, self.result_type, prefix, &mut signature)?;
        self.out.func.signature = signature;
        Ok(())
    }

    fn copy_to_stack(&mut self, words: Parts, align: u32) -> Operand {
        let address = self.stack_slot(4 * words.len() as u32, align.max(4));
        for (index, word) in (0..).zip(words) {
            self.out.store(MemFlags::trusted(4), word, address, 4 * index);
        }
        Operand::new(POINTER, address)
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

    /// Loads `count` words of a `byval` argument, reading nothing past its end.
    fn load_words(&mut self, argument: &Argument, copied: Ty, count: usize) -> Parts {
        let size = self.parser.types.layout(copied).size;
        // The attribute gives the alignment of the copy, which the original need not have.
        let place = Place::new(
            argument.operand.value(),
            MemFlags::trusted(self.parser.types.layout(copied).align.min(argument.attributes.align)),
        );
        let word = |offset: u32| match size.saturating_sub(offset).min(4) {
            0 => self.out.iconst(I32, 0),
            bytes => {
                let bits = self.out.read(&self.parser.types, Ty::Int(8 * bytes), place.advanced(offset));
                self.out.extend(&bits, POINTER, false).value()
            }
        };
        (0..).step_by(4).take(count).map(word).collect()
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

        let (mut signature, mut values) = self.pass(callee, &arguments, named_count)?;
        self.describe_result(callee, ty, prefix, &mut signature)?;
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
    fn pass(&mut self, at: Token, arguments: &[Argument], named_count: Option<usize>) -> Result<(Signature, Parts)> {
        let (mut signature, mut values) = (Signature::default(), Parts::new());
        signature.variadic_after = named_count.map(|_| 0);
        for (index, argument) in arguments.iter().enumerate() {
            self.describe(at, argument.operand.ty, argument.attributes, &mut signature.params)?;
            let parts = match argument.attributes.byval {
                Some(copied) => self.load_words(argument, copied, signature.params.len() - values.len()),
                None => self.outgoing(&argument.operand, argument.attributes.extension),
            };
            values.extend(parts);
            if named_count.is_some_and(|count| index < count) {
                signature.variadic_after = Some(values.len() as u16);
            }
        }
        Ok((signature, values))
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
