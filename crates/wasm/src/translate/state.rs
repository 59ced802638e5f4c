//! Globals, tables, segments, and what is done to a memory as a whole.

use looplift::ir::types::{I32, VOID};
use looplift::ir::{Facts, InstBuilder, InstData, IntCC, MemFlags, Opcode, OpcodeBuilder, SourceLoc, TrapCode, Value};
use wasmparser::Operator;

use super::Translator;
use crate::layout::{self, Area, BASE, CAPACITY, ELEMENT_BYTES, LENGTH};
use crate::module::Constant;
use crate::{PAGE_BYTES, TABLE_OUT_OF_BOUNDS};

/// The alias scopes.
#[derive(Clone, Copy)]
pub(super) enum Scope {
    Memory = 1,
    Globals,
    Records,
    Elements,
}

impl Scope {
    fn flags(self) -> MemFlags {
        MemFlags::trusted(4).in_scope(self as u16)
    }
}

impl Area {
    fn holds_bytes(self) -> bool {
        matches!(self, Area::Memory | Area::Data(_))
    }

    fn trap(self) -> TrapCode {
        if self.holds_bytes() { TrapCode::HEAP_OUT_OF_BOUNDS } else { TABLE_OUT_OF_BOUNDS }
    }
}

impl Translator<'_> {
    /// Translates an operator if it is on the instance's state.
    pub(super) fn state(&mut self, operator: &Operator) -> bool {
        let page_shift = PAGE_BYTES.ilog2().into();
        let result = match *operator {
            Operator::GlobalGet { global_index } => self.global(global_index),
            Operator::TableGet { table } => self.table_get(table),
            Operator::TableSize { table } => self.field(Area::Table(table), LENGTH),
            Operator::MemorySize { .. } => {
                let length = self.field(Area::Memory, LENGTH);
                self.ins().op_imm(Opcode::Ushr, length, page_shift)
            }
            Operator::MemoryGrow { .. } => {
                let (count, zero) = (self.pop(), self.word(0));
                self.grow(Area::Memory, page_shift, zero, count)
            }
            Operator::TableGrow { table } => {
                let [element, count] = self.pop_many();
                self.grow(Area::Table(table), 0, element, count)
            }
            _ => return self.update(operator),
        };
        self.stack.push(result);
        true
    }

    fn update(&mut self, operator: &Operator) -> bool {
        match *operator {
            Operator::GlobalSet { global_index } => self.set_global(global_index),
            Operator::TableSet { table } => {
                let (element, address) = (self.pop(), self.element_address(table));
                self.ins().store(Scope::Elements.flags(), element, address, 0);
            }
            Operator::MemoryFill { .. } => self.fill_checked(Area::Memory),
            Operator::TableFill { table } => self.fill_checked(Area::Table(table)),
            Operator::MemoryCopy { .. } => self.copy(Area::Memory, Area::Memory),
            Operator::TableCopy { dst_table, src_table } => self.copy(Area::Table(dst_table), Area::Table(src_table)),
            Operator::MemoryInit { data_index, .. } => self.copy(Area::Memory, Area::Data(data_index)),
            Operator::TableInit { elem_index, table } => self.copy(Area::Table(table), Area::Elements(elem_index)),
            Operator::DataDrop { data_index } => self.drop_segment(Area::Data(data_index)),
            Operator::ElemDrop { elem_index } => self.drop_segment(Area::Elements(elem_index)),
            _ => return false,
        }
        true
    }

    fn global(&mut self, index: u32) -> Value {
        let (module, index) = (self.layout.module, index as usize);
        let (ty, initial) = (module.globals[index].ty, index.checked_sub(module.first_own_global() as usize));
        let value_type = layout::value_type(ty.content_type);
        match initial.map(|own| module.initial_values[own]) {
            Some(Constant::Bits(bits)) if !ty.mutable && !value_type.is_vector() => {
                self.ins().constant(value_type, bits as i64)
            }
            _ => {
                let address = self.address(self.layout.global(index as u32));
                self.ins().load(
                    value_type,
                    Scope::Globals.flags().aligned(value_type.bytes()).with(Facts::CAN_MOVE),
                    address,
                    0,
                )
            }
        }
    }

    fn set_global(&mut self, index: u32) {
        let (value, address) = (self.pop(), self.address(self.layout.global(index)));
        let size = self.type_of(value).bytes();
        self.ins().store(Scope::Globals.flags().aligned(size), value, address, 0);
    }

    pub(super) fn field(&mut self, area: Area, offset: i32) -> Value {
        let known = if matches!(area, Area::Memory) { self.known_memory_field(offset) } else { None };
        known.unwrap_or_else(|| self.load_field(area, offset))
    }

    pub(super) fn load_field(&mut self, area: Area, offset: i32) -> Value {
        let facts = if offset == LENGTH { Facts::CAN_MOVE } else { Facts::CAN_MOVE | Facts::READONLY };
        let record = self.address(self.layout.record(area));
        self.ins().load(I32, Scope::Records.flags().with(facts), record, offset)
    }

    fn set_length(&mut self, area: Area, length: Value) {
        let record = self.address(self.layout.record(area));
        self.ins().store(Scope::Records.flags(), length, record, LENGTH);
    }

    fn drop_segment(&mut self, segment: Area) {
        let zero = self.word(0);
        self.set_length(segment, zero);
    }

    fn bytes(&mut self, area: Area, count: Value) -> Value {
        if area.holds_bytes() { count } else { self.ins().op_imm(Opcode::Ishl, count, ELEMENT_BYTES.ilog2().into()) }
    }

    fn address_in(&mut self, area: Area, index: Value) -> Value {
        let (base, offset) = (self.field(area, BASE), self.bytes(area, index));
        self.ins().value(InstData::new(Opcode::Iadd, I32, &[base, offset]).stating(Facts::INBOUNDS))
    }

    fn trap_if(&mut self, area: Area, cc: IntCC, x: Value, y: Value) {
        let holds = self.ins().icmp(cc, x, y);
        self.ins().trapnz(holds, area.trap());
    }

    /// Pops an index, checks it, and gives the address of that element.
    fn element_address(&mut self, table: u32) -> Value {
        let (area, index) = (Area::Table(table), self.pop());
        let length = self.field(area, LENGTH);
        self.trap_if(area, IntCC::UnsignedGreaterThanOrEqual, index, length);
        self.address_in(area, index)
    }

    pub(super) fn table_get(&mut self, table: u32) -> Value {
        let address = self.element_address(table);
        self.ins().load(I32, Scope::Elements.flags(), address, 0)
    }

    /// Checks a range, and gives the address of its start.
    fn range(&mut self, area: Area, start: Value, count: Value) -> Value {
        let length = self.field(area, LENGTH);
        self.trap_if(area, IntCC::UnsignedGreaterThan, count, length);
        let last_start = self.ins().isub(length, count);
        self.trap_if(area, IntCC::UnsignedGreaterThan, start, last_start);
        self.address_in(area, start)
    }

    fn block_operation(&mut self, opcode: Opcode, args: [Value; 3]) {
        self.ins().insert(InstData::new(opcode, VOID, &args).stating(Facts::NOTRAP));
    }

    fn copy(&mut self, to: Area, from: Area) {
        let [to_index, from_index, count] = self.pop_many();
        let args = [self.range(to, to_index, count), self.range(from, from_index, count), self.bytes(to, count)];
        self.block_operation(
            if matches!(from, Area::Memory | Area::Table(_)) { Opcode::Memmove } else { Opcode::Memcpy },
            args,
        );
    }

    fn fill_checked(&mut self, area: Area) {
        let [start, value, count] = self.pop_many();
        let address = self.range(area, start, count);
        self.fill(area, address, value, count);
    }

    fn fill(&mut self, area: Area, address: Value, value: Value, count: Value) {
        if area.holds_bytes() {
            return self.block_operation(Opcode::Memset, [address, value, count]);
        }
        let [body, done] = [(); 2].map(|()| self.builder.create_block());
        let [place, left] = [(); 2].map(|()| self.builder.append_block_param(body, I32));
        self.ins().brif(count, body, &[address, count], done, &[]);
        self.builder.switch_to_block(body);
        let mut at = self.ins();
        at.store(Scope::Elements.flags(), value, place, 0);
        let (place, left) = (at.iadd_imm(place, ELEMENT_BYTES.into()), at.iadd_imm(left, -1));
        at.brif(left, body, &[place, left], done, &[]);
        self.builder.switch_to_block(done);
    }

    /// Adds `count` units of two to the `shift`, all holding `value`. Gives the old number of units, or -1.
    fn grow(&mut self, area: Area, shift: i64, value: Value, count: Value) -> Value {
        let (length, capacity) = (self.field(area, LENGTH), self.field(area, CAPACITY));
        let mut at = self.ins();
        let room = at.isub(capacity, length);
        let room = at.op_imm(Opcode::Ushr, room, shift);
        let fits = at.icmp(IntCC::UnsignedLessThanOrEqual, count, room);
        let (wanted, nothing) = (at.op_imm(Opcode::Ishl, count, shift), at.iconst(I32, 0));
        let added = at.select(fits, wanted, nothing);
        let (new_length, old, failure) =
            (at.iadd(length, added), at.op_imm(Opcode::Ushr, length, shift), at.iconst(I32, -1));
        let end = self.address_in(area, length);
        self.fill(area, end, value, added);
        self.set_length(area, new_length);
        self.reload_memory_length();
        self.ins().select(fits, old, failure)
    }

    /// The body of the initializer: what the contents of the instance's data cannot say.
    pub(super) fn initialize(&mut self) {
        let module = self.layout.module;
        if module.own_memory().is_some() {
            let (base, zero, length) = (self.field(Area::Memory, BASE), self.word(0), self.field(Area::Memory, LENGTH));
            self.fill(Area::Memory, base, zero, length);
        }
        for (index, &value) in (module.first_own_global()..).zip(&module.initial_values) {
            if let Constant::Global(imported) = value {
                let value = self.global(imported);
                self.stack.push(value);
                self.set_global(index);
            }
        }
        for (index, segment) in (0..).zip(&module.elements) {
            for (position, &element) in (0..).zip(&segment.contents) {
                if let Constant::Global(imported) = element {
                    let (value, base) = (self.global(imported), self.field(Area::Elements(index), BASE));
                    self.ins().store(Scope::Elements.flags(), value, base, position * ELEMENT_BYTES as i32);
                }
            }
        }
        let elements = (0..).zip(&module.elements).map(|(index, it)| (Area::Elements(index), it.target, it.offset));
        let data = (0..).zip(&module.data).map(|(index, it)| (Area::Data(index), it.target, it.offset));
        for (segment, target, offset) in elements.chain(data) {
            let Some((table, place)) = target else { continue };
            self.builder.set_srcloc(SourceLoc(offset as u32));
            let place = match place {
                Constant::Global(imported) => self.global(imported),
                Constant::Bits(bits) => self.word(bits as u32),
                Constant::Function(_) => unreachable!("validation has checked that an offset is an `i32`"),
            };
            let operands = [place, self.word(0), self.field(segment, LENGTH)];
            self.stack.extend(operands);
            self.copy(if segment.holds_bytes() { Area::Memory } else { Area::Table(table) }, segment);
            self.drop_segment(segment);
        }
        if let Some(start) = module.start {
            self.call(start);
        }
        self.ins().return_(&[]);
    }
}
