//! Running code that is not trusted without an MMU or signals: explicit traps, a stack limit and fuel.
//!
//! All three are rewrites of the IR that use one [`State`]. Code finds it in the context register
//! if one is reserved, and otherwise at [`STATE_SYMBOL`]. [`Jit::call`](crate::Jit::call) sets all
//! this up; the embedder of an object file defines the state, and enters through [`catching_entry`].

mod checks;
mod traps;

use core::fmt;
use core::mem::offset_of;

pub use checks::helper_stack_bytes;
pub(crate) use checks::{SMALL_FRAME_BYTES, add_checks, frame_guard};
pub(crate) use traps::make_traps_explicit;

use crate::Settings;
use crate::ir::types::I32;
use crate::ir::{
    Collect, Cursor, Facts, Function, InstBuilder, MemFlags, OpcodeBuilder, Signature, SourceLoc, StackSlotData,
    Symbol, TrapCode, Value,
};

/// The name of the [`State`], for code that has no context register.
pub const STATE_SYMBOL: &str = "looplift_state";

/// The name of the [`catching_entry`].
pub const ENTRY_SYMBOL: &str = "looplift_catch";

/// What running code shares with its embedder. A context register may point to a larger structure
/// that starts with this one.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct State {
    /// Where a trap goes; kept by the [`catching_entry`].
    pub catcher: u32,
    /// The lowest address that the stack may use.
    pub stack_limit: u32,
    /// The calls and loop iterations that may still run.
    pub fuel: u32,
    /// The origin of the last trap.
    pub trap_origin: u32,
}

const CATCHER: i32 = offset_of!(State, catcher) as i32;
const STACK_LIMIT: i32 = offset_of!(State, stack_limit) as i32;
pub(crate) const FUEL: i32 = offset_of!(State, fuel) as i32;
pub(crate) const TRAP_ORIGIN: i32 = offset_of!(State, trap_origin) as i32;

/// The bytes of a state with no stack limit and all the fuel that it can hold.
pub(crate) fn initial_state() -> [u8; size_of::<State>()] {
    let mut bytes = [0; _];
    bytes[FUEL as usize..][..4].fill(0xff);
    bytes
}

/// The [`catching_entry`] returns this plus the code of a trap.
pub const TRAPPED: u32 = 0x100;

/// Why and where code trapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trap {
    /// Why.
    pub code: TrapCode,
    /// The origin that the front end gave the instruction.
    pub origin: SourceLoc,
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "trap: {}", self.code)
    }
}

/// Builds `uint32_t looplift_catch(State *state, uint32_t (*function)(void *), void *argument, uint32_t stack_bytes)`.
///
/// It gives what `function(argument)` returns, or [`TRAPPED`] plus the code of an explicit trap.
/// Unless `stack_bytes` is 0, it lets the call use that much stack. If `settings` reserve a
/// context register, that holds `state` during the call. Calls may nest.
///
/// Compile it with `explicit_traps`, `stack_limit` and `fuel` off, or add it to an object file
/// with `ObjectModule::bundle_helpers`.
pub fn catching_entry(settings: &Settings) -> Function {
    let (mut func, params) = start_function(ENTRY_SYMBOL, Signature::new(&[I32; 4], &[I32]));
    let [state, function, argument, stack_bytes] = params[..] else { unreachable!("the signature has four") };
    let slot = func.stack_slots.push(StackSlotData { size: 16, log2_align: 3 });
    let mut at = func.at_end(func.entry());

    let outer = [CATCHER, STACK_LIMIT].map(|field| (field, at.load(I32, field_flags(), state, field)));
    let catcher = at.stack_addr(I32, slot, 0);
    at.store(field_flags(), catcher, state, CATCHER);
    let stack_pointer = at.get_stack_pointer(I32);
    let new_limit = at.usub_sat(stack_pointer, stack_bytes);
    let limit = at.select(stack_bytes, new_limit, outer[1].1);
    at.store(field_flags(), limit, state, STACK_LIMIT);
    let outer_context = settings.context_register.then(|| {
        let context = at.get_pinned_reg(I32);
        at.set_pinned_reg(state);
        context
    });

    let result = at.call_catching(function, catcher, argument);

    if let Some(context) = outer_context {
        at.set_pinned_reg(context);
    }
    for (field, value) in outer {
        at.store(field_flags(), value, state, field);
    }
    at.return_(&[result]);
    func
}

/// A function with an empty entry block, and that block's parameters.
pub(crate) fn start_function(name: &str, signature: Signature) -> (Function, alloc::vec::Vec<Value>) {
    let mut func = Function::new(name, signature.clone());
    let entry = func.add_block();
    let params = signature.params.iter().map(|param| func.add_param(entry, param.value_type)).collected();
    (func, params)
}

/// Volatile, because a host function or an interrupt may change the state.
fn field_flags() -> MemFlags {
    MemFlags::trusted(4).with(Facts::VOLATILE)
}

fn state_address(at: &mut Cursor, settings: &Settings) -> Value {
    if settings.context_register {
        return at.get_pinned_reg(I32);
    }
    let known = at.func().symbols.last().filter(|(_, last)| last.name == STATE_SYMBOL && last.offset == 0);
    let known = known.map(|(symbol, _)| symbol);
    let symbol = known.unwrap_or_else(|| at.func.symbols.push(Symbol { name: STATE_SYMBOL.into(), offset: 0 }));
    at.symbol_value(I32, symbol)
}
