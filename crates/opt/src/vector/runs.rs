//! How often each stretch of emitted code is taken to run.

use alloc::vec::Vec;

use cranelift_entity::EntityRef;
use looplift_ir::{Function, Inst};

use crate::nest::{LoopId, Nest};

/// A number for two short runs of a loop, and one for a long run, which counts as much as both.
pub type Sizes = [u32; 3];

/// The trip counts that costs assume of a loop.
pub fn sizes(nest: &Nest, id: LoopId) -> Sizes {
    let expected = nest.expected_trip(id).min(1 << 20);
    // None is a multiple of a vector's lanes.
    let guesses = [expected * 3 / 8, expected * 11 / 8, expected * 16 + 16].map(|size| size | 3);
    // An edit can leave a loop whose guard never lets it run, with a count of 0.
    nest[id].trip.as_constant().map_or(guesses, |trip| [(trip as u32).max(1); 3])
}

/// The geometric mean of a figure over the sizes.
pub fn mean([shortest, short, long]: [f32; 3]) -> f32 {
    let between = |x: f32, y: f32| (0..8).fold((x + y) / 2.0, |root, _| (root + x * y / root) / 2.0);
    between(between(shortest, short), long)
}

pub fn typical_size(sizes: Sizes) -> f32 {
    mean(sizes.map(|size| size as f32))
}

pub struct Section {
    pub parent: usize,
    /// How often it runs in one run of the whole loop.
    pub runs: Sizes,
    pub is_loop: bool,
}

/// A tree of stretches of code. Each is numbered after those that enclose it, and the first is the whole.
pub struct Sections {
    pub list: Vec<Section>,
    /// The number of an instruction, and the section that it and those after it are in.
    pub marks: Vec<(usize, usize)>,
    /// What the runs of new sections are multiplied by.
    pub scale: Sizes,
}

impl Default for Sections {
    fn default() -> Sections {
        const TYPICAL: usize = 8;
        let mut sections =
            Sections { list: Vec::with_capacity(TYPICAL), marks: Vec::with_capacity(2 * TYPICAL), scale: [1; 3] };
        sections.list.push(Section { parent: 0, runs: [1; 3], is_loop: false });
        sections.marks.push((0, 0));
        sections
    }
}

impl Sections {
    fn current(&self) -> usize {
        self.marks[self.marks.len() - 1].1
    }

    /// How often the current section runs.
    pub fn runs(&self) -> Sizes {
        self.list[self.current()].runs
    }

    pub fn open(&mut self, func: &Function, runs: Sizes, is_loop: bool) {
        let runs = core::array::from_fn(|size| runs[size].saturating_mul(self.scale[size]));
        self.list.push(Section { parent: self.current(), runs, is_loop });
        self.marks.push((func.inst_count(), self.list.len() - 1));
    }

    pub fn close(&mut self, func: &Function) {
        self.marks.push((func.inst_count(), self.list[self.current()].parent));
    }

    pub fn of(&self, inst: Inst) -> usize {
        self.marks[self.marks.partition_point(|mark| mark.0 <= inst.index()) - 1].1
    }

    /// Where an instruction of a section ends up, if the innermost of its operands is in `needed`.
    pub fn hoisted(&self, section: usize, needed: usize) -> usize {
        let (mut place, mut enclosing) = (section, section);
        while enclosing > needed {
            let Section { parent, is_loop, .. } = self.list[enclosing];
            (place, enclosing) = (if is_loop { parent } else { place }, parent);
        }
        place
    }
}
