//! Signatures. Arguments go by parts, and a `byval` struct goes as its words.

use looplift::ir::types::I32;
use looplift::ir::{AbiParam, ArgumentExtension, Signature, Type};

use crate::attributes::{Attributes, Prefix};
use crate::platform::Platform;
use crate::types::{POINTER, Shape, Ty, Types};

/// The most registers and stack words that the arguments of a call may fill.
const MAX_PARAMS: usize = u16::MAX as usize;
const HEXAGON_ARGUMENT_REGISTERS: u32 = 6;
const HEXAGON_LEAST_COPY_BYTES: u32 = 8;

/// A stack word whose first bytes hold the end of a `byval` struct. Hexagon starts the next
/// such struct in the same word, if its alignment allows.
#[derive(Clone, Copy)]
pub(super) struct SharedWord {
    pub param: usize,
    pub used_bytes: u32,
}

#[derive(Default)]
pub(super) struct SignatureBuilder {
    pub signature: Signature,
    last_stack_word: Option<SharedWord>,
    hexagon_registers: u32,
}

impl SignatureBuilder {
    /// Adds the parameters that carry a value. Gives the earlier word in which it starts, if any.
    pub fn add(&mut self, types: &Types, ty: Ty, attributes: Attributes) -> Result<Option<SharedWord>, &'static str> {
        let shared = match attributes.byval {
            Some(copied) if ty == POINTER && types.layout(copied).size as usize <= 4 * MAX_PARAMS => {
                self.add_copy(types, copied, attributes.align)
            }
            Some(_) => return Err("`byval` must be on a pointer to less than 256 KiB"),
            None => {
                self.add_value(types, ty, attributes);
                None
            }
        };
        if self.signature.params.len() > MAX_PARAMS {
            Err("a call may pass at most 65535 scalar parts")
        } else {
            Ok(shared)
        }
    }

    fn add_copy(&mut self, types: &Types, copied: Ty, align: u32) -> Option<SharedWord> {
        let (layout, is_arm, first) = (types.layout(copied), types.platform.is_arm(), self.signature.params.len());
        let align = if align == 0 { layout.align } else { align };
        let aligned =
            self.last_stack_word.map(|it| SharedWord { used_bytes: it.used_bytes.next_multiple_of(align), ..it });
        let shared = aligned.filter(|word| word.used_bytes < 4);
        let end = shared.map_or(0, |word| word.used_bytes)
            + layout.size.max(if is_arm { 0 } else { HEXAGON_LEAST_COPY_BYTES });
        let words = end.div_ceil(4) - u32::from(shared.is_some());
        self.signature.params.extend((0..words).map(|_| AbiParam { on_stack: !is_arm, ..AbiParam::new(I32) }));
        self.group(first, align.min(if is_arm { 8 } else { 128 }));
        let last = || SharedWord { param: self.signature.params.len() - 1, used_bytes: end % 4 };
        self.last_stack_word = (!is_arm && !end.is_multiple_of(4)).then(last);
        shared
    }

    fn add_value(&mut self, types: &Types, ty: Ty, attributes: Attributes) {
        let first = self.signature.params.len();
        self.signature.params.extend(parts(types, ty, attributes.extension));
        let pieces = &self.signature.params[first..];
        for piece in pieces.iter().filter(|piece| piece.value_type.bytes() <= 8) {
            let count = piece.value_type.bytes().div_ceil(4);
            self.hexagon_registers = self.hexagon_registers.next_multiple_of(count) + count;
            if self.hexagon_registers > HEXAGON_ARGUMENT_REGISTERS || self.signature.variadic_after.is_some() {
                self.last_stack_word = None;
            }
        }
        // Arm keeps together the pieces of an integer array, and those of a homogeneous float aggregate.
        let is_uniform = pieces.iter().all(|piece| piece.value_type == pieces[0].value_type);
        let is_homogeneous =
            pieces.len() <= 4 && pieces.iter().all(|it| it.value_type.is_float() || it.value_type.is_vector());
        let stays_together = |shape: &Shape| is_uniform && (is_homogeneous || matches!(shape, Shape::Array { .. }));
        if types.platform.is_arm() && types.shape(ty).is_some_and(stays_together) {
            self.group(first, attributes.stack_align.min(8));
        }
    }

    /// Makes one struct of the parameters from number `first` on.
    fn group(&mut self, first: usize, align: u32) {
        let pieces = (self.signature.params.len() - first) as u16;
        if let Some(head) = self.signature.params.get_mut(first) {
            (head.pieces, head.align) = (pieces, if align > head.value_type.bytes() { align as u8 } else { 0 });
        }
    }

    /// Says that any further parameters are unnamed.
    pub fn end_named(&mut self) {
        self.signature.variadic_after = Some(self.signature.params.len() as u16);
    }

    pub fn finish(self, types: &Types, result: Ty, prefix: Prefix) -> Result<Signature, &'static str> {
        let signature =
            Signature { returns: parts(types, result, prefix.result.extension).collect(), ..self.signature };
        let mut values = signature.params.iter().chain(&signature.returns).map(|param| param.value_type);
        match signature.variadic_after {
            None if prefix.other_float_abi && values.any(|ty| ty.is_float() || ty.is_vector()) => {
                Err("a calling convention with another float ABI than the target's is not supported")
            }
            Some(_) if types.platform == (Platform::Hexagon { linux: true }) => {
                Err("the variadic convention of Hexagon Linux is not supported")
            }
            _ => Ok(signature),
        }
    }
}

fn parts(types: &Types, ty: Ty, extension: ArgumentExtension) -> impl Iterator<Item = AbiParam> {
    let extension = if matches!(ty, Ty::Int(..32)) { extension } else { ArgumentExtension::None };
    let extended = move |part: Type| if part.bits() < 32 { extension } else { ArgumentExtension::None };
    types.part_types(ty).into_iter().map(move |part| AbiParam { extension: extended(part), ..AbiParam::new(part) })
}
