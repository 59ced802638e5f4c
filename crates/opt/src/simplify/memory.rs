//! Loads and stores: their forms, and what memory is known to hold.

use alloc::vec::Vec;

use looplift_ir::{Facts, Function, Inst, InstBuilder, InstData, Opcode, OpcodeBuilder, Payload, Type, Value};
use looplift_mach::{Addressing, Isa, Operation};

use super::Folder;
use crate::analysis::alias::{self, Location};

/// The most places whose contents are tracked at once.
const CAPACITY: usize = 24;

/// A place whose contents are the low bits of a value.
struct Cell {
    place: Location,
    value: Value,
}

/// Follows the accesses of a walk.
#[derive(Default)]
pub(super) struct Memory {
    cells: Vec<Cell>,
    /// The cells that hold here, as indices, oldest first.
    pub(super) contents: Vec<u32>,
    /// Stores of this block that nothing can have observed yet.
    unread: Vec<(Location, Inst)>,
}

impl Memory {
    pub(super) fn start_block(&mut self, contents: &[u32]) {
        self.contents.clear();
        self.contents.extend_from_slice(contents);
        self.unread.clear();
    }

    /// Places or drops an instruction that has an effect on, or reads, memory.
    pub(super) fn visit(&mut self, folder: &mut Folder, isa: &dyn Isa, inst: Inst) {
        let func = &*folder.cursor.func;
        if func[inst].address().is_some() && !simplify_access(folder, isa, inst) {
            return;
        }
        let func = &*folder.cursor.func;
        let data = &func[inst];
        let is_plain = alias::is_plain(data);
        let place = Location::of(func, data);
        let cell = place.filter(|_| is_plain).and_then(|place| self.find(&place));
        if data.can_trap() || place.is_none() {
            self.unread.clear();
        }
        match (place, alias::writes(data)) {
            (None, true) => self.forget(func, None),
            (None, false) => {}
            (Some(place), false) => {
                if let Some(value) = cell.and_then(|value| reload(folder, inst, value)) {
                    let func = &mut *folder.cursor.func;
                    return func.replace_value(func.result(inst), value);
                }
                let func = &*folder.cursor.func;
                self.unread.retain(|(stored, _)| !stored.may_overlap(func, &place));
                if is_plain {
                    self.remember(place, func.result(inst));
                }
            }
            (Some(_), true) if cell == Some(data.args[0]) && !data.can_trap() => return,
            (Some(place), true) => {
                self.forget(func, Some(place));
                if is_plain {
                    self.remember(place, data.args[0]);
                    self.overwrite(folder.cursor.func, place, inst);
                }
            }
        }
        folder.cursor.place(inst);
    }

    /// Forgets what a write to a place, or to anywhere, may change.
    pub(super) fn forget(&mut self, func: &Function, written: Option<Location>) {
        let survives =
            |held: &Location| written.map_or(held.is_read_only(), |written| !held.may_overlap(func, &written));
        self.contents.retain(|&cell| survives(&self.cells[cell as usize].place));
    }

    /// Notes an instruction that may trap, after which earlier stores are visible.
    pub(super) fn expose_stores(&mut self) {
        self.unread.clear();
    }

    fn find(&self, place: &Location) -> Option<Value> {
        let mut cells = self.contents.iter().rev().map(|&cell| &self.cells[cell as usize]);
        cells.find(|cell| cell.place.is_same(place)).map(|cell| cell.value)
    }

    fn remember(&mut self, place: Location, value: Value) {
        if self.contents.len() == CAPACITY {
            self.contents.remove(0);
        }
        self.contents.push(self.cells.len() as u32);
        self.cells.push(Cell { place, value });
    }

    /// Drops an earlier store that this one hides.
    fn overwrite(&mut self, func: &mut Function, place: Location, store: Inst) {
        if let Some(index) = self.unread.iter().position(|(earlier, _)| earlier.is_same(&place)) {
            func[self.unread.remove(index).1] = InstData::new(Opcode::Nop, looplift_ir::types::VOID, &[]);
        } else if self.unread.len() == CAPACITY {
            self.unread.remove(0);
        }
        if !func[store].can_trap() {
            self.unread.push((place, store));
        }
    }
}

/// What a load gives when memory holds the low bits of `value`.
pub fn reload(folder: &mut Folder, load: Inst, value: Value) -> Option<Value> {
    let func = &*folder.cursor.func;
    let (data, held) = (&func[load], func.value_type(value));
    let (ty, memory_type, signed) = (data.ty, data.memory_type(), data.opcode.is_signed_load());
    let is_same_load = |earlier: &InstData| earlier.opcode == data.opcode && held == ty;
    let is_scalar_int = |ty: Type| ty.is_int() && !ty.is_vector();
    if func.def(value).is_some_and(|earlier| is_same_load(earlier) && !ty.is_vector())
        || (held == ty && ty == memory_type)
    {
        Some(value)
    } else if is_scalar_int(held) && is_scalar_int(ty) {
        let stored = folder.resize(memory_type, value, false);
        Some(folder.resize(ty, stored, signed))
    } else {
        (ty == memory_type && held.bytes() == ty.bytes()).then(|| folder.bitcast(ty, value))
    }
}

/// Folds a guard, a truncation and a constant offset into an access. Gives `false` if it is gone.
fn simplify_access(folder: &mut Folder, isa: &dyn Isa, inst: Inst) -> bool {
    let func = &mut *folder.cursor.func;
    let known_guard = func[inst].guard().and_then(|guard| match func.value_type(guard).is_vector() {
        true => func.lane_constant(guard).map(|bits| bits != 0),
        false => folder.numbering.truth(func, guard),
    });
    match (known_guard, func.results(inst).first().copied()) {
        (Some(true), _) => {
            func[inst].args.pop();
            func[inst].facts.remove(Facts::MAPPED);
        }
        (Some(false), None) => return false,
        (Some(false), Some(result)) => {
            let ty = func[inst].ty;
            let zero = folder.constant(ty, 0);
            folder.cursor.func.replace_value(result, zero);
            return false;
        }
        (None, _) => {}
    }
    let data = &func[inst];
    if alias::writes(data) && data.ty.is_int() && !data.ty.is_vector() {
        let (memory_type, stored) = (data.memory_type(), data.args[0]);
        let wide = func
            .operands_of(stored, Opcode::Ireduce)
            .map(|[wide]| wide)
            .filter(|&wide| func.value_type(wide).bits() <= 32);
        let value = folder.demanding(wide.unwrap_or(stored), memory_type.zero_extend(-1));
        let ty = folder.cursor.func.value_type(value);
        let data = &mut folder.cursor.func[inst];
        (data.args[0], data.ty) = (value, ty);
        data.opcode = match memory_type.bits() {
            bits if bits == ty.bits() => Opcode::Store,
            8 => Opcode::Istore8,
            16 => Opcode::Istore16,
            _ => Opcode::Istore32,
        };
    }
    fold_offset(folder.cursor.func, isa, inst);
    true
}

fn fold_offset(func: &mut Function, isa: &dyn Isa, inst: Inst) -> Option<()> {
    let (index, mut access) = (func[inst].address_index()?, func[inst].access()?);
    let address = func.def(func[inst].args[index])?;
    let (opcode, base, addend) = (address.opcode, address.args.first().copied(), address.args.get(1).copied());
    if !matches!(opcode, Opcode::SymbolValue | Opcode::StackAddr | Opcode::GetPinnedReg | Opcode::Load) {
        // The address may now be computed in a way that is only right where the load stands.
        func[inst].facts.remove(Facts::CAN_MOVE);
    }
    access.offset = access.offset.wrapping_add(func.int_constant(addend.filter(|_| opcode == Opcode::Iadd)?)? as i32);
    if isa.has_addressing(&Operation::of(func, &func[inst]), Addressing::Offset(access.offset)) {
        func[inst].args[index] = base?;
        func[inst].payload = Payload::Access(access);
    }
    Some(())
}
