//! Loads and stores of linear memory.
//!
//! Each is preceded by one exact check, `trapnz (icmp uge index, limit)`, in which the limit is the
//! memory's length less the access's constant extent. Nothing is added to the index before it is
//! checked, so nothing can wrap; and in a loop the limit is invariant, which is the form that the
//! loop optimizer folds into its versioning condition. An alignment in WebAssembly is only a hint.

use looplift::ir::types::{F32, F64, I8, I8X16, I16, I16X8, I32, I32X4, I64, I64X2};
use looplift::ir::{
    Facts, InstBuilder, InstData, IntCC, MemFlags, Opcode, OpcodeBuilder, TrapCode, Type, Value, Variable,
};
use wasmparser::{MemArg, Operator};

use super::Translator;
use super::state::Scope;
use crate::layout::{Area, BASE, LENGTH};

#[derive(Clone, Copy)]
pub(super) struct Memory {
    base: Value,
    /// Kept only if the memory can grow, and read again after anything that may grow it.
    length: Option<Variable>,
}

/// What happens between memory and the stack.
#[derive(Clone, Copy)]
enum Access {
    Load,
    /// Converts what is loaded to this type.
    LoadAs(Opcode, Type),
    /// Loads half a vector of this type, and widens it.
    LoadHalf(Opcode, Type),
    LoadLane(u8),
    Store,
    StoreLane(u8),
}

/// The access, and its type in memory.
fn classify(operator: &Operator) -> Option<(MemArg, Type, Access)> {
    use Access::*;
    use Opcode::{ScalarToVector, Sextend, Splat, SwidenLow, Uextend, UwidenLow};
    macro_rules! accesses {
        ($($name:ident $(($lane:ident))? $ty:ident $access:expr;)*) => {
            match *operator {
                $(Operator::$name { memarg $(, $lane)? } => Some((memarg, $ty, $access)),)*
                _ => None,
            }
        };
    }
    accesses! {
        I32Load I32 Load;
        I32Store I32 Store;
        I64Load I64 Load;
        I64Store I64 Store;
        F32Load F32 Load;
        F32Store F32 Store;
        F64Load F64 Load;
        F64Store F64 Store;
        V128Load I8X16 Load;
        V128Store I8X16 Store;
        I32Load8S I8 LoadAs(Sextend, I32);
        I32Load8U I8 LoadAs(Uextend, I32);
        I32Store8 I8 Store;
        I32Load16S I16 LoadAs(Sextend, I32);
        I32Load16U I16 LoadAs(Uextend, I32);
        I32Store16 I16 Store;
        I64Load8S I8 LoadAs(Sextend, I64);
        I64Load8U I8 LoadAs(Uextend, I64);
        I64Store8 I8 Store;
        I64Load16S I16 LoadAs(Sextend, I64);
        I64Load16U I16 LoadAs(Uextend, I64);
        I64Store16 I16 Store;
        I64Load32S I32 LoadAs(Sextend, I64);
        I64Load32U I32 LoadAs(Uextend, I64);
        I64Store32 I32 Store;
        V128Load8x8S I64 LoadHalf(SwidenLow, I8X16);
        V128Load8x8U I64 LoadHalf(UwidenLow, I8X16);
        V128Load16x4S I64 LoadHalf(SwidenLow, I16X8);
        V128Load16x4U I64 LoadHalf(UwidenLow, I16X8);
        V128Load32x2S I64 LoadHalf(SwidenLow, I32X4);
        V128Load32x2U I64 LoadHalf(UwidenLow, I32X4);
        V128Load8Splat I8 LoadAs(Splat, I8X16);
        V128Load8Lane(lane) I8 LoadLane(lane);
        V128Store8Lane(lane) I8 StoreLane(lane);
        V128Load16Splat I16 LoadAs(Splat, I16X8);
        V128Load16Lane(lane) I16 LoadLane(lane);
        V128Store16Lane(lane) I16 StoreLane(lane);
        V128Load32Splat I32 LoadAs(Splat, I32X4);
        V128Load32Zero I32 LoadAs(ScalarToVector, I32X4);
        V128Load32Lane(lane) I32 LoadLane(lane);
        V128Store32Lane(lane) I32 StoreLane(lane);
        V128Load64Splat I64 LoadAs(Splat, I64X2);
        V128Load64Zero I64 LoadAs(ScalarToVector, I64X2);
        V128Load64Lane(lane) I64 LoadLane(lane);
        V128Store64Lane(lane) I64 StoreLane(lane);
    }
}

impl Translator<'_> {
    pub(super) fn open_memory(&mut self) {
        if self.layout.module.memory.is_some() {
            let (base, (_, is_fixed)) = (self.field(Area::Memory, BASE), self.layout.memory_bytes());
            self.memory = Some(Memory { base, length: (!is_fixed).then(|| self.builder.declare_var(I32)) });
            self.reload_memory_length();
        }
    }

    pub(super) fn reload_memory_length(&mut self) {
        if let Some(Memory { length: Some(variable), .. }) = self.memory {
            let length = self.load_field(Area::Memory, LENGTH);
            self.builder.def_var(variable, length);
        }
    }

    /// The [`BASE`] or the [`LENGTH`] of the memory, if this function has already read it.
    pub(super) fn known_memory_field(&mut self, offset: i32) -> Option<Value> {
        let Memory { base, length } = self.memory?;
        match (offset, length) {
            (BASE, _) => Some(base),
            (LENGTH, Some(length)) => Some(self.builder.use_var(length)),
            (LENGTH, None) => Some(self.word(self.layout.memory_bytes().0)),
            _ => None,
        }
    }

    /// Checks an access of `size` bytes at the index on the stack, and gives the address and offset.
    fn checked_address(&mut self, offset: u64, size: u32) -> (Value, i32) {
        let Memory { base, length } = self.memory.expect("validation has checked that there is a memory");
        let (index, (least, _)) = (self.pop(), self.layout.memory_bytes());
        let last = u32::try_from(offset + u64::from(size) - 1).unwrap_or(u32::MAX);
        let is_safe = self.ins().func.int_constant(index).is_some_and(|it| (it as u32).saturating_add(last) < least);
        if !is_safe {
            let limit = match length.map(|length| self.builder.use_var(length)) {
                None => self.word(least.saturating_sub(last)),
                Some(length) if last == 0 => length,
                Some(length) if last <= least => self.ins().iadd_imm(length, -i64::from(last)),
                Some(length) => self.ins().op_imm(Opcode::UsubSat, length, last.into()),
            };
            let is_outside = self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, index, limit);
            self.ins().trapnz(is_outside, TrapCode::HEAP_OUT_OF_BOUNDS);
        }
        (self.ins().value(InstData::new(Opcode::Iadd, I32, &[base, index]).stating(Facts::INBOUNDS)), offset as i32)
    }

    /// Translates an operator if it is a load or a store.
    pub(super) fn access(&mut self, operator: &Operator) -> bool {
        let Some((memarg, ty, access)) = classify(operator) else { return false };
        let vector = ty.lane_type().with_lanes(16 / ty.lane_bytes());
        let operand = match access {
            Access::Store if ty.is_vector() => Some(self.pop()),
            Access::Store => {
                let value = self.pop();
                Some(self.ins().resize(ty, value, false))
            }
            Access::LoadLane(_) => Some(self.pop_as(vector)),
            Access::StoreLane(lane) => {
                let whole = self.pop_as(vector);
                Some(self.ins().extractlane(whole, lane.into()))
            }
            _ => None,
        };
        let (address, offset) = self.checked_address(memarg.offset, ty.bytes());
        let mut flags = MemFlags::new().with(Facts::NOTRAP).in_scope(Scope::Memory as u16);
        flags.facts.set(Facts::LIKELY_ALIGNED, memarg.align > 0 && memarg.align == memarg.max_align);
        let mut at = self.ins();
        if let (Access::Store | Access::StoreLane(_), Some(value)) = (access, operand) {
            at.store(flags, value, address, offset);
            return true;
        }
        let loaded = at.load(ty, flags, address, offset);
        let result = match (access, operand) {
            (Access::LoadAs(opcode, to), _) => at.value(InstData::new(opcode, to, &[loaded])),
            (Access::LoadHalf(widen, lanes), _) => {
                let half = at.scalar_to_vector(I64X2, loaded);
                let half = at.bitcast(lanes, half);
                at.op(widen, &[half])
            }
            (Access::LoadLane(lane), Some(whole)) => at.insertlane(whole, loaded, lane.into()),
            _ => loaded,
        };
        self.stack.push(result);
        true
    }
}
