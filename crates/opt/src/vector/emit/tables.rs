//! Indexed loads on a unit without gathers: a small table is held in vectors, one plane of bytes at a time.
//!
//! Nothing says how much of a table exists, so the loop first runs for its least and greatest index alone, and only the
//! lines from one to the other are read.

use looplift_ir::Opcode::*;
use looplift_ir::types::I32;
use looplift_ir::{Collect, Facts, InstBuilder, Value};
use looplift_mach::Operation;
use smallvec::SmallVec;

use super::Emitter;
use super::reduce::Tally;
use crate::nest::Values;
use crate::vector::graph::{Expr, Node};
use crate::vector::groups::{Group, Walk};
use crate::vector::kernel::{Kernel, Step};
use crate::vector::{Refusal, Scheme, Shape};

/// The entries that a byte can number.
const MAX_ENTRIES: i128 = 256;

impl Emitter<'_, '_> {
    /// A table's index, counted from its least value, and that value.
    fn entry(&mut self, index: Node) -> Option<(Node, i64)> {
        let range = self.graph[index].range;
        let is_small = range.hi - range.lo < MAX_ENTRIES && range.bits() <= 32;
        is_small.then(|| (self.graph.sum(&[(index, 1)], -range.lo as i64), range.lo as i64))
    }

    /// Loads the tables of a loop of `trip` iterations.
    pub(super) fn load_tables(&mut self, trip: Value) -> Option<()> {
        for (number, group) in self.kernel.groups.iter().enumerate() {
            if let (Walk::Indexed { base, index }, false) = (&group.walk, self.scheme.has_masked_loads()) {
                let is_fixed = base.atoms().all(|atom| self.precedes_loop(atom));
                let planes = is_fixed.then(|| self.load_table(group, *index, trip)).flatten();
                let Some(planes) = planes else { return self.refuse(Refusal::Stride) };
                self.state.tables.push((number, planes));
            }
        }
        Some(())
    }

    /// The vectors of a table: for each run of entries, one for each byte of an entry.
    fn load_table(&mut self, group: &Group, index: Node, trip: Value) -> Option<Values> {
        let (kernel, size, bytes) = (self.kernel, self.scheme.bytes, group.element.bytes());
        let Walk::Indexed { base, .. } = &group.walk else { return None };
        let ((entry, least), ty) = (self.entry(index)?, self.int_type(8)?);
        let is_stable = |other: &Group| other.is_store || other.may_run_ahead;
        let is_written = kernel.groups.iter().any(|other| kernel.groups_collide(self.g.nest, group, other));
        if self.g.isa.cost(&Operation::new(Swizzle, ty, ty)).is_none()
            || group.guard.is_some()
            || group.element.is_float()
            || bytes > 4
            || is_written
        {
            return None;
        }
        if kernel.has_inner_loops() || !kernel.delays.is_empty() || !kernel.groups.iter().all(is_stable) {
            return None;
        }
        let [lowest, highest] = self.extremes(entry, trip)?.map(|entry| self.scaled(entry, bytes));
        let (base, highest) = (self.g.poly(base), self.offset(highest, bytes as i32 - 1));
        let start = self.offset(base, (least as i32).wrapping_mul(bytes as i32));
        let count = (self.graph[entry].range.hi as u32 / size + 1) * bytes;
        let mut lines = Values::new();
        for line in 0..=count {
            let offset = self.g.op_imm(Umax, lowest, (line * size).into());
            let offset = self.g.op(Umin, &[offset, highest]);
            let address = self.g.op(Iadd, &[start, offset]);
            let line = self.line(group, address)?;
            lines.push(self.convert(Bitcast, ty, line)?);
        }
        let vectors: Values =
            lines.windows(2).map(|pair| self.op(Valign, &[pair[0], pair[1], start])).collected::<Option<_>>()?;
        let mut planes = Values::new();
        for run in vectors.chunks(bytes as usize) {
            planes.extend(self.deal(run)?);
        }
        Some(planes)
    }

    /// The least and the greatest value of a node, which is not negative, over all iterations.
    fn extremes(&mut self, term: Node, trip: Value) -> Option<[Value; 2]> {
        let is_load = |step: &Step| !matches!(*step, Step::Memory(index) if self.kernel.groups[index].is_store);
        let loads = Kernel {
            steps: self.kernel.steps.iter().filter(|step| is_load(step)).cloned().collected(),
            ..self.kernel.clone()
        };
        let scheme = Scheme { copies: 1, shape: Shape::MaskedTail, ..self.scheme };
        let mut this = Emitter::new(self.g, self.id, (&loads, self.graph), scheme, self.state);
        let (mut tallies, mut inits, mut opcodes) = (SmallVec::<[Tally; 2]>::new(), Values::new(), [Umin, Umax]);
        for opcode in &mut opcodes {
            let (on_lanes, bits, init) = this.start_fold(*opcode, term, trip)?;
            tallies.push(Tally::Fold { carried: 0, opcode: on_lanes, facts: Facts::empty(), term, bits });
            inits.push(init);
            *opcode = on_lanes;
        }
        let found = this.survey(trip, &tallies, &inits)?;
        let extremes = this.across_two([found[0], found[1]], opcodes)?;
        Some(extremes.map(|extreme| self.g.resize(I32, extreme, false)))
    }

    /// The entries of the table of the group with this number, extended with zeros.
    pub(super) fn look_up(&mut self, number: usize, copy: u32) -> Option<Values> {
        let group = &self.kernel.groups[number];
        let planes =
            (0..group.element.bytes()).map(|plane| (self.graph.node(Expr::TableByte(number, plane)), 1 << (8 * plane)));
        let planes: SmallVec<[_; 4]> = planes.collected();
        let entry = self.graph.sum(&planes, 0);
        self.lanes(entry, self.lane_bits(group), copy)
    }

    /// One byte of each entry of a table.
    pub(super) fn table_byte(&mut self, number: usize, plane: u32, bits: u32, copy: u32) -> Option<Values> {
        let (group, ty) = (&self.kernel.groups[number], self.int_type(8)?);
        let Walk::Indexed { index, .. } = group.walk else { return None };
        let planes = self.state.tables.iter().find(|table| table.0 == number)?.1.clone();
        let entry = self.entry(index)?.0;
        let mut results = Values::new();
        for entries in self.lanes(entry, bits, copy)? {
            let (bytes, mut found) = (self.convert(Bitcast, ty, entries)?, None);
            for (run, planes) in (0..).zip(planes.chunks(group.element.bytes() as usize)) {
                let within = self.with_constant(Bxor, &[bytes], run * i128::from(self.scheme.bytes))?[0];
                let picked = self.op(Swizzle, &[planes[plane as usize], within])?;
                found = Some(found.map_or(Some(picked), |found| self.op(Bor, &[found, picked]))?);
            }
            results.push(self.convert(Bitcast, self.type_of(entries), found?)?);
        }
        self.extend_within(&results, 8, false)
    }
}
