//! Groups the accesses of a region into arrays, and finds the bytes that each array covers.
//!
//! Accesses belong to one array if their addresses differ only by constants and multiples of
//! strides. Within an array, dependences are worked out; between arrays, they are ruled out by the
//! source's promises or by a run-time check.

use alloc::vec::Vec;

use looplift_ir::{Collect, Function, IntCC};
use smallvec::SmallVec;

use super::bounds::Bounds;
use super::checks::{Check, Checks};
use super::extract::Refusal;
use super::model::*;
use crate::analysis::alias::Location;

const MAX_ARRAYS: usize = 64;
const MAX_ACCESSES: usize = 192;

/// The bytes from the least of `starts` up to the greatest of `ends`, provided that `checks` pass.
#[derive(Clone, Debug, Default)]
pub(super) struct Extent {
    pub starts: Vec<Poly>,
    pub ends: Vec<Poly>,
    pub checks: Checks,
}

#[derive(Clone, Debug)]
struct Array {
    is_written: bool,
    /// A bit for each array that is known not to overlap it.
    separate: u64,
    /// `None` if it cannot be computed before the region.
    extent: Option<Extent>,
}

/// The arrays of a region, by the numbers that its accesses have.
#[derive(Clone, Debug, Default)]
pub(super) struct Arrays(Vec<Array>);

impl Arrays {
    /// Numbers the arrays of a nest. `early` are the loads that are made before it.
    pub fn new(
        func: &Function,
        nest: &mut Nest,
        early: &[AccessId],
        locations: &[Location],
    ) -> Result<Arrays, Refusal> {
        if locations.len() > MAX_ACCESSES {
            return Err("it has too many accesses");
        }
        let groups = group(nest, early);
        if groups.len() > MAX_ARRAYS {
            return Err("it touches too many arrays");
        }
        for (number, group) in groups.iter().enumerate() {
            group.iter().for_each(|&id| nest[id].array = number);
        }
        let mut conditional = Vec::new();
        nest.walk(&nest.top.body, &mut |stmt| {
            if let Stmt::Branch(_) = stmt {
                conditional.extend(nest.accesses_in(&[stmt]));
            }
        });
        let location = |id: &AccessId| &locations[nest[*id].origin];
        let are_separate = |x: &[AccessId], y: &[AccessId]| {
            x.iter().all(|a| y.iter().all(|b| location(a).is_separate(func, location(b))))
        };
        let mut arrays: Vec<Array> = (groups.iter())
            .map(|group| Array {
                is_written: group.iter().any(|&id| nest[id].is_store),
                separate: groups.iter().rev().fold(0, |bits, other| bits << 1 | u64::from(are_separate(group, other))),
                extent: None,
            })
            .collected();
        for &load in early {
            let may_change = |id: AccessId| nest[id].is_store && conflicts(&arrays, nest[id].array, nest[load].array);
            conditional.extend(paced_by(nest, load).into_iter().filter(|&id| may_change(id)));
        }
        for (number, group) in groups.iter().enumerate() {
            if (0..groups.len()).any(|other| other != number && conflicts(&arrays, number, other)) {
                arrays[number].extent = extent(nest, group, &conditional);
            }
        }
        Ok(Arrays(arrays))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn extent(&self, array: usize) -> Option<&Extent> {
        self.0[array].extent.as_ref()
    }

    /// Whether two arrays may overlap, with at least one of them written.
    pub fn may_conflict(&self, a: usize, b: usize) -> bool {
        conflicts(&self.0, a, b)
    }

    /// Adds the checks that two different arrays do not conflict, and says whether that is possible.
    pub fn keep_apart(&self, a: usize, b: usize, checks: &mut Checks) -> bool {
        if !self.may_conflict(a, b) {
            return true;
        }
        let Some((x, y)) = self.extent(a).zip(self.extent(b)) else { return false };
        // A check that is sure to fail is worse than none.
        let reaches = |start: &Poly, other: &Extent| {
            let into = start.offset_from(&other.starts[0]);
            let room = other.ends[0].offset_from(start);
            into.is_some_and(|into| into >= 0 && room.is_none_or(|room| room > 0) && (into == 0 || room.is_some()))
        };
        if reaches(&x.starts[0], y) || reaches(&y.starts[0], x) {
            return false;
        }
        checks.extend(&x.checks);
        checks.extend(&y.checks);
        checks.add(Check::Apart(a.min(b), a.max(b)));
        true
    }

    /// Adds the checks that no store of the region touches an array, and says whether that is possible.
    pub fn keep_from_stores(&self, array: usize, checks: &mut Checks) -> bool {
        (0..self.len()).all(|other| other == array || self.keep_apart(array, other, checks))
    }

    /// A number for each array, such that two with different numbers do not conflict once `checks`
    /// pass. One that is only read has none, if it would join two that are written.
    pub fn scopes(&self, checks: &Checks) -> Vec<Option<usize>> {
        let meet = |a: usize, b: usize| self.may_conflict(a, b) && !checks.contains(&Check::Apart(a.min(b), a.max(b)));
        let written = || (0..self.len()).filter(|&array| self.0[array].is_written);
        let mut scopes: Vec<_> = (0..self.len()).map(Some).collected();
        for b in written() {
            for a in written().filter(|&a| a < b && meet(a, b)) {
                let (kept, merged) = (scopes[a], scopes[b]);
                scopes.iter_mut().filter(|scope| **scope == merged).for_each(|scope| *scope = kept);
            }
        }
        for read in (0..self.len()).filter(|&array| !self.0[array].is_written) {
            let met = written().filter(|&array| meet(read, array)).map(|array| scopes[array]);
            scopes[read] = met.reduce(|a, b| a.filter(|_| a == b)).unwrap_or(Some(read));
        }
        scopes
    }
}

fn conflicts(arrays: &[Array], a: usize, b: usize) -> bool {
    (arrays[a].is_written || arrays[b].is_written) && arrays[a].separate >> b & 1 == 0
}

fn group(nest: &Nest, early: &[AccessId]) -> Vec<Vec<AccessId>> {
    let mut strides: Vec<SmallVec<[Node; 3]>> = Vec::new();
    let mut accesses = nest.accesses_in(&nest.top.body);
    early.iter().for_each(|&id| accesses.push(id));
    for term in accesses.iter().flat_map(|&id| nest[id].address.terms()) {
        let stride: SmallVec<_> = term.factors.iter().copied().filter(|&node| nest.known.contains(node)).collected();
        if stride.len() < term.factors.len() && !strides.contains(&stride) {
            strides.push(stride);
        }
    }
    let base = |id: AccessId| -> SmallVec<[_; 2]> {
        let is_fixed = |factors: &[Node]| !factors.is_empty() && !factors.iter().any(|&node| nest.is_counter(node));
        let terms = nest[id].address.terms().iter();
        terms.filter(|term| is_fixed(&term.factors) && !strides.contains(&term.factors)).collected()
    };
    let mut groups: Vec<(_, Vec<AccessId>)> = Vec::new();
    for id in accesses {
        let (base, is_early) = (base(id), early.contains(&id));
        // An early load must be told apart from the stores around it, as in a structure with a buffer.
        let is_written = |group: &[AccessId]| group.iter().any(|&id| nest[id].is_store);
        let is_alone = is_early && groups.iter().any(|group| group.0 == base && is_written(&group.1));
        match groups.iter_mut().find(|group| !is_alone && group.0 == base && early.contains(&group.1[0]) == is_early) {
            Some(group) => group.1.push(id),
            None => groups.push((base, [id].into())),
        }
    }
    groups.into_iter().map(|group| group.1).collected()
}

/// The accesses whose stride, or a trip count around which, comes from an early load. If they store
/// over what it loaded, the source does not walk that far.
fn paced_by(nest: &Nest, load: AccessId) -> Vec<AccessId> {
    let (loaded, mut paced) = (nest.with_users([nest[load].value].into_iter().collected()), Vec::new());
    for id in nest.loops_in(&nest.top.body) {
        let stride = |access: AccessId| nest[access].address.split(nest[id].counter).map(|(stride, _)| stride);
        let is_paced = |access| loaded.meets(&nest[id].trip) || stride(access).is_some_and(|by| loaded.meets(&by));
        paced.extend(nest.accesses_in(&nest[id].body).into_iter().filter(|&access| is_paced(access)));
    }
    paced
}

/// The extent of an array. The trip counts around `conditional` accesses may be meaningless.
fn extent(nest: &Nest, group: &[AccessId], conditional: &[AccessId]) -> Option<Extent> {
    let mut bounds = Bounds::new(nest);
    group.iter().filter(|id| !conditional.contains(id)).for_each(|&id| bounds.learn(&nest[id].address));
    let is_exact = |id: AccessId| nest[id].in_bounds && nest[id].guard.is_none() && !conditional.contains(&id);
    let mut extent = Extent::default();
    for &id in group {
        let (start, last) = bounds.extremes(&nest[id].address, is_exact(id))?;
        let end = last.plus(nest.bytes(id) as i32);
        (nest.is_known(&start) && nest.is_known(&end)).then_some(())?;
        if let Some(first) = extent.starts.first().filter(|_| !is_exact(id) || !is_exact(group[0])) {
            let biased = (&start - first).plus(Check::SMALL as i32);
            match biased.as_constant() {
                Some(biased) => ((biased as u32) < 2 * Check::SMALL).then_some(())?,
                None => bounds.require(Check::Compare(
                    IntCC::UnsignedLessThan,
                    biased,
                    Poly::constant(2 * Check::SMALL as i32),
                ))?,
            }
        }
        for (known, new, sign) in [(&mut extent.starts, start, -1), (&mut extent.ends, end, 1)] {
            let covers = |x: &Poly, y: &Poly| bounds.is_natural(&(x - y).scaled(sign));
            if !known.iter().any(|old| covers(old, &new)) {
                known.retain(|old| !covers(&new, old));
                known.push(new);
            }
        }
    }
    Some(Extent { checks: bounds.checks, ..extent })
}
