//! Reads an instruction, by its opcode's format. Spellings that stand for several are expanded.

use alloc::format;

use super::body::Body;
use super::inference::Pending;
use super::lexer::{Kind, Parsed};
use crate::types::{F32, F64, I8, I16X8, I32, I32X4, I64, I64X2, VOID};
use crate::{
    Access, AliasScope, AtomicRmwOp, Facts, FloatCC, Format, InstData, IntCC, Opcode, Payload, Type, Typing, Value,
};

/// How a spelling that is not an opcode differs from the opcode that it stands for.
#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    Plain,
    /// The last operand is a number.
    Immediate,
    /// As `Immediate`, with the operands exchanged.
    ReversedImmediate,
    /// The last operand is complemented.
    Complemented,
    /// The address is a place in a stack slot.
    InSlot,
    /// A third operand, if it is not zero, is a carry or borrow.
    Carrying,
    /// The name gives the type.
    Typed(Type),
}

fn look_up(name: &str) -> Option<(Opcode, Spelling)> {
    use Opcode::*;
    let among =
        |suffix, opcodes: &[Opcode]| Opcode::from_name(name.strip_suffix(suffix)?).filter(|o| opcodes.contains(o));
    let with_immediates = [Iadd, Imul, Udiv, Sdiv, Urem, Srem, Band, Bor, Bxor, Rotl, Rotr, Ishl, Ushr, Sshr, Icmp];
    let typed = |suffix, opcodes: &[Opcode], ty| Some((among(suffix, opcodes)?, Spelling::Typed(ty)));
    match name {
        "irsub_imm" => Some((Isub, Spelling::ReversedImmediate)),
        "stack_load" => Some((Load, Spelling::InSlot)),
        "stack_store" => Some((Store, Spelling::InSlot)),
        "global_value" => Some((SymbolValue, Spelling::Plain)),
        _ => (Opcode::from_name(name).map(|opcode| (opcode, Spelling::Plain)))
            .or_else(|| Some((among("_imm", &with_immediates)?, Spelling::Immediate)))
            .or_else(|| Some((among("_not", &[Band, Bor, Bxor])?, Spelling::Complemented)))
            .or_else(|| Some((among("_cin", &[UaddOverflow, SaddOverflow])?, Spelling::Carrying)))
            .or_else(|| Some((among("_bin", &[UsubOverflow, SsubOverflow])?, Spelling::Carrying)))
            .or_else(|| typed("x8", &[Uload8, Sload8], I16X8))
            .or_else(|| typed("x4", &[Uload16, Sload16], I32X4))
            .or_else(|| typed("x2", &[Uload32, Sload32], I64X2)),
    }
}

/// The words between an opcode and its operands.
#[derive(Default)]
struct Flags {
    facts: Facts,
    access: Access,
    is_naturally_aligned: bool,
}

impl Body<'_, '_> {
    pub(super) fn instruction(&mut self, results: &[Value]) -> Parsed<()> {
        let word = self.lexer.expect_with("an instruction", |token| (token.kind == Kind::Word).then_some(token))?;
        let (name, suffix) = word.text.split_once('.').map_or((word.text, None), |(name, ty)| (name, Some(ty)));
        let (opcode, spelling) =
            look_up(name).ok_or_else(|| self.lexer.error_at(word.offset, format!("`{name}` is not an opcode")))?;
        let suffix = suffix.map(|text| self.lexer.type_named(text, word.offset + name.len() + 1)).transpose()?;
        let is_inferred = opcode.typing().infer(|_| VOID).is_some();
        let ty = match (opcode, spelling, suffix) {
            (_, Spelling::Typed(ty), _) => ty,
            (Opcode::F32const, ..) => F32,
            (Opcode::F64const, ..) => F64,
            // In Cranelift, the suffix of these is the type of the address.
            (Opcode::Uload32 | Opcode::Sload32, _, None | Some(I32)) => I64,
            _ if is_inferred => VOID,
            (.., Some(ty)) => ty,
            (Opcode::AtomicRmw | Opcode::AtomicCas, ..) => VOID,
            _ if opcode.lanes() == crate::Lanes::Word && opcode.typing() == Typing::Given => I32,
            _ => return Err(self.lexer.error_at(word.offset, format!("`{name}` needs a type, as in `{name}.i32`"))),
        };
        let flags = self.flags()?;
        let mut data = InstData::new(opcode, ty, &[]).stating(flags.facts);
        self.operands(&mut data, spelling)?;
        if spelling == Spelling::Carrying {
            return self.with_carry(data, results);
        }
        let mut alignment_from_type = false;
        if let Payload::Access(access) = &mut data.payload {
            *access = Access { offset: access.offset, ..flags.access };
            alignment_from_type = flags.is_naturally_aligned;
        }
        let suffix = suffix.filter(|_| is_inferred);
        self.add(data, results, Pending { offset: self.start, suffix, like: None, alignment_from_type });
        Ok(())
    }

    fn add(&mut self, data: InstData, results: &[Value], note: Pending) {
        self.func.append_with_results(self.block, data, results, self.source);
        self.pending.push(note);
    }

    /// Adds an instruction that a spelling implies.
    fn implied(&mut self, data: InstData, like: Option<Value>) -> Value {
        let result = self.fresh_value();
        self.add_implied(data, &[result], like);
        result
    }

    fn add_implied(&mut self, data: InstData, results: &[Value], like: Option<Value>) {
        self.add(data, results, Pending { offset: self.start, suffix: None, like, alignment_from_type: false });
    }

    fn constant_like(&mut self, other: Value, bits: i64) -> Value {
        self.implied(InstData::new(Opcode::Iconst, VOID, &[]).with(Payload::Int(bits)), Some(other))
    }

    /// Does the operation, then again with the carry. If both overflow, the second undoes the first.
    fn with_carry(&mut self, data: InstData, results: &[Value]) -> Parsed<()> {
        let &[result, overflowed] = results else { return Err(self.lexer.error_at(self.start, "it has 2 results")) };
        self.lexer.expect(",")?;
        let choice = [self.value()?, self.constant_like(data.args[0], 1), self.constant_like(data.args[0], 0)];
        let carry = self.implied(InstData::new(Opcode::Select, VOID, &choice), None);
        let [partial, first, second] = [(); 3].map(|()| self.fresh_value());
        let again = InstData::new(data.opcode, VOID, &[partial, carry]);
        self.add_implied(data, &[partial, first], None);
        self.add_implied(again, &[result, second], None);
        self.add_implied(InstData::new(Opcode::Bxor, VOID, &[first, second]), &[overflowed], None);
        Ok(())
    }

    fn flags(&mut self) -> Parsed<Flags> {
        let mut flags = Flags::default();
        while self.lexer.token.kind == Kind::Word && !self.at_value() {
            let named = |text: &str| Facts::all().iter_names().find(|(name, _)| name.eq_ignore_ascii_case(text));
            if let Some((_, fact)) = self.lexer.eat_with(|token| named(token.text)) {
                flags.facts |= fact;
            } else if let Some(log2_align) = self.lexer.alignment()? {
                flags.access.log2_align = log2_align;
            } else if self.lexer.eat("scope") {
                self.lexer.expect("(")?;
                let id = self.lexer.number()?;
                flags.access.scope =
                    AliasScope { id, domain: if self.lexer.eat(",") { self.lexer.number()? } else { 0 } };
                self.lexer.expect(")")?;
            } else {
                match self.lexer.token.text {
                    "fast" => flags.facts |= Facts::FAST,
                    "aligned" => flags.is_naturally_aligned = true,
                    "little" | "checked" | "heap" | "table" | "vmctx" => {}
                    "big" => return Err(self.lexer.error_at(self.lexer.token.offset, "all access is little-endian")),
                    _ => break,
                }
                self.lexer.advance();
            }
        }
        Ok(flags)
    }

    fn operands(&mut self, data: &mut InstData, spelling: Spelling) -> Parsed<()> {
        use Format::*;
        let format = data.opcode.format();
        data.payload = self.leading_payload(data)?;
        match format {
            Load | Store | LoadMany | StoreMany | Gather | Scatter => return self.access(data, spelling),
            Return => return self.values(&mut data.args),
            _ => {}
        }
        let count = *data.opcode.operand_counts().start();
        for index in 0..count {
            if index > 0 || format == CallIndirect {
                self.lexer.expect(",")?;
            }
            let operand = match spelling {
                Spelling::Immediate | Spelling::ReversedImmediate if index == 1 => {
                    let bits = self.lexer.lane(I64)? as i64;
                    self.constant_like(data.args[0], bits)
                }
                Spelling::Complemented if index == 1 => {
                    let operand = self.value()?;
                    self.implied(InstData::new(Opcode::Bnot, VOID, &[operand]), None)
                }
                _ => self.value()?,
            };
            data.args.insert(if spelling == Spelling::ReversedImmediate { 0 } else { index }, operand);
        }
        if matches!(format, UnaryImm | BinaryImm | Shuffle | CondTrap | BinaryTrap | Brif | BrTable) {
            self.lexer.expect(",")?;
        }
        match format {
            UnaryImm | BinaryImm | Marker => data.payload = Payload::Int(self.lexer.number()?),
            Trap | CondTrap | BinaryTrap => data.payload = Payload::Trap(self.lexer.trap_code()?),
            VectorConst | Shuffle => data.payload = self.constant(data)?,
            Call | CallIndirect => {
                self.lexer.expect("(")?;
                self.values(&mut data.args)?;
                self.lexer.expect(")")?;
            }
            Jump | Brif | BrTable => data.payload = self.edges(format)?,
            _ => {}
        }
        Ok(())
    }

    /// Reads the payload, if the format has it before the values.
    fn leading_payload(&mut self, data: &InstData) -> Parsed<Payload> {
        use Format::*;
        Ok(match data.opcode.format() {
            IntConst | F32Const | F64Const => Payload::Int(data.ty.sign_extend(self.lexer.lane(data.ty)? as i64)),
            IntCompare => Payload::IntCC(self.named("a condition such as `slt`", IntCC::ALL, IntCC::name)?),
            FloatCompare => Payload::FloatCC(self.named("a condition such as `lt`", FloatCC::ALL, FloatCC::name)?),
            AtomicRmw => Payload::Rmw(self.named("an operation such as `add`", AtomicRmwOp::ALL, AtomicRmwOp::name)?),
            StackAddr => self.slot()?,
            SymbolAddr => Payload::Global(self.entity("gv")?),
            FuncAddr | Call => Payload::Func(self.entity("fn")?),
            CallIndirect => Payload::Sig(self.entity("sig")?),
            _ => Payload::None,
        })
    }

    fn named<T: Copy>(&mut self, wanted: &str, all: &[T], name: fn(T) -> &'static str) -> Parsed<T> {
        self.lexer.expect_with(wanted, |token| all.iter().copied().find(|&item| name(item) == token.text))
    }

    fn slot(&mut self) -> Parsed<Payload> {
        Ok(Payload::Slot(self.entity("ss")?, self.lexer.offset()?))
    }

    fn constant(&mut self, data: &InstData) -> Parsed<Payload> {
        let bytes = match data.opcode {
            _ if self.lexer.token.kind == Kind::Word => return self.entity("const").map(Payload::Constant),
            Opcode::Vconst => self.lexer.data_value(data.ty)?.bytes,
            _ => self.lexer.vector_bytes(I8, 16)?,
        };
        Ok(Payload::Constant(self.func.constants.push(bytes)))
    }

    fn access(&mut self, data: &mut InstData, spelling: Spelling) -> Parsed<()> {
        for _ in 0..data.opcode.base_index().unwrap_or(0) {
            data.args.push(self.value()?);
            self.lexer.expect(",")?;
        }
        if spelling == Spelling::InSlot {
            let address = InstData::new(Opcode::StackAddr, I32, &[]).with(self.slot()?);
            data.args.push(self.implied(address, None));
            data.facts |= Facts::NOTRAP;
        } else {
            data.args.push(self.value()?);
        }
        data.payload = Payload::Access(Access { offset: self.lexer.offset()?, ..Access::default() });
        if data.opcode.is_indexed() {
            self.lexer.expect(",")?;
            data.args.push(self.value()?);
        }
        if self.lexer.eat("if") {
            data.args.push(self.value()?);
        }
        Ok(())
    }

    fn edges(&mut self, format: Format) -> Parsed<Payload> {
        self.edge()?;
        if format != Format::Jump {
            self.lexer.expect(",")?;
        }
        if format == Format::Brif {
            self.edge()?;
            return Ok(self.lexer.setting("percent")?.map_or(Payload::None, Payload::Percent));
        }
        if format == Format::BrTable {
            self.lexer.expect("[")?;
            while !self.lexer.eat("]") {
                self.edge()?;
                self.lexer.eat(",");
            }
        }
        Ok(Payload::None)
    }
}
