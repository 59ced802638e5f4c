//! Puts a plan into its function: the checks, the new code, and the original for when a check fails.

use alloc::boxed::Box;
use alloc::vec::Vec;

use looplift_ir::{AliasScope, Block, Collect, Function, LoopHint, LoopHints, OpcodeBuilder, Value, Variables};
use looplift_mach::Isa;

use super::checks::{Checks, Premise};
use super::extract::Region;
use super::generate::Generator;
use super::model::*;
use crate::{edit, vector};

/// More than this would not fit in predicate registers.
const COMPARISONS_PER_BRANCH: usize = 3;

/// Gives the accesses of a nest scopes in a domain of their own, which tell apart what `checks` keep apart.
pub(super) fn assign_scopes(nest: &mut Nest, region: &Region, checks: &Checks, domain: u16) {
    let scopes = region.arrays.scopes(checks);
    for id in nest.accesses_in(&nest.top.body) {
        nest[id].flags.scope = AliasScope { domain, id: scopes[nest[id].array].map_or(0, |scope| scope as u16 + 1) };
    }
}

/// A nest that is ready to be emitted.
pub(super) struct Version<'a> {
    pub region: &'a Region,
    pub nest: &'a Nest,
    pub premises: &'a [Premise],
    pub vectors: &'a [(LoopId, vector::Plan)],
    pub domain: Option<u16>,
}

impl Version<'_> {
    pub fn emit(&self, func: &mut Function, isa: &dyn Isa) {
        let Region { start, end, escaping, blocks, .. } = self.region;
        let original = func.split_block(*start, func.blocks[*start].insts.len() - 1);
        let mut generator = Generator::new(self.nest, isa, func, *start);
        generator.vectors = self.vectors;
        self.test(&mut generator, original);
        if let Some(domain) = self.domain {
            generator.alias_domain(domain);
        }
        let results = generator.arm(&self.nest.top);
        let (args, escaped) = results.split_at(results.len() - escaping.len());
        generator.jump(*end, args);
        let last = generator.block;
        if !escaping.is_empty() {
            merge_escaping(func, escaping, escaped, last);
        }
        for &block in blocks.iter().chain([&original]) {
            func.blocks[block].cold = true;
        }
        for header in self.nest.loops.values().map(|data| data.header) {
            func.blocks[header].hints = Some(fallback_hints(func.blocks[header].hints.take()));
        }
    }

    /// Emits the premises. Where branches are dear, neighbouring comparisons share one.
    fn test(&self, generator: &mut Generator, original: Block) {
        let shares = generator.isa.machine().has_packets();
        let is_alike = |a: &Premise, b: &Premise| shares && core::mem::discriminant(a) == core::mem::discriminant(b);
        for run in self.premises.chunk_by(is_alike).flat_map(|run| run.chunks(COMPARISONS_PER_BRANCH)) {
            let mut all = None;
            for &premise in run {
                match premise {
                    Premise::Load(id) => generator.statement(Stmt::Access(id)),
                    Premise::Holds(node) | Premise::Matters(node) => {
                        let holds = generator.scalar(node);
                        all = Some(all.map_or(holds, |all| generator.band(all, holds)));
                    }
                }
            }
            if let Some(all) = all {
                let otherwise = if let Premise::Matters(_) = run[0] { self.region.end } else { original };
                let next = generator.func.add_block();
                let branch = generator.brif(all, next, &[], otherwise, &[]);
                generator.func[branch].payload = looplift_ir::Payload::Percent(99);
                generator.block = next;
            }
        }
    }
}

/// The hints of an original loop that stays: those that were asked for, or else to keep it small.
fn fallback_hints(hints: Option<Box<LoopHints>>) -> Box<LoopHints> {
    let small = LoopHints { unroll: LoopHint::Forbid, pipeline: LoopHint::Forbid, ..LoopHints::default() };
    let mut hints = hints.map_or(Box::new(small.clone()), |hints| hints.fallback.unwrap_or(Box::new(small)));
    hints.fallback = Some(hints.clone());
    hints
}

/// Makes each use of an `old` value take its fellow in `new` when control came through `last`.
fn merge_escaping(func: &mut Function, old: &[Value], new: &[Value], last: Block) {
    let mut variables = Variables::default();
    let declared: Vec<_> = old.iter().map(|&value| variables.declare(func.value_type(value))).collected();
    for ((&old, &new), &variable) in old.iter().zip(new).zip(&declared) {
        variables.assign(func.def_block(old), variable, old);
        variables.assign(last, variable, new);
    }
    for block in func.layout.clone() {
        edit::rename_uses(func, block, &mut |func, value| match old.iter().position(|&old| old == value) {
            Some(index) if func.def_block(value) != block => variables.read(func, block, declared[index]),
            _ => value,
        });
    }
    variables.finish(func);
}
