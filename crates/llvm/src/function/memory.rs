//! Addresses, loads, stores and atomics.

use looplift::ir::types::I32;
use looplift::ir::{AtomicRmwOp, Facts, InstBuilder, IntCC, MemFlags, Opcode, OpcodeBuilder, StackSlotData, Value};

use super::Reader;
use crate::Result;
use crate::constant::{Step, Walk};
use crate::emit::{Operand, Place};
use crate::lexer::{Kind, Token};
use crate::types::{BOOL, MAX_INT_BITS, POINTER, Shape, Ty};

impl Reader<'_, '_> {
    pub(super) fn stack_slot(&mut self, size: u32, align: u32) -> Result<Value> {
        let log2_align = self.parser.storage_alignment(align)?;
        let slot = self.out.func.stack_slots.push(StackSlotData { size, log2_align });
        Ok(self.out.stack_addr(I32, slot, 0))
    }

    pub(super) fn alloca(&mut self, at: Token) -> Result<Operand> {
        let layout = self.parser.ty().map(|ty| self.parser.types.layout(ty))?;
        let (mut count, mut align) = (Some(1), layout.align);
        while self.has_more() {
            if self.parser.eat_word("align") {
                align = self.parser.alignment()?;
            } else {
                count = self.typed().map(|count| self.known(&count))?;
            }
        }
        let is_in_entry = self.out.origin(self.out.block) == self.out.func.entry();
        let Some(count) = count.filter(|_| is_in_entry) else {
            return self.parser.fail(at, "a dynamic `alloca`, as for a variable-length array, is not supported");
        };
        match count.checked_mul(layout.size.into()) {
            Some(size @ 0..=0x7fff_ffff) => Ok(Operand::new(POINTER, self.stack_slot(size as u32, align)?)),
            _ => self.parser.fail(at, "this `alloca` is too large"),
        }
    }

    pub(super) fn element_address(&mut self, flags: Facts) -> Result<Operand> {
        let mut walk = Walk::new(self.parser.ty()?);
        let mut address = self.next_typed_as("a pointer", |ty| ty.lane() == POINTER)?;
        let add_facts = flags & (Facts::INBOUNDS | Facts::NUW);
        let scale_facts =
            if flags.contains(Facts::INBOUNDS) { flags & Facts::NUW | Facts::NSW } else { Facts::empty() };
        let mut fixed = 0i32;
        while self.has_more() {
            let fits = |ty: Ty| {
                ty.is_int() && (!ty.is_vector() || !address.ty.is_vector() || ty.lanes() == address.ty.lanes())
            };
            let (at, index) = (self.parser.token, self.typed_as("an index", fits)?);
            if index.ty.is_vector() && !address.ty.is_vector() {
                address = self.out.broadcast(index.ty.with_lane(POINTER), &address);
            }
            let known = self.known(&index).or_else(|| index.ty.exact().and(self.out.func.lane_constant(index.value())));
            match walk.step(&self.parser.types, known) {
                Some(Step::Fixed(bytes)) => fixed = fixed.wrapping_add(bytes),
                Some(Step::Scaled(size)) => {
                    address = self.add_fixed(address, std::mem::take(&mut fixed), add_facts);
                    let offset = self.scaled(&index, size, scale_facts);
                    address = self.add_offset(&address, offset, add_facts);
                }
                None => return self.parser.fail(at, "this index selects no element"),
            }
        }
        Ok(self.add_fixed(address, fixed, add_facts))
    }

    fn scaled(&mut self, index: &Operand, size: u32, facts: Facts) -> Operand {
        let index = self.out.extend(index, index.ty.with_lane(POINTER), true);
        let (opcode, factor, facts) = match size {
            1 => return index,
            _ if size.is_power_of_two() => (Opcode::Ishl, size.ilog2(), facts | Facts::INRANGE),
            _ => (Opcode::Imul, size, facts),
        };
        let factor = self.out.number(index.ty, factor.into());
        self.out.binary_stating(opcode, &index, &factor, facts)
    }

    fn add_fixed(&mut self, address: Operand, bytes: i32, facts: Facts) -> Operand {
        if bytes == 0 {
            return address;
        }
        let offset = self.out.number(POINTER, bytes.into());
        self.add_offset(&address, offset, facts)
    }

    fn add_offset(&mut self, address: &Operand, offset: Operand, facts: Facts) -> Operand {
        if address.ty.is_vector() {
            let offset = if offset.ty.is_vector() { offset } else { self.out.broadcast(address.ty, &offset) };
            return self.out.binary(Opcode::Iadd, address, &offset);
        }
        let sum = self.out.stating(Opcode::Iadd, &[address.value(), offset.value()], facts);
        if !self.restricted.is_empty() {
            self.derived.push(sum);
        }
        Operand::new(POINTER, sum)
    }

    fn pointer(&mut self) -> Result<Value> {
        self.typed_as("a pointer", |ty| ty == POINTER).map(|pointer| pointer.value())
    }

    /// Reads the alignment that ends an access of type `ty`.
    fn access_flags(&mut self, at: Token, ty: Ty, facts: Facts) -> Result<MemFlags> {
        if ty.whole().is_none_or(|whole| whole.is_vector()) {
            let is_huge = |(leaf, _): &(Ty, u32)| !leaf.lane_bits().is_multiple_of(8) && leaf.bits() > MAX_INT_BITS;
            if self.parser.types.leaves(ty).iter().any(is_huge) {
                return self
                    .parser
                    .fail(at, format_args!("a vector of odd lanes may have at most {MAX_INT_BITS} bits"));
            }
        }
        let align = if self.has_more() {
            self.parser.expect_word("align")?;
            self.parser.alignment()?
        } else {
            self.parser.types.layout(ty).align
        };
        Ok(MemFlags::trusted(align).with(facts & Facts::VOLATILE))
    }

    pub(super) fn load(&mut self, facts: Facts) -> Result<Operand> {
        let is_atomic = self.parser.eat_word("atomic");
        let facts = facts | self.parser.flags();
        let (at, ty) = (self.parser.token, self.parser.value_type()?);
        self.parser.expect(b',')?;
        let address = self.pointer()?;
        if is_atomic {
            let (bits, flags) = self.atomic_suffix(at, ty)?;
            let loaded = Operand::new(bits, self.out.atomic_load(bits.uniform_parts().0, flags, address));
            return Ok(self.out.reinterpret(&loaded, ty));
        }
        let flags = self.access_flags(at, ty, facts)?;
        Ok(self.out.read(&self.parser.types, ty, Place::new(address, flags)))
    }

    pub(super) fn store(&mut self, facts: Facts) -> Result<()> {
        let is_atomic = self.parser.eat_word("atomic");
        let facts = facts | self.parser.flags();
        let (at, x) = (self.parser.token, self.typed()?);
        self.parser.expect(b',')?;
        let address = self.pointer()?;
        if is_atomic {
            let (bits, flags) = self.atomic_suffix(at, x.ty)?;
            let x = self.out.reinterpret(&x, bits);
            self.out.atomic_store(flags, x.value(), address);
        } else {
            let flags = self.access_flags(at, x.ty, facts)?;
            self.out.write(&self.parser.types, &x, Place::new(address, flags));
        }
        Ok(())
    }

    /// Skips a scope and orderings. Every atomic operation is sequentially consistent.
    fn ordering(&mut self) -> Result<()> {
        if self.parser.eat_word("syncscope") {
            self.parser.skip_group()?;
        }
        while matches!(self.parser.word(), "unordered" | "monotonic" | "acquire" | "release" | "acq_rel" | "seq_cst") {
            self.parser.advance();
        }
        Ok(())
    }

    /// Reads the end of an atomic access, and gives the integer type that it works on.
    fn atomic_suffix(&mut self, at: Token, ty: Ty) -> Result<(Ty, MemFlags)> {
        self.ordering()?;
        let flags = self.access_flags(at, ty, Facts::empty())?;
        if !matches!(ty.bits(), 8 | 16 | 32) || flags.access(0).align() < ty.bits() / 8 {
            return self.parser.fail(at, "an atomic operation must be on 8, 16 or 32 aligned bits");
        }
        Ok((Ty::Int(ty.bits()), flags))
    }

    pub(super) fn fence(&mut self) -> Result<()> {
        self.out.fence();
        self.ordering()
    }

    pub(super) fn read_modify_write(&mut self) -> Result<Operand> {
        let name = self.parser.take(Kind::Word, "an operation")?;
        let op = match name.text {
            "xchg" => AtomicRmwOp::Xchg,
            "add" => AtomicRmwOp::Add,
            "sub" => AtomicRmwOp::Sub,
            "and" => AtomicRmwOp::And,
            "nand" => AtomicRmwOp::Nand,
            "or" => AtomicRmwOp::Or,
            "xor" => AtomicRmwOp::Xor,
            "max" => AtomicRmwOp::Smax,
            "min" => AtomicRmwOp::Smin,
            "umax" => AtomicRmwOp::Umax,
            "umin" => AtomicRmwOp::Umin,
            _ => return self.parser.unsupported(name, "the atomic operation"),
        };
        let address = self.pointer()?;
        let x = self.next_typed_as("a value", |_| true)?;
        let (bits, flags) = self.atomic_suffix(name, x.ty)?;
        let operand = self.out.reinterpret(&x, bits).value();
        let old = Operand::new(bits, self.out.atomic_rmw(bits.uniform_parts().0, flags, op, address, operand));
        Ok(self.out.reinterpret(&old, x.ty))
    }

    pub(super) fn compare_exchange(&mut self) -> Result<Operand> {
        self.parser.eat_word("weak");
        self.parser.flags();
        let (at, address) = (self.parser.token, self.pointer()?);
        let expected = self.next_typed_as("an integer", |ty| matches!(ty, Ty::Int(_)))?;
        let new = self.next_typed_as("the type of the expected value", |ty| ty == expected.ty)?;
        let (ty, flags) = self.atomic_suffix(at, new.ty)?;
        let old = self.out.atomic_cas(flags, address, expected.value(), new.value());
        let succeeded = self.out.icmp(IntCC::Equal, old, expected.value());
        self.pair(at, [Operand::new(ty, old), Operand::new(BOOL, succeeded)])
    }

    /// The struct of two values.
    pub(super) fn pair(&mut self, at: Token, [x, y]: [Operand; 2]) -> Result<Operand> {
        match self.parser.types.intern(Shape::Struct { fields: vec![x.ty, y.ty], packed: false }) {
            Some(ty) => Ok(Operand { ty, parts: x.parts.into_iter().chain(y.parts).collect() }),
            None => self.parser.fail(at, "this type is too large"),
        }
    }

    /// `va_arg`, where a `va_list` is the address of the next argument.
    pub(super) fn next_variadic(&mut self, at: Token) -> Result<Operand> {
        let (list, word) = (self.pointer()?, MemFlags::trusted(4));
        self.parser.expect(b',')?;
        let ty = self.parser.value_type()?;
        if ty.exact().is_none() {
            return self.parser.fail(at, format_args!("`va_arg` of {ty} is not supported"));
        }
        let (layout, out) = (self.parser.types.layout(ty), &mut self.out);
        let mut address = out.load(I32, word, list, 0);
        if layout.align > 4 {
            address = out.iadd_imm(address, 7);
            address = out.op_imm(Opcode::Band, address, -8);
        }
        let next = out.iadd_imm(address, layout.size.next_multiple_of(4).into());
        out.store(word, next, list, 0);
        Ok(out.read(&self.parser.types, ty, Place::new(address, word)))
    }
}
