//! Turns traps into branches to code that unwinds to the embedder. This follows legalization,
//! which leaves `trap`, `trapz` and `trapnz` as the only instructions with a trap code.

use super::{CATCHER, TRAP_ORIGIN, TRAPPED, field_flags, state_address};
use crate::driver::Driver;
use crate::ir::types::I32;
use crate::ir::{Block, Function, HashMap, Opcode, OpcodeBuilder, Payload, SourceLoc, TrapCode};
use crate::{Error, Settings};

pub(crate) fn make_traps_explicit(func: &mut Function, driver: &mut Driver) -> Result<(), Error> {
    if !driver.settings.explicit_traps {
        return Ok(());
    }
    let mut exits = Exits { settings: driver.settings, unwinder: None, by_cause: HashMap::default() };
    for block in func.layout.clone() {
        // Splitting from the end moves each instruction once.
        for index in (0..func.blocks[block].insts.len()).rev() {
            let inst = func.blocks[block].insts[index];
            let (opcode, Payload::Trap(code)) = (func[inst].opcode, func[inst].payload) else { continue };
            let exit = exits.get(func, code, func.source(inst));
            if opcode == Opcode::Trap {
                func.blocks[block].insts.pop();
                func.at_end(block).jump(exit, &[]);
                continue;
            }
            let (condition, rest) = (func[inst].args[0], func.split_block(block, index + 1));
            let (nonzero, zero) = match opcode {
                Opcode::Trapz => (rest, exit),
                Opcode::Trapnz => (exit, rest),
                _ => return Err(Error::unsupported(&func.name, "a trap is left that cannot be made explicit")),
            };
            func.blocks[block].insts.pop();
            func.at_end(block).brif(condition, nonzero, &[], zero, &[]);
        }
    }
    driver.finished("explicit-traps", func)
}

struct Exits<'a> {
    settings: &'a Settings,
    unwinder: Option<Block>,
    by_cause: HashMap<(TrapCode, SourceLoc), Block>,
}

impl Exits<'_> {
    fn get(&mut self, func: &mut Function, code: TrapCode, origin: SourceLoc) -> Block {
        let unwinder = *self.unwinder.get_or_insert_with(|| add_unwinder(func, self.settings));
        *self.by_cause.entry((code, origin)).or_insert_with(|| {
            let exit = add_cold_block(func);
            let mut at = func.at_end(exit);
            let args = [TRAPPED + u32::from(code.0), origin.0].map(|word| at.iconst(I32, word.into()));
            at.jump(unwinder, &args);
            exit
        })
    }
}

fn add_unwinder(func: &mut Function, settings: &Settings) -> Block {
    let block = add_cold_block(func);
    let (result, origin) = (func.add_param(block, I32), func.add_param(block, I32));
    let mut at = func.at_end(block);
    let state = state_address(&mut at, settings);
    at.store(field_flags(), origin, state, TRAP_ORIGIN);
    let catcher = at.load(I32, field_flags(), state, CATCHER);
    at.unwind(catcher, result);
    block
}

fn add_cold_block(func: &mut Function) -> Block {
    let block = func.add_block();
    func.blocks[block].cold = true;
    block
}
