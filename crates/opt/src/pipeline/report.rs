//! What the pass tells the user.

use alloc::vec;
use alloc::vec::Vec;
use core::fmt;

use looplift_ir::graph::{Cfg, Dominators, Loops};
use looplift_mach::{Class, Isa, MFunction, RemarkKind, Remarks};

use super::body::Body;
use super::graph::Graph;
use super::kernel::Kernel;
use super::{PASS, Refusal};
use crate::Context;

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (reason, cycles, resources, recurrences) = match *self {
            Refusal::Forbidden => return f.write_str("a hint forbids it"),
            Refusal::Cold => return f.write_str("the loop rarely runs"),
            Refusal::Branches => return f.write_str("the body has branches"),
            Refusal::NotCounted => return f.write_str("it is not a hardware loop"),
            Refusal::TooLarge => return f.write_str("the body is too large"),
            Refusal::Barrier => return f.write_str("the body has an instruction that nothing may move across"),
            Refusal::AtBound { cycles, resources, recurrences } => {
                ("already at its bound", cycles, resources, recurrences)
            }
            Refusal::NoGain { cycles, resources, recurrences } => {
                ("no schedule pays for its prolog and epilog", cycles, resources, recurrences)
            }
            Refusal::Registers { cycles, resources, recurrences } => {
                ("overlapping iterations would spill registers", cycles, resources, recurrences)
            }
        };
        write!(f, "{reason}: II {cycles} (resource bound {resources}, recurrence bound {recurrences})")
    }
}

/// Accounts for the innermost loops that are not hardware loops.
pub(super) fn plain_loops(func: &MFunction, remarks: &mut Remarks) {
    let cfg = Cfg::new(func);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    for data in loops.inner_first().rev().map(|id| &loops[id]) {
        if data.children.is_empty() && func.blocks[data.header].counted.is_none() {
            remarks.add(RemarkKind::Missed, PASS, data.header, format_args!("{}", Refusal::NotCounted));
        }
    }
}

pub(super) fn applied(body: &Body, graph: &Graph, kernel: &Kernel, cx: &mut Context) {
    let Kernel { interval, stages, copies, .. } = *kernel;
    let (resources, recurrences) = (graph.resource_bound, graph.recurrence_bound);
    let plural = if stages == 1 { "" } else { "s" };
    let unrolled = fmt::from_fn(|f| if copies > 1 { write!(f, ", unrolled {copies} times") } else { Ok(()) });
    let text = format_args!(
        "II {interval} (resource bound {resources}, recurrence bound {recurrences}), {stages} stage{plural}{unrolled}"
    );
    cx.remarks.add(RemarkKind::Applied, PASS, body.header, text);
    cx.remarks.detail(&fmt::from_fn(|f| describe(f, body, graph, kernel, cx.isa)));
}

/// A few lines of figures, then the kernel as rows of cycles and columns of units, separated by tabs.
fn describe(f: &mut fmt::Formatter, body: &Body, graph: &Graph, kernel: &Kernel, isa: &dyn Isa) -> fmt::Result {
    let (names, file) = (isa.machine().unit_names, isa.registers());
    writeln!(f, "estimated cycles an iteration: {}", kernel.interval)?;
    if graph.recurrence_bound > graph.resource_bound && body.reads_counter {
        writeln!(f, "bound by: the longest path, since iterations that are masked by the counter cannot overlap")?;
    } else if graph.recurrence_bound > graph.resource_bound {
        writeln!(f, "bound by: a value or a store that the next iteration waits for")?;
    } else {
        let busiest: Vec<&str> =
            (0..names.len()).filter(|unit| graph.busiest_units >> unit & 1 != 0).map(|unit| names[unit]).collect();
        writeln!(f, "bound by: {}", busiest.join(", "))?;
    }
    for (class, name) in [(Class::Int, "general"), (Class::Vec, "vector")] {
        let count = file.count(class) as i32;
        let used = count - kernel.pressure.room(class, file);
        if used > 0 {
            writeln!(f, "{name} registers: {used} of {count}")?;
        }
    }
    // Packets are shown by slot, and a processor without them by the last pipe that each instruction needs.
    let mut rows = vec![vec![None; names.len()]; kernel.interval as usize];
    let units = |node: usize| {
        let needs = body.insts[node].form.timing.needs;
        if isa.machine().has_packets() { needs.first() } else { needs.last() }.map_or(0, |need| need.units)
    };
    let mut nodes: Vec<usize> = (0..body.insts.len()).filter(|&node| units(node) != 0).collect();
    nodes.sort_by_key(|&node| units(node).count_ones());
    for node in nodes {
        let row = &mut rows[kernel.cycle(node) as usize];
        let free = || (0..names.len()).filter(|&unit| row[unit].is_none());
        if let Some(unit) = free().find(|unit| units(node) >> unit & 1 != 0).or(free().next()) {
            row[unit] = Some(node);
        }
    }
    let columns: Vec<usize> = (0..names.len()).filter(|&unit| rows.iter().any(|row| row[unit].is_some())).collect();
    f.write_str("cycle")?;
    columns.iter().try_for_each(|&unit| write!(f, "\t{}", names[unit]))?;
    for (cycle, row) in rows.iter().enumerate() {
        write!(f, "\n{cycle}")?;
        for &unit in &columns {
            f.write_str("\t")?;
            row[unit].map_or(Ok(()), |node| write!(f, "[{}] {:?}", kernel.stage(node), body.insts[node]))?;
        }
    }
    Ok(())
}
