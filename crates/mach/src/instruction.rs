//! Machine instructions: a form and its operands.

use core::fmt;

use looplift_ir::{AliasScope, Block, SourceLoc, TrapCode};
use smallvec::SmallVec;

use crate::{Area, Form, Reg, RegSet, RegisterFile, Role, Traits};

/// An operand of a machine instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A register that is read.
    Use(Reg),
    /// A register that is written.
    Def(Reg),
    /// A register that is read as `from` and written as `to`, which are given one physical register.
    /// Besides accumulators, this describes a write that is predicated or covers only a part.
    Modify {
        /// The old value: a whole register of the same class.
        from: Reg,
        /// The new value.
        to: Reg,
    },
    /// A number.
    Imm(i32),
    /// The target of the block's edge with this number. Layout turns it into a label.
    Edge(u32),
    /// A block, or a label from [`MFunction::new_label`](crate::MFunction::new_label).
    Label(Block),
    /// The address of one of [`MFunction::symbols`](crate::MFunction::symbols), plus an offset.
    Symbol(u32, i32),
    /// An offset into a part of the stack, which the back end resolves when it builds the frame.
    Frame(Area, i32),
    /// The entry of the trap table for this instruction. It follows the form's operands.
    Trap(TrapCode, SourceLoc),
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Operand {
        Operand::Use(reg)
    }
}

impl From<i32> for Operand {
    fn from(number: i32) -> Operand {
        Operand::Imm(number)
    }
}

impl Operand {
    /// The register that is read.
    #[inline]
    pub fn used(&self) -> Option<Reg> {
        if let Operand::Use(reg) | Operand::Modify { from: reg, .. } = *self { Some(reg) } else { None }
    }

    /// The register that is written.
    #[inline]
    pub fn defined(&self) -> Option<Reg> {
        if let Operand::Def(reg) | Operand::Modify { to: reg, .. } = *self { Some(reg) } else { None }
    }

    /// The register that is read, to change it.
    #[inline]
    pub fn used_mut(&mut self) -> Option<&mut Reg> {
        if let Operand::Use(reg) | Operand::Modify { from: reg, .. } = self { Some(reg) } else { None }
    }

    /// The register that is written, to change it.
    #[inline]
    pub fn defined_mut(&mut self) -> Option<&mut Reg> {
        if let Operand::Def(reg) | Operand::Modify { to: reg, .. } = self { Some(reg) } else { None }
    }

    /// The register that is written, or else the one that is read.
    #[inline]
    pub fn reg(&self) -> Option<Reg> {
        if let Operand::Use(reg) | Operand::Def(reg) | Operand::Modify { to: reg, .. } = *self {
            Some(reg)
        } else {
            None
        }
    }

    /// The number.
    pub fn imm(&self) -> Option<i32> {
        if let Operand::Imm(number) = *self { Some(number) } else { None }
    }

    /// What a codec takes: the number, or a physical register's first unit.
    #[inline]
    pub fn value(&self) -> Option<i32> {
        match *self {
            Operand::Imm(number) => Some(number),
            _ => self.reg().filter(|reg| !reg.is_virtual()).map(|reg| reg.number as i32),
        }
    }
}

/// A list of operands: a tuple of registers, numbers and [`Operand`]s, a single one, or a slice.
pub trait Operands {
    /// The operands in order.
    fn list(self) -> impl AsRef<[Operand]>;
}

macro_rules! tuple_operands {
    ($(($($name:ident $index:tt)*))*) => {$(
        impl<$($name: Into<Operand>),*> Operands for ($($name,)*) {
            fn list(self) -> impl AsRef<[Operand]> {
                [$(self.$index.into()),*]
            }
        }
    )*};
}
tuple_operands!(() (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5));

impl<A: Into<Operand>> Operands for A {
    fn list(self) -> impl AsRef<[Operand]> {
        [self.into()]
    }
}

impl Operands for &[Operand] {
    fn list(self) -> impl AsRef<[Operand]> {
        self
    }
}

/// A condition in implicit state that an instruction runs under, as in an IT or VPT block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    /// The state that it reads, as in [`Form::reads`].
    pub state: u8,
    /// The condition, in the back end's own terms.
    pub code: u8,
}

/// What the schedulers know of the memory that an instruction touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryRef {
    /// Names an address. Within a block, references with one root differ by their offsets alone.
    pub root: u32,
    /// The first byte, from the root.
    pub offset: i32,
    /// The number of bytes.
    pub bytes: u32,
    /// In a loop of one block, how far the root moves in an iteration, if that is constant.
    pub stride: Option<i32>,
    /// What the access is known not to overlap.
    pub scope: AliasScope,
    /// Whether it keeps its order with all stores and all other such accesses: it is volatile or may trap.
    pub ordered: bool,
    /// Whether it must happen even if its result is unused.
    pub required: bool,
    /// Whether nothing writes the memory.
    pub readonly: bool,
}

/// The source of the IR instruction that a machine instruction was selected for, or 0. It is only for reports, so
/// any two are equal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin(pub SourceLoc);

impl PartialEq for Origin {
    fn eq(&self, _: &Origin) -> bool {
        true
    }
}

/// A machine instruction. Until [`Isa::finish`](crate::Isa::finish), a block means what its
/// instructions do one after another, whatever packets they are in.
#[derive(Clone, PartialEq)]
pub struct MInst {
    /// The form.
    pub form: &'static Form,
    /// An operand for each of the form's fields, then any implicit ones, such as a call's arguments.
    pub operands: SmallVec<[Operand; 4]>,
    /// The condition that it runs under. Its results are then [`Operand::Modify`], if they matter otherwise.
    pub guard: Option<Guard>,
    /// For a load or store, an index into [`MFunction::memory`](crate::MFunction::memory). With
    /// none, it may touch anything, unless it has an [`Operand::Frame`] in the spill area.
    pub memory: Option<u32>,
    /// Whether the scheduler put it in the same cycle as the instruction before it.
    pub joins_packet: bool,
    /// Where it came from.
    pub origin: Origin,
}

impl MInst {
    /// An instruction with every operand given. Registers take their fields' roles.
    pub fn new(form: &'static Form, operands: impl Operands) -> MInst {
        MInst::from_slice(form, operands.list().as_ref())
    }

    fn from_slice(form: &'static Form, operands: &[Operand]) -> MInst {
        let mut inst = MInst::blank(form, 0);
        inst.change_to(form, operands);
        inst
    }

    /// An instruction with `count` operands that are still to be filled in.
    #[inline]
    pub(crate) fn blank(form: &'static Form, count: usize) -> MInst {
        const BLANK: Operand = Operand::Imm(0);
        let operands = match count {
            ..=4 => SmallVec::from_buf_and_len([BLANK; 4], count),
            _ => SmallVec::from_vec(alloc::vec![BLANK; count]),
        };
        MInst { form, operands, guard: None, memory: None, joins_packet: false, origin: Origin::default() }
    }

    /// Takes another form and its operands, as [`new`](Self::new) would. All else stays.
    pub fn change_to(&mut self, form: &'static Form, operands: &[Operand]) {
        debug_assert!(operands.len() >= form.fields.len(), "too few operands for `{form:?}`");
        (self.form, self.operands) = (form, SmallVec::from_slice(operands));
        for (operand, field) in self.operands.iter_mut().zip(form.fields) {
            match (&*operand, field.role) {
                (&Operand::Use(reg), Role::Out | Role::EarlyOut) => *operand = Operand::Def(reg),
                (&Operand::Use(reg), Role::InOut | Role::SteppedBase) => {
                    *operand = Operand::Modify { from: reg, to: reg }
                }
                _ => {}
            }
        }
    }

    /// Whether the form has any of these traits.
    #[inline]
    pub fn is(&self, traits: Traits) -> bool {
        self.form.traits.intersects(traits)
    }

    /// Whether it is one of the shared forms of [`pseudo`].
    #[inline]
    pub fn is_pseudo(&self) -> bool {
        core::ptr::eq(self.form.timing, &pseudo::FREE)
    }

    /// Whether it loads from one of the function's constants.
    pub(crate) fn reads_constant(&self) -> bool {
        self.is(Traits::LOAD) && self.operands.iter().any(|operand| matches!(operand, Operand::Label(_)))
    }

    /// The number of its [`Operand::Frame`], if it has one, and the place that this names.
    #[inline]
    pub fn frame_operand(&self) -> Option<(usize, Area, i32)> {
        self.operands.iter().enumerate().find_map(|(index, operand)| match *operand {
            Operand::Frame(area, offset) => Some((index, area, offset)),
            _ => None,
        })
    }

    /// Whether it must run even if nothing reads its results.
    pub fn has_side_effects(&self, memory: &[MemoryRef]) -> bool {
        self.is(Traits::STORE | Traits::BRANCH | Traits::CALL | Traits::EXIT | Traits::BARRIER | Traits::LOOP_START)
            || self.memory.is_some_and(|index| memory[index as usize].required)
            || self.defs().any(|reg| !reg.is_virtual())
            || matches!(self.operands.last(), Some(Operand::Trap(..)))
    }

    /// The one result of an instruction that depends on its operands alone.
    pub(crate) fn movable_result(&self) -> Option<Reg> {
        let touches_memory =
            self.memory.is_some() || self.is(Traits::LOAD) && (!self.reads_constant() || self.uses().next().is_some());
        let may_fault = touches_memory || self.is(Traits::MAY_FAULT);
        let is_pure = !may_fault && !self.has_side_effects(&[]) && self.state_read() | self.state_written() == 0;
        let mut results = self.defs();
        let result = results.next().filter(|reg| reg.fixed().is_none() && results.next().is_none())?;
        (is_pure && *self.form != pseudo::UNDEFINED).then_some(result.whole())
    }

    /// The registers that it reads.
    #[inline]
    pub fn uses(&self) -> impl Iterator<Item = Reg> {
        self.operands.iter().filter_map(Operand::used)
    }

    /// The registers that it writes.
    #[inline]
    pub fn defs(&self) -> impl Iterator<Item = Reg> {
        self.operands.iter().filter_map(Operand::defined)
    }

    /// The register that it writes first, or `index` places after that, without any constraint.
    pub fn def(&self, index: usize) -> Reg {
        self.defs().nth(index).expect("the form has that many results").whole()
    }

    /// Makes the first result keep the value of `old` wherever the instruction does not write it.
    pub fn merge_into(&mut self, old: Reg) -> &mut MInst {
        let operand = self.operands.iter_mut().find(|operand| matches!(operand, Operand::Def(_)));
        let operand = operand.expect("the form has a result");
        *operand = Operand::Modify { from: old, to: operand.defined().unwrap_or(old) };
        self
    }

    /// Constrains the register operand number `index` to the physical register at `first_unit`.
    pub fn fix(&mut self, index: usize, first_unit: u8) -> &mut MInst {
        if let Operand::Use(reg) | Operand::Def(reg) | Operand::Modify { to: reg, .. } = &mut self.operands[index] {
            *reg = reg.at(first_unit);
        }
        self
    }

    /// The implicit state that it reads.
    #[inline]
    pub fn state_read(&self) -> u8 {
        self.form.reads | self.guard.map_or(0, |guard| guard.state)
    }

    /// The implicit state that it writes.
    #[inline]
    pub fn state_written(&self) -> u8 {
        if self.is(Traits::CALL) { u8::MAX } else { self.form.writes }
    }

    /// The units that operand number `index` touches, if it is a physical register.
    #[inline]
    pub fn units(&self, index: usize, file: &RegisterFile) -> RegSet {
        self.operands[index].reg().map_or(RegSet::EMPTY, |reg| self.units_of(reg, index, file))
    }

    #[inline]
    fn units_of(&self, reg: Reg, index: usize, file: &RegisterFile) -> RegSet {
        if reg.is_virtual() {
            return RegSet::EMPTY;
        }
        RegSet::of(reg.class(), ((1 << self.width_of(reg, index, file)) - 1) << reg.number)
    }

    #[inline]
    fn width_of(&self, reg: Reg, index: usize, file: &RegisterFile) -> u32 {
        let field = self.form.fields.get(index).filter(|field| field.codec.units != 0);
        field.map_or(file.width(reg.class()), |field| field.codec.units.into())
    }

    /// The [members](RegSet::members) of the units of operand number `index`, which is the physical `reg`.
    #[inline]
    pub(crate) fn members(&self, reg: Reg, index: usize, file: &RegisterFile) -> core::ops::Range<usize> {
        let first = reg.class().first_bit() + reg.number;
        first as usize..(first + self.width_of(reg, index, file)) as usize
    }

    /// The physical units and implicit state that it reads, and those that it writes or clobbers.
    ///
    /// A host inlines it, since most callers want only one of the two.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn effects(&self, file: &RegisterFile) -> (RegSet, RegSet) {
        let (mut reads, mut writes) = (RegSet::state(self.state_read()), RegSet::state(self.state_written()));
        for (index, operand) in self.operands.iter().enumerate() {
            match *operand {
                Operand::Use(reg) => reads |= self.units_of(reg, index, file),
                Operand::Def(reg) => writes |= self.units_of(reg, index, file),
                Operand::Modify { to, .. } => {
                    let units = self.units_of(to, index, file);
                    (reads, writes) = (reads | units, writes | units);
                }
                _ => {}
            }
        }
        (reads, writes | self.clobbers(file))
    }

    /// The physical units that are live before it, given those that are live after it.
    pub fn live_before(&self, after: RegSet, file: &RegisterFile) -> RegSet {
        let (reads, writes) = self.effects(file);
        reads | (after - writes)
    }

    /// The units that a call leaves undefined.
    pub(crate) fn clobbers(&self, file: &RegisterFile) -> RegSet {
        match (self.is(Traits::CALL), self.is(Traits::CLOBBERS_ALL)) {
            (false, _) => RegSet::EMPTY,
            (true, false) => file.allocatable - file.callee_saved,
            (true, true) => file.allocatable,
        }
    }
}

impl fmt::Debug for MInst {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let operand = |index: usize, out: &mut dyn fmt::Write| match self.operands[index] {
            Operand::Use(reg) | Operand::Def(reg) => write!(out, "{reg:?}"),
            Operand::Modify { from, to } if from == to => write!(out, "{to:?}"),
            Operand::Modify { from, to } => write!(out, "{to:?}<-{from:?}"),
            // A number may stand for a part of the mnemonic.
            Operand::Imm(number) => match self.form.fields.get(index) {
                Some(field) if field.codec.class.is_none() && field.encode(number).is_some() => {
                    (field.codec.print)(number, out)
                }
                _ => write!(out, "{number}"),
            },
            other => write!(out, "{other:?}"),
        };
        self.form.print(f, operand)?;
        for index in self.form.fields.len()..self.operands.len() {
            f.write_str(" ")?;
            operand(index, f)?;
        }
        self.guard.map_or(Ok(()), |guard| write!(f, " if {}", guard.code))
    }
}

/// Forms that every back end shares. None is left after layout.
pub mod pseudo {
    use crate::{Form, Timing, Traits};

    pub(super) static FREE: Timing = Timing { latency: 0, needs: &[] };

    /// Copies its second operand to its first, which may be parts, or of different files.
    pub static COPY: Form = Form::new("copy", "", &[], &FREE);
    /// Defines a register without giving it a value.
    pub(crate) static UNDEFINED: Form = Form::new("undefined", "", &[], &FREE);
    /// Defines the registers that the function's arguments arrive in.
    pub(crate) static ARGUMENTS: Form = Form::new("arguments", "", &[], &FREE).is(Traits::BARRIER);
    /// Stops instructions from moving across it.
    pub(crate) static BARRIER: Form = Form::new("barrier", "", &[], &FREE).is(Traits::BARRIER);
    /// Within the spiller, where a value loses its register.
    pub(crate) static EVICTION: Form = Form::new("eviction", "", &[], &FREE);
    /// Within the allocator, stands for a loop that has its registers already.
    pub(crate) static TIGHT_LOOP: Form = Form::new("tight loop", "", &[], &FREE).is(Traits::BARRIER);
    /// Ends a block that has one edge, or none.
    pub static CONTINUE: Form = Form::new("continue", "", &[], &FREE).is(Traits::BRANCH);
}
