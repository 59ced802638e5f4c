//! Generators of valid cases whose outcome is fully determined.
//!
//! Addresses never reach a result, a NaN that arithmetic gave never shows its bits, and fast
//! floating-point operations see only numbers on which they are exact.

mod flow;
mod idiom;
mod memory;
mod nest;
mod runtime;
mod shapes;
mod table;
mod values;

use std::sync::LazyLock;

use looplift::Target;
use looplift::ir::{Data, DataValue, Facts, Function, Inst, Opcode, Typing};

pub(crate) use self::runtime::system_call;
use crate::{Case, Dice};

const OUTPUT_BYTES: u32 = 512;

static ROWS: LazyLock<Vec<table::Row>> = LazyLock::new(table::rows);

/// A kind of case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Generator {
    /// Ordinary functions, with any opcode, type and control flow.
    Flow,
    /// Small functions, each a tree of operations.
    Idiom,
    /// Loop nests over arrays.
    Nest,
    /// One opcode at one type. Successive numbers go through them all.
    Table,
}

impl Generator {
    /// How many numbers it takes [`Table`](Self::Table) to cover every opcode at every type.
    pub fn table_rows() -> u64 {
        ROWS.len() as u64
    }

    /// The case with this number.
    pub fn numbered(self, number: u64, target: &Target) -> Case {
        let mut dice = Dice::from_seed(number);
        match self {
            Generator::Table => table::case(&mut dice, ROWS[(number % Self::table_rows()) as usize]),
            _ => self.case(&mut dice, target),
        }
    }

    /// A case, whose vectors are mostly of the sizes that `target` has.
    pub fn case(self, dice: &mut Dice, target: &Target) -> Case {
        match self {
            Generator::Flow => {
                let mut case = flow::case(dice, target);
                add_true_facts(&mut case, dice);
                case
            }
            Generator::Idiom => idiom::case(dice, target.isa().machine().vector_bytes),
            Generator::Nest => nest::case(dice),
            Generator::Table => {
                let row = dice.pick(&ROWS);
                table::case(dice, row)
            }
        }
    }
}

fn data(name: &str, mut contents: Vec<u8>, align: u32) -> Data {
    let size = contents.len() as u32;
    contents.truncate(contents.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
    Data { name: name.into(), writable: true, log2_align: align.ilog2() as u8, size, contents, ..Data::default() }
}

fn random_calls(dice: &mut Dice, func: &Function, count: usize) -> Vec<(String, Vec<DataValue>)> {
    let types = || func.signature.params.iter().map(|param| param.value_type);
    (0..count).map(|_| (func.name.clone(), types().map(|ty| DataValue::int(ty, dice.lane(ty))).collect())).collect()
}

/// States arithmetic facts at random, and keeps those with which the calls stay defined.
fn add_true_facts(case: &mut Case, dice: &mut Dice) {
    use Opcode::*;
    let mut sites: Vec<(usize, Inst, &[Facts])> = Vec::new();
    for (index, func) in case.module.functions.iter().enumerate() {
        sites.extend(func.all_insts().filter_map(|inst| {
            let facts: &[Facts] = match func[inst].opcode {
                Iadd | Isub | Imul | Ineg | Iabs | Ireduce => &[Facts::NSW, Facts::NUW],
                Ishl => &[Facts::NSW, Facts::NUW, Facts::INRANGE],
                Ushr | Sshr | Udiv | Sdiv => &[Facts::EXACT, Facts::INRANGE],
                Fmin | Fmax | Fcmp => &[Facts::NNAN],
                opcode if opcode.typing() == Typing::ToInt || matches!(opcode, Urem | Srem) => &[Facts::INRANGE],
                _ => return None,
            };
            // An address is another number on each machine.
            let is_address = |&arg: &_| is_address(func, arg);
            (!func[inst].args.iter().any(is_address)).then_some((index, inst, facts))
        }));
    }
    let Ok(expected) = case.expected() else { return };
    for _ in 0..if sites.is_empty() { 0 } else { dice.pick(&[0, 0, 3, 6]) } {
        let mut bolder = case.module.clone();
        for (index, inst, facts) in (0..3).map(|_| dice.pick(&sites)).collect::<Vec<_>>() {
            bolder.functions[index][inst].facts |= dice.pick(facts);
        }
        if case.interpret(&bolder, case.steps, false).is_ok_and(|outcome| outcome == expected) {
            case.module = bolder;
        }
    }
}

fn is_address(func: &Function, mut value: looplift::ir::Value) -> bool {
    while let Some([base, _]) = func.operands_of(value, Opcode::Iadd) {
        value = base;
    }
    let is_accessed = || func.all_insts().any(|inst| func[inst].address() == Some(value));
    func.def(value).map_or_else(is_accessed, |def| matches!(def.opcode, Opcode::SymbolValue | Opcode::StackAddr))
}
