//! What became of each innermost loop, read from the code once it has its registers and its order.

use std::fmt;

use looplift::ir::Block;
use looplift::ir::entity::SecondaryMap;
use looplift::ir::graph::{Cfg, Dominators, Loops};
use looplift_mach::schedule::{Dependences, Reservations};
use looplift_mach::{Area, Class, Isa, MFunction, MInst, Operand, RegSet, Traits};

/// Longer loops get no estimate.
const MOST_INSTRUCTIONS: usize = 1000;

pub struct Outcome {
    pub header: Block,
    /// The source line of each instruction that has one.
    pub lines: Vec<u32>,
    instructions: usize,
    has_branches: bool,
    cycles: Option<usize>,
    /// For each file that it touches: the name, the registers used, and those that there are.
    registers: Vec<(&'static str, u32, u32)>,
    spills: usize,
}

/// The loads and stores of spilled values in each block, which only show until the frame is built.
pub fn count_spills(func: &MFunction) -> SecondaryMap<Block, usize> {
    let is_spill =
        |inst: &&MInst| inst.operands.iter().any(|operand| matches!(operand, Operand::Frame(Area::Spills, _)));
    func.layout.iter().map(|&block| (block, func.blocks[block].insts.iter().filter(is_spill).count())).collect()
}

pub fn of_loops(func: &MFunction, spills: &SecondaryMap<Block, usize>, isa: &dyn Isa) -> Vec<Outcome> {
    let cfg = Cfg::new(func);
    let (loops, file) = (Loops::new(&cfg, &Dominators::new(&cfg)), isa.registers());
    let describe = |id| {
        let (header, blocks) = (loops[id].header, loops.blocks(id));
        let insts: Vec<MInst> = blocks.iter().flat_map(|&block| func.blocks[block].insts.clone()).collect();
        let named = insts.iter().flat_map(|inst| (0..inst.operands.len()).map(|index| inst.units(index, file)));
        let used = named.fold(RegSet::EMPTY, RegSet::union) & file.allocatable;
        let (vectors, units_in_vector) = match isa.machine().vector_bytes.first() {
            Some(bytes) => ("vector", bytes.div_ceil(file.vector_unit_bytes)),
            None => ("floating-point", 1),
        };
        let counted =
            [("general", Class::Int, 1), (vectors, Class::Vec, units_in_vector)].map(|(name, class, units)| {
                (name, used.units(class).count_ones().div_ceil(units), file.count(class) / units)
            });
        let is_counted = insts.iter().any(|inst| inst.is(Traits::LOOP_END));
        let branch = if is_counted { 0 } else { isa.machine().branch_penalty as usize };
        Outcome {
            header,
            lines: insts.iter().map(|inst| inst.origin.0.0).filter(|&line| line != 0).collect(),
            instructions: insts.iter().filter(|inst| inst.form.size != 0).count(),
            has_branches: blocks.len() > 1,
            cycles: (insts.len() <= MOST_INSTRUCTIONS).then(|| steady_cycles(&insts, isa) + branch),
            registers: counted.into_iter().filter(|&(_, used, _)| used > 0).collect(),
            spills: blocks.iter().map(|&block| spills[block]).sum(),
        }
    };
    let mut outcomes: Vec<_> = loops.inner_first().filter(|&id| loops[id].children.is_empty()).map(describe).collect();
    outcomes.sort_by_key(|outcome| cfg.position(outcome.header));
    outcomes
}

/// Issues three iterations in order, and gives the cycles that the last one adds.
fn steady_cycles(body: &[MInst], isa: &dyn Isa) -> usize {
    let insts: Vec<MInst> = [body; 3].concat().into_iter().map(|inst| MInst { memory: None, ..inst }).collect();
    let (mut dependences, mut units) = (Dependences::default(), Reservations::default());
    dependences.find(&insts, &[], isa);
    let longest =
        |inst: &MInst| inst.form.timing.needs.iter().map(|need| need.cycles).fold(inst.form.timing.latency, u8::max);
    units.reset(insts.iter().map(|inst| usize::from(longest(inst)) + 8).sum());

    let (mut cycles, mut waiting) = (Vec::<usize>::new(), &dependences.list[..]);
    for packet in insts.chunk_by(|_, next| next.joins_packet) {
        let (first, end) = (cycles.len(), cycles.len() + packet.len());
        let own = waiting.split_off(..waiting.partition_point(|it| usize::from(it.to) < end)).unwrap_or_default();
        let outside = own.iter().filter(|it| usize::from(it.from) < first);
        let is_free = packet.iter().all(|inst| inst.form.timing.needs.is_empty() || inst.is(Traits::LOOP_END));
        let next = cycles.last().map_or(0, |last| last + usize::from(!is_free));
        let mut cycle = outside.map(|it| cycles[usize::from(it.from)] + usize::from(it.apart)).fold(next, usize::max);
        // A packet is known to fit its slots, but a lone instruction may wait for its pipe.
        while !isa.machine().packets && !is_free && !units.reserve(cycle, &packet[0], isa) {
            cycle += 1;
        }
        cycles.resize(end, cycle);
    }
    cycles.last().map_or(0, |last| last - cycles[2 * body.len() - 1])
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} instructions", self.instructions)?;
        if let Some(cycles) = self.cycles {
            write!(f, ", about {cycles} cycles a trip{}", if self.has_branches { " if every block runs" } else { "" })?;
        }
        self.registers.iter().try_for_each(|(name, used, count)| write!(f, "; {used} of {count} {name} registers"))?;
        if self.spills == 0 { Ok(()) } else { write!(f, "; {} loads and stores of spilled values", self.spills) }
    }
}
