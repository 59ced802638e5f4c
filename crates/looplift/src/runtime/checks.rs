//! Stack and fuel checks, added after optimization so that no pass has to look through them.
//!
//! A function that has been entered has already made its frame, so each check is for the frames
//! still to come: a function that calls others traps unless a reserve is left below its own frame.
//! The reserve holds any small frame, and those of the helper routines that it calls. A function
//! with a larger frame gets a guard with a small one, which checks for the rest. So nothing is
//! ever written below the limit.

use alloc::vec::Vec;

use looplift_mach::{Isa, fitted_layout};

use super::{FUEL, STACK_LIMIT, field_flags, start_function, state_address};
use crate::driver::Driver;
use crate::ir::graph::{Cfg, Dominators, Loops};
use crate::ir::types::I32;
use crate::ir::{
    AbiParam, Block, Cursor, Function, InstBuilder, IntCC, Opcode, OpcodeBuilder, Signature, TrapCode, Value,
};
use crate::{CompiledFunction, Error, OptLevel, Settings};

/// The largest frame that needs no guard.
pub(crate) const SMALL_FRAME_BYTES: u32 = 256;

/// The most stack that a helper routine uses, with those that it calls. With a stack limit, code
/// traps when less than about this much is left.
pub fn helper_stack_bytes(level: OptLevel) -> u32 {
    if level == OptLevel::O0 { 1536 } else { 256 }
}

pub(crate) fn add_checks(func: &mut Function, driver: &mut Driver) -> Result<(), Error> {
    let settings = driver.settings;
    if settings.fuel {
        charge_fuel(func, settings);
    }
    if settings.stack_limit && func.all_insts().any(|inst| func[inst].opcode.is_call()) {
        check_stack(&mut func.at(func.entry(), 0), SMALL_FRAME_BYTES + helper_stack_bytes(settings.level), settings);
    }
    if settings.fuel || settings.stack_limit { driver.finished("runtime-checks", func) } else { Ok(()) }
}

/// A function that stands for `compiled`, and jumps to `body` if there is room for its frame.
pub(crate) fn frame_guard(compiled: &CompiledFunction, body: &str, isa: &dyn Isa, settings: &Settings) -> Function {
    let signature = with_unnamed_registers(compiled.signature.clone(), isa);
    let (mut func, params) = start_function(&compiled.name, signature.clone());
    let body = func.import_function(body, signature);
    let mut at = func.at_end(func.entry());
    check_stack(&mut at, compiled.code.frame_bytes.saturating_add(helper_stack_bytes(settings.level)), settings);
    at.return_call(body, &params);
    func
}

/// Adds a word for each register that may hold an unnamed argument. A tail call leaves those on the stack in place.
fn with_unnamed_registers(mut signature: Signature, isa: &dyn Isa) -> Signature {
    if signature.variadic_after.is_some() {
        let named_bytes = fitted_layout(&signature, isa).stack_bytes;
        while fitted_layout(&signature, isa).stack_bytes == named_bytes {
            signature.params.push(AbiParam::new(I32));
        }
        signature.params.pop();
    }
    signature
}

fn check_stack(at: &mut Cursor, bytes: u32, settings: &Settings) {
    let state = state_address(at, settings);
    let limit = at.load(I32, field_flags(), state, STACK_LIMIT);
    let stack_pointer = at.get_stack_pointer(I32);
    let room = at.usub_sat(stack_pointer, limit);
    let is_short = at.icmp_imm(IntCC::UnsignedLessThan, room, bytes.into());
    at.trapnz(is_short, TrapCode::STACK_OVERFLOW);
}

/// A call costs one unit, and so does an iteration. A hardware loop pays for all of its iterations
/// before it starts, so that its body stays as it is, unless it may leave early.
fn charge_fuel(func: &mut Function, settings: &Settings) {
    let cfg = Cfg::new(func);
    let mut paying = Vec::from([func.entry()]);
    let mut counter_steps = crate::ir::HashMap::<Block, (Value, i64)>::default();
    let mut loops = None;
    let mut runs_to_end = |latch: Block| {
        let loops = loops.get_or_insert_with(|| Loops::new(&cfg, &Dominators::new(&cfg)));
        loops.innermost(latch).is_some_and(|id| {
            let stays = |block: Block| func.blocks[block].edges.iter().all(|edge| loops.contains(id, edge.block));
            loops.blocks(id).iter().all(|&block| block == latch || stays(block))
        })
    };
    for &block in cfg.order() {
        for (index, edge) in func.blocks[block].edges.iter().enumerate() {
            // Every cycle has such an edge, even one that is not a natural loop.
            if cfg.position(edge.block) <= cfg.position(block) {
                match counter_step(func, block).filter(|_| index == 0 && runs_to_end(block)) {
                    Some(step) => drop(counter_steps.insert(edge.block, step)),
                    None => paying.push(edge.block),
                }
            }
        }
    }

    for &block in cfg.order() {
        let [edge] = &func.blocks[block].edges[..] else { continue };
        let Some(&(counter, step)) = counter_steps.get(&edge.block) else { continue };
        let Some((index, count)) = loop_start(func, block, counter) else { continue };
        counter_steps.remove(&edge.block);
        let mut at = func.at(block, index);
        let last_count = at.op_imm(Opcode::UsubSat, count, 1);
        let further_iterations = at.op_imm(Opcode::Ushr, last_count, step.ilog2().into());
        charge(&mut at, Some(further_iterations), settings);
    }

    // A counted loop whose start was not found pays as any other does.
    paying.extend(counter_steps.keys());
    paying.sort_unstable();
    paying.dedup();
    for block in paying {
        charge(&mut func.at(block, 0), None, settings);
    }
}

/// Where in its preheader the hardware loop with this counter starts, and its count. The start of a loop that is
/// gone may be there too.
fn loop_start(func: &Function, preheader: Block, counter: Value) -> Option<(usize, Value)> {
    let data = &func.blocks[preheader];
    let position = func.blocks[data.edges[0].block].params.iter().position(|&param| param == counter)?;
    let start = func.def_inst(data.edges[0].args[position]).filter(|&inst| func[inst].opcode == Opcode::LoopStart)?;
    Some((data.insts.iter().position(|&inst| inst == start)?, func[start].args[0]))
}

/// The counter and the step of the hardware loop that `latch` ends.
fn counter_step(func: &Function, latch: Block) -> Option<(Value, i64)> {
    let condition = *func[func.terminator(latch)].args.first()?;
    let decrement = func.def(condition).filter(|data| data.opcode == Opcode::LoopDec)?;
    let (counter, edge) = (decrement.args[0], func.blocks[latch].edges.first()?);
    func.blocks[edge.block].params.iter().zip(&edge.args).find(|&fed| fed == (&counter, &condition))?;
    // Any other step would be overcharged, and one of zero never ends.
    Some((counter, decrement.int().filter(|step| step.count_ones() == 1)?))
}

/// Takes one unit, plus `more`.
fn charge(at: &mut Cursor, more: Option<Value>, settings: &Settings) {
    let state = state_address(at, settings);
    let mut fuel = at.load(I32, field_flags(), state, FUEL);
    if let Some(more) = more {
        fuel = at.usub_sat(fuel, more);
    }
    at.trapz(fuel, TrapCode::OUT_OF_FUEL);
    let left = at.iadd_imm(fuel, -1);
    at.store(field_flags(), left, state, FUEL);
}
