//! Keeps each stage of a compile, and sorts remarks by the loop of the input that they are about.
//!
//! Passes copy, split and replace loops, so a remark's block may be new. Instructions keep their
//! source lines, though, so a new block belongs to the loop that most of its lines came from.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use looplift::ir::entity::SecondaryMap;
use looplift::ir::graph::{Cfg, Dominators, Loops};
use looplift::ir::{Block, Function};
use looplift::{CompiledFunction, Observer, Remark, Stage};
use looplift_mach::{Isa, MFunction};

use super::listing::Listing;
use super::outcome::{self, Outcome};

pub struct FunctionReport<'a> {
    pub compiled: &'a CompiledFunction,
    pub loops: Vec<LoopReport<'a>>,
    /// The remarks that are about no loop.
    pub other_remarks: Vec<&'a Remark>,
    /// The text after each stage that changed it.
    pub stages: Vec<(&'static str, Listing)>,
}

pub struct LoopReport<'a> {
    pub header: Block,
    /// 1 for an outermost loop.
    pub depth: u32,
    pub lines: Option<RangeInclusive<u32>>,
    pub remarks: Vec<&'a Remark>,
    /// The innermost loops of the final code that came from it.
    pub outcomes: Vec<Outcome>,
}

#[derive(Default)]
struct Record {
    stages: Vec<(&'static str, Listing)>,
    loops: Vec<LoopReport<'static>>,
    /// Indices of `loops`, or `None` for what is in no loop.
    loop_of_line: HashMap<u32, Option<usize>>,
    loop_of_block: HashMap<Block, Option<usize>>,
    spills: SecondaryMap<Block, usize>,
}

pub struct Recorder<'a> {
    /// The functions to keep, or empty for all.
    wanted: &'a [String],
    isa: &'a dyn Isa,
    /// One for each function so far.
    records: Vec<Option<Record>>,
}

impl<'a> Recorder<'a> {
    pub fn new(wanted: &'a [String], isa: &'a dyn Isa) -> Recorder<'a> {
        Recorder { wanted, isa, records: Vec::new() }
    }

    pub fn finish(self, functions: &[CompiledFunction]) -> Vec<FunctionReport<'_>> {
        self.records
            .into_iter()
            .zip(functions)
            .filter_map(|(record, compiled)| Some(record?.finish(compiled)))
            .collect()
    }
}

impl Observer for Recorder<'_> {
    fn finished(&mut self, name: &'static str, result: Stage) {
        if let ("input", Stage::Ir(func)) = (name, result) {
            self.records.push((self.wanted.is_empty() || self.wanted.contains(&func.name)).then(|| Record::new(func)));
        }
        let Some(Some(record)) = self.records.last_mut() else { return };
        match (name, result) {
            ("allocate", Stage::Machine(func)) => record.spills = outcome::count_spills(func),
            ("layout", Stage::Machine(func)) => record.place_outcomes(func, self.isa),
            _ => {}
        }
        let listing = Listing::of(result);
        if record.stages.last().is_none_or(|(_, last)| last.text != listing.text) {
            record.stages.push((name, listing));
            if let Stage::Ir(func) = result {
                record.place_new_blocks(func);
            }
        }
    }
}

fn analyse(func: &Function) -> (Cfg, Loops) {
    let cfg = Cfg::new(func);
    let forest = Loops::new(&cfg, &Dominators::new(&cfg));
    (cfg, forest)
}

fn lines(func: &Function, block: Block) -> impl Iterator<Item = u32> {
    func.blocks[block].insts.iter().map(|&inst| func.source(inst).0).filter(|&line| line != 0)
}

impl Record {
    fn new(func: &Function) -> Record {
        let (cfg, forest) = analyse(func);
        let mut ids: Vec<_> = forest.inner_first().collect();
        ids.sort_by_key(|&id| cfg.position(forest[id].header));
        let mut record = Record::default();
        for &id in &ids {
            let lines = || forest.blocks(id).iter().flat_map(|&block| lines(func, block));
            let lines = lines().min().zip(lines().max()).map(|(first, last)| first..=last);
            let (header, depth) = (forest[id].header, forest[id].depth);
            record.loops.push(LoopReport { header, depth, lines, remarks: Vec::new(), outcomes: Vec::new() });
        }
        let index_of: HashMap<_, _> = ids.into_iter().zip(0..).collect();
        for &block in cfg.order() {
            let index = forest.innermost(block).map(|id| index_of[&id]);
            record.loop_of_block.insert(block, index);
            record.loop_of_line.extend(lines(func, block).map(|line| (line, index)));
        }
        record
    }

    fn place_new_blocks(&mut self, func: &Function) {
        let (_, forest) = analyse(func);
        for &block in &func.layout {
            // A header alone may hold more of another loop's test than of its own body.
            let headed = forest.innermost(block).filter(|&id| forest[id].header == block);
            let members = headed.map_or(std::slice::from_ref(&block), |id| forest.blocks(id));
            let own = members.iter().filter(|&&member| headed.is_none() || forest.innermost(member) == headed);
            if let Some(index) = self.vote(own.flat_map(|&member| lines(func, member))) {
                self.loop_of_block.entry(block).or_insert(index);
            }
        }
    }

    /// The place that most of these source lines came from.
    fn vote(&self, lines: impl Iterator<Item = u32>) -> Option<Option<usize>> {
        let mut votes = BTreeMap::<_, u32>::new();
        lines.filter_map(|line| self.loop_of_line.get(&line)).for_each(|&index| *votes.entry(index).or_default() += 1);
        votes.into_iter().max_by_key(|&(_, count)| count).map(|(index, _)| index)
    }

    fn place_outcomes(&mut self, func: &MFunction, isa: &dyn Isa) {
        for outcome in outcome::of_loops(func, &self.spills, isa) {
            let by_block = self.loop_of_block.get(&outcome.header).copied().flatten();
            if let Some(index) = by_block.or_else(|| self.vote(outcome.lines.iter().copied())?) {
                self.loops[index].outcomes.push(outcome);
            }
        }
    }

    fn finish(self, compiled: &CompiledFunction) -> FunctionReport<'_> {
        let mut report = FunctionReport { compiled, loops: self.loops, other_remarks: Vec::new(), stages: self.stages };
        let only_loop = (report.loops.len() == 1).then_some(0);
        for remark in &compiled.remarks {
            match self.loop_of_block.get(&remark.block).copied().unwrap_or(only_loop) {
                Some(index) => report.loops[index].remarks.push(remark),
                None => report.other_remarks.push(remark),
            }
        }
        report
    }
}
