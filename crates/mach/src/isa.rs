//! What a back end provides. The methods stand in the order in which a compile calls them.

use alloc::string::String;
use alloc::vec::Vec;

use looplift_ir::{Inst, Signature, Type};

use crate::{
    Addressing, Area, Assembler, CallLayout, Class, Cost, Error, Lowering, MFunction, MInst, Machine, Need, Operand,
    Operation, Reg, RegisterFile,
};

/// How one instruction feeds another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// Through a register.
    Reg {
        /// The number of the producer's operand.
        def: usize,
        /// The number of the consumer's operand.
        operand: usize,
    },
    /// Through implicit state.
    State,
}

/// What an object file says of its target.
#[derive(Clone, Debug)]
pub struct ElfInfo {
    /// `e_machine`.
    pub machine: u16,
    /// `e_flags`.
    pub flags: u32,
    /// Whether relocations carry their addends. If not, [`Code`](crate::Code) has them encoded in place.
    pub rela: bool,
    /// The relocation that fills a word of data with an address.
    pub absolute_word: u32,
    /// What a function's address has added to it: 1 for Thumb.
    pub code_address_bit: u32,
    /// The name and contents of the section of build attributes.
    pub attributes: Option<(&'static str, Vec<u8>)>,
    /// The directives that open an assembly file.
    pub assembly_preamble: String,
    /// The directives that go before a function's label.
    pub function_preamble: &'static str,
}

/// An instruction set, set up for one processor.
pub trait Isa: Send + Sync {
    /// The outline of the processor.
    fn machine(&self) -> &Machine;

    /// Its registers.
    fn registers(&self) -> &RegisterFile;

    /// The registers that hold a value, lowest bits first; `None` if the legalizer must split the type.
    ///
    /// Every scalar type has an answer. The bits above an `i8` or `i16` are unspecified.
    fn classes(&self, ty: Type) -> Option<&'static [Class]>;

    /// What an operation costs, or `None` if [`lower`](Self::lower) does not take it, in which
    /// case the legalizer rewrites it. `docs/architecture.md` lists those that have no rewrite.
    fn cost(&self, operation: &Operation) -> Option<Cost>;

    /// Whether a load or store can form its address this way at no cost.
    fn has_addressing(&self, access: &Operation, mode: Addressing) -> bool;

    /// Where a signature's values go, or `None` if what it returns does not fit in registers.
    fn call_layout(&self, signature: &Signature) -> Option<CallLayout>;

    /// Emits the instructions for one that has a cost, and defines its results.
    ///
    /// Shared code lowers `jump`, `return`, `unreachable`, `nop`, `alias_domain`, the four calls and the
    /// loop counter. `br_table` comes with its index in range. A constant or an address is lowered
    /// when [`Lowering::reg`] first asks for it in a block, so it must leave implicit state alone.
    /// Whatever ends up unused is deleted, so a pattern just reads the operands that it needs.
    fn lower(&self, cx: &mut Lowering, inst: Inst) -> Result<(), Error>;

    /// Emits a call of a symbol or register, last; shared code adds the arguments and results.
    fn call(&self, func: &mut MFunction, callee: Operand, is_tail: bool);

    /// A return; shared code adds the values.
    fn ret(&self) -> MInst;

    /// Emits the set-up of a hardware loop of `count`, a register or a number, that starts at the
    /// label `head`. Gives the counter, if it is in an allocated register.
    fn start_loop(&self, func: &mut MFunction, count: Operand, level: u8, head: Operand) -> Option<Reg>;

    /// Emits the branch that ends a hardware loop, to `Edge(0)`. Gives the new counter, if there is one.
    fn end_loop(&self, func: &mut MFunction, counter: Option<Reg>, step: u32, level: u8) -> Option<Reg>;

    /// Improves machine code in SSA form, after dead code is gone. Does not run at `-O0`.
    fn refine(&self, _func: &mut MFunction) {}

    /// Whether an access under a [`Guard`](crate::Guard) would step its base even when it is switched off.
    fn steps_under_guard(&self, _access: &MInst) -> bool {
        false
    }

    /// The cycles from one instruction to another that reads its result; 0 if they can share a packet.
    fn latency(&self, producer: &MInst, _consumer: &MInst, _link: Link) -> u8 {
        producer.form.timing.latency
    }

    /// Where the [`latency`](Self::latency) is 0, the cycles needed if the two do not share a packet.
    fn latency_apart(&self, _producer: &MInst, _consumer: &MInst, _link: Link) -> u8 {
        1
    }

    /// Whether two accesses that may overlap still act in program order when they share a packet.
    fn orders_within_packet(&self, _first: &MInst, _second: &MInst) -> bool {
        false
    }

    /// The units that an instruction takes beyond its form's, as for a constant extender.
    fn extra_needs(&self, _inst: &MInst) -> &'static [Need] {
        &[]
    }

    /// Whether instructions, in program order, whose needs and latencies allow it can share a
    /// packet. Their registers are all virtual or all physical. Any subset of a packet is one.
    fn can_bundle(&self, _packet: &[&MInst]) -> bool {
        true
    }

    /// A copy between physical registers of one width, in any files. Implicit state stays.
    fn copy(&self, to: Reg, from: Reg) -> MInst;

    /// Appends a store of a register to the stack: a spill, or an argument. Implicit state stays.
    fn store_frame(&self, from: Reg, area: Area, offset: i32, out: &mut Vec<MInst>);

    /// Appends a load of a register from the stack. Implicit state stays.
    fn load_frame(&self, to: Reg, area: Area, offset: i32, out: &mut Vec<MInst>);

    /// Puts the prologue at the start of `func.layout[0]` and an epilogue before each exit, and
    /// resolves every [`Operand::Frame`]. Sets [`Frame::total_bytes`](crate::Frame::total_bytes).
    fn build_frame(&self, func: &mut MFunction);

    /// An unconditional branch.
    fn jump(&self, target: Operand) -> MInst;

    /// Makes a conditional branch test the opposite, if it can.
    fn invert(&self, branch: &mut MInst) -> bool;

    /// Improves laid-out code before its last scheduling. Does not run at `-O0`.
    fn tidy(&self, _func: &mut MFunction) {}

    /// Settles what depends on the final order: new-value forms, IT and VPT blocks, short forms.
    fn finish(&self, func: &mut MFunction) -> Result<(), Error>;

    /// Encodes the function. It is called again until no label moves, and may change a branch
    /// that does not reach into one that does, but never back.
    fn encode(&self, func: &mut MFunction, asm: &mut Assembler) -> Result<(), Error>;

    /// What an object file says of this target.
    fn elf(&self) -> ElfInfo;

    /// Applies a relocation to `bytes`, which start at the address `place`, replacing any addend
    /// encoded there. `target` includes the addend. Gives `false` if it is out of range.
    fn relocate(&self, kind: u32, bytes: &mut [u8], place: u32, target: u32) -> bool;

    /// Code, for a 4-aligned address, that jumps to any `target` and keeps the arguments of a call.
    fn veneer(&self, target: u32) -> Vec<u8>;
}
